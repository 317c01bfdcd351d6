//! Where a command runs its kernels.

use clap::Args;
use isleta::Device;
use isleta::cudarc::driver::sys::CUlimit;

use super::report::Failure;

#[derive(Args)]
pub struct DeviceOptions {
    /// Run on the first GPU instead of the simulator
    #[arg(long)]
    pub gpu: bool,
    /// The stack of each thread on the GPU, where recursion hides its size from the driver
    #[arg(long, value_name = "BYTES", default_value_t = 8192, requires = "gpu")]
    stack: usize,
}

impl DeviceOptions {
    /// The GPU's context, with its limits, lives as long as this does.
    pub fn open(&self) -> Result<Device, Failure> {
        let device = if self.gpu { Device::first_gpu().map_err(|error| error.to_string())? } else { Device::Simulator };
        if let Device::Gpu(stream) = &device {
            let raised = stream.context().set_limit(CUlimit::CU_LIMIT_STACK_SIZE, self.stack);
            raised.map_err(|error| {
                format!("the GPU has no room for stacks of {} bytes ({:?}); lower `--stack`", self.stack, error.0)
            })?;
        }
        Ok(device)
    }
}
