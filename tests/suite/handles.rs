//! Launches that do not wait, against the stand-in driver. This shows what is asked of a driver, and nothing about a GPU.

use std::sync::Arc;

use isleta::builder::ModuleBuilder;
use isleta::cudarc::driver::sys::{CUgraphInstantiate_flags, CUstreamCaptureMode};
use isleta::cudarc::driver::{CudaContext, CudaStream};
use isleta::half::f16;
use isleta::{Compiler, Device, GpuError, KernelHandle, Launch, LaunchError, Ptx, RunError};

use crate::stand_in::{calls, take_file, with_stand_in};
use crate::support::first_gpu;

const ONE: Launch = Launch::SINGLE_THREAD;

/// `add` adds one half-precision number to another, and traps if that is negative.
fn ptx() -> Ptx {
    let mut module = ModuleBuilder::new();
    module.kernel("add", |k| {
        let (total, amount) = (k.output::<f16>(), k.input::<f16>().get(k.thread_x()));
        k.assert(amount.ge(f16::ZERO));
        total.set(0, total.get(0) + amount);
    });
    Compiler::new().compile_built(&module).unwrap()
}

fn open() -> (KernelHandle, Arc<CudaStream>) {
    let device = first_gpu();
    let Device::Gpu(stream) = &device else { panic!("{device:?}") };
    (ptx().load(&device).unwrap().handle("add").unwrap(), Arc::clone(stream))
}

fn halves<const N: usize>(numbers: [f32; N]) -> [f16; N] {
    numbers.map(f16::from_f32)
}

fn is_trap(ended: Result<(), RunError>) -> bool {
    matches!(ended, Err(RunError::Launch(LaunchError::Trap(trap))) if trap.origin.as_ref().is_some_and(|it| it.contains(file!())))
}

#[test]
fn a_repeated_launch_is_one_call_beside_cudarcs_bookkeeping() {
    with_stand_in(90, || {
        let (add, stream) = open();
        let (mut total, amounts) =
            (stream.alloc_zeros::<f16>(2).unwrap(), stream.clone_htod(&halves([1.0, 2.5])).unwrap());
        let mut launch = |stream: &CudaStream, shared_bytes| {
            let (mut second, amount) = (total.slice_mut(1..), amounts.slice(1..));
            calls();
            add.launch(stream, &ONE.with_shared_bytes(shared_bytes), [(&mut second).into(), (&amount).into()]).unwrap();
            calls().into_iter().filter(|name| name != "cuCtxGetCurrent").collect::<Vec<_>>()
        };
        assert_eq!(launch(&stream, 0), ["cuLaunchKernel"]);
        assert_eq!(launch(&stream, 20_000), ["cuFuncSetAttribute", "cuLaunchKernel"]);
        assert_eq!(launch(&stream, 20_000), ["cuLaunchKernel"]);
        assert_eq!(launch(&stream, 100), ["cuLaunchKernel"]);
        // With a second stream, cudarc waits for the earlier uses of each buffer, and records this one.
        let (wait, record) = ("cuStreamWaitEvent", "cuEventRecord");
        assert_eq!(
            launch(&stream.context().new_stream().unwrap(), 0),
            [wait, wait, wait, "cuLaunchKernel", record, record]
        );
        add.synchronize(&stream).unwrap();
        assert_eq!(stream.clone_dtoh(&total).unwrap(), halves([0.0, 12.5]));
    });
}

#[test]
fn each_stream_is_told_of_a_trap_once() {
    with_stand_in(90, || {
        let (add, stream) = open();
        let [first, second, later] = [(); 3].map(|()| stream.context().new_stream().unwrap());
        let launch = |stream: &Arc<CudaStream>, amount| {
            let (mut total, amount) =
                (stream.alloc_zeros::<f16>(1).unwrap(), stream.clone_htod(&halves([amount])).unwrap());
            add.launch(stream, &ONE, [(&mut total).into(), (&amount).into()]).unwrap();
        };
        // A new thread has no current context.
        std::thread::scope(|scope| _ = scope.spawn(|| launch(&first, -1.0)));
        launch(&first, 1.0);
        launch(&second, 1.0);
        calls();
        assert!(is_trap(add.synchronize(&first)));
        let made = calls();
        let position = |name| made.iter().position(|call| call == name).unwrap();
        assert!(position("cuCtxSynchronize") < position("cuMemsetD8Async"), "{made:?}");
        launch(&later, 1.0);
        assert!(is_trap(add.synchronize(&second)));
        [first, second, later].iter().for_each(|stream| add.synchronize(stream).unwrap());

        // This handle is the same on each thread, though the stream is not.
        let own = stream.context().per_thread_stream();
        launch(&own, -1.0);
        assert!(std::thread::scope(|scope| scope.spawn(|| is_trap(add.synchronize(&own))).join().unwrap()));
        assert!(is_trap(add.synchronize(&own)));
    });
}

#[test]
fn a_graph_takes_launches() {
    with_stand_in(90, || {
        let (add, stream) = open();
        let stream = stream.context().new_stream().unwrap();
        let (mut total, mut amount) =
            (stream.alloc_zeros::<f16>(1).unwrap(), stream.clone_htod(&halves([2.0])).unwrap());
        stream.begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL).unwrap();
        (0..2).for_each(|_| add.launch(&stream, &ONE, [(&mut total).into(), (&amount).into()]).unwrap());
        let graph = stream
            .end_capture(CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH)
            .unwrap()
            .unwrap();
        (0..3).for_each(|_| graph.launch().unwrap());
        add.synchronize(&stream).unwrap();
        assert_eq!(stream.clone_dtoh(&total).unwrap(), halves([12.0]));
        stream.memcpy_htod(&halves([-2.0]), &mut amount).unwrap();
        graph.launch().unwrap();
        assert!(is_trap(add.synchronize(&stream)));
    });
}

#[test]
fn the_module_lives_as_long_as_a_handle_and_its_work() {
    with_stand_in(90, || {
        let (add, stream) = open();
        let (mut total, amount) = (stream.alloc_zeros::<f16>(1).unwrap(), stream.alloc_zeros::<f16>(1).unwrap());
        let clone = add.clone();
        drop(add);
        assert!(!calls().contains(&"cuModuleUnload".to_owned()));
        clone.launch(&stream, &ONE, [(&mut total).into(), (&amount).into()]).unwrap();
        assert!(take_file("calls").contains(&format!("cuLaunchKernel {} ", clone.cu_function().addr())));
        drop(clone);
        assert!(calls().ends_with(&["cuCtxSynchronize", "cuModuleUnload"].map(String::from)));
    });
}

#[test]
fn bad_launches_are_refused_and_a_fault_comes_at_the_synchronization() {
    with_stand_in(90, || {
        let (add, stream) = open();
        let other = CudaContext::new(1).unwrap().default_stream();
        let (mut total, foreign) = (stream.alloc_zeros::<f16>(1).unwrap(), other.alloc_zeros::<f16>(1).unwrap());
        let amount = stream.alloc_zeros::<f16>(1).unwrap();
        let refusal = |ended| if let Err(RunError::Launch(error)) = ended { error } else { panic!("{ended:?}") };
        calls();
        let host = vec![f16::ONE];
        assert_eq!(
            refusal(add.launch(&stream, &ONE, [(&mut total).into(), (&host).into()])),
            LaunchError::HostBuffer { index: 1 }
        );
        assert_eq!(
            refusal(add.launch(&stream, &ONE, [(&mut total).into(), (&foreign).into()])),
            LaunchError::ForeignBuffer { index: 1 }
        );
        assert_eq!(
            refusal(add.launch(&other, &ONE, [(&mut total).into(), (&amount).into()])),
            LaunchError::ForeignDevice
        );
        assert_eq!(
            refusal(ptx().load(&Device::simulator()).unwrap().handle("add").map(drop)),
            LaunchError::ForeignDevice
        );
        let untracked = CudaContext::new(0).unwrap().new_stream().unwrap();
        let ended = add.launch(&untracked, &ONE, [(&mut total).into(), (&amount).into()]);
        assert_eq!(refusal(ended), LaunchError::ForeignBuffer { index: 0 });
        assert!(!calls().contains(&"cuLaunchKernel".to_owned()));

        add.launch(&stream, &Launch::new([1; 3], [2, 1, 1]), [(&mut total).into(), (&amount).into()]).unwrap();
        assert!(matches!(
            add.synchronize(&stream),
            Err(RunError::Gpu(GpuError::Driver { action: GpuError::RUNNING, .. }))
        ));
    });
}
