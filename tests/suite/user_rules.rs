//! The rules decide: what a user adds, disables or reprices changes the output.

use isleta::{Compiler, ErrorKind, Rules, Source};
use isleta_dsl::{Flow, Promises, Space};

use crate::support::{assert_passes, clif, compiler_with, compiler_without, load, ptx};

/// `%f(x, y, z)` of three i32 values, whose last statement defines `v9`.
fn function(body: &str) -> String {
    let body = body.replace("; ", "\n    ");
    format!("function %f(i32, i32, i32) -> i32 {{\nblock0(v0: i32, v1: i32, v2: i32):\n    {body}\n    return v9\n}}\n")
}

fn multiply_add() -> String {
    function("v3 = imul v0, v1; v9 = iadd v3, v2")
}

#[test]
fn disabling_a_lowering_rule_changes_the_ptx() {
    assert!(ptx(&Compiler::new(), &multiply_add()).contains("mad.lo.s32"));
    let without = ptx(&compiler_without(["fuse_multiply_add"]), &multiply_add());
    assert!(!without.contains("mad.") && without.contains("mul.lo.s32") && without.contains("add.s32"), "{without}");
}

#[test]
fn disabling_the_only_lowering_names_the_gap() {
    let error = compiler_without(["lower_binary.bxor"])
        .compile(&clif(&function("v3 = bxor v0, v1; v9 = iadd v3, v2")))
        .unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unsupported);
    assert_eq!(error.diagnostics()[0].message, "no rule lowers `bxor` of (i32, i32) -> i32");
    assert_eq!(error.diagnostics()[0].location.as_ref().unwrap().line, 3);
}

#[test]
fn one_cost_flips_a_selection() {
    assert!(ptx(&compiler_with("(cost ptx.mad 2)"), &multiply_add()).contains("mad.lo.s32"));
    assert!(ptx(&compiler_with("(cost ptx.mad 3)"), &multiply_add()).contains("mul.lo.s32"));
    assert!(ptx(&compiler_with("(cost ptx.mad 1 (i64 99))"), &multiply_add()).contains("mad.lo.s32"));
}

#[test]
fn a_shared_node_is_paid_for_once() {
    // The product is needed anyway, so adding to it (1) beats a multiply-add (2) that ties when it is not.
    let shared =
        ptx(&compiler_with("(cost ptx.mad 2)"), &function("v3 = imul v0, v1; v4 = iadd v3, v2; v9 = bxor v3, v4"));
    assert!(!shared.contains("mad.") && shared.matches("mul.lo").count() == 1, "{shared}");
}

#[test]
fn loop_depth_weighs_in_and_invariants_are_hoisted() {
    let text = "function %f(i32, i32, i32) -> i32 {
        block0(v0: i32, v1: i32, v2: i32):
            jump block1(v2)
        block1(v3: i32):
            v4 = imul v0, v1
            v5 = iadd v4, v3
            brif v5, block1(v5), block2
        block2:
            return v5
        }";
    let code = ptx(&compiler_with("(cost ptx.mad 2) (cost ptx.mul 5)"), text);
    let (before, inside) = code.split_once("$block1:").unwrap();
    assert!(before.contains("mul.lo.s32") && !inside.contains("mul.") && !inside.contains("mad."), "{code}");
}

#[test]
fn a_simplify_rule_fires_in_either_operand_order() {
    let compiler = compiler_with(&std::fs::read_to_string("examples/custom.isle").unwrap());
    let text = function("v3 = bor v1, v0; v4 = band v0, v1; v9 = iadd v3, v4");
    assert_passes(&compiler, &clif(&format!("{text}; run: %f(12, 10, 0) == 22\n; require: add_by_parts")));
    assert!(!ptx(&compiler, &text).contains("or.b32") && ptx(&Compiler::new(), &text).contains("or.b32"));
}

#[test]
fn a_new_instruction_needs_no_rust_and_respects_the_architecture() {
    let rules = r#"
        (op gpu_nand () (i32 i32) i32 (means (bvnot (bvand a b))))
        (op my.lop () (i32 i32) i32 (needs sm_90) (prints "lop3.b32 {d}, {a}, {b}, 0, 0x3f;") (means (bvnot (bvand a b))))
        (rule nand_at_once (lower (gpu_nand x y)) (my.lop x y))
        (rule nand_in_two (lower (gpu_nand x y)) (bnot $I32 (band $I32 x y)))"#;
    let text = function("v9 = call fn0(v0, v1)").replace("block0", "fn0 = %gpu_nand(i32, i32) -> i32\nblock0")
        + "; run: %f(6, 3, 0) == -3";
    for (arch, is_used) in [("sm_90", true), ("sm_80", false)] {
        let compiler = compiler_with(rules).for_arch(arch.parse().unwrap());
        assert_eq!(ptx(&compiler, &text).contains("lop3"), is_used);
        assert_passes(&compiler, &clif(&text));
    }
    let folded = text.replace("v9 = call fn0(v0, v1)", "v3 = iconst.i32 6\nv9 = call fn0(v3, v3)");
    assert!(ptx(&compiler_with(rules), &folded).contains("[$result+0], -7;"));
}

#[test]
fn helpers_enums_and_recursion_work() {
    let rules = "
        (type Split (enum (Even (half u64)) (Odd (rest u64))))
        (decl pure split (u64) Split)
        (rule split_even 1 (split n) (if-let 0 (u64_and n 1)) (Split.Even (u64_shr n 1)))
        (rule split_odd (split n) (Split.Odd (u64_sub n 1)))
        (decl rec times (Value Split) Value)
        (rule times_one 1 (times x (Split.Odd 0)) x)
        (rule times_odd (times x (Split.Odd n)) (iadd $I32 x (times x (split n))))
        (rule times_even (times x (Split.Even n)) (let ((half Value (times x (split n)))) (iadd $I32 half half)))
        (rule multiply_by_adding (simplify (imul $I32 x (iconst_u _ n))) (if-let true (u64_gt n 2)) (subsume (times x (split n))))";
    let text =
        function("v3 = iconst.i32 11; v9 = imul v3, v0") + "; run: %f(7, 0, 0) == 77\n; require: times_even times_odd";
    assert!(!assert_passes(&compiler_with(rules), &clif(&text)).modules[0].text().contains("mul."));
}

#[test]
fn names_of_a_user_shadow_built_in_ones_without_changing_them() {
    let rules = "
        (type IntCC (enum Mine))
        (decl pure upper_bound (IntCC) u64)
        (rule bound_by_known_zeros (upper_bound (IntCC.Mine)) 0)
        (rule lower_difference (simplify (bxor $I32 x (bnot _ x))) (subsume (iconst_u $I32 (u64_not (upper_bound (IntCC.Mine))))))";
    let text = function("v3 = bnot v0; v4 = bxor v3, v0; v5 = iconst.i32 15; v6 = band v1, v5; v9 = isub v6, v4");
    let report = assert_passes(
        &compiler_with(rules),
        &clif(&format!("{text}; run: %f(1, 0xff, 0) == 16\n; run: %f(0, 0, 0) == 1")),
    );
    assert!(!report.modules[0].text().contains("xor"));
}

#[test]
fn a_rule_of_the_same_name_and_phase_replaces_the_built_in_one() {
    let compiler = compiler_with("(rule fuse_multiply_add (lower (iadd $I64 (imul _ x y) z)) (ptx.mad $I64 x y z))");
    assert!(!ptx(&compiler, &multiply_add()).contains("mad."));
}

#[test]
fn a_phase_can_saturate() {
    // Only the later difference shows that x ^ y is (x | y) - (x & y), which the earlier sum needs to know.
    let rules = "
        (rule differ (regroup (isub $I32 (bor _ x y) (band _ x y))) (bxor $I32 x y))
        (rule undo (regroup (iadd $I32 (isub _ a b) b)) a)";
    let text = function(
        "v3 = bxor v0, v1; v4 = band v0, v1; v5 = iadd v3, v4; v6 = bor v0, v1; v7 = isub v6, v4; v9 = ishl v5, v7",
    );
    for (mode, claim) in [("(saturate)", "require"), ("", "forbid")] {
        let mut rules = load(&format!("(phase regroup (after simplify) {mode}) {rules}")).unwrap();
        rules.disable("join_operations").unwrap();
        let compiler = Compiler::with_rules(rules);
        assert!(compiler.stages().join(" ").contains(" simplify regroup reduce "));
        let report = assert_passes(&compiler, &clif(&format!("{text}; run: %f(5, 3, 0) == 448\n; {claim}: undo")));
        assert_eq!(report.modules[0].text().contains("add.s32"), mode.is_empty());
    }
}

#[test]
fn a_form_whose_operand_is_out_of_scope_is_never_chosen() {
    // In one branch x = (x | y) & x is found. Were that kept as a union, the other branch could match it, and use y.
    let rules = "
        (rule absorb (simplify (band $I32 (bor _ x _) x)) x)
        (rule leak (simplify (ineg $I32 (band _ both @ (bor _ x _) x))) (subsume (ineg $I32 (band $I32 both (bor $I32 x x)))))
        (cost ptx.not 50) (cost bnot 50)";
    let text = "function %f(i32, i32) -> i32 {
            ss0 = explicit_slot 4
        block0(v0: i32, v1: i32):
            v2 = bnot v0
            v3 = stack_addr.i64 ss0
            store v1, v3
            brif v1, block1, block2
        block1:
            v4 = load.i32 v3
            v5 = bor v2, v4
            v6 = band v5, v2
            return v6
        block2:
            v7 = ineg v2
            return v7
        }
        ; run: %f(4, 0) == 5
        ; run: %f(4, 9) == -5
        ; require: absorb
        ; forbid: leak";
    assert_passes(&compiler_with(rules), &clif(text));
}

#[test]
fn an_explosive_simplification_is_cut_short_and_still_right() {
    let rules = "
        (rule grow (simplify (iadd $I32 x y)) (isub $I32 (iadd $I32 (iadd $I32 x (iconst_u $I32 1)) y) (iconst_u $I32 1)))
        (rule regroup (simplify (iadd $I32 (iadd _ x y) z)) (iadd $I32 x (iadd $I32 y z)))";
    let text = function("v3 = iadd v0, v1; v4 = iadd v3, v2; v9 = iadd v4, v3")
        + "; run: %f(1, 20, 300) == 342\n; require: grow regroup";
    assert_passes(&compiler_with(rules), &clif(&text));
}

#[test]
fn a_rule_whose_text_breaks_the_chain_of_effects_does_not_load() {
    for (rule, expected) in [
        ("(store f (store _ m _ _) p x)) (store f m p x)", "forks the chain"),
        ("(store _ (store _ m _ _) _ _)) m", "drops effects"),
        ("(store _ (store _ m _ _) _ _)) (subsume m)", "drops effects"),
    ] {
        let error = load(&format!("(rule r (simplify {rule})")).expect_err(rule).to_string();
        assert!(error.contains(expected) && error.contains("my.isle:1") && error.contains("`is_dead`"), "{error}");
    }
}

#[test]
fn a_misbehaving_rule_is_named() {
    let store = "function %f(i64, i32) {\nblock0(v0: i64, v1: i32):\n store aligned v1, v0\n store aligned v1, v0+4\n return\n}";
    let cases = [
        ("(rule again (legalize (store f m p x)) (store f m p x))", "rule `again` (my.isle:1) never finishes"),
        (
            "(decl put (MemFlags Value Value Value) Value) (rule (put f m p x) (store f m p x))
             (rule fork (simplify (store f (store _ m _ _) p x)) (put f m p x))",
            "rule `fork` (my.isle:2) forks the chain",
        ),
        (
            "(rule twice (simplify first @ (store f _ p x)) (store f first p x))",
            "rule `twice` (my.isle:1) uses the result of",
        ),
        (
            "(decl same (Value) Value) (rule (same m) m) (rule rewind (simplify (store _ (store _ m _ _) _ _)) (same m))",
            "rule `rewind` (my.isle:1) drops effects",
        ),
        (
            "(decl rec spin (Value) Value) (rule around (spin x) (spin x)) (rule dive (legalize (iadd _ x _)) (spin x))",
            "rule `dive` (my.isle:1) recurses past the limit of 600",
        ),
        (
            "(decl odd (Value) Value) (extern constructor odd odd) (rule ask (simplify (iadd _ x _)) (odd x))",
            "rule `ask` (my.isle:1) uses `odd`, which nothing provides",
        ),
    ];
    for (rules, expected) in cases {
        let error = compiler_with(rules).compile(&clif(store)).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Rules);
        assert!(
            error.diagnostics()[0].message.starts_with(expected) && error.diagnostics()[0].location.is_some(),
            "{error}"
        );
    }
}

#[test]
fn the_only_part_of_a_literal_is_itself() {
    let copy = r#"(op my.copy (T word) (T) T (role copy) (prints "mov.b32 {d}, {a:0};") (means a))"#;
    let body =
        "v3 = iconst.i32 7; jump block1(v3); block1(v4: i32):; v9 = imul v4, v0; brif v9, block1(v9), block2; block2:";
    let code = ptx(&compiler_with(copy), &function(body));
    assert!(code.lines().any(|line| line.contains("mov.b32") && line.ends_with(", 7;")), "{code}");
}

#[test]
fn a_rule_can_see_effects_as_terms() {
    let rules = "(rule forward (simplify (load ty flags (store flags _ address x @ (value_type ty)) address)) x)";
    let text = "function %f(i64, i32) -> i32 {\nblock0(v0: i64, v1: i32):\n store aligned v1, v0\n v2 = load.i32 aligned v0\n return v2\n}";
    let code = ptx(&compiler_with(rules), text);
    assert!(code.contains("st.b32") && !code.contains("ld.b32"), "{code}");
}

#[test]
fn the_order_of_files_does_not_show() {
    let files = [Source::new("a.isle", "(cost ptx.mad 9)"), Source::new("b.isle", "(cost ptx.mad 1)")];
    let [one, other] =
        [[0, 1], [1, 0]].map(|order| Rules::with_files(&order.map(|index| files[index].clone())).unwrap());
    assert_eq!(ptx(&Compiler::with_rules(one), &multiply_add()), ptx(&Compiler::with_rules(other), &multiply_add()));
}

#[test]
fn without_built_ins_there_is_no_prelude() {
    let plain_isle = "(type Value (enum Yes No)) (decl flip (Value) Value) (rule (flip (Value.Yes)) (Value.No))";
    let rules = Rules::only_files(&[Source::new("my.isle", plain_isle)]).unwrap();
    assert_eq!(rules.names().collect::<Vec<_>>(), ["my.isle:1"]);
    assert_eq!(Compiler::with_rules(rules).compile(&clif(&multiply_add())).unwrap_err().kind(), ErrorKind::Unsupported);
    assert!(load(plain_isle).is_ok());
}

#[test]
fn the_built_in_files_are_ordinary_rule_files() {
    let files = Rules::builtin_files();
    let compiler = Compiler::with_rules(Rules::only_files(&files).unwrap_or_else(|error| panic!("{error}")));
    assert_eq!(ptx(&compiler, &multiply_add()), ptx(&Compiler::new(), &multiply_add()));
}

#[test]
fn a_refined_result_does_not_join_the_class_of_the_original() {
    // -0.0 - x becomes -0.0 + -x, and that becomes -x. The difference may be any NaN, but the negation may not.
    let rules = "(rule subtract_by_adding (simplify (fsub (real ty) x y)) (fadd ty x (fneg ty y)))";
    let text = "function %f(f32) -> i32, f32 {
        block0(v0: f32):
            v1 = fneg v0
            v2 = bitcast.i32 v1
            v3 = f32const -0.0
            v4 = fsub v3, v0
            return v2, v4
        }
        ; run: %f(+sNaN:0x200001) == [0xffa0_0001, +NaN]
        ; require: subtract_by_adding drop_added_negative_zero";
    assert_passes(&compiler_with(rules), &clif(text));
}

#[test]
fn a_helper_in_the_result_sees_both_operand_orders() {
    for (x, y) in [("x", "y"), ("y", "x")] {
        let rules = format!(
            "(decl only_constant (Value) Value) (rule pass (only_constant c @ (iconst_u _ _)) c)
             (rule flip (simplify (iadd $I32 x y)) (subsume (isub $I32 (only_constant {x}) (ineg $I32 {y}))))"
        );
        let text = function("v3 = iconst.i32 5; v9 = iadd v3, v0") + "; run: %f(2, 0, 0) == 7\n; require: flip";
        let mut rules = load(&rules).unwrap();
        rules.disable("add_by_subtracting_negation").unwrap();
        assert_passes(&Compiler::with_rules(rules), &clif(&text));
    }
}

#[test]
fn the_name_of_a_primitive_or_a_type_leaves_built_in_rules_alone() {
    let own = "(decl pure u64_wrapping_add (u64 u64) u64) (rule mine (u64_wrapping_add x _) x)
               (extern const $I32 Type) (typeset i32 i64)";
    let text = function("v3 = iadd_imm v0, 3; v9 = iadd_imm v3, 4") + "\n; run: %f(1, 0, 0) == 8";
    // With a new rule for a built-in helper, the built-in files are compiled again.
    for more in ["", "(rule extend 9 (ty_smax $I8) 127)"] {
        assert_passes(&compiler_with(&format!("{own} {more}")), &clif(&text));
    }
}

#[test]
fn two_files_may_add_the_same_phase() {
    let with = |second| {
        isleta::Rules::with_files(&[
            Source::new("a.isle", "(phase polish (after lower))"),
            Source::new("b.isle", second),
        ])
    };
    assert!(with("(phase polish (after lower)) ; again").is_ok());
    assert!(with("(phase polish (after simplify))").is_err());
}

#[test]
fn shadowing_leaves_keywords_and_variants_alone() {
    let rules = "
        (type Test (enum eq other))
        (decl constant (Test) bool) (rule mine (constant (Test.eq)) true)
        (decl eq (u64) u64) (rule also_mine (eq x) x)
        (op my.number (T word) ((bits Imm64)) T (constant) (means (zero_ext T bits)))";
    assert!(load(rules).unwrap_or_else(|error| panic!("{error}")).warnings().is_empty());
}

#[test]
fn a_fact_about_memory_ends_at_a_store_that_has_entered_its_window() {
    let rule = "(rule again 9 (legalize (load $I32 f mem p)) (if-let x @ (load $I32 f _ p) (last_access mem p 0 4)) x)";
    let text = "isleta-ir 1
        visible %f(i8, i32, i32) -> i32, i32 {
        entry(is_slot: i8, x: i32, y: i32):
            slot: ptr.local = slot i32
            own: i64 = address_of slot
            size: i64 = iconst 4
            heap: i64 = malloc size
            either: i64 = select is_slot, own, heap
            store aligned, either, x
            before: i32 = load aligned|big, either
            store aligned, own, y
            later: i32 = load aligned|big, either
            return before, later
        }
        ; run: %f(1, 0x0100_0000, 0x0200_0000) == [1, 2]";
    assert_passes(&compiler_with(rule), &clif(text));
}

#[test]
fn what_a_name_denotes_holds_for_a_users_operations_and_changes_no_built_in_one() {
    let text = "
        (flags Hint notrap safe regional near)
        (op my.load () ((hint Hint) mem i64) i32 (means (memory a)))
        (op my.enter () (i64) i64 (means (bvadd a (given tile))))
        (op my.shift () (i64) i64 (means (bvadd a (given sliding_window))))
        (denotes safe aligned (valid))
        (denotes near (in_space shared))
        (denotes tile (window shared))";
    let rules = isleta_dsl::load(&Rules::builtin_files(), &[Source::new("my.isle", text)]).unwrap().rules;
    let effects = |name| &rules.op(rules.find_op(name).unwrap()).effects;
    let promises = |name, flags| effects(name).access.as_ref().unwrap().promises(&[flags]);
    let none = Promises::default();
    let (valid, shared) = (Promises { is_valid: true, ..none }, Promises { space: Some(Space::Shared), ..none });
    assert_eq!([1, 2, 4, 8].map(|flag| promises("my.load", flag)), [valid, valid, none, shared]);
    // The flags are `aligned` and `notrap`.
    assert_eq!([1, 4].map(|flag| promises("load", flag)), [none, valid]);
    assert_eq!([effects("my.enter").flow, effects("my.shift").flow], [Flow::Window, Flow::Other]);
}

#[test]
fn an_alias_region_is_known_by_its_name_in_any_flags() {
    let compiler = compiler_with(
        r#"(flags Hint mine region1 region0) (denotes mine (alias_region))
        (op my.store () ((hint Hint) mem i64 i32) mem (prints "st.b32 [{a}], {b};") (stores a b))"#,
    );
    let text = |region| {
        format!(
            "isleta-ir 1
            kernel %k(ptr, ptr) {{
            entry(p: i64, q: i64):
                x: i32 = load aligned|region0, p
                seven: i32 = iconst 7
                my.store {region}, q, seven
                y: i32 = load aligned|region0, p
                sum: i32 = iadd x, y
                store aligned|region0, p, sum
                return
            }}\n"
        )
    };
    assert_passes(&compiler, &clif(&(text("region0") + "; launch: grid=1 block=1 i32[1,] @0 == i32[8,]")));
    let loads = |region| ptx(&compiler, &text(region)).matches("ld.global").count();
    assert_eq!(["region0", "region1", "mine"].map(loads), [2, 1, 1]);
}

#[test]
fn byte_order_follows_from_the_meaning_and_needs_no_denotes() {
    let forget = |file: &Source| {
        let text = file.text().lines().filter(|line| !line.starts_with("(denotes"));
        Source::new(file.name(), text.collect::<Vec<_>>().join("\n"))
    };
    let files: Vec<_> = Rules::builtin_files().iter().map(forget).collect();
    let text = "function %f(i32, i32) -> i32 {
            ss0 = explicit_slot 4
        block0(v0: i32, v1: i32):
            v2 = stack_addr.i64 ss0
            store big v0, v2
            brif v1, block1, block2
        block1:
            store big v1, v2
            jump block2
        block2:
            v3 = load.i32 v2
            return v3
        }
        ; run: %f(0x11223344, 0) == 0x44332211";
    assert_passes(&Compiler::with_rules(Rules::only_files(&files).unwrap()), &clif(text));
}

#[test]
fn the_choices_of_nested_helpers_do_not_multiply_in_the_check_of_types() {
    let nested = (0..40).fold("k".to_owned(), |inner, _| format!("(u64_and (pick k) {inner})"));
    let helper = "(decl pure pick (u64) u64) (rule pick_one 1 (pick 0) 1) (rule pick_three (pick _) 3)";
    load(&format!("{helper} (rule masks (simplify (iconst_u $I32 k)) (iconst_u $I32 {nested}))")).unwrap();
}

#[test]
fn a_pure_helper_can_be_a_pattern() {
    let rules = "
        (decl halved (u64) u64) (extern extractor halved half)
        (decl PURE partial half (u64) u64) (rule halve (half n) (if-let 0 (u64_rem n 2)) (u64_div n 2))
        (rule add_twice (lower (iadd $I32 x (iconst_u _ (halved 3)))) (iadd $I32 (iadd $I32 x (iconst_u $I32 1)) (iconst_u $I32 5)))";
    let compiler = compiler_with(&rules.replace("PURE", "pure"));
    for (n, claim) in [(6, "require"), (7, "forbid"), (8, "forbid")] {
        let text = function(&format!("v3 = iconst.i32 {n}; v9 = iadd v0, v3"));
        assert_passes(&compiler, &clif(&format!("{text}; run: %f(0, 0, 0) == {n}\n; {claim}: add_twice")));
    }
    assert_eq!(load(&rules.replace("PURE", "")).unwrap().warnings()[0].message, "there is no primitive `half`");
}
