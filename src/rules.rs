//! Rule sets: the built-in one, alone or with a user's files.

mod cranelift;

use std::path::Path;
use std::sync::{Arc, LazyLock};

use isleta_dsl::{Diagnostic, Dialect, Loaded, Rule, RuleId, RuleSet, Source};
use isleta_engine::{Question, Stage};
use isleta_ptx::{Arch, ROLES};
use isleta_terms::{Limits, Rewriter};
use rustc_hash::FxHashSet;

use crate::error::{Error, ErrorKind};

const WRITTEN_BY_BUILD: &str = "the build script writes this with the same code that reads it";

static BUILTIN: LazyLock<isleta_engine::Rules> = LazyLock::new(|| isleta_engine::Rules::new(compiled_builtins()));

fn compiled_builtins() -> RuleSet {
    RuleSet::from_bytes(include_bytes!(concat!(env!("OUT_DIR"), "/rules.bin"))).expect(WRITTEN_BY_BUILD)
}

fn builtin_sources() -> Vec<Source> {
    let files: Vec<(&str, &str)> =
        postcard::from_bytes(include_bytes!(concat!(env!("OUT_DIR"), "/rule_files.bin"))).expect(WRITTEN_BY_BUILD);
    files.into_iter().map(|(name, text)| Source::new(name, text)).collect()
}

/// The rule language leaves it to the target what `needs` and `role` may name.
fn target_warnings(rules: &RuleSet) -> impl Iterator<Item = Diagnostic> {
    rules.ops().flat_map(|(_, op)| {
        let feature = op.lacks(Arch::knows);
        let role = op.role.as_ref().filter(|role| !ROLES.contains(&role.as_str()));
        let feature = feature.map(|feature| format!("`{}` needs `{feature}`, which no architecture has", op.name));
        let role =
            role.map(|role| format!("`{}` has the role `{role}`, which is none of {}", op.name, ROLES.join(", ")));
        feature.into_iter().chain(role).map(Diagnostic::warning)
    })
}

/// Rules that can compile, but lack a policy, would leave its pass idle.
fn missing_policies(rules: &isleta_engine::Rules) -> Option<Diagnostic> {
    let missing = rules.missing_questions().filter(|question| question.is_policy());
    let names: Vec<_> = missing.map(|policy| format!("`{}`", policy.name())).collect();
    let message = format!("the rules declare no {}, so the passes that ask are off", names.join(", "));
    (rules.language().is_none() && rules.phase(Stage::Lower).is_some() && !names.is_empty())
        .then(|| Diagnostic::warning(message))
}

/// Checked and compiled rules. Cloning is cheap.
#[derive(Clone, Debug)]
pub struct Rules {
    pub(crate) set: isleta_engine::Rules,
    pub(crate) user_files: Arc<[Source]>,
    base: Base,
    warnings: Vec<Diagnostic>,
    term_limits: Limits,
}

/// What a user's files have been added to.
#[derive(Clone, Copy, Debug)]
enum Base {
    Nothing,
    Builtin,
    /// The built-in rules, and so many files of Cranelift's, which come first among the user's.
    Cranelift(usize),
}

impl Rules {
    /// The built-in rules, which were compiled with the library.
    pub fn builtin() -> Self {
        Self {
            set: BUILTIN.clone(),
            user_files: Arc::default(),
            base: Base::Builtin,
            warnings: Vec::new(),
            term_limits: Limits::default(),
        }
    }

    /// The built-in rules and those of these files, whose order does not matter.
    pub fn with_files(files: &[Source]) -> Result<Self, Error> {
        if files.is_empty() {
            return Ok(Self::builtin());
        }
        let interface = postcard::from_bytes(include_bytes!(concat!(env!("OUT_DIR"), "/interface.bin")));
        let (interface, vocabulary) = (interface.expect(WRITTEN_BY_BUILD), cranelift::vocabulary());
        let dialect = Dialect { vocabulary: &vocabulary, files: &[] };
        Self::of(
            isleta_dsl::load_onto(compiled_builtins(), &interface, &builtin_sources(), dialect, files),
            files.into(),
            Base::Builtin,
        )
    }

    /// The same, with Cranelift's own rules in place of the built-in ones that simplify. They are read from `folder`,
    /// which is that of the `cranelift-codegen` crate.
    pub fn with_cranelift(folder: impl AsRef<Path>, files: &[Source]) -> Result<Self, Error> {
        let (mut own, mut files) = (cranelift::read(folder.as_ref())?, files.to_vec());
        // One of Cranelift's files may be named again, to verify it alone.
        for file in &mut own {
            if let Some(same) = files.extract_if(.., |other| other.text() == file.text()).last() {
                *file = same;
            }
        }
        Self::with_cranelifts_files(&own, &files)
    }

    fn with_cranelifts_files(own: &[Source], files: &[Source]) -> Result<Self, Error> {
        let builtin = [builtin_sources(), vec![cranelift::costs()]].concat();
        let loaded =
            isleta_dsl::load_with(&builtin, Dialect { vocabulary: &cranelift::vocabulary(), files: own }, files);
        let mut rules = Self::of(loaded, [own, files].concat().into(), Base::Cranelift(own.len()))?;
        let set = &mut rules.set;
        for id in set.phase(Stage::Simplify).map(|phase| phase.term.rules.clone()).unwrap_or_default() {
            let is_kept = set.rule(id).is_user || !set.rule(id).file.starts_with(cranelift::REPLACED);
            set.set_enabled(id, is_kept);
        }
        Ok(rules)
    }

    /// The rules of these files alone, without even the prelude.
    #[doc(hidden)]
    pub fn only_files(files: &[Source]) -> Result<Self, Error> {
        Self::of(isleta_dsl::load(&[], files), files.into(), Base::Nothing)
    }

    /// The same rules and those of one more file.
    pub(crate) fn with_more(&self, file: Source) -> Result<Self, Error> {
        let files = [&self.user_files[..], &[file]].concat();
        let mut more = match self.base {
            Base::Nothing => Self::only_files(&files),
            Base::Builtin => Self::with_files(&files),
            Base::Cranelift(own) => Self::with_cranelifts_files(&files[..own], &files[own..]),
        }?;
        let key = |rule: &Rule| (rule.name.clone(), rule.is_user);
        let disabled: FxHashSet<_> =
            self.set.rule_ids().filter(|&id| !self.set.is_enabled(id)).map(|id| key(self.set.rule(id))).collect();
        for id in more.set.rule_ids().filter(|_| !disabled.is_empty()) {
            let is_enabled = !disabled.contains(&key(more.set.rule(id)));
            more.set.set_enabled(id, is_enabled);
        }
        Ok(more.with_max_recursion(self.set.max_recursion))
    }

    /// A file for [`Rules::with_files`] that fuses float products with sums, which changes the last bits of results.
    pub fn fma() -> Source {
        Source::new("rules/optional/fma.isle", include_str!("../rules/optional/fma.isle"))
    }

    /// A file for [`Rules::with_files`] that approximates divisions, and supposes that there is no NaN, no infinity and
    /// no sign of zero.
    pub fn fast_math() -> Source {
        Source::new("rules/optional/fast_math.isle", include_str!("../rules/optional/fast_math.isle"))
    }

    fn of(loaded: Result<Loaded, Vec<Diagnostic>>, user_files: Arc<[Source]>, base: Base) -> Result<Self, Error> {
        let loaded = loaded.map_err(|diagnostics| Error::new(ErrorKind::Rules, diagnostics))?;
        let set = isleta_engine::Rules::new(loaded.rules);
        let warnings = loaded.warnings.into_iter().chain(target_warnings(&set)).chain(missing_policies(&set)).collect();
        Ok(Self { set, user_files, base, warnings, term_limits: Limits::default() })
    }

    /// Lets helpers, their steps and their expressions nest this deep in all, if that is more than the usual 600, or
    /// 1,500 in a term language. Every thread that uses the rules needs up to 8 KiB of stack for each further level.
    pub fn with_max_recursion(mut self, depth: u32) -> Self {
        self.set.max_recursion = depth;
        self
    }

    /// Turns off the rule with this name, or every copy that a family made of it.
    pub fn disable(&mut self, name: &str) -> Result<(), Error> {
        self.find(name)?.into_iter().for_each(|rule| self.set.set_enabled(rule, false));
        Ok(())
    }

    pub(crate) fn find(&self, name: &str) -> Result<Vec<RuleId>, Error> {
        self.set.find_rules(name).map_err(|diagnostic| Error::new(ErrorKind::Invalid, vec![diagnostic]))
    }

    /// The file that holds a rule.
    pub(crate) fn source_of(&self, rule: &Rule) -> Option<Source> {
        let files = if rule.is_user {
            self.user_files.to_vec()
        } else {
            [&builtin_sources()[..], &cranelift::vocabulary()].concat()
        };
        files.into_iter().find(|file| file.name() == rule.file)
    }

    /// Whether the files declare a term language. They then stand alone, and compile nothing.
    #[doc(hidden)]
    pub fn declare_terms(&self) -> bool {
        self.set.language().is_some()
    }

    /// What rewrites the terms of their language. Fails if they declare none.
    #[doc(hidden)]
    pub fn rewriter(&self) -> Result<Rewriter, Error> {
        Ok(Rewriter::of(self.set.shared())?.with_limits(self.term_limits))
    }

    /// Sets the limits of that rewriter, and of the tests of terms.
    #[doc(hidden)]
    pub fn with_term_limits(self, term_limits: Limits) -> Self {
        Self { term_limits, ..self }
    }

    /// What was odd about the files, though not wrong.
    pub fn warnings(&self) -> &[Diagnostic] {
        &self.warnings
    }

    /// What is probably a mistake in the files with these names, such as a duplicate rule. Loading does not look.
    pub fn lints(&self, files: &[&str]) -> Vec<Diagnostic> {
        let entry_points: Vec<_> = Question::ALL.iter().map(|question| question.name()).collect();
        let files = isleta_dsl::LintedFiles { builtin: &builtin_sources(), user: &self.user_files, wanted: files };
        isleta_dsl::lint(&self.set, files, &entry_points)
    }

    /// The files that the built-in rules were compiled from.
    #[doc(hidden)]
    pub fn builtin_files() -> Vec<Source> {
        builtin_sources()
    }

    /// The names of all rules.
    #[doc(hidden)]
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.set.rules().map(|rule| rule.name.as_str())
    }
}
