//! A rule file that is open in the editor.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use isleta::{Diagnostic, Source};
use isleta_dsl::Outline;
use lsp_types::{TextDocumentContentChangeEvent, Uri};

use super::positions::Lines;
use super::uri;
use super::workers::Ticket;
use crate::cli::limits::InputLimits;

pub struct Document {
    pub uri: Uri,
    /// Its path without links, if it has one.
    pub path: Option<PathBuf>,
    pub version: i32,
    /// Exactly what the editor holds.
    pub text: String,
    pub outline: Arc<Outline>,
    /// Errors and lints, from the last check that ended.
    pub problems: Vec<Diagnostic>,
    /// The version that those are about.
    pub checked_version: Option<i32>,
    /// What the verifier has found since the last save, unless the text has changed.
    pub verdicts: Vec<Diagnostic>,
    pub check: Ticket,
    pub verification: Ticket,
}

impl Document {
    pub fn new(uri: Uri, version: i32, text: String, limits: InputLimits) -> Self {
        let path = uri::to_path(&uri).map(|path| real_path(&path));
        let name = path.as_ref().map_or_else(|| uri.as_str().to_owned(), |path| path.display().to_string());
        let (check, verification) = (Ticket::default(), Ticket::default());
        let outline = outline(&name, &text, limits);
        Self {
            uri,
            path,
            version,
            text,
            outline,
            problems: Vec::new(),
            checked_version: None,
            verdicts: Vec::new(),
            check,
            verification,
        }
    }

    pub fn name(&self) -> &str {
        self.outline.source().name()
    }

    pub fn edit(&mut self, version: i32, changes: Vec<TextDocumentContentChangeEvent>, limits: InputLimits) {
        for change in changes {
            let lines = Lines::new(&self.text);
            let bytes = change.range.map(|range| (lines.offset(range.start), lines.offset(range.end)));
            let (start, end) = bytes.unwrap_or((0, self.text.len()));
            self.text.replace_range(start..end.max(start), &change.text);
        }
        (self.version, self.outline) = (version, outline(self.name(), &self.text, limits));
    }
}

/// The outline's text has the same lines and columns as the editor's, but only LF, and no byte-order mark.
fn outline(name: &str, text: &str, limits: InputLimits) -> Arc<Outline> {
    let text = text.strip_prefix('\u{feff}').map_or_else(|| text.to_owned(), |rest| format!(" {rest}"));
    let source = Source::new(name, text.replace("\r\n", "\n").replace('\r', "\n"));
    Arc::new(Outline::new(source.with_max_nesting(limits.max_nesting())))
}

/// One name for a file, however it was reached, and whether or not it has been saved yet.
pub fn real_path(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let in_real_folder = || Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
    path.canonicalize().ok().or_else(in_real_folder).unwrap_or(path)
}
