//! Full unrolling of loops whose end is decided by constants. Which are worth it is the `should_unroll` helper's to say.
//!
//! A loop is run on what is known of its values, trip by trip, until no edge back can be taken. So any shape of loop and
//! any arithmetic on its counter will do. Each trip then becomes a copy of the blocks that it could reach.

use isleta_dsl::Type;
use rustc_hash::FxHashMap;

use super::hint::{is_hint_of, unroll_hint};
use crate::analysis::memory::{Object, Provenance, constant};
use crate::error::Error;
use crate::ir::{Block, BlockId, Cfg, Data, Edge, Exit, Function, Inst, Value, tidy};
use crate::passes::copies::Copies;
use crate::rewrite::{Context, ask};
use crate::vocabulary::{Core, Question, Rules};

/// No policy is asked about more instructions than this.
const MAX_SIZE: u64 = 100_000;

/// One trip through a loop.
#[derive(Default)]
struct Trip {
    /// The blocks that it can reach, each with the index of the edge that it takes, if that is decided.
    blocks: Vec<(BlockId, Option<usize>)>,
    constants: FxHashMap<Value, u64>,
}

struct Loop<'a> {
    function: &'a Function,
    cfg: &'a Cfg,
    rules: &'a Rules,
    provenance: &'a Provenance,
    /// The header first.
    blocks: &'a [BlockId],
}

/// Unrolls loops of a tidy function, inner ones first, but none that holds another that is unrolled in the same call.
/// Gives whether there was one.
pub fn unroll_loops(function: &mut Function, data: &[Data], context: &mut Context<'_>) -> Result<bool, Error> {
    if function.blocks.len() < 2 {
        return Ok(false);
    }
    let (cfg, rules) = (Cfg::new(function), context.rules);
    let loops = cfg.loops();
    if loops.is_empty() {
        return Ok(false);
    }
    let provenance = Provenance::new(function, &cfg, rules, data);
    let (mut plans, mut is_taken) = (Vec::new(), vec![false; function.blocks.len()]);
    for blocks in &loops {
        let candidate = Loop { function, cfg: &cfg, rules, provenance: &provenance, blocks };
        if !is_taken[blocks[0]]
            && let Some(trips) = candidate.plan(context)?
        {
            cfg.inner_headers(blocks[0]).for_each(|header| is_taken[header] = true);
            plans.push((blocks, trips));
        }
    }
    if plans.is_empty() {
        return Ok(false);
    }
    let mut copies = Copies::default();
    for (blocks, trips) in &plans {
        for &block in *blocks {
            function.blocks[block].insts.retain(|inst| !is_hint_of(inst, block, blocks[0], &cfg, rules));
        }
        copy_trips(function, rules, cfg.dominator(blocks[0]), trips, &mut copies)?;
        blocks.iter().for_each(|&block| function.blocks[block] = Block::default());
    }
    copies.reconnect(function)?;
    tidy(function);
    Ok(true)
}

impl Loop<'_> {
    fn plan(&self, context: &mut Context<'_>) -> Result<Option<Vec<Trip>>, Error> {
        let header = self.blocks[0];
        let Exit::Jump(entry) = &self.function.blocks[self.cfg.dominator(header)].exit else { return Ok(None) };
        let hint = unroll_hint(self.function, self.blocks, self.cfg, self.rules);
        if entry.to != header || !self.is_reducible() || hint == Some(1) {
            return Ok(None);
        }
        let (mut trips, mut size, indexes_slot) = (Vec::new(), 0, self.indexes_slot());
        let mut arguments = Some(entry.args.iter().map(|&arg| self.provenance.pointee(arg).constant()).collect());
        while let Some(given) = arguments.take() {
            let room = trips.last().map_or(0, |last: &Trip| last.constants.len());
            let Some((trip, next)) = self.run(given, room) else { return Ok(None) };
            let insts = trip.blocks.iter().flat_map(|&(block, _)| &self.function.blocks[block].insts);
            size += 1 + insts.filter(|inst| !trip.constants.contains_key(&inst.result)).count() as u64;
            trips.push(trip);
            // Asking on the way too ends the run of a long loop early.
            let (facts, line) =
                ([trips.len() as u64, size, indexes_slot.into()], self.function.blocks[header].exit_line);
            let is_due = next.is_none() || (trips.len() >= 16 && trips.len().is_power_of_two());
            // The last trip of a loop that tests first only leaves it.
            let is_asked = hint.is_some_and(|count| count == 0 || trips.len() as u64 <= count + 1);
            let mut is_wanted = || {
                Ok::<_, Error>(
                    (is_asked && ask(context, Question::ShouldUnrollAsAsked, &facts[..2], line)?)
                        || ask(context, Question::ShouldUnroll, &facts, line)?,
                )
            };
            if size > MAX_SIZE || (is_due && !is_wanted()?) {
                return Ok(None);
            }
            arguments = next;
        }
        Ok(Some(trips))
    }

    fn is_reducible(&self) -> bool {
        let is_orderly = |from: BlockId, to: BlockId| self.cfg.comes_before(from, to) || self.cfg.dominates(to, from);
        self.blocks
            .iter()
            .all(|&block| self.function.blocks[block].exit.edges().iter().all(|edge| is_orderly(block, edge.to)))
    }

    fn indexes_slot(&self) -> bool {
        let insts = self.blocks.iter().flat_map(|&block| &self.function.blocks[block].insts);
        let mut targets =
            insts.filter_map(|inst| inst.address(self.rules)).map(|address| self.provenance.pointee(address));
        targets.any(|target| matches!(target.only(), Some(Object::Slot(_))) && target.exact().is_none())
    }

    /// One trip, and what is known of the arguments of the next, if there can be one. `None` if no constant has a say in
    /// whether the loop ends, or if threads that must meet could then wait at different copies.
    fn run(&self, arguments: Vec<Option<u64>>, room: usize) -> Option<(Trip, Option<Vec<Option<u64>>>)> {
        let (header, mut trip) = (self.blocks[0], Trip::default());
        trip.constants.reserve(room);
        let mut incoming = FxHashMap::from_iter([(header, arguments)]);
        let (mut is_counted, mut may_leave, mut has_meeting, mut may_skip_meeting) = (false, false, false, false);
        for &id in self.blocks {
            let (Some(arguments), block) = (incoming.remove(&id), &self.function.blocks[id]) else { continue };
            let params = block.params.iter().zip(arguments).filter(|_| id == header || !self.cfg.is_header(id));
            trip.constants.extend(params.filter_map(|(&param, bits)| Some((param, bits?))));
            let known = |trip: &Trip, value| {
                self.provenance.pointee(value).constant().or_else(|| trip.constants.get(&value).copied())
            };
            for inst in &block.insts {
                let op = self.rules.op(inst.op);
                has_meeting |= op.is_convergent;
                may_skip_meeting |= op.is_convergent && incoming.keys().any(|&to| self.cfg.is_in_loop(to, header));
                let fixed = self.provenance.pointee(inst.result).constant();
                let bits = fixed.or_else(|| constant(self.function, inst, op, |value| known(&trip, value)));
                trip.constants.extend(bits.map(|bits| (inst.result, bits)));
            }
            let taken = block.exit.selector().and_then(|selector| block.exit.edge_for(known(&trip, selector)?));
            let leaves = block.exit.edges().iter().any(|edge| !self.cfg.is_in_loop(edge.to, header));
            (is_counted, may_leave) =
                (is_counted || (leaves && taken.is_some()), may_leave || (leaves && taken.is_none()));
            trip.blocks.push((id, taken));
            let edges =
                block.exit.edges().iter().enumerate().filter(|&(index, _)| taken.is_none_or(|taken| taken == index));
            for (_, edge) in edges.filter(|(_, edge)| edge.to == header || self.cfg.comes_before(id, edge.to)) {
                let given: Vec<_> = edge.args.iter().map(|&arg| known(&trip, arg)).collect();
                let earlier = incoming.entry(edge.to).or_insert_with(|| given.clone());
                earlier
                    .iter_mut()
                    .zip(given)
                    .for_each(|(earlier, given)| *earlier = earlier.filter(|_| *earlier == given));
            }
        }
        let threads_meet = !has_meeting || !(may_leave || may_skip_meeting);
        (is_counted && threads_meet).then(|| (trip, incoming.remove(&header)))
    }
}

/// Appends the blocks of each trip, and lets the preheader jump to the first.
fn copy_trips(
    function: &mut Function,
    rules: &Rules,
    preheader: BlockId,
    trips: &[Trip],
    copies: &mut Copies,
) -> Result<(), Error> {
    let (header, iconst) = (trips[0].blocks[0].0, rules.require(Core::Iconst, function.line)?);
    function.blocks[preheader].exit.edges_mut()[0].to = function.blocks.len();
    for trip in trips {
        let (first, mut renamed) = (function.blocks.len(), FxHashMap::default());
        let places: FxHashMap<_, _> = trip.blocks.iter().map(|&(block, _)| block).zip(first..).collect();
        for &(id, taken) in &trip.blocks {
            let mut copy: Block = function.blocks[id].clone();
            if let Some(index) = taken {
                copy.exit = Exit::Jump(copy.exit.edges()[index].clone());
            }
            for inst in &mut copy.insts {
                if let Some(&bits) =
                    trip.constants.get(&inst.result).filter(|_| function.ty(inst.result) != Type::PREDICATE)
                {
                    *inst = Inst::new(inst.result, iconst, &[bits], &[], inst.line);
                }
            }
            for Edge { to, .. } in copy.exit.edges_mut() {
                *to = if *to == header { first + trip.blocks.len() } else { places.get(to).copied().unwrap_or(*to) };
            }
            copies.append(function, copy, &mut renamed);
        }
    }
    Ok(())
}
