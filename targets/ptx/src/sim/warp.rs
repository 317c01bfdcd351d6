//! Instructions that lanes execute together: each completes when all lanes of its mask wait at one of the same kind and
//! mask.
//!
//! A mask may name lanes that have exited, or that lie beyond the end of the block. They are not waited for. The value
//! of a lane beyond the block is undefined, and a shuffle must not read one that has exited.

use super::code::{Shuffle, Target, Vote, WarpKind, WarpOp};
use super::computation::Lanes;
use super::error::{Fault, FaultKind};
use super::lane::Warp;
use super::layout::Space;
use super::thread::{Context, State, Thread};
use super::types::UNDEFINED;

pub const WARP_SIZE: usize = 32;

/// Completes each operation that has only waited for `lane`, which has just arrived at it or exited.
pub fn settle<'a>(warp: &mut [Thread<'a>], lane: usize, context: &mut Context<'a>) -> Result<(), Fault> {
    let candidates = if matches!(warp[lane].state, State::Exited) { 0..warp.len() } else { lane..lane + 1 };
    for lane in candidates {
        // Lanes mostly arrive in order, so the search for a missing one starts from the top.
        if let State::AtWarpOp(op, mask) = warp[lane].state
            && missing_lanes(warp, op.kind, mask).next_back().is_none()
        {
            if let Some(order) = context.memory.order().filter(|_| op.kind == WarpKind::Sync) {
                order.pass_warp_barrier(warp[0].number, mask & u32::MAX >> (WARP_SIZE - warp.len()));
            }
            let present = complete(warp, mask, context)?;
            if let WarpKind::Act(index) = op.kind {
                let action = &context.module.warp_actions[index as usize];
                let mut lanes = Warp::new(warp, present, context);
                action(&mut lanes).map_err(|kind| lanes.fault(kind))?;
            }
        }
    }
    Ok(())
}

/// The lanes of `mask` that have not exited, and do not wait at such an operation.
pub fn missing_lanes(warp: &[Thread<'_>], kind: WarpKind, mask: u32) -> impl DoubleEndedIterator<Item = usize> {
    members(warp.len(), mask).filter(move |&lane| match warp[lane].state {
        State::AtWarpOp(op, its_mask) => op.kind != kind || its_mask != mask,
        State::Exited => false,
        State::Ready | State::Deferred | State::Converging(_) | State::AtBarrier { .. } => true,
    })
}

/// The lanes of `mask` that exist in a warp of `lanes`.
fn members(lanes: usize, mask: u32) -> impl DoubleEndedIterator<Item = usize> + Clone {
    let span = mask.trailing_zeros() as usize..lanes.min(WARP_SIZE - mask.leading_zeros() as usize);
    span.filter(move |lane| mask >> lane & 1 == 1)
}

/// The lanes of a mask, lowest first.
#[inline]
pub fn lanes_of(mut mask: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize % WARP_SIZE);
        mask &= mask.wrapping_sub(1);
        lane
    })
}

/// Gives each waiting lane its result, and tells which lanes those are.
fn complete(warp: &mut [Thread<'_>], mask: u32, context: &Context<'_>) -> Result<u32, Fault> {
    let (mut values, mut present) = ([UNDEFINED; WARP_SIZE], 0);
    for lane in members(warp.len(), mask) {
        let State::AtWarpOp(op, _) = warp[lane].state else { continue };
        values[lane] = warp[lane].registers()[op.value];
        present |= 1 << lane;
    }
    // After a trap, lanes exit at any time, and a poll keeps the others from using what they read.
    let exited = if context.trap.is_some() { 0 } else { mask & !present & u32::MAX >> (WARP_SIZE - warp.len()) };
    let meeting = Meeting::new(values, present, exited);
    for lane in lanes_of(present) {
        let State::AtWarpOp(op, _) = std::mem::replace(&mut warp[lane].state, State::Ready) else { continue };
        let selectors = op.selectors.map(|slot| warp[lane].registers()[slot]);
        let misses =
            |source| warp[lane].fault(FaultKind::DivergentWarp { mask, lane: source, other_line: None }, context);
        for (target, value) in meeting.outcome(op, lane, selectors).map_err(misses)? {
            target.write(warp[lane].registers(), value);
        }
    }
    Ok(present)
}

/// What the lanes have brought to a warp instruction.
pub struct Meeting {
    values: Lanes,
    present: u32,
    exited: u32,
    ballot: u32,
}

impl Meeting {
    pub fn new(values: Lanes, present: u32, exited: u32) -> Self {
        let ballot = lanes_of(present).fold(0, |ballot, lane| ballot | (values[lane] as u32 & 1) << lane);
        Self { values, present, exited, ballot }
    }

    /// What a lane writes to which registers, or else the lane that it would read but has exited.
    #[inline]
    pub fn outcome(&self, op: &WarpOp, lane: usize, selectors: [u64; 2]) -> Result<[(Target, u64); 3], u32> {
        let &Self { ref values, present, exited, ballot } = self;
        let (result, predicate) = match op.kind {
            WarpKind::Sync | WarpKind::Act(_) => (0, false),
            WarpKind::Match { needs_all, .. } => {
                let peers = lanes_of(present).filter(|&other| values[other] == values[lane]);
                let peers = peers.fold(0, |peers, other| peers | 1 << other);
                (if needs_all && peers != present { 0 } else { peers.into() }, peers == present)
            }
            WarpKind::Vote(Vote::All) => ((ballot == present).into(), false),
            WarpKind::Vote(Vote::Any) => ((ballot != 0).into(), false),
            WarpKind::Vote(Vote::Uniform) => ((ballot == present || ballot == 0).into(), false),
            WarpKind::Vote(Vote::Ballot) => (ballot.into(), false),
            WarpKind::Reduce(op, ty) => {
                let combine = |total, value| op.apply(ty, Space::Shared, total, [value; 2]);
                (lanes_of(present).map(|lane| values[lane]).reduce(combine).unwrap_or(UNDEFINED), false)
            }
            WarpKind::Shuffle(shuffle) => match source_lane(shuffle, lane, selectors.map(|it| it as usize)) {
                Some(source) if exited >> source & 1 == 1 => return Err(source as u32),
                source => (values[source.unwrap_or(lane)], source.is_some()),
            },
        };
        Ok([(op.present, present.into()), (op.predicate, predicate.into()), (op.result, result)])
    }
}

/// The lane that `lane` reads, unless that lies outside its segment of the warp.
///
/// Bits 8 to 12 of `bounds` mark the bits of a lane number that select the segment. Bits 0 to 4 give the lane of the
/// segment at which reading stops: its first for `up`, and its last otherwise.
fn source_lane(shuffle: Shuffle, lane: usize, [operand, bounds]: [usize; 2]) -> Option<usize> {
    let (operand, segment_bits) = (operand % WARP_SIZE, (bounds >> 8) % WARP_SIZE);
    let in_segment = |position: usize| lane & segment_bits | position & !segment_bits;
    let limit = in_segment(bounds % WARP_SIZE);
    let source = match shuffle {
        Shuffle::Up => return lane.checked_sub(operand).filter(|&source| source >= limit),
        Shuffle::Down => lane + operand,
        Shuffle::Butterfly => lane ^ operand,
        Shuffle::Index => in_segment(operand),
    };
    (source <= limit).then_some(source)
}
