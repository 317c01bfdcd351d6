//! The verifier on term languages: wrong rules beside their right neighbours.

use std::time::Duration;

use isleta::{Rules, Solver, Source, Verdict};

use super::small_files;
use crate::support::{has_tool, read};

/// The verdict on the rule `r`.
fn verdict(files: &[Source], solver: Option<&Solver>) -> Verdict {
    let rules = Rules::with_files(files).unwrap_or_else(|error| panic!("{error}"));
    rules.phase_rules().iter().find(|rule| rule.name() == "r").unwrap().verify(solver)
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
    let (solver, files) = (solver(), |rule| small_files(&format!("{SIGN} {WORDS} (rule r {rule})")));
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
    let terms =
        "(term tiny ((value u8)) Math (means (/ value 100000))) (term sign (Math) Math (means (if (< 0 a) 1 0)))";
    for rule in ["(sin m @ (tiny _))) m", "(sign (* (exp x) (* (exp x) (exp x))))) 1"] {
        let files = [
            read("examples/algebra/algebra.isle"),
            Source::new("my.isle", format!("{terms} (rule r (simplify {rule})")),
        ];
        assert!(matches!(verdict(&files, None), Verdict::Tested(_)), "{rule}");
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
