//! Splits LLVM IR text into tokens.

use std::fmt;

use isleta_engine::Error;

const MAX_PLAIN_GROUP: usize = 1 << 12;

/// Names and strings keep their escapes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Token<'a> {
    /// A keyword, a type or an attribute.
    Word(&'a str),
    Number(&'a str),
    String(&'a str),
    /// What follows a `%`, an `@`, a `$`, a `#`, a `^` or a `!`. The last may be followed by nothing.
    Named(char, &'a str),
    /// What comes before a `:`.
    Label(&'a str),
    Symbol(char),
    End,
}

impl fmt::Display for Token<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Word(text) | Self::Number(text) => write!(f, "`{text:.40}`"),
            Self::String(_) => f.write_str("a string"),
            Self::Named(sigil, name) => write!(f, "`{sigil}{name:.40}`"),
            Self::Label(name) => write!(f, "`{name:.40}:`"),
            Self::Symbol(symbol) => write!(f, "`{}`", symbol.escape_debug()),
            Self::End => f.write_str("the end of the file"),
        }
    }
}

/// A cursor with one token of lookahead. A stray character becomes a symbol that the parser does not expect.
#[derive(Clone)]
pub struct Lexer<'a> {
    rest: &'a str,
    /// That of the start of `rest`.
    next_line: u32,
    ahead: (Token<'a>, u32),
    /// That of the token that was taken last.
    pub line: u32,
}

fn is_in_name(byte: u8) -> bool {
    static TABLE: [bool; 256] = {
        let (mut table, mut byte) = ([false; 256], 0u8);
        while byte < 128 {
            table[byte as usize] = byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'-' | b'$');
            byte += 1;
        }
        table
    };
    TABLE[usize::from(byte)]
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a str, first_line: u32) -> Self {
        let mut this = Self { rest: text, next_line: first_line, ahead: (Token::End, first_line), line: first_line };
        this.take();
        this
    }

    pub fn peek(&self) -> Token<'a> {
        self.ahead.0
    }

    /// The line of the next token, or at the end that of the last.
    pub fn line_ahead(&self) -> u32 {
        self.ahead.1
    }

    pub fn take(&mut self) -> Token<'a> {
        let (token, line) = self.ahead;
        self.line = line;
        self.skip_blanks();
        let start = if self.rest.is_empty() { line } else { self.next_line };
        self.ahead = (self.scan(), start);
        token
    }

    /// About the next token.
    pub fn expected(&self, what: impl fmt::Display) -> Error {
        Error::invalid(self.line_ahead(), format!("expected {what}, found {}", self.peek()))
    }

    /// The next token is a `{`. Gives what follows up to and with its `}`, if that is short and holds only tokens.
    pub fn plain_group(&self) -> Option<&'a str> {
        let mut open = 1;
        for (index, byte) in self.rest.bytes().enumerate().take(MAX_PLAIN_GROUP) {
            match byte {
                b'{' => open += 1,
                b'}' if open == 1 => return Some(&self.rest[..=index]),
                b'}' => open -= 1,
                b'"' | b';' | b'/' | b'\n' => break,
                _ => {}
            }
        }
        None
    }

    /// Takes the next token, and the [`Self::plain_group`] behind it.
    pub fn skip(&mut self, group: &str) {
        self.cut(group.len());
        self.take();
    }

    fn cut(&mut self, length: usize) -> &'a str {
        let (head, rest) = self.rest.split_at(length);
        self.rest = rest;
        head
    }

    fn cut_lines(&mut self, length: usize) -> &'a str {
        let text = self.cut(length);
        self.next_line = self.next_line.saturating_add(text.bytes().filter(|&byte| byte == b'\n').count() as u32);
        text
    }

    fn span(&self, belongs: impl Fn(u8) -> bool) -> usize {
        self.rest.bytes().position(|byte| !belongs(byte)).unwrap_or(self.rest.len())
    }

    fn skip_blanks(&mut self) {
        loop {
            let length = match self.rest.as_bytes() {
                [b' ', ..] => {
                    self.cut(1);
                    continue;
                }
                [b';', ..] => self.rest.find('\n').unwrap_or(self.rest.len()),
                [b'/', b'*', ..] => self.rest[2..].find("*/").map_or(0, |end| end + 4),
                [byte, ..] if byte.is_ascii_whitespace() => 1,
                _ => return,
            };
            if self.cut_lines(length).is_empty() {
                return;
            }
        }
    }

    /// What stands between the quotes that come next, if they are closed.
    fn quoted(&mut self) -> Option<&'a str> {
        let length = self.rest.strip_prefix('"')?.bytes().position(|byte| byte == b'"')?;
        Some(&self.cut_lines(length + 2)[1..=length])
    }

    /// A number in quotes keeps one of them, since it is a name and does not count among the numbers.
    fn quoted_name(&mut self) -> Option<&'a str> {
        let (before, name) = (self.rest, self.quoted()?);
        Some(if name.bytes().all(|byte| byte.is_ascii_digit()) { &before[..=name.len()] } else { name })
    }

    fn scan(&mut self) -> Token<'a> {
        let Some(first) = self.rest.chars().next() else { return Token::End };
        match first {
            '!' if self.rest[1..].starts_with('"') => Token::Named(first, &self.cut(1)[1..]),
            '%' | '@' | '$' | '#' | '^' | '!' => {
                self.cut(1);
                let name = self.quoted_name();
                Token::Named(
                    first,
                    name.unwrap_or_else(|| self.cut(self.span(|byte| is_in_name(byte) || byte == b'\\'))),
                )
            }
            '"' if let Some(length) = self.rest[1..].find('"') => match self.rest[length + 2..].starts_with(':') {
                true => {
                    let name = self.quoted_name().unwrap_or_default();
                    self.cut(1);
                    Token::Label(name)
                }
                false => Token::String(self.quoted().unwrap_or_default()),
            },
            '-' | '+' | '0'..='9' | 'a'..='z' | 'A'..='Z' | '_' | '.' => {
                let is_number = matches!(first, '-' | '+' | '0'..='9');
                let text = self.cut(self.span(|byte| is_in_name(byte) || (is_number && byte == b'+')));
                match self.rest.strip_prefix(':') {
                    Some(rest) => {
                        self.rest = rest;
                        Token::Label(text)
                    }
                    None if is_number => Token::Number(text),
                    None => Token::Word(text),
                }
            }
            _ => {
                self.cut(first.len_utf8());
                Token::Symbol(first)
            }
        }
    }
}

/// The bytes of a string or a name, in which `\5C` and `\\` are a backslash.
pub fn unescape(text: &str) -> Vec<u8> {
    let (mut bytes, mut rest) = (Vec::with_capacity(text.len()), text.as_bytes());
    let digit = |byte: u8| char::from(byte).to_digit(16).map(|digit| digit as u8);
    loop {
        let (byte, length) = match *rest {
            [] => return bytes,
            [b'\\', b'\\', ..] => (b'\\', 2),
            [b'\\', high, low, ..] if let Some((high, low)) = digit(high).zip(digit(low)) => (high << 4 | low, 3),
            [byte, ..] => (byte, 1),
        };
        bytes.push(byte);
        rest = &rest[length..];
    }
}

/// The same as text.
pub fn unescape_text(text: &str) -> String {
    String::from_utf8_lossy(&unescape(text)).into_owned()
}
