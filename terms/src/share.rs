//! Extraction that pays for a shared term once, however many terms use it.

use isleta_extraction::Extractor;

use crate::cost::{Cost, cost};
use crate::error::Error;
use crate::extract::Cheapest;
use crate::graph::Id;
use crate::index::Index;
use crate::report::{Shared, SharingGap};
use crate::rewriter::Rewriter;
use crate::saturate::{Aim, Run};
use crate::term::Term;

/// The search counts in whole units, of which the cheapest trees cost about 2 to this power.
const UNIT_BITS: i32 = 38;

impl Rewriter {
    /// Runs the schedule on all terms in one e-graph, and gives equal ones that are cheap together if each distinct part
    /// is paid for once. The terms count as one program: the results are right wherever all of them are defined.
    ///
    /// That cost is the least there is where the graph is small, and never above that of the cheapest trees.
    pub fn rewrite_shared(&self, terms: &[Term]) -> Result<Shared, Error> {
        let mut run = self.run(terms, Aim::Cheapest, false)?;
        let (cheapest, roots) = (run.cheapest(), run.classes_of_roots());
        roots.iter().try_for_each(|&root| run.check_choice(&cheapest, root))?;
        let (costs, mut choices) = (run.own_costs(), vec![0; run.graph.ids()]);
        let (extractor, _) = run.share(&cheapest, &costs, &roots);
        let found = extractor.needed().map(|(class, form)| extractor.node(form).unwrap_or(class)).collect();
        // The search is blind to costs below its unit.
        let total = |ids: &Vec<Id>| ids.iter().map(|&id| costs[id as usize]).sum::<Cost>();
        let chosen = std::cmp::min_by_key(found, cheapest.nodes_of(&run.graph, &roots), total);
        chosen.iter().for_each(|&id| choices[run.graph.find(id) as usize] = id);
        let node = |class: Id| *run.graph.node(choices[class as usize]);
        let terms = roots.iter().map(|&root| run.graph.term(&node(root), node)).collect::<Result<_, _>>()?;
        Ok(Shared { terms, cost: total(&chosen), usage: run.usage(), saturations: run.saturations })
    }

    /// Measures [`Rewriter::rewrite_shared`] against an exact search of so many steps.
    #[doc(hidden)]
    pub fn sharing_gap(&self, terms: &[Term], steps: u32) -> Result<SharingGap, Error> {
        let mut run = self.run(terms, Aim::Cheapest, false)?;
        let (cheapest, roots) = (run.cheapest(), run.classes_of_roots());
        let (extractor, of_trees) = run.share(&cheapest, &run.own_costs(), &roots);
        Ok(SharingGap {
            classes: extractor.classes(),
            of_trees,
            found: extractor.cost(),
            least: extractor.least_cost(steps),
        })
    }
}

impl Run<'_> {
    /// By node.
    fn own_costs(&self) -> Vec<Cost> {
        let mut costs = vec![Cost::default(); self.graph.ids()];
        for member in self.graph.members() {
            costs[member.id as usize] = cost(&self.graph, &self.rewriter.rules, member).unwrap_or_default();
        }
        costs
    }

    /// Also gives what the cheapest trees cost in the extractor's units.
    fn share(&mut self, cheapest: &Cheapest, costs: &[Cost], roots: &[Id]) -> (Extractor, u64) {
        let (index, graph) = (Index::of(&mut self.graph, true), &self.graph);
        let in_trees = cheapest.nodes_of(graph, roots);
        let of_trees = || in_trees.iter().map(|&id| costs[id as usize]);
        // A power of two keeps whole costs exact. What is far dearer than the trees is never chosen, whatever it costs.
        let unit =
            (f64::from(of_trees().sum::<Cost>()).log2().ceil() - f64::from(UNIT_BITS)).exp2().max(f64::MIN_POSITIVE);
        let units = |cost: Cost| ((f64::from(cost) / unit).round() as u64).min(4 << UNIT_BITS);
        let mut extractor = Extractor::new(graph.ids(), roots, |class, extractor| {
            let mut ids: Vec<_> = index.nodes(class).map(|(_, entry)| entry.id).collect();
            ids.retain(|&id| cheapest.price(id).flaws == cheapest.price(cheapest.choice(class)).flaws);
            ids.sort_unstable_by_key(|&id| (cheapest.price(id), id));
            for (id, node) in ids.into_iter().map(|id| (id, graph.node(id))) {
                let operands = graph.shape(node.op).terms().map(|field| node.fields[field]);
                extractor.add_form(Some(id), units(costs[id as usize]), operands);
            }
        });
        extractor.search_from(|class| (cheapest.choice(class), units(cheapest.price(cheapest.choice(class)).cost)));
        (extractor, of_trees().map(units).sum())
    }
}
