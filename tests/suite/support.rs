//! What several tests need.

use std::fs;
use std::io::Write;
use std::path::Path;
use std::process::Command;

use isleta::{Compiler, Device, Outcome, Rules, Source, TestReport};
use proptest::test_runner::{Config, RngSeed};

/// The files below a folder, in a fixed order.
pub fn sources_in(folder: impl AsRef<Path>) -> Vec<Source> {
    let mut paths: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| !path.ends_with("snapshots"));
    paths.sort();
    paths.into_iter().flat_map(|path| if path.is_dir() { sources_in(path) } else { vec![read(path)] }).collect()
}

pub fn read(path: impl AsRef<Path>) -> Source {
    Source::new(path.as_ref().to_string_lossy(), fs::read_to_string(&path).unwrap())
}

pub fn clif(text: &str) -> Source {
    Source::new("input.clif", text)
}

pub fn load(rules: &str) -> Result<Rules, isleta::Error> {
    Rules::with_files(&[Source::new("my.isle", rules)])
}

/// The built-in rules, with all that the public API hides.
pub fn builtin_rule_set() -> isleta_engine::Rules {
    isleta_engine::Rules::new(isleta_dsl::load(&Rules::builtin_files(), &[]).unwrap().rules)
}

pub fn compiler_with(rules: &str) -> Compiler {
    Compiler::with_rules(load(rules).unwrap_or_else(|error| panic!("{error}")))
}

pub fn compiler_without(names: impl IntoIterator<Item = impl AsRef<str>>) -> Compiler {
    let mut rules = Rules::builtin();
    names.into_iter().for_each(|name| rules.disable(name.as_ref()).unwrap());
    Compiler::with_rules(rules)
}

/// Leaves calls as calls, and leaves to `legalize` the work of the rules that `simplify` shares with it.
pub fn plain_compiler() -> Compiler {
    let is_optional = |name: &&str| name.split('.').any(|part| part == "simplify") || name.starts_with("inline_");
    compiler_without(Rules::builtin().names().filter(is_optional))
}

pub fn ptx(compiler: &Compiler, text: &str) -> String {
    compiler.compile(&clif(text)).unwrap_or_else(|error| panic!("{error}")).text().to_owned()
}

/// The simulator, or with `ISLETA_GPU` set the first GPU.
pub fn device() -> Device {
    if std::env::var_os("ISLETA_GPU").is_some() { first_gpu() } else { Device::simulator() }
}

#[allow(unsafe_code)]
pub fn first_gpu() -> Device {
    // SAFETY: the kernels of these tests stay within their buffers, as their runs on the simulator show.
    unsafe { Device::first_gpu() }.unwrap()
}

/// Insists that the file makes claims, and that all of them hold.
pub fn assert_passes(compiler: &Compiler, source: &Source) -> TestReport {
    let report = compiler.test_on(source, &device()).unwrap_or_else(|error| panic!("{error}"));
    assert!(!report.checks.is_empty(), "{} claims nothing", source.name());
    for check in &report.checks {
        assert_eq!(check.outcome, Outcome::Passed, "{}:{}", source.name(), check.line);
    }
    report
}

/// A fixed seed and a quick run, unless `PROPTEST_RNG_SEED` or `PROPTEST_CASES` say otherwise.
pub fn seeded(cases: u32) -> Config {
    let mut config = Config { failure_persistence: None, max_shrink_iters: 4000, ..Config::default() };
    if std::env::var_os("PROPTEST_CASES").is_none() {
        config.cases = cases;
    }
    if config.rng_seed == RngSeed::Random {
        config.rng_seed = RngSeed::Fixed(2026);
    }
    config
}

/// Says so if a program is missing, which is a failure with `ISLETA_REQUIRE_TOOLS` set.
pub fn has_tool(name: &str) -> bool {
    let is_present = Command::new(name).arg("--version").output().is_ok();
    assert!(
        is_present || std::env::var_os("ISLETA_REQUIRE_TOOLS").is_none(),
        "{name} is required, but is not on the path"
    );
    if !is_present {
        // `eprintln!` would be captured and hidden.
        let thread = std::thread::current();
        let test = thread.name().filter(|name| name.contains("::")).unwrap_or_default();
        std::io::stderr().write_all(format!("skipped <{test}>: {name} is not on the path\n").as_bytes()).unwrap();
    }
    is_present
}

/// Where cargo keeps the sources of a dependency.
pub fn package_folder(name: &str) -> std::path::PathBuf {
    static METADATA: std::sync::LazyLock<serde_json::Value> = std::sync::LazyLock::new(|| {
        let arguments = ["metadata", "--format-version=1", "--offline", "--filter-platform=host-tuple"];
        serde_json::from_slice(&Command::new(env!("CARGO")).args(arguments).output().unwrap().stdout).unwrap()
    });
    let package = METADATA["packages"].as_array().unwrap().iter().find(|it| it["name"] == name).unwrap();
    Path::new(package["manifest_path"].as_str().unwrap()).parent().unwrap().to_owned()
}
