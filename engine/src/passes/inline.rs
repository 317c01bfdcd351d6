//! The mechanics of inlining. Which calls are worth it is the `should_inline` helper's to say.

use isleta_dsl::{Entity, OpId, RuleSet};
use rustc_hash::FxHashMap;

use crate::error::Error;
use crate::ir::{Block, BlockId, Edge, Exit, Function, Inst, Linkage, Module, Value};
use crate::rewrite::{Context, ask};

/// How many instructions one round may add to a module, beyond doubling it. The policy sees only one call at a time.
const MAX_GROWTH: u64 = 200_000;

/// The functions that a function names, once for each mention.
fn callees(function: &Function, rules: &RuleSet) -> Vec<usize> {
    function.insts().flat_map(|inst| inst.entities(Entity::Function, rules)).map(|index| index as usize).collect()
}

fn size(function: &Function) -> u64 {
    function.blocks.iter().map(|block| block.params.len() + block.insts.len() + 1).sum::<usize>() as u64
}

fn frame_bytes(function: &Function) -> u64 {
    function.slots.iter().map(|slot| u64::from(slot.size.max(slot.align))).sum()
}

/// Inlines calls, callees first. One function of each cycle of calls is left a function. Gives whether any call
/// has gone.
pub fn inline_calls(module: &mut Module, context: &mut Context<'_>) -> Result<bool, Error> {
    let rules = context.rules;
    let Some(call) = rules.find_op("call") else { return Ok(false) };
    let graph: Vec<_> = module.functions.iter().map(|function| callees(function, rules)).collect();
    let mut call_counts = vec![0; graph.len()];
    graph.iter().flatten().for_each(|&callee| call_counts[callee] += 1);
    let (order, is_recursive) = callees_first(&graph);
    let sizes: Vec<_> = module.functions.iter().map(size).collect();
    let room = sizes.iter().sum::<u64>() + MAX_GROWTH;
    let calls_left = call_counts.clone();
    let mut inliner =
        Inliner { functions: &mut module.functions, call, call_counts, calls_left, is_recursive, sizes, room };
    order.into_iter().filter(|&index| !graph[index].is_empty()).try_for_each(|index| inliner.fill(index, context))?;
    let has_inlined = inliner.calls_left != inliner.call_counts;
    remove_unused_functions(module, rules);
    Ok(has_inlined)
}

struct Inliner<'a> {
    functions: &'a mut [Function],
    call: OpId,
    /// By function: the calls to it in the source, and those of them that have not been inlined.
    call_counts: Vec<u64>,
    calls_left: Vec<u64>,
    is_recursive: Vec<bool>,
    sizes: Vec<u64>,
    /// The instructions that may still be added.
    room: u64,
}

impl Inliner<'_> {
    /// Inlines the calls that one function makes.
    fn fill(&mut self, index: usize, context: &mut Context<'_>) -> Result<(), Error> {
        let mut caller = self.functions[index].clone();
        let mut frame = frame_bytes(&caller);
        // Two copies of a callee never run at once, so they share its slots.
        let mut first_slots = FxHashMap::default();
        for start in 0..caller.blocks.len() {
            let mut current = start;
            let mut insts = std::mem::take(&mut caller.blocks[start].insts).into_iter();
            while let Some(inst) = insts.next() {
                let Some(id) = called(&inst, self.call).filter(|&id| !self.is_recursive[id] && self.sizes[id] > 0)
                else {
                    caller.blocks[current].insts.push(inst);
                    continue;
                };
                let growth = if first_slots.contains_key(&id) { 0 } else { frame_bytes(&self.functions[id]) };
                let grown_frame = if growth > 0 { frame + growth } else { 0 };
                let facts = [self.sizes[id], self.call_counts[id], self.sizes[index], grown_frame];
                if self.sizes[id] > self.room || !ask(context, "should_inline", &facts, inst.line)? {
                    caller.blocks[current].insts.push(inst);
                    continue;
                }
                let callee = &mut self.functions[id];
                let first_slot = *first_slots.entry(id).or_insert_with(|| {
                    caller.slots.extend(&callee.slots);
                    caller.slots.len() - callee.slots.len()
                });
                let rest = Block {
                    params: insts.by_ref().take(callee.results.len()).map(|result| result.result).collect(),
                    ..Block::default()
                };
                current = splice(&mut caller, current, inst, rest, (callee, first_slot), context.rules);
                caller.check_size()?;
                frame += growth;
                self.sizes[index] += self.sizes[id];
                self.calls_left[id] -= 1;
                self.room -= self.sizes[id];
                // Nothing calls it any more, and a long chain of calls would otherwise keep every stage of its growth.
                if self.calls_left[id] == 0 && callee.linkage == Linkage::Internal {
                    (callee.blocks, callee.types) = Default::default();
                    self.room += self.sizes[id];
                }
            }
        }
        super::tidy(&mut caller);
        renumber_values(&mut caller);
        self.sizes[index] = size(&caller);
        self.functions[index] = caller;
        Ok(())
    }
}

/// Forgets the values that nothing defines any more, which would otherwise be copied with the function.
fn renumber_values(function: &mut Function) {
    let old_types = std::mem::take(&mut function.types);
    let mut renamed = vec![Value(0); old_types.len()];
    for block in &mut function.blocks {
        for value in block.definitions_mut() {
            renamed[value.index()] = Value(function.types.len() as u32);
            function.types.push(old_types[value.index()]);
            *value = renamed[value.index()];
        }
    }
    function.blocks.iter_mut().for_each(|block| block.for_each_use_mut(|value| *value = renamed[value.index()]));
}

fn called(inst: &Inst, call: OpId) -> Option<usize> {
    inst.immediates.first().filter(|_| inst.op == call).map(|&callee| callee as usize)
}

/// A postorder of the call graph, and which functions are called again while they are being visited.
fn callees_first(graph: &[Vec<usize>]) -> (Vec<usize>, Vec<bool>) {
    #[derive(Clone, Copy, PartialEq)]
    enum Visit {
        NotYet,
        Open,
        Done,
    }
    let (mut visits, mut is_recursive) = (vec![Visit::NotYet; graph.len()], vec![false; graph.len()]);
    let mut order = Vec::new();
    let mut stack: Vec<_> = (0..graph.len()).map(|function| (function, false)).collect();
    while let Some((function, is_finished)) = stack.pop() {
        match visits[function] {
            _ if is_finished => {
                visits[function] = Visit::Done;
                order.push(function);
            }
            Visit::NotYet => {
                visits[function] = Visit::Open;
                stack.push((function, true));
                stack.extend(graph[function].iter().map(|&callee| (callee, false)));
            }
            Visit::Open => is_recursive[function] = true,
            Visit::Done => {}
        }
    }
    (order, is_recursive)
}

/// Ends `current` with a jump into a copy of the callee, which returns to `rest`. Gives the id of `rest`.
fn splice(
    caller: &mut Function,
    current: BlockId,
    call: Inst,
    mut rest: Block,
    (callee, first_slot): (&Function, usize),
    rules: &RuleSet,
) -> BlockId {
    let rest_id = caller.blocks.len();
    let first_block = rest_id + 1;
    let before = &mut caller.blocks[current];
    rest.exit = std::mem::replace(&mut before.exit, Exit::Jump(Edge { to: first_block, args: call.args }));
    rest.exit_line = std::mem::replace(&mut before.exit_line, call.line);
    caller.blocks.push(rest);
    caller.append_body(callee.blocks.clone(), &callee.types, first_slot, rules);
    for block in &mut caller.blocks[first_block..] {
        if let Exit::Return(args) = &mut block.exit {
            block.exit = Exit::Jump(Edge { to: rest_id, args: std::mem::take(args) });
        }
    }
    rest_id
}

/// Drops the internal and external functions that no kernel or visible function leads to.
pub fn remove_unused_functions(module: &mut Module, rules: &RuleSet) {
    let is_root = |function: &Function| matches!(function.linkage, Linkage::Kernel | Linkage::Visible);
    let mut pending: Vec<_> = (0..module.functions.len()).filter(|&index| is_root(&module.functions[index])).collect();
    if pending.len() == module.functions.len() {
        return;
    }
    let mut is_used = vec![false; module.functions.len()];
    while let Some(index) = pending.pop() {
        if !std::mem::replace(&mut is_used[index], true) {
            pending.extend(callees(&module.functions[index], rules));
        }
    }
    let new_indices: Vec<u64> =
        is_used.iter().scan(0, |kept, &used| Some(std::mem::replace(kept, *kept + u64::from(used)))).collect();
    let mut is_used = is_used.into_iter();
    module.functions.retain(|_| is_used.next() == Some(true));
    for inst in module.functions.iter_mut().flat_map(|function| &mut function.blocks).flat_map(|block| &mut block.insts)
    {
        inst.entities_mut(Entity::Function, rules).for_each(|index| *index = new_indices[*index as usize]);
    }
}
