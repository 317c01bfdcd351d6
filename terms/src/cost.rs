//! What one node costs. A formula is computed in `f64`, and its result is rounded up.

use isleta_dsl::RuleSet;
use isleta_dsl::language::{Domain, Field, Formula, FormulaKind, Function, Rational};

use crate::graph::{Graph, Member};

/// `None` if it needs a fact that is not known, or if it is negative or not defined.
#[inline]
pub(crate) fn cost(graph: &Graph, rules: &RuleSet, member: &Member) -> Option<u64> {
    let op = graph.node(member.id).op;
    match &graph.language.constructor(op).cost {
        None => Some(rules.op(op).usual_cost().into()),
        Some(formula) => compute(graph, member, formula).filter(|&cost| cost >= 0.0).map(|cost| cost.ceil() as u64),
    }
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

fn compute(graph: &Graph, member: &Member, formula: &Formula) -> Option<f64> {
    let (language, node) = (&graph.language, graph.node(member.id));
    let (function, parts) = match &formula.kind {
        &FormulaKind::Number(number) => return Some(number as f64),
        &FormulaKind::Field(at) => {
            return Some(number(graph, &language.constructor(node.op).fields[at], node.fields[at], &[]));
        }
        &FormulaKind::Fact(fact, field, ref path) => {
            let value = graph.facts.get(fact, field.map_or(member.class, |field| node.fields[field]))?;
            return Some(number(graph, &language.facts[fact].value, value, path));
        }
        FormulaKind::Apply(function, parts) => (function, parts),
        _ => return None,
    };
    let (a, b) = (compute(graph, member, &parts[0])?, || compute(graph, member, &parts[1]));
    Some(match function {
        Function::If | Function::Provided => compute(graph, member, parts.get(if a == 0.0 { 2 } else { 1 })?)?,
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
        Function::Logarithm => (a > 0.0).then(|| a.ln())?,
        Function::Exponential => a.exp(),
        Function::Power => a.powf(b()?),
        Function::Sine => a.sin(),
        Function::Cosine => a.cos(),
        Function::Convert | Function::Size | Function::Nearest => a,
        _ => return None,
    })
    .filter(|result| !result.is_nan())
}
