//! A stand-in for the CUDA driver, which runs PTX on the simulator. It shows what is asked of a driver, and nothing about
//! a GPU.
//!
//! `STAND_IN_SM` is the GPU's architecture. In the folder `STAND_IN_FOLDER`, `calls` gets a line for each call, with its
//! arguments, and `loaded.ptx` the last text that was loaded. A module that starts with `// takes N` moves the clock of
//! events by that much at each launch, and a copy within the device moves it by 100.

#![allow(unsafe_code, non_snake_case, reason = "it has the driver's interface")]

mod gpu;

use std::cell::Cell;
use std::ffi::{CStr, c_char};
use std::io::Write;
use std::path::PathBuf;
use std::sync::{LazyLock, Mutex};
use std::{env, fs, slice};

use gpu::{Function, Gpu, Queued};
use isleta_ptx::Launch;

type Code = u32;

const INVALID_VALUE: Code = 1;
const INVALID_CONTEXT: Code = 201;
const INVALID_PTX: Code = 218;
const NOT_FOUND: Code = 500;
const ILLEGAL_ADDRESS: Code = 700;
const NOT_SUPPORTED: Code = 801;
const CAPTURE_UNSUPPORTED: Code = 900;

/// What 40 KiB of static shared data leave of the usual 48.
const SHARED_LIMIT: u32 = 8 << 10;
/// What it says of each kernel's own frame.
const FRAME_BYTES: i32 = 40;

static GPU: LazyLock<Mutex<Gpu>> = LazyLock::new(Mutex::default);

thread_local!(static CONTEXT: Cell<u64> = const { Cell::new(0) });

fn file(name: &str) -> PathBuf {
    PathBuf::from(env::var_os("STAND_IN_FOLDER").expect("the test sets it")).join(name)
}

fn architecture() -> i32 {
    env::var("STAND_IN_SM").expect("the test sets it").parse().expect("it is a number")
}

fn require(condition: bool, otherwise: Code) -> Result<(), Code> {
    condition.then_some(()).ok_or(otherwise)
}

fn in_context() -> Result<(), Code> {
    require(CONTEXT.get() != 0, INVALID_CONTEXT)
}

/// A stream that is being captured can only take launches.
fn not_capturing(gpu: &Gpu, stream: u64) -> Result<(), Code> {
    in_context().and(require(!gpu.captures.contains_key(&stream), CAPTURE_UNSUPPORTED))
}

fn load(gpu: &mut Gpu, text: &CStr) -> Result<u64, String> {
    let text = text.to_string_lossy();
    fs::write(file("loaded.ptx"), &*text).expect("the folder exists");
    let target = text.split_once(".target sm_").and_then(|(_, rest)| rest.split_whitespace().next()?.parse().ok());
    if target > Some(architecture()) { Err("the target is too new".to_owned()) } else { gpu.load(&text) }
}

/// Defines functions of the driver. Each body may use `?`, and has the state under the first name.
macro_rules! driver {
    ($gpu:ident; $(fn $name:ident($($param:ident: $ty:ty),*) $body:block)*) => {$(
        #[unsafe(no_mangle)]
        #[allow(unused_unsafe, clippy::too_many_arguments)]
        unsafe extern "C" fn $name($($param: $ty),*) -> Code {
            let $gpu = &mut *GPU.lock().expect("no call panics");
            let line = [stringify!($name).to_owned() $(, format!("{:?}", $param))*].join(" ") + "\n";
            let log = fs::File::options().create(true).append(true).open(file("calls"));
            log.and_then(|mut log| log.write_all(line.as_bytes())).expect("the folder exists");
            let run = |#[allow(unused_variables)] $gpu: &mut Gpu| -> Result<(), Code> {
                // SAFETY: the caller keeps to the driver's interface.
                unsafe { $body };
                Ok(())
            };
            run($gpu).err().unwrap_or(0)
        }
    )*};
}

driver! { gpu;
    fn cuInit() {}
    fn cuGetErrorString(error: Code, text: *mut *const c_char) { *text = c"no good".as_ptr() }
    fn cuDeviceGet(device: *mut i32, ordinal: i32) { *device = ordinal }
    fn cuDeviceGetName(name: *mut c_char) { name.copy_from(c"stand-in".as_ptr(), 9) }
    fn cuDeviceGetAttribute(value: *mut i32, which: u32) {
        *value = match which {
            75 => architecture() / 10,
            76 => architecture() % 10,
            _ => 0,
        }
    }
    fn cuDevicePrimaryCtxRetain(context: *mut u64, device: i32) { *context = 1 + device as u64 }
    fn cuDevicePrimaryCtxRelease_v2() {}
    fn cuCtxGetCurrent(context: *mut u64) { *context = CONTEXT.get() }
    fn cuCtxSetCurrent(context: u64) { CONTEXT.set(context) }
    fn cuCtxSynchronize() { in_context().and(gpu.wait())? }
    fn cuCtxGetLimit(value: *mut usize, which: u32) {
        require(which == 0, INVALID_VALUE)?;
        *value = gpu.stack_limit.unwrap_or(1024)
    }
    fn cuCtxSetLimit(which: u32, value: usize) {
        require(which == 0, INVALID_VALUE)?;
        gpu.stack_limit = Some(value)
    }

    fn cuStreamCreate(stream: *mut u64) { *stream = 16 + gpu.new_handle() }
    fn cuStreamDestroy_v2() {}
    fn cuStreamWaitEvent(stream: u64, event: u64) {}
    fn cuStreamSynchronize(stream: u64) { not_capturing(gpu, stream).and(gpu.wait())? }
    fn cuEventCreate(event: *mut u64) { *event = gpu.new_handle() }
    fn cuEventDestroy_v2() {}
    fn cuEventSynchronize() {}
    fn cuEventRecord(event: u64, stream: u64) { gpu.events.insert(event, gpu.now) }
    fn cuEventElapsedTime(time: *mut f32, start: u64, end: u64) { *time = gpu.events[&end] - gpu.events[&start] }

    fn cuMemAlloc_v2(address: *mut u64, size: usize) { *address = in_context().map(|()| gpu.allocate(size))? }
    fn cuMemFree_v2(address: u64) { gpu.allocations.remove(&address).ok_or(INVALID_VALUE)? }
    fn cuMemsetD8Async(to: u64, byte: u8, size: usize, stream: u64) {
        not_capturing(gpu, stream)?;
        gpu.bytes(to, size)?.fill(byte)
    }
    fn cuMemcpyHtoDAsync_v2(to: u64, from: *const u8, size: usize, stream: u64) {
        not_capturing(gpu, stream)?;
        gpu.bytes(to, size)?.copy_from_slice(slice::from_raw_parts(from, size))
    }
    fn cuMemcpyDtoHAsync_v2(to: *mut u8, from: u64, size: usize, stream: u64) {
        not_capturing(gpu, stream)?;
        to.copy_from(gpu.bytes(from, size)?.as_ptr(), size)
    }
    fn cuMemcpyDtoDAsync_v2(to: u64, from: u64, size: usize) {
        let bytes = gpu.bytes(from, size)?.to_vec();
        gpu.bytes(to, size)?.copy_from_slice(&bytes);
        gpu.now += 100.0
    }

    fn cuModuleLoadData(module: *mut u64, text: *const c_char) {
        *module = load(gpu, CStr::from_ptr(text)).map_err(|_| INVALID_PTX)?
    }
    fn cuModuleLoadDataEx(module: *mut u64, text: *const c_char, count: u32, options: *const [u32; 2], values: *const [*mut u8; 2]) {
        in_context()?;
        // A buffer for the log of errors, and its size.
        require(count == 2 && *options == [5, 6], INVALID_VALUE)?;
        let [log, size] = *values;
        *module = load(gpu, CStr::from_ptr(text)).map_err(|message| {
            log.copy_from(message.as_ptr(), message.len().min(size.addr()));
            INVALID_PTX
        })?
    }
    fn cuModuleUnload(module: u64) { gpu.modules.remove(&module).ok_or(INVALID_VALUE)? }
    fn cuModuleGetGlobal_v2(address: *mut u64, size: *mut usize, module: u64, name: *const c_char) {
        // All other data is said to be aligned to 512 bytes, and no better.
        *address = if CStr::from_ptr(name) == c"$trap_status" { gpu.modules[&module].status.ok_or(NOT_FOUND)? } else { 512 }
    }
    fn cuModuleGetFunction(function: *mut u64, module: u64, name: *const c_char) {
        let (name, kernels) = (CStr::from_ptr(name).to_string_lossy(), gpu.modules[&module].program.kernels());
        let kernel = kernels.iter().find(|kernel| kernel.name == name).ok_or(NOT_FOUND)?.clone();
        let known = gpu.functions.iter().find(|(_, it)| (it.module, &it.kernel) == (module, &kernel)).map(|it| *it.0);
        *function = known.unwrap_or_else(|| gpu.new_handle());
        gpu.functions.entry(*function).or_insert(Function { module, kernel, shared_limit: SHARED_LIMIT })
    }
    fn cuFuncGetAttribute(value: *mut i32, which: u32) { *value = require(which == 3, INVALID_VALUE).map(|()| FRAME_BYTES)? }
    fn cuFuncSetAttribute(function: u64, which: u32, value: u32) {
        gpu.functions.get_mut(&function).filter(|_| which == 8).ok_or(INVALID_VALUE)?.shared_limit = value
    }
    fn cuLaunchKernel(function: u64, x: u32, y: u32, z: u32, width: u32, height: u32, depth: u32, shared: u32, stream: u64, values: *const *const u8) {
        in_context()?;
        let Function { kernel, shared_limit, module } = &gpu.functions[&function];
        require(shared <= *shared_limit && gpu.modules.contains_key(module), INVALID_VALUE)?;
        let values = (0..).zip(&kernel.params).map(|(index, param)| slice::from_raw_parts(*values.add(index), param.size).to_vec());
        let launch = Launch::new([x, y, z], [width, height, depth]).with_shared_bytes(shared);
        let queued = Queued { function, launch, values: values.collect() };
        let mut words = queued.values.iter().map(|bytes| bytes.iter().rfold(0, |high: usize, &low| high << 8 | usize::from(low)));
        require(kernel.params.iter().all(|param| words.next().unwrap_or(0) % param.pointee_align == 0), INVALID_VALUE)?;
        match gpu.captures.get_mut(&stream) {
            Some(launches) => launches.push(queued),
            None => gpu.run(&queued)?,
        }
    }

    fn cuStreamBeginCapture_v2(stream: u64) { gpu.captures.insert(stream, Vec::new()) }
    fn cuStreamEndCapture(stream: u64, graph: *mut u64) {
        *graph = gpu.new_handle();
        gpu.graphs.insert(*graph, gpu.captures.remove(&stream).ok_or(INVALID_VALUE)?)
    }
    fn cuGraphInstantiateWithFlags(executable: *mut u64, graph: u64) { *executable = graph }
    fn cuGraphLaunch(graph: u64) { gpu.graphs[&graph].clone().iter().try_for_each(|queued| gpu.run(queued))? }
    fn cuGraphExecDestroy() {}
    fn cuGraphDestroy() {}

    // cudarc refers to these, so a linker needs them.
    fn cuCtxDestroy_v2() { Err(NOT_SUPPORTED)? }
    fn cuMemAllocAsync() { Err(NOT_SUPPORTED)? }
    fn cuMemFreeAsync() { Err(NOT_SUPPORTED)? }
}
