//! Values and bytes, of which only some bits may be fixed.

use std::rc::Rc;

use isleta_dsl::{Aggregates, Format, Known, Type, TypeKind};

/// One byte of memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Byte {
    bits: u8,
    known: u8,
    pub(crate) state: State,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum State {
    Plain,
    Unwritten,
    Poison,
    /// The byte with this index of some NaN.
    Nan(Format, u8),
}

impl From<u8> for Byte {
    fn from(bits: u8) -> Self {
        Self { bits, known: u8::MAX, state: State::Plain }
    }
}

impl Byte {
    pub(crate) const OPEN: Self = Self { bits: 0, known: 0, state: State::Plain };
    pub(crate) const UNWRITTEN: Self = Self { state: State::Unwritten, ..Self::OPEN };
    pub(crate) const POISON: Self = Self { state: State::Poison, ..Self::OPEN };

    /// Its bits, if all are fixed.
    pub fn exact(self) -> Option<u8> {
        (self.known == u8::MAX).then_some(self.bits)
    }

    /// Whether it can be any byte at all.
    pub fn is_open(self) -> bool {
        self.known == 0 && !self.is_in_nan()
    }

    /// Whether it is a part of some NaN.
    pub fn is_in_nan(self) -> bool {
        matches!(self.state, State::Nan(..))
    }

    /// Some bytes that these allow.
    pub fn sample(bytes: &[Self]) -> Vec<u8> {
        let sample = |byte: &Self| {
            if let State::Nan(format, index) = byte.state {
                (format.quiet_nan() >> (8 * index)) as u8
            } else {
                byte.bits
            }
        };
        bytes.iter().map(sample).collect()
    }

    /// What holds of a buffer that is one or the other. A word that differs is open as a whole, since its other bits may
    /// agree by chance.
    pub fn either(one: &[Self], other: &[Self]) -> Vec<Self> {
        let word = |(one, other): (&[Self], &[Self])| match one == other {
            true => one.to_vec(),
            false => vec![Self { bits: 0, known: 0, state: State::Plain }; one.len()],
        };
        one.chunks(8).zip(other.chunks(8)).flat_map(word).collect()
    }

    /// The offset of the first of the `actual` bytes that these do not allow.
    pub fn first_difference(expected: &[Self], actual: &[u8]) -> Option<usize> {
        (0..expected.len()).find(|&at| match nan_at(expected, at) {
            Some(format) => !format.is_nan(little_endian(&actual[at..][..format.width() as usize / 8])),
            None => actual[at] & expected[at].known != expected[at].bits,
        })
    }

    /// Whether these bytes rule out something that all of `actual` allows.
    pub fn contradict(expected: &[Self], actual: &[Self]) -> bool {
        let is_fixed_apart = |(a, b): (&Self, &Self)| (a.bits ^ b.bits) & a.known & b.known != 0;
        let is_no_nan = |nans: &[Self], other: &[Self], at| {
            let is_number =
                |format: Format| load(&other[at..], format.width()).exact().is_some_and(|bits| !format.is_nan(bits));
            nan_at(nans, at).is_some_and(is_number)
        };
        expected.iter().zip(actual).any(is_fixed_apart)
            || (0..expected.len()).any(|at| is_no_nan(expected, actual, at) || is_no_nan(actual, expected, at))
    }
}

fn little_endian(bytes: &[u8]) -> u128 {
    bytes.iter().rfold(0, |high, &low| high << 8 | u128::from(low))
}

/// The format of the NaN that starts at this offset, if it is still whole.
fn nan_at(bytes: &[Byte], at: usize) -> Option<Format> {
    let State::Nan(format, 0) = bytes[at].state else { return None };
    let all = bytes[at..].get(..format.width() as usize / 8)?;
    (0..).zip(all).all(|(index, byte)| byte.state == State::Nan(format, index)).then_some(format)
}

/// The number of this width that the bytes start with.
pub(crate) fn load(bytes: &[Byte], width: u32) -> Known {
    let bytes = &bytes[..width.div_ceil(8) as usize];
    let (bits, mut known) = bytes.iter().rfold((0, 0), |(bits, known): (u128, u128), byte| {
        (bits << 8 | u128::from(byte.bits), known << 8 | u128::from(byte.known))
    });
    let nans = || (0..bytes.len()).filter_map(|at| Some((8 * at as u32, nan_at(bytes, at)?)));
    for (position, format) in nans() {
        known |= isleta_dsl::mask(format.width()) << position;
    }
    nans().fold(Known::new(bits, known, width), |all, (position, format)| all.joined(Known::nan(format), position))
}

/// Writes a number to the start of the bytes.
pub(crate) fn store(number: Known, bytes: &mut [Byte]) {
    let number = number.resized(number.width.next_multiple_of(8));
    for (index, byte) in bytes[..number.width as usize / 8].iter_mut().enumerate() {
        let [bits, known] = [number.bits, number.mask].map(|all| (all >> (8 * index)) as u8);
        *byte = Byte { bits, known, state: State::Plain };
    }
    for (position, format) in number.nans().filter(|(position, _)| position.is_multiple_of(8)) {
        for (index, byte) in (0..).zip(&mut bytes[position as usize / 8..][..format.width() as usize / 8]) {
            byte.state = State::Nan(format, index);
        }
    }
}

#[derive(Clone, Default)]
pub(crate) enum Value {
    Exact(u64),
    Lanes(Rc<[Known]>),
    Aggregate(Rc<[Byte]>),
    #[default]
    Poison,
}

pub(crate) fn is_aggregate(ty: Type) -> bool {
    matches!(ty.kind(), TypeKind::Aggregate(_))
}

impl Value {
    pub fn of(lanes: &[Known]) -> Self {
        match lanes {
            [only] if let Some(Ok(bits)) = only.exact().map(u64::try_from) => Self::Exact(bits),
            _ => Self::Lanes(lanes.into()),
        }
    }

    /// Any value of a type.
    pub fn open(ty: Type, aggregates: &Aggregates) -> Self {
        match is_aggregate(ty) {
            true => Self::Aggregate(vec![Byte::OPEN; aggregates.size(ty) as usize].into()),
            false => Self::of(&vec![Known::new(0, 0, ty.lane_bits()); ty.lanes() as usize]),
        }
    }

    #[inline]
    pub fn lane(&self, lane: u32) -> Known {
        match self {
            &Self::Exact(bits) => u128::from(bits).into(),
            Self::Lanes(lanes) => lanes[lane as usize],
            Self::Aggregate(_) | Self::Poison => Known::new(0, 0, u128::BITS),
        }
    }

    pub fn is_poison(&self) -> bool {
        matches!(self, Self::Poison)
    }

    /// The value that the bytes start with.
    pub fn decode(ty: Type, bytes: &[Byte], aggregates: &Aggregates) -> Self {
        let bytes = &bytes[..aggregates.size(ty) as usize];
        if is_aggregate(ty) {
            return Self::Aggregate(bytes.into());
        } else if bytes.iter().any(|byte| byte.state == State::Poison) {
            return Self::Poison;
        }
        let lanes = bytes.chunks(ty.lane().bytes() as usize).map(|lane| load(lane, ty.lane_bits()));
        Self::of(&lanes.collect::<Vec<_>>())
    }

    /// Writes it to the start of the bytes.
    pub fn encode(&self, ty: Type, bytes: &mut [Byte], aggregates: &Aggregates) {
        let bytes = &mut bytes[..aggregates.size(ty) as usize];
        match self {
            Self::Aggregate(own) => bytes.copy_from_slice(own),
            Self::Poison => bytes.fill(Byte::POISON),
            Self::Exact(_) | Self::Lanes(_) => {
                for (lane, bytes) in (0..).zip(bytes.chunks_mut(ty.lane().bytes() as usize)) {
                    store(self.lane(lane).resized(ty.lane_bits()), bytes);
                }
            }
        }
    }
}
