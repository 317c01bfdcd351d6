//! The fast way through a launch: the lanes of a warp run together, and blocks in parallel.
//!
//! It serves launches whose outcome no schedule can change, and finds out by trying. Threads may meet only at barriers
//! for the whole block and at warp instructions, and may share only those bytes that a barrier orders or that none of
//! them writes. At anything else, at any fault, and at any doubt, the attempt ends without a trace. The launch then runs
//! thread by thread, which alone reports faults. So results and the first fault are the same on every run.
//!
//! `warp` executes the instructions, `access` the loads and stores, and `cells` keeps what is written and who has used it.

mod access;
mod cells;
mod warp;

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use rayon::prelude::*;

use super::memory::Store;
use super::thread::{Context, footprint};
use super::warp::WARP_SIZE;
use cells::{Cells, Clock, TICKETS};
use warp::Warp;

/// Below this, lanes have too little to share.
const MIN_BLOCK_THREADS: u32 = 8;
/// How often a launch may start again, with more memory watched.
const MAX_ATTEMPTS: usize = 24;
/// A block asks whether it should go on whenever its warps have executed this many instructions.
const CHECK_INTERVAL: u64 = 1 << 14;
/// With fewer lanes at work on average, threads are faster alone.
const MIN_MEAN_LANES: u64 = 3;

/// Why an attempt has ended.
#[derive(Clone, Copy)]
enum Stop {
    /// The launch must run thread by thread.
    Unusual,
    /// This memory is written in pieces of this many bytes, and is not yet watched so finely.
    Watch(Store, usize),
}

/// What the blocks of an attempt share.
struct Attempt<'c, 'a> {
    context: &'c Context<'a>,
    /// For each argument, what has been written to it. Most buffers are only read, and need no watching.
    buffers: Vec<Option<Cells>>,
    shared_granule: usize,
    /// How many tickets for global memory each block has.
    tickets: u32,
    /// A block has stopped. Another may be waiting for it.
    is_over: AtomicBool,
}

/// What runs one block after another.
struct Block<'c, 'a> {
    attempt: &'c Attempt<'c, 'a>,
    shared: Cells,
    /// The time for shared memory, and that for global memory.
    clocks: [Clock; 2],
    /// No thread's count of steps exceeds that of the whole block.
    steps: u64,
    /// The instructions of its warps.
    issued: u64,
}

/// Runs the launch if it is of the plain kind, and tells whether it has.
pub fn run_grid(context: &mut Context<'_>) -> bool {
    let (threads, blocks) = (context.launch.block_threads(), context.launch.blocks());
    let tickets = u32::try_from(blocks).map_or(0, |blocks| TICKETS / blocks);
    // Each thread of the host holds the registers and the frames of one block, and a flag for each byte of those.
    let workers = if blocks > 1 { rayon::current_num_threads() } else { 1 };
    let per_lane = footprint(context.kernel).saturating_add(context.kernel.frame.bytes);
    let has_room = context
        .memory
        .budget
        .has_room_for(per_lane.saturating_mul(workers * (threads as usize).next_multiple_of(WARP_SIZE)));
    if threads < MIN_BLOCK_THREADS || tickets < threads || !has_room {
        return false;
    }
    let (mut granules, mut shared_granule) = (vec![None; context.memory.argument_count()], cells::MAX_GRANULE);
    for _ in 0..MAX_ATTEMPTS {
        let size = |index| context.memory.bytes(Store::Buffer(index)).len();
        let watched = || granules.iter().enumerate().map(|(index, granule)| granule.map(|it| (size(index), it)));
        if !cells::fit(watched().flatten()) {
            return false;
        }
        let buffers = watched().map(|it| it.map(|(size, granule)| Cells::new(size, granule))).collect();
        let attempt = Attempt { context, buffers, shared_granule, tickets, is_over: AtomicBool::new(false) };
        match attempt.run() {
            Err(Stop::Unusual) => return false,
            Err(Stop::Watch(Store::Buffer(index), granule)) => granules[index] = Some(granule),
            Err(Stop::Watch(_, granule)) => shared_granule = granule,
            Ok(()) => {
                for (index, cells) in attempt.buffers.into_iter().enumerate() {
                    cells.inspect(|cells| cells.copy_to(context.memory.buffer_mut(index)));
                }
                return true;
            }
        }
    }
    false
}

impl<'a> Attempt<'_, 'a> {
    fn run(&self) -> Result<(), Stop> {
        let (launch, done) = (self.context.launch, AtomicU64::new(0));
        let start = || {
            let shared = Cells::new(self.context.memory.bytes(Store::Shared).len(), self.shared_granule);
            let warps = (0..launch.block_threads()).step_by(WARP_SIZE).map(Warp::new).collect::<Vec<_>>();
            (Block { attempt: self, shared, clocks: Default::default(), steps: 0, issued: 0 }, warps)
        };
        let run = |(block, warps): &mut (Block<'_, 'a>, Vec<Warp<'a>>), number| {
            match block.run(warps, number) {
                // Only the first to stop has a reason to give.
                Err(stop) if !self.is_over.swap(true, Relaxed) => return Err(stop),
                Err(_) => return Ok(()),
                Ok(()) => {}
            }
            (self.context.progress)(done.fetch_add(1, Relaxed) + 1);
            Ok(())
        };
        // The first block finds out most of what must be watched, before other threads of the host are woken.
        run(&mut start(), 0)?;
        if launch.blocks() == 1 {
            Ok(())
        } else {
            (1..launch.blocks() as u32).into_par_iter().try_for_each_init(start, run)
        }
    }
}

impl<'a> Block<'_, 'a> {
    /// Counts an instruction of so many lanes.
    #[inline]
    fn count(&mut self, lanes: u64) -> Result<(), Stop> {
        (self.steps, self.issued) = (self.steps + lanes, self.issued + 1);
        let is_futile = || self.steps < MIN_MEAN_LANES * self.issued || self.attempt.is_over.load(Relaxed);
        let stops =
            self.steps > self.attempt.context.limits.steps || self.issued.is_multiple_of(CHECK_INTERVAL) && is_futile();
        if stops { Err(Stop::Unusual) } else { Ok(()) }
    }

    fn run(&mut self, warps: &mut [Warp<'a>], number: u32) -> Result<(), Stop> {
        let Attempt { context, tickets, .. } = *self.attempt;
        let threads = context.launch.block_threads();
        self.shared.clear();
        self.clocks = [Clock::new(0..TICKETS, threads), Clock::new(number * tickets..(number + 1) * tickets, threads)];
        (self.steps, self.issued) = (0, 0);
        let mut is_first = true;
        loop {
            let mut awaited = None;
            for warp in &mut *warps {
                if is_first {
                    warp.start(context, number)?;
                }
                if let Some(barrier) = warp.run(self)?
                    && *awaited.get_or_insert(barrier) != barrier
                {
                    return Err(Stop::Unusual);
                }
            }
            let Some(barrier) = awaited else { return Ok(()) };
            warp::pass_barrier(warps, barrier, context.kernel);
            self.clocks.iter_mut().try_for_each(Clock::pass_barrier)?;
            self.steps += u64::from(threads);
            is_first = false;
        }
    }
}
