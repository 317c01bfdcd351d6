//! Why each instruction of the PTX is there.

use isleta_dsl::{Source, Type};
use isleta_engine::ir::{self, Origin};
use isleta_engine::{RewriteKind, Trace};
use isleta_ptx::Mark;
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::RuleName;
use super::pressure::{self, Pressure};
use super::terms::Traced;
use super::value::{self, ValueHistory};
use crate::backend::Backend;
use crate::diff::diff;
use crate::error::Error;
use crate::input;

/// A compilation, with the reasons for its result.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Explanation {
    /// The source, the IR after each stage, and last the PTX.
    pub listings: Vec<Listing>,
    /// The instructions of the PTX, in order.
    pub instructions: Vec<Instruction>,
    /// What became of each instruction of the source, in order.
    pub values: Vec<ValueHistory>,
    /// Where each function needs the most registers.
    pub pressure: Vec<Pressure>,
}

/// The program at one point.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Listing {
    /// The source's name, that of a stage, or `ptx`.
    pub name: String,
    /// Its text.
    pub lines: Vec<Line>,
}

/// A line of a [`Listing`].
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Line {
    /// Its text.
    pub text: String,
    /// The source line that it came from, or 0.
    pub source_line: u32,
    /// The source's names for the values that it defines, if they have any.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub names: Vec<String>,
}

/// One instruction of the PTX.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Instruction {
    /// Its text, which may take several lines.
    pub text: String,
    /// The line of the PTX where it starts.
    pub ptx_line: u32,
    /// The source line that it came from, or 0.
    pub source_line: u32,
    /// Where that line comes from, such as `kernel.cu:12`, if the program has debug information.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub origin: Option<String>,
    /// The name of its operation.
    pub operation: String,
    /// The cost of that operation. Branches and copies have none, since the printer makes them.
    pub cost: Option<u32>,
    /// The rules that led to it, from first to last.
    pub steps: Vec<Step>,
    /// The form that came nearest to being chosen instead, in the last phase that had one.
    pub runner_up: Option<Rival>,
}

/// One rule in the making of an [`Instruction`].
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Step {
    /// The rule's phase.
    pub phase: String,
    /// The rule.
    pub rule: RuleName,
    /// What it matched.
    pub matched: String,
    /// The part of its result that led on.
    pub made: String,
}

/// A form that lost.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Rival {
    /// The phase in which it lost.
    pub phase: String,
    /// The form.
    pub form: String,
    /// The rule that made it, unless it came from the function.
    pub rule: Option<RuleName>,
    /// How much more the whole function would cost with it.
    pub excess: i64,
}

impl Listing {
    fn new(name: &str, lines: impl IntoIterator<Item = (impl Into<String>, u32)>) -> Self {
        let lines =
            lines.into_iter().map(|(text, source_line)| Line { text: text.into(), source_line, names: Vec::new() });
        Self { name: name.to_owned(), lines: lines.collect() }
    }

    /// Adds the source's names to the lines of a module's text.
    fn name_values(&mut self, module: &ir::Module, traced: &Traced<'_>) {
        let mut lines = self.lines.iter_mut();
        for function in module.functions.iter().filter(|function| !function.blocks.is_empty()) {
            let params = traced.param_names(&function.name);
            if let Some(entry) = lines
                .find(|line| line.text.starts_with("block0"))
                .filter(|_| params.len() == function.blocks[0].params.len())
            {
                entry.names.extend(params.into_iter().map(str::to_owned));
            }
            for (_, name) in function
                .insts()
                .zip(traced.names_in(function))
                .filter(|(inst, _)| function.ty(inst.result) != Type::TOKEN)
            {
                let line = lines.find(|line| line.text.starts_with("    v") && line.text.contains(" = "));
                line.into_iter().for_each(|line| line.names.extend(name.map(str::to_owned)));
            }
        }
    }

    /// How another listing differs from this one, as a unified diff. The line that names the stage is left out.
    #[doc(hidden)]
    pub fn diff(&self, later: &Self) -> String {
        let text = |listing: &Self| -> String {
            let lines = listing.lines.iter().filter(|line| !line.text.starts_with("after "));
            lines.flat_map(|line| [&line.text, "\n"]).collect()
        };
        diff(&text(self), &text(later))
    }
}

pub(crate) fn explain(backend: &Backend, source: &Source) -> Result<Explanation, Error> {
    let (rules, locate) = (&backend.rules.set, |error| Error::locate([error], Some(source)));
    let (mut module, mut trace) = (input::read(source, backend)?, Trace::with_graphs());
    let mut listings = vec![Listing::new(source.name(), source.text().lines().zip(1..))];
    let mut staged = Vec::new();
    for stage in backend.stages_left(&module) {
        backend.advance(&mut module, Some(stage), Some(&mut trace)).map_err(locate)?;
        listings.push(Listing::new(stage, ir::print_with_lines(&module, rules)));
        staged.push(module.clone());
    }
    let (text, marks) = isleta_ptx::print_marked(&module, rules, backend.arch, None).map_err(locate)?;

    let traced = Traced::new(rules, &module, &trace, source);
    for (listing, module) in listings[1..].iter_mut().zip(&staged) {
        listing.name_values(module, &traced);
    }
    let links: Vec<_> = (0..trace.phases.len()).map(|phase| Links::new(&traced, phase)).collect();
    let mut ptx = Listing::new("ptx", text.lines().map(|line| (line, 0)));
    let (mut instructions, mut line, mut offset) = (Vec::new(), 0, 0);
    for mark in &marks {
        line += text[std::mem::replace(&mut offset, mark.bytes.start)..mark.bytes.start].lines().count();
        let lines: Vec<_> = text[mark.bytes.clone()].lines().map(str::trim).collect();
        ptx.lines[line..][..lines.len()].iter_mut().for_each(|line| line.source_line = mark.line);
        let name = traced.name_of(mark.origin, mark.line, false).map(str::to_owned);
        ptx.lines[line + lines.len().saturating_sub(1)].names.extend(name);
        let origin = module.source_map.origin(mark.line).map(ToString::to_string);
        instructions
            .push(Instruction { origin, ..instruction(&traced, &links, mark, lines.join("\n"), line as u32 + 1) });
    }
    listings.push(ptx);
    Ok(Explanation {
        listings,
        instructions,
        values: value::histories(&traced, &marks),
        pressure: pressure::of_module(&module, rules, Some(&traced)),
    })
}

/// What leads back from the nodes of one phase.
struct Links {
    origins: FxHashMap<usize, Origin>,
    /// By chosen node: the cheapest form that it has beaten.
    runners_up: FxHashMap<usize, (usize, i64)>,
    /// By node that came from the function: the rewrite that first put it in the place of a node of its own line.
    stand_ins: FxHashMap<usize, usize>,
}

impl Links {
    fn new(traced: &Traced<'_>, phase: usize) -> Self {
        let phase = &traced.phases[phase];
        let origins = phase.inputs.iter().rev().filter_map(|input| Some((input.node, input.origin?))).collect();
        let mut beaten: Vec<_> =
            phase.choices.values().filter_map(|choice| Some((choice.node, *choice.rivals.first()?))).collect();
        beaten.sort_by_key(|&(_, (rival, excess))| std::cmp::Reverse((excess, rival)));
        let rewrites = phase.rewrites.iter().enumerate().rev().filter(|(_, rewrite)| {
            let [from, to] = [rewrite.from, rewrite.to].map(|node| &phase.nodes[node]);
            rewrite.kind == RewriteKind::Replacement && to.maker.is_none() && from.line == to.line
        });
        let stand_ins = rewrites.map(|(index, rewrite)| (rewrite.to, index)).collect();
        Self { origins, runners_up: beaten.into_iter().collect(), stand_ins }
    }
}

fn instruction(traced: &Traced<'_>, links: &[Links], mark: &Mark, text: String, ptx_line: u32) -> Instruction {
    let (mut steps, mut runner_up, mut next) = (Vec::new(), None, mark.origin);
    while let Some(origin) = next {
        let (index, mut node) = (origin.phase as usize, origin.node as usize);
        let phase = &traced.phases[index];
        let step = |rule, matched, made| Step {
            phase: phase.phase.clone(),
            rule: RuleName::of(traced.rules, rule),
            matched: traced.term(index, matched),
            made: traced.term(index, made),
        };
        runner_up = runner_up.or_else(|| {
            let &(rival, excess) = links[index].runners_up.get(&node)?;
            let rule = phase.nodes[rival].maker.map(|(rule, _)| RuleName::of(traced.rules, rule));
            Some(Rival { phase: phase.phase.clone(), form: traced.term(index, rival), rule, excess })
        });
        let stand_in = links[index].stand_ins.get(&node).map(|&rewrite| &phase.rewrites[rewrite]);
        steps.extend(stand_in.map(|rewrite| step(rewrite.rule, rewrite.from, node)));
        while let Some((rule, matched)) = phase.nodes[node].maker {
            steps.push(step(rule, matched, node));
            node = matched;
        }
        next = links[index].origins.get(&node).copied();
    }
    steps.reverse();
    Instruction {
        text,
        ptx_line,
        source_line: mark.line,
        origin: None,
        operation: traced.rules.op(mark.op).name.clone(),
        cost: mark.cost,
        steps,
        runner_up,
    }
}
