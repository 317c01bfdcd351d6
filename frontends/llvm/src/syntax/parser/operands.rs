//! Types, and the values and constants that have them.

use isleta_dsl::{Lane, Type, mask};

use super::instructions::is_opcode;
use super::{Parsed, Parser};
use crate::syntax::lexer::{Token, unescape};
use crate::syntax::{Expr, Operand, Shape, Ty};

/// The types that no value here can have.
const OPAQUE: [&str; 6] = ["label", "token", "x86_fp80", "ppc_fp128", "x86_mmx", "x86_amx"];

fn named_shape(word: &str) -> Option<Shape> {
    let float = |lane| Type::number(lane, 1).map(Shape::Float);
    match word {
        "void" => Some(Shape::Void),
        "metadata" => Some(Shape::Metadata),
        "ptr" => Some(Shape::Pointer { space: 0, pointee: None }),
        "half" => float(Lane::F16),
        "bfloat" => float(Lane::Bf16),
        "float" => float(Lane::F32),
        "double" => float(Lane::F64),
        "fp128" => float(Lane::F128),
        _ => match word.strip_prefix('i').and_then(|bits| bits.parse().ok()) {
            Some(bits @ 1..) => Some(Shape::Integer(bits)),
            _ => OPAQUE.into_iter().find(|&name| name == word).map(Shape::Opaque),
        },
    }
}

fn integer(text: &str, bits: u32) -> Option<u128> {
    let number = match text.split_at_checked(3) {
        Some(("u0x" | "s0x", digits)) => u128::from_str_radix(digits, 16).ok()?,
        _ if text.starts_with('-') => text.parse::<i128>().ok()? as u128,
        _ => text.parse().ok()?,
    };
    Some(number & mask(bits.min(128)))
}

/// Any float may be written as the double of the same value.
fn float(text: &str, ty: Type) -> Option<u128> {
    let hexadecimal = |digits| u128::from_str_radix(digits, 16).ok();
    let double = match (text.split_at_checked(3), ty.bits()) {
        (Some(("f0x", digits)), bits) | (Some(("0xH" | "0xR", digits)), bits @ 16) => {
            return hexadecimal(digits).filter(|&number| number <= mask(bits));
        }
        (Some(("0xL", digits)), 128) => return hexadecimal(digits).map(|bits| bits.rotate_left(64)),
        _ => match text.strip_prefix("0x") {
            Some(digits) => f64::from_bits(u64::from_str_radix(digits, 16).ok()?),
            None => text.parse().ok()?,
        },
    };
    let (sign, fraction) = (u128::from(double.to_bits() >> 63), u128::from(double.to_bits()) & mask(52));
    let nan = |digits: u32| sign << (ty.bits() - 1) | (mask(ty.bits() - 1) & !mask(digits)) | fraction >> (52 - digits);
    Some(match (ty.bits(), ty.is_bf16(), double.is_nan()) {
        (64, ..) => double.to_bits().into(),
        (32, _, true) => nan(23),
        (32, _, false) => (double as f32).to_bits().into(),
        (16, true, true) => nan(7),
        (16, true, false) => half::bf16::from_f64(double).to_bits().into(),
        (16, false, true) => nan(10),
        (16, false, false) => half::f16::from_f64(double).to_bits().into(),
        _ => return None,
    })
}

impl<'a> Parser<'a, '_> {
    pub(super) fn is_at_type(&self) -> bool {
        match self.tokens.peek() {
            Token::Word(word) => named_shape(word).is_some(),
            Token::Named('%', _) | Token::Symbol('{' | '[' | '<') => true,
            _ => false,
        }
    }

    pub(super) fn address_space(&mut self) -> Parsed<u32> {
        if !self.eat_word("addrspace") {
            return Ok(0);
        }
        let space = self.expect('(').and_then(|()| self.count())?;
        self.expect(')').map(|()| space)
    }

    pub(super) fn ty(&mut self) -> Parsed<Ty> {
        let mut ty = match self.tokens.peek() {
            Token::Named('%', name) => {
                self.tokens.take();
                self.named_type(name)
            }
            Token::Symbol('{') if let Some(text) = self.tokens.plain_group().filter(|_| self.depth == 0) => {
                self.struct_type(text)?
            }
            _ => self.nested(Self::shape).map(|shape| self.unit.types.intern(shape))?,
        };
        loop {
            let shape = match self.tokens.peek() {
                Token::Word("addrspace") | Token::Symbol('*') => {
                    let space = self.address_space()?;
                    self.expect('*').map(|()| Shape::Pointer { space, pointee: Some(ty) })?
                }
                Token::Symbol('(') => {
                    self.tokens.take();
                    let is_rest = |this: &mut Self| {
                        if this.eat_word("...") { Ok(true) } else { this.typed_param().map(|_| false) }
                    };
                    let params = self.nested(|this| this.list(')', is_rest))?;
                    let is_variadic = params.last() == Some(&true);
                    Shape::Function { result: ty, params: params.len() - usize::from(is_variadic), is_variadic }
                }
                _ => return Ok(ty),
            };
            ty = self.unit.types.intern(shape);
        }
    }

    /// `text` is what follows the `{` that comes next.
    fn struct_type(&mut self, text: &'a str) -> Parsed<Ty> {
        if let Some(&ty) = self.struct_types.get(text) {
            self.tokens.skip(text);
            return Ok(ty);
        }
        let ty = self.nested(Self::shape).map(|shape| self.unit.types.intern(shape))?;
        Ok(*self.struct_types.entry(text).or_insert(ty))
    }

    fn shape(&mut self) -> Parsed<Shape> {
        if self.eat_word("ptr") {
            return Ok(Shape::Pointer { space: self.address_space()?, pointee: None });
        } else if self.eat('[') {
            let (count, element) = (self.count()?, self.expect_word("x").and_then(|()| self.ty())?);
            return self.expect(']').map(|()| Shape::Array(element, count));
        } else if self.eat('{') {
            return Ok(Shape::Struct { fields: self.list('}', Self::ty)?, is_packed: false });
        } else if !self.eat('<') {
            return self
                .take_as("a type", |token| if let Token::Word(word) = token { named_shape(word) } else { None });
        }
        let shape = if self.eat('{') {
            Shape::Struct { fields: self.list('}', Self::ty)?, is_packed: true }
        } else if self.eat_word("vscale") {
            return Err(self.unsupported("a scalable vector is not supported", "give it a fixed length"));
        } else {
            let (count, lane) = (self.count()?, self.expect_word("x").and_then(|()| self.ty())?);
            if count == 0 || self.unit.types.scalar_bits(lane).is_none() {
                return Err(self.error("a vector has at least one lane, which is a number or a pointer"));
            }
            Shape::Vector(lane, count)
        };
        self.expect('>').map(|()| shape)
    }

    /// A type and a value.
    pub(super) fn operand(&mut self) -> Parsed<Operand> {
        let ty = self.ty()?;
        Ok(Operand { ty, expr: self.expr(ty)? })
    }

    /// So many operands, with commas between them.
    pub(super) fn operands<const N: usize>(&mut self) -> Parsed<[Operand; N]> {
        let mut all = std::array::from_fn(|_| Operand { ty: self.unit.generic_pointer, expr: Expr::Undefined });
        for (index, operand) in all.iter_mut().enumerate() {
            *operand = if index == 0 { self.operand()? } else { self.expect(',').and_then(|()| self.operand())? };
        }
        Ok(all)
    }

    pub(super) fn expr(&mut self, ty: Ty) -> Parsed<Expr> {
        if *self.unit.types.shape(ty) == Shape::Metadata {
            return self.node().map(|_| Expr::Undefined);
        }
        let literal = |text: &str| match *self.unit.types.shape(ty) {
            Shape::Integer(bits) => integer(text, bits),
            Shape::Float(float_type) => float(text, float_type),
            _ => None,
        };
        let expr = match self.tokens.peek() {
            Token::Named('%', name) => Expr::Local(self.locals.find(name)),
            Token::Named('@', name) => {
                self.tokens.take();
                return Ok(Expr::Global(self.global(name)));
            }
            Token::Word("true") if let Some(bits) = literal("1") => Expr::Bits(bits),
            Token::Word("false") if let Some(bits) = literal("0") => Expr::Bits(bits),
            Token::Word("null" | "zeroinitializer" | "none") => Expr::Zero,
            Token::Word("undef" | "poison") => Expr::Undefined,
            Token::Number(text) | Token::Word(text) if let Some(bits) = literal(text) => Expr::Bits(bits),
            _ => return self.nested(|this| this.compound(ty)),
        };
        self.tokens.take();
        Ok(expr)
    }

    fn compound(&mut self, ty: Ty) -> Parsed<Expr> {
        let before = self.tokens.clone();
        Ok(match self.tokens.take() {
            Token::Word("c") => Expr::Bytes(unescape(self.string()?).into()),
            Token::Symbol('[') => Expr::Elements(self.list(']', Self::operand)?),
            Token::Symbol('{') => Expr::Elements(self.list('}', Self::operand)?),
            Token::Symbol('<') if self.eat('{') => {
                let fields = self.list('}', Self::operand)?;
                self.expect('>').map(|()| Expr::Elements(fields))?
            }
            Token::Symbol('<') => Expr::Elements(self.list('>', Self::operand)?),
            Token::Word("splat") => {
                let lane = self.expect('(').and_then(|()| self.operand())?;
                self.expect(')').map(|()| Expr::Splat(Box::new(lane)))?
            }
            Token::Word("dso_local_equivalent" | "no_cfi") => self.expr(ty)?,
            Token::Word("blockaddress") => {
                return Err(self.unsupported("the address of a block is not supported", "use a `switch`"));
            }
            Token::Word(opcode) if is_opcode(opcode) => Expr::Op(Box::new(self.constant_expression(opcode)?)),
            _ => return Err(before.expected("a value of its type")),
        })
    }
}
