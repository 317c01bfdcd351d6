//! The verifier on term languages: wrong rules beside their right neighbours.

use std::time::Duration;

use isleta::{Rules, Solver, Source, Verdict};

use super::small_files;
use crate::support::{has_tool, read};

/// The verdict on the rule `r`.
fn verdict(files: &[Source], solver: Option<&Solver>) -> Verdict {
    let rules = Rules::with_files(files).unwrap_or_else(|error| panic!("{error}"));
    rules.obligations(|rule| rule.is_called("r"))[0].verify(solver)
}

fn solver() -> Option<Solver> {
    has_tool("z3").then(|| Solver::find(Duration::from_secs(20))).flatten()
}

const SIGN: &str = "(decl pure sign (i64) i64)
    (rule 2 (sign 0) 0) (rule 1 (sign n) (if-let true (i64_lt n 0)) -1) (rule (sign _) 1)";
const WORDS: &str = "(sort Byte (bits 8)) (sort Word (bits 32))
    (family (S half) ((Byte half8) (Word half32))
      (term half (S) S (means (bvlshr a 1))))
    (term word ((value u32)) Word (means value))
    (term add8 (Byte Byte) Byte (means (bvadd a b))) (term add32 (Word Word) Word (means (bvadd a b)))";

#[test]
fn wrong_rules_are_refuted_without_a_solver_and_their_neighbours_are_proved() {
    let cases = [
        ("(simplify (/ x x)) 1", "(simplify (/ x 1)) x", "x = 0"),
        ("(simplify (* x y)) (+ x y)", "(simplify (* x 2)) (+ x x)", "x = "),
        ("(simplify (f (+ x y))) (+ (f x) (f y))", "(simplify (f (+ x 0))) (f x)", "x = "),
        ("(simplify (< x (+ x _))) (yes)", "(simplify (< x (+ x 1))) (yes)", "gives false and the result true"),
        ("(simplify (choose _ x y)) x", "(simplify (choose _ x x)) x", "x = "),
        // Rules divide towards 0, and meanings downwards.
        (
            "(simplify (/ (number a) (number b))) (number (i64_div a b))",
            "(simplify (/ (number a) (number b))) (if-let true (i64_gt a 0)) (number (i64_div a b))",
            "a = -1",
        ),
        (
            "(simplify (+ (number a) (number b))) (number (i64_wrapping_add a b))",
            "(simplify (+ (number a) (number b))) (number (i64_add a b))",
            "922337203685477580",
        ),
        (
            "(simplify (< 0 (number n))) (if-let 0 (sign n)) (yes)",
            "(simplify (< 0 (number n))) (if-let 1 (sign n)) (yes)",
            "n = 0",
        ),
        ("(simplify (half8 (add8 x x))) x", "(simplify (add8 x y)) (add8 y x)", "x = 128"),
        (
            "(simplify (add32 (word a) (word b))) (word (u32_wrapping_sub a b))",
            "(simplify (add32 (word a) (word b))) (word (u32_wrapping_add a b))",
            "b = 1",
        ),
        ("(simplify (half32 (add32 x x))) x", "(simplify (add32 x y)) (add32 y x)", "x = "),
    ];
    assert_told_apart(|rule| small_files(&format!("{SIGN} {WORDS} (rule r {rule})")), &cases);
}

#[test]
fn a_helpers_fallback_is_neither_always_nor_never_taken() {
    let reached = "(decl pure is_number (Whole) bool) (rule 1 (is_number (number _)) true) (rule (is_number _) false)
        (decl same (Whole) Whole) (rule 1 (same x) (if-let false (is_number x)) x) (rule (same _) 0)
        (rule r (simplify (+ x 0)) (same x))";
    assert!(matches!(verdict(&small_files(reached), None), Verdict::Wrong(_)));
    let unreached = "(decl pure value (Whole) i64) (rule 1 (value (number n)) n) (rule (value _) 0)
        (rule r (simplify (+ x @ (number _) 0)) (number (value x)))";
    assert!(matches!(verdict(&small_files(unreached), None), Verdict::Unknown(_)));
}

#[test]
fn inexact_numbers_neither_prove_nor_refute_what_is_close() {
    let terms = "(term tiny ((value u8)) Math (means (/ value 1e15))) (term sign (Math) Math (means (if (< 0 a) 1 0)))";
    for rule in ["(sin m @ (tiny _))) m", "(sign (* (exp x) (* (exp x) (exp x))))) 1"] {
        let files = [
            read("examples/algebra/algebra.isle"),
            Source::new("my.isle", format!("{terms} (rule r (simplify {rule})")),
        ];
        assert!(matches!(verdict(&files, None), Verdict::Tested(_)), "{rule}");
    }
}

/// Each wrong rule is refuted without a solver, and its neighbour is proved with one.
fn assert_told_apart(files: impl Fn(&str) -> [Source; 2], cases: &[(&str, &str, &str)]) {
    let solver = solver();
    for (wrong, right, words) in cases {
        let found = verdict(&files(wrong), None);
        assert!(matches!(&found, Verdict::Wrong(example) if example.to_string().contains(words)), "{wrong}: {found:?}");
        let found = verdict(&files(right), solver.as_ref());
        assert!(
            found == Verdict::Proved || solver.is_none() && matches!(found, Verdict::Tested(_)),
            "{right}: {found:?}"
        );
    }
}

#[test]
fn a_result_must_be_defined_wherever_its_original_is() {
    let cases = [
        (
            "(simplify (ln (* a b))) (+ (ln a) (ln b))",
            "(simplify (+ (ln a) (ln b))) (ln (* a b))",
            "`ln` that it builds",
        ),
        ("(simplify (* a 1)) (* (sqrt a) (sqrt a))", "(simplify (pow (sqrt a) 2)) a", "a = -1"),
        (
            "(simplify (sqrt (* a a))) a",
            "(simplify (sqrt (* (sqrt a) (sqrt a)))) (sqrt a)",
            "gives 1 and the result -1",
        ),
        ("(simplify (pow a (+ m n))) (* (pow a m) (pow a n))", "(simplify (* (pow a -1) a)) 1", "`pow`"),
        ("(simplify (- a a)) (* 0 (/ 1 a))", "(simplify (* 0 (/ 1 _))) 0", "a = 0"),
        ("(simplify (/ a 2)) (* a 0.05)", "(simplify (/ a 2)) (* a 0.5)", "1/20"),
        (
            "(simplify (/ a (number n))) (* a (number (rational_sub 1 n)))",
            "(simplify (/ a (number n))) (* a (number (rational_div 1 n)))",
            "n = ",
        ),
    ];
    assert_told_apart(
        |rule| [read("examples/calculus/calculus.isle"), Source::new("my.isle", format!("(rule r {rule})"))],
        &cases,
    );
    let guard = "(rule r (simplify (* a b)) (if-equal (sqrt a) b) (* b a))";
    let found = verdict(&[read("examples/calculus/calculus.isle"), Source::new("my.isle", guard)], solver().as_ref());
    assert!(matches!(&found, Verdict::Tested(reason) if reason.contains("a guard builds `sqrt`")), "{found:?}");
}

#[test]
fn a_fact_with_a_meaning_is_proved_by_its_rules_and_assumed_by_others() {
    let least = "(fact least Whole i64 (means (<= fact term)) (merge (i64_max old new)))";
    let range = "(type Range (struct (low i64) (high i64))) (fact range Whole Range (means (and (<= low term) (<= term high))))";
    let cases = [
        (
            "(rule r (least (* a b)) (i64_mul (least a) (least b)))",
            "(rule r (least (+ a b)) (i64_add (least a) (least b)))",
            "`least` that it gives",
        ),
        (
            "(rule r (simplify (< 0 x)) (if-let 0 (least x)) (yes))",
            "(rule r (simplify (< 0 x)) (if-let 1 (least x)) (yes))",
            "x = 0",
        ),
        (
            "(rule r (range (* a -1)) (if-let (Range l h) (range a)) (Range (i64_sub 0 l) (i64_sub 0 h)))",
            "(rule r (range (* a -1)) (if-let (Range l h) (range a)) (Range (i64_sub 0 h) (i64_sub 0 l)))",
            "does not hold",
        ),
        (
            "(fact r Whole i64 (means (<= fact term)) (merge (i64_add old new)))",
            "(fact r Whole i64 (means (<= fact term)) (merge (i64_min old new)))",
            "old = ",
        ),
        (
            "(fact r Whole i64 (means (<= fact term)) (adds (number fact)))",
            "(fact r Whole i64 (means (= fact term)) (adds (number fact)))",
            "fact = ",
        ),
        // That a fact is not known says nothing of the term.
        (
            "(decl pure big (Whole) bool) (rule 1 (big x) (if (least x)) true) (rule (big _) false)
             (rule r (simplify (< 0 x)) (if-let false (big x)) (no))",
            "(rule r (simplify (< x y)) (if-let (< y x) (any Truth)) (if-equal (< y x) (yes)) (no))",
            "gives true",
        ),
    ];
    assert_told_apart(|rules| small_files(&format!("{least} {range} {rules}")), &cases);
}

#[test]
fn what_symbols_cannot_stand_for_is_run_on_terms_and_never_proved() {
    let terms = "(fact sign Whole i64) (rule (sign (number n)) (i64_max -1 (i64_min 1 n)))
        (sort Wholes (list Whole)) (term sum (Wholes) Whole (means (sum ((item a)) item)))
        (sort Float real) (term float ((value f64)) Float (literal) (means value)) (term fsub (Float Float) Float (means (f64 (- a b))))";
    let cases = [
        ("(simplify (< 0 x)) (if-let 0 (sign x)) (yes)", "(simplify (< 0 x)) (if-let 1 (sign x)) (yes)"),
        (
            "(simplify (sum (list a... 1 b...))) (sum (list a... b...))",
            "(simplify (sum (list a... 0 b...))) (sum (list b... a...))",
        ),
        (
            "(simplify (fsub (float a) (float b))) (float (f64_sub b a))",
            "(simplify (fsub (float a) (float b))) (float (f64_sub a b))",
        ),
    ];
    for (wrong, right) in cases {
        let [wrong, right] =
            [wrong, right].map(|rule| verdict(&small_files(&format!("{terms} (rule r {rule})")), solver().as_ref()));
        assert!(matches!((&wrong, &right), (Verdict::Wrong(_), Verdict::Tested(_))), "{wrong:?} {right:?}");
    }
}

#[test]
fn a_wrong_derivative_is_refuted() {
    let rules = [
        "(d x (* f g)) (* (d x f) (d x g))",
        "(d x (sin f)) (cos f)",
        "(d x (cos f)) (* (sin f) (d x f))",
        "(d _ (variable _)) 0",
        "(sin (+ a b)) (+ (sin a) (sin b))",
    ];
    for rule in rules {
        let (left, right) = rule.split_at(rule.find(")) ").unwrap() + 2);
        let files = [
            read("examples/algebra/algebra.isle"),
            Source::new("my.isle", format!("(rule r (derive {left}) {right})")),
        ];
        assert!(matches!(verdict(&files, None), Verdict::Wrong(_)), "{rule}");
    }
}

#[test]
fn the_solver_finds_a_needle_and_tells_a_vacuous_rule() {
    let Some(solver) = solver() else { return };
    let needle = small_files("(rule r (simplify (choose (< (* x 3) 370371) (choose (< 370367 (* x 3)) 1 0) 0)) 0)");
    assert!(matches!(verdict(&needle, None), Verdict::Tested(_)));
    let found = verdict(&needle, Some(&solver));
    assert!(
        matches!(&found, Verdict::Wrong(example) if example.inputs == [("x".into(), "123456".into())]),
        "{found:?}"
    );
    let vacuous = "(rule r (simplify (f (number n))) (if-let true (i64_lt n 0)) (if-let true (i64_gt n 5)) 0)";
    assert_eq!(verdict(&small_files(vacuous), Some(&solver)), Verdict::Vacuous);
}

#[test]
fn what_is_not_declared_is_never_proved_nor_called_wrong() {
    let positive = "(decl pure partial rec positive (Whole) bool)
        (rule 1 (positive (number n)) (if-let true (i64_gt n 0)) true) (rule (positive (+ x 1)) (if (positive x)) true)";
    let cases = [
        ("(term g (Whole) Whole) (rule r (simplify (g x)) x)", "Unknown(\"`g` declares no meaning"),
        ("(sort S) (term g (S) S) (rule r (simplify (g x)) x)", "Unknown(\"the sort `S` stands for nothing"),
        (
            "(decl pure low (Whole) i64) (extern constructor low low) (rule r (simplify (< 0 x)) (if-let 1 (low x)) (yes))",
            "Unknown(\"it fails for some values of `low`",
        ),
        (
            &format!("{positive} (rule r (simplify (< 0 x)) (if (positive x)) (yes))"),
            "Tested(\"the helper `positive` was followed",
        ),
    ];
    for (rules, start) in cases {
        let found = format!("{:?}", verdict(&small_files(rules), None));
        assert!(found.starts_with(start), "{found}");
    }
    let second = Source::new("my.isle", "(rule r (derive (d x (d y f))) (d y (d x f)))");
    let found = verdict(&[read("examples/algebra/algebra.isle"), second], None);
    assert!(matches!(&found, Verdict::Unknown(reason) if reason.contains("the `slope` of `d`")), "{found:?}");
}

const ROOTS: &str = "(sort Math real) (phase simplify)
    (term variable ((name Name)) Math (literal) (means (given variable name)))
    (term * (Math Math) Math (means (* a b)))
    (term sqrt (Math) Math (means (sqrt a)))";

#[test]
fn a_rule_that_relies_on_a_term_being_defined_is_not_proved_where_a_scope_may_hide_that_term() {
    let Some(solver) = solver() else { return };
    let verdict = |text: String| verdict(&[Source::new("my.isle", format!("{ROOTS} {text}"))], Some(&solver));
    let binder = "(term let ((name Name) Math Math) Math (means (with (variable name) a b)))";
    let branch = "(term unless_negative (Math Math) Math (means (if (< a 0) 0 b)))";
    let relying = [
        "(rule r (simplify (* (sqrt x) (sqrt x))) x)",
        "(rule r (simplify (sqrt (* x x))) (if-let (sqrt x) (any Math)) x)",
        "(term neg (Math) Math (means (- a))) (term zero () Math (means 0)) (rule r (simplify (and (neg e) e)) (zero))",
    ];
    let probe = "(attribute slope Math () real)
        (term slope_at ((name Name) Math Math) Math (means (with (variable name) a (slope b))))";
    for rule in relying {
        assert_eq!(verdict(rule.to_owned()), Verdict::Proved);
        for scope in [binder, branch, probe] {
            let found = verdict(format!("{scope} {rule}"));
            assert!(
                matches!(&found, Verdict::Tested(why) if why.contains("relies on a term being defined")),
                "{found:?}"
            );
        }
    }
    assert_eq!(verdict(format!("{binder} (rule r (simplify (* x y @ (sqrt _))) (* y x))")), Verdict::Proved);
    let unguarded = verdict(format!("{branch} (rule r (simplify (unless_negative x (sqrt x))) (sqrt x))"));
    assert!(matches!(unguarded, Verdict::Wrong(_)), "{unguarded:?}");
}

#[test]
fn an_attribute_that_some_term_may_lack_is_not_taken_for_granted() {
    let language = |slope: &str| {
        let text = format!(
            "(sort Math real) (attribute slope Math () real) (phase simplify)
             (term - (Math Math) Math (means (- a b)) (slope (- (slope a) (slope b))))
             (term abs (Math) Math (means (max a (- a))) (slope {slope}))
             (term d (Math) Math (means (slope a)))
             (rule r (simplify (- f f)) (- (d f) (d f)))"
        );
        verdict(&[Source::new("my.isle", text)], None)
    };
    assert!(matches!(language("(if (< a 0) (- (slope a)) (slope a))"), Verdict::Tested(_)));
    let found = language("(provided (< 0 a) (slope a))");
    assert!(matches!(&found, Verdict::Wrong(why) if why.to_string().contains("the `d` that it builds")), "{found:?}");
}

#[test]
fn a_counterexample_gives_the_facts() {
    let rules = "(fact least Whole i64 (means (<= fact term))) (rule r (least (* a b)) (i64_mul (least a) (least b)))";
    let Verdict::Wrong(found) = verdict(&small_files(rules), None) else { panic!() };
    let names: Vec<_> = found.inputs.iter().map(|input| &*input.0).collect();
    assert_eq!(names, ["a", "b", "(least a)", "(least b)", "the term", "its `least`"]);
}
