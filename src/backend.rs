//! Takes a checked module through the stages, and prints its PTX.

mod undefined;

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use isleta_dsl::{Diagnostic, Severity, Source};
use isleta_engine::{Budget, Context, Trace, ir, pipeline};
use isleta_ptx::{Arch, print_marked};

use crate::error::Error;
use crate::origins::Origins;
use crate::ptx::{Ptx, Recipe};
use crate::rules::Rules;
use crate::specialize::{self, Fixed};

/// The rules, the target and the options of a compilation.
#[derive(Clone, Debug)]
pub(crate) struct Backend {
    pub rules: Rules,
    pub arch: Arch,
    pub is_arch_chosen: bool,
    pub has_line_info: bool,
    /// Other modules will be linked with this one.
    pub is_relocatable: bool,
    pub max_registers: Option<u32>,
    pub fixed: Vec<Fixed>,
}

/// What some PTX was made from.
struct Ingredients {
    backend: Backend,
    module: ir::Module,
    source: Option<Arc<Source>>,
}

impl Recipe for Ingredients {
    fn compile_for(&self, arch: Arch) -> Result<Option<Ptx>, Error> {
        if arch == self.backend.arch {
            return Ok(None);
        }
        let (backend, source) = (self.backend.clone().for_arch(arch), self.source.as_deref());
        let compiled = backend.to_ptx(self.module.clone(), source, &AtomicBool::new(false), None);
        compiled.map(Some).map_err(|error| Error::locate_with([error], source, &self.module.source_map))
    }
}

impl fmt::Debug for Ingredients {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Ingredients").finish_non_exhaustive()
    }
}

impl Backend {
    pub fn new(rules: Rules) -> Self {
        Self {
            rules,
            arch: Arch::default(),
            is_arch_chosen: false,
            has_line_info: false,
            is_relocatable: false,
            max_registers: None,
            fixed: Vec::new(),
        }
    }

    pub fn for_arch(self, arch: Arch) -> Self {
        Self { arch, is_arch_chosen: true, ..self }
    }

    /// A module that a front end has read, with its parameters fixed.
    pub fn specialize(&self, mut module: ir::Module) -> Result<ir::Module, isleta_engine::Error> {
        specialize::apply(&self.fixed, &mut module, &self.rules.set).map(|()| module)
    }

    /// Takes a checked module through all stages that are left, and prints it.
    pub fn to_ptx(
        &self,
        mut module: ir::Module,
        source: Option<&Source>,
        has_run_out: &AtomicBool,
        trace: Option<&mut Trace>,
    ) -> Result<Ptx, isleta_engine::Error> {
        let kept = source.cloned().map(Arc::new);
        let ingredients = (!self.is_arch_chosen).then(|| Ingredients {
            backend: self.clone(),
            module: module.clone(),
            source: kept.clone(),
        });
        self.run_stages(&mut module, None, has_run_out, trace)?;
        let file = source.filter(|_| self.has_line_info).map(Source::name);
        let (text, marks) = print_marked(&module, &self.rules.set, self.arch, file)?;
        let mut ptx = Ptx::from_text(text).with_declarations(&self.rules);
        ptx.origins = Arc::new(Origins { marks, places: module.source_map.clone(), source: kept });
        ptx.may_read_unwritten_locals = module.may_read_unwritten_slots;
        ptx.recipe = ingredients.map(|ingredients| Arc::new(ingredients) as _);
        let undefined = undefined::undefined_functions(&module, &self.rules.set);
        if !undefined.is_empty() {
            let as_warning = |error: &Diagnostic| {
                let mut warning = error.clone();
                warning.severity = Severity::Warning;
                warning
            };
            let error = ptx.link_error.insert(Error::locate_with(undefined, source, &module.source_map));
            ptx.warnings.extend(error.diagnostics().iter().map(as_warning));
        }
        Ok(ptx)
    }

    pub fn stages(&self) -> Vec<&str> {
        pipeline::stages(&self.rules.set)
    }

    /// The last stage that a module has been through, and those that follow.
    pub fn stages_left(&self, module: &ir::Module) -> Vec<&str> {
        let mut stages = self.stages();
        let done = stages.iter().position(|&stage| Some(stage) == module.after.as_deref());
        stages.split_off(done.unwrap_or(0))
    }

    /// Runs the stages that are left, up to the end of `last`.
    pub fn advance(
        &self,
        module: &mut ir::Module,
        last: Option<&str>,
        trace: Option<&mut Trace>,
    ) -> Result<(), isleta_engine::Error> {
        self.run_stages(module, last, &AtomicBool::new(false), trace)
    }

    fn run_stages(
        &self,
        module: &mut ir::Module,
        last: Option<&str>,
        has_run_out: &AtomicBool,
        trace: Option<&mut Trace>,
    ) -> Result<(), isleta_engine::Error> {
        for bounds in module.functions.iter_mut().map(|function| &mut function.bounds) {
            bounds.max_registers = bounds.max_registers.or(self.max_registers);
        }
        let mut context =
            Context { rules: &self.rules.set, target: &self.arch, budget: Budget::default(), has_run_out, trace };
        pipeline::run(module, last, cfg!(debug_assertions) || !self.rules.user_files.is_empty(), &mut context)?;
        if last.is_none() { undefined::check_intrinsics(module, &self.rules.set) } else { Ok(()) }
    }

    /// The PTX text of a checked module.
    pub fn finish(&self, mut module: ir::Module, trace: Option<&mut Trace>) -> Result<String, isleta_engine::Error> {
        self.advance(&mut module, None, trace)?;
        isleta_ptx::print(&module, &self.rules.set, self.arch)
    }
}
