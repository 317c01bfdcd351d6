//! Equality saturation on the algebra example, against the same rules under egg's `Runner`.
//!
//! `cargo bench --bench saturation`. It fails unless both reach the same e-graph.

mod rival;
#[path = "../support/mod.rs"]
mod support;

use isleta::terms::Rewriter;
use support::{Outcome, geometric_mean, medians, processor_ms};

const REPEATS: usize = 5;
/// Each with its rounds, in a small and a large size. The first six saturate, and the others never would.
const INPUTS: [(&str, &str, u32); 14] = [
    ("sum", "(+ a (+ b (+ c (+ e (+ f (+ g h))))))", 30),
    ("", "(+ a (+ b (+ c (+ e (+ f (+ g (+ h (+ i j))))))))", 30),
    ("product", "(* (+ a b) (* (+ c e) f))", 30),
    ("", "(* (+ a b) (* (+ c e) (+ f g)))", 30),
    ("exponential", "(exp (+ a (+ b (+ c (+ e (+ f g))))))", 30),
    ("", "(exp (+ a (+ b (+ c (+ e (+ f (+ g (+ h i))))))))", 30),
    ("square", SQUARE, 6),
    ("", SQUARE, 8),
    ("polynomial", POLYNOMIAL, 6),
    ("", POLYNOMIAL, 7),
    ("waves", WAVES, 7),
    ("", WAVES, 8),
    ("second", SECOND, 6),
    ("", SECOND, 7),
];
const FOLDING_INPUTS: [(&str, &str, u32); 6] = [
    ("sum", "(+ 1 (+ a (+ 20 (+ b (+ 300 (+ c e))))))", 30),
    ("", "(+ 1 (+ a (+ 20 (+ b (+ 300 (+ c (+ 4000 (+ e f))))))))", 30),
    ("polynomial", POLYNOMIAL, 5),
    ("", POLYNOMIAL, 6),
    ("waves", WAVES, 6),
    ("", WAVES, 7),
];
const SQUARE: &str = "(- (* (+ x y) (+ x y)) (* (- x y) (- x y)))";
const POLYNOMIAL: &str = "(d x (+ (* 3 (* x (* x x))) (* y (* x x))))";
const WAVES: &str = "(d x (* (sin (* 2 x)) (cos (+ x y))))";
const SECOND: &str = "(d x (d x (* x (exp (* x x)))))";

fn main() -> Outcome {
    let plain = race(&rival::unlimited_rewriter()?, &rival::rules(), &INPUTS)?;
    println!("\nWith constants folded by a fact, and by egg's `Analysis`:");
    let folding = race(&rival::folding_rewriter()?, &rival::folding_rules(), &FOLDING_INPUTS)?;
    for (name, ratios) in [("without facts", plain), ("with facts", folding)] {
        let mean = |first, step| geometric_mean(ratios.iter().copied().skip(first).step_by(step));
        println!(
            "geometric means {name}: {:.2} of all, {:.2} of the small, {:.2} of the large",
            mean(0, 1),
            mean(0, 2),
            mean(1, 2)
        );
    }
    Ok(())
}

/// Gives how many times as long egg takes on each input.
fn race<N>(rewriter: &Rewriter, rules: &[rival::Rewrite<N>], inputs: &[(&str, &str, u32)]) -> Outcome<Vec<f64>>
where
    N: egg::Analysis<rival::Math> + Default,
{
    println!(
        "{:12}{:>7}{:>9}{:>9}{:>11}{:>11}{:>7}  end",
        "input", "rounds", "nodes", "classes", "isleta ms", "egg ms", "ratio"
    );
    let mut ratios = Vec::new();
    for &(name, text, rounds) in inputs {
        let rewriter = rewriter.clone().with_max_rounds(rounds);
        let term = rewriter.parse(text)?;
        let expression = rival::expression(&term)?;
        let (ours, theirs) = (|| Ok(rewriter.saturate(&term)?), || Ok(rival::run(&expression, rules, rounds)));
        rival::check_same(&rewriter.classes(&term)?, &theirs()?.egraph)?;
        let [our_time, their_time] = medians(REPEATS, || Ok([processor_ms(ours)?, processor_ms(theirs)?]))?;
        let (run, ratio) = (&ours()?[0], ratios.push_mut(their_time / our_time));
        println!(
            "{name:12}{:7}{:9}{:9}{our_time:11.2}{their_time:11.2}{ratio:7.1}  {:?}",
            run.rounds, run.nodes, run.classes, run.end
        );
    }
    Ok(ratios)
}
