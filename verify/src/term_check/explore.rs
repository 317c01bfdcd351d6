//! The theory of a term language, on which a walk gives every way in which a rule can apply.

use std::convert::Infallible;

use isleta_dsl::language::{
    Candidates, Domain, Field, Formula, FormulaKind, Function, Language, Numeric, SetOperation, SortId, TermPrimitive,
};
use isleta_dsl::{
    Arithmetic, GraphPrimitive, Helper, HelperId, IntegerType, OpId, Primitive, Pure, RuleId, RuleSet, Span,
};
use isleta_dsl::{Results, Run, Theory, Walk};
use rustc_hash::{FxHashMap, FxHashSet};

use super::expression::{Bounds, Expressions, Head, Id};
use super::primitive::{bounds, operand_bounds, result_bounds};

const MAX_HELPER_DEPTH: usize = 4;
/// How many steps and expressions are followed, over all paths.
const MAX_WORK: usize = 20_000;

#[derive(Clone, Debug)]
pub enum Word {
    Unset,
    Number(Id),
    /// An index into [`Path::classes`].
    Class(usize),
    Variant(u32, Vec<Word>),
}

/// A set of equal terms, of which these nodes are known.
#[derive(Clone)]
pub struct Class {
    pub sort: SortId,
    pub nodes: Vec<Node>,
    /// The facts that have been read of it, by their indices.
    pub facts: Vec<(usize, Word)>,
    merged_into: Option<usize>,
}

#[derive(Clone)]
pub struct Node {
    pub op: OpId,
    pub fields: Vec<Word>,
    /// The rule has made it, and so has to show that it is defined.
    pub is_built: bool,
}

impl Node {
    /// The classes among its fields.
    fn parts(&self) -> impl Iterator<Item = usize> {
        self.fields.iter().filter_map(|word| if let &Word::Class(part) = word { Some(part) } else { None })
    }
}

#[derive(Clone, Default)]
pub struct Path {
    pub conditions: Vec<Id>,
    pub classes: Vec<Class>,
    /// Something that it depends on, and whose meaning is not declared.
    pub doubt: Option<String>,
    /// The bounds that its conditions put on the results of primitives and of `extern`s.
    bounds: FxHashMap<Id, Bounds>,
    /// How often it has asked what the e-graph holds. That such a question fails says nothing about values.
    questions: usize,
    /// How many of those it has asked before, so that they may not be able to fail.
    repeats: usize,
}

impl Path {
    /// A class, and all that its known nodes lead to.
    fn parts_of(&self, class: usize) -> FxHashSet<usize> {
        let (mut parts, mut pending) = (FxHashSet::default(), vec![class]);
        while let Some(class) = pending.pop().map(|class| self.find(class)) {
            if parts.insert(class) {
                pending.extend(self.classes[class].nodes.iter().flat_map(Node::parts));
            }
        }
        parts
    }

    pub fn find(&self, class: usize) -> usize {
        std::iter::successors(Some(class), |&class| self.classes[class].merged_into).last().unwrap_or(class)
    }

    fn narrow(&mut self, id: Id, (least, greatest): Bounds) {
        let known = self.bounds.entry(id).or_insert((least, greatest));
        *known = (known.0.max(least), known.1.min(greatest));
    }

    fn new_class(&mut self, sort: SortId, nodes: Vec<Node>) -> Word {
        self.classes.push(Class { sort, nodes, facts: Vec::new(), merged_into: None });
        Word::Class(self.classes.len() - 1)
    }
}

/// The term that the rule is about is the first class of the path.
pub struct Application {
    pub path: Path,
    pub frame: Vec<Word>,
    pub result: Word,
}

impl Application {
    /// Whether its result may be defined where its pattern is not, or it takes some other term to be defined.
    pub fn may_widen_domain(&self, language: &Language) -> bool {
        let (path, of_pattern) = (&self.path, self.path.parts_of(0));
        let classes = || path.classes.iter().enumerate().filter(|(_, class)| class.merged_into.is_none());
        let is_foreign = |(index, class): (usize, &Class)| {
            !of_pattern.contains(&index) && !class.nodes.iter().any(|node| node.is_built)
        };
        // What is defined wherever the result is: its parts, and the total terms that are made of those.
        let mut defined = path.parts_of(if let Word::Class(result) = self.result { result } else { 0 });
        let follows = |node: &Node, defined: &FxHashSet<usize>| {
            !language.constructor(node.op).means.iter().any(may_be_undefined)
                && node.parts().all(|part| defined.contains(&path.find(part)))
        };
        while let Some((index, _)) = classes()
            .find(|(index, class)| !defined.contains(index) && class.nodes.iter().any(|node| follows(node, &defined)))
        {
            defined.insert(index);
        }
        classes().any(is_foreign) || !defined.contains(&path.find(0))
    }
}

pub struct Explored {
    pub applications: Vec<Application>,
    /// Why there may be more.
    pub gap: Option<String>,
    /// What it uses that symbols cannot stand for, and that only a test on terms can follow.
    pub beyond: Option<String>,
}

pub fn explore(rules: &RuleSet, language: &Language, id: RuleId, expressions: &mut Expressions) -> Explored {
    let mut explorer = Explorer {
        rules,
        language,
        expressions,
        depth: 0,
        work: 0,
        gap: None,
        cuts: 0,
        beyond: None,
        is_matching: true,
    };
    let (rule, mut path) = (rules.rule(id), Path::default());
    let fact = rules.fact_of(id).map(|index| (index, &language.facts[index]));
    let mut arguments = vec![path.new_class(fact.map_or(rule.sort, |(_, fact)| fact.sort), Vec::new())];
    if let Some((index, fact)) =
        fact.filter(|(_, fact)| fact.merge.is_some_and(|it| rules.helper(it).rules.contains(&id)))
    {
        arguments = [(); 2].map(|()| explorer.any(&fact.value, &mut path)).into();
        path.classes[0].facts.extend(arguments.iter().map(|value| (index, value.clone())));
    }
    let mut applications = Vec::new();
    let Ok(runs) = explorer.matches(rule, path, &arguments);
    explorer.is_matching = false;
    for run in runs {
        let Ok(results) = explorer.evaluate(&rule.result, run);
        applications.extend(results.into_iter().map(|(Run { path, frame }, result)| Application {
            path,
            frame,
            result,
        }));
    }
    // What was found before a walk gave up may rest on the word of a float.
    applications.retain(|_| explorer.beyond.is_none() || explorer.work < MAX_WORK);
    Explored { applications, gap: explorer.gap, beyond: explorer.beyond }
}

struct Explorer<'a> {
    rules: &'a RuleSet,
    language: &'a Language,
    expressions: &'a mut Expressions,
    depth: usize,
    work: usize,
    gap: Option<String>,
    /// How many paths were not followed.
    cuts: usize,
    beyond: Option<String>,
    is_matching: bool,
}

impl Explorer<'_> {
    fn cut(&mut self, gap: impl Into<String>) {
        self.gap.get_or_insert_with(|| gap.into());
        self.cuts += 1;
    }

    /// Gives whether the path can still be taken.
    fn assume(&mut self, path: &mut Path, condition: Id) -> bool {
        path.conditions.push(condition);
        !self.expressions.is_false(condition)
    }

    /// Any value of a field.
    fn any(&mut self, field: &Field, path: &mut Path) -> Word {
        let range = match field {
            &Field::Term(sort) => return path.new_class(sort, Vec::new()),
            &Field::Integer(ty) => bounds(ty),
            Field::Name | Field::Set => (0, u32::MAX.into()),
            Field::Rational => return Word::Number(self.expressions.variable(Domain::Real, None)),
            Field::Float => {
                self.give_up("floats");
                (0, u64::MAX.into())
            }
            Field::Tuple(tuple) => {
                return Word::Variant(0, tuple.fields.iter().map(|(_, it)| self.any(it, path)).collect());
            }
            Field::Choice(names) => (0, names.len() as i128 - 1),
        };
        let variable = self.expressions.variable(Domain::Int, Some(range));
        path.conditions.push(self.expressions.is_within(variable, range));
        Word::Number(variable)
    }

    /// The result, and the condition under which there is one. The formulas of primitives hold for values of their
    /// types only, and an `extern` can declare a number to be of any type.
    fn apply(&mut self, pure: Pure, arguments: Vec<Id>, path: &mut Path) -> (Id, Id) {
        let fits = |(index, &id): (usize, &Id)| {
            let Some((least, greatest)) = operand_bounds(pure, index) else { return true };
            let mut known = self.expressions.bounds(id).into_iter().chain(path.bounds.get(&id).copied());
            known.any(|known| least <= known.0 && known.1 <= greatest)
        };
        if !arguments.iter().enumerate().all(fits) {
            return self.expressions.opaque_primitive(pure, arguments);
        }
        let (result, exists) = self.expressions.primitive(pure, arguments);
        if let Some(bounds) = result_bounds(pure) {
            path.narrow(result, bounds);
        }
        (result, exists)
    }

    /// Leaves the whole rule to a test on terms.
    fn give_up(&mut self, what: &str) {
        self.beyond = Some(what.to_owned());
        self.work = MAX_WORK;
        self.cut(what);
    }

    /// Any value, which need not be one that can occur.
    fn guess(&mut self, field: &Field, what: &str, path: &mut Path) -> Word {
        self.beyond.get_or_insert_with(|| what.to_owned());
        path.doubt.get_or_insert_with(|| what.to_owned());
        self.any(field, path)
    }

    /// No such primitive is sure to give a result for some values, so each is a question, but for comparisons.
    fn answer(&mut self, primitive: TermPrimitive, arguments: &[Word], path: &mut Path) -> Option<Word> {
        use Arithmetic::{Add, Divide, Multiply, Subtract};
        let is_sure = matches!(primitive, TermPrimitive::Numeric(Numeric::Rational(it)) if ![Add, Subtract, Multiply, Divide].contains(&it));
        path.questions += usize::from(!is_sure);
        let whole = Field::Integer(IntegerType { is_signed: true, bits: 64 });
        match (primitive, arguments.first(), arguments.last()) {
            (TermPrimitive::Fact(index), Some(&Word::Class(class)), _) => {
                let (fact, class) = (&self.language.facts[index], path.find(class));
                if let Some((_, value)) = path.classes[class].facts.iter().find(|known| known.0 == index) {
                    path.repeats += 1;
                    return Some(value.clone());
                }
                let value = match fact.means {
                    Some(_) => self.any(&fact.value, path),
                    None => self.guess(&fact.value, &format!("the fact `{}`, which has no `means`", fact.name), path),
                };
                Some(path.classes[class].facts.push_mut((index, value)).1.clone())
            }
            (TermPrimitive::Each(Candidates::Classes(sort)), ..) => Some(path.new_class(sort, Vec::new())),
            (TermPrimitive::Each(Candidates::Users(op, _)), ..) => {
                Some(path.new_class(self.language.constructor(op).sort, Vec::new()))
            }
            (TermPrimitive::Set(operation), ..) => {
                let field = match operation {
                    SetOperation::Has | SetOperation::IsSubset | SetOperation::AreDisjoint => Field::truth(),
                    SetOperation::Size => whole,
                    _ => Field::Set,
                };
                Some(self.guess(&field, "sets", path))
            }
            (TermPrimitive::Numeric(Numeric::Numerator | Numeric::Denominator), ..) => {
                Some(self.guess(&whole, "the parts of a fraction", path))
            }
            (TermPrimitive::Numeric(numeric), Some(&Word::Number(a)), Some(&Word::Number(b)))
                if let Some((result, exists)) = self.expressions.numeric(numeric, a, b) =>
            {
                self.assume(path, exists).then_some(Word::Number(result))
            }
            _ => {
                self.give_up(if let TermPrimitive::Numeric(_) = primitive { "floats" } else { "lists" });
                None
            }
        }
    }

    fn range_of_extern(&self, name: &str) -> Option<Bounds> {
        match &self.language.externs.iter().find(|declared| declared.name == name)?.outputs[..] {
            [ty] if ty == "bool" => Some((0, 1)),
            [ty] => IntegerType::from_name(ty).map(bounds),
            _ => None,
        }
    }
}

fn may_be_undefined(means: &Formula) -> bool {
    means.is_partial() || means.has(&|part| matches!(part.kind, FormulaKind::Attribute(..)))
}

impl Theory for Explorer<'_> {
    type Symbol = Word;
    type Path = Path;
    type Error = Infallible;
    type Questions = (usize, usize);

    const UNSET: Word = Word::Unset;
    const TESTS_EARLY: bool = false;

    fn word(&mut self, word: isleta_dsl::Word) -> Word {
        Word::Number(self.expressions.integer(word as i128))
    }

    fn variant(&mut self, tag: u32, fields: Vec<Word>) -> Word {
        Word::Variant(tag, fields)
    }

    fn fields(&mut self, _: &mut Path, word: &Word, tag: u32) -> Option<Vec<Word>> {
        match word {
            Word::Variant(actual, fields) if *actual == tag => Some(fields.clone()),
            _ => None,
        }
    }

    fn equate(&mut self, path: &mut Path, a: &Word, b: &Word) -> bool {
        match (a, b) {
            (&Word::Number(a), &Word::Number(b)) => {
                let is_real = [a, b].iter().any(|&id| self.expressions[id].domain == Domain::Real);
                let [a, b] = [a, b].map(|id| if is_real { self.expressions.real(id) } else { id });
                let condition = self.expressions.test(Function::Equal, a, b);
                self.assume(path, condition)
            }
            (&Word::Class(a), &Word::Class(b)) => {
                let (a, b) = (path.find(a), path.find(b));
                path.questions += 1;
                path.repeats += usize::from(a == b);
                if a != b {
                    let nodes = std::mem::take(&mut path.classes[b].nodes);
                    path.classes[a].nodes.extend(nodes);
                    let facts = std::mem::take(&mut path.classes[b].facts);
                    path.classes[a].facts.extend(facts);
                    path.classes[b].merged_into = Some(a);
                }
                true
            }
            (Word::Variant(tag, a), Word::Variant(other, b)) if tag == other => {
                a.iter().zip(b).all(|(a, b)| self.equate(path, a, b))
            }
            _ => false,
        }
    }

    fn match_node(&mut self, mut path: Path, value: &Word, op: OpId) -> Vec<(Path, Vec<Word>)> {
        let &Word::Class(class) = value else { return Vec::new() };
        let fields = self.language.constructor(op).fields.iter().map(|field| self.any(field, &mut path));
        let (fields, class) = (fields.collect::<Vec<_>>(), path.find(class));
        path.repeats += usize::from(path.classes[class].nodes.iter().any(|node| node.op == op));
        path.classes[class].nodes.push(Node { op, fields: fields.clone(), is_built: false });
        path.questions += 1;
        vec![(path, fields)]
    }

    fn make_node(&mut self, mut path: Path, op: OpId, arguments: Vec<Word>, _: Span) -> Results<Self> {
        let constructor = self.language.constructor(op);
        if constructor.fields.contains(&Field::Float) {
            self.give_up("floats");
        }
        // It stays in the e-graph even where the guard fails.
        if self.is_matching && constructor.means.iter().any(may_be_undefined) {
            self.gap.get_or_insert_with(|| format!("a guard builds `{}`, which may not be defined", constructor.name));
        }
        let class = path.new_class(constructor.sort, vec![Node { op, fields: arguments, is_built: !self.is_matching }]);
        Ok(vec![(path, class)])
    }

    fn primitive(&mut self, mut path: Path, primitive: &Primitive, mut arguments: Vec<Word>) -> Results<Self> {
        let numbers = arguments.iter().filter_map(|word| if let &Word::Number(id) = word { Some(id) } else { None });
        let (result, exists) = match *primitive {
            Primitive::Graph(GraphPrimitive::Subsume) => return Ok(vec![(path, arguments.remove(0))]),
            Primitive::Pure(pure) => self.apply(pure, numbers.collect(), &mut path),
            Primitive::Term(primitive) => {
                return Ok(Vec::from_iter(self.answer(primitive, &arguments, &mut path).map(|word| (path, word))));
            }
            Primitive::Missing(ref name) if let Some(range) = self.range_of_extern(name) => {
                path.doubt.get_or_insert_with(|| format!("`{name}`, whose meaning is not declared"));
                path.questions += 1;
                let result = match numbers.clone().count() == arguments.len() {
                    true => {
                        self.expressions.add(Head::Unknown(format!("extern {name}")), numbers.collect(), Domain::Int)
                    }
                    false => self.expressions.variable(Domain::Int, Some(range)),
                };
                path.narrow(result, range);
                (result, self.expressions.is_within(result, range))
            }
            _ => {
                self.cut("it uses an `extern` that no program can provide");
                return Ok(Vec::new());
            }
        };
        Ok(Vec::from_iter(self.assume(&mut path, exists).then_some((path, Word::Number(result)))))
    }

    fn call(&mut self, path: Path, helper: HelperId, arguments: Vec<Word>, _: Span) -> Results<Self> {
        if self.depth == MAX_HELPER_DEPTH * 2 || self.depth >= MAX_HELPER_DEPTH && self.work > MAX_WORK / 10 {
            let name = &self.rules.helper(helper).name;
            self.cut(format!("the helper `{name}` was followed only {} calls deep", self.depth));
            return Ok(Vec::new());
        }
        self.depth += 1;
        let results = self.try_rules(self.rules, helper, path, &arguments);
        self.depth -= 1;
        results
    }

    /// A path that was cut leaves as much open as a question does.
    fn questions(&self, path: &Path) -> (usize, usize) {
        (path.questions, self.cuts)
    }

    fn count_question(&mut self, path: &mut Path, helper: &Helper, open: &[&Path]) {
        path.questions += 1;
        if open.iter().any(|way| way.repeats > path.repeats) {
            path.doubt.get_or_insert_with(|| format!("`{}`, where an earlier rule may always match", helper.name));
        }
    }

    fn exclude(&mut self, path: &mut Path, taken: &[&Path]) -> bool {
        let shared = path.conditions.len();
        if taken.iter().any(|way| way.conditions.len() == shared) {
            return false;
        }
        for way in taken {
            let is_taken = self.expressions.all(&way.conditions[shared..]);
            path.conditions.push(self.expressions.apply(Function::Not, [is_taken]));
        }
        true
    }

    fn is_spent(&mut self) -> bool {
        self.work += 1;
        if self.work > MAX_WORK {
            self.cut("it has too many cases");
        }
        self.work > MAX_WORK
    }
}
