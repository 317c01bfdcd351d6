//! The signature of a kernel, and whether a launch fits it.

use crate::error::LaunchError;
use crate::launch::{Argument, BlockBounds, Launch};
use crate::text::{ParseError, signatures};

/// CUDA aligns an allocation to at least this.
pub(crate) const BUFFER_ALIGN: usize = 256;

/// An entry point of a module of PTX.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Kernel {
    /// The name after `.entry`.
    pub name: String,
    /// Its parameters, in order.
    pub params: Vec<Parameter>,
    pub(crate) bounds: BlockBounds,
    /// Its index among the module's functions, if the simulator has read it.
    pub(crate) function: usize,
}

/// A parameter of a [`Kernel`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Parameter {
    /// The size in bytes.
    pub size: usize,
    /// Its distance in bytes from the first parameter, when each follows the last at its alignment.
    pub offset: usize,
    /// The alignment in bytes.
    pub align: usize,
    /// Whether it is an array of bytes, as a struct, a vector or an `i128` is.
    pub is_array: bool,
    /// Whether it is one `.f32` or `.f64`.
    pub is_float: bool,
    /// What its value must be a multiple of, if it is a pointer that promises an alignment. Otherwise 1.
    pub pointee_align: usize,
}

impl Parameter {
    /// Whether a buffer can be its argument.
    #[doc(hidden)]
    pub fn may_be_pointer(&self) -> bool {
        self.size == 8 && !self.is_float && !self.is_array
    }
}

impl Kernel {
    /// Reads only the signature of the kernel `name`, so the rest of `text` may use what the simulator lacks.
    #[doc(hidden)]
    pub fn declared_in(text: &str, name: &str) -> Result<Option<Kernel>, ParseError> {
        signatures(text).find(|found| found.0 == name).map(|found| found.1).transpose()
    }

    /// The same for all of its kernels.
    #[doc(hidden)]
    pub fn all_in(text: &str) -> Result<Vec<Kernel>, ParseError> {
        signatures(text).map(|found| found.1).collect()
    }

    /// Checks that the dimensions are valid and within the kernel's bounds, and that the arguments fit the parameters.
    #[doc(hidden)]
    pub fn check(&self, launch: &Launch, arguments: &[Argument]) -> Result<(), LaunchError> {
        launch.validate()?;
        self.bounds.check(launch)?;
        if arguments.len() != self.params.len() {
            return Err(LaunchError::ArgumentCount { expected: self.params.len(), given: arguments.len() });
        }
        for (index, (argument, param)) in arguments.iter().zip(&self.params).enumerate() {
            match argument {
                Argument::Scalar(bytes) if bytes.len() != param.size => {
                    return Err(LaunchError::ArgumentSize { index, expected: param.size, given: bytes.len() });
                }
                Argument::Buffer(_) | Argument::Within { .. } if !param.may_be_pointer() => {
                    return Err(LaunchError::NotAPointer { index });
                }
                &Argument::Within { buffer, offset } if !matches!(arguments.get(buffer), Some(Argument::Buffer(bytes)) if offset <= bytes.len()) =>
                {
                    return Err(LaunchError::NotWithinBuffer { index });
                }
                _ => {}
            }
            // Each buffer is placed to suit all parameters that point into it.
            let low_bits = match argument {
                Argument::Scalar(bytes) if param.may_be_pointer() => {
                    bytes.iter().rfold(0, |high, &low| high << 8 | usize::from(low))
                }
                &Argument::Within { offset, .. } => offset,
                _ => 0,
            };
            if !low_bits.is_multiple_of(param.pointee_align) {
                return Err(LaunchError::Misaligned { index, align: param.pointee_align });
            }
        }
        Ok(())
    }

    /// For each of the checked arguments, the alignment that it needs if it is a buffer.
    pub(crate) fn buffer_aligns(&self, arguments: &[Argument]) -> Vec<usize> {
        let mut aligns = vec![BUFFER_ALIGN; arguments.len()];
        for (index, (argument, param)) in arguments.iter().zip(&self.params).enumerate() {
            let (buffer, _) = argument.target(index);
            aligns[buffer] = aligns[buffer].max(param.pointee_align);
        }
        aligns
    }
}
