//! `isleta fuzz PATH...`

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use indicatif::ProgressBar;
use isleta::{Diagnostic, Fuzzer, Limits, Mismatch, Rules, Trials};
use serde_json::{Value, json};

use super::{Options, never_applied, replay_line};
use crate::cli::files;
use crate::cli::report::{Failure, Reporter};
use crate::cli::verify::file_name;

pub fn fuzz(options: &Options, rules: Rules, reporter: &mut Reporter) -> Result<(), Failure> {
    if rules.declare_terms() {
        return Err(
            reporter.misuse(Diagnostic::error("a term language is tried on random terms").with_help("name no file"))
        );
    }
    let (paths, device) = (files::find_programs(&options.paths)?, options.device.open(Limits::default())?);
    let compiler = options.compiler.compiler_of(rules).for_arch(options.compiler.arch_for(&device)?);
    let (mut all, mut entries, mut faults, mut taken) = (Vec::new(), Vec::new(), Vec::new(), HashSet::new());
    for path in &paths {
        let bar = ProgressBar::no_length();
        let progress = |functions: usize| {
            bar.set_length(functions as u64);
            bar.inc(1);
        };
        let draws = (options.seed, options.inputs.unwrap_or(100));
        let tested =
            options.compiler.read(path).and_then(|source| Ok(compiler.fuzz(&source, &device, draws, &progress)?));
        bar.finish_and_clear();
        for trials in tested.map_err(|Failure(diagnostics)| faults.extend(diagnostics)).unwrap_or_default() {
            let Trials { function, line, agreed, undefined, undecided, skipped, .. } = &trials;
            let place = format!("{}:{line}: %{function}", path.display());
            let mut entry = json!({
                "file": path.to_string_lossy(), "line": line, "function": function,
                "agreed": agreed, "undefined": undefined, "undecided": undecided, "skipped": skipped,
            });
            if let Some(reason) = skipped {
                reporter.result(|| format!("skipped {place}: {reason}\n"), || json!({}));
            }
            if let Some(mismatch) = &trials.mismatch {
                let name = format!("{}-{function}", path.file_stem().unwrap_or_default().to_string_lossy());
                let extension = path.extension().and_then(|it| it.to_str()).unwrap_or("txt");
                let test = options.out.join(file_name(&name, extension, &mut taken));
                let replay = save(options, &test, mismatch, &paths)?;
                reporter.result(|| format!("{place} differs {mismatch}\n    {replay}\n"), || json!({}));
                entry["mismatch"] = to_json(mismatch, &test, &replay);
            }
            entries.push(entry);
            all.push(trials);
        }
    }
    let sum = |count: fn(&Trials) -> u32| all.iter().map(|trials| u64::from(count(trials))).sum::<u64>();
    let [agreed, undefined, undecided] = [sum(|it| it.agreed), sum(|it| it.undefined), sum(|it| it.undecided)];
    let [mismatches, skipped] = [sum(|it| it.mismatch.is_some().into()), sum(|it| it.skipped.is_some().into())];
    let inputs = format!("{agreed} inputs agreed, {undefined} undefined, {undecided} undecided");
    let mut unapplied = Fuzzer::new(&compiler).user_rules();
    unapplied.retain(|rule| all.iter().all(|trials| trials.skipped.is_some() || !trials.applied.contains(&rule.name)));
    let untested = never_applied(&unapplied);
    reporter.result(
        || format!("{untested}{} functions, {mismatches} mismatches, {skipped} skipped; {inputs}\n", all.len()),
        || json!({ "functions": entries, "mismatches": mismatches, "skipped": skipped, "never_applied": unapplied }),
    );
    faults.extend(
        (agreed + mismatches == 0 && faults.is_empty()).then(|| Diagnostic::error("nothing has been compared")),
    );
    if faults.is_empty() && mismatches == 0 { Ok(()) } else { Err(Failure(faults)) }
}

/// Writes the test, and gives the command that runs it.
fn save(options: &Options, test: &Path, mismatch: &Mismatch, programs: &[PathBuf]) -> Result<String, Failure> {
    let words = [
        vec![test.display().to_string()],
        options.compiler.words(),
        options.compiler.link_words(),
        options.device.words(),
    ];
    let replay = replay_line(&words.concat());
    options.compiler.check_apart(test, programs)?;
    files::create_folder(&options.out)?;
    // At the end, it leaves the lines of the program where they were.
    files::write(test, format!("{}\n; Replay with: {replay}\n", mismatch.test).as_bytes())?;
    Ok(replay)
}

fn to_json(mismatch: &Mismatch, test: &Path, replay: &str) -> Value {
    let culprits = mismatch
        .culprits
        .iter()
        .map(|(rule, counterexample)| json!({ "rule": rule, "counterexample": counterexample }));
    json!({
        "input": mismatch.input, "fault": mismatch.fault, "stages": mismatch.stages, "policies": mismatch.policies,
        "culprits": culprits.collect::<Vec<_>>(), "test": test.to_string_lossy(), "replay": replay,
    })
}
