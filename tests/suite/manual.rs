//! The manual names only commands, options, files and headings that exist.

use std::collections::HashMap;
use std::path::Path;

use crate::shell::{isleta, succeeds};
use crate::support::{read, sources_in};

fn pages() -> Vec<isleta::Source> {
    sources_in("docs").into_iter().chain([read("README.md")]).collect()
}

#[test]
fn each_command_has_the_options_that_the_manual_gives_it() {
    let (mut helps, mut count) = (HashMap::new(), 0);
    for page in pages() {
        let inline = page.text().split("```").step_by(2).flat_map(|prose| prose.split('`').skip(1).step_by(2));
        let listed = page.text().split("```").skip(1).step_by(2).flat_map(str::lines);
        for line in inline.chain(listed).filter_map(|code| code.trim_start_matches("$ ").strip_prefix("isleta ")) {
            let name = line.split_whitespace().next().unwrap();
            let help = helps.entry(name.to_owned()).or_insert_with(|| succeeds(".", &format!("{name} --help")));
            for option in line.split([' ', '[', ']', '\n']).filter(|word| word.starts_with("--")) {
                assert!(help.split([' ', '\n']).any(|word| word == option), "{}: {line}", page.name());
                count += 1;
            }
        }
    }
    assert!(count > 50, "only {count} options");
}

#[test]
fn the_commands_in_the_readmes_prose_work() {
    let readme = read("README.md");
    let codes = readme.text().split('`').filter(|code| code.starts_with("isleta ") && code.contains("examples/"));
    let ran: Vec<_> =
        codes.map(|code| isleta(".", &format!("{} --rules examples/custom.isle", &code[7..])).status).collect();
    assert_eq!(ran, [0, 0]);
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
