//! Tests on the rule files that the `cranelift-codegen` crate ships, read where cargo keeps them.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

use cranelift_isle::ast::Def;
use cranelift_isle::lexer::{Lexer, Token};
use serde_json::Value;

use crate::diagnostic::Source;
use crate::syntax::isle_forms;
use crate::syntax::{self, Sexp, SexpKind};

pub(crate) fn cranelift_files() -> &'static [Source] {
    static FILES: LazyLock<Vec<Source>> = LazyLock::new(|| {
        let arguments = ["metadata", "--format-version=1", "--locked", "--filter-platform=host-tuple"];
        let output = Command::new(env!("CARGO")).args(arguments).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let metadata: Value = serde_json::from_slice(&output.stdout).unwrap();
        let packages = metadata["packages"].as_array().unwrap();
        let package = packages.iter().find(|package| package["name"] == "cranelift-codegen").unwrap();
        let files = files_below(Path::new(package["manifest_path"].as_str().unwrap()).parent().unwrap());
        assert!(files.len() > 50, "only {} files were found", files.len());
        files
    });
    &FILES
}

fn files_below(path: &Path) -> Vec<Source> {
    if path.is_dir() {
        return fs::read_dir(path).unwrap().flat_map(|entry| files_below(&entry.unwrap().path())).collect();
    }
    let is_rules = path.extension().is_some_and(|extension| extension == "isle");
    Vec::from_iter(is_rules.then(|| Source::new(path.to_string_lossy(), fs::read_to_string(path).unwrap())))
}

fn parse(text: &str) -> Vec<Sexp> {
    let mut problems = Vec::new();
    let forms = syntax::parse(0, &crate::Source::new("", text), &mut problems);
    assert_eq!(problems, []);
    forms
}

/// The grammar's tree as cranelift-isle's tokens, each with its offset.
pub(crate) fn atoms(text: &str) -> Vec<(usize, Token)> {
    fn flatten(sexp: &Sexp, all: &mut Vec<(usize, Token)>) {
        let token = match &sexp.kind {
            SexpKind::Symbol(name) | SexpKind::Fraction(name) => Token::Symbol(name.clone()),
            SexpKind::Text(text) => Token::Symbol(format!("\"{text}\"")),
            &SexpKind::Number(number) => Token::Int(number),
            SexpKind::At => Token::At,
            SexpKind::List(_) => Token::LParen,
            SexpKind::Comment => panic!("the loader sees a comment"),
        };
        all.push((sexp.span.start as usize, token));
        if let Some(items) = sexp.as_list() {
            items.iter().for_each(|item| flatten(item, all));
            all.push((sexp.span.end as usize - 1, Token::RParen));
        }
    }
    let mut all = Vec::new();
    parse(text).iter().for_each(|form| flatten(form, &mut all));
    all
}

/// `None` for a form of Cranelift's verifier, which is not read any further.
fn definition(form: &Sexp) -> Option<Def> {
    let (keyword, items) = form.as_form().unwrap();
    let read = match keyword {
        "type" => isle_forms::type_form(form, items),
        "decl" => isle_forms::decl_form(form, items),
        "extern" => isle_forms::extern_form(form, items),
        "extractor" => isle_forms::extractor_form(form, items),
        "convert" => isle_forms::convert_form(form, items),
        "rule" => isle_forms::rule_form(form, items).map(Def::Rule),
        _ => return None,
    };
    Some(read.unwrap())
}

/// Unoptimized, cranelift-isle's parser needs more stack than a test has.
fn their_definitions(text: &'static str) -> Vec<Def> {
    let parse = || cranelift_isle::parser::parse(Lexer::new(0, text).unwrap()).unwrap();
    std::thread::Builder::new().stack_size(64 << 20).spawn(parse).unwrap().join().unwrap()
}

/// The two parsers point at different tokens of a form.
fn without_positions(def: &Def) -> String {
    let text = format!("{def:?}");
    let mut parts = text.split("Pos {");
    parts.next().into_iter().chain(parts.map(|part| part.split_once('}').unwrap().1)).collect()
}

#[test]
fn the_grammar_and_cranelifts_parser_give_the_same_tree() {
    let mut compared = 0;
    for file in cranelift_files() {
        let mut theirs = Lexer::new(0, file.text()).unwrap();
        for ours in atoms(file.text()).into_iter().map(Some).chain([None]) {
            assert_eq!(ours, theirs.next().unwrap().map(|(pos, token)| (pos.offset, token)), "{}", file.name());
        }

        let (forms, defs) = (parse(file.text()), their_definitions(file.text()));
        assert_eq!(forms.len(), defs.len(), "{}", file.name());
        for (form, theirs) in forms.iter().zip(&defs) {
            let is_for_rewriting = matches!(
                theirs,
                Def::Type(_) | Def::Decl(_) | Def::Extern(_) | Def::Extractor(_) | Def::Converter(_) | Def::Rule(_)
            );
            let expected = is_for_rewriting.then(|| without_positions(theirs));
            assert_eq!(definition(form).as_ref().map(without_positions), expected, "{}", file.name());
            compared += usize::from(is_for_rewriting);
        }
    }
    assert!(compared > 10_000, "only {compared} definitions were compared");
}
