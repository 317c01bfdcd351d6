//! What a rule computes with its constants, the bounds of its variables and the widths of its types.

use std::rc::Rc;

use isleta_dsl::Type;

use crate::expression::mask;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Measure {
    Bits,
    Umax,
    Smax,
    Smin,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Unary {
    Not,
    Negate,
    Log2,
    TrailingZeros,
    IsPowerOfTwo,
}

/// A function of two numbers. One that a rule calls fails where this does.
#[derive(Clone, Copy)]
pub struct Binary {
    pub primitive: &'static str,
    pub sign: &'static str,
    apply: fn(u64, u64) -> Option<u64>,
}

const fn binary(primitive: &'static str, sign: &'static str, apply: fn(u64, u64) -> Option<u64>) -> Binary {
    Binary { primitive, sign, apply }
}

pub const ADD: Binary = binary("u64_add", "+", u64::checked_add);
pub const SUBTRACT: Binary = binary("u64_sub", "-", u64::checked_sub);
pub const MULTIPLY: Binary = binary("u64_mul", "*", u64::checked_mul);
pub const DIVIDE: Binary = binary("u64_div", "/", u64::checked_div);
pub const WRAPPING_ADD: Binary = binary("u64_wrapping_add", "+", |a, b| Some(a.wrapping_add(b)));
pub const WRAPPING_SUBTRACT: Binary = binary("u64_wrapping_sub", "-", |a, b| Some(a.wrapping_sub(b)));
pub const WRAPPING_MULTIPLY: Binary = binary("u64_wrapping_mul", "*", |a, b| Some(a.wrapping_mul(b)));
pub const AND: Binary = binary("u64_and", "&", |a, b| Some(a & b));
pub const OR: Binary = binary("u64_or", "|", |a, b| Some(a | b));
pub const XOR: Binary = binary("u64_xor", "^", |a, b| Some(a ^ b));
pub const SHIFT_LEFT: Binary = binary("u64_shl", "<<", |a, b| a.checked_shl(b.try_into().ok()?));
pub const SHIFT_RIGHT: Binary = binary("u64_shr", ">>", |a, b| a.checked_shr(b.try_into().ok()?));
pub const EQUAL: Binary = binary("u64_eq", "=", |a, b| Some((a == b).into()));
pub const RELATIONS: [Binary; 6] = [
    EQUAL,
    binary("u64_lt", "<", |a, b| Some((a < b).into())),
    binary("u64_lt_eq", "<=", |a, b| Some((a <= b).into())),
    binary("u64_gt", ">", |a, b| Some((a > b).into())),
    binary("u64_gt_eq", ">=", |a, b| Some((a >= b).into())),
    binary("u64_ne", "!=", |a, b| Some((a != b).into())),
];

impl Binary {
    #[inline]
    pub fn apply(self, a: u64, b: u64) -> Option<u64> {
        (self.apply)(a, b)
    }

    pub fn is(self, other: Self) -> bool {
        self.primitive == other.primitive
    }
}

/// A number, or with 1 and 0 a truth value.
#[derive(Clone)]
pub enum Formula {
    Number(u64),
    /// The value of the constant with this index, or the bound of the variable.
    Symbol(usize),
    /// Of the type of a class.
    Measure(Measure, usize),
    Unary(Unary, Rc<Formula>),
    Binary(Binary, Rc<Formula>, Rc<Formula>),
}

/// One way to fill in a rule: by node, its type and its symbol.
#[derive(Clone, Copy)]
pub struct Filling<'a> {
    pub types: &'a [Type],
    pub symbols: &'a [u64],
}

impl Formula {
    pub fn unary(self, unary: Unary) -> Self {
        Self::Unary(unary, self.into())
    }

    pub fn with(&self, binary: Binary, other: &Self) -> Self {
        Self::Binary(binary, self.clone().into(), other.clone().into())
    }

    pub fn evaluate(&self, filling: Filling<'_>) -> Option<u64> {
        match self {
            &Self::Number(number) => Some(number),
            &Self::Symbol(node) => Some(filling.symbols[node]),
            &Self::Measure(measure, class) => Some(measure.of(filling.types[class])),
            Self::Unary(unary, inner) => match (unary, inner.evaluate(filling)?) {
                (Unary::Not, a) => Some(!a),
                (Unary::Negate, a) => Some(a.wrapping_neg()),
                (Unary::Log2, a) => a.checked_ilog2().map(u64::from),
                (Unary::TrailingZeros, a) => Some(a.trailing_zeros().into()),
                (Unary::IsPowerOfTwo, a) => Some(a.is_power_of_two().into()),
            },
            Self::Binary(binary, a, b) => binary.apply(a.evaluate(filling)?, b.evaluate(filling)?),
        }
    }

    /// It and all its parts.
    pub fn parts(&self) -> Vec<&Self> {
        match self {
            Self::Unary(_, inner) => [vec![self], inner.parts()].concat(),
            Self::Binary(_, a, b) => [vec![self], a.parts(), b.parts()].concat(),
            _ => vec![self],
        }
    }

    /// An odd number says less about why a rule holds than a symbol does.
    pub fn size(&self) -> i32 {
        let own = |part: &&Self| match part {
            Self::Number(2..) | Self::Unary(Unary::TrailingZeros, _) => 2,
            _ => 1,
        };
        self.parts().iter().map(own).sum()
    }
}

impl Measure {
    pub const ALL: [Self; 4] = [Self::Bits, Self::Umax, Self::Smax, Self::Smin];

    pub fn of(self, ty: Type) -> u64 {
        match self {
            Self::Bits => ty.bits().into(),
            Self::Umax => mask(ty),
            Self::Smax => mask(ty) >> 1,
            Self::Smin => (mask(ty) >> 1) + 1,
        }
    }
}
