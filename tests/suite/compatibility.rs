//! What a release promises to keep. A snapshot here may gain lines, but must never lose or change one.

mod documented;
mod public_api;

use crate::shell::succeeds;
use crate::support::builtin_rule_set;

fn assert_snapshot(name: &str, text: String) {
    insta::with_settings!({ snapshot_path => "../../snapshots/promised", prepend_module_to_snapshot => false, omit_expression => true }, {
        insta::assert_snapshot!(name, text);
    });
}

#[test]
fn the_public_api() {
    assert_snapshot("api", public_api::text());
}

#[test]
fn the_commands_and_their_options() {
    let script = succeeds(".", "completions fish");
    let option = |line: &str| {
        let command = line.split_once("using_subcommand ")?.1.split(['"', ';']).next()?;
        Some(format!("{command} --{}\n", line.split_once(" -l ")?.1.split(' ').next()?))
    };
    assert_snapshot(
        "options",
        script.lines().filter_map(option).collect::<std::collections::BTreeSet<_>>().into_iter().collect(),
    );
}

/// `--disable` and `; require:` name them.
#[test]
fn the_names_of_the_rules() {
    let rules = builtin_rule_set();
    let names = rules.rules().filter(|rule| !rule.name.contains(':')).filter_map(|rule| rule.name.split('.').next());
    assert_snapshot(
        "rules",
        names.map(|name| format!("{name}\n")).collect::<std::collections::BTreeSet<_>>().into_iter().collect(),
    );
}

/// These files are never changed. A new version of a format gets a new folder.
#[test]
fn stored_files_of_the_first_formats_still_open() {
    let summary = succeeds("tests/stored/1", "test . --rules rules.isle");
    assert_eq!(summary, "11 passed, 0 failed, 0 skipped\n");
    assert_eq!(succeeds("tests/stored/1", "test . --rules language.isle"), "4 passed, 0 failed, 0 skipped\n");
}
