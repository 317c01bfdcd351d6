//! Rewrites random terms, and checks each step against what terms mean.
//!
//! A run notes each union and each fact with the rule that made it. All that came before the first wrong one is right,
//! so its rule is to blame, whether or not the cheapest term shows it.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use fastrand::Rng;
use isleta_dsl::language::{ADDING_PHASE, Field, Task, TermPrimitive};
use isleta_dsl::{Expr, Primitive, RuleId};
use serde::Serialize;

use super::draw::Grammar;
use super::meaning::World;
use super::shrink::simpler;
use super::value::Lack;
use crate::error::Error;
use crate::graph::{Event, Graph, Id};
use crate::report::RuleName;
use crate::rewriter::{Limits, Rewriter};
use crate::saturate::{Aim, Run};
use crate::term::Term;

/// How many choices of values each term is tried with.
const WORLDS: u64 = 4;
/// How many terms one seed draws, until one is defined.
const DRAWS: usize = 300;
/// How many steps of each rule are checked, as long as none is wrong.
const CHECKS_A_RULE: usize = 6;
const SEEDS_A_RULE: u64 = 300;
/// If none of so many seeds gives a term with a value, the others are not tried.
const SEEDS_TO_GIVE_UP: u64 = 8;
const MAX_SHRINKING_RUNS: usize = 2000;
const MAX_SHOWN_FACTS: usize = 4;
const ROUNDS: u32 = 3;
const NODES: u32 = 200;
/// No larger term is evaluated.
const PARTS: usize = 400;

/// What is wrong with a step.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// The rule that is to blame, if one is.
    pub rule: Option<RuleName>,
    /// The smallest input that was found to show it.
    pub term: Term,
    /// The part that the rule was applied to.
    pub before: Term,
    /// What it made of that, unless it gave a fact.
    pub after: Option<Term>,
    /// The values of the first few `given`s.
    pub inputs: Vec<(String, String)>,
    /// The value of the part, and that of what was made or else the fact.
    pub values: [String; 2],
    /// The last few facts that the rule may have read, and that have no meaning to check. One of them may be the fault.
    pub unchecked_facts: Vec<String>,
}

impl Finding {
    /// A sentence about [`Finding::unchecked_facts`], to follow another, or nothing.
    #[doc(hidden)]
    pub fn caveat(&self) -> String {
        match &self.unchecked_facts[..] {
            [] => String::new(),
            facts => format!("; or else a fact without a `means` is wrong: {}", facts.join(", ")),
        }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self { before, values: [original, result], .. }, inputs) = (self, self.inputs.iter());
        self.rule.iter().try_for_each(|rule| write!(f, "wrong {rule}: "))?;
        match &self.after {
            Some(after) => write!(f, "{before} gives {original}, but {after} gives {result}")?,
            None => write!(f, "{before} gives {original}, but {result}")?,
        }
        inputs.enumerate().try_for_each(|(at, (name, value))| {
            write!(f, "{} {name} = {value}", if at == 0 { ", with" } else { "," })
        })?;
        f.write_str(&self.caveat())
    }
}

/// What came of one term.
#[derive(Clone, Debug)]
pub enum Trial {
    /// No step was wrong. The rules with these names had at least one that could be checked.
    Agreed(BTreeSet<String>),
    /// No term was defined.
    Skipped,
    /// A step was wrong.
    Differed(Box<Finding>),
}

/// What is known of a step in one world.
enum Judgement {
    Holds,
    Open,
    Fails { inputs: Vec<(String, String)>, values: [String; 2] },
}

type Judge = dyn Fn(&Term, &Term, u64) -> Judgement + Send + Sync;

/// Looks for a rule that changes what a term means. It is `Send + Sync`, and each seed always gives the same trial.
#[derive(Clone)]
pub struct Fuzzer {
    rewriter: Rewriter,
    grammar: Arc<Grammar>,
    /// The program's own, in place of the `means` clauses.
    judge: Option<Arc<Judge>>,
    tasks: Vec<Task>,
}

impl fmt::Debug for Fuzzer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Fuzzer").field(&self.rewriter).finish()
    }
}

impl Rewriter {
    /// A fuzzer of these rules, without the assumptions. A saturation gets 3 rounds and 200 nodes, unless limits are set.
    pub fn fuzzer(&self) -> Fuzzer {
        let Limits { rounds, nodes, .. } = self.limits;
        let limits =
            Limits { rounds: rounds.or(Some(ROUNDS)), nodes: nodes.or(Some(NODES)), parts: Some(PARTS), ..self.limits };
        let rewriter = Self { assumptions: Vec::new(), limits, ..self.clone() };
        Fuzzer { grammar: Arc::new(Grammar::of(self)), judge: None, tasks: self.language.schedule.clone(), rewriter }
    }
}

impl Fuzzer {
    /// Takes meanings from a function instead of the `means` clauses. It gets a term and a seed, from which it derives the
    /// values of variables, and gives `None` where the term is not defined.
    pub fn with_evaluator<V: PartialEq + fmt::Debug>(
        self,
        evaluate: impl Fn(&Term, u64) -> Option<V> + Send + Sync + 'static,
    ) -> Self {
        let judge = move |before: &Term, after: &Term, seed| {
            let Some(original) = evaluate(before, seed) else { return Judgement::Open };
            let result = evaluate(after, seed);
            if result.as_ref() == Some(&original) {
                return Judgement::Holds;
            }
            let values = [format!("{original:?}"), result.map_or(UNDEFINED.to_owned(), |result| format!("{result:?}"))];
            Judgement::Fails { inputs: vec![("seed".to_owned(), seed.to_string())], values }
        };
        Self { judge: Some(Arc::new(judge)), ..self }
    }

    /// The enabled rules whose steps it can check, in the order of their files: those of phases, and of facts with a meaning.
    pub fn rules(&self) -> Vec<RuleName> {
        let (rules, facts) = (&self.rewriter.rules, &self.rewriter.language.facts);
        let has_meaning =
            |id| rules.fact_of(id).is_some_and(|fact| facts[fact].means.is_some() && self.judge.is_none());
        let checked = self.grammar.patterns.iter().filter(|&&id| rules.phase_of(id).is_some() || has_meaning(id));
        let mut names: Vec<_> = checked.map(|&id| RuleName::of(rules, id)).collect();
        names.sort_by(|a, b| (&a.file, a.line, &a.name).cmp(&(&b.file, b.line, &b.name)));
        names
    }

    /// The terms without a `means` clause, which keep it from checking the steps that they are part of.
    pub fn terms_without_meaning(&self) -> Vec<&str> {
        let language = &self.rewriter.language;
        let lacking = language.constructors().filter(|&(op, it)| it.means.is_none() && language.list_of(op).is_none());
        lacking.filter(|_| self.judge.is_none()).map(|(_, constructor)| &*constructor.name).collect()
    }

    /// Draws a term and checks it. Most terms have the pattern of a rule, and the seeds take the rules in turn.
    pub fn trial(&self, seed: u64) -> Result<Trial, Error> {
        let patterns = &self.grammar.patterns;
        self.trial_of(patterns.get((seed % (patterns.len() + patterns.len() / 4 + 1) as u64) as usize).copied(), seed)
    }

    /// Rewrites a term, and checks the steps with the values of variables that a seed gives. A finding is shrunk.
    pub fn check(&self, term: &Term, seed: u64) -> Result<Trial, Error> {
        self.rewriter.check_own(term)?;
        let mut finding = match self.examine(term, seed)? {
            Trial::Differed(finding) => finding,
            trial => return Ok(trial),
        };
        let mut runs = 0..MAX_SHRINKING_RUNS;
        loop {
            let part = Some(finding.before.clone()).filter(|part| part.items.len() < finding.term.items.len());
            let mut smaller = part.into_iter().chain(simpler(&finding.term, false)).zip(&mut runs);
            let again = smaller.find_map(|(term, _)| match self.examine(&term, seed) {
                Ok(Trial::Differed(again)) if again.rule == finding.rule => Some(again),
                _ => None,
            });
            match again {
                Some(again) => finding = again,
                None => return Ok(Trial::Differed(finding)),
            }
        }
    }

    /// Tries one rule on instances of its pattern: alone, and among the others if it never applies alone. Gives on how many
    /// terms it held.
    #[doc(hidden)]
    pub fn test_rule(&self, id: RuleId) -> Result<usize, Box<Finding>> {
        let (rules, mut alone) = (&self.rewriter.rules, self.clone());
        let others = rules.rule_ids().filter(|&other| other != id && rules.phase_of(other).is_some());
        others.for_each(|other| Arc::make_mut(&mut alone.rewriter.rules).set_enabled(other, false));
        let phase = rules.phase_of(id).map(|phase| phase.term.name.clone()).filter(|name| name != ADDING_PHASE);
        alone.tasks = Vec::from_iter(phase.map(|phase| Task::Saturate(vec![phase], Default::default())));
        alone.rewriter.limits.rounds = Some(1);
        let (name, mut held) = (RuleName::of(rules, id), 0);
        for fuzzer in [&alone, self] {
            let mut skipped = 0;
            for seed in 0..if held == 0 { SEEDS_A_RULE } else { 0 } {
                match fuzzer.trial_of(self.grammar.patterns.contains(&id).then_some(id), seed) {
                    Ok(Trial::Agreed(checked)) => held += usize::from(checked.contains(&name.name)),
                    Ok(Trial::Differed(finding)) if finding.rule.as_ref() == Some(&name) => return Err(finding),
                    Ok(Trial::Differed(_)) => {}
                    Ok(Trial::Skipped) | Err(_) => skipped += 1,
                }
                if skipped == SEEDS_TO_GIVE_UP && seed + 1 == skipped {
                    break;
                }
            }
        }
        Ok(held)
    }

    fn trial_of(&self, rule: Option<RuleId>, seed: u64) -> Result<Trial, Error> {
        let (mut rng, sorts) = (Rng::with_seed(seed), self.grammar.sorts());
        for _ in 0..DRAWS {
            let term = match rule {
                Some(rule) => self.grammar.instance(rule, &mut rng),
                None => rng.choice(&sorts).and_then(|&sort| self.grammar.term(sort, &mut rng)),
            };
            match term.filter(|term| term.items.len() <= PARTS).map(|term| self.check(&term, seed)).transpose()? {
                None | Some(Trial::Skipped) => {}
                Some(trial) => return Ok(trial),
            }
        }
        Ok(Trial::Skipped)
    }

    fn examine(&self, term: &Term, seed: u64) -> Result<Trial, Error> {
        // What is known of a class holds only where the input is defined.
        let seeds = (0..WORLDS).map(|index| seed.wrapping_mul(WORLDS).wrapping_add(index));
        let worlds = seeds.map(|seed| RefCell::new(World::new(&self.rewriter.language, &self.grammar.names, seed)));
        let is_defined =
            |world: &RefCell<World<'_>>| matches!(self.compare(term, term, &mut world.borrow_mut()), Judgement::Holds);
        let worlds: Vec<_> = worlds.filter(is_defined).collect();
        if worlds.is_empty() {
            return Ok(Trial::Skipped);
        }
        let mut run = Run::new(&self.rewriter, std::slice::from_ref(term), Aim::Cheapest, true);
        run.graph.events = Some(Default::default());
        let outcome = run.start(&self.tasks);
        let (rules, events) = (&*self.rewriter.rules, Vec::from_iter(run.graph.events.take().unwrap_or_default()));
        let judge = |graph: &Graph, event: &Event| self.judge_event(graph, term, event, &worlds);
        let (mut counts, mut checked) = (vec![0; rules.rules().len()], BTreeSet::new());
        let mut is_suspect = outcome.is_err();
        for event in &events {
            let count = &mut counts[event.rule().index()];
            *count += 1;
            match if *count <= CHECKS_A_RULE && !is_suspect { judge(&run.graph, event) } else { Ok(false) } {
                Ok(has_held) => checked.extend(has_held.then(|| rules.rule(event.rule()).name.clone())),
                Err(_) => is_suspect = true,
            }
        }
        let result = outcome.as_ref().ok().and_then(|()| run.extract().ok()).map(|rewritten| rewritten.term);
        let whole = result.and_then(|result| {
            self.judge_step(term, None, (term, Some(&result)), &worlds, |world| self.compare(term, &result, world))
                .err()
        });
        let culprit = events.iter().enumerate().filter(|_| is_suspect || whole.is_some()).find_map(|(at, event)| {
            let mut finding = judge(&run.graph, event).err()?;
            finding.unchecked_facts = self.unchecked_facts(&run.graph, event.rule(), &events[..at]);
            Some(finding)
        });
        match (culprit.or(whole), outcome) {
            (Some(finding), _) => Ok(Trial::Differed(finding)),
            (None, Err(error)) if run.graph.has_conflict => {
                let values = ["its value".to_owned(), error.0[0].message.clone()];
                Ok(Trial::Differed(Box::new(Finding {
                    rule: None,
                    term: term.clone(),
                    before: term.clone(),
                    after: None,
                    inputs: Vec::new(),
                    values,
                    unchecked_facts: Vec::new(),
                })))
            }
            (None, outcome) => outcome.map(|()| Trial::Agreed(checked)),
        }
    }

    fn unchecked_facts(&self, graph: &Graph, reader: RuleId, earlier: &[Event]) -> Vec<String> {
        let (rules, facts) = (&*self.rewriter.rules, &self.rewriter.language.facts);
        let may_read = |fact: usize| {
            rules.rule(reader).expressions().any(|expr| match *expr {
                Expr::Primitive(Primitive::Term(TermPrimitive::Fact(read)), _) => read == fact,
                _ => matches!(expr, Expr::Call(..)),
            })
        };
        let text = |event: &Event| {
            let Event::Fact { rule, class, value } = *event else { return None };
            let is_unchecked = |fact: usize| facts[fact].means.is_none() || self.judge.is_some();
            let fact = &facts[rules.fact_of(rule).filter(|&fact| is_unchecked(fact) && may_read(fact))?];
            let (term, value) = (graph.proofs.as_ref()?.term(graph, class).ok()?, graph.show(&fact.value, value));
            Some(format!("({} {term}) = {value} by {}", fact.name, RuleName::of(rules, rule)))
        };
        earlier.iter().rev().filter_map(text).take(MAX_SHOWN_FACTS).collect()
    }

    /// Gives whether it could be checked.
    fn judge_event<'a>(
        &'a self,
        graph: &Graph,
        input: &Term,
        event: &Event,
        worlds: &[RefCell<World<'a>>],
    ) -> Result<bool, Box<Finding>> {
        let term = |id: Id| graph.proofs.as_ref().and_then(|proofs| proofs.term(graph, id).ok());
        match *event {
            Event::Union { rule, from, to } => {
                let Some((before, after)) = term(from).zip(term(to)) else { return Ok(false) };
                self.judge_step(input, Some(rule), (&before, Some(&after)), worlds, |world| {
                    self.compare(&before, &after, world)
                })
            }
            Event::Fact { rule, class, value } => {
                let fact = self.rewriter.rules.fact_of(rule).filter(|_| self.judge.is_none());
                let Some((fact, before)) = fact.zip(term(class)) else { return Ok(false) };
                self.judge_step(input, Some(rule), (&before, None), worlds, |world| {
                    self.confirm(graph, fact, &before, value, world)
                })
            }
        }
    }

    fn judge_step<'a>(
        &self,
        input: &Term,
        rule: Option<RuleId>,
        (before, after): (&Term, Option<&Term>),
        worlds: &[RefCell<World<'a>>],
        judge: impl Fn(&mut World<'a>) -> Judgement,
    ) -> Result<bool, Box<Finding>> {
        worlds.iter().try_fold(false, |has_held, world| match judge(&mut world.borrow_mut()) {
            Judgement::Holds => Ok(true),
            Judgement::Open => Ok(has_held),
            Judgement::Fails { inputs, values } => {
                let rule = rule.map(|rule| RuleName::of(&self.rewriter.rules, rule));
                Err(Box::new(Finding {
                    rule,
                    term: input.clone(),
                    before: before.clone(),
                    after: after.cloned(),
                    inputs,
                    values,
                    unchecked_facts: Vec::new(),
                }))
            }
        })
    }

    /// Where a term is defined, what is made of it must be defined and equal.
    fn compare(&self, before: &Term, after: &Term, world: &mut World<'_>) -> Judgement {
        if let Some(judge) = &self.judge {
            return judge(before, after, world.seed);
        }
        let domain = self.rewriter.language.sorts[before.sort()].domain;
        let Ok(original) = world.value(before) else { return Judgement::Open };
        let result = match world.value(after) {
            Ok(result) => match original.agrees(&result) {
                Some(true) => return Judgement::Holds,
                Some(false) => world.show(&result, domain),
                None => return Judgement::Open,
            },
            Err(Lack::Undefined) => UNDEFINED.to_owned(),
            Err(Lack::Unknown) => return Judgement::Open,
        };
        Judgement::Fails { values: [world.show(&original, domain), result], inputs: world.givens_of(&[before, after]) }
    }

    /// Where a term is defined, the meaning of its fact must hold.
    fn confirm<'a>(&'a self, graph: &Graph, fact: usize, term: &Term, value: u32, world: &mut World<'a>) -> Judgement {
        let language = &self.rewriter.language;
        let fact = &language.facts[fact];
        let codes = if let Field::Tuple(_) = fact.value { &graph.values.decode(value)[1..] } else { &[value] };
        let own = fact
            .subjects()
            .into_iter()
            .skip(1)
            .zip(codes)
            .map(|((_, field), &code)| (field.clone(), graph.item(&field, code)));
        match fact.means.as_ref().map(|means| world.holds(means, term, &own.collect::<Vec<_>>())) {
            Some(Ok(true)) => Judgement::Holds,
            Some(Ok(false)) if let Ok(original) = world.value(term) => {
                let claim = format!("its `{}` is {}", fact.name, graph.show(&fact.value, value));
                Judgement::Fails {
                    values: [world.show(&original, language.sorts[fact.sort].domain), claim],
                    inputs: world.givens_of(&[term]),
                }
            }
            _ => Judgement::Open,
        }
    }
}

const UNDEFINED: &str = "no value";

impl Event {
    fn rule(&self) -> RuleId {
        let (Self::Union { rule, .. } | Self::Fact { rule, .. }) = *self;
        rule
    }
}
