//! The `isleta` command: its output, its exit status and the files that it leaves.

use std::fs;

use serde_json::{Value, json};

use crate::shell::{fails, folder, isleta, json, succeeds};

#[test]
fn the_readme_command_prints_what_the_readme_shows() {
    let readme = fs::read_to_string("README.md").unwrap();
    let command = readme.lines().find_map(|line| line.strip_prefix("$ cargo run -q -- ")).unwrap();
    let shown: Vec<_> = readme.lines().filter(|line| line.starts_with("arg")).collect();
    assert_eq!(succeeds(".", &command.replace('\'', "")).lines().collect::<Vec<_>>(), shown);
}

#[test]
fn clif_ir_and_ptx_run_alike() {
    let folder = folder(&[]);
    succeeds(&folder, "compile saxpy.clif -o saxpy.ptx --arch sm_75");
    succeeds(&folder, "compile saxpy.clif -o saxpy.ir --emit ir --after legalize");
    assert!(fs::read_to_string(folder.path().join("saxpy.ptx")).unwrap().contains(".target sm_75"));
    for file in ["saxpy.clif", "saxpy.ir", "saxpy.ptx"] {
        let out = succeeds(&folder, &format!("run {file} --grid 2 --block 2 3 -0.5 f32[2,4,6] f32[4]:1"));
        assert_eq!(out, "arg2 = f32[3]: 2.0, 4.0, 6.0\narg3 = f32[4]: 0.0, -1.0, -2.0, 1.0\n");
    }
}

#[test]
fn npy_files_go_in_and_out_and_inputs_stay() {
    let folder = folder(&[]);
    succeeds(&folder, "run saxpy.clif --grid 1 --block 2 --out first 2 10 f32[1,2] f32[2]");
    let before = fs::read(folder.path().join("first/out3.npy")).unwrap();
    let again = "run saxpy.clif --grid 1 --block 2 first/out0.npy first/out1.npy first/out2.npy first/out3.npy";
    assert_eq!(
        json(&folder, again)["buffers"][1],
        json!({ "argument": 3, "type": "f32", "shape": [2], "values": [20.0, 40.0] })
    );
    fails(&folder, &format!("{again} --out first"), 1, "also an input");
    assert_eq!(fs::read(folder.path().join("first/out3.npy")).unwrap(), before);

    // The same array, saved big-endian, and then cut short.
    let (header, data) = before.split_at(before.len() - 8);
    let header: Vec<_> = header.iter().map(|&byte| if byte == b'<' { b'>' } else { byte }).collect();
    let data: Vec<_> = data.chunks(4).flat_map(|number| number.iter().rev()).copied().collect();
    fs::write(folder.path().join("first/out3.npy"), [&header[..], &data].concat()).unwrap();
    assert_eq!(json(&folder, again)["buffers"][1]["values"], json!([20.0, 40.0]));
    fs::write(folder.path().join("first/out3.npy"), [&header[..], &data[1..]].concat()).unwrap();
    fails(&folder, again, 1, "7 bytes of data");
    let huge = b"{'descr': '<f4', 'fortran_order': False, 'shape': (4294967296, 4294967296, 2)}\n";
    fs::write(folder.path().join("first/out3.npy"), [&header[..8], &[huge.len() as u8, 0], huge].concat()).unwrap();
    fails(&folder, again, 1, "do not make the shape");
}

#[test]
fn a_bad_launch_is_explained() {
    let divide = "; gpu: kernel %k(i32)\nfunction %k(i32) {\nblock0(v0: i32):\n    v1 = udiv v0, v0\n    return\n}";
    let folder =
        folder(&[("divide.clif", divide), ("bad.ptx", ".version 7.8\n.target sm_90\n.address_size 64\nnonsense")]);
    let cases = [
        ("saxpy.clif 1 2", "takes 4 arguments, not 2"),
        ("saxpy.clif 1.5 2 f32[4] f32[4]", "`1.5` is not a number of type i32"),
        ("saxpy.clif 4294967296 2 f32[4] f32[4]", "not a number of type i32"),
        ("saxpy.clif f32:4 2 f32[4] f32[4]", "the parameter is an integer"),
        ("saxpy.clif 4 i32:2 f32[4] f32[4]", "the parameter is a float"),
        ("saxpy.clif 4 2 f32[4]:1,2 f32[4]", "2 values for 4 elements"),
        ("saxpy.clif 4 2 f32[4] f32[3]", "thread (3, 0, 0)"),
        ("saxpy.clif --kernel other", "`other`"),
        ("divide.clif 0", "--> divide.clif:4:5"),
        ("bad.ptx", "--> bad.ptx:4"),
    ];
    for (arguments, message) in cases {
        fails(&folder, &format!("run --grid 1 --block 4 --out results {arguments}"), 1, message);
    }
    assert!(!folder.path().join("results").exists());
}

#[test]
fn the_gpu_gives_the_simulators_results_or_says_that_there_is_no_driver() {
    let (folder, line) = (folder(&[]), "run saxpy.clif --grid 1 --block 2 2 10 f32[1,2] f32[2]");
    if isleta_ptx::cuda::is_driver_present() {
        assert_eq!(succeeds(&folder, &format!("{line} --gpu")), succeeds(&folder, line));
    } else {
        fails(&folder, &format!("{line} --gpu"), 1, "driver");
    }
}

#[test]
fn a_failed_compilation_leaves_no_file_and_keeps_an_old_one() {
    let folder = folder(&[("bad.clif", "function %f() {\nblock0:\n    jump block7\n}"), ("old.ptx", "old")]);
    fails(&folder, "compile bad.clif -o new.ptx", 1, "--> bad.clif:3");
    fails(&folder, "compile saxpy.clif --disable lower_fused_multiply_add -o old.ptx", 1, "no rule lowers `fma`");
    fails(&folder, "compile saxpy.clif -o saxpy.clif", 1, "also an input");
    fails(&folder, "compile saxpy.clif -o missing/new.ptx", 1, "cannot write");
    fails(&folder, "compile absent.clif", 1, "cannot read absent.clif");
    fails(&folder, "compile saxpy.clif --disable fuse_multiply_ad", 1, "did you mean `fuse_multiply_add`?");
    fails(&folder, "compile saxpy.clif --after parse", 2, "the stages are import");
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 3);
    assert_eq!(fs::read_to_string(folder.path().join("old.ptx")).unwrap(), "old");
}

#[test]
fn bad_usage_exits_with_2() {
    fails(".", "compile", 2, "<FILE>");
    fails(".", "compile a.clif --arch sm_50", 2, "sm_75");
    fails(".", "compile a.clif --emit ptx --after lower", 2, "--emit ir");
    fails(".", "run a.clif --grid 1,2,3,4 --block 1", 2, "three numbers");
}

#[test]
fn test_counts_each_line_and_gives_reasons() {
    let text = "function %f(i8) -> i8 {\nblock0(v0: i8):\n    v1 = udiv v0, v0\n    return v1\n}
; run: %f(3) == 1
; run: %f(3) == 2
; run: %f(3) != 1
; run: %f(0) traps int_divz
; run: %f(0) traps int_ovf
; run: %f(1, 2) == 1
; require: widen_division
; forbid: widen_division
; forbid: no_such_rule
function %g(i8) -> i8 {\nblock0(v0: i8): v1 = fcvt_from_sint.f128 v0\n    v2 = fcvt_to_sint_sat.i8 v1 return v2\n}
; run: %g(1) == 1
; Run: %g(1) == 1
; run %g(1) == 1
; run: %g(1) == 1 2";
    let folder = folder(&[("claims.clif", text), ("broken.clif", "function")]);
    let ran = isleta(&folder, "test .");
    assert_eq!((ran.status, ran.out.lines().last()), (1, Some("3 passed, 10 failed, 1 skipped")), "{}", ran.out);
    assert!(
        ran.out.contains("claims.clif:7: expected 2, got 1") && ran.out.contains("claims.clif:19: no rule lowers"),
        "{}",
        ran.out
    );
    assert!(ran.err.contains("broken.clif:1"));
    assert_eq!(json(&folder, "test claims.clif")["checks"][1]["status"], "failed");
}

#[test]
fn check_reports_errors_and_warnings() {
    let folder = folder(&[
        ("bad.isle", "\n(rule a (simplify (iad t x y)) x)"),
        ("odd.isle", "(rule a (simplify (uextend $I8 x)) x)"),
    ]);
    fails(&folder, "check bad.isle", 1, "--> bad.isle:2:20");
    fails(&folder, "compile saxpy.clif --rules bad.isle", 1, "did you mean `iadd`?");
    let diagnostic = &json(&folder, "check bad.isle")["diagnostics"][0];
    assert_eq!((&diagnostic["line"], &diagnostic["span"]), (&json!(2), &json!("iad")));
    let ran = isleta(&folder, "check odd.isle");
    assert!(ran.status == 0 && ran.err.starts_with("warning:") && ran.out.starts_with("ok"));
}

#[test]
fn verify_gives_one_line_a_rule() {
    let rules = "(rule right (simplify (bor $I8 x (bnot _ x))) (subsume (iconst_s $I8 -1)))
(rule wrong (simplify (iabs $I8 x)) x)";
    let folder = folder(&[("my.isle", rules)]);
    let ran = isleta(&folder, "verify my.isle --no-cache");
    let expected = "proved right\nwrong wrong (my.isle:2): with x = -127: i8, the original gives 127: i8 and the result -127: i8; the values differ\n";
    assert_eq!((ran.status, ran.out.as_str()), (1, expected));
    let first = isleta(&folder, "verify my.isle --no-cache --shard 1/2");
    assert_eq!((first.status, first.out.as_str()), (0, "proved right\n"));
    assert_eq!(
        json(&folder, "verify my.isle --no-cache --shard 2/2")["rules"][0]["counterexample"]["inputs"]["x"],
        "-127: i8"
    );
    fails(&folder, "verify --shard 3/2", 2, "I/N");
}

#[test]
fn conform_gives_each_operation_of_a_file_a_verdict() {
    let right = r#"(op my.not () (pred) pred (prints "not.pred {d}, {a};") (means (not a)))
                   (op my.wait () (mem) mem (prints "bar.sync 0;") (does barrier))"#;
    let wrong = r#"(op my.same () (pred) pred (prints "not.pred {d}, {a};") (means a))"#;
    let folder = folder(&[("right.isle", right), ("wrong.isle", wrong)]);
    let lines = "agrees my.not: 2 inputs\nunchecked my.wait: what it does, `barrier`, shows only to others";
    assert!(succeeds(&folder, "conform right.isle --rules wrong.isle --export out").starts_with(lines));

    let read = |name: &str| fs::read(folder.path().join("out").join(name)).unwrap();
    let trials: Value = serde_json::from_slice(&read("trials.json")).unwrap();
    let [trial] = &trials["trials"].as_array().unwrap()[..] else { panic!("{trials}") };
    assert!(String::from_utf8(read(trial["ptx"].as_str().unwrap())).unwrap().contains("not.pred"));
    let fields: Vec<_> = read(trial["data"].as_str().unwrap()).into_iter().step_by(8).collect();
    assert_eq!(fields[4..], [0, 1, 1, 0, 0xff, 1, 0xff, 1], "the expected buffer, then the bits that count");

    let ran = isleta(&folder, "conform wrong.isle");
    let line = "differs my.same: at (pred) -> pred, a = 0x0: it gives 0x1, but declares 0x0\n";
    assert_eq!((ran.status, ran.out.as_str()), (1, line));
    let report = json(&folder, "conform wrong.isle");
    assert_eq!((&report["ok"], &report["operations"][0]["verdict"]), (&json!(false), &json!("differs")));
}

#[test]
fn verify_saves_counterexamples_as_tests() {
    let rules = "(rule a/b (simplify (iabs $I8 x)) x)
(rule A_b (simplify (udiv $I32 _ x x)) (iconst_u $I32 1))
(rule wide (simplify (ineg $I128 x)) x)";
    let folder = folder(&[("my.isle", rules)]);
    let ran = isleta(&folder, "verify my.isle --no-cache --save found");
    assert_eq!(ran.status, 1);
    assert_eq!(ran.err.trim(), "warning: no test is saved for `wide`: it needs the type i128, which no register holds");
    let saved = |name| fs::read_to_string(folder.path().join("found").join(name)).unwrap();
    assert!(saved("a_b.ir").ends_with("; run: %f(-127) == 127\n"));
    assert!(saved("A_b-2.ir").ends_with("; run: %f(0) traps int_divz\n"));
    assert_eq!(succeeds(&folder, "test found"), "2 passed, 0 failed, 0 skipped\n");
    assert!(isleta(&folder, "test found --rules my.isle").out.ends_with("0 passed, 2 failed, 0 skipped\n"));
    let blocked = isleta(&folder, "verify my.isle --no-cache --save my.isle");
    assert!(blocked.status == 1 && blocked.err.contains("cannot create my.isle"), "{}", blocked.err);
}

#[test]
fn test_keeps_the_launch_behind_each_claim_that_holds() {
    let text = "function %f(f32) -> f32 {\nblock0(v0: f32):\nv1 = sqrt v0\nreturn v1\n}
; run: %f(-0x1.0) == +NaN
; run: %f(0x1.0) == 0.0";
    let folder = folder(&[("a.clif", text)]);
    assert_eq!(isleta(&folder, "test a.clif --keep-ptx kept").status, 1);
    let kept = fs::read_to_string(folder.path().join("kept/launches.json")).unwrap();
    let launch = json!({
        "claim": "a.clif:6", "ptx": "0-a-0.ptx", "kernel": "isleta_test_harness", "grid": [1, 1, 1], "block": [1, 1, 1],
        "shared": 0, "arguments": [{ "buffer": "00".repeat(16) }, { "scalar": "000080bf" }], "traps": false,
        "expected": [{ "argument": 0, "offset": 0, "bytes": "0000c07f", "any_nan": true }], "equal": true,
    });
    assert_eq!(serde_json::from_str::<serde_json::Value>(&kept).unwrap(), json!({ "launches": [launch] }));
    assert!(folder.path().join("kept/0-a-0.ptx").is_file());
}

const SAXPY: &str = "--grid 1 --block 1 1";

#[test]
fn any_negative_number_is_an_argument() {
    for (factor, product) in [("-1e-3", "-0.001"), ("-.5", "-0.5"), ("-inf", "-inf")] {
        let out = succeeds(folder(&[]), &format!("run saxpy.clif {SAXPY} {factor} f32[1,] f32[1] --unchecked"));
        assert!(out.ends_with(&format!("f32[1]: {product}\n")), "{out}");
    }
}

#[test]
fn what_has_no_effect_gets_a_warning() {
    let folder = folder(&[("terms.isle", "(sort S) (term z () S) (phase p)"), ("none.isle", "")]);
    succeeds(&folder, "compile saxpy.clif -o saxpy.ptx");
    for (line, warning) in [
        (&*format!("run saxpy.ptx {SAXPY} 1 f32[1] f32[1] --enable fma"), "`--enable` has no effect on PTX"),
        ("profile (z) --rules terms.isle --arch sm_80", "`--arch` has no effect on terms"),
        ("test saxpy.clif", "these files make no claim"),
        ("verify none.isle", "no rule of a phase"),
    ] {
        let ran = isleta(&folder, line);
        assert!(ran.status == 0 && ran.err.starts_with("warning") && ran.err.contains(warning), "{line}: {}", ran.err);
    }
    fails(&folder, "compile saxpy.clif --emit layout --line-info", 2, "goes with --emit ptx");
    assert_eq!(
        json(&folder, "compile saxpy.clif --after nope")["diagnostics"][0]["message"],
        "there is no stage `nope`"
    );
}

#[test]
fn a_rule_file_counts_once_by_any_of_its_names() {
    let folder = folder(&[]);
    fs::create_dir(folder.path().join("mine")).unwrap();
    fs::copy("examples/custom.isle", folder.path().join("mine/a.isle")).unwrap();
    for line in ["verify mine", "verify mine/a.isle --rules ./mine/../mine/a.isle", "verify --rules mine"] {
        assert_eq!(isleta(&folder, line).out.split_whitespace().nth(1), Some("add_by_parts"), "{line}");
    }
}

#[test]
fn the_header_of_an_npy_file_cannot_stall_its_reader() {
    let nested = format!("{{'descr': {}{}}}", "[".repeat(40), "]".repeat(40));
    let folder = folder(&[]);
    for (bytes, reason) in [
        ([b"\x93NUMPY\x01\x00", &[nested.len() as u8, 0][..], nested.as_bytes()].concat(), "records"),
        (b"\x93NUMPY\x02\x00\xff\xff\xff\xff{".to_vec(), "ends within its header"),
    ] {
        fs::write(folder.path().join("a.npy"), bytes).unwrap();
        fails(&folder, &format!("run saxpy.clif {SAXPY} 1 a.npy f32[1]"), 1, reason);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn an_output_replaces_neither_a_link_nor_standard_input() {
    let folder = folder(&[]);
    let path = |name| folder.path().join(name);
    std::os::unix::fs::symlink("later.ptx", path("link")).unwrap();
    succeeds(&folder, "compile saxpy.clif -o link");
    assert!(path("link").is_symlink() && path("later.ptx").is_file());
    let input = fs::File::open(path("saxpy.clif")).unwrap();
    let ran = crate::shell::finish(crate::shell::command(&folder, "compile - -o saxpy.clif").stdin(input));
    assert!(ran.status == 1 && ran.err.contains("it is also an input"), "{}", ran.err);
}

#[test]
fn empty_brackets_are_an_empty_buffer() {
    assert_eq!(
        succeeds(folder(&[]), "run saxpy.clif --grid 1 --block 1 0 1 f32[] f32[]"),
        "arg2 = f32[0]: \narg3 = f32[0]: \n"
    );
}

#[test]
fn a_search_skips_hidden_files_and_ignores_the_case_of_extensions() {
    let test = "function %f() -> i8 {\nblock0:\nv0 = iconst.i8 1\nreturn v0\n}\n; run";
    assert_eq!(
        succeeds(folder(&[("A.CLIF", test), ("._A.clif", "junk")]), "test ."),
        "1 passed, 0 failed, 0 skipped\n"
    );
}
