//! Splits PTX text into tokens, and walks over them.

use std::fmt;

use super::error::ParseError;
use super::types::{B32, B64, F32, F64, Type};

pub type Result<T> = std::result::Result<T, ParseError>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Token<'a> {
    /// An opcode, or the name of a register, variable, function or label.
    Name(&'a str),
    /// A directive or a modifier, without its dot.
    Dotted(&'a str),
    Number(&'a str),
    String,
    Symbol(char),
    End,
}

impl fmt::Display for Token<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Token::Name(text) | Token::Number(text) => write!(f, "`{text}`"),
            Token::Dotted(text) => write!(f, "`.{text}`"),
            Token::String => f.write_str("a string"),
            Token::Symbol(symbol) => write!(f, "`{}`", symbol.escape_debug()),
            Token::End => f.write_str("the end of the text"),
        }
    }
}

/// A cursor with one token of lookahead.
#[derive(Clone)]
pub struct Tokens<'a> {
    ahead: Token<'a>,
    ahead_line: u32,
    /// The text after `ahead`.
    rest: &'a str,
    /// The line of the token that was taken last, and the text after that token.
    line: u32,
    after_taken: &'a str,
}

impl<'a> Tokens<'a> {
    pub fn new(text: &'a str) -> Self {
        let rest = text.trim_start_matches('\u{feff}');
        let mut tokens = Tokens { ahead: Token::End, ahead_line: 1, rest, line: 1, after_taken: rest };
        tokens.ahead = tokens.scan();
        tokens
    }

    pub fn peek(&self) -> Token<'a> {
        self.ahead
    }

    pub fn take(&mut self) -> Token<'a> {
        let token = self.ahead;
        if token != Token::End {
            (self.line, self.after_taken) = (self.ahead_line, self.rest);
            self.ahead = self.scan();
        }
        token
    }

    /// The line of the token that was taken last.
    pub fn line(&self) -> u32 {
        self.line
    }

    pub fn error(&self, message: impl Into<String>) -> ParseError {
        ParseError { line: self.line, message: message.into() }
    }

    pub fn expected(&self, what: impl fmt::Display, found: Token<'_>) -> ParseError {
        self.error(format!("expected {what}, found {found}"))
    }

    /// Takes the next token if it is `token`.
    pub fn eat_token(&mut self, token: Token<'_>) -> bool {
        let matches = self.ahead == token;
        if matches {
            self.take();
        }
        matches
    }

    pub fn eat(&mut self, symbol: char) -> bool {
        self.eat_token(Token::Symbol(symbol))
    }

    pub fn eat_directive(&mut self, name: &str) -> bool {
        self.eat_token(Token::Dotted(name))
    }

    pub fn expect_token(&mut self, token: Token<'_>) -> Result<()> {
        if self.eat_token(token) { Ok(()) } else { Err(self.expected(token, self.ahead)) }
    }

    pub fn expect(&mut self, symbol: char) -> Result<()> {
        self.expect_token(Token::Symbol(symbol))
    }

    pub fn name(&mut self) -> Result<&'a str> {
        match self.take() {
            Token::Name(name) => Ok(name),
            other => Err(self.expected("a name", other)),
        }
    }

    pub fn ty(&mut self) -> Result<Type> {
        let token = self.take();
        let ty = if let Token::Dotted(name) = token { Type::named(name) } else { None };
        ty.ok_or_else(|| self.expected("a supported type", token))
    }

    /// An integer without a sign.
    pub fn unsigned(&mut self) -> Result<u64> {
        let token = self.take();
        let value = if let Token::Number(text) = token { parse_integer(text) } else { None };
        value.ok_or_else(|| self.expected("an integer", token))
    }

    /// A number with an optional minus sign, as the bits of a value of type `ty`.
    pub fn constant(&mut self, ty: Type) -> Result<u64> {
        let is_negative = self.eat('-');
        let token = self.take();
        let bits = if let Token::Number(text) = token { parse_constant(text, is_negative, ty) } else { None };
        bits.ok_or_else(|| self.expected(format_args!("a value of type {ty}"), token))
    }

    /// The `//` comment that directly follows the token that was taken last.
    pub fn trailing_comment(&self) -> Option<&'a str> {
        let comment = self.after_taken.trim_start_matches([' ', '\t']).strip_prefix("//")?;
        Some(comment.lines().next()?.trim()).filter(|comment| !comment.is_empty())
    }

    /// Drops the remaining tokens of the current line.
    pub fn skip_line(&mut self) {
        while self.ahead != Token::End && self.ahead_line == self.line {
            self.take();
        }
    }

    /// Scanning cannot fail: a stray character becomes a symbol that the parser does not expect.
    fn scan(&mut self) -> Token<'a> {
        self.skip_blanks();
        let Some(first) = self.rest.chars().next() else { return Token::End };
        let tail = &self.rest[first.len_utf8()..];
        let string_length = || tail.find(['"', '\n']).filter(|&end| tail[end..].starts_with('"'));
        match first {
            '.' if tail.starts_with(is_word) => {
                Token::Dotted(&self.split_off(1 + span(tail, |c| is_word(c) || c == ':'))[1..])
            }
            '0'..='9' => Token::Number(self.split_off(number_length(self.rest))),
            _ if first == '%' || is_word(first) => Token::Name(self.split_off(1 + span(tail, is_word))),
            '"' if let Some(length) = string_length() => {
                self.split_off(length + 2);
                Token::String
            }
            _ => {
                self.rest = tail;
                Token::Symbol(first)
            }
        }
    }

    fn skip_blanks(&mut self) {
        loop {
            let length = if self.rest.starts_with("//") {
                span(self.rest, |c| c != '\n')
            } else if let Some(comment) = self.rest.strip_prefix("/*") {
                match comment.find("*/") {
                    Some(end) => end + 4,
                    // Leave the `/` for the parser to refuse, and nothing after it.
                    None => return self.rest = "/",
                }
            } else {
                span(self.rest, |c| c.is_ascii_whitespace())
            };
            if length == 0 {
                return;
            }
            let newlines = self.split_off(length).bytes().filter(|&byte| byte == b'\n').count();
            self.ahead_line = self.ahead_line.saturating_add(newlines as u32);
        }
    }

    fn split_off(&mut self, length: usize) -> &'a str {
        let (head, rest) = self.rest.split_at(length);
        self.rest = rest;
        head
    }
}

fn is_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '$'
}

/// The length of the longest prefix whose characters all `belong`.
fn span(text: &str, belong: impl Fn(char) -> bool) -> usize {
    text.find(|c| !belong(c)).unwrap_or(text.len())
}

fn number_length(text: &str) -> usize {
    let length = span(text, |c| is_word(c) || c == '.');
    let mantissa = text[..length].strip_suffix(['e', 'E']);
    let awaits_exponent = mantissa.is_some_and(|digits| digits.bytes().all(|c| c.is_ascii_digit() || c == b'.'));
    match text[length..].strip_prefix(['+', '-']) {
        Some(exponent) if awaits_exponent => length + 1 + span(exponent, is_word),
        _ => length,
    }
}

fn parse_integer(text: &str) -> Option<u64> {
    let text = text.strip_suffix('U').unwrap_or(text);
    let (digits, radix) = match text.as_bytes() {
        [b'0', b'x' | b'X', ..] => (&text[2..], 16),
        [b'0', b'b' | b'B', ..] => (&text[2..], 2),
        [b'0', ..] => (text, 8),
        _ => (text, 10),
    };
    u64::from_str_radix(digits, radix).ok()
}

/// As in ptxas, an integer is cut to its type but is never a float, and a float is never an integer.
fn parse_constant(text: &str, is_negative: bool, ty: Type) -> Option<u64> {
    if let Some(value) = parse_integer(text) {
        let value = if is_negative { value.wrapping_neg() } else { value };
        return (!ty.is_float()).then_some(if ty.bits == 1 { u64::from(value != 0) } else { value & ty.mask() });
    }
    let magnitude = match text.as_bytes() {
        [b'0', b'f' | b'F', digits @ ..] if digits.len() == 8 && !is_negative => {
            let bits = u32::from_str_radix(&text[2..], 16).ok()?;
            return match ty {
                F32 | B32 => Some(bits.into()),
                F64 => Some(f64::from(f32::from_bits(bits)).to_bits()),
                _ => None,
            };
        }
        [b'0', b'd' | b'D', digits @ ..] if digits.len() == 16 => {
            f64::from_bits(u64::from_str_radix(&text[2..], 16).ok()?)
        }
        _ if text.contains(['.', 'e', 'E']) => text.parse().ok()?,
        _ => return None,
    };
    let value = if is_negative { -magnitude } else { magnitude };
    match ty {
        F32 => Some((value as f32).to_bits().into()),
        F64 | B64 => Some(value.to_bits()),
        _ => None,
    }
}
