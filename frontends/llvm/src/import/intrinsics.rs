//! A call to a function that nothing defines is the operation of that name or alias, if the rules have one.
//!
//! The words of a name, which dots part, are the operation's, with variants of its enums between them and types at the
//! end. So `llvm.nvvm.add.rz.f` is `llvm.nvvm.add` with the rounding `rz`. A name followed by one of the call's fast-math
//! flags, such as `llvm.sqrt.afn`, comes before the plain one.

mod fit;

use std::rc::Rc;

use isleta_dsl::{ImmediateKind, OpId, RuleSet, Type};
use isleta_engine::Error;
use isleta_engine::ir::{Value, Values};

use super::body::Body;
use super::leaves::Leaf;
use super::{Imported, Importer};
use crate::syntax::{Call, Operand, Shape, Ty};

/// A function whose name starts otherwise is only an operation through an alias.
const PREFIXES: [&str; 3] = ["llvm.", "__nv_", "gpu_"];
/// These have no variants for other types, and take what lies in registers whatever its type.
const OF_REGISTERS: [&str; 2] = ["llvm.nvvm.", "__nv_"];
const FAST_MATH: [&str; 7] = ["afn", "arcp", "contract", "ninf", "nnan", "nsz", "reassoc"];

pub(super) struct Candidate {
    op: OpId,
    /// Its first ones.
    immediates: Vec<u64>,
    /// What a call must allow for it.
    flag: Option<&'static str>,
    /// The name says its types, so values may be taken for others of the same size.
    is_of_registers: bool,
}

/// Such as `f32`, `v4i8`, `p0f64` or NVVM's `f` and `d`.
fn is_type_word(word: &str) -> bool {
    let is_sized = word
        .trim_start_matches("bf")
        .trim_start_matches(['i', 'f', 'v', 'p'])
        .starts_with(|c: char| c.is_ascii_digit());
    matches!(word, "f" | "d") || (is_sized && !word.starts_with(|c: char| c.is_ascii_digit()))
}

fn candidate(rules: &RuleSet, call: &str, Name { text, op, given }: Name<'_>) -> Option<Candidate> {
    let (name, flag) = without_flag(text);
    let mut words = name.split('.').peekable();
    let (mut immediates, mut is_whole) = (given.to_vec(), true);
    for word in call.split('.') {
        if words.next_if_eq(&word).is_some() {
            continue;
        }
        let variant = match rules.op(op).immediate_kinds().nth(immediates.len()) {
            Some(ImmediateKind::Enum(names)) => names.iter().position(|name| name == word),
            _ => None,
        };
        match variant {
            Some(variant) => immediates.push(variant as u64),
            None if words.peek().is_none() && is_type_word(word) => is_whole &= word.starts_with('p'),
            None => return None,
        }
    }
    let is_of_registers = is_whole && OF_REGISTERS.iter().any(|prefix| call.starts_with(prefix));
    words.next().is_none().then_some(Candidate { op, immediates, flag, is_of_registers })
}

/// A name that the rules give an operation, with its first immediates.
#[derive(Clone, Copy)]
pub(super) struct Name<'r> {
    text: &'r str,
    op: OpId,
    given: &'r [u64],
}

/// All names, each with its last word other than a flag. A call that fits a name has that word.
fn names(rules: &RuleSet) -> Vec<(&str, Name<'_>)> {
    let aliases = rules.aliases().map(|alias| Name { text: &alias.name, op: alias.op, given: &alias.immediates });
    let own = rules.ops().map(|(op, it)| Name { text: &it.name, op, given: &[] });
    let all = aliases.chain(own.filter(|name| PREFIXES.iter().any(|prefix| name.text.starts_with(prefix))));
    all.map(|name| (without_flag(name.text).0.rsplit('.').next().unwrap_or_default(), name)).collect()
}

fn without_flag(name: &str) -> (&str, Option<&'static str>) {
    let split =
        name.rsplit_once('.').and_then(|(rest, last)| Some((rest, FAST_MATH.into_iter().find(|&it| it == last)?)));
    split.map_or((name, None), |(rest, flag)| (rest, Some(flag)))
}

impl Importer<'_> {
    /// The best comes first.
    fn candidates(&mut self, call: &str) -> Rc<[Candidate]> {
        if let Some(known) = self.candidates.get(call) {
            return known.clone();
        }
        let (rules, words) = (self.rules, Vec::from_iter(call.split('.')));
        let fitting = self
            .names
            .get_or_insert_with(|| names(rules))
            .iter()
            .filter(|(last, name)| words.contains(last) && name.text.starts_with(words[0]));
        let mut all: Vec<_> =
            fitting.filter_map(|&(_, name)| Some((name.text.len(), candidate(rules, call, name)?))).collect();
        all.sort_by_key(|(length, it)| std::cmp::Reverse((it.flag.is_some(), *length, rules.op(it.op).is_user)));
        self.candidates.entry(call.to_owned()).or_insert(all.into_iter().map(|it| it.1).collect()).clone()
    }
}

impl Body<'_, '_> {
    /// Gives nothing for a name that the rules lack. Its call may yet turn out to be dead.
    pub fn intrinsic(&mut self, name: &str, call: &Call) -> Imported<Option<Values>> {
        let args: Vec<_> = call.args.iter().map(|(param, expr)| Operand { ty: param.ty, expr: expr.clone() }).collect();
        if let Some(results) = self.builtin(name, call, &args)? {
            return Ok(Some(results));
        } else if self.importer.candidates(name).is_empty() {
            return Ok(None);
        }
        let args: Vec<_> = args.iter().collect();
        if name.starts_with("llvm.") && !name.starts_with(OF_REGISTERS[0]) && !self.leaves(call.result.ty)?.is_empty() {
            let results = if let Shape::Struct { fields, .. } = self.types.shape(call.result.ty) {
                fields
            } else {
                std::slice::from_ref(&call.result.ty)
            };
            return self.on_vectors(name, &call.flags, &args, results).map(Some);
        }
        let mut values = Values::new();
        args.iter().try_for_each(|arg| self.operand(arg).map(|leaves| values.extend(leaves)))?;
        let results: Vec<_> = self.leaves(call.result.ty)?.iter().map(|leaf| leaf.ty).collect();
        self.apply_or_fail(name, &call.flags, &values, &results).map(Some)
    }

    /// One of LLVM's own operations, which work lane by lane.
    pub fn on_vectors(&mut self, name: &str, flags: &[&str], args: &[&Operand], results: &[Ty]) -> Imported<Values> {
        let (ty, leaves) = (results[0], self.leaves(results[0])?);
        let count = self.types.lanes(ty).1;
        if leaves.len() < count as usize && results.len() == 1 && args.iter().all(|arg| arg.ty == ty) {
            let operands = args.iter().map(|arg| self.operand(arg)).collect::<Imported<Vec<_>>>()?;
            let apply = |index: usize| {
                self.apply(name, flags, &operands.iter().map(|it| it[index]).collect::<Values>(), &[leaves[0].ty])
            };
            if let Some(pairs) = (0..leaves.len()).map(apply).collect::<Option<Vec<_>>>() {
                return Ok(pairs.into_iter().flatten().collect());
            }
        }
        let sources = args.iter().map(|arg| self.lane(arg.ty)).collect::<Imported<Vec<_>>>()?;
        let targets = results.iter().map(|&result| self.lane(result)).collect::<Imported<Vec<_>>>()?;
        let mut made = Vec::new();
        for row in self.rows(args, count)? {
            made.push(self.on_scalars(
                name,
                flags,
                &row.into_iter().zip(sources.iter().copied()).collect::<Vec<_>>(),
                &targets,
            )?);
        }
        let mut all = Values::new();
        for (index, &result) in results.iter().enumerate() {
            all.extend(self.pack(result, &made.iter().map(|lane| lane[index]).collect::<Values>())?);
        }
        Ok(all)
    }

    pub fn on_scalars(
        &mut self,
        name: &str,
        flags: &[&str],
        args: &[(Value, Leaf)],
        results: &[Leaf],
    ) -> Imported<Values> {
        if args.first().is_some_and(|arg| arg.1.is_odd()) || results[0].is_odd() {
            return self.on_odd_widths(name, args, results);
        }
        let (values, types): (Values, Vec<_>) =
            (args.iter().map(|arg| arg.0).collect(), results.iter().map(|leaf| leaf.ty).collect());
        self.apply_or_fail(name, flags, &values, &types)
    }

    /// What the rules do not have for 16-bit floats is computed in `f32`.
    pub fn apply_or_fail(&mut self, name: &str, flags: &[&str], args: &[Value], results: &[Type]) -> Imported<Values> {
        if let Some(made) = self.apply(name, flags, args, results) {
            return Ok(made);
        }
        let widened = |ty: Type| {
            if ty.is_float() && ty.bits() == 16 && !name.starts_with(OF_REGISTERS[0]) { Type::F32 } else { ty }
        };
        let convert = |this: &mut Self, op, value, ty| {
            if this.out.ty(value) == ty { Ok(value) } else { this.emit(ty, op, &[value]) }
        };
        let wide = args
            .iter()
            .map(|&arg| convert(self, "fpromote", arg, widened(self.out.ty(arg))))
            .collect::<Imported<Values>>()?;
        let Some(made) = self.apply(name, flags, &wide, &results.iter().copied().map(widened).collect::<Vec<_>>())
        else {
            return Err(self.refusal(name, args, results));
        };
        made.into_iter().zip(results).map(|(value, &ty)| convert(self, "fdemote", value, ty)).collect()
    }

    fn apply(&mut self, name: &str, flags: &[&str], args: &[Value], results: &[Type]) -> Option<Values> {
        let is_allowed = |it: &&Candidate| it.flag.is_none_or(|flag| flags.contains(&flag) || flags.contains(&"fast"));
        self.importer
            .candidates(name)
            .iter()
            .filter(is_allowed)
            .find_map(|candidate| self.fit(candidate, flags, args, results))
    }

    fn refusal(&self, name: &str, args: &[Value], results: &[Type]) -> Error {
        let list =
            |types: &mut dyn Iterator<Item = Type>| types.map(|ty| ty.to_string()).collect::<Vec<_>>().join(", ");
        let (args, results) = (list(&mut args.iter().map(|&arg| self.out.ty(arg))), list(&mut results.iter().copied()));
        self.out.unsupported(format!("`{name}` of ({args}) -> ({results}) is not supported"))
    }
}
