//! What is worked out once for each instruction.

use isleta_dsl::{
    Entity, ImmediateKind, Known, Meaning, MeaningKind, Op, Operator, Prediction, RuleSet, Space, Surroundings, Type,
    TypeArgs, TypeTerm,
};
use isleta_engine::ir::{Function, Inst};

use crate::history::Manner;

const PARTS_IN_STEP: u64 = 32;

/// An operation whose clauses speak of calls, lifetimes or layouts, which no formula can hold.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Native {
    Call { is_indirect: bool, is_tail: bool },
    CallResult,
    FunctionAddress,
    Tuple,
    Extract,
    Insert,
    Lea,
    Load,
    Store,
    Slot,
    Allocate,
    Free,
    Copy { may_overlap: bool },
    Fill,
    Print,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// Its clauses say all, for one thread.
    Alone,
    /// They say all, for some threads of a warp. With `is_barrier`, it also orders their accesses.
    InWarp {
        is_barrier: bool,
    },
    Barrier,
    Native(Native),
    /// They do not say what it does.
    Unknown,
}

pub struct Instruction<'a> {
    pub inst: &'a Inst,
    pub op: &'a Op,
    pub types: TypeArgs,
    pub ty: Type,
    pub kind: Kind,
    pub manner: Manner,
    pub steps: u64,
    /// Its meaning names a function of its values, and says no more of that.
    pub is_unstated: bool,
}

pub struct Code<'a> {
    pub function: &'a Function,
    /// By block.
    pub blocks: Vec<Vec<Instruction<'a>>>,
}

impl<'a> Code<'a> {
    pub fn of(function: &'a Function, rules: &'a RuleSet) -> Self {
        let mut is_used = vec![false; function.types.len()];
        for value in function.blocks.iter().flat_map(|block| block.uses()) {
            is_used[value.index()] = true;
        }
        let prepare = |inst: &'a Inst| {
            let (op, ty) = (rules.op(inst.op), function.ty(inst.result));
            let types = op.instantiate(ty, inst.args.iter().map(|&arg| function.ty(arg))).expect("it has been checked");
            let names_function = |part: &Meaning| match &part.kind {
                MeaningKind::Given(_, arguments) => !arguments.is_empty(),
                kind => matches!(kind, MeaningKind::Approximate(..)),
            };
            let is_scalar = op.value_types().chain([op.result]).all(|term| types.resolve(term).lanes() == 1);
            let is_unstated =
                is_scalar && !op.is_effect && op.means.as_ref().is_some_and(|it| it.has_part(&names_function));
            let steps = 1 + op.clauses().map(length).sum::<u64>() * u64::from(ty.lanes()) / PARTS_IN_STEP;
            let manner = manner(inst, op, &types, is_used[inst.result.index()]);
            Instruction { inst, op, types, ty, kind: kind(op), manner, steps, is_unstated }
        };
        Self {
            function,
            blocks: function.blocks.iter().map(|block| block.insts.iter().map(prepare).collect()).collect(),
        }
    }
}

/// How many of its parts may have to be computed.
fn length(meaning: &Meaning) -> u64 {
    let parts = meaning.parts().iter().map(length);
    1 + match meaning.kind {
        MeaningKind::Fold(count, _) => parts.sum::<u64>().saturating_mul(count.into()).min(u32::MAX.into()),
        MeaningKind::Case(..) | MeaningKind::Items(_) => parts.max().unwrap_or(0),
        MeaningKind::Approximate(..) => 0,
        _ => parts.sum(),
    }
}

fn kind(op: &Op) -> Kind {
    let native = match op.name.as_str() {
        name @ ("call" | "call_indirect" | "return_call" | "return_call_indirect") => {
            Native::Call { is_indirect: name.ends_with("indirect"), is_tail: name.starts_with("return") }
        }
        "call_result" => Native::CallResult,
        "func_addr" => Native::FunctionAddress,
        "tuple" => Native::Tuple,
        "extract" => Native::Extract,
        "insert" => Native::Insert,
        "lea" => Native::Lea,
        "load_from" => Native::Load,
        "store_to" => Native::Store,
        "slot" | "mslot" => Native::Slot,
        "alloc" | "malloc" => Native::Allocate,
        "free" => Native::Free,
        name @ ("copy_bytes" | "move_bytes") => Native::Copy { may_overlap: name == "move_bytes" },
        "fill_bytes" => Native::Fill,
        "printf" | "gpu_printf" | "gpu_vprintf" => Native::Print,
        _ => {
            return match op.does.as_ref().map(|(event, _)| event.as_str()) {
                _ if op.is_variadic || op.effects.is_unstated => Kind::Unknown,
                None if op.is_convergent => Kind::InWarp { is_barrier: false },
                Some("warp_barrier") => Kind::InWarp { is_barrier: true },
                Some("barrier" | "gpu_barrier_count" | "gpu_barrier_all" | "gpu_barrier_any") => Kind::Barrier,
                // With a second value, only so many threads meet.
                Some("numbered_barrier" | "divergent_barrier") if op.value_types().count() == 1 => Kind::Barrier,
                Some(event) if event.starts_with("ptx.numbered_barrier_") => Kind::Barrier,
                None | Some("memory_order" | "later" | "keep_loop" | "sleep" | "read_time") => Kind::Alone,
                Some(_) => Kind::Unknown,
            };
        }
    };
    Kind::Native(native)
}

fn manner(inst: &Inst, op: &Op, types: &TypeArgs, is_used: bool) -> Manner {
    let texture = Type::pointer(Space::Texture);
    let flags = op.effects.access.as_ref().and_then(|access| Some((access, access.flags.as_ref()?.0)));
    let is_invariant = match flags {
        Some((access, index)) => {
            let Some(ImmediateKind::Flags(names)) = op.immediate_kinds().nth(index) else { return Manner::Plain };
            let readonly = names.iter().position(|name| name == "readonly").map_or(0, |bit| 1 << bit);
            access.promises(&inst.immediates).space == Some(Space::Texture) || inst.immediates[index] & readonly != 0
        }
        None => {
            let names_texture =
                |part: &Meaning| matches!(part.kind, MeaningKind::TypeOf(term) if types.resolve(term) == texture);
            let is_address = |term: TypeTerm| types.resolve(term) == texture;
            op.requires.as_ref().is_some_and(|requires| requires.has_part(&names_texture))
                && (op.name != "load_from" || op.value_types().all(is_address))
        }
    };
    match &op.stores {
        None if is_invariant || op.effects.is_invariant => Manner::Invariant,
        _ if !op.has_memory_order() => Manner::Plain,
        Some(store) if !is_used => {
            let variant = inst.immediates.first().map_or(0, |&variant| variant as u8);
            Manner::Blind(commutes(inst, op, types, &store.value).then_some((inst.op, variant)))
        }
        _ => Manner::Observing,
    }
}

/// An update of `old` by `operand`.
struct Probe {
    old: u128,
    operand: u128,
}

impl Surroundings for Probe {
    type Error = ();

    const TAKES_APPROXIMATIONS: bool = false;

    fn thread(&self) -> u32 {
        0
    }

    fn takes_part(&self, _: u32) -> bool {
        false
    }

    fn value(&self, _: u32, _: usize, _: u32) -> Known {
        self.operand.into()
    }

    fn memory(&mut self, _: Known, width: u32) -> Result<Known, ()> {
        Ok(Known::from(self.old).resized(width))
    }

    fn given(&mut self, _: &str, _: u32, _: bool) -> Result<Known, ()> {
        Err(())
    }
}

/// Whether two updates of integers give the same in either order, as far as some small numbers show.
fn commutes(inst: &Inst, op: &Op, types: &TypeArgs, stored: &Meaning) -> bool {
    const PROBES: [u128; 5] = [0, 3, 4, 5, u128::MAX];
    let update = |old, operand| {
        Prediction::new(op, types, &inst.immediates, &mut Probe { old, operand }).value(stored).ok()?.exact()
    };
    let agree =
        |old, a, b| update(old, a).and_then(|new| update(new, b)) == update(old, b).and_then(|new| update(new, a));
    op.value_types().count() == 2
        && !stored.uses(&Operator::takes_floats)
        && PROBES.iter().all(|&old| PROBES.iter().all(|&a| PROBES.iter().all(|&b| agree(old, a, b))))
}

impl Instruction<'_> {
    /// What its immediate with this index names.
    pub fn entity(&self, index: usize) -> Option<(Entity, usize)> {
        let &ImmediateKind::Entity(entity) = self.op.immediate_kinds().nth(index)? else { return None };
        Some((entity, self.inst.immediates[index] as usize))
    }
}
