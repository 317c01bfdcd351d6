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

fn nearest(text: &str, to: Format) -> Option<u128> {
    // By way of an f64, a number beside a tie would be rounded twice.
    if let (Format::F32, Ok(single)) = (to, text.parse::<f32>()) {
        return Some(single.to_bits().into());
    }
    let (from, rounding) = (Format::F64, Rounding::NearestEven);
    let mode = Mode { from, to, rounding, flushes_operands: false, flushes_result: false, saturates: false };
    let double = Bits { value: parse_float(text)?.to_bits().into(), width: 64 };
    InMode::of(Operator::FloatConvert, mode).apply([double; 3], to.width())
}
