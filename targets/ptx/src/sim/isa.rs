//! The instruction set: for each instruction its modifiers, its operands and its meaning, side by side.
//!
//! A decoder takes the modifiers that it understands, and then reads the operands. If any modifier is left, the
//! instruction is refused, so nothing is ignored by accident.

mod access;
mod approximate;
mod atomic;
mod bits;
mod collective;
mod compare;
mod control;
mod convert;
mod copy;
mod float;
mod fragment;
mod integer;
mod matrix;
mod moves;
mod pair;
mod video;

use std::fmt;

use super::code::Op;
use super::parser::Parser;
use super::types::Type;
use crate::text::{ParseError, Result, Token};
pub use atomic::AtomicOp;

/// An opcode and its modifiers.
#[derive(Default)]
pub struct Mnemonic<'a> {
    opcode: &'a str,
    modifiers: Vec<&'a str>,
    /// The modifiers that the decoder has not taken yet.
    remaining: Vec<&'a str>,
}

impl fmt::Display for Mnemonic<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.opcode)?;
        self.modifiers.iter().try_for_each(|modifier| write!(f, ".{modifier}"))
    }
}

impl<'a> Parser<'a> {
    /// Decodes an instruction, from after its opcode to before its `;`.
    pub fn decode(&mut self, opcode: &'a str) -> Result<Op> {
        self.mnemonic.opcode = opcode;
        self.mnemonic.modifiers.clear();
        while let Token::Dotted(modifier) = self.tokens.peek() {
            self.tokens.take();
            self.mnemonic.modifiers.push(modifier);
        }
        self.mnemonic.remaining.clone_from(&self.mnemonic.modifiers);
        let op = self.dispatch(opcode);
        self.require(self.mnemonic.remaining.is_empty())?;
        op
    }

    fn dispatch(&mut self, opcode: &str) -> Result<Op> {
        match opcode {
            "mov" if self.flag("b128") => self.move_pair(),
            "mov" => self.mov(),
            "cvta" => self.convert_address(),
            "alloca" | "stacksave" | "stackrestore" => self.on_stack(opcode),
            "isspacep" => self.test_space(),
            "cvt" => self.convert(),
            "setp" => self.compare(),
            "set" => self.set(),
            "selp" => self.select(),
            "slct" => self.select_by_sign(),
            "ld" | "ldu" => self.load(opcode == "ldu"),
            "prefetch" | "prefetchu" => self.prefetch(opcode == "prefetchu"),
            "createpolicy" => self.create_policy(),
            "st" => self.store(),
            "atom" => self.atomic(true),
            "red" => self.atomic(false),
            "fence" => self.fence(),
            "membar" => self.membar(),
            "nanosleep" => self.sleep(),
            "bra" | "brx" | "call" | "ret" | "exit" | "trap" | "brkpt" => self.control_flow(opcode),
            "bar" | "barrier" => self.barrier(opcode == "bar"),
            "shfl" => self.shuffle(),
            "vote" => self.vote(),
            "match" => self.match_lanes(),
            "mma" | "wmma" | "ldmatrix" | "stmatrix" | "movmatrix" => self.matrix(opcode),
            "cp" => self.asynchronous_copy(),
            "activemask" => self.active_mask(),
            "redux" => self.reduce(),
            "and" | "or" | "xor" | "not" | "cnot" | "lop3" => self.logic(opcode),
            "shl" | "shr" | "shf" => self.shift(opcode),
            "popc" | "clz" | "bfind" | "brev" | "bfe" | "bfi" | "prmt" => self.bit_field(opcode),
            "szext" | "bmsk" | "fns" => self.on_masks(opcode),
            "mul24" | "mad24" => self.multiply_24(opcode == "mad24"),
            "dp2a" | "dp4a" => self.dot_product(opcode == "dp2a"),
            "addc" | "subc" | "madc" => self.with_carry(&opcode[..3], true),
            _ if let Some(name) = opcode.strip_prefix('v') => self.video(name),
            _ if ["approx", "full"].iter().any(|name| self.mnemonic.modifiers.contains(name)) => {
                self.approximation(opcode)
            }
            _ if self.mnemonic.modifiers.contains(&"cc") => self.with_carry(opcode, false),
            _ if self.next_type().is_some_and(|(_, ty)| ty.is_float()) => self.float_arithmetic(opcode),
            _ => self.integer_arithmetic(opcode),
        }
    }

    fn unsupported(&self) -> ParseError {
        self.tokens.error(format!("unknown or unsupported instruction `{}`", self.mnemonic))
    }

    /// Refuses the instruction unless `condition` holds.
    fn require(&self, condition: bool) -> Result<()> {
        if condition { Ok(()) } else { Err(self.unsupported()) }
    }

    /// Takes the modifier `name` if it is there.
    fn flag(&mut self, name: &str) -> bool {
        let position = self.mnemonic.remaining.iter().position(|&modifier| modifier == name);
        position.map(|position| self.mnemonic.remaining.remove(position)).is_some()
    }

    /// Takes at most one of `names`.
    fn any_flag(&mut self, names: &[&'static str]) -> Option<&'static str> {
        names.iter().copied().find(|name| self.flag(name))
    }

    /// Takes at most one of the modifiers in `choices`, and gives its value.
    fn option<T: Copy>(&mut self, choices: &[(&str, T)]) -> Option<T> {
        choices.iter().find(|(name, _)| self.flag(name)).map(|&(_, value)| value)
    }

    /// Takes exactly one of the modifiers in `choices`, and gives its value.
    fn choice<T: Copy>(&mut self, choices: &[(&str, T)]) -> Result<T> {
        self.option(choices).ok_or_else(|| self.unsupported())
    }

    fn required_flag(&mut self, name: &str) -> Result<()> {
        self.choice(&[(name, ())])
    }

    /// The first modifier that is a type and has not been taken.
    fn next_type(&self) -> Option<(&'a str, Type)> {
        self.mnemonic.remaining.iter().find_map(|&name| Some((name, Type::named(name)?)))
    }

    /// Takes that modifier, which must be one of `allowed`.
    fn take_type(&mut self, allowed: &[Type]) -> Result<Type> {
        match self.next_type() {
            Some((name, ty)) if allowed.contains(&ty) => self.choice(&[(name, ty)]),
            _ => Err(self.unsupported()),
        }
    }

    /// Reads `d, a, b, ...` for an instruction that sets `d` to `meaning([a, b, ...])`, cut to the width of `result`.
    fn pure<const N: usize>(
        &mut self,
        result: Type,
        sources: [Type; N],
        meaning: impl Fn([u64; N]) -> u64 + Send + Sync + 'static,
    ) -> Result<Op> {
        let target = self.target(result)?;
        let sources = self.sources(sources)?;
        Ok(Op::compute(target, sources, meaning))
    }
}
