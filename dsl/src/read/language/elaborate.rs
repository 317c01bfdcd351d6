//! Restates a rule of a term language in plain ISLE.
//!
//! What a literal, a list or a phase stands for depends on the type of its place, so types are followed down from each
//! head. Where one is not known, the text stays as it is, and ISLE's own checks say what is wrong.

mod list;

use cranelift_isle::ast::{self, Def, Ident};
use rustc_hash::FxHashMap;

use super::fact::{defining_term, sure_reader};
use super::sort::named_fields;
use super::term_in_isle;
use crate::diagnostic::{Checked, Span};
use crate::model::language::{Candidates, Field, Literal, Rational, SortId, TermPrimitive};
use crate::model::primitive::Primitive;
use crate::model::rule::Word;
use crate::read::{Declarations, Provider};
use crate::syntax::isle_forms::{check_arity, pos};
use crate::syntax::number::parse_float;
use crate::syntax::{Sexp, SexpKind};

/// The names of the types that a term takes, and of the one that it gives.
type Signature = (Vec<String>, String);

pub(crate) struct Elaborator<'a> {
    declared: &'a mut Declarations,
    signatures: FxHashMap<String, Signature>,
    /// The types of the current rule's variables.
    variables: FxHashMap<String, String>,
    /// The segments of list patterns that a guard has yet to bind, each with what computes it.
    segments: Vec<(Sexp, Sexp)>,
    is_in_result: bool,
    /// How many names have been made up.
    count: usize,
}

impl<'a> Elaborator<'a> {
    /// All declarations must have been read.
    pub fn new(declared: &'a mut Declarations) -> Self {
        let mut signatures = FxHashMap::default();
        let types = |fields| named_fields(fields).into_iter().map(|field| field.1).collect();
        for def in &declared.defs {
            match def {
                Def::Decl(it) => {
                    let arguments = it.arg_tys.iter().map(|ty| ty.0.clone()).collect();
                    signatures.insert(it.term.0.clone(), (arguments, it.ret_ty.0.clone()));
                }
                Def::Type(ast::Type { name, ty: ast::TypeValue::Struct(fields, _), .. }) => {
                    signatures.insert(name.0.clone(), (types(fields), name.0.clone()));
                }
                Def::Type(ast::Type { name, ty: ast::TypeValue::Enum(variants, _), .. }) => signatures.extend(
                    variants
                        .iter()
                        .map(|it| (format!("{}.{}", name.0, it.name.0), (types(&it.fields), name.0.clone()))),
                ),
                _ => {}
            }
        }
        Self {
            declared,
            signatures,
            variables: FxHashMap::default(),
            segments: Vec::new(),
            is_in_result: false,
            count: 0,
        }
    }

    /// Restates a `rule` or an `extractor`, and reads it.
    pub fn add(&mut self, form: &Sexp) -> Checked<()> {
        self.variables.clear();
        self.segments.clear();
        self.is_in_result = false;
        let items = form.list()?;
        let start = items.iter().position(|item| item.as_list().is_some()).unwrap_or(items.len());
        let rest = match (items[0].as_symbol(), &items[start..]) {
            (Some("rule"), [root, guards @ .., result]) => self.rule(root, guards, result)?,
            (Some("extractor"), [head, template @ ..]) => self.extractor(head, template)?,
            (_, rest) => rest.to_vec(),
        };
        self.declared.add(&Sexp::of([&items[..start], &rest].concat(), form.span))
    }

    fn extractor(&mut self, head: &Sexp, template: &[Sexp]) -> Checked<Vec<Sexp>> {
        let template = self.patterns(template, self.type_of(head).as_slice())?;
        match self.segments.first() {
            Some((name, _)) => Err(name.span.error("an extractor cannot name this segment", "write `_...`")),
            None => Ok([vec![head.clone()], template].concat()),
        }
    }

    fn rule(&mut self, root: &Sexp, guards: &[Sexp], result: &Sexp) -> Checked<Vec<Sexp>> {
        let mut root = root.clone();
        if let Some(name) = root.as_form().and_then(|(head, parts)| self.owner(head, parts, guards, result))
            && let SexpKind::List(items) = &mut root.kind
        {
            items[0].kind = SexpKind::Symbol(name);
        }
        let (ty, mut parts) = (self.type_of(&root), vec![self.pattern(&root, None)?]);
        for guard in guards {
            parts.extend(self.bind_segments(guard));
            parts.extend(self.guard(guard)?);
        }
        parts.extend(self.bind_segments(result));
        self.is_in_result = true;
        parts.push(self.expr(result, ty.as_deref())?);
        Ok(parts)
    }

    /// The term that gets a rule of a phase or of a fact.
    fn owner(&self, head: &str, parts: &[Sexp], guards: &[Sexp], result: &Sexp) -> Option<String> {
        let language = &self.declared.language;
        match self.declared.terms.get(head)? {
            Provider::Phase => {
                let sort = |ty: Option<String>| language.find_sort(&ty?);
                let of_use = || guards.iter().find_map(|guard| self.type_in_use(parts.first()?.as_symbol()?, guard));
                let found = parts.iter().find_map(|part| sort(self.type_of_pattern(part)));
                let found = found.or_else(|| sort(self.type_of(result))).or_else(|| sort(of_use()));
                Some(self.declared.term_at_sort(head, found.unwrap_or(0)))
            }
            &Provider::Primitive(Primitive::Term(TermPrimitive::Fact(index))) => {
                Some(defining_term(head, &language.sorts[language.facts[index].sort].name))
            }
            _ => None,
        }
    }

    /// That of the term with this name, if the files declare one.
    fn signature(&self, head: &str) -> Option<&Signature> {
        self.signatures.get(&term_in_isle(head)).or_else(|| self.signatures.get(head))
    }

    /// The bindings and the body of ISLE's `let`.
    fn as_let<'s>(&self, sexp: &'s Sexp) -> Option<(&'s [Sexp], &'s Sexp)> {
        let ("let", [bindings, body]) = sexp.as_form()? else { return None };
        bindings.as_list().filter(|_| bindings.as_form().is_none()).map(|bindings| (bindings, body))
    }

    fn type_of(&self, sexp: &Sexp) -> Option<String> {
        match sexp.as_form() {
            _ if let Some((_, body)) = self.as_let(sexp) => self.type_of(body),
            Some(("subsume", [inner])) => self.type_of(inner),
            Some((head, _)) if let Some(signature) = self.signature(head) => Some(signature.1.clone()),
            Some(("set", _)) => Some("Set".to_owned()),
            Some(("any", [sort])) => sort.as_symbol().map(str::to_owned),
            _ => self.variables.get(sexp.as_symbol()?).cloned(),
        }
    }

    fn type_of_pattern(&self, sexp: &Sexp) -> Option<String> {
        match sexp.as_form()? {
            ("and", parts) if self.signature("and").is_none() => parts.iter().find_map(|it| self.type_of_pattern(it)),
            _ => self.type_of(sexp),
        }
    }

    /// The type of the first place where a variable is an argument.
    fn type_in_use(&self, variable: &str, sexp: &Sexp) -> Option<String> {
        let (head, parts) = sexp.as_form()?;
        let here = parts.iter().position(|part| part.as_symbol() == Some(variable));
        let here = here.and_then(|index| self.signature(head)?.0.get(index).cloned());
        here.or_else(|| parts.iter().find_map(|part| self.type_in_use(variable, part)))
    }

    /// A name that no user can write.
    fn made_up(&mut self, stem: &str, span: Span) -> Sexp {
        self.count += 1;
        Sexp::word(&format!("{stem} {}", self.count), span)
    }

    /// A term of its own for each use, since ISLE takes two calls of one term to give the same result.
    fn enumerator(&mut self, candidates: Candidates, types: &[&str], span: Span) -> Checked<Sexp> {
        let name = self.made_up("each", span);
        self.declared.provide(
            name.symbol()?,
            span,
            types,
            Provider::Primitive(Primitive::Term(TermPrimitive::Each(candidates))),
        );
        Ok(name)
    }

    fn guard(&mut self, guard: &Sexp) -> Checked<Vec<Sexp>> {
        let at = guard.head_span();
        let if_let =
            |pattern: &[Sexp], value| Sexp::of([&[Sexp::word("if-let", at)], pattern, &[value]].concat(), guard.span);
        Ok(match guard.as_form() {
            Some(("if", [value])) => vec![Sexp::of(vec![Sexp::word("if", at), self.expr(value, None)?], guard.span)],
            Some(("if-let", [pattern @ .., value])) => {
                let ty = self.type_of(value);
                let value = match value.as_form() {
                    Some(("any", [sort])) if self.signature("any").is_none() => self.any(sort, pattern, value.span)?,
                    _ => self.expr(value, ty.as_deref())?,
                };
                vec![if_let(&self.patterns(pattern, ty.as_slice())?, value)]
            }
            Some(("if-equal", [a, b])) => {
                let (ty, name) = (self.type_of(a).or_else(|| self.type_of(b)), [self.made_up("side", at)]);
                vec![if_let(&name, self.expr(a, ty.as_deref())?), if_let(&name, self.expr(b, ty.as_deref())?)]
            }
            Some(("if-equal", _)) => return Err(guard.malformed("(if-equal EXPR EXPR)")),
            _ => vec![guard.clone()],
        })
    }

    /// Where the pattern has a field that is bound already, only the users of that class are tried.
    fn any(&mut self, sort: &Sexp, pattern: &[Sexp], span: Span) -> Checked<Sexp> {
        let (id, language) = (self.declared.sort(sort)?, &self.declared.language);
        let bound = pattern.last().and_then(Sexp::as_form).and_then(|(head, parts)| {
            let &Provider::Op(op) = self.declared.terms.get(&term_in_isle(head))? else { return None };
            let constructor = Some(language.constructor(op)).filter(|it| it.sort == id)?;
            grouped(parts).zip(&constructor.fields).enumerate().find_map(|(index, (group, field))| {
                let ([variable], Field::Term(_)) = (group, field) else { return None };
                Some((
                    Candidates::Users(op, index),
                    variable.clone(),
                    self.type_of(variable).filter(|_| variable.as_list().is_none())?,
                ))
            })
        });
        let call = match bound {
            Some((users, variable, ty)) => vec![self.enumerator(users, &[&ty, sort.symbol()?], span)?, variable],
            None => vec![self.enumerator(Candidates::Classes(id), &[sort.symbol()?], span)?],
        };
        Ok(Sexp::of(call, span))
    }

    /// Patterns side by side, each with the type of its place.
    fn patterns(&mut self, items: &[Sexp], types: &[String]) -> Checked<Vec<Sexp>> {
        let mut restated = Vec::new();
        for (index, group) in grouped(items).enumerate() {
            for item in group {
                restated.push(self.pattern(item, types.get(index).map(String::as_str))?);
            }
        }
        Ok(restated)
    }

    fn pattern(&mut self, sexp: &Sexp, ty: Option<&str>) -> Checked<Sexp> {
        let Some((head, parts)) = sexp.as_form() else {
            if let Some((name, ty)) = sexp.as_symbol().filter(|_| literal_kind(sexp).is_none()).zip(ty) {
                self.variables.extend((name != "_").then(|| (name.to_owned(), ty.to_owned())));
            }
            return self.literal(sexp, ty);
        };
        let types = match (head, self.signature(head)) {
            ("list", _) if let Some(sort) = self.list_sort(ty) => return self.list_pattern(parts, sort, sexp.span),
            (_, Some(signature)) => signature.0.clone(),
            ("and", None) => ty.map_or(Vec::new(), |ty| vec![ty.to_owned(); parts.len()]),
            _ => Vec::new(),
        };
        let parts = self.patterns(parts, &types)?;
        Ok(self.call(sexp, head, parts))
    }

    /// A form with other arguments, and with its head as ISLE knows it.
    fn call(&self, sexp: &Sexp, head: &str, arguments: Vec<Sexp>) -> Sexp {
        let name = Some(term_in_isle(head)).filter(|name| self.signatures.contains_key(name));
        Sexp::of([vec![Sexp::word(name.as_deref().unwrap_or(head), sexp.head_span())], arguments].concat(), sexp.span)
    }

    fn expr(&mut self, sexp: &Sexp, ty: Option<&str>) -> Checked<Sexp> {
        let Some((head, parts)) = sexp.as_form() else { return self.literal(sexp, ty) };
        let (head, types) = match (head, self.signature(head)) {
            _ if let Some((bindings, body)) = self.as_let(sexp) => return self.bindings(sexp, bindings, body, ty),
            ("list", _) if let Some(sort) = self.list_sort(ty) => return self.list_expr(parts, sort, sexp.span),
            ("set", None) => return self.set(parts, sexp.span),
            ("subsume", _) if let Some((sort, ty)) = ty.and_then(|ty| self.declared.language.find_sort(ty)).zip(ty) => {
                (self.declared.term_at_sort(head, sort), vec![ty.to_owned()])
            }
            (_, Some(signature)) if self.is_in_result && self.signatures.contains_key(&sure_reader(head)) => {
                (sure_reader(head), signature.0.clone())
            }
            (_, signature) => (head.to_owned(), signature.map_or(Vec::new(), |signature| signature.0.clone())),
        };
        let arguments =
            parts.iter().enumerate().map(|(index, part)| self.expr(part, types.get(index).map(String::as_str)));
        let arguments = arguments.collect::<Checked<_>>()?;
        Ok(self.call(sexp, &head, arguments))
    }

    fn bindings(&mut self, sexp: &Sexp, bindings: &[Sexp], body: &Sexp, ty: Option<&str>) -> Checked<Sexp> {
        let mut restate = |binding: &Sexp| match binding.as_list() {
            Some([name, ty, value]) => {
                Ok(Sexp::of(vec![name.clone(), ty.clone(), self.expr(value, ty.as_symbol())?], binding.span))
            }
            _ => Ok(binding.clone()),
        };
        let bindings = Sexp::of(bindings.iter().map(&mut restate).collect::<Checked<_>>()?, sexp.span);
        Ok(Sexp::of(vec![Sexp::word("let", sexp.head_span()), bindings, self.expr(body, ty)?], sexp.span))
    }

    fn set(&mut self, names: &[Sexp], span: Span) -> Checked<Sexp> {
        check_arity(names)?;
        names.iter().try_fold(Sexp::of(vec![Sexp::word("set_empty", span)], span), |set, name| {
            Ok(Sexp::of(vec![Sexp::word("set_insert", span), set, self.expr(name, Some("Name"))?], span))
        })
    }

    /// A literal in the place of a term gets its constructor, and one that ISLE lacks becomes a named constant.
    fn literal(&mut self, sexp: &Sexp, ty: Option<&str>) -> Checked<Sexp> {
        let Some((kind, ty)) = literal_kind(sexp).zip(ty) else { return Ok(sexp.clone()) };
        let text = match &sexp.kind {
            SexpKind::Number(number) => number.to_string(),
            SexpKind::Fraction(text) | SexpKind::Text(text) | SexpKind::Symbol(text) => text.clone(),
            _ => return Ok(sexp.clone()),
        };
        if let Some(sort) = self.declared.language.find_sort(ty) {
            return self.literal_term(sexp, &text, kind, sort);
        }
        let word = match (self.declared.own_type(ty), kind) {
            (Some(Field::Rational), Literal::Number) => Rational::parse(&text).map(Rational::to_word),
            (Some(Field::Float), Literal::Number) => parse_float(&text).map(|float| float.to_bits().into()),
            (Some(Field::Name), Literal::Name) => self.name(&text),
            _ => return Ok(sexp.clone()),
        };
        let help = "a `Rational` has two parts that fit `i64`, an `f64` is finite, and a `Name` is one word";
        let word = word.ok_or_else(|| sexp.span.error(format!("`{text}` is no `{ty}`"), help))?;
        let constant = format!("{ty} {word}");
        if !self.declared.constants.contains_key(&constant) {
            self.declared.add_constant(constant.clone(), &Ident(ty.to_owned(), pos(sexp.span)), word);
        }
        Ok(Sexp::word(&format!("${constant}"), sexp.span))
    }

    fn name(&mut self, text: &str) -> Option<Word> {
        let names = &mut self.declared.language.names;
        let index = names.iter().position(|name| name == text).unwrap_or(names.len());
        names.extend((index == names.len()).then(|| text.to_owned()));
        crate::model::language::is_name(text).then_some(index as Word)
    }

    fn literal_term(&mut self, sexp: &Sexp, text: &str, kind: Literal, sort: SortId) -> Checked<Sexp> {
        let language = &self.declared.language;
        let holds_it = |field: &Field| match (field, &sexp.kind) {
            (Field::Integer(ty), &SexpKind::Number(number)) => ty.holds(number),
            (field, _) => !matches!(field, Field::Integer(_)),
        };
        let constructor = language.literal(sort, kind).map(|op| language.constructor(op));
        let name = constructor.filter(|it| holds_it(&it.fields[0])).map(|it| it.name.clone()).ok_or_else(|| {
            let help = "it needs a term with `(literal)`, whose field can hold it";
            sexp.span.error(format!("{text} is no term of `{}`", language.sorts[sort].name), help)
        })?;
        self.expr(&Sexp::of(vec![Sexp::word(&name, sexp.span), sexp.clone()], sexp.span), None)
    }
}

fn literal_kind(sexp: &Sexp) -> Option<Literal> {
    match &sexp.kind {
        SexpKind::Number(_) | SexpKind::Fraction(_) => Some(Literal::Number),
        SexpKind::Text(_) => Some(Literal::Name),
        SexpKind::Symbol(word) if word == "true" || word == "false" => Some(Literal::Truth),
        _ => None,
    }
}

/// The patterns of a form, of which `name @ pattern` is one.
fn grouped(items: &[Sexp]) -> impl Iterator<Item = &[Sexp]> {
    items.chunk_by(|a, b| matches!(a.kind, SexpKind::At) || matches!(b.kind, SexpKind::At))
}
