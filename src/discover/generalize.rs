//! Generalizes a rule that someone has written, from a place where it applies.

use isleta_discovery::{Level, Rewrite, instance};
use isleta_dsl::{RuleId, Source};
use isleta_engine::{Stage, Trace};
use isleta_verify::{Pattern, programs_with};
use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::TestRunner;

use super::{Discoverer, Discovery, refusal};
use crate::backend::Backend;
use crate::error::Error;
use crate::input;

/// Random programs around its pattern. In some, two of its variables are one, or one is a constant.
const PROGRAMS: usize = 150;

/// The applications of a rule in a program.
fn instances(backend: &Backend, level: Level, id: RuleId, source: &Source) -> Result<Vec<Rewrite>, Error> {
    let (rules, mut module, mut trace) = (&backend.rules.set, input::read(source, backend)?, Trace::with_graphs());
    let last = rules.phase_of(id).map(|phase| phase.term.name.as_str());
    backend.advance(&mut module, last, Some(&mut trace)).map_err(|error| Error::locate([error], Some(source)))?;
    let applications = trace
        .phases
        .iter()
        .flat_map(|phase| phase.rewrites.iter().filter(|it| it.rule == id).map(move |it| (phase, it)));
    Ok(applications.filter_map(|(phase, applied)| instance(rules, level, phase, applied)).collect())
}

impl Discoverer {
    /// A more general rule for the one with this name, or for each copy that a family made of it. It is looked for in
    /// `programs`, or else in random ones.
    pub fn generalize(mut self, name: &str, programs: &[Source]) -> Result<Discovery, Error> {
        let (written, rules) = (self.base.clone(), self.base.rules.set.clone());
        let ids = written.rules.find(name)?;
        self.base.rules.disable(name)?;
        (self.backend, self.demands_gain) = (self.base.clone(), false);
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
            let mut found = programs
                .iter()
                .map(|source| instances(&written, level, id, source))
                .collect::<Result<Vec<_>, _>>()?
                .concat();
            if let Some(pattern) = Pattern::of(&rules.shared(), id).filter(|_| found.is_empty()) {
                let (strategy, mut runner, mut alone) =
                    (programs_with(&[(100, vec![pattern])]), TestRunner::deterministic(), written.clone());
                for &other in rules.phase(Stage::Simplify).iter().flat_map(|it| &it.term.rules).chain(&phase.term.rules)
                {
                    alone.rules.set.set_enabled(other, other == id);
                }
                let texts = (0..PROGRAMS).filter_map(|_| Some(strategy.new_tree(&mut runner).ok()?.current().clif()));
                found.extend(
                    texts.flat_map(|text| instances(&alone, level, id, &Source::new("random.clif", text))).flatten(),
                );
            }
            let Some(rewrite) = found.iter().rev().max_by_key(|rewrite| rewrite.generality()) else {
                let help = "it must be right, rewrite scalars of up to 64 bits without an effect, and fire in a program that you name";
                return Err(refusal(format!("no instance of `{name}` has been found"), help));
            };
            let stem: String =
                name.chars().map(|letter| if letter.is_ascii_alphanumeric() { letter } else { '_' }).collect();
            let stem = if name.contains(':') { "general".to_owned() } else { format!("{stem}_in_general") };
            self.discovery.examined += 1;
            self.discovery.unproved += usize::from(!self.add_rule(level, &phase.term.name, rewrite, Some(&stem)));
        }
        Ok(self.discovery)
    }
}
