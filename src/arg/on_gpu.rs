//! Arguments that lie on a GPU already.

use cudarc::driver::{
    CudaContext, CudaSlice, CudaStream, CudaView, CudaViewMut, DevicePtr, DevicePtrMut, DeviceSlice, SyncOnDrop,
};

use super::{Arg, Kind};

/// A caller's buffer, to be read or to be written.
pub(super) trait DeviceBuffer {
    fn owner(&self) -> &CudaContext;
    /// Makes the stream wait for earlier work. Dropping the guard makes later work wait for the stream.
    fn address<'s>(&'s mut self, stream: &'s CudaStream) -> (u64, SyncOnDrop<'s>);
}

macro_rules! convert {
    ($pointer:ident: $($buffer:ty),*) => {$(
        impl<'a, T> DeviceBuffer for $buffer {
            fn owner(&self) -> &CudaContext {
                DeviceSlice::stream(&**self).context()
            }

            fn address<'s>(&'s mut self, stream: &'s CudaStream) -> (u64, SyncOnDrop<'s>) {
                (**self).$pointer(stream)
            }
        }

        impl<'a, T> From<$buffer> for Arg<'a> {
            fn from(buffer: $buffer) -> Self {
                Self(Kind::Device(Box::new(buffer)))
            }
        }
    )*};
}

convert!(device_ptr: &'a CudaSlice<T>, &'a CudaView<'_, T>, &'a CudaViewMut<'_, T>);
convert!(device_ptr_mut: &'a mut CudaSlice<T>, &'a mut CudaViewMut<'_, T>);
