//! The theory of the IR, on which a walk gives every way in which a rule can apply.

use isleta_dsl::{Helper, HelperId, OpId, OperandKind, Primitive, Rule, RuleSet, Span, Type, TypeTerm, Word};
use isleta_dsl::{Results, Run, Theory, Walk};

use super::graph::{answer, define};
use super::lanes::{Lanes, crosses_lanes};
use super::layouts::{SAMPLED, is_aggregate, samples};
use super::path::{Fact, Path, Symbol};
use super::term::{Term, Terms};
use super::{Stage, integers, memory, operands};

/// Helpers are followed this deep and this often on one path, and a rule may fork this often.
const MAX_CALL_DEPTH: u32 = 8;
const MAX_CALLS: u32 = 100_000;
const MAX_FORKS: usize = 200_000;

/// The root is value 0 of its path.
pub struct Application {
    pub path: Path,
    pub frame: Vec<Symbol>,
    pub result: usize,
    pub replaces: bool,
    /// The types of the values, and how many facts there were, when the pattern and the guards had matched.
    pub typing: Vec<Type>,
    pub matched_facts: usize,
}

/// Why some cases cannot be proved, and how their typings start.
#[derive(Debug, PartialEq)]
pub struct Gap {
    pub reason: String,
    pub typing: Vec<Type>,
}

pub struct Explored {
    pub applications: Vec<Application>,
    pub gaps: Vec<Gap>,
}

/// Fails with the reason why the rule cannot be followed.
pub fn explore(rules: &RuleSet, stage: Stage, rule: &Rule, terms: &mut Terms) -> Result<Explored, String> {
    if crosses_lanes(rules, rule) {
        return explore_lanes(rules, stage, rule, terms, Lanes::All);
    }
    // In memory, one lane cannot stand for a vector.
    let explored = explore_lanes(rules, stage, rule, terms, Lanes::One)?;
    let paths = || explored.applications.iter().map(|found| &found.path);
    let accesses_vector = |path: &Path| {
        !path.effects.is_empty() && path.values.iter().any(|value| value.ty.lanes() > 1 && !value.ty.is_list())
    };
    if paths().any(Path::drops_lanes) || (paths().any(accesses_vector) && !paths().any(Path::has_long_vector)) {
        return explore_lanes(rules, stage, rule, terms, Lanes::All);
    }
    Ok(explored)
}

fn explore_lanes(
    rules: &RuleSet,
    stage: Stage,
    rule: &Rule,
    terms: &mut Terms,
    lanes: Lanes,
) -> Result<Explored, String> {
    let samples = samples(stage.meets_aggregates);
    let lists = rules.lists();
    let mut explorer = Explorer { rules, terms, samples, lists: &lists, depth: 0, forks: 0, gaps: Vec::new() };
    let mut applications = Vec::new();
    // Scalars go first, so that a counterexample is not shown on a vector for no reason.
    let mut types: Vec<_> = Type::all().flat_map(samples).chain(lists.iter().copied()).collect();
    types.sort_by_key(|ty| (ty.lanes(), ty.is_float() && !matches!(ty.bits(), 32 | 64)));
    for ty in types {
        let mut path = Path::new(lanes, stage.meets_poison);
        let root = Symbol::value(path.new_value(explorer.terms, ty));
        for run in explorer.matches(rule, path, &[root])? {
            applications.extend(explorer.results(rule, run)?);
        }
    }
    for long in applications.extract_if(.., |found| lanes == Lanes::All && found.path.has_long_vector()) {
        explorer.note_gap("it crosses lanes, and was not followed at vectors of more than 128 bits".into(), &long.path);
    }
    Ok(Explored { applications, gaps: explorer.gaps })
}

struct Explorer<'a> {
    rules: &'a RuleSet,
    terms: &'a mut Terms,
    samples: fn(Type) -> Vec<Type>,
    /// The lists that stand for all.
    lists: &'a [Type],
    depth: u32,
    forks: usize,
    gaps: Vec<Gap>,
}

impl Explorer<'_> {
    fn note_gap(&mut self, reason: String, path: &Path) {
        let gap = Gap { reason, typing: path.typing() };
        if self.gaps.last() != Some(&gap) {
            self.gaps.push(gap);
        }
    }

    /// The results of a phase's rule that has matched.
    fn results(&mut self, rule: &Rule, mut run: Run<Self>) -> Result<Vec<Application>, String> {
        let (typing, matched_facts) = (run.path.typing(), run.path.facts.len());
        run.path.last_token = run.path.values[0].effect.map(|effect| run.path.effects[effect].token);
        run.path.moment += 1;
        let mut all = Vec::new();
        for (mut run, result) in self.evaluate(&rule.result, run)? {
            let Symbol::Value { index, replaces } = result else { continue };
            let is_token = |value: usize| run.path.values[value].ty == Type::TOKEN;
            let [old, new] = [0, index].map(|value| run.path.values[value].ty);
            if (index == 0 && run.path.values[0].effect.is_some()) || (old != new && (old.is_bf16() || new.is_bf16())) {
                // The engine drops a result that is the original, with the effects on the way to it, and one that
                // `bf16` makes ill-typed.
                continue;
            } else if is_token(0) && is_token(index) && run.path.last_token.is_some() && !run.path.is_last_token(index)
            {
                return Err("it drops effects: its result is not the token after the last one".into());
            }
            let result = self.used(&mut run.path, index)?;
            let Run { path, frame } = run;
            all.push(Application { path, frame, result, replaces, typing: typing.clone(), matched_facts });
        }
        Ok(all)
    }

    fn same(&mut self, path: &mut Path, a: &Symbol, b: &Symbol) -> Term {
        match (a, b) {
            (&Symbol::Value { index: a, .. }, &Symbol::Value { index: b, .. }) => {
                path.questions += 1;
                let (a, b) = (path.token(a), path.token(b));
                if path.values[a].ty != path.values[b].ty {
                    return self.terms.truth(false);
                }
                path.facts.push(Fact::Same(a, b));
                if a != b && path.values[a].ty == Type::TOKEN {
                    let (known, other) = if path.values[a].effect.is_some() { (a, b) } else { (b, a) };
                    path.values[other].same_as = Some(known);
                }
                let pairs = path.parts(a).iter().zip(path.parts(b));
                let each: Vec<_> = pairs.map(|(a, b)| self.terms.equal(a.term, b.term)).collect();
                self.terms.all(each)
            }
            (Symbol::Fields(a, these), Symbol::Fields(b, those)) if a == b => {
                let each: Vec<_> = these.iter().zip(those.iter()).map(|(a, b)| self.same(path, a, b)).collect();
                self.terms.all(each)
            }
            (Symbol::Fields(..), _) => self.terms.truth(false),
            (&Symbol::Number { term, is_signed }, other) | (other, &Symbol::Number { term, is_signed }) => {
                // Comparing at the narrower width, where that loses nothing, lets a variable be solved for.
                let narrow = other.term(self.terms, self.terms.width(term));
                let (back, whole) = (self.terms.resize(narrow, 128, is_signed), other.term(self.terms, 128));
                let conditions = [self.terms.equal(back, whole), self.terms.equal(term, narrow)];
                self.terms.all(conditions)
            }
            _ => self.terms.truth(a.word() == b.word()),
        }
    }

    fn construct(&mut self, path: &mut Path, id: OpId, arguments: &[Symbol]) -> Result<usize, String> {
        let op = self.rules.op(id);
        let (ty, operands) = match op.result {
            TypeTerm::Fixed(ty) => (ty, arguments),
            TypeTerm::Param(_) => (Type::from_word(arguments[0].word().unwrap_or(0)), &arguments[1..]),
        };
        let mut operands = operands.to_vec();
        for (operand, symbol) in op.operands.iter().zip(&mut operands) {
            match (&operand.kind, symbol.index()) {
                (OperandKind::Immediate(kind), _) => {
                    path.fitting.push(operands::fits(self.terms, symbol, kind, op.is_constant.then_some(ty)));
                }
                (_, Some(value)) => *symbol = Symbol::value(self.used(path, value)?),
                _ => {}
            }
        }
        let (tokens, values): (Vec<_>, Vec<_>) =
            operands.iter().filter_map(Symbol::index).partition(|&index| path.values[index].ty == Type::TOKEN);
        let types = op.instantiate(ty, values.iter().map(|&index| path.values[index].ty));
        let result = path.new_value(self.terms, ty);
        let Some(types) = types else {
            path.is_ill_typed = true;
            path.is_refused |= values.iter().chain([&result]).any(|&index| path.values[index].ty.is_bf16());
            return Ok(result);
        };
        if path.values[0].effect.is_some() && tokens.iter().chain(&values).any(|&operand| operand == 0) {
            return Err("it uses the result of the effect that it replaces".into());
        }
        if op.is_effect && !tokens.first().is_some_and(|&token| path.is_last_token(token)) {
            return Err("it forks the chain of memory tokens".into());
        }
        define(self.terms, path, result, (id, op), types, &operands, false);
        path.well_formed.clear();
        path.moment += 1;
        if op.is_effect {
            path.last_token = Some(path.token_after(self.terms, result));
        }
        Ok(result)
    }

    /// The value that a result gets by using this one. Each use of an undefined one but the first gets another.
    fn used(&mut self, path: &mut Path, value: usize) -> Result<usize, String> {
        let Some(op) = path.undefined(value) else { return Ok(value) };
        let name = path.aliases(value)[0];
        if !std::mem::replace(&mut path.values[name].is_used, true) {
            return Ok(value);
        }
        let ty = Symbol::Word(path.values[value].ty.to_word());
        self.construct(path, op, &Vec::from_iter(self.rules.op(op).takes_type().then_some(ty)))
    }
}

impl Theory for Explorer<'_> {
    type Symbol = Symbol;
    type Path = Path;
    type Error = String;
    type Questions = (u32, u32);

    const UNSET: Symbol = Symbol::Word(0);
    const TESTS_EARLY: bool = true;

    fn word(&mut self, word: Word) -> Symbol {
        Symbol::Word(word)
    }

    fn variant(&mut self, tag: u32, fields: Vec<Symbol>) -> Symbol {
        Symbol::Fields(tag, fields.into())
    }

    fn fields(&mut self, _: &mut Path, symbol: &Symbol, tag: u32) -> Option<Vec<Symbol>> {
        match symbol {
            Symbol::Fields(actual, fields) if *actual == tag => Some(fields.to_vec()),
            _ => None,
        }
    }

    fn equate(&mut self, path: &mut Path, a: &Symbol, b: &Symbol) -> bool {
        let condition = self.same(path, a, b);
        path.assume(self.terms, condition)
    }

    /// Forks at each typing, and at each variant of the operation's enums.
    fn match_node(&mut self, mut path: Path, value: &Symbol, id: OpId) -> Vec<(Path, Vec<Symbol>)> {
        let Some(value) = value.index() else { return Vec::new() };
        let (op, value) = (self.rules.op(id), path.token(value));
        let ty = path.values[value].ty;
        path.questions += 1;
        let mut ways = Vec::new();
        for types in op.instances_among(ty, |ty| if ty.is_list() { self.lists.to_vec() } else { (self.samples)(ty) }) {
            let mut partial =
                vec![(path.clone(), Vec::from_iter(op.takes_type().then_some(Symbol::Word(ty.to_word()))))];
            for operand in &op.operands {
                let longer = partial.into_iter().flat_map(|(mut path, symbols)| {
                    let choices = match &operand.kind {
                        OperandKind::Immediate(kind) => {
                            operands::any(self.terms, path, kind, op.is_constant.then_some(ty))
                        }
                        kind => {
                            let ty =
                                if let &OperandKind::Value(term) = kind { types.resolve(term) } else { Type::TOKEN };
                            let operand = path.new_value(self.terms, ty);
                            vec![(path, Symbol::value(operand))]
                        }
                    };
                    choices.into_iter().map(move |(path, next)| (path, [&symbols[..], &[next]].concat()))
                });
                partial = longer.collect();
            }
            for (mut path, symbols) in partial {
                let operands = &symbols[usize::from(op.takes_type())..];
                let is_matched = path.effects.iter().all(|effect| effect.is_matched);
                define(self.terms, &mut path, value, (id, op), types, operands, is_matched);
                // The program has been checked, so it names only fields that are there.
                let is_well_formed = self.terms.all(std::mem::take(&mut path.well_formed));
                ways.extend(path.assume(self.terms, is_well_formed).then_some((path, symbols)));
            }
        }
        ways
    }

    fn make_node(&mut self, mut path: Path, op: OpId, arguments: Vec<Symbol>, _: Span) -> Results<Self> {
        let value = self.construct(&mut path, op, &arguments)?;
        Ok(Vec::from_iter((!path.is_refused).then(|| (path, Symbol::value(value)))))
    }

    fn primitive(&mut self, mut path: Path, primitive: &Primitive, arguments: Vec<Symbol>) -> Results<Self> {
        let result = match *primitive {
            Primitive::Graph(question) => answer(self.terms, &mut path, question, &arguments[0]),
            Primitive::Memory(question) => return memory::answers(self.terms, path, question, &arguments),
            Primitive::Layout(question) => {
                // A guard that refuses every sample may still admit another aggregate.
                if arguments[0].word().map(Type::from_word).is_some_and(is_aggregate) {
                    self.note_gap(SAMPLED.into(), &path);
                }
                return Ok(memory::layout_answers(self.terms, &path, question, &arguments));
            }
            Primitive::Pure(pure) => {
                let (result, condition) = integers::apply(self.terms, pure, &arguments)?;
                path.assume(self.terms, condition).then_some(result)
            }
            Primitive::Term(_) => return Err("it is a rule of a term language".into()),
            Primitive::Missing(ref name) => return Err(format!("it uses `{name}`, which nothing provides")),
        };
        Ok(Vec::from_iter(result.map(|result| (path, result))))
    }

    fn call(&mut self, mut path: Path, helper: HelperId, arguments: Vec<Symbol>, _: Span) -> Results<Self> {
        if self.depth == MAX_CALL_DEPTH {
            let name = &self.rules.helper(helper).name;
            self.note_gap(format!("`{name}` was followed only {MAX_CALL_DEPTH} calls deep"), &path);
            return Ok(Vec::new());
        }
        path.calls += 1;
        if path.calls > MAX_CALLS {
            return Err(format!("it calls helpers more than {MAX_CALLS} times"));
        }
        self.depth += 1;
        let results = self.try_rules(self.rules, helper, path, &arguments);
        self.depth -= 1;
        results
    }

    /// A guard that asks an analysis makes a variable, which the path before it does not share.
    fn questions(&self, path: &Path) -> (u32, u32) {
        (path.questions, path.variables)
    }

    fn count_question(&mut self, path: &mut Path, _: &Helper, _: &[&Path]) {
        path.questions += 1;
    }

    fn exclude(&mut self, path: &mut Path, taken: &[&Path]) -> bool {
        let each: Vec<_> =
            taken.iter().map(|way| self.terms.all(way.conditions[path.conditions.len()..].to_vec())).collect();
        let any = self.terms.any(each);
        let none = self.terms.not(any);
        path.assume(self.terms, none)
    }

    fn count_forks(&mut self, added: usize, _: usize) -> Result<(), String> {
        self.forks += added;
        if self.forks > MAX_FORKS {
            return Err(format!("it has more than {MAX_FORKS} cases; fix some of its types"));
        }
        Ok(())
    }
}
