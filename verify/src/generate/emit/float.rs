//! Single float operations, each of which says whether its result may be an unspecified NaN.

use cranelift_codegen::ir::Opcode::{self, *};
use cranelift_codegen::ir::Type;
use cranelift_codegen::ir::condcodes::FloatCC;
use cranelift_codegen::ir::types::{F32, F64};

use super::builder::{Builder, Value};
use super::list;
use crate::generate::kind::{INTEGERS, Kind};

pub fn arithmetic(b: &mut Builder) {
    let opcode =
        b.choices.pick(&[Fadd, Fsub, Fmul, Fmul, Fdiv, Fdiv, Fmin, Fmax, Fma, Sqrt, Ceil, Floor, Trunc, Nearest]);
    let ty = b.float_type();
    let operands = match opcode {
        Sqrt | Ceil | Floor | Trunc | Nearest => vec![b.operand(ty)],
        Fma => b.operands_of(&[Kind::AnyNan(ty); 3]),
        _ => b.pair(ty).to_vec(),
    };
    let result = b.arithmetic(opcode, &operands);
    b.scope.publish(result);
}

/// One or two operations on the sign. They keep the other bits, specified or not.
pub fn sign(b: &mut Builder) {
    let ty = b.float_type();
    let mut x = b.operand(ty);
    for _ in 0..b.choices.pick(&[1, 1, 2]) {
        x = match b.choices.pick(&[Fneg, Fabs, Fcopysign]) {
            Fcopysign => {
                let sign = b.glancing(|b| b.operand_of(Kind::Exact(ty)));
                b.apply(Fcopysign, &[x, sign])
            }
            opcode => b.apply(opcode, &[x]),
        };
    }
    b.scope.publish(x);
}

pub fn bitwise(b: &mut Builder) {
    let (opcode, arity) = b.choices.pick(&[(Bnot, 1), (Band, 2), (Bor, 2), (Bxor, 2), (Bitselect, 3)]);
    let kind = Kind::Exact(b.float_type());
    let operands = b.operands_of(&vec![kind; arity]);
    let result = b.apply(opcode, &operands);
    b.scope.publish(result);
}

pub fn bitcast(b: &mut Builder) {
    let float = b.float_type();
    let (from, to) = b.choices.pick(&[(float, float.as_int()), (float.as_int(), float)]);
    let x = b.operand_of(Kind::Exact(from));
    let result = b.convert(Bitcast, Kind::Exact(to), x);
    b.scope.publish(result);
}

/// A promotion or a demotion, and at times the way back.
pub fn resize(b: &mut Builder) {
    let (from, to) = b.choices.pick(&[(F32, F64), (F64, F32)]);
    let x = b.operand(from);
    let mut result = b.cast(x, to);
    if b.choices.one_in(3) {
        result = b.cast(result, from);
    }
    b.scope.publish(result);
}

pub fn from_integer(b: &mut Builder) {
    let opcode = b.choices.pick(&[FcvtFromSint, FcvtFromUint]);
    let to = b.float_type();
    let x = b.integer_operand();
    let result = b.convert(opcode, Kind::Exact(to), x);
    b.scope.publish(result);
}

pub fn to_integer(b: &mut Builder) {
    let opcode = b.choices.pick(&[FcvtToSintSat, FcvtToUintSat, FcvtToSint, FcvtToUint]);
    let (from, to) = (b.float_type(), b.choices.pick(&INTEGERS));
    let mut x = b.glancing(|b| b.operand(from));
    if opcode.can_trap() && !b.choices.one_in(5) {
        x = within_range(b, x, to, opcode == FcvtToSint);
    }
    let result = b.convert(opcode, Kind::Exact(to), x);
    b.scope.publish(result);
}

/// `x` if it can be converted to `integer`, and otherwise a number that can.
fn within_range(b: &mut Builder, x: Value, integer: Type, signed: bool) -> Value {
    let span = (1_u128 << integer.bits()) as f64;
    let least = if signed { -span / 2.0 } else { 0.0 };
    let (low, high) = (b.fconst(x.ty(), least - 0.5), b.fconst(x.ty(), least + span));
    let above = b.fcmp(FloatCC::GreaterThanOrEqual, x, low);
    let below = b.fcmp(FloatCC::LessThan, x, high);
    let fits = b.apply(Band, &[above, below]);
    b.select(fits, x, low)
}

impl Builder<'_> {
    pub fn arithmetic(&mut self, opcode: Opcode, operands: &[Value]) -> Value {
        self.define(Kind::AnyNan(operands[0].ty()), format_args!("{opcode} {}", list(operands)))
    }

    /// `x` with specified bits: an unspecified NaN becomes the canonical one.
    pub fn exact(&mut self, x: Value) -> Value {
        let Kind::AnyNan(ty) = x.kind else { return x };
        let is_nan = self.fcmp(FloatCC::Unordered, x, x);
        let nan = self.define(Kind::Exact(ty), format_args!("{ty}const +NaN"));
        self.define(Kind::Exact(ty), format_args!("select {is_nan}, {nan}, {x}"))
    }
}
