//! Takes accesses with an invariant address out of loops.
//!
//! A load moves before the loop if nothing in the loop can change its bytes. A location that the loop updates lives in
//! a value, and is stored at each exit. Nothing is speculated: an access only moves if every first trip reaches it.

use isleta_dsl::Type;
use rustc_hash::FxHashMap;

use crate::analysis::memory::{Footprint, Location, Provenance};
use crate::error::Error;
use crate::ir::{BlockId, Cfg, Data, Exit, Function, Inst, tidy};
use crate::passes::ssa::{Renaming, Variable, Variables};
use crate::vocabulary::{Core, Rules};

/// In a loop with more accesses than this, none moves, since each is compared with each.
const MAX_ACCESSES: usize = 2000;

/// One access in a loop.
struct Access<'a> {
    inst: &'a Inst,
    block: BlockId,
    location: Location,
    writes: bool,
    /// It is a plain load or store whose address is computed before the loop.
    has_fixed_address: bool,
    /// Every trip reaches it, or ends the launch.
    is_certain: bool,
    /// Nothing that comes before it in a trip could keep it from faulting.
    may_come_first: bool,
}

/// What one trip through a loop may do.
struct Trip<'a> {
    /// In order.
    accesses: Vec<Access<'a>>,
    /// What else it may change.
    footprint: Footprint,
    /// Something in it can end the launch.
    can_end: bool,
}

/// A location that will live in a variable.
struct Resident {
    header: BlockId,
    /// The first access, if that is a load, and a store to copy.
    load: Option<Inst>,
    store: Inst,
    ty: Type,
}

#[derive(Clone, Copy)]
enum Fate {
    Hoisted(BlockId),
    Resides(Variable),
}

/// Works on a tidy function whose pure instructions have been placed. An access leaves one loop at a time.
/// Gives whether any has.
pub fn hoist_accesses(function: &mut Function, rules: &Rules, data: &[Data]) -> Result<bool, Error> {
    if function.blocks.len() < 2 || !function.insts().any(|inst| inst.address(rules).is_some()) {
        return Ok(false);
    }
    let cfg = Cfg::new(function);
    let loops = cfg.loops();
    if loops.is_empty() {
        return Ok(false);
    }
    let provenance = Provenance::new(function, &cfg, rules, data);
    let homes = function.homes();
    let (mut fates, mut residents) = (vec![None; function.types.len()], Vec::new());
    let mut is_taken = vec![false; function.blocks.len()];
    for blocks in &loops {
        let has_preheader =
            matches!(&function.blocks[cfg.dominator(blocks[0])].exit, Exit::Jump(edge) if edge.to == blocks[0]);
        let survey = Survey { function, cfg: &cfg, rules, provenance: &provenance, homes: &homes, blocks };
        if has_preheader && !is_taken[blocks[0]] && survey.plan(&mut fates, &mut residents) {
            cfg.inner_headers(blocks[0]).for_each(|header| is_taken[header] = true);
        }
    }
    if !is_taken.contains(&true) {
        return Ok(false);
    }
    carry_out(function, &cfg, &fates, &residents)?;
    tidy(function);
    Ok(true)
}

struct Survey<'a> {
    function: &'a Function,
    cfg: &'a Cfg,
    rules: &'a Rules,
    provenance: &'a Provenance,
    /// By value: the block that defines it.
    homes: &'a [Option<BlockId>],
    blocks: &'a [BlockId],
}

impl<'a> Survey<'a> {
    /// The blocks, such that one which dominates `ends` follows all that can run before it. In the order of the
    /// function, the way out of an inner cycle may stand before the rest of that cycle.
    fn trip_order(&self, ends: BlockId) -> Vec<BlockId> {
        let mut legs = FxHashMap::default();
        for (rank, &block) in self.blocks.iter().enumerate() {
            let leg = if self.cfg.dominates(block, ends) { rank } else { legs[&self.cfg.dominator(block)] };
            legs.insert(block, leg);
        }
        let mut blocks = self.blocks.to_vec();
        blocks.sort_by_key(|block| legs[block]);
        blocks
    }

    fn trip(&self) -> Trip<'a> {
        let header = self.blocks[0];
        let ends_trip = |&block: &BlockId| {
            self.function.blocks[block]
                .exit
                .edges()
                .iter()
                .any(|edge| edge.to == header || !self.cfg.is_in_loop(edge.to, header))
        };
        let ends = self
            .blocks
            .iter()
            .copied()
            .filter(ends_trip)
            .reduce(|a, b| self.cfg.common_dominator(a, b))
            .unwrap_or(header);
        let (mut accesses, mut footprint) = (Vec::new(), Footprint::default());
        let (mut may_have_ended, mut has_written, mut can_fault) = (false, false, false);
        for block in self.trip_order(ends) {
            for inst in &self.function.blocks[block].insts {
                let op = self.rules.op(inst.op);
                footprint = footprint.with(Footprint::beyond_access(op, &self.provenance.objects));
                may_have_ended |= op.effects.is_event || !op.traps.is_empty();
                let Some((access, location)) =
                    op.effects.access.as_ref().zip(self.provenance.location(self.function, inst, op))
                else {
                    continue;
                };
                let home = self.homes[inst.args[access.address].index()];
                let is_outside = home.is_some_and(|home| !self.cfg.is_in_loop(home, header));
                accesses.push(Access {
                    inst,
                    block,
                    location,
                    writes: access.writes,
                    has_fixed_address: is_outside && matches!(self.rules.core(inst.op), Some(Core::Load | Core::Store)),
                    is_certain: self.cfg.dominates(block, ends),
                    may_come_first: !may_have_ended && (location.promises.is_valid || !has_written),
                });
                (has_written, can_fault) = (has_written || access.writes, can_fault || !location.promises.is_valid);
            }
        }
        Trip { accesses, footprint, can_end: may_have_ended || can_fault }
    }

    /// Gives whether anything moves.
    fn plan(&self, fates: &mut [Option<Fate>], residents: &mut Vec<Resident>) -> bool {
        let (header, Trip { accesses, footprint, can_end }) = (self.blocks[0], self.trip());
        let type_of = |access: &Access<'_>| {
            self.function.ty(if access.writes { access.inst.args[1] } else { access.inst.result })
        };
        let mut has_moved = false;
        for first in accesses.iter().filter(|access| access.has_fixed_address && accesses.len() <= MAX_ACCESSES) {
            if !(first.is_certain && first.location.survives(footprint)) || fates[first.inst.result.index()].is_some() {
                continue;
            }
            let is_changed = accesses.iter().any(|other| other.writes && first.location.is_changed_by(&other.location));
            if !is_changed && !first.writes {
                fates[first.inst.result.index()] =
                    first.may_come_first.then_some(Fate::Hoisted(self.cfg.dominator(header)));
                has_moved |= first.may_come_first;
                continue;
            }
            let group: Vec<_> = accesses.iter().filter(|other| first.location.may_overlap(&other.location)).collect();
            let is_alike = |other: &&Access<'_>| {
                other.has_fixed_address
                    && first.location.distance(&other.location) == Some(0)
                    && (type_of(other), other.location.promises.is_big)
                        == (type_of(first), first.location.promises.is_big)
            };
            let is_unseen = !can_end || first.location.reach & !self.provenance.objects.private() == 0;
            let store = group.iter().find(|access| access.writes && access.is_certain);
            let leads = std::ptr::eq(group[0], first)
                && if first.writes {
                    group.iter().all(|other| self.cfg.dominates(first.block, other.block))
                } else {
                    first.may_come_first
                };
            if let Some(store) = store.filter(|_| leads && is_unseen && group.iter().all(is_alike)) {
                group.iter().for_each(|access| {
                    fates[access.inst.result.index()] = Some(Fate::Resides(residents.len() as Variable))
                });
                let load = (!first.writes).then(|| first.inst.clone());
                residents.push(Resident { header, load, store: store.inst.clone(), ty: type_of(first) });
                has_moved = true;
            }
        }
        has_moved
    }
}

fn carry_out(function: &mut Function, cfg: &Cfg, fates: &[Option<Fate>], residents: &[Resident]) -> Result<(), Error> {
    // Each edge that leaves a loop with residents gets a block for their stores. No such loop holds another.
    let mut by_header = FxHashMap::<_, Vec<_>>::default();
    (0..).zip(residents).for_each(|entry| by_header.entry(entry.1.header).or_default().push(entry));
    let mut exits = Vec::new();
    for &block in cfg.order() {
        let Some((header, left)) = cfg.inner_headers(block).find_map(|header| Some((header, by_header.get(&header)?)))
        else {
            continue;
        };
        for index in 0..function.blocks[block].exit.edges().len() {
            if !cfg.is_in_loop(function.blocks[block].exit.edges()[index].to, header) {
                exits.push((function.split_edge(block, index), left));
            }
        }
    }
    let split = Cfg::new(function);
    let (mut variables, mut renaming) = (Variables::default(), Renaming::default());
    for (variable, resident) in (0..).zip(residents) {
        if let Some(load) = &resident.load {
            let (preheader, result) = (cfg.dominator(resident.header), function.new_value(resident.ty));
            function.blocks[preheader].insts.push(Inst { result, ..load.clone() });
            variables.assign(variable, preheader, result);
        }
    }
    for &block in cfg.order() {
        for inst in std::mem::take(&mut function.blocks[block].insts) {
            match (fates.get(inst.result.index()).copied().flatten(), inst.args.get(1)) {
                (None, _) => function.blocks[block].insts.push(inst),
                (Some(Fate::Hoisted(preheader)), _) => function.blocks[preheader].insts.push(inst),
                (Some(Fate::Resides(variable)), Some(&stored)) => variables.assign(variable, block, stored),
                (Some(Fate::Resides(variable)), None) => {
                    renaming.insert(inst.result, variables.read(function, variable, function.ty(inst.result), block));
                }
            }
        }
    }
    for (block, left) in exits {
        for &(variable, resident) in left {
            let mut store = Inst { result: function.new_value(Type::TOKEN), ..resident.store.clone() };
            store.args[1] = variables.read(function, variable, resident.ty, block);
            function.blocks[block].insts.push(store);
        }
    }
    variables.finish(function, &split, None, renaming)
}
