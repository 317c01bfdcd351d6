//! The verifier refutes wrong rules of each kind, and passes their right neighbours.

use std::time::Duration;

use isleta::{Solver, Verdict};

use crate::support::{has_tool, load};

fn verdict(rule: &str, solver: Option<&Solver>) -> Verdict {
    let rules = load(rule).unwrap_or_else(|error| panic!("{error}"));
    rules.phase_rules().into_iter().find(|rule| !rule.is_builtin()).unwrap().verify(solver)
}

fn solver() -> Option<Solver> {
    has_tool("z3").then(|| Solver::find(Duration::from_secs(60)).unwrap())
}

/// A wrong rule, part of what is said about it, and a right rule that is much like it.
const NEIGHBOURS: [(&str, &str, &str); 13] = [
    (
        "(rule r (simplify (sdiv $I32 _ x (iconst_u _ 2))) (sshr $I32 x (iconst_u $I8 1)))",
        "the values differ",
        "(rule r (simplify (udiv $I32 _ x (iconst_u _ 2))) (ushr $I32 x (iconst_u $I8 1)))",
    ),
    (
        "(rule r (simplify (udiv $I32 _ x x)) (iconst_u $I32 1))",
        "with x = 0: i32, the original gives a trap and the result 1: i32; only one of them traps",
        "(rule r (simplify (udiv $I32 mem x x)) (then (trapz (division_by_zero) mem x) (iconst_u $I32 1)))",
    ),
    (
        "(rule r (simplify (trapz _ mem x)) (trapz (integer_overflow) mem x))",
        "different codes",
        "(rule r (simplify (trapz code mem (ineg _ x))) (trapz code mem x))",
    ),
    (
        "(rule r (simplify (fmul $F32 x (f32const _ (u32_from_ieee32 0x3f80_0000)))) x)",
        "needs `subsume`",
        "(rule r (simplify (fmul $F32 x (f32const _ (u32_from_ieee32 0x3f80_0000)))) (subsume x))",
    ),
    (
        "(rule r (simplify (fneg $F32 x)) (subsume (fsub $F32 (constant $F32 0x8000_0000) x)))",
        "NaN",
        "(rule r (simplify (fsub $F32 (f32const _ (u32_from_ieee32 0x8000_0000)) x)) (subsume (fneg $F32 x)))",
    ),
    (
        "(rule r (simplify (iabs $I32 x)) (if-let true (u64_lt_eq (upper_bound x) 0x8000_0001)) x)",
        "x = 0x80000001",
        "(rule r (simplify (iabs $I32 x)) (if-let true (u64_lt_eq (upper_bound x) 0x8000_0000)) x)",
    ),
    (
        // Not knowing that a bit is clear does not make it set.
        "(rule r (simplify (band $I32 x (iconst_u _ 1))) (if-let 0 (u64_and (known_zeros x) 1)) (iconst_u $I32 1))",
        "x = 0",
        "(rule r (simplify (band $I32 x (iconst_u _ 1))) (if-let 1 (u64_and (known_ones x) 1)) (iconst_u $I32 1))",
    ),
    (
        "(rule r (simplify (load $I16 f (store f (store f _ p x @ (value_type $I16)) _ (value_type $I8)) p)) x)",
        "the values differ",
        "(rule r (simplify (load $I16 f (store f (store f _ p x @ (value_type $I16)) (iadd _ p (iconst_u _ 2)) (value_type $I8)) p)) x)",
    ),
    (
        "(rule r (simplify (load $I32 f (gpu_barrier (store f _ p x @ (value_type $I32))) p)) x)",
        "the values differ",
        "(rule r (simplify (load $I32 f (store f _ p x @ (value_type $I32)) p)) x)",
    ),
    (
        "(rule r (simplify (load $I32 f mem p)) (load $I32 (flags_with f $MemFlags.aligned) mem p))",
        "alignment",
        "(rule r (simplify (load $I8 f mem p)) (load $I8 (flags_with f $MemFlags.aligned) mem p))",
    ),
    (
        "(rule r (simplify (store _ mem _ (iconst_u $I8 0))) mem)",
        "different bytes in memory",
        "(rule r (simplify (store f first @ (store f _ p x @ (value_type $I16)) p x)) first)",
    ),
    (
        "(rule r (legalize (pass_argument n how @ (Passing.signed) mem x @ (value_type $I8))) (pass_argument n how mem (uextend $I32 x)))",
        "other threads or functions see",
        "(rule r (legalize (pass_argument n how @ (Passing.signed) mem x @ (value_type $I8))) (pass_argument n how mem (sextend $I32 x)))",
    ),
    (
        // A helper's rule may rely on those of higher priority not having matched.
        "(decl pure odd (u64) u64) (rule a 1 (odd 2) 0) (rule b (odd _) 1)
         (rule r (simplify (popcnt $I32 (iconst_u _ n))) (if-let true (u64_lt n 3)) (iconst_u $I32 (odd n)))",
        "n = 2",
        "(decl pure odd (u64) u64) (rule a 1 (odd 0) 0) (rule b (odd _) 1)
         (rule r (simplify (popcnt $I32 (iconst_u _ n))) (if-let true (u64_lt n 3)) (iconst_u $I32 (odd n)))",
    ),
];

#[test]
fn evaluation_alone_tells_wrong_rules_from_their_neighbours() {
    for (wrong, expected, right) in NEIGHBOURS {
        let found = verdict(wrong, None);
        assert!(matches!(&found, Verdict::Wrong(found) if found.to_string().contains(expected)), "{wrong}: {found:?}");
        let found = verdict(right, None);
        assert!(matches!(found, Verdict::Proved | Verdict::Tested(_)), "{right}: {found:?}");
    }
}

#[test]
fn a_solver_proves_the_right_ones() {
    let Some(solver) = solver() else { return };
    for (wrong, _, right) in NEIGHBOURS {
        assert!(matches!(verdict(wrong, Some(&solver)), Verdict::Wrong(_)), "{wrong}");
        assert_eq!(verdict(right, Some(&solver)), Verdict::Proved, "{right}");
    }
}

#[test]
fn only_a_solver_finds_a_needle_and_sampling_proves_nothing() {
    let rule = "(rule r (simplify (eq $I8 (imul $I64 x (iconst_u _ 0x1357)) (iconst_u _ 0x1_2345_6789))) (subsume (iconst_u $I8 0)))";
    assert!(matches!(verdict(rule, None), Verdict::Tested(reason) if reason.contains("no solver")));
    let Some(solver) = solver() else { return };
    let Verdict::Wrong(found) = verdict(rule, Some(&solver)) else { panic!("not refuted") };
    let x = u64::from_str_radix(found.inputs[0].1.trim_start_matches("0x").trim_end_matches(": i64"), 16).unwrap();
    assert_eq!(x.wrapping_mul(0x1357), 0x1_2345_6789);
}

#[test]
fn a_rule_that_cannot_apply_is_vacuous() {
    let rule = |ty| {
        format!(
            "(rule r (simplify (ineg {ty} x @ (iconst_u _ n))) (if-let true (u64_lt n 3)) (if-let true (u64_gt n 9)) x)"
        )
    };
    assert_eq!(verdict(&rule("$I8"), None), Verdict::Vacuous);
    assert!(matches!(verdict(&rule("$I64"), None), Verdict::Unknown(_)));
    if let Some(solver) = solver() {
        assert_eq!(verdict(&rule("$I64"), Some(&solver)), Verdict::Vacuous);
    }
}

#[test]
fn a_rule_that_is_wrong_at_one_type_only_is_found() {
    let Verdict::Wrong(found) = verdict("(rule r (simplify (ushr (ty_int _) x (iconst_u _ 64))) x)", None) else {
        panic!()
    };
    assert!(found.original.ends_with("i128"), "{found}");
}
