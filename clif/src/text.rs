//! CLIF as text: cranelift-reader parses the functions, and the comments are read here.

use cranelift_codegen::ir::entities::AnyEntity;
use cranelift_reader::{ParseError, ParseOptions};
use isleta_engine::Error;

use crate::program::{Program, SourceFunction};
use crate::screen::Screen;
use crate::{directive, older};

/// Each line's number, its code, and its comment without the leading semicolons.
pub(crate) fn split_lines(text: &str) -> impl Iterator<Item = (u32, &str, &str)> {
    (1..).zip(text.lines()).map(|(number, line)| {
        let mut is_quoted = false;
        let start = line.bytes().position(|byte| {
            is_quoted ^= byte == b'"';
            byte == b';' && !is_quoted
        });
        let (code, comment) = line.split_at(start.unwrap_or(line.len()));
        (number, code, comment.trim_start_matches([';', ' ', '\t']).trim_end())
    })
}

/// Reads a file's functions and directives. Gives every bad directive, and the first fault in the code.
pub fn parse(text: &str) -> Result<Program, Vec<Error>> {
    let (mut program, mut errors) = (Program::default(), Vec::new());
    let mut code_only = String::with_capacity(text.len() + 1);
    let (mut is_preamble, mut screen) = (true, Screen::default());
    for (line, code, comment) in split_lines(text) {
        let first_word = if is_preamble { code.split_whitespace().next() } else { None };
        is_preamble &= first_word.is_none_or(|word| !word.starts_with("function"));
        // These lines choose a host, and the reader refuses hosts that it was not built for.
        if !matches!(first_word, Some("test" | "set" | "target" | "feature")) {
            code_only.push_str(code);
        }
        code_only.push('\n');
        if let Err(error) = screen.line(code, line) {
            return Err(vec![error]);
        }
        errors.extend(directive::find(comment).and_then(|directive| match is_preamble {
            true => directive::read(directive, line, &mut program).err(),
            false => Some(Error::invalid(line, "a `; gpu:` directive must stand before the first function")),
        }));
    }
    match screen.end_function().and_then(|()| read_functions(&code_only)) {
        Ok(functions) => program.functions = functions,
        Err(error) => errors.push(error),
    }
    if errors.is_empty() { Ok(program) } else { Err(errors) }
}

/// The reader notices an unfinished instruction only on the next line. Then the text before that line fails alike.
fn locate(error: ParseError, code: &str) -> Error {
    let before: String = code.split_inclusive('\n').take(error.location.line_number.saturating_sub(1)).collect();
    let is_earlier = cranelift_reader::parse_functions(&before).is_err_and(|earlier| earlier.message == error.message);
    let line = if is_earlier { before.trim_end().lines().count() } else { error.location.line_number };
    let message = match error.message.as_str() {
        "too many blocks" => "the number of this block is past the limit of 99999",
        "stack slot too large" => "this slot is past the limit of 2 GiB",
        other => other,
    };
    Error::invalid(line.max(1) as u32, message)
}

fn read_functions(code: &str) -> Result<Vec<SourceFunction>, Error> {
    read_current(code).or_else(|_| {
        let (code, mut unfinished) = older::restate(code);
        let mut functions = read_current(&code).map_err(|error| locate(error, &code))?;
        for function in functions.iter_mut().rev() {
            let own = unfinished.split_off(unfinished.partition_point(|it| it.line < function.line));
            older::finish(&mut function.clif, &own, &mut function.lines);
        }
        Ok(functions)
    })
}

fn read_current(code: &str) -> Result<Vec<SourceFunction>, ParseError> {
    let file = cranelift_reader::parse_test(code, ParseOptions::default())?;
    let functions = file.functions.into_iter().map(|(clif, details)| {
        let line_of = |inst| details.map.location(AnyEntity::Inst(inst)).map_or(0, |place| place.line_number as u32);
        let lines = (0..clif.dfg.num_insts() as u32).map(cranelift_codegen::ir::Inst::from_u32).map(line_of).collect();
        SourceFunction { clif, line: details.location.line_number as u32, lines }
    });
    Ok(functions.collect())
}
