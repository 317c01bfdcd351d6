//! `isleta why-not`, `isleta profile` and `isleta coverage`

use std::fmt::Write;
use std::path::PathBuf;

use clap::Args;
use isleta::inspect::{Gap, Profile, RuleCoverage};
use isleta::{Arch, Diagnostic};
use serde_json::json;

use super::report::{Failure, Reporter};
use super::terms::TermLimits;
use super::{CompilerOptions, files, terms};

#[derive(Args)]
pub struct WhyNotOptions {
    /// The rule, or the family of rules
    rule: String,
    #[command(flatten)]
    input: FileOptions,
}

#[derive(Args)]
pub struct FileOptions {
    /// LLVM IR, CLIF, IR text or terms; `-` is standard input
    file: PathBuf,
    #[command(flatten)]
    compiler: CompilerOptions,
    #[command(flatten)]
    limits: TermLimits,
}

#[derive(Args)]
pub struct CoverageOptions {
    /// Files of LLVM IR, CLIF or IR text, or folders to search for `.ll`, `.clif` and `.ir` files; with none, only the gaps are listed; with a term language, `.terms` files
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    compiler: CompilerOptions,
    #[command(flatten)]
    limits: TermLimits,
}

pub fn why_not(options: &WhyNotOptions, reporter: &mut Reporter) -> Result<(), Failure> {
    let rules = options.input.compiler.load(options.input.limits, reporter)?;
    if rules.declare_terms() {
        return terms::why_not(
            &rules,
            &options.rule,
            options.input.compiler.rules.input,
            &options.input.file,
            reporter,
        );
    }
    let compiler = options.input.compiler.compiler_of(rules);
    let source = options.input.compiler.read(&options.input.file)?;
    let found = compiler.why_not(&options.rule, &source)?;
    let text = || {
        let misses = found.misses.iter().map(|miss| {
            let copy = if miss.rule.name == options.rule { String::new() } else { format!("{}: ", miss.rule.name) };
            format!("{}:{}: {}\n    {copy}{}\n", source.name(), miss.source_line, miss.subject, miss.answer)
        });
        misses.chain(found.absence.iter().map(|absence| format!("{absence}\n"))).collect()
    };
    reporter.result(text, || json!({ "misses": found.misses, "absence": found.absence }));
    found.error.map_or(Ok(()), |error| Err(error.into()))
}

pub fn profile(options: &FileOptions, reporter: &mut Reporter) -> Result<(), Failure> {
    let rules = options.compiler.load(options.limits, reporter)?;
    if rules.declare_terms() {
        return terms::profile(&rules, options.compiler.rules.input, &options.file, reporter);
    }
    let compiler = options.compiler.compiler_of(rules);
    let source = options.compiler.read(&options.file)?;
    let profile = compiler.profile(&source)?;
    reporter.result(|| profile_text(&profile, source.name()), || json!(profile));
    profile.error.map_or(Ok(()), |error| Err(error.into()))
}

fn profile_text(profile: &Profile, file: &str) -> String {
    let mut out = "matched  applied    nodes  time/us  rule\n".to_owned();
    for row in &profile.rules {
        _ = writeln!(
            out,
            "{:7} {:8} {:8} {:8.1}  {}",
            row.matched, row.applied, row.nodes, row.microseconds, row.rule.name
        );
    }
    out += "\ntime/us  stage\n";
    profile.stages.iter().for_each(|stage| _ = writeln!(out, "{:7.1}  {}", stage.microseconds, stage.stage));
    out += if profile.exhaustions.is_empty() { "" } else { "\n" };
    for spent in &profile.exhaustions {
        let rule = spent.rule.as_ref().map_or("matching".to_owned(), ToString::to_string);
        _ = writeln!(
            out,
            "{file}:{}: {rule} used up the budget of {} in `{}`",
            spent.source_line, spent.budget, spent.phase
        );
    }
    out
}

pub fn coverage(options: &CoverageOptions, reporter: &mut Reporter) -> Result<(), Failure> {
    let rules = options.compiler.load(options.limits, reporter)?;
    let is_of_terms = rules.declare_terms();
    if is_of_terms && options.paths.is_empty() {
        return Err(reporter
            .misuse(Diagnostic::error("name the terms to rewrite").with_help("give `.terms` files, or folders")));
    }
    let compiler = options.compiler.compiler_of(rules);
    let (mut coverage, mut faults) = (compiler.coverage(), Vec::new());
    if !options.paths.is_empty() {
        for path in if is_of_terms { files::find_terms } else { files::find_programs }(&options.paths)? {
            if let Err(Failure(diagnostics)) =
                options.compiler.read(&path).and_then(|source| Ok(coverage.add(&source)?))
            {
                faults.extend(diagnostics);
            }
        }
    }
    if !faults.is_empty() && coverage.rules().iter().all(|row| row.matched == 0) {
        return Err(Failure(faults));
    }
    let rules = if options.paths.is_empty() { Vec::new() } else { coverage.rules() };
    let gaps = if is_of_terms { Vec::new() } else { compiler.gaps() };
    let text = || {
        if is_of_terms {
            counts_text(&rules).trim_end().to_owned() + "\n"
        } else {
            counts_text(&rules) + &gaps_text(&gaps)
        }
    };
    reporter.result(text, || json!({ "rules": rules, "gaps": gaps }));
    if faults.is_empty() { Ok(()) } else { Err(Failure(faults)) }
}

fn counts_text(rules: &[&RuleCoverage]) -> String {
    if rules.is_empty() {
        return String::new();
    }
    let mut out = "matched  applied  extracted  rule\n".to_owned();
    for row in rules {
        let extracted = row.extracted.map_or("-".to_owned(), |count| count.to_string());
        _ = writeln!(out, "{:7} {:8} {extracted:>10}  {}", row.matched, row.applied, row.rule.name);
    }
    let count = |test: fn(&RuleCoverage) -> bool| rules.iter().filter(|row| test(row)).count();
    out + &format!(
        "Of {} rules, {} matched and {} were applied. Of the {} rules of phases, {} were extracted.\n\n",
        rules.len(),
        count(|row| row.matched > 0),
        count(|row| row.applied > 0),
        count(|row| row.extracted.is_some()),
        count(|row| row.extracted > Some(0)),
    )
}

/// Operations that lack the same lowerings share an entry.
fn gaps_text(gaps: &[Gap]) -> String {
    let mut out =
        if gaps.is_empty() { "No declared operation lacks a lowering.\n" } else { "No lowering:\n" }.to_owned();
    let are_alike = |a: &Gap, b: &Gap| (&a.types, &a.architectures) == (&b.types, &b.architectures);
    for (index, gap) in gaps.iter().enumerate() {
        if !gaps[..index].iter().any(|earlier| are_alike(earlier, gap)) {
            let names: Vec<_> =
                gaps.iter().filter(|other| are_alike(gap, other)).map(|other| &*other.operation).collect();
            let is_everywhere = gap.architectures.len() == Arch::all().count();
            let architectures =
                if is_everywhere { "every architecture".to_owned() } else { gap.architectures.join(", ") };
            _ = writeln!(out, "{}\n    at {}\n    on {architectures}", names.join(", "), gap.types.join(", "));
        }
    }
    out
}
