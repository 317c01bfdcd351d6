//! The e-graph: a table of nodes and a union-find over their ids. A class goes by the id of its oldest node.
//!
//! There are no lists of parents. A rebuild sweeps all nodes, which costs less than keeping such lists while a round
//! changes most of the graph.

use std::hash::BuildHasher;
use std::sync::Arc;

use hashbrown::HashTable;
use hashbrown::hash_table::Entry;
use indexmap::IndexSet;
use isleta_dsl::language::{Field, Language, MAX_OPERANDS, SortId};
use isleta_dsl::{OpId, RuleId, Word};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use crate::error::Error;
use crate::facts::Facts;
use crate::proof::{Cause, Proofs};
use crate::term::{Item, Term, too_large};
use crate::values::Values;
use crate::words::Words;

pub(crate) type Id = u32;

/// A node with no more fields than this is added without touching memory.
pub(crate) const SHORT: usize = 2;

/// Each field is an id, or else the code of a word. Those past the last are 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Node {
    pub op: OpId,
    pub fields: [u32; MAX_OPERANDS],
}

/// A node as the table has it: its constructor and two fields. Of more fields, the second is an index for the rest.
///
/// Rounds spend most of their time waiting for the table, so with an id this fills just a quarter of a cache line.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(Rust, packed(4))]
struct Key(u64, OpId);

impl Key {
    #[inline]
    fn new(op: OpId, a: u32, b: u32) -> Self {
        Self(u64::from(a) | u64::from(b) << 32, op)
    }

    #[inline]
    fn hash(self) -> u64 {
        FxBuildHasher.hash_one((self.1.index(), self.0))
    }
}

/// What matching needs to know of a constructor.
#[derive(Clone, Copy)]
pub(crate) struct Shape {
    pub arity: usize,
    /// One bit for each field that is a term.
    terms: u8,
}

impl Shape {
    #[inline]
    pub fn is_term(self, field: usize) -> bool {
        self.terms >> field & 1 == 1
    }

    #[inline]
    pub fn terms(self) -> impl Iterator<Item = usize> {
        let mut rest = self.terms;
        std::iter::from_fn(move || {
            let field = (rest != 0).then(|| rest.trailing_zeros())?;
            rest &= rest - 1;
            Some(field as usize)
        })
    }
}

/// A node that is in the table.
#[derive(Clone, Copy)]
pub(crate) struct Member {
    pub id: Id,
    /// Its class at the last rebuild.
    pub class: Id,
    /// The [`Graph::clock`] when it was made, or its class or a field last changed.
    pub changed_at: u32,
}

/// What a rule has done.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Event {
    Union { rule: RuleId, from: Id, to: Id },
    Fact { rule: RuleId, class: Id, value: u32 },
}

pub(crate) struct Graph {
    pub language: Arc<Language>,
    shapes: Vec<Shape>,
    nodes: Vec<Node>,
    parents: Vec<Id>,
    is_hidden: Vec<bool>,
    /// In the order of their ids.
    members: Vec<Member>,
    table: HashTable<(Key, Id)>,
    /// The fields of long nodes, from the second on.
    rests: IndexSet<[u32; MAX_OPERANDS], FxBuildHasher>,
    pub words: Words,
    pub values: Values,
    pub facts: Facts,
    /// A fact without `merge` has had two values for one class.
    pub has_conflict: bool,
    /// The word of a name is its index here.
    pub names: IndexSet<Arc<str>, FxBuildHasher>,
    pub clock: u32,
    /// How many nodes have been added or hidden, and unions made.
    pub changes: u64,
    pub proofs: Option<Proofs>,
    /// In order, if they are kept.
    pub events: Option<IndexSet<Event, FxBuildHasher>>,
    /// No larger term is made of it.
    pub max_parts: usize,
    /// The node behind each alias.
    aliases: FxHashMap<Id, Id>,
}

impl Graph {
    pub fn new(language: &Arc<Language>, keeps_proofs: bool, max_parts: usize) -> Self {
        let shape = |fields: &[Field]| Shape {
            arity: fields.len(),
            terms: fields.iter().rev().fold(0, |bits, field| bits << 1 | u8::from(matches!(field, Field::Term(_)))),
        };
        Self {
            shapes: language.constructors().map(|(_, constructor)| shape(&constructor.fields)).collect(),
            language: language.clone(),
            nodes: Vec::new(),
            parents: Vec::new(),
            is_hidden: Vec::new(),
            members: Vec::new(),
            table: HashTable::new(),
            rests: IndexSet::default(),
            words: Words::default(),
            values: Values::default(),
            facts: Facts::default(),
            has_conflict: false,
            events: None,
            max_parts,
            names: language.names.iter().map(|name| name[..].into()).collect(),
            clock: 0,
            changes: 0,
            aliases: FxHashMap::default(),
            proofs: keeps_proofs.then(Proofs::default),
        }
    }

    #[inline]
    pub fn shape(&self, op: OpId) -> Shape {
        self.shapes[op.index()]
    }

    #[inline]
    pub fn node(&self, id: Id) -> &Node {
        &self.nodes[id as usize]
    }

    pub fn members(&self) -> &[Member] {
        &self.members
    }

    #[inline]
    pub fn sort(&self, id: Id) -> SortId {
        self.language.constructor(self.node(id).op).sort
    }

    /// It must have been rebuilt.
    pub fn count_classes(&self) -> usize {
        let mut is_counted = vec![false; self.ids()];
        self.members.iter().filter(|it| !std::mem::replace(&mut is_counted[it.class as usize], true)).count()
    }

    #[inline]
    pub fn note(&mut self, event: Event) {
        self.events.iter_mut().for_each(|events| _ = events.insert(event));
    }

    /// Lets rules meet the nodes of these classes again, and those that use them.
    pub fn touch(&mut self, classes: &[Id]) {
        let mut is_touched = vec![false; self.ids()];
        classes.iter().for_each(|&class| is_touched[class as usize] = true);
        for member in self.members.iter_mut().filter(|_| !classes.is_empty()) {
            let node = &self.nodes[member.id as usize];
            let fields = self.shapes[node.op.index()].terms().map(|field| node.fields[field]);
            if fields.chain([member.class]).any(|class| is_touched[class as usize]) {
                member.changed_at = self.clock;
            }
        }
    }

    pub fn hides_any(&self) -> bool {
        self.is_hidden.contains(&true)
    }

    /// One more than the highest id.
    pub fn ids(&self) -> usize {
        self.nodes.len()
    }

    pub fn is_hidden(&self, id: Id) -> bool {
        self.is_hidden[id as usize]
    }

    /// Marks a node as replaced, so that rules no longer match it and extraction avoids it.
    pub fn hide(&mut self, id: Id) {
        self.changes += u64::from(!std::mem::replace(&mut self.is_hidden[id as usize], true));
    }

    /// A root and its children take the same branch, which is therefore easy to predict.
    #[inline]
    pub fn find(&mut self, mut id: Id) -> Id {
        loop {
            let parent = self.parents[id as usize];
            let above = self.parents[parent as usize];
            if above == parent {
                return parent;
            }
            self.parents[id as usize] = above;
            id = above;
        }
    }

    #[inline]
    fn canonical(&mut self, mut node: Node) -> Node {
        for field in self.shape(node.op).terms() {
            node.fields[field] = self.find(node.fields[field]);
        }
        node
    }

    fn push(&mut self, node: Node, parent: Id) -> Id {
        let shape = self.shape(node.op);
        self.proofs.iter_mut().for_each(|proofs| proofs.add(node, shape));
        self.nodes.push(node);
        self.parents.push(parent);
        self.is_hidden.push(false);
        self.nodes.len() as Id - 1
    }

    fn key(&mut self, node: &Node) -> Key {
        let mut rest = node.fields;
        let first = std::mem::take(&mut rest[0]);
        let second = if self.shape(node.op).arity > SHORT { self.rests.insert_full(rest).0 as u32 } else { rest[1] };
        Key::new(node.op, first, second)
    }

    /// The id of an equal node, which is added if there is none.
    pub fn add(&mut self, node: Node) -> Id {
        let node = self.canonical(node);
        let key = self.key(&node);
        self.look_up(key).unwrap_or_else(|| self.insert(node, key))
    }

    /// The same for a node of at most two fields.
    #[inline]
    pub fn add_short(&mut self, op: OpId, a: u32, b: u32) -> Id {
        let shape = self.shape(op);
        let mut class = |index, field| if shape.is_term(index) { self.find(field) } else { field };
        let [a, b] = [class(0, a), class(1, b)];
        let key = Key::new(op, a, b);
        self.look_up(key).unwrap_or_else(|| self.insert(Node { op, fields: [a, b, 0, 0, 0, 0, 0] }, key))
    }

    #[inline]
    fn look_up(&self, key: Key) -> Option<Id> {
        self.table.find(key.hash(), |entry| entry.0 == key).map(|entry| entry.1)
    }

    #[inline(never)]
    fn insert(&mut self, node: Node, key: Key) -> Id {
        let id = self.push(node, self.nodes.len() as Id);
        self.table.insert_unique(key.hash(), (key, id), |entry| entry.0.hash());
        self.members.push(Member { id, class: id, changed_at: self.clock });
        self.changes += 1;
        id
    }

    /// An id in the class of `equal`, whose term in a proof has the very fields of `node`.
    pub fn alias(&mut self, node: Node, equal: Id) -> Id {
        if self.proofs.as_ref().is_none_or(|proofs| *proofs.origin(equal) == node) {
            return equal;
        }
        let id = self.push(node, equal);
        self.aliases.insert(id, equal);
        self.proofs.iter_mut().for_each(|proofs| proofs.join(id, equal, None));
        id
    }

    /// Adds a node, and gives such an id for it.
    pub fn add_exactly(&mut self, node: Node) -> Id {
        let equal = self.add(node);
        self.alias(node, equal)
    }

    /// The id itself, unless it is an alias. Rules must not be able to tell the two apart.
    #[inline]
    pub fn behind(&self, id: Id) -> Id {
        if self.aliases.is_empty() { id } else { self.behind_alias(id) }
    }

    #[cold]
    fn behind_alias(&self, id: Id) -> Id {
        self.aliases.get(&id).copied().unwrap_or(id)
    }

    /// Joins two classes, for a cause or else by congruence. Gives whether they were two.
    #[inline]
    pub fn union(&mut self, from: Id, to: Id, cause: Option<Cause>) -> bool {
        let (a, b) = (self.find(from), self.find(to));
        if a != b {
            self.parents[a.max(b) as usize] = a.min(b);
            if let Some(proofs) = &mut self.proofs {
                proofs.join(from, to, cause);
                if let Some(Cause::Rule(rule)) = cause {
                    self.note(Event::Union { rule, from, to });
                }
            }
            self.changes += 1;
        }
        a != b
    }

    /// Makes all fields name classes again, and joins the nodes that have thereby become equal.
    pub fn rebuild(&mut self) {
        let mut members = std::mem::take(&mut self.members);
        let mut is_dropped = vec![false; self.nodes.len()];
        // By id, whether it has ceased to name a class. A sweep only looks at this, unless a node has changed.
        let mut is_stale: Vec<_> = (0..).zip(&self.parents).map(|(id, &parent)| parent != id).collect();
        let (mut has_joined, mut revived) = (true, FxHashSet::default());
        while std::mem::take(&mut has_joined) {
            for member in &mut members {
                let (id, node) = (member.id, self.node(member.id));
                let shape = self.shape(node.op);
                let is_stale_at =
                    |field: usize| is_stale[node.fields[field] as usize * usize::from(shape.is_term(field))];
                // The first id always names a class. Two fields are tested without a branch, as most nodes have no more.
                let needs_refresh = is_stale_at(0) | is_stale_at(1) || (2..shape.arity).any(is_stale_at);
                if !needs_refresh || is_dropped[id as usize] {
                    continue;
                }
                member.changed_at = self.clock;
                if let Some((kept, dropped)) = self.refresh(id) {
                    is_dropped[dropped as usize] = true;
                    // A hidden node may have become the twin of its own replacement, which rules must then see.
                    if self.is_hidden(kept) && !self.is_hidden(dropped) {
                        self.is_hidden[kept as usize] = false;
                        revived.insert(kept);
                    }
                    let younger = self.find(kept).max(self.find(dropped));
                    if self.union(kept, dropped, None) {
                        (is_stale[younger as usize], has_joined) = (true, true);
                    }
                }
            }
            members.retain(|member| !is_dropped[member.id as usize]);
        }
        for member in &mut members {
            let class = self.find(member.id);
            if std::mem::replace(&mut member.class, class) != class
                || (!revived.is_empty() && revived.contains(&member.id))
            {
                member.changed_at = self.clock;
            }
        }
        self.members = members;
    }

    /// Makes a node's fields name classes. If it then has a twin, the younger of the two leaves the table.
    fn refresh(&mut self, id: Id) -> Option<(Id, Id)> {
        let (old, new) = (*self.node(id), self.canonical(*self.node(id)));
        let [old_key, key] = [old, new].map(|node| self.key(&node));
        _ = self.table.find_entry(old_key.hash(), |entry| entry.1 == id).map(|entry| entry.remove());
        self.nodes[id as usize] = new;
        match self.table.entry(key.hash(), |entry| entry.0 == key, |entry| entry.0.hash()) {
            Entry::Vacant(place) => {
                place.insert((key, id));
                None
            }
            Entry::Occupied(mut twin) => {
                let (older, younger) = (id.min(twin.get().1), id.max(twin.get().1));
                twin.get_mut().1 = older;
                Some((older, younger))
            }
        }
    }

    /// Makes room for a round that adds twice as many nodes as there are, so that the table need not move meanwhile.
    pub fn reserve(&mut self) {
        self.table.reserve(2 * self.members.len(), |entry| entry.0.hash());
    }

    /// Forgets all other nodes. What has been proved of them stays.
    pub fn retain(&mut self, is_kept: impl Fn(Id) -> bool) {
        self.members.retain(|member| is_kept(member.id));
        self.table.retain(|entry| is_kept(entry.1));
        self.is_hidden.fill(false);
    }

    pub fn add_term(&mut self, term: &Term) -> Id {
        let mut done = Vec::new();
        for item in term.items.iter().rev() {
            let field = match item {
                &Item::Op(op) => {
                    let mut node = Node { op, fields: [0; MAX_OPERANDS] };
                    node.fields[..self.shape(op).arity].fill_with(|| done.pop().unwrap_or_default());
                    self.add_exactly(node)
                }
                atom => self.code(atom),
            };
            done.push(field);
        }
        done[0]
    }

    pub fn code_of_name(&mut self, name: &Arc<str>) -> u32 {
        let word = self.names.insert_full(name.clone()).0;
        self.words.encode(word as Word)
    }

    /// The code of an item that is no term.
    pub fn code(&mut self, item: &Item) -> u32 {
        match item {
            &Item::Number(number) => self.words.encode(number as Word),
            Item::Name(name) => self.code_of_name(name),
            Item::Set(names) => {
                let names = names.iter().map(|name| self.code_of_name(name)).collect();
                self.values.encode_set(names)
            }
            Item::Op(_) | Item::Wildcard(_) => unreachable!("it is no atom"),
        }
    }

    /// The reverse, for a value of this field.
    pub fn item(&self, field: &Field, code: u32) -> Item {
        let name = |code: u32| self.names[self.words.decode(code) as usize].clone();
        match field {
            Field::Name => Item::Name(name(code)),
            Field::Set => Item::set(self.values.decode(code).iter().copied().map(name).collect()),
            Field::Term(_) | Field::Tuple(_) => Item::Number(code.into()),
            _ => Item::Number(self.words.decode(code) as i128),
        }
    }

    /// A term of an id's class. A node is younger than its fields, so there is no cycle.
    pub fn oldest_term(&self, id: Id) -> Result<Term, Error> {
        self.term(self.node(id), |id| *self.node(id))
    }

    /// The term of a node, where `below` gives the node for each field that is a term.
    pub fn term(&self, root: &Node, below: impl Fn(Id) -> Node) -> Result<Term, Error> {
        let (mut items, mut open) = (vec![Item::Op(root.op)], vec![(*root, 0)]);
        while let Some((node, index)) = open.pop() {
            let Some(field) = self.language.constructor(node.op).fields.get(index) else { continue };
            open.push((node, index + 1));
            items.push(match field {
                Field::Term(_) => Item::Op(open.push_mut((below(node.fields[index]), 0)).0.op),
                _ => self.item(field, node.fields[index]),
            });
            if items.len() > self.max_parts {
                return Err(too_large(self.max_parts));
            }
        }
        Ok(Term { language: self.language.clone(), items })
    }
}
