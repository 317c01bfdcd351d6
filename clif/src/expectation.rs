//! Comments that say what the function above them must do: `; run:`, `; require:` and `; forbid:`.

use cranelift_codegen::data_value::DataValue;
use cranelift_codegen::ir::Signature;
use cranelift_reader::{Comparison, RunCommand};
use isleta_dsl::suggestion;
use isleta_engine::{Error, ir};

use crate::program::Program;
use crate::text::{check_code, split_lines};

/// One such comment.
#[derive(Debug)]
pub struct Expectation {
    /// Its line.
    pub line: u32,
    /// The index of the function above it, and what it claims. A `; run:` line calls that function whatever name it gives.
    pub claim: Result<(usize, Claim), Error>,
}

/// What an [`Expectation`] says.
#[derive(Debug)]
#[expect(missing_docs, reason = "each variant explains its fields")]
pub enum Claim {
    /// With these arguments the function gives these results or, unless `is_equal`, any others.
    Returns { arguments: Vec<DataValue>, results: Vec<DataValue>, is_equal: bool },
    /// With these arguments it traps with the code of this name.
    Traps { arguments: Vec<DataValue>, code: String },
    /// Compiling it applies each of these rules or, unless `are_required`, none of them.
    Applies { rules: Vec<String>, are_required: bool },
}

/// The expectations in the text that `program` was read from.
pub fn expectations(text: &str, program: &Program) -> Vec<Expectation> {
    let expectation = |(line, _, comment): (u32, &str, &str)| {
        let comment = comment.split(';').next().unwrap_or(comment).trim_end();
        let (keyword, rest) =
            comment.split_once(':').map_or((comment, None), |(keyword, rest)| (keyword.trim_end(), Some(rest)));
        let is_claim = matches!((keyword, rest), ("run", _) | ("require" | "forbid", Some(_)));
        if !is_claim && looks_like_run(comment) {
            return Some(Expectation { line, claim: Err(Error::invalid(line, "a claim starts with `; run:`")) });
        }
        is_claim.then(|| {
            let above = program.functions.partition_point(|function| function.line <= line).checked_sub(1);
            let above =
                above.ok_or_else(|| Error::invalid(line, format!("a `; {keyword}:` line must follow its function")));
            let claim = above.and_then(|function| {
                check_code(comment, line)?;
                let claim = read_claim(keyword, rest, &program.functions[function].clif.signature);
                Ok((function, claim.map_err(|message| Error::invalid(line, message))?))
            });
            Expectation { line, claim }
        })
    };
    split_lines(text).filter_map(expectation).collect()
}

/// Whether a comment is a `; run:` line but for a slip in that word, which must not make it a mere comment.
fn looks_like_run(comment: &str) -> bool {
    let Some((word, call)) = comment.split_once('%') else { return false };
    let word = word.trim_end_matches([' ', ':']).to_ascii_lowercase();
    suggestion(&word, ["run"]).is_some() && ["==", "!=", " traps "].iter().any(|sign| call.contains(sign))
}

fn read_claim(keyword: &str, rest: Option<&str>, signature: &Signature) -> Result<Claim, String> {
    if keyword != "run" {
        let rules: Vec<_> = rest.unwrap_or("").replace(',', " ").split_whitespace().map(str::to_owned).collect();
        return if rules.is_empty() {
            Err("name a rule".into())
        } else {
            Ok(Claim::Applies { rules, are_required: keyword == "require" })
        };
    }
    // Cranelift has no words for a trap, but its `print` reads a call alone.
    let trap = rest.and_then(|rest| rest.split_once(" traps "));
    let command = match (trap, rest) {
        (Some((call, _)), _) => format!("print: {call}"),
        (None, Some(rest)) => format!("run: {rest}"),
        (None, None) => "run".to_owned(),
    };
    let parse = |text: &str| cranelift_reader::parse_run_command(text, signature);
    // The reader stops at the end of the results, whatever follows them.
    let surplus = command.trim_end().rsplit_once(' ').filter(|(start, _)| start.contains('=') && parse(start).is_ok());
    if let Some((_, surplus)) = surplus {
        return Err(format!("unexpected `{surplus}` after the results"));
    }
    match (parse(&command).map_err(|error| error.message)?, trap) {
        (Some(RunCommand::Run(call, comparison, results)), _) => {
            Ok(Claim::Returns { arguments: call.args, results, is_equal: comparison == Comparison::Equals })
        }
        (Some(RunCommand::Print(call)), Some((_, code))) if ir::trap_code(code.trim()).is_some() => {
            Ok(Claim::Traps { arguments: call.args, code: code.trim().to_owned() })
        }
        _ => Err("expected a trap code such as `int_divz` or `user1`".into()),
    }
}
