//! Hands a source to the front end of its language.

use isleta_dsl::Source;
use isleta_engine::ir::{self, Linkage};
use isleta_engine::{Rules, Target, remove_unused_functions};
use isleta_frontend::claim::{self, Expectation};
use isleta_frontend::{FrontEnd, Heading, IrText, Program};
use isleta_ptx::{Arch, migrate_ir_text};

use crate::backend::Backend;
use crate::error::Error;

/// A text belongs to the last of these that recognizes it.
pub(crate) const FRONT_ENDS: &[&dyn FrontEnd] = &[
    #[cfg(feature = "clif")]
    &isleta_clif::Clif,
    #[cfg(feature = "llvm")]
    &isleta_llvm::Llvm,
    &IrText,
];

fn recognized(source: &Source) -> Option<&'static dyn FrontEnd> {
    FRONT_ENDS.iter().copied().rfind(|front_end| front_end.recognizes(source))
}

pub(crate) fn front_end(source: &Source) -> &'static dyn FrontEnd {
    recognized(source).unwrap_or(&IrText)
}

pub(crate) fn parse(source: &Source, rules: &Rules) -> Result<Box<dyn Program>, Error> {
    let Some(own) = recognized(source) else {
        let error = isleta_engine::Error::invalid(1, "no front end of this build reads the text");
        return Err(Error::locate([error.with_help("enable the feature `llvm` or `clif`".to_owned())], Some(source)));
    };
    if let Some((name, line, _)) =
        source.files().skip(1).find(|&(name, _, text)| !(own.links() && front_end(&Source::new(name, text)).links()))
    {
        let error = isleta_engine::Error::invalid(line, format!("`{name}` cannot be linked with `{}`", source.name()));
        return Err(Error::locate([error.with_help("only LLVM IR is linked".to_owned())], Some(source)));
    }
    let migrated = ir::is_ir_text(source.text()).then(|| migrate_ir_text(source.text(), rules)).flatten();
    let migrated = migrated.map(|text| Source::new(source.name(), text));
    let current = migrated.as_ref().unwrap_or(source);
    let program = own.parse(current, rules).map_err(|errors| Error::locate(errors, Some(source)))?;
    // Every architecture allows the same bounds. A test may never compile the kernel that has others.
    for Heading { bounds, .. } in program.headings() {
        let locate = |message| Error::locate([isleta_engine::Error::invalid(bounds.line, message)], Some(source));
        Arch::default().check_bounds(bounds).map_err(locate)?;
    }
    Ok(program)
}

/// The whole file, as a checked module.
pub(crate) fn read(source: &Source, backend: &Backend) -> Result<ir::Module, Error> {
    let (program, rules) = (parse(source, &backend.rules.set)?, &backend.rules.set);
    let module = if backend.is_relocatable { program.import_relocatable(rules) } else { program.import(rules) };
    module.and_then(|module| backend.specialize(module)).map_err(|error| Error::locate([error], Some(source)))
}

/// The claims in the source of a program.
pub(crate) fn expectations(source: &Source, program: &dyn Program) -> Vec<Expectation> {
    claim::expectations(program, &front_end(source).comments(source))
}

/// A checked module of one function and all that it leads to, and the index of that function, which alone is visible
/// or a kernel. Tests compile functions one by one, so that one without a lowering does not stop the others.
pub(crate) fn isolate(
    program: &dyn Program,
    heading: usize,
    rules: &Rules,
) -> Result<(ir::Module, usize), isleta_engine::Error> {
    let (mut module, root) = program.import_function(heading, rules)?;
    let is_in_data: Vec<_> = module.functions.iter().map(|function| module.is_in_data(&function.name)).collect();
    for (index, function) in module.functions.iter_mut().enumerate() {
        function.linkage = match function.linkage {
            Linkage::External | Linkage::Prototype | Linkage::Assembly => function.linkage,
            _ if index != root && !is_in_data[index] => Linkage::Internal,
            Linkage::Kernel => Linkage::Kernel,
            Linkage::Visible | Linkage::Internal => Linkage::Visible,
        };
    }
    let name = module.functions[root].name.clone();
    remove_unused_functions(&mut module, rules);
    let root = module.functions.iter().position(|function| function.name == name).unwrap_or(0);
    Ok((module, root))
}
