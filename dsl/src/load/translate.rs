//! Turns cranelift-isle's resolved rules into steps and expressions over registers.
//!
//! A pattern's operations are matched before its tests, and registers are numbered in that order. Rules with the same
//! shape then start with the same steps, which the match tree shares.

use std::collections::VecDeque;

use cranelift_isle::sema::{self, ConstructorKind, ExtractorKind, Pattern, TermId, TermKind, TypeId, VarId};
use rustc_hash::FxHashMap;

use crate::check::isle::Resolved;
use crate::diagnostic::{Checked, Source, Span};
use crate::model::op::{OpId, OperandKind};
use crate::model::primitive::{self, IntegerType, Primitive, Pure};
use crate::model::rule::{Expr, HelperId, Register, Step, Word};
use crate::read::{Declarations, Provider, RuleForm};
use crate::syntax::shadow::as_written;
use crate::syntax::token_span;

/// The matcher recurses once for each step.
const MAX_STEPS: usize = 250;

pub(crate) struct Translator<'a> {
    pub declared: &'a Declarations,
    pub resolved: &'a Resolved,
    pub sources: &'a [&'a Source],
    pub helpers: &'a FxHashMap<TermId, HelperId>,
}

pub(crate) struct Translation {
    pub steps: Vec<Step>,
    pub result: Expr,
    pub registers: usize,
    pub variables: Vec<(String, Register)>,
    pub guards: Vec<(usize, u32)>,
}

/// The state of one rule's translation.
struct Frame<'a> {
    translator: &'a Translator<'a>,
    /// The rule's name, where errors without a better place point.
    span: Span,
    /// The terms of the right-hand side as written, since resolved expressions have no positions.
    written: VecDeque<(String, Span)>,
    variables: FxHashMap<VarId, Register>,
    registers: usize,
    steps: Vec<Step>,
}

impl Translator<'_> {
    pub fn rule(&self, rule: &sema::Rule, form: &RuleForm) -> Checked<Translation> {
        let mut frame = Frame {
            translator: self,
            span: token_span(self.sources, form.ast.pos),
            written: VecDeque::new(),
            variables: FxHashMap::default(),
            registers: rule.args.len(),
            steps: Vec::new(),
        };
        frame.patterns(rule.args.iter().enumerate().collect())?;
        let mut guards = Vec::new();
        for (guard, written) in rule.iflets.iter().zip(&form.ast.iflets) {
            guards.push((frame.steps.len(), written.pos.offset as u32));
            let expr = frame.expr(&guard.rhs)?;
            let out = frame.compute(expr);
            frame.patterns(VecDeque::from([(out, &guard.lhs)]))?;
        }
        let name = |variable: &sema::BoundVar| as_written(&self.resolved.types.syms[variable.name.index()]).to_owned();
        let bound = rule.vars.iter().filter_map(|variable| Some((name(variable), *frame.variables.get(&variable.id)?)));
        // A name with a space has been made up.
        let variables = bound.filter(|(name, _)| !name.contains(' ')).collect();
        form.ast.expr.terms(&mut |pos, name| frame.written.push_back((name.0.clone(), token_span(self.sources, pos))));
        let result = frame.expr(&rule.rhs)?;
        let limit = self.sources[form.span.file as usize].in_proportion(MAX_STEPS);
        if frame.steps.len() > limit {
            let message = format!("this rule takes more than {limit} steps to match");
            return Err(frame.span.error(message, "split it; `--max-nesting` raises the limit"));
        }
        frame.drop_needless_swaps(&result);
        Ok(Translation { steps: frame.steps, result, registers: frame.registers, variables, guards })
    }

    pub fn term_name(&self, term: TermId) -> &str {
        &self.resolved.types.syms[self.resolved.terms.terms[term.index()].name.index()]
    }

    fn type_name(&self, ty: TypeId) -> &str {
        self.resolved.types.types[ty.index()].name(&self.resolved.types)
    }

    fn has_fields(&self, ty: TypeId) -> bool {
        match &self.resolved.types.types[ty.index()] {
            sema::Type::Enum { variants, .. } => variants.iter().any(|variant| variant.fields != sema::Fields::Unit),
            _ => true,
        }
    }

    /// Whether its words name classes of an e-graph.
    fn is_class(&self, ty: TypeId) -> bool {
        self.type_name(ty) == "Value" || self.declared.language.find_sort(self.type_name(ty)).is_some()
    }

    /// Whether it is one of the types that a term language has beside ISLE's.
    fn is_of_language(&self, ty: TypeId) -> bool {
        self.declared.is_language() && self.declared.own_type(self.type_name(ty)).is_some()
    }

    /// Whether any word that fits is a value of this type.
    fn holds_numbers(&self, ty: TypeId) -> bool {
        let is_plain =
            matches!(self.resolved.types.types[ty.index()], sema::Type::Builtin(_) | sema::Type::Primitive(..));
        is_plain && ty != TypeId::BOOL && !self.is_class(ty) && !self.is_of_language(ty) && self.type_name(ty) != "Type"
    }

    /// The helper that an `extern` extractor names in place of a primitive, if it is pure and has the right types.
    fn extracting_helper(&self, term: &sema::Term) -> Option<HelperId> {
        let TermKind::Decl { extractor_kind: Some(ExtractorKind::ExternalExtractor { name, .. }), .. } = term.kind
        else {
            return None;
        };
        let helper = self.resolved.terms.terms.iter().find(|other| other.name == name)?;
        let is_pure = matches!(helper.kind, TermKind::Decl { flags, .. } if flags.pure);
        let fits = helper.id != term.id && helper.arg_tys == [term.ret_ty] && term.arg_tys == [helper.ret_ty];
        self.helpers.get(&helper.id).copied().filter(|_| is_pure && fits)
    }

    /// The primitive behind an `extern`, if it has the types that the declaration claims.
    fn external(&self, name: sema::Sym, inputs: &[TypeId], outputs: &[TypeId]) -> Primitive {
        let name = as_written(&self.resolved.types.syms[name.index()]);
        let agrees = |types: &[String]| {
            let fits = |(&ty, wanted): (&TypeId, &String)| match wanted.as_str() {
                "_" => self.holds_numbers(ty),
                wanted => self.type_name(ty) == wanted,
            };
            outputs.len() == 1 && inputs.len() + 1 == types.len() && inputs.iter().chain(outputs).zip(types).all(fits)
        };
        let provided = primitive::external(name).filter(|(_, types)| agrees(types));
        provided.map_or_else(|| Primitive::Missing(name.to_owned()), |(primitive, _)| primitive)
    }
}

impl<'a> Frame<'a> {
    fn allocate(&mut self, count: usize) -> Register {
        self.registers += count;
        self.registers - count
    }

    fn compute(&mut self, expr: Expr) -> Register {
        if let Expr::Register(register) = expr {
            return register;
        }
        let out = self.allocate(1);
        self.steps.push(Step::Compute { expr, out });
        out
    }

    fn op(&self, term: TermId) -> Option<OpId> {
        match self.translator.declared.terms.get(self.translator.term_name(term)) {
            Some(&Provider::Op(op)) => Some(op),
            _ => None,
        }
    }

    fn patterns(&mut self, mut pending: VecDeque<(Register, &'a Pattern)>) -> Checked<()> {
        let mut repeats = Vec::new();
        loop {
            let is_structure = |pattern: &Pattern| match *pattern {
                Pattern::Term(_, term, _) => self.op(term).is_some(),
                Pattern::ConstBool(..) | Pattern::ConstInt(..) | Pattern::ConstPrim(..) => false,
                _ => true,
            };
            let next = pending.iter().position(|(_, pattern)| is_structure(pattern)).unwrap_or(0);
            let Some((input, pattern)) = pending.remove(next) else { break };
            match *pattern {
                Pattern::Wildcard(_) => {}
                Pattern::BindPattern(_, variable, ref inner) => {
                    self.variables.insert(variable, input);
                    pending.insert(next, (input, inner));
                }
                Pattern::And(_, ref parts) => pending.extend(parts.iter().map(|part| (input, part))),
                Pattern::Var(ty, variable) => repeats.push((ty, variable, input)),
                Pattern::ConstBool(_, value) => self.steps.push(Step::Is(input, value.into())),
                Pattern::ConstInt(ty, value) => self.steps.push(Step::Is(input, self.literal(ty, value)?)),
                Pattern::ConstPrim(_, name) => self.test_constant(input, name),
                Pattern::Term(ty, term, ref parts) => {
                    let out = self.take_apart(input, ty, term)?;
                    pending.extend((out..).zip(parts));
                }
            }
        }
        for (ty, variable, register) in repeats {
            let same = if self.translator.is_class(ty) { Step::SameValue } else { Step::Same };
            self.steps.push(same(self.variables[&variable], register));
        }
        Ok(())
    }

    fn test_constant(&mut self, input: Register, name: sema::Sym) {
        let step = match self.constant(name) {
            Expr::Constant(word) => Step::Is(input, word),
            missing => Step::Same(input, self.compute(missing)),
        };
        self.steps.push(step);
    }

    /// Adds the step that matches a term, and gives the register of its first argument.
    fn take_apart(&mut self, input: Register, ty: TypeId, id: TermId) -> Checked<Register> {
        let translator = self.translator;
        let term = &translator.resolved.terms.terms[id.index()];
        let provider = translator.declared.terms.get(translator.term_name(id));
        let primitive = match (provider, &term.kind) {
            (Some(Provider::Phase), _) => return Err(self.phase_misused(id)),
            (Some(Provider::Primitive(primitive)), _) => Some(primitive.clone()),
            (
                None | Some(Provider::Helper(_)),
                TermKind::Decl { extractor_kind: Some(ExtractorKind::ExternalExtractor { name, .. }), .. },
            ) => Some(translator.external(*name, &[term.ret_ty], &term.arg_tys)),
            _ => None,
        };
        if primitive == Some(Primitive::Pure(Pure::Identity)) {
            return Ok(input);
        }
        let out = self.allocate(term.arg_tys.len().max(primitive.is_some().into()));
        let tag = if let TermKind::EnumVariant { variant } = term.kind { variant.index() as u32 } else { 0 };
        self.steps.push(match (provider, primitive) {
            (Some(&Provider::Op(op)), _) => {
                Step::Node { value: input, op, both_orders: translator.declared.ops[op.0 as usize].is_commutative, out }
            }
            (_, Some(Primitive::Missing(_))) if let Some(helper) = translator.extracting_helper(term) => {
                Step::Compute { expr: Expr::Call(helper, vec![Expr::Register(input)], Span::default()), out }
            }
            (_, Some(primitive)) => {
                Step::Compute { expr: Expr::Primitive(primitive, vec![Expr::Register(input)]), out }
            }
            _ if translator.has_fields(ty) => Step::Variant { input, tag, fields: term.arg_tys.len(), out },
            _ => Step::Is(input, tag.into()),
        });
        Ok(out)
    }

    /// If nothing looks into what swapping changes, the swapped match would only repeat the first.
    fn drop_needless_swaps(&mut self, result: &Expr) {
        let mut is_read = vec![false; self.registers];
        self.steps.iter().for_each(|step| step.for_each_input(&mut |register| is_read[register] = true));
        result.for_each_inspected(&mut |register| is_read[register] = true);
        for step in &mut self.steps {
            if let Step::Node { op, both_orders, out, .. } = step {
                let op = &self.translator.declared.ops[op.0 as usize];
                let mut operands = op.operands.iter().zip(*out + usize::from(op.takes_type())..);
                *both_orders &= operands.any(|(operand, register)| match operand.kind {
                    OperandKind::Value(_) => operand.index < 2 && is_read[register],
                    OperandKind::Immediate(_) => operand.index == 0 && !op.mirrored.is_empty() && is_read[register],
                    OperandKind::Token => false,
                });
            }
        }
    }

    fn phase_misused(&self, term: TermId) -> crate::diagnostic::Problem {
        let message = format!("the phase `{}` can only be the root of a rule", self.translator.term_name(term));
        self.span.error(message, "whatever a rule builds meets the phase's rules by itself")
    }

    fn literal(&self, ty: TypeId, value: i128) -> Checked<Word> {
        let name = self.translator.type_name(ty);
        if !self.translator.holds_numbers(ty) {
            let help = "a constant is written `(iconst_u TYPE NUMBER)`, and a type as in `$I32`";
            return Err(self.span.error(format!("the number {value} stands where a `{name}` belongs"), help));
        }
        match IntegerType::from_name(name) {
            Some(integer) if integer.wrap(value as Word) != value as Word => {
                Err(self.span.error(format!("{value} does not fit `{name}`"), "`iconst_s` takes negative numbers"))
            }
            _ => Ok(value as Word),
        }
    }

    fn constant(&self, name: sema::Sym) -> Expr {
        let name = &self.translator.resolved.types.syms[name.index()];
        match self.translator.declared.constants.get(name) {
            Some(&word) => Expr::Constant(word),
            None => Expr::Primitive(Primitive::Missing(format!("${}", as_written(name))), Vec::new()),
        }
    }

    fn expr(&mut self, expr: &sema::Expr) -> Checked<Expr> {
        Ok(match *expr {
            sema::Expr::Var(_, variable) => Expr::Register(self.variables[&variable]),
            sema::Expr::ConstBool(_, value) => Expr::Constant(value.into()),
            sema::Expr::ConstInt(ty, value) => Expr::Constant(self.literal(ty, value)?),
            sema::Expr::ConstPrim(_, name) => self.constant(name),
            sema::Expr::Term(_, term, ref arguments) => self.call(term, arguments)?,
            sema::Expr::Let { ref bindings, ref body, .. } => {
                let mut filled = Vec::new();
                for (variable, _, value) in bindings {
                    let (value, register) = (self.expr(value)?, self.allocate(1));
                    self.variables.insert(*variable, register);
                    filled.push((register, value));
                }
                Expr::Let(filled, Box::new(self.expr(body)?))
            }
        })
    }

    fn call(&mut self, id: TermId, arguments: &[sema::Expr]) -> Checked<Expr> {
        let translator = self.translator;
        let (term, name) = (&translator.resolved.terms.terms[id.index()], translator.term_name(id));
        // Guards and implicit conversions get no span, so that equal guards stay equal steps.
        let span = self.written.pop_front_if(|written| written.0 == name).map_or(Span::default(), |written| written.1);
        let mut arguments = arguments.iter().map(|argument| self.expr(argument)).collect::<Checked<Vec<_>>>()?;
        Ok(match (translator.declared.terms.get(name), &term.kind) {
            (Some(Provider::Phase), _) => return Err(self.phase_misused(id)),
            (Some(&Provider::Op(op)), _) => Expr::Op(op, arguments, span),
            (Some(&Provider::Helper(helper)), _) => Expr::Call(helper, arguments, span),
            (Some(Provider::Primitive(primitive)), _) => Expr::Primitive(primitive.clone(), arguments),
            (_, TermKind::EnumVariant { variant }) if translator.has_fields(term.ret_ty) => {
                Expr::Variant(variant.index() as u32, arguments)
            }
            (_, TermKind::EnumVariant { variant }) => Expr::Constant(variant.index() as Word),
            (_, TermKind::Struct) => Expr::Variant(0, arguments),
            (_, TermKind::Decl { constructor_kind: Some(ConstructorKind::ExternalConstructor { name }), .. }) => {
                match translator.external(*name, &term.arg_tys, &[term.ret_ty]) {
                    Primitive::Pure(Pure::Identity) => arguments.remove(0),
                    primitive => Expr::Primitive(primitive, arguments),
                }
            }
            (_, TermKind::Decl { .. }) => match translator.helpers.get(&id) {
                Some(&helper) => Expr::Call(helper, arguments, span),
                None => return Err(self.span.error(format!("`{name}` cannot be called"), "it has no rules")),
            },
        })
    }
}
