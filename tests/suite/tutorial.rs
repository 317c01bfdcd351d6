//! The pages that teach are true: each file that they show is written, and each command prints what they show.

use std::fs;

use crate::shell::{folder, isleta};
use crate::support::has_tool;

fn follow(page: &str, least_commands: usize) {
    if !has_tool("z3") {
        return;
    }
    let (tutorial, folder, mut commands) = (fs::read_to_string(page).unwrap(), folder(&[]), 0);
    for name in ["algebra", "stack_machine"] {
        fs::copy(format!("examples/{name}/{name}.isle"), folder.path().join(format!("{name}.isle"))).unwrap();
    }
    for block in tutorial.split("```").skip(1).step_by(2) {
        let (heading, text) = block.split_once('\n').unwrap();
        if let Some((_, name)) = heading.split_once(' ') {
            fs::write(folder.path().join(name), text).unwrap();
            continue;
        }
        if heading == "rust" {
            continue;
        }
        assert_eq!(heading, "console", "a block is a named file or a session");
        for exchange in text.split("$ isleta ").skip(1) {
            let (command, shown) = exchange.split_once('\n').unwrap();
            let ran = isleta(&folder, command);
            assert_eq!(ran.out + &ran.err, shown, "{command}");
            commands += 1;
        }
    }
    assert!(commands >= least_commands, "only {commands} commands ran");
}

#[test]
fn the_tutorial() {
    follow("docs/tutorial.md", 8);
}

#[test]
fn the_page_on_languages() {
    follow("docs/languages.md", 6);
}
