//! One thread: its call stack, and the loop that executes its instructions until it has to wait.

mod calls;

use std::ptr;

pub use calls::footprint;

use super::Limits;
use super::barriers::BARRIERS;
use super::code::{Barrier, Call, Function, Instruction, Module, Op, WarpOp};
use super::error::{AccessKind, Fault, FaultKind};
use super::hazards::Origin;
use super::isa::AtomicOp;
use super::lane::Lane;
use super::local::LocalMemory;
use super::memory::{self, Memory};
use super::warp::WARP_SIZE;
use crate::launch::Launch;
use crate::text::Trap;

/// What the threads of a block run in.
pub struct Context<'a> {
    pub module: &'a Module,
    pub kernel: &'a Function,
    pub launch: &'a Launch,
    pub limits: &'a Limits,
    pub memory: Memory<'a>,
    pub block: [u32; 3],
    /// The instructions that all threads together have executed.
    pub clock: u64,
    /// What they have printed.
    pub output: &'a mut Vec<u8>,
    /// The bytes of stack that a GPU would give each thread, unless it would give what the kernel needs.
    pub stack_limit: Option<usize>,
    /// The trap that has been recorded, and the status word that says so.
    pub trap: Option<Trap>,
    pub trap_status: u64,
    /// Is told how many blocks have ended.
    pub progress: &'a (dyn Fn(u64) + Sync),
}

#[derive(Clone, Copy)]
pub enum State<'a> {
    Ready,
    /// Ready once each warp has had its turn.
    Deferred,
    /// Waits for other lanes to catch up, at an `activemask` or a branch that goes back.
    Converging(&'a Op),
    /// A `count` of 0 stands for the whole block.
    AtBarrier {
        barrier: &'a Barrier,
        number: u8,
        count: u16,
    },
    /// Waits for the lanes of the mask.
    AtWarpOp(&'a WarpOp, u32),
    Exited,
}

/// One call of a function.
struct Frame<'a> {
    function: &'a Function,
    /// The instruction to execute next.
    next: usize,
    /// The call that made this frame, unless it is the kernel's.
    call: Option<&'a Call>,
}

/// What exists only while a thread runs. The registers of the last frame come last.
#[derive(Default)]
struct Stack<'a> {
    frames: Vec<Frame<'a>>,
    registers: Vec<u64>,
    local: LocalMemory<'a>,
    /// What the frames would take on a GPU.
    gpu_bytes: usize,
}

pub struct Thread<'a> {
    pub state: State<'a>,
    /// Its position in the block, with x running fastest.
    pub number: u32,
    /// The time on the block's clock by which it must have exited.
    deadline: u64,
    has_yielded_once: bool,
    /// The time at which it did so, until it runs again.
    excused_since: Option<u64>,
    stack: Stack<'a>,
}

/// Why execution left the current frame.
enum Event<'a> {
    Call(&'a Call),
    Return,
    Exit,
    Pause(State<'a>),
}

impl<'a> Thread<'a> {
    pub fn new(number: u32) -> Self {
        Thread {
            state: State::Ready,
            number,
            deadline: 0,
            has_yielded_once: false,
            excused_since: None,
            stack: Stack::default(),
        }
    }

    pub fn index(&self, launch: &Launch) -> [u32; 3] {
        launch.thread_index(self.number)
    }

    /// The instruction that it executed last, unless it has not started or has exited.
    fn last_instruction(&self) -> Option<&'a Instruction> {
        let frame = self.stack.frames.last()?;
        frame.function.code.get(frame.next.checked_sub(1)?)
    }

    pub fn line(&self) -> Option<u32> {
        self.last_instruction().map(|instruction| instruction.line)
    }

    /// How far it is in the text: for each call, outermost first, the function and the place in it.
    pub fn position(&self) -> impl Iterator<Item = (*const Function, usize)> {
        self.stack.frames.iter().map(|&Frame { function, next, .. }| match function.code[next - 1].op {
            Op::BranchBack { loop_end, .. } => (ptr::from_ref(function), loop_end),
            _ => (ptr::from_ref(function), next),
        })
    }

    pub fn jump(&mut self, target: usize) {
        if let Some(frame) = self.stack.frames.last_mut() {
            frame.next = target;
        }
    }

    pub fn fault(&self, kind: FaultKind, context: &Context<'_>) -> Fault {
        let line = self.line().unwrap_or(context.kernel.line);
        Fault { kind, block: context.block, thread: self.index(context.launch), line, origin: None }
    }

    /// The register file of the current function.
    pub fn registers(&mut self) -> &mut [u64] {
        let count = self.stack.frames.last().map_or(0, |frame| frame.function.registers.len());
        let start = self.stack.registers.len() - count;
        &mut self.stack.registers[start..]
    }

    /// A thread that waits, as the instruction at which it does so sees it.
    pub fn as_lane<'t>(&'t mut self, context: &'t mut Context<'a>) -> Lane<'t, 'a> {
        let (line, count) = (self.line().unwrap_or(context.kernel.line), self.registers().len());
        let Stack { registers, local, .. } = &mut self.stack;
        let start = registers.len() - count;
        Lane { registers: &mut registers[start..], local, context, thread: self.number, line }
    }

    /// Runs a ready thread until it waits, yields or exits.
    pub fn run(&mut self, context: &mut Context<'a>) -> Result<(), FaultKind> {
        if self.stack.frames.is_empty() {
            self.deadline = context.clock.saturating_add(context.limits.steps);
            self.enter(context.kernel, None, context)?;
        }
        if let Some(since) = self.excused_since.take() {
            self.deadline = self.deadline.saturating_add(context.clock - since);
        }
        self.state = loop {
            match self.execute(context)? {
                Event::Call(call) => self.call(call, context)?,
                Event::Return if self.stack.frames.len() > 1 => self.leave(context),
                Event::Return | Event::Exit => {
                    self.exit(context);
                    break State::Exited;
                }
                Event::Pause(state) => break state,
            }
        };
        Ok(())
    }

    fn lane(&self) -> u32 {
        self.number % WARP_SIZE as u32
    }

    /// Executes instructions of the current frame.
    fn execute(&mut self, context: &mut Context<'a>) -> Result<Event<'a>, FaultKind> {
        let (thread, lane) = (self.number, self.lane());
        let Stack { frames, registers, local, .. } = &mut self.stack;
        let frame = frames.last_mut().expect("a running thread has a frame");
        let function = frame.function;
        let first_register = registers.len() - function.registers.len();
        let registers = &mut registers[first_register..];
        loop {
            let instruction = &function.code[frame.next];
            frame.next += 1;
            context.clock += 1;
            if context.clock > self.deadline {
                return Err(FaultKind::StepLimit { limit: context.limits.steps });
            }
            if instruction.guard.is_some_and(|(predicate, required)| (registers[predicate] != 0) != required) {
                continue;
            }
            let origin = |manner| Origin { thread, line: instruction.line, manner, stored: 0 };
            match &instruction.op {
                Op::Compute(computation) => computation.run(registers, context.limits.approximations),
                Op::Act(action) => action(&mut Lane { registers, local, context, thread, line: instruction.line })?,
                Op::Load(load) => {
                    let size = load.ty.bytes();
                    let access = load.address.access(registers, AccessKind::Load, size * load.elements.len());
                    let bytes = context.memory.reach(local, access, origin(load.manner))?;
                    for (index, target) in load.elements.iter().enumerate() {
                        target.write(registers, load.ty.extend(memory::read(&bytes[index * size..][..size])));
                    }
                }
                Op::Store(store) => {
                    let size = store.ty.bytes();
                    let access = store.address.access(registers, AccessKind::Store, size * store.elements.len());
                    let element = |&source| u128::from(registers[source] & store.ty.mask());
                    let stored = store.elements.iter().map(element).rfold(0, |high, low| high << (8 * size) | low);
                    let bytes = context.memory.reach(local, access, Origin { stored, ..origin(store.manner) })?;
                    bytes.copy_from_slice(&stored.to_le_bytes()[..access.size]);
                    context.memory.release(access, origin(store.manner));
                }
                Op::Atomic(atomic) => {
                    let access = atomic.address.access(registers, AccessKind::Atomic, atomic.ty.bytes());
                    let bytes = context.memory.reach(local, access, origin(atomic.manner))?;
                    let (old, operands) = (memory::read(bytes), atomic.operands.map(|slot| registers[slot]));
                    memory::write(bytes, atomic.op.apply(atomic.ty, access.space, old, operands));
                    atomic.old.write(registers, old);
                    if atomic.op != AtomicOp::CompareAndSwap || old == operands[0] {
                        context.memory.release(access, origin(atomic.manner));
                    }
                }
                &Op::Fence(semantics) => {
                    if let Some(order) = context.memory.order() {
                        order.pass_fence(thread, semantics);
                    }
                }
                Op::Branch(target) => frame.next = *target,
                op @ (Op::BranchBack { .. } | Op::ActiveMask(_)) => return Ok(Event::Pause(State::Converging(op))),
                Op::BranchTable { index, table } => {
                    let (index, table) = (registers[*index] as u32, &function.tables[*table]);
                    frame.next =
                        *table.get(index as usize).ok_or(FaultKind::BranchIndex { index, targets: table.len() })?;
                }
                Op::Call(call) => return Ok(Event::Call(call)),
                Op::Return => return Ok(Event::Return),
                Op::Exit => return Ok(Event::Exit),
                Op::Trap(note) => return Err(FaultKind::Trap { note: note.as_deref().map(str::to_owned) }),
                Op::Yield => return Ok(Event::Pause(State::Ready)),
                Op::YieldOnce if self.has_yielded_once => {}
                Op::YieldOnce => {
                    (self.has_yielded_once, self.excused_since) = (true, Some(context.clock));
                    return Ok(Event::Pause(State::Deferred));
                }
                Op::Barrier(barrier) => return at_barrier(barrier, registers).map(Event::Pause),
                Op::Warp(op) => {
                    let mask = registers[op.mask] as u32;
                    if mask >> lane & 1 == 0 {
                        return Err(FaultKind::LaneNotInMask { mask, lane });
                    }
                    return Ok(Event::Pause(State::AtWarpOp(op, mask)));
                }
            }
        }
    }
}

/// The state of a thread that has reached `barrier`.
fn at_barrier<'a>(barrier: &'a Barrier, registers: &[u64]) -> Result<State<'a>, FaultKind> {
    let (number, count) = (registers[barrier.number], registers[barrier.count]);
    let reason = match u16::try_from(count) {
        _ if number >= BARRIERS as u64 => format!("a barrier's number must be below {BARRIERS}, but is {number}"),
        Ok(count) if usize::from(count).is_multiple_of(WARP_SIZE) && (count > 0 || barrier.waits) => {
            return Ok(State::AtBarrier { barrier, number: number as u8, count });
        }
        _ => format!("a barrier must be for whole warps of a block, but is for {count} threads"),
    };
    Err(FaultKind::BadOperand { reason })
}
