//! Finds rewrites that a rule set lacks, and makes rules of them.
//!
//! A [`Harvest`] counts the small expressions of some programs. [`Search`] enumerates cheaper ones that agree on test
//! values, and [`drafts`] widens such a [`Rewrite`] to other constants and types. All of that rests on testing, so
//! the caller has to prove a [`Draft`] before it trusts it. Every draw is seeded.

mod draft;
mod example;
mod expression;
mod formula;
mod generalize;
mod guard;
mod harvest;
mod inputs;
mod instance;
mod search;
mod typing;

pub use draft::{Draft, Level};
pub use example::Example;
pub use expression::{Expression, Price, Rewrite};
pub use generalize::drafts;
pub use harvest::{Harvest, Sighting};
pub use instance::instance;
pub use search::Search;
