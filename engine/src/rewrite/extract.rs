//! Chooses one form for each class that the skeleton needs, paying for a shared node once.
//!
//! 1. Classes are put in an order in which operands come first. Forms that would close a cycle are dropped.
//! 2. A first choice charges each user its share of an operand's cost.
//! 3. With the uses of that choice counted, each class tries its other forms, and keeps one if the whole gets cheaper.
//!
//! A node's cost is weighted by the loop depth at which it must be computed. Tokens are not operands here.

mod exact;

use std::ops::Range;

use egg::Id;
use rustc_hash::FxHashMap;

use super::graph::{Graph, Ids};
use super::skeleton::Skeleton;
use crate::ir::{Cfg, copy_of};
use crate::trace::{Choice, Extraction, Trace};

/// A loop is taken to run `1 << LOOP_SHIFT` times, down to this depth.
const LOOP_SHIFT: u32 = 3;
const MAX_WEIGHTED_DEPTH: u32 = 5;
const MAX_IMPROVEMENT_PASSES: usize = 3;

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

/// One way to compute a class: a node, or else the alternative that is its only operand.
struct Form {
    node: Option<Id>,
    cost: u64,
    operands: Range<usize>,
    is_usable: bool,
}

#[derive(Clone, Default)]
struct Class {
    forms: Range<usize>,
    is_visited: bool,
    chosen: Option<usize>,
    /// How many classes and skeleton operands could use it.
    possible_users: u32,
    last_user: Option<Id>,
    /// Its cost with its operands', divided among its possible users.
    share: f64,
    /// How many chosen forms and skeleton operands use it.
    uses: u32,
}

struct Extractor<'a, 'g> {
    graph: &'a Graph<'g>,
    classes: Vec<Class>,
    forms: Vec<Form>,
    operands: Vec<Id>,
    pending: Vec<usize>,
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
    let weight = |class| {
        let depth = cfg.loop_depth(skeleton.homes[graph.class(class).scope as usize]);
        1u64 << (LOOP_SHIFT * depth.min(MAX_WEIGHTED_DEPTH))
    };
    let roots: Vec<_> = skeleton.blocks.iter().flat_map(|block| skeleton.uses(block, graph)).collect();
    let classes = vec![Class::default(); graph.len()];
    let (forms, operands) = (Vec::with_capacity(2 * graph.len()), Vec::with_capacity(3 * graph.len()));
    let mut this = Extractor { graph, classes, forms, operands, pending: Vec::new() };
    let visited = this.collect_forms(&roots, is_allowed, weight);
    let order = this.choose_by_shares(visited);

    let effects = skeleton.blocks.iter().flat_map(|block| &block.effects).copied();
    let gaps = roots.iter().filter(|&&root| this.class(root).chosen.is_none()).map(|&root| this.find_gap(root));
    if let Some(gap) = gaps.chain(effects.filter(|&effect| !is_allowed(effect))).min() {
        return Err(gap);
    }
    for &root in &roots {
        this.operands.push(root);
        this.count_uses(this.operands.len() - 1..this.operands.len(), true);
    }
    for _ in 0..MAX_IMPROVEMENT_PASSES {
        if order.iter().rev().filter(|&&class| this.improve(class)).count() == 0 {
            break;
        }
    }
    let mut choices = this.choices(&order);
    let Some(trace) = trace else { return Ok(choices) };
    if trace.searches_exactly {
        trace.extractions.push(this.compare_with_exact(&order, &roots));
    }
    if trace.keeps_graphs {
        choices.reasons = order.iter().filter_map(|&class| Some((class.into(), this.reason(class)?))).collect();
    }
    Ok(choices)
}

impl Extractor<'_, '_> {
    fn class(&self, id: Id) -> &Class {
        &self.classes[usize::from(id)]
    }

    fn class_mut(&mut self, id: Id) -> &mut Class {
        &mut self.classes[usize::from(id)]
    }

    /// Lists the forms of each class that the roots can reach. Gives those classes, operands first but for cycles.
    fn collect_forms(&mut self, roots: &[Id], is_allowed: impl Fn(Id) -> bool, weight: impl Fn(Id) -> u64) -> Vec<Id> {
        let graph = self.graph;
        roots.iter().for_each(|&root| self.class_mut(root).possible_users += 1);
        let mut stack: Vec<_> = roots.iter().rev().map(|&root| (root, false)).collect();
        let mut postorder = Vec::with_capacity(graph.len());
        while let Some((id, is_finished)) = stack.pop() {
            if is_finished {
                postorder.push(id);
            }
            if std::mem::replace(&mut self.class_mut(id).is_visited, true) {
                continue;
            }
            let (first_form, first_operand, class) = (self.forms.len(), self.operands.len(), graph.forms(id));
            // On a tie the earlier form wins: a rule's result before the original.
            class.alternatives.iter().for_each(|&alternative| self.add_form(None, 0, &[alternative]));
            let mut members: Ids = copy_of(&class.members);
            members.sort_unstable_by(|a, b| b.cmp(a));
            for &member in &members {
                match graph.operation(member).filter(|_| !graph.node(member).is_pinned()) {
                    Some((op, types)) if is_allowed(member) => {
                        self.add_form(
                            Some(member),
                            u64::from(op.cost(types)) * weight(id),
                            graph.node(member).values(),
                        );
                    }
                    Some(_) => {}
                    None => self.add_form(Some(member), 0, &[]),
                }
            }
            self.class_mut(id).forms = first_form..self.forms.len();
            stack.push((id, true));
            for &operand in self.operands[first_operand..].iter().rev() {
                let class = &mut self.classes[usize::from(operand)];
                class.possible_users += u32::from(class.last_user.replace(id) != Some(id));
                if !class.is_visited {
                    stack.push((operand, false));
                }
            }
        }
        postorder
    }

    fn add_form(&mut self, node: Option<Id>, cost: u64, operands: &[Id]) {
        let start = self.operands.len();
        self.operands.extend(operands.iter().map(|&operand| self.graph.find(operand)));
        self.forms.push(Form { node, cost, operands: start..self.operands.len(), is_usable: false });
    }

    /// Makes the first choice, among the forms whose operands have theirs. Gives the classes in the order of choosing.
    fn choose_by_shares(&mut self, mut waiting: Vec<Id>) -> Vec<Id> {
        let mut order = Vec::with_capacity(waiting.len());
        loop {
            let before = order.len();
            waiting.retain(|&id| {
                let is_chosen = self.choose(id);
                order.extend(is_chosen.then_some(id));
                !is_chosen
            });
            if order.len() == before {
                return order;
            }
        }
    }

    fn choose(&mut self, id: Id) -> bool {
        let mut best: Option<(usize, f64)> = None;
        for index in self.class(id).forms.clone() {
            let operands = self.operands[self.forms[index].operands.clone()].iter().map(|&operand| self.class(operand));
            let shares: Option<f64> = operands.map(|operand| operand.chosen.map(|_| operand.share)).sum();
            let Some(shares) = shares else { continue };
            let total = shares + self.forms[index].cost as f64;
            self.forms[index].is_usable = true;
            // Rounding must not break a tie.
            if best.is_none_or(|(_, least)| total < least - 1e-6) {
                best = Some((index, total));
            }
        }
        let Some((form, total)) = best else { return false };
        let class = self.class_mut(id);
        (class.chosen, class.share) = (Some(form), total / f64::from(class.possible_users));
        true
    }

    /// From a class without a choice, goes down to the node that is to blame.
    fn find_gap(&self, mut id: Id) -> Id {
        for _ in 0..self.classes.len() {
            let forms = &self.forms[self.class(id).forms.clone()];
            let mut operands = forms.iter().flat_map(|form| &self.operands[form.operands.clone()]);
            let Some(&deeper) = operands.find(|&&operand| self.class(operand).chosen.is_none()) else { break };
            id = deeper;
        }
        id
    }

    /// Adds or takes away one use of each of these operands. Gives the cost of what becomes needed, or needless.
    fn count_uses(&mut self, operands: Range<usize>, adds: bool) -> u64 {
        let mut cost = 0u64;
        self.pending.extend(operands);
        while let Some(index) = self.pending.pop() {
            let class = &mut self.classes[usize::from(self.operands[index])];
            class.uses = if adds { class.uses + 1 } else { class.uses - 1 };
            if let Some(chosen) = class.chosen.filter(|_| class.uses == u32::from(adds)) {
                cost = cost.saturating_add(self.forms[chosen].cost);
                self.pending.extend(self.forms[chosen].operands.clone());
            }
        }
        cost
    }

    /// Gives by how much the total rose. The new form is counted in first, so the walk stops at what both share.
    fn change_form(&mut self, id: Id, old: usize, new: usize) -> i64 {
        let added = self.count_uses(self.forms[new].operands.clone(), true).saturating_add(self.forms[new].cost);
        let saved = self.count_uses(self.forms[old].operands.clone(), false).saturating_add(self.forms[old].cost);
        self.class_mut(id).chosen = Some(new);
        added.checked_signed_diff(saved).unwrap_or(if added < saved { i64::MIN } else { i64::MAX })
    }

    fn improve(&mut self, id: Id) -> bool {
        let Class { chosen: Some(first), uses: 1.., ref forms, .. } = *self.class(id) else { return false };
        if forms.len() == 1 {
            return false;
        }
        let mut current = first;
        for other in forms.clone().filter(|&other| other != first) {
            if !self.forms[other].is_usable {
                continue;
            }
            if self.change_form(id, current, other) < 0 {
                current = other;
            } else {
                self.change_form(id, other, current);
            }
        }
        current != first
    }

    /// The node that a form comes to, through any alternatives.
    fn node_of(&self, mut form: usize) -> Option<Id> {
        while self.forms[form].node.is_none() {
            form = self.class(self.operands[self.forms[form].operands.start]).chosen?;
        }
        self.forms[form].node
    }

    fn reason(&mut self, id: Id) -> Option<Choice> {
        let Class { chosen: Some(chosen), uses: 1.., ref forms, .. } = *self.class(id) else { return None };
        let (node, mut rivals) = (self.node_of(chosen)?, Vec::new());
        for other in forms.clone() {
            if let Some(rival) = self.node_of(other).filter(|&rival| rival != node && self.forms[other].is_usable) {
                rivals.push((rival.into(), self.change_form(id, chosen, other)));
                self.change_form(id, other, chosen);
            }
        }
        rivals.sort_by_key(|&(_, excess)| excess);
        Some(Choice { node: node.into(), rivals })
    }

    /// The search also gets the forms that were dropped for fear of a cycle.
    fn compare_with_exact(&self, order: &[Id], roots: &[Id]) -> Extraction {
        let indices: FxHashMap<Id, usize> = order.iter().copied().zip(0..).collect();
        let restate = |form: &Form| {
            let operands = self.operands[form.operands.clone()].iter().map(|operand| indices.get(operand).copied());
            Some(exact::Form { cost: form.cost, operands: operands.collect::<Option<_>>()? })
        };
        let classes = || order.iter().map(|&id| self.class(id));
        let forms: Vec<_> =
            classes().map(|class| self.forms[class.forms.clone()].iter().filter_map(restate).collect()).collect();
        let chosen = classes().filter(|class| class.uses > 0).filter_map(|class| class.chosen);
        Extraction {
            classes: order.len(),
            cost: chosen.map(|form| self.forms[form].cost).sum(),
            least: exact::least_cost(&forms, &roots.iter().map(|root| indices[root]).collect::<Vec<_>>()),
        }
    }

    fn choices(&self, order: &[Id]) -> Choices {
        let mut choices = Choices {
            nodes: (0..self.graph.len()).map(Id::from).collect(),
            order: Vec::with_capacity(order.len()),
            reasons: FxHashMap::default(),
        };
        for &id in order {
            let Class { chosen: Some(chosen), uses: 1.., .. } = *self.class(id) else { continue };
            let form = &self.forms[chosen];
            choices.order.extend(form.node.filter(|&node| !self.graph.node(node).is_pinned()));
            let node = form.node.unwrap_or_else(|| choices.nodes[usize::from(self.operands[form.operands.start])]);
            choices.nodes[usize::from(id)] = node;
        }
        choices
    }
}
