//! The words that intrinsics take.
//!
//! Each operation `gpu_NAME` is the method `NAME` of [`Code`]. An `i32` or an `i64` in its signature is unsigned there,
//! except in C's mathematics and the signed reductions. A [`Ptr`](super::Ptr) can stand for an address. Whether it allows
//! the types that its generic parameters are given is checked when the module is compiled.

use half::f16;

use super::{Code, IntoVal, Kind, Operand, Val};

macro_rules! words {
    ($name:ident: $($variant:ident $word:literal),*) => {
        #[doc = concat!("`", stringify!($name), "` of the rules.")]
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum $name {
            $(#[doc = concat!("`", $word, "`")] $variant),*
        }

        impl From<$name> for Operand<'_> {
            fn from(word: $name) -> Self {
                Self::Word(match word { $($name::$variant => $word),* })
            }
        }
    };
}

include!(concat!(env!("OUT_DIR"), "/intrinsics.rs"));
