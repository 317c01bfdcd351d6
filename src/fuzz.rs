//! Differential testing: random programs, compiled under random settings, against Cranelift's interpreter.
//!
//! A mismatch is shrunk, first the program and then the settings.

mod mutant;
mod settings;

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind};

use isleta_dsl::{RuleId, Source};
use isleta_terms::RuleName;
use isleta_verify::{Pattern, kernels_with, programs_with};
use proptest::strategy::{BoxedStrategy, Strategy, ValueTree};
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::backend::Backend;
use crate::compiler::Compiler;
use crate::device::Device;
use crate::input;
use crate::testing::{Outcome, Subject, blame};
use settings::Settings;

const MAX_SHRINK_STEPS: usize = 4000;
/// Each of them waits for the driver's compiler.
const MAX_SHRINK_STEPS_ON_GPU: usize = 400;

/// Tests a compiler on random programs, each of which is a function of its seed. An odd seed gives a kernel.
///
/// Make one for each thread.
pub struct Fuzzer {
    backend: Backend,
    device: Device,
    functions: BoxedStrategy<Test>,
    kernels: BoxedStrategy<Test>,
    declared: RefCell<BTreeSet<String>>,
}

/// The text of a test file, unless the reference cannot run its program.
type Test = Option<String>;

/// What came of one program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Agreement {
    /// Every run agreed with the reference.
    Agreed,
    /// The rules cannot lower it, or the reference cannot run it.
    Skipped,
    /// A run did not agree, or the compiler failed. [`Fuzzer::investigate`] says more.
    Differed,
}

/// A mismatch, made as small as it would go.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Finding {
    /// What went wrong.
    pub fault: String,
    /// A test file that shows it.
    pub test: String,
    /// The rules that must be disabled for that.
    pub disabled: Vec<String>,
    /// A rule file with the costs that it needs, or nothing.
    pub costs: String,
    /// The rules that are to blame, each with the verifier's counterexample if it has one.
    pub culprits: Vec<(RuleName, Option<String>)>,
}

/// How a test file fares.
enum Checked {
    Passed(Box<Subject>),
    Refused(Outcome),
    /// The line that fails and why, and the rules that were applied.
    Failed(u32, String, Vec<RuleId>),
}

impl Fuzzer {
    /// Programs hold instances of the rules' patterns, and most often of those from a user's files.
    pub fn new(compiler: &Compiler) -> Self {
        let rules = &compiler.backend.rules.set;
        let patterns = |is_user: bool| {
            let ids = rules.rule_ids().filter(|&id| rules.rule(id).is_user == is_user && rules.is_enabled(id));
            ids.filter_map(|id| Pattern::of(&rules.shared(), id)).collect()
        };
        let patterns = [(5, patterns(false)), (34, patterns(true))];
        Self {
            backend: compiler.backend.clone(),
            device: Device::simulator(),
            declared: RefCell::default(),
            functions: programs_with(&patterns).prop_map(|program| program.test_file().ok()).boxed(),
            kernels: kernels_with(&patterns).prop_map(|kernel| kernel.test_file().ok()).boxed(),
        }
    }

    /// The same fuzzer, whose programs run on this device. A GPU also puts the driver's compiler to the test.
    pub fn on(self, device: Device) -> Self {
        Self { device, ..self }
    }

    fn draw(&self, seed: u64) -> Option<(Box<dyn ValueTree<Value = Test>>, Settings)> {
        let mut runner =
            TestRunner::new(Config { rng_seed: RngSeed::Fixed(seed), failure_persistence: None, ..Config::default() });
        let tests = if seed.is_multiple_of(2) { &self.functions } else { &self.kernels };
        Some((tests.new_tree(&mut runner).ok()?, Settings::random(&self.backend.rules.set, runner.rng())))
    }

    /// Tests one program with the rules as they are, and with some of them disabled and some costs changed.
    pub fn trial(&self, seed: u64) -> Agreement {
        self.trial_noting(seed, &mut BTreeSet::new())
    }

    /// The same, which adds to `applied` the names of the user's rules that were applied in a run that agreed.
    pub fn trial_noting(&self, seed: u64, applied: &mut BTreeSet<String>) -> Agreement {
        let Some((test, settings)) = self.draw(seed).and_then(|(tree, settings)| Some((tree.current()?, settings)))
        else {
            return Agreement::Skipped;
        };
        match self.failing_settings(&test, settings, applied) {
            Ok(Some(_)) => Agreement::Differed,
            Ok(None) => Agreement::Agreed,
            Err(()) => Agreement::Skipped,
        }
    }

    /// Fails if the rules as they are have no lowering for the test.
    fn failing_settings(
        &self,
        test: &str,
        mut settings: Settings,
        applied: &mut BTreeSet<String>,
    ) -> Result<Option<Settings>, ()> {
        let mut note = |subject: &Subject| {
            self.declared.borrow_mut().extend(subject.declared_operations());
            let rules = subject.applied.iter().map(|&id| self.backend.rules.set.rule(id));
            applied.extend(rules.filter(|rule| rule.is_user).map(|rule| rule.name.clone()));
        };
        match check(&self.device, &self.backend, test) {
            Checked::Passed(subject) => note(&subject),
            Checked::Refused(Outcome::Skipped(_)) => return Err(()),
            Checked::Refused(_) | Checked::Failed(..) => return Ok(Some(Settings::default())),
        }
        loop {
            match check(&self.device, &settings.apply(&self.backend), test) {
                Checked::Passed(subject) => {
                    note(&subject);
                    return Ok(None);
                }
                // Without a rule that a later phase depends on, an error is the right answer.
                Checked::Refused(_) if settings.keep_required_rules(&self.backend.rules.set) => {}
                Checked::Refused(_) | Checked::Failed(..) => return Ok(Some(settings)),
            }
        }
    }

    /// The operations that the simulator has run by their declared meanings, in the trials so far that agreed.
    pub fn declared_operations(&self) -> BTreeSet<String> {
        self.declared.borrow().clone()
    }

    /// The rules of the user's files that are not disabled.
    pub fn user_rules(&self) -> Vec<RuleName> {
        let rules = &self.backend.rules.set;
        let ids = rules.rule_ids().filter(|&id| rules.rule(id).is_user && rules.is_enabled(id));
        ids.map(|id| RuleName::of(rules, id)).collect()
    }

    /// Shrinks the program of a [`Agreement::Differed`], and finds the rule that is to blame.
    pub fn investigate(&self, seed: u64) -> Option<Finding> {
        let (mut tree, settings) = self.draw(seed)?;
        let mut test = tree.current()?;
        let mut settings = self.failing_settings(&test, settings, &mut BTreeSet::new()).ok()??;
        let backend = settings.apply(&self.backend);
        let kind = std::mem::discriminant(&check(&self.device, &backend, &test));
        let fails = |backend: &Backend, test: &str| std::mem::discriminant(&check(&self.device, backend, test)) == kind;
        let mut has_next = tree.simplify();
        for _ in 0..if matches!(self.device, Device::Simulator(_)) { MAX_SHRINK_STEPS } else { MAX_SHRINK_STEPS_ON_GPU }
        {
            match has_next.then(|| tree.current()) {
                Some(Some(smaller)) if smaller == test || fails(&backend, &smaller) => {
                    (test, has_next) = (smaller, tree.simplify())
                }
                Some(_) => has_next = tree.complicate(),
                None => break,
            }
        }
        settings.shrink(|fewer| fails(&fewer.apply(&self.backend), &test));

        let (backend, rules) = (settings.apply(&self.backend), &self.backend.rules.set);
        let (line, fault, applied) = match check(&self.device, &backend, &test) {
            Checked::Failed(line, fault, applied) => (line, fault, applied),
            Checked::Refused(Outcome::Failed(fault) | Outcome::Skipped(fault)) => {
                (0, fault, rules.rule_ids().collect())
            }
            Checked::Refused(Outcome::Passed) | Checked::Passed(_) => return None,
        };
        let lines = (1..).zip(test.lines()).filter(|&(number, text)| line == 0 || number == line || !is_claim(text));
        let test: String = lines.flat_map(|(_, text)| [text, "\n"]).collect();
        let culprits = blame(&backend, &applied, line > 0, |backend| match check(&self.device, backend, &test) {
            // The suspect may have stood in for a lowering that the settings disable.
            Checked::Refused(_) => {
                matches!(check(&self.device, &settings.with_required_rules(backend), &test), Checked::Passed(_))
            }
            checked => matches!(checked, Checked::Passed(_)),
        });
        Some(Finding {
            fault,
            test,
            disabled: settings.disabled_names(rules),
            costs: settings.cost_forms(rules),
            culprits,
        })
    }
}

fn is_claim(line: &str) -> bool {
    line.starts_with("; run:") || line.starts_with("; launch:")
}

fn check(device: &Device, backend: &Backend, test: &str) -> Checked {
    let attempt = || {
        let source = Source::new("fuzz.clif", test);
        let program = input::parse(&source, &backend.rules.set).map_err(|error| Outcome::Failed(error.to_string()))?;
        let subject = Subject::compile(&*program, program.headings().len() - 1, backend)?.on(device)?;
        for expectation in input::expectations(&source, &*program) {
            let (_, claim) = expectation.claim?;
            if let Err(Outcome::Failed(fault) | Outcome::Skipped(fault)) = subject.run(&claim) {
                return Ok(Checked::Failed(expectation.line, fault, subject.applied.into_iter().collect()));
            }
        }
        Ok(Checked::Passed(subject.into()))
    };
    let outcome =
        catch_unwind(AssertUnwindSafe(attempt)).unwrap_or(Err(Outcome::Failed("the compiler panicked".into())));
    outcome.unwrap_or_else(Checked::Refused)
}
