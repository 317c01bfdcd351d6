//! A record of which rule made each node and each union, and from which source line.

use isleta_dsl::{OpId, RuleId, Type};

use crate::ir::Value;

/// What the rules did in one compilation. It is filled only when the caller passes one.
#[derive(Clone, Debug, Default)]
pub struct Trace {
    /// One entry for each phase of each function, in the order in which they ran.
    pub phases: Vec<PhaseTrace>,
    /// Every application of a rule, those of helpers included.
    pub applied: Vec<RuleId>,
}

/// The e-graph of one phase of one function. Nodes are named by their index.
#[derive(Clone, Debug, Default)]
pub struct PhaseTrace {
    /// The phase's name.
    pub phase: String,
    /// The function's name.
    pub function: String,
    /// Every node, in the order of its making.
    pub nodes: Vec<NodeTrace>,
    /// Every union and replacement.
    pub rewrites: Vec<Rewrite>,
    /// The node that each value of the function became on the way in.
    pub inputs: Vec<(Value, usize)>,
    /// The node that each instruction came from on the way out.
    pub outputs: Vec<(Value, usize)>,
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
    /// The rule that made it, unless it came from the function.
    pub rule: Option<RuleId>,
    /// The source line of the instruction that was being rewritten.
    pub line: u32,
}

/// One application of a phase's rule.
#[derive(Clone, Copy, Debug)]
pub struct Rewrite {
    /// The rule.
    pub rule: RuleId,
    /// The node that it matched.
    pub from: usize,
    /// Its result.
    pub to: usize,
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
