//! Times isleta beside other compilers: `cargo bench --bench compile -- [MODE] [FOLDER...]`.
//!
//! | Mode | The rival | A folder holds |
//! | --- | --- | --- |
//! | none | NVRTC, as `libnvrtc.so` on the loader's path | `NAME.clif` and `NAME.cu` pairs, and their headers |
//! | `--nvvm LIBDEVICE` | libNVVM, as `libnvvm.so.4` on the loader's path | `NAME.ll`, in the syntax of LLVM 7 |
//! | `--llvm LIBDEVICE` | `opt -O3` and `llc`, with `$LLVM_SUFFIX` behind their names | `NAME.ll` |
//! | `--ptxas` | ptxas on nvcc's PTX | What the GPU benchmark has prepared |
//! | `--alone` | None, which suits a profiler | `NAME.clif` or `NAME.ll` |
//!
//! All but the last need `ptxas` on the `PATH`.

mod llvm;
mod nvrtc;
mod nvvm;
mod ptxas;
#[path = "../support/mod.rs"]
mod support;

use std::path::Path;

use isleta::Compiler;
use support::{Outcome, compile_ms, files_in, folders_or, geometric_means, medians, read_source};

const ROUNDS: usize = 9;
const USAGE: &str =
    "usage: cargo bench --bench compile -- [--nvvm LIBDEVICE | --llvm LIBDEVICE | --ptxas | --alone] [FOLDER...]";

fn print_headings(headings: &[&str]) {
    println!("{:30}{}", "", headings.iter().map(|heading| format!("{heading:>12}")).collect::<String>());
}

fn print_row(name: &str, cells: &[f64]) {
    println!("{name:30}{}", cells.iter().map(|cell| format!("{cell:12.2}")).collect::<String>());
}

/// Prints a row for each file, and their geometric means.
fn table<const N: usize>(
    files: &[impl AsRef<Path>],
    headings: [&str; N],
    mut row: impl FnMut(&Path) -> Outcome<[f64; N]>,
) -> Outcome<Vec<[f64; N]>> {
    print_headings(&headings);
    let mut rows = Vec::new();
    for file in files.iter().map(AsRef::as_ref) {
        print_row(&support::stem(file), rows.push_mut(row(file)?));
    }
    print_row("geometric mean", &geometric_means(&rows));
    Ok(rows)
}

fn alone(folder: &Path) -> Outcome {
    let (compiler, files) = (Compiler::new(), files_in(folder, "clif").or_else(|_| files_in(folder, "ll"))?);
    let time = |file: &Path| {
        let source = read_source(file)?;
        medians(ROUNDS, || Ok([compile_ms(&compiler, &source)?]))
    };
    table(&files, ["ms"], time).map(drop)
}

fn main() -> Outcome {
    let each = |folders, work: &dyn Fn(&Path) -> Outcome| {
        folders_or(folders, &[support::YARDSTICK]).iter().try_for_each(|folder| work(folder))
    };
    match &support::arguments()[..] {
        [mode, libdevice, folders @ ..] if mode == "--nvvm" => each(folders, &|it| nvvm::compare_all(it, libdevice)),
        [mode, libdevice, folders @ ..] if mode == "--llvm" => each(folders, &|it| llvm::compare_all(it, libdevice)),
        [mode, folders @ ..] if mode == "--ptxas" => each(folders, &ptxas::compare_all),
        [mode, folders @ ..] if mode == "--alone" => each(folders, &alone),
        [mode, ..] if mode.starts_with('-') => Err(USAGE.into()),
        folders => each(folders, &nvrtc::compare_all),
    }
}
