//! The e-graph: a table of nodes and a union-find over their ids. A class goes by the id of its oldest node.
//!
//! There are no lists of parents. A rebuild sweeps all nodes, which costs less than keeping such lists while a round
//! changes most of the graph.

use std::hash::Hasher;
use std::sync::Arc;

use hashbrown::HashTable;
use hashbrown::hash_table::Entry;
use indexmap::IndexSet;
use isleta_dsl::language::{Field, Language, MAX_OPERANDS};
use isleta_dsl::{OpId, RuleId, Word};
use rustc_hash::{FxBuildHasher, FxHasher};

use crate::error::Error;
use crate::proof::Proofs;
use crate::term::{Item, MAX_ITEMS, Term, too_large};

pub(crate) type Id = u32;

/// Each field is an id, or else an index into the graph's words. Those past the last are 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Node {
    pub op: OpId,
    pub fields: [u32; MAX_OPERANDS],
}

impl Node {
    #[inline]
    fn hash(&self) -> u64 {
        let mut hasher = FxHasher::default();
        let [a, b, c, d, e, f, g] = self.fields.map(u64::from);
        [self.op.index() as u64 | a << 32, b | c << 32, d | e << 32, f | g << 32]
            .into_iter()
            .for_each(|pair| hasher.write_u64(pair));
        hasher.finish()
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
    pub fn terms(self) -> impl DoubleEndedIterator<Item = usize> {
        (0..self.arity).filter(move |&field| self.is_term(field))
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

pub(crate) struct Graph {
    pub language: Arc<Language>,
    shapes: Vec<Shape>,
    nodes: Vec<Node>,
    parents: Vec<Id>,
    is_hidden: Vec<bool>,
    /// In the order of their ids.
    members: Vec<Member>,
    table: HashTable<Id>,
    pub words: IndexSet<Word, FxBuildHasher>,
    /// The word of a name is its index here.
    pub names: IndexSet<Arc<str>, FxBuildHasher>,
    pub clock: u32,
    /// How many nodes have been added or hidden, and unions made.
    pub changes: u64,
    pub proofs: Option<Proofs>,
}

impl Graph {
    pub fn new(language: &Arc<Language>, keeps_proofs: bool) -> Self {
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
            words: IndexSet::default(),
            names: IndexSet::default(),
            clock: 0,
            changes: 0,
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

    #[inline]
    pub fn find(&mut self, mut id: Id) -> Id {
        loop {
            let parent = self.parents[id as usize];
            if parent == id {
                return id;
            }
            let above = self.parents[parent as usize];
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

    /// The id of an equal node, which is added if there is none.
    #[inline]
    pub fn add(&mut self, node: Node) -> Id {
        let node = self.canonical(node);
        let (hash, nodes) = (node.hash(), &self.nodes);
        match self.table.find(hash, |&id| nodes[id as usize] == node) {
            Some(&id) => id,
            None => self.insert(node, hash),
        }
    }

    fn insert(&mut self, node: Node, hash: u64) -> Id {
        let id = self.push(node, self.nodes.len() as Id);
        self.table.insert_unique(hash, id, |&id| self.nodes[id as usize].hash());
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
        self.proofs.iter_mut().for_each(|proofs| proofs.join(id, equal, None));
        id
    }

    /// Joins two classes, by a rule or else by congruence. Gives whether they were two.
    #[inline]
    pub fn union(&mut self, from: Id, to: Id, rule: Option<RuleId>) -> bool {
        let (a, b) = (self.find(from), self.find(to));
        if a != b {
            self.parents[a.max(b) as usize] = a.min(b);
            self.proofs.iter_mut().for_each(|proofs| proofs.join(from, to, rule));
            self.changes += 1;
        }
        a != b
    }

    /// Makes all fields name classes again, and joins the nodes that have thereby become equal.
    pub fn rebuild(&mut self) {
        let mut members = std::mem::take(&mut self.members);
        let mut is_dropped = vec![false; self.nodes.len()];
        let mut has_joined = true;
        while std::mem::take(&mut has_joined) {
            for member in &mut members {
                let (id, old) = (member.id, *self.node(member.id));
                let new = self.canonical(old);
                if new == old || is_dropped[id as usize] {
                    continue;
                }
                member.changed_at = self.clock;
                if let Some((kept, dropped)) = self.change(id, new) {
                    is_dropped[dropped as usize] = true;
                    self.is_hidden[kept as usize] |= self.is_hidden(dropped);
                    has_joined |= self.union(kept, dropped, None);
                }
            }
            members.retain(|member| !is_dropped[member.id as usize]);
        }
        for member in &mut members {
            let class = self.find(member.id);
            if std::mem::replace(&mut member.class, class) != class {
                member.changed_at = self.clock;
            }
        }
        self.members = members;
    }

    /// Gives a node other fields. If it then has a twin, the younger of the two leaves the table.
    fn change(&mut self, id: Id, new: Node) -> Option<(Id, Id)> {
        _ = self.table.find_entry(self.node(id).hash(), |&other| other == id).map(|entry| entry.remove());
        self.nodes[id as usize] = new;
        let nodes = &self.nodes;
        match self.table.entry(new.hash(), |&other| nodes[other as usize] == new, |&id| nodes[id as usize].hash()) {
            Entry::Vacant(place) => {
                place.insert(id);
                None
            }
            Entry::Occupied(mut twin) => {
                let (older, younger) = (id.min(*twin.get()), id.max(*twin.get()));
                *twin.get_mut() = older;
                Some((older, younger))
            }
        }
    }

    /// Forgets all other nodes. What has been proved of them stays.
    pub fn retain(&mut self, is_kept: impl Fn(Id) -> bool) {
        self.members.retain(|member| is_kept(member.id));
        self.table.retain(|&mut id| is_kept(id));
        self.is_hidden.fill(false);
    }

    /// The field that holds this word.
    #[inline]
    pub fn intern(&mut self, word: Word) -> u32 {
        self.words.insert_full(word).0 as u32
    }

    pub fn add_term(&mut self, term: &Term) -> Id {
        let mut done = Vec::new();
        for item in term.items.iter().rev() {
            let field = match item {
                &Item::Number(number) => self.intern(number as Word),
                Item::Name(name) => {
                    let word = self.names.insert_full(name.clone()).0;
                    self.intern(word as Word)
                }
                &Item::Op(op) => {
                    let mut node = Node { op, fields: [0; MAX_OPERANDS] };
                    node.fields[..self.shape(op).arity].fill_with(|| done.pop().unwrap_or_default());
                    let equal = self.add(node);
                    self.alias(node, equal)
                }
            };
            done.push(field);
        }
        done[0]
    }

    /// The item of a field that is no term.
    pub fn item(&self, field: &Field, index: u32) -> Item {
        let word = self.words[index as usize];
        if *field == Field::Name { Item::Name(self.names[word as usize].clone()) } else { Item::Number(word as i128) }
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
            if items.len() > MAX_ITEMS {
                return Err(too_large());
            }
        }
        Ok(Term { language: self.language.clone(), items })
    }
}
