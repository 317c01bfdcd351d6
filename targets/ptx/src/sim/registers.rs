//! Declarations of registers, the components of vector registers, and registers that calls pass.

use super::code::{Place, Slot};
use super::layout::Space;
use super::parser::Parser;
use super::scope::{RegisterKind, Symbol};
use super::types::B64;
use crate::text::{Result, Token};

/// The two names of each component.
const COMPONENTS: [[&str; 2]; 4] = [["x", "r"], ["y", "g"], ["z", "b"], ["w", "a"]];

impl RegisterKind {
    /// The bytes that it takes when a call passes it.
    pub fn bytes(self) -> usize {
        match self {
            RegisterKind::Scalar(ty) => ty.bytes().max(1),
            RegisterKind::Pair => 2 * B64.bytes(),
            RegisterKind::Vector(count, ty) => count * ty.bytes().max(1),
        }
    }
}

impl Parser<'_> {
    /// The rest of a declaration after `.reg`.
    pub fn registers(&mut self) -> Result<()> {
        let kind = self.register_kind()?;
        self.separated(|parser| {
            let name = parser.tokens.name()?;
            if !parser.tokens.eat('<') {
                let register = parser.body.named_register(kind);
                return parser.declare(name, register);
            }
            if !parser.scopes.declare_registers(name, parser.tokens.unsigned()?, kind) {
                return Err(parser.declared_twice(name));
            }
            parser.tokens.expect('>')
        })?;
        self.tokens.expect(';')
    }

    pub fn register_kind(&mut self) -> Result<RegisterKind> {
        if self.tokens.eat_directive("b128") {
            return Ok(RegisterKind::Pair);
        }
        let (count, ty) = (self.tokens.vector_length(), self.tokens.ty()?);
        Ok(count.map_or(RegisterKind::Scalar(ty), |count| RegisterKind::Vector(count, ty)))
    }

    /// The component of the vector register `name` that the next token selects, or that is being read.
    pub fn component_of(&mut self, name: &str, slots: &[Slot]) -> Result<Slot> {
        let selected = COMPONENTS.iter().position(|names| names.iter().any(|name| self.tokens.eat_directive(name)));
        let slot = selected.or(self.component).and_then(|index| slots.get(index));
        slot.copied()
            .ok_or_else(|| self.tokens.error(format!("expected one of the {} components of `{name}`", slots.len())))
    }

    /// The length of the vector that comes next, in braces or as a whole register, if one does.
    pub fn vector_ahead(&mut self) -> Option<usize> {
        let mut tokens = self.tokens.clone();
        if tokens.take() == Token::Symbol('{') {
            let inside = std::iter::repeat_with(|| tokens.take())
                .take_while(|token| !matches!(token, Token::Symbol('}' | ';') | Token::End));
            return Some(1 + inside.filter(|&token| token == Token::Symbol(',')).count());
        }
        match self.symbol_ahead() {
            Some(Symbol::Vector(slots, _)) if !matches!(tokens.peek(), Token::Dotted(_)) => Some(slots.len()),
            _ => None,
        }
    }

    /// A new variable of the frame through which a call passes `register`, if that is one.
    pub fn place_for(&mut self, register: Symbol) -> Option<Place> {
        let (registers, ty) = match register {
            Symbol::Register(slot, ty) => (vec![slot], ty),
            Symbol::Pair(slots) => (slots.into(), B64),
            Symbol::Vector(slots, ty) => (slots, ty),
            _ => return None,
        };
        let size = RegisterKind::Vector(registers.len(), ty).bytes() as u64;
        let region = self.body.function.frame.place(Space::Local, "a register", size, size)?;
        Some(Place { storage: region.storage.clone(), align: size, registers })
    }
}
