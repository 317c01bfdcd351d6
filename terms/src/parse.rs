//! Reads terms, and checks their sorts. It does not recurse, so they may nest to any depth.

use std::ops::Range;
use std::sync::Arc;

use isleta_dsl::language::{Field, Language, List, Literal, Rational, SortId};
use isleta_dsl::{OpId, Source, parse_float, parse_whole, suggestion};
use rustc_hash::FxHashMap;

use crate::error::Error;
use crate::goal;
use crate::rewriter::Rewriter;
use crate::term::{Item, Term};

type Token = Range<usize>;

/// A term whose `)` has not come yet.
struct Open<'a> {
    head: Token,
    op: OpId,
    lacks: &'a [Field],
    list: Option<List>,
}

/// A comment runs from `;` to the end of its line.
pub(crate) struct Reader<'a> {
    language: &'a Arc<Language>,
    source: &'a Source,
    at: usize,
    max_parts: usize,
    /// In a goal: the kind of field that each named wildcard stands for.
    wildcards: Option<FxHashMap<&'a str, Field>>,
    is_assumption: bool,
}

impl<'a> Reader<'a> {
    pub fn new(rewriter: &'a Rewriter, source: &'a Source) -> Self {
        Self {
            language: &rewriter.language,
            source,
            at: 0,
            max_parts: rewriter.max_parts(),
            wildcards: None,
            is_assumption: false,
        }
    }

    pub fn with_wildcards(self) -> Self {
        Self { wildcards: Some(FxHashMap::default()), ..self }
    }

    /// The terms of the text, each with the offset where it starts.
    pub fn all(mut self) -> Result<Vec<(usize, Term)>, Error> {
        let mut terms = Vec::new();
        while let Some(first) = self.token() {
            terms.push((first.start, self.term(first, None)?));
        }
        Ok(terms)
    }

    /// The one term that is left.
    pub fn only(&mut self, sort: Option<SortId>) -> Result<Term, Error> {
        let first = self.token().ok_or_else(|| Error::new("there is no term", "write `(NAME FIELD...)`"))?;
        let term = self.term(first, sort)?;
        let Some(more) = self.token() else { return Ok(term) };
        self.term(more.clone(), None)?;
        Err(self.error(&more, "a second term starts here", "a term with fields is written `(NAME FIELD...)`"))
    }

    /// The sides of `TERM = TERM`.
    pub fn equation(mut self) -> Result<[Term; 2], Error> {
        self.is_assumption = true;
        let left = self.token().map(|first| self.term(first, None)).transpose()?;
        match (left, self.token()) {
            (Some(left), Some(sign)) if self.text(&sign) == "=" && self.language.list_of(left.op()).is_none() => {
                self.only(Some(left.sort())).map(|right| [left, right])
            }
            (_, sign) => {
                let help = "write `TERM = TERM`, of which neither is a list";
                Err(self.error(&sign.unwrap_or(0..self.at), "this is no assumption", help))
            }
        }
    }

    fn text(&self, token: &Token) -> &'a str {
        &self.source.text()[token.clone()]
    }

    fn error(&self, token: &Token, message: impl Into<String>, help: impl Into<String>) -> Error {
        isleta_dsl::Diagnostic::error(message).at(self.source.locate(token.clone())).with_help(help).into()
    }

    fn token(&mut self) -> Option<Token> {
        let mut rest = self.source.text()[self.at..].trim_start();
        while rest.starts_with(';') {
            rest = rest.trim_start_matches(|c| c != '\n').trim_start();
        }
        let length = rest.find(|c: char| c.is_whitespace() || "();".contains(c)).map_or(rest.len(), |end| end.max(1));
        let start = self.source.text().len() - rest.len();
        self.at = start + length;
        (length > 0).then_some(start..self.at)
    }

    fn usage(&self, op: OpId) -> String {
        let name = |field: &Field| match field {
            &Field::Term(sort) => format!(" {}", self.language.sorts[sort].name),
            Field::Integer(_) | Field::Rational | Field::Float => " NUMBER".to_owned(),
            Field::Set | Field::Tuple(_) => " (set NAME...)".to_owned(),
            Field::Name => " NAME".to_owned(),
            Field::Choice(names) => format!(" {}", names.join("|")),
        };
        let constructor = self.language.constructor(op);
        format!("write `({}{})`", constructor.name, constructor.fields.iter().map(name).collect::<String>())
    }

    fn term(&mut self, mut token: Token, sort: Option<SortId>) -> Result<Term, Error> {
        let (mut items, mut open, root) = (Vec::new(), Vec::<Open<'a>>::new(), sort.map(Field::Term));
        loop {
            if self.text(&token) == ")" {
                let closed = open.pop().ok_or_else(|| self.error(&token, "this `)` closes nothing", "remove it"))?;
                if !closed.lacks.is_empty() {
                    return Err(self.error(&closed.head, "this term has too few fields", self.usage(closed.op)));
                }
                items.extend(closed.list.map(|list| Item::Op(list.empty)));
            } else {
                let field = match open.last_mut() {
                    Some(Open { list: Some(list), .. }) => {
                        items.push(Item::Op(list.prepend));
                        self.language.constructor(list.prepend).fields.first()
                    }
                    Some(it) => {
                        let surplus = || self.error(&token, "this is one field too many", self.usage(it.op));
                        Some(it.lacks.split_off_first().ok_or_else(surplus)?)
                    }
                    None => root.as_ref(),
                };
                self.refuse_false_wildcard(&token)?;
                match field {
                    Some(field) if let Some(wildcard) = self.wildcard(&token, field)? => items.push(wildcard),
                    None => open.extend(self.start(&token, None, &mut items)?),
                    Some(&Field::Term(sort)) => open.extend(self.start(&token, Some(sort), &mut items)?),
                    Some(field) => items.push(self.atom(&token, field)?),
                }
            }
            self.check_size(&token, items.len())?;
            let Some(innermost) = open.last() else { return Ok(Term { language: self.language.clone(), items }) };
            token = self.next_in(&innermost.head)?;
        }
    }

    fn next_in(&mut self, head: &Token) -> Result<Token, Error> {
        self.token().ok_or_else(|| self.error(head, "this term is never closed", "add a `)`"))
    }

    fn check_size(&self, token: &Token, parts: usize) -> Result<(), Error> {
        let (what, most, help) = match self.wildcards {
            Some(_) => ("goal", goal::MAX_PARTS, "write `_` for some of it, or use `--equal`"),
            None => ("term", self.max_parts, "`--max-parts` raises the limit"),
        };
        if parts > most { Err(self.error(token, format!("a {what} has at most {most} parts"), help)) } else { Ok(()) }
    }

    /// It would be read as a name.
    fn refuse_false_wildcard(&self, token: &Token) -> Result<(), Error> {
        let name = self.text(token);
        if self.wildcards.is_some() && name.ends_with("...") {
            return Err(self.error(
                token,
                "a goal has no wildcard for several items",
                "write one for each, or for the list",
            ));
        }
        if self.is_assumption && (name == "_" || name.starts_with('?')) {
            return Err(self.error(token, "an assumption has no wildcards", "what holds for all terms is a rule"));
        }
        Ok(())
    }

    fn wildcard(&mut self, token: &Token, field: &Field) -> Result<Option<Item>, Error> {
        let name = self.text(token);
        let Some(known) = self.wildcards.as_mut().filter(|_| name == "_" || name.starts_with('?')) else {
            return Ok(None);
        };
        if name != "_" && known.entry(name).or_insert_with(|| field.clone()) != field {
            return Err(self.error(token, format!("`{name}` stands for two kinds of thing"), "rename one of them"));
        }
        Ok(Some(Item::Wildcard(name.into())))
    }

    fn start(&mut self, token: &Token, sort: Option<SortId>, items: &mut Vec<Item>) -> Result<Option<Open<'a>>, Error> {
        let (language, is_listed): (&'a Language, _) = (self.language, self.text(token) == "(");
        let head = if is_listed { self.token().unwrap_or(token.clone()) } else { token.clone() };
        let name = self.text(&head);
        let named = language.constructors().filter(|&(op, it)| {
            it.name == name && (is_listed || (it.fields.is_empty() && language.list_of(op).is_none()))
        });
        // The cells of all lists have one name, which a term may have too.
        let named = named.min_by_key(|&(op, it)| (Some(it.sort) != sort, language.list_of(op).is_some()));
        if let Some((op, constructor)) = named {
            if let Some(wanted) = sort.filter(|&sort| sort != constructor.sort) {
                let [own, wanted] = [constructor.sort, wanted].map(|sort| &language.sorts[sort].name);
                return Err(self.error(
                    &head,
                    format!("`{name}` is a term of `{own}`"),
                    format!("its place needs `{wanted}`"),
                ));
            }
            let list = language.list_of(op);
            items.extend(list.is_none().then_some(Item::Op(op)));
            return Ok(is_listed.then_some(Open { head, op, lacks: &constructor.fields, list }));
        }
        let (mut sorts, kind) = (sort.map_or(0..language.sorts.len(), |sort| sort..sort + 1), Literal::of(name));
        let Some(op) = sorts.find_map(|sort| language.literal(sort, kind)).filter(|_| !is_listed) else {
            let help = suggestion(name, language.constructors().map(|(_, constructor)| &*constructor.name));
            let usual = match kind {
                _ if is_listed => "declare it with `term`",
                Literal::Truth => {
                    "a truth value needs a term with `(literal)` and a `bool`; a variable of that name needs its term in full"
                }
                _ => "a bare word needs a term with `(literal)`",
            };
            return Err(self.error(&head, format!("there is no term `{name}`"), help.unwrap_or(usual.into())));
        };
        items.extend([Item::Op(op), self.atom(token, &language.constructor(op).fields[0])?]);
        Ok(None)
    }

    fn atom(&mut self, token: &Token, field: &Field) -> Result<Item, Error> {
        let text = self.text(token);
        let (item, wanted) = match field {
            Field::Integer(ty) => {
                let (number, letter) =
                    (parse_whole(text).filter(|&it| ty.holds(it)), if ty.is_signed { 'i' } else { 'u' });
                (number.map(Item::Number), format!("a whole number that fits `{letter}{}`", ty.bits))
            }
            Field::Rational => {
                let number = Rational::parse(text).map(|it| Item::Number(it.to_word() as i128));
                (number, "a number such as `1/2` or `0.5`, whose numerator and denominator fit `i64`".to_owned())
            }
            Field::Float => {
                (parse_float(text).map(|it| Item::Number(it.to_bits().into())), "a finite number".to_owned())
            }
            Field::Choice(names) => {
                let index = names.iter().position(|name| name == text);
                (index.map(|index| Item::Number(index as i128)), format!("one of {}", names.join(", ")))
            }
            Field::Set => (if text == "(" { self.set(token)? } else { None }, "`(set NAME...)`".to_owned()),
            _ => (isleta_dsl::language::is_name(text).then(|| Item::Name(text.into())), "a name".to_owned()),
        };
        item.ok_or_else(|| self.error(token, format!("`{text}` cannot stand here"), format!("write {wanted}")))
    }

    /// What follows a `(`, if that is a set.
    fn set(&mut self, start: &Token) -> Result<Option<Item>, Error> {
        let (head, mut names) = (self.next_in(start)?, Vec::new());
        while self.text(&head) == "set" {
            let token = self.next_in(&head)?;
            if self.text(&token) == ")" {
                return Ok(Some(Item::set(names)));
            }
            self.atom(&token, &Field::Name)?;
            names.push(self.text(&token).into());
        }
        Ok(None)
    }
}
