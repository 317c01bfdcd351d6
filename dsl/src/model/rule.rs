//! A compiled rule: a straight line of matching steps over registers, then an expression.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};

use crate::diagnostic::Span;
use crate::model::language::SortId;
use crate::model::op::OpId;
use crate::model::primitive::{GraphPrimitive, Primitive};

/// Whatever a rule computes with: a number, a type, an enum, or the engine's name for a value.
pub type Word = u128;

/// The index of a [`Word`] in a rule's frame. The term's arguments come first.
pub type Register = usize;

/// A rule's place in its rule set. Of two rules for one term, the lower is tried first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct RuleId(pub(crate) u32);

impl RuleId {
    /// Its index in [`crate::RuleSet::rules`].
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// A helper term's place in its rule set.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct HelperId(pub(crate) u32);

/// One rule, of a phase or of a helper.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Rule {
    /// Its name, or `FILE:LINE` if it has none.
    pub name: String,
    /// The file that holds it.
    pub file: String,
    /// The line where it starts.
    pub line: u32,
    /// The sort that it rewrites, if it is a rule of a phase. The IR has only one.
    pub sort: SortId,
    /// Its pattern and guards.
    pub steps: Vec<Step>,
    /// Its right-hand side.
    pub result: Expr,
    /// The size of its frame.
    pub registers: usize,
    /// The variables of its pattern and guards, in the order of their binding.
    pub variables: Vec<(String, Register)>,
    /// For each guard, the index of its first step, and the offset in the file of its keyword.
    pub guards: Vec<(usize, u32)>,
    /// It comes from a user's file.
    pub is_user: bool,
    /// It is in Cranelift's dialect, and does not apply where its result would be ill-typed.
    pub is_in_dialect: bool,
    /// Of two rules for one term, that with the higher one is tried first.
    pub priority: i64,
}

impl Rule {
    /// Its steps with each test as early as its inputs allow. That suits a checker, which forks at every operation,
    /// while [`Rule::steps`] suits a tree that many rules share.
    pub fn steps_with_early_tests(&self) -> Vec<&Step> {
        let mut ordered: Vec<&Step> = Vec::with_capacity(self.steps.len());
        for step in &self.steps {
            let mut earliest = if matches!(step, Step::Node { .. }) { ordered.len() } else { 0 };
            step.for_each_input(&mut |register| {
                let outputs = ordered.iter().zip(1..).filter_map(|(other, after)| Some((other.first_output()?, after)));
                earliest =
                    earliest.max(outputs.filter(|&(out, _)| out <= register).max().map_or(0, |(_, after)| after));
            });
            let tests_there =
                ordered[earliest..].iter().take_while(|other| !matches!(other, Step::Node { .. })).count();
            ordered.insert(earliest + tests_there, step);
        }
        ordered
    }

    /// Every expression of its guards and its result, with all their parts.
    pub fn expressions(&self) -> impl Iterator<Item = &Expr> {
        let guards =
            self.steps.iter().filter_map(|step| if let Step::Compute { expr, .. } = step { Some(expr) } else { None });
        guards.chain([&self.result]).flat_map(Expr::descendants)
    }

    /// The operations that it matches or makes.
    pub fn ops(&self) -> impl Iterator<Item = OpId> {
        let matched =
            self.steps.iter().filter_map(|step| if let &Step::Node { op, .. } = step { Some(op) } else { None });
        matched.chain(self.expressions().filter_map(|expr| if let &Expr::Op(op, ..) = expr { Some(op) } else { None }))
    }

    /// Of two rules for one term, the lesser is tried first.
    pub(crate) fn rank(&self) -> impl Ord {
        (Reverse((self.priority, self.is_user, self.result.is_replacement())), self.name.as_str())
    }

    /// Whether its pattern says which operation it rewrites. Only such a rule can rewrite an effect.
    pub fn names_its_operation(&self) -> bool {
        self.steps.iter().any(|step| matches!(step, Step::Node { value: 0, .. }))
    }
}

/// One step of matching. A step that has outputs writes them to `out` and the registers after it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[expect(missing_docs, reason = "each variant explains its fields")]
pub enum Step {
    /// Tries each way in which `value` is made by `op`, giving its type, if rules write that, and its operands.
    /// With `both_orders`, commutative operands are also tried the other way round.
    Node { value: Register, op: OpId, both_orders: bool, out: Register },
    /// `input` is the variant `tag` of an enum that has fields; gives them.
    Variant { input: Register, tag: u32, fields: usize, out: Register },
    /// The expression does not fail; gives its result.
    Compute { expr: Expr, out: Register },
    /// The register holds this word.
    Is(Register, Word),
    /// The registers hold the same word.
    Same(Register, Register),
    /// The registers hold the same value of the program.
    SameValue(Register, Register),
}

/// A computation in a guard or a right-hand side. If any part fails, the rule does not apply.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Expr {
    /// This word.
    Constant(Word),
    /// A register's word.
    Register(Register),
    /// Fills registers in order, then computes the last part.
    Let(Vec<(Register, Expr)>, Box<Expr>),
    /// Makes a node from its type, if rules write that, and its operands.
    Op(OpId, Vec<Expr>, Span),
    /// Makes the variant with this tag of an enum that has fields.
    Variant(u32, Vec<Expr>),
    /// Applies a primitive.
    Primitive(Primitive, Vec<Expr>),
    /// Calls a helper.
    Call(HelperId, Vec<Expr>, Span),
}

impl Expr {
    /// It and all its parts.
    pub fn descendants(&self) -> impl Iterator<Item = &Self> {
        let mut pending = vec![self];
        std::iter::from_fn(move || {
            let expr = pending.pop()?;
            match expr {
                Self::Constant(_) | Self::Register(_) => {}
                Self::Let(bindings, body) => pending.extend(bindings.iter().map(|(_, value)| value).chain([&**body])),
                Self::Op(_, parts, _)
                | Self::Variant(_, parts)
                | Self::Primitive(_, parts)
                | Self::Call(_, parts, _) => {
                    pending.extend(parts);
                }
            }
            Some(expr)
        })
    }

    fn is_replacement(&self) -> bool {
        match self {
            Self::Let(_, body) => body.is_replacement(),
            Self::Primitive(primitive, _) => *primitive == Primitive::Graph(GraphPrimitive::Subsume),
            _ => false,
        }
    }

    /// Visits the registers that it reads, except those that only become operands of nodes.
    pub(crate) fn for_each_inspected(&self, visit: &mut impl FnMut(Register)) {
        match self {
            Self::Register(_) => {}
            Self::Op(_, parts, _) | Self::Primitive(Primitive::Graph(GraphPrimitive::Subsume), parts) => {
                parts.iter().for_each(|part| part.for_each_inspected(visit));
            }
            _ => self.for_each_register(visit),
        }
    }

    /// Visits the registers that it reads.
    pub(crate) fn for_each_register(&self, visit: &mut impl FnMut(Register)) {
        match self {
            Self::Constant(_) => {}
            &Self::Register(register) => visit(register),
            Self::Let(bindings, body) => {
                bindings.iter().map(|(_, value)| value).chain([&**body]).for_each(|part| part.for_each_register(visit));
            }
            Self::Op(_, parts, _) | Self::Variant(_, parts) | Self::Primitive(_, parts) | Self::Call(_, parts, _) => {
                parts.iter().for_each(|part| part.for_each_register(visit));
            }
        }
    }
}

impl Step {
    /// The first register that it writes.
    pub fn first_output(&self) -> Option<Register> {
        match *self {
            Self::Node { out, .. } | Self::Variant { out, .. } | Self::Compute { out, .. } => Some(out),
            Self::Is(..) | Self::Same(..) | Self::SameValue(..) => None,
        }
    }

    /// Visits the registers that it reads.
    pub fn for_each_input(&self, visit: &mut impl FnMut(Register)) {
        match *self {
            Self::Node { value: input, .. } | Self::Variant { input, .. } | Self::Is(input, _) => visit(input),
            Self::Compute { ref expr, .. } => expr.for_each_register(visit),
            Self::Same(a, b) | Self::SameValue(a, b) => [a, b].into_iter().for_each(visit),
        }
    }
}
