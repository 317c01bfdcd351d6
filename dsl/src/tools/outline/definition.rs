//! The names that a form defines, and what there is to say about each.

use std::ops::Range;
use std::sync::Arc;

use super::draft::spell;
use crate::syntax::Sexp;
use crate::syntax::family;
use crate::syntax::shadow::defined_name;
use crate::tools::format::format;

/// What a name stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NameKind {
    /// An `op` or a `term`.
    Operation,
    /// A `decl`, a `fact`, or a primitive.
    Helper,
    /// An `attribute`.
    Attribute,
    /// A `phase`.
    Phase,
    /// A `type`, a `sort` or `flags`.
    Sort,
    /// A `typeset`, or a type of the IR.
    Types,
    /// A variant of an enum, or a struct.
    Variant,
    /// A name that starts with `$`, or a truth value.
    Constant,
    /// A variable of a rule, or a column of a family.
    Variable,
    /// The first word of a form.
    Form,
    /// The first word of an operation's clause.
    Clause,
    /// An operator of meanings.
    Operator,
    /// `if-let` and its kin.
    Keyword,
}

/// A name, and where it comes from.
#[derive(Clone, Debug)]
pub struct Definition {
    /// The name as it is used.
    pub name: String,
    /// What it stands for.
    pub kind: NameKind,
    /// The bytes of its file that introduce it, unless the language itself provides it.
    pub place: Option<Range<usize>>,
    /// Its types, as in `(T, T) -> T, where T is int`.
    pub signature: Option<String>,
    /// The comment above it.
    pub comment: Arc<str>,
    form: Option<Arc<Sexp>>,
}

impl Definition {
    pub(super) fn bare(name: impl Into<String>, kind: NameKind) -> Self {
        Self { name: name.into(), kind, place: None, signature: None, comment: Arc::default(), form: None }
    }

    pub(super) fn keyword(&self) -> Option<&str> {
        Some(self.form.as_ref()?.as_form()?.0)
    }

    /// The form that defines it, with a family's members filled in, and each clause of an operation on its own line.
    pub fn declaration(&self) -> Option<String> {
        let items = self.form.as_ref()?.as_list()?;
        let clauses = self.keyword().and_then(first_clause).unwrap_or(usize::MAX);
        let gap = |index| if index >= clauses { "\n" } else { " " };
        let text: String = items.iter().enumerate().map(|(index, item)| gap(index).to_owned() + &spell(item)).collect();
        let text = format!("({})", text.trim_start());
        Some(format("", &text, crate::Source::USUAL_NESTING).map_or(text, |text| text.trim_end().to_owned()))
    }
}

/// The index at which the clauses of such a form start, if it has any.
pub(super) fn first_clause(keyword: &str) -> Option<usize> {
    match keyword {
        "op" => Some(5),
        "term" | "fact" => Some(4),
        _ => None,
    }
}

pub(super) fn made_by(written: &Sexp, text: &str) -> Vec<Definition> {
    let mut definitions = Vec::new();
    for form in family::expand(vec![written.clone()], &mut Vec::new()).into_iter().map(Arc::new) {
        let (Some(atom), Some((keyword, items))) = (defined_name(&form), form.as_form()) else { continue };
        let comment = [&*form, written].into_iter().find_map(|form| comment_above(text, form.span.start as usize));
        let comment: Arc<str> = comment.unwrap_or_default().into();
        let mut define = |name: String, atom: &Sexp, kind, signature| {
            let (place, comment, form) = (Some(place_of(atom, written, text)), comment.clone(), Some(form.clone()));
            definitions.push(Definition { name, kind, place, signature, comment, form });
        };
        let name = spell(atom);
        let (kind, signature) = match (keyword, items) {
            ("op", [_, parameters, operands, result, ..]) => {
                (NameKind::Operation, Some(arrow(listed(operands), &spell(result)) + &conditions(listed(parameters))))
            }
            ("term", [_, fields, sort, ..]) => (NameKind::Operation, Some(arrow(listed(fields), &spell(sort)))),
            ("op" | "term", _) => (NameKind::Operation, None),
            ("fact", [_, sort, ty, ..]) => (NameKind::Helper, Some(arrow(std::slice::from_ref(sort), &spell(ty)))),
            ("attribute", _) => (NameKind::Attribute, None),
            ("decl", [.., arguments, result]) => (NameKind::Helper, Some(arrow(listed(arguments), &spell(result)))),
            ("extern", [.., sort]) => (NameKind::Constant, Some(spell(sort))),
            ("phase", _) => (NameKind::Phase, None),
            ("typeset", _) => (NameKind::Types, None),
            _ => (NameKind::Sort, None),
        };
        define(name.clone(), atom, kind, signature);
        match (keyword, items.last().and_then(Sexp::as_form)) {
            ("flags", _) => items[1..].iter().for_each(|flag| {
                define(format!("${name}.{}", spell(flag)), flag, NameKind::Constant, Some(name.clone()));
            }),
            ("type", Some(("struct", fields))) => {
                define(name.clone(), atom, NameKind::Variant, Some(arrow(fields, &name)))
            }
            ("type", Some(("enum", variants))) => variants.iter().for_each(|variant| {
                let (atom, fields) = listed(variant).split_first().unwrap_or((variant, &[]));
                define(format!("{name}.{}", spell(atom)), atom, NameKind::Variant, Some(arrow(fields, &name)));
            }),
            _ => {}
        }
    }
    definitions
}

fn listed(sexp: &Sexp) -> &[Sexp] {
    sexp.as_list().unwrap_or_default()
}

fn arrow(arguments: &[Sexp], result: &str) -> String {
    let argument = |sexp| match listed(sexp) {
        [name, ty] => format!("{}: {}", spell(name), spell(ty)),
        _ => spell(sexp),
    };
    format!("({}) -> {result}", arguments.iter().map(argument).collect::<Vec<_>>().join(", "))
}

fn conditions(parameters: &[Sexp]) -> String {
    let pairs = parameters.as_chunks().0.iter().map(|[name, set]| format!("{} is {}", spell(name), spell(set)));
    pairs.reduce(|all, next| format!("{all} and {next}")).map_or_else(String::new, |all| format!(", where {all}"))
}

/// A name that a family has filled in is found in its row.
fn place_of(name: &Sexp, written: &Sexp, text: &str) -> Range<usize> {
    let bytes = |atom: &Sexp| atom.span.start as usize..atom.span.end as usize;
    let mut found = (text.get(bytes(name)) == name.as_symbol()).then_some(name);
    if found.is_none() {
        written.for_each_atom(&mut |atom| found = found.or((atom.as_symbol() == name.as_symbol()).then_some(atom)));
    }
    bytes(found.unwrap_or(name))
}

/// The lines of comment directly above a form that starts its line.
fn comment_above(text: &str, start: usize) -> Option<String> {
    let above = text[..start].trim_end_matches([' ', '\t']).strip_suffix('\n')?.rsplit('\n').map(str::trim);
    let lines = above.take_while(|line| line.starts_with(';')).map(|line| line.trim_start_matches(';').trim_start());
    lines.map(str::to_owned).reduce(|below, line| format!("{line}\n{below}"))
}
