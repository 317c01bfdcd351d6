//! isleta compiles LLVM IR and Cranelift IR (CLIF) to NVIDIA PTX with rewrite rules, and runs the result.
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
//! ptx.load(&Device::simulator())?.launch("double", &Launch::SINGLE_THREAD, [(&mut cells).into()])?;
//! assert_eq!(cells, [42]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! The [`builder`] makes kernels from Rust code, and a [`Module`] takes CLIF that is in memory. [`Rules`] adds rule files.
//! [`terms`] rewrites terms of a language of your own.
//! [`Device::gpu`] launches through cudarc instead.

// A part of the library has no use for all of its helpers.
#![cfg_attr(not(feature = "compiler"), allow(dead_code, unused_imports))]

#[cfg(any(feature = "cuda", feature = "simulator"))]
mod arg;
#[cfg(feature = "verify")]
#[doc(hidden)]
pub mod array;
#[cfg(feature = "backend")]
mod backend;
#[cfg(feature = "backend")]
mod bounds;
#[cfg(feature = "builder")]
pub mod builder;
#[cfg(feature = "backend")]
mod compiler;
#[cfg(feature = "compiler")]
mod conform;
#[cfg(any(feature = "cuda", feature = "simulator"))]
mod device;
#[cfg(feature = "verify")]
mod diff;
#[cfg(feature = "compiler")]
mod discover;
#[cfg(feature = "backend")]
mod error;
#[cfg(feature = "verify")]
mod fuzz;
#[cfg(feature = "cuda")]
mod handle;
#[cfg(feature = "backend")]
mod input;
#[cfg(feature = "compiler")]
pub mod inspect;
#[cfg(feature = "clif")]
mod module;
#[cfg(feature = "backend")]
mod origins;
#[cfg(feature = "backend")]
mod ptx;
#[cfg(feature = "backend")]
mod rules;
#[cfg(feature = "backend")]
mod specialize;
#[cfg(feature = "verify")]
mod testing;
#[cfg(feature = "verify")]
mod verifier;

pub use isleta_dsl::{Diagnostic, Location, Severity, Source};
#[cfg(feature = "simulator")]
pub use isleta_ptx::sim::{Approximations, Limits};
pub use isleta_terms as terms;
#[cfg(feature = "clif")]
pub use module::{Module, Param};
#[cfg(any(feature = "cuda", feature = "simulator"))]
pub use {
    arg::Arg,
    device::{Device, Executable},
};
#[cfg(feature = "backend")]
pub use {
    bounds::Bounds,
    compiler::Compiler,
    error::{Error, ErrorKind},
    half,
    isleta_engine::ir::Pointer,
    isleta_ptx::{Arch, Fault, FaultKind, Kernel, Launch, LaunchError, Parameter, Trap, UnknownArch},
    ptx::{Ptx, RunError},
    rules::Rules,
    specialize::Constant,
};
#[cfg(feature = "cuda")]
pub use {
    cudarc,
    handle::KernelHandle,
    isleta_ptx::cuda::{Gpu, GpuError},
};
// For the command and the tests.
#[cfg(feature = "compiler")]
#[doc(hidden)]
pub use {
    conform::{Conformance, TargetOp},
    discover::{Discovered, Discoverer, Discovery},
    isleta_ptx::conform::{Coverage, Experiment},
};
#[cfg(feature = "verify")]
#[doc(hidden)]
pub use {
    fuzz::{Agreement, Finding, Fuzzer},
    isleta_ptx::Argument,
    isleta_verify::{Solver, Verdict},
    testing::{Check, Expected, Mismatch, Outcome, Replay, Snapshot, TestReport, Trials},
    verifier::{Obligation, PhaseRule, RegressionTest},
};

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;

#[cfg(doctest)]
#[doc = include_str!("../docs/library.md")]
struct LibraryManual;

#[cfg(doctest)]
#[doc = include_str!("../docs/builder.md")]
struct BuilderManual;
