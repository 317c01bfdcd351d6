//! `isleta fmt`

use std::fs;
use std::path::{Path, PathBuf};

use clap::Args;
use serde_json::json;
use similar::TextDiff;

use super::files;
use super::report::{Failure, Reporter};

#[derive(Args)]
pub struct Options {
    /// Rule files, or folders of them; `-` formats standard input to standard output
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Write nothing; show what would change, and fail if anything would
    #[arg(long)]
    check: bool,
}

/// A file that cannot be formatted does not keep the others from it.
pub fn format(options: &Options, reporter: &mut Reporter) -> Result<(), Failure> {
    let (mut changed, mut errors) = (Vec::new(), Vec::new());
    for path in files::find_rule_files(&options.paths)? {
        match format_file(&path, options.check, reporter) {
            Ok(name) => changed.extend(name),
            Err(Failure(diagnostics)) => errors.extend(diagnostics),
        }
    }
    reporter.result(String::new, || json!({ "changed": changed }));
    if errors.is_empty() && (changed.is_empty() || !options.check) { Ok(()) } else { Err(Failure(errors)) }
}

/// Gives the file's name if its layout was not right.
fn format_file(path: &Path, only_checks: bool, reporter: &mut Reporter) -> Result<Option<String>, Failure> {
    let (name, old) = files::read_text(path)?;
    let new = isleta_dsl::format(&name, &old).map_err(Failure)?;
    if only_checks {
        reporter
            .result(|| TextDiff::from_lines(&old, &new).unified_diff().header(&name, &name).to_string(), || json!({}));
    } else if path.as_os_str() == "-" {
        reporter.result(|| new.clone(), || json!({ "text": new }));
    } else if new != old {
        if fs::metadata(path).is_ok_and(|file| file.permissions().readonly()) {
            return Err(files::cannot("write", path, "it is read-only"));
        }
        files::write(path, new.as_bytes())?;
        reporter.result(|| format!("formatted {name}\n"), || json!({}));
    }
    Ok((new != old).then_some(name))
}
