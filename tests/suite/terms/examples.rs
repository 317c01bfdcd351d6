//! The example languages, against evaluators that know nothing of their rules.

use isleta::terms::{Link, Part, Rewriter, Term};
use proptest::prelude::*;

use super::{example, rival};
use crate::shell::succeeds;
use crate::support::{has_tool, seeded};

fn terms(numbers: &'static [&str], binary: &'static [&str], unary: &'static [&str]) -> impl Strategy<Value = String> {
    let leaf =
        prop_oneof![prop::sample::select(&["x", "y"][..]), prop::sample::select(numbers)].prop_map(str::to_owned);
    leaf.prop_recursive(4, 10, 2, move |inner| {
        let pair = (prop::sample::select(binary), inner.clone(), inner.clone())
            .prop_map(|(op, a, b)| format!("({op} {a} {b})"));
        prop_oneof![3 => pair, 1 => (prop::sample::select(unary), inner).prop_map(|(op, a)| format!("({op} {a})"))]
    })
}

fn algebra_terms() -> impl Strategy<Value = String> {
    terms(&["0", "1", "2", "-1"], &["+", "-", "*"], &["sin", "cos", "d x"])
}

/// A derivative is a quotient of differences, with its error of second order taken off.
pub fn real_value(term: &Term, x: f64) -> f64 {
    match (term.head(), &term.parts()[..]) {
        (_, &[Part::Number(number)]) => number as f64,
        (_, [Part::Name(name)]) => {
            if name == "x" {
                x
            } else {
                f64::from(name.as_bytes()[0] % 8) * 0.7
            }
        }
        ("+", [Part::Term(a), Part::Term(b)]) => real_value(a, x) + real_value(b, x),
        ("-", [Part::Term(a), Part::Term(b)]) => real_value(a, x) - real_value(b, x),
        ("*", [Part::Term(a), Part::Term(b)]) => real_value(a, x) * real_value(b, x),
        ("sin", [Part::Term(a)]) => real_value(a, x).sin(),
        ("cos", [Part::Term(a)]) => real_value(a, x).cos(),
        ("d", [_, Part::Term(a)]) => {
            let quotient = |step: f64| (real_value(a, x + step) - real_value(a, x - step)) / (2.0 * step);
            (4.0 * quotient(0.01) - quotient(0.02)) / 3.0
        }
        _ => panic!("{term}"),
    }
}

/// The parts in which two terms differ, from the whole terms to the smallest pair that holds all differences.
fn differences(a: &Term, b: &Term) -> Vec<(Term, Term)> {
    let mut unequal = a.parts().into_iter().zip(b.parts()).filter(|(a, b)| a != b);
    let inner = match (unequal.next(), unequal.next()) {
        (Some((Part::Term(inner), Part::Term(other))), None) if a.head() == b.head() => differences(&inner, &other),
        _ => Vec::new(),
    };
    [vec![(a.clone(), b.clone())], inner].concat()
}

/// One round of the link's rule alone must make, of some part of the term before, the part afterwards.
fn is_one_application(names: &[String], rewriter: &Rewriter, before: &Term, link: &Link) -> bool {
    let others = names.iter().filter(|&name| *name != link.rule.name);
    let alone = others.fold(rewriter.clone(), |rewriter, name| rewriter.without_rule(name).unwrap());
    differences(before, &link.term).iter().any(|(a, b)| {
        let [from, to] =
            if link.is_backward { [b, a] } else { [a, b] }.map(|term| alone.parse(&term.to_string()).unwrap());
        alone.compare(&from, &to).unwrap().chain.is_some()
    })
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn algebra_keeps_the_value_and_each_link_is_its_rule(text in algebra_terms()) {
        let rewriter = example("algebra").with_max_nodes(300);
        let term = rewriter.parse(&text).unwrap();
        let (explained, chain) = rewriter.explain(&term).unwrap();
        prop_assert_eq!(&explained.term, &rewriter.rewrite(&term).unwrap().term);
        prop_assert_eq!(chain.last().map_or(&term, |link| &link.term), &explained.term);
        prop_assert_eq!(&rewriter.parse(&explained.term.to_string()).unwrap(), &explained.term);
        prop_assert!((real_value(&term, 0.3) - real_value(&explained.term, 0.3)).abs() < 1e-3, "{}", explained.term);

        let names: Vec<_> = rival::rules().iter().map(|rule| rule.name.to_string()).collect();
        let one_round = rival::unlimited_rewriter().unwrap().with_max_rounds(1);
        for (before, link) in [&term].into_iter().chain(chain.iter().map(|link| &link.term)).zip(&chain) {
            prop_assert!(is_one_application(&names, &one_round, before, link), "{before} to {link:?}");
        }
    }

    #[test]
    fn egg_reaches_the_same_e_graph(text in algebra_terms(), rounds in 1..5u32) {
        let rewriter = rival::unlimited_rewriter().unwrap().with_max_rounds(rounds);
        let term = rewriter.parse(&text).unwrap();
        let egraph = rival::run(&rival::expression(&term).unwrap(), &rival::rules(), rounds).egraph;
        rival::check_same(&rewriter.classes(&term).unwrap(), &egraph).unwrap();

        let rewriter = rival::folding_rewriter().unwrap().with_max_rounds(rounds);
        let egraph = rival::run(&rival::expression(&term).unwrap(), &rival::folding_rules(), rounds).egraph;
        rival::check_same(&rewriter.classes(&rewriter.parse(&text).unwrap()).unwrap(), &egraph).unwrap();
    }

    #[test]
    fn the_stack_machine_computes_the_term(
        text in terms(&["0", "1", "2", "6", "64", "4294967295"], &["+", "-", "*", "/"], &["+ 1"]),
        variables: [u32; 2],
    ) {
        let rewriter = example("stack_machine");
        let term = rewriter.parse(&text).unwrap();
        let code = rewriter.spell(&rewriter.rewrite(&term).unwrap().term).unwrap();
        prop_assert_eq!(execute(&code, variables), [word_value(&term, variables)], "{}", code);
    }
}

fn arithmetic(name: &str, a: u32, b: u32) -> u32 {
    match name {
        "+" | "add" => a.wrapping_add(b),
        "-" | "sub" => a.wrapping_sub(b),
        "*" | "mul" => a.wrapping_mul(b),
        "/" | "div" => a.checked_div(b).unwrap_or(u32::MAX),
        _ => panic!("{name}"),
    }
}

fn word_value(term: &Term, variables: [u32; 2]) -> u32 {
    match &term.parts()[..] {
        &[Part::Number(number)] => number as u32,
        [Part::Name(name)] => variables[usize::from(name == "y")],
        [Part::Term(a), Part::Term(b)] => arithmetic(term.head(), word_value(a, variables), word_value(b, variables)),
        _ => panic!("{term}"),
    }
}

fn execute(code: &str, variables: [u32; 2]) -> Vec<u32> {
    let mut stack = Vec::new();
    for (name, operand) in code.lines().map(|line| line.split_once(' ').unwrap_or((line, ""))) {
        let (mut pop, number) = (|| stack.pop().unwrap(), || operand.parse::<u32>().unwrap());
        let top: u32 = match name {
            "push" => number(),
            "load" => variables[usize::from(operand == "y")],
            "dup" => stack[stack.len() - 1],
            "inc" => u32::wrapping_add(pop(), 1),
            "shl" => pop() << number(),
            "shr" => pop() >> number(),
            _ => {
                let right = pop();
                arithmetic(name, pop(), right)
            }
        };
        stack.push(top);
    }
    stack
}

#[test]
fn their_claims_hold() {
    for name in ["algebra", "calculus", "joins", "lambda", "logic", "matrices", "stack_machine"] {
        assert!(succeeds(format!("examples/{name}"), "test . --rules .").ends_with(" passed, 0 failed, 0 skipped\n"));
    }
}

#[test]
fn their_rules_are_right() {
    for name in ["algebra", "calculus", "logic", "stack_machine"].into_iter().filter(|_| has_tool("z3")) {
        let verdicts = succeeds(format!("examples/{name}"), &format!("verify {name}.isle --timeout 1 --no-cache"));
        let proved = verdicts.lines().filter(|line| line.starts_with("proved")).count();
        assert!(proved * 5 >= verdicts.lines().count() * 4, "{verdicts}");
    }
}

#[test]
fn those_about_collections_hold_on_small_terms() {
    for name in ["joins", "matrices"] {
        let verdicts = succeeds(format!("examples/{name}"), &format!("verify {name}.isle --no-cache"));
        assert!(verdicts.lines().all(|line| line.starts_with("tested") && line.ends_with("small terms")), "{verdicts}");
    }
}
