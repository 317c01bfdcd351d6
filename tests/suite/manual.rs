//! Every command of the manual works, and every file and heading that it names exists.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use rayon::prelude::*;

use crate::cranelift::CRATE;
use crate::shell::{folder, isleta, succeeds};
use crate::support::{has_tool, read, sources_in};

fn pages() -> Vec<isleta::Source> {
    sources_in("docs").into_iter().chain([read("README.md")]).collect()
}

/// What stands between backquotes, and each line of a block. Sessions show their output, and have tests of their own.
fn codes() -> BTreeSet<String> {
    let mut codes = BTreeSet::new();
    for page in pages() {
        let inline = page.text().split("```").step_by(2).flat_map(|prose| prose.split('`').skip(1).step_by(2));
        let listed = page.text().split("```").skip(1).step_by(2).flat_map(str::lines);
        codes.extend(inline.chain(listed).map(|code| code.replace('\n', " ")));
    }
    codes
}

/// The plainest line that a synopsis allows, and one more for each optional part and each alternative.
fn variants(synopsis: &str) -> Vec<String> {
    let synopsis = synopsis.replace("[,Y,Z]", "").replace(" [OUT]", " page.html").replace("...", "");
    let parts: Vec<_> = synopsis.split(['[', ']']).collect();
    let with = |chosen, option: &str| -> String {
        let part = |(index, &part)| {
            if index % 2 == 0 {
                part
            } else if index == chosen {
                option
            } else {
                ""
            }
        };
        parts.iter().enumerate().map(part).collect()
    };
    let options = (1..parts.len()).step_by(2).flat_map(|index| parts[index].split(" | ").map(move |it| (index, it)));
    let lines = options.map(|(index, option)| with(index, option)).chain([with(0, "")]);
    let alternatives = |line: String| match line.split(' ').find(|word| word.contains('|')) {
        Some(word) => word.split('|').map(|choice| line.replace(word, choice)).collect(),
        None => vec![line],
    };
    lines.flat_map(alternatives).collect()
}

/// Fills in the placeholders, and cuts short what would take minutes.
fn made_concrete(line: &str) -> String {
    let (name, mut last) = (line.split(' ').next().unwrap(), "");
    let words = line.split_whitespace().map(|word| match (std::mem::replace(&mut last, word), word) {
        ("--cranelift", "DIR") => format!("'{}'", CRATE.display()),
        (_, file) if file.starts_with("DIR/") => format!("'{}{}'", CRATE.display(), &file[3..]),
        ("--rules" | "--base", "FILE") if name == "compare" => "rules.isle".into(),
        ("--rules", "FILE") => "algebra.isle".into(),
        ("--programs", _) => "2".into(),
        ("--max-nodes", _) => "100".into(),
        (_, word) => match (name, word) {
            ("test" | "coverage" | "fuzz" | "compare" | "discover", "PATH" | "tests/cases") => "plain.clif",
            ("discover", "RULE") => "subtract_common_bits --rules rules.isle",
            ("test", "DIR") if line.contains("--rules") => "tests",
            ("conform", "FILE.isle") => "dot_product.isle",
            (_, "FILE.isle" | "PATH" | "my.isle") => "rules.isle",
            (_, "FILE" | "f.clif") => "saxpy.clif",
            (_, "ARG") => "1 2.5 f32[1,] f32[1]",
            (_, "DIR" | "OUT") => "out",
            (_, "STAGE") => "lower",
            (_, "NAME") => "saxpy",
            (_, "VALUE") => "v13",
            (_, "RULE") => "multiply_by_shifting",
            (_, "TERM") => "'(+ a a)'",
            (_, "OTHER") => "'(* a 2)'",
            (_, "GOAL") => "'(* 2 _)'",
            (_, "EQUATION") => "'a = 3'",
            (_, "I/N") => "1/500",
            (_, "X" | "N" | "S" | "BYTES" | "SECONDS") => "4",
            (_, word) => word,
        }
        .into(),
    });
    let line = words.collect::<Vec<_>>().join(" ");
    match name {
        // A shard may hold a rule that is only tested.
        "verify" if line.contains("--require-proof") => line + " --only multiply_by_shifting",
        "verify" if !line.contains("--shard") && !line.contains("rules.isle") => line + " --shard 1/500",
        "fuzz" if !line.contains("--programs") && !line.contains("plain.clif") => line + " --programs 2",
        "conform" if !line.contains(".isle") => line + " dot_product.isle",
        _ => line,
    }
}

/// A new project, with the examples in it and below it.
fn project() -> tempfile::TempDir {
    let project = tempfile::tempdir().unwrap();
    succeeds(&project, "new .");
    let test = fs::read_to_string(project.path().join("tests/test.clif")).unwrap();
    fs::write(project.path().join("plain.clif"), test.split("; require").next().unwrap()).unwrap();
    fs::create_dir(project.path().join("examples")).unwrap();
    for example in sources_in("examples") {
        let name = Path::new(example.name()).file_name().unwrap();
        for folder in [project.path(), &project.path().join("examples")] {
            fs::write(folder.join(name), example.text()).unwrap();
        }
    }
    project
}

#[test]
fn each_command_of_isleta_runs() {
    let codes = codes();
    let synopses = codes.iter().filter_map(|code| code.strip_prefix("isleta "));
    // `.ci/outside_suites.py` runs Wasmtime's tests.
    let lines = synopses.filter(|synopsis| !synopsis.contains("WASMTIME")).flat_map(variants);
    let has_solver = has_tool("z3");
    let lines = lines.filter(|line| has_solver || !(line.contains("--require-proof") || line.starts_with("discover")));
    let lines: BTreeSet<_> = lines.map(|line| line.trim().to_owned()).collect();
    assert!(lines.len() > 70, "only {} commands", lines.len());
    let fault = |line: &String| {
        // Prose names a command, perhaps with one option, and leaves out its arguments.
        if line.split(' ').skip(1).all(|word| word.starts_with("--")) && line != "fuzz" {
            let help = succeeds(folder(&[]), &format!("{} --help", line.split(' ').next().unwrap()));
            let lacks = |option: &&str| !help.split_whitespace().any(|word| word == *option);
            return line.split(' ').skip(1).find(lacks).map(|option| format!("{line}: there is no {option}"));
        }
        let line = made_concrete(line);
        let ran = isleta(project(), &line);
        let lacks_gpu = line.contains("--gpu") && ran.status == 1 && ran.err.contains("GPU");
        // Some built-in rules are only tested, and a shard may hold one.
        let lacks_proof = line.contains("--require-proof") && ran.out.lines().any(|line| line.starts_with("tested "));
        (ran.status != i32::from(lacks_proof) && !lacks_gpu).then(|| format!("{line}: {}{}", ran.out, ran.err))
    };
    assert_eq!(lines.par_iter().filter_map(fault).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn each_rule_of_the_reference_is_right() {
    let pages = ["README.md", "docs/rules.md", "docs/memory.md", "docs/abi.md", "docs/cranelift.md"].map(read);
    let blocks: Vec<_> = pages.iter().flat_map(|page| page.text().split("```lisp\n").skip(1)).collect();
    assert!(blocks.len() >= 10, "only {} blocks", blocks.len());
    let command = if has_tool("z3") { "verify my.isle" } else { "check my.isle" };
    blocks.par_iter().for_each(|block| {
        let rules = block.split_once("```").unwrap().0;
        let ran = isleta(folder(&[("my.isle", rules)]), command);
        assert_eq!(ran.status, 0, "{rules}{}{}", ran.out, ran.err);
    });
}

/// They take too long for a test.
#[test]
fn a_script_runs_each_benchmark_and_each_example_that_is_no_test() {
    let scripts: String = sources_in(".ci").iter().map(|script| script.text()).collect();
    let (manifest, codes) = (read("Cargo.toml"), codes());
    let targets: BTreeSet<_> = (codes.iter().filter(|code| code.contains("cargo ")))
        .filter_map(|code| ["--bench", "--example"].into_iter().find_map(|kind| Some((kind, code.split_once(kind)?.1))))
        .map(|(kind, rest)| (kind, rest.split_whitespace().next().unwrap()))
        .collect();
    assert!(targets.len() >= 9, "{targets:?}");
    for (kind, name) in targets {
        let is_test = manifest.text().contains(&format!("name = \"{name}\"\ntest = true"));
        assert!(is_test || scripts.contains(&format!("{kind} {name}")), "nothing runs {kind} {name}");
    }
}

#[test]
fn each_link_leads_to_a_file_and_a_heading() {
    let anchor = |heading: &str| {
        heading.trim().to_lowercase().replace(' ', "-").replace(|c: char| !c.is_alphanumeric() && c != '-', "")
    };
    for page in pages() {
        for link in page
            .text()
            .split("](")
            .skip(1)
            .filter_map(|rest| Some(rest.split_once(')')?.0))
            .filter(|link| !link.contains("://"))
        {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let path = if file.is_empty() { page.name().into() } else { Path::new(page.name()).with_file_name(file) };
            let has_heading = || {
                read(&path)
                    .text()
                    .lines()
                    .filter(|line| line.starts_with('#'))
                    .any(|line| anchor(line.trim_start_matches('#')) == heading)
            };
            assert!(path.exists() && (heading.is_empty() || has_heading()), "{}: {link}", page.name());
        }
    }
}
