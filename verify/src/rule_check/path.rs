//! One way through a rule: the values that it has met, what it has assumed of them, and their meanings as terms.

use std::rc::Rc;

use isleta_dsl::{Entity, Meaning, MeaningKind, OpId, Operator, Type, TypeArgs, TypeTerm, Width, Word};

use super::layouts::{self, width_of};
use super::memory::Promised;
use super::term::{Term, Terms, is_defined_at, quiet_nan};

/// What a register holds.
#[derive(Clone, Debug)]
pub enum Symbol {
    /// A type, or a number that is known.
    Word(Word),
    /// A variant without fields: its tag, and its name if an operation has given it.
    Variant(u32, Option<Rc<str>>),
    /// A variant with fields.
    Fields(u32, Rc<[Symbol]>),
    Number {
        term: Term,
        is_signed: bool,
    },
    /// An index into [`Path::values`], and whether it has been through `subsume`.
    Value(usize, bool),
}

/// A result, and when it may be something else.
#[derive(Clone, Copy, Debug)]
pub struct Loose {
    pub term: Term,
    pub is_any_nan: Term,
    pub is_anything: Term,
}

#[derive(Clone, Debug)]
pub struct ValueInfo {
    pub ty: Type,
    pub bits: Loose,
    /// Each lane by itself, if `bits` holds several and has a meaning.
    pub lanes: Vec<Loose>,
    /// The index of the effect that gives this value or token.
    pub effect: Option<usize>,
    /// It may be another value at each use.
    pub is_undefined: bool,
    /// For a token, another name for it.
    pub same_as: Option<usize>,
}

/// An operation with its operands.
#[derive(Clone, Debug)]
pub struct Use {
    pub op: OpId,
    pub types: TypeArgs,
    pub immediates: Vec<Term>,
    /// By immediate: the kind of thing that it names, if any.
    pub entities: Vec<Option<Entity>>,
    pub values: Vec<Term>,
    pub value_types: Vec<Type>,
    /// The lane that a meaning speaks of.
    pub lane: u32,
}

#[derive(Clone, Debug)]
pub struct Effect {
    pub operation: Use,
    /// Indices into [`Path::values`].
    pub values: Vec<usize>,
    pub token: usize,
    pub result: usize,
}

/// An operation whose values and token are indices into [`Path::values`].
#[derive(Debug)]
pub struct Definition {
    pub op: OpId,
    pub immediates: Vec<Term>,
    pub values: Vec<usize>,
    pub token: Option<usize>,
}

/// What a program must show the compiler for a path to be taken. Each is about indices into [`Path::values`].
#[derive(Clone, Debug)]
pub enum Fact {
    Defined(usize, Rc<Definition>),
    Same(usize, usize),
    /// It is a constant.
    Evaluated(usize),
    /// Its clear bits are known to be so, but for those of this variable.
    Doubted(usize, Term),
    /// These bits are known to be set.
    Ones(usize, Term),
}

#[derive(Clone, Debug, Default)]
pub struct Path {
    pub conditions: Vec<Term>,
    pub facts: Vec<Fact>,
    pub promised: Promised,
    /// It has taken a sample in place of all aggregates.
    pub has_sampled: bool,
    /// The result has an operation whose operands have the wrong types.
    pub is_ill_typed: bool,
    /// A vector's term holds all its lanes, not one that stands for them.
    pub has_all_lanes: bool,
    pub values: Vec<ValueInfo>,
    pub effects: Vec<Effect>,
    /// The token after the last effect that the result has made.
    pub last_token: Option<usize>,
    /// How often it has asked what is in a class. Nothing follows from such a question failing.
    pub questions: u32,
    pub variables: u32,
    /// How many calls of helpers it has gone through.
    pub calls: u32,
    /// Each use of a function about which nothing is known: its name, arguments and value.
    givens: Vec<(String, Vec<Term>, Term)>,
}

/// Reads a number of bits at an address.
pub type Memory<'a> = &'a dyn Fn(&mut Path, &mut Terms, Term, u32) -> Term;

impl Path {
    pub fn fresh(&mut self, terms: &mut Terms, width: u32) -> Term {
        self.variables += 1;
        terms.variable(self.variables - 1, width)
    }

    /// Gives whether the path can still be taken.
    pub fn assume(&mut self, terms: &Terms, condition: Term) -> bool {
        if terms.constant_value(condition) != Some(1) {
            self.conditions.push(condition);
        }
        terms.constant_value(condition) != Some(0)
    }

    /// A value about which nothing is known yet.
    pub fn new_value(&mut self, terms: &mut Terms, ty: Type) -> usize {
        self.has_sampled |= layouts::is_aggregate(ty);
        let term = if ty == Type::TOKEN { terms.truth(false) } else { self.fresh(terms, self.width_of(ty)) };
        self.values.push(ValueInfo {
            ty,
            bits: Loose::exact(terms, term),
            lanes: Vec::new(),
            effect: None,
            is_undefined: false,
            same_as: None,
        });
        self.values.len() - 1
    }

    /// The one name of a token.
    pub fn token(&self, value: usize) -> usize {
        std::iter::successors(Some(value), |&value| self.values[value].same_as).last().unwrap_or(value)
    }

    /// The token that follows the effect that gives this value.
    pub fn token_after(&mut self, terms: &mut Terms, value: usize) -> usize {
        let effect = self.values[value].effect;
        let existing = self.values.iter().position(|other| other.ty == Type::TOKEN && other.effect == effect);
        existing.unwrap_or_else(|| {
            let token = self.new_value(terms, Type::TOKEN);
            self.values[token].effect = effect;
            token
        })
    }

    /// Ties a value to its meaning.
    pub fn settle(&mut self, terms: &mut Terms, value: usize, meaning: Loose) {
        let term = self.values[value].bits.term;
        let is_meant = terms.equal(term, meaning.term);
        self.assume(terms, is_meant);
        self.values[value].bits = Loose { term, ..meaning };
    }

    /// The value of an unknown function. It equals that of any earlier use whose arguments are equal.
    pub fn given(&mut self, terms: &mut Terms, name: &str, arguments: Vec<Term>, width: u32) -> Term {
        let is_alike = |(other, others, value): &&(String, Vec<Term>, Term)| {
            other == name && others.len() == arguments.len() && terms.width(*value) == width
        };
        let earlier: Vec<_> = self.givens.iter().filter(is_alike).cloned().collect();
        if let Some((_, _, value)) = earlier.iter().find(|(_, others, _)| *others == arguments) {
            return *value;
        }
        let mut value = self.fresh(terms, width);
        for (_, others, known) in earlier {
            let pairs: Vec<_> = others.iter().zip(&arguments).map(|(&a, &b)| terms.equal(a, b)).collect();
            let is_same = terms.all(pairs);
            value = terms.choose(is_same, known, value);
        }
        self.givens.push((name.to_owned(), arguments, value));
        value
    }

    /// A meaning as a term.
    pub fn mean(&mut self, terms: &mut Terms, meaning: &Meaning, operation: &Use, memory: Memory<'_>) -> Loose {
        let width = operation.bits(meaning.width);
        let all = |path: &mut Self, terms: &mut Terms, parts: &[Meaning]| -> Vec<Term> {
            parts.iter().map(|part| path.mean(terms, part, operation, memory).term).collect()
        };
        let term = match &meaning.kind {
            &MeaningKind::Literal(number) => terms.constant(number as u128, width),
            &MeaningKind::WidthOf(of) => terms.constant(operation.bits(of).into(), width),
            &MeaningKind::LanesOf(ty) => terms.constant(operation.types.resolve(ty).lanes().into(), width),
            &MeaningKind::TypeOf(ty) => terms.constant(operation.types.resolve(ty).to_word(), width),
            &MeaningKind::Value(index) => self.operand(terms, operation, index),
            &MeaningKind::Immediate(index) => terms.resize(operation.immediates[index], width, false),
            &MeaningKind::Address(index) => {
                let name = format!("address of {:?}", operation.entities[index]);
                self.given(terms, &name, vec![operation.immediates[index]], width)
            }
            &MeaningKind::Flag(index, bit) => {
                let bit = terms.constant(bit as u128, 64);
                let shifted = terms.binary(Operator::ShiftRight, operation.immediates[index], bit);
                terms.resize(shifted, 1, false)
            }
            MeaningKind::Given(name, parts) => {
                let arguments = all(self, terms, parts);
                let known = layouts::interpret(self, terms, name, &arguments, width);
                known.unwrap_or_else(|| self.given(terms, name, arguments, width))
            }
            MeaningKind::Case(index, cases) => {
                // A path forks on the variants of a pattern, but a `bool` that the rule computes stays a term.
                let variant = operation.immediates[*index];
                let (known, mut chosen) = (terms.constant_value(variant), None);
                for (tag, case) in (0..).zip(cases).filter(|&(tag, _)| known.is_none_or(|known| known == tag)) {
                    let value = self.mean(terms, case, operation, memory);
                    chosen = Some(chosen.map_or(value, |other| {
                        let is_this = terms.equals(variant, tag);
                        Loose::choose(terms, is_this, value, other)
                    }));
                }
                match chosen {
                    Some(value) => return value,
                    None => self.fresh(terms, width),
                }
            }
            MeaningKind::Apply(Operator::If, parts) => {
                let [condition, yes, no] = [0, 1, 2].map(|index| self.mean(terms, &parts[index], operation, memory));
                return Loose::choose(terms, condition.term, yes, no);
            }
            // Reading nothing gives anything.
            MeaningKind::Apply(operator @ (Operator::Unknown | Operator::Memory), _)
                if *operator == Operator::Unknown || operation.is_empty(meaning.width) =>
            {
                let term = self.fresh(terms, width);
                return Loose { is_anything: terms.truth(true), ..Loose::exact(terms, term) };
            }
            MeaningKind::Apply(Operator::Memory, parts) => {
                let address = all(self, terms, parts)[0];
                let address = terms.resize(address, 64, false);
                let offset = terms.constant((operation.lane * width / 8).into(), 64);
                let address = terms.binary(Operator::Add, address, offset);
                memory(self, terms, address, width)
            }
            &MeaningKind::Apply(operator, ref parts) if operator.crosses_lanes() => {
                self.cross_lanes(terms, (operator, parts), width, operation, memory)
            }
            // Nothing is known of a sum of 8-bit floats, for instance, but that it depends on its operands alone.
            MeaningKind::Apply(operator, parts) if !is_defined_at(*operator, operation.bits(parts[0].width), width) => {
                let arguments = all(self, terms, parts);
                self.given(terms, &format!("undefined {operator:?}"), arguments, width)
            }
            MeaningKind::Apply(operator, parts) => {
                let arguments = all(self, terms, parts);
                let term = terms.apply(*operator, &arguments, width);
                if operator.makes_any_nan() {
                    return self.with_any_nan(terms, term, operation.op);
                }
                term
            }
        };
        Loose::exact(terms, term)
    }

    /// The same operation on the same operands is one node, so it makes one choice of NaN.
    fn with_any_nan(&mut self, terms: &mut Terms, exact: Term, op: OpId) -> Loose {
        let width = terms.width(exact);
        let choice = self.given(terms, &format!("NaN of {op:?} for {exact:?}"), Vec::new(), width);
        let (is_any_nan, nan) = (terms.is_nan(exact), as_nan(terms, choice));
        Loose { term: terms.choose(is_any_nan, nan, exact), is_any_nan, is_anything: terms.truth(false) }
    }

    /// The bits that a store of this value writes. Any NaN is the same unknown one in all stores, so two sides that may
    /// both store any agree, but neither agrees with a side that stores a certain one.
    pub fn stored(&mut self, terms: &mut Terms, value: Loose) -> Term {
        if terms.constant_value(value.is_any_nan) == Some(0) {
            return value.term;
        }
        let choice = self.given(terms, "stored NaN", Vec::new(), terms.width(value.term));
        let nan = as_nan(terms, choice);
        terms.choose(value.is_any_nan, nan, value.term)
    }
}

/// These bits if they are a NaN, and otherwise the usual one.
fn as_nan(terms: &mut Terms, bits: Term) -> Term {
    let width = terms.width(bits);
    let (is_nan, usual) = (terms.is_nan(bits), terms.constant(quiet_nan(width), width));
    terms.choose(is_nan, bits, usual)
}

impl Use {
    /// The width of the term that stands for one lane of a meaning.
    pub fn bits(&self, width: Width) -> u32 {
        match width {
            Width::Fixed(bits) => bits.max(1),
            Width::Param(index) => width_of(self.types.resolve(TypeTerm::Param(index))),
        }
    }

    /// Whether that term is one bit that stands for none, as in an empty struct.
    pub fn is_empty(&self, width: Width) -> bool {
        self.bits(width) == 1 && width.resolve(&self.types) == 0
    }
}

impl Loose {
    fn choose(terms: &mut Terms, condition: Term, yes: Self, no: Self) -> Self {
        Self {
            term: terms.choose(condition, yes.term, no.term),
            is_any_nan: terms.choose(condition, yes.is_any_nan, no.is_any_nan),
            is_anything: terms.choose(condition, yes.is_anything, no.is_anything),
        }
    }

    pub fn exact(terms: &mut Terms, term: Term) -> Self {
        Self { term, is_any_nan: terms.truth(false), is_anything: terms.truth(false) }
    }

    /// Whether this may be the other value.
    pub fn allows(self, terms: &mut Terms, other: Term) -> Term {
        let is_equal = terms.equal(self.term, other);
        if terms.constant_value(self.is_any_nan) == Some(0) {
            return terms.any([is_equal, self.is_anything]);
        }
        let is_nan = terms.is_nan(other);
        let is_other_nan = terms.all([self.is_any_nan, is_nan]);
        terms.any([is_equal, is_other_nan, self.is_anything])
    }
}

impl Symbol {
    /// A number or a plain variant as a term of that width.
    pub fn term(&self, terms: &mut Terms, width: u32) -> Term {
        match *self {
            Self::Number { term, is_signed } => terms.resize(term, width, is_signed),
            _ => terms.constant(self.word().unwrap_or(0), width),
        }
    }

    pub fn word(&self) -> Option<Word> {
        match *self {
            Self::Word(word) => Some(word),
            Self::Variant(tag, _) => Some(tag.into()),
            _ => None,
        }
    }

    pub fn number(terms: &Terms, term: Term, is_signed: bool) -> Self {
        match terms.constant_value(term) {
            Some(value) if is_signed => Self::Word(isleta_dsl::sign_extend(value, terms.width(term)) as Word),
            Some(value) => Self::Word(value),
            None => Self::Number { term, is_signed },
        }
    }
}
