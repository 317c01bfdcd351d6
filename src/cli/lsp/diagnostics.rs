//! Our diagnostics in the protocol's terms.

use isleta::{Diagnostic, Location, Severity};
use lsp_types::{DiagnosticRelatedInformation, DiagnosticSeverity, Uri};

use super::positions::range_of;

/// What the document called `name` shows of a diagnostic. An error in another file stops its check too, so that stands
/// at its start.
pub fn convert(
    diagnostic: &Diagnostic,
    name: &str,
    uri_of: impl Fn(&str) -> Option<Uri>,
) -> Option<lsp_types::Diagnostic> {
    let related = |place: &Location, message: &str| {
        let location = lsp_types::Location::new(uri_of(&place.file)?, range_of(place));
        Some(DiagnosticRelatedInformation { location, message: message.to_owned() })
    };
    let is_error = diagnostic.severity == Severity::Error;
    let mut message = diagnostic.message.clone();
    let mut others = Vec::from_iter(diagnostic.related.as_deref().and_then(|(place, remark)| related(place, remark)));
    let range = match diagnostic.location.as_deref() {
        Some(place) if place.file == name => range_of(place),
        Some(_) if !is_error => return None,
        Some(place) => {
            message = format!("{}:{}: {message}", place.file, place.line);
            others.extend(related(place, "the error"));
            lsp_types::Range::default()
        }
        None => lsp_types::Range::default(),
    };
    message.extend(diagnostic.label.iter().map(|label| format!("\n{label}")));
    message.extend(diagnostic.help.iter().map(|help| format!("\nhelp: {help}")));
    Some(lsp_types::Diagnostic {
        range,
        severity: Some(if is_error { DiagnosticSeverity::ERROR } else { DiagnosticSeverity::WARNING }),
        source: Some("isleta".to_owned()),
        message,
        related_information: (!others.is_empty()).then_some(others),
        ..Default::default()
    })
}
