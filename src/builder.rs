//! Builds kernels from Rust code.
//!
//! ```
//! use isleta::builder::ModuleBuilder;
//! use isleta::{Compiler, Device, Launch};
//!
//! let mut module = ModuleBuilder::new();
//! module.kernel("scale", |k| {
//!     let (n, factor, numbers) = (k.param::<u32>(), k.param::<f32>(), k.output::<f32>());
//!     let i = k.global_x();
//!     k.if_then(i.lt(n), || numbers.set(i, factor * numbers.get(i)));
//! });
//!
//! let mut scale = Compiler::new().compile_built(&module)?.load(&Device::simulator())?;
//! let mut numbers = vec![3f32, 4.0];
//! scale.launch("scale", &Launch::new([1; 3], [32, 1, 1]), [2u32.into(), 0.5f32.into(), (&mut numbers).into()])?;
//! assert_eq!(numbers, [1.5, 2.0]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! [`ModuleBuilder::kernel`] gives a [`Code`], whose values have Rust's types. A front end that has blocks of its own, or
//! structs, uses [`ModuleBuilder::define`] and a [`Body`] instead.
//!
//! No method panics: mistakes are reported when the module is compiled. One in a body is shown at its line of the IR text
//! that [`ModuleBuilder::finish`] gives, with the line of Rust that has made it.

mod body;
pub mod intrinsics;
mod typed;

use std::sync::atomic::{AtomicU64, Ordering};

pub use body::{Block, Body, Operand, Value};
pub use isleta_dsl::Space;
use isleta_dsl::{self as dsl, Aggregate, Source};
use isleta_engine::ir::{self, Draft, Layout, Pointer, is_valid_name};

pub use typed::{Code, Float, Index, Integer, IntoVal, Kind, Number, Printed, Ptr, Scalar, Val, Var};

use crate::Bounds;
use crate::error::Error;

/// Tells the handles of one module or body from those of any other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Owner(u64);

impl Owner {
    fn new() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }
}

/// The type of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Type(Shape);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Shape {
    Plain(dsl::Type),
    Buffer(Pointer),
    Rest,
    Aggregate(Owner, dsl::Type),
}

#[expect(missing_docs, reason = "named as in IR text")]
impl Type {
    pub const I8: Self = Self(Shape::Plain(dsl::Type::I8));
    pub const I16: Self = Self(Shape::Plain(dsl::Type::I16));
    pub const I32: Self = Self(Shape::Plain(dsl::Type::I32));
    pub const I64: Self = Self(Shape::Plain(dsl::Type::I64));
    pub const F32: Self = Self(Shape::Plain(dsl::Type::F32));
    pub const F64: Self = Self(Shape::Plain(dsl::Type::F64));
    pub const PRED: Self = Self(Shape::Plain(dsl::Type::PREDICATE));
}

impl Type {
    /// `...`, as the last parameter. A call gives any values in its place, and the function gets a list for `va_arg`.
    pub const REST: Self = Self(Shape::Rest);

    fn plain(ty: dsl::Type) -> Self {
        Self(Shape::Plain(ty))
    }

    /// The type that a Rust type stands for, such as `f16`, `i128` or `[f32; 4]`.
    pub fn of<T: Kind>() -> Self {
        T::ty()
    }

    /// A pointer into a space.
    pub fn pointer(space: Space) -> Self {
        Self(Shape::Plain(dsl::Type::pointer(space)))
    }

    /// An `i64` that, as a kernel's parameter, makes these promises. `pointer_at` makes a pointer of it.
    pub fn buffer(promises: Pointer) -> Self {
        Self(Shape::Buffer(promises))
    }
}

/// Who can call a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Linkage {
    /// The host launches it.
    Kernel,
    /// Other modules can.
    Visible,
    /// Only this module can.
    Internal,
    /// Another module defines it.
    External,
}

/// A function that has been declared.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Function(Owner, usize);

/// Data that has been declared.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Data(Owner, usize, Space);

/// Collects types, data and functions, for [`Compiler::compile_built`](crate::Compiler::compile_built).
#[derive(Debug)]
pub struct ModuleBuilder {
    owner: Owner,
    pub(crate) draft: Draft,
    /// Each aggregate with the alignment that was asked for, and its type.
    aggregates: Vec<((Aggregate, u32), Type)>,
    /// Those that the draft cannot hold.
    mistakes: Vec<String>,
}

impl Default for ModuleBuilder {
    fn default() -> Self {
        Self::new()
    }
}

impl ModuleBuilder {
    /// An empty module.
    pub fn new() -> Self {
        Self { owner: Owner::new(), draft: Draft::default(), aggregates: Vec::new(), mistakes: Vec::new() }
    }

    /// A struct or a tuple, laid out as in C. The same fields give the same type.
    pub fn structure(&mut self, fields: &[Type]) -> Type {
        self.aligned_structure(fields, 1)
    }

    /// A struct that is aligned to at least this power of two, as by `alignas`.
    pub fn aligned_structure(&mut self, fields: &[Type], align: u32) -> Type {
        let fields = fields.iter().map(|&field| self.param(field).ty).collect();
        self.aggregate((Aggregate::Struct(fields), align))
    }

    /// An array. The same element and count give the same type.
    pub fn array(&mut self, element: Type, count: u32) -> Type {
        let element = self.param(element).ty;
        self.aggregate((Aggregate::Array(element, count), 1))
    }

    /// Memory that a block of threads shares. It starts undefined.
    pub fn shared(&mut self, name: &str, size: u32, align: u32) -> Data {
        self.add_data(name, Space::Shared, Layout { size, align }, None)
    }

    /// Global memory that starts as zero.
    pub fn global(&mut self, name: &str, size: u32, align: u32) -> Data {
        self.add_data(name, Space::Global, Layout { size, align }, None)
    }

    /// Constant data.
    pub fn constant(&mut self, name: &str, bytes: &[u8], align: u32) -> Data {
        let size = u32::try_from(bytes.len()).unwrap_or(u32::MAX);
        self.add_data(name, Space::Constant, Layout { size, align }, (size > 0).then(|| bytes.to_vec()))
    }

    /// Declares a function, which can be called from then on. Unless it is external, it must also be defined.
    pub fn declare(&mut self, name: &str, linkage: Linkage, params: &[Type], results: &[Type]) -> Function {
        let linkage = match linkage {
            Linkage::Kernel => ir::Linkage::Kernel,
            Linkage::Visible => ir::Linkage::Visible,
            Linkage::Internal => ir::Linkage::Internal,
            Linkage::External => ir::Linkage::External,
        };
        let [params, results] = [params, results].map(|types| types.iter().map(|&ty| self.param(ty)).collect());
        let function = ir::Function::new(self.name(name), linkage, params, results, 0);
        self.draft.module.functions.push(function);
        Function(self.owner, self.draft.module.functions.len() - 1)
    }

    /// Limits a kernel's launches and registers.
    pub fn bound(&mut self, Function(owner, index): Function, Bounds(bounds): Bounds) {
        if self.own(owner, "a function") {
            let function = &mut self.draft.module.functions[index];
            function.bounds = bounds;
            if function.linkage != ir::Linkage::Kernel {
                self.mistakes.push(format!("`%{}` is not a kernel, so it has no bounds", function.name));
            }
        }
    }

    /// Starts the body of a function, at its entry block.
    pub fn define(&mut self, function: Function) -> Body<'_> {
        let Function(owner, index) = function;
        if !self.own(owner, "a function") {
            return Body::new(self, None);
        }
        let function = &self.draft.module.functions[index];
        let fault = match function.linkage {
            ir::Linkage::External => "is external, so it has no body",
            _ if !function.blocks.is_empty() => "is defined twice",
            _ => return Body::new(self, Some(index)),
        };
        self.mistakes.push(format!("`%{}` {fault}", function.name));
        Body::new(self, None)
    }

    /// The module as IR text, to read, to keep, or to give to whatever takes a [`Source`].
    ///
    /// Fails for a malformed name or type, and for a handle that was made for something else.
    pub fn finish(&self) -> Result<Source, Error> {
        if !self.mistakes.is_empty() {
            let errors = self.mistakes.iter().map(|mistake| isleta_engine::Error::invalid(0, mistake));
            return Err(Error::locate(errors, None));
        }
        Ok(Source::new("built.ir", self.draft.to_string()))
    }

    fn aggregate(&mut self, shape: (Aggregate, u32)) -> Type {
        if let Some(&(_, ty)) = self.aggregates.iter().find(|(known, _)| *known == shape) {
            return ty;
        }
        match self.draft.module.add_aggregate(shape.0.clone(), shape.1) {
            Ok(ty) => self.aggregates.push_mut((shape, Type(Shape::Aggregate(self.owner, ty)))).1,
            Err(mistake) => {
                self.mistakes.push(mistake);
                Type::I8
            }
        }
    }

    fn add_data(&mut self, name: &str, space: Space, layout: Layout, bytes: Option<Vec<u8>>) -> Data {
        let data = ir::Data::new(self.name(name), space, layout, bytes, 0);
        self.draft.module.data.push(data);
        Data(self.owner, self.draft.module.data.len() - 1, space)
    }

    /// A name for data that the user has not named.
    fn fresh_name(&self, what: &str) -> String {
        format!("{what}.{}", self.draft.module.data.len())
    }

    fn name(&mut self, name: &str) -> String {
        if !is_valid_name(name) {
            self.mistakes.push(format!("{name:?} is not a name of letters, digits, `_`, `.` and `:`"));
        }
        name.to_owned()
    }

    /// Whether a handle is one of this module's. If not, that is a mistake.
    fn own(&mut self, owner: Owner, what: &str) -> bool {
        if owner != self.owner {
            self.mistakes.push(format!("{what} of another module is used"));
        }
        owner == self.owner
    }

    /// The type in the IR, with what it says of a parameter.
    fn param(&mut self, ty: Type) -> ir::Param {
        let plain = ir::Param::plain;
        match ty.0 {
            Shape::Plain(ty) => plain(ty),
            Shape::Buffer(promises) => ir::Param { pointer: Some(promises), ..plain(dsl::Type::I64) },
            Shape::Rest => ir::Param { is_rest: true, ..plain(dsl::Type::pointer(Space::Generic)) },
            Shape::Aggregate(owner, ty) => {
                self.own(owner, "a type");
                plain(ty)
            }
        }
    }
}
