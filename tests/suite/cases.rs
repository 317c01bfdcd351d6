//! The files in `tests/cases`, which mirror the rule files, and in `tests/newer_cases`, which `sm_75` must refuse.

use isleta::{Compiler, ErrorKind, Rules, Source};

use crate::shell::{folder, isleta};
use crate::support::{assert_passes, clif, compiler_with, plain_compiler, sources_in};

/// The file without its claims about rules and its snapshots, which hold for the full rule set only.
fn runs_only(source: &Source) -> Source {
    let hide = |text: String, claim| text.replace(&format!("; {claim}:"), "; not here:");
    Source::new(source.name(), ["require", "forbid", "snapshot"].into_iter().fold(source.text().to_owned(), hide))
}

/// Some short names of comparisons are there for users' rules alone, so a user's rule has to make them.
fn mirror_comparisons() -> Vec<String> {
    let pairs = [("slt", "sgt", 1), ("sle", "sge", 1), ("sge", "sle", 0), ("ult", "ugt", 0), ("ule", "uge", 0)];
    let applied = pairs.into_iter().flat_map(|(test, mirror, expected)| {
        let rule = format!("(rule mirror (simplify ({test} $I8 (bnot _ x) (bnot _ y))) (subsume ({mirror} $I8 x y)))");
        let text = format!(
            "function %f(i8, i8) -> i8 {{\nblock0(v0: i8, v1: i8):\nv2 = bnot v0\nv3 = bnot v1\nv4 = icmp {test} v2, v3\nreturn v4\n}}
            ; run: %f(1, -1) == {expected}"
        );
        assert_passes(&compiler_with(&rule), &clif(&text)).applied_rules
    });
    applied.collect()
}

/// So are the helpers that make lists.
fn make_a_list() -> Vec<String> {
    let rules = "(op gpu_twice () (i32 i32) (* i32 4) (means a b a b))
                 (rule repeat_pair (simplify (gpu_twice x y)) (subsume (list4 x y x y)))";
    let text =
        "function %f(i32, i32) -> i32 {\nfn0 = %gpu_twice(i32, i32) -> i32, i32, i32, i32\nblock0(v0: i32, v1: i32):
                v2, v3, v4, v5 = call fn0(v0, v1)\nv6 = isub v4, v5\nreturn v6\n}\n; run: %f(7, 2) == 5";
    assert_passes(&compiler_with(rules), &clif(text)).applied_rules.into_iter().collect()
}

/// A built-in rule that asks for sign bits meets no extension, since another has come first.
fn count_extended_sign() -> Vec<String> {
    let rules = "(rule spread_sign (simplify (sshr $I32 x (iconst_u _ 7))) (if-let 25 (sign_bits x)) (subsume (sshr $I32 x (iconst_u $I32 31))))";
    let text = "function %f(i8) -> i32 {\nblock0(v0: i8):\nv1 = sextend.i32 v0\nv2 = iconst.i32 7\nv3 = sshr v1, v2\nreturn v3\n}
                ; run: %f(-3) == -1\n; require: spread_sign";
    assert_passes(&compiler_with(rules), &clif(text)).applied_rules.into_iter().collect()
}

#[test]
fn all_cases_hold_and_every_rule_is_applied() {
    let mut applied = std::collections::BTreeSet::new();
    let (full, plain, oldest) = (Compiler::new(), plain_compiler(), Compiler::new().for_arch("sm_75".parse().unwrap()));
    for source in sources_in("tests/cases") {
        applied.extend(assert_passes(&full, &source).applied_rules);
        if ["; run:", "; launch:"].iter().any(|claim| source.text().contains(claim)) {
            applied.extend(assert_passes(&plain, &runs_only(&source)).applied_rules);
        }
        if source.text().contains("; run:") || source.text().contains("; launch:") {
            applied.extend(assert_passes(&oldest, &runs_only(&source)).applied_rules);
        }
    }
    for source in sources_in("tests/newer_cases") {
        applied.extend(assert_passes(&full, &source).applied_rules);
        assert_passes(&plain, &runs_only(&source));
        assert_eq!(oldest.compile(&source).unwrap_err().kind(), ErrorKind::Unsupported);
    }
    applied.extend(mirror_comparisons());
    applied.extend(make_a_list());
    applied.extend(count_extended_sign());
    let rules = Rules::builtin();
    let unapplied: Vec<_> = rules.names().filter(|&name| !applied.contains(name)).collect();
    assert!(unapplied.is_empty(), "no case applies {unapplied:?}");
}

#[test]
fn division_is_exact_with_the_worst_reciprocals() {
    let file = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cases/ptx/division.clif");
    let claims = runs_only(&Source::new("division.clif", std::fs::read_to_string(file).unwrap()));
    for how in ["above", "below", "scattered"] {
        let ran =
            isleta(folder(&[("division.clif", claims.text())]), &format!("test division.clif --approximations {how}"));
        assert_eq!(ran.status, 0, "{}{}", ran.out, ran.err);
    }
}

#[test]
fn every_built_in_rule_has_a_name_of_its_own() {
    let nameless: Vec<_> = Rules::builtin().names().filter(|name| name.contains(':')).map(str::to_owned).collect();
    assert!(nameless.is_empty(), "{nameless:?}");
}
