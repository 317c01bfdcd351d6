//! Finds the cheapest term of each class. Classes are settled in the order of their prices, so no choice is cyclic.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use isleta_dsl::RuleSet;

use crate::error::Error;
use crate::graph::{Graph, Id, Node};
use crate::term::Term;

/// Sums over a term as a tree, the weightiest first.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Price {
    /// Nodes without a spelling, once the term is lowered.
    pub unspelled: u32,
    hidden: u32,
    pub cost: u64,
    size: u32,
}

impl Price {
    fn plus(self, other: Self) -> Self {
        Self {
            unspelled: self.unspelled.saturating_add(other.unspelled),
            hidden: self.hidden.saturating_add(other.hidden),
            cost: self.cost.saturating_add(other.cost),
            size: self.size.saturating_add(other.size),
        }
    }
}

/// The graph must have been rebuilt, and must not change afterwards.
pub(crate) struct Cheapest {
    /// By class. Of two at one price, the older node wins.
    choices: Vec<Option<Id>>,
    /// By node, with the cheapest terms as its fields.
    prices: Vec<Price>,
}

impl Cheapest {
    pub fn of(graph: &Graph, rules: &RuleSet, is_lowered: bool) -> Self {
        const NONE: u32 = u32::MAX;
        let mut this = Self { choices: vec![None; graph.ids()], prices: vec![Price::default(); graph.ids()] };
        // The uses of a class form a list, of which each link has a member and the next link.
        let (mut first_uses, mut uses) = (vec![NONE; graph.ids()], Vec::new());
        let (mut unsettled, mut ready) = (Vec::new(), BinaryHeap::new());
        // The least that has been offered for each class. Whatever is dearer can stay out of the heap.
        let mut offers = vec![None; graph.ids()];
        let mut offer = |ready: &mut BinaryHeap<_>, price: Price, id: Id, class: Id| {
            if offers[class as usize].is_none_or(|least| (price, id) < least) {
                offers[class as usize] = Some((price, id));
                ready.push(Reverse((price, id, class)));
            }
        };
        for (position, member) in graph.members().iter().enumerate() {
            let (node, hidden) = (graph.node(member.id), graph.is_hidden(member.id).into());
            let (op, earlier) = (rules.op(node.op), uses.len());
            let price = Price {
                unspelled: (is_lowered && op.prints.is_none()).into(),
                hidden,
                cost: op.usual_cost().into(),
                size: 1,
            };
            this.prices[member.id as usize] = price;
            for field in graph.shape(node.op).terms() {
                uses.push((
                    position,
                    std::mem::replace(&mut first_uses[node.fields[field] as usize], uses.len() as u32),
                ));
            }
            if *unsettled.push_mut(uses.len() - earlier) == 0 {
                offer(&mut ready, price, member.id, member.class);
            }
        }
        while let Some(Reverse((price, id, class))) = ready.pop() {
            if *this.choices[class as usize].get_or_insert(id) != id {
                continue;
            }
            let mut link = first_uses[class as usize];
            while let Some(&(position, next)) = uses.get(link as usize) {
                let user = graph.members()[position];
                let total = &mut this.prices[user.id as usize];
                (*total, link) = (total.plus(price), next);
                unsettled[position] -= 1;
                if unsettled[position] == 0 {
                    offer(&mut ready, *total, user.id, user.class);
                }
            }
        }
        this
    }

    pub fn choice(&self, class: Id) -> Id {
        self.choices[class as usize].expect("each class was made of a finite term, and keeps one")
    }

    pub fn price(&self, node: Id) -> Price {
        self.prices[node as usize]
    }

    /// The cheapest term that starts with this node.
    pub fn term(&self, graph: &Graph, node: Id) -> Result<Term, Error> {
        graph.term(graph.node(node), |class| *graph.node(self.choice(class)))
    }

    /// By id, whether a node is part of the cheapest term of one of these classes.
    pub fn reached_from(&self, graph: &Graph, mut classes: Vec<Id>) -> Vec<bool> {
        let mut is_reached = vec![false; graph.ids()];
        while let Some(class) = classes.pop() {
            let id = self.choice(class);
            if !std::mem::replace(&mut is_reached[id as usize], true) {
                let node: &Node = graph.node(id);
                classes.extend(graph.shape(node.op).terms().map(|field| node.fields[field]));
            }
        }
        is_reached
    }
}
