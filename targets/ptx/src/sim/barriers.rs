//! Barriers: those for the whole block, and those for a number of threads, at which whole warps arrive.

use std::mem;

use super::code::{BarrierReduction, Tally};
use super::error::{Fault, FaultKind};
use super::order::EventId;
use super::thread::{Context, State, Thread};
use super::warp::WARP_SIZE;

/// How many barriers a block has.
pub const BARRIERS: usize = 16;

/// A barrier for a number of threads, since it was last passed.
#[derive(Default)]
struct Phase {
    /// The warps that have arrived, and those of them that wait.
    arrived: u32,
    waiting: u32,
    /// The thread count and the reduction that the first of them gave, and who that was.
    first: Option<(u16, Option<Tally>, Witness)>,
    /// What each arrival orders.
    events: Vec<EventId>,
}

#[derive(Clone, Copy)]
struct Witness {
    thread: [u32; 3],
    line: Option<u32>,
}

impl Witness {
    fn of(thread: &Thread<'_>, context: &Context<'_>) -> Self {
        Self { thread: thread.index(context.launch), line: thread.line() }
    }

    /// The fault of a `thread` that does not agree with it.
    fn against(self, thread: &Thread<'_>, context: &Context<'_>) -> Fault {
        thread.fault(FaultKind::DivergentBarrier { other: self.thread, other_line: self.line }, context)
    }
}

#[derive(Default)]
pub struct CountedBarriers([Phase; BARRIERS]);

impl CountedBarriers {
    /// Counts a warp whose lanes have all reached such a barrier or exited, and passes the barrier if that fills it.
    pub fn admit(&mut self, threads: &mut [Thread<'_>], index: usize, context: &mut Context<'_>) -> Result<(), Fault> {
        let warp = threads.chunks_mut(WARP_SIZE).nth(index).unwrap_or_default();
        let Some(leader) = warp.iter().find(|thread| !matches!(thread.state, State::Exited)) else { return Ok(()) };
        let State::AtBarrier { barrier, number, count: count @ 1.. } = leader.state else { return Ok(()) };
        let (phase, bit) = (&mut self.0[usize::from(number)], 1 << index);
        let has_stopped = |thread: &Thread<'_>| matches!(thread.state, State::AtBarrier { .. } | State::Exited);
        if phase.waiting & bit != 0 || !warp.iter().all(has_stopped) {
            return Ok(());
        }
        check_agreement(warp, context)?;
        let tally = barrier.tally();
        let (expected, expected_tally, first) =
            *phase.first.get_or_insert((count, tally, Witness::of(leader, context)));
        if (expected, expected_tally) != (count, tally) || phase.arrived & bit != 0 {
            return Err(first.against(leader, context));
        }
        if let Some(order) = context.memory.order() {
            phase.events.push(order.pass_warp_barrier(warp[0].number, u32::MAX >> (WARP_SIZE - warp.len())));
        }
        phase.arrived |= bit;
        if barrier.waits {
            phase.waiting |= bit;
        } else {
            release(warp, |_| true);
        }
        if phase.arrived.count_ones() as usize * WARP_SIZE == usize::from(count) {
            let Phase { waiting, events, .. } = mem::take(phase);
            let waits = |thread: usize| waiting >> (thread / WARP_SIZE) & 1 == 1;
            if let Some(order) = context.memory.order() {
                order.pass_counted_barrier((0..threads.len()).filter(|&thread| waits(thread)), &events);
            }
            release(threads, waits);
        }
        Ok(())
    }

    /// Once no thread can run, one that waits for a number of threads waits for ever.
    pub fn check_none_waits(&self, threads: &[Thread<'_>], context: &Context<'_>) -> Result<(), Fault> {
        for thread in threads {
            if let State::AtBarrier { number, count: count @ 1.., .. } = thread.state {
                let arrived = self.0[usize::from(number)].arrived.count_ones() * WARP_SIZE as u32;
                return Err(thread.fault(FaultKind::UnfilledBarrier { expected: count.into(), arrived }, context));
            }
        }
        Ok(())
    }
}

/// Releases the threads of a block, each of which waits at a barrier for all of them or has exited.
pub fn pass_block_barrier(threads: &mut [Thread<'_>], context: &mut Context<'_>) -> Result<(), Fault> {
    check_agreement(threads, context)?;
    if let Some(order) = context.memory.order() {
        order.pass_barrier();
    }
    // Passing over an exited thread takes time too, which must count if an endless loop is to be noticed soon.
    context.clock += threads.len() as u64 - release(threads, |_| true);
    Ok(())
}

/// All that wait at a barrier must wait at the same one, and if it is aligned, at the same instruction.
fn check_agreement(threads: &[Thread<'_>], context: &Context<'_>) -> Result<(), Fault> {
    let mut waiting = threads.iter().filter_map(|thread| match thread.state {
        State::AtBarrier { barrier, number, count } => {
            let instruction = barrier.is_aligned.then_some(std::ptr::from_ref(barrier));
            Some((thread, (number, count, barrier.waits, barrier.tally(), instruction)))
        }
        _ => None,
    });
    let Some((first, expected)) = waiting.next() else { return Ok(()) };
    match waiting.find(|(_, found)| *found != expected) {
        Some((other, _)) => Err(Witness::of(other, context).against(first, context)),
        None => Ok(()),
    }
}

/// Lets the chosen threads that wait at a barrier go on, with the result of its reduction. Gives their number.
fn release(threads: &mut [Thread<'_>], is_chosen: impl Fn(usize) -> bool) -> u64 {
    let (mut all, mut votes) = (0, 0);
    for (_, thread) in threads.iter_mut().enumerate().filter(|&(index, _)| is_chosen(index)) {
        if let State::AtBarrier { barrier, .. } = thread.state {
            all += 1;
            votes += barrier.reduction.map_or(0, |reduction| thread.registers()[reduction.predicate]);
        }
    }
    for (_, thread) in threads.iter_mut().enumerate().filter(|&(index, _)| is_chosen(index)) {
        let State::AtBarrier { barrier, .. } = thread.state else { continue };
        if let Some(BarrierReduction { tally, result, .. }) = barrier.reduction {
            result.write(thread.registers(), tally.of(votes, all));
        }
        thread.state = State::Ready;
    }
    all
}
