//! The program of the crates that `.ci/installation` makes: it builds a kernel, and launches it without waiting.

use isleta::builder::ModuleBuilder;
use isleta::cudarc::driver::CudaContext;
use isleta::{Compiler, Device, Launch};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut module = ModuleBuilder::new();
    module.kernel("square", |k| {
        let (numbers, index) = (k.output::<u32>(), k.thread_x());
        numbers.set(index, numbers.get(index) * numbers.get(index));
    });
    let stream = CudaContext::new(0)?.default_stream();
    // SAFETY: each thread accesses one element, and there are as many elements as threads.
    let device = unsafe { Device::gpu(stream.clone()) };
    let square = Compiler::new().compile_built(&module)?.load(&device)?.handle("square")?;
    let mut numbers = stream.clone_htod(&[2u32, 3])?;
    square.launch(&stream, &Launch::new([1; 3], [2, 1, 1]), [(&mut numbers).into()])?;
    square.synchronize(&stream)?;
    assert_eq!(stream.clone_dtoh(&numbers)?, [4, 9]);
    Ok(())
}
