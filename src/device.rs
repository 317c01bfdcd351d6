//! Where kernels run, and PTX that has been made ready to run there.

use std::sync::Arc;

use cudarc::driver::CudaStream;
use isleta_ptx::sim::{self, Limits};
use isleta_ptx::{Launch, cuda, record_traps};

use crate::arg::{Arg, with_arguments};
use crate::ptx::{Ptx, RunError, print, unreadable};

/// What runs kernels.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Device {
    /// The simulator.
    Simulator(Limits),
    /// A stream of a cudarc context, which may be the caller's own.
    Gpu(Arc<CudaStream>),
}

impl Device {
    /// The simulator, with its default limits.
    pub fn simulator() -> Self {
        Self::Simulator(Limits::default())
    }

    /// The default stream of the first GPU, through a driver that is loaded now.
    pub fn first_gpu() -> Result<Self, RunError> {
        Ok(Self::Gpu(cuda::first_gpu()?))
    }
}

/// PTX that has been loaded on a [`Device`], and can be launched any number of times.
///
/// A trap ends only its thread, and comes back as [`LaunchError::Trap`](crate::LaunchError::Trap), so the CUDA context
/// stays usable. Global data keeps its contents between launches on a GPU, but starts afresh on the simulator.
#[derive(Debug)]
pub struct Executable {
    ptx: Ptx,
    form: Form,
}

#[derive(Debug)]
enum Form {
    Simulated(Box<sim::Program>, Limits),
    Loaded(cuda::Module),
}

impl Ptx {
    /// Has the simulator read it, or the driver compile it. What the driver refuses comes back with its log.
    pub fn load(&self, device: &Device) -> Result<Executable, RunError> {
        let form = match device {
            &Device::Simulator(limits) => {
                Form::Simulated(sim::Program::parse(&record_traps(self.text())).map_err(unreadable)?.into(), limits)
            }
            Device::Gpu(stream) => Form::Loaded(cuda::Module::load(stream.clone(), self.text())?),
        };
        Ok(Executable { ptx: self.clone(), form })
    }
}

impl Executable {
    /// Runs a kernel and waits for it. What it prints goes to standard output.
    ///
    /// ```
    /// use isleta::{Compiler, Device, Launch, Source};
    ///
    /// let clif = "
    ///     ; gpu: kernel %divide(ptr, i32)
    ///     function %divide(i64, i32) {
    ///     block0(v0: i64, v1: i32):
    ///         v2 = load.i32 aligned v0
    ///         v3 = udiv v2, v1
    ///         store aligned v3, v0
    ///         return
    ///     }";
    /// let mut divide = Compiler::new().compile(&Source::new("divide.clif", clif))?.load(&Device::simulator())?;
    /// let mut cells = vec![42u32];
    /// divide.launch("divide", &Launch::SINGLE_THREAD, [(&mut cells).into(), 6u32.into()])?;
    /// assert_eq!(cells, [7]);
    /// let ended = divide.launch("divide", &Launch::SINGLE_THREAD, [(&mut cells).into(), 0u32.into()]);
    /// assert_eq!(ended.unwrap_err().to_string(), "trap int_divz at line 6");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn launch<'a>(
        &mut self,
        kernel: &str,
        launch: &Launch,
        args: impl IntoIterator<Item = Arg<'a>>,
    ) -> Result<(), RunError> {
        let (kernel, args) = (self.ptx.kernel(kernel)?, args.into_iter().collect());
        match &mut self.form {
            Form::Simulated(program, limits) => with_arguments(&kernel, args, None, |arguments| {
                let mut output = Vec::new();
                let ended = program.launch_printing(&kernel.name, launch, arguments, limits, &mut output);
                print(&output);
                Ok(ended?)
            }),
            Form::Loaded(module) => with_arguments(&kernel, args, Some(&module.stream().clone()), |arguments| {
                Ok(module.launch(&kernel, launch, arguments)?)
            }),
        }
    }
}
