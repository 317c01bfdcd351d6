//! Runs one instruction by the clauses of its operation.

use isleta_dsl::{Entity, Flow, Format, Known, Meaning, Prediction, Space, Surroundings, Type, TypeKind};

use crate::block::{Machine, position};
use crate::code::Instruction;
use crate::history::{BLOCK_STRIDE, WARP_SIZE};
use crate::memory::window;
use crate::thread::{Operands, Status, Thread, deciding, lies_in};
use crate::value::{self, Byte, State, Value, is_aggregate};
use crate::{Checked, Stop, Unstated, undecided, undefined};

/// One thread at an instruction.
struct Run<'r, 'i, 'a> {
    machine: &'r mut Machine<'i, 'a>,
    thread: &'r mut Thread,
    instruction: &'r Instruction<'a>,
    operands: &'r [Value],
    /// By lane: the operands of the threads that take part.
    peers: &'r [Option<Operands>],
    has_read_poison: bool,
}

impl<'i, 'a> Machine<'i, 'a> {
    fn at<'r>(
        &'r mut self,
        thread: &'r mut Thread,
        instruction: &'r Instruction<'a>,
        operands: &'r [Value],
    ) -> Run<'r, 'i, 'a> {
        Run { machine: self, thread, instruction, operands, peers: &[], has_read_poison: false }
    }

    pub fn execute(
        &mut self,
        thread: &mut Thread,
        instruction: &Instruction<'a>,
        operands: &[Value],
        peers: &[Option<Operands>],
    ) -> Checked<()> {
        let mut run = Run { peers, ..self.at(thread, instruction, operands) };
        match run.trap()? {
            Some(code) => thread.status = Status::Trapped(code),
            None => {
                let result = run.result()?;
                run.store()?;
                thread.pass(instruction.inst, result);
            }
        }
        Ok(())
    }

    /// Lets a thread go on that has waited for others.
    pub fn finish_together(
        &mut self,
        thread: &mut Thread,
        instruction: &Instruction<'a>,
        peers: &[Option<Operands>],
    ) -> Checked<()> {
        (thread.status, thread.clock.now) = (Status::Running, self.now);
        self.execute(thread, instruction, &thread.operands(instruction.inst), peers)
    }

    /// The mask of the lanes that an instruction waits for.
    pub fn members(&mut self, thread: &mut Thread, instruction: &Instruction<'a>, operands: &[Value]) -> Checked<u32> {
        let Some(mask) = &instruction.op.members else { return Ok(u32::MAX) };
        Ok(self.at(thread, instruction, operands).number(mask, "a mask of lanes")? as u32)
    }

    /// Whether a thread says yes at a barrier.
    pub fn vote(&mut self, thread: &mut Thread, instruction: &Instruction<'a>) -> Checked<bool> {
        let shown = instruction.op.does.as_ref().filter(|_| instruction.op.means.is_some());
        let Some(vote) = shown.and_then(|(_, shown)| shown.last()) else { return Ok(false) };
        let operands = thread.operands(instruction.inst);
        Ok(self.at(thread, instruction, &operands).number(vote, "a vote")? != 0)
    }
}

impl Run<'_, '_, '_> {
    fn predict(&mut self) -> Prediction<'_, Self> {
        let Instruction { op, types, inst, .. } = self.instruction;
        Prediction::new(op, types, &inst.immediates, self)
    }

    fn number(&mut self, meaning: &Meaning, what: &str) -> Checked<u64> {
        match self.predict().value(meaning)? {
            number if number.exact().is_none() && self.has_poison() => deciding(&Value::Poison, what),
            number => deciding(&Value::of(&[number]), what),
        }
    }

    fn has_poison(&self) -> bool {
        self.has_read_poison || self.operands.iter().any(Value::is_poison)
    }

    /// Whether a condition holds in some lane, or with `is_negated` whether it fails in one, unless that is open.
    fn in_some_lane(&mut self, condition: &Meaning, is_negated: bool) -> Checked<Option<bool>> {
        let Instruction { op, types, .. } = self.instruction;
        let lanes = op.value_types().chain([op.result]).map(|term| types.resolve(term).lanes()).max().unwrap_or(1);
        let is_hit = |lane: &Known| lane.exact().map(|bit| (bit == 0) == is_negated);
        if lanes == 1 {
            return Ok(is_hit(&self.predict().value(condition)?));
        }
        Ok(self.predict().lanes(condition, lanes)?.iter().try_fold(false, |any, lane| Some(any | is_hit(lane)?)))
    }

    /// Checks what it requires, and gives the code of its trap, if it has one.
    fn trap(&mut self) -> Checked<Option<u64>> {
        let Instruction { op, inst, .. } = self.instruction;
        let open = |has_poison| match has_poison {
            true => undefined(format!("`{}` takes poison", op.name)),
            false => undecided(format!("`{}` depends on bits that the meanings leave open", op.name)),
        };
        if let Some(condition) = &op.requires {
            match self.in_some_lane(condition, true)? {
                Some(true) => return undefined(format!("what `{}` requires does not hold", op.name)),
                Some(false) => {}
                None => return open(self.has_poison()),
            }
        }
        for trap in &op.traps {
            match self.in_some_lane(&trap.condition, false)? {
                Some(true) => {
                    let named = (0..inst.immediates.len()).filter_map(|index| self.instruction.entity(index));
                    let named = named.filter(|&(entity, _)| entity == Entity::TrapCode).map(|(_, code)| code as u64);
                    return Ok(Some(trap.code.map(u64::from).into_iter().chain(named).next().unwrap_or(0)));
                }
                Some(false) => {}
                None => return open(self.has_poison()),
            }
        }
        Ok(None)
    }

    /// The operand that it gives as it is, if a condition on scalars decides that.
    fn choice(&mut self, meaning: &Meaning) -> Checked<Option<usize>> {
        let Instruction { op, types, .. } = self.instruction;
        let Flow::Choice(yes, no) = op.effects.flow else { return Ok(None) };
        let is_scalar = op.value_types().next().is_some_and(|term| types.resolve(term).lanes() == 1);
        let holds = if is_scalar { self.predict().value(&meaning.parts()[0])?.exact() } else { None };
        Ok(holds.map(|holds| if holds == 1 { yes } else { no }))
    }

    fn result(&mut self) -> Checked<Value> {
        let (&Instruction { op, ty, .. }, aggregates) = (self.instruction, &self.machine.program.module.aggregates);
        let Some(meaning) = &op.means else { return Ok(Value::Poison) };
        if op.is_undefined || (op.freezes && self.has_poison()) {
            return Ok(Value::open(ty, aggregates));
        } else if let Some(index) = self.choice(meaning)? {
            return Ok(self.operands[index].clone());
        } else if self.has_poison() {
            return if op.is_effect { undefined(format!("`{}` takes poison", op.name)) } else { Ok(Value::Poison) };
        } else if is_aggregate(ty) {
            return Ok(Value::open(ty, aggregates));
        } else if let Some(condition) = &op.poison {
            match self.in_some_lane(condition, false)? {
                Some(true) => return Ok(Value::Poison),
                Some(false) => {}
                None => return Ok(Value::open(ty, aggregates)),
            }
        }
        let result = match ty.lanes() {
            1 => {
                let number = self.predict().value(meaning)?;
                let is_open = self.instruction.is_unstated && number.open() != 0;
                Value::of(&[is_open.then(|| self.ask_oracle()).flatten().unwrap_or(number)])
            }
            lanes => Value::of(&self.predict().lanes(meaning, lanes)?),
        };
        Ok(if self.has_read_poison { Value::Poison } else { result })
    }

    fn ask_oracle(&self) -> Option<Known> {
        let &Instruction { op, types, inst, ty, .. } = self.instruction;
        let types: Vec<_> = op.value_types().chain([op.result]).map(|term| types.resolve(term)).collect();
        let bits = |(value, ty): (&Value, &Type)| {
            let number = value.lane(0).resized(ty.bits());
            (number.open() == 0 && (ty.is_float() || number.exact().is_some())).then(|| number.sample(0))
        };
        let values = self.operands.iter().zip(&types).map(bits).collect::<Option<Vec<_>>>()?;
        let question = Unstated { op: inst.op, immediates: inst.immediates.to_vec(), types };
        let result = (self.machine.program.oracle)(&question, &values)?;
        let format = Format::of_type(ty).filter(|format| ty.is_float() && format.is_nan(result));
        Some(format.map_or(Known::from(result).resized(ty.bits()), Known::nan))
    }

    fn store(&mut self) -> Checked<()> {
        let &Instruction { op, ref types, manner, .. } = self.instruction;
        let Some(store) = &op.stores else { return Ok(()) };
        if store.condition.as_ref().map_or(Ok(1), |condition| self.number(condition, "a condition"))? == 0 {
            return Ok(());
        }
        let (address, mut bytes) = (self.number(&store.address, "an address")?, Vec::new());
        for lane in self.predict().lanes(&store.value, op.stored_lanes(types))? {
            let start = bytes.len();
            bytes.resize(start + lane.width.div_ceil(8) as usize, Byte::OPEN);
            value::store(lane, &mut bytes[start..]);
        }
        if self.has_poison() {
            bytes.fill(Byte::POISON);
        }
        self.machine.write(self.thread, address, &bytes, manner)
    }
}

impl Surroundings for Run<'_, '_, '_> {
    type Error = Stop;

    const TAKES_APPROXIMATIONS: bool = false;

    fn thread(&self) -> u32 {
        (self.thread.clock.thread % WARP_SIZE as u64) as u32
    }

    fn takes_part(&self, thread: u32) -> bool {
        self.peers.get(thread as usize).is_some_and(Option::is_some)
    }

    #[inline]
    fn value(&self, thread: u32, index: usize, lane: u32) -> Known {
        self.peers.get(thread as usize).and_then(Option::as_deref).unwrap_or(self.operands)[index].lane(lane)
    }

    fn memory(&mut self, address: Known, width: u32) -> Checked<Known> {
        let place = (deciding(&Value::of(&[address]), "an address")?, width.div_ceil(8).into());
        let Instruction { op, manner, .. } = *self.instruction;
        let is_update = op.stores.is_some() && op.has_memory_order();
        let take = |bytes: &[Byte]| (value::load(bytes, width), bytes.iter().any(|byte| byte.state == State::Poison));
        let (number, is_poison) = self.machine.read(self.thread, place, (!is_update).then_some(manner), take)?;
        self.has_read_poison |= is_poison;
        Ok(number)
    }

    fn given(&mut self, name: &str, width: u32, _: bool) -> Checked<Known> {
        let Machine { launch, block, dynamic_shared, votes: (yeses, voters), .. } = *self.machine;
        let along = || {
            let (quantity, axis) = name.rsplit_once('_')?;
            let all = match quantity {
                "gpu_thread" => position(self.thread.clock.thread % BLOCK_STRIDE, launch.block),
                "gpu_block_dim" => launch.block,
                "gpu_block" => block,
                "gpu_grid_dim" => launch.grid,
                _ => return None,
            };
            Some(all[["x", "y", "z"].iter().position(|&own| own == axis)?].into())
        };
        let number: Option<u64> = match name {
            "gpu_lane" => Some(self.thread().into()),
            "gpu_dynamic_shared" => Some(dynamic_shared >> 4),
            "gpu_dynamic_shared_size" => Some(launch.shared_bytes.into()),
            "yeses" | "ptx.numbered_barrier_count" => Some(yeses.into()),
            "all_yes" | "ptx.numbered_barrier_all" => Some((yeses == voters).into()),
            "any_yes" | "ptx.numbered_barrier_any" => Some((yeses > 0).into()),
            _ => self.instruction.op.window(name).map(|space| window(space) >> 12).or_else(along),
        };
        Ok(number.map_or(Known::new(0, 0, width), |number| Known::new(number.into(), !0, width)))
    }

    fn has_function(&self, name: &str) -> bool {
        matches!(name, "within" | "param")
    }

    fn function(&mut self, name: &str, arguments: &[Known], width: u32) -> Checked<Known> {
        let exact = |index: usize| arguments.get(index)?.exact();
        let number = match (name, exact(0), exact(1)) {
            ("param", Some(index), _) => self.machine.params.get(index as usize).map(|param| param.lane(0)),
            ("within", Some(ty), Some(address)) if let TypeKind::Pointer(space) = Type::from_word(ty).kind() => {
                Some(u128::from(lies_in(address as u64, space)).into())
            }
            _ => None,
        };
        let is_scalar = name != "param" || self.instruction.ty.lanes() == 1;
        Ok(number.filter(|_| is_scalar).map_or(Known::new(0, 0, width), |number| number.resized(width)))
    }

    fn address_of(&self, immediate: usize) -> Option<u64> {
        match self.instruction.entity(immediate)? {
            (Entity::Slot, slot) => Some(self.thread.frames.last()?.slots[slot] - window(Space::Local)),
            (Entity::Symbol, data) => {
                Some(self.machine.symbols[data] - window(self.machine.program.module.data[data].space))
            }
            _ => None,
        }
    }
}
