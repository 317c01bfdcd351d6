//! What a lowered function asks of registers: how long each value lives, how many live at once, and which can share one.
//!
//! Allocation itself is left to the assembler.

mod lifetimes;
mod pressure;
mod recompute;
mod sharing;

pub use lifetimes::{Lifetime, Lifetimes, Place};
pub use pressure::{Peak, peak_pressure};
pub(crate) use recompute::relieve_pressure;
pub use sharing::Sharing;
