//! Evaluates terms by their `means` clauses. A seed decides the value of each `given`.
//!
//! A term is defined only where its fields are. Those that its meaning defers are evaluated where it reads them.

use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::sync::Arc;

use isleta_dsl::language::{Domain, Field, Formula, FormulaKind, Function, Gathering, Language, Rational};
use num_bigint::BigInt;
use num_rational::BigRational;
use num_traits::ToPrimitive;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::value::Lack::{self, Unknown};
use super::value::Value;
use crate::term::{Item, Term};

/// Parts of formulas and items of collections, for one term.
const MAX_WORK: usize = 40_000;
/// Of an array or a bag that is drawn.
const MAX_ITEMS: usize = 9;
const MAX_SHOWN_GIVENS: usize = 12;

/// One choice of values for all `given`s.
pub(super) struct World<'a> {
    language: &'a Language,
    pub seed: u64,
    /// The values of terms outside any `with`.
    known: FxHashMap<Vec<Item>, Value>,
    /// Those of the terms that it has met, by their numbers.
    names: BTreeMap<BigInt, String>,
    /// The names that a given row has.
    columns: &'a [Arc<str>],
    /// What `with` has given another value, the innermost last.
    bound: Vec<(&'a str, Vec<Value>, Value)>,
    /// The first few that were asked for.
    givens: Vec<(String, String)>,
    work: usize,
}

/// A field of the term whose formula is being evaluated.
enum Operand<'t> {
    Plain(Value),
    /// The term that starts with the first of these items, and its value outside any `with` once that is known.
    Term(&'t [Item], Option<Value>),
}

impl<'a> World<'a> {
    pub fn new(language: &'a Language, columns: &'a [Arc<str>], seed: u64) -> Self {
        Self {
            language,
            seed,
            known: FxHashMap::default(),
            names: BTreeMap::new(),
            columns,
            bound: Vec::new(),
            givens: Vec::new(),
            work: 0,
        }
    }

    pub fn value(&mut self, term: &Term) -> Result<Value, Lack> {
        self.work = 0;
        self.term(&term.items)
    }

    /// The first few `given`s that these terms ask for, with their values.
    pub fn givens_of(&self, terms: &[&Term]) -> Vec<(String, String)> {
        let mut fresh = Self::new(self.language, self.columns, self.seed);
        terms.iter().for_each(|term| _ = fresh.value(term));
        fresh.givens
    }

    pub fn show(&self, value: &Value, domain: Option<Domain>) -> String {
        if domain == Some(Domain::Bool) { value.is_true().to_string() } else { value.show(&self.names) }
    }

    /// Whether the meaning of a fact holds of a term, with these values of the fact's own subjects.
    pub fn holds(&mut self, formula: &'a Formula, term: &Term, own: &[(Field, Item)]) -> Result<bool, Lack> {
        let mut operands = vec![Operand::Term(&term.items, Some(self.value(term)?))];
        for (field, item) in own {
            operands.push(Operand::Plain(self.atom(field, item)?));
        }
        match self.formula(formula, &operands, &mut Vec::new()) {
            Err(Lack::Undefined) => Ok(false),
            value => Ok(value?.is_true()),
        }
    }

    fn spend(&mut self, work: usize) -> Result<(), Lack> {
        self.work = self.work.saturating_add(work);
        (self.work <= MAX_WORK).then_some(()).ok_or(Unknown)
    }

    /// It depends on the name alone, so a term keeps its value when others around it shrink.
    fn number_of(&mut self, name: &str) -> BigInt {
        let number = BigInt::from(FxBuildHasher.hash_one(name) | 1 << 63);
        self.names.entry(number.clone()).or_insert_with(|| name.to_owned());
        number
    }

    fn atom(&mut self, field: &Field, item: &Item) -> Result<Value, Lack> {
        match (field, item) {
            (Field::Rational, &Item::Number(word)) => {
                let (numerator, denominator) = Rational::from_word(word as u128).parts();
                Ok(Value::Exact(BigRational::new_raw(numerator.into(), denominator.into())))
            }
            (Field::Float, &Item::Number(bits)) => {
                BigRational::from_float(f64::from_bits(bits as u64)).map(Value::Exact).ok_or(Unknown)
            }
            (_, &Item::Number(number)) => Ok(number.into()),
            (_, Item::Name(name)) => Ok(self.number_of(name).into()),
            (_, Item::Set(names)) => Value::bag(names.iter().map(|name| self.number_of(name).into()).collect()),
            _ => Err(Unknown),
        }
    }

    /// The fields of the term that starts with the first item.
    fn operands<'t>(&mut self, items: &'t [Item]) -> Result<Vec<Operand<'t>>, Lack> {
        let (mut rest, mut operands) = (&items[1..], Vec::new());
        for field in &self.language.constructor(items[0].op()).fields {
            let own = rest.split_off(..Item::length(self.language, rest)).ok_or(Unknown)?;
            operands.push(match field {
                Field::Term(_) => Operand::Term(own, None),
                _ => Operand::Plain(self.atom(field, &own[0])?),
            });
        }
        Ok(operands)
    }

    fn term(&mut self, items: &[Item]) -> Result<Value, Lack> {
        match self.known.get(items) {
            _ if !self.bound.is_empty() => self.evaluate(items),
            Some(value) => Ok(value.clone()),
            None => self.evaluate(items).inspect(|value| _ = self.known.insert(items.into(), value.clone())),
        }
    }

    fn evaluate(&mut self, items: &[Item]) -> Result<Value, Lack> {
        let (op, mut operands) = (items[0].op(), self.operands(items)?);
        let means = self.language.constructor(op).means.as_ref();
        for (index, operand) in operands.iter_mut().enumerate() {
            if let Operand::Term(items, value) = operand
                && !means.is_some_and(|means| means.defers(index))
            {
                *value = Some(self.term(items)?);
            }
        }
        match (means, self.language.list_of(op), &mut operands[..]) {
            (Some(means), ..) => self.formula(means, &operands, &mut Vec::new()),
            (_, Some(_), []) => Ok(Value::Array([].into())),
            (_, Some(_), [Operand::Term(_, Some(first)), Operand::Term(_, Some(Value::Array(rest)))]) => {
                Ok(Value::Array([std::slice::from_ref(first), rest].concat().into()))
            }
            _ => Err(Unknown),
        }
    }

    fn formula(
        &mut self,
        formula: &'a Formula,
        operands: &[Operand<'_>],
        parameters: &mut Vec<Value>,
    ) -> Result<Value, Lack> {
        self.spend(1)?;
        let mut all = |parts: &'a [Formula]| {
            parts.iter().map(|part| self.formula(part, operands, parameters)).collect::<Result<Vec<_>, _>>()
        };
        match &formula.kind {
            &FormulaKind::Number(number) => Ok(Value::of(number, formula.domain)),
            &FormulaKind::Parameter(index) => Ok(parameters[index].clone()),
            &FormulaKind::Field(index) => match &operands[index] {
                Operand::Plain(value) | Operand::Term(_, Some(value)) => Ok(value.clone()),
                Operand::Term(items, None) => self.term(items),
            },
            FormulaKind::Attribute(attribute, field, parts) => {
                let (mut arguments, &Operand::Term(items, _)) = (all(parts)?, &operands[*field]) else {
                    return Err(Unknown);
                };
                let mut defined = self.language.constructor(items[0].op()).attributes.iter();
                let (own, operands) = (defined.find(|own| own.0 == *attribute).ok_or(Unknown)?, self.operands(items)?);
                self.formula(&own.1, &operands, &mut arguments)
            }
            FormulaKind::Given(name, parts) => {
                all(parts).and_then(|arguments| self.given(name, &arguments, formula.domain))
            }
            FormulaKind::With(name, parts) => {
                let (body, parts) = parts.split_last().ok_or(Unknown)?;
                let mut arguments = all(parts)?;
                let value = arguments.pop().ok_or(Unknown)?;
                self.bound.push((name, arguments, value));
                let result = self.formula(body, operands, parameters);
                self.bound.pop();
                result
            }
            FormulaKind::Apply(Function::If | Function::Provided, parts) => {
                let branch = if all(&parts[..1])?[0].is_true() { 1 } else { 2 };
                self.formula(parts.get(branch).ok_or(Lack::Undefined)?, operands, parameters)
            }
            FormulaKind::Apply(function, parts) => {
                let from = parts.first().map_or(formula.domain, |first| first.domain);
                Value::apply(*function, &Vec::from_iter(&all(parts)?), from, formula.domain)
            }
            FormulaKind::Gather(gathering, parts) => {
                let (range, mut values) = (all(&parts[..1])?.remove(0), Vec::new());
                for member in self.members(range)? {
                    parameters.push(member);
                    let value = self.formula(&parts[1], operands, parameters);
                    parameters.pop();
                    values.push(value?);
                }
                self.spend(values.iter().map(|value| value.items().count()).sum())?;
                gather(*gathering, values, formula.domain)
            }
            FormulaKind::Fact(..) => Err(Unknown),
        }
    }

    fn members(&mut self, range: Value) -> Result<Vec<Value>, Lack> {
        Ok(match range {
            Value::Array(items) | Value::Bag(items) => items.to_vec(),
            Value::Row(row) => row.into_keys().map(Value::from).collect(),
            count => {
                let count = count.integer()?.max(0.into()).to_usize().ok_or(Unknown)?;
                self.spend(count).map(|()| (0..count).map(Value::from).collect())?
            }
        })
    }

    fn given(&mut self, name: &str, arguments: &[Value], domain: Domain) -> Result<Value, Lack> {
        arguments.iter().all(Value::is_exact).then_some(()).ok_or(Unknown)?;
        if let Some(bound) = self.bound.iter().rfind(|bound| bound.0 == name && bound.1 == arguments) {
            return Ok(bound.2.clone());
        }
        let call =
            arguments.iter().fold(format!("({name}"), |text, argument| text + " " + &argument.show(&self.names)) + ")";
        let value =
            self.draw(&mut fastrand::Rng::with_seed(FxBuildHasher.hash_one((self.seed, &call))), domain, self.columns)?;
        if self.givens.len() < MAX_SHOWN_GIVENS && self.givens.iter().all(|given| given.0 != call) {
            self.givens.push((call, self.show(&value, Some(domain))));
        }
        Ok(value)
    }

    /// In some worlds numbers are tiny, so that they meet, and in some they are positive, so that roots are defined.
    fn draw(&mut self, rng: &mut fastrand::Rng, domain: Domain, columns: &[Arc<str>]) -> Result<Value, Lack> {
        let whole = match self.seed % 4 {
            0 => rng.i128(-1..=2),
            1 => rng.i128(1..=5),
            2 => rng.i128(-9..=9),
            _ => rng.i128(..) >> rng.u32(if let Domain::Bits(_) = domain { 0..128 } else { 120..128 }),
        };
        Ok(match domain {
            Domain::Bool => rng.bool().into(),
            Domain::Real if self.seed % 4 == 3 => Value::Exact(BigRational::new(whole.into(), rng.u8(1..5).into())),
            Domain::Row => {
                let entry = |name: &Arc<str>| {
                    (
                        self.number_of(name),
                        fastrand::Rng::with_seed(rng.get_seed() ^ FxBuildHasher.hash_one(name)).u8(0..3).into(),
                    )
                };
                Value::Row(columns.iter().map(entry).collect())
            }
            Domain::Array(item) | Domain::Bag(item) => {
                // Two tables have a product only if they share no column.
                let columns = if self.seed % 4 < 2 { columns } else { &columns[rng.usize(..4)..][..rng.usize(1..=2)] };
                let (count, mut items) = (rng.usize(..=if self.seed % 4 == 1 { MAX_ITEMS } else { 3 }), Vec::new());
                while items.len() < count {
                    let again = items.last().filter(|_| rng.u8(..4) == 0).cloned();
                    items.push(again.map_or_else(|| self.draw(rng, item.get(), columns), Ok)?);
                }
                if let Domain::Bag(_) = domain { Value::bag(items)? } else { Value::Array(items.into()) }
            }
            _ => Value::of(whole, domain),
        })
    }
}

fn gather(gathering: Gathering, values: Vec<Value>, domain: Domain) -> Result<Value, Lack> {
    match (gathering, domain) {
        (Gathering::Array, _) => Ok(Value::Array(values.into())),
        (Gathering::All, _) => Ok(values.iter().all(Value::is_true).into()),
        (Gathering::Sum, Domain::Bag(_)) => Value::bag(values.iter().flat_map(Value::items).cloned().collect()),
        (Gathering::Sum, _) => {
            let zero = if domain == Domain::Row { Value::Row(BTreeMap::new()) } else { 0.into() };
            values.iter().try_fold(zero, |sum, value| Value::apply(Function::Add, &[&sum, value], domain, domain))
        }
    }
}
