//! Adds nodes to the graph, and decides what becomes of a node and the results of its rules.
//!
//! - An effect is replaced by the result of its first rule, since a chain has no room for alternatives.
//! - A result marked with `subsume` replaces too, and so does one that is available earlier.
//! - In a phase that lowers, any other result is an alternative: it may refine the original, so they are not equal.
//!   So is a result of which a part was refined while it was being built.
//! - Otherwise the two join one class.

use std::cmp::Reverse;

use egg::Id;
use isleta_dsl::{Aggregates, CHAIN_HELP, HelperId, OpId, Phase, RuleId, Type, TypeArgs, Word, mask};

use super::graph::{Alignments, Graph, Ids, Kind, Node, Point};
use super::interpret::{Handle, Machine, Stop, USUAL_RECURSION};
use super::memory::Tracker;
use super::record::Record;
use super::{Budget, Context};
use crate::analysis::KnownBits;
use crate::error::{Error, ErrorKind};
use crate::ir::{BlockId, Immediates, Inst, Value, copy_of};
use crate::trace::{PhaseTrace, Progress, Refusal, Resource, RewriteKind};

/// How often a saturating phase goes over its graph.
const MAX_ROUNDS: usize = 30;

pub struct Rewriter<'a, 'c> {
    pub graph: Graph<'c>,
    pub(super) context: &'a mut Context<'c>,
    pub(super) machine: Machine,
    pub(super) aggregates: Option<&'a Aggregates>,
    /// Only in a phase whose rules ask about memory.
    pub(super) memory: Option<Tracker<'a>>,
    pub(super) phase: Option<&'a Phase>,
    /// Rules in Cranelift's dialect, which know nothing of `split`, must not undo it.
    pub(super) is_after_split: bool,
    /// What the current instruction may still spend.
    pub(super) left: Budget,
    pub(super) max_recursion: u32,
    pub(super) line: u32,
    /// The phase's rule that is being applied.
    pub(super) rule: Option<RuleId>,
    /// By node: what took its place.
    replacements: Vec<Option<Id>>,
    /// The current block's effects, and the token after the last.
    chain: Vec<Id>,
    token: Id,
    /// How many of those effects belong to instructions that are done with.
    settled: usize,
    /// The effect that is being rewritten, if it is one. Its rules may make others, but cannot use its value.
    open_effect: Option<Id>,
    /// How often a node that allows several results has given way to its replacement, which may allow fewer.
    refinements: u32,
    block_start: Point,
    points: Point,
    pub(super) record: Record,
}

impl<'a, 'c> Rewriter<'a, 'c> {
    /// Makes room for so many `nodes`.
    pub fn new(context: &'a mut Context<'c>, phase: Option<&'a Phase>, alignments: Alignments, nodes: usize) -> Self {
        let mut record = Record::default();
        record.graph = context.trace.as_ref().filter(|trace| trace.keeps_graphs).map(|_| PhaseTrace::default());
        Self {
            graph: Graph::new(context.rules, alignments, nodes, phase.is_some_and(|phase| phase.saturates)),
            record,
            left: Budget::REQUIRED,
            max_recursion: context.rules.max_recursion.max(USUAL_RECURSION),
            context,
            machine: Machine::default(),
            aggregates: None,
            memory: None,
            settled: 0,
            phase,
            is_after_split: false,
            line: 0,
            rule: None,
            replacements: Vec::with_capacity(nodes),
            chain: Vec::new(),
            token: Id::default(),
            open_effect: None,
            refinements: 0,
            block_start: 0,
            points: 0,
        }
    }

    /// Gives the graph, and its index in a trace that keeps graphs.
    pub fn finish(self, phase: &str, function: &str) -> (Graph<'c>, Option<u32>) {
        let traced = self.context.trace.as_mut().zip(self.record.graph).map(|(trace, mut record)| {
            (record.phase, record.function) = (phase.to_owned(), function.to_owned());
            record.nodes.iter_mut().for_each(|node| node.class = self.graph.find(node.class.into()).into());
            trace.phases.push(record);
            trace.phases.len() as u32 - 1
        });
        (self.graph, traced)
    }

    /// Gives the block's first token.
    pub fn start_block(&mut self, block: BlockId) -> Id {
        self.memory.iter_mut().for_each(|memory| memory.start_block(block));
        self.settled = 0;
        self.block_start = self.new_point();
        self.token = self.add_plain(Kind::Leaf(self.block_start), Type::TOKEN, &[], &[]);
        self.token
    }

    /// The block's effects, and the number of points so far.
    pub fn end_block(&mut self) -> (Vec<Id>, usize) {
        (std::mem::take(&mut self.chain), self.points as usize)
    }

    pub fn add_param(&mut self, param: Value, ty: Type, known: KnownBits) -> Id {
        let id = self.add_plain(Kind::Leaf(self.block_start), ty, &[param.0.into()], &[]);
        let class = self.graph.class_mut(id);
        class.known = class.known.with(known);
        self.memory.iter_mut().for_each(|memory| memory.adopt(id, param));
        id
    }

    /// Inserts and rewrites one instruction of the function.
    pub fn insert(&mut self, inst: &Inst, ty: Type, mut args: Ids) -> Result<Id, Error> {
        self.start_work(inst.line);
        self.record.origin = inst.origin;
        let op = self.graph.rules().op(inst.op);
        if op.is_effect {
            args.push(self.token);
        }
        self.memory.iter_mut().for_each(|memory| memory.start_instruction(inst.result));
        let id = self.add(inst.op, ty, copy_of(&inst.immediates), args).map_err(|stop| self.error(stop))?.id;
        let new_effects = &self.chain[std::mem::replace(&mut self.settled, self.chain.len())..];
        if let Some(memory) = &mut self.memory {
            if op.effects.allocates && new_effects.contains(&id) {
                memory.adopt(id, inst.result);
            }
            new_effects.iter().for_each(|&effect| memory.commit(&self.graph, effect));
        }
        Ok(id)
    }

    /// The current token, while an effect of the function is being rewritten and no rule has added another yet.
    pub(super) fn settled_token(&self) -> Option<Id> {
        (self.open_effect.is_some() && self.settled == self.chain.len()).then_some(self.token)
    }

    /// Calls a helper from outside any rule.
    pub fn ask(&mut self, helper: HelperId, arguments: &[Word], line: u32) -> Result<Option<Word>, Error> {
        self.line = line;
        match self.call_with(helper, arguments) {
            Ok(answer) => Ok(Some(answer)),
            Err(Stop::NoMatch(_)) => Ok(None),
            Err(stop) => Err(self.error(stop)),
        }
    }

    fn start_work(&mut self, line: u32) {
        self.line = line;
        self.record.start_work();
        self.left = if self.is_required() { Budget::REQUIRED } else { self.context.budget };
        self.left.steps = self.steps_for_recursion(self.left.steps);
    }

    /// Helpers that may go deeper need more steps too.
    fn steps_for_recursion(&self, usual: u32) -> u32 {
        usual.saturating_mul(self.max_recursion / USUAL_RECURSION)
    }

    fn is_required(&self) -> bool {
        self.phase.is_none_or(|phase| phase.is_required)
    }

    fn new_point(&mut self) -> Point {
        self.points += 1;
        self.points - 1
    }

    fn add_plain(&mut self, kind: Kind, ty: Type, immediates: &[u64], operands: &[Id]) -> Id {
        self.add_node(Node { kind, ty, immediates: copy_of(immediates), operands: copy_of(operands) }, None).0
    }

    fn add_node(&mut self, node: Node, types: Option<TypeArgs>) -> (Id, bool) {
        let (id, is_new) = self.graph.add(node, types, self.line);
        if is_new {
            self.replacements.push(None);
            self.memory.iter_mut().for_each(|memory| memory.add_node(&self.graph, id));
        }
        self.record_node(id, is_new);
        (id, is_new)
    }

    /// Makes a node and rewrites it. An effect's token comes last among `operands`.
    pub(super) fn add(&mut self, op_id: OpId, ty: Type, immediates: Immediates, operands: Ids) -> Result<Handle, Stop> {
        let op = self.graph.rules().op(op_id);
        let kind = if op.is_effect { Kind::Effect(op_id, self.new_point()) } else { Kind::Pure(op_id) };
        let mut node = Node { kind, ty, immediates, operands };
        let Some(types) = op.instantiate(ty, node.values().iter().map(|&value| self.graph.ty(value))) else {
            let types = node.values().iter().map(|&value| self.graph.ty(value)).chain([ty]);
            return Err(
                self.ill_typed(types, &format!("makes {}, but it is {}", self.graph.describe(&node), op.signature()))
            );
        };
        if self.is_after_split
            && self.is_in_dialect()
            && node
                .values()
                .iter()
                .map(|&value| self.graph.ty(value))
                .chain([ty])
                .any(|ty| self.context.target.is_wide(ty))
        {
            return Err(Stop::NoMatch(Refusal::Wide));
        }
        if self.open_effect.is_some_and(|effect| node.operands.contains(&effect)) {
            return Err(self.misbehaved("uses the result of the effect that it replaces"));
        }
        let may_add_effects = self.rule.is_none() || self.open_effect.is_some();
        if op.is_effect && !(may_add_effects && node.operands.last() == Some(&self.token)) {
            return Err(
                self.broke_chain("forks the chain of memory tokens: each effect must take the token of the one before")
            );
        }
        node.operands.iter_mut().for_each(|operand| *operand = self.graph.find(*operand));
        if op.is_constant {
            node.immediates[0] &= mask(ty.lane_bits()) as u64;
        }
        if op.is_commutative && self.operand_rank(node.operands[0]) > self.operand_rank(node.operands[1]) {
            node.operands.swap(0, 1);
            op.mirror(&mut node.immediates);
        }
        let (id, is_new) = self.add_node(node, Some(types));
        if !is_new {
            return Ok(Handle::of(self.replaced(id, op_id)));
        }
        let outer = std::mem::replace(&mut self.open_effect, op.is_effect.then_some(id));
        let replacement = self.rewrite(id, false);
        self.open_effect = outer;
        let replacement = replacement?;
        self.replacements[usize::from(id)] = replacement;
        if op.is_effect && replacement.is_none() {
            self.chain.push(id);
            self.token = if ty == Type::TOKEN { id } else { self.add_plain(Kind::After, Type::TOKEN, &[], &[id]) };
        }
        Ok(Handle { token: op.is_effect.then_some(self.token), ..Handle::of(self.replaced(id, op_id)) })
    }

    /// What stands for a node that has been rewritten.
    fn replaced(&mut self, id: Id, op: OpId) -> Id {
        let replacement = self.replacements[usize::from(id)];
        self.refinements += u32::from(replacement.is_some() && self.graph.rules().allows_several_results(op));
        replacement.unwrap_or(id)
    }

    /// Commutative operands are kept in one order, so that both orders are one node: the newer first, as in `i < n`,
    /// and constants last.
    fn operand_rank(&self, id: Id) -> (bool, Reverse<Id>) {
        (self.graph.operation(id).is_some_and(|(op, _)| op.is_constant), Reverse(id))
    }

    /// Applies the rules that match, and gives what replaces the node, if anything does.
    /// A node that `has_users` already cannot be replaced.
    fn rewrite(&mut self, id: Id, has_users: bool) -> Result<Option<Id>, Stop> {
        let Some(phase) = self.phase else { return Ok(None) };
        let watched = if self.is_watching() { self.watch_node(&phase.term, id) } else { Vec::new() };
        let outcome = match self.left.depth.checked_sub(1) {
            _ if !has_users && !self.graph.node(id).op().is_some_and(|op| phase.term.tree.may_match(op)) => Ok(None),
            Some(depth) => {
                self.left.depth = depth;
                let mark = self.machine.mark();
                let outcome = self.apply_rules(phase, id, has_users, &watched);
                self.machine.release(mark);
                self.left.depth += 1;
                outcome
            }
            None => Err(Stop::Spent(Resource::Depth, self.rule)),
        };
        self.settle(&watched, None, Progress::Spent);
        match outcome {
            Err(Stop::Spent(resource, rule)) => {
                self.record_exhaustion(resource, rule);
                if phase.is_required { outcome } else { Ok(None) }
            }
            outcome => outcome,
        }
    }

    fn apply_rules(
        &mut self,
        phase: &'a Phase,
        id: Id,
        has_users: bool,
        watched: &[usize],
    ) -> Result<Option<Id>, Stop> {
        let frame = self.machine.push_frame(&[Handle::of(id).into()]);
        for index in self.find_matches(&phase.term, frame)? {
            let (rule, frame) = self.machine.matched(index);
            if self.open_effect.is_some() && !self.graph.rules().rule(rule).names_its_operation() {
                self.settle(watched, Some(rule), Progress::Effect);
                continue;
            }
            let (chain_length, token, outer) = (self.chain.len(), self.token, self.switch_rule(Some(rule)));
            let (refinements, outer_match) = (self.refinements, std::mem::replace(&mut self.record.matched, id));
            let first_new = self.graph.len();
            let result = self.evaluate(&self.graph.rules().rule(rule).result, frame).map(Handle::from);
            let is_one_way = phase.lowers || self.refinements != refinements || self.graph.rules().refines(rule);
            let kind = result.and_then(|result| Ok((result.id, self.judge(id, result, is_one_way, phase, has_users)?)));
            self.switch_rule(outer);
            self.record.matched = outer_match;
            let (result, kind) = match kind {
                Ok(outcome) => outcome,
                Err(stop) => {
                    self.chain.truncate(chain_length);
                    self.token = token;
                    self.settle(watched, Some(rule), stop.progress());
                    if matches!(stop, Stop::NoMatch(_)) { continue } else { return Err(stop) }
                }
            };
            let index = self.record.graph.as_ref().map_or(0, |record| record.rewrites.len());
            self.settle(watched, Some(rule), Progress::Applied(index));
            self.record_rewrite((rule, frame), [id, result], first_new, kind);
            match kind {
                RewriteKind::Replacement => {
                    self.settle(watched, None, Progress::Preempted(rule));
                    return Ok(Some(result));
                }
                RewriteKind::Union => self.graph.union(id, result),
                RewriteKind::Alternative => self.graph.add_alternative(id, result),
            }
        }
        Ok(None)
    }

    /// What becomes of a node and a rule's result. A result that adds nothing counts as no match.
    fn judge(
        &self,
        id: Id,
        result: Handle,
        is_one_way: bool,
        phase: &Phase,
        has_users: bool,
    ) -> Result<RewriteKind, Stop> {
        let (graph, original) = (&self.graph, self.graph.node(id));
        if graph.find(id) == graph.find(result.id) || graph.forms(id).alternatives.contains(&result.id) {
            return Err(Stop::NoMatch(Refusal::NothingNew));
        }
        if original.ty != graph.ty(result.id) {
            let given = graph.ty(result.id);
            return Err(
                self.ill_typed([given, original.ty], &format!("gives {given} for a value of type {}", original.ty))
            );
        }
        if original.ty == Type::TOKEN && result.id != self.token {
            return Err(self.broke_chain("drops effects: its result must be the token after the last one"));
        }
        if original.is_pinned() {
            return Ok(RewriteKind::Replacement);
        }
        let cannot_join = || graph.node(result.id).is_pinned() || graph.class(result.id).scope != graph.class(id).scope;
        Ok(match result.replaces || (!phase.lowers && cannot_join()) {
            true if !has_users => RewriteKind::Replacement,
            false if !is_one_way => RewriteKind::Union,
            _ => RewriteKind::Alternative,
        })
    }

    /// Matches all pure classes again until a round adds nothing, or the function's share of nodes is used up.
    pub fn saturate(&mut self) -> Result<(), Error> {
        let limit = self.graph.len().saturating_add(10 * self.context.budget.nodes as usize).saturating_mul(8);
        let classes =
            |graph: &Graph<'_>| (0..graph.len()).map(Id::from).filter(|&id| graph.find(id) == id).collect::<Vec<_>>();
        // What is known about memory holds where an instruction stands, and a class stands nowhere.
        self.memory = None;
        let mut before = (0, 0);
        for _ in 0..MAX_ROUNDS {
            self.graph.rebuild();
            let classes = classes(&self.graph);
            if std::mem::replace(&mut before, (self.graph.len(), classes.len())) == before {
                break;
            }
            for id in classes {
                if !self.graph.node(id).is_pinned() && self.graph.len() < limit {
                    self.start_work(self.graph.line(id));
                    self.rewrite(id, true).map_err(|stop| self.error(stop))?;
                }
            }
        }
        Ok(())
    }

    fn blame(&self, rule: Option<RuleId>) -> String {
        let rule = rule.map(|rule| self.graph.rules().rule(rule));
        rule.map_or("a rule".to_owned(), |rule| format!("rule `{}` ({}:{})", rule.name, rule.file, rule.line))
    }

    /// The error for something that the current rule did.
    pub(super) fn misbehaved(&self, what: &str) -> Stop {
        Stop::Error(Box::new(self.fault(what)))
    }

    fn broke_chain(&self, how: &str) -> Stop {
        Stop::Error(Box::new(self.fault(how).with_help(CHAIN_HELP.to_owned())))
    }

    fn fault(&self, what: &str) -> Error {
        Error::new(ErrorKind::Rules, self.line, format!("{} {what}", self.blame(self.rule)))
    }

    fn is_in_dialect(&self) -> bool {
        self.rule.is_some_and(|rule| self.graph.rules().rule(rule).is_in_dialect)
    }

    /// In Cranelift's dialect, a rule whose result has the wrong types just does not apply. Nor does any at `bf16`.
    fn ill_typed(&self, types: impl IntoIterator<Item = Type>, what: &str) -> Stop {
        if self.is_in_dialect() || (self.rule.is_some() && types.into_iter().any(Type::is_bf16)) {
            Stop::NoMatch(Refusal::IllTyped)
        } else {
            self.misbehaved(what)
        }
    }

    fn error(&self, stop: Stop) -> Error {
        let (resource, rule) = match stop {
            Stop::Error(error) => return *error,
            Stop::Spent(resource, rule) => (resource, rule),
            Stop::NoMatch(_) => (Resource::Steps, None),
        };
        let Budget { nodes, steps, depth } = Budget::REQUIRED;
        let endless = |limit: String| {
            let help = "its result matches again, or its helpers do too much; `--disable` turns a rule off";
            (format!("never finishes rewriting this within the limit of {limit}"), help)
        };
        let (fault, help) = match resource {
            Resource::Nodes => endless(format!("{nodes} nodes")),
            Resource::Steps => endless(format!("{} steps", self.steps_for_recursion(steps))),
            Resource::Depth => endless(format!("{depth} nested rewrites")),
            Resource::Recursion => (
                format!("recurses past the limit of {}", self.max_recursion),
                "a helper may recurse without end; if not, `--max-recursion` raises the limit",
            ),
        };
        Error::new(ErrorKind::Rules, self.line, format!("{} {fault}", self.blame(rule))).with_help(help.to_owned())
    }
}
