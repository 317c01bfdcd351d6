//! What must hold for one application of a rule, in terms of meanings.
//!
//! The terms that the rule has matched are defined, and their facts hold. Then what it builds must be defined too, and
//! its result must be equal, or be a fact that holds.

use isleta_dsl::language::{Constructor, Domain, Field, Formula, FormulaKind, Function, Language};
use isleta_dsl::{RuleId, RuleSet};

use super::explore::{Application, Path, Word};
use super::expression::{Expressions, Head, Id};

/// How many parts of formulas one claim may need. An attribute can ask a field for its own twice.
const MAX_WORK: usize = 100_000;

pub struct Claim {
    pub conditions: Vec<Id>,
    /// The values of the pattern and of the result.
    pub sides: [Id; 2],
    /// What else must hold, each with the fault if it does not.
    pub demands: Vec<(Id, String)>,
    /// The rule's variables.
    pub inputs: Vec<(String, Id)>,
    /// What a counterexample may have been free to choose, though it is not free.
    pub doubt: Option<String>,
}

/// Why there is no claim.
pub enum Obstacle {
    /// The rule uses this, which only a test on terms can follow.
    Beyond(&'static str),
    /// Nothing can be said, for this reason.
    Other(String),
}

const COLLECTIONS: Obstacle = Obstacle::Beyond("arrays, bags, rows or lists");

impl Claim {
    pub fn new(
        (rules, language): (&RuleSet, &Language),
        rule: RuleId,
        application: Application,
        expressions: &mut Expressions,
    ) -> Result<Self, Obstacle> {
        let Application { mut path, frame, result } = application;
        let mut value_of = |sort: usize| match language.sorts[sort].domain {
            Some(domain) if domain.is_collection() => Err(COLLECTIONS),
            Some(domain) => Ok(expressions.variable(domain, None)),
            None => Err(Obstacle::Other(format!("the sort `{}` stands for nothing", language.sorts[sort].name))),
        };
        let values = path.classes.iter().map(|class| value_of(class.sort)).collect::<Result<_, _>>()?;
        let (mut conditions, doubt) = (std::mem::take(&mut path.conditions), path.doubt.take());
        let mut builder = Builder { language, path: &path, expressions, values, doubt, asking: Vec::new(), work: 0 };
        let mut demands = builder.assume_classes(&mut conditions)?;
        let variables = rules.rule(rule).variables.iter();
        let mut inputs: Vec<_> =
            variables.filter_map(|(name, at)| Some((name.clone(), builder.value(&frame[*at])?))).collect();
        for (name, at) in &rules.rule(rule).variables {
            let Word::Class(class) = frame[*at] else { continue };
            let known = path.classes[path.find(class)].facts.iter();
            inputs.extend(known.filter_map(|(fact, value)| {
                Some((format!("({} {name})", language.facts[*fact].name), builder.value(value)?))
            }));
        }
        let original = builder.values[path.find(0)];
        let sides = match rules.fact_of(rule) {
            Some(fact) => {
                let fault = format!("the `{}` that it gives does not hold", language.facts[fact].name);
                demands.extend(builder.fact(fact, 0, &result)?.map(|holds| (holds, fault)));
                inputs.push(("the term".to_owned(), original));
                inputs.extend(
                    builder.value(&result).map(|value| (format!("its `{}`", language.facts[fact].name), value)),
                );
                [original; 2]
            }
            None => [original, builder.value(&result).ok_or_else(|| Obstacle::Other("it gives no term".into()))?],
        };
        let mut claim = Self { conditions, sides, demands, inputs, doubt: builder.doubt };
        claim.solve_equations(expressions);
        Ok(claim)
    }

    /// Random inputs would hardly ever meet an equation, so each one that fixes a variable is used up.
    fn solve_equations(&mut self, expressions: &mut Expressions) {
        let mut roots = self.roots();
        for index in 0..self.conditions.len() {
            if let Some((variable, value)) = expressions.solve(roots[index]) {
                expressions.substitute(&mut roots, variable, value);
                roots[index] = expressions.truth(true);
            }
        }
        let others = self.demands.iter_mut().map(|it| &mut it.0).chain(self.inputs.iter_mut().map(|it| &mut it.1));
        self.conditions.iter_mut().chain(&mut self.sides).chain(others).zip(roots).for_each(|(place, id)| *place = id);
    }

    pub fn roots(&self) -> Vec<Id> {
        let others = self.demands.iter().map(|it| &it.0).chain(self.inputs.iter().map(|it| &it.1));
        self.conditions.iter().chain(&self.sides).chain(others).copied().collect()
    }
}

struct Builder<'a> {
    language: &'a Language,
    path: &'a Path,
    expressions: &'a mut Expressions,
    /// A variable for each class.
    values: Vec<Id>,
    doubt: Option<String>,
    /// The classes whose attributes are being worked out.
    asking: Vec<usize>,
    work: usize,
}

/// A value, and the condition under which it is defined, unless it always is.
type Partial = (Id, Option<Id>);

impl Builder<'_> {
    /// Adds what is known of each class to the conditions, and gives the demands that what is built be defined.
    fn assume_classes(&mut self, conditions: &mut Vec<Id>) -> Result<Vec<(Id, String)>, Obstacle> {
        let mut demands = Vec::new();
        for (index, class) in self.path.classes.iter().enumerate() {
            for node in &class.nodes {
                let constructor @ Constructor { name, means, .. } = self.language.constructor(node.op);
                let means = means.as_ref().ok_or_else(|| Obstacle::Other(format!("`{name}` declares no meaning")))?;
                let (value, is_defined) = self.formula(means, &node.fields, &[])?;
                if constructor.has_scope() && self.language.has_partial_terms() {
                    return Err(Obstacle::Beyond("a branch that need not be defined"));
                }
                conditions.push(self.expressions.test(Function::Equal, self.values[index], value));
                match is_defined {
                    Some(demand) if node.is_built => {
                        demands.push((demand, format!("the `{name}` that it builds is not defined")))
                    }
                    condition => conditions.extend(condition),
                }
            }
            for (fact, value) in &class.facts {
                conditions.extend(self.fact(*fact, index, value)?);
            }
        }
        Ok(demands)
    }

    /// Whether the meaning of a fact holds of a class, if it has one.
    fn fact(&mut self, fact: usize, class: usize, value: &Word) -> Result<Option<Id>, Obstacle> {
        let fact = &self.language.facts[fact];
        if fact.subjects().iter().any(|subject| subject.1 == Field::Float) {
            return Err(Obstacle::Beyond("floats"));
        }
        let own = if let Word::Variant(_, fields) = value { &fields[..] } else { std::slice::from_ref(value) };
        let Some(means) = &fact.means else { return Ok(None) };
        let (holds, is_defined) = self.formula(means, &[&[Word::Class(class)], own].concat(), &[])?;
        Ok(self.both(is_defined, Some(holds)))
    }

    fn value(&self, word: &Word) -> Option<Id> {
        match *word {
            Word::Number(id) => Some(id),
            Word::Class(class) => Some(self.values[self.path.find(class)]),
            Word::Unset | Word::Variant(..) => None,
        }
    }

    fn both(&mut self, a: Option<Id>, b: Option<Id>) -> Option<Id> {
        a.into_iter().chain(b).reduce(|a, b| self.expressions.test(Function::And, a, b))
    }

    fn formula(&mut self, formula: &Formula, fields: &[Word], parameters: &[Id]) -> Result<Partial, Obstacle> {
        self.work += 1;
        match formula.kind {
            _ if self.work > MAX_WORK => return Err(Obstacle::Other("its meaning is too large".into())),
            _ if formula.domain.is_collection() => return Err(COLLECTIONS),
            FormulaKind::Gather(..) => return Err(Obstacle::Beyond("a range")),
            FormulaKind::With(..) => return Err(Obstacle::Beyond("`with`")),
            _ => {}
        }
        let parts = formula.parts().iter().map(|part| self.formula(part, fields, parameters));
        let (parts, mut conditions): (Vec<_>, Vec<_>) = parts.collect::<Result<_, _>>()?;
        let lacking = || Obstacle::Other("a field has no value".into());
        let value = match &formula.kind {
            &FormulaKind::Number(number) => self.expressions.add(Head::Number(number), parts, formula.domain),
            &FormulaKind::Field(index) => {
                let value = self.value(&fields[index]).ok_or_else(lacking)?;
                if formula.domain == Domain::Real { self.expressions.real(value) } else { value }
            }
            &FormulaKind::Parameter(index) => parameters[index],
            FormulaKind::Given(name, _) => {
                self.expressions.add(Head::Unknown(format!("given {name}")), parts, formula.domain)
            }
            &FormulaKind::Apply(function, _) => {
                // Only the branch that is taken has to be defined.
                if function == Function::If && conditions[1..].iter().any(Option::is_some) {
                    let [yes, no] =
                        [1, 2].map(|branch| conditions[branch].take().unwrap_or(self.expressions.truth(true)));
                    conditions.push(Some(self.expressions.apply(Function::If, [parts[0], yes, no])));
                }
                conditions.push(self.expressions.domain_of(function, &parts));
                match function {
                    Function::Provided => parts[1],
                    _ => self.expressions.add(Head::Function(function), parts, formula.domain),
                }
            }
            &FormulaKind::Attribute(attribute, field, _) if let Word::Class(class) = fields[field] => {
                let (value, is_defined) = self.attribute(attribute, self.path.find(class), parts)?;
                conditions.push(is_defined);
                value
            }
            _ => return Err(lacking()),
        };
        Ok((value, conditions.into_iter().fold(None, |all, next| self.both(all, next))))
    }

    /// It is any function for a term of which nothing is known.
    fn attribute(&mut self, index: usize, class: usize, arguments: Vec<Id>) -> Result<Partial, Obstacle> {
        let (language, nodes) = (self.language, &self.path.classes[class].nodes);
        let defined = nodes.iter().filter(|_| !self.asking.contains(&class)).find_map(|node| {
            Some((&language.constructor(node.op).attributes.iter().find(|own| own.0 == index)?.1, &node.fields))
        });
        let attribute = &language.attributes[index];
        if let Some(node) = nodes.last().filter(|_| nodes.len() > usize::from(defined.is_some())) {
            let name = &language.constructor(node.op).name;
            self.doubt.get_or_insert_with(|| format!("the `{}` of `{name}`, which is left open", attribute.name));
        }
        let Some((formula, fields)) = defined else {
            let mut unknown = |what: &str, domain| {
                self.expressions.add(Head::Unknown(format!("{what} {index} {class}")), arguments.clone(), domain)
            };
            let is_defined = language.is_partial_attribute(index).then(|| unknown("has attribute", Domain::Bool));
            return Ok((unknown("attribute", attribute.domain), is_defined));
        };
        self.asking.push(class);
        let value = self.formula(formula, fields, &arguments);
        self.asking.pop();
        value
    }
}
