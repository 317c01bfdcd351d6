//! Reads the formulas of a term language.

mod collection;

use crate::diagnostic::{Checked, suggestion};
use crate::model::language::{Attribute, Domain, Field, Formula, FormulaKind, Function, Language, SortId};
use crate::model::meaning::Operator;
use crate::syntax::number::parse_fraction;
use crate::syntax::{Sexp, SexpKind};

/// With the number of their arguments. Those that take two also take more, from the left.
const FUNCTIONS: [(&str, Function, usize); 23] = [
    ("+", Function::Add, 2),
    ("-", Function::Subtract, 2),
    ("*", Function::Multiply, 2),
    ("/", Function::Divide, 2),
    ("mod", Function::Modulo, 2),
    ("sin", Function::Sine, 1),
    ("cos", Function::Cosine, 1),
    ("exp", Function::Exponential, 1),
    ("log", Function::Logarithm, 1),
    ("sqrt", Function::SquareRoot, 1),
    ("pow", Function::Power, 2),
    ("min", Function::Minimum, 2),
    ("max", Function::Maximum, 2),
    ("floor", Function::Floor, 1),
    ("f64", Function::Nearest, 1),
    ("provided", Function::Provided, 2),
    ("<", Function::Less, 2),
    ("<=", Function::AtMost, 2),
    ("=", Function::Equal, 2),
    ("and", Function::And, 2),
    ("or", Function::Or, 2),
    ("not", Function::Not, 1),
    ("if", Function::If, 3),
];

/// A sum nests as deep as it has terms.
const MAX_ARGUMENTS: usize = 16;

pub(crate) fn function_names() -> impl Iterator<Item = &'static str> {
    let on_bits = crate::model::meaning::operator_names().filter(|name| Operator::on_integers(name).is_some());
    FUNCTIONS.iter().map(|entry| entry.0).chain(on_bits).chain(collection::FORMS).chain(["as", "given", "with"])
}

impl Function {
    fn named(name: &str) -> Option<(Self, usize)> {
        let listed = FUNCTIONS.iter().find(|entry| entry.0 == name).map(|entry| (entry.1, entry.2));
        listed.or_else(|| Operator::on_integers(name).map(|(operator, count)| (Self::Bits(operator), count)))
    }

    fn is_test(self) -> bool {
        matches!(self, Self::Less | Self::AtMost | Self::Equal) || matches!(self, Self::Bits(it) if it.is_test())
    }

    /// Whether its first argument is a condition.
    fn is_conditional(self) -> bool {
        matches!(self, Self::If | Self::Provided)
    }

    fn is_on_reals(self) -> bool {
        use Function::*;
        matches!(self, Sine | Cosine | Exponential | Logarithm | SquareRoot | Power | Floor | Nearest)
    }

    fn takes(self, domain: Domain) -> bool {
        match self {
            Self::Equal | Self::If | Self::Provided | Self::Convert => true,
            Self::Add if domain == Domain::Row => true,
            Self::Add | Self::Subtract if matches!(domain, Domain::Bag(_)) => true,
            Self::And | Self::Or | Self::Not => domain == Domain::Bool,
            Self::Modulo => domain == Domain::Int,
            _ if self.is_on_reals() => domain == Domain::Real,
            Self::Bits(Operator::ReverseBytes) => matches!(domain, Domain::Bits(width) if width % 8 == 0),
            Self::Bits(Operator::UnsignedHigh | Operator::SignedHigh) => matches!(domain, Domain::Bits(..=64 | 128)),
            Self::Bits(_) => matches!(domain, Domain::Bits(_)),
            _ => matches!(domain, Domain::Int | Domain::Real),
        }
    }
}

impl Domain {
    pub(super) fn read(sexp: &Sexp) -> Checked<Self> {
        match (sexp.as_symbol(), sexp.as_form()) {
            (Some("bool"), _) => Ok(Self::Bool),
            (Some("int" | "Name"), _) => Ok(Self::Int),
            (Some("real"), _) => Ok(Self::Real),
            (_, Some(("bits", [width]))) if let width @ 1..=128 = width.count()? => Ok(Self::Bits(width)),
            (Some("row"), _) => Ok(Self::Row),
            (_, Some(("array", [item]))) if let Some(array) = Self::read(item)?.array() => Ok(array),
            (_, Some(("bag", [item]))) if let Some(bag) = Self::read(item)?.bag() => Ok(bag),
            _ => Err(sexp.span.error(
                "expected a domain",
                "write `bool`, `int`, `real`, `(bits N)` up to 128, `row`, or up to 8 levels of `(array ...)` and `(bag ...)`",
            )),
        }
    }
}

/// The names that a formula can use.
#[derive(Clone, Copy)]
pub(super) struct Scope<'a> {
    pub language: &'a Language,
    pub names: &'a [&'a str],
    pub fields: &'a [Field],
    pub parameters: &'a [(String, Domain)],
    /// The sort of the term whose cost it is. A cost reads facts in place of meanings.
    pub costs: Option<SortId>,
}

impl<'a> Scope<'a> {
    pub fn new(language: &'a Language, names: &'a [&'a str], fields: &'a [Field]) -> Self {
        Self { language, names, fields, parameters: &[], costs: None }
    }

    /// The cost of a term of this sort.
    pub fn read_cost(self, sexp: &Sexp, sort: SortId) -> Checked<Formula> {
        let cost = Self { costs: Some(sort), ..self }.read(sexp, Domain::Real)?;
        let is_foreign = |it: &Formula| match &it.kind {
            FormulaKind::Apply(Function::Size, _) => false,
            FormulaKind::Apply(_, parts) => parts.iter().chain([it]).any(|part| part.domain > Domain::Real),
            kind => !matches!(kind, FormulaKind::Number(_) | FormulaKind::Field(_) | FormulaKind::Fact(..)),
        };
        let help = "it is arithmetic on fields, on facts, and on the `size` of sets";
        if cost.has(&is_foreign) { Err(sexp.span.error("a cost cannot be computed so", help)) } else { Ok(cost) }
    }

    pub fn read(&self, sexp: &Sexp, domain: Domain) -> Checked<Formula> {
        let found = match (&sexp.kind, sexp.as_form()) {
            (&SexpKind::Number(number), _) if domain != Domain::Bool => {
                Formula { domain: Domain::Int, kind: FormulaKind::Number(number) }
            }
            (SexpKind::Fraction(text), _) if let Some(parts) = parse_fraction(text) => {
                let number = |number| Formula { domain: Domain::Real, kind: FormulaKind::Number(number) };
                apply(Function::Divide, <[_; 2]>::from(parts).map(number).into(), Domain::Real)
            }
            (SexpKind::Symbol(_), _) => self.name(sexp)?,
            (_, Some((head, items))) => self.form(sexp, head, items, domain)?,
            _ => return Err(sexp.span.error(format!("expected a formula of `{domain}`"), "name a field, or apply")),
        };
        match (found.domain, domain) {
            (own, _) if own == domain => Ok(found),
            (Domain::Int, Domain::Real | Domain::Bits(_)) => Ok(apply(Function::Convert, vec![found], domain)),
            (Domain::Int, Domain::Bool) if self.is_truth(&found) => {
                let one = Formula { domain: Domain::Int, kind: FormulaKind::Number(1) };
                Ok(apply(Function::Equal, vec![found, one], domain))
            }
            (own, _) => Err(sexp.span.error(
                format!("this is `{own}`, but its place needs `{domain}`"),
                "convert it with `(as DOMAIN FORMULA)` or `if`",
            )),
        }
    }

    fn name(&self, sexp: &Sexp) -> Checked<Formula> {
        let name = sexp.symbol()?;
        if let Some(index) = self.parameters.iter().rposition(|parameter| parameter.0 == name) {
            return Ok(Formula { domain: self.parameters[index].1, kind: FormulaKind::Parameter(index) });
        }
        if let Ok(truth) = name.parse::<bool>() {
            return Ok(Formula { domain: Domain::Bool, kind: FormulaKind::Number(truth.into()) });
        }
        let index = self.field(sexp)?;
        let domain = match self.fields[index] {
            Field::Term(_) if self.costs.is_some() => {
                let help = format!("the cost of `{name}` is added anyway; a fact is read as `(FACT {name})`");
                return Err(sexp.span.error("a cost cannot read what a term stands for", help));
            }
            Field::Term(sort) => self.language.sorts[sort].domain.ok_or_else(|| {
                sexp.span.error(format!("`{name}` stands for nothing"), "give its sort a domain, as in `(sort S int)`")
            })?,
            ref field => domain_of(field, sexp)?,
        };
        Ok(Formula { domain, kind: FormulaKind::Field(index) })
    }

    /// Whether it reads a `bool`, which is a truth value or else 0 and 1, as its place needs.
    fn is_truth(&self, formula: &Formula) -> bool {
        match &formula.kind {
            &FormulaKind::Field(index) => self.fields[index].is_truth(),
            FormulaKind::Fact(index, _, path) => self.language.facts[*index].value.part(path).is_truth(),
            _ => false,
        }
    }

    /// `(FACT FIELD)` or `(FACT.PART FIELD)`, if that is what a form in a cost is.
    fn fact(&self, sexp: &Sexp) -> Option<Checked<Formula>> {
        let (own_sort, (head, items)) = (self.costs?, sexp.as_form()?);
        let mut facts = self.language.facts.iter().enumerate();
        let (index, fact) = facts.find(|(_, fact)| crate::model::rule_set::names_rule(&fact.name, head))?;
        let read = || {
            let [owner] = items else { return Err(sexp.malformed(&format!("({head} FIELD)` or `({head} term)"))) };
            let is_own = owner.as_symbol() == Some("term") && !self.names.contains(&"term");
            let field = (!is_own).then(|| self.field(owner)).transpose()?;
            if field.map_or(&Field::Term(own_sort), |field| &self.fields[field]) != &Field::Term(fact.sort) {
                let help = format!("only a term of `{}` has it", self.language.sorts[fact.sort].name);
                return Err(owner.span.error(format!("this has no `{}`", fact.name), help));
            }
            let mut path = Vec::new();
            for name in head[fact.name.len()..].split('.').skip(1) {
                let parts = if let Field::Tuple(tuple) = fact.value.part(&path) { &tuple.fields[..] } else { &[] };
                let missing =
                    || sexp.head_span().error(format!("this fact has no `{name}`"), "name a field of its struct");
                path.push(parts.iter().position(|part| part.0 == name).ok_or_else(missing)?);
            }
            Ok(Formula {
                domain: domain_of(fact.value.part(&path), sexp)?,
                kind: FormulaKind::Fact(index, field, path),
            })
        };
        Some(read())
    }

    fn field(&self, sexp: &Sexp) -> Checked<usize> {
        let name = sexp.symbol()?;
        self.names.iter().position(|&field| field == name).ok_or_else(|| {
            let help = suggestion(name, self.names.iter().copied());
            let help = help.unwrap_or("unnamed terms are called a, b, c, e and so on".into());
            sexp.span.error(format!("there is no field `{name}`"), help)
        })
    }

    fn attribute(&self, name: &str) -> Option<(usize, &Attribute)> {
        self.language.attributes.iter().enumerate().find(|(_, attribute)| attribute.name == name)
    }

    /// The domain that an expression has wherever it stands, if it has one.
    fn own_domain(&self, sexp: &Sexp) -> Option<Domain> {
        let of_leaf = |leaf: Checked<Formula>| leaf.ok().filter(|leaf| !self.is_truth(leaf)).map(|leaf| leaf.domain);
        let Some((head, items)) = sexp.as_form() else {
            return if let SexpKind::Fraction(_) = sexp.kind { Some(Domain::Real) } else { of_leaf(self.name(sexp)) };
        };
        match (head, Function::named(head)) {
            _ if let Some(fact) = self.fact(sexp) => of_leaf(fact),
            _ if let Some((_, attribute)) = self.attribute(head) => Some(attribute.domain),
            ("as", _) => Domain::read(items.first()?).ok(),
            (_, Some((function, _))) if function.is_test() => Some(Domain::Bool),
            (_, Some((function, _))) if function.is_on_reals() => Some(Domain::Real),
            (_, Some((function, _))) => self.common_domain(items.get(usize::from(function.is_conditional())..)?),
            ("with", _) => self.own_domain(items.last()?),
            _ => self.collection_domain(head, items),
        }
    }

    fn common_domain(&self, items: &[Sexp]) -> Option<Domain> {
        items.iter().filter_map(|item| self.own_domain(item)).max()
    }

    fn read_alone(&self, sexp: &Sexp) -> Checked<Formula> {
        self.read(sexp, self.own_domain(sexp).unwrap_or(Domain::Int))
    }

    fn form(&self, sexp: &Sexp, head: &str, items: &[Sexp], domain: Domain) -> Checked<Formula> {
        if let Some(fact) = self.fact(sexp) {
            return fact;
        }
        if let Some(attribute) = self.attribute(head) {
            return self.attribute_of_field(sexp, attribute, items);
        }
        match (head, items) {
            ("given", [name, arguments @ ..]) => {
                let arguments = arguments.iter().map(|argument| self.read_alone(argument)).collect::<Checked<_>>()?;
                Ok(Formula { domain, kind: FormulaKind::Given(name.symbol()?.to_owned(), arguments) })
            }
            ("with", [given, value, body]) if let Some((name, arguments)) = given.as_form() => {
                let parts = arguments.iter().chain([value]).map(|part| self.read_alone(part));
                let parts = parts.chain([self.read(body, domain)]).collect::<Checked<_>>()?;
                Ok(Formula { domain, kind: FormulaKind::With(name.to_owned(), parts) })
            }
            ("with", _) => Err(sexp.malformed("(with (NAME ARGUMENT...) VALUE FORMULA)")),
            _ if collection::FORMS.contains(&head) => self.collection(sexp, head, items, domain),
            ("as", [domain, inner]) if Domain::read(domain)?.is_collection() => self.read(inner, Domain::read(domain)?),
            ("as", [domain, inner]) => match (self.read_alone(inner)?, Domain::read(domain)?) {
                (inner, domain) if inner.domain == domain => Ok(inner),
                (inner @ Formula { domain: Domain::Int | Domain::Bits(_), .. }, domain) if domain != Domain::Bool => {
                    Ok(apply(Function::Convert, vec![inner], domain))
                }
                _ => Err(sexp.span.error("this does not convert", "`as` takes `int` or bits, and gives a number")),
            },
            ("-", [inner]) if Function::Multiply.takes(domain) => {
                let zero = Formula { domain, kind: FormulaKind::Number(0) };
                Ok(apply(Function::Subtract, vec![zero, self.read(inner, domain)?], domain))
            }
            _ => self.application(sexp, head, items, domain),
        }
    }

    fn attribute_of_field(&self, sexp: &Sexp, (index, it): (usize, &Attribute), items: &[Sexp]) -> Checked<Formula> {
        let usage = || sexp.malformed(&format!("({} FIELD{})", it.name, " FORMULA".repeat(it.parameters.len())));
        let (owner, arguments) =
            items.split_first().filter(|(_, rest)| rest.len() == it.parameters.len()).ok_or_else(usage)?;
        let field = self.field(owner)?;
        if self.fields[field] != Field::Term(it.sort) {
            let help = format!("only a term of `{}` has it", self.language.sorts[it.sort].name);
            return Err(owner.span.error(format!("this has no `{}`", it.name), help));
        }
        let arguments = arguments.iter().zip(&it.parameters).map(|(item, parameter)| self.read(item, parameter.1));
        let kind = FormulaKind::Attribute(index, field, arguments.collect::<Checked<_>>()?);
        Ok(Formula { domain: it.domain, kind })
    }

    fn application(&self, sexp: &Sexp, head: &str, items: &[Sexp], wanted: Domain) -> Checked<Formula> {
        let (function, count) = Function::named(head).ok_or_else(|| {
            let attributes = self.language.attributes.iter().map(|attribute| &*attribute.name);
            let help =
                suggestion(head, FUNCTIONS.iter().map(|entry| entry.0).chain(collection::FORMS).chain(attributes));
            let help = help.unwrap_or("the manual lists the functions of formulas".into());
            sexp.head_span().error(format!("`{head}` is not a function with these arguments"), help)
        })?;
        let is_chained = !function.is_test() && !matches!(function, Function::Provided | Function::Power);
        let folds = count == 2 && is_chained && (2..=MAX_ARGUMENTS).contains(&items.len());
        if items.len() != count && !folds {
            return Err(sexp.malformed(&format!("({head}{})", " FORMULA".repeat(count))));
        }
        let (inner, domain) = match function {
            _ if function.is_test() => (self.common_domain(items).unwrap_or(Domain::Int), Domain::Bool),
            // Arithmetic on integers stays that, where the place would have wrapped it.
            _ if !function.takes(wanted) && function.takes(Domain::Int) => (Domain::Int, Domain::Int),
            _ => (wanted, wanted),
        };
        if !function.takes(inner) {
            let help = "bit-vectors have `bvadd` and its kin, and numbers `+` and its kin";
            return Err(sexp.head_span().error(format!("`{head}` does not work on `{inner}`"), help));
        }
        let domain_of = |index| if function.is_conditional() && index == 0 { Domain::Bool } else { inner };
        let arguments = items.iter().enumerate().map(|(index, item)| self.read(item, domain_of(index)));
        let mut arguments = arguments.collect::<Checked<Vec<_>>>()?;
        let more = arguments.split_off(count);
        let first = apply(function, arguments, domain);
        Ok(more.into_iter().fold(first, |left, right| apply(function, vec![left, right], domain)))
    }
}

/// The domain of a value that is no term.
fn domain_of(field: &Field, sexp: &Sexp) -> Checked<Domain> {
    let domain = match field {
        Field::Rational | Field::Float => Some(Domain::Real),
        Field::Set => Domain::Int.bag(),
        Field::Tuple(_) => None,
        _ => Some(Domain::Int),
    };
    domain.ok_or_else(|| sexp.span.error("this is a struct", "name one of its fields, as in `(FACT.FIELD a)`"))
}

fn apply(function: Function, arguments: Vec<Formula>, domain: Domain) -> Formula {
    Formula { domain, kind: FormulaKind::Apply(function, arguments) }
}
