//! Float formats by name, and arithmetic in any of them with any rounding.

use rustc_apfloat::ieee::{BFloat, Double, Float8E4M3FN, Float8E5M2, Half, IeeeFloat, Quad, Semantics, Single};
use rustc_apfloat::{Float, FloatConvert, Round, Status, StatusAnd};
use serde::{Deserialize, Serialize};

use super::evaluate::{Bits, mask, sign_extend};
use super::meaning::Operator;
use super::op::{TypeArgs, TypeTerm};
use super::types::{Lane, Type, TypeKind};

/// How the bits of a float stand for a number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Format {
    /// IEEE 754's binary16.
    F16,
    /// IEEE 754's binary32.
    F32,
    /// IEEE 754's binary64.
    F64,
    /// IEEE 754's binary128.
    F128,
    /// The top half of an `f32`.
    Bf16,
    /// The top 19 bits of an `f32`. The other 13 are ignored in an operand, and zero in a result.
    Tf32,
    /// 8 bits, of which 4 are the exponent. It has no infinity, and one NaN of each sign.
    E4m3,
    /// The top half of an `f16`.
    E5m2,
}

/// Each with its name, its width, and the bits of its exponent and of its fraction.
const FORMATS: [(Format, &str, u32, u32, u32); 8] = [
    (Format::F16, "f16", 16, 5, 10),
    (Format::F32, "f32", 32, 8, 23),
    (Format::F64, "f64", 64, 11, 52),
    (Format::F128, "f128", 128, 15, 112),
    (Format::Bf16, "bf16", 16, 8, 7),
    (Format::Tf32, "tf32", 32, 8, 10),
    (Format::E4m3, "e4m3", 8, 4, 3),
    (Format::E5m2, "e5m2", 8, 5, 2),
];

impl Format {
    /// Those that a meaning can name.
    pub(crate) fn named() -> impl Iterator<Item = (&'static str, Self)> {
        FORMATS.iter().filter(|entry| entry.0 != Self::F128).map(|entry| (entry.1, entry.0))
    }

    /// IEEE 754's of that width.
    pub fn of_width(width: u32) -> Option<Self> {
        FORMATS[..=Self::F128 as usize].iter().find(|entry| entry.2 == width).map(|entry| entry.0)
    }

    /// That of the lanes of a float type.
    pub fn of_type(ty: Type) -> Option<Self> {
        match ty.kind() {
            TypeKind::Number(Lane::Bf16, _) => Some(Self::Bf16),
            _ => Self::of_width(ty.lane_bits()).filter(|_| ty.is_float()),
        }
    }

    /// The number of bits that hold a value.
    pub fn width(self) -> u32 {
        FORMATS[self as usize].2
    }

    /// The number of bits in the exponent.
    pub fn exponent_bits(self) -> u32 {
        FORMATS[self as usize].3
    }

    /// The number of bits in the fraction.
    pub fn fraction_bits(self) -> u32 {
        FORMATS[self as usize].4
    }

    /// The number of unused bits below the fraction.
    pub fn padding(self) -> u32 {
        self.width() - 1 - self.exponent_bits() - self.fraction_bits()
    }

    /// The sign bit.
    pub fn sign(self) -> u128 {
        1 << (self.width() - 1)
    }

    /// The mask of the exponent.
    pub fn exponent(self) -> u128 {
        mask(self.exponent_bits()) << (self.fraction_bits() + self.padding())
    }

    /// The largest finite value.
    pub fn largest(self) -> u128 {
        if self == Self::E4m3 { 0x7e } else { self.exponent() - (1 << self.padding()) }
    }

    /// Without its sign, a NaN is above these bits, and any other value is not.
    pub fn nan_above(self) -> u128 {
        if self == Self::E4m3 { self.largest() } else { self.exponent() | mask(self.padding()) }
    }

    /// The NaN that evaluation gives.
    pub fn quiet_nan(self) -> u128 {
        if self == Self::E4m3 { 0x7f } else { self.exponent() | self.exponent() >> 1 }
    }

    /// Whether these bits are a NaN.
    pub fn is_nan(self, bits: u128) -> bool {
        bits & (self.sign() - 1) > self.nan_above()
    }

    fn flushed(self, bits: u128) -> u128 {
        if bits & self.exponent() == 0 { bits & self.sign() } else { bits }
    }
}

/// Which neighbour stands for a number that a format lacks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[expect(missing_docs, reason = "named as in IEEE 754")]
pub enum Rounding {
    #[default]
    NearestEven,
    NearestAway,
    TowardZero,
    Up,
    Down,
}

impl Rounding {
    pub(crate) const NAMED: [(&str, Self); 5] = [
        ("nearest_even", Self::NearestEven),
        ("nearest_away", Self::NearestAway),
        ("toward_zero", Self::TowardZero),
        ("up", Self::Up),
        ("down", Self::Down),
    ];

    fn round(self) -> Round {
        match self {
            Self::NearestEven => Round::NearestTiesToEven,
            Self::NearestAway => Round::NearestTiesToAway,
            Self::TowardZero => Round::TowardZero,
            Self::Up => Round::TowardPositive,
            Self::Down => Round::TowardNegative,
        }
    }
}

/// A format as a declaration gives it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum FormatTerm {
    /// IEEE 754's of the value's width.
    #[default]
    ByWidth,
    /// Always this one.
    Named(Format),
    /// That of this type, if it is a float type.
    Of(TypeTerm),
}

impl FormatTerm {
    fn resolve(self, types: &TypeArgs, width: u32) -> Option<Format> {
        match self {
            Self::Named(format) => Some(format),
            Self::Of(term) if let Some(format) = Format::of_type(types.resolve(term)) => Some(format),
            _ => Format::of_width(width),
        }
    }
}

/// What a float operator does beyond IEEE 754's defaults.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Mode<F> {
    /// The format of its operands. If they are integers, that of its result.
    pub from: F,
    /// The format of its result. If that is no float, that of its operands.
    pub to: F,
    /// How it rounds.
    pub rounding: Rounding,
    /// A subnormal operand counts as a zero of its sign.
    pub flushes_operands: bool,
    /// So does a result that is subnormal once it is rounded.
    pub flushes_result: bool,
    /// In place of a result that is too large or infinite, it gives the largest finite one.
    pub saturates: bool,
}

/// A float operator, and a mode that is not the default.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct InMode {
    operator: u8,
    /// The mode.
    pub mode: Mode<Format>,
}

impl Mode<FormatTerm> {
    /// `operator` in this mode, from operands of `bits` bits to a result of `width`.
    pub fn resolve(&self, operator: Operator, types: &TypeArgs, bits: u32, width: u32) -> Operator {
        let from = self.from.resolve(types, bits).filter(|_| operator.takes_floats());
        let to = self.to.resolve(types, width).filter(|_| operator.gives_float());
        let Some((from, to)) = from.or(to).zip(to.or(from)) else { return operator };
        let Self { rounding, flushes_operands, flushes_result, saturates, .. } = *self;
        let is_ieee = |format: Format| Format::of_width(format.width()) == Some(format);
        let is_plain = rounding == Rounding::default() && !(flushes_operands || flushes_result || saturates);
        let lacks_format =
            (operator.takes_floats() && from.width() != bits) || (operator.gives_float() && to.width() != width);
        if lacks_format || (is_plain && is_ieee(from) && is_ieee(to)) {
            return operator;
        }
        InMode::of(operator, Mode { from, to, rounding, flushes_operands, flushes_result, saturates })
    }
}

struct Tf32Semantics;

impl Semantics for Tf32Semantics {
    const BITS: usize = 19;
    const EXP_BITS: usize = 8;
}

/// Evaluates `$body` with `$float` as the type that computes in a format.
macro_rules! with_float {
    ($format:expr, $float:ident => $body:expr) => {
        with_float!($format, $float => $body; F16 Half, F32 Single, F64 Double, F128 Quad, Bf16 BFloat,
            Tf32 IeeeFloat<Tf32Semantics>, E4m3 Float8E4M3FN, E5m2 Float8E5M2)
    };
    ($format:expr, $float:ident => $body:expr; $($variant:ident $ty:ty),*) => {
        match $format { $(Format::$variant => { type $float = $ty; $body })* }
    };
}

fn widen(format: Format, bits: u128) -> Quad {
    with_float!(format, Narrow => Narrow::from_bits(bits >> format.padding()).convert(&mut false).value)
}

/// A result with 113 bits, the last of which is set if any beyond it would be. Rounding that to a narrower format is the
/// same as rounding the exact result.
fn rounded_to_odd(rounding: Rounding, compute: impl Fn(Round) -> StatusAnd<Quad>) -> Quad {
    match compute(Round::TowardZero) {
        StatusAnd { status, value } if status.contains(Status::INEXACT) => Quad::from_bits(value.to_bits() | 1),
        // The rounding decides the sign of an exact zero.
        _ => compute(rounding.round()).value,
    }
}

/// The nearest `f64` is the root or lies beside it, so a small step towards the root serves as the odd last bit.
fn square_root(square: Quad) -> Quad {
    let double: Double = square.convert(&mut false).value;
    let root = widen(Format::F64, f64::from_bits(double.to_bits() as u64).sqrt().to_bits().into());
    match (root * root).value {
        back if back < square => root.next_up().value,
        back if back > square => root.next_down().value,
        _ => root,
    }
}

impl InMode {
    /// That of its operator among all.
    #[inline]
    pub(super) fn position(self) -> usize {
        self.operator.into()
    }

    /// The operator that does what `operator` does, in this mode.
    pub fn of(operator: Operator, mode: Mode<Format>) -> Operator {
        Operator::InMode(Self { operator: operator.index() as u8, mode })
    }

    /// The operator without its mode.
    pub fn operator(self) -> Operator {
        Operator::at(self.operator.into())
    }

    pub(crate) fn apply(self, arguments: [Bits; 3], width: u32) -> Option<u128> {
        use Operator::*;
        let Mode { from, rounding, flushes_operands, .. } = self.mode;
        let Bits { value: integer, width: bits } = arguments[0];
        let [a, b, c] = arguments.map(|argument| {
            let bits = argument.value & mask(from.width());
            widen(from, if flushes_operands { from.flushed(bits) } else { bits })
        });
        let exactly = |compute: &dyn Fn(Round) -> StatusAnd<Quad>| rounded_to_odd(rounding, compute);
        let result = match self.operator() {
            FloatAdd => exactly(&|round| a.add_r(b, round)),
            FloatSubtract => exactly(&|round| a.sub_r(b, round)),
            FloatMultiply => exactly(&|round| a.mul_r(b, round)),
            FloatDivide => exactly(&|round| a.div_r(b, round)),
            FloatFused => exactly(&|round| a.mul_add_r(b, c, round)),
            FloatSquareRoot => square_root(a),
            FloatMinimum => a.minimum(b),
            FloatMaximum => a.maximum(b),
            FloatCeiling => a.round_to_integral(Round::TowardPositive).value,
            FloatFloor => a.round_to_integral(Round::TowardNegative).value,
            FloatTruncate => a.round_to_integral(Round::TowardZero).value,
            FloatNearest => a.round_to_integral(rounding.round()).value,
            FloatConvert => a,
            FloatFromSigned => exactly(&|round| Quad::from_i128_r(sign_extend(integer, bits), round)),
            FloatFromUnsigned => exactly(&|round| Quad::from_u128_r(integer, round)),
            FloatEqual => return Some((a == b).into()),
            FloatLess => return Some((a < b).into()),
            FloatAtMost => return Some((a <= b).into()),
            FloatIsNan => return Some(a.is_nan().into()),
            FloatIsFinite => return Some(a.is_finite().into()),
            operator @ (FloatToSigned | FloatToUnsigned) => {
                let double: Double = a.convert(&mut false).value;
                return operator.apply([Bits { value: double.to_bits(), width: 64 }; 3], width);
            }
            _ => return None,
        };
        // With 128 bits, nothing would be left to round.
        (from != Format::F128 && self.mode.to != Format::F128).then(|| self.narrow(result))
    }

    fn narrow(self, exact: Quad) -> u128 {
        let Mode { to, rounding, flushes_result, saturates, .. } = self.mode;
        let rounded = with_float!(to, Narrow => {
            // `rustc_apfloat` overlooks the sign where an e4m3 is rounded to the bits of its NaN.
            let round = if exact.is_negative() { -rounding.round() } else { rounding.round() };
            let magnitude: Narrow = exact.abs().convert_r(round, &mut false).value;
            magnitude.to_bits() << to.padding() | if exact.is_negative() { to.sign() } else { 0 }
        });
        let is_beyond = rounded & !to.sign() > to.largest();
        match () {
            () if is_beyond && saturates && !exact.is_nan() => {
                to.largest() | if exact.is_negative() { to.sign() } else { 0 }
            }
            () if exact.is_nan() || to.is_nan(rounded) => to.quiet_nan(),
            () if flushes_result => to.flushed(rounded),
            () => rounded,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn mode(from: Format, to: Format, rounding: Rounding) -> Mode<Format> {
        Mode { from, to, rounding, flushes_operands: false, flushes_result: false, saturates: false }
    }

    fn apply(operator: Operator, mode: Mode<Format>, operands: [u128; 3]) -> u128 {
        let arguments = operands.map(|value| Bits { value, width: mode.from.width() });
        InMode::of(operator, mode).apply(arguments, mode.to.width()).unwrap()
    }

    fn narrowed(value: f32, mode: Mode<Format>) -> u128 {
        apply(Operator::FloatConvert, mode, [value.to_bits().into(); 3])
    }

    #[test]
    fn each_rounding_picks_its_neighbour() {
        let of = |value, to| Rounding::NAMED.map(|(_, rounding)| narrowed(value, mode(Format::F32, to, rounding)));
        // 1 + 2^-8 is halfway between two bf16s, 1 + 2^-11 between two tf32s, and 17 between two e4m3s.
        assert_eq!(of(1.0 + 1.0 / 256.0, Format::Bf16), [0x3f80, 0x3f81, 0x3f80, 0x3f81, 0x3f80]);
        assert_eq!(of(-1.0 - 1.0 / 2048.0, Format::Tf32), [0, 1, 0, 0, 1].map(|up| 0xbf80_0000 + (up << 13)));
        assert_eq!(of(17.0, Format::E4m3), [0x58, 0x59, 0x58, 0x59, 0x58]);
        assert_eq!(of(-460.0, Format::E4m3), [0xfe, 0xfe, 0xfe, 0xfe, 0x7f]);
        assert_eq!(of(1e9, Format::E5m2), [0x7c, 0x7c, 0x7b, 0x7c, 0x7b]);
    }

    #[test]
    fn saturation_keeps_a_result_finite_and_flushing_keeps_its_sign() {
        let plain = mode(Format::F32, Format::E4m3, Rounding::NearestEven);
        let values = [448.0, 464.0, 465.0, f32::NEG_INFINITY, f32::NAN, -0.002];
        assert_eq!(values.map(|value| narrowed(value, plain)), [0x7e, 0x7e, 0x7f, 0x7f, 0x7f, 0x81]);
        let tame = Mode { saturates: true, flushes_result: true, ..plain };
        assert_eq!(values.map(|value| narrowed(value, tame)), [0x7e, 0x7e, 0x7e, 0xfe, 0x7f, 0x80]);
    }

    #[test]
    fn arithmetic_is_rounded_once() {
        // 1.5 * (1 + 2^-7) is a tie, which a tiny addend breaks.
        let bf16 = mode(Format::Bf16, Format::Bf16, Rounding::NearestEven);
        assert_eq!(
            [0x8001, 0, 1].map(|c| apply(Operator::FloatFused, bf16, [0x3fc0, 0x3f81, c])),
            [0x3fc1, 0x3fc2, 0x3fc2]
        );
        let [up, down] = [Rounding::Up, Rounding::Down].map(|rounding| mode(Format::F64, Format::F64, rounding));
        let [two, four, tiny] = [2.0, 4.0, 1e-300].map(|value: f64| u128::from(value.to_bits()));
        let root = u128::from(2f64.sqrt().to_bits());
        assert_eq!([up, down].map(|mode| apply(Operator::FloatSquareRoot, mode, [two; 3])), [root, root - 1]);
        assert_eq!([up, down].map(|mode| apply(Operator::FloatSquareRoot, mode, [four; 3])), [two, two]);
        assert_eq!([up, down].map(|mode| apply(Operator::FloatAdd, mode, [two, tiny, 0])), [two + 1, two]);
        assert_eq!([up, down].map(|mode| apply(Operator::FloatSubtract, mode, [two; 3])), [0, 1 << 63]);
    }
}
