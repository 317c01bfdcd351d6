//! Reads a rewrite off one application of a rule that someone has written.

use isleta_dsl::RuleSet;
use isleta_engine::PhaseTrace;

use crate::draft::Level;
use crate::expression::{Expression, INTEGERS, Kind, Rewrite, is_plain, mask};

/// A set of nodes is one word.
const MAX_NODES: usize = 24;

struct Reader<'a> {
    rules: &'a RuleSet,
    level: Level,
    phase: &'a PhaseTrace,
    expression: Expression,
    /// The nodes of the graph that have been read, each with its index in the expression.
    read: Vec<(usize, u8)>,
}

impl Reader<'_> {
    /// Takes apart the nodes of `inner`. Any other that is no constant is a variable, which only a pattern can bind.
    fn node(&mut self, id: usize, inner: &[usize], is_pattern: bool) -> Option<u8> {
        let nodes = &self.phase.nodes;
        let alike = |other: usize| nodes[other].class == nodes[id].class;
        let earlier = self.read.iter().find(|entry| entry.0 == id);
        let earlier = earlier.or_else(|| self.read.iter().find(|entry| alike(entry.0) && !inner.contains(&id)));
        let id = if inner.contains(&id) {
            id
        } else {
            inner.iter().copied().find(|&other| is_pattern && alike(other)).unwrap_or(id)
        };
        let (node, op) = (&nodes[id], nodes[id].op.map(|op| self.rules.op(op)).filter(|op| is_plain(op)));
        let constant = op.filter(|_| node.operands.is_empty() && self.level.has_constants(node.ty));
        let constant = constant.and_then(|op| op.evaluate(&op.instantiate(node.ty, [])?, &node.immediates, &[]));
        if !node.ty.has_known_bits() || self.expression.0.len() == MAX_NODES {
            return None;
        } else if let Some(bits) = constant {
            return Some(self.expression.push(node.ty, Kind::Constant(bits as u64)));
        } else if let Some(&(_, index)) = earlier {
            return Some(index);
        }
        let kind = if inner.contains(&id) {
            let rest: Vec<_> = inner.iter().copied().filter(|&other| other != id).collect();
            let operands =
                node.operands.iter().map(|&operand| self.node(operand, &rest, is_pattern)).collect::<Option<_>>()?;
            Kind::Apply(node.op.filter(|_| op.is_some())?, node.immediates[..].into(), operands)
        } else {
            is_pattern.then_some(Kind::Variable(mask(node.ty)))?
        };
        let index = (self.expression.0.len() < MAX_NODES).then(|| self.expression.push(node.ty, kind))?;
        self.read.push((id, index));
        Some(index)
    }
}

/// The rewrite, if it is one of scalars, and holds at least where one of its variables is small.
pub fn instance(
    rules: &RuleSet,
    level: Level,
    phase: &PhaseTrace,
    applied: &isleta_engine::Rewrite,
) -> Option<Rewrite> {
    let mut reader = Reader { rules, level, phase, expression: Expression::default(), read: Vec::new() };
    let pattern = reader.node(applied.from, &applied.matched, true)?.into();
    reader.read.pop();
    let result = reader.node(applied.to, &applied.made, false)?.into();
    let rewrite = Rewrite { nodes: reader.expression.0, pattern, result };
    let bounded = |node: usize, bits: u32| {
        let mut bounded = rewrite.clone();
        bounded.nodes[node].kind = Kind::Variable(mask(rewrite.nodes[node].ty) >> bits);
        bounded
    };
    let variables = (0..pattern).filter(|&node| {
        matches!(rewrite.nodes[node].kind, Kind::Variable(_)) && INTEGERS.contains(&rewrite.nodes[node].ty)
    });
    let narrower = variables.flat_map(|node| (1..rewrite.nodes[node].ty.bits()).map(move |bits| bounded(node, bits)));
    [rewrite.clone()]
        .into_iter()
        .chain(narrower)
        .filter(|_| rewrite.nodes[pattern].is_operation())
        .find(|it| it.holds(rules))
}
