//! Integer arithmetic.

use super::float::lanewise;
use crate::sim::code::{Op, Target};
use crate::sim::parser::Parser;
use crate::sim::types::{B32, S16, S32, S64, Type, U16, U32, U64, UNDEFINED};
use crate::text::Result;

/// The part of a double-width product that an instruction keeps.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Part {
    Low,
    High,
    Whole,
}

const HALVES: [(&str, Part); 2] = [("lo", Part::Low), ("hi", Part::High)];

impl Parser<'_> {
    pub(super) fn integer_arithmetic(&mut self, opcode: &str) -> Result<Op> {
        if let Some(half) = self.option(&[("u16x2", U16), ("s16x2", S16)]) {
            return self.on_halves(opcode, half);
        }
        let ty = self.take_type(&[U16, U32, U64, S16, S32, S64])?;
        match opcode {
            "add" if ty == S32 && self.flag("sat") => self.pure(ty, [ty; 2], |[a, b]| add_saturated(a, b)),
            "sub" if ty == S32 && self.flag("sat") => {
                self.pure(ty, [ty; 2], |[a, b]| (a as i32).saturating_sub(b as i32) as u64)
            }
            "add" => self.pure(ty, [ty; 2], |[a, b]| a.wrapping_add(b)),
            "sub" => self.pure(ty, [ty; 2], |[a, b]| a.wrapping_sub(b)),
            "mul" | "mad" => {
                let part = if ty.bits < 64 && self.flag("wide") { Part::Whole } else { self.choice(&HALVES)? };
                let result = if part == Part::Whole { ty.with_bits(2 * ty.bits) } else { ty };
                if opcode == "mul" {
                    self.pure(result, [ty; 2], move |[a, b]| multiply(ty, part, a, b))
                } else if ty == S32 && part == Part::High && self.flag("sat") {
                    self.pure(ty, [ty; 3], move |[a, b, c]| add_saturated(multiply(ty, part, a, b), c))
                } else {
                    self.pure(result, [ty, ty, result], move |[a, b, c]| multiply(ty, part, a, b).wrapping_add(c))
                }
            }
            "div" => self.pure(ty, [ty; 2], move |[a, b]| divide(ty, a, b).map_or(UNDEFINED, |(quotient, _)| quotient)),
            "rem" => {
                self.pure(ty, [ty; 2], move |[a, b]| divide(ty, a, b).map_or(UNDEFINED, |(_, remainder)| remainder))
            }
            "abs" if ty.is_signed() => self.pure(ty, [ty], move |[a]| ty.integer(a).unsigned_abs() as u64),
            "neg" if ty.is_signed() => self.pure(ty, [ty], |[a]| a.wrapping_neg()),
            "min" | "max" if ty == S32 && self.flag("relu") => {
                let pick = if opcode == "min" { i32::min } else { i32::max };
                self.pure(ty, [ty; 2], move |[a, b]| pick(a as i32, b as i32).max(0) as u64)
            }
            "min" => self.pure(ty, [ty; 2], move |[a, b]| ty.integer(a).min(ty.integer(b)) as u64),
            "max" => self.pure(ty, [ty; 2], move |[a, b]| ty.integer(a).max(ty.integer(b)) as u64),
            "sad" => {
                self.pure(ty, [ty; 3], move |[a, b, c]| c.wrapping_add(ty.integer(a).abs_diff(ty.integer(b)) as u64))
            }
            _ => Err(self.unsupported()),
        }
    }

    /// Arithmetic on both halves of a register.
    fn on_halves(&mut self, opcode: &str, half: Type) -> Result<Op> {
        let operation: fn(i128, i128) -> i128 = match opcode {
            "add" => |a, b| a + b,
            "min" => i128::min,
            "max" => i128::max,
            _ => return Err(self.unsupported()),
        };
        let least = if opcode != "add" && half.is_signed() && self.flag("relu") { 0 } else { i128::MIN };
        self.pure(B32, [B32; 2], move |sources| {
            lanewise(2, half.bits, sources, |[a, b]| operation(half.integer(a), half.integer(b)).max(least) as u64)
        })
    }

    /// `mul24` and `mad24` keep the low or the high 32 bits of a product of 48.
    pub(super) fn multiply_24(&mut self, adds: bool) -> Result<Op> {
        let (ty, shift) = (self.take_type(&[U32, S32])?, self.choice(&[("lo", 0), ("hi", 16)])?);
        let product = move |a, b| multiply(ty.with_bits(24), Part::Whole, a, b) >> shift;
        if !adds {
            self.pure(ty, [ty; 2], move |[a, b]| product(a, b))
        } else if ty == S32 && shift > 0 && self.flag("sat") {
            self.pure(ty, [ty; 3], move |[a, b, c]| add_saturated(product(a, b), c))
        } else {
            self.pure(ty, [ty; 3], move |[a, b, c]| product(a, b).wrapping_add(c))
        }
    }

    /// `add`, `sub` and `mad` that read the carry flag, or with `.cc` write it.
    ///
    /// As in the machine code, `sub` adds the complement and one, so it sets the flag if there is no borrow.
    pub(super) fn with_carry(&mut self, opcode: &str, reads_carry: bool) -> Result<Op> {
        self.require(matches!(opcode, "add" | "sub" | "mad"))?;
        let ty = self.take_type(&[U32, U64, S32, S64])?;
        let part = if opcode == "mad" { Some(self.choice(&HALVES)?) } else { None };
        let subtracts = opcode == "sub";
        let carry_in = if reads_carry { self.body.carry() } else { self.body.constant(subtracts.into()) };
        let carry_out = if self.flag("cc") { Target { slot: self.body.carry(), mask: 1 } } else { self.body.discard() };
        let complement = if subtracts { ty.mask() } else { 0 };

        let target = self.target(ty)?;
        let [a] = self.sources([ty])?;
        let [factor] = if part.is_some() { self.sources([ty])? } else { [a] };
        let [addend] = self.sources([ty])?;
        Ok(Op::compute_all([target, carry_out], [a, factor, addend, carry_in], move |[a, b, addend, carry], _| {
            let first = part.map_or(a, |part| multiply(ty, part, a, b));
            let sum: u128 = [first & ty.mask(), addend ^ complement, carry].into_iter().map(u128::from).sum();
            [sum as u64, u64::from(sum >> ty.bits != 0)]
        }))
    }

    /// `dp4a` multiplies four bytes by four bytes, and `dp2a` two halves by the low or the high two bytes.
    pub(super) fn dot_product(&mut self, takes_halves: bool) -> Result<Op> {
        let (count, first_byte) = if takes_halves { (2, self.choice(&[("lo", 0), ("hi", 2)])?) } else { (4, 0) };
        let (left, right) = (self.take_type(&[U32, S32])?, self.take_type(&[U32, S32])?);
        let (left_element, right_element) = (left.with_bits(32 / count), right.with_bits(8));
        self.pure(U32, [left, right, U32], move |[a, b, c]| {
            (0..count).fold(c, |sum, index| {
                let x = left_element.extend(a >> (index * left_element.bits));
                let y = right_element.extend(b >> ((first_byte + index) * 8));
                sum.wrapping_add(x.wrapping_mul(y))
            })
        })
    }
}

#[inline]
fn multiply(ty: Type, part: Part, a: u64, b: u64) -> u64 {
    match part {
        Part::Low => a.wrapping_mul(b),
        Part::Whole => ty.extend(a).wrapping_mul(ty.extend(b)),
        Part::High => (ty.integer(a).wrapping_mul(ty.integer(b)) >> ty.bits) as u64,
    }
}

fn add_saturated(a: u64, b: u64) -> u64 {
    (a as i32).saturating_add(b as i32) as u64
}

/// The quotient and the remainder, unless the divisor is zero or the quotient does not fit.
fn divide(ty: Type, a: u64, b: u64) -> Option<(u64, u64)> {
    if !ty.is_signed() {
        return Some((a.checked_div(b)?, a % b));
    }
    let (a, b) = (ty.extend(a) as i64, ty.extend(b) as i64);
    let quotient = a.checked_div(b)? as u64;
    (ty.extend(quotient) == quotient).then(|| (quotient, (a % b) as u64))
}
