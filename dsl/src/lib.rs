//! The rule language: text goes in, a checked and compiled [`RuleSet`] comes out.
//!
//! [`load`] is the pipeline. This crate knows nothing of e-graphs or of any target, and names no operation or flag.
//! Each module uses only those above it in this list:
//!
//! | Module | Job |
//! | --- | --- |
//! | `diagnostic` | Sources, and errors with their places |
//! | `syntax` | Text to S-expressions, and what is done to those: families and shadowing |
//! | `model` | Types, operations, meanings and compiled rules, and the walk that runs a rule on symbols |
//! | `vocabulary` | The few built-in names that it has to know |
//! | `read` | Forms to declarations |
//! | `check` | Types, overlap, tokens and commutativity |
//! | `load` | The pipeline, with Cranelift's dialect and the translation of rules |
//! | `tools` | The formatter, lints, and outlines for an editor |

mod check;
mod diagnostic;
mod load;
mod model;
mod read;
mod syntax;
mod tools;
mod vocabulary;

pub use check::token_chain::CHAIN_HELP;
pub use diagnostic::{Diagnostic, Location, Severity, Source, Span, suggestion};
pub use load::dialect::Dialect;
pub use load::interface::Interface;
pub use load::{Loaded, load, load_onto, load_with};
pub use model::effects::{Access, Effects, Flow, Promises};
pub use model::evaluate::{Bits, mask, sign_extend};
pub use model::float::{Format, InMode, Mode, Rounding};
pub use model::language;
pub use model::layout::{Aggregate, Aggregates, LayoutPrimitive};
pub use model::lazy::Lazy;
pub use model::match_tree::{Case, MatchTree};
pub use model::meaning::{Meaning, MeaningKind, Operator, Width};
pub use model::op::{Entity, ImmediateKind, Op, OpId, Operand, OperandKind, Store, Trap, TypeArgs, TypeTerm};
pub use model::predict::{Known, Prediction, Surroundings};
pub use model::primitive::{Arithmetic, GraphPrimitive, IntegerType, MemoryPrimitive, Primitive, Pure};
pub use model::rule::{Expr, HelperId, Register, Rule, RuleId, Step, Word};
pub use model::rule_set::{Alias, Helper, Phase, RuleSet, names_rule};
pub use model::template::{Piece, Template};
pub use model::types::{Lane, Space, Type, TypeKind};
pub use model::walk::{Results, Run, Theory, Walk};
pub use syntax::number::{parse_float, parse_number, parse_whole};
pub use tools::format::format;
pub use tools::lint::{LintedFiles, lint, locate_rule};
pub use tools::outline::{Cursor, Definition, NameKind, Outline, Slot, vocabulary};
