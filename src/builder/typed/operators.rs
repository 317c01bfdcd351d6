//! Arithmetic, logic and comparisons.

use std::ops;

use half::{bf16, f16};

use super::kind::Class;
use super::{Float, Integer, IntoVal, Kind, Number, Operand, Scalar, Val, Var};

/// A type that has `&`, `|` and `^`.
pub trait Bits: Kind {}

impl Bits for bool {}
impl<T: Integer> Bits for T {}
impl<T: Integer, const N: usize> Bits for [T; N] {}

/// A type whose lanes are integers.
pub trait Integers: Number {}

impl<T: Number<Lane: Integer>> Integers for T {}

/// A type that has `/`.
pub trait Divisible: Number {}

impl<T: Scalar> Divisible for T {}
impl<T: Float, const N: usize> Divisible for [T; N] {}

fn class<T: Number>() -> Class {
    T::Lane::CLASS
}

impl<'k, T: Kind> Val<'k, T> {
    #[track_caller]
    fn binary(self, name: &str, other: impl IntoVal<'k, T>) -> Self {
        self.code.op(name, &[self.into(), other.into_val(self.code).into()])
    }
}

/// An operator on a value or a variable, with a constant on either side, and its assignment to a variable.
macro_rules! operator {
    ($trait:ident $method:ident $assign:ident $assign_method:ident, $bound:ident, $name:expr, $($constant:ty)*) => {
        impl<'k, T: $bound, R: IntoVal<'k, T>> ops::$trait<R> for Val<'k, T> {
            type Output = Self;

            #[track_caller]
            fn $method(self, other: R) -> Self {
                self.binary($name, other)
            }
        }

        impl<'k, T: $bound, R: IntoVal<'k, T>> ops::$trait<R> for Var<'k, T> {
            type Output = Val<'k, T>;

            #[track_caller]
            fn $method(self, other: R) -> Val<'k, T> {
                self.get().$method(other)
            }
        }

        impl<'k, T: $bound, R: IntoVal<'k, T>> ops::$assign<R> for Var<'k, T> {
            #[track_caller]
            fn $assign_method(&mut self, other: R) {
                self.set(ops::$trait::$method(*self, other));
            }
        }

        $(impl<'k> ops::$trait<Val<'k, $constant>> for $constant {
            type Output = Val<'k, $constant>;

            #[track_caller]
            fn $method(self, other: Self::Output) -> Self::Output {
                other.code.constant(self).$method(other)
            }
        })*
    };
    (numbers $($rest:tt)*) => {
        operator!($($rest)*, i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f16 bf16 f32 f64);
    };
    (integers $($rest:tt)*) => {
        operator!($($rest)*, i8 i16 i32 i64 i128 u8 u16 u32 u64 u128);
    };
}

operator!(numbers Add add AddAssign add_assign, Number, class::<T>().pick(["iadd", "iadd", "fadd"]));
operator!(numbers Sub sub SubAssign sub_assign, Number, class::<T>().pick(["isub", "isub", "fsub"]));
operator!(numbers Mul mul MulAssign mul_assign, Number, class::<T>().pick(["imul", "imul", "fmul"]));
operator!(numbers Div div DivAssign div_assign, Divisible, class::<T>().pick(["sdiv", "udiv", "fdiv"]));
operator!(integers Rem rem RemAssign rem_assign, Integer, class::<T>().pick(["srem", "urem", ""]));
operator!(integers BitAnd bitand BitAndAssign bitand_assign, Bits, "band");
operator!(integers BitOr bitor BitOrAssign bitor_assign, Bits, "bor");
operator!(integers BitXor bitxor BitXorAssign bitxor_assign, Bits, "bxor");
operator!(integers Shl shl ShlAssign shl_assign, Integer, "ishl");
operator!(integers Shr shr ShrAssign shr_assign, Integer, class::<T>().pick(["sshr", "ushr", ""]));

impl<T: Number> ops::Neg for Val<'_, T> {
    type Output = Self;

    #[track_caller]
    fn neg(self) -> Self {
        self.code.op(class::<T>().pick(["ineg", "ineg", "fneg"]), &[self.into()])
    }
}

impl<T: Integers> ops::Not for Val<'_, T> {
    type Output = Self;

    #[track_caller]
    fn not(self) -> Self {
        self.code.op("bnot", &[self.into()])
    }
}

impl ops::Not for Val<'_, bool> {
    type Output = Self;

    #[track_caller]
    fn not(self) -> Self {
        self ^ true
    }
}

macro_rules! comparisons {
    ($($method:ident $symbol:literal $conditions:expr;)*) => {
        impl<'k, T: Scalar> Val<'k, T> {$(
            #[doc = concat!("Rust's `", $symbol, "`.")]
            #[track_caller]
            pub fn $method(self, other: impl IntoVal<'k, T>) -> Val<'k, bool> {
                let (name, condition) = (T::CLASS.pick(["icmp", "icmp", "fcmp"]), T::CLASS.pick($conditions));
                self.code.op(name, &[Operand::Word(condition), self.into(), other.into_val(self.code).into()])
            }
        )*}
    };
}

comparisons! {
    eq "==" ["Equal"; 3];
    ne "!=" ["NotEqual"; 3];
    lt "<" ["SignedLessThan", "UnsignedLessThan", "LessThan"];
    le "<=" ["SignedLessThanOrEqual", "UnsignedLessThanOrEqual", "LessThanOrEqual"];
    gt ">" ["SignedGreaterThan", "UnsignedGreaterThan", "GreaterThan"];
    ge ">=" ["SignedGreaterThanOrEqual", "UnsignedGreaterThanOrEqual", "GreaterThanOrEqual"];
}

impl<'k, T: Number> Val<'k, T> {
    /// The lesser. As in Rust, a NaN loses to a number.
    #[track_caller]
    pub fn min(self, other: impl IntoVal<'k, T>) -> Self {
        self.binary(class::<T>().pick(["smin", "umin", "gpu_fmin_num"]), other)
    }

    /// The greater. As in Rust, a NaN loses to a number.
    #[track_caller]
    pub fn max(self, other: impl IntoVal<'k, T>) -> Self {
        self.binary(class::<T>().pick(["smax", "umax", "gpu_fmax_num"]), other)
    }

    /// Its magnitude. That of the least signed integer is itself.
    #[track_caller]
    pub fn abs(self) -> Self {
        match class::<T>() {
            Class::Signed => self.code.op("iabs", &[self.into()]),
            Class::Unsigned => self,
            Class::Float => self.code.op("fabs", &[self.into()]),
        }
    }
}

macro_rules! unary {
    ($bound:path: $($method:ident $name:literal),*) => {
        impl<T: $bound> Val<'_, T> {$(
            #[doc = concat!("The operation `", $name, "`.")]
            #[track_caller]
            pub fn $method(self) -> Self {
                self.code.op($name, &[self.into()])
            }
        )*}
    };
}

unary!(Number<Lane: Float>: sqrt "sqrt", floor "floor", ceil "ceil", trunc "trunc", round_ties_even "nearest");
unary!(Integer: count_ones "popcnt", leading_zeros "clz", trailing_zeros "ctz");

impl<'k, T: Number<Lane: Float>> Val<'k, T> {
    /// `self * factor + addend`, rounded once.
    #[track_caller]
    pub fn mul_add(self, factor: impl IntoVal<'k, T>, addend: impl IntoVal<'k, T>) -> Self {
        self.code.op("fma", &[self.into(), factor.into_val(self.code).into(), addend.into_val(self.code).into()])
    }
}

impl<'k> Val<'k, bool> {
    /// `yes` if it holds, and otherwise `no`. Both have been computed.
    #[track_caller]
    pub fn select<T: Kind>(self, yes: impl IntoVal<'k, T>, no: impl IntoVal<'k, T>) -> Val<'k, T> {
        self.code.op("select", &[self.into(), yes.into_val(self.code).into(), no.into_val(self.code).into()])
    }
}
