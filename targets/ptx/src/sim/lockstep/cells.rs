//! Memory that a launch writes: each piece of it, with just enough of its past to tell that no two threads race for it.
//!
//! A *ticket* stands for one thread between two barriers. Those of a block are consecutive and grow with time, so two
//! comparisons tell whether a piece was last used by another block, before the last barrier, or since.

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::Stop;
use crate::sim::memory;

/// A cell has 32 bits for its bytes, and 32 for its state.
pub const MAX_GRANULE: usize = 4;
pub const TICKETS: u32 = 1 << 29;
/// Cells are made in chunks of this many, when one of them is first used.
const CHUNK: usize = 1024;
/// The host memory that the cells of all buffers may take.
const MAX_BYTES: usize = 4 << 30;

// A state is one of these two, or a ticket with one of the three roles that follow, and perhaps `WRITTEN`.
const UNTOUCHED: u32 = 0;
/// Several blocks have read it, or `ld.global.nc` has. Nothing may write it.
const FROZEN: u32 = 1;
const READER: u32 = TICKETS;
/// Several threads since one barrier. The ticket is the first since then.
const READERS: u32 = 2 * TICKETS;
const WRITER: u32 = 3 * TICKETS;
const ROLE: u32 = 3 * TICKETS;
/// The ticket's block has written it at some time, so no other may use it.
const WRITTEN: u32 = 4 * TICKETS;

/// Whether there is room to watch buffers of these sizes, in these granules.
pub fn fit(buffers: impl Iterator<Item = (usize, usize)>) -> bool {
    buffers.map(|(size, granule)| size / granule).sum::<usize>() <= MAX_BYTES / size_of::<AtomicU64>()
}

/// The tickets of a block.
#[derive(Clone, Default)]
pub struct Clock {
    all: Range<u32>,
    /// That of thread 0 since the last barrier.
    now: u32,
    threads: u32,
    pub is_used: bool,
}

/// What a thread does with a cell.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Use {
    Load,
    /// A load of what must have been written, as in shared memory.
    LoadWritten,
    /// A load of what must never be written.
    LoadConstant,
    Store,
}

impl Clock {
    pub fn new(all: Range<u32>, threads: u32) -> Self {
        Self { now: all.start, all, threads, is_used: false }
    }

    pub fn pass_barrier(&mut self) -> Result<(), Stop> {
        if std::mem::take(&mut self.is_used) {
            self.now += self.threads;
        }
        if self.now + self.threads <= self.all.end { Ok(()) } else { Err(Stop::Unusual) }
    }

    /// The state in which most such loads find a cell, and leave it.
    #[inline]
    pub fn settled(&self, how: Use) -> u32 {
        if how == Use::LoadWritten { WRITTEN | READERS | self.now } else { FROZEN }
    }

    /// The state after a use by `thread` of the block, unless that may be a fault.
    #[inline]
    fn next(&self, state: u32, thread: u32, how: Use) -> Option<u32> {
        let (own, ticket, role, written) = (self.now + thread, state % TICKETS, state & ROLE, state & WRITTEN);
        let is_foreign = state == FROZEN || state != UNTOUCHED && !self.all.contains(&ticket);
        let is_earlier = state == UNTOUCHED || ticket < self.now;
        let is_own = ticket == own && role != READERS;
        match how {
            Use::Store => (!is_foreign && (is_earlier || is_own)).then_some(WRITTEN | WRITER | own),
            Use::LoadWritten if written == 0 => None,
            _ if is_foreign || how == Use::LoadConstant => (written == 0).then_some(FROZEN),
            _ if is_earlier => Some(written | READER | own),
            _ if is_own => Some(state),
            _ => (role != WRITER).then_some(written | READERS | self.now),
        }
    }
}

/// The cells of a buffer, or of a block's shared memory.
pub struct Cells {
    chunks: Box<[OnceLock<Box<[AtomicU64; CHUNK]>>]>,
    /// The bytes of a cell are 2 to this power. No store is narrower.
    pub shift: u32,
}

impl Cells {
    pub fn new(size: usize, granule: usize) -> Self {
        let chunks = (0..size.div_ceil(granule * CHUNK)).map(|_| OnceLock::new()).collect();
        Self { chunks, shift: granule.trailing_zeros() }
    }

    /// Forgets all states and contents.
    pub fn clear(&mut self) {
        let cells = self.chunks.iter_mut().filter_map(OnceLock::get_mut).flat_map(|chunk| chunk.iter_mut());
        cells.for_each(|cell| *cell.get_mut() = 0);
    }

    /// The cell with this index, of memory that held `before` when the launch began.
    #[inline]
    pub fn cell(&self, index: usize, before: &[u8]) -> &AtomicU64 {
        let make = || {
            let mut pieces = before[(index - index % CHUNK) << self.shift..].chunks(1 << self.shift);
            Box::new(std::array::from_fn(|_| AtomicU64::new(pieces.next().map_or(0, memory::read))))
        };
        &self.chunks[index / CHUNK].get_or_init(make)[index % CHUNK]
    }

    pub fn copy_to(&self, bytes: &mut [u8]) {
        for (chunk, bytes) in self.chunks.iter().zip(bytes.chunks_mut(CHUNK << self.shift)) {
            for (cell, piece) in chunk.get().into_iter().flat_map(|it| it.iter()).zip(bytes.chunks_mut(1 << self.shift))
            {
                memory::write(piece, cell.load(Relaxed));
            }
        }
    }
}

/// Has a thread use a cell, and gives its bytes. A store puts `stored` in their place.
#[inline]
pub fn touch(cell: &AtomicU64, clock: &Clock, thread: u32, how: Use, stored: u32, is_private: bool) -> Option<u32> {
    let mut old = cell.load(Relaxed);
    loop {
        let bytes = if how == Use::Store { stored } else { old as u32 };
        let new = u64::from(clock.next((old >> 32) as u32, thread, how)?) << 32 | u64::from(bytes);
        if is_private {
            cell.store(new, Relaxed);
        } else if new != old
            && let Err(found) = cell.compare_exchange_weak(old, new, Relaxed, Relaxed)
        {
            old = found;
            continue;
        }
        return Some(bytes);
    }
}
