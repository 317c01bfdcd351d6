//! Keeps the plainest `alloca`s as variables, so that their loads and stores are never written.
//!
//! Unoptimized IR has one for each local variable, and most of its instructions only move values in and out of them. An
//! `alloca` qualifies if it is only loaded and stored at constant offsets, and its fields keep their types. The
//! engine's own pass promotes the others, at a far higher cost.

use std::collections::BTreeMap;

use isleta_engine::ir::Values;
use isleta_engine::{Variable, Variables};

use super::Imported;
use super::body::Body;
use super::leaves::Leaf;
use crate::syntax::{Access, Block, Callee, Expr, LocalId, Op, Operand, Shape, Ty};

const MAX_BYTES: u64 = 1 << 10;
/// Each field may need an argument on each edge. This bounds their product, and the engine weighs what is left.
const MAX_ARGUMENTS: usize = 1 << 20;

/// Where a pointer leads.
#[derive(Clone, Copy)]
struct Spot {
    alloca: usize,
    offset: u64,
    /// The index of the block that defines the pointer.
    block: usize,
}

struct Alloca {
    size: u64,
    space: u32,
    /// By offset. There are none once it is known to stay in memory.
    fields: Option<BTreeMap<u64, Leaf>>,
    /// The variable of the field at an offset is this plus the offset.
    first: Variable,
}

#[derive(Default)]
pub(super) struct Locals {
    /// By [`LocalId`].
    spots: Vec<Option<Spot>>,
    allocas: Vec<Alloca>,
    pub variables: Variables,
}

impl Locals {
    fn spot(&self, expr: &Expr) -> Option<Spot> {
        if let &Expr::Local(id) = expr { *self.spots.get(id.0)? } else { None }
    }

    /// The variable that a pointer leads to, if it has become one.
    fn variable(&self, expr: &Expr) -> Option<Variable> {
        let (spot, alloca) = self.spot(expr).map(|spot| (spot, &self.allocas[spot.alloca]))?;
        alloca.fields.as_ref().map(|_| alloca.first + spot.offset as Variable)
    }

    fn keep_in_memory(&mut self, expr: &Expr) {
        expr.for_each_local(&mut |id| {
            if let Some(&Some(spot)) = self.spots.get(id.0) {
                self.allocas[spot.alloca].fields = None;
            }
        });
    }
}

impl Alloca {
    /// Gives nothing if the leaf lies outside, or overlaps a field that is not just like it.
    fn add_field(&mut self, start: u64, leaf: Leaf) -> Option<()> {
        let bytes = |leaf: &Leaf| u64::from(leaf.bits.div_ceil(8));
        let (fields, offset) = (self.fields.as_mut()?, start + leaf.offset?);
        let end = Some(offset + bytes(&leaf)).filter(|&end| end <= self.size)?;
        match fields.range(..end).next_back() {
            Some((&at, other)) if at + bytes(other) > offset => {
                ((at, other.ty, other.bits) == (offset, leaf.ty, leaf.bits)).then_some(())
            }
            _ => fields.insert(offset, leaf).is_none().then_some(()),
        }
    }
}

impl Body<'_, '_> {
    /// `order` has each block after those that dominate it. Whatever is odd stays in memory, and gets its error there.
    pub fn find_locals(&mut self, order: &[&Block]) {
        if !order[0].instructions.iter().any(|it| matches!(it.op, Op::Alloca { .. })) {
            return;
        }
        self.locals.spots = vec![None; self.values.len()];
        let (mut others, mut is_defined) = (Vec::new(), vec![false; self.values.len()]);
        for (index, block) in order.iter().enumerate() {
            others.extend(block.phis.iter().flat_map(|phi| &phi.incoming).map(|incoming| &incoming.1));
            for instruction in &block.instructions {
                let follows = self.follow(&instruction.op, instruction.result, index).is_some();
                match &instruction.op {
                    Op::Store([value, _], _) if follows => others.push(&value.expr),
                    op if !follows => op.for_each_expr(&mut |expr| others.push(expr)),
                    _ => {}
                }
            }
            others.extend(block.terminator.operand().map(|operand| &operand.expr));
        }
        let results = order.iter().flat_map(|block| &block.instructions).filter_map(|it| it.result);
        let phis = order.iter().flat_map(|block| &block.phis).map(|phi| phi.result);
        let mut defined = self.source.params.iter().copied().chain(phis).chain(results);
        if defined.any(|id| std::mem::replace(&mut is_defined[id.0], true)) {
            return self.locals.spots.clear();
        }
        others.into_iter().for_each(|expr| self.locals.keep_in_memory(expr));
        let mut room = MAX_ARGUMENTS / order.iter().map(|block| block.terminator.successors().len() + 1).sum::<usize>();
        for alloca in &mut self.locals.allocas {
            match room.checked_sub(alloca.fields.as_ref().map_or(0, BTreeMap::len)) {
                Some(less) => room = less,
                None => alloca.fields = None,
            }
        }
    }

    /// Gives something if the instruction does nothing with a pointer that a variable could not stand for.
    fn follow(&mut self, op: &Op, result: Option<LocalId>, block: usize) -> Option<()> {
        let spot = match op {
            &Op::Alloca { ty, count: None, space: space @ (0 | 5), .. } if block == 0 => {
                let (size, allocas) = (self.types.layout(ty)?.size, &mut self.locals.allocas);
                let first = allocas.last().map_or(Some(0), |last| last.first.checked_add(last.size as Variable))?;
                first.checked_add(MAX_BYTES as Variable).filter(|_| size <= MAX_BYTES)?;
                allocas.push(Alloca { size, space, fields: Some(BTreeMap::new()), first });
                Spot { alloca: allocas.len() - 1, offset: 0, block }
            }
            Op::Cast("bitcast", _, pointer, ty) => {
                self.spot_of(pointer, block).filter(|spot| self.points_into(*ty, *spot))?
            }
            Op::GetElementPtr(ty, pointer, indices) => {
                let spot = self.spot_of(pointer, block)?;
                let offset = spot.offset.checked_add(self.constant_offset(*ty, indices)?)?;
                (offset <= self.locals.allocas[spot.alloca].size).then_some(Spot { offset, ..spot })?
            }
            &Op::Load(ty, ref pointer, access) | &Op::Store([Operand { ty, .. }, ref pointer], access) => {
                let Access { is_volatile: false, atomicity: None, .. } = access else { return None };
                let (spot, leaves) = (self.spot_of(pointer, block)?, self.types.layout(ty).and(self.leaves(ty).ok())?);
                return leaves
                    .iter()
                    .try_for_each(|&leaf| self.locals.allocas[spot.alloca].add_field(spot.offset, leaf));
            }
            Op::Call(call) if let Callee::Value(Expr::Global(id)) = call.callee => {
                let global = self.importer.unit.global(id);
                let is_declared = self.importer.unit.function(id).is_some_and(|function| function.body.is_none());
                return (is_declared && global.name.starts_with("llvm.lifetime.")).then_some(());
            }
            _ => return None,
        };
        self.locals.spots[result?.0] = Some(Spot { block, ..spot });
        Some(())
    }

    /// Only of a pointer that is sure to be defined by now.
    fn spot_of(&self, pointer: &Operand, block: usize) -> Option<Spot> {
        let spot = self.locals.spot(&pointer.expr)?;
        ((spot.block == 0 || spot.block == block) && self.points_into(pointer.ty, spot)).then_some(spot)
    }

    fn points_into(&self, ty: Ty, spot: Spot) -> bool {
        matches!(*self.types.shape(ty), Shape::Pointer { space, .. } if space == self.locals.allocas[spot.alloca].space)
    }

    /// That of a `getelementptr` whose indices are all constants, and none negative.
    fn constant_offset(&self, mut ty: Ty, indices: &[Operand]) -> Option<u64> {
        let mut offset = 0u64;
        for (position, index) in indices.iter().enumerate() {
            let (&Shape::Integer(bits @ ..=64), &Expr::Bits(index)) = (self.types.shape(index.ty), &index.expr) else {
                return None;
            };
            let (index, layout) = ((index >> (bits - 1) == 0).then_some(index as u64)?, self.types.layout(ty)?);
            let step;
            (step, ty) = match self.types.shape(ty) {
                _ if position == 0 => (layout.size.checked_mul(index)?, ty),
                &Shape::Array(element, _) => (self.types.layout(element)?.size.checked_mul(index)?, element),
                Shape::Struct { fields, .. } => (*layout.offsets.get(index as usize)?, fields[index as usize]),
                _ => return None,
            };
            offset = offset.checked_add(step)?;
        }
        Some(offset)
    }

    /// Stands in for an instruction that makes or uses a pointer to a variable. Gives whether it is one.
    pub fn use_local(&mut self, op: &Op, result: Option<LocalId>) -> Imported<bool> {
        let variable = |start: Variable, leaf: &Leaf| start + leaf.offset.unwrap_or(0) as Variable;
        match (op, result) {
            (&Op::Load(ty, ref pointer, _), Some(result)) if let Some(start) = self.locals.variable(&pointer.expr) => {
                let (leaves, variables) = (self.leaves(ty)?, &mut self.locals.variables);
                let read = |leaf| variables.read(&mut self.out.function, variable(start, leaf), leaf.ty, self.block);
                let values: Values = leaves.iter().map(read).collect();
                self.bind(result, values)?;
            }
            (Op::Store([value, pointer], _), _) if let Some(start) = self.locals.variable(&pointer.expr) => {
                for (leaf, value) in self.leaves(value.ty)?.iter().zip(self.operand(value)?) {
                    self.locals.variables.assign(variable(start, leaf), self.block, value);
                }
            }
            (_, Some(result)) if let Some(start) = self.locals.variable(&Expr::Local(result)) => {
                let spot = self.locals.spots[result.0].filter(|_| matches!(op, Op::Alloca { .. }));
                let fields = spot.iter().flat_map(|spot| self.locals.allocas[spot.alloca].fields.iter().flatten());
                // The zeros above an odd integer are there before anything is stored.
                for (offset, leaf) in Vec::from_iter(fields.filter(|it| it.1.is_odd()).map(|(&at, &leaf)| (at, leaf))) {
                    let value = self.undefined(leaf)?;
                    self.locals.variables.assign(start + offset as Variable, self.block, value);
                }
            }
            _ => return Ok(false),
        }
        Ok(true)
    }
}
