//! Facts about classes, and the costs that are computed from them.

use isleta::terms::{End, Reason, Rewriter};

use super::{example, rewritten, small};

const LEAST: &str = "(fact least Whole i64 (merge (i64_max old new)))
    (rule least_number (least (number n)) n)
    (rule least_sum (least (+ a b)) (i64_add (least a) (least b)))
    (rule least_square (least (* a a)) 0)
    (rule is_positive (simplify (< 0 x)) (if-let true (i64_gt (least x) 0)) (yes))";

fn facts(rewriter: &Rewriter, text: &str) -> Vec<String> {
    let facts = rewriter.rewrite(&rewriter.parse(text).unwrap()).unwrap().facts;
    facts.iter().map(|(name, value)| format!("{name} = {value}")).collect()
}

fn error(rewriter: &Rewriter, text: &str) -> String {
    rewriter.rewrite(&rewriter.parse(text).unwrap()).unwrap_err().to_string()
}

#[test]
fn a_class_has_the_best_that_any_of_its_terms_gives() {
    assert_eq!(facts(&small(LEAST), "(+ (* a a) 2)"), ["least = 2"]);
    assert_eq!(facts(&small(LEAST), "(+ a 2)"), [""; 0]);
    assert_eq!(
        facts(&small(LEAST).with_assumption("a = 3").unwrap().with_assumption("(* a a) = 9").unwrap(), "(+ (* a a) 2)"),
        ["least = 11"]
    );
}

#[test]
fn a_guard_is_tried_again_when_a_fact_changes_far_below_it() {
    let slow = "(rule down (simplify (f (number n))) (if-let true (i64_gt n 0)) (f (number (i64_sub n 1))))
        (rule finish (simplify (f 0)) 1)";
    let rewriter = small(&format!("{LEAST} {slow}"));
    assert_eq!(rewritten(&rewriter, "(< 0 (+ (+ (+ (f 5) 0) 0) (* a a)))"), "yes");
    let miss = &rewriter.why_not("is_positive", &rewriter.parse("(< 0 (* a a))").unwrap()).unwrap()[0];
    assert_eq!((miss.reason, &*miss.answer), (Reason::Guard, "guard 1 does not hold, with x = (* a a)"));
}

#[test]
fn a_fact_that_improves_without_end_stops() {
    let rewriter = small(LEAST).with_assumption("a = (+ a 1)").unwrap().with_assumption("a = 0").unwrap();
    assert_eq!(rewritten(&rewriter, "(< 0 a)"), "yes");
}

#[test]
fn a_fact_that_adds_without_end_stops() {
    let endless =
        "(fact size Whole i64 (merge old) (adds (+ term (f (number (i64_add fact 1)))))) (rule (size (number n)) n)";
    let rewriter = small(endless).with_max_nodes(50);
    assert_eq!(rewriter.rewrite(&rewriter.parse("1").unwrap()).unwrap().term.to_string(), "1");
}

#[test]
fn without_a_merge_two_values_are_an_error() {
    let rewriter = small("(fact value Whole i64) (rule (value (number n)) n) (rule wrong (simplify 1) 2)");
    assert!(error(&rewriter, "(f 1)").contains("the `value` of `1` is both "));
}

#[test]
fn what_a_fact_adds_is_there_before_the_first_round_and_is_explained() {
    let rewriter = example("calculus").with_max_rounds(0);
    let (result, chain) = rewriter.explain(&rewriter.parse("(* x (+ 1/3 (/ 0.5 3)))").unwrap()).unwrap();
    assert_eq!((&*result.term.to_string(), &*chain[0].rule.name), ("(* x 1/2)", "constant.adds"));
    // What it replaces is not rewritten further, so this ends.
    let rewriter = example("calculus");
    assert_eq!(rewriter.saturate(&rewriter.parse("(* (+ 1 0) (+ 0 0))").unwrap()).unwrap()[0].end, End::Saturated);
}

#[test]
fn a_fact_survives_a_restart_and_reaches_any_depth() {
    let rewriter = small(&format!("{LEAST} (schedule (restart) simplify)")).with_max_nodes(1 << 20);
    assert_eq!(facts(&rewriter, &format!("{}0{}", "(+ 1 ".repeat(50_000), ")".repeat(50_000))), ["least = 50000"]);
}

#[test]
fn a_cost_reads_fields_facts_and_sets() {
    let terms = "(term mm ((m i64) (k i64) (n i64)) Whole (cost (* m (* k n))))
        (term sort (Whole (keys Set) (stable bool)) Whole (cost (* (size keys) (if stable 2 1/2) (least a) (log (least a)))))";
    let rewriter = small(&format!("{LEAST} {terms}"));
    let cost = |text| rewriter.rewrite(&rewriter.parse(text).unwrap()).unwrap().cost.to_string();
    // 100 log 100 is 460.5, and the number itself costs 1.
    assert_eq!(
        ["(mm 2 30 400)", "(sort 100 (set x y x) false)", "(sort 100 (set x) true)"].map(cost),
        ["24000", "461.517018598809", "922.034037197618"]
    );
    assert_eq!(cost("(mm 9223372036854775807 9223372036854775807 1)"), "8.50705917302346e37");
    for (text, part, reason) in [
        ("(f (mm 1 1 -1))", "(mm 1 1 -1)", "`mm` gives -1, which is negative"),
        ("(sort a (set) true)", "(sort a (set) true)", "the fact `least`, which no rule gives for its field `a`"),
        ("(sort 0 (set) true)", "(sort 0 (set) true)", "`sort` is not defined there"),
    ] {
        let error = error(&rewriter, text);
        assert!(
            error.contains(&format!("the cost of `{part}` cannot be computed")) && error.contains(reason),
            "{error}"
        );
    }
    // Any term with a cost is better than one without.
    assert_eq!(
        rewritten(&small(&format!("{LEAST} {terms} (rule r (simplify (mm _ _ -1)) (mm 9 9 9))")), "(mm 1 1 -1)"),
        "(mm 9 9 9)"
    );
    let fixed = small(&format!("{LEAST} {terms} (cost mm 7)"));
    assert_eq!(fixed.rewrite(&fixed.parse("(mm 2 30 400)").unwrap()).unwrap().cost, 7);
}

#[test]
fn costs_below_one_and_beyond_a_word_are_told_apart() {
    for (cheap, dear) in [("0.1", "0.5"), ("1e30", "4e30")] {
        let rewriter = small(&format!(
            "(term step (Whole) Whole (cost {cheap})) (term leap (Whole) Whole (cost {dear})) (cost variable 0)
             (equation fuse (simplify (step (step (step a)))) (leap a))"
        ));
        let (term, steps) = (rewriter.parse("(leap a)").unwrap(), "(step (step (step a)))");
        let (tree, shared) = (rewriter.rewrite(&term).unwrap(), rewriter.rewrite_shared(&[term]).unwrap());
        assert_eq!([&tree.term, &shared.terms[0]].map(ToString::to_string), [steps; 2]);
        assert_eq!(
            [tree.cost, shared.cost].map(|cost| cost.to_string()),
            [cheap.replace('1', "3"), cheap.replace('1', "3")]
        );
    }
}

#[test]
fn a_fact_follows_another_that_improves() {
    let rules = "(fact large Whole bool) (rule by_least (large x) (i64_gt (least x) 10))
        (rule least_of_f (least (f x)) (least x)) (rule surprise (simplify (* a a)) (f 20))";
    assert_eq!(facts(&small(&format!("{LEAST} {rules}")), "(* a a)"), ["least = 20", "large = true"]);
    let early = "(fact tier Whole i64) (rule low (tier x @ (* _ _)) (if-let 0 (least x)) 1)
        (rule lower (tier x @ (* _ _)) (if-let 0 (least x)) 2)
        (rule least_of_f (least (f x)) (least x))";
    let rewriter = small(&format!("{LEAST} {early}")).with_assumption("(* a a) = (f 20)").unwrap();
    assert_eq!(facts(&rewriter, "(* a a)"), ["least = 20"]);
}

#[test]
fn a_conflict_names_both_rules() {
    let rewriter = small("(fact odd Whole bool) (rule one (odd (f _)) true) (rule other (odd (f 2)) false)");
    let error = error(&rewriter, "(f 2)");
    assert!(error.contains("true by one (my.isle:1)") && error.contains("false by other (my.isle:1)"), "{error}");
}

#[test]
fn a_product_of_shapes_that_do_not_fit_is_refused() {
    assert!(error(&example("matrices"), "(* (matrix A 3 4) (matrix B 5 3))").contains("the fact `shape`"));
}
