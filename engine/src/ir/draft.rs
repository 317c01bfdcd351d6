//! A module under construction. Its operations are still names, so it needs no rule set until it is resolved.

use std::fmt::{self, Display, Formatter};
use std::panic::Location;
use std::sync::Arc;

use isleta_dsl::{Entity, Type};
use rustc_hash::FxHashMap;

use super::operands::{Operand, instruction};
use super::print::{Printer, list, write_declarations};
use super::{BlockId, Exit, Linkage, Module, SourceLine, SourceMap, Value};
use crate::error::Error;
use crate::vocabulary::Rules;

/// The Rust code that has added a statement.
type Caller = &'static Location<'static>;

/// It displays as IR text, to whose lines its errors and the resolved module refer.
#[derive(Debug, Default)]
pub struct Draft {
    /// Types, data, functions and blocks, but not what the blocks do.
    pub module: Module,
    /// By the index of a function, and a block of it.
    statements: FxHashMap<(usize, BlockId), Vec<(Statement, Caller)>>,
}

/// One step of a block in a [`Draft`].
#[derive(Debug)]
pub enum Statement {
    /// Its result if it has one, the name of an operation, and its operands without the token.
    Inst(Option<Value>, String, Vec<Operand>),
    /// The end of the block.
    Exit(Exit),
}

impl Draft {
    /// Appends to a block of a function.
    pub fn push(&mut self, function: usize, block: BlockId, statement: Statement, caller: Caller) {
        self.statements.entry((function, block)).or_default().push((statement, caller));
    }

    fn statements(&self, function: usize, block: BlockId) -> &[(Statement, Caller)] {
        self.statements.get(&(function, block)).map_or(&[], Vec::as_slice)
    }

    /// Looks its operations up, and gives the checked module. The map leads to Rust code, also from the line of an error.
    pub fn resolve(&self, rules: &Rules) -> (Result<Module, Error>, SourceMap) {
        let mut callers = Vec::new();
        let module = self.look_up(rules, &mut callers);
        let mut files = FxHashMap::default();
        let mut place = |caller: Caller| {
            let file = Arc::clone(files.entry(caller.file()).or_insert_with(|| caller.file().into()));
            SourceLine { file, line: caller.line(), column: caller.column() }
        };
        let origins: SourceMap = callers.into_iter().map(|(line, caller)| (line, place(caller))).collect();
        (module.map(|module| Module { source_map: origins.clone(), ..module }), origins)
    }

    fn look_up(&self, rules: &Rules, callers: &mut Vec<(u32, Caller)>) -> Result<Module, Error> {
        let mut module = self.module.clone();
        let mut line = 1 + module.aggregates.count() as u32;
        for data in &mut module.data {
            line += 1;
            data.line = line;
        }
        for (index, function) in module.functions.iter_mut().enumerate() {
            // A blank line comes first.
            line += 2;
            function.line = line;
            for id in 0..function.blocks.len() {
                line += 1;
                let (label, mut has_ended) = (line, false);
                for (statement, caller) in self.statements(index, id) {
                    line += 1;
                    callers.push((line, caller));
                    match statement {
                        _ if has_ended => return Err(Error::invalid(line, "this follows the end of its block")),
                        Statement::Inst(result, name, operands) => {
                            let result = result.unwrap_or_else(|| function.new_value(Type::TOKEN));
                            let result = (result, function.ty(result));
                            let inst = instruction(rules, name, operands, result, line, |it, _| Ok(it.clone()))?;
                            function.blocks[id].insts.push(inst);
                        }
                        Statement::Exit(exit) => {
                            let block = &mut function.blocks[id];
                            (block.exit, block.exit_line, has_ended) = (exit.clone(), line, true);
                        }
                    }
                }
                if !has_ended {
                    return Err(super::parse::unfinished(label));
                }
            }
            // The closing brace.
            line += u32::from(function.linkage != Linkage::External);
        }
        super::check(&module, rules).map(|()| module)
    }

    fn spell(&self, statement: &Statement, printer: &Printer<'_>) -> String {
        let operand = |operand: &Operand| match operand {
            &Operand::Value(value) => printer.value(value),
            Operand::Number(number) => number.to_string(),
            Operand::Word(word) => word.clone(),
            Operand::Flags(flags) if flags.is_empty() => "0".to_owned(),
            Operand::Flags(flags) => flags.join("|"),
            Operand::Type(ty) => ty.to_string(),
            &Operand::Entity(Entity::Symbol, index) => format!("%{}", self.module.data[index].name),
            &Operand::Entity(Entity::Function, index) => format!("%{}", self.module.functions[index].name),
            Operand::Entity(_, index) => format!("slot{index}"),
        };
        match statement {
            Statement::Inst(result, name, operands) => printer.line(*result, name, list(operands.iter().map(operand))),
            Statement::Exit(exit) => printer.exit(exit),
        }
    }
}

impl Display for Draft {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write_declarations(f, &self.module)?;
        for (index, function) in self.module.functions.iter().enumerate() {
            let printer = Printer { module: &self.module, function, numbers: (0..function.types.len()).collect() };
            printer.write(f, |id| self.statements(index, id).iter().map(|it| self.spell(&it.0, &printer)).collect())?;
        }
        Ok(())
    }
}
