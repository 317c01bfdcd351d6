//! A file as the formatter sees it: tokens and comments, the breaks between them, and the style of each list.

use crate::diagnostic::Source;
use crate::syntax::tokens::tokens;
use crate::syntax::{Sexp, SexpKind, tree};

/// The forms whose lines start under their name. Any other has a body.
const ALIGNED_FORMS: &[&str] = &[
    "sort",
    "attribute",
    "fact",
    "term",
    "schedule",
    "op",
    "cost",
    "decl",
    "typeset",
    "flags",
    "denotes",
    "alias",
    "phase",
    "extern",
    "extractor",
    "convert",
];

pub(super) struct Node<'a> {
    pub gap: Gap,
    pub content: Content<'a>,
}

/// What stands before a node.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Gap {
    Space,
    Line,
    BlankLine,
}

pub(super) enum Content<'a> {
    Atom(&'a str),
    LineComment(&'a str),
    BlockComment(&'a str),
    List(Style, Vec<Node<'a>>),
}

/// Where the later lines of a list start.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Style {
    /// Under the first item.
    Data,
    /// Two columns in.
    Body,
    /// Under the first argument.
    Form,
    /// The same, and if it takes several lines, each guard and the result has its own.
    Rule,
    /// Under the first argument, unless atoms come first and only lists after them: those line up, as operands do after a type.
    Call,
    /// `name @ pattern`, which has no parentheses and gets no new breaks.
    Binding,
}

impl<'a> Node<'a> {
    pub fn is_comment(&self) -> bool {
        matches!(self.content, Content::LineComment(_) | Content::BlockComment(_))
    }

    pub fn is_list(&self) -> bool {
        matches!(self.content, Content::List(..))
    }

    fn as_atom(&self) -> Option<&'a str> {
        if let Content::Atom(text) = self.content { Some(text) } else { None }
    }
}

/// The text must be balanced, and its lines must end in LF.
pub(super) fn read(source: &Source) -> Vec<Node<'_>> {
    let (written, _) = tree::build(0, source, tokens(source.text()));
    let mut forms = nodes(source.text(), 0, &written);
    for form in forms.iter_mut().filter(|form| !form.is_comment()) {
        form.gap = form.gap.max(Gap::Line);
        set_style(form, Place::Form);
    }
    forms
}

/// The items of a list, the first of which follows the offset `end`.
fn nodes<'a>(text: &'a str, mut end: usize, written: &[Sexp]) -> Vec<Node<'a>> {
    let mut items = Vec::new();
    for item in written {
        let start = item.span.start as usize;
        let gap = [Gap::Space, Gap::Line, Gap::BlankLine][text[end..start].matches('\n').count().min(2)];
        end = item.span.end as usize;
        let content = match (&item.kind, &text[start..end]) {
            (SexpKind::List(inner), _) => Content::List(Style::Data, nodes(text, start, inner)),
            (SexpKind::Comment, own) if own.starts_with(';') => Content::LineComment(own.trim_end()),
            (SexpKind::Comment, own) => Content::BlockComment(own),
            (_, own) => Content::Atom(own),
        };
        items.push(Node { gap, content });
        join_binding(&mut items);
    }
    if let Some(first) = items.first_mut() {
        first.gap = first.gap.min(if first.is_comment() { Gap::Line } else { Gap::Space });
    }
    items
}

/// Makes one node of the last three, if they are `name @ pattern`.
fn join_binding(items: &mut Vec<Node<'_>>) {
    if let [.., name, at, pattern] = &items[..]
        && name.as_atom().is_some()
        && at.as_atom() == Some("@")
        && !pattern.is_comment()
    {
        let mut parts = items.split_off(items.len() - 3);
        let gap = std::mem::replace(&mut parts[0].gap, Gap::Space);
        items.push(Node { gap, content: Content::List(Style::Binding, parts) });
    }
}

/// What a list is to the one around it.
#[derive(Clone, Copy)]
enum Place {
    Form,
    Term,
    /// Its first item is no operator.
    Data,
    /// The same holds for each of its items.
    Table,
}

fn set_style(node: &mut Node<'_>, place: Place) {
    let Content::List(style, items) = &mut node.content else { return };
    let head = items.first().and_then(Node::as_atom);
    *style = match (place, head) {
        _ if *style == Style::Binding => Style::Binding,
        (Place::Data | Place::Table, _) | (_, None) => Style::Data,
        (Place::Form, Some("rule" | "equation")) => Style::Rule,
        (Place::Form, Some(head)) if ALIGNED_FORMS.contains(&head) => Style::Form,
        (Place::Form, _) | (Place::Term, Some("let")) => Style::Body,
        (Place::Term, Some("enum" | "struct")) => Style::Form,
        (Place::Term, _) => Style::Call,
    };
    let has_columns = items.get(1).is_some_and(Node::is_list);
    for (index, item) in items.iter_mut().filter(|item| !item.is_comment()).enumerate() {
        let inner = match (place, head, index) {
            (Place::Form, Some("family"), 2) if has_columns => Place::Table,
            (Place::Form, Some("family"), 3..) => Place::Form,
            (Place::Form, Some("family" | "decl"), _) | (Place::Form, Some("op" | "term" | "attribute"), 2 | 3) => {
                Place::Data
            }
            (Place::Table, ..) => Place::Data,
            _ => Place::Term,
        };
        set_style(item, inner);
    }
}
