//! PTX that the driver has compiled.

use std::ffi::{CStr, CString, c_void};
use std::ptr;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};

use cudarc::driver::{DriverError, result, sys};
use rustc_hash::FxHashMap;

use super::traps::Status;
use super::{Gpu, GpuError, describe, failed_to};
use crate::kernel::BUFFER_ALIGN;
use crate::text::{Outline, STATUS_WORD};

/// A loaded module. It is unloaded when the last of its [`Function`](super::Function)s is dropped.
#[derive(Debug)]
pub struct Module {
    pub(super) handle: sys::CUmodule,
    /// It is there if the module can trap.
    pub(super) status: Option<Status>,
    pub(super) recursive_kernels: Vec<String>,
    /// By kernel, the dynamic shared memory that the driver has been asked to allow.
    pub(super) shared_limits: Mutex<FxHashMap<sys::CUfunction, u32>>,
    /// A kernel of it has been queued without waiting for it.
    pub(super) may_be_running: AtomicBool,
    stream: Gpu,
}

// SAFETY: the handles belong to a context and not to a thread, and each use makes that context current first.
#[allow(unsafe_code)]
unsafe impl Send for Module {}
// SAFETY: the driver's functions may be called from several threads at once.
#[allow(unsafe_code)]
unsafe impl Sync for Module {}

#[allow(unsafe_code)]
impl Module {
    const LOG_BYTES: usize = 16 * 1024;

    /// Compiles `ptx` in the context of `stream`. Its traps should be [recorded](crate::record_traps).
    pub fn load(stream: Gpu, ptx: &str) -> Result<Arc<Self>, GpuError> {
        let text = CString::new(ptx.trim_start_matches('\u{feff}'))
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
        let outline = Outline::new(ptx);
        let mut module = Module {
            handle,
            status: None,
            recursive_kernels: outline.recursive_kernels(),
            shared_limits: Mutex::default(),
            may_be_running: AtomicBool::new(false),
            stream,
        };
        for (name, align) in outline.aligned_data {
            if name == STATUS_WORD {
                module.status = Some(Status::new(module.address_of(name).map_err(failed_to("find the status word"))?));
            }
            // The machine code asks for the alignment, but no manual says that the driver gives more than it allocates with.
            let is_broken = |address: u64| !address.is_multiple_of(align);
            if align > BUFFER_ALIGN as u64 && module.address_of(name).is_ok_and(is_broken) {
                return Err(GpuError::MisalignedData { name: name.to_owned(), align });
            }
        }
        Ok(Arc::new(module))
    }

    fn address_of(&self, variable: &str) -> Result<sys::CUdeviceptr, DriverError> {
        let (name, mut address) = (CString::new(variable).unwrap_or_default(), 0);
        // SAFETY: the module is loaded and the name ends in NUL. The size is optional.
        let found = unsafe { sys::cuModuleGetGlobal_v2(&mut address, ptr::null_mut(), self.handle, name.as_ptr()) };
        found.result().map(|()| address)
    }

    /// The stream that it was loaded for.
    pub fn stream(&self) -> &Gpu {
        &self.stream
    }
}

#[allow(unsafe_code)]
impl Drop for Module {
    fn drop(&mut self) {
        let context = self.stream.context();
        let idle = if *self.may_be_running.get_mut() { context.synchronize() } else { context.bind_to_thread() };
        // SAFETY: the handle came from `load` and is unloaded only here. This fails once a kernel has faulted,
        // which has then been reported already.
        let _ = idle.and_then(|()| unsafe { result::module::unload(self.handle) });
    }
}
