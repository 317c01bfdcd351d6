//! `isleta discover`

use std::fmt::Write;
use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use indicatif::ProgressBar;
use isleta::{Diagnostic, Discovered, Discoverer, Discovery, Solver};
use serde_json::json;

use super::report::{Failure, Reporter};
use super::{CompilerOptions, files, verify};

#[derive(Args)]
pub struct Options {
    /// Files of LLVM IR, CLIF or IR text, or folders to search for `.ll`, `.clif` and `.ir` files
    #[arg(required_unless_present = "generalize", value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Widen this rule to other constants and types, instead of looking for new ones
    #[arg(long, value_name = "RULE")]
    generalize: Option<String>,
    /// How many expressions to examine after simplify, and again after lower; those that run most often come first
    #[arg(long, value_name = "N", default_value_t = 2000, conflicts_with = "generalize")]
    budget: usize,
    /// About how many seconds the solver may spend on one question
    #[arg(long, value_name = "SECONDS", default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..))]
    timeout: u32,
    /// Write the rules to this file instead of standard output
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    /// Write their tests to this file of IR text, instead of into comments
    #[arg(long, value_name = "OUT")]
    tests: Option<PathBuf>,
    #[command(flatten)]
    compiler: CompilerOptions,
}

fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

fn entry(rule: &Discovered, shows_test: bool) -> String {
    let (comment, form) = rule.text.split_once('\n').unwrap_or_default();
    let mut text = format!("{comment}\n");
    if let Some((file, line)) = &rule.first {
        let file = file.replace(char::is_control, " ");
        _ = writeln!(text, ";; It saves {} at {}, such as {file}:{line}.", rule.saving, counted(rule.places, "place"));
    }
    text += form;
    for line in rule.test.lines().filter(|_| shows_test) {
        _ = writeln!(text, ";; {line}");
    }
    text
}

fn rule_file(discovery: &Discovery, shows_tests: bool) -> String {
    let Discovery { rules, declarations, examined, left, unproved, .. } = discovery;
    let mut head =
        format!(";; {} from {}", counted(rules.len() as u64, "proved rule"), counted(*examined as u64, "expression"));
    if *unproved > 0 {
        _ = write!(head, "; {} found no rule", counted(*unproved as u64, "rewrite"));
    }
    if *left > 0 {
        _ = write!(head, "; a larger `--budget` would examine up to {left} more");
    }
    let parts =
        [head + ".\n", declarations.clone()].into_iter().chain(rules.iter().map(|rule| entry(rule, shows_tests)));
    parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n")
}

pub fn discover(options: &Options, reporter: &mut Reporter) -> Result<(), Failure> {
    let compiler = options.compiler.compiler(reporter)?;
    let paths = if options.paths.is_empty() { Vec::new() } else { files::find_programs(&options.paths)? };
    let programs = paths.iter().map(|path| options.compiler.read(path)).collect::<Result<Vec<_>, _>>()?;
    let output = options.output.as_ref().filter(|path| path.as_os_str() != "-");
    output.into_iter().chain(&options.tests).try_for_each(|path| options.compiler.check_apart(path, &paths))?;
    let is_shared = |tests: &PathBuf| {
        tests.as_os_str() == "-" || output.is_some_and(|rules| files::identity(rules) == files::identity(tests))
    };
    if options.tests.as_ref().is_some_and(is_shared) {
        return Err(reporter.misuse(Diagnostic::error("the tests need a file of their own")));
    }
    let Some(solver) = Solver::find(Duration::from_secs(options.timeout.into())) else {
        return Err(Diagnostic::error("there is no solver to prove rules with").with_help(verify::SOLVER_HELP).into());
    };
    let discoverer = Discoverer::new(&compiler, verify::cache_folder().into_iter().fold(solver, Solver::with_cache));
    let bar = ProgressBar::no_length();
    let progress = |done: usize, total: usize| {
        bar.set_length(total as u64);
        bar.set_position(done as u64);
    };
    let discovery = match &options.generalize {
        Some(rule) => discoverer.generalize(rule, &programs)?,
        None => discoverer.discover(&programs, options.budget, &progress),
    };
    bar.finish_and_clear();
    if discovery.examined == 0 && !discovery.faults.is_empty() {
        return Err(Failure(discovery.faults));
    }
    let text = rule_file(&discovery, options.tests.is_none());
    options.tests.iter().try_for_each(|path| files::write(path, Discovery::tests_of(&discovery.rules).as_bytes()))?;
    output.iter().try_for_each(|path| files::write(path, text.as_bytes()))?;
    let rules = discovery.rules.iter().map(|rule| {
        json!({ "name": rule.name, "phase": rule.phase, "text": rule.text, "test": rule.test, "saving": rule.saving, "places": rule.places })
    });
    let Discovery { examined, left, unproved, .. } = discovery;
    let object = || json!({ "file": text, "rules": rules.collect::<Vec<_>>(), "examined": examined, "left": left, "unproved": unproved });
    reporter.result(|| if output.is_some() { String::new() } else { text.clone() }, object);
    if discovery.faults.is_empty() { Ok(()) } else { Err(Failure(discovery.faults)) }
}
