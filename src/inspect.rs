//! Answers about a compilation: why each instruction is there, why a rule did not fire, and what the rules cost.
//!
//! Each answer is plain data, which the command line prints as text or as JSON.

mod coverage;
mod explain;
mod gaps;
mod html;
mod measure;
mod near_miss;
mod pressure;
mod profile;
mod terms;
mod value;
mod why_not;

pub use coverage::{Coverage, RuleCoverage};
pub use explain::{Explanation, Instruction, Line, Listing, Rival, Step};
pub use gaps::Gap;
#[doc(hidden)]
pub use isleta_engine::Extraction;
pub use isleta_terms::{Reason, RuleName};
#[doc(hidden)]
pub use measure::{Figures, Measurement};
pub use pressure::{LiveValue, Pressure, Spot};
pub use profile::{Exhaustion, Profile, RuleProfile, StageTime};
pub use value::{Form, PhaseGraph, Rewrite, ValueHistory};
pub use why_not::{NearMiss, WhyNot};
pub(crate) use {explain::explain, gaps::gaps, measure::measure, profile::profile, why_not::why_not};
