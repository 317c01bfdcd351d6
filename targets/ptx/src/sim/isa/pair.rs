//! Instructions on `.b128` registers, each of which is a pair of slots with the low half first.

use crate::sim::code::{Manner, Op, Slot, Target};
use crate::sim::error::AccessKind;
use crate::sim::layout::Space;
use crate::sim::parser::Parser;
use crate::sim::scope::Symbol;
use crate::sim::types::{B64, Type};
use crate::text::Result;

impl Parser<'_> {
    pub(super) fn pair(&mut self) -> Result<[Slot; 2]> {
        let name = self.tokens.name()?;
        match self.lookup(name)? {
            Symbol::Pair(slots) => Ok(slots),
            _ => Err(self.tokens.error(format!("`{name}` is not a .b128 register"))),
        }
    }

    pub(super) fn next_pair(&mut self) -> Result<[Slot; 2]> {
        self.tokens.expect(',')?;
        self.pair()
    }

    /// The registers of a pair or of a vector, and their width.
    fn pair_or_pieces(&mut self) -> Result<(Vec<Slot>, Type)> {
        if self.vector_ahead().is_none() {
            return Ok((self.pair()?.into(), B64));
        }
        let (count, piece) = self.pieces(B64.with_bits(128))?;
        Ok((self.vector(count, |parser| parser.register(piece))?, piece))
    }

    pub(super) fn move_pair(&mut self) -> Result<Op> {
        let (targets, to) = self.pair_or_pieces()?;
        self.tokens.expect(',')?;
        let (sources, from) = self.pair_or_pieces()?;
        let targets: Vec<_> = targets.into_iter().map(|slot| Target { slot, mask: to.mask() }).collect();
        let (targets, sources) = (self.four_targets(&targets), self.four_sources(&sources));
        Ok(Op::compute_all(targets, sources, move |pieces, _| {
            let whole = pieces.into_iter().rfold(0, |high, low| high << from.bits | u128::from(low));
            [0, 1, 2, 3].map(|index| whole.unbounded_shr(index * to.bits) as u64)
        }))
    }

    /// The operands of `atom.cas`, which `compares`, or of `atom.exch`.
    pub(super) fn swap_pair(&mut self, space: Option<Space>, manner: Manner, compares: bool) -> Result<Op> {
        let [low, high] = self.pair()?;
        self.tokens.expect(',')?;
        let address = self.address(space, true)?;
        let expected = compares.then(|| self.next_pair()).transpose()?;
        let new = self.next_pair()?;
        Ok(Op::act(move |lane| {
            let read =
                |[low, high]: [Slot; 2]| u128::from(lane.registers[high]) << 64 | u128::from(lane.registers[low]);
            let (expected, new) = (expected.map(read), read(new));
            let access = lane.access(address, AccessKind::Atomic, size_of::<u128>());
            let old = lane.update(access, manner, |old| expected.is_none_or(|it| it == old).then_some(new))?;
            lane.registers[low] = old as u64;
            lane.registers[high] = (old >> 64) as u64;
            Ok(())
        }))
    }
}
