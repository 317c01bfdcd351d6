//! Restates as a module the functions and the data that some roots lead to.

mod alignment;
mod arithmetic;
mod assembly;
mod body;
mod builtins;
mod calls;
mod conversions;
mod data;
mod intrinsics;
mod leaves;
mod locals;
mod memory;
mod odd_widths;
mod operands;
mod pointers;
mod signatures;
mod switch;
mod vectors;

use std::collections::VecDeque;
use std::rc::Rc;

use isleta_dsl::Type;
use isleta_engine::ir::{self, Function, Linkage, Module};
use isleta_engine::{Error, Rules};
use isleta_frontend::{Heading, Signature};
use rustc_hash::FxHashMap;

use crate::syntax::{self, Binding, Expr, GlobalId, Item, Op, Ty, Unit, Variable};
use intrinsics::{Candidate, Name};
use leaves::Leaf;
use signatures::Passing;

/// So many aliases may stand for each other in a row.
const MAX_ALIASES: usize = 100;

type Imported<T = ()> = Result<T, Error>;

/// What a module is made for.
#[derive(Clone, Copy)]
pub enum Roots {
    /// The kernels or, if there is none, all that `Public` has.
    Kernels,
    /// The kernels, and whatever another module can call.
    Public,
    Only(GlobalId),
}

pub struct Importer<'u> {
    unit: &'u Unit,
    rules: &'u Rules,
    roots: Roots,
    module: Module,
    /// The index in the module of each function and variable that has been reached.
    indices: FxHashMap<GlobalId, usize>,
    /// Those whose bodies or contents are still missing.
    pending: VecDeque<GlobalId>,
    leaves: FxHashMap<Ty, Rc<[Leaf]>>,
    layout_types: FxHashMap<Ty, Option<Type>>,
    array_types: FxHashMap<Type, Option<Type>>,
    /// By type, and by the alignment of a `byval`.
    passings: FxHashMap<(Ty, Option<u64>), Rc<Passing>>,
    names: Option<Vec<(&'u str, Name<'u>)>>,
    candidates: FxHashMap<String, Rc<[Candidate]>>,
}

impl<'u> Importer<'u> {
    pub fn new(unit: &'u Unit, rules: &'u Rules, roots: Roots) -> Self {
        Self {
            unit,
            rules,
            roots,
            module: Module { source_map: unit.source_map.clone(), may_read_unwritten_slots: true, ..Module::default() },
            indices: FxHashMap::default(),
            pending: VecDeque::new(),
            leaves: FxHashMap::default(),
            layout_types: FxHashMap::default(),
            array_types: FxHashMap::default(),
            passings: FxHashMap::default(),
            names: None,
            candidates: FxHashMap::default(),
        }
    }

    /// Of a function that is defined.
    pub fn heading(&mut self, id: GlobalId) -> Heading {
        let (global, declared) = (self.unit.global(id), self.declaration(id).ok());
        Heading {
            name: global.name.clone(),
            line: global.line,
            has_body: true,
            signature: declared.as_ref().and_then(Signature::of),
            bounds: declared.map(|function| function.bounds).unwrap_or_default(),
            takes_linear_memory: false,
        }
    }

    /// The first root is the module's first function.
    pub fn finish(mut self) -> Imported<Module> {
        let unit = self.unit;
        let is_kernel = |id: GlobalId| unit.function(id).is_some_and(|function| function.is_kernel);
        let with_binding =
            |least| unit.defined_functions().filter(move |&id| is_kernel(id) || unit.global(id).binding >= least);
        let roots: Vec<_> = match self.roots {
            Roots::Only(id) => vec![id],
            Roots::Kernels if unit.defined_functions().any(is_kernel) => {
                unit.defined_functions().filter(|&id| is_kernel(id)).collect()
            }
            Roots::Kernels | Roots::Public => with_binding(Binding::Weak).collect(),
        };
        if roots.is_empty() {
            let help = "mark a function as a kernel, or give it external linkage".to_owned();
            return Err(Error::invalid(1, "there is no function to compile").with_help(help));
        }
        let has_contents = |item: &Item| matches!(item, Item::Variable(Variable { initializer: Some(Expr::Elements(all)), .. }) if !all.is_empty());
        if let Some(list) =
            unit.globals.iter().find(|it| it.name.starts_with("llvm.global_ctors") && has_contents(&it.item))
        {
            let help = "give each global variable a constant as its first value".to_owned();
            return Err(Error::unsupported(list.line, "nothing runs constructors on a GPU").with_help(help));
        }
        for id in roots {
            self.publish(id)?;
        }
        if !matches!(self.roots, Roots::Only(_)) {
            self.reach_public_data()?;
        }
        while let Some(id) = self.pending.pop_front() {
            match &unit.global(id).item {
                Item::Function(function) => self.define(id, function)?,
                Item::Variable(variable) => self.initialize(id, variable)?,
                Item::Alias(_) | Item::Unknown => {}
            }
        }
        ir::check(&self.module, self.rules)?;
        Ok(self.module)
    }

    /// The index of a function, which is declared when it is first reached.
    fn function(&mut self, id: GlobalId) -> Imported<usize> {
        if let Some(&index) = self.indices.get(&id) {
            return Ok(index);
        }
        let function = self.declaration(id)?;
        self.pending.push_back(id);
        Ok(*self.indices.entry(id).or_insert(add_function(&mut self.module, function)))
    }

    /// The same for one that is called from outside, or through data.
    fn publish(&mut self, id: GlobalId) -> Imported<usize> {
        let index = self.function(id)?;
        let linkage = &mut self.module.functions[index].linkage;
        if *linkage == Linkage::Internal {
            *linkage = Linkage::Visible;
        }
        Ok(index)
    }

    fn declaration(&mut self, id: GlobalId) -> Imported<Function> {
        let global = self.unit.global(id);
        let source = self.unit.function(id).ok_or_else(|| Error::invalid(global.line, "this is not a function"))?;
        let linkage = match (&source.body, source.is_kernel) {
            (None, _) => Linkage::External,
            (Some(_), true) => Linkage::Kernel,
            (Some(_), false) => Linkage::Internal,
        };
        let mut function = self.signature(global.name.clone(), linkage, &source.signature, global.line)?;
        function.inlining = source.inlining;
        if linkage == Linkage::Kernel {
            function.bounds = source.bounds;
            // It says how many blocks of the largest size must fit.
            function.bounds.min_blocks = source.bounds.max_threads.and(source.bounds.min_blocks);
        }
        Ok(function)
    }

    fn define(&mut self, id: GlobalId, source: &'u syntax::Function) -> Imported {
        let (index, Some(body)) = (self.indices[&id], &source.body) else { return Ok(()) };
        let (body, declared) = (body.as_ref().map_err(Error::clone)?, self.module.functions[index].clone());
        let function = body::import(self, &source.signature, body, declared)?;
        // Its own body may have published it.
        self.module.functions[index] = Function { linkage: self.module.functions[index].linkage, ..function };
        Ok(())
    }

    /// What an expression comes to, past aliases and casts between pointers.
    fn resolve<'e>(&self, mut expr: &'e Expr, line: u32) -> Imported<&'e Expr>
    where
        'u: 'e,
    {
        for _ in 0..MAX_ALIASES {
            expr = match expr {
                &Expr::Global(id) if let Item::Alias(target) = &self.unit.global(id).item => target,
                Expr::Op(op)
                    if let Op::Cast("bitcast", _, inner @ syntax::Operand { expr: Expr::Global(_), .. }, _) = &**op =>
                {
                    &inner.expr
                }
                _ => return Ok(expr),
            };
        }
        Err(Error::invalid(line, format!("an alias leads to itself, or through more than {MAX_ALIASES} others")))
    }
}

fn add_function(module: &mut Module, function: Function) -> usize {
    module.functions.push(function);
    module.functions.len() - 1
}
