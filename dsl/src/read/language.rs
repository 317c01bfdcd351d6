//! Reads the forms of a term language, and restates them as ISLE.
//!
//! A sort is an ISLE type. ISLE has no generic terms, so a phase and `subsume` get one term for each sort, and a rule
//! is pointed at the one that suits its pattern.

mod elaborate;
pub(crate) mod fact;
pub(crate) mod sort;

use cranelift_isle::ast::{self, Def};

use super::formula::Scope;
use super::schedule;
use crate::diagnostic::{Checked, Span, suggestion};
use crate::model::language::{
    ADDING_PHASE, Allowance, Constructor, Extern, Field, MAX_OPERANDS, SortId, Task, primitive,
};
use crate::model::op::{ImmediateKind, Op, OpId, Operand, OperandKind, TypeTerm};
use crate::model::template::Template;
use crate::model::types::Type;
use crate::read::op::VALUE_NAMES;
use crate::read::{Declarations, Provider};
use crate::syntax::isle_forms::{declared_name, term_name};
use crate::syntax::shadow::shadowing;
use crate::syntax::{Sexp, SexpKind};
pub(super) use elaborate::Elaborator;

/// Terms have no IR types, so their operations all claim this one.
const PLACEHOLDER: TypeTerm = TypeTerm::Fixed(Type::I64);
pub(crate) const CLAUSES: [&str; 4] = ["means", "cost", "literal", "prints"];

/// The name by which ISLE knows a term, which may be called as one of its keywords is.
fn term_in_isle(name: &str) -> String {
    if ["and", "let", "if"].contains(&name) { shadowing(name) } else { name.to_owned() }
}

fn check_clauses(clauses: &[Sexp]) -> Checked<()> {
    let keyword = |clause| Sexp::as_form(clause).map(|form| form.0);
    let is_repeat =
        |&index: &usize| clauses[..index].iter().any(|earlier| keyword(earlier) == keyword(&clauses[index]));
    let repeat = (0..clauses.len()).find(is_repeat);
    repeat.map_or(Ok(()), |index| Err(clauses[index].head_span().error("this clause is given twice", "keep one")))
}

impl Declarations {
    pub(crate) fn is_language(&self) -> bool {
        !self.language.sorts.is_empty()
    }

    /// The copy of a generic term for one sort. No name that a user writes has a space.
    pub(crate) fn term_at_sort(&self, name: &str, sort: SortId) -> String {
        if sort == 0 { name.to_owned() } else { format!("{name} {}", self.language.sorts[sort].name) }
    }

    /// Adds a field to both views of a term, and gives the name of its ISLE type.
    fn add_field<'a>(&self, sexp: &'a Sexp, op: &mut Op, fields: &mut Vec<Field>) -> Checked<&'a str> {
        let (name, ty) = match sexp.as_list() {
            Some([name, ty]) => (Some(declared_name(name)?), ty),
            Some(_) => return Err(sexp.malformed("SORT` or `(NAME TYPE)")),
            None => (None, sexp),
        };
        let field = self.plain_field(ty.symbol()?).map_or_else(|| self.sort(ty).map(Field::Term), Ok)?;
        let (kind, index) = match field {
            Field::Term(_) => (OperandKind::Value(PLACEHOLDER), op.value_types().count()),
            _ => (OperandKind::Immediate(ImmediateKind::Signed(64)), op.immediate_kinds().count()),
        };
        let usual = VALUE_NAMES.get(index).filter(|_| matches!(field, Field::Term(_))).map(|&name| name.to_owned());
        let name = name.or(usual).ok_or_else(|| sexp.span.error("this field needs a name", "write `(NAME TYPE)`"))?;
        if name == "d" || op.operands.iter().any(|other| other.name == name) {
            return Err(sexp.span.error(format!("`{name}` is taken"), "give the field another name"));
        }
        if fields.len() == MAX_OPERANDS {
            let message = format!("a term has at most {MAX_OPERANDS} fields");
            return Err(sexp.span.error(message, "group some of them in a term of their own"));
        }
        op.operands.push(Operand { name, kind, sort: ty.symbol()?.to_owned(), index });
        fields.push(field);
        ty.symbol()
    }

    pub(crate) fn add_term(&mut self, form: &Sexp, items: &[Sexp]) -> Checked<()> {
        let [name, written, sort, clauses @ ..] = items else {
            return Err(form.malformed("(term NAME (FIELD...) SORT CLAUSE...)"));
        };
        let (mut op, mut fields) = (Op::plain(term_name(name)?.0, PLACEHOLDER), Vec::new());
        if self.ops.iter().any(|other| other.name == op.name) {
            return Err(name.span.error(format!("`{}` is taken", op.name), "rename the term"));
        }
        let types = written.list()?.iter().map(|field| self.add_field(field, &mut op, &mut fields));
        let types: Vec<_> = types.chain([sort.symbol()]).collect::<Checked<_>>()?;
        let mut constructor = Constructor::plain(op.name.clone(), fields, self.sort(sort)?);
        if self.language.sorts[constructor.sort].list.is_some() {
            return Err(sort.span.error("a sort of lists has no other terms", "give this term a sort of its own"));
        }
        clauses.iter().try_for_each(|clause| self.add_term_clause(clause, &mut op, &mut constructor))?;
        check_clauses(clauses)?;
        self.add_constructor(&term_in_isle(&op.name), name.span, &types, op, constructor);
        Ok(())
    }

    fn add_constructor(&mut self, name: &str, span: Span, types: &[&str], op: Op, constructor: Constructor) {
        self.provide(name, span, types, Provider::Op(OpId(self.ops.len() as u32)));
        self.language.constructors.push(constructor);
        self.ops.push(op);
        self.op_spans.push(span);
    }

    fn add_term_clause(&self, clause: &Sexp, op: &mut Op, it: &mut Constructor) -> Checked<()> {
        let (keyword, items) = clause.as_form().ok_or_else(|| clause.malformed("(KEYWORD ...)"))?;
        let (language, names) = (&self.language, op.operands.iter().map(|operand| &*operand.name).collect::<Vec<_>>());
        let scope = Scope::new(language, &names, &it.fields);
        let own = || language.attributes.iter().enumerate().filter(|(_, attribute)| attribute.sort == it.sort);
        match (keyword, items) {
            ("means", [formula]) => {
                let help = "give it a domain, as in `(sort S int)`";
                let domain = language.sorts[it.sort].domain;
                let domain = domain.ok_or_else(|| clause.head_span().error("this sort stands for nothing", help))?;
                it.means = Some(scope.read(formula, domain)?);
            }
            ("cost", [cost @ Sexp { kind: SexpKind::Number(_), .. }]) => op.cost.usual = cost.count()?,
            ("cost", [cost]) => it.cost = Some(scope.read_cost(cost, it.sort)?),
            ("prints", [_, ..]) if items.iter().all(|line| matches!(line.kind, SexpKind::Text(_))) => {
                let template = Template::read(op, items)?;
                if !template.names_only_operands() {
                    return Err(clause.span.error("this spelling has an unknown hole", "a hole is `{FIELD}`"));
                }
                op.prints = Some(template);
            }
            ("literal", []) => match &it.fields[..] {
                [field] if field.literal().is_some_and(|kind| language.literal(it.sort, kind).is_none()) => {
                    it.is_literal = true;
                }
                _ => {
                    let help = "a literal has one field, and a sort has one each for a number, a `Name` and a `bool`";
                    return Err(clause.span.error("this term cannot be a literal", help));
                }
            },
            (_, [formula]) if let Some((index, attribute)) = own().find(|(_, it)| it.name == keyword) => {
                let formula = Scope { parameters: &attribute.parameters, ..scope }.read(formula, attribute.domain)?;
                it.attributes.push((index, formula));
            }
            _ => {
                let known: Vec<_> = CLAUSES.into_iter().chain(own().map(|(_, it)| &*it.name)).collect();
                if known.contains(&keyword) {
                    return Err(
                        clause.malformed("(means FORMULA)`, `(cost FORMULA)`, `(literal)` or `(prints \"TEXT\"...)")
                    );
                }
                let help = suggestion(keyword, known.iter().copied());
                let help = help.unwrap_or_else(|| format!("the clauses are {}", known.join(", ")));
                return Err(clause.head_span().error(format!("unknown clause `{keyword}`"), help));
            }
        }
        Ok(())
    }

    pub(crate) fn add_schedule(&mut self, form: &Sexp, items: &[Sexp]) -> Checked<()> {
        if !self.is_language() {
            return Err(form
                .head_span()
                .error("only a term language has a schedule", "declare a `sort`, or use `after`"));
        }
        if !self.language.schedule.is_empty() {
            return Err(form.head_span().error("there is a schedule already", "join the two"));
        }
        self.language.schedule = schedule::read(items, &self.scheduled_phases())?;
        if self.language.schedule.is_empty() { Err(form.malformed("(schedule TASK...)")) } else { Ok(()) }
    }

    fn scheduled_phases(&self) -> Vec<&str> {
        self.phases.iter().map(|phase| &*phase.name).filter(|&name| name != ADDING_PHASE).collect()
    }

    /// What is left to do once all declarations have been read.
    pub(crate) fn settle_language(&mut self, span: Span) {
        if self.language.schedule.is_empty() {
            let mut phases: Vec<_> = self.scheduled_phases().into_iter().map(str::to_owned).collect();
            phases.sort();
            self.language.schedule.push(Task::Saturate(phases, Allowance::default()));
        }
        self.language.externs = self.defs.iter().filter_map(|def| self.extern_of(def)).collect();
        for (name, (primitive, types)) in primitive::all() {
            let types: Vec<_> = types.iter().map(String::as_str).collect();
            if !self.defined.contains(&name) && types.iter().all(|ty| self.plain_field(ty).is_some()) {
                self.provide(&name, span, &types, Provider::Primitive(primitive));
            }
        }
    }

    fn decl(&self, name: &str) -> Option<&ast::Decl> {
        self.defs
            .iter()
            .find_map(|def| if let Def::Decl(decl) = def { (decl.term.0 == name).then_some(decl) } else { None })
    }

    fn extern_of(&self, def: &Def) -> Option<Extern> {
        let (term, func, is_extractor) = match def {
            Def::Extern(ast::Extern::Constructor { term, func, .. }) => (term, func, false),
            Def::Extern(ast::Extern::Extractor { term, func, .. }) => (term, func, true),
            _ => return None,
        };
        let decl = (!self.terms.contains_key(&term.0)).then(|| self.decl(&term.0))??;
        let (arguments, result) = (decl.arg_tys.iter().map(|ty| ty.0.clone()).collect(), vec![decl.ret_ty.0.clone()]);
        let (inputs, outputs) = if is_extractor { (result, arguments) } else { (arguments, result) };
        Some(Extern { name: func.0.clone(), inputs, outputs })
    }
}
