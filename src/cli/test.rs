//! `isleta test`

use std::collections::BTreeSet;
use std::fmt::Write;
use std::path::PathBuf;
use std::{env, fs};

use clap::Args;
use isleta::{Argument, Check, Outcome, Replay};
use serde_json::{Value, json};

use super::device::{DeviceOptions, SimulatorOptions};
use super::report::{Failure, Reporter};
use super::terms::TermLimits;
use super::{CompilerOptions, files};

#[derive(Args)]
pub struct Options {
    /// Files of LLVM IR, CLIF or IR text, or folders to search for `.ll`, `.clif` and `.ir` files; with a term language, `.terms` files
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    device: DeviceOptions,
    /// Keep the PTX of each tested function in this folder, and the launches in its `launches.json`
    #[arg(long, value_name = "DIR")]
    keep_ptx: Option<PathBuf>,
    /// Accept every new or changed snapshot
    #[arg(long)]
    bless: bool,
    #[command(flatten)]
    simulator: SimulatorOptions,
    #[command(flatten)]
    compiler: CompilerOptions,
    #[command(flatten)]
    limits: TermLimits,
}

pub fn test(options: &Options, reporter: &mut Reporter) -> Result<(), Failure> {
    let rules = options.compiler.load(options.limits, reporter)?;
    let paths =
        if rules.declare_terms() { files::find_terms(&options.paths) } else { files::find_programs(&options.paths) }?;
    let device = options.device.open(options.simulator.limits())?;
    let compiler = options.compiler.compiler_of(rules).for_arch(options.compiler.arch_for(&device)?);
    options.keep_ptx.iter().try_for_each(|folder| files::create_folder(folder))?;

    let (mut passed, mut failed, mut skipped) = (0, 0, 0);
    let (mut entries, mut launches, mut applied_rules) = (Vec::new(), Vec::new(), BTreeSet::new());
    let mut declared = BTreeSet::new();
    for (index, path) in paths.iter().enumerate() {
        let mut report = match options.compiler.read(path).and_then(|source| Ok(compiler.test_on(&source, &device)?)) {
            Ok(report) => report,
            Err(Failure(diagnostics)) => {
                reporter.diagnose(&diagnostics);
                failed += 1;
                continue;
            }
        };
        if let Some(folder) = &options.keep_ptx {
            let stem = path.file_stem().unwrap_or_default().to_string_lossy();
            let name = |number| format!("{index}-{stem}-{number}.ptx");
            for (number, module) in report.modules.iter().enumerate() {
                files::write(&folder.join(name(number)), module.text().as_bytes())?;
            }
            for (line, replay) in report.checks.iter().filter_map(|check| Some((check.line, check.replay.as_ref()?))) {
                launches.push(launch_json(&format!("{}:{line}", path.display()), &name(replay.module), replay));
            }
        }
        report.checks.iter_mut().try_for_each(|check| keep_snapshot(check, options.bless))?;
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
        declared.extend(report.declared_operations);
        reporter.result(|| text, || json!({}));
    }
    reporter.warn_of_declared(&declared);
    if passed + failed + skipped == 0 {
        reporter.warn("these files make no claim");
    }
    if let Some(folder) = &options.keep_ptx {
        let file = folder.join("launches.json");
        files::check_apart(&file, paths.iter().chain(&options.compiler.rules.rule_files).map(PathBuf::as_path))?;
        files::write(&file, json!({ "launches": launches }).to_string().as_bytes())?;
    }
    reporter.result(
        || format!("{passed} passed, {failed} failed, {skipped} skipped\n"),
        || json!({ "passed": passed, "failed": failed, "skipped": skipped, "checks": entries, "applied_rules": applied_rules }),
    );
    if failed == 0 { Ok(()) } else { Err(Failure(Vec::new())) }
}

/// A snapshot that differs is accepted, or else left beside the old one for `cargo insta review`, as insta does.
fn keep_snapshot(check: &mut Check, is_blessed: bool) -> Result<(), Failure> {
    let Some(snapshot) = &check.snapshot else { return Ok(()) };
    let pending = snapshot.path.with_added_extension("new");
    let is_read_only = env::var_os("INSTA_UPDATE").is_some_and(|mode| mode == "no");
    if check.outcome != Outcome::Passed && (is_blessed || !is_read_only) {
        let folder = snapshot.path.parent().into_iter().try_for_each(files::create_folder);
        let target = if is_blessed { &snapshot.path } else { &pending };
        // The check has failed anyway, and its diff says as much as the file would.
        folder
            .and_then(|()| files::write(target, snapshot.file.as_bytes()))
            .or_else(|failure| if is_blessed { Err(failure) } else { Ok(()) })?;
    }
    if is_blessed {
        check.outcome = Outcome::Passed;
    }
    if check.outcome == Outcome::Passed && pending.is_file() {
        fs::remove_file(&pending).map_err(|error| files::cannot("remove", &pending, error))?;
    }
    Ok(())
}

fn launch_json(claim: &str, ptx: &str, replay: &Replay) -> Value {
    let hex = |bytes: &[u8]| bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>();
    let arguments = replay.arguments.iter().map(|argument| match argument {
        Argument::Buffer(bytes) => json!({ "buffer": hex(bytes) }),
        Argument::Within { buffer, offset } => json!({ "within": buffer, "offset": offset }),
        scalar => json!({ "scalar": hex(scalar.bytes()) }),
    });
    let expected = replay.expected.iter().map(|part| {
        json!({ "argument": part.argument, "offset": part.offset, "bytes": hex(&part.bytes), "any_nan": part.is_any_nan })
    });
    json!({
        "claim": claim, "ptx": ptx, "kernel": replay.kernel, "grid": replay.launch.grid, "block": replay.launch.block,
        "shared": replay.launch.shared_bytes, "arguments": arguments.collect::<Vec<_>>(), "traps": replay.traps,
        "expected": expected.collect::<Vec<_>>(), "equal": replay.is_equal,
    })
}
