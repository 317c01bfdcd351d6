//! Instructions that touch nothing but registers, for one thread or for the lanes of a warp at once.

use std::array;

use super::Approximations;
use super::code::{Op, Slot, Target};
use super::warp::{WARP_SIZE, lanes_of};

/// One register of each lane of a warp.
pub type Lanes = [u64; WARP_SIZE];

/// The meaning of such an instruction. It is defined for any operands.
pub trait Computation: Send + Sync {
    fn run(&self, registers: &mut [u64], approximations: Approximations);

    /// Runs it in the lanes of `mask`.
    fn run_lanes(&self, registers: &mut [Lanes], mask: u32, approximations: Approximations);
}

/// All sources are read before the targets are written, in their order.
struct Mapping<const M: usize, const N: usize, F> {
    targets: [Target; M],
    sources: [Slot; N],
    meaning: F,
}

impl<const M: usize, const N: usize, F> Computation for Mapping<M, N, F>
where
    F: Fn([u64; N], Approximations) -> [u64; M] + Send + Sync,
{
    fn run(&self, registers: &mut [u64], approximations: Approximations) {
        let results = (self.meaning)(self.sources.map(|slot| registers[slot]), approximations);
        for (target, result) in self.targets.iter().zip(results) {
            target.write(registers, result);
        }
    }

    fn run_lanes(&self, registers: &mut [Lanes], mask: u32, approximations: Approximations) {
        let sources = self.sources.map(|slot| &registers[slot.0 as usize]);
        let mut results = [[0; WARP_SIZE]; M];
        let mut compute = |lane: usize| {
            let values = (self.meaning)(array::from_fn(|index| sources[index][lane]), approximations);
            for index in 0..M {
                results[index][lane] = values[index];
            }
        };
        // The first form has a fixed count, which the host's vector instructions need.
        if mask == u32::MAX {
            (0..WARP_SIZE).for_each(compute)
        } else {
            lanes_of(mask).for_each(&mut compute)
        }
        for (target, results) in self.targets.iter().zip(&results) {
            target.write_lanes(registers, mask, results);
        }
    }
}

impl Target {
    pub fn write_lanes(self, registers: &mut [Lanes], mask: u32, values: &Lanes) {
        let register = &mut registers[self.slot.0 as usize];
        if mask == u32::MAX {
            *register = values.map(|value| value & self.mask);
        } else {
            lanes_of(mask).for_each(|lane| register[lane] = values[lane] & self.mask);
        }
    }
}

impl Op {
    /// Sets `target` to `meaning` of the sources, cut to its width.
    pub fn compute<const N: usize>(
        target: Target,
        sources: [Slot; N],
        meaning: impl Fn([u64; N]) -> u64 + Send + Sync + 'static,
    ) -> Op {
        Op::compute_all([target], sources, move |values, _| [meaning(values)])
    }

    /// The same for any number of targets, and for a meaning that may be approximate.
    pub fn compute_all<const M: usize, const N: usize>(
        targets: [Target; M],
        sources: [Slot; N],
        meaning: impl Fn([u64; N], Approximations) -> [u64; M] + Send + Sync + 'static,
    ) -> Op {
        Op::Compute(Box::new(Mapping { targets, sources, meaning }))
    }

    /// An instruction whose effect the simulator cannot show, such as a hint.
    pub fn nothing() -> Op {
        Op::compute_all([], [], |[], _| [])
    }
}
