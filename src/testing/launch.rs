//! Checks a `; launch:` claim.

use isleta_frontend::claim::LaunchClaim;
use isleta_ptx::sim::{Kernel, LaunchError, Parameter};
use isleta_ptx::{Argument, Launch};

use super::replay::{Expected, Replay};
use super::subject::{Subject, trap_code};
use crate::array::{Array, Element};

/// A buffer that a launch starts with, and the position of its argument.
struct Buffer {
    position: usize,
    before: Array,
}

/// Each argument, and its array unless it points into another.
pub(super) fn arguments(claim: &LaunchClaim, kernel: &Kernel) -> Result<Vec<(Argument, Option<Array>)>, String> {
    let (expected, given) = (kernel.params.len(), claim.arguments.len());
    if expected != given {
        return Err(LaunchError::ArgumentCount { expected, given }.to_string());
    }
    let read = |(position, (text, &parameter)): (usize, (&String, &Parameter))| {
        let refuse = |reason| format!("argument {position} (`{text}`): {reason}");
        if let Some(target) = text.strip_prefix('@') {
            return Ok((
                pointer(target).ok_or_else(|| refuse("expected `@ARGUMENT` or `@ARGUMENT+BYTES`".into()))?,
                None,
            ));
        }
        let array = Array::parse(text, parameter).and_then(|array| array.suit(parameter, false)).map_err(refuse)?;
        Ok((array.clone().lend(), Some(array)))
    };
    claim.arguments.iter().zip(&kernel.params).enumerate().map(read).collect()
}

pub(super) fn check(claim: &LaunchClaim, subject: &Subject, kernel: &Kernel) -> Result<Replay, String> {
    let (mut arguments, arrays): (Vec<_>, Vec<_>) = arguments(claim, kernel)?.into_iter().unzip();
    let buffer = |(position, array): (usize, Option<Array>)| {
        Some(Buffer { position, before: array.filter(|it| !it.is_scalar())? })
    };
    let buffers: Vec<_> = arrays.into_iter().enumerate().filter_map(buffer).collect();
    let launch = Launch::new(claim.grid, claim.block).with_shared_bytes(claim.shared_bytes);
    let mut replay = Replay { traps: !claim.traps.is_empty(), ..Replay::new(&kernel.name, launch, arguments.clone()) };
    let ended = subject.launch(&launch, &mut arguments);
    let traps = claim.traps.join(" or ");
    match ended {
        Ok(()) if claim.traps.is_empty() => {}
        Ok(()) => return Err(format!("expected the trap {traps}, but it ended")),
        Err(error) if claim.traps.iter().any(|code| trap_code(&error) == Some(code)) => {}
        Err(error) if claim.traps.is_empty() => return Err(error.to_string()),
        Err(error) => return Err(format!("expected the trap {traps}, got {error}")),
    }
    let Some(expected) = &claim.buffers else { return Ok(replay) };
    if expected.len() != buffers.len() {
        return Err(format!("the launch has {} buffers, but {} follow `==`", buffers.len(), expected.len()));
    }
    for (Buffer { position, before }, text) in buffers.into_iter().zip(expected).filter(|(_, text)| *text != "_") {
        let compared = compare(text, before, arguments[position].bytes(), kernel.params[position]);
        let bytes = compared.map_err(|reason| format!("argument {position}: {reason}"))?;
        replay.expected.push(Expected { argument: position, offset: 0, bytes, is_any_nan: false });
    }
    Ok(replay)
}

fn pointer(target: &str) -> Option<Argument> {
    let (buffer, offset) = target.split_once('+').unwrap_or((target, "0"));
    Some(Argument::Within { buffer: buffer.parse().ok()?, offset: offset.parse().ok()? })
}

/// The expected bytes, if those are the actual ones.
fn compare(text: &str, before: Array, actual: &[u8], parameter: Parameter) -> Result<Vec<u8>, String> {
    let expected = if text == "same" { before } else { Array::parse(text, parameter)? };
    if expected.is_scalar() || expected.bytes.len() != actual.len() {
        return Err(format!("expected `{text}`, but it is a buffer of {} bytes", actual.len()));
    }
    let element @ Element { size, .. } = expected.element;
    let difference = expected.bytes.chunks(size).zip(actual.chunks(size)).enumerate().find(|(_, (a, b))| a != b);
    if let Some((index, (expected, actual))) = difference {
        return Err(format!("expected {} at index {index}, got {}", element.decode(expected), element.decode(actual)));
    }
    Ok(expected.bytes)
}
