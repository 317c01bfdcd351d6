//! Leads from the lines of some PTX back to those of its program.

use std::sync::Arc;

use isleta_dsl::Source;
use isleta_engine::ir::SourceMap;
use isleta_ptx::Mark;

/// It is only asked after a launch has failed, so nothing is looked up before.
#[derive(Debug, Default)]
pub(crate) struct Origins {
    pub marks: Vec<Mark>,
    /// Where another compiler, or the builder, says that the program's lines come from.
    pub places: SourceMap,
    pub source: Option<Arc<Source>>,
}

impl Origins {
    /// The line of the program from which a line of `ptx` was made.
    pub fn program_line(&self, ptx: &str, line: u32) -> Option<u32> {
        let start: usize = ptx.split_inclusive('\n').take(line.checked_sub(1)? as usize).map(str::len).sum();
        self.marks.iter().find(|mark| mark.bytes.contains(&start)).map(|mark| mark.line).filter(|&line| line > 0)
    }

    /// Where that line comes from in turn, if it says so.
    pub fn stated_place(&self, ptx: &str, line: u32) -> Option<String> {
        self.places.origin(self.program_line(ptx, line)?).map(ToString::to_string)
    }

    /// The same, or else the line itself.
    pub fn place(&self, ptx: &str, line: u32) -> Option<String> {
        self.stated_place(ptx, line).or_else(|| {
            let location = self.source.as_ref()?.locate_line(self.program_line(ptx, line)?);
            Some(format!("{}:{}", location.file, location.line))
        })
    }
}
