//! What an operation's clauses say will be in the records, once their threads have run it together.

use isleta_dsl::{Known, Meaning, Prediction, Space, Store, Surroundings, mask};

use super::instance::{FIELD_BYTES, Instance, little_endian};
use super::survey::is_address_operand;
use crate::layout::registers_of_lanes;

/// The address of the cells is not known beforehand, so only what holds at both of these is claimed.
const BASES: [u64; 2] = [0, 0x7f12_00ff_ffe0];
/// Cells are taken to lie this far apart, so that an access which leaves one reaches no other.
const CELL_DISTANCE: u64 = 1 << 12;

/// The value of some bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Claim {
    /// Their offset from the first record.
    pub start: usize,
    /// Their number. Those beyond the value may hold anything.
    pub bytes: usize,
    pub known: Known,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Outcome {
    pub traps: bool,
    /// All other bytes stay as they are.
    pub claims: Vec<Claim>,
}

/// Why there is no outcome.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Miss {
    /// The operation is not defined for the input.
    Undefined,
    /// An address or a condition is not known, or an access leaves the cells.
    Unpredictable,
}

/// The outcome for consecutive records. `present` has a bit for each whose thread runs.
pub(super) fn predict(instance: &Instance<'_>, records: &[u8], present: u32) -> Result<Outcome, Miss> {
    let at = |base| Thread { instance, records, base, present, index: 0, members: present }.outcome_of_all();
    let outcome = at(BASES[0])?;
    let aligned = BASES[1] & !(instance.cell_bytes as u64 - 1);
    let is_same_elsewhere = instance.survey.pointers.is_empty() || at(aligned).is_ok_and(|other| other == outcome);
    if is_same_elsewhere { Ok(outcome) } else { Err(Miss::Unpredictable) }
}

/// How far beyond the pointer with this position its first access lies, for one record in which that is zero.
pub(super) fn displacement(instance: &Instance<'_>, record: &[u8], pointer: usize) -> u64 {
    let mut thread = Thread { instance, records: record, base: 0, present: 1, index: 0, members: 1 };
    let address = thread.prediction().address(instance.survey.pointers[pointer].address);
    address.ok().and_then(Known::exact).map_or(0, |address| (address as u64).wrapping_sub(thread.cell(pointer, 0)))
}

pub(super) fn threads(mask: u32) -> impl Iterator<Item = u32> {
    (0..u32::BITS - mask.leading_zeros()).filter(move |thread| mask >> thread & 1 == 1)
}

#[derive(Clone, Copy)]
struct Thread<'a> {
    instance: &'a Instance<'a>,
    records: &'a [u8],
    base: u64,
    present: u32,
    index: u32,
    /// The threads that run the instruction together with this one.
    members: u32,
}

impl Thread<'_> {
    fn prediction(&mut self) -> Prediction<'_, Self> {
        let instance = self.instance;
        Prediction::new(instance.op, &instance.types, &instance.immediates, self)
    }

    fn exact(&mut self, meaning: &Meaning) -> Result<u128, Miss> {
        self.prediction().value(meaning)?.exact().ok_or(Miss::Unpredictable)
    }

    fn holds(&mut self, condition: Option<&Meaning>) -> Result<bool, Miss> {
        condition.map_or(Ok(true), |condition| Ok(self.exact(condition)? == 1))
    }

    /// The threads that one names as the members of its group, whether they are present or not.
    fn named_by(self, index: u32) -> Result<u32, Miss> {
        self.instance.op.members.as_ref().map_or(Ok(!0), |members| Ok(Self { index, ..self }.exact(members)? as u32))
    }

    fn outcome_of_all(self) -> Result<Outcome, Miss> {
        let mut named = [0; u32::BITS as usize];
        for index in threads(self.present) {
            named[index as usize] = self.named_by(index)?;
        }
        let thread = |index: u32| Self { index, members: named[index as usize] & self.present, ..self };
        for mut thread in threads(self.present).map(thread) {
            let agrees = |other: u32| named[other as usize] == named[thread.index as usize];
            let is_member = thread.takes_part(thread.index) && threads(thread.members).all(agrees);
            if !(is_member && thread.holds(self.instance.op.requires.as_ref())?) {
                return Err(Miss::Undefined);
            }
        }
        let mut outcome = Outcome::default();
        threads(self.present).try_for_each(|index| thread(index).run(&mut outcome))?;
        Ok(outcome)
    }

    fn run(&mut self, outcome: &mut Outcome) -> Result<(), Miss> {
        let instance @ &Instance { op, result, .. } = self.instance;
        for trap in &op.traps {
            if self.holds(Some(&trap.condition))? {
                outcome.traps = true;
                return Ok(());
            }
        }
        let registers = match &op.means {
            Some(address) if is_address_operand(op, &instance.types) => {
                let address = self.prediction().address(address)?;
                vec![self.memory(address, 8)?]
            }
            Some(meaning) => registers_of_lanes(result, &self.prediction().lanes(meaning, result.lanes())?),
            None => Vec::new(),
        };
        let fields = (self.index as usize * instance.record_bytes + instance.result_field()..).step_by(FIELD_BYTES);
        outcome.claims.extend(fields.zip(registers).map(|(start, known)| Claim { start, bytes: FIELD_BYTES, known }));

        if let Some(Store { address, value, condition }) = &op.stores
            && self.holds(condition.as_ref())?
        {
            let lanes = self.prediction().lanes(value, op.stored_lanes(&instance.types))?;
            let (address, bytes) = (self.prediction().address(address)?, lanes[0].width.div_ceil(8) as usize);
            let starts = (self.offset(address, bytes * lanes.len())?..).step_by(bytes);
            outcome.claims.extend(starts.zip(lanes).map(|(start, known)| Claim { start, bytes, known }));
        }
        Ok(())
    }

    /// The address, within its space, of a thread's cell for the pointer with this position.
    fn cell(&self, pointer: usize, thread: u32) -> u64 {
        let ty = self.instance.values[self.instance.survey.pointers[pointer].value];
        (self.base & mask(ty.bits()) as u64)
            + (pointer as u64 * u64::from(u32::BITS) + u64::from(thread)) * CELL_DISTANCE
    }

    /// Where in the records an access of that many bytes starts, if all of it lies in one cell.
    fn offset(&self, address: Known, bytes: usize) -> Result<usize, Miss> {
        let &Instance { cell_bytes, record_bytes, ref survey, .. } = self.instance;
        let within = |pointer: usize| {
            let distance = (address.exact()? as u64).checked_sub(self.cell(pointer, 0))?;
            let (thread, offset) = (u32::try_from(distance / CELL_DISTANCE).ok()?, (distance % CELL_DISTANCE) as usize);
            let is_inside = self.present.checked_shr(thread)? & 1 == 1 && offset + bytes <= cell_bytes;
            is_inside.then(|| thread as usize * record_bytes + pointer * cell_bytes + offset)
        };
        (0..survey.pointers.len()).find_map(within).ok_or(Miss::Unpredictable)
    }
}

impl Surroundings for Thread<'_> {
    type Error = Miss;

    const TAKES_APPROXIMATIONS: bool = false;

    fn thread(&self) -> u32 {
        self.index
    }

    fn takes_part(&self, thread: u32) -> bool {
        self.members.checked_shr(thread).is_some_and(|bits| bits & 1 == 1)
    }

    fn value(&self, thread: u32, index: usize, lane: u32) -> Known {
        let bits = self.instance.lane(&self.records[thread as usize * self.instance.record_bytes..], index, lane);
        let address = |pointer| u128::from((bits as u64).wrapping_add(self.cell(pointer, thread)));
        self.instance
            .pointer(index)
            .map_or(bits, |pointer| address(pointer) & mask(self.instance.values[index].bits()))
            .into()
    }

    fn memory(&mut self, address: Known, width: u32) -> Result<Known, Miss> {
        let bytes = width.div_ceil(8) as usize;
        Ok(Known::new(little_endian(&self.records[self.offset(address, bytes)?..][..bytes]), !0, width))
    }

    /// A cell lies in the space that the operation names, and addresses count from the start of its window.
    fn given(&mut self, name: &str, width: u32, is_in_address: bool) -> Result<Known, Miss> {
        let is_reached = |space| self.instance.survey.pointers.iter().any(|pointer| pointer.space == space);
        Ok(match self.instance.op.window(name) {
            Some(space) if is_in_address || space == Space::Global || is_reached(space) => Known::new(0, !0, width),
            _ if name == "within" => Known::new(1, !0, width),
            _ => Known::new(0, 0, width),
        })
    }
}
