//! Inputs on which sharing matters.

use isleta::terms::{Rewriter, Term};
use proptest::prelude::*;

/// Two to four terms that are made of the same three leaves by two operators, so that their equal forms have much in common.
pub fn roots(rewriter: &Rewriter, operators: &'static [&str; 2]) -> impl Strategy<Value = Vec<Term>> + use<> {
    let leaf = prop::sample::select(&["x", "y", "z"][..]).prop_map(str::to_owned);
    let pair = move |inner: BoxedStrategy<String>| {
        (prop::sample::select(&operators[..]), inner.clone(), inner).prop_map(|(op, a, b)| format!("({op} {a} {b})"))
    };
    let (rewriter, term) = (rewriter.clone(), pair(leaf.prop_recursive(2, 6, 2, pair).boxed()));
    prop::collection::vec(term.prop_map(move |text| rewriter.parse(&text).expect("the language has these")), 2..=4)
}
