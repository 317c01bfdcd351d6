//! Stack slots and the accesses to them, all of which are in bounds.
//!
//! A slot is declared, and filled in the entry block, only once a statement asks for it. Every pointer in scope is
//! aligned to 8 and has [`POINTER_REACH`] bytes of its slot ahead, so any pointer can stand in for any other.

use std::mem;

use cranelift_codegen::ir::Opcode::{self, *};
use cranelift_codegen::ir::Type;
use cranelift_codegen::ir::types::{F32, F64, I16, I32, I64};

use super::builder::{Builder, Value};
use crate::generate::choices::Choices;
use crate::generate::kind::Kind;

const POINTER_REACH: u32 = 16;

/// Element types and sizes. The interpreter does not pad slots, so only multiples of 8 keep the next one aligned.
const LARGE_LAYOUTS: [(Type, u32); 7] = [(I64, 16), (I64, 16), (F64, 16), (I32, 16), (F32, 16), (I64, 24), (I64, 32)];
const SMALL_LAYOUTS: [(Type, u32); 5] = [(I64, 8), (F64, 8), (I32, 8), (F32, 8), (I16, 8)];

#[derive(Clone, Copy)]
struct Slot {
    /// Slots are numbered as they come into use, since the parser would fill a gap with an empty slot.
    number: usize,
    /// The type as which the slot is filled, read at the end, and accessed most of the time.
    element: Type,
    size: u32,
}

impl Slot {
    fn offsets(self) -> impl Iterator<Item = u32> {
        (0..self.size).step_by(self.element.bytes() as usize)
    }
}

pub struct Slots {
    /// The first two are large enough to be pointed into.
    layouts: [(Type, u32); 3],
    /// The slots in use, each with the index of its layout.
    used: Vec<(usize, Slot)>,
    /// The function's own numeric parameters, from which slots are filled.
    sources: Vec<Value>,
    /// The instructions that fill the slots.
    pub prologue: String,
}

impl Slots {
    pub fn new(choices: &mut Choices) -> Self {
        let layouts = [choices.pick(&LARGE_LAYOUTS), choices.pick(&LARGE_LAYOUTS), choices.pick(&SMALL_LAYOUTS)];
        Self { layouts, used: Vec::new(), sources: Vec::new(), prologue: String::new() }
    }

    pub fn fill_from(&mut self, parameters: &[Value]) {
        self.sources = parameters.iter().copied().filter(|value| value.kind != Kind::Pointer).collect();
    }

    pub fn declarations(&self) -> impl Iterator<Item = String> {
        self.used.iter().map(|(_, slot)| format!("ss{} = explicit_slot {}, align = 8", slot.number, slot.size))
    }
}

/// The memory that an access may touch.
#[derive(Clone, Copy)]
enum Area {
    Slot(Slot),
    Behind(Value),
}

/// The type of the value in an access, and how many bytes of memory hold it.
#[derive(Clone, Copy)]
struct Width {
    ty: Type,
    bytes: u32,
}

/// The flags and the address of an access.
struct Place {
    flags: String,
    address: String,
}

pub fn load(b: &mut Builder) {
    let (area, width, place) = access(b);
    load_at(b, width, &place);
    if b.choices.one_in(4) {
        let other = self::place(b, area, width, false);
        load_at(b, width, &other);
    }
}

pub fn store(b: &mut Builder) {
    let (_, width, place) = access(b);
    store_at(b, width, &place);
}

/// A store and a load of the same bytes, often with a store between them that may overlap.
pub fn store_then_load(b: &mut Builder) {
    let (area, mut width, mut place) = access(b);
    store_at(b, width, &place);
    match b.choices.below(4) {
        0 => store(b),
        1 => {
            let width = any_width(b);
            let other = self::place(b, area, width, false);
            store_at(b, width, &other);
        }
        _ => {}
    }
    let other = any_width(b);
    if other.bytes <= width.bytes && b.choices.one_in(2) {
        width = other;
        place.flags = flags(b, false, false);
    }
    load_at(b, width, &place);
}

pub fn choose_pointer(b: &mut Builder) {
    let (x, y) = (b.operand_of(Kind::Pointer), b.operand_of(Kind::Pointer));
    let condition = b.condition();
    let pointer = b.select(condition, x, y);
    b.scope.publish(pointer);
    b.use_pointer(pointer);
}

fn access(b: &mut Builder) -> (Area, Width, Place) {
    let area = if b.choices.one_in(3) || b.scope.has_pointer() && b.choices.one_in(2) {
        Area::Behind(b.operand_of(Kind::Pointer))
    } else {
        let index = b.choices.pick(&[0, 0, 0, 1, 2, 2]);
        Area::Slot(b.slot(index))
    };
    // A slot whose accesses are all of whole elements is the kind that can live in registers.
    let (width, is_plain) = match area {
        Area::Slot(slot) if b.choices.one_in(2) => (Width { ty: slot.element, bytes: slot.element.bytes() }, true),
        _ => (any_width(b), false),
    };
    (area, width, place(b, area, width, is_plain))
}

fn any_width(b: &mut Builder) -> Width {
    let ty = b.scalar_type();
    let is_partial = ty.is_int() && b.choices.one_in(2);
    Width { ty, bytes: if is_partial { ty.bytes().min(b.choices.pick(&[1, 2, 4])) } else { ty.bytes() } }
}

/// Computes an address in `area`. A plain one is aligned, constant and little-endian.
fn place(b: &mut Builder, area: Area, width: Width, is_plain: bool) -> Place {
    let is_aligned = is_plain || !b.choices.one_in(3);
    let stride = if is_aligned { width.bytes } else { 1 };
    let extent = match area {
        Area::Slot(slot) => slot.size,
        Area::Behind(_) => POINTER_REACH,
    };
    let last = (extent - width.bytes) / stride;
    let mask = if is_plain || b.choices.one_in(2) { 0 } else { (1 << (last + 1).ilog2()) - 1 };
    let constant = i64::from(b.choices.below(last - mask + 1) * stride);

    // The constant is split between the address and the instruction's offset. The interpreter zero-extends that
    // offset, so only the address gets a negative part.
    let offset = b.choices.pick(&[0, 0, constant, constant, constant, constant + 8]);
    let mut base = match (area, constant - offset) {
        (Area::Slot(slot), rest @ 0..) => b.slot_address(slot, rest as u32),
        (Area::Slot(slot), rest) => {
            let start = b.slot_address(slot, 0);
            b.apply_to_constant(Iadd, start, rest)
        }
        (Area::Behind(pointer), 0) => pointer,
        (Area::Behind(pointer), rest) => b.apply_to_constant(Iadd, pointer, rest),
    };
    if mask > 0 {
        let index = scaled_index(b, mask, stride);
        let terms = b.choices.pick(&[[base, index], [base, index], [index, base]]);
        base = b.define(Kind::Pointer, format_args!("iadd {}, {}", terms[0], terms[1]));
    }
    Place { flags: flags(b, is_aligned, is_plain), address: displaced(base, offset) }
}

fn scaled_index(b: &mut Builder, mask: u32, stride: u32) -> Value {
    let x = b.glancing(Builder::integer_operand);
    let index = b.apply_to_constant(Band, x, mask.into());
    let index = b.cast(index, I64);
    match stride {
        1 => index,
        _ if b.choices.one_in(2) => b.apply_to_constant(Imul, index, stride.into()),
        _ => b.apply_to_constant(Ishl, index, stride.ilog2().into()),
    }
}

fn flags(b: &mut Builder, is_aligned: bool, is_plain: bool) -> String {
    let trap = b.choices.pick(&["", " notrap"]);
    let alignment = if is_aligned { b.choices.pick(&["", " aligned", " aligned"]) } else { "" };
    let order = if is_plain { "" } else { b.choices.pick(&["", "", "", " little", " big"]) };
    [trap, alignment, order].concat()
}

fn displaced(base: impl ToString, offset: i64) -> String {
    if offset == 0 { base.to_string() } else { format!("{}+{offset}", base.to_string()) }
}

/// The zero-extending load, the sign-extending load and the store for a width.
fn opcodes(width: Width) -> [Opcode; 3] {
    match width.bytes {
        bytes if bytes == width.ty.bytes() => [Load, Load, Store],
        1 => [Uload8, Sload8, Istore8],
        2 => [Uload16, Sload16, Istore16],
        _ => [Uload32, Sload32, Istore32],
    }
}

fn load_at(b: &mut Builder, width: Width, Place { flags, address }: &Place) {
    let opcode = b.choices.pick(&opcodes(width)[..2]);
    let result = b.define(Kind::Exact(width.ty), format_args!("{opcode}.{}{flags} {address}", width.ty));
    b.scope.publish(result);
}

fn store_at(b: &mut Builder, width: Width, Place { flags, address }: &Place) {
    let [.., opcode] = opcodes(width);
    let x = b.operand_of(Kind::Exact(width.ty));
    b.line(format_args!("{opcode}{flags} {x}, {address}"));
}

impl Builder<'_> {
    pub fn new_pointer(&mut self) -> Value {
        let index = self.choices.pick(&[0, 0, 1]);
        let slot = self.slot(index);
        let offset = 8 * self.choices.below((slot.size - POINTER_REACH) / 8 + 1);
        self.slot_address(slot, offset)
    }

    /// Loads or stores through `value`, if it is a pointer.
    pub fn use_pointer(&mut self, value: Value) {
        if value.kind == Kind::Pointer {
            let width = any_width(self);
            let place = place(self, Area::Behind(value), width, false);
            if self.choices.one_in(2) { load_at(self, width, &place) } else { store_at(self, width, &place) }
        }
    }

    /// Folds what the slots hold into the checksum.
    pub fn fold_slots(&mut self) {
        let mut contents = Vec::new();
        for (_, slot) in self.slots.used.clone() {
            let (start, ty) = (self.slot_address(slot, 0), slot.element);
            for offset in slot.offsets() {
                let address = displaced(start, offset.into());
                contents.push(self.define(Kind::Exact(ty), format_args!("load.{ty} notrap aligned {address}")));
            }
        }
        self.fold(&contents);
    }

    fn slot(&mut self, index: usize) -> Slot {
        if let Some(&(_, slot)) = self.slots.used.iter().find(|(layout, _)| *layout == index) {
            return slot;
        }
        let (element, size) = self.slots.layouts[index];
        let slot = Slot { number: self.slots.used.len(), element, size };
        self.slots.used.push((index, slot));

        let body = mem::take(&mut self.text);
        // The contents must not depend on which statement happens to ask first.
        self.with_choices(self.function.choices, |b| b.fill(slot));
        self.slots.prologue += &mem::replace(&mut self.text, body);
        slot
    }

    fn fill(&mut self, slot: Slot) {
        let start = self.slot_address(slot, 0);
        for (position, offset) in slot.offsets().enumerate() {
            let x = match self.slots.sources.get(slot.number + position) {
                Some(&source) if !self.choices.one_in(3) => self.cast(source, slot.element),
                _ => self.any_constant(slot.element),
            };
            let x = self.exact(x);
            self.line(format_args!("store notrap aligned {x}, {}", displaced(start, offset.into())));
        }
    }

    fn slot_address(&mut self, slot: Slot, offset: u32) -> Value {
        let address = displaced(format!("ss{}", slot.number), offset.into());
        self.define(Kind::Pointer, format_args!("stack_addr.i64 {address}"))
    }
}
