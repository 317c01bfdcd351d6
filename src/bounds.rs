//! Launch bounds, for programs that are built in memory.

use isleta_engine::ir::LaunchBounds;

/// What a kernel promises of its launches, as with CUDA's `__launch_bounds__`. A launch that breaks it is refused.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Bounds(pub(crate) LaunchBounds);

impl Bounds {
    /// No block has more threads than this.
    pub fn threads(max_threads: u32) -> Self {
        let mut bounds = LaunchBounds::default();
        bounds.max_threads = Some(max_threads);
        Self(bounds)
    }

    /// The same, and this many such blocks should be able to run on one multiprocessor at once.
    pub fn threads_and_blocks(max_threads: u32, min_blocks: u32) -> Self {
        let mut bounds = Self::threads(max_threads);
        bounds.0.min_blocks = Some(min_blocks);
        bounds
    }

    /// The same bounds, and no thread should take more registers than this.
    pub fn with_registers(mut self, max_registers: u32) -> Self {
        self.0.max_registers = Some(max_registers);
        self
    }
}
