//! A PTX simulator: runs kernels on the CPU, and stops at what a GPU would leave undefined.
//!
//! It reads PTX text, and its instructions share nothing with the compiler, so that the two can contradict each other.
//! Only one that it lacks is run by what a user has `declared`.
//! `docs/simulator.md` says what is modelled.
//!
//! Text goes through `parser`; `isa` gives each instruction its operands and its meaning; the result is
//! the resolved form of `code`. A launch is first tried in `lockstep`. Failing that, it runs one `block` after another,
//! each of which schedules `thread`s over `memory` and the `heap`, while `hazards`, `races` and `copies` watch their
//! accesses. Threads meet in `barriers`, `warp` and `convergence`. `real` rounds floats.
//!
//! ```
//! use isleta_ptx::sim::{Limits, Program};
//! use isleta_ptx::{Argument, Launch};
//!
//! let mut program = Program::parse(
//!     ".version 8.0 .target sm_90 .address_size 64
//!      .visible .entry count(.param .u64 counter) {
//!          .reg .b64 %address;
//!          ld.param.u64 %address, [counter];
//!          red.global.add.u32 [%address], 1;
//!      }",
//! )?;
//! let mut arguments = [Argument::Buffer(vec![0; 4])];
//! program.launch("count", &Launch::new([2, 1, 1], [64, 1, 1]), &mut arguments, &Limits::default())?;
//! assert_eq!(arguments[0].bytes(), 128u32.to_le_bytes());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod barriers;
mod block;
mod code;
mod computation;
mod constants;
mod convergence;
mod copies;
mod declared;
mod hazards;
mod heap;
mod isa;
mod lane;
mod layout;
mod local;
mod lockstep;
mod memory;
mod operands;
mod order;
mod parser;
mod printf;
mod races;
mod real;
mod registers;
mod scope;
mod specials;
mod stack;
mod thread;
mod types;
mod variables;
mod warp;

use std::fmt;

pub(crate) use crate::error;
pub use crate::kernel::{Kernel, Parameter};
use crate::launch::{Argument, Launch, RECURSION_STACK_BYTES};
pub use crate::text::ParseError;
pub use declared::Declared;
pub use error::{Access, AccessKind, Fault, FaultKind, LaunchError};
pub use layout::Space;
pub use real::nearest_half;

/// A PTX module, checked and ready to launch any number of times.
pub struct Program {
    module: code::Module,
    /// The global variables and the heap, which one launch leaves to the next.
    globals: Option<memory::Globals>,
    /// What its kernels have printed.
    pub output: Vec<u8>,
    /// Is told how many blocks of a launch have ended. The count falls if the launch starts again.
    pub progress: Box<dyn Fn(u64) + Send + Sync>,
    /// Whether a launch is first tried in lockstep, which changes nothing but its speed.
    pub tries_lockstep: bool,
    /// How many launches have got through that way.
    pub lockstep_launches: u64,
}

/// How much a launch may use, and what it may do, before it is stopped with a [`Fault`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// The instructions that may run between the start and the end of one thread.
    ///
    /// While a thread waits at a barrier, shuffle or atomic, those of the other threads of its block count too. An
    /// endless loop therefore takes about as long to detect in a large block as in a single thread.
    pub steps: u64,
    /// The threads of a launch.
    pub threads: u64,
    /// The calls that one thread may be inside at once.
    pub call_depth: usize,
    /// The stack that a GPU would give each thread of a recursive kernel. Like a GPU, the simulator never gives less than
    /// 8 KiB beyond the kernel's own frame.
    pub stack: usize,
    /// The bytes that variables and the stacks of running threads may occupy together. Arguments do not count.
    pub memory: usize,
    /// The bytes that `malloc` may have handed out at once. Beyond that it gives 0.
    pub heap: usize,
    /// Whether races, loads of bytes that nothing has written, and changes to what `ld.global.nc`
    /// reads are faults.
    pub checks_hazards: bool,
    /// What the approximate instructions give.
    pub approximations: Approximations,
}

/// The results of `.approx` and `.full` instructions, whose errors the PTX manual only bounds.
///
/// With all but `Rounded`, each result is as wrong as the manual allows, which tests a program against the worst GPU.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Approximations {
    /// The true value, rounded to nearest.
    #[default]
    Rounded,
    /// The greatest value that is allowed.
    Above,
    /// The least.
    Below,
    /// The greatest for some operands, and the least for others.
    Scattered {
        /// Each seed divides the operands in another way.
        seed: u64,
    },
}

impl Default for Limits {
    fn default() -> Self {
        Limits {
            steps: 100_000_000,
            threads: 1 << 26,
            call_depth: 10_000,
            stack: RECURSION_STACK_BYTES,
            memory: 1 << 30,
            heap: 8 << 20,
            checks_hazards: true,
            approximations: Approximations::Rounded,
        }
    }
}

impl Program {
    /// Reads a PTX module. Whatever the simulator does not model is an error, even in code that never runs.
    pub fn parse(text: &str) -> Result<Program, ParseError> {
        parser::parse_module(text, None).map(Program::of)
    }

    fn of(module: code::Module) -> Program {
        Program {
            module,
            globals: None,
            output: Vec::new(),
            progress: Box::new(|_| {}),
            tries_lockstep: true,
            lockstep_launches: 0,
        }
    }

    /// The kernels, in the order of their definitions.
    pub fn kernels(&self) -> &[Kernel] {
        &self.module.kernels
    }

    /// Lets threads load local memory that nothing has written. Shared memory and the heap are still checked.
    #[doc(hidden)]
    pub fn allow_unwritten_locals(&mut self) {
        self.module.may_read_unwritten_locals = true;
    }

    /// What the last launch has left in a global variable.
    pub fn global(&self, name: &str) -> Option<&[u8]> {
        let region = self.module.global.regions.iter().find(|region| region.name == name)?;
        Some(&self.globals.as_ref()?.variables[region.storage.clone()])
    }

    /// Forgets what earlier launches have left.
    pub fn reset(&mut self) {
        self.globals = None;
        self.output.clear();
    }

    /// Runs `kernel` to its end. After a [`Fault`], the buffers hold the stores made until then.
    pub fn launch(
        &mut self,
        kernel: &str,
        launch: &Launch,
        arguments: &mut [Argument],
        limits: &Limits,
    ) -> Result<(), LaunchError> {
        let Self { module, globals, output, progress, tries_lockstep, lockstep_launches } = self;
        let found = module.kernels.iter().find(|candidate| candidate.name == kernel);
        let kernel = found.ok_or_else(|| LaunchError::UnknownKernel(kernel.to_owned()))?;
        kernel.check(launch, arguments)?;
        let threads =
            launch.grid.iter().chain(&launch.block).fold(1u64, |count, &extent| count.saturating_mul(extent.into()));
        if threads > limits.threads {
            return Err(LaunchError::ThreadLimit { limit: limits.threads });
        }
        let function = &module.functions[kernel.function];
        let memory = memory::Memory::new(module, kernel, launch, arguments, limits, globals);
        let is_recursive = module.recursive_kernels.contains(&kernel.name);
        let mut context = thread::Context {
            module,
            kernel: function,
            launch,
            limits,
            memory: memory.map_err(|kind| Fault {
                kind,
                block: [0; 3],
                thread: [0; 3],
                line: function.line,
                origin: None,
            })?,
            block: [0; 3],
            clock: 0,
            output,
            stack_limit: is_recursive.then(|| limits.stack.max(function.stack_bytes + RECURSION_STACK_BYTES)),
            trap: None,
            trap_status: 0,
            progress,
        };
        if *tries_lockstep && lockstep::run_grid(&mut context) {
            *lockstep_launches += 1;
            return Ok(());
        }
        // A fault counts for more than a trap before it, as it does on a GPU.
        block::run_grid(&mut context)?;
        context.trap.map_or(Ok(()), |trap| Err(trap.into()))
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Program").field("kernels", &self.kernels()).finish_non_exhaustive()
    }
}
