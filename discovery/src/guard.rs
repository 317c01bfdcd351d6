//! Learns a guard from cases: the conjunction that admits none in which the rule fails, and the most in which it holds.

use std::cmp::Reverse;

use rustc_hash::FxHashSet;

use crate::formula::{Filling, Formula, RELATIONS, Unary};

const MAX_CONDITIONS: usize = 4;
const BEAM: usize = 8;
/// A guard that is larger by one has to admit this much more.
const WORTH_OF_SIZE: f64 = 1.02;

/// A set of cases, a bit each.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Cases(Vec<u64>);

impl Cases {
    fn of(members: impl Iterator<Item = bool>) -> Self {
        let mut words = Vec::new();
        for (index, is_member) in members.enumerate() {
            words.resize(index / 64 + 1, 0);
            words[index / 64] |= u64::from(is_member) << (index % 64);
        }
        Self(words)
    }

    fn shared(&self, other: &Self) -> u32 {
        self.0.iter().zip(&other.0).map(|(a, b)| (a & b).count_ones()).sum()
    }

    fn and(&self, other: &Self) -> Self {
        Self(self.0.iter().zip(&other.0).map(|(a, b)| a & b).collect())
    }
}

/// Some conditions, and the right and the wrong cases that they admit.
#[derive(Clone)]
struct Conjunction {
    conditions: Vec<Formula>,
    right: Cases,
    wrong: Cases,
}

/// Each condition that the first case meets, and that admits other cases than any smaller one.
fn conditions(subjects: &[Formula], limits: &[Formula], [right, wrong]: [&[Filling<'_>]; 2]) -> Vec<Conjunction> {
    let columns = |formulas: &[Formula]| {
        let mut sorted = formulas.to_vec();
        sorted.sort_by_key(Formula::size);
        let column =
            |formula: &Formula| right.iter().chain(wrong).map(|&case| formula.evaluate(case)).collect::<Vec<_>>();
        let (mut seen, all) = (FxHashSet::default(), sorted.into_iter().map(|formula| (column(&formula), formula)));
        all.filter(|(column, _)| column[0].is_some() && seen.insert(column.clone())).collect::<Vec<_>>()
    };
    let (subjects, limits, mut all) = (columns(subjects), columns(limits), Vec::new());
    let mut add = |condition: &dyn Fn() -> Formula, holds: &dyn Fn(usize) -> bool| {
        if holds(0) {
            let wrong = Cases::of((right.len()..right.len() + wrong.len()).map(holds));
            all.push(Conjunction {
                conditions: vec![condition()],
                right: Cases::of((0..right.len()).map(holds)),
                wrong,
            });
        }
    };
    for (values, subject) in &subjects {
        add(&|| subject.clone().unary(Unary::IsPowerOfTwo), &|case| values[case].is_some_and(u64::is_power_of_two));
        for ((bounds, limit), relation) in limits.iter().flat_map(|limit| RELATIONS.map(|relation| (limit, relation))) {
            add(&|| subject.with(relation, limit), &|case| {
                values[case].zip(bounds[case]).is_some_and(|(a, b)| relation.apply(a, b) == Some(1))
            });
        }
    }
    all.sort_by_cached_key(|single| single.conditions[0].size());
    let mut seen = FxHashSet::default();
    all.retain(|single| seen.insert((single.right.clone(), single.wrong.clone())));
    all
}

/// Its conditions compare one of the `subjects` with one of the `limits`. It admits the first of the `right` cases.
pub fn weakest(
    subjects: &[Formula],
    limits: &[Formula],
    right: &[Filling<'_>],
    wrong: &[Filling<'_>],
) -> Option<Vec<Formula>> {
    if wrong.is_empty() {
        return Some(Vec::new());
    }
    let singles = conditions(subjects, limits, [right, wrong]);
    let sizes: Vec<_> = singles.iter().map(|single| single.conditions[0].size()).collect();
    let all = |cases: &[Filling<'_>]| Cases::of(cases.iter().map(|_| true));
    let mut beam = vec![Conjunction { conditions: Vec::new(), right: all(right), wrong: all(wrong) }];
    let mut best: Option<(f64, Vec<Formula>)> = None;
    for _ in 0..MAX_CONDITIONS {
        let mut open = Vec::new();
        for (start, so_far) in beam.iter().enumerate() {
            let (size, wrong_before) =
                (so_far.conditions.iter().map(Formula::size).sum::<i32>(), so_far.wrong.shared(&so_far.wrong));
            for (next, single) in singles.iter().enumerate() {
                let (right, wrong) = (so_far.right.shared(&single.right), so_far.wrong.shared(&single.wrong));
                let worth = (0..size + sizes[next]).fold(f64::from(right), |worth, _| worth / WORTH_OF_SIZE);
                if best.as_ref().is_some_and(|(best, _)| worth <= *best) || wrong == wrong_before {
                    continue;
                } else if wrong == 0 {
                    best = Some((worth, [&so_far.conditions[..], &single.conditions].concat()));
                } else {
                    open.push((start, next, worth, right, wrong));
                }
            }
        }
        // Some are kept for being nearly done, and some for having lost nearly nothing.
        let precision =
            |&(_, _, worth, right, wrong): &(_, _, f64, u32, u32)| worth * f64::from(right) / f64::from(right + wrong);
        open.sort_by(|a, b| precision(b).total_cmp(&precision(a)));
        let mut kept: Vec<_> = open.drain(..BEAM.min(open.len())).collect();
        let most = open.iter().map(|entry| entry.3).max().unwrap_or(0);
        open.sort_by_key(|&(.., right, wrong)| (Reverse(right >= most - most / 8), wrong));
        kept.extend(open.into_iter().take(BEAM));
        let extend = |(start, next, ..): (usize, usize, f64, u32, u32)| {
            let (so_far, single) = (&beam[start], &singles[next]);
            let conditions = [&so_far.conditions[..], &single.conditions].concat();
            Conjunction { conditions, right: so_far.right.and(&single.right), wrong: so_far.wrong.and(&single.wrong) }
        };
        beam = kept.into_iter().map(extend).collect();
    }
    best.map(|(_, conditions)| conditions)
}
