//! Checks the expectations in a CLIF file, by compiling each function to PTX and executing that text.

use std::collections::BTreeSet;

use cranelift_codegen::data_value::{DataValue, DisplayDataValues};
use isleta_clif::{Claim, Program, RESULT_STRIDE};
use isleta_dsl::{Operator, Source, names_rule};
use isleta_engine::{ErrorKind, Trace, ir};
use isleta_ptx::sim::{self, FaultKind, LaunchError, Limits};
use isleta_ptx::{Argument, Launch};

use crate::compiler::Compiler;
use crate::error::Error;
use crate::ptx::{Ptx, unreadable};

/// What [`Compiler::test`] found in one file.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct TestReport {
    /// One entry for each expectation, in the order of the file.
    pub checks: Vec<Check>,
    /// The module that each tested function became.
    pub modules: Vec<Ptx>,
    /// The names of the rules that were applied on the way.
    pub applied_rules: BTreeSet<String>,
}

/// One expectation, and what came of it.
#[derive(Debug)]
#[non_exhaustive]
pub struct Check {
    /// Its line.
    pub line: u32,
    /// What came of it.
    pub outcome: Outcome,
}

/// What came of an expectation.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// It holds.
    Passed,
    /// It does not, for this reason.
    Failed(String),
    /// Its function is valid CLIF that cannot be compiled, for this reason.
    Skipped(String),
}

/// A compiled function, behind a kernel that calls it.
struct Subject {
    program: sim::Program,
    results: Vec<cranelift_codegen::ir::Type>,
    applied_rules: BTreeSet<String>,
    /// It does float arithmetic, so a NaN that it returns may be any NaN.
    makes_any_nan: bool,
}

impl Compiler {
    /// Checks the `; run:`, `; require:` and `; forbid:` lines of a CLIF file. Fails if the file cannot be read.
    pub fn test(&self, source: &Source) -> Result<TestReport, Error> {
        let program = isleta_clif::parse(source.text()).map_err(|errors| Error::locate(errors, Some(source)))?;
        let mut report = TestReport::default();
        let mut current = None;
        for expectation in isleta_clif::expectations(source.text(), &program) {
            let outcome = match expectation.claim {
                Err(error) => Outcome::Failed(error.message),
                Ok((function, claim)) => {
                    current = current.filter(|&(index, _)| index == function);
                    match &current.get_or_insert_with(|| (function, self.subject(&program, function, &mut report))).1 {
                        Ok(subject) if !subject.has_harness() && !matches!(claim, Claim::Applies { .. }) => {
                            Outcome::Skipped("a kernel needs a launch".into())
                        }
                        Ok(subject) => self.check(subject, &claim).map_or_else(Outcome::Failed, |()| Outcome::Passed),
                        Err(outcome) => outcome.clone(),
                    }
                }
            };
            report.checks.push(Check { line: expectation.line, outcome });
        }
        Ok(report)
    }

    fn subject(&self, program: &Program, function: usize, report: &mut TestReport) -> Result<Subject, Outcome> {
        let rules = &*self.rules.set;
        let refusal = |error: isleta_engine::Error| match error.kind {
            ErrorKind::Unsupported => Outcome::Skipped(error.message),
            ErrorKind::Invalid | ErrorKind::Rules => Outcome::Failed(error.to_string()),
        };
        let module = self.checked(program.import_with_harness(function, rules)).map_err(refusal)?;
        if let Some(external) = module.functions.iter().find(|function| function.linkage == ir::Linkage::External) {
            return Err(Outcome::Skipped(format!("it calls `%{}`, which the file does not define", external.name)));
        }
        let insts = module.functions.iter().flat_map(ir::Function::insts);
        let makes_any_nan =
            insts.flat_map(|inst| &rules.op(inst.op).means).any(|meaning| meaning.uses(&Operator::makes_any_nan));

        let mut trace = Trace::default();
        let text = self.finish(module, Some(&mut trace)).map_err(refusal)?;
        let applied_rules: BTreeSet<_> = trace.applied.iter().map(|&rule| rules.rule(rule).name.clone()).collect();
        report.applied_rules.extend(applied_rules.iter().cloned());
        let (results, program) = (program.result_types(function), sim::Program::parse(&text));
        report.modules.push(Ptx::from_text(text));
        Ok(Subject {
            program: program.map_err(|error| Outcome::Failed(unreadable(error).to_string()))?,
            results,
            applied_rules,
            makes_any_nan,
        })
    }

    fn check(&self, subject: &Subject, claim: &Claim) -> Result<(), String> {
        match claim {
            Claim::Returns { arguments, results, is_equal } => {
                let actual = subject.call(arguments).map_err(|error| error.to_string())?;
                let agree = |(a, b): (&DataValue, &DataValue)| {
                    a.bitwise_eq(b) || (subject.makes_any_nan && is_nan(a) && is_nan(b))
                };
                if actual.iter().zip(results).all(agree) == *is_equal {
                    return Ok(());
                }
                let not = if *is_equal { "" } else { "anything but " };
                Err(format!("expected {not}{}, got {}", DisplayDataValues(results), DisplayDataValues(&actual)))
            }
            Claim::Traps { arguments, code } => match subject.call(arguments) {
                Err(LaunchError::Fault(fault)) if trap_code(&fault.kind) == Some(code) => Ok(()),
                Err(error) => Err(format!("expected the trap {code}, got {error}")),
                Ok(_) => Err(format!("expected the trap {code}, but it returned")),
            },
            Claim::Applies { rules, are_required } => rules.iter().try_for_each(|name| {
                match subject.applied_rules.iter().any(|applied| names_rule(name, applied)) {
                    _ if !self.rules.names().any(|known| names_rule(name, known)) => {
                        Err(format!("there is no rule `{name}`"))
                    }
                    is_applied if is_applied == *are_required => Ok(()),
                    true => Err(format!("`{name}` was applied")),
                    false => Err(format!("`{name}` was not applied")),
                }
            }),
        }
    }
}

impl Subject {
    fn has_harness(&self) -> bool {
        self.program.kernels().iter().any(|kernel| kernel.name == isleta_clif::HARNESS)
    }

    fn call(&self, arguments: &[DataValue]) -> Result<Vec<DataValue>, LaunchError> {
        let scalar = |value: &DataValue| {
            let mut bytes = vec![0; value.ty().bytes() as usize];
            value.write_to_slice_le(&mut bytes);
            Argument::Scalar(bytes)
        };
        let buffer = Argument::Buffer(vec![0; self.results.len().max(1) * RESULT_STRIDE]);
        let mut arguments: Vec<_> = [buffer].into_iter().chain(arguments.iter().map(scalar)).collect();
        self.program.launch(isleta_clif::HARNESS, &Launch::SINGLE_THREAD, &mut arguments, &Limits::default())?;
        let results = self.results.iter().zip(arguments[0].bytes().chunks(RESULT_STRIDE));
        Ok(results.map(|(&ty, bytes)| DataValue::read_from_slice_le(bytes, ty)).collect())
    }
}

fn trap_code(fault: &FaultKind) -> Option<&str> {
    if let FaultKind::Trap { note: Some(note) } = fault { note.split(' ').next() } else { None }
}

fn is_nan(value: &DataValue) -> bool {
    match value {
        DataValue::F32(float) => float.is_nan(),
        DataValue::F64(float) => float.is_nan(),
        _ => false,
    }
}
