//! The blocks and instructions of one function.

use std::panic::Location;

use isleta_dsl::{self as dsl, Entity};
use isleta_engine::ir::{self, Edge, Exit, Statement};

use super::{Data, Function, ModuleBuilder, Owner, Space, Type};

/// What IR text reads as the end of a block or as the start of another kind of line.
const KEYWORDS: [&str; 8] = ["jump", "branch", "switch", "return", "unreachable", "after", "explicit_calls", "type"];

/// A parameter of a block, or the result of an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Value {
    owner: Owner,
    id: ir::Value,
    pub(super) ty: dsl::Type,
}

/// A block of a [`Body`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Block(Owner, usize);

/// An operand of an operation. They stand in the order of its declaration, without the memory token.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Operand<'a> {
    /// A value.
    Value(Value),
    /// An immediate number, or the bits of a constant.
    Number(i128),
    /// A variant of an enum, or a trap code.
    Word(&'a str),
    /// The flags that are set.
    Flags(&'a [&'a str]),
    /// An immediate type.
    Type(Type),
    /// A symbol.
    Data(Data),
}

impl From<Value> for Operand<'_> {
    fn from(value: Value) -> Self {
        Self::Value(value)
    }
}

/// Appends instructions to one block at a time.
#[derive(Debug)]
pub struct Body<'a> {
    pub(super) module: &'a mut ModuleBuilder,
    /// `None` after a mistake. What is built then goes nowhere.
    function: Option<usize>,
    owner: Owner,
    /// By block.
    params: Vec<Vec<Value>>,
    current: usize,
    /// The Rust code that statements come from, if it is not the caller of the method.
    pub(super) caller: Option<&'static Location<'static>>,
    /// While it is false, statements are left out.
    pub(super) is_reachable: bool,
}

impl<'a> Body<'a> {
    pub(super) fn new(module: &'a mut ModuleBuilder, function: Option<usize>) -> Self {
        let declared = function.map_or(&[][..], |index| &module.draft.module.functions[index].params);
        let params: Vec<_> = declared.iter().map(|param| Type::plain(param.ty)).collect();
        let mut body = Self {
            module,
            function,
            owner: Owner::new(),
            params: Vec::new(),
            current: 0,
            caller: None,
            is_reachable: true,
        };
        body.block(&params);
        body
    }

    /// The block whose parameters are the function's.
    pub fn entry(&self) -> Block {
        Block(self.owner, 0)
    }

    /// Adds a block with parameters of these types.
    pub fn block(&mut self, params: &[Type]) -> Block {
        let values: Vec<_> = params.iter().map(|&ty| self.new_value(ty)).collect();
        if let Some(function) = self.function() {
            let params = values.iter().map(|value| value.id).collect();
            function.blocks.push(ir::Block { params, ..ir::Block::default() });
        }
        self.params.push(values);
        Block(self.owner, self.params.len() - 1)
    }

    /// The parameters of a block. A block of another function has none.
    pub fn params(&self, block: Block) -> Vec<Value> {
        if block.0 == self.owner { self.params[block.1].clone() } else { Vec::new() }
    }

    /// Goes on at the end of this block.
    pub fn switch_to(&mut self, block: Block) {
        if self.own(block.0, "a block") {
            self.current = block.1;
        }
    }

    /// Any operation of the rule set that gives a value, such as `iadd` or `gpu_thread_x`.
    #[track_caller]
    pub fn op(&mut self, result: Type, name: &str, operands: &[Operand<'_>]) -> Value {
        let value = self.new_value(result);
        self.instruction(Some(value.id), name, operands);
        value
    }

    /// Any operation that gives none, such as `trapz` or `gpu_barrier`.
    #[track_caller]
    pub fn effect(&mut self, name: &str, operands: &[Operand<'_>]) {
        self.instruction(None, name, operands);
    }

    /// An integer with these bits, which must fit its type.
    #[track_caller]
    pub fn iconst(&mut self, ty: Type, bits: u64) -> Value {
        self.op(ty, "iconst", &[Operand::Number(bits.into())])
    }

    /// Any value of a type.
    #[track_caller]
    pub fn undef(&mut self, ty: Type) -> Value {
        self.op(ty, "undef", &[])
    }

    /// A struct or an array with these fields.
    #[track_caller]
    pub fn tuple(&mut self, ty: Type, fields: &[Value]) -> Value {
        self.op(ty, "tuple", &fields.iter().map(|&field| field.into()).collect::<Vec<_>>())
    }

    /// A field of an aggregate, which has the type `ty`.
    #[track_caller]
    pub fn extract(&mut self, ty: Type, whole: Value, index: u32) -> Value {
        self.op(ty, "extract", &[Operand::Number(index.into()), whole.into()])
    }

    /// An aggregate with one field replaced.
    #[track_caller]
    pub fn insert(&mut self, whole: Value, index: u32, field: Value) -> Value {
        self.op(Type::plain(whole.ty), "insert", &[Operand::Number(index.into()), whole.into(), field.into()])
    }

    /// A pointer to a field or an element of the `whole` at `pointer`. The index is an `i64`, and constant for a struct.
    #[track_caller]
    pub fn lea(&mut self, whole: Type, pointer: Value, index: Value) -> Value {
        self.op(Type::plain(pointer.ty), "lea", &[Operand::Type(whole), pointer.into(), index.into()])
    }

    /// What a pointer points to.
    #[track_caller]
    pub fn load(&mut self, ty: Type, pointer: Value) -> Value {
        self.op(ty, "load_from", &[pointer.into()])
    }

    /// Writes through a pointer.
    #[track_caller]
    pub fn store(&mut self, pointer: Value, value: Value) {
        self.effect("store_to", &[pointer.into(), value.into()]);
    }

    /// A pointer to local memory that lasts until the function returns.
    #[track_caller]
    pub fn slot(&mut self, ty: Type) -> Value {
        self.op(Type::pointer(Space::Local), "slot", &[Operand::Type(ty)])
    }

    /// A pointer to memory from the device's heap, or 0 if that is full.
    #[track_caller]
    pub fn alloc(&mut self, ty: Type) -> Value {
        self.op(Type::pointer(Space::Global), "alloc", &[Operand::Type(ty)])
    }

    /// [`Body::slot`], for a number of bytes.
    #[track_caller]
    pub fn mslot(&mut self, size: u32, align: u32) -> Value {
        self.op(Type::pointer(Space::Local), "mslot", &[Operand::Number(size.into()), Operand::Number(align.into())])
    }

    /// [`Body::alloc`], for a number of bytes that is an `i64`.
    #[track_caller]
    pub fn malloc(&mut self, size: Value) -> Value {
        self.op(Type::pointer(Space::Global), "malloc", &[size.into()])
    }

    /// Gives memory back to the heap.
    #[track_caller]
    pub fn free(&mut self, pointer: Value) {
        self.effect("free", &[pointer.into()]);
    }

    /// A fence for the compiler alone.
    #[track_caller]
    pub fn remem(&mut self) {
        self.effect("remem", &[]);
    }

    /// A pointer to data, into its space.
    #[track_caller]
    pub fn pointer_to(&mut self, data: Data) -> Value {
        let generic = self.address_of(data);
        self.op(Type::pointer(data.2), "pointer_at", &[generic.into()])
    }

    /// The generic address of data.
    #[track_caller]
    pub(super) fn address_of(&mut self, data: Data) -> Value {
        let within = self.op(Type::I64, "symbol_address", &[Operand::Data(data)]);
        self.op(Type::I64, "to_generic", &[Operand::Word(data.2.name()), within.into()])
    }

    /// Calls a function, and gives its results. A function of another module has none.
    #[track_caller]
    pub fn call(&mut self, callee: Function, arguments: &[Value]) -> Vec<Value> {
        if !self.module.own(callee.0, "a function") {
            return Vec::new();
        }
        let arguments = self.values(arguments).into_iter().map(ir::Operand::Value);
        let operands = [ir::Operand::Entity(Entity::Function, callee.1)].into_iter().chain(arguments).collect();
        self.push(Statement::Inst(None, "call".to_owned(), operands));
        let results = self.module.draft.module.functions[callee.1].results.clone();
        let types = results.iter().map(|result| Type::plain(result.ty));
        let mut values = Vec::new();
        for (index, ty) in (0..).zip(types) {
            values.push(self.op(ty, "call_result", &[Operand::Number(index)]));
        }
        values
    }

    /// Ends the block with a jump.
    #[track_caller]
    pub fn jump(&mut self, to: Block, arguments: &[Value]) {
        let exit = Exit::Jump(self.edge((to, arguments)));
        self.push(Statement::Exit(exit));
    }

    /// Ends the block with a branch on a predicate.
    #[track_caller]
    pub fn branch(&mut self, condition: Value, yes: (Block, &[Value]), no: (Block, &[Value])) {
        let exit = Exit::Branch(self.value(condition), [self.edge(yes), self.edge(no)]);
        self.push(Statement::Exit(exit));
    }

    /// Ends the block with a choice by an `i32` index, which must be in range.
    #[track_caller]
    pub fn switch(&mut self, index: Value, edges: &[(Block, &[Value])]) {
        let exit = Exit::Switch(self.value(index), edges.iter().map(|&edge| self.edge(edge)).collect());
        self.push(Statement::Exit(exit));
    }

    /// Ends the block and the function.
    #[track_caller]
    pub fn ret(&mut self, results: &[Value]) {
        let exit = Exit::Return(self.values(results));
        self.push(Statement::Exit(exit));
    }

    /// Ends a block whose end is never reached, as after a `trap`.
    #[track_caller]
    pub fn unreachable(&mut self) {
        self.push(Statement::Exit(Exit::Unreachable));
    }

    /// Gives the function one more parameter.
    pub(super) fn add_param(&mut self, ty: Type) -> Value {
        let (param, value) = (self.module.param(ty), self.new_value(ty));
        if let Some(function) = self.function() {
            function.params.push(param);
            function.blocks[0].params.push(value.id);
        }
        *self.params[0].push_mut(value)
    }

    /// Notes a mistake that the draft cannot hold.
    pub(super) fn refuse(&mut self, mistake: String) {
        let place = self.caller.map(|caller| format!(", from {}:{}", caller.file(), caller.line()));
        self.module.mistakes.push(mistake + &place.unwrap_or_default());
    }

    fn function(&mut self) -> Option<&mut ir::Function> {
        self.function.map(|index| &mut self.module.draft.module.functions[index])
    }

    #[track_caller]
    fn push(&mut self, statement: Statement) {
        if let Some(function) = self.function.filter(|_| self.is_reachable) {
            self.module.draft.push(function, self.current, statement, self.caller.unwrap_or(Location::caller()));
        }
    }

    fn new_value(&mut self, ty: Type) -> Value {
        let ty = self.module.param(ty).ty;
        let id = self.function().map_or(ir::Value(0), |function| function.new_value(ty));
        Value { owner: self.owner, id, ty }
    }

    fn own(&mut self, owner: Owner, what: &str) -> bool {
        if owner != self.owner {
            self.refuse(format!("{what} of another function is used"));
        }
        owner == self.owner
    }

    fn value(&mut self, value: Value) -> ir::Value {
        self.own(value.owner, "a value");
        value.id
    }

    fn values(&mut self, values: &[Value]) -> ir::Values {
        values.iter().map(|&value| self.value(value)).collect()
    }

    fn edge(&mut self, (to, arguments): (Block, &[Value])) -> Edge {
        self.own(to.0, "a block");
        Edge { to: to.1, args: self.values(arguments) }
    }

    /// The module can be shown as IR text, so a word must not pass for anything else there.
    fn word(&mut self, word: &str) -> String {
        let is_word = word.starts_with(|first: char| first.is_alphabetic() || first == '_')
            && word.chars().all(|next| next.is_alphanumeric() || "_.".contains(next));
        if !is_word {
            self.refuse(format!("{word:?} is not a word of letters, digits, `_` and `.`"));
        }
        word.to_owned()
    }

    #[track_caller]
    fn instruction(&mut self, result: Option<ir::Value>, name: &str, operands: &[Operand<'_>]) {
        if KEYWORDS.contains(&name) {
            self.refuse(format!("`{name}` is not an operation"));
        }
        let inst = Statement::Inst(result, self.word(name), operands.iter().map(|&it| self.operand(it)).collect());
        self.push(inst);
    }

    fn operand(&mut self, operand: Operand<'_>) -> ir::Operand {
        match operand {
            Operand::Value(value) => ir::Operand::Value(self.value(value)),
            Operand::Number(number) => ir::Operand::Number(number),
            Operand::Word(word) => ir::Operand::Word(self.word(word)),
            Operand::Flags(flags) => ir::Operand::Flags(flags.iter().map(|flag| self.word(flag)).collect()),
            Operand::Type(ty) => ir::Operand::Type(self.module.param(ty).ty),
            Operand::Data(Data(owner, index, _)) => {
                self.module.own(owner, "data");
                ir::Operand::Entity(Entity::Symbol, index)
            }
        }
    }
}
