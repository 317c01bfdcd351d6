//! Launches on a GPU that do not wait.

use std::sync::Arc;

use cudarc::driver::{CudaStream, sys};
use isleta_ptx::cuda::Function;
use isleta_ptx::{Kernel, Launch, LaunchError};

use crate::arg::{Arg, with_arguments};
use crate::ptx::{Ptx, RunError};

/// A kernel on a GPU that has been looked up once, from [`Executable::handle`](crate::Executable::handle).
///
/// It keeps its module loaded. Cloning is cheap, and any thread may use it.
#[derive(Clone, Debug)]
pub struct KernelHandle {
    pub(crate) function: Arc<Function>,
    pub(crate) ptx: Arc<Ptx>,
}

impl KernelHandle {
    /// Queues a launch on any stream of the kernel's context, and returns at once. Buffers must lie on the GPU.
    ///
    /// It makes one call to the driver beside cudarc's bookkeeping, so a stream that is being captured can take it.
    pub fn launch<'a>(
        &self,
        stream: &CudaStream,
        launch: &Launch,
        args: impl IntoIterator<Item = Arg<'a>>,
    ) -> Result<(), RunError> {
        self.function.check_stream(stream)?;
        let args: Vec<_> = args.into_iter().collect();
        if let Some(index) = args.iter().position(|arg| !arg.is_tracked_on(stream)) {
            return Err(LaunchError::ForeignBuffer { index }.into());
        }
        with_arguments(self.kernel(), args, Some(stream), |arguments| {
            Ok(self.function.enqueue(stream, launch, arguments)?)
        })
    }

    /// Waits for a stream, and fails if a kernel of the module has trapped.
    ///
    /// Until that is noticed here, the module's other kernels may end early too, on any stream. So each stream is told
    /// of a trap once, at its next synchronization.
    pub fn synchronize(&self, stream: &CudaStream) -> Result<(), RunError> {
        self.function.synchronize(stream).map_err(|error| self.ptx.trace_back(error.into()))
    }

    /// Its name and its parameters.
    pub fn kernel(&self) -> &Kernel {
        &self.function.kernel
    }

    /// The driver's function, which is valid while this handle or a clone of it lives.
    pub fn cu_function(&self) -> sys::CUfunction {
        self.function.cu_function()
    }
}
