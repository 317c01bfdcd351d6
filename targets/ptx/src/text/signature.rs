//! The parameters and bounds of kernels, whatever else their text holds.

use std::iter;

use super::{Result, Token, Tokens};
use crate::kernel::{Kernel, Parameter};
use crate::launch::BlockBounds;

/// No GPU takes a parameter that is larger.
const MAX_BYTES: u64 = 1 << 20;

/// The name of each kernel that the text defines, and its parameters and bounds. Nothing else is read.
pub fn signatures(text: &str) -> impl Iterator<Item = (&str, Result<Kernel>)> {
    let mut tokens = Tokens::new(text);
    iter::from_fn(move || {
        loop {
            match tokens.take() {
                Token::Dotted("entry") if let Ok(name) = tokens.name() => {
                    if let Some(kernel) = tokens.clone().signature(name).transpose() {
                        return Some((name, kernel));
                    }
                }
                Token::End => return None,
                _ => {}
            }
        }
    })
}

/// The size in bytes of the type with this name.
fn type_bytes(name: &str) -> Option<u64> {
    let (element, lanes) = name.strip_suffix("x2").map_or((name, 1), |element| (element, 2));
    let bits = ["bf", "b", "u", "s", "f"].iter().find_map(|class| element.strip_prefix(class)?.parse::<u64>().ok())?;
    [8, 16, 32, 64, 128].contains(&bits).then_some(lanes * bits / 8)
}

impl Tokens<'_> {
    /// What follows a kernel's name up to its body, unless it is only declared. Unknown directives are skipped.
    fn signature(&mut self, name: &str) -> Result<Option<Kernel>> {
        let (params, mut bounds) = (self.kernel_params()?, BlockBounds::default());
        if self.eat(';') {
            return Ok(None);
        }
        while !matches!(self.peek(), Token::Symbol('{') | Token::Dotted("entry") | Token::End) {
            if !self.block_bound(&mut bounds)? {
                self.take();
            }
        }
        Ok(Some(Kernel { name: name.to_owned(), params, bounds, function: 0 }))
    }

    /// Reads a `.maxntid` or a `.reqntid`, and tells whether there was one.
    pub fn block_bound(&mut self, bounds: &mut BlockBounds) -> Result<bool> {
        let bound = match self.peek() {
            Token::Dotted("maxntid") => &mut bounds.largest,
            Token::Dotted("reqntid") => &mut bounds.required,
            _ => return Ok(false),
        };
        self.take();
        for (axis, extent) in bound.insert([1; 3]).iter_mut().enumerate() {
            if axis > 0 && !self.eat(',') {
                break;
            }
            let given = u32::try_from(self.unsigned()?).ok().filter(|&extent| extent > 0);
            *extent = given.ok_or_else(|| self.error("an extent must be positive, and fit 32 bits"))?;
        }
        Ok(true)
    }

    /// The list in parentheses, which may be left out.
    pub fn kernel_params(&mut self) -> Result<Vec<Parameter>> {
        let mut params = Vec::<Parameter>::new();
        if !self.eat('(') || self.eat(')') {
            return Ok(params);
        }
        while params.is_empty() || self.eat(',') {
            params.push(self.kernel_param(params.last().map_or(0, |last| last.offset + last.size))?);
        }
        self.expect(')').map(|()| params)
    }

    /// One that follows this many bytes of others.
    fn kernel_param(&mut self, start: usize) -> Result<Parameter> {
        self.expect_token(Token::Dotted("param"))?;
        let align = self.alignment()?;
        let lanes = self.vector_length().unwrap_or(1) as u64;
        let (name, bytes) = match self.take() {
            Token::Dotted(name) if let Some(bytes) = type_bytes(name) => (name, bytes),
            other => return Err(self.expected("a type", other)),
        };
        let pointee_align = self.pointee_alignment()?.unwrap_or(1) as usize;
        self.name()?;
        let (mut size, mut is_array) = (lanes * bytes, lanes > 1 || name == "b128");
        while self.eat('[') {
            (size, is_array) = (size.saturating_mul(self.unsigned()?), true);
            self.expect(']')?;
        }
        if !(1..=MAX_BYTES).contains(&size) {
            return Err(self.error(format!("a parameter must have from 1 to {MAX_BYTES} bytes")));
        }
        let (align, is_float) = (align.unwrap_or(lanes * bytes) as usize, name.contains('f') && size == bytes);
        let offset = start.next_multiple_of(align);
        Ok(Parameter { size: size as usize, offset, align, is_array, is_float, pointee_align })
    }
}
