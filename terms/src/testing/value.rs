//! The values of formulas. Numbers are exact, or else an interval is kept that is sure to hold them.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::fmt;
use std::rc::Rc;

use isleta_dsl::language::{Domain, Function};
use isleta_dsl::{Bits, mask};
use num_bigint::BigInt;
use num_rational::BigRational;
use num_traits::{Euclid, One, Pow, Signed, ToPrimitive, Zero};

/// Intervals that overlap count as equal if they are this narrow, in proportion.
const TOLERANCE: f64 = 1e-6;
/// What a function of the float library may be off by, in proportion.
const ROUNDING: f64 = 8.0 * f64::EPSILON;
const MAX_BITS: u64 = 4096;

/// A truth value is 0 or 1, and a bit-vector is not negative.
#[derive(Clone, Debug, PartialEq, PartialOrd)]
pub enum Value {
    /// This number.
    Exact(BigRational),
    /// A number between these two.
    Near(f64, f64),
    /// An array.
    Array(Rc<[Value]>),
    /// A bag of exact values, in order.
    Bag(Rc<[Value]>),
    /// A row, by the numbers of its names.
    Row(BTreeMap<BigInt, Value>),
}

/// Why there is no value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lack {
    /// The formula is not defined there.
    Undefined,
    /// It is too large or too inexact to tell, or no meaning is declared.
    Unknown,
}

use Lack::{Undefined, Unknown};

impl<T: Into<BigInt>> From<T> for Value {
    fn from(number: T) -> Self {
        Self::Exact(BigRational::from_integer(number.into()))
    }
}

impl Value {
    /// The value that a number has in a domain.
    pub fn of(number: impl Into<BigInt>, domain: Domain) -> Self {
        match domain {
            Domain::Bits(width) => (number.into() & BigInt::from(mask(width))).into(),
            _ => number.into().into(),
        }
    }

    pub(super) fn bag(mut items: Vec<Self>) -> Result<Self, Lack> {
        items.iter().all(Self::is_exact).then_some(()).ok_or(Unknown)?;
        items.sort_by(|a, b| a.partial_cmp(b).unwrap_or(Ordering::Equal));
        Ok(Self::Bag(items.into()))
    }

    /// The interval of these bounds, widened by what computing them may have lost.
    fn around(bounds: &[f64]) -> Result<Self, Lack> {
        bounds.iter().all(|bound| bound.is_finite()).then_some(()).ok_or(Unknown)?;
        let slack = |bound: f64| bound.abs() * ROUNDING + f64::MIN_POSITIVE;
        let least = bounds.iter().map(|&bound| bound - slack(bound)).fold(f64::INFINITY, f64::min);
        Ok(Self::Near(least, bounds.iter().map(|&bound| bound + slack(bound)).fold(f64::NEG_INFINITY, f64::max)))
    }

    /// Whether it is 1.
    pub fn is_true(&self) -> bool {
        matches!(self, Self::Exact(number) if number.is_one())
    }

    /// The whole part of an exact number.
    pub fn integer(&self) -> Result<BigInt, Lack> {
        if let Self::Exact(number) = self { Ok(number.to_integer()) } else { Err(Unknown) }
    }

    fn bounds(&self) -> Result<[f64; 2], Lack> {
        match *self {
            Self::Exact(ref number) => Self::around(&[number.to_f64().ok_or(Unknown)?])?.bounds(),
            Self::Near(least, greatest) => Ok([least, greatest]),
            _ => Err(Unknown),
        }
    }

    /// The values in a collection, and none in a number.
    pub(super) fn items(&self) -> impl Iterator<Item = &Self> {
        let (items, row) = match self {
            Self::Array(items) | Self::Bag(items) => (&items[..], None),
            Self::Row(row) => (&[][..], Some(row)),
            _ => (&[][..], None),
        };
        items.iter().chain(row.into_iter().flat_map(BTreeMap::values))
    }

    /// Whether no interval is in it.
    pub fn is_exact(&self) -> bool {
        !matches!(self, Self::Near(..)) && self.items().all(Self::is_exact)
    }

    /// False only if the two surely differ, and `None` if they are too inexact to count as equal.
    pub fn agrees(&self, other: &Self) -> Option<bool> {
        match (self, other) {
            (Self::Exact(a), Self::Exact(b)) => Some(a == b),
            (Self::Exact(_) | Self::Near(..), _) => {
                let ([a, b], [c, d]) = (self.bounds().ok()?, other.bounds().ok()?);
                if b < c || d < a {
                    Some(false)
                } else {
                    (b.max(d) - a.min(c) < TOLERANCE * (1.0 + a.abs())).then_some(true)
                }
            }
            (Self::Row(a), Self::Row(b)) if !a.keys().eq(b.keys()) => Some(false),
            _ if self.items().count() != other.items().count() => Some(false),
            _ => {
                let all: Vec<_> = self.items().zip(other.items()).map(|(a, b)| a.agrees(b)).collect();
                if all.contains(&Some(false)) { Some(false) } else { (!all.contains(&None)).then_some(true) }
            }
        }
    }

    fn equals(&self, other: &Self) -> Result<bool, Lack> {
        self.agrees(other).filter(|&agrees| !agrees || (self.is_exact() && other.is_exact())).ok_or(Unknown)
    }

    fn order(&self, other: &Self) -> Result<Ordering, Lack> {
        if let (Self::Exact(a), Self::Exact(b)) = (self, other) {
            return Ok(a.cmp(b));
        }
        let ([a, b], [c, d]) = (self.bounds()?, other.bounds()?);
        if b < c || d < a { Ok(a.total_cmp(&c)) } else { Err(Unknown) }
    }

    /// How long it is to write.
    pub fn size(&self) -> u64 {
        match self {
            Self::Exact(number) => {
                2 * (number.numer().bits() + number.denom().bits()) + u64::from(number.is_negative())
            }
            _ => 0,
        }
    }

    /// Applies a function to arguments of the domain `from`, for a result of the domain `to`.
    pub fn apply(function: Function, arguments: &[&Self], from: Domain, to: Domain) -> Result<Self, Lack> {
        let value = match (function, arguments) {
            (Function::Bag, _) => Self::bag(arguments.iter().copied().cloned().collect())?,
            (Function::If, &[condition, yes, no]) => if condition.is_true() { yes } else { no }.clone(),
            (Function::Provided, &[condition, value]) => condition.is_true().then(|| value.clone()).ok_or(Undefined)?,
            (Function::Equal, &[a, b]) => a.equals(b)?.into(),
            (Function::Row, &[name, value]) => Self::Row([(name.integer()?, value.clone())].into()),
            (Function::Bits(operator), &[a, ..]) if let Domain::Bits(width) = from => {
                let bits = |value: &Self| Ok(Bits { value: value.integer()?.to_u128().ok_or(Unknown)?, width });
                let b = bits(arguments[arguments.len() - 1])?;
                Self::of(operator.apply([bits(a)?, b, b], width).ok_or(Unknown)?, to)
            }
            (_, &[a, ..]) if from.is_collection() => a.collect(function, arguments[arguments.len() - 1])?,
            (Function::Convert, &[a]) => Self::of(a.integer()?, to),
            (_, &[a]) => a.unary(function)?,
            (_, &[a, b]) => a.binary(function, b, to)?,
            _ => return Err(Unknown),
        };
        Some(value).filter(|value| value.size() < 2 * MAX_BITS).ok_or(Unknown)
    }

    fn collect(&self, function: Function, other: &Self) -> Result<Self, Lack> {
        Ok(match (function, self, other) {
            (Function::Size, ..) => self.items().count().into(),
            (Function::At, Self::Array(items), _) => {
                other.integer()?.to_usize().and_then(|index| items.get(index)).ok_or(Undefined)?.clone()
            }
            (Function::At, Self::Row(row), _) => row.get(&other.integer()?).ok_or(Undefined)?.clone(),
            (Function::Has, Self::Row(row), _) => row.contains_key(&other.integer()?).into(),
            (Function::Has, ..) => self.items().try_fold(false, |has, item| Ok(has || item.equals(other)?))?.into(),
            (Function::Distinct, Self::Bag(items), _) => {
                Self::Bag(items.chunk_by(PartialEq::eq).map(|equal| equal[0].clone()).collect())
            }
            (Function::Add, Self::Bag(a), Self::Bag(b)) => Self::bag([&a[..], b].concat())?,
            (Function::Subtract, Self::Bag(a), Self::Bag(b)) => {
                let kept =
                    |equal: &[Self]| equal.len().saturating_sub(b.iter().filter(|&item| *item == equal[0]).count());
                Self::Bag(a.chunk_by(PartialEq::eq).flat_map(|equal| &equal[..kept(equal)]).cloned().collect())
            }
            (Function::Add, Self::Row(a), Self::Row(b)) if a.keys().any(|name| b.contains_key(name)) => {
                return Err(Undefined);
            }
            (Function::Add, Self::Row(a), Self::Row(b)) => Self::Row(a.clone().into_iter().chain(b.clone()).collect()),
            _ => return Err(Unknown),
        })
    }

    fn unary(&self, function: Function) -> Result<Self, Lack> {
        let rising = |apply: fn(f64) -> f64| Self::around(&self.bounds()?.map(apply));
        // A wave is never steeper than 1.
        let wave = |apply: fn(f64) -> f64| {
            let [least, greatest] = self.bounds()?;
            let reach = greatest - least + ROUNDING;
            Self::around(&[apply(least) - reach, apply(least) + reach])
        };
        let root = |whole: &BigInt| Some(whole.sqrt()).filter(|root| root * root == *whole);
        match (function, self) {
            (Function::Not, _) => Ok((!self.is_true()).into()),
            (Function::Sine, Self::Exact(zero)) if zero.is_zero() => Ok(0.into()),
            (Function::Cosine | Function::Exponential, Self::Exact(zero)) if zero.is_zero() => Ok(1.into()),
            (Function::Sine, _) => wave(f64::sin),
            (Function::Cosine, _) => wave(f64::cos),
            (Function::Exponential, _) => rising(f64::exp),
            (Function::Logarithm, _) if self.order(&0.into())?.is_le() => Err(Undefined),
            (Function::Logarithm, _) => {
                if self.is_true() {
                    Ok(0.into())
                } else {
                    rising(f64::ln)
                }
            }
            (Function::SquareRoot, _) if self.order(&0.into())?.is_lt() => Err(Undefined),
            (Function::SquareRoot, Self::Exact(it)) if let Some(parts) = root(it.numer()).zip(root(it.denom())) => {
                Ok(Self::Exact(parts.into()))
            }
            (Function::SquareRoot, _) => rising(f64::sqrt),
            (Function::Floor, Self::Exact(number)) => Ok(Self::Exact(number.floor())),
            (Function::Floor, &Self::Near(least, greatest)) if least.floor() == greatest.floor() => {
                BigRational::from_float(least.floor()).map(Self::Exact).ok_or(Unknown)
            }
            (Function::Nearest, Self::Exact(number)) => {
                let float = number.to_f64().ok_or(Unknown)?.clamp(f64::MIN, f64::MAX);
                BigRational::from_float(float).map(Self::Exact).ok_or(Unknown)
            }
            (Function::Nearest, _) => rising(|float| float),
            _ => Err(Unknown),
        }
    }

    fn binary(&self, function: Function, other: &Self, to: Domain) -> Result<Self, Lack> {
        let corners = |apply: fn(f64, f64) -> f64| {
            let ([a, b], [c, d]) = (self.bounds()?, other.bounds()?);
            Self::around(&[apply(a, c), apply(a, d), apply(b, c), apply(b, d)])
        };
        // Whole numbers need no reducing, which is most of the work on fractions.
        let are_whole = |a: &BigRational, b: &BigRational| a.is_integer() && b.is_integer();
        Ok(match (function, self, other) {
            (Function::And, ..) => (self.is_true() && other.is_true()).into(),
            (Function::Or, ..) => (self.is_true() || other.is_true()).into(),
            (Function::Less, ..) => self.order(other)?.is_lt().into(),
            (Function::AtMost, ..) => self.order(other)?.is_le().into(),
            (Function::Minimum, ..) if let Ok(order) = self.order(other) => {
                if order.is_le() { self } else { other }.clone()
            }
            (Function::Maximum, ..) if let Ok(order) = self.order(other) => {
                if order.is_ge() { self } else { other }.clone()
            }
            (Function::Minimum, ..) => corners(f64::min)?,
            (Function::Maximum, ..) => corners(f64::max)?,
            (Function::Power, ..) => self.power(other)?,
            (Function::Divide, ..) if other.order(&0.into())?.is_eq() => 0.into(),
            (Function::Modulo, ..) if other.order(&0.into())?.is_eq() => self.clone(),
            (Function::Divide, ..) if to == Domain::Int => self.integer()?.div_euclid(&other.integer()?).into(),
            (Function::Modulo, ..) => self.integer()?.rem_euclid(&other.integer()?).into(),
            (Function::Add, Self::Exact(a), Self::Exact(b)) if are_whole(a, b) => (a.numer() + b.numer()).into(),
            (Function::Multiply, Self::Exact(a), Self::Exact(b)) if are_whole(a, b) => (a.numer() * b.numer()).into(),
            (Function::Add, Self::Exact(a), Self::Exact(b)) => Self::Exact(a + b),
            (Function::Subtract, Self::Exact(a), Self::Exact(b)) => Self::Exact(a - b),
            (Function::Multiply, Self::Exact(a), Self::Exact(b)) => Self::Exact(a * b),
            (Function::Divide, Self::Exact(a), Self::Exact(b)) => Self::Exact(a / b),
            (Function::Add, ..) => corners(|a, b| a + b)?,
            (Function::Subtract, ..) => corners(|a, b| a - b)?,
            (Function::Multiply, ..) => corners(|a, b| a * b)?,
            (Function::Divide, ..) => corners(|a, b| a / b)?,
            _ => return Err(Unknown),
        })
    }

    /// A negative base needs a whole exponent, and 0 one that is not negative.
    fn power(&self, exponent: &Self) -> Result<Self, Lack> {
        let whole = exponent.unary(Function::Floor).and_then(|floor| Ok(floor.equals(exponent)?.then_some(floor)));
        let of_magnitude = |magnitude: &Self| {
            exponent
                .binary(Function::Multiply, &magnitude.unary(Function::Logarithm)?, Domain::Real)?
                .unary(Function::Exponential)
        };
        let negated = |value: &Self| Self::from(0).binary(Function::Subtract, value, Domain::Real);
        match (self.order(&0.into())?, self, whole) {
            (Ordering::Equal, ..) => {
                exponent.order(&0.into()).and_then(|sign| sign.is_ge().then(|| sign.is_eq().into()).ok_or(Undefined))
            }
            (_, Self::Exact(base), Ok(Some(whole))) => {
                let count =
                    whole.integer()?.to_i32().filter(|it| u64::from(it.unsigned_abs()) * self.size() < 4 * MAX_BITS);
                Ok(Self::Exact(Pow::pow(base, count.ok_or(Unknown)?)))
            }
            (Ordering::Greater, ..) => of_magnitude(self),
            (Ordering::Less, _, whole) => {
                let (is_odd, power) = (whole?.ok_or(Undefined)?.integer()?.bit(0), of_magnitude(&negated(self)?)?);
                if is_odd { negated(&power) } else { Ok(power) }
            }
        }
    }

    /// Its text, in which a number that is that of a name is that name.
    pub(super) fn show(&self, names: &BTreeMap<BigInt, String>) -> String {
        let name = |number: &BigInt| names.get(number).cloned().unwrap_or_else(|| number.to_string());
        let items = || self.items().map(|item| item.show(names)).collect::<Vec<_>>().join(", ");
        match self {
            Self::Exact(number) if number.is_integer() => name(number.numer()),
            Self::Exact(number) => number.to_string(),
            Self::Near(least, greatest) => format!("about {}", (least.midpoint(*greatest) * 1e12).round() / 1e12),
            Self::Array(_) => format!("[{}]", items()),
            Self::Bag(_) => format!("{{{}}}", items()),
            Self::Row(row) => {
                let mut entries: Vec<_> =
                    row.iter().map(|(key, it)| format!("{}: {}", name(key), it.show(names))).collect();
                entries.sort();
                format!("({})", entries.join(", "))
            }
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.show(&BTreeMap::new()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn apply(function: Function, arguments: &[&Value]) -> Result<Value, Lack> {
        Value::apply(function, arguments, Domain::Real, Domain::Real)
    }

    fn number(text: &str) -> Value {
        Value::Exact(text.parse().unwrap())
    }

    #[test]
    fn a_partial_function_is_exact_where_it_can_be_and_undefined_outside_its_domain() {
        let cases: [(Function, &[&str], _); 11] = [
            (Function::SquareRoot, &["9/4"], Ok("3/2")),
            (Function::SquareRoot, &["2"], Ok("about 1.414213562373")),
            (Function::SquareRoot, &["-1"], Err(Undefined)),
            (Function::Logarithm, &["1"], Ok("0")),
            (Function::Logarithm, &["0"], Err(Undefined)),
            (Function::Power, &["-2/3", "-3"], Ok("-27/8")),
            (Function::Power, &["0", "0"], Ok("1")),
            (Function::Power, &["0", "-1"], Err(Undefined)),
            (Function::Power, &["-8", "1/3"], Err(Undefined)),
            (Function::Power, &["8", "1/3"], Ok("about 2")),
            (Function::Power, &["3", "1000000"], Err(Unknown)),
        ];
        for (function, arguments, expected) in cases {
            let arguments: Vec<_> = arguments.iter().map(|text| number(text)).collect();
            let found = apply(function, &Vec::from_iter(&arguments)).map(|value| value.to_string());
            assert_eq!(found, expected.map(str::to_owned), "{function:?} {arguments:?}");
        }
    }

    #[test]
    fn rounding_errors_never_make_equal_numbers_differ() {
        let (root, large) = (apply(Function::SquareRoot, &[&number("2")]).unwrap(), number("100000000000000000000"));
        let zero =
            apply(Function::Subtract, &[&apply(Function::Multiply, &[&root, &root]).unwrap(), &number("2")]).unwrap();
        assert_eq!([number("0"), number("1/1000000000")].map(|other| zero.agrees(&other)), [Some(true), Some(false)]);
        assert_eq!(apply(Function::Multiply, &[&zero, &large]).unwrap().agrees(&number("0")), None);
        assert_eq!(apply(Function::Divide, &[&root, &zero]), Err(Unknown));
    }
}
