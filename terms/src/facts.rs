//! Finds the facts of all classes, and adds the terms that they ask for.
//!
//! Facts are found anew after each round, so they depend on the graph alone. Each class is tried once, the oldest first,
//! and again whenever a fact changes that it has read.

use std::collections::{BTreeMap, VecDeque};

use isleta_dsl::language::{ADDING_PHASE, Fact, Field};
use isleta_dsl::{HelperId, MatchTree, RuleId, RuleSet};

use crate::error::Error;
use crate::evaluate::Evaluator;
use crate::graph::{Event, Graph, Id};
use crate::host::Answers;
use crate::index::Index;
use crate::report::RuleName;
use crate::rewriter::Rewriter;
use crate::round::{Account, Purpose, Round};
use crate::saturate::Run;
use crate::term::Atom;

/// A class that contains itself may improve a fact without end. Each value on the way is true, so stopping is safe.
const MAX_CHANGES: u8 = 64;
const NONE: u32 = u32::MAX;

#[derive(Default)]
pub(crate) struct Facts {
    /// By fact and class.
    values: Vec<Vec<Option<u32>>>,
    /// The class whose facts are being found.
    reader: Option<Id>,
    /// The readers of a class form a list, of which each link has a class and the next link.
    first_readers: Vec<u32>,
    readers: Vec<(Id, u32)>,
}

impl Facts {
    #[inline]
    pub fn get(&self, fact: usize, class: Id) -> Option<u32> {
        *self.values.get(fact)?.get(class as usize)?
    }

    /// The same for a rule, which runs again if the answer changes.
    #[inline]
    pub fn read(&mut self, fact: usize, class: Id) -> Option<u32> {
        if let Some(reader) = self.reader {
            let first = &mut self.first_readers[class as usize];
            self.readers.push((reader, std::mem::replace(first, self.readers.len() as u32)));
        }
        self.get(fact, class)
    }

    fn take_readers(&mut self, class: Id) -> impl Iterator<Item = Id> {
        let first = std::mem::replace(&mut self.first_readers[class as usize], NONE);
        let link = |at: u32| self.readers.get(at as usize);
        std::iter::successors(link(first), move |last| link(last.1)).map(|link| link.0)
    }
}

/// The enabled rules of facts.
pub(crate) struct FactTrees {
    /// By fact.
    finding: Vec<MatchTree>,
    adding: MatchTree,
}

impl FactTrees {
    /// Also frees these rules from quotas.
    pub fn of(rewriter: &Rewriter, accounts: &mut [Account]) -> Self {
        let rules = &*rewriter.rules;
        let mut tree_of = |ids: &mut dyn Iterator<Item = &RuleId>| {
            let ids: Vec<_> = ids.copied().filter(|&id| rules.is_enabled(id)).collect();
            ids.iter().for_each(|id| accounts[id.index()].quota_left = u32::MAX);
            MatchTree::of(rules, &ids)
        };
        let adding = rules.phases().iter().filter(|phase| phase.term.name == ADDING_PHASE);
        let adding = tree_of(&mut adding.flat_map(|phase| &phase.term.rules));
        let find = |fact: &Fact| tree_of(&mut fact.rules.iter().flat_map(|&id| &rules.helper(id).rules));
        Self { finding: rewriter.language.facts.iter().map(find).collect(), adding }
    }
}

impl Run<'_> {
    /// Brings the facts up to date. The graph must have been rebuilt, and is afterwards too.
    pub fn settle(&mut self) -> Result<(), Error> {
        let (rewriter, rules) = (self.rewriter, &*self.rewriter.rules);
        self.index = None;
        if rewriter.language.facts.is_empty() {
            return Ok(());
        }
        let trees = &self.fact_trees;
        // What is added may have facts that add more.
        let max_nodes = 2 * self.graph.members().len() + self.allowance.nodes as usize;
        loop {
            let (index, answers) = (Index::of(&mut self.graph, true), Answers::of(rewriter, &mut self.graph));
            let (changes, is_full) = (self.graph.changes, self.graph.members().len() > max_nodes);
            let evaluator = Evaluator::new(rules, &mut self.graph, &index, &answers, self.allowance.steps.into());
            let mut round = Round::new(evaluator, &mut self.accounts, Purpose::Gather, max_nodes);
            let is_touched = round.find_facts(&rewriter.language.facts, &trees.finding)?;
            round.purpose = Purpose::Add;
            if !is_full && round.evaluator.halt.is_none() {
                round.run(&[&trees.adding], true);
            }
            let halt = round.finish();
            self.lacks_steps |= halt.map(|halt| rewriter.end_of(halt)).transpose()?.is_some();
            if self.graph.changes == changes {
                self.index = (!is_touched && !self.graph.hides_any()).then_some(index);
                return Ok(());
            }
            self.graph.rebuild();
            if is_full {
                return Ok(());
            }
        }
    }
}

impl Round<'_, '_> {
    /// Gives whether a class has other facts than it had.
    fn find_facts(&mut self, facts: &[Fact], trees: &[MatchTree]) -> Result<bool, Error> {
        let (index, ids) = (self.evaluator.index, self.evaluator.graph.ids());
        let fresh =
            Facts { values: vec![vec![None; ids]; facts.len()], first_readers: vec![NONE; ids], ..Facts::default() };
        let old = std::mem::replace(&mut self.evaluator.graph.facts, fresh);
        let (mut conflicts, has_improved) = self.propagate(facts, trees);
        // A value without `merge` cannot be taken back, and may rest on one that has improved since.
        if has_improved && self.evaluator.halt.is_none() && facts.iter().any(|fact| fact.merge.is_none()) {
            let values = self.evaluator.graph.facts.values.iter_mut().zip(facts);
            values.filter(|(_, fact)| fact.merge.is_none()).for_each(|(values, _)| values.fill(None));
            (conflicts, _) = self.propagate(facts, trees);
        }
        let graph = &mut *self.evaluator.graph;
        graph.facts.reader = None;
        if let Some((&(number, class), &values)) = conflicts.first_key_value().filter(|_| self.evaluator.halt.is_none())
        {
            return Err(conflict(graph, self.evaluator.rules, &facts[number], class, values));
        }
        // The nodes of a new class are new themselves, and so are its users.
        let differs = |&&class: &&Id| {
            (class as usize) < old.first_readers.len()
                && (0..facts.len()).any(|fact| old.get(fact, class) != graph.facts.get(fact, class))
        };
        let changed: Vec<_> = index.classes().iter().filter(differs).copied().collect();
        graph.touch(&changed);
        Ok(!changed.is_empty())
    }

    /// Tries classes until no fact changes. Also gives whether a value has taken the place of another.
    fn propagate(&mut self, facts: &[Fact], trees: &[MatchTree]) -> (Conflicts, bool) {
        let (mut pending, ids) = (VecDeque::from(self.evaluator.index.classes().to_vec()), self.evaluator.graph.ids());
        let (mut is_pending, mut changes, mut frame) = (vec![true; ids], vec![0; ids], self.frame());
        let (mut conflicts, mut has_improved) = (Conflicts::new(), false);
        while let Some(class) = pending.pop_front().filter(|_| self.evaluator.halt.is_none()) {
            let (graph, mut has_changed) = (&mut *self.evaluator.graph, false);
            (graph.facts.reader, is_pending[class as usize]) = (Some(class), false);
            let sort = graph.sort(class);
            for (number, fact) in facts.iter().enumerate().filter(|(_, fact)| fact.sort == sort) {
                frame[0] = class;
                self.walk(&trees[number], &mut frame, 0);
                let old = self.evaluator.graph.facts.get(number, class);
                let new = match fact.merge {
                    Some(merge) => self.merged(merge, class, old),
                    None => self.agreed((number, class), old, &mut conflicts),
                };
                self.evaluator.graph.facts.values[number][class as usize] = new;
                has_changed |= new != old;
                has_improved |= new != old && old.is_some();
            }
            if has_changed && changes[class as usize] < MAX_CHANGES {
                changes[class as usize] += 1;
                let readers = self.evaluator.graph.facts.take_readers(class);
                pending.extend(readers.filter(|&reader| !std::mem::replace(&mut is_pending[reader as usize], true)));
            }
        }
        (conflicts, has_improved)
    }

    /// Takes the next value that a rule has given for a class.
    fn next_value(&mut self, class: Id) -> Option<(RuleId, u32)> {
        self.gathered.pop().inspect(|&(rule, value)| self.evaluator.graph.note(Event::Fact { rule, class, value }))
    }

    /// What a helper makes of the values that rules have given, and the one that was known.
    fn merged(&mut self, merge: HelperId, class: Id, mut known: Option<u32>) -> Option<u32> {
        while let Some((_, mut value)) = self.next_value(class) {
            if let Some(old) = known.filter(|&old| old != value) {
                value = self.evaluator.call(merge, vec![old, value]).unwrap_or(old);
                let rule = self.evaluator.rules.helper(merge).rules[0];
                self.evaluator.graph.note(Event::Fact { rule, class, value });
            }
            known = Some(value);
        }
        known
    }

    /// The value that rules give now. A conflict only counts if it is left at the end, when other facts have settled.
    fn agreed(&mut self, place: (usize, Id), known: Option<u32>, conflicts: &mut Conflicts) -> Option<u32> {
        let Some(first) = self.next_value(place.1) else { return known };
        let mut is_confirmed = known == Some(first.1);
        conflicts.remove(&place);
        while let Some(other) = self.next_value(place.1) {
            is_confirmed |= known == Some(other.1);
            conflicts.extend((other.1 != first.1).then_some((place, [first, other])));
        }
        if is_confirmed { known } else { Some(first.1) }
    }
}

/// By fact and class: two rules, with the different values that they give.
type Conflicts = BTreeMap<(usize, Id), [(RuleId, u32); 2]>;

fn conflict(graph: &mut Graph, rules: &RuleSet, fact: &Fact, class: Id, values: [(RuleId, u32); 2]) -> Error {
    graph.has_conflict = true;
    let [a, b] =
        values.map(|(rule, value)| format!("{} by {}", graph.show(&fact.value, value), RuleName::of(rules, rule)));
    let term = graph.oldest_term(class).map_or("a term".to_owned(), |term| format!("`{term}`"));
    let help =
        "a wrong rule may have joined two terms, which `isleta fuzz` can name; if both can hold, add `(merge EXPR)`";
    Error::new(format!("the `{}` of {term} is both {a} and {b}", fact.name), help)
}

impl Graph {
    /// The text of a value that is no term.
    pub fn show(&self, field: &Field, code: u32) -> String {
        let Field::Tuple(tuple) = field else { return Atom(field, &self.item(field, code)).to_string() };
        let parts = tuple.fields.iter().zip(&self.values.decode(code)[1..]);
        format!(
            "({}{})",
            tuple.name,
            parts.map(|((_, field), &code)| format!(" {}", self.show(field, code))).collect::<String>()
        )
    }

    /// The names and the texts of the facts that a class has.
    pub fn known_of(&self, class: Id) -> Vec<(String, String)> {
        let known = |(number, fact): (usize, &Fact)| {
            Some((fact.name.clone(), self.show(&fact.value, self.facts.get(number, class)?)))
        };
        self.language.facts.iter().enumerate().filter_map(known).collect()
    }
}
