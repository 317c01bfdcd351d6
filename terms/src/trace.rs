//! What a run does in each round, and the e-graph that it leaves.

use isleta_dsl::language::Field;
use serde::Serialize;

use crate::cost::{Cost, cost};
use crate::error::Error;
use crate::extract::Cheapest;
use crate::graph::{Id, Member};
use crate::report::{Link, Rewritten, RuleName};
use crate::rewriter::Rewriter;
use crate::saturate::{Aim, Run};
use crate::term::Term;

/// All that there is to say about one run.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Trace {
    /// Its result.
    pub rewritten: Rewritten,
    /// The rules that lead to that.
    pub chain: Vec<Link>,
    /// Its rounds, in order.
    pub rounds: Vec<RoundTrace>,
    /// The classes of the last e-graph, by their distance from that of the input.
    pub classes: Vec<ClassTrace>,
}

/// The state after one round.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct RoundTrace {
    /// The phases whose rules ran.
    pub phases: Vec<String>,
    /// Its number in its saturation, from 1.
    pub round: u32,
    /// The rules that changed the e-graph, and how often each did.
    pub applied: Vec<(RuleName, u64)>,
    /// The nodes of the e-graph.
    pub nodes: usize,
    /// Its classes.
    pub classes: usize,
    /// The cheapest form of the input.
    pub term: Term,
    /// Its cost.
    pub cost: Cost,
}

/// A set of equal terms.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ClassTrace {
    /// The names and the values of its facts.
    pub facts: Vec<(String, String)>,
    /// Its nodes, the cheapest first.
    pub nodes: Vec<NodeTrace>,
    /// The result has its first node.
    pub is_extracted: bool,
}

/// One constructor with its fields.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct NodeTrace {
    /// The name of the constructor.
    pub head: String,
    /// Its fields.
    pub fields: Vec<FieldTrace>,
    /// Its own cost, and that of the cheapest term that starts with it, unless that cannot be computed.
    pub costs: Option<(Cost, Cost)>,
    /// A rule has replaced it.
    pub is_hidden: bool,
}

/// What a field of a node holds.
#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
pub enum FieldTrace {
    /// The class with this index.
    Class(usize),
    /// Anything else, as it is written.
    Atom(String),
}

impl Rewriter {
    /// The same as [`Rewriter::explain`], with each round and the last e-graph.
    #[doc(hidden)]
    pub fn trace(&self, term: &Term) -> Result<Trace, Error> {
        let mut run = self.run(std::slice::from_ref(term), Aim::Trace(Vec::new()), true)?;
        let classes = run.classes();
        let (rewritten, chain) = run.explain()?;
        let rounds = if let Aim::Trace(rounds) = run.aim { rounds } else { Vec::new() };
        Ok(Trace { rewritten, chain, rounds, classes })
    }
}

impl Run<'_> {
    /// `earlier` says how often each rule had been applied before the round.
    pub(crate) fn trace_round(&mut self, phases: &[String], round: u32, earlier: &[u64]) -> Result<(), Error> {
        let (rules, cheapest) = (&*self.rewriter.rules, self.cheapest());
        let best = cheapest.choice(self.graph.find(self.roots[0]));
        let counts = rules.rule_ids().map(|id| (id, self.accounts[id.index()].applied - earlier[id.index()]));
        let applied = counts.filter(|&(id, count)| count > 0 && rules.phase_of(id).is_some());
        let mut applied: Vec<_> = applied.map(|(id, count)| (RuleName::of(rules, id), count)).collect();
        applied.sort_by(|a, b| a.0.name.cmp(&b.0.name));
        let (nodes, classes) = (self.graph.members().len(), self.graph.count_classes());
        let (term, cost) = (cheapest.term(&self.graph, best)?, cheapest.price(best).cost);
        if let Aim::Trace(rounds) = &mut self.aim {
            rounds.push(RoundTrace { phases: phases.to_vec(), round, applied, nodes, classes, term, cost });
        }
        Ok(())
    }

    fn classes(&mut self) -> Vec<ClassTrace> {
        let (cheapest, root) = (self.cheapest(), self.graph.find(self.roots[0]));
        let (graph, mut order, mut classes) =
            (&self.graph, indexmap::IndexSet::<Id, _>::with_hasher(rustc_hash::FxBuildHasher), Vec::new());
        let (is_extracted, mut members) = (cheapest.reached_from(graph, vec![root]), graph.members().to_vec());
        members.sort_by_key(|member| (member.class, cheapest.price(member.id)));
        order.insert(root);
        while let Some(&class) = order.get_index(classes.len()) {
            let own =
                members[members.partition_point(|it| it.class < class)..].iter().take_while(|it| it.class == class);
            let nodes = own.map(|member| self.node(&cheapest, member, |class| order.insert_full(class).0)).collect();
            let is_extracted = is_extracted[cheapest.choice(class) as usize];
            classes.push(ClassTrace { facts: graph.known_of(class), nodes, is_extracted });
        }
        classes
    }

    fn node(&self, cheapest: &Cheapest, member: &Member, mut index_of: impl FnMut(Id) -> usize) -> NodeTrace {
        let (graph, node, price) = (&self.graph, self.graph.node(member.id), cheapest.price(member.id));
        let constructor = graph.language.constructor(node.op);
        let field = |(field, code): (&Field, u32)| match field {
            Field::Term(_) => FieldTrace::Class(index_of(code)),
            _ => FieldTrace::Atom(graph.show(field, code)),
        };
        let own = cost(graph, &self.rewriter.rules, member).ok().filter(|_| price.flaws.unpriced == 0);
        NodeTrace {
            head: constructor.name.clone(),
            fields: constructor.fields.iter().zip(node.fields).map(field).collect(),
            costs: own.map(|own| (own, price.cost)),
            is_hidden: graph.is_hidden(member.id),
        }
    }
}
