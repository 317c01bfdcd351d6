//! Moves between registers, and instructions that make or convert addresses.

use crate::sim::code::{Address, BYTES_PER_STEP, Op, Slot, Target, function_address};
use crate::sim::layout::Space;
use crate::sim::parser::Parser;
use crate::sim::scope::Symbol;
use crate::sim::types::{B16, B32, B64, Class, F32, F64, PRED, S16, S32, S64, Type, U16, U32, U64};
use crate::text::Result;

impl Parser<'_> {
    pub(super) fn mov(&mut self) -> Result<Op> {
        let ty = self.take_type(&[PRED, B16, B32, B64, U16, U32, U64, S16, S32, S64, F32, F64])?;
        if let Some(count) = self.option(&[("v2", 2), ("v4", 4)]) {
            return self.move_vector(count, ty);
        }
        if self.vector_ahead().is_some() {
            return self.unpack(ty);
        }
        let target = self.target(ty)?;
        self.tokens.expect(',')?;
        if self.vector_ahead().is_some() {
            return self.pack(ty, target);
        }
        if let Some(variable) = self.eat_variable() {
            if ty.is_float() || ty.bits < if variable.space == Space::Global { 64 } else { 32 } {
                return Err(self.wrong_space(&variable));
            }
            return Ok(take_address(target, self.variable_address(&variable)?));
        }
        if let Some(Symbol::Function(index)) = self.symbol_ahead() {
            self.tokens.take();
            self.require(ty.bits == 64 && !ty.is_float())?;
            return Ok(Op::compute(target, [], move |[]| function_address(index)));
        }
        let source = self.source_or_special(ty, Type::accepts)?;
        Ok(Op::compute(target, [source], |[value]| value))
    }

    fn move_vector(&mut self, count: usize, ty: Type) -> Result<Op> {
        let targets = self.vector(count, |parser| parser.target_or_sink(ty, Type::accepts))?;
        self.tokens.expect(',')?;
        let sources = self.vector(count, |parser| parser.source_or_special(ty, Type::accepts))?;
        Ok(Op::compute_all(self.four_targets(&targets), self.four_sources(&sources), |values, _| values))
    }

    /// `mov d, {a, b}`, with the low piece first.
    fn pack(&mut self, ty: Type, target: Target) -> Result<Op> {
        let (count, piece) = self.pieces(ty)?;
        let sources = self.vector(count, |parser| parser.source(piece, Type::accepts))?;
        let join = move |pieces: [u64; 4]| pieces.into_iter().rfold(0, |high, low| high << piece.bits | low);
        Ok(Op::compute(target, self.four_sources(&sources), join))
    }

    /// `mov {a, b}, d`, with the low piece first.
    fn unpack(&mut self, ty: Type) -> Result<Op> {
        let (count, piece) = self.pieces(ty)?;
        let targets = self.vector(count, |parser| parser.target_or_sink(piece, Type::accepts))?;
        let [source] = self.sources([ty])?;
        let split = move |[whole]: [u64; 1], _| [0, 1, 2, 3].map(|index| whole.unbounded_shr(index * piece.bits));
        Ok(Op::compute_all(self.four_targets(&targets), [source], split))
    }

    /// The registers of a vector, and then zeros.
    pub(super) fn four_sources(&mut self, sources: &[Slot]) -> [Slot; 4] {
        std::array::from_fn(|index| sources.get(index).copied().unwrap_or_else(|| self.body.constant(0)))
    }

    pub(super) fn four_targets(&mut self, targets: &[Target]) -> [Target; 4] {
        std::array::from_fn(|index| targets.get(index).copied().unwrap_or_else(|| self.body.discard()))
    }

    /// Looks ahead at a vector that makes up a `whole`, for the number and the type of its pieces.
    pub(super) fn pieces(&mut self, whole: Type) -> Result<(usize, Type)> {
        let count = self.vector_ahead().unwrap_or(1);
        if whole.class != Class::Bits || !matches!(count, 2 | 4) || whole.bytes() < count {
            return Err(self.tokens.error(format!("`{}` cannot move a vector of {count}", self.mnemonic)));
        }
        Ok((count, whole.with_bits(whole.bits / count as u32)))
    }

    /// `cvta` makes an address generic, and `cvta.to` undoes that. One of the wrong space faults when it is used.
    pub(super) fn convert_address(&mut self) -> Result<Op> {
        let to_space = self.flag("to");
        let space = self.space().ok_or_else(|| self.unsupported())?;
        let ty = self.take_type(&[U64])?;
        let target = self.target(ty)?;
        self.tokens.expect(',')?;
        let address = match self.eat_variable() {
            Some(variable) if !to_space && variable.declared == space => self.generic_address(&variable)?,
            Some(variable) => return Err(self.wrong_space(&variable)),
            None => {
                let offset = if to_space { space.window().wrapping_neg() } else { space.window() };
                Address { space: None, base: self.source(ty, Type::accepts)?, offset, mask: ty.mask() }
            }
        };
        Ok(take_address(target, address))
    }

    /// `alloca`, `stacksave` and `stackrestore`.
    pub(super) fn on_stack(&mut self, opcode: &str) -> Result<Op> {
        let ty = self.take_type(&[U32, U64])?;
        let target = self.target(ty)?;
        Ok(match opcode {
            "alloca" => {
                let [size] = self.sources([ty])?;
                let align = if self.tokens.eat(',') { self.tokens.unsigned()?.max(8) } else { 8 };
                self.tokens.check_align(align)?;
                Op::act(move |lane| {
                    let size = lane.registers[size];
                    target.write(lane.registers, lane.local.allocate(size, align, &mut lane.context.memory.budget)?);
                    lane.context.clock += size / BYTES_PER_STEP as u64;
                    Ok(())
                })
            }
            "stacksave" => Op::act(move |lane| {
                target.write(lane.registers, lane.local.top());
                Ok(())
            }),
            _ => Op::act(move |lane| {
                lane.local.restore(lane.registers[target.slot], &mut lane.context.memory.budget);
                Ok(())
            }),
        })
    }

    /// `isspacep`. The window of the kernel's parameters lies within that of global memory.
    pub(super) fn test_space(&mut self) -> Result<Op> {
        let space = self.space().ok_or_else(|| self.unsupported())?;
        self.pure(PRED, [U64], move |[address]| {
            let actual = Space::of_generic(address);
            (actual == space || (actual, space) == (Space::Param, Space::Global)).into()
        })
    }
}

fn take_address(target: Target, address: Address) -> Op {
    Op::compute(target, [address.base], move |[base]| base.wrapping_add(address.offset) & address.mask)
}
