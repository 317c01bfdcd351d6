//! Random terms, the fuzzer, and the commands that look into a run.

use std::collections::BTreeMap;
use std::fs;

use isleta::Source;
use isleta::terms::{Finding, Fuzzer, Part, Rewriter, Term, Trial};
use proptest::test_runner::{TestCaseError, TestError, TestRunner};

use super::{SMALL, example, small};
use crate::shell::{fails, folder, isleta, json, succeeds};
use crate::support::{read, seeded};

fn first_finding(fuzzer: &Fuzzer) -> Option<Box<Finding>> {
    (0..10_000)
        .find_map(|seed| if let Trial::Differed(finding) = fuzzer.trial(seed).unwrap() { Some(finding) } else { None })
}

fn with_rule(language: &str, rule: &str) -> Rewriter {
    let files = [read(format!("examples/{language}/{language}.isle")), Source::new("my.isle", rule)];
    Rewriter::load(&files).unwrap_or_else(|error| panic!("{error}"))
}

#[test]
fn a_wrong_rule_is_named_with_a_small_term_even_if_its_result_is_never_the_cheapest() {
    let cases = [
        (small("(rule r (simplify (f x)) (* (f x) (f x)))"), 2),
        (small("(rule r (simplify (+ (number a) (number b))) (number (i64_wrapping_add a b)))"), 3),
        (with_rule("calculus", "(rule r (simplify (sqrt (* a a))) a)"), 4),
        (with_rule("calculus", "(rule r (simplify (ln (* a b))) (+ (ln a) (ln b)))"), 4),
        (with_rule("calculus", "(rule r (constant (sqrt a)) (constant a))"), 2),
        (with_rule("logic", "(rule r (simplify p) (if-let (-> p (~ _)) (any Proposition)) false)"), 4),
    ];
    for (rewriter, most_words) in cases {
        let finding = first_finding(&rewriter.fuzzer()).unwrap();
        let words = finding.term.to_string().split(' ').count();
        assert!(finding.rule.as_ref().unwrap().name == "r" && words <= most_words, "{finding} in {}", finding.term);
    }
}

#[test]
fn a_binder_has_a_meaning_and_floats_round() {
    let binder = "(term let ((x Name) Whole Whole) Whole (means (with (variable x) a b)))
        (rule own (simplify (let x value (variable x))) value)
        (rule spread (simplify (let x v (+ a b))) (+ (let x v a) (let x v b)))";
    assert!(first_finding(&small(binder).fuzzer()).is_none());
    let capture = small(&format!("{binder} (rule swap (simplify (let x v (let y w body))) (let y w (let x v body)))"));
    assert_eq!(first_finding(&capture.fuzzer()).unwrap().rule.unwrap().name, "swap");

    let floats = "(sort Float real) (term float ((value f64)) Float (literal) (means value))
        (term fadd (Float Float) Float (means (f64 (+ a b))))
        (rule fold (simplify (fadd (float a) (float b))) (float (f64_add a b)))";
    assert!(first_finding(&small(floats).fuzzer()).is_none());
    let regrouped = small(&format!("{floats} (rule regroup (simplify (fadd (fadd a b) c)) (fadd a (fadd b c)))"));
    assert_eq!(first_finding(&regrouped.fuzzer()).unwrap().rule.unwrap().name, "regroup");
}

#[derive(Clone)]
enum Value {
    Number(i128),
    Truth(bool),
    Function(String, Term, Scope),
}

/// A variable stands for a term that is evaluated when it is used.
#[derive(Clone, Default)]
struct Scope(BTreeMap<String, (Term, Scope)>);

/// `None` for a term that is ill-typed, or runs for too long.
fn evaluate(term: &Term, scope: &Scope, seed: u64, depth: u32) -> Option<Value> {
    let value = |term: &Term, scope: &Scope| evaluate(term, scope, seed, depth.checked_sub(1)?);
    let bind = |outer: &Scope, name: &str, term: &Term| {
        let mut inner = outer.clone();
        inner.0.insert(name.to_owned(), (term.clone(), scope.clone()));
        inner
    };
    Some(match (term.head(), &term.parts()[..]) {
        ("number", &[Part::Number(number)]) => Value::Number(number),
        ("truth", [Part::Name(name)]) => Value::Truth(name == "true"),
        ("var", [Part::Name(name)]) => match scope.0.get(name) {
            Some((term, scope)) => value(term, scope)?,
            None => Value::Number(((seed % 1000 + u64::from(name.as_bytes()[0])) * 2_654_435_761 % 7).into()),
        },
        ("lam", [Part::Name(name), Part::Term(body)]) => Value::Function(name.clone(), body.clone(), scope.clone()),
        ("let", [Part::Name(name), Part::Term(bound), Part::Term(body)]) => value(body, &bind(scope, name, bound))?,
        ("if", [Part::Term(test), Part::Term(yes), Part::Term(no)]) => {
            let Value::Truth(holds) = value(test, scope)? else { return None };
            value(if holds { yes } else { no }, scope)?
        }
        (head, [Part::Term(a), Part::Term(b)]) => match (head, value(a, scope)?) {
            ("app", Value::Function(name, body, own)) => value(&body, &bind(&own, &name, b))?,
            ("+", Value::Number(a)) if let Value::Number(b) = value(b, scope)? => Value::Number(a + b),
            ("=", Value::Number(a)) if let Value::Number(b) = value(b, scope)? => Value::Truth(a == b),
            _ => return None,
        },
        _ => return None,
    })
}

/// A function is known by what it gives for a number.
fn observe(rewriter: &Rewriter, term: &Term, seed: u64) -> Option<String> {
    match evaluate(term, &Scope::default(), seed, 40)? {
        Value::Number(number) => Some(number.to_string()),
        Value::Truth(holds) => Some(holds.to_string()),
        Value::Function(..) => observe(rewriter, &rewriter.parse(&format!("(app {term} 100)")).ok()?, seed),
    }
}

#[test]
fn a_program_can_supply_the_evaluator() {
    let fuzzer =
        |rewriter: Rewriter| rewriter.fuzzer().with_evaluator(move |term, seed| observe(&rewriter, term, seed));
    assert!(first_finding(&fuzzer(example("lambda").without_rule("unfold").unwrap())).is_none());
    let capturing = with_rule(
        "lambda",
        "(rule r (evaluate (let x v (lam y body))) (if-let true (names_differ x y)) (lam y (let x v body)))",
    );
    assert_eq!(first_finding(&fuzzer(capturing.without_rule("unfold").unwrap())).unwrap().rule.unwrap().name, "r");
}

#[test]
fn random_terms_have_their_sort_read_back_and_shrink() {
    let rewriter = example("joins");
    let outcome = TestRunner::new(seeded(200)).run(&rewriter.terms("Relation").unwrap(), |term| {
        assert_eq!(rewriter.parse(&format!("(union {term} {term})")).unwrap().parts()[0], Part::Term(term));
        Ok(())
    });
    outcome.unwrap();
    let has_product = |term: Term| if term.to_string().contains('*') { Err(TestCaseError::fail("")) } else { Ok(()) };
    let Err(TestError::Fail(_, least)) =
        TestRunner::new(seeded(200)).run(&small("").terms("Whole").unwrap(), has_product)
    else {
        panic!()
    };
    assert_eq!((least.head(), least.to_string().matches('(').count()), ("*", 1));
    assert!(small("(sort Empty) (term more (Empty) Empty)").terms("Empty").is_err());
    assert!(small("").terms("Whoel").unwrap_err().to_string().contains("did you mean `Whole`?"));
}

#[test]
fn the_commands_look_into_a_run() {
    let rules = "(rule drop_zero (simplify (+ x 0)) x) (rule grow (simplify (f x)) (f (+ x 0))) (rule idle (simplify (/ x 1)) x)";
    let terms = "(* (+ </script>& 0) (+ b 0))";
    let folder = folder(&[
        ("small.isle", SMALL),
        ("my.isle", rules),
        ("my.terms", terms),
        ("bare.isle", "(sort S) (term s () S)"),
    ]);
    let with_rules = |line: &str| format!("{line} --rules small.isle --rules my.isle");

    let steps = succeeds(&folder, &with_rules("explain my.terms --steps"));
    assert!(
        steps.contains("round 1: 6 nodes in 4 classes\n      drop_zero (2)\n= (* </script>& b)\n      cost 4\n"),
        "{steps}"
    );
    succeeds(&folder, &with_rules("explain my.terms --html page.html"));
    let page = fs::read_to_string(folder.path().join("page.html")).unwrap();
    assert!(page.contains("<b>(* &lt;/script&gt;&amp; b)</b>") && !page.contains("</script>"));
    assert_eq!((page.matches("<section").count(), page.matches("class=\"extracted\"").count()), (4, 3));

    let coverage = succeeds(&folder, &with_rules("coverage ."));
    assert!(
        coverage.contains("      4        2          2  drop_zero\n") && coverage.contains("Of 3 rules, 1 matched"),
        "{coverage}"
    );
    assert_eq!(succeeds(&folder, &with_rules("fuzz --programs 40")), "40 terms, 0 mismatches, 0 skipped\n");
    assert!(isleta(&folder, "fuzz --programs 3 --rules bare.isle").err.contains("no term that was drawn has a value"));
    assert_eq!(json(&folder, &with_rules("rewrite --dag '(f a)' '(+ (f a) 0)'"))["cost"], 2);
}

#[test]
fn each_limit_names_the_option_that_raises_it() {
    let rules = "(rule down (simplify (f (number n))) (if-let true (i64_gt n 0)) (f (number (i64_sub n 1))))
        (schedule (saturate simplify (rounds 9) (nodes 90) (steps 900)))";
    let folder = folder(&[("small.isle", SMALL), ("my.isle", rules), ("my.terms", "(f 20)\n; reaches: (f 0)")]);
    let line =
        |command: &str, options: &[&str]| format!("{command} --rules small.isle --rules my.isle {}", options.join(" "));
    let (ample, reach) = (
        ["--max-rounds=99", "--max-nodes=999", "--max-match-steps=9999", "--max-parts=99"],
        "rewrite '(f 20)' --reach '(f 0)'",
    );
    for (index, option) in ample.iter().enumerate() {
        let (name, mut options) = (option.split('=').next().unwrap(), ample);
        let low = format!("{name}=2");
        options[index] = &low;
        fails(&folder, &line(reach, &options), 1, &format!("`{name}`"));
    }
    assert!(succeeds(&folder, &line(reach, &ample)).ends_with("= (f 0)\n      by down (my.isle:1)\n"));
    assert_eq!([&[][..], &ample].map(|options| isleta(&folder, &line("test my.terms", options)).status), [1, 0]);
}

const LET: &str = "(term let ((name Name) Whole Whole) Whole (means (with (variable name) a b)))";

#[test]
fn a_fact_without_a_meaning_shares_the_blame_with_its_reader() {
    let rules = "(fact free Whole Set (merge (set_intersection old new)))
        (rule in_number (free (number _)) (set)) (rule in_variable (free (variable x)) (set x))
        (rule forgetful (free (+ a _)) (free a))
        (rule drop_unused (simplify (let x _ b)) (if-let false (set_has (free b) x)) b)";
    let finding = first_finding(&small(&format!("{LET} {rules}")).fuzzer()).unwrap().to_string();
    assert!(finding.starts_with("wrong drop_unused") && finding.contains("by forgetful (my.isle:3)"), "{finding}");
}

#[test]
fn a_name_that_is_not_fresh_enough_is_caught() {
    let rule = "(rule capture (simplify (+ a b)) (if-let t (fresh_name (set))) (let t a (+ (variable t) b)))";
    let finding = first_finding(&small(&format!("{LET} {rule}")).fuzzer()).unwrap();
    assert!(finding.before.to_string().contains("_0"), "{finding}");
}

#[test]
fn the_commands_say_what_they_have_left_undone() {
    let rules = format!("{SMALL} (term g (Whole) Whole) (rule grow (simplify (f x)) (f (+ x 0)))");
    let folder = folder(&[("my.isle", &rules)]);
    assert!(isleta(&folder, "fuzz --rules my.isle --programs 20").err.contains("no step with `g` was checked"));
    for limit in ["", "--max-rounds 2"] {
        assert!(isleta(&folder, &format!("rewrite --rules my.isle '(f a)' {limit}")).err.contains("`--max-rounds`"));
    }
}

#[test]
fn drawn_collections_are_long_repeat_themselves_and_have_products() {
    let language = "(sort Table (bag row)) (sort Vector (array int)) (phase simplify)
        (term table ((name Name)) Table (means (given table name))) (term empty () Table (means (bag)))
        (term distinct (Table) Table (means (distinct a)))
        (term product (Table Table) Table (means (sum ((r a) (s b)) (bag (+ r s)))))
        (term vector ((name Name)) Vector (means (given vector name)))
        (term first_six (Vector) Vector (means (array ((i (min 6 (size a)))) (at a i))))";
    for rule in ["(product _ _)) (empty)", "(distinct a @ (table _))) a", "(first_six a)) a"] {
        let rewriter =
            Rewriter::load(&[Source::new("my.isle", format!("{language} (rule r (simplify {rule})"))]).unwrap();
        let fuzzer = rewriter.fuzzer();
        assert!((0..100).any(|seed| matches!(fuzzer.trial(seed), Ok(Trial::Differed(_)))), "{rule}");
    }
}
