//! `fuzz PATH` and `; property`: a user's own programs, compiled, against what they mean.

use isleta::{Compiler, Device, Source, Trials};
use rayon::prelude::*;

use crate::shell::{fails, folder, isleta, json, succeeds};
use crate::support::{compiler_with, sources_in};

const HALVE: &str = "\
function %halve(i32) -> i32 {
block0(v0: i32):
    v1 = iconst.i32 1
    v2 = sshr v0, v1
    return v2
}
; run: %halve(6) == 3
";
const WRONG: &str = "(rule forget_sign (simplify (sshr $I32 x n)) (subsume (ushr $I32 x n)))
                     (rule harmless (simplify (ushr $I32 x (iconst_u _ 1))) (rotr $I32 (band $I32 x (iconst_s $I32 -2)) (iconst_u $I32 1)))";

fn fuzz(compiler: &Compiler, source: &Source, inputs: u32) -> Vec<Trials> {
    compiler.fuzz(source, &Device::simulator(), (0, inputs), &|_| {}).unwrap()
}

/// A kernel of two warps in two blocks. It has its buffer `p`, its thread `t`, and the address `own` of a word for that.
fn kernel(body: &str) -> Source {
    let text = format!(
        "isleta-ir 1\nshared %s size=256 align=4\nkernel %k(ptr) {{\nb(p: i64):\nt: i32 = gpu_thread_x\nblock: i32 = gpu_block_x
        two: i32 = iconst 2\nsix: i32 = iconst 6\nfirst: i32 = ishl block, six\nindex: i32 = iadd first, t\nbytes: i32 = ishl index, two
        wide: i64 = uextend bytes\nown: i64 = iadd p, wide\n{body}\nreturn\n}}\n; launch: grid=2 block=64 i32[128]:3 == _"
    );
    Source::new("k.ir", text.replace("; ", "\n").replace("\nlaunch", "\n; launch"))
}

#[test]
fn a_mismatch_is_shrunk_traced_and_written_as_a_test() {
    let folder = folder(&[("halve.clif", HALVE), ("wrong.isle", WRONG)]);
    assert_eq!(succeeds(&folder, "test halve.clif --rules wrong.isle"), "1 passed, 0 failed, 0 skipped\n");
    assert_eq!(
        succeeds(&folder, "fuzz halve.clif"),
        "1 functions, 0 mismatches, 0 skipped; 100 inputs agreed, 0 undefined, 0 undecided\n"
    );
    let ran = isleta(&folder, "fuzz halve.clif --rules wrong.isle");
    let lines: Vec<_> = ran.out.lines().collect();
    assert_eq!(lines[0], "halve.clif:1: %halve differs on %halve(-2147483648), expected -1073741824, got 1073741824");
    assert_eq!(lines[1], "    it goes wrong in the stage `simplify`");
    assert!(ran.status == 1 && lines[2].starts_with("    wrong forget_sign (wrong.isle:1): "), "{}", ran.out);
    assert_eq!(lines[3], "    isleta test fuzz-findings/halve-halve.clif --rules=wrong.isle");
    assert!(
        isleta(&folder, lines[3].trim().trim_start_matches("isleta ")).out.ends_with("0 passed, 1 failed, 0 skipped\n")
    );
    assert_eq!(succeeds(&folder, "test fuzz-findings"), "1 passed, 0 failed, 0 skipped\n");
    assert_eq!(isleta(&folder, "fuzz halve.clif --rules wrong.isle").out, ran.out);
}

#[test]
fn a_property_claim_does_the_same_in_a_test() {
    let claims = [
        ("all", "; property"),
        ("one", "; property: 1"),
        ("none", "; property: 0"),
        ("slip", "; proprety"),
        ("prose", "; property: it halves"),
    ];
    let files = claims.map(|(name, claim)| (format!("{name}.clif"), format!("{HALVE}{claim}\n")));
    let folder =
        folder(&files.iter().map(|(name, text)| (&**name, &**text)).chain([("wrong.isle", WRONG)]).collect::<Vec<_>>());
    assert_eq!(succeeds(&folder, "test all.clif"), "2 passed, 0 failed, 0 skipped\n");
    assert_eq!(succeeds(&folder, "test one.clif prose.clif --rules wrong.isle"), "3 passed, 0 failed, 0 skipped\n");
    let failed = isleta(&folder, "test all.clif --rules wrong.isle").out;
    assert!(failed.starts_with("failed all.clif:8: on %halve(") && failed.contains("wrong forget_sign"), "{failed}");
    assert!(isleta(&folder, "test none.clif").out.contains("1 or more inputs"));
    assert!(isleta(&folder, "test slip.clif").out.contains("a claim starts with `; property"));
}

#[test]
fn a_kernel_of_llvm_gets_a_launch_that_shows_the_fault() {
    let saxpy = std::fs::read_to_string("examples/llvm/saxpy.ll").unwrap();
    let claimed = saxpy.clone() + "; launch: grid=2 block=2 3 0.0 f32[4] f32[4] == _ _\n";
    let wrong = "(rule skip_product (simplify (fmul_fusable $F32 x _)) (subsume x))";
    let folder = folder(&[("bare.ll", &saxpy), ("saxpy.ll", &claimed), ("wrong.isle", wrong)]);
    let ran = isleta(&folder, "fuzz bare.ll");
    assert!(
        ran.status == 1
            && ran.out.contains("needs a `; launch:` claim")
            && ran.err.contains("nothing has been compared")
    );
    assert!(json(&folder, "fuzz saxpy.ll")["functions"][0]["agreed"].as_u64() > Some(80));
    let found = &json(&folder, "fuzz saxpy.ll --rules wrong.isle")["functions"][0]["mismatch"];
    assert_eq!(
        (&found["stages"][0], &found["culprits"][0]["rule"]["name"]),
        (&"simplify".into(), &"skip_product".into()),
        "{found}"
    );
    assert!(found["input"].as_str().unwrap().starts_with("grid=1 block=2 i32:1 "), "{found}");
    assert_eq!(isleta(&folder, "test fuzz-findings --rules wrong.isle").status, 1);
    succeeds(&folder, "test fuzz-findings");
    fails(&folder, "fuzz saxpy.ll --programs 3", 2, "cannot be used with");
}

#[test]
fn a_wrong_spelling_is_in_no_stage() {
    let rules = r#"(op my_shift () (i32 i32) i32 (cost 0) (prints "shr.u32 {d}, {a}, {b};") (means (bvashr a b)))
                   (rule lower_mine (lower (sshr $I32 x n @ (iconst_u $I32 1))) (my_shift x n))"#;
    let found = fuzz(&compiler_with(rules), &Source::new("halve.clif", HALVE), 20).remove(0).mismatch.unwrap();
    assert!(found.to_string().contains("a spelling, the printer or the simulator\n    suspect lower_mine"), "{found}");
    assert!(found.stages.is_empty());
}

#[test]
fn an_input_is_discarded_only_where_the_program_does_not_say_what_happens() {
    let exchange = |wait| {
        format!("s: i64 = symbol_address %s; g: i64 = to_generic shared, s; n: i32 = ishl t, two; m: i32 = bxor n, far
        a: i64 = uextend n; b: i64 = uextend m; mine: i64 = iadd g, a; other: i64 = iadd g, b; store aligned, mine, t; {wait}
        x: i32 = load aligned, other; store aligned, own, x")
    };
    let (near, far) = ("far: i32 = iconst 4", "far: i32 = iconst 128");
    let cases = [
        (format!("{far}; {}", exchange("gpu_barrier")), None),
        (format!("{near}; {}", exchange("gpu_warp_barrier")), None),
        (format!("{far}; {}", exchange("gpu_warp_barrier")), Some("two threads race")),
        ("x: i32 = gpu_shuffle_xor t, two; store aligned, own, x".into(), None),
        ("x: i32 = gpu_barrier_count t; store aligned, own, x".into(), None),
        ("x: i32 = gpu_atomic_add_i32 p, t".into(), None),
        ("x: i32 = gpu_atomic_exchange_i32 p, t".into(), Some("leave its results open")),
        ("x: i32 = gpu_atomic_add_i32 p, t; trapz user1, x".into(), Some("which thread came first")),
        ("store aligned, p, t".into(), Some("two threads race")),
        ("x: i32 = gpu_ldg own; store aligned, own, t".into(), Some("promises only to read")),
        ("past: i64 = iadd own, wide; store aligned, past, t".into(), Some("out of bounds")),
        ("top: i32 = iconst 0x7fffffff; x: i32 = iadd_with nsw, top, t; store aligned, own, x".into(), Some("stores poison")),
        ("top: i32 = iconst 0x7fffffff; x: i32 = iadd_with nsw, top, t; y: i32 = select t, t, x; store aligned, own, y".into(), None),
        ("x: i32 = undef; y: i32 = ishl x, six; z: i32 = bor y, two; store aligned, own, z".into(), None),
        ("x: i32 = undef; trapz user1, x".into(), Some("leave open")),
        ("high: i64 = ushr own, six; higher: i64 = ushr high, six; x: i32 = ireduce higher; y: i32 = iadd x, x; trapz user1, t".into(), None),
        ("x: f32 = fcvt_from_sint t; y: f32 = gpu_c_sin x; store aligned, own, y".into(), None),
        ("x: f32 = f32const 0; y: f32 = fdiv x, x; store aligned, own, y".into(), None),
        ("assume t".into(), Some("requires does not hold")),
    ];
    let surprise = |(body, reason): &(String, Option<&str>)| {
        let trials = fuzz(&Compiler::new(), &kernel(body), 1).remove(0);
        let is_as_expected = match reason {
            Some(reason) => trials.skipped.as_ref().is_some_and(|skipped| skipped.contains(reason)),
            None => trials.agreed == 1,
        };
        (!is_as_expected).then(|| format!("{body}: {trials:?}\n"))
    };
    assert_eq!(cases.par_iter().filter_map(surprise).collect::<String>(), "");
}

#[test]
fn the_bits_of_an_address_are_no_mismatch() {
    let body = "far: i32 = iconst 26; high: i64 = ushr own, far; x: i32 = ireduce high; y: i32 = imul x, x; store aligned, own, y";
    assert!(fuzz(&Compiler::new(), &kernel(body), 1)[0].mismatch.is_none());
}

#[test]
fn every_case_does_what_it_means() {
    let sources: Vec<_> = sources_in("tests/cases")
        .into_iter()
        .filter(|it| it.text().contains("; run:") || it.text().contains("; launch:"))
        .collect();
    let trials: Vec<_> = sources
        .iter()
        .flat_map(|source| fuzz(&Compiler::new(), source, 8).into_iter().map(move |it| (source.name(), it)))
        .collect();
    let mismatches =
        trials.iter().filter_map(|(file, it)| Some(format!("{file}: %{} {}", it.function, it.mismatch.as_ref()?)));
    assert_eq!(mismatches.collect::<Vec<_>>().join("\n"), "");
    let compared = trials.iter().filter(|(_, it)| it.agreed > 0).count();
    assert!(10 * compared > 8 * trials.len(), "only {compared} of {} functions are compared", trials.len());
}

#[test]
fn global_data_is_compared_and_the_address_of_a_function_is_not() {
    let program = "target triple = \"nvptx64-nvidia-cuda\"
@result = addrspace(1) global i32 0
@callback = addrspace(1) global ptr null
define void @nothing() {
  ret void
}
define ptx_kernel void @k(i32 %a) {
  %half = ashr i32 %a, 1
  store i32 %half, ptr addrspace(1) @result
  store ptr @nothing, ptr addrspace(1) @callback
  ret void
}
; launch: grid=1 block=1 -6 ==
";
    let idle = "(rule idle (simplify (rotl $I32 x (iconst_u _ 32))) x)";
    let folder = folder(&[("k.ll", program), ("wrong.isle", WRONG), ("idle.isle", idle)]);
    assert!(
        succeeds(&folder, "fuzz k.ll --rules idle.isle").starts_with("never applied: idle (idle.isle:1)\n1 functions")
    );
    let ran = isleta(&folder, "fuzz k.ll --rules wrong.isle");
    assert!(ran.out.contains("`%result`: expected 0x") && ran.out.contains("wrong forget_sign"), "{}", ran.out);
    assert_eq!(isleta(&folder, "test fuzz-findings --rules wrong.isle").status, 1);
    succeeds(&folder, "test fuzz-findings");
}

#[test]
fn the_rule_that_a_mismatch_needs_is_named_beside_one_that_is_only_wrong_elsewhere() {
    let rules = "(rule bystander (simplify (umin $I32 x (iconst_u _ 1001))) (subsume x))
        (rule guilty (simplify (icmp $I8 (IntCC.Equal) (imul $I32 x x) (iconst_u _ 0x2f45a9c1))) (subsume (iconst_u $I8 0)))";
    let program = "function %f(i32) -> i32, i8 {\nblock0(v0: i32):\nv1 = urem_imm v0, 1000\nv2 = iconst.i32 1001
        v3 = umin v1, v2\nv4 = imul v0, v0\nv5 = icmp_imm eq v4, 0x2f45a9c1\nreturn v3, v5\n}\n; run: %f(1638183649) == [649, 1]";
    let mismatch = fuzz(&compiler_with(rules), &Source::new("f.clif", program), 1).remove(0).mismatch.unwrap();
    assert_eq!(Vec::from_iter(mismatch.culprits.iter().map(|(rule, _)| &*rule.name)), ["guilty", "bystander"]);
}
