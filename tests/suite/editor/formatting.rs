//! `isleta fmt` on files. The layout itself is tested in `dsl/`.

use std::fs;
use std::io::Write;
use std::process::{Command, Stdio};

use serde_json::json;

use crate::shell::{fails, folder, isleta, json, succeeds};

const UNTIDY: &str = "\u{feff};; größer\r\n(rule a  (f x)\r\nx )";
const TIDY: &str = "\u{feff};; größer\r\n(rule a (f x)\r\n      x)\r\n";

#[test]
fn check_shows_a_diff_and_writes_nothing() {
    let folder = folder(&[("a.isle", UNTIDY), ("b.isle", TIDY)]);
    let ran = isleta(&folder, "fmt --check .");
    assert!(ran.status == 1 && ran.out.contains("+      x)") && !ran.out.contains("b.isle"), "{}", ran.out);
    let report = json(&folder, "fmt --check a.isle b.isle");
    assert_eq!(report, json!({ "ok": false, "changed": ["a.isle"], "diagnostics": [] }));
    assert_eq!(fs::read_to_string(folder.path().join("a.isle")).unwrap(), UNTIDY);
    assert_eq!(succeeds(&folder, "fmt --check b.isle"), "");
}

#[test]
fn a_broken_file_stays_and_the_others_are_formatted() {
    let folder = folder(&[("a.isle", "(rule  a"), ("b.isle", UNTIDY)]);
    let ran = isleta(&folder, "fmt a.isle missing.isle b.isle");
    assert_eq!((ran.status, ran.out.as_str()), (1, "formatted b.isle\n"));
    assert!(ran.err.contains("--> a.isle:1:1") && ran.err.contains("cannot read missing.isle"), "{}", ran.err);
    let read = |name| fs::read_to_string(folder.path().join(name)).unwrap();
    assert_eq!([read("a.isle"), read("b.isle")], ["(rule  a", TIDY]);
    fails(crate::shell::folder(&[]), "fmt .", 1, "there is no `.isle` file");
}

#[cfg(unix)]
#[test]
fn links_and_permissions_stay() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let folder = folder(&[("private", UNTIDY), ("locked.isle", UNTIDY)]);
    let path = |name| folder.path().join(name);
    fs::set_permissions(path("private"), PermissionsExt::from_mode(0o600)).unwrap();
    fs::set_permissions(path("locked.isle"), PermissionsExt::from_mode(0o444)).unwrap();
    symlink("private", path("link.isle")).unwrap();
    succeeds(&folder, "fmt link.isle");
    assert!(path("link.isle").is_symlink() && fs::read_to_string(path("private")).unwrap() == TIDY);
    assert_eq!(fs::metadata(path("private")).unwrap().permissions().mode() & 0o777, 0o600);
    fails(&folder, "fmt locked.isle", 1, "it is read-only");
}

#[test]
fn standard_input_goes_to_standard_output() {
    let mut command = Command::new(env!("CARGO_BIN_EXE_isleta"));
    let mut child = command.args(["fmt", "-"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(UNTIDY.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), &output.stdout[..]), (Some(0), TIDY.as_bytes()));
}
