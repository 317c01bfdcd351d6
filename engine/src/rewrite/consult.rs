//! Asks a helper from outside any phase: a convention about types, or a policy about numbers.

use isleta_dsl::{Aggregates, HelperId, Word};

use super::Context;
use super::graph::Alignments;
use super::rewriter::Rewriter;
use crate::error::{Error, ErrorKind};

/// The tag and the fields of the variant that a helper gives, if a rule matches. Its enum must have fields.
pub(crate) fn consult(
    context: &mut Context<'_>,
    aggregates: &Aggregates,
    helper: HelperId,
    arguments: &[Word],
    line: u32,
) -> Result<Option<(u32, Vec<Word>)>, Error> {
    let name = &context.rules.helper(helper).name;
    let mut rewriter = Rewriter::new(context, None, Alignments::default(), 0);
    rewriter.aggregates = Some(aggregates);
    let answer = rewriter.ask(helper, arguments, line).map(|word| rewriter.machine.variant(word?).cloned());
    rewriter.finish(name, "");
    answer
}

/// Whether a helper that gives a truth value says yes.
pub(crate) fn holds(context: &mut Context<'_>, helper: HelperId, arguments: &[Word], line: u32) -> Result<bool, Error> {
    let name = &context.rules.helper(helper).name;
    let mut rewriter = Rewriter::new(context, None, Alignments::default(), 0);
    let answer = rewriter.ask(helper, arguments, line);
    rewriter.finish(name, "");
    Ok(answer? == Some(1))
}

/// Asks a policy: a helper from numbers to a truth value. The answer is no unless a rule says yes.
pub(crate) fn ask(context: &mut Context<'_>, name: &str, arguments: &[u64], line: u32) -> Result<bool, Error> {
    let Some(helper) = context.rules.find_helper(name) else { return Ok(false) };
    let expected = arguments.iter().map(|_| "u64").chain(["bool"]);
    if !context.rules.helper(helper).signature.iter().eq(expected) {
        let message = format!("`{name}` must take {} arguments of type u64, and give a bool", arguments.len());
        return Err(Error::new(ErrorKind::Rules, line, message));
    }
    let words: Vec<Word> = arguments.iter().map(|&argument| argument.into()).collect();
    holds(context, helper, &words, line)
}
