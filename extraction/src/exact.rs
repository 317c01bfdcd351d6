//! The cheapest extraction there is, by branch and bound.
//!
//! Some classes are needed whatever is chosen. Using one costs nothing more, so they cut the graph into parts that can
//! be searched one by one.

use rustc_hash::FxHashSet;

use crate::FormId;

/// No larger graph is searched.
const MAX_CLASSES: usize = 2000;
/// Costs are summed without checks below this.
const MAX_COST: u64 = u64::MAX / (2 * MAX_CLASSES as u64);

/// One way to compute a class, from others by their index.
#[derive(Clone, Debug)]
pub struct Form {
    pub id: FormId,
    pub cost: u64,
    pub operands: Vec<usize>,
}

/// One form for each class that the roots then need, with no cycle and the least sum of costs. `None` if there is no such
/// choice, or if some part takes more than these steps. It is quickest if operands come first.
pub fn best_choice<'a>(classes: &'a [Vec<Form>], roots: &[usize], steps: u32) -> Option<Vec<(usize, &'a Form)>> {
    if classes.len() > MAX_CLASSES || classes.iter().flatten().any(|form| form.cost > MAX_COST) {
        return None;
    }
    let is_needed = always_needed(classes, roots);
    let (mut parts, mut needed) = (vec![Vec::new(); classes.len()], is_needed.iter().enumerate());
    for part in label_parts(classes, &is_needed) {
        parts[part].extend(needed.next().and_then(|(class, &is_needed)| is_needed.then_some(class)));
    }
    let mut search = Search { classes, is_needed, chosen: vec![None; classes.len()], best: None, steps_left: 0 };
    let mut choice = Vec::new();
    for mut pending in parts.into_iter().filter(|part| !part.is_empty()) {
        search.steps_left = steps;
        let bound = pending.iter().map(|&class| search.floor(class)).sum();
        search.descend(&mut pending, bound)?;
        choice.extend(search.best.take()?.1);
    }
    Some(choice)
}

/// By class: whether every choice needs it. A no may be wrong, which only slows the search.
fn always_needed(classes: &[Vec<Form>], roots: &[usize]) -> Vec<bool> {
    let mut needs: Vec<FxHashSet<usize>> = (0..classes.len()).map(|class| FxHashSet::from_iter([class])).collect();
    for (class, forms) in classes.iter().enumerate() {
        let of_form = |form: &Form| form.operands.iter().flat_map(|&operand| &needs[operand]).copied().collect();
        let common = forms.iter().map(of_form).reduce(|a: FxHashSet<_>, b| &a & &b);
        needs[class].extend(common.into_iter().flatten());
    }
    (0..classes.len()).map(|class| roots.iter().any(|&root| needs[root].contains(&class))).collect()
}

/// By class: its part. A class goes with each operand that might not be needed, or that could close a cycle.
fn label_parts(classes: &[Vec<Form>], is_needed: &[bool]) -> Vec<usize> {
    let operands = |class: usize| classes[class].iter().flat_map(|form| form.operands.iter().copied());
    let mut labels: Vec<_> = (0..classes.len()).collect();
    for class in 0..classes.len() {
        for operand in operands(class) {
            let (ours, theirs) = (labels[class], labels[operand]);
            if ours != theirs && (!is_needed[operand] || reaches(operand, class, operands)) {
                labels.iter_mut().filter(|label| **label == ours).for_each(|label| *label = theirs);
            }
        }
    }
    labels
}

fn reaches<I: Iterator<Item = usize>>(from: usize, to: usize, next: impl Fn(usize) -> I) -> bool {
    let (mut seen, mut pending) = (FxHashSet::default(), vec![from]);
    while let Some(class) = pending.pop() {
        if class == to {
            return true;
        }
        if seen.insert(class) {
            pending.extend(next(class));
        }
    }
    false
}

struct Search<'a> {
    classes: &'a [Vec<Form>],
    is_needed: Vec<bool>,
    chosen: Vec<Option<&'a Form>>,
    /// For the current part, with its cost.
    best: Option<(u64, Vec<(usize, &'a Form)>)>,
    steps_left: u32,
}

impl Search<'_> {
    fn floor(&self, class: usize) -> u64 {
        self.classes[class].iter().map(|form| form.cost).min().unwrap_or(0)
    }

    fn closes_cycle(&self, class: usize, form: &Form) -> bool {
        let chosen = |class: usize| self.chosen[class].into_iter().flat_map(|form| form.operands.iter().copied());
        form.operands.iter().any(|&operand| reaches(operand, class, chosen))
    }

    /// Tries each form of each pending class. `bound` is the cost of what is chosen, plus the floors of those.
    /// `None` if it gives up.
    fn descend(&mut self, pending: &mut Vec<usize>, bound: u64) -> Option<()> {
        self.steps_left = self.steps_left.checked_sub(1)?;
        if self.best.as_ref().is_some_and(|best| best.0 <= bound) {
            return Some(());
        }
        let Some(class) = pending.pop() else {
            let chosen = self.chosen.iter().enumerate().filter_map(|(class, form)| Some((class, (*form)?)));
            self.best = Some((bound, chosen.collect()));
            return Some(());
        };
        let waiting = pending.len();
        for form in &self.classes[class] {
            if self.closes_cycle(class, form) {
                continue;
            }
            let is_new = |&&operand: &&usize| !std::mem::replace(&mut self.is_needed[operand], true);
            pending.extend(form.operands.iter().filter(is_new));
            let floors: u64 = pending[waiting..].iter().map(|&operand| self.floor(operand)).sum();
            self.chosen[class] = Some(form);
            self.descend(pending, bound - self.floor(class) + form.cost + floors)?;
            self.chosen[class] = None;
            pending.drain(waiting..).for_each(|operand| self.is_needed[operand] = false);
        }
        pending.push(class);
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const CLASSES: usize = 7;

    /// Whether a class can be computed from these picks in so many levels. Marks what that uses.
    fn mark(picks: &[&Form], class: usize, levels: usize, is_used: &mut [bool]) -> bool {
        is_used[class] = true;
        levels > 0 && picks[class].operands.iter().all(|&operand| mark(picks, operand, levels - 1, is_used))
    }

    fn by_trying_all(classes: &[Vec<Form>], roots: &[usize]) -> Option<u64> {
        let cost = |mut number: usize| {
            let picks = classes.iter().map(|forms| {
                let pick = &forms[number % forms.len()];
                number /= forms.len();
                pick
            });
            let (picks, mut is_used) = (picks.collect::<Vec<_>>(), [false; CLASSES]);
            let is_valid = roots.iter().all(|&root| mark(&picks, root, CLASSES, &mut is_used));
            is_valid.then(|| picks.iter().zip(is_used).map(|(form, is_used)| form.cost * u64::from(is_used)).sum())
        };
        (0..classes.iter().map(Vec::len).product()).filter_map(cost).min()
    }

    fn form() -> impl Strategy<Value = Form> {
        let form = |(operands, cost): (Vec<_>, u64)| Form {
            id: 0,
            cost: if operands.is_empty() { 4 * cost } else { cost },
            operands,
        };
        (vec(0..CLASSES, 0..3), 0..9u64).prop_map(form)
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::with_cases(1000) })]

        #[test]
        fn the_search_finds_the_least_of_all_choices(classes in vec(vec(form(), 1..4), CLASSES), roots in vec(0..CLASSES, 1..4)) {
            let least = best_choice(&classes, &roots, u32::MAX).map(|best| best.iter().map(|(_, form)| form.cost).sum());
            prop_assert_eq!(least, by_trying_all(&classes, &roots));
        }
    }
}
