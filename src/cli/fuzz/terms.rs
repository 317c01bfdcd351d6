//! What `isleta fuzz` does with a term language.

use std::collections::BTreeSet;
use std::path::Path;

use indicatif::ProgressBar;
use isleta::terms::{Finding, Rewriter, Term, Trial};
use isleta::{Diagnostic, Rules};
use rayon::prelude::*;
use serde_json::{Value, json};

use super::{BATCH, never_applied, replay_line};
use crate::cli::files;
use crate::cli::report::{Failure, Reporter};

/// `words` are the options that give the same rules again.
pub fn fuzz(
    mut rules: Rules,
    (first_seed, count): (u64, u64),
    (out, words): (&Path, &[String]),
    reporter: &mut Reporter,
) -> Result<(), Failure> {
    let (progress, mut findings, mut checked) = (ProgressBar::new(count), Vec::new(), BTreeSet::new());
    let (mut tried, mut skipped, mut can_go_on, mut words) = (0, 0, true, words.to_vec());
    while tried < count && can_go_on {
        let (rewriter, seeds) = (rules.rewriter()?, (tried..count).take(BATCH as usize));
        let (fuzzer, seeds) = (rewriter.fuzzer(), Vec::from_iter(seeds.map(|index| first_seed.wrapping_add(index))));
        let trials: Vec<_> = seeds.par_iter().map(|&seed| fuzzer.trial(seed)).collect();
        for (seed, trial) in seeds.into_iter().zip(trials) {
            tried += 1;
            match trial? {
                Trial::Agreed(names) => checked.extend(names),
                Trial::Skipped => skipped += 1,
                Trial::Differed(finding) => {
                    findings.push(progress.suspend(|| report(&rewriter, seed, &finding, (out, &words), reporter))?);
                    // Without the rule that is to blame, the search can go on for others.
                    can_go_on = finding.rule.is_some();
                    finding.rule.iter().try_for_each(|rule| rules.disable(&rule.name))?;
                    words.extend(finding.rule.iter().map(|rule| format!("--disable={}", rule.name)));
                    break;
                }
            }
        }
        progress.set_position(tried);
    }
    progress.finish_and_clear();
    let fuzzer = rules.rewriter()?.fuzzer();
    let mut unchecked = fuzzer.rules();
    unchecked.retain(|rule| !checked.contains(&rule.name));
    let meaningless = fuzzer.terms_without_meaning().join("`, `");
    if !meaningless.is_empty() && skipped < tried {
        let warning = Diagnostic::warning(format!("no step with `{meaningless}` was checked"));
        reporter.diagnose(&[warning.with_help("a term needs a `means` clause for that")]);
    }
    let untested = never_applied(&unchecked);
    reporter.result(
        || format!("{untested}{tried} terms, {} mismatches, {skipped} skipped\n", findings.len()),
        || json!({ "programs": tried, "skipped": skipped, "mismatches": findings, "never_applied": unchecked }),
    );
    match findings.len() {
        0 if tried > 0 && skipped == tried => {
            let error = Diagnostic::error("no term that was drawn has a value");
            Err(error.with_help("give each sort a domain, and each term a `means` clause").into())
        }
        0 => Ok(()),
        _ => Err(Failure(Vec::new())),
    }
}

/// Writes the test and says what was found.
fn report(
    rewriter: &Rewriter,
    seed: u64,
    finding: &Finding,
    (out, words): (&Path, &[String]),
    reporter: &mut Reporter,
) -> Result<Value, Failure> {
    let (Finding { rule, term, before, after, .. }, test) = (finding, out.join(format!("seed-{seed}.terms")));
    let replay = replay_line(&[&[test.display().to_string()], words].concat());
    // The part may be rewritten so only inside the whole term, and right rules may lead back from a term without a value.
    let mended = rule.iter().try_fold(rewriter.clone(), |rewriter, rule| rewriter.without_rule(&rule.name))?;
    let differs =
        |rewriter: &Rewriter, after: &Term| rewriter.compare(before, after).is_ok_and(|it| it.chain.is_none());
    let joins = |after: &&Term| !differs(rewriter, after) && differs(&mended, after);
    let claim = match (after.as_ref().filter(joins), rule) {
        (Some(after), _) => format!("{before}\n; differs: {after}"),
        (None, Some(rule)) => format!("{term}\n; forbid: {}", rule.name),
        (None, None) => format!("{term}\n; equals: {term}"),
    };
    files::create_folder(out)?;
    files::write(&test, format!("; Replay with: {replay}\n\n{claim}\n").as_bytes())?;
    let place = if term == before { String::new() } else { format!("    in {term}\n") };
    reporter.result(|| format!("seed {seed}: {finding}\n{place}    {replay}\n"), || json!({}));
    let culprits = Vec::from_iter(rule.as_ref().map(|rule| json!({ "rule": rule })));
    Ok(
        json!({ "seed": seed, "fault": finding.to_string(), "culprits": culprits, "term": term, "test": test.to_string_lossy(), "replay": replay }),
    )
}
