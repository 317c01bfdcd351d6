//! What does not fit a word: variants with fields, and sets of names. Each is kept once, so equal values have one code.

use indexmap::IndexSet;
use isleta_dsl::Word;
use isleta_dsl::language::SetOperation;
use rustc_hash::FxBuildHasher;

use crate::graph::Graph;

/// A variant is its tag and the codes of its fields. A set is the codes of its names, in order.
#[derive(Default)]
pub(crate) struct Values(IndexSet<Box<[u32]>, FxBuildHasher>);

impl Values {
    pub fn encode(&mut self, parts: &[u32]) -> u32 {
        self.0.get_index_of(parts).unwrap_or_else(|| self.0.insert_full(parts.into()).0) as u32
    }

    pub fn encode_set(&mut self, mut names: Vec<u32>) -> u32 {
        names.sort_unstable();
        names.dedup();
        self.encode(&names)
    }

    #[inline]
    pub fn decode(&self, code: u32) -> &[u32] {
        &self.0[code as usize]
    }
}

impl Graph {
    /// The code of the result of a primitive on sets, from those of its arguments.
    pub fn apply_to_sets(&mut self, operation: SetOperation, a: u32, b: u32) -> u32 {
        let names = |set: u32| self.values.decode(set).iter().copied();
        let has = |set: u32, name: u32| self.values.decode(set).binary_search(&name).is_ok();
        let set = match operation {
            SetOperation::Empty => Vec::new(),
            SetOperation::Union | SetOperation::Intersection if a == b => return a,
            SetOperation::Insert => names(a).chain([b]).collect(),
            SetOperation::Remove => names(a).filter(|&name| name != b).collect(),
            SetOperation::Union => names(a).chain(names(b)).collect(),
            SetOperation::Intersection => names(a).filter(|&name| has(b, name)).collect(),
            SetOperation::Difference => names(a).filter(|&name| !has(b, name)).collect(),
            SetOperation::Has => return self.word(has(a, b).into()),
            SetOperation::IsSubset => return self.word({ names(a).all(|name| has(b, name)) }.into()),
            SetOperation::AreDisjoint => return self.word({ names(a).all(|name| !has(b, name)) }.into()),
            SetOperation::Size => return self.word(names(a).len() as Word),
            SetOperation::FreshName => return self.fresh_name(a),
        };
        self.values.encode_set(set)
    }

    fn word(&mut self, word: Word) -> u32 {
        self.words.encode(word)
    }

    /// The first of `_0`, `_1` and so on that a set lacks.
    fn fresh_name(&mut self, set: u32) -> u32 {
        let mut number = 0;
        loop {
            let name = self.code_of_name(&format!("_{number}").into());
            if self.values.decode(set).binary_search(&name).is_err() {
                return name;
            }
            number += 1;
        }
    }
}
