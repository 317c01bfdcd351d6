//! The figures by which two compilations of one kernel are compared.

use std::collections::BTreeMap;
use std::time::Instant;

use isleta_dsl::Source;
use isleta_engine::ir::{Function, Linkage, Module};
use isleta_engine::{Cfg, Trace};

use super::pressure;
use crate::backend::Backend;
use crate::error::Error;
use crate::input;

/// The time is the least of so many.
const TIMINGS: usize = 3;

/// One kernel, or one function of a program that has no kernel.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Measurement {
    /// Its name.
    pub name: String,
    /// The line where it starts.
    pub line: u32,
    /// Its figures, unless it does not compile.
    pub figures: Result<Figures, Error>,
}

/// What a compilation of it comes to.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Figures {
    /// A module with it and all that it calls.
    pub ptx: String,
    /// The cost of its instructions, weighted by loop depth as in extraction.
    pub cost: u64,
    /// The most 32-bit values that are live at once.
    pub registers: u32,
    /// The time from the imported function to the text.
    pub microseconds: f64,
    /// By name: how often each rule of a phase or of a user's has given a result, and whether it is a user's.
    pub fired: BTreeMap<String, (u64, bool)>,
}

pub(crate) fn measure(backend: &Backend, source: &Source) -> Result<Vec<Measurement>, Error> {
    let (rules, locate) = (&backend.rules.set, |error| Error::locate([error], Some(source)));
    let (program, whole) = (input::parse(source, rules)?, input::read(source, backend)?);
    let has_kernel = whole.functions.iter().any(|function| function.linkage == Linkage::Kernel);
    let is_kernel =
        |line| whole.functions.iter().any(|function| function.line == line && function.linkage == Linkage::Kernel);
    let headings =
        program.headings().into_iter().enumerate().filter(|(_, it)| it.has_body && (!has_kernel || is_kernel(it.line)));
    let measure = |(index, heading): (usize, isleta_frontend::Heading)| {
        let figures = input::isolate(&*program, index, rules).and_then(|(module, _)| figures(backend, &module));
        Measurement { name: heading.name, line: heading.line, figures: figures.map_err(locate) }
    };
    Ok(headings.map(measure).collect())
}

fn figures(backend: &Backend, module: &Module) -> Result<Figures, isleta_engine::Error> {
    let (rules, mut lowered, mut trace) = (&backend.rules.set, module.clone(), Trace::default());
    backend.advance(&mut lowered, None, Some(&mut trace))?;
    let (mut ptx, mut microseconds) = (String::new(), f64::INFINITY);
    for module in std::iter::repeat_n(module, TIMINGS).cloned() {
        let start = Instant::now();
        ptx = backend.finish(module, None)?;
        microseconds = microseconds.min(start.elapsed().as_secs_f64() * 1e6);
    }
    let cost = |function: &Function| {
        let (cfg, blocks) = (Cfg::new(function), function.blocks.iter().enumerate());
        blocks
            .map(|(id, block)| {
                cfg.frequency(id) * block.insts.iter().map(|inst| function.cost(inst, rules)).sum::<u64>()
            })
            .sum::<u64>()
    };
    let shown = trace
        .usage
        .iter()
        .filter(|&(&id, usage)| usage.applied > 0 && (rules.rule(id).is_user || rules.phase_of(id).is_some()));
    let mut fired = BTreeMap::<_, (u64, bool)>::new();
    for (rule, usage) in shown.map(|(&id, usage)| (rules.rule(id), usage)) {
        let (count, is_users) = fired.entry(rule.name.clone()).or_default();
        (*count, *is_users) = (*count + usage.applied, *is_users || rule.is_user);
    }
    Ok(Figures {
        ptx,
        cost: lowered.functions.iter().filter(|function| !function.blocks.is_empty()).map(cost).sum(),
        registers: pressure::of_module(&lowered, rules, None).iter().map(|peak| peak.registers).max().unwrap_or(0),
        microseconds,
        fired,
    })
}
