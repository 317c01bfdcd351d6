//! Runs an instruction of which the simulator has no model, by the meaning that its operation declares.
//!
//! Where the text cannot be read, it is searched for the spelling of one of a user's operations. That is replaced by one
//! statement, `declared N, REGISTER...`, on the same lines. Such a run shows what a program does if the declaration is
//! true, and nothing about whether it is.

mod run;

use std::collections::BTreeSet;
use std::fmt::Write;
use std::sync::Arc;

use isleta_dsl::{self as dsl, ImmediateKind, MeaningKind, RuleSet, TypeArgs};

use super::code::{Op, Slot, Target};
use super::parser::{self, Parser};
use super::types::{B16, B32, B64, F32, F64, PRED, Type};
use super::{ParseError, Program};
use crate::layout::register_types;
use crate::text::{Reading, Result, Token, readings, record_traps, signature_bits};
use run::Instruction;

const OPCODE: &str = "declared";

/// A spelling in the text, with its operation.
struct Found<'a> {
    op: &'a Arc<dsl::Op>,
    reading: Reading<'a>,
}

impl Found<'_> {
    fn width(&self, lists: &[dsl::Type]) -> Option<u32> {
        self.reading.typings(self.op, lists).first().map(|types| signature_bits(self.op, types))
    }
}

/// PTX in which declarations stand in for the instructions that the simulator lacks.
pub struct Declared {
    /// The text, with its traps recorded.
    pub text: String,
    /// It, ready to launch.
    pub program: Program,
    /// The names of the operations that stand in.
    pub operations: BTreeSet<String>,
}

impl Declared {
    /// Reads PTX whose traps are not recorded yet. Only a user's operations stand in.
    pub fn read(text: &str, rules: &RuleSet) -> Result<Self> {
        let is_candidate = |op: &&dsl::Op| op.is_user && op.prints.is_some() && !op.is_inline;
        let ops: Vec<_> = rules.ops().map(|(_, op)| op).filter(is_candidate).cloned().map(Arc::new).collect();
        let spelled = |op| readings(Arc::as_ref(op), text).into_iter().map(move |reading| Found { op, reading });
        let (mut unused, lists) = (ops.iter().flat_map(spelled).collect::<Vec<_>>(), rules.lists());
        let mut chosen: Vec<Found<'_>> = Vec::new();
        loop {
            let text_now = record_traps(&replaced(text, &chosen));
            let decode = fallback(|parser, opcode| match opcode {
                OPCODE => parser.declared(&chosen, &lists).map(Some),
                _ => Ok(None),
            });
            let refusal = match parser::parse_module(&text_now, Some(&decode)) {
                Ok(module) => {
                    let operations = chosen.iter().map(|found| found.op.name.clone()).collect();
                    return Ok(Self { text: text_now, program: Program::of(module), operations });
                }
                Err(refusal) => refusal,
            };
            let line = line_bytes(text, refusal.line);
            let is_there =
                |found: &&Found<'_>| found.reading.bytes.start < line.end && line.start < found.reading.bytes.end;
            let Some(best) =
                unused.iter().filter(is_there).max_by_key(|found| (found.reading.bytes.len(), found.width(&lists)))
            else {
                return Err(refusal);
            };
            if let Some(reason) = obstacle(best.op) {
                let message =
                    format!("{}, and `{}` cannot run by its declaration: {reason}", refusal.message, best.op.name);
                return Err(ParseError { message, ..refusal });
            }
            let (op, variants) = (best.op, variants(best));
            let alike: Vec<_> =
                unused.extract_if(.., |found| Arc::ptr_eq(found.op, op) && self::variants(found) == variants).collect();
            for found in alike {
                unused.retain(|other| !overlap(other, &found));
                chosen.extend((!chosen.iter().any(|other| overlap(other, &found))).then_some(found));
            }
            chosen.sort_by_key(|found| found.reading.bytes.start);
        }
    }
}

/// Gives a closure the lifetimes that the parser asks for.
fn fallback<F: for<'a> Fn(&mut Parser<'a>, &'a str) -> Result<Option<Op>>>(decode: F) -> F {
    decode
}

fn overlap(a: &Found<'_>, b: &Found<'_>) -> bool {
    a.reading.bytes.start < b.reading.bytes.end && b.reading.bytes.start < a.reading.bytes.end
}

fn line_bytes(text: &str, line: u32) -> std::ops::Range<usize> {
    let mut lines = text.split_inclusive('\n').map(str::len);
    let start = lines.by_ref().take((line as usize).saturating_sub(1)).sum();
    start..start + lines.next().unwrap_or(0)
}

/// What tells the instructions of one operation apart: its enums and its widths.
fn variants(found: &Found<'_>) -> Vec<u64> {
    let immediates = found.op.immediate_kinds().zip(&found.reading.immediates);
    let enums = immediates.filter_map(|(kind, &bits)| bits.filter(|_| matches!(kind, ImmediateKind::Enum(_))));
    enums.chain(found.reading.widths().map(u64::from)).collect()
}

/// Why the clauses do not say enough for a run.
fn obstacle(op: &dsl::Op) -> Option<String> {
    let clauses = op.means.iter().chain(op.stores.iter().flat_map(|store| [&store.address, &store.value]));
    let given = clauses.flat_map(dsl::Meaning::descendants).find_map(|part| match &part.kind {
        MeaningKind::Given(name, _) if op.window(name).is_none() => Some(name),
        _ => None,
    });
    Some(match (given, &op.does) {
        _ if op.effects.is_unstated => "it states no meaning".to_owned(),
        (Some(name), _) => format!("nothing says what `(given {name})` is; `(approximate {name} EXPR)` would"),
        _ if !op.traps.is_empty() => "it traps".to_owned(),
        (_, Some((name, _))) if op.is_convergent || op.addresses().is_empty() => {
            format!("nothing says what `{name}` does")
        }
        _ => return None,
    })
}

/// The text with a `declared` statement in place of each spelling. Every line keeps its number.
fn replaced(text: &str, chosen: &[Found<'_>]) -> String {
    let (mut out, mut done) = (String::new(), 0);
    for (number, Found { op, reading }) in chosen.iter().enumerate() {
        out += &text[done..reading.bytes.start];
        // After a trap, the lanes of a warp leave together at each `.sync`.
        _ = write!(out, "{OPCODE}{} {number}", if op.is_convergent { ".sync" } else { "" });
        reading.operands.iter().flatten().for_each(|register| _ = write!(out, ", {}", register.unwrap_or("_")));
        out.push(';');
        out.extend(text[reading.bytes.clone()].matches('\n'));
        done = reading.bytes.end;
    }
    out + &text[done..]
}

fn register_type(ty: dsl::Type) -> Type {
    match ty {
        dsl::Type::PREDICATE => PRED,
        dsl::Type::F32 => F32,
        dsl::Type::F64 => F64,
        dsl::Type::I64 => B64,
        dsl::Type::I8 | dsl::Type::I16 | dsl::Type::I32 => B32,
        _ => B16,
    }
}

impl Parser<'_> {
    /// Reads a `declared` statement, at the first types that suit its registers.
    fn declared(&mut self, chosen: &[Found<'_>], lists: &[dsl::Type]) -> Result<Op> {
        self.tokens.eat_directive("sync");
        let found = chosen.get(self.tokens.unsigned()? as usize);
        let Found { op, reading } =
            found.ok_or_else(|| self.tokens.error(format!("unknown instruction `{OPCODE}`")))?;
        let mut refusal = self.tokens.error(format!("these operands do not suit `{}`", op.name));
        let (start, emitted) = (self.tokens.clone(), self.body.function.code.len());
        for types in reading.typings(op, lists) {
            match self.declared_at(op, reading, types) {
                Ok(instruction) => return Ok(instruction.into_op(self)),
                Err(error) => refusal = error,
            }
            self.tokens = start.clone();
            self.body.function.code.truncate(emitted);
        }
        Err(refusal)
    }

    fn declared_at(&mut self, op: &Arc<dsl::Op>, reading: &Reading<'_>, types: TypeArgs) -> Result<Instruction> {
        let (mut sources, mut targets) = (Vec::new(), Vec::new());
        for (term, named) in op.value_types().zip(&reading.operands) {
            let source = |(part, ty)| self.declared_source(register_type(ty), part < named.len());
            sources.push(register_types(types.resolve(term)).enumerate().map(source).collect::<Result<_>>()?);
        }
        for (ty, _) in register_types(types.resolve(op.result)).zip(reading.operands.last().into_iter().flatten()) {
            self.tokens.expect(',')?;
            targets.push(self.target_or_sink(register_type(ty), Type::accepts)?);
        }
        self.tokens.expect(';')?;
        let immediates = reading.immediates.iter().map(|bits| bits.unwrap_or(0)).collect();
        Ok(Instruction { op: op.clone(), types, immediates, sources, targets })
    }

    /// A register with any offset, or a constant. What the spelling does not name is 0.
    fn declared_source(&mut self, ty: Type, is_listed: bool) -> Result<Slot> {
        if !is_listed || self.tokens.expect(',').map(|()| self.tokens.eat_token(Token::Name("_")))? {
            return Ok(self.body.constant(0));
        }
        let (base, offset) = (self.source(ty, Type::accepts)?, self.offset()?);
        if offset == 0 {
            return Ok(base);
        }
        let sum = Target { slot: self.body.register(ty), mask: ty.mask() };
        let add = Op::compute(sum, [base], move |[base]| base.wrapping_add(offset));
        self.body.emit(add, self.tokens.line());
        Ok(sum.slot)
    }
}
