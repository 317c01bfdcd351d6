//! Changes to a function that several passes make.

use super::{Block, BlockId, Edge, Exit, Function, Values};

impl Function {
    /// Gives an edge a block of its own, without parameters.
    pub(crate) fn split_edge(&mut self, from: BlockId, index: usize) -> BlockId {
        let (stub, block) = (self.blocks.len(), &mut self.blocks[from]);
        let edge = std::mem::replace(&mut block.exit.edges_mut()[index], Edge { to: stub, args: Values::new() });
        let exit_line = block.exit_line;
        self.blocks.push(Block { exit: Exit::Jump(edge), exit_line, ..Block::default() });
        stub
    }
}
