//! `isleta verify`

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::Args;
use indicatif::ProgressBar;
use isleta::{Arch, Conformance, Coverage, Device, Diagnostic, Obligation, Rules, Solver, Verdict};
use isleta_dsl::suggestion;
use isleta_verify::NO_SOLVER;
use rayon::prelude::*;
use serde_json::{Value, json};

use super::report::{Failure, Reporter};
use super::{RuleOptions, files};

/// File systems allow a name 255 bytes.
const MAX_NAME_LETTERS: usize = 200;

pub const SOLVER_HELP: &str = "put z3 or bitwuzla on the path; `pip install z3-solver` has z3";

#[derive(Args)]
pub struct Options {
    /// The files or folders whose rules are verified [default: those of --rules, or else of --cranelift, or else the built-in rules]
    #[arg(value_name = "FILE.isle")]
    files: Vec<PathBuf>,
    /// Verify only this rule, or all copies that a family made of it; may be repeated
    #[arg(long, value_name = "RULE")]
    only: Vec<String>,
    /// Fail on a rule that is only tested
    #[arg(long)]
    require_proof: bool,
    /// About how many seconds the solver may spend on one question
    #[arg(long, value_name = "SECONDS", default_value_t = 10, value_parser = clap::value_parser!(u32).range(1..))]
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
    let wanted = choose(options, &rules, &files)?;
    if wanted.is_empty() {
        reporter.warn("there is no rule of a phase to verify");
    }
    let wanted: Vec<_> = wanted.into_iter().skip(options.shard.0 - 1).step_by(options.shard.1).collect();

    let mut solver = Solver::find(Duration::from_secs(options.timeout.into()));
    if let Some(folder) = cache_folder().filter(|_| !options.no_cache) {
        solver = solver.map(|solver| solver.with_cache(folder));
    }
    let progress = ProgressBar::new(wanted.len() as u64);
    let verify = |obligation: &Obligation<'_>| obligation.verify(solver.as_ref());
    let verdicts: Vec<_> = wanted.par_iter().with_max_len(1).map(verify).inspect(|_| progress.inc(1)).collect();
    progress.finish_and_clear();

    let results = || wanted.iter().zip(&verdicts);
    reporter
        .result(|| results().map(to_line).collect(), || json!({ "rules": results().map(to_json).collect::<Vec<_>>() }));
    let lacks_solver = |verdict| describe(verdict).1.is_some_and(|detail| detail.contains(NO_SOLVER));
    if verdicts.iter().any(lacks_solver) {
        let warning = Diagnostic::warning("there is no solver, so most rules can only be tested");
        reporter.diagnose(&[warning.with_help(SOLVER_HELP)]);
    }
    if let Some(folder) = &options.save {
        save(folder, results(), &[files, options.rules.subjects(&[])?].concat(), reporter)?;
    }
    let mut errors = check_spellings(&rules, &wanted, reporter)?;
    let tested = verdicts.iter().filter(|verdict| matches!(verdict, Verdict::Tested(_))).count();
    if options.require_proof && tested > 0 {
        errors.push(Diagnostic::error(format!("`--require-proof` is set, and {tested} of the rules are only tested")));
    }
    let is_sound = |verdict| matches!(verdict, &Verdict::Proved | &Verdict::Tested(_));
    if errors.is_empty() && verdicts.iter().all(is_sound) { Ok(()) } else { Err(Failure(errors)) }
}

/// What the command is about. `--only` reaches beyond the files unless they are named.
fn choose<'a>(options: &Options, rules: &'a Rules, files: &[PathBuf]) -> Result<Vec<Obligation<'a>>, Failure> {
    let is_subject = |obligation: &Obligation<'_>| match files.is_empty() {
        _ if options.files.is_empty() && !options.only.is_empty() => true,
        true => options.rules.cranelift.is_none() || !obligation.is_builtin(),
        false => !obligation.is_builtin() && files::is_among(obligation.file(), files),
    };
    let is_picked = |obligation: &Obligation<'_>| {
        options.only.is_empty() || options.only.iter().any(|name| obligation.is_called(name))
    };
    let wanted = rules.obligations(|obligation| is_picked(obligation) && is_subject(obligation));
    match options.only.iter().find(|name| !wanted.iter().any(|obligation| obligation.is_called(name))) {
        None => Ok(wanted),
        Some(name) => {
            let all = rules.obligations(is_subject);
            let mut error = Diagnostic::error(format!("there is no rule `{name}` to verify"));
            error.help = suggestion(name, all.iter().map(Obligation::name));
            Err(error.into())
        }
    }
}

/// A proof is about what operations declare. This holds a user's own instructions to that, as `conform` does, and gives
/// an error for each that differs.
fn check_spellings(
    rules: &Rules,
    wanted: &[Obligation<'_>],
    reporter: &mut Reporter,
) -> Result<Vec<Diagnostic>, Failure> {
    let trusted: HashSet<_> = wanted.iter().flat_map(Obligation::trusted_ops).collect();
    let (ops, mut errors) = (if trusted.is_empty() { Vec::new() } else { rules.target_ops() }, Vec::new());
    for op in ops.iter().filter(|op| trusted.contains(op.name())) {
        let (experiment, name) = (op.experiment(Arch::all().last().unwrap_or_default(), Coverage::Full), op.name());
        match Conformance::of(&experiment, &Device::simulator()).map_err(|error| error.to_string())? {
            Conformance::Agrees { .. } => {}
            Conformance::Differs(how) => {
                let error = Diagnostic::error(format!("`{name}` does not do what it declares: {how}"));
                errors.push(error.with_help("no verdict that rests on it counts; mend its meaning or its spelling"));
            }
            Conformance::Unchecked(reason) => {
                reporter.warn(format!("the verdicts trust that `{name}` does what it declares, since {reason}"));
            }
        }
    }
    Ok(errors)
}

fn save<'a>(
    folder: &Path,
    results: impl Iterator<Item = (&'a Obligation<'a>, &'a Verdict)>,
    inputs: &[PathBuf],
    reporter: &mut Reporter,
) -> Result<(), Failure> {
    let mut taken = HashSet::new();
    for (rule, verdict) in results {
        let Verdict::Wrong(found) = verdict else { continue };
        let warning = match rule.regression_test(found) {
            Ok(test) => {
                let path = folder.join(file_name(rule.name(), "ir", &mut taken));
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
pub fn file_name(rule: &str, extension: &str, taken: &mut HashSet<String>) -> String {
    let is_safe = |index, letter: char| letter.is_ascii_alphanumeric() || (index > 0 && ".-".contains(letter));
    let letters = rule.chars().take(MAX_NAME_LETTERS).enumerate();
    let stem: String = letters.map(|(index, letter)| if is_safe(index, letter) { letter } else { '_' }).collect();
    let (mut name, mut copies) = (format!("{stem}.{extension}"), 1);
    while !taken.insert(name.to_ascii_lowercase()) {
        copies += 1;
        name = format!("{stem}-{copies}.{extension}");
    }
    name
}

pub fn describe(verdict: &Verdict) -> (&'static str, Option<String>) {
    match verdict {
        Verdict::Proved => ("proved", None),
        Verdict::Tested(reason) if reason.contains("ran out of") => {
            ("tested", Some(format!("{reason}; a longer `--timeout` may prove more")))
        }
        Verdict::Tested(reason) => ("tested", Some(reason.clone())),
        Verdict::Wrong(counterexample) => ("wrong", Some(counterexample.to_string())),
        Verdict::Vacuous => ("vacuous", Some("no input meets its pattern and its guards".into())),
        Verdict::Unknown(reason) => ("unknown", Some(reason.clone())),
    }
}

fn to_line((rule, verdict): (&Obligation<'_>, &Verdict)) -> String {
    match describe(verdict) {
        (word, None) => format!("{word} {}\n", rule.name()),
        (word, Some(detail)) => format!("{word} {} ({}:{}): {detail}\n", rule.name(), rule.file(), rule.line()),
    }
}

fn to_json((rule, verdict): (&Obligation<'_>, &Verdict)) -> Value {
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
