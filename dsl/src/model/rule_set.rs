//! Everything that a set of rule files says, ready to run.

use std::collections::BTreeSet;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use crate::diagnostic::{Diagnostic, suggestion};
use crate::model::language::Language;
use crate::model::lazy::Lazy;
use crate::model::match_tree::MatchTree;
use crate::model::op::{Cost, Op, OpId, TypeTerm};
use crate::model::rule::{Expr, HelperId, Rule, RuleId, Step};
use crate::model::types::Type;
use crate::syntax::shadow::shadowing;

/// Checked and compiled operations, rules and phases.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct RuleSet {
    pub(crate) ops: Vec<Op>,
    pub(crate) op_ids: FxHashMap<String, OpId>,
    pub(crate) aliases: Vec<Alias>,
    pub(crate) rules: Vec<Lazy<Rule>>,
    pub(crate) disabled: Vec<bool>,
    pub(crate) helpers: Vec<Helper>,
    pub(crate) phases: Vec<Phase>,
    pub(crate) language: Option<Arc<Language>>,
    /// How deep helpers, their steps and their expressions may nest in all, if that is more than is usual.
    pub max_recursion: u32,
}

/// In full, the built-in rules would take megabytes.
impl std::fmt::Debug for RuleSet {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("RuleSet")
            .field("ops", &self.ops.len())
            .field("rules", &self.rules.len())
            .finish_non_exhaustive()
    }
}

/// Another name by which a program can call an operation.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Alias {
    /// That name.
    pub name: String,
    /// The operation.
    pub op: OpId,
    /// Its first immediates, which the call then leaves out.
    pub immediates: Vec<u64>,
}

/// A term that rules call. Its result comes from the first of its rules that matches.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Helper {
    /// Its name.
    pub name: String,
    /// The names of its arguments' types, then of its result's.
    pub signature: Vec<String>,
    /// Its rules, in the order in which they are tried.
    pub rules: Vec<RuleId>,
    /// The same rules as one tree.
    pub tree: Lazy<MatchTree>,
    /// The largest frame among them.
    pub registers: usize,
}

/// A pass over a function, in which every operation meets the rules of one term.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Phase {
    /// The term, with its name and rules.
    pub term: Helper,
    /// The phase that it follows. Without one, the compiler runs it by name.
    pub after: Option<String>,
    /// Rules are matched again and again, until nothing changes.
    pub saturates: bool,
    /// Later phases depend on its work, so a spent budget is an error instead of a reason to stop.
    pub is_required: bool,
    /// Its rules ask the analyses of memory.
    pub asks_about_memory: bool,
    /// A result is one way to implement the original, and only target operations are kept.
    pub lowers: bool,
    /// A result that is marked with `subsume` keeps the later rules from being tried.
    pub(crate) stops_at_subsume: bool,
}

/// Whether `name` is the rule's full name, or that of the family that it is a copy in.
pub fn names_rule(name: &str, full_name: &str) -> bool {
    full_name.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

impl RuleSet {
    /// A form that only this very version reads.
    #[doc(hidden)]
    pub fn to_bytes(&self) -> postcard::Result<Vec<u8>> {
        postcard::to_allocvec(self)
    }

    /// The reverse of [`Self::to_bytes`].
    #[doc(hidden)]
    pub fn from_bytes(bytes: &[u8]) -> postcard::Result<Self> {
        postcard::from_bytes(bytes)
    }

    /// The operation with this id.
    #[inline]
    pub fn op(&self, id: OpId) -> &Op {
        &self.ops[id.0 as usize]
    }

    /// All operations, in the order of their declarations.
    pub fn ops(&self) -> impl Iterator<Item = (OpId, &Op)> {
        (0..).map(OpId).zip(&self.ops)
    }

    /// The operation with this name.
    pub fn find_op(&self, name: &str) -> Option<OpId> {
        self.op_ids.get(name).copied()
    }

    /// The operation that a name stands for in a user's program: that of a user's file, if it shadows a built-in one.
    pub fn find_users_op(&self, name: &str) -> Option<OpId> {
        self.find_op(&shadowing(name)).or_else(|| self.find_op(name))
    }

    /// All aliases, a user's before the built-in ones.
    pub fn aliases(&self) -> impl Iterator<Item = &Alias> {
        self.aliases.iter().rev()
    }

    /// The operations of the IR that do just what this one does, but never give poison. The one that it is declared
    /// `like` comes first. Each may admit other types.
    pub fn plain_forms(&self, id: OpId) -> impl Iterator<Item = OpId> {
        let op = self.op(id);
        let candidates = op.like.iter().filter_map(|name| self.find_op(name)).chain(self.ops().map(|(id, _)| id));
        candidates.filter(move |&other| {
            let other = self.op(other);
            other.prints.is_none() && other.poison.is_none() && other.means_the_same(op)
        })
    }

    /// The lists that its operations declare, a pair of each type, one with an item of each, and what each is appended to.
    pub fn lists(&self) -> Vec<Type> {
        let terms = self.ops.iter().flat_map(|op| op.value_types().chain([op.result]));
        let declared = terms.filter_map(|term| if let TypeTerm::Fixed(ty) = term { Some(ty) } else { None });
        let starts = |ty| std::iter::successors(Some(ty), |ty: &Type| Some(ty.split_last()?.0));
        let pairs = super::list::ITEMS.into_iter().filter_map(|item| Type::list(&[item, item]));
        let lists = declared.chain(pairs).chain([Type::ANY_LIST]).filter(|ty| ty.is_list()).flat_map(starts);
        lists.filter(|ty| ty.is_list()).collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// Adds an operation, which IR text can then name.
    pub fn add_op(&mut self, op: Op) {
        self.op_ids.insert(op.name.clone(), OpId(self.ops.len() as u32));
        self.ops.push(op);
    }

    /// All rules, disabled ones too.
    pub fn rules(&self) -> impl ExactSizeIterator<Item = &Rule> + Clone {
        self.rules.iter().map(|rule| &**rule)
    }

    /// The rule with this id.
    #[inline]
    pub fn rule(&self, id: RuleId) -> &Rule {
        &self.rules[id.index()]
    }

    /// The helper with this id.
    #[inline]
    pub fn helper(&self, id: HelperId) -> &Helper {
        &self.helpers[id.0 as usize]
    }

    /// The helper with this name.
    pub fn find_helper(&self, name: &str) -> Option<HelperId> {
        self.helpers.iter().position(|helper| helper.name == name).map(|index| HelperId(index as u32))
    }

    /// All phases, sorted by name.
    pub fn phases(&self) -> &[Phase] {
        &self.phases
    }

    /// A phase, the one that it follows, and so on, up to one that the compiler runs by name.
    pub fn phases_behind<'a>(&'a self, phase: &'a Phase) -> impl Iterator<Item = &'a Phase> {
        let earlier = |phase: &&Phase| self.phases.iter().find(|other| Some(&other.term.name) == phase.after.as_ref());
        std::iter::successors(Some(phase), earlier).take(self.phases.len())
    }

    /// The term language, if the files declare one instead of operations of the IR.
    pub fn language(&self) -> Option<&Arc<Language>> {
        self.language.as_ref()
    }

    /// Whether the rule may be applied.
    #[inline]
    pub fn is_enabled(&self, id: RuleId) -> bool {
        !self.disabled[id.index()]
    }

    /// Whether a plain result of the rule may allow fewer results than the original, so that it only stands in for it.
    /// Cranelift's dialect does not mark such a rule.
    #[inline]
    pub fn refines(&self, id: RuleId) -> bool {
        let is_open =
            |step: &Step| matches!(*step, Step::Node { value: 0, op, .. } if self.op(op).allows_several_results());
        self.rule(id).is_in_dialect && self.rule(id).steps.iter().any(is_open)
    }

    /// Puts another rule in this one's place. It must take the same arguments.
    pub fn replace(&mut self, id: RuleId, rule: Rule) {
        let registers = rule.registers;
        self.rules[id.index()] = rule.into();
        let tree = self.term_of(id).map(|term| MatchTree::of(self, &term.rules));
        let mut terms = self.helpers.iter_mut().chain(self.phases.iter_mut().map(|phase| &mut phase.term));
        if let Some((term, tree)) = terms.find(|term| term.rules.contains(&id)).zip(tree) {
            (term.tree, term.registers) = (tree.into(), term.registers.max(registers));
        }
    }

    /// Turns one rule on or off.
    pub fn set_enabled(&mut self, id: RuleId, is_enabled: bool) {
        self.disabled[id.index()] = !is_enabled;
    }

    /// Gives an operation one cost at all types, as a `cost` form does.
    pub fn set_cost(&mut self, id: OpId, cost: u32) {
        self.ops[id.0 as usize].cost = Cost { usual: cost, by_type: Vec::new() };
    }

    /// The ids of all rules.
    pub fn rule_ids(&self) -> impl Iterator<Item = RuleId> + use<> {
        (0..self.rules.len() as u32).map(RuleId)
    }

    /// The rules of the helpers that these rules call, directly or not.
    pub fn helper_rules<'a>(&'a self, callers: impl IntoIterator<Item = &'a Rule>) -> Vec<RuleId> {
        let (mut found, mut seen, mut pending) = (Vec::new(), FxHashSet::default(), Vec::from_iter(callers));
        while let Some(rule) = pending.pop() {
            for expr in rule.expressions() {
                if let Expr::Call(helper, ..) = *expr
                    && seen.insert(helper)
                {
                    found.extend(&self.helper(helper).rules);
                    pending.extend(self.helper(helper).rules.iter().map(|&id| self.rule(id)));
                }
            }
        }
        found
    }

    /// The operations that a rule and its helpers match or make, each once.
    pub fn named_ops(&self, id: RuleId) -> Vec<OpId> {
        let mut ops = Vec::new();
        for id in [id].into_iter().chain(self.helper_rules([self.rule(id)])) {
            ops.extend(self.rule(id).ops());
        }
        ops.sort_unstable();
        ops.dedup();
        ops
    }

    /// The phase whose rule this is, unless it is a helper's.
    pub fn phase_of(&self, id: RuleId) -> Option<&Phase> {
        self.phases.iter().find(|phase| phase.term.rules.binary_search(&id).is_ok())
    }

    /// The index of the fact that a rule defines or merges, if it does.
    pub fn fact_of(&self, id: RuleId) -> Option<usize> {
        let has_it = |helper: &HelperId| self.helper(*helper).rules.contains(&id);
        self.language.as_ref()?.facts.iter().position(|fact| fact.rules.iter().chain(&fact.merge).any(has_it))
    }

    /// The phase's term or the helper whose rule this is.
    pub fn term_of(&self, id: RuleId) -> Option<&Helper> {
        let mut terms = self.phases.iter().map(|phase| &phase.term).chain(&self.helpers);
        terms.find(|term| term.rules.binary_search(&id).is_ok())
    }

    /// The rule with this name or at this `FILE:LINE`, or all copies that a family made of it.
    pub fn find_rules(&self, name: &str) -> Result<Vec<RuleId>, Diagnostic> {
        let is_at = |rule: &Rule, (file, line): (&str, &str)| line.parse() == Ok(rule.line) && rule.file == file;
        let is_meant =
            |rule| name.rsplit_once(':').is_some_and(|place| is_at(rule, place)) || names_rule(name, &rule.name);
        let found: Vec<_> = self.rule_ids().filter(|&id| is_meant(self.rule(id))).collect();
        if !found.is_empty() {
            return Ok(found);
        }
        let names = self.rules.iter().flat_map(|rule| rule.name.split('.').take(1).chain([&*rule.name]));
        let help = suggestion(name, names);
        Err(Diagnostic { help, ..Diagnostic::error(format!("there is no rule `{name}`")) })
    }
}
