//! Splits stack slots by field, and turns the fields into SSA values.
//!
//! A slot is cut wherever an access starts or ends. Bytes that an access with a varying offset can reach stay in
//! memory, and so does all of a slot whose address escapes, or of which some access may be out of bounds.
//!
//! A field needs an argument on each edge into a join, and N fields at a join of N edges would need N * N. So a slot
//! also stays in memory once the function has as many arguments as its size warrants.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use isleta_dsl::{Entity, Flow, Type};

use crate::analysis::memory::{Object, Objects, Pointee, Provenance};
use crate::analysis::{Frontiers, upper_bound};
use crate::error::Error;
use crate::ir::{BlockId, Cfg, Data, Emitter, Function, Inst, Value};
use crate::passes::ssa::{Renaming, Variable, Variables};
use crate::vocabulary::{Core, Rules};

/// How many sums may lie between an address and a constant offset into its slot.
const MAX_SUMS: usize = 64;
/// How many arguments a slot may cost for each of its accesses, and how many more all slots of a function may: a fixed
/// number, and one for each instruction.
const ARGUMENTS_PER_ACCESS: usize = 16;
const SPARE_ARGUMENTS: usize = 100_000;
/// An `i128` is accessed as so many words.
const WORDS: u32 = 4;
const WORD_BYTES: u32 = 4;

/// A load or a store at a constant offset.
struct Plain {
    result: Value,
    block: BlockId,
    writes: bool,
    bytes: Range<u32>,
    ty: Type,
    is_big: bool,
}

#[derive(Default)]
struct Uses {
    plain: Vec<Plain>,
    /// The bytes that stay in memory.
    pinned: Vec<Range<u32>>,
}

/// The bytes of accesses that overlap each other.
struct Run<'a> {
    bytes: Range<u32>,
    is_pinned: bool,
    /// The access that starts it, if that is a plain one.
    first: Option<&'a Plain>,
}

/// A part of a slot that has become a variable.
#[derive(Clone, Copy)]
struct Field {
    variable: Variable,
    offset: u32,
    ty: Type,
}

/// Gives whether any access has gone. Slots shrink to the bytes that are left in them.
pub fn promote_slots(function: &mut Function, rules: &Rules, data: &[Data]) -> Result<bool, Error> {
    if function.slots.iter().all(|slot| slot.size == 0) || function.insts().any(|inst| rules.op(inst.op).effects.fences)
    {
        return Ok(false);
    }
    let cfg = Cfg::new(function);
    let provenance = Provenance::new(function, &cfg, rules, data);
    let (uses, compared) = (find_uses(function, &provenance, rules), compared_objects(function, &provenance, rules));
    let mut plans = vec![None; function.types.len()];
    let (frontiers, mut variables, mut has_plans) = (Frontiers::new(&cfg, function.blocks.len()), 0.., false);
    let arguments = function.blocks.iter().flat_map(|block| block.exit.edges()).map(|edge| edge.args.len()).sum();
    let mut spare = (SPARE_ARGUMENTS + function.insts().count()).saturating_sub(arguments);
    for (slot, mut uses) in uses.into_iter().enumerate() {
        uses.pin_overlaps();
        let fields = uses.cut(&mut variables);
        if !uses.is_affordable(&fields, &frontiers, &mut spare) {
            continue;
        }
        has_plans |= !fields.is_empty();
        if Objects::slot_mask(slot as u32) & compared == 0 {
            function.slots[slot].size = uses.pinned.iter().map(|bytes| bytes.end).max().unwrap_or(0);
        }
        for access in uses.plain {
            let own: Vec<_> = fields
                .range(access.bytes.clone())
                .map(|(_, field)| Field { offset: field.offset - access.bytes.start, ..*field })
                .collect();
            plans[access.result.index()] = Some((own, access.is_big));
        }
    }
    if !has_plans {
        return Ok(false);
    }
    let (variables, undefined) = (Variables::default(), rules.require(Core::Undef, function.line)?);
    let mut promoter = Promoter { out: Emitter::new(rules, function), variables, renaming: Renaming::default() };
    for &block in cfg.order() {
        for inst in std::mem::take(&mut promoter.out.function.blocks[block].insts) {
            match &plans[inst.result.index()] {
                Some((fields, is_big)) => promoter.replace(&inst, block, fields, *is_big)?,
                None => promoter.out.insts.push(inst),
            }
        }
        promoter.out.function.blocks[block].insts = std::mem::take(&mut promoter.out.insts);
        promoter.out.function.check_size()?;
    }
    promoter.variables.finish(promoter.out.function, &cfg, Some(undefined), promoter.renaming)?;
    Ok(true)
}

/// The objects whose addresses are compared with those of others. Were one to shrink, another could lie within it.
fn compared_objects(function: &Function, provenance: &Provenance, rules: &Rules) -> u64 {
    let tests = function.insts().filter(|inst| rules.op(inst.op).effects.flow == Flow::Test);
    let pairs = tests.flat_map(|inst| inst.args.windows(2)).map(|pair| [0, 1].map(|at| provenance.pointee(pair[at])));
    let may_differ = |[a, b]: &[Pointee; 2]| a.only().is_none() || a.only() != b.only();
    pairs.filter(may_differ).fold(0, |compared, [a, b]| compared | a.mask() | b.mask())
}

fn find_uses(function: &Function, provenance: &Provenance, rules: &Rules) -> Vec<Uses> {
    let definitions = function.definitions();
    let mut uses: Vec<_> = function.slots.iter().map(|_| Uses::default()).collect();
    let is_plain = |inst: &Inst| matches!(rules.core(inst.op), Some(Core::Load | Core::Store));
    let mut confused = provenance.objects.escaped;
    let blocks = function.blocks.iter().enumerate();
    for (block, inst) in blocks.flat_map(|(id, block)| block.insts.iter().map(move |inst| (id, inst))) {
        let op = rules.op(inst.op);
        let Some((access, location)) = op.effects.access.as_ref().zip(provenance.location(function, inst, op)) else {
            continue;
        };
        let Some(Object::Slot(slot)) = location.target.only() else {
            confused |= location.target.mask();
            continue;
        };
        let (uses, size) = (&mut uses[slot as usize], function.slots[slot as usize].size);
        let offsets = offsets(function, &definitions, provenance, rules, inst.args[access.address]);
        let bytes = offsets.and_then(|(least, most)| {
            Some(u32::try_from(least).ok()?..u32::try_from(most).ok()?.checked_add(location.bytes)?)
        });
        let ty = function.ty(if access.writes { inst.args[inst.args.len() - 1] } else { inst.result });
        match bytes.filter(|bytes| bytes.end <= size && location.bytes > 0) {
            Some(bytes) if bytes.len() == location.bytes as usize && is_plain(inst) => {
                let (writes, is_big) = (access.writes, location.promises.is_big);
                uses.plain.push(Plain { result: inst.result, block, writes, bytes, ty, is_big });
            }
            bytes => uses.pinned.push(bytes.unwrap_or(0..size)),
        }
    }
    let is_lost = std::cell::LazyCell::new(|| lost_slots(function, provenance, rules));
    for (slot, uses) in uses.iter_mut().enumerate() {
        if Objects::slot_mask(slot as u32) & confused != 0 && is_lost[slot] {
            uses.pinned.push(0..function.slots[slot].size);
        }
    }
    uses
}

/// By slot: whether its address goes into anything that is not known to be an address in it. Slots share the bits of a
/// mask, and unoptimized code has thousands, so this tells apart those that a mask cannot.
fn lost_slots(function: &Function, provenance: &Provenance, rules: &Rules) -> Vec<bool> {
    let mut is_lost = vec![false; function.slots.len()];
    let object = |value: Value| provenance.pointee(value).only();
    for inst in function.insts() {
        for slot in inst.entities(Entity::Slot, rules) {
            is_lost[slot as usize] |= object(inst.result) != Some(Object::Slot(slot as u32));
        }
    }
    let mut flow = |from: Value, to: Option<Value>| {
        if let Some(Object::Slot(slot)) = object(from) {
            is_lost[slot as usize] |= to.and_then(object) != object(from);
        }
    };
    for block in &function.blocks {
        for inst in &block.insts {
            let effects = &rules.op(inst.op).effects;
            let is_handed_on = |index| effects.access.as_ref().is_none_or(|access| access.address != index);
            for (_, &arg) in inst.args.iter().enumerate().filter(|&(index, _)| is_handed_on(index)) {
                flow(arg, Some(if effects.is_inert || effects.flow == Flow::Test { arg } else { inst.result }));
            }
        }
        for edge in block.exit.edges() {
            edge.args.iter().zip(&function.blocks[edge.to].params).for_each(|(&arg, &param)| flow(arg, Some(param)));
        }
        if block.exit.edges().is_empty() {
            block.exit.uses().for_each(|value| flow(value, None));
        }
    }
    is_lost
}

/// Forgets the slots that no instruction names, and numbers the others anew.
pub fn drop_unused_slots(function: &mut Function, rules: &Rules) {
    let mut numbers = vec![None; function.slots.len()];
    let all = std::mem::take(&mut function.slots);
    for inst in function.blocks.iter_mut().flat_map(|block| &mut block.insts) {
        for slot in inst.entities_mut(Entity::Slot, rules) {
            let number = numbers[*slot as usize].get_or_insert_with(|| {
                function.slots.push(all[*slot as usize]);
                function.slots.len() as u32 - 1
            });
            *slot = (*number).into();
        }
    }
    function.mixed.slots = function.mixed.slots.iter().filter_map(|&slot| numbers[slot as usize]).collect();
}

/// The least and the greatest offset of an address into its slot.
fn offsets(
    function: &Function,
    definitions: &[Option<&Inst>],
    provenance: &Provenance,
    rules: &Rules,
    mut address: Value,
) -> Option<(i64, i64)> {
    let (mut least, mut most) = (0i64, 0i64);
    for _ in 0..=MAX_SUMS {
        if let Some((_, offset)) = provenance.pointee(address).exact() {
            return least.checked_add(offset).zip(most.checked_add(offset));
        }
        let inst = definitions[address.index()].filter(|inst| rules.op(inst.op).effects.flow == Flow::Sum)?;
        let side = usize::from(!matches!(provenance.pointee(inst.args[0]), Pointee::Based(_)));
        let index = Some(inst.args[1 - side]).filter(|&index| function.ty(index) == Type::I64)?;
        let (low, high) = match provenance.pointee(index).constant() {
            Some(constant) => (constant as i64, constant as i64),
            None => (0, i64::try_from(upper_bound(function, definitions, rules, index)).ok()?),
        };
        (least, most, address) = (least.checked_add(low)?, most.checked_add(high)?, inst.args[side]);
    }
    None
}

impl Uses {
    /// Accesses that overlap each other stay in memory together, if one of them must.
    fn pin_overlaps(&mut self) {
        let mut ranges: Vec<_> = self.plain.iter().map(|access| (access.bytes.clone(), Some(access))).collect();
        ranges.extend(self.pinned.iter().map(|bytes| (bytes.clone(), None)));
        ranges.sort_by_key(|(bytes, _)| bytes.start);
        let mut runs: Vec<Run<'_>> = Vec::new();
        for (bytes, access) in ranges {
            // Only a scalar that fits a register can be taken apart, or have its bytes reversed. An `i128` is four such.
            let is_wide = |access: &Plain| match access.ty {
                Type::I128 => access.is_big,
                ty => ty.lanes() > 1 || ty.bits() > 64,
            };
            match runs.last_mut().filter(|run| bytes.start < run.bytes.end) {
                Some(Run { bytes: run, is_pinned, first }) => {
                    let is_alike = first
                        .zip(access)
                        .is_some_and(|(a, b)| (&a.bytes, a.ty, a.is_big) == (&b.bytes, b.ty, b.is_big));
                    *is_pinned |=
                        access.is_none() || (!is_alike && first.iter().chain(&access).any(|access| is_wide(access)));
                    run.end = run.end.max(bytes.end);
                }
                None => {
                    let is_pinned = access.is_none_or(|access| is_wide(access) && access.is_big);
                    runs.push(Run { bytes, is_pinned, first: access });
                }
            }
        }
        let pinned: Vec<_> = runs.into_iter().filter(|run| run.is_pinned).map(|run| run.bytes).collect();
        let is_pinned =
            |start| pinned.get(pinned.partition_point(|run| run.end <= start)).is_some_and(|run| run.start <= start);
        self.plain.retain(|access| !is_pinned(access.bytes.start));
        self.pinned = pinned;
    }

    /// Whether the arguments that its fields need are few enough. What goes beyond its own share is taken from `spare`.
    fn is_affordable(&self, fields: &BTreeMap<u32, Field>, frontiers: &Frontiers<'_>, spare: &mut usize) -> bool {
        let (mut blocks, mut left) = (BTreeMap::<u32, [Vec<BlockId>; 2]>::new(), *spare);
        for access in &self.plain {
            for (&offset, _) in fields.range(access.bytes.clone()) {
                let [assigned, read] = blocks.entry(offset).or_default();
                if assigned.last() != Some(&access.block) {
                    if access.writes { assigned } else { read }.push(access.block);
                }
                left += ARGUMENTS_PER_ACCESS;
            }
        }
        let fits = blocks.values().all(|[assigned, read]| frontiers.fits(assigned, read, &mut left));
        *spare = left.min(*spare);
        fits
    }

    /// By offset: fields such that each access is made of whole ones.
    fn cut(&self, variables: &mut impl Iterator<Item = Variable>) -> BTreeMap<u32, Field> {
        let step = |access: &Plain| if access.ty == Type::I128 { WORD_BYTES as usize } else { access.bytes.len() };
        let cuts = self.plain.iter().flat_map(|access| (access.bytes.start..=access.bytes.end).step_by(step(access)));
        let cuts: BTreeSet<_> = cuts.collect();
        let mut fields = BTreeMap::new();
        for access in &self.plain {
            let mut offset = access.bytes.start;
            while offset < access.bytes.end {
                let room = cuts.range(offset + 1..).next().map_or(1, |end| end - offset);
                let ty = if room == access.ty.bytes() { Some(access.ty) } else { Type::integer(8 << room.ilog2()) };
                let new = || Field { variable: variables.next().unwrap_or(0), offset, ty: ty.unwrap_or(Type::I8) };
                offset += fields.entry(offset).or_insert_with(new).ty.bytes();
            }
        }
        fields
    }
}

struct Promoter<'a> {
    out: Emitter<'a>,
    variables: Variables,
    renaming: Renaming,
}

impl Promoter<'_> {
    /// The offsets of the fields count from the address of the access.
    fn replace(&mut self, inst: &Inst, block: BlockId, fields: &[Field], is_big: bool) -> Result<(), Error> {
        let (stored, ty) = (inst.args.get(1).copied(), self.out.function.ty(inst.result));
        let in_word = |word: u32| -> Vec<_> {
            let own = fields.iter().filter(|field| field.offset / WORD_BYTES == word);
            own.map(|field| Field { offset: field.offset % WORD_BYTES, ..*field }).collect()
        };
        self.out.line = inst.line;
        let loaded = match stored {
            Some(stored) if self.out.function.ty(stored) == Type::I128 => {
                return (0..WORDS).try_for_each(|word| {
                    let bits = self.out.emit(Type::I32, Core::WordOf, &[word.into()], &[stored])?;
                    self.store(bits, block, &in_word(word), false)
                });
            }
            Some(stored) => return self.store(stored, block, fields, is_big),
            None if ty == Type::I128 => {
                let words = (0..WORDS).map(|word| self.load(Type::I32, block, &in_word(word), false));
                let words = words.collect::<Result<Vec<_>, _>>()?;
                self.out.emit(ty, Core::FromWords, &[], &words)?
            }
            None => self.load(ty, block, fields, is_big)?,
        };
        self.renaming.insert(inst.result, loaded);
        Ok(())
    }

    fn store(&mut self, value: Value, block: BlockId, fields: &[Field], is_big: bool) -> Result<(), Error> {
        let (out, is_reversed) =
            (&mut self.out, is_big && fields.iter().map(|field| field.ty.bytes()).sum::<u32>() > 1);
        let carrier = |ty| carrier(ty, fields, is_reversed);
        let mut bits = out.convert(Core::Bitcast, carrier(out.function.ty(value)), value)?;
        if is_reversed {
            bits = out.emit(out.function.ty(bits), Core::Bswap, &[], &[bits])?;
        }
        for field in fields {
            let shifted = out.shift(Core::Ushr, bits, field.offset)?;
            let part = out.convert(Core::Ireduce, carrier(field.ty), shifted)?;
            self.variables.assign(field.variable, block, out.convert(Core::Bitcast, field.ty, part)?);
        }
        Ok(())
    }

    fn load(&mut self, ty: Type, block: BlockId, fields: &[Field], is_big: bool) -> Result<Value, Error> {
        let (out, is_reversed) = (&mut self.out, is_big && ty.bytes() > 1);
        let carrier = |ty| carrier(ty, fields, is_reversed);
        let mut whole = None;
        for field in fields {
            let part = self.variables.read(out.function, field.variable, field.ty, block);
            let part = out.convert(Core::Bitcast, carrier(field.ty), part)?;
            let wide = out.convert(Core::Uextend, carrier(ty), part)?;
            let placed = out.shift(Core::Ishl, wide, field.offset)?;
            whole = Some(whole.map_or(Ok(placed), |low| out.emit(carrier(ty), Core::Bor, &[], &[low, placed]))?);
        }
        let mut bits = whole.map_or_else(|| out.emit(ty, Core::Undef, &[], &[]), Ok)?;
        if is_reversed {
            bits = out.emit(carrier(ty), Core::Bswap, &[], &[bits])?;
        }
        out.convert(Core::Bitcast, ty, bits)
    }
}

/// One field that needs no reversal is taken as it is, and anything else goes through integers.
fn carrier(ty: Type, fields: &[Field], is_reversed: bool) -> Type {
    if let ([only], false) = (fields, is_reversed) { only.ty } else { ty.as_integer().unwrap_or(ty) }
}
