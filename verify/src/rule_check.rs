//! Decides whether a rule is right, from the declared meanings of its operations alone.
//!
//! The rule is run on symbols, forking at every type, enum variant and helper rule. Each path gives a claim: under
//! these assumptions, the result is one that the original allows. A claim is first attacked by evaluation, and then
//! handed to a solver. One lane stands for a vector, unless an operation of the rule crosses lanes.

mod claim;
mod effects;
mod equivalence;
mod example;
mod explore;
mod graph;
mod integers;
mod lanes;
mod layouts;
mod meaning;
mod memory;
mod path;
mod report;
mod search;
mod smt;
mod split;
mod term;

use isleta_dsl::{Phase, RuleId, RuleSet};
use rustc_hash::FxHashSet;

use crate::solver::{Answer, Solver};
use crate::verdict::{Findings, Verdict};
use claim::Claim;
pub(crate) use equivalence::follows_from;
pub use report::{Counterexample, test_functions};
use search::Searched;
use smt::Precision;
pub(crate) use smt::bits_result;
use term::{Term, Terms};

/// How many inputs are tried on each claim. With a solver behind it, the search only has to be quick.
const TRIES_BEFORE_SOLVER: usize = 500;
const TRIES_ALONE: usize = 20_000;
const CLAIMS_AT_ONCE: usize = 12;

/// Checks one rule of a phase, with the helpers that it calls.
pub fn verify_rule(rules: &RuleSet, phase: &Phase, rule: RuleId, solver: Option<&Solver>) -> Verdict {
    if let Some(language) = rules.language() {
        return crate::term_check::verify_rule(rules, language, rule, solver);
    }
    let mut terms = Terms::default();
    match claims_of(rules, phase, rule, &mut terms) {
        Ok((claims, gap)) => {
            let checker = Checker { rules, terms, solver, findings: Findings::new(gap), needs_cases: false };
            checker.check(&claims).unwrap_or_else(|found| Verdict::Wrong(*found))
        }
        Err(reason) => Verdict::Unknown(reason),
    }
}

/// A rule's distinct claims, and why proving them would not prove the rule. Fails if the rule cannot be followed.
fn claims_of(
    rules: &RuleSet,
    phase: &Phase,
    rule: RuleId,
    terms: &mut Terms,
) -> Result<(Vec<Claim>, Option<String>), String> {
    let explore::Explored { mut applications, mut gap } = explore::explore(rules, rule, terms)?;
    // A counterexample is of most use at types that can be compiled.
    applications.sort_by_key(|found| !found.run.path.values.iter().all(|value| example::has_lowering(value.ty)));
    let mut seen = FxHashSet::default();
    let mut claims = Vec::new();
    for application in applications {
        let claim = Claim::new(rules, phase, rule, application, terms);
        gap = gap.or(claim.gap.map(str::to_owned));
        if terms.constant_value(claim.applies) != Some(0) && seen.insert((claim.applies, claim.holds)) {
            claims.push(claim);
        }
    }
    Ok((claims, gap))
}

/// Fails once the rule is refuted.
type Checked<T> = Result<T, Box<Counterexample>>;

struct Checker<'a> {
    rules: &'a RuleSet,
    terms: Terms,
    solver: Option<&'a Solver>,
    findings: Findings,
    /// Some claim has had to be split into cases, so the others are split at once.
    needs_cases: bool,
}

impl Checker<'_> {
    fn check(mut self, claims: &[Claim]) -> Checked<Verdict> {
        let tries = if self.solver.is_some() { TRIES_BEFORE_SOLVER } else { TRIES_ALONE };
        let mut open = Vec::new();
        for claim in claims {
            let is_trivial = self.terms.constant_value(claim.holds) == Some(1);
            let is_settled = (is_trivial && self.findings.can_apply) || self.search(claim, tries, is_trivial)?;
            if !is_settled {
                open.push((claim, is_trivial));
            }
        }
        let mut is_stalled = false;
        let hard: Vec<_> = open.iter().filter(|(_, is_trivial)| !is_trivial).map(|&(claim, _)| claim).collect();
        let proved: usize =
            hard.chunks(CLAIMS_AT_ONCE).take_while(|claims| self.prove_together(claims)).map(<[_]>::len).sum();
        for &claim in &hard[proved..] {
            // One timeout rules out a proof, and a rule has many claims, so the rest are only tested harder.
            is_stalled = is_stalled || !self.prove(claim)?;
            if is_stalled && self.solver.is_some() {
                self.search(claim, TRIES_ALONE, false)?;
            }
        }
        for (claim, _) in open {
            if !self.findings.can_apply {
                let ask =
                    |solver: &Solver| solver.ask(&smt::query(&self.terms, &[claim.applies], &[], Precision::Exact));
                self.findings.note_guards(self.solver.map(ask));
            }
        }
        Ok(self.findings.verdict())
    }

    fn refutation(&self, claim: &Claim, value: &dyn Fn(Term) -> Option<u128>) -> Box<Counterexample> {
        Box::new(Counterexample::new(self.rules, &self.terms, claim, value))
    }

    /// Gives whether every input was tried.
    fn search(&mut self, claim: &Claim, tries: usize, stops_at_first: bool) -> Checked<bool> {
        match search::search(&self.terms, claim, tries, stops_at_first) {
            Searched::Refuted(values) => Err(self.refutation(claim, &|term| values.get(term))),
            Searched::Held { has_applied, is_exhaustive } => {
                self.findings.can_apply |= has_applied;
                Ok(is_exhaustive)
            }
        }
    }

    /// Most claims take the solver less time than it needs to start, so it first gets a moment for several.
    fn prove_together(&mut self, claims: &[&Claim]) -> bool {
        let Some(solver) = self.solver.filter(|_| claims.len() > 1) else { return false };
        let failures: Vec<_> = claims.iter().map(|claim| self.terms.all([claim.applies, claim.fails])).collect();
        let any = self.terms.any(failures);
        matches!(solver.hurried().ask(&smt::query(&self.terms, &[any], &[], Precision::Coarse)), Answer::Unsatisfiable)
    }

    /// Gives whether the solver has proved the claim.
    fn prove(&mut self, claim: &Claim) -> Checked<bool> {
        let Some(solver) = self.solver else {
            self.findings.note_gap("there is no solver; put z3 or bitwuzla on the path");
            return Ok(false);
        };
        let wanted: Vec<_> = self.terms.variables(&claim.terms()).into_iter().chain(claim.terms()).collect();
        let query = |precision| smt::query(&self.terms, &[claim.applies, claim.fails], &wanted, precision);
        let (coarse, exact) = (query(Precision::Coarse), query(Precision::Exact));
        if coarse.problem != exact.problem && matches!(solver.ask(&coarse), Answer::Unsatisfiable) {
            return Ok(true);
        }
        let whole = (!self.needs_cases).then(|| solver.ask(&exact));
        let answer = match whole {
            None | Some(Answer::Unknown(_))
                if let Some(fails) = split::failure_by_cases(&mut self.terms, claim, solver) =>
            {
                self.needs_cases = true;
                solver.ask(&smt::query(&self.terms, &[fails], &wanted, Precision::Exact))
            }
            _ => whole.unwrap_or_else(|| solver.ask(&exact)),
        };
        match answer {
            Answer::Unsatisfiable => Ok(true),
            Answer::Satisfiable(model) if model.len() < wanted.len() => {
                self.findings.note_gap("the solver ended before it gave its counterexample");
                Ok(false)
            }
            Answer::Satisfiable(model) => {
                let in_model =
                    |term| wanted.iter().zip(&model).find(|(other, _)| **other == term).map(|(_, &value)| value);
                // Evaluation knows no f128 arithmetic, and then the solver's values stand as they are.
                Err(match search::replay(&self.terms, claim, &in_model) {
                    Some(values) => self.refutation(claim, &|term| values.get(term)),
                    None => self.refutation(claim, &in_model),
                })
            }
            Answer::Unknown(reason) => {
                self.findings.note_gap(format!("{reason} at {}", claim.ty));
                Ok(false)
            }
        }
    }
}
