//! Files of plain ISLE, without the built-in rules.

use isleta::{Rules, Severity, Source};

fn load(text: &str) -> Result<Rules, isleta::Error> {
    Rules::only_files(&[Source::new("my.isle", text)])
}

#[test]
fn each_kind_of_refusal_has_its_reason_and_a_neighbour_that_passes() {
    // A text, the one change that breaks it, the marked token, and part of the message and of the help.
    let cases = [
        (
            "(decl up (u8) u16) (rule (up _) 0) (convert u8 u16 up) (convert u8 u32 up)",
            ("u32", "u16"),
            ("up", "converter already exists", "keep one"),
        ),
        (
            "(decl up (u8) u16) (rule (up _) 0) (convert u8 u16 up)",
            ("convert u8 u16", "convert u8 Wide"),
            ("Wide", "unknown outer type", "declare it"),
        ),
        (
            "(decl same (i8 i8) bool) (rule (same n n) true)",
            ("i8 i8", "i8 i16"),
            ("n", "already-bound var `n`", "declaration"),
        ),
        (
            "(decl up (u8) u16) (extern constructor up host) (convert u8 u16 up) (decl f (u8) u16) (rule (f n) n)",
            ("constructor", "extractor"),
            ("n", "has type u8 but we need u16", "declaration"),
        ),
        ("(decl id (i8) i8) (rule (id n) n)", ("id n)", "id n?)"), ("n?", "is not a name", "letters")),
        ("(decl id (i8) i8) (rule (id n) n)", (") n)", ") (n))"), ("n", "unknown term", "no parentheses")),
        (
            "(decl pure id (i8) i8) (rule (id n) n) (decl f (i8) i8) (rule (f n) (if-let 0 (id n)) 1)",
            ("pure ", ""),
            ("id", "non-pure", "`pure`"),
        ),
        (
            "(decl pure id (i8) i8) (rule (id n) n) (decl pure f (i8) i8) (rule (f n) (id n))",
            ("pure id", "id"),
            ("id", "non-pure", "`pure`"),
        ),
        (
            "(decl any (i8) i8) (extractor (any n) n)",
            ("decl", "decl multi"),
            ("any", "cannot have an internal extractor", "remove `multi`"),
        ),
        ("(decl f (i8) i8) (rule r 3 (f n) n)", ("decl", "decl multi"), ("r", "priorities", "remove the priority")),
        ("(decl rec f (i8) i8) (rule (f n) (f n))", ("rec ", ""), ("f", "recursive", "`(decl rec ...)`")),
        (
            "(decl rec ping (i8) i8) (decl rec pong (i8) i8) (rule (ping n) (pong n)) (rule (pong n) (ping n))",
            ("rec pong", "pong"),
            ("pong", "recursive", "`(decl rec ...)`"),
        ),
    ];
    for (text, (right, wrong), (marked, message, help)) in cases {
        load(text).unwrap_or_else(|error| panic!("{error}"));
        let error = load(&text.replacen(right, wrong, 1)).expect_err(text);
        let errors: Vec<_> = error.diagnostics().iter().filter(|found| found.severity == Severity::Error).collect();
        let [only] = errors[..] else { panic!("{error}") };
        let place = only.location.as_ref().unwrap();
        assert_eq!(&place.text[place.span.clone()], marked, "{error}");
        assert!(only.message.contains(message) && only.help.as_ref().unwrap().contains(help), "{error}");
    }
}

#[test]
fn any_term_may_be_an_entry_point() {
    assert_eq!(load("(decl id (i8) i8) (rule (id n) n)").unwrap().lints(&["my.isle"]), []);
}

#[test]
fn forms_that_are_ignored_may_nest_deeper() {
    let nested = |keyword, depth| format!("({keyword} {}{}", "(f ".repeat(depth - 1), ")".repeat(depth));
    load(&nested("spec", 200)).unwrap();
    assert!(load(&nested("spec", 201)).unwrap_err().to_string().contains("more than 200 deep"));
    let rule_after_spec = nested("spec", 150) + &nested("rule", 101);
    assert!(load(&rule_after_spec).unwrap_err().to_string().contains("more than 100 deep"));
}
