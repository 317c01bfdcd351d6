//! How numbers are written.

/// A number as rules write it.
pub fn parse_number(text: &str) -> Option<i128> {
    let digits = text.strip_prefix('-').unwrap_or(text).replace('_', "").to_ascii_lowercase();
    let prefixed = [("0x", 16), ("0o", 8), ("0b", 2), ("", 10)];
    let (digits, radix) = prefixed.iter().find_map(|&(prefix, radix)| Some((digits.strip_prefix(prefix)?, radix)))?;
    let magnitude = u128::from_str_radix(digits, radix).ok()?;
    // As in ISLE, a number is its low 128 bits.
    Some(if text.starts_with('-') { magnitude.wrapping_neg() } else { magnitude } as i128)
}

/// A whole number, unless it is so large that it has wrapped around.
pub fn parse_whole(text: &str) -> Option<i128> {
    parse_number(text).filter(|&number| number == 0 || (number < 0) == text.starts_with('-'))
}

/// The numerator and the positive denominator of `-3`, `1/2`, `0.5` or `25e-3`.
pub(crate) fn parse_fraction(text: &str) -> Option<(i128, i128)> {
    if let Some((numerator, denominator)) = text.split_once('/') {
        return parse_whole(numerator).zip(parse_whole(denominator).filter(|&it| it > 0));
    }
    parse_whole(text).map(|whole| (whole, 1)).or_else(|| {
        text.parse::<f64>().ok()?;
        let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let (whole, decimals) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let decimals = decimals.trim_end_matches('0');
        let digits: i128 = format!("{whole}{decimals}").parse().ok()?;
        let exponent = exponent.parse::<i32>().ok()?.checked_sub(decimals.len().try_into().ok()?)?;
        let scale = 10i128.checked_pow(exponent.unsigned_abs())?;
        Some(if exponent < 0 { (digits, scale) } else { (digits.checked_mul(scale)?, 1) })
    })
}

/// The nearest finite float to a number in any of those forms.
pub fn parse_float(text: &str) -> Option<f64> {
    let quotient = || parse_fraction(text).map(|(numerator, denominator)| numerator as f64 / denominator as f64);
    text.parse().ok().or_else(quotient).filter(|float: &f64| float.is_finite())
}
