//! Equality saturation on the algebra example, against the same rules under egg's `Runner`.
//!
//! `cargo bench --bench saturation`. It fails unless both reach the same e-graph.

mod rival;
#[path = "../support/mod.rs"]
mod support;

use support::{Outcome, geometric_mean, medians, processor_ms};

const REPEATS: usize = 7;
/// Each with its rounds. The first three saturate, and the others never would.
const INPUTS: [(&str, &str, u32); 7] = [
    ("sum", "(+ a (+ b (+ c (+ e (+ f (+ g h))))))", 30),
    ("product", "(* (+ a b) (* (+ c e) f))", 30),
    ("exponential", "(exp (+ a (+ b (+ c (+ e (+ f g))))))", 30),
    ("square", "(- (* (+ x y) (+ x y)) (* (- x y) (- x y)))", 6),
    ("polynomial", "(d x (+ (* 3 (* x (* x x))) (* y (* x x))))", 6),
    ("waves", "(d x (* (sin (* 2 x)) (cos (+ x y))))", 7),
    ("second", "(d x (d x (* x (exp (* x x)))))", 6),
];

fn main() -> Outcome {
    let (rules, mut ratios) = (rival::rules(), Vec::new());
    println!(
        "{:12}{:>7}{:>9}{:>9}{:>11}{:>11}{:>7}  end",
        "input", "rounds", "nodes", "classes", "isleta ms", "egg ms", "ratio"
    );
    for (name, text, rounds) in INPUTS {
        let rewriter = rival::unlimited_rewriter()?.with_max_rounds(rounds);
        let term = rewriter.parse(text)?;
        let expression = rival::expression(&term)?;
        let (ours, theirs) = (|| Ok(rewriter.rewrite(&term)?), || Ok(rival::run(&expression, &rules, rounds)));
        rival::check_same(&rewriter.classes(&term)?, &theirs()?.egraph)?;
        let [our_time, their_time] = medians(REPEATS, || Ok([processor_ms(ours)?, processor_ms(theirs)?]))?;
        let (run, ratio) = (&ours()?.saturations[0], ratios.push_mut(their_time / our_time));
        println!(
            "{name:12}{:7}{:9}{:9}{our_time:11.2}{their_time:11.2}{ratio:7.1}  {:?}",
            run.rounds, run.nodes, run.classes, run.end
        );
    }
    println!("egg takes {:.1} times as long, by geometric mean", geometric_mean(ratios.into_iter()));
    Ok(())
}
