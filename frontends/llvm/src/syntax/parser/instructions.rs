//! Instructions other than `phi` and the terminators, and the constant expressions that look like them.

use isleta_engine::ir::Assembly;

use super::{Parsed, Parser};
use crate::syntax::lexer::{Token, unescape_text};
use crate::syntax::{Access, Atomicity, Call, Callee, Flags, Op, Operand, Param, Shape};

const BINARY: [&str; 18] = [
    "add", "sub", "mul", "udiv", "sdiv", "urem", "srem", "shl", "lshr", "ashr", "and", "or", "xor", "fadd", "fsub",
    "fmul", "fdiv", "frem",
];
const CASTS: [&str; 14] = [
    "trunc",
    "zext",
    "sext",
    "fptrunc",
    "fpext",
    "fptoui",
    "fptosi",
    "uitofp",
    "sitofp",
    "ptrtoint",
    "ptrtoaddr",
    "inttoptr",
    "bitcast",
    "addrspacecast",
];
const OTHERS: [&str; 28] = [
    "fneg",
    "freeze",
    "icmp",
    "fcmp",
    "select",
    "extractelement",
    "insertelement",
    "shufflevector",
    "extractvalue",
    "insertvalue",
    "getelementptr",
    "alloca",
    "load",
    "store",
    "atomicrmw",
    "cmpxchg",
    "fence",
    "va_arg",
    "call",
    "tail",
    "musttail",
    "notail",
    "phi",
    "ret",
    "br",
    "switch",
    "unreachable",
    "indirectbr",
];
const OF_EXCEPTIONS: [&str; 9] =
    ["invoke", "callbr", "landingpad", "resume", "catchswitch", "catchpad", "catchret", "cleanuppad", "cleanupret"];
const FLAGS: [&str; 16] = [
    "nsw", "nuw", "exact", "disjoint", "nneg", "samesign", "inbounds", "nusw", "fast", "nnan", "ninf", "nsz", "arcp",
    "contract", "afn", "reassoc",
];
const PREDICATES: [&str; 22] = [
    "eq", "ne", "ugt", "uge", "ult", "ule", "sgt", "sge", "slt", "sle", "false", "oeq", "ogt", "oge", "olt", "ole",
    "one", "ord", "ueq", "une", "uno", "true",
];
const UPDATES: [&str; 21] = [
    "xchg",
    "add",
    "sub",
    "and",
    "nand",
    "or",
    "xor",
    "max",
    "min",
    "umax",
    "umin",
    "fadd",
    "fsub",
    "fmax",
    "fmin",
    "fmaximum",
    "fminimum",
    "uinc_wrap",
    "udec_wrap",
    "usub_cond",
    "usub_sat",
];

fn among(words: &[&'static str], word: &str) -> Option<&'static str> {
    words.iter().copied().find(|&known| known == word)
}

pub(super) fn is_opcode(word: &str) -> bool {
    [&OTHERS[..], &BINARY, &CASTS, &OF_EXCEPTIONS].iter().any(|words| words.contains(&word))
}

impl Parser<'_, '_> {
    pub(super) fn flags(&mut self) -> Flags {
        std::iter::from_fn(|| self.one_of(&FLAGS)).collect()
    }

    /// Takes a comma, unless metadata or one of these words follows it.
    pub(super) fn goes_on(&mut self, words: &[&str]) -> bool {
        if self.tokens.peek() != Token::Symbol(',') {
            return false;
        }
        let before = self.tokens.clone();
        self.tokens.take();
        let ends = match self.tokens.peek() {
            Token::Word(word) => words.contains(&word),
            next => matches!(next, Token::Named('!', _)),
        };
        if ends {
            self.tokens = before;
        }
        !ends
    }

    /// What follows the opcode, with its operands in parentheses.
    pub(super) fn constant_expression(&mut self, opcode: &str) -> Parsed<Op> {
        let (flags, predicate) = (self.flags(), self.predicate(opcode)?);
        self.skip_range()?;
        self.expect('(')?;
        let op = match among(&BINARY, opcode) {
            Some(opcode) => Op::Binary(opcode, flags, self.operands()?),
            None if let Some(predicate) = predicate => {
                Op::Compare { predicate, is_float: opcode == "fcmp", operands: self.operands()? }
            }
            None => self.pure(opcode, flags)?,
        };
        self.expect(')').map(|()| op)
    }

    fn predicate(&mut self, opcode: &str) -> Parsed<Option<&'static str>> {
        let is_wanted = matches!(opcode, "icmp" | "fcmp");
        is_wanted.then(|| self.one_of(&PREDICATES).ok_or_else(|| self.expected("a condition"))).transpose()
    }

    fn skip_range(&mut self) -> Parsed {
        if self.eat_word("inrange") && self.eat('(') { self.skip_group() } else { Ok(()) }
    }

    /// Two operands of one type, which is written once.
    fn pair(&mut self) -> Parsed<[Operand; 2]> {
        let first = self.operand()?;
        let second = Operand { ty: first.ty, expr: self.expect(',').and_then(|()| self.expr(first.ty))? };
        Ok([first, second])
    }

    fn indices(&mut self) -> Parsed<Vec<u32>> {
        std::iter::from_fn(|| self.goes_on(&[]).then(|| self.count())).collect()
    }

    /// What is written alike as an instruction and as a constant.
    fn pure(&mut self, opcode: &str, flags: Flags) -> Parsed<Op> {
        Ok(match opcode {
            _ if let Some(opcode) = among(&CASTS, opcode) => {
                Op::Cast(opcode, flags, self.operand()?, self.expect_word("to").and_then(|()| self.ty())?)
            }
            "getelementptr" => {
                let (ty, base, mut indices) = (self.ty()?, self.expect(',').and_then(|()| self.operand())?, Vec::new());
                while self.goes_on(&[]) {
                    indices.push(self.skip_range().and_then(|()| self.operand())?);
                }
                Op::GetElementPtr(ty, base, indices)
            }
            "fneg" => Op::Negate(self.operand()?),
            "select" => Op::Select(Box::new(self.operands()?)),
            "extractelement" => Op::ExtractElement(self.operands()?),
            "insertelement" => Op::InsertElement(Box::new(self.operands()?)),
            "shufflevector" => Op::ShuffleVector(Box::new(self.operands()?)),
            "extractvalue" => Op::ExtractValue(self.operand()?, self.indices()?),
            "insertvalue" => Op::InsertValue(self.operands()?, self.indices()?),
            "indirectbr" => return Err(self.unsupported("`indirectbr` is not supported", "use a `switch`")),
            _ if OF_EXCEPTIONS.contains(&opcode) => {
                let help = "a GPU has no exceptions: compile with `-fno-exceptions`, or with `-C panic=abort`";
                return Err(self.unsupported(format!("`{opcode}` is not supported"), help));
            }
            _ => return Err(self.error(format!("`{opcode:.40}` is not an instruction that can stand here"))),
        })
    }

    /// What follows the opcode.
    pub(super) fn instruction(&mut self, opcode: &str) -> Parsed<Op> {
        let flags = self.flags();
        Ok(match opcode {
            "call" => Op::Call(Box::new(self.call(flags)?)),
            "tail" | "musttail" | "notail" => self.expect_word("call").and_then(|()| self.instruction("call"))?,
            "load" => {
                let (is_atomic, is_volatile) = (self.eat_word("atomic"), self.eat_word("volatile"));
                let (ty, address) = (self.ty()?, self.expect(',').and_then(|()| self.operand())?);
                Op::Load(ty, address, self.access(is_atomic, is_volatile)?)
            }
            "store" => {
                let (is_atomic, is_volatile) = (self.eat_word("atomic"), self.eat_word("volatile"));
                Op::Store(self.operands()?, self.access(is_atomic, is_volatile)?)
            }
            "alloca" => {
                let ty = self.ty()?;
                let count = self.goes_on(&["align", "addrspace"]).then(|| self.operand()).transpose()?;
                let align = self.alignment()?;
                Op::Alloca { ty, count, align, space: if self.goes_on(&[]) { self.address_space()? } else { 0 } }
            }
            "atomicrmw" => {
                let is_volatile = self.eat_word("volatile");
                let update = self.one_of(&UPDATES).ok_or_else(|| self.expected("an update such as `add`"))?;
                Op::AtomicRmw(update, self.operands()?, self.access(true, is_volatile)?)
            }
            "cmpxchg" => {
                let (_, is_volatile) = (self.eat_word("weak"), self.eat_word("volatile"));
                Op::CmpXchg(Box::new(self.operands()?), self.access(true, is_volatile)?)
            }
            "fence" => Op::Fence(self.atomicity()?),
            "freeze" => Op::Freeze(self.operand()?),
            "va_arg" => Op::VaArg(self.operand()?, self.expect(',').and_then(|()| self.ty())?),
            _ if let Some(opcode) = among(&BINARY, opcode) => Op::Binary(opcode, flags, self.pair()?),
            _ if let Some(predicate) = self.predicate(opcode)? => {
                Op::Compare { predicate, is_float: opcode == "fcmp", operands: self.pair()? }
            }
            _ => self.pure(opcode, flags)?,
        })
    }

    fn alignment(&mut self) -> Parsed<Option<u64>> {
        if !self.goes_on(&["addrspace"]) {
            return Ok(None);
        }
        let align: u64 = self.expect_word("align").and_then(|()| self.count())?;
        if align.is_power_of_two() { Ok(Some(align)) } else { Err(self.error("an alignment is a power of two")) }
    }

    fn access(&mut self, is_atomic: bool, is_volatile: bool) -> Parsed<Access> {
        let atomicity = is_atomic.then(|| self.atomicity()).transpose()?;
        Ok(Access { atomicity, is_volatile, align: self.alignment()? })
    }

    /// Of two orderings it gives one that is at least as strong as both. A scope that a GPU lacks widens.
    fn atomicity(&mut self) -> Parsed<Atomicity> {
        let mut scope = "system";
        if self.eat_word("syncscope") {
            scope = match self.expect('(').and_then(|()| self.string())? {
                "singlethread" | "block" => "block",
                "cluster" | "device" => "device",
                _ => "system",
            };
            self.expect(')')?;
        }
        const ORDERINGS: [&str; 6] = ["unordered", "monotonic", "acquire", "release", "acq_rel", "seq_cst"];
        let first = self.one_of(&ORDERINGS).ok_or_else(|| self.expected("an ordering"))?;
        let ordering = match (first, self.one_of(&ORDERINGS)) {
            (_, Some("seq_cst")) => "seq_cst",
            ("release", Some("acquire")) => "acq_rel",
            ("unordered" | "monotonic", Some("acquire")) => "acquire",
            ("unordered" | "monotonic", _) => "relaxed",
            _ => first,
        };
        Ok(Atomicity { ordering, scope })
    }

    fn call(&mut self, flags: Flags) -> Parsed<Call> {
        let (attributes, written) = (self.attributes()?, self.ty()?);
        let (result, fixed) = match *self.unit.types.shape(written) {
            Shape::Function { result, params, is_variadic } => (result, is_variadic.then_some(params)),
            _ => (written, None),
        };
        let callee = if self.eat_word("asm") {
            let words: Vec<_> =
                std::iter::from_fn(|| self.one_of(&["sideeffect", "alignstack", "inteldialect"])).collect();
            let (text, constraints) = (self.string()?, self.expect(',').and_then(|()| self.string())?);
            let (text, constraints) = (unescape_text(text), unescape_text(constraints));
            Callee::Assembly(Assembly { text, constraints, is_volatile: words.contains(&"sideeffect") })
        } else {
            Callee::Value(self.expr(self.unit.generic_pointer)?)
        };
        self.expect('(')?;
        let args =
            self.list(')', |this| this.typed_param().and_then(|param: Param| Ok((param, this.expr(param.ty)?))))?;
        self.attributes()?;
        let bundle = |this: &mut Self| {
            let name = this.string()?;
            let operands = this.expect('(').and_then(|()| this.list(')', Self::operand))?;
            Ok((name == "align").then_some(operands))
        };
        let alignments =
            if self.eat('[') { self.list(']', bundle)?.into_iter().flatten().collect() } else { Vec::new() };
        Ok(Call { callee, flags, result: self.param(result, &attributes)?, args, fixed, alignments })
    }
}
