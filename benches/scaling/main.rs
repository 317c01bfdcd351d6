//! How time and memory grow with the size of a function, and what threads gain for a module of many.
//!
//! `cargo bench --bench scaling`. With `-- SHAPE SIZE` it measures one function, and with `--print` too it writes that.

mod shapes;
#[path = "../support/mod.rs"]
mod support;

use std::process::Command;
use std::{env, fs};

use isleta::{Compiler, Source};
use shapes::Shape;
use support::{Outcome, clock_ms, compile_ms, medians, run};

const SIZES: [usize; 5] = [1_000, 3_000, 10_000, 30_000, 100_000];
/// Each size is compiled often enough to make this many instructions, and at least three times.
const WORK: usize = 100_000;
/// A shared machine's speed drifts, so the sizes take turns, and each keeps its best round.
const ROUNDS: usize = 5;

/// The most memory that this process has held, as Linux reports it.
fn peak_megabytes() -> Outcome<f64> {
    let status = fs::read_to_string("/proc/self/status")?;
    let kibibytes = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
    Ok(kibibytes.ok_or("the system reports no peak of memory")?.trim().parse::<f64>()? * 1024.0 / 1e6)
}

fn kernel(shape: Shape, size: usize) -> (Source, usize) {
    let (function, instructions) = shapes::function("k", shape, size);
    (Source::new("generated.clif", shapes::directive("k") + &function), instructions)
}

/// Prints the microseconds for each instruction, and the peak of memory.
fn measure_one(shape: Shape, size: usize) -> Outcome {
    let (compiler, (source, instructions)) = (Compiler::new(), kernel(shape, size));
    let [time] = medians((WORK / instructions).max(3), || Ok([compile_ms(&compiler, &source)?]))?;
    println!("{:.2} {:.0}", time * 1e3 / instructions as f64, peak_megabytes()?);
    Ok(())
}

/// Each function gets a process of its own, since a peak never falls.
fn measure_growth() -> Outcome {
    println!("microseconds for each instruction");
    println!("{:10}{}{:>9}{:>9}", "shape", SIZES.map(|size| format!("{size:9}")).concat(), "growth", "peak MB");
    for shape in Shape::ALL {
        let (mut times, mut peak) = ([f64::INFINITY; SIZES.len()], 0f64);
        for (index, size) in (0..ROUNDS).flat_map(|_| SIZES.into_iter().enumerate()) {
            let report = run(Command::new(env::current_exe()?).args([shape.name(), size.to_string()]))?;
            let (time, megabytes) = report.trim().split_once(' ').ok_or("the child gave no figures")?;
            times[index] = times[index].min(time.parse()?);
            peak = peak.max(megabytes.parse()?);
        }
        let growth = times.iter().copied().fold(0.0, f64::max) / times[0];
        let cells: String = times.iter().map(|time| format!("{time:9.1}")).collect();
        println!("{:10}{cells}{growth:9.2}{peak:9.0}", shape.name());
    }
    Ok(())
}

/// Within a pool of threads, the compiler takes the functions in turn.
fn measure_threads() -> Outcome {
    let names: Vec<_> = (0..32).map(|index| format!("k{index}")).collect();
    let functions = names.iter().zip(Shape::ALL.into_iter().cycle());
    let functions = functions.map(|(name, shape)| shapes::function(name, shape, SIZES[0]).0);
    let text: String = names.iter().map(|name| shapes::directive(name)).chain(functions).collect();
    let (compiler, source) = (Compiler::new(), Source::new("generated.clif", text));
    let (pool, compile) = (rayon::ThreadPoolBuilder::new().num_threads(1).build()?, || compiler.compile(&source));
    let [serial, parallel] =
        medians(9, || Ok([clock_ms(|| Ok(pool.install(compile)?))?, clock_ms(|| Ok(compile()?))?]))?;
    let (kernels, threads, gain) = (names.len(), rayon::current_num_threads(), serial / parallel);
    println!("{kernels} kernels: {serial:.0} ms in turn, {parallel:.0} ms on {threads} threads, ratio {gain:.2}");
    Ok(())
}

fn main() -> Outcome {
    let shape = |name: &str| {
        let unknown = || format!("the shapes are {}", Shape::ALL.map(Shape::name).join(", "));
        Shape::ALL.into_iter().find(|shape| shape.name() == name).ok_or_else(unknown)
    };
    match &support::arguments()[..] {
        [] => measure_growth().and_then(|()| measure_threads()),
        [name, size] => measure_one(shape(name)?, size.parse()?),
        [name, size, flag] if flag == "--print" => {
            print!("{}", kernel(shape(name)?, size.parse()?).0.text());
            Ok(())
        }
        _ => Err("usage: cargo bench --bench scaling [-- SHAPE SIZE [--print]]".into()),
    }
}
