//! Dimensions and arguments.

use isleta_ptx::Argument::{Buffer, Scalar};
use isleta_ptx::cuda::{self, GpuError};
use isleta_ptx::sim::{Kernel, LaunchError, Limits, Program};
use isleta_ptx::{Argument, Launch};

use crate::HEADER;

/// Stores its three scalars in its first buffer, and leaves the second alone.
fn text() -> String {
    format!(
        "{HEADER} .visible .entry gather(.param .u64 .ptr .global .align 4 out, .param .s8 small, .param .f32 real,
                                         .param .align 4 .b8 pair[8], .param .u64 unused) {{
            .reg .b32 %r<3>; .reg .b64 %d;
            ld.param.s8 %r0, [small]; ld.param.f32 %r1, [real];
            mov.u64 %d, pair; ld.param.u32 %r2, [%d+4];
            ld.param.u64 %d, [out]; st.u32 [%d], %r0; st.u32 [%d+4], %r1; st.u32 [%d+8], %r2;
        }}"
    )
}

fn arguments() -> Vec<Argument> {
    vec![
        Buffer(vec![0; 12]),
        Scalar(vec![0xfe]),
        Scalar(vec![1, 2, 3, 4]),
        Scalar((5..13).collect()),
        Buffer(Vec::new()),
    ]
}

const GATHERED: [u8; 12] = [0xfe, 0xff, 0xff, 0xff, 1, 2, 3, 4, 9, 10, 11, 12];

fn simulate(kernel: &str, launch: Launch, arguments: &mut [Argument]) -> Result<(), LaunchError> {
    Program::parse(&text()).unwrap().launch(kernel, &launch, arguments, &Limits::default())
}

#[test]
fn arguments_reach_their_parameters() {
    let mut arguments = arguments();
    assert_eq!(simulate("gather", Launch::SINGLE_THREAD, &mut arguments), Ok(()));
    assert_eq!(arguments[0].bytes(), GATHERED);
}

#[test]
fn a_signature_can_be_read_from_a_module_that_cannot_be_simulated() {
    let expected = [(8, false), (1, false), (4, true), (8, false), (8, false)];
    let shapes = |kernel: &Kernel| kernel.params.iter().map(|param| (param.size, param.is_float)).collect::<Vec<_>>();
    assert_eq!(shapes(&Program::parse(&text()).unwrap().kernels()[0]), expected);

    let unsupported = text().replace("ld.param.f32 %r1, [real]", "sqrt.approx.f32 %r1, %r0");
    assert_eq!(shapes(&Kernel::declared_in(&unsupported, "gather").unwrap().unwrap()), expected);
    assert_eq!(Kernel::declared_in(&unsupported, "scatter"), Ok(None));

    let others = " .extern .entry elsewhere(.param .u64 out); .entry second(.param .u64 out) { tex.2d; }";
    let kernels = Kernel::all_in(&(unsupported + others)).unwrap();
    assert_eq!(kernels.iter().map(|kernel| &kernel.name).collect::<Vec<_>>(), ["gather", "second"]);
}

#[test]
fn arguments_must_fit() {
    let with_third = |argument| {
        let mut arguments = arguments();
        arguments[2] = argument;
        simulate("gather", Launch::SINGLE_THREAD, &mut arguments)
    };
    assert_eq!(with_third(Scalar(vec![0; 8])), Err(LaunchError::ArgumentSize { index: 2, expected: 4, given: 8 }));
    assert_eq!(with_third(Buffer(vec![0; 4])), Err(LaunchError::NotAPointer { index: 2 }));
    assert_eq!(
        simulate("gather", Launch::SINGLE_THREAD, &mut []),
        Err(LaunchError::ArgumentCount { expected: 5, given: 0 })
    );
    assert_eq!(simulate("scatter", Launch::SINGLE_THREAD, &mut []), Err(LaunchError::UnknownKernel("scatter".into())));
}

#[test]
fn dimensions_must_be_within_cudas_limits() {
    let largest = Launch::new([0x7fff_ffff, 65_535, 65_535], [4, 4, 64]);
    assert_eq!(Kernel::all_in(&text()).unwrap()[0].check(&largest, &arguments()), Ok(()));
    let cases = [
        ([0, 1, 1], [1, 1, 1], "the grid's x dimension is 0, but must be between 1 and 2147483647"),
        ([1, 65_536, 1], [1, 1, 1], "the grid's y dimension is 65536, but must be between 1 and 65535"),
        ([1, 1, 1], [1, 1, 65], "the block's z dimension is 65, but must be between 1 and 64"),
        ([1, 1, 1], [33, 32, 1], "the block has 1056 threads, but may have at most 1024"),
    ];
    for (grid, block, message) in cases {
        assert_eq!(simulate("gather", Launch::new(grid, block), &mut arguments()).unwrap_err().to_string(), message);
    }
}

#[test]
fn a_block_must_be_within_the_kernels_bounds() {
    let cases = [
        (".maxntid 64 .minnctapersm 2", [64, 1, 1], None),
        (
            ".maxnreg 32 .maxntid 64",
            [13, 5, 1],
            Some("the block has 65 threads, but the kernel is compiled for at most 64"),
        ),
        (".maxntid 4, 4, 2", [32, 1, 1], None),
        (".maxntid 4, 4, 2", [33, 1, 1], Some("the block has 33 threads, but the kernel is compiled for at most 32")),
        (".reqntid 8, 2", [8, 2, 1], None),
        (".reqntid 8, 2", [16, 1, 1], Some("the block is [16, 1, 1], but the kernel is compiled for [8, 2, 1]")),
    ];
    for (bounds, block, message) in cases {
        let (text, launch) = (format!("{HEADER} .entry k() {bounds} {{ ret; }}"), Launch::new([1; 3], block));
        let ended = Program::parse(&text).unwrap().launch("k", &launch, &mut [], &Limits::default());
        assert_eq!(ended.as_ref().err().map(LaunchError::to_string).as_deref(), message);
        // A launch on a GPU is checked alike, also behind a directive that the simulator lacks.
        let declared = Kernel::declared_in(&text.replace("k()", "k() .maxclusterrank 2"), "k").unwrap().unwrap();
        assert_eq!(declared.check(&launch, &[]), ended);
    }
    for bounds in [".maxntid 0", ".reqntid 1, 1, 1, 1", ".maxntid 4294967296"] {
        assert!(Program::parse(&format!("{HEADER} .entry k() {bounds} {{ ret; }}")).is_err(), "{bounds}");
    }
}

#[test]
fn a_gpu_launch_gives_the_same_bytes_or_says_what_is_missing() {
    let mut arguments = arguments();
    let portable = text().replace(HEADER, ".version 7.0 .target sm_52 .address_size 64");
    let kernel = isleta_ptx::sim::Kernel::declared_in(&portable, "gather").unwrap().unwrap();
    // SAFETY: the kernel stays within its buffer.
    #[allow(unsafe_code)]
    let module = cuda::first_gpu().and_then(|stream| cuda::Module::load(unsafe { cuda::Gpu::new(stream) }, &portable));
    match module.and_then(|module| cuda::Function::new(module, kernel)?.run(&Launch::SINGLE_THREAD, &mut arguments)) {
        Ok(()) => assert_eq!(arguments[0].bytes(), GATHERED),
        Err(GpuError::Driver { action, reason }) => assert_eq!(action, "open the first GPU", "{reason}"),
        Err(error) => assert_eq!((error, cuda::is_driver_present()), (GpuError::NoDriver, false)),
    }
}
