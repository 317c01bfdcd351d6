//! Calls and returns, and the few external functions that the simulator provides.

use std::ops::Range;

use super::{Context, Frame, Thread};
use crate::sim::code::{BYTES_PER_STEP, Call, Callee, Function, Place};
use crate::sim::error::{AccessKind, FaultKind};
use crate::sim::{memory, printf};

/// How much of each string of a failed assertion is shown.
const MAX_STRING_BYTES: usize = 1024;

impl<'a> Thread<'a> {
    pub(super) fn call(&mut self, call: &'a Call, context: &mut Context<'a>) -> Result<(), FaultKind> {
        let function = match call.callee {
            Callee::Named(index) => &context.module.functions[index],
            Callee::At(slot) => {
                let address = self.registers()[slot];
                let function = context.module.function_at(address);
                function.filter(|function| function.signature.matches(&call.variables)).ok_or_else(|| {
                    FaultKind::IndirectCall { address, name: function.map(|function| function.name.clone()) }
                })?
            }
        };
        self.spill(&call.variables.params);
        if function.code.is_empty() {
            self.call_external(&function.name, call, context)?;
            self.receive(&call.variables.results);
            return Ok(());
        }
        if self.stack.frames.len() > context.limits.call_depth {
            return Err(FaultKind::CallDepth { limit: context.limits.call_depth });
        }
        if let Some(limit) = context.stack_limit.filter(|&limit| self.stack.gpu_bytes + function.stack_bytes > limit) {
            return Err(FaultKind::StackOverflow { limit });
        }
        self.enter(function, Some(call), context)?;
        // Filling a large frame takes time, which must count if an endless loop of calls is to be noticed soon.
        context.clock += (footprint(function) / BYTES_PER_STEP) as u64;
        let (caller, callee) = self.stack.local.caller_and_callee();
        copy(caller, &call.variables.params, callee, &function.signature.params);
        self.receive(&function.signature.params);
        Ok(())
    }

    /// Copies registers into the variables of the last frame that stand for them.
    fn spill(&mut self, places: &[Place]) {
        for place in places {
            for (index, &slot) in place.registers.iter().enumerate() {
                let value = self.registers()[slot];
                memory::write(&mut self.stack.local.last_frame()[share(place, index)], value);
            }
        }
    }

    /// Notes that a call has filled these variables of the last frame, and copies them to their registers.
    fn receive(&mut self, places: &[Place]) {
        self.stack.local.mark_written(places);
        for place in places {
            for (index, &slot) in place.registers.iter().enumerate() {
                self.registers()[slot] = memory::read(&self.stack.local.last_frame()[share(place, index)]);
            }
        }
    }

    /// Runs `malloc`, `free`, `vprintf` or `__assertfail`.
    fn call_external(&mut self, name: &str, call: &Call, context: &mut Context<'a>) -> Result<(), FaultKind> {
        let line = self.line().unwrap_or(context.kernel.line);
        let (frame, heap) = (self.stack.local.last_frame(), &mut context.memory.globals.heap);
        let is_word = |place: &Place| place.storage.len() == size_of::<u64>();
        match (name, &call.variables.params[..], &call.variables.results[..]) {
            ("malloc", [size], [result]) if is_word(size) && is_word(result) => {
                let size = memory::read(&frame[size.storage.clone()]);
                let address = heap.allocate(size);
                memory::write(&mut frame[result.storage.clone()], address.unwrap_or(0));
                context.clock += address.map_or(0, |_| size / BYTES_PER_STEP as u64);
                Ok(())
            }
            ("free", [address], []) if is_word(address) => {
                heap.free(memory::read(&frame[address.storage.clone()]), line)
            }
            ("vprintf", [format, values], [result])
                if is_word(format) && is_word(values) && result.storage.len() == size_of::<u32>() =>
            {
                let [format, values] = [format, values].map(|place| memory::read(&frame[place.storage.clone()]));
                let (text, count) = printf::format(format, values, |address, size| self.load(address, size, context))?;
                context.memory.budget.reserve(text.len())?;
                context.clock += text.len() as u64;
                context.output.extend(text);
                memory::write(&mut self.stack.local.last_frame()[result.storage.clone()], count);
                Ok(())
            }
            ("__assertfail", [condition, file, source_line, _, _], [])
                if is_word(condition) && is_word(file) && source_line.storage.len() == size_of::<u32>() =>
            {
                let [condition, file, source_line] =
                    [condition, file, source_line].map(|place| memory::read(&frame[place.storage.clone()]));
                let mut string = |address| {
                    let bytes =
                        printf::string(address, MAX_STRING_BYTES, |address, size| self.load(address, size, context));
                    bytes.map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
                };
                Err(FaultKind::Assertion {
                    condition: string(condition)?,
                    file: string(file)?,
                    line: source_line as u32,
                })
            }
            _ => Err(FaultKind::ExternalCall { name: name.to_owned() }),
        }
    }

    /// A load of an external function, through a generic address.
    fn load(&mut self, address: u64, size: usize, context: &mut Context<'a>) -> Result<u64, FaultKind> {
        Ok(self.as_lane(context).load(memory::generic_access(address, AccessKind::Load, size))? as u64)
    }

    pub(super) fn enter(
        &mut self,
        function: &'a Function,
        call: Option<&'a Call>,
        context: &mut Context<'a>,
    ) -> Result<(), FaultKind> {
        let budget = &mut context.memory.budget;
        budget.reserve(footprint(function))?;
        let frame_start = self.stack.local.push(&function.frame).ok_or_else(|| budget.exceeded())?;
        self.stack.frames.push(Frame { function, next: 0, call });
        self.stack.gpu_bytes += function.stack_bytes;
        self.stack.registers.extend_from_slice(&function.registers);
        for &(slot, special) in &function.specials {
            self.registers()[slot] = special.value(self.number, context.block, frame_start, context);
        }
        Ok(())
    }

    /// Returns from a device function.
    pub(super) fn leave(&mut self, context: &mut Context<'a>) {
        let Some(&Frame { function, call: Some(call), .. }) = self.stack.frames.last() else {
            unreachable!("every frame but the kernel's is made by a call");
        };
        self.spill(&function.signature.results);
        self.stack.frames.pop();
        let (caller, callee) = self.stack.local.caller_and_callee();
        copy(callee, &function.signature.results, caller, &call.variables.results);
        self.stack.local.pop(&mut context.memory.budget);
        self.stack.gpu_bytes -= function.stack_bytes;
        self.stack.registers.truncate(self.stack.registers.len() - function.registers.len());
        self.receive(&call.variables.results);
        context.memory.budget.release(footprint(function));
    }

    pub(super) fn exit(&mut self, context: &mut Context<'a>) {
        let mut stack = std::mem::take(&mut self.stack);
        stack.local.restore(0, &mut context.memory.budget);
        context.memory.budget.release(stack.frames.iter().map(|frame| footprint(frame.function)).sum());
    }
}

/// The host memory that one call of `function` takes.
pub fn footprint(function: &Function) -> usize {
    size_of::<Frame<'_>>() + size_of_val(function.registers.as_slice()) + function.frame.bytes
}

/// The bytes of one of the registers that a place stands for.
fn share(place: &Place, index: usize) -> Range<usize> {
    let size = place.storage.len() / place.registers.len();
    let start = place.storage.start + index * size;
    start..start + size
}

/// Copies `.param` variables from one frame to another.
fn copy(from: &[u8], sources: &[Place], to: &mut [u8], targets: &[Place]) {
    for (source, target) in sources.iter().zip(targets) {
        to[target.storage.clone()].copy_from_slice(&from[source.storage.clone()]);
    }
}
