//! The `.approx` and `.full` instructions. The manual only bounds their errors, so [`Approximations`] picks the result.

use std::f64::consts::TAU;

use super::float::{FLOATS, Style, lanewise};
use crate::sim::Approximations;
use crate::sim::code::Op;
use crate::sim::parser::Parser;
use crate::sim::real::{Format, Real, Rounding, is_ordinary};
use crate::sim::types::Type;
use crate::text::Result;

/// The greatest error that the manual allows.
#[derive(Clone, Copy)]
enum Bound {
    /// Units in the last place, counted from the rounded true value.
    Ulps(u64),
    /// This power of two, times the true value.
    Relative(f64),
    /// This power of two.
    Absolute(f64),
}

type Function = fn(f64) -> f64;

impl Parser<'_> {
    pub(super) fn approximation(&mut self, opcode: &str) -> Result<Op> {
        use Bound::{Absolute, Relative, Ulps};
        use Format::{Brain, Double, Half, HighWord, Single};

        let is_full = opcode == "div" && self.flag("full");
        if !is_full {
            self.required_flag("approx")?;
        }
        let (ty, flushes) = (self.take_type(&FLOATS)?, self.flag("ftz"));
        let format = if flushes && ty.format() == Double { HighWord } else { ty.format() };
        let style = Style { flushes, ..Style::plain(format) };
        let inverse_root: Function = |x| x.sqrt().recip();
        let (function, bound): (Function, fn(f64) -> Bound) = match (opcode, format, flushes) {
            ("div", Single, _) => {
                // The fast form multiplies by a reciprocal, which is flushed if it is subnormal.
                let vanishes = move |b: f64| !is_full && b.abs() > f64::from(f32::MIN_POSITIVE).recip();
                let divide = move |[a, b]: [f64; 2]| if vanishes(b) { a * 0f64.copysign(b) } else { a / b };
                return self.approximated(ty, style, divide, |_| Ulps(2));
            }
            // For doubles the manual gives no bound.
            ("rcp", Single | HighWord, _) => (f64::recip, |_| Ulps(1)),
            ("rsqrt", Double | HighWord, _) => (inverse_root, |_| Ulps(1)),
            ("rsqrt", Single, _) => (inverse_root, |_| Relative(-22.9)),
            ("sqrt", Single, _) => (f64::sqrt, |_| Relative(-23.0)),
            ("sin", Single, _) => (f64::sin, trigonometric_bound),
            ("cos", Single, _) => (f64::cos, trigonometric_bound),
            ("lg2", Single, _) => (f64::log2, |x| if 0.5 < x && x < 2.0 { Absolute(-22.0) } else { Relative(-22.0) }),
            ("ex2", Single, _) => (f64::exp2, |_| Ulps(2)),
            ("ex2", Half, false) => (f64::exp2, |_| Relative(-9.9)),
            ("ex2", Brain, true) => (f64::exp2, |_| Relative(-7.0)),
            ("tanh", Single, false) => {
                (f64::tanh, |x| if (x as f32).is_subnormal() { Ulps(0) } else { Relative(-11.0) })
            }
            ("tanh", Half, false) => (f64::tanh, |_| Absolute(-10.987)),
            ("tanh", Brain, false) => (f64::tanh, |_| Absolute(-8.0)),
            _ => return Err(self.unsupported()),
        };
        self.approximated(ty, style, move |[a]| function(a), bound)
    }

    /// The `bound` depends on the first operand. Zeros, infinities and NaNs as operands give exact results.
    fn approximated<const N: usize>(
        &mut self,
        ty: Type,
        style: Style,
        function: impl Fn([f64; N]) -> f64 + Send + Sync + 'static,
        bound: fn(f64) -> Bound,
    ) -> Result<Op> {
        let (target, sources) = (self.target(ty)?, self.sources([ty; N])?);
        let is_plain = style == Style::plain(Format::Single);
        Ok(Op::compute_all([target], sources, move |sources, approximations| {
            if is_plain && matches!(approximations, Approximations::Rounded) {
                return [Format::Single.nearest(function(sources.map(|bits| Format::Single.value(bits))))];
            }
            [lanewise(ty.lanes(), style.format.bits(), sources, |bits| {
                let operands = bits.map(|bits| style.read(bits));
                let mut value = function(operands);
                if let Some(is_above) = errs_above(approximations, &operands)
                    && operands.into_iter().all(is_ordinary)
                {
                    value = worst(style.format, value, bound(operands[0]), is_above);
                }
                style.write(Real::Float(value))
            })]
        }))
    }
}

/// Beyond 100π the manual promises nothing. There the error grows as that of the operand's last place does.
fn trigonometric_bound(angle: f64) -> Bound {
    Bound::Absolute(if angle.abs() <= TAU { -20.5 } else { (angle.abs().log2() - 23.0).clamp(-14.7, 0.0) })
}

/// The side on which a result errs, unless it is merely rounded.
fn errs_above(approximations: Approximations, operands: &[f64]) -> Option<bool> {
    match approximations {
        Approximations::Rounded => None,
        Approximations::Above => Some(true),
        Approximations::Below => Some(false),
        Approximations::Scattered { seed } => {
            let mix = |hash: u64, word: u64| ((hash ^ word).rotate_left(29) | 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
            let words = operands.iter().map(|operand| operand.to_bits()).chain([seed, 0]);
            Some(words.fold(0, mix) >> 63 == 1)
        }
    }
}

/// The value of `format` that is farthest from `exact` on one side, and still within the bound.
fn worst(format: Format, exact: f64, bound: Bound, is_above: bool) -> f64 {
    let nearest = format.nearest(exact);
    let rounded = format.value(nearest);
    let error = match bound {
        _ if !rounded.is_finite() => return rounded,
        Bound::Ulps(_) if rounded == 0.0 => return rounded,
        Bound::Ulps(count) => {
            let (magnitude, distance) = (nearest & !format.sign(), count * format.step());
            let grows = is_above == (rounded > 0.0);
            let moved = if grows { magnitude + distance } else { magnitude.saturating_sub(distance) };
            return format.value(moved.min(format.greatest())).copysign(rounded);
        }
        Bound::Relative(power) => exact.abs() * power.exp2(),
        Bound::Absolute(power) => power.exp2(),
    };
    if is_above {
        format.value(format.round(Real::Float(exact + error), Rounding::Down)).max(rounded)
    } else {
        format.value(format.round(Real::Float(exact - error), Rounding::Up)).min(rounded)
    }
}
