//! Copies of blocks. A value that has been copied has several definitions, until [`Copies::reconnect`] mends its uses.

use super::ssa::{Renaming, Variables};
use crate::error::Error;
use crate::ir::{Block, BlockId, Cfg, Function, Substitution, Value};

/// Each value that has been copied, with a copy of it and that copy's block.
#[derive(Default)]
pub struct Copies(Vec<(Value, Value, BlockId)>);

impl Copies {
    /// Appends a clone of a block, with new values for those that it defines. `renamed` gains them, and says what its
    /// uses become. A copy must be dominated by the copies whose values it takes.
    pub fn append(&mut self, function: &mut Function, mut copy: Block, renamed: &mut Substitution) -> BlockId {
        let id = function.blocks.len();
        for value in copy.definitions_mut() {
            let new = function.new_like(*value);
            self.0.push((*value, new, id));
            renamed.insert(std::mem::replace(value, new), new);
        }
        copy.substitute_uses(renamed);
        function.blocks.push(copy);
        id
    }

    /// Lets each use of a copied value take the definition that reaches it. The original may be gone, but
    /// it is an error if no definition is left on some path.
    pub fn reconnect(self, function: &mut Function) -> Result<(), Error> {
        let (cfg, homes) = (Cfg::new(function), function.homes());
        let (mut is_copied, mut is_read) = (vec![false; homes.len()], vec![false; homes.len()]);
        self.0.iter().for_each(|copy| is_copied[copy.0.index()] = true);
        let uses = cfg.order().iter().flat_map(|&block| function.blocks[block].uses().map(move |value| (block, value)));
        let mut reads: Vec<_> =
            uses.filter(|&(block, value)| is_copied[value.index()] && homes[value.index()] != Some(block)).collect();
        reads.sort_unstable();
        reads.iter().for_each(|&(_, value)| is_read[value.index()] = true);
        let mut variables = Variables::default();
        for &(value, copy, block) in self.0.iter().filter(|copy| is_read[copy.0.index()]) {
            variables.assign(value.0, block, copy);
            homes[value.index()].into_iter().for_each(|home| variables.assign(value.0, home, value));
        }
        for reads in reads.chunk_by(|a, b| a.0 == b.0) {
            let read = |&(block, value): &(BlockId, Value)| {
                (value, variables.read(function, value.0, function.ty(value), block))
            };
            let renamed: Substitution = reads.iter().map(read).collect();
            function.blocks[reads[0].0].substitute_uses(&renamed);
        }
        variables.finish(function, &cfg, None, Renaming::default())
    }
}
