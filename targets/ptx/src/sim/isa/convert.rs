//! `cvt`: conversions between integers and floats of all formats.

use super::float::{ROUNDINGS, Style};
use crate::sim::code::Op;
use crate::sim::parser::Parser;
use crate::sim::real::{Format, Real, Rounding};
use crate::sim::types::{
    B32, BF16, BF16X2, E4M3X2, E5M2X2, F16, F16X2, F32, F64, S8, S16, S32, S64, TF32, Type, U8, U16, U32, U64,
};
use crate::text::Result;

const TYPES: [Type; 17] =
    [U8, U16, U32, U64, S8, S16, S32, S64, F16, BF16, F32, F64, TF32, F16X2, BF16X2, E4M3X2, E5M2X2];

type ToIntegral = fn(f64) -> f64;

const TO_INTEGRAL: [(&str, ToIntegral); 4] =
    [("rni", f64::round_ties_even), ("rzi", f64::trunc), ("rmi", f64::floor), ("rpi", f64::ceil)];

/// The types that `cvt.pack` saturates to.
const FIELDS: [(&str, Type); 8] = [
    ("u16", U16),
    ("s16", S16),
    ("u8", U8),
    ("s8", S8),
    ("u4", U8.with_bits(4)),
    ("s4", S8.with_bits(4)),
    ("u2", U8.with_bits(2)),
    ("s2", S8.with_bits(2)),
];

impl Parser<'_> {
    pub(super) fn convert(&mut self) -> Result<Op> {
        if self.flag("pack") {
            return self.convert_and_pack();
        }
        let (to, from) = (self.take_type(&TYPES)?, self.take_type(&TYPES)?);
        let is_limited = ["relu", "satfinite"].iter().any(|name| self.mnemonic.modifiers.contains(name));
        if is_limited || to.lanes() > 1 || to == TF32 {
            return self.convert_for_tensors(to, from);
        }
        self.require(from.lanes() == 1 && from != TF32)?;
        let flushes = (to == F32 || from == F32) && self.flag("ftz");
        let may_saturate = to != BF16 && from != BF16;
        let style = |ty: Type| Style { flushes: flushes && ty == F32, ..Style::plain(ty.format()) };
        match (to.is_float(), from.is_float()) {
            (false, false) => {
                // `.sat` is illegal where every source value fits.
                let can_overflow = from.range().0 < to.range().0 || from.range().1 > to.range().1;
                if can_overflow && self.flag("sat") {
                    self.conversion(to, from, move |a| to.saturate(from.integer(a)))
                } else {
                    self.conversion(to, from, move |a| from.extend(a))
                }
            }
            (false, true) => {
                let (to_integral, input) = (self.choice(&TO_INTEGRAL)?, style(from));
                // These conversions saturate with or without it.
                _ = may_saturate && self.flag("sat");
                let for_nan = if from == F64 || to.bits == 64 { 1 << (to.bits - 1) } else { 0 };
                self.conversion(to, from, move |a| match input.read(a) {
                    value if value.is_nan() => for_nan,
                    value => to.saturate(to_integral(value) as i128),
                })
            }
            (true, false) => {
                let saturates = may_saturate && self.flag("sat");
                let output = Style { rounding: self.choice(&ROUNDINGS)?, saturates, ..style(to) };
                self.conversion(to, from, move |a| output.write(Real::integer(from.integer(a))))
            }
            (true, true) => {
                let input = style(from);
                let mut output = Style { saturates: may_saturate && self.flag("sat"), ..style(to) };
                if to.bits < from.bits {
                    output.rounding = self.choice(&ROUNDINGS)?;
                } else if to != from && (to == BF16 || from == BF16) {
                    output.rounding = self.option(&ROUNDINGS).unwrap_or(output.rounding);
                }
                let to_integral = if to == from { self.option(&TO_INTEGRAL) } else { None };
                if to_integral.is_none() && !flushes && output == Style::plain(output.format) {
                    return self.conversion(to, from, move |a| output.format.nearest(input.format.value(a)));
                }
                self.conversion(to, from, move |a| {
                    let value = input.read(a);
                    output.write(Real::Float(to_integral.map_or(value, |to_integral| to_integral(value))))
                })
            }
        }
    }

    /// The forms that make pairs or `tf32`, or that may have `.relu` and `.satfinite`.
    fn convert_for_tensors(&mut self, to: Type, from: Type) -> Result<Op> {
        let roundings = match (to, from) {
            (TF32, F32) if self.mnemonic.modifiers.contains(&"rna") => &[("rna", Rounding::NearestAway)],
            (F16 | BF16 | F16X2 | BF16X2 | TF32, F32) => &ROUNDINGS[..2],
            (E4M3X2 | E5M2X2, F32 | F16X2) | (F16X2, E4M3X2 | E5M2X2) => &ROUNDINGS[..1],
            _ => return Err(self.unsupported()),
        };
        let mut output = Style { rounding: self.choice(roundings)?, ..Style::plain(to.format()) };
        output.rectifies = output.rounding != Rounding::NearestAway && self.flag("relu");
        output.stays_finite = from.bits == 32 && self.flag("satfinite");
        self.require(output.stays_finite || !matches!(output.format, Format::E4M3 | Format::E5M2))?;

        let input = from.format();
        let convert = move |bits| output.write(Real::Float(input.value(bits)));
        let both = move |high, low| convert(high) << output.format.bits() | convert(low);
        match (to.lanes(), from.lanes()) {
            (1, _) => self.pure(to, [from], move |[a]| convert(a)),
            (_, 1) => self.pure(to, [from; 2], move |[high, low]| both(high, low)),
            _ => self.pure(to, [from], move |[a]| both(a >> input.bits(), a)),
        }
    }

    /// `cvt.pack` shifts two saturated integers into a third operand from below, or makes a word of them.
    fn convert_and_pack(&mut self) -> Result<Op> {
        self.required_flag("sat")?;
        let (field, from) = (self.choice(&FIELDS)?, self.take_type(&[S32])?);
        let append = move |high: u64, value| high << field.bits | field.saturate(from.integer(value)) & field.mask();
        if field.bits == 16 {
            return self.pure(U32, [from; 2], move |sources| sources.into_iter().fold(0, append));
        }
        let rest = self.take_type(&[B32])?;
        self.pure(U32, [from, from, rest], move |[a, b, c]| [a, b].into_iter().fold(c, append))
    }

    /// Reads `d, a`. A result of a signed type fills a wider register with its sign.
    fn conversion(&mut self, to: Type, from: Type, meaning: impl Fn(u64) -> u64 + Send + Sync + 'static) -> Result<Op> {
        let target = self.fitting_register(to, Type::fits_in)?;
        self.tokens.expect(',')?;
        let source = self.source_or_special(from, Type::fits_in)?;
        Ok(Op::compute(target, [source], move |[value]| to.extend(meaning(value))))
    }
}
