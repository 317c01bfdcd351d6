//! Small expressions of the forms that rewrite rules look for, with details left to chance so that many just miss.

use cranelift_codegen::ir::Opcode::*;
use cranelift_codegen::ir::Type;
use cranelift_codegen::ir::types::{I8, I16, I32, I64};

use super::builder::{Builder, Value};
use super::integer::SHIFTS;
use crate::generate::kind::{INTEGERS, Kind};

/// `(x + c) + c`, and the like for other operations and related pairs of them.
pub fn constant_chain(b: &mut Builder) {
    let family: &[_] = b.choices.pick(&[
        &[Iadd, Isub][..],
        &[Iadd, Isub, Imul],
        &[Imul],
        &[Band, Bor, Bxor],
        &[Band, Bor],
        &[Smin, Smax],
        &[Umin, Umax],
    ]);
    let mut x = b.integer_operand();
    for _ in 0..b.choices.pick(&[2, 2, 3]) {
        let (opcode, constant) = (b.choices.pick(family), b.any_constant(x.ty()));
        let operands = b.choices.pick(&[[x, constant], [x, constant], [constant, x]]);
        x = b.apply(opcode, &operands);
    }
    b.scope.publish(x);
}

/// Shifts of shifts, masks of shifts and shifts of masks, often by one count.
pub fn shifts_and_masks(b: &mut Builder) {
    let mut x = b.integer_operand();
    let (first, second) = (b.choices.pick(&SHIFTS), b.choices.pick(&SHIFTS));
    let steps = b.choices.pick(&[[first, first], [first, second], [first, Band], [Band, first], [Iadd, first]]);
    let mut shared_count = None;
    for opcode in steps {
        let operand = match opcode {
            Band if b.choices.one_in(2) => {
                let bits = b.choices.below(x.ty().bits());
                b.iconst(x.ty(), !(-1 << bits))
            }
            Band | Iadd => b.any_constant(x.ty()),
            _ if b.choices.one_in(3) => b.constant_count(x.ty()),
            _ => *shared_count.get_or_insert_with(|| b.constant_count(x.ty())),
        };
        x = b.apply(opcode, &[x, operand]);
    }
    b.scope.publish(x);
}

/// `x << n | x >> (width - n)`, or a funnel shift of two values.
pub fn rotation(b: &mut Builder) {
    let x = b.integer_operand();
    let ty = x.ty();
    let y = if b.choices.one_in(4) { b.operand(ty) } else { x };
    let total = i64::from(ty.bits()) + b.choices.pick(&[0, 0, 0, 0, -1, 1]);
    let (left, right) = if b.choices.one_in(3) {
        let (count, total) = (b.operand(ty), b.iconst(ty, total));
        (count, b.apply(Isub, &[total, count]))
    } else {
        let count = b.choices.literal().count(ty);
        (b.iconst(ty, count), b.iconst(ty, total.wrapping_sub(count)))
    };
    let (right_shift, join) = (b.choices.pick(&[Ushr, Ushr, Ushr, Sshr]), b.choices.pick(&[Bor, Bor, Bxor, Iadd]));
    let halves = [b.apply(Ishl, &[x, left]), b.apply(right_shift, &[y, right])];
    let result = b.apply(join, &halves);
    b.scope.publish(result);
}

/// A product of extended values, or of one and a constant; then perhaps its high half, or a sum.
pub fn wide_product(b: &mut Builder) {
    let (narrow, wide) = b.choices.pick(&[(I32, I64), (I32, I64), (I32, I64), (I16, I32), (I8, I16), (I16, I64)]);
    let x = b.operand(narrow);
    let x = b.cast(x, wide);
    let product = match b.choices.below(4) {
        0 => {
            let factor = b.choices.literal().integer(narrow);
            b.apply_to_constant(Imul, x, factor)
        }
        1 => {
            let count = b.constant_count(narrow);
            b.apply(Ishl, &[x, count])
        }
        _ => {
            let y = b.operand(narrow);
            let y = b.cast(y, wide);
            b.apply(Imul, &[x, y])
        }
    };
    let result = match b.choices.pick(&[None, Some(Iadd), Some(Iadd), Some(Ushr), Some(Sshr)]) {
        None => product,
        Some(Iadd) => {
            let term = b.operand(wide);
            b.apply(Iadd, &[term, product])
        }
        Some(shift) => {
            let high = b.apply_to_constant(shift, product, narrow.bits().into());
            b.cast(high, narrow)
        }
    };
    b.scope.publish(result);
}

/// `a * b + c`, which for floats must not be fused.
pub fn multiply_add(b: &mut Builder) {
    let ty = if b.choices.one_in(2) { b.float_type() } else { b.integer_type() };
    let (factors, term) = (b.pair(ty), b.operand(ty));
    let product = if ty.is_int() { b.apply(Imul, &factors) } else { b.arithmetic(Fmul, &factors) };
    let terms = b.choices.pick(&[[product, term], [term, product]]);
    let (integer, float) = b.choices.pick(&[(Iadd, Fadd), (Iadd, Fadd), (Isub, Fsub)]);
    let result = if ty.is_int() { b.apply(integer, &terms) } else { b.arithmetic(float, &terms) };
    b.scope.publish(result);
}

/// Two extensions or reductions, at times with an operation at the width between them.
pub fn resize_twice(b: &mut Builder) {
    let x = b.integer_operand();
    let others: Vec<Type> = INTEGERS.into_iter().filter(|&ty| ty != x.ty()).collect();
    let between = b.choices.pick(&others);
    let mut middle = b.cast(x, between);
    if b.choices.one_in(2) {
        let opcode = b.choices.pick(&[Iadd, Isub, Imul, Band, Bor, Bxor, Ishl, Ushr, Sshr]);
        let y = if b.choices.one_in(2) { b.any_constant(between) } else { b.operand(x.ty()) };
        let y = b.cast(y, between);
        middle = b.apply(opcode, &[middle, y]);
    }
    let any = b.choices.pick(&INTEGERS);
    let last = b.choices.pick(&[x.ty(), any]);
    let result = b.cast(middle, last);
    b.scope.publish(result);
}

/// A choice between the values that were compared: a minimum, a maximum, an absolute value, or none of them.
pub fn select_compared(b: &mut Builder) {
    let ty = b.scalar_type();
    let (x, bound, y) = if b.choices.one_in(4) {
        let x = b.operand(ty);
        let (zero, negation) = if ty.is_int() { (b.iconst(ty, 0), Ineg) } else { (b.fconst(ty, 0.0), Fneg) };
        (x, zero, b.apply(negation, &[x]))
    } else {
        let [x, y] = b.pair(ty);
        (x, y, y)
    };
    let condition = b.compare(x, bound);
    let [chosen, other] = b.choices.pick(&[[x, y], [y, x]]);
    let result = b.select(condition, chosen, other);
    b.scope.publish(result);
}

/// A tree over so few leaves and operations that terms cancel, absorb and distribute.
pub fn integer_tree(b: &mut Builder) {
    let (unary, binary): (_, &[_]) = b.choices.pick(&[
        (Ineg, &[Iadd, Isub][..]),
        (Ineg, &[Iadd, Isub, Imul]),
        (Bnot, &[Band, Bor, Bxor]),
        (Bnot, &[Band, Bor, Bxor, Iadd, Isub]),
        (Ineg, &[Smin, Smax, Umin, Umax]),
    ]);
    let ty = b.integer_type();
    tree(
        b,
        ty,
        |b, x| b.apply(unary, &[x]),
        |b, operands| {
            let opcode = b.choices.pick(binary);
            b.apply(opcode, &operands)
        },
    );
}

/// The same for floats, where hardly any of those identities hold.
pub fn float_tree(b: &mut Builder) {
    let unary = b.choices.pick(&[Fneg, Fneg, Fabs]);
    let binary: &[_] = b.choices.pick(&[&[Fadd, Fsub][..], &[Fmul, Fdiv], &[Fadd, Fsub, Fmul], &[Fmin, Fmax]]);
    let ty = b.float_type();
    tree(
        b,
        ty,
        |b, x| b.apply(unary, &[x]),
        |b, operands| {
            let opcode = b.choices.pick(binary);
            b.arithmetic(opcode, &operands)
        },
    );
}

fn tree(
    b: &mut Builder,
    ty: Type,
    unary: impl Fn(&mut Builder, Value) -> Value,
    binary: impl Fn(&mut Builder, [Value; 2]) -> Value,
) {
    // The leaves may cancel out, so they do not count as read.
    let ([x, y], z) = b.glancing(|b| (b.pair(ty), b.operand(ty)));
    let at_times_unary = |b: &mut Builder, value| if b.choices.one_in(5) { unary(b, value) } else { value };
    let node = |b: &mut Builder, left, right| {
        let [left, right] = [at_times_unary(b, left), at_times_unary(b, right)];
        let operands = b.choices.pick(&[[left, right], [right, left]]);
        binary(b, operands)
    };
    let left = node(b, x, y);
    let mut right = b.choices.pick(&[x, y, y, z]);
    if b.choices.one_in(2) {
        right = node(b, x, right);
    }
    let root = node(b, left, right);
    let result = at_times_unary(b, root);
    b.scope.publish(result);
}

/// An integer converted to a float and back, which changes it unless the float is wide enough.
pub fn through_float(b: &mut Builder) {
    let (there, back) =
        (b.choices.pick(&[FcvtFromSint, FcvtFromUint]), b.choices.pick(&[FcvtToSintSat, FcvtToUintSat]));
    let (x, ty) = (b.integer_operand(), b.float_type());
    let float = b.convert(there, Kind::Exact(ty), x);
    let result = b.convert(back, x.kind, float);
    b.scope.publish(result);
}
