//! Logic, shifts, and instructions on fields of bits.

use crate::sim::code::Op;
use crate::sim::parser::Parser;
use crate::sim::types::{B16, B32, B64, PRED, S16, S32, S64, Type, U16, U32, U64, UNDEFINED};
use crate::text::Result;

/// For each mode of `prmt`, the selectors that the low two bits of its last operand choose among.
const PERMUTE_MODES: [(&str, [u64; 4]); 6] = [
    ("f4e", [0x3210, 0x4321, 0x5432, 0x6543]),
    ("b4e", [0x5670, 0x6701, 0x7012, 0x0123]),
    ("rc8", [0x0000, 0x1111, 0x2222, 0x3333]),
    ("ecl", [0x3210, 0x3211, 0x3222, 0x3333]),
    ("ecr", [0x0000, 0x1110, 0x2210, 0x3210]),
    ("rc16", [0x1010, 0x3232, 0x1010, 0x3232]),
];

impl Parser<'_> {
    pub(super) fn logic(&mut self, opcode: &str) -> Result<Op> {
        let ty = self.take_type(&[PRED, B16, B32, B64])?;
        match opcode {
            "and" => self.pure(ty, [ty; 2], |[a, b]| a & b),
            "or" => self.pure(ty, [ty; 2], |[a, b]| a | b),
            "xor" => self.pure(ty, [ty; 2], |[a, b]| a ^ b),
            "not" => self.pure(ty, [ty], |[a]| !a),
            "cnot" if ty != PRED => self.pure(ty, [ty], |[a]| u64::from(a == 0)),
            "lop3" if ty == B32 => {
                let (target, [a, b, c]) = (self.target(ty)?, self.sources([ty; 3])?);
                self.tokens.expect(',')?;
                let table = u8::try_from(self.tokens.unsigned()?);
                let table = table.map_err(|_| self.tokens.error("the table of `lop3` must be below 256"))?;
                Ok(Op::compute(target, [a, b, c], move |[a, b, c]| look_up(table, a, b, c)))
            }
            _ => Err(self.unsupported()),
        }
    }

    /// A count beyond the width acts like the width, unless `shf` is told to wrap it.
    pub(super) fn shift(&mut self, opcode: &str) -> Result<Op> {
        let ty = self.take_type(&[B16, B32, B64, U16, U32, U64, S16, S32, S64])?;
        match (opcode, ty) {
            ("shl", B16 | B32 | B64) => self.pure(ty, [ty, U32], |[a, count]| a.unbounded_shl(count as u32)),
            ("shr", S16 | S32 | S64) => {
                self.pure(ty, [ty, U32], move |[a, count]| (ty.extend(a) as i64).unbounded_shr(count as u32) as u64)
            }
            ("shr", _) => self.pure(ty, [ty, U32], |[a, count]| a.unbounded_shr(count as u32)),
            ("shf", B32) => {
                let is_left = self.choice(&[("l", true), ("r", false)])?;
                let wraps = self.choice(&[("wrap", true), ("clamp", false)])?;
                self.pure(ty, [ty, ty, U32], move |[low, high, count]| {
                    let count = if wraps { count % 32 } else { count.min(32) };
                    (high << 32 | low) >> if is_left { 32 - count } else { count }
                })
            }
            _ => Err(self.unsupported()),
        }
    }

    pub(super) fn bit_field(&mut self, opcode: &str) -> Result<Op> {
        let is_numeric = matches!(opcode, "bfind" | "bfe");
        let ty = self.take_type(if is_numeric { &[U32, U64, S32, S64] } else { &[B32, B64] })?;
        let spare = 64 - ty.bits;
        match opcode {
            "popc" => self.pure(U32, [ty], |[a]| a.count_ones().into()),
            "clz" => self.pure(U32, [ty], move |[a]| (a.leading_zeros() - spare).into()),
            "brev" => self.pure(ty, [ty], move |[a]| a.reverse_bits() >> spare),
            "bfind" => {
                let as_shift = self.flag("shiftamt");
                self.pure(U32, [ty], move |[a]| {
                    let significant = if ty.integer(a) < 0 { !ty.extend(a) } else { a };
                    let position = significant.checked_ilog2();
                    position
                        .map_or(u32::MAX, |position| if as_shift { ty.bits - 1 - position } else { position })
                        .into()
                })
            }
            "bfe" => self.pure(ty, [ty, U32, U32], move |[a, start, length]| extract(ty, a, start as u8, length as u8)),
            "bfi" => self.pure(ty, [ty, ty, U32, U32], |[field, base, start, length]| {
                let (start, length) = (u32::from(start as u8), u32::from(length as u8));
                let mask = (!u64::MAX.unbounded_shl(length)).unbounded_shl(start);
                base & !mask | field.unbounded_shl(start) & mask
            }),
            "prmt" if ty == B32 => {
                let mode = self.option(&PERMUTE_MODES);
                self.pure(ty, [ty; 3], move |[low, high, c]| {
                    permute(high << 32 | low, mode.map_or(c, |selectors| selectors[c as usize % 4]))
                })
            }
            _ => Err(self.unsupported()),
        }
    }

    /// `szext` extends the low bits of a word, `bmsk` makes a mask, and `fns` finds a set bit of one.
    pub(super) fn on_masks(&mut self, opcode: &str) -> Result<Op> {
        let ty = self.take_type(if opcode == "szext" { &[U32, S32] } else { &[B32] })?;
        if opcode == "fns" {
            return self.pure(ty, [ty, U32, S32], |[mask, base, offset]| nth_set_bit(mask, base, offset as i32));
        }
        let wraps = self.choice(&[("wrap", true), ("clamp", false)])?;
        let limited = move |count: u64| if wraps { count % 32 } else { count.min(32) };
        if opcode == "szext" {
            self.pure(ty, [ty, U32], move |[a, length]| extract(ty, a, 0, limited(length) as u8))
        } else {
            self.pure(ty, [U32; 2], move |[start, length]| ((1 << limited(length)) - 1) << limited(start))
        }
    }
}

/// Counts set bits from `base` on, upward or downward by the sign of `offset`. An offset of 0 only tests `base`.
fn nth_set_bit(mask: u64, base: u64, offset: i32) -> u64 {
    let is_set = |position: &u64| mask >> position & 1 == 1;
    let found = match offset {
        _ if base >= 32 => Some(UNDEFINED),
        0 => Some(base).filter(is_set),
        1.. => (base..32).filter(is_set).nth(offset as usize - 1),
        _ => (0..=base).rev().filter(is_set).nth(offset.unsigned_abs() as usize - 1),
    };
    found.unwrap_or(u64::MAX)
}

/// Each bit of the result is the bit of `table` that the bits of `a`, `b` and `c` index.
fn look_up(table: u8, a: u64, b: u64, c: u64) -> u64 {
    (0..8).filter(|row| table >> row & 1 == 1).fold(0, |result, row| {
        let literal = |value: u64, weight: u8| if row & weight == 0 { !value } else { value };
        result | literal(a, 4) & literal(b, 2) & literal(c, 1)
    })
}

/// A field may reach past the top bit, where it finds the extension of `value`.
fn extract(ty: Type, value: u64, start: u8, length: u8) -> u64 {
    let shifted = ty.integer(value).unbounded_shr(start.into()) as u64;
    if length == 0 { 0 } else { ty.with_bits(ty.bits.min(length.into())).extend(shifted) }
}

/// Each nibble of `selectors` picks a byte, or with its top bit set, copies of that byte's sign.
fn permute(bytes: u64, selectors: u64) -> u64 {
    let pick = |index: usize| {
        let selector = selectors >> (4 * index);
        let byte = bytes.to_le_bytes()[selector as usize % 8];
        if selector & 8 == 0 { byte } else { (byte as i8 >> 7) as u8 }
    };
    u32::from_le_bytes(std::array::from_fn(pick)).into()
}
