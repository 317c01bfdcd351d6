//! `isleta check`

use std::path::PathBuf;

use clap::Args;
use isleta::Source;
use serde_json::json;

use super::RuleOptions;
use super::report::{Failure, Reporter};

#[derive(Args)]
pub struct Options {
    /// The rule files, or folders of them
    #[arg(required = true, value_name = "FILE.isle")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    rules: RuleOptions,
}

pub fn check(options: &Options, reporter: &mut Reporter) -> Result<(), Failure> {
    let sources = options.rules.read(&options.files)?;
    let rules = options.rules.load_sources(sources.clone())?;
    let warnings = [rules.warnings(), &rules.lints(&sources.iter().map(Source::name).collect::<Vec<_>>())].concat();
    reporter.diagnose(&warnings);
    let (count, warnings) = (rules.names().count(), warnings.len());
    reporter.result(
        || format!("ok: {count} rules in all, {warnings} warnings\n"),
        || json!({ "rules": rules.names().collect::<Vec<_>>() }),
    );
    Ok(())
}
