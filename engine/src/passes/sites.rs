//! Writes the addresses of accesses anew, for the passes that have found a cheaper sum for them.

use isleta_dsl::{RuleSet, Space};

use super::emit::Emitter;
use super::polynomial::Polynomial;
use crate::error::Error;
use crate::ir::{BlockId, Function, Value};
use crate::memory::Provenance;

/// An address that will be written anew, as a sum.
pub(super) struct Site {
    /// The access, and which of its values is the address.
    pub block: BlockId,
    pub index: usize,
    pub operand: usize,
    /// What the sum starts from.
    pub basis: Option<Basis>,
    pub parts: Vec<Polynomial>,
    pub offset: i64,
}

#[derive(Clone, Copy)]
pub(super) enum Basis {
    Value(Value),
    /// The sum of an earlier site, without its offset.
    Site(usize),
}

/// Such an address is later narrowed to 32 bits, for which it must keep its form.
pub(super) fn is_in_window(provenance: &Provenance, address: Value) -> bool {
    matches!(provenance.target(address).space(), Some(Space::Shared | Space::Constant | Space::Local))
}

/// The sites of a block stand together and in order, and after those that they start from.
pub(super) fn rewrite_sites(function: &mut Function, rules: &RuleSet, sites: &[Site]) -> Result<(), Error> {
    let mut sums = Vec::with_capacity(sites.len());
    for sites in sites.chunk_by(|a, b| a.block == b.block) {
        let (block, mut sites) = (sites[0].block, sites.iter().peekable());
        let insts = std::mem::take(&mut function.blocks[block].insts);
        let mut emitter = Emitter::new(rules, function);
        for (index, mut inst) in insts.into_iter().enumerate() {
            if let Some(site) = sites.next_if(|site| site.index == index) {
                emitter.line = inst.line;
                let mut sum = site.basis.map(|basis| match basis {
                    Basis::Value(value) => value,
                    Basis::Site(site) => sums[site],
                });
                for part in &site.parts {
                    sum = Some(part.emit(&mut emitter, sum)?);
                }
                sums.push(sum.unwrap_or(inst.args[site.operand]));
                inst.args[site.operand] = emitter.offset(sums[sums.len() - 1], site.offset)?;
            }
            emitter.insts.push(inst);
        }
        function.blocks[block].insts = emitter.insts;
    }
    Ok(())
}
