//! Tests of the simulator and of launches, on PTX written by hand.

mod approximations;
mod calls;
mod copies;
mod faults;
mod hazards;
mod heap;
mod instructions;
mod launches;
mod lockstep;
mod matrices;
mod memory;
mod parsing;
mod races;
mod threads;
mod traps;

use isleta_ptx::sim::{Fault, LaunchError, Limits, Program};
use isleta_ptx::{Argument, Launch};

const HEADER: &str = ".version 8.0 .target sm_90 .address_size 64";

/// A module whose kernel `test` runs `body`. Lines are numbered as in `items` followed directly by `body`.
///
/// `%out` points to the only argument, `%t` is `%tid.x`, and `%mine` points to the word of `%out` at that index.
fn module(items: &str, body: &str) -> String {
    format!(
        "{HEADER} {items} .visible .entry test(.param .u64 out) {{ \
         .reg .pred %p<8>; .reg .b16 %h<8>; .reg .b32 %r<8>, %t; .reg .b64 %d<8>, %out, %mine; .reg .f32 %f<8>; \
         ld.param.u64 %out, [out]; mov.u32 %t, %tid.x; mad.wide.u32 %mine, %t, 4, %out; {body}\n}}"
    )
}

fn block_of(threads: u32) -> Launch {
    Launch::new([1; 3], [threads, 1, 1])
}

/// Runs the kernel `test` on a buffer of `words` zeros, and gives the buffer and the fault, if any.
#[track_caller]
fn launch(text: &str, launch: Launch, words: usize, limits: Limits) -> (Vec<u32>, Option<Fault>) {
    both_ways(text, launch, words, limits).0
}

/// The same, and whether it gets through in lockstep. If so, it must end alike thread by thread.
#[track_caller]
fn both_ways(text: &str, launch: Launch, words: usize, limits: Limits) -> ((Vec<u32>, Option<Fault>), bool) {
    let mut program = Program::parse(text).unwrap_or_else(|error| panic!("{error}\n{text}"));
    let run = |program: &mut Program| {
        let mut arguments = [Argument::Buffer(vec![0; 4 * words])];
        let fault = match program.launch("test", &launch, &mut arguments, &limits) {
            Ok(()) => None,
            Err(LaunchError::Fault(fault)) => Some(fault),
            Err(other) => panic!("{other}"),
        };
        (arguments[0].bytes().as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect(), fault)
    };
    let (ended, is_through) = (run(&mut program), program.lockstep_launches > 0);
    if is_through {
        program.tries_lockstep = false;
        assert_eq!(ended, run(&mut program), "{text}");
    }
    (ended, is_through)
}

/// The buffer after one block has run without a fault.
#[track_caller]
fn run(items: &str, body: &str, threads: u32, words: usize) -> Vec<u32> {
    run_within(Limits::default(), items, body, threads, words)
}

#[track_caller]
fn run_unchecked(items: &str, body: &str, threads: u32, words: usize) -> Vec<u32> {
    run_within(unchecked(), items, body, threads, words)
}

#[track_caller]
fn run_within(limits: Limits, items: &str, body: &str, threads: u32, words: usize) -> Vec<u32> {
    let (buffer, fault) = launch(&module(items, body), block_of(threads), words, limits);
    assert_eq!(fault, None, "in {body}");
    buffer
}

fn unchecked() -> Limits {
    let mut limits = Limits::default();
    limits.checks_hazards = false;
    limits
}
