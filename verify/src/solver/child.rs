//! Runs a program that must outlive neither its time limit nor this process.

use std::io::{Read, Write};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

/// What the command prints, which is nothing if it cannot start. `None` if it had to be killed.
pub fn run(command: &mut Command, input: String, timeout: Duration) -> Option<Vec<u8>> {
    #[cfg(target_os = "linux")]
    end_with_this_thread(command);
    let Ok(mut child) = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn() else {
        return Some(Vec::new());
    };
    let (stdin, stdout, (sender, receiver)) = (child.stdin.take(), child.stdout.take(), mpsc::channel());
    thread::spawn(move || stdin.map(|mut stdin| stdin.write_all(input.as_bytes())));
    thread::spawn(move || {
        let mut output = Vec::new();
        _ = stdout.map(|mut stdout| stdout.read_to_end(&mut output));
        sender.send(output)
    });
    let output = receiver.recv_timeout(timeout).ok();
    _ = child.kill();
    _ = child.wait();
    output
}

/// Has Linux kill the child when the thread that starts it ends. That thread must therefore be the one that waits for it.
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
fn end_with_this_thread(command: &mut Command) {
    use std::os::unix::process::CommandExt;

    use rustix::io::Errno;
    use rustix::process::{Signal, getpid, getppid, set_parent_process_death_signal};

    let parent = getpid();
    let prepare = move || {
        // A sandbox may refuse this, and the solver's own limit is still there.
        _ = set_parent_process_death_signal(Some(Signal::KILL));
        // No signal comes from a parent that has ended already.
        if getppid() == Some(parent) { Ok(()) } else { Err(Errno::SRCH.into()) }
    };
    // SAFETY: between `fork` and `exec` it only makes two system calls, and neither allocates nor takes a lock.
    unsafe { command.pre_exec(prepare) };
}
