//! What a value is based on, and how that passes through an operation.

use isleta_dsl::{Entity, Flow, MeaningKind, Op, Operator, Space, Type, mask, sign_extend};

use super::objects::{FOREIGN, Object, Objects};

/// The constants that may be addresses, which a front end has written into the program.
const ADDRESSES: std::ops::Range<u64> = 1 << 32..1 << 57;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pointee {
    /// Nothing has reached it yet.
    Unset,
    /// No address has gone into it. If it is a constant, these are its bits.
    Number(Option<u64>),
    /// It is made of numbers from outside, which may be addresses, though of nothing that has escaped from here.
    Foreign(Terms),
    Based(Based),
    /// It may point to whatever others can reach.
    Unknown,
    /// It may point anywhere.
    Wild,
}

/// An address within one of some objects.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Based {
    pub mask: u64,
    /// Their space, if they share one.
    pub space: Option<Space>,
    /// The object, if there is only one, and the offset into it, if that is a constant.
    pub only: Option<Object>,
    pub offset: Option<i64>,
    /// The numbers from outside that have moved it.
    pub terms: Terms,
}

/// Whether a sum has numbers from outside among its terms, unscaled, and with which sign.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Terms {
    adds: bool,
    subtracts: bool,
}

impl Terms {
    pub const ONE: Self = Self { adds: true, subtracts: false };

    fn with(self, other: Self) -> Self {
        Self { adds: self.adds || other.adds, subtracts: self.subtracts || other.subtracts }
    }

    fn negated(self) -> Self {
        Self { adds: self.subtracts, subtracts: self.adds }
    }

    /// Whether one term may cancel an address and another take its place, as in `cur - begin + dst`.
    pub fn may_cancel(self) -> bool {
        self.adds && self.subtracts
    }

    /// Those of the result of an operation on numbers. One that is scaled is an index, and no address.
    fn through(op: &Op, is_widening: bool, values: &[Pointee]) -> Self {
        let all = values.iter().fold(Self::default(), |all, value| all.with(value.terms()));
        let operator = match op.means.as_ref().map(|meaning| &meaning.kind) {
            Some(MeaningKind::Apply(operator, _)) => *operator,
            _ => return all,
        };
        let constant = values.iter().find_map(|value| value.constant()).map(|bits| bits as i64);
        match (operator, constant, values) {
            (Operator::Subtract, _, [left, right]) if op.effects.flow == Flow::Difference => {
                left.terms().with(right.terms().negated())
            }
            (Operator::Negate | Operator::Not, ..) | (Operator::Xor | Operator::Multiply, Some(-1), _) => all.negated(),
            (Operator::Multiply, Some(1), _) | (Operator::ShiftLeft, Some(0), _) => all,
            // An address may be put together from halves.
            (Operator::ShiftLeft, Some(32), _) | (Operator::Multiply, Some(0x1_0000_0000), _) => Self::ONE,
            (Operator::Or, ..) if is_widening => Self::ONE,
            // The other factor may be a truth value that picks a distance.
            (Operator::Multiply, None, _) if values.iter().any(|value| value.terms().may_cancel()) => all,
            (Operator::Multiply | Operator::ShiftLeft, ..)
            | (Operator::ShiftRight | Operator::ShiftRightSigned, Some(1..), _)
            | (Operator::And, Some(0..0xffff_ffff), _) => Self::default(),
            _ => all,
        }
    }
}

impl Pointee {
    /// The object and the offset into it, if both are certain.
    pub fn exact(self) -> Option<(Object, i64)> {
        if let Self::Based(based) = self { based.only.zip(based.offset) } else { None }
    }

    pub fn only(self) -> Option<Object> {
        if let Self::Based(based) = self { based.only } else { None }
    }

    pub fn space(self) -> Option<Space> {
        if let Self::Based(based) = self { based.space } else { None }
    }

    pub fn constant(self) -> Option<u64> {
        if let Self::Number(constant) = self { constant } else { None }
    }

    pub fn mask(self) -> u64 {
        if let Self::Based(based) = self { based.mask } else { 0 }
    }

    /// Whether both are addresses, and it makes no difference which of them one is based on.
    pub fn has_origin_of(self, other: Self) -> bool {
        let (Self::Based(a), Self::Based(b)) = (self, other) else { return false };
        (a.mask, a.only, a.space) == (b.mask, b.only, b.space) && (a.only.is_some() || a.mask == FOREIGN)
    }

    /// Whether no address that the function knows of has gone into it.
    pub fn is_number(self) -> bool {
        matches!(self, Self::Number(_) | Self::Foreign(_))
    }

    fn is_plain_number(self) -> bool {
        matches!(self, Self::Number(None | Some(..0x1_0000_0000)))
    }

    fn terms(self) -> Terms {
        match self {
            Self::Foreign(terms) | Self::Based(Based { terms, .. }) => terms,
            Self::Number(Some(bits)) if ADDRESSES.contains(&bits) => Terms::ONE,
            Self::Number(Some(bits)) if ADDRESSES.contains(&bits.wrapping_neg()) => Terms::ONE.negated(),
            _ => Terms::default(),
        }
    }

    fn number(terms: Terms) -> Self {
        if terms == Terms::default() { Self::Number(None) } else { Self::Foreign(terms) }
    }

    /// What is made of these in a way that no address survives. Their objects are added to `lost`.
    fn blend(parts: &[Self], lost: &mut u64) -> Self {
        parts.iter().fold(Self::Number(None), |blend, &part| match (blend, part) {
            (Self::Wild, _) | (_, Self::Wild) => Self::Wild,
            (Self::Unknown, _) | (_, Self::Based(_) | Self::Unknown) => {
                *lost |= part.mask();
                Self::Unknown
            }
            _ => Self::number(blend.terms().with(part.terms())),
        })
    }

    /// What is one or the other. A number may be a foreign address, so it spoils the other's base.
    pub fn either(self, other: Self, lost: &mut u64) -> Self {
        match (self, other) {
            (Self::Unset, one) | (one, Self::Unset) => one,
            _ if self == other => self,
            (Self::Based(a), Self::Based(b)) => Self::Based(Based {
                mask: a.mask | b.mask,
                space: a.space.filter(|_| a.space == b.space),
                only: a.only.filter(|_| a.only == b.only),
                offset: None,
                terms: a.terms.with(b.terms),
            }),
            _ => Self::blend(&[self, other], lost),
        }
    }

    /// The result, of type `ty`, of a pure operation on `values`, of which the first has the type `from`.
    pub fn through(
        op: &Op,
        (from, ty): (Type, Type),
        immediates: &[u64],
        values: &[Self],
        objects: &Objects,
        lost: &mut u64,
    ) -> Self {
        let moved = |based: Based, by: Self, sign: i64| {
            let sum = based.offset.zip(by.constant());
            let sum = sum.map(|(offset, by)| offset.wrapping_add((by as i64).wrapping_mul(sign)));
            // An offset wraps where its address does.
            let bits = ty.bits().min(64);
            let offset = sum.map(|sum| sign_extend(sum as u128 & mask(bits), bits) as i64);
            let terms = based.terms.with(if sign < 0 { by.terms().negated() } else { by.terms() });
            let based = Based { offset, terms, ..based };
            Self::Based(if terms.may_cancel() { Objects::or_foreign(based) } else { based })
        };
        match (op.effects.flow, values) {
            (Flow::Entity(Entity::Slot), _) => objects.slot(immediates[0]),
            (Flow::Entity(Entity::Symbol), _) => objects.symbol(immediates[0]),
            (Flow::Parameter, _) if let [index, ..] = *immediates => objects.parameter(index as usize, ty),
            (Flow::DynamicShared, _) => objects.dynamic_shared(),
            (Flow::Test, _) => Self::Number(None),
            _ if ty.lanes() > 1 => Self::blend(values, lost),
            // Most values are such numbers, and only 64 bits can be made into an address.
            (Flow::Other | Flow::Sum, _) if ty.bits() < 64 && values.iter().all(|value| value.is_plain_number()) => {
                Self::Number(None)
            }
            (Flow::Sum, &[Self::Based(based), by] | &[by, Self::Based(based)]) if by.is_number() => moved(based, by, 1),
            (Flow::Difference, &[Self::Based(based), by]) if by.is_number() => moved(based, by, -1),
            (Flow::Copy | Flow::Window, &[only @ Self::Based(_)]) if ty.bits() >= from.bits() => only,
            (Flow::Choice(yes, no), _) => values[yes].either(values[no], lost),
            _ => match Self::blend(values, lost) {
                blend if blend.is_number() => {
                    Self::number(Terms::through(op, from.bits() < 64 && ty.bits() == 64, values))
                }
                blend => blend,
            },
        }
    }
}
