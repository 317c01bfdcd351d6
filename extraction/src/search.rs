//! Local search, for graphs that are full of cycles.
//!
//! A move gives a needed class another form, and picks forms for whatever that newly needs. Moves are made while one saves
//! something. Sharing often pays only once two users have changed, so then each other move is forced in turn, and is
//! kept if the moves that follow make up for it. What is small enough is searched exactly in the end.

use crate::{Extractor, FormId};

/// Forms that are looked at, in all. It is a fraction of a second.
const MAX_STEPS: u64 = 30_000_000;
const MAX_EXACT_STEPS: u32 = 20_000;

struct Search<'a> {
    extractor: &'a mut Extractor,
    /// By class: the cost of its cheapest tree.
    tree_costs: Vec<u64>,
    /// By class: `stamp` while the walk of a move is below it, and one more afterwards.
    marks: Vec<u64>,
    stamp: u64,
    steps: u64,
}

impl Extractor {
    /// Starts from the cheapest trees, of which `tree` gives the first node and the cost for each class. The result is
    /// never dearer than they are.
    pub fn search_from(&mut self, tree: impl Fn(u32) -> (u32, u64)) {
        let (mut tree_costs, mut start) = (vec![0; self.classes.len()], Vec::new());
        for &id in &self.order {
            let (node, cost) = tree(id);
            tree_costs[id as usize] = cost;
            start.extend(self.class(id).forms.clone().find(|&form| self.node(form) == Some(node)).map(|it| (id, it)));
        }
        self.adopt(&start);
        let mut search = Search { marks: vec![0; tree_costs.len()], extractor: self, tree_costs, stamp: 0, steps: 0 };
        search.descend();
        while search.force_each() {}
        let cost = |choice: &[(u32, FormId)]| choice.iter().map(|&(_, form)| self.forms[form].cost).sum::<u64>();
        if let Some(best) = self.best_choice(MAX_EXACT_STEPS).filter(|best| cost(best) < self.cost()) {
            self.adopt(&best);
        }
    }

    fn adopt(&mut self, choice: &[(u32, FormId)]) {
        self.order.iter().for_each(|&id| self.classes[id as usize].uses = 0);
        choice.iter().for_each(|&(id, form)| self.class_mut(id).chosen = Some(form));
        self.count_uses(self.roots.clone(), true);
    }
}

impl Search<'_> {
    /// The needed classes, users first.
    fn choice(&mut self) -> Vec<(u32, FormId)> {
        self.steps += self.extractor.order.len() as u64;
        let mut choice: Vec<_> = self.extractor.needed().collect();
        choice.reverse();
        choice
    }

    /// Makes each move that saves something, until there is none. Gives by how much the total rose.
    fn descend(&mut self) -> i64 {
        let mut total = 0i64;
        loop {
            let before = total;
            for (id, _) in self.choice() {
                for new in self.extractor.class(id).forms.clone() {
                    match self.make_move(id, new) {
                        Some((_, rise @ ..0)) => total = total.saturating_add(rise),
                        Some((old, _)) => _ = self.extractor.change_form(id, new, old),
                        None => {}
                    }
                }
            }
            if total == before {
                return total;
            }
        }
    }

    /// Gives whether anything was saved.
    fn force_each(&mut self) -> bool {
        let (mut kept, mut has_saved) = (self.choice(), false);
        for (id, _) in kept.clone() {
            for new in self.extractor.class(id).forms.clone() {
                let Some((_, rise)) = self.make_move(id, new) else { continue };
                // With no other form to go back to, the class keeps the forced one.
                let forms = std::mem::replace(&mut self.extractor.class_mut(id).forms, new..new + 1);
                let rise = rise.saturating_add(self.descend());
                self.extractor.class_mut(id).forms = forms;
                if rise < 0 {
                    self.descend();
                    (kept, has_saved) = (self.choice(), true);
                } else {
                    self.extractor.adopt(&kept);
                }
            }
        }
        has_saved
    }

    /// Gives the form that the class had, and by how much the total rose. `None` if nothing has changed.
    fn make_move(&mut self, id: u32, new: FormId) -> Option<(FormId, i64)> {
        let class = self.extractor.class(id);
        let old = class.chosen.filter(|&old| old != new && class.uses > 0 && self.steps < MAX_STEPS)?;
        self.stamp += 2;
        self.marks[id as usize] = self.stamp;
        let mut open = vec![(id, self.extractor.forms[new].operands.clone())];
        while let Some((user, operands)) = open.last_mut() {
            self.steps += 1;
            let Some(operand) = operands.next().map(|index| self.extractor.operands[index]) else {
                self.marks[*user as usize] += 1;
                open.pop();
                continue;
            };
            match self.marks[operand as usize].checked_sub(self.stamp) {
                // A cycle.
                Some(0) => return None,
                Some(_) => {}
                None => {
                    self.marks[operand as usize] = self.stamp;
                    let form = self.pick(operand)?;
                    open.push((operand, self.extractor.forms[form].operands.clone()));
                }
            }
        }
        Some((old, self.extractor.change_form(id, old, new)))
    }

    /// A class that is not needed yet takes the form that is cheapest if the needed ones are free.
    fn pick(&mut self, id: u32) -> Option<FormId> {
        let (extractor, class) = (&*self.extractor, self.extractor.class(id));
        if class.uses > 0 {
            return class.chosen;
        }
        let estimate = |form: FormId| {
            extractor.operands(form).iter().try_fold(extractor.forms[form].cost, |total, &operand| {
                let cost = if extractor.class(operand).uses > 0 { 0 } else { self.tree_costs[operand as usize] };
                (self.marks[operand as usize] != self.stamp).then(|| total.saturating_add(cost))
            })
        };
        let (_, form) = class.forms.clone().filter_map(|form| Some((estimate(form)?, form))).min()?;
        self.steps += class.forms.len() as u64;
        self.extractor.class_mut(id).chosen = Some(form);
        Some(form)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each of many users is cheaper alone than through a common class, which pays off from the second user on.
    #[test]
    fn a_class_is_shared_that_no_single_user_would_pay_for() {
        let roots: Vec<_> = (1..3000).collect();
        let mut extractor = Extractor::new(3000, &roots, |id, forms| {
            forms.add_form(Some(0), if id == 0 { 15 } else { 10 }, []);
            (id > 0).then(|| forms.add_form(Some(1), 1, [0]));
        });
        extractor.search_from(|id| (0, if id == 0 { 15 } else { 10 }));
        assert_eq!((extractor.cost(), extractor.least_cost(MAX_EXACT_STEPS)), (15 + 2999, None));
    }
}
