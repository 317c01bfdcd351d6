//! A traced compilation, and its nodes as terms that use the source's names.

use isleta_dsl::{OperandKind, RuleSet, Source, Type};
use isleta_engine::ir::{self, Function, Module, Origin};
use isleta_engine::{PhaseTrace, RewriteKind, Trace};
use rustc_hash::FxHashMap;

/// Unnamed operands are spelled out this deep.
const TERM_DEPTH: u32 = 3;

pub(super) struct Traced<'a> {
    pub rules: &'a RuleSet,
    pub module: &'a Module,
    pub phases: &'a [PhaseTrace],
    pub lines: Vec<&'a str>,
    /// By phase, then by class.
    names: Vec<FxHashMap<usize, &'a str>>,
}

/// The names in a list of definitions, such as `v1, v2` or `v0: i32, v1: i64`.
fn names_in(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').filter_map(|item| item.split([':', ' ', '\t']).find(|word| !word.is_empty()))
}

/// The values that an instruction of CLIF or of IR text defines.
pub(super) fn defined_by(line: &str) -> Vec<&str> {
    let code = line.split(';').next().unwrap_or("");
    code.split_once('=').map_or(Vec::new(), |(results, _)| names_in(results).collect())
}

impl<'a> Traced<'a> {
    pub fn new(rules: &'a RuleSet, module: &'a Module, trace: &'a Trace, source: &'a Source) -> Self {
        let mut this =
            Self { rules, module, phases: &trace.phases, lines: source.text().lines().collect(), names: Vec::new() };
        for phase in this.phases {
            this.names.push(this.find_names(phase));
        }
        this
    }

    pub fn line(&self, number: u32) -> &'a str {
        (number as usize).checked_sub(1).and_then(|index| self.lines.get(index)).map_or("", |line| line.trim())
    }

    /// The parameters in the first label of a function.
    pub fn param_names(&self, function: &str) -> Vec<&'a str> {
        let start = self.module.functions.iter().find(|other| other.name == function).map_or(0, |other| other.line);
        let mut code = self.lines.iter().skip(start as usize).map(|line| line.split(';').next().unwrap_or("").trim());
        let label = code.find(|line| line.ends_with(':')).and_then(|label| label.split_once('('));
        label.map_or(Vec::new(), |(_, params)| names_in(params).collect())
    }

    fn find_names(&self, phase: &PhaseTrace) -> FxHashMap<usize, &'a str> {
        let params = self.param_names(&phase.function);
        // The first node is the entry's token, and its parameters follow.
        let leaves =
            phase.nodes.iter().enumerate().skip(1).take_while(|(_, node)| node.op.is_none() && node.ty != Type::TOKEN);
        let mut named: Vec<_> = leaves.map(|(index, _)| index).zip(params.iter().copied()).collect();
        for (index, input) in phase.inputs.iter().enumerate() {
            let node = &phase.nodes[input.node];
            // A line can become several instructions, of which the last gives its result.
            let is_last = phase.inputs.get(index + 1).is_none_or(|next| next.line != input.line);
            let is_param = input.origin.is_none() && node.op == self.rules.find_op("param");
            let name = if is_param {
                params.get(node.immediates[0] as usize).copied()
            } else {
                self.name_of(input.origin, input.line, is_last)
            };
            named.extend(name.map(|name| (input.node, name)));
        }
        let mut names = FxHashMap::default();
        for (node, name) in named {
            names.entry(phase.nodes[node].class).or_insert(name);
        }
        // An outer rewrite is recorded after those of its result.
        for rewrite in phase.rewrites.iter().rev().filter(|rewrite| rewrite.kind != RewriteKind::Union) {
            if let Some(&name) = names.get(&phase.nodes[rewrite.from].class) {
                names.entry(phase.nodes[rewrite.to].class).or_insert(name);
            }
        }
        names
    }

    /// The source's name for the result of an instruction.
    pub fn name_of(&self, origin: Option<Origin>, line: u32, is_last_of_line: bool) -> Option<&'a str> {
        match (origin, &defined_by(self.line(line))[..]) {
            (Some(origin), _) => self.name(origin.phase as usize, origin.node as usize),
            (None, [only]) if is_last_of_line => Some(only),
            _ => None,
        }
    }

    /// The same for each instruction of a function, in order.
    pub fn names_in(&self, function: &Function) -> Vec<Option<&'a str>> {
        let insts: Vec<_> = function.insts().collect();
        let is_last = |index: usize| insts.get(index + 1).is_none_or(|next| next.line != insts[index].line);
        insts.iter().enumerate().map(|(index, inst)| self.name_of(inst.origin, inst.line, is_last(index))).collect()
    }

    fn name(&self, phase: usize, node: usize) -> Option<&'a str> {
        self.names[phase].get(&self.phases[phase].nodes[node].class).copied()
    }

    /// A node with its operands, as in `iadd.i32(v1, 8)`.
    pub fn term(&self, phase: usize, node: usize) -> String {
        self.spell(phase, node, TERM_DEPTH)
    }

    /// A node where it is an operand: by its name, if it has one and is no constant.
    pub fn operand(&self, phase: usize, node: usize) -> String {
        self.refer(phase, node, TERM_DEPTH)
    }

    fn refer(&self, phase: usize, node: usize, depth: u32) -> String {
        let is_constant = self.phases[phase].nodes[node].op.is_some_and(|op| self.rules.op(op).is_constant);
        match self.name(phase, node) {
            _ if is_constant => self.spell(phase, node, 0),
            Some(name) => name.to_owned(),
            None if depth == 0 => "_".to_owned(),
            None => self.spell(phase, node, depth - 1),
        }
    }

    fn spell(&self, phase: usize, index: usize, depth: u32) -> String {
        let node = &self.phases[phase].nodes[index];
        let Some(op) = node.op.map(|op| self.rules.op(op)) else {
            let anonymous = if node.ty == Type::TOKEN { "mem" } else { "phi" };
            return self.name(phase, index).unwrap_or(anonymous).to_owned();
        };
        let operands = op.operands.iter().filter_map(|operand| match &operand.kind {
            OperandKind::Token => None,
            OperandKind::Value(_) => Some(self.refer(phase, node.operands[operand.index], depth)),
            OperandKind::Immediate(kind) => {
                Some(ir::immediate_text(op, node.ty, kind, node.immediates[operand.index], self.module))
            }
        });
        let operands = operands.collect::<Vec<_>>().join(", ");
        match (op.is_constant, op.takes_type()) {
            (true, _) => operands,
            (_, true) => format!("{}.{}({operands})", op.name, node.ty),
            (_, false) => format!("{}({operands})", op.name),
        }
    }
}
