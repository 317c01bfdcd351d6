//! Runs the `isleta` command.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

pub struct Ran {
    pub status: i32,
    pub out: String,
    pub err: String,
}

/// A folder to work in, with `saxpy.clif` and the given files.
pub fn folder(files: &[(&str, &str)]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    fs::copy("examples/saxpy.clif", folder.path().join("saxpy.clif")).unwrap();
    files.iter().for_each(|(name, text)| fs::write(folder.path().join(name), text).unwrap());
    folder
}

/// Splits at spaces, but for those between single quotes.
fn words(line: &str) -> impl Iterator<Item = &str> {
    line.split('\'').enumerate().flat_map(|(index, part)| match index % 2 {
        0 => part.split(' ').filter(|word| !word.is_empty()).collect(),
        _ => vec![part],
    })
}

pub fn command(folder: impl AsRef<Path>, line: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_isleta"));
    command.args(words(line)).current_dir(&folder).env_remove("INSTA_UPDATE");
    command
}

pub fn finish(command: &mut Command) -> Ran {
    let (output, text) = (command.output().unwrap(), |bytes| String::from_utf8(bytes).unwrap());
    Ran { status: output.status.code().unwrap(), out: text(output.stdout), err: text(output.stderr) }
}

pub fn isleta(folder: impl AsRef<Path>, line: &str) -> Ran {
    finish(&mut command(&folder, line))
}

#[track_caller]
pub fn succeeds(folder: impl AsRef<Path>, line: &str) -> String {
    let ran = isleta(folder, line);
    assert_eq!((ran.status, ran.err.as_str()), (0, ""), "{line}");
    ran.out
}

#[track_caller]
pub fn fails(folder: impl AsRef<Path>, line: &str, status: i32, message: &str) {
    let ran = isleta(folder, line);
    assert!(
        ran.status == status && ran.err.contains(message) && ran.out.is_empty(),
        "{line}: {} {}{}",
        ran.status,
        ran.out,
        ran.err
    );
}

pub fn json(folder: impl AsRef<Path>, line: &str) -> Value {
    serde_json::from_str(&isleta(folder, &format!("{line} --json")).out).unwrap()
}
