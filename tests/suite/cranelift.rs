//! Cranelift's own rules, read from the crate that this package depends on, and a user's files in their dialect.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use cranelift_codegen::{Context, settings};
use cranelift_reader::{Comment, parse_run_command};
use isleta::inspect::Reason;
use isleta::{Agreement, Compiler, Fuzzer, Rules, Source, Verdict};
use isleta_verify::{Outcome, interpret};

use crate::shell::{fails, folder, isleta};
use crate::support::{assert_passes, clif, compiler_with, load, package_folder, read};

pub static CRATE: LazyLock<PathBuf> = LazyLock::new(|| package_folder("cranelift-codegen"));

static RULES: LazyLock<Rules> =
    LazyLock::new(|| Rules::with_cranelift(&*CRATE, &[]).unwrap_or_else(|error| panic!("{error}")));

fn compiler() -> Compiler {
    Compiler::with_rules(RULES.clone())
}

/// Of the rules that are not built in, without a solver.
fn verdicts(rules: &Rules) -> Vec<(String, Verdict)> {
    let own = rules.phase_rules().into_iter().filter(|rule| !rule.is_builtin());
    own.map(|rule| (rule.name().to_owned(), rule.verify(None))).collect()
}

/// A folder like that of the crate, with one file of rules.
fn crate_with(rules: &str) -> tempfile::TempDir {
    let folder = folder(&[]);
    fs::create_dir_all(folder.path().join("src/opts")).unwrap();
    fs::write(folder.path().join("src/opts/mine.isle"), rules).unwrap();
    folder
}

#[test]
fn its_rules_take_the_place_of_those_that_simplify() {
    assert_eq!(RULES.warnings(), []);
    let rules = RULES.phase_rules();
    assert!(rules.iter().filter(|rule| Path::new(rule.file()).starts_with(&*CRATE)).count() > 1200);
    let has = |name| rules.iter().any(|rule| rule.name() == name);
    assert!(!has("fold_constants.simplify") && has("fold_constants.legalize") && has("forward_same_store"));

    let report = assert_passes(&compiler(), &read("tests/suite/cranelift/effects.clif"));
    for file in ["arithmetic", "cprop", "skeleton", "vector"] {
        assert!(report.applied_rules.iter().any(|name| name.starts_with(&format!("{file}.isle:"))), "{file}");
    }
}

#[test]
fn its_rules_agree_with_the_interpreter_on_random_programs() {
    let fuzzer = Fuzzer::new(&compiler());
    let trials: Vec<_> = (0..24).map(|seed| fuzzer.trial(seed)).collect();
    assert_eq!(trials, [Agreement::Agreed; 24]);
}

#[test]
fn a_finding_breaks_cranelift_and_is_not_applied_here() {
    let source = read("tests/suite/cranelift/findings.clif");
    assert_passes(&compiler(), &source);
    let flags = settings::Flags::new(settings::builder());
    for (function, details) in cranelift_reader::parse_test(source.text(), Default::default()).unwrap().functions {
        let claim = |comment: &Comment<'_>| parse_run_command(comment.text, &function.signature).ok()?;
        let interpreted = |_: &str, arguments: &[_]| match interpret(&function.to_string(), arguments) {
            Ok(Outcome::Returned(values)) => Ok(values),
            other => Err(format!("{other:?}")),
        };
        details.comments.iter().find_map(claim).unwrap().run(interpreted).unwrap();

        let (name, mut context) = (function.name.to_string(), Context::for_function(function));
        context.flowgraph();
        context.verify(&flags).unwrap();
        let optimize = std::panic::AssertUnwindSafe(|| context.egraph_pass(&flags, &mut Default::default()).is_ok());
        assert!(!std::panic::catch_unwind(optimize).unwrap_or(false), "Cranelift now optimizes {name}");
    }
}

#[test]
fn a_contributor_can_prove_and_question_a_rule() {
    let folder = crate_with(
        "(rule (simplify (ineg $I8 (iconst_s ty n))) (iconst ty (imm64_neg ty (imm64 (i64_cast_unsigned n)))))
         (rule (simplify_skeleton (udiv x @ (value_type $I8) (iconst_u _ (u64_when_odd)))) x)
         (rule (simplify (bnot $I8 x)) (ireduce $I16 x))
         (rule (simplify_skeleton (brif (ireduce $I8 x @ (value_type $I16)) _ _)) (replace_branch_cond x))
         (rule (simplify_skeleton (brif c @ (value_type $I8) yes no))
               (if-let code (just_trap_block (block_call_block yes)))
               (replace_with_two (trapz c code) (jump no)))",
    );
    let ran = isleta(&folder, "verify --cranelift . --no-cache");
    let lines: Vec<_> = ran.out.lines().collect();
    assert_eq!((ran.status, lines.len(), lines[0]), (1, 5, "proved mine.isle:1"), "{}{}", ran.out, ran.err);
    for (line, fault) in
        lines[1..].iter().zip(["values differ", "ill-typed", "values differ", "only one of them traps"])
    {
        assert!(line.starts_with("wrong mine.isle:") && line.ends_with(fault), "{line}");
    }

    let compiler = Compiler::with_rules(Rules::with_cranelift(folder.path(), &[]).unwrap());
    let text =
        "function %f(i8) -> i8 {\nblock0(v0: i8):\nv1 = iconst.i8 4\nv2 = udiv v0, v1\nv3 = bnot v2\nreturn v3\n}";
    let by_path = format!("{}:3", folder.path().join("src").join("opts").join("mine.isle").display());
    for (rule, reason) in [("mine.isle:2", Reason::Shape), (&by_path, Reason::NoResult)] {
        assert_eq!(compiler.why_not(rule, &clif(text)).unwrap().misses[0].reason, reason, "{rule}");
    }
}

#[test]
fn a_wrong_folder_or_a_broken_file_is_refused() {
    fails(folder(&[]), "compile saxpy.clif --cranelift .", 1, "name the folder of the `cranelift-codegen` crate");
    let error = Rules::with_cranelift(crate_with("\n(rule (simplify x) x").path(), &[]).unwrap_err();
    assert!(error.diagnostics()[0].location.as_ref().unwrap().file.ends_with("mine.isle"), "{error}");
}

#[test]
fn a_rule_with_a_name_that_we_lack_is_unknown_and_the_others_go_on() {
    let text = "(rule direct (simplify (iadd ty x y)) (iadd_newer ty x y))
                (decl pure newer (u64) u64)
                (extern constructor newer newer)
                (decl pure twice (u64) u64)
                (rule 1 (twice 1) (newer 1))
                (rule (twice n) n)
                (rule by_helper (simplify (iadd ty x (iconst_u _ n))) (subsume (iconst_u ty (twice n))))
                (rule other_instruction (simplify_skeleton (fence)) (remove_inst))
                (rule other_variant (simplify_skeleton (udiv x _)) (SkeletonInstSimplification.Newer x))
                (rule known (simplify (bxor ty (bxor _ x y) y)) (subsume x))";
    let rules = Rules::with_cranelift(crate_with(text).path(), &[]).unwrap();
    let warnings: Vec<_> = rules.warnings().iter().map(|warning| &warning.message).collect();
    assert!(warnings.iter().any(|warning| warning.contains("nothing provides `newer`")), "{warnings:?}");
    let unknown = |name: &str| Verdict::Unknown(format!("it uses `{name}`, which nothing provides"));
    let mut verdicts = verdicts(&rules);
    assert!(matches!(verdicts.pop(), Some((_, Verdict::Tested(_)))));
    let lacks = [
        ("direct", "iadd_newer"),
        ("by_helper", "twice"),
        ("other_instruction", "fence"),
        ("other_variant", "SkeletonInstSimplification.Newer"),
    ];
    assert_eq!(verdicts, lacks.map(|(rule, name)| (rule.to_owned(), unknown(name))));
    let test = "function %f(i32, i32) -> i32 {\nblock0(v0: i32, v1: i32):\nv2 = iconst.i32 5\nv3 = iadd v0, v2\nv4 = bxor v3, v1
                v5 = bxor v4, v1\nreturn v5\n}\n; run: %f(1, 2) == 6\n; require: known";
    assert_passes(&Compiler::with_rules(rules), &clif(test));
}

#[test]
fn a_release_that_has_has_type_gives_a_comparison_the_type_of_its_operands() {
    let text = "(decl all_zero_etor (Type) TypeAndInstructionData)
                (extern extractor all_zero_etor all_zero_etor)
                (rule below_zero (simplify (has_type result (ult $I64 _ (inst_data_value_tupled (all_zero_etor $I64)))))
                      (subsume (iconst_u result 0)))
                (rule by_zero (simplify_skeleton (udiv _ (iconst_u _ 0)))
                      (SkeletonInstSimplification.TerminateWithTrap (trap_code_division_by_zero)))";
    let rules = Rules::with_cranelift(crate_with(text).path(), &[]).unwrap();
    assert_eq!(rules.warnings(), []);
    let test = "function %f(i64) -> i8 {\nblock0(v0: i64):\nv1 = iconst.i64 0\nv2 = icmp ult v0, v1\nreturn v2\n}
                ; run: %f(-1) == 0\n; require: below_zero
                function %g(i64) -> i64 {\nblock0(v0: i64):\nv1 = iconst.i64 0\nv2 = udiv v0, v1\nreturn v2\n}
                ; run: %g(1) traps int_divz\n; require: by_zero";
    assert_passes(&Compiler::with_rules(rules), &clif(test));
}

#[test]
fn a_users_file_needs_no_folder_for_the_dialect() {
    let compiler = compiler_with(
        "(rule test_low_bit (simplify_skeleton (trapnz (urem_by_two x) code)) (trapz (bnot $I32 (bor $I32 x (iconst_s $I32 -2))) code))
         (rule skip_division (simplify_skeleton (udiv (iconst_u ty 0) (bor _ _ (iconst_u _ (u64_when_non_zero))))) (iconst_u ty 0))
         (decl urem_by_two (Value) Value)
         (extractor (urem_by_two x) (band $I32 x (iconst_s _ 1)))",
    );
    let text = "function %f(i32) -> i32 {\nblock0(v0: i32):\nv1 = iconst.i32 1\nv2 = band v0, v1\ntrapnz v2, user3
        v3 = iconst.i32 0\nv4 = bor v0, v1\nv5 = udiv v3, v4\nreturn v5\n}
        ; require: test_low_bit skip_division\n; run: %f(4) == 0\n; run: %f(5) traps user3";
    assert_passes(&compiler, &clif(text));
}

#[test]
fn a_helper_that_is_left_out_gives_way_to_no_built_in_one() {
    let text = "(decl pure lower_bound (Value) u64) (rule (lower_bound _) (u64_newer 100))
        (rule r (simplify (umax $I32 x (iconst_u _ c))) (if-let true (u64_gt_eq (lower_bound x) c)) (subsume x))";
    let rules = Rules::with_cranelift(crate_with(text).path(), &[]).unwrap();
    assert_eq!(verdicts(&rules)[0].1, Verdict::Unknown("it uses `lower_bound`, which nothing provides".into()));
    let (helper, rule) = text.split_once('\n').unwrap();
    let error = Rules::with_cranelift(crate_with(helper).path(), &[Source::new("my.isle", rule)]).unwrap_err();
    assert!(error.to_string().contains("this helper of Cranelift's is left out"), "{error}");
}

#[test]
fn a_users_helper_takes_no_name_from_cranelifts_files() {
    let theirs = crate_with(
        "(rule fold (simplify (iadd (fits_in_64 ty) (iconst _ a) (iconst _ b))) (subsume (iconst ty (imm64_add ty a b))))
         (rule flip (simplify (bnot $I64 (iconst_u _ a))) (subsume (iconst_u $I64 (u64_not a))))
         (rule keep (simplify (umin $I64 x (iconst_u _ c))) (if-let true (u64_lt_eq (upper_bound x) c)) (subsume x))",
    );
    let own = "(decl pure imm64_add (Type Imm64 Imm64) Imm64) (rule (imm64_add _ x _) x)
        (decl pure u64_not (u64) u64) (rule (u64_not x) x) (decl pure upper_bound (Value) u64) (rule (upper_bound _) 0)";
    let found = verdicts(&Rules::with_cranelift(theirs.path(), &[Source::new("my.isle", own)]).unwrap());
    assert!(
        found.len() == 3 && found.iter().all(|it| matches!(it.1, Verdict::Tested(_) | Verdict::Proved)),
        "{found:?}"
    );
}

#[test]
fn a_users_names_shadow_those_of_the_dialect_and_of_its_files() {
    let own = "(decl pure ty_mask (Type) u64) (rule (ty_mask _) 3) (decl pure cmp_true () u64) (rule (cmp_true) 3)
        (rule mine (simplify (ineg $I8 x)) (if-let 3 (u64_and (ty_mask $I8) (cmp_true)))
              (if-let (u64_from_imm64 0xff) (imm64_masked $I8 0xfff)) (ineg $I8 x))";
    let theirs = crate_with("(decl pure cmp_true (Type) u64) (rule (cmp_true _) 0)");
    let rules = Rules::with_cranelift(theirs.path(), &[Source::new("my.isle", own)]).unwrap();
    assert_eq!(verdicts(&rules), [("mine".to_owned(), Verdict::Proved)]);
}

#[test]
fn only_the_dialect_lets_a_plain_result_choose_a_nan() {
    let rule = "(rule drop_factor (simplify (fmul $F32 x (f32const _ (u32_from_ieee32 0x3f80_0000)))) (RESULT x))";
    let verdict = |text: String| verdicts(&load(&text).unwrap()).remove(0).1;
    assert!(matches!(verdict(rule.replace("(RESULT x)", "x")), Verdict::Wrong(_)));
    assert!(matches!(verdict(rule.replace("RESULT", "remat")), Verdict::Tested(_)));
}

#[test]
fn the_vocabulary_computes_what_its_names_say() {
    let table = fs::read_to_string("tests/suite/cranelift/vocabulary.txt").unwrap();
    let rows: Vec<_> = table.lines().filter_map(|line| line.split_once(" = ")).collect();
    let rule = |(index, &(pattern, expr)): (usize, &(&str, &str))| {
        let pattern = if pattern == "none" { "_" } else { pattern };
        format!("(rule row{index} (simplify (gpu_thread_x)) (if-let {pattern} {expr}) (gpu_thread_x))\n")
    };
    let text: String = rows.iter().enumerate().map(rule).collect();
    let rules = load(&format!("{text}(decl pure type_of_vector () Type) (rule (type_of_vector) $I16X4)"));
    let verdicts = verdicts(&rules.unwrap_or_else(|error| panic!("{error}")));
    assert_eq!(verdicts.len(), rows.len());
    for ((pattern, expr), (_, verdict)) in rows.into_iter().zip(verdicts) {
        assert_eq!(verdict, if pattern == "none" { Verdict::Vacuous } else { Verdict::Proved }, "{pattern} = {expr}");
    }
}
