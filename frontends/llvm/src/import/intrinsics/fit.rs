//! Fits the arguments and the results of a call to those of an operation.

use isleta_dsl::{ImmediateKind, Op, OperandKind, Type, TypeKind, TypeTerm};
use isleta_engine::ir::{Immediates, Inst, Value, Values};
use isleta_frontend::{Immediate, immediate_of_constant};

use super::Candidate;
use crate::import::body::Body;
use crate::import::leaves::is_pointer;

/// How far values may change on their way. Each allows what the one before does. An `i1` can always be a `pred`.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Freedom {
    None,
    /// A pointer is its generic address.
    Addresses,
    /// Values are joined, parted and taken for other types, an integer result may lose its high bits, and results that are
    /// left over go where the last arguments point.
    Registers,
}

impl Body<'_, '_> {
    /// Writes nothing if they do not fit.
    pub(super) fn fit(
        &mut self,
        candidate: &Candidate,
        flags: &[&str],
        args: &[Value],
        results: &[Type],
    ) -> Option<Values> {
        let freedoms = [Freedom::None, Freedom::Addresses, Freedom::Registers];
        freedoms[..2 + usize::from(candidate.is_of_registers)].iter().find_map(|&freedom| {
            let written = self.out.insts.len();
            self.fit_with(freedom, candidate, flags, args, results).ok_or_else(|| self.out.insts.truncate(written)).ok()
        })
    }

    fn fit_with(
        &mut self,
        freedom: Freedom,
        candidate: &Candidate,
        flags: &[&str],
        mut args: &[Value],
        results: &[Type],
    ) -> Option<Values> {
        let (rules, mut id) = (self.importer.rules, candidate.op);
        let (op, mut immediates, mut values) = (rules.op(id), Immediates::new(), Values::new());
        for operand in &op.operands {
            match &operand.kind {
                OperandKind::Token => {}
                OperandKind::Immediate(_) if let Some(&given) = candidate.immediates.get(immediates.len()) => {
                    immediates.push(given)
                }
                OperandKind::Immediate(ImmediateKind::Flags(names)) => {
                    immediates.push(
                        (0..).zip(names.iter()).map(|(bit, name)| u64::from(flags.contains(&&**name)) << bit).sum(),
                    );
                }
                OperandKind::Immediate(kind) => {
                    let value = *args.split_off_first()?;
                    immediates.push(immediate_of_constant(
                        kind,
                        (*self.constants.get(&value)?).try_into().ok()?,
                        self.out.ty(value),
                    )?);
                }
                &OperandKind::Value(term) => values.push(self.take_operand(freedom, op, term, &mut args)?),
            }
        }
        if op.is_variadic {
            values.extend_from_slice(std::mem::take(&mut args));
        }
        if op.poison.is_some() && immediates.last() == Some(&0) {
            (id, _) = (rules.plain_forms(id).next()?, immediates.pop());
        }
        let types = || values.iter().map(|&value| self.out.ty(value));
        let ty = self
            .result_types(freedom, op, results, types().next())
            .find(|&ty| op.instantiate(ty, types()).is_some())?;
        let result = self.out.new_value(ty);
        self.out.insts.push(Inst::new(result, id, &immediates, &values, self.out.line));
        let mut made = match results {
            _ if ty.is_list() => self.out.scatter(result, &ty.items().collect::<Vec<_>>()).ok()?,
            [] => Values::new(),
            &[first, Type::I8] if first == ty => {
                let immediates: Vec<_> = immediates.into_iter().map(Immediate::Bits).collect();
                Values::from_slice(&[
                    result,
                    self.out.emit(Type::I8, &format!("{}_flag", op.name), &immediates, &values).ok()?,
                ])
            }
            [first, _, ..]
                if (freedom == Freedom::Registers || first.lane() == ty.lane())
                    && results.iter().map(|ty| ty.bits()).sum::<u32>() == ty.bits() =>
            {
                self.out.scatter(result, results).ok()?
            }
            _ => Values::from_slice(&[result]),
        };
        (made.len() == results.len() + args.len() && (args.is_empty() || freedom == Freedom::Registers))
            .then_some(())?;
        for (&pointer, value) in args.iter().zip(made.drain(results.len()..)) {
            self.emit(Type::TOKEN, "store_to", &[pointer, value]).ok()?;
        }
        made.into_iter().zip(results).map(|(value, &ty)| self.give_result(freedom, value, ty)).collect()
    }

    fn take_operand(&mut self, freedom: Freedom, op: &Op, term: TypeTerm, args: &mut &[Value]) -> Option<Value> {
        let mut first = *args.first()?;
        if is_pointer(self.out.ty(first)) && freedom >= Freedom::Addresses {
            first = self.address(first).ok()?;
        }
        let have = self.out.ty(first);
        let wanted = match term {
            TypeTerm::Fixed(ty) => ty,
            _ if freedom < Freedom::Registers || op.admitted_types(term).into_iter().any(|ty| ty == have) => have,
            _ => op.admitted_types(term).into_iter().find(|ty| ty.bits() >= have.bits())?,
        };
        let count = match wanted {
            _ if wanted == have || (wanted, have) == (Type::PREDICATE, Type::I8) => 1,
            _ if wanted.is_list() => wanted.items().len(),
            _ if freedom == Freedom::Registers && have.bits() > 0 && wanted.bits() % have.bits() == 0 => {
                (wanted.bits() / have.bits()) as usize
            }
            _ => return None,
        };
        let mut parts = Values::from_slice(args.split_off(..count)?);
        parts[0] = first;
        let sizes = wanted.items().map(|item| if wanted.is_list() { item.bits().max(8) } else { have.bits() });
        let fits = sizes.cycle().zip(&parts).all(|(bits, &part)| self.out.ty(part).bits() == bits);
        if wanted == have { Some(first) } else { fits.then(|| self.out.gather(wanted, &parts).ok())? }
    }

    /// Those that the operation may have here, the best first.
    fn result_types(
        &self,
        freedom: Freedom,
        op: &Op,
        results: &[Type],
        first_operand: Option<Type>,
    ) -> impl Iterator<Item = Type> + use<> {
        let own = match (op.result, results) {
            (TypeTerm::Fixed(ty), _) => Some(ty),
            (_, &[only]) if is_pointer(only) && freedom >= Freedom::Addresses => Some(Type::I64),
            (_, &[only] | &[only, Type::I8]) => Some(only),
            (_, &[first, ..]) if let TypeKind::Number(lane, lanes) = first.kind() => {
                Type::number(lane, lanes * results.len() as u32)
            }
            _ => None,
        };
        let bits = own.map_or(0, Type::bits);
        let as_wide = || op.admitted_types(op.result).into_iter().filter(move |ty| ty.bits() == bits);
        let others = (freedom == Freedom::Registers).then(|| first_operand.into_iter().chain(as_wide()));
        own.into_iter().chain(others.into_iter().flatten())
    }

    fn give_result(&mut self, freedom: Freedom, value: Value, wanted: Type) -> Option<Value> {
        let (have, is_integer) = (self.out.ty(value), |ty: Type| Type::integer(ty.bits()) == Some(ty));
        let can_recast = match freedom {
            _ if have == wanted || (have, wanted) == (Type::PREDICATE, Type::I8) => true,
            Freedom::Addresses | Freedom::Registers if is_pointer(wanted) => {
                return self.pointer_at(wanted, value).ok();
            }
            Freedom::Registers if have == Type::PREDICATE => is_integer(wanted),
            Freedom::Registers => {
                have.bits() == wanted.bits() || (is_integer(have) && is_integer(wanted) && have.bits() > wanted.bits())
            }
            _ => false,
        };
        can_recast.then(|| self.out.recast(wanted, value).ok())?
    }
}
