//! The memory of a launch, and the checks on every access to it.

use std::ops::Range;

use super::code::{Address, Module};
use super::copies::Copies;
use super::error::{Access, AccessKind, FaultKind};
use super::hazards::{NonCoherentWatch, Origin, check_written};
use super::heap::{HEAP_ADDRESSES, Heap};
use super::layout::{Layout, Region, Space};
use super::local::LocalMemory;
use super::order::Order;
use super::races::RaceWatch;
use super::types::UNDEFINED_BYTE;
use super::{Kernel, Limits};
use crate::launch::{Argument, Launch};
use crate::text::STATUS_WORD;

/// Argument `n` owns the global addresses whose bits from here up are `FIRST_BUFFER + n`.
const BUFFER_SHIFT: u32 = 40;
const FIRST_BUFFER: u64 = 0x100;

/// A buffer starts in the middle of its addresses, aligned as it must be and no better.
fn buffer_address(index: usize, align: usize) -> u64 {
    ((FIRST_BUFFER + index as u64) << BUFFER_SHIFT) + (1 << (BUFFER_SHIFT - 1)) + align as u64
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

    pub fn has_room_for(&self, bytes: usize) -> bool {
        bytes <= self.limit - self.used
    }

    pub fn release(&mut self, bytes: usize) {
        self.used -= bytes;
    }

    pub fn exceeded(&self) -> FaultKind {
        FaultKind::MemoryLimit { limit: self.limit }
    }
}

/// The variables of a space that threads only read.
struct Segment<'a> {
    layout: &'a Layout,
    bytes: Vec<u8>,
}

impl Segment<'_> {
    #[inline]
    fn reach(&mut self, access: Access) -> Result<&mut [u8], FaultKind> {
        Ok(&mut self.bytes[find_variable(self.layout, access.space.addresses().start, access)?])
    }
}

/// What outlasts a launch: the `.global` variables and the heap.
pub struct Globals {
    pub variables: Vec<u8>,
    pub heap: Heap,
}

/// A run of bytes that holds one buffer, or all variables of a kind.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Store {
    Buffer(usize),
    Variables,
    Shared,
    Constants,
    Params,
}

/// All memory that threads share.
pub struct Memory<'a> {
    pub budget: Budget,
    pub globals: &'a mut Globals,
    pub copies: Copies,
    /// Each is absent if there is nothing to watch for.
    race_watch: Option<RaceWatch<'a>>,
    non_coherent_watch: Option<NonCoherentWatch>,
    checks_hazards: bool,
    pub checks_locals: bool,
    arguments: &'a mut [Argument],
    /// For each argument, the address that it has if it is a buffer.
    buffer_addresses: Vec<u64>,
    global_layout: &'a Layout,
    /// Where among the global variables the status word of traps is. It is empty if the module has none.
    status_word: Range<usize>,
    shared_layout: &'a Layout,
    /// The shared variables, followed by the dynamic shared memory.
    shared: Vec<u8>,
    is_shared_written: Vec<bool>,
    dynamic_shared_start: u64,
    constant: Segment<'a>,
    params: Segment<'a>,
}

impl<'a> Memory<'a> {
    /// The arguments must fit the parameters of `kernel`. The `globals` are made if no earlier launch has left them.
    pub fn new(
        module: &'a Module,
        kernel: &Kernel,
        launch: &'a Launch,
        arguments: &'a mut [Argument],
        limits: &Limits,
        globals: &'a mut Option<Globals>,
    ) -> Result<Self, FaultKind> {
        let mut budget = Budget { limit: limits.memory, used: 0 };
        let layouts =
            [&module.global, &module.shared, &module.constant, &module.functions[kernel.function].kernel_params];
        layouts.iter().try_for_each(|layout| budget.reserve(layout.bytes))?;
        let [global_layout, shared_layout, constant, params] = layouts;
        let [constant, mut params] = [constant, params].map(|layout| Segment { layout, bytes: layout.instantiate() });

        let globals = globals
            .get_or_insert_with(|| Globals { variables: global_layout.instantiate(), heap: Heap::new(limits.heap) });
        let is_status = |region: &&Region| region.name == STATUS_WORD && region.storage.len() == size_of::<u64>();
        let status_word = global_layout.regions.iter().find(is_status).map_or(0..0, |region| region.storage.clone());
        globals.variables[status_word.clone()].fill(0);

        let aligns = kernel.buffer_aligns(arguments).into_iter().enumerate();
        let buffer_addresses: Vec<_> = aligns.map(|(index, align)| buffer_address(index, align)).collect();
        for (index, (argument, region)) in arguments.iter().zip(&params.layout.regions).enumerate() {
            let param = &mut params.bytes[region.storage.clone()];
            match argument {
                Argument::Scalar(bytes) => param.copy_from_slice(bytes),
                Argument::Buffer(_) => write(param, buffer_addresses[index]),
                &Argument::Within { buffer, offset } => write(param, buffer_addresses[buffer] + offset as u64),
            }
        }
        let can_race = limits.checks_hazards && (launch.grid, launch.block) != ([1; 3], [1; 3]);
        let shared_bytes = shared_layout.bytes + launch.shared_bytes as usize;
        Ok(Memory {
            budget,
            globals,
            copies: Copies::default(),
            race_watch: can_race.then(|| RaceWatch::new(launch, module.has_warp_barrier)),
            non_coherent_watch: (limits.checks_hazards && module.has_non_coherent_load).then(NonCoherentWatch::default),
            checks_hazards: limits.checks_hazards,
            checks_locals: limits.checks_hazards && !module.may_read_unwritten_locals,
            arguments,
            buffer_addresses,
            global_layout,
            status_word,
            shared_layout,
            shared: vec![0; shared_bytes],
            is_shared_written: vec![false; shared_bytes],
            dynamic_shared_start: module.dynamic_shared_start(),
            constant,
            params,
        })
    }

    /// Makes shared memory undefined, as a new block finds it.
    pub fn start_block(&mut self) {
        self.shared.fill(UNDEFINED_BYTE);
        self.is_shared_written.fill(false);
        self.budget.release(std::mem::take(&mut self.copies).bytes());
        if let Some(watch) = &mut self.race_watch {
            watch.start_block();
        }
    }

    pub fn trap_status(&self) -> u64 {
        read(&self.globals.variables[self.status_word.clone()])
    }

    pub fn argument_count(&self) -> usize {
        self.arguments.len()
    }

    #[inline]
    pub fn bytes(&self, store: Store) -> &[u8] {
        match store {
            Store::Buffer(index) => self.arguments[index].bytes(),
            Store::Variables => &self.globals.variables,
            Store::Shared => &self.shared,
            Store::Constants => &self.constant.bytes,
            Store::Params => &self.params.bytes,
        }
    }

    pub fn buffer_mut(&mut self, index: usize) -> &mut [u8] {
        if let Argument::Buffer(bytes) = &mut self.arguments[index] { bytes } else { &mut [] }
    }

    /// The only buffer or variable that may hold an address: its store, its addresses, and where in the store it starts.
    #[inline]
    pub fn extent(&self, space: Space, address: u64) -> Option<(Store, Range<u64>, usize)> {
        let start = space.addresses().start;
        let (store, layout) = match space {
            Space::Global if let Some(index) = buffer_index(address) => {
                let Argument::Buffer(bytes) = self.arguments.get(index)? else { return None };
                let start = self.buffer_addresses[index];
                return Some((Store::Buffer(index), start..start + bytes.len() as u64, 0));
            }
            Space::Shared if address < start => {
                let (start, storage) = (self.dynamic_shared_start, self.shared_layout.bytes);
                return Some((Store::Shared, start..start + (self.shared.len() - storage) as u64, storage));
            }
            Space::Global => (Store::Variables, self.global_layout),
            Space::Shared => (Store::Shared, self.shared_layout),
            Space::Const => (Store::Constants, self.constant.layout),
            Space::Param => (Store::Params, self.params.layout),
            Space::Local => return None,
        };
        let Region { offset, storage, .. } = layout.region_before(address.wrapping_sub(start))?;
        Some((store, start + offset..start + offset + storage.len() as u64, storage.start))
    }

    /// The order of the accesses so far, if races are watched for.
    pub fn order(&mut self) -> Option<&mut Order> {
        self.race_watch.as_mut().map(|watch| &mut watch.order)
    }

    /// Notes that a store or an atomic has written its bytes.
    #[inline]
    pub fn release(&mut self, access: Access, origin: Origin) {
        if let (Some(semantics), Some(order)) = (origin.manner.semantics(), self.order()) {
            order.release(origin.thread, access, semantics);
        }
    }

    /// The bytes that an access reaches, if it is allowed.
    #[inline]
    pub fn reach<'m>(
        &'m mut self,
        local: &'m mut LocalMemory<'_>,
        access: Access,
        origin: Origin,
    ) -> Result<&'m mut [u8], FaultKind> {
        // Sizes are powers of two.
        if access.address & (access.size as u64 - 1) != 0 {
            return Err(FaultKind::Misaligned(access));
        }
        let start = access.space.addresses().start;
        let bytes = match (access.space, access.kind) {
            (Space::Local, AccessKind::Atomic) => return Err(FaultKind::LocalAtomic(access)),
            (Space::Local, _) => return local.reach(access, self.checks_locals),
            (Space::Const, AccessKind::Load) => return self.constant.reach(access),
            (Space::Param, AccessKind::Load) => return self.params.reach(access),
            (Space::Const | Space::Param, _) => return Err(FaultKind::ReadOnly(access)),
            (Space::Global, _) => {
                let Globals { variables, heap } = &mut *self.globals;
                let bytes = match buffer_index(access.address) {
                    Some(index) => reach_buffer(self.arguments, &self.buffer_addresses, index, access)?,
                    None if HEAP_ADDRESSES.contains(&access.address) => heap.reach(access, self.checks_hazards)?,
                    None => &mut variables[find_variable(self.global_layout, start, access)?],
                };
                if let Some(watch) = &mut self.non_coherent_watch {
                    watch.check(access, origin)?;
                }
                bytes
            }
            (Space::Shared, _) => {
                let storage = match access.address.checked_sub(self.dynamic_shared_start) {
                    Some(offset) if access.address < start => {
                        find_dynamic(self.shared_layout.bytes..self.shared.len(), offset as usize, access)?
                    }
                    _ => find_variable(self.shared_layout, start, access)?,
                };
                if self.checks_hazards {
                    check_written(&mut self.is_shared_written[storage.clone()], access)?;
                }
                &mut self.shared[storage]
            }
        };
        if self.checks_hazards {
            self.copies.check(access)?;
        }
        if let Some(watch) = &mut self.race_watch {
            watch.check(access, origin, bytes)?;
        }
        Ok(bytes)
    }
}

#[inline]
fn reach_buffer<'m>(
    arguments: &'m mut [Argument],
    addresses: &[u64],
    index: usize,
    access: Access,
) -> Result<&'m mut [u8], FaultKind> {
    let Some(Argument::Buffer(bytes)) = arguments.get_mut(index) else {
        return Err(FaultKind::OutOfBounds { access, nearest: None });
    };
    let (offset, size) = (access.address.wrapping_sub(addresses[index]) as i64, bytes.len());
    usize::try_from(offset).ok().and_then(|start| bytes.get_mut(start..)?.get_mut(..access.size)).ok_or_else(|| {
        let nearest = Some(format!("offset {offset} of argument {index}, which has {size} bytes"));
        FaultKind::OutOfBounds { access, nearest }
    })
}

/// Where an access lies in `storage`, which is that of the dynamic shared memory.
fn find_dynamic(storage: Range<usize>, offset: usize, access: Access) -> Result<Range<usize>, FaultKind> {
    let (start, size) = (storage.start + offset, storage.len());
    (offset + access.size <= size).then_some(start..start + access.size).ok_or_else(|| {
        let nearest = Some(format!("offset {offset} of the dynamic shared memory, which has {size} bytes"));
        FaultKind::OutOfBounds { access, nearest }
    })
}

/// Where an access lies in the storage of `layout`, which starts at the address `start`.
#[inline]
pub fn find_variable(layout: &Layout, start: u64, access: Access) -> Result<Range<usize>, FaultKind> {
    let offset = access.address.wrapping_sub(start);
    layout.find(offset, access.size).ok_or_else(|| FaultKind::OutOfBounds { access, nearest: layout.describe(offset) })
}

impl Address {
    /// The access that an instruction makes through this address.
    #[inline]
    pub fn access(self, registers: &[u64], kind: AccessKind, size: usize) -> Access {
        let value = self.value(registers);
        self.space
            .map_or_else(|| generic_access(value, kind, size), |space| Access { kind, space, address: value, size })
    }
}

#[inline]
pub fn generic_access(address: u64, kind: AccessKind, size: usize) -> Access {
    let space = Space::of_generic(address);
    Access { kind, space, address: address - space.window(), size }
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
