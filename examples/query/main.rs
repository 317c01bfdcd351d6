//! A query JIT: compiles an expression, runs it over `.npy` columns of `int64` or `float64`, and compares with the CPU.
//!
//! `cargo run --example query -- [--gpu] 'price * count > 100' price=price.npy count=count.npy`

mod expression;
mod kernel;
#[cfg(all(test, target_os = "linux"))]
#[path = "../../tests/suite/stand_in.rs"]
mod stand_in;

use std::error::Error;
use std::fmt::Debug;
use std::process::ExitCode;
use std::sync::Arc;

use expression::{Column, Expression};
use isleta::cudarc::driver::CudaStream;
use isleta::{Arg, Compiler, Device, KernelHandle, Launch, Ptx};
use npyz::NpyFile;

const THREADS: u32 = 128;
const MAX_BLOCKS: usize = 1024;
const BATCH_ROWS: usize = if cfg!(test) { 300 } else { 1 << 22 };

fn read_column(argument: &str) -> Result<(String, Column), Box<dyn Error>> {
    let (name, path) = argument.split_once('=').ok_or(format!("expected NAME=FILE.npy, not `{argument}`"))?;
    let bytes = std::fs::read(path).map_err(|error| format!("{path}: {error}"))?;
    let column = match NpyFile::new(&bytes[..])?.try_data() {
        Ok(integers) => Column::Integers(integers.collect::<Result<_, _>>()?),
        Err(file) => Column::Floats(file.into_vec().map_err(|error| format!("{path}: {error}"))?),
    };
    Ok((name.to_owned(), column))
}

/// Runs the kernel over columns of 64-bit words, and gives those of the result.
fn execute(ptx: &Ptx, inputs: &[Vec<u64>], device: &Device) -> Result<Vec<u64>, Box<dyn Error>> {
    let rows = inputs[0].len();
    let launch = Launch::new([rows.div_ceil(THREADS as usize).clamp(1, MAX_BLOCKS) as u32, 1, 1], [THREADS, 1, 1]);
    let (mut executable, mut result) = (ptx.load(device)?, vec![0; rows]);
    match device {
        Device::Gpu(gpu) if rows > 0 => {
            run_in_batches(&executable.handle(kernel::NAME)?, gpu, &launch, inputs, &mut result)?
        }
        _ => {
            let args = [(rows as u64).into(), (&mut result).into()].into_iter().chain(inputs.iter().map(Arg::from));
            executable.launch(kernel::NAME, &launch, args)?;
        }
    }
    Ok(result)
}

/// Queues the copies and a launch for one batch of rows after another, and waits only at the end.
fn run_in_batches(
    kernel: &KernelHandle,
    stream: &Arc<CudaStream>,
    launch: &Launch,
    inputs: &[Vec<u64>],
    result: &mut [u64],
) -> Result<(), Box<dyn Error>> {
    let mut out = stream.alloc_zeros::<u64>(result.len())?;
    for start in (0..result.len()).step_by(BATCH_ROWS) {
        let rows = start..result.len().min(start + BATCH_ROWS);
        let batch =
            inputs.iter().map(|input| stream.clone_htod(&input[rows.clone()])).collect::<Result<Vec<_>, _>>()?;
        let (count, mut part) = (rows.len() as u64, out.slice_mut(rows));
        kernel.launch(
            stream,
            launch,
            [count.into(), (&mut part).into()].into_iter().chain(batch.iter().map(Arg::from)),
        )?;
    }
    kernel.synchronize(stream)?;
    stream.memcpy_dtoh(&out, result)?;
    Ok(stream.synchronize()?)
}

fn evaluate(expression: &Expression, columns: &[(String, Column)], device: &Device) -> Result<Column, Box<dyn Error>> {
    let ptx = Compiler::new().for_device(device)?.compile_module(&kernel::build(expression, columns.len()))?;
    let words = |(_, column): &(String, Column)| match column {
        Column::Integers(values) => values.iter().map(|value| value.cast_unsigned()).collect(),
        Column::Floats(values) => values.iter().map(|value| value.to_bits()).collect(),
    };
    let result = execute(&ptx, &columns.iter().map(words).collect::<Vec<_>>(), device)?.into_iter();
    Ok(if expression.is_float() {
        Column::Floats(result.map(f64::from_bits).collect())
    } else {
        Column::Integers(result.map(u64::cast_signed).collect())
    })
}

/// Floats must have the same bits, but that any NaN is as good as another.
fn agree(a: &Column, b: &Column) -> bool {
    let same = |(a, b): (&f64, &f64)| a.to_bits() == b.to_bits() || (a.is_nan() && b.is_nan());
    if let (Column::Floats(a), Column::Floats(b)) = (a, b) { a.iter().zip(b).all(same) } else { a == b }
}

fn summary(values: &[impl Debug]) -> String {
    format!("{} rows agree with the CPU, starting with {:?}", values.len(), &values[..values.len().min(4)])
}

fn run(arguments: &[String]) -> Result<String, Box<dyn Error>> {
    let (device, arguments) = match arguments {
        // SAFETY: the kernel stays within the first `rows` elements of its columns, and each has that many.
        #[allow(unsafe_code)]
        [first, rest @ ..] if first == "--gpu" => (unsafe { Device::first_gpu() }?, rest),
        _ => (Device::simulator(), arguments),
    };
    let [text, files @ ..] = arguments else { return Err("usage: query [--gpu] EXPRESSION NAME=FILE.npy...".into()) };
    let columns = files.iter().map(|file| read_column(file)).collect::<Result<Vec<_>, _>>()?;
    if columns.is_empty() || columns.iter().any(|(_, column)| column.len() != columns[0].1.len()) {
        return Err("give at least one column, and all of one length".into());
    }
    let expression = Expression::parse(text, &columns)?;
    let result = evaluate(&expression, &columns, &device)?;
    match &result {
        _ if !expression.evaluate(&columns).is_some_and(|expected| agree(&result, &expected)) => {
            Err("the CPU gives another result".into())
        }
        Column::Integers(values) => Ok(summary(values)),
        Column::Floats(values) => Ok(summary(values)),
    }
}

fn main() -> ExitCode {
    match run(&std::env::args().skip(1).collect::<Vec<_>>()) {
        Ok(summary) => println!("{summary}"),
        Err(error) => {
            eprintln!("error: {error}");
            return ExitCode::FAILURE;
        }
    }
    ExitCode::SUCCESS
}

#[test]
fn queries_agree_with_the_cpu() {
    check_queries(&[]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_gpu_gets_all_batches_before_it_is_waited_for() {
    stand_in::with_stand_in(90, || {
        check_queries(&["--gpu".to_owned()]);
        let calls =
            stand_in::calls().into_iter().filter(|name| name == "cuLaunchKernel" || name == "cuMemcpyDtoHAsync_v2");
        assert_eq!(calls.take_while(|name| name == "cuLaunchKernel").count(), 4);
    });
}

#[cfg(test)]
fn check_queries(options: &[String]) {
    let folder = tempfile::tempdir().unwrap();
    let (price, count) = (folder.path().join("price.npy"), folder.path().join("count.npy"));
    npyz::to_file_1d(&price, (0..1000).map(|row| f64::from(row) * 0.25)).unwrap();
    npyz::to_file_1d(&count, (0..1000i64).map(|row| row % 7 - 2)).unwrap();
    let query = |text: &str| {
        let arguments = [text.to_owned(), format!("price={}", price.display()), format!("count={}", count.display())];
        run(&[options, &arguments].concat()).unwrap_or_else(|error| error.to_string())
    };
    let agrees = |start| format!("1000 rows agree with the CPU, starting with {start}");
    assert_eq!(query("price * (count + 4) - 1.5"), agrees("[-1.5, -0.75, 0.5, 2.25]"));
    assert_eq!(query("(price / count > -0.1) + 100 / (count * count + 3)"), agrees("[15, 25, 34, 26]"));
    assert_eq!(query("1 / count"), "trap int_divz");
    assert_eq!(query("price * amount"), "expected a number or a column, not `amount`");
}
