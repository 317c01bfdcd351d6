//! The values of operands and constants, and the few operations that all parts of the importer write.

use isleta_dsl::{Type, mask};
use isleta_engine::ir::{Value, Values};
use isleta_frontend::Immediate;

use super::Imported;
use super::body::Body;
use super::leaves::{Leaf, container, is_pointer};
use crate::syntax::{Expr, LocalId, Operand, Shape, Ty};

/// Constants may lead through aliases to others this deep.
const MAX_DEPTH: u32 = 200;

impl Body<'_, '_> {
    pub fn emit(&mut self, ty: Type, name: &str, args: &[Value]) -> Imported<Value> {
        self.out.emit(ty, name, &[], args)
    }

    /// An operation whose result has the type of its first operand.
    pub fn combine(&mut self, name: &str, args: &[Value]) -> Imported<Value> {
        self.emit(self.out.ty(args[0]), name, args)
    }

    pub fn shift(&mut self, name: &str, value: Value, count: u32) -> Imported<Value> {
        if count == 0 {
            return Ok(value);
        }
        let count = self.number(Type::I32, count.into())?;
        self.combine(name, &[value, count])
    }

    pub fn compare(&mut self, condition: &str, x: Value, y: Value) -> Imported<Value> {
        let name = if self.out.ty(x).is_float() { "fcmp" } else { "icmp" };
        self.out.emit(Type::I8, name, &[Immediate::Variant(condition)], &[x, y])
    }

    pub fn select(&mut self, condition: Value, yes: Value, no: Value) -> Imported<Value> {
        self.emit(self.out.ty(yes), "select", &[condition, yes, no])
    }

    /// A constant of any type of number, by its bits.
    pub fn number(&mut self, ty: Type, bits: u128) -> Imported<Value> {
        let (bits, integer) = (bits & mask(ty.bits()), container(ty.bits()));
        let value = match ty {
            Type::I128 => {
                let halves = [self.number(Type::I64, bits)?, self.number(Type::I64, bits >> 64)?];
                self.emit(ty, "iconcat", &halves)?
            }
            _ if ty == integer => self.out.constant(ty, bits as i64)?,
            _ if ty.has_known_bits() => {
                self.out.emit(ty, &format!("{ty}const"), &[Immediate::Bits(bits as u64)], &[])?
            }
            _ => self.number(integer, bits).and_then(|bits| self.out.recast(ty, bits))?,
        };
        self.constants.insert(value, bits);
        Ok(value)
    }

    fn leaf_of_bits(&mut self, leaf: Leaf, bits: u128) -> Imported<Value> {
        if !is_pointer(leaf.ty) {
            return self.number(leaf.ty, bits);
        }
        let bits = self.number(container(leaf.bits), bits)?;
        self.pointer_of_bits(leaf, bits)
    }

    /// The zeros above an odd integer are not undefined.
    pub fn undefined(&mut self, leaf: Leaf) -> Imported<Value> {
        if leaf.is_odd() { self.number(leaf.ty, 0) } else { self.emit(leaf.ty, "undef", &[]) }
    }

    pub fn operand(&mut self, operand: &Operand) -> Imported<Values> {
        self.value(operand.ty, &operand.expr)
    }

    /// An operand that must be a number or a pointer.
    pub fn scalar(&mut self, operand: &Operand) -> Imported<(Value, Leaf)> {
        if self.types.scalar_bits(operand.ty).is_none() {
            return Err(self.out.invalid("expected a number or a pointer"));
        }
        Ok((self.operand(operand)?[0], self.lane(operand.ty)?))
    }

    pub fn value(&mut self, ty: Ty, expr: &Expr) -> Imported<Values> {
        if self.depth == MAX_DEPTH {
            return Err(self.out.invalid(format!("a constant leads to itself, or nests past {MAX_DEPTH} levels")));
        }
        let leaves = self.leaves(ty)?;
        self.depth += 1;
        let values = self.unchecked_value(ty, &leaves, expr);
        self.depth -= 1;
        let values = values?;
        if !values.iter().map(|&value| self.out.ty(value)).eq(leaves.iter().map(|leaf| leaf.ty)) {
            let what = if let &Expr::Local(id) = expr { format!("`%{}`", self.name(id)) } else { "a constant".into() };
            return Err(self.out.invalid(format!("{what} does not have the type that it is used with")));
        }
        Ok(values)
    }

    pub fn name(&self, id: LocalId) -> &str {
        self.source.names.get(id)
    }

    fn unchecked_value(&mut self, ty: Ty, leaves: &[Leaf], expr: &Expr) -> Imported<Values> {
        match self.importer.resolve(expr, self.out.line)? {
            &Expr::Local(id) => {
                let value = self.values.get(id.0).cloned().flatten();
                value.ok_or_else(|| {
                    self.out.invalid(format!("`%{}` is not defined on every path to here", self.name(id)))
                })
            }
            &Expr::Global(id) => self.global_address(id).map(|address| Values::from_slice(&[address])),
            &Expr::Bits(bits) => leaves.iter().map(|&leaf| self.leaf_of_bits(leaf, bits)).collect(),
            Expr::Zero if let Some(zeros) = self.zeros.get(&ty) => Ok(zeros.clone()),
            Expr::Zero => {
                let zeros = leaves.iter().map(|&leaf| self.leaf_of_bits(leaf, 0)).collect::<Imported<Values>>()?;
                Ok(self.zeros.entry(ty).or_insert(zeros).clone())
            }
            Expr::Undefined => leaves.iter().map(|&leaf| self.undefined(leaf)).collect(),
            Expr::Bytes(bytes) => {
                bytes.iter().take(leaves.len() + 1).map(|&byte| self.number(Type::I8, byte.into())).collect()
            }
            Expr::Elements(elements) => {
                let mut all = Values::new();
                for element in elements {
                    all.extend(self.operand(element)?);
                }
                if matches!(self.types.shape(ty), Shape::Vector(..)) { self.pack(ty, &all) } else { Ok(all) }
            }
            Expr::Splat(lane) => {
                let lane = self.scalar(lane)?.0;
                self.pack(ty, &vec![lane; self.types.lanes(ty).1 as usize])
            }
            Expr::Op(op) => self.op(op),
        }
    }
}
