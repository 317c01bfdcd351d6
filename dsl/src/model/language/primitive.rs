//! The primitives that only a term language has.

use serde::{Deserialize, Serialize};

use super::{Numeric, SortId};
use crate::model::op::OpId;
use crate::model::primitive::{self, Arithmetic, IntegerType, Primitive, Provided, Pure};

/// A primitive that the rewriter of terms answers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum TermPrimitive {
    /// Arithmetic on rationals or floats.
    Numeric(Numeric),
    /// An operation on sets of names.
    Set(SetOperation),
    /// The fact with this index, of a class.
    Fact(usize),
    /// Each of several results in turn. It stands only at the top of a step.
    Each(Candidates),
    /// The items of a list that come before one of its suffixes.
    Prefix,
    /// The items of one list, and then those of another.
    Append,
}

/// What a step of matching tries one after the other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Candidates {
    /// All classes of a sort.
    Classes(SortId),
    /// The classes with a node of this constructor, in whose field with this index the argument stands.
    Users(OpId, usize),
    /// A list, and what is left of it after each item.
    Suffixes,
}

/// What a primitive on sets computes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[expect(missing_docs, reason = "the table below gives their names and types")]
pub enum SetOperation {
    Empty,
    Insert,
    Remove,
    Has,
    Union,
    Intersection,
    Difference,
    IsSubset,
    AreDisjoint,
    Size,
    FreshName,
}

const fn set(operation: SetOperation) -> Primitive {
    Primitive::Term(TermPrimitive::Set(operation))
}

const fn numeric(numeric: Numeric) -> Primitive {
    Primitive::Term(TermPrimitive::Numeric(numeric))
}

const fn unsigned(bits: u32, arithmetic: Arithmetic) -> Primitive {
    Primitive::Pure(Pure::Integer(IntegerType { is_signed: false, bits }, arithmetic))
}

/// In a signature the result comes last.
const NAMED: &[(&str, Primitive, &[&str])] = &[
    ("names_differ", unsigned(32, Arithmetic::NotEqual), &["Name", "Name", "bool"]),
    ("bool_and", unsigned(1, Arithmetic::Minimum), &["bool"; 3]),
    ("bool_or", unsigned(1, Arithmetic::Maximum), &["bool"; 3]),
    ("bool_eq", unsigned(1, Arithmetic::Equal), &["bool"; 3]),
    ("set_empty", set(SetOperation::Empty), &["Set"]),
    ("set_insert", set(SetOperation::Insert), &["Set", "Name", "Set"]),
    ("set_remove", set(SetOperation::Remove), &["Set", "Name", "Set"]),
    ("set_has", set(SetOperation::Has), &["Set", "Name", "bool"]),
    ("set_union", set(SetOperation::Union), &["Set"; 3]),
    ("set_intersection", set(SetOperation::Intersection), &["Set"; 3]),
    ("set_difference", set(SetOperation::Difference), &["Set"; 3]),
    ("set_is_subset", set(SetOperation::IsSubset), &["Set", "Set", "bool"]),
    ("set_are_disjoint", set(SetOperation::AreDisjoint), &["Set", "Set", "bool"]),
    ("set_size", set(SetOperation::Size), &["Set", "i64"]),
    ("fresh_name", set(SetOperation::FreshName), &["Set", "Name"]),
    ("rational_pow", numeric(Numeric::Power), &["Rational", "i64", "Rational"]),
    ("rational_numerator", numeric(Numeric::Numerator), &["Rational", "i64"]),
    ("rational_denominator", numeric(Numeric::Denominator), &["Rational", "i64"]),
    ("i64_into_rational", numeric(Numeric::FromWhole), &["i64", "Rational"]),
    ("rational_into_i64", numeric(Numeric::ToWhole), &["Rational", "i64"]),
    ("rational_into_f64", numeric(Numeric::ToFloat), &["Rational", "f64"]),
    ("f64_sqrt", numeric(Numeric::SquareRoot), &["f64"; 2]),
];

/// The operations that rationals and floats share with integers.
const ARITHMETIC: [&str; 12] = ["add", "sub", "mul", "div", "min", "max", "eq", "ne", "lt", "lt_eq", "gt", "gt_eq"];

/// Every primitive that a language has beside those on integers, with its name.
pub(crate) fn all() -> impl Iterator<Item = (String, Provided)> {
    let named = NAMED.iter().map(|(name, primitive, types)| {
        (name.to_string(), (primitive.clone(), types.iter().map(ToString::to_string).collect()))
    });
    let shared = |ty: &'static str, kind: fn(Arithmetic) -> Numeric| {
        ARITHMETIC.into_iter().filter_map(move |operation| {
            let (arithmetic, types) = primitive::arithmetic(operation, ty)?;
            Some((format!("{}_{operation}", ty.to_lowercase()), (numeric(kind(arithmetic)), types)))
        })
    };
    named.chain(shared("Rational", Numeric::Rational)).chain(shared("f64", Numeric::Float))
}
