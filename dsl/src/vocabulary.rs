//! The names of the built-in files that this crate has to know, beside the sorts `Value` and `Type` of its primitives.
//! None is an operation or a flag.

use crate::model::op::Entity;

/// What a sort that is declared as `(primitive NAME)` names in a program.
pub(crate) const ENTITIES: [(&str, Entity); 5] = [
    ("slot", Entity::Slot),
    ("symbol", Entity::Symbol),
    ("function", Entity::Function),
    ("trap_code", Entity::TrapCode),
    ("Type", Entity::Type),
];

/// The codes that a `traps` clause can name, with CLIF's numbers.
pub(crate) const TRAP_CODES: [(&str, u8); 3] = [("int_ovf", 252), ("int_divz", 254), ("bad_toint", 255)];

/// The phase that rules in Cranelift's dialect belong to, and that a user's phase usually follows.
pub(crate) const SIMPLIFY: &str = "simplify";
/// Cranelift's term for rules about effects and branches.
pub(crate) const SKELETON: &str = "simplify_skeleton";
/// The helper that carries out the result of such a rule.
pub(crate) const PERFORM: &str = "clif.perform";
/// What stands before a name that means something else in Cranelift's dialect.
pub(crate) const DIALECT_PREFIX: &str = "clif.";
/// The pattern by which newer releases of Cranelift ask for the type of a result. Where their files use it, the type
/// that an operation writes is its controlling type, which for a comparison is that of the operands.
pub(crate) const RESULT_TYPE: &str = "has_type";
/// What stands before a name that means something else in those releases.
pub(crate) const CONTROLLING_PREFIX: &str = "clif.controlled.";
