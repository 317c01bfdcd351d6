//! Between `file:` URIs and paths.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use lsp_types::Uri;
use percent_encoding::{AsciiSet, CONTROLS, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde_json::Value;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b':');
/// What the path of a URI may not hold, apart from all that is not ASCII.
const FORBIDDEN: &AsciiSet = &CONTROLS
    .add(b' ')
    .add(b'"')
    .add(b'<')
    .add(b'>')
    .add(b'[')
    .add(b'\\')
    .add(b']')
    .add(b'^')
    .add(b'`')
    .add(b'{')
    .add(b'|')
    .add(b'}');

/// Editors leave characters such as `[` and `é` in a URI as they are, which [`Uri`] refuses. Each knows a document only by
/// its own spelling, so that is put back in what it is sent.
#[derive(Default)]
pub struct Spellings {
    /// The editor's, by the valid URI.
    originals: HashMap<String, String>,
}

impl Spellings {
    pub fn escape(&mut self, received: &mut Value) {
        for_each_uri(received, &mut |uri| {
            if uri.parse::<Uri>().is_err() {
                let valid = utf8_percent_encode(uri, FORBIDDEN).to_string();
                self.originals.insert(valid.clone(), std::mem::replace(uri, valid));
            }
        });
    }

    pub fn restore(&self, sent: &mut Value) {
        for_each_uri(sent, &mut |uri| {
            if let Some(original) = self.originals.get(uri) {
                uri.clone_from(original);
            }
        });
    }
}

fn for_each_uri(value: &mut Value, visit: &mut impl FnMut(&mut String)) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| for_each_uri(item, visit)),
        Value::Object(fields) => {
            for (key, field) in fields {
                match field {
                    Value::String(uri) if key == "uri" => visit(uri),
                    Value::Object(by_uri) if key == "changes" => {
                        for (mut uri, edits) in std::mem::take(by_uri) {
                            visit(&mut uri);
                            by_uri.insert(uri, edits);
                        }
                    }
                    _ => for_each_uri(field, visit),
                }
            }
        }
        _ => {}
    }
}

pub fn to_path(uri: &Uri) -> Option<PathBuf> {
    let path = percent_decode_str(uri.as_str().strip_prefix("file://")?).decode_utf8().ok()?;
    // A drive's letter follows a slash.
    Some(PathBuf::from(if cfg!(windows) { path.trim_start_matches('/') } else { &path }))
}

pub fn from_path(path: &Path) -> Option<Uri> {
    let path = std::path::absolute(path).ok()?.to_str()?.replace(std::path::MAIN_SEPARATOR, "/");
    format!("file:///{}", utf8_percent_encode(path.trim_start_matches('/'), ESCAPED)).parse().ok()
}
