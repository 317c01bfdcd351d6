//! What rule files say, once they are read: types, operations with their meanings, and compiled rules.

pub(crate) mod effects;
pub(crate) mod evaluate;
pub(crate) mod float;
pub mod language;
pub(crate) mod layout;
pub(crate) mod lazy;
pub(crate) mod list;
pub(crate) mod match_tree;
pub(crate) mod meaning;
pub(crate) mod op;
pub(crate) mod predict;
pub(crate) mod primitive;
pub(crate) mod rule;
pub(crate) mod rule_set;
pub(crate) mod template;
pub(crate) mod types;
pub(crate) mod walk;
