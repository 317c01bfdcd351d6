//! A decoded module, in which no name is left to look up and no type to check.
//!
//! Every operand is a slot of its function's register file. Immediates have slots too, and so do special registers,
//! which are filled on entry. An instruction that touches nothing but registers is a [`Computation`].

use std::ops::{Index, IndexMut, Range};

use super::Kernel;
use super::computation::Computation;
use super::error::FaultKind;
use super::isa::AtomicOp;
use super::lane::{Lane, Warp};
use super::layout::{DYNAMIC_SHARED, Layout, Space};
use super::types::Type;

/// The bytes of a new frame or allocation that count as one step.
pub const BYTES_PER_STEP: usize = 64;

#[derive(Default)]
pub struct Module {
    pub kernels: Vec<Kernel>,
    pub functions: Vec<Function>,
    pub global: Layout,
    pub shared: Layout,
    pub constant: Layout,
    /// The greatest alignment that an array in dynamic shared memory asks for.
    pub dynamic_shared_align: u64,
    /// Whether there is an `ld.global.nc`, so that stores to global memory must be watched.
    pub has_non_coherent_load: bool,
    pub may_read_unwritten_locals: bool,
    pub has_warp_barrier: bool,
    pub has_counted_barrier: bool,
    pub has_active_mask: bool,
    /// The meanings of the instructions that are a [`WarpKind::Act`].
    pub warp_actions: Vec<WarpAction>,
    /// The names of the kernels whose stack no compiler can size.
    pub recursive_kernels: Vec<String>,
}

/// A kernel or a device function.
#[derive(Default)]
pub struct Function {
    pub name: String,
    pub line: u32,
    /// Ends in `Return`. It is empty if the function is only declared.
    pub code: Vec<Instruction>,
    /// The register file on entry.
    pub registers: Vec<u64>,
    /// Slots whose values depend on the thread or the frame.
    pub specials: Vec<(Slot, Special)>,
    /// The targets of each `.branchtargets`.
    pub tables: Vec<Vec<usize>>,
    /// The `.local` variables, and all `.param` variables other than a kernel's own.
    pub frame: Layout,
    /// An estimate of the stack that one call of it takes on a GPU.
    pub stack_bytes: usize,
    /// A kernel's parameters.
    pub kernel_params: Layout,
    /// A device function's parameters and results.
    pub signature: Signature,
}

/// The `.param` variables that one side of a call uses.
#[derive(Clone, Default)]
pub struct Signature {
    pub params: Vec<Place>,
    pub results: Vec<Place>,
}

/// Where a variable is in the storage of its layout.
#[derive(Clone)]
pub struct Place {
    pub storage: Range<usize>,
    pub align: u64,
    /// The registers that it stands for, if it passes a `.reg` parameter or result. Each has an equal share.
    pub registers: Vec<Slot>,
}

impl Signature {
    /// Whether both have the same sizes and alignments.
    pub fn matches(&self, other: &Signature) -> bool {
        let shape = |param: &Place| (param.storage.len(), param.align);
        self.params.iter().map(shape).eq(other.params.iter().map(shape))
            && self.results.iter().map(shape).eq(other.results.iter().map(shape))
    }
}

/// A position in a register file. It holds no bits above the width of its register.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Slot(pub u32);

impl Index<Slot> for [u64] {
    type Output = u64;

    #[inline]
    fn index(&self, slot: Slot) -> &u64 {
        &self[slot.0 as usize]
    }
}

impl IndexMut<Slot> for [u64] {
    #[inline]
    fn index_mut(&mut self, slot: Slot) -> &mut u64 {
        &mut self[slot.0 as usize]
    }
}

/// A destination register.
#[derive(Clone, Copy)]
pub struct Target {
    pub slot: Slot,
    /// The bits that the register has.
    pub mask: u64,
}

impl Target {
    #[inline]
    pub fn write(self, registers: &mut [u64], value: u64) {
        registers[self.slot] = value & self.mask;
    }
}

/// A value that is fixed while a function runs. A number selects x, y or z.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Special {
    ThreadIndex(usize),
    BlockSize(usize),
    BlockIndex(usize),
    GridSize(usize),
    Lane,
    Warp,
    DynamicSharedStart,
    DynamicSharedSize,
    /// The lanes below, at and above the thread's own, each if its flag is set.
    LaneMask {
        below: bool,
        own: bool,
        above: bool,
    },
    /// The local address at which the function's frame starts.
    FrameStart,
}

pub struct Instruction {
    pub op: Op,
    /// A predicate, and the value that it must have for the instruction to run.
    pub guard: Option<(Slot, bool)>,
    pub line: u32,
}

pub type Action = Box<dyn Fn(&mut Lane<'_, '_>) -> Result<(), FaultKind> + Send + Sync>;
pub type WarpAction = Box<dyn Fn(&mut Warp<'_, '_>) -> Result<(), FaultKind> + Send + Sync>;

pub enum Op {
    Compute(Box<dyn Computation>),
    /// Any other instruction of one thread, which may reach memory and fault.
    Act(Action),
    Load(Box<Transfer<Target>>),
    Store(Box<Transfer<Slot>>),
    Atomic(Box<Atomic>),
    /// Only the search for races heeds it, since all accesses happen in one order anyway.
    Fence(Semantics),
    /// Lets other threads run. It precedes each access through which a thread may wait for another.
    Yield,
    /// Stands for that before a poll for traps, where a thread waits for nobody. Only the first time does it let the whole
    /// block run, so that a trap is found before an endless loop. The thread is not charged for those steps.
    YieldOnce,
    Branch(usize),
    /// A branch at which lanes wait for each other. Those of one loop all count as standing at its end.
    BranchBack {
        target: usize,
        loop_end: usize,
    },
    ActiveMask(Target),
    BranchTable {
        index: Slot,
        table: usize,
    },
    Call(Box<Call>),
    Return,
    Exit,
    Trap(Option<Box<str>>),
    Barrier(Box<Barrier>),
    Warp(Box<WarpOp>),
}

impl Op {
    pub fn act(action: impl Fn(&mut Lane<'_, '_>) -> Result<(), FaultKind> + Send + Sync + 'static) -> Op {
        Op::Act(Box::new(action))
    }
}

/// `[base + offset]`.
#[derive(Clone, Copy)]
pub struct Address {
    /// `None` for a generic address.
    pub space: Option<Space>,
    pub base: Slot,
    pub offset: u64,
    /// The sum wraps at the width of the base register.
    pub mask: u64,
}

impl Address {
    #[inline]
    pub fn value(self, registers: &[u64]) -> u64 {
        registers[self.base].wrapping_add(self.offset) & self.mask
    }
}

/// A load or a store of one or more elements of type `ty`.
pub struct Transfer<Register> {
    pub address: Address,
    pub ty: Type,
    pub elements: Vec<Register>,
    pub manner: Manner,
}

/// What an access assumes of those of other threads.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Manner {
    Plain,
    /// A volatile or ordered load or store, or an atomic, which expects them.
    Ordered(Semantics),
    /// The same for a compare-and-swap.
    Swap(Semantics),
    /// `ld.global.nc`, whose bytes never change.
    NonCoherent,
}

impl Manner {
    pub fn semantics(self) -> Option<Semantics> {
        match self {
            Manner::Ordered(semantics) | Manner::Swap(semantics) => Some(semantics),
            Manner::Plain | Manner::NonCoherent => None,
        }
    }
}

/// How an access orders the thread's other accesses, and for whom.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Semantics {
    pub acquires: bool,
    pub releases: bool,
    pub scope: Scope,
}

/// The threads that a fence or an ordered access concerns. A launch is all that there is of a GPU or a system.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    Block,
    Grid,
}

pub struct Atomic {
    pub op: AtomicOp,
    pub address: Address,
    pub ty: Type,
    pub old: Target,
    /// Only `cas` uses the second.
    pub operands: [Slot; 2],
    pub manner: Manner,
}

#[derive(Clone, Copy)]
pub enum Callee {
    /// The function with this index.
    Named(usize),
    /// The function whose address this register holds.
    At(Slot),
}

/// Functions have addresses at which there is no memory: the first has this one, and the others follow at a distance.
const FIRST_FUNCTION: u64 = 1 << 33;
const FUNCTION_STRIDE: u64 = 256;

pub fn function_address(index: usize) -> u64 {
    FIRST_FUNCTION + index as u64 * FUNCTION_STRIDE
}

impl Module {
    pub fn dynamic_shared_start(&self) -> u64 {
        DYNAMIC_SHARED + self.dynamic_shared_align.max(16)
    }

    /// The device function that starts at an address.
    pub fn function_at(&self, address: u64) -> Option<&Function> {
        let index = usize::try_from(address.checked_sub(FIRST_FUNCTION)? / FUNCTION_STRIDE).ok()?;
        let is_kernel = self.kernels.iter().any(|kernel| kernel.function == index);
        self.functions.get(index).filter(|_| function_address(index) == address && !is_kernel)
    }
}

pub struct Call {
    pub callee: Callee,
    /// The caller's variables.
    pub variables: Signature,
}

pub struct Barrier {
    pub number: Slot,
    /// How many threads it is for, where 0 stands for all of the block that have not exited.
    pub count: Slot,
    /// Whether all of those must execute this very instruction. With a count, that holds only within a warp.
    pub is_aligned: bool,
    /// It is false for `.arrive`.
    pub waits: bool,
    pub reduction: Option<BarrierReduction>,
}

impl Barrier {
    pub fn tally(&self) -> Option<Tally> {
        self.reduction.map(|reduction| reduction.tally)
    }
}

#[derive(Clone, Copy)]
pub struct BarrierReduction {
    pub tally: Tally,
    pub predicate: Slot,
    pub result: Target,
}

/// What a barrier tells of the threads whose predicate is true.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tally {
    Count,
    All,
    Any,
}

impl Tally {
    pub fn of(self, votes: u64, all: u64) -> u64 {
        match self {
            Tally::Count => votes,
            Tally::All => (votes == all).into(),
            Tally::Any => (votes > 0).into(),
        }
    }
}

/// An instruction that the lanes of `mask` execute together.
pub struct WarpOp {
    pub kind: WarpKind,
    pub mask: Slot,
    /// What the lane contributes.
    pub value: Slot,
    /// For a shuffle, the source lane or distance, and the packed bounds.
    pub selectors: [Slot; 2],
    pub result: Target,
    /// For a shuffle, whether the source lane was within the bounds. For a match, whether all values were equal.
    pub predicate: Target,
    /// The lanes that have taken part, for a poll for traps that follows.
    pub present: Target,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum WarpKind {
    Sync,
    Shuffle(Shuffle),
    Vote(Vote),
    Match {
        needs_all: bool,
        ty: Type,
    },
    Reduce(AtomicOp, Type),
    /// The index of a [`WarpAction`]. Each instruction has its own, so all lanes must be at the same one.
    Act(u32),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shuffle {
    Up,
    Down,
    Butterfly,
    Index,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Vote {
    All,
    Any,
    Uniform,
    Ballot,
}
