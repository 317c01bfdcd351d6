//! Turns variables that are assigned in many blocks into SSA values.
//!
//! A read that its own block cannot answer gets a placeholder. Once all assignments are known, [`Sources`] says what
//! reaches each, and a join gets a parameter only if a read leads to it. The parameters that always get the same value
//! are left for [`super::propagate_copies`].

use isleta_dsl::{OpId, Type};
use rustc_hash::FxHashMap;

use crate::analysis::{Frontiers, Source, Sources};
use crate::error::{Error, ErrorKind};
use crate::ir::{BlockId, Cfg, Function, Inst, Value};

/// A variable, by a number of the caller's choosing.
pub type Variable = u32;

/// The assignments and the reads of some variables in one function.
#[derive(Default)]
pub struct Variables {
    at_ends: FxHashMap<(Variable, BlockId), Value>,
    at_starts: FxHashMap<(Variable, BlockId), Value>,
    /// The keys of `at_starts`, in the order of their reads.
    reads: Vec<(Variable, BlockId)>,
}

impl Variables {
    /// Those of one block come in order. The blocks may come in any.
    pub fn assign(&mut self, variable: Variable, block: BlockId, value: Value) {
        self.at_ends.insert((variable, block), value);
    }

    /// What stands for its value after the assignments to it in this block so far.
    pub fn read(&mut self, function: &mut Function, variable: Variable, ty: Type, block: BlockId) -> Value {
        self.at_ends.get(&(variable, block)).copied().unwrap_or_else(|| {
            *self.at_starts.entry((variable, block)).or_insert_with(|| {
                self.reads.push((variable, block));
                function.new_value(ty)
            })
        })
    }

    /// Replaces the placeholders, once all blocks are written and can be reached. `undefined` is as for [`Self::finish`].
    pub fn resolve(self, function: &mut Function, undefined: Option<OpId>) -> Result<(), Error> {
        if self.reads.is_empty() {
            return Ok(());
        }
        self.finish(function, &Cfg::new(function), undefined, Renaming::default())
    }

    /// Replaces the placeholders, and applies the caller's renaming with them. `undefined` is the operation that gives
    /// what is read before any assignment. Without one, such a read is an error.
    pub(crate) fn finish(
        self,
        function: &mut Function,
        cfg: &Cfg,
        undefined: Option<OpId>,
        mut renaming: Renaming,
    ) -> Result<(), Error> {
        let mut blocks = FxHashMap::<Variable, [Vec<BlockId>; 2]>::default();
        self.reads.iter().for_each(|&(variable, block)| blocks.entry(variable).or_default()[1].push(block));
        for &(variable, block) in self.at_ends.keys() {
            blocks.entry(variable).and_modify(|[assigned, _]| assigned.push(block));
        }
        let frontiers = Frontiers::new(cfg, function.blocks.len());
        let sources = blocks.iter().map(|(&variable, [assigned, read])| (variable, frontiers.sources(assigned, read)));
        let mut resolver = Resolver {
            sources: sources.collect(),
            at_ends: &self.at_ends,
            undefined,
            made: FxHashMap::default(),
            joins: Vec::new(),
            prologue: Vec::new(),
        };
        for &(variable, block) in &self.reads {
            let placeholder = self.at_starts[&(variable, block)];
            let source = resolver.sources[&variable].at_start(block);
            renaming.insert(placeholder, resolver.value(function, variable, function.ty(placeholder), source)?);
        }
        let mut next = 0;
        while let Some(&(variable, block, ty)) = resolver.joins.get(next) {
            for (from, edge) in cfg.edges_into(block) {
                let value = resolver.value(function, variable, ty, resolver.sources[&variable].at_end(from))?;
                function.blocks[from].exit.edges_mut()[edge].args.push(value);
            }
            next += 1;
        }
        function.blocks[0].insts.splice(..0, resolver.prologue);
        renaming.apply(function);
        Ok(())
    }
}

/// Gives each source of a variable a value.
struct Resolver<'a> {
    sources: FxHashMap<Variable, Sources<'a>>,
    at_ends: &'a FxHashMap<(Variable, BlockId), Value>,
    undefined: Option<OpId>,
    made: FxHashMap<(Variable, Source), Value>,
    /// The parameters that have been added, in order.
    joins: Vec<(Variable, BlockId, Type)>,
    prologue: Vec<Inst>,
}

impl Resolver<'_> {
    fn value(&mut self, function: &mut Function, variable: Variable, ty: Type, source: Source) -> Result<Value, Error> {
        let value = match source {
            Source::Assignment(block) => return Ok(self.at_ends[&(variable, block)]),
            _ if let Some(&value) = self.made.get(&(variable, source)) => return Ok(value),
            Source::Join(block) => {
                let param = function.new_value(ty);
                function.blocks[block].params.push(param);
                self.joins.push((variable, block, ty));
                param
            }
            Source::Nothing => {
                let Some(undefined) = self.undefined else {
                    let message = format!("a pass has lost the definition of a value in `%{}`", function.name);
                    let help = "this is a fault of isleta; `--disable` of a rule in `policy.isle` may avoid it";
                    return Err(Error::new(ErrorKind::Rules, function.line, message).with_help(help.to_owned()));
                };
                self.prologue.push_mut(Inst::new(function.new_value(ty), undefined, &[], &[], function.line)).result
            }
        };
        self.made.insert((variable, source), value);
        Ok(value)
    }
}

/// Values that stand for others.
#[derive(Default)]
pub struct Renaming {
    /// By value. One past its end stands for itself.
    others: Vec<Value>,
}

impl Renaming {
    pub fn insert(&mut self, old: Value, new: Value) {
        let new = self.get(new);
        self.others.extend((self.others.len() as u32..=old.0).map(Value));
        self.others[old.index()] = new;
    }

    /// Shortens the chain that it follows, which would otherwise be as long as a function.
    fn get(&mut self, mut value: Value) -> Value {
        let mut last = value;
        while let Some(&next) = self.others.get(last.index()).filter(|&&next| next != last) {
            last = next;
        }
        while value != last {
            value = std::mem::replace(&mut self.others[value.index()], last);
        }
        last
    }

    pub fn apply(&mut self, function: &mut Function) {
        if !self.others.is_empty() {
            function.blocks.iter_mut().for_each(|block| block.for_each_use_mut(|value| *value = self.get(*value)));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::{Block, Edge, Exit, Linkage};

    #[test]
    fn a_read_that_some_path_reaches_unassigned_is_an_error() {
        let edge = |to| Edge { to, args: Default::default() };
        let mut function = Function::new("f".into(), Linkage::Visible, Vec::new(), Vec::new(), 0);
        let value = function.new_value(Type::PREDICATE);
        let exits = [Exit::Branch(value, [edge(1), edge(2)]), Exit::Jump(edge(2)), Exit::Unreachable];
        function.blocks.extend(exits.map(|exit| Block { exit, ..Block::default() }));
        let cfg = Cfg::new(&function);
        for (assigned, is_defined) in [(0, true), (1, false)] {
            let (mut function, mut variables) = (function.clone(), Variables::default());
            variables.assign(0, assigned, value);
            variables.read(&mut function, 0, Type::PREDICATE, 2);
            assert_eq!(variables.finish(&mut function, &cfg, None, Renaming::default()).is_ok(), is_defined);
        }
    }
}
