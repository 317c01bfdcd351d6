//! The shape of a function's control flow: order, predecessors, dominators and natural loops.
//!
//! A cycle with several entries is no natural loop. It is compiled correctly, but nothing is hoisted out of it.

use smallvec::SmallVec;

use super::{BlockId, Function};

const UNREACHED: usize = usize::MAX;
/// Passes look at no loop with more levels than this, so that no block is looked at more often.
const MAX_HEIGHT: u32 = 6;

/// Facts about the blocks that can be reached from the entry.
#[derive(Debug)]
pub struct Cfg {
    order: Vec<BlockId>,
    nodes: Vec<Node>,
}

#[derive(Debug, Default)]
struct Node {
    /// Its index in `order`.
    rank: usize,
    /// One entry for each edge.
    predecessors: SmallVec<[BlockId; 2]>,
    /// For each of those, the index of the edge in its exit.
    edge_indices: SmallVec<[u32; 4]>,
    dominator: BlockId,
    /// The blocks that it dominates are numbered `tree_start..tree_start + tree_size`.
    tree_start: usize,
    tree_size: usize,
    /// The header of the innermost loop that holds it. A header is in its own loop.
    header: Option<BlockId>,
    /// For a header, the header of the loop around its own.
    outer: Option<BlockId>,
    depth: u32,
    /// For a header, its loop and those within are numbered `nest_start..nest_start + nest_size`.
    nest_start: usize,
    nest_size: usize,
    /// For a header, how many levels of loops there are from its own inwards.
    height: u32,
}

/// The reachable blocks, each before its successors except along a cycle.
/// Of two successors, the one with the greater `priority` tends to come first, and otherwise the earlier edge's.
pub(crate) fn reverse_postorder(function: &Function, priority: impl Fn(BlockId) -> u32) -> Vec<BlockId> {
    let mut is_seen = vec![false; function.blocks.len()];
    let mut order = Vec::with_capacity(function.blocks.len());
    // Each block with whether its successors are done with.
    let mut stack = Vec::with_capacity(2 * function.blocks.len());
    stack.push((0, false));
    while let Some((block, is_finished)) = stack.pop() {
        if is_finished {
            order.push(block);
        } else if !std::mem::replace(&mut is_seen[block], true) {
            stack.push((block, true));
            let first = stack.len();
            stack.extend(function.blocks[block].exit.edges().iter().map(|edge| (edge.to, false)));
            stack[first..].sort_by_key(|&(successor, _)| std::cmp::Reverse(priority(successor)));
        }
    }
    order.reverse();
    order
}

impl Cfg {
    /// Analyses a function that has blocks.
    pub fn new(function: &Function) -> Self {
        let order = reverse_postorder(function, |_| 0);
        let unreached = |_| Node { rank: UNREACHED, dominator: UNREACHED, ..Node::default() };
        let mut nodes: Vec<_> = function.blocks.iter().map(unreached).collect();
        for (rank, &block) in order.iter().enumerate() {
            nodes[block].rank = rank;
            for (index, edge) in (0..).zip(function.blocks[block].exit.edges()) {
                nodes[edge.to].predecessors.push(block);
                nodes[edge.to].edge_indices.push(index);
            }
        }
        let mut cfg = Self { order, nodes };
        cfg.find_dominators();
        cfg.find_loops();
        cfg.number_loops();
        cfg
    }

    /// The iterative algorithm of Cooper, Harvey and Kennedy. Its first round is enough unless a cycle has several
    /// entries, and a second would climb from each latch to its header.
    fn find_dominators(&mut self) {
        self.nodes[0].dominator = 0;
        self.improve_dominators();
        self.number_dominator_tree();
        let is_right = |&block: &BlockId| {
            self.predecessors(block).iter().all(|&other| self.dominates(self.dominator(block), other))
        };
        if !self.order.iter().all(is_right) {
            while self.improve_dominators() {}
            self.number_dominator_tree();
        }
    }

    /// Gives whether any has changed.
    fn improve_dominators(&mut self) -> bool {
        let mut has_changed = false;
        for &block in &self.order[1..] {
            // From the latest back, each walk up the tree goes on where the last one ended.
            let known =
                self.predecessors(block).iter().rev().copied().filter(|&other| self.dominator(other) != UNREACHED);
            let dominator = known.reduce(|a, b| self.meet(a, b)).unwrap_or(0);
            has_changed |= std::mem::replace(&mut self.nodes[block].dominator, dominator) != dominator;
        }
        has_changed
    }

    fn meet(&self, mut a: BlockId, mut b: BlockId) -> BlockId {
        while a != b {
            let later = if self.rank(a) > self.rank(b) { &mut a } else { &mut b };
            *later = self.dominator(*later);
        }
        a
    }

    fn number_dominator_tree(&mut self) {
        self.nodes.iter_mut().for_each(|node| node.tree_size = 0);
        for &block in self.order.iter().rev() {
            self.nodes[block].tree_size += 1;
            let Node { dominator, tree_size, .. } = self.nodes[block];
            self.nodes[dominator].tree_size += if block == 0 { 0 } else { tree_size };
        }
        let mut numbers_used = vec![1; self.nodes.len()];
        for &block in &self.order[1..] {
            let dominator = self.dominator(block);
            self.nodes[block].tree_start = self.nodes[dominator].tree_start + numbers_used[dominator];
            numbers_used[dominator] += self.nodes[block].tree_size;
        }
    }

    /// Walks back from the latches of each header, inner loops first, stepping over the loops already found.
    fn find_loops(&mut self) {
        for rank in (0..self.order.len()).rev() {
            let header = self.order[rank];
            let mut pending: Vec<_> = self.latches(header).collect();
            if !pending.is_empty() {
                self.nodes[header].header = Some(header);
            }
            while let Some(block) = pending.pop() {
                let entry = match self.headers(block).last() {
                    Some(outermost) if outermost == header => continue,
                    Some(inner) => {
                        self.nodes[inner].outer = Some(header);
                        inner
                    }
                    None => {
                        self.nodes[block].header = Some(header);
                        block
                    }
                };
                pending.extend(self.predecessors(entry));
            }
        }
        for &block in &self.order {
            let Node { header, outer, .. } = self.nodes[block];
            let depth_of = |header: Option<BlockId>| header.map_or(0, |header| self.nodes[header].depth);
            self.nodes[block].depth = if header == Some(block) { depth_of(outer) + 1 } else { depth_of(header) };
        }
    }

    fn number_loops(&mut self) {
        for &header in self.order.iter().rev() {
            if self.is_header(header) {
                let node = &mut self.nodes[header];
                (node.nest_size, node.height) = (node.nest_size + 1, node.height + 1);
                let Node { outer: Some(outer), nest_size, height, .. } = *node else { continue };
                let outer = &mut self.nodes[outer];
                (outer.nest_size, outer.height) = (outer.nest_size + nest_size, outer.height.max(height));
            }
        }
        // The entry is in no loop, and stands for the whole function.
        let mut numbers_used = vec![1; self.nodes.len()];
        for &header in &self.order {
            if self.is_header(header) {
                let outer = self.nodes[header].outer.unwrap_or(0);
                self.nodes[header].nest_start = self.nodes[outer].nest_start + numbers_used[outer];
                numbers_used[outer] += self.nodes[header].nest_size;
            }
        }
    }

    /// The reachable blocks, each after its dominators.
    pub fn order(&self) -> &[BlockId] {
        &self.order
    }

    fn rank(&self, block: BlockId) -> usize {
        self.nodes[block].rank
    }

    /// Whether `a` stands before `b` in [`Cfg::order`].
    pub(crate) fn comes_before(&self, a: BlockId, b: BlockId) -> bool {
        self.rank(a) < self.rank(b)
    }

    /// Whether a natural loop starts at the block.
    pub(crate) fn is_header(&self, block: BlockId) -> bool {
        self.nodes[block].header == Some(block)
    }

    /// The blocks of each natural loop in order, and so with its header first. Inner loops come before outer ones.
    /// The outer loops of a very deep nest are left out.
    pub(crate) fn loops(&self) -> Vec<Vec<BlockId>> {
        let mut blocks = vec![Vec::new(); self.nodes.len()];
        for &block in &self.order {
            self.inner_headers(block).for_each(|header| blocks[header].push(block));
        }
        self.order
            .iter()
            .rev()
            .map(|&header| std::mem::take(&mut blocks[header]))
            .filter(|blocks| !blocks.is_empty())
            .collect()
    }

    /// The reachable blocks that lead to this one, once for each edge.
    pub(crate) fn predecessors(&self, block: BlockId) -> &[BlockId] {
        &self.nodes[block].predecessors
    }

    /// The same, each with the index of that edge in its exit.
    pub(crate) fn edges_into(&self, block: BlockId) -> impl Iterator<Item = (BlockId, usize)> {
        let Node { predecessors, edge_indices, .. } = &self.nodes[block];
        predecessors.iter().zip(edge_indices).map(|(&from, &index)| (from, index as usize))
    }

    /// The predecessors whose edge closes a loop.
    pub(crate) fn latches(&self, header: BlockId) -> impl Iterator<Item = BlockId> {
        self.predecessors(header).iter().copied().filter(move |&block| self.dominates(header, block))
    }

    /// The nearest other block on every path to this one. The entry gives itself.
    pub fn dominator(&self, block: BlockId) -> BlockId {
        self.nodes[block].dominator
    }

    /// Whether every path to `b` passes `a`. A block dominates itself.
    pub(crate) fn dominates(&self, a: BlockId, b: BlockId) -> bool {
        let Node { tree_start, tree_size, .. } = self.nodes[a];
        self.rank(b) != UNREACHED && (tree_start..tree_start + tree_size).contains(&self.nodes[b].tree_start)
    }

    /// Its place in an order in which each block is followed by all those that it dominates.
    pub(crate) fn tree_rank(&self, block: BlockId) -> usize {
        self.nodes[block].tree_start
    }

    /// How many blocks it dominates.
    pub(crate) fn tree_size(&self, block: BlockId) -> usize {
        self.nodes[block].tree_size
    }

    /// The nearest block that dominates both.
    pub(crate) fn common_dominator(&self, a: BlockId, b: BlockId) -> BlockId {
        let (mut earlier, later) = if self.rank(a) < self.rank(b) { (a, b) } else { (b, a) };
        while !self.dominates(earlier, later) {
            earlier = self.dominator(earlier);
        }
        earlier
    }

    /// The headers of the loops that hold the block, innermost first.
    pub(crate) fn headers(&self, block: BlockId) -> impl Iterator<Item = BlockId> {
        std::iter::successors(self.nodes[block].header, |&header| self.nodes[header].outer)
    }

    /// Those of them that [`Cfg::loops`] lists.
    pub(crate) fn inner_headers(&self, block: BlockId) -> impl Iterator<Item = BlockId> {
        self.headers(block).take_while(|&header| self.nodes[header].height <= MAX_HEIGHT)
    }

    /// Whether the loop of `header` holds the block.
    pub fn is_in_loop(&self, block: BlockId, header: BlockId) -> bool {
        let Node { nest_start, nest_size, .. } = self.nodes[header];
        let holds = |own: BlockId| (nest_start..nest_start + nest_size).contains(&self.nodes[own].nest_start);
        self.nodes[block].header.is_some_and(holds)
    }

    /// How many loops hold the block.
    pub fn loop_depth(&self, block: BlockId) -> u32 {
        self.nodes[block].depth
    }

    /// How often the block is taken to run: 8 times for each loop that holds it, down to a depth of 5.
    pub fn frequency(&self, block: BlockId) -> u64 {
        8u64.pow(self.loop_depth(block).min(5))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::ir::{Block, Edge, Exit, Linkage, Value};

    /// The blocks that `from` reaches without entering `avoided`.
    fn reached(graph: &[Vec<usize>], from: usize, avoided: usize) -> Vec<bool> {
        let (mut seen, mut pending) = (vec![false; graph.len()], vec![from]);
        while let Some(block) = pending.pop() {
            if block != avoided && !std::mem::replace(&mut seen[block], true) {
                pending.extend(&graph[block]);
            }
        }
        seen
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn dominators_and_loops_match_their_definitions(
            graph in prop::collection::vec(prop::collection::vec(1..9usize, 1..3), 9)
        ) {
            let mut function = Function::new("f".into(), Linkage::Visible, Vec::new(), Vec::new(), 0);
            for targets in &graph {
                let edges = targets.iter().map(|&to| Edge { to, args: Default::default() }).collect();
                function.blocks.push(Block { exit: Exit::Switch(Value(0), edges), ..Block::default() });
            }
            let cfg = Cfg::new(&function);
            let dominates = |a: usize, b: usize| !reached(&graph, 0, a)[b];
            for &a in cfg.order() {
                for &b in cfg.order() {
                    prop_assert_eq!(cfg.dominates(a, b), dominates(a, b));
                    let mut latches = cfg.order().iter().filter(|&&latch| graph[latch].contains(&a) && dominates(a, latch));
                    prop_assert_eq!(cfg.is_in_loop(b, a), latches.any(|&latch| a == b || reached(&graph, b, a)[latch]));
                    let common = cfg.order().iter().rfind(|&&c| dominates(c, a) && dominates(c, b));
                    prop_assert_eq!(Some(&cfg.common_dominator(a, b)), common);
                }
                prop_assert_eq!(cfg.loop_depth(a) as usize, cfg.headers(a).count());
            }
        }
    }
}
