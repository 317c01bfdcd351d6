//! LLVM IR: linking, source lines, users' intrinsics, and what is refused. `tests/cases/llvm` has what programs compute.

use isleta::{Compiler, Device, ErrorKind, Launch, Source};

use crate::shell::{fails, folder, succeeds};
use crate::support::{assert_passes, compiler_with, sources_in};

fn llvm(text: &str) -> Source {
    Source::new("input.ll", text)
}

const CALLER: &str = "@step = external global i32
declare i32 @scaled(i32)
define internal i32 @helper() {
  ret i32 1
}
define ptx_kernel void @k(ptr %cell) {
  %x = load i32, ptr %cell
  %y = call i32 @scaled(i32 %x)
  %one = call i32 @helper()
  %z = add i32 %y, %one
  store i32 %z, ptr %cell
  ret void
}";
const CALLEE: &str = "@step = global i32 10
define internal i32 @helper() {
  %step = load i32, ptr @step
  ret i32 %step
}
define i32 @scaled(i32 %x) {
  %step = call i32 @helper()
  %r = mul i32 %x, %step
  ret i32 %r
}";

#[test]
fn files_link_and_keep_their_private_names() {
    let broken = CALLEE.replace("mul i32", "mul i64");
    let folder = folder(&[("a.ll", CALLER), ("b.ll", CALLEE), ("broken.ll", &broken)]);
    assert_eq!(succeeds(&folder, "run a.ll --link b.ll --grid 1 --block 1 i32[4,]"), "arg0 = i32[1]: 41\n");
    fails(&folder, "compile a.ll", 1, "nothing defines `%scaled`");
    fails(&folder, "compile a.ll --link broken.ll", 1, "broken.ll:8:3");
    fails(&folder, "compile a.ll --link b.ll --link broken.ll", 1, "is defined twice");
    fails(&folder, "compile a.ll --link saxpy.clif", 1, "only LLVM IR is linked");
    fails(&folder, "compile a.ll --link b.ll -o b.ll", 1, "it is also an input");
}

#[test]
fn relocatable_code_keeps_and_calls_public_functions() {
    let (whole, compiler) = (llvm(CALLER).link(&llvm(CALLEE)), Compiler::new().relocatable());
    let text = |compiler: &Compiler, source: &Source| compiler.compile(source).unwrap().text().to_owned();
    assert!(text(&compiler, &llvm(CALLER)).contains(".extern .func"));
    assert!(text(&compiler, &whole).contains(".visible .func") && !text(&Compiler::new(), &whole).contains(".func"));
}

const WITH_LINES: &str = r#"define ptx_kernel void @k(ptr %cells, i32 %i) !dbg !1 {
  %is_negative = icmp slt i32 %i, 0, !dbg !2
  br i1 %is_negative, label %stop, label %write, !dbg !2
stop:
  call void @llvm.trap(), !dbg !2
  unreachable
write:
  %at = getelementptr i32, ptr %cells, i32 %i, !dbg !3
    #dbg_value(ptr %at, !1, !DIExpression(), !3)
  store i32 7, ptr %at, !dbg !3
  ret void
}
declare void @llvm.trap()
!0 = !DIFile(filename: "k.cu", directory: "")
!1 = distinct !DISubprogram(name: "k", file: !0, line: 10)
!2 = !DILocation(line: 11, column: 3, scope: !1)
!3 = !DILocation(line: 12, column: 5, scope: !1)"#;

#[test]
fn debug_information_names_the_source() {
    let (compiler, source) = (Compiler::new(), llvm(WITH_LINES));
    let mut executable = compiler.compile(&source).unwrap().load(&Device::simulator()).unwrap();
    for (index, start, end) in [(-1, "trap user1 at line 5", ", from k.cu:11"), (1, "out-of-bounds", ", from k.cu:12")]
    {
        let ended = executable.launch("k", &Launch::SINGLE_THREAD, [(&mut vec![0i32]).into(), i32::into(index)]);
        let message = ended.unwrap_err().to_string();
        assert!(message.starts_with(start) && message.ends_with(end), "{message}");
    }
    let instructions = compiler.explain(&source).unwrap().instructions;
    assert_eq!(instructions.iter().find(|it| it.text.starts_with("st.")).unwrap().origin.as_deref(), Some("k.cu:12"));
    let error = compiler.compile(&llvm(&WITH_LINES.replace("i32 7", "i256 7"))).unwrap_err();
    assert_eq!(error.diagnostics()[0].message, "`i256` is past the limit of 128 bits, from k.cu:12");
    let ptx = compiler.with_line_info().compile(&source).unwrap();
    assert!(ptx.text().contains(".file 2 \"k.cu\"") && ptx.text().contains(".loc 2 12 5\n    st."), "{}", ptx.text());
}

#[test]
fn a_rule_file_adds_intrinsics_and_spellings() {
    let manual = std::fs::read_to_string("docs/llvm.md").unwrap();
    let rules = manual.split_once("```lisp\n").unwrap().1.split_once("```").unwrap().0;
    let text = r#"define i32 @mask(i32 %x) {
          %a = call i32 @llvm.nvvm.zext.clamp(i32 %x, i32 2)
          %b = call i32 asm "szext.clamp.u32 $0, $1, 2;", "=r,r"(i32 %x)
          %r = add i32 %a, %b
          ret i32 %r
        }
        ; run: @mask(7) == 6
        define double @root(double %x) {
          %r = call double @my_cube_root(double %x)
          ret double %r
        }
        ; run: @root(0x8.0) == 0x2.0
        declare i32 @llvm.nvvm.zext.clamp(i32, i32)
        declare double @my_cube_root(double)"#;
    let compiler = compiler_with(rules);
    assert_passes(&compiler, &llvm(text));
    assert_eq!(compiler.compile(&llvm(text)).unwrap().text().matches("szext").count(), 1);
}

#[test]
fn ir_text_holds_all_that_is_imported() {
    let compiler = Compiler::new();
    for source in sources_in("tests/cases/llvm") {
        for stage in ["import", "infer"] {
            let text = compiler.ir_after(&source, stage).unwrap();
            let again = compiler.ir_after(&Source::new("again.ir", text), "lower").unwrap();
            assert_eq!(
                again.lines().count(),
                compiler.ir_after(&source, "lower").unwrap().lines().count(),
                "{}",
                source.name()
            );
        }
    }
}

#[test]
fn each_fault_is_named_at_its_line() {
    use ErrorKind::{Invalid, Unsupported};
    let deep = format!("%x = alloca {}i8{}", "[1 x ".repeat(500), "]".repeat(500));
    let cases = [
        ("%x = add i32 %missing, 1", Invalid, "`%missing` is not defined"),
        ("%x = add i64 %n, 1", Invalid, "`%n` does not have the type"),
        ("%n = add i32 1, 1", Invalid, "`%n` is defined twice"),
        ("%x = frobnicate i32 %n", Invalid, "`frobnicate` is not an instruction"),
        ("%x = fadd i32 %n, %n", Invalid, "`fadd` does not take this type"),
        ("%x = zext i32 %n to i8", Invalid, "`zext` does not lead"),
        ("%x = getelementptr { i8 }, ptr %p, i32 0, i32 1", Invalid, "names no field"),
        ("%x = extractvalue { i8 } undef, 1", Invalid, "has no field 1"),
        ("%x = load [100000000000 x i8], ptr %p", Invalid, "past the limit of 16384 parts"),
        ("%x = alloca [3000000000 x i8]", Invalid, "past the limit of 2 GiB"),
        (&deep, Invalid, "past the limit of 100 levels"),
        ("%x = load i32, ptr @nowhere", Invalid, "`@nowhere` is not declared"),
        ("call void @undefined()", Invalid, "nothing defines `%undefined`"),
        ("%x = call i32 asm \"mov.u32 $0, $1;\", \"=r\"()", Invalid, "has no operand `$1`"),
        ("%x = call i32 asm \"mov.u32 $0, $1;\", \"=r,n\"(i32 %n)", Unsupported, "needs an integer constant"),
        ("%x = alloca i8, i32 %n", Unsupported, "size is not a constant"),
        ("%x = load atomic i32, ptr %p seq_cst, align 2", Unsupported, "must be aligned"),
        ("%x = load i32, ptr addrspace(7) null", Unsupported, "`addrspace(7)`"),
        ("%x = call i32 @llvm.ctpopp.i32(i32 %n)", Unsupported, "`llvm.ctpopp.i32` is not supported"),
        ("invoke void @undefined() to label %a unwind label %b", Unsupported, "`invoke` is not supported"),
    ];
    for (line, kind, message) in cases {
        let text = format!(
            "define ptx_kernel void @k(ptr %p, i32 %n) {{\n{line}\nret void\n}}\ndeclare void @undefined()\ndeclare i32 @llvm.ctpopp.i32(i32)"
        );
        let error = Compiler::new().compile(&llvm(&text)).expect_err(line);
        let first = &error.diagnostics()[0];
        assert!(error.kind() == kind && first.message.contains(message), "{line:.80}: {:.300}", error.to_string());
        assert_eq!(first.location.as_ref().unwrap().line, 2, "{line:.80}");
    }
}

#[test]
fn an_unknown_intrinsic_counts_only_if_it_can_run() {
    let text = |condition: &str| {
        llvm(&format!(
            "define void @f(i1 %c) {{\nbr i1 {condition}, label %a, label %b\na:\ncall void @llvm.unheard.of()\nret void
             b:\nret void\n}}\ndeclare void @llvm.unheard.of()"
        ))
    };
    assert!(Compiler::new().compile(&text("false")).is_ok());
    assert_eq!(Compiler::new().relocatable().compile(&text("%c")).unwrap_err().kind(), ErrorKind::Unsupported);
}

#[test]
fn a_slot_in_a_loop_is_refused_only_if_it_is_kept() {
    let text = |statement: &str| {
        format!("define void @f(ptr %p) {{\nbr label %again\nagain:\n%x = alloca i32\n{statement}\nbr label %again\n}}")
    };
    assert!(Compiler::new().compile(&llvm(&text("store i32 1, ptr %x"))).is_ok());
    let error = Compiler::new().compile(&llvm(&text("store ptr %x, ptr %p"))).unwrap_err();
    assert!(error.to_string().contains("an `alloca` that lies in a loop"), "{error}");
}

#[test]
fn what_is_not_text_for_a_gpu_says_what_to_do() {
    let unreached = format!("{CALLEE}\ndefine linkonce_odr void @throws() {{\nresume i32 0\n}}");
    let folder = folder(&[("host.ll", "target triple = \"x86_64-pc-linux-gnu\"\n"), ("unreached.ll", &unreached)]);
    std::fs::write(folder.path().join("k.bc"), b"BC\xc0\xde\x35\x14").unwrap();
    fails(&folder, "compile k.bc", 1, "llvm-dis");
    let constructed = format!("{CALLEE}\n@llvm.global_ctors = appending global [1 x ptr] [ptr @helper]");
    assert!(Compiler::new().compile(&llvm(&constructed)).unwrap_err().to_string().contains("constructors"));
    fails(&folder, "compile host.ll", 1, "--cuda-device-only");
    succeeds(&folder, "compile unreached.ll");
}
