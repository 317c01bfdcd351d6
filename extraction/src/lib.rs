//! Chooses one form for each class of an e-graph that some roots need, paying for a shared class once.
//!
//! The best choice is NP-hard to find, so there are three efforts. [`Extractor::choose_quickly`] suits the compiler, whose
//! graphs are many and nearly free of cycles. [`Extractor::search_from`] suits a saturated graph of terms.
//! [`Extractor::least_cost`] is exact, and measures the other two.
//!
//! Classes are numbers and nodes are labels here, so this crate knows no particular e-graph.

mod exact;
mod quick;
mod search;

use std::ops::Range;

/// A form's index in its extractor.
pub type FormId = usize;

/// One way to compute a class.
struct Form {
    node: Option<u32>,
    cost: u64,
    operands: Range<usize>,
    /// It cannot close a cycle, whatever else is chosen.
    is_usable: bool,
}

#[derive(Clone, Default)]
struct Class {
    forms: Range<FormId>,
    is_visited: bool,
    chosen: Option<FormId>,
    /// How many classes and roots could use it.
    possible_users: u32,
    last_user: Option<u32>,
    /// Its cost with its operands', divided among its possible users.
    share: f64,
    /// How many chosen forms and roots use it.
    uses: u32,
}

/// The forms of the classes that the roots can reach, and a choice among them.
pub struct Extractor {
    classes: Vec<Class>,
    forms: Vec<Form>,
    /// Those of the forms, after the roots.
    operands: Vec<u32>,
    roots: Range<usize>,
    /// The classes in play, operands first but for cycles.
    order: Vec<u32>,
    pending: Vec<usize>,
}

impl Extractor {
    /// Classes are numbered below `classes`. `list` adds the forms of each that is reached, of which the earlier wins a tie.
    pub fn new(classes: usize, roots: &[u32], mut list: impl FnMut(u32, &mut Self)) -> Self {
        let mut this = Self {
            classes: vec![Class::default(); classes],
            forms: Vec::with_capacity(2 * classes),
            operands: Vec::with_capacity(3 * classes + roots.len()),
            roots: 0..roots.len(),
            order: Vec::with_capacity(classes),
            pending: Vec::new(),
        };
        this.operands.extend(roots);
        roots.iter().for_each(|&root| this.class_mut(root).possible_users += 1);
        let mut stack: Vec<_> = roots.iter().rev().map(|&root| (root, false)).collect();
        while let Some((id, is_finished)) = stack.pop() {
            if is_finished {
                this.order.push(id);
            }
            if std::mem::replace(&mut this.class_mut(id).is_visited, true) {
                continue;
            }
            let (first_form, first_operand) = (this.forms.len(), this.operands.len());
            list(id, &mut this);
            this.class_mut(id).forms = first_form..this.forms.len();
            stack.push((id, true));
            for &operand in this.operands[first_operand..].iter().rev() {
                let class = &mut this.classes[operand as usize];
                class.possible_users += u32::from(class.last_user.replace(id) != Some(id));
                if !class.is_visited {
                    stack.push((operand, false));
                }
            }
        }
        this
    }

    /// Adds a form to the class that is being listed. One without a node stands for its only operand.
    #[inline]
    pub fn add_form(&mut self, node: Option<u32>, cost: u64, operands: impl IntoIterator<Item = u32>) {
        let start = self.operands.len();
        self.operands.extend(operands);
        self.forms.push(Form { node, cost, operands: start..self.operands.len(), is_usable: false });
    }

    /// The classes that the choice needs, each with its form. After a quick choice, operands come first.
    pub fn needed(&self) -> impl Iterator<Item = (u32, FormId)> {
        self.order.iter().filter_map(|&id| Some((id, self.class(id).chosen.filter(|_| self.class(id).uses > 0)?)))
    }

    /// How many classes there were to choose for.
    pub fn classes(&self) -> usize {
        self.order.len()
    }

    /// The sum of the costs of the needed forms.
    pub fn cost(&self) -> u64 {
        self.needed().fold(0, |total, (_, form)| total.saturating_add(self.forms[form].cost))
    }

    /// The node with which a form was added.
    #[inline]
    pub fn node(&self, form: FormId) -> Option<u32> {
        self.forms[form].node
    }

    /// The classes that a form uses.
    #[inline]
    pub fn operands(&self, form: FormId) -> &[u32] {
        &self.operands[self.forms[form].operands.clone()]
    }

    /// The least cost of any choice, unless finding it takes more than these steps for some part of the graph.
    pub fn least_cost(&self, steps: u32) -> Option<u64> {
        Some(self.best_choice(steps)?.iter().map(|&(_, form)| self.forms[form].cost).sum())
    }

    fn best_choice(&self, steps: u32) -> Option<Vec<(u32, FormId)>> {
        let mut indices = vec![None; self.classes.len()];
        self.order.iter().enumerate().for_each(|(index, &id)| indices[id as usize] = Some(index));
        let indices_of = |ids: &[u32]| ids.iter().map(|&id| indices[id as usize]).collect::<Option<Vec<_>>>();
        let restate =
            |id| Some(exact::Form { id, cost: self.forms[id].cost, operands: indices_of(self.operands(id))? });
        let forms: Vec<_> =
            self.order.iter().map(|&id| self.class(id).forms.clone().filter_map(restate).collect()).collect();
        let best = exact::best_choice(&forms, &indices_of(&self.operands[self.roots.clone()])?, steps)?;
        Some(best.into_iter().map(|(index, form)| (self.order[index], form.id)).collect())
    }

    fn class(&self, id: u32) -> &Class {
        &self.classes[id as usize]
    }

    fn class_mut(&mut self, id: u32) -> &mut Class {
        &mut self.classes[id as usize]
    }

    /// Adds or takes away one use of each of these operands. Gives the cost of what becomes needed, or needless.
    fn count_uses(&mut self, operands: Range<usize>, adds: bool) -> u64 {
        let mut cost = 0u64;
        self.pending.extend(operands);
        while let Some(index) = self.pending.pop() {
            let class = &mut self.classes[self.operands[index] as usize];
            class.uses = if adds { class.uses + 1 } else { class.uses - 1 };
            if let Some(chosen) = class.chosen.filter(|_| class.uses == u32::from(adds)) {
                cost = cost.saturating_add(self.forms[chosen].cost);
                self.pending.extend(self.forms[chosen].operands.clone());
            }
        }
        cost
    }

    /// Gives by how much the total rose. The new form is counted in first, so the walk stops at what both share.
    fn change_form(&mut self, id: u32, old: FormId, new: FormId) -> i64 {
        let added = self.count_uses(self.forms[new].operands.clone(), true).saturating_add(self.forms[new].cost);
        let saved = self.count_uses(self.forms[old].operands.clone(), false).saturating_add(self.forms[old].cost);
        self.class_mut(id).chosen = Some(new);
        added.checked_signed_diff(saved).unwrap_or(if added < saved { i64::MIN } else { i64::MAX })
    }
}
