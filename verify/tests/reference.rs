//! The reference evaluation's outcomes and errors, and the interpreter's faults that the generator steers around.

use cranelift_codegen::data_value::DataValue::{self, F32, I8};
use cranelift_codegen::ir::TrapCode;
use isleta_verify::{Outcome, ReferenceError, interpret, interpret_all};

/// A function of three `i8` with one result.
fn function(body: &str) -> String {
    format!("function %f(i8, i8, i8) -> i8 {{\nblock0(v0: i8, v1: i8, v2: i8):\n{body}\n}}")
}

fn run(body: &str, arguments: [i8; 3]) -> Result<Outcome, ReferenceError> {
    interpret(&function(body), &arguments.map(I8))
}

fn returned(number: i8) -> Outcome {
    Outcome::Returned(vec![I8(number)])
}

#[test]
fn each_input_has_its_own_outcome() {
    let inputs = [[7, 2, 0], [7, 0, 0], [9, 1, 0]].map(|arguments| arguments.map(I8).to_vec());
    let outcomes = interpret_all(&function("v3 = udiv v0, v1\nreturn v3"), &inputs).unwrap();
    assert_eq!(outcomes, [returned(3), Outcome::Trapped(TrapCode::INTEGER_DIVISION_BY_ZERO), returned(9)]);
}

#[test]
fn outcomes_compare_floats_by_bits() {
    let outcome = |number: f32| Outcome::Returned(vec![F32(number.into())]);
    assert_eq!(outcome(f32::NAN), outcome(f32::NAN));
    assert_ne!(outcome(f32::NAN), outcome(-f32::NAN));
    assert_ne!(outcome(0.0), outcome(-0.0));
}

#[test]
fn bad_input_is_an_error() {
    let valid = function("return v0");
    assert!(matches!(interpret("function", &[]), Err(ReferenceError::Parse(_))));
    assert!(matches!(interpret("", &[]), Err(ReferenceError::NoFunction)));
    assert!(matches!(interpret(&valid, &[I8(0), I8(0), DataValue::I16(0)]), Err(ReferenceError::Arguments(_))));
    assert!(matches!(run("v3 = get_stack_pointer.i64\nreturn v0", [0; 3]), Err(ReferenceError::Interpreter(_))));
}

#[test]
fn an_endless_loop_runs_out_of_fuel() {
    assert!(matches!(run("jump block1\nblock1:\njump block1", [0; 3]), Err(ReferenceError::OutOfFuel)));
}

/// When one of these fails, the interpreter has been mended and the generator can drop a guard.
#[test]
fn the_interpreter_still_has_its_faults() {
    let remainder = run("v3 = srem v0, v1\nreturn v3", [i8::MIN, -1, 0]).unwrap();
    assert_eq!(remainder, Outcome::Trapped(TrapCode::INTEGER_OVERFLOW));

    // -128 + -1 + 1 and 127 - -1 - 1 are in range.
    assert_eq!(run("v3, v4 = sadd_overflow_cin v0, v1, v2\nreturn v4", [i8::MIN, -1, 1]).unwrap(), returned(1));
    assert_eq!(run("v3, v4 = ssub_overflow_bin v0, v1, v2\nreturn v4", [i8::MAX, -1, 1]).unwrap(), returned(1));

    let negative_offset = "function %f() -> i8 {
        ss0 = explicit_slot 8
    block0:
        v0 = stack_addr.i64 ss0+4
        v1 = load.i8 v0-4
        return v1
    }";
    assert_eq!(interpret(negative_offset, &[]).unwrap(), Outcome::Trapped(TrapCode::HEAP_OUT_OF_BOUNDS));
}
