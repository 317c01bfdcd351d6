//! What a value is based on, and how that passes through an operation.

use isleta_dsl::{Entity, Flow, Op, Space, Type, mask, sign_extend};

use super::objects::{Object, Objects};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Target {
    /// Nothing has reached it yet.
    Unset,
    /// No address has gone into it. If it is a constant, these are its bits.
    Number(Option<u64>),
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
}

impl Target {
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

    /// What is made of these in a way that no address survives. Their objects are added to `lost`.
    fn blend(parts: &[Self], lost: &mut u64) -> Self {
        parts.iter().fold(Self::Number(None), |blend, &part| match (blend, part) {
            (Self::Wild, _) | (_, Self::Wild) => Self::Wild,
            (_, Self::Number(_) | Self::Unset) => blend,
            (_, Self::Based(_) | Self::Unknown) => {
                *lost |= part.mask();
                Self::Unknown
            }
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
        let moved = |based: Based, by: Option<u64>, sign: i64| {
            let sum = based.offset.zip(by).map(|(offset, by)| offset.wrapping_add((by as i64).wrapping_mul(sign)));
            // An offset wraps where its address does.
            let bits = ty.bits().min(64);
            Self::Based(Based { offset: sum.map(|sum| sign_extend(sum as u128 & mask(bits), bits) as i64), ..based })
        };
        match (op.conduct.flow, values) {
            (Flow::Entity(Entity::Slot), _) => objects.slot(immediates[0]),
            (Flow::Entity(Entity::Symbol), _) => objects.symbol(immediates[0]),
            (Flow::Parameter, _) if let [index, ..] = *immediates => objects.parameter(index as usize),
            (Flow::DynamicShared, _) => Objects::dynamic_shared(),
            (Flow::Test, _) => Self::Number(None),
            _ if ty.lanes() > 1 => Self::blend(values, lost),
            (Flow::Sum, &[Self::Based(based), Self::Number(by)] | &[Self::Number(by), Self::Based(based)]) => {
                moved(based, by, 1)
            }
            (Flow::Difference, &[Self::Based(based), Self::Number(by)]) => moved(based, by, -1),
            (Flow::Copy | Flow::Window, &[only @ Self::Based(_)]) if ty.bits() >= from.bits() => only,
            (Flow::Choice(yes, no), _) => values[yes].either(values[no], lost),
            _ => Self::blend(values, lost),
        }
    }
}
