//! What a term of a user's language stands for: a formula over truth values, numbers, and collections of them.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::model::meaning::Operator;

/// The values of a formula. Of two that meet in one operation, the later takes the other in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Domain {
    /// `bool`
    Bool,
    /// `int`, without bounds. Names and variants are integers too.
    Int,
    /// `real`
    Real,
    /// `(bits WIDTH)`
    Bits(u32),
    /// `row`: reals by name.
    Row,
    /// `(array DOMAIN)`
    Array(Inner),
    /// `(bag DOMAIN)`: items in no order, of which some may be equal.
    Bag(Inner),
}

/// The domain of the items of a collection, packed so that a domain can be copied: its kind in three bits, and above
/// them its width or its own items.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Inner(u32);

impl Inner {
    /// `None` if it nests too deep.
    fn of(domain: Domain) -> Option<Self> {
        let (kind, rest) = match domain {
            Domain::Bool => (0, 0),
            Domain::Int => (1, 0),
            Domain::Real => (2, 0),
            Domain::Row => (3, 0),
            Domain::Bits(width) => (4, width),
            Domain::Array(inner) => (5, inner.0),
            Domain::Bag(inner) => (6, inner.0),
        };
        Some(Self(rest.checked_mul(8)? | kind))
    }

    /// That domain.
    pub fn get(self) -> Domain {
        match (self.0 % 8, self.0 / 8) {
            (4, width) => Domain::Bits(width),
            (5, inner) => Domain::Array(Self(inner)),
            (6, inner) => Domain::Bag(Self(inner)),
            (kind, _) => [Domain::Bool, Domain::Int, Domain::Real, Domain::Row][kind as usize],
        }
    }
}

impl Domain {
    pub(crate) fn array(self) -> Option<Self> {
        Inner::of(self).map(Self::Array)
    }

    pub(crate) fn bag(self) -> Option<Self> {
        Inner::of(self).map(Self::Bag)
    }

    /// Whether it is that of arrays, bags or rows.
    pub fn is_collection(self) -> bool {
        matches!(self, Self::Row | Self::Array(_) | Self::Bag(_))
    }

    /// What ranges over one of its values: the numbers below a count, the names of a row, or items.
    pub(crate) fn member(self) -> Option<Self> {
        match self {
            Self::Int | Self::Row => Some(Self::Int),
            Self::Array(item) | Self::Bag(item) => Some(item.get()),
            _ => None,
        }
    }

    /// What `at` finds in one of its values.
    pub(crate) fn entry(self) -> Option<Self> {
        match self {
            Self::Row => Some(Self::Real),
            Self::Array(item) => Some(item.get()),
            _ => None,
        }
    }
}

/// One expression of a meaning.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Formula {
    /// The domain of its value.
    pub domain: Domain,
    /// How that value is computed.
    pub kind: FormulaKind,
}

/// The forms of a [`Formula`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum FormulaKind {
    /// A number, or 0 and 1 for the truth values.
    Number(i128),
    /// The field with this index, or its meaning if it is a term.
    Field(usize),
    /// The name with this index, among the parameters of an attribute and then those of the ranges around it.
    Parameter(usize),
    /// An attribute of a field, by their indices, and its arguments.
    Attribute(usize, usize, Vec<Formula>),
    /// A function of which only the name is known.
    Given(String, Vec<Formula>),
    /// A function and its arguments.
    Apply(Function, Vec<Formula>),
    /// A range, and what each of its members gives.
    Gather(Gathering, Box<[Formula; 2]>),
    /// The arguments of a `given`, the value that it has for them, and the formula in which it has that.
    With(String, Vec<Formula>),
    /// In a cost: the fact with this index, of a field or else of the term itself, and the way through its structs.
    Fact(usize, Option<usize>, Vec<usize>),
}

/// What is made of the values that the members of a range give.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Gathering {
    /// An array of them.
    Array,
    /// Their sum, as by [`Function::Add`].
    Sum,
    /// Whether all are true.
    All,
}

impl Formula {
    /// The formulas that it is made of.
    pub fn parts(&self) -> &[Self] {
        match &self.kind {
            FormulaKind::Attribute(.., parts)
            | FormulaKind::Given(_, parts)
            | FormulaKind::Apply(_, parts)
            | FormulaKind::With(_, parts) => parts,
            FormulaKind::Gather(_, parts) => &parts[..],
            _ => &[],
        }
    }

    /// Whether it or any of its parts passes a test.
    pub fn has(&self, test: &impl Fn(&Self) -> bool) -> bool {
        test(self) || self.parts().iter().any(|part| part.has(test))
    }

    /// Whether it can lack a value even if all that it reads has one.
    pub fn is_partial(&self) -> bool {
        use Function::{Add, At, Logarithm, Power, Provided, SquareRoot};
        self.has(&|part| match part.kind {
            FormulaKind::Apply(Provided | Logarithm | SquareRoot | Power | At, _) => true,
            FormulaKind::Apply(Add, _) | FormulaKind::Gather(Gathering::Sum, _) => part.domain == Domain::Row,
            _ => false,
        })
    }

    /// Whether it reads a field inside a `with`, or only in branches of `if`. Such a field need not be defined where
    /// its term is.
    pub fn defers(&self, field: usize) -> bool {
        let is_it =
            |part: &Self| matches!(part.kind, FormulaKind::Field(at) | FormulaKind::Attribute(_, at, _) if at == field);
        let binds_it =
            |part: &Self| matches!(&part.kind, FormulaKind::With(_, parts) if parts[parts.len() - 1].has(&is_it));
        self.has(&binds_it) || (self.has(&is_it) && !self.always_has(&is_it))
    }

    /// The same as [`Formula::has`], without the branches of `if`.
    fn always_has(&self, test: &impl Fn(&Self) -> bool) -> bool {
        let count = if let FormulaKind::Apply(Function::If, _) = self.kind { 1 } else { usize::MAX };
        test(self) || self.parts().iter().take(count).any(|part| part.always_has(test))
    }
}

/// Integers divide so that the remainder is not negative, `x / 0` is 0, and `x mod 0` is `x`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[expect(missing_docs, reason = "the reader of formulas gives their names")]
pub enum Function {
    Add,
    Subtract,
    Multiply,
    Divide,
    Modulo,
    Sine,
    Cosine,
    Exponential,
    Logarithm,
    SquareRoot,
    Power,
    Minimum,
    Maximum,
    Floor,
    /// `f64`: the nearest finite float.
    Nearest,
    /// `provided`: its second argument, which is defined only where its first is true.
    Provided,
    Bag,
    Row,
    At,
    Size,
    Has,
    Distinct,
    Less,
    AtMost,
    Equal,
    And,
    Or,
    Not,
    If,
    /// `as`. A bit-vector is read as unsigned, and takes the low bits of a number.
    Convert,
    /// An operator on bit-vectors.
    Bits(Operator),
}

impl fmt::Display for Domain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool => f.write_str("bool"),
            Self::Int => f.write_str("int"),
            Self::Real => f.write_str("real"),
            Self::Bits(width) => write!(f, "(bits {width})"),
            Self::Row => f.write_str("row"),
            Self::Array(item) => write!(f, "(array {})", item.get()),
            Self::Bag(item) => write!(f, "(bag {})", item.get()),
        }
    }
}
