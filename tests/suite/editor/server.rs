//! `isleta lsp`, through the protocol.

use std::fs;

use proptest::prelude::*;
use proptest::test_runner::TestRunner;
use serde_json::{Value, json};

use super::client::{Client, position, range};
use crate::support::seeded;

/// A small language, which loads at once.
const LANGUAGE: &str = "\
(type Value (primitive Value))
(type Type (primitive Type))
(phase tidy)
;; x * y * z, `a * b`
(family (name meaning) ((plus bvadd) (minus bvsub))
  (op name (T (i8 i32)) (T T) T (means (meaning a b))))
";

fn with_language() -> Client {
    Client::start(&["--no-builtins", "--rules", "language.isle"], &[("language.isle", LANGUAGE)])
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is no text"))
}

fn labels(completions: &Value) -> Vec<&str> {
    completions.as_array().unwrap().iter().map(|item| text(&item["label"])).collect()
}

#[test]
fn diagnostics_follow_the_typing_in_utf16_columns() {
    let mut client = with_language();
    client.open("my rules.isle", "\u{feff}(; 𝕏é ;) (rule a (tidy (plu ty x y))\r\n (plus ty x\r(minus ty y y)))");
    let [error] = &client.diagnostics("my rules.isle")[..] else { panic!() };
    assert_eq!((&error["range"], &error["severity"]), (&range(0, 26, 29), &json!(1)));
    assert!(text(&error["message"]).ends_with("help: did you mean `plus`?"), "{error}");

    client.edit("my rules.isle", range(0, 26, 29), "minus");
    assert_eq!(client.diagnostics("my rules.isle"), [] as [Value; 0]);
    client.edit("my rules.isle", range(2, 10, 13), "x x");
    let [lint] = &client.diagnostics("my rules.isle")[..] else { panic!() };
    assert_eq!((&lint["range"], &lint["severity"]), (&range(0, 37, 38), &json!(2)));
    client.tell("didClose", "my rules.isle");
    assert_eq!(client.diagnostics("my rules.isle"), [] as [Value; 0]);
}

#[test]
fn a_file_of_the_options_is_seen_as_the_editor_has_it() {
    let (mut client, rule) = (with_language(), "(rule a (tidy (minus _ (plus _ x y) y)) x)");
    client.open("my.isle", rule);
    assert!(client.diagnostics("my.isle").is_empty());
    let target = client.ask("definition", "my.isle", position(rule, "minus"));
    assert_eq!(target, json!({ "uri": client.uri("language.isle"), "range": range(4, 38, 43) }));
    let hover = client.ask("hover", "my.isle", position(rule, "minus"));
    assert!(
        text(&hover["contents"]["value"]).contains("(means (bvsub a b)))\n```\n\nx \\* y \\* z, `a * b`"),
        "{hover}"
    );
    assert!(!labels(&client.ask("completion", "my.isle", position(rule, "minus"))).contains(&"iadd"));

    client.open("language.isle", &LANGUAGE.replace("minus", "less"));
    assert!(text(&client.diagnostics("my.isle")[0]["message"]).contains("unknown term"));
    client.edit("language.isle", Value::Null, "\n(");
    let error = &client.diagnostics("my.isle")[0];
    assert!(text(&error["message"]).contains("language.isle:2: this `(` is never closed"), "{error}");
    assert_eq!(error["relatedInformation"][0]["location"]["range"], range(1, 0, 1));
    client.tell("didClose", "language.isle");
    assert!(client.diagnostics("my.isle").is_empty());

    fs::remove_file(client.folder.path().join("language.isle")).unwrap();
    client.edit("my.isle", Value::Null, rule);
    assert!(text(&client.diagnostics("my.isle")[0]["message"]).starts_with("cannot read"));
}

#[test]
fn hover_and_definitions_reach_the_built_in_rules() {
    let rule =
        "(; 𝕏 ;) (rule a (simplify (iadd ty x (iconst_u _ n)))\n (let ((x Value (ineg ty x))) (ineg $I32 x) (u64_lt";
    let mut client = Client::start(&[], &[]);
    client.open("my.isle", rule);
    let mut hover = |word| text(&client.ask("hover", "my.isle", position(rule, word))["contents"]["value"]).to_owned();
    let (operation, helper) = (hover("iadd"), hover("const_u"));
    assert!(
        operation.contains("`iadd: (T, T) -> T, where T is int`") && operation.contains("(bvadd a b)"),
        "{operation}"
    );
    assert!(
        helper.contains("(Type, u64) -> Value") && helper.contains("An integer constant by its unsigned"),
        "{helper}"
    );
    assert_eq!(hover("u64_lt"), "`u64_lt: (u64, u64) -> bool`");
    assert_eq!(client.ask("hover", "my.isle", (0, 3)), Value::Null);

    let mut target = |word| client.ask("definition", "my.isle", position(rule, word));
    assert_eq!((&target("x)))")["range"], &target("x) (u64")["range"]), (&range(0, 36, 37), &range(1, 8, 9)));
    let target = target("iadd");
    let copy = fs::read_to_string(text(&target["uri"]).strip_prefix("file://").unwrap().replace("%20", " ")).unwrap();
    let place = |part: &str| target["range"]["start"][part].as_u64().unwrap() as usize;
    assert!(copy.lines().nth(place("line")).unwrap()[place("character")..].starts_with("iadd "));
    assert_eq!(copy, fs::read_to_string("rules/ir/integer.isle").unwrap());
}

/// The text of `my.isle` after renaming the word at `part`, and how many edits go to other files.
fn renamed(client: &mut Client, rules: &str, part: &str, name: &str) -> Result<(String, usize), String> {
    let ((line, character), uri) = (position(rules, part), client.uri("my.isle"));
    let params = json!({ "textDocument": { "uri": uri }, "position": { "line": line, "character": character }, "newName": name });
    let answer = client.request("textDocument/rename", params).map_err(|error| error.message)?;
    let mut lines: Vec<_> = rules.lines().map(str::to_owned).collect();
    for edit in answer["changes"][&uri].as_array().unwrap().iter().rev() {
        let at = |end: &str, axis: &str| edit["range"][end][axis].as_u64().unwrap() as usize;
        lines[at("start", "line")]
            .replace_range(at("start", "character")..at("end", "character"), text(&edit["newText"]));
    }
    let elsewhere = answer["changes"].as_object().unwrap().iter().filter(|entry| *entry.0 != uri);
    Ok((lines.join("\n"), elsewhere.map(|entry| entry.1.as_array().unwrap().len()).sum()))
}

#[test]
fn a_name_is_found_and_renamed_wherever_it_means_the_same() {
    let rules = "(type Side (enum Left Right))
(decl pure flip (Side) Side) ; flip
(rule a (flip (Side.Left)) (Side.Right))
(rule b (tidy (minus _ (plus _ x y) y)) (let ((x Value x)) x))
(rule c (tidy (minus _ x (minus _ x flip))) (if (flip (Side.Left))) flip)";
    let mut client = with_language();
    client.open("my.isle", rules);
    let params = |part, uri: String, with_declaration| {
        let (line, character) = position(rules, part);
        json!({ "textDocument": { "uri": uri }, "position": { "line": line, "character": character }, "context": { "includeDeclaration": with_declaration } })
    };
    for (with_declaration, count) in [(true, 4), (false, 3)] {
        let found = client
            .request("textDocument/references", params("minus", client.uri("my.isle"), with_declaration))
            .unwrap();
        assert_eq!((found.as_array().unwrap().len(), &found[0]["range"]), (count, &range(3, 15, 20)));
    }
    let mut rename = |part, name| renamed(&mut client, rules, part, name);
    assert_eq!(rename("minus", "less"), Ok((rules.replace("minus", "less"), 1)));
    assert_eq!(rename("Side (enum", "Hand"), Ok((rules.replace("Side", "Hand"), 0)));
    assert_eq!(rename("Side.Left", "Port"), Ok((rules.replace("Left", "Port"), 0)));
    assert_eq!(rename("x y) y", "z"), Ok((rules.replace("_ x y", "_ z y").replace("Value x", "Value z"), 0)));
    assert_eq!(rename("flip (Side)", "turn"), Ok((rules.replace("flip (Side", "turn (Side"), 0)));
    for (part, name, refusal) in
        [("x y) y", "y", "taken"), ("minus", "plus", "taken"), ("minus", "a b", "letters"), ("let", "be", "built in")]
    {
        assert!(rename(part, name).unwrap_err().contains(refusal), "{part} to {name}");
    }
}

#[test]
fn a_rename_reaches_into_families_and_clauses_or_is_refused() {
    let rules = "(type Mode (enum Fast Slow))
(type Side (enum Left Right)) (typeset small i32)
(op popcnt () ((mode Mode) i32) i32 (means (case mode (Fast a) (Slow 0))))
(op twin () ((mode Mode) i32) i32 (cost 1 (small 2)) (like popcnt))
(family (op unit) ((imul 1) (bxor 0))
  (rule drop (simplify (op $I32 x (iconst_u _ unit))) x))";
    let terms = "(sort Math) (type Span (struct (low i64)))
(term number ((value i64)) Math (cost (* (extent.low term) (folded term))))
(fact folded Math i64 (adds (number fact)))
(fact extent Math Span)
(phase tidy) (rule busy.adds (tidy (number 0)) (number 1))";
    let mut client = Client::start(&[], &[]);
    let cases = [
        (
            rules,
            vec![
                ("popcnt ()", "popcnt"),
                ("unit))", "unit"),
                ("unit) (", "unit"),
                ("Left", "Left"),
                ("small i32", "small"),
            ],
        ),
        (terms, vec![("number ((", "number"), ("folded Math", "folded"), ("extent Math", "extent")]),
    ];
    for (text, names) in cases {
        client.open("my.isle", text);
        for (part, name) in names {
            assert_eq!(renamed(&mut client, text, part, "other"), Ok((text.replace(name, "other"), 0)), "{part}");
        }
    }
    assert!(renamed(&mut client, terms, "folded Math", "busy").unwrap_err().contains("no longer load"));
    client.open("my.isle", rules);
    assert!(renamed(&mut client, rules, "Slow))", "Lazy").unwrap_err().contains("the spelling of `popcnt`"));
}

#[test]
fn half_typed_text_gets_the_names_that_fit() {
    let draft = "(rule a (tidy (plus ty first second))\n  (min\n(decl later (u8) u8)\n\
                 (op twice () (i32) i32 (mea (bvad\n(rule b (tidy (plus ty left right)) (plus $I le\n(ru";
    let mut client = with_language();
    client.open("my.isle", draft);
    // The end of the word at the cursor, a name that must be offered, and one that must not.
    let cases = [
        ("\n(decl", "minus", "first"),
        ("\n(decl", "later", "bvadd"),
        (" (bvad", "means", "plus"),
        ("\n(rule b", "bvadd", "means"),
        (" le\n", "$I32", "plus"),
        ("e\n(ru", "left", "first"),
    ];
    for (after, wanted, unwanted) in cases {
        let completions = client.ask("completion", "my.isle", position(draft, after));
        assert!(labels(&completions).contains(&wanted) && !labels(&completions).contains(&unwanted), "{wanted}");
    }
    let at_end = client.ask("completion", "my.isle", (5, 3));
    let form = at_end.as_array().unwrap().iter().find(|item| item["label"] == "rule").unwrap();
    assert_eq!(form["textEdit"], json!({ "range": range(5, 1, 3), "newText": "rule" }));
}

#[test]
fn formatting_edits_only_the_lines_that_change() {
    let mut client = with_language();
    client.open("my.isle", ";; 𝕏\r\n(rule a (f x)\r\nx)\r\n(decl f (u8) u8)\r\n(; 𝕏 ;)  ");
    let params =
        json!({ "textDocument": { "uri": client.uri("my.isle") }, "options": { "tabSize": 8, "insertSpaces": false } });
    let third_line = json!({ "start": { "line": 2, "character": 0 }, "end": { "line": 3, "character": 0 } });
    let edits = json!([{ "range": third_line, "newText": "      x)\r\n" }, { "range": range(4, 0, 10), "newText": "(; 𝕏 ;)\r\n" }]);
    assert_eq!(client.request("textDocument/formatting", params.clone()).unwrap(), edits);
    client.edit("my.isle", Value::Null, "(rule");
    assert_eq!(client.request("textDocument/formatting", params).unwrap(), Value::Null);
}

#[test]
fn saving_a_wrong_rule_gives_its_counterexample() {
    let rules = "(rule right (simplify (bxor ty (bnot _ x) (bnot _ y))) (bxor ty x y))\n\
                 (rule wrong (simplify (isub $I8 (ineg _ x) y)) (isub $I8 x y))";
    let mut client = Client::start(&[], &[]);
    client.open("my.isle", rules);
    assert!(client.diagnostics("my.isle").is_empty());
    client.tell("didSave", "my.isle");
    // The server answers while the verifier is at work.
    assert_ne!(client.ask("hover", "my.isle", position(rules, "isub")), Value::Null);
    assert!(!client.has_diagnostics_waiting());
    let [wrong] = &client.diagnostics("my.isle")[..] else { panic!() };
    assert_eq!(wrong["range"], range(1, 6, 11));
    assert!(text(&wrong["message"]).starts_with("rule `wrong` is wrong: with x = "), "{wrong}");
    client.edit("my.isle", Value::Null, "");
    assert!(client.diagnostics("my.isle").is_empty());
}

#[test]
fn a_path_may_hold_what_editors_do_not_escape() {
    let mut client = with_language();
    let rules = "(decl pure same (Value) Value) (rule (same x) x)\n(rule a (tidy (plus ty x y)) (plu ty (same x) y))";
    for name in ["[draft].isle", "café.isle", "a|b^{c}.isle", "caf%C3%A9 %5Bdraft%5D.isle"] {
        client.open(name, rules);
        assert_eq!(client.diagnostics(name).len(), 1, "{name}");
        assert_eq!(client.ask("definition", name, position(rules, "same x) y"))["uri"], client.uri(name));
    }
}

#[test]
fn a_term_language_stands_alone() {
    let rules = "(sort Sum int) (term + (Sum Sum) Sum (cost 2) (means (+ a b))) (phase tidy)\n\
                 (equation forget (tidy (+ x (+ y y))) (+ (+ x x) y))";
    let mut client = Client::start(&[], &[]);
    client.open("my.isle", rules);
    assert!(client.diagnostics("my.isle").is_empty());
    let hover = client.ask("hover", "my.isle", position(rules, "+ x"));
    assert!(text(&hover["contents"]["value"]).starts_with("`+: (Sum, Sum) -> Sum`"), "{hover}");
    for (place, wanted, unwanted) in
        [("+ x", "subsume", "iadd"), ("cost", "literal", "traps"), ("+ a", "mod", "fp.add")]
    {
        let completions = client.ask("completion", "my.isle", position(rules, place));
        assert!(labels(&completions).contains(&wanted) && !labels(&completions).contains(&unwanted), "{wanted}");
    }
    client.tell("didSave", "my.isle");
    let wrong = &client.diagnostics("my.isle")[0];
    assert!(text(&wrong["message"]).contains("is wrong: with x = ") && wrong["range"] == range(1, 10, 16), "{wrong}");
}

#[test]
fn bad_requests_are_refused_and_the_server_goes_on() {
    let mut client = with_language();
    assert_eq!(client.request("textDocument/moniker", json!({})).unwrap_err().code, -32601);
    assert_eq!(client.request("textDocument/hover", json!({ "position": 1 })).unwrap_err().code, -32602);
    client.notify("textDocument/didOpen", json!([]));
    client.edit("never opened.isle", Value::Null, "");
    assert_eq!(client.ask("hover", "never opened.isle", (0, 0)), Value::Null);
    assert_eq!(client.request("shutdown", Value::Null).unwrap(), Value::Null);
    assert_eq!(client.request("shutdown", Value::Null).unwrap_err().code, -32600);
    assert_eq!(client.exit(), Some(0));
    assert_eq!(with_language().exit(), Some(1));
}

#[test]
fn random_edits_never_stop_the_server() {
    const PIECES: &[&str] = &[
        "(",
        ")",
        "(",
        ")",
        " ",
        "\n",
        "\r",
        "\n(",
        "(;",
        ";)",
        ";",
        "\"",
        "@",
        "𝕏",
        "\u{feff}",
        "(rule ",
        "(op ",
        "(let (",
        "(family ",
        "(sort ",
        "(term ",
        "(equation ",
        "(decl ",
        "(type ",
        "(enum ",
        "(flags ",
        "(if-let ",
        "plus",
        "x",
        "$",
        "-",
        "()",
    ];
    let client = std::cell::RefCell::new(Client::start(&["--no-builtins"], &[]));
    client.borrow_mut().open("my.isle", "");
    client.borrow_mut().diagnostics("my.isle");
    let start = format!("{LANGUAGE}(rule a (tidy (minus _ (plus _ x y) y)) (let ((z Value x)) z))");
    let edit = (0..9u32, 0..60u32, 0..8u32, prop::collection::vec(prop::sample::select(PIECES), 0..4));
    let survives = |edits: Vec<(u32, u32, u32, Vec<&str>)>| {
        let mut client = client.borrow_mut();
        client.edit("my.isle", Value::Null, &start);
        prop_assert!(client.diagnostics("my.isle").is_empty());
        for (line, column, length, pieces) in edits {
            client.edit("my.isle", range(line, column, column + length), &pieces.concat());
            for diagnostic in client.diagnostics("my.isle") {
                prop_assert!(!text(&diagnostic["message"]).contains("isleta has failed"));
            }
            for method in ["hover", "definition", "completion"] {
                client.ask(method, "my.isle", (line, column + 1));
            }
        }
        Ok(())
    };
    TestRunner::new(seeded(25)).run(&prop::collection::vec(edit, 1..8), survives).unwrap();
}
