//! What a launch that does nothing costs the host, through a kernel's handle and through plain cudarc.

use std::sync::Arc;

use cudarc::driver::{CudaStream, LaunchConfig, PushKernelArg};
use isleta::builder::ModuleBuilder;
use isleta::{Compiler, Device, Launch};

use super::support::{Outcome, clock_ms, medians};

const ROUNDS: usize = 9;

/// The microseconds in which a launch is queued, for the handle and for cudarc. Each round has `launches` of each.
#[allow(unsafe_code)]
pub fn microseconds(stream: &Arc<CudaStream>, launches: u32) -> Outcome<[f64; 2]> {
    let mut module = ModuleBuilder::new();
    module.kernel("add", |k| {
        let (total, amount) = (k.output::<u32>(), k.param::<u32>());
        total.set(0, total.get(0) + amount);
    });
    // SAFETY: the kernel accesses one word, which its buffer has.
    let device = unsafe { Device::gpu(stream.clone()) };
    let ptx = Compiler::new().for_device(&device)?.compile_built(&module)?;
    let handle = ptx.load(&device)?.handle("add")?;
    let function = stream.context().load_module(ptx.text().into())?.load_function("add")?;
    let shape = LaunchConfig { grid_dim: (1, 1, 1), block_dim: (1, 1, 1), shared_mem_bytes: 0 };
    let (mut total, mut expected) = (stream.alloc_zeros::<u32>(1)?, 0);
    let times = medians(ROUNDS, || {
        let own = clock_ms(|| {
            Ok((0..launches)
                .try_for_each(|_| handle.launch(stream, &Launch::SINGLE_THREAD, [(&mut total).into(), 1u32.into()]))?)
        })?;
        stream.synchronize()?;
        // SAFETY: as above, and the arguments are those of the kernel.
        let mut plain =
            |_| unsafe { stream.launch_builder(&function).arg(&mut total).arg(&2u32).launch(shape) }.map(drop);
        let theirs = clock_ms(|| Ok((0..launches).try_for_each(&mut plain)?))?;
        stream.synchronize()?;
        expected += 3 * launches;
        Ok([own, theirs].map(|ms| 1000.0 * ms / f64::from(launches)))
    })?;
    if stream.clone_dtoh(&total)? == [expected] { Ok(times) } else { Err("not every launch has run".into()) }
}
