//! Schedules the threads of a launch, always in the same order.
//!
//! Blocks run one after another. Within a block each warp has a turn, in which its lanes run one by one, each until
//! it waits or yields. When no thread can run, all that have not exited must be at one barrier for the whole block;
//! anything else is a divergence.

use super::barriers::{self, CountedBarriers};
use super::convergence;
use super::error::{Fault, FaultKind};
use super::thread::{Context, State, Thread};
use super::warp::{self, WARP_SIZE};
use crate::launch::Launch;
use crate::text::Trap;

/// How often a warp's lanes run in one turn, so that a warp that spins on a flag gives way to the one that sets it.
const ROUNDS_PER_TURN: usize = 256;

pub fn run_grid(context: &mut Context<'_>) -> Result<(), Fault> {
    let launch = context.launch;
    for number in 0..launch.blocks() {
        context.block = launch.block_index(number);
        run_block(context)?;
        (context.progress)(number + 1);
    }
    Ok(())
}

fn run_block(context: &mut Context<'_>) -> Result<(), Fault> {
    context.memory.start_block();
    let mut threads: Vec<_> = (0..context.launch.block_threads()).map(Thread::new).collect();
    let mut counted = context.module.has_counted_barrier.then(CountedBarriers::default);
    loop {
        while threads.iter().any(|thread| matches!(thread.state, State::Ready | State::Converging(_))) {
            for first in (0..threads.len()).step_by(WARP_SIZE) {
                let end = threads.len().min(first + WARP_SIZE);
                run_turn(&mut threads[first..end], context)?;
                if let Some(counted) = &mut counted {
                    counted.admit(&mut threads, first / WARP_SIZE, context)?;
                }
            }
            for thread in threads.iter_mut().filter(|thread| matches!(thread.state, State::Deferred)) {
                thread.state = State::Ready;
            }
        }
        for warp in threads.chunks(WARP_SIZE) {
            check_no_lane_waits(warp, context)?;
        }
        if threads.iter().all(|thread| matches!(thread.state, State::Exited)) {
            return Ok(());
        }
        if let Some(counted) = &counted {
            counted.check_none_waits(&threads, context)?;
        }
        barriers::pass_block_barrier(&mut threads, context)?;
    }
}

fn is_ready(thread: &Thread<'_>) -> bool {
    matches!(thread.state, State::Ready)
}

fn run_turn<'a>(warp: &mut [Thread<'a>], context: &mut Context<'a>) -> Result<(), Fault> {
    let (mut idle, mut has_yielded) = (u32::MAX, false);
    for _ in 0..ROUNDS_PER_TURN {
        let can_run =
            warp.iter().any(is_ready) || context.module.has_active_mask && convergence::release(warp, u32::MAX);
        if !can_run {
            return Ok(());
        }
        for lane in 0..warp.len() {
            if is_ready(&warp[lane]) {
                warp[lane].run(context).map_err(|kind| warp[lane].fault(kind, context))?;
                idle &= !(1 << lane);
                has_yielded |= is_ready(&warp[lane]);
                note_trap(&warp[lane], context);
                warp::settle(warp, lane, context)?;
            }
        }
    }
    // The lanes that have run may be waiting for those that wait for them to catch up.
    while has_yielded && convergence::release(warp, idle) {}
    Ok(())
}

/// A thread that has recorded a trap exits before any other runs.
fn note_trap(thread: &Thread<'_>, context: &mut Context<'_>) {
    let status = context.memory.trap_status();
    if status != context.trap_status {
        let block_and_thread = Some((context.block, thread.index(context.launch)));
        context.trap = Trap::from_status(status).map(|trap| Trap { block_and_thread, ..trap });
        context.trap_status = status;
    }
}

/// Once no thread can run, a lane that still waits for others waits for ever.
fn check_no_lane_waits(warp: &[Thread<'_>], context: &Context<'_>) -> Result<(), Fault> {
    for thread in warp {
        if let State::AtWarpOp(op, mask) = thread.state
            && let Some(lane) = warp::missing_lanes(warp, op.kind, mask).next()
        {
            let kind = FaultKind::DivergentWarp { mask, lane: lane as u32, other_line: warp[lane].line() };
            return Err(thread.fault(kind, context));
        }
    }
    Ok(())
}

impl Launch {
    /// The launch must be valid.
    pub(super) fn block_threads(&self) -> u32 {
        self.block.iter().product()
    }

    /// The index of the thread at this position in a block, where x runs fastest.
    pub(super) fn thread_index(&self, number: u32) -> [u32; 3] {
        index_within(self.block, number.into())
    }

    /// The same for a block in the grid.
    pub(super) fn block_index(&self, number: u64) -> [u32; 3] {
        index_within(self.grid, number)
    }

    pub(super) fn blocks(&self) -> u64 {
        self.grid.into_iter().map(u64::from).product()
    }
}

fn index_within(extents: [u32; 3], number: u64) -> [u32; 3] {
    let [width, height, _] = extents.map(u64::from);
    [number % width, number / width % height, number / width / height].map(|index| index as u32)
}
