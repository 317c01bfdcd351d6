//! The video instructions: integer arithmetic on bytes and halves of a register, one at a time or all at once.

use super::compare::{EQUALITIES, ORDERS, outcome_of};
use crate::sim::code::{Op, Slot};
use crate::sim::parser::Parser;
use crate::sim::types::{B32, S32, Type, U32};
use crate::text::{Result, Token};

const WORDS: [Type; 2] = [U32, S32];

/// The position and the width of each part of a register that a scalar instruction can select.
const PARTS: [(&str, (u32, u32)); 6] =
    [("b0", (0, 8)), ("b1", (8, 8)), ("b2", (16, 8)), ("b3", (24, 8)), ("h0", (0, 16)), ("h1", (16, 16))];

type Binary = fn(i128, i128) -> i128;

const SECONDARY: [(&str, Binary); 3] = [("add", |a, b| a + b), ("min", i128::min), ("max", i128::max)];

/// What an instruction does before it merges or accumulates.
struct Primary {
    operation: Box<dyn Fn(i128, i128) -> i128 + Send + Sync>,
    /// The types of the result and of the two operands.
    types: [Type; 3],
    saturates: bool,
}

impl Primary {
    /// The result for a field of `bits`, not yet cut to that width.
    fn apply(&self, a: i128, b: i128, bits: u32) -> i128 {
        let (value, (least, greatest)) = ((self.operation)(a, b), self.types[0].with_bits(bits).range());
        if self.saturates { value.clamp(least, greatest) } else { value }
    }
}

/// A part of a register, and the type that it is read as.
#[derive(Clone, Copy)]
struct Part {
    slot: Slot,
    position: u32,
    ty: Type,
}

impl Part {
    fn read(self, register: u64) -> i128 {
        self.ty.integer(register >> self.position)
    }
}

fn merge(word: u64, value: i128, position: u32, bits: u32) -> u64 {
    let mask = B32.with_bits(bits).mask() << position;
    word & !mask | (value as u64) << position & mask
}

impl Parser<'_> {
    /// The `name` is the opcode without its `v`.
    pub(super) fn video(&mut self, name: &str) -> Result<Op> {
        match (name.strip_suffix('2'), name.strip_suffix('4')) {
            (Some(name), _) => self.simd_video(name, 2),
            (_, Some(name)) => self.simd_video(name, 4),
            _ if name == "mad" => self.video_multiply_add(),
            _ => self.scalar_video(name),
        }
    }

    fn primary(&mut self, name: &str, is_simd: bool) -> Result<Primary> {
        if name == "set" {
            let types = [U32, self.take_type(&WORDS)?, self.take_type(&WORDS)?];
            let accepted = self.option(&EQUALITIES).map_or_else(|| self.choice(&ORDERS), Ok)?;
            let operation = Box::new(move |a: i128, b| (outcome_of(a.partial_cmp(&b)) & accepted != 0).into());
            return Ok(Primary { operation, types, saturates: false });
        }
        let types = [self.take_type(&WORDS)?, self.take_type(&WORDS)?, self.take_type(&WORDS)?];
        let is_shift = !is_simd && types[2] == U32;
        let operation: Binary = match name {
            "add" => |a, b| a + b,
            "sub" => |a, b| a - b,
            "absdiff" => |a, b| (a - b).abs(),
            "min" => i128::min,
            "max" => i128::max,
            // A half is rounded away from zero.
            "avrg" if is_simd => |a, b| (a + b + i128::from(a + b >= 0)) >> 1,
            "shl" if is_shift => {
                self.choice::<Binary>(&[("clamp", |a, b| a << b.min(32)), ("wrap", |a, b| a << (b % 32))])?
            }
            "shr" if is_shift => {
                self.choice::<Binary>(&[("clamp", |a, b| a >> b.min(32)), ("wrap", |a, b| a >> (b % 32))])?
            }
            _ => return Err(self.unsupported()),
        };
        Ok(Primary { operation: Box::new(operation), types, saturates: self.flag("sat") })
    }

    fn part_selector(&mut self) -> Option<(u32, u32)> {
        PARTS.iter().find(|(name, _)| self.tokens.eat_directive(name)).map(|&(_, part)| part)
    }

    fn part(&mut self, ty: Type) -> Result<Part> {
        let slot = self.source(ty, Type::accepts)?;
        let (position, bits) = self.part_selector().unwrap_or((0, ty.bits));
        Ok(Part { slot, position, ty: ty.with_bits(bits) })
    }

    fn next_part(&mut self, ty: Type) -> Result<Part> {
        self.tokens.expect(',')?;
        self.part(ty)
    }

    /// A third operand is either combined with the result, or has the result merged into it.
    fn scalar_video(&mut self, name: &str) -> Result<Op> {
        let (primary, secondary) = (self.primary(name, false)?, self.option(&SECONDARY));
        let [result, left, right] = primary.types;
        let target = self.target(result)?;
        let field = if secondary.is_none() { self.part_selector() } else { None };
        let (a, b) = (self.next_part(left)?, self.next_part(right)?);
        let [c] =
            if secondary.is_some() || field.is_some() { self.sources([result])? } else { [self.body.constant(0)] };
        let (position, bits) = field.unwrap_or((0, result.bits));
        Ok(Op::compute(target, [a.slot, b.slot, c], move |[x, y, z]| {
            let value = primary.apply(a.read(x), b.read(y), bits);
            merge(z, secondary.map_or(value, |secondary| secondary(value, result.integer(z))), position, bits)
        }))
    }

    fn video_multiply_add(&mut self) -> Result<Op> {
        let [result, left, right] = [self.take_type(&WORDS)?, self.take_type(&WORDS)?, self.take_type(&WORDS)?];
        let (adds_one, saturates) = (self.flag("po"), self.flag("sat"));
        let scale = self.option(&[("shr7", 7), ("shr15", 15)]).unwrap_or(0);
        let target = self.target(result)?;
        let mut operand = |ty| -> Result<(bool, Part)> {
            self.tokens.expect(',')?;
            Ok((!adds_one && self.tokens.eat('-'), self.part(ty)?))
        };
        let [(negates_a, a), (negates_b, b), (negates_c, mut c)] = [operand(left)?, operand(right)?, operand(U32)?];
        let negates_product = negates_a != negates_b;
        self.require(!(negates_product && negates_c) && c.ty == U32)?;
        c.ty = if left.is_signed() || right.is_signed() || negates_product || negates_c { S32 } else { U32 };
        let signed = |value: i128, is_negated| if is_negated { -value } else { value };
        Ok(Op::compute(target, [a.slot, b.slot, c.slot], move |[x, y, z]| {
            let product = signed(a.read(x) * b.read(y), negates_product);
            let value = (product + signed(c.read(z), negates_c) + i128::from(adds_one)) >> scale;
            if saturates { c.ty.saturate(value) } else { value as u64 }
        }))
    }

    /// The digits of a selector such as `.b3210`, lowest lane first, or else those from `first` on.
    fn lane_selector(&mut self, lanes: u32, first: u32) -> Result<Vec<u32>> {
        let found @ Token::Dotted(selector) = self.tokens.peek() else { return Ok((first..first + lanes).collect()) };
        self.tokens.take();
        let digits = selector.strip_prefix(if lanes == 2 { 'h' } else { 'b' }).filter(|digits| !digits.is_empty());
        let digits = digits.and_then(|digits| digits.chars().rev().map(|digit| digit.to_digit(2 * lanes)).collect());
        digits.ok_or_else(|| self.tokens.expected("a selector of lanes", found))
    }

    /// Each operand picks its lanes from both registers. The results are added to a third, or merged into it.
    fn simd_video(&mut self, name: &str, lanes: u32) -> Result<Op> {
        let primary = self.primary(name, true)?;
        let accumulates = !primary.saturates && self.flag("add");
        let ([result, left, right], bits) = (primary.types, 32 / lanes);
        let (target, written) = (self.target(result)?, self.lane_selector(lanes, 0)?);
        let ([a], from_left) = (self.sources([left])?, self.lane_selector(lanes, 0)?);
        let ([b], from_right) = (self.sources([right])?, self.lane_selector(lanes, lanes)?);
        let [c] = self.sources([result])?;
        let is_mask = written.is_sorted_by(|low, high| low < high) && written.iter().all(|&lane| lane < lanes);
        if !is_mask || [from_left.len(), from_right.len()] != [lanes as usize; 2] {
            return Err(self.tokens.error(format!("a selector does not fit the {lanes} lanes of `{}`", self.mnemonic)));
        }
        Ok(Op::compute(target, [a, b, c], move |[a, b, c]| {
            let both = b << 32 | a;
            let pick = |ty: Type, index: u32| ty.with_bits(bits).integer(both >> (index * bits));
            written.iter().fold(c, |word, &lane| {
                let (x, y) = (pick(left, from_left[lane as usize]), pick(right, from_right[lane as usize]));
                let value = primary.apply(x, y, bits);
                if accumulates { word.wrapping_add(value as u64) } else { merge(word, value, lane * bits, bits) }
            })
        }))
    }
}
