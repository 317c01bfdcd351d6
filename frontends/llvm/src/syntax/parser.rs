//! Parses one file, by recursive descent. This module reads what stands outside functions.

mod attributes;
mod body;
mod instructions;
mod metadata;
mod operands;

use isleta_engine::Error;
use isleta_engine::ir::{Inlining, LaunchBounds, SourceLine};
use rustc_hash::{FxHashMap, FxHashSet};

use super::lexer::{Lexer, Token, unescape};
use super::types::DataLayout;
use super::{Binding, Function, Global, GlobalId, Item, Param, Shape, Signature, Ty, Unit, Variable};
use attributes::Attribute;
use body::Locals;
use metadata::Metadata;

/// Types, constants and metadata may nest this deep.
const MAX_NESTING: u32 = 100;

type Parsed<T = ()> = Result<T, Error>;

struct Parser<'a, 'u> {
    tokens: Lexer<'a>,
    unit: &'u mut Unit,
    depth: u32,
    globals: FxHashMap<Vec<u8>, GlobalId>,
    /// Each with the line of its first use, until it is defined.
    type_names: FxHashMap<&'a str, (Ty, Option<u32>)>,
    /// By what follows the `{`. Older IR spells a struct out at each use.
    struct_types: FxHashMap<&'a str, Ty>,
    attribute_groups: FxHashMap<&'a str, Vec<Attribute<'a>>>,
    /// They wait for the groups, which come last.
    function_attributes: Vec<(GlobalId, Vec<Attribute<'a>>)>,
    metadata: Metadata<'a>,
    /// Those of the function that is being read.
    locals: Locals<'a>,
}

/// Adds a file to the unit. Gives where its debug information says that its lines come from.
pub(super) fn parse_file(unit: &mut Unit, text: &str, first_line: u32) -> Parsed<Vec<(u32, SourceLine)>> {
    let first_global = unit.globals.len();
    let mut parser = Parser {
        tokens: Lexer::new(text, first_line),
        unit,
        depth: 0,
        globals: FxHashMap::default(),
        type_names: FxHashMap::default(),
        struct_types: FxHashMap::default(),
        attribute_groups: FxHashMap::default(),
        function_attributes: Vec::new(),
        metadata: Metadata::default(),
        locals: Locals::default(),
    };
    while parser.tokens.peek() != Token::End {
        parser.entity()?;
    }
    let types = parser.type_names.iter().filter_map(|(name, &(_, line))| Some((line?, format!("the type `%{name}`"))));
    let globals = parser.unit.globals[first_global..].iter().filter(|global| matches!(global.item, Item::Unknown));
    if let Some((line, what)) = types.chain(globals.map(|global| (global.line, format!("`@{}`", global.name)))).min() {
        return Err(Error::invalid(line, format!("{what} is not declared")));
    }
    parser.apply_attributes()?;
    parser.apply_metadata()
}

/// A name of the IR for any of LLVM's. Other bytes are spelled in hexadecimal, after a colon.
fn spell_name(bytes: &[u8]) -> String {
    let mut name = String::with_capacity(bytes.len());
    for &byte in bytes.strip_prefix(&[1]).unwrap_or(bytes) {
        match byte {
            b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' | b'.' => name.push(byte.into()),
            _ => name += &format!(":{byte:02x}"),
        }
    }
    name
}

impl<'a> Parser<'a, '_> {
    fn error(&self, message: impl Into<String>) -> Error {
        Error::invalid(self.tokens.line, message)
    }

    fn unsupported(&self, message: impl Into<String>, help: &str) -> Error {
        Error::unsupported(self.tokens.line, message).with_help(help.to_owned())
    }

    /// About the next token.
    fn expected(&self, what: impl std::fmt::Display) -> Error {
        self.tokens.expected(what)
    }

    fn eat(&mut self, symbol: char) -> bool {
        self.take_if(|token| matches!(token, Token::Symbol(next) if next == symbol).then_some(())).is_some()
    }

    fn eat_word(&mut self, word: &str) -> bool {
        self.take_if(|token| matches!(token, Token::Word(next) if next == word).then_some(())).is_some()
    }

    fn expect(&mut self, symbol: char) -> Parsed {
        if self.eat(symbol) { Ok(()) } else { Err(self.expected(Token::Symbol(symbol))) }
    }

    fn expect_word(&mut self, word: &str) -> Parsed {
        if self.eat_word(word) { Ok(()) } else { Err(self.expected(Token::Word(word))) }
    }

    /// Takes the next word if it is one of these.
    fn one_of(&mut self, words: &[&'static str]) -> Option<&'static str> {
        let Token::Word(next) = self.tokens.peek() else { return None };
        words.iter().copied().find(|&word| word == next).inspect(|_| _ = self.tokens.take())
    }

    /// Takes the next token if it gives something.
    fn take_if<T>(&mut self, read: impl FnOnce(Token<'a>) -> Option<T>) -> Option<T> {
        read(self.tokens.peek()).inspect(|_| _ = self.tokens.take())
    }

    /// The same for one that must.
    fn take_as<T>(&mut self, what: &str, read: impl FnOnce(Token<'a>) -> Option<T>) -> Parsed<T> {
        self.take_if(read).ok_or_else(|| self.expected(what))
    }

    fn count<T: std::str::FromStr>(&mut self) -> Parsed<T> {
        self.take_as(
            "a number that fits here",
            |token| if let Token::Number(text) = token { text.parse().ok() } else { None },
        )
    }

    fn string(&mut self) -> Parsed<&'a str> {
        self.take_as("a string", |token| if let Token::String(text) = token { Some(text) } else { None })
    }

    /// Items with commas between them, up to and with the closing bracket.
    fn list<T>(&mut self, close: char, mut item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(close) {
            if !items.is_empty() && !self.eat(',') {
                return Err(self.expected(format!("`,` or `{close}`")));
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.depth == MAX_NESTING {
            return Err(self.error(format!("this nests past the limit of {MAX_NESTING} levels")));
        }
        self.depth += 1;
        let parsed = parse(self);
        self.depth -= 1;
        parsed
    }

    /// Takes all up to the bracket that closes one which has been taken.
    fn skip_group(&mut self) -> Parsed {
        let mut open = 1usize;
        while open > 0 {
            match self.tokens.take() {
                Token::Symbol('(' | '[' | '{') => open += 1,
                Token::Symbol(')' | ']' | '}') => open -= 1,
                Token::End => return Err(self.error("a bracket is still open at the end of the file")),
                _ => {}
            }
        }
        Ok(())
    }

    fn skip_line(&mut self) {
        let line = self.tokens.line;
        while self.tokens.peek() != Token::End && self.tokens.line_ahead() == line {
            self.tokens.take();
        }
    }

    fn global(&mut self, name: &str) -> GlobalId {
        let (globals, line) = (&mut self.unit.globals, self.tokens.line);
        *self.globals.entry(unescape(name)).or_insert_with_key(|name| {
            globals.push(Global { name: spell_name(name), line, binding: Binding::Strong, item: Item::Unknown });
            GlobalId(globals.len() - 1)
        })
    }

    fn define(&mut self, id: GlobalId, line: u32, words: &[Attribute<'_>], item: Item) -> Parsed {
        let global = &mut self.unit.globals[id.0];
        if !matches!(global.item, Item::Unknown) {
            return Err(Error::invalid(line, format!("`@{}` is defined twice", global.name)).declared_at(global.line));
        }
        let binding = words.iter().find_map(|word| match word.name {
            "private" | "internal" | "appending" => Some(Binding::Private),
            "linkonce" | "linkonce_odr" | "available_externally" => Some(Binding::Discardable),
            "weak" | "weak_odr" | "common" | "extern_weak" => Some(Binding::Weak),
            _ => None,
        });
        (global.line, global.binding, global.item) = (line, binding.unwrap_or(Binding::Strong), item);
        Ok(())
    }

    fn entity(&mut self) -> Parsed {
        let before = self.tokens.clone();
        match self.tokens.take() {
            Token::Word(keyword @ ("define" | "declare")) => self.function(keyword == "define")?,
            Token::Word("target") => self.target()?,
            Token::Word("source_filename" | "uselistorder" | "uselistorder_bb" | "deplibs")
            | Token::Named('$' | '^', _) => {
                self.skip_line();
            }
            Token::Word("attributes") => {
                let name = self.take_as("`#` and a number", |token| {
                    if let Token::Named('#', name) = token { Some(name) } else { None }
                })?;
                self.expect('=').and_then(|()| self.expect('{'))?;
                let attributes = self.attributes()?;
                self.attribute_groups.insert(name, attributes);
                self.expect('}')?;
            }
            Token::Word("module") => {
                self.expect_word("asm")?;
                if !self.string()?.trim().is_empty() {
                    return Err(self.unsupported("`module asm` is not supported", "put the text in a function"));
                }
            }
            Token::Named('%', name) => self.type_definition(name)?,
            Token::Named('@', name) => self.variable(name)?,
            Token::Named('!', name) => self.metadata_definition(name)?,
            _ => return Err(before.expected("a definition or a declaration")),
        }
        Ok(())
    }

    fn target(&mut self) -> Parsed {
        const HELP: &str =
            "compile the source for `nvptx64-nvidia-cuda`, which with clang and CUDA takes `--cuda-device-only`";
        let key = self.one_of(&["triple", "datalayout"]).ok_or_else(|| self.expected("`triple` or `datalayout`"))?;
        let text = self.expect('=').and_then(|()| self.string())?;
        if key == "triple" {
            let is_ours = text.is_empty() || text.split('-').next() == Some("nvptx64");
            return if is_ours { Ok(()) } else { Err(self.unsupported(format!("this is IR for `{text:.60}`"), HELP)) };
        }
        let mut layout = DataLayout { short_spaces: Vec::new(), wide_align: if text.is_empty() { 16 } else { 8 } };
        for words in text.split('-').map(|part| part.split(':').collect::<Vec<_>>()) {
            match words[..] {
                ["E"] | ["p" | "p0" | "p1", "16" | "32", ..] => {
                    return Err(self.unsupported("this data layout is not that of `nvptx64`", HELP));
                }
                [space @ ("p3" | "p4" | "p5"), "32", ..] => layout.short_spaces.extend(space[1..].parse::<u32>()),
                ["i128", "128", ..] => layout.wide_align = 16,
                _ => {}
            }
        }
        if *self.unit.types.data_layout.get_or_insert_with(|| layout.clone()) != layout {
            return Err(self
                .unsupported("this data layout is not that of the files before", "compile all with the same options"));
        }
        Ok(())
    }

    fn named_type(&mut self, name: &'a str) -> Ty {
        let (types, line) = (&mut self.unit.types, self.tokens.line);
        self.type_names.entry(name).or_insert_with(|| (types.declare(), Some(line))).0
    }

    fn type_definition(&mut self, name: &'a str) -> Parsed {
        let ty = self.named_type(name);
        if self.type_names.insert(name, (ty, None)).is_some_and(|(_, first_use)| first_use.is_none()) {
            return Err(self.error(format!("the type `%{name}` is defined twice")));
        }
        self.expect('=').and_then(|()| self.expect_word("type"))?;
        if !self.eat_word("opaque") {
            let definition = self.ty()?;
            self.unit.types.define(ty, self.unit.types.shape(definition).clone());
        }
        Ok(())
    }

    fn variable(&mut self, name: &str) -> Parsed {
        let (id, line) = (self.global(name), self.tokens.line);
        self.expect('=')?;
        let words = self.attributes()?;
        let has = |name| words.iter().any(|word| word.name == name);
        let Some(kind) = self.one_of(&["global", "constant", "alias"]).filter(|_| !has("thread_local")) else {
            return Err(match self.tokens.peek() {
                _ if has("thread_local") => self.unsupported("`thread_local` is not supported", "use a local variable"),
                _ => self.expected("`global`, `constant` or `alias`"),
            });
        };
        let ty = self.ty()?;
        if kind == "alias" {
            self.expect(',')?;
            let target = if self.is_at_type() { self.operand()?.expr } else { self.expr(ty)? };
            self.skip_line();
            return self.define(id, line, &words, Item::Alias(target));
        }
        let initializer = if has("external") || has("extern_weak") { None } else { Some(self.expr(ty)?) };
        let mut details = Vec::new();
        while self.eat(',') {
            self.attachments()?;
            details.append(&mut self.attributes()?);
        }
        self.attributes()?;
        let variable = Variable {
            ty,
            space: attributes::number(&words, "addrspace").and_then(|space| space.try_into().ok()).unwrap_or(0),
            align: attributes::number(&details, "align"),
            is_constant: kind == "constant",
            is_externally_initialized: has("externally_initialized"),
            initializer,
        };
        self.define(id, line, &words, Item::Variable(variable))
    }

    fn function(&mut self, is_defined: bool) -> Parsed {
        let line = self.tokens.line;
        self.attachments()?;
        let mut attributes = self.attributes()?;
        let result = self.ty().and_then(|ty| self.param(ty, &attributes))?;
        let name = self
            .take_as("`@` and a name", |token| if let Token::Named('@', name) = token { Some(name) } else { None })?;
        let (id, mut is_variadic, mut ids) = (self.global(name), false, Vec::new());
        self.locals = Locals::default();
        self.expect('(')?;
        let params = self.list(')', |this| {
            if is_variadic {
                return Err(this.error("`...` is the last parameter"));
            }
            is_variadic = this.eat_word("...");
            let param = if is_variadic { None } else { Some(this.typed_param()?) };
            if param.is_some() {
                let name = this.take_if(|token| if let Token::Named('%', name) = token { Some(name) } else { None });
                ids.push(this.locals.define(name));
            }
            Ok(param)
        })?;
        if ids.iter().collect::<FxHashSet<_>>().len() < ids.len() {
            return Err(self.error("two parameters have one name"));
        }
        let signature = Signature { params: params.into_iter().flatten().collect(), result, is_variadic };
        attributes.append(&mut self.attributes()?);
        let body = if is_defined { Some(self.attachments().and_then(|_| self.body(id, ids))?) } else { None };
        let (is_kernel, never_returns, bounds, inlining) = (false, false, LaunchBounds::default(), Inlining::Usual);
        let function = Function { signature, is_kernel, never_returns, bounds, inlining, body };
        self.define(id, line, &attributes, Item::Function(Box::new(function)))?;
        self.function_attributes.push((id, attributes));
        Ok(())
    }

    /// A type and its attributes.
    fn typed_param(&mut self) -> Parsed<Param> {
        let (ty, attributes) = (self.ty()?, self.attributes()?);
        self.param(ty, &attributes)
    }

    fn param(&self, ty: Ty, attributes: &[Attribute<'_>]) -> Parsed<Param> {
        let mut param = Param { align: attributes::number(attributes, "align"), ..Param::plain(ty) };
        for attribute in attributes {
            match (attribute.name, self.unit.types.shape(ty)) {
                ("signext", _) => param.is_signed = true,
                ("noalias", _) => param.noalias = true,
                ("readonly" | "readnone", _) => param.readonly = true,
                ("byval", &Shape::Pointer { pointee, .. }) if attribute.ty.or(pointee).is_some() => {
                    param.byval = attribute.ty.or(pointee);
                }
                ("byval", _) => return Err(self.error("`byval` needs a pointer, and the type that it leads to")),
                (name @ ("inalloca" | "preallocated" | "swifterror"), _) => {
                    return Err(self.unsupported(
                        format!("`{name}` is not supported"),
                        "it belongs to another target's convention",
                    ));
                }
                _ => {}
            }
        }
        Ok(param)
    }
}
