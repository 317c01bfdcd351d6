//! Times a whole `isleta compile` of a small kernel, without and with rules that have to be loaded first.

#[path = "../support/mod.rs"]
mod support;

use std::process::Command;

use support::{Outcome, clock_ms, medians, run};

const OPTIONS: [&str; 3] = ["", "--rules benches/start/ten.isle", "--enable fma"];

fn main() -> Outcome {
    let time = |options: &str| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_isleta"));
        clock_ms(|| run(command.args(["compile", "examples/saxpy.clif"]).args(options.split_whitespace())))
    };
    let times = medians(101, || Ok([time(OPTIONS[0])?, time(OPTIONS[1])?, time(OPTIONS[2])?]))?;
    println!("{:32}{:>8}{:>8}", "options", "ms", "ratio");
    for (options, time) in OPTIONS.iter().zip(times) {
        println!("{options:32}{time:8.1}{:8.2}", time / times[0]);
    }
    Ok(())
}
