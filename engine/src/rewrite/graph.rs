//! The e-graph: egg's, with the keys of our nodes as its language, and scope and known bits as its analysis.

mod key;

use egg::{Analysis, DidMerge, EGraph, Id};
use isleta_dsl::{Entity, ImmediateKind, Op, OpId, Phase, Rule, Type, TypeArgs};
use smallvec::SmallVec;

use crate::analysis::{KnownBits, Operands};
use crate::error::Error;
use crate::ir::{Function, Immediates, Layout, copy_of};
use crate::target::Target;
use crate::vocabulary::Rules;
use key::{Key, Keys};

/// A point in the function: each block's start and each effect has one, and they grow along dominance.
pub type Point = u32;

pub type Ids = SmallVec<[Id; 4]>;

#[derive(Debug)]
pub struct Node {
    pub kind: Kind,
    pub ty: Type,
    pub immediates: Immediates,
    /// Values in their declared order. An effect's token comes last.
    pub operands: Ids,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Pure(OpId),
    /// Its point makes it unlike every other node, so two effects are never merged.
    Effect(OpId, Point),
    /// A parameter of the block that starts at this point, or the block's first token.
    Leaf(Point),
    /// The token that follows an effect that has a value.
    After,
}

impl Node {
    pub fn op(&self) -> Option<OpId> {
        match self.kind {
            Kind::Pure(op) | Kind::Effect(op, _) => Some(op),
            Kind::Leaf(_) | Kind::After => None,
        }
    }

    /// Its operands without the token.
    pub fn values(&self) -> &[Id] {
        &self.operands[..self.operands.len() - usize::from(matches!(self.kind, Kind::Effect(..)))]
    }

    /// Whether its place is fixed. Such a node is alone in its class.
    pub fn is_pinned(&self) -> bool {
        !matches!(self.kind, Kind::Pure(_))
    }
}

/// What holds for all nodes of a class.
#[derive(Debug)]
pub struct Class {
    /// The point from which it can be computed. All its nodes have the same, so that any of them is in scope
    /// wherever the class is used: an equal form that is available earlier replaces the class instead of joining it.
    pub scope: Point,
    pub known: KnownBits,
    /// How many operands of nodes it is.
    parents: u32,
}

/// The ways to compute a class.
#[derive(Default)]
pub struct Forms {
    /// Its nodes by their ids, which egg's own list lacks.
    pub members: Ids,
    /// Classes that may stand in for this one, though it may not stand in for them.
    pub alternatives: Ids,
}

/// The layouts of what immediates can name.
#[derive(Default)]
pub struct Alignments {
    pub slots: Vec<Layout>,
    pub data: Vec<Layout>,
}

struct Entry {
    node: Node,
    /// Those of its operation, if it has one.
    types: Option<TypeArgs>,
    /// The source line that first needed it.
    line: u32,
    /// For an effect that stays on the chain and has a value: the token that follows it.
    after: Option<Id>,
}

/// The e-class analysis: scope and known bits. Matching reads it all the time, so it lies in lists and not in egg's hash map.
struct Facts<'a> {
    rules: &'a Rules,
    alignments: Alignments,
    /// By node.
    entries: Vec<Entry>,
    /// By the id that stands for each class.
    classes: Vec<Class>,
    forms: Vec<Forms>,
}

/// What egg holds for a class.
#[derive(Debug)]
enum Fact {
    /// Its place in the lists.
    At(Id),
    /// What one of its nodes has learnt from a union of operands.
    Learnt(KnownBits),
}

impl Facts<'_> {
    /// `values` are the bits of its operands.
    fn known_bits(&self, Entry { node, types, .. }: &Entry, values: &[KnownBits]) -> KnownBits {
        let Some((op, types)) = node.op().map(|op| self.rules.op(op)).zip(types.as_ref()) else {
            let has_bits = node.ty.lanes() == 1 && node.ty != Type::TOKEN && node.ty.bits() > 0;
            return if has_bits { KnownBits::unknown(node.ty.bits()) } else { KnownBits::NOTHING };
        };
        if !node.ty.has_known_bits() {
            return KnownBits::NOTHING;
        } else if op.is_constant {
            return KnownBits::exactly(node.immediates[0]);
        }
        // What is known of a value may not hold if it is poison.
        let Some(meaning) = op.means.as_ref().filter(|_| !op.freezes) else { return KnownBits::NOTHING };
        let is_scalar = node.values().iter().all(|&value| self.entries[usize::from(value)].node.ty.lanes() == 1);
        let alignment = |index: usize| {
            let layouts = match op.immediate_kinds().nth(index) {
                Some(ImmediateKind::Entity(Entity::Slot)) => &self.alignments.slots[..],
                Some(ImmediateKind::Entity(Entity::Symbol)) => &self.alignments.data,
                _ => &[],
            };
            layouts.get(node.immediates[index] as usize).map_or(1, |layout| layout.align)
        };
        let operands = Operands { types, immediates: &node.immediates, values, alignment: &alignment };
        if is_scalar { operands.known_bits(meaning) } else { KnownBits::NOTHING }
    }
}

impl Analysis<Key> for Facts<'_> {
    type Data = Fact;

    fn make(_: &mut EGraph<Key, Self>, _: &Key, id: Id) -> Fact {
        Fact::At(id)
    }

    fn remake(egraph: &mut EGraph<Key, Self>, key: &Key, _: Id) -> Fact {
        let (facts, entry) = (&egraph.analysis, &egraph.analysis.entries[usize::from(key.node())]);
        let known = |&value: &Id| facts.classes[usize::from(egraph.find(value))].known;
        Fact::Learnt(facts.known_bits(entry, &entry.node.values().iter().map(known).collect::<Vec<_>>()))
    }

    /// Only egg's own matcher reads its copies of a class's nodes. Freed at once, their memory serves the next class.
    fn modify(egraph: &mut EGraph<Key, Self>, id: Id) {
        egraph[id].nodes = Vec::new();
    }

    fn merge(&mut self, class: &mut Fact, other: Fact) -> DidMerge {
        let &mut Fact::At(own) = class else { return DidMerge(false, false) };
        let (theirs, parents) = match other {
            Fact::Learnt(known) => (known, 0),
            Fact::At(other) => {
                let Forms { members, alternatives } = std::mem::take(&mut self.forms[usize::from(other)]);
                self.forms[usize::from(own)].members.extend(members);
                self.forms[usize::from(own)].alternatives.extend(alternatives);
                (self.classes[usize::from(other)].known, self.classes[usize::from(other)].parents)
            }
        };
        let class = &mut self.classes[usize::from(own)];
        let known = class.known.with(theirs);
        class.parents += parents;
        DidMerge(std::mem::replace(&mut class.known, known) != known, theirs != known)
    }
}

/// A node's id also names its class, and ids count up from zero.
pub struct Graph<'a> {
    egraph: EGraph<Key, Facts<'a>>,
    keys: Keys,
}

impl<'a> Graph<'a> {
    /// Makes room for so many `nodes`. Only one that is `congruent` can [rebuild](Self::rebuild).
    pub fn new(rules: &'a Rules, alignments: Alignments, nodes: usize, is_congruent: bool) -> Self {
        let facts = Facts {
            rules,
            alignments,
            entries: Vec::with_capacity(nodes),
            classes: Vec::with_capacity(nodes),
            forms: Vec::with_capacity(nodes),
        };
        Self { egraph: EGraph::new(facts), keys: Keys::new(is_congruent) }
    }

    pub fn rules(&self) -> &'a Rules {
        self.egraph.analysis.rules
    }

    /// How many nodes there are.
    pub fn len(&self) -> usize {
        self.egraph.analysis.entries.len()
    }

    /// The node's id, and whether it is new. Its operands must each stand for their class.
    pub fn add(&mut self, node: Node, types: Option<TypeArgs>, line: u32) -> (Id, bool) {
        let next = Id::from(self.len());
        let id = self.egraph.add_uncanonical(self.keys.of(&node, next));
        if id != next {
            return (id, false);
        }
        let facts = &mut self.egraph.analysis;
        let mut scope = if let Kind::Effect(_, point) | Kind::Leaf(point) = node.kind { point } else { 0 };
        let mut values = SmallVec::<[KnownBits; 4]>::new();
        for &value in node.values() {
            let class = &mut facts.classes[usize::from(value)];
            class.parents += 1;
            scope = scope.max(class.scope);
            values.push(class.known);
        }
        if node.kind == Kind::After {
            facts.entries[usize::from(node.operands[0])].after = Some(id);
        }
        facts.entries.push(Entry { node, types, line, after: None });
        let known = facts.known_bits(&facts.entries[usize::from(id)], &values);
        facts.classes.push(Class { scope, known, parents: 0 });
        facts.forms.push(Forms { members: copy_of(&[id]), alternatives: Ids::new() });
        (id, true)
    }

    fn entry(&self, id: Id) -> &Entry {
        &self.egraph.analysis.entries[usize::from(id)]
    }

    /// The node as it was added: its operands may since have joined other classes.
    pub fn node(&self, id: Id) -> &Node {
        &self.entry(id).node
    }

    pub fn ty(&self, id: Id) -> Type {
        self.node(id).ty
    }

    pub fn line(&self, id: Id) -> u32 {
        self.entry(id).line
    }

    /// A node's operation, and the types at which it is used.
    pub fn operation(&self, id: Id) -> Option<(&'a Op, &TypeArgs)> {
        let Entry { node, types, .. } = self.entry(id);
        Some((self.rules().op(node.op()?), types.as_ref()?))
    }

    /// The id that stands for the node's class.
    pub fn find(&self, id: Id) -> Id {
        self.egraph.find(id)
    }

    pub fn class(&self, id: Id) -> &Class {
        &self.egraph.analysis.classes[usize::from(self.find(id))]
    }

    pub fn class_mut(&mut self, id: Id) -> &mut Class {
        let class = usize::from(self.find(id));
        &mut self.egraph.analysis.classes[class]
    }

    pub fn forms(&self, id: Id) -> &Forms {
        &self.egraph.analysis.forms[usize::from(self.find(id))]
    }

    pub fn add_alternative(&mut self, id: Id, alternative: Id) {
        let class = usize::from(self.find(id));
        self.egraph.analysis.forms[class].alternatives.push(alternative);
    }

    /// The class with more parents stands for both, so that those are still found when they are made again.
    pub fn union(&mut self, a: Id, b: Id) {
        let [first, second] = if self.class(a).parents < self.class(b).parents { [b, a] } else { [a, b] };
        self.egraph.union(first, second);
    }

    /// Congruence closure: merges the nodes that unions of their operands have made the same, and passes on what has
    /// become known. Only a phase that saturates needs it.
    pub fn rebuild(&mut self) {
        self.egraph.rebuild();
    }

    /// The token that follows an effect.
    pub fn token_after(&self, effect: Id) -> Option<Id> {
        if self.ty(effect) == Type::TOKEN { Some(effect) } else { self.entry(effect).after }
    }

    /// The bits of a pure node's result, if they are the same in every run.
    pub fn evaluate(&self, id: Id) -> Option<u64> {
        let (node, (op, types)) = (self.node(id), self.operation(id)?);
        if op.is_constant || op.is_effect || node.ty.bits() > 64 {
            return None;
        }
        self.class(id).known.constant().or_else(|| {
            let mut values = SmallVec::<[u128; 4]>::new();
            for &value in node.values() {
                values.push(self.class(value).known.constant()?.into());
            }
            op.evaluate(types, &node.immediates, &values).map(|bits| bits as u64)
        })
    }

    /// A node for a reader, as in `` `iadd` of (i32, i32) -> i32 ``.
    pub fn describe(&self, node: &Node) -> String {
        let name = node.op().map_or("a parameter", |op| &self.rules().op(op).name);
        let values: Vec<_> = node.values().iter().map(|&value| self.ty(value).to_string()).collect();
        let result = if node.ty == Type::TOKEN { String::new() } else { format!(" -> {}", node.ty) };
        format!("`{name}` of ({}){result}", values.join(", "))
    }

    pub fn no_lowering(&self, id: Id, function: &Function, phase: &Phase, target: &dyn Target) -> Error {
        // After inlining, the line says more than the function's name.
        let place = if self.line(id) == 0 { format!(" in `%{}`", function.name) } else { String::new() };
        let message = format!("no rule lowers {}{place}", self.describe(self.node(id)));
        let (rules, op) = (self.rules(), self.node(id).op());
        let is_for_it = |rule: &&Rule| rule.names_its_operation() && rule.ops().next() == op;
        let made = phase.term.rules.iter().map(|&id| rules.rule(id)).filter(is_for_it).flat_map(Rule::ops);
        if let Some(feature) = made.filter_map(|op| rules.op(op).lacks(|feature| target.supports(feature))).last() {
            let message = format!("{}{place} needs {feature}", self.describe(self.node(id)));
            return Error::unsupported(self.line(id), message)
                .with_help("choose that architecture, or a newer one".to_owned());
        }
        let help = "it needs a `legalize` or `lower` rule for these types that is enabled and suits the target";
        Error::unsupported(self.line(id), message).with_help(help.to_owned())
    }
}
