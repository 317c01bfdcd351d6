//! A record of what the rules did: how often each was used and, on request, every node, union and choice.

use std::time::Duration;

use isleta_dsl::{OpId, RuleId, Type, Word};
use rustc_hash::FxHashMap;

use crate::ir::Origin;

/// What the rules did in one compilation. It is filled only when the caller passes one.
#[derive(Clone, Debug, Default)]
pub struct Trace {
    /// Asks for [`Trace::phases`].
    pub keeps_graphs: bool,
    /// Asks, if graphs are kept, for an [`Attempt`] wherever one of these rules comes near to matching.
    pub watched: Vec<RuleId>,
    /// Asks for [`Usage::time`]. It gives the time since any fixed moment, and never decides anything.
    pub clock: Option<fn() -> Duration>,
    /// Asks for [`Trace::extractions`].
    pub searches_exactly: bool,

    /// What each rule that has matched did, those of helpers included.
    pub usage: FxHashMap<RuleId, Usage>,
    /// Where rewriting was cut short.
    pub exhaustions: Vec<Exhaustion>,
    /// One entry for each phase of each function, in the order in which they ran.
    pub phases: Vec<PhaseTrace>,
    /// Likewise, for each phase that came to its end.
    pub extractions: Vec<Extraction>,
}

/// What was extracted from one graph, against the best that could have been. Costs are weighted by loop depth.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Extraction {
    /// The classes that it had to choose among.
    pub classes: usize,
    /// The cost of the chosen pure nodes.
    pub cost: u64,
    /// The least cost of any choice, unless the graph is too large to search.
    pub least: Option<u64>,
}

/// What one rule did.
#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    /// How often its pattern and guards held.
    pub matched: u64,
    /// How often it gave a result.
    pub applied: u64,
    /// The nodes that it made. Those of a helper count for the phase's rule that called it.
    pub nodes: u64,
    /// The time for building its results and matching their nodes, less that of the rules which then applied.
    pub time: Duration,
}

/// An instruction whose budget ran out.
#[derive(Clone, Debug)]
pub struct Exhaustion {
    /// The phase's name.
    pub phase: String,
    /// The instruction's source line.
    pub line: u32,
    /// What ran out.
    pub resource: Resource,
    /// The rule that used most of it.
    pub rule: Option<RuleId>,
}

/// A part of a [`crate::Budget`], or the room that helpers have to recurse.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "named as the budget's fields")]
pub enum Resource {
    Nodes,
    Steps,
    Depth,
    Recursion,
}

impl Resource {
    /// What messages call it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Nodes => "nodes",
            Self::Steps => "steps",
            Self::Depth => "depth",
            Self::Recursion => "recursion",
        }
    }
}

/// The e-graph of one phase of one function. Nodes are named by their index.
#[derive(Clone, Debug, Default)]
pub struct PhaseTrace {
    /// The phase's name, or that of the policy which a pass asked.
    pub phase: String,
    /// The function's name.
    pub function: String,
    /// Every node, in the order of its making.
    pub nodes: Vec<NodeTrace>,
    /// Every union and replacement.
    pub rewrites: Vec<Rewrite>,
    /// Each instruction of the function, on its way in.
    pub inputs: Vec<Input>,
    /// The phase has come to its end.
    pub is_complete: bool,
    /// By class: what extraction made of it, if the function needs it.
    pub choices: FxHashMap<usize, Choice>,
    /// What became of the watched rules.
    pub attempts: Vec<Attempt>,
}

/// One node of an e-graph.
#[derive(Clone, Debug)]
pub struct NodeTrace {
    /// Its operation. Block parameters and tokens have none.
    pub op: Option<OpId>,
    /// Its type.
    pub ty: Type,
    /// Its immediates.
    pub immediates: Vec<u64>,
    /// Its operands, with the token last.
    pub operands: Vec<usize>,
    /// The cost of its operation.
    pub cost: u32,
    /// The rule that made it and the node that this rule matched, unless it came from the function.
    pub maker: Option<(RuleId, usize)>,
    /// The source line of the instruction that was being rewritten.
    pub line: u32,
    /// The node that stands for its class at the end.
    pub class: usize,
    /// It is an effect that has stayed on its block's chain, or a token.
    pub is_on_chain: bool,
}

/// An instruction that went into a graph.
#[derive(Clone, Copy, Debug)]
pub struct Input {
    /// The node that it became, before any rule.
    pub node: usize,
    /// Its source line.
    pub line: u32,
    /// The node of an earlier phase that it came from.
    pub origin: Option<Origin>,
}

/// One application of a phase's rule.
#[derive(Clone, Debug)]
pub struct Rewrite {
    /// The rule.
    pub rule: RuleId,
    /// The node that it matched.
    pub from: usize,
    /// Its result.
    pub to: usize,
    /// The nodes that its pattern took apart, `from` among them.
    pub matched: Vec<usize>,
    /// The nodes that it added, but for constants.
    pub made: Vec<usize>,
    /// What became of the two.
    pub kind: RewriteKind,
}

/// How a rule's result relates to what it matched.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RewriteKind {
    /// They are equal, and now share a class.
    Union,
    /// The result takes the original's place.
    Replacement,
    /// The result may take the original's place if it is cheapest, but not the other way round.
    Alternative,
}

/// How a class is computed.
#[derive(Clone, Debug)]
pub struct Choice {
    /// The chosen node. It may belong to an alternative.
    pub node: usize,
    /// Each other form, with how much more the whole function would cost with it. The cheapest comes first.
    pub rivals: Vec<(usize, i64)>,
}

/// A watched rule at a place where its outermost operation fits.
#[derive(Clone, Debug)]
pub struct Attempt {
    /// The rule.
    pub rule: RuleId,
    /// The node, unless the rule is a helper's.
    pub node: Option<usize>,
    /// The source line of the instruction that was being rewritten.
    pub line: u32,
    /// The rule's registers when it got furthest. [`PhaseTrace::node_in`] reads a value.
    pub frame: Vec<Word>,
    /// How far that was.
    pub progress: Progress,
}

/// How far an [`Attempt`] got, from least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Progress {
    /// The step with this index failed.
    Step(usize),
    /// It matches in a phase that is not its own.
    OtherPhase,
    /// It matches an effect, but names no operation.
    Effect,
    /// It matches, but is turned off.
    Disabled,
    /// It matches, but this rule came first and left nothing to rewrite.
    Preempted(RuleId),
    /// The budget ran out.
    Spent,
    /// It matches, and gives no result.
    Refused(Refusal),
    /// A helper's rule has given its result.
    Answered,
    /// It made the rewrite with this index.
    Applied(usize),
}

/// Why a rule that has matched gives no result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Refusal {
    /// A primitive has no answer, or a helper no rule.
    NoValue,
    /// The target lacks this operation.
    Needs(OpId),
    /// The graph has that result already.
    NothingNew,
    /// An operation would get operands of the wrong types.
    IllTyped,
    /// It would compute with a wide value, which nothing would split any more.
    Wide,
}

impl Trace {
    /// A trace that keeps graphs.
    pub fn with_graphs() -> Self {
        Self { keeps_graphs: true, ..Self::default() }
    }

    /// The rules that have given a result.
    pub fn applied(&self) -> impl Iterator<Item = RuleId> {
        self.usage.iter().filter(|(_, usage)| usage.applied > 0).map(|(&rule, _)| rule)
    }
}

impl PhaseTrace {
    /// The node that a rule's register holds.
    pub fn node_in(word: Word) -> usize {
        word as u32 as usize
    }

    /// How the class of a node is computed, if the function needs it.
    pub fn choice(&self, node: usize) -> Option<&Choice> {
        self.choices.get(&self.nodes[node].class)
    }

    /// By rewrite: whether a part of its result is in the function afterwards, or was matched by a rewrite of which
    /// that holds.
    pub fn extracted(&self) -> Vec<bool> {
        let mut makers = FxHashMap::<usize, Vec<usize>>::default();
        for (index, rewrite) in self.rewrites.iter().enumerate() {
            rewrite.made.iter().chain([&rewrite.to]).for_each(|&node| makers.entry(node).or_default().push(index));
        }
        let on_chain = (0..self.nodes.len()).filter(|&node| self.nodes[node].is_on_chain);
        let replacements = self.rewrites.iter().filter(|rewrite| rewrite.kind == RewriteKind::Replacement);
        let stand_ins = replacements.map(|rewrite| rewrite.to).filter(|&node| self.choice(node).is_some());
        let mut pending: Vec<_> =
            self.choices.values().map(|choice| choice.node).chain(on_chain).chain(stand_ins).collect();
        let mut is_extracted = vec![false; self.rewrites.len()];
        while let Some(node) = pending.pop() {
            for index in makers.remove(&node).unwrap_or_default() {
                let rewrite = &self.rewrites[index];
                // A form that lost may share a part with the one that won.
                let has_lost = rewrite.kind != RewriteKind::Replacement
                    && node != rewrite.to
                    && self.choice(rewrite.from).is_some();
                if !has_lost && !std::mem::replace(&mut is_extracted[index], true) {
                    pending.extend(&rewrite.matched);
                }
            }
        }
        is_extracted
    }
}
