//! All rules of a term as one tree, in which rules share the steps that they start with.

use serde::{Deserialize, Serialize};

use crate::model::op::OpId;
use crate::model::rule::{Register, RuleId, Step, Word};
use crate::model::rule_set::RuleSet;

/// What is left to match once the steps on the way here have succeeded.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct MatchTree {
    /// The rules that have matched.
    pub rules: Vec<RuleId>,
    /// For a register that holds a value, where each operation leads. Cases are sorted by operation.
    pub switches: Vec<(Register, Vec<Case>)>,
    /// For a register, where each word that a [`Step::Is`] asks for leads. Words are sorted.
    pub lookups: Vec<(Register, Vec<(Word, MatchTree)>)>,
    /// Where each other step leads.
    pub tests: Vec<(Step, MatchTree)>,
}

/// A [`Step::Node`] in a switch.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Case {
    /// The operation.
    pub op: OpId,
    /// Whether commutative operands are tried both ways round.
    pub both_orders: bool,
    /// The first register for its operands.
    pub out: Register,
    /// What is left to match.
    pub next: MatchTree,
}

impl MatchTree {
    /// The tree of some rules.
    pub fn of(rules: &RuleSet, ids: &[RuleId]) -> Self {
        let mut tree = Self::default();
        ids.iter().for_each(|&id| tree.insert(&rules.rule(id).steps, id));
        tree
    }

    /// Whether a rule could match a node with this operation. It is quick, and may say yes when none will.
    #[inline]
    pub fn may_match(&self, op: OpId) -> bool {
        !self.rules.is_empty() || !self.lookups.is_empty() || !self.tests.is_empty() || self.names(op)
    }

    /// Whether the pattern of some rule starts with this operation.
    pub fn names(&self, op: OpId) -> bool {
        self.switches.iter().any(|(_, cases)| cases.binary_search_by_key(&op, |case| case.op).is_ok())
    }

    /// One of the rules that it leads to.
    pub fn any_rule(&self) -> Option<RuleId> {
        let cases = self.switches.iter().flat_map(|(_, cases)| cases).map(|case| &case.next);
        let found = self.lookups.iter().flat_map(|(_, words)| words).map(|(_, next)| next);
        let mut below = cases.chain(found).chain(self.tests.iter().map(|(_, next)| next));
        self.rules.first().copied().or_else(|| below.next()?.any_rule())
    }

    pub(crate) fn renumber(&mut self, new_id: &impl Fn(RuleId) -> RuleId) {
        self.rules.iter_mut().for_each(|rule| *rule = new_id(*rule));
        let cases = self.switches.iter_mut().flat_map(|(_, cases)| cases).map(|case| &mut case.next);
        let found = self.lookups.iter_mut().flat_map(|(_, words)| words).map(|(_, next)| next);
        cases.chain(found).chain(self.tests.iter_mut().map(|(_, next)| next)).for_each(|next| next.renumber(new_id));
    }

    pub(crate) fn insert(&mut self, steps: &[Step], rule: RuleId) {
        steps.iter().fold(self, Self::child).rules.push(rule);
    }

    fn child(&mut self, step: &Step) -> &mut Self {
        match *step {
            Step::Node { value, op, both_orders, out } => {
                let case = Case { op, both_orders, out, next: Self::default() };
                let key = |case: &Case| (case.op, case.both_orders, case.out);
                &mut sorted_entry(entry(&mut self.switches, &value), case, key).next
            }
            Step::Is(register, word) => {
                &mut sorted_entry(entry(&mut self.lookups, &register), (word, Self::default()), |entry| entry.0).1
            }
            _ => entry(&mut self.tests, step),
        }
    }
}

/// The entry that has the key of `new`, which is added if there is none.
fn sorted_entry<T, K: Ord>(entries: &mut Vec<T>, new: T, key: impl Fn(&T) -> K) -> &mut T {
    match entries.binary_search_by_key(&key(&new), key) {
        Ok(index) => &mut entries[index],
        Err(index) => entries.insert_mut(index, new),
    }
}

fn entry<'a, K: PartialEq + Clone, V: Default>(entries: &'a mut Vec<(K, V)>, key: &K) -> &'a mut V {
    let index = entries.iter().position(|entry| entry.0 == *key).unwrap_or_else(|| {
        entries.push((key.clone(), V::default()));
        entries.len() - 1
    });
    &mut entries[index].1
}
