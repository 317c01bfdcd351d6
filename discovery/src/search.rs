//! Enumerates what could stand for an expression: one of its parts, a constant, or up to two operations on those.
//!
//! Forms are told apart by their values on a few inputs, and of those that agree there the cheapest is kept. One that
//! agrees with the whole expression is then tested thoroughly.

use std::collections::BTreeSet;

use fastrand::Rng;
use isleta_dsl::{ImmediateKind, OpId, RuleSet, Type};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::draft::Level;
use crate::expression::{Expression, INTEGERS, Kind, Node, Nodes, Price, Rewrite, Typed};
use crate::expression::{agree, evaluate, is_plain, mask, price, reach, typed, types_of};
use crate::inputs::{draw, symbols_of};

/// What a result of `simplify` may be made of, beside the operations of its pattern and of a user's files.
const USUAL_OPERATIONS: [&str; 32] = [
    "iadd", "isub", "ineg", "band", "bor", "bxor", "bnot", "ishl", "ushr", "sshr", "imul", "umin", "umax", "smin",
    "smax", "iabs", "rotl", "rotr", "bswap", "ireduce", "uextend", "sextend", "icmp", "select", "bmask", "nonzero",
    "pnot", "pand", "por", "pxor", "fneg", "fabs",
];
const MAX_VARIANTS: usize = 16;
const INPUTS_DRAWN: usize = 300;
const INPUTS_KEPT: usize = 10;
/// A form that agrees on the few inputs and then fails is dear, and where there is one there are often thousands.
const MAX_FALSE_HOPES: usize = 300;

/// An operation at some types, which a result may have.
struct Block<'a> {
    op: OpId,
    typed: Typed<'a>,
    ty: Type,
    operands: SmallVec<[Type; 3]>,
    is_commutative: bool,
}

/// Looks for cheaper expressions at one level.
pub struct Search<'a> {
    rules: &'a RuleSet,
    level: Level,
    blocks: Vec<Block<'a>>,
    /// The operations that any result may have.
    usual: BTreeSet<OpId>,
}

#[derive(Clone)]
enum Shape {
    Part(usize),
    Constant(u64),
    Apply(usize, SmallVec<[usize; 3]>),
}

#[derive(Clone)]
struct Form {
    ty: Type,
    shape: Shape,
    /// Of its new nodes, and the nodes of the expression that it keeps.
    price: Price,
    kept: Nodes,
    values: Vec<u64>,
}

/// The search for one expression.
struct Hunt<'s, 'a> {
    search: &'s Search<'a>,
    nodes: &'s [Node],
    typed: Vec<Option<Typed<'a>>>,
    target: Vec<u64>,
    forms: Vec<Form>,
    best: Option<Rewrite>,
    /// A result must cost less.
    limit: Price,
    hopes_left: usize,
}

impl<'a> Search<'a> {
    /// For these expressions. Once they are lowered, a result may have any operation that one of them has.
    pub fn new<'e>(rules: &'a RuleSet, level: Level, expressions: impl Iterator<Item = &'e Expression>) -> Self {
        let nodes = expressions.flat_map(|expression| &expression.0);
        let (mut seen, mut types) = (BTreeSet::new(), BTreeSet::from(INTEGERS));
        for node in nodes {
            types.insert(node.ty);
            seen.extend(if let Kind::Apply(op, ..) = node.kind { Some(op) } else { None });
        }
        let is_lowered = level != Level::Simplified;
        let named = USUAL_OPERATIONS.iter().filter_map(|name| rules.find_op(name)).filter(|_| !is_lowered);
        let own = rules
            .ops()
            .filter(|(_, op)| op.is_user && op.prints.is_some() == is_lowered && is_plain(op))
            .map(|(id, _)| id);
        let mut ops: Vec<_> = named.chain(own).chain(seen.iter().copied().filter(|_| is_lowered)).collect();
        let usual: BTreeSet<_> = ops.iter().copied().collect();
        ops.extend(seen.difference(&usual));
        let mut blocks = Vec::new();
        for (id, op) in ops.into_iter().map(|id| (id, rules.op(id))) {
            let mut choices = vec![Vec::new()];
            for kind in op.immediate_kinds() {
                let count = if let ImmediateKind::Enum(names) = kind { names.len() as u64 } else { 0 };
                choices = choices
                    .iter()
                    .flat_map(|chosen| (0..count).map(|variant| [&chosen[..], &[variant]].concat()))
                    .collect();
            }
            for (&ty, instance) in
                types.iter().flat_map(|ty| op.instances(*ty).into_iter().map(move |instance| (ty, instance)))
            {
                let operands: SmallVec<[_; 3]> = op.value_types().map(|term| instance.resolve(term)).collect();
                if (1..=3).contains(&operands.len())
                    && operands.iter().all(|ty| types.contains(ty))
                    && choices.len() <= MAX_VARIANTS
                {
                    let block = |typed| Block {
                        op: id,
                        typed,
                        ty,
                        operands: operands.clone(),
                        is_commutative: op.is_commutative,
                    };
                    blocks.extend(
                        choices.iter().filter_map(|immediates| Typed::new(op, instance, immediates)).map(block),
                    );
                }
            }
        }
        Self { rules, level, blocks, usual }
    }

    /// The cheapest rewrite of an expression that is found.
    pub fn improve(&self, expression: &Expression) -> Option<Rewrite> {
        let (nodes, root) = (&expression.0[..], expression.0.len() - 1);
        let typed = typed(self.rules, nodes, &types_of(nodes));
        let [all, inputs] = inputs(nodes, &typed)?;
        let column = |index: usize| inputs.iter().map(|values| values[index]).collect::<Vec<_>>();
        let part = |index: usize| Form {
            ty: nodes[index].ty,
            shape: Shape::Part(index),
            price: Price::default(),
            kept: reach(nodes, index),
            values: column(index),
        };
        let forms = (0..root).filter(|&index| !nodes[index].is_constant()).map(part).collect();
        let limit = price(&typed, reach(nodes, root));
        let mut hunt = Hunt {
            search: self,
            nodes,
            typed,
            target: column(root),
            forms,
            best: None,
            limit,
            hopes_left: MAX_FALSE_HOPES,
        };
        let (ones, common) =
            all.iter().fold((0, u64::MAX), |(any, all), values| (any | values[root], all & values[root]));
        hunt.run([ones, common]);
        hunt.best
    }
}

/// Many inputs on which the expression is defined, with the value of each node, and a few on which no node is constant
/// that need not be.
fn inputs(nodes: &[Node], typed: &[Option<Typed<'_>>]) -> Option<[Vec<Vec<u64>>; 2]> {
    let (mut random, types, symbols) = (Rng::with_seed(0), types_of(nodes), symbols_of(nodes));
    let input = |round| {
        let mut values = vec![0; nodes.len()];
        draw(&mut random, round, nodes, &types, &symbols, &mut values);
        (evaluate(nodes, typed, &mut values) == nodes.len()).then_some(values)
    };
    let all: Vec<_> = (0..INPUTS_DRAWN).filter_map(input).collect();
    let mut kept = all.get(..INPUTS_KEPT)?.to_vec();
    for index in (0..nodes.len()).filter(|&index| nodes[index].is_operation()) {
        let usual = kept[0][index];
        let unusual = kept.iter().filter(|values| values[index] != usual).count();
        kept.extend(
            all[INPUTS_KEPT..]
                .iter()
                .filter(|values| values[index] != usual)
                .take(3usize.saturating_sub(unusual))
                .cloned(),
        );
    }
    // Most forms should fail on the first two.
    let other = kept.iter().position(|values| values.last() != kept[0].last()).unwrap_or(1);
    kept.swap(1, other);
    Some([all, kept])
}

impl Hunt<'_, '_> {
    fn ty(&self) -> Type {
        self.nodes[self.nodes.len() - 1].ty
    }

    fn total(&self, new: Price, kept: Nodes) -> Price {
        new + price(&self.typed, kept)
    }

    fn constant(&self, ty: Type, bits: u64) -> Form {
        let (bits, price) = (bits & mask(ty), Price::default());
        Form { ty, shape: Shape::Constant(bits), price, kept: 0, values: vec![bits; self.target.len()] }
    }

    /// Adds these numbers at each of the types, and gives the indices of their forms.
    fn add_constants(&mut self, types: &BTreeSet<Type>, numbers: &[u64]) -> Vec<usize> {
        let start = self.forms.len();
        for &ty in types.iter().filter(|&&ty| self.search.level.has_constants(ty)) {
            let own = self.nodes.iter().filter_map(|node| {
                if let (Kind::Constant(bits), true) = (&node.kind, node.ty == ty) { Some(*bits) } else { None }
            });
            let numbers: BTreeSet<_> =
                numbers.iter().filter(|_| !ty.is_float()).map(|number| number & mask(ty)).chain(own).collect();
            for number in numbers {
                self.forms.push(self.constant(ty, number));
            }
        }
        (start..self.forms.len()).collect()
    }

    /// `masks` are the bits that the expression can set, and those that it always sets.
    fn run(&mut self, masks: [u64; 2]) {
        let (search, parts) = (self.search, (0..self.forms.len()).collect::<Vec<_>>());
        if search.level.has_constants(self.ty()) && self.target.iter().all(|&value| value == self.target[0]) {
            self.offer(self.constant(self.ty(), self.target[0]));
        }
        for &part in &parts {
            if self.forms[part].ty == self.ty()
                && self.forms[part].values.iter().zip(&self.target).all(|(&a, &b)| agree(self.ty(), a, b))
            {
                self.offer(self.forms[part].clone());
            }
        }
        let types: BTreeSet<_> =
            self.nodes.iter().map(|node| node.ty).chain([Type::I8, Type::I16, Type::I32]).collect();
        let is_own = |op| self.nodes.iter().any(|node| matches!(node.kind, Kind::Apply(own, ..) if own == op));
        let fits = |block: &Block<'_>| {
            (search.usual.contains(&block.op) || is_own(block.op))
                && block.operands.iter().chain([&block.ty]).all(|ty| types.contains(ty))
        };
        let blocks: Vec<_> = (0..search.blocks.len()).filter(|&index| fits(&search.blocks[index])).collect();
        let last: Vec<_> = blocks.iter().copied().filter(|&index| search.blocks[index].ty == self.ty()).collect();

        let [few, some, many] = numbers(self.nodes, masks).map(|numbers| self.add_constants(&types, &numbers));
        let [with_few, with_some, with_many] = [few, some, many].map(|constants| [&constants[..], &parts].concat());
        for &block in &last {
            self.finish(block, &parts, if search.blocks[block].operands.len() == 3 { &with_some } else { &with_many });
        }
        let cheapest = last.iter().map(|&block| search.blocks[block].typed.price).min().unwrap_or_default();
        let mut known: FxHashMap<_, _> =
            parts.iter().map(|&index| ((self.forms[index].ty, self.forms[index].values.clone()), index)).collect();
        let start = self.forms.len();
        for &block in blocks.iter().filter(|&&block| search.blocks[block].typed.price + cheapest < self.limit) {
            let others = if search.blocks[block].operands.len() == 3 { &with_few } else { &with_some };
            for operands in self.combinations(block, &parts, others) {
                let Some(form) = self
                    .build(block, operands)
                    .filter(|form| self.total(form.price + cheapest, form.kept) < self.limit)
                else {
                    continue;
                };
                let index = *known.entry((form.ty, form.values.clone())).or_insert(self.forms.len());
                match self.forms.get(index) {
                    None => self.forms.push(form),
                    Some(old)
                        if index >= start && self.total(form.price, form.kept) < self.total(old.price, old.kept) =>
                    {
                        self.forms[index] = form
                    }
                    Some(_) => {}
                }
            }
        }
        let is_varied =
            |&index: &usize| self.forms[index].values.iter().any(|&value| value != self.forms[index].values[0]);
        let inner: Vec<_> = (start..self.forms.len()).filter(is_varied).collect();
        for &block in &last {
            self.finish(block, &inner, &with_few);
        }
    }

    /// The operands for a block of which one is from `main`, and the rest from `others`.
    fn combinations(&self, block: usize, main: &[usize], others: &[usize]) -> Vec<SmallVec<[usize; 3]>> {
        let Block { operands, is_commutative, .. } = &self.search.blocks[block];
        let mut all = Vec::new();
        for place in (0..operands.len()).filter(|&place| !(*is_commutative && place == 1)) {
            let mut partial = vec![SmallVec::new()];
            for (index, &ty) in operands.iter().enumerate() {
                // A constant that need not have the result's type, such as a count, is an i32.
                let is_free =
                    ty != operands[0] && ty != self.search.blocks[block].ty && ty != Type::I32 && operands.len() == 2;
                let fits = |form: &&usize| {
                    self.forms[**form].ty == ty && !(is_free && matches!(self.forms[**form].shape, Shape::Constant(_)))
                };
                let choices: Vec<_> = if index == place { main } else { others }.iter().filter(fits).collect();
                let extended =
                    |chosen: &SmallVec<[usize; 3]>, form: usize| chosen.iter().copied().chain([form]).collect();
                partial = partial
                    .iter()
                    .flat_map(|chosen| choices.iter().map(move |&&form| extended(chosen, form)))
                    .collect();
            }
            all.append(&mut partial);
        }
        all
    }

    fn value(&self, block: usize, operands: &[usize], input: usize) -> Option<u64> {
        let values: [u128; 3] =
            std::array::from_fn(|index| operands.get(index).map_or(0, |&form| self.forms[form].values[input].into()));
        self.search.blocks[block].typed.apply(&values)
    }

    fn build(&self, block: usize, operands: SmallVec<[usize; 3]>) -> Option<Form> {
        let Block { ty, ref typed, .. } = self.search.blocks[block];
        let price = operands.iter().map(|&form| self.forms[form].price).sum::<Price>() + typed.price;
        let kept = operands.iter().fold(0, |all, &form| all | self.forms[form].kept);
        let values = (0..self.target.len()).map(|input| self.value(block, &operands, input)).collect::<Option<_>>()?;
        Some(Form { ty, shape: Shape::Apply(block, operands), price, kept, values })
    }

    /// Tries a block as the root of the result.
    fn finish(&mut self, block: usize, main: &[usize], others: &[usize]) {
        let Block { typed, operands: types, .. } = &self.search.blocks[block];
        let is_cheap =
            |&form: &usize| self.total(self.forms[form].price + typed.price, self.forms[form].kept) < self.limit;
        let main: Vec<_> = main.iter().copied().filter(is_cheap).collect();
        for operands in self.combinations(block, &main, others) {
            self.attempt(block, operands);
        }
        // The constant of a sum, a difference or an exclusive or follows from one input.
        let ty = self.ty();
        for &form in main.iter().filter(|_| types[..] == [ty; 2] && INTEGERS.contains(&ty)) {
            if self.forms[form].ty != ty {
                continue;
            }
            let ([a, b], [x, y]) =
                ([0, 1].map(|input| self.target[input]), [0, 1].map(|input| self.forms[form].values[input]));
            let solved =
                [(a.wrapping_sub(x), b.wrapping_sub(y)), (a.wrapping_add(x), b.wrapping_add(y)), (a ^ x, b ^ y)];
            for (bits, _) in solved.into_iter().filter(|(first, second)| (first ^ second) & mask(ty) == 0) {
                self.forms.push(self.constant(ty, bits));
                let constant = self.forms.len() - 1;
                self.attempt(block, [form, constant][..].into());
                self.attempt(block, [constant, form][..].into());
            }
        }
    }

    fn attempt(&mut self, block: usize, operands: SmallVec<[usize; 3]>) {
        let agrees = |input: usize| {
            self.value(block, &operands, input).is_some_and(|value| agree(self.ty(), value, self.target[input]))
        };
        if (0..self.target.len()).all(agrees)
            && let Some(form) = self.build(block, operands)
        {
            self.offer(form);
        }
    }

    fn offer(&mut self, form: Form) {
        let total = self.total(form.price, form.kept);
        if total >= self.limit || self.hopes_left == 0 {
            return;
        }
        let mut expression = Expression(self.nodes.to_vec());
        let result = self.write(&form, &mut expression).into();
        let rewrite = Rewrite { nodes: expression.0, pattern: self.nodes.len() - 1, result };
        match rewrite.holds(self.search.rules) {
            true => (self.best, self.limit) = (Some(rewrite), total),
            false => self.hopes_left -= 1,
        }
    }

    fn write(&self, form: &Form, expression: &mut Expression) -> u8 {
        let kind = match &form.shape {
            &Shape::Part(index) => return index as u8,
            &Shape::Constant(bits) => Kind::Constant(bits),
            Shape::Apply(block, operands) => {
                let Block { op, typed, .. } = &self.search.blocks[*block];
                Kind::Apply(
                    *op,
                    typed.immediates.clone(),
                    operands.iter().map(|&form| self.write(&self.forms[form], expression)).collect(),
                )
            }
        };
        expression.push(form.ty, kind)
    }
}

/// Three sets of numbers that a result may have, each larger than the last.
fn numbers(nodes: &[Node], masks: [u64; 2]) -> [Vec<u64>; 3] {
    let signed = |node: &Node| match node.kind {
        Kind::Constant(bits) if !node.ty.is_float() => {
            Some(isleta_dsl::sign_extend(bits.into(), node.ty.bits()) as u64)
        }
        _ => None,
    };
    let own: Vec<_> = nodes.iter().filter_map(signed).collect();
    let pairs = || {
        own.iter()
            .enumerate()
            .flat_map(|(i, &a)| own.iter().enumerate().filter(move |&(j, _)| i != j).map(move |(_, &b)| (a, b)))
    };
    let few = [&own[..], &[0, 1, u64::MAX], if own.is_empty() { &[] } else { &masks[..] }].concat();
    let near = pairs()
        .flat_map(|(a, b)| [a.wrapping_add(b), a.wrapping_sub(b), a.wrapping_shr(b as u32), a.wrapping_shl(b as u32)]);
    let some: Vec<_> = few.iter().copied().chain(near).chain(own.iter().map(|a| a.trailing_zeros().into())).collect();
    let far =
        pairs().flat_map(|(a, b)| [a.wrapping_mul(b), a & b, a | b, a ^ b, a & !b, a.checked_div(b).unwrap_or(0)]);
    let single = own
        .iter()
        .flat_map(|&a| [!a, a.wrapping_neg(), a.wrapping_add(1), a.wrapping_sub(1), 1u64.wrapping_shl(a as u32)]);
    let many = some.iter().copied().chain(far).chain(single).chain(masks).chain(0..64).collect();
    [few, some, many]
}
