//! The typed arguments of a launch.

#[cfg(feature = "cuda")]
mod on_gpu;

use std::mem::{replace, take};

use half::{bf16, f16};
use isleta_ptx::{Argument, Kernel, LaunchError};

use crate::ptx::RunError;

#[cfg(feature = "cuda")]
type Stream = cudarc::driver::CudaStream;
/// There is none.
#[cfg(not(feature = "cuda"))]
type Stream = std::convert::Infallible;

/// A value for a kernel's parameter, made with `into`.
///
/// | From | The kernel gets |
/// | --- | --- |
/// | An integer of 8 to 128 bits, `f32` or `f64` | That number. The parameter must have its size, and be a float if it is one. |
/// | [`half::f16`] or [`half::bf16`] | Its bits. The parameter must have two bytes. |
/// | [`Arg::by_value`] | A struct or a vector. The parameter must be an array of that size. |
/// | `&[T]` or `&Vec<T>` of those | A pointer to a copy. If the kernel changes that, the launch fails with [`LaunchError::NotMutable`]. |
/// | `&mut [T]` or `&mut Vec<T>` | A pointer to a copy, which is copied back |
/// | cudarc's `&CudaSlice<T>`, `&mut CudaSlice<T>`, `&CudaView<T>` or `&mut CudaViewMut<T>` | Its pointer, once earlier work on it is done. It must belong to the launch's context, and be aligned as the parameter promises. |
pub struct Arg<'a>(Kind<'a>);

type CopyBack<'a> = Box<dyn FnMut(&[u8]) + 'a>;

enum Kind<'a> {
    Number {
        bytes: Vec<u8>,
        is_float: bool,
    },
    Struct(Vec<u8>),
    Host {
        bytes: Vec<u8>,
        copy_back: Option<CopyBack<'a>>,
    },
    #[cfg(feature = "cuda")]
    Device(Box<dyn on_gpu::DeviceBuffer + 'a>),
    /// What was read from text, which has checked its type.
    Plain(&'a mut Argument),
}

impl Arg<'_> {
    /// The bytes of a struct or a vector, with the layout of C and its padding.
    pub fn by_value(bytes: impl Into<Vec<u8>>) -> Self {
        Self(Kind::Struct(bytes.into()))
    }
}

#[doc(hidden)]
impl<'a> From<&'a mut Argument> for Arg<'a> {
    fn from(argument: &'a mut Argument) -> Self {
        Self(Kind::Plain(argument))
    }
}

macro_rules! convert_numbers {
    ($is_float:literal: $($number:ty)*) => {$(
        impl From<$number> for Arg<'_> {
            fn from(number: $number) -> Self {
                Self(Kind::Number { bytes: number.to_le_bytes().into(), is_float: $is_float })
            }
        }

        impl From<&[$number]> for Arg<'_> {
            fn from(numbers: &[$number]) -> Self {
                Self(Kind::Host { bytes: numbers.iter().flat_map(|x| x.to_le_bytes()).collect(), copy_back: None })
            }
        }

        impl<'a> From<&'a mut [$number]> for Arg<'a> {
            fn from(numbers: &'a mut [$number]) -> Self {
                let bytes = numbers.iter().flat_map(|x| x.to_le_bytes()).collect();
                let copy_back = move |bytes: &[u8]| {
                    numbers.iter_mut().zip(bytes.as_chunks().0).for_each(|(x, &new)| *x = <$number>::from_le_bytes(new));
                };
                Self(Kind::Host { bytes, copy_back: Some(Box::new(copy_back)) })
            }
        }

        impl From<&Vec<$number>> for Arg<'_> {
            fn from(numbers: &Vec<$number>) -> Self {
                numbers.as_slice().into()
            }
        }

        impl<'a> From<&'a mut Vec<$number>> for Arg<'a> {
            fn from(numbers: &'a mut Vec<$number>) -> Self {
                numbers.as_mut_slice().into()
            }
        }
    )*};
}

convert_numbers!(false: i8 u8 i16 u16 i32 u32 i64 u64 i128 u128);
convert_numbers!(true: f32 f64);
// PTX has no float parameter of 16 bits.
convert_numbers!(false: f16 bf16);

/// Has `run` launch with the bytes of `args`, on `stream` or the simulator, and copies back whatever it leaves.
pub(crate) fn with_arguments(
    kernel: &Kernel,
    mut args: Vec<Arg<'_>>,
    #[cfg_attr(not(feature = "cuda"), expect(unused_variables))] stream: Option<&Stream>,
    run: impl FnOnce(&mut [Argument]) -> Result<(), RunError>,
) -> Result<(), RunError> {
    if args.len() != kernel.params.len() {
        return Err(LaunchError::ArgumentCount { expected: kernel.params.len(), given: args.len() }.into());
    }
    for (index, (Arg(kind), param)) in args.iter().zip(&kernel.params).enumerate() {
        let error = match kind {
            &Kind::Number { is_float, .. } if is_float != param.is_float => {
                LaunchError::ArgumentKind { index, is_float }
            }
            Kind::Struct(_) if !param.is_array => LaunchError::NotAStruct { index },
            #[cfg(feature = "cuda")]
            Kind::Device(_) if !param.may_be_pointer() => LaunchError::NotAPointer { index },
            #[cfg(feature = "cuda")]
            Kind::Device(buffer) if stream.is_none_or(|stream| stream.context() != buffer.home().context()) => {
                LaunchError::ForeignBuffer { index }
            }
            _ => continue,
        };
        return Err(error.into());
    }
    let mut arguments = Vec::with_capacity(args.len());
    #[cfg(feature = "cuda")]
    let mut guards = Vec::new();
    for Arg(kind) in &mut args {
        arguments.push(match kind {
            Kind::Number { bytes, .. } | Kind::Struct(bytes) => Argument::Scalar(take(bytes)),
            Kind::Host { bytes, copy_back: None } => Argument::Buffer(bytes.clone()),
            Kind::Host { bytes, .. } => Argument::Buffer(take(bytes)),
            Kind::Plain(argument) => replace(*argument, Argument::Scalar(Vec::new())),
            #[cfg(feature = "cuda")]
            Kind::Device(buffer) => {
                let (address, guard) = buffer.address(stream.expect("the buffer belongs to its context"));
                guards.push(guard);
                Argument::Scalar(address.to_le_bytes().into())
            }
        });
    }
    let mut ended = run(&mut arguments);
    #[cfg(feature = "cuda")]
    drop(guards);
    for (index, (Arg(kind), argument)) in args.into_iter().zip(arguments).enumerate() {
        match kind {
            Kind::Host { copy_back: Some(mut copy_back), .. } => copy_back(argument.bytes()),
            Kind::Host { bytes, .. } if ended.is_ok() && bytes != argument.bytes() => {
                ended = Err(LaunchError::NotMutable { index }.into());
            }
            Kind::Plain(lender) => *lender = argument,
            _ => {}
        }
    }
    ended
}
