//! What must hold for one application of a rule, in terms of meanings.

use isleta_dsl::Rule;
use isleta_dsl::language::{Formula, FormulaKind, Function, Language};

use super::explore::{Application, Path, Word};
use super::expression::{Expressions, Head, Id};

/// How many parts of formulas one claim may need. An attribute can ask a field for its own twice.
const MAX_WORK: usize = 100_000;

pub struct Claim {
    pub conditions: Vec<Id>,
    /// The values of the pattern and of the result.
    pub sides: [Id; 2],
    /// The rule's variables.
    pub inputs: Vec<(String, Id)>,
    /// What a counterexample may have been free to choose, though it is not free.
    pub doubt: Option<String>,
}

impl Claim {
    /// Fails with the reason why nothing can be said.
    pub fn new(
        language: &Language,
        rule: &Rule,
        application: Application,
        expressions: &mut Expressions,
    ) -> Result<Self, String> {
        let Application { mut path, frame, result } = application;
        let mut value_of = |sort: usize| match language.sorts[sort].domain {
            Some(domain) => Ok(expressions.variable(domain, None)),
            None => Err(format!("the sort `{}` stands for nothing", language.sorts[sort].name)),
        };
        let values = path.classes.iter().map(|class| value_of(class.sort)).collect::<Result<_, _>>()?;
        let (mut conditions, doubt) = (std::mem::take(&mut path.conditions), path.doubt.take());
        let mut builder = Builder { language, path: &path, expressions, values, doubt, asking: Vec::new(), work: 0 };
        for (index, class) in path.classes.iter().enumerate() {
            for (op, fields) in &class.nodes {
                let constructor = language.constructor(*op);
                let formula =
                    constructor.means.as_ref().ok_or_else(|| format!("`{}` declares no meaning", constructor.name))?;
                let value = builder.formula(formula, fields, &[])?;
                conditions.push(builder.expressions.test(Function::Equal, builder.values[index], value));
            }
        }
        let named = rule.variables.iter().filter_map(|(name, at)| Some((name.clone(), builder.value(&frame[*at])?)));
        let (names, inputs): (Vec<_>, Vec<_>) = named.unzip();
        let sides = [&frame[0], &result].map(|word| builder.value(word));
        let ([Some(original), Some(result)], doubt) = (sides, builder.doubt) else {
            return Err("it gives no term".into());
        };

        // Random inputs would hardly ever meet an equation, so each one that fixes a variable is used up.
        let (count, mut roots) = (conditions.len(), [conditions, vec![original, result], inputs].concat());
        for index in 0..count {
            if let Some((variable, value)) = expressions.solve(roots[index]) {
                expressions.substitute(&mut roots, variable, value);
                roots[index] = expressions.truth(true);
            }
        }
        let (sides, inputs) =
            ([roots[count], roots[count + 1]], names.into_iter().zip(roots.split_off(count + 2)).collect());
        roots.truncate(count);
        Ok(Self { conditions: roots, sides, inputs, doubt })
    }

    pub fn roots(&self) -> Vec<Id> {
        self.conditions.iter().chain(&self.sides).chain(self.inputs.iter().map(|input| &input.1)).copied().collect()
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

impl Builder<'_> {
    fn value(&self, word: &Word) -> Option<Id> {
        match *word {
            Word::Number(id) => Some(id),
            Word::Class(class) => Some(self.values[self.path.find(class)]),
            Word::Unset | Word::Variant(..) => None,
        }
    }

    fn formula(&mut self, formula: &Formula, fields: &[Word], parameters: &[Id]) -> Result<Id, String> {
        self.work += 1;
        if self.work > MAX_WORK {
            return Err("its meaning is too large".into());
        }
        let mut all = |parts: &[Formula]| {
            parts.iter().map(|part| self.formula(part, fields, parameters)).collect::<Result<Vec<_>, _>>()
        };
        let (head, parts) = match &formula.kind {
            &FormulaKind::Number(number) => (Head::Number(number), Vec::new()),
            &FormulaKind::Field(index) => {
                return self.value(&fields[index]).ok_or_else(|| "a field has no value".into());
            }
            &FormulaKind::Parameter(index) => return Ok(parameters[index]),
            FormulaKind::Given(name, parts) => (Head::Unknown(format!("given {name}")), all(parts)?),
            FormulaKind::Apply(function, parts) => (Head::Function(*function), all(parts)?),
            FormulaKind::Attribute(attribute, field, parts) => {
                let (arguments, &Word::Class(class)) = (all(parts)?, &fields[*field]) else {
                    return Err("a field is no term".into());
                };
                return self.attribute(*attribute, self.path.find(class), arguments);
            }
        };
        Ok(self.expressions.add(head, parts, formula.domain))
    }

    /// It is any function for a term of which nothing is known.
    fn attribute(&mut self, index: usize, class: usize, arguments: Vec<Id>) -> Result<Id, String> {
        let (language, nodes) = (self.language, &self.path.classes[class].nodes);
        let defined = nodes.iter().filter(|_| !self.asking.contains(&class)).find_map(|(op, fields)| {
            Some((&language.constructor(*op).attributes.iter().find(|own| own.0 == index)?.1, fields))
        });
        let attribute = &language.attributes[index];
        if let Some((op, _)) = nodes.last().filter(|_| nodes.len() > usize::from(defined.is_some())) {
            let name = &language.constructor(*op).name;
            self.doubt.get_or_insert_with(|| format!("the `{}` of `{name}`, which is left open", attribute.name));
        }
        let Some((formula, fields)) = defined else {
            return Ok(self.expressions.add(
                Head::Unknown(format!("attribute {index} {class}")),
                arguments,
                attribute.domain,
            ));
        };
        self.asking.push(class);
        let value = self.formula(formula, fields, &arguments);
        self.asking.pop();
        value
    }
}
