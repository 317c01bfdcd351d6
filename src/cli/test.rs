//! `isleta test`

use std::collections::BTreeSet;
use std::fmt::Write;
use std::path::{Path, PathBuf};

use clap::Args;
use isleta::{Compiler, Outcome, TestReport};
use serde_json::json;

use super::report::{Failure, Reporter};
use super::{CompilerOptions, files};

#[derive(Args)]
pub struct Options {
    /// CLIF files, or folders to search for `.clif` files
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Keep the PTX of each tested function in this folder
    #[arg(long, value_name = "DIR")]
    keep_ptx: Option<PathBuf>,
    #[command(flatten)]
    compiler: CompilerOptions,
}

pub fn test(options: &Options, reporter: &mut Reporter) -> Result<(), Failure> {
    let compiler = options.compiler.compiler(reporter)?;
    let mut paths = Vec::new();
    options.paths.iter().try_for_each(|path| files::find(path, "clif", &mut paths))?;
    if paths.is_empty() {
        return Err("there is no `.clif` file to test".to_owned().into());
    }
    options.keep_ptx.iter().try_for_each(|folder| files::create_folder(folder))?;

    let (mut passed, mut failed, mut skipped) = (0, 0, 0);
    let (mut entries, mut applied_rules) = (Vec::new(), BTreeSet::new());
    for (index, path) in paths.iter().enumerate() {
        let report = match test_file(&compiler, path) {
            Ok(report) => report,
            Err(Failure(diagnostics)) => {
                reporter.diagnose(&diagnostics);
                failed += 1;
                continue;
            }
        };
        if let Some(folder) = &options.keep_ptx {
            let stem = path.file_stem().unwrap_or_default().to_string_lossy();
            for (number, module) in report.modules.iter().enumerate() {
                files::write(&folder.join(format!("{index}-{stem}-{number}.ptx")), module.text().as_bytes())?;
            }
        }
        let mut text = String::new();
        // The lines of a skipped function share their reason.
        for checks in report.checks.chunk_by(|a, b| matches!(a.outcome, Outcome::Skipped(_)) && a.outcome == b.outcome)
        {
            let (count, status, reason) = match &checks[0].outcome {
                Outcome::Passed => (&mut passed, "passed", None),
                Outcome::Failed(reason) => (&mut failed, "failed", Some(reason)),
                Outcome::Skipped(reason) => (&mut skipped, "skipped", Some(reason)),
            };
            *count += checks.len();
            let file = path.to_string_lossy();
            entries.extend(
                checks
                    .iter()
                    .map(|check| json!({ "file": file, "line": check.line, "status": status, "reason": reason })),
            );
            if let Some(reason) = reason {
                let more =
                    if checks.len() > 1 { format!(" (and {} more lines)", checks.len() - 1) } else { String::new() };
                _ = writeln!(text, "{status} {file}:{}{more}: {reason}", checks[0].line);
            }
        }
        applied_rules.extend(report.applied_rules);
        reporter.result(|| text, || json!({}));
    }
    reporter.result(
        || format!("{passed} passed, {failed} failed, {skipped} skipped\n"),
        || json!({ "passed": passed, "failed": failed, "skipped": skipped, "checks": entries, "applied_rules": applied_rules }),
    );
    if failed == 0 { Ok(()) } else { Err(Failure(Vec::new())) }
}

fn test_file(compiler: &Compiler, path: &Path) -> Result<TestReport, Failure> {
    Ok(compiler.test(&files::read_source(path)?)?)
}
