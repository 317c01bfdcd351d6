//! `isleta fuzz`

mod own;
mod terms;

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fmt::Write;
use std::path::PathBuf;

use clap::Args;
use indicatif::ProgressBar;
use isleta::terms::RuleName;
use isleta::{Agreement, Compiler, Device, Diagnostic, Finding, Fuzzer, Limits, Obligation, Rules, Verdict};
use rayon::prelude::*;
use serde_json::{Value, json};

use super::device::DeviceOptions;
use super::report::{Failure, Reporter};
use super::terms::TermLimits;
use super::{CompilerOptions, files};

/// Programs are tried this many at a time on all cores, and mismatches are then looked into in order.
const BATCH: u64 = 64;

#[derive(Args)]
pub struct Options {
    /// Your own programs, to try on random inputs: files of LLVM IR, CLIF or IR text, or folders [default: random programs]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// How many inputs to try on each function of those [default: 100]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    inputs: Option<u32>,
    /// How many programs or terms to try [default: 1000 programs, or 10000 terms]
    #[arg(long, value_name = "N", conflicts_with = "paths")]
    programs: Option<u64>,
    /// The seed of the inputs, or of the first program, which the others follow
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// The folder for the tests that show a mismatch
    #[arg(long, value_name = "DIR", default_value = "fuzz-findings")]
    out: PathBuf,
    #[command(flatten)]
    device: DeviceOptions,
    #[command(flatten)]
    compiler: CompilerOptions,
    #[command(flatten)]
    limits: TermLimits,
}

thread_local! {
    /// This thread's fuzzer, and how many mismatches had been found when it was made.
    static FUZZER: RefCell<Option<(usize, Fuzzer)>> = const { RefCell::new(None) };
}

fn with_fuzzer<T>(compiler: &Compiler, device: &Device, mismatches: usize, work: impl FnOnce(&Fuzzer) -> T) -> T {
    FUZZER.with_borrow_mut(|cached| {
        cached.take_if(|(made_at, _)| *made_at != mismatches);
        work(&cached.get_or_insert_with(|| (mismatches, Fuzzer::new(compiler).on(device.clone()))).1)
    })
}

pub fn fuzz(options: &Options, reporter: &mut Reporter) -> Result<(), Failure> {
    let mut rules = options.compiler.load(options.limits, reporter)?;
    if !options.paths.is_empty() {
        return own::fuzz(options, rules, reporter);
    }
    reporter.warn_of_idle(Vec::from_iter(options.inputs.map(|_| "--inputs".to_owned())), "what is drawn at random");
    if rules.declare_terms() {
        reporter.warn_of_idle(options.device.words(), "terms");
        let words = [options.compiler.words(), options.limits.words()].concat();
        return terms::fuzz(
            rules,
            (options.seed, options.programs.unwrap_or(10_000)),
            (&options.out, &words),
            reporter,
        );
    }
    reporter.warn_of_idle(options.compiler.linking_words(), "random programs");
    check_conventions(&rules)?;
    let programs = options.programs.unwrap_or(1000);
    let device = options.device.open(Limits::default())?;
    let (progress, mut findings) = (ProgressBar::new(programs), Vec::new());
    let (mut tried, mut skipped, mut can_go_on) = (0, 0, true);
    let (mut applied, mut declared) = (BTreeSet::new(), BTreeSet::new());
    while tried < programs && can_go_on {
        let (compiler, found) = (options.compiler.compiler_of(rules.clone()), findings.len());
        let seeds: Vec<_> =
            (tried..programs).take(BATCH as usize).map(|index| options.seed.wrapping_add(index)).collect();
        let trial = |&seed: &u64| {
            let mut names = BTreeSet::new();
            let trial = |fuzzer: &Fuzzer| (fuzzer.trial_noting(seed, &mut names), fuzzer.declared_operations());
            (with_fuzzer(&compiler, &device, found, trial), names)
        };
        let trials: Vec<_> = seeds.par_iter().map(trial).collect();
        for (seed, ((trial, operations), names)) in seeds.into_iter().zip(trials) {
            applied.extend(names);
            declared.extend(operations);
            (tried, skipped) = (tried + 1, skipped + u64::from(trial == Agreement::Skipped));
            if trial != Agreement::Differed {
                continue;
            }
            let finding = with_fuzzer(&compiler, &device, found, |fuzzer| fuzzer.investigate(seed));
            let finding = finding.ok_or_else(|| format!("the mismatch of seed {seed} does not repeat"))?;
            let entry = progress.suspend(|| report(options, seed, &finding, reporter))?;
            findings.push(entry);
            applied.extend(finding.culprits.iter().map(|(rule, _)| rule.name.clone()));
            // Without the rule that is to blame, the search can go on for others.
            let is_sure = finding.culprits.len() == 1 || finding.culprits.iter().any(|culprit| culprit.1.is_some());
            can_go_on = is_sure && finding.culprits.iter().all(|(rule, _)| rules.disable(&rule.name).is_ok());
            break;
        }
        progress.set_position(tried);
    }
    progress.finish_and_clear();
    reporter.warn_of_declared(&declared);
    let mut unapplied = Fuzzer::new(&Compiler::with_rules(rules)).user_rules();
    unapplied.retain(|rule| !applied.contains(&rule.name));
    let untested = never_applied(&unapplied);
    reporter.result(
        || format!("{untested}{tried} programs, {} mismatches, {skipped} skipped\n", findings.len()),
        || json!({ "programs": tried, "skipped": skipped, "mismatches": findings, "never_applied": unapplied }),
    );
    match findings.len() {
        0 if tried > 0 && skipped == tried => Err("these rules compile none of the programs".to_owned().into()),
        0 => Ok(()),
        _ => Err(Failure(Vec::new())),
    }
}

/// A line for each rule that a run has not tested.
fn never_applied(rules: &[RuleName]) -> String {
    rules.iter().map(|rule| format!("never applied: {rule}\n")).collect()
}

/// Random programs pass no aggregates, so a user's calling convention is tried on sample signatures first.
fn check_conventions(rules: &Rules) -> Result<(), Failure> {
    let refute = |rule: Obligation<'_>| {
        let Verdict::Wrong(found) = rule.verify(None) else { return None };
        Some(Diagnostic::error(format!("rule `{}` ({}:{}) is wrong: {found}", rule.name(), rule.file(), rule.line())))
    };
    let conventions = rules.obligations(|rule| !rule.is_builtin() && rule.is_of_convention());
    let errors: Vec<_> = conventions.into_iter().filter_map(refute).collect();
    if errors.is_empty() { Ok(()) } else { Err(Failure(errors)) }
}

/// A word as a POSIX shell reads it, on one line.
fn quoted(word: &str) -> String {
    let is_plain = word.chars().all(|c| c.is_alphanumeric() || "_-./:=".contains(c));
    if is_plain { word.to_owned() } else { format!("'{}'", word.replace('\'', r"'\''").replace(['\n', '\r'], " ")) }
}

/// The command that runs a test, with these arguments.
fn replay_line(words: &[String]) -> String {
    words.iter().fold("isleta test".to_owned(), |line, word| format!("{line} {}", quoted(word)))
}

/// Writes the test and says what was found.
fn report(options: &Options, seed: u64, finding: &Finding, reporter: &mut Reporter) -> Result<Value, Failure> {
    let [test, costs] = ["clif", "isle"].map(|extension| options.out.join(format!("seed-{seed}.{extension}")));
    let mut words = [vec![test.display().to_string()], options.compiler.words(), options.device.words()].concat();
    words.extend((!finding.costs.is_empty()).then(|| format!("--rules={}", costs.display())));
    words.extend(finding.disabled.iter().map(|rule| format!("--disable={rule}")));
    let replay = replay_line(&words);

    files::create_folder(&options.out)?;
    if !finding.costs.is_empty() {
        files::check_apart(&costs, options.compiler.rules.subjects(&[])?.iter().map(PathBuf::as_path))?;
        files::write(&costs, finding.costs.as_bytes())?;
    }
    // The command follows a word of its own, so that no name in it can make the comment a claim.
    files::write(&test, format!("; Replay with: {replay}\n\n{}", finding.test).as_bytes())?;

    let mut text = format!("seed {seed}: {}\n", finding.fault);
    for (rule, counterexample) in &finding.culprits {
        _ = match counterexample {
            Some(counterexample) => writeln!(text, "    wrong {rule}: {counterexample}"),
            None => writeln!(text, "    suspect {rule}: the test passes without it"),
        };
    }
    if finding.culprits.is_empty() {
        text += "    no single rule is to blame: look at a pass, a spelling or the simulator\n";
    }
    reporter.result(|| format!("{text}    {replay}\n"), || json!({}));
    let culprits =
        finding.culprits.iter().map(|(rule, counterexample)| json!({ "rule": rule, "counterexample": counterexample }));
    Ok(
        json!({ "seed": seed, "fault": finding.fault, "culprits": culprits.collect::<Vec<_>>(), "test": test.to_string_lossy(), "replay": replay }),
    )
}
