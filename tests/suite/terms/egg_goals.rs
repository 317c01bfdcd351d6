//! The goals of the tests that the `egg` crate ships, read from its package, against the example languages.

use std::fs;

use isleta::terms::{Limits, Rewriter};

use super::example;
use crate::support::package_folder;

/// One test of egg's: the Rust code outside its strings, and those strings.
struct Test {
    code: Vec<String>,
    strings: Vec<String>,
}

/// The tests of a file that start with this marker.
fn tests(file: &str, marker: &str) -> Vec<Test> {
    let text = fs::read_to_string(package_folder("egg").join("tests").join(file)).unwrap();
    let text = text.lines().filter(|line| !line.trim_start().starts_with("//")).collect::<Vec<_>>().join("\n");
    let test = |body: &str| {
        let pieces = || body.split("#[test]").next().unwrap().split('"').map(str::to_owned);
        Test { code: pieces().step_by(2).collect(), strings: pieces().skip(1).step_by(2).map(balanced).collect() }
    };
    text.split(marker).skip(1).map(test).collect()
}

/// egg ignores a `)` too many.
fn balanced(mut text: String) -> String {
    text.truncate(text.len() - text.matches(')').count().saturating_sub(text.matches('(').count()));
    text
}

impl Test {
    fn says(&self, words: &str) -> bool {
        self.code.iter().any(|code| code.contains(words))
    }

    fn limit(&self, method: &str) -> Option<u32> {
        let (_, rest) = self.code.iter().find_map(|code| code.split_once(&format!(".with_{method}_limit(")))?;
        Some(rest.split_once(')')?.0.replace('_', "").parse().unwrap())
    }

    /// The input of a `test_fn!`, and its goals.
    fn goals(&self) -> (&str, &[String]) {
        let arrow = self.code.iter().rposition(|code| code.contains("=>")).unwrap();
        (&self.strings[arrow - 1], &self.strings[arrow..])
    }
}

fn limited(rewriter: &Rewriter, rounds: Option<u32>, nodes: Option<u32>) -> Rewriter {
    // These are the defaults of egg's `Runner`.
    rewriter.clone().with_max_rounds(rounds.unwrap_or(30)).with_max_nodes(nodes.unwrap_or(10_000))
}

/// The goal is not put into the e-graph.
fn reaches(rewriter: &Rewriter, start: &str, goal: &str) -> bool {
    rewriter.reach(&rewriter.parse(start).unwrap(), goal).unwrap_or_else(|error| panic!("{error}")).chain.is_some()
}

/// Gives how many tests reach their goals, and how many rightly do not.
fn run_all(rewriter: &Rewriter, tests: &[Test]) -> (usize, usize) {
    for test in tests {
        let ((start, goals), rewriter) = (test.goals(), limited(rewriter, test.limit("iter"), test.limit("node")));
        for goal in goals {
            assert_eq!(reaches(&rewriter, start, goal), !test.says("should_panic"), "{start} to {goal}");
        }
    }
    let negative = tests.iter().filter(|test| test.says("should_panic")).count();
    (tests.len() - negative, negative)
}

#[test]
fn math() {
    let (rewriter, tests) = (example("calculus"), tests("math.rs", "egg::test_fn!"));
    assert_eq!(run_all(&rewriter, &tests[1..]), (18, 1));

    // The first has only the laws of sums, folds nothing, and counts the classes.
    let mut limits = Limits::default();
    (limits.rounds, limits.quota) = (tests[0].limit("iter"), Some(u32::MAX));
    let others = rewriter.fuzzer().rules().into_iter().filter(|rule| !["swap.+", "regroup.+"].contains(&&*rule.name));
    let sums = others.fold(rewriter.with_limits(limits), |rewriter, rule| rewriter.without_rule(&rule.name).unwrap());
    let (start, goals) = tests[0].goals();
    assert!(reaches(&sums, start, &goals[0]));
    assert_eq!(sums.saturate(&sums.parse(start).unwrap()).unwrap()[0].classes, 127);
}

#[test]
fn lambda() {
    assert_eq!(run_all(&example("lambda"), &tests("lambda.rs", "egg::test_fn!")), (9, 3));
}

#[test]
fn prop() {
    let (rewriter, tests) = (limited(&example("logic"), Some(20), Some(5000)), tests("prop.rs", "#[test]"));
    let [proofs @ .., folding] = &tests[..] else { panic!("no test") };
    let mut reached = 0;
    for test in proofs {
        let [_name, start, goals @ ..] = &test.strings[..] else { panic!("no goal") };
        let assuming = rewriter.clone().with_assumption(&format!("{start} = true")).unwrap();
        reached += goals.iter().filter(|goal| reaches(&assuming, start, goal)).count();
    }
    assert_eq!((reached, proofs.iter().map(|test| test.strings.len() - 2).sum()), (11, 11));
    assert!(reaches(&rewriter.with_max_rounds(0), &folding.strings[0], &folding.strings[1]));
}

#[test]
fn simple() {
    let (rewriter, tests) = (example("algebra"), tests("simple.rs", "#[test]"));
    let (pairs, _) = tests[0].strings.as_chunks();
    assert_eq!(pairs.len(), 2);
    pairs.iter().for_each(|[start, cheapest]| assert_eq!(&super::rewritten(&rewriter, start), cheapest));
}
