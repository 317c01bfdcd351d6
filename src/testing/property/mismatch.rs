//! Looks into an input on which compiled code is wrong: shrinks it, finds the stage and the rule, and writes a test.

use std::fmt;

use isleta_dsl::Source;
use isleta_engine::{Question, ir};
use isleta_frontend::Heading;
use isleta_frontend::claim::Expectation;
use isleta_interpreter::{Byte, Ending, Placement, Stop, outputs};
use isleta_ptx::Argument;
use isleta_terms::RuleName;

use super::Property;
use super::input::{Contents, Input, bytes_mut, literal, number};
use super::reference::{Difference, Judgement, Reference};
use crate::backend::Backend;
use crate::testing::{Subject, blame};

const MAX_SHRINK_STEPS: usize = 300;

/// An input on which a compiled function does not do what its source means.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Mismatch {
    /// The call or the launch, as a claim has it.
    pub input: String,
    /// What went wrong.
    pub fault: String,
    /// The first stage after which the program is wrong, or several if the interpreter cannot follow some. With none, it
    /// is right after the last.
    pub stages: Vec<String>,
    /// The rules that are to blame, each with the verifier's counterexample if it has one.
    pub culprits: Vec<(RuleName, Option<String>)>,
    /// The policies of the passes without which it goes away, if no rule has been shown to be wrong.
    pub policies: Vec<&'static str>,
    /// The program with no other claim than one that fails.
    pub test: String,
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 200;
        let cut = self.input.floor_char_boundary(SHOWN);
        write!(f, "on {}{}, {}", &self.input[..cut], if cut < self.input.len() { "..." } else { "" }, self.fault)?;
        match &self.stages[..] {
            [] => write!(f, "\n    no stage is seen to go wrong: look at a spelling, the printer or the simulator")?,
            [only] => write!(f, "\n    it goes wrong in the stage `{only}`")?,
            [first, .., last] => {
                write!(f, "\n    it goes wrong in a stage from `{first}` to `{last}`, or in the printer")?
            }
        }
        for policy in &self.policies {
            write!(f, "\n    suspect the pass that asks `{policy}`: the test passes without it")?;
        }
        self.culprits.iter().try_for_each(|(rule, counterexample)| match counterexample {
            Some(counterexample) => write!(f, "\n    wrong {rule}: {counterexample}"),
            None => write!(f, "\n    suspect {rule}: the test passes without it"),
        })
    }
}

impl Mismatch {
    /// Puts its claims, which `test` has held so far, below the function in a copy of the source.
    pub(super) fn write_test(&mut self, source: &Source, expectations: &[Expectation], heading: &Heading) {
        let lines: Vec<_> = source.files().next().map_or("", |file| file.2).lines().collect();
        let ends_function =
            |line: &&str| ir::without_comment(line).trim_end().ends_with('}') && !line.starts_with([' ', '\t']);
        let start = heading.line as usize - 1;
        let end = lines.iter().skip(start).position(ends_function).map_or(start, |count| start + count);
        let mut text = String::new();
        for (index, line) in lines.into_iter().enumerate() {
            let is_claim = expectations.iter().any(|expectation| expectation.line as usize == index + 1);
            let kept = if is_claim { ir::without_comment(line).trim_end() } else { line };
            if !(is_claim && kept.is_empty()) {
                text.extend([kept, "\n"]);
            }
            text += if index == end { &self.test } else { "" };
        }
        self.test = text;
    }
}

/// Inputs that are simpler than this one in one argument, or in a run of its elements, the boldest change first.
fn simpler(input: &Input, position: usize, run: usize, start: usize) -> Vec<Input> {
    let Some((size, format)) = input.contents[position].0.lanes() else { return Vec::new() };
    let bytes = start * size..input.arguments[position].bytes().len().min((start + run) * size);
    let old = &input.arguments[position].bytes()[bytes.clone()];
    let numbers = match (run, format) {
        (1, None) => [0, 1, number(old) / 2, number(old) & number(old).wrapping_sub(1)]
            .into_iter()
            .filter(|&new| new < number(old))
            .collect(),
        _ => Vec::from_iter(old.iter().any(|&byte| byte != 0).then_some(0)),
    };
    let with = |number: u128| {
        let mut simpler = input.clone();
        for lane in bytes_mut(&mut simpler.arguments[position])[bytes.clone()].chunks_mut(size) {
            lane.copy_from_slice(&number.to_le_bytes()[..size]);
        }
        simpler
    };
    numbers.into_iter().map(with).collect()
}

fn shrink(reference: &Reference<'_>, subject: &Subject, input: &mut Input, difference: &mut Difference) {
    let mut steps = 0..MAX_SHRINK_STEPS;
    let mut adopt = |input: &mut Input, simpler: Input| match steps.next().map(|_| reference.judge(subject, &simpler)) {
        Some(Ok(Judgement::Differs(found))) => {
            (*input, *difference) = (simpler, found);
            true
        }
        _ => false,
    };
    let mut alone = input.clone();
    alone.launch.grid = [1; 3];
    _ = input.launch != alone.launch && adopt(input, alone);
    let count = |input: &Input, position: usize| {
        input.contents[position].0.lanes().map_or(0, |(size, _)| input.arguments[position].bytes().len() / size)
    };
    for halvings in 0..8 {
        for position in 0..input.arguments.len() {
            let (count, run) = (count(input, position), count(input, position).div_ceil(1 << halvings).max(1));
            for start in (0..count).step_by(run) {
                while simpler(input, position, run, start).into_iter().any(|simpler| adopt(input, simpler)) {}
            }
        }
    }
}

impl Property<'_> {
    pub(super) fn investigate(
        &self,
        reference: &Reference<'_>,
        subject: &Subject,
        mut input: Input,
        mut difference: Difference,
    ) -> Mismatch {
        shrink(reference, subject, &mut input, &mut difference);
        let passes = |backend: &Backend| {
            let subject = Subject::of(self.harnessed.clone(), backend).and_then(|subject| subject.on(self.device));
            subject.is_ok_and(|subject| reference.passes(&subject, &input, &difference.expected))
        };
        let mut culprits = blame(self.backend, &Vec::from_iter(subject.applied.iter().copied()), true, passes);
        let rules = &self.backend.rules.set;
        let is_sure = culprits.iter().any(|(_, counterexample)| counterexample.is_some());
        let cures = |policy: &&str| {
            let mut without = self.backend.clone();
            let own = rules.find_helper(policy).map_or(&[][..], |helper| &rules.helper(helper).rules);
            own.iter().for_each(|&id| without.rules.set.set_enabled(id, false));
            passes(&without)
        };
        let policies: Vec<_> = Question::ALL
            .iter()
            .filter(|question| !is_sure && question.is_policy())
            .map(|question| question.name())
            .filter(cures)
            .collect();
        // Many built-in rules may be needed to bring a program to the pass that breaks it.
        let is_users = |name: &RuleName| self.backend.rules.user_files.iter().any(|file| file.name() == name.file);
        culprits.retain(|(name, _)| policies.is_empty() || is_users(name));
        let (text, stages) =
            (input.text(&self.heading.name, self.harnessed.is_kernel), self.stages(reference, &input, &difference));
        let test = self.claims(reference, &input, &text, &difference.expected);
        Mismatch { input: text, fault: difference.fault, stages, culprits, policies, test }
    }

    /// Runs the program as each stage leaves it.
    fn stages(&self, reference: &Reference<'_>, input: &Input, difference: &Difference) -> Vec<String> {
        let (mut module, mut suspects) = (self.harnessed.module.clone(), Vec::new());
        for stage in self.backend.stages_left(&module) {
            suspects.push(stage.to_owned());
            if self.backend.advance(&mut module, Some(stage), None).is_err() {
                break;
            }
            let ending =
                Reference::new(&self.harnessed, &module, self.backend, reference.oracle).run(input, Placement::Rising);
            match (&difference.expected, ending) {
                (_, Err(Stop::Undefined(_))) if difference.is_undefined => break,
                (_, Err(_)) => {}
                (Ending::Returned(expected), Ok(Ending::Returned(actual)))
                    if !expected.iter().zip(&actual).any(|(a, b)| Byte::contradict(a, b)) =>
                {
                    let is_less_sure = |(a, b): (&Byte, &Byte)| b.is_open() && !a.is_open();
                    if !expected.iter().flatten().zip(actual.iter().flatten()).any(is_less_sure) {
                        suspects.clear();
                    }
                }
                (Ending::Trapped(expected), Ok(Ending::Trapped(actual))) if actual.is_subset(expected) => {
                    suspects.clear()
                }
                _ => break,
            }
        }
        suspects
    }

    /// The lines that claim what is expected.
    fn claims(&self, reference: &Reference<'_>, input: &Input, text: &str, expected: &Ending) -> String {
        let keyword = if self.harnessed.is_kernel { "launch" } else { "run" };
        // No other claim is about global data, or about a part of a buffer, but a property tries the claimed input first.
        let property =
            |is_needed| if is_needed || outputs(&self.harnessed.module).count() > 0 { "; property: 1\n" } else { "" };
        let buffers = match expected {
            Ending::Returned(buffers) if self.harnessed.is_kernel => buffers,
            Ending::Returned(buffers) => {
                return format!(
                    "; run: {text} == {}\n{}",
                    reference.results(&Byte::sample(&buffers[0])),
                    property(false)
                );
            }
            Ending::Trapped(codes) => {
                let names: Vec<_> = codes.iter().filter_map(|&code| ir::trap_code_name(code)).collect();
                return format!("; {keyword}: {text} traps {}\n", names.join("|"));
            }
        };
        let after = |((bytes, before), (contents, _)): ((&Vec<Byte>, &Argument), &(Contents, String))| {
            let (Argument::Buffer(before), &Contents::Elements(element)) = (before, contents) else { return None };
            Some(match bytes.iter().map(|byte| byte.exact()).collect::<Option<Vec<_>>>() {
                Some(bytes) if bytes == *before => "same".to_owned(),
                Some(bytes) => literal(element, &bytes, false),
                None => "_".to_owned(),
            })
        };
        let words: Vec<_> = buffers.iter().zip(&input.arguments).zip(&*input.contents).filter_map(after).collect();
        format!("; launch: {text} == {}\n{}", words.join(" "), property(words.iter().any(|word| word == "_")))
    }
}
