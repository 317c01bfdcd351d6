//! Which rule makes a test fail. Those without which it passes are verified, to tell the guilty one from those that only
//! prepared its way.

use isleta_dsl::RuleId;
use isleta_terms::RuleName;
use isleta_verify::Verdict;

use crate::backend::Backend;
use crate::verifier::Obligation;

/// Each with the verifier's counterexample, if it has one.
pub(crate) type Culprits = Vec<(RuleName, Option<String>)>;

/// Best is a rule that the verifier refutes, and without which the test `passes`. `has_run` says that the code was wrong.
pub(crate) fn blame(
    backend: &Backend,
    applied: &[RuleId],
    has_run: bool,
    passes: impl Fn(&Backend) -> bool,
) -> Culprits {
    let rules = &backend.rules.set;
    let cures = |&id: &RuleId| {
        let mut without = backend.clone();
        without.rules.set.set_enabled(id, false);
        passes(&without)
    };
    let refuted_among = |is_wanted: &dyn Fn(&Obligation<'_>) -> bool| -> Culprits {
        let refute = |it: Obligation<'_>| match it.verify(None) {
            Verdict::Wrong(found) => Some((RuleName::new(it.name(), it.file(), it.line()), Some(found.to_string()))),
            _ => None,
        };
        backend.rules.obligations(|it| has_run && is_wanted(it)).into_iter().filter_map(refute).collect()
    };
    let suspects = |ids: &[RuleId]| -> Culprits { ids.iter().map(|&id| (RuleName::of(rules, id), None)).collect() };
    let refuted = |ids: &[RuleId]| {
        let is_it =
            |id: RuleId, it: &Obligation<'_>| rules.rule(id).name == it.name() && rules.rule(id).file == it.file();
        ids.iter().flat_map(|&id| refuted_among(&|it| is_it(id, it))).collect()
    };
    let (of_phases, of_helpers): (Vec<_>, Vec<_>) = applied.iter().partition(|&&id| rules.phase_of(id).is_some());
    let (own, built_in): (Vec<_>, Vec<_>) = of_phases.into_iter().partition(|&id| rules.rule(id).is_user);
    let (needed, others): (Vec<_>, Vec<_>) = own.into_iter().partition(cures);
    let helpers: Vec<_> = of_helpers.into_iter().filter(|&id| rules.rule(id).is_user).filter(cures).collect();
    let built_in = std::cell::LazyCell::new(|| built_in.iter().copied().filter(cures).collect::<Vec<_>>());
    let searches: [&dyn Fn() -> Culprits; 8] = [
        &|| refuted(&needed),
        &|| refuted(&helpers),
        // Such a rule may be wrong only elsewhere.
        &|| {
            Some(refuted(&others)).filter(|it| !it.is_empty()).map_or(Vec::new(), |it| [suspects(&needed), it].concat())
        },
        &|| refuted_among(&|it| !it.is_builtin() && it.is_of_commutativity()),
        &|| suspects(&needed),
        &|| suspects(&helpers),
        &|| refuted(&built_in),
        &|| suspects(&built_in),
    ];
    searches.into_iter().map(|search| search()).find(|found| !found.is_empty()).unwrap_or_default()
}
