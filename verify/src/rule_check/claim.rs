//! What one path through a rule has to show.

use isleta_dsl::{Meaning, MeaningKind, Operator, Phase, RuleId, RuleSet, Type};

use super::effects::{World, Worlds};
use super::explore::Application;
use super::layouts::SAMPLED;
use super::memory::Bytes;
use super::path::{Path, Symbol, Use};
use super::term::{Node, Term, Terms};

/// A way in which a rule can be wrong.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fault {
    IllTyped,
    Requirement,
    Trap,
    TrapCode,
    Events,
    Memory,
    Value,
    NeedsSubsume,
}

impl Fault {
    pub fn describe(self) -> &'static str {
        match self {
            Self::IllTyped => "it is ill-typed",
            Self::Requirement => "the result breaks what an operation requires, such as alignment",
            Self::Trap => "only one of them traps",
            Self::TrapCode => "they trap with different codes",
            Self::Events => "they differ in what other threads or functions see",
            Self::Memory => "they leave different bytes in memory",
            Self::Value => "the values differ",
            Self::NeedsSubsume => "the original may give what the result cannot, so the rule needs `subsume`",
        }
    }
}

/// What must hold, and what it means if it does not.
pub struct Check {
    pub holds: Term,
    pub fault: Fault,
}

/// A variable of the rule, as a counterexample shows it.
pub enum Shown {
    Text(String),
    Number { term: Term, width: u32, is_signed: bool },
    Value(Term, Type),
}

/// One side of a rule.
#[derive(Clone, Copy)]
pub struct Side {
    pub value: Term,
    pub traps: Term,
}

pub struct Claim {
    /// The type of what is rewritten.
    pub ty: Type,
    /// What the pattern and the guards say of the inputs, one by one and together.
    pub assumptions: Vec<Term>,
    pub applies: Term,
    /// What must then hold, one by one and together.
    pub checks: Vec<Check>,
    pub holds: Term,
    pub fails: Term,
    pub variables: Vec<(String, Shown)>,
    pub original: Side,
    pub result: Side,
    /// Why even a solver's word would not be a proof.
    pub gap: Option<&'static str>,
    /// The path, the index of the result among its values, and the code with which the original traps.
    /// Their terms still have the variables that `solutions` replaces.
    pub path: Path,
    pub result_value: usize,
    pub trap_code: Term,
    pub solutions: Vec<(Term, Term)>,
}

impl Claim {
    pub fn new(rules: &RuleSet, phase: &Phase, rule: RuleId, application: Application, terms: &mut Terms) -> Self {
        let Application { run, result, replaces } = application;
        let (mut path, no) = (run.path, terms.truth(false));
        let is_ill_typed = path.is_ill_typed || path.values[0].ty != path.values[result].ty;
        let mut worlds = Worlds::new(rules, terms, &mut path);
        worlds.assume_past();
        let (mut checks, mut traps, mut trap_code) = (Vec::new(), [no; 2], no);
        let root_effect = worlds.path.values[0].effect.filter(|_| !is_ill_typed);
        let is_undefined = root_effect.is_some_and(|effect| excuse_undefined(&mut worlds, effect));
        if let (Some(effect), Some(last)) = (root_effect, worlds.path.last_token) {
            let end = if worlds.path.values[0].ty == Type::TOKEN { result } else { last };
            let (before, original, rewritten) =
                (worlds.at(worlds.path.effects[effect].token), worlds.after(effect), worlds.at(end));
            let is_reached = worlds.terms.not(before.has_trapped);
            worlds.path.assume(worlds.terms, is_reached);
            worlds.path.assume(worlds.terms, original.is_defined);
            (traps, trap_code) = ([original.has_trapped, rewritten.has_trapped], original.trap_code);
            checks = compare_worlds(&mut worlds, &original, &rewritten);
        }
        let gap = (worlds.is_approximate && !is_undefined).then_some("one lane stands for a vector in memory");
        let gap = gap.or(path.has_sampled.then_some(SAMPLED));

        let (original, rewritten) = (path.values[0].bits, path.values[result].bits);
        let is_allowed = path.allows(terms, 0, rewritten.term);
        let is_unused = terms.truth(root_effect.is_some() && path.promised.unused.contains(&0));
        checks.push(Check { holds: terms.any([traps[0], is_allowed, is_unused]), fault: Fault::Value });
        checks.retain(|_| !is_undefined);
        if !(replaces || phase.lowers || root_effect.is_some() || rules.refines(rule)) {
            checks.push(Check { holds: path.allows(terms, result, original.term), fault: Fault::NeedsSubsume });
        }
        if is_ill_typed {
            checks = vec![Check { holds: no, fault: Fault::IllTyped }];
        }
        let variables = rules.rule(rule).variables.iter();
        let variables =
            variables.filter_map(|(name, register)| Some((name.clone(), show(&run.frame[*register], &path, terms)?)));
        let mut claim = Self {
            ty: shown_type(&path, path.values[0].ty),
            variables: variables.collect(),
            original: Side { value: original.term, traps: traps[0] },
            result: Side { value: rewritten.term, traps: traps[1] },
            assumptions: std::mem::take(&mut path.conditions),
            checks,
            applies: no,
            holds: no,
            fails: no,
            gap,
            path,
            result_value: result,
            trap_code,
            solutions: Vec::new(),
        };
        claim.solve_equations(terms);
        claim.applies = terms.all(claim.assumptions.clone());
        claim.holds = terms.all(claim.checks.iter().map(|check| check.holds));
        claim.fails = terms.not(claim.holds);
        claim
    }

    fn parts_mut(&mut self) -> impl Iterator<Item = &mut Term> {
        let shown = self.variables.iter_mut().filter_map(|(_, shown)| match shown {
            Shown::Number { term, .. } | Shown::Value(term, _) => Some(term),
            Shown::Text(_) => None,
        });
        let sides =
            [&mut self.original, &mut self.result].into_iter().flat_map(|side| [&mut side.value, &mut side.traps]);
        self.assumptions
            .iter_mut()
            .chain(self.checks.iter_mut().map(|check| &mut check.holds))
            .chain(shown)
            .chain(sides)
    }

    /// Every term that a counterexample needs the value of.
    pub fn terms(&self) -> Vec<Term> {
        let shown = self.variables.iter().filter_map(|(_, shown)| match *shown {
            Shown::Number { term, .. } | Shown::Value(term, _) => Some(term),
            Shown::Text(_) => None,
        });
        let sides = [self.original, self.result].into_iter().flat_map(|side| [side.value, side.traps]);
        [self.applies, self.holds]
            .into_iter()
            .chain(self.checks.iter().map(|check| check.holds))
            .chain(shown)
            .chain(sides)
            .collect()
    }

    /// Turns each assumption `variable = term` into a substitution, since random inputs would never meet it.
    fn solve_equations(&mut self, terms: &mut Terms) {
        while let Some((variable, value)) = self.assumptions.iter().find_map(|&assumption| solved(terms, assumption)) {
            let mut all: Vec<_> = self.parts_mut().map(|term| *term).collect();
            terms.substitute(&mut all, variable, value);
            self.parts_mut().zip(all).for_each(|(term, new)| *term = new);
            self.solutions.push((variable, value));
        }
        self.assumptions.retain(|&assumption| terms.constant_value(assumption) != Some(1));
    }
}

/// A variable and what it must be, if the assumption says so.
fn solved(terms: &mut Terms, assumption: Term) -> Option<(Term, Term)> {
    match terms.node(assumption).clone() {
        Node::Variable(_) => Some((assumption, terms.truth(true))),
        Node::Apply(Operator::Equal, sides) => {
            let is_free = |&(variable, value): &(Term, Term)| {
                matches!(terms.node(variable), Node::Variable(_)) && !terms.reachable(&[value]).contains(&variable)
            };
            [(sides[0], sides[1]), (sides[1], sides[0])].into_iter().find(is_free)
        }
        _ => None,
    }
}

/// Gives whether the effect takes an undefined address, so that it may do anything. If it stores an undefined value,
/// those bytes may hold anything afterwards.
fn excuse_undefined(worlds: &mut Worlds<'_>, effect: usize) -> bool {
    let effect = &worlds.path.effects[effect];
    let (op, value) = (worlds.rules.op(effect.operation.op), |index: usize| &worlds.path.values[effect.values[index]]);
    let Some(address) = op.conduct.access.as_ref().map(|access| access.address).or(op.conduct.releases.then_some(0))
    else {
        return false;
    };
    let (start, is_undefined) = (value(address).bits.term, value(address).is_undefined);
    let only_stores = op.means.is_none() && op.traps.is_empty() && !op.conduct.is_event;
    if let Some((_, stored)) = op.stores.as_ref().filter(|_| only_stores)
        && let Some(index) = (0..effect.values.len())
            .find(|&index| value(index).is_undefined && can_be_anything(stored, index, &effect.operation))
    {
        let count = effect.operation.bits(stored.width) * worlds.path.lanes_of(value(index).ty) / 8;
        worlds.path.promised.dead.push(Bytes { address: start, count });
    }
    is_undefined
}

/// Whether a meaning takes every value as the operand with this index does: it is the operand, perhaps cut or with its
/// bytes reversed.
fn can_be_anything(meaning: &Meaning, index: usize, operation: &Use) -> bool {
    let is_operand = |part: &Meaning| matches!(part.kind, MeaningKind::Value(other) if other == index);
    let all = |parts: &[Meaning]| parts.iter().all(|part| can_be_anything(part, index, operation));
    match &meaning.kind {
        MeaningKind::Case(_, parts) | MeaningKind::Apply(Operator::ReverseBytes, parts) => all(parts),
        MeaningKind::Apply(Operator::If, parts) => !parts[0].has_part(&is_operand) && all(&parts[1..]),
        MeaningKind::Apply(Operator::ZeroExtend | Operator::SignExtend, parts) => {
            operation.bits(meaning.width) <= operation.bits(parts[0].width) && all(parts)
        }
        _ => is_operand(meaning),
    }
}

fn compare_worlds(worlds: &mut Worlds<'_>, original: &World, result: &World) -> Vec<Check> {
    let [old_byte, new_byte] = [original, result].map(|world| world.byte(worlds.path, worlds.terms, worlds.probe));
    let terms = &mut *worlds.terms;
    let mut bytes_agree = vec![terms.equal(old_byte, new_byte)];
    for &Bytes { address, count } in &worlds.path.promised.dead {
        let (offset, bytes) =
            (terms.binary(Operator::Subtract, worlds.probe, address), terms.constant(count.into(), 64));
        bytes_agree.push(terms.test(Operator::UnsignedLess, offset, bytes));
    }
    let does_not_trap = terms.not(original.has_trapped);
    let codes = [
        terms.equals(original.trap_code, 0),
        terms.equals(result.trap_code, 0),
        terms.equal(original.trap_code, result.trap_code),
    ];
    let mut events = vec![terms.truth(original.events.len() == result.events.len())];
    for (old, new) in original.events.iter().zip(&result.events) {
        let values: Vec<_> = old.values.iter().zip(&new.values).map(|(&a, &b)| terms.equal(a, b)).collect();
        let (are_equal, is_skipped) = (terms.all(values), terms.not(old.happens));
        let is_alike = terms.truth(old.name == new.name && old.values.len() == new.values.len());
        events.extend([is_alike, terms.equal(old.happens, new.happens), terms.any([is_skipped, are_equal])]);
        events.push(terms.equal(old.byte, new.byte));
    }
    vec![
        Check { holds: result.is_defined, fault: Fault::Requirement },
        Check { holds: terms.equal(original.has_trapped, result.has_trapped), fault: Fault::Trap },
        Check { holds: terms.any(codes.into_iter().chain([does_not_trap])), fault: Fault::TrapCode },
        Check { holds: terms.all(events), fault: Fault::Events },
        Check { holds: terms.any(bytes_agree), fault: Fault::Memory },
    ]
}

/// A vector with all its lanes is shown as the integer of its size.
fn shown_type(path: &Path, ty: Type) -> Type {
    Type::integer(ty.bits()).filter(|_| path.lanes_of(ty) > 1).unwrap_or(ty)
}

fn show(symbol: &Symbol, path: &Path, terms: &Terms) -> Option<Shown> {
    match symbol {
        &Symbol::Value { index, .. } => {
            let value = &path.values[index];
            (value.ty != Type::TOKEN).then_some(Shown::Value(value.bits.term, shown_type(path, value.ty)))
        }
        &Symbol::Number { term, is_signed } => Some(Shown::Number { term, width: terms.width(term), is_signed }),
        Symbol::Variant(_, name) => name.as_deref().map(|name| Shown::Text(name.to_owned())),
        // Types show on the values, and other known words follow from them.
        Symbol::Word(_) | Symbol::Fields(..) => None,
    }
}
