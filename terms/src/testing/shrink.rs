//! Makes a term smaller while it keeps its sorts, and offers random terms to proptest.

use std::fmt;
use std::sync::Arc;

use isleta_dsl::language::{Field, Rational, SortId};
use isleta_dsl::suggestion;
use proptest::prelude::Rng;
use proptest::strategy::{NewTree, Strategy, ValueTree};
use proptest::test_runner::TestRunner;

use super::draw::Grammar;
use crate::error::Error;
use crate::rewriter::Rewriter;
use crate::term::{Item, Term};

/// Terms that are simpler than this one, the simplest kind first: its parts, then itself with one part in place of a
/// larger one, and then with a plainer number or a smaller set. Unless `keeps_sort`, a part of any sort will do.
pub(super) fn simpler(term: &Term, keeps_sort: bool) -> Vec<Term> {
    let (language, items) = (&term.language, &term.items[..]);
    let sort_at = |at: usize| if let Item::Op(op) = items[at] { Some(language.constructor(op).sort) } else { None };
    let part = |at: usize| at..at + Item::length(language, &items[at..]);
    let starts = || (0..items.len()).filter(|&at| sort_at(at).is_some());
    let mut all: Vec<_> = starts().filter(|&at| at > 0 && !keeps_sort).map(|at| items[part(at)].to_vec()).collect();
    for (outer, whole) in starts().map(|at| (at, part(at))) {
        let smaller = starts().filter(|&at| sort_at(at) == sort_at(outer) && part(at).len() < whole.len());
        // A pattern may want the same term twice.
        let copies: Vec<_> = starts().filter(|&at| items[part(at)] == items[whole.clone()]).collect();
        for at in smaller {
            all.push([&items[..outer], &items[part(at)], &items[whole.end..]].concat());
            if copies.len() > 1 && copies[0] == outer {
                let copy = all.push_mut(items.to_vec());
                copies.iter().rev().for_each(|&start| _ = copy.splice(part(start), items[part(at)].iter().cloned()));
            }
        }
    }
    all.sort_by_key(Vec::len);
    let atoms: Vec<_> = starts()
        .flat_map(|at| {
            let places = std::iter::successors(Some(at + 1), |&start| (start < items.len()).then(|| part(start).end));
            language.constructor(items[at].op()).fields.iter().zip(places)
        })
        .collect();
    for &(field, at) in &atoms {
        for item in plainer(field, &items[at]) {
            // Equal numbers may have to stay equal, as the sizes of matrices do.
            for is_everywhere in [true, false] {
                let places = atoms
                    .iter()
                    .filter(|it| it.1 == at || (is_everywhere && it.0 == field && items[it.1] == items[at]));
                let copy = all.push_mut(items.to_vec());
                places.for_each(|&(_, place)| copy[place] = item.clone());
            }
        }
    }
    all.dedup();
    all.into_iter().map(|items| Term { language: language.clone(), items }).collect()
}

fn plainer(field: &Field, item: &Item) -> Vec<Item> {
    let numbers = |own: i128, all: &[i128]| {
        all.iter().take_while(|&&it| it != own).map(|&it| Item::Number(it)).collect::<Vec<_>>()
    };
    match (field, item) {
        (Field::Integer(_), &Item::Number(number)) => {
            let half = (number.unsigned_abs() > 5).then_some(Item::Number(number / 2));
            numbers(number, &[0, 1, 2, -1][..3 + usize::from(number < 0)]).into_iter().chain(half).collect()
        }
        (Field::Rational, &Item::Number(word)) => {
            numbers(word, &[0, 1, 2, Rational::from_word(word as u128).parts().0.into()])
        }
        (Field::Float, &Item::Number(bits)) => numbers(bits, &[0f64, 1.0, 2.0].map(|float| float.to_bits().into())),
        (_, Item::Set(names)) => {
            names.iter().map(|gone| Item::set(names.iter().filter(|&name| name != gone).cloned().collect())).collect()
        }
        _ => Vec::new(),
    }
}

/// A proptest strategy for the terms of one sort. Many of them have the pattern of a rule.
#[derive(Clone)]
pub struct Terms {
    grammar: Arc<Grammar>,
    sort: SortId,
}

impl Rewriter {
    /// Random terms of the sort with this name, which shrink to smaller ones.
    pub fn terms(&self, sort: &str) -> Result<Terms, Error> {
        let grammar = Grammar::of(self);
        let found =
            self.language.find_sort(sort).filter(|&sort| grammar.least_depth(sort).is_some()).ok_or_else(|| {
                let near =
                    suggestion(sort, self.language.sorts.iter().map(|it| &*it.name).filter(|&name| name != sort));
                Error::new(
                    format!("there is no term of a sort `{sort}`"),
                    near.unwrap_or("declare one without terms as fields".into()),
                )
            })?;
        Ok(Terms { grammar: Arc::new(grammar), sort: found })
    }
}

impl fmt::Debug for Terms {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Terms").field(&self.grammar.language.sorts[self.sort].name).finish()
    }
}

impl Strategy for Terms {
    type Tree = Box<dyn ValueTree<Value = Term>>;
    type Value = Term;

    fn new_tree(&self, runner: &mut TestRunner) -> NewTree<Self> {
        let mut rng = fastrand::Rng::with_seed(runner.rng().next_u64());
        let term = (0..100).find_map(|_| self.grammar.term(self.sort, &mut rng)).ok_or("no term could be drawn")?;
        Ok(Box::new(Shrinking { failing: term.clone(), trying: Some(term), untried: Vec::new().into_iter() }))
    }
}

struct Shrinking {
    /// The simplest term that is known to fail.
    failing: Term,
    trying: Option<Term>,
    untried: std::vec::IntoIter<Term>,
}

impl ValueTree for Shrinking {
    type Value = Term;

    fn current(&self) -> Term {
        self.trying.as_ref().unwrap_or(&self.failing).clone()
    }

    fn simplify(&mut self) -> bool {
        if let Some(term) = self.trying.take() {
            (self.untried, self.failing) = (simpler(&term, true).into_iter(), term);
            self.trying = self.untried.next();
        }
        self.trying.is_some()
    }

    fn complicate(&mut self) -> bool {
        std::mem::replace(&mut self.trying, self.untried.next()).is_some()
    }
}
