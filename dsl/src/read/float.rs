//! Numbers such as `2.0`, where an operation that is a float constant takes its bits.

use rustc_hash::FxHashMap;

use crate::diagnostic::{Checked, Problem};
use crate::model::evaluate::Bits;
use crate::model::float::{Format, InMode, Mode, Rounding};
use crate::model::meaning::Operator;
use crate::model::types::Type;
use crate::syntax::number::parse_float;
use crate::syntax::{Sexp, SexpKind};

/// The name and the format of a constant of one float type.
fn constant(form: &Sexp) -> Option<(String, Format)> {
    let ("op", [name, parameters, _, result, clauses @ ..]) = form.as_form()? else { return None };
    clauses.iter().find(|clause| matches!(clause.as_form(), Some(("constant", _))))?;
    let ty = Type::from_name(parameters.as_list()?.get(1).unwrap_or(result).as_symbol()?)?;
    Some((name.as_symbol()?.to_owned(), Format::of_type(ty).filter(|_| ty.is_float() && ty.bits() <= 64)?))
}

/// Puts the bits of the nearest float in the place of each such number.
pub(crate) fn spell_out(forms: &mut [Sexp], problems: &mut Vec<Problem>) {
    let formats: FxHashMap<_, _> = forms.iter().filter_map(constant).collect();
    for form in forms.iter_mut().filter(|form| matches!(form.as_form(), Some(("rule" | "extractor", _)))) {
        problems.extend(spell_out_in(form, &formats).err());
    }
}

fn spell_out_in(sexp: &mut Sexp, formats: &FxHashMap<String, Format>) -> Checked<()> {
    let SexpKind::List(items) = &mut sexp.kind else { return Ok(()) };
    if let [head, .., last] = items.as_mut_slice()
        && let SexpKind::Fraction(text) = &last.kind
        && let Some(&format) = head.as_symbol().and_then(|name| formats.get(name))
    {
        let bits = nearest(text, format).filter(|bits| bits & format.exponent() != format.exponent());
        let too_large = || last.span.error(format!("`{text}` is too large for this float"), "write its bits");
        let outcome = bits.map(drop).ok_or_else(too_large);
        last.kind = SexpKind::Number(bits.unwrap_or(0) as i128);
        outcome?;
    }
    items.iter_mut().try_for_each(|item| spell_out_in(item, formats))
}

/// The significant digits of a decimal number.
fn digits(text: &str) -> String {
    let mantissa = text.split(['e', 'E']).next().unwrap_or(text);
    mantissa.replace(|c: char| !c.is_ascii_digit(), "").trim_matches('0').to_owned()
}

fn nearest(text: &str, to: Format) -> Option<u128> {
    let mut bits = parse_float(text)?.to_bits();
    // An f64 that is not exact is made odd, so that it is no tie of a narrower format and is not rounded twice.
    if to != Format::F64 && !text.contains('/') && bits.is_multiple_of(2) && f64::from_bits(bits).is_normal() {
        let exact = digits(&format!("{:.800e}", f64::from_bits(bits)));
        bits = bits.wrapping_add_signed(digits(text).cmp(&exact) as i64);
    }
    let (from, rounding) = (Format::F64, Rounding::NearestEven);
    let mode = Mode { from, to, rounding, flushes_operands: false, flushes_result: false, saturates: false };
    let double = Bits { value: bits.into(), width: 64 };
    InMode::of(Operator::FloatConvert, mode).apply([double; 3], to.width())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_beside_a_tie_is_rounded_once() {
        let cases = [
            ("1.00048828125", Format::F16, 0x3c00),
            ("1.00048828125000000001", Format::F16, 0x3c01),
            ("-1.00146484374999999999", Format::F16, 0xbc01),
            ("1.00146484375", Format::F16, 0x3c02),
            ("1.0000000596046447753906250001", Format::F32, 0x3f80_0001),
            ("0.1", Format::F32, 0.1f32.to_bits().into()),
            ("0.1", Format::F64, 0.1f64.to_bits().into()),
            ("-0.0", Format::F32, 0x8000_0000),
        ];
        for (text, format, bits) in cases {
            assert_eq!(nearest(text, format), Some(bits), "{text}");
        }
    }
}
