//! Schedules, budgets, helpers, and the answers of `why-not`.

use isleta::terms::{End, Reason};

use super::{rewritten, small};

const GROW: &str = "(rule grow (simplify (f x)) (f (f (+ x 1))))";

#[test]
fn an_equation_runs_both_ways_and_its_halves_can_be_turned_off() {
    let rewriter = small("(equation double (simplify (+ x x)) (* 2 x))");
    assert_eq!(rewritten(&rewriter, "(* 2 a)"), "(+ a a)");
    assert_eq!(rewritten(&rewriter, "(+ (f (f a)) (f (f a)))"), "(* 2 (f (f a)))");
    assert_eq!(rewritten(&rewriter.without_rule("double.backward").unwrap(), "(* 2 a)"), "(* 2 a)");
}

#[test]
fn long_terms_and_large_numbers_are_congruent_too() {
    let rewriter = small(
        "(term five (Whole Whole Whole (n i64) Whole) Whole)
        (rule drop_zero (simplify (+ x 0)) x) (rule cancel (simplify (/ x x)) 1)
        (rule bump (simplify (five x y z 1073741823 w)) (five x y z (i64_add 1073741823 1) w))",
    );
    let quotient = |other| rewritten(&rewriter, &format!("(/ (five a b c 1073741823 (+ e 0)) (five a b c {other}))"));
    assert_eq!(quotient("1073741824 e"), "1");
    assert!([quotient("1073741824 g"), quotient("-1073741824 e")].iter().all(|term| term.starts_with("(/")));
}

#[test]
fn a_bare_variable_matches_only_its_own_sort() {
    let rewriter = small("(rule pad (simplify x) (choose (yes) x x))");
    let classes = rewriter.classes(&rewriter.parse("(< a a)").unwrap()).unwrap();
    assert_eq!(format!("{classes:?}"), "[[a, (choose yes a a)], [(< a a)], [yes]]");
}

#[test]
fn an_explosive_rule_is_named_and_leaves_the_others_their_turn() {
    let rules = "(rule pair (simplify (+ x y)) (+ (* y x) (+ (+ y y) (+ x x))))
        (rule count_down (simplify (f (number n))) (if-let true (i64_gt n 0)) (f (number (i64_sub n 1))))
        (rule finish (simplify (f 0)) 0)";
    let run = |quota: u32| {
        let rewriter =
            small(&format!("{rules} (schedule (saturate simplify (rounds 99) (nodes 600) (quota {quota})))"));
        let result = rewriter.rewrite(&rewriter.parse("(< (f 25) (+ a b))").unwrap()).unwrap();
        let saturation = &result.saturations[0];
        assert_eq!((saturation.end, &*saturation.grower.as_ref().unwrap().name), (End::Nodes, "pair"));
        assert!(saturation.nodes < 610, "{saturation}");
        result.term.to_string()
    };
    assert_eq!([run(2), run(1000)], ["(< 0 (+ a b))", "(< (f 25) (+ a b))"]);
}

#[test]
fn a_small_quota_only_delays_saturation() {
    let rules = "(rule commute (simplify (+ x y)) (+ y x)) (equation associate (simplify (+ (+ x y) z)) (+ x (+ y z)))";
    for quota in [1, 1000] {
        let rewriter = small(&format!("{rules} (schedule (saturate simplify (rounds 500) (quota {quota})))"));
        let saturation =
            &rewriter.rewrite(&rewriter.parse("(+ a (+ b (+ c (+ e g))))").unwrap()).unwrap().saturations[0];
        // A class for each subset of five, and a node for each way to cut one in two.
        assert_eq!((saturation.end, saturation.classes, saturation.nodes), (End::Saturated, 31, 243 - 64 + 1 + 5));
    }
}

#[test]
fn each_limit_ends_a_rule_that_never_would() {
    for (limit, end) in [("(rounds 3)", End::Rounds), ("(nodes 9)", End::Nodes), ("(steps 20)", End::Steps)] {
        let rewriter = small(&format!("{GROW} (schedule (saturate simplify {limit}))"));
        let result = rewriter.rewrite(&rewriter.parse("(f a)").unwrap()).unwrap();
        assert_eq!((result.term.to_string(), result.saturations[0].end), ("(f a)".into(), end));
    }
}

#[test]
fn a_schedule_orders_phases_and_a_restart_forgets() {
    let rules = "(phase later) (rule widen (simplify (f x)) (+ (f x) 0)) (rule finish (later (+ _ 0)) 7)";
    let run = |tasks| rewritten(&small(&format!("{rules} (schedule {tasks})")), "(f a)");
    let schedules = ["simplify later", "later simplify", "simplify (restart) later", "(repeat 2 later simplify)"];
    assert_eq!(schedules.map(run), ["7", "(f a)", "(f a)", "7"]);
}

#[test]
fn what_is_subsumed_is_neither_matched_nor_extracted() {
    let rules = "(rule expand (simplify (f x)) (subsume (+ x (* x x)))) (phase later) (rule zero (later (f _)) 0)";
    assert_eq!(rewritten(&small(&format!("{rules} (schedule simplify later)")), "(f a)"), "(+ a (* a a))");
    // A class whose nodes are all replaced still has a term.
    assert_eq!(rewritten(&small("(rule swap (simplify (+ x y)) (subsume (+ y x)))"), "(+ a b)"), "(+ a b)");
}

#[test]
fn a_replacement_is_not_hidden_by_what_it_replaced() {
    let rewriter = small(
        "(rule one (simplify (* 1 x)) (subsume x)) (rule right (simplify (* (* a b) c)) (subsume (* a (* b c))))
        (rule fold (simplify (* (number a) (number b))) (subsume (number (i64_mul a b))))",
    );
    assert_eq!(rewritten(&rewriter, "(* (* 1 2) 3)"), "6");
}

#[test]
fn asking_for_a_chain_changes_no_result_and_shows_whole_patterns() {
    let rewriter = small(
        "(decl twice (Whole) Whole) (rule 1 (twice (number n)) (number (i64_mul n 2))) (rule (twice x) (* 2 x))
        (rule fold (simplify (+ (number a) (number b))) (number (i64_add a b)))
        (rule double (simplify (f sum @ (+ (number _) (number _)))) (twice sum))
        (rule square (simplify (* x (and x (number n)))) (number (i64_mul n n)))",
    );
    let chain = |text| rewriter.explain(&rewriter.parse(text).unwrap()).unwrap().1;
    assert_eq!(chain("(f (+ (+ 1 2) 4))").last().unwrap().term.to_string(), "14");
    let terms: Vec<_> = chain("(* (+ 1 2) (+ 2 1))").iter().map(|link| link.term.to_string()).collect();
    assert_eq!(terms[terms.len() - 2..], ["(* 3 3)", "9"]);
}

#[test]
fn helpers_look_into_classes_even_cyclic_ones() {
    let rewriter = small(
        "(decl pure partial rec is_positive (Whole) bool)
        (rule 2 (is_positive (number n)) (if-let true (i64_gt n 0)) true)
        (rule 1 (is_positive (* x y)) (if (is_positive x)) (if (is_positive y)) true)
        (rule drop_one (simplify (* x 1)) x)
        (rule late (simplify (f _)) 3)
        (rule cancel (simplify (/ x x)) (if (is_positive x)) 1)",
    );
    assert_eq!(rewritten(&rewriter, "(/ (* a 1) (* a 1))"), "(/ a a)");
    // The fact arrives a round later, and below the nodes that the rule has matched.
    assert_eq!(rewritten(&rewriter, "(/ (* (f a) 5) (* (f a) 5))"), "1");
}

#[test]
fn endless_helpers_and_missing_externs_are_errors() {
    let error = |rules: &str| {
        let rewriter =
            small(&format!("(decl pure rec up (i64) i64) (rule r (simplify (f (number n))) (number (up n))) {rules}"));
        rewriter.rewrite(&rewriter.parse("(f 1)").unwrap()).unwrap_err().to_string()
    };
    assert!(error("(rule (up n) (up (i64_add n 1)))").contains("the helper `up` recurses past the limit of 1500"));
    assert!(error("(extern constructor up upward)").contains("nothing provides the `extern` `upward`"));
    let with_extern = || small("(decl pure size (Whole) i64) (extern constructor size size)");
    assert!(with_extern().with_primitive("size", |_| None).unwrap_err().to_string().contains("has other types"));
    assert!(with_extern().with_primitive("sise", |_| None).unwrap_err().to_string().contains("did you mean `size`?"));
}

#[test]
fn no_depth_overflows_the_stack() {
    let (rewriter, depth) = (small("(rule drop_zero (simplify (+ x 0)) x)").with_max_nodes(1 << 20), 100_000);
    let nested = |core: &str| format!("{}{core}{}", "(f ".repeat(depth), ")".repeat(depth));
    let (result, chain) = rewriter.explain(&rewriter.parse(&nested("(+ a 0)")).unwrap()).unwrap();
    assert!(result.term.to_string() == nested("a") && chain.len() == 1);
}

#[test]
fn a_term_that_is_vast_as_a_tree_is_refused() {
    let rewriter = small("(rule copy (simplify (f x)) (subsume (+ x x)))");
    let error =
        rewriter.rewrite(&rewriter.parse(&format!("{}a{}", "(f ".repeat(70), ")".repeat(70))).unwrap()).unwrap_err();
    assert!(error.to_string().contains("more than 4000000 parts"), "{error}");
}

#[test]
fn why_not_gives_each_kind_of_answer() {
    let rewriter = small(
        "(phase unused) (schedule (saturate simplify (rounds 2)))
        (rule idle (unused (f x)) x)
        (rule off (simplify (f x)) x)
        (rule cancel (simplify (/ x x)) 1)
        (rule drop_one (simplify (* x 1)) x)
        (rule compare (simplify (< (number a) (number b))) (if-let true (i64_lt a b)) (yes))
        (rule fold (simplify (+ (number a) (number b))) (number (i64_add a b)))
        (rule spread (simplify (* x 2)) (+ x x))
        (rule pick (simplify (choose (yes) x _)) (subsume x))
        (rule pick_again (simplify (choose _ 9 _)) (f 9))",
    );
    let rewriter = rewriter.without_rule("off").unwrap();
    let cases = [
        ("idle", "(f a)", Reason::Phase, "does not run `unused`"),
        ("off", "(f a)", Reason::Disabled, "turned off"),
        ("cancel", "(f a)", Reason::Shape, "no term of the e-graph has `/`"),
        ("cancel", "(/ a b)", Reason::Shape, "`a` and `b` are not known to be equal"),
        ("drop_one", "(* a b)", Reason::Shape, "`b` is not known to equal any `number`"),
        ("drop_one", "(* a 3)", Reason::Shape, "the pattern has 1 where the term has 3"),
        ("compare", "(< 5 3)", Reason::Guard, "guard 1 does not hold, with a = 5, b = 3"),
        ("fold", "(+ 9223372036854775807 1)", Reason::NoResult, "cannot be computed"),
        ("compare", "(< (+ (+ 1 1) 1) 5)", Reason::Budget, "reached the limit of rounds"),
        ("spread", "(* (f (f a)) 2)", Reason::Lost, "lost to `(* (f (f a)) 2)`, which costs 6"),
        ("pick_again", "(choose yes (+ 4 5) a)", Reason::Preempted, "another rule replaced"),
        ("spread", "(* a 2)", Reason::Applied, "`(+ a a)` is the cheapest"),
    ];
    for (rule, term, reason, words) in cases {
        let miss = &rewriter.why_not(rule, &rewriter.parse(term).unwrap()).unwrap()[0];
        assert!(miss.reason == reason && miss.answer.contains(words), "{rule} on {term}: {miss:?}");
    }
}
