//! The limits on input that a user may raise, and the stack that they call for.

use std::path::Path;

use clap::{ArgMatches, Args, value_parser};
use isleta::Source;

use super::files;
use super::report::Failure;

/// As much as a main thread has.
const USUAL_STACK_BYTES: usize = 8 << 20;
const STACK_BYTES_FOR_NESTING: usize = 64 << 10;
const STACK_BYTES_FOR_RECURSION: usize = 8 << 10;

#[derive(Args, Clone, Copy)]
#[command(next_help_heading = "Limits")]
pub struct InputLimits {
    /// The size of a text file
    // Spans count bytes in 32 bits.
    #[arg(long, value_name = "BYTES", default_value_t = 1 << 28, value_parser = value_parser!(u32).range(1..4_000_000_000))]
    pub max_file_size: u32,
    /// How deep the forms of a rule file may nest; patterns may grow in proportion
    #[arg(long, value_name = "N", default_value_t = Source::USUAL_NESTING as u32, value_parser = value_parser!(u32).range(100..=5000))]
    max_nesting: u32,
}

#[derive(Args, Clone, Copy)]
#[command(next_help_heading = "Limits")]
pub struct RecursionLimit {
    /// How deep helpers, their steps and their expressions may nest in all [default: 600, or 1500 for terms]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(600..=100_000))]
    pub max_recursion: Option<u32>,
}

impl InputLimits {
    pub fn max_nesting(self) -> usize {
        self.max_nesting as usize
    }

    /// The option that gives the same nesting again, if it takes one.
    pub fn nesting_word(self) -> Option<String> {
        (self.max_nesting() != Source::USUAL_NESTING).then(|| format!("--max-nesting={}", self.max_nesting))
    }

    /// Reads a text file. `-` is standard input.
    pub fn read(self, path: &Path) -> Result<Source, Failure> {
        let (name, text) = files::read_text(path, self.max_file_size.into())?;
        Ok(Source::new(name, text).with_max_nesting(self.max_nesting()))
    }
}

/// The stack that each thread of a command needs.
#[derive(Clone, Copy, PartialEq)]
pub struct Stack {
    pub bytes: usize,
}

impl Stack {
    pub const USUAL: Self = Self { bytes: USUAL_STACK_BYTES };

    /// For the options of any command, whether or not it has these limits.
    pub fn of(options: &ArgMatches) -> Self {
        let value = |name| options.try_get_one::<u32>(name).ok().flatten().map_or(0, |&value| value as usize);
        let for_nesting = value("max_nesting").saturating_sub(Source::USUAL_NESTING) * STACK_BYTES_FOR_NESTING;
        Self { bytes: USUAL_STACK_BYTES + for_nesting + value("max_recursion") * STACK_BYTES_FOR_RECURSION }
    }

    /// Gives this stack to `work`, and to rayon's threads.
    pub fn run<T: Send>(self, work: impl FnOnce() -> T + Send) -> Result<T, Failure> {
        if self == Self::USUAL {
            return Ok(work());
        }
        let refusal = |reason: &dyn std::fmt::Display| {
            Failure::from(format!("these limits need stacks of {} MiB, which failed: {reason}", self.bytes >> 20))
        };
        rayon::ThreadPoolBuilder::new().stack_size(self.bytes).build_global().map_err(|error| refusal(&error))?;
        std::thread::scope(|scope| {
            let thread = std::thread::Builder::new().stack_size(self.bytes).spawn_scoped(scope, work);
            Ok(thread.map_err(|error| refusal(&error))?.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        })
    }
}
