//! LLVM IR as it is written, with its names resolved. What only tunes LLVM's own passes is left out.

mod lexer;
mod link;
mod parser;
mod types;

use isleta_dsl::Source;
use isleta_engine::Error;
use isleta_engine::ir::{Assembly, Inlining, LaunchBounds, SourceMap};
use smallvec::SmallVec;

pub use types::{Layout, Shape, Ty, Types};

/// Files that have been parsed and linked.
pub struct Unit {
    pub types: Types,
    /// `ptr`
    pub generic_pointer: Ty,
    /// By [`GlobalId`].
    pub globals: Vec<Global>,
    pub source_map: SourceMap,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct GlobalId(pub usize);

/// A value or a block of a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LocalId(pub usize);

pub struct Global {
    /// As a name of the IR. No two that are defined share one.
    pub name: String,
    pub line: u32,
    pub binding: Binding,
    pub item: Item,
}

/// How a definition links with those of other files.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Binding {
    /// It does not.
    Private,
    /// Any one of several serves, and none need be kept.
    Discardable,
    /// Any one serves.
    Weak,
    /// It is the only one.
    Strong,
}

pub enum Item {
    /// It has only been used so far.
    Unknown,
    Function(Box<Function>),
    Variable(Variable),
    /// It stands for this constant. So does a declaration that has been linked with a definition.
    Alias(Expr),
}

pub struct Variable {
    pub ty: Ty,
    pub space: u32,
    pub align: Option<u64>,
    pub is_constant: bool,
    pub is_externally_initialized: bool,
    /// A declaration has none.
    pub initializer: Option<Expr>,
}

pub struct Function {
    pub signature: Signature,
    pub is_kernel: bool,
    pub never_returns: bool,
    pub bounds: LaunchBounds,
    pub inlining: Inlining,
    /// A fault in it counts only once something leads there.
    pub body: Option<Result<Body, Error>>,
}

#[derive(Clone, PartialEq)]
pub struct Signature {
    pub params: Vec<Param>,
    pub result: Param,
    pub is_variadic: bool,
}

/// A parameter or a result, with the attributes that matter here.
#[derive(Clone, Copy, PartialEq)]
pub struct Param {
    pub ty: Ty,
    pub is_signed: bool,
    pub noalias: bool,
    pub readonly: bool,
    pub align: Option<u64>,
    /// The callee gets a copy of the value of this type that the pointer leads to.
    pub byval: Option<Ty>,
}

#[derive(Default)]
pub struct Body {
    pub params: Vec<LocalId>,
    pub blocks: Vec<Block>,
    pub names: Names,
}

/// Those of a function's values and blocks, in one text.
#[derive(Default)]
pub struct Names {
    text: String,
    /// By [`LocalId`].
    ends: Vec<usize>,
}

pub struct Block {
    pub label: LocalId,
    pub phis: Vec<Phi>,
    pub instructions: Vec<Instruction>,
    pub terminator: Terminator,
    /// That of the terminator.
    pub line: u32,
    /// It ends a trip of a loop, of which so many should be done at once, or with 0 all.
    pub unroll: Option<u32>,
}

pub struct Phi {
    pub result: LocalId,
    pub ty: Ty,
    /// By the block that control comes from.
    pub incoming: Vec<(LocalId, Expr)>,
    pub line: u32,
}

pub struct Instruction {
    pub result: Option<LocalId>,
    pub op: Op,
    pub line: u32,
}

pub enum Terminator {
    Return(Option<Operand>),
    Jump(LocalId),
    Branch(Operand, [LocalId; 2]),
    Switch { value: Operand, default: LocalId, cases: Vec<(u128, LocalId)> },
    Unreachable,
}

#[derive(Clone)]
pub struct Operand {
    pub ty: Ty,
    pub expr: Expr,
}

#[derive(Clone)]
pub enum Expr {
    Local(LocalId),
    Global(GlobalId),
    /// An integer or a float.
    Bits(u128),
    Zero,
    /// `undef` or `poison`, or metadata.
    Undefined,
    Bytes(Box<[u8]>),
    /// Those of a struct, an array or a vector.
    Elements(Vec<Operand>),
    Splat(Box<Operand>),
    /// A constant expression.
    Op(Box<Op>),
}

/// Words such as `nsw` and `contract`.
pub type Flags = SmallVec<[&'static str; 2]>;

/// Its opcodes and predicates are LLVM's own words.
#[derive(Clone)]
pub enum Op {
    Binary(&'static str, Flags, [Operand; 2]),
    Negate(Operand),
    Freeze(Operand),
    Cast(&'static str, Flags, Operand, Ty),
    Compare {
        predicate: &'static str,
        is_float: bool,
        operands: [Operand; 2],
    },
    Select(Box<[Operand; 3]>),
    ExtractElement([Operand; 2]),
    InsertElement(Box<[Operand; 3]>),
    ShuffleVector(Box<[Operand; 3]>),
    ExtractValue(Operand, Vec<u32>),
    InsertValue([Operand; 2], Vec<u32>),
    GetElementPtr(Ty, Operand, Vec<Operand>),
    Alloca {
        ty: Ty,
        count: Option<Operand>,
        align: Option<u64>,
        space: u32,
    },
    Load(Ty, Operand, Access),
    /// The value, and then the address.
    Store([Operand; 2], Access),
    /// The address, and then the value.
    AtomicRmw(&'static str, [Operand; 2], Access),
    CmpXchg(Box<[Operand; 3]>, Access),
    Fence(Atomicity),
    VaArg(Operand, Ty),
    Call(Box<Call>),
}

#[derive(Clone, Copy, Default)]
pub struct Access {
    pub align: Option<u64>,
    pub is_volatile: bool,
    pub atomicity: Option<Atomicity>,
}

/// In the words of the rules' `Ordering` and `Scope`.
#[derive(Clone, Copy)]
pub struct Atomicity {
    pub ordering: &'static str,
    pub scope: &'static str,
}

#[derive(Clone)]
pub struct Call {
    pub callee: Callee,
    pub flags: Flags,
    pub result: Param,
    pub args: Vec<(Param, Expr)>,
    /// How many of those come before the `...`, if the callee has one.
    pub fixed: Option<usize>,
    /// The operands of each `"align"` bundle: a pointer, a power of two, and perhaps an offset.
    pub alignments: Vec<Vec<Operand>>,
}

#[derive(Clone)]
pub enum Callee {
    Value(Expr),
    Assembly(Assembly),
}

/// Parses each file of a source, and links them.
pub fn parse(source: &Source) -> Result<Unit, Error> {
    let (mut types, mut origins) = (Types::default(), Vec::new());
    let generic_pointer = types.intern(Shape::Pointer { space: 0, pointee: None });
    let mut unit = Unit { types, generic_pointer, globals: Vec::new(), source_map: SourceMap::default() };
    let is_alone = source.files().count() == 1;
    for (name, first_line, text) in source.files() {
        let own = parser::parse_file(&mut unit, text, first_line)?;
        // The lines of the whole are not those of any one file.
        let lines = (1..=text.lines().count() as u32).filter(|_| !is_alone && own.is_empty());
        let file = std::sync::Arc::<str>::from(name);
        let place = |line| isleta_engine::ir::SourceLine { file: file.clone(), line, column: 0 };
        origins.extend(lines.map(|line| (first_line + line - 1, place(line))));
        origins.extend(own);
    }
    link::link(&mut unit.globals)?;
    unit.types.lay_out();
    unit.source_map = origins.into_iter().collect();
    Ok(unit)
}

impl Unit {
    pub fn global(&self, id: GlobalId) -> &Global {
        &self.globals[id.0]
    }

    pub fn function(&self, id: GlobalId) -> Option<&Function> {
        if let Item::Function(function) = &self.global(id).item { Some(function) } else { None }
    }

    /// In the order of their lines.
    pub fn defined_functions(&self) -> impl Iterator<Item = GlobalId> {
        let has_body = |&id: &GlobalId| self.function(id).is_some_and(|function| function.body.is_some());
        let mut all: Vec<_> = (0..self.globals.len()).map(GlobalId).filter(has_body).collect();
        all.sort_by_key(|&id| self.global(id).line);
        all.into_iter()
    }
}

impl Param {
    pub fn plain(ty: Ty) -> Self {
        Self { ty, is_signed: false, noalias: false, readonly: false, align: None, byval: None }
    }
}

impl Names {
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    fn add(&mut self, name: &str) -> LocalId {
        self.text += name;
        self.ends.push(self.text.len());
        LocalId(self.ends.len() - 1)
    }

    pub fn get(&self, LocalId(index): LocalId) -> &str {
        let start = index.checked_sub(1).and_then(|before| self.ends.get(before)).copied().unwrap_or(0);
        self.ends.get(index).map_or("", |&end| &self.text[start..end])
    }
}

impl Expr {
    /// Visits the values of the function that it names.
    pub fn for_each_local(&self, visit: &mut impl FnMut(LocalId)) {
        match self {
            &Self::Local(id) => visit(id),
            Self::Elements(elements) => elements.iter().for_each(|element| element.expr.for_each_local(visit)),
            Self::Splat(lane) => lane.expr.for_each_local(visit),
            Self::Op(op) => op.for_each_expr(&mut |expr| expr.for_each_local(visit)),
            Self::Global(_) | Self::Bits(_) | Self::Zero | Self::Undefined | Self::Bytes(_) => {}
        }
    }
}

impl Op {
    /// Visits its operands.
    pub fn for_each_expr<'a>(&'a self, visit: &mut dyn FnMut(&'a Expr)) {
        let operands = match self {
            Self::Negate(x)
            | Self::Freeze(x)
            | Self::Cast(_, _, x, _)
            | Self::ExtractValue(x, _)
            | Self::Load(_, x, _)
            | Self::VaArg(x, _) => std::slice::from_ref(x),
            Self::Binary(_, _, pair)
            | Self::Compare { operands: pair, .. }
            | Self::ExtractElement(pair)
            | Self::InsertValue(pair, _)
            | Self::Store(pair, _)
            | Self::AtomicRmw(_, pair, _) => pair,
            Self::Select(all) | Self::InsertElement(all) | Self::ShuffleVector(all) | Self::CmpXchg(all, _) => &all[..],
            Self::GetElementPtr(_, base, indices) => {
                visit(&base.expr);
                indices
            }
            Self::Alloca { count, .. } => count.as_slice(),
            Self::Fence(_) => &[],
            Self::Call(call) => {
                if let Callee::Value(callee) = &call.callee {
                    visit(callee);
                }
                call.args.iter().for_each(|(_, arg)| visit(arg));
                return call.alignments.iter().flatten().for_each(|operand| visit(&operand.expr));
            }
        };
        operands.iter().for_each(|operand| visit(&operand.expr));
    }
}

impl Terminator {
    pub fn operand(&self) -> Option<&Operand> {
        match self {
            Self::Return(value) => value.as_ref(),
            Self::Branch(value, _) | Self::Switch { value, .. } => Some(value),
            Self::Jump(_) | Self::Unreachable => None,
        }
    }

    pub fn successors(&self) -> SmallVec<[LocalId; 2]> {
        match self {
            &Self::Jump(target) => SmallVec::from_slice(&[target]),
            &Self::Branch(_, targets) => targets.into(),
            Self::Switch { default, cases, .. } => cases.iter().map(|case| case.1).chain([*default]).collect(),
            Self::Return(_) | Self::Unreachable => SmallVec::new(),
        }
    }
}
