//! Restates a hard question case by case. With a constant in place of a shift count or of a power of two, a shift, a
//! product or a quotient is mere wiring.

use super::claim::Claim;
use super::smt::{self, Precision};
use super::term::{Term, Terms};
use crate::solver::{Answer, Solver};

const MAX_CASES: usize = 4096;

/// The condition that the claim applies and fails, split over the variables that its guards leave few values. `None` if
/// there is no such variable.
pub fn failure_by_cases(terms: &mut Terms, claim: &Claim, solver: &Solver) -> Option<Term> {
    let (mut failure, mut count) = (terms.all([claim.applies, claim.fails]), 1);
    for variable in terms.variables(&[claim.applies]) {
        let values = few_values(terms, claim.applies, variable, solver);
        let Some(values) = values.filter(|values| count * values.len() <= MAX_CASES) else { continue };
        count *= values.len();
        let case = |value| {
            let mut here = [failure];
            terms.substitute(&mut here, variable, value);
            let is_here = terms.equal(variable, value);
            terms.all([is_here, here[0]])
        };
        let cases: Vec<_> = values.into_iter().map(case).collect();
        failure = terms.any(cases);
    }
    (count > 1).then_some(failure)
}

/// The shift counts or the powers of two, if the solver shows that the variable is one of them under the condition.
fn few_values(terms: &mut Terms, condition: Term, variable: Term, solver: &Solver) -> Option<Vec<Term>> {
    let width = Some(terms.width(variable)).filter(|&width| width >= 8)?;
    let guesses: [Vec<u128>; 2] = [(0..64).collect(), (0..width).map(|bit| 1 << bit).collect()];
    guesses.into_iter().find_map(|guess| {
        let values: Vec<_> = guess.into_iter().map(|value| terms.constant(value, width)).collect();
        let hits: Vec<_> = values.iter().map(|&value| terms.equal(variable, value)).collect();
        let is_listed = terms.any(hits);
        let assertions = [condition, terms.not(is_listed)];
        let answer = solver.ask(&smt::query(terms, &assertions, &[], Precision::Coarse));
        matches!(answer, Answer::Unsatisfiable).then_some(values)
    })
}
