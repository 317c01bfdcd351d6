//! An SMT solver as a child process, with a time limit, and a folder that remembers its answers.

mod child;

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use sha2::{Digest, Sha256};

const MOMENT: Duration = Duration::from_millis(400);
/// z3 counts its limit in 32 bits of milliseconds.
const MAX_BACKSTOP_SECONDS: u64 = i32::MAX as u64 / 1000;

/// z3 or bitwuzla.
#[derive(Clone, Debug)]
pub struct Solver {
    program: &'static str,
    version: String,
    timeout: Duration,
    cache: Option<PathBuf>,
}

/// SMT-LIB text.
pub(crate) struct Query {
    /// Asks whether the assertions can hold together.
    pub problem: String,
    /// Asks for the wanted values if they can, and is empty if none are wanted.
    pub request: String,
}

pub(crate) enum Answer<T = Vec<u128>> {
    Unsatisfiable,
    /// The wanted values, in order.
    Satisfiable(T),
    /// Why there is no answer.
    Unknown(String),
}

impl Solver {
    /// The first solver on the path, which may spend `timeout` on each question.
    pub fn find(timeout: Duration) -> Option<Self> {
        ["z3", "bitwuzla"].into_iter().find_map(|program| {
            let output = child::run(Command::new(program).arg("--version"), String::new(), Duration::from_secs(5))?;
            let version = String::from_utf8(output).ok()?;
            (!version.is_empty()).then_some(Self { program, version, timeout, cache: None })
        })
    }

    /// Keeps what has been proved, and what ran out of time, in this folder. An entry is an empty file that is named
    /// after the question, so it cannot be half written or damaged, and deleting it only costs time.
    pub fn with_cache(self, folder: PathBuf) -> Self {
        Self { cache: Some(folder), ..self }
    }

    /// The same solver, with time only for an easy question.
    pub(crate) fn hurried(&self) -> Self {
        Self { timeout: self.timeout.min(MOMENT), ..self.clone() }
    }

    pub(crate) fn ask(&self, query: &Query) -> Answer {
        self.ask_with(query, |output| output.split([' ', '(', ')', '\n']).filter_map(number).collect())
    }

    pub(crate) fn ask_for_text(&self, query: &Query) -> Answer<String> {
        self.ask_with(query, str::to_owned)
    }

    fn ask_with<T>(&self, query: &Query, read: fn(&str) -> T) -> Answer<T> {
        let digest = Sha256::new().chain_update(&self.version).chain_update(&query.problem).finalize();
        let name: String = digest.iter().map(|byte| format!("{byte:02x}")).collect();
        let entry = |outcome: &str| self.cache.as_ref().map(|folder| folder.join(format!("{name}.{outcome}")));
        let (proved, stalled) = (entry("unsat"), entry(&format!("timeout{}", self.timeout.as_millis())));
        let is_known = |entry: &Option<PathBuf>| entry.as_ref().is_some_and(|path| path.exists());
        let remember = |entry: Option<PathBuf>| {
            _ = entry
                .zip(self.cache.as_ref())
                .map(|(path, folder)| fs::create_dir_all(folder).and_then(|()| fs::write(path, "")));
        };
        if is_known(&proved) {
            return Answer::Unsatisfiable;
        }
        let Some(output) = (!is_known(&stalled)).then(|| self.run(query)).flatten() else {
            remember(stalled);
            return Answer::Unknown(format!("{} ran out of time", self.program));
        };
        match output.lines().next().map(str::trim) {
            Some("unsat") => {
                remember(proved);
                Answer::Unsatisfiable
            }
            Some("sat") => Answer::Satisfiable(read(&output)),
            Some(other) => Answer::Unknown(format!("{} answered `{other}`", self.program)),
            None => Answer::Unknown(format!("{} ended without an answer", self.program)),
        }
    }

    fn run(&self, query: &Query) -> Option<String> {
        // Its own limit ends it where the system does not, if this process is killed first.
        let backstop = self.timeout.as_secs().saturating_add(2).min(MAX_BACKSTOP_SECONDS);
        let mut command = Command::new(self.program);
        match self.program {
            "z3" => command.args(["-in", &format!("-T:{backstop}")]),
            _ => command.arg(format!("--time-limit={}", backstop * 1000)),
        };
        let output = child::run(&mut command, format!("{}{}", query.problem, query.request), self.timeout)?;
        Some(String::from_utf8_lossy(&output).into_owned())
    }
}

fn number(word: &str) -> Option<u128> {
    let (digits, radix) =
        word.strip_prefix("#x").map(|digits| (digits, 16)).or(word.strip_prefix("#b").map(|digits| (digits, 2)))?;
    u128::from_str_radix(digits, radix).ok()
}
