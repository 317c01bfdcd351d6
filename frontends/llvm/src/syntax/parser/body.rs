//! The blocks of a function.

use rustc_hash::FxHashMap;

use super::{Parsed, Parser};
use crate::syntax::lexer::Token;
use crate::syntax::{Block, Body, Expr, GlobalId, Instruction, LocalId, Names, Op, Phi, Shape, Terminator};

#[derive(PartialEq, Eq, Hash)]
enum Name<'a> {
    Number(u64),
    Text(&'a str),
}

/// The values and the blocks of a function. What has no name gets the next number.
#[derive(Default)]
pub(super) struct Locals<'a> {
    ids: FxHashMap<Name<'a>, LocalId>,
    names: Names,
    next_number: u64,
}

impl<'a> Locals<'a> {
    pub fn find(&mut self, text: &'a str) -> LocalId {
        self.id(text.parse().map_or(Name::Text(text), Name::Number), text)
    }

    fn id(&mut self, name: Name<'a>, text: &str) -> LocalId {
        *self.ids.entry(name).or_insert_with(|| self.names.add(text))
    }

    pub fn define(&mut self, text: Option<&'a str>) -> LocalId {
        let name =
            text.map_or(Name::Number(self.next_number), |text| text.parse().map_or(Name::Text(text), Name::Number));
        let implied = if text.is_none() { self.next_number.to_string() } else { String::new() };
        if let Name::Number(number) = name {
            self.next_number = number.saturating_add(1);
        }
        self.id(name, text.unwrap_or(&implied))
    }
}

impl Parser<'_, '_> {
    /// The outer result is an error if the braces do not match, so that the rest of the file cannot be read.
    pub(super) fn body(&mut self, function: GlobalId, params: Vec<LocalId>) -> Parsed<Parsed<Body>> {
        self.expect('{')?;
        let (start, mut blocks) = (self.tokens.clone(), Vec::new());
        while blocks.is_empty() || !self.eat('}') {
            if self.eat_word("uselistorder") {
                self.skip_line();
                continue;
            }
            match self.block((function, blocks.len())) {
                Ok(block) => blocks.push(block),
                // What is valid but not supported only matters if it is reached.
                Err(error) if error.kind == isleta_engine::ErrorKind::Unsupported => {
                    self.tokens = start;
                    return self.skip_group().map(|()| Err(error));
                }
                Err(error) => return Err(error),
            }
        }
        Ok(Ok(Body { params, blocks, names: std::mem::take(&mut self.locals.names) }))
    }

    fn label(&mut self) -> Parsed<LocalId> {
        let name = self
            .take_as("a block's name", |token| if let Token::Named('%', name) = token { Some(name) } else { None })?;
        Ok(self.locals.find(name))
    }

    fn target_label(&mut self) -> Parsed<LocalId> {
        self.expect_word("label").and_then(|()| self.label())
    }

    /// `place` is its function, and its index there.
    fn block(&mut self, place: (GlobalId, usize)) -> Parsed<Block> {
        let name = self.take_if(|token| if let Token::Label(name) = token { Some(name) } else { None });
        let (label, mut phis, mut instructions) = (self.locals.define(name), Vec::new(), Vec::new());
        loop {
            let (line, mut name) = (self.tokens.line_ahead(), None);
            match self.tokens.peek() {
                // A debug record.
                Token::Named('#', _) => {
                    self.tokens.take();
                    self.expect('(').and_then(|()| self.skip_group())?;
                    continue;
                }
                Token::Named('%', text) => {
                    self.tokens.take();
                    name = self.expect('=').map(|()| Some(text))?;
                }
                _ => {}
            }
            let opcode =
                self.take_as("an instruction", |token| if let Token::Word(word) = token { Some(word) } else { None })?;
            if let Some(terminator) = self.terminator(opcode)? {
                let hint = self.trailing_metadata(line)?;
                self.metadata.loops.extend(hint.map(|node| (place, node)));
                return Ok(Block { label, phis, instructions, terminator, line, unroll: None });
            } else if opcode == "phi" && instructions.is_empty() {
                let (result, (ty, incoming)) = (self.locals.define(name), self.phi()?);
                phis.push(Phi { result, ty, incoming, line });
            } else {
                let op = self.instruction(opcode)?;
                let gives_nothing = match &op {
                    Op::Call(call) => *self.unit.types.shape(call.result.ty) == Shape::Void,
                    op => matches!(op, Op::Store(..) | Op::Fence(_)),
                };
                instructions.push(Instruction { result: (!gives_nothing).then(|| self.locals.define(name)), op, line });
            }
            self.trailing_metadata(line)?;
        }
    }

    fn phi(&mut self) -> Parsed<(crate::syntax::Ty, Vec<(LocalId, Expr)>)> {
        self.flags();
        let (ty, mut incoming) = (self.ty()?, Vec::new());
        while if incoming.is_empty() { self.tokens.peek() == Token::Symbol('[') } else { self.goes_on(&[]) } {
            let value = self.expect('[').and_then(|()| self.expr(ty))?;
            incoming.push((self.expect(',').and_then(|()| self.label())?, value));
            self.expect(']')?;
        }
        Ok((ty, incoming))
    }

    fn terminator(&mut self, opcode: &str) -> Parsed<Option<Terminator>> {
        let next_label = |this: &mut Self| this.expect(',').and_then(|()| this.target_label());
        Ok(Some(match opcode {
            "ret" => {
                let ty = self.ty()?;
                let expr = (*self.unit.types.shape(ty) != Shape::Void).then(|| self.expr(ty)).transpose()?;
                Terminator::Return(expr.map(|expr| crate::syntax::Operand { ty, expr }))
            }
            "br" if self.eat_word("label") => Terminator::Jump(self.label()?),
            "br" => Terminator::Branch(self.operand()?, [next_label(self)?, next_label(self)?]),
            "switch" => {
                let (value, default, mut cases) = (self.operand()?, next_label(self)?, Vec::new());
                self.expect('[')?;
                while !self.eat(']') {
                    match self.operand()? {
                        crate::syntax::Operand { ty, expr: Expr::Bits(bits) } if ty == value.ty => {
                            cases.push((bits, next_label(self)?))
                        }
                        _ => return Err(self.error("a case is a number of the type of the `switch`")),
                    }
                }
                Terminator::Switch { value, default, cases }
            }
            "unreachable" => Terminator::Unreachable,
            _ => return Ok(None),
        }))
    }
}
