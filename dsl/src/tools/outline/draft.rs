//! The S-expressions of a file that is being typed. Numbers stay symbols, as they were written.

use crate::diagnostic::Source;
use crate::syntax::tokens::{Token, TokenKind, tokens};
use crate::syntax::{Sexp, SexpKind, tree};

/// If a `)` is missing, a `(` in the first column ends all lists before it.
pub(super) fn read(source: &Source) -> Vec<Sexp> {
    let text = source.text();
    let deeper = |depth: usize, token: &Token<'_>| match token.kind {
        TokenKind::open => depth + 1,
        TokenKind::close => depth.saturating_sub(1),
        _ => depth,
    };
    let written: Vec<_> = tokens(text).filter(|token| !token.is_comment()).collect();
    let is_unfinished = written.iter().fold(0, deeper) > 0;
    let mut depth = 0;
    let mended = written.into_iter().flat_map(|token| {
        let starts_form = is_unfinished && token.kind == TokenKind::open && text[..token.start].ends_with('\n');
        let missing = if starts_form { depth } else { 0 };
        depth = deeper(depth - missing, &token);
        std::iter::repeat_n(Token { kind: TokenKind::close, text: "", ..token }, missing).chain([token])
    });
    tree::build(0, source, mended).0
}

/// Its text on one line.
pub(super) fn spell(sexp: &Sexp) -> String {
    match &sexp.kind {
        SexpKind::Symbol(name) | SexpKind::Fraction(name) => name.clone(),
        SexpKind::Number(number) => number.to_string(),
        SexpKind::Text(text) => format!("\"{text}\""),
        SexpKind::At => "@".to_owned(),
        SexpKind::Comment => String::new(),
        SexpKind::List(items) => format!("({})", items.iter().map(spell).collect::<Vec<_>>().join(" ")),
    }
}
