//! Expressions over scalars, what they cost and what they give.

use std::iter::Sum;
use std::ops::Add;

use isleta_dsl::{Format, ImmediateKind, Meaning, MeaningKind, Op, OpId, RuleSet, Type, TypeArgs};
use isleta_engine::ir::{Function, Inst, Module};
use smallvec::SmallVec;

pub const INTEGERS: [Type; 4] = [Type::I8, Type::I16, Type::I32, Type::I64];

pub fn mask(ty: Type) -> u64 {
    isleta_dsl::mask(ty.bits()) as u64
}

/// A set of the nodes of one expression, a bit each.
pub type Nodes = u32;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    /// Any value that sets no other bits than these.
    Variable(u64),
    Constant(u64),
    /// An operation, its immediates, and the indices of its values.
    Apply(OpId, SmallVec<[u64; 1]>, SmallVec<[u8; 4]>),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Node {
    pub ty: Type,
    pub kind: Kind,
}

impl Node {
    pub fn operands(&self) -> impl Iterator<Item = usize> {
        let operands = if let Kind::Apply(.., operands) = &self.kind { &operands[..] } else { &[] };
        operands.iter().map(|&index| index.into())
    }

    pub fn is_constant(&self) -> bool {
        matches!(self.kind, Kind::Constant(_))
    }

    pub fn is_operation(&self) -> bool {
        matches!(self.kind, Kind::Apply(..))
    }

    /// It is a variable of which some bits are known.
    pub fn is_bounded(&self) -> bool {
        matches!(self.kind, Kind::Variable(bound) if bound != mask(self.ty))
    }
}

/// Nodes that follow their operands, so that the last is the root. Each use of a constant has a node of its own.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Expression(pub(crate) Vec<Node>);

/// What decides between equal expressions: the cost, and then the size.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Price {
    /// The sum of the costs of the operations.
    pub cost: u64,
    /// The number of operations, and of the values that they take.
    pub size: u64,
}

impl Price {
    /// That of all instructions of a module.
    pub fn of_module(module: &Module, rules: &RuleSet) -> Self {
        let of = |function: &Function, inst: &Inst| Self::of_operation(function.cost(inst, rules), inst.args.len());
        module.functions.iter().flat_map(|function| function.insts().map(move |inst| of(function, inst))).sum()
    }

    /// A constant is free.
    fn of_operation(cost: u64, values: usize) -> Self {
        if values == 0 { Self::default() } else { Self { cost, size: 1 + values as u64 } }
    }
}

impl Add for Price {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { cost: self.cost + other.cost, size: self.size + other.size }
    }
}

impl Sum for Price {
    fn sum<I: Iterator<Item = Self>>(prices: I) -> Self {
        prices.fold(Self::default(), Add::add)
    }
}

/// Whether an operation computes one number from others, by a formula, and a rule can spell it.
pub fn is_plain(op: &Op) -> bool {
    let is_opaque = |part: &Meaning| {
        matches!(part.kind, MeaningKind::Given(..) | MeaningKind::Address(_) | MeaningKind::Approximate(..))
    };
    let is_number = |kind: &ImmediateKind| !matches!(kind, ImmediateKind::Flags(_) | ImmediateKind::Entity(_));
    !(op.is_effect || op.is_variadic || op.is_undefined || op.freezes || op.effects.is_unstated)
        && op.poison.is_none()
        && op.value_types().count() <= 4
        && op.immediate_kinds().all(is_number)
        && op.means.as_ref().is_some_and(|meaning| !meaning.has_part(&is_opaque))
}

/// An operation at some types.
#[derive(Clone)]
pub struct Typed<'a> {
    meaning: &'a Meaning,
    pub types: TypeArgs,
    pub immediates: SmallVec<[u64; 1]>,
    pub price: Price,
}

impl<'a> Typed<'a> {
    pub fn new(op: &'a Op, types: TypeArgs, immediates: &[u64]) -> Option<Self> {
        let price = Price::of_operation(op.cost(&types).into(), op.value_types().count());
        Some(Self { meaning: op.means.as_ref()?, types, immediates: immediates.into(), price })
    }

    /// `None` where the operation may give anything.
    #[inline]
    pub fn apply(&self, values: &[u128]) -> Option<u64> {
        self.meaning.evaluate(&self.types, &self.immediates, values).map(|bits| bits.value as u64)
    }
}

/// By node: its operation at these types, if it is one and they fit it.
pub fn typed<'a>(rules: &'a RuleSet, nodes: &[Node], types: &[Type]) -> Vec<Option<Typed<'a>>> {
    let typed = |(node, &ty): (&Node, &Type)| {
        let Kind::Apply(op, immediates, _) = &node.kind else { return None };
        let op = rules.op(*op);
        Typed::new(op, op.instantiate(ty, node.operands().map(|operand| types[operand]))?, immediates)
    };
    nodes.iter().zip(types).map(typed).collect()
}

pub fn types_of(nodes: &[Node]) -> Vec<Type> {
    nodes.iter().map(|node| node.ty).collect()
}

/// Fills in the values of the operations, given those of the leaves. Gives how many nodes have a value.
pub fn evaluate(nodes: &[Node], typed: &[Option<Typed<'_>>], values: &mut [u64]) -> usize {
    for (index, node) in nodes.iter().enumerate().filter(|(_, node)| node.is_operation()) {
        let mut operands = [0; 4];
        for (value, operand) in operands.iter_mut().zip(node.operands()) {
            *value = values[operand].into();
        }
        match typed[index].as_ref().and_then(|typed| typed.apply(&operands)) {
            Some(value) => values[index] = value,
            None => return index,
        }
    }
    nodes.len()
}

/// Whether two values are the same, or both a NaN.
#[inline]
pub fn agree(ty: Type, a: u64, b: u64) -> bool {
    a == b
        || (ty.is_float()
            && Format::of_type(ty).is_some_and(|format| format.is_nan(a.into()) && format.is_nan(b.into())))
}

/// A node and all that it is made of.
pub fn reach(nodes: &[Node], root: usize) -> Nodes {
    nodes[root].operands().fold(1 << root, |all, operand| all | reach(nodes, operand))
}

pub fn price(typed: &[Option<Typed<'_>>], chosen: Nodes) -> Price {
    (0..)
        .zip(typed)
        .filter(|(index, _)| chosen >> index & 1 == 1)
        .flat_map(|(_, typed)| typed)
        .map(|typed| typed.price)
        .sum()
}

impl Expression {
    /// How many operations it has.
    pub fn operations(&self) -> usize {
        self.0.iter().filter(|node| node.is_operation()).count()
    }

    pub(crate) fn push(&mut self, ty: Type, kind: Kind) -> u8 {
        self.0.push(Node { ty, kind });
        self.0.len() as u8 - 1
    }
}

/// An expression, and another that seems to equal it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rewrite {
    /// Those of the pattern, and then those that only the result has.
    pub(crate) nodes: Vec<Node>,
    pub(crate) pattern: usize,
    pub(crate) result: usize,
}

impl Rewrite {
    /// How many operations its pattern has.
    pub fn operations(&self) -> usize {
        self.nodes[..=self.pattern].iter().filter(|node| node.is_operation()).count()
    }

    /// Whether its pattern allows several results, as with the bits of a NaN.
    pub fn may_refine(&self, rules: &RuleSet) -> bool {
        self.nodes[..=self.pattern]
            .iter()
            .any(|node| matches!(node.kind, Kind::Apply(op, ..) if rules.op(op).allows_several_results()))
    }

    /// How many variables, and how few constants it has: the greater says more about a rule.
    pub fn generality(&self) -> (usize, std::cmp::Reverse<usize>) {
        let constants = self.nodes.iter().filter(|node| node.is_constant()).count();
        (self.nodes.iter().filter(|node| matches!(node.kind, Kind::Variable(_))).count(), std::cmp::Reverse(constants))
    }

    /// The price of the nodes that it frees, and of those that it adds, where others use the nodes of `shared`.
    pub(crate) fn prices(&self, typed: &[Option<Typed<'_>>], shared: Nodes) -> [Price; 2] {
        let [old, new] = [self.pattern, self.result].map(|root| reach(&self.nodes, root));
        [old & !new & !shared, new & !old].map(|nodes| price(typed, nodes))
    }

    /// Whether its pattern binds all that its result takes from there.
    pub(crate) fn is_closed(&self) -> bool {
        reach(&self.nodes, self.pattern).count_ones() as usize == self.pattern + 1
    }

    /// It without the nodes that nothing reaches, once each has taken the place that `moved` gives it.
    pub(crate) fn renumbered(&self, moved: impl Fn(usize) -> usize) -> Self {
        let mut nodes = self.nodes.clone();
        for node in &mut nodes {
            if let Kind::Apply(.., operands) = &mut node.kind {
                operands.iter_mut().for_each(|operand| *operand = moved((*operand).into()) as u8);
            }
        }
        let live = reach(&nodes, self.pattern) | reach(&nodes, moved(self.result));
        let place = |index: usize| (live & ((1 << index) - 1)).count_ones() as usize;
        let mut nodes: Vec<_> =
            (0..).zip(nodes).filter(|(index, _)| live >> index & 1 == 1).map(|(_, node)| node).collect();
        for node in &mut nodes {
            if let Kind::Apply(.., operands) = &mut node.kind {
                operands.iter_mut().for_each(|operand| *operand = place((*operand).into()) as u8);
            }
        }
        Self { nodes, pattern: place(self.pattern), result: place(moved(self.result)) }
    }
}
