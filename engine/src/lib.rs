//! The program form, and everything that rewrites it: phases of rules on an e-graph, and passes over control flow.
//!
//! This crate knows nothing of any target, of files or of clocks.

mod cfg;
mod error;
pub mod ir;
mod memory;
mod optimize;
mod parallel;
mod passes;
pub mod registers;
mod rewrite;
mod trace;

pub use cfg::Cfg;
pub use error::{Error, ErrorKind};
pub use memory::{check_writes, has_neighbouring_accesses};
pub use optimize::{lower, presimplify, reduce, restructure, simplify};
pub use passes::{POLICIES, ResultLayout, expand_calls, flatten, inline_calls, remove_unused_functions, tidy};
pub use passes::{apply_convention, pack_printed_values, remove_tail_calls};
pub use passes::{is_wide, pack, retry_atomics};
pub use rewrite::{Budget, Context, run_phase};
pub use trace::{
    Attempt, Choice, Exhaustion, Extraction, Input, NodeTrace, PhaseTrace, Progress, Refusal, Resource, Rewrite,
    RewriteKind, Trace, Usage,
};
