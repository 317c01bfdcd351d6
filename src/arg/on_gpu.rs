//! Arguments that lie on a GPU already.

use std::sync::Arc;

use cudarc::driver::{CudaSlice, CudaStream, CudaView, CudaViewMut, DevicePtr, DevicePtrMut, DeviceSlice, SyncOnDrop};

use super::{Arg, Kind};

impl Arg<'_> {
    /// Whether cudarc orders the work on this stream with the argument's other uses, and with its release. Each
    /// `CudaContext` knows only its own streams, even if two are for one GPU.
    pub(crate) fn is_tracked_on(&self, stream: &CudaStream) -> bool {
        let Kind::Device(buffer) = &self.0 else { return true };
        Arc::ptr_eq(buffer.home().context(), stream.context()) || buffer.home().cu_stream() == stream.cu_stream()
    }
}

/// A caller's buffer, to be read or to be written.
pub(super) trait DeviceBuffer {
    /// The stream that it was allocated on.
    fn home(&self) -> &CudaStream;
    /// Makes the stream wait for earlier work. Dropping the guard makes later work wait for the stream.
    fn address<'s>(&'s mut self, stream: &'s CudaStream) -> (u64, SyncOnDrop<'s>);
}

macro_rules! convert {
    ($pointer:ident: $($buffer:ty),*) => {$(
        impl<'a, T> DeviceBuffer for $buffer {
            fn home(&self) -> &CudaStream {
                DeviceSlice::stream(&**self)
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
