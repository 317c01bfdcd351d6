//! The options that several commands share: which rules to use, and what to compile for.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};
use isleta::{Arch, Compiler, Device, Diagnostic, Rules, Source};
use serde_json::json;

use super::files;
use super::limits::{InputLimits, RecursionLimit};
use super::report::{Failure, Reporter};
use super::terms::TermLimits;

#[derive(Args, Clone)]
#[command(next_help_heading = "Rules")]
pub struct RuleOptions {
    /// Add the rules of a file or a folder; may be repeated
    #[arg(long = "rules", value_name = "FILE")]
    pub rule_files: Vec<PathBuf>,
    /// Add rules that change float results
    #[arg(long, value_name = "SET", conflicts_with = "no_builtins")]
    enable: Vec<FloatRules>,
    /// Simplify with Cranelift's own rules, from the folder of the cranelift-codegen crate
    #[arg(long, value_name = "DIR", conflicts_with = "no_builtins")]
    pub cranelift: Option<PathBuf>,
    /// Turn a rule off; may be repeated
    #[arg(long, value_name = "RULE")]
    disable: Vec<String>,
    /// Use only the given files, without even the prelude
    #[arg(long)]
    pub no_builtins: bool,
    #[command(flatten)]
    pub input: InputLimits,
    #[command(flatten)]
    recursion: RecursionLimit,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum FloatRules {
    /// Fuse products with sums
    Fma,
    /// Also approximate divisions, and suppose that there is no NaN, infinity or sign of zero
    FastMath,
}

#[derive(Args)]
pub struct CompilerOptions {
    /// The GPU architecture, from sm_75 to sm_120 [default: that of the GPU with --gpu, or else sm_90]
    #[arg(long)]
    arch: Option<Arch>,
    /// Keep each thread to this many registers, by computing values again
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(24..=255))]
    max_registers: Option<u32>,
    /// Link another file of LLVM IR with the program; may be repeated
    #[arg(long, value_name = "FILE")]
    link: Vec<PathBuf>,
    /// Keep the functions of LLVM IR that other modules could call, and allow calls to theirs
    #[arg(long)]
    relocatable: bool,
    #[command(flatten)]
    pub rules: RuleOptions,
}

impl RuleOptions {
    /// The files of `--rules` and these, each once. A folder stands for the rule files below it.
    pub fn read(&self, more: &[PathBuf]) -> Result<Vec<Source>, Failure> {
        let (mut paths, mut seen) = ([Self::find(&self.rule_files)?, Self::find(more)?].concat(), HashSet::new());
        paths.sort();
        paths.iter().filter(|path| seen.insert(files::identity(path))).map(|path| self.input.read(path)).collect()
    }

    fn find(paths: &[PathBuf]) -> Result<Vec<PathBuf>, Failure> {
        if paths.is_empty() { Ok(Vec::new()) } else { files::find_rule_files(paths) }
    }

    /// The files that a command is about: those that it names, or else those of `--rules`.
    pub fn subjects(&self, named: &[PathBuf]) -> Result<Vec<PathBuf>, Failure> {
        Self::find(if named.is_empty() { &self.rule_files } else { named })
    }

    pub fn load(&self, more: &[PathBuf], reporter: &mut Reporter) -> Result<Rules, Failure> {
        self.load_sources(self.read(more)?).inspect(|rules| reporter.diagnose(rules.warnings()))
    }

    /// The built-in rules and those of these files, within the same limits.
    pub fn plain_with(&self, files: &[PathBuf]) -> Self {
        Self { rule_files: files.into(), enable: Vec::new(), cranelift: None, disable: Vec::new(), ..self.clone() }
    }

    /// Whether any option changes the built-in rules.
    pub fn change_anything(&self) -> bool {
        self.words() != self.plain_with(&[]).words()
    }

    /// The options that give the same rules again.
    fn words(&self) -> Vec<String> {
        let sets = self.enable.iter().filter_map(ValueEnum::to_possible_value);
        let mut words: Vec<_> = self.rule_files.iter().map(|file| format!("--rules={}", file.display())).collect();
        words.extend(sets.map(|set| format!("--enable={}", set.get_name())));
        words.extend(self.cranelift.iter().map(|folder| format!("--cranelift={}", folder.display())));
        words.extend(self.disable.iter().map(|rule| format!("--disable={rule}")));
        words.extend(self.no_builtins.then(|| "--no-builtins".to_owned()));
        words.extend(self.input.nesting_word());
        words.extend(self.recursion.max_recursion.map(|depth| format!("--max-recursion={depth}")));
        words
    }

    /// The `sources` stand for the files of `--rules` too.
    pub fn load_sources(&self, mut sources: Vec<Source>) -> Result<Rules, Failure> {
        sources.extend((!self.enable.is_empty()).then(Rules::fma));
        sources.extend(self.enable.contains(&FloatRules::FastMath).then(Rules::fast_math));
        let mut rules = match &self.cranelift {
            Some(folder) => Rules::with_cranelift(folder, &sources),
            None if self.no_builtins => Rules::only_files(&sources),
            None => Rules::with_files(&sources),
        }?;
        self.disable.iter().try_for_each(|name| rules.disable(name))?;
        Ok(self.recursion.max_recursion.into_iter().fold(rules, Rules::with_max_recursion))
    }
}

impl CompilerOptions {
    pub fn read(&self, path: &Path) -> Result<Source, Failure> {
        let read = |path: &Path| self.rules.input.read(path);
        self.link.iter().try_fold(read(path)?, |source, other| Ok(source.link(&read(other)?)))
    }

    /// The architecture that was chosen, or else the device's.
    pub fn arch_for(&self, device: &Device) -> Result<Arch, Failure> {
        match (self.arch, device) {
            (None, Device::Gpu(gpu)) => Ok(gpu.arch().map_err(|error| error.to_string())?),
            (chosen, _) => Ok(chosen.unwrap_or_default()),
        }
    }

    fn target_words(&self) -> Vec<String> {
        let registers = self.max_registers.map(|count| format!("--max-registers={count}"));
        self.arch.map(|arch| format!("--arch={arch}")).into_iter().chain(registers).collect()
    }

    /// Those that were given of the options for LLVM IR.
    pub fn linking_words(&self) -> Vec<String> {
        let given = [("--link", !self.link.is_empty()), ("--relocatable", self.relocatable)];
        given.into_iter().filter(|option| option.1).map(|option| option.0.to_owned()).collect()
    }

    /// The options that link the same files again.
    pub fn link_words(&self) -> Vec<String> {
        self.link.iter().map(|file| format!("--link={}", file.display())).collect()
    }

    /// The options that give the same compiler again.
    pub fn words(&self) -> Vec<String> {
        [self.target_words(), self.rules.words()].concat()
    }

    /// Rules for the compiler, or for a term language.
    pub fn load(&self, limits: TermLimits, reporter: &mut Reporter) -> Result<Rules, Failure> {
        let rules = self.rules.load(&[], reporter)?;
        if rules.declare_terms() {
            reporter.warn_of_idle([self.target_words(), self.linking_words()].concat(), "terms");
        } else {
            reporter.warn_of_idle(limits.words(), "programs");
        }
        Ok(rules.with_term_limits(limits.get()))
    }

    pub fn compiling_rules(&self, reporter: &mut Reporter) -> Result<Rules, Failure> {
        let rules = self.rules.load(&[], reporter)?;
        if rules.declare_terms() {
            let error = Diagnostic::error("these rules declare a term language, and compile nothing");
            return Err(error
                .with_help(
                    "`rewrite`, `explain`, `why-not`, `profile`, `coverage`, `test`, `fuzz` and `verify` take them",
                )
                .into());
        }
        Ok(rules)
    }

    pub fn compiler(&self, reporter: &mut Reporter) -> Result<Compiler, Failure> {
        self.compiling_rules(reporter).map(|rules| self.compiler_of(rules))
    }

    pub fn compiler_of(&self, rules: Rules) -> Compiler {
        let compiler = self.arch.into_iter().fold(Compiler::with_rules(rules), Compiler::for_arch);
        let compiler = if self.relocatable { compiler.relocatable() } else { compiler };
        self.max_registers.into_iter().fold(compiler, Compiler::with_max_registers)
    }

    /// Refuses an output that is one of these programs, or a file that these options name.
    pub fn check_apart(&self, output: &Path, programs: &[PathBuf]) -> Result<(), Failure> {
        files::check_apart(
            output,
            self.rules.subjects(&[])?.iter().chain(&self.link).chain(programs).map(PathBuf::as_path),
        )
    }

    /// Writes what was made of `input` to a file, or with `-` as the result, which JSON calls `kind`.
    pub fn write_output(
        &self,
        path: &Path,
        input: &Path,
        kind: &str,
        text: &str,
        reporter: &mut Reporter,
    ) -> Result<(), Failure> {
        if path.as_os_str() == "-" {
            reporter.result(|| text.to_owned(), || json!({ kind: text }));
            return Ok(());
        }
        self.check_apart(path, &[input.to_owned()])?;
        files::write(path, text.as_bytes())?;
        reporter.result(String::new, || json!({ "output": path.to_string_lossy() }));
        Ok(())
    }
}
