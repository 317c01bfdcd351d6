//! Says why a rule did not fire, by matching it alone on the e-graph that its last saturation left.

use isleta_dsl::language::{ADDING_PHASE, Field, MAX_OPERANDS, Numeric, Task, TermPrimitive};
use isleta_dsl::{Expr, Primitive, Register, Rule, RuleId, Step};

use crate::error::Error;
use crate::evaluate::{Evaluator, load};
use crate::extract::Cheapest;
use crate::graph::Id;
use crate::host::Answers;
use crate::index::Index;
use crate::report::{Miss, Reason, RuleName, Saturation};
use crate::rewriter::Rewriter;
use crate::round::starts_with_root;
use crate::saturate::{Aim, Run};
use crate::term::Term;

/// For one rule. The oldest terms come first, and those are the parts of the input.
const MAX_ANSWERS: usize = 10;

type Answer = (Reason, String);

impl Rewriter {
    /// What came of a rule, or of each copy in a family, at the first ten terms that have its outermost constructor.
    pub fn why_not(&self, rule: &str, term: &Term) -> Result<Vec<Miss>, Error> {
        self.check_own(term)?;
        let mut misses = Vec::new();
        for id in self.rules.find_rules(rule)? {
            let miss =
                |(subject, (reason, answer))| Miss { rule: RuleName::of(&self.rules, id), subject, reason, answer };
            misses.extend(self.answers_for(id, term)?.into_iter().map(miss));
        }
        Ok(misses)
    }

    fn answers_for(&self, id: RuleId, term: &Term) -> Result<Vec<(Option<Term>, Answer)>, Error> {
        let (rule, schedule) = (self.rules.rule(id), &self.language.schedule);
        let general = |reason, answer: String| Ok(vec![(None, (reason, answer))]);
        let phase = self.rules.phase_of(id).ok_or_else(|| {
            Error::new(
                format!("`{}` is the rule of a helper or of a fact", rule.name),
                "ask about a rule that calls it",
            )
        })?;
        let runs_it = |task: &Task| matches!(task, Task::Saturate(phases, _) if phases.contains(&phase.term.name));
        let always = (phase.term.name == ADDING_PHASE).then(|| schedule.len() - 1);
        let Some(last) = schedule.iter().rposition(runs_it).or(always) else {
            return general(Reason::Phase, format!("the schedule does not run `{}`", phase.term.name));
        };
        if !self.rules.is_enabled(id) {
            return general(Reason::Disabled, "it is turned off".into());
        }
        let mut run = Run::new(self, std::slice::from_ref(term), Aim::Cheapest, false);
        run.start(&schedule[..=last])?;
        let root = if let Some(&Step::Node { value: 0, op, .. }) = rule.steps.first() { Some(op) } else { None };
        let (cheapest, graph) = (run.cheapest(), &mut run.graph);
        let subjects = graph.members().iter().filter(|member| match (root, graph.node(member.id).op) {
            (Some(root), op) => root == op,
            (None, op) => cheapest.choice(member.class) == member.id && self.language.constructor(op).sort == rule.sort,
        });
        let subjects: Vec<_> = subjects.take(MAX_ANSWERS).copied().collect();
        if subjects.is_empty() {
            let what = root.map_or("its sort".into(), |op| format!("`{}`", self.rules.op(op).name));
            return general(Reason::Shape, format!("no term of the e-graph has {what}"));
        }
        let (index, answers) = (Index::of(graph, true), Answers::of(self, graph));
        let evaluator = Evaluator::new(&self.rules, graph, &index, &answers, run.allowance.steps.into());
        let mut inquiry = Inquiry { rule, evaluator, cheapest: &cheapest, saturation: run.saturations.last() };
        let mut found = Vec::new();
        for member in subjects {
            let answer = inquiry.answer(member.id, member.class);
            if let Some(halt) = inquiry.evaluator.halt.take() {
                self.end_of(halt)?;
                break;
            }
            found.push((Some(cheapest.term(inquiry.evaluator.graph, member.id)?), answer));
        }
        Ok(found)
    }
}

struct Inquiry<'a> {
    rule: &'a Rule,
    evaluator: Evaluator<'a>,
    cheapest: &'a Cheapest,
    saturation: Option<&'a Saturation>,
}

impl Inquiry<'_> {
    fn answer(&mut self, node: Id, class: Id) -> Answer {
        let (rule, mut frame) = (self.rule, vec![0; self.rule.registers + MAX_OPERANDS]);
        frame[0] = class;
        let steps = &rule.steps[usize::from(starts_with_root(rule))..];
        if starts_with_root(rule) {
            load(&self.evaluator.graph.node(node).fields, 1, &mut frame);
        }
        let mut furthest = (usize::MAX, Vec::new());
        let mut note = |left, frame: &[u32]| {
            if left < furthest.0 {
                furthest = (left, frame.to_vec());
            }
        };
        if !self.evaluator.matches(steps, &mut frame, &mut note) {
            return match rule.steps.len().checked_sub(furthest.0) {
                Some(step) => self.mismatch(step, &furthest.1),
                None => (Reason::Budget, String::new()),
            };
        }
        let Some(result) = self.evaluator.compute(&rule.result, &mut frame) else {
            return (Reason::NoResult, "it matches, but its result cannot be computed".into());
        };
        let (graph, choice) = (&mut *self.evaluator.graph, self.cheapest.choice(class));
        if graph.find(result) != class {
            return match self.saturation.filter(|saturation| saturation.is_cut_short() && !graph.is_hidden(node)) {
                Some(saturation) => (Reason::Budget, format!("it matches, but {saturation}")),
                None => (Reason::Preempted, "it matches, but another rule replaced a part of the term first".into()),
            };
        }
        let (winner, cost) = (self.class_text(class), self.cheapest.price(choice).cost);
        if choice == result || (matches!(rule.result, Expr::Register(_)) && choice != node) {
            (Reason::Applied, format!("it fired, and `{winner}` is the cheapest form"))
        } else {
            (Reason::Lost, format!("it fired, but lost to `{winner}`, which costs {cost}"))
        }
    }

    fn mismatch(&mut self, failed: usize, frame: &[u32]) -> Answer {
        let rule = self.rule;
        if let Some(guard) = rule.guards.iter().rposition(|&(first, _)| first <= failed) {
            let is_bound =
                |register| rule.steps[failed..].iter().filter_map(Step::first_output).all(|out| register < out);
            let bound = rule.variables.iter().filter(|variable| is_bound(variable.1));
            let values: Vec<_> = bound.map(|(name, at)| format!("{name} = {}", self.text(*at, frame))).collect();
            let values = if values.is_empty() { String::new() } else { format!(", with {}", values.join(", ")) };
            // What is written as one guard may have become several.
            let number = rule.guards[..=guard].chunk_by(|a, b| a.1 == b.1).count();
            return (Reason::Guard, format!("guard {number} does not hold{values}"));
        }
        let answer = match rule.steps[failed] {
            Step::Node { value, op, .. } => {
                format!(
                    "`{}` is not known to equal any `{}`",
                    self.text(value, frame),
                    self.evaluator.rules.op(op).name
                )
            }
            Step::Is(register, word) => {
                let (found, code) = (self.text(register, frame), self.evaluator.graph.words.encode(word));
                format!("the pattern has {} where the term has {found}", self.text(register, &vec![code; frame.len()]))
            }
            Step::Same(a, b) | Step::SameValue(a, b) => {
                format!("`{}` and `{}` are not known to be equal", self.text(a, frame), self.text(b, frame))
            }
            Step::Compute { .. } | Step::Variant { .. } => "an extractor of the pattern does not match".to_owned(),
        };
        (Reason::Shape, answer)
    }

    fn class_text(&mut self, id: Id) -> String {
        let class = self.evaluator.graph.find(id);
        let is_known = self.evaluator.index.class(class).is_some();
        let term = is_known.then(|| self.cheapest.term(self.evaluator.graph, self.cheapest.choice(class)).ok());
        term.flatten().map_or("a term".to_owned(), |term| term.to_string())
    }

    /// The kind of value that a primitive has put in a register, where that shows.
    fn computed(&self, register: Register) -> Option<Field> {
        let language = &self.evaluator.graph.language;
        self.rule.steps.iter().find_map(|step| match step {
            Step::Compute { expr: Expr::Primitive(primitive, _), out } if *out == register => match *primitive {
                Primitive::Term(TermPrimitive::Fact(fact)) => Some(language.facts[fact].value.clone()),
                Primitive::Term(TermPrimitive::Each(_) | TermPrimitive::Prefix) => Some(Field::Term(0)),
                Primitive::Term(TermPrimitive::Numeric(Numeric::Rational(_) | Numeric::Power)) => Some(Field::Rational),
                Primitive::Term(_) => None,
                _ => Some(Field::Integer(isleta_dsl::IntegerType { is_signed: true, bits: 128 })),
            },
            &Step::Variant { input, out, .. } if input < register => match self.computed(input)? {
                Field::Tuple(tuple) => Some(tuple.fields.get(register.checked_sub(out)?)?.1.clone()),
                _ => None,
            },
            _ => None,
        })
    }

    /// What a register holds. Only fields and the results of primitives have known types.
    fn text(&mut self, register: Register, frame: &[u32]) -> String {
        let language = self.evaluator.graph.language.clone();
        let field = self.rule.steps.iter().find_map(|step| match *step {
            Step::Node { op, out, .. } => language.constructor(op).fields.get(register.checked_sub(out)?),
            _ => None,
        });
        match field.cloned().or_else(|| self.computed(register)).or((register == 0).then_some(Field::Term(0))) {
            Some(Field::Term(_)) => self.class_text(frame[register]),
            Some(field) => self.evaluator.graph.show(&field, frame[register]),
            None => "a helper's result".to_owned(),
        }
    }
}
