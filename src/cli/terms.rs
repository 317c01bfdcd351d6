//! `isleta rewrite`, and what `explain`, `why-not` and `profile` do with a term language.

use std::fmt::Write;
use std::path::Path;

use clap::Args;
use isleta::terms::{Link, Rewriter, Rewritten, Saturation, Term};
use isleta::{Diagnostic, Rules};
use serde_json::json;

use super::limits::InputLimits;
use super::report::{Failure, Reporter};
use super::{RuleOptions, files};

#[derive(Args)]
pub struct Options {
    /// A term, such as `(+ x 0)`; `-` reads terms from standard input
    #[arg(allow_negative_numbers = true)]
    term: String,
    /// Print the chain of rules that joins the term to this one
    #[arg(long, value_name = "OTHER", allow_negative_numbers = true)]
    equal: Option<String>,
    /// Print terms as their `prints` clauses spell them
    #[arg(long)]
    spell: bool,
    /// Give each saturation this many rounds, whatever the schedule says
    #[arg(long, value_name = "N")]
    max_rounds: Option<u32>,
    /// Give each saturation this many nodes, whatever the schedule says
    #[arg(long, value_name = "N")]
    max_nodes: Option<u32>,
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

/// A schedule's own count of rounds is what its author wants. A full graph may hide a better term.
fn warn_of_limits(saturations: &[Saturation], reporter: &mut Reporter) {
    let is_full = |saturation: &&Saturation| saturation.is_cut_short() && saturation.end != isleta::terms::End::Rounds;
    let help = "a cheaper term may exist; raise `--max-nodes`, or the limit in the schedule";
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
    let rewriter = options.rules.load(&[], reporter)?.rewriter()?;
    let rewriter = options.max_rounds.into_iter().fold(rewriter, Rewriter::with_max_rounds);
    let rewriter = options.max_nodes.into_iter().fold(rewriter, Rewriter::with_max_nodes);
    let show = |term: &Term| Ok(if options.spell { rewriter.spell(term)? } else { term.to_string() });
    let terms = if options.term == "-" {
        read_file(&rewriter, options.rules.input, "-".as_ref())?
    } else {
        vec![rewriter.parse(&options.term)?]
    };
    if let Some(other) = &options.equal {
        let [term] = &terms[..] else { return Err("`--equal` compares one term with another".to_owned().into()) };
        let comparison = rewriter.compare(term, &rewriter.parse(other)?)?;
        let text = comparison.chain.as_ref().map(|chain| chain_text(term, chain, show)).transpose()?;
        let is_joined = text.is_some();
        reporter.result(|| text.unwrap_or_default(), || json!(comparison));
        let help = comparison.saturations.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n");
        return if is_joined {
            Ok(())
        } else {
            Err(Diagnostic::error("the rules do not join the two terms").with_help(help).into())
        };
    }
    let mut results = Vec::new();
    for term in &terms {
        let rewritten = rewriter.rewrite(term)?;
        warn_of_limits(&rewritten.saturations, reporter);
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
        rewritten.runner_up.iter().for_each(|(term, cost)| _ = writeln!(out, "runner-up: {term}, cost {cost}"));
        rewritten.saturations.iter().for_each(|saturation| _ = writeln!(out, "{saturation}"));
        let Rewritten { term, cost, runner_up, saturations, .. } = rewritten;
        let runner_up = runner_up.map(|(term, cost)| json!({ "term": term, "cost": cost }));
        Ok((
            out,
            json!({ "term": term, "cost": cost, "chain": chain, "runner_up": runner_up, "saturations": saturations }),
        ))
    })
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
