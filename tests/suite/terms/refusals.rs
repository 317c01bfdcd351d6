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
        ("(rule r (simplify (< x y)) 1)", "1", "1 is no term of `Truth`"),
        ("(rule r (simplify (f x)) 1/2)", "1/2", "1/2 is no term of `Whole`"),
        ("(rule r (simplify (f x)) (number 0.5))", "0.5", "not a whole number"),
        ("(rule r (simplify (f x)) 1/0)", "1/0", "is not a number"),
        ("(rule r (simplify (f x)) true)", "true", "true is no term of `Whole`"),
        ("(rule r (simplify (f x)) \"a b\")", "\"a b\"", "is no `Name`"),
        ("(rule r (simplify (f x)) (if-equal x) x)", "(if-equal x)", "(if-equal EXPR EXPR)"),
        ("(rule r (simplify (f x)) (if-let y (any Whloe)) y)", "Whloe", "did you mean `Whole`?"),
        ("(term q ((v Rational)) Truth) (rule r (simplify (q 1e30)) (yes))", "1e30", "is no `Rational`"),
        ("(sort L (list Whole)) (term g () L)", "L", "has no other terms"),
        ("(fact size Whole Whole)", "Whole", "a fact cannot have this type"),
        ("(fact size Whole i64 (marge old))", "marge", "no clause of this fact"),
        ("(fact size Whole i64 (merge (i64_min old young)))", "young", "unknown variable"),
        ("(fact size Whole i64 (means (< fact size)))", "size", "there is no field `size`"),
        ("(fact f Whole i64)", "f", "uplicate"),
        ("(fact size Whole i64) (term g (Truth) Whole (cost (size a)))", "a", "this has no `size`"),
        ("(fact size Whole i64) (term g (Whole) Whole (cost (size.rows a)))", "size.rows", "this fact has no `rows`"),
        ("(term g (Whole) Whole (cost (* 2 a)))", "a", "cannot read what a term stands for"),
        ("(term g (Whole) Whole (cost (given weight)))", "(given weight)", "cannot be computed so"),
        ("(term g (Whole) Whole (means (array ((i a)) i)))", "array", "cannot give `int`"),
        ("(term g (Whole) Whole (means (size a)))", "a", "needs an array, a bag or a row"),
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
        ("(f true)", 4, "a truth value needs a term with `(literal)`"),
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

/// Each with a term of its language.
const EXAMPLES: [(&str, &str); 7] = [
    ("algebra", "(* (+ x 1) 2)"),
    ("calculus", "(d x (/ x 1/2))"),
    ("joins", "(filter (is a 1) (product (table s 1 (set a)) (table t 1 (set b))))"),
    ("lambda", "(app (lam x (lam y (var x))) (var y))"),
    ("logic", "(-> p (& true p))"),
    ("matrices", "(transpose (* (matrix A 1 2) (matrix B 2 3)))"),
    ("stack_machine", "(* (+ x 1) 2)"),
];

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn a_damaged_language_never_causes_a_panic(example in 0..EXAMPLES.len(), edits: [[prop::sample::Index; 2]; 2]) {
        let (name, term) = EXAMPLES[example];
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
            _ = rewriter.parse(term).and_then(|term| rewriter.trace(&term));
            _ = rewriter.fuzzer().trial(edits[0][0].index(100) as u64);
        }
    }
}
