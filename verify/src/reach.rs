//! What a compiled rule is made of, and the rules of helpers that it comes to.

use isleta_dsl::{Expr, Helper, Rule, RuleId, RuleSet, Step};
use rustc_hash::FxHashSet;

/// Every expression of a rule's guards and result, with all their parts.
pub fn expressions(rule: &Rule) -> impl Iterator<Item = &Expr> {
    let guards =
        rule.steps.iter().filter_map(|step| if let Step::Compute { expr, .. } = step { Some(expr) } else { None });
    let mut pending: Vec<_> = guards.chain([&rule.result]).collect();
    std::iter::from_fn(move || {
        let expr = pending.pop()?;
        match expr {
            Expr::Constant(_) | Expr::Register(_) => {}
            Expr::Let(bindings, body) => pending.extend(bindings.iter().map(|(_, value)| value).chain([&**body])),
            Expr::Op(_, parts, _) | Expr::Variant(_, parts) | Expr::Primitive(_, parts) | Expr::Call(_, parts, _) => {
                pending.extend(parts);
            }
        }
        Some(expr)
    })
}

/// The rules of the helpers that a rule calls, directly or not, each with its helper.
pub fn helper_rules(rules: &RuleSet, root: RuleId) -> Vec<(&Helper, RuleId)> {
    let (mut found, mut pending, mut seen) = (Vec::new(), vec![root], FxHashSet::default());
    while let Some(id) = pending.pop() {
        for expr in expressions(rules.rule(id)) {
            if let Expr::Call(helper, ..) = *expr
                && seen.insert(helper)
            {
                let helper = rules.helper(helper);
                found.extend(helper.rules.iter().map(|&id| (helper, id)));
                pending.extend(&helper.rules);
            }
        }
    }
    found
}
