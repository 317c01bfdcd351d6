//! Why rules or a program were refused.

use std::fmt;

use isleta_dsl::{Diagnostic, Source};
use isleta_engine::ir::SourceMap;

/// One or more located diagnostics. Its `Display` shows each with its line of source.
#[derive(Clone, Debug)]
pub struct Error {
    kind: ErrorKind,
    diagnostics: Vec<Diagnostic>,
}

/// Whose fault an [`Error`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The program, or the request, is malformed.
    Invalid,
    /// The program is valid, but part of it has no lowering.
    Unsupported,
    /// A rule file is malformed, or a rule misbehaved.
    Rules,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, diagnostics: Vec<Diagnostic>) -> Self {
        Self { kind, diagnostics }
    }

    /// Locates the engine's errors in the text that the program came from.
    pub(crate) fn locate(errors: impl IntoIterator<Item = isleta_engine::Error>, source: Option<&Source>) -> Self {
        let origins = source.map(|source| crate::input::front_end(source).source_map(source));
        Self::locate_with(errors, source, &origins.unwrap_or_default())
    }

    /// The same, where `origins` says where the lines of that text come from.
    pub(crate) fn locate_with(
        errors: impl IntoIterator<Item = isleta_engine::Error>,
        source: Option<&Source>,
        origins: &SourceMap,
    ) -> Self {
        let mut errors = errors.into_iter().peekable();
        let kind = match errors.peek().map(|error| error.kind) {
            Some(isleta_engine::ErrorKind::Unsupported) => ErrorKind::Unsupported,
            Some(isleta_engine::ErrorKind::Rules) => ErrorKind::Rules,
            Some(isleta_engine::ErrorKind::Invalid) | None => ErrorKind::Invalid,
        };
        let locate = |error: isleta_engine::Error| {
            let (origin, mut diagnostic) = (origins.origin(error.line), error.diagnostic(source));
            if let Some(origin) =
                origin.filter(|it| diagnostic.location.as_ref().is_none_or(|place| place.file != *it.file))
            {
                diagnostic.message += &format!(", from {origin}");
            }
            diagnostic
        };
        Self::new(kind, errors.map(locate).collect())
    }

    /// Whose fault it is.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// Everything that was found, in the order of the input.
    pub fn diagnostics(&self) -> &[Diagnostic] {
        &self.diagnostics
    }
}

impl From<isleta_terms::Error> for Error {
    fn from(error: isleta_terms::Error) -> Self {
        Self::new(ErrorKind::Invalid, error.diagnostics().to_vec())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.diagnostics.iter().map(Diagnostic::to_string).collect::<Vec<_>>().join("\n\n"))
    }
}

impl std::error::Error for Error {}
