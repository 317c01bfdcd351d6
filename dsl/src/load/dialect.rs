//! Cranelift's dialect: rule files that are written against the preludes of its mid-end.
//!
//! A file is in the dialect if it is one of Cranelift's own, or uses a name that only the vocabulary has. Its forms are
//! restated in ours, and those parts of the vocabulary that they reach join the built-in forms.

pub(crate) mod lacking;
mod skeleton;
mod vocabulary;

use std::ops::Range;

use rustc_hash::FxHashSet;

use crate::diagnostic::{Problem, Source};
use crate::model::primitive;
use crate::syntax::shadow::{self, defined_name};
use crate::syntax::{Sexp, SexpKind};
use crate::vocabulary::{CONTROLLING_PREFIX, DIALECT_PREFIX, RESULT_TYPE, SKELETON};
use vocabulary::Vocabulary;

/// What [`crate::load_with`] needs in order to read Cranelift's dialect.
#[derive(Clone, Copy, Debug, Default)]
pub struct Dialect<'a> {
    /// Files that define its names over the built-in ones. Only what is used is checked and compiled.
    pub vocabulary: &'a [Source],
    /// Cranelift's own files. They count as a user's, but a user's names shadow theirs.
    pub files: &'a [Source],
}

/// Which of the files being loaded have a part in the dialect.
pub(crate) struct Files {
    vocabulary: Range<u32>,
    own: Range<u32>,
    /// Cranelift's own, and those of the user that turn out to be in the dialect.
    pub speaking: FxHashSet<u32>,
}

impl Dialect<'_> {
    /// Its files follow so many others.
    pub(crate) fn files_after(self, others: usize) -> Files {
        let vocabulary = others as u32..(others + self.vocabulary.len()) as u32;
        let own = vocabulary.end..vocabulary.end + self.files.len() as u32;
        Files { speaking: own.clone().collect(), vocabulary, own }
    }
}

impl Files {
    /// Whether the file is one of Cranelift's own.
    pub fn owns(&self, file: u32) -> bool {
        self.own.contains(&file)
    }

    /// Cranelift's files go without their folder, so that their rules have the same names everywhere.
    pub fn short_name<'a>(&self, file: u32, name: &'a str) -> &'a str {
        name.rsplit(['/', '\\']).next().filter(|_| self.owns(file)).unwrap_or(name)
    }
}

/// `builtin` comes with the whole vocabulary, and keeps what is needed of it. Gives whether all went well.
pub(crate) fn adapt(
    builtin: &mut Vec<Sexp>,
    user: &mut Vec<Sexp>,
    files: &mut Files,
    problems: &mut Vec<Problem>,
) -> bool {
    if files.vocabulary.is_empty() {
        return true;
    }
    let words: Vec<_> = builtin.extract_if(.., |form| files.vocabulary.contains(&form.span.file)).collect();
    let (vocabulary, earlier) = (Vocabulary::new(words, builtin), problems.len());
    drop_externs(user, &vocabulary, &files.own, problems);
    let first_of_user = user.partition_point(|form| files.own.contains(&form.span.file));
    let (own, others) = user.split_at_mut(first_of_user);
    // Cranelift's files must go on meaning the vocabulary's names and the built-in ones, too.
    let is_taken = |form: &Sexp, name: &str| {
        let is_built_in = || builtin.iter().any(|form| defined_name(form).and_then(Sexp::as_symbol) == Some(name));
        !own.is_empty() && (vocabulary.has(name) || super::is_implicit(form, name) || is_built_in())
    };
    shadow::rename(own, is_taken, others, problems);

    let defined: FxHashSet<_> =
        user.iter().filter_map(|form| Some(defined_name(form)?.as_symbol()?.to_owned())).collect();
    let is_borrowed = |name: &str| !defined.contains(vocabulary::owner(name)) && vocabulary.has(name);
    for form in user.iter_mut() {
        let file = form.span.file;
        for_each_use(form, &mut |name, _| {
            files.speaking.extend((name == SKELETON && !defined.contains(name) || is_borrowed(name)).then_some(file));
        });
    }
    let (mut used, mut prefixes) = (Vec::new(), vec![DIALECT_PREFIX]);
    for form in user.iter().filter(|form| files.own.contains(&form.span.file)) {
        form.for_each_atom(&mut |atom| {
            if atom.as_symbol() == Some(RESULT_TYPE) {
                prefixes = vec![CONTROLLING_PREFIX, DIALECT_PREFIX];
            }
        });
    }
    for form in user.iter_mut().filter(|form| files.speaking.contains(&form.span.file)) {
        if !defined.contains(SKELETON) {
            problems.extend(skeleton::restate(form, vocabulary.skeletons()).err());
        }
        for_each_use(form, &mut |name, arity| {
            let mut others = prefixes.iter().map(|prefix| format!("{prefix}{name}"));
            if arity.is_some()
                && !defined.contains(name)
                && let Some(other) = others.find(|other| vocabulary.arity(other) == arity)
            {
                *name = other;
            }
            used.extend(is_borrowed(name).then(|| name.clone()));
        });
    }
    if !files.speaking.is_empty() {
        let conversions = vocabulary.conversions(builtin.iter().chain(&*user));
        builtin.extend(vocabulary.reach(used, conversions));
    }
    problems[earlier..].iter().all(|problem| problem.severity != crate::Severity::Error)
}

/// Cranelift's files declare some terms of their own that Rust provides. The vocabulary's take their place.
fn drop_externs(user: &mut Vec<Sexp>, vocabulary: &Vocabulary, own: &Range<u32>, problems: &mut Vec<Problem>) {
    let mut provided = FxHashSet::default();
    for form in &*user {
        let Some(("extern", [_, .., term, function])) = form.as_form() else { continue };
        let (Some(name), Some(function)) = (term.as_symbol(), function.as_symbol()) else { continue };
        if primitive::external(function).is_some() {
            continue;
        }
        if vocabulary.has(name) {
            provided.insert(name.to_owned());
        } else if own.contains(&form.span.file) {
            let help = "the vocabulary is that of cranelift-codegen 0.127 to 0.139";
            problems.push(term.span.error(format!("nothing provides `{name}`"), help));
        }
    }
    let is_provided = |form: &Sexp| match form.as_form() {
        Some(("decl", [.., term, _, _]) | ("extern", [_, .., term, _])) => {
            term.as_symbol().is_some_and(|name| provided.contains(name))
        }
        _ => false,
    };
    user.retain(|form| !is_provided(form));
}

/// Visits the terms that a form applies, each with its number of arguments, and the sorts that it names.
fn for_each_use(form: &mut Sexp, visit: &mut impl FnMut(&mut String, Option<usize>)) {
    let (keyword, SexpKind::List(items)) = (form.as_form().map(|form| form.0.to_owned()), &mut form.kind) else {
        return;
    };
    match (keyword.as_deref(), items.as_mut_slice()) {
        (Some("rule"), [_, parts @ ..]) | (Some("extractor"), [_, _, parts @ ..]) => {
            parts.iter_mut().for_each(|part| for_each_term(part, visit));
        }
        (Some("decl"), [.., Sexp { kind: SexpKind::List(arguments), .. }, result]) => {
            arguments.iter_mut().chain([result]).for_each(|sort| visit_name(sort, None, visit));
        }
        _ => {}
    }
}

fn for_each_term(sexp: &mut Sexp, visit: &mut impl FnMut(&mut String, Option<usize>)) {
    let SexpKind::List(items) = &mut sexp.kind else { return };
    match items.as_mut_slice() {
        [head, Sexp { kind: SexpKind::List(bindings), .. }, body] if head.as_symbol() == Some("let") => {
            for binding in bindings {
                if let SexpKind::List(parts) = &mut binding.kind
                    && let [_, sort, value] = parts.as_mut_slice()
                {
                    visit_name(sort, None, visit);
                    for_each_term(value, visit);
                }
            }
            for_each_term(body, visit);
        }
        [head, parts @ ..] => {
            visit_name(head, Some(arguments(parts).len()), visit);
            parts.iter_mut().for_each(|part| for_each_term(part, visit));
        }
        [] => {}
    }
}

fn visit_name(sexp: &mut Sexp, arity: Option<usize>, visit: &mut impl FnMut(&mut String, Option<usize>)) {
    if let SexpKind::Symbol(name) = &mut sexp.kind {
        visit(name, arity);
    }
}

/// A term's arguments, of which `name @ pattern` is one.
fn arguments(items: &[Sexp]) -> Vec<&[Sexp]> {
    items.chunk_by(|a, b| matches!(a.kind, SexpKind::At) || matches!(b.kind, SexpKind::At)).collect()
}
