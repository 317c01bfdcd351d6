//! isleta compiles Cranelift IR (CLIF) to NVIDIA PTX with rewrite rules, and runs the result.
//!
//! ```
//! use isleta::{Compiler, Device, Launch, Source};
//!
//! let clif = "
//!     ; gpu: kernel %double(ptr)
//!     function %double(i64) {
//!     block0(v0: i64):
//!         v1 = load.i32 aligned v0
//!         v2 = iadd v1, v1
//!         store aligned v2, v0
//!         return
//!     }";
//! let ptx = Compiler::new().compile(&Source::new("double.clif", clif))?;
//! let mut cells = vec![21i32];
//! ptx.load(&Device::Simulator)?.launch("double", &Launch::SINGLE_THREAD, [(&mut cells).into()])?;
//! assert_eq!(cells, [42]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! A program that builds CLIF in memory uses a [`Module`] instead of text, and one that needs aggregates or typed
//! pointers uses the [`builder`]. [`Rules`] adds rule files.
//! [`terms`] rewrites terms of a language of your own.
//! [`Device::Gpu`] launches through cudarc instead; that has not been tried on a physical GPU.

mod arg;
pub mod array;
pub mod builder;
mod compiler;
mod conform;
mod device;
mod diff;
mod error;
mod fuzz;
pub mod inspect;
mod module;
mod pipeline;
mod ptx;
mod rules;
mod testing;
mod verifier;

pub use arg::Arg;
pub use compiler::Compiler;
pub use conform::{Conformance, Experiment, TargetOp, Trial};
pub use cudarc;
pub use device::{Device, Executable};
pub use error::{Error, ErrorKind};
pub use fuzz::{Agreement, Finding, Fuzzer};
pub use isleta_dsl::{Diagnostic, Location, Severity, Source};
pub use isleta_engine::ir::Pointer;
pub use isleta_ptx::cuda::GpuError;
pub use isleta_ptx::sim::{Fault, FaultKind, Kernel, LaunchError, Limits, Parameter};
pub use isleta_ptx::{Arch, Argument, Launch, Trap, UnknownArch};
pub use isleta_terms as terms;
pub use isleta_verify::{Counterexample, Solver, Verdict};
pub use module::{Module, Param};
pub use ptx::{Ptx, RunError};
pub use rules::Rules;
pub use testing::{Check, Expected, Outcome, Replay, Snapshot, TestReport};
pub use verifier::{PhaseRule, RegressionTest};
