//! Rationals and floats as the words of rules.

use num_rational::Ratio;
use serde::{Deserialize, Serialize};

use crate::model::primitive::Arithmetic;
use crate::model::rule::Word;
use crate::syntax::number::parse_fraction;

/// A fraction in lowest terms, of which both parts fit `i64`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rational(Ratio<i128>);

impl Rational {
    /// `None` if it does not fit, or divides by 0.
    pub fn new(numerator: i128, denominator: i128) -> Option<Self> {
        let is_safe = denominator != 0 && numerator != i128::MIN && denominator != i128::MIN;
        is_safe.then(|| Ratio::new(numerator, denominator)).and_then(Self::of)
    }

    fn of(ratio: Ratio<i128>) -> Option<Self> {
        [*ratio.numer(), *ratio.denom()].iter().all(|&part| i64::try_from(part).is_ok()).then_some(Self(ratio))
    }

    /// Reads `-3`, `1/2`, `0.5` or `25e-3`.
    pub fn parse(text: &str) -> Option<Self> {
        parse_fraction(text).and_then(|(numerator, denominator)| Self::new(numerator, denominator))
    }

    /// Its numerator, and its denominator, which is positive.
    pub fn parts(self) -> (i64, i64) {
        (*self.0.numer() as i64, *self.0.denom() as i64)
    }

    /// A whole number has the same word as it has in `i64`.
    pub fn to_word(self) -> Word {
        (((self.0.denom() - 1) << 64) + self.0.numer()) as Word
    }

    /// The reverse of [`Self::to_word`].
    pub fn from_word(word: Word) -> Self {
        let numerator = i128::from(word as i64);
        Self(Ratio::new_raw(numerator, ((word as i128).wrapping_sub(numerator) >> 64) + 1))
    }

    /// The quotient of the floats that are nearest to its parts.
    pub fn to_float(self) -> f64 {
        *self.0.numer() as f64 / *self.0.denom() as f64
    }

    fn power(self, exponent: i64) -> Option<Self> {
        let count = u32::try_from(exponent.unsigned_abs()).ok()?;
        let (above, below) = (self.0.numer().checked_pow(count)?, self.0.denom().checked_pow(count)?);
        if exponent < 0 { Self::new(below, above) } else { Self::new(above, below) }
    }
}

impl std::fmt::Display for Rational {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(f)
    }
}

/// A primitive on rationals or floats. It fails where its result does not fit, or is not finite.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[expect(missing_docs, reason = "the table of a language's primitives gives their names and types")]
pub enum Numeric {
    Rational(Arithmetic),
    Float(Arithmetic),
    Power,
    Numerator,
    Denominator,
    FromWhole,
    ToWhole,
    ToFloat,
    SquareRoot,
}

impl Numeric {
    /// `None` means that the rule does not apply. A primitive with one argument ignores `b`.
    pub fn apply(self, a: Word, b: Word) -> Option<Word> {
        let finite = |float: f64| float.is_finite().then(|| float.to_bits().into());
        let ([x, y], floats) = ([a, b].map(Rational::from_word), [a, b].map(|word| f64::from_bits(word as u64)));
        match self {
            Self::Rational(Arithmetic::Divide) if b == 0 => None,
            Self::Rational(it) => compute(it, x.0, y.0, |ratio| Rational::of(ratio).map(Rational::to_word)),
            Self::Float(it) => compute(it, floats[0], floats[1], finite),
            Self::Power => x.power(b as i64).map(Rational::to_word),
            Self::Numerator => Some(*x.0.numer() as Word),
            Self::Denominator => Some(*x.0.denom() as Word),
            Self::FromWhole => Some(a),
            Self::ToWhole => x.0.is_integer().then_some(a),
            Self::ToFloat => finite(x.to_float()),
            Self::SquareRoot => finite(floats[0].sqrt()),
        }
    }
}

fn compute<T>(arithmetic: Arithmetic, a: T, b: T, word: impl Fn(T) -> Option<Word>) -> Option<Word>
where
    T: num_traits::NumOps + PartialOrd,
{
    match arithmetic {
        Arithmetic::Add => word(a + b),
        Arithmetic::Subtract => word(a - b),
        Arithmetic::Multiply => word(a * b),
        Arithmetic::Divide => word(a / b),
        Arithmetic::Minimum => word(if b < a { b } else { a }),
        Arithmetic::Maximum => word(if a < b { b } else { a }),
        Arithmetic::Equal => Some((a == b).into()),
        Arithmetic::NotEqual => Some((a != b).into()),
        Arithmetic::Less => Some((a < b).into()),
        Arithmetic::AtMost => Some((a <= b).into()),
        Arithmetic::Greater => Some((a > b).into()),
        Arithmetic::AtLeast => Some((a >= b).into()),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rational_is_read_exactly_or_not_at_all() {
        let read = |text| Rational::parse(text).map(|it| Rational::from_word(it.to_word()).parts());
        let good = [("-6/4", (-3, 2)), ("0.1", (1, 10)), ("-0.250", (-1, 4)), ("25e-3", (1, 40)), ("0x1e", (30, 1))];
        good.into_iter().for_each(|(text, parts)| assert_eq!(read(text), Some(parts), "{text}"));
        assert_eq!(read("-9223372036854775808/9223372036854775807"), Some((i64::MIN, i64::MAX)));
        for text in ["1/0", "1/-2", "1e19", "1e-19", "0.5.1", "1/2/3", "inf", "1e99999999999", "1.-5"] {
            assert_eq!(read(text), None, "{text}");
        }
    }

    #[test]
    fn a_result_that_does_not_fit_fails() {
        let word = |text| Rational::parse(text).unwrap().to_word();
        let apply = |arithmetic, a, b| Numeric::Rational(arithmetic).apply(word(a), word(b));
        assert_eq!(apply(Arithmetic::Add, "1/2", "1/3"), Some(word("5/6")));
        assert_eq!(apply(Arithmetic::Divide, "1/2", "-1/4"), Some(word("-2")));
        assert_eq!(apply(Arithmetic::Less, "-1/2", "-1/3"), Some(1));
        assert_eq!([apply(Arithmetic::Divide, "1", "0"), apply(Arithmetic::Multiply, "1e18", "10")], [None; 2]);
        assert_eq!(Numeric::Power.apply(word("-2/3"), word("-3")), Some(word("-27/8")));
        assert_eq!(Numeric::Power.apply(0, word("-1")), None);
        assert_eq!(Numeric::Float(Arithmetic::Divide).apply(1f64.to_bits().into(), 0), None);
    }
}
