//! Fixes parameters of kernels to constants.

use half::{bf16, f16};
use isleta_dsl::{Lane, RuleSet, Type, TypeKind, suggestion};
use isleta_engine::Error;
use isleta_engine::ir::{self, Function, Inst, Linkage, Value};

/// A number that a kernel's parameter is [fixed to](crate::Compiler::specialize), made with `into`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Constant {
    lane: Lane,
    pub(crate) bits: u128,
}

macro_rules! convert {
    ($($number:ident $lane:ident),*) => {$(
        impl From<$number> for Constant {
            fn from(number: $number) -> Self {
                let bits = number.to_le_bytes().into_iter().rfold(0, |high, low| high << 8 | u128::from(low));
                Self { lane: Lane::$lane, bits }
            }
        }
    )*};
}

convert!(i8 I8, i16 I16, i32 I32, i64 I64, i128 I128, u8 I8, u16 I16, u32 I32, u64 I64, u128 I128);
convert!(f16 F16, bf16 Bf16, f32 F32, f64 F64);

/// A parameter, by its position among those that the program declares, and its value.
#[derive(Clone, Debug)]
pub(crate) struct Fixed {
    pub kernel: String,
    pub index: usize,
    pub value: Constant,
}

/// The operation that makes a constant of at most 64 bits.
pub(crate) fn constant_op(lane: Lane) -> &'static str {
    match lane {
        Lane::F16 => "f16const",
        Lane::Bf16 => "bf16const",
        Lane::F32 => "f32const",
        Lane::F64 => "f64const",
        _ => "iconst",
    }
}

/// Takes the parameters from their kernels, whose entry blocks then start with the constants.
pub(crate) fn apply(fixed: &[Fixed], module: &mut ir::Module, rules: &isleta_engine::Rules) -> Result<(), Error> {
    if fixed.is_empty() {
        return Ok(());
    }
    let mut fixed: Vec<_> = fixed.iter().collect();
    fixed.sort_by_key(|it| std::cmp::Reverse(it.index));
    for &Fixed { ref kernel, index, value } in fixed {
        let is_kernel = |function: &Function| function.linkage == Linkage::Kernel;
        let Some(position) = module.functions.iter().position(|it| is_kernel(it) && it.name == *kernel) else {
            let names = module.functions.iter().filter(|it| is_kernel(it)).map(|it| &*it.name);
            return Err(Error::invalid(0, format!("there is no kernel `{kernel}` to specialize"))
                .with_help(suggestion(kernel, names)));
        };
        let has_begun = module.after.is_some();
        let function = &mut module.functions[position];
        let refuse =
            |reason: String| Error::invalid(function.line, format!("parameter {index} of `{kernel}` {reason}"));
        let param = function.params.get(index).ok_or_else(|| refuse("does not exist".into()))?;
        let lane = match param.ty.kind() {
            _ if has_begun => return Err(refuse("cannot be fixed in a program that has been through a stage".into())),
            _ if param.pointer.is_some() => return Err(refuse("is a pointer, which cannot be fixed".into())),
            // As at a launch, the bits of a half-precision number will do.
            TypeKind::Number(lane, 1) if lane == value.lane => lane,
            TypeKind::Number(Lane::I16, 1) if matches!(value.lane, Lane::F16 | Lane::Bf16) => Lane::I16,
            _ => {
                let given = Type::number(value.lane, 1).unwrap_or(param.ty);
                return Err(refuse(format!("has the type `{}`, but its constant has `{given}`", param.ty)));
            }
        };
        function.params.remove(index);
        let result = function.blocks[0].params.remove(index);
        let insts = define(function, result, Constant { lane, ..value }, rules)?;
        function.blocks[0].insts.splice(..0, insts);
    }
    ir::check(module, rules)
}

fn define(function: &mut Function, result: Value, value: Constant, rules: &RuleSet) -> Result<Vec<Inst>, Error> {
    let line = function.line;
    let inst = |result, name, immediates: &[u64], args: &[Value]| {
        ir::required_op(rules, name, line).map(|op| Inst::new(result, op, immediates, args, line))
    };
    let (low, high) = (value.bits as u64, (value.bits >> 64) as u64);
    if value.lane != Lane::I128 {
        return Ok(vec![inst(result, constant_op(value.lane), &[low], &[])?]);
    }
    let halves = [(); 2].map(|()| function.new_value(Type::I64));
    Ok(vec![
        inst(halves[0], "iconst", &[low], &[])?,
        inst(halves[1], "iconst", &[high], &[])?,
        inst(result, "iconcat", &[], &halves)?,
    ])
}
