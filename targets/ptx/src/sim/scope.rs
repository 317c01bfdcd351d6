//! Names in nested scopes, and the function whose code they are resolved into.
//!
//! A register gets its slot when it is first used, so a declaration of a billion costs nothing. A label may be used
//! before it is defined: a branch first holds the number of a reference, which is resolved when its scope closes.

use rustc_hash::FxHashMap;

use super::code::{Function, Instruction, Op, Place, Signature, Slot, Special, Target};
use super::layout::Space;
use super::stack::FrameEstimate;
use super::types::{B64, Type, UNDEFINED};
use crate::text::ParseError;

/// What a name stands for.
#[derive(Clone)]
pub enum Symbol {
    Register(Slot, Type),
    /// A `.b128` register.
    Pair([Slot; 2]),
    /// A `.v2` or `.v4` register, and the type of its components.
    Vector(Vec<Slot>, Type),
    Variable(Variable),
    Kernel,
    /// The index of a device function.
    Function(usize),
    /// The position of an instruction.
    Label(usize),
    /// The number of a `.branchtargets`.
    Table(usize),
    /// A `.callprototype` or a `.calltargets`.
    Prototype(Signature),
}

/// What a `.reg` declares each of its names to be.
#[derive(Clone, Copy)]
pub enum RegisterKind {
    Scalar(Type),
    Pair,
    Vector(usize, Type),
}

#[derive(Clone)]
pub struct Variable {
    /// The space in its declaration.
    pub declared: Space,
    /// The space that holds it. The parameters of calls are in local memory.
    pub space: Space,
    /// Its address there, counted from the `base` if it has one.
    pub address: u64,
    pub base: Option<Special>,
    pub place: Place,
    /// Whether it is a parameter of the enclosing function, which may not be written.
    pub is_input: bool,
}

/// A use of a label.
struct Reference<'a> {
    number: usize,
    name: &'a str,
    line: u32,
}

#[derive(Default)]
struct Scope<'a> {
    symbols: FxHashMap<&'a str, Symbol>,
    /// For each `prefix<count>`, the count and the kind.
    register_ranges: FxHashMap<&'a str, (u64, RegisterKind)>,
    unresolved: Vec<Reference<'a>>,
}

/// The open scopes, outermost first.
#[derive(Default)]
pub struct Scopes<'a> {
    module: Scope<'a>,
    nested: Vec<Scope<'a>>,
}

impl<'a> Scopes<'a> {
    /// The number of scopes that are open inside the module's.
    pub fn depth(&self) -> usize {
        self.nested.len()
    }

    pub fn open(&mut self) {
        self.nested.push(Scope::default());
    }

    /// Closes a scope. Uses of labels that it does not define pass to the enclosing one.
    pub fn close(&mut self, body: &mut Body) -> Result<(), ParseError> {
        let scope = self.nested.pop().unwrap_or_default();
        for reference in scope.unresolved {
            match (scope.symbols.get(reference.name), self.nested.last_mut()) {
                (Some(&Symbol::Label(position)), _) => body.label_positions[reference.number] = position,
                (None, Some(outer)) => outer.unresolved.push(reference),
                _ => {
                    let message = format!("there is no label `{}`", reference.name);
                    return Err(ParseError { line: reference.line, message });
                }
            }
        }
        Ok(())
    }

    /// Returns false if the innermost scope has that name already.
    pub fn declare(&mut self, name: &'a str, symbol: Symbol) -> bool {
        let scope = self.innermost();
        scope.ranged_register(name).is_none() && scope.symbols.insert(name, symbol).is_none()
    }

    /// Declares `prefix<count>`. Returns false if the innermost scope has that prefix already.
    pub fn declare_registers(&mut self, prefix: &'a str, count: u64, kind: RegisterKind) -> bool {
        self.innermost().register_ranges.insert(prefix, (count, kind)).is_none()
    }

    pub fn lookup(&mut self, name: &'a str, body: &mut Body) -> Option<Symbol> {
        for scope in self.nested.iter_mut().rev() {
            if let Some(symbol) = scope.symbols.get(name) {
                return Some(symbol.clone());
            }
            if let Some(kind) = scope.ranged_register(name) {
                let register = body.named_register(kind);
                scope.symbols.insert(name, register.clone());
                return Some(register);
            }
        }
        self.in_module(name).cloned()
    }

    pub fn in_module(&self, name: &str) -> Option<&Symbol> {
        self.module.symbols.get(name)
    }

    /// Declares a kernel or a function, whose parameters are in scope already.
    pub fn declare_in_module(&mut self, name: &'a str, symbol: Symbol) {
        self.module.symbols.insert(name, symbol);
    }

    /// Notes a use of a label, and returns the number that stands for it until `Body::finish`.
    pub fn refer_to_label(&mut self, name: &'a str, line: u32, body: &mut Body) -> usize {
        let number = body.label_positions.len();
        body.label_positions.push(0);
        self.innermost().unresolved.push(Reference { number, name, line });
        number
    }

    fn innermost(&mut self) -> &mut Scope<'a> {
        self.nested.last_mut().unwrap_or(&mut self.module)
    }
}

impl Scope<'_> {
    /// The kind of `name`, if a `prefix<count>` declares it.
    fn ranged_register(&self, name: &str) -> Option<RegisterKind> {
        let prefix = name.trim_end_matches(|c: char| c.is_ascii_digit());
        let digits = &name[prefix.len()..];
        let &(count, kind) = self.register_ranges.get(prefix)?;
        let is_canonical = digits == "0" || !digits.starts_with('0');
        (is_canonical && digits.parse::<u64>().ok()? < count).then_some(kind)
    }
}

/// The function that is being decoded.
#[derive(Default)]
pub struct Body {
    pub function: Function,
    pub is_kernel: bool,
    pub frame_estimate: FrameEstimate,
    /// The position of the last label so far.
    last_label: usize,
    constants: FxHashMap<u64, Slot>,
    carry: Option<Slot>,
    /// For each reference to a label, the label's position.
    label_positions: Vec<usize>,
}

impl Body {
    /// A new register with an undefined value.
    pub fn register(&mut self, ty: Type) -> Slot {
        self.slot(UNDEFINED & ty.mask())
    }

    pub fn named_register(&mut self, kind: RegisterKind) -> Symbol {
        match kind {
            RegisterKind::Scalar(ty) => Symbol::Register(self.register(ty), ty),
            RegisterKind::Pair => Symbol::Pair([B64; 2].map(|half| self.register(half))),
            RegisterKind::Vector(count, ty) => Symbol::Vector((0..count).map(|_| self.register(ty)).collect(), ty),
        }
    }

    pub fn constant(&mut self, value: u64) -> Slot {
        let slot = self.constants.get(&value).copied().unwrap_or_else(|| self.slot(value));
        self.constants.insert(value, slot);
        slot
    }

    pub fn special(&mut self, special: Special) -> Slot {
        if let Some(&(slot, _)) = self.function.specials.iter().find(|(_, known)| *known == special) {
            return slot;
        }
        let slot = self.slot(0);
        self.function.specials.push((slot, special));
        slot
    }

    /// The carry flag of extended-precision arithmetic.
    pub fn carry(&mut self) -> Slot {
        let slot = self.carry.unwrap_or_else(|| self.slot(UNDEFINED & 1));
        *self.carry.insert(slot)
    }

    /// A destination for a result that is not wanted: it writes zero over the constant zero.
    pub fn discard(&mut self) -> Target {
        Target { slot: self.constant(0), mask: 0 }
    }

    /// Appends an instruction without a guard.
    pub fn emit(&mut self, op: Op, line: u32) {
        self.function.code.push(Instruction { op, guard: None, line });
    }

    /// The position of the next instruction, to which a branch may now lead.
    pub fn place_label(&mut self) -> usize {
        self.last_label = self.function.code.len();
        self.last_label
    }

    /// The last instruction, unless a branch may lead past it to the next.
    pub fn sole_predecessor(&mut self) -> Option<&mut Instruction> {
        self.function.code[self.last_label..].last_mut()
    }

    /// Replaces references by positions. All of the function's scopes must be closed.
    pub fn finish(mut self) -> Function {
        let branches = self.function.code.iter_mut().filter_map(|instruction| match &mut instruction.op {
            Op::Branch(target) => Some(target),
            _ => None,
        });
        for target in branches.chain(self.function.tables.iter_mut().flatten()) {
            *target = self.label_positions[*target];
        }
        self.function.stack_bytes = self.frame_estimate.bytes(&self.function.code);
        self.function
    }

    fn slot(&mut self, value: u64) -> Slot {
        self.function.registers.push(value);
        Slot(self.function.registers.len() as u32 - 1)
    }
}
