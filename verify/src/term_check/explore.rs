//! Runs a rule on symbols, and gives each way in which it can apply.

use isleta_dsl::language::{Domain, Field, Function, Language, SortId};
use isleta_dsl::{Expr, GraphPrimitive, HelperId, IntegerType, OpId, Primitive, Pure, RuleId, RuleSet, Step};
use rustc_hash::FxHashMap;

use super::expression::{Bounds, Expressions, Head, Id};
use super::primitive::{bounds, operand_bounds, result_bounds};

const MAX_HELPER_DEPTH: usize = 4;
/// How many steps and expressions are followed, over all paths.
const MAX_WORK: usize = 20_000;

#[derive(Clone, Debug, Default)]
pub enum Word {
    #[default]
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
    pub nodes: Vec<(OpId, Vec<Word>)>,
    merged_into: Option<usize>,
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
    pub fn find(&self, class: usize) -> usize {
        std::iter::successors(Some(class), |&class| self.classes[class].merged_into).last().unwrap_or(class)
    }

    fn narrow(&mut self, id: Id, (least, greatest): Bounds) {
        let known = self.bounds.entry(id).or_insert((least, greatest));
        *known = (known.0.max(least), known.1.min(greatest));
    }

    fn new_class(&mut self, sort: SortId, nodes: Vec<(OpId, Vec<Word>)>) -> Word {
        self.classes.push(Class { sort, nodes, merged_into: None });
        Word::Class(self.classes.len() - 1)
    }
}

/// The term that is rewritten is the first word of the frame.
pub struct Application {
    pub path: Path,
    pub frame: Vec<Word>,
    pub result: Word,
}

pub struct Explored {
    pub applications: Vec<Application>,
    /// Why there may be more.
    pub gap: Option<String>,
}

pub fn explore(rules: &RuleSet, language: &Language, id: RuleId, expressions: &mut Expressions) -> Explored {
    let mut explorer = Explorer { rules, language, expressions, depth: 0, work: 0, gap: None, cuts: 0 };
    let (rule, mut path) = (rules.rule(id), Path::default());
    let mut frame = vec![Word::Unset; rule.registers];
    frame[0] = path.new_class(language.sort_of_rule(id), Vec::new());
    let mut applications = Vec::new();
    for (path, frame) in explorer.steps(&rule.steps, path, frame) {
        let results = explorer.compute(&rule.result, path, &frame).into_iter();
        applications.extend(results.map(|(path, result)| Application { path, frame: frame.clone(), result }));
    }
    Explored { applications, gap: explorer.gap }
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
}

type Forks<T> = Vec<(Path, T)>;

impl Explorer<'_> {
    fn cut<T>(&mut self, gap: impl Into<String>) -> Forks<T> {
        self.gap.get_or_insert_with(|| gap.into());
        self.cuts += 1;
        Vec::new()
    }

    fn is_spent(&mut self) -> bool {
        self.work += 1;
        self.work > MAX_WORK && self.cut::<()>("it has too many cases").is_empty()
    }

    fn assume(&mut self, mut path: Path, condition: Id) -> Option<Path> {
        path.conditions.push(condition);
        (!self.expressions.is_false(condition)).then_some(path)
    }

    fn equate(&mut self, mut path: Path, a: &Word, b: &Word) -> Option<Path> {
        match (a, b) {
            (&Word::Number(a), &Word::Number(b)) => {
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
                    path.classes[b].merged_into = Some(a);
                }
                Some(path)
            }
            (Word::Variant(tag, a), Word::Variant(other, b)) if tag == other => {
                a.iter().zip(b).try_fold(path, |path, (a, b)| self.equate(path, a, b))
            }
            _ => None,
        }
    }

    fn steps(&mut self, steps: &[Step], path: Path, frame: Vec<Word>) -> Forks<Vec<Word>> {
        let next =
            |forks: Forks<_>, step| forks.into_iter().flat_map(|(path, frame)| self.step(step, path, frame)).collect();
        steps.iter().fold(vec![(path, frame)], next)
    }

    fn step(&mut self, step: &Step, mut path: Path, mut frame: Vec<Word>) -> Forks<Vec<Word>> {
        let path = match *step {
            _ if self.is_spent() => None,
            Step::Is(register, word) => {
                let number = Word::Number(self.expressions.integer(word as i128));
                self.equate(path, &frame[register], &number)
            }
            Step::Same(a, b) | Step::SameValue(a, b) => self.equate(path, &frame[a], &frame[b]),
            Step::Compute { ref expr, out } => {
                let with = |(path, word)| (path, [&frame[..out], &[word], &frame[out + 1..]].concat());
                return self.compute(expr, path, &frame).into_iter().map(with).collect();
            }
            Step::Variant { input, tag, out, .. } => match frame[input].clone() {
                Word::Variant(own, fields) if own == tag => {
                    frame[out..out + fields.len()].clone_from_slice(&fields);
                    Some(path)
                }
                _ => None,
            },
            Step::Node { value, op, out, .. } => {
                let Word::Class(class) = frame[value] else { return Vec::new() };
                let fields = self.language.constructor(op).fields.iter().map(|field| self.any(field, &mut path));
                let (fields, class) = (fields.collect::<Vec<_>>(), path.find(class));
                frame[out..out + fields.len()].clone_from_slice(&fields);
                path.repeats += usize::from(path.classes[class].nodes.iter().any(|node| node.0 == op));
                path.classes[class].nodes.push((op, fields));
                path.questions += 1;
                Some(path)
            }
        };
        path.map(|path| (path, frame)).into_iter().collect()
    }

    /// Any value of a field.
    fn any(&mut self, field: &Field, path: &mut Path) -> Word {
        let range = match field {
            &Field::Term(sort) => return path.new_class(sort, Vec::new()),
            &Field::Integer(ty) => bounds(ty),
            Field::Name => (0, u32::MAX.into()),
            Field::Choice(names) => (0, names.len() as i128 - 1),
        };
        let variable = self.expressions.variable(Domain::Int, Some(range));
        path.conditions.push(self.expressions.is_within(variable, range));
        Word::Number(variable)
    }

    fn compute_all(&mut self, parts: &[Expr], path: Path, frame: &[Word]) -> Forks<Vec<Word>> {
        let mut forks = vec![(path, Vec::new())];
        for part in parts {
            let mut extend = |(path, done): (Path, Vec<Word>)| {
                self.compute(part, path, frame)
                    .into_iter()
                    .map(move |(path, word)| (path, [&done[..], &[word]].concat()))
            };
            forks = forks.into_iter().flat_map(&mut extend).collect();
        }
        forks
    }

    fn compute(&mut self, expr: &Expr, path: Path, frame: &[Word]) -> Forks<Word> {
        match expr {
            _ if self.is_spent() => Vec::new(),
            &Expr::Constant(word) => vec![(path, Word::Number(self.expressions.integer(word as i128)))],
            &Expr::Register(register) => vec![(path, frame[register].clone())],
            Expr::Let(bindings, body) => {
                let steps: Vec<_> =
                    bindings.iter().map(|(out, expr)| Step::Compute { expr: expr.clone(), out: *out }).collect();
                let forks = self.steps(&steps, path, frame.to_vec());
                forks.into_iter().flat_map(|(path, frame)| self.compute(body, path, &frame)).collect()
            }
            Expr::Op(_, parts, _) | Expr::Variant(_, parts) | Expr::Primitive(_, parts) | Expr::Call(_, parts, _) => {
                let forks = self.compute_all(parts, path, frame);
                forks.into_iter().flat_map(|(path, arguments)| self.apply(expr, path, arguments)).collect()
            }
        }
    }

    fn apply(&mut self, expr: &Expr, mut path: Path, mut arguments: Vec<Word>) -> Forks<Word> {
        let numbers = arguments.iter().filter_map(|word| if let &Word::Number(id) = word { Some(id) } else { None });
        let (result, exists) = match *expr {
            Expr::Op(op, ..) => {
                let class = path.new_class(self.language.constructor(op).sort, vec![(op, arguments)]);
                return vec![(path, class)];
            }
            Expr::Variant(tag, _) => return vec![(path, Word::Variant(tag, arguments))],
            Expr::Call(helper, ..) => return self.call(helper, path, &arguments),
            Expr::Primitive(Primitive::Graph(GraphPrimitive::Subsume), _) => return vec![(path, arguments.remove(0))],
            Expr::Primitive(Primitive::Pure(pure), _) => self.primitive(pure, numbers.collect(), &mut path),
            Expr::Primitive(Primitive::Missing(ref name), _) if let Some(range) = self.range_of_extern(name) => {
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
            _ => return self.cut("it uses an `extern` that no program can provide"),
        };
        self.assume(path, exists).map(|path| (path, Word::Number(result))).into_iter().collect()
    }

    /// The result, and the condition under which there is one. The formulas of primitives hold for values of their
    /// types only, and an `extern` can declare a number to be of any type.
    fn primitive(&mut self, pure: Pure, arguments: Vec<Id>, path: &mut Path) -> (Id, Id) {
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

    fn range_of_extern(&self, name: &str) -> Option<Bounds> {
        match &self.language.externs.iter().find(|declared| declared.name == name)?.outputs[..] {
            [ty] if ty == "bool" => Some((0, 1)),
            [ty] => IntegerType::from_name(ty).map(bounds),
            _ => None,
        }
    }

    fn call(&mut self, id: HelperId, mut path: Path, arguments: &[Word]) -> Forks<Word> {
        let (rules, mut results) = (self.rules, Vec::new());
        let helper = rules.helper(id);
        if self.depth == MAX_HELPER_DEPTH * 2 || self.depth >= MAX_HELPER_DEPTH && self.work > MAX_WORK / 10 {
            return self.cut(format!("the helper `{}` was followed only {} calls deep", helper.name, self.depth));
        }
        self.depth += 1;
        let mut frame = arguments.to_vec();
        frame.resize(helper.registers.max(arguments.len()), Word::Unset);
        for rule in helper.rules.iter().filter(|&&rule| rules.is_enabled(rule)).map(|&rule| rules.rule(rule)) {
            let cuts = self.cuts;
            let forks = self.steps(&rule.steps, path.clone(), frame.clone());
            // The later rules are only tried where this one has failed.
            let is_on_values = |fork: &&(Path, _)| fork.0.questions == path.questions && self.cuts == cuts;
            let ways: Vec<_> = forks
                .iter()
                .filter(is_on_values)
                .map(|fork| fork.0.conditions[path.conditions.len()..].to_vec())
                .collect();
            // That they are tried at all may rest on what the e-graph lacks, which no value shows.
            path.questions += usize::from(ways.len() < forks.len() || self.cuts != cuts);
            if forks.iter().any(|fork| fork.0.repeats > path.repeats) {
                path.doubt.get_or_insert_with(|| format!("`{}`, where an earlier rule may always match", helper.name));
            }
            for (path, frame) in forks {
                results.extend(self.compute(&rule.result, path, &frame));
            }
            if ways.iter().any(Vec::is_empty) {
                break;
            }
            for conditions in ways {
                let matches = self.expressions.all(&conditions);
                path.conditions.push(self.expressions.apply(Function::Not, [matches]));
            }
        }
        self.depth -= 1;
        results
    }
}
