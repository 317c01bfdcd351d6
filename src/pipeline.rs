//! The stages that take a module from its import to target operations.

use isleta_dsl::{Phase, RuleSet};
use isleta_engine::ir::{self, Module};
use isleta_engine::{Context, Error, ErrorKind, expand_calls, inline_calls, rotate_loops, run_phase, tidy};

#[derive(Clone, Copy)]
pub(crate) enum Stage<'a> {
    Import,
    Inline,
    Rotate,
    Abi,
    Rules(&'a Phase),
}

/// All stages in order. A phase that a rule file declares runs right after the one that it names.
pub(crate) fn stages(rules: &RuleSet) -> Vec<Stage<'_>> {
    let mut stages = vec![Stage::Import, Stage::Inline];
    add_phase("simplify", rules, &mut stages);
    stages.extend([Stage::Rotate, Stage::Abi]);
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
            Self::Inline => "inline",
            Self::Rotate => "rotate",
            Self::Abi => "abi",
            Self::Rules(phase) => &phase.term.name,
        }
    }

    fn run(self, module: &mut Module, context: &mut Context<'_>) -> Result<(), Error> {
        match self {
            Self::Import => Ok(()),
            Self::Inline => {
                module.functions.iter_mut().for_each(tidy);
                inline_calls(module, context)
            }
            Self::Rotate => module.functions.iter_mut().try_for_each(|function| rotate_loops(function, context)),
            Self::Abi => expand_calls(module, context.rules),
            Self::Rules(phase) => run_phase(module, phase, context),
        }
    }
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
    let start = module.after.as_deref().map_or(Ok(0), |name| count_through(name, 1))?;
    let end = last.map_or(Ok(stages.len()), |name| count_through(name, 0))?;
    for (index, stage) in stages.iter().enumerate().take(end).skip(start) {
        stage.run(module, context)?;
        module.after = Some(stage.name().to_owned());
        if checks_each_stage || index + 1 == end {
            ir::check(module, context.rules).map_err(|error| {
                Error::new(ErrorKind::Rules, error.line, format!("after `{}`: {}", stage.name(), error.message))
            })?;
        }
    }
    Ok(())
}
