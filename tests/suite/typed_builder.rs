//! Kernels that are written as Rust code compute what that Rust would, and parameters can be fixed to constants.

use isleta::builder::intrinsics::{Change, Ordering, Scope, Shuffle};
use isleta::builder::{Code, Linkage, ModuleBuilder, Type};
use isleta::half::{bf16, f16};
use isleta::{Arg, Bounds, Compiler, Device, Launch, LaunchError, Module, Param, Ptx, RunError, Source};

use crate::support::{clif, compiler_with, device};

fn module(build: impl FnOnce(Code<'_>)) -> ModuleBuilder {
    let mut module = ModuleBuilder::new();
    module.kernel("k", build);
    module
}

#[track_caller]
fn compile(build: impl FnOnce(Code<'_>)) -> Ptx {
    Compiler::new().compile_built(&module(build)).unwrap_or_else(|error| panic!("{error}"))
}

fn launch<'a>(ptx: &Ptx, threads: u32, args: impl IntoIterator<Item = Arg<'a>>) -> Result<(), RunError> {
    ptx.load(&device())?.launch("k", &Launch::new([1; 3], [threads, 1, 1]), args)
}

#[test]
fn a_tiled_product() {
    let ptx = compile(|k| {
        k.bound(Bounds::threads(256));
        let (n, a, b, c) = (k.param::<u32>(), k.input::<f32>(), k.input::<f32>(), k.output::<f32>());
        let (tile_a, tile_b) = (k.shared::<f32>(256), k.shared::<f32>(256));
        let (x, y) = (k.thread_x(), k.thread_y());
        let (row, column) = (k.block_y() * 16 + y, k.block_x() * 16 + x);
        let mut sum = k.var(0.0f32);
        k.for_step(0, n, 16, |start| {
            tile_a.set(y * 16 + x, a.get(row * n + start + x));
            tile_b.set(y * 16 + x, b.get((start + y) * n + column));
            k.barrier();
            k.for_range(0, 16, |i| sum += tile_a.get(y * 16 + i) * tile_b.get(i * 16 + x));
            k.barrier();
        });
        c.set(row * n + column, sum);
    });
    assert!(ptx.text().contains(".maxntid 256") && !ptx.text().contains(".local"), "{}", ptx.text());
    let [a, b] = [7, 5].map(|period| (0..1024).map(|index| (index % period) as f32 - 2.0).collect::<Vec<_>>());
    let expected: Vec<f32> =
        (0..1024).map(|at| (0..32).map(|i| a[at / 32 * 32 + i] * b[i * 32 + at % 32]).sum()).collect();
    let mut c = vec![0f32; 1024];
    let args = [32u32.into(), (&a).into(), (&b).into(), (&mut c).into()];
    ptx.load(&device()).unwrap().launch("k", &Launch::new([2, 2, 1], [16, 16, 1]), args).unwrap();
    assert_eq!(c, expected);
    let error = launch(&ptx, 512, [0u32.into(), (&a).into(), (&b).into(), (&mut c).into()]).unwrap_err();
    assert!(matches!(error, RunError::Launch(LaunchError::Dimensions(_))), "{error}");
}

#[test]
fn control_flow_is_rusts() {
    fn expected(start: i32) -> i32 {
        let (mut x, mut total) = (start, 0);
        while x > 1 {
            x = if x % 2 == 0 { x / 2 } else { 3 * x + 1 };
            for i in -2..x {
                if i == 1 {
                    continue;
                }
                if i > 4 {
                    break;
                }
                total += i;
            }
            if total > 200 {
                return -total;
            }
        }
        total
    }
    let ptx = compile(|k| {
        let (out, thread) = (k.output::<i32>(), k.thread_x());
        let (x, mut total) = (k.var(thread.cast::<i32>()), k.var(0));
        k.while_loop(
            || x.get().gt(1),
            || {
                k.if_else((x % 2).eq(0), || x.set(x / 2), || x.set(3 * x.get() + 1));
                k.for_range(-2, x, |i| {
                    k.if_then(i.eq(1), || k.continue_loop());
                    k.if_then(i.gt(4), || {
                        k.break_loop();
                        // Nothing reaches these.
                        k.for_range(0, 9, |j| total += j);
                    });
                    total += i;
                });
                k.if_then(total.get().gt(200), || {
                    out.set(thread, -total.get());
                    k.ret();
                });
            },
        );
        out.set(thread, total);
    });
    let mut out = vec![0; 40];
    launch(&ptx, 40, [(&mut out).into()]).unwrap();
    assert_eq!(out, (0..40).map(expected).collect::<Vec<_>>());
    assert!(out.iter().any(|&total| total < -200) && out.iter().any(|&total| total > 0));
}

#[test]
fn integer_operators_are_rusts() {
    macro_rules! check {
        ($($ty:ty)*) => {$({
            let (x, y) = ((<$ty>::MAX / 3 * 2).wrapping_add(<$ty>::MAX / 2), 5 as $ty);
            let ptx = compile(|k| {
                let (a, b, out) = (k.param::<$ty>(), k.param::<$ty>(), k.output::<$ty>());
                let bits = [a.lt(b), a.le(b), a.gt(b), a.ge(b), a.eq(b), !a.ne(b) | true].map(|it| it.cast::<$ty>());
                let values = [a + b, b - a, a * b, a / b, a % b, a & b, a | x, a ^ b, a << b, a >> b, -a, !a, a.min(b), a.max(b), a.count_ones(), a.lt(b).select(a, 7)];
                (0..).zip(values.into_iter().chain(bits)).for_each(|(index, value)| out.set(index, value));
            });
            let mut out = vec![0 as $ty; 22];
            launch(&ptx, 1, [x.into(), y.into(), (&mut out).into()]).unwrap();
            let values = [x.wrapping_add(y), y.wrapping_sub(x), x.wrapping_mul(y), x / y, x % y, x & y, x, x ^ y, x << y, x >> y, x.wrapping_neg(), !x, x.min(y), x.max(y), x.count_ones() as $ty, if x < y { x } else { 7 }];
            assert_eq!(out, [&values[..], &[x < y, x <= y, x > y, x >= y, x == y, true].map(<$ty>::from)].concat(), stringify!($ty));
        })*};
    }
    check!(i8 u8 i16 u32 i32 i64 u64 i128 u128);
}

#[test]
fn casts_are_rusts() {
    let ptx = compile(|k| {
        let (x, n, whole, real) = (k.param::<f32>(), k.param::<i16>(), k.output::<i64>(), k.output::<f64>());
        let integers = [
            x.cast::<i8>().cast(),
            x.cast::<u32>().cast(),
            x.cast::<i128>().cast(),
            n.cast::<u8>().cast(),
            n.cast::<u32>().cast(),
            x.bitcast::<u32>().cast::<i64>(),
        ];
        let floats = [
            n.cast(),
            n.cast::<u16>().cast(),
            x.cast::<f16>().cast(),
            x.cast::<bf16>().cast(),
            x.cast::<bf16>().cast::<f16>().cast(),
            (x.cast::<f16>() * f16::from_f32(0.5)).abs().cast(),
            x.max(f32::NAN).floor().cast::<f64>(),
        ];
        (0..).zip(integers).for_each(|(index, value)| whole.set(index, value));
        (0..).zip(floats).for_each(|(index, value)| real.set(index, value));
    });
    for (x, n) in [(-300.7f32, -2i16), (1234.567, 300)] {
        let (mut whole, mut real) = (vec![0i64; 6], vec![0f64; 7]);
        launch(&ptx, 1, [x.into(), n.into(), (&mut whole).into(), (&mut real).into()]).unwrap();
        assert_eq!(
            whole,
            [(x as i8).into(), (x as u32).into(), x as i64, (n as u8).into(), (n as u32).into(), x.to_bits().into()]
        );
        let (half, brain) = (f16::from_f32(x).to_f64(), bf16::from_f32(x).to_f64());
        assert_eq!(real, [n.into(), (n as u16).into(), half, brain, brain, half.abs() / 2.0, x.floor().into()]);
    }
}

#[test]
fn vectors_local_arrays_and_intrinsics() {
    let ptx = compile(|k| {
        let (rows, count, thread) = (k.output::<[f32; 4]>(), k.output::<u32>(), k.thread_x());
        let (own, row) = (k.local::<f32>(4), rows.get(thread) * [1.0, 2.0, 3.0, 4.0]);
        (0..4).for_each(|lane| own.set(lane, row.lane(lane)));
        let (sine, cosine) = k.c_sincos_f32(row.lane(0) * 0.0).parts();
        rows.set(thread, k.vector([own.get(thread % 4), k.shuffle(Shuffle::Xor, row.lane(1), 1), sine, cosine]));
        k.atomic(Change::Add, Ordering::Relaxed, Scope::Device, count, k.ballot(thread.lt(3)));
    });
    let (mut rows, mut count) = ((0..128).map(|index| (index / 4) as f32).collect::<Vec<_>>(), vec![0u32]);
    launch(&ptx, 32, [(&mut rows).into(), (&mut count).into()]).unwrap();
    let expected = (0..32).flat_map(|thread| [thread * (thread % 4 + 1), 2 * (thread ^ 1), 0, 1].map(|it| it as f32));
    assert_eq!((rows, count), (expected.collect(), vec![7 * 32]));
}

#[test]
fn own_operations_calls_data_and_printing() {
    let mut module = ModuleBuilder::new();
    let (table, same) = (
        module.constant("table", &[3, 0, 9, 0], 2),
        module.declare("same", Linkage::Internal, &[Type::of::<u16>()], &[Type::I16]),
    );
    let mut body = module.define(same);
    body.ret(&body.params(body.entry()));
    module.kernel("k", |k| {
        let entry = k.typed::<u16>(k.call(same, &[k.data::<u16>(table).get(1).into()])[0]);
        let sum = k.op::<u32>(
            "gpu_dot4",
            &[k.constant(0x0102u32).into(), k.constant(0x0304u32).into(), entry.cast::<u32>().into()],
        );
        k.printf(
            "%u %d %d %.1f\n",
            &[sum.into(), k.constant(200u8).into(), k.constant(-3i8).into(), k.c_ilogb(0.25f32).cast::<f16>().into()],
        );
    });
    let ptx = compiler_with(include_str!("../../examples/dot_product.isle")).compile_built(&module).unwrap();
    let mut executable = ptx.load(&Device::simulator()).unwrap().keeping_output();
    executable.launch("k", &Launch::SINGLE_THREAD, []).unwrap();
    assert_eq!(executable.take_output(), b"20 200 -3 -2.0\n");
}

#[test]
fn mistakes_traps_and_faults_name_the_line_of_rust() {
    let refusal = |build: fn(Code<'_>)| Compiler::new().compile_built(&module(build)).unwrap_err().to_string();
    let run = |build: fn(Code<'_>)| {
        let mut executable = compile(build).load(&Device::simulator()).unwrap();
        executable.launch("k", &Launch::SINGLE_THREAD, [(&mut vec![0u32]).into()]).unwrap_err().to_string()
    };
    macro_rules! says {
        ($how:ident, $text:literal, $build:expr) => {
            let message = $how($build);
            assert!(message.contains($text) && message.contains(&format!("from {}:{}", file!(), line!())), "{message}");
        };
    }
    says!(refusal, "unknown operation `iad`", |k| _ = k.op::<u32>("iad", &[]));
    says!(refusal, "gpu_relu", |k| _ = k.relu(k.thread_x()));
    says!(refusal, "stands in no loop", |k| k.break_loop());
    says!(refusal, "has no lane 2", |k| _ = k.constant([1u32, 2]).lane(2));
    says!(refusal, "is no `f32`", |k| _ = k.typed::<f32>(k.thread_x().into()));
    says!(run, "trap user1", |k| k.assert(k.output::<u32>().get(0).ne(0)));
    says!(run, "trap int_divz", |k| _ = 1 / k.output::<u32>().get(0));
    says!(run, "out-of-bounds", |k| k.output::<u32>().set(1, 0));
    let located = Compiler::new().with_line_info().compile_built(&module(|k| k.barrier())).unwrap();
    assert!(located.text().contains(file!()) && located.text().contains(&format!(".loc 2 {} ", line!() - 1)));
    let escaped = refusal(|k| {
        let mut inner = None;
        k.if_then(k.thread_x().eq(0), || inner = Some(k.var(1u32)));
        inner.unwrap().set(2);
    });
    assert!(escaped.contains("outside the closure"), "{escaped}");
}

const SCALE_CLIF: &str =
    "; gpu: kernel %k(i32, ptr, f32)\nfunction %k(i32, i64, f32) {\nblock0(v0: i32, v1: i64, v2: f32):
    v3 = fcvt_from_sint.f32 v0\nv4 = fmul v3, v2\nstore notrap aligned v4, v1\nreturn\n}";
const SCALE_LLVM: &str =
    "target triple = \"nvptx64-nvidia-cuda\"\ndefine ptx_kernel void @k(i32 %n, ptr %out, float %x) {
    %a = sitofp i32 %n to float\n%b = fmul float %a, %x\nstore float %b, ptr %out\nret void\n}";

#[test]
fn parameters_are_fixed_from_every_front_end() {
    let built = module(|k| {
        let (n, out, x) = (k.param::<i32>(), k.output::<f32>(), k.param::<f32>());
        out.set(0, n.cast::<f32>() * x);
    });
    let [function] = cranelift_reader::parse_functions(SCALE_CLIF).unwrap().try_into().unwrap();
    let params = [Param::Value, Param::Pointer(Default::default()), Param::Value];
    let in_memory =
        Module::new().bounded_kernel(function, &params, Bounds::threads_and_blocks(64, 2).with_registers(40));
    let all = |compiler: &Compiler| {
        let texts = [clif(SCALE_CLIF), Source::new("k.ll", SCALE_LLVM), built.finish().unwrap()];
        let compiled = texts.map(|text| compiler.compile(&text));
        compiled.into_iter().chain([compiler.compile_built(&built), compiler.compile_module(&in_memory)])
    };
    let fixed = Compiler::new().specialize("k", 0, 9).specialize("k", 2, 0.5f32).specialize("k", 0, -6);
    for ptx in all(&fixed).map(Result::unwrap) {
        let mut out = vec![0f32];
        launch(&ptx, 1, [(&mut out).into()]).unwrap();
        assert!(out == [-3.0] && !ptx.text().contains("mul"), "{}", ptx.text());
    }
    assert!(Compiler::new().compile_module(&in_memory).unwrap().text().contains(".maxntid 64\n.maxnreg 40"));

    for (compiler, expected) in [
        (Compiler::new().specialize("kk", 0, 1), "there is no kernel `kk`"),
        (Compiler::new().specialize("k", 3, 1), "parameter 3 of `k` does not exist"),
        (Compiler::new().specialize("k", 1, 1u64), "is a pointer"),
        (Compiler::new().specialize("k", 2, 1), "has the type `f32`, but its constant has `i32`"),
    ] {
        all(&compiler)
            .for_each(|ptx| assert!(ptx.as_ref().is_err_and(|error| error.to_string().contains(expected)), "{ptx:?}"));
    }

    let wide = module(|k| k.output::<u128>().set(0, k.param::<u128>() + k.param::<f16>().cast::<u128>()));
    let compiler = Compiler::new().specialize("k", 1, 5u128 << 70).specialize("k", 2, f16::from_f32(3.0));
    let mut out = vec![0u128];
    launch(&compiler.compile_built(&wide).unwrap(), 1, [(&mut out).into()]).unwrap();
    assert_eq!(out, [(5 << 70) + 3]);
}
