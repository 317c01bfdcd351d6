//! A function under test stands behind a kernel, which calls it with arguments that the compiler does not see. A kernel
//! stands as it is.

use isleta_dsl::{ImmediateKind, RuleSet, Type};
use isleta_engine::ir::{
    self, Block, Exit, Function, Inst, Linkage, Module, Param, Pointer, Value, Values, required_op,
};
use isleta_engine::{Error, Rules};
use isleta_frontend::claim::Constant;
use isleta_frontend::{Program, Signature};
use isleta_ptx::{Argument, Launch};

use super::replay::Replay;
use crate::input;

/// The name of the kernel. It takes a buffer for the results, and then the function's arguments.
const HARNESS: &str = "isleta_test_harness";
/// The distance between results in that buffer.
pub(super) const RESULT_STRIDE: usize = 16;

/// A checked module with one function under test.
#[derive(Clone)]
pub(crate) struct Harnessed {
    pub module: Module,
    /// The name of its only kernel.
    pub kernel: String,
    /// The types of the function's results, or why it cannot be called.
    pub results: Result<Vec<Type>, String>,
    pub is_kernel: bool,
}

impl Harnessed {
    /// One function of a program, by the index of its heading.
    pub fn of(program: &dyn Program, heading: usize, rules: &Rules) -> Result<Self, Error> {
        let (mut module, root) = input::isolate(program, heading, rules)?;
        let function = &module.functions[root];
        let is_kernel = function.linkage == Linkage::Kernel;
        let kernel = if is_kernel { function.name.clone() } else { HARNESS.to_owned() };
        let external = module.functions.iter().find(|function| function.linkage == Linkage::External);
        let results = match (Signature::of(function), external) {
            (_, Some(external)) => Err(format!("it calls `%{}`, which the file does not define", external.name)),
            _ if is_kernel => Err("a kernel needs a launch".to_owned()),
            _ if module.has_explicit_calls => Err("nothing can call it after the `abi` stage".to_owned()),
            (None, _) => Err("only a function of numbers can be run".to_owned()),
            (Some(signature), _) => Ok(signature.results),
        };
        if results.is_ok() {
            let harness = harness(function, root, rules)?;
            module.functions[root].linkage = Linkage::Internal;
            module.functions.push(harness);
        }
        ir::check(&module, rules)?;
        Ok(Self { module, kernel, results, is_kernel })
    }
}

/// The launch of the harness of a function with this many results.
pub(super) fn call(arguments: &[Constant], results: usize) -> Replay {
    let buffer = Argument::Buffer(vec![0; results.max(1) * RESULT_STRIDE]);
    let scalars = arguments.iter().map(|value| Argument::Scalar(value.to_bytes()));
    Replay::new(HARNESS, Launch::SINGLE_THREAD, [buffer].into_iter().chain(scalars).collect())
}

fn harness(callee: &Function, index: usize, rules: &RuleSet) -> Result<Function, Error> {
    let buffer = Param { pointer: Some(Pointer::default()), ..Param::plain(Type::I64) };
    let params = [buffer].into_iter().chain(callee.params.iter().map(|param| Param::plain(param.ty)));
    let line = callee.line;
    let mut kernel = Function::new(HARNESS.to_owned(), Linkage::Kernel, params.collect(), Vec::new(), line);
    let params: Values = kernel.params.clone().iter().map(|param| kernel.new_value(param.ty)).collect();
    let aligned = match rules.op(required_op(rules, "store", line)?).immediate_kinds().next() {
        Some(ImmediateKind::Flags(names)) => names.iter().position(|name| name == "aligned").map_or(0, |bit| 1 << bit),
        _ => 0,
    };
    let mut insts = Vec::new();
    let mut emit = |ty, name, immediates: &[u64], args: &[Value]| {
        let result = kernel.new_value(ty);
        insts.push(Inst::new(result, required_op(rules, name, line)?, immediates, args, line));
        Ok::<_, Error>(result)
    };
    emit(Type::TOKEN, "call", &[index as u64], &params[1..])?;
    let results = (0..).zip(&callee.results).map(|(index, result)| emit(result.ty, "call_result", &[index], &[]));
    for (offset, result) in (0..).step_by(RESULT_STRIDE).zip(results.collect::<Result<Vec<_>, _>>()?) {
        let mut address = params[0];
        if offset > 0 {
            let offset = emit(Type::I64, "iconst", &[offset], &[])?;
            address = emit(Type::I64, "iadd", &[], &[address, offset])?;
        }
        emit(Type::TOKEN, "store", &[aligned], &[address, result])?;
    }
    kernel.blocks.push(Block { params, insts, exit: Exit::Return(Values::new()), exit_line: line });
    Ok(kernel)
}
