//! Checks `discover` on rules that are known: it disables some built-in ones, and looks for them in their own tests.
//!
//! A rule's *instances* are its applications in random programs around its pattern, which have scalars of every width.
//! It is *recovered* if the discovered rules make each instance as cheap as its result. A rule is not drawn if there
//! is nothing to find: no instance gets cheaper, or the other built-in rules do the same.

use std::error::Error;
use std::process::ExitCode;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use clap::Parser;
use isleta::{Arch, Compiler, Discoverer, Rules, Solver, Source};
use isleta_discovery::{Example, Level, Price, instance};
use isleta_dsl::RuleId;
use isleta_engine::ir::Module;
use isleta_engine::{Budget, Context, Stage, Trace, pipeline};
use isleta_frontend::FrontEnd;
use isleta_verify::{Pattern, programs_with};
use proptest::prelude::RngExt;
use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::{Config, RngSeed, TestRunner};

const TOPICS: [&str; 4] = ["arithmetic", "bits", "logic", "shifts"];
const PROGRAMS: usize = 100;
const LEAST_PERCENT: usize = 80;

#[derive(Parser)]
struct Options {
    /// It decides which rules are disabled
    #[arg(default_value_t = 0)]
    seed: u64,
    /// How many are
    #[arg(long, default_value_t = 30)]
    rules: usize,
    /// As for `isleta discover`
    #[arg(long, default_value_t = 5)]
    timeout: u64,
    /// Print the discovered rules
    #[arg(long)]
    show: bool,
}

fn simplify(rules: &isleta_engine::Rules, module: &Module, trace: Option<&mut Trace>) -> Option<Price> {
    let (mut module, target, has_run_out) = (module.clone(), Arch::default(), AtomicBool::new(false));
    let mut context = Context { rules, target: &target, budget: Budget::default(), has_run_out: &has_run_out, trace };
    pipeline::run(&mut module, Some(Stage::Simplify.name()), false, &mut context).ok()?;
    Some(Price::of_module(&module, rules))
}

/// The built-in rules and those of a file, without the named ones.
fn rule_set(file: &str, disabled: &[String]) -> Result<isleta_engine::Rules, Box<dyn Error>> {
    let loaded = isleta_dsl::load(&Rules::builtin_files(), &[Source::new("discovered.isle", file)]);
    let mut rules = isleta_engine::Rules::new(loaded.map_err(|errors| errors[0].to_string())?.rules);
    for id in rules.rule_ids() {
        let is_enabled = !disabled.contains(&rules.rule(id).name);
        rules.set_enabled(id, is_enabled);
    }
    Ok(rules)
}

fn instances(rules: &isleta_engine::Rules, id: RuleId) -> Vec<Example> {
    let Some(pattern) = Pattern::of(&rules.shared(), id) else { return Vec::new() };
    let (strategy, mut runner, mut alone) =
        (programs_with(&[(100, vec![pattern])]), TestRunner::deterministic(), rules.clone());
    for &other in rules.phase(Stage::Simplify).iter().flat_map(|phase| &phase.term.rules) {
        alone.set_enabled(other, other == id);
    }
    let mut trace = Trace::with_graphs();
    for text in (0..PROGRAMS).filter_map(|_| Some(strategy.new_tree(&mut runner).ok()?.current().clif())) {
        let module =
            isleta_clif::Clif.parse(&Source::new("random.clif", text), rules).ok().and_then(|it| it.import(rules).ok());
        module.and_then(|module| simplify(&alone, &module, Some(&mut trace)));
    }
    let applications = trace
        .phases
        .iter()
        .flat_map(|phase| phase.rewrites.iter().filter(|it| it.rule == id).map(move |it| (phase, it)));
    applications
        .filter_map(|(phase, applied)| instance(rules, Level::Simplified, phase, applied)?.example(rules, "instance"))
        .collect()
}

/// Whether the rules leave an instance dearer than they leave its result.
fn miss(rules: &isleta_engine::Rules, example: &Example) -> bool {
    simplify(rules, &example.pattern, None) > simplify(rules, &example.result, None)
}

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let (options, all) = (Options::parse(), rule_set("", &[])?);
    let is_of_topic =
        |id: &RuleId| TOPICS.iter().any(|topic| all.rule(*id).file == format!("rules/simplify/{topic}.isle"));
    let mut pool: Vec<_> =
        all.phase(Stage::Simplify).iter().flat_map(|phase| phase.term.rules.clone()).filter(is_of_topic).collect();
    pool.sort_by_key(|&id| &all.rule(id).name);
    let (count, mut drawn, mut passed_over) = (pool.len(), Vec::new(), Vec::new());
    let mut runner = TestRunner::new(Config { rng_seed: RngSeed::Fixed(options.seed), ..Config::default() });
    while drawn.len() < options.rules && !pool.is_empty() {
        let (id, mut without) = (pool.remove(runner.rng().random_range(0..pool.len())), all.clone());
        without.set_enabled(id, false);
        let (name, mut own) = (all.rule(id).name.clone(), instances(&all, id));
        own.retain(|example| !miss(&all, example));
        if own.iter().any(|example| miss(&without, example)) { drawn.push((name, own)) } else { passed_over.push(name) }
    }
    let (names, mut rules) = (drawn.iter().map(|(name, _)| name.clone()).collect::<Vec<_>>(), Rules::builtin());
    names.iter().try_for_each(|name| rules.disable(name))?;
    let read = |topic| {
        std::fs::read_to_string(format!("tests/cases/simplify/{topic}.clif")).map(|text| Source::new(topic, text))
    };
    let tests = TOPICS.into_iter().map(read).collect::<Result<Vec<_>, _>>()?;
    let solver = Solver::find(Duration::from_secs(options.timeout))
        .ok_or("there is no solver")?
        .with_cache("target/recovery".into());
    let discovery = Discoverer::new(&Compiler::with_rules(rules), solver).discover(&tests, 2000, &|_, _| {});
    let file = discovery.rules.iter().fold(discovery.declarations.clone(), |file, rule| file + &rule.text);
    if options.show {
        println!("{file}");
    }

    let (mended, mut recovered) = (rule_set(&file, &names)?, 0);
    for (name, own) in &drawn {
        let missed = own.iter().filter(|example| miss(&mended, example)).count();
        if let Some(example) = own.iter().find(|example| options.show && miss(&mended, example)) {
            println!("{}", isleta_engine::ir::print(&example.pattern, &mended));
        }
        recovered += usize::from(missed == 0);
        println!(
            "{} {name}: {} of {} instances",
            if missed == 0 { "recovered" } else { "missed" },
            own.len() - missed,
            own.len()
        );
    }
    println!("passed over, since there is nothing to find: {}", passed_over.join(" "));
    println!(
        "{recovered} of {} rules are recovered; they were drawn from {count}, past {} others",
        drawn.len(),
        passed_over.len()
    );
    Ok(if 100 * recovered >= LEAST_PERCENT * drawn.len() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
