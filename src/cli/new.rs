//! `isleta new`

use std::fs;
use std::path::Path;

use serde_json::json;

use super::files;
use super::report::{Failure, Reporter};

const FILES: [(&str, &str); 2] =
    [("rules.isle", include_str!("template/rules.isle")), ("tests/test.clif", include_str!("template/test.clif"))];

pub fn new(folder: &Path, reporter: &mut Reporter) -> Result<(), Failure> {
    if fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_some()) {
        return Err(files::cannot("start a project in", folder, "it is not empty"));
    }
    files::create_folder(&folder.join("tests"))?;
    FILES.iter().try_for_each(|(name, text)| files::write(&folder.join(name), text.as_bytes()))?;
    let next = "isleta verify rules.isle\n    isleta test tests --rules rules.isle";
    reporter.result(
        || format!("{} has one rule and one test. There, try:\n    {next}\n", folder.display()),
        || json!({ "files": FILES.map(|(name, _)| folder.join(name).to_string_lossy().into_owned()) }),
    );
    Ok(())
}
