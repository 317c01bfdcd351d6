//! Branches, calls, and instructions that threads execute together.

use crate::sim::code::{Barrier, Call, Op, Place, Shuffle, Signature, Slot, Target, Vote, WarpKind, WarpOp};
use crate::sim::layout::Space;
use crate::sim::parser::Parser;
use crate::sim::scope::{Symbol, Variable};
use crate::sim::tokens::Result;
use crate::sim::types::{B32, PRED, Type, U32};

const SHUFFLES: [(&str, Shuffle); 4] =
    [("up", Shuffle::Up), ("down", Shuffle::Down), ("bfly", Shuffle::Butterfly), ("idx", Shuffle::Index)];
const VOTES: [(&str, Vote); 4] =
    [("all", Vote::All), ("any", Vote::Any), ("uni", Vote::Uniform), ("ballot", Vote::Ballot)];

impl Parser<'_> {
    pub(super) fn control_flow(&mut self, opcode: &str) -> Result<Op> {
        if !matches!(opcode, "exit" | "trap") {
            self.flag("uni");
        }
        match opcode {
            "bra" => Ok(Op::Branch(self.label()?)),
            "brx" => self.branch_table(),
            "call" => self.call(),
            "ret" => Ok(Op::Return),
            "exit" => Ok(Op::Exit),
            "trap" => Ok(Op::Trap(None)),
            _ => Err(self.unsupported()),
        }
    }

    fn branch_table(&mut self) -> Result<Op> {
        self.required_flag("idx")?;
        let index = self.source(U32, Type::accepts)?;
        self.tokens.expect(',')?;
        let name = self.tokens.name()?;
        match self.lookup(name)? {
            Symbol::Table(table) => Ok(Op::BranchTable { index, table }),
            _ => Err(self.tokens.error(format!("`{name}` is not a list of branch targets"))),
        }
    }

    /// `call (results), name, (arguments)`; either list may be left out.
    fn call(&mut self) -> Result<Op> {
        let results = self.optional_list(Self::call_variable)?;
        if !results.is_empty() {
            self.tokens.expect(',')?;
        }
        let name = self.tokens.name()?;
        let Symbol::Function(callee) = self.lookup(name)? else {
            let message = format!("`{name}` is not a device function; only direct calls are supported");
            return Err(self.tokens.error(message));
        };
        let params = if self.tokens.eat(',') { self.optional_list(Self::call_variable)? } else { Vec::new() };
        let variables = Signature { params, results };
        if !variables.matches(&self.module.functions[callee].signature) {
            let message =
                format!("the arguments or results differ from those of `{name}` in number, size or alignment");
            return Err(self.tokens.error(message));
        }
        Ok(Op::Call(Box::new(Call { callee, variables })))
    }

    fn call_variable(&mut self) -> Result<Place> {
        let name = self.tokens.name()?;
        match self.lookup(name)? {
            Symbol::Variable(Variable { declared: Space::Param, is_input: false, place, .. }) => Ok(place),
            _ => Err(self.tokens.error(format!("`{name}` is not a `.param` variable declared for a call"))),
        }
    }

    /// A barrier for the whole block, or `bar.warp.sync`. `bar` is short for `barrier.aligned`.
    pub(super) fn barrier(&mut self, is_bar: bool) -> Result<Op> {
        self.required_flag("sync")?;
        if is_bar && self.flag("warp") {
            let (mask, nothing) = (self.source(B32, Type::accepts)?, self.body.discard());
            return Ok(self.without_selectors(WarpKind::Sync, nothing, nothing.slot, mask));
        }
        self.flag("cta");
        let is_aligned = is_bar || self.flag("aligned");
        match self.tokens.unsigned()? {
            number @ 0..16 => Ok(Op::Barrier(Barrier { number: number as u8, is_aligned })),
            _ => Err(self.tokens.error("a barrier's number must be below 16")),
        }
    }

    pub(super) fn shuffle(&mut self) -> Result<Op> {
        self.required_flag("sync")?;
        let kind = WarpKind::Shuffle(self.choice(&SHUFFLES)?);
        let ty = self.take_type(&[B32])?;
        let (result, in_range) = (self.target(ty)?, self.second_target()?);
        let [value, lane, bounds, mask] = self.sources([ty; 4])?;
        Ok(Op::Warp(Box::new(WarpOp { kind, mask, value, selectors: [lane, bounds], result, in_range })))
    }

    pub(super) fn vote(&mut self) -> Result<Op> {
        self.required_flag("sync")?;
        let vote = self.choice(&VOTES)?;
        let ty = self.take_type(&[if vote == Vote::Ballot { B32 } else { PRED }])?;
        let (result, [value, mask]) = (self.target(ty)?, self.sources([PRED, B32])?);
        Ok(self.without_selectors(WarpKind::Vote(vote), result, value, mask))
    }

    fn without_selectors(&mut self, kind: WarpKind, result: Target, value: Slot, mask: Slot) -> Op {
        let (selectors, in_range) = ([self.body.constant(0); 2], self.body.discard());
        Op::Warp(Box::new(WarpOp { kind, mask, value, selectors, result, in_range }))
    }
}
