//! The word at a cursor, what kind of name belongs there, and the variables that it can see.

use std::ops::Range;

use super::definition::{Definition, NameKind, first_clause};
use crate::syntax::Sexp;
use crate::syntax::tokens::{TokenKind, tokens};

/// A place between two characters of a file.
#[derive(Debug)]
pub struct Cursor {
    /// The bytes of the word that it touches, or none.
    pub word: Range<usize>,
    /// What belongs there.
    pub slot: Slot,
    /// The variables and the columns of families that are in scope, the innermost first.
    pub variables: Vec<Definition>,
    /// The variable that the word itself binds, and which is not in scope before it.
    pub binding: Option<Definition>,
}

/// A kind of place in a form.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Slot {
    /// The first word of a form.
    Form,
    /// The first word of a list in a rule.
    Term,
    /// Another word of a rule.
    Argument,
    /// The first word of an operation's clause.
    Clause,
    /// The first word of a list within a clause.
    Operator,
    /// The first word of a list within a cost.
    Cost,
    /// A word of an operation's signature.
    Signature,
    /// Any other word, such as a member of a family.
    Other,
}

impl Slot {
    /// Whether such a name can stand here.
    pub fn takes(self, kind: NameKind) -> bool {
        use NameKind::*;
        match self {
            Self::Form => kind == Form,
            Self::Term => matches!(kind, Operation | Helper | Phase | Types | Variant | Keyword | Variable),
            Self::Argument => matches!(kind, Variable | Constant | Sort),
            Self::Clause => matches!(kind, Clause | Attribute | Variable),
            Self::Operator => matches!(kind, Operator | Attribute | Variable),
            Self::Cost => matches!(kind, Operator | Helper | Types | Variable),
            Self::Signature => matches!(kind, Types | Sort | Variable),
            Self::Other => !matches!(kind, Form | Clause | Operator | Keyword),
        }
    }
}

/// A list around the cursor, and the index of the item that the cursor is in or before.
type Level<'a> = (&'a [Sexp], usize);

pub(super) fn at(text: &str, forms: &[Sexp], offset: usize) -> Option<Cursor> {
    let mut word = offset..offset;
    for token in tokens(text).take_while(|token| token.start <= offset).filter(|token| offset <= token.bytes().end) {
        let (is_begun, is_over) = (token.start < offset, offset == token.bytes().end);
        match token.kind {
            TokenKind::word => word = token.bytes(),
            TokenKind::line_comment if is_begun => return None,
            TokenKind::block_comment | TokenKind::text if is_begun && !is_over => return None,
            _ => {}
        }
    }

    let (mut path, mut items) = (Vec::<Level<'_>>::new(), forms);
    let start = word.start as u32;
    while let Some(inner) =
        items.iter().find(|item| item.span.start < start && start < item.span.end).and_then(Sexp::as_list)
    {
        path.push((inner, inner.iter().take_while(|item| item.span.end <= start).count()));
        items = inner;
    }

    let (mut path, mut variables) = (&path[..], Vec::new());
    while let [(items @ [keyword, columns, ..], 3..), inner @ ..] = path
        && keyword.as_symbol() == Some("family")
    {
        variables.extend(columns.as_list().unwrap_or(&items[1..2]).iter().filter_map(variable));
        path = inner;
    }
    let is_head = path.last().is_some_and(|&(_, index)| index == 0);
    let keyword = path.first().and_then(|(items, _)| items.first()?.as_symbol());
    let is_in_clause = keyword.and_then(first_clause).is_some_and(|first| path[0].1 >= first);
    let clause = path.get(1).and_then(|(items, _)| items.first()?.as_symbol()).filter(|_| is_in_clause);
    let mut binding = None;
    let slot = match (keyword, path) {
        (_, [] | [(_, 0)]) => Slot::Form,
        (Some("rule" | "equation" | "extractor"), _) => {
            if !is_head || is_let_binding(path) {
                let mut bound = variables.clone();
                add_rule_variables(path, start, &mut variables);
                add_rule_variables(path, start + 1, &mut bound);
                bound.extend(path.last().filter(|_| is_let_binding(path)).and_then(|level| variable(level.0.first()?)));
                binding = bound.into_iter().find(|variable| variable.place.as_ref() == Some(&word));
            }
            if is_head && !is_let_binding(path) { Slot::Term } else { Slot::Argument }
        }
        (Some("family"), [(items, 1), ..]) => {
            let columns = items.get(1).map_or(&[][..], |it| it.as_list().unwrap_or(&items[1..2]));
            binding = columns.iter().filter_map(variable).find(|column| column.place.as_ref() == Some(&word));
            Slot::Other
        }
        (_, [_, (_, 0)]) if is_in_clause => Slot::Clause,
        (Some("fact"), _) if is_head && matches!(clause, Some("adds" | "merge")) => Slot::Term,
        (_, [_, _]) if clause == Some("like") => Slot::Other,
        _ if is_head && clause == Some("cost") => Slot::Cost,
        (_, [_, _, _, ..]) if is_in_clause && is_head => Slot::Operator,
        (Some("op" | "term"), [(_, 2..), ..]) => Slot::Signature,
        _ => Slot::Other,
    };
    variables.reverse();
    Some(Cursor { word, slot, variables, binding })
}

fn variable(atom: &Sexp) -> Option<Definition> {
    let is_variable = |name: &&str| {
        name.starts_with(|c: char| c.is_alphabetic() || c == '_') && !matches!(*name, "_" | "true" | "false")
    };
    let mut definition = Definition::bare(atom.as_symbol().filter(is_variable)?, NameKind::Variable);
    definition.place = Some(atom.span.start as usize..atom.span.end as usize);
    Some(definition)
}

fn is_let(items: &[Sexp]) -> bool {
    items.first().and_then(Sexp::as_symbol) == Some("let")
}

fn is_let_binding(path: &[Level<'_>]) -> bool {
    matches!(path, [.., (items, 1), _, _] if is_let(items))
}

/// Adds what the patterns bind before the offset `end`, and then what each `let` around it does.
fn add_rule_variables(path: &[Level<'_>], end: u32, variables: &mut Vec<Definition>) {
    let mut parts = path[0].0.iter().filter(|item| item.as_list().is_some());
    let pattern = parts.next().map(std::slice::from_ref);
    let guards = parts.filter_map(|part| match part.as_form()? {
        ("if-let", [pattern @ .., _]) => Some(pattern),
        _ => None,
    });
    for pattern in pattern.into_iter().chain(guards).flatten() {
        add_pattern_variables(pattern, end, variables);
    }
    for &(items, index) in path.iter().filter(|(items, _)| is_let(items)) {
        let bindings = items.get(1).and_then(Sexp::as_list).unwrap_or_default();
        let earlier = bindings.iter().filter(|binding| index > 1 || binding.span.end <= end);
        variables.extend(earlier.filter_map(|binding| variable(binding.as_list()?.first()?)));
    }
}

fn add_pattern_variables(pattern: &Sexp, end: u32, variables: &mut Vec<Definition>) {
    match pattern.as_list() {
        Some(items) => items.iter().skip(1).for_each(|item| add_pattern_variables(item, end, variables)),
        None if pattern.span.start < end => {
            let is_new = |new: &Definition| variables.iter().all(|old| old.name != new.name);
            variables.extend(variable(pattern).filter(is_new));
        }
        None => {}
    }
}
