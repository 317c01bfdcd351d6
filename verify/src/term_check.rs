//! Decides whether a rule of a user's term language is right, from the meanings of its terms.
//!
//! The rule is run on symbols, forking at each helper rule. Each path gives a claim: under these conditions, both sides
//! have one value. A claim is first attacked by evaluation, and then handed to a solver. What a solver finds counts only
//! if evaluation confirms it, since it knows little of sines and of some primitives.
//!
//! Symbols cannot stand for arrays, bags, lists, sets or floats, nor for a fact without a meaning. A rule that needs those
//! is run on small terms instead.

mod claim;
mod evaluate;
mod explore;
mod expression;
mod primitive;
mod search;
mod smt;

use std::sync::Arc;

use isleta_dsl::language::Language;
use isleta_dsl::{RuleId, RuleSet};
use isleta_terms::Rewriter;

use crate::findings::Findings;
use crate::solver::{Answer, Solver};
use crate::verdict::{Counterexample, NO_SOLVER, Verdict};
use claim::{Claim, Obstacle};
use expression::Expressions;
use search::Searched;
use smt::Question;

/// Checks one rule of a term language: that of a phase, or of a fact that has a meaning.
pub fn verify_term_rule(rules: &RuleSet, language: &Language, rule: RuleId, solver: Option<&Solver>) -> Verdict {
    let mut expressions = Expressions::default();
    let mut explored = explore::explore(rules, language, rule, &mut expressions);
    // One class may stand in several scopes, so a claim about a single choice of values is then not enough.
    if let Some((_, scope)) = language.constructors().find(|(_, it)| it.has_scope() && language.has_partial_terms())
        && explored.applications.iter().any(|application| application.may_widen_domain(language))
    {
        let name = &scope.name;
        explored.gap.get_or_insert(format!("it relies on a term being defined, which inside `{name}` it need not be"));
    }
    let claim = |application| Claim::new((rules, language), rule, application, &mut expressions);
    let claims = match explored.applications.into_iter().map(claim).collect::<Result<Vec<_>, _>>() {
        Ok(claims) => claims,
        Err(Obstacle::Other(reason)) => return Verdict::Unknown(reason),
        Err(Obstacle::Beyond(what)) => return test_on_terms(rules, rule, what),
    };
    let mut checker = Checker { expressions, solver, findings: Findings::new(explored.gap) };
    let refutation = claims.iter().find_map(|claim| checker.check(claim));
    match (refutation.unwrap_or_else(|| checker.findings.verdict()), explored.beyond) {
        (Verdict::Tested(_) | Verdict::Unknown(_), Some(what)) => test_on_terms(rules, rule, &what),
        (verdict, _) => verdict,
    }
}

fn test_on_terms(rules: &RuleSet, rule: RuleId, what: &str) -> Verdict {
    match Rewriter::of(Arc::new(rules.clone())).map_or(Ok(0), |rewriter| rewriter.fuzzer().test_rule(rule)) {
        Ok(0) => Verdict::Unknown(format!("it uses {what}, and it applied to no small term that has a value")),
        Ok(count) => Verdict::Tested(format!("it uses {what}, so it was run on {count} small terms")),
        Err(finding) => {
            let (caveat, [original, result]) = (finding.caveat(), finding.values.clone());
            let inputs = [vec![("the term".to_owned(), finding.before.to_string())], finding.inputs.clone()].concat();
            Verdict::Wrong(match finding.after {
                Some(_) if caveat.is_empty() => Counterexample::of_terms(inputs, finding.values),
                Some(_) => {
                    Counterexample::of_term(inputs, format!("it gives {original}, and its result {result}{caveat}"))
                }
                None => Counterexample::of_term(inputs, format!("it gives {original}, but {result}{caveat}")),
            })
        }
    }
}

struct Checker<'a> {
    expressions: Expressions,
    solver: Option<&'a Solver>,
    findings: Findings,
}

impl Checker<'_> {
    /// Gives a verdict if the claim fails.
    fn check(&mut self, claim: &Claim) -> Option<Verdict> {
        let refuted = |found: Box<Counterexample>| match &claim.doubt {
            Some(doubt) => Verdict::Unknown(format!("it fails for some values of {doubt}")),
            None => Verdict::Wrong(*found),
        };
        match search::search(&self.expressions, claim) {
            Searched::Refuted(found) => return Some(refuted(found)),
            Searched::Held { has_applied, is_exhaustive } => {
                self.findings.can_apply |= has_applied;
                if is_exhaustive {
                    return None;
                }
            }
        }
        let Some(solver) = self.solver else {
            self.findings.note_gap(NO_SOLVER);
            return None;
        };
        if !self.findings.can_apply {
            let query = smt::query(&self.expressions, claim, Question::Applies);
            self.findings.note_guards(Some(solver.ask_for_text(&query)));
        }
        let gap = match solver.ask_for_text(&smt::query(&self.expressions, claim, Question::Fails)) {
            Answer::Unsatisfiable => return None,
            Answer::Satisfiable(model) => match search::replay(&self.expressions, claim, &smt::read_model(&model)) {
                Some(found) => return Some(refuted(found)),
                None => "the solver knows too little of its functions".to_owned(),
            },
            Answer::Unknown(reason) => reason,
        };
        self.findings.note_gap(gap);
        None
    }
}
