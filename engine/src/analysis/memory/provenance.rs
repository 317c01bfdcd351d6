//! What each value of a function is based on, and which objects escape.

use isleta_dsl::{Flow, Op, Type};
use smallvec::SmallVec;

use super::location::Location;
use super::objects::Objects;
use super::pointee::Pointee;
use crate::ir::{Cfg, Data, Function, Inst, Linkage, Value};
use crate::vocabulary::Rules;

/// A change crosses one edge back in each visit. After this many, the worst is assumed of all parameters.
const MAX_VISITS: usize = 256;

pub struct Provenance {
    pub objects: Objects,
    /// By value.
    targets: Vec<Pointee>,
    /// By value: another one, and the constant that is added to that.
    sums: Vec<(Value, i64)>,
}

/// What a visit has to look at again.
struct News {
    /// By value: the last visit whose instructions must see that it has changed.
    changes: Vec<u16>,
    visit: u16,
    is_all_stale: bool,
}

impl Provenance {
    /// Starts from the best case, and goes over the function until nothing gets worse.
    pub fn new(function: &Function, cfg: &Cfg, rules: &Rules, data: &[Data]) -> Self {
        let sums = (0..function.types.len() as u32).map(|value| (Value(value), 0)).collect();
        let mut this =
            Self { objects: Objects::new(function, data), targets: vec![Pointee::Unset; function.types.len()], sums };
        // Other functions can name the module's data too, and may pass on numbers that they have made of its address.
        let calls = |inst: &Inst| rules.op(inst.op).names_a_function();
        let is_dynamic_shared = |inst: &Inst| rules.op(inst.op).effects.flow == Flow::DynamicShared;
        this.objects.may_acquire = function.insts().any(|inst| may_acquire(function, inst, rules));
        this.objects.has_leaks |= (function.linkage != Linkage::Kernel || function.insts().any(calls))
            && (!data.is_empty() || function.insts().any(is_dynamic_shared));
        let mut news = News { changes: vec![0; function.types.len()], visit: 0, is_all_stale: true };
        if (0..MAX_VISITS).all(|_| this.visit(function, cfg, rules, &mut news)) {
            (this.objects.escaped, this.objects.has_leaks, news.is_all_stale) = (u64::MAX, true, true);
            this.targets.fill(Pointee::Unknown);
            this.visit(function, cfg, rules, &mut news);
        }
        for inst in cfg.order().iter().flat_map(|&block| &function.blocks[block].insts) {
            let op = rules.op(inst.op);
            let Some(access) = &op.effects.access else { continue };
            let reach = this.objects.reach(this.pointee(inst.args[access.address]));
            this.objects.written |= if access.writes { reach } else { 0 };
            this.objects.watched |= if op.has_memory_order() { reach } else { 0 };
        }
        this
    }

    /// Gives whether another visit is needed.
    fn visit(&mut self, function: &Function, cfg: &Cfg, rules: &Rules, news: &mut News) -> bool {
        news.visit += 1;
        let (mut lost, mut has_changed, mut values) = (0, false, Vec::new());
        for (index, param) in function.blocks[0].params.iter().enumerate() {
            self.targets[param.index()] = self.objects.parameter(index, function.ty(*param));
        }
        for &id in cfg.order() {
            let block = &function.blocks[id];
            for inst in &block.insts {
                if !(news.is_all_stale || inst.args.iter().any(|arg| news.changes[arg.index()] >= news.visit)) {
                    continue;
                }
                values.clear();
                values.extend(inst.args.iter().map(|&arg| self.pointee(arg)));
                let (index, sum) = (inst.result.index(), self.sums[inst.result.index()]);
                let target = self.result(function, inst, rules.op(inst.op), &values, &mut lost);
                if news.visit > 1 && (target != self.targets[index] || sum != self.sums[index]) {
                    news.changes[index] = news.visit;
                }
                self.targets[index] = target;
            }
            if block.exit.edges().is_empty() {
                block.exit.uses().for_each(|value| lost |= self.pointee(value).mask());
            }
            for edge in block.exit.edges() {
                for (&param, &arg) in function.blocks[edge.to].params.iter().zip(&edge.args) {
                    let joined = self.pointee(param).either(self.pointee(arg), &mut lost);
                    let is_new = std::mem::replace(&mut self.targets[param.index()], joined) != joined;
                    if is_new {
                        let goes_back = !cfg.comes_before(id, edge.to);
                        has_changed |= goes_back;
                        news.changes[param.index()] = news.visit + u16::from(goes_back);
                    }
                }
            }
        }
        self.objects.escaped |= lost;
        let starts_leaking = lost != 0 && !std::mem::replace(&mut self.objects.has_leaks, true);
        news.is_all_stale = starts_leaking;
        has_changed || starts_leaking
    }

    /// `values` are the targets of its operands.
    fn result(&mut self, function: &Function, inst: &Inst, op: &Op, values: &[Pointee], lost: &mut u64) -> Pointee {
        let ty = function.ty(inst.result);
        if let Some(constant) = constant(function, inst, op, |arg| self.pointee(arg).constant()) {
            return Pointee::Number(Some(constant));
        }
        if op.is_effect {
            let address = op.effects.access.as_ref().map(|access| access.address).or(op.effects.releases.then_some(0));
            let handed_on =
                values.iter().enumerate().filter(|&(index, _)| Some(index) != address && !op.effects.is_inert);
            handed_on.for_each(|(_, value)| *lost |= value.mask());
            return if op.effects.allocates { self.objects.heap(inst.result.0) } else { self.objects.opaque(ty) };
        }
        self.sums[inst.result.index()] = match (op.effects.flow, values) {
            (Flow::Sum, &[first, second]) if ty == Type::I64 && first.constant().or(second.constant()).is_some() => {
                let (varying, by) = second.constant().map_or((1, first.constant()), |by| (0, Some(by)));
                let (base, offset) = self.sums[inst.args[varying].index()];
                (base, offset.wrapping_add(by.unwrap_or(0) as i64))
            }
            _ => (inst.result, 0),
        };
        let from = inst.args.first().map_or(ty, |&arg| function.ty(arg));
        Pointee::through(op, (from, ty), &inst.immediates, values, &self.objects, lost)
    }

    pub fn pointee(&self, value: Value) -> Pointee {
        self.targets[value.index()]
    }

    /// The bytes that an instruction accesses, if it is an access.
    pub fn location(&self, function: &Function, inst: &Inst, op: &Op) -> Option<Location> {
        let access = op.effects.access.as_ref()?;
        let types = function.type_args(inst, op)?;
        let (address, promises) = (inst.args[access.address], access.promises(&inst.immediates));
        let (base, offset) = self.sums[address.index()];
        Some(Location::new((base.0, offset), op.access_bytes(&types), self.pointee(address), promises, &self.objects))
    }
}

/// Whether what follows an instruction may see writes from outside the launch: its ordering acquires, or it is a call or
/// an event of which nothing is known. Threads that meet only see each other's writes.
fn may_acquire(function: &Function, inst: &Inst, rules: &Rules) -> bool {
    let op = rules.op(inst.op);
    if !op.is_effect {
        return false;
    }
    let is_meeting = op.is_convergent && !op.names_a_function();
    let is_relaxed = || {
        rules.is_relaxed(inst.op)
            || function.type_args(inst, op).is_some_and(|types| op.is_without_acquire(&types, &inst.immediates))
    };
    op.effects.fences || (op.effects.is_event && !(is_meeting || op.effects.releases || is_relaxed()))
}

/// The bits of an instruction's result, if it is an integer or a predicate and `known` gives all of its values.
pub fn constant(function: &Function, inst: &Inst, op: &Op, known: impl Fn(Value) -> Option<u64>) -> Option<u64> {
    let ty = function.ty(inst.result);
    if inst.args.iter().any(|&arg| known(arg).is_none())
        || ty.is_float()
        || ty.lanes() > 1
        || !(1..=64).contains(&ty.bits())
    {
        return None;
    }
    if op.is_constant {
        return Some(inst.immediates[0]);
    }
    let values = inst.args.iter().map(|&arg| known(arg).map(u128::from)).collect::<Option<SmallVec<[_; 4]>>>()?;
    let types = function.type_args(inst, op)?;
    op.evaluate(&types, &inst.immediates, &values).map(|bits| bits as u64)
}
