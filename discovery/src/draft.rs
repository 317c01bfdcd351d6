//! A rule that has yet to be proved.

mod text;

use isleta_dsl::{OpId, RuleSet, Type};

use crate::expression::{INTEGERS, Kind, Node, Rewrite, typed, types_of};
use crate::formula::{self, Formula, Measure};
use crate::typing::Classes;
use text::Writer;

/// Every stage handles these at all types that they admit.
const EVERYWHERE: [&str; 7] = ["iadd", "isub", "ineg", "band", "bor", "bxor", "bnot"];

/// Which operations expressions are made of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    /// Those of the IR.
    Simplified,
    /// Those of a target, of which this one makes an integer of its signed value.
    Lowered(OpId),
}

impl Level {
    pub(crate) fn has_constants(self, ty: Type) -> bool {
        INTEGERS.contains(&ty) || (self == Self::Simplified && [Type::F32, Type::F64, Type::PREDICATE].contains(&ty))
    }
}

/// The types that a class which has no fixed one stands for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reach {
    Anything,
    Integers,
    /// The integers that a register holds, at which it has been tested.
    Registers,
}

/// A rewrite, with formulas for its constants and a guard.
#[derive(Clone)]
pub struct Draft {
    level: Level,
    rewrite: Rewrite,
    classes: Classes,
    /// By constant of the result.
    formulas: Vec<(usize, Formula)>,
    guard: Vec<Formula>,
    /// By constant of the pattern: the number or the other constant that it must equal.
    equals: Vec<Option<Formula>>,
    reach: Reach,
}

impl Draft {
    /// The conditions that a pattern can state move there.
    pub(crate) fn new(
        level: Level,
        rewrite: Rewrite,
        mut classes: Classes,
        formulas: Vec<(usize, Formula)>,
        mut guard: Vec<Formula>,
    ) -> Self {
        let mut equals = vec![None; rewrite.nodes.len()];
        let is_constant = |node: usize| rewrite.nodes[node].is_constant();
        guard.retain(|condition| {
            let Formula::Binary(relation, a, b) = condition else { return true };
            let (node, value) = match (&**a, &**b) {
                _ if !relation.is(formula::EQUAL) => return true,
                (&Formula::Measure(Measure::Bits, class), Formula::Number(_)) => {
                    classes.free.retain(|&other| other != class);
                    return false;
                }
                (&Formula::Symbol(node), &Formula::Number(number)) if is_constant(node) => {
                    (node, Formula::Number(number))
                }
                (&Formula::Symbol(a), &Formula::Symbol(b)) if is_constant(a) && is_constant(b) => {
                    (a.max(b), Formula::Symbol(a.min(b)))
                }
                _ => return true,
            };
            equals[node].is_some() || equals[node].replace(value).is_some()
        });
        Self { level, rewrite, classes, formulas, guard, equals, reach: Reach::Registers }
    }

    /// The same for more types, if nothing in it speaks of a width.
    pub(crate) fn reaching(&self, reach: Reach, rules: &RuleSet) -> Option<Self> {
        let Rewrite { nodes, pattern, .. } = &self.rewrite;
        let is_known =
            |op| nodes[..=*pattern].iter().any(|node| matches!(node.kind, Kind::Apply(own, ..) if own == op));
        let is_plain = |(index, node): (usize, &Node)| match node.kind {
            Kind::Variable(_) => true,
            Kind::Constant(_) if index < *pattern => matches!(self.equals[index], Some(Formula::Number(0 | 1))),
            Kind::Constant(_) => self.formulas.iter().all(|(_, formula)| matches!(formula, Formula::Number(0 | 1))),
            Kind::Apply(op, ..) => is_known(op) || EVERYWHERE.contains(&rules.op(op).name.as_str()),
        };
        let can_widen = self.level == Level::Simplified
            && self.guard.is_empty()
            && !self.classes.free.is_empty()
            && nodes.iter().enumerate().all(is_plain);
        (reach == Reach::Registers || can_widen).then(|| Self { reach, ..self.clone() })
    }

    /// The rewrite that it was made of, which is one of its instances.
    pub fn rewrite(&self) -> &Rewrite {
        &self.rewrite
    }

    /// Whether its result is a gain even if all that its pattern takes apart is used elsewhere. A float constant is
    /// not: rules about bits know only those of integers, and may have known the pattern.
    pub fn always_gains(&self, rules: &RuleSet) -> bool {
        let Rewrite { nodes, pattern, result } = &self.rewrite;
        if nodes[*result].is_constant() && nodes[*result].ty.is_float() {
            return false;
        }
        let [freed, added] = self.rewrite.prices(&typed(rules, nodes, &types_of(nodes)), !(1 << pattern));
        added.cost <= freed.cost && nodes[pattern + 1..].iter().filter(|node| node.is_operation()).count() <= 1
    }

    /// A name such as `turn_isub_bor_band_into_bxor`.
    pub fn name(&self, rules: &RuleSet) -> String {
        let Rewrite { nodes, pattern, result } = &self.rewrite;
        let words = |nodes: &[Node]| {
            let ops =
                nodes.iter().rev().filter_map(|node| if let Kind::Apply(op, ..) = node.kind { Some(op) } else { None });
            ops.filter_map(|op| rules.op(op).name.rsplit('.').next()).collect::<Vec<_>>().join("_")
        };
        let (old, new) = (words(&nodes[..=*pattern]), words(&nodes[pattern + 1..]));
        match nodes[*result].kind {
            _ if result < pattern => format!("drop_{old}"),
            Kind::Constant(_) => format!("fold_{old}"),
            _ => format!("turn_{old}_into_{new}"),
        }
    }

    /// The rule, with a comment that states it as an identity.
    pub fn text(&self, rules: &RuleSet, name: &str, phase: &str, subsumes: bool) -> String {
        Writer::new(self, rules).rule(name, phase, subsumes)
    }
}
