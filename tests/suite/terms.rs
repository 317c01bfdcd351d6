//! Term languages that users declare.

mod checking;
mod egg_goals;
mod examples;
mod facts;
mod fuzzing;
mod optimizers;
mod patterns;
mod refusals;
#[path = "../../benches/saturation/rival.rs"]
mod rival;
#[path = "../../benches/extraction/roots.rs"]
mod roots;
mod saturation;
mod sharing;

use isleta::Source;
use isleta::terms::Rewriter;

use crate::support::sources_in;

/// Whole numbers and truth values, with nothing but their terms.
const SMALL: &str = "
    (sort Whole int) (sort Truth bool)
    (term number ((value i64)) Whole (literal) (means value))
    (term variable ((name Name)) Whole (literal) (means (given variable name)))
    (term + (Whole Whole) Whole (means (+ a b)))
    (term * (Whole Whole) Whole (cost 2) (means (* a b)))
    (term / (Whole Whole) Whole (means (/ a b)))
    (term f (Whole) Whole (means (given f a)))
    (term < (Whole Whole) Truth (means (< a b)))
    (term yes () Truth (means true))
    (term no () Truth (means false))
    (term choose (Truth Whole Whole) Whole (means (if a b c)))
    (phase simplify)";

fn small_files(more: &str) -> [Source; 2] {
    [Source::new("small.isle", SMALL), Source::new("my.isle", more)]
}

fn small(more: &str) -> Rewriter {
    Rewriter::load(&small_files(more)).unwrap_or_else(|error| panic!("{error}"))
}

/// The rules of a folder of examples.
fn example(name: &str) -> Rewriter {
    let mut files = sources_in(format!("examples/{name}"));
    files.retain(|file| file.name().ends_with(".isle"));
    Rewriter::load(&files).unwrap_or_else(|error| panic!("{error}"))
}

#[track_caller]
fn rewritten(rewriter: &Rewriter, text: &str) -> String {
    rewriter.rewrite(&rewriter.parse(text).unwrap()).unwrap().term.to_string()
}
