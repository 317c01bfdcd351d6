//! Rule text as a tree of S-expressions.

pub(crate) mod family;
pub(crate) mod isle_forms;
pub(crate) mod like;
pub(crate) mod number;
pub(crate) mod scope;
pub(crate) mod shadow;
#[cfg(test)]
pub(crate) mod shipped_files;
pub(crate) mod text;
pub(crate) mod tokens;
pub(crate) mod tree;

use cranelift_isle::lexer::Pos;
use serde::{Deserialize, Serialize};

use crate::diagnostic::{Checked, Problem, Source, Span};
use crate::syntax::number::{parse_float, parse_number};
use crate::syntax::tokens::{tokens, word_length};

pub(crate) const FORMS: &[&str] = &[
    "type",
    "typeset",
    "flags",
    "denotes",
    "op",
    "alias",
    "cost",
    "phase",
    "decl",
    "extern",
    "extractor",
    "convert",
    "rule",
    "equation",
    "family",
    "text",
    "sort",
    "attribute",
    "fact",
    "term",
    "schedule",
];
/// ISLE's forms for Cranelift's own verifier. They say nothing about rewriting.
pub(crate) const IGNORED_FORMS: [&str; 7] = ["spec", "macro", "model", "state", "form", "instantiate", "attr"];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Sexp {
    pub kind: SexpKind,
    pub span: Span,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum SexpKind {
    Symbol(String),
    Number(i128),
    /// A number such as `1/2` or `0.5`, as it is written.
    Fraction(String),
    Text(String),
    At,
    /// Only the formatter's trees have these.
    Comment,
    List(Vec<Sexp>),
}

/// The forms of a file: none if its shape has a fault, and else all but those with a bad number.
pub(crate) fn parse(file: u32, source: &Source, problems: &mut Vec<Problem>) -> Vec<Sexp> {
    let code = tokens(source.text()).filter(|token| !token.is_comment() || token.is_unclosed);
    let (mut forms, fault) = tree::build(file, source, code);
    if let Some(fault) = fault {
        problems.push(fault);
        return Vec::new();
    }
    forms.retain_mut(|form| read_numbers(form).map_err(|problem| problems.push(problem)).is_ok());
    forms
}

fn read_numbers(sexp: &mut Sexp) -> Checked<()> {
    match &mut sexp.kind {
        SexpKind::List(items) => items.iter_mut().try_for_each(read_numbers)?,
        SexpKind::Symbol(word) if !is_signs(word) && word.starts_with(|c: char| c == '-' || c.is_ascii_digit()) => {
            let is_fraction = !word.bytes().skip(1).all(|byte| byte.is_ascii_digit()) && parse_float(word).is_some();
            let fraction = || is_fraction.then(|| SexpKind::Fraction(word.clone()));
            let help = "write up to 128 bits in decimal, `0x`, `0o` or `0b` form";
            let number = parse_number(word).map(SexpKind::Number).or_else(fraction);
            sexp.kind = number.ok_or_else(|| sexp.span.error(format!("`{word}` is not a number"), help))?;
        }
        _ => {}
    }
    Ok(())
}

/// Whether a word is made of signs, as the name of a term may be.
pub(crate) fn is_signs(word: &str) -> bool {
    word.chars().all(|c| "+-*/%^<>=!&|~".contains(c))
}

/// The token that starts at `pos`.
pub(crate) fn token_span(sources: &[&Source], pos: Pos) -> Span {
    let length = sources[pos.file].text().get(pos.offset..).and_then(word_length).unwrap_or(1);
    Span { file: pos.file as u32, start: pos.offset as u32, end: (pos.offset + length) as u32 }
}

impl Sexp {
    pub fn word(text: &str, span: Span) -> Self {
        Self { kind: SexpKind::Symbol(text.to_owned()), span }
    }

    pub fn of(items: Vec<Self>, span: Span) -> Self {
        Self { kind: SexpKind::List(items), span }
    }

    pub fn as_symbol(&self) -> Option<&str> {
        match &self.kind {
            SexpKind::Symbol(name) => Some(name),
            _ => None,
        }
    }

    pub fn as_text(&self) -> Option<&str> {
        if let SexpKind::Text(text) = &self.kind { Some(text) } else { None }
    }

    pub fn as_list(&self) -> Option<&[Sexp]> {
        match &self.kind {
            SexpKind::List(items) => Some(items),
            _ => None,
        }
    }

    /// Splits `(head rest...)`.
    pub fn as_form(&self) -> Option<(&str, &[Sexp])> {
        let (head, rest) = self.as_list()?.split_first()?;
        Some((head.as_symbol()?, rest))
    }

    /// The span of a list's first item, or of the atom.
    pub fn head_span(&self) -> Span {
        self.as_list().and_then(<[Sexp]>::first).unwrap_or(self).span
    }

    pub fn symbol(&self) -> Checked<&str> {
        self.as_symbol().ok_or_else(|| self.span.error("expected a name", "a name starts with a letter or `_`"))
    }

    pub fn list(&self) -> Checked<&[Sexp]> {
        self.as_list().ok_or_else(|| self.span.error("expected a list", "put it in parentheses"))
    }

    pub fn count(&self) -> Checked<u32> {
        let count = if let SexpKind::Number(number) = self.kind { u32::try_from(number).ok() } else { None };
        count.ok_or_else(|| self.span.error("expected a count", "write a whole number from 0 to 4294967295"))
    }

    /// The error for a form that does not have the shape `usage`.
    pub fn malformed(&self, usage: &str) -> Problem {
        let what = self.as_form().map_or("form".to_owned(), |(head, _)| format!("`{head}`"));
        self.span.error(format!("this {what} is malformed"), format!("write `{usage}`"))
    }

    /// The name that a form defines, or whose definition it adds to.
    pub fn subject(&self) -> Option<&str> {
        match self.as_form()? {
            ("rule" | "extractor", items) => Some(items.iter().find_map(Self::as_form)?.0),
            ("extern", [.., term, _]) => term.as_symbol(),
            _ => shadow::defined_name(self)?.as_symbol(),
        }
    }

    /// Visits every atom in order.
    pub fn for_each_atom<'a>(&'a self, visit: &mut impl FnMut(&'a Sexp)) {
        match &self.kind {
            SexpKind::List(items) => items.iter().for_each(|item| item.for_each_atom(visit)),
            _ => visit(self),
        }
    }

    /// Replaces each symbol for which `replacement` has something.
    pub fn substitute(&mut self, replacement: &impl Fn(&str) -> Option<SexpKind>) {
        match &mut self.kind {
            SexpKind::List(items) => items.iter_mut().for_each(|item| item.substitute(replacement)),
            SexpKind::Symbol(name) => {
                if let Some(kind) = replacement(name) {
                    self.kind = kind;
                }
            }
            _ => {}
        }
    }
}
