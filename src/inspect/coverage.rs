//! How much of a rule set some programs use.

use isleta_dsl::Source;
use isleta_engine::{ErrorKind, Trace};
use serde::Serialize;

use super::RuleName;
use crate::backend::Backend;
use crate::error::Error;
use crate::input;

/// Counts for each rule, over any number of files.
#[derive(Debug)]
pub struct Coverage<'a> {
    backend: &'a Backend,
    /// By rule.
    counts: Vec<RuleCoverage>,
}

/// How far one rule got, in all.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct RuleCoverage {
    /// The rule.
    pub rule: RuleName,
    /// How often its pattern and guards held.
    pub matched: u64,
    /// How often it gave a result.
    pub applied: u64,
    /// How often that result, or what other rules made of it, was chosen. A helper's rule has no such count.
    pub extracted: Option<u64>,
}

impl<'a> Coverage<'a> {
    pub(crate) fn new(backend: &'a Backend) -> Self {
        let rules = &backend.rules.set;
        let zero = |id| RuleCoverage {
            rule: RuleName::of(rules, id),
            matched: 0,
            applied: 0,
            extracted: rules.phase_of(id).map(|_| 0),
        };
        Self { backend, counts: rules.rule_ids().map(zero).collect() }
    }

    /// Rewrites each term. A rule is extracted each time that it stands in the chain to the cheapest form.
    fn add_terms(&mut self, source: &Source) -> Result<(), Error> {
        let rewriter = self.backend.rules.rewriter()?;
        for (_, term) in rewriter.read(source)? {
            let (rewritten, chain) = rewriter.explain(&term)?;
            for count in &mut self.counts {
                let usage = rewritten.usage.iter().find(|usage| usage.rule == count.rule);
                count.matched += usage.map_or(0, |usage| usage.matched);
                count.applied += usage.map_or(0, |usage| usage.applied);
                let links = chain.iter().filter(|link| link.rule == count.rule).count() as u64;
                count.extracted = count.extracted.map(|earlier| earlier + links);
            }
        }
        Ok(())
    }

    /// Compiles each function of a file by itself, as a test does. One without a lowering counts as far as it gets.
    /// With a term language, it rewrites each term of the file.
    pub fn add(&mut self, source: &Source) -> Result<(), Error> {
        if self.backend.rules.declare_terms() {
            return self.add_terms(source);
        }
        let rules = &self.backend.rules.set;
        let program = input::parse(source, rules)?;
        for (function, _) in program.headings().iter().enumerate().filter(|(_, heading)| heading.has_body) {
            let mut trace = Trace::with_graphs();
            let compiled = input::isolate(&*program, function, rules)
                .and_then(|(module, _)| self.backend.finish(module, Some(&mut trace)));
            if let Some(error) = compiled.err().filter(|error| error.kind != ErrorKind::Unsupported) {
                return Err(Error::locate([error], Some(source)));
            }
            for (rule, usage) in &trace.usage {
                self.counts[rule.index()].matched += usage.matched;
                self.counts[rule.index()].applied += usage.applied;
            }
            for (rewrite, is_extracted) in
                trace.phases.iter().flat_map(|phase| phase.rewrites.iter().zip(phase.extracted()))
            {
                *self.counts[rewrite.rule.index()].extracted.get_or_insert(0) += u64::from(is_extracted);
            }
        }
        Ok(())
    }

    /// The enabled rules, in the order of their files.
    pub fn rules(&self) -> Vec<&RuleCoverage> {
        let rules = &self.backend.rules.set;
        let mut enabled: Vec<_> =
            rules.rule_ids().filter(|&id| rules.is_enabled(id)).map(|id| &self.counts[id.index()]).collect();
        enabled.sort_by_key(|count| (&count.rule.file, count.rule.line, &count.rule.name));
        enabled
    }
}
