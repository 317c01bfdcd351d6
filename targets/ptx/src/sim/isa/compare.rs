//! Comparison and selection.

use std::cmp::Ordering;

use super::float::{Style, lanewise};
use crate::sim::code::{Op, Slot};
use crate::sim::parser::Parser;
use crate::sim::real::Format;
use crate::sim::types::{
    B16, B32, B64, BF16, BF16X2, Class, F16, F16X2, F32, F64, PRED, S16, S32, S64, Type, U16, U32, U64,
};
use crate::text::Result;

const TYPES: [Type; 11] = [B16, B32, B64, U16, U32, U64, S16, S32, S64, F32, F64];
const COMPARED: [Type; 15] = [B16, B32, B64, U16, U32, U64, S16, S32, S64, F32, F64, F16, F16X2, BF16, BF16X2];

// A comparison is the set of outcomes for which it holds.
const LESS: u8 = 1;
const EQUAL: u8 = 2;
const GREATER: u8 = 4;
const UNORDERED: u8 = 8;

pub const EQUALITIES: [(&str, u8); 2] = [("eq", EQUAL), ("ne", LESS | GREATER)];
pub const ORDERS: [(&str, u8); 4] = [("lt", LESS), ("le", LESS | EQUAL), ("gt", GREATER), ("ge", GREATER | EQUAL)];
const UNSIGNED_ORDERS: [(&str, u8); 4] = [("lo", LESS), ("ls", LESS | EQUAL), ("hi", GREATER), ("hs", GREATER | EQUAL)];
const FLOAT_RELATIONS: [(&str, u8); 8] = [
    ("equ", UNORDERED | EQUAL),
    ("neu", UNORDERED | LESS | GREATER),
    ("ltu", UNORDERED | LESS),
    ("leu", UNORDERED | LESS | EQUAL),
    ("gtu", UNORDERED | GREATER),
    ("geu", UNORDERED | GREATER | EQUAL),
    ("num", LESS | EQUAL | GREATER),
    ("nan", UNORDERED),
];

/// Joins the outcome of a comparison with another predicate.
type Connective = fn(u64, u64) -> u64;

const CONNECTIVES: [(&str, Connective); 3] = [("and", |a, b| a & b), ("or", |a, b| a | b), ("xor", |a, b| a ^ b)];

/// The modifiers and the sources that `setp` and `set` share.
#[derive(Clone, Copy)]
struct Comparison {
    ty: Type,
    flushes: bool,
    accepted: u8,
    /// The third is the predicate to join the outcome with, if there is a connective.
    operands: [Slot; 3],
    connective: Option<Connective>,
}

impl Comparison {
    /// Whether it holds for the values in the low bits, as 0 or 1.
    #[inline(always)]
    fn holds(&self, [a, b]: [u64; 2]) -> u64 {
        let order = match self.ty.class {
            Class::Float(format) => {
                let style = Style { flushes: self.flushes, ..Style::plain(format) };
                style.read(a).partial_cmp(&style.read(b))
            }
            Class::Signed => Some((self.ty.extend(a) as i64).cmp(&(self.ty.extend(b) as i64))),
            _ => Some(a.cmp(&b)),
        };
        u64::from(outcome_of(order) & self.accepted != 0)
    }

    #[inline(always)]
    fn join(&self, value: u64, other: u64) -> u64 {
        self.connective.map_or(value, |connective| connective(value, other))
    }
}

impl Parser<'_> {
    /// Takes the modifiers, and reads the `targets` and then the sources.
    fn comparison<T>(&mut self, ty: Type, targets: impl FnOnce(&mut Self) -> Result<T>) -> Result<(T, Comparison)> {
        let tables: &[&[(&str, u8)]] = match ty.class {
            Class::Float(_) => &[&EQUALITIES, &ORDERS, &FLOAT_RELATIONS],
            Class::Unsigned => &[&EQUALITIES, &ORDERS, &UNSIGNED_ORDERS],
            Class::Signed => &[&EQUALITIES, &ORDERS],
            Class::Bits | Class::Predicate => &[&EQUALITIES],
        };
        let accepted = tables.iter().find_map(|table| self.option(table)).ok_or_else(|| self.unsupported())?;
        let connective = self.option(&CONNECTIVES);
        let flushes = matches!(ty, F32 | F16 | F16X2) && self.flag("ftz");

        let (targets, [a, b]) = (targets(self)?, self.sources([ty; 2])?);
        let [c] = if connective.is_some() { self.sources([PRED])? } else { [a] };
        Ok((targets, Comparison { ty, flushes, accepted, operands: [a, b, c], connective }))
    }

    /// `setp p|q, a, b, c`, where `q` starts from the negated comparison, or for pairs from that of the upper halves.
    pub(super) fn compare(&mut self) -> Result<Op> {
        let ty = self.take_type(&COMPARED)?;
        let ((first, second), comparison) = self.comparison(ty, |parser| {
            let first = parser.target_or_sink(PRED, Type::accepts)?;
            Ok((first, if matches!(ty, F16 | BF16) { parser.body.discard() } else { parser.second_target()? }))
        })?;
        let ([a, b, _], is_pair) = (comparison.operands, ty.lanes() == 2);
        if comparison.connective.is_none() && second.mask == 0 {
            return Ok(Op::compute(first, [a, b], move |operands| comparison.holds(operands)));
        }
        Ok(Op::compute_all([first, second], comparison.operands, move |[a, b, c], _| {
            let holds = comparison.holds([a, b]);
            let other = if is_pair { comparison.holds([a >> 16, b >> 16]) } else { holds ^ 1 };
            [comparison.join(holds, c), comparison.join(other, c)]
        }))
    }

    /// `set` gives 1.0 as a float, and all ones as an integer, for each lane in which the comparison holds.
    pub(super) fn set(&mut self) -> Result<Op> {
        let (result, ty) = (self.take_type(&COMPARED)?, self.take_type(&COMPARED)?);
        self.require(match result {
            U32 | S32 => true,
            U16 | S16 => matches!(ty, F16 | BF16),
            F32 => TYPES.contains(&ty),
            F16 | BF16 => TYPES.contains(&ty) || ty == F16 || ty == result,
            F16X2 | BF16X2 => ty == result,
            _ => false,
        })?;
        let (target, comparison) = self.comparison(ty, |parser| parser.target(result))?;
        let (lanes, truth) = (ty.lanes(), if result.is_float() { result.format().nearest(1.0) } else { u64::MAX });
        Ok(Op::compute(target, comparison.operands, move |[a, b, c]| {
            lanewise(lanes, 16, [a, b], |lane| truth * comparison.join(comparison.holds(lane), c))
        }))
    }

    pub(super) fn select(&mut self) -> Result<Op> {
        let ty = self.take_type(&TYPES)?;
        self.pure(ty, [ty, ty, PRED], |[a, b, condition]| if condition != 0 { a } else { b })
    }

    /// `slct` takes its first operand if the last is at least zero.
    pub(super) fn select_by_sign(&mut self) -> Result<Op> {
        let (ty, tested) = (self.take_type(&TYPES)?, self.take_type(&[S32, F32])?);
        let style = Style { flushes: tested == F32 && self.flag("ftz"), ..Style::plain(Format::Single) };
        self.pure(ty, [ty, ty, tested], move |[a, b, c]| {
            let takes_first = if tested == F32 { style.read(c) >= 0.0 } else { tested.integer(c) >= 0 };
            if takes_first { a } else { b }
        })
    }
}

#[inline]
pub fn outcome_of(order: Option<Ordering>) -> u8 {
    match order {
        Some(Ordering::Less) => LESS,
        Some(Ordering::Equal) => EQUAL,
        Some(Ordering::Greater) => GREATER,
        None => UNORDERED,
    }
}
