//! Two ways to catch a wrong rule: [`verify_rule`] checks it against the meanings of its operations, and random CLIF
//! programs come with an independent opinion on what they compute. [`mutants`] puts the first to the test.
//!
//! A differential test draws a [`Program`], compiles its text, and compares each run with the [`Outcome`] that
//! Cranelift's interpreter gives. A [`Kernel`] comes as a test file with those results. Nothing here knows the compiler.
//!
//! ```
//! use proptest::test_runner::{Config, TestRunner};
//!
//! let property = |program: isleta_verify::Program| {
//!     let inputs = program.inputs();
//!     let expected = isleta_verify::interpret_all(&program.clif(), &inputs)?;
//!     assert_eq!(expected.len(), inputs.len());
//!     Ok(())
//! };
//! TestRunner::new(Config::with_cases(4)).run(&isleta_verify::programs(), property).unwrap();
//! ```

mod findings;
mod generate;
mod mutants;
mod reference;
mod rule_check;
mod solver;
mod term_check;
mod verdict;

use isleta_dsl::{Phase, RuleId, RuleSet};

pub use generate::{Kernel, Pattern, Program, kernels_with, programs, programs_with};
pub use mutants::{Fate, Mutant, Mutation, mutants};
pub use reference::{Format, Outcome, Real, ReferenceError, Rounding, interpret, interpret_all};
pub use rule_check::verify_commutativity;
pub use solver::Solver;
pub use term_check::verify_term_rule;
pub use verdict::{Counterexample, NO_SOLVER, Verdict, test_functions};

/// Checks one rule of a phase, with the helpers that it calls, in the theory of what it rewrites.
pub fn verify_rule(rules: &RuleSet, phase: &Phase, rule: RuleId, solver: Option<&Solver>) -> Verdict {
    match rules.language() {
        Some(language) => verify_term_rule(rules, language, rule, solver),
        None => rule_check::verify_rule(rules, phase, rule, solver),
    }
}
