//! What a rewriter gives back.

use std::fmt;

use isleta_dsl::{RuleId, RuleSet};
use serde::Serialize;

use crate::cost::Cost;
use crate::term::Term;

/// The cheapest term that was found, and how the search went.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Rewritten {
    /// The term.
    pub term: Term,
    /// The sum of the costs of its constructors.
    pub cost: Cost,
    /// The names and the values of the facts that are known of it.
    pub facts: Vec<(String, String)>,
    /// The cheapest equal term that starts with another node, and its cost.
    pub runner_up: Option<(Term, Cost)>,
    /// The saturations of the schedule, in order.
    pub saturations: Vec<Saturation>,
    /// The rules that have matched, by name.
    pub usage: Vec<Usage>,
}

/// Terms that are cheap together, and how the search went.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Shared {
    /// One for each input.
    pub terms: Vec<Term>,
    /// The sum of the costs of their distinct parts.
    pub cost: Cost,
    /// The saturations of the schedule, in order.
    pub saturations: Vec<Saturation>,
    /// The rules that have matched, by name.
    pub usage: Vec<Usage>,
}

/// What three ways of extracting cost in one unit, if each distinct part is paid for once.
#[derive(Clone, Copy, Debug)]
#[doc(hidden)]
pub struct SharingGap {
    pub classes: usize,
    pub of_trees: u64,
    pub found: u64,
    /// Unless the exact search has given up.
    pub least: Option<u64>,
}

/// Whether the rules join two terms.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Comparison {
    /// What leads from the first to the second. Without it they may still be equal.
    pub chain: Option<Vec<Link>>,
    /// The saturations that were run, in order.
    pub saturations: Vec<Saturation>,
}

/// One step in a chain of equal terms.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Link {
    /// The rule that was applied to a part of the term before, or else the assumption.
    pub rule: RuleName,
    /// It was used from its result to its pattern.
    pub is_backward: bool,
    /// The whole term afterwards.
    pub term: Term,
}

/// A rule, and where it stands.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct RuleName {
    /// Its name.
    pub name: String,
    /// Its file.
    pub file: String,
    /// The line where it starts.
    pub line: u32,
}

impl RuleName {
    #[doc(hidden)]
    pub fn of(rules: &RuleSet, id: RuleId) -> Self {
        let rule = rules.rule(id);
        Self { name: rule.name.clone(), file: rule.file.clone(), line: rule.line }
    }

    #[doc(hidden)]
    pub fn new(name: &str, file: &str, line: u32) -> Self {
        Self { name: name.into(), file: file.into(), line }
    }

    /// It has no file.
    pub(crate) fn assumption(number: u32) -> Self {
        Self { name: format!("assumption {number}"), file: String::new(), line: 0 }
    }
}

impl fmt::Display for RuleName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.line == 0 { f.write_str(&self.name) } else { write!(f, "{} ({}:{})", self.name, self.file, self.line) }
    }
}

/// How one saturation went.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Saturation {
    /// The phases whose rules ran.
    pub phases: Vec<String>,
    /// How often they were matched.
    pub rounds: u32,
    /// The nodes of the e-graph afterwards.
    pub nodes: usize,
    /// Its classes.
    pub classes: usize,
    /// Why it ended.
    pub end: End,
    /// The rule that added the most nodes.
    pub grower: Option<RuleName>,
}

/// Why a saturation ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum End {
    /// No rule could change anything.
    Saturated,
    /// The two terms became equal, or the goal was reached.
    Joined,
    /// Its rounds were used up.
    Rounds,
    /// The e-graph was full.
    Nodes,
    /// Its steps of matching were used up.
    Steps,
}

impl Saturation {
    /// Whether a limit has ended it, so that more could have been found.
    pub fn is_cut_short(&self) -> bool {
        !matches!(self.end, End::Saturated | End::Joined)
    }
}

impl fmt::Display for Saturation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let end = match self.end {
            End::Saturated => "saturated",
            End::Joined => "joined the terms",
            End::Rounds => "reached the limit of rounds (`--max-rounds`)",
            End::Nodes => "reached the limit of nodes (`--max-nodes`)",
            End::Steps => "reached the limit of steps (`--max-match-steps`)",
        };
        let Self { rounds, nodes, classes, .. } = self;
        write!(f, "{} {end} in round {rounds}, with {nodes} nodes in {classes} classes", self.phases.join(" and "))?;
        self.grower.iter().filter(|_| self.is_cut_short()).try_for_each(|rule| write!(f, "; {rule} added the most"))
    }
}

/// What one rule did.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Usage {
    /// The rule.
    pub rule: RuleName,
    /// How often its result was computed.
    pub matched: u64,
    /// How often that changed the e-graph, or for a helper or a fact gave a value.
    pub applied: u64,
    /// The nodes that it added.
    pub nodes: u64,
}

/// What came of a rule at one term.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Miss {
    /// The rule.
    pub rule: RuleName,
    /// The term, unless the answer holds for all.
    pub subject: Option<Term>,
    /// The kind of the answer.
    pub reason: Reason,
    /// The answer in words.
    pub answer: String,
}

/// The kinds of answer to why a rule did not fire.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Reason {
    /// The rule is turned off.
    Disabled,
    /// Its phase does not run, or it would match in another.
    Phase,
    /// Its result needs another architecture.
    Architecture,
    /// A term differs from its pattern, or none has its outermost constructor.
    Shape,
    /// A guard does not hold.
    Guard,
    /// Its result could not be computed, or was there already.
    NoResult,
    /// Another rule replaced the term first.
    Preempted,
    /// A limit ended the rewriting first.
    Budget,
    /// It fired, but a cheaper form won, or nothing needed its result.
    Lost,
    /// It fired, and its result is the cheapest form.
    Applied,
}
