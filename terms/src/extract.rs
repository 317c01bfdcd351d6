//! Finds the cheapest term of each class. Classes are settled in the order of their prices, so no choice is cyclic.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use isleta_dsl::{OpId, RuleSet};

use crate::cost::{Cost, Unpriced, cost};
use crate::error::Error;
use crate::graph::{Graph, Id, Node};
use crate::report::{Link, Rewritten};
use crate::saturate::Run;
use crate::term::Term;

/// Counts of the nodes that are avoided at any cost, the worst first.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Flaws {
    /// Those without a spelling, once the term is lowered.
    pub unspelled: u32,
    /// Those whose cost cannot be computed.
    pub unpriced: u32,
    hidden: u32,
}

/// Sums over a term as a tree, the weightiest first.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Price {
    pub flaws: Flaws,
    pub cost: Cost,
    size: u32,
}

impl Price {
    fn plus(self, other: Self) -> Self {
        let flaws = Flaws {
            unspelled: self.flaws.unspelled.saturating_add(other.flaws.unspelled),
            unpriced: self.flaws.unpriced.saturating_add(other.flaws.unpriced),
            hidden: self.flaws.hidden.saturating_add(other.flaws.hidden),
        };
        Self { flaws, cost: self.cost + other.cost, size: self.size.saturating_add(other.size) }
    }

    /// Whether such a term can be a result.
    pub fn is_valid(self) -> bool {
        self.flaws.unspelled == 0 && self.flaws.unpriced == 0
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
            let (cost, earlier) = (cost(graph, rules, member), uses.len());
            let unspelled = (is_lowered && !has_spelling(rules, node.op)).into();
            let flaws = Flaws { unspelled, unpriced: cost.is_err().into(), hidden };
            let price = Price { flaws, cost: cost.unwrap_or_default(), size: 1 };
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

    /// The ids of those nodes.
    pub fn nodes_of(&self, graph: &Graph, classes: &[Id]) -> Vec<Id> {
        (0..)
            .zip(self.reached_from(graph, classes.to_vec()))
            .filter_map(|(id, is_reached)| is_reached.then_some(id))
            .collect()
    }
}

fn has_spelling(rules: &RuleSet, op: OpId) -> bool {
    rules.op(op).prints.is_some() || rules.language().is_some_and(|language| language.list_of(op).is_some())
}

impl Run<'_> {
    /// Fails if even the cheapest term of a class lacks a spelling that it needs, or a cost.
    pub fn check_choice(&self, cheapest: &Cheapest, class: Id) -> Result<(), Error> {
        let (graph, rules, price) = (&self.graph, &*self.rewriter.rules, cheapest.price(cheapest.choice(class)));
        if price.is_valid() {
            return Ok(());
        }
        let is_reached = cheapest.reached_from(graph, vec![class]);
        let members = || graph.members().iter().filter(|member| is_reached[member.id as usize]);
        let cut = self.saturations.last().filter(|saturation| saturation.is_cut_short());
        let mut ops = members().rev().map(|member| graph.node(member.id).op);
        if let Some(op) = ops.find(|&op| price.flaws.unspelled > 0 && !has_spelling(rules, op)) {
            let help = cut.map_or("add a rule that gives a term with `prints` for it".into(), ToString::to_string);
            return Err(Error::new(format!("no rule lowers `{}`", rules.op(op).name), help));
        }
        let unpriced = members().filter_map(|member| Some((member.id, cost(graph, rules, member).err()?)));
        let Some((id, reason)) = unpriced.min_by_key(|&(id, _)| cheapest.price(id).size) else { return Ok(()) };
        let (term, op) = (cheapest.term(graph, id)?, rules.op(graph.node(id).op));
        let fault = match reason {
            Unpriced::Lacks(fact, field) => {
                let owner = field.map_or("it".to_owned(), |field| format!("its field `{}`", op.operands[field].name));
                format!("reads the fact `{}`, which no rule gives for {owner}", graph.language.facts[fact].name)
            }
            Unpriced::Negative(cost) => format!("gives {cost}, which is negative"),
            Unpriced::Undefined => "is not defined there".to_owned(),
        };
        Err(Error::new(
            format!("the cost of `{term}` cannot be computed"),
            format!("the `cost` of `{}` {fault}", op.name),
        ))
    }

    /// The cheapest form of the first root.
    pub fn extract(&mut self) -> Result<Rewritten, Error> {
        let (class, cheapest, graph) = (self.graph.find(self.roots[0]), self.cheapest(), &self.graph);
        self.check_choice(&cheapest, class)?;
        let best = cheapest.choice(class);
        let others = graph.members().iter().filter(|member| member.class == class && member.id != best);
        let second = others.map(|member| (cheapest.price(member.id), member.id)).min().filter(|it| it.0.is_valid());
        Ok(Rewritten {
            term: cheapest.term(graph, best)?,
            cost: cheapest.price(best).cost,
            facts: graph.known_of(class),
            runner_up: second.and_then(|(price, id)| Some((cheapest.term(graph, id).ok()?, price.cost))),
            saturations: self.saturations.clone(),
            usage: self.usage(),
        })
    }

    /// The same, with the rules that lead to it.
    pub fn explain(&mut self) -> Result<(Rewritten, Vec<Link>), Error> {
        let rewritten = self.extract()?;
        let end = self.graph.add_term(&rewritten.term);
        Ok((rewritten, self.chain(end)?))
    }

    /// The rules that lead from the first root to an id of its class.
    pub fn chain(&self, end: Id) -> Result<Vec<Link>, Error> {
        let (graph, rules) = (&self.graph, &*self.rewriter.rules);
        graph.proofs.as_ref().map_or(Ok(Vec::new()), |proofs| proofs.chain(graph, rules, self.roots[0], end))
    }
}
