//! What may stand beside the type in a declaration.

use super::{Result, Tokens};

/// The greatest alignment of a variable. In the simulator, the start of every space is a multiple of twice this.
const MAX_ALIGN: u64 = 1 << 19;

impl Tokens<'_> {
    pub fn check_align(&self, align: u64) -> Result<u64> {
        let is_valid = align.is_power_of_two() && align <= MAX_ALIGN;
        is_valid
            .then_some(align)
            .ok_or_else(|| self.error(format!("an alignment must be a power of two up to {MAX_ALIGN}")))
    }

    /// Takes `.align` and its number.
    pub fn alignment(&mut self) -> Result<Option<u64>> {
        if !self.eat_directive("align") {
            return Ok(None);
        }
        self.unsigned().and_then(|align| self.check_align(align)).map(Some)
    }

    /// Takes the `.ptr` of a kernel's parameter, and gives the alignment that it promises.
    pub fn pointee_alignment(&mut self) -> Result<Option<u64>> {
        if !self.eat_directive("ptr") {
            return Ok(None);
        }
        self.eat_directive("global");
        self.alignment()
    }

    /// Takes `.v2` or `.v4`.
    pub fn vector_length(&mut self) -> Option<usize> {
        [("v2", 2), ("v4", 4)].into_iter().find(|(name, _)| self.eat_directive(name)).map(|(_, count)| count)
    }
}
