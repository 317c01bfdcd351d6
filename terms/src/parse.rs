//! Reads terms, and checks their sorts. It does not recurse, so they may nest to any depth.

use std::ops::Range;
use std::sync::Arc;

use isleta_dsl::language::{Field, Language, SortId};
use isleta_dsl::{OpId, Source, parse_number, suggestion};

use crate::error::Error;
use crate::term::{Item, MAX_ITEMS, Term};

type Token = Range<usize>;

/// A term whose `)` has not come yet.
struct Open<'a> {
    head: Token,
    op: OpId,
    lacks: &'a [Field],
}

struct Reader<'a> {
    language: &'a Arc<Language>,
    source: &'a Source,
    at: usize,
}

/// The terms of a text, each with the offset where it starts. A comment runs from `;` to the end of its line.
pub(crate) fn read(language: &Arc<Language>, source: &Source) -> Result<Vec<(usize, Term)>, Error> {
    let (mut reader, mut terms) = (Reader { language, source, at: 0 }, Vec::new());
    while let Some(first) = reader.token() {
        terms.push((first.start, Term { language: language.clone(), items: reader.term(first)? }));
    }
    Ok(terms)
}

impl<'a> Reader<'a> {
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
            Field::Integer(_) => " NUMBER".to_owned(),
            Field::Name => " NAME".to_owned(),
            Field::Choice(names) => format!(" {}", names.join("|")),
        };
        let constructor = self.language.constructor(op);
        format!("write `({}{})`", constructor.name, constructor.fields.iter().map(name).collect::<String>())
    }

    fn term(&mut self, mut token: Token) -> Result<Vec<Item>, Error> {
        let (mut items, mut open) = (Vec::new(), Vec::<Open<'a>>::new());
        loop {
            if self.text(&token) == ")" {
                let closed = open.pop().ok_or_else(|| self.error(&token, "this `)` closes nothing", "remove it"))?;
                if !closed.lacks.is_empty() {
                    return Err(self.error(&closed.head, "this term has too few fields", self.usage(closed.op)));
                }
            } else {
                let surplus = |op| self.error(&token, "this is one field too many", self.usage(op));
                let field = open.last_mut().map(|it| it.lacks.split_off_first().ok_or_else(|| surplus(it.op)));
                match field.transpose()? {
                    None => open.extend(self.start(&token, None, &mut items)?),
                    Some(&Field::Term(sort)) => open.extend(self.start(&token, Some(sort), &mut items)?),
                    Some(field) => items.push(self.atom(&token, field)?),
                }
            }
            if items.len() > MAX_ITEMS {
                return Err(self.error(&token, format!("a term has at most {MAX_ITEMS} parts"), "split it"));
            }
            let Some(innermost) = open.last() else { return Ok(items) };
            token =
                self.token().ok_or_else(|| self.error(&innermost.head, "this term is never closed", "add a `)`"))?;
        }
    }

    fn start(&mut self, token: &Token, sort: Option<SortId>, items: &mut Vec<Item>) -> Result<Option<Open<'a>>, Error> {
        let (language, is_listed): (&'a Language, _) = (self.language, self.text(token) == "(");
        let head = if is_listed { self.token().unwrap_or(token.clone()) } else { token.clone() };
        let name = self.text(&head);
        let named = language.constructors().find(|(_, it)| it.name == name && (is_listed || it.fields.is_empty()));
        if let Some((op, constructor)) = named {
            if let Some(wanted) = sort.filter(|&sort| sort != constructor.sort) {
                let [own, wanted] = [constructor.sort, wanted].map(|sort| &language.sorts[sort].name);
                return Err(self.error(
                    &head,
                    format!("`{name}` is a term of `{own}`"),
                    format!("its place needs `{wanted}`"),
                ));
            }
            items.push(Item::Op(op));
            return Ok(is_listed.then_some(Open { head, op, lacks: &constructor.fields }));
        }
        let mut sorts = sort.map_or(0..language.sorts.len(), |sort| sort..sort + 1);
        let Some(op) = sorts.find_map(|sort| language.literal(sort, !is_numeral(name))).filter(|_| !is_listed) else {
            let help = suggestion(name, language.constructors().map(|(_, constructor)| &*constructor.name));
            let usual = if is_listed { "declare it with `term`" } else { "a bare word needs a term with `(literal)`" };
            return Err(self.error(&head, format!("there is no term `{name}`"), help.unwrap_or(usual.into())));
        };
        items.extend([Item::Op(op), self.atom(token, &language.constructor(op).fields[0])?]);
        Ok(None)
    }

    fn atom(&self, token: &Token, field: &Field) -> Result<Item, Error> {
        let text = self.text(token);
        let (item, wanted) = match field {
            Field::Integer(ty) => {
                let number = parse_number(text)
                    .filter(|&number| ty.holds(number) && (number < 0) == text.starts_with('-') || number == 0);
                let letter = if ty.is_signed { 'i' } else { 'u' };
                (number.map(Item::Number), format!("a whole number that fits `{letter}{}`", ty.bits))
            }
            Field::Choice(names) => {
                let index = names.iter().position(|name| name == text);
                (index.map(|index| Item::Number(index as i128)), format!("one of {}", names.join(", ")))
            }
            _ => ((text != "(" && !is_numeral(text)).then(|| Item::Name(text.into())), "a name".to_owned()),
        };
        item.ok_or_else(|| self.error(token, format!("`{text}` cannot stand here"), format!("write {wanted}")))
    }
}

fn is_numeral(text: &str) -> bool {
    text.strip_prefix(['-', '+']).unwrap_or(text).starts_with(|c: char| c.is_ascii_digit())
}
