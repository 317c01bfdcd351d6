//! The objects that addresses lead to. Each lies far from the next, so that an access beside one meets no other.

use isleta_dsl::Space;

use crate::history::{Clock, History, Manner};
use crate::value::{Byte, State};
use crate::{Checked, undecided, undefined};

/// In all objects of one space. Following a byte takes about 50.
const MAX_BYTES: u64 = 8 << 20;
/// The spaces in the order of their windows, which are this many bits wide. All beyond them is global.
const WINDOWS: [Space; 4] = [Space::Global, Space::Shared, Space::Constant, Space::Local];
const WINDOW_BITS: u32 = 44;

/// Where objects lie. What differs between the two depends on addresses, which the program does not fix.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Placement {
    /// At round addresses, each above the last.
    Rising,
    /// With no more alignment than is promised, each below the last, and with the opposite high bits.
    Falling,
}

pub fn window(space: Space) -> u64 {
    (WINDOWS.iter().position(|&other| other == space).unwrap_or(0) as u64) << WINDOW_BITS
}

pub fn space_of(address: u64) -> Space {
    WINDOWS.get((address >> WINDOW_BITS) as usize).copied().unwrap_or(Space::Global)
}

pub struct Object {
    start: u64,
    pub bytes: Vec<Byte>,
    /// By byte, once other threads could have met it.
    history: Vec<History>,
    pub is_readonly: bool,
}

/// The objects of one space, in the order of their making.
pub struct Region {
    space: Space,
    placement: Placement,
    objects: Vec<Object>,
    bytes: u64,
    /// A load may meet a byte that nothing has written.
    pub is_lenient: bool,
}

impl Region {
    pub fn new(space: Space, placement: Placement) -> Self {
        Self { space, placement, objects: Vec::new(), bytes: 0, is_lenient: false }
    }

    /// Gives the generic address of a new object that is full of `filler`.
    pub fn add(&mut self, size: u64, align: u64, filler: Byte) -> Checked<u64> {
        self.bytes = self.bytes.saturating_add(size);
        if self.bytes > MAX_BYTES {
            return undecided(format!("it has more than {MAX_BYTES} bytes of {} memory", self.space.name()));
        }
        // Other addresses than global ones fit 31 bits.
        let (gap, span) = if self.space == Space::Global { (1 << 26, 1 << 43) } else { (1 << 10, 1 << 31) };
        let is_high = (self.space, self.placement) == (Space::Global, Placement::Falling);
        let (base, last) = (if is_high { (1 << 56) - span } else { window(self.space) }, self.objects.last());
        let start = match self.placement {
            Placement::Rising => {
                let end = last.map_or(base + span / 16, |last| last.start + last.bytes.len() as u64);
                (end + gap).next_multiple_of(align.max(gap))
            }
            Placement::Falling => {
                let below =
                    last.map_or(base + span - span / 16, |last| last.start).saturating_sub(gap + size + 2 * align);
                below & !(2 * align - 1) | align
            }
        };
        if !(base + gap..base + span).contains(&start) {
            return undecided(format!("it has too many objects in {} memory", self.space.name()));
        }
        self.objects.push(Object {
            start,
            bytes: vec![filler; size as usize],
            history: Vec::new(),
            is_readonly: false,
        });
        Ok(start)
    }

    pub fn count(&self) -> usize {
        self.objects.len()
    }

    /// Keeps only the first objects.
    pub fn truncate(&mut self, count: usize) {
        self.bytes -= self.objects.drain(count..).map(|object| object.bytes.len() as u64).sum::<u64>();
    }

    /// The object in which these bytes lie, and their offset there.
    pub fn find(&mut self, address: u64, size: u64) -> Checked<(&mut Object, usize)> {
        let index = match self.placement {
            Placement::Rising => self.objects.partition_point(|object| object.start <= address).wrapping_sub(1),
            Placement::Falling => self.objects.partition_point(|object| object.start > address),
        };
        let holds_them =
            |object: &&mut Object| (address - object.start).saturating_add(size) <= object.bytes.len() as u64;
        match self.objects.get_mut(index).filter(holds_them) {
            Some(object) => {
                let offset = (address - object.start) as usize;
                Ok((object, offset))
            }
            None => undefined("an access is out of bounds"),
        }
    }

    /// Without a manner, the write that follows stands for the read too.
    pub fn read(&mut self, address: u64, size: u64, clock: &Clock, manner: Option<Manner>) -> Checked<&[Byte]> {
        let (is_lenient, is_shared) = (self.is_lenient, matches!(self.space, Space::Global | Space::Shared));
        let (object, offset) = self.find(address, size)?;
        let range = offset..offset + size as usize;
        if let Some(manner) = manner.filter(|_| is_shared && !object.is_readonly) {
            object.history.resize(object.bytes.len(), History::default());
            object.history[range.clone()].iter_mut().try_for_each(|history| history.read(clock, manner))?;
        }
        match &object.bytes[range] {
            bytes if is_lenient || bytes.iter().all(|byte| byte.state != State::Unwritten) => Ok(bytes),
            _ => undefined("it reads what nothing has written"),
        }
    }

    pub fn write(&mut self, address: u64, bytes: &[Byte], clock: &Clock, manner: Manner) -> Checked<()> {
        let space = self.space;
        let (object, offset) = self.find(address, bytes.len() as u64)?;
        let range = offset..offset + bytes.len();
        if object.is_readonly || space == Space::Constant {
            return undefined("it writes constant memory");
        } else if space == Space::Local {
            object.bytes[range].copy_from_slice(bytes);
            return if manner == Manner::Plain { Ok(()) } else { undecided("it has an atomic access to a slot") };
        }
        object.history.resize(object.bytes.len(), History::default());
        for ((own, history), &byte) in object.bytes[range.clone()].iter_mut().zip(&mut object.history[range]).zip(bytes)
        {
            *own = match (history.write(clock, manner)?, byte.state) {
                (_, State::Poison) => return undefined("it stores poison"),
                (false, _) => Byte::OPEN,
                (true, State::Unwritten) if space == Space::Global => Byte::OPEN,
                (true, _) => byte,
            };
        }
        Ok(())
    }
}
