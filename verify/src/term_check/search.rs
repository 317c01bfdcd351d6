//! Attacks a claim by evaluation: on every input if there are few, and else on small, boundary and random ones.

use isleta_dsl::language::Domain;
use isleta_terms::Value;
use num_bigint::BigInt;
use num_rational::BigRational;
use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use rustc_hash::FxHashMap;

use super::claim::Claim;
use super::evaluate::evaluate;
use super::expression::{Expression, Expressions, Head, Id};
use crate::verdict::Counterexample;

const MAX_EXHAUSTIVE: u128 = 1 << 16;
const TRIES: u32 = 600;

pub enum Searched {
    Refuted(Box<Counterexample>),
    Held { has_applied: bool, is_exhaustive: bool },
}

enum Trial {
    /// The input does not meet the conditions.
    Idle,
    /// It could not be evaluated.
    Lost,
    /// With whether no number was inexact.
    Held(bool),
    /// With the size of the input.
    Failed(u64, Box<Counterexample>),
}

fn try_input(
    expressions: &Expressions,
    claim: &Claim,
    order: &[Id],
    mut choose: impl FnMut(Id) -> Option<Value>,
) -> Trial {
    let mut size = 0;
    let values = evaluate(expressions, order, |id| choose(id).inspect(|value| size += value.size()));
    let Some(values) = values else { return Trial::Lost };
    let text = |id: Id| match expressions[id].domain {
        Domain::Bool => values[&id].is_true().to_string(),
        _ => values[&id].to_string(),
    };
    let inputs = || claim.inputs.iter().map(|(name, id)| (name.clone(), text(*id))).collect();
    let unmet = claim.demands.iter().find(|(demand, _)| !values[demand].is_true());
    let found = match (unmet, values[&claim.sides[0]].agrees(&values[&claim.sides[1]])) {
        _ if !claim.conditions.iter().all(|condition| values[condition].is_true()) => return Trial::Idle,
        (Some((_, fault)), _) => Counterexample::of_term(inputs(), fault.clone()),
        (None, None) => return Trial::Lost,
        (None, Some(true)) => return Trial::Held(values.values().all(Value::is_exact)),
        (None, Some(false)) => Counterexample::of_terms(inputs(), claim.sides.map(text)),
    };
    Trial::Failed(size, Box::new(found))
}

/// The least value and the number of values, if there is a number.
fn range(expression: &Expression) -> Option<(i128, u128)> {
    match (&expression.head, expression.domain) {
        (_, Domain::Bool) => Some((0, 2)),
        (_, Domain::Bits(width)) => Some((0, 1u128.checked_shl(width)?)),
        (&Head::Variable(_, Some((least, greatest))), _) => Some((least, greatest.abs_diff(least).checked_add(1)?)),
        _ => None,
    }
}

pub fn search(expressions: &Expressions, claim: &Claim) -> Searched {
    let order = expressions.reachable(&claim.roots());
    let all = || order.iter().map(|&id| &expressions[id]);
    let mut inputs = all().filter(|it| matches!(it.head, Head::Variable(..) | Head::Unknown(_)));
    let count = inputs
        .try_fold(1u128, |count, input| count.checked_mul(range(input)?.1))
        .filter(|&count| count <= MAX_EXHAUSTIVE);
    let constants: Vec<_> =
        all().filter_map(|it| if let Head::Number(number) = it.head { Some(number) } else { None }).collect();
    let mut rng = TestRng::deterministic_rng(RngAlgorithm::XorShift);
    let (mut has_applied, mut is_exhaustive, mut smallest) = (false, count.is_some(), None);
    for index in 0..count.map_or(TRIES, |count| count as u32) {
        let mut digits = u128::from(index);
        let choose = |id: Id| match range(&expressions[id]).filter(|_| count.is_some()) {
            Some((least, count)) => {
                let digit = digits % count;
                digits /= count;
                Some((least + digit as i128).into())
            }
            None => Some(sample(&expressions[id], &constants, index, &mut rng)),
        };
        match try_input(expressions, claim, &order, choose) {
            Trial::Idle => {}
            Trial::Lost => is_exhaustive = false,
            Trial::Held(is_exact) => (has_applied, is_exhaustive) = (true, is_exhaustive && is_exact),
            Trial::Failed(size, found) => {
                smallest = smallest.filter(|&(least, _)| least <= size).or(Some((size, found)))
            }
        }
    }
    smallest.map_or(Searched::Held { has_applied, is_exhaustive }, |(_, found)| Searched::Refuted(found))
}

/// The first third of the tries is on tiny numbers, which make the plainest counterexamples.
fn sample(input: &Expression, constants: &[i128], index: u32, rng: &mut TestRng) -> Value {
    let small = |rng: &mut TestRng, limit: u32| i128::from(rng.next_u32() % (2 * limit + 1)) - i128::from(limit);
    let stage = 3 * index / TRIES;
    let number = match if stage < 2 { stage } else { rng.next_u32() % 4 } {
        0 => small(rng, 2),
        1 => small(rng, 9),
        2 if !constants.is_empty() => constants[rng.next_u32() as usize % constants.len()].wrapping_add(small(rng, 1)),
        _ => (i128::from(rng.next_u64()) << 64 | i128::from(rng.next_u64())) >> (rng.next_u32() % 128),
    };
    match (input.domain, range(input)) {
        (Domain::Real, _) if stage > 0 => {
            Value::Exact(BigRational::new(number.into(), BigInt::from(rng.next_u32() % 4 + 1)))
        }
        (_, Some((least, count))) => (BigInt::from(least) + (number.wrapping_sub(least) as u128) % count).into(),
        (domain, None) => Value::of(number, domain),
    }
}

/// The counterexample that a solver's values are, if they are one.
pub fn replay(expressions: &Expressions, claim: &Claim, model: &FxHashMap<Id, Value>) -> Option<Box<Counterexample>> {
    let order = expressions.reachable(&claim.roots());
    match try_input(expressions, claim, &order, |id| model.get(&id).cloned()) {
        Trial::Failed(_, found) => Some(found),
        _ => None,
    }
}
