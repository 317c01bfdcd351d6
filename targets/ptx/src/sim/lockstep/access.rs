//! Loads and stores of a warp. The lanes whose addresses lie in one buffer or variable are served together.

use std::sync::atomic::Ordering::Relaxed;

use super::cells::{Cells, Clock, MAX_GRANULE, Use, touch};
use super::warp::Warp;
use super::{Block, Stop};
use crate::sim::code::{Address, Manner, Slot, Target, Transfer};
use crate::sim::computation::Lanes;
use crate::sim::error::{Access, AccessKind};
use crate::sim::layout::Space;
use crate::sim::memory::{self, Store};
use crate::sim::warp::{WARP_SIZE, lanes_of};

/// Lanes whose accesses lie in one store, and where in that each starts.
struct Party {
    /// Nothing stands for each lane's local memory, and the positions are then addresses.
    store: Option<Store>,
    lanes: u32,
    positions: Lanes,
}

/// Watched memory, as one party uses it.
struct Watched<'w> {
    cells: &'w Cells,
    before: &'w [u8],
    clock: &'w Clock,
    /// No other block can see it.
    is_private: bool,
}

impl<'a> Warp<'a> {
    /// The addresses are taken first, since a load may change the register that they come from.
    fn addresses(&self, Address { base, offset, mask, .. }: Address) -> Lanes {
        self.registers[base.0 as usize].map(|base| base.wrapping_add(offset) & mask)
    }

    pub fn load(&mut self, load: &Transfer<Target>, mut lanes: u32, block: &mut Block<'_, 'a>) -> Result<(), Stop> {
        let (addresses, size) = (self.addresses(load.address), load.ty.bytes());
        let whole = size * load.elements.len();
        while lanes != 0 {
            let party = block.party(&addresses, load.address.space, lanes, whole)?;
            lanes &= !party.lanes;
            for (index, target) in load.elements.iter().enumerate() {
                let mut values = party.positions.map(|position| position.wrapping_add((index * size) as u64));
                match party.store {
                    None => lanes_of(party.lanes).try_for_each(|lane| {
                        let bytes = self.local(lane, AccessKind::Load, party.positions[lane], whole, block)?;
                        values[lane] = memory::read(&bytes[index * size..][..size]);
                        Ok(())
                    })?,
                    Some(store) => block.read(store, load.manner, size, (self.first, party.lanes), &mut values)?,
                }
                if load.ty.is_signed() {
                    values = values.map(|value| load.ty.extend(value));
                }
                target.write_lanes(&mut self.registers, party.lanes, &values);
            }
        }
        Ok(())
    }

    pub fn store(&mut self, store: &Transfer<Slot>, mut lanes: u32, block: &mut Block<'_, 'a>) -> Result<(), Stop> {
        let (addresses, size) = (self.addresses(store.address), store.ty.bytes());
        let whole = size * store.elements.len();
        while lanes != 0 {
            let party = block.party(&addresses, store.address.space, lanes, whole)?;
            lanes &= !party.lanes;
            for (index, source) in store.elements.iter().enumerate() {
                let values = self.registers[source.0 as usize];
                let Some(place) = party.store else {
                    for lane in lanes_of(party.lanes) {
                        let bytes = self.local(lane, AccessKind::Store, party.positions[lane], whole, block)?;
                        memory::write(&mut bytes[index * size..][..size], values[lane]);
                    }
                    continue;
                };
                let watched = block.watched(place).filter(|watched| 1 << watched.cells.shift <= size);
                let watched = watched.ok_or(match place {
                    Store::Buffer(_) | Store::Shared => Stop::Watch(place, size.min(MAX_GRANULE)),
                    Store::Variables | Store::Constants | Store::Params => Stop::Unusual,
                })?;
                for lane in lanes_of(party.lanes) {
                    let position = party.positions[lane] as usize + index * size;
                    watched.write(position, size, self.first + lane as u32, values[lane]).ok_or(Stop::Unusual)?;
                }
            }
        }
        Ok(())
    }

    fn local(
        &mut self,
        lane: usize,
        kind: AccessKind,
        address: u64,
        size: usize,
        block: &Block<'_, 'a>,
    ) -> Result<&mut [u8], Stop> {
        let (access, is_checked) = (Access { kind, space: Space::Local, address, size }, block.memory().checks_locals);
        self.locals.get_mut(lane).and_then(|local| local.reach(access, is_checked).ok()).ok_or(Stop::Unusual)
    }
}

impl<'c, 'a> Block<'c, 'a> {
    fn memory(&self) -> &'c memory::Memory<'a> {
        &self.attempt.context.memory
    }

    /// The first of `lanes`, and those that reach the same buffer or variable.
    #[inline]
    fn party(&self, addresses: &Lanes, space: Option<Space>, lanes: u32, size: usize) -> Result<Party, Stop> {
        let first = addresses[lanes.trailing_zeros() as usize];
        let window = space.map_or_else(|| Space::of_generic(first).window(), |_| 0);
        let (store, extent, storage) = match space.unwrap_or_else(|| Space::of_generic(first)) {
            Space::Local => (None, Space::Local.addresses(), Space::Local.addresses().start),
            space => {
                let (store, extent, storage) = self.memory().extent(space, first - window).ok_or(Stop::Unusual)?;
                (Some(store), extent, storage as u64)
            }
        };
        // Shared variables are packed, so their aligned words may straddle cells.
        if store == Some(Store::Shared) && (extent.start ^ storage) & ((1 << self.shared.shift) - 1) != 0 {
            return Err(Stop::Watch(Store::Shared, 1 << (self.shared.shift - 1)));
        }
        let last = (extent.end - extent.start).checked_sub(size as u64).ok_or(Stop::Unusual)?;
        let offsets = addresses.map(|address| address.wrapping_sub(window + extent.start));
        // Not zero for an access that is misaligned or lies outside. No extent is so large that the sign could mislead.
        let flaw = |lane: usize| {
            addresses[lane] & (size as u64 - 1) | (offsets[lane] | last.wrapping_sub(offsets[lane])) >> 63
        };
        let inside = if (0..WARP_SIZE).fold(0, |any, lane| any | flaw(lane)) == 0 {
            lanes
        } else {
            lanes_of(lanes).fold(0, |inside, lane| inside | u32::from(flaw(lane) == 0) << lane)
        };
        if inside >> lanes.trailing_zeros() & 1 == 0 {
            return Err(Stop::Unusual);
        }
        Ok(Party { store, lanes: inside, positions: offsets.map(|offset| offset.wrapping_add(storage)) })
    }

    fn watched(&mut self, store: Store) -> Option<Watched<'_>> {
        let before = self.memory().bytes(store);
        let (cells, clock) = match store {
            Store::Shared => (&self.shared, &mut self.clocks[0]),
            Store::Buffer(index) => (self.attempt.buffers[index].as_ref()?, &mut self.clocks[1]),
            Store::Variables | Store::Constants | Store::Params => return None,
        };
        clock.is_used = true;
        Some(Watched { cells, before, clock, is_private: store == Store::Shared })
    }

    /// Replaces the position in each of `lanes` by what is there. Lane 0 is the thread `first`.
    #[inline]
    fn read(
        &mut self,
        store: Store,
        manner: Manner,
        size: usize,
        (first, lanes): (u32, u32),
        values: &mut Lanes,
    ) -> Result<(), Stop> {
        let bytes = self.memory().bytes(store);
        let Some(watched) = self.watched(store) else {
            match size {
                4 => read_plain::<4>(bytes, lanes, values),
                8 => read_plain::<8>(bytes, lanes, values),
                2 => read_plain::<2>(bytes, lanes, values),
                _ => read_plain::<1>(bytes, lanes, values),
            }
            return Ok(());
        };
        let how = match (store, manner) {
            (Store::Shared, _) => Use::LoadWritten,
            (_, Manner::NonCoherent) => Use::LoadConstant,
            _ => Use::Load,
        };
        let (settled, shift) = (watched.clock.settled(how), watched.cells.shift);
        for lane in lanes_of(lanes) {
            let position = values[lane] as usize;
            let cell = watched.cells.cell(position >> shift, watched.before).load(Relaxed);
            values[lane] = if size == 1 << shift && (cell >> 32) as u32 == settled {
                u64::from(cell as u32)
            } else {
                watched.read(position, size, first + lane as u32, how).ok_or(Stop::Unusual)?
            };
        }
        Ok(())
    }
}

#[inline]
fn read_plain<const SIZE: usize>(bytes: &[u8], lanes: u32, values: &mut Lanes) {
    for lane in lanes_of(lanes) {
        let (mut word, position) = ([0; 8], values[lane] as usize);
        word[..SIZE].copy_from_slice(&bytes[position..position + SIZE]);
        values[lane] = u64::from_le_bytes(word);
    }
}

impl Watched<'_> {
    #[inline(never)]
    fn read(&self, position: usize, size: usize, thread: u32, how: Use) -> Option<u64> {
        let (shift, mut value) = (self.cells.shift, 0);
        for index in (position >> shift..=(position + size - 1) >> shift).rev() {
            let bytes = touch(self.cells.cell(index, self.before), self.clock, thread, how, 0, self.is_private)?;
            value = value << (8 << shift) | u64::from(bytes);
        }
        Some(value >> (8 * (position % (1 << shift))) & u64::MAX >> (64 - 8 * size))
    }

    fn write(&self, position: usize, size: usize, thread: u32, mut value: u64) -> Option<()> {
        let (shift, bits) = (self.cells.shift, 8 << self.cells.shift);
        for index in position >> shift..(position + size) >> shift {
            let piece = value as u32 & u32::MAX >> (32 - bits);
            touch(self.cells.cell(index, self.before), self.clock, thread, Use::Store, piece, self.is_private)?;
            value >>= bits;
        }
        Some(())
    }
}
