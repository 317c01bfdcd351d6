//! Proving or refuting rules.

mod convention;
mod obligation;

use std::collections::BTreeSet;

use isleta_dsl::{Phase, RuleId, Source};
use isleta_verify::{Counterexample, Solver, Verdict, test_functions, verify_rule};

use crate::compiler::Compiler;
use crate::rules::Rules;
pub use obligation::Obligation;

/// A rule of a phase, which can be verified. The helpers that it calls are checked with it.
#[derive(Clone, Copy)]
pub struct PhaseRule<'a> {
    rules: &'a Rules,
    phase: &'a Phase,
    id: RuleId,
}

/// A counterexample as a file for [`Compiler::test`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RegressionTest {
    /// IR text, with a claim of what the original gives.
    pub text: String,
    /// Why it passes even with the wrong rule, if it does.
    pub caveat: Option<String>,
}

impl Rules {
    /// The enabled rules of all phases, in the order of their files. [`Rules::obligations`] has all that is to be verified.
    #[doc(hidden)]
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

    /// Makes a test of one of its counterexamples, and runs it with and without the rule. Fails with the reason why
    /// there can be none.
    pub fn regression_test(&self, counterexample: &Counterexample) -> Result<RegressionTest, String> {
        let heading = format!("The rule `{}` ({}:{}) is wrong:", self.name(), self.file(), self.line());
        let heading = heading.replace(char::is_control, " ");
        let file = |function| format!("isleta-ir 1\n{}; {heading}\n; {counterexample}.\n\n{function}", self.start());
        let texts: Vec<_> = test_functions(counterexample)?.iter().map(file).collect();

        // The other rules of a user may be wrong too, and must not take the blame.
        let all = self.rules.phase_rules();
        let others = all.iter().filter(|rule| !rule.is_builtin() && rule.id != self.id);
        let alone = without(self.rules, others.map(PhaseRule::name));
        let trusted = without(&alone, [self.name()]);
        if let Some(failure) = run(&trusted, &texts[0]).0 {
            return Err(format!("it would fail without the rule too: {failure}"));
        }
        let failing = |disabled: Option<&str>| {
            let fails = |rules, text: &str| run(&without(rules, disabled), text).0.is_some();
            let telling: Vec<_> =
                texts.iter().filter(|text| fails(self.rules, text) && !fails(&trusted, text)).collect();
            telling.iter().find(|text| fails(&alone, text)).or(telling.first()).map(|&text| text.clone())
        };
        if let Some(text) = failing(None) {
            return Ok(RegressionTest { text, caveat: None });
        }
        let applied = run(self.rules, &texts[0]).1;
        let mut rivals = all.iter().map(PhaseRule::name).filter(|&name| applied.contains(name));
        let hidden = rivals.find_map(|name| Some((failing(Some(name))?, name)));
        let (text, caveat) = match hidden {
            Some((text, name)) => {
                (text, format!("another rule gets there first, so it fails only with `--disable {name}`"))
            }
            None => (texts[0].clone(), "the compiler does not use the rule's result there, so it passes".to_owned()),
        };
        Ok(RegressionTest { text: format!("{text}; As it was saved, {caveat}.\n"), caveat: Some(caveat) })
    }

    /// The line of IR text that skips what could rewrite its pattern before its phase.
    fn start(&self) -> &'static str {
        match self.rules.set.phases_behind(self.phase).last() {
            Some(first) if first.term.name == "expand" => "",
            Some(first) if first.term.name != "simplify" => "after simplify\n",
            _ if self.phase.after.is_some() => "after simplify\n",
            _ => "",
        }
    }
}

fn without<'a>(rules: &Rules, names: impl IntoIterator<Item = &'a str>) -> Rules {
    let mut rules = rules.clone();
    // Each name is that of a rule.
    names.into_iter().for_each(|name| _ = rules.disable(name));
    rules
}

/// Why a test fails, if it does, and the rules that it applies.
fn run(rules: &Rules, text: &str) -> (Option<String>, BTreeSet<String>) {
    match Compiler::with_rules(rules.clone()).test(&Source::new("counterexample.ir", text)) {
        Ok(report) => (report.checks.into_iter().find_map(|check| check.outcome.failure()), report.applied_rules),
        Err(error) => (Some(error.to_string()), BTreeSet::new()),
    }
}
