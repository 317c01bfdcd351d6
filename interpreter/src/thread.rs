//! One thread: its calls and branches, and the operations that have no formula.

use isleta_dsl::{Space, Type};
use isleta_engine::ir::{self, Exit, Inst};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::block::{Machine, function_address};
use crate::code::{Instruction, Kind, Native};
use crate::history::{Clock, Manner};
use crate::memory::{Placement, Region, space_of};
use crate::value::{Byte, Value, is_aggregate};
use crate::{Checked, Stop, undecided, undefined};

const MAX_CALL_DEPTH: usize = 200;
/// A GPU's heap is small, and gives 0 once it is full.
const MAX_ALLOCATION: u64 = 1 << 16;
const MAX_ALLOCATIONS: usize = 64;

pub type Operands = SmallVec<[Value; 4]>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Status {
    /// It has yet to call the function with this index.
    New(usize),
    Running,
    /// It waits for the lanes of this mask.
    InWarp(u32),
    AtBarrier,
    Returned,
    Trapped(u64),
}

pub struct Frame {
    function: usize,
    block: usize,
    next: usize,
    values: Vec<Value>,
    /// The addresses of the function's slots, and of those that its instructions have made.
    pub slots: Vec<u64>,
    made: FxHashMap<ir::Value, u64>,
    /// How many objects its callers have.
    outer_objects: usize,
    /// Those of its last call.
    results: Operands,
}

pub struct Thread {
    pub clock: Clock,
    pub status: Status,
    pub frames: Vec<Frame>,
    locals: Region,
}

/// The bits of a value that decides where control or an access goes.
pub fn deciding(value: &Value, what: &str) -> Checked<u64> {
    match value.lane(0).exact() {
        Some(bits) => Ok(bits as u64),
        None if value.is_poison() => undefined(format!("{what} is poison")),
        None => undecided(format!("{what} depends on bits that the meanings leave open")),
    }
}

impl Thread {
    pub fn new(id: u64, placement: Placement, kernel: usize) -> Self {
        let (clock, locals) = (Clock { thread: id, ..Clock::default() }, Region::new(Space::Local, placement));
        Self { clock, status: Status::New(kernel), frames: Vec::new(), locals }
    }

    pub fn is_live(&self) -> bool {
        !matches!(self.status, Status::Returned | Status::Trapped(_))
    }

    /// Whether both are at one instruction, by way of the same calls.
    pub fn is_beside(&self, other: &Self) -> bool {
        let place = |frame: &Frame| (frame.function, frame.block, frame.next);
        self.frames.iter().map(place).eq(other.frames.iter().map(place))
    }

    fn frame(&mut self) -> &mut Frame {
        self.frames.last_mut().expect("a live thread is in a function")
    }

    fn values(&self, names: &[ir::Value]) -> Operands {
        let values = &self.frames[self.frames.len() - 1].values;
        names.iter().map(|name| values[name.index()].clone()).collect()
    }

    pub fn operands(&self, inst: &Inst) -> Operands {
        self.values(&inst.args)
    }

    /// Goes on past an instruction that gives this value.
    pub fn pass(&mut self, inst: &Inst, value: Value) {
        let frame = self.frame();
        frame.values[inst.result.index()] = value;
        frame.next += 1;
    }
}

impl<'i, 'a> Machine<'i, 'a> {
    pub fn instruction(&self, thread: &Thread) -> &'i Instruction<'a> {
        let frame = &thread.frames[thread.frames.len() - 1];
        &self.program.code[frame.function].blocks[frame.block][frame.next]
    }

    /// Runs a thread until it waits or ends.
    pub fn run(&mut self, thread: &mut Thread) -> Checked<()> {
        if let Status::New(kernel) = thread.status {
            (thread.status, thread.locals.is_lenient) = (Status::Running, self.program.module.may_read_unwritten_slots);
            self.enter(thread, kernel, &self.params)?;
        }
        thread.clock.now = self.now;
        while thread.status == Status::Running {
            let &mut Frame { function, block, next, .. } = thread.frame();
            let code = &self.program.code[function];
            let steps = code.blocks[block].get(next).map_or(1, |instruction| instruction.steps);
            self.steps_left = self.steps_left.checked_sub(steps).ok_or(Stop::TooLong)?;
            let (outcome, line) = match (code.blocks[block].get(next), &code.function.blocks[block]) {
                (Some(instruction), _) => (self.step(thread, instruction), instruction.inst.line),
                (None, block) => (self.leave(thread, &block.exit), block.exit_line),
            };
            outcome.map_err(|stop| match stop {
                Stop::Undefined(reason) => Stop::Undefined(format!("{reason} at line {line}")),
                Stop::TooLong => Stop::TooLong,
                Stop::Undecided(reason) => Stop::Undecided(format!("{reason} at line {line}")),
            })?;
        }
        if !thread.is_live() {
            thread.frames = Vec::new();
            thread.locals.truncate(0);
        }
        Ok(())
    }

    fn enter(&self, thread: &mut Thread, index: usize, arguments: &[Value]) -> Checked<()> {
        let function = self.program.code[index].function;
        let Some(entry) = function.blocks.first().filter(|_| function.params.iter().all(|param| !param.is_rest)) else {
            let what =
                if function.assembly.is_some() { "assembly".to_owned() } else { format!("`%{}`", function.name) };
            return undecided(format!("it calls {what}, which has no meaning here"));
        };
        if thread.frames.len() == MAX_CALL_DEPTH {
            return undecided("it recurses too deep");
        }
        let (mut values, outer_objects) = (vec![Value::Poison; function.types.len()], thread.locals.count());
        for (param, argument) in entry.params.iter().zip(arguments) {
            values[param.index()] = argument.clone();
        }
        let slots =
            function.slots.iter().map(|slot| thread.locals.add(slot.size.into(), slot.align.into(), Byte::UNWRITTEN));
        let (slots, made, results) = (slots.collect::<Checked<_>>()?, FxHashMap::default(), Operands::new());
        thread.frames.push(Frame { function: index, block: 0, next: 0, values, slots, made, outer_objects, results });
        Ok(())
    }

    fn leave(&mut self, thread: &mut Thread, exit: &Exit) -> Checked<()> {
        let selector = |value| deciding(&thread.values(&[value])[0], "a branch");
        let edge = match exit {
            Exit::Jump(edge) => edge,
            Exit::Branch(condition, edges) => &edges[usize::from(selector(*condition)? == 0)],
            Exit::Switch(index, edges) => {
                edges.get(selector(*index)? as usize).map_or_else(|| undefined("a switch has no such case"), Ok)?
            }
            Exit::Unreachable => return undefined("it reaches `unreachable`"),
            Exit::Return(values) => {
                let results = thread.values(values);
                pop(thread);
                match thread.frames.last_mut() {
                    Some(caller) => caller.results = results,
                    None => thread.status = Status::Returned,
                }
                return Ok(());
            }
        };
        let (arguments, frame) = (thread.values(&edge.args), thread.frame());
        for (param, argument) in self.program.code[frame.function].function.blocks[edge.to].params.iter().zip(arguments)
        {
            frame.values[param.index()] = argument;
        }
        (frame.block, frame.next) = (edge.to, 0);
        Ok(())
    }

    fn step(&mut self, thread: &mut Thread, instruction: &Instruction<'a>) -> Checked<()> {
        let operands = thread.operands(instruction.inst);
        match instruction.kind {
            Kind::Alone => self.execute(thread, instruction, &operands, &[])?,
            Kind::InWarp { .. } => thread.status = Status::InWarp(self.members(thread, instruction, &operands)?),
            Kind::Barrier => thread.status = Status::AtBarrier,
            Kind::Unknown => return undecided(format!("nothing says what `{}` does", instruction.op.name)),
            Kind::Native(Native::Call { is_indirect, is_tail }) => {
                let (address, arguments) = operands.split_at(usize::from(is_indirect));
                let named = instruction.inst.immediates[0] as usize;
                let callee = address.first().map_or(Ok(named), |it| self.function_at(deciding(it, "a callee")?))?;
                let types = |index: usize| {
                    let function = &self.program.module.functions[index];
                    [&function.params, &function.results]
                        .map(|list| list.iter().map(|param| param.ty).collect::<Vec<_>>())
                };
                if is_indirect && types(callee) != types(named) {
                    return undefined("it calls a function of another type");
                }
                thread.frame().next += 1;
                if is_tail {
                    pop(thread);
                }
                self.enter(thread, callee, arguments)?;
            }
            Kind::Native(native) => {
                let value = self.native(thread, instruction, native, &operands)?;
                thread.pass(instruction.inst, value);
            }
        }
        Ok(())
    }

    pub fn read<T>(
        &mut self,
        thread: &mut Thread,
        (address, size): (u64, u64),
        manner: Option<Manner>,
        take: impl FnOnce(&[Byte]) -> T,
    ) -> Checked<T> {
        let region = if space_of(address) == Space::Local { &mut thread.locals } else { self.region_at(address) };
        region.read(address, size, &thread.clock, manner).map(take)
    }

    pub fn write(&mut self, thread: &mut Thread, address: u64, bytes: &[Byte], manner: Manner) -> Checked<()> {
        let region = if space_of(address) == Space::Local { &mut thread.locals } else { self.region_at(address) };
        region.write(address, bytes, &thread.clock, manner)
    }

    fn region_at(&mut self, address: u64) -> &mut Region {
        self.region(space_of(address))
    }

    fn native(
        &mut self,
        thread: &mut Thread,
        instruction: &Instruction<'a>,
        native: Native,
        operands: &[Value],
    ) -> Checked<Value> {
        let (aggregates, &Instruction { inst, ty, manner, .. }) = (&self.program.module.aggregates, instruction);
        let function = self.program.code[thread.frame().function].function;
        let type_of = |index: usize| function.ty(inst.args[index]);
        let number = |index: usize, what| deciding(&operands[index], what);
        let whole = || Type::from_word(inst.immediates[0].into());
        let offset = |whole, index: u64| {
            aggregates
                .field_offset(whole, index)
                .unwrap_or_else(|| index.wrapping_mul(aggregates.stride(whole).unwrap_or(0)))
        };
        let bytes_of = |index: usize| {
            let mut bytes = vec![Byte::OPEN; aggregates.size(type_of(index)) as usize];
            operands[index].encode(type_of(index), &mut bytes, aggregates);
            bytes
        };
        let aligned = |index: usize, align: u64| match number(index, "an address")? {
            address if address.is_multiple_of(align.max(1)) => Ok(address),
            _ => undefined("an access is misaligned"),
        };
        let typed_address = |held: Type| match (aligned(0, aggregates.align(held))?, type_of(0).kind()) {
            (address, isleta_dsl::TypeKind::Pointer(space)) if !lies_in(address, space) => {
                undefined("a pointer leads to another space")
            }
            (address, _) => Ok(address),
        };
        Ok(match native {
            Native::Call { .. } => unreachable!("a call gives no value at once"),
            Native::CallResult => thread.frame().results[inst.immediates[0] as usize].clone(),
            Native::FunctionAddress => Value::Exact(function_address(inst.immediates[0] as usize, self.placement)),
            Native::Tuple => {
                let mut bytes = vec![Byte::OPEN; aggregates.size(ty) as usize];
                for ((offset, field), value) in aggregates.fields(ty).zip(operands) {
                    value.encode(field, &mut bytes[offset as usize..], aggregates);
                }
                Value::Aggregate(bytes.into())
            }
            Native::Extract => {
                Value::decode(ty, &bytes_of(0)[offset(type_of(0), inst.immediates[0]) as usize..], aggregates)
            }
            Native::Insert => {
                let mut bytes = bytes_of(0);
                operands[1].encode(type_of(1), &mut bytes[offset(ty, inst.immediates[0]) as usize..], aggregates);
                Value::Aggregate(bytes.into())
            }
            Native::Lea => match (&operands[0], &operands[1]) {
                (&Value::Exact(base), &Value::Exact(index)) => Value::Exact(base.wrapping_add(offset(whole(), index))),
                (Value::Poison, _) | (_, Value::Poison) => Value::Poison,
                _ => Value::open(ty, aggregates),
            },
            Native::Load => {
                let (address, mut bytes) = (typed_address(ty)?, vec![Byte::OPEN; aggregates.size(ty) as usize]);
                for (offset, part) in aggregates.contents(ty).into_iter().filter(|&(_, part)| !is_aggregate(part)) {
                    let take = |read: &[Byte]| bytes[offset as usize..][..read.len()].copy_from_slice(read);
                    self.read(thread, (address.wrapping_add(offset), part.bytes().into()), Some(manner), take)?;
                }
                Value::decode(ty, &bytes, aggregates)
            }
            Native::Store => {
                self.write(thread, typed_address(type_of(1))?, &bytes_of(1), manner).map(|()| Value::Poison)?
            }
            Native::Slot if let Some(&address) = thread.frame().made.get(&inst.result) => Value::Exact(address),
            Native::Slot => {
                let (size, align) = match inst.immediates[..] {
                    [size, align] => (size, align),
                    _ => (aggregates.size(whole()), aggregates.align(whole())),
                };
                let address = thread.locals.add(size, align, Byte::UNWRITTEN)?;
                thread.frame().made.insert(inst.result, address);
                Value::Exact(address)
            }
            Native::Allocate => {
                let size = if operands.is_empty() { aggregates.size(whole()) } else { number(0, "a size")? };
                if !(1..=MAX_ALLOCATION).contains(&size) || self.heap.len() == MAX_ALLOCATIONS {
                    return undecided("the heap may give 0");
                }
                let address = self.global.add(size, 16, Byte::UNWRITTEN)?;
                self.heap.insert(address);
                Value::Exact(address)
            }
            Native::Free => {
                match number(0, "an address")? {
                    0 => {}
                    address if self.heap.remove(&address) => self.global.find(address, 0)?.0.bytes.clear(),
                    _ => return undefined("it frees what is not allocated"),
                }
                Value::Poison
            }
            Native::Copy { .. } | Native::Fill if number(2, "a size")? == 0 => Value::Poison,
            Native::Copy { may_overlap } => {
                let (to, from, size) =
                    (aligned(0, inst.immediates[0])?, aligned(1, inst.immediates[1])?, number(2, "a size")?);
                if !may_overlap && to != from && to.abs_diff(from) < size {
                    return undefined("a copy overlaps its source");
                }
                let bytes = self.read(thread, (from, size), Some(manner), <[Byte]>::to_vec)?;
                self.write(thread, to, &bytes, manner).map(|()| Value::Poison)?
            }
            Native::Fill => {
                let (to, size) = (aligned(0, inst.immediates[0])?, number(2, "a size")?);
                let region = if space_of(to) == Space::Local { &mut thread.locals } else { self.region_at(to) };
                region.find(to, size)?;
                self.write(thread, to, &bytes_of(1).repeat(size as usize), manner).map(|()| Value::Poison)?
            }
            Native::Print => Value::open(Type::I32, aggregates),
        })
    }
}

fn pop(thread: &mut Thread) {
    let outer_objects = thread.frames.pop().map_or(0, |frame| frame.outer_objects);
    thread.locals.truncate(outer_objects);
}

/// Whether a pointer into a space may hold this address.
pub fn lies_in(address: u64, space: Space) -> bool {
    space == Space::Generic || space_of(address) == if space == Space::Texture { Space::Global } else { space }
}
