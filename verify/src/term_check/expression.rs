//! Shared expressions over the domains of a term language. Whatever a rule computes with is an integer here.

use indexmap::IndexSet;
use isleta_dsl::language::{Domain, Function};
use isleta_dsl::{Operator, Pure};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

/// An expression's parts always have lower ids than it has.
pub type Id = usize;

/// The least and the greatest value of an integer.
pub type Bounds = (i128, i128);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Expression {
    pub head: Head,
    pub parts: Vec<Id>,
    pub domain: Domain,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Head {
    Number(i128),
    /// An input, by its number, with its bounds if it is an integer that has them.
    Variable(usize, Option<Bounds>),
    /// Any function. The same name and arguments give the same value.
    Unknown(String),
    Function(Function),
    /// The result of the primitive with this index, or in the domain `bool` whether it has one.
    Primitive(usize),
}

#[derive(Default)]
pub struct Expressions {
    all: IndexSet<Expression, FxBuildHasher>,
    pub primitives: Vec<Pure>,
}

impl std::ops::Index<Id> for Expressions {
    type Output = Expression;

    fn index(&self, id: Id) -> &Expression {
        &self.all[id]
    }
}

impl Expressions {
    pub fn add(&mut self, head: Head, parts: Vec<Id>, domain: Domain) -> Id {
        let number = |index: usize| parts.get(index).and_then(|&part| self.number_of(part));
        match (&head, number(0), number(1)) {
            (Head::Function(Function::Equal), Some(a), Some(b)) if self[parts[0]].domain == Domain::Int => {
                self.truth(a == b)
            }
            // A guard compares a test's 0 or 1 with `true`.
            (Head::Function(Function::Equal), _, Some(1)) if let Some(test) = self.test_behind(parts[0]) => test,
            (Head::Function(Function::Convert), ..) if let Some(bits) = self.low_bits(parts[0], domain) => bits,
            _ => self.all.insert_full(Expression { head, parts, domain }).0,
        }
    }

    /// Arithmetic on integers as the same on their low bits, which is far easier for a solver.
    fn low_bits(&mut self, id: Id, domain: Domain) -> Option<Id> {
        let (Expression { head, parts, domain: Domain::Int }, Domain::Bits(width)) = (self[id].clone(), domain) else {
            return None;
        };
        let is_leaf = |&part: &Id| self[part].parts.is_empty();
        // A part that is shared would be converted once for each use.
        let is_chain = parts.iter().filter(|part| !is_leaf(part)).count() <= 1;
        let is_multiple = |part: Id| self.number_of(part).is_some_and(|number| number.trailing_zeros() >= width);
        let operator = match head {
            Head::Number(_) => return Some(self.add(head, parts, domain)),
            Head::Function(Function::Add) if is_chain => Some(Operator::Add),
            Head::Function(Function::Subtract) if is_chain => Some(Operator::Subtract),
            Head::Function(Function::Multiply) if is_chain => Some(Operator::Multiply),
            Head::Function(Function::Modulo) if is_multiple(parts[1]) => None,
            _ => return None,
        };
        let [a, b] = [parts[0], parts[1]].map(|part| self.add(Head::Function(Function::Convert), vec![part], domain));
        Some(operator.map_or(a, |operator| self.apply(Function::Bits(operator), [a, b])))
    }

    fn number_of(&self, id: Id) -> Option<i128> {
        if let Head::Number(number) = self[id].head { Some(number) } else { None }
    }

    fn test_behind(&self, id: Id) -> Option<Id> {
        let Expression { head: Head::Function(Function::If), parts, .. } = &self[id] else { return None };
        ([parts[1], parts[2]].map(|part| self.number_of(part)) == [Some(1), Some(0)]).then_some(parts[0])
    }

    /// Those of a number or of an input.
    pub fn bounds(&self, id: Id) -> Option<Bounds> {
        match self[id].head {
            Head::Number(number) => Some((number, number)),
            Head::Variable(_, bounds) => bounds,
            _ => None,
        }
    }

    pub fn is_false(&self, id: Id) -> bool {
        self.number_of(id) == Some(0)
    }

    pub fn integer(&mut self, number: i128) -> Id {
        self.add(Head::Number(number), Vec::new(), Domain::Int)
    }

    pub fn truth(&mut self, holds: bool) -> Id {
        self.add(Head::Number(holds.into()), Vec::new(), Domain::Bool)
    }

    pub fn variable(&mut self, domain: Domain, bounds: Option<Bounds>) -> Id {
        self.add(Head::Variable(self.all.len(), bounds), Vec::new(), domain)
    }

    /// Applies a function whose result has the domain of its last argument.
    pub fn apply<const N: usize>(&mut self, function: Function, parts: [Id; N]) -> Id {
        self.add(Head::Function(function), parts.into(), self[parts[N - 1]].domain)
    }

    pub fn test(&mut self, function: Function, a: Id, b: Id) -> Id {
        self.add(Head::Function(function), vec![a, b], Domain::Bool)
    }

    pub fn all(&mut self, conditions: &[Id]) -> Id {
        let truth = self.truth(true);
        conditions.iter().fold(truth, |all, &next| self.test(Function::And, all, next))
    }

    pub fn is_within(&mut self, id: Id, (least, greatest): Bounds) -> Id {
        let [least, greatest] = [least, greatest].map(|bound| self.integer(bound));
        let bounds = [(least, id), (id, greatest)].map(|(a, b)| self.test(Function::AtMost, a, b));
        self.apply(Function::And, bounds)
    }

    /// The roots and all that they are made of, parts first.
    pub fn reachable(&self, roots: &[Id]) -> Vec<Id> {
        let (mut seen, mut pending) = (FxHashSet::default(), roots.to_vec());
        while let Some(id) = pending.pop() {
            pending.extend(self[id].parts.iter().filter(|_| !seen.contains(&id)));
            seen.insert(id);
        }
        let mut all: Vec<_> = seen.into_iter().collect();
        all.sort_unstable();
        all
    }

    /// The variable that a condition fixes, and its value.
    pub fn solve(&self, condition: Id) -> Option<(Id, Id)> {
        let Expression { head: Head::Function(Function::Equal), parts, .. } = &self[condition] else { return None };
        let is_solved = |&(variable, value): &(Id, Id)| {
            matches!(self[variable].head, Head::Variable(..)) && !self.reachable(&[value]).contains(&variable)
        };
        [(parts[0], parts[1]), (parts[1], parts[0])].into_iter().find(is_solved)
    }

    /// Rewrites the roots with one variable replaced.
    pub fn substitute(&mut self, roots: &mut [Id], variable: Id, value: Id) {
        let mut changed = FxHashMap::from_iter([(variable, value)]);
        for id in self.reachable(roots) {
            if self[id].parts.iter().any(|part| changed.contains_key(part)) {
                let Expression { head, parts, domain } = self[id].clone();
                let parts = parts.iter().map(|part| *changed.get(part).unwrap_or(part)).collect();
                changed.insert(id, self.add(head, parts, domain));
            }
        }
        roots.iter_mut().for_each(|root| *root = changed.get(root).copied().unwrap_or(*root));
    }
}
