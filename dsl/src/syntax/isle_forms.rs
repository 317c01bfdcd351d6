//! ISLE's own forms, read into cranelift-isle's syntax tree.

use cranelift_isle::ast::{self, Def, Expr, Fields, Ident, Pattern};
use cranelift_isle::lexer::Pos;

use crate::diagnostic::{Checked, Problem, Span};
use crate::syntax::shadow::as_written;
use crate::syntax::{Sexp, SexpKind, is_signs};

/// cranelift-isle numbers the results of a term in one byte.
const MAX_ARITY: usize = 64;

pub(crate) fn pos(span: Span) -> Pos {
    Pos::new(span.file as usize, span.start as usize)
}

fn ident(sexp: &Sexp) -> Checked<Ident> {
    let name = sexp.symbol()?;
    let is_letter = |c: char| c.is_alphabetic() || c == '_' || c == '$';
    // Only the names that are made up for ISLE have a space.
    if !name.starts_with(is_letter) || !name.chars().all(|c| c.is_alphanumeric() || "_.$ ".contains(c)) {
        return Err(sexp.span.error(format!("`{name}` is not a name"), "a name has letters, digits, `_` and `.`"));
    }
    Ok(Ident(name.to_owned(), pos(sexp.span)))
}

/// The name of a term, which may also be made of signs, as `+` and `<=` are.
pub(crate) fn term_name(sexp: &Sexp) -> Checked<Ident> {
    match sexp.symbol()? {
        name if is_signs(name) => Ok(Ident(name.to_owned(), pos(sexp.span))),
        _ => ident(sexp),
    }
}

/// The name of something that is being declared.
pub(crate) fn declared_name(sexp: &Sexp) -> Checked<String> {
    ident(sexp).map(|ident| ident.0)
}

fn idents(items: &[Sexp]) -> Checked<Vec<Ident>> {
    check_arity(items)?;
    items.iter().map(ident).collect()
}

pub(crate) fn check_arity(items: &[Sexp]) -> Checked<()> {
    let Some(extra) = items.get(MAX_ARITY) else { return Ok(()) };
    Err(extra.span.error(format!("a term takes at most {MAX_ARITY} arguments"), "group them in a struct"))
}

fn constant_name(sexp: &Sexp) -> Option<Ident> {
    Some(Ident(sexp.as_symbol()?.strip_prefix('$')?.to_owned(), pos(sexp.span)))
}

pub(crate) fn type_form(form: &Sexp, items: &[Sexp]) -> Checked<Def> {
    let usage = "(type NAME (primitive NAME))`, `(type NAME (enum VARIANT...))` or `(type NAME (struct FIELD...))";
    let [name, modifiers @ .., value] = items else { return Err(form.malformed(usage)) };
    let [is_extern, is_nodebug] = flags(modifiers, ["extern", "nodebug"]).ok_or_else(|| form.malformed(usage))?;
    let at = pos(name.span);
    let ty = match value.as_form() {
        Some(("primitive", [name])) => ast::TypeValue::Primitive(ident(name)?, at),
        Some(("enum", variants)) => ast::TypeValue::Enum(variants.iter().map(variant).collect::<Checked<_>>()?, at),
        Some(("struct", items)) => ast::TypeValue::Struct(fields(items, at)?, at),
        _ => return Err(form.malformed(usage)),
    };
    Ok(Def::Type(ast::Type { name: ident(name)?, is_extern, is_nodebug, ty, pos: at }))
}

/// Which of the `known` words are present, if nothing else is.
fn flags<const N: usize>(words: &[Sexp], known: [&str; N]) -> Option<[bool; N]> {
    let present = known.map(|flag| words.iter().any(|word| word.as_symbol() == Some(flag)));
    (present.iter().filter(|&&present| present).count() == words.len()).then_some(present)
}

fn variant(sexp: &Sexp) -> Checked<ast::Variant> {
    let (name, items) = sexp.as_list().and_then(<[Sexp]>::split_first).unwrap_or((sexp, &[]));
    let Ident(written, at) = ident(name)?;
    Ok(ast::Variant {
        name: Ident(as_written(&written).to_owned(), at),
        fields: fields(items, pos(name.span))?,
        pos: pos(name.span),
    })
}

fn fields(items: &[Sexp], pos: Pos) -> Checked<Fields> {
    check_arity(items)?;
    let Some(first) = items.first() else { return Ok(Fields::Unit) };
    if first.as_list().is_none() {
        let fields = idents(items)?.into_iter().enumerate().map(|(index, ty)| ast::TupleField { index, ty, pos });
        return Ok(Fields::Tuple(ast::TupleFields { fields: fields.collect(), pos }));
    }
    let field = |item: &Sexp| match item.list()? {
        [name, ty] => Ok(ast::StructField { name: ident(name)?, ty: ident(ty)?, pos }),
        _ => Err(item.malformed("(NAME TYPE)")),
    };
    Ok(Fields::Struct(ast::StructFields { fields: items.iter().map(field).collect::<Checked<_>>()?, pos }))
}

pub(crate) fn decl_form(form: &Sexp, items: &[Sexp]) -> Checked<Def> {
    let malformed = || form.malformed("(decl [pure] [multi] [partial] [rec] NAME (TYPE...) TYPE)");
    let [modifiers @ .., name, arguments, result] = items else { return Err(malformed()) };
    let [pure, multi, partial, rec] = flags(modifiers, ["pure", "multi", "partial", "rec"]).ok_or_else(malformed)?;
    let (term, arg_tys, ret_ty) = (ident(name)?, idents(arguments.list()?)?, ident(result)?);
    Ok(Def::Decl(ast::Decl { term, arg_tys, ret_ty, pure, multi, partial, rec, pos: pos(name.span) }))
}

pub(crate) fn extern_form(form: &Sexp, items: &[Sexp]) -> Checked<Def> {
    let malformed = || {
        form.malformed("(extern constructor TERM NAME)`, `(extern extractor TERM NAME)` or `(extern const $NAME TYPE)")
    };
    let [kind, modifiers @ .., term, last] = items else { return Err(malformed()) };
    let (pos, func) = (pos(term.span), ident(last)?);
    Ok(Def::Extern(match (kind.symbol()?, flags(modifiers, ["infallible"])) {
        ("constructor", Some([false])) => ast::Extern::Constructor { term: ident(term)?, func, pos },
        ("extractor", Some([infallible])) => ast::Extern::Extractor { term: ident(term)?, func, pos, infallible },
        ("const", Some([false])) => {
            ast::Extern::Const { name: constant_name(term).ok_or_else(malformed)?, ty: func, pos }
        }
        _ => return Err(malformed()),
    }))
}

pub(crate) fn convert_form(form: &Sexp, items: &[Sexp]) -> Checked<Def> {
    let [inner, outer, term] = items else { return Err(form.malformed("(convert FROM TO TERM)")) };
    let (inner_ty, outer_ty) = (ident(inner)?, ident(outer)?);
    Ok(Def::Converter(ast::Converter { term: ident(term)?, inner_ty, outer_ty, pos: pos(term.span) }))
}

pub(crate) fn extractor_form(form: &Sexp, items: &[Sexp]) -> Checked<Def> {
    let malformed = || form.malformed("(extractor (NAME ARGUMENT...) PATTERN)");
    let (head, mut rest) = items.split_first().ok_or_else(malformed)?;
    let (name, arguments) = head.list()?.split_first().ok_or_else(malformed)?;
    let template = next_pattern(&mut rest, 0)?.filter(|_| rest.is_empty()).ok_or_else(malformed)?;
    Ok(Def::Extractor(ast::Extractor { term: ident(name)?, args: idents(arguments)?, template, pos: pos(name.span) }))
}

pub(crate) fn rule_form(form: &Sexp, mut items: &[Sexp]) -> Checked<ast::Rule> {
    let malformed = || form.malformed("(rule NAME [PRIORITY] (TERM PATTERN...) (if-let PATTERN EXPR)... EXPR)");
    let (mut name, mut prio) = (None, None);
    if let [Sexp { kind: SexpKind::Symbol(text), span }, rest @ ..] = items {
        (name, items) = (Some(Ident(text.clone(), pos(*span))), rest);
    }
    if let [Sexp { kind: SexpKind::Number(number), .. }, rest @ ..] = items {
        (prio, items) = (Some(i64::try_from(*number).map_err(|_| malformed())?), rest);
    }
    let [left, guards @ .., right] = items else { return Err(malformed()) };
    if matches!(right.as_form(), Some(("if" | "if-let", _))) {
        return Err(right.span.error("this rule ends with a guard", "add the result after it"));
    }
    let iflets = guards.iter().map(guard).collect::<Checked<_>>()?;
    let pos = name.as_ref().map_or(pos(form.head_span()), |name| name.1);
    Ok(ast::Rule { pattern: pattern(left)?, iflets, expr: expr(right)?, pos, prio, name })
}

fn guard(sexp: &Sexp) -> Checked<ast::IfLet> {
    let pos = pos(sexp.head_span());
    let (pattern, rest) = match sexp.as_form() {
        Some(("if", rest)) => (Some(Pattern::Wildcard { pos }), rest),
        Some(("if-let", mut rest)) => (next_pattern(&mut rest, 0)?, rest),
        _ => return Err(sexp.span.error("expected a guard", "a rule has one result, after its `if-let` guards")),
    };
    match (pattern, rest) {
        (Some(pattern), [value]) => Ok(ast::IfLet { pattern, expr: expr(value)?, pos }),
        _ => Err(sexp.malformed("(if-let PATTERN EXPR)` or `(if EXPR)")),
    }
}

/// Takes one pattern from the front of a list, where `name @ pattern` is three items.
fn next_pattern(items: &mut &[Sexp], bound: usize) -> Checked<Option<Pattern>> {
    match *items {
        [] => Ok(None),
        [name, Sexp { kind: SexpKind::At, span }, rest @ ..] => {
            *items = rest;
            let inner = if bound < MAX_ARITY { next_pattern(items, bound + 1)? } else { None };
            let inner = inner.ok_or_else(|| span.error("expected a pattern after `@`", "write `NAME @ PATTERN`"))?;
            Ok(Some(Pattern::BindPattern { var: ident(name)?, subpat: Box::new(inner), pos: pos(name.span) }))
        }
        [first, rest @ ..] => {
            *items = rest;
            pattern(first).map(Some)
        }
    }
}

fn pattern(sexp: &Sexp) -> Checked<Pattern> {
    let pos = pos(sexp.head_span());
    Ok(match &sexp.kind {
        &SexpKind::Number(val) => Pattern::ConstInt { val, pos },
        SexpKind::Symbol(name) => match (name.as_str(), constant_name(sexp)) {
            (_, Some(val)) => Pattern::ConstPrim { val, pos },
            ("_", _) => Pattern::Wildcard { pos },
            ("true" | "false", _) => Pattern::ConstBool { val: name == "true", pos },
            _ => Pattern::Var { var: ident(sexp)?, pos },
        },
        SexpKind::List(items) if !items.is_empty() => {
            let mut rest = &items[1..];
            let args = std::iter::from_fn(|| next_pattern(&mut rest, 0).transpose()).collect::<Checked<_>>()?;
            match items[0].as_symbol() {
                Some("and") => Pattern::And { subpats: args, pos },
                _ => Pattern::Term { sym: term_name(&items[0])?, args, pos },
            }
        }
        SexpKind::Fraction(text) => return Err(misplaced_fraction(text, sexp.span)),
        _ => return Err(sexp.span.error("expected a pattern", "write a variable, `_`, a constant or `(TERM ...)`")),
    })
}

fn expr(sexp: &Sexp) -> Checked<Expr> {
    let pos = pos(sexp.head_span());
    Ok(match (&sexp.kind, sexp.as_form()) {
        (&SexpKind::Number(val), _) => Expr::ConstInt { val, pos },
        (SexpKind::Symbol(name), _) => match (name.as_str(), constant_name(sexp)) {
            (_, Some(val)) => Expr::ConstPrim { val, pos },
            ("true" | "false", _) => Expr::ConstBool { val: name == "true", pos },
            _ => Expr::Var { name: ident(sexp)?, pos },
        },
        (_, Some(("let", [bindings, body]))) => {
            let defs = bindings.list()?.iter().map(binding).collect::<Checked<_>>()?;
            Expr::Let { defs, body: Box::new(expr(body)?), pos }
        }
        (_, Some(("let", _))) => return Err(sexp.malformed("(let ((NAME TYPE EXPR)...) EXPR)")),
        (SexpKind::List(items), Some((_, args))) => {
            Expr::Term { sym: term_name(&items[0])?, args: args.iter().map(expr).collect::<Checked<_>>()?, pos }
        }
        (SexpKind::Fraction(text), _) => return Err(misplaced_fraction(text, sexp.span)),
        _ => return Err(sexp.span.error("expected an expression", "write a variable, a constant or `(TERM ...)`")),
    })
}

fn misplaced_fraction(text: &str, span: Span) -> Problem {
    span.error(
        format!("`{text}` is not a whole number"),
        "a fraction stands in a float constant, as in `(f32const ty 2.0)`, or in a term language",
    )
}

fn binding(sexp: &Sexp) -> Checked<ast::LetDef> {
    let [name, ty, value] = sexp.list()? else { return Err(sexp.malformed("(NAME TYPE EXPR)")) };
    Ok(ast::LetDef { var: ident(name)?, ty: ident(ty)?, val: Box::new(expr(value)?), pos: pos(name.span) })
}
