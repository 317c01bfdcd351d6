//! Test values, and whether the two sides of a rewrite agree on them.

use fastrand::Rng;
use isleta_dsl::{Format, RuleSet, Type};

use crate::expression::{Kind, Node, Rewrite, Typed, agree, evaluate, mask, typed, types_of};

/// Enough to refute nearly all that is wrong, before a solver is asked.
pub const THOROUGH: usize = 1500;

pub fn pick<T: Copy>(random: &mut Rng, items: &[T]) -> T {
    items[random.usize(..items.len())]
}

/// A value at an edge of its type, or near what the `hints` give.
pub fn edge(random: &mut Rng, ty: Type, hints: &[u64]) -> u64 {
    let (any, shift, nudge) = (random.u64(..), random.u32(..ty.bits()), pick(random, &[0, 0, 1, u64::MAX]));
    let (sign, [a, b]) =
        (1 << (ty.bits() - 1), [(); 2].map(|()| if hints.is_empty() { any } else { pick(random, hints) }));
    let value = match (random.u32(..12), Format::of_type(ty).filter(|_| ty.is_float())) {
        (0..3, Some(format)) => {
            let (infinity, unit) = (format.exponent() as u64, 1 << format.fraction_bits());
            let near_one = (infinity >> 1 & infinity) + any % 8 * unit + (any >> 8) % 4 * (unit / 4);
            pick(random, &[infinity, near_one, near_one]) | pick(random, &[0, sign])
        }
        (0, _) => any % 4,
        (1, _) => any % u64::from(ty.bits() + 2),
        (2, _) => 1 << shift,
        (3, _) => pick(random, &[0, sign]),
        (4, _) => (1u64 << shift).wrapping_neg(),
        (5, _) => any >> (63 - shift),
        (6 | 7, _) => a,
        (8, _) => pick(random, &[!a, a.wrapping_neg(), a | any, a & any, !a | any, !a & any]),
        (9, _) => {
            pick(random, &[a.wrapping_sub(b), a.wrapping_add(b), a ^ b, a.wrapping_shl(b as u32), a.wrapping_mul(b)])
        }
        _ => any,
    };
    value.wrapping_add(nudge) & mask(ty)
}

/// Gives values to the leaves. By node, `symbols` has the value of a constant and the bound of a variable.
pub fn draw(random: &mut Rng, round: usize, nodes: &[Node], types: &[Type], symbols: &[u64], values: &mut [u64]) {
    let mut hints = smallvec::SmallVec::<[u64; 12]>::new();
    for (index, _) in nodes.iter().enumerate().filter(|(_, node)| node.is_constant()) {
        values[index] = symbols[index];
        hints.push(symbols[index]);
    }
    for (index, _) in nodes.iter().enumerate().filter(|(_, node)| matches!(node.kind, Kind::Variable(_))) {
        let value = match round {
            0 | 1 => random.u64(..),
            2 => u64::MAX,
            3 => 0,
            _ if random.u32(..12) == 0 => u64::MAX,
            _ => edge(random, types[index], &hints),
        };
        values[index] = value & symbols[index];
        hints.push(values[index]);
    }
}

pub fn symbols_of(nodes: &[Node]) -> Vec<u64> {
    nodes
        .iter()
        .map(|node| if let Kind::Variable(bits) | Kind::Constant(bits) = node.kind { bits } else { 0 })
        .collect()
}

impl Rewrite {
    /// Whether its sides agree on so many inputs, at these types and with these symbols.
    pub(crate) fn holds_at(&self, typed: &[Option<Typed<'_>>], types: &[Type], symbols: &[u64], rounds: usize) -> bool {
        let (mut random, mut values) = (Rng::with_seed(rounds as u64), [0; u32::BITS as usize]);
        let mut is_defined = false;
        for round in 0..rounds {
            draw(&mut random, round, &self.nodes, types, symbols, &mut values);
            match evaluate(&self.nodes, typed, &mut values) {
                done if done <= self.pattern => {}
                done if done == self.nodes.len()
                    && agree(types[self.pattern], values[self.pattern], values[self.result]) =>
                {
                    is_defined = true;
                }
                _ => return false,
            }
        }
        is_defined
    }

    pub(crate) fn holds(&self, rules: &RuleSet) -> bool {
        let types = types_of(&self.nodes);
        self.holds_at(&typed(rules, &self.nodes, &types), &types, &symbols_of(&self.nodes), THOROUGH)
    }
}
