//! PTX text, and a single run of it.

use std::io::Write;

use isleta_dsl::Diagnostic;
use isleta_ptx::cuda::{self, GpuError};
use isleta_ptx::sim::{self, Kernel, LaunchError};
use isleta_ptx::{Argument, Launch, symbol_name};

use crate::device::Device;

/// A module of PTX.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ptx {
    text: String,
    pub(crate) warnings: Vec<Diagnostic>,
}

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
    /// The launch does not fit the kernel, a trap was recorded, or a simulated thread faulted.
    #[error(transparent)]
    Launch(#[from] LaunchError),
    /// There is no driver, or it reported an error.
    #[error(transparent)]
    Gpu(GpuError),
}

/// What can also go wrong on the simulator is the same error on a GPU.
impl From<GpuError> for RunError {
    fn from(error: GpuError) -> Self {
        match error {
            GpuError::Launch(error) => Self::Launch(error),
            error => Self::Gpu(error),
        }
    }
}

/// Shows what a simulated kernel has printed, where CUDA would. Like CUDA, it ignores a failure to write.
pub(crate) fn print(output: &[u8]) {
    if !output.is_empty() {
        _ = std::io::stdout().write_all(output);
    }
}

pub(crate) fn unreadable(sim::ParseError { line, message }: sim::ParseError) -> RunError {
    RunError::Unreadable { line, message }
}

impl Ptx {
    /// PTX from any compiler.
    pub fn from_text(text: impl Into<String>) -> Self {
        Self { text: text.into(), warnings: Vec::new() }
    }

    /// Its text.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// What kept added rules from their work while it was compiled, such as a budget.
    pub fn warnings(&self) -> &[Diagnostic] {
        &self.warnings
    }

    /// Its kernels, if the simulator can read it all.
    pub fn kernels(&self) -> Result<Vec<Kernel>, RunError> {
        Ok(sim::Program::parse(&self.text).map_err(unreadable)?.kernels().to_vec())
    }

    /// The kernel of this name. Only its signature is read.
    pub fn kernel(&self, name: &str) -> Result<Kernel, RunError> {
        let find = |name: &str| Kernel::declared_in(&self.text, name).map_err(unreadable);
        let kernel = if let Some(kernel) = find(name)? { Some(kernel) } else { find(&symbol_name(name))? };
        Ok(kernel.ok_or_else(|| LaunchError::UnknownKernel(name.to_owned()))?)
    }

    /// Runs a kernel once, on arguments that are plain bytes. Buffers change in place.
    ///
    /// On the simulator, a trap is a fault like any other, and ends the launch at once. On a GPU it is recorded, as in
    /// an [`Executable`](crate::Executable).
    pub fn run(
        &self,
        device: &Device,
        kernel: &str,
        launch: &Launch,
        arguments: &mut [Argument],
    ) -> Result<(), RunError> {
        let mut output = Vec::new();
        let ended = self.run_capturing(device, kernel, launch, arguments, &mut output);
        print(&output);
        ended
    }

    /// The same, but what a simulated kernel prints goes to `output`, not to standard output.
    pub fn run_capturing(
        &self,
        device: &Device,
        kernel: &str,
        launch: &Launch,
        arguments: &mut [Argument],
        output: &mut Vec<u8>,
    ) -> Result<(), RunError> {
        match device {
            Device::Simulator(limits) => {
                let program = sim::Program::parse(&self.text).map_err(unreadable)?;
                Ok(program.launch_printing(&self.kernel(kernel)?.name, launch, arguments, limits, output)?)
            }
            Device::Gpu(stream) => {
                let kernel = self.kernel(kernel)?;
                Ok(cuda::Module::load(stream.clone(), &self.text)?.launch(&kernel, launch, arguments)?)
            }
        }
    }
}
