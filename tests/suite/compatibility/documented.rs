//! Uses each name of the library that the manual shows, so that the compiler itself notices if one goes or changes.

use std::error::Error;
use std::sync::Arc;

use isleta::builder::{Linkage, ModuleBuilder, Space, Type};
use isleta::cudarc::driver::{CudaSlice, CudaStream};
use isleta::terms::{Rewriter, Trial};
use isleta::*;

use crate::support::{read, sources_in};

/// It is never called.
#[allow(dead_code, unsafe_code)]
fn uses(
    source: Source,
    module: &Module,
    stream: Arc<CudaStream>,
    mut on_device: CudaSlice<f32>,
) -> Result<(), Box<dyn Error>> {
    let source: Source = Source::with_max_nesting(source, 200);
    let rules: Rules = Rules::with_max_recursion(Rules::with_cranelift("", std::slice::from_ref(&source))?, 700);
    Rules::disable(&mut Rules::with_files(&[Rules::fma(), Rules::fast_math()])?, "a_rule")?;
    let _: (Compiler, Ptx) = (Compiler::with_rules(rules.clone()), Ptx::with_declarations(Ptx::from_text(""), &rules));
    let _: Vec<Diagnostic> = Rules::lints(&rules, &["my.isle"]);
    let rewriter: Rewriter = Rewriter::load(&[Source::new("sums.isle", "")])?;
    _ = matches!(rewriter.fuzzer().trial(7)?, Trial::Differed(_));

    let mut limits = Limits::default();
    // With the fields `Limits::checks_hazards`, `Limits::stack` and `Limits::approximations`.
    let _: Approximations = limits.approximations;
    let Limits { checks_hazards, steps, threads, call_depth, stack, memory, heap, .. } = &mut limits;
    (*checks_hazards, *steps, *threads, *call_depth, *stack, *memory, *heap) = (true, 0u64, 0u64, 0, 0, 0, 0usize);
    // SAFETY: nothing runs.
    let devices =
        unsafe { [Device::simulator(), Device::Simulator(limits), Device::first_gpu()?, Device::gpu(stream)] };
    let [.., device @ Device::Gpu(Gpu { .. })] = &devices else { return Ok(()) };

    fn shared(compiler: Compiler) -> impl Send + Sync + std::borrow::Borrow<Compiler> {
        compiler
    }
    let compiler = Compiler::for_arch(Compiler::with_line_info(Compiler::new()), "sm_75".parse()?);
    let compiler = Compiler::for_device(compiler, device)?;
    let ptx: Ptx = Compiler::compile_module(&compiler, module).or_else(|_| Compiler::compile(&compiler, &source))?;
    let mut built = ModuleBuilder::new();
    built.declare("k", Linkage::Kernel, &[Type::I32, Type::pointer(Space::Global)], &[]);
    let _: [Ptx; 2] = [Compiler::compile_built(&compiler, &built)?, compiler.compile(&built.finish()?)?];
    shared(compiler);
    let _: (&str, &[Diagnostic], Kernel) = (Ptx::text(&ptx), Ptx::warnings(&ptx), Ptx::kernel(&ptx, "k")?);

    let launch = Launch::with_shared_bytes(Launch::new([1; 3], [1; 3]), 0);
    // The first release shows these three.
    let mut arguments = [Argument::Buffer(Vec::new())];
    Ptx::run(&ptx, device, "k", &Launch::SINGLE_THREAD, &mut arguments)?;
    let _: &[u8] = Argument::bytes(&arguments[0]);
    let mut executable: Executable = Ptx::load(&ptx, device)?;
    let _: &str = Executable::text(&executable);
    _ = Executable::declared_operations(&executable);
    let (input, mut output) = (vec![0u8], vec![0f64]);
    let args = [1i32.into(), 2f32.into(), (&input).into(), (&mut output).into(), (&mut on_device).into()];
    match Executable::launch(&mut executable, "k", &launch, args.into_iter().chain([Arg::by_value([0])])) {
        Err(RunError::Compile(error)) => _ = (error.kind() == ErrorKind::Invalid, error.diagnostics()),
        Err(RunError::Launch(LaunchError::Trap(Trap { code: Some(_), line: Some(_), .. }))) => {}
        Err(RunError::Launch(
            LaunchError::NotMutable { index: _ } | LaunchError::Misaligned { index: _, align: _ },
        )) => {}
        Err(RunError::Launch(LaunchError::Fault(fault))) => _ = is_in_the_manual(&fault.kind),
        Err(RunError::Gpu(GpuError::Rejected { log: _, .. }) | RunError::Unreadable { .. }) => {}
        other => other?,
    }
    #[allow(unused_imports)]
    use isleta::inspect;
    Ok(())
}

fn is_in_the_manual(kind: &FaultKind) -> bool {
    use FaultKind::*;
    matches!(
        kind,
        OutOfBounds { .. }
            | Misaligned(_)
            | ReadOnly(_)
            | LocalAtomic(_)
            | UseAfterFree { .. }
            | BadFree { .. }
            | Race { .. }
            | RaceOfBlocks { .. }
            | Uninitialized(_)
            | NonCoherent { .. }
            | Trap { .. }
            | DivergentBarrier { .. }
            | DivergentWarp { .. }
            | LaneNotInMask { .. }
            | BranchIndex { .. }
            | ExternalCall { .. }
            | IndirectCall { .. }
            | Format { .. }
            | StepLimit { .. }
            | CallDepth { .. }
            | StackOverflow { .. }
            | MemoryLimit { .. }
            | BadOperand { .. }
            | PendingCopy { .. }
            | PartialWarp { .. }
            | UnfilledBarrier { .. }
            | Assertion { .. }
    )
}

#[expect(dead_code, reason = "it only has to compile")]
fn uses_of_llvm_ir(compiler: Compiler, files: [Source; 2], trap: Trap, fault: isleta::Fault) -> [Option<String>; 2] {
    let [first, second] = files;
    _ = Compiler::relocatable(compiler).compile(&Source::link(first, &second));
    [trap.origin, fault.origin]
}

#[expect(dead_code, reason = "it only has to compile")]
fn uses_of_a_runtime(device: &Device, stream: &CudaStream, mut buffer: CudaSlice<f32>) -> Result<(), Box<dyn Error>> {
    let mut module = ModuleBuilder::new();
    ModuleBuilder::kernel(&mut module, "k", |k| k.bound(Bounds::with_registers(Bounds::threads(32), 40)));
    _ = (
        Module::bounded_kernel,
        ModuleBuilder::bound,
        ModuleBuilder::define,
        Bounds::threads_and_blocks,
        Type::of::<f32>,
    );
    _ = builder::intrinsics::Shuffle::Xor;
    let ptx = Compiler::specialize(Compiler::new(), "k", 0, 1u32).compile_built(&module)?;
    let handle: KernelHandle = Executable::handle(&ptx.load(device)?, "k")?;
    KernelHandle::launch(&handle, stream, &Launch::SINGLE_THREAD, [(&mut buffer.slice_mut(1..)).into()])?;
    _ = (KernelHandle::cu_function(&handle), LaunchError::HostBuffer { index: 0 });
    Ok(KernelHandle::synchronize(&handle, stream)?)
}

#[test]
fn each_member_that_the_manual_names_is_used_here() {
    let this_file = include_str!("documented.rs");
    let pages: Vec<_> = sources_in("docs").into_iter().chain([read("README.md")]).collect();
    let words = pages.iter().flat_map(|page| page.text().split(|c: char| !c.is_alphanumeric() && !"_:".contains(c)));
    let members: Vec<_> = words.filter(|word| word.starts_with(char::is_uppercase) && word.contains("::")).collect();
    assert!(members.contains(&"Ptx::load"));
    let missing: Vec<_> = members.iter().filter(|member| !this_file.contains(**member)).collect();
    assert!(missing.is_empty(), "add a use of each to `uses`: {missing:?}");
}
