//! Checks and times our PTX and nvcc's on a GPU, on the `// check:` and `// time:` launches of each kernel.
//!
//! `cargo bench --bench gpu -- [FOLDER...]`, where a folder holds `NAME.clif` and `NAME.cu` pairs. With `--prepare OUT`
//! first, it needs no GPU: it writes both sides' PTX and a copy of itself to `OUT`. On a machine with only a driver,
//! `OUT/gpu OUT` then does the rest. `bundle.py` adds kernels from LLVM IR, and the other checks that need a GPU.

mod launch;
mod overhead;
mod race;
#[path = "../support/mod.rs"]
mod support;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::{env, fs};

use cudarc::driver::CudaStream;
use isleta::{Argument, Compiler, Device, Ptx};
use race::{Pair, Race};
use sha2::{Digest, Sha256};
use support::{BOTH_SETS, Outcome, folders_or, geometric_mean, median, read_source, run, stem};

/// The extensions of prepared PTX.
const PREPARED: Pair<&str> = ["own.ptx", "nvcc.ptx"];
/// By kernel: the SHA-256 of its buffers after the `// check:` launch.
const DIGESTS: &str = "expected.json";
const CHECK: &str = "// check:";
const OLDER_VERSIONS: [&str; 3] = ["7.8", "8.3", "8.7"];

fn digests(folder: &Path) -> Outcome<BTreeMap<String, String>> {
    let path = folder.join(DIGESTS);
    Ok(if path.exists() { serde_json::from_slice(&fs::read(path)?)? } else { BTreeMap::new() })
}

/// nvcc claims the newest version of PTX, which an older driver refuses even if the text needs none of it. So the file
/// gets the first of [`OLDER_VERSIONS`] with which ptxas accepts it, if there is one.
fn claim_older_version(path: &Path) -> Outcome {
    let text = fs::read_to_string(path)?;
    let claim = text.lines().find(|line| line.starts_with(".version")).ok_or("nvcc's PTX has no version")?;
    for version in OLDER_VERSIONS {
        fs::write(path, text.replacen(claim, &format!(".version {version}"), 1))?;
        let cubin = tempfile::NamedTempFile::new()?;
        if run(Command::new("ptxas").args(["-O0", "-arch=sm_90", "-o"]).arg(cubin.path()).arg(path)).is_ok() {
            return Ok(());
        }
    }
    Ok(fs::write(path, text)?)
}

/// Both sides' PTX for a CUDA source. It is compiled now, unless it lies prepared beside the source.
fn texts(source: &Path) -> Outcome<Pair<Ptx>> {
    let [ours, theirs] = PREPARED.map(|extension| source.with_extension(extension));
    if ours.exists() {
        return Ok([fs::read_to_string(ours)?, fs::read_to_string(theirs)?].map(Ptx::from_text));
    }
    let ours = Compiler::new().compile(&read_source(&source.with_extension("clif"))?)?;
    let out = tempfile::tempdir()?;
    let path = out.path().join("kernel.ptx");
    run(Command::new("nvcc").args(["-O3", "-arch=sm_90", "-fmad=false", "-ptx", "-o"]).arg(&path).arg(source))?;
    claim_older_version(&path)?;
    Ok([ours, Ptx::from_text(fs::read_to_string(path)?)])
}

fn check_digest(outputs: &[Vec<u8>], source: &str, digest: Option<&String>) -> Outcome {
    let own = format!("{:x}", Sha256::digest(outputs.concat()));
    if launch::is_inexact(source) || digest.is_none_or(|digest| *digest == own) {
        Ok(())
    } else {
        Err(format!("both sides agree, but not with {DIGESTS}").into())
    }
}

/// Time on a GPU is scarce, so the arguments are checked here, and the small launch runs on the simulator.
fn rehearse(path: &Path, texts: &Pair<Ptx>, digest: Option<&String>) -> Outcome {
    let (name, source) = (stem(path), fs::read_to_string(path)?);
    let timed = launch::read_work(&source, "time")?;
    for ptx in texts {
        ptx.kernel(&name)?.check(&timed.launch, &timed.arguments)?;
    }
    if !source.contains(CHECK) {
        return Ok(());
    }
    let simulate = |ptx: &Ptx| -> Outcome<Vec<Vec<u8>>> {
        let mut work = launch::read_work(&source, "check")?;
        ptx.run(&Device::simulator(), &name, &work.launch, &mut work.arguments)?;
        Ok(work
            .arguments
            .into_iter()
            .map(|it| if let Argument::Buffer(bytes) = it { bytes } else { Vec::new() })
            .collect())
    };
    let ours = simulate(&texts[0])?;
    race::agree(&ours, &simulate(&texts[1])?, launch::is_inexact(&source))?;
    check_digest(&ours, &source, digest)
}

fn prepare(out: &Path, folders: &[PathBuf]) -> Outcome {
    for folder in folders {
        let set = out.join(set_name(folder)?);
        fs::create_dir_all(&set)?;
        let digests = digests(folder)?;
        fs::write(set.join(DIGESTS), serde_json::to_vec(&digests)?)?;
        for source in support::files_in(folder, "cu")? {
            let copy = set.join(stem(&source)).with_extension("cu");
            let texts = texts(&source)?;
            rehearse(&source, &texts, digests.get(&stem(&source)))
                .map_err(|error| format!("{}: {error}", source.display()))?;
            for (ptx, extension) in texts.iter().zip(PREPARED) {
                fs::write(copy.with_extension(extension), ptx.text())?;
            }
            claim_older_version(&copy.with_extension(PREPARED[1]))?;
            fs::write(copy, fs::read(source)?)?;
        }
    }
    fs::copy(env::current_exe()?, out.join("gpu"))?;
    Ok(())
}

/// The last two parts of a folder's path, since two folders may have the same name.
fn set_name(folder: &Path) -> Outcome<String> {
    let folder = folder.canonicalize().map_err(|error| format!("{}: {error}", folder.display()))?;
    Ok(format!("{}-{}", folder.parent().map(stem).unwrap_or_default(), stem(&folder)))
}

fn measure(stream: &Arc<CudaStream>, path: &Path, digest: Option<&String>) -> Outcome<Pair<f64>> {
    let (name, source, texts) = (stem(path), fs::read_to_string(path)?, texts(path)?);
    let race = |word| Race::new(stream, &name, &texts, &launch::read_work(&source, word)?);
    let is_inexact = launch::is_inexact(&source);
    if source.contains(CHECK) {
        check_digest(&race("check")?.agreed_outputs(is_inexact)?, &source, digest)?;
    }
    let mut race = race("time")?;
    race.agreed_outputs(is_inexact)?;
    race.time()
}

/// Gives how many kernels failed.
fn measure_folder(stream: &Arc<CudaStream>, folder: &Path) -> Outcome<usize> {
    let (sources, digests, mut ratios) = (support::files_in(folder, "cu")?, digests(folder)?, Vec::new());
    println!("\n{}\n{:30}{:>11}{:>11}{:>8}", folder.display(), "kernel", "isleta ms", "nvcc ms", "ratio");
    for source in &sources {
        let name = stem(source);
        match measure(stream, source, digests.get(&name)) {
            Ok([ours, theirs]) => println!("{name:30}{ours:11.4}{theirs:11.4}{:8.3}", ratios.push_mut(ours / theirs)),
            Err(error) => println!("{name:30} FAILED: {error}"),
        }
    }
    println!("{} of {} right", ratios.len(), sources.len());
    if let Some(worst) = ratios.iter().copied().reduce(f64::max) {
        println!(
            "time against nvcc's: {:.3} by geometric mean, {worst:.3} at worst",
            geometric_mean(ratios.iter().copied())
        );
    }
    Ok(sources.len() - ratios.len())
}

/// The folders of kernels that `prepare` has written there, or else the folder itself.
fn sets_in(folder: &Path) -> Outcome<Vec<PathBuf>> {
    let entries = fs::read_dir(folder).map_err(|error| format!("{}: {error}", folder.display()))?;
    let mut sets = entries.map(|entry| Ok(entry?.path())).collect::<Outcome<Vec<_>>>()?;
    sets.retain(|set| set.join(DIGESTS).exists());
    sets.sort();
    Ok(if sets.is_empty() { vec![folder.to_owned()] } else { sets })
}

fn measure_all(folders: &[PathBuf]) -> Outcome {
    let stream = isleta_ptx::cuda::first_gpu().map_err(|error| error.to_string())?;
    println!("{}", stream.context().name()?);
    let [own, plain] = overhead::microseconds(&stream, 500)?;
    println!("queueing a launch: {own:.2} µs through a handle, {plain:.2} µs through cudarc, ratio {:.2}", own / plain);
    let mut failures = 0;
    for folder in folders {
        for set in sets_in(folder)? {
            failures += measure_folder(&stream, &set)?;
        }
    }
    if failures == 0 { Ok(()) } else { Err(format!("{failures} kernels failed").into()) }
}

fn main() -> Outcome {
    match &support::arguments()[..] {
        [flag, out, folders @ ..] if flag == "--prepare" => prepare(out.as_ref(), &folders_or(folders, &BOTH_SETS)),
        [flag, ..] if flag.starts_with('-') => {
            Err("usage: cargo bench --bench gpu -- [--prepare OUT] [FOLDER...]".into())
        }
        folders => measure_all(&folders_or(folders, &BOTH_SETS)),
    }
}
