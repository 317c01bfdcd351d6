//! What can go wrong in starting a launch, and in running it.

use std::fmt;

use crate::launch::DimensionError;
use crate::text::{Trap, from_origin};

/// Why a launch did not run to its end.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum LaunchError {
    /// The module defines no `.entry` of this name.
    #[error("there is no kernel named `{0}`")]
    UnknownKernel(String),
    /// CUDA would refuse the grid or the block.
    #[error(transparent)]
    Dimensions(#[from] DimensionError),
    /// The launch exceeds `Limits::threads`.
    #[error("the launch has more threads than the simulator's limit of {limit}; `--max-threads` raises the limit")]
    ThreadLimit {
        /// The limit.
        limit: u64,
    },
    /// There are too many arguments or too few.
    #[error("the kernel takes {expected} argument{}, but was given {given}", if *expected == 1 { "" } else { "s" })]
    ArgumentCount {
        /// The number of parameters.
        expected: usize,
        /// The number of arguments.
        given: usize,
    },
    /// A scalar does not have the size of its parameter.
    #[error("argument {index} has {given} bytes, but its parameter has {expected}")]
    ArgumentSize {
        /// The argument's position, counted from 0.
        index: usize,
        /// The size of the parameter.
        expected: usize,
        /// The size of the argument.
        given: usize,
    },
    /// A buffer was given for a parameter that cannot hold an address.
    #[error("argument {index} is a buffer, but its parameter is not a 64-bit integer")]
    NotAPointer {
        /// The argument's position, counted from 0.
        index: usize,
    },
    /// A struct was given for a parameter that is a number.
    #[error("argument {index} is a struct, but its parameter is a number")]
    NotAStruct {
        /// The argument's position, counted from 0.
        index: usize,
    },
    /// A pointer into another argument names no buffer, or lies beyond its end.
    #[error("argument {index} does not point into a buffer")]
    NotWithinBuffer {
        /// The argument's position, counted from 0.
        index: usize,
    },
    /// A float was given for an integer parameter, or the other way round.
    #[error("argument {index} is {}", if *is_float { "a float, but its parameter is not" } else { "not a float, but its parameter is" })]
    ArgumentKind {
        /// The argument's position, counted from 0.
        index: usize,
        /// Whether the argument is the float.
        is_float: bool,
    },
    /// A buffer lies on a GPU, or in a CUDA context, other than that of the launch.
    #[error("argument {index} is a buffer of another device")]
    ForeignBuffer {
        /// The argument's position, counted from 0.
        index: usize,
    },
    /// A launch that does not wait was given a slice of the host's, which it could not copy back.
    #[error("argument {index} lies on the host, but a launch that does not wait takes only buffers on the GPU")]
    HostBuffer {
        /// The argument's position, counted from 0.
        index: usize,
    },
    /// A stream belongs to a CUDA context other than the one that the kernel is loaded in, or a GPU's handle was asked of
    /// the simulator.
    #[error("the kernel is loaded on another device")]
    ForeignDevice,
    /// An address breaks the `align=` of its parameter.
    #[error("argument {index} is not aligned to {align} bytes, as its parameter promises")]
    Misaligned {
        /// The argument's position, counted from 0.
        index: usize,
        /// The alignment that the parameter promises.
        align: usize,
    },
    /// The kernel has run, and has changed a buffer that cannot be copied back.
    #[error("the kernel has changed argument {index}, which is not `&mut`")]
    NotMutable {
        /// The argument's position, counted from 0.
        index: usize,
    },
    /// A thread trapped, which has ended the launch.
    #[error(transparent)]
    Trap(#[from] Trap),
    /// The kernel started, and one of its threads faulted.
    #[error(transparent)]
    Fault(#[from] Fault),
}

/// A thread met a breakpoint, did something undefined, or exceeded a limit.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{kind}, in thread {} of block {} at PTX line {line}{}", Index(thread), Index(block), from_origin(origin))]
#[non_exhaustive]
pub struct Fault {
    /// What happened.
    pub kind: FaultKind,
    /// The index of the block in the grid.
    pub block: [u32; 3],
    /// The index of the thread in the block.
    pub thread: [u32; 3],
    /// The line of the instruction in the PTX text.
    pub line: u32,
    /// Where it comes from, such as `kernel.cu:12`: by debug information, or else the line of the program itself.
    pub origin: Option<String>,
}

/// The cause of a [`Fault`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum FaultKind {
    /// An access does not lie within one buffer or variable.
    #[error("out-of-bounds {access}{}", Aside(nearest))]
    OutOfBounds {
        /// The access.
        access: Access,
        /// Where it lies relative to the closest buffer or variable, in words.
        nearest: Option<String>,
    },
    /// An address is not a multiple of the size of the access.
    #[error("misaligned {0}")]
    Misaligned(Access),
    /// A store or atomic reached a constant or a kernel parameter.
    #[error("{0}, which is read-only")]
    ReadOnly(Access),
    /// An atomic reached local memory through a generic address.
    #[error("{0}, but local memory has no atomics")]
    LocalAtomic(Access),
    /// Two threads of a block touch a byte with nothing to order them, and one of them changes it.
    #[error("{access} races with the {other_kind} of thread {} at line {other_line}", Index(other))]
    Race {
        /// The later access.
        access: Access,
        /// What the earlier one did.
        other_kind: AccessKind,
        /// The thread that made it.
        other: [u32; 3],
        /// Its line.
        other_line: u32,
    },
    /// The same for threads of two blocks.
    #[error(
        "{access} races with the {other_kind} of thread {} of block {} at line {other_line}",
        Index(other),
        Index(other_block)
    )]
    RaceOfBlocks {
        /// The later access.
        access: Access,
        /// What the earlier one did.
        other_kind: AccessKind,
        /// The block that made it.
        other_block: [u32; 3],
        /// The thread in that block.
        other: [u32; 3],
        /// Its line.
        other_line: u32,
    },
    /// A load or atomic reached shared, local or heap memory that nothing has written.
    #[error("{0} reads bytes that nothing has written")]
    Uninitialized(Access),
    /// The launch both changes a byte of global memory and reads it through `ld.global.nc`.
    #[error("{access} meets the {other_kind} at line {other_line}, but what `ld.global.nc` reads must not change")]
    NonCoherent {
        /// The later access.
        access: Access,
        /// What the earlier one did.
        other_kind: AccessKind,
        /// Its line.
        other_line: u32,
    },
    /// An access reached the destination of an asynchronous copy before the wait for it, or changed its source.
    #[error(
        "{access} meets the {} of the copy at line {copy_line}, which has not been waited for",
        if *is_source { "source" } else { "destination" }
    )]
    PendingCopy {
        /// The access.
        access: Access,
        /// Whether it reached the source.
        is_source: bool,
        /// The line that started the copy.
        copy_line: u32,
    },
    /// An access reached an allocation that has been freed.
    #[error("{access}, which was freed at line {freed_line}")]
    UseAfterFree {
        /// The access.
        access: Access,
        /// The line of the call to `free`.
        freed_line: u32,
    },
    /// `free` was given an address that is neither 0 nor the start of a live allocation.
    #[error("free of {address:#x}, which {}", match freed_line {
        Some(line) => format!("was freed at line {line}"),
        None => "is not the start of an allocation".to_owned(),
    })]
    BadFree {
        /// The address.
        address: u64,
        /// The line at which it was freed before, if it was.
        freed_line: Option<u32>,
    },
    /// A `brkpt` ran, or a `trap` that was not [recorded](crate::record_traps).
    #[error("trap{}", Aside(note))]
    Trap {
        /// The `//` comment that follows the instruction on its line.
        note: Option<String>,
    },
    /// An `assert` of CUDA C++ failed, and called `__assertfail`.
    #[error("the assertion `{condition}` at {file}:{line} failed")]
    Assertion {
        /// The text of what it asserts.
        condition: String,
        /// The source file.
        file: String,
        /// The line in that file.
        line: u32,
    },
    /// The thread waits at a barrier, and another thread of the block waits at a different one.
    #[error("divergent barrier (thread {} {})", Index(other), Whereabouts(other_line))]
    DivergentBarrier {
        /// The thread that does not arrive.
        other: [u32; 3],
        /// The line at which that thread waits instead.
        other_line: Option<u32>,
    },
    /// The thread waits at a barrier for a number of threads, and no more can arrive.
    #[error("the barrier waits for {expected} threads, but only {arrived} arrive")]
    UnfilledBarrier {
        /// The count that the instruction gives.
        expected: u32,
        /// The threads of the warps that have arrived.
        arrived: u32,
    },
    /// A matrix instruction ran in a warp of which some lanes have exited, or lie beyond the block.
    #[error("only the lanes {lanes:#010x} run an instruction that needs the whole warp")]
    PartialWarp {
        /// Those that run it.
        lanes: u32,
    },
    /// The mask of a warp instruction names a lane that waits elsewhere, or it needs the value of one that has exited.
    #[error("divergent warp (the mask {mask:#010x} names lane {lane}, which {})", Whereabouts(other_line))]
    DivergentWarp {
        /// The member mask.
        mask: u32,
        /// The lane that does not arrive.
        lane: u32,
        /// The line at which that lane waits instead, unless it has exited.
        other_line: Option<u32>,
    },
    /// The mask of a shuffle, vote or warp barrier leaves out the lane that executes it.
    #[error("the mask {mask:#010x} leaves out the thread's own lane {lane}")]
    LaneNotInMask {
        /// The member mask.
        mask: u32,
        /// The thread's lane.
        lane: u32,
    },
    /// An operand has a value for which its instruction is undefined.
    #[error("{reason}")]
    BadOperand {
        /// What is wrong with it, in words.
        reason: String,
    },
    /// An indirect call leads to no device function, or to one with another signature.
    #[error("indirect call to {}", match name {
        Some(name) => format!("`{name}`, which has other parameters or results"),
        None => format!("{address:#x}, where no function starts"),
    })]
    IndirectCall {
        /// The address.
        address: u64,
        /// The function there, if there is one.
        name: Option<String>,
    },
    /// The format of a `vprintf` holds a conversion that is malformed, or that the simulator does not model.
    #[error("vprintf cannot convert `{conversion}`")]
    Format {
        /// The conversion, from its `%` on.
        conversion: String,
    },
    /// The index of a `brx.idx` is past the end of its table.
    #[error("branch to entry {index} of a table of {targets}")]
    BranchIndex {
        /// The index.
        index: u32,
        /// The length of the table.
        targets: usize,
    },
    /// A function was called that the module declares but does not define.
    #[error("call to the external function `{name}`, which the simulator cannot run")]
    ExternalCall {
        /// The function's name.
        name: String,
    },
    /// The thread exceeded `Limits::steps`.
    #[error("run-away loop (no end after {limit} steps); `--max-steps` raises the limit")]
    StepLimit {
        /// The limit.
        limit: u64,
    },
    /// The thread exceeded `Limits::call_depth`.
    #[error("calls nested more than {limit} deep; `--max-call-depth` raises the limit")]
    CallDepth {
        /// The limit.
        limit: usize,
    },
    /// On a GPU, the thread of a recursive kernel would outgrow its stack. The sizes of its frames are estimates.
    #[error("the calls need more than a GPU's stack of {limit} bytes; `--stack` raises the limit")]
    StackOverflow {
        /// The size of the stack.
        limit: usize,
    },
    /// The launch exceeded `Limits::memory`, or a stack outgrew its 32-bit addresses.
    #[error("out of simulated memory ({limit} bytes); `--max-memory` raises the limit")]
    MemoryLimit {
        /// The limit.
        limit: usize,
    },
}

/// A memory access that faulted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access {
    /// What it tried to do.
    pub kind: AccessKind,
    /// The state space that it named, or that its generic address points into.
    pub space: Space,
    /// The address within that space.
    pub address: u64,
    /// The size in bytes; for a vector, of all elements.
    pub size: usize,
}

/// A PTX state space that has addresses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    /// Buffers and `.global` variables.
    Global,
    /// Memory of one block.
    Shared,
    /// Read-only variables.
    Const,
    /// Memory of one thread, which includes the parameters of calls.
    Local,
    /// The parameters of the kernel.
    Param,
}

impl Space {
    pub(crate) const NAMES: [(&str, Space); 5] = [
        ("global", Space::Global),
        ("shared", Space::Shared),
        ("const", Space::Const),
        ("local", Space::Local),
        ("param", Space::Param),
    ];
}

impl fmt::Display for Space {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(Space::NAMES[*self as usize].0)
    }
}

/// What an [`Access`] does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AccessKind {
    /// `ld`.
    Load,
    /// `st`.
    Store,
    /// `atom` or `red`.
    Atomic,
}

impl fmt::Display for AccessKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            AccessKind::Load => "load",
            AccessKind::Store => "store",
            AccessKind::Atomic => "atomic",
        })
    }
}

impl fmt::Display for Access {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-byte {} at {} address {:#x}", self.size, self.kind, self.space, self.address)
    }
}

/// The index of a thread or block.
struct Index<'a>(&'a [u32; 3]);

impl fmt::Display for Index<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [x, y, z] = self.0;
        write!(f, "({x}, {y}, {z})")
    }
}

/// Text in parentheses, if there is any.
struct Aside<'a>(&'a Option<String>);

impl fmt::Display for Aside<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.as_ref().map_or(Ok(()), |text| write!(f, " ({text})"))
    }
}

/// Where a thread is that others wait for.
struct Whereabouts<'a>(&'a Option<u32>);

impl fmt::Display for Whereabouts<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Some(line) => write!(f, "waits at line {line}"),
            None => f.write_str("has exited"),
        }
    }
}
