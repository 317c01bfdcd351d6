//! `isleta compare`

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::PathBuf;

use clap::Args;
use indicatif::ProgressBar;
use isleta::inspect::Figures;
use isleta::{Arch, Device, Diagnostic};
use rayon::prelude::*;
use serde_json::{Value, json};

use super::assembler::{self, MachineCode};
use super::report::{Failure, Reporter};
use super::{CompilerOptions, files};

#[derive(Args)]
pub struct Options {
    /// Files of LLVM IR, CLIF or IR text, or folders to search for `.ll`, `.clif` and `.ir` files
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Compare with the built-in rules and those of this file or folder, not with the built-in ones alone; may be repeated
    #[arg(long, value_name = "FILE")]
    base: Vec<PathBuf>,
    /// Do not ask ptxas, even if it is on the path
    #[arg(long)]
    no_ptxas: bool,
    #[command(flatten)]
    compiler: CompilerOptions,
}

/// One kernel, before and after.
struct Row {
    file: String,
    line: u32,
    name: String,
    figures: [Figures; 2],
    /// Only code that has changed is assembled.
    machine: Option<[MachineCode; 2]>,
}

impl Row {
    fn has_changed(&self) -> bool {
        self.figures[0].ptx != self.figures[1].ptx
    }

    /// Its figures before and after, the most telling first.
    fn pairs(&self) -> Vec<(&'static str, [u64; 2])> {
        let [old, new] = &self.figures;
        let machine = self.machine.iter().flat_map(|[old, new]| {
            let registers = old.registers.zip(new.registers).map(|both| ("machine registers", both.into()));
            [("machine instructions", [old.instructions, new.instructions])].into_iter().chain(registers)
        });
        machine
            .chain([("cost", [old.cost, new.cost]), ("live registers", [old.registers.into(), new.registers.into()])])
            .collect()
    }

    /// By how many thousandths the most telling figure that has changed has grown.
    fn growth(&self) -> i64 {
        let changed = self.pairs().into_iter().map(|pair| pair.1).find(|[old, new]| old != new);
        changed.map_or(0, |[old, new]| {
            ((old.abs_diff(new) * 1000).div_ceil(old.max(1)) as i64) * if new > old { 1 } else { -1 }
        })
    }

    fn verdict(&self) -> &'static str {
        match self.growth() {
            _ if !self.has_changed() => "unchanged",
            1.. => "worse",
            0 => "changed",
            _ => "better",
        }
    }

    /// The rules that have fired more or less often, a user's first.
    fn fired(&self) -> Vec<(&str, [u64; 2], bool)> {
        let mut all = BTreeMap::<_, ([u64; 2], bool)>::new();
        for (side, figures) in self.figures.iter().enumerate() {
            for (name, &(count, is_users)) in &figures.fired {
                let entry = all.entry(name.as_str()).or_default();
                (entry.0[side], entry.1) = (count, entry.1 || is_users);
            }
        }
        let mut all: Vec<_> = all
            .into_iter()
            .filter(|(_, ([old, new], _))| old != new)
            .map(|(name, (counts, is_users))| (name, counts, is_users))
            .collect();
        all.sort_by_key(|&(.., is_users)| !is_users);
        all
    }

    fn text(&self) -> String {
        let pairs: Vec<_> = self.pairs().iter().map(|(name, [old, new])| format!("{name} {old} -> {new}")).collect();
        let [old, new] = self.figures.each_ref().map(|figures| figures.microseconds / 1000.0);
        let mut text =
            format!("{} {}:{}: %{}\n    {}\n", self.verdict(), self.file, self.line, self.name, pairs.join(", "));
        _ = writeln!(text, "    compile time {old:.2} -> {new:.2} ms");
        // A user's rule changes how often many others fire. Without one, those are the news.
        let fired = self.fired();
        for (name, [old, new], _) in fired.iter().filter(|rule| rule.2 == fired[0].2) {
            _ = writeln!(text, "    {name} fired {old} -> {new}");
        }
        text
    }

    fn json(&self) -> Value {
        let mut entry = json!({ "file": self.file, "line": self.line, "name": self.name, "verdict": self.verdict() });
        for (name, pair) in self.pairs() {
            entry[name.replace(' ', "_")] = json!(pair);
        }
        entry["microseconds"] = json!(self.figures.each_ref().map(|figures| figures.microseconds));
        entry["fired"] = self.fired().into_iter().map(|(name, counts, _)| (name.to_owned(), json!(counts))).collect();
        entry
    }

    fn assemble(&mut self, arch: Arch) -> Result<(), String> {
        let [old, new] = self
            .figures
            .each_ref()
            .map(|figures| assembler::machine_code(&figures.ptx, arch).map_err(|error| error.to_string())?);
        let refusal = |reason| format!("ptxas does not assemble `%{}`: {reason}", self.name);
        self.machine = Some([old.map_err(refusal)?, new.map_err(refusal)?]);
        Ok(())
    }
}

pub fn compare(options: &Options, reporter: &mut Reporter) -> Result<(), Failure> {
    let rules = &options.compiler.rules;
    if !rules.change_anything() && options.base.is_empty() {
        let error = Diagnostic::error("there is nothing to compare")
            .with_help("give `--rules`, `--disable`, `--enable` or `--cranelift`");
        return Err(reporter.misuse(error));
    }
    let new = options.compiler.compiler(reporter)?;
    let old = options.compiler.compiler_of(rules.plain_with(&options.base).load(&[], reporter)?);
    let paths = files::find_programs(&options.paths)?;
    let (progress, mut rows, mut faults) = (ProgressBar::new(paths.len() as u64), Vec::new(), Vec::new());
    // One at a time, so that the times mean something.
    for path in paths.iter().inspect(|_| progress.inc(1)) {
        let measured =
            options.compiler.read(path).and_then(|source| Ok((old.measure(&source)?, new.measure(&source)?, source)));
        let Ok((before, after, source)) = measured.map_err(|Failure(diagnostics)| faults.extend(diagnostics)) else {
            continue;
        };
        for (before, after) in before.into_iter().zip(after) {
            let (file, line, name) = (source.name().to_owned(), after.line, after.name);
            match (before.figures, after.figures) {
                (Ok(before), Ok(after)) => rows.push(Row { file, line, name, figures: [before, after], machine: None }),
                (_, Err(error)) | (Err(error), _) => faults.extend_from_slice(error.diagnostics()),
            }
        }
    }
    if !options.no_ptxas && rows.iter().any(Row::has_changed) && assembler::is_present() {
        let arch = options.compiler.arch_for(&Device::simulator())?;
        progress.inc_length(rows.iter().filter(|row| row.has_changed()).count() as u64);
        let changed = rows.par_iter_mut().with_max_len(1).filter(|row| row.has_changed());
        let refusals: Vec<_> =
            changed.map(|row| row.assemble(arch)).inspect(|_| progress.inc(1)).filter_map(Result::err).collect();
        reporter.diagnose(&refusals.into_iter().map(Diagnostic::warning).collect::<Vec<_>>());
    }
    progress.finish_and_clear();
    rows.sort_by_key(|row| Reverse(row.growth()));
    reporter.result(|| summary(&rows), || json!({ "kernels": rows.iter().map(Row::json).collect::<Vec<_>>() }));
    if faults.is_empty() { Ok(()) } else { Err(Failure(faults)) }
}

fn summary(rows: &[Row]) -> String {
    let mut text: String = rows.iter().filter(|row| row.has_changed()).map(Row::text).collect();
    let mut totals = BTreeMap::<_, [u64; 2]>::new();
    for (name, [old, new], _) in rows.iter().flat_map(Row::fired).filter(|rule| rule.2) {
        let total = totals.entry(name).or_default();
        *total = [total[0] + old, total[1] + new];
    }
    for (name, [old, new]) in totals.into_iter().filter(|_| rows.len() > 1) {
        _ = writeln!(text, "in all, {name} fired {old} -> {new}");
    }
    let count = |verdict| format!("{} {verdict}", rows.iter().filter(|row| row.verdict() == verdict).count());
    text + &["worse", "better", "changed", "unchanged"].map(count).join(", ") + "\n"
}
