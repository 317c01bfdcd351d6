//! Lists what the library exports, from its source: each name that `lib.rs` leads to, with its signatures.

use std::collections::BTreeSet;
use std::path::Path;

use syn::{Attribute, Fields, Ident, ImplItem, Item, TraitItem, UseTree, Visibility};

use crate::support::sources_in;

const CRATES: [(&str, &str); 6] = [
    ("isleta_dsl", "dsl/src"),
    ("isleta_engine", "engine/src"),
    ("isleta_ptx", "targets/ptx/src"),
    ("isleta_terms", "terms/src"),
    ("isleta_verify", "verify/src"),
    ("crate", "src"),
];

fn items_of(text: &str) -> Vec<Item> {
    syn::parse_file(text).unwrap().items
}

fn is_hidden(attributes: &[Attribute]) -> bool {
    attributes.iter().any(|attribute| attribute.path().is_ident("doc") && attribute.meta.require_list().is_ok())
}

fn is_public(visibility: &Visibility, attributes: &[Attribute]) -> bool {
    matches!(visibility, Visibility::Public(_)) && !is_hidden(attributes)
}

fn definition(item: &Item) -> Option<String> {
    let (visibility, attributes, name) = match item {
        Item::Struct(it) => (&it.vis, &it.attrs, &it.ident),
        Item::Enum(it) => (&it.vis, &it.attrs, &it.ident),
        Item::Trait(it) => (&it.vis, &it.attrs, &it.ident),
        Item::Type(it) => (&it.vis, &it.attrs, &it.ident),
        Item::Fn(it) => (&it.vis, &it.attrs, &it.sig.ident),
        _ => return None,
    };
    is_public(visibility, attributes).then(|| name.to_string())
}

fn leaves(tree: &UseTree) -> Vec<String> {
    match tree {
        UseTree::Path(path) => leaves(&path.tree),
        UseTree::Group(group) => group.items.iter().flat_map(leaves).collect(),
        UseTree::Name(it) => vec![it.ident.to_string()],
        UseTree::Rename(it) => vec![it.ident.to_string()],
        UseTree::Glob(_) => panic!("an export must be named"),
    }
}

/// Adds the names that a module exports, each with the folder of the crate that defines it.
fn exports(file: &Path, own: &'static str, found: &mut BTreeSet<(&'static str, String)>) {
    for item in items_of(&std::fs::read_to_string(file).unwrap()) {
        found.extend(definition(&item).map(|name| (own, name)));
        match item {
            Item::Mod(it) if is_public(&it.vis, &it.attrs) => {
                let folder = if file.ends_with("lib.rs") { file.with_file_name("") } else { file.with_extension("") };
                exports(&folder.join(format!("{}.rs", it.ident)), own, found)
            }
            Item::Use(it) if is_public(&it.vis, &it.attrs) => reexports(&it.tree, own, found),
            _ => {}
        }
    }
}

fn reexports(tree: &UseTree, own: &'static str, found: &mut BTreeSet<(&'static str, String)>) {
    let folder_of = |name: &Ident| CRATES.iter().find(|entry| name == entry.0).map(|entry| entry.1);
    match tree {
        UseTree::Group(group) => group.items.iter().for_each(|tree| reexports(tree, own, found)),
        UseTree::Path(path) => {
            found.extend(leaves(tree).into_iter().map(|name| (folder_of(&path.ident).unwrap_or(own), name)));
        }
        UseTree::Rename(whole) if let Some(folder) = folder_of(&whole.ident) => {
            exports(&Path::new(folder).join("lib.rs"), folder, found);
        }
        UseTree::Name(whole) if whole.ident == "cudarc" || whole.ident == "half" => {}
        _ => panic!("an export of {own} has a form that is not listed"),
    }
}

fn keep_promises(attributes: &mut Vec<Attribute>) {
    attributes.retain(|attribute| ["derive", "non_exhaustive"].iter().any(|name| attribute.path().is_ident(name)));
}

/// The name that an item belongs to, and the item without its comments, its bodies and its private parts.
fn outline(mut item: Item) -> Option<(String, Item)> {
    let mut name = definition(&item);
    match &mut item {
        Item::Struct(it) => {
            keep_promises(&mut it.attrs);
            let is_open = it.fields.iter().all(|field| is_public(&field.vis, &field.attrs));
            it.attrs.extend((!is_open).then(|| syn::parse_quote!(#[has_private_fields])));
            match &mut it.fields {
                Fields::Named(fields) => {
                    fields.named = fields.named.iter().filter(|it| is_public(&it.vis, &it.attrs)).cloned().collect()
                }
                fields if !is_open => *fields = Fields::Unit,
                _ => {}
            }
            it.fields.iter_mut().for_each(|field| field.attrs.clear());
        }
        Item::Enum(it) => {
            keep_promises(&mut it.attrs);
            for variant in &mut it.variants {
                keep_promises(&mut variant.attrs);
                variant.fields.iter_mut().for_each(|field| field.attrs.clear());
            }
        }
        Item::Trait(it) => {
            it.attrs.clear();
            it.items.iter_mut().for_each(|member| match member {
                TraitItem::Fn(it) => it.attrs.clear(),
                TraitItem::Type(it) => it.attrs.clear(),
                _ => {}
            });
        }
        Item::Type(it) => it.attrs.clear(),
        Item::Fn(it) => _ = (it.attrs.drain(..), it.block.stmts.drain(..)),
        Item::Impl(it) if !is_hidden(&it.attrs) => {
            let syn::Type::Path(owner) = &*it.self_ty else { return None };
            name = Some(owner.path.segments.last()?.ident.to_string());
            it.attrs.clear();
            it.items.retain_mut(|member| match member {
                ImplItem::Fn(it) if is_public(&it.vis, &it.attrs) => {
                    _ = (it.attrs.drain(..), it.block.stmts.drain(..));
                    true
                }
                ImplItem::Const(it) if is_public(&it.vis, &it.attrs) => {
                    it.attrs.clear();
                    true
                }
                _ => false,
            });
            name = name.filter(|_| it.trait_.is_some() || !it.items.is_empty());
        }
        _ => {}
    }
    Some((name?, item))
}

pub fn text() -> String {
    let mut exported = BTreeSet::new();
    exports("src/lib.rs".as_ref(), "src", &mut exported);
    let mut entries = BTreeSet::new();
    for (_, folder) in CRATES {
        let files = sources_in(folder)
            .into_iter()
            .filter(|file| file.name().ends_with(".rs") && !file.name().starts_with("src/cli"));
        for (name, item) in files.flat_map(|file| items_of(file.text())).filter_map(outline) {
            let key = (folder, name);
            if exported.contains(&key) {
                let is_impl = matches!(item, Item::Impl(_));
                entries.insert((
                    key,
                    is_impl,
                    prettyplease::unparse(&syn::File { shebang: None, attrs: Vec::new(), items: vec![item] }),
                ));
            }
        }
    }
    exported.retain(|key| !entries.iter().any(|(listed, is_impl, _)| listed == key && !is_impl));
    assert!(exported.is_empty(), "these are exported, but no definition of them is found: {exported:?}");
    entries
        .into_iter()
        .map(|((folder, _), is_impl, text)| if is_impl { text } else { format!("\n// {folder}\n{text}") })
        .collect()
}
