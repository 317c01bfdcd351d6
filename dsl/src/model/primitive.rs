//! The terms that are not written as rules: integer arithmetic, facts about types, and questions to the engine.

use serde::{Deserialize, Serialize};

use crate::model::evaluate::{Bits, mask, sign_extend};
use crate::model::language::TermPrimitive;
use crate::model::layout::LayoutPrimitive;
use crate::model::meaning::Operator;
use crate::model::rule::Word;
use crate::model::types::{Type, TypeSet};

/// A function that the rule language provides. As an extractor, it maps its input to one output.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Primitive {
    /// Answered by the engine.
    Graph(GraphPrimitive),
    /// Answered by the engine's analyses of memory.
    Memory(MemoryPrimitive),
    /// Answered by [`crate::Aggregates::answer`].
    Layout(LayoutPrimitive),
    /// Answered by [`Pure::apply`].
    Pure(Pure),
    /// Answered by the rewriter of a term language.
    Term(TermPrimitive),
    /// An `extern` of this name, which nothing provides.
    Missing(String),
}

/// A primitive whose argument is a value of the program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum GraphPrimitive {
    /// The value's type.
    ValueType,
    /// The value, marked as a replacement.
    Subsume,
    /// The token that follows the effect that made the value.
    After,
    /// The bits of an operation's result, if its operands are constants.
    Evaluate,
    /// The bits that are known to be 0.
    KnownZeros,
    /// The bits that are known to be 1.
    KnownOnes,
}

/// A question about memory. `rules/memory/facts.isle` says what each answer promises.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[expect(missing_docs, reason = "the table below gives their names and types")]
pub enum MemoryPrimitive {
    Distance,
    PointerType,
    LastAccess,
    ConstantBits,
    PassedBefore,
    IsUnused,
    /// `is_sign_extended`.
    IsSignExtended,
    IsDead,
    WillLoad,
}

/// A primitive that depends on its arguments alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[expect(missing_docs, reason = "the tables below give their names and types")]
pub enum Pure {
    Identity,
    InSet(TypeSet),
    TypeBits,
    LaneBits,
    AsInteger,
    LaneType,
    HalfType,
    AppendedType,
    HasItem,
    IntegerOfWidth,
    SignExtend,
    ZeroExtend,
    Integer(IntegerType, Arithmetic),
    Fit(IntegerType, IntegerType),
    Truncate(IntegerType),
    /// An operator from numbers of the first width to a float of the second. It fails in place of giving a NaN.
    Float(Operator, u32, u32),
}

/// One of ISLE's integer types. Signed values are held sign-extended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct IntegerType {
    /// Whether it has negative values.
    pub is_signed: bool,
    /// Its width.
    pub bits: u32,
}

/// What an integer primitive computes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[expect(missing_docs, reason = "the table below gives their names and types")]
pub enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    WrappingAdd,
    WrappingSubtract,
    WrappingMultiply,
    WrappingNegate,
    And,
    Or,
    Xor,
    Not,
    ShiftLeft,
    ShiftRight,
    Minimum,
    Maximum,
    Equal,
    NotEqual,
    Less,
    AtMost,
    Greater,
    AtLeast,
    IsPowerOfTwo,
    Log2,
    TrailingZeros,
    LeadingZeros,
    CountOnes,
}

/// Each name follows a type's, as in `u64_add`. In a signature, `T` is that type and the result comes last.
const ARITHMETIC: &[(&str, Arithmetic, &[&str])] = {
    use Arithmetic::*;
    const BINARY: &[&str] = &["T", "T", "T"];
    const TEST: &[&str] = &["T", "T", "bool"];
    &[
        ("add", Add, BINARY),
        ("sub", Subtract, BINARY),
        ("mul", Multiply, BINARY),
        ("div", Divide, BINARY),
        ("rem", Remainder, BINARY),
        ("wrapping_add", WrappingAdd, BINARY),
        ("wrapping_sub", WrappingSubtract, BINARY),
        ("wrapping_mul", WrappingMultiply, BINARY),
        ("wrapping_neg", WrappingNegate, &["T", "T"]),
        ("and", And, BINARY),
        ("or", Or, BINARY),
        ("xor", Xor, BINARY),
        ("not", Not, &["T", "T"]),
        ("shl", ShiftLeft, &["T", "u32", "T"]),
        ("shr", ShiftRight, &["T", "u32", "T"]),
        ("min", Minimum, BINARY),
        ("max", Maximum, BINARY),
        ("eq", Equal, TEST),
        ("ne", NotEqual, TEST),
        ("lt", Less, TEST),
        ("lt_eq", AtMost, TEST),
        ("gt", Greater, TEST),
        ("gt_eq", AtLeast, TEST),
        ("is_power_of_two", IsPowerOfTwo, &["T", "bool"]),
        ("ilog2", Log2, &["T", "u32"]),
        ("trailing_zeros", TrailingZeros, &["T", "u32"]),
        ("leading_zeros", LeadingZeros, &["T", "u32"]),
        ("count_ones", CountOnes, &["T", "u32"]),
    ]
};

impl Arithmetic {
    /// All of them.
    pub fn all() -> impl Iterator<Item = Self> {
        ARITHMETIC.iter().map(|entry| entry.1)
    }
}

const U64: IntegerType = IntegerType { is_signed: false, bits: 64 };

/// What `extern` can name. In a signature the result comes last, and `_` is any type that holds a number.
const EXTERNS: &[(&str, Primitive, &[&str])] = &[
    ("value_type", Primitive::Graph(GraphPrimitive::ValueType), &["Value", "Type"]),
    ("subsume", Primitive::Graph(GraphPrimitive::Subsume), &["Value", "Value"]),
    ("after", Primitive::Graph(GraphPrimitive::After), &["Value", "Value"]),
    ("evaluate", Primitive::Graph(GraphPrimitive::Evaluate), &["Value", "u64"]),
    ("known_zeros", Primitive::Graph(GraphPrimitive::KnownZeros), &["Value", "u64"]),
    ("known_ones", Primitive::Graph(GraphPrimitive::KnownOnes), &["Value", "u64"]),
    ("distance", Primitive::Memory(MemoryPrimitive::Distance), &["Value", "Value", "i64"]),
    ("pointer_type", Primitive::Memory(MemoryPrimitive::PointerType), &["Value", "u64", "Type"]),
    ("last_access", Primitive::Memory(MemoryPrimitive::LastAccess), &["Value", "Value", "i64", "u64", "Value"]),
    ("constant_bits", Primitive::Memory(MemoryPrimitive::ConstantBits), &["Value", "Value", "u64", "u64"]),
    ("passed_before", Primitive::Memory(MemoryPrimitive::PassedBefore), &["Value", "Value"]),
    ("is_sign_extended", Primitive::Memory(MemoryPrimitive::IsSignExtended), &["Value", "bool"]),
    ("is_unused", Primitive::Memory(MemoryPrimitive::IsUnused), &["Value", "bool"]),
    ("is_dead", Primitive::Memory(MemoryPrimitive::IsDead), &["Value", "u64", "bool"]),
    ("will_load", Primitive::Memory(MemoryPrimitive::WillLoad), &["Value", "i64", "u64", "bool"]),
    ("size_of", Primitive::Layout(LayoutPrimitive::Size), &["Type", "u64"]),
    ("align_of", Primitive::Layout(LayoutPrimitive::Align), &["Type", "u64"]),
    ("field_count", Primitive::Layout(LayoutPrimitive::FieldCount), &["Type", "u64"]),
    ("field_type", Primitive::Layout(LayoutPrimitive::FieldType), &["Type", "u64", "Type"]),
    ("field_offset", Primitive::Layout(LayoutPrimitive::FieldOffset), &["Type", "u64", "u64"]),
    ("stride", Primitive::Layout(LayoutPrimitive::Stride), &["Type", "u64"]),
    ("same_bits", Primitive::Pure(Pure::Identity), &["_", "_"]),
    ("type_bits", Primitive::Pure(Pure::TypeBits), &["Type", "_"]),
    ("lane_bits", Primitive::Pure(Pure::LaneBits), &["Type", "_"]),
    ("as_integer", Primitive::Pure(Pure::AsInteger), &["Type", "Type"]),
    ("lane_type", Primitive::Pure(Pure::LaneType), &["Type", "Type"]),
    ("half_type", Primitive::Pure(Pure::HalfType), &["Type", "Type"]),
    ("appended_type", Primitive::Pure(Pure::AppendedType), &["Type", "Type", "Type"]),
    ("has_item", Primitive::Pure(Pure::HasItem), &["Type", "Type", "bool"]),
    ("integer_of_width", Primitive::Pure(Pure::IntegerOfWidth), &["_", "Type"]),
    ("sign_extend", Primitive::Pure(Pure::SignExtend), &["Type", "u64", "i64"]),
    ("zero_extend", Primitive::Pure(Pure::ZeroExtend), &["Type", "u64", "u64"]),
    ("bits_and", Primitive::Pure(Pure::Integer(U64, Arithmetic::And)), &["_", "_", "_"]),
    ("bits_or", Primitive::Pure(Pure::Integer(U64, Arithmetic::Or)), &["_", "_", "_"]),
    ("bits_xor", Primitive::Pure(Pure::Integer(U64, Arithmetic::Xor)), &["_", "_", "_"]),
];

impl Primitive {
    /// The names of its types, the result last, if the engine answers it.
    pub fn signature(&self) -> Option<&'static [&'static str]> {
        EXTERNS.iter().find(|entry| entry.1 == *self && !matches!(self, Self::Pure(_))).map(|entry| entry.2)
    }
}

/// A primitive and the names of its types, the result last.
pub(crate) type Provided = (Primitive, Vec<String>);

/// The primitive that an `extern` names.
pub(crate) fn external(name: &str) -> Option<Provided> {
    let listed = EXTERNS.iter().find(|entry| entry.0 == name);
    let listed = listed.map(|(_, primitive, types)| (primitive.clone(), types.iter().map(|&ty| ty.into()).collect()));
    listed.or_else(|| integer(name)).or_else(|| float(name))
}

/// The primitive on the bits of floats that has a name such as `f32_add`.
fn float(name: &str) -> Option<Provided> {
    use Operator::*;
    let (width, operation) = name.strip_prefix('f')?.split_once('_')?;
    let width = width.parse().ok().filter(|width| [16, 32, 64].contains(width))?;
    let (operator, from, arity) = match operation {
        "add" => (FloatAdd, width, 2),
        "sub" => (FloatSubtract, width, 2),
        "mul" => (FloatMultiply, width, 2),
        "div" => (FloatDivide, width, 2),
        "min" => (FloatMinimum, width, 2),
        "max" => (FloatMaximum, width, 2),
        "sqrt" => (FloatSquareRoot, width, 1),
        "ceil" => (FloatCeiling, width, 1),
        "floor" => (FloatFloor, width, 1),
        "trunc" => (FloatTruncate, width, 1),
        "nearest" => (FloatNearest, width, 1),
        "from_uint" => (FloatFromUnsigned, 64, 1),
        "from_sint" => (FloatFromSigned, 64, 1),
        _ => return None,
    };
    Some((Primitive::Pure(Pure::Float(operator, from, width)), vec!["_".to_owned(); arity + 1]))
}

/// The integer primitive of that name. These need no declaration.
pub(crate) fn integer(name: &str) -> Option<Provided> {
    let (type_name, operation) = name.split_once('_')?;
    let ty = IntegerType::from_name(type_name)?;
    let (pure, types) = if let Some(to) = operation.strip_prefix("into_") {
        (Pure::Fit(ty, IntegerType::from_name(to)?), vec![type_name, to])
    } else if let Some(to) = operation.strip_prefix("truncate_into_") {
        (Pure::Truncate(IntegerType::from_name(to)?), vec![type_name, to])
    } else {
        let (arithmetic, types) = arithmetic(operation, type_name)?;
        return Some((Primitive::Pure(Pure::Integer(ty, arithmetic)), types));
    };
    Some((Primitive::Pure(pure), types.into_iter().map(str::to_owned).collect()))
}

/// The operation with a name such as `add`, and its signature for numbers of this type.
pub(crate) fn arithmetic(name: &str, type_name: &str) -> Option<(Arithmetic, Vec<String>)> {
    let &(_, arithmetic, types) = ARITHMETIC.iter().find(|entry| entry.0 == name)?;
    Some((arithmetic, types.iter().map(|&ty| if ty == "T" { type_name } else { ty }.to_owned()).collect()))
}

/// The integer primitives of the type that `name` starts with, for suggestions.
pub(crate) fn names_like(name: &str) -> impl Iterator<Item = String> {
    let ty = name.split_once('_').map(|(ty, _)| ty).filter(|ty| IntegerType::from_name(ty).is_some());
    ty.into_iter().flat_map(|ty| ARITHMETIC.iter().map(move |entry| format!("{ty}_{}", entry.0)))
}

impl Pure {
    /// `None` means that the rule does not apply: a test failed, or a number does not fit.
    #[inline]
    pub fn apply(self, arguments: &[Word]) -> Option<Word> {
        let first = arguments[0];
        let ty = Type::from_word(first);
        match self {
            Self::Identity => Some(first),
            Self::InSet(set) => set.contains(ty).then_some(first),
            Self::TypeBits => Some(ty.bits().into()),
            Self::LaneBits => Some(ty.lane_bits().into()),
            Self::AsInteger => ty.as_integer().map(Type::to_word),
            Self::LaneType => Some(ty.lane().to_word()),
            Self::HalfType => ty.half().map(Type::to_word),
            Self::AppendedType => ty.appended(Type::from_word(arguments[1])).map(Type::to_word),
            Self::HasItem => Some(ty.items().any(|item| item.to_word() == arguments[1]).into()),
            Self::IntegerOfWidth => Type::integer(u32::try_from(first).ok()?).map(Type::to_word),
            Self::SignExtend => {
                let value = sign_extend(arguments[1], ty.lane_bits());
                i64::try_from(value).is_ok().then_some(value as Word)
            }
            Self::ZeroExtend => Some(arguments[1] & mask(ty.lane_bits().min(64))),
            Self::Integer(ty, arithmetic) => ty.apply(arithmetic, first, arguments.get(1).copied().unwrap_or(0)),
            Self::Fit(from, to) => {
                let keeps_sign = from.is_signed == to.is_signed || first as i128 >= 0;
                (keeps_sign && to.wrap(first) == first).then_some(first)
            }
            Self::Truncate(to) => Some(to.wrap(first)),
            Self::Float(operator, from, width) => {
                let operand = |index| Bits { value: arguments.get(index).unwrap_or(&0) & mask(from), width: from };
                let value = operator.apply(std::array::from_fn(operand), width)?;
                (Operator::FloatIsNan.apply([Bits { value, width }; 3], 1)? == 0).then_some(value)
            }
        }
    }
}

impl IntegerType {
    /// The type with a name such as `u32`.
    pub fn from_name(name: &str) -> Option<Self> {
        let bits = match name.strip_prefix(['u', 'i'])? {
            "8" => 8,
            "16" => 16,
            "32" => 32,
            "64" | "size" => 64,
            "128" => 128,
            _ => return None,
        };
        Some(Self { is_signed: name.starts_with('i'), bits })
    }

    /// Whether this number is one of its values.
    pub fn holds(self, number: i128) -> bool {
        (self.is_signed || number >= 0) && self.wrap(number as Word) == number as Word
    }

    pub(crate) fn wrap(self, word: Word) -> Word {
        if self.is_signed { sign_extend(word, self.bits) as Word } else { word & mask(self.bits) }
    }

    fn apply(self, arithmetic: Arithmetic, a: Word, b: Word) -> Option<Word> {
        let exact = |unsigned: fn(u128, u128) -> Option<u128>, signed: fn(i128, i128) -> Option<i128>| {
            let result = if self.is_signed { signed(a as i128, b as i128)? as Word } else { unsigned(a, b)? };
            (self.wrap(result) == result).then_some(result)
        };
        let order = if self.is_signed { (a as i128).cmp(&(b as i128)) } else { a.cmp(&b) };
        let is_negative = self.is_signed && (a as i128) < 0;
        let count = (b < self.bits.into()).then_some(b as u32);
        let bits = a & mask(self.bits);
        Some(match arithmetic {
            Arithmetic::Add => exact(u128::checked_add, i128::checked_add)?,
            Arithmetic::Subtract => exact(u128::checked_sub, i128::checked_sub)?,
            Arithmetic::Multiply => exact(u128::checked_mul, i128::checked_mul)?,
            Arithmetic::Divide => exact(u128::checked_div, i128::checked_div)?,
            Arithmetic::Remainder => exact(u128::checked_rem, i128::checked_rem)?,
            Arithmetic::WrappingAdd => self.wrap(a.wrapping_add(b)),
            Arithmetic::WrappingSubtract => self.wrap(a.wrapping_sub(b)),
            Arithmetic::WrappingMultiply => self.wrap(a.wrapping_mul(b)),
            Arithmetic::WrappingNegate => self.wrap(a.wrapping_neg()),
            Arithmetic::And => a & b,
            Arithmetic::Or => a | b,
            Arithmetic::Xor => a ^ b,
            Arithmetic::Not => self.wrap(!a),
            Arithmetic::ShiftLeft => self.wrap(a << count?),
            Arithmetic::ShiftRight if self.is_signed => (a as i128 >> count?) as Word,
            Arithmetic::ShiftRight => a >> count?,
            Arithmetic::Minimum => [b, a][usize::from(order.is_lt())],
            Arithmetic::Maximum => [a, b][usize::from(order.is_lt())],
            Arithmetic::Equal => order.is_eq().into(),
            Arithmetic::NotEqual => order.is_ne().into(),
            Arithmetic::Less => order.is_lt().into(),
            Arithmetic::AtMost => order.is_le().into(),
            Arithmetic::Greater => order.is_gt().into(),
            Arithmetic::AtLeast => order.is_ge().into(),
            Arithmetic::IsPowerOfTwo => (!is_negative && a.is_power_of_two()).into(),
            Arithmetic::Log2 => a.checked_ilog2().filter(|_| !is_negative)?.into(),
            Arithmetic::TrailingZeros => bits.trailing_zeros().min(self.bits).into(),
            Arithmetic::LeadingZeros => (bits.leading_zeros() - (128 - self.bits)).into(),
            Arithmetic::CountOnes => bits.count_ones().into(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn integers_fail_where_rust_would_panic() {
        let cases: &[(&str, &[i128], Option<i128>)] = &[
            ("u8_add", &[200, 55], Some(255)),
            ("u8_add", &[200, 56], None),
            ("u8_wrapping_add", &[200, 57], Some(1)),
            ("u64_sub", &[1, 2], None),
            ("i32_sub", &[1, 2], Some(-1)),
            ("i8_div", &[-128, -1], None),
            ("u32_rem", &[1, 0], None),
            ("u64_shl", &[1, 64], None),
            ("i16_shr", &[-8, 2], Some(-2)),
            ("i64_lt", &[-1, 0], Some(1)),
            ("i64_min", &[-1, 0], Some(-1)),
            ("u32_leading_zeros", &[1], Some(31)),
            ("u16_trailing_zeros", &[0], Some(16)),
            ("u64_ilog2", &[0], None),
            ("i64_into_u128", &[-1], None),
            ("u64_into_i32", &[1 << 31], None),
            ("u64_truncate_into_i32", &[1 << 31], Some(-(1 << 31))),
        ];
        for &(name, arguments, expected) in cases {
            let Some((Primitive::Pure(pure), _)) = integer(name) else { panic!("no {name}") };
            let arguments: Vec<_> = arguments.iter().map(|&argument| argument as Word).collect();
            assert_eq!(pure.apply(&arguments).map(|word| word as i128), expected, "{name}");
        }
    }
}
