//! Imports the blocks of one function.

use std::rc::Rc;

use isleta_dsl::Type;
use isleta_engine::ir::{self, Block, BlockId, Edge, Exit, Function, Value, Values};
use isleta_frontend::{Emitter, Immediate};
use rustc_hash::{FxHashMap, FxHashSet};

use super::leaves::Leaf;
use super::locals::Locals;
use super::{Imported, Importer};
use crate::syntax::{self, LocalId, Op, Signature, Terminator, Ty, Types};

pub(super) struct Body<'a, 'u> {
    pub importer: &'a mut Importer<'u>,
    pub types: &'u Types,
    pub source: &'u syntax::Body,
    pub signature: &'u Signature,
    pub out: Emitter<'u>,
    /// By [`LocalId`].
    pub values: Vec<Option<Values>>,
    /// The bits of those values that are constants.
    pub constants: FxHashMap<Value, u128>,
    pub bases: FxHashSet<LocalId>,
    /// The pointers whose alignment this block has shown, with their values outside it.
    pub renamed: Vec<(LocalId, Value)>,
    /// What stands for `...`.
    pub rest: Option<Value>,
    /// Of the constants that are being read.
    pub depth: u32,
    pub locals: Locals,
    /// By type: the zero that this block has made.
    pub zeros: FxHashMap<Ty, Values>,
    /// The block that is being written.
    pub block: BlockId,
    /// The label of the one that it is part of.
    label: LocalId,
    /// By label: LLVM's block, and the IR's if control can reach it.
    blocks: FxHashMap<LocalId, (&'u syntax::Block, Option<BlockId>)>,
}

/// Gives `function`, which is only declared, the blocks of `source`.
pub(super) fn import<'u>(
    importer: &mut Importer<'u>,
    signature: &'u Signature,
    source: &'u syntax::Body,
    function: Function,
) -> Imported<Function> {
    let mut body = Body {
        types: &importer.unit.types,
        out: Emitter::new(importer.rules, function),
        importer,
        source,
        signature,
        values: vec![None; source.names.len()],
        constants: FxHashMap::default(),
        bases: super::alignment::bases(source),
        renamed: Vec::new(),
        rest: None,
        depth: 0,
        locals: Locals::default(),
        zeros: FxHashMap::default(),
        block: 0,
        label: source.blocks[0].label,
        blocks: FxHashMap::default(),
    };
    let order = body.declare_blocks()?;
    body.find_locals(&order);
    body.receive_arguments()?;
    for (id, block) in order.iter().enumerate() {
        (body.block, body.label) = (id, block.label);
        for instruction in &block.instructions {
            body.out.line = instruction.line;
            if !body.use_local(&instruction.op, instruction.result)? {
                let values = body.op(&instruction.op)?;
                instruction.result.map_or(Ok(()), |result| body.bind(result, values))?;
            }
        }
        body.out.line = block.line;
        if let Some(count) = block.unroll {
            body.out.emit(Type::TOKEN, "unroll", &[Immediate::Bits(count.into())], &[])?;
        }
        body.terminator(&block.terminator)?;
        if id == 0 { body.renamed.clear() } else { body.forget_alignments() }
    }
    body.check_allocas(&order)?;
    let undefined = ir::required_op(body.importer.rules, "undef", body.out.line)?;
    body.locals.variables.resolve(&mut body.out.function, Some(undefined))?;
    Ok(body.out.function)
}

impl<'u> Body<'_, 'u> {
    pub fn leaves(&mut self, ty: Ty) -> Imported<Rc<[Leaf]>> {
        self.importer.leaves(ty, self.out.line)
    }

    pub fn lane(&self, ty: Ty) -> Imported<Leaf> {
        self.importer.lane(ty, self.out.line)
    }

    pub fn bind(&mut self, id: LocalId, values: Values) -> Imported {
        match self.values[id.0].replace(values) {
            Some(_) => Err(self.out.invalid(format!("`%{}` is defined twice", self.name(id)))),
            None => Ok(()),
        }
    }

    /// Makes a block for each that control can reach, in reverse postorder, so that values come before their uses.
    fn declare_blocks(&mut self) -> Imported<Vec<&'u syntax::Block>> {
        for block in &self.source.blocks {
            if self.blocks.insert(block.label, (block, None)).is_some() {
                self.out.line = block.line;
                return Err(self.out.invalid(format!("two blocks are called `%{}`", self.name(block.label))));
            }
        }
        let (entry, mut order, mut is_seen) = (&self.source.blocks[0], Vec::new(), vec![false; self.values.len()]);
        let mut path = vec![(entry, entry.terminator.successors())];
        is_seen[entry.label.0] = true;
        while let Some((block, successors)) = path.last_mut() {
            self.out.line = block.line;
            let Some(label) = successors.pop() else {
                order.extend(path.pop().map(|step| step.0));
                continue;
            };
            let next = self
                .blocks
                .get(&label)
                .ok_or_else(|| self.out.invalid(format!("there is no block `%{}`", self.name(label))))?
                .0;
            if !std::mem::replace(&mut is_seen[label.0], true) {
                path.push((next, next.terminator.successors()));
            }
        }
        order.reverse();
        for &block in &order {
            let id = self.new_block();
            self.blocks.insert(block.label, (block, Some(id)));
            for phi in &block.phis {
                self.out.line = phi.line;
                let values: Values = self.leaves(phi.ty)?.iter().map(|leaf| self.out.new_value(leaf.ty)).collect();
                self.out.function.blocks[id].params.extend_from_slice(&values);
                self.bind(phi.result, values)?;
            }
        }
        self.out.line = self.out.function.line;
        Ok(order)
    }

    pub fn new_block(&mut self) -> BlockId {
        self.out.function.blocks.push(Block::default());
        self.out.function.blocks.len() - 1
    }

    /// Ends the block that is being written.
    pub fn finish(&mut self, exit: Exit) {
        self.zeros.clear();
        let block = &mut self.out.function.blocks[self.block];
        (block.insts, block.exit, block.exit_line) = (std::mem::take(&mut self.out.insts), exit, self.out.line);
    }

    /// Ends it with a branch to two new blocks.
    pub fn fork(&mut self, condition: Value) -> Imported<[BlockId; 2]> {
        let (predicate, sides) =
            (self.emit(Type::PREDICATE, "nonzero", &[condition])?, [(); 2].map(|()| self.new_block()));
        self.finish(Exit::Branch(predicate, sides.map(|to| Edge { to, args: Values::new() })));
        Ok(sides)
    }

    pub fn enter(&mut self, block: BlockId) {
        self.block = block;
    }

    /// What `write` gives if the condition holds, and only then is it run. Otherwise these values.
    pub fn only_if(
        &mut self,
        condition: Value,
        otherwise: &[Value],
        write: impl FnOnce(&mut Self) -> Imported<Values>,
    ) -> Imported<Values> {
        let ([yes, no], to) = (self.fork(condition)?, self.new_block());
        self.enter(yes);
        let args = write(self)?;
        self.finish(Exit::Jump(Edge { to, args }));
        self.enter(no);
        self.finish(Exit::Jump(Edge { to, args: otherwise.into() }));
        self.enter(to);
        let params: Values = otherwise.iter().map(|&value| self.out.new_value(self.out.ty(value))).collect();
        self.out.function.blocks[to].params.clone_from(&params);
        Ok(params)
    }

    /// From the block that is being imported.
    pub fn edge(&mut self, label: LocalId) -> Imported<Edge> {
        let ((target, to), line, mut args) = (self.blocks[&label], self.out.line, Values::new());
        for phi in &target.phis {
            self.out.line = phi.line;
            let incoming = phi.incoming.iter().find(|incoming| incoming.0 == self.label);
            let missing = || self.out.invalid(format!("this `phi` has no value for `%{}`", self.name(self.label)));
            args.extend(self.value(phi.ty, &incoming.ok_or_else(missing)?.1)?);
        }
        self.out.line = line;
        Ok(Edge { to: to.unwrap_or(0), args })
    }

    fn terminator(&mut self, terminator: &Terminator) -> Imported {
        let exit = match terminator {
            Terminator::Return(value) => Exit::Return(self.send_result(value.as_ref())?),
            &Terminator::Jump(target) => Exit::Jump(self.edge(target)?),
            &Terminator::Branch(ref condition, [yes, no]) => {
                let condition = self.scalar(condition)?.0;
                Exit::Branch(self.emit(Type::PREDICATE, "nonzero", &[condition])?, [self.edge(yes)?, self.edge(no)?])
            }
            Terminator::Switch { value, default, cases } => return self.switch(value, *default, cases),
            Terminator::Unreachable => Exit::Unreachable,
        };
        self.finish(exit);
        Ok(())
    }

    /// An instruction, or a constant expression.
    pub fn op(&mut self, op: &Op) -> Imported<Values> {
        match op {
            Op::Binary(opcode, flags, operands) => self.binary(opcode, flags, operands),
            Op::Negate(x) => self.operand(x)?.iter().map(|&leaf| self.combine("fneg", &[leaf])).collect(),
            Op::Freeze(x) => self.freeze(x),
            Op::Cast(opcode, flags, x, ty) => self.cast(opcode, flags, x, *ty),
            Op::Compare { predicate, is_float, operands } => self.comparison(predicate, *is_float, operands),
            Op::Select(operands) => self.selection(operands),
            Op::ExtractElement([vector, index]) => self.extract_element(vector, index),
            Op::InsertElement(operands) => self.insert_element(operands),
            Op::ShuffleVector(operands) => self.shuffle_vector(operands),
            Op::ExtractValue(whole, indices) => {
                let (leaves, (ty, first)) =
                    (self.operand(whole)?, self.importer.field(whole.ty, indices, self.out.line)?);
                Ok(leaves[first..][..self.leaves(ty)?.len()].into())
            }
            Op::InsertValue([whole, field], indices) => {
                let (mut leaves, (ty, first)) =
                    (self.operand(whole)?, self.importer.field(whole.ty, indices, self.out.line)?);
                let field = self.value(ty, &field.expr)?;
                leaves[first..][..field.len()].copy_from_slice(&field);
                Ok(leaves)
            }
            Op::GetElementPtr(ty, base, indices) => self.element_pointer(*ty, base, indices),
            &Op::Alloca { ty, ref count, align, space } => self.alloca(ty, count.as_ref(), align, space),
            &Op::Load(ty, ref address, access) => {
                self.place(address, ty, access).and_then(|place| self.load(ty, place))
            }
            &Op::Store([ref value, ref address], access) => {
                let (leaves, place) = (self.operand(value)?, self.place(address, value.ty, access)?);
                self.store(value.ty, place, &leaves).map(|()| Values::new())
            }
            &Op::AtomicRmw(update, ref operands, access) => self.update(update, operands, access),
            &Op::CmpXchg(ref operands, access) => self.compare_and_swap(operands, access),
            &Op::Fence(atomicity) => self.fence(atomicity).map(|()| Values::new()),
            Op::VaArg(list, ty) => self.next_argument(list, *ty),
            Op::Call(call) => self.call(call),
        }
    }
}
