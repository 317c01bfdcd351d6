//! Operands: reads them, checks them against the type that the instruction needs, and gives them slots.

use super::code::{Address, Op, Slot, Target};
use super::layout::Space;
use super::parser::Parser;
use super::scope::{Symbol, Variable};
use super::types::{PRED, S64, Type, U32, U64};
use super::warp::WARP_SIZE;
use crate::text::{ParseError, Result, Token};

/// Tells whether an instruction of the first type takes a register of the second.
pub type Fit = fn(Type, Type) -> bool;

impl Parser<'_> {
    /// The number of commas in the rest of the instruction.
    pub fn commas_ahead(&self) -> usize {
        self.tokens.clone().rest_of_statement().map_or(0, |words| words.iter().filter(|&&word| word == ",").count())
    }

    /// What the next token names, if anything.
    pub fn symbol_ahead(&mut self) -> Option<Symbol> {
        let Token::Name(name) = self.tokens.peek() else { return None };
        self.scopes.lookup(name, &mut self.body)
    }

    /// A register of exactly the width of `ty`.
    pub fn register(&mut self, ty: Type) -> Result<Slot> {
        Ok(self.fitting_register(ty, Type::accepts)?.slot)
    }

    pub fn target(&mut self, ty: Type) -> Result<Target> {
        self.fitting_register(ty, Type::accepts)
    }

    /// A destination that may be `_`.
    pub fn target_or_sink(&mut self, ty: Type, fit: Fit) -> Result<Target> {
        if self.tokens.eat_token(Token::Name("_")) { Ok(self.body.discard()) } else { self.fitting_register(ty, fit) }
    }

    /// The `|p` that may follow a destination.
    pub fn second_target(&mut self) -> Result<Target> {
        if self.tokens.eat('|') { self.target_or_sink(PRED, Type::accepts) } else { Ok(self.body.discard()) }
    }

    pub fn fitting_register(&mut self, ty: Type, fit: Fit) -> Result<Target> {
        let name = match self.tokens.take() {
            Token::Name(name) => name,
            other => return Err(self.tokens.expected("a register", other)),
        };
        let (slot, declared) = match self.lookup(name)? {
            Symbol::Register(slot, declared) => (slot, declared),
            Symbol::Vector(slots, declared) => (self.component_of(name, &slots)?, declared),
            _ => return Err(self.tokens.error(format!("`{name}` is not a register"))),
        };
        if !fit(ty, declared) {
            return Err(self.tokens.error(format!("`{name}` is a {declared} register, but this operand is {ty}")));
        }
        Ok(Target { slot, mask: declared.mask() })
    }

    /// A register, an immediate or a negated predicate.
    pub fn source(&mut self, ty: Type, fit: Fit) -> Result<Slot> {
        match self.tokens.peek() {
            Token::Name("WARP_SZ") if !ty.is_float() && ty != PRED => {
                self.tokens.take();
                Ok(self.body.constant(WARP_SIZE as u64))
            }
            Token::Name(_) => Ok(self.fitting_register(ty, fit)?.slot),
            Token::Symbol('!') if ty == PRED => {
                self.tokens.take();
                let (predicate, negated) = (self.register(PRED)?, self.body.register(PRED));
                let negate = Op::compute(Target { slot: negated, mask: 1 }, [predicate], |[value]| !value);
                self.body.emit(negate, self.tokens.line());
                Ok(negated)
            }
            _ => Ok(self.body.constant(self.tokens.constant(ty)?)),
        }
    }

    /// Sources of the given types, each after a comma.
    pub fn sources<const N: usize>(&mut self, types: [Type; N]) -> Result<[Slot; N]> {
        let mut slots = [Slot(0); N];
        for (slot, ty) in slots.iter_mut().zip(types) {
            self.tokens.expect(',')?;
            *slot = self.source(ty, Type::accepts)?;
        }
        Ok(slots)
    }

    /// `{a, b, ...}`, a vector register, or one operand without braces if `count` is 1.
    pub fn vector<T>(&mut self, count: usize, mut element: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        if count == 1 && self.tokens.peek() != Token::Symbol('{') {
            return Ok(vec![element(self)?]);
        }
        if let Some(found) = self.vector_ahead().filter(|&found| found != count) {
            return Err(self.tokens.error(format!("expected a vector of {count}, found one of {found}")));
        }
        if matches!(self.symbol_ahead(), Some(Symbol::Vector(..))) && self.vector_ahead().is_some() {
            let start = self.tokens.clone();
            let component = |index| {
                (self.tokens, self.component) = (start.clone(), Some(index));
                element(self)
            };
            let elements = (0..count).map(component).collect();
            self.component = None;
            return elements;
        }
        self.tokens.expect('{')?;
        let elements = self.separated(element)?;
        self.tokens.expect('}')?;
        Ok(elements)
    }

    /// The `+ offset` that may follow a name. A negative one is written `+-4`.
    pub fn offset(&mut self) -> Result<u64> {
        if self.tokens.eat('+') { self.tokens.constant(S64) } else { Ok(0) }
    }

    /// Takes the next token if it names a variable.
    pub fn eat_variable(&mut self) -> Option<Variable> {
        let Some(Symbol::Variable(variable)) = self.symbol_ahead() else { return None };
        self.tokens.take();
        Some(variable)
    }

    /// The address of `variable` in its space, plus the offset that follows its name.
    pub fn variable_address(&mut self, variable: &Variable) -> Result<Address> {
        let base = if let Some(base) = variable.base { self.body.special(base) } else { self.body.constant(0) };
        let offset = variable.address.wrapping_add(self.offset()?);
        Ok(Address { space: Some(variable.space), base, offset, mask: u64::MAX })
    }

    /// The generic address of `variable`, plus the offset that follows its name.
    pub fn generic_address(&mut self, variable: &Variable) -> Result<Address> {
        let address = self.variable_address(variable)?;
        Ok(Address { space: None, offset: address.offset.wrapping_add(variable.space.window()), ..address })
    }

    /// `[name+offset]` in an instruction that names `space`, or none.
    pub fn address(&mut self, space: Option<Space>, is_written: bool) -> Result<Address> {
        self.tokens.expect('[')?;
        let address = match (self.eat_variable(), space) {
            (Some(variable), _) if is_written && variable.is_input => {
                return Err(self.tokens.error("a function cannot write to its own parameters"));
            }
            (Some(variable), None) if variable.declared != Space::Param => self.generic_address(&variable)?,
            (Some(variable), _) if space == Some(variable.declared) => self.variable_address(&variable)?,
            (Some(variable), _) => return Err(self.wrong_space(&variable)),
            (None, _) => {
                let fit: Fit = match space {
                    None | Some(Space::Global) => Type::accepts,
                    Some(_) => |_, register| U32.accepts(register) || U64.accepts(register),
                };
                let Target { slot, mask } = self.fitting_register(U64, fit)?;
                // A device function's parameters are in its frame.
                let space =
                    if space == Some(Space::Param) && !self.body.is_kernel { Some(Space::Local) } else { space };
                Address { space, base: slot, offset: self.offset()?, mask }
            }
        };
        self.tokens.expect(']')?;
        Ok(address)
    }

    pub fn wrong_space(&self, variable: &Variable) -> ParseError {
        self.tokens.error(format!("`{}` does not apply to a {} variable", self.mnemonic, variable.declared))
    }
}
