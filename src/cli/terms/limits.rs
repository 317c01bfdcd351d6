//! The options that raise or lower what stops a run on terms.

use clap::Args;
use isleta::terms::Limits;

#[derive(Args, Clone, Copy)]
#[command(next_help_heading = "Limits of a term language")]
pub struct TermLimits {
    /// Give each saturation this many rounds, whatever the schedule says
    #[arg(long, value_name = "N")]
    max_rounds: Option<u32>,
    /// Give each saturation this many nodes, whatever the schedule says
    #[arg(long, value_name = "N")]
    max_nodes: Option<u32>,
    /// Give each saturation this many steps of matching, whatever the schedule says
    #[arg(long, value_name = "N")]
    max_match_steps: Option<u32>,
    /// Let each rule make this many changes in a round before it has to rest, whatever the schedule says
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    quota: Option<u32>,
    /// Refuse a term of more parts [default: 4000000]
    #[arg(long, value_name = "N")]
    max_parts: Option<u32>,
}

impl TermLimits {
    pub fn get(self) -> Limits {
        let mut limits = Limits::default();
        (limits.rounds, limits.nodes, limits.steps) = (self.max_rounds, self.max_nodes, self.max_match_steps);
        (limits.quota, limits.parts) = (self.quota, self.max_parts.map(|parts| parts as usize));
        limits
    }

    /// The options that were given.
    pub fn words(self) -> Vec<String> {
        let names = ["max-rounds", "max-nodes", "max-match-steps", "quota", "max-parts"];
        let values = [self.max_rounds, self.max_nodes, self.max_match_steps, self.quota, self.max_parts];
        names.into_iter().zip(values).filter_map(|(name, value)| Some(format!("--{name}={}", value?))).collect()
    }
}
