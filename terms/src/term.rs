//! A term, and its two texts. It is a flat list in prefix order, so no depth overflows the stack.

use std::fmt::{self, Write};
use std::sync::Arc;

use isleta_dsl::language::{Field, Language, Literal, Rational, SortId};
use isleta_dsl::{OpId, OperandKind, Piece, RuleSet};

use crate::error::Error;

/// A term that shares its parts in an e-graph can be vast as a tree.
pub(crate) const USUAL_MAX_PARTS: usize = 4_000_000;
/// A spelling may have so many bytes for each part that a term may have.
const SPELLED_BYTES: usize = 17;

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
    /// An integer, the index of a variant, or the word of a rational or a float.
    Number(i128),
    Name(Arc<str>),
    /// In order, and each once.
    Set(Arc<[Arc<str>]>),
    /// Only a goal has these.
    Wildcard(Arc<str>),
}

impl Item {
    pub fn set(mut names: Vec<Arc<str>>) -> Self {
        names.sort_unstable();
        names.dedup();
        Self::Set(names.into())
    }

    /// The constructor of the term that starts with it.
    pub fn op(&self) -> OpId {
        let &Self::Op(op) = self else { unreachable!("a term starts with its constructor") };
        op
    }

    /// How many of these items make up the part that starts with the first.
    #[cfg(feature = "testing")]
    pub fn length(language: &Language, items: &[Self]) -> usize {
        let mut lacking = 1;
        let is_last = |item: &Self| {
            lacking += if let &Self::Op(op) = item { language.constructor(op).fields.len() } else { 0 };
            lacking -= 1;
            lacking == 0
        };
        items.iter().position(is_last).map_or(0, |last| last + 1)
    }
}

/// What a field of a [`Term`] holds.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Part {
    /// Another term.
    Term(Term),
    /// A number.
    Number(i128),
    /// A name, or a variant of an enum.
    Name(String),
    /// A fraction in lowest terms: its numerator, and its positive denominator.
    Rational(i64, i64),
    /// A finite float.
    Float(f64),
    /// A set of names, in order.
    Set(Vec<String>),
}

impl Eq for Part {}

pub(crate) fn too_large(max_parts: usize) -> Error {
    let help = "a rule that copies its operand can cause this; `--max-parts` raises the limit";
    Error::new(format!("the term has more than {max_parts} parts"), help)
}

impl Term {
    pub(crate) fn op(&self) -> OpId {
        self.op_at(0)
    }

    fn op_at(&self, at: usize) -> OpId {
        self.items[at].op()
    }

    pub(crate) fn sort(&self) -> SortId {
        self.language.constructor(self.op()).sort
    }

    /// Where the items of the list at `at` start.
    fn list_items<'a>(&'a self, ends: &'a [usize], at: usize) -> impl Iterator<Item = usize> + 'a {
        let first = move |cell: usize| (ends[cell] > cell + 1).then_some(cell + 1);
        std::iter::successors(first(at), move |&item| first(ends[item]))
    }

    /// The name of its constructor, which for a list is `list`.
    pub fn head(&self) -> &str {
        &self.language.constructor(self.op()).name
    }

    /// Its fields, or the items of a list.
    pub fn parts(&self) -> Vec<Part> {
        let (ends, fields) = (self.ends(), &self.language.constructor(self.op()).fields);
        let part = |(field, at): (&Field, usize)| match (field, &self.items[at]) {
            (Field::Term(_), _) => {
                Part::Term(Self { language: self.language.clone(), items: self.items[at..ends[at]].into() })
            }
            (Field::Integer(_), &Item::Number(number)) => Part::Number(number),
            (Field::Rational, &Item::Number(word)) => {
                let (numerator, denominator) = Rational::from_word(word as u128).parts();
                Part::Rational(numerator, denominator)
            }
            (Field::Float, &Item::Number(bits)) => Part::Float(f64::from_bits(bits as u64)),
            (_, Item::Set(names)) => Part::Set(names.iter().map(ToString::to_string).collect()),
            (field, item) => Part::Name(Atom(field, item).to_string()),
        };
        if self.language.list_of(self.op()).is_some() {
            return self.list_items(&ends, 0).map(|at| part((&fields[0], at))).collect();
        }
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
    pub(crate) fn spell(&self, rules: &RuleSet, max_parts: usize) -> Result<String, Error> {
        enum Pending<'a> {
            Text(&'a str),
            Atom(Atom<'a>),
            Term(usize),
        }
        let (ends, mut out, mut pending, mut work) = (self.ends(), String::new(), vec![Pending::Term(0)], 0);
        let max_bytes = max_parts.saturating_mul(SPELLED_BYTES);
        while let Some(next) = pending.pop() {
            work += 1;
            if work.max(out.len()) > max_bytes {
                let help = "name each field once in a spelling; `--max-parts` raises the limit";
                return Err(Error::new(format!("the spelling has more than {max_bytes} bytes"), help));
            }
            let at = match next {
                Pending::Text(text) => {
                    out += text;
                    continue;
                }
                Pending::Atom(atom) => {
                    _ = write!(out, "{atom:#}");
                    continue;
                }
                Pending::Term(at) if self.language.list_of(self.op_at(at)).is_some() => {
                    let items = self.list_items(&ends, at).flat_map(|at| [Pending::Text(", "), Pending::Term(at)]);
                    pending.extend(Vec::from_iter(items.skip(1)).into_iter().rev());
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
        let Some(kind) = constructor.fields.first().and_then(Field::literal).filter(|_| constructor.is_literal) else {
            return false;
        };
        let is_taken = |word: &str| self.language.constructors().any(|(_, it)| it.name == word && it.fields.is_empty());
        let reads_back = match &self.items[at + 1] {
            Item::Name(name) => Literal::of(name) == kind && !is_taken(name),
            item => kind == Literal::Number || !is_taken(&Atom(&constructor.fields[0], item).to_string()),
        };
        reads_back && (at > 0 || (0..constructor.sort).all(|sort| self.language.literal(sort, kind).is_none()))
    }
}

/// Where the fields of the term at `at` start.
fn starts(ends: &[usize], at: usize) -> impl Iterator<Item = usize> {
    std::iter::successors(Some(at + 1), |&start| ends.get(start).copied()).take_while(move |&start| start < ends[at])
}

/// A field that is no term. With `{:#}`, it is as a spelling has it.
pub(crate) struct Atom<'a>(pub &'a Field, pub &'a Item);

impl fmt::Display for Atom<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.0, self.1) {
            (Field::Choice(names), &Item::Number(index)) => f.write_str(&names[index as usize]),
            (Field::Rational, &Item::Number(word)) => write!(f, "{}", Rational::from_word(word as u128)),
            (Field::Float, &Item::Number(bits)) => write!(f, "{:?}", f64::from_bits(bits as u64)),
            (_, Item::Number(number)) => write!(f, "{number}"),
            (_, Item::Name(name) | Item::Wildcard(name)) => f.write_str(name),
            (_, Item::Set(names)) if f.alternate() => f.write_str(&names.join(", ")),
            (_, Item::Set(names)) => write!(f, "(set{}{})", if names.is_empty() { "" } else { " " }, names.join(" ")),
            (_, Item::Op(_)) => Ok(()),
        }
    }
}

impl fmt::Display for Term {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        /// A term whose text has started.
        struct Open<'a> {
            lacks: &'a [Field],
            has_parentheses: bool,
            is_list: bool,
        }
        let mut open: Vec<Open<'_>> = Vec::new();
        for (at, item) in self.items.iter().enumerate() {
            let field = open.last_mut().and_then(|outer| outer.lacks.split_off_first());
            let gap = if open.last().is_some_and(|outer| outer.has_parentheses) { " " } else { "" };
            match (item, open.last_mut(), field) {
                // The rest of a list goes on in the parentheses of its first cell.
                (&Item::Op(op), Some(outer), _) if outer.is_list && outer.lacks.is_empty() => {
                    outer.lacks = &self.language.constructor(op).fields;
                }
                (&Item::Op(op), ..) => {
                    let (constructor, is_bare) = (self.language.constructor(op), self.is_bare(at));
                    let is_list = self.language.list_of(op).is_some();
                    let has_parentheses = is_list || (!is_bare && !constructor.fields.is_empty());
                    let name = if is_bare { "" } else { &constructor.name };
                    write!(f, "{gap}{}{name}", if has_parentheses { "(" } else { "" })?;
                    open.push(Open { lacks: &constructor.fields, has_parentheses, is_list });
                }
                (_, _, field) => write!(f, "{gap}{}", Atom(field.unwrap_or(&Field::Name), item))?,
            }
            while let Some(closed) = open.pop_if(|it| it.lacks.is_empty()) {
                f.write_str(if closed.has_parentheses { ")" } else { "" })?;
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
