//! Loads, stores and fences.
//!
//! All accesses take effect at once and in one order, which satisfies every ordering and scope. Those modifiers only
//! matter to the search for races, and the cache hints are only checked.

use crate::sim::code::{Manner, Op, Scope, Semantics, Target, Transfer};
use crate::sim::layout::Space;
use crate::sim::parser::Parser;
use crate::sim::types::{B8, B16, B32, B64, F32, F64, S8, S16, S32, S64, Type, U8, U16, U32, U64, UNDEFINED};
use crate::text::{Result, STATUS_WORD, Token};

const TYPES: [Type; 14] = [B8, B16, B32, B64, U8, U16, U32, U64, S8, S16, S32, S64, F32, F64];
const MAX_VECTOR_BYTES: usize = 16;
/// Without clusters, each block is one.
const SCOPES: [(&str, Scope); 4] =
    [("cta", Scope::Block), ("cluster", Scope::Block), ("gpu", Scope::Grid), ("sys", Scope::Grid)];
const EVICTIONS: [&str; 5] =
    ["L1::evict_normal", "L1::evict_unchanged", "L1::evict_first", "L1::evict_last", "L1::no_allocate"];
/// The spaces under their longer names. Without clusters, a block shares memory with no other.
const QUALIFIED_SPACES: [(&str, Space); 4] = [
    ("shared::cta", Space::Shared),
    ("shared::cluster", Space::Shared),
    ("param::entry", Space::Param),
    ("param::func", Space::Param),
];

impl Parser<'_> {
    /// `ldu`, which `is_uniform`, reads what never changes.
    pub(super) fn load(&mut self, is_uniform: bool) -> Result<Op> {
        let space = self.space();
        let (manner, has_policy) = if is_uniform {
            self.require(may_be_global(space))?;
            (Manner::NonCoherent, false)
        } else if space == Some(Space::Global) && self.flag("nc") {
            (Manner::NonCoherent, self.cache_hints(space, &["ca", "cg", "cs"]))
        } else if let Some(semantics) = self.ordering(space, "acquire")? {
            (Manner::Ordered(semantics), self.cache_hints(space, &[]))
        } else {
            (Manner::Plain, self.cache_hints(space, &["ca", "cg", "cs", "lu", "cv"]))
        };
        self.module.has_non_coherent_load |= manner == Manner::NonCoherent;
        if !is_uniform && may_be_global(space) {
            self.prefetch_size();
        }
        let (ty, elements) = if self.flag("b128") {
            (B64, self.pair()?.map(|slot| Target { slot, mask: B64.mask() }).into())
        } else {
            let (count, ty) = self.shape(|_| &TYPES)?;
            (ty, self.vector(count, |parser| parser.target_or_sink(ty, Type::fits_in))?)
        };
        self.tokens.expect(',')?;
        self.yield_before_load(manner);
        let address = self.address(space, false)?;
        self.cache_policy(has_policy)?;
        Ok(Op::Load(Box::new(Transfer { address, ty, elements, manner })))
    }

    /// A thread may wait for another through an ordered load, whose address comes next in the text.
    fn yield_before_load(&mut self, manner: Manner) {
        if manner.semantics().is_some() {
            let mut ahead = self.tokens.clone();
            let is_poll = ahead.eat('[') && ahead.peek() == Token::Name(STATUS_WORD);
            self.body.emit(if is_poll { Op::YieldOnce } else { Op::Yield }, self.tokens.line());
        }
    }

    pub(super) fn store(&mut self) -> Result<Op> {
        let space = self.space();
        self.require(space != Some(Space::Const))?;
        let (manner, has_policy) = match self.ordering(space, "release")? {
            Some(semantics) => (Manner::Ordered(semantics), self.cache_hints(space, &[])),
            None => (Manner::Plain, self.cache_hints(space, &["wb", "cg", "cs", "wt"])),
        };
        let shape = if self.flag("b128") { None } else { Some(self.shape(|_| &TYPES)?) };
        let address = self.address(space, true)?;
        let (ty, elements) = match shape {
            None => (B64, self.next_pair()?.into()),
            Some((count, ty)) => {
                self.tokens.expect(',')?;
                (ty, self.vector(count, |parser| parser.source(ty, Type::fits_in))?)
            }
        };
        self.cache_policy(has_policy)?;
        Ok(Op::Store(Box::new(Transfer { address, ty, elements, manner })))
    }

    /// Takes one of the cache `operators` or a priority of eviction, and then does as `cache_hint`.
    fn cache_hints(&mut self, space: Option<Space>, operators: &[&'static str]) -> bool {
        if ["volatile", "mmio"].iter().any(|name| self.mnemonic.modifiers.contains(name)) {
            return false;
        }
        if self.any_flag(operators).is_none() && may_be_global(space) {
            self.any_flag(&EVICTIONS);
        }
        self.cache_hint(space)
    }

    /// Takes `.L2::cache_hint`, and tells whether a policy is therefore the last operand.
    pub(super) fn cache_hint(&mut self, space: Option<Space>) -> bool {
        may_be_global(space) && self.flag("L2::cache_hint")
    }

    pub(super) fn cache_policy(&mut self, has_policy: bool) -> Result<()> {
        if has_policy {
            self.sources([B64])?;
        }
        Ok(())
    }

    pub(super) fn prefetch_size(&mut self) {
        self.any_flag(&["L2::64B", "L2::128B", "L2::256B"]);
    }

    /// A policy is opaque, and nothing here reads it.
    pub(super) fn create_policy(&mut self) -> Result<Op> {
        let kind = self.any_flag(&["fractional", "range", "cvt"]);
        if kind == Some("cvt") {
            self.required_flag("L2")?;
        } else {
            let primary =
                self.any_flag(&["L2::evict_last", "L2::evict_normal", "L2::evict_first", "L2::evict_unchanged"]);
            self.require(primary.is_some())?;
            self.any_flag(&["L2::evict_first", "L2::evict_unchanged"]);
        }
        let ty = self.take_type(&[B64])?;
        let target = self.target(ty)?;
        match kind {
            Some("cvt") => _ = self.sources([B64])?,
            Some("fractional") if self.tokens.peek() == Token::Symbol(',') => _ = self.sources([F32])?,
            Some("range") => {
                let space = self.option(&[("global", Space::Global)]);
                self.tokens.expect(',')?;
                self.address(space, false)?;
                self.sources([U32; 2])?;
            }
            _ => self.require(kind.is_some())?,
        }
        Ok(Op::compute(target, [], |[]| UNDEFINED))
    }

    /// A prefetch never faults, whatever its address.
    pub(super) fn prefetch(&mut self, is_uniform: bool) -> Result<Op> {
        let space = if is_uniform { None } else { self.option(&[("global", Space::Global), ("local", Space::Local)]) };
        let level =
            self.any_flag(if is_uniform { &["L1"] } else { &["L1", "L2", "L2::evict_last", "L2::evict_normal"] });
        self.require(level.is_some())?;
        self.address(space, false)?;
        Ok(Op::nothing())
    }

    /// A fence between proxies orders nothing that the simulator has.
    pub(super) fn fence(&mut self) -> Result<Op> {
        if self.flag("proxy") {
            if !self.flag("alias") {
                self.required_flag("async")?;
                self.any_flag(&["global", "shared::cta", "shared::cluster"]);
            }
            return Ok(Op::nothing());
        }
        let ordering = self.any_flag(&["sc", "acq_rel", "acquire", "release"]).filter(|&ordering| ordering != "sc");
        Ok(Op::Fence(semantics(ordering.unwrap_or("acq_rel"), Some(self.choice(&SCOPES)?))))
    }

    pub(super) fn membar(&mut self) -> Result<Op> {
        if self.flag("proxy") {
            return self.required_flag("alias").map(|()| Op::nothing());
        }
        let scope = self.choice(&[("cta", Scope::Block), ("gl", Scope::Grid), ("sys", Scope::Grid)])?;
        Ok(Op::Fence(semantics("acq_rel", Some(scope))))
    }

    /// There is no time to let pass.
    pub(super) fn sleep(&mut self) -> Result<Op> {
        let ty = self.take_type(&[U32])?;
        self.source(ty, Type::accepts)?;
        Ok(Op::nothing())
    }

    /// Takes the state space. An instruction without one uses generic addresses.
    pub(super) fn space(&mut self) -> Option<Space> {
        self.option(&Space::NAMES).or_else(|| self.option(&QUALIFIED_SPACES))
    }

    /// Takes `.weak`, `.volatile`, or a scope with `.relaxed` or `strongest`. A weak access has no semantics.
    fn ordering(&mut self, space: Option<Space>, strongest: &'static str) -> Result<Option<Semantics>> {
        let ordering = self.any_flag(&["weak", "volatile", "relaxed", strongest]).unwrap_or("weak");
        let scope = self.option(&SCOPES);
        _ = ordering == "relaxed" && may_be_global(space) && self.flag("mmio");
        self.require(scope.is_some() != matches!(ordering, "weak" | "volatile"))?;
        self.require(ordering == "weak" || is_visible_to_others(space))?;
        Ok((ordering != "weak").then(|| semantics(ordering, scope)))
    }

    /// Takes the ordering and the scope of an atomic. Only one that `reads` can acquire.
    pub(super) fn atomic_semantics(&mut self, reads: bool) -> Semantics {
        let ordering =
            self.any_flag(if reads { &["relaxed", "release", "acquire", "acq_rel"] } else { &["relaxed", "release"] });
        semantics(ordering.unwrap_or("relaxed"), self.option(&SCOPES))
    }

    /// Takes the number of elements, and their type, which must be among the `types` for that number.
    pub(super) fn shape(&mut self, types: impl Fn(usize) -> &'static [Type]) -> Result<(usize, Type)> {
        let count = self.option(&[("v2", 2), ("v4", 4), ("v8", 8)]).unwrap_or(1);
        let ty = self.take_type(types(count))?;
        self.require(count * ty.bytes() <= MAX_VECTOR_BYTES)?;
        Ok((count, ty))
    }
}

fn semantics(ordering: &str, scope: Option<Scope>) -> Semantics {
    Semantics {
        acquires: matches!(ordering, "acquire" | "acq_rel"),
        releases: matches!(ordering, "release" | "acq_rel"),
        scope: scope.unwrap_or(Scope::Grid),
    }
}

fn may_be_global(space: Option<Space>) -> bool {
    matches!(space, None | Some(Space::Global))
}

/// Whether threads can communicate through `space`, so that it has atomics and ordered accesses.
pub fn is_visible_to_others(space: Option<Space>) -> bool {
    matches!(space, None | Some(Space::Global | Space::Shared))
}
