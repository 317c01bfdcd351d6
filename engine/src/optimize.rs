//! Lets the passes and a phase of rules take turns, since each makes work for the others.

use isleta_dsl::{Phase, RuleSet, Space};

use crate::cfg::Cfg;
use crate::error::Error;
use crate::ir::{Data, Function, Inst, Module};
use crate::memory::{Provenance, Target, prospects};
use crate::parallel::for_each_function;
use crate::passes::{
    TrapEdges, apply_ranges, batch_loops, carry_results, hoist_accesses, inline_calls, is_wide, promote_slots,
    propagate_arguments, propagate_copies, reduce_strength, rotate_loops, share_addresses, sink_into_arms,
    speculate_branches, thread_jumps, tidy, unroll_loops,
};
use crate::registers::relieve_pressure;
use crate::rewrite::{Context, Moment, rewrite_at, rewrite_function};

/// How often the rules see one function, and how often calls are looked at again. Stopping early loses only speed.
const MAX_ROUNDS: usize = 8;
const MAX_MODULE_ROUNDS: usize = 3;
/// Each turn unrolls one level of nested loops.
const MAX_TURNS: usize = 16;

/// Promotes slots, unrolls loops and propagates copies until none of them finds more to do, and then rotates loops.
pub fn restructure(module: &mut Module, context: &mut Context<'_>) -> Result<(), Error> {
    for_each_function(module, context, |_, function, (data, _), context| {
        tidy(function);
        restructure_function(function, data, context).map(drop)
    })
}

/// Gives whether there is anything new for rules to see.
fn restructure_function(function: &mut Function, data: &[Data], context: &mut Context<'_>) -> Result<bool, Error> {
    let rules = context.rules;
    let mut has_changed = propagate_copies(function, rules);
    for _ in 0..MAX_TURNS {
        let has_promoted = promote_slots(function, rules, data)?;
        if has_promoted {
            propagate_copies(function, rules);
        }
        if unroll_loops(function, data, context)? {
            propagate_copies(function, rules);
        } else if !has_promoted {
            break;
        }
        has_changed = true;
        function.check_size()?;
    }
    for _ in 0..MAX_TURNS {
        if !(speculate_branches(function, context)? | thread_jumps(function, context)?) {
            break;
        }
        propagate_copies(function, rules);
        has_changed = true;
    }
    if rotate_loops(function, context)? {
        propagate_copies(function, rules);
        has_changed = true;
    }
    Ok(has_changed)
}

/// Runs a phase once on the functions that have wide values, while those are still whole.
pub fn presimplify(module: &mut Module, phase: &Phase, context: &mut Context<'_>) -> Result<(), Error> {
    for_each_function(module, context, |_, function, globals, context| {
        let has_work = !function.blocks.is_empty() && function.types.iter().copied().any(is_wide);
        if has_work { rewrite_at(Moment::Early, function, globals, phase, context) } else { Ok(()) }
    })
}

/// Runs a phase, and goes on with it for as long as inlining or the passes of [`restructure`] find more to do.
pub fn simplify(module: &mut Module, phase: &Phase, context: &mut Context<'_>) -> Result<(), Error> {
    let mut is_fresh = vec![true; module.functions.len()];
    for round in 1..=MAX_MODULE_ROUNDS {
        for_each_function(module, context, |index, function, globals, context| {
            if is_fresh[index] { simplify_function(function, globals, phase, context) } else { Ok(()) }
        })?;
        if module.functions.len() == 1 || round == MAX_MODULE_ROUNDS {
            break;
        }
        is_fresh = vec![inline_calls(module, context)?; module.functions.len()];
        propagate_arguments(module, context.rules).into_iter().for_each(|index| is_fresh[index] = true);
        if !is_fresh.contains(&true) {
            break;
        }
    }
    Ok(())
}

fn simplify_function(
    function: &mut Function,
    globals: crate::rewrite::Globals<'_>,
    phase: &Phase,
    context: &mut Context<'_>,
) -> Result<(), Error> {
    let (rules, data) = (context.rules, globals.0);
    let effects = |function: &Function| function.insts().filter(|inst| rules.op(inst.op).is_effect).count();
    let trap_edges = TrapEdges::wanted_by(phase, rules);
    tidy(function);
    for round in 1..=MAX_ROUNDS {
        let before = effects(function);
        trap_edges.iter().for_each(|edges| edges.expose(function, rules));
        rewrite_function(function, globals, phase, context)?;
        trap_edges.iter().for_each(|edges| edges.conceal(function));
        if round == MAX_ROUNDS {
            break;
        }
        tidy(function);
        let has_moved = apply_ranges(function, context)? | hoist_accesses(function, rules, data)?;
        let has_changed = restructure_function(function, data, context)? || has_moved;
        let may_gain = round == 1 || effects(function) < before;
        if !(has_changed || (may_gain && has_needless_effect(function, rules, data))) {
            break;
        }
    }
    Ok(())
}

/// Steps pointers, unrolls loops in part, and computes addresses from each other. Each would hide from the rules what
/// they need to see, so this comes after them.
pub fn reduce(module: &mut Module, context: &mut Context<'_>) -> Result<(), Error> {
    for_each_function(module, context, |_, function, (data, _), context| {
        tidy(function);
        if function.blocks.len() > 1 {
            if carry_results(function, context)? {
                propagate_copies(function, context.rules);
            }
            if reduce_strength(function, data, context)? {
                propagate_copies(function, context.rules);
            }
            if batch_loops(function, context)? {
                propagate_copies(function, context.rules);
            }
        }
        if share_addresses(function, context.rules, data)? {
            propagate_copies(function, context.rules);
        }
        Ok(())
    })
}

/// Runs the phase that lowers, and then copies what is better computed twice. Any later phase would merge the copies.
pub fn lower(module: &mut Module, phase: &Phase, context: &mut Context<'_>) -> Result<(), Error> {
    let rules = context.rules;
    for_each_function(module, context, |_, function, globals, context| {
        let may_fault = |inst: &Inst| {
            let access = rules.op(inst.op).conduct.access.as_ref();
            access.is_some_and(|access| access.reads && !access.promises(&inst.immediates).is_valid)
        };
        let loads_are_valid = !function.insts().any(may_fault);
        rewrite_function(function, globals, phase, context)?;
        sink_into_arms(function, rules);
        relieve_pressure(function, loads_are_valid, context)
    })
}

/// Asks about each access and each allocation, with its prospect.
fn any_prospect(
    function: &Function,
    rules: &RuleSet,
    data: &[Data],
    test: impl Fn(&Inst, crate::memory::Prospect) -> bool,
) -> bool {
    let is_wanted = |inst: &&Inst| rules.op(inst.op).conduct.access.is_some() || rules.op(inst.op).conduct.allocates;
    if !function.insts().any(|inst| is_wanted(&inst)) {
        return false;
    }
    let cfg = Cfg::new(function);
    let prospects = prospects(function, &cfg, rules, &Provenance::new(function, &cfg, rules, data));
    function.insts().filter(is_wanted).any(|inst| test(inst, prospects[inst.result.index()]))
}

fn has_needless_effect(function: &Function, rules: &RuleSet, data: &[Data]) -> bool {
    any_prospect(function, rules, data, |inst, prospect| {
        prospect.is_dead || (prospect.is_unused && rules.op(inst.op).stores.is_none())
    })
}

/// Whether two accesses of one block lie side by side, without which a phase that merges them has nothing to do.
pub fn has_neighbouring_accesses(function: &Function, rules: &RuleSet, data: &[Data]) -> bool {
    let accesses =
        |block: &crate::ir::Block| block.insts.iter().filter(|inst| rules.op(inst.op).conduct.access.is_some()).count();
    if function.blocks.iter().all(|block| accesses(block) < 2) {
        return false;
    }
    let provenance = Provenance::new(function, &Cfg::new(function), rules, data);
    function.blocks.iter().any(|block| {
        let locations = block
            .insts
            .iter()
            .filter_map(|inst| Some((inst.op, provenance.location(function, inst, rules.op(inst.op))?)));
        let (starts, ends): (rustc_hash::FxHashSet<_>, Vec<_>) = locations
            .map(|(op, at)| ((op, at.base, at.offset), (op, at.base, at.offset.wrapping_add(at.bytes.into()))))
            .unzip();
        ends.iter().any(|end| starts.contains(end))
    })
}

/// Refuses a write that can only go to constant data.
pub fn check_writes(module: &Module, rules: &RuleSet) -> Result<(), Error> {
    let has_constants = module.data.iter().any(|data| data.space == Space::Constant);
    for function in module.functions.iter().filter(|function| !function.blocks.is_empty()) {
        let provenance = has_constants.then(|| Provenance::new(function, &Cfg::new(function), rules, &module.data));
        for inst in function.insts() {
            let Some(access) = rules.op(inst.op).conduct.access.as_ref().filter(|access| access.writes) else {
                continue;
            };
            let target = provenance.as_ref().map(|provenance| provenance.target(inst.args[access.address]));
            let found = if let Some(Target::Based(based)) = target { based.space } else { None };
            if let Some(space @ (Space::Constant | Space::Texture)) = access.promises(&inst.immediates).space.or(found)
            {
                return Err(Error::invalid(
                    inst.line,
                    format!("this writes to {} memory, which is read-only", space.name()),
                ));
            }
        }
    }
    Ok(())
}
