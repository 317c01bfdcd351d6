//! Runs tests and commands against the stand-in for the CUDA driver that `tests/stand_in` builds.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use tempfile::TempDir;

const FOLDER: &str = "STAND_IN_FOLDER";

/// Has a process find the stand-in, as a GPU of this architecture. It keeps its files in the folder.
pub fn on_stand_in<'a>(command: &'a mut Command, folder: &Path, sm: u32) -> &'a mut Command {
    let (tests, link) = (env::current_exe().unwrap(), folder.join("libcuda.so"));
    let library = tests.parent().unwrap().with_file_name("deps").join("libisleta_stand_in.so");
    if !link.exists() {
        std::os::unix::fs::symlink(library, link).unwrap();
    }
    command.env("LD_LIBRARY_PATH", folder).env(FOLDER, folder).env("STAND_IN_SM", sm.to_string())
}

/// Runs `work` with the stand-in as such a GPU, by starting the current test again in another process.
pub fn with_stand_in(sm: u32, work: fn()) {
    if env::var_os(FOLDER).is_some() {
        return work();
    }
    let (folder, mut test) = (TempDir::new().unwrap(), Command::new(env::current_exe().unwrap()));
    test.args([std::thread::current().name().unwrap(), "--exact"]);
    let output = on_stand_in(&mut test, folder.path(), sm).output().unwrap();
    let report = String::from_utf8_lossy(&output.stdout) + String::from_utf8_lossy(&output.stderr);
    assert!(report.contains("test result: ok. 1 passed"), "{report}");
}

/// A file of the stand-in's, within [`with_stand_in`]. It is then emptied.
pub fn take_file(name: &str) -> String {
    let path = PathBuf::from(env::var_os(FOLDER).unwrap()).join(name);
    let text = fs::read_to_string(&path).unwrap();
    fs::write(path, "").unwrap();
    text
}

/// The names of the driver's functions that have been called since this was last asked.
pub fn calls() -> Vec<String> {
    take_file("calls").lines().filter_map(|line| line.split(' ').next()).map(str::to_owned).collect()
}
