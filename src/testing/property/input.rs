//! Inputs for one function. Those of its claims come first, and the others are drawn in their shape.

use std::rc::Rc;

use isleta_dsl::{Format, Type, mask};
use isleta_frontend::claim::{Claim, Constant};
use isleta_ptx::{Argument, Launch};
use proptest::prelude::RngExt;
use proptest::test_runner::{Config, RngSeed, TestRng, TestRunner};

use super::Property;
use crate::array::{self, Array, Element, Kind};
use crate::testing::{Outcome, Subject, harness, launch};

/// For a call of a function, and the least for a launch.
const USUAL_STEPS: u64 = 200_000;
/// For a launch that is claimed, in each thread and in all.
const THREAD_STEPS: u64 = 1_000_000;
const MAX_STEPS: u64 = 50_000_000;
/// A launch that is drawn may take so many times as long as the longest claimed one.
const LEEWAY: u64 = 8;

/// What the bytes of an argument are.
#[derive(Clone, Copy)]
pub enum Contents {
    /// They stay as they are: the buffer for a function's results, a struct, or a pointer into another argument.
    Fixed,
    /// An argument of a function.
    Value(Type),
    /// A number or a buffer for a kernel.
    Elements(Element),
}

impl Contents {
    /// The size of each number in it, and its format if it is a float.
    pub fn lanes(self) -> Option<(usize, Option<Format>)> {
        let format = |format| match format {
            array::Format::F16 => Format::F16,
            array::Format::F32 => Format::F32,
            array::Format::F64 => Format::F64,
            array::Format::Bf16 => Format::Bf16,
            array::Format::Tf32 => Format::Tf32,
            array::Format::E4m3 => Format::E4m3,
            array::Format::E5m2 => Format::E5m2,
        };
        match self {
            Self::Fixed => None,
            Self::Value(ty) => Some((ty.lane().bytes() as usize, Format::of_type(ty.lane()).filter(|_| ty.is_float()))),
            Self::Elements(Element { kind, size }) => {
                Some((size, if let Kind::Float(own) = kind { Some(format(own)) } else { None }))
            }
        }
    }
}

/// One launch of the kernel, or of the harness of a function.
#[derive(Clone)]
pub struct Input {
    pub launch: Launch,
    pub arguments: Vec<Argument>,
    /// The interpreter gives up after so many, in all threads.
    pub max_steps: u64,
    /// By argument, with its text in the claim that it was drawn from.
    pub contents: Rc<[(Contents, String)]>,
}

pub fn bytes_mut(argument: &mut Argument) -> &mut [u8] {
    match argument {
        Argument::Scalar(bytes) | Argument::Buffer(bytes) => bytes,
        _ => &mut [],
    }
}

pub fn number(bytes: &[u8]) -> u128 {
    bytes.iter().rfold(0, |high, &low| high << 8 | u128::from(low))
}

/// A literal that gives these very bytes.
pub fn literal(element: Element, bytes: &[u8], is_scalar: bool) -> String {
    let is_nan = |lane: &[u8]| {
        Contents::Elements(element).lanes().and_then(|it| it.1).is_some_and(|format| format.is_nan(number(lane)))
    };
    let as_bits = !is_scalar && bytes.chunks(element.size).any(is_nan);
    let element = if as_bits { Element { kind: Kind::Unsigned, ..element } } else { element };
    let all: Vec<_> = Array { element, shape: Vec::new(), bytes: bytes.into() }.elements().collect();
    match &all[..] {
        [only] if is_scalar => format!("{element}:{only}"),
        [] => format!("{element}[0]"),
        [first, rest @ ..] if rest.iter().all(|other| other == first) => format!("{element}[{}]:{first}", all.len()),
        _ => format!("{element}[{}]", all.join(",")),
    }
}

impl Input {
    /// As a claim has it, up to what it expects.
    pub fn text(&self, function: &str, is_kernel: bool) -> String {
        let arguments =
            self.arguments.iter().zip(&*self.contents).map(|(argument, (contents, text))| match *contents {
                Contents::Fixed => text.clone(),
                Contents::Value(ty) => Constant::from_bytes(ty, argument.bytes()).to_string(),
                Contents::Elements(element) => {
                    literal(element, argument.bytes(), matches!(argument, Argument::Scalar(_)))
                }
            });
        if !is_kernel {
            return format!("%{function}({})", arguments.skip(1).collect::<Vec<_>>().join(", "));
        }
        let extents = |all: [u32; 3]| {
            let count = all.iter().rposition(|&extent| extent > 1).unwrap_or(0) + 1;
            all[..count].iter().map(u32::to_string).collect::<Vec<_>>().join(",")
        };
        let Launch { grid, block, shared_bytes, .. } = self.launch;
        let shape = [format!("grid={} block={}", extents(grid), extents(block))];
        let shared = (shared_bytes > 0).then(|| format!("shared={shared_bytes}"));
        shape.into_iter().chain(shared).chain(arguments).collect::<Vec<_>>().join(" ")
    }
}

pub struct Drawer {
    random: TestRng,
    claimed: Vec<Input>,
    drawn: usize,
    max_steps: u64,
    is_kernel: bool,
    /// The constants of the program, at which its behaviour is likely to change.
    constants: Vec<u128>,
}

impl Drawer {
    pub fn new(property: &Property<'_>, subject: &Subject, seed: u64) -> Result<Self, Outcome> {
        let Property { harnessed, heading, backend, .. } = property;
        let kernel = subject.ptx.kernel(&harnessed.kernel).map_err(|error| Outcome::Failed(error.to_string()))?;
        let params = heading.signature.as_ref().map_or(&[][..], |signature| &signature.params);
        if !harnessed.is_kernel
            && (params.iter().any(|ty| ty.bits() > u128::BITS) || params.len() + 1 != kernel.params.len())
        {
            return Err(Outcome::Skipped("only a function of numbers of up to 128 bits can be run".into()));
        }
        let of_call = |arguments: &[Constant]| {
            let call = harness::call(arguments, harnessed.results.as_ref().map_or(0, Vec::len));
            let contents = [Contents::Fixed].into_iter().chain(params.iter().copied().map(Contents::Value));
            Input {
                launch: call.launch,
                arguments: call.arguments,
                max_steps: USUAL_STEPS,
                contents: contents.map(|it| (it, String::new())).collect(),
            }
        };
        let mut claimed = Vec::new();
        for claim in &property.claims {
            match claim {
                Claim::Launch(claim) if harnessed.is_kernel => {
                    let (arguments, arrays): (Vec<_>, Vec<_>) =
                        launch::arguments(claim, &kernel).map_err(Outcome::Failed)?.into_iter().unzip();
                    let launch = Launch::new(claim.grid, claim.block).with_shared_bytes(claim.shared_bytes);
                    kernel.check(&launch, &arguments).map_err(|error| Outcome::Failed(error.to_string()))?;
                    let contents = |(array, text): (Option<Array>, &String)| {
                        (
                            array
                                .filter(|_| !text.starts_with('{'))
                                .map_or(Contents::Fixed, |array| Contents::Elements(array.element)),
                            text.clone(),
                        )
                    };
                    claimed.push(Input {
                        launch,
                        arguments,
                        max_steps: (claim.grid.iter().chain(&claim.block))
                            .fold(THREAD_STEPS, |steps, &extent| steps.saturating_mul(extent.into()))
                            .min(MAX_STEPS),
                        contents: arrays.into_iter().zip(&claim.arguments).map(contents).collect(),
                    });
                }
                Claim::Returns { arguments, .. } | Claim::Traps { arguments, .. } if !harnessed.is_kernel => {
                    claimed.push(of_call(arguments))
                }
                _ => {}
            }
        }
        if claimed.is_empty() {
            claimed.push(of_call(&params.iter().map(|&ty| Constant::from_bytes(ty, &[])).collect::<Vec<_>>()));
        }
        let insts = harnessed.module.functions.iter().flat_map(|function| function.insts());
        let constants =
            insts.filter(|inst| backend.rules.set.op(inst.op).is_constant).map(|inst| inst.immediates[0].into());
        let mut runner =
            TestRunner::new(Config { rng_seed: RngSeed::Fixed(seed), failure_persistence: None, ..Config::default() });
        Ok(Self {
            random: runner.new_rng(),
            claimed,
            drawn: 0,
            max_steps: USUAL_STEPS,
            is_kernel: harnessed.is_kernel,
            constants: constants.chain([0]).collect(),
        })
    }

    /// Hears how many steps the last input has taken.
    pub fn note_steps(&mut self, steps: u64) {
        if self.is_kernel && self.drawn <= self.claimed.len() {
            self.max_steps = (LEEWAY * steps).clamp(self.max_steps, MAX_STEPS);
        }
    }

    pub fn next(&mut self) -> Input {
        let mut input = self.claimed[self.drawn % self.claimed.len()].clone();
        self.drawn += 1;
        if self.drawn <= self.claimed.len() {
            return input;
        }
        input.max_steps = self.max_steps;
        let (boldness, mut earlier) = (self.pick(&[0.3, 0.6, 1.0]), Vec::new());
        for (argument, (contents, _)) in input.arguments.iter_mut().zip(&*input.contents) {
            let Some((size, format)) = contents.lanes() else { continue };
            let is_buffer = matches!(argument, Argument::Buffer(_));
            let old: Vec<_> = argument.bytes().chunks(size).map(number).collect();
            // A kernel's integers are mostly sizes and indices, with which it is undefined unless they stay small.
            let (odds, is_tame) = match (self.is_kernel, format) {
                (false, _) => (0.9, false),
                (true, Some(_)) => (1.0, self.random.random_bool(0.7)),
                (true, None) if is_buffer => (boldness, self.random.random_bool(0.6)),
                (true, None) => (boldness / 4.0, self.random.random_bool(0.9)),
            };
            let (is_changed, greatest) = (self.random.random_bool(odds), old.iter().copied().max().unwrap_or(0));
            for lane in bytes_mut(argument).chunks_mut(size).filter(|_| is_changed) {
                let bits = match format {
                    Some(format) => self.float(format, is_tame),
                    None if !is_tame => self.integer(8 * size as u32, &earlier),
                    None if is_buffer && greatest == 0 => self.random.random_range(0..4),
                    None if is_buffer => self.pick(&old),
                    None => self.random.random_range(0..=greatest),
                };
                lane.copy_from_slice(&bits.to_le_bytes()[..size]);
                earlier.extend((!is_buffer).then_some(bits));
            }
        }
        input
    }

    fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.random.random_range(0..items.len())]
    }

    fn integer(&mut self, width: u32, earlier: &[u128]) -> u128 {
        let (any, shift, nudge): (u128, _, _) =
            (self.random.random(), self.random.random_range(0..width), self.pick(&[0, 0, 1, u128::MAX]));
        let near = match self.random.random_range(0..10) {
            0 | 1 => any % 10,
            2 => any % 130,
            3 => self.pick(&[0, 1 << (width - 1)]),
            4 => 1 << shift,
            5 => self.constants[self.random.random_range(0..self.constants.len())],
            6 if !earlier.is_empty() => self.pick(earlier),
            7 => any & mask(shift),
            _ => any,
        };
        near.wrapping_add(nudge)
    }

    /// A tame one is finite, and of a modest size.
    fn float(&mut self, format: Format, is_tame: bool) -> u128 {
        let (any, unit): (u128, u128) = (self.random.random(), 1 << (format.fraction_bits() + format.padding()));
        let fraction = any & (unit - 1) & !mask(format.padding());
        let modest = (format.exponent() >> 1 & format.exponent()) + self.random.random_range(0..8) * unit - 3 * unit;
        let magnitude = match self.random.random_range(if is_tame { 4 } else { 0 }..12) {
            0 => return format.quiet_nan(),
            1 => self.pick(&[format.largest(), format.nan_above() & !mask(format.padding()), unit]),
            2 => fraction,
            3 => ((any >> 8) % format.largest()) & !mask(format.padding()),
            4 => 0,
            5..8 => modest | fraction & !(unit / 4 - 1),
            _ => modest | fraction,
        };
        magnitude | self.pick(&[0, format.sign()])
    }
}
