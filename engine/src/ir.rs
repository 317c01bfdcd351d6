//! Programs between phases: functions in SSA form, with block parameters.
//!
//! Operations are those of a rule set. Effects run in the order of their block, so no memory tokens appear here: a
//! phase threads them on its way in and strips them on its way out.

mod bounds;
mod cfg;
mod check;
mod data;
mod draft;
mod edit;
mod emit;
mod mixed;
mod operands;
mod origins;
mod parse;
mod print;
mod registers;
mod strings;
mod tidy;
mod variables;

use isleta_dsl::{Aggregate, Aggregates, Entity, Flow, ImmediateKind, Op, OpId, RuleSet, Type, TypeArgs};
use smallvec::SmallVec;

pub use bounds::LaunchBounds;
pub use cfg::Cfg;
pub(crate) use cfg::reverse_postorder;
pub use check::check;
pub use data::{Address, Data};
pub use draft::{Draft, Statement};
pub(crate) use edit::Substitution;
pub use emit::Emitter;
pub use mixed::Mixed;
pub use operands::Operand;
pub use origins::{SourceLine, SourceMap};
pub use parse::{is_ir_text, parse};
pub use print::{immediate_text, print, print_with_lines};
pub use strings::without_comment;
pub(crate) use tidy::tidy;
pub use variables::{Part, ResultLayout, variables};

use crate::error::{Error, ErrorKind};

/// The largest alignment of a slot, of data or of a pointer.
pub const MAX_ALIGN: u32 = 1 << 16;

/// The most values that a function may have. Passes stop far short of running out of numbers for them.
pub(crate) const MAX_VALUES: usize = 1 << 26;
/// The most aggregate types of a module, as many as a [`Type`] can name.
pub(crate) const MAX_AGGREGATES: usize = 1 << 16;

/// The most numbers and pointers that an aggregate may hold if it is a value, and not just a layout.
pub const MAX_AGGREGATE_PARTS: u64 = 1024;

/// Functions and the data that they share.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Module {
    /// Its functions, declared or defined.
    pub functions: Vec<Function>,
    /// Its data.
    pub data: Vec<Data>,
    /// What its aggregate types hold.
    pub aggregates: Aggregates,
    /// The last stage that it has been through.
    pub after: Option<String>,
    /// The line of IR text that says so.
    pub after_line: u32,
    /// Parameters, arguments and results travel through operations of their own, no longer as lists.
    pub has_explicit_calls: bool,
    /// Where its lines come from, if another compiler has written them. IR text does not keep this.
    pub source_map: SourceMap,
    /// Its language lets it read bytes of a slot that nothing has written, as a copy of padding does. Nor is this kept.
    pub may_read_unwritten_slots: bool,
}

/// The shape of a piece of memory.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Layout {
    /// In bytes.
    pub size: u32,
    /// In bytes; a power of two.
    pub align: u32,
}

/// Who can call a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Linkage {
    /// The host launches it.
    Kernel,
    /// Other modules can call it.
    Visible,
    /// Only this module calls it.
    Internal,
    /// It is defined elsewhere, and has no blocks.
    External,
    /// It is only a signature, which indirect calls name, and has no blocks.
    Prototype,
    /// It is [text](Assembly) for the target, which stands in the place of each call. It has no blocks.
    Assembly,
}

/// Inline assembly, in LLVM's notation.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Assembly {
    /// `$0` is the first operand.
    pub text: String,
    /// One for each operand, such as `=r`, `f` or `0`, and then what it clobbers. `#5` is a number, which takes no parameter.
    pub constraints: String,
    /// It does more than give its results.
    pub is_volatile: bool,
}

/// What a function's author says about inlining it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Inlining {
    /// The policy decides.
    #[default]
    Usual,
    /// Wherever that is possible.
    Always,
    /// Nowhere.
    Never,
}

/// A parameter or a result.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Param {
    /// Its type.
    pub ty: Type,
    /// A convention that widens it extends the sign.
    pub is_signed: bool,
    /// It points into global memory.
    pub pointer: Option<Pointer>,
    /// Where it lies, if the convention has put it in an array of bytes.
    pub part: Option<Part>,
    /// It is `...`: a call gives any values in its place, and the function gets a list for `va_arg`.
    pub is_rest: bool,
}

/// What a kernel's caller promises about a pointer into global memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pointer {
    /// Memory that is written during the launch and reached through it is reached through no other.
    pub noalias: bool,
    /// Nothing is stored through it.
    pub readonly: bool,
    /// Its value is a multiple of this power of two.
    pub align: u32,
}

/// A function. Its first block is its entry, to which nothing branches.
#[derive(Clone, Debug, PartialEq)]
pub struct Function {
    /// Its name.
    pub name: String,
    /// Who can call it.
    pub linkage: Linkage,
    /// Its parameters.
    pub params: Vec<Param>,
    /// Its results.
    pub results: Vec<Param>,
    /// What limits its registers.
    pub bounds: LaunchBounds,
    /// Whether it should be inlined.
    pub inlining: Inlining,
    /// What it is, if its linkage says so.
    pub assembly: Option<Box<Assembly>>,
    /// Its stack slots.
    pub slots: Vec<Layout>,
    /// The addresses that rewrites may have swapped.
    pub mixed: Mixed,
    /// Its blocks.
    pub blocks: Vec<Block>,
    /// The type of each [`Value`].
    pub types: Vec<Type>,
    /// The source line where it starts.
    pub line: u32,
}

/// A block parameter or the result of an instruction, by its index in [`Function::types`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Value(pub u32);

/// The index of a block in its function.
pub type BlockId = usize;

/// An instruction's immediates, in the order of its operation's declaration.
pub type Immediates = SmallVec<[u64; 2]>;

/// A short list of values.
pub type Values = SmallVec<[Value; 4]>;

/// Instructions that run from first to last.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Block {
    /// The values that each edge into it gives.
    pub params: Values,
    /// Its instructions.
    pub insts: Vec<Inst>,
    /// Where control goes next.
    pub exit: Exit,
    /// The source line of its exit.
    pub exit_line: u32,
}

/// One use of an operation.
#[derive(Debug, PartialEq)]
pub struct Inst {
    /// Its result. An effect without one has a value of type `mem` here, which nothing uses.
    pub result: Value,
    /// Its operation.
    pub op: OpId,
    /// Its immediates.
    pub immediates: Immediates,
    /// Its values, the token left out.
    pub args: Values,
    /// The source line that it came from, or 0.
    pub line: u32,
    /// The node that it was extracted from, if a trace keeps graphs.
    pub origin: Option<Origin>,
}

/// A node in a [`crate::Trace`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Origin {
    /// The index of its phase.
    pub phase: u32,
    /// Its index there.
    pub node: u32,
}

/// The end of a block.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Exit {
    /// Takes the edge.
    Jump(Edge),
    /// Takes the first edge if the predicate holds, and otherwise the second.
    Branch(Value, [Edge; 2]),
    /// Takes the edge with this `i32` index, which must exist.
    Switch(Value, Vec<Edge>),
    /// Leaves the function.
    Return(Values),
    /// Is never reached, as after a trap.
    #[default]
    Unreachable,
}

/// A way from one block into another.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Edge {
    /// The block that it enters.
    pub to: BlockId,
    /// The values for that block's parameters.
    pub args: Values,
}

impl Module {
    /// Whether some data holds the address of what has this name.
    pub fn is_in_data(&self, name: &str) -> bool {
        self.data.iter().flat_map(|data| &data.addresses).any(|address| address.target == name)
    }

    /// Declares the next aggregate type, which is aligned to at least `align`.
    pub fn add_aggregate(&mut self, aggregate: Aggregate, align: u32) -> Result<Type, String> {
        if self.aggregates.count() == MAX_AGGREGATES {
            return Err(format!("this is past the limit of {MAX_AGGREGATES} aggregate types"));
        }
        check::check_align(align.into(), 0).map_err(|error| error.message)?;
        let added = self.aggregates.add_aligned(aggregate, align.into());
        Ok(added
            .ok_or("an aggregate can only hold numbers, pointers and earlier aggregates, in fewer than 2^64 bytes")?)
    }
}

/// A short list is copied faster by a loop of fixed length than by `memcpy` or by `clone`.
#[inline]
pub(crate) fn copy_of<T: Copy + Default, const N: usize>(items: &[T]) -> SmallVec<[T; N]> {
    if items.len() > N {
        return SmallVec::from_slice(items);
    }
    SmallVec::from_buf_and_len(std::array::from_fn(|index| items.get(index).copied().unwrap_or_default()), items.len())
}

impl Clone for Inst {
    fn clone(&self) -> Self {
        Self { immediates: copy_of(&self.immediates), args: copy_of(&self.args), ..*self }
    }
}

impl Value {
    /// Its index in [`Function::types`].
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

impl Inst {
    /// An instruction that no rule has made.
    pub fn new(result: Value, op: OpId, immediates: &[u64], args: &[Value], line: u32) -> Self {
        Self { result, op, immediates: copy_of(immediates), args: copy_of(args), line, origin: None }
    }

    /// The address that it reads or writes, if it is an access.
    pub(crate) fn address(&self, rules: &RuleSet) -> Option<Value> {
        rules.op(self.op).effects.access.as_ref().map(|access| self.args[access.address])
    }

    /// Its immediates that name this kind of thing.
    pub fn entities(&self, entity: Entity, rules: &RuleSet) -> impl Iterator<Item = u64> {
        self.immediates
            .iter()
            .zip(names_entity(rules, self.op, entity))
            .filter_map(|(&index, names)| names.then_some(index))
    }

    pub(crate) fn entities_mut(&mut self, entity: Entity, rules: &RuleSet) -> impl Iterator<Item = &mut u64> {
        self.immediates
            .iter_mut()
            .zip(names_entity(rules, self.op, entity))
            .filter_map(|(index, names)| names.then_some(index))
    }
}

fn names_entity(rules: &RuleSet, op: OpId, entity: Entity) -> impl Iterator<Item = bool> {
    rules.op(op).immediate_kinds().map(move |kind| matches!(kind, ImmediateKind::Entity(other) if *other == entity))
}

impl Param {
    /// A parameter about which nothing more is said.
    pub fn plain(ty: Type) -> Self {
        Self { ty, is_signed: false, pointer: None, part: None, is_rest: false }
    }
}

impl Default for Pointer {
    fn default() -> Self {
        Self { noalias: false, readonly: false, align: 1 }
    }
}

impl Function {
    /// A function without blocks.
    pub fn new(name: String, linkage: Linkage, params: Vec<Param>, results: Vec<Param>, line: u32) -> Self {
        Self {
            name,
            linkage,
            params,
            results,
            bounds: LaunchBounds::default(),
            inlining: Inlining::Usual,
            assembly: None,
            slots: Vec::new(),
            mixed: Mixed::default(),
            blocks: Vec::new(),
            types: Vec::new(),
            line,
        }
    }

    /// Its parameters without `...`.
    pub(crate) fn fixed_params(&self) -> &[Param] {
        self.params.split_last().filter(|(last, _)| last.is_rest).map_or(&self.params, |(_, fixed)| fixed)
    }

    /// A value that something has yet to define.
    pub fn new_value(&mut self, ty: Type) -> Value {
        self.types.push(ty);
        Value(self.types.len() as u32 - 1)
    }

    /// Fails once it has more than [`MAX_VALUES`].
    pub(crate) fn check_size(&self) -> Result<(), Error> {
        self.check_growth(0)
    }

    /// Fails if that many more values would make more than [`MAX_VALUES`].
    pub(crate) fn check_growth(&self, more: u64) -> Result<(), Error> {
        let message = || format!("`%{}` grows past the limit of {MAX_VALUES} values", self.name);
        if self.types.len() as u64 + more <= MAX_VALUES as u64 {
            Ok(())
        } else {
            Err(Error::invalid(self.line, message()))
        }
    }

    /// The type of a value.
    pub fn ty(&self, value: Value) -> Type {
        self.types[value.index()]
    }

    /// By value: the instruction that defines it, unless it is a parameter.
    pub fn definitions(&self) -> Vec<Option<&Inst>> {
        let mut definitions = vec![None; self.types.len()];
        self.insts().for_each(|inst| definitions[inst.result.index()] = Some(inst));
        definitions
    }

    /// By value: the block that defines it.
    pub(crate) fn homes(&self) -> Vec<Option<BlockId>> {
        let mut homes = vec![None; self.types.len()];
        for (id, block) in self.blocks.iter().enumerate() {
            block.definitions().for_each(|value| homes[value.index()] = Some(id));
        }
        homes
    }

    /// What the rules say that an instruction costs.
    pub fn cost(&self, inst: &Inst, rules: &RuleSet) -> u64 {
        let op = rules.op(inst.op);
        self.type_args(inst, op).map_or(1, |types| op.cost(&types).into())
    }

    /// The types at which an instruction uses its operation, unless it is ill-typed.
    pub fn type_args(&self, inst: &Inst, op: &Op) -> Option<TypeArgs> {
        op.instantiate(self.ty(inst.result), inst.args.iter().map(|&arg| self.ty(arg)))
    }

    /// Whether it takes the address of a slot as an `i32`, as the CLIF of a 32-bit target does.
    pub(crate) fn has_short_addresses(&self, rules: &RuleSet) -> bool {
        let is_short = |inst: &Inst| {
            rules.op(inst.op).effects.flow == Flow::Entity(Entity::Slot) && self.ty(inst.result) == Type::I32
        };
        !self.slots.is_empty() && self.insts().any(is_short)
    }

    /// All its instructions.
    pub fn insts(&self) -> impl Iterator<Item = &Inst> {
        self.blocks.iter().flat_map(|block| &block.insts)
    }
}

impl Block {
    /// Its parameters, and the results of its instructions.
    pub fn definitions(&self) -> impl Iterator<Item = Value> {
        self.params.iter().copied().chain(self.insts.iter().map(|inst| inst.result))
    }

    /// The values that its instructions and its exit use.
    pub fn uses(&self) -> impl Iterator<Item = Value> {
        self.insts.iter().flat_map(|inst| inst.args.iter().copied()).chain(self.exit.uses())
    }

    /// Visits each use of a value.
    pub(crate) fn for_each_use_mut(&mut self, mut visit: impl FnMut(&mut Value)) {
        self.insts.iter_mut().flat_map(|inst| &mut inst.args).for_each(&mut visit);
        self.exit.for_each_use_mut(visit);
    }
}

impl Exit {
    /// Its edges.
    pub fn edges(&self) -> &[Edge] {
        match self {
            Self::Jump(edge) => std::slice::from_ref(edge),
            Self::Branch(_, edges) => edges,
            Self::Switch(_, edges) => edges,
            Self::Return(_) | Self::Unreachable => &[],
        }
    }

    /// The value that chooses among its edges.
    pub(crate) fn selector(&self) -> Option<Value> {
        if let Self::Branch(value, _) | Self::Switch(value, _) = self { Some(*value) } else { None }
    }

    /// The index of the edge that it takes if its selector has these bits.
    pub(crate) fn edge_for(&self, bits: u64) -> Option<usize> {
        let index = if matches!(self, Self::Branch(..)) { usize::from(bits == 0) } else { bits as usize };
        (index < self.edges().len()).then_some(index)
    }

    /// Its edges, to change.
    pub(crate) fn edges_mut(&mut self) -> &mut [Edge] {
        match self {
            Self::Jump(edge) => std::slice::from_mut(edge),
            Self::Branch(_, edges) => edges,
            Self::Switch(_, edges) => edges,
            Self::Return(_) | Self::Unreachable => &mut [],
        }
    }

    /// The values that it uses, those on its edges included.
    pub fn uses(&self) -> impl Iterator<Item = Value> {
        let own = match self {
            Self::Branch(value, _) | Self::Switch(value, _) => std::slice::from_ref(value),
            Self::Return(values) => values,
            Self::Jump(_) | Self::Unreachable => &[],
        };
        own.iter().chain(self.edges().iter().flat_map(|edge| &edge.args)).copied()
    }

    /// Visits each use of a value.
    pub(crate) fn for_each_use_mut(&mut self, mut visit: impl FnMut(&mut Value)) {
        match self {
            Self::Branch(value, _) | Self::Switch(value, _) => visit(value),
            Self::Return(values) => values.iter_mut().for_each(&mut visit),
            Self::Jump(_) | Self::Unreachable => {}
        }
        self.edges_mut().iter_mut().flat_map(|edge| &mut edge.args).for_each(visit);
    }
}

pub(crate) fn types_of(params: &[Param]) -> Vec<Type> {
    params.iter().map(|param| param.ty).collect()
}

/// The operation of that name, which a front end cannot do without.
pub fn required_op(rules: &RuleSet, name: &str, line: u32) -> Result<OpId, Error> {
    let missing = || Error::new(ErrorKind::Rules, line, format!("the rules declare no operation `{name}`"));
    rules.find_op(name).ok_or_else(missing)
}

/// Trap codes 1 to 250 are the user's, and these follow.
const NAMED_TRAP_CODES: [&str; 5] = ["stk_ovf", "int_ovf", "heap_oob", "int_divz", "bad_toint"];
const USER_TRAP_CODES: u64 = 250;

/// The name of a trap code, as CLIF writes it.
pub fn trap_code_name(code: u64) -> Option<String> {
    match code {
        1..=USER_TRAP_CODES => Some(format!("user{code}")),
        _ => NAMED_TRAP_CODES.get(code.checked_sub(USER_TRAP_CODES + 1)? as usize).map(|&name| name.to_owned()),
    }
}

/// The trap code of that name.
pub fn trap_code(name: &str) -> Option<u64> {
    let named =
        NAMED_TRAP_CODES.iter().position(|&other| other == name).map(|index| index as u64 + USER_TRAP_CODES + 1);
    named.or_else(|| name.strip_prefix("user")?.parse().ok().filter(|code| (1..=USER_TRAP_CODES).contains(code)))
}

/// Whether IR text can hold this as the name of a function or of data.
pub fn is_valid_name(name: &str) -> bool {
    !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.:".contains(&byte))
}

/// Reads bytes that are written as pairs of hexadecimal digits.
pub fn parse_hex_bytes(text: &str) -> Option<Vec<u8>> {
    let (pairs, []) = text.as_bytes().as_chunks::<2>() else { return None };
    let digit = |byte: u8| char::from(byte).to_digit(16);
    pairs.iter().map(|&[high, low]| Some((digit(high)? * 16 + digit(low)?) as u8)).collect()
}
