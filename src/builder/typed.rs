//! Kernels that are written as Rust code: values have Rust's types and operators, and closures stand for blocks.

mod control;
mod kind;
mod memory;
mod operators;

use std::cell::RefCell;
use std::fmt;
use std::marker::PhantomData;
use std::panic::Location;

pub use control::Var;
pub use kind::{Float, Integer, Kind, Number, Scalar};
pub use memory::{Index, Ptr};

use super::{Body, Function, Linkage, ModuleBuilder, Operand, Type, Value};
use crate::Bounds;
use control::Flow;

/// A kernel under construction.
struct State<'m> {
    body: Body<'m>,
    function: Function,
    flow: Flow,
}

/// Hides the lifetime of the module, so that a [`Code`] has only one.
trait Lender {
    fn lend(&self, work: &mut dyn FnMut(&mut State<'_>));
}

impl Lender for RefCell<State<'_>> {
    fn lend(&self, work: &mut dyn FnMut(&mut State<'_>)) {
        work(&mut self.borrow_mut());
    }
}

/// Appends to a kernel. Beside the methods here it has one for each [intrinsic](super::intrinsics).
#[derive(Clone, Copy)]
pub struct Code<'k>(&'k dyn Lender);

/// A value that the kernel computes.
///
/// Its operators are those of `T`, except that sums and products of integers wrap, a shift takes its count modulo the
/// width, and a division traps where Rust's would panic.
#[derive(Clone, Copy, Debug)]
pub struct Val<'k, T> {
    code: Code<'k>,
    value: Value,
    kind: PhantomData<T>,
}

/// What can stand for a [`Val`] of `T`: one itself, a [`Var`], or a constant.
pub trait IntoVal<'k, T>: Copy {
    /// Its value at this point of the kernel.
    #[track_caller]
    fn into_val(self, code: Code<'k>) -> Val<'k, T>;
}

impl<'k, T: Kind> IntoVal<'k, T> for T {
    fn into_val(self, code: Code<'k>) -> Val<'k, T> {
        self.constant(code)
    }
}

impl<'k, T: Kind> IntoVal<'k, T> for Val<'k, T> {
    fn into_val(self, _: Code<'k>) -> Self {
        self
    }
}

impl<T> From<Val<'_, T>> for Value {
    fn from(val: Val<'_, T>) -> Self {
        val.value
    }
}

impl<T> From<Val<'_, T>> for Operand<'_> {
    fn from(val: Val<'_, T>) -> Self {
        Self::Value(val.value)
    }
}

/// An argument of [`Code::printf`], made from a [`Val`] with `into`. As in C, a narrow integer is widened by its sign.
#[derive(Clone, Copy, Debug)]
pub struct Printed(Value);

impl<T: Scalar> From<Val<'_, T>> for Printed {
    #[track_caller]
    fn from(val: Val<'_, T>) -> Self {
        Self(match T::CLASS {
            kind::Class::Float => val.cast::<f64>().value,
            _ if size_of::<T>() < size_of::<i32>() => val.cast::<i32>().value,
            _ => val.value,
        })
    }
}

impl fmt::Debug for Code<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Code").finish_non_exhaustive()
    }
}

impl ModuleBuilder {
    /// Adds a kernel, whose parameters and body `build` describes. It runs once, now.
    #[track_caller]
    pub fn kernel(&mut self, name: &str, build: impl FnOnce(Code<'_>)) {
        let function = self.declare(name, Linkage::Kernel, &[], &[]);
        let state = RefCell::new(State { body: self.define(function), function, flow: Flow::default() });
        let code = Code(&state);
        build(code);
        code.ret();
    }
}

impl<'k> Code<'k> {
    /// What `work` adds comes from the line of the user's that has led here.
    #[track_caller]
    fn with<R>(self, work: impl FnOnce(&mut State<'_>) -> R) -> R {
        let (caller, mut work, mut result) = (Location::caller(), Some(work), None);
        self.0.lend(&mut |state| {
            state.body.caller = Some(caller);
            result = work.take().map(|work| work(state));
        });
        result.expect("a lender does the work once")
    }

    fn val<T>(self, value: Value) -> Val<'k, T> {
        Val { code: self, value, kind: PhantomData }
    }

    /// Limits the kernel's launches and registers.
    pub fn bound(self, bounds: Bounds) {
        self.with(|state| state.body.module.bound(state.function, bounds));
    }

    /// Adds a parameter, after those that the kernel has so far.
    #[track_caller]
    pub fn param<T: Number>(self) -> Val<'k, T> {
        self.val(self.with(|state| state.body.add_param(T::ty())))
    }

    /// A constant.
    #[track_caller]
    pub fn constant<T: Kind>(self, value: T) -> Val<'k, T> {
        value.constant(self)
    }

    /// Any operation that gives a value, also one that your own rules declare.
    #[track_caller]
    pub fn op<T: Kind>(self, name: &str, operands: &[Operand<'_>]) -> Val<'k, T> {
        self.val(self.with(|state| state.body.op(T::ty(), name, operands)))
    }

    /// Any operation that gives none.
    #[track_caller]
    pub fn effect(self, name: &str, operands: &[Operand<'_>]) {
        self.with(|state| state.body.effect(name, operands));
    }

    /// Calls a function that has been declared in the module. [`Code::typed`] tells what its results are.
    #[track_caller]
    pub fn call(self, callee: Function, arguments: &[Value]) -> Vec<Value> {
        self.with(|state| state.body.call(callee, arguments))
    }

    /// A value as a `T`. It is a mistake if it has another type.
    #[track_caller]
    pub fn typed<T: Kind>(self, value: Value) -> Val<'k, T> {
        if Type::plain(value.ty) != T::ty() {
            self.with(|state| {
                state.body.refuse(format!("a value of `{}` is no `{}`", value.ty, std::any::type_name::<T>()))
            });
        }
        self.val(value)
    }

    /// Prints, as C's `printf` does.
    #[track_caller]
    pub fn printf(self, format: &str, values: &[Printed]) {
        self.with(|State { body, .. }| {
            let name = body.module.fresh_name("format");
            let format = Operand::Data(body.module.constant(&name, &[format.as_bytes(), &[0]].concat(), 1));
            body.effect("printf", &[format].into_iter().chain(values.iter().map(|it| it.0.into())).collect::<Vec<_>>());
        });
    }

    /// The thread's position along x in the whole grid.
    #[track_caller]
    pub fn global_x(self) -> Val<'k, u32> {
        self.block_x() * self.block_dim_x() + self.thread_x()
    }
}
