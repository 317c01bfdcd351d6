//! Reads top-level forms, and restates the new ones as the ISLE terms that they provide.

mod alias;
mod denotation;
pub(crate) mod float;
pub(crate) mod formula;
pub(crate) mod language;
mod meaning;
pub(crate) mod op;
mod schedule;
mod template;

use cranelift_isle::ast::{self, Def, Ident};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::diagnostic::{Checked, Problem, Span, suggestion};
use crate::model::effects::Denotations;
use crate::model::language::{Candidates, Language, TermPrimitive};
use crate::model::op::{ImmediateKind, Op, OpId};
use crate::model::primitive::{self, IntegerType, Primitive, Pure};
use crate::model::rule::{HelperId, Word};
use crate::model::rule_set::{Alias, RuleSet};
use crate::model::types::Type;
use crate::syntax::isle_forms::{self, declared_name, pos};
use crate::syntax::shadow::{as_written, defined_name};
use crate::syntax::{FORMS, IGNORED_FORMS, Sexp};
use crate::vocabulary::ENTITIES;
use op::TypeNames;

#[derive(Default)]
pub(crate) struct Declarations {
    /// Everything but rules.
    pub defs: Vec<Def>,
    pub rules: Vec<RuleForm>,
    pub ops: Vec<Op>,
    /// Where each of them is named.
    pub op_spans: Vec<Span>,
    pub aliases: Vec<Alias>,
    pub phases: Vec<PhaseForm>,
    /// The terms that forms other than `decl` have made.
    pub terms: FxHashMap<String, Provider>,
    pub constants: FxHashMap<String, Word>,
    /// A declaration is broken, so that checking its uses would only repeat the error.
    pub is_incomplete: bool,
    pub names: TypeNames,
    denotations: Denotations,
    /// It has no sort unless the files declare a term language.
    pub language: Language,
    /// The names that the forms define, whether or not they have been read yet.
    defined: FxHashSet<String>,
    /// The rules that other forms stand for.
    generated: Vec<Sexp>,
    /// The operations that have come compiled, by name.
    compiled: FxHashMap<String, OpId>,
}

pub(crate) enum Provider {
    Op(OpId),
    Primitive(Primitive),
    Phase,
    /// A helper whose rules have come compiled.
    Helper(HelperId),
    /// The term that has the rules of a fact.
    Fact,
}

pub(crate) struct RuleForm {
    pub ast: ast::Rule,
    pub span: Span,
}

pub(crate) struct PhaseForm {
    pub name: String,
    pub span: Span,
    pub after: Option<(String, Span)>,
    pub saturates: bool,
    pub is_required: bool,
    pub lowers: bool,
}

impl PhaseForm {
    fn plain(name: String, span: Span) -> Self {
        Self { name, span, after: None, saturates: false, is_required: false, lowers: false }
    }

    /// Whether another file has added the very same phase.
    fn repeats(&self, other: &Self) -> bool {
        let clauses = |it: &Self| (it.after.clone().map(|after| after.0), it.saturates, it.is_required, it.lowers);
        self.name == other.name && self.span.file != other.span.file && clauses(self) == clauses(other)
    }
}

impl Declarations {
    /// The built-in forms may be only an interface to `compiled`, whose operations are then taken over.
    pub fn read(forms: &[Sexp], builtin_files: usize, compiled: &mut RuleSet, problems: &mut Vec<Problem>) -> Self {
        let defined = forms.iter().filter_map(|form| defined_name(form)?.as_symbol()).map(str::to_owned).collect();
        let (ops, op_ids) = (std::mem::take(&mut compiled.ops), std::mem::take(&mut compiled.op_ids));
        let mut this =
            Self { defined, op_spans: vec![Span::default(); ops.len()], ops, compiled: op_ids, ..Self::default() };
        for bits in [8, 16, 32, 64] {
            this.names.immediates.insert(format!("u{bits}"), ImmediateKind::Unsigned(bits));
        }
        // Operations need all types, and costs and aliases all operations, wherever those stand. What a user's file says
        // that a name denotes comes too late for the built-in operations, whose rules were verified without it.
        let stage = |form: &&Sexp| match (form.as_form(), (form.span.file as usize) < builtin_files) {
            (Some(("sort", [_, list])), _) if matches!(list.as_form(), Some(("list", _))) => 1,
            (Some(("type" | "typeset" | "flags" | "sort", _)), _) => 0,
            (Some(("attribute", _)), _) | (Some(("denotes", _)), true) => 2,
            (Some(("cost" | "schedule" | "alias", _)), _) => 6,
            (_, true) => 3,
            (Some(("denotes" | "fact", _)), false) => 4,
            (_, false) => 5,
        };
        let mut staged: Vec<_> = forms.iter().collect();
        staged.sort_by_key(stage);
        // A set of types may name sets that stand further down, so each is tried until no more succeed.
        let mut count = usize::MAX;
        while std::mem::replace(&mut count, staged.len()) > count {
            staged.retain(|form| !matches!(form.as_form(), Some(("typeset", _))) || this.add(form).is_err());
        }
        let mut is_incomplete = false;
        let mut note = |form: &Sexp, outcome: Checked<()>| {
            is_incomplete |= outcome.is_err()
                && matches!(form.as_form(), Some((head, _)) if head != "rule" && FORMS.contains(&head));
            problems.extend(outcome.err());
        };
        // The rules of a term language are read once the types of all terms are known.
        let sort = forms.iter().find(|form| matches!(form.as_form(), Some(("sort", _))));
        let is_late = |form: &&Sexp| sort.is_some() && matches!(form.as_form(), Some(("rule" | "extractor", _)));
        let (late, early): (Vec<_>, Vec<_>) = staged.into_iter().partition(is_late);
        early.iter().for_each(|form| note(form, this.add(form)));
        this.provide_on_demand(forms);
        this.provide_helpers(compiled);
        if let Some(sort) = sort.filter(|_| this.is_language()) {
            this.settle_language(sort.span);
            let generated = std::mem::take(&mut this.generated);
            let mut elaborator = language::Elaborator::new(&mut this);
            late.into_iter().chain(&generated).for_each(|form| note(form, elaborator.add(form)));
        }
        Self { is_incomplete, ..this }
    }

    /// Whether this is an `extern` extractor that names a pure helper of the right types, which then does the extracting.
    pub fn extracts_by_helper(&self, def: &Def) -> bool {
        let Def::Extern(ast::Extern::Extractor { term, func, .. }) = def else { return false };
        let find = |name: &Ident| {
            self.defs
                .iter()
                .find_map(|def| if let Def::Decl(decl) = def { (decl.term.0 == name.0).then_some(decl) } else { None })
        };
        let takes_result_of =
            |one: &ast::Decl, other: &ast::Decl| matches!(&one.arg_tys[..], [only] if only.0 == other.ret_ty.0);
        let fits = |(term, helper)| takes_result_of(term, helper) && takes_result_of(helper, term) && helper.pure;
        let is_its_rule = |rule: &RuleForm| rule.ast.pattern.root_term().is_some_and(|root| root.0 == func.0);
        let has_rules =
            || matches!(self.terms.get(&func.0), Some(Provider::Helper(_))) || self.rules.iter().any(is_its_rule);
        term.0 != func.0 && find(term).zip(find(func)).is_some_and(fits) && has_rules()
    }

    fn add(&mut self, form: &Sexp) -> Checked<()> {
        let Some((keyword, items)) = form.as_form() else {
            return Err(form.span.error("expected a form such as `(rule ...)`", "a comment starts with `;`"));
        };
        match keyword {
            "type" => self.add_type(isle_forms::type_form(form, items)?),
            "typeset" => self.add_typeset(form, items)?,
            "flags" => self.add_flags(form, items)?,
            "denotes" => denotation::read(form, items, &mut self.denotations)?,
            "op" if self.is_language() => {
                return Err(form.head_span().error("a term language has no `op`", "declare it with `term`"));
            }
            "op" => self.add_op(form, items)?,
            "alias" => self.aliases.extend(alias::read(form, items, &self.ops)?),
            "sort" => self.add_sort(form, items)?,
            "attribute" => self.add_attribute(form, items)?,
            "fact" => self.add_fact(form, items)?,
            "term" => self.add_term(form, items)?,
            "schedule" => self.add_schedule(form, items)?,
            "cost" => self.set_cost(form, items)?,
            "phase" => self.add_phase(form, items)?,
            "decl" => self.defs.push(isle_forms::decl_form(form, items)?),
            "extern" => self.defs.push(isle_forms::extern_form(form, items)?),
            "extractor" => self.defs.push(isle_forms::extractor_form(form, items)?),
            "convert" => self.defs.push(isle_forms::convert_form(form, items)?),
            "rule" => self.rules.push(RuleForm { ast: isle_forms::rule_form(form, items)?, span: form.span }),
            _ if IGNORED_FORMS.contains(&keyword) => {}
            _ => {
                let help = suggestion(keyword, FORMS.iter().copied())
                    .unwrap_or_else(|| format!("the forms are {}", FORMS.join(", ")));
                return Err(form.head_span().error(format!("unknown form `{keyword}`"), help));
            }
        }
        Ok(())
    }

    fn add_type(&mut self, def: Def) {
        if let Def::Type(ty) = &def
            && let Some(kind) = immediate_kind(&ty.ty)
        {
            self.names.immediates.insert(ty.name.0.clone(), kind);
        }
        self.defs.push(def);
    }

    fn add_typeset(&mut self, form: &Sexp, items: &[Sexp]) -> Checked<()> {
        let (name, members) = items.split_first().ok_or_else(|| form.malformed("(typeset NAME TYPE...)"))?;
        let (text, set) = (declared_name(name)?, self.names.union(members)?);
        self.names.sets.insert(text.clone(), set);
        let provider = Provider::Primitive(Primitive::Pure(Pure::InSet(set)));
        self.provide(&text, name.span, &["Type", "Type"], provider);
        Ok(())
    }

    fn add_flags(&mut self, form: &Sexp, items: &[Sexp]) -> Checked<()> {
        let (name, flags) = items.split_first().ok_or_else(|| form.malformed("(flags NAME FLAG...)"))?;
        isle_forms::check_arity(flags)?;
        let ty = Ident(declared_name(name)?, pos(name.span));
        let flags =
            flags.iter().map(|flag| Ok(as_written(&declared_name(flag)?).to_owned())).collect::<Checked<Vec<_>>>()?;
        for (bit, flag) in flags.iter().enumerate() {
            self.add_constant(format!("{}.{flag}", ty.0), &ty, 1 << bit);
        }
        self.names.immediates.insert(ty.0.clone(), ImmediateKind::Flags(flags.into()));
        let value = ast::TypeValue::Primitive(ty.clone(), ty.1);
        self.defs.push(Def::Type(ast::Type { pos: ty.1, name: ty, is_extern: false, is_nodebug: false, ty: value }));
        Ok(())
    }

    fn add_constant(&mut self, name: String, ty: &Ident, value: Word) {
        self.defs.push(Def::Extern(ast::Extern::Const { name: Ident(name.clone(), ty.1), ty: ty.clone(), pos: ty.1 }));
        self.constants.insert(name, value);
    }

    fn add_op(&mut self, form: &Sexp, items: &[Sexp]) -> Checked<()> {
        if let Some(&id) = items.first().and_then(|name| self.compiled.get(name.as_symbol()?)) {
            self.provide_op(id, items[0].span);
            return Ok(());
        }
        let op = op::read(form, items, &self.names, &self.denotations)?;
        if self.ops.iter().any(|other| other.name == op.name) {
            return Err(items[0].span.error(format!("`{}` is declared twice", op.name), "rename one of them"));
        }
        self.ops.push(op);
        self.provide_op(OpId(self.ops.len() as u32 - 1), items[0].span);
        self.op_spans.push(items[0].span);
        Ok(())
    }

    fn set_cost(&mut self, form: &Sexp, items: &[Sexp]) -> Checked<()> {
        let [name, cost @ ..] = items else { return Err(form.malformed("(cost OP N (TYPE N)...)")) };
        let (text, cost) = (name.symbol()?, self.names.cost(form, cost)?);
        let Some(index) = self.ops.iter().position(|op| op.name == text) else {
            let help = suggestion(text, self.ops.iter().map(|op| &*op.name));
            return Err(name
                .span
                .error(format!("unknown operation `{text}`"), help.unwrap_or("declare it with `op`".into())));
        };
        self.ops[index].cost = cost;
        self.language.constructors.get_mut(index).into_iter().for_each(|constructor| constructor.cost = None);
        Ok(())
    }

    fn add_phase(&mut self, form: &Sexp, items: &[Sexp]) -> Checked<()> {
        let malformed = || form.malformed("(phase NAME [(after PHASE)] [(saturate), (required) or (lowers)])");
        let (name, clauses) = items.split_first().ok_or_else(malformed)?;
        let mut phase = PhaseForm::plain(declared_name(name)?, name.span);
        for clause in clauses {
            match clause.as_form().map(|(keyword, items)| (as_written(keyword), items)) {
                Some(("after" | "saturate" | "required", _)) if self.is_language() => {
                    return Err(clause.span.error("a term language has no such clause", "say it in the `schedule`"));
                }
                Some(("after", [other])) => phase.after = Some((declared_name(other)?, other.span)),
                Some(("saturate", [])) if !phase.is_required => phase.saturates = true,
                Some(("required", [])) if !phase.saturates => phase.is_required = true,
                Some(("lowers", [])) if !phase.saturates => (phase.lowers, phase.is_required) = (true, true),
                _ => return Err(malformed()),
            }
        }
        // Files that are written apart, as those of `discover` are, may each need the same phase.
        if !self.phases.iter().any(|other| phase.repeats(other)) {
            self.declare_phase(phase);
        }
        Ok(())
    }

    fn declare_phase(&mut self, phase: PhaseForm) {
        for (index, sort) in self.language.sorts.clone().iter().enumerate().filter(|(_, sort)| sort.list.is_none()) {
            self.provide(
                &self.term_at_sort(&phase.name, index),
                phase.span,
                &[&sort.name, &sort.name],
                Provider::Phase,
            );
        }
        if !self.is_language() {
            self.provide(&phase.name, phase.span, &["Value", "Value"], Provider::Phase);
        }
        self.phases.push(phase);
    }

    fn provide_op(&mut self, id: OpId, span: Span) {
        let op = &self.ops[id.index()];
        let sorts =
            op.takes_type().then_some("Type").into_iter().chain(op.operands.iter().map(|operand| &*operand.sort));
        let (name, sorts): (_, Vec<_>) = (op.name.clone(), sorts.chain(["Value"]).map(str::to_owned).collect());
        if !op.is_variadic {
            self.provide(&name, span, &sorts.iter().map(String::as_str).collect::<Vec<_>>(), Provider::Op(id));
        }
    }

    /// cranelift-isle does not see the rules of a compiled helper, so it is told that they are external.
    fn provide_helpers(&mut self, compiled: &RuleSet) {
        let helper = |def: &Def| {
            if let Def::Decl(decl) = def {
                Some((decl.term.clone(), compiled.find_helper(&decl.term.0)?))
            } else {
                None
            }
        };
        for (term, id) in self.defs.iter().filter_map(helper).collect::<Vec<_>>() {
            self.terms.insert(term.0.clone(), Provider::Helper(id));
            self.defs.push(Def::Extern(ast::Extern::Constructor { func: term.clone(), pos: term.1, term }));
        }
    }

    /// Declares the integer primitives and the type constants that some form mentions and none defines.
    fn provide_on_demand(&mut self, forms: &[Sexp]) {
        let mut seen: FxHashSet<_> = forms.iter().filter_map(|form| defined_name(form)?.as_symbol()).collect();
        let has_types = seen.contains("Type");
        for form in forms {
            form.for_each_atom(&mut |atom| {
                let Some(name) = atom.as_symbol().filter(|&name| seen.insert(name)) else { return };
                if let Some((primitive, types)) = primitive::integer(name) {
                    let types: Vec<_> = types.iter().map(String::as_str).collect();
                    self.provide(name, atom.span, &types, Provider::Primitive(primitive));
                } else if let Some(ty) = name.strip_prefix('$').and_then(type_constant).filter(|_| has_types) {
                    self.add_constant(name[1..].to_owned(), &Ident("Type".into(), pos(atom.span)), ty.to_word());
                }
            });
        }
    }

    /// Declares a term to cranelift-isle. The result's type comes last.
    pub fn provide(&mut self, name: &str, span: Span, types: &[&str], provider: Provider) {
        let pos = pos(span);
        let ident = |name: &str| Ident(name.to_owned(), pos);
        let (constructs, extracts) = match provider {
            Provider::Op(_) => (true, true),
            // cranelift-isle wants every term to be defined somehow, and a phase may have no rules.
            Provider::Phase | Provider::Fact => (false, true),
            Provider::Primitive(
                Primitive::Pure(Pure::InSet(_)) | Primitive::Term(TermPrimitive::Each(Candidates::Suffixes)),
            ) => (false, true),
            Provider::Primitive(_) | Provider::Helper(_) => (true, false),
        };
        self.defs.push(Def::Decl(ast::Decl {
            term: ident(name),
            arg_tys: types[..types.len() - 1].iter().map(|ty| ident(ty)).collect(),
            ret_ty: ident(types[types.len() - 1]),
            // A guard may build a term, to ask about it.
            pure: matches!(provider, Provider::Primitive(_)) || (self.is_language() && constructs),
            multi: matches!(provider, Provider::Phase | Provider::Fact),
            partial: matches!(provider, Provider::Primitive(Primitive::Term(TermPrimitive::Fact(_))))
                && !name.contains(' '),
            rec: matches!(provider, Provider::Phase | Provider::Fact),
            pos,
        }));
        if constructs {
            self.defs.push(Def::Extern(ast::Extern::Constructor { term: ident(name), func: ident(name), pos }));
        }
        if extracts {
            let (term, func) = (ident(name), ident(name));
            self.defs.push(Def::Extern(ast::Extern::Extractor { term, func, pos, infallible: false }));
        }
        self.terms.insert(name.to_owned(), provider);
    }
}

/// The type that `$I32`, `$F32X4` or `$PRED` stands for, given without its `$`.
pub(crate) fn type_constant(name: &str) -> Option<Type> {
    let ty = Type::from_name(&name.to_ascii_lowercase())?;
    (name == name.to_ascii_uppercase() && Type::all().any(|member| member == ty)).then_some(ty)
}

/// `$I32` and its kin, which need no declaration.
pub(crate) fn type_constants() -> impl Iterator<Item = String> {
    Type::all().map(|ty| format!("${}", ty.to_string().to_ascii_uppercase()))
}

/// The sorts that ISLE itself provides.
pub(crate) fn plain_sorts() -> impl Iterator<Item = String> {
    let integers = ["u", "i"].into_iter().flat_map(|sign| (3..8).map(move |log| format!("{sign}{}", 1 << log)));
    integers.chain(["bool".to_owned()])
}

/// What an operand of this ISLE type holds, if it can be an immediate.
fn immediate_kind(ty: &ast::TypeValue) -> Option<ImmediateKind> {
    match ty {
        ast::TypeValue::Primitive(name, _) if let Some(entry) = ENTITIES.iter().find(|entry| entry.0 == name.0) => {
            Some(ImmediateKind::Entity(entry.1))
        }
        ast::TypeValue::Primitive(name, _) => match IntegerType::from_name(&name.0)? {
            IntegerType { is_signed: true, bits: bits @ ..=64 } => Some(ImmediateKind::Signed(bits)),
            IntegerType { is_signed: false, bits: bits @ ..=64 } => Some(ImmediateKind::Unsigned(bits)),
            _ => None,
        },
        ast::TypeValue::Enum(variants, _) if variants.iter().all(|variant| variant.fields == ast::Fields::Unit) => {
            let names = variants.iter().map(|variant| variant.name.0.clone());
            Some(ImmediateKind::Enum(names.collect()))
        }
        _ => None,
    }
}
