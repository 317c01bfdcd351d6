//! Times isleta and libNVVM on the same LLVM IR, in turns within one process.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::path::Path;
use std::{fs, ptr};

use isleta::Compiler;
use libloading::Library;

use crate::support::{Outcome, compile_ms, files_in, medians, processor_ms, read_source};
use crate::{ROUNDS, ptxas, table};

const OPTIONS: [&CStr; 3] = [c"-arch=compute_90", c"-opt=3", c"-fma=0"];

type Program = *mut c_void;
type AddModule = unsafe extern "C" fn(Program, *const u8, usize, *const c_char) -> c_int;

/// As Numba does it: libdevice is added lazily, so that only what is called is read.
#[allow(unsafe_code)]
fn compile(nvvm: &Library, text: &str, libdevice: &[u8]) -> Outcome<String> {
    let check = |status: c_int| if status == 0 { Ok(()) } else { Err(format!("libNVVM failed with status {status}")) };
    let (mut program, mut size, options) = (ptr::null_mut(), 0, OPTIONS.map(CStr::as_ptr));
    // SAFETY: the signatures are those of `nvvm.h`, and each buffer has the length that is given for it.
    unsafe {
        check(nvvm.get::<unsafe extern "C" fn(&mut Program) -> c_int>("nvvmCreateProgram")?(&mut program))?;
        check(nvvm.get::<AddModule>("nvvmAddModuleToProgram")?(program, text.as_ptr(), text.len(), ptr::null()))?;
        let add_lazily = nvvm.get::<AddModule>("nvvmLazyAddModuleToProgram")?;
        check(add_lazily(program, libdevice.as_ptr(), libdevice.len(), ptr::null()))?;
        let run =
            nvvm.get::<unsafe extern "C" fn(Program, c_int, *const *const c_char) -> c_int>("nvvmCompileProgram")?;
        check(run(program, options.len() as c_int, options.as_ptr()))?;
        let measure = nvvm.get::<unsafe extern "C" fn(Program, &mut usize) -> c_int>("nvvmGetCompiledResultSize")?;
        check(measure(program, &mut size))?;
        let mut ptx = vec![0u8; size];
        let fetch = nvvm.get::<unsafe extern "C" fn(Program, *mut u8) -> c_int>("nvvmGetCompiledResult")?;
        check(fetch(program, ptx.as_mut_ptr()))?;
        check(nvvm.get::<unsafe extern "C" fn(&mut Program) -> c_int>("nvvmDestroyProgram")?(&mut program))?;
        Ok(CStr::from_bytes_until_nul(&ptx)?.to_str()?.to_owned())
    }
}

#[allow(unsafe_code)]
pub fn compare_all(folder: &Path, libdevice: &str) -> Outcome {
    // SAFETY: its initializers have no preconditions.
    let nvvm = unsafe { Library::new("libnvvm.so.4") }?;
    let (compiler, libdevice, mut assembly) = (Compiler::new(), fs::read(libdevice)?, Vec::new());
    table(&files_in(folder, "ll")?, ["isleta ms", "libNVVM ms", "ratio", "with ptxas"], |file| {
        let source = read_source(file)?;
        let rival = || compile(&nvvm, source.text(), &libdevice);
        let [on_ours, on_theirs] = *assembly.push_mut(ptxas::time([compiler.compile(&source)?.text(), &rival()?])?);
        let [theirs, ours] = medians(ROUNDS, || Ok([processor_ms(rival)?, compile_ms(&compiler, &source)?]))?;
        Ok([ours, theirs, theirs / ours, (theirs + on_theirs) / (ours + on_ours)])
    })?;
    ptxas::summarize(&assembly);
    Ok(())
}
