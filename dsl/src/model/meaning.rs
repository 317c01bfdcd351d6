//! What an operation computes: an expression over bit-vectors, in the style of SMT-LIB.
//!
//! Every expression has a width. A truth value is one bit wide.

use serde::{Deserialize, Serialize};

use super::float::{Format, FormatTerm, InMode, Mode};
use super::op::{Op, TypeArgs, TypeTerm};

/// One expression of a meaning.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Meaning {
    /// The width of its value.
    pub width: Width,
    /// How that value is computed.
    pub kind: MeaningKind,
}

/// A width in bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Width {
    /// That many.
    Fixed(u32),
    /// The lane width of the type parameter with this index.
    Param(u8),
}

/// The forms of a [`Meaning`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum MeaningKind {
    /// A number, cut to the width.
    Literal(i128),
    /// A width, as a number.
    WidthOf(Width),
    /// The number of lanes of a type.
    LanesOf(TypeTerm),
    /// A type, as a number that only `given` can make sense of.
    TypeOf(TypeTerm),
    /// The value operand with this index.
    Value(usize),
    /// The immediate with this index.
    Immediate(usize),
    /// The address, within its space, of what the immediate with this index names.
    Address(usize),
    /// Whether an immediate has a flag: their indices.
    Flag(usize, usize),
    /// One expression for each variant of the immediate with this index.
    Case(usize, Vec<Meaning>),
    /// Something that the launch decides, by name. The same name and arguments give the same value.
    Given(String, Vec<Meaning>),
    /// An operator and its arguments.
    Apply(Operator, Vec<Meaning>),
    /// A float operator that may have another format or rounding than IEEE 754's default.
    Float(Operator, Mode<FormatTerm>, Vec<Meaning>),
    /// One expression for each item of the list that is the result, each of that item's width.
    Items(Vec<Meaning>),
    /// The variable with this index, counted from the outermost.
    Variable(usize),
    /// A value, and an expression in which that is the next variable.
    Let(Box<[Meaning; 2]>),
    /// A start, and a step that is made so often. Its next two variables are the value so far, and the step's index.
    Fold(u32, Box<[Meaning; 2]>),
    /// A value near that of the expression: a function, by name, of what the expression reads.
    Approximate(String, Box<Meaning>),
}

/// How an operator's widths relate.
#[derive(Clone, Copy)]
pub(crate) enum Shape {
    /// That many arguments, as wide as the result.
    Same(usize),
    /// That many arguments of one width, and a truth value.
    Test(usize),
    /// A width, then one argument of any width.
    Convert,
    /// A truth value, then two arguments as wide as the result.
    Choice,
    /// An address, and a result of any width.
    Read,
}

macro_rules! operators {
    ($($(#[$doc:meta])* $variant:ident $name:literal $shape:expr,)*) => {
        /// A function on bit-vectors. Integer ones follow SMT-LIB, and float ones IEEE 754, rounding to nearest.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        pub enum Operator {
            $(#[doc = concat!("`", $name, "`")] $(#[$doc])* $variant,)*
            /// One of the float operators, in another format or rounding.
            InMode(InMode),
        }

        impl Operator {
            /// Its position in [`OPERATORS`].
            #[inline]
            pub(crate) fn index(self) -> usize {
                enum Position { $($variant,)* }
                match self {
                    $(Self::$variant => Position::$variant as usize,)*
                    Self::InMode(inner) => inner.position(),
                }
            }
        }

        pub(crate) const OPERATORS: &[(&str, Operator, Shape)] = &[$(($name, Operator::$variant, $shape),)*];
    };
}

operators! {
    Add "bvadd" Shape::Same(2),
    Subtract "bvsub" Shape::Same(2),
    Multiply "bvmul" Shape::Same(2),
    UnsignedHigh "umulhi" Shape::Same(2),
    SignedHigh "smulhi" Shape::Same(2),
    UnsignedDivide "bvudiv" Shape::Same(2),
    SignedDivide "bvsdiv" Shape::Same(2),
    UnsignedRemainder "bvurem" Shape::Same(2),
    SignedRemainder "bvsrem" Shape::Same(2),
    Negate "bvneg" Shape::Same(1),
    And "bvand" Shape::Same(2),
    Or "bvor" Shape::Same(2),
    Xor "bvxor" Shape::Same(2),
    Not "bvnot" Shape::Same(1),
    ShiftLeft "bvshl" Shape::Same(2),
    ShiftRight "bvlshr" Shape::Same(2),
    ShiftRightSigned "bvashr" Shape::Same(2),
    RotateLeft "rotl" Shape::Same(2),
    CountOnes "popcnt" Shape::Same(1),
    LeadingZeros "clz" Shape::Same(1),
    ReverseBits "bitrev" Shape::Same(1),
    ReverseBytes "bswap" Shape::Same(1),
    Equal "=" Shape::Test(2),
    UnsignedLess "bvult" Shape::Test(2),
    UnsignedAtMost "bvule" Shape::Test(2),
    SignedLess "bvslt" Shape::Test(2),
    SignedAtMost "bvsle" Shape::Test(2),
    /// extends with zeros, or cuts.
    ZeroExtend "zero_ext" Shape::Convert,
    /// extends with the sign, or cuts.
    SignExtend "sign_ext" Shape::Convert,
    If "if" Shape::Choice,
    FloatAdd "fp.add" Shape::Same(2),
    FloatSubtract "fp.sub" Shape::Same(2),
    FloatMultiply "fp.mul" Shape::Same(2),
    FloatDivide "fp.div" Shape::Same(2),
    FloatFused "fp.fma" Shape::Same(3),
    FloatSquareRoot "fp.sqrt" Shape::Same(1),
    /// passes NaN on, and orders the zeros.
    FloatMinimum "fp.minimum" Shape::Same(2),
    /// passes NaN on, and orders the zeros.
    FloatMaximum "fp.maximum" Shape::Same(2),
    FloatCeiling "fp.ceil" Shape::Same(1),
    FloatFloor "fp.floor" Shape::Same(1),
    FloatTruncate "fp.trunc" Shape::Same(1),
    FloatNearest "fp.nearest" Shape::Same(1),
    FloatEqual "fp.eq" Shape::Test(2),
    FloatLess "fp.lt" Shape::Test(2),
    FloatAtMost "fp.le" Shape::Test(2),
    FloatIsNan "fp.is_nan" Shape::Test(1),
    FloatIsFinite "fp.is_finite" Shape::Test(1),
    FloatConvert "fp.convert" Shape::Convert,
    FloatFromSigned "fp.from_signed" Shape::Convert,
    FloatFromUnsigned "fp.from_unsigned" Shape::Convert,
    /// truncates and saturates; NaN gives 0.
    FloatToSigned "fp.to_signed" Shape::Convert,
    /// truncates and saturates; NaN gives 0.
    FloatToUnsigned "fp.to_unsigned" Shape::Convert,
    /// reads little-endian bytes at an address.
    Memory "memory" Shape::Read,
    /// is any value as one arm of an `if` on the operands, and elsewhere a value that nothing is said about.
    Unknown "unknown" Shape::Same(0),
    /// is the index of the current lane.
    Lane "lane" Shape::Same(0),
    /// is the lane of an operand that has an index, or 0 if there is none.
    LaneOf "lane_of" Shape::Same(2),
    /// is all the bits of an operand, the first lane lowest.
    AllLanes "all_lanes" Shape::Read,
    /// is the bitwise or of an expression over the lanes of the first value.
    OrLanes "or_lanes" Shape::Same(1),
    /// is the thread's index in its warp.
    Thread "thread" Shape::Same(0),
    /// tells whether the thread with an index runs the operation together with this one.
    TakesPart "takes_part" Shape::Test(1),
    /// takes an index, and is an expression with the operands of that thread. If it takes no part, it is any value.
    InThread "in_thread" Shape::Same(2),
}

impl Operator {
    /// Its name in a meaning.
    pub fn name(self) -> &'static str {
        OPERATORS[self.index()].0
    }

    /// It, without a mode.
    pub fn plain(self) -> Self {
        Self::at(self.index())
    }

    pub(crate) fn at(index: usize) -> Self {
        OPERATORS[index].1
    }

    #[inline]
    fn is_among(self, first: Self, last: Self) -> bool {
        (first.index()..=last.index()).contains(&self.index())
    }

    /// The operator of that name whose arguments are integers of one width, and their number.
    pub(crate) fn on_integers(name: &str) -> Option<(Self, usize)> {
        match OPERATORS[..Self::ZeroExtend.index()].iter().find(|entry| entry.0 == name)? {
            &(_, operator, Shape::Same(count) | Shape::Test(count)) => Some((operator, count)),
            _ => None,
        }
    }

    /// Whether it gives a truth value.
    pub(crate) fn is_test(self) -> bool {
        matches!(OPERATORS[self.index()].2, Shape::Test(_))
    }

    /// Whether it tells one lane of a vector from another.
    pub fn crosses_lanes(self) -> bool {
        matches!(self, Self::Lane | Self::LaneOf | Self::AllLanes | Self::OrLanes)
    }

    /// Whether it is float arithmetic, which may give any NaN where it gives one.
    #[inline]
    pub fn makes_any_nan(self) -> bool {
        self.takes_floats() && self.gives_float()
    }

    /// Whether its arguments are floats.
    #[inline]
    pub fn takes_floats(self) -> bool {
        self.is_among(Self::FloatAdd, Self::FloatConvert) || self.is_among(Self::FloatToSigned, Self::FloatToUnsigned)
    }

    /// Whether its result is a float.
    #[inline]
    pub fn gives_float(self) -> bool {
        self.is_among(Self::FloatAdd, Self::FloatNearest) || self.is_among(Self::FloatConvert, Self::FloatFromUnsigned)
    }

    /// Whether a rounding can change its result.
    pub(crate) fn rounds(self) -> bool {
        self.gives_float() && !self.is_among(Self::FloatMinimum, Self::FloatTruncate)
    }

    /// The format of its arguments, if they are floats of that width.
    pub fn operand_format(self, width: u32) -> Option<Format> {
        let format = if let Self::InMode(inner) = self { Some(inner.mode.from) } else { Format::of_width(width) };
        format.filter(|_| self.takes_floats())
    }

    /// The format of its result, if that is a float of that width.
    pub fn result_format(self, width: u32) -> Option<Format> {
        let format = if let Self::InMode(inner) = self { Some(inner.mode.to) } else { Format::of_width(width) };
        format.filter(|_| self.gives_float())
    }

    /// Whether it speaks of other threads.
    pub fn crosses_threads(self) -> bool {
        matches!(self, Self::TakesPart | Self::InThread)
    }
}

impl Width {
    /// A type parameter that admits one width only has that width. Aggregates and lists have none in common.
    pub(crate) fn of(op: &Op, term: TypeTerm) -> Self {
        match term {
            TypeTerm::Fixed(ty) => Self::Fixed(ty.lane_bits()),
            TypeTerm::Param(index) => {
                let mut widths = op.type_params[usize::from(index)]
                    .set
                    .members()
                    .map(|ty| if ty.is_list() { 0 } else { ty.lane_bits() });
                let first = widths.next().filter(|&first| first > 0 && widths.all(|width| width == first));
                first.map_or(Self::Param(index), Self::Fixed)
            }
        }
    }

    /// The number of bits in one instruction.
    #[inline]
    pub fn resolve(self, types: &TypeArgs) -> u32 {
        match self {
            Self::Fixed(bits) => bits,
            Self::Param(index) => types.resolve(TypeTerm::Param(index)).lane_bits(),
        }
    }
}

impl Meaning {
    /// Whether any part of it applies an operator that passes `test`.
    pub fn uses(&self, test: &impl Fn(Operator) -> bool) -> bool {
        self.has_part(&|part| match part.kind {
            MeaningKind::Apply(operator, _) | MeaningKind::Float(operator, ..) => test(operator),
            _ => false,
        })
    }

    /// The operator that it applies at these types, and the arguments.
    #[inline]
    pub fn application(&self, types: &TypeArgs) -> Option<(Operator, &[Self])> {
        match &self.kind {
            MeaningKind::Apply(operator, parts) => Some((*operator, parts)),
            MeaningKind::Float(operator, mode, parts) => {
                Some((mode.resolve(*operator, types, parts[0].width.resolve(types), self.width.resolve(types)), parts))
            }
            _ => None,
        }
    }

    /// Whether it, or any part of it, passes `test`.
    pub fn has_part(&self, test: &impl Fn(&Self) -> bool) -> bool {
        test(self) || self.parts().iter().any(|part| part.has_part(test))
    }

    /// The indices of the values that it reads in the current lane, and not by `lane_of` or `all_lanes`.
    pub fn lanewise_values(&self) -> Vec<usize> {
        match &self.kind {
            &MeaningKind::Value(index) => vec![index],
            MeaningKind::Apply(Operator::LaneOf | Operator::AllLanes, parts) => {
                parts[1..].iter().flat_map(Self::lanewise_values).collect()
            }
            _ => self.parts().iter().flat_map(Self::lanewise_values).collect(),
        }
    }

    /// It and all its parts.
    pub fn descendants(&self) -> impl Iterator<Item = &Self> {
        let mut pending = vec![self];
        std::iter::from_fn(move || pending.pop().inspect(|next| pending.extend(next.parts().iter().rev())))
    }

    /// Whether it depends on a value, on memory or on threads, and not only on types and immediates.
    pub(crate) fn depends_on_values(&self) -> bool {
        self.has_part(&|part| matches!(part.kind, MeaningKind::Value(_) | MeaningKind::Variable(_)))
            || self.uses(&|operator| matches!(operator, Operator::Memory | Operator::Thread | Operator::TakesPart))
    }

    /// Whether an `(unknown)` in it stands for want of a meaning, and not for the operands that allow any result.
    pub(crate) fn is_unstated(&self) -> bool {
        match &self.kind {
            MeaningKind::Apply(Operator::Unknown, _) => true,
            MeaningKind::Apply(Operator::If, parts) if parts[0].depends_on_values() => {
                parts[0].is_unstated() || parts[1..].iter().all(Self::is_unstated)
            }
            _ => self.parts().iter().any(Self::is_unstated),
        }
    }

    /// The expressions right inside it.
    pub fn parts(&self) -> &[Self] {
        match &self.kind {
            MeaningKind::Apply(_, parts) | MeaningKind::Case(_, parts) | MeaningKind::Given(_, parts) => parts,
            MeaningKind::Float(_, _, parts) | MeaningKind::Items(parts) => parts,
            MeaningKind::Let(parts) | MeaningKind::Fold(_, parts) => &parts[..],
            MeaningKind::Approximate(_, near) => std::slice::from_ref(near),
            _ => &[],
        }
    }

    pub(crate) fn reads_memory(&self) -> bool {
        self.uses(&|operator| operator == Operator::Memory)
    }
}

pub(crate) fn operator_names<'a>() -> impl Iterator<Item = &'a str> {
    OPERATORS.iter().map(|entry| entry.0).chain(["let", "fold", "approximate"])
}
