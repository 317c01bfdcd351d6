//! What a program adds to its rules: primitives that compute on numbers, and analyses that know of classes.

use std::sync::Arc;

use isleta_dsl::language::{Field, Rational};
use isleta_dsl::{IntegerType, Word, suggestion};
use rustc_hash::FxHashMap;

use crate::error::Error;
use crate::graph::{Graph, Id};
use crate::rewriter::Rewriter;

/// Facts are true at every sweep, so stopping only leaves them weaker.
const MAX_SWEEPS: usize = 32;

/// Finds a fact for each class of an e-graph, such as a range. Facts are found anew before each round.
pub trait Analysis: Send + Sync + 'static {
    /// What holds for all terms of a class.
    type Fact: PartialEq;

    /// What follows for a term from its constructor and from what is known of its fields.
    fn fact(&self, constructor: &str, fields: &[Known<'_, Self::Fact>]) -> Option<Self::Fact>;

    /// What two facts about one class say together.
    fn combine(&self, a: &Self::Fact, b: &Self::Fact) -> Self::Fact;

    /// What a rule gets when it asks. With `None` the rule does not apply.
    fn answer(&self, fact: &Self::Fact) -> Option<i128>;
}

/// What an [`Analysis`] knows of a field.
#[derive(Debug)]
#[non_exhaustive]
pub enum Known<'a, F> {
    /// It is a term, for which there may be a fact.
    Term(Option<&'a F>),
    /// It is this number.
    Number(i128),
    /// It is this name, or this variant of an enum.
    Name(&'a str),
    /// It is the fraction with this numerator and this denominator.
    Rational(i64, i64),
    /// It is this float.
    Float(f64),
    /// It is the set of these names.
    Set(Vec<&'a str>),
}

type Function = dyn Fn(&[i128]) -> Option<i128> + Send + Sync;
/// Gives the answer for each class.
type Survey = dyn Fn(&Graph) -> Vec<Option<i128>> + Send + Sync;

#[derive(Clone)]
pub(crate) struct Provided {
    source: Provider,
    /// The type of its result. `bool` is one bit wide.
    output: IntegerType,
}

#[derive(Clone)]
enum Provider {
    Primitive(Arc<Function>),
    Analysis(Arc<Survey>),
}

fn number_type(name: &str) -> Option<IntegerType> {
    if name == "bool" { Some(IntegerType { is_signed: false, bits: 1 }) } else { IntegerType::from_name(name) }
}

impl Rewriter {
    /// Provides the `extern` of this name, which takes and gives integers or `bool`s.
    ///
    /// The rule does not apply if the function gives `None`, or a number that its type cannot hold.
    pub fn with_primitive(
        self,
        name: &str,
        function: impl Fn(&[i128]) -> Option<i128> + Send + Sync + 'static,
    ) -> Result<Self, Error> {
        self.provide(name, Provider::Primitive(Arc::new(function)))
    }

    /// Provides the `extern` of this name, which takes one term and gives an integer or a `bool`.
    pub fn with_analysis(self, name: &str, analysis: impl Analysis) -> Result<Self, Error> {
        self.provide(name, Provider::Analysis(Arc::new(move |graph| survey(&analysis, graph))))
    }

    fn provide(mut self, name: &str, source: Provider) -> Result<Self, Error> {
        let language = &self.language;
        let mut output = None;
        for declared in language.externs.iter().filter(|declared| declared.name == name) {
            let (takes_inputs, usage) = match source {
                Provider::Primitive(_) => (declared.inputs.iter().all(|ty| number_type(ty).is_some()), "numbers"),
                Provider::Analysis(_) => {
                    (matches!(&declared.inputs[..], [ty] if language.find_sort(ty).is_some()), "one term")
                }
            };
            let own = if let [ty] = &declared.outputs[..] { number_type(ty) } else { None };
            if !takes_inputs || own.is_none() || output.is_some_and(|other| Some(other) != own) {
                let help = format!("declare it to take {usage}, and to give one integer type or `bool`");
                return Err(Error::new(format!("the `extern` `{name}` has other types"), help));
            }
            output = own;
        }
        let output = output.ok_or_else(|| {
            let help = suggestion(name, language.externs.iter().map(|declared| &*declared.name));
            Error::new(format!("there is no `extern` `{name}`"), help.unwrap_or("declare it in the rules".into()))
        })?;
        self.provided.insert(name.to_owned(), Provided { source, output });
        Ok(self)
    }
}

fn survey<A: Analysis>(analysis: &A, graph: &Graph) -> Vec<Option<i128>> {
    let mut facts: Vec<Option<A::Fact>> = (0..graph.ids()).map(|_| None).collect();
    let name = |code: u32| &*graph.names[graph.words.decode(code) as usize];
    for _ in 0..MAX_SWEEPS {
        let mut has_changed = false;
        for member in graph.members() {
            let node = graph.node(member.id);
            let constructor = graph.language.constructor(node.op);
            let fields = constructor.fields.iter().zip(node.fields);
            let fields = fields.map(|(field, code)| match field {
                Field::Term(_) | Field::Tuple(_) => Known::Term(facts[code as usize].as_ref()),
                Field::Rational => {
                    let (numerator, denominator) = Rational::from_word(graph.words.decode(code)).parts();
                    Known::Rational(numerator, denominator)
                }
                Field::Float => Known::Float(f64::from_bits(graph.words.decode(code) as u64)),
                Field::Set => Known::Set(graph.values.decode(code).iter().copied().map(name).collect()),
                Field::Integer(_) => Known::Number(graph.words.decode(code) as i128),
                Field::Name => Known::Name(name(code)),
                Field::Choice(names) => Known::Name(&names[graph.words.decode(code) as usize]),
            });
            let Some(new) = analysis.fact(&constructor.name, &fields.collect::<Vec<_>>()) else { continue };
            let old = &mut facts[member.class as usize];
            let new = Some(old.as_ref().map(|old| analysis.combine(old, &new)).unwrap_or(new));
            has_changed |= *old != new;
            *old = new;
        }
        if !has_changed {
            break;
        }
    }
    facts.iter().map(|fact| analysis.answer(fact.as_ref()?)).collect()
}

/// What the program says in one round.
#[derive(Default)]
pub(crate) struct Answers<'a>(FxHashMap<&'a str, (&'a Provided, Vec<Option<i128>>)>);

impl<'a> Answers<'a> {
    /// The graph must have been rebuilt.
    pub fn of(rewriter: &'a Rewriter, graph: &mut Graph) -> Self {
        let entry = |(name, provided): (&'a String, &'a Provided)| {
            let by_class = if let Provider::Analysis(survey) = &provided.source { survey(graph) } else { Vec::new() };
            (&**name, (provided, (0..by_class.len()).map(|id| by_class[graph.find(id as Id) as usize]).collect()))
        };
        Self(rewriter.provided.iter().map(entry).collect())
    }

    /// `None` if nothing has that name, and else the result, if there is one.
    pub fn ask(&self, name: &str, arguments: &[u32], graph: &Graph) -> Option<Option<Word>> {
        let (provided, by_id) = self.0.get(name)?;
        let answer = match &provided.source {
            Provider::Primitive(function) => {
                function(&arguments.iter().map(|&code| graph.words.decode(code) as i128).collect::<Vec<_>>())
            }
            Provider::Analysis(_) => by_id.get(graph.behind(arguments[0]) as usize).copied().flatten(),
        };
        Some(answer.filter(|&number| provided.output.holds(number)).map(|number| number as Word))
    }
}
