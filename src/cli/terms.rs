//! `isleta rewrite`, and what `explain`, `why-not`, `profile` and `fuzz` do with a term language.

mod limits;
mod page;

use std::fmt::Write;
use std::path::Path;

use clap::Args;
use isleta::terms::{End, Link, Rewriter, Rewritten, RoundTrace, Saturation, Term};
use isleta::{Diagnostic, Rules};
use isleta_dsl::language::Allowance;
use serde_json::json;

use super::limits::InputLimits;
use super::report::{Failure, Reporter};
use super::{RuleOptions, files};
pub use limits::TermLimits;

#[derive(Args)]
pub struct Options {
    /// Terms, such as `(+ x 0)`; `-` reads them from standard input
    #[arg(required = true, allow_negative_numbers = true, value_name = "TERM")]
    term: Vec<String>,
    /// Print the chain of rules that joins the term to this one
    #[arg(long, value_name = "OTHER", allow_negative_numbers = true)]
    equal: Option<String>,
    /// Print the chain of rules that leads to a term like this one, in which `_` and `?NAME` are wildcards
    #[arg(long, value_name = "GOAL", allow_negative_numbers = true, conflicts_with = "equal")]
    reach: Option<String>,
    /// Take two terms to be equal, as in `x = (* 2 y)`; may be repeated
    #[arg(long, value_name = "EQUATION", allow_hyphen_values = true)]
    assume: Vec<String>,
    /// Rewrite all terms together, and pay for a part that they share only once
    #[arg(long, conflicts_with_all = ["equal", "reach"])]
    dag: bool,
    /// Print terms as their `prints` clauses spell them
    #[arg(long)]
    spell: bool,
    #[command(flatten)]
    limits: TermLimits,
    #[command(flatten)]
    rules: RuleOptions,
}

fn read_file(rewriter: &Rewriter, limits: InputLimits, path: &Path) -> Result<Vec<Term>, Failure> {
    let terms: Vec<_> = rewriter.read(&limits.read(path)?)?.into_iter().map(|(_, term)| term).collect();
    if terms.is_empty() { Err(files::cannot("read", path, "it has no term")) } else { Ok(terms) }
}

/// Where a command takes a file, a term in parentheses will do.
fn read_input(rewriter: &Rewriter, limits: InputLimits, input: &Path) -> Result<Vec<Term>, Failure> {
    match input.to_str().filter(|text| text.trim_start().starts_with('(') && !input.exists()) {
        Some(text) => Ok(vec![rewriter.parse(text)?]),
        None => read_file(rewriter, limits, input),
    }
}

/// A schedule's own count of rounds is what its author wants. Any other limit may hide a better term.
fn warn_of_limits(saturations: &[Saturation], options: &Options, reporter: &mut Reporter) {
    let rounds = options.limits.get().rounds.unwrap_or(Allowance::default().rounds);
    let is_full = |it: &&Saturation| it.is_cut_short() && (it.end != End::Rounds || it.rounds == rounds);
    let help = "a cheaper term may exist; raise the limit with that option, or in the schedule";
    let warning = saturations.iter().rfind(is_full).map(|it| Diagnostic::warning(it.to_string()).with_help(help));
    reporter.diagnose(warning.as_slice());
}

fn chain_text(
    start: &Term,
    chain: &[Link],
    show: impl Fn(&Term) -> Result<String, Failure>,
) -> Result<String, Failure> {
    let mut out = format!("  {}\n", show(start)?);
    for link in chain {
        _ = writeln!(
            out,
            "= {}\n      by {}{}",
            show(&link.term)?,
            link.rule,
            if link.is_backward { ", backwards" } else { "" }
        );
    }
    Ok(out)
}

pub fn rewrite(options: &Options, reporter: &mut Reporter) -> Result<(), Failure> {
    let rewriter = options.rules.load(&[], reporter)?.with_term_limits(options.limits.get()).rewriter()?;
    let rewriter = options.assume.iter().try_fold(rewriter, |rewriter, text| rewriter.with_assumption(text))?;
    let show = |term: &Term| Ok(if options.spell { rewriter.spell(term)? } else { term.to_string() });
    let read = |text: &String| match &**text {
        "-" => read_file(&rewriter, options.rules.input, "-".as_ref()),
        _ => Ok(vec![rewriter.parse(text)?]),
    };
    let terms = options.term.iter().map(read).collect::<Result<Vec<_>, _>>()?.concat();
    if let Some(other) = options.equal.as_ref().or(options.reach.as_ref()) {
        let [term] = &terms[..] else { return Err("`--equal` and `--reach` start from one term".to_owned().into()) };
        let (comparison, failure) = match options.equal {
            Some(_) => (rewriter.compare(term, &rewriter.parse(other)?)?, "the rules do not join the two terms"),
            None => (rewriter.reach(term, other)?, "the rules do not lead to the goal"),
        };
        let text = comparison.chain.as_ref().map(|chain| chain_text(term, chain, show)).transpose()?;
        reporter.result(|| text.unwrap_or_default(), || json!(comparison));
        let help = comparison.saturations.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n");
        return comparison.chain.map(drop).ok_or_else(|| Diagnostic::error(failure).with_help(help).into());
    }
    if options.dag {
        let shared = rewriter.rewrite_shared(&terms)?;
        warn_of_limits(&shared.saturations, options, reporter);
        let texts = shared.terms.iter().map(show).collect::<Result<Vec<_>, Failure>>()?;
        let results: Vec<_> =
            shared.terms.iter().zip(&texts).map(|(term, text)| json!({ "term": term, "text": text })).collect();
        let object = || json!({ "results": results, "cost": shared.cost, "saturations": shared.saturations });
        reporter.result(|| texts.join("\n") + "\n", object);
        return Ok(());
    }
    let mut results = Vec::new();
    for term in &terms {
        let rewritten = rewriter.rewrite(term)?;
        warn_of_limits(&rewritten.saturations, options, reporter);
        let (text, Rewritten { term, cost, saturations, .. }) = (show(&rewritten.term)?, rewritten);
        reporter.result(|| format!("{text}\n"), || json!({}));
        results.push(json!({ "term": term, "text": text, "cost": cost, "saturations": saturations }));
    }
    reporter.result(String::new, || json!({ "results": results }));
    Ok(())
}

/// Reports on each term of the input, with an empty line between them.
fn for_each_term(
    rules: &Rules,
    limits: InputLimits,
    input: &Path,
    reporter: &mut Reporter,
    report: impl Fn(&Rewriter, &Term) -> Result<(String, serde_json::Value), Failure>,
) -> Result<(), Failure> {
    let rewriter = rules.rewriter()?;
    let reports = read_input(&rewriter, limits, input)?
        .iter()
        .map(|term| report(&rewriter, term))
        .collect::<Result<Vec<_>, _>>()?;
    let (texts, objects): (Vec<_>, Vec<_>) = reports.into_iter().unzip();
    reporter.result(|| texts.join("\n"), || json!({ "results": objects }));
    Ok(())
}

pub fn explain(rules: &Rules, limits: InputLimits, input: &Path, reporter: &mut Reporter) -> Result<(), Failure> {
    for_each_term(rules, limits, input, reporter, |rewriter, term| {
        let (rewritten, chain) = rewriter.explain(term)?;
        let mut out = chain_text(term, &chain, |term| Ok(term.to_string()))? + &format!("cost {}\n", rewritten.cost);
        rewritten.facts.iter().for_each(|(name, value)| _ = writeln!(out, "{name} = {value}"));
        rewritten.runner_up.iter().for_each(|(term, cost)| _ = writeln!(out, "runner-up: {term}, cost {cost}"));
        rewritten.saturations.iter().for_each(|saturation| _ = writeln!(out, "{saturation}"));
        let Rewritten { term, cost, facts, runner_up, saturations, .. } = rewritten;
        let facts: serde_json::Map<_, _> = facts.into_iter().map(|(name, value)| (name, value.into())).collect();
        let runner_up = runner_up.map(|(term, cost)| json!({ "term": term, "cost": cost }));
        Ok((
            out,
            json!({ "term": term, "cost": cost, "facts": facts, "chain": chain, "runner_up": runner_up, "saturations": saturations }),
        ))
    })
}

fn applied_text(round: &RoundTrace) -> String {
    round.applied.iter().map(|(rule, count)| format!("{} ({count})", rule.name)).collect::<Vec<_>>().join(", ")
}

pub fn steps(rules: &Rules, limits: InputLimits, input: &Path, reporter: &mut Reporter) -> Result<(), Failure> {
    for_each_term(rules, limits, input, reporter, |rewriter, term| {
        let (trace, mut out, mut last) = (rewriter.trace(term)?, format!("  {term}\n"), term);
        for it in &trace.rounds {
            _ = writeln!(
                out,
                "== {}, round {}: {} nodes in {} classes",
                it.phases.join(" and "),
                it.round,
                it.nodes,
                it.classes
            );
            _ = writeln!(
                out,
                "      {}",
                if it.applied.is_empty() { "no change".to_owned() } else { applied_text(it) }
            );
            if std::mem::replace(&mut last, &it.term) != &it.term {
                _ = writeln!(out, "= {}\n      cost {}", it.term, it.cost);
            }
        }
        Ok((out, json!({ "steps": trace.rounds })))
    })
}

pub fn page(rules: &Rules, limits: InputLimits, input: &Path) -> Result<String, Failure> {
    let rewriter = rules.rewriter()?;
    let traces =
        read_input(&rewriter, limits, input)?.into_iter().map(|term| rewriter.trace(&term).map(|trace| (term, trace)));
    Ok(page::page(&traces.collect::<Result<Vec<_>, _>>()?))
}

pub fn why_not(
    rules: &Rules,
    rule: &str,
    limits: InputLimits,
    input: &Path,
    reporter: &mut Reporter,
) -> Result<(), Failure> {
    for_each_term(rules, limits, input, reporter, |rewriter, term| {
        let (misses, mut out) = (rewriter.why_not(rule, term)?, String::new());
        for miss in &misses {
            let copy = if miss.rule.name == rule { String::new() } else { format!("{}: ", miss.rule.name) };
            let subject = miss.subject.as_ref().map_or(String::new(), |subject| format!("{subject}\n    "));
            _ = writeln!(out, "{subject}{copy}{}", miss.answer);
        }
        Ok((out, json!({ "misses": misses })))
    })
}

pub fn profile(rules: &Rules, limits: InputLimits, input: &Path, reporter: &mut Reporter) -> Result<(), Failure> {
    for_each_term(rules, limits, input, reporter, |rewriter, term| {
        let (Rewritten { usage, saturations, .. }, mut out) =
            (rewriter.rewrite(term)?, "matched  applied    nodes  rule\n".to_owned());
        usage.iter().for_each(|row| {
            _ = writeln!(out, "{:7} {:8} {:8}  {}", row.matched, row.applied, row.nodes, row.rule.name)
        });
        saturations.iter().for_each(|saturation| _ = writeln!(out, "{saturation}"));
        Ok((out, json!({ "rules": usage, "saturations": saturations })))
    })
}
