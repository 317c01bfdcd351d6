//! A term, and its two texts. It is a flat list in prefix order, so no depth overflows the stack.

use std::fmt::{self, Write};
use std::sync::Arc;

use isleta_dsl::language::{Field, Language};
use isleta_dsl::{OpId, OperandKind, Piece, RuleSet};

use crate::error::Error;

/// A term that shares its parts in an e-graph can be vast as a tree.
pub(crate) const MAX_ITEMS: usize = 4_000_000;
const MAX_SPELLED_BYTES: usize = 1 << 26;

/// A term of a language. Its `Display` gives text that [`Rewriter::parse`](crate::Rewriter::parse) reads back.
#[derive(Clone)]
pub struct Term {
    pub(crate) language: Arc<Language>,
    pub(crate) items: Vec<Item>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Item {
    /// Its fields follow.
    Op(OpId),
    Number(i128),
    Name(Arc<str>),
}

/// What a field of a [`Term`] holds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Part {
    /// Another term.
    Term(Term),
    /// A number.
    Number(i128),
    /// A name, or a variant of an enum.
    Name(String),
}

pub(crate) fn too_large() -> Error {
    Error::new(format!("the term has more than {MAX_ITEMS} parts"), "a rule that copies its operand can cause this")
}

impl Term {
    pub(crate) fn op(&self) -> OpId {
        self.op_at(0)
    }

    fn op_at(&self, at: usize) -> OpId {
        let Item::Op(op) = self.items[at] else { unreachable!("a term starts with its constructor") };
        op
    }

    /// The name of its constructor.
    pub fn head(&self) -> &str {
        &self.language.constructor(self.op()).name
    }

    /// Its fields.
    pub fn parts(&self) -> Vec<Part> {
        let (ends, fields) = (self.ends(), &self.language.constructor(self.op()).fields);
        let part = |(field, at): (&Field, usize)| match (field, &self.items[at]) {
            (Field::Term(_), _) => {
                Part::Term(Self { language: self.language.clone(), items: self.items[at..ends[at]].into() })
            }
            (Field::Integer(_), &Item::Number(number)) => Part::Number(number),
            (field, item) => Part::Name(Atom(field, item).to_string()),
        };
        fields.iter().zip(starts(&ends, 0)).map(part).collect()
    }

    /// For each item, where the part that starts with it ends.
    fn ends(&self) -> Vec<usize> {
        let mut ends = vec![0; self.items.len()];
        for (at, item) in self.items.iter().enumerate().rev() {
            let fields = if let &Item::Op(op) = item { self.language.constructor(op).fields.len() } else { 0 };
            ends[at] = (0..fields).fold(at + 1, |start, _| ends[start]);
        }
        ends
    }

    /// Fills in the spellings of its constructors.
    pub(crate) fn spell(&self, rules: &RuleSet) -> Result<String, Error> {
        enum Pending<'a> {
            Text(&'a str),
            Atom(Atom<'a>),
            Term(usize),
        }
        let (ends, mut out, mut pending, mut work) = (self.ends(), String::new(), vec![Pending::Term(0)], 0);
        while let Some(next) = pending.pop() {
            work += 1;
            if work.max(out.len()) > MAX_SPELLED_BYTES {
                return Err(Error::new(
                    "the spelling is past the limit of 64 MiB",
                    "name each field once in a spelling",
                ));
            }
            let at = match next {
                Pending::Text(text) => {
                    out += text;
                    continue;
                }
                Pending::Atom(atom) => {
                    _ = write!(out, "{atom}");
                    continue;
                }
                Pending::Term(at) => at,
            };
            let (op, fields) = (rules.op(self.op_at(at)), &self.language.constructor(self.op_at(at)).fields);
            let template = op.prints.as_ref();
            let template =
                template.ok_or_else(|| Error::new(format!("`{}` has no spelling", op.name), "add `prints`"))?;
            let field = |is_term: bool, index: usize| {
                let mut all = op.operands.iter().zip(fields).zip(starts(&ends, at));
                all.find(|((it, _), _)| matches!(it.kind, OperandKind::Value(_)) == is_term && it.index == index)
            };
            let first = pending.len();
            for (number, line) in template.lines.iter().enumerate() {
                pending.extend((number > 0).then_some(Pending::Text("\n")));
                pending.extend(line.iter().filter_map(|piece| match *piece {
                    Piece::Text(ref text) => Some(Pending::Text(text)),
                    Piece::Value(index) => field(true, index).map(|(_, at)| Pending::Term(at)),
                    Piece::Immediate(index) => {
                        field(false, index).map(|((_, it), at)| Pending::Atom(Atom(it, &self.items[at])))
                    }
                    _ => None,
                }));
            }
            pending[first..].reverse();
        }
        Ok(out)
    }

    /// Whether the constructor at this place can be left out, since its field alone reads back as it.
    fn is_bare(&self, at: usize) -> bool {
        let constructor = self.language.constructor(self.op_at(at));
        let is_name = constructor.fields.first() == Some(&Field::Name);
        let is_taken = |name: &str| self.language.constructors().any(|(_, it)| it.name == name && it.fields.is_empty());
        let is_first_sort = || (0..constructor.sort).all(|sort| self.language.literal(sort, is_name).is_none());
        constructor.is_literal
            && !matches!(&self.items[at + 1], Item::Name(name) if is_taken(name))
            && (at > 0 || is_first_sort())
    }
}

/// Where the fields of the term at `at` start.
fn starts(ends: &[usize], at: usize) -> impl Iterator<Item = usize> {
    std::iter::successors(Some(at + 1), |&start| ends.get(start).copied()).take_while(move |&start| start < ends[at])
}

/// A field that is no term.
pub(crate) struct Atom<'a>(pub &'a Field, pub &'a Item);

impl fmt::Display for Atom<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.0, self.1) {
            (Field::Choice(names), &Item::Number(index)) => f.write_str(&names[index as usize]),
            (_, Item::Number(number)) => write!(f, "{number}"),
            (_, Item::Name(name)) => f.write_str(name),
            (_, Item::Op(_)) => Ok(()),
        }
    }
}

impl fmt::Display for Term {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // The fields that each open term still lacks, and whether it has parentheses.
        let mut open: Vec<(&[Field], bool)> = Vec::new();
        for (at, item) in self.items.iter().enumerate() {
            let place = open.last_mut().and_then(|(fields, is_listed)| Some((fields.split_off_first()?, *is_listed)));
            f.write_str(if matches!(place, Some((_, true))) { " " } else { "" })?;
            if let &Item::Op(op) = item {
                let (constructor, is_bare) = (self.language.constructor(op), self.is_bare(at));
                let is_listed = !is_bare && !constructor.fields.is_empty();
                write!(f, "{}{}", if is_listed { "(" } else { "" }, if is_bare { "" } else { &constructor.name })?;
                open.push((&constructor.fields, is_listed));
            } else if let Some((field, _)) = place {
                Atom(field, item).fmt(f)?;
            }
            while let Some((_, is_listed)) = open.pop_if(|(fields, _)| fields.is_empty()) {
                f.write_str(if is_listed { ")" } else { "" })?;
            }
        }
        Ok(())
    }
}

impl fmt::Debug for Term {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl PartialEq for Term {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.language, &other.language) && self.items == other.items
    }
}

impl Eq for Term {}

impl serde::Serialize for Term {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
