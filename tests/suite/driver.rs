//! Launches through cudarc, against the stand-in driver of `driver.c`. This shows what is asked of a driver, and
//! nothing about a GPU.

use std::process::Command;

use isleta::{Compiler, Device, GpuError, Launch, LaunchError, Outcome, Ptx, RunError};

use crate::support::{clif, has_tool};

/// Set in the process that has the stand-in on its library path.
const INSIDE: &str = "ISLETA_STAND_IN_DRIVER";

const KERNEL: &str = "; gpu: kernel %k(ptr)\nfunction %k(i64) {\nblock0(v0: i64):\ntrapz v0, user3\nreturn\n}";

fn launch_through_cudarc() {
    let device = Device::first_gpu().unwrap();
    let Device::Gpu(stream) = &device else { panic!("{device:?}") };
    let ptx = Compiler::new().compile(&clif(KERNEL)).unwrap();
    // A new thread has no current context.
    let mut executable = std::thread::scope(|scope| scope.spawn(|| ptx.load(&device)).join()).unwrap().unwrap();
    let launch = |blocks, shared_bytes| Launch::new([blocks, 1, 1], [1; 3]).with_shared_bytes(shared_bytes);

    let mut on_host = vec![1i32];
    let ended = executable.launch("k", &launch(2, 10), [(&mut on_host).into()]);
    assert!(
        matches!(ended, Err(RunError::Launch(LaunchError::Trap(trap))) if trap.to_string() == "trap user3 at line 4")
    );
    assert_eq!(on_host, [11]);

    executable.launch("k", &launch(1, 20_000), [(&mut on_host).into()]).unwrap();
    assert_eq!(on_host, [20_011]);

    let mut on_device = stream.clone_htod(&[2i32]).unwrap();
    executable.launch("k", &launch(1, 100_000), [(&mut on_device).into()]).unwrap();
    assert_eq!(stream.clone_dtoh(&on_device).unwrap(), [100_002]);

    let ended = ptx.load(&Device::simulator()).unwrap().launch("k", &launch(1, 0), [(&on_device).into()]);
    assert!(matches!(ended, Err(RunError::Launch(LaunchError::ForeignBuffer { index: 0 }))), "{ended:?}");

    // The simulator would agree with neither of the first two.
    let claims = "; launch: grid=1 block=1 shared=5 i32[1,] == i32[6,]
        ; launch: grid=2 block=1 i32[1,] traps user3
        ; launch: grid=1 block=1 shared=5 i32[1,] == same";
    let report = Compiler::new().test_on(&clif(&format!("{KERNEL}\n{claims}")), &device).unwrap();
    let held: Vec<_> = report.checks.iter().map(|check| check.outcome == Outcome::Passed).collect();
    assert_eq!(held, [true, true, false], "{report:?}");

    let error = Ptx::from_text("refuse").load(&device).unwrap_err();
    assert!(matches!(error, RunError::Gpu(GpuError::Rejected { log, .. }) if log == "line 1: the compiler's log"));
}

/// Runs `work` with the stand-in, by starting the test of that name again in another process.
pub fn with_stand_in(test_name: &str, work: fn()) {
    if std::env::var_os(INSIDE).is_some() {
        return work();
    }
    if has_tool("cc") {
        let folder = tempfile::tempdir().unwrap();
        let mut compile = Command::new("cc");
        compile.args(["-shared", "-fPIC", "tests/suite/driver.c", "-o"]).arg(folder.path().join("libcuda.so"));
        assert!(compile.status().unwrap().success());
        let mut test = Command::new(std::env::current_exe().unwrap());
        test.arg(test_name).env(INSIDE, "1").env("LD_LIBRARY_PATH", folder.path());
        let report = String::from_utf8(test.output().unwrap().stdout).unwrap();
        assert!(report.contains("test result: ok. 1 passed"), "{report}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn buffers_traps_and_the_log_come_back() {
    with_stand_in("driver::buffers_traps", launch_through_cudarc);
}
