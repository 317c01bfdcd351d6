//! Reads `fact`, whose `merge` and `adds` clauses become rules.

use crate::diagnostic::{Checked, Span};
use crate::model::language::{ADDING_PHASE, Domain, Fact, Field, TermPrimitive};
use crate::model::primitive::Primitive;
use crate::read::formula::Scope;
use crate::read::{Declarations, PhaseForm, Provider};
use crate::syntax::isle_forms::{decl_form, declared_name};
use crate::syntax::{Sexp, SexpKind};

pub(crate) const CLAUSES: [&str; 3] = ["merge", "adds", "means"];

/// The name of the helper that merges two values of a fact.
pub(crate) fn merging_helper(fact: &str) -> String {
    format!("{fact} of two")
}

/// The name by which a result reads a fact. ISLE must know that a guard can fail, but allows no such term in a result.
pub(crate) fn sure_reader(fact: &str) -> String {
    format!("{fact} as a result")
}

/// The name of the term that has the rules of a fact.
pub(crate) fn defining_term(fact: &str, sort: &str) -> String {
    format!("{fact} {sort}")
}

impl Declarations {
    pub(crate) fn add_fact(&mut self, form: &Sexp, items: &[Sexp]) -> Checked<()> {
        let [name, sort, ty, clauses @ ..] = items else {
            return Err(form.malformed("(fact NAME SORT TYPE CLAUSE...)"));
        };
        let value = self.datum(ty.symbol()?, 0).ok_or_else(|| {
            let help = "it is a number, a `bool`, a `Name`, a `Set`, an enum without fields, or a struct of these";
            ty.span.error("a fact cannot have this type", help)
        })?;
        let (text, types) = (declared_name(name)?, [sort.symbol()?, ty.symbol()?]);
        if self.terms.contains_key(&text) || self.language.attributes.iter().any(|other| other.name == text) {
            return Err(name.span.error(format!("`{text}` is taken"), "rename the fact"));
        }
        let mut fact = Fact { name: text, sort: self.sort(sort)?, value, means: None, rules: None, merge: None };
        super::check_clauses(clauses)?;
        for clause in clauses {
            let (word, list) = (|text: &str| Sexp::word(text, clause.span), |items| Sexp::of(items, clause.span));
            let rule = |suffix: &str, parts: &[Sexp]| {
                list([&[word("rule"), word(&format!("{}.{suffix}", fact.name))], parts].concat())
            };
            match clause.as_form() {
                Some(("merge", [result])) => {
                    let helper = word(&merging_helper(&fact.name));
                    let signature = [helper.clone(), list(vec![ty.clone(); 2]), ty.clone()];
                    self.defs.push(decl_form(clause, &[&[word("pure"), word("partial")], &signature[..]].concat())?);
                    self.generated.push(rule("merge", &[list(vec![helper, word("old"), word("new")]), result.clone()]));
                }
                Some(("adds", [result])) if self.language.sorts[fact.sort].list.is_none() => {
                    let guard = list(vec![word("if-let"), word("fact"), list(vec![name.clone(), word("term")])]);
                    let adds = rule("adds", &[list(vec![word(ADDING_PHASE), word("term")]), guard, result.clone()]);
                    self.generated.push(adds);
                    self.declare_adding_phase(clause.span);
                }
                Some(("means", [formula])) => {
                    let (names, fields): (Vec<_>, Vec<_>) = fact.subjects().into_iter().unzip();
                    fact.means = Some(Scope::new(&self.language, &names, &fields).read(formula, Domain::Bool)?);
                }
                _ if matches!(clause.kind, SexpKind::List(_)) => {
                    let help = "write `(merge EXPR)`, `(means FORMULA)`, or for a sort that is no list `(adds EXPR)`";
                    return Err(clause.head_span().error("this is no clause of this fact", help));
                }
                _ => return Err(form.malformed("(fact NAME SORT TYPE CLAUSE...)")),
            }
        }
        let index = self.language.facts.len();
        let reader = || Provider::Primitive(Primitive::Term(TermPrimitive::Fact(index)));
        self.provide(&fact.name, name.span, &types, reader());
        self.provide(&sure_reader(&fact.name), name.span, &types, reader());
        self.provide(&defining_term(&fact.name, types[0]), name.span, &types, Provider::Fact);
        self.language.facts.push(fact);
        Ok(())
    }

    fn declare_adding_phase(&mut self, span: Span) {
        if !self.terms.contains_key(ADDING_PHASE) {
            self.declare_phase(PhaseForm::plain(ADDING_PHASE.to_owned(), span));
        }
    }
}

impl Fact {
    /// The names that its meaning can use, as if they were the fields of a term: `term`, and `fact` or else its fields.
    pub fn subjects(&self) -> Vec<(&str, Field)> {
        let own = match &self.value {
            Field::Tuple(tuple) => tuple.fields.iter().map(|(name, field)| (&**name, field.clone())).collect(),
            value => vec![("fact", value.clone())],
        };
        [vec![("term", Field::Term(self.sort))], own].concat()
    }
}
