//! A user's names shadow built-in ones.
//!
//! The user's definition is renamed, with every use of it in the user's files. Built-in rules go on meaning
//! what they meant, and a new built-in name cannot break a user's file.

use rustc_hash::FxHashSet;

use crate::diagnostic::Problem;
use crate::syntax::{Sexp, SexpKind};

const PREFIX: &str = "user.";

/// A name as its author wrote it.
pub(crate) fn as_written(name: &str) -> &str {
    name.strip_prefix(PREFIX).unwrap_or(name)
}

/// What a user's name becomes if a built-in one is the same.
pub(crate) fn shadowing(name: &str) -> String {
    format!("{PREFIX}{name}")
}

/// The name that a form defines.
pub(crate) fn defined_name(form: &Sexp) -> Option<&Sexp> {
    match form.as_form()? {
        ("type" | "typeset" | "flags" | "op" | "phase" | "sort" | "term" | "fact" | "attribute", [name, ..])
        | ("decl", [.., name, _, _])
        | ("extern", [_, name, _])
            if defines(form, name) =>
        {
            Some(name)
        }
        _ => None,
    }
}

/// Of the `extern` forms, only `const` makes a new name.
fn defines(form: &Sexp, name: &Sexp) -> bool {
    let is_extern = matches!(form.as_form(), Some(("extern", _)));
    name.as_symbol().is_some_and(|name| !is_extern || name.starts_with('$'))
}

/// `is_taken` tells whether a form defines a name that is taken although no form of `builtin` defines it.
pub(crate) fn rename(
    builtin: &[Sexp],
    is_taken: impl Fn(&Sexp, &str) -> bool,
    user: &mut [Sexp],
    problems: &mut Vec<Problem>,
) {
    let taken: FxHashSet<_> = builtin.iter().filter_map(|form| defined_name(form)?.as_symbol()).collect();
    let mut shadows = FxHashSet::default();
    for form in &*user {
        let Some(name) = defined_name(form) else { continue };
        let Some(text) = name.as_symbol().filter(|&text| taken.contains(text) || is_taken(form, text)) else {
            continue;
        };
        shadows.insert(text.to_owned());
        if let Some(("op", _)) = form.as_form() {
            let help = format!("built-in rules keep the built-in one; to change its cost, write `(cost {text} N)`");
            problems.push(name.span.warning(format!("`{text}` shadows a built-in operation"), help));
        }
    }
    let renamed = |symbol: &str| {
        let (sigil, name) = symbol.strip_prefix('$').map_or(("", symbol), |name| ("$", name));
        let owner = name.split_once('.').map(|(owner, _)| owner);
        let is_hit = shadows.contains(symbol) || owner.is_some_and(|owner| shadows.contains(owner));
        is_hit.then(|| SexpKind::Symbol(format!("{sigil}{PREFIX}{name}")))
    };
    user.iter_mut().for_each(|form| form.substitute(&renamed));
}
