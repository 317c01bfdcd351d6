//! `isleta fmt`

use std::fs;
use std::path::{Path, PathBuf};

use clap::Args;
use serde_json::json;
use similar::TextDiff;

use super::files;
use super::limits::InputLimits;
use super::report::{Failure, Reporter};

#[derive(Args)]
pub struct Options {
    /// Rule files, or folders of them; `-` formats standard input to standard output
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Write nothing; show what would change, and fail if anything would
    #[arg(long)]
    check: bool,
    #[command(flatten)]
    limits: InputLimits,
}

/// A file that cannot be formatted does not keep the others from it.
pub fn format(options: &Options, reporter: &mut Reporter) -> Result<(), Failure> {
    let (mut changed, mut errors) = (Vec::new(), Vec::new());
    for path in files::find_rule_files(&options.paths)? {
        match format_file(&path, options, reporter) {
            Ok(name) => changed.extend(name),
            Err(Failure(diagnostics)) => errors.extend(diagnostics),
        }
    }
    reporter.result(String::new, || json!({ "changed": changed }));
    if errors.is_empty() && (changed.is_empty() || !options.check) { Ok(()) } else { Err(Failure(errors)) }
}

/// Gives the file's name if its layout was not right.
fn format_file(path: &Path, options: &Options, reporter: &mut Reporter) -> Result<Option<String>, Failure> {
    let (name, old) = files::read_text(path, options.limits.max_file_size.into())?;
    let new = isleta_dsl::format(&name, &old, options.limits.max_nesting()).map_err(Failure)?;
    if options.check {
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
