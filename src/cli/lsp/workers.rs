//! The threads that load and verify rules, so that the server can go on answering.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Weak};
use std::thread;
use std::time::Duration;

use isleta::{Diagnostic, PhaseRule, Rules, Solver, Source, Verdict};
use rayon::prelude::*;

use super::Event;
use crate::cli::limits::Stack;
use crate::cli::report::Failure;
use crate::cli::{RuleOptions, verify};

const SOLVER_TIMEOUT: Duration = Duration::from_secs(5);

/// A document's claim to the results of one job. Dropping it calls the job off.
#[derive(Default)]
pub struct Ticket(Arc<()>);

/// The job's half of a ticket.
#[derive(Clone)]
pub struct Stub(Weak<()>);

impl Ticket {
    /// Calls off the job that it was for, and makes it the ticket of another.
    pub fn renew(&mut self) -> Stub {
        *self = Self::default();
        Stub(Arc::downgrade(&self.0))
    }

    pub fn matches(&self, stub: &Stub) -> bool {
        stub.0.ptr_eq(&Arc::downgrade(&self.0))
    }
}

impl Stub {
    fn is_wanted(&self) -> bool {
        self.0.strong_count() > 0
    }
}

pub struct Job {
    pub stub: Stub,
    pub document: Source,
    /// The files of `--rules`, other than the document.
    pub others: Vec<Source>,
}

pub struct Report {
    pub stub: Stub,
    pub diagnostics: Vec<Diagnostic>,
}

pub struct Workers {
    /// Reports once for each job.
    pub checker: Sender<Job>,
    /// Reports once for each rule that does not hold.
    pub verifier: Sender<Job>,
}

type Work = fn(&Job, Result<Rules, Failure>, &(dyn Fn(Vec<Diagnostic>) + Sync));

impl Workers {
    pub fn start(options: &RuleOptions, stack: Stack, events: &Sender<Event>) -> io::Result<Self> {
        let start = |work: Work| {
            let (options, events, (sender, jobs)) = (options.clone(), events.clone(), mpsc::channel::<Job>());
            let run = move |job: Job| {
                let report =
                    |diagnostics| _ = events.send(Event::Worker(Report { stub: job.stub.clone(), diagnostics }));
                let sources = [&job.others[..], std::slice::from_ref(&job.document)].concat();
                // A fault of ours must not end the checks of all later text.
                if catch_unwind(AssertUnwindSafe(|| work(&job, options.load_sources(sources), &report))).is_err() {
                    report(vec![Diagnostic::error("isleta has failed on this file; the editor's log says where")]);
                }
            };
            let serve = move || jobs.into_iter().filter(|job| job.stub.is_wanted()).for_each(run);
            thread::Builder::new().stack_size(stack.bytes).spawn(serve).map(|_| sender)
        };
        Ok(Self { checker: start(check)?, verifier: start(verify)? })
    }
}

fn check(job: &Job, rules: Result<Rules, Failure>, report: &(dyn Fn(Vec<Diagnostic>) + Sync)) {
    let warnings = |rules: Rules| [rules.warnings(), &rules.lints(&[job.document.name()])].concat();
    report(rules.map_or_else(|Failure(errors)| errors, warnings));
}

fn verify(job: &Job, rules: Result<Rules, Failure>, report: &(dyn Fn(Vec<Diagnostic>) + Sync)) {
    let Ok(rules) = rules else { return };
    let solver =
        Solver::find(SOLVER_TIMEOUT).map(|solver| verify::cache_folder().into_iter().fold(solver, Solver::with_cache));
    let mut wanted = rules.phase_rules();
    wanted.retain(|rule| !rule.is_builtin() && rule.file() == job.document.name());
    wanted.par_iter().with_max_len(1).filter(|_| job.stub.is_wanted()).for_each(|rule| {
        if let Some(finding) = finding(rule, &rule.verify(solver.as_ref())) {
            report(vec![finding.at(isleta_dsl::locate_rule(&job.document, rule.name(), rule.line()))]);
        }
    });
}

fn finding(rule: &PhaseRule<'_>, verdict: &Verdict) -> Option<Diagnostic> {
    let (word, detail) = verify::describe(verdict);
    let message = format!("rule `{}` is {word}: {}", rule.name(), detail?);
    match verdict {
        Verdict::Proved | Verdict::Tested(_) => None,
        Verdict::Wrong(_) => Some(Diagnostic::error(message)),
        Verdict::Vacuous | Verdict::Unknown(_) => Some(Diagnostic::warning(message)),
    }
}
