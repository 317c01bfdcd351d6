//! `isleta conform`

mod export;

use std::path::PathBuf;

use clap::Args;
use isleta::{Arch, Conformance, Coverage, Diagnostic, Limits, TargetOp};
use rayon::prelude::*;
use serde_json::{Value, json};

use super::assembler;
use super::device::DeviceOptions;
use super::report::{Failure, Reporter};
use super::{CompilerOptions, files};
use assembler::Answer;
use export::Export;

#[derive(Args)]
pub struct Options {
    /// The files whose operations are checked [default: those of --rules, or else the built-in operations]
    #[arg(value_name = "FILE.isle")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    device: DeviceOptions,
    /// Also write the kernels, their inputs and the expected outputs to this folder
    #[arg(long, value_name = "DIR")]
    export: Option<PathBuf>,
    #[command(flatten)]
    compiler: CompilerOptions,
}

/// What has come of one operation.
struct Finding<'a> {
    op: &'a TargetOp,
    conformance: Conformance,
    /// What ptxas says of its spellings, if it was asked.
    answer: Option<Answer>,
}

pub fn conform(options: &Options, reporter: &mut Reporter) -> Result<(), Failure> {
    reporter.warn_of_idle(options.compiler.linking_words(), "operations");
    let rules = &options.compiler.rules;
    let files = rules.subjects(&options.files)?;
    let loaded = rules.load(&options.files, reporter)?;
    if loaded.declare_terms() {
        return Err("a term language has no PTX operations".to_owned().into());
    }
    let mut ops = loaded.target_ops();
    ops.retain(|op| files.is_empty() || op.user_file().is_some_and(|name| files::is_among(name, &files)));
    if ops.is_empty() {
        return Err("nothing was checked: these files declare no operation that `prints`".to_owned().into());
    }
    let device = options.device.open(Limits::default())?;
    let arch = options.compiler.arch_for(&device)?;
    let inputs = rules.rule_files.iter().chain(&options.files);
    let export = options.export.as_deref().map(|folder| Export::new(folder, inputs)).transpose()?;
    let has_assembler = assembler::is_present();
    let answers = if has_assembler { assemble(&ops, arch, reporter)? } else { vec![None; ops.len()] };

    let attempt = |op: &TargetOp| {
        let experiment = op.experiment(arch, Coverage::Full);
        let entries = export.as_ref().map(|export| export.trials(op, &experiment)).transpose()?;
        Ok((Conformance::of(&experiment, &device), entries.unwrap_or_default()))
    };
    let attempts: Vec<_> = match options.device.gpu {
        true => ops.iter().map(attempt).collect::<Result<_, Failure>>(),
        false => ops.par_iter().with_max_len(1).map(attempt).collect(),
    }?;
    let (outcomes, entries): (Vec<_>, Vec<_>) = attempts.into_iter().unzip();
    if let Some(export) = &export {
        export.index(entries.into_iter().flatten().collect())?;
    }

    // A fault leaves a GPU unusable. The verdicts up to there are still shown.
    let mut findings = Vec::new();
    let ended = ops.iter().zip(outcomes).zip(answers).try_for_each(|((op, outcome), answer)| {
        outcome.map(|conformance| findings.push(Finding { op, conformance, answer }))
    });
    reporter.result(
        || findings.iter().map(Finding::to_line).collect(),
        || json!({ "operations": findings.iter().map(Finding::to_json).collect::<Vec<_>>() }),
    );
    ended.map_err(|error| error.to_string())?;
    if findings.iter().any(Finding::is_failure) {
        return Err(Failure(Vec::new()));
    }
    if !findings.iter().any(Finding::is_checked) {
        let error = Diagnostic::error("nothing was checked: no operation agrees, and none was assembled");
        let help = "with `ptxas` on the path, each spelling is at least assembled";
        return Err(if has_assembler { error } else { error.with_help(help) }.into());
    }
    Ok(())
}

/// What ptxas says of each operation for which a kernel can be written.
fn assemble(ops: &[TargetOp], arch: Arch, reporter: &mut Reporter) -> Result<Vec<Option<Answer>>, Failure> {
    let failure = |error| format!("cannot run ptxas: {error}");
    if let Err(refusal) = assembler::knows(arch).map_err(failure)? {
        reporter.warn(format!("nothing is assembled, since this ptxas does not know {arch}: {refusal}"));
        return Ok(vec![None; ops.len()]);
    }
    let modules: Vec<_> = ops.par_iter().map(|op| op.spellings(arch)).collect();
    let texts: Vec<_> = modules.iter().flatten().map(String::as_str).collect();
    let mut answers = assembler::assemble(&texts, arch).map_err(failure)?.into_iter();
    Ok(modules.iter().map(|module| module.as_ref().and_then(|_| answers.next())).collect())
}

impl Finding<'_> {
    fn is_assembled(&self) -> bool {
        self.answer == Some(Ok(()))
    }

    fn is_failure(&self) -> bool {
        matches!(self.answer, Some(Err(_))) || matches!(self.conformance, Conformance::Differs(_))
    }

    fn is_checked(&self) -> bool {
        self.is_assembled() || matches!(self.conformance, Conformance::Agrees { .. })
    }

    /// The verdict, and the details.
    fn describe(&self) -> (&'static str, String) {
        match &self.conformance {
            _ if let Some(Err(refusal)) = &self.answer => ("refused", format!("ptxas says: {refusal}")),
            Conformance::Agrees { inputs: 1, partly_specified: 0 } => ("agrees", "1 input".to_owned()),
            Conformance::Agrees { inputs, partly_specified: 0 } => ("agrees", format!("{inputs} inputs")),
            Conformance::Agrees { inputs, partly_specified } => {
                ("agrees", format!("{inputs} inputs, {partly_specified} of them with bits left open"))
            }
            Conformance::Differs(difference) => ("differs", difference.clone()),
            Conformance::Unchecked(reason) if self.is_assembled() => {
                ("unchecked", format!("{reason}; it was only assembled"))
            }
            Conformance::Unchecked(reason) => ("unchecked", reason.clone()),
        }
    }

    fn to_line(&self) -> String {
        let (word, detail) = self.describe();
        format!("{word} {}: {detail}\n", self.op.name())
    }

    fn to_json(&self) -> Value {
        let (word, detail) = self.describe();
        json!({ "name": self.op.name(), "verdict": word, "detail": detail, "assembled": self.is_assembled() })
    }
}
