//! Random programs give the same results in cranelift-interpreter and as simulated PTX, and a wrong rule is named.

use isleta::{Agreement, Compiler, Finding, Fuzzer, Outcome};
use rayon::prelude::*;

use crate::support::{clif, compiler_with, plain_compiler};

fn assert_agrees(compiler: &Compiler, seeds: std::ops::Range<u64>) {
    seeds.into_par_iter().for_each_init(
        || Fuzzer::new(compiler),
        |fuzzer, seed| {
            assert_eq!(fuzzer.trial(seed), Agreement::Agreed, "seed {seed}: {:#?}", fuzzer.investigate(seed));
        },
    );
}

#[test]
fn simulated_ptx_agrees_with_the_interpreter() {
    assert_agrees(&Compiler::new(), 0..200);
    assert_agrees(&plain_compiler().for_arch("sm_75".parse().unwrap()), 200..300);
}

const FUNCTIONS: u64 = 0;
const KERNELS: u64 = 1;

fn findings(compiler: &Compiler, parity: u64) -> impl Iterator<Item = Finding> {
    let fuzzer = Fuzzer::new(compiler);
    let finding = move |seed| (fuzzer.trial(seed) == Agreement::Differed).then(|| fuzzer.investigate(seed).unwrap());
    (parity..1000).step_by(2).filter_map(finding)
}

fn first_finding(compiler: &Compiler, parity: u64) -> Finding {
    findings(compiler, parity).next().unwrap()
}

fn fails(compiler: &Compiler, test: &str) -> bool {
    compiler.test(&clif(test)).unwrap().checks.iter().any(|check| matches!(check.outcome, Outcome::Failed(_)))
}

#[test]
fn a_wrong_rule_is_found_shrunk_and_told_from_the_rule_that_feeds_it() {
    let compiler = compiler_with(
        "(rule feed (simplify (bor $I32 (ishl _ x (iconst_u _ 9)) (iconst_u _ 77))) (subsume (bxor $I32 (ishl $I32 x (iconst_u $I32 9)) (iconst_u $I32 77))))
         (rule forget (simplify (bxor $I32 x @ (ishl _ _ _) (iconst_u _ 77))) (subsume x))",
    );
    let finding = first_finding(&compiler, FUNCTIONS);
    let [(culprit, Some(_))] = &finding.culprits[..] else { panic!("{finding:?}") };
    assert_eq!(culprit.name, "forget");
    assert!(finding.test.lines().count() < 45 && finding.test.matches("; run:").count() == 1, "{}", finding.test);
    assert!(fails(&compiler, &finding.test) && !fails(&Compiler::new(), &finding.test));
}

#[test]
fn a_conversion_that_rounds_twice_is_found() {
    let rule = "(rule round_twice (simplify (fdemote (half_float ty) x @ (value_type $F64)))
                      (subsume (fdemote ty (fdemote $F32 x))))";
    let finding = first_finding(&compiler_with(rule), FUNCTIONS);
    let [(culprit, _)] = &finding.culprits[..] else { panic!("{finding:?}") };
    assert_eq!(culprit.name, "round_twice");
    assert!(fails(&compiler_with(rule), &finding.test) && !fails(&Compiler::new(), &finding.test));
}

#[test]
fn a_wrong_form_that_only_wins_under_other_settings_is_found_with_those_settings() {
    let rules = "(op my.add () (i32 i32) i32 (cost 50) (prints \"sub.s32 {d}, {a}, {b};\") (means (bvadd a b)))
                 (rule lower_my_way (lower (iadd $I32 x y)) (my.add x y))";
    let compiler = compiler_with(rules);
    let cheaper = findings(&compiler, FUNCTIONS).find(|finding| finding.disabled.is_empty()).unwrap();
    assert!(cheaper.costs.contains("(cost my.add ") && cheaper.costs.lines().count() <= 3, "{}", cheaper.costs);
    let unrivalled = findings(&compiler, FUNCTIONS).find(|finding| finding.costs.is_empty()).unwrap();
    assert_eq!(unrivalled.disabled, ["lower_binary.iadd"]);
    for finding in [cheaper, unrivalled] {
        // The meaning is as the rule needs it, so the verifier has nothing against it.
        let [(culprit, None)] = &finding.culprits[..] else { panic!("{finding:?}") };
        assert_eq!(culprit.name, "lower_my_way");
        assert!(!fails(&compiler, &finding.test));
        let mut priced = crate::support::load(&format!("{rules}\n{}", finding.costs)).unwrap();
        finding.disabled.iter().for_each(|rule| priced.disable(rule).unwrap());
        assert!(fails(&Compiler::with_rules(priced), &finding.test));
    }
}

#[test]
fn a_dropped_barrier_is_found_through_a_kernel() {
    let compiler = compiler_with("(rule skip_barrier (legalize (gpu_barrier mem)) mem)");
    let finding = first_finding(&compiler, KERNELS);
    let [(culprit, _)] = &finding.culprits[..] else { panic!("{finding:?}") };
    assert_eq!(culprit.name, "skip_barrier");
    assert!(finding.test.lines().count() < 200 && finding.test.matches("; launch:").count() == 1, "{}", finding.test);
    assert!(fails(&compiler, &finding.test) && !fails(&Compiler::new(), &finding.test));
}

#[test]
fn a_bounds_check_that_is_three_bytes_short_is_found_through_a_kernel() {
    let rule =
        "(rule check_less (simplify (check_bounds code 4 mem offset size)) (check_bounds code 1 mem offset size))";
    let finding = first_finding(&compiler_with(rule), KERNELS);
    let [(culprit, _)] = &finding.culprits[..] else { panic!("{finding:?}") };
    assert_eq!(culprit.name, "check_less");
    assert!(fails(&compiler_with(rule), &finding.test) && !fails(&Compiler::new(), &finding.test));
}
