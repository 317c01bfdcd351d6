//! Finds races on shared and global memory: two accesses to a byte, of which one changes it, and neither happens before
//! the other. A race is found whichever of its accesses the schedule runs first.

use smallvec::SmallVec;

use super::code::Manner;
use super::error::{Access, AccessKind, FaultKind};
use super::hazards::{Origin, Shadow};
use super::layout::Space;
use super::order::{EventId, Order};
use super::warp::WARP_SIZE;
use crate::launch::Launch;

/// When the records of global memory take this much, they are dropped, and later accesses are checked among themselves.
const MAX_SHADOW_BYTES: usize = 1 << 30;

/// An access that has been made.
#[derive(Clone, Copy)]
struct Touch {
    /// The thread's number in the launch.
    thread: u32,
    time: EventId,
    line: u32,
    kind: AccessKind,
}

impl Touch {
    fn is_atomic(&self) -> bool {
        self.kind == AccessKind::Atomic
    }
}

/// What has happened to a byte, or to each of a word.
#[derive(Clone, Default)]
struct History {
    store: Option<Touch>,
    /// Enough of the other accesses since then to tell whether a barrier orders them all before a later one. Of the
    /// atomics, and of the rest, that is the latest of each lane of one warp, or two from different warps.
    others: SmallVec<[Touch; 2]>,
}

pub struct RaceWatch<'a> {
    pub order: Order,
    launch: &'a Launch,
    shared: Shadow<History>,
    global: Shadow<History>,
    /// How many neighbouring threads count as a warp in a [`History`]. Without warp barriers, each stands alone.
    warp_size: u32,
}

impl<'a> RaceWatch<'a> {
    pub fn new(launch: &'a Launch, has_warp_barrier: bool) -> Self {
        let warp_size = if has_warp_barrier { WARP_SIZE as u32 } else { 1 };
        let order = Order::new(launch.block_threads());
        Self { order, launch, shared: Shadow::default(), global: Shadow::default(), warp_size }
    }

    pub fn start_block(&mut self) {
        self.order.start_block();
        self.shared = Shadow::default();
    }

    /// Checks an access to shared or global memory, which so far holds `bytes` there.
    #[inline]
    pub fn check(&mut self, access: Access, origin: Origin, bytes: &[u8]) -> Result<(), FaultKind> {
        let is_global = access.space == Space::Global;
        let semantics = origin.manner.semantics();
        if let Some(semantics) = semantics.filter(|_| access.kind != AccessKind::Store) {
            self.order.acquire(origin.thread, access, semantics);
        }
        match origin.manner {
            // It has a stricter check of its own.
            Manner::NonCoherent => Ok(()),
            Manner::Ordered(_) if access.kind != AccessKind::Atomic => Ok(()),
            // A loop around it starts with a plain load, and puts right whatever that gave.
            Manner::Swap(_) if is_global => Ok(()),
            _ => {
                let is_silent = is_global
                    && access.kind == AccessKind::Store
                    && *bytes == origin.stored.to_le_bytes()[..bytes.len()];
                self.record(access, origin, is_silent)
            }
        }
    }

    /// A *silent* store writes what is there already, as when many threads raise one flag. No order of it and the
    /// earlier loads and stores gives another result, so it counts as a load that races with none of them.
    fn record(&mut self, access: Access, origin: Origin, is_silent: bool) -> Result<(), FaultKind> {
        if self.global.host_bytes() > MAX_SHADOW_BYTES {
            self.global = Shadow::default();
        }
        let Self { order, launch, warp_size, .. } = self;
        let (thread, time) = order.stamp(origin.thread);
        let touch = Touch { thread, time, line: origin.line, kind: access.kind };
        let overwrites = access.kind == AccessKind::Store && !is_silent;
        // An atomic has seen those before it. Where they hand over data, their order is the point, and no accident.
        let follows_atomics = origin.manner.semantics().is_some_and(|it| order.is_releasing(origin.thread, it));
        let per_block = launch.block_threads();
        let warp =
            |it: &Touch| if *warp_size == 1 { it.thread } else { it.thread - it.thread % per_block % *warp_size };

        let shadow = if access.space == Space::Global { &mut self.global } else { &mut self.shared };
        for History { store, others } in shadow.records(access) {
            let is_alike = |other: &Touch| other.is_atomic() == touch.is_atomic();
            let rivals = others.iter().filter(|other| overwrites || !is_alike(other));
            let mut rivals = store.iter().filter(|_| !is_silent).chain(rivals);
            if let Some(other) = rivals.find(|other| !order.precedes(other.thread, other.time, thread)) {
                return Err(race(access, thread, other, launch));
            }
            if overwrites {
                *store = Some(touch);
                others.clear();
                continue;
            }
            let is_outdated =
                |other: &Touch| follows_atomics || order.plainly_precedes(other.thread, other.time, thread);
            others.retain(|other| !(is_alike(other) && is_outdated(other)));
            let mut alike = others.iter().filter(|other| is_alike(other));
            match alike.next().copied() {
                Some(first) if alike.next().is_some_and(|second| warp(second) != warp(&first)) => continue,
                Some(first) if warp(&first) != warp(&touch) => {
                    others.retain(|other| !is_alike(other) || other.thread == first.thread);
                    others.shrink_to_fit();
                }
                _ => {}
            }
            others.push(touch);
        }
        Ok(())
    }
}

fn race(access: Access, thread: u32, earlier: &Touch, launch: &Launch) -> FaultKind {
    let per_block = launch.block_threads();
    let (other_kind, other_line) = (earlier.kind, earlier.line);
    let other = launch.thread_index(earlier.thread % per_block);
    if earlier.thread / per_block == thread / per_block {
        return FaultKind::Race { access, other_kind, other, other_line };
    }
    let other_block = launch.block_index((earlier.thread / per_block).into());
    FaultKind::RaceOfBlocks { access, other_kind, other_block, other, other_line }
}
