//! Times isleta and warm NVRTC on the same kernels, in turns within one process.
//!
//! `cargo bench --bench compile -- FOLDER`, where the folder holds `NAME.clif` and `NAME.cu` pairs and their headers.
//! NVRTC's library must be on the loader's path.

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

/// The median times of both, from text in memory to PTX in memory. Each turn of ours follows one of NVRTC's, so
/// our caches are as cold as that leaves them.
fn compare(compiler: &Compiler, clif: &Path, folder: &Path) -> Outcome<(f64, f64)> {
    let (source, twin) =
        (Source::new("kernel", fs::read_to_string(clif)?), fs::read_to_string(clif.with_extension("cu"))?);
    let (mut ours, mut theirs) = (Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        theirs.push(milliseconds(|| run_nvrtc(&twin, folder))?);
        ours.push(milliseconds(|| Ok(drop(black_box(compiler.compile(&source)?))))?);
    }
    Ok((median(ours), median(theirs)))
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
    println!("{:16}{:>12}{:>12}{:>8}", "kernel", "isleta ms", "NVRTC ms", "ratio");
    for kernel in &kernels {
        let (ours, theirs) = compare(&compiler, kernel, &folder)?;
        println!(
            "{:16}{ours:12.3}{theirs:12.1}{:8.1}",
            kernel.file_stem().unwrap_or_default().display().to_string(),
            theirs / ours
        );
        times.push((ours, theirs));
    }
    let (ours, theirs) =
        (geometric_mean(times.iter().map(|time| time.0)), geometric_mean(times.iter().map(|time| time.1)));
    println!("{:16}{ours:12.3}{theirs:12.1}{:8.1}", "geometric mean", theirs / ours);
    println!("NVRTC on an empty file: {empty:.1} ms");

    let saxpy = saxpy.to_string_lossy();
    println!("isleta compile saxpy.clif: {:.1} ms", time_process(&["compile", &saxpy])?);
    println!(
        "the same with a rule file: {:.1} ms",
        time_process(&["compile", &saxpy, "--rules", "examples/custom.isle"])?
    );
    Ok(())
}
