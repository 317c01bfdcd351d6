//! A term language that a user's files declare: sorts, terms with their meanings, facts, and a schedule of phases.

mod formula;
mod number;
pub(crate) mod primitive;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::model::op::OpId;
use crate::model::primitive::IntegerType;
use crate::model::rule::HelperId;
pub use formula::{Domain, Formula, FormulaKind, Function, Gathering, Inner};
pub use number::{Numeric, Rational};
pub use primitive::{Candidates, SetOperation, TermPrimitive};

/// A node holds its operands in place.
pub const MAX_OPERANDS: usize = 7;

/// The phase of the rules that `adds` clauses stand for. It is in no schedule, and runs between all rounds.
pub const ADDING_PHASE: &str = "$facts";

/// What files with a `sort` form declare, beside their rules.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Language {
    /// Its sorts.
    pub sorts: Vec<Sort>,
    /// Its attributes.
    pub attributes: Vec<Attribute>,
    /// Its facts.
    pub facts: Vec<Fact>,
    /// The names that its rules write. The word of each is its index here.
    pub names: Vec<String>,
    /// The `extern` terms, which a program provides.
    pub externs: Vec<Extern>,
    /// What to run. Without a `schedule` form, all phases run together.
    pub schedule: Vec<Task>,
    pub(crate) constructors: Vec<Constructor>,
}

/// A sort's index in [`Language::sorts`].
pub type SortId = usize;

/// A kind of term. Only terms of one sort can be equal.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sort {
    /// Its name.
    pub name: String,
    /// What its terms stand for.
    pub domain: Option<Domain>,
    /// What its terms are made of, if they are lists.
    pub list: Option<List>,
}

/// The constructors of a sort of lists. No rule joins two lists, so a class of them has one node.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct List {
    /// The sort of their items.
    pub item: SortId,
    /// The list without items.
    pub empty: OpId,
    /// An item, and the list of those after it.
    pub prepend: OpId,
}

/// What the rules find out about each class of a sort: an e-class analysis.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Fact {
    /// Its name.
    pub name: String,
    /// The sort that has it.
    pub sort: SortId,
    /// The type of its values.
    pub value: Field,
    /// What a value says of the term that has it, over [`Fact::subjects`].
    pub means: Option<Formula>,
    /// The term with its rules. Every one of them that matches a class gives a value.
    pub rules: Option<HelperId>,
    /// The helper that makes one value of two. Without it, all must agree.
    pub merge: Option<HelperId>,
}

/// A further quantity of each term of a sort, which follows from its meaning, such as its slope.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Attribute {
    /// Its name.
    pub name: String,
    /// The sort that has it.
    pub sort: SortId,
    /// The names and the domains of its parameters.
    pub parameters: Vec<(String, Domain)>,
    /// The domain of its value.
    pub domain: Domain,
}

/// What a `term` form declares. Its cost and spelling are those of the [`crate::Op`] with the same id.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Constructor {
    /// Its name.
    pub name: String,
    /// Its operands.
    pub fields: Vec<Field>,
    /// The sort of its terms.
    pub sort: SortId,
    /// Its one field, a number, a name or a truth value, is written in its place.
    pub is_literal: bool,
    /// What its terms stand for.
    pub means: Option<Formula>,
    /// The attributes that it defines, by their index.
    pub attributes: Vec<(usize, Formula)>,
    /// Its cost, if that depends on its fields or on facts.
    pub cost: Option<Formula>,
}

impl Constructor {
    pub(crate) fn plain(name: String, fields: Vec<Field>, sort: SortId) -> Self {
        Self { name, fields, sort, is_literal: false, means: None, attributes: Vec::new(), cost: None }
    }

    /// Whether it is a binder or a conditional: one of its terms [need not be defined](Formula::defers) where it is.
    pub fn has_scope(&self) -> bool {
        let terms = (0..self.fields.len()).filter(|&field| matches!(self.fields[field], Field::Term(_)));
        self.means.iter().any(|means| terms.clone().any(|field| means.defers(field)))
    }
}

/// What an operand of a term holds, or a fact.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Field {
    /// A term of this sort.
    Term(SortId),
    /// A number of this type.
    Integer(IntegerType),
    /// A name, such as that of a variable.
    Name,
    /// The index of one of these names.
    Choice(Arc<[String]>),
    /// A [`Rational`].
    Rational,
    /// The bits of a finite `f64`.
    Float,
    /// A set of names.
    Set,
    /// A struct. Only a fact holds one.
    Tuple(Arc<Tuple>),
}

/// A struct that a fact holds.
#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tuple {
    /// The name of its type.
    pub name: String,
    /// Its fields, with their names.
    pub fields: Vec<(String, Field)>,
}

/// The kinds of word that can stand for a term. A sort has at most one constructor for each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Literal {
    /// `1`, `1/2` or `0.5`.
    Number,
    /// Any other word.
    Name,
    /// `true` or `false`.
    Truth,
}

impl Literal {
    /// The kind of a word in a term.
    pub fn of(word: &str) -> Self {
        match word {
            "true" | "false" => Self::Truth,
            _ if word.strip_prefix(['-', '+']).unwrap_or(word).starts_with(|c: char| c.is_ascii_digit()) => {
                Self::Number
            }
            _ => Self::Name,
        }
    }
}

/// Whether a term can have this text as a name.
pub fn is_name(text: &str) -> bool {
    let is_word = !text.is_empty() && !text.contains(|c: char| c.is_whitespace() || "();".contains(c));
    is_word && Literal::of(text) != Literal::Number
}

impl Field {
    /// What holds a `bool`.
    pub fn truth() -> Self {
        Self::Choice(["false".into(), "true".into()].into())
    }

    /// Whether it holds a `bool`.
    pub fn is_truth(&self) -> bool {
        matches!(self, Self::Choice(names) if names[..] == ["false", "true"])
    }

    /// What stands at the end of a way through its structs.
    pub(crate) fn part(&self, path: &[usize]) -> &Self {
        path.iter().fold(self, |field, &index| if let Self::Tuple(it) = field { &it.fields[index].1 } else { field })
    }

    /// The kind of word that it holds, if a literal can have it.
    pub fn literal(&self) -> Option<Literal> {
        match self {
            Self::Integer(_) | Self::Rational | Self::Float => Some(Literal::Number),
            Self::Name => Some(Literal::Name),
            _ => self.is_truth().then_some(Literal::Truth),
        }
    }
}

/// A term whose result comes from the program that embeds the rules.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Extern {
    /// The name under which it is provided.
    pub name: String,
    /// The names of the types that it takes.
    pub inputs: Vec<String>,
    /// The names of the types that it gives.
    pub outputs: Vec<String>,
}

/// One step of a schedule.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Task {
    /// Applies the rules of these phases together, until nothing changes or the allowance is spent.
    Saturate(Vec<String>, Allowance),
    /// Forgets all but the cheapest term.
    Restart,
}

/// The counts at which a saturation stops.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Allowance {
    /// How often all rules are matched.
    pub rounds: u32,
    /// The size of the e-graph.
    pub nodes: u32,
    /// How many changes one rule may make in one round, at first.
    pub quota: u32,
    /// Steps of matching.
    pub steps: u32,
}

impl Default for Allowance {
    fn default() -> Self {
        Self { rounds: 30, nodes: 10_000, quota: 1000, steps: 20_000_000 }
    }
}

impl Language {
    /// The constructor with this id.
    #[inline]
    pub fn constructor(&self, id: OpId) -> &Constructor {
        &self.constructors[id.index()]
    }

    /// All constructors, in the order of their declarations.
    pub fn constructors(&self) -> impl Iterator<Item = (OpId, &Constructor)> {
        (0..).map(OpId).zip(&self.constructors)
    }

    /// Whether some term may not be defined.
    pub fn has_partial_terms(&self) -> bool {
        let mut meanings = self.constructors.iter().flat_map(|constructor| &constructor.means);
        meanings.any(Formula::is_partial) || (0..self.attributes.len()).any(|it| self.is_partial_attribute(it))
    }

    /// Whether a term may lack the attribute with this index, though it has a value.
    pub fn is_partial_attribute(&self, index: usize) -> bool {
        let clauses = || self.constructors.iter().flat_map(|constructor| &constructor.attributes);
        let reads_another = |part: &Formula| matches!(part.kind, FormulaKind::Attribute(other, ..) if other != index);
        let has_partial_clause = clauses().any(|(_, formula)| formula.is_partial());
        let mut own = clauses().filter(|clause| clause.0 == index);
        own.any(|(_, formula)| formula.is_partial() || (has_partial_clause && formula.has(&reads_another)))
    }

    /// The sort with this name.
    pub fn find_sort(&self, name: &str) -> Option<SortId> {
        self.sorts.iter().position(|sort| sort.name == name)
    }

    /// The lists of which a constructor makes the cells, if it does.
    #[inline]
    pub fn list_of(&self, op: OpId) -> Option<List> {
        self.sorts[self.constructor(op).sort].list
    }

    /// The constructor that a bare word of this kind stands for in a sort.
    pub fn literal(&self, sort: SortId, kind: Literal) -> Option<OpId> {
        let suits = |it: &Constructor| it.is_literal && it.sort == sort && it.fields[0].literal() == Some(kind);
        self.constructors().find(|(_, constructor)| suits(constructor)).map(|(id, _)| id)
    }
}
