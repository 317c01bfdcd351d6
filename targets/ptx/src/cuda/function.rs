//! A kernel that has been looked up, and its launches.

use std::ffi::{CString, c_void};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, PoisonError};

use cudarc::driver::{CudaSlice, CudaStream, DevicePtr, DriverError, result, sys};
use smallvec::SmallVec;

use super::{GpuError, Module, failed_to};
use crate::error::LaunchError;
use crate::kernel::Kernel;
use crate::launch::{Argument, Launch, RECURSION_STACK_BYTES};

/// A kernel of a [`Module`], which it keeps loaded.
#[derive(Debug)]
pub struct Function {
    /// Its signature.
    pub kernel: Kernel,
    handle: sys::CUfunction,
    module: Arc<Module>,
}

// SAFETY: as for the module.
#[allow(unsafe_code)]
unsafe impl Send for Function {}
// SAFETY: as for the module.
#[allow(unsafe_code)]
unsafe impl Sync for Function {}

#[allow(unsafe_code)]
impl Function {
    /// Looks up a kernel that was declared in the module's text.
    pub fn new(module: Arc<Module>, kernel: Kernel) -> Result<Self, GpuError> {
        module.stream().context().bind_to_thread().map_err(failed_to("enter the context"))?;
        let name = CString::new(&*kernel.name).unwrap_or_default();
        // SAFETY: the module is loaded.
        let handle = unsafe { result::module::get_function(module.handle, name) };
        let function = Self { kernel, handle: handle.map_err(failed_to("find the kernel"))?, module };
        if function.module.recursive_kernels.contains(&function.kernel.name) {
            function.reserve_stack().map_err(failed_to("reserve the stack of a recursive kernel"))?;
        }
        Ok(function)
    }

    /// The driver's handle.
    pub fn cu_function(&self) -> sys::CUfunction {
        self.handle
    }

    /// The driver cannot know how deep a kernel recurses, and would give it 1 KiB. A larger limit of the context stays.
    fn reserve_stack(&self) -> Result<(), DriverError> {
        let frame = sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES;
        // SAFETY: the module is loaded.
        let frame = unsafe { result::function::get_function_attribute(self.handle, frame) }?;
        let (context, limit) = (self.module.stream().context(), sys::CUlimit::CU_LIMIT_STACK_SIZE);
        let needed = frame as usize + RECURSION_STACK_BYTES;
        if context.get_limit(limit)? < needed { context.set_limit(limit, needed) } else { Ok(()) }
    }

    /// Unasked, a kernel gets 48 KiB, of which its static shared data may have taken any part.
    fn allow_shared(&self, bytes: u32) -> Result<(), DriverError> {
        let mut limits = self.module.shared_limits.lock().unwrap_or_else(PoisonError::into_inner);
        let limit = limits.entry(self.handle).or_default();
        if *limit < bytes {
            let attribute = sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
            // SAFETY: the module is loaded.
            unsafe { result::function::set_function_attribute(self.handle, attribute, bytes as i32) }?;
            *limit = bytes;
        }
        Ok(())
    }

    /// Fails unless the stream is of the module's context.
    pub fn check_stream(&self, stream: &CudaStream) -> Result<(), LaunchError> {
        if stream.context() == self.module.stream().context() { Ok(()) } else { Err(LaunchError::ForeignDevice) }
    }

    /// Queues a launch, whose arguments are all scalars.
    pub fn enqueue(&self, stream: &CudaStream, launch: &Launch, arguments: &[Argument]) -> Result<(), GpuError> {
        self.check_stream(stream)?;
        self.kernel.check(launch, arguments)?;
        self.module.may_be_running.store(true, Relaxed);
        self.start(stream, launch, arguments)
    }

    /// The stream must be of the module's context, and the launch must fit the kernel.
    fn start(&self, stream: &CudaStream, launch: &Launch, arguments: &[Argument]) -> Result<(), GpuError> {
        let mut values = SmallVec::<[*mut c_void; 16]>::new();
        for (index, argument) in arguments.iter().enumerate() {
            let Argument::Scalar(bytes) = argument else { return Err(LaunchError::HostBuffer { index }.into()) };
            values.push(bytes.as_ptr().cast_mut().cast());
        }
        stream.context().bind_to_thread().map_err(failed_to("enter the context"))?;
        let Launch { grid, block, shared_bytes } = *launch;
        if shared_bytes > 0 {
            self.allow_shared(shared_bytes).map_err(failed_to("allow that much shared memory"))?;
        }
        let _admitted = self.module.status.as_ref().map(|status| status.admit(stream));
        // SAFETY: each value has the size of its parameter, and the driver only reads them, before it returns. Whoever
        // made the module's `Gpu` has vouched for what the kernel does.
        unsafe {
            result::launch_kernel(self.handle, grid.into(), block.into(), shared_bytes, stream.cu_stream(), &mut values)
        }
        .map_err(failed_to("launch the kernel"))
    }

    /// Waits for the stream. Fails with a trap of the module that the stream has not been told of.
    pub fn synchronize(&self, stream: &CudaStream) -> Result<(), GpuError> {
        self.check_stream(stream)?;
        let trap = match &self.module.status {
            Some(status) => status.collect(stream),
            None => stream.synchronize().map(|()| None),
        };
        trap.map_err(failed_to(GpuError::RUNNING))?.map_or(Ok(()), |trap| Err(LaunchError::Trap(trap).into()))
    }

    /// Runs it on the module's stream, waits for it, and copies the buffers back, also after a trap.
    ///
    /// If the kernel faults, the buffers keep their old contents, and CUDA refuses all further work from this process.
    pub fn run(&self, launch: &Launch, arguments: &mut [Argument]) -> Result<(), GpuError> {
        self.kernel.check(launch, arguments)?;
        let stream = self.module.stream();
        let upload = |(argument, align): (&Argument, usize)| match argument {
            Argument::Buffer(bytes) => Upload::new(stream, bytes, align).map(Some),
            Argument::Scalar(_) | Argument::Within { .. } => Ok(None),
        };
        let buffers = arguments.iter().zip(self.kernel.buffer_aligns(arguments)).map(upload);
        let buffers: Vec<_> = buffers.collect::<Result<_, _>>().map_err(failed_to("copy a buffer to the GPU"))?;
        let value = |(index, argument): (usize, &Argument)| {
            let (owner, offset) = argument.target(index);
            let address = |buffer: &Upload| Argument::Scalar((buffer.address + offset as u64).to_le_bytes().into());
            buffers[owner].as_ref().map_or_else(|| argument.clone(), address)
        };
        self.start(stream, launch, &arguments.iter().enumerate().map(value).collect::<Vec<_>>())?;
        let ended = self.synchronize(stream);
        if matches!(ended, Ok(()) | Err(GpuError::Launch(_))) && buffers.iter().any(Option::is_some) {
            let copied = arguments.iter_mut().zip(&buffers).try_for_each(|pair| match pair {
                (Argument::Buffer(bytes), Some(buffer)) => buffer.copy_back(stream, bytes),
                _ => Ok(()),
            });
            copied.and_then(|()| stream.synchronize()).map_err(failed_to("copy a buffer from the GPU"))?;
        }
        ended
    }
}

/// The copy of a host's buffer, which lies at an offset in an allocation that leaves room to align it.
struct Upload {
    allocation: CudaSlice<u8>,
    offset: usize,
    address: sys::CUdeviceptr,
}

impl Upload {
    fn new(stream: &Arc<CudaStream>, bytes: &[u8], align: usize) -> Result<Self, DriverError> {
        let mut allocation = stream.alloc_zeros(bytes.len() + align)?;
        let start = allocation.device_ptr(stream).0;
        let address = start.next_multiple_of(align as u64);
        let offset = (address - start) as usize;
        if !bytes.is_empty() {
            stream.memcpy_htod(bytes, &mut allocation.slice_mut(offset..offset + bytes.len()))?;
        }
        Ok(Self { allocation, offset, address })
    }

    fn copy_back(&self, stream: &Arc<CudaStream>, bytes: &mut [u8]) -> Result<(), DriverError> {
        let copy = self.allocation.slice(self.offset..self.offset + bytes.len());
        if bytes.is_empty() { Ok(()) } else { stream.memcpy_dtoh(&copy, bytes) }
    }
}
