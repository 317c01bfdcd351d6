//! Programs that are built in memory.

use cranelift_codegen::ir::Function;
use isleta_clif::{ClifProgram, Kernel, KernelParam};
use isleta_dsl::Space;
use isleta_engine::ir::{Data, Layout, Pointer};

use crate::Bounds;

/// Cranelift functions, with what `; gpu:` directives say in text.
///
/// A function or a symbol is known by the name that CLIF prints for it, without the `%`: `saxpy`, or `u0:1`.
/// Mistakes are reported when the module is compiled.
#[derive(Clone, Debug, Default)]
pub struct Module {
    pub(crate) program: ClifProgram,
}

/// What a kernel's parameter is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Param {
    /// A plain value.
    Value,
    /// An `i64` that points into global memory.
    Pointer(Pointer),
    /// The base of a linear memory, into which every `i32` address of the module is an offset.
    Memory(Pointer),
    /// The `i64` size of that memory. An access without `notrap` traps outside it.
    MemorySize,
}

impl Module {
    /// An empty module.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a device function.
    pub fn function(mut self, function: Function) -> Self {
        self.program.add_function(function);
        self
    }

    /// Adds a kernel, with one [`Param`] for each of its parameters.
    pub fn kernel(self, function: Function, params: &[Param]) -> Self {
        self.bounded_kernel(function, params, Bounds::default())
    }

    /// The same with limits on its launches and registers.
    pub fn bounded_kernel(mut self, function: Function, params: &[Param], Bounds(bounds): Bounds) -> Self {
        let param = |param: &Param| match *param {
            Param::Value => KernelParam::Value(None),
            Param::Pointer(pointer) => KernelParam::Pointer(pointer),
            Param::Memory(pointer) => KernelParam::Memory(pointer),
            Param::MemorySize => KernelParam::MemorySize,
        };
        let name = self.program.add_function(function);
        self.program.kernels.push(Kernel { name, params: params.iter().map(param).collect(), bounds, line: 0 });
        self
    }

    /// Adds memory that a block of threads shares. It starts undefined.
    pub fn shared(self, name: &str, size: u32, align: u32) -> Self {
        self.data(name, Space::Shared, Layout { size, align }, None)
    }

    /// Adds global memory that starts as zero.
    pub fn global(self, name: &str, size: u32, align: u32) -> Self {
        self.data(name, Space::Global, Layout { size, align }, None)
    }

    /// Adds constant data.
    pub fn constant(self, name: &str, bytes: &[u8], align: u32) -> Self {
        let size = u32::try_from(bytes.len()).unwrap_or(u32::MAX);
        self.data(name, Space::Constant, Layout { size, align }, Some(bytes.to_vec()))
    }

    fn data(mut self, name: &str, space: Space, layout: Layout, bytes: Option<Vec<u8>>) -> Self {
        self.program.data.push(Data::new(name.to_owned(), space, layout, bytes, 0));
        self
    }
}
