//! Malformed languages, terms and claims.

use isleta::terms::Rewriter;
use isleta::{Compiler, Outcome, Rules, Source};
use proptest::prelude::*;

use super::{SMALL, small, small_files};
use crate::shell::{fails, folder, json};
use crate::support::{read, seeded};

#[test]
fn a_malformed_language_is_refused_at_its_fault() {
    let cases = [
        ("(term g (Whloe) Whole)", "Whloe", "did you mean `Whole`?"),
        ("(term g (Whole) Whole (means (+ a q)))", "q", "there is no field `q`"),
        ("(term g (Whole) Truth (means a))", "a", "this is `int`, but its place needs `bool`"),
        ("(term g (Whole) Whole (means (bvadd a a)))", "bvadd", "does not work on `int`"),
        ("(term g (Whole) Whole (literal))", "(literal)", "cannot be a literal"),
        ("(term g (i64) Whole)", "i64", "needs a name"),
        ("(term g (Whole) Whole (prints \"{d}\"))", "(prints \"{d}\")", "unknown hole"),
        ("(term g (Whole) Whole (mean a))", "mean", "did you mean `means`?"),
        ("(op g () (i32) i32 (means a))", "op", "declare it with `term`"),
        ("(sort S (bits 0))", "(bits 0)", "expected a domain"),
        ("(schedule simplfy)", "simplfy", "did you mean `simplify`?"),
        ("(schedule (repeat 200 (repeat 200 simplify)))", "(repeat 200 (repeat 200 simplify))", "at most 10000 tasks"),
        ("(phase later (after simplify))", "(after simplify)", "say it in the `schedule`"),
        ("(rule r (simplify (< x y)) x)", "x", "type"),
        ("(rule r (simplify (< x y)) 1)", "r", "1 is no term of `Truth`"),
        ("(equation r (simplify (* x y)) x)", "y", "unknown variable"),
    ];
    for (rules, span, words) in cases {
        let error = Rewriter::load(&small_files(rules)).unwrap_err();
        let place = error.diagnostics()[0].location.as_ref().unwrap();
        assert!(&place.text[place.span.clone()] == span && error.to_string().contains(words), "{rules}: {error}");
    }
}

#[test]
fn a_malformed_term_is_refused_at_its_fault() {
    let cases = [
        ("(+ a)", 2, "too few fields"),
        ("(f a b)", 6, "one field too many"),
        ("(f (+ a b)", 2, "never closed"),
        ("a)", 2, "closes nothing"),
        ("f a", 3, "a second term"),
        ("(chose yes a b)", 2, "did you mean `choose`?"),
        ("(f yes)", 4, "its place needs `Whole`"),
        ("(choose p a b)", 9, "there is no term `p`"),
        ("(f 1.5)", 4, "a whole number that fits `i64`"),
        ("(f 9223372036854775808)", 4, "fits `i64`"),
        ("(f 340282366920938463463374607431768211455)", 4, "fits `i64`"),
        ("(variable (f a))", 11, "write a name"),
    ];
    for (text, column, words) in cases {
        let error = small("").parse(text).unwrap_err();
        let place = error.diagnostics()[0].location.as_ref().unwrap();
        assert!(place.column() == column && error.to_string().contains(words), "{text}: {error}");
    }
    let foreign = small("").parse("a").unwrap();
    assert!(small("").rewrite(&foreign).unwrap_err().to_string().contains("another language"));
}

#[test]
fn a_term_reads_back_as_it_is_written() {
    let rewriter = small("(type Way (enum Up Down)) (term round ((way Way) Whole (exact bool)) Whole)");
    for text in ["(choose yes (variable yes) größe)", "(round Down -5 true)", "no"] {
        assert_eq!(rewriter.parse(text).unwrap().to_string(), text);
    }
    assert_eq!(rewriter.parse("\u{feff}(f\t(number 0x10)) ; é\r\n").unwrap().to_string(), "(f 16)");
}

#[test]
fn a_false_or_mistyped_claim_fails() {
    let rules = Rules::with_files(&small_files("(rule drop_zero (simplify (+ x 0)) x)")).unwrap();
    let text = "; gives: a\n(+ a 0)\n; gives: b\n; equals: b\n; differs: a\n; forbid: drop_zero\n; require: other
        ; Gives: a\n; snapshot: missing\n; given: a remark\n;; gives: a\n; gives a";
    let report = Compiler::with_rules(rules).test(&Source::new("my.terms", text)).unwrap();
    let passed: Vec<_> =
        report.checks.iter().filter(|check| check.outcome == Outcome::Passed).map(|check| check.line).collect();
    assert_eq!((report.checks.len(), passed), (10, vec![11]), "{report:?}");
}

#[test]
fn the_commands_say_what_they_cannot_do() {
    let folder = folder(&[("small.isle", SMALL), ("lower.isle", "(phase lower (lowers))")]);
    fails(&folder, "rewrite a", 1, "the rules declare no term language");
    fails(&folder, "compile saxpy.clif --rules small.isle", 1, "declare a term language, and compile nothing");
    fails(&folder, "rewrite a --rules small.isle --equal b", 1, "the rules do not join the two terms");
    fails(&folder, "rewrite a --rules small.isle --spell", 1, "`variable` has no spelling");
    fails(&folder, "rewrite a --rules small.isle --rules lower.isle", 1, "no rule lowers `variable`");
    assert_eq!(json(&folder, "rewrite -7 --rules small.isle --no-builtins")["results"][0]["term"], "-7");
}

proptest! {
    #![proptest_config(seeded(150))]

    #[test]
    fn a_damaged_language_never_causes_a_panic(is_algebra: bool, edits: [[prop::sample::Index; 2]; 2]) {
        let name = if is_algebra { "algebra" } else { "stack_machine" };
        let text = read(format!("examples/{name}/{name}.isle")).text().replace('(', " ( ").replace(')', " ) ");
        let code = text.lines().filter(|line| !line.starts_with(';')).flat_map(str::split_whitespace);
        let mut words: Vec<_> = code.collect();
        let atoms: Vec<_> = (0..words.len()).filter(|&at| !words[at].contains(['(', ')', '"'])).collect();
        for [to, from] in edits {
            words[*to.get(&atoms)] = words[*from.get(&atoms)];
        }
        if let Ok(rules) = Rules::with_files(&[Source::new("damaged.isle", words.join(" "))]) {
            rules.phase_rules().iter().take(3).for_each(|rule| _ = rule.verify(None));
            let rewriter = rules.rewriter().unwrap().with_max_nodes(50);
            _ = rewriter.parse("(* (+ x 1) 2)").and_then(|term| rewriter.explain(&term));
        }
    }
}
