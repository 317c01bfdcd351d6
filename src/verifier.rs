//! Proving or refuting rules.

use isleta_dsl::{Phase, RuleId};
use isleta_verify::{Solver, Verdict, verify_rule};

use crate::rules::Rules;

/// A rule of a phase, which can be verified. The helpers that it calls are checked with it.
#[derive(Clone, Copy)]
pub struct PhaseRule<'a> {
    rules: &'a Rules,
    phase: &'a Phase,
    id: RuleId,
}

impl Rules {
    /// The enabled rules of all phases, in the order of their files.
    pub fn phase_rules(&self) -> Vec<PhaseRule<'_>> {
        let all = self
            .set
            .phases()
            .iter()
            .flat_map(|phase| phase.term.rules.iter().map(move |&id| PhaseRule { rules: self, phase, id }));
        let mut all: Vec<_> = all.filter(|rule| self.set.is_enabled(rule.id)).collect();
        all.sort_by_key(|rule| (rule.file(), rule.line(), rule.name()));
        all
    }
}

impl<'a> PhaseRule<'a> {
    /// Its name.
    pub fn name(&self) -> &'a str {
        &self.rules.set.rule(self.id).name
    }

    /// The name of its file.
    pub fn file(&self) -> &'a str {
        &self.rules.set.rule(self.id).file
    }

    /// The line where it starts.
    pub fn line(&self) -> u32 {
        self.rules.set.rule(self.id).line
    }

    /// Whether it came with the library.
    pub fn is_builtin(&self) -> bool {
        !self.rules.set.rule(self.id).is_user
    }

    /// Checks it against the meanings of its operations, at every type that it admits.
    pub fn verify(&self, solver: Option<&Solver>) -> Verdict {
        verify_rule(&self.rules.set, self.phase, self.id, solver)
    }
}
