//! The memory of a launch, and the checks on every access to it.

use super::code::{Address, Function, Module};
use super::error::{Access, AccessKind, FaultKind};
use super::layout::{Layout, Space};
use super::types::UNDEFINED_BYTE;
use crate::launch::Argument;

/// Argument `n` owns the global addresses whose bits from here up are `FIRST_BUFFER + n`.
const BUFFER_SHIFT: u32 = 40;
const FIRST_BUFFER: u64 = 0x100;
/// Where a buffer starts among its addresses: in the middle, and aligned to 256 bytes but no more.
const BUFFER_START: u64 = (1 << (BUFFER_SHIFT - 1)) + 256;

fn buffer_address(index: usize) -> u64 {
    ((FIRST_BUFFER + index as u64) << BUFFER_SHIFT) + BUFFER_START
}

/// The argument that owns `address`, which need not exist.
fn buffer_index(address: u64) -> Option<usize> {
    (address >> BUFFER_SHIFT).checked_sub(FIRST_BUFFER).map(|index| index as usize)
}

/// Counts host memory against `Limits::memory`.
pub struct Budget {
    limit: usize,
    used: usize,
}

impl Budget {
    pub fn reserve(&mut self, bytes: usize) -> Result<(), FaultKind> {
        self.used = self.used.checked_add(bytes).filter(|&used| used <= self.limit).ok_or_else(|| self.exceeded())?;
        Ok(())
    }

    pub fn release(&mut self, bytes: usize) {
        self.used -= bytes;
    }

    pub fn exceeded(&self) -> FaultKind {
        FaultKind::MemoryLimit { limit: self.limit }
    }
}

/// The variables of one space.
struct Segment<'a> {
    layout: &'a Layout,
    bytes: Vec<u8>,
}

/// All memory that threads share.
pub struct Memory<'a> {
    pub budget: Budget,
    arguments: &'a mut [Argument],
    global: Segment<'a>,
    shared: Segment<'a>,
    constant: Segment<'a>,
    params: Segment<'a>,
}

impl<'a> Memory<'a> {
    /// The arguments must fit the parameters of `kernel`.
    pub fn new(
        module: &'a Module,
        kernel: &'a Function,
        arguments: &'a mut [Argument],
        limit: usize,
    ) -> Result<Self, FaultKind> {
        let mut budget = Budget { limit, used: 0 };
        let mut segment =
            |layout: &'a Layout| budget.reserve(layout.bytes).map(|()| Segment { layout, bytes: layout.instantiate() });
        let (global, shared, constant) =
            (segment(&module.global)?, segment(&module.shared)?, segment(&module.constant)?);
        let mut params = segment(&kernel.kernel_params)?;
        for (index, (argument, region)) in arguments.iter().zip(&params.layout.regions).enumerate() {
            let param = &mut params.bytes[region.storage.clone()];
            match argument {
                Argument::Scalar(bytes) => param.copy_from_slice(bytes),
                Argument::Buffer(_) => param.copy_from_slice(&buffer_address(index).to_le_bytes()),
            }
        }
        Ok(Memory { budget, arguments, global, shared, constant, params })
    }

    /// Makes shared memory undefined, as a new block finds it.
    pub fn start_block(&mut self) {
        self.shared.bytes.fill(UNDEFINED_BYTE);
    }

    /// The bytes that an access reaches, if it is allowed.
    #[inline]
    pub fn reach<'m>(&'m mut self, local: &'m mut LocalMemory<'_>, access: Access) -> Result<&'m mut [u8], FaultKind> {
        // Sizes are powers of two.
        if access.address & (access.size as u64 - 1) != 0 {
            return Err(FaultKind::Misaligned(access));
        }
        let segment = match (access.space, access.kind) {
            (Space::Local, AccessKind::Atomic) => return Err(FaultKind::LocalAtomic(access)),
            (Space::Local, _) => return local.reach(access),
            (Space::Global, _) => match buffer_index(access.address) {
                Some(index) => return reach_buffer(self.arguments, index, access),
                None => &mut self.global,
            },
            (Space::Shared, _) => &mut self.shared,
            (Space::Const, AccessKind::Load) => &mut self.constant,
            (Space::Param, AccessKind::Load) => &mut self.params,
            (Space::Const | Space::Param, _) => return Err(FaultKind::ReadOnly(access)),
        };
        reach_variable(segment.layout, access.space.addresses().start, &mut segment.bytes, access)
    }
}

#[inline]
fn reach_buffer(arguments: &mut [Argument], index: usize, access: Access) -> Result<&mut [u8], FaultKind> {
    let Some(Argument::Buffer(bytes)) = arguments.get_mut(index) else {
        return Err(FaultKind::OutOfBounds { access, nearest: None });
    };
    let (offset, size) = (access.address.wrapping_sub(buffer_address(index)) as i64, bytes.len());
    usize::try_from(offset).ok().and_then(|start| bytes.get_mut(start..)?.get_mut(..access.size)).ok_or_else(|| {
        let nearest = Some(format!("offset {offset} of argument {index}, which has {size} bytes"));
        FaultKind::OutOfBounds { access, nearest }
    })
}

/// Reaches into `layout`, which starts at the address `start` and is stored in `bytes`.
#[inline]
fn reach_variable<'m>(
    layout: &Layout,
    start: u64,
    bytes: &'m mut [u8],
    access: Access,
) -> Result<&'m mut [u8], FaultKind> {
    let offset = access.address.wrapping_sub(start);
    match layout.find(offset, access.size) {
        Some(storage) => Ok(&mut bytes[storage]),
        None => Err(FaultKind::OutOfBounds { access, nearest: layout.describe(offset) }),
    }
}

impl Address {
    /// The access that an instruction makes through this address.
    #[inline]
    pub fn access(self, registers: &[u64], kind: AccessKind, size: usize) -> Access {
        let value = self.value(registers);
        let space = self.space.unwrap_or_else(|| Space::of_generic(value));
        let address = if self.space.is_some() { value } else { value - space.window() };
        Access { kind, space, address, size }
    }
}

/// The local variables of one call.
struct LocalFrame<'a> {
    layout: &'a Layout,
    start_address: u64,
    storage_start: usize,
}

/// The local memory of one thread: a stack of frames at rising addresses.
#[derive(Default)]
pub struct LocalMemory<'a> {
    frames: Vec<LocalFrame<'a>>,
    bytes: Vec<u8>,
}

impl<'a> LocalMemory<'a> {
    /// Adds a frame of undefined bytes and gives its address, unless the addresses have run out.
    pub fn push(&mut self, layout: &'a Layout) -> Option<u64> {
        let addresses = Space::Local.addresses();
        let free = self.frames.last().map_or(addresses.start, |frame| frame.start_address + frame.layout.extent);
        let start_address = free.next_multiple_of(layout.start_alignment.max(1));
        if start_address + layout.extent > addresses.end {
            return None;
        }
        self.frames.push(LocalFrame { layout, start_address, storage_start: self.bytes.len() });
        self.bytes.resize(self.bytes.len() + layout.bytes, UNDEFINED_BYTE);
        Some(start_address)
    }

    pub fn pop(&mut self) {
        if let Some(frame) = self.frames.pop() {
            self.bytes.truncate(frame.storage_start);
        }
    }

    /// The variables of the last frame but one, and those of the last.
    pub fn caller_and_callee(&mut self) -> (&mut [u8], &mut [u8]) {
        let [caller, callee] = self.frames.last_chunk().expect("a call has two frames");
        self.bytes[caller.storage_start..].split_at_mut(callee.storage_start - caller.storage_start)
    }

    fn reach(&mut self, access: Access) -> Result<&mut [u8], FaultKind> {
        let below = self.frames.partition_point(|frame| frame.start_address <= access.address);
        let frame = &self.frames[below.saturating_sub(1)];
        reach_variable(frame.layout, frame.start_address, &mut self.bytes[frame.storage_start..], access)
    }
}

/// Reads a little-endian value of 1, 2, 4 or 8 bytes.
#[inline]
pub fn read(bytes: &[u8]) -> u64 {
    match *bytes {
        [a, b, c, d] => u32::from_le_bytes([a, b, c, d]).into(),
        [a, b, c, d, e, f, g, h] => u64::from_le_bytes([a, b, c, d, e, f, g, h]),
        _ => bytes.iter().rev().fold(0, |high, &byte| high << 8 | u64::from(byte)),
    }
}

/// Writes as many low bytes of `value` as fit.
#[inline]
pub fn write(bytes: &mut [u8], value: u64) {
    bytes.copy_from_slice(&value.to_le_bytes()[..bytes.len()]);
}
