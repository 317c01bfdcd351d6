//! Checks the claims in a file of terms. A claim is a comment about the term above it.

use isleta_dsl::{Source, suggestion};
use isleta_terms::{Rewriter, Rewritten, Term};

use super::{Check, Outcome, Snapshot, TestReport, check_applied};
use crate::error::Error;
use crate::rules::Rules;

const CLAIMS: [&str; 6] = ["gives", "equals", "differs", "require", "forbid", "snapshot"];

struct Subject<'a> {
    rules: &'a Rules,
    rewriter: &'a Rewriter,
    term: &'a Term,
    rewritten: &'a Rewritten,
}

pub(super) fn test(rules: &Rules, source: &Source) -> Result<TestReport, Error> {
    let rewriter = rules.rewriter()?;
    let (terms, mut report, mut current) = (rewriter.read(source)?, TestReport::default(), None);
    for (line, text) in (1..).zip(source.text().lines()) {
        let Some((_, comment)) = text.split_once(';') else { continue };
        let comment = comment.trim_start_matches([';', ' ', '\t']);
        let (word, rest) = comment.split_at(comment.find([':', ' ', '\t']).unwrap_or(comment.len()));
        let argument = rest.trim_start_matches([':', ' ', '\t']).trim_end();
        let is_claim = CLAIMS.contains(&word) && rest.trim_start().starts_with(':');
        // Prose has more words than a mistyped claim.
        if !is_claim && !argument.starts_with('(') && argument.split_whitespace().count() != 1 {
            continue;
        }
        let mut snapshot = None;
        let checked = match (
            suggestion(&word.to_lowercase(), CLAIMS),
            terms[..terms.partition_point(|term| term.0 <= line)].last(),
        ) {
            (None, _) => continue,
            (Some(help), _) if !is_claim => Err(format!("a claim starts with its word and a colon; {help}")),
            (_, None) => Err("no term stands above this claim".to_owned()),
            (_, Some((start, term))) => {
                current = current.filter(|(other, _)| other == start);
                let rewritten = &current.get_or_insert_with(|| (*start, rewriter.rewrite(term))).1;
                rewritten.as_ref().map_err(first_message).and_then(|rewritten| {
                    let subject = Subject { rules, rewriter: &rewriter, term, rewritten };
                    report.applied_rules.extend(subject.applied().map(str::to_owned));
                    match word {
                        "snapshot" => snapshot.insert(subject.snapshot(source, argument, &report)?).compare(),
                        _ => subject.check(word, argument),
                    }
                })
            }
        };
        let outcome = checked.map_or_else(Outcome::Failed, |()| Outcome::Passed);
        report.checks.push(Check { line, outcome, snapshot, replay: None });
    }
    Ok(report)
}

fn first_message(error: &isleta_terms::Error) -> String {
    error.diagnostics().iter().map(|diagnostic| diagnostic.message.clone()).next().unwrap_or_default()
}

impl Subject<'_> {
    fn applied(&self) -> impl Iterator<Item = &str> {
        self.rewritten.usage.iter().filter(|usage| usage.applied > 0).map(|usage| &*usage.rule.name)
    }

    fn check(&self, claim: &str, argument: &str) -> Result<(), String> {
        let other = || self.rewriter.parse(argument).map_err(|error| first_message(&error));
        let is_joined = || {
            Ok::<_, String>(
                self.rewriter.compare(self.term, &other()?).map_err(|error| first_message(&error))?.chain.is_some(),
            )
        };
        match claim {
            "gives" if other()? != self.rewritten.term => {
                Err(format!("expected {argument}, got {}", self.rewritten.term))
            }
            "equals" if !is_joined()? => Err(format!("the rules do not join it to {argument}")),
            "differs" if is_joined()? => Err(format!("the rules join it to {argument}")),
            "require" | "forbid" if argument.is_empty() => Err("name a rule".to_owned()),
            "require" | "forbid" => argument
                .split_whitespace()
                .try_for_each(|name| check_applied(self.rules, self.applied(), name, claim == "require")),
            _ => Ok(()),
        }
    }

    /// The cheapest term, its cost, and its spelling if it has one.
    fn snapshot(&self, source: &Source, name: &str, report: &TestReport) -> Result<Snapshot, String> {
        if name.is_empty() {
            return Err("give the snapshot a name".to_owned());
        }
        let Rewritten { term, cost, .. } = self.rewritten;
        let spelled = self.rewriter.spell(term).map_or(String::new(), |text| format!("\n{text}\n"));
        Snapshot::start(source, name, &self.term.to_string(), report)
            .map(|it| it.with(&format!("{term}\ncost {cost}\n{spelled}")))
    }
}
