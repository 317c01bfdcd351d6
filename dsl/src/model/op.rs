//! An operation, as its one declaration describes it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::model::effects::Effects;
use crate::model::meaning::{Meaning, MeaningKind, Operator, Width};
use crate::model::template::Template;
use crate::model::types::{Type, TypeSet};

pub(crate) const MAX_TYPE_PARAMS: usize = 4;

/// An operation's place in its rule set.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct OpId(pub(crate) u32);

impl OpId {
    /// Its position among the operations.
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// An operation of the IR or of a target.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Op {
    /// Its name in rules and in IR text.
    pub name: String,
    /// The file that declares it.
    pub file: String,
    /// The line of its declaration.
    pub line: u32,
    /// It comes from a user's file.
    pub is_user: bool,
    pub(crate) type_params: Vec<TypeParam>,
    pub(crate) constraints: Vec<Constraint>,
    /// Its operands in written order.
    pub operands: Vec<Operand>,
    /// Its result's type.
    pub result: TypeTerm,
    /// Any number of values follow the declared operands. Rules cannot name such an operation.
    pub is_variadic: bool,
    /// It takes a memory token, so it keeps its place among effects.
    pub is_effect: bool,
    /// All threads of a group must reach it together.
    pub is_convergent: bool,
    /// The mask of the threads of the warp that must, if not all.
    pub members: Option<Meaning>,
    /// Its only operand holds the bits of its result.
    pub is_constant: bool,
    /// Its result is any value, and may be another wherever it is used.
    pub is_undefined: bool,
    /// It is spelled inside the instructions that use it, and takes no register.
    pub is_inline: bool,
    /// Its first two values can change places.
    pub is_commutative: bool,
    /// When they do, these pairs of variants of its first immediate change places too.
    pub(crate) mirrored: Vec<(u64, u64)>,
    pub(crate) cost: Cost,
    /// The target features without which rules cannot make it.
    pub needs: Vec<String>,
    /// The part that it plays in the printer's control flow or calls.
    pub role: Option<String>,
    /// Its spelling. An operation that has one belongs to the target.
    pub prints: Option<Template>,
    /// Its result, lane by lane.
    pub means: Option<Meaning>,
    /// The ways in which it traps. The first whose condition holds gives the code.
    pub traps: Vec<Trap>,
    /// What it writes.
    pub stores: Option<Store>,
    /// What it does that other threads or functions can see: a name, and the values that go with it. An effect whose
    /// clauses leave that open has one too.
    pub does: Option<(String, Vec<Meaning>)>,
    /// What must hold for it to be defined.
    pub requires: Option<Meaning>,
    /// When its result is poison, though no operand is.
    pub poison: Option<Meaning>,
    /// Its result is never poison, and is one value at all its uses.
    pub freezes: bool,
    /// The operation whose clauses it has copied.
    pub like: Option<String>,
    /// What those clauses come to for a pass.
    pub effects: Effects,
    /// The functions and data that its spelling uses: each one's name, and the text that declares it.
    pub declares: Vec<(String, String)>,
}

/// What an operation writes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Store {
    /// Where.
    pub address: Meaning,
    /// What, lane by lane.
    pub value: Meaning,
    /// When, if not always.
    pub condition: Option<Meaning>,
}

/// One way in which an operation traps.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trap {
    /// Its code in CLIF's numbering. Without one, the operation's `TrapCode` immediate gives it, if there is one.
    pub code: Option<u8>,
    /// When it happens.
    pub condition: Meaning,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct TypeParam {
    pub name: String,
    pub set: TypeSet,
    pub set_name: String,
}

/// A type in an operation's signature.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum TypeTerm {
    /// Always this one.
    Fixed(Type),
    /// The type parameter with this index.
    Param(u8),
}

/// One operand of an operation.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Operand {
    /// Its name in meanings and spellings.
    pub name: String,
    /// What it takes.
    pub kind: OperandKind,
    /// The name of the sort that rules give it.
    pub sort: String,
    /// Its index among the operation's immediates, or among its values.
    pub index: usize,
}

/// What an operand takes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum OperandKind {
    /// The result of another operation.
    Value(TypeTerm),
    /// The memory token.
    Token,
    /// Data that is part of the instruction.
    Immediate(ImmediateKind),
}

/// What an immediate holds, in at most 64 bits.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum ImmediateKind {
    /// An unsigned number of that width.
    Unsigned(u32),
    /// A signed number of that width, held sign-extended.
    Signed(u32),
    /// The index of one of these names.
    Enum(Arc<[String]>),
    /// One bit for each of these names.
    Flags(Arc<[String]>),
    /// The index of something in the program.
    Entity(Entity),
}

impl ImmediateKind {
    /// The name of an enum's variant.
    pub fn variant_name(&self, index: u64) -> Option<&str> {
        if let Self::Enum(names) = self { names.get(index as usize).map(String::as_str) } else { None }
    }
}

/// Something in a program that an immediate can name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Entity {
    /// A stack slot of the function.
    Slot,
    /// Data of the module.
    Symbol,
    /// A function of the module.
    Function,
    /// The reason for a trap.
    TrapCode,
    /// A type that memory can hold.
    Type,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Relation {
    Wider,
    Twice,
    SameLanes,
    SameSize,
    Truthy,
    Lane,
    HalfLanes,
    Item,
    AllButLast,
    Last,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Constraint(pub Relation, pub TypeTerm, pub TypeTerm);

impl Relation {
    pub const NAMED: [(&str, Self); 10] = [
        ("wider", Self::Wider),
        ("twice", Self::Twice),
        ("same_lanes", Self::SameLanes),
        ("same_size", Self::SameSize),
        ("truthy", Self::Truthy),
        ("lane", Self::Lane),
        ("half_lanes", Self::HalfLanes),
        ("item", Self::Item),
        ("all_but_last", Self::AllButLast),
        ("last", Self::Last),
    ];

    fn holds(self, left: Type, right: Type) -> bool {
        match self {
            Self::Wider => left.lane_bits() > right.lane_bits(),
            Self::Twice => left.bits() == 2 * right.bits(),
            Self::SameLanes => left.lanes() == right.lanes(),
            Self::SameSize => left.bits() == right.bits(),
            Self::Lane => left == right.lane(),
            Self::HalfLanes => 2 * left.lanes() == right.lanes(),
            Self::Item => right.items().any(|item| item == left),
            Self::AllButLast => right.split_last().is_some_and(|(rest, _)| rest == left),
            Self::Last => right.split_last().is_some_and(|(_, last)| last == left),
            Self::Truthy if right.lanes() == 1 => left == Type::I8,
            Self::Truthy => Some(left) == right.as_integer(),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Cost {
    pub usual: u32,
    pub by_type: Vec<(TypeSet, u32)>,
}

/// The types that an operation's type parameters stand for in one instruction.
#[derive(Clone, Copy, Debug)]
pub struct TypeArgs(pub(crate) [Type; MAX_TYPE_PARAMS]);

impl TypeArgs {
    /// The type that `term` stands for.
    #[inline]
    pub fn resolve(&self, term: TypeTerm) -> Type {
        match term {
            TypeTerm::Fixed(ty) => ty,
            TypeTerm::Param(index) => self.0[usize::from(index)],
        }
    }
}

impl Op {
    /// One without operands or clauses.
    pub(crate) fn plain(name: String, result: TypeTerm) -> Self {
        Self {
            name,
            file: String::new(),
            line: 0,
            is_user: false,
            result,
            type_params: Vec::new(),
            constraints: Vec::new(),
            operands: Vec::new(),
            is_variadic: false,
            is_effect: false,
            is_convergent: false,
            is_constant: false,
            is_undefined: false,
            is_inline: false,
            is_commutative: false,
            mirrored: Vec::new(),
            cost: Cost { usual: 1, by_type: Vec::new() },
            members: None,
            needs: Vec::new(),
            role: None,
            prints: None,
            means: None,
            traps: Vec::new(),
            stores: None,
            does: None,
            requires: None,
            poison: None,
            freezes: false,
            like: None,
            effects: Default::default(),
            declares: Vec::new(),
        }
    }

    /// Whether rules write its result's type before its operands: they do unless it is fixed.
    pub fn takes_type(&self) -> bool {
        matches!(self.result, TypeTerm::Param(_))
    }

    /// Whether the same operands can give different results, as with the bits of a NaN.
    pub fn allows_several_results(&self) -> bool {
        let is_open =
            |operator: Operator| operator.makes_any_nan() || matches!(operator, Operator::Unknown | Operator::InThread);
        self.means.as_ref().is_some_and(|meaning| meaning.uses(&is_open))
    }

    /// Its meanings, from all clauses.
    pub fn clauses(&self) -> impl Iterator<Item = &Meaning> {
        let stored =
            self.stores.iter().flat_map(|store| [&store.address, &store.value].into_iter().chain(&store.condition));
        let shown = self.does.iter().flat_map(|(_, values)| values);
        let traps = self.traps.iter().map(|trap| &trap.condition);
        self.means.iter().chain(stored).chain(traps).chain(shown).chain(&self.requires).chain(&self.members)
    }

    /// Whether the other one gives and does the same at the same types, poison aside. The other may have more immediates.
    pub(crate) fn means_the_same(&self, other: &Self) -> bool {
        let marks = |op: &Self| {
            let Effects { fences, allocates, releases, is_valid, is_late, is_inert, is_unstated, .. } = op.effects;
            [
                op.is_effect,
                op.is_convergent,
                op.is_variadic,
                op.freezes,
                fences,
                allocates,
                releases,
                is_valid,
                is_late,
                is_inert,
                is_unstated,
            ]
        };
        // A copied meaning is read anew, and names a float's format only if the types leave a choice.
        let names = |op: &Self| {
            op.operands
                .iter()
                .filter(|it| matches!(it.kind, OperandKind::Value(_)))
                .map(|it| it.name.clone())
                .collect::<Vec<_>>()
        };
        let is_copied = other.like.as_ref() == Some(&self.name) && names(other).starts_with(&names(self));
        (self.means == other.means || is_copied)
            && !self.effects.is_unstated
            && marks(self) == marks(other)
            && (&self.stores, &self.traps, &self.does) == (&other.stores, &other.traps, &other.does)
            && (&self.requires, &self.members) == (&other.requires, &other.members)
            && self.immediate_kinds().eq(other.immediate_kinds().take(self.immediate_kinds().count()))
    }

    /// The first feature that it needs, and that `is_supported` denies.
    #[inline]
    pub fn lacks(&self, is_supported: impl Fn(&str) -> bool) -> Option<&str> {
        self.needs.iter().map(String::as_str).find(|feature| !is_supported(feature))
    }

    /// The types that one of its signature may be, with one aggregate and one list standing for all.
    pub fn admitted_types(&self, term: TypeTerm) -> Vec<Type> {
        match term {
            TypeTerm::Fixed(ty) => vec![ty],
            TypeTerm::Param(index) => self.type_params[usize::from(index)].set.members().collect(),
        }
    }

    /// Whether the type of its result leaves only one for each list that it takes.
    pub fn decides_list_operands(&self) -> bool {
        let is_decided = |term| self.constraints.contains(&Constraint(Relation::AllButLast, term, self.result));
        self.value_types().all(|term| term == self.result || is_decided(term) || !self.admits_list(term))
    }

    fn admits_list(&self, term: TypeTerm) -> bool {
        self.admitted_types(term).into_iter().any(Type::is_list)
    }

    /// Whether it may take or give a list.
    pub fn has_list(&self) -> bool {
        self.value_types().chain([self.result]).any(|term| self.admits_list(term))
    }

    /// The addresses that it reads or writes, each with the width of one lane there. A store's comes first.
    pub fn addresses(&self) -> Vec<(&Meaning, Width)> {
        let mut all: Vec<_> = self.stores.iter().map(|store| (&store.address, store.value.width)).collect();
        let is_required = |clause: &&Meaning| self.requires.as_ref().is_some_and(|own| std::ptr::eq(own, *clause));
        for part in self.clauses().filter(|clause| !is_required(clause)).flat_map(Meaning::descendants) {
            if let MeaningKind::Apply(Operator::Memory, parts) = &part.kind {
                all.push((&parts[0], part.width));
            }
        }
        all
    }

    /// The declared types of its values, the token left out.
    pub fn value_types(&self) -> impl Iterator<Item = TypeTerm> {
        self.operands.iter().filter_map(|operand| match operand.kind {
            OperandKind::Value(term) => Some(term),
            _ => None,
        })
    }

    /// Whether one of its immediates is a function.
    pub fn names_a_function(&self) -> bool {
        self.immediate_kinds().any(|kind| matches!(kind, ImmediateKind::Entity(Entity::Function)))
    }

    /// The kinds of its immediates.
    pub fn immediate_kinds(&self) -> impl Iterator<Item = &ImmediateKind> {
        self.operands.iter().filter_map(|operand| match &operand.kind {
            OperandKind::Immediate(kind) => Some(kind),
            _ => None,
        })
    }

    /// Checks one use against the signature. `values` leaves the token out.
    pub fn instantiate(&self, result: Type, values: impl IntoIterator<Item = Type>) -> Option<TypeArgs> {
        let (mut args, mut is_bound) = (TypeArgs([Type::TOKEN; MAX_TYPE_PARAMS]), [false; MAX_TYPE_PARAMS]);
        let mut unify = |term, ty| match term {
            TypeTerm::Param(index) if !std::mem::replace(&mut is_bound[usize::from(index)], true) => {
                args.0[usize::from(index)] = ty;
                self.type_params[usize::from(index)].set.contains(ty)
            }
            _ => args.resolve(term) == ty,
        };
        let mut values = values.into_iter();
        let fits = unify(self.result, result)
            && self.value_types().all(|term| values.next().is_some_and(|ty| unify(term, ty)))
            && (self.is_variadic || values.next().is_none());
        (fits && self.satisfies_constraints(&args)).then_some(args)
    }

    /// Every way to type it so that its result has this type.
    pub fn instances(&self, result: Type) -> Vec<TypeArgs> {
        self.instances_among(result, |ty| vec![ty])
    }

    /// The same, with each type of an operand standing for its `samples`.
    pub fn instances_among(&self, result: Type, samples: impl Fn(Type) -> Vec<Type>) -> Vec<TypeArgs> {
        if matches!(self.result, TypeTerm::Fixed(ty) if ty != result) {
            return Vec::new();
        }
        let mut all = vec![TypeArgs([result; MAX_TYPE_PARAMS])];
        for (index, param) in self.type_params.iter().enumerate() {
            let is_result = self.result == TypeTerm::Param(index as u8);
            let choices: Vec<_> = match is_result {
                true if !param.set.contains(result) => return Vec::new(),
                true => vec![result],
                false => param.set.members().flat_map(&samples).collect(),
            };
            let with = |mut types: TypeArgs, ty| {
                types.0[index] = ty;
                types
            };
            all = all.into_iter().flat_map(|types| choices.iter().map(move |&ty| with(types, ty))).collect();
        }
        all.retain(|types| types.resolve(self.result) == result && self.satisfies_constraints(types));
        all
    }

    fn satisfies_constraints(&self, args: &TypeArgs) -> bool {
        self.constraints.iter().all(|&Constraint(relation, a, b)| relation.holds(args.resolve(a), args.resolve(b)))
    }

    /// Its cost, which may depend on its first type parameter.
    pub fn cost(&self, types: &TypeArgs) -> u32 {
        self.cost.by_type.iter().find(|(set, _)| set.contains(types.0[0])).map_or(self.cost.usual, |&(_, cost)| cost)
    }

    /// Its cost at any type that has none of its own.
    pub fn usual_cost(&self) -> u32 {
        self.cost.usual
    }

    /// Adjusts the immediates for the first two values having changed places.
    pub fn mirror(&self, immediates: &mut [u64]) {
        if let Some(first) = immediates.first_mut() {
            let mut pairs = self.mirrored.iter().flat_map(|&(a, b)| [(a, b), (b, a)]);
            *first = pairs.find(|pair| pair.0 == *first).map_or(*first, |pair| pair.1);
        }
    }

    /// Its types for a reader, as in `(T, T) -> T, where T is int`.
    pub fn signature(&self) -> String {
        let name = |term| match term {
            TypeTerm::Fixed(ty) => ty.to_string(),
            TypeTerm::Param(index) => self.type_params[usize::from(index)].name.clone(),
        };
        let values: Vec<_> = self.value_types().map(name).collect();
        let sets = self.type_params.iter().map(|param| format!("{} is {}", param.name, param.set_name));
        let constraints = self.constraints.iter().map(|&Constraint(relation, a, b)| {
            format!("({} {} {})", Relation::NAMED[relation as usize].0, name(a), name(b))
        });
        let conditions: Vec<_> = sets.chain(constraints).collect();
        let lead = if conditions.is_empty() { "" } else { ", where " };
        format!("({}) -> {}{lead}{}", values.join(", "), name(self.result), conditions.join(" and "))
    }
}
