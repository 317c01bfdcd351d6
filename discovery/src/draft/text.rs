//! Writes a draft as a rule, under a comment that states it as an identity.

use std::fmt::Write;

use isleta_dsl::{ImmediateKind, OperandKind, RuleSet, Type};

use super::{Draft, Level, Reach};
use crate::expression::{INTEGERS, Kind, Node, Rewrite};
use crate::formula::{self, Formula, Unary};
use crate::typing::Classes;

const SIGNS: [(&str, &str); 10] = [
    ("iadd", "+"),
    ("isub", "-"),
    ("imul", "*"),
    ("band", "&"),
    ("bor", "|"),
    ("bxor", "^"),
    ("ishl", "<<"),
    ("ushr", ">>"),
    ("ineg", "-"),
    ("bnot", "~"),
];

pub(super) struct Writer<'a> {
    draft: &'a Draft,
    rules: &'a RuleSet,
    /// By node. A leaf that the rule does not refer to has its name in the comment alone.
    names: Vec<Option<String>>,
    is_bound: Vec<bool>,
    /// By class, if the rule refers to it.
    type_names: Vec<Option<String>>,
    /// The nodes, and the classes of the pattern, that have been written.
    written: Vec<usize>,
    typed: Vec<usize>,
    /// The guards that read the target's constants.
    readings: Vec<String>,
}

fn number(value: u64) -> String {
    if value < 256 { value.to_string() } else { format!("{value:#x}") }
}

fn type_constant(ty: Type) -> String {
    format!("${}", ty.to_string().to_uppercase())
}

impl<'a> Writer<'a> {
    pub fn new(draft: &'a Draft, rules: &'a RuleSet) -> Self {
        let (Rewrite { nodes, pattern, result }, classes) = (&draft.rewrite, &draft.classes);
        let formulas =
            draft.guard.iter().chain(draft.formulas.iter().map(|entry| &entry.1)).chain(draft.equals.iter().flatten());
        let parts: Vec<_> = formulas.flat_map(Formula::parts).collect();
        let is_symbol = |node: usize| parts.iter().any(|part| matches!(part, &&Formula::Symbol(own) if own == node));
        let uses = |node: usize, among: &[Node]| {
            among.iter().flat_map(|it| it.operands()).filter(|&operand| operand == node).count()
        };
        let is_named = |node: usize| {
            is_symbol(node) || node == *result || uses(node, &nodes[pattern + 1..]) > 0 || uses(node, nodes) > 1
        };
        let (mut names, mut counts) = (vec![None; nodes.len()], [0; 3]);
        for node in (0..*pattern)
            .filter(|&node| draft.equals[node].is_none() && (is_named(node) || !nodes[node].is_operation()))
        {
            let (sort, letters): (_, &[&str]) = match nodes[node].kind {
                Kind::Variable(_) => (0, &["x", "y", "z", "w"]),
                Kind::Constant(_) => (1, &["a", "b", "c", "e"]),
                Kind::Apply(..) => (2, &["inner", "other"]),
            };
            names[node] = Some(
                letters
                    .get(counts[sort])
                    .map_or_else(|| format!("{}{}", letters[0], counts[sort]), |&name| name.to_owned()),
            );
            counts[sort] += 1;
        }
        let is_lowered = draft.level != Level::Simplified;
        let needs_type = |node: usize| match nodes[node].kind {
            Kind::Constant(_) => node > *pattern || is_lowered,
            Kind::Apply(op, ..) => node > *pattern && rules.op(op).takes_type(),
            Kind::Variable(_) => false,
        };
        let is_referred_to = |&class: &usize| {
            let mut members = (0..nodes.len()).filter(|&node| classes.of[node] == class);
            parts.iter().any(|part| matches!(part, &&Formula::Measure(_, own) if own == class))
                || members.any(|node| needs_type(node) || (node <= *pattern && classes.in_pattern[node] != class))
        };
        let (mut type_names, mut referred) =
            (vec![None; nodes.len()], classes.free.iter().copied().filter(is_referred_to).collect::<Vec<_>>());
        referred.sort_by_key(|&class| class != classes.of[*pattern]);
        for (index, class) in referred.into_iter().enumerate() {
            type_names[class] = Some(if index == 0 { "ty".to_owned() } else { format!("ty{}", index + 1) });
        }
        let is_bound = (0..nodes.len()).map(is_named).collect();
        Self { draft, rules, names, is_bound, type_names, written: Vec::new(), typed: Vec::new(), readings: Vec::new() }
    }

    fn ty(&self, node: usize) -> String {
        let class = self.draft.classes.of[node];
        self.type_names[class].clone().unwrap_or_else(|| type_constant(self.draft.rewrite.nodes[node].ty))
    }

    /// What the pattern says of a node's type, unless it has said so of its class.
    fn type_pattern(&mut self, node: usize) -> Option<String> {
        let (Classes { of, in_pattern, is_implied, free }, nodes) = (&self.draft.classes, &self.draft.rewrite.nodes);
        let (class, own) = (of[node], in_pattern[node]);
        if self.typed.contains(&own) || is_implied[own] {
            return None;
        }
        let is_first = self.typed.iter().all(|&other| of[other] != class);
        self.typed.push(own);
        let name = self.type_names[class].as_deref();
        let is_alone = name.is_none() && !nodes[node].is_operation() && !nodes[node].is_bounded();
        match self.draft.reach {
            _ if !free.contains(&class) || !is_first => Some(self.ty(node)),
            _ if is_alone => None,
            Reach::Anything => name.map(str::to_owned),
            Reach::Integers => Some(format!("(int {})", name.unwrap_or("_"))),
            Reach::Registers => Some(format!("(narrow_or_word {})", name.unwrap_or("_"))),
        }
    }

    /// The name by which the pattern binds a node.
    fn binding(&self, node: usize) -> String {
        match &self.draft.equals[node] {
            Some(Formula::Symbol(other)) => self.binding(*other),
            Some(value) => self.formula(value),
            None => self.names[node].clone().filter(|_| self.is_bound[node]).unwrap_or("_".into()),
        }
    }

    fn pattern(&mut self, index: usize) -> String {
        let (node, name) = (&self.draft.rewrite.nodes[index], self.binding(index));
        if self.written.contains(&index) {
            return name;
        }
        self.written.push(index);
        let bound = |pattern: String| if name == "_" { pattern } else { format!("{name} @ {pattern}") };
        match (&node.kind, self.draft.level) {
            (Kind::Variable(_), _) => {
                self.type_pattern(index).map_or(name.clone(), |ty| bound(format!("(value_type {ty})")))
            }
            (&Kind::Constant(bits), _) if !INTEGERS.contains(&node.ty) => other_constant(node.ty, bits),
            (Kind::Constant(_), Level::Simplified) => {
                format!("(iconst_u {} {name})", self.type_pattern(index).unwrap_or("_".into()))
            }
            (Kind::Constant(_), Level::Lowered(op)) => {
                let signed = if name == "_" { name.clone() } else { format!("n{}", self.readings.len() + 1) };
                let reading =
                    format!("(if-let {name} (as_unsigned {} (i64_truncate_into_u64 {signed})))", self.ty(index));
                self.readings.extend((name != "_").then_some(reading));
                format!("({} {} {signed})", self.rules.op(op).name, self.type_pattern(index).unwrap_or("_".into()))
            }
            (&Kind::Apply(op, ..), _) => {
                let ty = self.rules.op(op).takes_type().then(|| self.type_pattern(index).unwrap_or("_".into()));
                let operands = node.operands().map(|operand| self.pattern(operand)).collect();
                bound(self.application(index, ty, operands))
            }
        }
    }

    fn application(&self, index: usize, ty: Option<String>, values: Vec<String>) -> String {
        let Kind::Apply(op, immediates, _) = &self.draft.rewrite.nodes[index].kind else { return String::new() };
        let op = self.rules.op(*op);
        let operands = op.operands.iter().map(|operand| match &operand.kind {
            OperandKind::Immediate(ImmediateKind::Enum(names)) if operand.sort == "bool" => {
                names[immediates[operand.index] as usize].clone()
            }
            OperandKind::Immediate(ImmediateKind::Enum(names)) => {
                format!("({}.{})", operand.sort, names[immediates[operand.index] as usize])
            }
            OperandKind::Immediate(ImmediateKind::Signed(_)) => (immediates[operand.index] as i64).to_string(),
            OperandKind::Immediate(_) => number(immediates[operand.index]),
            _ => values[operand.index].clone(),
        });
        format!("({})", [op.name.clone()].into_iter().chain(ty).chain(operands).collect::<Vec<_>>().join(" "))
    }

    fn formula_of(&self, node: usize) -> Option<&'a Formula> {
        self.draft.formulas.iter().find(|entry| entry.0 == node).map(|entry| &entry.1)
    }

    fn result(&self, index: usize) -> String {
        let node = &self.draft.rewrite.nodes[index];
        match (&node.kind, self.formula_of(index).map(|formula| self.formula(formula)), self.draft.level) {
            _ if index < self.draft.rewrite.pattern => self.binding(index),
            (_, Some(value), Level::Simplified) => format!("(iconst_u {} {value})", self.ty(index)),
            (_, Some(value), Level::Lowered(op)) => {
                format!("({} {1} (as_signed {1} {value}))", self.rules.op(op).name, self.ty(index))
            }
            (&Kind::Apply(op, ..), ..) => {
                let ty = self.rules.op(op).takes_type().then(|| self.ty(index));
                self.application(index, ty, node.operands().map(|operand| self.result(operand)).collect())
            }
            (&(Kind::Constant(bits) | Kind::Variable(bits)), ..) => other_constant(node.ty, bits),
        }
    }

    fn formula(&self, formula: &Formula) -> String {
        match formula {
            &Formula::Number(value) => number(value),
            &Formula::Symbol(node) if self.draft.rewrite.nodes[node].is_constant() => self.binding(node),
            &Formula::Symbol(node) => format!("(upper_bound {})", self.binding(node)),
            &Formula::Measure(measure, class) => {
                format!("({} {})", ["ty_bits_u64", "ty_umax", "ty_smax", "ty_smin"][measure as usize], self.ty(class))
            }
            Formula::Unary(unary, inner) => {
                let name = ["not", "wrapping_neg", "ilog2", "trailing_zeros", "is_power_of_two"][*unary as usize];
                format!("(u64_{name} {})", self.formula(inner))
            }
            Formula::Binary(binary, a, b) if binary.is(formula::SHIFT_LEFT) || binary.is(formula::SHIFT_RIGHT) => {
                format!("({} {} (u64_into_u32 {}))", binary.primitive, self.formula(a), self.formula(b))
            }
            Formula::Binary(binary, a, b) => format!("({} {} {})", binary.primitive, self.formula(a), self.formula(b)),
        }
    }

    /// A formula for a reader.
    fn say(&self, formula: &Formula, is_operand: bool) -> String {
        match formula {
            &Formula::Number(value) => number(value),
            &Formula::Symbol(node) if self.draft.rewrite.nodes[node].is_constant() => self.show(node, is_operand),
            &Formula::Symbol(node) => format!("bound({})", self.show(node, false)),
            &Formula::Measure(measure, class) => {
                let name =
                    self.type_names[class].clone().unwrap_or_else(|| self.draft.rewrite.nodes[class].ty.to_string());
                format!("{}({name})", ["width", "umax", "smax", "smin"][measure as usize])
            }
            Formula::Unary(Unary::Not, inner) => format!("~{}", self.say(inner, true)),
            Formula::Unary(Unary::Negate, inner) => format!("-{}", self.say(inner, true)),
            Formula::Unary(Unary::Log2, inner) => format!("log2({})", self.say(inner, false)),
            Formula::Unary(Unary::TrailingZeros, inner) => format!("ctz({})", self.say(inner, false)),
            Formula::Unary(Unary::IsPowerOfTwo, inner) => format!("{} is a power of two", self.say(inner, false)),
            Formula::Binary(binary, a, b) => {
                enclosed(format!("{} {} {}", self.say(a, true), binary.sign, self.say(b, true)), is_operand)
            }
        }
    }

    /// A node for a reader.
    fn show(&self, index: usize, is_operand: bool) -> String {
        let node = &self.draft.rewrite.nodes[index];
        let (op, immediates) = match (&node.kind, self.formula_of(index).or(self.draft.equals[index].as_ref())) {
            (_, Some(formula)) => return self.say(formula, is_operand),
            (&Kind::Constant(bits), _) if !INTEGERS.contains(&node.ty) => return literal(node.ty, bits),
            (Kind::Apply(op, immediates, _), _) => (self.rules.op(*op), immediates),
            _ => return self.names[index].clone().unwrap_or_default(),
        };
        let sign = SIGNS.iter().find(|entry| entry.0 == op.name).map(|entry| entry.1);
        match (sign, &node.operands().map(|operand| self.show(operand, sign.is_some())).collect::<Vec<_>>()[..]) {
            (Some(sign), [only]) => format!("{sign}{only}"),
            (Some(sign), [a, b]) => enclosed(format!("{a} {sign} {b}"), is_operand),
            (_, operands) => {
                let word =
                    |(kind, &bits): (&ImmediateKind, &u64)| kind.variant_name(bits).map_or(number(bits), str::to_owned);
                let all: Vec<_> =
                    op.immediate_kinds().zip(immediates).map(word).chain(operands.iter().cloned()).collect();
                format!("{}({})", op.name, all.join(", "))
            }
        }
    }

    pub fn rule(mut self, name: &str, phase: &str, subsumes: bool) -> String {
        let (Draft { guard, .. }, &Rewrite { pattern, result, .. }) = (self.draft, &self.draft.rewrite);
        let conditions: Vec<_> = guard.iter().map(|condition| self.say(condition, false)).collect();
        let proviso = if guard.is_empty() { String::new() } else { format!(", if {}", conditions.join(" and ")) };
        let mut text = format!(";; {} = {}{proviso}\n", self.show(pattern, false), self.show(result, false));
        _ = writeln!(text, "(rule {name} ({phase} {})", self.pattern(pattern));
        for line in
            self.readings.iter().cloned().chain(guard.iter().map(|it| format!("(if-let true {})", self.formula(it))))
        {
            _ = writeln!(text, "      {line}");
        }
        text + &if subsumes {
            format!("      (subsume {}))\n", self.result(result))
        } else {
            format!("      {})\n", self.result(result))
        }
    }
}

fn enclosed(text: String, is_operand: bool) -> String {
    if is_operand { format!("({text})") } else { text }
}

/// A float as a fraction, unless it is no finite number.
fn literal(ty: Type, bits: u64) -> String {
    match ty {
        Type::F32 if f32::from_bits(bits as u32).is_finite() => format!("{:?}", f32::from_bits(bits as u32)),
        Type::F64 if f64::from_bits(bits).is_finite() => format!("{:?}", f64::from_bits(bits)),
        _ => number(bits),
    }
}

fn other_constant(ty: Type, bits: u64) -> String {
    if ty == Type::PREDICATE {
        format!("(pconst {bits})")
    } else {
        format!("({ty}const {} {})", type_constant(ty), literal(ty, bits))
    }
}
