//! What one node costs, and the sums of that.

use std::cmp::Ordering;
use std::fmt;
use std::iter::Sum;
use std::ops::Add;

use isleta_dsl::RuleSet;
use isleta_dsl::language::{Domain, Field, Formula, FormulaKind, Function, Rational};
use serde::{Serialize, Serializer};

use crate::graph::{Graph, Member};

/// What a term costs: a finite `f64` that is not negative. It is shown with at most 15 digits.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Cost(f64);

impl From<Cost> for f64 {
    fn from(cost: Cost) -> Self {
        cost.0
    }
}

impl PartialEq<u64> for Cost {
    fn eq(&self, other: &u64) -> bool {
        self.0 == *other as f64
    }
}

impl Eq for Cost {}

impl Ord for Cost {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.total_cmp(&other.0)
    }
}

impl PartialOrd for Cost {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Add for Cost {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self((self.0 + other.0).min(f64::MAX))
    }
}

impl Sum for Cost {
    fn sum<I: Iterator<Item = Self>>(costs: I) -> Self {
        costs.fold(Self::default(), Add::add)
    }
}

impl fmt::Display for Cost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rounded = format!("{:.14e}", self.0).parse().unwrap_or(self.0);
        if rounded < 1e15 { write!(f, "{rounded}") } else { write!(f, "{rounded:e}") }
    }
}

impl Serialize for Cost {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let whole = self.0 as u64;
        if *self == whole && whole < u64::MAX { whole.serialize(serializer) } else { self.0.serialize(serializer) }
    }
}

/// Why a node has no cost.
#[derive(Clone, Copy)]
pub(crate) enum Unpriced {
    /// The fact with this index is not known of a field, or else of the node itself.
    Lacks(usize, Option<usize>),
    Negative(f64),
    Undefined,
}

#[inline]
pub(crate) fn cost(graph: &Graph, rules: &RuleSet, member: &Member) -> Result<Cost, Unpriced> {
    let op = graph.node(member.id).op;
    let Some(formula) = &graph.language.constructor(op).cost else { return Ok(Cost(rules.op(op).usual_cost().into())) };
    let cost = compute(graph, member, formula)?;
    if cost < 0.0 { Err(Unpriced::Negative(cost)) } else { Ok(Cost(cost.abs().min(f64::MAX))) }
}

/// A set counts as its size, which is all that a cost can ask of it.
fn number(graph: &Graph, field: &Field, code: u32, path: &[usize]) -> f64 {
    match (field, path) {
        (Field::Tuple(tuple), &[index, ref rest @ ..]) => {
            number(graph, &tuple.fields[index].1, graph.values.decode(code)[1 + index], rest)
        }
        (Field::Set, _) => graph.values.decode(code).len() as f64,
        (Field::Rational, _) => Rational::from_word(graph.words.decode(code)).to_float(),
        (Field::Float, _) => f64::from_bits(graph.words.decode(code) as u64),
        _ => graph.words.decode(code) as i128 as f64,
    }
}

fn compute(graph: &Graph, member: &Member, formula: &Formula) -> Result<f64, Unpriced> {
    let (language, node) = (&graph.language, graph.node(member.id));
    let (function, parts) = match &formula.kind {
        &FormulaKind::Number(number) => return Ok(number as f64),
        &FormulaKind::Field(at) => {
            return Ok(number(graph, &language.constructor(node.op).fields[at], node.fields[at], &[]));
        }
        &FormulaKind::Fact(fact, field, ref path) => {
            let value = graph.facts.get(fact, field.map_or(member.class, |field| node.fields[field]));
            let value = value.ok_or(Unpriced::Lacks(fact, field))?;
            return Ok(number(graph, &language.facts[fact].value, value, path));
        }
        FormulaKind::Apply(function, parts) => (function, parts),
        _ => return Err(Unpriced::Undefined),
    };
    let (a, b) = (compute(graph, member, &parts[0])?, || compute(graph, member, &parts[1]));
    let result = match function {
        Function::If | Function::Provided => {
            compute(graph, member, parts.get(if a == 0.0 { 2 } else { 1 }).ok_or(Unpriced::Undefined)?)?
        }
        Function::Add => a + b()?,
        Function::Subtract => a - b()?,
        Function::Multiply => a * b()?,
        Function::Divide if b()? == 0.0 => 0.0,
        Function::Divide if formula.domain == Domain::Int => a.div_euclid(b()?),
        Function::Divide => a / b()?,
        Function::Modulo => b().map(|b| if b == 0.0 { a } else { a.rem_euclid(b) })?,
        Function::Minimum | Function::And => a.min(b()?),
        Function::Maximum | Function::Or => a.max(b()?),
        Function::Less => (a < b()?).into(),
        Function::AtMost => (a <= b()?).into(),
        Function::Equal => (a == b()?).into(),
        Function::Not => 1.0 - a,
        Function::Floor => a.floor(),
        Function::SquareRoot => a.sqrt(),
        Function::Logarithm if a > 0.0 => a.ln(),
        Function::Exponential => a.exp(),
        Function::Power => a.powf(b()?),
        Function::Sine => a.sin(),
        Function::Cosine => a.cos(),
        Function::Convert | Function::Size | Function::Nearest => a,
        _ => return Err(Unpriced::Undefined),
    };
    if result.is_nan() { Err(Unpriced::Undefined) } else { Ok(result) }
}
