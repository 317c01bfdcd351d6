//! Conditions in the many forms that an optimizer tries to see through, and the instructions that use one.

use cranelift_codegen::ir::Opcode::*;
use cranelift_codegen::ir::TrapCode;
use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::types::{I8, I16, I32, I64};

use super::builder::{Builder, Value};
use crate::generate::kind::{INTEGERS, Kind};

/// A condition as a number: as it is, resized, or as a mask.
pub fn materialize(b: &mut Builder) {
    let condition = b.condition();
    let to = b.choices.pick(&INTEGERS);
    let result = if b.choices.one_in(3) { b.convert(Bmask, Kind::Exact(to), condition) } else { b.cast(condition, to) };
    b.scope.publish(result);
}

pub fn select(b: &mut Builder) {
    let opcode = b.choices.pick(&[Select, Select, Select, SelectSpectreGuard]);
    let condition = b.condition();
    let ty = b.scalar_type();
    let [x, y] = if ty.is_int() && b.choices.one_in(4) {
        b.choices.pick(&[[1, 0], [0, 1], [-1, 0], [0, -1], [2, 1]]).map(|number| b.iconst(ty, number))
    } else {
        b.pair(ty)
    };
    let result = b.define(x.kind.join(y.kind), format_args!("{opcode} {condition}, {x}, {y}"));
    b.scope.publish(result);
}

pub fn trap(b: &mut Builder) {
    let (opcode, code) = b.choices.pick(&[(Trapnz, IntCC::Equal), (Trapz, IntCC::NotEqual)]);
    let condition = b.coincidence(code);
    let code = b.trap_code();
    b.line(format_args!("{opcode} {condition}, {code}"));
}

impl Builder<'_> {
    /// An integer of any type, which counts as true unless it is zero.
    pub fn condition(&mut self) -> Value {
        self.glancing(|b| match b.choices.below(16) {
            0 => {
                let (ty, number) = (b.integer_type(), b.choices.pick(&[0, 0, 1, -1, 256, 1 << 32]));
                b.iconst(ty, number)
            }
            1 => b.integer_operand(),
            2 => {
                let x = b.integer_operand();
                let bit = b.choices.pick(&[0, 0, 1, x.ty().bits() - 1]);
                b.apply_to_constant(Band, x, 1 << bit)
            }
            3..=5 => {
                let opcode = b.choices.pick(&[Band, Bor, Bxor]);
                let operands = [b.comparison(), b.comparison()];
                b.apply(opcode, &operands)
            }
            6..=8 => b.disguised_comparison(),
            9..=11 => b.comparison_of_result(),
            _ => b.comparison(),
        })
    }

    /// Compares an operand with a constant by `code`. They are seldom equal.
    pub fn coincidence(&mut self, code: IntCC) -> Value {
        let x = self.glancing(Self::integer_operand);
        let number = self.choices.literal().integer(x.ty());
        self.icmp_to_constant(code, x, number)
    }

    pub fn trap_code(&mut self) -> TrapCode {
        let user = TrapCode::unwrap_user(self.choices.pick(&[1, 2, 42]));
        self.choices.pick(&[user, user, TrapCode::INTEGER_OVERFLOW, TrapCode::HEAP_OUT_OF_BOUNDS])
    }

    /// Compares two numbers of one type by any condition code.
    pub fn compare(&mut self, x: Value, y: Value) -> Value {
        if x.ty().is_int() {
            let code = self.choices.pick(IntCC::all());
            self.icmp(code, x, y)
        } else {
            let code = self.choices.pick(FloatCC::all());
            self.fcmp(code, x, y)
        }
    }

    fn comparison(&mut self) -> Value {
        let ty = self.scalar_type();
        let [x, y] = self.pair(ty);
        self.compare(x, y)
    }

    /// A comparison that is resized or made a mask, and then perhaps negated or compared again.
    fn disguised_comparison(&mut self) -> Value {
        let flag = self.comparison();
        let ty = self.choices.pick(&INTEGERS);
        let x = if self.choices.one_in(4) { self.convert(Bmask, Kind::Exact(ty), flag) } else { self.cast(flag, ty) };
        let number = self.choices.pick(&[0, 0, 0, 1, 1, -1, 2]);
        let any_code = self.choices.pick(IntCC::all());
        match self.choices.below(8) {
            0 => x,
            1 => self.apply(Bnot, &[x]),
            2 => self.apply_to_constant(Bxor, x, 1),
            _ => {
                let code = self.choices.pick(&[IntCC::Equal, IntCC::NotEqual, any_code]);
                self.icmp_to_constant(code, x, number)
            }
        }
    }

    /// A comparison about whose operands something is known: they are extended, or made by a simple operation.
    fn comparison_of_result(&mut self) -> Value {
        if self.choices.one_in(2) {
            let (narrow, wide) = self.choices.pick(&[(I8, I16), (I8, I32), (I16, I32), (I16, I64), (I32, I64)]);
            let other = self.choices.pick(&[narrow, wide]);
            let [x, y] = [self.operand(narrow), self.operand(other)].map(|operand| self.cast(operand, wide));
            return self.compare(x, y);
        }
        let opcode = self.choices.pick(&[Iadd, Isub, Band, Bor, Bxor, Ushr, Umin, Smax]);
        let ty = self.integer_type();
        let [x, y] = self.pair(ty);
        let result = self.apply(opcode, &[x, y]);
        let other = match self.choices.below(4) {
            0 => x,
            1 => y,
            2 => self.iconst(ty, 0),
            _ => self.any_constant(ty),
        };
        self.compare(result, other)
    }
}
