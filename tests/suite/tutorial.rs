//! The pages that teach are true: each file that they show is written, and each command prints what they show.

use std::fs;
use std::path::Path;

use crate::shell::{folder, isleta};
use crate::support::{has_tool, read};

fn without_times(text: &str) -> String {
    text.split_inclusive('\n')
        .map(|line| if line.trim_start().starts_with("compile time") { "a time\n" } else { line })
        .collect()
}

/// Gives the number of commands. `.ci/producers.py` runs clang's.
fn replay(session: &str, folder: &Path) -> usize {
    let exchanges: Vec<_> = session.split("$ isleta ").skip(1).collect();
    for exchange in &exchanges {
        let (command, shown) = exchange.split_once('\n').unwrap();
        let ran = isleta(folder, command);
        assert_eq!(without_times(&(ran.out + &ran.err)), without_times(shown), "{command}");
    }
    exchanges.len()
}

fn assert_is_excerpt(text: &str, files: &[&str]) {
    let whole: String = files.iter().map(|file| read(file).text().to_owned()).collect();
    assert_eq!(text.lines().find(|line| !whole.contains(line)), None, "{files:?} lack this line");
}

fn follow(page: &str, least_commands: usize) {
    if !has_tool("z3") {
        return;
    }
    let (tutorial, folder, mut commands) = (fs::read_to_string(page).unwrap(), folder(&[]), 0);
    for name in ["algebra", "stack_machine"] {
        fs::copy(format!("examples/{name}/{name}.isle"), folder.path().join(format!("{name}.isle"))).unwrap();
    }
    fs::copy("examples/llvm/area.ll", folder.path().join("area.ll")).unwrap();
    for block in tutorial.split("```").skip(1).step_by(2) {
        let (heading, text) = block.split_once('\n').unwrap();
        if let Some((_, name)) = heading.split_once(' ') {
            let file = folder.path().join(name.trim_start_matches(">>"));
            // With that mark, it goes below the first function.
            let old = name.starts_with(">>").then(|| fs::read_to_string(&file).unwrap());
            fs::write(file, old.map_or(text.to_owned(), |old| old.replacen("\n}\n", &format!("\n}}\n{text}"), 1)))
                .unwrap();
            continue;
        }
        if heading == "rust" {
            continue;
        }
        if heading == "lisp" {
            let files =
                ["algebra", "calculus", "joins", "lambda", "logic"].map(|name| format!("examples/{name}/{name}.isle"));
            assert_is_excerpt(text, &files.each_ref().map(String::as_str));
            continue;
        }
        assert_eq!(heading, "console", "a block is a named file, an excerpt or a session");
        commands += replay(text, folder.path());
    }
    assert!(commands >= least_commands, "only {commands} commands ran");
}

#[test]
fn the_tutorial() {
    assert!(read("docs/tutorial.md").text().contains(read("examples/llvm/area.cu").text()));
    if has_tool("ptxas") {
        follow("docs/tutorial.md", 16);
    }
}

#[test]
fn the_tutorial_on_instructions() {
    follow("docs/instructions.md", 4);
}

#[test]
fn the_pages_on_languages() {
    follow("docs/languages.md", 7);
    follow("docs/facts.md", 2);
    follow("docs/meanings.md", 2);
}

const NORMALIZER: [&str; 3] = [
    "examples/normalize_memory.isle",
    "examples/normalize_memory.clif",
    "examples/snapshots/normalize_memory__copy_big_endian.simplify.snap",
];

#[test]
fn the_page_on_normalizers() {
    let has_solver = has_tool("z3");
    let mut commands = 0;
    for block in read("docs/normalizer.md").text().split("```").skip(1).step_by(2) {
        match block.split_once('\n').unwrap() {
            ("console", session) if session.contains("isleta verify") && !has_solver => {}
            ("console", session) => commands += replay(session, "examples".as_ref()),
            (_, text) => assert_is_excerpt(text, &NORMALIZER),
        }
    }
    assert_eq!(commands, 1 + usize::from(has_solver));
}

#[test]
fn the_normalizer_is_wrong_without_any_guard_on_memory() {
    if !has_tool("z3") {
        return;
    }
    let rules = read(NORMALIZER[0]);
    for (guard, instead) in [
        ("(if-let false (is_big flags))", ""),
        ("(if-let false (is_big earlier))", ""),
        ("(if-let 0 (distance start address))", ""),
        ("(and old (load _ earlier _ start))", "(load _ earlier _ start)"),
    ] {
        let folder = folder(&[("my.isle", &rules.text().replace(guard, instead))]);
        let ran = isleta(folder, "verify my.isle --only store_changed_byte");
        assert!(ran.out.starts_with("wrong store_changed_byte"), "without {guard}: {}{}", ran.out, ran.err);
    }
}
