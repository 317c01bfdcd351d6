//! The forms of formulas that make arrays, bags and rows, or take them apart.

use super::{Scope, apply};
use crate::diagnostic::Checked;
use crate::model::language::{Domain, Formula, FormulaKind, Function, Gathering};
use crate::syntax::Sexp;
use crate::syntax::isle_forms::{check_arity, declared_name};

pub(super) const FORMS: [&str; 9] = ["array", "sum", "all", "bag", "row", "at", "size", "has", "distinct"];

impl Scope<'_> {
    /// The domain that one of these forms has wherever it stands, if it has one.
    pub(super) fn collection_domain(&self, head: &str, items: &[Sexp]) -> Option<Domain> {
        match (head, items) {
            ("all" | "has", _) => Some(Domain::Bool),
            ("size", _) => Some(Domain::Int),
            ("row", _) => Some(Domain::Row),
            ("distinct", [bag]) => self.own_domain(bag),
            ("bag", _) => self.common_domain(items)?.bag(),
            ("at", [whole, keys @ ..]) => {
                keys.iter().try_fold(self.own_domain(whole).unwrap_or(Domain::Row), |domain, _| domain.entry())
            }
            ("array" | "sum", [ranges, body]) => {
                let (ranges, mut parameters) = (ranges.as_list()?, self.parameters.to_vec());
                for range in ranges {
                    let [name, source] = range.as_list()? else { return None };
                    let source = Scope { parameters: &parameters, ..*self }.own_domain(source).unwrap_or(Domain::Int);
                    parameters.push((name.as_symbol()?.to_owned(), source.member()?));
                }
                let body = Scope { parameters: &parameters, ..*self }.own_domain(body)?;
                ranges.iter().try_fold(body, |domain, _| if head == "array" { domain.array() } else { Some(domain) })
            }
            _ => None,
        }
    }

    pub(super) fn collection(&self, sexp: &Sexp, head: &str, items: &[Sexp], wanted: Domain) -> Checked<Formula> {
        let misplaced = || {
            sexp.head_span().error(format!("`{head}` cannot give `{wanted}`"), "see what the place of this form needs")
        };
        check_arity(items)?;
        match (head, items) {
            ("array" | "sum" | "all", [ranges, body]) => {
                let gathering = match (head, wanted) {
                    ("array", Domain::Array(_)) => Gathering::Array,
                    ("sum", _) if Function::Add.takes(wanted) => Gathering::Sum,
                    ("all", Domain::Bool) => Gathering::All,
                    _ => return Err(misplaced()),
                };
                check_arity(ranges.list()?)?;
                self.gather(gathering, ranges.list()?, body, wanted)
            }
            ("bag", _) => {
                let Domain::Bag(item) = wanted else { return Err(misplaced()) };
                let items = items.iter().map(|sexp| self.read(sexp, item.get())).collect::<Checked<_>>()?;
                Ok(apply(Function::Bag, items, wanted))
            }
            ("row", [key, value]) => Ok(apply(
                Function::Row,
                vec![self.read(key, Domain::Int)?, self.read(value, Domain::Real)?],
                Domain::Row,
            )),
            ("distinct", [bag]) if matches!(wanted, Domain::Bag(_)) => {
                Ok(apply(Function::Distinct, vec![self.read(bag, wanted)?], wanted))
            }
            ("size", [whole]) => Ok(apply(Function::Size, vec![self.whole(whole)?.0], Domain::Int)),
            ("has", [whole, member]) => {
                let (whole, domain) = self.whole(whole)?;
                Ok(apply(Function::Has, vec![whole, self.read(member, domain)?], Domain::Bool))
            }
            ("at", [whole, keys @ ..]) if !keys.is_empty() => {
                keys.iter().try_fold(self.whole(whole)?.0, |whole, key| {
                    let help = "an array takes one index for each of its levels, and a row one name";
                    let entry = whole
                        .domain
                        .entry()
                        .ok_or_else(|| key.span.error("there is nothing to look this up in", help))?;
                    Ok(apply(Function::At, vec![whole, self.read(key, Domain::Int)?], entry))
                })
            }
            ("array" | "sum" | "all", _) => Err(sexp.malformed(&format!("({head} ((NAME RANGE)...) FORMULA)"))),
            ("distinct", [_]) => Err(misplaced()),
            ("size" | "distinct", _) => Err(sexp.malformed(&format!("({head} FORMULA)"))),
            _ => Err(sexp.malformed(&format!("({head} FORMULA FORMULA)"))),
        }
    }

    /// A collection, and the domain of its members.
    fn whole(&self, sexp: &Sexp) -> Checked<(Formula, Domain)> {
        let domain = self.own_domain(sexp).unwrap_or(Domain::Row);
        let member = domain.member().filter(|_| domain.is_collection());
        let error = || sexp.span.error(format!("this is `{domain}`"), "its place needs an array, a bag or a row");
        Ok((self.read(sexp, domain)?, member.ok_or_else(error)?))
    }

    /// Each further range nests inside the one before.
    fn gather(&self, gathering: Gathering, ranges: &[Sexp], body: &Sexp, domain: Domain) -> Checked<Formula> {
        let Some((range, rest)) = ranges.split_first() else { return self.read(body, domain) };
        let [name, source] = range.list()? else { return Err(range.malformed("(NAME RANGE)")) };
        let source = self.read_alone(source)?;
        let help = "a range is a count, an array, a bag or a row";
        let member = source.domain.member().ok_or_else(|| range.span.error("nothing can range over this", help))?;
        let inner = match (gathering, domain) {
            (Gathering::Array, Domain::Array(item)) => item.get(),
            (Gathering::Array, _) => return Err(range.span.error("this is one range too many", "give each level one")),
            _ => domain,
        };
        let parameters = [self.parameters, &[(declared_name(name)?, member)]].concat();
        let body = Scope { parameters: &parameters, ..*self }.gather(gathering, rest, body, inner)?;
        Ok(Formula { domain, kind: FormulaKind::Gather(gathering, Box::new([source, body])) })
    }
}
