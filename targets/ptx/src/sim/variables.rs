//! Declarations of variables and parameters, with their initializers.

use super::code::{Place, Special, function_address};
use super::layout::Space;
use super::parser::Parser;
use super::scope::{Symbol, Variable};
use super::types::{B64, PRED, Type};
use crate::text::{ParseError, Result, Token};

/// From `sm_90`, ptxas puts the first shared variable at this offset, whatever it asks for.
const MAX_SHARED_ALIGN: u64 = 1024;

/// What a variable is to the function that declares it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    KernelParam,
    FunctionParam,
    Plain,
}

/// What the names of one declaration share.
#[derive(Clone, Copy)]
struct Element {
    ty: Type,
    /// The size of one, which may be a vector.
    bytes: u64,
    align: u64,
}

impl Parser<'_> {
    /// The rest of a declaration after its state space.
    pub fn variables(&mut self, space: Space) -> Result<()> {
        let element = self.element()?;
        self.separated(|parser| parser.variable(space, element, Role::Plain))?;
        self.tokens.expect(';')
    }

    /// An entry of a parameter list.
    pub fn param(&mut self, role: Role) -> Result<Variable> {
        self.tokens.expect_token(Token::Dotted("param"))?;
        let element = self.element()?;
        if role == Role::KernelParam {
            self.tokens.pointee_alignment()?;
        }
        self.variable(Space::Param, element, role)
    }

    /// A parameter or a result of a device function, which may be a register.
    pub fn function_param(&mut self, role: Role) -> Result<Place> {
        if !self.tokens.eat_directive("reg") {
            return Ok(self.param(role)?.place);
        }
        let (kind, name) = (self.register_kind()?, self.tokens.name()?);
        let register = self.body.named_register(kind);
        self.declare(name, register.clone())?;
        self.place_for(register).ok_or_else(|| self.tokens.error(format!("`{name}` does not fit in local memory")))
    }

    /// An entry of a prototype, which has a size and an alignment but lies nowhere.
    pub fn nameless_param(&mut self) -> Result<Place> {
        let (bytes, align) = if self.tokens.eat_directive("reg") {
            let bytes = self.register_kind()?.bytes();
            (bytes, bytes as u64)
        } else {
            self.tokens.expect_token(Token::Dotted("param"))?;
            self.element().map(|element| (element.bytes as usize, element.align))?
        };
        self.tokens.name()?;
        let mut count = 1;
        if self.tokens.eat('[') {
            count = usize::try_from(self.tokens.unsigned()?).unwrap_or(usize::MAX);
            self.tokens.expect(']')?;
        }
        Ok(Place { storage: 0..count.saturating_mul(bytes), align, registers: Vec::new() })
    }

    /// What follows `.extern .shared`: an array whose size the launch gives. All such arrays start at one address.
    pub fn dynamic_shared(&mut self) -> Result<()> {
        let align = self.element()?.align;
        self.check_shared_align(align)?;
        self.module.dynamic_shared_align = self.module.dynamic_shared_align.max(align);
        let (name, space) = (self.tokens.name()?, Space::Shared);
        ['[', ']', ';'].into_iter().try_for_each(|symbol| self.tokens.expect(symbol))?;
        let (place, base) = (Place { storage: 0..0, align, registers: Vec::new() }, Some(Special::DynamicSharedStart));
        let variable = Variable { declared: space, space, address: 0, base, place, is_input: false };
        self.declare(name, Symbol::Variable(variable))
    }

    fn check_shared_align(&self, align: u64) -> Result<()> {
        if align > MAX_SHARED_ALIGN {
            return Err(self.tokens.error(format!("a GPU aligns shared memory to at most {MAX_SHARED_ALIGN} bytes")));
        }
        Ok(())
    }

    fn element(&mut self) -> Result<Element> {
        if self.tokens.eat_directive("attribute") {
            [Token::Symbol('('), Token::Dotted("managed"), Token::Symbol(')')]
                .into_iter()
                .try_for_each(|token| self.tokens.expect_token(token))?;
        }
        let align = self.tokens.alignment()?;
        let (count, ty) = if self.tokens.eat_directive("b128") {
            (2, B64)
        } else {
            (self.tokens.vector_length().unwrap_or(1), self.tokens.ty()?)
        };
        if ty == PRED {
            return Err(self.tokens.error("only a register can be a predicate"));
        }
        let bytes = (count * ty.bytes()) as u64;
        Ok(Element { ty, bytes, align: align.unwrap_or(bytes) })
    }

    /// `name`, `name[count]...` or `name[]...`, perhaps with an initializer.
    fn variable(&mut self, declared: Space, Element { ty, bytes, align }: Element, role: Role) -> Result<Variable> {
        let name = self.tokens.name()?;
        // For each dimension, outermost first, its length. That of the first may be left to the initializer.
        let mut lengths = Vec::new();
        while self.tokens.eat('[') {
            let is_open = lengths.is_empty() && self.tokens.peek() == Token::Symbol(']');
            lengths.push(if is_open { None } else { Some(self.tokens.unsigned()?) });
            self.tokens.expect(']')?;
        }
        let is_vector = bytes > ty.bytes() as u64;
        lengths.extend(is_vector.then_some(Some(bytes / ty.bytes() as u64)));
        // The size of a number, of the innermost array, and so on outward.
        let mut sizes = vec![ty.bytes() as u64];
        for length in lengths.iter().rev().flatten() {
            sizes.push(length.saturating_mul(sizes[sizes.len() - 1]));
        }
        let may_initialize = matches!(declared, Space::Global | Space::Const);
        let mut initial = Vec::new();
        let mut size = if lengths.first() == Some(&None) { 0 } else { sizes[sizes.len() - 1] };
        if may_initialize && self.tokens.eat('=') {
            let extent = self.initializer(name, ty, &sizes[..lengths.len()], &mut initial)?;
            if lengths.first() == Some(&None) {
                size = extent;
            } else if extent > size {
                return Err(self.too_many_values(name));
            }
        }
        if size == 0 {
            return Err(self.tokens.error(format!("`{name}` has no elements")));
        }
        if declared == Space::Shared {
            self.check_shared_align(align)?;
        }

        let (space, layout) = match declared {
            Space::Global => (declared, &mut self.module.global),
            Space::Shared => (declared, &mut self.module.shared),
            Space::Const => (declared, &mut self.module.constant),
            Space::Param if role == Role::KernelParam => (declared, &mut self.body.function.kernel_params),
            Space::Param | Space::Local => (Space::Local, &mut self.body.function.frame),
        };
        let Some(region) = layout.place(space, name, size, align) else {
            return Err(self.tokens.error(format!("`{name}` does not fit in {declared} memory")));
        };
        let address = region.offset + if space == Space::Local { 0 } else { space.addresses().start };
        let place = Place { storage: region.storage.clone(), align, registers: Vec::new() };
        layout
            .initializers
            .extend(initial.into_iter().map(|(offset, bytes)| (place.storage.start + offset as usize, bytes)));
        if declared == Space::Local {
            self.body.frame_estimate.add_variable(place.storage.len(), align as usize);
        }
        let base = (space == Space::Local).then_some(Special::FrameStart);
        let variable = Variable { declared, space, address, base, place, is_input: role != Role::Plain };
        self.declare(name, Symbol::Variable(variable.clone()))?;
        Ok(variable)
    }

    fn too_many_values(&self, name: &str) -> ParseError {
        self.tokens.error(format!("`{name}` has more initial values than elements"))
    }

    /// Reads a value, or nested lists of them, into `runs` of bytes with their offsets. Gives the size that they span.
    ///
    /// `sizes` has that of an item for each level of lists, innermost first. An inner list may be short.
    fn initializer(&mut self, name: &str, ty: Type, sizes: &[u64], runs: &mut Vec<(u64, Vec<u8>)>) -> Result<u64> {
        let (mut offset, mut starts) = (0u64, Vec::new());
        loop {
            while starts.len() < sizes.len() {
                self.tokens.expect('{')?;
                starts.push(offset);
            }
            let bytes = &self.initial_value(ty)?.to_le_bytes()[..ty.bytes()];
            match runs.last_mut() {
                Some((start, run)) if start.saturating_add(run.len() as u64) == offset => run.extend(bytes),
                _ => runs.push((offset, bytes.into())),
            }
            offset = offset.saturating_add(bytes.len() as u64);
            while starts.is_empty() || !self.tokens.eat(',') {
                let Some(start) = starts.pop() else { return Ok(offset) };
                self.tokens.expect('}')?;
                if let Some(&size) = sizes.get(sizes.len() - starts.len()) {
                    offset = Some(start.saturating_add(size))
                        .filter(|&end| end >= offset)
                        .ok_or_else(|| self.too_many_values(name))?;
                }
            }
        }
    }

    /// A number, an address, or the byte of one that a mask picks, as in `0xff00(name)`.
    fn initial_value(&mut self, ty: Type) -> Result<u64> {
        let mut ahead = self.tokens.clone();
        match (ahead.take(), ahead.peek()) {
            (Token::Name(_), _) if ty.bits == 64 && !ty.is_float() => self.initial_address(),
            (Token::Number(_), Token::Symbol('(')) if !ty.is_float() => {
                let mask = self.tokens.unsigned()?;
                self.tokens.take();
                let is_number = !matches!(self.tokens.peek(), Token::Name(_));
                let value = if is_number { self.tokens.constant(B64)? } else { self.initial_address()? };
                self.tokens.expect(')')?;
                Ok((value & mask).unbounded_shr(mask.trailing_zeros()))
            }
            _ => self.tokens.constant(ty),
        }
    }

    /// A function's name, or a variable's as `name` or `generic(name)`, perhaps with an offset.
    fn initial_address(&mut self) -> Result<u64> {
        let mut name = self.tokens.name()?;
        let is_generic = name == "generic" && self.tokens.eat('(');
        if is_generic {
            name = self.tokens.name()?;
            self.tokens.expect(')')?;
        }
        match self.lookup(name)? {
            Symbol::Function(index) => Ok(function_address(index)),
            Symbol::Variable(Variable { space: space @ (Space::Global | Space::Const), address, .. }) => {
                let window = if is_generic { space.window() } else { 0 };
                Ok((window + address).wrapping_add(self.offset()?))
            }
            _ => Err(self.tokens.error(format!("`{name}` is not a device function, or a global or constant variable"))),
        }
    }
}
