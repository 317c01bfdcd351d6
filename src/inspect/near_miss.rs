//! Puts into words the step at which a rule's pattern or guards failed.

use isleta_dsl::{Arithmetic, Expr, GraphPrimitive, ImmediateKind, Op, OperandKind, Primitive, Pure, Register, Rule};
use isleta_dsl::{Source, Step, Type, Word};
use isleta_engine::{Attempt, PhaseTrace, ir};

use super::Reason;
use super::terms::Traced;

pub(super) struct Match<'a> {
    pub traced: &'a Traced<'a>,
    pub phase: usize,
    pub attempt: &'a Attempt,
    /// The file that holds the rule.
    pub file: Option<&'a Source>,
}

/// How to read a register.
#[derive(Clone, Copy)]
enum Sort<'a> {
    Value,
    Type,
    Truth,
    Number,
    Named(&'a Op, &'a ImmediateKind),
}

impl Sort<'_> {
    fn called(name: Option<&String>) -> Self {
        match name.map(String::as_str) {
            Some("Value") => Self::Value,
            Some("Type") => Self::Type,
            Some("bool") => Self::Truth,
            _ => Self::Number,
        }
    }
}

impl<'a> Match<'a> {
    fn rule(&self) -> &'a Rule {
        self.traced.rules.rule(self.attempt.rule)
    }

    /// The node or the call that the rule was tried on.
    pub fn subject(&self) -> String {
        match (self.attempt.node, self.traced.rules.term_of(self.attempt.rule)) {
            (Some(node), _) => self.traced.term(self.phase, node),
            (None, term) => {
                let (name, count) = term.map_or(("", 0), |term| (&*term.name, term.signature.len() - 1));
                format!("{name}({})", (0..count).map(|register| self.held(register)).collect::<Vec<_>>().join(", "))
            }
        }
    }

    /// The step that writes a register, and which of its outputs that is.
    fn writer(&self, register: Register) -> Option<(&'a Step, usize)> {
        let outputs =
            self.rule().steps.iter().filter_map(|step| Some((step, register.checked_sub(step.first_output()?)?)));
        outputs.min_by_key(|&(_, position)| position)
    }

    fn sort(&self, register: Register) -> Sort<'a> {
        let rules = self.traced.rules;
        match self.writer(register) {
            None if self.attempt.node.is_some() => Sort::Value,
            None => Sort::called(rules.term_of(self.attempt.rule).and_then(|term| term.signature.get(register))),
            Some((&Step::Node { op, .. }, position)) => {
                let op = rules.op(op);
                match position.checked_sub(op.takes_type().into()).map(|index| &op.operands[index].kind) {
                    None => Sort::Type,
                    Some(OperandKind::Immediate(kind @ (ImmediateKind::Enum(_) | ImmediateKind::Flags(_)))) => {
                        Sort::Named(op, kind)
                    }
                    Some(OperandKind::Immediate(_)) => Sort::Number,
                    Some(OperandKind::Value(_) | OperandKind::Token) => Sort::Value,
                }
            }
            Some((Step::Compute { expr, .. }, _)) => match expr {
                Expr::Call(helper, ..) => Sort::called(rules.helper(*helper).signature.last()),
                Expr::Primitive(primitive, _) => primitive_sort(primitive),
                _ => Sort::Number,
            },
            Some(_) => Sort::Number,
        }
    }

    fn show(&self, word: Word, sort: Sort<'_>) -> String {
        match sort {
            Sort::Value => self.traced.operand(self.phase, PhaseTrace::node_in(word)),
            Sort::Type => Type::from_word(word).to_string(),
            Sort::Truth => (word != 0).to_string(),
            Sort::Named(op, kind) => ir::immediate_text(op, Type::I64, kind, word as u64, self.traced.module),
            Sort::Number if (word as i128).unsigned_abs() <= 100_000 => (word as i128).to_string(),
            Sort::Number => format!("{word:#x}"),
        }
    }

    fn held(&self, register: Register) -> String {
        self.show(self.attempt.frame[register], self.sort(register))
    }

    /// The part of the pattern that a register stands for.
    fn place(&self, register: Register) -> String {
        if let Some((name, _)) = self.rule().variables.iter().find(|variable| variable.1 == register) {
            return format!("`{name}`");
        }
        match self.writer(register) {
            None if self.attempt.node.is_some() => "the value".to_owned(),
            None => format!("argument {}", register + 1),
            Some((&Step::Node { op, .. }, position)) => {
                let op = self.traced.rules.op(op);
                match position.checked_sub(op.takes_type().into()) {
                    None => format!("the type of `{}`", op.name),
                    Some(_) if op.is_constant => "the constant".to_owned(),
                    Some(index) => format!("operand {} of `{}`", index + 1, op.name),
                }
            }
            Some((Step::Compute { expr: Expr::Primitive(primitive, parts), .. }, _))
                if let [Expr::Register(input)] = parts[..] =>
            {
                let is_type = *primitive == Primitive::Graph(GraphPrimitive::ValueType);
                format!("{}{}", if is_type { "the type of " } else { "" }, self.place(input))
            }
            Some((Step::Compute { expr: Expr::Call(_, parts, _), .. }, _))
                if let [Expr::Register(input)] = parts[..] =>
            {
                self.place(input)
            }
            Some(_) => "a part of it".to_owned(),
        }
    }

    /// `, with x = 1, y = 2`, for the variables whose registers are wanted.
    pub fn variables(&self, is_wanted: impl Fn(Register) -> bool) -> String {
        let wanted = self.rule().variables.iter().filter(|variable| is_wanted(variable.1));
        let each: Vec<_> = wanted.map(|(name, register)| format!("{name} = {}", self.held(*register))).collect();
        if each.is_empty() { String::new() } else { format!(", with {}", each.join(", ")) }
    }

    pub fn failure(&self, index: usize) -> (Reason, String) {
        let steps = &self.rule().steps;
        let Some(&(first, offset)) = self.rule().guards.iter().rfind(|guard| guard.0 <= index) else {
            return (Reason::Shape, format!("the shape differs: {}", self.mismatch(&steps[index])));
        };
        let mut read = Vec::new();
        steps[first..=index].iter().for_each(|step| step.for_each_input(&mut |register| read.push(register)));
        let outcome = match steps[index] {
            Step::Is(register, _) if matches!(self.sort(register), Sort::Truth) => "is false".to_owned(),
            Step::Is(register, word) => {
                format!("gets {}, not {}", self.held(register), self.show(word, self.sort(register)))
            }
            Step::Compute { .. } if index == first => "has no value".to_owned(),
            ref step => format!("finds that {}", self.mismatch(step)),
        };
        let text = self.file.map_or(String::new(), |file| form_at(file.text(), offset as usize));
        (Reason::Guard, format!("the guard `{text}` {outcome}{}", self.variables(|register| read.contains(&register))))
    }

    fn mismatch(&self, step: &Step) -> String {
        let mut input = 0;
        step.for_each_input(&mut |register| input = register);
        let (place, held) = (self.place(input), self.held(input));
        match *step {
            Step::Node { op, .. } => {
                let node = PhaseTrace::node_in(self.attempt.frame[input]);
                let name = |op| &self.traced.rules.op(op).name;
                let maker = self.traced.phases[self.phase].nodes[node].op;
                let maker = maker.map_or("a parameter".to_owned(), |maker| format!("made by `{}`", name(maker)));
                format!("{place} is `{held}`, {maker}, and the pattern wants `{}`", name(op))
            }
            Step::Is(_, word) => {
                format!("{place} is {held}, and the pattern wants {}", self.show(word, self.sort(input)))
            }
            Step::Same(first, _) | Step::SameValue(first, _) => {
                format!("{} is `{}`, but {place} is `{held}`", self.place(first), self.held(first))
            }
            Step::Variant { .. } => format!("{place} is another variant"),
            Step::Compute { .. } => format!("{place} is {held}, which the pattern does not admit"),
        }
    }
}

fn primitive_sort(primitive: &Primitive) -> Sort<'static> {
    use Arithmetic::{AtLeast, AtMost, Equal, Greater, IsPowerOfTwo, Less, NotEqual};
    match primitive {
        _ if let Some([.., result]) = primitive.signature() => Sort::called(Some(&(*result).to_owned())),
        Primitive::Pure(Pure::InSet(_) | Pure::AsInteger | Pure::IntegerOfWidth) => Sort::Type,
        Primitive::Pure(Pure::Integer(_, Equal | NotEqual | Less | AtMost | Greater | AtLeast | IsPowerOfTwo)) => {
            Sort::Truth
        }
        _ => Sort::Number,
    }
}

/// The form whose keyword starts at this offset, on one line and without comments.
fn form_at(text: &str, offset: usize) -> String {
    let code = text
        .get(offset..)
        .unwrap_or("")
        .lines()
        .flat_map(|line| line.split(';').next().unwrap_or("").chars().chain([' ']));
    let mut depth = 1;
    let inside = code.take_while(|&c| {
        depth += i32::from(c == '(') - i32::from(c == ')');
        depth > 0
    });
    format!("({})", inside.collect::<String>().split_whitespace().collect::<Vec<_>>().join(" "))
}
