//! Every way to make one small mistake in a compiled rule.

use isleta_dsl::{Arithmetic, Expr, Helper, Op, OpId, Primitive, Pure, Register, Rule, RuleSet, Step, Type, Word};
use isleta_dsl::{mask, sign_extend};

use super::Mutation;
use super::effects::Site;
use super::sort::{self, Sort};

/// What tells an unsigned name from its signed twin, as in `udiv`, `ptx.min_u` and `zero_extended`.
const SIGN_MARKS: [[&str; 2]; 4] = [["u", "s"], ["zero", "sign"], ["Unsigned", "Signed"], ["unsigned", "signed"]];

pub struct Edit<T> {
    pub mutation: Mutation,
    /// What was done, in words.
    pub change: String,
    pub edited: T,
}

impl<T> Edit<T> {
    fn map<U>(self, place: impl FnOnce(T) -> U) -> Edit<U> {
        Edit { mutation: self.mutation, change: self.change, edited: place(self.edited) }
    }
}

/// The distinct mutants of a rule of this term.
pub fn edits(rules: &RuleSet, term: &Helper, rule: &Rule) -> Vec<Edit<Rule>> {
    let editor = Editor { rules, term, rule, registers: sort::registers(rules, term, rule) };
    let result = sort::of_term(rules, term).pop().unwrap_or(Sort::Other);
    let in_result = editor.expr(&rule.result, &result).into_iter();
    let in_result = in_result.map(|edit| {
        edit.map(|result| editor.with(|rule| (rule.result, rule.registers) = (result, rule.registers + 1)))
    });
    let mut distinct: Vec<Edit<Rule>> = Vec::new();
    for edit in in_result.chain((0..rule.steps.len()).flat_map(|index| editor.step(index))) {
        let is_same = |other: &Rule| (&other.steps, &other.result) == (&edit.edited.steps, &edit.edited.result);
        if !is_same(rule) && !distinct.iter().any(|earlier| is_same(&earlier.edited)) {
            distinct.push(edit);
        }
    }
    distinct
}

struct Editor<'a> {
    rules: &'a RuleSet,
    term: &'a Helper,
    rule: &'a Rule,
    registers: Vec<Sort>,
}

impl Editor<'_> {
    fn with(&self, change: impl FnOnce(&mut Rule)) -> Rule {
        let mut rule = self.rule.clone();
        change(&mut rule);
        rule
    }

    fn step(&self, index: usize) -> Vec<Edit<Rule>> {
        let put = |step| self.with(|rule| rule.steps[index] = step);
        let dropped = |test: String, edited| Edit {
            mutation: Mutation::GuardDropped,
            change: format!("without the test that {test}"),
            edited,
        };
        let mut all = Vec::new();
        match self.rule.steps[index] {
            Step::Node { value, op, both_orders, out } => {
                let twins = self.twin_op(op).into_iter();
                all.extend(twins.map(|edit| edit.map(|op| put(Step::Node { value, op, both_orders, out }))));
                let op = self.rules.op(op);
                for (a, b) in swaps(&sort::operands(op), commuting(op)) {
                    let swap = |register: &mut Register| {
                        *register = [(out + a, out + b), (out + b, out + a)]
                            .into_iter()
                            .find_map(|(from, to)| (*register == from).then_some(to))
                            .unwrap_or(*register);
                    };
                    let change = format!("with arguments {} and {} of the matched `{}` swapped", a + 1, b + 1, op.name);
                    let edited = self.with(|rule| visit_inputs(rule, swap));
                    all.push(Edit { mutation: Mutation::OperandsSwapped, change, edited });
                }
            }
            Step::Compute { expr: Expr::Primitive(Primitive::Pure(Pure::InSet(_)), ref parts), out } => {
                let edited = put(Step::Compute { expr: parts[0].clone(), out });
                all.push(dropped(format!("{} is in its typeset", self.show(&parts[0])), edited));
            }
            Step::Compute { ref expr, out } => {
                let edits = self.expr(expr, &self.registers[out]).into_iter();
                all.extend(edits.map(|edit| edit.map(|expr| put(Step::Compute { expr, out }))));
            }
            Step::Is(register, word) => {
                let (name, sort) = (self.show_register(register), &self.registers[register]);
                all.push(dropped(format!("{name} is {}", show_word(word, sort)), self.without(index)));
                for edit in constants(word, sort) {
                    let change = format!("{} in the test of {name}", edit.change);
                    all.push(Edit { change, ..edit.map(|word| put(Step::Is(register, word))) });
                }
            }
            Step::Same(a, b) | Step::SameValue(a, b) => {
                let test = format!("{} is {}", self.show_register(b), self.show_register(a));
                all.push(dropped(test, self.without(index)));
            }
            Step::Variant { .. } => {}
        }
        all
    }

    /// The rule without a test, and without the guard that it tests, which could still fail.
    fn without(&self, index: usize) -> Rule {
        self.with(|rule| {
            if let Step::Is(tested, _) = rule.steps.remove(index) {
                let mut is_read = false;
                visit_inputs(rule, |register| is_read |= *register == tested);
                rule.steps.retain(|step| is_read || !matches!(*step, Step::Compute { out, .. } if out == tested));
            }
        })
    }

    fn expr(&self, expr: &Expr, sort: &Sort) -> Vec<Edit<Expr>> {
        let mut sorts = sort::signature(self.rules, expr);
        sorts.pop();
        let (mut all, commutes): (Vec<_>, _) = match *expr {
            Expr::Constant(word) => {
                return constants(word, sort).into_iter().map(|edit| edit.map(Expr::Constant)).collect();
            }
            Expr::Op(op, ref parts, span) => {
                let twin = self.twin_op(op).map(|edit| edit.map(|op| Expr::Op(op, parts.clone(), span)));
                let site = Site { rules: self.rules, id: op, parts, span, spare: self.rule.registers };
                (twin.into_iter().chain(site.edits()).collect(), commuting(self.rules.op(op)))
            }
            Expr::Call(helper, ref parts, span) => {
                let own = self.rules.helper(helper);
                // A helper that has come to call itself would not load.
                let fits = |twin: &Helper| twin.signature == own.signature && twin.name != self.term.name;
                let find = |name: &str| self.rules.find_helper(name).filter(|&twin| fits(self.rules.helper(twin)));
                let twin = twin(&own.name, find).map(|edit| edit.map(|twin| Expr::Call(twin, parts.clone(), span)));
                (twin.into_iter().collect(), None)
            }
            Expr::Primitive(Primitive::Pure(Pure::Integer(_, arithmetic)), _) => {
                (Vec::new(), is_commutative(arithmetic).then_some(0))
            }
            _ => (Vec::new(), None),
        };
        let mut copy = expr.clone();
        let parts = parts_mut(&mut copy);
        let with = |changes: &[(usize, &Expr)]| {
            let mut edited = expr.clone();
            changes.iter().for_each(|&(index, part)| *parts_mut(&mut edited)[index] = part.clone());
            edited
        };
        for (a, b) in swaps(&sorts, commutes) {
            let change = format!("with arguments {} and {} of {} swapped", a + 1, b + 1, self.show(expr));
            all.push(Edit {
                mutation: Mutation::OperandsSwapped,
                change,
                edited: with(&[(a, parts[b]), (b, parts[a])]),
            });
        }
        for (index, part) in parts.iter().enumerate() {
            for mut edit in self.expr(part, sorts.get(index).unwrap_or(&Sort::Other)) {
                if matches!(part, Expr::Constant(_)) {
                    edit.change += &format!(" in {}", self.show(expr));
                }
                all.push(edit.map(|part| with(&[(index, &part)])));
            }
        }
        all
    }

    fn twin_op(&self, op: OpId) -> Option<Edit<OpId>> {
        let own = self.rules.op(op);
        let is_alike = |&twin: &OpId| sort::operands(self.rules.op(twin)) == sort::operands(own);
        twin(&own.name, |name| self.rules.find_op(name).filter(is_alike))
    }

    fn show_register(&self, register: Register) -> String {
        let variable = self.rule.variables.iter().find(|variable| variable.1 == register);
        let guard = self.rule.steps.iter().find_map(|step| match step {
            Step::Compute { expr, out } if *out == register => Some(self.show(expr)),
            _ => None,
        });
        variable.map(|variable| variable.0.clone()).or(guard).unwrap_or_else(|| format!("r{register}"))
    }

    /// Roughly as it was written.
    fn show(&self, expr: &Expr) -> String {
        let (name, parts) = match expr {
            Expr::Constant(word) => return word.to_string(),
            &Expr::Register(register) => return self.show_register(register),
            Expr::Let(_, body) => return self.show(body),
            Expr::Op(op, parts, _) => (self.rules.op(*op).name.clone(), parts),
            Expr::Call(helper, parts, _) => (self.rules.helper(*helper).name.clone(), parts),
            Expr::Variant(tag, parts) => (format!("variant{tag}"), parts),
            Expr::Primitive(Primitive::Pure(Pure::Fit(..) | Pure::InSet(_)), parts) => return self.show(&parts[0]),
            Expr::Primitive(Primitive::Pure(Pure::Integer(_, arithmetic)), parts) => (format!("{arithmetic:?}"), parts),
            Expr::Primitive(Primitive::Pure(pure), parts) => (format!("{pure:?}"), parts),
            Expr::Primitive(Primitive::Graph(question), parts) => (format!("{question:?}"), parts),
            Expr::Primitive(Primitive::Memory(question), parts) => (format!("{question:?}"), parts),
            Expr::Primitive(Primitive::Layout(question), parts) => (format!("{question:?}"), parts),
            Expr::Primitive(Primitive::Term(question), parts) => (format!("{question:?}"), parts),
            Expr::Primitive(Primitive::Missing(name), parts) => (name.clone(), parts),
        };
        let sorts = sort::signature(self.rules, expr);
        let part = |(index, part): (usize, &Expr)| match (part, sorts.get(index)) {
            (&Expr::Constant(word), Some(sort)) => format!(" {}", show_word(word, sort)),
            _ => format!(" {}", self.show(part)),
        };
        format!("({name}{})", parts.iter().enumerate().map(part).collect::<String>())
    }
}

fn show_word(word: Word, sort: &Sort) -> String {
    match sort {
        Sort::Type => Type::from_word(word).to_string(),
        Sort::Choice(names) => names[word as usize].clone(),
        Sort::Number(ty) if ty.is_signed || word < 4096 => (word as i128).to_string(),
        Sort::Number(_) => format!("{word:#x}"),
        Sort::Value | Sort::Other => word.to_string(),
    }
}

/// Visits every register that a rule reads.
fn visit_inputs(rule: &mut Rule, mut visit: impl FnMut(&mut Register)) {
    for step in &mut rule.steps {
        match step {
            Step::Node { value: input, .. } | Step::Variant { input, .. } | Step::Is(input, _) => visit(input),
            Step::Same(a, b) | Step::SameValue(a, b) => [a, b].into_iter().for_each(&mut visit),
            Step::Compute { .. } => {}
        }
    }
    visit_exprs(rule, &mut |expr| {
        if let Expr::Register(register) = expr {
            visit(register);
        }
    });
}

/// Visits every expression of a rule, parts before the whole.
fn visit_exprs(rule: &mut Rule, visit: &mut impl FnMut(&mut Expr)) {
    fn visit_parts(expr: &mut Expr, visit: &mut impl FnMut(&mut Expr)) {
        parts_mut(expr).into_iter().for_each(|part| visit_parts(part, visit));
        visit(expr);
    }
    let guards =
        rule.steps.iter_mut().filter_map(|step| if let Step::Compute { expr, .. } = step { Some(expr) } else { None });
    guards.chain([&mut rule.result]).for_each(|expr| visit_parts(expr, visit));
}

fn parts_mut(expr: &mut Expr) -> Vec<&mut Expr> {
    match expr {
        Expr::Constant(_) | Expr::Register(_) => Vec::new(),
        Expr::Let(bindings, body) => bindings.iter_mut().map(|(_, value)| value).chain([&mut **body]).collect(),
        Expr::Op(_, parts, _) | Expr::Variant(_, parts) | Expr::Primitive(_, parts) | Expr::Call(_, parts, _) => {
            parts.iter_mut().collect()
        }
    }
}

fn constants(word: Word, sort: &Sort) -> Vec<Edit<Word>> {
    match sort {
        Sort::Number(ty) => {
            let cut = |word| if ty.is_signed { sign_extend(word, ty.bits) as Word } else { word & mask(ty.bits) };
            let edit = |edited| {
                let change = format!("with {} for {}", show_word(edited, sort), show_word(word, sort));
                Edit { mutation: Mutation::ConstantOffByOne, change, edited }
            };
            let neighbours = [word.wrapping_add(1), word.wrapping_sub(1)].into_iter();
            neighbours.filter(|&other| cut(other) == other).map(edit).collect()
        }
        Sort::Choice(names) => {
            let find = |name: &str| names.iter().position(|other| other == name).map(|tag| tag as Word);
            twin(&names[word as usize], find).into_iter().collect()
        }
        _ => Vec::new(),
    }
}

/// What `find` knows by the name of the other signedness.
fn twin<T>(name: &str, find: impl Fn(&str) -> Option<T>) -> Option<Edit<T>> {
    let marks = SIGN_MARKS.into_iter().flat_map(|[a, b]| [(a, b), (b, a)]);
    let mut names = marks.flat_map(|(from, to)| {
        name.match_indices(from).map(move |(at, _)| format!("{}{to}{}", &name[..at], &name[at + from.len()..]))
    });
    names.find_map(|other| {
        let edited = find(&other)?;
        Some(Edit { mutation: Mutation::SignednessFlipped, change: format!("with `{other}` for `{name}`"), edited })
    })
}

/// The pairs of arguments of one sort, but for the one that starts at `commuting`, whose swap is no mistake.
fn swaps(sorts: &[Sort], commuting: Option<usize>) -> Vec<(usize, usize)> {
    let pairs = (0..sorts.len()).flat_map(|b| (0..b).map(move |a| (a, b)));
    pairs
        .filter(|&(a, b)| sorts[a] == sorts[b] && sorts[a] != Sort::Other && (commuting, b) != (Some(a), a + 1))
        .collect()
}

/// Where an operation's commuting values start. Those of a comparison only commute along with its condition.
fn commuting(op: &Op) -> Option<usize> {
    let first = sort::operands(op).iter().position(|sort| *sort == Sort::Value);
    first.filter(|_| op.is_commutative && op.immediate_kinds().next().is_none())
}

fn is_commutative(arithmetic: Arithmetic) -> bool {
    use Arithmetic::*;
    matches!(
        arithmetic,
        Add | Multiply | WrappingAdd | WrappingMultiply | And | Or | Xor | Minimum | Maximum | Equal | NotEqual
    )
}
