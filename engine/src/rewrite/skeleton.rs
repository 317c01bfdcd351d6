//! What stays outside the e-graph: blocks, their chains of effects, and their exits.

use egg::Id;
use isleta_dsl::Type;

use super::graph::{Graph, Ids, Kind};
use super::known_bits::KnownBits;
use super::rewriter::Rewriter;
use crate::cfg::Cfg;
use crate::error::{Error, ErrorKind};
use crate::ir::{BlockId, Exit, Function, Value};

pub struct Skeleton {
    /// The reachable blocks, each after its dominators.
    pub blocks: Vec<SkeletonBlock>,
    /// The block in which each point lies.
    pub homes: Vec<BlockId>,
    /// The class of each value of the function.
    classes: Vec<Id>,
    pub has_decided_branch: bool,
}

pub struct SkeletonBlock {
    pub id: BlockId,
    pub params: Ids,
    first_token: Id,
    pub effects: Vec<Id>,
    /// Still in terms of the function's values.
    pub exit: Exit,
}

/// Inserts a function's instructions in order, threading a memory token through each block's effects.
pub fn insert(function: &Function, cfg: &Cfg, rewriter: &mut Rewriter<'_, '_>) -> Result<Skeleton, Error> {
    let classes = vec![Id::default(); function.types.len()];
    let mut skeleton = Skeleton { blocks: Vec::new(), homes: Vec::new(), classes, has_decided_branch: false };
    for &id in cfg.order() {
        let block = &function.blocks[id];
        let first_token = rewriter.start_block();
        let mut params = Ids::new();
        for (index, &param) in block.params.iter().enumerate() {
            let pointer = function.params.get(index).filter(|_| id == 0).and_then(|param| param.pointer);
            let known = KnownBits::multiple_of(pointer.map_or(1, |pointer| pointer.align));
            params.push(rewriter.add_param(param, function.ty(param), known));
            skeleton.classes[param.index()] = params[index];
        }
        for inst in &block.insts {
            let args = inst.args.iter().map(|&arg| skeleton.class(arg)).collect();
            skeleton.classes[inst.result.index()] = rewriter.insert(inst, function.ty(inst.result), args)?;
        }
        let decided = skeleton.decided_exit(&block.exit, &rewriter.graph);
        skeleton.has_decided_branch |= decided.is_some();
        let (effects, points) = rewriter.end_block();
        skeleton.homes.resize(points, id);
        skeleton.blocks.push(SkeletonBlock {
            id,
            params,
            first_token,
            effects,
            exit: decided.unwrap_or_else(|| block.exit.clone()),
        });
    }
    Ok(skeleton)
}

impl Skeleton {
    pub fn class(&self, value: Value) -> Id {
        self.classes[value.index()]
    }

    /// The jump that a branch on a constant comes to.
    fn decided_exit(&self, exit: &Exit, graph: &Graph<'_>) -> Option<Exit> {
        let constant = |value| graph.class(self.class(value)).known.constant();
        let edge = match exit {
            Exit::Branch(condition, edges) => &edges[usize::from(constant(*condition)? == 0)],
            Exit::Switch(index, edges) => edges.get(constant(*index)? as usize)?,
            _ => return None,
        };
        Some(Exit::Jump(edge.clone()))
    }

    /// The classes that a block's effects and exit use.
    pub fn uses<'a>(&'a self, block: &'a SkeletonBlock, graph: &'a Graph<'_>) -> impl Iterator<Item = Id> {
        let in_effects = block.effects.iter().flat_map(|&effect| graph.node(effect).values().iter().copied());
        in_effects.chain(block.exit.uses().map(|value| self.class(value))).map(|class| graph.find(class))
    }

    /// Confirms that each effect takes the token of the one before it, so that stripping tokens loses nothing.
    pub fn check_chains(&self, graph: &Graph<'_>) -> Result<(), Error> {
        for block in &self.blocks {
            let mut previous = block.first_token;
            for &effect in &block.effects {
                let taken = graph.node(effect).operands.last().map(|&token| (token, graph.node(token)));
                let source = taken.map(|(token, node)| if node.kind == Kind::After { node.operands[0] } else { token });
                if source != Some(previous) || taken.is_some_and(|(_, node)| node.ty != Type::TOKEN) {
                    return Err(Error::new(
                        ErrorKind::Rules,
                        graph.line(effect),
                        "the chain of memory tokens is broken here",
                    ));
                }
                previous = effect;
            }
        }
        Ok(())
    }
}
