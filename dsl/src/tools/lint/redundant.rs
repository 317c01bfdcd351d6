//! Rules that add nothing: duplicates, those that an earlier rule always cuts off, and those that only grow a term.

use std::cmp::Reverse;

use super::symbolic::{Cover, Instance};
use super::{Finding, Lint, LintedFiles};
use crate::model::rule::{Rule, RuleId};
use crate::model::rule_set::{Helper, Phase, RuleSet};

pub(super) fn check(rules: &RuleSet, files: LintedFiles<'_>) -> Vec<Finding> {
    let phases = rules.phases().iter().map(|phase| (&phase.term, Some(phase)));
    let mut findings = Vec::new();
    for (term, phase) in phases.chain(rules.helpers.iter().map(|helper| (helper, None))) {
        let checker = Checker { rules, files, term, phase };
        findings.extend(checker.enabled().filter(|&id| files.wants(rules.rule(id))).filter_map(|id| checker.check(id)));
    }
    findings
}

/// Compares the rules of one term.
struct Checker<'a> {
    rules: &'a RuleSet,
    files: LintedFiles<'a>,
    term: &'a Helper,
    phase: Option<&'a Phase>,
}

impl Checker<'_> {
    fn enabled(&self) -> impl Iterator<Item = RuleId> {
        self.term.rules.iter().copied().filter(|&id| self.rules.is_enabled(id))
    }

    fn check(&self, id: RuleId) -> Option<Finding> {
        let rule = self.rules.rule(id);
        let mut instance = Instance::of(self.rules, rule)?;
        let mut others = self.enabled().filter(|&other| other != id);
        others.find_map(|other| self.compare(id, &mut instance, other)).or_else(|| self.check_growth(rule, &instance))
    }

    /// Whether `other` leaves the rule `id` nothing to do.
    fn compare(&self, id: RuleId, instance: &mut Instance<'_>, other_id: RuleId) -> Option<Finding> {
        let (rule, other) = (self.rules.rule(id), self.rules.rule(other_id));
        let is_effect = self.phase.is_some() && instance.rewrites_an_effect();
        if rule.sort != other.sort || (is_effect && !other.names_its_operation()) {
            return None;
        }
        let Cover { gives_the_same, replaces, may_give_nothing } = instance.covered_by(other)?;
        let is_earlier = other_id < id;
        let all_apply = self.rules.fact_of(id).is_some();
        let is_final = is_effect || self.phase.map_or(!all_apply, |phase| replaces && phase.stops_at_subsume);
        let (name, other_name) = (&rule.name, &other.name);
        if gives_the_same {
            let back = Instance::of(self.rules, other).and_then(|mut instance| instance.covered_by(rule));
            if back.is_some_and(|cover| cover.gives_the_same) {
                let message = format!("rule `{name}` is a duplicate of `{other_name}`");
                let help =
                    "remove one; names of variables do not count, and commutative operands match either way round";
                // A higher priority can be meant to get ahead of a third rule.
                let rank = |rule: &Rule, id| {
                    (
                        is_final.then_some(Reverse(rule.priority)),
                        self.files.wants(rule),
                        rule.file.clone(),
                        rule.line,
                        id,
                    )
                };
                let is_the_copy = rank(rule, id) > rank(other, other_id);
                return self.finding(Lint::DuplicateRule, rule, message, help, other).filter(|_| is_the_copy);
            }
            if is_earlier || !is_final {
                let message = format!("rule `{name}` is a special case of `{other_name}`");
                let help = "remove it; the other rule gives the same result wherever this one matches";
                return self.finding(Lint::DuplicateRule, rule, message, help, other);
            }
        }
        // A later round of saturation tries every rule again, and replaces nothing.
        let gets_another_turn = self.phase.is_some_and(|phase| phase.saturates) && !is_effect;
        // A helper fails with its first match, where a phase goes on to the next.
        if !is_earlier || !is_final || (may_give_nothing && self.phase.is_some()) || gets_another_turn {
            return None;
        }
        let message = format!("rule `{name}` never applies, because `{other_name}` always comes first");
        let help = format!("give it a priority above {}, or remove it", other.priority);
        self.finding(Lint::ShadowedRule, rule, message, &help, other)
    }

    fn finding(&self, lint: Lint, rule: &Rule, message: String, help: &str, other: &Rule) -> Option<Finding> {
        let mut finding = lint.at(self.files.locate(rule)?, message, help);
        finding.warning.related = self.files.locate(other).map(|place| Box::new((place, "the other rule".to_owned())));
        Some(finding)
    }

    fn check_growth(&self, rule: &Rule, instance: &Instance<'_>) -> Option<Finding> {
        let phase = self.phase?;
        let (message, help) = if instance.gives_back_its_input() {
            (
                "gives back what it matched",
                "remove it; operands that are declared commutative match either way round without a rule",
            )
        } else if !phase.is_required && !instance.rewrites_an_effect() && instance.result_holds_input() {
            let help =
                "its result holds all that it matched and more, so it is never cheaper; write it the other way round";
            ("only grows the graph", help)
        } else {
            return None;
        };
        Some(Lint::GrowingRule.at(self.files.locate(rule)?, format!("rule `{}` {message}", rule.name), help))
    }
}
