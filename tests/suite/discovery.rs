//! `discover`

use std::fs;

use crate::shell::{command, fails, finish, folder, isleta, json, succeeds};
use crate::support::has_tool;

/// A function of `x` and `y`, whose lines end with `r`.
fn program(body: &str) -> String {
    format!(
        "isleta-ir 1\nvisible %f(i32, i32) -> i32 {{\nb(x: i32, y: i32):\n{}\nreturn r\n}}\n",
        body.replace("; ", "\n")
    )
}

/// The rules of `simplify` that a command prints, each on one line.
fn rules(folder: &tempfile::TempDir, line: &str) -> Vec<String> {
    let report = json(folder, line);
    let rules = report["rules"]
        .as_array()
        .unwrap_or_else(|| panic!("{report}"))
        .iter()
        .filter(|rule| rule["phase"] == "simplify");
    let form = |text: &str| text.split_once('\n').unwrap().1.split_whitespace().skip(2).collect::<Vec<_>>().join(" ");
    rules.map(|rule| form(rule["text"].as_str().unwrap())).collect()
}

#[test]
fn it_generalizes_constants_types_and_bounds() {
    if !has_tool("z3") {
        return;
    }
    let cases = [
        (
            "absorb_dual_operation",
            "a: i32 = umin x, y; r: i32 = umax a, x",
            "(simplify (umax _ (umin _ _ y) y)) (subsume y))",
        ),
        (
            "merge_constants",
            "c: i32 = iconst 12; k: i32 = iconst 5; a: i32 = bxor x, c; r: i32 = bxor a, k",
            "(simplify (bxor (narrow_or_word ty) (bxor _ x (iconst_u _ a)) (iconst_u _ b))) (subsume (bxor ty x (iconst_u ty (u64_xor a b)))))",
        ),
        (
            "merge_shifts",
            "c: i32 = iconst 3; k: i32 = iconst 4; a: i32 = ushr x, c; r: i32 = ushr a, k",
            "(if-let true (u64_lt (u64_add a b) (ty_bits_u64 ty)))",
        ),
        (
            "multiply_by_shifting",
            "c: i32 = iconst 16; r: i32 = imul x, c",
            "(if-let true (u64_is_power_of_two a)) (subsume (ishl ty x (iconst_u $I32 (u64_ilog2 a))))",
        ),
        (
            "drop_needless_minimum",
            "c: i32 = iconst 27; k: i32 = iconst 40; a: i32 = ushr x, c; r: i32 = umin a, k",
            "(upper_bound x)",
        ),
    ];
    for (rule, body, expected) in cases {
        let folder = folder(&[("f.ir", &program(body))]);
        let found = rules(&folder, &format!("discover f.ir --disable {rule}"));
        assert!(found.len() == 1 && found[0].contains(expected), "{rule}: {found:#?}");
    }
}

#[test]
fn its_rules_are_proved_tested_laid_out_and_the_same_on_every_run() {
    if !has_tool("z3") {
        return;
    }
    let once = "a: i32 = band x, y; b: i32 = bor x, y; c: i32 = iadd a, b";
    let looped = "jump head(c); head(n: i32):; d: i32 = umin n, y; e: i32 = umax n, y; r: i32 = bxor d, e; p: pred = nonzero r; branch p, head(r), done; done:";
    let folder = folder(&[("f.ir", &program(&format!("{once}; {looped}")))]);
    let text = succeeds(&folder, "discover f.ir");
    let savings: Vec<_> = text.lines().filter(|line| line.starts_with(";; It saves")).collect();
    assert_eq!(
        savings[..2],
        [";; It saves 16 at 1 place, such as f.ir:11.", ";; It saves 2 at 1 place, such as f.ir:6."],
        "{text}"
    );
    assert!(text.contains("\n;; ; require: turn_iadd_"), "{text}");
    assert_eq!(finish(command(&folder, "discover f.ir").env("RAYON_NUM_THREADS", "1")).out, text);

    assert_eq!(succeeds(&folder, "discover f.ir -o found.isle --tests found.ir"), "");
    succeeds(&folder, "verify found.isle --require-proof");
    succeeds(&folder, "fmt --check found.isle");
    assert!(succeeds(&folder, "check found.isle").contains(" 0 warnings"));
    assert!(succeeds(&folder, "test found.ir --rules found.isle").ends_with(" 0 failed, 0 skipped\n"));
    assert_eq!(isleta(&folder, "test found.ir").status, 1);
    assert!(succeeds(&folder, "discover f.ir --rules found.isle").starts_with(";; 0 proved rules"));
    assert!(succeeds(&folder, "discover f.ir --budget 1").contains("a larger `--budget`"));
    assert!(isleta(&folder, "discover f.ir -o f.ir").err.contains("it is also an input"));
    assert!(fs::read_to_string(folder.path().join("f.ir")).unwrap().starts_with("isleta-ir 1"));
}

#[test]
fn what_holds_on_nearly_all_inputs_is_no_rule() {
    if !has_tool("z3") {
        return;
    }
    // It is 0 unless the product is that number.
    let body = "k: i32 = iconst 0x9e3779b1; c: i32 = iconst 0x12345678; a: i32 = imul x, k; b: i8 = icmp Equal, a, c; r: i32 = uextend b";
    let folder = folder(&[("f.ir", &program(body))]);
    succeeds(&folder, "discover f.ir -o found.isle");
    let found = fs::read_to_string(folder.path().join("found.isle")).unwrap();
    assert!(!found.contains("(rule fold_") && found.contains("found no rule"), "{found}");
}

#[test]
fn a_written_rule_is_generalized() {
    if !has_tool("z3") {
        return;
    }
    let written =
        "(rule clear (simplify (ishl $I32 (ushr _ x (iconst_u _ 5)) (iconst_u _ 5))) (band $I32 x (iconst_s $I32 -32)))
                   (rule wrong (simplify (isub $I32 x y)) (iadd $I32 x y))
                   (rule late (lower (ineg $I32 x)) (ptx.neg $I32 x))
                   (rule bounded (simplify (umax $I32 x (iconst_u _ c))) (if-let true (u64_gt_eq (lower_bound x) c)) (subsume x))";
    let above = program("bit: i32 = iconst 256; high: i32 = bor x, bit; c: i32 = iconst 200; r: i32 = umax high, c");
    let zero = program("c: i32 = iconst 0; r: i32 = umax x, c");
    let folder = folder(&[("my.isle", written), ("above.ir", &above), ("zero.ir", &zero), ("out.isle", "kept")]);
    let found = rules(&folder, "discover --generalize clear --rules my.isle --disable wrong");
    let pattern = "(simplify (ishl (narrow_or_word ty) (ushr _ x (iconst_u _ a)) (iconst_u _ a)))";
    assert!(found[0].starts_with(pattern) && found[0].contains("(u64_shl (ty_umax ty) (u64_into_u32 a))"), "{found:?}");
    for (rule, message) in [
        ("late", "cannot be generalized"),
        ("missing", "there is no rule"),
        ("wrong", "`wrong` is wrong"),
        ("bounded above.ir zero.ir --disable drop_needless_maximum", "applies to less than `bounded`"),
    ] {
        fails(&folder, &format!("discover --generalize {rule} --rules my.isle -o out.isle"), 1, message);
    }
    assert_eq!(fs::read_to_string(folder.path().join("out.isle")).unwrap(), "kept");
}

#[test]
fn it_works_with_cranelifts_rules() {
    if !has_tool("z3") {
        return;
    }
    let folder = folder(&[("f.ir", &program("d: i32 = umin x, y; e: i32 = umax x, y; r: i32 = bxor d, e"))]);
    let found = rules(&folder, &format!("discover f.ir --cranelift '{}'", crate::cranelift::CRATE.display()));
    assert!(found.len() == 1 && found[0].ends_with("(subsume (bxor ty x y)))"), "{found:?}");
}

#[test]
fn without_a_solver_it_says_so() {
    let folder = folder(&[]);
    let ran = finish(command(&folder, "discover saxpy.clif").env("PATH", ""));
    assert!(ran.status == 1 && ran.out.is_empty() && ran.err.contains("there is no solver"), "{}", ran.err);
}
