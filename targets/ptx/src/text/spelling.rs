//! Reads PTX back by an operation's spelling: finds what the holes of its template stand for in some text.

use std::ops::Range;

use isleta_dsl::{ImmediateKind, Op, Piece, Type, TypeArgs, TypeTerm, mask, sign_extend};

use super::{Token, Tokens, parse_integer};
use crate::layout::register_types;

/// The text of each register of a value, as far as the spelling names it.
pub type Registers<'t> = Vec<Option<&'t str>>;

/// One place where an operation is spelled.
#[derive(Clone, Debug)]
pub struct Reading<'t> {
    pub bytes: Range<usize>,
    /// Those that the spelling names.
    pub immediates: Vec<Option<u64>>,
    /// By value, and then the result.
    pub operands: Vec<Registers<'t>>,
    widths: Vec<(TypeTerm, u32)>,
    /// The operands that it names whole.
    whole: Vec<usize>,
}

/// Every place where the text has the operation's spelling. Blanks and comments do not count.
pub fn readings<'t>(op: &Op, text: &'t str) -> Vec<Reading<'t>> {
    let (pieces, mut tokens, mut found) = (pieces(op), Tokens::new(text), Vec::new());
    while tokens.take() != Token::End {
        found.extend(Reader { op, text }.read_from(&pieces, tokens.span().start));
    }
    found
}

/// The reading of a text that is the operation's spelling and no more.
pub fn whole_reading<'t>(op: &Op, text: &'t str) -> Option<Reading<'t>> {
    Reader { op, text }.read_from(&pieces(op), 0).filter(|reading| reading.bytes.end == text.len())
}

fn pieces(op: &Op) -> Vec<Piece> {
    let lines = op.prints.iter().flat_map(|template| &template.lines);
    lines.flat_map(|line| without_comment(line).chain([Piece::Text(" ".into())])).collect()
}

fn without_comment(line: &[Piece]) -> impl Iterator<Item = Piece> {
    line.iter().scan(false, |is_over, piece| match piece {
        _ if *is_over => None,
        Piece::Text(text) if let Some((code, _)) = text.split_once("//") => {
            *is_over = true;
            Some(Piece::Text(code.to_owned()))
        }
        _ => Some(piece.clone()),
    })
}

fn is_in_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || "_$%.".contains(c)
}

impl Reading<'_> {
    /// Whether it covers some text, and each immediate is one of its kind.
    fn is_sound(&self, op: &Op) -> bool {
        let fits = |(kind, bits): (&ImmediateKind, &Option<u64>)| match (kind, bits.map(u128::from)) {
            (&ImmediateKind::Unsigned(width), Some(bits)) => bits <= mask(width),
            (&ImmediateKind::Signed(width), Some(bits)) => sign_extend(bits, width) == sign_extend(bits, 64),
            _ => true,
        };
        !self.bytes.is_empty() && op.immediate_kinds().zip(&self.immediates).all(fits)
    }

    /// The widths that it names.
    pub fn widths(&self) -> impl Iterator<Item = u32> {
        self.widths.iter().map(|entry| entry.1)
    }

    /// The types at which the operation can be spelled so, the widest first.
    pub fn typings(&self, op: &Op, lists: &[Type]) -> Vec<TypeArgs> {
        let terms = || op.value_types().chain([op.result]);
        let has_room = |types: &TypeArgs, (index, term): (usize, TypeTerm)| {
            let (named, held) = (self.operands[index].len(), register_types(types.resolve(term)).len());
            if self.whole.contains(&index) { named == held } else { named <= held }
        };
        let fits = |types: &TypeArgs| {
            self.widths.iter().all(|&(term, width)| types.resolve(term).lane_bits() == width)
                && terms().enumerate().all(|operand| has_room(types, operand))
        };
        let samples = |ty: Type| if ty.is_list() { lists.to_vec() } else { vec![ty] };
        let results = Type::all().chain(lists.iter().copied());
        let mut all: Vec<_> = results.flat_map(|result| op.instances_among(result, samples)).filter(fits).collect();
        all.sort_by_key(|types| std::cmp::Reverse(signature_bits(op, types)));
        all
    }
}

/// The bits of all operands and the result. Of two true declarations of one instruction, the wider says more.
pub fn signature_bits(op: &Op, types: &TypeArgs) -> u32 {
    op.value_types().chain([op.result]).map(|term| types.resolve(term).bits()).sum()
}

struct Reader<'a, 't> {
    op: &'a Op,
    text: &'t str,
}

impl<'t> Reader<'_, 't> {
    fn read_from(&self, pieces: &[Piece], start: usize) -> Option<Reading<'t>> {
        let empty = Reading {
            bytes: start..start,
            immediates: vec![None; self.op.immediate_kinds().count()],
            operands: vec![Vec::new(); self.op.value_types().count() + 1],
            widths: Vec::new(),
            whole: Vec::new(),
        };
        self.read(pieces, empty).filter(|reading| reading.is_sound(self.op))
    }

    /// Goes on from the end of `reading`.
    fn read(&self, pieces: &[Piece], mut reading: Reading<'t>) -> Option<Reading<'t>> {
        let result = self.op.value_types().count();
        for (position, piece) in pieces.iter().enumerate() {
            let at = &mut reading.bytes.end;
            match *piece {
                Piece::Text(ref text) => self.literal(text, at)?,
                Piece::Width(term) => reading.widths.push((term, self.run(at, |c| c.is_ascii_digit())?.parse().ok()?)),
                Piece::Destination => self.operand(result, &mut reading)?,
                Piece::Value(index) | Piece::Register(index) => self.operand(index, &mut reading)?,
                Piece::DestinationPart(part) => self.register(result, part, &mut reading)?,
                Piece::Part(index, part) => self.register(index, part, &mut reading)?,
                Piece::Hexadecimal(index, _) => {
                    let bits = u64::from_str_radix(self.run(at, |c| c.is_ascii_hexdigit())?, 16).ok()?;
                    agree(&mut reading.immediates[index], bits)?;
                }
                Piece::Immediate(index) if let ImmediateKind::Enum(names) = self.op.immediate_kinds().nth(index)? => {
                    return self.choose(index, names.iter().map(String::as_str), &pieces[position + 1..], &reading);
                }
                Piece::Immediate(index) => {
                    let is_negative = self.literal("-", at).is_some();
                    self.skip_blanks(at);
                    let size = parse_integer(self.run(at, |c| c.is_ascii_alphanumeric())?)?;
                    agree(&mut reading.immediates[index], if is_negative { size.wrapping_neg() } else { size })?;
                }
                Piece::Arm { immediate, variant, length } => match reading.immediates[immediate] {
                    Some(known) if known == variant => {}
                    Some(_) => return self.read(pieces.get(position + 1 + length..)?, reading),
                    None => {
                        let ImmediateKind::Enum(names) = self.op.immediate_kinds().nth(immediate)? else { return None };
                        return self.choose(immediate, names.iter().map(|_| ""), &pieces[position..], &reading);
                    }
                },
                Piece::ChosenPart(..) | Piece::Context(_) => return None,
            }
        }
        Some(reading)
    }

    /// The first variant of an immediate after whose text the rest can be read.
    fn choose<'n>(
        &self,
        index: usize,
        texts: impl Iterator<Item = &'n str>,
        rest: &[Piece],
        reading: &Reading<'t>,
    ) -> Option<Reading<'t>> {
        (0..).zip(texts).find_map(|(variant, text)| {
            let mut end = reading.bytes.end;
            self.literal(text, &mut end)?;
            let mut reading = Reading { bytes: reading.bytes.start..end, ..reading.clone() };
            agree(&mut reading.immediates[index], variant)?;
            self.read(rest, reading)
        })
    }

    fn skip_blanks(&self, at: &mut usize) {
        let mut tokens = Tokens::new(&self.text[*at..]);
        *at += if tokens.take() == Token::End { 0 } else { tokens.span().start };
    }

    /// Blanks may stand anywhere but within a word.
    fn literal(&self, text: &str, at: &mut usize) -> Option<()> {
        let mut end = *at;
        for expected in text.chars() {
            let (before, rest) = self.text.split_at(end);
            let is_within = before.ends_with(is_in_word) && is_in_word(expected);
            if expected.is_whitespace() {
                continue;
            } else if !rest.starts_with(expected) && (!is_within || text.contains(char::is_whitespace)) {
                self.skip_blanks(&mut end);
            }
            self.text[end..].starts_with(expected).then(|| end += expected.len_utf8())?;
        }
        *at = end;
        Some(())
    }

    /// The characters from here on that `belong`, of which there must be one.
    fn run(&self, at: &mut usize, belong: impl Fn(char) -> bool) -> Option<&'t str> {
        let rest = &self.text[*at..];
        let run = &rest[..rest.find(|c| !belong(c)).unwrap_or(rest.len())];
        *at += run.len();
        (!run.is_empty()).then_some(run)
    }

    /// A register or a constant, or a list of them in braces.
    fn operand(&self, index: usize, reading: &mut Reading<'t>) -> Option<()> {
        reading.whole.push(index);
        if self.literal("{", &mut reading.bytes.end).is_none() {
            return self.register(index, 0, reading);
        }
        for part in 0.. {
            self.register(index, part, reading)?;
            if self.literal(",", &mut reading.bytes.end).is_none() {
                break;
            }
        }
        self.literal("}", &mut reading.bytes.end)
    }

    /// A register or a constant. Right after a bracket, it may have an offset.
    fn register(&self, index: usize, part: usize, reading: &mut Reading<'t>) -> Option<()> {
        let at = &mut reading.bytes.end;
        let is_address = self.text[..*at].ends_with('[');
        let is_apart = !self.text[..*at].ends_with(is_in_word) || !self.text[*at..].starts_with(is_in_word);
        self.skip_blanks(at);
        let (start, mut end) = (*at, *at);
        self.run(&mut end, |c| is_in_word(c) || "-!".contains(c)).filter(|_| is_apart)?;
        *at = end;
        if is_address
            && self.literal("+", &mut end).is_some()
            && self.run(&mut end, |c| c.is_ascii_digit() || c == '-').is_some()
        {
            // Unless the spelling adds an offset of its own.
            *at = if self.text[end..].starts_with(']') && self.ends_address(index) { end } else { *at };
        }
        let (text, registers) = (&self.text[start..*at], &mut reading.operands[index]);
        registers.resize(registers.len().max(part + 1), None);
        agree(&mut registers[part], text)
    }

    /// Whether the spelling closes the bracket right after this value.
    fn ends_address(&self, index: usize) -> bool {
        let lines = self.op.prints.iter().flat_map(|template| &template.lines);
        lines.flat_map(|line| line.windows(2)).any(
            |pair| matches!(pair, [Piece::Value(own), Piece::Text(next)] if *own == index && next.starts_with(']')),
        )
    }
}

/// Fills a hole, unless it has been filled with something else.
fn agree<T: PartialEq>(hole: &mut Option<T>, found: T) -> Option<()> {
    hole.replace(found).is_none_or(|earlier| Some(earlier) == *hole).then_some(())
}
