//! `isleta verify`

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::Args;
use indicatif::ProgressBar;
use isleta::{Diagnostic, PhaseRule, Solver, Verdict};
use rayon::prelude::*;
use serde_json::{Value, json};

use super::report::{Failure, Reporter};
use super::{RuleOptions, files};

/// File systems allow a name 255 bytes.
const MAX_NAME_LETTERS: usize = 200;

#[derive(Args)]
pub struct Options {
    /// The files or folders whose rules are verified [default: those of --rules, or else of --cranelift, or else the built-in rules]
    #[arg(value_name = "FILE.isle")]
    files: Vec<PathBuf>,
    /// The seconds that the solver may spend on one question
    #[arg(long, value_name = "SECONDS", default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..))]
    timeout: u32,
    /// Verify only the I-th of every N rules, counting from 1
    #[arg(long, value_name = "I/N", default_value = "1/1", value_parser = shard)]
    shard: (usize, usize),
    /// Neither use nor keep the solver's earlier answers
    #[arg(long)]
    no_cache: bool,
    /// Save each counterexample as a test, DIR/RULE.ir
    #[arg(long, value_name = "DIR")]
    save: Option<PathBuf>,
    #[command(flatten)]
    rules: RuleOptions,
}

fn shard(text: &str) -> Result<(usize, usize), &'static str> {
    let numbers = text.split_once('/').and_then(|(index, count)| index.parse().ok().zip(count.parse().ok()));
    numbers.filter(|(index, count)| (1..=*count).contains(index)).ok_or("expected I/N, with I from 1 to N")
}

pub fn cache_folder() -> Option<PathBuf> {
    Some(files::cache_folder()?.join("verify"))
}

pub fn verify(options: &Options, reporter: &mut Reporter) -> Result<(), Failure> {
    let rules = options.rules.load(&options.files, reporter)?;
    let files = options.rules.subjects(&options.files)?;
    let is_wanted = |rule: &PhaseRule<'_>| match files.is_empty() {
        true => options.rules.cranelift.is_none() || !rule.is_builtin(),
        false => !rule.is_builtin() && files::is_among(rule.file(), &files),
    };
    let mut wanted = rules.phase_rules().into_iter().filter(is_wanted).peekable();
    if wanted.peek().is_none() {
        reporter.warn("there is no rule of a phase to verify");
    }
    let wanted: Vec<_> = wanted.skip(options.shard.0 - 1).step_by(options.shard.1).collect();

    let mut solver = Solver::find(Duration::from_secs(options.timeout.into()));
    if let Some(folder) = cache_folder().filter(|_| !options.no_cache) {
        solver = solver.map(|solver| solver.with_cache(folder));
    }
    if solver.is_none() {
        let warning = Diagnostic::warning("there is no solver, so most rules can only be tested");
        reporter.diagnose(&[warning.with_help("put z3 or bitwuzla on the path; `pip install z3-solver` has z3")]);
    }
    let progress = ProgressBar::new(wanted.len() as u64);
    let verify = |rule: &PhaseRule<'_>| rule.verify(solver.as_ref());
    let verdicts: Vec<_> = wanted.par_iter().with_max_len(1).map(verify).inspect(|_| progress.inc(1)).collect();
    progress.finish_and_clear();

    let results = || wanted.iter().zip(&verdicts);
    reporter
        .result(|| results().map(to_line).collect(), || json!({ "rules": results().map(to_json).collect::<Vec<_>>() }));
    if let Some(folder) = &options.save {
        save(folder, results(), &[files, options.rules.subjects(&[])?].concat(), reporter)?;
    }
    let is_sound = |verdict| matches!(verdict, &Verdict::Proved | &Verdict::Tested(_));
    if verdicts.iter().all(is_sound) { Ok(()) } else { Err(Failure(Vec::new())) }
}

fn save<'a>(
    folder: &Path,
    results: impl Iterator<Item = (&'a PhaseRule<'a>, &'a Verdict)>,
    inputs: &[PathBuf],
    reporter: &mut Reporter,
) -> Result<(), Failure> {
    let mut taken = HashSet::new();
    for (rule, verdict) in results {
        let Verdict::Wrong(found) = verdict else { continue };
        let warning = match rule.regression_test(found) {
            Ok(test) => {
                let path = folder.join(file_name(rule.name(), &mut taken));
                files::check_apart(&path, inputs.iter().map(PathBuf::as_path))?;
                files::create_folder(folder)?;
                files::write(&path, test.text.as_bytes())?;
                test.caveat.map(|caveat| format!("{} is saved, but {caveat}", path.display()))
            }
            Err(reason) => Some(format!("no test is saved for `{}`: {reason}", rule.name())),
        };
        reporter.diagnose(warning.map(Diagnostic::warning).as_slice());
    }
    Ok(())
}

/// A name that stays in its folder, and differs from those taken even where case does not count.
fn file_name(rule: &str, taken: &mut HashSet<String>) -> String {
    let is_safe = |index, letter: char| letter.is_ascii_alphanumeric() || (index > 0 && ".-".contains(letter));
    let letters = rule.chars().take(MAX_NAME_LETTERS).enumerate();
    let stem: String = letters.map(|(index, letter)| if is_safe(index, letter) { letter } else { '_' }).collect();
    let (mut name, mut copies) = (format!("{stem}.ir"), 1);
    while !taken.insert(name.to_ascii_lowercase()) {
        copies += 1;
        name = format!("{stem}-{copies}.ir");
    }
    name
}

pub fn describe(verdict: &Verdict) -> (&'static str, Option<String>) {
    match verdict {
        Verdict::Proved => ("proved", None),
        Verdict::Tested(reason) if reason.contains("ran out of time") => {
            ("tested", Some(format!("{reason}; another `--timeout` or `--no-cache` asks again")))
        }
        Verdict::Tested(reason) => ("tested", Some(reason.clone())),
        Verdict::Wrong(counterexample) => ("wrong", Some(counterexample.to_string())),
        Verdict::Vacuous => ("vacuous", Some("no input meets its pattern and its guards".into())),
        Verdict::Unknown(reason) => ("unknown", Some(reason.clone())),
    }
}

fn to_line((rule, verdict): (&PhaseRule<'_>, &Verdict)) -> String {
    match describe(verdict) {
        (word, None) => format!("{word} {}\n", rule.name()),
        (word, Some(detail)) => format!("{word} {} ({}:{}): {detail}\n", rule.name(), rule.file(), rule.line()),
    }
}

fn to_json((rule, verdict): (&PhaseRule<'_>, &Verdict)) -> Value {
    let (word, detail) = describe(verdict);
    let mut entry =
        json!({ "name": rule.name(), "file": rule.file(), "line": rule.line(), "verdict": word, "detail": detail });
    if let Verdict::Wrong(found) = verdict {
        let inputs: serde_json::Map<_, _> =
            found.inputs.iter().map(|(name, value)| (name.clone(), json!(value))).collect();
        entry["counterexample"] = json!({ "inputs": inputs, "original": found.original, "result": found.result });
    }
    entry
}
