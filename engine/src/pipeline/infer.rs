//! The stage that uses what a program's producer has promised, and then forgets it.
//!
//! A promise such as "this sum does not wrap" gives poison where it is broken. The rules of later phases are proved for
//! ordinary values, so poison ends here. In unoptimized code a sum and its use are a slot or a call apart, so slots are
//! promoted and calls are inlined first.

use isleta_dsl::Phase;
use rustc_hash::FxHashMap;

use super::parallel::for_each_function;
use super::rounds::promote_and_unroll;
use crate::error::{Error, ErrorKind};
use crate::ir::{Data, Function, Inst, MAX_ALIGN, Module, tidy};
use crate::passes::cfg::{inline_calls, propagate_copies};
use crate::passes::loops::divide_counters_unsigned;
use crate::passes::memory::{drop_unused_slots, is_bulk, promote_slots, widen_indices};
use crate::passes::memory::{spell_out_bulk_accesses, write_bulk_loops};
use crate::passes::ssa::Renaming;
use crate::rewrite::{Context, Moment, rewrite_function};
use crate::vocabulary::{Core, Rules, Stage};

/// How often calls are looked at, since a function shrinks once its slots have gone.
const MAX_INLINING_ROUNDS: usize = 3;
/// Each turn promotes the slots whose addresses lay in those of the last.
const MAX_TURNS: usize = 16;

/// Skips a module that promises nothing, and copies no memory in bulk.
pub fn run(module: &mut Module, phase: &Phase, context: &mut Context<'_>) -> Result<(), Error> {
    let rules = context.rules;
    let is_ours = |inst: &Inst| {
        rules.op(inst.op).poison.is_some() || is_bulk(inst, rules) || rules.is(inst.op, Core::AssumeAligned)
    };
    if !module.functions.iter().flat_map(Function::insts).any(is_ours) {
        return Ok(());
    }
    for round in 0..=MAX_INLINING_ROUNDS {
        for_each_function(module, context, |_, function, globals, context| promote(function, globals.data, context))?;
        if round == MAX_INLINING_ROUNDS || !inline_calls(module, context)? {
            break;
        }
    }
    for_each_function(module, context, |_, function, globals, context| {
        if promote_and_unroll(function, globals.data, context)? {
            promote(function, globals.data, context)?;
        }
        write_bulk_loops(function, rules)?;
        tidy(function);
        align_parameters(function, rules);
        if function.insts().any(|inst| phase.term.tree.may_match(inst.op)) {
            rewrite_function(Moment::Early, function, globals, phase, context)?;
            tidy(function);
        }
        divide_counters_unsigned(function, rules)?;
        if function.blocks.len() > 1 && widen_indices(function, context)? {
            propagate_copies(function, rules);
        }
        forget_promises(function, rules)
    })
}

/// Merges the accesses behind each `known_aligned`, which then gives way to its operand. That hides from the analyses what
/// an address points at, so this cannot wait for the `merge` stage.
pub fn merge_aligned_accesses(module: &mut Module, context: &mut Context<'_>) -> Result<(), Error> {
    let rules = context.rules;
    let is_alignment = |inst: &Inst| rules.is(inst.op, Core::KnownAligned);
    if !module.functions.iter().flat_map(Function::insts).any(is_alignment) {
        return Ok(());
    }
    for_each_function(module, context, |_, function, globals, context| {
        for phase in [Stage::Simplify, Stage::Merge].into_iter().filter_map(|stage| rules.phase(stage)) {
            if function.insts().any(is_alignment) {
                tidy(function);
                rewrite_function(Moment::Usual, function, globals, phase, context)?;
            }
        }
        let mut renaming = Renaming::default();
        for block in &mut function.blocks {
            block
                .insts
                .extract_if(.., |inst| is_alignment(inst))
                .for_each(|inst| renaming.insert(inst.result, inst.args[0]));
        }
        renaming.apply(function);
        Ok(())
    })
}

fn promote(function: &mut Function, data: &[Data], context: &mut Context<'_>) -> Result<(), Error> {
    tidy(function);
    for _ in 0..MAX_TURNS {
        let has_changed =
            spell_out_bulk_accesses(function, data, context)? | promote_slots(function, context.rules, data)?;
        propagate_copies(function, context.rules);
        drop_unused_slots(function, context.rules);
        if !has_changed {
            break;
        }
    }
    Ok(())
}

/// What a kernel assumes of a pointer before it can stop or part ways holds in every launch.
fn align_parameters(function: &mut Function, rules: &Rules) {
    let Some(entry) = function.blocks.first() else { return };
    let goes_on = |inst: &&Inst| rules.op(inst.op).traps.is_empty() && !rules.op(inst.op).effects.is_event;
    for inst in entry.insts.iter().take_while(goes_on).filter(|inst| rules.is(inst.op, Core::AssumeAligned)) {
        let param = entry.params.iter().position(|&param| inst.args.first() == Some(&param));
        let bytes = inst.immediates.first().filter(|&&bytes| bytes.is_power_of_two() && bytes <= MAX_ALIGN.into());
        if let (Some(pointer), Some(&bytes)) = (param.and_then(|index| function.params[index].pointer.as_mut()), bytes)
        {
            pointer.align = pointer.align.max(bytes as u32);
        }
    }
}

/// Puts in the place of each operation that may give poison the one that it is like.
fn forget_promises(function: &mut Function, rules: &Rules) -> Result<(), Error> {
    let (Function { blocks, types, .. }, mut plain_forms) = (function, FxHashMap::default());
    let is_spent = |inst: &&mut Inst| rules.op(inst.op).poison.is_some() && !rules.is(inst.op, Core::KnownAligned);
    for inst in blocks.iter_mut().flat_map(|block| &mut block.insts).filter(is_spent) {
        let plain = *plain_forms.entry(inst.op).or_insert_with(|| rules.plain_forms(inst.op).next());
        let args = inst.args.iter().map(|arg| types[arg.index()]);
        let Some(plain) =
            plain.filter(|&plain| rules.op(plain).instantiate(types[inst.result.index()], args).is_some())
        else {
            let message =
                format!("`{}` is not the operation that it is like, with more immediates", rules.op(inst.op).name);
            return Err(Error::new(ErrorKind::Rules, inst.line, message));
        };
        inst.op = plain;
        inst.immediates.truncate(rules.op(plain).immediate_kinds().count());
    }
    Ok(())
}
