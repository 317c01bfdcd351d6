//! The built-in rules, for an editor. They are embedded in the program, and an editor opens only files, so each is
//! copied to the cache when something first points into it.

use std::fs;
use std::hash::BuildHasher;
use std::path::{Path, PathBuf};

use isleta::Rules;
use isleta_dsl::Outline;
use lsp_types::Uri;
use rustc_hash::FxBuildHasher;

use super::document::real_path;
use super::uri;
use crate::cli::files;

pub struct Builtins {
    pub outlines: Vec<Outline>,
    /// It is named after the rules, so that two versions of the program do not share copies.
    folder: Option<PathBuf>,
}

impl Builtins {
    pub fn new(are_wanted: bool) -> Self {
        let sources = if are_wanted { Rules::builtin_files() } else { Vec::new() };
        let digest = FxBuildHasher.hash_one(sources.iter().map(|file| file.text()).collect::<Vec<_>>());
        let folder = files::cache_folder().map(|cache| cache.join(format!("builtin/{digest:016x}")));
        Self { outlines: sources.into_iter().map(Outline::new).collect(), folder }
    }

    /// A read-only copy of the file with this name, if it is built in and the cache can be written.
    pub fn uri(&self, name: &str) -> Option<Uri> {
        let source = self.outlines.iter().map(Outline::source).find(|source| source.name() == name)?;
        let path = self.folder.as_ref()?.join(name);
        if !fs::read(&path).is_ok_and(|copy| copy == source.text().as_bytes()) {
            files::create_folder(path.parent()?).and_then(|()| files::write(&path, source.text().as_bytes())).ok()?;
            let mut permissions = fs::metadata(&path).ok()?.permissions();
            permissions.set_readonly(true);
            _ = fs::set_permissions(&path, permissions);
        }
        uri::from_path(&path)
    }

    /// Whether a real path is that of such a copy.
    pub fn holds(&self, path: &Path) -> bool {
        self.folder.as_ref().is_some_and(|folder| path.starts_with(real_path(folder)))
    }
}
