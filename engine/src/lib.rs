//! The program form, and everything that rewrites it: phases of rules on an e-graph, and passes over control flow.
//!
//! Each module uses only those above it:
//!
//! | Module | Job |
//! | --- | --- |
//! | `vocabulary` | The operations, helpers and phases that the engine knows, found once in a rule set |
//! | [`ir`] | Programs, with their text, their checker and their control-flow graph |
//! | `target` | What the engine asks about a machine |
//! | `analysis` | Known bits, ranges, loops, memory and registers |
//! | `rewrite` | One phase of rules on one function |
//! | `passes` | What changes control flow or walks a list |
//! | [`pipeline`] | The table of stages |
//!
//! This crate knows nothing of any machine or front end, of files or of clocks.

mod analysis;
mod error;
pub mod ir;
mod passes;
pub mod pipeline;
mod rewrite;
mod target;
mod trace;
mod vocabulary;

pub use analysis::{registers, upper_bound};
pub use error::{Error, ErrorKind};
pub use ir::{Cfg, ResultLayout};
pub use passes::cfg::remove_unused_functions;
pub use passes::lower::apply_convention;
pub use passes::ssa::{Variable, Variables};
pub use rewrite::{Budget, Context};
pub use target::{RegisterBudget, Target};
pub use trace::{
    Attempt, Choice, Exhaustion, Extraction, Input, NodeTrace, PhaseTrace, Progress, Refusal, Resource, Rewrite,
    RewriteKind, Trace, Usage,
};
pub use vocabulary::{Question, Rules, Stage};
