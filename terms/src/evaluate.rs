//! Computes guards and results, and matches one rule at a time, as helpers need.

use indexmap::IndexSet;
use isleta_dsl::language::MAX_OPERANDS;
use isleta_dsl::{Expr, GraphPrimitive, HelperId, Primitive, RuleSet, Step, Word};
use rustc_hash::FxBuildHasher;

use crate::graph::{Graph, Id, Node};
use crate::host::Answers;
use crate::index::{Index, with_op};

/// How deep expressions, steps and helpers may nest in all, which bounds the stack.
const MAX_DEPTH: usize = 1500;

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
    /// The word of a variant with fields is its index here.
    variants: IndexSet<(u32, Vec<Word>), FxBuildHasher>,
    /// The helpers that are running, with their arguments.
    calls: Vec<(HelperId, Vec<Word>)>,
    depth: usize,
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

    /// Puts a node's fields into registers.
    #[inline]
    pub fn load(&self, node: &Node, registers: &mut [Word]) {
        let shape = self.graph.shape(node.op);
        for (index, (register, &field)) in registers[..shape.arity].iter_mut().zip(&node.fields).enumerate() {
            *register = if shape.is_term(index) { field.into() } else { self.graph.words[field as usize] };
        }
    }

    #[inline]
    pub fn compute(&mut self, expr: &Expr, frame: &mut [Word]) -> Option<Word> {
        match *expr {
            Expr::Register(register) => Some(frame[register]),
            Expr::Constant(word) => Some(word),
            _ => {
                self.depth += 1;
                let word = self.compute_nested(expr, frame);
                self.depth -= 1;
                word
            }
        }
    }

    fn compute_nested(&mut self, expr: &Expr, frame: &mut [Word]) -> Option<Word> {
        match expr {
            &Expr::Op(op, ref parts, _) => {
                let (shape, mut node) = (self.graph.shape(op), Node { op, fields: [0; MAX_OPERANDS] });
                for (index, (field, part)) in node.fields.iter_mut().zip(parts).enumerate() {
                    let word = self.compute(part, frame)?;
                    *field = if shape.is_term(index) { word as Id } else { self.graph.intern(word) };
                }
                let id = self.graph.add(node);
                Some(if self.is_exact { self.graph.alias(node, id) } else { id }.into())
            }
            Expr::Primitive(Primitive::Pure(pure), parts) => {
                let mut arguments = [0; 2];
                for (argument, part) in arguments.iter_mut().zip(parts) {
                    *argument = self.compute(part, frame)?;
                }
                pure.apply(&arguments)
            }
            _ => self.compute_other(expr, frame),
        }
    }

    #[inline(never)]
    fn compute_other(&mut self, expr: &Expr, frame: &mut [Word]) -> Option<Word> {
        let mut all = |parts: &[Expr]| parts.iter().map(|part| self.compute(part, frame)).collect::<Option<Vec<_>>>();
        match expr {
            Expr::Variant(tag, parts) => {
                let fields = all(parts)?;
                Some(self.variants.insert_full((*tag, fields)).0 as Word)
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
                self.answers.ask(name, &arguments).unwrap_or_else(|| self.stop(Halt::Missing(name.clone())))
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
    fn call(&mut self, id: HelperId, arguments: Vec<Word>) -> Option<Word> {
        self.spend_step()?;
        if self.depth > MAX_DEPTH {
            return self.stop(Halt::Depth(id));
        }
        if self.calls.iter().any(|call| call.0 == id && call.1 == arguments) {
            return None;
        }
        let (rules, mut frame) = (self.rules, arguments.clone());
        let helper = rules.helper(id);
        frame.resize(helper.registers.max(frame.len()), 0);
        self.calls.push((id, arguments));
        let mut candidates = helper.rules.iter().filter(|&&rule| rules.is_enabled(rule)).map(|&rule| rules.rule(rule));
        let rule = candidates.find(|rule| self.matches(&rule.steps, &mut frame, &mut |_, _| {}));
        let word = rule.filter(|_| self.halt.is_none()).and_then(|rule| self.compute(&rule.result, &mut frame));
        self.calls.pop();
        word
    }

    /// Runs any step but [`Step::Node`].
    #[inline]
    pub fn passes(&mut self, step: &Step, frame: &mut [Word]) -> bool {
        match *step {
            Step::Is(register, word) => frame[register] == word,
            Step::Same(a, b) => frame[a] == frame[b],
            Step::SameValue(a, b) => self.index.are_same(frame[a], frame[b]),
            Step::Compute { ref expr, out } => self.compute(expr, frame).map(|word| frame[out] = word).is_some(),
            Step::Variant { input, tag, fields, out } => {
                let variant = self.variants.get_index(frame[input] as usize).filter(|variant| variant.0 == tag);
                variant.map(|variant| frame[out..out + fields].copy_from_slice(&variant.1)).is_some()
            }
            Step::Node { .. } => false,
        }
    }

    /// Leaves the first match in the frame. `failed` learns of each dead end, with the number of steps that were left.
    pub fn matches(&mut self, steps: &[Step], frame: &mut [Word], failed: &mut dyn FnMut(usize, &[Word])) -> bool {
        let Some((step, rest)) = steps.split_first() else { return true };
        if self.halt.is_some() || self.spend_step().is_none() {
            return false;
        }
        self.depth += 1;
        let has_matched = match *step {
            Step::Node { value, op, out, .. } => {
                let (class, fresh) = (self.index.class(frame[value]), *self.graph.node(frame[value] as Id));
                let known = with_op(class.unwrap_or_default(), op).map(|entry| &entry.node);
                known.chain((class.is_none() && fresh.op == op).then_some(&fresh)).any(|node| {
                    self.load(node, &mut frame[out..]);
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
