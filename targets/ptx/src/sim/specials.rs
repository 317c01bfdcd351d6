//! Special registers.
//!
//! The simulated GPU has one multiprocessor, and its clocks count the instructions that the launch has run.

use super::code::{Op, Slot, Special};
use super::operands::Fit;
use super::parser::Parser;
use super::thread::Context;
use super::types::{Type, U16, U32, U64};
use super::warp::WARP_SIZE;
use crate::text::{Result, Token};

/// Where the value of one comes from.
enum Source {
    Entry(Special),
    Constant(u64),
    /// The clock, shifted right by this.
    Clock(u32),
}

impl Special {
    /// Its value for the thread at this position in a block.
    pub fn value(self, thread: u32, block: [u32; 3], frame_start: u64, context: &Context<'_>) -> u64 {
        let lane = thread % WARP_SIZE as u32;
        u64::from(match self {
            Special::FrameStart => return frame_start,
            Special::DynamicSharedStart => return context.module.dynamic_shared_start(),
            Special::ThreadIndex(axis) => context.launch.thread_index(thread)[axis],
            Special::BlockSize(axis) => context.launch.block[axis],
            Special::BlockIndex(axis) => block[axis],
            Special::GridSize(axis) => context.launch.grid[axis],
            Special::DynamicSharedSize => context.launch.shared_bytes,
            Special::Lane => lane,
            Special::Warp => thread / WARP_SIZE as u32,
            Special::LaneMask { below, own, above } => {
                let bit = 1u32 << lane;
                (u32::from(below) * (bit - 1)) | (u32::from(own) * bit) | (u32::from(above) * !(bit | (bit - 1)))
            }
        })
    }

    /// Whether all lanes of a warp have the same value.
    pub fn is_uniform(self) -> bool {
        !matches!(self, Special::ThreadIndex(_) | Special::Lane | Special::LaneMask { .. })
    }
}

impl Parser<'_> {
    /// A source of `mov` or `cvt`, the only instructions that read special registers.
    pub fn source_or_special(&mut self, ty: Type, fit: Fit) -> Result<Slot> {
        let Token::Name(name) = self.tokens.peek() else { return self.source(ty, fit) };
        let lanes = |below, own, above| Source::Entry(Special::LaneMask { below, own, above });
        let source = match name {
            "%tid" => Source::Entry(Special::ThreadIndex(self.axis()?)),
            "%ntid" => Source::Entry(Special::BlockSize(self.axis()?)),
            "%ctaid" => Source::Entry(Special::BlockIndex(self.axis()?)),
            "%nctaid" => Source::Entry(Special::GridSize(self.axis()?)),
            "%laneid" => Source::Entry(Special::Lane),
            "%dynamic_smem_size" => Source::Entry(Special::DynamicSharedSize),
            "%warpid" => Source::Entry(Special::Warp),
            "%lanemask_lt" => lanes(true, false, false),
            "%lanemask_le" => lanes(true, true, false),
            "%lanemask_eq" => lanes(false, true, false),
            "%lanemask_ge" => lanes(false, true, true),
            "%lanemask_gt" => lanes(false, false, true),
            "%nwarpid" => Source::Constant(64),
            "%smid" => Source::Constant(0),
            "%nsmid" | "%gridid" => Source::Constant(1),
            "%clock" | "%clock64" | "%globaltimer" | "%globaltimer_lo" => Source::Clock(0),
            "%clock_hi" | "%globaltimer_hi" => Source::Clock(32),
            _ if name.strip_prefix("%envreg").and_then(|digits| digits.parse().ok()).is_some_and(|n: u8| n < 32) => {
                Source::Constant(0)
            }
            _ => return self.source(ty, fit),
        };
        // The name, or the axis after it.
        self.tokens.take();
        let own = if matches!(name, "%clock64" | "%globaltimer" | "%gridid") { U64 } else { U32 };
        // Older PTX had narrower indices.
        let is_narrowed = !matches!(source, Source::Clock(_)) && (fit(ty, U32) || fit(ty, U16));
        if !fit(ty, own) && !is_narrowed {
            return Err(self.tokens.error(format!("`{name}` is a {own} register, but this operand is {ty}")));
        }
        Ok(match source {
            Source::Entry(special) => self.body.special(special),
            Source::Constant(value) => self.body.constant(value),
            Source::Clock(shift) => {
                let slot = self.body.register(own);
                let read = Op::act(move |lane| {
                    lane.registers[slot] = lane.context.clock >> shift & own.mask();
                    Ok(())
                });
                self.body.emit(read, self.tokens.line());
                slot
            }
        })
    }

    /// Takes the name of a special register, and looks at the axis that follows.
    fn axis(&mut self) -> Result<usize> {
        self.tokens.take();
        let found = self.tokens.peek();
        let axis = ["x", "y", "z"].into_iter().position(|axis| found == Token::Dotted(axis));
        axis.ok_or_else(|| self.tokens.expected("`.x`, `.y` or `.z`", found))
    }
}
