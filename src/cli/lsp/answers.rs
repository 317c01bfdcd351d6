//! Hover, go to definition, references, renaming, completion and formatting.

mod references;

use std::sync::LazyLock;

use isleta_dsl::{Cursor, Definition, NameKind, Outline};
use lsp_types::{CompletionItem, CompletionItemKind, Hover, HoverContents, MarkupContent, MarkupKind};
use lsp_types::{Position, Range, TextEdit};
use rustc_hash::FxHashSet;
use similar::{DiffTag, TextDiff};

use super::positions::Lines;

static IR_VOCABULARY: LazyLock<Vec<Definition>> = LazyLock::new(|| isleta_dsl::vocabulary(false));
static TERM_VOCABULARY: LazyLock<Vec<Definition>> = LazyLock::new(|| isleta_dsl::vocabulary(true));

/// A cursor in a document, and the files whose names it sees.
pub struct Question<'a> {
    /// The document comes first, and a name shadows those of later files.
    files: Vec<&'a Outline>,
    /// How many of those are the user's.
    own_files: usize,
    vocabulary: &'static [Definition],
    cursor: Cursor,
}

impl<'a> Question<'a> {
    /// `None` in a comment or in quoted text.
    pub fn new(
        document: &'a Outline,
        position: Position,
        others: impl Iterator<Item = &'a Outline>,
        builtins: &'a [Outline],
    ) -> Option<Self> {
        let cursor = document.cursor(Lines::new(document.source().text()).offset(position))?;
        let mut files: Vec<_> = [document].into_iter().chain(others).collect();
        let (builtins, vocabulary) = match files.iter().any(|file| file.declares_terms()) {
            true => (&[][..], &TERM_VOCABULARY),
            false => (builtins, &IR_VOCABULARY),
        };
        let own_files = files.len();
        files.extend(builtins);
        Some(Self { files, own_files, vocabulary, cursor })
    }

    fn text(&self) -> &'a str {
        self.files[0].source().text()
    }

    fn word_range(&self) -> Range {
        Lines::new(self.text()).range(self.cursor.word.clone())
    }

    /// The names that can stand at the cursor, the nearest first, each with its file.
    fn candidates(&self) -> impl Iterator<Item = (&Definition, Option<&'a Outline>)> {
        let variables = self.cursor.variables.iter().map(|variable| (variable, Some(self.files[0])));
        let defined = self.files.iter().flat_map(|&file| file.definitions().iter().map(move |it| (it, Some(file))));
        let provided = self.vocabulary.iter().map(|word| (word, None));
        variables.chain(defined).chain(provided).filter(|(definition, _)| self.cursor.slot.takes(definition.kind))
    }

    fn resolve(&self) -> Option<(&Definition, Option<&'a Outline>)> {
        let word = &self.text()[self.cursor.word.clone()];
        let binding = self.cursor.binding.iter().map(|variable| (variable, Some(self.files[0])));
        // A variant or a flag is declared without its type.
        let declared = || self.files[0].definitions().iter().find(|it| it.place.as_ref() == Some(&self.cursor.word));
        let named = binding.chain(self.candidates()).find(|(definition, _)| definition.name == word);
        named.or_else(|| declared().map(|definition| (definition, Some(self.files[0]))))
    }

    pub fn hover(&self) -> Option<Hover> {
        let (definition, file) = self.resolve()?;
        let signature = definition.signature.as_ref().map(|types| format!("`{}: {types}`", definition.name));
        let declaration = definition.declaration().map(|text| format!("```lisp\n{text}\n```"));
        let comment = (!definition.comment.is_empty()).then(|| escape_markdown(&definition.comment));
        let origin = file.filter(|_| declaration.is_some()).map(|file| format!("From `{}`", file.source().name()));
        let parts: Vec<_> = [signature, declaration, comment, origin].into_iter().flatten().collect();
        let contents = HoverContents::Markup(MarkupContent { kind: MarkupKind::Markdown, value: parts.join("\n\n") });
        (!parts.is_empty()).then(|| Hover { contents, range: Some(self.word_range()) })
    }

    /// The name of a file, and a place in it.
    pub fn definition(&self) -> Option<(&'a str, Range)> {
        let (definition, file) = self.resolve()?;
        let source = file?.source();
        Some((source.name(), Lines::new(source.text()).range(definition.place.clone()?)))
    }

    /// Each replaces the whole word, since editors take `$` and `.` for the end of one.
    pub fn completions(&self) -> Vec<CompletionItem> {
        let (range, mut seen) = (self.word_range(), FxHashSet::default());
        let is_being_typed =
            |it: &Definition| it.kind == NameKind::Variable && it.place.as_ref() == Some(&self.cursor.word);
        let candidates = self.candidates().map(|(definition, _)| definition);
        let item = |definition: &Definition| CompletionItem {
            label: definition.name.clone(),
            kind: Some(completion_kind(definition.kind)),
            detail: definition.signature.clone(),
            text_edit: Some(TextEdit::new(range, definition.name.clone()).into()),
            ..Default::default()
        };
        candidates.filter(|it| !is_being_typed(it) && seen.insert(&it.name)).map(item).collect()
    }
}

fn completion_kind(kind: NameKind) -> CompletionItemKind {
    match kind {
        NameKind::Operation => CompletionItemKind::CONSTRUCTOR,
        NameKind::Helper | NameKind::Attribute => CompletionItemKind::FUNCTION,
        NameKind::Phase => CompletionItemKind::MODULE,
        NameKind::Sort | NameKind::Types => CompletionItemKind::CLASS,
        NameKind::Variant => CompletionItemKind::ENUM_MEMBER,
        NameKind::Constant => CompletionItemKind::CONSTANT,
        NameKind::Variable => CompletionItemKind::VARIABLE,
        NameKind::Operator => CompletionItemKind::OPERATOR,
        NameKind::Form | NameKind::Clause | NameKind::Keyword => CompletionItemKind::KEYWORD,
    }
}

/// Keeps `a * b * c` from turning into emphasis, and leaves quoted code as it is.
fn escape_markdown(comment: &str) -> String {
    let escape = |prose: &str| {
        ["*", "<", "~"].iter().fold(prose.to_owned(), |text, sign| text.replace(sign, &format!("\\{sign}")))
    };
    let parts =
        comment.split('`').enumerate().map(|(index, part)| if index % 2 == 0 { escape(part) } else { part.to_owned() });
    parts.collect::<Vec<_>>().join("`")
}

/// Only the lines that change, so that the editor's cursor and marks stay. `None` if the text has a syntax error.
pub fn formatting(text: &str, max_nesting: usize) -> Option<Vec<TextEdit>> {
    let formatted = isleta_dsl::format("", text, max_nesting).ok()?;
    let (diff, lines) = (TextDiff::from_lines(text, &formatted), Lines::new(text));
    let start_of = |line: usize| lines.offset(Position::new(line as u32, 0));
    let changes = diff.grouped_ops(0).into_iter().flatten().filter(|change| change.tag() != DiffTag::Equal);
    let edits = changes.map(|change| {
        let range = lines.range(start_of(change.old_range().start)..start_of(change.old_range().end));
        TextEdit::new(range, diff.new_slices()[change.new_range()].concat())
    });
    Some(edits.collect())
}
