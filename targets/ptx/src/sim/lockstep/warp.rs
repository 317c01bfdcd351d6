//! A warp whose lanes run together. They part at a branch, and those that are least far in the text go first, so that
//! they catch up with the others.

use super::{Block, Stop};
use crate::sim::barriers::BARRIERS;
use crate::sim::code::{Barrier, BarrierReduction, Function, Op, Slot, WarpKind, WarpOp};
use crate::sim::computation::Lanes;
use crate::sim::layout::Space;
use crate::sim::local::LocalMemory;
use crate::sim::thread::Context;
use crate::sim::types::UNDEFINED;
use crate::sim::warp::{Meeting, WARP_SIZE, lanes_of};

/// After this many instructions apart, some lanes may be waiting in a loop for others, which never get a turn.
const MAX_APART: u64 = 1 << 20;

/// Lanes that are about to execute one instruction.
#[derive(Clone, Copy)]
struct Group {
    next: usize,
    lanes: u32,
    /// It is a warp instruction, whose mask names other lanes too.
    waits: bool,
}

/// The position of a barrier in the code, and its number.
pub type Awaited = (usize, u64);

pub struct Warp<'a> {
    /// The position of lane 0 in the block.
    pub first: u32,
    pub registers: Vec<Lanes>,
    /// It is empty if the kernel has no frame.
    pub locals: Vec<LocalMemory<'a>>,
    /// The lanes that lie within the block, and those of them that have not exited.
    existing: u32,
    live: u32,
    /// No two are at one instruction. Lanes at a barrier are in none.
    groups: Vec<Group>,
}

impl<'a> Warp<'a> {
    pub fn new(first: u32) -> Self {
        Self { first, registers: Vec::new(), locals: Vec::new(), existing: 0, live: 0, groups: Vec::new() }
    }

    /// Puts its lanes at the start of the kernel, in the block with this number.
    pub fn start(&mut self, context: &Context<'a>, block: u32) -> Result<(), Stop> {
        let (kernel, block) = (context.kernel, context.launch.block_index(block.into()));
        let count = (context.launch.block_threads() - self.first).min(WARP_SIZE as u32);
        self.existing = u32::MAX >> (WARP_SIZE as u32 - count);
        self.live = self.existing;
        self.groups.clear();
        self.join(0, self.live);
        self.locals.clear();
        let mut frame_start = Space::Local.addresses().start;
        for _ in 0..if kernel.frame.bytes > 0 { count } else { 0 } {
            let mut local = LocalMemory::default();
            frame_start = local.push(&kernel.frame).ok_or(Stop::Unusual)?;
            self.locals.push(local);
        }
        self.registers.clear();
        self.registers.extend(kernel.registers.iter().map(|&value| [value; WARP_SIZE]));
        for &(slot, special) in &kernel.specials {
            let value = |lane: usize| special.value(self.first + lane as u32, block, frame_start, context);
            self.registers[slot.0 as usize] =
                if special.is_uniform() { [value(0); WARP_SIZE] } else { std::array::from_fn(value) };
        }
        Ok(())
    }

    fn register(&self, slot: Slot) -> &Lanes {
        &self.registers[slot.0 as usize]
    }

    /// The lanes in which a predicate holds.
    fn ballot(&self, predicate: Slot) -> u32 {
        self.register(predicate).iter().rfold(0, |higher, &value| higher << 1 | value as u32)
    }

    /// Has these lanes go on at `next`.
    fn join(&mut self, next: usize, lanes: u32) {
        match self.groups.iter_mut().find(|group| group.next == next) {
            _ if lanes == 0 => {}
            Some(group) => *group = Group { next, lanes: group.lanes | lanes, waits: false },
            None => self.groups.push(Group { next, lanes, waits: false }),
        }
    }

    /// Runs until each lane has exited or waits at a barrier, and gives that.
    pub fn run(&mut self, block: &mut Block<'_, 'a>) -> Result<Option<Awaited>, Stop> {
        let (mut awaited, mut last_united) = (None, block.issued);
        while let Some(index) = (0..self.groups.len())
            .filter(|&index| !self.groups[index].waits)
            .min_by_key(|&index| self.groups[index].next)
        {
            let group = self.groups.swap_remove(index);
            if block.issued - last_united > MAX_APART {
                return Err(Stop::Unusual);
            }
            let is_alone = self.groups.is_empty();
            if let Some(barrier) = self.run_group(group, block)?
                && *awaited.get_or_insert(barrier) != barrier
            {
                return Err(Stop::Unusual);
            }
            if is_alone {
                last_united = block.issued;
            }
        }
        if self.groups.is_empty() { Ok(awaited) } else { Err(Stop::Unusual) }
    }

    /// Runs a group until it parts, meets another or must wait. Gives the barrier that lanes of it have reached.
    fn run_group(
        &mut self,
        Group { mut next, lanes, .. }: Group,
        block: &mut Block<'_, 'a>,
    ) -> Result<Option<Awaited>, Stop> {
        let Context { kernel, limits, .. } = *block.attempt.context;
        let meeting_point = self.groups.iter().map(|group| group.next).filter(|&other| other > next).min();
        let count = u64::from(lanes.count_ones());
        while Some(next) != meeting_point {
            let instruction = &kernel.code[next];
            next += 1;
            block.count(count)?;
            let active = match instruction.guard {
                None => lanes,
                Some((predicate, true)) => lanes & self.ballot(predicate),
                Some((predicate, false)) => lanes & !self.ballot(predicate),
            };
            let mut awaited = None;
            match &instruction.op {
                _ if active == 0 => continue,
                Op::Compute(computation) => {
                    computation.run_lanes(&mut self.registers, active, limits.approximations);
                    continue;
                }
                Op::Load(load) => {
                    self.load(load, active, block)?;
                    continue;
                }
                Op::Store(store) => {
                    self.store(store, active, block)?;
                    continue;
                }
                // Threads that share nothing have nothing to order, and no trap to poll for.
                Op::Fence(_) | Op::YieldOnce => continue,
                Op::Warp(op) if self.meet(op, active)? => continue,
                Op::Warp(_) => {
                    self.groups.push(Group { next: next - 1, lanes, waits: true });
                    return Ok(None);
                }
                &Op::Branch(target) | &Op::BranchBack { target, .. } if active == lanes && self.groups.is_empty() => {
                    next = target;
                    continue;
                }
                &Op::Branch(target) | &Op::BranchBack { target, .. } => self.join(target, active),
                &Op::BranchTable { index, table } => {
                    for lane in lanes_of(active) {
                        let target = kernel.tables[table].get(self.register(index)[lane] as usize);
                        self.join(*target.ok_or(Stop::Unusual)?, 1 << lane);
                    }
                }
                Op::Return | Op::Exit => {
                    self.live &= !active;
                    self.groups.iter_mut().for_each(|group| group.waits = false);
                }
                Op::Barrier(barrier) => awaited = Some((next - 1, self.number_of(barrier, active)?)),
                Op::Act(_) | Op::Atomic(_) | Op::Yield | Op::ActiveMask(_) | Op::Call(_) | Op::Trap(_) => {
                    return Err(Stop::Unusual);
                }
            }
            self.join(next, lanes & !active);
            return Ok(awaited);
        }
        self.join(next, lanes);
        Ok(None)
    }

    /// The number of a barrier, if for all these lanes it is the same one, and for the whole block.
    fn number_of(&self, barrier: &Barrier, lanes: u32) -> Result<u64, Stop> {
        let (numbers, counts) = (self.register(barrier.number), self.register(barrier.count));
        let number = numbers[lanes.trailing_zeros() as usize];
        let agree = lanes_of(lanes).all(|lane| (numbers[lane], counts[lane]) == (number, 0));
        if agree && barrier.waits && number < BARRIERS as u64 { Ok(number) } else { Err(Stop::Unusual) }
    }

    /// Executes a warp instruction, unless a lane that it names is elsewhere.
    fn meet(&mut self, op: &WarpOp, active: u32) -> Result<bool, Stop> {
        let masks = self.register(op.mask).map(|mask| mask as u32);
        let with_mask = |mask| lanes_of(active).fold(0, |lanes, lane| lanes | u32::from(masks[lane] == mask) << lane);
        let (mut parties, mut left) = (smallvec::SmallVec::<[_; 4]>::new(), active);
        while left != 0 {
            let mask = masks[left.trailing_zeros() as usize];
            let present = with_mask(mask);
            if matches!(op.kind, WarpKind::Act(_)) || present & !mask != 0 {
                return Err(Stop::Unusual);
            }
            if mask & self.live != present {
                return Ok(false);
            }
            parties.push((mask, present));
            left &= !present;
        }
        for (mask, present) in parties {
            let mut values = [UNDEFINED; WARP_SIZE];
            lanes_of(present).for_each(|lane| values[lane] = self.register(op.value)[lane]);
            let meeting = Meeting::new(values, present, mask & self.existing & !present);
            for lane in lanes_of(present) {
                let selectors = op.selectors.map(|slot| self.register(slot)[lane]);
                for (target, value) in meeting.outcome(op, lane, selectors).map_err(|_| Stop::Unusual)? {
                    self.registers[target.slot.0 as usize][lane] = value & target.mask;
                }
            }
        }
        Ok(true)
    }
}

/// Lets all lanes that have not exited go on from the barrier at which they wait, with the result of its reduction.
pub fn pass_barrier(warps: &mut [Warp<'_>], (position, _): Awaited, kernel: &Function) {
    if let Op::Barrier(barrier) = &kernel.code[position].op
        && let Some(BarrierReduction { tally, predicate, result }) = barrier.reduction
    {
        let all = warps.iter().map(|warp| u64::from(warp.live.count_ones())).sum();
        let votes = warps.iter().map(|warp| u64::from((warp.live & warp.ballot(predicate)).count_ones())).sum();
        for warp in &mut *warps {
            result.write_lanes(&mut warp.registers, warp.live, &[tally.of(votes, all); WARP_SIZE]);
        }
    }
    warps.iter_mut().for_each(|warp| warp.join(position + 1, warp.live));
}
