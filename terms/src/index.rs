//! The e-graph as it was at the start of a round, laid out for matching. Rules read this while they change the graph.

use std::cell::OnceCell;

use isleta_dsl::OpId;
use isleta_dsl::language::MAX_OPERANDS;

use crate::graph::{Graph, Id};

#[derive(Clone, Copy, Default)]
pub(crate) struct Entry {
    pub fields: [u32; MAX_OPERANDS],
    pub id: Id,
    pub changed_at: u32,
}

/// The nodes of a class that have one constructor.
pub(crate) struct Group {
    pub op: OpId,
    /// The latest among them.
    pub changed_at: u32,
    start: u32,
    end: u32,
}

#[derive(Default)]
pub(crate) struct Index {
    entries: Vec<Entry>,
    /// By class, and then by constructor.
    groups: Vec<Group>,
    /// For each id, where the groups of its class start and end.
    ranges: Vec<(u32, u32)>,
    classes: Vec<Id>,
    /// For each id, that of its class. Only a language with facts has these.
    roots: Vec<Id>,
    /// In order: a class, a constructor and a field in which it stands, and the class of that node.
    uses: OnceCell<Vec<(Id, OpId, u8, Id)>>,
}

/// A stable sort by keys below `limit`, in linear time.
fn sorted_by(items: &[u32], limit: usize, key: impl Fn(u32) -> usize) -> Vec<u32> {
    let (mut starts, mut sorted) = (vec![0u32; limit], vec![0; items.len()]);
    items.iter().for_each(|&item| starts[key(item)] += 1);
    starts.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
    for &item in items {
        let place = &mut starts[key(item)];
        sorted[*place as usize] = item;
        *place += 1;
    }
    sorted
}

impl Index {
    /// The graph must have been rebuilt.
    pub fn of(graph: &mut Graph, shows_hidden: bool) -> Self {
        let member = |at: u32| &graph.members()[at as usize];
        let shown = (0..graph.members().len() as u32).filter(|&at| shows_hidden || !graph.is_hidden(member(at).id));
        let ops = graph.language.constructors().count();
        let order = sorted_by(&shown.collect::<Vec<_>>(), ops, |at| graph.node(member(at).id).op.index());
        let order = sorted_by(&order, graph.ids(), |at| member(at).class as usize);
        let mut this =
            Self { ranges: vec![(0, 0); graph.ids()], entries: Vec::with_capacity(order.len()), ..Self::default() };
        for (start, member) in (0..).zip(order.into_iter().map(member)) {
            let (node, changed_at, range) =
                (graph.node(member.id), member.changed_at, &mut this.ranges[member.class as usize]);
            this.entries.push(Entry { fields: node.fields, id: member.id, changed_at });
            if this.classes.last() != Some(&member.class) {
                this.classes.push(member.class);
                *range = (this.groups.len() as u32, this.groups.len() as u32);
            }
            match this.groups[range.0 as usize..].last_mut().filter(|group| group.op == node.op) {
                Some(group) => (group.end, group.changed_at) = (start + 1, changed_at.max(group.changed_at)),
                None => this.groups.push(Group { op: node.op, changed_at, start, end: start + 1 }),
            }
            range.1 = this.groups.len() as u32;
        }
        for id in 0..graph.ids() {
            this.ranges[id] = this.ranges[graph.find(id as Id) as usize];
        }
        if !graph.language.facts.is_empty() {
            this.roots = (0..graph.ids()).map(|id| graph.find(id as Id)).collect();
        }
        this
    }

    /// The class that has the facts of an id.
    #[inline]
    pub fn root(&self, id: Id) -> Option<Id> {
        self.roots.get(id as usize).copied()
    }

    /// The nodes of an id's class.
    pub fn nodes(&self, id: Id) -> impl Iterator<Item = (OpId, &Entry)> {
        self.class(id).into_iter().flatten().flat_map(|group| self.entries(group).iter().map(|entry| (group.op, entry)))
    }

    /// The classes with a node of this constructor, in which this field is of an id's class.
    pub fn users(&self, graph: &Graph, id: Id, op: OpId, field: usize) -> Vec<Id> {
        // A class goes by the start of its groups, which all its ids share.
        let key = |id: Id| self.ranges.get(id as usize).map(|range| range.0);
        let uses = self.uses.get_or_init(|| {
            let mut uses = Vec::new();
            for (class, (op, entry)) in
                self.classes.iter().flat_map(|&class| self.nodes(class).map(move |it| (class, it)))
            {
                uses.extend(
                    graph.shape(op).terms().filter_map(|at| Some((key(entry.fields[at])?, op, at as u8, class))),
                );
            }
            uses.sort_unstable();
            uses.dedup();
            uses
        });
        let Some(wanted) = key(id).map(|key| (key, op, field as u8)) else { return Vec::new() };
        let rest = &uses[uses.partition_point(|it| (it.0, it.1, it.2) < wanted)..];
        rest.iter().take_while(|it| (it.0, it.1, it.2) == wanted).map(|it| it.3).collect()
    }

    pub fn classes(&self) -> &[Id] {
        &self.classes
    }

    /// The groups of an id's class. `None` for an id that is younger than the index.
    #[inline]
    pub fn class(&self, id: Id) -> Option<&[Group]> {
        self.ranges.get(id as usize).map(|&(start, end)| &self.groups[start as usize..end as usize])
    }

    #[inline]
    pub fn entries(&self, group: &Group) -> &[Entry] {
        &self.entries[group.start as usize..group.end as usize]
    }

    #[inline]
    pub fn are_same(&self, a: Id, b: Id) -> bool {
        a == b || self.ranges.get(a as usize).is_some_and(|it| it.0 < it.1 && self.ranges.get(b as usize) == Some(it))
    }
}
