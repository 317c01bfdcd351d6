//! A language with its rules, and what can be asked of it.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use isleta_dsl::language::{Allowance, Language};
use isleta_dsl::{Diagnostic, RuleSet, Source};

use crate::error::Error;
use crate::graph::Id;
use crate::host::Provided;
use crate::parse;
use crate::report::{Comparison, Link, Rewritten, Saturation};
use crate::saturate::Run;
use crate::term::{Item, Term};

/// A term language with its rules and its schedule. It is `Send + Sync`, and cloning is cheap.
///
/// Limits are counts, so its results depend on nothing but the term, the rules and these settings.
#[derive(Clone)]
pub struct Rewriter {
    pub(crate) rules: Arc<RuleSet>,
    pub(crate) language: Arc<Language>,
    pub(crate) provided: BTreeMap<String, Provided>,
    max_rounds: Option<u32>,
    max_nodes: Option<u32>,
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
        Ok(Self { rules, language, provided: BTreeMap::new(), max_rounds: None, max_nodes: None })
    }

    /// Turns off the rule with this name, or all that a family or an equation made of it.
    pub fn without_rule(mut self, name: &str) -> Result<Self, Error> {
        self.rules.find_rules(name)?.into_iter().for_each(|id| Arc::make_mut(&mut self.rules).set_enabled(id, false));
        Ok(self)
    }

    /// Gives each saturation this many rounds, whatever the schedule says.
    pub fn with_max_rounds(self, rounds: u32) -> Self {
        Self { max_rounds: Some(rounds), ..self }
    }

    /// Gives each saturation this many nodes, whatever the schedule says.
    pub fn with_max_nodes(self, nodes: u32) -> Self {
        Self { max_nodes: Some(nodes), ..self }
    }

    /// Lets helpers, their steps and their expressions nest this deep in all, if that is more than the usual 1,500. The
    /// thread needs up to 8 KiB of stack for each further level.
    pub fn with_max_recursion(mut self, depth: u32) -> Self {
        Arc::make_mut(&mut self.rules).max_recursion = depth;
        self
    }

    pub(crate) fn allowance(&self, own: Allowance) -> Allowance {
        Allowance { rounds: self.max_rounds.unwrap_or(own.rounds), nodes: self.max_nodes.unwrap_or(own.nodes), ..own }
    }

    /// Reads one term.
    pub fn parse(&self, text: &str) -> Result<Term, Error> {
        let source = Source::new("<term>", text);
        let mut terms = parse::read(&self.language, &source)?;
        if let Some(&(at, _)) = terms.get(1) {
            let error = Diagnostic::error("a second term starts here").at(source.locate(at..at + 1));
            return Err(error.with_help("a term with fields is written `(NAME FIELD...)`").into());
        }
        terms.pop().map(|(_, term)| term).ok_or_else(|| Error::new("there is no term", "write `(NAME FIELD...)`"))
    }

    /// Reads all terms of a file, each with the line where it starts.
    pub fn read(&self, source: &Source) -> Result<Vec<(u32, Term)>, Error> {
        let (mut line, mut counted) = (1, 0);
        let with_line = |(at, term): (usize, Term)| {
            line += source.text()[std::mem::replace(&mut counted, at)..at].matches('\n').count() as u32;
            (line, term)
        };
        Ok(parse::read(&self.language, source)?.into_iter().map(with_line).collect())
    }

    /// The text that the `prints` clauses make of a term.
    pub fn spell(&self, term: &Term) -> Result<String, Error> {
        self.check_own(term).and_then(|()| term.spell(&self.rules))
    }

    pub(crate) fn check_own(&self, term: &Term) -> Result<(), Error> {
        let foreign = || Error::new("the term is of another language", "parse it with this rewriter");
        Arc::ptr_eq(&term.language, &self.language).then_some(()).ok_or_else(foreign)
    }

    fn run(&self, terms: &[&Term], keeps_proofs: bool) -> Result<Run<'_>, Error> {
        terms.iter().try_for_each(|term| self.check_own(term))?;
        let mut run = Run::new(self, terms, keeps_proofs);
        run.follow(&self.language.schedule).map(|()| run)
    }

    /// Runs the schedule, and says how it went, without extracting a term.
    pub fn saturate(&self, term: &Term) -> Result<Vec<Saturation>, Error> {
        Ok(self.run(&[term], false)?.saturations)
    }

    /// Runs the schedule, and gives the cheapest equal term.
    pub fn rewrite(&self, term: &Term) -> Result<Rewritten, Error> {
        self.extract(&mut self.run(&[term], false)?)
    }

    /// The same as [`Rewriter::rewrite`], with the chain of rules that leads to that term.
    pub fn explain(&self, term: &Term) -> Result<(Rewritten, Vec<Link>), Error> {
        let mut run = self.run(&[term], true)?;
        let rewritten = self.extract(&mut run)?;
        let end = run.graph.add_term(&rewritten.term);
        Ok((rewritten, self.chain(&run, end)?))
    }

    /// Runs the schedule on both terms, until they are equal.
    pub fn compare(&self, first: &Term, second: &Term) -> Result<Comparison, Error> {
        let mut run = self.run(&[first, second], true)?;
        let chain = run.are_joined().then(|| self.chain(&run, run.roots[1])).transpose()?;
        Ok(Comparison { chain, saturations: run.saturations })
    }

    /// Runs the schedule, and gives the e-graph: for each class, the cheapest term that starts with each of its nodes.
    pub fn classes(&self, term: &Term) -> Result<Vec<Vec<Term>>, Error> {
        let run = self.run(&[term], false)?;
        let (cheapest, mut classes) = (run.cheapest(), BTreeMap::<Id, Vec<Term>>::new());
        for member in run.graph.members() {
            classes.entry(member.class).or_default().push(cheapest.term(&run.graph, member.id)?);
        }
        Ok(classes.into_values().collect())
    }

    fn chain(&self, run: &Run<'_>, end: Id) -> Result<Vec<Link>, Error> {
        run.graph.proofs.as_ref().map_or(Ok(Vec::new()), |it| it.chain(&run.graph, &self.rules, run.roots[0], end))
    }

    fn extract(&self, run: &mut Run<'_>) -> Result<Rewritten, Error> {
        let (class, cheapest, graph) = (run.graph.find(run.roots[0]), run.cheapest(), &run.graph);
        let best = cheapest.choice(class);
        let (term, price) = (cheapest.term(graph, best)?, cheapest.price(best));
        let ops =
            term.items.iter().filter_map(|item| if let &Item::Op(op) = item { Some(self.rules.op(op)) } else { None });
        if let Some(op) = ops.take_while(|_| price.unspelled > 0).find(|op| op.prints.is_none()) {
            let cut = run.saturations.last().filter(|saturation| saturation.is_cut_short());
            let help = cut.map_or("add a rule that gives a term with `prints` for it".into(), ToString::to_string);
            return Err(Error::new(format!("no rule lowers `{}`", op.name), help));
        }
        let others = graph.members().iter().filter(|member| member.class == class && member.id != best);
        let second = others.map(|member| (cheapest.price(member.id), member.id)).min().filter(|it| it.0.unspelled == 0);
        let runner_up = second.and_then(|(price, id)| Some((cheapest.term(graph, id).ok()?, price.cost)));
        Ok(Rewritten { term, cost: price.cost, runner_up, saturations: run.saturations.clone(), usage: run.usage() })
    }
}

impl fmt::Debug for Rewriter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Rewriter").field("sorts", &self.language.sorts).finish_non_exhaustive()
    }
}
