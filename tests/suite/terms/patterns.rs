//! Literals, lists, and what rules and goals can ask.

use isleta::Source;
use isleta::terms::{Part, Rewriter};

use super::{example, rewritten, small};

const LISTS: &str = "(sort Wholes (list Whole)) (sort Table (list Wholes))
    (term sum (Wholes) Whole (prints \"sum({a})\") (means (sum ((item a)) item)))
    (term grid (Table) Whole)
    (rule drop_zero (simplify (sum (list before... 0 after...))) (sum (list before... after...)))
    (rule flatten (simplify (sum (list before... (sum inner) after...))) (sum (list before... inner... after...)))
    (rule pair_up (simplify (sum (list a... x b... x c...))) (sum (list (* 2 x) a... b... c...)))
    (rule single (simplify (sum (list x))) x)
    (rule none (simplify (sum (list))) 0)
    (rule twice (simplify (grid (list (list half... 1 half...) _...))) (sum half))";

fn language(text: &str) -> Rewriter {
    Rewriter::load(&[Source::new("my.isle", text)]).unwrap_or_else(|error| panic!("{error}"))
}

#[test]
fn a_list_pattern_finds_items_anywhere() {
    let cases = [
        ("(sum (list a 0 b 0))", "(sum (list a b))"),
        ("(sum (list 0 (sum (list a (sum (list)) b)) c))", "(sum (list a b c))"),
        ("(sum (list (f (f a)) b (f (f a))))", "(sum (list (* 2 (f (f a))) b))"),
        ("(sum (list 0 a))", "a"),
        ("(grid (list (list a b 1 a b) (list)))", "(sum (list a b))"),
        ("(grid (list (list a b 1 a) (list) (list c)))", "(grid (list (list a b 1 a) (list) (list c)))"),
    ];
    let rewriter = small(LISTS);
    for (text, expected) in cases {
        let (result, chain) = rewriter.explain(&rewriter.parse(text).unwrap()).unwrap();
        assert_eq!(result.term.to_string(), expected);
        assert_eq!(chain.last().map_or(text.to_owned(), |link| link.term.to_string()), expected);
    }
}

#[test]
fn a_list_has_any_length_and_shows_its_items() {
    let rewriter = small(LISTS).without_rule("pair_up").unwrap().with_max_nodes(1 << 20);
    let items: String = (1..=50_000).map(|number| format!(" {number}")).collect();
    assert!(rewritten(&rewriter, &format!("(sum (list{items} 0))")) == format!("(sum (list{items}))"));
    let list = rewriter.parse("(list a (f b))").unwrap();
    assert_eq!((list.head(), format!("{:?}", list.parts())), ("list", "[Term(a), Term((f b))]".to_owned()));
    let spelled = language(
        "(sort S) (sort L (list S)) (term v ((n Name)) S (literal) (prints \"{n}\")) (term f (L (k Set)) S (prints \"f[{k}]({a})\"))",
    );
    assert_eq!(
        spelled.spell(&spelled.parse("(f (list x (f (list) (set)) y) (set q p))").unwrap()).unwrap(),
        "f[p, q](x, f[](), y)"
    );
}

#[test]
fn literals_are_exact_and_read_back() {
    let rewriter = language(
        "(sort Exact) (sort Rough) (phase p)
        (term q ((value Rational)) Exact (literal)) (term v ((name Name)) Exact (literal)) (term t ((value bool)) Exact (literal))
        (term r ((value f64)) Rough (literal)) (term + (Rough Rough) Rough) (term round (Exact) Rough)
        (rule half (p (round 0.5)) 1e-3) (rule named (p (round \"pi\")) 3.14) (rule truth (p (round true)) -0.0)
        (rule fold (p (+ (r a) (r b))) (r (f64_add a b)))",
    );
    let cases = [
        ("-6/4", "-3/2"),
        ("(v true)", "(v true)"),
        ("(t false)", "false"),
        ("(round 2/4)", "(r 0.001)"),
        ("(round pi)", "(r 3.14)"),
        ("(round true)", "(r -0.0)"),
        ("(round (v true))", "(round (v true))"),
        ("(+ 0.1 1/5)", "(r 0.30000000000000004)"),
        ("(+ 1e308 1e308)", "(+ 1e308 1e308)"),
    ];
    for (text, expected) in cases {
        assert_eq!([rewritten(&rewriter, text), rewriter.parse(expected).unwrap().to_string()], [expected; 2]);
    }
    assert_eq!(rewriter.parse("0.25").unwrap().parts(), [Part::Rational(1, 4)]);
}

#[test]
fn a_language_keeps_the_names_that_it_gives_its_own() {
    let rewriter = language(
        "(sort Set) (sort Rational) (phase p) (term v ((name Name)) Set (literal)) (term true () Rational)
        (term set (Set) Set) (term list (Set) Set) (term any (Set) Set) (term set_union (Set Set) Set)
        (term and (Set Set) Set) (term let (Set Set) Set) (term if (Set) Set) (term -> (Rational Set) Set)
        (rule r (p (and (set x) (list (any y)))) (let ((z Set (set_union x y))) (let z (if (-> (true) z)))))
        (rule s (p (let x (if _))) (if-let (set_union _ y) x) (if y))",
    );
    assert_eq!(rewritten(&rewriter, "(and (set a) (list (any b)))"), "(if b)");
}

#[test]
fn a_pattern_can_span_classes() {
    let rewriter = small(
        "(rule reuse (simplify (* x 4)) (if-let twice @ (* x 2) (any Whole)) (+ twice twice))
        (rule borrow (simplify (f 0)) (if-let (< (number n) _) (any Truth)) (number n))",
    );
    let reaches = |text, goal| rewriter.reach(&rewriter.parse(text).unwrap(), goal).unwrap().chain.is_some();
    assert!(reaches("(/ (* a 4) (* a 2))", "(/ (+ ?t ?t) ?t)") && !reaches("(/ (* a 4) (* b 2))", "(/ (+ _ _) _)"));
    assert_eq!([rewritten(&rewriter, "(< 7 (f 0))"), rewritten(&rewriter, "(< a (f 0))")], ["(< 7 7)", "(< a (f 0))"]);
}

#[test]
fn a_guard_can_build_terms_and_waits_until_they_are_equal() {
    let rewriter = small(
        "(rule fold (simplify (+ (number a) (number b))) (number (i64_add a b)))
        (rule successor (simplify (< x y)) (if-equal (+ (+ x 1) 1) y) (yes))",
    );
    assert_eq!([rewritten(&rewriter, "(< 3 5)"), rewritten(&rewriter, "(< 3 6)")], ["yes", "(< 3 6)"]);
    let endless = small("(rule r (simplify x) (if-equal (f x) (+ x x)) x)").with_max_nodes(100);
    assert!(endless.saturate(&endless.parse("a").unwrap()).unwrap()[0].nodes < 110);
}

#[test]
fn an_assumption_is_a_link_and_outlives_a_restart() {
    let rewriter =
        small("(rule fold (simplify (* (number a) (number b))) (number (i64_mul a b))) (schedule (restart) simplify)");
    let rewriter = rewriter.with_assumption("a = 3").unwrap();
    let (_, chain) = rewriter.explain(&rewriter.parse("(* a 2)").unwrap()).unwrap();
    let links: Vec<_> = chain.iter().map(|link| format!("{} by {}", link.term, link.rule)).collect();
    assert_eq!(links, ["(* 3 2) by assumption 1", "6 by fold (my.isle:1)"]);
    for (text, words) in [("a", "no assumption"), ("a = yes", "its place needs `Whole`"), ("a = b c", "a second term")]
    {
        assert!(rewriter.clone().with_assumption(text).unwrap_err().to_string().contains(words), "{text}");
    }
}

#[test]
fn a_goal_is_matched_and_not_added() {
    let rewriter = example("lambda");
    let reach = |text, goal| rewriter.reach(&rewriter.parse(text).unwrap(), goal).map(|it| it.chain);
    let chain = reach("(lam a (+ 1 (var a)))", "(lam ?x (+ (var ?x) _))").unwrap().unwrap();
    assert_eq!(chain.last().unwrap().term.to_string(), "(lam a (+ (var a) 1))");
    assert!(reach("(lam a (var b))", "(lam ?x (var ?x))").unwrap().is_none());
    assert!(reach("1", "(+ 1 0)").unwrap().is_none() && reach("1", "_").unwrap().unwrap().is_empty());
    assert!(reach("1", "(lam ?x ?x)").unwrap_err().to_string().contains("two kinds of thing"));
}

#[test]
fn a_rule_that_subsumes_takes_one_way_through_a_list_at_a_time() {
    let rewriter = small(
        "(sort Wholes (list Whole)) (term sum (Wholes) Whole)
         (rule drop_zero (simplify (sum (list before... 0 after...))) (subsume (sum (list before... after...))))",
    );
    let items = |zero| (0..20).map(|index| format!(" v{index}{zero}")).collect::<String>();
    assert_eq!(rewritten(&rewriter, &format!("(sum (list{}))", items(" 0"))), format!("(sum (list{}))", items("")));
}

#[test]
fn what_only_looks_like_a_wildcard_is_refused() {
    let rewriter = small(LISTS);
    let goal = rewriter.reach(&rewriter.parse("(sum (list a b))").unwrap(), "(sum (list ?items...))");
    assert!(goal.unwrap_err().to_string().contains("no wildcard for several items"));
    for assumption in ["(* ?x 0) = 0", "_ = 0"] {
        assert!(rewriter.clone().with_assumption(assumption).unwrap_err().to_string().contains("has no wildcards"));
    }
}
