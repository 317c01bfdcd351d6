//! No two folders of a crate import each other.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use syn::{Item, UseTree};

use crate::support::sources_in;

const CRATES: [&str; 12] = [
    "src",
    "discovery/src",
    "dsl/src",
    "engine/src",
    "extraction/src",
    "frontends/clif/src",
    "frontends/common/src",
    "frontends/llvm/src",
    "interpreter/src",
    "targets/ptx/src",
    "terms/src",
    "verify/src",
];

/// Adds the paths that a `use` names, as if each item were a file. The tree starts at `base`.
fn resolve(tree: &UseTree, root: &Path, base: &Path, paths: &mut Vec<PathBuf>) {
    match tree {
        UseTree::Path(path) if path.ident == "crate" => resolve(&path.tree, root, root, paths),
        UseTree::Path(path) if path.ident == "super" => resolve(&path.tree, root, base.parent().unwrap(), paths),
        UseTree::Path(path) => resolve(&path.tree, root, &base.join(path.ident.to_string()), paths),
        UseTree::Group(group) => group.items.iter().for_each(|tree| resolve(tree, root, base, paths)),
        UseTree::Name(name) => paths.push(base.join(name.ident.to_string())),
        UseTree::Rename(_) | UseTree::Glob(_) => paths.push(base.to_owned()),
    }
}

/// Each pair of sibling folders of which the first imports the second.
fn imports(root: &Path) -> BTreeSet<(PathBuf, PathBuf)> {
    let mut uses = BTreeMap::<PathBuf, Vec<PathBuf>>::new();
    for source in sources_in(root).iter().filter(|source| source.name().ends_with(".rs")) {
        let module = Some(Path::new(source.name()).with_extension("")).filter(|module| !module.ends_with("lib"));
        let module = module.unwrap_or(root.to_owned());
        for item in syn::parse_file(source.text()).unwrap().items {
            let Item::Use(item) = item else { continue };
            resolve(&item.tree, root, &module, uses.entry(module.clone()).or_default());
        }
    }
    let mut pairs = BTreeSet::new();
    for (module, path) in uses.iter().flat_map(|(module, paths)| paths.iter().map(move |path| (module, path))) {
        // A module may hand on an item that it has imported.
        let handed_on = uses.get(path.parent().unwrap()).into_iter().flatten();
        let path = handed_on.into_iter().find(|other| other.file_name() == path.file_name()).unwrap_or(path);
        let depth = module.components().zip(path.components()).take_while(|(a, b)| a == b).count() + 1;
        let [from, to] = [module, path].map(|path| path.components().take(depth).collect::<PathBuf>());
        if from.is_dir() && to.is_dir() && from.parent() == to.parent() && from != to {
            pairs.insert((from, to));
        }
    }
    pairs
}

#[test]
fn no_two_folders_import_each_other() {
    let pairs: BTreeSet<_> = CRATES.iter().flat_map(|root| imports(root.as_ref())).collect();
    assert!(pairs.contains(&("engine/src/passes".into(), "engine/src/rewrite".into())));
    let mutual: Vec<_> = pairs.iter().filter(|(from, to)| pairs.contains(&(to.clone(), from.clone()))).collect();
    assert!(mutual.is_empty(), "{mutual:#?}");
}
