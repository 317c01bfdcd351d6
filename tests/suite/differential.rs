//! Random programs give the same results in cranelift-interpreter and as simulated PTX.

use cranelift_codegen::data_value::{DataValue, DisplayDataValues};
use isleta::{Compiler, Rules};
use isleta_verify::{Outcome, Program, interpret_all, programs};
use proptest::prelude::*;

use crate::support::{assert_passes, clif, compiler_without, plain_compiler, seeded};

/// A float as the integer with its bits.
fn as_bits(value: &DataValue) -> DataValue {
    match value {
        DataValue::F32(float) => DataValue::I32(float.bits() as i32),
        DataValue::F64(float) => DataValue::I64(float.bits() as i64),
        other => other.clone(),
    }
}

/// A function that calls `%main` and returns floats as integers, so that not even a NaN's bits may differ.
fn bit_exact_caller(text: &str) -> String {
    let signature = cranelift_reader::parse_functions(text).unwrap().pop().unwrap().signature.clone();
    let list = |count: usize, item: &dyn Fn(usize) -> String| (0..count).map(item).collect::<Vec<_>>().join(", ");
    let (params, results) = (&signature.params, &signature.returns);
    let bits = |index: usize| results[index].value_type.as_int();
    let casts: String = (0..results.len())
        .map(|index| format!("    v{} = bitcast.{} v{}\n", 200 + index, bits(index), 100 + index))
        .collect();
    format!(
        "function %bits({}) -> {} {{\n    fn0 = %main{signature}\nblock0({}):\n    {} = call fn0({})\n{casts}    return {}\n}}\n",
        list(params.len(), &|index| params[index].value_type.to_string()),
        list(results.len(), &|index| bits(index).to_string()),
        list(params.len(), &|index| format!("v{index}: {}", params[index].value_type)),
        list(results.len(), &|index| format!("v{}", 100 + index)),
        list(params.len(), &|index| format!("v{index}")),
        list(results.len(), &|index| format!("v{}", 200 + index)),
    )
}

/// The program as a test file, with the interpreter's results as its expectations.
fn with_expectations(program: &Program) -> String {
    let (text, inputs) = (program.clif(), program.inputs());
    let lines = inputs.iter().zip(interpret_all(&text, &inputs).unwrap()).map(|(arguments, outcome)| {
        let arguments = arguments.iter().map(DataValue::to_string).collect::<Vec<_>>().join(", ");
        match outcome {
            Outcome::Trapped(code) => format!("; run: %bits({arguments}) traps {code}\n"),
            Outcome::Returned(results) => {
                format!(
                    "; run: %bits({arguments}) == {}\n",
                    DisplayDataValues(&results.iter().map(as_bits).collect::<Vec<_>>())
                )
            }
        }
    });
    format!("{text}\n{}{}", bit_exact_caller(&text), lines.collect::<String>())
}

/// The rules of `simplify`, none of which anything depends on, and the policies.
fn optional_rules() -> Vec<String> {
    let files =
        [crate::support::sources_in("rules/simplify"), vec![crate::support::read("rules/policy.isle")]].concat();
    let is_optional = |name: &&str| {
        let family = name.split('.').next().unwrap();
        let heads = [format!("(rule {family} "), "(simplify".to_owned()];
        let mut lines = files.iter().flat_map(|file| file.text().lines());
        name.contains(".simplify")
            || lines.any(|line| line.contains(&heads[0]) && (line.contains(&heads[1]) || line.contains("(should_")))
    };
    Rules::builtin().names().filter(is_optional).map(str::to_owned).collect()
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn simulated_ptx_agrees_with_the_interpreter(program in programs(), left_out in prop::collection::vec(any::<bool>(), 64)) {
        static OPTIONAL: std::sync::LazyLock<Vec<String>> = std::sync::LazyLock::new(optional_rules);
        static PLAIN: std::sync::LazyLock<Compiler> = std::sync::LazyLock::new(plain_compiler);
        let some = OPTIONAL.iter().zip(left_out.iter().cycle()).filter(|(_, is_left_out)| **is_left_out);
        let thinned = compiler_without(some.map(|(name, _)| name)).for_arch("sm_75".parse().unwrap());
        let source = clif(&with_expectations(&program));
        for compiler in [&Compiler::new(), &PLAIN, &thinned] {
            assert_passes(compiler, &source);
        }
    }
}
