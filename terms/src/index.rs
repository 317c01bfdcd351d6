//! The e-graph as it was at the start of a round, laid out for matching. Rules read this while they change the graph.

use isleta_dsl::{OpId, Word};

use crate::graph::{Graph, Id, Node};

#[derive(Clone, Copy)]
pub(crate) struct Entry {
    pub node: Node,
    pub id: Id,
    pub changed_at: u32,
}

#[derive(Default)]
pub(crate) struct Index {
    /// By class, and then by constructor.
    entries: Vec<Entry>,
    /// For each id, where the entries of its class start and end.
    ranges: Vec<(u32, u32)>,
    classes: Vec<Id>,
}

impl Index {
    /// The graph must have been rebuilt.
    pub fn of(graph: &mut Graph, shows_hidden: bool) -> Self {
        let mut members = graph.members().to_vec();
        members.retain(|member| shows_hidden || !graph.is_hidden(member.id));
        let mut keys: Vec<_> =
            (0..).zip(&members).map(|(at, it)| (it.class, graph.node(it.id).op, at as u32)).collect();
        keys.sort_unstable();
        let mut this = Self { ranges: vec![(0, 0); graph.ids()], ..Self::default() };
        this.entries.reserve_exact(keys.len());
        for class in keys.chunk_by(|a, b| a.0 == b.0) {
            let start = this.entries.len() as u32;
            this.entries.extend(class.iter().map(|key| {
                let member = members[key.2 as usize];
                Entry { node: *graph.node(member.id), id: member.id, changed_at: member.changed_at }
            }));
            this.ranges[class[0].0 as usize] = (start, this.entries.len() as u32);
            this.classes.push(class[0].0);
        }
        for id in 0..graph.ids() {
            this.ranges[id] = this.ranges[graph.find(id as Id) as usize];
        }
        this
    }

    pub fn classes(&self) -> &[Id] {
        &self.classes
    }

    /// The nodes of an id's class. `None` for an id that is younger than the index.
    #[inline]
    pub fn class(&self, id: Word) -> Option<&[Entry]> {
        self.ranges.get(id as usize).map(|&(start, end)| &self.entries[start as usize..end as usize])
    }

    #[inline]
    pub fn are_same(&self, a: Word, b: Word) -> bool {
        a == b || self.ranges.get(a as usize).is_some_and(|it| it.0 < it.1 && self.ranges.get(b as usize) == Some(it))
    }
}

/// The entries of a class that have this constructor.
#[inline]
pub(crate) fn with_op(class: &[Entry], op: OpId) -> impl Iterator<Item = &Entry> {
    class[class.partition_point(|entry| entry.node.op < op)..].iter().take_while(move |entry| entry.node.op == op)
}
