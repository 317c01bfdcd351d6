//! Runs a kernel of the IR by the declared meanings of its operations, with no rule, pass or spelling.
//!
//! It is the reference for compiled code, so it never chooses. A bit that the program leaves open stays open, and a run
//! [stops](Stop) where the program is undefined, or where its course would depend on such a bit or on the schedule.

mod block;
mod code;
mod execute;
mod history;
mod memory;
mod thread;
mod value;

use std::collections::BTreeSet;
use std::fmt;

use isleta_dsl::{OpId, RuleSet, Space, Type};
use isleta_engine::ir::{Data, Module};
use isleta_ptx::{Argument, Launch};

use code::Code;
pub use memory::Placement;
pub use value::Byte;

/// Why a run says nothing about what compiled code must do.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Stop {
    /// The program may do anything on this input.
    Undefined(String),
    /// Its course depends on what the meanings leave open.
    Undecided(String),
    /// It has used up its steps.
    TooLong,
}

impl fmt::Display for Stop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if let Self::Undefined(reason) | Self::Undecided(reason) = self {
            reason
        } else {
            "it runs too long"
        })
    }
}

type Checked<T> = Result<T, Stop>;

fn undefined<T>(reason: impl Into<String>) -> Checked<T> {
    Err(Stop::Undefined(reason.into()))
}

fn undecided<T>(reason: impl Into<String>) -> Checked<T> {
    Err(Stop::Undecided(reason.into()))
}

/// How a launch must end.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ending {
    /// By argument, what its buffer holds. Any other argument has no bytes. Then what each of the [`outputs`] holds.
    Returned(Vec<Vec<Byte>>),
    /// In a trap with one of these codes.
    Trapped(BTreeSet<u64>),
}

/// The data that a launch can write and the host can then read, with its indices.
pub fn outputs(module: &Module) -> impl Iterator<Item = (usize, &Data)> {
    module.data.iter().enumerate().filter(|(_, it)| it.space == Space::Global && !it.is_readonly && !it.is_private)
}

/// One use of an operation whose meaning only names a function of its operands, as that of a sine does.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Unstated {
    /// The operation.
    pub op: OpId,
    /// Its immediates.
    pub immediates: Vec<u64>,
    /// The types of its values, and then of its result.
    pub types: Vec<Type>,
}

/// Gives the result of such an operation for the bits of its values.
pub type Oracle<'a> = &'a dyn Fn(&Unstated, &[u128]) -> Option<u128>;

/// A module that is ready to run.
pub struct Interpreter<'a> {
    module: &'a Module,
    /// By function.
    code: Vec<Code<'a>>,
    oracle: Oracle<'a>,
}

impl<'a> Interpreter<'a> {
    /// The module must have been checked against these rules.
    pub fn new(module: &'a Module, rules: &'a RuleSet, oracle: Oracle<'a>) -> Self {
        Self { module, code: module.functions.iter().map(|function| Code::of(function, rules)).collect(), oracle }
    }

    /// Launches the function with this index, and counts down the steps of all threads. An instruction takes one, or
    /// more if its meaning is long.
    pub fn run(
        &self,
        kernel: usize,
        launch: &Launch,
        arguments: &[Argument],
        placement: Placement,
        steps: &mut u64,
    ) -> Result<Ending, Stop> {
        let mut machine = block::Machine::new(self, launch, placement, *steps)?;
        let ending = machine.launch(kernel, arguments);
        *steps = machine.steps_left;
        ending
    }
}
