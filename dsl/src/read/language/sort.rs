//! Reads `sort` and `attribute`, and says what the name of a type stands for in a term language.

use std::sync::Arc;

use cranelift_isle::ast::{self, Def, Ident};

use super::{CLAUSES, PLACEHOLDER};
use crate::diagnostic::{Checked, Span, suggestion};
use crate::model::language::{Attribute, Constructor, Domain, Field, List, Sort, SortId, TermPrimitive, Tuple};
use crate::model::op::{ImmediateKind, Op, OpId};
use crate::model::primitive::{GraphPrimitive, IntegerType, Primitive};
use crate::read::{Declarations, Provider};
use crate::syntax::Sexp;
use crate::syntax::isle_forms::{declared_name, pos};

/// The types that a language has beside ISLE's, unless it gives their names to its own.
pub(crate) const TYPES: [(&str, Field); 4] =
    [("Name", Field::Name), ("Rational", Field::Rational), ("f64", Field::Float), ("Set", Field::Set)];
const MAX_TUPLE_DEPTH: usize = 4;

impl Declarations {
    fn add_primitive_type(&mut self, name: &str, span: Span) {
        let name = Ident(name.to_owned(), pos(span));
        let ty = ast::TypeValue::Primitive(name.clone(), name.1);
        self.defs.push(Def::Type(ast::Type { pos: name.1, name, is_extern: false, is_nodebug: false, ty }));
    }

    /// What the language itself means by the name of a type.
    pub(crate) fn own_type(&self, name: &str) -> Option<Field> {
        let found = TYPES.into_iter().find(|entry| entry.0 == name);
        found.filter(|_| name == "Name" || !self.defined.contains(name)).map(|entry| entry.1)
    }

    pub(crate) fn add_sort(&mut self, form: &Sexp, items: &[Sexp]) -> Checked<()> {
        let ([name] | [name, _]) = items else {
            return Err(form.malformed("(sort NAME [DOMAIN])` or `(sort NAME (list SORT))"));
        };
        let text = declared_name(name)?;
        if self.language.find_sort(&text).is_some() || text == "Name" {
            return Err(name.span.error(format!("`{text}` is declared twice"), "rename one of them"));
        }
        let (domain, item) = match items.get(1).and_then(Sexp::as_form) {
            Some(("list", [item])) => {
                let item = self.sort(item)?;
                (self.language.sorts[item].domain.and_then(Domain::array), Some(item))
            }
            _ => (items.get(1).map(Domain::read).transpose()?, None),
        };
        for (ty, _) in TYPES {
            if !self.is_language() && self.own_type(ty).is_some() {
                self.add_primitive_type(ty, name.span);
            }
        }
        self.add_primitive_type(&text, name.span);
        let sort = self.language.sorts.len();
        self.language.sorts.push(Sort { name: text.clone(), domain, list: None });
        match item {
            Some(item) => self.add_list(sort, item, name.span),
            None => {
                let provider = Provider::Primitive(Primitive::Graph(GraphPrimitive::Subsume));
                self.provide(&self.term_at_sort("subsume", sort), name.span, &[&text, &text], provider);
            }
        }
        Ok(())
    }

    /// A list is a chain of nodes that cost nothing, so that congruence needs no case for it.
    fn add_list(&mut self, sort: SortId, item: SortId, span: Span) {
        let [own, item_name] = [sort, item].map(|sort| self.language.sorts[sort].name.clone());
        let [empty, prepend] = [0, 1].map(|offset| OpId(self.ops.len() as u32 + offset));
        self.language.sorts[sort].list = Some(List { item, empty, prepend });
        let cells = [
            ("empty", Vec::new(), vec![&*own]),
            ("prepend", vec![Field::Term(item), Field::Term(sort)], vec![&*item_name, &own, &own]),
        ];
        for (name, fields, types) in cells {
            let mut op = Op::plain("list".to_owned(), PLACEHOLDER);
            op.cost.usual = 0;
            let constructor = Constructor::plain(op.name.clone(), fields, sort);
            self.add_constructor(&self.term_at_sort(name, sort), span, &types, op, constructor);
        }
        for (name, primitive) in [("prefix", TermPrimitive::Prefix), ("append", TermPrimitive::Append)] {
            let provider = Provider::Primitive(Primitive::Term(primitive));
            self.provide(&self.term_at_sort(name, sort), span, &[&*own; 3], provider);
        }
    }

    pub(super) fn sort(&self, sexp: &Sexp) -> Checked<SortId> {
        let name = sexp.symbol()?;
        self.language.find_sort(name).ok_or_else(|| {
            let help = suggestion(name, self.language.sorts.iter().map(|sort| &*sort.name));
            sexp.span.error(format!("unknown sort `{name}`"), help.unwrap_or(format!("add `(sort {name})`")))
        })
    }

    pub(crate) fn add_attribute(&mut self, form: &Sexp, items: &[Sexp]) -> Checked<()> {
        let malformed = || form.malformed("(attribute NAME SORT ((PARAMETER DOMAIN)...) DOMAIN)");
        let [name, sort, parameters, domain] = items else { return Err(malformed()) };
        let parameter = |item: &Sexp| match item.list()? {
            [name, domain] => Ok((declared_name(name)?, Domain::read(domain)?)),
            _ => Err(malformed()),
        };
        let attribute = Attribute {
            name: declared_name(name)?,
            sort: self.sort(sort)?,
            parameters: parameters.list()?.iter().map(parameter).collect::<Checked<_>>()?,
            domain: Domain::read(domain)?,
        };
        let taken = self.language.attributes.iter().map(|other| &*other.name);
        if taken.chain(CLAUSES).any(|other| other == attribute.name) {
            return Err(name.span.error(format!("`{}` is taken", attribute.name), "rename the attribute"));
        }
        self.language.attributes.push(attribute);
        Ok(())
    }

    /// What holds a value of this type, unless it is a sort or a struct.
    pub(super) fn plain_field(&self, name: &str) -> Option<Field> {
        match name {
            "bool" => Some(Field::truth()),
            _ if let Some(integer) = IntegerType::from_name(name).filter(|it| it.is_signed || it.bits < 128) => {
                Some(Field::Integer(integer))
            }
            _ if let Some(ImmediateKind::Enum(names)) = self.names.immediates.get(name) => {
                Some(Field::Choice(names.clone()))
            }
            _ => self.own_type(name),
        }
    }

    /// What holds a value of this type, if a fact can have it.
    pub(super) fn datum(&self, name: &str, depth: usize) -> Option<Field> {
        self.plain_field(name).or_else(|| {
            let fields = self.defs.iter().filter(|_| depth < MAX_TUPLE_DEPTH).find_map(|def| match def {
                Def::Type(ast::Type { name: own, ty: ast::TypeValue::Struct(fields, _), .. }) if own.0 == name => {
                    Some(named_fields(fields))
                }
                _ => None,
            })?;
            let fields = fields.into_iter().map(|(field, ty)| Some((field, self.datum(&ty, depth + 1)?)));
            Some(Field::Tuple(Arc::new(Tuple { name: name.to_owned(), fields: fields.collect::<Option<_>>()? })))
        })
    }
}

/// The names and the types of the fields of a struct or a variant. One without a name goes by its index.
pub(super) fn named_fields(fields: &ast::Fields) -> Vec<(String, String)> {
    match fields {
        ast::Fields::Unit => Vec::new(),
        ast::Fields::Tuple(it) => it.fields.iter().map(|field| (field.index.to_string(), field.ty.0.clone())).collect(),
        ast::Fields::Struct(it) => it.fields.iter().map(|field| (field.name.0.clone(), field.ty.0.clone())).collect(),
    }
}
