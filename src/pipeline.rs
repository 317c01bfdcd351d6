//! The stages that take a module from its import to target operations.

use isleta_dsl::{Phase, RuleSet};
use isleta_engine::ir::{self, Function, Module};
use isleta_engine::{Context, Error, ErrorKind, check_writes, expand_calls, flatten, has_neighbouring_accesses};
use isleta_engine::{apply_convention, pack_printed_values, remove_tail_calls};
use isleta_engine::{inline_calls, lower, reduce, restructure, run_phase, simplify, tidy};
use isleta_engine::{is_wide, pack, presimplify, retry_atomics};

#[derive(Clone, Copy)]
pub(crate) enum Stage<'a> {
    Import,
    Classify,
    Flatten,
    Presimplify(&'a Phase),
    Pack,
    Inline,
    Restructure,
    Reduce,
    Abi,
    Rules(&'a Phase),
}

/// All stages in order. A phase that a rule file declares runs right after the one that it names.
pub(crate) fn stages(rules: &RuleSet) -> Vec<Stage<'_>> {
    let mut stages = vec![Stage::Import, Stage::Classify];
    add_phase("expand", rules, &mut stages);
    stages.push(Stage::Flatten);
    stages.extend(rules.phases().iter().find(|phase| phase.term.name == "simplify").map(Stage::Presimplify));
    stages.push(Stage::Pack);
    add_phase("split", rules, &mut stages);
    stages.extend([Stage::Inline, Stage::Restructure]);
    add_phase("simplify", rules, &mut stages);
    stages.push(Stage::Reduce);
    add_phase("merge", rules, &mut stages);
    stages.push(Stage::Abi);
    add_phase("legalize", rules, &mut stages);
    add_phase("lower", rules, &mut stages);
    stages
}

fn add_phase<'a>(name: &str, rules: &'a RuleSet, stages: &mut Vec<Stage<'a>>) {
    let mut pending: Vec<_> =
        rules.phases().iter().filter(|phase| phase.term.name == name && phase.after.is_none()).collect();
    while let Some(phase) = pending.pop() {
        stages.push(Stage::Rules(phase));
        pending.extend(rules.phases().iter().rev().filter(|next| next.after.as_ref() == Some(&phase.term.name)));
    }
}

impl<'a> Stage<'a> {
    pub fn name(self) -> &'a str {
        match self {
            Self::Import => "import",
            Self::Classify => "classify",
            Self::Inline => "inline",
            Self::Flatten => "flatten",
            Self::Presimplify(_) => "presimplify",
            Self::Pack => "pack",
            Self::Restructure => "restructure",
            Self::Reduce => "reduce",
            Self::Abi => "abi",
            Self::Rules(phase) => &phase.term.name,
        }
    }

    fn run(self, module: &mut Module, context: &mut Context<'_>) -> Result<(), Error> {
        let rules = context.rules;
        match self {
            Self::Import => pack_printed_values(module, rules).and_then(|()| remove_tail_calls(module, rules)),
            Self::Classify => apply_convention(module, context),
            Self::Flatten => {
                retry_atomics(module, rules)?;
                module.functions.iter_mut().for_each(tidy);
                flatten(module, rules).and_then(|()| check_writes(module, rules))
            }
            Self::Presimplify(phase) => presimplify(module, phase, context),
            Self::Pack => pack(module, rules),
            Self::Inline => {
                module.functions.iter_mut().for_each(tidy);
                inline_calls(module, context).map(drop)
            }
            Self::Restructure => restructure(module, context),
            Self::Reduce => reduce(module, context),
            // Inlining may have sent a signature's `i128` across an edge.
            Self::Abi => pack(module, rules).and_then(|()| expand_calls(module, rules)),
            Self::Rules(phase) => match phase.term.name.as_str() {
                "simplify" => simplify(module, phase, context),
                "lower" => lower(module, phase, context),
                "expand" => run_phase(module, phase, context, |function, _| has_work(function, phase)),
                "split" => run_phase(module, phase, context, |function, _| needs_splitting(function, phase, rules)),
                "merge" => {
                    run_phase(module, phase, context, |function, data| has_neighbouring_accesses(function, rules, data))
                }
                _ => run_phase(module, phase, context, |_, _| true),
            },
        }
    }
}

fn has_work(function: &Function, phase: &Phase) -> bool {
    function.insts().any(|inst| phase.term.tree.may_match(inst.op))
}

/// Whether a function has a wide value, or an operation that no later phase would lower.
fn needs_splitting(function: &Function, split: &Phase, rules: &RuleSet) -> bool {
    let is_later = |phase: &&Phase| matches!(phase.term.name.as_str(), "legalize" | "lower");
    let later: Vec<_> = rules.phases().iter().filter(is_later).collect();
    let is_its_own = |op| split.term.tree.names(op) && !later.iter().any(|phase| phase.term.tree.names(op));
    function.types.iter().copied().any(is_wide) || function.insts().any(|inst| is_its_own(inst.op))
}

/// Takes a checked module through the stages that it has not seen, up to `last` or the end.
///
/// The result is always checked. With `checks_each_stage`, so is every step on the way.
pub(crate) fn run(
    module: &mut Module,
    last: Option<&str>,
    checks_each_stage: bool,
    context: &mut Context<'_>,
) -> Result<(), Error> {
    let stages = stages(context.rules);
    let count_through = |name: &str, line| {
        stages.iter().position(|stage| stage.name() == name).map(|index| index + 1).ok_or_else(|| {
            let names: Vec<_> = stages.iter().map(|stage| stage.name()).collect();
            Error::invalid(line, format!("there is no stage `{name}`"))
                .with_help(format!("the stages are {}", names.join(", ")))
        })
    };
    let start = module.after.as_deref().map_or(Ok(0), |name| count_through(name, module.after_line))?;
    let end = last.map_or(Ok(stages.len()), |name| count_through(name, 0))?;
    if let Some((done, last)) = module.after.as_ref().zip(last).filter(|_| end < start) {
        return Err(Error::invalid(module.after_line, format!("this is after `{done}`, which follows `{last}`")));
    }
    if start >= count_through("flatten", 0)? {
        check_is_flat(module)?;
    }
    for (index, stage) in stages.iter().enumerate().take(end).skip(start) {
        stage.run(module, context)?;
        module.after = Some(stage.name().to_owned());
        if checks_each_stage || index + 1 == end {
            ir::check(module, context.rules).map_err(|error| {
                Error::new(ErrorKind::Rules, error.line, format!("after `{}`: {}", stage.name(), error.message))
            })?;
        }
    }
    if end == stages.len() { check_features(module, context) } else { Ok(()) }
}

/// No rule makes an operation that the target lacks, but IR text may have one.
fn check_features(module: &Module, context: &Context<'_>) -> Result<(), Error> {
    module.functions.iter().flat_map(Function::insts).try_for_each(|inst| {
        let op = context.rules.op(inst.op);
        op.needs.as_ref().filter(|feature| !(context.supports)(feature)).map_or(Ok(()), |feature| {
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
