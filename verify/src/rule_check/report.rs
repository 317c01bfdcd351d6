//! An input on which a rule fails, in words.

use std::fmt;

use isleta_dsl::{Type, sign_extend};

use super::claim::{Claim, Shown, Side};
use super::term::Term;

/// An input on which a rule fails.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counterexample {
    /// The rule's variables, and their values.
    pub inputs: Vec<(String, String)>,
    /// What the matched operation gives.
    pub original: String,
    /// What the rule's result gives.
    pub result: String,
    /// What is wrong with that.
    pub fault: String,
}

impl Counterexample {
    pub(super) fn new(claim: &Claim, value: &dyn Fn(Term) -> Option<u128>) -> Self {
        let input = |(name, shown): &(String, Shown)| {
            let text = match *shown {
                Shown::Text(ref text) => text.clone(),
                Shown::Number { term, width, is_signed: true } => sign_extend(value(term)?, width).to_string(),
                Shown::Number { term, .. } => number(value(term)?),
                Shown::Value(term, ty) => typed(value(term)?, ty),
            };
            Some((name.clone(), text))
        };
        let side = |side: Side| match value(side.value) {
            _ if value(side.traps) == Some(1) => "a trap".to_owned(),
            Some(bits) if claim.ty != Type::TOKEN => typed(bits, claim.ty),
            _ => "no trap".to_owned(),
        };
        let fault = claim.checks.iter().find(|check| value(check.0) == Some(0)).map_or("they differ", |check| check.1);
        let inputs = claim.variables.iter().filter_map(input).collect();
        Self { inputs, original: side(claim.original), result: side(claim.result), fault: fault.to_owned() }
    }
}

fn number(bits: u128) -> String {
    if bits < 4096 { bits.to_string() } else { format!("{bits:#x}") }
}

fn typed(bits: u128, ty: Type) -> String {
    let text = match (ty.is_float(), ty.lane_bits()) {
        (true, 32) => format!("{:?} ({bits:#010x})", f32::from_bits(bits as u32)),
        (true, 64) => format!("{:?} ({bits:#018x})", f64::from_bits(bits as u64)),
        (true, _) => format!("{bits:#x}"),
        (false, width @ 8..) if (-4096..0).contains(&sign_extend(bits, width)) => sign_extend(bits, width).to_string(),
        (false, _) => number(bits),
    };
    format!("{text}: {ty}")
}

impl fmt::Display for Counterexample {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let inputs: Vec<_> = self.inputs.iter().map(|(name, value)| format!("{name} = {value}")).collect();
        let inputs = if inputs.is_empty() { String::new() } else { format!("with {}, ", inputs.join(", ")) };
        write!(f, "{inputs}the original gives {} and the result {}; {}", self.original, self.result, self.fault)
    }
}
