//! Checks and compiles `rules/`, so that the built-in rule set costs almost nothing to load.

mod intrinsics;

use std::error::Error;
use std::path::{MAIN_SEPARATOR, Path, PathBuf};
use std::{env, fs};

use isleta_dsl::Source;
use walkdir::{DirEntry, WalkDir};

/// The folders whose rules are loaded only on request.
const ON_REQUEST: [&str; 3] = ["rules/conform", "rules/cranelift", "rules/optional"];

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=rules");
    if env::var_os("CARGO_FEATURE_BACKEND").is_none() {
        return Ok(());
    }
    let is_built_in = |entry: &DirEntry| !ON_REQUEST.iter().any(|folder| entry.path() == Path::new(folder));
    let mut names = Vec::new();
    for entry in WalkDir::new("rules").into_iter().filter_entry(is_built_in) {
        names.push(entry?.path().to_string_lossy().replace(MAIN_SEPARATOR, "/"));
    }
    names.retain(|name| name.ends_with(".isle"));
    names.sort();
    let files = names.into_iter().map(|name| Ok((name.clone(), fs::read_to_string(name)?)));
    let files: Vec<(String, String)> = files.collect::<std::io::Result<_>>()?;

    let sources: Vec<_> = files.iter().map(|(name, text)| Source::new(name, text)).collect();
    let loaded = isleta_dsl::load(&sources, &[]);
    let (Ok(isleta_dsl::Loaded { warnings: diagnostics, .. }) | Err(diagnostics)) = &loaded;
    diagnostics.iter().for_each(|diagnostic| eprintln!("{diagnostic}\n"));
    let rules = loaded.ok().filter(|loaded| loaded.warnings.is_empty()).ok_or("the built-in rules have faults")?.rules;

    let out = PathBuf::from(env::var("OUT_DIR")?);
    fs::write(out.join("rules.bin"), rules.to_bytes()?)?;
    fs::write(out.join("interface.bin"), postcard::to_allocvec(&isleta_dsl::Interface::of(&sources))?)?;
    fs::write(out.join("rule_files.bin"), postcard::to_allocvec(&files)?)?;
    fs::write(out.join("intrinsics.rs"), intrinsics::source(&rules, &files))?;
    Ok(())
}
