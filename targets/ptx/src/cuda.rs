//! Launches PTX on a GPU through the CUDA driver.
//!
//! The driver is loaded at run time, so building needs no CUDA installation. cudarc's safe layer owns the context and
//! the buffers. Loading and launching use its raw layer, because the safe one drops the JIT compiler's log and cannot
//! pass a scalar whose size is only known at run time.

use std::ffi::{CStr, CString, c_void};
use std::ptr;
use std::sync::Arc;

use cudarc::driver::{CudaContext, CudaSlice, CudaStream, DevicePtr, DriverError, result, sys};

use crate::launch::{Argument, Launch};
use crate::sim::{Kernel, LaunchError};
use crate::traps::{STATUS_WORD, Trap, has_status_word, record_traps};

/// Why a kernel did not run to its end on a GPU.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum GpuError {
    /// The CUDA driver library is not installed.
    #[error("no CUDA driver was found: running on a GPU needs an NVIDIA GPU and its driver")]
    NoDriver,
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
    pub const RUNNING: &str = "run the kernel";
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
    unsafe { sys::is_culib_present() }
}

/// Copies a buffer to the GPU. CUDA cannot allocate nothing, so an empty buffer gets one byte.
fn upload(stream: &Arc<CudaStream>, argument: &Argument) -> Result<Option<CudaSlice<u8>>, DriverError> {
    match argument {
        Argument::Scalar(_) | Argument::Within { .. } => Ok(None),
        Argument::Buffer(bytes) if bytes.is_empty() => stream.alloc_zeros(1).map(Some),
        Argument::Buffer(bytes) => stream.clone_htod(bytes).map(Some),
    }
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

/// PTX that the driver has compiled, with its traps [recorded](record_traps), and the stream that runs it.
#[derive(Debug)]
pub struct Module {
    handle: sys::CUmodule,
    /// The address of the status word, if the module can trap.
    status: Option<sys::CUdeviceptr>,
    stream: Arc<CudaStream>,
}

// SAFETY: the handle belongs to a context and not to a thread, and each use makes that context current first.
#[allow(unsafe_code)]
unsafe impl Send for Module {}

#[allow(unsafe_code)]
impl Module {
    const LOG_BYTES: usize = 16 * 1024;

    /// Compiles `ptx` in the context of `stream`.
    pub fn load(stream: Arc<CudaStream>, ptx: &str) -> Result<Self, GpuError> {
        let ptx = record_traps(ptx.trim_start_matches('\u{feff}'));
        let can_trap = has_status_word(&ptx);
        let text = CString::new(ptx)
            .map_err(|_| GpuError::Rejected { reason: "it contains a NUL byte".to_owned(), log: String::new() })?;
        stream.context().bind_to_thread().map_err(failed_to("enter the context"))?;
        let mut log = vec![0u8; Self::LOG_BYTES];
        let mut options =
            [sys::CUjit_option::CU_JIT_ERROR_LOG_BUFFER, sys::CUjit_option::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
        // The driver takes an integer option in place of a pointer. The last byte of the log stays NUL.
        let mut values: [*mut c_void; 2] = [log.as_mut_ptr().cast(), ptr::without_provenance_mut(log.len() - 1)];
        let mut handle = ptr::null_mut();
        // SAFETY: `text` ends in NUL, both arrays have the stated length, and `log` is as large as the driver is told.
        let status = unsafe {
            let count = options.len() as u32;
            sys::cuModuleLoadDataEx(&mut handle, text.as_ptr().cast(), count, options.as_mut_ptr(), values.as_mut_ptr())
        };
        status.result().map_err(|error| {
            let log = CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy();
            GpuError::Rejected { reason: describe(error), log: log.trim_end().to_owned() }
        })?;
        let mut module = Module { handle, status: None, stream };
        if can_trap {
            let (name, mut address) = (CString::new(STATUS_WORD).unwrap_or_default(), 0);
            // SAFETY: the module is loaded and the name ends in NUL. The size is optional.
            let found = unsafe { sys::cuModuleGetGlobal_v2(&mut address, ptr::null_mut(), handle, name.as_ptr()) };
            found.result().map_err(failed_to("find the status word"))?;
            module.status = Some(address);
        }
        Ok(module)
    }

    /// The stream on which its kernels run.
    pub fn stream(&self) -> &Arc<CudaStream> {
        &self.stream
    }

    /// Runs a kernel that was declared in its text, waits for it, and copies the buffers back, also after a trap.
    ///
    /// If the kernel faults, the buffers keep their old contents, and CUDA refuses all further work from this process.
    pub fn launch(&mut self, kernel: &Kernel, launch: &Launch, arguments: &mut [Argument]) -> Result<(), GpuError> {
        kernel.check(launch, arguments)?;
        let stream = &self.stream;
        stream.context().bind_to_thread().map_err(failed_to("enter the context"))?;
        let buffers = arguments.iter().map(|argument| upload(stream, argument));
        let buffers: Vec<_> = buffers.collect::<Result<_, _>>().map_err(failed_to("copy a buffer to the GPU"))?;
        let mut values: Vec<Vec<u8>> = (arguments.iter().enumerate())
            .map(|(index, argument)| {
                let (owner, offset) =
                    if let Argument::Within { buffer, offset } = *argument { (buffer, offset) } else { (index, 0) };
                match &buffers[owner] {
                    Some(buffer) => (buffer.device_ptr(stream).0 + offset as u64).to_le_bytes().to_vec(),
                    None => argument.bytes().to_vec(),
                }
            })
            .collect();

        // SAFETY: the arguments were checked against the kernel's parameters above.
        unsafe { self.start(&kernel.name, launch, &mut values) }.map_err(failed_to("launch the kernel"))?;
        stream.synchronize().map_err(failed_to(GpuError::RUNNING))?;

        for (argument, buffer) in arguments.iter_mut().zip(&buffers) {
            if let (Argument::Buffer(bytes), Some(buffer)) = (argument, buffer)
                && !bytes.is_empty()
            {
                stream.memcpy_dtoh(buffer, bytes).map_err(failed_to("copy a buffer from the GPU"))?;
            }
        }
        stream.synchronize().map_err(failed_to("copy a buffer from the GPU"))?;
        let trap = self.recorded_trap().map_err(failed_to("read the status word"))?;
        trap.map_or(Ok(()), |trap| Err(LaunchError::Trap(trap).into()))
    }

    /// Clears the status word, and queues `kernel` behind that.
    ///
    /// # Safety
    /// `values` must hold one value for each parameter of the kernel, of that parameter's size.
    unsafe fn start(&self, kernel: &str, launch: &Launch, values: &mut [Vec<u8>]) -> Result<(), DriverError> {
        let name = CString::new(kernel).map_err(|_| DriverError(sys::CUresult::CUDA_ERROR_NOT_FOUND))?;
        let mut pointers: Vec<*mut c_void> = values.iter_mut().map(|value| value.as_mut_ptr().cast()).collect();
        let (Launch { grid, block, shared_bytes }, stream) = (*launch, self.stream.cu_stream());
        // SAFETY: the module is loaded, and the driver copies the values before it returns. The kernel is given
        // only device memory, so whatever it does cannot harm this process's memory.
        unsafe {
            let function = result::module::get_function(self.handle, name)?;
            // Unasked, a kernel gets 48 KiB, of which its static shared data may have taken any part.
            if shared_bytes > 0 {
                let limit = sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
                result::function::set_function_attribute(function, limit, shared_bytes as i32)?;
            }
            self.status.map_or(Ok(()), |status| result::memset_d8_async(status, 0, size_of::<u64>(), stream))?;
            result::launch_kernel(function, grid.into(), block.into(), shared_bytes, stream, &mut pointers)
        }
    }

    fn recorded_trap(&self) -> Result<Option<Trap>, DriverError> {
        let (Some(address), mut status) = (self.status, [0u64]) else { return Ok(None) };
        // SAFETY: the word has this size, and the stream is waited for before `status` is read or dropped.
        unsafe { result::memcpy_dtoh_async(&mut status, address, self.stream.cu_stream()) }?;
        self.stream.synchronize().map(|()| Trap::from_status(status[0]))
    }
}

#[allow(unsafe_code)]
impl Drop for Module {
    fn drop(&mut self) {
        // SAFETY: the handle came from `load` and is unloaded only here. This fails once a kernel has faulted,
        // which has then been reported already.
        let _ = self.stream.context().bind_to_thread().and_then(|()| unsafe { result::module::unload(self.handle) });
    }
}
