//! CLIF as text: cranelift-reader parses the functions, and the comments are read here.

use cranelift_codegen::ir::entities::AnyEntity;
use cranelift_reader::{ParseError, ParseOptions};
use isleta_engine::Error;

use crate::directive;
use crate::program::{Program, SourceFunction};

/// cranelift-reader makes room for every entity up to the largest number that it meets.
const MAX_ENTITY_NUMBER: u64 = 20_000_000;
const ENTITY_PREFIXES: [&str; 10] = ["v", "block", "ss", "dss", "gv", "fn", "sig", "const", "dt", "region"];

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
    let (mut is_preamble, mut dynamic_types) = (true, Vec::new());
    for (line, code, comment) in split_lines(text) {
        let first_word = if is_preamble { code.split_whitespace().next() } else { None };
        is_preamble &= first_word.is_none_or(|word| !word.starts_with("function"));
        // These lines choose a host, and the reader refuses hosts that it was not built for.
        if !matches!(first_word, Some("test" | "set" | "target" | "feature")) {
            code_only.push_str(code);
        }
        code_only.push('\n');
        if let Err(error) = check_code(code, line).and_then(|()| check_dynamic_types(code, line, &mut dynamic_types)) {
            return Err(vec![error]);
        }
        errors.extend(directive::find(comment).and_then(|directive| match is_preamble {
            true => directive::read(directive, line, &mut program).err(),
            false => Some(Error::invalid(line, "a `; gpu:` directive must stand before the first function")),
        }));
    }
    match read_functions(&code_only) {
        Ok(functions) => program.functions = functions,
        Err(error) => errors.push(error),
    }
    if errors.is_empty() { Ok(program) } else { Err(errors) }
}

/// Refuses what the reader would answer with a panic or a huge allocation.
pub(crate) fn check_code(code: &str, line: u32) -> Result<(), Error> {
    if !code.is_ascii()
        && let Some(foreign) = code.chars().find(|c| !c.is_ascii()).filter(|_| !code.contains('"'))
    {
        return Err(Error::invalid(line, format!("{foreign:?} can only stand in a comment")));
    }
    if code.bytes().filter(u8::is_ascii_digit).count() <= MAX_ENTITY_NUMBER.ilog10() as usize {
        return Ok(());
    }
    for word in code.split(|c: char| !c.is_ascii_alphanumeric() && c != '%' && c != '_').filter(|word| word.len() > 8) {
        let number = ENTITY_PREFIXES.iter().find_map(|prefix| word.strip_prefix(prefix)?.parse::<u64>().ok());
        if number.is_some_and(|number| number > MAX_ENTITY_NUMBER) {
            return Err(Error::invalid(
                line,
                format!("`{word}` is past the limit of {MAX_ENTITY_NUMBER} for numbers in names"),
            ));
        }
    }
    Ok(())
}

/// The reader also panics on a dynamic vector type that its function has not `declared`.
fn check_dynamic_types<'a>(code: &'a str, line: u32, declared: &mut Vec<&'a str>) -> Result<(), Error> {
    if !declared.is_empty() && code.contains("function") {
        declared.clear();
    }
    let is_dynamic = |word: &&str| word.strip_prefix("dt").is_some_and(|number| number.parse::<u32>().is_ok());
    let words = code.contains("dt").then(|| code.split(|c: char| !c.is_ascii_alphanumeric() && c != '%' && c != '_'));
    for name in words.into_iter().flatten().filter(is_dynamic) {
        if code.trim_start().strip_prefix(name).is_some_and(|rest| rest.trim_start().starts_with('=')) {
            declared.push(name);
        } else if !declared.contains(&name) {
            return Err(Error::invalid(line, format!("the type `{name}` is not declared")));
        }
    }
    Ok(())
}

/// The reader notices an unfinished instruction only on the next line. Then the text before that line fails alike.
fn locate(error: ParseError, code: &str) -> Error {
    let before: String = code.split_inclusive('\n').take(error.location.line_number.saturating_sub(1)).collect();
    let is_earlier = cranelift_reader::parse_functions(&before).is_err_and(|earlier| earlier.message == error.message);
    let line = if is_earlier { before.trim_end().lines().count() } else { error.location.line_number };
    Error::invalid(line.max(1) as u32, error.message)
}

fn read_functions(code: &str) -> Result<Vec<SourceFunction>, Error> {
    let file = cranelift_reader::parse_test(code, ParseOptions::default()).map_err(|error| locate(error, code))?;
    let functions = file.functions.into_iter().map(|(clif, details)| {
        let line_of = |inst| details.map.location(AnyEntity::Inst(inst)).map_or(0, |place| place.line_number as u32);
        let lines = (0..clif.dfg.num_insts() as u32).map(cranelift_codegen::ir::Inst::from_u32).map(line_of).collect();
        SourceFunction { clif, line: details.location.line_number as u32, lines }
    });
    Ok(functions.collect())
}
