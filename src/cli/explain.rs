//! `isleta explain`

use std::fmt::Write;
use std::path::PathBuf;

use clap::Args;
use isleta::Diagnostic;
use isleta::inspect::{Explanation, Instruction, PhaseGraph, Pressure, ValueHistory};
use serde_json::json;

use super::report::{Failure, Reporter};
use super::terms::TermLimits;
use super::{CompilerOptions, terms};

#[derive(Args)]
pub struct Options {
    /// LLVM IR, CLIF, IR text or terms; `-` is standard input
    file: PathBuf,
    /// Follow one value of the source through the phases: `v7`, `%function:v7`, or the number of a line
    value: Option<String>,
    /// Show how each stage changes the IR, or each round a term
    #[arg(long, conflicts_with = "value")]
    steps: bool,
    /// Show where the most values are live, and which
    #[arg(long, conflicts_with_all = ["value", "steps", "html"])]
    pressure: bool,
    /// Write one page with source, IR, PTX and e-graphs [default: to standard output]
    #[arg(long, value_name = "OUT", num_args = 0..=1, default_missing_value = "-", value_parser = page_path, conflicts_with = "steps")]
    html: Option<PathBuf>,
    #[command(flatten)]
    compiler: CompilerOptions,
    #[command(flatten)]
    limits: TermLimits,
}

/// The name is optional, so without this an input or a value could be taken for it.
fn page_path(text: &str) -> Result<PathBuf, &'static str> {
    let is_page = text == "-" || [".html", ".htm"].iter().any(|end| text.to_ascii_lowercase().ends_with(end));
    if is_page { Ok(text.into()) } else { Err("the page's name must end in `.html`") }
}

pub fn explain(options: &Options, reporter: &mut Reporter) -> Result<(), Failure> {
    let rules = options.compiler.load(options.limits, reporter)?;
    if rules.declare_terms() {
        let (limits, file) = (options.compiler.rules.input, &options.file);
        return match &options.html {
            _ if options.value.is_some() || options.pressure => {
                Err("terms have no values to follow, and no registers".to_owned().into())
            }
            Some(path) => {
                options.compiler.write_output(path, file, "html", &terms::page(&rules, limits, file)?, reporter)
            }
            None if options.steps => terms::steps(&rules, limits, file, reporter),
            None => terms::explain(&rules, limits, file, reporter),
        };
    }
    let compiler = options.compiler.compiler_of(rules);
    let explanation = compiler.explain(&options.compiler.read(&options.file)?)?;
    let value = options.value.as_deref().map(|name| find_value(&explanation, name)).transpose()?;
    if let Some(path) = &options.html {
        let page = explanation.html(value.map(|value| value.source_line));
        return options.compiler.write_output(path, &options.file, "html", &page, reporter);
    }
    if options.pressure {
        let text = || explanation.pressure.iter().map(|peak| describe_pressure(&explanation, peak)).collect();
        reporter.result(text, || json!({ "pressure": explanation.pressure }));
        return Ok(());
    }
    if options.steps {
        let stages = &explanation.listings[1..explanation.listings.len() - 1];
        let diffs: Vec<_> = stages.windows(2).map(|pair| (&pair[1].name, pair[0].diff(&pair[1]))).collect();
        let section = |(stage, diff): &(&String, String)| {
            format!("== {stage}\n{}", if diff.is_empty() { "no change\n" } else { diff })
        };
        let steps = || diffs.iter().map(|(stage, diff)| json!({ "stage": stage, "diff": diff })).collect::<Vec<_>>();
        reporter.result(|| diffs.iter().map(section).collect(), || json!({ "steps": steps() }));
        return Ok(());
    }
    let instructions: Vec<_> = match value {
        Some(value) => value.instructions.iter().map(|&index| &explanation.instructions[index]).collect(),
        None => explanation.instructions.iter().collect(),
    };
    let text = || {
        let mut text = value.map_or(String::new(), |value| history(&explanation, value));
        instructions.iter().for_each(|instruction| describe(&explanation, instruction, &mut text));
        text
    };
    reporter.result(text, || json!({ "value": value, "instructions": instructions }));
    Ok(())
}

fn find_value<'a>(explanation: &'a Explanation, wanted: &str) -> Result<&'a ValueHistory, Failure> {
    let (function, name) = wanted.rsplit_once(':').map_or((None, wanted), |(function, name)| (Some(function), name));
    // Headings of functions are the only lines that end with a brace.
    let function_of = |value: &ValueHistory| {
        let above = explanation.listings[0].lines[..value.source_line as usize].iter().rev();
        let heading = above.filter_map(|line| line.text.split(';').next()).find(|code| code.trim_end().ends_with('{'));
        heading?.split('(').next()?.split_whitespace().last().map(|name| name.trim_start_matches('%'))
    };
    let is_wanted = |value: &&ValueHistory| {
        (name.parse() == Ok(value.source_line) || value.names.iter().any(|own| own == name))
            && function.is_none_or(|function| function_of(value) == Some(function.trim_start_matches('%')))
    };
    match explanation.values.iter().filter(is_wanted).collect::<Vec<_>>()[..] {
        [only] => Ok(only),
        [] => {
            let help = "name the result of an instruction, or its line; a parameter has no history";
            Err(Diagnostic::error(format!("there is no value `{wanted}`")).with_help(help).into())
        }
        [first, ..] => {
            let help = format!("write `%{}:{name}`, or its line", function_of(first).unwrap_or("FUNCTION"));
            Err(Diagnostic::error(format!("several functions have a value `{name}`")).with_help(help).into())
        }
    }
}

fn source_line(explanation: &Explanation, line: u32) -> String {
    let source = &explanation.listings[0];
    let text = (line as usize).checked_sub(1).and_then(|index| source.lines.get(index));
    format!("{}:{line}: {}", source.name, text.map_or("", |line| line.text.trim()))
}

fn describe(explanation: &Explanation, instruction: &Instruction, out: &mut String) {
    let cost = instruction.cost.map_or("control flow".to_owned(), |cost| format!("cost {cost}"));
    _ = writeln!(out, "{}  // {cost}\n    {}", instruction.text, source_line(explanation, instruction.source_line));
    if let Some(origin) = &instruction.origin {
        _ = writeln!(out, "    from {origin}");
    }
    for step in &instruction.steps {
        _ = writeln!(out, "    {}: {}", step.phase, step.rule);
    }
    if let Some(rival) = &instruction.runner_up {
        let maker = rival.rule.as_ref().map_or(String::new(), |rule| format!(" from {rule}"));
        _ = writeln!(out, "    runner-up in {}: {}{maker}, costing {} more", rival.phase, rival.form, rival.excess);
    }
}

fn describe_pressure(explanation: &Explanation, peak: &Pressure) -> String {
    let Pressure { function, registers, loop_depth, .. } = peak;
    let place = source_line(explanation, peak.source_line);
    let mut out = format!("%{function}: {registers} registers are live at loop depth {loop_depth}, at {place}\n");
    out += "    registers  line  depth  uses  first  last  use depth  operation\n";
    for value in &peak.live {
        let [first, last] = [value.uses.first(), value.uses.last()].map(|used| used.map_or(0, |used| used.source_line));
        _ = writeln!(
            out,
            "    {:9}  {:4}  {:5}  {:4}  {first:5}  {last:4}  {:9}  {}{}",
            value.registers,
            value.definition.source_line,
            value.definition.loop_depth,
            value.uses.len(),
            value.uses.iter().map(|used| used.loop_depth).max().unwrap_or(0),
            value.operation,
            if value.is_leaf { " (leaf)" } else { "" }
        );
    }
    out
}

fn history(explanation: &Explanation, value: &ValueHistory) -> String {
    let mut out = format!("{}\n", source_line(explanation, value.source_line));
    for graph in &value.phases {
        _ = writeln!(
            out,
            "{} of %{}{}",
            graph.phase,
            graph.function,
            if graph.rewrites.is_empty() && graph.absorbed_by.is_empty() { ": no rule applies" } else { "" }
        );
        rewrites(graph, &mut out);
        graph.absorbed_by.iter().for_each(|rule| _ = writeln!(out, "    {rule} takes it into another instruction"));
    }
    out + if value.instructions.is_empty() { "\nIt has no instruction of its own.\n" } else { "\n" }
}

fn rewrites(graph: &PhaseGraph, out: &mut String) {
    let form = |id| graph.forms.iter().find(|form| form.id == id);
    for rewrite in &graph.rewrites {
        let (Some(from), Some(to)) = (form(rewrite.from), form(rewrite.to)) else { continue };
        let fate = match to.excess {
            _ if rewrite.is_extracted => "kept".to_owned(),
            Some(excess) => format!("lost, costing {excess} more"),
            None => "not needed".to_owned(),
        };
        let sign = if rewrite.kind == "union" { "=" } else { "=>" };
        _ = writeln!(out, "    {} {sign} {}\n        {}: {fate}", from.term, to.term, rewrite.rule);
    }
}
