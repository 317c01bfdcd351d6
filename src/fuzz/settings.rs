//! Changes to a rule set under which every program must keep its meaning.

use isleta_dsl::{OpId, RuleId, RuleSet};
use isleta_engine::Question;
use proptest::prelude::RngExt;
use proptest::test_runner::TestRng;

use crate::backend::Backend;

#[derive(Clone, Default)]
pub(super) struct Settings {
    disabled: Vec<RuleId>,
    costs: Vec<(OpId, u32)>,
}

fn is_required(rules: &RuleSet, id: RuleId) -> bool {
    rules.phase_of(id).is_some_and(|phase| phase.is_required || phase.lowers)
}

fn is_policy(helper: &str) -> bool {
    Question::ALL.iter().any(|question| question.is_policy() && question.name() == helper)
}

impl Settings {
    /// Other helpers than policies keep their rules, since each of those may rely on the ones before it.
    pub fn random(rules: &RuleSet, random: &mut TestRng) -> Self {
        let [optional, priced] =
            [[0.05, 0.2, 0.5, 0.95], [0.0, 0.1, 0.5, 1.0]].map(|odds| odds[random.random_range(0..4)]);
        let odds = |id: RuleId| match rules.term_of(id) {
            _ if !rules.is_enabled(id) => 0.0,
            _ if is_required(rules, id) => 0.02,
            Some(term) if rules.phase_of(id).is_some() || is_policy(&term.name) => optional,
            _ => 0.0,
        };
        let disabled = rules.rule_ids().filter(|&id| random.random_bool(odds(id))).collect();
        let mut cost = || random.random_bool(priced).then(|| random.random_range(0..12));
        Self { disabled, costs: rules.ops().filter_map(|(id, _)| Some((id, cost()?))).collect() }
    }

    pub fn apply(&self, backend: &Backend) -> Backend {
        let mut backend = backend.clone();
        self.disabled.iter().for_each(|&rule| backend.rules.set.set_enabled(rule, false));
        self.costs.iter().for_each(|&(op, cost)| backend.rules.set.set_cost(op, cost));
        backend
    }

    /// A backend to which these settings were applied, with the rules of required phases that they disable.
    pub fn with_required_rules(&self, backend: &Backend) -> Backend {
        let mut restored = backend.clone();
        for &rule in self.disabled.iter().filter(|&&rule| is_required(&backend.rules.set, rule)) {
            restored.rules.set.set_enabled(rule, true);
        }
        restored
    }

    /// Turns the rules of required phases on again. Gives whether any was off.
    pub fn keep_required_rules(&mut self, rules: &RuleSet) -> bool {
        self.disabled.extract_if(.., |&mut id| is_required(rules, id)).count() > 0
    }

    /// Drops each change without which a test still fails, in large runs first.
    pub fn shrink(&mut self, still_fails: impl Fn(&Self) -> bool) {
        self.costs = fewest(&self.costs, |costs| still_fails(&Self { costs, ..self.clone() }));
        self.disabled = fewest(&self.disabled, |disabled| still_fails(&Self { disabled, ..self.clone() }));
    }

    pub fn disabled_names(&self, rules: &RuleSet) -> Vec<String> {
        self.disabled.iter().map(|&id| rules.rule(id).name.clone()).collect()
    }

    pub fn cost_forms(&self, rules: &RuleSet) -> String {
        self.costs.iter().map(|&(op, cost)| format!("(cost {} {cost})\n", rules.op(op).name)).collect()
    }
}

fn fewest<T: Clone>(items: &[T], suffice: impl Fn(Vec<T>) -> bool) -> Vec<T> {
    let (mut items, mut run) = (items.to_vec(), items.len());
    while run > 0 {
        for start in (0..items.len()).step_by(run).rev() {
            let fewer = [&items[..start], &items[items.len().min(start + run)..]].concat();
            if suffice(fewer.clone()) {
                items = fewer;
            }
        }
        run /= 2;
    }
    items
}
