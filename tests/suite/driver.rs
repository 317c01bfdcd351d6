//! Launches through cudarc, against the stand-in driver. This shows what is asked of a driver, and nothing about a GPU.

use isleta::builder::ModuleBuilder;
use isleta::cudarc::driver::sys::CUlimit;
use isleta::{Compiler, Device, GpuError, Launch, LaunchError, Module, Outcome, Param, Ptx, RunError};

use crate::hardware::RECURSIVE;
use crate::shell::{command, finish, folder, succeeds};
use crate::stand_in::{calls, on_stand_in, take_file, with_stand_in};
use crate::support::{clif, first_gpu};

const KERNEL: &str = "; gpu: kernel %k(ptr)\nfunction %k(i64) {\nblock0(v0: i64):\ntrapz v0, user3\nreturn\n}";

#[test]
fn buffers_traps_and_the_log_come_back() {
    with_stand_in(90, || {
        let device = first_gpu();
        let Device::Gpu(stream) = &device else { panic!("{device:?}") };
        let mut module = ModuleBuilder::new();
        module.kernel("k", |k| {
            let total = k.output::<u32>();
            total.set(0, total.get(0) + k.dynamic_shared_size());
            k.assert(k.dynamic_shared_size().ne(10));
        });
        let ptx = Compiler::new().compile_built(&module).unwrap();
        // A new thread has no current context.
        let mut executable = std::thread::scope(|scope| scope.spawn(|| ptx.load(&device)).join()).unwrap().unwrap();
        let launch = |shared_bytes| Launch::SINGLE_THREAD.with_shared_bytes(shared_bytes);

        let mut on_host = vec![1u32];
        let ended = executable.launch("k", &launch(10), [(&mut on_host).into()]);
        assert!(
            matches!(ended, Err(RunError::Launch(LaunchError::Trap(trap))) if trap.code.as_deref() == Some("user1"))
        );
        assert_eq!(on_host, [11]);

        calls();
        executable.launch("k", &launch(20_000), [(&mut on_host).into()]).unwrap();
        assert_eq!(on_host, [20_011]);
        let made = calls();
        let count = |name| made.iter().filter(|call| *call == name).count();
        assert_eq!(["cuMemAlloc_v2", "cuMemFree_v2", "cuModuleGetFunction"].map(count), [1, 1, 0]);
        let ended = executable.launch("k", &launch(1), [(&on_host).into()]);
        assert!(matches!(ended, Err(RunError::Launch(LaunchError::NotMutable { index: 0 }))), "{ended:?}");

        let mut on_device = stream.clone_htod(&[2u32]).unwrap();
        calls();
        executable.launch("k", &launch(100_000), [(&mut on_device).into()]).unwrap();
        assert_eq!(calls().iter().filter(|call| call.contains("Synchronize")).count(), 1);
        assert_eq!(stream.clone_dtoh(&on_device).unwrap(), [100_002]);

        let ended = ptx.load(&Device::simulator()).unwrap().launch("k", &launch(0), [(&on_device).into()]);
        assert!(matches!(ended, Err(RunError::Launch(LaunchError::ForeignBuffer { index: 0 }))), "{ended:?}");

        let claims = "; launch: grid=1 block=1 i32[1,] == same\n; launch: grid=1 block=1 i32[1,] traps user3";
        let report = Compiler::new().test_on(&clif(&format!("{KERNEL}\n{claims}")), &device).unwrap();
        let held: Vec<_> = report.checks.iter().map(|check| check.outcome == Outcome::Passed).collect();
        assert_eq!((held, calls().iter().filter(|call| *call == "cuLaunchKernel").count()), (vec![true, false], 2));

        let error = Ptx::from_text("refuse").load(&device).unwrap_err();
        assert!(matches!(error, RunError::Gpu(GpuError::Rejected { log, .. }) if log.starts_with("line 1: expected")));
    });
}

/// A reduction is one instruction from `sm_80`, and shuffles before.
const REDUCE: &str = "; gpu: kernel %k(ptr)\nfunction %k(i64) {\nfn0 = %gpu_reduce_add_i32(i32) -> i32\nblock0(v0: i64):
    v1 = load.i32 aligned v0\nv2 = call fn0(v1)\nstore aligned v2, v0\nreturn\n}\n; launch: grid=1 block=1 i32[1] == same";

#[test]
fn the_library_compiles_for_the_gpu_unless_told_otherwise() {
    with_stand_in(75, || {
        let (device, compiler) = (first_gpu(), Compiler::new());
        let ptx = compiler.compile(&clif(REDUCE)).unwrap();
        ptx.load(&device).unwrap();
        let loaded = take_file("loaded.ptx");
        assert!(ptx.text().contains("redux") && loaded.contains("sm_75") && !loaded.contains("redux"));

        let [function] = cranelift_reader::parse_functions(REDUCE).unwrap().try_into().unwrap();
        let module = Module::new().kernel(function, &[Param::Pointer(Default::default())]);
        let ptx = compiler.compile_module(&module).unwrap();
        ptx.load(&device).unwrap().launch("k", &Launch::SINGLE_THREAD, [(&mut vec![0u32]).into()]).unwrap();
        assert_eq!(compiler.test_on(&clif(REDUCE), &device).unwrap().checks[0].outcome, Outcome::Passed);

        let chosen = compiler.clone().for_arch(Default::default()).for_device(&device).unwrap();
        let error = chosen.compile(&clif(REDUCE)).unwrap().load(&device).unwrap_err();
        assert!(matches!(error, RunError::Gpu(GpuError::Rejected { .. })), "{error}");

        let wide = KERNEL.replace("trapz v0, user3", "v1 = iconcat v0, v0\nv2 = atomic_cas v0, v1, v1");
        let error = compiler.compile(&clif(&wide)).unwrap().load(&device).unwrap_err();
        assert!(matches!(&error, RunError::Compile(error) if error.to_string().contains("input.clif:5")), "{error}");
    });
}

#[test]
fn the_command_compiles_for_the_gpu_unless_told_otherwise() {
    let folder = folder(&[("k.clif", REDUCE), ("dot.isle", include_str!("../../examples/dot_product.isle"))]);
    let target = |line: &str, sm| {
        let copy = folder.path().join("loaded.ptx");
        std::fs::write(&copy, "").unwrap();
        finish(on_stand_in(&mut command(&folder, line), folder.path(), sm));
        std::fs::read_to_string(copy).unwrap().lines().find_map(|line| line.strip_prefix(".target sm_")?.parse().ok())
    };
    let run = "run k.clif --gpu --grid 1 --block 1 i32[1]";
    for (sm, expected) in [(75, 75), (80, 80), (88, 87), (89, 89), (90, 90), (101, 100), (121, 120)] {
        assert_eq!(target(run, sm), Some(expected));
    }
    assert_eq!(target(&format!("{run} --arch sm_75"), 90), Some(75));
    for line in ["test k.clif --gpu", "conform dot.isle --gpu"] {
        assert_eq!(target(line, 86), Some(86), "{line}");
    }
    let ran = finish(on_stand_in(&mut command(&folder, run), folder.path(), 70));
    assert!(ran.status == 1 && ran.err.contains("compute capability 7.0"), "{}", ran.err);
}

#[test]
fn the_driver_gets_the_text_that_the_simulator_runs() {
    with_stand_in(90, || {
        let ptx = Compiler::new().compile(&crate::support::read("tests/hardware/trap_then_barriers.clif")).unwrap();
        ptx.load(&first_gpu()).unwrap();
        let loaded = take_file("loaded.ptx");
        assert_eq!(ptx.load(&Device::simulator()).unwrap().text(), loaded);
        assert_ne!(ptx.text(), loaded);
    });
}

/// The stand-in says that each kernel's own frame has 40 bytes.
#[test]
fn a_recursive_kernel_gets_one_stack_from_the_library_and_the_command() {
    with_stand_in(90, || {
        let device = first_gpu();
        let Device::Gpu(stream) = &device else { panic!() };
        let limit_after = |text| {
            Compiler::new().compile(&clif(text)).unwrap().load(&device).unwrap().handle("k").unwrap();
            stream.context().get_limit(CUlimit::CU_LIMIT_STACK_SIZE).unwrap()
        };
        assert_eq!([REDUCE, RECURSIVE].map(limit_after), [1024, 8232]);
        stream.context().set_limit(CUlimit::CU_LIMIT_STACK_SIZE, 20_000).unwrap();
        assert_eq!(limit_after(RECURSIVE), 20_000);

        let folder = folder(&[("k.clif", RECURSIVE)]);
        for (option, limit) in [("", "8232"), (" --stack 20000", "20000")] {
            calls();
            succeeds(&folder, &format!("run k.clif --gpu --grid 1 --block 1 i32[1] 0{option}"));
            let made = take_file("calls");
            assert_eq!(
                made.lines().filter_map(|line| line.strip_prefix("cuCtxSetLimit 0 ")).collect::<Vec<_>>(),
                [limit]
            );
        }
    });
}

#[test]
fn alignments_are_kept_or_refused() {
    with_stand_in(90, || {
        let device = first_gpu();
        let load = |text: String| Compiler::new().compile(&clif(&text)).unwrap().load(&device);
        let mut executable = load(REDUCE.replace("(ptr)", "(ptr align=65536)")).unwrap();
        // The stand-in refuses a launch that breaks the promise, and aligns no allocation like this.
        executable.launch("k", &Launch::SINGLE_THREAD, [(&mut vec![0u32]).into()]).unwrap();
        let Device::Gpu(stream) = &device else { panic!() };
        let ended = executable.launch("k", &Launch::SINGLE_THREAD, [(&mut stream.clone_htod(&[0i32]).unwrap()).into()]);
        assert!(matches!(ended, Err(RunError::Launch(LaunchError::Misaligned { index: 0, .. }))));

        for data in ["global %data size=4", "constant %data bytes=00"] {
            let with_align = |align| load(format!("; gpu: {data} align={align}\n{REDUCE}"));
            with_align(512).unwrap();
            assert!(matches!(with_align(1024), Err(RunError::Gpu(GpuError::MisalignedData { align: 1024, .. }))));
        }
    });
}
