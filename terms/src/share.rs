//! Extraction that pays for a shared term once, however many terms use it.

use isleta_extraction::Extractor;

use crate::cost::cost;
use crate::error::Error;
use crate::extract::Cheapest;
use crate::graph::Id;
use crate::index::Index;
use crate::report::{Shared, SharingGap};
use crate::rewriter::Rewriter;
use crate::saturate::{Aim, Run};
use crate::term::Term;

impl Rewriter {
    /// Runs the schedule on all terms in one e-graph, and gives equal ones that are cheap together if each distinct part
    /// is paid for once.
    ///
    /// That cost is the least there is where the graph is small, and never above that of the cheapest trees.
    pub fn rewrite_shared(&self, terms: &[Term]) -> Result<Shared, Error> {
        let mut run = self.run(terms, Aim::Cheapest, false)?;
        let (cheapest, roots) = (run.cheapest(), run.classes_of_roots());
        roots.iter().try_for_each(|&root| run.check_choice(&cheapest, root))?;
        let extractor = run.share(&cheapest, &roots);
        let mut choices = vec![0; run.graph.ids()];
        extractor.needed().for_each(|(class, form)| choices[class as usize] = extractor.node(form).unwrap_or(class));
        let node = |class: Id| *run.graph.node(choices[class as usize]);
        let terms = roots.iter().map(|&root| run.graph.term(&node(root), node)).collect::<Result<_, _>>()?;
        Ok(Shared { terms, cost: extractor.cost(), usage: run.usage(), saturations: run.saturations })
    }

    /// Measures [`Rewriter::rewrite_shared`] against an exact search of so many steps.
    #[doc(hidden)]
    pub fn sharing_gap(&self, terms: &[Term], steps: u32) -> Result<SharingGap, Error> {
        let mut run = self.run(terms, Aim::Cheapest, false)?;
        let (cheapest, roots) = (run.cheapest(), run.classes_of_roots());
        let (extractor, is_in_tree) = (run.share(&cheapest, &roots), cheapest.reached_from(&run.graph, roots));
        let in_trees = run.graph.members().iter().filter(|member| is_in_tree[member.id as usize]);
        let of_trees = in_trees.filter_map(|member| cost(&run.graph, &self.rules, member)).sum();
        Ok(SharingGap {
            classes: extractor.classes(),
            of_trees,
            found: extractor.cost(),
            least: extractor.least_cost(steps),
        })
    }
}

impl Run<'_> {
    fn share(&mut self, cheapest: &Cheapest, roots: &[Id]) -> Extractor {
        let (index, graph) = (Index::of(&mut self.graph, true), &self.graph);
        let mut costs = vec![0; graph.ids()];
        graph
            .members()
            .iter()
            .for_each(|it| costs[it.id as usize] = cost(graph, &self.rewriter.rules, it).unwrap_or(0));
        let mut extractor = Extractor::new(graph.ids(), roots, |class, extractor| {
            let mut ids: Vec<_> = index.nodes(class).map(|(_, entry)| entry.id).collect();
            ids.retain(|&id| cheapest.price(id).flaws == cheapest.price(cheapest.choice(class)).flaws);
            ids.sort_unstable_by_key(|&id| (cheapest.price(id), id));
            for (id, node) in ids.into_iter().map(|id| (id, graph.node(id))) {
                let operands = graph.shape(node.op).terms().map(|field| node.fields[field]);
                extractor.add_form(Some(id), costs[id as usize], operands);
            }
        });
        extractor.search_from(|class| (cheapest.choice(class), cheapest.price(cheapest.choice(class)).cost));
        extractor
    }
}
