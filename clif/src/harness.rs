//! A kernel around one function, so that a test can call it with arguments that the compiler does not see.

use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::{self as clif, AbiParam, ExtFuncData, ExternalName, InstBuilder, MemFlagsData, Signature};
use cranelift_codegen::ir::{UserFuncName, types};
use isleta_dsl::RuleSet;
use isleta_engine::Error;
use isleta_engine::ir::{Linkage, Module};

use crate::program::{Importer, Program, SourceFunction};

/// The name of the kernel. It takes a buffer for the results, and then the function's arguments.
pub const HARNESS: &str = "isleta_test_harness";
/// The distance between results in that buffer.
pub const RESULT_STRIDE: usize = 16;

impl Program {
    /// The types of a function's results.
    pub fn result_types(&self, function: usize) -> Vec<clif::Type> {
        self.functions[function].clif.signature.returns.iter().map(|result| result.value_type).collect()
    }

    /// Imports a function, those that it leads to, and unless it is a kernel, one that calls it.
    /// The result has yet to be checked.
    pub fn import_with_harness(&self, function: usize, rules: &RuleSet) -> Result<Module, Error> {
        let source = &self.functions[function];
        let mut importer = Importer::new(self, rules)?;
        importer.declare(source, Linkage::Internal)?;
        if importer.kernel(&source.name()).is_some() {
            return importer.finish();
        }
        if importer.has_linear_memory {
            return Err(Error::unsupported(source.line, "only a kernel can give this function its linear memory"));
        }
        let harness = SourceFunction { clif: harness(source), line: source.line, lines: Vec::new() };
        importer.declare(&harness, Linkage::Kernel)?;
        importer.finish()
    }
}

fn harness(callee: &SourceFunction) -> clif::Function {
    let called = callee.clif.signature.clone();
    let types = [types::I64].into_iter().chain(called.params.iter().map(|param| param.value_type));
    let signature = Signature { params: types.map(AbiParam::new).collect(), ..Signature::new(called.call_conv) };
    let mut function = clif::Function::with_name_signature(UserFuncName::testcase(HARNESS), signature.clone());
    let (name, called) = (ExternalName::testcase(callee.name()), function.import_signature(called));
    let callee = function.import_function(ExtFuncData { name, signature: called, colocated: true, patchable: false });
    let block = function.dfg.make_block();
    let params: Vec<_> =
        signature.params.iter().map(|param| function.dfg.append_block_param(block, param.value_type)).collect();
    let mut cursor = FuncCursor::new(&mut function);
    cursor.insert_block(block);
    let call = cursor.ins().call(callee, &params[1..]);
    for (offset, result) in (0..).step_by(RESULT_STRIDE).zip(cursor.func.dfg.inst_results(call).to_vec()) {
        cursor.ins().store(MemFlagsData::trusted(), result, params[0], offset);
    }
    cursor.ins().return_(&[]);
    function
}
