//! Prints how much dearer the extracted code is than the cheapest that its e-graph holds, by the rules' own costs.
//!
//! `cargo bench --bench extraction -- [FOLDER...]` reports on each folder of CLIF files, and on random programs. Then it
//! does the same for `rewrite --dag` on random terms, where sharing can beat the cheapest trees.

mod roots;
#[path = "../support/mod.rs"]
mod support;

use isleta::inspect::Extraction;
use isleta::terms::Rewriter;
use isleta::{Compiler, Source};
use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::TestRunner;
use support::{Outcome, read_source};

const RANDOM_PROGRAMS: usize = 300;

/// Each example with two of its operators, and the rounds after which an exact search is still often in reach.
const LANGUAGES: [(&str, &[&str; 2], u32); 2] = [("algebra", &["+", "*"], 3), ("calculus", &["-", "*"], 3)];
const RANDOM_GRAPHS: usize = 400;
const EXACT_STEPS: u32 = 5_000_000;

fn report(name: &str, extractions: &[Extraction]) {
    let solved: Vec<_> = extractions.iter().filter_map(|each| Some((each.cost, each.least?))).collect();
    print_gaps(name, extractions.len(), &solved);
}

/// A graph counts if the search or the exact one finds less than the cheapest trees cost.
fn report_terms(name: &str, operators: &'static [&str; 2], rounds: u32) -> Outcome {
    let rewriter =
        Rewriter::load(&[read_source(format!("examples/{name}/{name}.isle").as_ref())?])?.with_max_rounds(rounds);
    let (roots, mut runner, mut gaps) = (roots::roots(&rewriter, operators), TestRunner::deterministic(), Vec::new());
    for _ in 0..RANDOM_GRAPHS {
        let terms = roots.new_tree(&mut runner).map_err(|reason| reason.to_string())?.current();
        gaps.extend(
            rewriter
                .sharing_gap(&terms, EXACT_STEPS)
                .map(Some)?
                .filter(|gap| gap.least.unwrap_or(gap.found) < gap.of_trees),
        );
    }
    let largest = gaps.iter().filter(|gap| gap.least.is_some()).map(|gap| gap.classes).max().unwrap_or(0);
    let solved = |cost: fn(u64, u64) -> u64| {
        Vec::from_iter(gaps.iter().filter_map(|it| Some((cost(it.found, it.of_trees), it.least?))))
    };
    print_gaps(
        &format!("{name} with --dag, solved for up to {largest} classes"),
        gaps.len(),
        &solved(|found, _| found),
    );
    print_gaps(&format!("{name} as trees"), gaps.len(), &solved(|_, of_trees| of_trees));
    Ok(())
}

/// `solved` has the cost that was found and the least one.
fn print_gaps(name: &str, graphs: usize, solved: &[(u64, u64)]) {
    let excess = |cost: u64, least: u64| 100.0 * (cost - least) as f64 / least.max(1) as f64;
    let optimal = solved.iter().filter(|(cost, least)| cost == least).count();
    let gaps = || solved.iter().map(|&(cost, least)| excess(cost, least));
    let (mean, worst) = (gaps().sum::<f64>() / solved.len() as f64, gaps().fold(0.0, f64::max));
    println!("{:7}{:7}{optimal:8}{mean:9.3}%{worst:9.2}%  {name}", graphs, solved.len());
}

fn main() -> Outcome {
    let compiler = Compiler::new();
    println!("{:>7}{:>7}{:>8}{:>10}{:>10}", "graphs", "solved", "optimal", "mean gap", "worst gap");
    for folder in support::folders_or(&support::arguments(), &support::BOTH_SETS) {
        let mut extractions = Vec::new();
        for kernel in support::files_in(&folder, "clif")? {
            extractions.extend(compiler.extractions(&read_source(&kernel)?)?);
        }
        report(&folder.to_string_lossy(), &extractions);
    }
    let (programs, mut runner, mut extractions) = (isleta_verify::programs(), TestRunner::deterministic(), Vec::new());
    for _ in 0..RANDOM_PROGRAMS {
        let program = programs.new_tree(&mut runner).map_err(|reason| reason.to_string())?.current();
        extractions.extend(compiler.extractions(&Source::new("random.clif", program.clif()))?);
    }
    report(&format!("{RANDOM_PROGRAMS} random programs"), &extractions);
    LANGUAGES.into_iter().try_for_each(|(name, operators, rounds)| report_terms(name, operators, rounds))
}
