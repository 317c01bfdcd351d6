//! Finds the rules that some programs lack.
//!
//! `isleta_discovery` proposes rewrites and drafts of rules. Here each is held against the compiler: a rewrite that the
//! rules already make is dropped, and a draft counts only if it loads, is proved, and improves its own test.

mod generalize;

use std::collections::BTreeSet;
use std::fmt::Write;

use isleta_discovery::{Example, Harvest, Level, Price, Rewrite, Search, drafts};
use isleta_dsl::{Diagnostic, Source};
use isleta_engine::ir::{self, Module};
use isleta_engine::{Stage, Trace};
use isleta_frontend::claim::Constant;
use isleta_verify::{Solver, Verdict};
use rayon::prelude::*;

use crate::backend::Backend;
use crate::compiler::Compiler;
use crate::error::{Error, ErrorKind};
use crate::input;
use crate::testing::Outcome;

/// The phase of the rules about the target's operations, and the operation that is an integer there.
const POLISH: &str = "polish";
const TARGET_INTEGER: &str = "ptx.integer";
/// The searches of so many expressions run at once.
const BATCH: usize = 64;

/// A proved rule.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Discovered {
    /// Its name.
    pub name: String,
    /// The phase that it belongs to.
    pub phase: String,
    /// The rule, under a comment.
    pub text: String,
    /// A function of IR text in which it fires, with claims.
    pub test: String,
    /// The cost that it saves in the expressions that were examined, weighted by loop depth.
    pub saving: u64,
    /// How many places those stand for.
    pub places: u64,
    /// The name of the first program that has one, and the line there.
    pub first: Option<(String, u32)>,
    operations: usize,
}

/// What a search has come to.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Discovery {
    /// Those that save most come first.
    pub rules: Vec<Discovered>,
    /// The forms that a file of those has to start with.
    pub declarations: String,
    /// How many expressions were examined.
    pub examined: usize,
    /// How many more the budget has left out.
    pub left: usize,
    /// How many rewrites were found for which no rule could be proved and put to work.
    pub unproved: usize,
    /// Why some programs were left out.
    pub faults: Vec<Diagnostic>,
}

/// Looks for rules, and adds each to those that it compiles with.
pub struct Discoverer {
    base: Backend,
    backend: Backend,
    solver: Solver,
    discovery: Discovery,
    /// The texts of the drafts that have got as far as the solver. Any other may do better on another example.
    tried: BTreeSet<String>,
    /// A rule must make its test cheaper. One that someone has written need not.
    demands_gain: bool,
}

/// What the rules make of a function.
struct Compiled {
    price: Price,
    applied: Vec<String>,
}

fn phase_of(level: Level) -> &'static str {
    if level == Level::Simplified { Stage::Simplify.name() } else { POLISH }
}

/// `None` if that fails, or uses up a budget. With no level, it goes through all stages.
fn compile(backend: &Backend, module: &Module, level: Option<Level>) -> Option<Compiled> {
    let (rules, mut module, mut trace) = (&backend.rules.set, module.clone(), Trace::default());
    let last = level.filter(|&level| level == Level::Simplified).map(phase_of);
    backend.advance(&mut module, last, Some(&mut trace)).ok().filter(|()| trace.exhaustions.is_empty())?;
    let applied = trace.applied().map(|id| rules.rule(id)).filter(|rule| rule.is_user).map(|rule| rule.name.clone());
    Some(Compiled { price: Price::of_module(&module, rules), applied: applied.collect() })
}

impl Discoverer {
    /// It starts from the rules of this compiler.
    pub fn new(compiler: &Compiler, solver: Solver) -> Self {
        let backend = compiler.backend.clone();
        Self {
            base: backend.clone(),
            backend,
            solver,
            discovery: Discovery::default(),
            tried: BTreeSet::new(),
            demands_gain: true,
        }
    }

    fn lowered(&self) -> Option<Level> {
        self.base.rules.set.find_op(TARGET_INTEGER).map(Level::Lowered)
    }

    /// Examines at most `budget` expressions at each level. `progress` hears how many are done, and how many there are.
    pub fn discover(mut self, programs: &[Source], budget: usize, progress: &dyn Fn(usize, usize)) -> Discovery {
        let levels: Vec<_> = [Level::Simplified].into_iter().chain(self.lowered()).collect();
        for (index, &level) in levels.iter().enumerate() {
            // What the rules of the first level remove need not be looked at again.
            let (expressions, left) = self.harvest(programs, level).best(budget);
            let (rules, done) = (self.base.rules.set.clone(), self.discovery.examined);
            let search = Search::new(&rules, level, expressions.iter().map(|entry| &entry.0));
            let total = done + expressions.len() * (levels.len() - index);
            self.discovery.left += left;
            for batch in expressions.chunks(BATCH) {
                progress(self.discovery.examined, total);
                let rewrites: Vec<_> =
                    batch.par_iter().with_max_len(1).map(|(expression, _)| search.improve(expression)).collect();
                for ((_, seen), rewrite) in batch.iter().zip(rewrites) {
                    let Some(rewrite) = rewrite else { continue };
                    // A simpler form may let other rules apply, but no rule follows the target's.
                    let saving = seen.saving(&rewrite, &rules);
                    if (saving > 0 || level == Level::Simplified)
                        && let Some(rule) = self.rule_for(level, &rewrite)
                    {
                        (rule.saving, rule.places) = (rule.saving + saving, rule.places + seen.places);
                        rule.first.get_or_insert_with(|| (programs[seen.first.0].name().to_owned(), seen.first.1));
                    }
                }
                self.discovery.examined += batch.len();
            }
        }
        self.discovery.rules.sort_by_key(|rule| std::cmp::Reverse((rule.saving, rule.places)));
        self.discovery
    }

    fn harvest(&mut self, programs: &[Source], level: Level) -> Harvest {
        let backend = &self.backend;
        let harvest = |(index, source): (usize, &Source)| {
            let (mut module, mut harvest) = (input::read(source, backend)?, Harvest::default());
            let last = (level == Level::Simplified).then(|| phase_of(level));
            if last.is_none_or(|last| backend.stages_left(&module).contains(&last)) {
                backend.advance(&mut module, last, None).map_err(|error| Error::locate([error], Some(source)))?;
                harvest.add(index, &module, &backend.rules.set, level);
            }
            Ok(harvest)
        };
        let mut all = Harvest::default();
        for harvested in programs.par_iter().enumerate().with_max_len(1).map(harvest).collect::<Vec<Result<_, Error>>>()
        {
            match harvested {
                Ok(harvest) => all.merge(harvest),
                Err(error) => {
                    let new: Vec<_> =
                        error.diagnostics().iter().filter(|it| !self.discovery.faults.contains(it)).cloned().collect();
                    self.discovery.faults.extend(new);
                }
            }
        }
        all
    }

    /// The discovered rule that makes a rewrite, which may be a new one. None is to thank if the rules make it anyway.
    fn rule_for(&mut self, level: Level, rewrite: &Rewrite) -> Option<&mut Discovered> {
        let Example { pattern, result, .. } = rewrite.example(&self.base.rules.set, "example")?;
        let [now, wanted] = [pattern, result].map(|module| compile(&self.backend, &module, Some(level)));
        let now = now?;
        if now.price <= wanted?.price {
            let is_it =
                |rule: &&mut Discovered| rule.operations == rewrite.operations() && now.applied.contains(&rule.name);
            return self.discovery.rules.iter_mut().find(is_it);
        }
        let is_added = self.add_rule(level, phase_of(level), rewrite, None);
        self.discovery.unproved += usize::from(!is_added);
        self.discovery.rules.last_mut().filter(|_| is_added)
    }

    /// Adds the most general draft that is proved and does its work. Gives whether there is one.
    fn add_rule(&mut self, level: Level, phase: &str, rewrite: &Rewrite, name: Option<&str>) -> bool {
        let rules = self.base.rules.set.clone();
        for draft in drafts(&rules, level, rewrite) {
            let stem = name.map_or_else(|| draft.name(&rules), str::to_owned);
            let names = [stem.clone()].into_iter().chain((2..).map(|number| format!("{stem}_{number}")));
            let is_free =
                |name: &String| self.backend.rules.set.rules().all(|rule| !isleta_dsl::names_rule(name, &rule.name));
            let name = names.into_iter().find(is_free).unwrap_or_default();
            let Some(example) = draft.rewrite().example(&rules, &name) else { continue };
            // A result that fixes which NaN it gives, or any other open choice, has to replace the original.
            for subsumes in
                [draft.always_gains(&rules)].into_iter().chain(draft.rewrite().may_refine(&rules).then_some(true))
            {
                let nameless = draft.text(&rules, "", phase, subsumes);
                if !self.tried.contains(&nameless) {
                    let (text, test) = (draft.text(&rules, &name, phase, subsumes), self.test(&name, &example));
                    let (name, phase, operations) = (name.clone(), phase.to_owned(), rewrite.operations());
                    let rule = Discovered { name, phase, text, test, saving: 0, places: 0, first: None, operations };
                    if self.adopt(level, rule, nameless, &example).is_some() {
                        return true;
                    }
                }
            }
        }
        false
    }

    fn test(&self, name: &str, example: &Example) -> String {
        let text = ir::print(&example.pattern, &self.base.rules.set);
        let mut text = format!("{}\n; require: {name}\n", text.split_once('\n').unwrap_or_default().1.trim());
        for call in &example.calls {
            let values: Vec<_> =
                call.iter().map(|&(ty, bits)| Constant::from_bytes(ty, &bits.to_le_bytes()).to_string()).collect();
            _ = writeln!(
                text,
                "; run: %{name}({}) == {}",
                values[..values.len() - 1].join(", "),
                values[values.len() - 1]
            );
        }
        text
    }

    fn adopt(&mut self, level: Level, mut rule: Discovered, nameless: String, example: &Example) -> Option<()> {
        let lacks_phase = self.base.rules.set.phases().iter().all(|phase| phase.term.name != rule.phase);
        let declarations = match lacks_phase {
            true => format!("(phase {} (after {}))\n", rule.phase, Stage::Lower.name()),
            false => self.discovery.declarations.clone(),
        };
        rule.text = isleta_dsl::format("", &rule.text, Source::USUAL_NESTING).ok()?;
        let text: String = [&declarations]
            .into_iter()
            .chain(self.discovery.rules.iter().chain([&rule]).map(|rule| &rule.text))
            .cloned()
            .collect();
        let rules = self.base.rules.with_more(Source::new("discovered.isle", text)).ok()?;
        let backend = Backend { rules, ..self.base.clone() };

        let [before, after] = [&self.backend, &backend].map(|backend| compile(backend, &example.pattern, Some(level)));
        let [old_code, new_code] = [&self.backend, &backend].map(|backend| compile(backend, &example.pattern, None));
        let is_gain = after?.price < before?.price && new_code?.price.cost <= old_code?.price.cost;
        (is_gain || !self.demands_gain).then_some(())?;
        let report =
            Compiler { backend: backend.clone() }.test(&Source::new("test.ir", Discovery::tests_of([&rule]))).ok()?;
        report.checks.iter().all(|check| check.outcome == Outcome::Passed).then_some(())?;
        let id = *backend.rules.set.find_rules(&rule.name).ok()?.first()?;
        self.tried.insert(nameless);
        let verdict =
            isleta_verify::verify_rule(&backend.rules.set, backend.rules.set.phase_of(id)?, id, Some(&self.solver));
        (verdict == Verdict::Proved).then_some(())?;
        (self.backend, self.discovery.declarations) = (backend, declarations);
        self.discovery.rules.push(rule);
        Some(())
    }
}

impl Discovery {
    /// A file of IR text with the tests of some rules.
    pub fn tests_of<'a>(rules: impl IntoIterator<Item = &'a Discovered>) -> String {
        rules.into_iter().fold("isleta-ir 1\n".to_owned(), |text, rule| format!("{text}\n{}", rule.test))
    }
}

fn refusal(message: String, help: &str) -> Error {
    Error::new(ErrorKind::Invalid, vec![Diagnostic::error(message).with_help(help)])
}
