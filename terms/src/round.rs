//! One round: all rules meet all classes through one match tree, and each match is applied at once.
//!
//! Matching reads the index, so no rule sees what another has made in the same round, and the order of the rules
//! does not show. A match whose nodes are all as they were when its rule last ran is skipped.

use isleta_dsl::{Expr, MatchTree, Primitive, Register, Rule, RuleId, Step, Word};

use crate::evaluate::Evaluator;
use crate::graph::{Id, Node};
use crate::index::with_op;

/// What a run keeps of one rule.
#[derive(Clone, Copy, Default)]
pub(crate) struct Account {
    /// It has met all matches whose nodes were last changed before this time.
    pub seen_until: u32,
    /// How many more changes it may make in this round.
    pub quota_left: u32,
    /// It has had to leave a match in this round.
    pub is_cut: bool,
    pub matched: u64,
    pub applied: u64,
    pub nodes: u64,
}

/// Whether its matches and results depend on the matched nodes alone.
pub(crate) fn is_local(rule: &Rule) -> bool {
    fn is_plain(expr: &Expr) -> bool {
        match expr {
            Expr::Constant(_) | Expr::Register(_) => true,
            Expr::Call(..) | Expr::Primitive(Primitive::Missing(_), _) => false,
            Expr::Let(bindings, body) => bindings.iter().all(|(_, value)| is_plain(value)) && is_plain(body),
            Expr::Op(_, parts, _) | Expr::Variant(_, parts) | Expr::Primitive(_, parts) => parts.iter().all(is_plain),
        }
    }
    let has_plain_guard = |step: &Step| match step {
        Step::Compute { expr: Expr::Op(..), .. } => false,
        Step::Compute { expr, .. } => is_plain(expr),
        _ => true,
    };
    starts_with_root(rule) && rule.steps.iter().all(has_plain_guard) && is_plain(&rule.result)
}

pub(crate) fn starts_with_root(rule: &Rule) -> bool {
    matches!(rule.steps.first(), Some(Step::Node { value: 0, .. }))
}

pub(crate) struct Round<'a, 'b> {
    pub evaluator: Evaluator<'a>,
    pub accounts: &'b mut [Account],
    pub max_nodes: usize,
    /// The node that each [`Step::Node`] on the way has matched.
    pub path: Vec<Id>,
}

impl Round<'_, '_> {
    /// `None` if it was stopped early.
    pub fn run(&mut self, tree: &MatchTree, registers: usize) -> Option<()> {
        let mut frame = vec![0; registers];
        self.evaluator.index.classes().iter().try_for_each(|&class| {
            frame[0] = class.into();
            self.walk(tree, &mut frame, 0)
        })
    }

    /// `changed_at` is the latest among the nodes on the way.
    fn walk(&mut self, tree: &MatchTree, frame: &mut [Word], changed_at: u32) -> Option<()> {
        for &rule in &tree.rules {
            if changed_at >= self.accounts[rule.index()].seen_until {
                self.apply(rule, frame)?;
            }
        }
        let index = self.evaluator.index;
        for (register, cases) in &tree.switches {
            let class = index.class(frame[*register]).unwrap_or_default();
            for case in cases {
                for entry in with_op(class, case.op) {
                    self.evaluator.spend_step()?;
                    self.evaluator.load(&entry.node, &mut frame[case.out..]);
                    self.path.push(entry.id);
                    self.walk(&case.next, frame, changed_at.max(entry.changed_at))?;
                    self.path.pop();
                }
            }
        }
        for (register, words) in &tree.lookups {
            if let Ok(found) = words.binary_search_by_key(&frame[*register], |entry| entry.0) {
                self.walk(&words[found].1, frame, changed_at)?;
            }
        }
        for (step, next) in &tree.tests {
            if self.evaluator.passes(step, frame) {
                self.walk(next, frame, changed_at)?;
            }
        }
        self.evaluator.halt.is_none().then_some(())
    }

    fn apply(&mut self, id: RuleId, frame: &mut [Word]) -> Option<()> {
        let (rule, class, graph) = (self.evaluator.rules.rule(id), frame[0] as Id, &*self.evaluator.graph);
        let has_root = starts_with_root(rule);
        if !has_root && graph.language.constructor(graph.node(class).op).sort != graph.language.sort_of_rule(id) {
            return Some(());
        }
        let account = &mut self.accounts[id.index()];
        if account.quota_left == 0 {
            account.is_cut = true;
            return Some(());
        }
        account.matched += 1;
        let (changes, nodes) = (graph.changes, graph.members().len());
        self.evaluator.has_subsumed = false;
        if let Some(result) = self.evaluator.compute(&rule.result, frame) {
            self.unite(id, frame, result as Id);
            if self.evaluator.has_subsumed && has_root && self.path[0] != result as Id {
                self.evaluator.graph.hide(self.path[0]);
            }
        }
        let (graph, account) = (&*self.evaluator.graph, &mut self.accounts[id.index()]);
        if graph.changes != changes {
            account.quota_left -= 1;
            account.applied += 1;
            account.nodes += (graph.members().len() - nodes) as u64;
        }
        (graph.members().len() <= self.max_nodes && self.evaluator.halt.is_none()).then_some(())
    }

    #[inline]
    fn unite(&mut self, id: RuleId, frame: &[Word], result: Id) {
        let (graph, class) = (&mut *self.evaluator.graph, frame[0] as Id);
        let (from, to) = match graph.proofs.is_some() && graph.find(class) != graph.find(result) {
            true => self.exact_sides(self.evaluator.rules.rule(id), frame.to_vec()).unwrap_or((class, result)),
            false => (class, result),
        };
        self.evaluator.graph.union(from, to, Some(id));
    }

    /// Ids whose terms in a proof are the very instances of the rule's two sides.
    #[cold]
    fn exact_sides(&mut self, rule: &Rule, mut frame: Vec<Word>) -> Option<(Id, Id)> {
        let from = self.instance(rule, 0, &mut frame, &mut vec![false; rule.registers]);
        // The result is computed a second time, which must neither fail nor count.
        let steps_left = std::mem::replace(&mut self.evaluator.steps_left, u64::MAX);
        self.evaluator.is_exact = true;
        let to = self.evaluator.compute(&rule.result, &mut frame);
        (self.evaluator.is_exact, self.evaluator.steps_left) = (false, steps_left);
        Some((from, to? as Id))
    }

    /// Puts in a register the id of what the pattern says of it, and gives that.
    fn instance(&mut self, rule: &Rule, register: Register, frame: &mut [Word], is_seen: &mut [bool]) -> Id {
        if std::mem::replace(&mut is_seen[register], true) {
            return frame[register] as Id;
        }
        let nodes = rule.steps.iter().filter_map(|step| match *step {
            Step::Node { value, out, .. } => Some((value, out)),
            _ => None,
        });
        let matched = nodes.zip(self.path.iter().copied()).find(|((value, _), _)| *value == register);
        let twin = rule.steps.iter().find_map(|step| match *step {
            Step::SameValue(first, again) if again == register => Some(first),
            _ => None,
        });
        if let Some(((_, out), id)) = matched {
            let mut node: Node = *self.evaluator.graph.node(id);
            for field in self.evaluator.graph.shape(node.op).terms() {
                node.fields[field] = self.instance(rule, out + field, frame, is_seen);
            }
            frame[register] = self.evaluator.graph.alias(node, id).into();
        } else if let Some(first) = twin {
            frame[register] = self.instance(rule, first, frame, is_seen).into();
        }
        frame[register] as Id
    }
}
