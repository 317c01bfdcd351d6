//! Gives each chosen node a block, and writes the function back.
//!
//! A pure node goes to the latest block that dominates all its uses, and from there out of every loop in which it is
//! invariant. Within its block it stands just before its first use. Effects stay where they are.

use egg::Id;

use super::extract::Choices;
use super::graph::Graph;
use super::skeleton::Skeleton;
use crate::ir::{Block, BlockId, Cfg, Function, Inst, Origin, Value, Values, copy_of};

/// Replaces the function's body. `traced` is the index of this phase in a trace that keeps graphs.
pub fn rebuild(
    function: &mut Function,
    graph: &Graph<'_>,
    skeleton: &Skeleton,
    choices: &Choices,
    cfg: &Cfg,
    traced: Option<u32>,
) {
    let residents = assign_blocks(graph, skeleton, choices, cfg, function.blocks.len());
    let old_blocks = std::mem::take(&mut function.blocks);
    function.blocks.resize_with(old_blocks.len(), Block::default);
    function.types.clear();
    let mut writer = Writer { function, graph, choices, values: vec![None; graph.len()], traced, stack: Vec::new() };
    for source in &skeleton.blocks {
        let params = source.params.iter().map(|&param| writer.define(param)).collect();
        let mut insts = Vec::with_capacity(source.effects.len() + residents[source.id].len());
        for &node in source.effects.iter().chain(residents[source.id].iter().rev()) {
            writer.write(node, &mut insts);
        }
        let mut exit = source.exit.clone();
        exit.for_each_use_mut(|value| *value = writer.write(choices.node(graph, skeleton.class(*value)), &mut insts));
        writer.function.blocks[source.id] = Block { params, insts, exit, exit_line: old_blocks[source.id].exit_line };
    }
}

/// The pure nodes of each block, users first.
fn assign_blocks(graph: &Graph<'_>, skeleton: &Skeleton, choices: &Choices, cfg: &Cfg, blocks: usize) -> Vec<Vec<Id>> {
    let mut latest: Vec<Option<BlockId>> = vec![None; graph.len()];
    let note_use = |latest: &mut [Option<BlockId>], class: Id, block: BlockId| {
        let entry = &mut latest[usize::from(choices.node(graph, class))];
        *entry = Some(entry.map_or(block, |other| cfg.common_dominator(other, block)));
    };
    for block in &skeleton.blocks {
        skeleton.uses(block, graph).for_each(|class| note_use(&mut latest, class, block.id));
    }
    let (mut residents, mut hoister) =
        (vec![Vec::new(); blocks], Hoister { cfg, last: vec![None; blocks], path: Vec::new() });
    for &node in choices.order.iter().rev() {
        let Some(block) = latest[usize::from(node)] else { continue };
        let block = hoister.hoist(block, skeleton.homes[graph.class(node).scope as usize]);
        residents[block].push(node);
        graph.node(node).values().iter().for_each(|&operand| note_use(&mut latest, operand, block));
    }
    residents
}

struct Hoister<'a> {
    cfg: &'a Cfg,
    /// By header: for the last node that left its loop, the earliest block and the one that it went to. Without this,
    /// each constant in a deep nest would climb all of it.
    last: Vec<Option<(BlockId, BlockId)>>,
    path: Vec<BlockId>,
}

impl Hoister<'_> {
    /// Leaves each loop that begins after the `earliest` block.
    fn hoist(&mut self, mut block: BlockId, earliest: BlockId) -> BlockId {
        let cfg = self.cfg;
        while let Some(header) = cfg.headers(block).next().filter(|&header| !cfg.dominates(header, earliest)) {
            self.path.push(header);
            block = self.last[header].filter(|last| last.0 == earliest).map_or(cfg.dominator(header), |last| last.1);
        }
        self.path.drain(..).for_each(|header| self.last[header] = Some((earliest, block)));
        block
    }
}

struct Writer<'a, 'g> {
    function: &'a mut Function,
    graph: &'a Graph<'g>,
    choices: &'a Choices,
    /// By node: the value that holds it, once it is written.
    values: Vec<Option<Value>>,
    traced: Option<u32>,
    stack: Vec<Id>,
}

impl Writer<'_, '_> {
    fn define(&mut self, node: Id) -> Value {
        let value = self.function.new_value(self.graph.ty(node));
        self.values[usize::from(node)] = Some(value);
        value
    }

    /// Writes a node after those of its operands that are still missing, which all belong to this block.
    fn write(&mut self, root: Id, insts: &mut Vec<Inst>) -> Value {
        loop {
            if let Some(value) = self.values[usize::from(root)] {
                return value;
            }
            let id = self.stack.last().copied().unwrap_or(root);
            let node = self.graph.node(id);
            let mut operands = node.values().iter().map(|&class| self.choices.node(self.graph, class));
            let mut args = Values::new();
            match operands.try_for_each(|id| self.values[usize::from(id)].map(|value| args.push(value)).ok_or(id)) {
                Err(missing) => self.stack.push(missing),
                Ok(()) => {
                    self.stack.pop();
                    let (result, line) = (self.define(id), self.graph.line(id));
                    insts.extend(node.op().map(|op| Inst {
                        result,
                        op,
                        immediates: copy_of(&node.immediates),
                        args,
                        line,
                        origin: self.traced.map(|phase| Origin { phase, node: usize::from(id) as u32 }),
                    }));
                }
            }
        }
    }
}
