//! The library's entry point. Each method hands its work to the module that does it.

mod warnings;

use std::sync::atomic::AtomicBool;

use isleta_dsl::Source;
use isleta_engine::{Extraction, Trace, ir};
use isleta_frontend::Program;
use isleta_ptx::Arch;

use crate::backend::Backend;
#[cfg(feature = "builder")]
use crate::builder::ModuleBuilder;
#[cfg(any(feature = "cuda", feature = "simulator"))]
use crate::device::Device;
use crate::error::Error;
use crate::input;
#[cfg(feature = "compiler")]
use crate::inspect::{self, Coverage, Explanation, Gap, Profile, WhyNot};
#[cfg(feature = "clif")]
use crate::module::Module;
use crate::ptx::{Ptx, RunError};
use crate::rules::Rules;
use crate::specialize::{Constant, Fixed};
#[cfg(feature = "verify")]
use crate::testing::{self, TestReport};

/// Compiles LLVM IR and CLIF to PTX. It can be reused, and shared between threads.
#[derive(Clone, Debug)]
pub struct Compiler {
    pub(crate) backend: Backend,
}

impl Default for Compiler {
    fn default() -> Self {
        Self::new()
    }
}

impl Compiler {
    /// A compiler with the built-in rules.
    ///
    /// Unless an architecture is chosen, its text is for `sm_90`, and is compiled again when it is
    /// [loaded](Ptx::load) on a GPU of another.
    pub fn new() -> Self {
        Self::with_rules(Rules::builtin())
    }

    /// A compiler with these rules.
    pub fn with_rules(rules: Rules) -> Self {
        Self { backend: Backend::new(rules) }
    }

    /// The same compiler for this architecture, whatever its PTX is loaded on.
    pub fn for_arch(self, arch: Arch) -> Self {
        Self { backend: self.backend.for_arch(arch) }
    }

    /// The same compiler for the architecture of a GPU, unless one has been chosen. Nothing is then compiled twice.
    #[cfg(any(feature = "cuda", feature = "simulator"))]
    pub fn for_device(self, device: &Device) -> Result<Self, RunError> {
        Ok(Self { backend: self.backend.for_device(device)? })
    }

    /// The same compiler, which fixes a parameter of a kernel to a number. The kernel then lacks that parameter.
    ///
    /// `index` counts all parameters that the program declares, from 0. A later value for it replaces an earlier one.
    pub fn specialize(mut self, kernel: &str, index: usize, value: impl Into<Constant>) -> Self {
        self.backend.fixed.retain(|fixed| (&*fixed.kernel, fixed.index) != (kernel, index));
        self.backend.fixed.push(Fixed { kernel: kernel.to_owned(), index, value: value.into() });
        self
    }

    /// The same compiler, which writes `.file` and `.loc` for programs that come from text.
    pub fn with_line_info(self) -> Self {
        Self { backend: Backend { has_line_info: true, ..self.backend } }
    }

    /// The same compiler for PTX that will be linked with other modules. Of LLVM IR it keeps each function that they
    /// could call, and it allows calls to functions that nothing defines.
    pub fn relocatable(self) -> Self {
        Self { backend: Backend { is_relocatable: true, ..self.backend } }
    }

    /// The same compiler, which keeps each function to this many registers unless it has a bound of its own. The
    /// number is brought into the range from 24 to 255.
    #[doc(hidden)]
    pub fn with_max_registers(self, registers: u32) -> Self {
        let allowed = isleta_ptx::THREAD_REGISTERS;
        let max_registers = Some(registers.clamp(*allowed.start(), *allowed.end()));
        Self { backend: Backend { max_registers, ..self.backend } }
    }

    /// Compiles LLVM IR, CLIF or IR text.
    pub fn compile(&self, source: &Source) -> Result<Ptx, Error> {
        let ptx = self.compile_from(|| input::read(source, &self.backend), Some(source))?;
        let is_whole = input::front_end(source).links() && !self.backend.is_relocatable;
        ptx.link_error.clone().filter(|_| is_whole).map_or(Ok(ptx), Err)
    }

    /// Compiles functions that were built in memory.
    #[cfg(feature = "clif")]
    pub fn compile_module(&self, module: &Module) -> Result<Ptx, Error> {
        let import = || module.program.import(self.rules()).and_then(|module| self.backend.specialize(module));
        self.compile_from(|| import().map_err(|error| Error::locate([error], None)), None)
    }

    /// Compiles a module of the [`builder`](crate::builder).
    #[cfg(feature = "builder")]
    pub fn compile_built(&self, module: &ModuleBuilder) -> Result<Ptx, Error> {
        let listing = module.finish()?;
        let resolve = || {
            let (resolved, origins) = module.draft.resolve(self.rules());
            let specialized = resolved.and_then(|module| self.backend.specialize(module));
            specialized.map_err(|error| Error::locate_with([error], Some(&listing), &origins))
        };
        self.compile_from(resolve, Some(&listing))
    }

    fn compile_from(
        &self,
        read: impl Fn() -> Result<ir::Module, Error>,
        source: Option<&Source>,
    ) -> Result<Ptx, Error> {
        let (module, has_run_out) = (read()?, AtomicBool::new(false));
        let missed = warnings::of_past_phases(&self.backend, &module, source);
        let origins = module.source_map.clone();
        let compiled = self.backend.to_ptx(module, source, &has_run_out, None);
        let mut ptx = compiled.map_err(|error| Error::locate_with([error], source, &origins))?;
        ptx.warnings.extend(missed);
        if has_run_out.into_inner() && warnings::has_own_rules(self.rules()) {
            ptx.warnings.extend(warnings::of_budgets(&self.backend, read()?, source));
        }
        Ok(ptx)
    }

    /// The names of the stages, in the order in which they run.
    #[doc(hidden)]
    pub fn stages(&self) -> Vec<&str> {
        self.backend.stages()
    }

    /// Compiles up to the end of a stage, and gives IR text. Compiling that text goes on from there.
    pub fn ir_after(&self, source: &Source, stage: &str) -> Result<String, Error> {
        let mut module = input::read(source, &self.backend)?;
        self.backend.advance(&mut module, Some(stage), None).map_err(|error| Error::locate([error], Some(source)))?;
        Ok(ir::print(&module, self.rules()))
    }

    /// The extensions of the files that programs are kept in.
    #[doc(hidden)]
    pub fn extensions() -> Vec<&'static str> {
        input::FRONT_ENDS.iter().map(|front_end| front_end.extension()).collect()
    }

    fn rules(&self) -> &isleta_engine::Rules {
        &self.backend.rules.set
    }
}

#[cfg(feature = "compiler")]
impl Compiler {
    /// Compiles a program, and says where each instruction came from.
    pub fn explain(&self, source: &Source) -> Result<Explanation, Error> {
        inspect::explain(&self.backend, source)
    }

    /// Compiles a program, and says what kept a rule, or a family of rules, from applying.
    pub fn why_not(&self, rule: &str, source: &Source) -> Result<WhyNot, Error> {
        inspect::why_not(&self.backend, rule, source)
    }

    /// Compiles a program, and measures each stage and each rule.
    pub fn profile(&self, source: &Source) -> Result<Profile, Error> {
        inspect::profile(&self.backend, source)
    }

    /// Compiles each kernel of a program by itself, or each function if it has no kernel, and measures that.
    #[doc(hidden)]
    pub fn measure(&self, source: &Source) -> Result<Vec<inspect::Measurement>, Error> {
        inspect::measure(&self.backend, source)
    }

    /// Counts of zero for each rule, to which [`Coverage::add`] adds those of a file.
    pub fn coverage(&self) -> Coverage<'_> {
        Coverage::new(&self.backend)
    }

    /// The operations, types and architectures that have no lowering.
    pub fn gaps(&self) -> Vec<Gap> {
        inspect::gaps(&self.backend)
    }

    /// Compiles a program, and compares the extraction from each phase's graph with an exact search. This is slow.
    #[doc(hidden)]
    pub fn extractions(&self, source: &Source) -> Result<Vec<Extraction>, Error> {
        let mut module = input::read(source, &self.backend)?;
        let mut trace = Trace { searches_exactly: true, ..Trace::default() };
        let advanced = self.backend.advance(&mut module, None, Some(&mut trace));
        advanced.map(|()| trace.extractions).map_err(|error| Error::locate([error], Some(source)))
    }
}

#[cfg(feature = "verify")]
impl Compiler {
    /// Checks the claims in a program, or in a file of terms if the rules declare those. Fails if it cannot be read.
    ///
    /// Snapshots are read from the folder `snapshots` beside the file that `source` is named after. None is written.
    #[doc(hidden)]
    pub fn test(&self, source: &Source) -> Result<TestReport, Error> {
        self.test_on(source, &Device::simulator())
    }

    /// The same, with the launches on this device.
    #[doc(hidden)]
    pub fn test_on(&self, source: &Source, device: &Device) -> Result<TestReport, Error> {
        testing::test(&self.backend, source, device)
    }

    /// Compares each function of a program, compiled, with what it means, on so many inputs that the seed decides.
    /// `progress` hears how many functions there are whenever one is done.
    #[doc(hidden)]
    pub fn fuzz(
        &self,
        source: &Source,
        device: &Device,
        (seed, inputs): (u64, u32),
        progress: &(dyn Fn(usize) + Sync),
    ) -> Result<Vec<testing::Trials>, Error> {
        testing::fuzz_program(&self.backend, device, source, (seed, inputs), progress)
    }
}
