//! How two texts differ.

use rustc_hash::FxHashSet;
use similar::TextDiff;

/// Finding the fewest changes takes time in the square of their number.
const MAX_CHANGED_LINES: usize = 5000;

/// The changed lines with three lines around them, in the unified format without its file names.
pub(crate) fn diff(old: &str, new: &str) -> String {
    let [old_lines, new_lines] = [old, new].map(|text| text.lines().collect::<FxHashSet<_>>());
    if old_lines.symmetric_difference(&new_lines).count() <= MAX_CHANGED_LINES {
        return TextDiff::from_lines(old, new).unified_diff().to_string();
    }
    let heading = format!("@@ -1,{} +1,{} @@\n", old.lines().count(), new.lines().count());
    let lines = [('-', old), ('+', new)].map(|(sign, text)| text.lines().map(move |line| format!("{sign}{line}\n")));
    heading + &lines.into_iter().flatten().collect::<String>()
}

#[test]
fn a_text_that_is_changed_all_over_is_replaced_whole() {
    let text = |mark| (0..3000).map(|line| format!("{mark}{line}\nsame\n")).collect::<String>();
    let diff = diff(&text('a'), &text('b'));
    assert!(diff.starts_with("@@ -1,6000 +1,6000 @@\n-a0\n-same\n") && diff.ends_with("+b2999\n+same\n"));
}
