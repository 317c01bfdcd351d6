//! Signatures, classes and arguments that cannot work get an error.

use isleta::{Arg, Compiler, Device, ErrorKind, Launch, LaunchError, RunError};

use crate::shell::{fails, folder, json, succeeds};
use crate::support::{clif, compiler_without, load};

const TYPES: &str = "isleta-ir 1\ntype agg0 = {i8, i32}\ntype agg1 = [600 x i64]\ntype agg2 = {i8} align=256\n";

/// The text starts at line 5.
#[track_caller]
fn assert_refused(compiler: &Compiler, text: &str, line: u32, message: &str) -> ErrorKind {
    let error = compiler.compile(&clif(&format!("{TYPES}{text}"))).expect_err(text);
    let place = error.diagnostics()[0].location.as_ref().map(|place| place.line);
    assert!(place == Some(line) && error.to_string().contains(message), "{text}\n{error}");
    error.kind()
}

fn caller(callee: &str, body: &str) -> String {
    format!("{callee}\nvisible %g(i32) {{\nentry(x: i32):\n{body}\n}}")
}

#[test]
fn bad_signatures() {
    let cases = [
        ("kernel %k(agg1) {\nentry(x: agg1):\nreturn\n}", 5, "the parameters take 4800 bytes"),
        ("kernel %k(agg2) {\nentry(x: agg2):\nreturn\n}", 5, "aligned to 256, and the limit is 128"),
        ("kernel %k(...) {\nentry(x: ptr.generic):\nreturn\n}", 5, "last parameter of a device function"),
        ("external %f(..., i32)", 5, "last parameter of a device function"),
        ("external %f() -> ...", 5, "last parameter of a device function"),
        ("external %f(...)\nafter simplify", 5, "before the `classify` stage"),
        ("external %f(i8 part=0 size=1)", 5, "after the `classify` stage"),
        ("external %f(i32 part=0 offset=2 size=8 align=4)\nafter classify", 5, "not aligned, in order and within"),
        ("external %f(i32 part=0 offset=8 size=8 align=4)\nafter classify", 5, "not aligned, in order and within"),
        ("external %f() -> i8 part=0 size=1, i8\nafter classify", 5, "parts of one array"),
        ("external %f(agg0)\nafter classify", 5, "has not placed"),
        ("type agg3 = {i8} align=3", 5, "a power of two"),
        (&caller("external %f(i32, ...)", "call %f\nreturn"), 8, "takes [i32], but gets []"),
        (&caller("external %f(...)", "p: pred = nonzero x\ncall %f, p\nreturn"), 9, "`...` cannot take pred"),
        (&caller("external %f(...)", "return_call %f, x\nunreachable"), 8, "cannot be tail-called"),
    ];
    for (text, line, message) in cases {
        assert_refused(&Compiler::new(), text, line, message);
    }
}

#[test]
fn bad_struct_arguments() {
    for param in ["i32 sarg(8)", "i64 sarg(8200)"] {
        let text = format!("function %f({param}) {{\nblock0(v0: {}):\nreturn\n}}", &param[..3]);
        let error = Compiler::new().compile(&clif(&text)).unwrap_err().to_string();
        assert!(error.contains("the i64 address of at most 1024 words") && error.contains("input.clif:1"), "{error}");
    }
}

#[test]
fn a_gap_in_the_convention_is_named() {
    let compiler = compiler_without(["buffer_directly"]);
    let definition = "visible %f(...) {\nentry(list: ptr.generic):\nx: i64 = va_arg list\nreturn\n}";
    assert_refused(&compiler, definition, 7, "no class for i64 as a variable argument");
    assert_refused(
        &compiler,
        &caller("external %f(...)", "call %f, x\nreturn"),
        8,
        "add a rule to `classify_variadic`",
    );
    assert_refused(&compiler_without(["pass_directly"]), "external %f(f32)", 5, "no class for f32 as an argument");
}

#[test]
fn a_class_must_suit_its_value() {
    let cases = [
        ("(Class.Expand)", "external %f() -> agg0", "`Expand` is not for a result"),
        ("(Class.Expand)", "external %f(i32)", "needs an aggregate"),
        ("(Class.Ignore)", "external %f(agg0)", "would lose its bytes"),
        ("(Class.Coerce $I32 2 1 true)", "external %f(agg0)", "must hold all its bytes"),
        ("(Class.Coerce $PRED 64 0 true)", "external %f(agg0)", "1 to 1,024 numbers"),
        ("(Class.Extend $I16 (Ext.signed))", "external %f(i32)", "to a wider one"),
        ("(Class.Extend $F64 (Ext.signed))", "external %f(f32)", "bits of a NaN"),
        ("(Class.Indirect $PTR.LOCAL 2 true)", "external %f(agg0)", "from that of the type"),
        ("(Class.Indirect $PTR.SHARED 4 true)", "external %f(agg0)", "generic or local pointer"),
        ("(Class.Indirect $PTR.LOCAL 4 true)", "kernel %k(agg0) {\nentry(x: agg0):\nreturn\n}", "generic or global"),
    ];
    let rule = |(index, case): (usize, &(&str, _, _))| {
        format!(
            "(rule r{index} {index} (classify _ _ ty _) (if-let true (u64_lt (size_of ty) {})) {})",
            99 - index,
            case.0
        )
    };
    let mut rules = load(&cases.iter().enumerate().map(rule).collect::<String>()).unwrap();
    for (index, (_, text, message)) in cases.iter().enumerate().rev() {
        assert_eq!(assert_refused(&Compiler::with_rules(rules.clone()), text, 5, message), ErrorKind::Rules);
        rules.disable(&format!("r{index}")).unwrap();
    }
}

#[test]
fn a_call_that_disagrees_shows_both_places() {
    let callee = "function %f(i32) {\nblock0(v0: i32):\nreturn\n}\n";
    for (declaration, call) in [("%f(i64)", "call fn0(v0)"), ("%f(i64) -> i8", "v1 = call fn0(v0)")] {
        let text = format!("{callee}function %g(i64) {{\nfn0 = {declaration}\nblock0(v0: i64):\n{call}\nreturn\n}}");
        let error = Compiler::new().compile(&clif(&text)).unwrap_err().to_string();
        let parts = [&format!("8 | {call}"), "1 | function %f(i32)", "it is declared here"];
        assert!(parts.iter().all(|part| error.contains(part)), "{error}");
        assert_eq!(json(folder(&[("a.clif", &text)]), "compile a.clif")["diagnostics"][0]["related"]["line"], 1);
    }
}

const KERNEL: &str = "kernel %k(i8, agg0, ptr) {
    entry(byte: i8, pair: agg0, out: i64):
        x: i32 = extract 1, pair
        store aligned, out, x
        return
    }";

#[test]
fn the_library_packs_arguments_by_the_layout() {
    let ptx = Compiler::new().compile(&clif(&format!("{TYPES}{KERNEL}"))).unwrap();
    let layout: Vec<_> = ptx.kernel("k").unwrap().params.iter().map(|it| (it.offset, it.size, it.align)).collect();
    assert_eq!(layout, [(0, 1, 1), (4, 8, 4), (16, 8, 8)]);
    let (mut loaded, mut out) = (ptx.load(&Device::simulator()).unwrap(), vec![0i32]);
    let mut launch = |byte: Arg<'static>, pair: Arg<'static>| {
        loaded.launch("k", &Launch::SINGLE_THREAD, [byte, pair, (&mut out).into()]).map_err(|error| match error {
            RunError::Launch(error) => error,
            error => panic!("{error}"),
        })
    };
    let (pair, buffer) = (|| Arg::by_value([1, 0, 0, 0, 7, 1, 0, 0]), &[0u8; 8][..]);
    assert!(matches!(launch(Arg::by_value([1]), pair()), Err(LaunchError::NotAStruct { index: 0 })));
    assert!(matches!(launch(1i8.into(), Arg::by_value([0; 5])), Err(LaunchError::ArgumentSize { index: 1, .. })));
    assert!(matches!(launch(1i8.into(), buffer.into()), Err(LaunchError::NotAPointer { index: 1 })));
    launch(1i8.into(), pair()).unwrap();
    assert_eq!(out, [263]);
}

#[test]
fn the_command_reports_the_layout_and_packs_by_it() {
    let folder = folder(&[("k.ir", &format!("{TYPES}{KERNEL}"))]);
    assert!(succeeds(&folder, "compile k.ir --emit layout").contains("\n    offset=4 size=8 align=4 struct\n"));
    assert_eq!(json(&folder, "compile k.ir --emit layout")["kernels"][0]["parameters"][2]["offset"], 16);
    let run = |arguments| format!("run k.ir --grid 1 --block 1 {arguments} i32[1]");
    assert_eq!(succeeds(&folder, &run("1 {i8:1,i32:263}")), "arg2 = i32[1]: 263\n");
    succeeds(&folder, &run("--out saved 1 {i8:1,i32:263}"));
    fails(&folder, &run("1 {i8:1,i64:263}"), 1, "the fields take 16 bytes, and the parameter has 8");
    fails(&folder, &run("1 {1,2}"), 1, "`1` is not a field");
    fails(&folder, &run("{i8:1} {i8:1,i32:263}"), 1, "not a struct");
}
