//! One round: all rules meet all classes through one match tree, and each match is applied at once.
//!
//! Matching reads the index, so no rule sees what another has made in the same round, and the order of the rules
//! does not show. A match whose nodes are all as they were when its rule last ran is skipped.

use isleta_dsl::language::{Candidates, MAX_OPERANDS, TermPrimitive};
use isleta_dsl::{Case, Expr, MatchTree, Primitive, Register, Rule, RuleId, Step};
use rustc_hash::FxHashSet;

use crate::evaluate::{Evaluator, Halt, load};
use crate::graph::{Id, Node};
use crate::index::Group;
use crate::proof::Cause;

/// What a run keeps of one rule.
#[derive(Clone, Copy, Default)]
pub(crate) struct Account {
    /// It has met all matches whose nodes were last changed before this time.
    pub seen_until: u32,
    /// How many more changes it may make in this round.
    pub quota_left: u32,
    /// It has had to leave a match in this round.
    pub is_cut: bool,
    /// Its matches and results depend on the matched nodes alone.
    pub is_local: bool,
    has_root: bool,
    /// It can match one list in many ways.
    splits_lists: bool,
    pub matched: u64,
    pub applied: u64,
    pub nodes: u64,
}

impl Account {
    pub fn of(rule: &Rule) -> Self {
        let splits =
            |it: &Expr| matches!(it, Expr::Primitive(Primitive::Term(TermPrimitive::Each(Candidates::Suffixes)), _));
        let splits_lists = rule.expressions().any(splits);
        Self { is_local: is_local(rule), has_root: starts_with_root(rule), splits_lists, ..Self::default() }
    }
}

/// A change in the facts of a class counts as one in its nodes and in their users.
fn is_local(rule: &Rule) -> bool {
    let has_let = rule.expressions().any(|expr| matches!(expr, Expr::Let(..)));
    let is_plain = |expr: &Expr| match expr {
        Expr::Primitive(Primitive::Term(TermPrimitive::Fact(_)), parts) => {
            !has_let && matches!(parts[..], [Expr::Register(_)])
        }
        Expr::Call(..) | Expr::Primitive(Primitive::Missing(_) | Primitive::Term(TermPrimitive::Each(_)), _) => false,
        _ => true,
    };
    let builds =
        |expr: &Expr| matches!(expr, Expr::Op(..) | Expr::Primitive(Primitive::Term(TermPrimitive::Append), _));
    let has_building_guard = |step: &Step| matches!(step, Step::Compute { expr, .. } if expr.descendants().any(builds));
    starts_with_root(rule) && !rule.steps.iter().any(has_building_guard) && rule.expressions().all(is_plain)
}

pub(crate) fn starts_with_root(rule: &Rule) -> bool {
    matches!(rule.steps.first(), Some(Step::Node { value: 0, .. }))
}

/// What is done with the result of a rule.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    /// It joins the class.
    Rewrite,
    /// The same for what a fact adds, where `subsume` hides all other nodes that have a term as a field.
    Add,
    /// It is a value of a fact, and is kept in [`Round::gathered`].
    Gather,
}

pub(crate) struct Round<'a, 'b> {
    pub evaluator: Evaluator<'a>,
    pub accounts: &'b mut [Account],
    pub purpose: Purpose,
    pub gathered: Vec<(RuleId, u32)>,
    max_nodes: usize,
    /// The node that each [`Step::Node`] on the way has matched.
    path: Vec<Id>,
    /// The nodes that a rule about lists has subsumed. Its other ways to match one are found in the replacement, and
    /// taking them all would make every subset of them.
    replaced: FxHashSet<(RuleId, Id)>,
}

impl<'a, 'b> Round<'a, 'b> {
    pub fn new(evaluator: Evaluator<'a>, accounts: &'b mut [Account], purpose: Purpose, max_nodes: usize) -> Self {
        Self {
            evaluator,
            accounts,
            purpose,
            gathered: Vec::new(),
            max_nodes,
            path: Vec::new(),
            replaced: FxHashSet::default(),
        }
    }

    /// Registers enough for any rule.
    pub fn frame(&self) -> Vec<u32> {
        vec![0; self.evaluator.rules.rules().map(|rule| rule.registers).max().unwrap_or(1) + MAX_OPERANDS]
    }

    /// Counts what the helpers did, and gives what has stopped it, if anything has.
    pub fn finish(self) -> Option<Halt> {
        for (account, [matched, applied]) in self.accounts.iter_mut().zip(self.evaluator.helper_uses) {
            account.matched += matched;
            account.applied += applied;
        }
        self.evaluator.halt
    }

    /// `None` if it was stopped early.
    ///
    /// Young classes are the likeliest to join others, and what is built on them before that is wasted, so they go
    /// first. But where quotas `are_short`, the old ones do, which are closest to the input.
    pub fn run(&mut self, trees: &[&MatchTree], are_short: bool) -> Option<()> {
        let (mut frame, mut classes) = (self.frame(), self.evaluator.index.classes().iter());
        while let Some(&class) = if are_short { classes.next() } else { classes.next_back() } {
            frame[0] = class;
            trees.iter().try_for_each(|tree| self.walk(tree, &mut frame, 0))?;
        }
        Some(())
    }

    /// `changed_at` is the latest among the nodes on the way.
    pub fn walk(&mut self, tree: &MatchTree, frame: &mut [u32], changed_at: u32) -> Option<()> {
        for &rule in &tree.rules {
            if changed_at >= self.accounts[rule.index()].seen_until {
                self.apply(rule, frame)?;
            }
        }
        for (register, cases) in &tree.switches {
            let mut cases = &cases[..];
            for group in self.evaluator.index.class(frame[*register]).unwrap_or_default() {
                // Both are sorted by constructor.
                while let [case, rest @ ..] = cases
                    && case.op <= group.op
                {
                    if case.op == group.op {
                        self.enter(case, group, frame, changed_at)?;
                    }
                    cases = rest;
                }
            }
        }
        for (register, words) in &tree.lookups {
            let word = self.evaluator.graph.words.decode(frame[*register]);
            if let Ok(found) = words.binary_search_by_key(&word, |entry| entry.0) {
                self.walk(&words[found].1, frame, changed_at)?;
            }
        }
        for (step, next) in &tree.tests {
            match *step {
                Step::SameValue(a, b) if !self.evaluator.are_same(frame[a], frame[b]) => {}
                _ => self.test(step, next, frame, changed_at)?,
            }
        }
        self.evaluator.halt.is_none().then_some(())
    }

    #[inline(never)]
    fn test(&mut self, step: &Step, next: &MatchTree, frame: &mut [u32], changed_at: u32) -> Option<()> {
        let nodes = self.evaluator.graph.members().len();
        if let Some((out, candidates)) = self.evaluator.candidates(step, frame) {
            for id in candidates {
                frame[out] = id;
                self.evaluator.spend_step()?;
                self.walk(next, frame, changed_at)?;
            }
        } else if self.evaluator.passes(step, frame) {
            self.walk(next, frame, changed_at)?;
        }
        // A guard may build terms.
        (self.evaluator.graph.members().len() <= self.max_nodes.max(nodes)).then_some(())
    }

    #[inline]
    fn enter(&mut self, case: &Case, group: &Group, frame: &mut [u32], changed_at: u32) -> Option<()> {
        let next = &case.next;
        // Most patterns end in a node, and most of their matches are old. Those are passed over a group at a time.
        let last = match next.rules[..] {
            [rule] if next.switches.is_empty() && next.lookups.is_empty() && next.tests.is_empty() => Some(rule),
            _ => None,
        };
        let seen_until = last.map_or(0, |rule| self.accounts[rule.index()].seen_until);
        if changed_at.max(group.changed_at) < seen_until {
            return Some(());
        }
        let depth = self.path.len();
        self.path.push(0);
        for entry in self.evaluator.index.entries(group) {
            self.evaluator.spend_step()?;
            let changed_at = changed_at.max(entry.changed_at);
            if changed_at >= seen_until {
                load(&entry.fields, case.out, frame);
                self.path[depth] = entry.id;
                match last {
                    Some(rule) => self.apply(rule, frame)?,
                    None => self.walk(next, frame, changed_at)?,
                }
            }
        }
        self.path.pop();
        Some(())
    }

    #[inline(always)]
    fn apply(&mut self, id: RuleId, frame: &mut [u32]) -> Option<()> {
        let (rule, class, graph) = (self.evaluator.rules.rule(id), frame[0], &*self.evaluator.graph);
        let account = &mut self.accounts[id.index()];
        let has_root = account.has_root;
        if !has_root && graph.sort(class) != rule.sort {
            return Some(());
        }
        let list_holder = if account.splits_lists && has_root { Some((id, self.path[0])) } else { None };
        if list_holder.is_some_and(|holder| self.replaced.contains(&holder)) {
            return Some(());
        }
        if account.quota_left == 0 {
            account.is_cut = true;
            return Some(());
        }
        account.matched += 1;
        let (changes, nodes) = (graph.changes, graph.members().len());
        self.evaluator.has_subsumed = false;
        if let Some(result) = self.evaluator.compute(&rule.result, frame) {
            if self.purpose == Purpose::Gather {
                self.gathered.push((id, result));
                self.accounts[id.index()].applied += 1;
                return Some(());
            }
            if self.evaluator.graph.find(class) != self.evaluator.graph.find(result) {
                self.unite(id, frame, result);
            }
            if self.evaluator.has_subsumed {
                self.hide(class, has_root, result);
                self.replaced.extend(list_holder.filter(|&(_, node)| self.evaluator.graph.is_hidden(node)));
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

    fn hide(&mut self, class: Id, has_root: bool, result: Id) {
        let (graph, index) = (&mut *self.evaluator.graph, self.evaluator.index);
        let others = index.nodes(class).filter(|&(op, _)| graph.shape(op).terms().next().is_some());
        let hidden = match self.purpose {
            Purpose::Add => others.map(|(_, entry)| entry.id).collect(),
            _ => Vec::from_iter(self.path.first().copied().filter(|_| has_root)),
        };
        hidden.into_iter().filter(|&id| id != result).for_each(|id| graph.hide(id));
    }

    /// The result must be of another class.
    fn unite(&mut self, id: RuleId, frame: &[u32], result: Id) {
        let class = frame[0];
        let (from, to) = match self.evaluator.graph.proofs.is_some() {
            true => self.exact_sides(self.evaluator.rules.rule(id), frame.to_vec()).unwrap_or((class, result)),
            false => (class, result),
        };
        // A helper that comes round to itself notices that later with aliases, and may then give something else.
        let graph = &mut *self.evaluator.graph;
        let to = if to == result || graph.find(to) == graph.find(result) { to } else { result };
        graph.union(from, to, Some(Cause::Rule(id)));
    }

    /// Ids whose terms in a proof are the very instances of the rule's two sides.
    #[cold]
    fn exact_sides(&mut self, rule: &Rule, mut frame: Vec<u32>) -> Option<(Id, Id)> {
        let from = self.instance(rule, 0, &mut frame, &mut vec![false; rule.registers]);
        // The result is computed a second time, which must neither fail nor count.
        let steps_left = std::mem::replace(&mut self.evaluator.steps_left, u64::MAX);
        self.evaluator.is_exact = true;
        let to = self.evaluator.compute(&rule.result, &mut frame);
        (self.evaluator.is_exact, self.evaluator.steps_left) = (false, steps_left);
        Some((from, to?))
    }

    /// Puts in a register the id of what the pattern says of it, and gives that.
    fn instance(&mut self, rule: &Rule, register: Register, frame: &mut [u32], is_seen: &mut [bool]) -> Id {
        if std::mem::replace(&mut is_seen[register], true) {
            return frame[register];
        }
        let nodes = rule.steps.iter().filter_map(|step| match *step {
            Step::Node { value, out, .. } => Some((value, out)),
            _ => None,
        });
        let twins = || {
            rule.steps
                .iter()
                .filter_map(|step| if let Step::SameValue(first, again) = *step { Some((first, again)) } else { None })
        };
        let is_of_it = |value| value == register || twins().any(|pair| pair == (register, value));
        let matched = nodes.zip(self.path.iter().copied()).find(|&((value, _), _)| is_of_it(value));
        if let Some((first, _)) = twins().find(|&(first, again)| again == register && first != 0) {
            frame[register] = self.instance(rule, first, frame, is_seen);
        } else if let Some(((_, out), id)) = matched {
            let mut node: Node = *self.evaluator.graph.node(id);
            for field in self.evaluator.graph.shape(node.op).terms() {
                node.fields[field] = self.instance(rule, out + field, frame, is_seen);
            }
            frame[register] = self.evaluator.graph.alias(node, id);
        }
        frame[register]
    }
}
