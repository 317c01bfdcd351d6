//! A good choice in linear time.
//!
//! 1. Classes are put in an order in which operands come first. Forms that would close a cycle are dropped.
//! 2. A first choice charges each user its share of an operand's cost.
//! 3. With the uses of that choice counted, each class tries its other forms, and keeps one if the whole gets cheaper.

use crate::{Class, Extractor, FormId};

const MAX_IMPROVEMENT_PASSES: usize = 3;

impl Extractor {
    /// If a root has no form that can be computed, fails with the lowest class that is to blame for one.
    pub fn choose_quickly(&mut self) -> Result<(), u32> {
        self.choose_by_shares();
        let roots = self.operands[self.roots.clone()].iter();
        if let Some(gap) = roots.filter(|&&root| self.class(root).chosen.is_none()).map(|&it| self.find_gap(it)).min() {
            return Err(gap);
        }
        self.count_uses(self.roots.clone(), true);
        for _ in 0..MAX_IMPROVEMENT_PASSES {
            if (0..self.order.len()).rev().filter(|&index| self.improve(self.order[index])).count() == 0 {
                break;
            }
        }
        Ok(())
    }

    /// Makes the first choice, among the forms whose operands have theirs, and puts the classes in the order of choosing.
    fn choose_by_shares(&mut self) {
        let room = Vec::with_capacity(self.order.len());
        let mut waiting = std::mem::replace(&mut self.order, room);
        loop {
            let before = waiting.len();
            waiting.retain(|&id| !self.choose(id));
            if waiting.len() == before {
                return;
            }
        }
    }

    fn choose(&mut self, id: u32) -> bool {
        let mut best: Option<(FormId, f64)> = None;
        for form in self.class(id).forms.clone() {
            let operands = self.operands(form).iter().map(|&operand| self.class(operand));
            let shares: Option<f64> = operands.map(|operand| operand.chosen.map(|_| operand.share)).sum();
            let Some(shares) = shares else { continue };
            let total = shares + self.forms[form].cost as f64;
            self.forms[form].is_usable = true;
            // Rounding must not break a tie.
            if best.is_none_or(|(_, least)| total < least - 1e-6) {
                best = Some((form, total));
            }
        }
        let Some((form, total)) = best else { return false };
        let class = self.class_mut(id);
        (class.chosen, class.share) = (Some(form), total / f64::from(class.possible_users));
        self.order.push(id);
        true
    }

    /// From a class without a choice, goes down to the one that is to blame.
    fn find_gap(&self, mut id: u32) -> u32 {
        for _ in 0..self.classes.len() {
            let mut operands = self.class(id).forms.clone().flat_map(|form| self.operands(form));
            let Some(&deeper) = operands.find(|&&operand| self.class(operand).chosen.is_none()) else { break };
            id = deeper;
        }
        id
    }

    fn improve(&mut self, id: u32) -> bool {
        let Class { chosen: Some(first), uses: 1.., ref forms, .. } = *self.class(id) else { return false };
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

    /// The node that a form comes to, through any that only stand for their operands.
    pub fn node_behind(&self, mut form: FormId) -> Option<u32> {
        while self.node(form).is_none() {
            form = self.class(self.operands(form)[0]).chosen?;
        }
        self.node(form)
    }

    /// The forms that a needed class could have in place of `chosen`, each with how much more the whole would cost.
    pub fn rivals(&mut self, id: u32, chosen: FormId) -> Vec<(FormId, i64)> {
        let mut rivals = Vec::new();
        for other in self.class(id).forms.clone().filter(|&other| other != chosen) {
            if self.forms[other].is_usable {
                rivals.push((other, self.change_form(id, chosen, other)));
                self.change_form(id, other, chosen);
            }
        }
        rivals
    }
}
