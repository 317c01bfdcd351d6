//! Checks the claims in a test file, by compiling each function to PTX and executing that text.

mod blame;
mod harness;
mod launch;
mod property;
mod replay;
mod snapshot;
mod subject;
mod terms;

use std::collections::BTreeSet;

use isleta_dsl::{Source, names_rule};
use isleta_engine::ErrorKind;
use isleta_frontend::Program;
use isleta_frontend::claim::Claim;

use crate::backend::Backend;
use crate::device::Device;
use crate::error::Error;
use crate::input;
use crate::ptx::Ptx;
use crate::rules::Rules;
pub(crate) use blame::blame;
pub(crate) use harness::Harnessed;
pub(crate) use property::fuzz_program;
pub use property::{Mismatch, Trials};
pub use replay::{Expected, Replay};
pub use snapshot::Snapshot;
pub(crate) use subject::Subject;

/// What was found in one file.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct TestReport {
    /// One entry for each expectation, in the order of the file.
    pub checks: Vec<Check>,
    /// The module that each tested function became.
    pub modules: Vec<Ptx>,
    /// The names of the rules that were applied on the way.
    pub applied_rules: BTreeSet<String>,
    /// The operations that the simulator has no model of, and has run by their declared meanings.
    pub declared_operations: BTreeSet<String>,
}

/// One expectation, and what came of it.
#[derive(Debug)]
#[non_exhaustive]
pub struct Check {
    /// Its line.
    pub line: u32,
    /// What came of it.
    pub outcome: Outcome,
    /// The snapshot that it took, if it is a `; snapshot:` line.
    pub snapshot: Option<Snapshot>,
    /// The launch that it made, if it holds.
    pub replay: Option<Replay>,
}

/// What came of an expectation.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// It holds.
    Passed,
    /// It does not, for this reason.
    Failed(String),
    /// Its function is valid but cannot be compiled, for this reason.
    Skipped(String),
}

impl Outcome {
    pub(crate) fn failure(self) -> Option<String> {
        if let Self::Failed(reason) = self { Some(reason) } else { None }
    }
}

impl From<isleta_engine::Error> for Outcome {
    fn from(error: isleta_engine::Error) -> Self {
        match error.kind {
            ErrorKind::Unsupported => Self::Skipped(error.message),
            ErrorKind::Invalid | ErrorKind::Rules => Self::Failed(error.to_string()),
        }
    }
}

pub(crate) fn test(backend: &Backend, source: &Source, device: &Device) -> Result<TestReport, Error> {
    if backend.rules.declare_terms() {
        return terms::test(&backend.rules, source);
    }
    let program = &*input::parse(source, &backend.rules.set)?;
    let headings = program.headings();
    let mut report = TestReport::default();
    let mut current = None;
    let expectations = input::expectations(source, program);
    for expectation in &expectations {
        let (mut snapshot, mut replay) = (None, None);
        let outcome = match expectation.claim {
            Err(ref error) => Err(Outcome::Failed(error.message.clone())),
            Ok((function, Claim::Snapshot { ref stage })) => {
                snapshot::take(backend, source, program, function, stage, &mut report)
                    .and_then(|taken| snapshot.insert(taken).compare().map_err(Outcome::Failed))
            }
            Ok((function, _)) if headings[function].takes_linear_memory => {
                // A fault in the function still counts.
                let skipped = Outcome::Skipped("only a kernel can give this function its linear memory".into());
                Err(program.import_function(function, &backend.rules.set).map_or_else(Outcome::from, |_| skipped))
            }
            Ok((function, Claim::Property { inputs })) => {
                property::check(backend, device, program, function, &expectations, inputs)
            }
            Ok((function, ref claim)) => {
                current = current.filter(|&(index, _, _)| index == function);
                let (_, module, subject) = current.get_or_insert_with(|| {
                    let module = report.modules.len();
                    (function, module, compile(backend, program, function, &mut report).and_then(|it| it.on(device)))
                });
                report.declared_operations.extend(subject.iter().flat_map(Subject::declared_operations));
                let checked = subject.as_ref().map_err(Outcome::clone).and_then(|it| check(&backend.rules, it, claim));
                checked.map(|made| replay = made.map(|made| Replay { module: *module, ..made }))
            }
        };
        let outcome = outcome.err().unwrap_or(Outcome::Passed);
        report.checks.push(Check { line: expectation.line, outcome, snapshot, replay });
    }
    Ok(report)
}

fn compile(
    backend: &Backend,
    program: &dyn Program,
    function: usize,
    report: &mut TestReport,
) -> Result<Subject, Outcome> {
    let subject = Subject::compile(program, function, backend)?;
    report.applied_rules.extend(subject.applied.iter().map(|&rule| backend.rules.set.rule(rule).name.clone()));
    report.modules.push(Ptx::from_text(subject.ptx.text()));
    Ok(subject)
}

fn check(rules: &Rules, subject: &Subject, claim: &Claim) -> Result<Option<Replay>, Outcome> {
    let Claim::Applies { rules: names, are_required } = claim else { return subject.run(claim) };
    let applied = || subject.applied.iter().map(|&id| &*rules.set.rule(id).name);
    let check = |name: &String| check_applied(rules, applied(), name, *are_required);
    names.iter().try_for_each(check).map(|()| None).map_err(Outcome::Failed)
}

/// Checks one name of a `; require:` or a `; forbid:` line.
fn check_applied<'a>(
    rules: &Rules,
    mut applied: impl Iterator<Item = &'a str>,
    name: &str,
    is_required: bool,
) -> Result<(), String> {
    match applied.any(|applied| names_rule(name, applied)) {
        _ if !rules.names().any(|known| names_rule(name, known)) => Err(format!("there is no rule `{name}`")),
        is_applied if is_applied == is_required => Ok(()),
        true => Err(format!("`{name}` was applied")),
        false => Err(format!("`{name}` was not applied")),
    }
}
