//! The words of rules in 32 bits, so that a field or a register holds a number as it would a class.

use indexmap::IndexSet;
use isleta_dsl::Word;
use rustc_hash::FxBuildHasher;

/// A small number is its own code, doubled. Any other word has an odd code, from its index here.
#[derive(Default)]
pub(crate) struct Words(IndexSet<Word, FxBuildHasher>);

impl Words {
    #[inline]
    pub fn encode(&mut self, word: Word) -> u32 {
        match i32::try_from(word as i128).ok().and_then(|small| small.checked_mul(2)) {
            Some(code) => code as u32,
            None => self.0.insert_full(word).0 as u32 * 2 + 1,
        }
    }

    #[inline]
    pub fn decode(&self, code: u32) -> Word {
        if code.is_multiple_of(2) { i128::from(code as i32 >> 1) as Word } else { self.0[code as usize / 2] }
    }
}
