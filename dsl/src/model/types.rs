//! The types of IR values, and sets of them.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::list::IS_LIST;

/// The type of a number, or of each lane of a vector.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "named as in text")]
pub enum Lane {
    I8,
    I16,
    I32,
    I64,
    I128,
    F16,
    F32,
    F64,
    F128,
    Bf16,
}

const LANES: [(Lane, &str, u32); 10] = [
    (Lane::I8, "i8", 8),
    (Lane::I16, "i16", 16),
    (Lane::I32, "i32", 32),
    (Lane::I64, "i64", 64),
    (Lane::I128, "i128", 128),
    (Lane::F16, "f16", 16),
    (Lane::F32, "f32", 32),
    (Lane::F64, "f64", 64),
    (Lane::F128, "f128", 128),
    (Lane::Bf16, "bf16", 16),
];

/// The memory that a pointer or a symbol refers to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Space {
    /// Any of the others.
    Generic,
    /// Seen by the whole launch, and by the host.
    Global,
    /// Seen by one block of threads.
    Shared,
    /// Never written during a launch.
    Constant,
    /// Seen by one thread.
    Local,
    /// Global memory that is only read during a launch.
    Texture,
}

const SPACES: [(Space, &str); 6] = [
    (Space::Generic, "generic"),
    (Space::Global, "global"),
    (Space::Shared, "shared"),
    (Space::Constant, "constant"),
    (Space::Local, "local"),
    (Space::Texture, "texture"),
];

impl Space {
    /// Its name in text.
    pub fn name(self) -> &'static str {
        SPACES[self as usize].1
    }

    /// The space of that name.
    pub fn from_name(name: &str) -> Option<Self> {
        SPACES.iter().find(|entry| entry.1 == name).map(|entry| entry.0)
    }
}

/// The type of an IR value, packed into one number.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Type(pub(super) u32);

/// A [`Type`], unpacked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TypeKind {
    /// A scalar (one lane), or a vector of that many lanes.
    Number(Lane, u32),
    /// One bit of truth.
    Predicate,
    /// The state of memory between two effects.
    Token,
    /// An address in a space.
    Pointer(Space),
    /// A struct or an array, by its number in the module.
    Aggregate(u32),
    /// Several scalars, each in a register of its own. Its [items](Type::items) count as lanes of the widest one's width.
    List,
}

/// CLIF has 1, 2, 4, ... 256 lanes.
const LANE_COUNTS: u32 = 9;
const FIRST_POINTER: u32 = Type::TOKEN.0 + 1;
const FIRST_AGGREGATE: u32 = FIRST_POINTER + SPACES.len() as u32;
/// The position of all lists in a [`TypeSet`].
const LISTS: u32 = FIRST_AGGREGATE + 1;

/// By type, aggregates aside: the width of a lane, and the number of lanes.
static SHAPES: [(u16, u16); FIRST_AGGREGATE as usize] = {
    let (mut shapes, mut code) = ([(0, 1); FIRST_AGGREGATE as usize], 0);
    while code < shapes.len() {
        shapes[code] = match Type(code as u32).kind() {
            TypeKind::Number(lane, lanes) => (LANES[lane as usize].2 as u16, lanes as u16),
            TypeKind::Predicate => (1, 1),
            TypeKind::Pointer(_) => (64, 1),
            TypeKind::Token | TypeKind::Aggregate(_) | TypeKind::List => (0, 1),
        };
        code += 1;
    }
    shapes
};

#[expect(missing_docs, reason = "named as in text")]
impl Type {
    pub const I8: Self = Self::scalar(Lane::I8);
    pub const I16: Self = Self::scalar(Lane::I16);
    pub const I32: Self = Self::scalar(Lane::I32);
    pub const I64: Self = Self::scalar(Lane::I64);
    pub const I128: Self = Self::scalar(Lane::I128);
    pub const F32: Self = Self::scalar(Lane::F32);
    pub const F64: Self = Self::scalar(Lane::F64);
    pub const PREDICATE: Self = Self(LANES.len() as u32 * LANE_COUNTS);
    pub const TOKEN: Self = Self(Self::PREDICATE.0 + 1);
}

impl Type {
    const fn scalar(lane: Lane) -> Self {
        Self(lane as u32 * LANE_COUNTS)
    }

    /// The scalar or vector with that many lanes, if there is one.
    pub fn number(lane: Lane, lanes: u32) -> Option<Self> {
        (lanes.is_power_of_two() && lanes.ilog2() < LANE_COUNTS).then(|| Self(Self::scalar(lane).0 + lanes.ilog2()))
    }

    /// The scalar integer of that width, if there is one.
    pub fn integer(bits: u32) -> Option<Self> {
        LANES.iter().find(|entry| entry.2 == bits).map(|entry| Self::scalar(entry.0))
    }

    /// The pointer into that space.
    pub fn pointer(space: Space) -> Self {
        Self(FIRST_POINTER + space as u32)
    }

    /// All types but lists, with one aggregate standing for the others.
    pub fn all() -> impl Iterator<Item = Self> {
        (0..=FIRST_AGGREGATE).map(Self)
    }

    /// Whether rules can ask for the bits of its values: it is a scalar of up to 64 bits.
    #[inline]
    pub fn has_known_bits(self) -> bool {
        self.lanes() == 1 && (1..=64).contains(&self.bits())
    }

    /// Unpacks it.
    #[inline]
    pub const fn kind(self) -> TypeKind {
        match self {
            Self::PREDICATE => TypeKind::Predicate,
            Self::TOKEN => TypeKind::Token,
            Self(IS_LIST..) => TypeKind::List,
            Self(code @ FIRST_AGGREGATE..) => TypeKind::Aggregate(code - FIRST_AGGREGATE),
            Self(code @ FIRST_POINTER..) => TypeKind::Pointer(SPACES[(code - FIRST_POINTER) as usize].0),
            Self(code) => TypeKind::Number(LANES[(code / LANE_COUNTS) as usize].0, 1 << (code % LANE_COUNTS)),
        }
    }

    /// The width of one lane. Tokens and aggregates have none, and give 0.
    #[inline]
    pub fn lane_bits(self) -> u32 {
        SHAPES.get(self.0 as usize).map_or_else(|| self.unlisted_shape().0, |shape| shape.0.into())
    }

    #[cold]
    fn unlisted_shape(self) -> (u32, u32) {
        let widest = self.items().filter(|_| self.is_list()).map(Self::lane_bits).max();
        (widest.unwrap_or(0), self.items().len() as u32)
    }

    /// The number of lanes: 1 for all but vectors and lists.
    #[inline]
    pub fn lanes(self) -> u32 {
        SHAPES.get(self.0 as usize).map_or_else(|| self.unlisted_shape().1, |shape| shape.1.into())
    }

    /// The width of all lanes together.
    #[inline]
    pub fn bits(self) -> u32 {
        self.lane_bits() * self.lanes()
    }

    /// The size in memory of a number or a pointer.
    pub fn bytes(self) -> u32 {
        self.bits().div_ceil(8)
    }

    /// Whether its lanes are floats.
    #[inline]
    pub fn is_float(self) -> bool {
        matches!(self.kind(), TypeKind::Number(Lane::F16 | Lane::F32 | Lane::F64 | Lane::F128 | Lane::Bf16, _))
    }

    /// Whether its lanes are `bf16`s.
    pub fn is_bf16(self) -> bool {
        matches!(self.kind(), TypeKind::Number(Lane::Bf16, _))
    }

    /// The integer type with the same lanes and width.
    pub fn as_integer(self) -> Option<Self> {
        Self::integer(self.lane_bits()).filter(|_| !self.is_list()).map(|scalar| Self(scalar.0 + self.lanes().ilog2()))
    }

    /// The type of one lane. Any type but a vector is its own.
    pub fn lane(self) -> Self {
        if self.is_list() { self } else { Self(self.0 - self.lanes().ilog2()) }
    }

    /// Half the lanes of a vector, or the integer with half the bits of a scalar.
    pub fn half(self) -> Option<Self> {
        match self.lanes() {
            _ if self.is_list() => None,
            1 => Self::integer(self.bits() / 2),
            _ => Some(Self(self.0 - 1)),
        }
    }

    /// The type that this name stands for.
    pub fn from_name(name: &str) -> Option<Self> {
        if let Some(items) = name.strip_prefix('(').and_then(|name| name.strip_suffix(')')) {
            let item = |name: &str| Self::from_name(name).filter(|_| !name.starts_with('('));
            return Self::list(&items.split(',').map(str::trim).map(item).collect::<Option<Vec<_>>>()?);
        }
        if let Some(number) = name.strip_prefix("agg") {
            return number.parse::<u16>().ok().map(|number| Self(FIRST_AGGREGATE + u32::from(number)));
        }
        if let Some(space) = name.strip_prefix("ptr.") {
            return Space::from_name(space).map(Self::pointer);
        }
        let (lane, lanes) = match (name, name.split_once('x')) {
            ("pred", _) => return Some(Self::PREDICATE),
            ("mem", _) => return Some(Self::TOKEN),
            (_, Some((lane, lanes))) => (lane, lanes.parse().ok().filter(|&lanes| lanes > 1)?),
            (_, None) => (name, 1),
        };
        Self::number(LANES.iter().find(|entry| entry.1 == lane)?.0, lanes)
    }

    /// How rules hold it.
    pub fn to_word(self) -> u128 {
        self.0.into()
    }

    /// The inverse of [`Type::to_word`].
    pub fn from_word(word: u128) -> Self {
        Self(word as u32)
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind() {
            TypeKind::Number(lane, 1) => f.write_str(LANES[lane as usize].1),
            TypeKind::Number(lane, lanes) => write!(f, "{}x{lanes}", LANES[lane as usize].1),
            TypeKind::Predicate => f.write_str("pred"),
            TypeKind::Token => f.write_str("mem"),
            TypeKind::Pointer(space) => write!(f, "ptr.{}", space.name()),
            TypeKind::Aggregate(number) => write!(f, "agg{number}"),
            TypeKind::List => {
                write!(f, "({})", self.items().map(|item| item.to_string()).collect::<Vec<_>>().join(", "))
            }
        }
    }
}

impl fmt::Debug for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// A set of types. It holds all aggregates or none, and likewise lists.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TypeSet(u128);

impl TypeSet {
    pub(crate) const ALL: Self = Self((1 << (FIRST_AGGREGATE + 1)) - 1);

    #[inline]
    fn of(ty: Type) -> Self {
        Self(1 << if ty.is_list() { LISTS } else { ty.0.min(FIRST_AGGREGATE) })
    }

    /// One type, `i32x*` for all vectors of a lane, `ptr.*`, `agg*` or `list*`.
    pub(crate) fn from_name(name: &str) -> Option<Self> {
        if name == "list*" {
            return Some(Self::of(Type::ANY_LIST));
        }
        let Some(prefix) = name.strip_suffix('*') else { return Type::from_name(name).map(Self::of) };
        let members = Self::ALL.members().filter(|ty| ty.to_string().starts_with(prefix));
        members.map(Self::of).reduce(Self::union)
    }

    pub(crate) fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    #[inline]
    pub(crate) fn contains(self, ty: Type) -> bool {
        self.0 & Self::of(ty).0 != 0
    }

    /// Its members, with one aggregate and one list standing for all.
    pub(crate) fn members(self) -> impl Iterator<Item = Type> {
        Type::all().chain([Type::ANY_LIST]).filter(move |&ty| self.contains(ty))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_type_reads_back_from_its_name() {
        assert_eq!(TypeSet::ALL.members().count(), 90 + 2 + 6 + 1);
        for ty in TypeSet::ALL.members() {
            assert_eq!(Type::from_name(&ty.to_string()), Some(ty));
        }
    }

    #[test]
    fn sizes_count_all_lanes() {
        let vector = Type::from_name("f32x4").unwrap();
        assert_eq!((vector.lane_bits(), vector.lanes(), vector.bytes()), (32, 4, 16));
        assert_eq!(vector.as_integer(), Type::from_name("i32x4"));
        assert_eq!(Type::from_name("i32x3"), None);
    }
}
