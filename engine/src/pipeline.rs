//! The stages that take a module from its import to target operations.

mod infer;
mod parallel;
mod rounds;

use isleta_dsl::Phase;

use crate::analysis::memory::{check_writes, has_neighbouring_accesses};
use crate::error::{Error, ErrorKind};
use crate::ir::{self, Data, Function, Module, tidy};
use crate::passes::{cfg, loops, lower, memory};
use crate::rewrite::{Context, Moment, rewrite_function};
use crate::vocabulary::{Rules, Stage};
use Step::{Each, InTurns, Rewrite, Whole};
use parallel::for_each_function;
pub use parallel::map_functions;

/// Every stage in order, with all that it does. A phase that a rule file declares runs right after the one that it names.
const PIPELINE: &[(Stage, &[Step])] = &[
    (Stage::Import, &[Whole(read_assembly), Whole(lower::pack_printed_values), Whole(cfg::remove_tail_calls)]),
    (Stage::Classify, &[Whole(lower::apply_convention)]),
    (Stage::Expand, &[Each(has_operation_to_expand, &[SWEEP]), Rewrite(has_operation_to_expand)]),
    (Stage::Flatten, &[Whole(lower::expand_atomics), TIDY, Whole(lower::flatten), CHECK_WRITES]),
    (Stage::Infer, &[InTurns(infer::run)]),
    (Stage::Presimplify, &[InTurns(rounds::presimplify)]),
    (Stage::Pack, &[Whole(lower::pack)]),
    (Stage::Split, &[Rewrite(needs_splitting), Whole(infer::merge_aligned_accesses)]),
    (Stage::Inline, &[TIDY, Whole(|module, context| cfg::inline_calls(module, context).map(drop))]),
    (Stage::Restructure, &[TIDY, Whole(rounds::restructure)]),
    (Stage::Simplify, &[InTurns(rounds::simplify)]),
    // Each of these would hide from the rules what they need to see, so they come after them.
    (Stage::Reduce, &[TIDY, Each(has_branches, LOOP_PASSES), Each(always, &[memory::share_addresses])]),
    (Stage::Merge, &[Rewrite(|function, data, context| has_neighbouring_accesses(function, context.rules, data))]),
    // Inlining may have sent a signature's `i128` across an edge, so edges are packed again.
    (Stage::Abi, &[Whole(lower::pack), Whole(lower::expand_calls)]),
    (Stage::Legalize, &[Rewrite(always)]),
    (Stage::Lower, &[InTurns(rounds::lower)]),
];

const LOOP_PASSES: &[Pass] = &[
    |function, _, context| loops::keep_endless_loops(function, context.rules).map(|()| false),
    |function, _, context| loops::reuse_across_trips(function, context),
    memory::reduce_strength,
    |function, _, context| loops::unroll_partially(function, context),
    |function, _, context| loops::forbid_unrolling(function, context.rules).map(|()| false),
];
/// Most of unoptimized IR is dead, and need not meet the rules.
const SWEEP: Pass = |function, _, _| {
    tidy(function);
    Ok(true)
};
const TIDY: Step = Each(
    has_branches,
    &[|function, _, _| {
        tidy(function);
        Ok(false)
    }],
);
const CHECK_WRITES: Step = Whole(|module, context| check_writes(module, context.rules));

#[derive(Clone, Copy)]
enum Step {
    /// Works on the whole module.
    Whole(fn(&mut Module, &mut Context<'_>) -> Result<(), Error>),
    /// Runs these passes on each function that has work for them.
    Each(HasWork, &'static [Pass]),
    /// Runs the stage's phase on each function that has work for it.
    Rewrite(HasWork),
    /// Lets the stage's phase and passes take turns.
    InTurns(fn(&mut Module, &Phase, &mut Context<'_>) -> Result<(), Error>),
}

type HasWork = fn(&Function, &[Data], &Context<'_>) -> bool;
/// Gives whether it has left copies or dead values, which are then removed.
type Pass = fn(&mut Function, &[Data], &mut Context<'_>) -> Result<bool, Error>;

fn read_assembly(module: &mut Module, context: &mut Context<'_>) -> Result<(), Error> {
    for function in module.functions.iter_mut().filter(|function| function.assembly.is_some()) {
        if let Some(read) = context.target.read_assembly(function, context.rules)? {
            *function = read;
        }
    }
    Ok(())
}

fn always(_: &Function, _: &[Data], _: &Context<'_>) -> bool {
    true
}

fn has_branches(function: &Function, _: &[Data], _: &Context<'_>) -> bool {
    function.blocks.len() > 1
}

fn has_operation_to_expand(function: &Function, _: &[Data], context: &Context<'_>) -> bool {
    let expand = context.rules.phase(Stage::Expand);
    expand.is_some_and(|phase| function.insts().any(|inst| phase.term.tree.may_match(inst.op)))
}

/// Whether a function has a wide value, or an operation that no later phase would lower.
fn needs_splitting(function: &Function, _: &[Data], context: &Context<'_>) -> bool {
    let [split, legalize, lower] =
        [Stage::Split, Stage::Legalize, Stage::Lower].map(|stage| context.rules.phase(stage));
    let names = |phase: Option<&Phase>, op| phase.is_some_and(|phase| phase.term.tree.names(op));
    let is_its_own = |op| !names(lower, op) && !names(legalize, op) && names(split, op);
    function.types.iter().any(|&ty| context.target.is_wide(ty)) || function.insts().any(|inst| is_its_own(inst.op))
}

/// A row of the table, or a phase that a rule file has added.
struct Row<'a> {
    name: &'a str,
    phase: Option<&'a Phase>,
    steps: &'static [Step],
}

/// The table, without the stages whose phase the rules lack, and with the phases that they add.
fn rows(rules: &Rules) -> Vec<Row<'_>> {
    let mut rows = Vec::new();
    for &(stage, steps) in PIPELINE {
        let phase = rules.phase(if stage == Stage::Presimplify { Stage::Simplify } else { stage });
        let needs_phase = steps.iter().any(|step| matches!(step, Rewrite(_) | InTurns(_)));
        let row = Row { name: stage.name(), phase: phase.filter(|_| needs_phase), steps };
        let mut pending = Vec::from_iter((phase.is_some() || !needs_phase).then_some(row));
        while let Some(row) = pending.pop() {
            let own = row.phase.map(|phase| &phase.term.name).filter(|&name| name == row.name);
            let follows = |next: &&Phase| own.is_some() && next.after.as_ref() == own;
            let added = |phase| Row { phase: Some(phase), name: &phase.term.name, steps: &[Rewrite(always)] };
            pending.extend(rules.phases().iter().rev().filter(follows).map(added));
            rows.push(row);
        }
    }
    rows
}

/// The names of the stages, in the order in which they run.
pub fn stages(rules: &Rules) -> Vec<&str> {
    rows(rules).into_iter().map(|row| row.name).collect()
}

/// Runs one phase on every function of a checked module.
pub fn run_phase(module: &mut Module, phase: &Phase, context: &mut Context<'_>) -> Result<(), Error> {
    Rewrite(always).run(module, Some(phase), context)
}

impl Step {
    fn run(self, module: &mut Module, phase: Option<&Phase>, context: &mut Context<'_>) -> Result<(), Error> {
        match self {
            Whole(work) => work(module, context),
            InTurns(work) => phase.map_or(Ok(()), |phase| work(module, phase, context)),
            Each(has_work, passes) => for_each_function(module, context, |_, function, globals, context| {
                for pass in if has_work(function, globals.data, context) { passes } else { &[] } {
                    if pass(function, globals.data, context)? {
                        cfg::propagate_copies(function, context.rules);
                    }
                }
                Ok(())
            }),
            Rewrite(has_work) => for_each_function(module, context, |_, function, globals, context| {
                let phase = phase.filter(|_| has_work(function, globals.data, context));
                phase.map_or(Ok(()), |phase| rewrite_function(Moment::Usual, function, globals, phase, context))
            }),
        }
    }
}

/// Takes a checked module through the stages that it has not seen, up to `last` or the end.
///
/// The result is always checked. With `checks_each_stage`, so is every step on the way.
pub fn run(
    module: &mut Module,
    last: Option<&str>,
    checks_each_stage: bool,
    context: &mut Context<'_>,
) -> Result<(), Error> {
    let rows = rows(context.rules);
    let count_through = |name: &str, line| {
        rows.iter().position(|row| row.name == name).map(|index| index + 1).ok_or_else(|| {
            let help = format!("the stages are {}", stages(context.rules).join(", "));
            Error::invalid(line, format!("there is no stage `{name}`")).with_help(help)
        })
    };
    let start = module.after.as_deref().map_or(Ok(0), |name| count_through(name, module.after_line))?;
    let end = last.map_or(Ok(rows.len()), |name| count_through(name, 0))?;
    if let Some((done, last)) = module.after.as_ref().zip(last).filter(|_| end < start) {
        return Err(Error::invalid(module.after_line, format!("this is after `{done}`, which follows `{last}`")));
    }
    if start >= count_through(Stage::Flatten.name(), 0)? {
        check_is_flat(module)?;
    }
    for Function { bounds, .. } in &module.functions {
        context.target.check_bounds(*bounds).map_err(|message| Error::invalid(bounds.line, message))?;
    }
    for (index, row) in rows.iter().enumerate().take(end).skip(start) {
        row.steps.iter().try_for_each(|step| step.run(module, row.phase, context))?;
        module.after = Some(row.name.to_owned());
        if checks_each_stage || index + 1 == end {
            ir::check(module, context.rules).map_err(|error| {
                Error::new(ErrorKind::Rules, error.line, format!("after `{}`: {}", row.name, error.message))
            })?;
        }
    }
    if end == rows.len() { check_features(module, context) } else { Ok(()) }
}

/// No rule makes an operation that the target lacks, but IR text may have one.
fn check_features(module: &Module, context: &Context<'_>) -> Result<(), Error> {
    module.functions.iter().flat_map(Function::insts).try_for_each(|inst| {
        let op = context.rules.op(inst.op);
        op.lacks(|feature| context.target.supports(feature)).map_or(Ok(()), |feature| {
            let help = "choose a newer `--arch`, or start from IR that has not been lowered".to_owned();
            Err(Error::unsupported(inst.line, format!("`{}` needs {feature}", op.name)).with_help(help))
        })
    })
}

/// The rules of later phases are proved for other types only.
fn check_is_flat(module: &Module) -> Result<(), Error> {
    let has_aggregate = |function: &&Function| {
        let signature = function.params.iter().chain(&function.results).map(|param| param.ty);
        signature.chain(function.types.iter().copied()).any(|ty| module.aggregates.field_count(ty).is_some())
    };
    module.functions.iter().find(has_aggregate).map_or(Ok(()), |function| {
        Err(Error::invalid(function.line, format!("`%{}` has an aggregate after the `flatten` stage", function.name)))
    })
}
