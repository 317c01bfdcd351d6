//! Computes guards and results, and matches one rule at a time, as helpers need.
//!
//! A register holds an id, the code of a word, or that of a variant or a set. ISLE's types keep them apart.

use isleta_dsl::language::{Candidates, MAX_OPERANDS, TermPrimitive};
use isleta_dsl::{Expr, GraphPrimitive, HelperId, OpId, Primitive, RuleSet, Step};

use crate::graph::{Graph, Id, Node, SHORT};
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
    /// By rule of a helper: how often it has matched, and how often it has given a result.
    pub helper_uses: Vec<[u64; 2]>,
    answers: &'a Answers<'a>,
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
            helper_uses: Vec::new(),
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
            Expr::Primitive(Primitive::Term(TermPrimitive::Fact(fact)), ref parts) => {
                self.compute(&parts[0], frame).and_then(|id| self.fact(fact, id))
            }
            _ => self.compute_other(expr, frame),
        };
        self.depth -= 1;
        result
    }

    #[inline(always)]
    fn build_short(&mut self, op: OpId, parts: &[Expr], frame: &mut [u32]) -> Option<u32> {
        let a = if let Some(part) = parts.first() { self.compute(part, frame)? } else { 0 };
        let b = if let Some(part) = parts.get(1) { self.compute(part, frame)? } else { 0 };
        Some(self.graph.add_short(op, a, b))
    }

    /// The values of at most `N` parts, and then zeros.
    #[inline(always)]
    fn compute_few<const N: usize>(&mut self, parts: &[Expr], frame: &mut [u32]) -> Option<[u32; N]> {
        let mut values = [0; N];
        for (value, part) in values.iter_mut().zip(parts) {
            *value = self.compute(part, frame)?;
        }
        Some(values)
    }

    #[inline(never)]
    fn compute_other(&mut self, expr: &Expr, frame: &mut [u32]) -> Option<u32> {
        let mut all = |parts: &[Expr]| parts.iter().map(|part| self.compute(part, frame)).collect::<Option<Vec<_>>>();
        match expr {
            &Expr::Op(op, ref parts, _) => {
                let fields = self.compute_few(parts, frame)?;
                Some(self.add(Node { op, fields }))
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
                Some(self.graph.values.encode(&[&[*tag], &fields[..]].concat()))
            }
            &Expr::Primitive(Primitive::Term(primitive), ref parts) => {
                let arguments = self.compute_few(parts, frame)?;
                self.answer(primitive, arguments)
            }
            Expr::Call(helper, parts, _) => {
                let arguments = all(parts)?;
                self.call(*helper, arguments)
            }
            Expr::Primitive(Primitive::Graph(GraphPrimitive::Subsume), parts) => {
                let [word] = self.compute_few(parts, frame)?;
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

    fn add(&mut self, node: Node) -> Id {
        if self.is_exact { self.graph.add_exactly(node) } else { self.graph.add(node) }
    }

    #[inline]
    fn fact(&mut self, fact: usize, id: Id) -> Option<u32> {
        self.graph.facts.read(fact, self.index.root(self.graph.behind(id))?)
    }

    fn answer(&mut self, primitive: TermPrimitive, [a, b]: [u32; 2]) -> Option<u32> {
        match primitive {
            TermPrimitive::Fact(fact) => self.fact(fact, a),
            TermPrimitive::Numeric(numeric) => {
                let words = &mut self.graph.words;
                numeric.apply(words.decode(a), words.decode(b)).map(|word| words.encode(word))
            }
            TermPrimitive::Set(operation) => Some(self.graph.apply_to_sets(operation, a, b)),
            TermPrimitive::Prefix => {
                let (mut cells, end) = (self.suffixes(a)?, self.graph.find(b));
                let empty = cells.pop()?;
                cells.truncate(cells.iter().position(|&cell| self.graph.find(cell) == end).unwrap_or(cells.len()));
                Some(self.prepend(&cells, empty))
            }
            TermPrimitive::Append => self.suffixes(a).map(|cells| self.prepend(&cells[..cells.len() - 1], b)),
            TermPrimitive::Each(_) => None,
        }
    }

    /// A list, and what is left of it after each item.
    fn suffixes(&mut self, list: Id) -> Option<Vec<Id>> {
        let graph = &*self.graph;
        let rest =
            |&cell: &Id| Some(graph.node(cell)).filter(|node| graph.shape(node.op).arity > 0).map(|it| it.fields[1]);
        let cells: Vec<_> = std::iter::successors(Some(list), rest).collect();
        cells.iter().try_for_each(|_| self.spend_step()).map(|()| cells)
    }

    /// The items of these cells, and then those of a list.
    fn prepend(&mut self, cells: &[Id], list: Id) -> Id {
        cells.iter().rfold(list, |rest, &cell| {
            let mut node = *self.graph.node(cell);
            node.fields[1] = rest;
            self.add(node)
        })
    }

    /// The register that a step fills with one value after another, and those values, if it is such a step.
    #[inline]
    pub fn candidates(&mut self, step: &Step, frame: &mut [u32]) -> Option<(usize, Vec<Id>)> {
        let &Step::Compute { expr: Expr::Primitive(Primitive::Term(TermPrimitive::Each(which)), ref parts), out } =
            step
        else {
            return None;
        };
        let argument = parts.first().and_then(|part| self.compute(part, frame)).map(|id| self.graph.behind(id));
        let candidates = match which {
            Candidates::Classes(sort) => {
                self.steps_left = self.steps_left.saturating_sub(self.index.classes().len() as u64);
                Some(self.index.classes().iter().copied().filter(|&class| self.graph.sort(class) == sort).collect())
            }
            Candidates::Users(op, field) => argument.map(|id| self.index.users(self.graph, id, op, field)),
            Candidates::Suffixes => argument.and_then(|list| self.suffixes(list)),
        };
        Some((out, candidates.unwrap_or_default()))
    }

    /// A class can contain itself, so a call fails if it comes round to itself.
    pub fn call(&mut self, id: HelperId, arguments: Vec<u32>) -> Option<u32> {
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
        let mut candidates = helper.rules.iter().filter(|&&rule| rules.is_enabled(rule));
        let rule = candidates.find(|&&rule| self.matches(&rules.rule(rule).steps, &mut frame, &mut |_, _| {}));
        let word =
            rule.filter(|_| self.halt.is_none()).and_then(|&it| self.compute(&rules.rule(it).result, &mut frame));
        if let Some(rule) = rule.filter(|_| !self.is_exact) {
            self.helper_uses.resize(rules.rules().len(), [0; 2]);
            let [matched, applied] = &mut self.helper_uses[rule.index()];
            (*matched, *applied) = (*matched + 1, *applied + u64::from(word.is_some()));
        }
        self.calls.pop();
        word
    }

    #[inline(always)]
    pub fn are_same(&self, a: Id, b: Id) -> bool {
        self.index.are_same(self.graph.behind(a), self.graph.behind(b))
    }

    /// Runs any step that has only one way to succeed.
    #[inline]
    pub fn passes(&mut self, step: &Step, frame: &mut [u32]) -> bool {
        match *step {
            Step::Is(register, word) => self.graph.words.decode(frame[register]) == word,
            Step::Same(a, b) => frame[a] == frame[b],
            Step::SameValue(a, b) => self.are_same(frame[a], frame[b]),
            Step::Compute { ref expr, out } => self.compute(expr, frame).map(|word| frame[out] = word).is_some(),
            Step::Variant { input, tag, fields, out } => {
                let own = self.graph.values.decode(frame[input]).strip_prefix(&[tag]);
                own.map(|own| frame[out..out + fields].copy_from_slice(own)).is_some()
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
            _ if let Some((out, candidates)) = self.candidates(step, frame) => candidates.into_iter().any(|id| {
                frame[out] = id;
                self.matches(rest, frame, failed)
            }),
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
