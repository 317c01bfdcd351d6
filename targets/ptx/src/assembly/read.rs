//! Reads straight-line PTX back through the spellings of operations. Each register stands for the value that was last
//! put in it.

use isleta_dsl::{Op, OpId, Piece, Type, TypeArgs, TypeTerm, mask};
use isleta_engine::ir::{Block, Emitter, Exit, Function, Inlining, Inst, Linkage, Value, Values, required_op};
use isleta_engine::{Error, Rules, Target};
use rustc_hash::FxHashMap;

use super::{Statement, register_name};
use crate::arch::Arch;
use crate::layout::register_types;
use crate::text::{Reading, Token, Tokens, parse_integer, whole_reading};

/// Beginnings of instructions that do the same, of which operations spell the second.
const SYNONYMS: [(&str, &str); 16] = [
    ("add.u", "add.s"),
    ("sub.u", "sub.s"),
    ("mul.lo.u", "mul.lo.s"),
    ("mad.lo.u", "mad.lo.s"),
    ("shr.b", "shr.u"),
    ("setp.eq.b", "setp.eq.s"),
    ("setp.ne.b", "setp.ne.s"),
    ("mov.b", "mov.u"),
    ("mov.s", "mov.u"),
    ("add.f16", "add.rn.f16"),
    ("sub.f16", "sub.rn.f16"),
    ("mul.f16", "mul.rn.f16"),
    ("add.bf16", "add.rn.bf16"),
    ("sub.bf16", "sub.rn.bf16"),
    ("mul.bf16", "mul.rn.bf16"),
    ("barrier.sync.aligned", "bar.sync"),
];

/// The function that an assembly comes to, if all of it can be read.
pub(crate) fn read(assembly: &Function, rules: &Rules, arch: Arch) -> Result<Option<Function>, Error> {
    let Some(source) = assembly.assembly.as_deref() else { return Ok(None) };
    let statement = Statement::of(assembly, source, 0)?;
    let mut function =
        Function { linkage: Linkage::Internal, inlining: Inlining::Always, assembly: None, ..assembly.clone() };
    let params: Values = assembly.params.iter().map(|param| function.new_value(param.ty)).collect();
    let (out, scopes) = (Emitter::new(rules, &mut function), vec![FxHashMap::default()]);
    let mut reader = Reader { out, arch, scopes, keeps_accesses: source.is_volatile || statement.clobbers_memory };
    let Some(results) = reader.run(&statement, &params, assembly) else { return Ok(None) };
    let insts = reader.out.insts;
    // Text that does nothing is there to hide something from the compiler, and so is a clobber.
    let is_idle = !statement.text.contains(';');
    if is_idle || (statement.clobbers_memory && !insts.iter().any(|inst| rules.op(inst.op).effects.is_event)) {
        return Ok(None);
    }
    function.blocks.push(Block { params, insts, exit: Exit::Return(results), exit_line: assembly.line });
    Ok(Some(function))
}

struct Register {
    bits: u32,
    value: Option<Value>,
}

/// Each method gives nothing where the text is beyond it.
struct Reader<'a> {
    out: Emitter<'a>,
    arch: Arch,
    scopes: Vec<FxHashMap<String, Register>>,
    /// Rules may drop, merge or hoist a plain access, which its author has forbidden.
    keeps_accesses: bool,
}

impl Reader<'_> {
    fn run(&mut self, statement: &Statement, params: &[Value], assembly: &Function) -> Option<Values> {
        for (index, class) in statement.registers.iter().enumerate() {
            self.scopes[0].insert(register_name(index), Register { bits: class.ty.bits(), value: None });
        }
        for (&index, &param) in statement.inputs.iter().zip(params) {
            let value = self.out.recast(statement.registers[index].ty, param).ok()?;
            self.assign(&register_name(index), value, None)?;
        }
        let (text, mut tokens) = (&statement.text, Tokens::new(&statement.text));
        loop {
            match tokens.take() {
                Token::End => break,
                Token::Symbol(';') => {}
                Token::Symbol('{') => self.scopes.push(FxHashMap::default()),
                Token::Symbol('}') if self.scopes.len() > 1 => drop(self.scopes.pop()),
                Token::Dotted("reg") => self.declare(&mut tokens)?,
                first => {
                    let guard = if first == Token::Symbol('@') { Some(self.guard(&mut tokens)?) } else { None };
                    let start = tokens.span().start;
                    tokens.rest_of_statement()?;
                    self.instruction(&text[start..tokens.span().end], guard)?;
                }
            }
        }
        let result = |(index, ty): (usize, Type)| {
            let value = self.register(&register_name(index))?.value?;
            self.out.recast(ty, value).ok()
        };
        assembly.results.iter().map(|result| result.ty).enumerate().map(result).collect()
    }

    /// The rest of `.reg .b16 low, high;`.
    fn declare(&mut self, tokens: &mut Tokens<'_>) -> Option<()> {
        let bits = match tokens.take() {
            Token::Dotted("pred") => 1,
            Token::Dotted("f16x2" | "bf16x2") => 32,
            Token::Dotted(name) => bits_of(name)?,
            _ => return None,
        };
        loop {
            self.scopes.last_mut()?.insert(tokens.name().ok()?.to_owned(), Register { bits, value: None });
            if !tokens.eat(',') {
                return tokens.eat(';').then_some(());
            }
        }
    }

    /// The predicate after an `@`, and the truth that it must have. It takes the opcode too.
    fn guard(&mut self, tokens: &mut Tokens<'_>) -> Option<(Value, bool)> {
        let truth = !tokens.eat('!');
        let predicate = self.source(tokens.name().ok()?, Type::PREDICATE)?;
        tokens.name().ok().map(|_| (predicate, truth))
    }

    fn register(&mut self, name: &str) -> Option<&mut Register> {
        self.scopes.iter_mut().rev().find_map(|scope| scope.get_mut(name))
    }

    fn emit(&mut self, ty: Type, op: OpId, immediates: &[u64], args: &[Value]) -> Value {
        let result = self.out.function.new_value(ty);
        self.out.insts.push(Inst::new(result, op, immediates, args, self.out.line));
        result
    }

    /// A register of this type's size, or a literal, as that type.
    fn source(&mut self, text: &str, ty: Type) -> Option<Value> {
        let value = match (text.split_once('+'), self.register(text)) {
            (_, Some(&mut Register { bits, value })) => value.filter(|_| bits == ty.bits())?,
            (Some((base, offset)), _) => {
                let (base, offset) = (self.source(base.trim(), ty)?, literal(offset.trim(), ty)?);
                self.out.offset(base, offset as i64).ok()?
            }
            _ => self.out.constant(Type::integer(ty.bits())?, literal(text, ty)? as i64).ok()?,
        };
        self.out.recast(ty, value).ok()
    }

    fn assign(&mut self, name: &str, mut value: Value, guard: Option<(Value, bool)>) -> Option<()> {
        if name == "_" {
            return Some(());
        }
        let ty = self.out.function.ty(value);
        if let Some((predicate, truth)) = guard {
            let (old, choose) = (self.source(name, ty)?, required_op(self.out.rules, "choose", 0).ok()?);
            self.out.rules.op(choose).instantiate(ty, [Type::PREDICATE, ty, ty])?;
            value = self.emit(ty, choose, &[], &if truth { [predicate, value, old] } else { [predicate, old, value] });
        }
        self.register(name).filter(|register| register.bits == ty.bits())?.value = Some(value);
        Some(())
    }

    fn instruction(&mut self, text: &str, guard: Option<(Value, bool)>) -> Option<()> {
        let synonym = SYNONYMS.iter().find_map(|(from, to)| Some(format!("{to}{}", text.strip_prefix(from)?)));
        let rules = self.out.rules;
        let lists = std::cell::LazyCell::new(|| rules.lists());
        for text in [Some(text), synonym.as_deref()].into_iter().flatten() {
            if self.attempt(|reader| reader.copy(text, guard)) || self.attempt(|reader| reader.select(text, guard)) {
                return Some(());
            }
            let (arch, keeps_accesses) = (self.arch, self.keeps_accesses);
            let is_candidate = |op: &Op| {
                let is_plain_access = op.effects.access.is_some() && !op.effects.is_event;
                may_spell(op, text)
                    && op.lacks(|feature| Target::supports(&arch, feature)).is_none()
                    && !(op.is_effect && guard.is_some())
                    && !(is_plain_access && keeps_accesses)
            };
            for (id, op) in rules.ops().filter(|(_, op)| is_candidate(op)) {
                let Some(reading) = whole_reading(op, text) else {
                    continue;
                };
                for types in reading.typings(op, &lists) {
                    if self.attempt(|reader| reader.apply(id, &reading, types, guard)) {
                        return Some(());
                    }
                }
            }
        }
        None
    }

    /// Takes back what a step has written if it fails. Such a step assigns only once nothing else can fail.
    fn attempt(&mut self, step: impl FnOnce(&mut Self) -> Option<()>) -> bool {
        let written = self.out.insts.len();
        step(self).ok_or_else(|| self.out.insts.truncate(written)).is_ok()
    }

    /// Whether these are registers of these sizes, which can all be assigned.
    fn can_assign(&mut self, names: &[&str], types: &[Type], guard: Option<(Value, bool)>) -> Option<()> {
        let mut fits = names
            .iter()
            .zip(types)
            .map(|(&name, ty)| name == "_" || self.register(name).is_some_and(|register| register.bits == ty.bits()));
        (names.len() == types.len() && (guard.is_none() || names.len() == 1) && fits.all(|fits| fits)).then_some(())
    }

    /// A `mov`, which may join registers or take one apart.
    fn copy(&mut self, text: &str, guard: Option<(Value, bool)>) -> Option<()> {
        let (name, operands) = text.strip_prefix("mov.")?.strip_suffix(';')?.split_once([' ', '\t'])?;
        let ty = Type::from_name(name).filter(|ty| ty.is_float() || *ty == Type::PREDICATE);
        let ty = ty.or_else(|| Type::integer(bits_of(name)?))?;
        let comma = operands.find('}').filter(|_| operands.trim_start().starts_with('{')).unwrap_or(0);
        let (to, from) = operands.split_at(comma + operands[comma..].find(',')?);
        let [to, from]: [Vec<_>; 2] =
            [to, &from[1..]].map(|list| list.trim().trim_matches(['{', '}']).split(',').map(str::trim).collect());
        let part = |count: usize| if count == 1 { Some(ty) } else { Type::integer(ty.bits() / count as u32) };
        let (from_type, to_types) = (part(from.len())?, vec![part(to.len())?; to.len()]);
        let is_whole = |count: usize, part: Type| count as u32 * part.bits() == ty.bits();
        (is_whole(from.len(), from_type) && is_whole(to.len(), to_types[0])).then_some(())?;
        self.can_assign(&to, &to_types, guard)?;
        let parts = from.iter().map(|name| self.source(name, from_type)).collect::<Option<Values>>()?;
        let whole = self.out.gather(ty, &parts).ok()?;
        let values = self.out.scatter(whole, &to_types).ok()?;
        to.iter().zip(values).try_for_each(|(name, value)| self.assign(name, value, guard))
    }

    /// A `selp`, of registers of any type.
    fn select(&mut self, text: &str, guard: Option<(Value, bool)>) -> Option<()> {
        let (name, operands) = text.strip_prefix("selp.")?.strip_suffix(';')?.split_once([' ', '\t'])?;
        let ty = Type::from_name(name).filter(|ty| ty.is_float()).or_else(|| Type::integer(bits_of(name)?))?;
        let &[to, yes, no, predicate] = &operands.split(',').map(str::trim).collect::<Vec<_>>()[..] else {
            return None;
        };
        let args = [self.source(predicate, Type::PREDICATE)?, self.source(yes, ty)?, self.source(no, ty)?];
        let value = self.emit(ty, required_op(self.out.rules, "choose", 0).ok()?, &[], &args);
        self.assign(to, value, guard)
    }

    fn apply(&mut self, id: OpId, reading: &Reading<'_>, types: TypeArgs, guard: Option<(Value, bool)>) -> Option<()> {
        let (rules, op) = (self.out.rules, self.out.rules.op(id));
        let immediates = reading.immediates.iter().copied().collect::<Option<Vec<_>>>()?;
        // The printer keeps a narrow integer in a register of 32 bits, whose other bits mean nothing.
        let registers = |term: TypeTerm, names: &[Option<&'_ str>]| {
            let held: Vec<_> = register_types(types.resolve(term)).collect();
            (held.len() == names.len() && !held.iter().any(|ty| [Type::I8, Type::I16].contains(ty))).then_some(held)
        };
        let mut args = Values::new();
        for (term, names) in op.value_types().zip(&reading.operands) {
            let parts = names.iter().zip(registers(term, names)?).map(|(&name, ty)| self.source(name?, ty));
            let parts = parts.collect::<Option<Values>>()?;
            args.push(self.out.gather(types.resolve(term), &parts).ok()?);
        }
        let (ty, names) = (types.resolve(op.result), reading.operands.last()?);
        // An operand that the meaning leaves out may have no place in the plain form.
        let arg_types = |plain: &Op| op.value_types().map(|term| types.resolve(term)).take(plain.value_types().count());
        let is_alike = |&plain: &OpId| {
            let plain = rules.op(plain);
            plain.immediate_kinds().count() == immediates.len() && plain.instantiate(ty, arg_types(plain)).is_some()
        };
        let id = rules.plain_forms(id).find(is_alike).unwrap_or(id);
        let result = self.emit(ty, id, &immediates, &args[..rules.op(id).value_types().count()]);
        if ty == Type::TOKEN {
            return Some(());
        }
        let (held, names) = (registers(op.result, names)?, names.iter().copied().collect::<Option<Vec<_>>>()?);
        self.can_assign(&names, &held, guard)?;
        let values = self.out.scatter(result, &held).ok()?;
        names.iter().zip(values).try_for_each(|(name, value)| self.assign(name, value, guard))
    }
}

/// Whether it is one instruction that stands by itself, and starts as the text does.
fn may_spell(op: &Op, text: &str) -> bool {
    let Some(template) = op.prints.as_ref().filter(|_| !op.is_inline && op.role.is_none()) else { return false };
    let starts_alike = match template.lines[0].first() {
        Some(Piece::Text(start)) => {
            let mut word = start.bytes().take_while(|byte| !b" ;".contains(byte)).enumerate();
            word.all(|(index, byte)| text.as_bytes().get(index) == Some(&byte))
        }
        _ => true,
    };
    let is_entity = |kind: &isleta_dsl::ImmediateKind| matches!(kind, isleta_dsl::ImmediateKind::Entity(_));
    starts_alike && !op.immediate_kinds().any(is_entity)
}

/// Of a type such as `b16` or `f32`.
fn bits_of(name: &str) -> Option<u32> {
    name.strip_prefix(['b', 'u', 's', 'f'])?.parse().ok().filter(|bits| [16, 32, 64].contains(bits))
}

/// The bits of an integer, or of a float that is written by its bits.
fn literal(text: &str, ty: Type) -> Option<u64> {
    match (ty.bits(), text.split_at_checked(2)) {
        (32, Some(("0f" | "0F", digits))) | (64, Some(("0d" | "0D", digits))) => u64::from_str_radix(digits, 16).ok(),
        _ if ty.is_float() => None,
        _ => {
            let size = parse_integer(text.strip_prefix('-').unwrap_or(text))?;
            Some(if text.starts_with('-') { size.wrapping_neg() } else { size } & mask(ty.bits()) as u64)
        }
    }
}
