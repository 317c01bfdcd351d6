//! `isleta check`

use std::path::PathBuf;

use clap::Args;
use serde_json::json;

use super::report::{Failure, Reporter};
use super::{RuleOptions, files};

#[derive(Args)]
pub struct Options {
    /// The rule files, or folders of them
    #[arg(required = true, value_name = "FILE.isle")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    rules: RuleOptions,
}

pub fn check(options: &Options, reporter: &mut Reporter) -> Result<(), Failure> {
    let rules = options.rules.load(&files::find_rule_files(&options.files)?, reporter)?;
    let lints = rules.lints();
    reporter.diagnose(&lints);
    let (count, warnings) = (rules.names().count(), rules.warnings().len() + lints.len());
    reporter.result(
        || format!("ok: {count} rules in all, {warnings} warnings\n"),
        || json!({ "rules": rules.names().collect::<Vec<_>>() }),
    );
    Ok(())
}
