//! The PTX target: prints lowered modules, and runs PTX text on a simulator or on a GPU.
//!
//! The simulator shares nothing with the printer or the rules, so the two can contradict each other.
//! This crate knows nothing of CLIF.

// With only one device, part of what serves both goes unused.
#![cfg_attr(not(all(feature = "cuda", feature = "simulator")), allow(dead_code, unused_imports))]

mod arch;
mod assembly;
#[cfg(feature = "simulator")]
pub mod conform;
#[cfg(feature = "cuda")]
pub mod cuda;
mod error;
mod kernel;
mod launch;
pub mod layout;
mod machine;
mod older;
mod printer;
#[cfg(feature = "simulator")]
pub mod sim;
mod text;

pub use arch::{Arch, UnknownArch};
pub use error::{Fault, FaultKind, LaunchError};
pub use kernel::{Kernel, Parameter};
pub use launch::{Argument, DimensionError, Launch};
pub use machine::THREAD_REGISTERS;
pub use older::migrate_ir_text;
pub use printer::{Mark, ROLES, print, print_marked, symbol_name};
pub use text::{ParseError, Trap, record_traps};
