//! Puts the meaning of an operation, for given operands, as a term.

use isleta_dsl::{Meaning, MeaningKind, OpId, Operator};

use super::layouts;
use super::path::{Loose, Path, Use};
use super::term::{Term, Terms, is_defined_at, quiet_nan};

/// Reads a number of bits at an address.
pub type Memory<'a> = &'a dyn Fn(&mut Path, &mut Terms, Term, u32) -> Term;

impl Path {
    /// A meaning as a term.
    pub fn mean(&mut self, terms: &mut Terms, meaning: &Meaning, operation: &Use, memory: Memory<'_>) -> Loose {
        let width = operation.bits(meaning.width);
        let all = |path: &mut Self, terms: &mut Terms, parts: &[Meaning]| -> Vec<Term> {
            parts.iter().map(|part| path.mean(terms, part, operation, memory).term).collect()
        };
        let term = match &meaning.kind {
            &MeaningKind::Literal(number) => terms.constant(number as u128, width),
            &MeaningKind::WidthOf(of) => terms.constant(operation.bits(of).into(), width),
            &MeaningKind::LanesOf(ty) => terms.constant(operation.types.resolve(ty).lanes().into(), width),
            &MeaningKind::TypeOf(ty) => terms.constant(operation.types.resolve(ty).to_word(), width),
            &MeaningKind::Value(index) => self.operand(terms, operation, index),
            &MeaningKind::Immediate(index) => terms.resize(operation.immediates[index], width, false),
            &MeaningKind::Address(index) => {
                let name = format!("address of {:?}", operation.entities[index]);
                self.given(terms, &name, vec![operation.immediates[index]], width)
            }
            &MeaningKind::Flag(index, bit) => {
                let bit = terms.constant(bit as u128, 64);
                let shifted = terms.binary(Operator::ShiftRight, operation.immediates[index], bit);
                terms.resize(shifted, 1, false)
            }
            MeaningKind::Given(name, parts) => {
                let arguments = all(self, terms, parts);
                let known = layouts::interpret(self, terms, name, &arguments, width);
                known.unwrap_or_else(|| self.given(terms, name, arguments, width))
            }
            MeaningKind::Case(index, cases) => {
                // A path forks on the variants of a pattern, but a `bool` that the rule computes stays a term.
                let variant = operation.immediates[*index];
                let (known, mut chosen) = (terms.constant_value(variant), None);
                for (tag, case) in (0..).zip(cases).filter(|&(tag, _)| known.is_none_or(|known| known == tag)) {
                    let value = self.mean(terms, case, operation, memory);
                    chosen = Some(chosen.map_or(value, |other| {
                        let is_this = terms.equals(variant, tag);
                        Loose::choose(terms, is_this, value, other)
                    }));
                }
                match chosen {
                    Some(value) => return value,
                    None => self.fresh(terms, width),
                }
            }
            MeaningKind::Apply(Operator::If, parts) => {
                let [condition, yes, no] = [0, 1, 2].map(|index| self.mean(terms, &parts[index], operation, memory));
                return Loose::choose(terms, condition.term, yes, no);
            }
            // Reading nothing gives anything.
            MeaningKind::Apply(operator @ (Operator::Unknown | Operator::Memory), _)
                if *operator == Operator::Unknown || operation.is_empty(meaning.width) =>
            {
                let term = self.fresh(terms, width);
                return Loose { is_anything: terms.truth(true), ..Loose::exact(terms, term) };
            }
            MeaningKind::Apply(Operator::Memory, parts) => {
                let address = all(self, terms, parts)[0];
                let address = terms.resize(address, 64, false);
                let offset = terms.constant((operation.lane * width / 8).into(), 64);
                let address = terms.binary(Operator::Add, address, offset);
                memory(self, terms, address, width)
            }
            &MeaningKind::Apply(operator, ref parts) if operator.crosses_lanes() => {
                self.cross_lanes(terms, (operator, parts), width, operation, memory)
            }
            // Nothing is known of a sum of 8-bit floats, for instance, but that it depends on its operands alone.
            MeaningKind::Apply(operator, parts) if !is_defined_at(*operator, operation.bits(parts[0].width), width) => {
                let arguments = all(self, terms, parts);
                self.given(terms, &format!("undefined {operator:?}"), arguments, width)
            }
            MeaningKind::Apply(operator, parts) => {
                let arguments = all(self, terms, parts);
                let term = terms.apply(*operator, &arguments, width);
                if operator.makes_any_nan() {
                    return self.with_any_nan(terms, term, operation.op);
                }
                term
            }
        };
        Loose::exact(terms, term)
    }

    /// The same operation on the same operands is one node, so it makes one choice of NaN.
    fn with_any_nan(&mut self, terms: &mut Terms, exact: Term, op: OpId) -> Loose {
        let width = terms.width(exact);
        let choice = self.given(terms, &format!("NaN of {op:?} for {exact:?}"), Vec::new(), width);
        let (is_any_nan, nan) = (terms.is_nan(exact), as_nan(terms, choice));
        Loose { term: terms.choose(is_any_nan, nan, exact), is_any_nan, is_anything: terms.truth(false) }
    }

    /// The bits that a store of this value writes. Any NaN is the same unknown one in all stores, so two sides that may
    /// both store any agree, but neither agrees with a side that stores a certain one.
    pub fn stored(&mut self, terms: &mut Terms, value: Loose) -> Term {
        if terms.constant_value(value.is_any_nan) == Some(0) {
            return value.term;
        }
        let choice = self.given(terms, "stored NaN", Vec::new(), terms.width(value.term));
        let nan = as_nan(terms, choice);
        terms.choose(value.is_any_nan, nan, value.term)
    }
}

/// These bits if they are a NaN, and otherwise the usual one.
fn as_nan(terms: &mut Terms, bits: Term) -> Term {
    let width = terms.width(bits);
    let (is_nan, usual) = (terms.is_nan(bits), terms.constant(quiet_nan(width), width));
    terms.choose(is_nan, bits, usual)
}
