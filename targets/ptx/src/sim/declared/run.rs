//! Evaluates the clauses of an operation on the registers and the memory of the simulator.

use std::sync::Arc;

use isleta_dsl::{self as dsl, Known, Meaning, Prediction, Surroundings, TypeArgs};
use smallvec::SmallVec;

use crate::layout::{lane_in_registers, registers_of_lanes};
use crate::sim::code::{Manner, Op, Scope, Semantics, Slot, Target};
use crate::sim::error::{Access, AccessKind, FaultKind};
use crate::sim::lane::Lane;
use crate::sim::layout::Space;
use crate::sim::memory::generic_access;
use crate::sim::parser::Parser;
use crate::sim::types::{B32, UNDEFINED_BYTE};
use crate::sim::warp::WARP_SIZE;

type Checked<T> = Result<T, FaultKind>;

/// By value, the bits of its registers.
type Values = Vec<Vec<u64>>;

/// What fills the bits that a meaning leaves open.
const FILLER: u128 = u128::from_le_bytes([UNDEFINED_BYTE; _]);
/// Nothing says how an event orders other accesses, so it orders none.
const RELAXED: Manner = Manner::Ordered(Semantics { acquires: false, releases: false, scope: Scope::Grid });

pub struct Instruction {
    pub op: Arc<dsl::Op>,
    pub types: TypeArgs,
    pub immediates: Vec<u64>,
    /// By value.
    pub sources: Vec<Vec<Slot>>,
    pub targets: Vec<Target>,
}

/// What one thread gives and writes.
struct Outcome {
    results: Vec<Known>,
    writes: Vec<(Access, u128)>,
    reads: SmallVec<[Access; 1]>,
}

/// One thread at the instruction.
struct Run<'r, 't, 'a> {
    instruction: &'r Instruction,
    lane: &'r mut Lane<'t, 'a>,
    /// By lane of the warp, if it takes part. A thread that is alone has only its own.
    values: &'r [Option<Values>],
    reads: SmallVec<[Access; 1]>,
}

fn open(what: &str, op: &dsl::Op) -> FaultKind {
    FaultKind::BadOperand { reason: format!("the declaration of `{}` leaves {what} open", op.name) }
}

/// The aligned accesses that make up some bytes, each with its position among them.
fn pieces(address: u64, bytes: u32, kind: AccessKind) -> impl Iterator<Item = (Access, u32)> {
    let mut done = 0;
    std::iter::from_fn(move || {
        let (start, position) = (address.wrapping_add(done.into()), done);
        done += 1 << (bytes - done).checked_ilog2()?.min(start.trailing_zeros());
        Some((generic_access(start, kind, (done - position) as usize), position))
    })
}

impl Instruction {
    pub fn into_op(self, parser: &mut Parser<'_>) -> Op {
        let this = Arc::new(self);
        if !this.op.is_convergent {
            if this.is_atomic() {
                parser.body.emit(Op::Yield, parser.tokens.line());
            }
            return Op::act(move |lane| this.alone(lane, |run| run.outcome()).and_then(|done| this.finish(lane, done)));
        }
        let (mask, own) = (parser.body.register(B32), this.clone());
        let find_members = Op::act(move |lane| {
            let named = own.op.members.as_ref().map(|members| own.alone(lane, |run| run.number(members, "its mask")));
            lane.registers[mask] = named.transpose()?.map_or(u32::MAX.into(), |bits| bits as u64);
            Ok(())
        });
        parser.body.emit(find_members, parser.tokens.line());
        parser.on_lanes(mask, move |warp| {
            let present = warp.present;
            let lanes = || (0..WARP_SIZE).filter(move |lane| present >> lane & 1 == 1);
            let mut values = vec![None; WARP_SIZE];
            lanes().for_each(|index| values[index] = Some(this.values(&warp.lane(index))));
            let outcome = |index| {
                Run { instruction: &this, lane: &mut warp.lane(index), values: &values, reads: SmallVec::new() }
                    .outcome()
            };
            let outcomes = lanes().map(outcome).collect::<Checked<Vec<_>>>()?;
            lanes().zip(outcomes).try_for_each(|(index, outcome)| this.finish(&mut warp.lane(index), outcome))
        })
    }

    /// Other threads may access the same bytes at the same time.
    fn is_atomic(&self) -> bool {
        self.op.does.is_some() && !self.op.effects.is_late
    }

    fn values(&self, lane: &Lane<'_, '_>) -> Values {
        self.sources.iter().map(|slots| slots.iter().map(|&slot| lane.registers[slot]).collect()).collect()
    }

    fn alone<T>(&self, lane: &mut Lane<'_, '_>, work: impl FnOnce(&mut Run<'_, '_, '_>) -> T) -> T {
        let values = [Some(self.values(lane))];
        work(&mut Run { instruction: self, lane, values: &values, reads: SmallVec::new() })
    }

    fn finish(&self, lane: &mut Lane<'_, '_>, Outcome { results, writes, reads }: Outcome) -> Checked<()> {
        for (target, result) in self.targets.iter().zip(results) {
            // The rest of a narrow integer's register is arbitrary.
            let rest = if result.width > 1 { FILLER << result.width } else { 0 };
            target.write(lane.registers, (result.sample(FILLER) | rest) as u64);
        }
        writes.into_iter().try_for_each(|(access, bits)| match () {
            () if self.op.effects.is_late => lane.start_copy(access, bits, reads.clone()),
            () if self.is_atomic() => {
                lane.update(Access { kind: AccessKind::Atomic, ..access }, RELAXED, |_| Some(bits)).map(drop)
            }
            () => lane.store(access, bits),
        })
    }
}

impl Run<'_, '_, '_> {
    fn predict(&mut self) -> Prediction<'_, Self> {
        let Instruction { op, types, immediates, .. } = self.instruction;
        Prediction::new(op, types, immediates, self)
    }

    fn number(&mut self, meaning: &Meaning, what: &str) -> Checked<u128> {
        self.predict().value(meaning)?.exact().ok_or_else(|| open(what, &self.instruction.op))
    }

    fn outcome(&mut self) -> Checked<Outcome> {
        let Instruction { op, types, .. } = self.instruction;
        let result = types.resolve(op.result);
        if let Some(condition) = &op.requires {
            let lanes = op.value_types().chain([op.result]).map(|term| types.resolve(term).lanes()).max();
            if self.predict().lanes(condition, lanes.unwrap_or(1))?.iter().any(|holds| holds.exact() == Some(0)) {
                return Err(FaultKind::BadOperand { reason: format!("what `{}` requires does not hold", op.name) });
            }
        }
        let lanes = op.means.as_ref().map(|meaning| self.predict().lanes(meaning, result.lanes())).transpose()?;
        let results = lanes.map_or(Vec::new(), |lanes| registers_of_lanes(result, &lanes));
        let mut writes = Vec::new();
        if let Some(store) = &op.stores
            && store.condition.as_ref().map_or(Ok(1), |condition| self.number(condition, "whether it stores"))? == 1
        {
            let mut address = self.number(&store.address, "an address")? as u64;
            for lane in self.predict().lanes(&store.value, op.stored_lanes(types))? {
                let (bits, bytes) = (lane.sample(FILLER), lane.width.div_ceil(8));
                writes.extend(pieces(address, bytes, AccessKind::Store).map(|(access, at)| (access, bits >> (8 * at))));
                address = address.wrapping_add(bytes.into());
            }
        }
        Ok(Outcome { results, writes, reads: std::mem::take(&mut self.reads) })
    }
}

impl Surroundings for Run<'_, '_, '_> {
    type Error = FaultKind;

    const TAKES_APPROXIMATIONS: bool = true;

    fn thread(&self) -> u32 {
        self.lane.thread % WARP_SIZE as u32
    }

    fn takes_part(&self, thread: u32) -> bool {
        self.values.get(thread as usize).is_some_and(Option::is_some)
    }

    fn value(&self, thread: u32, index: usize, lane: u32) -> Known {
        let Instruction { op, types, .. } = self.instruction;
        let values = self.values[thread as usize % self.values.len()].as_ref();
        let typed = values.zip(op.value_types().nth(index));
        typed
            .map_or(0, |(values, term)| lane_in_registers(types.resolve(term), lane, |part| values[index][part]))
            .into()
    }

    fn memory(&mut self, address: Known, width: u32) -> Checked<Known> {
        let address = address.exact().ok_or_else(|| open("an address", &self.instruction.op))?;
        let mut bits = 0;
        for (access, at) in pieces(address as u64, width.div_ceil(8), AccessKind::Load) {
            let read = if self.instruction.is_atomic() {
                self.lane.update(access, RELAXED, |_| None)
            } else {
                self.lane.load(access)
            };
            bits |= read? << (8 * at);
            self.reads.push(access);
        }
        Ok(Known::new(bits, !0, width))
    }

    /// A window starts at a multiple of 4096, which its `given` counts. Only a `requires` has any other.
    fn given(&mut self, name: &str, width: u32, _: bool) -> Checked<Known> {
        let space = self.instruction.op.window(name).map(|space| match space {
            dsl::Space::Shared => Space::Shared,
            dsl::Space::Local => Space::Local,
            dsl::Space::Constant => Space::Const,
            _ => Space::Global,
        });
        Ok(space.map_or(Known::new(0, 0, width), |space| Known::new((space.window() >> 12).into(), !0, width)))
    }
}
