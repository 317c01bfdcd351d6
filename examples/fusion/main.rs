//! Fuses `relu(a * b + c)` over strided tensors of `f32` and `bf16` into one kernel, as a tensor library's JIT would.
//!
//! `cargo run --example fusion -- [--gpu]`

use std::error::Error;

use isleta::builder::{Code, ModuleBuilder, Val};
use isleta::half::bf16;
use isleta::{Arg, Bounds, Compiler, Device, Launch, Ptx};

const RANK: usize = 3;
const THREADS: u32 = 128;

enum Elements {
    F32(Vec<f32>),
    Bf16(Vec<bf16>),
}

/// A view of elements. A stride of 0 repeats them along that axis.
struct Tensor {
    elements: Elements,
    strides: [u32; RANK],
}

/// What is computed for each element. A number is the position of an input.
enum Expression {
    Input(usize),
    Add(Box<Expression>, Box<Expression>),
    Multiply(Box<Expression>, Box<Expression>),
    Relu(Box<Expression>),
}

impl Expression {
    fn build<'k>(&self, inputs: &[Val<'k, f32>]) -> Val<'k, f32> {
        match self {
            &Self::Input(index) => inputs[index],
            Self::Add(a, b) => a.build(inputs) + b.build(inputs),
            Self::Multiply(a, b) => a.build(inputs) * b.build(inputs),
            Self::Relu(a) => a.build(inputs).max(0.0),
        }
    }
}

/// The kernel takes the shape, then each input's strides, then the output and the inputs.
fn build_kernel(k: Code<'_>, expression: &Expression, inputs: &[Tensor]) {
    k.bound(Bounds::threads(THREADS));
    let shape = [(); RANK].map(|()| k.param::<u32>());
    let strides: Vec<_> = inputs.iter().map(|_| [(); RANK].map(|()| k.param::<u32>())).collect();
    let (out, position) = (k.output::<bf16>(), k.global_x());
    k.if_then(position.ge(shape[0] * shape[1] * shape[2]), || k.ret());

    let index = [position / shape[2] / shape[1], position / shape[2] % shape[1], position % shape[2]];
    let load = |(input, strides): (&Tensor, [_; RANK])| {
        let offset: Val<'_, u32> = index[0] * strides[0] + index[1] * strides[1] + index[2] * strides[2];
        match input.elements {
            Elements::F32(_) => k.input::<f32>().get(offset),
            Elements::Bf16(_) => k.input::<bf16>().get(offset).cast(),
        }
    };
    let values: Vec<_> = inputs.iter().zip(strides).map(load).collect();
    out.set(position, expression.build(&values).cast());
}

/// With the shape and the strides fixed, the divisions become multiplications, and a repeated axis costs nothing.
fn compile(expression: &Expression, shape: [u32; RANK], inputs: &[Tensor]) -> Result<Ptx, isleta::Error> {
    let mut module = ModuleBuilder::new();
    module.kernel("fused", |k| build_kernel(k, expression, inputs));
    let numbers = shape.into_iter().chain(inputs.iter().flat_map(|input| input.strides));
    let fix = |compiler: Compiler, (index, number)| compiler.specialize("fused", index, number);
    numbers.enumerate().fold(Compiler::new(), fix).compile_built(&module)
}

/// Gives the PTX, and how many elements agree with the CPU's.
fn run(device: &Device) -> Result<(Ptx, usize), Box<dyn Error>> {
    let shape @ [batches, rows, columns] = [3, 20, 7];
    let ramp = |count: u32| (0..count).map(|index| (index % 23) as f32 * 0.37 - 4.0).collect::<Vec<_>>();
    let (a, c) = (ramp(batches * rows * columns), ramp(columns));
    let b: Vec<_> = ramp(rows * columns).into_iter().map(bf16::from_f32).collect();
    let expected = (0..a.len()).map(|position| {
        let (row, column) = (position / columns as usize % rows as usize, position % columns as usize);
        bf16::from_f32((a[position] * b[column * rows as usize + row].to_f32() + c[column]).max(0.0))
    });
    let expected: Vec<_> = expected.collect();

    // `a` is dense, `b` is one transposed matrix for all batches, and `c` is one row.
    let inputs = [
        Tensor { elements: Elements::F32(a), strides: [rows * columns, columns, 1] },
        Tensor { elements: Elements::Bf16(b), strides: [0, 1, rows] },
        Tensor { elements: Elements::F32(c), strides: [0, 0, 1] },
    ];
    let [a, b, c] = [0, 1, 2].map(|index| Box::new(Expression::Input(index)));
    let expression = Expression::Relu(Expression::Add(Expression::Multiply(a, b).into(), c).into());
    let ptx = compile(&expression, shape, &inputs)?;

    let mut out = vec![bf16::NAN; expected.len()];
    let buffers = inputs.iter().map(|input| match &input.elements {
        Elements::F32(elements) => Arg::from(elements),
        Elements::Bf16(elements) => Arg::from(elements),
    });
    let launch = Launch::new([(out.len() as u32).div_ceil(THREADS), 1, 1], [THREADS, 1, 1]);
    ptx.load(device)?.launch("fused", &launch, [(&mut out).into()].into_iter().chain(buffers))?;
    if out == expected { Ok((ptx, out.len())) } else { Err("the CPU gives another result".into()) }
}

fn main() -> Result<(), Box<dyn Error>> {
    let is_on_gpu = std::env::args().any(|argument| argument == "--gpu");
    // SAFETY: with these shapes and strides, the kernel stays within its buffers.
    #[allow(unsafe_code)]
    let device = if is_on_gpu { unsafe { Device::first_gpu() }? } else { Device::simulator() };
    let (ptx, count) = run(&device)?;
    println!("{}\n// {count} elements agree with the CPU", ptx.text());
    Ok(())
}

#[test]
fn the_fused_kernel_is_right_and_takes_only_its_buffers() {
    let (ptx, count) = run(&Device::simulator()).unwrap();
    assert_eq!((count, ptx.kernel("fused").unwrap().params.len()), (420, 4));
    assert!(!["div.", "rem.", "trap"].iter().any(|word| ptx.text().contains(word)), "{}", ptx.text());
}
