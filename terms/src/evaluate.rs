//! Computes guards and results, and matches one rule at a time, as helpers need.
//!
//! A register holds an id, the code of a word, or the index of a variant with fields. ISLE's types keep them apart.

use indexmap::IndexSet;
use isleta_dsl::language::MAX_OPERANDS;
use isleta_dsl::{Expr, GraphPrimitive, HelperId, OpId, Primitive, RuleSet, Step};
use rustc_hash::FxBuildHasher;

use crate::graph::{Graph, Node, SHORT};
use crate::host::Answers;
use crate::index::Index;

/// How deep expressions, steps and helpers may nest in all, which bounds the stack.
pub(crate) fn max_recursion(rules: &RuleSet) -> u32 {
    rules.max_recursion.max(1500)
}

/// Why nothing more can be computed, as opposed to a mere failure of one rule.
pub(crate) enum Halt {
    Steps,
    Depth(HelperId),
    /// The name of an `extern` that nothing provides.
    Missing(String),
}

pub(crate) struct Evaluator<'a> {
    pub rules: &'a RuleSet,
    pub graph: &'a mut Graph,
    pub index: &'a Index,
    pub steps_left: u64,
    pub halt: Option<Halt>,
    /// A result has been marked with `subsume`.
    pub has_subsumed: bool,
    /// Each new node gets an [alias](Graph::alias).
    pub is_exact: bool,
    answers: &'a Answers<'a>,
    variants: IndexSet<(u32, Vec<u32>), FxBuildHasher>,
    /// The helpers that are running, with their arguments.
    calls: Vec<(HelperId, Vec<u32>)>,
    depth: u32,
}

impl<'a> Evaluator<'a> {
    pub fn new(
        rules: &'a RuleSet,
        graph: &'a mut Graph,
        index: &'a Index,
        answers: &'a Answers<'a>,
        steps: u64,
    ) -> Self {
        Self {
            rules,
            graph,
            index,
            steps_left: steps,
            halt: None,
            has_subsumed: false,
            is_exact: false,
            answers,
            variants: IndexSet::default(),
            calls: Vec::new(),
            depth: 0,
        }
    }

    fn stop<T>(&mut self, halt: Halt) -> Option<T> {
        self.halt.get_or_insert(halt);
        None
    }

    #[inline]
    pub fn spend_step(&mut self) -> Option<()> {
        self.steps_left.checked_sub(1).map(|left| self.steps_left = left).or_else(|| self.stop(Halt::Steps))
    }

    #[inline(always)]
    pub fn compute(&mut self, expr: &Expr, frame: &mut [u32]) -> Option<u32> {
        if let &Expr::Register(register) = expr { Some(frame[register]) } else { self.compute_nested(expr, frame) }
    }

    fn compute_nested(&mut self, expr: &Expr, frame: &mut [u32]) -> Option<u32> {
        self.depth += 1;
        let result = match *expr {
            Expr::Op(op, ref parts, _) if parts.len() <= SHORT && !self.is_exact => self.build_short(op, parts, frame),
            Expr::Constant(word) => Some(self.graph.words.encode(word)),
            _ => self.compute_other(expr, frame),
        };
        self.depth -= 1;
        result
    }

    #[inline(always)]
    fn build_short(&mut self, op: OpId, parts: &[Expr], frame: &mut [u32]) -> Option<u32> {
        let a = if let Some(part) = parts.first() { self.compute(part, frame)? } else { 0 };
        let b = if let Some(part) = parts.get(1) { self.compute(part, frame)? } else { 0 };
        let c = if let Some(part) = parts.get(2) { self.compute(part, frame)? } else { 0 };
        Some(self.graph.add_short(op, [a, b, c]))
    }

    #[inline(never)]
    fn compute_other(&mut self, expr: &Expr, frame: &mut [u32]) -> Option<u32> {
        let mut all = |parts: &[Expr]| parts.iter().map(|part| self.compute(part, frame)).collect::<Option<Vec<_>>>();
        match expr {
            &Expr::Op(op, ref parts, _) => {
                let mut node = Node { op, fields: [0; MAX_OPERANDS] };
                node.fields[..parts.len()].copy_from_slice(&all(parts)?);
                let id = self.graph.add(node);
                Some(if self.is_exact { self.graph.alias(node, id) } else { id })
            }
            Expr::Primitive(Primitive::Pure(pure), parts) => {
                let mut arguments = [0; 3];
                for (argument, part) in arguments.iter_mut().zip(parts) {
                    *argument = self.compute(part, frame).map(|code| self.graph.words.decode(code))?;
                }
                pure.apply(&arguments[..parts.len()]).map(|word| self.graph.words.encode(word))
            }
            Expr::Variant(tag, parts) => {
                let fields = all(parts)?;
                Some(self.variants.insert_full((*tag, fields)).0 as u32)
            }
            Expr::Call(helper, parts, _) => {
                let arguments = all(parts)?;
                self.call(*helper, arguments)
            }
            Expr::Primitive(Primitive::Graph(GraphPrimitive::Subsume), parts) => {
                let word = all(parts)?[0];
                self.has_subsumed = true;
                Some(word)
            }
            Expr::Primitive(Primitive::Missing(name), parts) => {
                let arguments = all(parts)?;
                let answer = self.answers.ask(name, &arguments, self.graph);
                answer
                    .unwrap_or_else(|| self.stop(Halt::Missing(name.clone())))
                    .map(|word| self.graph.words.encode(word))
            }
            Expr::Let(bindings, body) => {
                for (register, value) in bindings {
                    frame[*register] = self.compute(value, frame)?;
                }
                self.compute(body, frame)
            }
            _ => None,
        }
    }

    /// A class can contain itself, so a call fails if it comes round to itself.
    fn call(&mut self, id: HelperId, arguments: Vec<u32>) -> Option<u32> {
        self.spend_step()?;
        if self.depth > max_recursion(self.rules) {
            return self.stop(Halt::Depth(id));
        }
        if self.calls.iter().any(|call| call.0 == id && call.1 == arguments) {
            return None;
        }
        let (rules, mut frame) = (self.rules, arguments.clone());
        let helper = rules.helper(id);
        frame.resize(helper.registers.max(frame.len()) + MAX_OPERANDS, 0);
        self.calls.push((id, arguments));
        let mut candidates = helper.rules.iter().filter(|&&rule| rules.is_enabled(rule)).map(|&rule| rules.rule(rule));
        let rule = candidates.find(|rule| self.matches(&rule.steps, &mut frame, &mut |_, _| {}));
        let word = rule.filter(|_| self.halt.is_none()).and_then(|rule| self.compute(&rule.result, &mut frame));
        self.calls.pop();
        word
    }

    /// Runs any step but [`Step::Node`].
    #[inline]
    pub fn passes(&mut self, step: &Step, frame: &mut [u32]) -> bool {
        match *step {
            Step::Is(register, word) => self.graph.words.decode(frame[register]) == word,
            Step::Same(a, b) => frame[a] == frame[b],
            Step::SameValue(a, b) => self.index.are_same(self.graph.behind(frame[a]), self.graph.behind(frame[b])),
            Step::Compute { ref expr, out } => self.compute(expr, frame).map(|word| frame[out] = word).is_some(),
            Step::Variant { input, tag, fields, out } => {
                let variant = self.variants.get_index(frame[input] as usize).filter(|variant| variant.0 == tag);
                variant.map(|variant| frame[out..out + fields].copy_from_slice(&variant.1)).is_some()
            }
            Step::Node { .. } => false,
        }
    }

    /// Leaves the first match in the frame. `failed` learns of each dead end, with the number of steps that were left.
    pub fn matches(&mut self, steps: &[Step], frame: &mut [u32], failed: &mut dyn FnMut(usize, &[u32])) -> bool {
        let Some((step, rest)) = steps.split_first() else { return true };
        if self.halt.is_some() || self.spend_step().is_none() {
            return false;
        }
        self.depth += 1;
        let has_matched = match *step {
            Step::Node { value, op, out, .. } => {
                let (index, id) = (self.index, self.graph.behind(frame[value]));
                let (class, fresh) = (index.class(id), *self.graph.node(id));
                let known =
                    class.into_iter().flatten().filter(|group| group.op == op).flat_map(|group| index.entries(group));
                let fresh = (class.is_none() && fresh.op == op).then_some(&fresh.fields);
                known.map(|entry| &entry.fields).chain(fresh).any(|fields| {
                    load(fields, out, frame);
                    self.matches(rest, frame, failed)
                })
            }
            _ => self.passes(step, frame) && self.matches(rest, frame, failed),
        };
        self.depth -= 1;
        if !has_matched {
            failed(steps.len(), frame);
        }
        has_matched
    }
}

/// Puts a node's fields into registers. A frame has spare ones at its end, and later steps write theirs anyway.
#[inline]
pub(crate) fn load(fields: &[u32; MAX_OPERANDS], out: usize, frame: &mut [u32]) {
    frame[out..out + MAX_OPERANDS].copy_from_slice(fields);
}
