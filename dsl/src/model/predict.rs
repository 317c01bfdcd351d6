//! What a meaning says of one run of an instruction, which need not be every bit.
//!
//! Unlike [`Meaning::evaluate`], this follows lanes, memory and the other threads of a warp.

use std::fmt;

use smallvec::SmallVec;

use super::evaluate::{Bits, mask, sign_extend};
use super::float::Format;
use super::meaning::{Meaning, MeaningKind, Operator};
use super::op::{Op, TypeArgs};
use super::types::Type;

/// A value of which some bits are fixed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Known {
    /// Zero outside the mask.
    pub bits: u128,
    /// The bits that are fixed.
    pub mask: u128,
    /// How many there are, fixed or not.
    pub width: u32,
    /// The lowest position of each NaN in it, no matter which NaN. None of its bits is fixed.
    nans: u128,
    /// The format of those NaNs.
    format: Format,
}

impl Known {
    /// A value with the bits that `known` masks.
    #[inline]
    pub fn new(bits: u128, known: u128, width: u32) -> Self {
        let known = known & mask(width);
        Self { bits: bits & known, mask: known, width, nans: 0, format: Format::F32 }
    }

    /// Any NaN of a format.
    pub fn nan(format: Format) -> Self {
        Self::new(0, 0, format.width()).with_nans(1, format)
    }

    /// Its bits, if all are fixed.
    #[inline]
    pub fn exact(self) -> Option<u128> {
        (self.mask == mask(self.width)).then_some(self.bits)
    }

    /// The position and the format of each NaN in it.
    pub fn nans(self) -> impl Iterator<Item = (u32, Format)> {
        (0..u128::BITS - self.nans.leading_zeros())
            .filter(move |at| self.nans >> at & 1 == 1)
            .map(move |at| (at, self.format))
    }

    /// The bits that are neither fixed nor part of a NaN.
    pub fn open(self) -> u128 {
        self.nans().fold(mask(self.width) & !self.mask, |open, (at, format)| open & !(mask(format.width()) << at))
    }

    /// One value that it may be. Its NaNs have all bits set but the sign, and its open bits are those of `filler`.
    pub fn sample(self, filler: u128) -> u128 {
        let nan = |format: Format| (format.sign() - 1) & !mask(format.padding());
        self.nans().fold(self.bits | filler & self.open(), |bits, (at, format)| bits | nan(format) << at)
    }

    /// What holds of a value that is one or the other.
    pub fn either(self, other: Self) -> Self {
        let known = self.mask & other.mask & !(self.bits ^ other.bits);
        let nans = if self.format == other.format { self.nans & other.nans } else { 0 };
        Self::new(self.bits, known, self.width).with_nans(nans, self.format)
    }

    /// Those that do not lie wholly within it are left out.
    fn with_nans(self, nans: u128, format: Format) -> Self {
        match nans & mask((self.width + 1).saturating_sub(format.width())) {
            0 => self,
            nans => Self { nans, format, ..self },
        }
    }

    /// It, cut or extended with zeros.
    #[inline]
    pub fn resized(self, width: u32) -> Self {
        Self::new(self.bits, self.mask | !mask(self.width), width).with_nans(self.nans, self.format)
    }

    fn shifted(self, shift: impl Fn(u128) -> u128) -> Self {
        let open = shift(mask(self.width) & !self.mask);
        Self::new(shift(self.bits), !open, self.width).with_nans(shift(self.nans), self.format)
    }

    /// Its bits from this position on, as many as `width`.
    pub fn field(self, position: u32, width: u32) -> Self {
        self.shifted(|bits| bits.checked_shr(position).unwrap_or(0)).resized(width)
    }

    /// The bitwise or with a value of the same width, which is first moved up by `position`.
    pub fn joined(self, other: Self, position: u32) -> Self {
        let other = other.resized(self.width).shifted(|bits| bits.checked_shl(position).unwrap_or(0));
        let known = self.mask & other.mask | self.bits | other.bits;
        Self::new(self.bits | other.bits, known, self.width).with_nans_of(self, other, |other| other.mask & !other.bits)
    }

    /// The bitwise and with a value of the same width.
    fn masked(self, other: Self) -> Self {
        let known = self.mask & other.mask | self.mask & !self.bits | other.mask & !other.bits;
        Self::new(self.bits & other.bits, known, self.width).with_nans_of(self, other, |other| other.bits)
    }

    /// A NaN in one of two operands stays one where the other has only bits that leave it alone.
    fn with_nans_of(self, a: Self, b: Self, neutral: impl Fn(Self) -> u128) -> Self {
        let kept = |one: Self, other: Self| {
            let is_kept = |&(at, format): &(u32, Format)| !neutral(other) >> at & mask(format.width()) == 0;
            one.nans().filter(is_kept).fold(0, |nans, (at, _)| nans | 1 << at)
        };
        let format = if a.nans == 0 { b.format } else { a.format };
        self.with_nans(kept(a, b) | if b.format == format { kept(b, a) } else { 0 }, format)
    }
}

impl From<u128> for Known {
    #[inline]
    fn from(bits: u128) -> Self {
        Self::new(bits, !0, u128::BITS)
    }
}

impl fmt::Display for Known {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.exact() {
            Some(bits) => write!(f, "{bits:#x}"),
            None if self.nans == 1 && self.width == self.format.width() => f.write_str("a NaN"),
            None => {
                write!(f, "{:#x} in the bits {:#x}", self.bits, self.mask)?;
                self.nans().try_for_each(|(at, _)| write!(f, " and a NaN from bit {at}"))
            }
        }
    }
}

/// What one thread that runs an instruction finds around it.
pub trait Surroundings {
    /// Why nothing can be said.
    type Error;

    /// Whether this is a run, which has to choose: an `approximate` then gives the value that it is near, and each NaN
    /// is that of [`Known::sample`]. Otherwise they are left open.
    const TAKES_APPROXIMATIONS: bool;

    /// The thread's index in its warp.
    fn thread(&self) -> u32;

    /// Whether the thread with this index runs the instruction together with this one.
    fn takes_part(&self, thread: u32) -> bool;

    /// One lane of the value with this index, in this thread or in another that takes part.
    fn value(&self, thread: u32, index: usize, lane: u32) -> Known;

    /// The little-endian bytes at an address.
    fn memory(&mut self, address: Known, width: u32) -> Result<Known, Self::Error>;

    /// A `given`. `is_in_address` if it stands within the address of a `memory`.
    fn given(&mut self, name: &str, width: u32, is_in_address: bool) -> Result<Known, Self::Error>;

    /// Whether it has a `given` of this name that depends on its arguments. Only then are those computed.
    fn has_function(&self, _name: &str) -> bool {
        false
    }

    /// Such a `given`.
    fn function(&mut self, _name: &str, _arguments: &[Known], width: u32) -> Result<Known, Self::Error> {
        Ok(Known::new(0, 0, width))
    }

    /// The address, within its space, of what the immediate with this index names.
    fn address_of(&self, _immediate: usize) -> Option<u64> {
        None
    }
}

/// One run of an instruction by one thread.
pub struct Prediction<'a, S> {
    op: &'a Op,
    types: &'a TypeArgs,
    immediates: &'a [u64],
    surroundings: &'a mut S,
    /// The thread whose operands are read, and the lane that is meant.
    thread: u32,
    lane: u32,
    is_in_address: bool,
    /// Each lane has an expression of its own, and so says for itself where it reads.
    is_by_item: bool,
    variables: Vec<Known>,
}

impl<'a, S: Surroundings> Prediction<'a, S> {
    /// For an operation at these types, and with these immediates.
    pub fn new(op: &'a Op, types: &'a TypeArgs, immediates: &'a [u64], surroundings: &'a mut S) -> Self {
        let thread = surroundings.thread();
        Self {
            op,
            types,
            immediates,
            surroundings,
            thread,
            lane: 0,
            is_in_address: false,
            is_by_item: false,
            variables: Vec::new(),
        }
    }

    /// What a clause gives for each of so many lanes.
    pub fn lanes(&mut self, meaning: &Meaning, count: u32) -> Result<Vec<Known>, S::Error> {
        let own = self.lane;
        let lane = |lane| {
            self.lane = lane;
            self.value(meaning)
        };
        let lanes = (0..count).map(lane).collect();
        self.lane = own;
        lanes
    }

    /// What a clause gives for an address.
    pub fn address(&mut self, meaning: &Meaning) -> Result<Known, S::Error> {
        let outer = std::mem::replace(&mut self.is_in_address, true);
        let address = self.value(meaning);
        self.is_in_address = outer;
        address
    }

    fn value_type(&self, index: usize) -> Type {
        self.op.value_types().nth(index).map_or(Type::TOKEN, |term| self.types.resolve(term))
    }

    fn lane_of(&self, index: usize, lane: u128, width: u32) -> Known {
        let is_there = lane < self.value_type(index).lanes().into();
        if is_there { self.surroundings.value(self.thread, index, lane as u32) } else { Known::from(0) }.resized(width)
    }

    /// What a clause gives for the first lane.
    pub fn value(&mut self, meaning: &Meaning) -> Result<Known, S::Error> {
        let width = meaning.width.resolve(self.types);
        let (exactly, open) = (|bits| Known::new(bits, !0, width), Known::new(0, 0, width));
        Ok(match &meaning.kind {
            &MeaningKind::Literal(number) => exactly(number as u128),
            MeaningKind::Apply(operator, parts) => self.apply(*operator, parts, width)?,
            &MeaningKind::Value(index) if self.value_type(index).lanes() == 1 => self.lane_of(index, 0, width),
            &MeaningKind::Value(index) => self.lane_of(index, self.lane.into(), width),
            &MeaningKind::Variable(level) => self.variables.get(level).copied().unwrap_or(open),
            &MeaningKind::Address(index) => {
                self.surroundings.address_of(index).map_or(open, |address| exactly(address.into()))
            }
            MeaningKind::Given(name, parts) if self.surroundings.has_function(name) => {
                let arguments = parts.iter().map(|part| self.value(part)).collect::<Result<SmallVec<[_; 3]>, _>>()?;
                self.surroundings.function(name, &arguments, width)?
            }
            MeaningKind::Given(name, _) => self.surroundings.given(name, width, self.is_in_address)?,
            MeaningKind::Approximate(_, near) if S::TAKES_APPROXIMATIONS => self.value(near)?,
            MeaningKind::Approximate(..) => open,
            MeaningKind::Case(index, cases) => self.value(&cases[self.immediates[*index] as usize])?,
            MeaningKind::Items(items) => {
                self.is_by_item = true;
                let item = self.value(&items[self.lane as usize]);
                self.is_by_item = false;
                item?.resized(width)
            }
            MeaningKind::Let(parts) => {
                let value = self.value(&parts[0])?;
                self.with(&[value], &parts[1])?
            }
            MeaningKind::Fold(count, parts) => (0..*count).try_fold(self.value(&parts[0])?, |total, index| {
                self.with(&[total, Known::new(index.into(), !0, 32)], &parts[1])
            })?,
            _ if let Some((operator, parts)) = meaning.application(self.types) => self.apply(operator, parts, width)?,
            _ => meaning.evaluate(self.types, self.immediates, &[]).map_or(open, |bits| exactly(bits.value)),
        })
    }

    fn with(&mut self, variables: &[Known], body: &Meaning) -> Result<Known, S::Error> {
        let outer = self.variables.len();
        self.variables.extend(variables);
        let value = self.value(body);
        self.variables.truncate(outer);
        value
    }

    fn apply(&mut self, operator: Operator, parts: &[Meaning], width: u32) -> Result<Known, S::Error> {
        let (exactly, open) = (|bits| Known::new(bits, !0, width), Known::new(0, 0, width));
        let operand =
            parts.first().and_then(|part| if let MeaningKind::Value(index) = part.kind { Some(index) } else { None });
        Ok(match (operator, operand) {
            (Operator::If, _) => match self.value(&parts[0])?.exact() {
                Some(condition) => self.value(&parts[2 - condition as usize])?,
                None => self.value(&parts[1])?.either(self.value(&parts[2])?),
            },
            (Operator::Memory, _) => {
                let offset =
                    Known::new((if self.is_by_item { 0 } else { self.lane } * width.div_ceil(8)).into(), !0, 64);
                let address = self.address(&parts[0])?.resized(64);
                self.surroundings.memory(compute(Operator::Add, &[address, offset], 64), width)?
            }
            (Operator::Lane, _) => exactly(self.lane.into()),
            (Operator::LaneOf, Some(index)) => {
                self.value(&parts[1])?.exact().map_or(open, |lane| self.lane_of(index, lane, width))
            }
            (Operator::AllLanes, Some(index)) => {
                let ty = self.value_type(index);
                let join = |all: Known, lane: u32| {
                    all.joined(self.lane_of(index, lane.into(), ty.lane_bits()), lane * ty.lane_bits())
                };
                (0..ty.lanes()).fold(exactly(0), join)
            }
            (Operator::OrLanes, _) => {
                let lanes = self.lanes(&parts[0], self.value_type(0).lanes())?;
                lanes.into_iter().fold(exactly(0), |all, lane| all.joined(lane, 0))
            }
            (Operator::Thread, _) => exactly(self.surroundings.thread().into()),
            (Operator::TakesPart, _) => {
                self.value(&parts[0])?.exact().map_or(open, |index| exactly(self.participant(index).is_some().into()))
            }
            (Operator::InThread, _) => {
                let index = self.value(&parts[0])?.exact();
                let Some(other) = index.and_then(|index| self.participant(index)) else { return Ok(open) };
                let own = std::mem::replace(&mut self.thread, other);
                let value = self.value(&parts[1]);
                self.thread = own;
                value?
            }
            _ => {
                let mut arguments = [open; 3];
                for (argument, part) in arguments.iter_mut().zip(parts) {
                    *argument = self.value(part)?;
                }
                let value = compute(operator, &arguments[..parts.len()], width);
                if S::TAKES_APPROXIMATIONS { Known::new(value.sample(0), !value.open(), width) } else { value }
            }
        })
    }

    fn participant(&self, index: u128) -> Option<u32> {
        u32::try_from(index).ok().filter(|&thread| self.surroundings.takes_part(thread))
    }
}

fn compute(operator: Operator, arguments: &[Known], width: u32) -> Known {
    compute_whole(operator, arguments, width).unwrap_or_else(|| compute_part(operator, arguments, width))
}

/// The result, if the arguments determine it. An operator on floats treats all NaNs alike.
fn compute_whole(operator: Operator, arguments: &[Known], width: u32) -> Option<Known> {
    let mut exact = [Bits { value: 0, width }; 3];
    for (exact, argument) in exact.iter_mut().zip(arguments) {
        let is_nan = argument.nans == 1 && Some(argument.format) == operator.operand_format(argument.width);
        *exact = Bits { value: if is_nan { argument.sample(0) } else { argument.exact()? }, width: argument.width };
    }
    let bits = operator.apply(exact, width)?;
    Some(match operator.result_format(width) {
        Some(format) if format.is_nan(bits) && operator.makes_any_nan() => Known::nan(format).resized(width),
        _ => Known::new(bits, !0, width),
    })
}

/// The bits of the result that are fixed although those of the arguments are not.
fn compute_part(operator: Operator, arguments: &[Known], width: u32) -> Known {
    let low_bits = |a: Known, b: Known| mask((a.mask & b.mask).trailing_ones());
    let (bits, known) = match (operator, arguments) {
        (Operator::Or, &[a, b]) => return a.joined(b, 0),
        (Operator::ZeroExtend, &[a]) => return a.resized(width),
        (Operator::ShiftLeft, &[a, b]) if let Some(count @ ..128) = b.exact() => {
            return a.shifted(|bits| bits << count);
        }
        (Operator::ShiftRight, &[a, b]) if let Some(count @ ..128) = b.exact() => return a.field(count as u32, width),
        (Operator::And, &[a, b]) => return a.masked(b),
        (Operator::Xor, &[a, b]) => (a.bits ^ b.bits, a.mask & b.mask),
        (Operator::SignExtend, &[a]) if width <= a.width => return a.resized(width),
        (Operator::SignExtend, &[a]) => (sign_extend(a.bits, a.width) as u128, sign_extend(a.mask, a.width) as u128),
        (Operator::Not, &[a]) => (!a.bits, a.mask),
        (Operator::Add, &[a, b]) => (a.bits.wrapping_add(b.bits), low_bits(a, b)),
        (Operator::Subtract, &[a, b]) => (a.bits.wrapping_sub(b.bits), low_bits(a, b)),
        _ => (0, 0),
    };
    Known::new(bits, known, width)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Source, load};

    /// Threads 0 to 2 of a warp, as thread 1 sees them. Lane `l` of value `v` in thread `t` is 0xtvl, unless all values
    /// are set to one. Each byte of memory holds the low bits of its address.
    struct Three<const IS_RUN: bool>(Option<u128>);

    impl<const IS_RUN: bool> Surroundings for Three<IS_RUN> {
        type Error = ();

        const TAKES_APPROXIMATIONS: bool = IS_RUN;

        fn thread(&self) -> u32 {
            1
        }

        fn takes_part(&self, thread: u32) -> bool {
            thread < 3
        }

        fn value(&self, thread: u32, index: usize, lane: u32) -> Known {
            self.0.unwrap_or(u128::from(thread << 8 | (index as u32) << 4 | lane)).into()
        }

        fn memory(&mut self, address: Known, width: u32) -> Result<Known, ()> {
            let start = address.exact().ok_or(())?;
            Ok(Known::new(u128::from_le_bytes(std::array::from_fn(|at| start as u8 + at as u8)), !0, width))
        }

        fn given(&mut self, _: &str, width: u32, is_in_address: bool) -> Result<Known, ()> {
            Ok(Known::new(0, if is_in_address { !0 } else { 0 }, width))
        }
    }

    /// The lanes of the result of an operation with this signature and these clauses.
    fn predict(declaration: &str, mut surroundings: impl Surroundings<Error = ()>) -> String {
        let text = format!("(type Value (primitive Value)) (type Type (primitive Type)) (op it () {declaration})");
        let rules = load(&[], &[Source::new("it.isle", text)]).unwrap().rules;
        let (op, types) = (rules.ops().last().unwrap().1, TypeArgs([Type::TOKEN; _]));
        let lanes = Prediction::new(op, &types, &[], &mut surroundings)
            .lanes(op.means.as_ref().unwrap(), types.resolve(op.result).lanes());
        lanes.unwrap().iter().map(Known::to_string).collect::<Vec<_>>().join(", ")
    }

    #[test]
    fn lanes_threads_and_memory_are_followed() {
        let cases = [
            ("(i32x2 i32) i32x2 (means (bvadd a b))", "0x210, 0x211"),
            ("(i32x2) i32x2 (means (lane_of a (bvadd (lane) 1)))", "0x101, 0x0"),
            ("(i16x2) i32 (means (all_lanes a))", "0x1010100"),
            ("(i32) (i32 pred) (means a (= a 0x100))", "0x100, 0x1"),
            ("(mem i64) i16x2 (means (memory (bvadd a (given window))))", "0x100, 0x302"),
            ("(mem i32) i32 (convergent) (means (let own a (in_thread 2 (bvadd (bvadd a own) (thread)))))", "0x301"),
            ("(mem i32) i32 (convergent) (means (in_thread 3 a))", "0x0 in the bits 0x0"),
            (
                "(mem i32) i32 (convergent) (means (fold n a t 32 (if (takes_part t) (bvadd n (in_thread t a)) n)))",
                "0x400",
            ),
        ];
        for (declaration, expected) in cases {
            assert_eq!(predict(declaration, Three::<false>(None)), expected, "{declaration}");
        }
    }

    #[test]
    fn a_prediction_leaves_open_what_a_run_has_to_choose() {
        let cases = [
            ("(fp.add a a)", "a NaN", "0x7fffffff"),
            ("(fp.mul (fp.add a a) 0)", "a NaN", "0x7fffffff"),
            ("(bvxor (fp.add a a) 0x8000_0000)", "0x0 in the bits 0x0", "0xffffffff"),
            (
                "(bvor (bvshl (zero_ext 32 (fp.convert (in bf16) a)) 16) 5)",
                "0x5 in the bits 0xffff and a NaN from bit 16",
                "0x7fff0005",
            ),
            (
                "(bvand (zero_ext 32 (fp.convert 16 a)) 0xffff)",
                "0x0 in the bits 0xffff0000 and a NaN from bit 0",
                "0x7fff",
            ),
            ("(bvand (zero_ext 32 (fp.convert 16 a)) 0xff)", "0x0 in the bits 0xffffff00", "0xff"),
            ("(approximate near (bvadd a 1))", "0x0 in the bits 0x0", "0x7fc00001"),
            ("(if (= (given x) a) 6 3)", "0x2 in the bits 0xfffffffa", "0x2 in the bits 0xfffffffa"),
            ("(bvnot (bvadd (bvshl (given x) 4) 3))", "0xc in the bits 0xf", "0xc in the bits 0xf"),
        ];
        for (meaning, predicted, run) in cases {
            let (declaration, nan) = (format!("(f32) i32 (means {meaning})"), Some(0x7fc0_0000));
            assert_eq!(predict(&declaration, Three::<false>(nan)), predicted, "{meaning}");
            assert_eq!(predict(&declaration, Three::<true>(nan)), run, "{meaning}");
        }
    }
}
