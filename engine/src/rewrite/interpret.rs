//! Runs compiled rules: walks a match tree over the graph, and evaluates guards and right-hand sides.
//!
//! All frames lie on one stack of words. A match copies its frame to the top, where the rule is later applied.

use std::cell::Cell;
use std::ops::Range;

use egg::Id;
use isleta_dsl::{Case, Expr, GraphPrimitive, Helper, HelperId, MatchTree, OpId, OperandKind, Primitive};
use isleta_dsl::{ImmediateKind, RuleId, Step, Type, TypeTerm, Word, mask};
use rustc_hash::FxHashMap;

use super::graph::Ids;
use super::rewriter::Rewriter;
use crate::error::Error;
use crate::ir::{Immediates, copy_of};
use crate::trace::{Progress, Refusal, Resource};

/// Matching and evaluation recurse, so their depth together is bounded.
pub(super) const USUAL_RECURSION: u32 = 600;

/// Why a rule gave no result.
pub enum Stop {
    /// It does not apply here.
    NoMatch(Refusal),
    /// This ran out while that rule was at work.
    Spent(Resource, Option<RuleId>),
    Error(Box<Error>),
}

impl Stop {
    pub fn progress(&self) -> Progress {
        match *self {
            Self::NoMatch(refusal) => Progress::Refused(refusal),
            Self::Spent(..) => Progress::Spent,
            Self::Error(_) => Progress::Refused(Refusal::NoValue),
        }
    }
}

/// A value of the program, as a rule holds it.
#[derive(Clone, Copy)]
pub struct Handle {
    pub id: Id,
    /// It has been through `subsume`.
    pub replaces: bool,
    /// If it was made as an effect, the token after whatever that effect became.
    pub token: Option<Id>,
}

impl Handle {
    pub fn of(id: Id) -> Self {
        Self { id, replaces: false, token: None }
    }
}

impl From<Handle> for Word {
    fn from(handle: Handle) -> Word {
        let token = handle.token.map_or(0, |token| usize::from(token) as Word + 1);
        usize::from(handle.id) as Word | Word::from(handle.replaces) << 32 | token << 64
    }
}

impl From<Word> for Handle {
    fn from(word: Word) -> Self {
        let token = ((word >> 64) as usize).checked_sub(1).map(Id::from);
        Self { id: Id::from(word as u32 as usize), replaces: word >> 32 & 1 == 1, token }
    }
}

#[derive(Default)]
pub struct Machine {
    stack: Vec<Word>,
    /// Each rule that has matched, and where its frame starts.
    matches: Vec<(RuleId, usize)>,
    nesting: u32,
    /// An enum with fields is the index of its tag and fields here. Equal ones share an entry.
    variants: Vec<(u32, Vec<Word>)>,
    variant_indices: FxHashMap<(u32, Vec<Word>), usize>,
    /// The graph has been read or changed since the innermost call of a helper began.
    has_used_graph: Cell<bool>,
    /// The calls that did not use it, and so always come to the same.
    answers: FxHashMap<(HelperId, [Word; 2]), Answer>,
}

/// What a call of a helper gave, and the steps that it took.
#[derive(Clone, Copy)]
struct Answer {
    result: Result<Word, Refusal>,
    steps: u32,
}

impl Machine {
    pub fn mark(&self) -> (usize, usize) {
        (self.stack.len(), self.matches.len())
    }

    /// Drops the frames and matches that came after the mark.
    pub fn release(&mut self, (stack, matches): (usize, usize)) {
        self.stack.truncate(stack);
        self.matches.truncate(matches);
    }

    pub fn push_frame(&mut self, arguments: &[Word]) -> usize {
        self.stack.extend_from_slice(arguments);
        self.stack.len() - arguments.len()
    }

    pub fn words(&self, start: usize, count: usize) -> &[Word] {
        &self.stack[start..start + count]
    }

    pub fn matched(&self, index: usize) -> (RuleId, usize) {
        self.matches[index]
    }

    pub fn variant(&self, word: Word) -> Option<&(u32, Vec<Word>)> {
        self.variants.get(word as usize)
    }

    fn intern_variant(&mut self, tag: u32, frame: usize) -> Word {
        let key = (tag, self.stack[frame..].to_vec());
        *self.variant_indices.entry(key).or_insert_with_key(|key| {
            self.variants.push(key.clone());
            self.variants.len() - 1
        }) as Word
    }
}

impl Rewriter<'_, '_> {
    /// Matches a term's rules against the arguments at `frame`, the top of the stack.
    /// Gives the indices of the matches, in the order in which they are to be tried.
    pub(super) fn find_matches(&mut self, term: &Helper, frame: usize) -> Result<Range<usize>, Stop> {
        let first = self.machine.matches.len();
        self.machine.stack.resize(frame + term.registers, 0);
        self.walk(&term.tree, frame)?;
        self.machine.matches[first..].sort_by_key(|&(rule, _)| rule);
        if let Some(trace) = &mut self.context.trace {
            self.machine.matches[first..]
                .iter()
                .for_each(|&(rule, _)| trace.usage.entry(rule).or_default().matched += 1);
        }
        Ok(first..self.machine.matches.len())
    }

    /// Runs `work` one level deeper, for one step of the budget.
    pub(super) fn nested<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T, Stop>) -> Result<T, Stop> {
        if self.left.steps == 0 || self.machine.nesting == self.max_recursion {
            return Err(Stop::Spent(
                if self.left.steps == 0 { Resource::Steps } else { Resource::Recursion },
                self.rule,
            ));
        }
        self.left.steps -= 1;
        self.machine.nesting += 1;
        let result = work(self);
        self.machine.nesting -= 1;
        result
    }

    fn walk(&mut self, tree: &MatchTree, frame: usize) -> Result<(), Stop> {
        self.nested(|this| {
            let rules = this.graph.rules();
            for &rule in tree.rules.iter().filter(|&&rule| rules.is_enabled(rule)) {
                this.machine.matches.push((rule, this.machine.stack.len()));
                this.machine.stack.extend_from_within(frame..frame + rules.rule(rule).registers);
            }
            for (register, cases) in &tree.switches {
                this.switch(Handle::from(this.machine.stack[frame + register]).id, cases, frame)?;
            }
            for (register, words) in &tree.lookups {
                if let Ok(index) = words.binary_search_by_key(&this.machine.stack[frame + register], |entry| entry.0) {
                    this.walk(&words[index].1, frame)?;
                }
            }
            for (step, next) in &tree.tests {
                match this.test(step, frame) {
                    Ok(true) => this.walk(next, frame)?,
                    Ok(false) => {}
                    // A guard that does not end is the fault of a rule behind it.
                    Err(Stop::Spent(resource, rule)) => return Err(Stop::Spent(resource, next.any_rule().or(rule))),
                    Err(stop) => return Err(stop),
                }
            }
            Ok(())
        })
    }

    fn switch(&mut self, class: Id, cases: &[Case], frame: usize) -> Result<(), Stop> {
        self.machine.has_used_graph.set(true);
        let members: Ids = copy_of(&self.graph.forms(class).members);
        for &member in &members {
            let Some(op) = self.graph.node(member).op() else { continue };
            let first = cases.partition_point(|case| case.op < op);
            for case in cases[first..].iter().take_while(|case| case.op == op) {
                self.unpack(member, case, false, frame);
                self.walk(&case.next, frame)?;
                if case.both_orders {
                    self.unpack(member, case, true, frame);
                    self.walk(&case.next, frame)?;
                }
            }
        }
        Ok(())
    }

    /// Writes a node's type and operands to the registers of a case.
    pub(super) fn unpack(&mut self, id: Id, case: &Case, swapped: bool, frame: usize) {
        let (node, op) = (self.graph.node(id), self.graph.rules().op(case.op));
        let mut immediates: Immediates = copy_of(&node.immediates);
        if swapped {
            op.mirror(&mut immediates);
        }
        let value = |index: usize| Handle::of(node.operands[index]).into();
        let operands = op.operands.iter().map(|operand| match operand.kind {
            OperandKind::Value(_) => value(operand.index ^ usize::from(swapped && operand.index < 2)),
            OperandKind::Token => value(node.operands.len() - 1),
            OperandKind::Immediate(ImmediateKind::Signed(_)) => immediates[operand.index] as i64 as Word,
            OperandKind::Immediate(_) => immediates[operand.index].into(),
        });
        let registers = &mut self.machine.stack[frame + case.out..];
        if op.takes_type() {
            registers[0] = node.ty.to_word();
        }
        registers[usize::from(op.takes_type())..]
            .iter_mut()
            .zip(operands)
            .for_each(|(register, word)| *register = word);
    }

    #[inline]
    pub(super) fn test(&mut self, step: &Step, frame: usize) -> Result<bool, Stop> {
        let registers = &mut self.machine.stack[frame..];
        Ok(match *step {
            Step::Is(register, word) => registers[register] == word,
            Step::Same(a, b) => registers[a] == registers[b],
            Step::SameValue(a, b) => {
                self.machine.has_used_graph.set(true);
                self.graph.find(Handle::from(registers[a]).id) == self.graph.find(Handle::from(registers[b]).id)
            }
            Step::Variant { input, tag, fields, out } => {
                let (actual, words) = &self.machine.variants[registers[input] as usize];
                if *actual == tag {
                    registers[out..out + fields].copy_from_slice(words);
                }
                *actual == tag
            }
            // Most tests in a pattern have this form, which needs no frame and cannot stop the matching.
            Step::Compute { expr: Expr::Primitive(Primitive::Pure(pure), ref parts), out }
                if let [Expr::Register(only)] = parts[..] =>
            {
                pure.apply(&[registers[only]]).map(|word| registers[out] = word).is_some()
            }
            Step::Compute { ref expr, out } => match self.evaluate(expr, frame) {
                Err(Stop::NoMatch(_)) => false,
                result => {
                    self.machine.stack[frame + out] = result?;
                    true
                }
            },
            // The tree keeps these in its switches.
            Step::Node { .. } => false,
        })
    }

    pub(super) fn evaluate(&mut self, expr: &Expr, frame: usize) -> Result<Word, Stop> {
        match expr {
            &Expr::Constant(word) => Ok(word),
            &Expr::Register(register) => Ok(self.machine.stack[frame + register]),
            Expr::Let(bindings, body) => self.nested(|this| {
                for (register, value) in bindings {
                    this.machine.stack[frame + register] = this.evaluate(value, frame)?;
                }
                this.evaluate(body, frame)
            }),
            Expr::Op(op, parts, _) => self.with_arguments(parts, frame, |this, top| this.construct(*op, top)),
            Expr::Call(helper, parts, _) => self.with_arguments(parts, frame, |this, top| this.call(*helper, top)),
            Expr::Primitive(primitive, parts) if let [Expr::Register(only)] = parts[..] => {
                self.primitive(primitive, &self.machine.stack[frame + only..][..1])
            }
            Expr::Primitive(primitive, parts) => {
                self.with_arguments(parts, frame, |this, top| this.primitive(primitive, &this.machine.stack[top..]))
            }
            Expr::Variant(tag, parts) => {
                self.with_arguments(parts, frame, |this, top| Ok(this.machine.intern_variant(*tag, top)))
            }
        }
    }

    /// Evaluates `parts` onto the stack, and runs `apply` with the place where they start.
    fn with_arguments(
        &mut self,
        parts: &[Expr],
        frame: usize,
        apply: impl FnOnce(&mut Self, usize) -> Result<Word, Stop>,
    ) -> Result<Word, Stop> {
        let mark = self.machine.mark();
        let result = self.nested(|this| {
            for part in parts {
                let word = match *part {
                    Expr::Register(register) => this.machine.stack[frame + register],
                    Expr::Constant(word) => word,
                    _ => this.evaluate(part, frame)?,
                };
                this.machine.stack.push(word);
            }
            apply(this, mark.0)
        });
        self.machine.release(mark);
        result
    }

    pub(super) fn call_with(&mut self, helper: HelperId, arguments: &[Word]) -> Result<Word, Stop> {
        let frame = self.machine.push_frame(arguments);
        self.call(helper, frame)
    }

    /// Most calls are small computations on flags and types, made again and again. An answer that is remembered costs
    /// the budget what it did the first time, so a trace, which has to see every call, changes nothing.
    fn call(&mut self, helper: HelperId, frame: usize) -> Result<Word, Stop> {
        let key = match self.machine.stack[frame..] {
            _ if self.context.trace.is_some() => return self.run_helper(helper, frame),
            [] => (helper, [0, 0]),
            [first] => (helper, [first, 0]),
            [first, second] => (helper, [first, second]),
            _ => return self.run_helper(helper, frame),
        };
        // It cannot nest deeper than it has steps.
        let room = self.left.steps.min(self.max_recursion - self.machine.nesting);
        if let Some(answer) = self.machine.answers.get(&key).filter(|answer| answer.steps <= room) {
            self.left.steps -= answer.steps;
            return answer.result.map_err(Stop::NoMatch);
        }
        let (steps, had_used_graph) = (self.left.steps, self.machine.has_used_graph.take());
        let outcome = self.run_helper(helper, frame);
        let result = match outcome {
            _ if self.machine.has_used_graph.get() => return outcome,
            Ok(word) => Some(Ok(word)),
            Err(Stop::NoMatch(refusal)) => Some(Err(refusal)),
            Err(Stop::Spent(..) | Stop::Error(_)) => None,
        };
        self.machine.has_used_graph.set(had_used_graph);
        self.machine.answers.extend(result.map(|result| (key, Answer { result, steps: steps - self.left.steps })));
        outcome
    }

    fn run_helper(&mut self, helper: HelperId, frame: usize) -> Result<Word, Stop> {
        let rules = self.graph.rules();
        let (helper, mut open) = (rules.helper(helper), Vec::new());
        if self.is_watching() {
            let arguments = self.machine.stack[frame..].to_vec();
            open = self.watch(helper, &arguments, None);
        }
        let first = self.find_matches(helper, frame)?.next();
        let first = first.map(|first| self.machine.matched(first));
        let result = first.map_or(Err(Stop::NoMatch(Refusal::NoValue)), |(rule, frame)| {
            let result = self.evaluate(&rules.rule(rule).result, frame);
            self.count(rule, |usage| usage.applied += u64::from(result.is_ok()));
            self.settle(&open, Some(rule), result.as_ref().map_or_else(Stop::progress, |_| Progress::Answered));
            result
        });
        self.settle(&open, None, first.map_or(Progress::Disabled, |(rule, _)| Progress::Preempted(rule)));
        result
    }

    fn construct(&mut self, id: OpId, frame: usize) -> Result<Word, Stop> {
        let op = self.graph.rules().op(id);
        self.machine.has_used_graph.set(true);
        if op.lacks(|feature| self.context.target.supports(feature)).is_some() {
            return Err(Stop::NoMatch(Refusal::Needs(id)));
        }
        self.left.nodes = self.left.nodes.checked_sub(1).ok_or(Stop::Spent(Resource::Nodes, self.rule))?;
        let (ty, words) = match op.result {
            TypeTerm::Fixed(ty) => (ty, &self.machine.stack[frame..]),
            TypeTerm::Param(_) => (Type::from_word(self.machine.stack[frame]), &self.machine.stack[frame + 1..]),
        };
        let (mut immediates, mut operands, mut token) = (Immediates::new(), Ids::new(), None);
        for (operand, &word) in op.operands.iter().zip(words) {
            match operand.kind {
                OperandKind::Value(_) => operands.push(Handle::from(word).id),
                OperandKind::Token => token = Some(Handle::from(word).id),
                OperandKind::Immediate(_) => immediates.push(word as u64),
            }
        }
        token.into_iter().for_each(|token| operands.push(token));
        self.add(id, ty, immediates, operands).map(Word::from)
    }

    fn primitive(&self, primitive: &Primitive, arguments: &[Word]) -> Result<Word, Stop> {
        self.machine.has_used_graph.update(|has_used| has_used || !matches!(primitive, Primitive::Pure(_)));
        let result = match primitive {
            Primitive::Pure(pure) => pure.apply(arguments),
            Primitive::Graph(question) => self.answer(*question, arguments[0].into()),
            Primitive::Layout(question) => {
                self.aggregates.and_then(|aggregates| aggregates.answer(*question, arguments))
            }
            Primitive::Memory(question) => self
                .memory
                .as_ref()
                .and_then(|memory| memory.answer(&self.graph, self.settled_token(), *question, arguments)),
            Primitive::Term(_) => None,
            Primitive::Missing(name) => return Err(self.misbehaved(&format!("uses `{name}`, which nothing provides"))),
        };
        result.ok_or(Stop::NoMatch(Refusal::NoValue))
    }

    fn answer(&self, question: GraphPrimitive, value: Handle) -> Option<Word> {
        let (graph, ty) = (&self.graph, self.graph.ty(value.id));
        match question {
            GraphPrimitive::ValueType => Some(ty.to_word()),
            GraphPrimitive::Subsume => Some(Handle { replaces: true, ..value }.into()),
            GraphPrimitive::After => {
                value.token.or_else(|| graph.token_after(value.id)).map(|token| Handle::of(token).into())
            }
            GraphPrimitive::Evaluate => graph.evaluate(value.id).map(Word::from),
            // Proofs rest on just this: nothing is known of a wide value, and of another the bits beyond its type.
            GraphPrimitive::KnownZeros | GraphPrimitive::KnownOnes if !ty.has_known_bits() => Some(0),
            GraphPrimitive::KnownZeros => Some((graph.class(value.id).known.zeros | !mask(ty.bits()) as u64).into()),
            GraphPrimitive::KnownOnes => Some(graph.class(value.id).known.ones.into()),
        }
    }
}
