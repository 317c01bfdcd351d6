//! A function of a user's, compiled, against the same function as it was imported, on drawn inputs.
//!
//! The imported one runs on the interpreter, by the meanings of its operations, so no rule and no pass has a part in what
//! is expected. An input on which it is undefined, or on which the meanings do not decide its course, is discarded.

mod input;
mod mismatch;
mod reference;

use std::num::NonZeroU32;

use isleta_dsl::Source;
use isleta_engine::Target;
use isleta_frontend::claim::{Claim, Expectation};
use isleta_frontend::{Heading, Program};
use isleta_interpreter::Stop;
use rayon::prelude::*;

use super::{Harnessed, Outcome, Subject};
use crate::backend::Backend;
use crate::device::Device;
use crate::error::Error;
use input::Drawer;
pub use mismatch::Mismatch;
use reference::{Judgement, Oracle, Reference};

/// For a `; property` claim that names no number.
const QUICK_INPUTS: u32 = 32;
/// A kernel is given up if so many launches are too long to follow before one is compared.
const MAX_LONG_LAUNCHES: u32 = 2;

/// What came of the inputs of one function.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Trials {
    /// Its name.
    pub function: String,
    /// The line where it starts.
    pub line: u32,
    /// On how many the compiled code did what was expected.
    pub agreed: u32,
    /// On how many the program is undefined.
    pub undefined: u32,
    /// On how many the meanings do not decide what it does.
    pub undecided: u32,
    /// Why nothing was compared, if so.
    pub skipped: Option<String>,
    /// The names of the user's rules that were applied to it.
    pub applied: Vec<String>,
    /// The first on which it did something else. No more were tried.
    pub mismatch: Option<Mismatch>,
}

/// A function, and the claims that show what it may be given.
struct Property<'a> {
    backend: &'a Backend,
    device: &'a Device,
    heading: Heading,
    harnessed: Harnessed,
    claims: Vec<&'a Claim>,
}

fn claims_of(expectations: &[Expectation], function: usize) -> Vec<&Claim> {
    expectations
        .iter()
        .flat_map(|it| &it.claim)
        .filter(|(about, _)| *about == function)
        .map(|(_, claim)| claim)
        .collect()
}

impl Property<'_> {
    fn test(&self, seed: u64, inputs: u32) -> Result<Trials, Outcome> {
        let mut trials = Trials { function: self.heading.name.clone(), line: self.heading.line, ..Trials::default() };
        let has_launch = self.claims.iter().any(|claim| matches!(claim, Claim::Launch(_)));
        match &self.harnessed.results {
            _ if self.harnessed.is_kernel && has_launch => {}
            _ if self.harnessed.is_kernel => {
                return Err(Outcome::Skipped("a kernel needs a `; launch:` claim for its shape".into()));
            }
            Err(reason) => return Err(Outcome::Skipped(reason.clone())),
            Ok(_) => {}
        }
        let subject = Subject::of(self.harnessed.clone(), self.backend)?.on(self.device)?;
        let applied = subject.applied.iter().map(|&id| self.backend.rules.set.rule(id));
        trials.applied = applied.filter(|rule| rule.is_user).map(|rule| rule.name.clone()).collect();
        let (mut drawer, oracle) = (Drawer::new(self, &subject, seed)?, Oracle::new(self.backend, self.device));
        let ask = |question: &_, values: &[u128]| oracle.ask(question, values);
        let mut module = self.harnessed.module.clone();
        for function in module.functions.iter_mut().filter(|function| function.assembly.is_some()) {
            *function = self.backend.arch.read_assembly(function, &self.backend.rules.set)?.unwrap_or(function.clone());
        }
        let reference = Reference::new(&self.harnessed, &module, self.backend, &ask);
        let (mut first_discard, mut too_long) = (None, 0);
        for _ in 0..inputs {
            let input = drawer.next();
            match reference.judge(&subject, &input) {
                Ok(Judgement::Agrees) => {
                    trials.agreed += 1;
                    drawer.note_steps(reference.steps.get());
                }
                Ok(Judgement::Differs(difference)) => {
                    trials.mismatch = Some(self.investigate(&reference, &subject, input, difference));
                    return Ok(trials);
                }
                Err(stop) => {
                    *(if let Stop::Undefined(_) = stop { &mut trials.undefined } else { &mut trials.undecided }) += 1;
                    too_long += u32::from(stop == Stop::TooLong && self.harnessed.is_kernel && trials.agreed == 0);
                    first_discard.get_or_insert(stop);
                    if too_long == MAX_LONG_LAUNCHES {
                        break;
                    }
                }
            }
        }
        trials.skipped = first_discard
            .filter(|_| trials.agreed == 0)
            .map(|stop| format!("every input is discarded, the first since {stop}"));
        Ok(trials)
    }
}

/// Checks a `; property` claim.
pub(super) fn check(
    backend: &Backend,
    device: &Device,
    program: &dyn Program,
    function: usize,
    expectations: &[Expectation],
    inputs: Option<NonZeroU32>,
) -> Result<(), Outcome> {
    let (heading, claims) = (program.headings().swap_remove(function), claims_of(expectations, function));
    let property =
        Property { backend, device, heading, harnessed: Harnessed::of(program, function, &backend.rules.set)?, claims };
    if property.harnessed.is_kernel && !property.claims.iter().any(|claim| matches!(claim, Claim::Launch(_))) {
        return Err(Outcome::Failed("a kernel needs a `; launch:` claim for its shape".into()));
    }
    let trials = property.test(0, inputs.map_or(QUICK_INPUTS, NonZeroU32::get))?;
    trials
        .mismatch
        .map(|mismatch| mismatch.to_string())
        .or(trials.skipped)
        .map_or(Ok(()), |reason| Err(Outcome::Failed(reason)))
}

/// Tests each function of the first file of a source. Beside a kernel that has a launch, a function without a claim is
/// tested only through its callers. `progress` hears how many functions there are whenever one is done.
pub(crate) fn fuzz_program(
    backend: &Backend,
    device: &Device,
    source: &Source,
    (seed, inputs): (u64, u32),
    progress: &(dyn Fn(usize) + Sync),
) -> Result<Vec<Trials>, Error> {
    let program = &*crate::input::parse(source, &backend.rules.set)?;
    let expectations = crate::input::expectations(source, program);
    if let Some(error) = expectations.iter().find_map(|expectation| expectation.claim.as_ref().err()) {
        return Err(Error::locate([error.clone()], Some(source)));
    }
    let has_launch = expectations.iter().any(|it| matches!(it.claim, Ok((_, Claim::Launch(_)))));
    let end = source.files().nth(1).map_or(u32::MAX, |(_, line, _)| line);
    let mut properties = Vec::new();
    for (index, heading) in program.headings().into_iter().enumerate().filter(|(_, it)| it.has_body && it.line < end) {
        let claims = claims_of(&expectations, index);
        let harnessed = match heading.takes_linear_memory {
            true => Err(Outcome::Skipped("only a kernel can give this function its linear memory".into())),
            false => Harnessed::of(program, index, &backend.rules.set).map_err(Outcome::from),
        };
        if !has_launch || !claims.is_empty() || harnessed.as_ref().is_ok_and(|harnessed| harnessed.is_kernel) {
            properties.push((
                heading.clone(),
                harnessed.map(|harnessed| Property { backend, device, heading, harnessed, claims }),
            ));
        }
    }
    let count = properties.len();
    let test = |(heading, property): (Heading, Result<Property<'_>, Outcome>)| {
        let tested = property.and_then(|property| property.test(seed, inputs));
        progress(count);
        match tested {
            Ok(mut trials) => {
                trials.mismatch.iter_mut().for_each(|mismatch| mismatch.write_test(source, &expectations, &heading));
                Ok(trials)
            }
            Err(Outcome::Failed(reason)) => {
                let message = format!("`%{}` cannot be tested: {reason}", heading.name);
                Err(Error::locate([isleta_engine::Error::invalid(heading.line, message)], Some(source)))
            }
            Err(outcome) => {
                let skipped = if let Outcome::Skipped(reason) = outcome { Some(reason) } else { None };
                Ok(Trials { function: heading.name, line: heading.line, skipped, ..Trials::default() })
            }
        }
    };
    properties.into_par_iter().with_max_len(1).map(test).collect::<Vec<_>>().into_iter().collect()
}
