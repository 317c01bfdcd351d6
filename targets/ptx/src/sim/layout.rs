//! Where variables lie in the simulated address spaces.
//!
//! The layout is made to expose mistakes. Variables have gaps between them, each is aligned as it asks and no
//! better, and the spaces use different ranges, so that an address is valid in at most one of them. Only the
//! variables themselves take host memory.

use std::ops::Range;

pub use crate::error::Space;

/// Generic addresses from here on are windows of 4 GiB onto the spaces other than global memory.
const WINDOWS: u64 = 0x7f00 << 32;

/// The shared memory whose size the launch gives starts just above this address, which lies below the variables.
pub const DYNAMIC_SHARED: u64 = (1 << 26) - (1 << 20);

impl Space {
    /// The addresses within the space that variables may take.
    pub(super) fn addresses(self) -> Range<u64> {
        match self {
            Space::Global => 1 << 36..1 << 39,
            Space::Param => 1 << 20..1 << 25,
            Space::Shared => 1 << 26..1 << 27,
            Space::Const => 1 << 27..1 << 28,
            Space::Local => 1 << 28..1 << 32,
        }
    }

    /// What an address within the space lacks to be a generic address.
    pub(super) fn window(self) -> u64 {
        if self == Space::Global { 0 } else { WINDOWS + ((self as u64) << 32) }
    }

    /// The space that a generic address points into.
    #[inline]
    pub(super) fn of_generic(address: u64) -> Space {
        let index = address.wrapping_sub(WINDOWS) >> 32;
        Space::NAMES.get(index as usize).map_or(Space::Global, |&(_, space)| space)
    }
}

/// One variable.
pub struct Region {
    pub name: String,
    /// Its address, relative to the start of the layout.
    pub offset: u64,
    /// Where its bytes are in the storage of the layout.
    pub storage: Range<usize>,
}

/// The variables of one space of a module, or of one function's frame.
#[derive(Default)]
pub struct Layout {
    /// In order of their addresses.
    pub regions: Vec<Region>,
    /// The addresses used, with the gaps.
    pub extent: u64,
    /// The host memory used.
    pub bytes: usize,
    /// The start of the layout must be a multiple of this.
    pub start_alignment: u64,
    /// Initial values, each with its position in the storage.
    pub initializers: Vec<(usize, Vec<u8>)>,
}

/// The least distance between variables. A variable is also followed by a gap of its own size.
const GAP: u64 = 4096;

impl Layout {
    /// Adds a variable, unless `space` has no room for it.
    pub fn place(&mut self, space: Space, name: &str, size: u64, align: u64) -> Option<&Region> {
        let addresses = space.addresses();
        let offset = (self.extent + GAP).next_multiple_of(2 * align) + align;
        let extent = size.checked_mul(2)?.checked_add(offset).filter(|&end| end <= addresses.end - addresses.start)?;
        let storage = self.bytes..self.bytes.checked_add(usize::try_from(size).ok()?)?;
        (self.extent, self.bytes) = (extent, storage.end);
        self.start_alignment = self.start_alignment.max(2 * align);
        self.regions.push(Region { name: name.to_owned(), offset, storage });
        self.regions.last()
    }

    /// The last variable that starts at or before `offset`.
    #[inline]
    pub fn region_before(&self, offset: u64) -> Option<&Region> {
        self.regions[..self.regions.partition_point(|region| region.offset <= offset)].last()
    }

    /// Where in the storage the `size` bytes at `offset` are, if one variable holds them all.
    #[inline]
    pub fn find(&self, offset: u64, size: usize) -> Option<Range<usize>> {
        let region = self.region_before(offset)?;
        let start = region.storage.start.checked_add(usize::try_from(offset - region.offset).ok()?)?;
        let end = start.checked_add(size)?;
        (end <= region.storage.end).then_some(start..end)
    }

    /// Describes `offset` by the variable that is closest to it, unless it is far from all.
    pub fn describe(&self, offset: u64) -> Option<String> {
        let distance = |region: &&Region| {
            offset.abs_diff(offset.clamp(region.offset, region.offset + region.storage.len() as u64))
        };
        let region = self.regions.iter().min_by_key(distance).filter(|_| offset < self.extent + GAP)?;
        let within = offset.wrapping_sub(region.offset) as i64;
        Some(format!("offset {within} of `{}`, which has {} bytes", region.name, region.storage.len()))
    }

    /// Fresh storage: the initial values, and zeros elsewhere.
    pub fn instantiate(&self) -> Vec<u8> {
        let mut storage = vec![0; self.bytes];
        for (start, bytes) in &self.initializers {
            storage[*start..][..bytes.len()].copy_from_slice(bytes);
        }
        storage
    }
}
