//! Turns variables that are assigned in many blocks into SSA values.
//!
//! A read walks back until it meets an assignment, and adds a parameter to each join on its way. The parameters that
//! turn out to be needless are left for [`super::propagate_copies`].

use isleta_dsl::{OpId, Type};
use rustc_hash::FxHashMap;

use crate::cfg::Cfg;
use crate::ir::{BlockId, Function, Inst, Value};

/// A variable, by a number of the caller's choosing.
pub(super) type Variable = u32;

pub(super) struct Variables<'a> {
    cfg: &'a Cfg,
    /// The operation that gives what is read before any assignment.
    undefined: OpId,
    at_ends: FxHashMap<(Variable, BlockId), Value>,
    at_starts: FxHashMap<(Variable, BlockId), Value>,
    /// The parameters that have been added, in order.
    joins: Vec<(Variable, BlockId, Type)>,
    prologue: Vec<Inst>,
}

impl<'a> Variables<'a> {
    pub fn new(cfg: &'a Cfg, undefined: OpId) -> Self {
        Self {
            cfg,
            undefined,
            at_ends: FxHashMap::default(),
            at_starts: FxHashMap::default(),
            joins: Vec::new(),
            prologue: Vec::new(),
        }
    }

    pub fn assign(&mut self, variable: Variable, block: BlockId, value: Value) {
        self.at_ends.insert((variable, block), value);
    }

    /// Its value after the assignments to it in this block so far. Those of the blocks that dominate it must be known.
    pub fn read(&mut self, function: &mut Function, variable: Variable, ty: Type, mut block: BlockId) -> Value {
        let mut passed = Vec::new();
        let value = loop {
            if let Some(&value) =
                self.at_ends.get(&(variable, block)).or_else(|| self.at_starts.get(&(variable, block)))
            {
                break value;
            }
            passed.push(block);
            match *self.cfg.predecessors(block) {
                [only] => block = only,
                [] => {
                    break self
                        .prologue
                        .push_mut(Inst::new(function.new_value(ty), self.undefined, &[], &[], function.line))
                        .result;
                }
                _ => {
                    let param = function.new_value(ty);
                    function.blocks[block].params.push(param);
                    self.joins.push((variable, block, ty));
                    break param;
                }
            }
        };
        self.at_starts.extend(passed.into_iter().map(|block| ((variable, block), value)));
        value
    }

    /// Gives each new parameter its arguments, once all assignments are known.
    pub fn finish(mut self, function: &mut Function) {
        let mut next = 0;
        while let Some(&(variable, block, ty)) = self.joins.get(next) {
            for (from, edge) in self.cfg.edges_into(block) {
                let value = self.read(function, variable, ty, from);
                function.blocks[from].exit.edges_mut()[edge].args.push(value);
            }
            next += 1;
        }
        function.blocks[0].insts.splice(..0, self.prologue);
    }
}

/// Values that stand for others.
#[derive(Default)]
pub(super) struct Renaming(FxHashMap<Value, Value>);

impl Renaming {
    /// Whatever `new` stands for must have been said already.
    pub fn insert(&mut self, old: Value, new: Value) {
        self.0.insert(old, self.get(new));
    }

    pub fn get(&self, mut value: Value) -> Value {
        while let Some(&new) = self.0.get(&value) {
            value = new;
        }
        value
    }

    pub fn apply(&self, function: &mut Function) {
        for block in function.blocks.iter_mut().filter(|_| !self.0.is_empty()) {
            block.for_each_use_mut(|value| *value = self.get(*value));
        }
    }
}
