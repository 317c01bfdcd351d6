//! A language with its rules, and what can be asked of it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::{fmt, slice};

use isleta_dsl::language::{Allowance, Language};
use isleta_dsl::{RuleSet, Source};

use crate::error::Error;
use crate::goal::Goal;
use crate::graph::Id;
use crate::host::Provided;
use crate::parse::Reader;
use crate::report::{Comparison, Link, Rewritten, Saturation};
use crate::saturate::{Aim, Run};
use crate::term::{Term, USUAL_MAX_PARTS};

/// A term language with its rules and its schedule. It is `Send + Sync`, and cloning is cheap.
///
/// Limits are counts, so its results depend on nothing but the term, the rules and these settings.
#[derive(Clone)]
pub struct Rewriter {
    pub(crate) rules: Arc<RuleSet>,
    pub(crate) language: Arc<Language>,
    pub(crate) provided: BTreeMap<String, Provided>,
    pub(crate) assumptions: Vec<[Term; 2]>,
    pub(crate) limits: Limits,
}

/// The counts that stop a run. One that is `None` is as the schedule has it, or else as is usual.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Limits {
    /// The rounds of each saturation.
    pub rounds: Option<u32>,
    /// The nodes of the e-graph.
    pub nodes: Option<u32>,
    /// The steps of matching in each saturation.
    pub steps: Option<u32>,
    /// How many changes one rule may make in one round, at first.
    pub quota: Option<u32>,
    /// The parts of a term that is read or made.
    pub parts: Option<usize>,
}

impl Rewriter {
    /// Checks and compiles rule files, whose order does not matter. One of them must declare a sort.
    pub fn load(files: &[Source]) -> Result<Self, Error> {
        Self::of(Arc::new(isleta_dsl::load(&[], files).map_err(Error)?.rules))
    }

    #[doc(hidden)]
    pub fn of(rules: Arc<RuleSet>) -> Result<Self, Error> {
        let help = "a term language has `sort` and `term` forms";
        let language = rules.language().ok_or_else(|| Error::new("the rules declare no term language", help))?.clone();
        Ok(Self { rules, language, provided: BTreeMap::new(), assumptions: Vec::new(), limits: Limits::default() })
    }

    /// Turns off the rule with this name, or all that a family or an equation made of it.
    pub fn without_rule(mut self, name: &str) -> Result<Self, Error> {
        self.rules.find_rules(name)?.into_iter().for_each(|id| Arc::make_mut(&mut self.rules).set_enabled(id, false));
        Ok(self)
    }

    /// Gives each saturation this many rounds, whatever the schedule says.
    pub fn with_max_rounds(self, rounds: u32) -> Self {
        Self { limits: Limits { rounds: Some(rounds), ..self.limits }, ..self }
    }

    /// Gives each saturation this many nodes, whatever the schedule says.
    pub fn with_max_nodes(self, nodes: u32) -> Self {
        Self { limits: Limits { nodes: Some(nodes), ..self.limits }, ..self }
    }

    /// Sets all limits.
    pub fn with_limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    /// Takes two terms to be equal, which are written as `TERM = TERM`.
    pub fn with_assumption(mut self, text: &str) -> Result<Self, Error> {
        let sides = Reader::new(&self, &Source::new("<assumption>", text)).equation()?;
        self.assumptions.push(sides);
        Ok(self)
    }

    /// Lets helpers, their steps and their expressions nest this deep in all, if that is more than the usual 1,500. The
    /// thread needs up to 8 KiB of stack for each further level.
    pub fn with_max_recursion(mut self, depth: u32) -> Self {
        Arc::make_mut(&mut self.rules).max_recursion = depth;
        self
    }

    pub(crate) fn allowance(&self, own: Allowance) -> Allowance {
        let Limits { rounds, nodes, steps, quota, .. } = self.limits;
        Allowance {
            rounds: rounds.unwrap_or(own.rounds),
            nodes: nodes.unwrap_or(own.nodes),
            steps: steps.unwrap_or(own.steps),
            quota: quota.unwrap_or(own.quota).max(1),
        }
    }

    pub(crate) fn max_parts(&self) -> usize {
        self.limits.parts.unwrap_or(USUAL_MAX_PARTS)
    }

    /// Reads one term.
    pub fn parse(&self, text: &str) -> Result<Term, Error> {
        Reader::new(self, &Source::new("<term>", text)).only(None)
    }

    /// Reads all terms of a file, each with the line where it starts.
    pub fn read(&self, source: &Source) -> Result<Vec<(u32, Term)>, Error> {
        let (mut line, mut counted) = (1, 0);
        let with_line = |(at, term): (usize, Term)| {
            line += source.text()[std::mem::replace(&mut counted, at)..at].matches('\n').count() as u32;
            (line, term)
        };
        Ok(Reader::new(self, source).all()?.into_iter().map(with_line).collect())
    }

    /// The text that the `prints` clauses make of a term.
    pub fn spell(&self, term: &Term) -> Result<String, Error> {
        self.check_own(term).and_then(|()| term.spell(&self.rules, self.max_parts()))
    }

    pub(crate) fn check_own(&self, term: &Term) -> Result<(), Error> {
        let foreign = || Error::new("the term is of another language", "parse it with this rewriter");
        Arc::ptr_eq(&term.language, &self.language).then_some(()).ok_or_else(foreign)
    }

    pub(crate) fn run(&self, terms: &[Term], aim: Aim, keeps_proofs: bool) -> Result<Run<'_>, Error> {
        terms.iter().try_for_each(|term| self.check_own(term))?;
        let mut run = Run::new(self, terms, aim, keeps_proofs);
        run.start(&self.language.schedule).map(|()| run)
    }

    /// Runs the schedule, and says how it went, without extracting a term.
    pub fn saturate(&self, term: &Term) -> Result<Vec<Saturation>, Error> {
        Ok(self.run(slice::from_ref(term), Aim::Cheapest, false)?.saturations)
    }

    /// Runs the schedule, and gives the cheapest equal term.
    pub fn rewrite(&self, term: &Term) -> Result<Rewritten, Error> {
        self.run(slice::from_ref(term), Aim::Cheapest, false)?.extract()
    }

    /// The same as [`Rewriter::rewrite`], with the chain of rules that leads to that term.
    pub fn explain(&self, term: &Term) -> Result<(Rewritten, Vec<Link>), Error> {
        self.run(slice::from_ref(term), Aim::Cheapest, true)?.explain()
    }

    /// Runs the schedule on both terms, until they are equal.
    pub fn compare(&self, first: &Term, second: &Term) -> Result<Comparison, Error> {
        self.run(&[first.clone(), second.clone()], Aim::Join, true).and_then(Self::comparison)
    }

    /// Runs the schedule on a term, until it equals one that matches a goal. In a goal `_` stands for anything, and
    /// `?NAME` for the same thing wherever it stands.
    pub fn reach(&self, term: &Term, goal: &str) -> Result<Comparison, Error> {
        self.check_own(term)?;
        let pattern = Reader::new(self, &Source::new("<goal>", goal)).with_wildcards().only(Some(term.sort()))?;
        let mut run = Run::new(self, slice::from_ref(term), Aim::Cheapest, true);
        run.aim = Aim::Reach(Goal::new(&pattern, &mut run.graph));
        run.start(&self.language.schedule).and_then(|()| Self::comparison(run))
    }

    fn comparison(run: Run<'_>) -> Result<Comparison, Error> {
        Ok(Comparison { chain: run.reached.map(|end| run.chain(end)).transpose()?, saturations: run.saturations })
    }

    /// Runs the schedule, and gives the e-graph: for each class, the cheapest term that starts with each of its nodes.
    pub fn classes(&self, term: &Term) -> Result<Vec<Vec<Term>>, Error> {
        let run = self.run(slice::from_ref(term), Aim::Cheapest, false)?;
        let (cheapest, mut classes) = (run.cheapest(), BTreeMap::<Id, Vec<Term>>::new());
        for member in run.graph.members() {
            classes.entry(member.class).or_default().push(cheapest.term(&run.graph, member.id)?);
        }
        Ok(classes.into_values().collect())
    }
}

impl fmt::Debug for Rewriter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Rewriter").field("sorts", &self.language.sorts).finish_non_exhaustive()
    }
}
