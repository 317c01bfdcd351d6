//! Comments that say what a function must do: `; run:` of the one that it names, and `; launch:`, `; require:`,
//! `; forbid:`, `; snapshot:` and `; property` of the one above them.

mod constant;
mod launch;
mod run;

use std::num::NonZeroU32;

use isleta_dsl::suggestion;
use isleta_engine::{Error, ir};
use rustc_hash::FxHashMap;

use crate::front_end::{Comment, Heading, Program};
pub use constant::Constant;
pub use launch::LaunchClaim;

/// One such comment.
#[derive(Debug)]
pub struct Expectation {
    /// Its line.
    pub line: u32,
    /// The index of the [`Heading`] that it is about, and what it claims.
    pub claim: Result<(usize, Claim), Error>,
}

/// What an [`Expectation`] says.
#[derive(Debug)]
#[expect(missing_docs, reason = "each variant explains its fields")]
pub enum Claim {
    /// With these arguments the function gives these results or, unless `is_equal`, any others.
    Returns { arguments: Vec<Constant>, results: Vec<Constant>, is_equal: bool },
    /// With these arguments it traps with the code of this name.
    Traps { arguments: Vec<Constant>, code: String },
    /// A launch of it, a kernel, ends like this.
    Launch(LaunchClaim),
    /// Compiling it applies each of these rules or, unless `are_required`, none of them.
    Applies { rules: Vec<String>, are_required: bool },
    /// What it is after this stage, or as `ptx`, is what a snapshot holds.
    Snapshot { stage: String },
    /// Compiled, it does what its source means on drawn inputs: on so many, if that is given.
    Property { inputs: Option<NonZeroU32> },
}

/// The expectations among the comments of a program.
pub fn expectations(program: &dyn Program, comments: &[Comment<'_>]) -> Vec<Expectation> {
    let headings = program.headings();
    let mut by_name = FxHashMap::<_, Vec<_>>::default();
    for (index, heading) in headings.iter().enumerate().filter(|(_, heading)| heading.has_body) {
        by_name.entry(heading.name.as_str()).or_default().push(index);
    }
    let functions = Functions { headings: &headings, by_name, ignores_names: program.ignores_names_in_claims() };
    let expectation = |&Comment { line, text }: &Comment<'_>| {
        let text = text.split(';').next().unwrap_or(text).trim_end();
        let claim = match text.split_once(':').map(|(keyword, rest)| (keyword.trim_end(), rest)) {
            None if text == "run" => functions.read_run(None, line),
            None if text == "property" => {
                functions.above(text, line).map(|function| (function, Claim::Property { inputs: None }))
            }
            Some(("property", rest)) if rest.trim().bytes().all(|byte| byte.is_ascii_digit()) => {
                let inputs = rest
                    .trim()
                    .parse()
                    .map_err(|_| "write `; property`, or `; property: N` for 1 or more inputs".into());
                inputs.and_then(|inputs| {
                    Ok((functions.above("property", line)?, Claim::Property { inputs: Some(inputs) }))
                })
            }
            Some(("run", rest)) => functions.read_run(Some(rest), line),
            Some((keyword @ ("launch" | "require" | "forbid" | "snapshot"), rest)) => {
                functions.above(keyword, line).and_then(|function| Ok((function, read_claim(keyword, rest)?)))
            }
            _ => Err(match mistyped_claim(text)? {
                "property" => "a claim starts with `; property`".to_owned(),
                keyword => format!("a claim starts with `; {keyword}:`"),
            }),
        };
        Some(Expectation { line, claim: claim.map_err(|message| Error::invalid(line, message)) })
    };
    comments.iter().filter_map(expectation).collect()
}

/// Finds the function that a claim is about.
struct Functions<'a> {
    headings: &'a [Heading],
    /// Those that have a body.
    by_name: FxHashMap<&'a str, Vec<usize>>,
    ignores_names: bool,
}

impl Functions<'_> {
    fn above(&self, keyword: &str, line: u32) -> Result<usize, String> {
        let above = &self.headings[..self.headings.partition_point(|heading| heading.line <= line)];
        let nearest = above.iter().rposition(|heading| heading.has_body);
        nearest.ok_or_else(|| format!("a `; {keyword}:` line must follow its function"))
    }

    /// Of several with one name, it is the nearest above.
    fn named(&self, name: &str, line: u32) -> Result<usize, String> {
        let all = self.by_name.get(name).ok_or_else(|| {
            let near = suggestion(name, self.by_name.keys().copied()).map_or(String::new(), |near| format!("; {near}"));
            format!("this file defines no function `%{name}`{near}")
        })?;
        Ok(all[all.partition_point(|&index| self.headings[index].line <= line).saturating_sub(1)])
    }

    fn read_run(&self, call: Option<&str>, line: u32) -> Result<(usize, Claim), String> {
        let call = call.map(run::split_call).transpose()?;
        let function = match call {
            Some((name, _)) if !self.ignores_names => self.named(name, line)?,
            _ => self.above("run", line)?,
        };
        let signature = self.headings[function].signature.as_ref().ok_or("only a function of numbers can be run")?;
        Ok((function, call.map_or_else(|| run::read_bare(signature), |(_, rest)| run::read(rest, signature))?))
    }
}

/// The claim that a comment is but for a slip in its first word, which must not make it a mere comment.
fn mistyped_claim(comment: &str) -> Option<&'static str> {
    let (word, rest) = comment.split_at(comment.find(|c: char| !c.is_ascii_alphabetic()).unwrap_or(comment.len()));
    let has_colon = rest.trim_start().starts_with([':', '：']);
    let (word, rest) =
        (word.to_ascii_lowercase(), rest.trim_start_matches([':', '：', ' ', '\t']).to_ascii_lowercase());
    let is_name = |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || "_.:".contains(c));
    let is_one_name = !rest.is_empty() && is_name(&rest);
    let names_rules = (rest.contains('_') && rest.split([' ', ',']).all(is_name)) || (has_colon && is_one_name);
    let is_call = rest.split_once('(').is_some_and(|(name, _)| is_name(name.trim_start_matches(['%', '@'])));
    let compares = ["=", " traps "].iter().any(|sign| rest.contains(sign));
    let shapes = [
        ("run", (is_call && compares) || (word == "run" && (rest.is_empty() || (is_call && has_colon)))),
        ("launch", rest.starts_with("grid=")),
        ("require", names_rules),
        ("forbid", names_rules),
        // As a word of prose, it may well have a capital or an ending.
        ("property", rest.bytes().all(|byte| byte.is_ascii_digit()) && comment.starts_with('p') && word.ends_with('y')),
        ("snapshot", is_one_name || (word == "snapshot" && rest.is_empty())),
    ];
    shapes
        .into_iter()
        .find(|&(claim, has_shape)| has_shape && suggestion(&word, [claim]).is_some())
        .map(|shape| shape.0)
}

fn read_claim(keyword: &str, rest: &str) -> Result<Claim, String> {
    let words: Vec<_> = rest.replace(',', " ").split_whitespace().map(str::to_owned).collect();
    match (keyword, &words[..]) {
        ("launch", _) => LaunchClaim::read(rest).map(Claim::Launch),
        ("snapshot", [stage]) => Ok(Claim::Snapshot { stage: stage.clone() }),
        ("snapshot", _) => Err("name one stage, or `ptx`".into()),
        (_, []) => Err("name a rule".into()),
        _ => Ok(Claim::Applies { rules: words, are_required: keyword == "require" }),
    }
}

fn trap_code(text: &str) -> Result<String, String> {
    let name = ir::trap_code(text.trim()).and_then(ir::trap_code_name);
    name.ok_or_else(|| "expected a trap code such as `int_divz` or `user1`".into())
}
