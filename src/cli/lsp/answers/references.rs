//! Where a name is used, and the edits that rename it.

use isleta::{Rules, Source};
use isleta_dsl::{NameKind, Slot};
use lsp_types::{Range, TextEdit};

use super::Question;
use crate::cli::lsp::positions::Lines;

type Bytes = std::ops::Range<usize>;

impl<'a> Question<'a> {
    /// What identifies the name at the cursor: its file and its place there, unless the language provides it.
    fn identity(&self) -> Option<(&str, Option<&'a str>, Option<Bytes>)> {
        let (definition, file) = self.resolve()?;
        Some((&definition.name, file.map(|file| file.source().name()), definition.place.clone()))
    }

    /// The same question at a word of one of its files. A built-in file does not see the user's.
    fn at(&self, file: usize, word: &Bytes) -> Option<Self> {
        let seen = self
            .files
            .iter()
            .enumerate()
            .filter(|&(other, _)| other != file && (file < self.own_files || other >= self.own_files));
        let files = [self.files[file]].into_iter().chain(seen.map(|(_, &outline)| outline)).collect();
        Some(Self { files, cursor: self.files[file].cursor(word.start)?, ..*self })
    }

    /// Each place that has the name at the cursor, with the index of its file. A variant or a flag has that of its type,
    /// and in a cost the part of a fact has that of the fact.
    fn occurrences(&self, in_builtins: bool) -> Option<Vec<(usize, Bytes)>> {
        let (definition, home) = self.resolve()?;
        let (name, identity, home) = (&*definition.name, self.identity(), home.map(|file| file.source().name()));
        let is_member = |word: &str| {
            matches!(definition.kind, NameKind::Sort | NameKind::Helper)
                && word.trim_start_matches('$').strip_prefix(name).is_some_and(|rest| rest.starts_with('.'))
        };
        let count = if definition.kind == NameKind::Variable {
            1
        } else if in_builtins {
            self.files.len()
        } else {
            self.own_files
        };
        let mut all = Vec::new();
        for (index, file) in self.files[..count].iter().enumerate() {
            let text = file.source().text();
            all.extend(
                definition.place.clone().filter(|_| home == Some(file.source().name())).map(|place| (index, place)),
            );
            for word in file.words(|word| word == name || is_member(word)) {
                let Some(there) = self.at(index, &word) else { continue };
                let is_owned = match definition.kind {
                    NameKind::Sort => there.identity().is_some_and(|other| other.1 == home),
                    _ => there.cursor.slot == Slot::Cost,
                };
                if text[word.clone()] != *name && is_owned {
                    let start = word.start + usize::from(text[word].starts_with('$'));
                    all.push((index, start..start + name.len()));
                } else if there.identity() == identity {
                    all.push((index, word));
                }
            }
        }
        all.sort_by_key(|(index, word)| (*index, word.start));
        all.dedup();
        Some(all)
    }

    fn place(&self, (file, bytes): (usize, Bytes)) -> (&'a str, Range) {
        (self.files[file].source().name(), Lines::new(self.files[file].source().text()).range(bytes))
    }

    /// The name of each file that has the name at the cursor, and the place in it.
    pub fn references(&self, with_definition: bool) -> Option<Vec<(&'a str, Range)>> {
        let all = self.occurrences(true)?.into_iter().map(|occurrence| self.place(occurrence));
        Some(all.filter(|&place| with_definition || Some(place) != self.definition()).collect())
    }

    /// The edits that give the name at the cursor another spelling, or why there can be none.
    pub fn rename(&self, new: &str) -> Result<Vec<(&'a str, TextEdit)>, String> {
        let (definition, home) = self.resolve().ok_or("there is no name to rename here")?;
        let name = &definition.name;
        if home.is_none_or(|home| self.files[self.own_files..].iter().any(|&file| std::ptr::eq(file, home))) {
            return Err(format!("`{name}` is built in"));
        }
        // Where a variant or a flag is used, its type stands before it.
        let declared = home.zip(definition.place.clone()).map_or(&**name, |(file, place)| &file.source().text()[place]);
        let prefix = name.strip_suffix(declared).ok_or(format!("`{name}` is put together by a family"))?;
        let mut operations =
            self.files.iter().flat_map(|file| file.definitions()).filter(|it| it.kind == NameKind::Operation);
        let has_owner = |types: &str| types.split([' ', '(', ')', ',']).any(|ty| ty == prefix.trim_matches(['$', '.']));
        if !prefix.is_empty()
            && let Some(user) = operations.find(|it| it.signature.as_deref().is_some_and(has_owner))
        {
            return Err(format!("`{declared}` is part of the meaning and the spelling of `{}`", user.name));
        }
        let new = new.strip_prefix(prefix).unwrap_or(new);
        let is_word = new.trim_start_matches('$').starts_with(char::is_alphabetic)
            && new.trim_start_matches('$').chars().all(|c| c.is_alphanumeric() || "_.".contains(c));
        if !is_word || new.starts_with('$') != declared.starts_with('$') {
            return Err(format!("`{new}` cannot stand for `{declared}`: a name has letters, digits, `_` and `.`"));
        }
        let (full, occurrences) = (format!("{prefix}{new}"), self.occurrences(false).unwrap_or_default());
        let is_taken = |(file, word): &(usize, Bytes)| {
            self.at(*file, word).is_some_and(|there| there.candidates().any(|(other, _)| other.name == full))
        };
        // A variable that is bound further on would be taken for this one.
        let is_met = |word: &Bytes| {
            self.at(0, word).is_some_and(|there| there.cursor.variables.iter().any(|it| it.place == definition.place))
        };
        let is_captured =
            definition.kind == NameKind::Variable && self.files[0].words(|word| word == full).iter().any(is_met);
        if full != *name && (is_captured || occurrences.iter().any(is_taken)) {
            return Err(format!("`{full}` is taken"));
        }
        let spelling = |word: &Bytes| if word.len() == declared.len() { new } else { &full };
        let old: Vec<_> = self.files[..self.own_files].iter().map(|file| file.source().text().to_owned()).collect();
        let mut texts = old.clone();
        occurrences.iter().rev().for_each(|(file, word)| texts[*file].replace_range(word.clone(), spelling(word)));
        if let Err(fault) = self.load(&texts)
            && self.load(&old).is_ok()
        {
            return Err(format!("the rules would no longer load: {fault}"));
        }
        let edit = |(index, word): &(usize, Bytes)| {
            let (file, range) = self.place((*index, word.clone()));
            (file, TextEdit::new(range, spelling(word).to_owned()))
        };
        Ok(occurrences.iter().map(edit).collect())
    }

    /// Loads the user's files with these texts, and gives the first fault.
    fn load(&self, texts: &[String]) -> Result<(), String> {
        let files: Vec<_> =
            self.files.iter().zip(texts).map(|(file, text)| Source::new(file.source().name(), text)).collect();
        Rules::with_files(&files).map(drop).map_err(|error| error.diagnostics()[0].message.clone())
    }
}
