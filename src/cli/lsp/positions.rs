//! Between offsets in bytes and the protocol's positions, whose columns count UTF-16 units.

use std::ops::Range;

use isleta::Location;
use lsp_types::Position;

/// A text, with the offset at which each of its lines starts. A line ends in LF, CRLF or CR.
pub struct Lines<'a> {
    text: &'a str,
    starts: Vec<usize>,
}

impl<'a> Lines<'a> {
    pub fn new(text: &'a str) -> Self {
        let ends = text.match_indices(['\n', '\r']).filter(|&(at, _)| !text[at..].starts_with("\r\n"));
        Self { text, starts: [0].into_iter().chain(ends.map(|(at, _)| at + 1)).collect() }
    }

    /// A position past the end of a line, or of the text, is that end.
    pub fn offset(&self, position: Position) -> usize {
        let Some(&start) = self.starts.get(position.line as usize) else { return self.text.len() };
        let mut units = 0;
        let is_reached = |letter: char| {
            units += letter.len_utf16();
            units > position.character as usize || matches!(letter, '\r' | '\n')
        };
        self.text[start..].find(is_reached).map_or(self.text.len(), |length| start + length)
    }

    pub fn range(&self, bytes: Range<usize>) -> lsp_types::Range {
        let position = |offset| {
            let line = self.starts.partition_point(|&start| start <= offset) - 1;
            Position::new(line as u32, units(&self.text[self.starts[line]..], offset - self.starts[line]))
        };
        lsp_types::Range::new(position(bytes.start), position(bytes.end))
    }
}

pub fn range_of(place: &Location) -> lsp_types::Range {
    let position = |offset| Position::new(place.line.saturating_sub(1), units(&place.text, offset));
    lsp_types::Range::new(position(place.span.start), position(place.span.end))
}

fn units(text: &str, bytes: usize) -> u32 {
    text[..text.floor_char_boundary(bytes)].encode_utf16().count() as u32
}
