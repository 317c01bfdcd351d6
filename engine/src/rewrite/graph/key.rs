//! What egg sees of a node. It copies that three times and hashes it again and again, so it is small and flat.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};

use egg::{Id, Language};
use isleta_dsl::{OpId, Type};
use rustc_hash::FxHashMap;

use super::{Ids, Kind, Node, copy_of};
use crate::ir::Immediates;

const OPERANDS: usize = 4;

/// Two pure nodes are the same if their keys are. A pinned node's key is unlike any other.
#[derive(Clone, Copy, Debug)]
pub struct Key {
    op: Option<OpId>,
    ty: Type,
    /// Its only immediate, or the number of what does not fit here, or the id of a pinned node.
    rest: u64,
    operands: [Id; OPERANDS],
    /// How many operands it has. One more than fit means that `rest` is a number.
    count: u8,
    /// How many of them egg knows of.
    children: u8,
    /// The first node that had this key. It is no part of what is compared.
    node: Id,
}

pub struct Keys {
    /// egg lists the parents of each class, which only congruence closure reads. Without that, it is shown no operands.
    is_congruent: bool,
    /// The immediates, the number of operands and the last operands of the nodes that do not fit a key.
    numbers: FxHashMap<(Immediates, usize, Ids), u64>,
}

impl Keys {
    pub fn new(is_congruent: bool) -> Self {
        Self { is_congruent, numbers: FxHashMap::default() }
    }

    /// `id` is what the node gets if it is new.
    #[inline]
    pub fn of(&mut self, node: &Node, id: Id) -> Key {
        let (op, all) = if let Kind::Pure(op) = node.kind { (Some(op), &node.operands[..]) } else { (None, &[][..]) };
        let shown = all.len().min(OPERANDS);
        let (rest, count) = match node.immediates[..] {
            _ if op.is_none() => (usize::from(id) as u64, 0),
            [] | [_] if all.len() == shown => (node.immediates.first().copied().unwrap_or(0), shown),
            _ => {
                let (next, rest) = (self.numbers.len() as u64, copy_of(&all[shown..]));
                (*self.numbers.entry((copy_of(&node.immediates), all.len(), rest)).or_insert(next), OPERANDS + 1)
            }
        };
        let operands = std::array::from_fn(|index| all.get(index).copied().unwrap_or_default());
        let children = if self.is_congruent { shown as u8 } else { 0 };
        Key { op, ty: node.ty, rest, operands, count: count as u8, children, node: id }
    }
}

impl Key {
    pub fn node(&self) -> Id {
        self.node
    }

    fn head(&self) -> (Option<OpId>, Type, u64, u8) {
        (self.op, self.ty, self.rest, self.count)
    }
}

impl PartialEq for Key {
    fn eq(&self, other: &Self) -> bool {
        self.operands == other.operands && self.head() == other.head()
    }
}

impl Eq for Key {}

impl Ord for Key {
    fn cmp(&self, other: &Self) -> Ordering {
        (self.head(), self.operands).cmp(&(other.head(), other.operands))
    }
}

impl PartialOrd for Key {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Hash for Key {
    fn hash<H: Hasher>(&self, state: &mut H) {
        let [a, b, c, d] = self.operands.map(|operand| usize::from(operand) as u64);
        let head = (self.op.map_or(0, OpId::index) as u64) << 32 | self.ty.to_word() as u64;
        [head, self.rest, a << 32 | b, c << 32 | d].into_iter().for_each(|word| state.write_u64(word));
    }
}

impl Language for Key {
    type Discriminant = Option<OpId>;

    fn discriminant(&self) -> Option<OpId> {
        self.op
    }

    fn matches(&self, other: &Self) -> bool {
        self.head() == other.head()
    }

    fn children(&self) -> &[Id] {
        &self.operands[..self.children.into()]
    }

    fn children_mut(&mut self) -> &mut [Id] {
        &mut self.operands[..self.children.into()]
    }
}
