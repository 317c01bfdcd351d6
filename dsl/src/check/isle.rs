//! Runs cranelift-isle's checks of types, overlap and recursion, and gives each of its errors a span and a hint.

mod disjoint;
mod extractor_size;
mod near_name;

use cranelift_isle::ast::{self, Def};
use cranelift_isle::error::Error;
use cranelift_isle::lexer::Pos;
use cranelift_isle::sema::{Expr, TermEnv, TermId, TypeEnv};
use cranelift_isle::{overlap, recursion, trie_again};

use crate::diagnostic::{Problem, Severity, Source, Span, suggestion};
use crate::model::primitive;
use crate::read::{Declarations, Provider};
use crate::syntax::token_span;
use disjoint::Overlaps;
use near_name::near_name;

/// Resolved names and types. `terms.rules` lines up with [`Declarations::rules`].
pub(crate) struct Resolved {
    pub types: TypeEnv,
    pub terms: TermEnv,
}

/// Drops the rules that have errors, so that later checks can still report on the others.
pub(crate) fn check(
    declared: &mut Declarations,
    sources: &[&Source],
    builtin_files: usize,
    problems: &mut Vec<Problem>,
) -> Option<Resolved> {
    let oversized = extractor_size::find_oversized(declared, sources);
    if !oversized.is_empty() {
        problems.extend(oversized);
        return None;
    }
    let errors = match run(declared, builtin_files) {
        Ok(resolved) => return Some(resolved),
        Err(errors) => errors,
    };
    let mut found: Vec<_> = errors.iter().map(|error| explain(error, declared, sources)).collect();
    // A pattern that fails binds nothing, which is no second mistake.
    found.dedup_by(|next, first| {
        let is_same_rule =
            || declared.rules.iter().any(|rule| rule.span.contains(next.span) && rule.span.contains(first.span));
        next.message.starts_with("unknown variable") && is_same_rule()
    });
    // Nor is a helper without rules, if they may be among the forms that could not be read.
    if problems.iter().any(|problem| problem.severity == Severity::Error) {
        found.retain(|problem| !problem.message.starts_with("no rules"));
    }
    declared.rules.retain(|rule| !found.iter().any(|problem| rule.span.contains(problem.span)));
    problems.extend(found);
    run(declared, builtin_files).ok()
}

fn run(declared: &Declarations, builtin_files: usize) -> Result<Resolved, Vec<Error>> {
    // Names, and priorities within a phase, are ours to handle: cranelift-isle would refuse them.
    let rules = declared.rules.iter().map(|rule| {
        let root = rule.ast.pattern.root_term().and_then(|root| declared.terms.get(&root.0));
        let prio = rule.ast.prio.filter(|_| !matches!(root, Some(Provider::Phase | Provider::Fact)));
        Def::Rule(ast::Rule { name: None, prio, ..rule.ast.clone() })
    });
    let defs: Vec<_> = declared.defs.iter().cloned().chain(rules).collect();
    let mut types = TypeEnv::from_ast(&defs)?;
    let terms = TermEnv::from_ast(&mut types, &defs, true)?;
    check_guards(&types, &terms)?;
    let trees = overlap::check(&terms).or_else(|mut errors| {
        let trees = trie_again::build(&terms).0;
        let overlaps = Overlaps { declared, types: &types, terms: &terms, trees: &trees };
        errors.retain_mut(|error| !overrides_builtin(error, builtin_files) && overlaps.confirm(error));
        if errors.is_empty() { Ok(trees) } else { Err(errors) }
    })?;
    recursion::check(&trees, &terms)?;
    Ok(Resolved { types, terms })
}

/// cranelift-isle looks for terms without a constructor in results only, and panics later on one in a guard.
fn check_guards(types: &TypeEnv, terms: &TermEnv) -> Result<(), Vec<Error>> {
    let errors = terms.rules.iter().filter_map(|rule| {
        let term = rule.iflets.iter().find_map(|guard| uncallable(&guard.rhs, terms))?;
        let name = &types.syms[terms.terms[term.index()].name.index()];
        let msg = format!("a guard calls `{name}`, which has no constructor");
        Some(Error::TypeError { msg, span: cranelift_isle::error::Span::new_single(rule.pos) })
    });
    let errors: Vec<_> = errors.collect();
    if errors.is_empty() { Ok(()) } else { Err(errors) }
}

fn uncallable(expr: &Expr, terms: &TermEnv) -> Option<TermId> {
    match expr {
        &Expr::Term(_, term, _) if !terms.terms[term.index()].has_constructor() => Some(term),
        Expr::Term(.., parts) => parts.iter().find_map(|part| uncallable(part, terms)),
        Expr::Let { bindings, body, .. } => {
            bindings.iter().map(|(.., value)| value).chain([body]).find_map(|part| uncallable(part, terms))
        }
        _ => None,
    }
}

/// A user's rule may leave built-in ones nothing to match.
fn overrides_builtin(error: &Error, builtin_files: usize) -> bool {
    let Error::ShadowedError { shadowed, mask } = error else { return false };
    mask.from.file >= builtin_files && shadowed.iter().all(|rule| rule.from.file < builtin_files)
}

fn explain(error: &Error, declared: &Declarations, sources: &[&Source]) -> Problem {
    let span = |pos| token_span(sources, pos);
    let place = |pos: Pos| {
        let location = sources[pos.file].locate(pos.offset..pos.offset);
        format!("{}:{}", location.file, location.line)
    };
    match error {
        Error::TypeError { msg, span: at } | Error::ParseError { msg, span: at } => {
            let mut message = msg.replace("'user.", "'").replace('\'', "`").replace("can`t", "cannot");
            message[..1].make_ascii_lowercase();
            let token = sources[at.from.file].text().get(at.from.offset..span(at.from).end as usize).unwrap_or("");
            let help =
                near_name(&message, token, span(at.from), declared).unwrap_or_else(|| hint(&message, token, declared));
            span(at.from).error(message, help)
        }
        Error::UnreachableError { span: at, .. } => span(at.from)
            .error("this rule can never match", "it asks for two different constants or variants in one place"),
        Error::RecursionError { span: at, .. } => {
            span(at.from).error("this term is recursive", "declare it with `(decl rec ...)` if that is meant")
        }
        Error::OverlapError { rules, .. } => {
            // The last is the user's, if any is.
            let mut places: Vec<_> = rules.iter().map(|rule| rule.from).collect();
            places.sort();
            let message = format!("this rule overlaps the one at {}", place(places[0]));
            span(places[places.len() - 1]).error(message, "give them different priorities, as in `(rule NAME 1 ...)`")
        }
        Error::ShadowedError { shadowed, mask } => {
            let message = format!("this rule hides the one at {}", place(shadowed[0].from));
            span(mask.from).error(message, "give the more general rule the lower priority")
        }
        Error::IoError { context, .. } => Span::default().error(context, "check the file"),
    }
}

fn hint(message: &str, token: &str, declared: &Declarations) -> String {
    let decls = || declared.defs.iter().filter_map(|def| if let Def::Decl(decl) = def { Some(decl) } else { None });
    let mentions = |words: &[&str]| words.iter().any(|word| message.contains(word));
    if mentions(&["removing the parens"]) {
        return format!("write `{token}`, since a variable takes no parentheses");
    }
    if mentions(&["unknown term", "is not defined", "undefined term", "non-existent term"]) {
        let mut names: Vec<_> = decls().map(|decl| decl.term.0.clone()).chain(primitive::names_like(token)).collect();
        for def in &declared.defs {
            if let Def::Type(ast::Type { name, ty: ast::TypeValue::Enum(variants, _), .. }) = def {
                names.extend(variants.iter().map(|variant| format!("{}.{}", name.0, variant.name.0)));
            }
        }
        let near = suggestion(token, names.iter().map(String::as_str));
        return near.unwrap_or("declare it with `decl`, `op` or `phase`".into());
    }
    if mentions(&["argument count"])
        && let Some(decl) = decls().find(|decl| decl.term.0 == token)
    {
        return format!("write `({token}{})`", decl.arg_tys.iter().map(|ty| format!(" {}", ty.0)).collect::<String>());
    }
    let general = [
        ("unknown variable", "bind it in the pattern, in an `if-let` or in a `let`"),
        ("unknown constant", "types are written in capitals, as in `$I32`"),
        ("non-pure", "a guard only computes: build nodes in the result, and declare helpers of guards `pure`"),
        ("partial constructor", "call it in an `if-let` guard"),
        ("uplicate", "remove or rename one of them"),
        ("converter already", "keep one `convert` for each pair of types"),
        ("priorities in multi", "remove the priority, or `multi` from the declaration"),
        ("`multi` cannot", "remove `multi` from the declaration, or make the extractor `extern`"),
        ("no rules", "give it a rule or an extractor"),
        ("extractor", "it can be called in a guard or a result, but not matched"),
        ("constructor", "it can be matched, as in `(if-let (TERM _) VALUE)`, but not called"),
        ("unknown", "declare it with `type`"),
    ];
    let found = general.iter().find(|(words, _)| message.contains(words));
    found.map_or("check it against the declaration of the term around it", |entry| entry.1).to_owned()
}
