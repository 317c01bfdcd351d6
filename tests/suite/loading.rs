//! A file that is checked against the compiled built-in rules gives what checking all files together gives.

use std::collections::BTreeMap;

use isleta::{Rules, Source};
use isleta_dsl::{Dialect, Helper, Interface, MatchTree, RuleId, RuleSet};
use rayon::prelude::*;

use crate::support::{assert_passes, clif, compiler_with, load, sources_in};

/// Rules of every rank, with helpers, types, operations, costs and a phase of their own, and names that shadow.
const MIXED: &str = r#"
(type Side (enum Left Right))
(decl pure upper_bound (Side) u64)
(rule left (upper_bound (Side.Left)) 1)
(rule right (upper_bound (Side.Right)) 2)
(op my_sum (T word) ((side Side) T T) T (like iadd) (prints "add.s{T} {d}, {a}, {b};"))
(alias gpu_my_sum (my_sum Left))
(cost imul 7)
(phase tidy (after simplify))
(rule first 99 (simplify (iadd ty x (iconst_s _ -7))) (isub ty x (iconst_u ty 7)))
(rule middle (simplify (ult ty x x)) (subsume (iconst_u ty 0)))
(rule last -5 (simplify (imul (word ty) x (iconst_u _ n))) (if-let n (upper_bound (Side.Right))) (iadd ty x x))
(rule own (lower (iadd (word ty) x y)) (my_sum ty (Side.Right) x y))
(rule asks (tidy (and s (store flags mem _ (value_type $I32)))) (if-let true (has_flag flags $MemFlags.notrap)) (if-let true (is_dead s 4)) mem)
"#;

/// Each rule in a tree, with the operations and words on the way to it.
fn leaves(tree: &MatchTree) -> BTreeMap<RuleId, String> {
    let cases = tree.switches.iter().flat_map(|(_, cases)| cases).map(|case| (format!("{:?}", case.op), &case.next));
    let words = tree.lookups.iter().flat_map(|(_, words)| words).map(|(word, next)| (word.to_string(), next));
    let below = cases.chain(words).chain(tree.tests.iter().map(|(_, next)| (String::new(), next)));
    let deeper =
        below.flat_map(|(step, next)| leaves(next).into_iter().map(move |(id, rest)| (id, format!("{step} {rest}"))));
    tree.rules.iter().map(|&id| (id, String::new())).chain(deeper).collect()
}

/// All that a set says, without the numbers of its rules and helpers.
fn describe(set: &RuleSet) -> Vec<String> {
    let names = |term: &Helper| term.rules.iter().map(|&id| &set.rule(id).name).cloned().collect::<Vec<_>>().join(" ");
    let phases = set.phases().iter().map(|phase| {
        assert_eq!(leaves(&phase.term.tree), leaves(&MatchTree::of(set, &phase.term.rules)), "{}", phase.term.name);
        format!("{} after {:?}, {}: {}", phase.term.name, phase.after, phase.asks_about_memory, names(&phase.term))
    });
    let rule = |rule: &isleta_dsl::Rule| {
        let called = rule.expressions().filter_map(|expr| {
            if let isleta_dsl::Expr::Call(helper, ..) = expr { Some(names(set.helper(*helper))) } else { None }
        });
        let text = format!("{rule:?} {:?}", called.collect::<Vec<_>>());
        text.split("HelperId(").map(|part| part.trim_start_matches(|c: char| c.is_ascii_digit())).collect::<String>()
    };
    let mut rules: Vec<_> = set.rules().filter(|rule| rule.is_user).map(rule).collect();
    rules.sort();
    let ops = set
        .ops()
        .map(|(id, op)| if op.is_user { format!("{id:?} {op:?}") } else { format!("{} {}", op.name, op.usual_cost()) });
    phases.chain(rules).chain(ops).chain(set.aliases().map(|alias| format!("{alias:?}"))).collect()
}

#[test]
fn a_file_adds_the_same_to_the_compiled_rules_as_to_their_text() {
    let builtin = Rules::builtin_files();
    let (compiled, interface) = (isleta_dsl::load(&builtin, &[]).unwrap().rules, Interface::of(&builtin));
    let examples = sources_in("examples")
        .into_iter()
        .filter(|file| file.name().ends_with(".isle") && !file.text().contains("(sort "));
    let files: Vec<_> = examples.chain([Rules::fma(), Rules::fast_math(), Source::new("mixed.isle", MIXED)]).collect();
    assert!(files.len() > 5);
    files.par_iter().for_each(|file| {
        let file = std::slice::from_ref(file);
        let Ok(whole) = isleta_dsl::load(&builtin, file) else { return assert_ne!(file[0].name(), "mixed.isle") };
        let quick = isleta_dsl::load_onto(compiled.clone(), &interface, &builtin, Dialect::default(), file).unwrap();
        assert_eq!(describe(&quick.rules), describe(&whole.rules), "{}", file[0].name());
    });
}

#[test]
fn the_text_of_the_built_in_rules_is_not_read_again() {
    let builtin = Rules::builtin_files();
    let (compiled, interface) = (isleta_dsl::load(&builtin, &[]).unwrap().rules, Interface::of(&builtin));
    let blank: Vec<_> = builtin.iter().map(|file| Source::new(file.name(), "")).collect();
    let loads =
        |file: Source| isleta_dsl::load_onto(compiled.clone(), &interface, &blank, Dialect::default(), &[file]).is_ok();
    assert!(loads(Rules::fma()) && loads(Rules::fast_math()) && loads(Source::new("mixed.isle", MIXED)));
    assert!(!loads(Source::new("policy.isle", "(rule never 9 (should_rotate _) false)")));
}

#[test]
fn a_float_constant_is_written_as_a_number() {
    let rules = "(family (constant ty) ((f32const $F32) (f64const $F64))
                   (rule double (simplify (fmul ty x (constant _ 2.0))) (subsume (fadd ty x x)))
                   (rule plant (simplify (fadd ty _ (constant _ -0.0))) (subsume (constant ty 0.1))))
                 (rule plant_half 1 (split (fadd $F16 _ _)) (subsume (f16const $F16 -1.5e2)))";
    let test = "function %f(f32, f64, f16) -> f32, f64, f32, f16 {\nblock0(v0: f32, v1: f64, v2: f16):\nv3 = f32const 0x1.0p1
                v4 = fmul v0, v3\nv5 = f64const -0.0\nv6 = fadd v1, v5\nv7 = f32const -0.0\nv8 = fadd v0, v7\nv9 = fadd v2, v2
                return v4, v6, v8, v9\n}\n; require: double
                ; run: %f(0x1.8p0, 0.0, 0.0) == [0x1.8p1, 0x1.999999999999ap-4, 0x1.99999ap-4, -0x1.2cp7]";
    assert_passes(&compiler_with(rules), &clif(test));
    for (result, message) in [("(f32const $F32 1e39)", "too large"), ("(iconst_u $I32 2.0)", "not a whole number")] {
        let error = load(&format!("(rule a (simplify (fneg $F32 _)) {result})")).unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
}
