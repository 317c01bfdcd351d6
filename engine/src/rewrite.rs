//! One phase: a function goes into a fresh e-graph, meets the rules, and the cheapest form comes out.
//!
//! Control flow stays outside the graph, as a skeleton of blocks that hold chains of effects. Each node is rewritten
//! once, when it is inserted, and so are the nodes that its rules make.

mod consult;
mod extract;
mod graph;
mod interpret;
mod memory;
mod origins;
mod place;
mod record;
mod rewriter;
mod skeleton;
mod watch;

use std::sync::atomic::AtomicBool;

use isleta_dsl::{Aggregates, Phase};

use crate::analysis::memory::Provenance;
use crate::error::Error;
use crate::ir::{Cfg, Data, Function, tidy};
use crate::target::Target;
use crate::trace::Trace;
use crate::vocabulary::Rules;
pub(crate) use consult::{ask, consult};
use graph::Alignments;
use memory::Tracker;
use rewriter::Rewriter;

/// What every phase and pass is given.
pub struct Context<'a> {
    /// The rules.
    pub rules: &'a Rules,
    /// The machine.
    pub target: &'a dyn Target,
    /// How much work an optional phase may do.
    pub budget: Budget,
    /// It is set when that was not enough. Only a trace says where.
    pub has_run_out: &'a AtomicBool,
    /// Where to record what the rules do, if anywhere.
    pub trace: Option<&'a mut Trace>,
}

/// The work that one instruction may cause in an optional phase. When it is spent, rewriting stops there.
#[derive(Clone, Copy, Debug)]
pub struct Budget {
    /// Nodes that rules make.
    pub nodes: u32,
    /// Steps of matching.
    pub steps: u32,
    /// Rewrites of the results of rewrites.
    pub depth: u32,
}

impl Default for Budget {
    fn default() -> Self {
        Self { nodes: 200, steps: 20_000, depth: 16 }
    }
}

impl Budget {
    /// A required phase is never cut short. This is only to catch rules that loop.
    const REQUIRED: Self = Self { nodes: 20_000, steps: 2_000_000, depth: 64 };
}

/// What the functions of a module share.
#[derive(Clone, Copy)]
pub(crate) struct Globals<'a> {
    pub data: &'a [Data],
    pub aggregates: &'a Aggregates,
    /// Some function calls another that has a body.
    pub may_inline: bool,
    /// An `i32` may be the address of a slot.
    pub has_short_addresses: bool,
}

/// When a phase runs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Moment {
    /// Ahead of its turn, while wide values are whole. The analyses of memory are not made for those, and stay out.
    Early,
    Usual,
}

pub(crate) fn rewrite_function(
    moment: Moment,
    function: &mut Function,
    globals @ Globals { data, aggregates, .. }: Globals<'_>,
    phase: &Phase,
    context: &mut Context<'_>,
) -> Result<(), Error> {
    let (cfg, rules) = (Cfg::new(function), context.rules);
    let alignments = Alignments { slots: function.slots.clone(), data: data.iter().map(|data| data.layout).collect() };
    let has_effects = function.insts().any(|inst| rules.op(inst.op).is_effect);
    let mut rewriter =
        Rewriter::new(context, Some(phase), alignments, 2 * (function.types.len() + function.blocks.len()));
    rewriter.aggregates = Some(aggregates);
    rewriter.is_after_split = moment == Moment::Usual && !phase.is_required;
    let knows_memory = phase.asks_about_memory && moment == Moment::Usual;
    rewriter.memory = (knows_memory && has_effects).then(|| Tracker::new(function, &cfg, rules, data));
    let skeleton = skeleton::insert(function, &cfg, &mut rewriter);
    let skeleton =
        skeleton.and_then(|skeleton| if phase.saturates { rewriter.saturate() } else { Ok(()) }.map(|()| skeleton));
    let changes = std::mem::take(&mut rewriter.record.changes);
    let provenance = rewriter.memory.take().map(Tracker::into_provenance);
    // A trace keeps the graph of a phase that fails too, since it may say why.
    let (graph, traced) = rewriter.finish(&phase.term.name, &function.name);
    let skeleton = skeleton?;
    if !changes.is_empty() {
        let provenance = provenance.unwrap_or_else(|| Provenance::new(function, &cfg, rules, data));
        if origins::note_swaps(function, &provenance, (&graph, &skeleton), &changes, globals) && knows_memory {
            return rewrite_function(moment, function, globals, phase, context);
        }
    }
    skeleton.check_chains(&graph)?;
    let mut choices = extract::extract(&graph, &skeleton, &cfg, phase.lowers, context.trace.as_deref_mut())
        .map_err(|node| graph.no_lowering(node, function, phase, context.target))?;
    place::rebuild(function, &graph, &skeleton, &choices, &cfg, traced);
    if let Some(record) = context.trace.as_mut().and_then(|trace| trace.phases.get_mut(traced? as usize)) {
        (record.is_complete, record.choices) = (true, std::mem::take(&mut choices.reasons));
        let effects = skeleton.blocks.iter().flat_map(|block| &block.effects);
        effects.for_each(|&effect| record.nodes[usize::from(effect)].is_on_chain = true);
    }
    if skeleton.has_decided_branch {
        tidy(function);
    }
    function.check_size()
}
