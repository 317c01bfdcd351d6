//! Times isleta and warm NVRTC on the same kernels, in turns within one process.
//!
//! `cargo bench --bench compile -- FOLDER`, where the folder holds `NAME.clif` and `NAME.cu` pairs and their headers.
//! NVRTC's library must be on the loader's path as `libnvrtc.so`.

use std::error::Error;
use std::hint::black_box;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;
use std::{env, fs};

use cudarc::nvrtc::{self, CompileOptions};
use isleta::{Compiler, Source};

const ROUNDS: usize = 9;
const PROCESS_RUNS: usize = 31;

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

fn milliseconds(work: impl FnOnce() -> Outcome) -> Outcome<f64> {
    let start = Instant::now();
    work()?;
    Ok(start.elapsed().as_secs_f64() * 1e3)
}

fn median(mut times: Vec<f64>) -> f64 {
    times.sort_by(f64::total_cmp);
    times[times.len() / 2]
}

fn geometric_mean(values: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = values.len() as f64;
    (values.map(f64::ln).sum::<f64>() / count).exp()
}

fn run_nvrtc(text: &str, folder: &Path) -> Outcome {
    let options =
        ["--minimal", "-arch=compute_90", "-fmad=false", &format!("-I{}", folder.display())].map(String::from).into();
    black_box(nvrtc::compile_ptx_with_opts(text, CompileOptions { options, ..CompileOptions::default() })?);
    Ok(())
}

/// Median times from text in memory to PTX in memory: ours when warm, ours right after NVRTC has emptied the caches,
/// and NVRTC's.
fn compare(compiler: &Compiler, clif: &Path, folder: &Path) -> Outcome<[f64; 3]> {
    let source = Source::new("kernel", fs::read_to_string(clif)?);
    let twin = fs::read_to_string(clif.with_extension("cu"))?;
    let ours = || milliseconds(|| Ok(black_box(compiler.compile(&source)).map(drop)?));
    let (mut warm, mut cold, mut theirs) = (Vec::new(), Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        theirs.push(milliseconds(|| run_nvrtc(&twin, folder))?);
        cold.push(ours()?);
        warm.push(ours()?);
    }
    Ok([warm, cold, theirs].map(median))
}

fn print_row(name: &str, [warm, cold, theirs]: [f64; 3]) {
    println!("{name:16}{warm:10.3}{cold:10.3}{theirs:10.1}{:12.1}{:12.1}", theirs / warm, theirs / cold);
}

fn time_process(arguments: &[&str]) -> Outcome<f64> {
    let once = || {
        let output = Command::new(env!("CARGO_BIN_EXE_isleta")).args(arguments).output()?;
        if output.status.success() { Ok(()) } else { Err(String::from_utf8_lossy(&output.stderr).into()) }
    };
    Ok(median((0..PROCESS_RUNS).map(|_| milliseconds(once)).collect::<Outcome<_>>()?))
}

fn main() -> Outcome {
    let folder = env::args().skip(1).find(|argument| !argument.starts_with("--"));
    let folder = PathBuf::from(folder.ok_or("name a folder of kernels: cargo bench --bench compile -- FOLDER")?);
    let mut kernels = fs::read_dir(&folder)?.map(|entry| Ok(entry?.path())).collect::<Outcome<Vec<_>>>()?;
    kernels.retain(|path| path.extension().is_some_and(|extension| extension == "clif"));
    kernels.sort();
    let saxpy = kernels.iter().find(|path| path.ends_with("saxpy.clif")).ok_or("the folder has no saxpy.clif")?;

    let empty = median((0..ROUNDS).map(|_| milliseconds(|| run_nvrtc("", &folder))).collect::<Outcome<_>>()?);
    let compiler = Compiler::new();
    let mut times = Vec::new();
    println!(
        "{:16}{:>10}{:>10}{:>10}{:>12}{:>12}",
        "kernel", "warm ms", "cold ms", "NVRTC ms", "warm ratio", "cold ratio"
    );
    for kernel in &kernels {
        let row = compare(&compiler, kernel, &folder)?;
        print_row(&kernel.file_stem().unwrap_or_default().to_string_lossy(), row);
        times.push(row);
    }
    print_row("geometric mean", [0, 1, 2].map(|column| geometric_mean(times.iter().map(|row| row[column]))));
    println!("NVRTC on an empty file: {empty:.1} ms");

    let saxpy = saxpy.to_string_lossy();
    println!("isleta compile saxpy.clif: {:.1} ms", time_process(&["compile", &saxpy])?);
    println!(
        "the same with a rule file: {:.1} ms",
        time_process(&["compile", &saxpy, "--rules", "examples/custom.isle"])?
    );
    Ok(())
}
