//! Asks NVIDIA's assembler whether it accepts some modules, and what it makes of one.

use std::collections::BTreeMap;
use std::io;
use std::process::Command;

use isleta::Arch;
use object::{Object, ObjectSection};
use rayon::prelude::*;

const PROGRAM: &str = "ptxas";
/// It is slow to start, so this many kernels are assembled as one module.
const BATCH: usize = 64;
const KERNEL_START: &str = "\n.visible .entry ";

/// What it says of one module: nothing, or why it refuses it.
pub type Answer = Result<(), String>;

pub fn is_present() -> bool {
    Command::new(PROGRAM).arg("--version").output().is_ok_and(|output| output.status.success())
}

/// Whether it can assemble for an architecture at all. An old one knows neither the newest nor their version of PTX.
pub fn knows(arch: Arch) -> io::Result<Answer> {
    let empty = isleta::Compiler::new().for_arch(arch).compile(&isleta::Source::new("empty.ir", "isleta-ir 1\n"));
    run(empty.map_err(io::Error::other)?.text(), arch)
}

/// An answer for each module, each of which has one kernel at its end.
///
/// Only those that have the same version and declarations are put together, so that none gains by another's.
pub fn assemble(modules: &[&str], arch: Arch) -> io::Result<Vec<Answer>> {
    let mut alike = BTreeMap::<_, Vec<_>>::new();
    for (index, module) in modules.iter().enumerate() {
        let (preamble, kernel) = module.split_at(module.rfind(KERNEL_START).unwrap_or(0));
        alike.entry(preamble).or_default().push((index, kernel));
    }
    let batches =
        alike.iter().flat_map(|(preamble, kernels)| kernels.chunks(BATCH).map(move |batch| (preamble, batch)));
    let batches = batches.collect::<Vec<_>>().into_par_iter().with_max_len(1);
    let refusals = batches.map(|(preamble, batch)| refusals(preamble, batch, arch)).collect::<io::Result<Vec<_>>>()?;
    let mut answers = vec![Ok(()); modules.len()];
    for (index, refusal) in refusals.into_iter().flatten() {
        answers[index] = Err(refusal);
    }
    Ok(answers)
}

/// Halves a batch until the kernels that are at fault stand alone.
fn refusals(preamble: &str, kernels: &[(usize, &str)], arch: Arch) -> io::Result<Vec<(usize, String)>> {
    let text = kernels.iter().fold(preamble.to_owned(), |text, (_, kernel)| text + kernel);
    Ok(match (run(&text, arch)?, kernels) {
        (Ok(()), _) => Vec::new(),
        (Err(refusal), &[(index, _)]) => vec![(index, refusal)],
        (Err(_), _) => {
            let (first, second) = kernels.split_at(kernels.len() / 2);
            [refusals(preamble, first, arch)?, refusals(preamble, second, arch)?].concat()
        }
    })
}

fn run(text: &str, arch: Arch) -> io::Result<Answer> {
    Ok(run_with(text, arch, "-O0")?.map(drop))
}

/// The object file and the log, or why it refuses the text.
fn run_with(text: &str, arch: Arch, level: &str) -> io::Result<Result<(Vec<u8>, String), String>> {
    let folder = tempfile::tempdir()?;
    std::fs::write(folder.path().join("in.ptx"), text)?;
    // Code that may yet be linked keeps to the calling convention, and is not what a launch would run.
    let is_whole = level != "-O0" && text.contains(".entry ") && !text.contains(".extern .func");
    let arguments = [&format!("-arch={arch}"), level, "-v", "in.ptx", "-o", "out.o"];
    let output =
        Command::new(PROGRAM).args(arguments).args((!is_whole).then_some("-c")).current_dir(&folder).output()?;
    let log = String::from_utf8_lossy(&output.stderr);
    let complaint = || {
        log.lines().find_map(|line| explain(line, text)).unwrap_or_else(|| format!("it ends with {}", output.status))
    };
    Ok(if output.status.success() {
        Ok((std::fs::read(folder.path().join("out.o"))?, log.into_owned()))
    } else {
        Err(complaint())
    })
}

/// The machine code of one module.
#[derive(Clone, Copy)]
pub struct MachineCode {
    /// Without the `NOP`s that pad each function.
    pub instructions: u64,
    /// It reports those of kernels only.
    pub registers: Option<u64>,
}

pub fn machine_code(text: &str, arch: Arch) -> io::Result<Result<MachineCode, String>> {
    /// Since sm_70 each instruction has this size, and its opcode in the low 12 bits.
    const INSTRUCTION_BYTES: usize = 16;
    const NOP: u16 = 0x918;
    let count = |(bytes, log): (Vec<u8>, String)| {
        let file = object::File::parse(&bytes[..]).map_err(|error| error.to_string())?;
        let code = file.sections().filter(|section| section.name().is_ok_and(|name| name.starts_with(".text.")));
        let words = code.flat_map(|section| section.data().unwrap_or_default().chunks_exact(INSTRUCTION_BYTES));
        let instructions = words.filter(|word| u16::from_le_bytes([word[0], word[1]]) & 0xfff != NOP).count() as u64;
        let registers =
            log.split("Used ").skip(1).filter_map(|rest| rest.split_once(" registers")?.0.parse().ok()).max();
        Ok(MachineCode { instructions, registers })
    };
    Ok(run_with(text, arch, "-O3")?.and_then(count))
}

/// The message in a line such as `ptxas in.ptx, line 7; error   : MESSAGE`, with the line of PTX and a remedy.
fn explain(complaint: &str, text: &str) -> Option<String> {
    let (place, message) =
        complaint.split_once(" : ").filter(|(place, _)| place.contains("error") || place.contains("fatal"))?;
    let number = place.split_once("line ").and_then(|(_, rest)| rest.split_once(';')?.0.parse::<usize>().ok());
    let line = number.and_then(|number| text.lines().nth(number.checked_sub(1)?));
    let word_after = |lead: &str| message.split_once(lead)?.1.split_whitespace().next();
    let remedy = match (word_after("requires PTX ISA .version "), word_after("requires .target ")) {
        (Some(version), _) => format!("; add `ptx_{version}` to its `needs`"),
        (_, Some(target)) => format!("; add `{target}` to its `needs`"),
        _ if message.contains("not supported on .target") => {
            "; name an architecture that has it in its `needs`".to_owned()
        }
        _ => String::new(),
    };
    Some(format!("{}{}{remedy}", message.trim(), line.map_or(String::new(), |line| format!(", in `{}`", line.trim()))))
}
