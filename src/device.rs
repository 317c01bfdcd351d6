//! Where kernels run, and PTX that has been made ready to run there.

use std::collections::BTreeSet;
use std::io::Write;
use std::sync::Arc;

#[cfg(feature = "cuda")]
use cudarc::driver::CudaStream;
#[cfg(feature = "cuda")]
use isleta_ptx::cuda::{self, Gpu};
#[cfg(feature = "simulator")]
use isleta_ptx::sim::{self, Limits};
use isleta_ptx::{Arch, Argument, Kernel, Launch, LaunchError, record_traps};
use rustc_hash::FxHashMap;

use crate::arg::{Arg, with_arguments};
use crate::backend::Backend;
#[cfg(feature = "cuda")]
use crate::handle::KernelHandle;
use crate::ptx::{Ptx, RunError, unreadable};

/// What runs kernels.
///
/// The simulator checks every access, so no kernel can harm the process. A GPU checks none, so getting one is `unsafe`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Device {
    /// The simulator.
    #[cfg(feature = "simulator")]
    Simulator(Limits),
    /// A stream of a cudarc context, which may be the caller's own.
    #[cfg(feature = "cuda")]
    Gpu(Gpu),
}

impl Device {
    /// The simulator, with its default limits.
    #[cfg(feature = "simulator")]
    pub fn simulator() -> Self {
        Self::Simulator(Limits::default())
    }

    /// A stream of the caller's own.
    ///
    /// # Safety
    /// A GPU checks no bounds, and with unified or pinned memory it reaches the host's. So each kernel that is launched
    /// on this device, a clone of it or a handle from it, must access only its buffers, its module's data, its stack and its own
    /// allocations, and must not store through a `&CudaSlice`. It may use an address that is passed as a number only
    /// as the host could use a raw pointer at that time.
    #[allow(unsafe_code)]
    #[cfg(feature = "cuda")]
    pub unsafe fn gpu(stream: Arc<CudaStream>) -> Self {
        // SAFETY: the caller has made the same promise.
        Self::Gpu(unsafe { Gpu::new(stream) })
    }

    /// The default stream of the first GPU, through a driver that is loaded now.
    ///
    /// # Safety
    /// As for [`Device::gpu`].
    ///
    /// ```compile_fail,E0133
    /// let device = isleta::Device::first_gpu();
    /// ```
    #[allow(unsafe_code)]
    #[cfg(feature = "cuda")]
    pub unsafe fn first_gpu() -> Result<Self, RunError> {
        let stream = cuda::first_gpu()?;
        // SAFETY: the caller has made the same promise.
        Ok(unsafe { Self::gpu(stream) })
    }

    /// The simulator runs the PTX of any.
    fn arch(&self) -> Result<Option<Arch>, RunError> {
        match self {
            #[cfg(feature = "simulator")]
            Self::Simulator(_) => Ok(None),
            #[cfg(feature = "cuda")]
            Self::Gpu(gpu) => Ok(Some(gpu.arch()?)),
        }
    }
}

impl Backend {
    pub fn for_device(self, device: &Device) -> Result<Self, RunError> {
        let arch = if self.is_arch_chosen { None } else { device.arch()? };
        Ok(if let Some(arch) = arch { self.for_arch(arch) } else { self })
    }
}

/// PTX that has been loaded on a [`Device`], and can be launched any number of times.
///
/// A trap ends the launch and comes back as [`LaunchError::Trap`], and the CUDA context stays
/// usable. Global data and the heap keep their contents between launches.
#[derive(Debug)]
pub struct Executable {
    ptx: Arc<Ptx>,
    /// Its text, with its traps recorded.
    text: String,
    form: Form,
    declared: BTreeSet<String>,
    keeps_output: bool,
}

/// Each keeps the kernels that have been launched, by the name that they were asked for.
#[derive(Debug)]
enum Form {
    #[cfg(feature = "simulator")]
    Simulated(Box<sim::Program>, Limits, FxHashMap<String, Kernel>),
    #[cfg(feature = "cuda")]
    Loaded(Arc<cuda::Module>, FxHashMap<String, cuda::Function>),
}

impl Ptx {
    /// Has the simulator read it, or the driver compile it. What the driver refuses comes back with its log.
    ///
    /// If its compiler had no architecture chosen, it is first compiled again for that of the GPU.
    pub fn load(&self, device: &Device) -> Result<Executable, RunError> {
        let for_device = match &self.recipe {
            Some(recipe) if let Some(arch) = device.arch()? => recipe.compile_for(arch).map_err(RunError::Compile)?,
            _ => None,
        };
        let ptx = Arc::new(for_device.unwrap_or_else(|| self.clone()));
        if let Some(error) = &ptx.link_error {
            return Err(RunError::Compile(error.clone()));
        }
        let text = record_traps(ptx.text());
        let (form, text, declared) = match device {
            #[cfg(feature = "simulator")]
            &Device::Simulator(limits) => {
                let (mut program, text, declared) = match (sim::Program::parse(&text), &ptx.rules) {
                    (Err(_), Some(rules)) => {
                        let read = sim::Declared::read(ptx.text(), rules).map_err(unreadable)?;
                        (read.program, read.text, read.operations)
                    }
                    (program, _) => (program.map_err(unreadable)?, text, BTreeSet::new()),
                };
                if ptx.may_read_unwritten_locals {
                    program.allow_unwritten_locals();
                }
                (Form::Simulated(program.into(), limits, FxHashMap::default()), text, declared)
            }
            #[cfg(feature = "cuda")]
            Device::Gpu(gpu) => {
                (Form::Loaded(cuda::Module::load(gpu.clone(), &text)?, FxHashMap::default()), text, BTreeSet::new())
            }
        };
        Ok(Executable { ptx, text, form, declared, keeps_output: false })
    }

    /// [Loads](Self::load) it, and [launches](crate::Executable::launch) a kernel once on plain bytes.
    #[doc(hidden)]
    pub fn run(
        &self,
        device: &Device,
        kernel: &str,
        launch: &Launch,
        arguments: &mut [Argument],
    ) -> Result<(), RunError> {
        self.load(device)?.launch(kernel, launch, arguments.iter_mut().map(Into::into))
    }
}

/// The entry of this name, which `make` gives the first time.
fn cached<'m, T>(
    entries: &'m mut FxHashMap<String, T>,
    name: &str,
    make: impl FnOnce() -> Result<T, RunError>,
) -> Result<&'m T, RunError> {
    if !entries.contains_key(name) {
        entries.insert(name.to_owned(), make()?);
    }
    Ok(&entries[name])
}

impl Executable {
    /// The text that the simulator or the driver has been given. Its lines are those of the PTX that was loaded.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Looks a kernel up, for launches that do not wait. The simulator has none, and gives [`LaunchError::ForeignDevice`].
    #[cfg(feature = "cuda")]
    pub fn handle(&self, kernel: &str) -> Result<KernelHandle, RunError> {
        match &self.form {
            #[cfg(feature = "simulator")]
            Form::Simulated(..) => Err(LaunchError::ForeignDevice.into()),
            Form::Loaded(module, _) => {
                let function = cuda::Function::new(module.clone(), self.ptx.kernel(kernel)?)?;
                Ok(KernelHandle { function: Arc::new(function), ptx: self.ptx.clone() })
            }
        }
    }

    /// The operations that the simulator has no model of, and runs by their declared meanings.
    pub fn declared_operations(&self) -> &BTreeSet<String> {
        &self.declared
    }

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
        let (ptx, args) = (&self.ptx, args.into_iter().collect());
        let ended = match &mut self.form {
            #[cfg(feature = "simulator")]
            Form::Simulated(program, limits, kernels) => {
                let kernel = cached(kernels, kernel, || ptx.kernel(kernel))?;
                with_arguments(kernel, args, None, |arguments| {
                    Ok(program.launch(&kernel.name, launch, arguments, limits)?)
                })
            }
            #[cfg(feature = "cuda")]
            Form::Loaded(module, functions) => {
                let function =
                    cached(functions, kernel, || Ok(cuda::Function::new(module.clone(), ptx.kernel(kernel)?)?))?;
                with_arguments(&function.kernel, args, Some(module.stream()), |arguments| {
                    Ok(function.run(launch, arguments)?)
                })
            }
        };
        let ended = ended.map_err(|error| ptx.trace_back(error));
        if !self.keeps_output
            && let output @ [_, ..] = &self.take_output()[..]
        {
            // CUDA ignores a failure to write, too.
            _ = std::io::stdout().write_all(output);
        }
        ended
    }

    /// The same, which keeps what a simulated kernel prints for [`Self::take_output`].
    #[doc(hidden)]
    pub fn keeping_output(self) -> Self {
        Self { keeps_output: true, ..self }
    }

    /// The same, which tells `progress` how many blocks of a simulated launch have ended.
    #[doc(hidden)]
    #[cfg(feature = "compiler")]
    pub fn with_progress(mut self, progress: impl Fn(u64) + Send + Sync + 'static) -> Self {
        if let Form::Simulated(program, ..) = &mut self.form {
            program.progress = Box::new(progress);
        }
        self
    }

    #[doc(hidden)]
    pub fn take_output(&mut self) -> Vec<u8> {
        match &mut self.form {
            #[cfg(feature = "simulator")]
            Form::Simulated(program, ..) => std::mem::take(&mut program.output),
            #[cfg(feature = "cuda")]
            Form::Loaded(..) => Vec::new(),
        }
    }

    /// What the last launch has left in global data, if that was simulated.
    #[cfg(feature = "verify")]
    pub(crate) fn data(&self, name: &str) -> Option<&[u8]> {
        match &self.form {
            Form::Simulated(program, ..) => program.global(&isleta_ptx::symbol_name(name)),
            #[cfg(feature = "cuda")]
            Form::Loaded(..) => None,
        }
    }

    /// Gives global data its first contents again.
    pub(crate) fn reset(&mut self) -> Result<(), RunError> {
        match &mut self.form {
            #[cfg(feature = "simulator")]
            Form::Simulated(program, ..) => program.reset(),
            #[cfg(feature = "cuda")]
            Form::Loaded(module, _) => {
                self.form =
                    Form::Loaded(cuda::Module::load(module.stream().clone(), &self.text)?, FxHashMap::default());
            }
        }
        Ok(())
    }
}
