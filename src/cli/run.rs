//! `isleta run`

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use clap::Args;
use indicatif::ProgressBar;
use isleta::array::{Array, Element};
use isleta::{Diagnostic, Kernel, Launch, LaunchError, Parameter, Ptx, RunError, Source};
use serde_json::{Value, json};

use super::device::{DeviceOptions, SimulatorOptions};
use super::report::{Failure, Reporter};
use super::{CompilerOptions, files, npy};

/// A launch that takes longer shows on a terminal how many of its blocks have ended.
const PATIENCE: Duration = Duration::from_secs(1);

#[derive(Args)]
pub struct Options {
    /// LLVM IR, CLIF, IR text or PTX
    file: PathBuf,
    /// The kernel, if the file has several
    #[arg(long, value_name = "NAME")]
    kernel: Option<String>,
    /// The number of blocks
    #[arg(long, value_name = "X[,Y,Z]", value_parser = dimensions)]
    grid: [u32; 3],
    /// The number of threads in a block
    #[arg(long, value_name = "X[,Y,Z]", value_parser = dimensions)]
    block: [u32; 3],
    /// The bytes of dynamic shared memory for each block
    #[arg(long, value_name = "BYTES", default_value_t = 0)]
    shared: u32,
    /// Write argument N to DIR/outN.npy instead of printing the buffers
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    device: DeviceOptions,
    /// A number, a .npy file ('bf16:a.npy' names its type), or a buffer: 'f32[1,2,3]', 'f32[8]' for zeros, 'f32[8]:1.5' for a fill
    #[arg(value_name = "ARG")]
    arguments: Vec<String>,
    #[command(flatten)]
    simulator: SimulatorOptions,
    #[command(flatten)]
    compiler: CompilerOptions,
}

/// clap takes `-1e-3`, `-.5` or `-inf` for options. With a space in front they are values.
pub fn protect_negative_number(word: OsString) -> OsString {
    let is_number = |rest: &str| rest.starts_with(|c: char| c.is_ascii_digit()) || rest.parse::<f64>().is_ok();
    word.to_str()
        .filter(|text| text.strip_prefix('-').is_some_and(is_number))
        .map(|text| format!(" {text}").into())
        .unwrap_or(word)
}

fn dimensions(text: &str) -> Result<[u32; 3], String> {
    let extents: Result<Vec<u32>, _> = text.split(',').map(|extent| extent.trim().parse()).collect();
    match extents.as_deref() {
        Ok(&[x]) => Ok([x, 1, 1]),
        Ok(&[x, y]) => Ok([x, y, 1]),
        Ok(&[x, y, z]) => Ok([x, y, z]),
        _ => Err("expected up to three numbers, with commas between".into()),
    }
}

pub fn run(options: &Options, reporter: &mut Reporter) -> Result<(), Failure> {
    let source = options.compiler.read(&options.file)?;
    let is_ptx = source.text().lines().any(|line| line.trim_start().starts_with(".version"))
        || options.file.extension().is_some_and(|extension| extension == "ptx");
    if is_ptx {
        let mut words = options.compiler.words();
        words.retain(|word| !word.starts_with("--rules="));
        reporter.warn_of_idle(words, "PTX");
    }
    let device = options.device.open(options.simulator.limits())?;
    let ptx = if is_ptx {
        Ptx::from_text(source.text()).with_declarations(&options.compiler.compiling_rules(reporter)?)
    } else {
        options.compiler.compiler(reporter)?.for_arch(options.compiler.arch_for(&device)?).compile(&source)?
    };
    let explain = |error| explain(error, &source, &ptx, is_ptx);
    let progress = ProgressBar::new(options.grid.into_iter().map(u64::from).fold(1, u64::saturating_mul));
    let shown = progress.clone();
    let executable = ptx.load(&device).map_err(explain)?.keeping_output();
    let start = Instant::now();
    let mut executable = executable.with_progress(move |blocks| {
        if start.elapsed() > PATIENCE {
            shown.set_position(blocks);
        }
    });
    reporter.diagnose(ptx.warnings());
    reporter.warn_of_declared(executable.declared_operations());
    let kernel = match &options.kernel {
        Some(name) => ptx.kernel(name.trim_start_matches('%')).map_err(explain)?,
        None => only_kernel(ptx.kernels().map_err(explain)?)?,
    };
    if options.arguments.len() != kernel.params.len() {
        return Err(format!(
            "`{}` takes {} arguments, not {}",
            kernel.name,
            kernel.params.len(),
            options.arguments.len()
        )
        .into());
    }
    let arrays = options.arguments.iter().zip(&kernel.params).enumerate().map(|(index, (text, &parameter))| {
        let text = text.strip_prefix(" -").map_or(&text[..], |_| &text[1..]);
        read_argument(text, parameter, is_ptx).map_err(|reason| format!("argument {index} (`{text}`): {reason}"))
    });
    let (mut arrays, formats): (Vec<_>, Vec<_>) = arrays.collect::<Result<_, _>>()?;
    let outputs =
        options.out.iter().flat_map(|folder| (0..arrays.len()).map(|index| folder.join(format!("out{index}.npy"))));
    let outputs: Vec<_> = outputs.collect();
    let inputs = || options.arguments.iter().map(|text| split_type(text).1);
    outputs.iter().try_for_each(|output| files::check_apart(output, inputs()))?;

    let mut arguments: Vec<_> = arrays.iter_mut().map(Array::lend).collect();
    let launch = Launch::new(options.grid, options.block).with_shared_bytes(options.shared);
    let ended = executable.launch(&kernel.name, &launch, arguments.iter_mut().map(Into::into));
    progress.finish_and_clear();
    let output = executable.take_output();
    if !output.is_empty() {
        let output = String::from_utf8_lossy(&output);
        reporter.result(|| output.to_string(), || json!({ "printed": output }));
    }
    ended.map_err(explain)?;
    arrays.iter_mut().zip(arguments).for_each(|(array, argument)| array.bytes = argument.into_bytes());

    let Some(folder) = &options.out else {
        print_buffers(&arrays, reporter);
        return Ok(());
    };
    files::create_folder(folder)?;
    for ((array, format), path) in arrays.iter_mut().zip(formats).zip(&outputs) {
        if array.is_scalar() && array.bytes.len() > array.element.size {
            array.shape.push(array.bytes.len() as u64);
        }
        let file = format.map_or_else(|| npy::encode(array), |format| Ok(format.encode(array)));
        files::write(path, &file.map_err(|error| files::cannot("write", path, error))?)?;
    }
    reporter.result(
        String::new,
        || json!({ "outputs": outputs.iter().map(|path| path.to_string_lossy()).collect::<Vec<_>>() }),
    );
    Ok(())
}

fn only_kernel(kernels: Vec<Kernel>) -> Result<Kernel, Diagnostic> {
    <[Kernel; 1]>::try_from(kernels).map(|[only]| only).map_err(|kernels| {
        let names: Vec<_> = kernels.iter().map(|kernel| kernel.name.as_str()).collect();
        match names[..] {
            [] => Diagnostic::error("the file has no kernel")
                .with_help("declare one, as in `; gpu: kernel %name(ptr, i32)`"),
            _ => Diagnostic::error("the file has several kernels")
                .with_help(format!("give --kernel one of {}", names.join(", "))),
        }
    })
}

/// The type and the path in `bf16:a.npy`, or else all of the text as a path.
fn split_type(text: &str) -> (Option<Element>, &Path) {
    let typed = text.split_once(':').and_then(|(name, path)| Some((Some(Element::from_name(name)?), Path::new(path))));
    typed.unwrap_or((None, Path::new(text)))
}

/// Other compilers declare floats as plain bits, so in their PTX a float may go to any parameter.
fn read_argument(text: &str, parameter: Parameter, is_ptx: bool) -> Result<(Array, Option<npy::Format>), String> {
    let (element, path) = split_type(text);
    let (array, format) = match path.extension().and_then(|it| it.to_str()).map(str::to_ascii_lowercase).as_deref() {
        Some("npy") => {
            let (array, format) = npy::decode(&std::fs::read(path).map_err(|error| error.to_string())?, element)?;
            (array, Some(format))
        }
        Some("npz") => return Err("it is an archive of arrays; save one of them with `numpy.save`".into()),
        _ => (Array::parse(text, parameter)?, None),
    };
    Ok((array.suit(parameter, is_ptx)?, format))
}

/// JSON has no infinity or NaN, so those stay text.
fn to_json(array: &Array) -> Value {
    array.elements().map(|text| serde_json::from_str(&text).unwrap_or(Value::String(text))).collect()
}

fn print_buffers(arrays: &[Array], reporter: &mut Reporter) {
    let buffers = || arrays.iter().enumerate().filter(|(_, array)| !array.is_scalar());
    let entry = |(index, array): (usize, &Array)| json!({ "argument": index, "type": array.element.to_string(), "shape": array.shape, "values": to_json(array) });
    reporter.result(
        || buffers().map(|(index, array)| format!("arg{index} = {array}\n")).collect(),
        || json!({ "buffers": buffers().map(entry).collect::<Vec<_>>() }),
    );
}

/// Shows the line to blame: the user's own if it is known, and otherwise the PTX's.
fn explain(error: RunError, source: &Source, ptx: &Ptx, is_ptx: bool) -> Failure {
    let compiled = Source::new(format!("PTX of {}", source.name()), ptx.text());
    let text = if is_ptx { source } else { &compiled };
    let diagnostic = Diagnostic::error(error.to_string());
    Failure::from(match error {
        RunError::Compile(error) => return error.into(),
        RunError::Unreadable { line, message } => Diagnostic::error(message).at(text.locate_line(line)),
        RunError::Launch(LaunchError::Fault(fault)) => {
            let source_line = ptx.program_line(fault.line);
            diagnostic.at(source_line.map_or_else(|| text.locate_line(fault.line), |line| source.locate_line(line)))
        }
        RunError::Launch(LaunchError::Trap(trap)) => {
            let who = trap.block_and_thread.map(|(block, thread)| {
                format!(", in thread {:?} of block {:?}", <(_, _, _)>::from(thread), <(_, _, _)>::from(block))
            });
            let source_line = trap.line.filter(|_| !is_ptx);
            let place = source_line.map_or_else(|| text.locate_line(trap.ptx_line), |line| source.locate_line(line));
            Diagnostic::error(format!("{trap}{}", who.unwrap_or_default())).at(place)
        }
        _ => diagnostic,
    })
}
