//! Evaluates expressions. A function that is not defined gives 0, and a claim says where that counts.

use isleta_dsl::language::Domain;
use isleta_terms::{Lack, Value};
use num_traits::ToPrimitive;
use rustc_hash::FxHashMap;

use super::expression::{Expression, Expressions, Head, Id};

/// The value of each expression in `order`. `choose` gives that of a variable, or of an unknown function at new
/// arguments. `None` if a number grows too large to be trusted.
pub fn evaluate(
    expressions: &Expressions,
    order: &[Id],
    mut choose: impl FnMut(Id) -> Option<Value>,
) -> Option<FxHashMap<Id, Value>> {
    let (mut values, mut unknowns) = (FxHashMap::<Id, Value>::default(), Vec::<Id>::new());
    for &id in order {
        let Expression { head, parts, domain } = &expressions[id];
        let arguments: Vec<_> = parts.iter().map(|part| &values[part]).collect();
        let value = match head {
            &Head::Number(number) => Value::of(number, *domain),
            Head::Variable(..) => choose(id)?,
            Head::Unknown(_) => {
                let is_same_part = |(a, b): (&Id, &Id)| {
                    expressions[*a].domain == expressions[*b].domain && values[a].agrees(&values[b]) != Some(false)
                };
                let is_same = |other: &Expression| {
                    (&other.head, other.domain, other.parts.len()) == (head, *domain, parts.len())
                        && other.parts.iter().zip(parts).all(is_same_part)
                };
                let earlier =
                    unknowns.iter().find(|&&other| is_same(&expressions[other])).map(|other| values[other].clone());
                unknowns.push(id);
                earlier.or_else(|| choose(id))?
            }
            &Head::Primitive(index) => {
                // An argument is out of range only where a condition has already failed.
                let word =
                    |value: &&Value| value.integer().ok().and_then(|number| number.to_i128()).unwrap_or(0) as u128;
                let result = expressions.primitives[index].apply(&arguments.iter().map(word).collect::<Vec<_>>());
                if *domain == Domain::Bool { result.is_some().into() } else { (result.unwrap_or(0) as i128).into() }
            }
            &Head::Function(function) => {
                match Value::apply(function, &arguments, expressions[parts[0]].domain, *domain) {
                    Err(Lack::Undefined) => 0.into(),
                    value => value.ok()?,
                }
            }
        };
        values.insert(id, value);
    }
    Some(values)
}
