//! Times NVIDIA's assembler on our PTX and on a rival's. Users wait for it too.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::support::{Outcome, clock_ms, files_in, geometric_mean, medians, run};
use crate::table;

const ROUNDS: usize = 3;

/// In milliseconds, by the clock.
pub fn time(texts: [&str; 2]) -> Outcome<[f64; 2]> {
    let folder = tempfile::tempdir()?;
    let (ptx, cubin) = (folder.path().join("kernel.ptx"), folder.path().join("kernel.cubin"));
    let assemble = |text| {
        fs::write(&ptx, text)?;
        clock_ms(|| run(Command::new("ptxas").args(["-O3", "-arch=sm_90", "-o"]).args([&cubin, &ptx])))
    };
    medians(ROUNDS, || Ok([assemble(texts[0])?, assemble(texts[1])?]))
}

pub fn summarize(times: &[[f64; 2]]) {
    let [ours, theirs] = [0, 1].map(|side| geometric_mean(times.iter().map(|pair| pair[side])));
    let worst = times.iter().map(|[ours, theirs]| ours / theirs).fold(0.0, f64::max);
    println!(
        "ptxas: {ours:.1} ms on our PTX and {theirs:.1} ms on theirs, which is {:.2}, and {worst:.2} at worst",
        ours / theirs
    );
}

pub fn compare_all(folder: &Path) -> Outcome {
    let rows = table(&files_in(folder, "cu")?, ["on ours, ms", "on nvcc's", "ratio"], |source| {
        let [ours, theirs] =
            ["own.ptx", "nvcc.ptx"].map(|extension| fs::read_to_string(source.with_extension(extension)));
        let [ours, theirs] = time([&ours?, &theirs?])?;
        Ok([ours, theirs, ours / theirs])
    })?;
    summarize(&Vec::from_iter(rows.iter().map(|row| [row[0], row[1]])));
    Ok(())
}
