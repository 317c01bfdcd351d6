//! The Rust types that stand for those of the IR, their constants, and conversions between them.

use half::{bf16, f16};
use isleta_dsl::{self as dsl, Lane};

use super::{Code, IntoVal, Operand, Type, Val};
use crate::specialize::{Constant, constant_op};

/// A type that a [`Val`] can have: a [`Number`], `bool`, or the pair that some intrinsics give.
pub trait Kind: Copy {
    #[doc(hidden)]
    fn ty() -> Type;

    #[doc(hidden)]
    #[track_caller]
    fn constant(self, code: Code<'_>) -> Val<'_, Self>;
}

/// A [`Scalar`], or an array of 2, 4, 8 or 16 of them, which is a vector. It may have up to 16 bytes.
pub trait Number: Kind {
    /// Itself, or what it is an array of.
    type Lane: Scalar;
}

/// An [`Integer`] or a [`Float`].
pub trait Scalar: Number {
    #[doc(hidden)]
    const LANE: Lane;
    #[doc(hidden)]
    const CLASS: Class;
}

/// An integer of 8 to 128 bits.
pub trait Integer: Scalar {}

/// `f16`, `bf16`, `f32` or `f64`.
pub trait Float: Scalar {}

/// What selects the operation for an operator.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Class {
    Signed,
    Unsigned,
    Float,
}

impl Class {
    pub(super) fn pick(self, choices: [&'static str; 3]) -> &'static str {
        choices[self as usize]
    }
}

macro_rules! scalars {
    ($marker:ident $class:ident: $($rust:ident $lane:ident),*) => {$(
        impl Kind for $rust {
            fn ty() -> Type {
                number(Lane::$lane, 1)
            }

            fn constant(self, code: Code<'_>) -> Val<'_, Self> {
                code.bits(Constant::from(self).bits)
            }
        }

        impl Number for $rust {
            type Lane = Self;
        }

        impl Scalar for $rust {
            const LANE: Lane = Lane::$lane;
            const CLASS: Class = Class::$class;
        }

        impl $marker for $rust {}
    )*};
}

scalars!(Integer Signed: i8 I8, i16 I16, i32 I32, i64 I64, i128 I128);
scalars!(Integer Unsigned: u8 I8, u16 I16, u32 I32, u64 I64, u128 I128);
scalars!(Float Float: f16 F16, bf16 Bf16, f32 F32, f64 F64);

fn number(lane: Lane, lanes: usize) -> Type {
    Type::plain(dsl::Type::number(lane, lanes as u32).expect("the count of lanes is a small power of two"))
}

/// A byte that is 0 or 1, as comparisons give in CLIF.
impl Kind for bool {
    fn ty() -> Type {
        Type::I8
    }

    fn constant(self, code: Code<'_>) -> Val<'_, Self> {
        code.op("iconst", &[Operand::Number(self.into())])
    }
}

impl<T: Scalar, const N: usize> Kind for [T; N] {
    fn ty() -> Type {
        const { assert!(N > 1 && N.is_power_of_two() && size_of::<Self>() <= 16, "no vector has this shape") };
        number(T::LANE, N)
    }

    fn constant(self, code: Code<'_>) -> Val<'_, Self> {
        code.vector(self)
    }
}

impl<T: Scalar, const N: usize> Number for [T; N] {
    type Lane = T;
}

impl<A: Scalar, B: Scalar> Kind for (A, B) {
    fn ty() -> Type {
        let items = [A::LANE, B::LANE].map(|lane| dsl::Type::number(lane, 1).unwrap_or(dsl::Type::I8));
        // The check of the module refuses what is left of a pair that no list can hold.
        Type::plain(dsl::Type::list(&items).unwrap_or(dsl::Type::TOKEN))
    }

    fn constant(self, code: Code<'_>) -> Val<'_, Self> {
        code.op("append", &[self.0.constant(code).into(), self.1.constant(code).into()])
    }
}

impl<'k> Code<'k> {
    #[track_caller]
    fn bits<T: Scalar>(self, bits: u128) -> Val<'k, T> {
        if T::LANE == Lane::I128 {
            return self.op("iconcat", &[self.constant(bits as u64).into(), self.constant((bits >> 64) as u64).into()]);
        }
        self.op(constant_op(T::LANE), &[Operand::Number(bits as i128)])
    }

    /// A vector with these lanes.
    #[track_caller]
    pub fn vector<T: Scalar, const N: usize>(self, lanes: [impl IntoVal<'k, T>; N]) -> Val<'k, [T; N]> {
        let mut vector = lanes[0].into_val(self).splat();
        for (index, lane) in (0..).zip(lanes).skip(1) {
            vector = vector.with_lane(index, lane);
        }
        vector
    }
}

impl<'k, T: Scalar> Val<'k, T> {
    /// Converts as Rust's `as` does: a float becomes the nearest integer toward zero that there is, and a NaN becomes 0.
    #[track_caller]
    pub fn cast<U: Scalar>(self) -> Val<'k, U> {
        let widens = size_of::<U>() > size_of::<T>();
        let name = match (T::CLASS, U::CLASS) {
            _ if T::LANE == U::LANE => return self.code.val(self.value),
            (Class::Float, Class::Float) if size_of::<U>() == size_of::<T>() => return self.cast::<f32>().cast(),
            (Class::Float, Class::Float) if widens => "fpromote",
            (Class::Float, to) => to.pick(["fcvt_to_sint_sat", "fcvt_to_uint_sat", "fdemote"]),
            (Class::Signed, Class::Float) => "fcvt_from_sint",
            (Class::Unsigned, Class::Float) => "fcvt_from_uint",
            (Class::Signed, _) if widens => "sextend",
            (Class::Unsigned, _) if widens => "uextend",
            _ => "ireduce",
        };
        self.code.op(name, &[self.into()])
    }

    /// The same bits as a scalar of the same size.
    #[track_caller]
    pub fn bitcast<U: Scalar>(self) -> Val<'k, U> {
        const { assert!(size_of::<T>() == size_of::<U>(), "the sizes differ") };
        self.code.op("bitcast", &[self.into()])
    }

    /// A vector with it in each lane.
    #[track_caller]
    pub fn splat<const N: usize>(self) -> Val<'k, [T; N]> {
        self.code.op("splat", &[self.into()])
    }
}

impl<'k> Val<'k, bool> {
    /// 1 or 0.
    #[track_caller]
    pub fn cast<U: Scalar>(self) -> Val<'k, U> {
        self.code.val::<u8>(self.value).cast()
    }
}

impl<'k, T: Scalar, const N: usize> Val<'k, [T; N]> {
    /// One of its lanes.
    #[track_caller]
    pub fn lane(self, index: u8) -> Val<'k, T> {
        self.code.op("extractlane", &[self.lane_index(index), self.into()])
    }

    /// The same vector with one lane replaced.
    #[track_caller]
    pub fn with_lane(self, index: u8, value: impl IntoVal<'k, T>) -> Self {
        self.code.op("insertlane", &[self.lane_index(index), self.into(), value.into_val(self.code).into()])
    }

    #[track_caller]
    fn lane_index(self, index: u8) -> Operand<'static> {
        if usize::from(index) >= N {
            self.code.with(|state| state.body.refuse(format!("a vector of {N} has no lane {index}")));
        }
        Operand::Number(index.into())
    }
}

impl<'k, A: Scalar, B: Scalar> Val<'k, (A, B)> {
    /// Its two values.
    #[track_caller]
    pub fn parts(self) -> (Val<'k, A>, Val<'k, B>) {
        let code = self.code;
        (code.op("item", &[Operand::Number(0), self.into()]), code.op("item", &[Operand::Number(1), self.into()]))
    }
}
