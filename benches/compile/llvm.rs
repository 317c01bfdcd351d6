//! Times the `isleta` command and LLVM's programs on the same LLVM IR. Both sides pay for starting.

use std::path::Path;
use std::process::Command;

use crate::support::{Outcome, files_in, medians, run};
use crate::table;

const ROUNDS: usize = 3;
const TARGET: [&str; 3] = ["-mtriple=nvptx64-nvidia-cuda", "-mcpu=sm_90", "-mattr=+ptx88"];

fn program(name: &str) -> Command {
    Command::new(format!("{name}{}", std::env::var("LLVM_SUFFIX").unwrap_or_default()))
}

/// The processor time of all programs that have ended so far.
#[cfg(unix)]
#[allow(unsafe_code)]
fn children_ms() -> Outcome<f64> {
    // SAFETY: zeros are a valid `rusage`, and the call only fills it.
    let usage = unsafe {
        let mut usage = std::mem::zeroed();
        (libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage) == 0).then_some(usage)
    };
    let usage: libc::rusage = usage.ok_or_else(std::io::Error::last_os_error)?;
    Ok([usage.ru_utime, usage.ru_stime].iter().map(|time| time.tv_sec as f64 * 1e3 + time.tv_usec as f64 / 1e3).sum())
}

#[cfg(not(unix))]
fn children_ms() -> Outcome<f64> {
    Err("the processor time of other programs is only read on Unix".into())
}

fn time(command: &mut Command) -> Outcome<f64> {
    let before = children_ms()?;
    run(command)?;
    Ok(children_ms()? - before)
}

pub fn compare_all(folder: &Path, libdevice: &str) -> Outcome {
    let scratch = tempfile::tempdir()?;
    let [linked, optimized, ptx] = ["linked.ll", "optimized.bc", "out.ptx"].map(|name| scratch.path().join(name));
    let row = |file: &Path| {
        // Linking libdevice is not counted.
        let link = ["--suppress-warnings", "--only-needed", "--internalize", "-S", "-o"];
        run(program("llvm-link").args(link).arg(&linked).arg(file).arg(libdevice))?;
        let round = || {
            let ours = time(Command::new(env!("CARGO_BIN_EXE_isleta")).arg("compile").arg(file).arg("-o").arg(&ptx))?;
            let opt = time(program("opt").args(TARGET).args(["-O3", "-o"]).args([&optimized, &linked]))?;
            Ok([ours, opt + time(program("llc").args(TARGET).args(["-O3", "-o"]).args([&ptx, &optimized]))?])
        };
        medians(ROUNDS, round).map(|[ours, theirs]| [ours, theirs, theirs / ours])
    };
    table(&files_in(folder, "ll")?, ["isleta ms", "LLVM ms", "ratio"], row).map(drop)
}
