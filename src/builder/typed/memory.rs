//! Pointers, and the memory that they can point to.

use std::marker::PhantomData;

use isleta_engine::ir::Pointer;

use super::{Code, Integer, IntoVal, Number, Operand, State, Type, Val, Var};
use crate::builder::Data;

/// An access that is out of bounds or misaligned is undefined. The simulator reports it.
const FLAGS: Operand<'static> = Operand::Flags(&["notrap", "aligned"]);

/// The address of an array of `T`, in any space. It is a multiple of the size of `T`, also if that is a vector.
#[derive(Clone, Copy, Debug)]
pub struct Ptr<'k, T> {
    address: Val<'k, u64>,
    element: PhantomData<T>,
}

/// A position in an array: an integer of any type, as a [`Val`], a [`Var`] or a constant.
pub trait Index<'k>: Copy {
    #[doc(hidden)]
    #[track_caller]
    fn widen(self, code: Code<'k>) -> Val<'k, u64>;
}

impl<'k, I: Integer> Index<'k> for I {
    fn widen(self, code: Code<'k>) -> Val<'k, u64> {
        code.constant(self).cast()
    }
}

impl<'k, I: Integer> Index<'k> for Val<'k, I> {
    fn widen(self, _: Code<'k>) -> Val<'k, u64> {
        self.cast()
    }
}

impl<'k, I: Integer> Index<'k> for Var<'k, I> {
    fn widen(self, _: Code<'k>) -> Val<'k, u64> {
        self.get().cast()
    }
}

impl<'k, T: Number> IntoVal<'k, u64> for Ptr<'k, T> {
    fn into_val(self, _: Code<'k>) -> Val<'k, u64> {
        self.address
    }
}

impl<'k> Val<'k, u64> {
    /// The pointer with this generic address.
    pub fn as_ptr<T: Number>(self) -> Ptr<'k, T> {
        Ptr { address: self, element: PhantomData }
    }
}

impl<'k, T: Number> Ptr<'k, T> {
    /// Its generic address.
    pub fn address(self) -> Val<'k, u64> {
        self.address
    }

    /// A pointer to the element with this index.
    #[track_caller]
    pub fn at(self, index: impl Index<'k>) -> Self {
        (self.address + index.widen(self.address.code) * size_of::<T>() as u64).as_ptr()
    }

    /// Loads an element.
    #[track_caller]
    pub fn get(self, index: impl Index<'k>) -> Val<'k, T> {
        self.address.code.op("load", &[FLAGS, self.at(index).address.into()])
    }

    /// Stores an element.
    #[track_caller]
    pub fn set(self, index: impl Index<'k>, value: impl IntoVal<'k, T>) {
        let code = self.address.code;
        code.effect("store", &[FLAGS, self.at(index).address.into(), value.into_val(code).into()]);
    }
}

impl<'k> Code<'k> {
    /// Adds a parameter that points to global memory, and makes these promises.
    #[track_caller]
    pub fn buffer<T: Number>(self, promises: Pointer) -> Ptr<'k, T> {
        let align = promises.align.max(size_of::<T>() as u32);
        self.val(self.with(|state| state.body.add_param(Type::buffer(Pointer { align, ..promises })))).as_ptr()
    }

    /// Adds a parameter that is like a `&[T]`: nothing writes its elements during the launch.
    #[track_caller]
    pub fn input<T: Number>(self) -> Ptr<'k, T> {
        self.buffer(Pointer { noalias: true, readonly: true, align: 1 })
    }

    /// Adds a parameter that is like a `&mut [T]`: no other leads to its elements.
    #[track_caller]
    pub fn output<T: Number>(self) -> Ptr<'k, T> {
        self.buffer(Pointer { noalias: true, readonly: false, align: 1 })
    }

    /// An array that the threads of a block share. It starts undefined.
    #[track_caller]
    pub fn shared<T: Number>(self, length: u32) -> Ptr<'k, T> {
        let size = size_of::<T>() as u32;
        self.data(self.with(|State { body, .. }| {
            let name = body.module.fresh_name("shared");
            body.module.shared(&name, length.saturating_mul(size), size)
        }))
    }

    /// An array of the thread's own. It starts undefined.
    #[track_caller]
    pub fn local<T: Number>(self, length: u32) -> Ptr<'k, T> {
        let size = size_of::<T>() as u32;
        let slot = self.with(|state| state.body.mslot(length.saturating_mul(size), size));
        self.op::<u64>("address_of", &[slot.into()]).as_ptr()
    }

    /// Data that has been declared in the module.
    #[track_caller]
    pub fn data<T: Number>(self, data: Data) -> Ptr<'k, T> {
        self.val(self.with(|state| state.body.address_of(data))).as_ptr()
    }
}
