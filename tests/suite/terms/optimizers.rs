//! The optimizers of matrix products and of queries, against dynamic programming, and with wrong rules planted in them.

use std::fs;

use isleta::Source;
use isleta::terms::Rewriter;
use proptest::prelude::*;

use super::example;
use crate::shell::{folder, isleta, json, succeeds};
use crate::support::{read, seeded};

/// The fewest multiplications for the product of matrices, of which each has one size as rows and the next as columns.
fn best_chain(sizes: &[u64]) -> u64 {
    let mut best = vec![vec![0; sizes.len()]; sizes.len()];
    for length in 2..sizes.len() {
        for (start, end) in (0..sizes.len() - length).map(|start| (start, start + length)) {
            let splits =
                (start + 1..end).map(|at| best[start][at] + best[at][end] + sizes[start] * sizes[at] * sizes[end]);
            best[start][end] = splits.min().unwrap();
        }
    }
    best[0][sizes.len() - 1]
}

/// The least cost of joining a chain of tables, where `distinct[k]` values join table `k` to the next.
///
/// A plan has some of the tables and has made some of the tests between them. Its last step is a filter, a product or a join.
fn best_plan(rows: &[f64], distinct: &[f64]) -> f64 {
    let members = |set: usize| (0..usize::BITS as usize).filter(move |index| set >> index & 1 == 1);
    let size = |tables, tests| {
        members(tables).map(|it| rows[it]).chain(members(tests).map(|it| 1.0 / distinct[it])).product::<f64>()
    };
    let within = |tables: usize| tables & tables >> 1;
    let mut best = vec![vec![0.0; 1 << distinct.len()]; 1 << rows.len()];
    for tables in (1..best.len()).filter(|tables| !tables.is_power_of_two()) {
        for tests in (0..=within(tables)).filter(|tests| tests & within(tables) == *tests) {
            let filters = members(tests).map(|it| tests ^ 1 << it).map(|rest| best[tables][rest] + size(tables, rest));
            let pairs = (1..tables).filter(|left| left & tables == *left).filter_map(|left| {
                let [a, b] = [left, tables ^ left].map(|side| (side, tests & within(side)));
                let step = match (tests ^ a.1 ^ b.1).count_ones() {
                    0 => size(tables, tests),
                    1 => 2.0 * size(a.0, a.1) + size(b.0, b.1) + size(tables, tests),
                    _ => return None,
                };
                Some(best[a.0][a.1] + best[b.0][b.1] + step)
            });
            best[tables][tests] = filters.chain(pairs).fold(f64::INFINITY, f64::min);
        }
    }
    best[best.len() - 1][(1 << distinct.len()) - 1]
}

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn a_chain_of_eight_products_gets_its_best_order(sizes in prop::collection::vec(1..1000u64, 10)) {
        let matrices = sizes.windows(2).enumerate().map(|(index, pair)| format!("(matrix M{index} {} {})", pair[0], pair[1]));
        let (rewriter, chain) = (example("matrices"), matrices.reduce(|left, right| format!("(* {left} {right})")).unwrap());
        prop_assert_eq!(rewriter.rewrite(&rewriter.parse(&chain).unwrap()).unwrap().cost, best_chain(&sizes));
    }

    /// With powers of two, no estimate is rounded.
    #[test]
    fn four_tables_are_joined_in_their_best_order(rows in prop::array::uniform4(0..16), distinct in prop::array::uniform3(1..10)) {
        let (rows, distinct) = (rows.map(|log| 2f64.powi(log)), distinct.map(|log| 2f64.powi(log)));
        let statistics = distinct.iter().enumerate().map(|(edge, count)| format!("(rule (distinct \"next{edge}\") {count})"));
        let files = [read("examples/joins/joins.isle"), Source::new("statistics.isle", statistics.collect::<String>())];
        let tables = rows.iter().enumerate().map(|(index, rows)| format!("(table t{index} {rows} (set key{index} next{index}))"));
        let product = tables.reduce(|left, right| format!("(product {left} {right})")).unwrap();
        let query = (0..3).fold(product, |input, edge| format!("(filter (= next{edge} key{}) {input})", edge + 1));
        let rewriter = Rewriter::load(&files).unwrap();
        let plan = rewriter.rewrite(&rewriter.parse(&query).unwrap()).unwrap();
        prop_assert_eq!(f64::from(plan.cost), best_plan(&rows, &distinct), "{}", plan.term);
    }
}

/// Both `fuzz` and `verify` name these rules and no other, and each test that `fuzz` writes fails until its rule is gone.
fn assert_caught(language: &str, planted: &[(&str, &str)]) {
    let rules: String = planted.iter().map(|(name, rule)| format!("(rule {name} {rule})\n")).collect();
    let text = fs::read_to_string(format!("examples/{language}/{language}.isle")).unwrap();
    let (folder, mut names) =
        (folder(&[("right.isle", &text), ("wrong.isle", &rules)]), Vec::from_iter(planted.iter().map(|it| it.0)));
    names.sort_unstable();
    let report = json(&folder, "fuzz --rules right.isle --rules wrong.isle --programs 600");
    let mismatches = report["mismatches"].as_array().unwrap();
    let mut blamed: Vec<_> = mismatches.iter().map(|it| it["culprits"][0]["rule"]["name"].as_str().unwrap()).collect();
    blamed.sort_unstable();
    assert_eq!(blamed, names, "{report}");
    for mismatch in mismatches {
        assert_eq!(isleta(&folder, &mismatch["replay"].as_str().unwrap()["isleta ".len()..]).status, 1, "{mismatch}");
        let test = fs::read_to_string(folder.path().join(mismatch["test"].as_str().unwrap())).unwrap();
        if test.contains("; differs:") {
            succeeds(&folder, &format!("test {} --rules right.isle", mismatch["test"].as_str().unwrap()));
        }
    }
    let verdicts = json(&folder, "verify wrong.isle --rules right.isle --no-cache");
    let verdicts: Vec<_> = verdicts["rules"].as_array().unwrap().iter().map(|rule| &rule["verdict"]).collect();
    assert_eq!(verdicts, vec!["wrong"; planted.len()]);
}

#[test]
fn wrong_rules_about_matrices_are_caught() {
    let planted = [
        ("commute", "(simplify (* a b)) (if-let (Shape n n) (shape a)) (if-let (Shape n n) (shape b)) (* b a)"),
        ("keep_order", "(simplify (transpose (* a b))) (* (transpose a) (transpose b))"),
        ("lose_factor", "(simplify (+ (* a b) (* a c))) (+ (* a b) c)"),
        ("square_shape", "(shape (transpose a)) (shape a)"),
    ];
    assert_caught("matrices", &planted);
}

#[test]
fn wrong_rules_about_queries_are_caught() {
    let planted = [
        ("filter_one_side", "(plan (filter p (union a b))) (union (filter p a) b)"),
        ("forget_duplicates", "(plan (union a a)) a"),
        ("push_blindly", "(plan (filter p (product a b))) (product (filter p a) b)"),
    ];
    assert_caught("joins", &planted);
}
