//! What both devices learn from PTX text, whoever wrote it: its tokens, its outline, the signatures of its kernels, the
//! operations that it spells, and how its traps are recorded.

mod attributes;
mod outline;
mod signature;
mod spelling;
mod tokens;
mod traps;

pub(crate) use outline::Outline;
pub(crate) use signature::signatures;
pub(crate) use spelling::{Reading, readings, signature_bits, whole_reading};
pub use tokens::ParseError;
pub(crate) use tokens::{Result, Token, Tokens, parse_integer};
pub(crate) use traps::from_origin;
pub(crate) use traps::{PRESENT_LANES, STATUS_WORD};
pub use traps::{Trap, record_traps};
