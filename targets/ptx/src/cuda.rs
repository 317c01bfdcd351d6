//! Launches PTX on a GPU through the CUDA driver.
//!
//! Unless another crate has cudarc link it, the driver is loaded at run time, so building needs no CUDA installation.
//! cudarc's safe layer owns the context and the buffers. Loading and launching use its raw layer, because the safe one
//! drops the JIT compiler's log and cannot pass a scalar whose size is only known at run time.

mod function;
mod module;
mod traps;

use std::ops::Deref;
use std::sync::Arc;

use cudarc::driver::{CudaContext, CudaStream, DriverError};

use crate::arch::Arch;
use crate::error::LaunchError;
pub use function::Function;
pub use module::Module;

/// The driver's library on each system.
const LIBRARIES: [&str; 3] = ["libcuda.so", "libcuda.so.1", "nvcuda.dll"];

/// Why a kernel did not run to its end on a GPU.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum GpuError {
    /// The CUDA driver library is not installed.
    #[error("no CUDA driver was found: running on a GPU needs an NVIDIA GPU and its driver")]
    NoDriver,
    /// The GPU is older than every [`Arch`].
    #[error("the GPU has compute capability {major}.{minor}, and isleta compiles for 7.5 and later")]
    TooOld {
        /// The first part of its compute capability.
        major: i32,
        /// The second part.
        minor: i32,
    },
    /// The driver has placed global or constant data at an address that breaks its declaration.
    #[error("the CUDA driver has not aligned `{name}` to {align} bytes; declare it with less alignment")]
    MisalignedData {
        /// Its name in the PTX.
        name: String,
        /// The alignment that it asks for.
        align: u64,
    },
    /// The kernel's name, the dimensions or the arguments are wrong, or a thread trapped.
    #[error(transparent)]
    Launch(#[from] LaunchError),
    /// The driver could not compile the PTX.
    #[error("the CUDA driver refused the PTX: {reason}{}{log}", if log.is_empty() { "" } else { "\n" })]
    Rejected {
        /// The driver's description of the error.
        reason: String,
        /// What its JIT compiler reported.
        log: String,
    },
    /// A call to the driver failed. A bad access in the kernel ends here.
    #[error("CUDA failed to {action}: {reason}")]
    Driver {
        /// What was being attempted.
        action: &'static str,
        /// The driver's description of the error.
        reason: String,
    },
}

impl GpuError {
    /// The `action` of a [`GpuError::Driver`] if the kernel itself faulted.
    #[doc(hidden)]
    pub const RUNNING: &str = "run the kernel";
}

/// A stream of a cudarc context, whose owner vouches for the kernels that run on it. It dereferences to the stream.
#[derive(Clone, Debug)]
pub struct Gpu(Arc<CudaStream>);

impl Gpu {
    /// Lets kernels run on this stream.
    ///
    /// # Safety
    /// As for `isleta::Device::gpu`: each kernel must stay within the memory that it is given.
    #[doc(hidden)]
    #[allow(unsafe_code)]
    pub unsafe fn new(stream: Arc<CudaStream>) -> Self {
        Self(stream)
    }

    /// The newest architecture whose PTX it runs.
    #[doc(hidden)]
    pub fn arch(&self) -> Result<Arch, GpuError> {
        let (major, minor) = self.context().compute_capability().map_err(failed_to("ask for the architecture"))?;
        Arch::of_capability(major, minor).ok_or(GpuError::TooOld { major, minor })
    }
}

impl Deref for Gpu {
    type Target = Arc<CudaStream>;

    fn deref(&self) -> &Arc<CudaStream> {
        &self.0
    }
}

/// The default stream of the first GPU.
pub fn first_gpu() -> Result<Arc<CudaStream>, GpuError> {
    if !is_driver_present() {
        return Err(GpuError::NoDriver);
    }
    Ok(CudaContext::new(0).map_err(failed_to("open the first GPU"))?.default_stream())
}

/// Whether the CUDA driver library can be loaded. It may still find no GPU.
#[allow(unsafe_code)]
pub fn is_driver_present() -> bool {
    // SAFETY: this only opens the system's CUDA library, whose initializers have no preconditions.
    LIBRARIES.iter().any(|&name| unsafe { libloading::Library::new(name) }.is_ok())
}

fn failed_to(action: &'static str) -> impl Fn(DriverError) -> GpuError {
    move |error| GpuError::Driver { action, reason: describe(error) }
}

fn describe(error: DriverError) -> String {
    match error.error_string() {
        Ok(text) => format!("{} ({:?})", text.to_string_lossy(), error.0),
        Err(_) => format!("{:?}", error.0),
    }
}
