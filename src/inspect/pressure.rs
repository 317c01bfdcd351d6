//! Where each function has the most values live, and which they are.

use isleta_dsl::RuleSet;
use isleta_engine::Cfg;
use isleta_engine::ir::{Function, Module, Value};
use isleta_engine::registers::{Peak, Place, peak_pressure};
use serde::Serialize;

use super::terms::Traced;

/// The moment at which a lowered function needs the most registers. Allocating them is still left to ptxas.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Pressure {
    /// The function's name.
    pub function: String,
    /// How many 32-bit registers its live values take.
    pub registers: u32,
    /// The source line of that moment.
    pub source_line: u32,
    /// How many loops hold it.
    pub loop_depth: u32,
    /// The values, in the order of their numbers.
    pub live: Vec<LiveValue>,
}

/// One value of a [`Pressure`].
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct LiveValue {
    /// The operation that gives it, or `parameter` for one of a block.
    pub operation: String,
    /// Its name in the source, if it has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// How many registers it takes.
    pub registers: u32,
    /// It is a parameter or the result of an effect, and so is not computed from other values.
    pub is_leaf: bool,
    /// Where it is made.
    pub definition: Spot,
    /// Where it is used, from first to last.
    pub uses: Vec<Spot>,
}

/// A place in a function.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct Spot {
    /// Its source line.
    pub source_line: u32,
    /// How many loops hold it.
    pub loop_depth: u32,
}

/// It leaves out a function in which too many values live across blocks to follow them.
pub(super) fn of_module(module: &Module, rules: &RuleSet, traced: Option<&Traced<'_>>) -> Vec<Pressure> {
    module
        .functions
        .iter()
        .filter(|function| !function.blocks.is_empty())
        .filter_map(|it| of_function(it, rules, traced))
        .collect()
}

fn of_function(function: &Function, rules: &RuleSet, traced: Option<&Traced<'_>>) -> Option<Pressure> {
    let (cfg, definitions) = (Cfg::new(function), function.definitions());
    let Peak { words, place, values, lifetimes } = peak_pressure(function, &cfg, rules)?;
    let spot = |place: Place| {
        let block = &function.blocks[place.block];
        let source_line = block.insts.get(place.index()).map_or(block.exit_line, |inst| inst.line);
        Spot { source_line, loop_depth: cfg.loop_depth(place.block) }
    };
    let describe = |value: Value| {
        let record = lifetimes.of(value);
        LiveValue {
            operation: definitions[value.index()].map_or("parameter", |inst| &rules.op(inst.op).name).to_owned(),
            name: definitions[value.index()]
                .and_then(|inst| traced?.name_of(inst.origin, inst.line, false))
                .map(str::to_owned),
            registers: record.words,
            is_leaf: record.is_leaf,
            definition: spot(record.definition),
            uses: record.uses.iter().copied().map(spot).collect(),
        }
    };
    let Spot { source_line, loop_depth } = spot(place);
    let live = values.into_iter().map(describe).collect();
    Some(Pressure { function: function.name.clone(), registers: words, source_line, loop_depth, live })
}
