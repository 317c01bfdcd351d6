//! Chooses one form for each class that the skeleton needs, paying for a shared node once.
//!
//! A node's cost is weighted by the loop depth at which it must be computed. Tokens are not operands here.

use egg::Id;
use isleta_extraction::{Extractor, FormId};
use rustc_hash::FxHashMap;

use super::graph::{Graph, Ids};
use super::skeleton::Skeleton;
use crate::ir::{Cfg, copy_of};
use crate::trace::{Choice, Extraction, Trace};

const MAX_EXACT_STEPS: u32 = 2_000_000;

/// The result of extraction.
pub struct Choices {
    /// By class: the node that computes it. It may belong to an alternative.
    nodes: Vec<Id>,
    /// The chosen nodes that are not pinned, operands first.
    pub order: Vec<Id>,
    /// By class that is needed, if they were asked for.
    pub reasons: FxHashMap<usize, Choice>,
}

impl Choices {
    pub fn node(&self, graph: &Graph<'_>, class: Id) -> Id {
        self.nodes[usize::from(graph.find(class))]
    }
}

/// With `lowers`, only target operations can be chosen. Fails with a node that has no such form.
/// A trace says what else to find out.
pub fn extract(
    graph: &Graph<'_>,
    skeleton: &Skeleton,
    cfg: &Cfg,
    lowers: bool,
    trace: Option<&mut Trace>,
) -> Result<Choices, Id> {
    let is_allowed = |node| !lowers || graph.operation(node).is_none_or(|(op, _)| op.prints.is_some());
    let weight = |class| cfg.frequency(skeleton.homes[graph.class(class).scope as usize]);
    let number = |id: Id| usize::from(id) as u32;
    let class_number = |&id: &Id| number(graph.find(id));
    let roots: Vec<_> = skeleton.blocks.iter().flat_map(|block| skeleton.uses(block, graph)).map(number).collect();
    let mut extractor = Extractor::new(graph.len(), &roots, |id, extractor| {
        let (id, class) = (id_of(id), graph.forms(id_of(id)));
        // On a tie the earlier form wins: a rule's result before the original.
        class.alternatives.iter().for_each(|alternative| extractor.add_form(None, 0, [class_number(alternative)]));
        let mut members: Ids = copy_of(&class.members);
        members.sort_unstable_by(|a, b| b.cmp(a));
        for &member in &members {
            match graph.operation(member).filter(|_| !graph.node(member).is_pinned()) {
                Some((op, types)) if is_allowed(member) => {
                    let operands = graph.node(member).values().iter().map(class_number);
                    extractor.add_form(Some(number(member)), u64::from(op.cost(types)) * weight(id), operands);
                }
                Some(_) => {}
                None => extractor.add_form(Some(number(member)), 0, []),
            }
        }
    });
    let effects = skeleton.blocks.iter().flat_map(|block| &block.effects).copied();
    let gap = extractor.choose_quickly().err().map(id_of);
    if let Some(gap) = gap.into_iter().chain(effects.filter(|&effect| !is_allowed(effect))).min() {
        return Err(gap);
    }
    let mut choices = choices(graph, &extractor);
    let Some(trace) = trace else { return Ok(choices) };
    if trace.searches_exactly {
        let least = extractor.least_cost(MAX_EXACT_STEPS);
        trace.extractions.push(Extraction { classes: extractor.classes(), cost: extractor.cost(), least });
    }
    if trace.keeps_graphs {
        let needed = Vec::from_iter(extractor.needed()).into_iter();
        choices.reasons =
            needed.filter_map(|(id, form)| Some((id as usize, reason(&mut extractor, id, form)?))).collect();
    }
    Ok(choices)
}

fn id_of(number: u32) -> Id {
    Id::from(number as usize)
}

fn choices(graph: &Graph<'_>, extractor: &Extractor) -> Choices {
    let mut choices = Choices {
        nodes: (0..graph.len()).map(Id::from).collect(),
        order: Vec::with_capacity(extractor.classes()),
        reasons: FxHashMap::default(),
    };
    for (class, form) in extractor.needed() {
        let node = extractor.node(form).map(id_of);
        choices.order.extend(node.filter(|&node| !graph.node(node).is_pinned()));
        choices.nodes[class as usize] = node.unwrap_or_else(|| choices.nodes[extractor.operands(form)[0] as usize]);
    }
    choices
}

fn reason(extractor: &mut Extractor, class: u32, chosen: FormId) -> Option<Choice> {
    let (node, rivals) = (extractor.node_behind(chosen)? as usize, extractor.rivals(class, chosen));
    let rivals = rivals.into_iter().filter_map(|(form, excess)| Some((extractor.node_behind(form)? as usize, excess)));
    let mut rivals: Vec<_> = rivals.filter(|&(rival, _)| rival != node).collect();
    rivals.sort_by_key(|&(_, excess)| excess);
    Some(Choice { node, rivals })
}
