//! Does the same work on each function of a module, on several threads where that pays.

#[cfg(feature = "parallel")]
use rayon::prelude::*;

use crate::error::Error;
use crate::ir::{Function, Module};
use crate::passes::cfg::has_inlinable_call;
use crate::rewrite::{Context, Globals};

/// Waking threads takes about as long as one phase does for this many values.
#[cfg(feature = "parallel")]
const MIN_SHARED_VALUES: usize = 200;

/// The largest function takes its time anyway, so only the others count.
///
/// A caller on a thread of rayon's is parallel already. Waiting there would also run its other jobs within this call.
#[cfg(feature = "parallel")]
fn is_worth_sharing(functions: &[Function]) -> bool {
    let sizes = || functions.iter().map(|function| function.types.len());
    sizes().sum::<usize>() - sizes().max().unwrap_or(0) >= MIN_SHARED_VALUES && rayon::current_thread_index().is_none()
}

/// Visits each function that has blocks, with its index. `work` can change nothing else, so threads do not show in the
/// result, and the error is always the first function's. A trace is filled in order, on one thread.
pub(crate) fn for_each_function(
    module: &mut Module,
    context: &mut Context<'_>,
    work: impl Fn(usize, &mut Function, Globals<'_>, &mut Context<'_>) -> Result<(), Error> + Sync,
) -> Result<(), Error> {
    let may_inline = has_inlinable_call(module, context.rules);
    let has_short_addresses = module.functions.iter().any(|function| function.has_short_addresses(context.rules));
    let globals = Globals { data: &module.data, aggregates: &module.aggregates, may_inline, has_short_addresses };
    let visit = |(index, function): (usize, &mut Function), context: &mut Context<'_>| {
        if function.blocks.is_empty() { Ok(()) } else { work(index, function, globals, context) }
    };
    #[cfg(feature = "parallel")]
    if context.trace.is_none() && is_worth_sharing(&module.functions) {
        let Context { rules, target, budget, has_run_out, .. } = *context;
        let alone = |entry| visit(entry, &mut Context { rules, target, budget, has_run_out, trace: None }).err();
        return module.functions.par_iter_mut().enumerate().find_map_first(alone).map_or(Ok(()), Err);
    }
    module.functions.iter_mut().enumerate().try_for_each(|entry| visit(entry, context))
}

/// What `work` makes of each function that has blocks, in order, or else the first function's error.
pub fn map_functions<T: Send>(
    module: &Module,
    work: impl Fn(&Function) -> Result<T, Error> + Sync + Send,
) -> Result<Vec<T>, Error> {
    let has_blocks = |function: &&Function| !function.blocks.is_empty();
    #[cfg(feature = "parallel")]
    if is_worth_sharing(&module.functions) {
        return module.functions.par_iter().filter(has_blocks).map(work).collect::<Vec<_>>().into_iter().collect();
    }
    module.functions.iter().filter(has_blocks).map(work).collect()
}
