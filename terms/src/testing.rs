//! Property tests of a term language: random terms, what they mean, and the rule that changes a meaning.

mod draw;
mod fuzz;
mod meaning;
mod shrink;
mod value;

pub use fuzz::{Finding, Fuzzer, Trial};
pub use shrink::Terms;
#[doc(hidden)]
pub use value::{Lack, Value};
