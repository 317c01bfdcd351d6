//! What a chain of effects does: whether it traps, what it leaves in byte-addressed memory, and what others can see.

use std::cmp::max_by_key;

use isleta_dsl::{Entity, ImmediateKind, Meaning, Operator, RuleSet, Type};

use super::memory::{Contents, Held};
use super::path::{Effect, Path};
use super::term::{Term, Terms};

/// The state after some effects.
#[derive(Clone)]
pub struct World {
    pub has_trapped: Term,
    /// The first trap's code, or 0 if its operation does not say.
    pub trap_code: Term,
    /// Every `requires` so far has held.
    pub is_defined: Term,
    pub events: Vec<Event>,
    /// The token from which the chain starts. Each event starts memory anew too, since others may write then.
    origin: usize,
    /// Those since the last event.
    writes: Vec<Write>,
}

#[derive(Clone, Copy)]
struct Write {
    happens: Term,
    at: Term,
    byte: Term,
}

/// Something that others can see.
#[derive(Clone)]
pub struct Event {
    pub name: String,
    pub happens: Term,
    pub values: Vec<Term>,
    /// The probed byte of memory at that time. If a trap has come first, the host sees it instead.
    pub byte: Term,
}

pub struct Worlds<'a> {
    pub rules: &'a RuleSet,
    pub terms: &'a mut Terms,
    pub path: &'a mut Path,
    /// An arbitrary address. Two memories that always agree there are equal.
    pub probe: Term,
    /// By effect: the world after it, once that is worked out.
    after: Vec<Option<World>>,
    /// Memory was accessed at a type whose size one lane does not give.
    pub is_approximate: bool,
}

impl World {
    pub fn byte(&self, path: &mut Path, terms: &mut Terms, address: Term) -> Term {
        let first = path.given(terms, &format!("memory {} {}", self.origin, self.events.len()), vec![address], 8);
        self.writes.iter().fold(first, |earlier, &Write { happens, at, byte }| {
            let is_here = terms.equal(at, address);
            let overwrites = terms.all([happens, is_here]);
            terms.choose(overwrites, byte, earlier)
        })
    }

    fn read(&self, path: &mut Path, terms: &mut Terms, address: Term, width: u32) -> Term {
        let mut value = terms.constant(0, width);
        for (at, shift) in byte_places(terms, address, width) {
            let byte = self.byte(path, terms, at);
            let byte = terms.resize(byte, width, false);
            let placed = terms.binary(Operator::ShiftLeft, byte, shift);
            value = terms.binary(Operator::Or, value, placed);
        }
        value
    }
}

/// The address of each byte of a little-endian value, and its position in the value.
fn byte_places(terms: &mut Terms, address: Term, width: u32) -> Vec<(Term, Term)> {
    let place = |index: u32| {
        let offset = terms.constant(index.into(), 64);
        (terms.binary(Operator::Add, address, offset), terms.constant((8 * index).into(), width))
    };
    (0..width.div_ceil(8)).map(place).collect()
}

impl<'a> Worlds<'a> {
    /// Works out all effects of a path, which gives their results their meanings.
    pub fn new(rules: &'a RuleSet, terms: &'a mut Terms, path: &'a mut Path) -> Self {
        let (probe, after) = (path.fresh(terms, 64), vec![None; path.effects.len()]);
        let mut worlds = Self { rules, terms, path, probe, after, is_approximate: false };
        (0..worlds.after.len()).for_each(|effect| drop(worlds.after(effect)));
        worlds
    }

    /// Assumes that the effects which are promised to have happened neither trapped nor broke their `requires`.
    pub fn assume_past(&mut self) {
        for value in self.path.promised.happened.clone() {
            if let Some(effect) = self.path.values[value].effect {
                let world = self.after(effect);
                let has_passed = self.terms.not(world.has_trapped);
                self.path.assume(self.terms, has_passed);
                self.path.assume(self.terms, world.is_defined);
            }
        }
    }

    pub fn at(&mut self, token: usize) -> World {
        let origin = self.path.token(token);
        let mut world = match self.path.values[origin].effect {
            Some(effect) => self.after(effect),
            None => self.start(origin),
        };
        // What has been promised of some bytes counts as written at that token.
        for Held { token, bytes, contents } in self.path.promised.held.clone() {
            if self.path.token(token) != origin {
                continue;
            }
            for index in 0..bytes.count {
                let offset = self.terms.constant(index.into(), 64);
                let at = self.terms.binary(Operator::Add, bytes.address, offset);
                let byte = match contents {
                    Contents::After(value) => {
                        let Some(effect) = self.path.values[value].effect else { continue };
                        self.after(effect).byte(self.path, self.terms, at)
                    }
                    Contents::Bits(bits) => {
                        let shift = self.terms.constant((8 * index).into(), 8 * bytes.count);
                        let shifted = self.terms.binary(Operator::ShiftRight, bits, shift);
                        self.terms.resize(shifted, 8, false)
                    }
                };
                world.writes.push(Write { happens: self.terms.truth(true), at, byte });
            }
        }
        world
    }

    fn start(&mut self, origin: usize) -> World {
        let (has_trapped, trap_code, is_defined) =
            (self.terms.truth(false), self.terms.constant(0, 64), self.terms.truth(true));
        World { has_trapped, trap_code, is_defined, events: Vec::new(), origin, writes: Vec::new() }
    }

    /// Also gives the effect's result its meaning.
    pub fn after(&mut self, index: usize) -> World {
        if let Some(world) = &self.after[index] {
            return world.clone();
        }
        let effect = self.path.effects[index].clone();
        // A pattern can ask for an effect that takes its own token. No program has one, so any world will do.
        self.after[index] = Some(self.start(effect.token));
        let before = self.at(effect.token);
        let world = self.perform(&effect, &before);
        self.after[index].insert(world).clone()
    }

    fn perform(&mut self, effect: &Effect, before: &World) -> World {
        let (op, operation) = (self.rules.op(effect.operation.op), &effect.operation);
        let read = |path: &mut Path, terms: &mut Terms, address, width| before.read(path, terms, address, width);
        let each_lane = |this: &mut Self, meaning: &Meaning, ty: Type| -> Vec<Term> {
            this.path.mean_lanes(this.terms, meaning, operation, ty, &read).iter().map(|lane| lane.term).collect()
        };
        let result = operation.types.resolve(op.result);
        let widest = operation.value_types.iter().copied().max_by_key(|ty| ty.lanes()).unwrap_or(result);
        // The size of a read counts only if its value does.
        let is_idle = op.stores.is_none() && op.traps.is_empty() && op.does.is_none();
        let is_ignored = is_idle && effect.result == 0 && self.path.promised.unused.contains(&0);
        self.is_approximate |= !is_ignored && [widest, result].iter().any(|&ty| ty.lanes() > self.path.lanes_of(ty));
        let (mut world, longest) = (before.clone(), max_by_key(widest, result, |ty| ty.lanes()));
        if let Some(condition) = &op.requires {
            let lanes = each_lane(self, condition, longest);
            let holds = self.terms.all(lanes);
            let is_fine = self.terms.any([holds, before.has_trapped]);
            world.is_defined = self.terms.all([before.is_defined, is_fine]);
        }
        for trap in &op.traps {
            let lanes = each_lane(self, &trap.condition, longest);
            let traps = self.terms.any(lanes);
            let code = op.immediate_kinds().position(|kind| matches!(kind, ImmediateKind::Entity(Entity::TrapCode)));
            let code = code.filter(|_| trap.code.is_none()).map(|index| operation.immediates[index]);
            let code = code.unwrap_or_else(|| self.terms.constant(trap.code.unwrap_or(0).into(), 64));
            world.trap_code = self.terms.choose(world.has_trapped, world.trap_code, code);
            world.has_trapped = self.terms.any([world.has_trapped, traps]);
        }
        if let Some(meaning) = &op.means {
            let lanes = self.path.mean_lanes(self.terms, meaning, operation, result, &read);
            self.path.settle_lanes(self.terms, effect.result, lanes, operation);
        }
        let happens = self.terms.not(world.has_trapped);
        if let Some((address, value)) = op.stores.as_ref().filter(|(_, value)| !operation.is_empty(value.width)) {
            let address = self.path.mean(self.terms, address, operation, &read).term;
            let lanes = self.path.mean_lanes(self.terms, value, operation, widest, &read);
            let (address, width) = (self.terms.resize(address, 64, false), self.terms.width(lanes[0].term));
            for (offset, lane) in (0..).step_by(width.div_ceil(8) as usize).zip(lanes) {
                let (offset, value) = (self.terms.constant(offset, 64), self.path.stored(self.terms, lane));
                let start = self.terms.binary(Operator::Add, address, offset);
                for (at, shift) in byte_places(self.terms, start, width) {
                    let shifted = self.terms.binary(Operator::ShiftRight, value, shift);
                    world.writes.push(Write { happens, at, byte: self.terms.resize(shifted, 8, false) });
                }
            }
        }
        // An allocation that nothing uses shows to nobody.
        let is_unseen = op.conduct.allocates && self.path.promised.unused.contains(&effect.result);
        if let Some((name, values)) = op.does.as_ref().filter(|_| !is_unseen) {
            let values = values.iter().flat_map(|value| each_lane(self, value, widest)).collect();
            let byte = world.byte(self.path, self.terms, self.probe);
            world.events.push(Event { name: name.clone(), happens, values, byte });
            world.writes.clear();
        }
        world
    }
}
