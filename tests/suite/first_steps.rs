//! What a new user meets: a new project, the help and its examples, and completions.

use std::fs;

use crate::shell::{fails, folder, isleta, succeeds};
use crate::support::has_tool;

#[test]
fn every_command_has_examples_which_work_in_a_new_project() {
    let outer = folder(&[]);
    succeeds(&outer, "new 'my project'");
    fails(&outer, "new 'my project'", 1, "it is not empty");
    let project = outer.path().join("my project");
    for example in ["saxpy.clif", "dot_product.isle", "algebra/algebra.isle"] {
        fs::copy(format!("examples/{example}"), project.join(example.rsplit('/').next().unwrap())).unwrap();
    }
    let help = succeeds(&project, "--help");
    let listed = help.split_once("Commands:\n").unwrap().1.lines().take_while(|line| !line.is_empty());
    let commands: Vec<_> =
        listed.filter_map(|line| line.split_whitespace().next()).filter(|&name| name != "help").collect();
    assert!(commands.len() >= 14, "{help}");
    for name in commands.into_iter().chain([""]) {
        let help = succeeds(&project, &format!("{name} --help"));
        let examples = help.split_once("Examples:\n").unwrap_or_else(|| panic!("`{name}` has no example")).1;
        for example in examples.lines().map(|line| line.strip_prefix("  isleta ").unwrap()) {
            if name == "discover" && !has_tool("z3") {
                continue;
            }
            let ran = isleta(&project, example);
            // The server's input is closed before any client has spoken.
            assert!(
                ran.status == i32::from(name == "lsp") && example.starts_with(name),
                "{example}: {}{}",
                ran.out,
                ran.err
            );
        }
    }
    assert_eq!(succeeds(&project, "test tests --rules rules.isle"), "2 passed, 0 failed, 0 skipped\n");
}

#[test]
fn completions_know_the_commands_and_their_options() {
    for shell in ["bash", "zsh", "fish", "powershell"] {
        let script = succeeds(".", &format!("completions {shell}"));
        assert!(script.contains("why-not") && script.contains("max-registers"), "{shell}");
    }
}
