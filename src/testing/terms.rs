//! Checks the claims in a file of terms. A claim is a comment about the term above it.

use std::cell::OnceCell;

use isleta_dsl::{Source, suggestion};
use isleta_terms::{Rewriter, Rewritten, Term};

use super::{Check, Outcome, Snapshot, TestReport, check_applied};
use crate::error::Error;
use crate::rules::Rules;

const CLAIMS: [&str; 6] = ["gives", "equals", "differs", "require", "forbid", "snapshot"];
/// Prose may start with words that are near to these, so only the very word makes such a claim.
const EXACT_CLAIMS: [&str; 4] = ["reaches", "shared", "assuming", "knows"];

struct Subject<'a> {
    rules: &'a Rules,
    /// With what has been assumed of the term so far.
    rewriter: Rewriter,
    term: &'a Term,
    rewritten: OnceCell<Result<Rewritten, String>>,
}

pub(super) fn test(rules: &Rules, source: &Source) -> Result<TestReport, Error> {
    let rewriter = rules.rewriter()?;
    let (terms, mut report, mut current) = (rewriter.read(source)?, TestReport::default(), None);
    for (line, text) in (1..).zip(source.text().lines()) {
        let Some((_, comment)) = text.split_once(';') else { continue };
        let comment = comment.trim_start_matches([';', ' ', '\t']);
        let (word, rest) = comment.split_at(comment.find([':', ' ', '\t']).unwrap_or(comment.len()));
        let argument = rest.trim_start_matches([':', ' ', '\t']).trim_end();
        let is_claim = (CLAIMS.contains(&word) || EXACT_CLAIMS.contains(&word)) && rest.trim_start().starts_with(':');
        // Prose has more words than a mistyped claim.
        if !is_claim && !argument.starts_with('(') && argument.split_whitespace().count() != 1 {
            continue;
        }
        let mut snapshot = None;
        let checked = match (
            suggestion(&word.to_lowercase(), CLAIMS),
            terms[..terms.partition_point(|term| term.0 <= line)].last(),
        ) {
            (None, _) if !is_claim => continue,
            (Some(help), _) if !is_claim => Err(format!("a claim starts with its word and a colon; {help}")),
            (_, None) => Err("no term stands above this claim".to_owned()),
            (_, Some((start, term))) => {
                current = current.filter(|(other, _)| other == start);
                let new = || (*start, Subject { rules, rewriter: rewriter.clone(), term, rewritten: OnceCell::new() });
                let subject = &mut current.get_or_insert_with(new).1;
                let checked = match word {
                    "assuming" => match subject.assume(argument) {
                        Ok(()) => continue,
                        failure => failure,
                    },
                    "snapshot" => {
                        subject.snapshot(source, argument, &report).and_then(|it| snapshot.insert(it).compare())
                    }
                    _ => subject.check(word, argument),
                };
                report.applied_rules.extend(subject.applied().into_iter().flatten().map(str::to_owned));
                checked
            }
        };
        let outcome = checked.map_or_else(Outcome::Failed, |()| Outcome::Passed);
        report.checks.push(Check { line, outcome, snapshot, replay: None });
    }
    Ok(report)
}

fn first_message(error: isleta_terms::Error) -> String {
    error.diagnostics().iter().map(|diagnostic| diagnostic.message.clone()).next().unwrap_or_default()
}

impl Subject<'_> {
    fn assume(&mut self, equation: &str) -> Result<(), String> {
        self.rewriter = self.rewriter.clone().with_assumption(equation).map_err(first_message)?;
        self.rewritten.take();
        Ok(())
    }

    fn rewritten(&self) -> Result<&Rewritten, String> {
        self.rewritten
            .get_or_init(|| self.rewriter.rewrite(self.term).map_err(first_message))
            .as_ref()
            .map_err(String::clone)
    }

    fn applied(&self) -> Result<impl Iterator<Item = &str>, String> {
        Ok(self.rewritten()?.usage.iter().filter(|usage| usage.applied > 0).map(|usage| &*usage.rule.name))
    }

    fn check(&self, claim: &str, argument: &str) -> Result<(), String> {
        let rewriter = &self.rewriter;
        let other = || rewriter.parse(argument).map_err(first_message);
        let is_joined =
            || Ok::<_, String>(rewriter.compare(self.term, &other()?).map_err(first_message)?.chain.is_some());
        let expect =
            |term: &Term| (other()? == *term).then_some(()).ok_or_else(|| format!("expected {argument}, got {term}"));
        match claim {
            "gives" => expect(&self.rewritten()?.term),
            "shared" => {
                expect(&rewriter.rewrite_shared(std::slice::from_ref(self.term)).map_err(first_message)?.terms[0])
            }
            "equals" if !is_joined()? => Err(format!("the rules do not join it to {argument}")),
            "differs" if is_joined()? => Err(format!("the rules join it to {argument}")),
            "reaches" if rewriter.reach(self.term, argument).map_err(first_message)?.chain.is_none() => {
                Err(format!("the rules do not lead it to {argument}"))
            }
            "knows" => {
                let known: Vec<_> =
                    self.rewritten()?.facts.iter().map(|(name, value)| format!("{name} = {value}")).collect();
                let is_it = |fact: &String| fact.split_whitespace().eq(argument.split_whitespace());
                let known_text = || if known.is_empty() { "no fact".to_owned() } else { known.join(", ") };
                known
                    .iter()
                    .any(is_it)
                    .then_some(())
                    .ok_or_else(|| format!("expected {argument}, got {}", known_text()))
            }
            "require" | "forbid" if argument.is_empty() => Err("name a rule".to_owned()),
            "require" | "forbid" => argument
                .split_whitespace()
                .try_for_each(|name| check_applied(self.rules, self.applied()?, name, claim == "require")),
            _ => Ok(()),
        }
    }

    /// The cheapest term, its cost, and its spelling if it has one.
    fn snapshot(&self, source: &Source, name: &str, report: &TestReport) -> Result<Snapshot, String> {
        if name.is_empty() {
            return Err("give the snapshot a name".to_owned());
        }
        let Rewritten { term, cost, .. } = self.rewritten()?;
        let spelled = self.rewriter.spell(term).map_or(String::new(), |text| format!("\n{text}\n"));
        Snapshot::start(source, name, &self.term.to_string(), report)
            .map(|it| it.with(&format!("{term}\ncost {cost}\n{spelled}")))
    }
}
