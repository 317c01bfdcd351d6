//! Counts the small expressions of programs, by how often they run.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use isleta_dsl::{RuleSet, Type};
use isleta_engine::ir::{Function, Inst, Module, Value};
use isleta_engine::{Cfg, upper_bound};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::draft::Level;
use crate::expression::{Expression, INTEGERS, Kind, Nodes, Rewrite, is_plain, mask, reach, typed, types_of};

const MAX_OPERATIONS: usize = 5;
/// Of operations and variables together.
const MAX_PARTS: usize = 8;
/// Expressions that differ only in their constants and bounds rarely teach more after so many.
const MAX_OF_ONE_SHAPE: usize = 12;

/// Where an expression has been seen.
#[derive(Clone, Debug, Default)]
pub struct Sighting {
    /// How often it runs, by the set of its nodes that other instructions use too.
    weights: BTreeMap<Nodes, u64>,
    /// How many places have it.
    pub places: u64,
    /// The index of the first program that has it, and the line there.
    pub first: (usize, u32),
}

impl Sighting {
    fn weight(&self) -> u64 {
        self.weights.values().sum()
    }

    /// The cost that a rewrite of its expression saves in all. Where others keep its parts alive, that may be nothing.
    pub fn saving(&self, rewrite: &Rewrite, rules: &RuleSet) -> u64 {
        let typed = typed(rules, &rewrite.nodes, &types_of(&rewrite.nodes));
        let saving = |(&shared, weight): (&Nodes, &u64)| {
            let [freed, added] = rewrite.prices(&typed, shared);
            freed.cost.saturating_sub(added.cost) * weight
        };
        self.weights.iter().map(saving).sum()
    }
}

/// The expressions of some programs at one level.
#[derive(Default)]
pub struct Harvest(FxHashMap<Expression, Sighting>);

#[derive(Clone, Copy)]
enum Role<'a> {
    Opaque,
    Constant(u64),
    Operation(&'a Inst),
}

/// One function, by value.
struct Field<'a> {
    function: &'a Function,
    roles: Vec<Role<'a>>,
    bounds: Vec<u64>,
    uses: Vec<u32>,
}

impl Harvest {
    /// Adds those of the program with this index.
    pub fn add(&mut self, program: usize, module: &Module, rules: &RuleSet, level: Level) {
        let is_plain: Vec<_> = rules.ops().map(|(_, op)| is_plain(op)).collect();
        for function in module.functions.iter().filter(|function| !function.blocks.is_empty()) {
            let (field, cfg) = (Field::of(function, rules, &is_plain, level), Cfg::new(function));
            for (&block, root) in
                cfg.order().iter().flat_map(|block| function.blocks[*block].insts.iter().map(move |inst| (block, inst)))
            {
                if !matches!(field.roles[root.result.index()], Role::Operation(_)) {
                    continue;
                }
                field.grow(&mut Vec::new(), &[root.result], &mut Vec::new(), &mut |inner| {
                    let (expression, shared) = field.cut(inner);
                    if expression.0.iter().filter(|node| !node.is_constant()).count() <= MAX_PARTS {
                        let sighting = self
                            .0
                            .entry(expression)
                            .or_insert_with(|| Sighting { first: (program, root.line), ..Sighting::default() });
                        *sighting.weights.entry(shared).or_default() += cfg.frequency(block);
                        sighting.places += 1;
                    }
                });
            }
        }
    }

    /// Adds those of later programs.
    pub fn merge(&mut self, later: Self) {
        for (expression, Sighting { weights, places, first }) in later.0 {
            let sighting = self.0.entry(expression).or_insert_with(|| Sighting { first, ..Sighting::default() });
            for (shared, weight) in weights {
                *sighting.weights.entry(shared).or_default() += weight;
            }
            sighting.places += places;
        }
    }

    /// At most so many of those that run most often, the smaller first, and how many more were worth a look.
    pub fn best(self, count: usize) -> (Vec<(Expression, Sighting)>, usize) {
        let mut all: Vec<_> = self
            .0
            .into_iter()
            .map(|(expression, seen)| (Reverse(seen.weight()), expression.operations(), expression, seen))
            .collect();
        all.sort_unstable_by(|a, b| (a.0, a.1, &a.2).cmp(&(b.0, b.1, &b.2)));
        let mut shapes = FxHashMap::<_, usize>::default();
        all.retain(|(_, _, expression, _)| {
            let mut shape = expression.clone();
            for node in &mut shape.0 {
                if let Kind::Variable(bits) | Kind::Constant(bits) = &mut node.kind {
                    // These often make a case of their own.
                    *bits = [0, 1, mask(node.ty)]
                        .iter()
                        .position(|special| special == bits)
                        .map_or(u64::MAX, |index| index as u64);
                }
            }
            let seen = shapes.entry(shape).or_default();
            *seen += 1;
            *seen <= MAX_OF_ONE_SHAPE
        });
        let left = all.drain(count.min(all.len())..).count();
        all.sort_by_key(|entry| entry.1);
        (all.into_iter().map(|(_, _, expression, seen)| (expression, seen)).collect(), left)
    }
}

impl<'a> Field<'a> {
    fn of(function: &'a Function, rules: &RuleSet, is_plain: &[bool], level: Level) -> Self {
        let (definitions, mut uses) = (function.definitions(), vec![0; function.types.len()]);
        for value in function.blocks.iter().flat_map(|block| block.uses()) {
            uses[value.index()] += 1;
        }
        let role = |inst: &Option<&'a Inst>| {
            let inst = inst.filter(|inst| is_plain[inst.op.index()])?;
            let (op, ty) = (rules.op(inst.op), function.ty(inst.result));
            let is_scalar = |ty: Type| ty.has_known_bits() && !matches!(ty.kind(), isleta_dsl::TypeKind::Pointer(_));
            match inst.args[..] {
                _ if !is_scalar(ty) || !inst.args.iter().all(|&arg| is_scalar(function.ty(arg))) => None,
                [] if level.has_constants(ty) => {
                    Some(Role::Constant(op.evaluate(&function.type_args(inst, op)?, &inst.immediates, &[])? as u64))
                }
                [] => None,
                _ => Some(Role::Operation(inst)),
            }
        };
        let bound = |(index, &ty): (usize, &Type)| match INTEGERS.contains(&ty) {
            true => upper_bound(function, &definitions, rules, Value(index as u32)) & mask(ty),
            false => mask(ty),
        };
        let roles = definitions.iter().map(|inst| role(inst).unwrap_or(Role::Opaque)).collect();
        Self { function, roles, bounds: function.types.iter().enumerate().map(bound).collect(), uses }
    }

    /// Visits, once each, the connected sets of operations that add some of `frontier` to `inner`, and none of `barred`.
    fn grow(
        &self,
        inner: &mut Vec<Value>,
        frontier: &[Value],
        barred: &mut Vec<Value>,
        visit: &mut impl FnMut(&[Value]),
    ) {
        let earlier = barred.len();
        for (index, &value) in frontier.iter().enumerate() {
            let Role::Operation(inst) = self.roles[value.index()] else { continue };
            if inner.contains(&value) || barred.contains(&value) {
                continue;
            }
            inner.push(value);
            visit(inner);
            if inner.len() < MAX_OPERATIONS {
                let next: SmallVec<[_; 12]> = frontier[index + 1..].iter().chain(&inst.args).copied().collect();
                self.grow(inner, &next, barred, visit);
            }
            barred.extend(inner.pop());
        }
        barred.truncate(earlier);
    }

    /// The expression of these operations, the first its root, and the nodes that live on without it.
    fn cut(&self, inner: &[Value]) -> (Expression, Nodes) {
        let (mut expression, mut placed) = (Expression::default(), SmallVec::new());
        self.place(inner[0], inner, &mut expression, &mut placed);
        let is_shared = |&&(value, index): &&(Value, u8)| {
            let own_uses =
                expression.0.iter().flat_map(|node| node.operands()).filter(|&operand| operand == index.into());
            inner[1..].contains(&value) && own_uses.count() < self.uses[value.index()] as usize
        };
        let shared =
            placed.iter().filter(is_shared).fold(0, |all, &(_, index)| all | reach(&expression.0, index.into()));
        (expression, shared)
    }

    fn place(
        &self,
        value: Value,
        inner: &[Value],
        expression: &mut Expression,
        placed: &mut SmallVec<[(Value, u8); 16]>,
    ) -> u8 {
        let (ty, earlier) = (self.function.ty(value), placed.iter().find(|entry| entry.0 == value));
        let kind = match (self.roles[value.index()], earlier) {
            (_, Some(&(_, index))) => return index,
            (Role::Constant(bits), _) => return expression.push(ty, Kind::Constant(bits)),
            (Role::Operation(inst), _) if inner.contains(&value) => {
                let operands = inst.args.iter().map(|&arg| self.place(arg, inner, expression, placed)).collect();
                Kind::Apply(inst.op, inst.immediates[..].into(), operands)
            }
            _ => Kind::Variable(self.bounds[value.index()]),
        };
        let index = expression.push(ty, kind);
        placed.push((value, index));
        index
    }
}
