//! Extraction that pays for a shared term once.

use isleta::terms::Term;
use proptest::prelude::*;
use proptest::test_runner::TestRunner;

use super::{example, small};
use crate::support::seeded;

const TERMS: &str =
    "(term slow (Whole) Whole (cost 10)) (term g (Whole) Whole (cost 15)) (term h (Whole) Whole (cost 7))
    (rule fuse (simplify (+ (slow a) (slow a))) (g a)) (rule shortcut (simplify (* (slow a) (number _))) (h a))";

fn shared(texts: &[&str]) -> (Vec<String>, u64) {
    let rewriter = small(TERMS);
    let shared =
        rewriter.rewrite_shared(&Vec::from_iter(texts.iter().map(|text| rewriter.parse(text).unwrap()))).unwrap();
    (shared.terms.iter().map(Term::to_string).collect(), f64::from(shared.cost) as u64)
}

#[test]
fn a_part_that_is_used_twice_is_paid_for_once() {
    assert_eq!(super::rewritten(&small(TERMS), "(+ (slow x) (slow x))"), "(g x)");
    assert_eq!(shared(&["(+ (slow x) (slow x))"]), (vec!["(+ (slow x) (slow x))".to_owned()], 12));
    assert_eq!(shared(&["(* (slow x) 2)"]), (vec!["(h x)".to_owned()], 8));
    assert_eq!(shared(&["(* (slow x) 2)", "(slow x)"]), (vec!["(* (slow x) 2)".to_owned(), "(slow x)".to_owned()], 14));
    assert_eq!(shared(&[]), (Vec::new(), 0));
}

#[test]
fn the_choice_is_near_the_best_and_its_terms_are_equal_ones() {
    let rewriter = example("algebra").with_max_rounds(2);
    let (gaps, inputs) = (std::cell::RefCell::new(Vec::new()), super::roots::roots(&rewriter, &["+", "*"]));
    let outcome = TestRunner::new(seeded(150)).run(&inputs, |terms| {
        let gap = rewriter.sharing_gap(&terms, 300_000).unwrap();
        prop_assert!(gap.found <= gap.of_trees && gap.least.is_none_or(|least| least <= gap.found), "{gap:?}");
        gaps.borrow_mut()
            .extend(gap.least.filter(|&least| least < gap.of_trees).map(|least| gap.found as f64 / least as f64));
        for (term, chosen) in terms.iter().zip(rewriter.rewrite_shared(&terms).unwrap().terms) {
            let [term, chosen] = [term, &chosen].map(|term| super::examples::real_value(term, 0.3));
            prop_assert!((term - chosen).abs() < 1e-9, "{term} {chosen}");
        }
        Ok(())
    });
    outcome.unwrap();
    let gaps = gaps.into_inner();
    assert!(gaps.len() >= 10 && gaps.iter().sum::<f64>() <= 1.01 * gaps.len() as f64, "{gaps:?}");
}

#[test]
fn small_costs_count_beside_a_huge_one() {
    let rewriter = small(
        "(term huge () Whole (cost 1e12)) (term g (Whole) Whole (cost 3))
         (rule unfold (simplify (g x)) (f (f (f (f (f x))))))",
    );
    assert_eq!(rewriter.rewrite_shared(&[rewriter.parse("(g huge)").unwrap()]).unwrap().cost, 1_000_000_000_003);
}
