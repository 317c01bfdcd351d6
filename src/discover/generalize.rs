//! Generalizes a rule that someone has written, from a place where it applies.

use isleta_discovery::{Level, Rewrite, instance};
use isleta_dsl::{RuleId, Source};
use isleta_engine::{Stage, Trace};
use isleta_verify::{Pattern, Verdict, programs_with, verify_rule};
use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::TestRunner;

use super::{Discoverer, Discovery, refusal};
use crate::backend::Backend;
use crate::error::Error;
use crate::input;

/// Random programs around its pattern. In some, two of its variables are one, or one is a constant.
const PROGRAMS: usize = 150;

/// The applications of a rule to scalars in a program. Each is a rewrite, unless it holds only by what a guard knew.
fn instances(backend: &Backend, level: Level, id: RuleId, source: &Source) -> Result<Vec<Option<Rewrite>>, Error> {
    let (rules, mut module, mut trace) = (&backend.rules.set, input::read(source, backend)?, Trace::with_graphs());
    let last = rules.phase_of(id).map(|phase| phase.term.name.as_str());
    backend.advance(&mut module, last, Some(&mut trace)).map_err(|error| Error::locate([error], Some(source)))?;
    let applications = trace
        .phases
        .iter()
        .flat_map(|phase| phase.rewrites.iter().filter(|it| it.rule == id).map(move |it| (phase, it)))
        .filter(|(phase, applied)| applied.matched.iter().all(|&node| phase.nodes[node].ty.has_known_bits()));
    Ok(applications.map(|(phase, applied)| instance(rules, level, phase, applied)).collect())
}

/// It with no other rule in the phase of this one, nor in `simplify`.
fn alone(backend: &Backend, id: RuleId) -> Backend {
    let (rules, mut alone) = (&backend.rules.set, backend.clone());
    for &other in [rules.phase(Stage::Simplify), rules.phase_of(id)].iter().flatten().flat_map(|it| &it.term.rules) {
        alone.rules.set.set_enabled(other, other == id);
    }
    alone
}

impl Discoverer {
    /// A more general rule for the one with this name, or for each copy that a family made of it. It is looked for in
    /// `programs`, or else in random ones.
    pub fn generalize(mut self, name: &str, programs: &[Source]) -> Result<Discovery, Error> {
        let (written, rules) = (self.base.clone(), self.base.rules.set.clone());
        let ids = written.rules.find(name)?;
        self.base.rules.disable(name)?;
        (self.backend, self.demands_gain) = (self.base.clone(), false);
        let mut failure = None;
        for id in ids {
            let name = &rules.rule(id).name;
            let first = rules.phase_of(id).and_then(|phase| Some((phase, rules.phases_behind(phase).last()?)));
            let (phase, level) = match first.map(|(phase, first)| (phase, first.term.name.as_str())) {
                Some((phase, first)) if first == Stage::Simplify.name() => (phase, Level::Simplified),
                Some((phase, first))
                    if first == Stage::Lower.name()
                        && phase.after.is_some()
                        && let Some(level) = self.lowered() =>
                {
                    (phase, level)
                }
                _ => {
                    return Err(refusal(
                        format!("`{name}` cannot be generalized"),
                        "it must be a rule of `simplify`, or of a phase after that or after `lower`",
                    ));
                }
            };
            if let Verdict::Wrong(example) = verify_rule(&rules, phase, id, None) {
                return Err(refusal(format!("`{name}` is wrong: {example}"), "mend it first"));
            }
            let in_programs = programs.iter().map(|source| instances(&written, level, id, source));
            let mut found: Vec<_> =
                in_programs.collect::<Result<Vec<_>, _>>()?.into_iter().flatten().flatten().collect();
            let (original, mut places) = (alone(&written, id), programs.to_vec());
            if let Some(pattern) = Pattern::of(&rules.shared(), id).filter(|_| found.is_empty()) {
                let (strategy, mut runner) = (programs_with(&[(100, vec![pattern])]), TestRunner::deterministic());
                let texts = (0..PROGRAMS).filter_map(|_| Some(strategy.new_tree(&mut runner).ok()?.current().clif()));
                places.extend(texts.map(|text| Source::new("random.clif", text)));
                found.extend(
                    places.iter().flat_map(|source| instances(&original, level, id, source)).flatten().flatten(),
                );
            }
            let Some(rewrite) = found.iter().rev().max_by_key(|rewrite| rewrite.generality()) else {
                let help = "it must rewrite scalars of up to 64 bits without an effect, need no fact but clear bits, and fire in a program that you name";
                return Err(refusal(format!("no instance of `{name}` has been found"), help));
            };
            let stem: String =
                name.chars().map(|letter| if letter.is_ascii_alphanumeric() { letter } else { '_' }).collect();
            let stem = if name.contains(':') { "general".to_owned() } else { format!("{stem}_in_general") };
            self.discovery.examined += 1;
            if !self.add_rule(level, &phase.term.name, rewrite, Some(&stem)) {
                let help = "the solver must prove it, and it must fire before the other rules change its pattern";
                failure = Some(refusal(format!("no general form of `{name}` has passed its checks"), help));
            } else if !self.last_rule_covers((&original, id), level, &places) {
                let help = "a longer `--timeout` may prove a wider one, unless it needs a fact other than clear bits";
                failure = Some(refusal(format!("the rule that was found applies to less than `{name}` does"), help));
                self.discovery.rules.pop();
            }
        }
        self.discovery.unproved = self.discovery.examined - self.discovery.rules.len();
        failure.filter(|_| self.discovery.rules.is_empty()).map_or(Ok(self.discovery), Err)
    }

    /// Whether the newest rule applies in each of these programs in which the written one does.
    fn last_rule_covers(&self, (original, id): (&Backend, RuleId), level: Level, programs: &[Source]) -> bool {
        let newest = self.discovery.rules.last().and_then(|rule| self.backend.rules.find(&rule.name).ok()?.pop());
        let Some((general, newest)) = newest.map(|newest| (alone(&self.backend, newest), newest)) else { return false };
        let applies = |backend, id, source| instances(backend, level, id, source).map(|all| !all.is_empty());
        programs
            .iter()
            .all(|it| !matches!((applies(original, id, it), applies(&general, newest, it)), (Ok(true), Ok(false))))
    }
}
