//! Widens a rewrite to other constants and types.
//!
//! A constant that plays no part becomes a variable, and the others become *symbols*, as do the bounds that matter. A
//! *case* gives each symbol a value and each class a type. Cases are drawn near those in which the rewrite has held. The
//! result's constants get the formulas that hold in the most cases, and a guard is learnt that tells those from the rest.

use fastrand::Rng;
use isleta_dsl::{RuleSet, sign_extend};
use rustc_hash::FxHashSet;

use crate::draft::{Draft, Level, Reach};
use crate::expression::{INTEGERS, Kind, Rewrite, mask};
use crate::formula::{self as f, Filling, Formula, Measure, Unary};
use crate::guard;
use crate::inputs::{edge, pick, symbols_of};
use crate::typing::{Classes, Freedom, Typing, typings};

/// With more, cases rarely hold.
const MAX_SYMBOLS: usize = 4;
const CASES_FOR_FORMULAS: usize = 1200;
const CASES_FOR_GUARD: usize = 2000;
/// A guard is tried on so many more cases, and learnt again if it admits a wrong one.
const CASES_FOR_CHECK: usize = 12_000;
const MAX_LESSONS: usize = 5;
const INPUTS_FOR_CASE: usize = 120;
/// Of choices of a formula for each of the result's constants.
const MAX_CHOICES: usize = 400;

/// What a rule says about its constants.
struct Conclusion {
    /// For each constant of the result, by its node.
    formulas: Vec<(usize, Formula)>,
    guard: Vec<Formula>,
}

/// Rules for a rewrite, from the most general to the one that says only what was seen.
pub fn drafts<'a>(rules: &'a RuleSet, level: Level, rewrite: &Rewrite) -> impl Iterator<Item = Draft> + use<'a> {
    let rewrite = loosened(rules, rewrite);
    let attempts = [(Freedom::All, false), (Freedom::Counts, false), (Freedom::Counts, true), (Freedom::None, true)];
    attempts.into_iter().flat_map(move |(freedom, keeps_numbers)| {
        let (classes, typings) = typings(rules, &rewrite, freedom);
        let study = Study::new(&rewrite, &classes, &typings);
        let conclusion = if keeps_numbers { Some(study.as_seen()) } else { study.conclude() };
        let draft = conclusion.map(|it| Draft::new(level, rewrite.clone(), classes.clone(), it.formulas, it.guard));
        let reaches = [Reach::Anything, Reach::Integers, Reach::Registers];
        reaches.into_iter().filter_map(move |reach| draft.as_ref()?.reaching(reach, rules))
    })
}

/// It without the bounds that it does not need, and with variables for the parts that could be anything.
fn loosened(rules: &RuleSet, rewrite: &Rewrite) -> Rewrite {
    let looser = |rewrite: &Rewrite| {
        let mut choices = (0..rewrite.pattern).rev().flat_map(|index| {
            let (node, mut looser) = (&rewrite.nodes[index], rewrite.clone());
            looser.nodes[index].kind = Kind::Variable(mask(node.ty));
            let is_twin = |other: usize| node.is_constant() && other > index && rewrite.nodes[other] == *node;
            [looser.renumbered(|other| other), looser.renumbered(|other| if is_twin(other) { index } else { other })]
        });
        choices.find(|looser| looser != rewrite && looser.is_closed() && looser.holds(rules))
    };
    std::iter::successors(Some(rewrite.clone()), looser).last().unwrap_or_else(|| rewrite.clone())
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Case {
    typing: usize,
    /// By node.
    symbols: Vec<u64>,
}

struct Study<'s, 'a> {
    rewrite: &'s Rewrite,
    classes: &'s Classes,
    typings: &'s [Typing<'a>],
    /// The nodes of the pattern that have a symbol, and the constants of the result.
    symbols: Vec<usize>,
    constants: Vec<usize>,
    seen: Case,
}

impl<'s, 'a> Study<'s, 'a> {
    fn new(rewrite: &'s Rewrite, classes: &'s Classes, typings: &'s [Typing<'a>]) -> Self {
        let Rewrite { nodes, pattern, .. } = rewrite;
        let is_symbol = |&index: &usize| {
            INTEGERS.contains(&nodes[index].ty) && (nodes[index].is_constant() || nodes[index].is_bounded())
        };
        let (symbols, constants) = (0..nodes.len()).filter(is_symbol).partition(|index| index < pattern);
        Self { rewrite, classes, typings, symbols, constants, seen: Case { typing: 0, symbols: symbols_of(nodes) } }
    }

    fn filling<'c>(&'c self, case: &'c Case) -> Filling<'c> {
        Filling { types: &self.typings[case.typing].types, symbols: &case.symbols }
    }

    /// The formulas and the guard for the one case that was seen.
    fn as_seen(&self) -> Conclusion {
        let number = |node: usize| Formula::Number(self.seen.symbols[node]);
        let condition = |&node: &usize| match self.rewrite.nodes[node].is_constant() {
            true => Formula::Symbol(node).with(f::EQUAL, &number(node)),
            false => Formula::Symbol(node).with(f::OR, &number(node)).with(f::EQUAL, &number(node)),
        };
        Conclusion {
            formulas: self.constants.iter().map(|&node| (node, number(node))).collect(),
            guard: self.symbols.iter().map(condition).collect(),
        }
    }

    /// A case that differs from this one in its types or in some symbols.
    fn near(&self, random: &mut Rng, case: &Case) -> Case {
        let typing = if self.symbols.is_empty() || random.u32(..4) == 0 {
            random.usize(..self.typings.len())
        } else {
            case.typing
        };
        let (old, types, mut symbols) =
            (&self.typings[case.typing].types, &self.typings[typing].types, case.symbols.clone());
        let some_class = pick(random, &self.classes.of);
        for (index, node) in self.rewrite.nodes.iter().enumerate().filter(|_| typing != case.typing) {
            let signed = sign_extend(symbols[index].into(), old[index].bits()) as u64;
            let from_top =
                signed.wrapping_add(types[some_class].bits().into()).wrapping_sub(old[some_class].bits().into());
            let is_symbol = self.symbols.contains(&index);
            symbols[index] = mask(types[index])
                & if is_symbol {
                    pick(random, &[symbols[index], signed, signed, from_top])
                } else if node.is_constant() {
                    symbols[index]
                } else {
                    u64::MAX
                };
        }
        let (changes, mut last) = (
            if self.symbols.is_empty() {
                0
            } else {
                random.usize(usize::from(typing == case.typing)..=self.symbols.len() + 1)
            },
            None::<u64>,
        );
        for _ in 0..changes {
            let (node, class) = (pick(random, &self.symbols), pick(random, &self.classes.of));
            let width = u64::from(types[class].bits());
            let other = last.unwrap_or(symbols[pick(random, &self.symbols)]);
            let hints =
                [other, other, symbols[node], width.wrapping_sub(other), pick(random, &Measure::ALL).of(types[class])];
            symbols[node] = mask(types[node])
                & match random.u32(..10) {
                    0 | 1 => random.u64(..width),
                    2 => other,
                    3 => width.wrapping_sub(other),
                    4 => random.u64(..=other),
                    _ => edge(random, types[node], &hints),
                };
            last = Some(symbols[node]);
        }
        Case { typing, symbols }
    }

    /// Whether the rewrite holds in a case, unless a formula has no value there.
    fn holds(&self, case: &Case, formulas: &[&Formula]) -> Option<bool> {
        let (Typing { types, typed, is_fit }, mut symbols) = (&self.typings[case.typing], case.symbols.clone());
        for (&node, formula) in self.constants.iter().zip(formulas) {
            symbols[node] = formula.evaluate(self.filling(case))? & mask(types[node]);
        }
        Some(*is_fit && self.rewrite.holds_at(typed, types, &symbols, INPUTS_FOR_CASE))
    }

    /// A constant that is alone in its class is a count, whose own type says nothing.
    fn is_count(&self, node: usize) -> bool {
        let Classes { of, .. } = self.classes;
        self.rewrite.nodes[node].is_constant() && of.iter().filter(|&&class| class == of[node]).count() == 1
    }

    /// Whether each count is below the width. A rule must be right for others too, but gains nothing by admitting them.
    fn is_usual(&self, case: &Case) -> bool {
        let (nodes, types) = (&self.rewrite.nodes[..=self.rewrite.pattern], &self.typings[case.typing].types);
        let is_below = |user: usize, node: usize| {
            case.symbols[node] < types[user].bits().into() || self.seen.symbols[node] >= nodes[user].ty.bits().into()
        };
        (0..nodes.len())
            .all(|user| nodes[user].operands().skip(1).all(|node| !self.is_count(node) || is_below(user, node)))
    }

    /// The measures of the classes that hold integers.
    fn measures(&self) -> Vec<Formula> {
        let Classes { of, free, .. } = self.classes;
        let classes =
            (0..of.len()).filter(|&class| of[class] == class && INTEGERS.contains(&self.rewrite.nodes[class].ty));
        let measures = |class: usize| {
            let ty = self.rewrite.nodes[class].ty;
            let all = Measure::ALL.map(|measure| {
                if free.contains(&class) { Formula::Measure(measure, class) } else { Formula::Number(measure.of(ty)) }
            });
            let top = if free.contains(&class) {
                all[0].with(f::SUBTRACT, &Formula::Number(1))
            } else {
                Formula::Number(u64::from(ty.bits()) - 1)
            };
            all.into_iter().chain([top])
        };
        classes.filter(|&class| !self.is_count(class)).flat_map(measures).collect()
    }

    /// The smallest formulas that give a constant of the result its value, and differ in these cases.
    fn candidates(&self, node: usize, cases: &[Case], count: usize) -> Vec<Formula> {
        let own: Vec<_> = self
            .symbols
            .iter()
            .filter(|&&node| self.rewrite.nodes[node].is_constant())
            .map(|&node| Formula::Symbol(node))
            .collect();
        let leaves = [own.clone(), vec![Formula::Number(0), Formula::Number(1)], self.measures()].concat();
        let binaries = [
            f::WRAPPING_ADD,
            f::WRAPPING_SUBTRACT,
            f::WRAPPING_MULTIPLY,
            f::AND,
            f::OR,
            f::XOR,
            f::SHIFT_LEFT,
            f::SHIFT_RIGHT,
            f::DIVIDE,
        ];
        let combine = |left: &[Formula], right: &[Formula]| -> Vec<_> {
            let pairs = left.iter().flat_map(|a| right.iter().flat_map(move |b| [(a, b), (b, a)]));
            pairs.flat_map(|(a, b)| binaries.map(|binary| a.with(binary, b))).collect()
        };
        let unaries =
            own.iter().flat_map(|it| [Unary::Not, Unary::Negate, Unary::Log2].map(|unary| it.clone().unary(unary)));
        let simple: Vec<_> = unaries.chain(combine(&own, &leaves)).collect();
        let (ty, wanted) = (self.rewrite.nodes[node].ty, self.seen.symbols[node]);
        let compound = combine(&simple, &[&own[..], &[Formula::Number(1)]].concat());
        let mut all = [leaves, vec![Formula::Number(wanted)], simple, compound].concat();
        all.retain(|formula| {
            formula.evaluate(self.filling(&self.seen)).is_some_and(|value| value & mask(ty) == wanted)
        });
        all.sort_by_cached_key(Formula::size);
        let value = |formula: &Formula, case: &Case| {
            Some(formula.evaluate(self.filling(case))? & mask(self.typings[case.typing].types[node]))
        };
        let mut seen = FxHashSet::default();
        all.into_iter()
            .filter(|formula| seen.insert(cases.iter().map(|case| value(formula, case)).collect::<Vec<_>>()))
            .take(count)
            .collect()
    }

    /// A formula for each of the result's constants.
    fn formulas(&self, random: &mut Rng) -> Vec<Formula> {
        let probes: Vec<_> = (0..200).map(|_| self.near(random, &self.seen)).collect();
        let count = (1..=MAX_CHOICES)
            .rfind(|count| count.saturating_pow(self.constants.len() as u32) <= MAX_CHOICES)
            .unwrap_or(1);
        let candidates: Vec<_> = self.constants.iter().map(|&node| self.candidates(node, &probes, count)).collect();
        let mut choices = vec![Vec::new()];
        for own in &candidates {
            choices = choices
                .iter()
                .flat_map(|chosen| own.iter().map(|formula| [&chosen[..], &[formula]].concat()))
                .collect();
        }
        let (mut scores, mut held, mut tried) =
            (vec![0.0; choices.len()], vec![self.seen.clone()], FxHashSet::default());
        for _ in 0..if choices.len() > 1 { CASES_FOR_FORMULAS } else { 0 } {
            let start = if random.bool() { 0 } else { random.usize(..held.len()) };
            let case = self.near(random, &held[start]);
            if !self.is_usual(&case) || !tried.insert(case.clone()) {
                continue;
            }
            let mut answers = rustc_hash::FxHashMap::default();
            let mut holds = |choice: &Vec<&Formula>| {
                let values: Vec<_> = choice.iter().map(|formula| formula.evaluate(self.filling(&case))).collect();
                *answers.entry(values).or_insert_with(|| self.holds(&case, choice) == Some(true))
            };
            let winners: Vec<_> = (0..choices.len()).filter(|&index| holds(&choices[index])).collect();
            for &index in &winners {
                scores[index] += 1.0;
            }
            held.extend((!winners.is_empty()).then_some(case));
        }
        let worth = |index: usize| {
            (0..choices[index].iter().map(|formula| formula.size()).sum())
                .fold(scores[index] + 1.0, |worth: f64, _| worth * 0.96)
        };
        let best = (0..choices.len()).rev().max_by(|&a, &b| worth(a).total_cmp(&worth(b))).unwrap_or(0);
        choices[best].iter().map(|&formula| formula.clone()).collect()
    }

    /// What a condition may be about, and what it may compare that with.
    fn vocabulary(&self) -> [Vec<Formula>; 2] {
        let (symbols, measures) =
            (self.symbols.iter().map(|&node| Formula::Symbol(node)).collect::<Vec<_>>(), self.measures());
        let widths: Vec<_> = self.classes.free.iter().map(|&class| Formula::Measure(Measure::Bits, class)).collect();
        let numbers = [0, 1, 8, 16, 32, 64]
            .into_iter()
            .chain(self.symbols.iter().map(|&node| self.seen.symbols[node]))
            .map(Formula::Number);
        let mut subjects = [&symbols[..], &widths].concat();
        for (index, a) in symbols.iter().enumerate() {
            subjects.extend([
                a.clone().unary(Unary::TrailingZeros),
                a.with(f::ADD, &Formula::Number(1)),
                a.with(f::AND, &Formula::Number(1)),
            ]);
            for b in symbols.iter().enumerate().filter(|&(other, _)| other != index).map(|(_, b)| b) {
                subjects.extend(
                    [f::ADD, f::SUBTRACT, f::MULTIPLY, f::AND, f::OR, f::XOR, f::SHIFT_LEFT, f::SHIFT_RIGHT]
                        .map(|binary| a.with(binary, b)),
                );
                subjects.push(a.with(f::AND, &b.clone().unary(Unary::Not)));
            }
            for measure in &measures {
                subjects.extend([f::SUBTRACT, f::AND, f::SHIFT_RIGHT].map(|binary| measure.with(binary, a)));
            }
        }
        [subjects, symbols.into_iter().chain(numbers.clone().take(2)).chain(measures).chain(numbers.skip(2)).collect()]
    }

    fn conclude(&self) -> Option<Conclusion> {
        if self.symbols.len() > MAX_SYMBOLS {
            return None;
        }
        let mut random = Rng::with_seed(1);
        let (formulas, [subjects, limits]) = (self.formulas(&mut random), self.vocabulary());
        let chosen: Vec<_> = formulas.iter().collect();
        let (mut right, mut wrong, mut tried) =
            (vec![self.seen.clone()], Vec::new(), FxHashSet::from_iter([self.seen.clone()]));
        let mut guard = Vec::<Formula>::new();
        for lesson in 0..=MAX_LESSONS {
            let (known_wrong, mut admitted) = (wrong.len(), 0);
            for _ in 0..if lesson == 0 { CASES_FOR_GUARD } else { CASES_FOR_CHECK } {
                let start = if random.u32(..4) == 0 { 0 } else { random.usize(..right.len()) };
                let case = self.near(&mut random, &right[start]);
                let is_admitted = guard.iter().all(|condition| condition.evaluate(self.filling(&case)) == Some(1));
                if !is_admitted || admitted == CASES_FOR_GUARD || !tried.insert(case.clone()) {
                    continue;
                }
                admitted += 1;
                match self.holds(&case, &chosen) {
                    Some(true) if lesson == 0 && self.is_usual(&case) => right.push(case),
                    Some(false) => wrong.push(case),
                    _ => {}
                }
            }
            if lesson > 0 && wrong.len() == known_wrong {
                return Some(Conclusion { formulas: self.constants.iter().copied().zip(formulas).collect(), guard });
            }
            let [right, wrong] =
                [&right, &wrong].map(|cases| cases.iter().map(|case| self.filling(case)).collect::<Vec<_>>());
            guard = guard::weakest(&subjects, &limits, &right, &wrong)?;
        }
        None
    }
}
