//! The command line. Results go to standard output and diagnostics to standard error.
//!
//! The exit status is 0 for success, 1 for bad input or a finding, and 2 for bad usage.

mod assembler;
mod check;
mod compare;
mod compile;
mod conform;
mod device;
mod discover;
mod explain;
mod files;
mod format;
mod fuzz;
mod interrupt;
mod limits;
mod lsp;
mod new;
mod npy;
mod options;
mod questions;
mod report;
mod run;
mod terms;
mod test;
mod verify;

use std::env;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use serde_json::json;

use limits::Stack;
use options::{CompilerOptions, RuleOptions};
use report::Reporter;

/// Compiles LLVM IR and Cranelift IR to NVIDIA PTX with rewrite rules.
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
    /// Compile LLVM IR, CLIF or IR text to PTX
    #[command(after_help = examples(&["compile saxpy.clif -o saxpy.ptx", "compile saxpy.clif --emit ir --after lower"]))]
    Compile(compile::Options),
    /// Launch a kernel from LLVM IR, CLIF, IR text or PTX, on the simulator or a GPU
    #[command(after_help = examples(&["run saxpy.clif --grid 1 --block 4 4 2.5 'f32[1,2,3,4]' 'f32[4]:100'"]))]
    Run(run::Options),
    /// Check the `; run:`, `; launch:`, `; require:`, `; forbid:` and `; snapshot:` lines of test files
    #[command(after_help = examples(&["test tests --rules rules.isle", "test tests --rules rules.isle --bless"]))]
    Test(test::Options),
    /// Prove or refute rules, from the meanings of their operations
    #[command(after_help = examples(&["verify rules.isle"]))]
    Verify(verify::Options),
    /// Compare random programs, or your own on random inputs, with a reference, and name the rule behind a mismatch
    #[command(after_help = examples(&["fuzz --rules rules.isle --programs 10", "fuzz tests --rules rules.isle"]))]
    Fuzz(fuzz::Options),
    /// Show what some rules change in each kernel: cost, registers, compile time and machine instructions
    #[command(after_help = examples(&["compare tests --rules rules.isle"]))]
    Compare(compare::Options),
    /// Print proved rules that make some programs cheaper, or generalize one of yours
    #[command(after_help = examples(&["discover tests", "discover --generalize subtract_common_bits --rules rules.isle"]))]
    Discover(discover::Options),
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

pub fn main() -> ExitCode {
    let is_run = env::args_os().skip(1).find(|word| word != "--json").is_some_and(|word| word == "run");
    let words = env::args_os().map(|word| if is_run { run::protect_negative_number(word) } else { word });
    let matches = Cli::command().get_matches_from(words);
    let cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let stack = matches.subcommand().map_or(Stack::USUAL, |(_, options)| Stack::of(options));
    stack.run(|| execute(&cli, stack)).unwrap_or_else(|failure| Reporter::new(cli.json).finish(Err(failure)))
}

fn execute(cli: &Cli, stack: Stack) -> ExitCode {
    let mut reporter = Reporter::new(cli.json);
    let outcome = match &cli.command {
        Command::Compile(options) => compile::compile(options, &mut reporter),
        Command::Run(options) => run::run(options, &mut reporter),
        Command::Test(options) => test::test(options, &mut reporter),
        Command::Verify(options) => verify::verify(options, &mut reporter),
        Command::Fuzz(options) => fuzz::fuzz(options, &mut reporter),
        Command::Compare(options) => compare::compare(options, &mut reporter),
        Command::Discover(options) => discover::discover(options, &mut reporter),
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
        Command::Lsp(_) if cli.json => {
            Err(reporter.misuse(isleta::Diagnostic::error("`lsp` makes no report for --json")))
        }
        Command::Lsp(options) => return lsp::serve(options, stack),
    };
    reporter.finish(outcome)
}
