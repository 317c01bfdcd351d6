//! The command line. Results go to standard output and diagnostics to standard error.
//!
//! The exit status is 0 for success, 1 for bad input or a finding, and 2 for bad usage.

mod check;
mod compile;
mod conform;
mod device;
mod explain;
mod files;
mod format;
mod fuzz;
mod lsp;
mod new;
mod npy;
mod questions;
mod report;
mod run;
mod terms;
mod test;
mod verify;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{Args, CommandFactory, Parser, Subcommand, ValueEnum};
use isleta::{Arch, Compiler, Diagnostic, Rules, Source};
use serde_json::json;

use report::{Failure, Reporter};

/// Compiles Cranelift IR to NVIDIA PTX with rewrite rules.
#[derive(Parser)]
#[command(version, after_help = examples(&["compile saxpy.clif", "help verify"]))]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Report as one JSON object on standard output
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Compile CLIF or IR text to PTX
    #[command(after_help = examples(&["compile saxpy.clif -o saxpy.ptx", "compile saxpy.clif --emit ir --after lower"]))]
    Compile(compile::Options),
    /// Launch a kernel from CLIF, IR or PTX, on the simulator or a GPU
    #[command(after_help = examples(&["run saxpy.clif --grid 1 --block 4 4 2.5 'f32[1,2,3,4]' 'f32[4]:100'"]))]
    Run(run::Options),
    /// Check the `; run:`, `; require:`, `; forbid:` and `; snapshot:` lines of test files
    #[command(after_help = examples(&["test tests --rules rules.isle", "test tests --rules rules.isle --bless"]))]
    Test(test::Options),
    /// Prove or refute rules, from the meanings of their operations
    #[command(after_help = examples(&["verify rules.isle"]))]
    Verify(verify::Options),
    /// Compare random programs with a reference, and name the rule behind a mismatch
    #[command(after_help = examples(&["fuzz --rules rules.isle --programs 10"]))]
    Fuzz(fuzz::Options),
    /// Say which source line and which rules each instruction came from
    #[command(after_help = examples(&["explain saxpy.clif", "explain saxpy.clif v13 --html saxpy.html"]))]
    Explain(explain::Options),
    /// Say why a rule did not fire
    #[command(after_help = examples(&["why-not subtract_common_bits tests/test.clif --rules rules.isle"]))]
    WhyNot(questions::WhyNotOptions),
    /// Measure the matches, nodes and time of each rule
    #[command(after_help = examples(&["profile saxpy.clif"]))]
    Profile(questions::FileOptions),
    /// Count how far each rule gets on some programs, and list what has no lowering
    #[command(after_help = examples(&["coverage tests --rules rules.isle"]))]
    Coverage(questions::CoverageOptions),
    /// Compare the declared meanings of PTX operations with the simulator or a GPU
    #[command(after_help = examples(&["conform dot_product.isle"]))]
    Conform(conform::Options),
    /// Print the cheapest term that equals one of your own language, or the rules that join two
    #[command(after_help = examples(&["rewrite --rules algebra.isle '(d x (* x x))'", "rewrite --rules algebra.isle '(+ a a)' --equal '(* a 2)'"]))]
    Rewrite(terms::Options),
    /// Check rule files: syntax, types and lints
    #[command(after_help = examples(&["check rules.isle"]))]
    Check(check::Options),
    /// Lay out rule files
    #[command(after_help = examples(&["fmt rules.isle", "fmt --check rules.isle"]))]
    Fmt(format::Options),
    /// Serve an editor, by the Language Server Protocol on standard input and output
    #[command(after_help = examples(&["lsp --rules rules.isle"]))]
    Lsp(lsp::Options),
    /// Start a rule project with one rule and one test
    #[command(after_help = examples(&["new my_rules"]))]
    New {
        /// A folder that is empty, or does not exist yet
        #[arg(value_name = "DIR")]
        folder: PathBuf,
    },
    /// Print the script that completes isleta's commands in a shell
    #[command(after_help = examples(&["completions bash"]))]
    Completions { shell: clap_complete::Shell },
}

fn examples(lines: &[&str]) -> String {
    lines.iter().fold("Examples:".to_owned(), |text, line| format!("{text}\n  isleta {line}"))
}

#[derive(Args, Clone)]
#[command(next_help_heading = "Rules")]
struct RuleOptions {
    /// Add the rules of a file; may be repeated
    #[arg(long = "rules", value_name = "FILE")]
    rule_files: Vec<PathBuf>,
    /// Add rules that change float results
    #[arg(long, value_name = "SET", conflicts_with = "no_builtins")]
    enable: Vec<FloatRules>,
    /// Simplify with Cranelift's own rules, from the folder of the cranelift-codegen crate
    #[arg(long, value_name = "DIR", conflicts_with = "no_builtins")]
    cranelift: Option<PathBuf>,
    /// Turn a rule off; may be repeated
    #[arg(long, value_name = "RULE")]
    disable: Vec<String>,
    /// Use only the given files, without even the prelude
    #[arg(long)]
    no_builtins: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum FloatRules {
    /// Fuse products with sums
    Fma,
    /// Also approximate divisions, and suppose that there is no NaN, infinity or sign of zero
    FastMath,
}

#[derive(Args)]
struct CompilerOptions {
    /// The GPU architecture, from sm_75 to sm_120
    #[arg(long, default_value_t)]
    arch: Arch,
    /// Keep each thread to this many registers, by computing values again
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(24..=255))]
    max_registers: Option<u32>,
    #[command(flatten)]
    rules: RuleOptions,
}

impl RuleOptions {
    fn load(&self, more_files: &[PathBuf], reporter: &mut Reporter) -> Result<Rules, Failure> {
        let sources = self
            .rule_files
            .iter()
            .chain(more_files)
            .map(|path| files::read_source(path))
            .collect::<Result<Vec<_>, _>>()?;
        self.load_sources(sources).inspect(|rules| reporter.diagnose(rules.warnings()))
    }

    /// The `sources` stand for the files of `--rules` too.
    fn load_sources(&self, mut sources: Vec<Source>) -> Result<Rules, Failure> {
        sources.extend((!self.enable.is_empty()).then(Rules::fma));
        sources.extend(self.enable.contains(&FloatRules::FastMath).then(Rules::fast_math));
        let mut rules = match &self.cranelift {
            Some(folder) => Rules::with_cranelift(folder, &sources),
            None if self.no_builtins => Rules::only_files(&sources),
            None => Rules::with_files(&sources),
        }?;
        self.disable.iter().try_for_each(|name| rules.disable(name))?;
        Ok(rules)
    }
}

impl CompilerOptions {
    fn compiling_rules(&self, reporter: &mut Reporter) -> Result<Rules, Failure> {
        let rules = self.rules.load(&[], reporter)?;
        if rules.declare_terms() {
            let error = Diagnostic::error("these rules declare a term language, and compile nothing");
            return Err(error
                .with_help("`rewrite`, `explain`, `why-not`, `profile`, `test` and `verify` take them")
                .into());
        }
        Ok(rules)
    }

    fn compiler(&self, reporter: &mut Reporter) -> Result<Compiler, Failure> {
        self.compiling_rules(reporter).map(|rules| self.compiler_of(rules))
    }

    fn compiler_of(&self, rules: Rules) -> Compiler {
        self.max_registers
            .into_iter()
            .fold(Compiler::with_rules(rules).for_arch(self.arch), Compiler::with_max_registers)
    }

    /// Writes what was made of `input` to a file, or with `-` as the result, which JSON calls `kind`.
    fn write_output(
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
        files::check_apart(path, self.rules.rule_files.iter().map(PathBuf::as_path).chain([input]))?;
        files::write(path, text.as_bytes())?;
        reporter.result(String::new, || json!({ "output": path.to_string_lossy() }));
        Ok(())
    }
}

pub fn main() -> ExitCode {
    let cli = Cli::parse();
    let mut reporter = Reporter::new(cli.json);
    let outcome = match &cli.command {
        Command::Compile(options) => compile::compile(options, &mut reporter),
        Command::Run(options) => run::run(options, &mut reporter),
        Command::Test(options) => test::test(options, &mut reporter),
        Command::Verify(options) => verify::verify(options, &mut reporter),
        Command::Fuzz(options) => fuzz::fuzz(options, &mut reporter),
        Command::Explain(options) => explain::explain(options, &mut reporter),
        Command::WhyNot(options) => questions::why_not(options, &mut reporter),
        Command::Profile(options) => questions::profile(options, &mut reporter),
        Command::Coverage(options) => questions::coverage(options, &mut reporter),
        Command::Conform(options) => conform::conform(options, &mut reporter),
        Command::Rewrite(options) => terms::rewrite(options, &mut reporter),
        Command::New { folder } => new::new(folder, &mut reporter),
        &Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "isleta", &mut script);
            let script = String::from_utf8_lossy(&script);
            reporter.result(|| script.to_string(), || json!({ "script": script }));
            Ok(())
        }
        Command::Check(options) => check::check(options, &mut reporter),
        Command::Fmt(options) => format::format(options, &mut reporter),
        Command::Lsp(options) => return lsp::serve(options),
    };
    reporter.finish(outcome)
}
