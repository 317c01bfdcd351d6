//! The structure of a module: its header, functions and statements.
//!
//! There is one pass and no syntax tree, since PTX declares everything but labels before its use. Nothing here
//! recurses, so no text can overflow the stack. `variables`, `operands` and `isa` add to the same `Parser`.

use std::mem;

use super::code::{Function, Instruction, Module, Op, Signature, Slot};
use super::convergence;
use super::isa::Mnemonic;
use super::layout::Space;
use super::scope::{Body, Scopes, Symbol};
use super::types::PRED;
use super::variables::Role;
use crate::kernel::Kernel;
use crate::launch::BlockBounds;
use crate::text::{Outline, ParseError, Result, Token, Tokens};

/// Bounds the cost of looking up a name.
const MAX_SCOPE_DEPTH: usize = 256;

/// Reads an instruction that `isa` has refused, from after the given opcode to after its `;`, or declines to.
pub type Fallback<'f> = dyn for<'a> Fn(&mut Parser<'a>, &'a str) -> Result<Option<Op>> + 'f;

pub struct Parser<'a> {
    pub tokens: Tokens<'a>,
    pub module: Module,
    pub scopes: Scopes<'a>,
    pub body: Body,
    /// The instruction that is being decoded.
    pub mnemonic: Mnemonic<'a>,
    /// Which component a vector register stands for, while it is read as a whole.
    pub component: Option<usize>,
    fallback: Option<&'a Fallback<'a>>,
}

pub fn parse_module(text: &str, fallback: Option<&Fallback<'_>>) -> Result<Module> {
    let mut parser = Parser { fallback, ..Parser::new(Tokens::new(text)) };
    parser.header()?;
    while parser.tokens.peek() != Token::End {
        parser.item()?;
    }
    if parser.module.functions.len() > parser.module.kernels.len() {
        parser.module.recursive_kernels = Outline::new(text).recursive_kernels();
    }
    if parser.module.has_active_mask {
        for function in &mut parser.module.functions {
            convergence::stop_at_loops(&mut function.code);
        }
    }
    Ok(parser.module)
}

impl<'a> Parser<'a> {
    fn new(tokens: Tokens<'a>) -> Self {
        Parser {
            tokens,
            module: Module::default(),
            scopes: Scopes::default(),
            body: Body::default(),
            mnemonic: Mnemonic::default(),
            component: None,
            fallback: None,
        }
    }

    /// One or more items with commas between them.
    pub fn separated<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.tokens.eat(',') {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// Items in parentheses. A list that is left out is empty.
    pub fn optional_list<T>(&mut self, item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        if !self.tokens.eat('(') || self.tokens.eat(')') {
            return Ok(Vec::new());
        }
        let items = self.separated(item)?;
        self.tokens.expect(')')?;
        Ok(items)
    }

    pub fn declare(&mut self, name: &'a str, symbol: Symbol) -> Result<()> {
        if self.scopes.declare(name, symbol) { Ok(()) } else { Err(self.declared_twice(name)) }
    }

    pub fn lookup(&mut self, name: &'a str) -> Result<Symbol> {
        let symbol = self.scopes.lookup(name, &mut self.body);
        if let Some(Symbol::Register(slot, ty)) = symbol {
            // A GPU has no register of less than a word.
            self.body.frame_estimate.mention(slot, ty.bytes().max(4), self.body.function.code.len());
        }
        symbol.ok_or_else(|| self.tokens.error(format!("`{name}` is not declared")))
    }

    /// A use of a label.
    pub fn label(&mut self) -> Result<usize> {
        let name = self.tokens.name()?;
        Ok(self.scopes.refer_to_label(name, self.tokens.line(), &mut self.body))
    }

    pub fn declared_twice(&self, name: &str) -> ParseError {
        self.tokens.error(format!("`{name}` is declared twice"))
    }

    fn header(&mut self) -> Result<()> {
        self.tokens.expect_token(Token::Dotted("version"))?;
        match self.tokens.take() {
            Token::Number(version) if version.contains('.') => {}
            other => return Err(self.tokens.expected("a version", other)),
        }
        self.tokens.expect_token(Token::Dotted("target"))?;
        self.separated(|parser| match parser.tokens.take() {
            Token::Name(target) if target.starts_with("sm_") || target.starts_with("texmode_") || target == "debug" => {
                Ok(())
            }
            other => Err(parser.tokens.expected("a target such as `sm_90`", other)),
        })?;
        self.tokens.expect_token(Token::Dotted("address_size"))?;
        self.tokens.expect_token(Token::Number("64"))
    }

    fn item(&mut self) -> Result<()> {
        let is_extern = self.tokens.eat_directive("extern");
        if !is_extern && matches!(self.tokens.peek(), Token::Dotted("visible" | "weak" | "common")) {
            self.tokens.take();
        }
        match self.tokens.take() {
            Token::Dotted("func") => self.device_function(is_extern),
            Token::Dotted("shared") if is_extern => self.dynamic_shared(),
            _ if is_extern => {
                Err(self.tokens.error("only functions and shared arrays can be `.extern` in the simulator"))
            }
            Token::Dotted("entry") => self.kernel(),
            Token::Dotted("global") => self.variables(Space::Global),
            Token::Dotted("shared") => self.variables(Space::Shared),
            Token::Dotted("const") => self.variables(Space::Const),
            other => self.annotation(other, "a function or a variable"),
        }
    }

    /// Skips a directive that has no bearing on what the program does.
    fn annotation(&mut self, directive: Token<'_>, otherwise: &str) -> Result<()> {
        match directive {
            Token::Dotted("file" | "loc") => {
                self.tokens.skip_line();
                Ok(())
            }
            Token::Dotted("section") => {
                while !matches!(self.tokens.peek(), Token::Symbol('}') | Token::End) {
                    self.tokens.take();
                }
                self.tokens.expect('}')
            }
            Token::Dotted("pragma") => {
                self.separated(|parser| parser.tokens.expect_token(Token::String))?;
                self.tokens.expect(';')
            }
            other => Err(self.tokens.expected(otherwise, other)),
        }
    }

    fn kernel(&mut self) -> Result<()> {
        let name = self.function_name()?;
        if self.scopes.in_module(name).is_some() {
            return Err(self.declared_twice(name));
        }
        self.scopes.open();
        self.body.is_kernel = true;
        let (mut start, mut bounds) = (self.tokens.clone(), BlockBounds::default());
        self.optional_list(|parser| parser.param(Role::KernelParam))?;
        let params = start.kernel_params()?;
        while self.tokens.block_bound(&mut bounds)? || self.tuning_hint()? {}
        let function = self.add_function(name, |_| Symbol::Kernel);
        self.module.kernels.push(Kernel { name: name.to_owned(), params, bounds, function });
        self.definition(function)
    }

    /// Skips a directive that only guides ptxas, and tells whether there was one.
    fn tuning_hint(&mut self) -> Result<bool> {
        if self.tokens.eat_directive("pragma") {
            return self.annotation(Token::Dotted("pragma"), "").map(|()| true);
        }
        let is_hint = ["minnctapersm", "maxnctapersm", "maxnreg"].iter().any(|name| self.tokens.eat_directive(name));
        if is_hint {
            self.tokens.unsigned()?;
        }
        Ok(is_hint)
    }

    fn device_function(&mut self, is_extern: bool) -> Result<()> {
        self.scopes.open();
        let results = self.optional_list(|parser| parser.function_param(Role::Plain))?;
        let name = self.function_name()?;
        let params = self.optional_list(|parser| parser.function_param(Role::FunctionParam))?;
        self.tokens.eat_directive("noreturn");
        self.body.function.signature = Signature { params, results };

        let is_prototype = is_extern || self.tokens.peek() == Token::Symbol(';');
        let index = match self.scopes.in_module(name) {
            None => self.add_function(name, Symbol::Function),
            Some(&Symbol::Function(index)) if is_prototype || self.module.functions[index].code.is_empty() => index,
            Some(_) => return Err(self.declared_twice(name)),
        };
        if !self.module.functions[index].signature.matches(&self.body.function.signature) {
            return Err(self.tokens.error(format!("`{name}` was declared with other parameters or results")));
        }
        if !is_prototype {
            return self.definition(index);
        }
        self.tokens.expect(';')?;
        self.scopes.close(&mut mem::take(&mut self.body))
    }

    fn function_name(&mut self) -> Result<&'a str> {
        let name = self.tokens.name()?;
        self.body.function.name = name.to_owned();
        self.body.function.line = self.tokens.line();
        Ok(name)
    }

    /// Enters the current function into the module, as yet without code.
    fn add_function(&mut self, name: &'a str, symbol: fn(usize) -> Symbol) -> usize {
        let index = self.module.functions.len();
        let signature = self.body.function.signature.clone();
        self.module.functions.push(Function { name: name.to_owned(), signature, ..Function::default() });
        self.scopes.declare_in_module(name, symbol(index));
        index
    }

    /// The body of a function, whose outermost scope is the one that holds its parameters.
    fn definition(&mut self, index: usize) -> Result<()> {
        self.tokens.expect('{')?;
        while self.scopes.depth() > 0 {
            self.statement()?;
        }
        self.body.emit(Op::Return, self.tokens.line());
        self.module.functions[index] = mem::take(&mut self.body).finish();
        Ok(())
    }

    fn statement(&mut self) -> Result<()> {
        match self.tokens.take() {
            Token::Symbol('{') if self.scopes.depth() == MAX_SCOPE_DEPTH => {
                Err(self.tokens.error(format!("scopes are nested more than {MAX_SCOPE_DEPTH} deep")))
            }
            Token::Symbol('{') => {
                self.scopes.open();
                Ok(())
            }
            Token::Symbol('}') => self.scopes.close(&mut self.body),
            Token::Dotted("reg") => self.registers(),
            Token::Dotted(name) if let Some(&(_, space)) = Space::NAMES.iter().find(|entry| entry.0 == name) => {
                self.variables(space)
            }
            Token::Symbol('@') => {
                let required = !self.tokens.eat('!');
                let predicate = self.register(PRED)?;
                let opcode = self.tokens.name()?;
                self.instruction(opcode, Some((predicate, required)))
            }
            Token::Name(name) if self.tokens.eat(':') => self.labelled(name),
            Token::Name(opcode) => self.instruction(opcode, None),
            other => self.annotation(other, "an instruction, a declaration or `}`"),
        }
    }

    /// What follows `name:`.
    fn labelled(&mut self, name: &'a str) -> Result<()> {
        if self.tokens.eat_directive("callprototype") {
            let results = self.optional_list(Self::nameless_param)?;
            self.tokens.expect_token(Token::Name("_"))?;
            let params = self.optional_list(Self::nameless_param)?;
            self.tokens.eat_directive("noreturn");
            self.declare(name, Symbol::Prototype(Signature { params, results }))?;
            return self.tokens.expect(';');
        }
        if self.tokens.eat_directive("calltargets") {
            let targets = self.separated(|parser| {
                let target = parser.tokens.name()?;
                match parser.lookup(target)? {
                    Symbol::Function(index) => Ok(index),
                    _ => Err(parser.tokens.error(format!("`{target}` is not a device function"))),
                }
            })?;
            self.declare(name, Symbol::Prototype(self.module.functions[targets[0]].signature.clone()))?;
            return self.tokens.expect(';');
        }
        if !self.tokens.eat_directive("branchtargets") {
            let position = self.body.place_label();
            return self.declare(name, Symbol::Label(position));
        }
        self.declare(name, Symbol::Table(self.body.function.tables.len()))?;
        let targets = self.separated(Self::label)?;
        self.body.function.tables.push(targets);
        self.tokens.expect(';')
    }

    fn instruction(&mut self, opcode: &'a str, guard: Option<(Slot, bool)>) -> Result<()> {
        let line = self.tokens.line();
        let (start, emitted) = (self.tokens.clone(), self.body.function.code.len());
        let decoded = self.decode(opcode).and_then(|op| self.tokens.expect(';').map(|()| op));
        let mut op = match (decoded, self.fallback) {
            (Err(refusal), Some(fallback)) => {
                self.tokens = start;
                self.body.function.code.truncate(emitted);
                fallback(self, opcode)?.ok_or(refusal)?
            }
            (decoded, _) => decoded?,
        };
        if let Op::Trap(note) = &mut op {
            *note = self.tokens.trailing_comment().map(Box::from);
        }
        self.body.function.code.push(Instruction { op, guard, line });
        Ok(())
    }
}
