//! Equality saturation for a term language of your own. One rule file declares it, with its rules and their schedule.
//!
//! ```
//! use isleta_terms::{Rewriter, Source};
//!
//! let rules = "
//!     (sort Sum int)
//!     (term number ((value i64)) Sum (literal) (means value))
//!     (term variable ((name Name)) Sum (literal) (means (given variable name)))
//!     (term + (Sum Sum) Sum (means (+ a b)))
//!     (phase simplify)
//!     (rule commute (simplify (+ x y)) (+ y x))
//!     (rule drop_zero (simplify (+ x 0)) x)";
//! let rewriter = Rewriter::load(&[Source::new("sums.isle", rules)])?;
//! let rewritten = rewriter.rewrite(&rewriter.parse("(+ 0 (+ a 0))")?)?;
//! assert_eq!(rewritten.term.to_string(), "a");
//! # Ok::<(), isleta_terms::Error>(())
//! ```
//!
//! This crate knows nothing of the compiler's IR, of any target, of files or of clocks.

mod cost;
mod error;
mod evaluate;
mod extract;
mod facts;
mod goal;
mod graph;
mod host;
mod index;
mod parse;
mod proof;
mod report;
mod rewriter;
mod round;
mod saturate;
mod share;
mod term;
#[cfg(feature = "testing")]
mod testing;
mod trace;
mod values;
mod why_not;
mod words;

pub use cost::Cost;
pub use error::Error;
pub use host::{Analysis, Known};
pub use isleta_dsl::{Diagnostic, Source};
pub use report::{Comparison, End, Link, Miss, Reason, Rewritten, RuleName, Saturation, Shared, Usage};
pub use rewriter::{Limits, Rewriter};
pub use term::{Part, Term};
#[cfg(feature = "testing")]
pub use testing::{Finding, Fuzzer, Terms, Trial};
#[cfg(feature = "testing")]
#[doc(hidden)]
pub use testing::{Lack, Value};
#[doc(hidden)]
pub use trace::{ClassTrace, FieldTrace, NodeTrace, RoundTrace, Trace};
