//! What a launch must do by the meanings of its operations, and whether compiled code does that.

use std::cell::{Cell, RefCell};

use isleta_engine::ir::{self, Block, Exit, Function, Inst, Linkage, Module, Param, Values};
use isleta_frontend::claim::Constant;
use isleta_interpreter::{Byte, Ending, Interpreter, Placement, Stop, Unstated, outputs};
use isleta_ptx::{Argument, FaultKind, LaunchError};
use rustc_hash::FxHashMap;

use super::input::{Contents, Input, number};
use crate::backend::Backend;
use crate::device::Device;
use crate::ptx::RunError;
use crate::testing::harness::{self, RESULT_STRIDE};
use crate::testing::subject::{self, trap_code};
use crate::testing::{Harnessed, Subject};

/// Says what a function such as a sine gives: what its operation gives when it is compiled alone, without a user's rules.
pub struct Oracle<'a> {
    backend: Backend,
    device: &'a Device,
    compiled: RefCell<FxHashMap<Unstated, Option<Subject>>>,
}

impl<'a> Oracle<'a> {
    pub fn new(backend: &Backend, device: &'a Device) -> Self {
        Self { backend: backend.clone(), device, compiled: RefCell::default() }
    }

    fn compile(&self, Unstated { op, immediates, types }: &Unstated) -> Option<Subject> {
        let ((&ty, params), mut backend) = (types.split_last()?, self.backend.clone());
        let rules = &self.backend.rules.set;
        for id in rules
            .rule_ids()
            .filter(|&id| !rules.op(*op).is_user && !self.backend.rules.user_files.is_empty() && rules.rule(id).is_user)
        {
            backend.rules.set.set_enabled(id, false);
        }
        let mut function = Function::new(
            "alone".into(),
            Linkage::Visible,
            params.iter().copied().map(Param::plain).collect(),
            vec![Param::plain(ty)],
            0,
        );
        let (params, result): (Values, _) =
            (params.iter().map(|&ty| function.new_value(ty)).collect(), function.new_value(ty));
        let insts = vec![Inst::new(result, *op, immediates, &params, 0)];
        function.blocks.push(Block { params, insts, exit: Exit::Return([result][..].into()), exit_line: 0 });
        Subject::compile(&Module { functions: vec![function], ..Module::default() }, 0, &backend)
            .ok()?
            .on(self.device)
            .ok()
    }

    pub fn ask(&self, question: &Unstated, values: &[u128]) -> Option<u128> {
        let mut compiled = self.compiled.borrow_mut();
        let subject = compiled.entry(question.clone()).or_insert_with(|| self.compile(question)).as_ref()?;
        let arguments: Vec<_> = question
            .types
            .iter()
            .zip(values)
            .map(|(&ty, bits)| Constant::from_bytes(ty, &bits.to_le_bytes()))
            .collect();
        let mut call = harness::call(&arguments, 1);
        subject.launch(&call.launch, &mut call.arguments).ok().map(|()| number(call.arguments[0].bytes()))
    }
}

pub enum Judgement {
    Agrees,
    Differs(Difference),
}

pub struct Difference {
    pub expected: Ending,
    pub fault: String,
    /// The compiled code has done what no program may, such as a read out of bounds.
    pub is_undefined: bool,
}

/// A module, at some stage, on the interpreter.
pub struct Reference<'a> {
    harnessed: &'a Harnessed,
    interpreter: Interpreter<'a>,
    kernel: usize,
    /// How many the last run has taken.
    pub steps: Cell<u64>,
    pub oracle: isleta_interpreter::Oracle<'a>,
}

impl<'a> Reference<'a> {
    pub fn new(
        harnessed: &'a Harnessed,
        module: &'a Module,
        backend: &'a Backend,
        oracle: isleta_interpreter::Oracle<'a>,
    ) -> Self {
        let kernel = module.functions.iter().position(|function| function.name == harnessed.kernel).unwrap_or(0);
        Self {
            harnessed,
            interpreter: Interpreter::new(module, &backend.rules.set, oracle),
            kernel,
            steps: Cell::new(0),
            oracle,
        }
    }

    pub fn run(&self, input: &Input, placement: Placement) -> Result<Ending, Stop> {
        let mut left = input.max_steps;
        let ending = self.interpreter.run(self.kernel, &input.launch, &input.arguments, placement, &mut left);
        self.steps.set(input.max_steps - left);
        ending
    }

    /// Fails if it says too little to be worth a comparison.
    fn check_is_telling(&self, ending: &Ending, input: &Input) -> Result<(), Stop> {
        let Ending::Returned(buffers) = ending else { return Ok(()) };
        let pairs =
            || buffers.iter().zip(&input.arguments).flat_map(|(after, before)| after.iter().zip(before.bytes()));
        let is_telling = match self.harnessed.is_kernel {
            true => {
                pairs().all(|(after, _)| !after.is_open())
                    || pairs().any(|(after, &before)| !after.is_open() && *after != before.into())
            }
            false => pairs().all(|(after, _)| after.exact().is_some() || after.is_in_nan()),
        };
        if is_telling { Ok(()) } else { Err(Stop::Undecided("the meanings leave its results open".into())) }
    }

    pub fn judge(&self, subject: &Subject, input: &Input) -> Result<Judgement, Stop> {
        let expected = self.run(input, Placement::Rising)?;
        self.check_is_telling(&expected, input)?;
        let (ended, after) = launch(subject, input)?;
        if self.compare(&expected, (subject, input), &ended, &after).is_none() {
            return Ok(Judgement::Agrees);
        }
        // The program may be reading something into the bits of an address.
        let expected = match (expected, self.run(input, Placement::Falling)?) {
            (Ending::Returned(one), Ending::Returned(other)) => {
                Ending::Returned(one.iter().zip(&other).map(|(one, other)| Byte::either(one, other)).collect())
            }
            (one, other) if one == other => one,
            _ => return Err(Stop::Undecided("whether it traps depends on an address".into())),
        };
        self.check_is_telling(&expected, input)?;
        let is_undefined = ended.as_ref().is_err_and(|error| trap_code(error).is_none());
        let fault = self.compare(&expected, (subject, input), &ended, &after);
        Ok(fault.map_or(Judgement::Agrees, |fault| Judgement::Differs(Difference { expected, fault, is_undefined })))
    }

    pub fn passes(&self, subject: &Subject, input: &Input, expected: &Ending) -> bool {
        launch(subject, input)
            .is_ok_and(|(ended, after)| self.compare(expected, (subject, input), &ended, &after).is_none())
    }

    /// The results of a function, as a claim has them.
    pub fn results(&self, bytes: &[u8]) -> String {
        let types = self.harnessed.results.iter().flatten();
        subject::list(
            &types
                .zip(bytes.chunks(RESULT_STRIDE))
                .map(|(&ty, bytes)| Constant::from_bytes(ty, bytes))
                .collect::<Vec<_>>(),
        )
    }

    /// What is wrong with how a launch has ended.
    fn compare(
        &self,
        expected: &Ending,
        (subject, input): (&Subject, &Input),
        ended: &Result<(), RunError>,
        after: &[Argument],
    ) -> Option<String> {
        let buffers = match (expected, ended) {
            (Ending::Returned(buffers), Ok(())) => buffers,
            (Ending::Returned(_), Err(error)) => return Some(error.to_string()),
            (Ending::Trapped(codes), _) => {
                let names: Vec<_> = codes.iter().filter_map(|&code| ir::trap_code_name(code)).collect();
                return match ended {
                    Err(error)
                        if trap_code(error)
                            .is_some_and(|code| codes.contains(&0) || names.iter().any(|name| name == code)) =>
                    {
                        None
                    }
                    Err(error) => Some(format!("expected the trap {}, got {error}", names.join(" or "))),
                    Ok(()) => Some(format!("expected the trap {}, but it ended", names.join(" or "))),
                };
            }
        };
        let differs =
            |position: usize| Some((position, Byte::first_difference(&buffers[position], after[position].bytes())?));
        let Some((position, offset)) = (0..after.len()).find_map(differs) else {
            return outputs(&self.harnessed.module).zip(&buffers[after.len()..]).find_map(|((_, data), expected)| {
                let actual = subject.data(&data.name)?;
                let offset = Byte::first_difference(expected, &actual)?;
                let (name, expected, actual) = (&data.name, Byte::sample(expected)[offset], actual[offset]);
                Some(format!("`%{name}`: expected {expected:#04x} at byte {offset}, got {actual:#04x}"))
            });
        };
        let [expected, actual] = [&Byte::sample(&buffers[position])[..], after[position].bytes()];
        Some(match input.contents[position].0 {
            Contents::Elements(element) => {
                let index = offset / element.size;
                let [expected, actual] =
                    [expected, actual].map(|bytes| element.decode(&bytes[index * element.size..][..element.size]));
                format!("argument {position}: expected {expected} at index {index}, got {actual}")
            }
            _ => format!("expected {}, got {}", self.results(expected), self.results(actual)),
        })
    }
}

/// How the compiled code ends, and what it leaves. Fails if that says nothing about the code.
fn launch(subject: &Subject, input: &Input) -> Result<(Result<(), RunError>, Vec<Argument>), Stop> {
    let mut after = input.arguments.clone();
    match subject.launch(&input.launch, &mut after) {
        Err(RunError::Launch(LaunchError::Fault(fault))) => match fault.kind {
            FaultKind::CallDepth { .. } | FaultKind::StackOverflow { .. } | FaultKind::MemoryLimit { .. } => {
                Err(Stop::Undecided(fault.to_string()))
            }
            _ => Ok((Err(RunError::Launch(LaunchError::Fault(fault))), after)),
        },
        Err(RunError::Launch(error)) if !matches!(error, LaunchError::Trap(_)) => {
            Err(Stop::Undefined(error.to_string()))
        }
        Err(RunError::Compile(error)) => Err(Stop::Undecided(error.to_string())),
        ended => Ok((ended, after)),
    }
}
