//! Evaluates expressions. Numbers are exact, but for what comes of a sine, a cosine or an exponential.

use std::cmp::Ordering;
use std::fmt;

use isleta_dsl::language::{Domain, Function};
use isleta_dsl::{Bits, mask};
use num_bigint::BigInt;
use num_rational::BigRational;
use num_traits::{Euclid, One, ToPrimitive, Zero};
use rustc_hash::FxHashMap;

use super::expression::{Expression, Expressions, Head, Id};

/// Inexact numbers stay below this, and inexact divisors above its inverse, so that errors stay far below the tolerance.
const MAX_INEXACT: f64 = 1e3;
const TOLERANCE: f64 = 1e-6;
const MAX_BITS: u64 = 4096;

/// A truth value is 0 or 1, and a bit-vector is not negative.
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Exact(BigRational),
    Near(f64),
}

impl<T: Into<BigInt>> From<T> for Value {
    fn from(number: T) -> Self {
        Self::Exact(BigRational::from_integer(number.into()))
    }
}

impl Value {
    pub fn is_true(&self) -> bool {
        matches!(self, Self::Exact(number) if number.is_one())
    }

    fn integer(&self) -> Option<BigInt> {
        if let Self::Exact(number) = self { Some(number.to_integer()) } else { None }
    }

    fn float(&self) -> Option<f64> {
        let float = match self {
            Self::Exact(number) => number.to_f64()?,
            &Self::Near(float) => float,
        };
        (float.abs() <= MAX_INEXACT).then_some(float)
    }

    /// Inexact numbers that are close count as equal.
    pub fn compare(&self, other: &Self) -> Option<Ordering> {
        match (self, other) {
            (Self::Exact(a), Self::Exact(b)) => Some(a.cmp(b)),
            _ => Some(self.float()? - other.float()?)
                .map(|gap| if gap.abs() < TOLERANCE { Ordering::Equal } else { gap.total_cmp(&0.0) }),
        }
    }

    /// `None` for inexact numbers that are too close to tell apart.
    fn order(&self, other: &Self) -> Option<Ordering> {
        self.compare(other).filter(|order| order.is_ne() || (self.is_exact() && other.is_exact()))
    }

    pub fn is_exact(&self) -> bool {
        matches!(self, Self::Exact(_))
    }

    /// How long it is to write.
    pub fn size(&self) -> u64 {
        match self {
            Self::Exact(number) => {
                2 * (number.numer().bits() + number.denom().bits()) + u64::from(*number < BigRational::zero())
            }
            Self::Near(_) => 0,
        }
    }

    /// The value that a number has in a domain.
    pub fn of(number: impl Into<BigInt>, domain: Domain) -> Self {
        match domain {
            Domain::Bits(width) => (number.into() & BigInt::from(mask(width))).into(),
            _ => number.into().into(),
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exact(number) => number.fmt(f),
            Self::Near(float) => write!(f, "about {float:.6}"),
        }
    }
}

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
                    expressions[*a].domain == expressions[*b].domain
                        && values[a].compare(&values[b]).is_none_or(Ordering::is_eq)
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
                let word = |value: &&Value| value.integer().and_then(|number| number.to_i128()).unwrap_or(0) as u128;
                let result = expressions.primitives[index].apply(&arguments.iter().map(word).collect::<Vec<_>>());
                if *domain == Domain::Bool { result.is_some().into() } else { (result.unwrap_or(0) as i128).into() }
            }
            &Head::Function(function) => apply(function, &arguments, expressions[parts[0]].domain, *domain)?,
        };
        values.insert(id, Some(value).filter(|value| value.size() < 2 * MAX_BITS)?);
    }
    Some(values)
}

fn apply(function: Function, arguments: &[&Value], from: Domain, to: Domain) -> Option<Value> {
    let (a, b) = (arguments[0], arguments[arguments.len().min(2) - 1]);
    Some(match (function, a, b) {
        (Function::If, ..) => arguments[2 - usize::from(a.is_true())].clone(),
        (Function::Not, ..) => (!a.is_true()).into(),
        (Function::And, ..) => (a.is_true() && b.is_true()).into(),
        (Function::Or, ..) => (a.is_true() || b.is_true()).into(),
        (Function::Equal, ..) => a.order(b)?.is_eq().into(),
        (Function::Less, ..) => a.order(b)?.is_lt().into(),
        (Function::AtMost, ..) => a.order(b)?.is_le().into(),
        (Function::Convert, ..) => Value::of(a.integer()?, to),
        (Function::Bits(operator), ..) => {
            let Domain::Bits(width) = from else { return None };
            let [a, b] = [a, b].map(|value| Some(Bits { value: value.integer()?.to_u128()?, width }));
            Value::of(operator.apply([a?, b?, b?], width)?, to)
        }
        (Function::Divide, _, Value::Exact(zero)) if zero.is_zero() => 0.into(),
        (Function::Modulo, _, Value::Exact(zero)) if zero.is_zero() => a.clone(),
        (Function::Divide, ..) if to == Domain::Int => a.integer()?.div_euclid(&b.integer()?).into(),
        (Function::Modulo, ..) => a.integer()?.rem_euclid(&b.integer()?).into(),
        (Function::Add, Value::Exact(a), Value::Exact(b)) => Value::Exact(a + b),
        (Function::Subtract, Value::Exact(a), Value::Exact(b)) => Value::Exact(a - b),
        (Function::Multiply, Value::Exact(a), Value::Exact(b)) => Value::Exact(a * b),
        (Function::Divide, Value::Exact(a), Value::Exact(b)) => Value::Exact(a / b),
        (Function::Add, ..) => Value::Near(a.float()? + b.float()?),
        (Function::Subtract, ..) => Value::Near(a.float()? - b.float()?),
        (Function::Multiply, ..) => Value::Near(a.float()? * b.float()?),
        (Function::Divide, ..) => Value::Near(a.float()? / b.float().filter(|b| b.abs() * MAX_INEXACT >= 1.0)?),
        (Function::Sine, ..) => Value::Near(a.float()?.sin()),
        (Function::Cosine, ..) => Value::Near(a.float()?.cos()),
        // A tiny one would pass for 0.
        (Function::Exponential, ..) => Value::Near(a.float().filter(|a| a.abs() <= MAX_INEXACT.ln())?.exp()),
    })
}
