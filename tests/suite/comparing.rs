//! `compare`

use crate::shell::{fails, folder, isleta, json, succeeds};
use crate::support::has_tool;

fn kernel(name: &str, operation: &str) -> String {
    format!(
        "function %{name}(i64, i32, i32) {{\nblock0(v0: i64, v1: i32, v2: i32):
        v3 = imul v1, v2\nv4 = udiv v1, v2\nv5 = {operation} v3, v4\nstore aligned v5, v0\nreturn\n}}\n"
    )
}

/// Neither is right, but that is not for `compare` to say.
const RULES: &str = "(rule cheaper (simplify (band $I32 x @ (imul _ _ _) _)) (subsume x))
                     (rule dearer (simplify (bxor $I32 x @ (imul _ _ _) y)) (subsume (umulhi $I32 (smulhi $I32 x y) (clz $I32 y))))";

fn project() -> tempfile::TempDir {
    let kernels = [("gains", "band"), ("stays", "isub"), ("loses", "bxor")];
    let directives = kernels.map(|(name, _)| format!("; gpu: kernel %{name}(ptr, i32, i32)\n"));
    folder(&[
        ("k.clif", &(directives.concat() + &kernels.map(|(name, operation)| kernel(name, operation)).concat())),
        ("my.isle", RULES),
    ])
}

#[test]
fn regressions_come_first_and_each_says_what_fired() {
    let text = succeeds(project(), "compare k.clif --rules my.isle --no-ptxas");
    let lines: Vec<_> = text.lines().filter(|line| !line.contains("compile time") && !line.contains("cost ")).collect();
    let expected = [
        "worse k.clif:20: %loses",
        "    dearer fired 0 -> 1",
        "better k.clif:4: %gains",
        "    cheaper fired 0 -> 1",
        "in all, cheaper fired 0 -> 1",
        "in all, dearer fired 0 -> 1",
        "1 worse, 1 better, 0 changed, 1 unchanged",
    ];
    assert_eq!(lines, expected);
    assert!(succeeds(project(), "compare k.clif --rules my.isle --base my.isle").ends_with(" 3 unchanged\n"));
    assert!(succeeds(project(), "compare k.clif --base my.isle --no-ptxas").starts_with("worse k.clif:4: %gains"));
}

#[test]
fn ptxas_adds_the_figures_of_the_machine() {
    if !has_tool("ptxas") {
        return;
    }
    let kernels = &json(project(), "compare k.clif --rules my.isle")["kernels"];
    let pair = |kernel: usize, figure: &str| [0, 1].map(|side| kernels[kernel][figure][side].as_u64().unwrap());
    let ([old, new], [before, after]) = (pair(2, "machine_instructions"), pair(0, "machine_instructions"));
    assert!((8..old / 2).contains(&new) && old < 60 && before < after, "{kernels}");
    assert!(pair(2, "machine_registers")[1] > 0 && kernels[1].get("machine_instructions").is_none());
}

#[test]
fn a_kernel_that_stops_compiling_is_an_error_and_the_others_are_compared() {
    fails(project(), "compare k.clif", 2, "there is nothing to compare");
    let ran = isleta(project(), "compare k.clif --disable lower_difference --no-ptxas");
    assert!(ran.status == 1 && ran.err.contains("isub") && ran.out.ends_with("unchanged\n"), "{}{}", ran.out, ran.err);
}
