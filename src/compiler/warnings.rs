//! Why a rule of the user's has not done all that they would expect.

use std::collections::BTreeSet;

use isleta_dsl::{Diagnostic, Rule, RuleSet, Severity, Source};
use isleta_engine::{Error, Exhaustion, Resource, Trace, ir};
use isleta_terms::RuleName;

use crate::backend::Backend;

/// Cranelift's rules are written for an optimizer that cuts them short, so running out is nothing odd for them.
fn is_users_own(rule: &Rule) -> bool {
    rule.is_user && !rule.is_in_dialect
}

fn warning(line: u32, message: String, help: &str, source: Option<&Source>) -> Diagnostic {
    let mut warning = Error::invalid(line, message).with_help(help.to_owned()).diagnostic(source);
    warning.severity = Severity::Warning;
    warning
}

pub(super) fn has_own_rules(rules: &RuleSet) -> bool {
    rules.rules().any(is_users_own)
}

/// For IR text that is past the phase of every rule of the user's.
pub(super) fn of_past_phases(backend: &Backend, module: &ir::Module, source: Option<&Source>) -> Option<Diagnostic> {
    let (rules, done) = (&backend.rules.set, module.after.as_ref()?);
    let own = rules.rule_ids().filter(|&id| rules.rule(id).is_user);
    let phases: BTreeSet<_> = own.filter_map(|id| Some(&*rules.phase_of(id)?.term.name)).collect();
    let is_due = backend.stages_left(module)[1..].iter().any(|stage| phases.contains(stage));
    let message = format!("this is after `{done}`, so the added rules have no phase left");
    (!phases.is_empty() && !is_due).then(|| warning(module.after_line, message, "start from earlier IR", source))
}

/// Compiles once more, with a trace, and names each rule of the user's that has used up a budget.
pub(super) fn of_budgets(backend: &Backend, mut module: ir::Module, source: Option<&Source>) -> Vec<Diagnostic> {
    let (rules, mut trace, mut named) = (&backend.rules.set, Trace::default(), BTreeSet::new());
    _ = backend.advance(&mut module, None, Some(&mut trace));
    let of_spender = |Exhaustion { phase, line, resource, rule }| {
        let rule = RuleName::of(rules, rule.filter(|&id| is_users_own(rules.rule(id)) && named.insert(id))?);
        let help = match resource {
            Resource::Recursion => "a helper may recurse without end; if not, `--max-recursion` raises the limit",
            _ => "its result may match again without end; the code is valid, but less optimized",
        };
        Some(warning(line, format!("{rule} used up the budget of {} in `{phase}`", resource.name()), help, source))
    };
    trace.exhaustions.into_iter().filter_map(of_spender).collect()
}
