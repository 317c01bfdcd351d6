//! PTX text, and why it may not run.

use std::fmt::Debug;
use std::panic::RefUnwindSafe;
use std::sync::Arc;

use isleta_dsl::{Diagnostic, RuleSet};
#[cfg(feature = "cuda")]
use isleta_ptx::cuda::GpuError;
use isleta_ptx::{Arch, Kernel, LaunchError, ParseError, symbol_name};

use crate::error::Error;
use crate::origins::Origins;
use crate::rules::Rules;

/// A module of PTX.
#[derive(Clone, Debug)]
pub struct Ptx {
    text: String,
    pub(crate) warnings: Vec<Diagnostic>,
    /// Why it cannot be loaded as it is, if it calls functions that nothing defines.
    pub(crate) link_error: Option<Error>,
    /// Present if it was compiled, and no architecture had been chosen.
    pub(crate) recipe: Option<Arc<dyn Recipe>>,
    pub(crate) origins: Arc<Origins>,
    /// The language that it was compiled from allows that, so the simulator takes it for no hazard.
    pub(crate) may_read_unwritten_locals: bool,
    /// Those whose operations can stand in for instructions that the simulator lacks.
    pub(crate) rules: Option<Arc<RuleSet>>,
}

/// Makes PTX for the default architecture again, for a GPU's own.
pub(crate) trait Recipe: Debug + Send + Sync + RefUnwindSafe {
    /// Gives nothing if that is the architecture that it was compiled for.
    fn compile_for(&self, arch: Arch) -> Result<Option<Ptx>, Error>;
}

impl PartialEq for Ptx {
    fn eq(&self, other: &Self) -> bool {
        (&self.text, &self.warnings) == (&other.text, &other.warnings)
    }
}

impl Eq for Ptx {}

/// Why a launch did not run to its end.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RunError {
    /// The text is not PTX, or uses something that the simulator does not model.
    #[error("PTX line {line}: {message}")]
    Unreadable {
        /// The line, counted from 1.
        line: u32,
        /// What is wrong there.
        message: String,
    },
    /// The program calls a function that nothing defines, or needs what the GPU's architecture lacks.
    #[error(transparent)]
    Compile(Error),
    /// The launch does not fit the kernel, a trap was recorded, or a simulated thread faulted.
    #[error(transparent)]
    Launch(#[from] LaunchError),
    /// There is no driver, or it reported an error.
    #[cfg(feature = "cuda")]
    #[error(transparent)]
    Gpu(GpuError),
}

/// What can also go wrong on the simulator is the same error on a GPU.
#[cfg(feature = "cuda")]
impl From<GpuError> for RunError {
    fn from(error: GpuError) -> Self {
        match error {
            GpuError::Launch(error) => Self::Launch(error),
            error => Self::Gpu(error),
        }
    }
}

pub(crate) fn unreadable(ParseError { line, message }: ParseError) -> RunError {
    RunError::Unreadable { line, message }
}

impl Ptx {
    /// PTX from any compiler.
    pub fn from_text(text: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            warnings: Vec::new(),
            link_error: None,
            recipe: None,
            origins: Arc::default(),
            may_read_unwritten_locals: false,
            rules: None,
        }
    }

    /// The same PTX, of which the simulator runs any instruction that it lacks by its declaration in these rules.
    /// What a [`Compiler`](crate::Compiler) gives has that compiler's rules already.
    #[must_use]
    pub fn with_declarations(self, rules: &Rules) -> Self {
        Self { rules: Some(rules.set.shared()), ..self }
    }

    /// Its text.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// What kept added rules from their work while it was compiled, such as a budget, and each function that must be
    /// linked before a kernel can run.
    pub fn warnings(&self) -> &[Diagnostic] {
        &self.warnings
    }

    /// Its kernels. Only their signatures are read.
    #[doc(hidden)]
    pub fn kernels(&self) -> Result<Vec<Kernel>, RunError> {
        Kernel::all_in(&self.text).map_err(unreadable)
    }

    /// The kernel of this name.
    pub fn kernel(&self, name: &str) -> Result<Kernel, RunError> {
        let find = |name: &str| Kernel::declared_in(&self.text, name).map_err(unreadable);
        let kernel = if let Some(kernel) = find(name)? { Some(kernel) } else { find(&symbol_name(name))? };
        Ok(kernel.ok_or_else(|| LaunchError::UnknownKernel(name.to_owned()))?)
    }

    /// The line of the program that a line of it was made from.
    #[doc(hidden)]
    pub fn program_line(&self, line: u32) -> Option<u32> {
        self.origins.program_line(&self.text, line)
    }

    /// Adds to a fault or a trap where it comes from. A trap has the program's own line already.
    pub(crate) fn trace_back(&self, mut error: RunError) -> RunError {
        match &mut error {
            RunError::Launch(LaunchError::Fault(fault)) => fault.origin = self.origins.place(&self.text, fault.line),
            RunError::Launch(LaunchError::Trap(trap)) => {
                trap.origin = self.origins.stated_place(&self.text, trap.ptx_line)
            }
            _ => {}
        }
        error
    }
}
