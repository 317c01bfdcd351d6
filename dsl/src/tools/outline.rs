//! What an editor needs to know of a file: the names that it defines, and what stands at a cursor.
//!
//! Nothing here needs the file to be right, or even finished.

mod cursor;
mod definition;
mod draft;
mod vocabulary;

use std::ops::Range;

pub use cursor::{Cursor, Slot};
pub use definition::{Definition, NameKind};
pub use vocabulary::vocabulary;

use crate::diagnostic::Source;
use crate::syntax::Sexp;
use crate::syntax::tokens::{TokenKind, tokens};

/// One file, read as far as it makes sense.
#[derive(Debug)]
pub struct Outline {
    source: Source,
    forms: Vec<Sexp>,
    definitions: Vec<Definition>,
}

impl Outline {
    /// Reads any text.
    pub fn new(source: Source) -> Self {
        let forms = draft::read(&source);
        let definitions = forms.iter().flat_map(|form| definition::made_by(form, source.text())).collect();
        Self { source, forms, definitions }
    }

    /// The file.
    pub fn source(&self) -> &Source {
        &self.source
    }

    /// Whether it declares a term language, which sees nothing that is built in.
    pub fn declares_terms(&self) -> bool {
        self.definitions.iter().any(|definition| definition.keyword() == Some("sort"))
    }

    /// Its operations, helpers, types and constants, with families expanded.
    pub fn definitions(&self) -> &[Definition] {
        &self.definitions
    }

    /// The bytes of each word that passes the test, outside comments and quoted text.
    pub fn words(&self, is_wanted: impl Fn(&str) -> bool) -> Vec<Range<usize>> {
        let words = tokens(self.source.text()).filter(|token| token.kind == TokenKind::word && is_wanted(token.text));
        words.map(|token| token.bytes()).collect()
    }

    /// What stands at this offset, unless that is a comment or quoted text.
    pub fn cursor(&self, offset: usize) -> Option<Cursor> {
        cursor::at(self.source.text(), &self.forms, offset)
    }
}
