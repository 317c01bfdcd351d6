//! Times `isleta run` on the simulator, with all checks on, beside another build of the command.
//!
//! `cargo bench --bench simulator -- OTHER_ISLETA`. Both run the PTX that the other has compiled, and must agree.

mod support;

use std::fs;
use std::process::Command;

use support::{Outcome, YARDSTICK, clock_ms, medians, run};

const PRODUCT: &str = "--grid 32,32 --block 16,16 512 f32[262144]:1.5 f32[262144]:0.25 f32[262144]";
const LAUNCHES: [(&str, &str); 3] = [
    ("matmul_naive", PRODUCT),
    ("matmul_tiled", PRODUCT),
    ("saxpy", "--grid 39063 --block 256 10000000 2.5 f32[10000000]:1.5 f32[10000000]:4"),
];

fn main() -> Outcome {
    let [other] = &support::arguments()[..] else {
        return Err("usage: cargo bench --bench simulator -- OTHER_ISLETA".into());
    };
    println!("{:16}{:>10}{:>10}{:>8}", "kernel", "ms", "other ms", "ratio");
    for (name, launch) in LAUNCHES {
        let folder = tempfile::tempdir()?;
        let ptx = folder.path().join("kernel.ptx");
        run(Command::new(other).args(["compile", &format!("{YARDSTICK}/{name}.clif"), "-o"]).arg(&ptx))?;
        let time = |command: &str, out: &str| {
            let mut command = Command::new(command);
            command.arg("run").arg(&ptx).arg("--out").arg(folder.path().join(out)).args(launch.split(' '));
            clock_ms(|| run(&mut command))
        };
        let [own, theirs] = medians(3, || Ok([time(env!("CARGO_BIN_EXE_isleta"), "own")?, time(other, "other")?]))?;
        let result = |out: &str| fs::read(folder.path().join(out).join("out3.npy"));
        if result("own")? != result("other")? {
            return Err(format!("the results of {name} differ").into());
        }
        println!("{name:16}{own:10.0}{theirs:10.0}{:8.1}", theirs / own);
    }
    Ok(())
}
