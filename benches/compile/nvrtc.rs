//! Times isleta and warm NVRTC on the same kernels, in turns within one process.

use std::fs;
use std::path::Path;
use std::process::Command;

use cudarc::nvrtc::{self, CompileOptions};
use isleta::Compiler;

use crate::support::{self, Outcome, clock_ms, compile_ms, geometric_means, medians, processor_ms, read_source, run};
use crate::{ROUNDS, print_headings, print_row, ptxas};

const PROCESS_ROUNDS: usize = 31;

/// Medians for one kernel, in milliseconds.
struct Times {
    /// Ours, from text in memory to PTX in memory: when warm, and right after NVRTC has emptied the caches.
    warm: f64,
    cold: f64,
    nvrtc: f64,
    /// NVRTC on an empty file, in the same rounds.
    empty: f64,
    /// ptxas on our PTX, and on NVRTC's.
    assembly: [f64; 2],
}

const HEADINGS: [&str; 7] = ["warm ms", "cold ms", "NVRTC ms", "empty ms", "warm ratio", "cold ratio", "with ptxas"];

impl Times {
    fn row(&self) -> [f64; 7] {
        let Self { warm, cold, nvrtc, empty, assembly } = *self;
        [warm, cold, nvrtc, empty, nvrtc / warm, nvrtc / cold, (nvrtc + assembly[1]) / (warm + assembly[0])]
    }
}

fn run_nvrtc(text: &str, folder: &Path) -> Outcome<nvrtc::Ptx> {
    let options =
        ["--minimal", "-arch=compute_90", "-fmad=false", &format!("-I{}", folder.display())].map(String::from).into();
    Ok(nvrtc::compile_ptx_with_opts(text, CompileOptions { options, ..CompileOptions::default() })?)
}

fn compare(compiler: &Compiler, clif: &Path, folder: &Path) -> Outcome<Times> {
    let (source, twin) = (read_source(clif)?, fs::read_to_string(clif.with_extension("cu"))?);
    let assembly = ptxas::time([compiler.compile(&source)?.text(), &run_nvrtc(&twin, folder)?.to_src()])?;
    let (ours, theirs) = (|| compile_ms(compiler, &source), |text| processor_ms(|| run_nvrtc(text, folder)));
    let [empty, nvrtc, cold, warm] = medians(ROUNDS, || Ok([theirs("")?, theirs(&twin)?, ours()?, ours()?]))?;
    Ok(Times { warm, cold, nvrtc, empty, assembly })
}

pub fn compare_all(folder: &Path) -> Outcome {
    let (compiler, kernels, mut all) = (Compiler::new(), support::files_in(folder, "clif")?, Vec::new());
    print_headings(&HEADINGS);
    for kernel in &kernels {
        print_row(&support::stem(kernel), &all.push_mut(compare(&compiler, kernel, folder)?).row());
    }
    print_row("geometric mean", &geometric_means(&all.iter().map(Times::row).collect::<Vec<_>>()));
    // One kernel's difference can be lost in the noise, and then has no logarithm. So totals are compared.
    let total = |time: fn(&Times) -> f64| all.iter().map(time).sum::<f64>();
    let ratio = total(|times| times.nvrtc - times.empty) / total(|times| times.warm);
    println!("ratio of totals, with NVRTC's time for an empty file taken off: {ratio:.1}");
    ptxas::summarize(&all.iter().map(|times| times.assembly).collect::<Vec<_>>());

    let process = |options: &[&str]| {
        clock_ms(|| run(Command::new(env!("CARGO_BIN_EXE_isleta")).arg("compile").arg(&kernels[0]).args(options)))
    };
    let [plain, custom] =
        medians(PROCESS_ROUNDS, || Ok([process(&[])?, process(&["--rules", "examples/custom.isle"])?]))?;
    println!("isleta compile {}.clif: {plain:.1} ms, and with a rule file {custom:.1} ms", support::stem(&kernels[0]));
    Ok(())
}
