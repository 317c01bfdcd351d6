//! What a kernel launch is given, whether the simulator or a GPU runs it.

/// The shape of a launch: a grid of blocks of threads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Launch {
    /// The number of blocks along x, y and z.
    pub grid: [u32; 3],
    /// The number of threads in a block along x, y and z.
    pub block: [u32; 3],
    /// The bytes of dynamic shared memory that each block gets.
    pub shared_bytes: u32,
}

/// The value of one kernel parameter, in the plain bytes that a device takes.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Argument {
    /// Little-endian bytes, passed by value.
    Scalar(Vec<u8>),
    /// Global memory, changed in place. Its pointer is aligned to 256 bytes, or as its parameter demands.
    Buffer(Vec<u8>),
    /// A pointer into the buffer of another argument, or just past its end.
    Within {
        /// The position of that argument, counted from 0.
        buffer: usize,
        /// The distance from its start in bytes.
        offset: usize,
    },
}

/// Why CUDA would refuse the shape of a launch.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum DimensionError {
    /// An extent of the grid is zero or too large.
    #[error("the grid's {axis} dimension is {extent}, but must be between 1 and {limit}")]
    Grid {
        /// `x`, `y` or `z`.
        axis: char,
        /// The extent that was asked for.
        extent: u32,
        /// The largest extent along this axis.
        limit: u32,
    },
    /// An extent of the block is zero or too large.
    #[error("the block's {axis} dimension is {extent}, but must be between 1 and {limit}")]
    Block {
        /// `x`, `y` or `z`.
        axis: char,
        /// The extent that was asked for.
        extent: u32,
        /// The largest extent along this axis.
        limit: u32,
    },
    /// Each extent of the block is allowed, but their product is not.
    #[error("the block has {0} threads, but may have at most {MAX_BLOCK_THREADS}")]
    Threads(u32),
    /// The block has more threads than the kernel's `.maxntid` allows.
    #[error("the block has {threads} threads, but the kernel is compiled for at most {limit}")]
    KernelThreads {
        /// The threads that were asked for.
        threads: u32,
        /// The kernel's bound.
        limit: u64,
    },
    /// The block is not the one that the kernel's `.reqntid` demands.
    #[error("the block is {block:?}, but the kernel is compiled for {required:?}")]
    KernelBlock {
        /// The extents that were asked for.
        block: [u32; 3],
        /// Those that the kernel demands.
        required: [u32; 3],
    },
    /// No GPU has that much shared memory for a block.
    #[error("the block has {0} bytes of dynamic shared memory, but may have at most {MAX_SHARED_BYTES}")]
    SharedBytes(u32),
}

/// The stack that each thread of a recursive kernel gets for its calls, unless it is given more.
pub(crate) const RECURSION_STACK_BYTES: usize = 8192;

const MAX_GRID: [u32; 3] = [i32::MAX as u32, 65_535, 65_535];
const MAX_BLOCK: [u32; 3] = [1024, 1024, 64];
const MAX_BLOCK_THREADS: u32 = 1024;
const MAX_SHARED_BYTES: u32 = 227 << 10;

impl Launch {
    /// One block of one thread.
    pub const SINGLE_THREAD: Launch = Launch::new([1; 3], [1; 3]);

    /// That many blocks, of that many threads each.
    pub const fn new(grid: [u32; 3], block: [u32; 3]) -> Self {
        Self { grid, block, shared_bytes: 0 }
    }

    /// The same with that many bytes of dynamic shared memory for each block.
    pub const fn with_shared_bytes(self, shared_bytes: u32) -> Self {
        Self { shared_bytes, ..self }
    }

    /// Checks the dimensions against the limits that all current NVIDIA GPUs share.
    pub(crate) fn validate(&self) -> Result<(), DimensionError> {
        for (index, axis) in ['x', 'y', 'z'].into_iter().enumerate() {
            let (extent, limit) = (self.grid[index], MAX_GRID[index]);
            if !(1..=limit).contains(&extent) {
                return Err(DimensionError::Grid { axis, extent, limit });
            }
            let (extent, limit) = (self.block[index], MAX_BLOCK[index]);
            if !(1..=limit).contains(&extent) {
                return Err(DimensionError::Block { axis, extent, limit });
            }
        }
        if self.shared_bytes > MAX_SHARED_BYTES {
            return Err(DimensionError::SharedBytes(self.shared_bytes));
        }
        match self.block.iter().product() {
            ..=MAX_BLOCK_THREADS => Ok(()),
            threads => Err(DimensionError::Threads(threads)),
        }
    }
}

/// What a kernel declares of the blocks that it runs in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct BlockBounds {
    /// `.maxntid`, of whose extents only the product counts.
    pub largest: Option<[u32; 3]>,
    /// `.reqntid`.
    pub required: Option<[u32; 3]>,
}

impl BlockBounds {
    /// The launch must be valid.
    pub fn check(self, &Launch { block, .. }: &Launch) -> Result<(), DimensionError> {
        let threads: u32 = block.iter().product();
        let limit = self.largest.map(|extents| extents.into_iter().map(u64::from).fold(1, u64::saturating_mul));
        match (limit, self.required) {
            (Some(limit), _) if limit < threads.into() => Err(DimensionError::KernelThreads { threads, limit }),
            (_, Some(required)) if required != block => Err(DimensionError::KernelBlock { block, required }),
            _ => Ok(()),
        }
    }
}

impl Argument {
    /// The position of the argument that holds its bytes, and its offset in those, if its own position is `index`.
    pub(crate) fn target(&self, index: usize) -> (usize, usize) {
        if let Argument::Within { buffer, offset } = *self { (buffer, offset) } else { (index, 0) }
    }

    /// Gives up the scalar's value or the buffer's contents.
    pub fn into_bytes(self) -> Vec<u8> {
        match self {
            Argument::Scalar(bytes) | Argument::Buffer(bytes) => bytes,
            Argument::Within { .. } => Vec::new(),
        }
    }

    /// The bytes of the scalar, or the contents of the buffer. A pointer into another buffer has none.
    pub fn bytes(&self) -> &[u8] {
        match self {
            Argument::Scalar(bytes) | Argument::Buffer(bytes) => bytes,
            Argument::Within { .. } => &[],
        }
    }
}
