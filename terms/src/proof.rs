//! Why two terms are equal: a forest whose edges are the unions that were made, and the chain of rules read from it.
//!
//! Each id stands for one term, that of the fields with which it was made. The ends of a rule's edge are instances of its
//! two sides. The ends of any other edge have one constructor, and older edges join their fields.

use isleta_dsl::{RuleId, RuleSet};
use rustc_hash::FxHashMap;

use crate::error::Error;
use crate::graph::{Graph, Id, Node, Shape};
use crate::report::{Link, RuleName};
use crate::term::{Item, Term};

/// The parts of all terms on the way, and the edges that are walked, may be so many times those of one term.
const MAX_WORK: usize = 5;

/// Why two classes were joined, unless it was by congruence.
#[derive(Clone, Copy)]
pub(crate) enum Cause {
    Rule(RuleId),
    /// The assumption with this index.
    Assumption(u32),
}

#[derive(Default)]
pub(crate) struct Proofs {
    origins: Vec<Node>,
    /// The number of items in each term.
    sizes: Vec<usize>,
    /// The edge towards the root of each tree.
    edges: Vec<Option<Edge>>,
}

#[derive(Clone, Copy)]
struct Edge {
    to: Id,
    /// The rule, and whether it leads from `to` instead.
    rule: Option<(Cause, bool)>,
}

impl Edge {
    fn reversed(self, to: Id) -> Self {
        Self { to, rule: self.rule.map(|(rule, is_backward)| (rule, !is_backward)) }
    }
}

/// Work on the part of the term that starts at an offset, which is to become another id's term.
enum Goal {
    Equal,
    Rule(Cause, bool),
}

impl Proofs {
    pub fn add(&mut self, node: Node, shape: Shape) {
        let sizes = (0..shape.arity).map(|field| self.size_of_field(&node, shape, field));
        self.sizes.push(sizes.fold(1, usize::saturating_add));
        self.origins.push(node);
        self.edges.push(None);
    }

    fn size_of_field(&self, node: &Node, shape: Shape, field: usize) -> usize {
        if shape.is_term(field) { self.sizes[node.fields[field] as usize] } else { 1 }
    }

    pub fn origin(&self, id: Id) -> &Node {
        &self.origins[id as usize]
    }

    /// The term that an id stands for.
    pub fn term(&self, graph: &Graph, id: Id) -> Result<Term, Error> {
        graph.term(self.origin(id), |id| *self.origin(id))
    }

    /// The two must be in different trees. The younger becomes the root of its own, which is most often small.
    pub fn join(&mut self, from: Id, to: Id, rule: Option<Cause>) {
        let edge = Edge { to, rule: rule.map(|rule| (rule, false)) };
        let (mut id, mut edge) = if from > to { (from, edge) } else { (to, edge.reversed(from)) };
        while let Some(old) = self.edges[id as usize].replace(edge) {
            (id, edge) = (old.to, old.reversed(id));
        }
    }

    /// The edges from one id to another in its tree, with each run of congruences as one.
    fn path(&self, from: Id, to: Id, work: &mut usize) -> Vec<Edge> {
        let ascent = |start: Id| {
            let above = |&id: &Id| self.edges[id as usize].map(|edge| edge.to);
            std::iter::successors(Some(start), above).collect::<Vec<_>>()
        };
        let (mut up, mut down) = (ascent(from), ascent(to));
        *work += up.len() + down.len();
        while up.last().is_some() && up.last() == down.last() {
            _ = (up.pop(), down.pop());
        }
        let edge = |&id: &Id| self.edges[id as usize];
        let descent = down.iter().rev().filter_map(|id| Some(edge(id)?.reversed(*id)));
        let mut path: Vec<_> = up.iter().filter_map(edge).chain(descent).collect();
        path.dedup_by(|next, kept| next.rule.or(kept.rule).is_none().then(|| kept.to = next.to).is_some());
        path
    }

    /// The rules that lead from one id's term to that of another in its class.
    pub fn chain(&self, graph: &Graph, rules: &RuleSet, from: Id, to: Id) -> Result<Vec<Link>, Error> {
        let term = |id: Id| self.term(graph, id);
        let mut current = term(from)?;
        let (mut links, mut work) = (Vec::<Link>::new(), 0);
        // How many links there were when each term was last reached. Coming back to one drops the detour.
        let mut reached = FxHashMap::<Vec<Item>, usize>::from_iter([(current.items.clone(), 0)]);
        let mut goals = vec![(Goal::Equal, from, to, 0)];
        while let Some((goal, from, to, offset)) = goals.pop() {
            if work > graph.max_parts.saturating_mul(MAX_WORK) {
                return Err(Error::new(
                    "the terms are equal, but the chain is too long to show",
                    "`--max-parts` raises the limit",
                ));
            }
            let Goal::Rule(rule, is_backward) = goal else {
                let first = goals.len();
                self.split(graph, (from, to, offset), &mut goals, &mut work);
                goals[first..].reverse();
                continue;
            };
            current.items.splice(offset..offset + self.sizes[from as usize], term(to)?.items);
            work += current.items.len();
            let is_there =
                |&&count: &&usize| count == 0 || links.get(count - 1).is_some_and(|link| link.term == current);
            match reached.get(&current.items).filter(is_there) {
                Some(&count) => links.truncate(count),
                None => {
                    let rule = match rule {
                        Cause::Rule(id) => RuleName::of(rules, id),
                        Cause::Assumption(index) => RuleName::assumption(index + 1),
                    };
                    links.push(Link { rule, is_backward, term: Term::clone(&current) });
                    reached.insert(current.items.clone(), links.len());
                }
            }
        }
        Ok(links)
    }

    /// Adds, in order, the goals that make up an equality.
    fn split(
        &self,
        graph: &Graph,
        (mut from, to, offset): (Id, Id, usize),
        goals: &mut Vec<(Goal, Id, Id, usize)>,
        work: &mut usize,
    ) {
        for edge in if from == to { Vec::new() } else { self.path(from, to, work) } {
            if let Some((rule, is_backward)) = edge.rule {
                goals.push((Goal::Rule(rule, is_backward), from, edge.to, offset));
            } else {
                let (old, new) = (self.origin(from), self.origin(edge.to));
                let (shape, mut start) = (graph.shape(new.op), offset + 1);
                for field in 0..shape.arity {
                    goals.extend(shape.is_term(field).then_some((
                        Goal::Equal,
                        old.fields[field],
                        new.fields[field],
                        start,
                    )));
                    start = start.saturating_add(self.size_of_field(new, shape, field));
                }
            }
            from = edge.to;
        }
    }
}
