//! From rule files to a rule set: parse, expand, resolve, translate, check types, build trees.

mod compile;
pub(crate) mod dialect;
pub(crate) mod interface;
mod translate;

use cranelift_isle::ast::{self, Def};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::check::types::{Fault, TypeChecker};
use crate::check::{commutativity, isle, token_chain};
use crate::diagnostic::{Diagnostic, Problem, Severity, Source, Span, suggestion};
use crate::model::primitive;
use crate::model::rule::{Expr, Rule, RuleId};
use crate::model::rule_set::{Helper, RuleSet};
use crate::model::types::Type;
use crate::read::{Declarations, RuleForm, float, type_constant};
use crate::syntax::{self, Sexp, family, shadow, text, token_span};
use crate::vocabulary::SIMPLIFY;
use dialect::Dialect;
use dialect::lacking::{self, LeftOut};
use interface::Interface;

/// A rule set, and what was odd about its files.
#[derive(Debug)]
pub struct Loaded {
    /// The compiled rules.
    pub rules: RuleSet,
    /// Warnings, in the order of the files.
    pub warnings: Vec<Diagnostic>,
}

/// Checks and compiles rule files. Names in `user` shadow those in `builtin`. A term language stands alone, so
/// `builtin` is left out if a user's file declares a sort.
///
/// On failure it gives all errors that it can find, with the warnings among them.
pub fn load(builtin: &[Source], user: &[Source]) -> Result<Loaded, Vec<Diagnostic>> {
    load_with(builtin, Dialect::default(), user)
}

/// The same as [`load`], where files may be in Cranelift's dialect.
pub fn load_with(builtin: &[Source], dialect: Dialect<'_>, user: &[Source]) -> Result<Loaded, Vec<Diagnostic>> {
    let (sources, mut left_out) = (all_sources(builtin, dialect, user), Vec::<Problem>::new());
    loop {
        let mut loader = Loader::new(&sources, builtin.len(), dialect);
        let rules = loader.load(&left_out.iter().map(|problem| problem.span).collect::<Vec<_>>());
        let mut problems = loader.problems;
        let is_known = |problem: &Problem| left_out.iter().any(|known| known.span == problem.span);
        let is_new = |problem: &&Problem| {
            problem.severity == Severity::Error && loader.dialect.owns(problem.span.file) && !is_known(problem)
        };
        let faults: Vec<_> = problems.iter().filter(is_new).cloned().collect();
        if !faults.is_empty() {
            left_out.extend(faults);
            continue;
        }
        left_out.retain(|known| problems.iter().all(|problem| problem.span != known.span));
        left_out.sort_by(|a, b| (&a.message, a.span).cmp(&(&b.message, b.span)));
        left_out.dedup_by(|a, b| a.message == b.message);
        let help = "the rules that need this are left out, and `verify` calls them `unknown`";
        problems.extend(left_out.into_iter().map(|problem| problem.span.warning(problem.message, help)));
        problems.sort_by_key(|problem| problem.span);
        // A family repeats a mistake in each of its copies.
        problems.dedup_by_key(|problem| (problem.span, problem.severity));
        let has_errors = problems.iter().any(|problem| problem.severity == Severity::Error);
        let diagnostics = problems.into_iter().map(|problem| problem.resolve(&sources)).collect();
        return match rules {
            Some(rules) if !has_errors => Ok(Loaded { rules, warnings: diagnostics }),
            _ => Err(diagnostics),
        };
    }
}

/// The same as [`load_with`], where `builtin` has been compiled, and has this interface. Only what is new is checked,
/// unless it changes a built-in rule, or there is something to report.
pub fn load_onto(
    compiled: RuleSet,
    interface: &Interface,
    builtin: &[Source],
    dialect: Dialect<'_>,
    user: &[Source],
) -> Result<Loaded, Vec<Diagnostic>> {
    let sources = all_sources(builtin, dialect, user);
    let mut loader = Loader::new(&sources, builtin.len(), dialect);
    match dialect.files.is_empty().then(|| loader.extend(compiled, interface)).flatten() {
        Some(rules) if loader.problems.is_empty() => Ok(Loaded { rules, warnings: Vec::new() }),
        _ => load_with(builtin, dialect, user),
    }
}

fn all_sources<'a>(builtin: &'a [Source], dialect: Dialect<'a>, user: &'a [Source]) -> Vec<&'a Source> {
    // The order in which a user names files must not show in the output, nor the way to their folders.
    let mut user: Vec<_> = user.iter().collect();
    user.sort_by_key(|source| (source.name().rsplit(['/', '\\']).next(), source.text(), source.name()));
    user.dedup_by_key(|source| (source.name(), source.text()));
    builtin.iter().chain(dialect.vocabulary).chain(dialect.files).chain(user).collect()
}

struct Loader<'a> {
    sources: &'a [&'a Source],
    builtin_files: usize,
    /// Cranelift's own files stand between the built-in ones and this.
    first_user: usize,
    dialect: dialect::Files,
    left_out: Vec<LeftOut>,
    problems: Vec<Problem>,
}

impl<'a> Loader<'a> {
    fn new(sources: &'a [&'a Source], builtin: usize, dialect: Dialect<'_>) -> Self {
        let builtin_files = builtin + dialect.vocabulary.len();
        let (first_user, dialect) = (builtin_files + dialect.files.len(), dialect.files_after(builtin));
        Self { sources, builtin_files, first_user, dialect, left_out: Vec::new(), problems: Vec::new() }
    }

    /// The forms of Cranelift's files that hold one of the `faults` are left out.
    fn load(&mut self, faults: &[Span]) -> Option<RuleSet> {
        let (mut forms, mut user_forms) = (Vec::new(), self.parse(self.first_user..self.sources.len())?);
        if !stands_alone(&user_forms) {
            forms = self.parse(0..self.builtin_files)?;
            let mut own = self.parse(self.builtin_files..self.first_user)?;
            self.left_out = lacking::leave_out(&mut own, faults, &user_forms, &mut self.problems);
            user_forms.splice(..0, own);
            dialect::adapt(&mut forms, &mut user_forms, &mut self.dialect, &mut self.problems).then_some(())?;
        }
        self.add_forms(RuleSet::default(), forms, user_forms)
    }

    fn extend(&mut self, compiled: RuleSet, interface: &Interface) -> Option<RuleSet> {
        let user_forms = self.parse(self.first_user..self.sources.len()).filter(|forms| !stands_alone(forms))?;
        self.add_forms(compiled, interface.needed_by(&user_forms)?, user_forms)
    }

    fn add_forms(&mut self, mut set: RuleSet, mut forms: Vec<Sexp>, mut user_forms: Vec<Sexp>) -> Option<RuleSet> {
        shadow::rename(
            &forms,
            |form, name| !forms.is_empty() && is_implicit(form, name),
            &mut user_forms,
            &mut self.problems,
        );
        forms.append(&mut user_forms);
        syntax::like::expand(&mut forms, &mut self.problems);
        float::spell_out(&mut forms, &mut self.problems);
        let mut declared = Declarations::read(&forms, self.builtin_files, &mut set, &mut self.problems);
        if declared.is_incomplete {
            return None;
        }
        self.settle_rule_names(&mut declared.rules);
        self.check_phases(&declared);
        self.check_costs(&forms);
        let is_of_ir = !declared.is_language();
        if is_of_ir {
            self.check_externs(&declared);
            self.check_commutativity(&declared);
        }
        let resolved = isle::check(&mut declared, self.sources, self.builtin_files, &mut self.problems)?;
        let first_new = set.rules.len();
        let spans = self.compile(&mut set, declared, &resolved);
        if is_of_ir {
            self.check_types(&set, first_new, &spans);
        }
        compile::put_in_order(&mut set, first_new);
        Some(set)
    }

    /// `None` if a file cannot be read at all, since the others may depend on it.
    fn parse(&mut self, files: std::ops::Range<usize>) -> Option<Vec<Sexp>> {
        let (mut forms, mut is_readable) = (Vec::new(), true);
        for file in files {
            let earlier = self.problems.len();
            let parsed = syntax::parse(file as u32, self.sources[file], &mut self.problems);
            is_readable &= !parsed.is_empty() || self.problems.len() == earlier;
            forms.extend(family::expand(parsed, &mut self.problems));
        }
        is_readable.then(|| text::expand(forms, &mut self.problems))
    }

    fn is_user(&self, span: Span) -> bool {
        span.file as usize >= self.builtin_files
    }

    /// A user's rule takes the place of a built-in rule of the same name and term. Other repeats are errors.
    fn settle_rule_names(&mut self, rules: &mut Vec<RuleForm>) {
        let key = |rule: &RuleForm| Some((rule.ast.name.clone()?.0, rule.ast.pattern.root_term()?.0.clone()));
        let replacing: FxHashSet<_> = rules.iter().filter(|rule| self.is_user(rule.span)).filter_map(key).collect();
        rules.retain(|rule| self.is_user(rule.span) || key(rule).is_none_or(|key| !replacing.contains(&key)));
        let mut seen = FxHashSet::default();
        for rule in &*rules {
            if let Some(ast::Ident(name, pos)) = &rule.ast.name
                && !seen.insert((name, self.is_user(rule.span)))
            {
                let span = token_span(self.sources, *pos);
                self.problems.push(span.error(format!("two rules are called `{name}`"), "rename one of them"));
            }
        }
    }

    fn check_phases(&mut self, declared: &Declarations) {
        let find = |name: &str| declared.phases.iter().find(|phase| phase.name == name);
        for phase in &declared.phases {
            let Some((before, span)) = &phase.after else {
                if self.is_user(phase.span) && self.builtin_files > 0 && !declared.is_language() {
                    let message = format!("nothing says when the phase `{}` runs", phase.name);
                    self.problems.push(phase.span.error(message, format!("add `(after {SIMPLIFY})`")));
                }
                continue;
            };
            let mut earlier = std::iter::successors(Some(phase), |phase| find(&phase.after.as_ref()?.0));
            if find(before).is_none() {
                let help = suggestion(before, declared.phases.iter().map(|phase| &*phase.name));
                self.problems.push(span.error(
                    format!("unknown phase `{before}`"),
                    help.unwrap_or("a phase can only follow another phase of rules".into()),
                ));
            } else if earlier.nth(declared.phases.len()).is_some() {
                let help = format!("let one follow `{SIMPLIFY}`");
                self.problems.push(span.error("phases follow each other in a circle", help));
            }
        }
    }

    fn check_costs(&mut self, forms: &[Sexp]) {
        let mut costed = FxHashMap::default();
        for form in forms {
            if let Some(("cost", [op, ..])) = form.as_form()
                && let Some(name) = op.as_symbol().filter(|_| self.is_user(form.span))
                && let Some(earlier) = costed.insert(name, form.span.file).filter(|&file| file != form.span.file)
            {
                let other = self.sources[earlier as usize].name();
                let message = format!("{other} also gives `{}` a cost, and this one wins", shadow::as_written(name));
                self.problems.push(op.span.warning(message, "remove one of them"));
            }
        }
    }

    /// Built-in operations are checked when their files are loaded alone.
    fn check_commutativity(&mut self, declared: &Declarations) {
        for (op, &span) in declared.ops.iter().zip(&declared.op_spans).filter(|(op, _)| op.is_commutative) {
            if (self.is_user(span) || self.sources.len() == self.builtin_files)
                && let Some(input) = commutativity::counterexample(op)
            {
                let message = format!("`{}` is not commutative: {input}", shadow::as_written(&op.name));
                self.problems.push(span.error(message, "remove the clause, or name the variants that change places"));
            }
        }
    }

    fn check_externs(&mut self, declared: &Declarations) {
        for def in &declared.defs {
            if let Def::Extern(ast::Extern::Constructor { term, func, .. } | ast::Extern::Extractor { term, func, .. }) =
                def
                && !declared.terms.contains_key(&term.0)
                && primitive::external(shadow::as_written(&func.0)).is_none()
                && !declared.extracts_by_helper(def)
            {
                let message = format!("there is no primitive `{}`", shadow::as_written(&func.0));
                let help = "write it as a helper with rules: a compilation that reaches it fails";
                self.problems.push(token_span(self.sources, func.1).warning(message, help));
            }
        }
    }

    /// `spans` says where the rules from `first_new` on are named.
    fn check_types(&mut self, set: &RuleSet, first_new: usize, spans: &[Span]) {
        // Built-in rules have been checked by themselves, so only a new rule for one of their helpers can break them.
        let is_user = |&id: &RuleId| set.rule(id).is_user;
        let is_extended = |helper: &Helper| helper.rules.iter().any(is_user) && !helper.rules.iter().all(is_user);
        let checks_builtins =
            first_new == 0 && (self.sources.len() == self.builtin_files || set.helpers.iter().any(is_extended));
        let mut checker = TypeChecker::new(set);
        for &id in set.phases.iter().flat_map(|phase| &phase.term.rules).filter(|id| id.index() >= first_new) {
            let (rule, span) = (set.rule(id), spans[id.index() - first_new]);
            // Some of Cranelift's rules are ill-typed for odd constants, which is for the verifier to report.
            if (!checks_builtins && !rule.is_user) || self.dialect.owns(span.file) {
                continue;
            }
            match checker.check(rule) {
                Ok(true) => self.problems.extend(token_chain::check(set, rule, span)),
                Ok(false) => {
                    let help = "its pattern or its guards ask for types that exclude each other";
                    self.problems.push(span.warning(format!("rule `{}` applies at no type", rule.name), help));
                }
                Err((ty, fault)) => self.problems.push(self.describe(set, rule, span, ty, fault)),
            }
        }
    }

    fn describe(&self, set: &RuleSet, rule: &Rule, span: Span, ty: Type, fault: Fault) -> Problem {
        let (span, label, help) = match fault {
            Fault::Operands { op, result, values, spans } => {
                let op = set.op(op);
                let values: Vec<_> = values.iter().map(Type::to_string).collect();
                let is_near = |other: &Span| *other != Span::default() && self.is_user(*other) >= self.is_user(span);
                let help = format!("`{}` is {}; match only types that fit, as with `$I32`", op.name, op.signature());
                let label = format!("makes `{}` of ({}) -> {result}", op.name, values.join(", "));
                (spans.into_iter().find(is_near).unwrap_or(span), label, help)
            }
            Fault::Result(other) => {
                let span = if let Expr::Op(.., at) | Expr::Call(.., at) = rule.result { at } else { span };
                (span, format!("gives {other} for a value of type {ty}"), "both sides need the same type".into())
            }
            Fault::TooManyTypings => {
                let message = format!("rule `{}` can be typed in too many ways to check", rule.name);
                return span.error(message, "fix some of its types, as with `$I32`");
            }
        };
        Problem { label: Some(label), ..span.error(format!("rule `{}` is ill-typed at {ty}", rule.name), help) }
    }
}

/// Whether the built-in rules can use what a form defines, though none of their forms declares it.
fn is_implicit(form: &Sexp, name: &str) -> bool {
    match form.as_form() {
        Some(("typeset", _)) => Type::from_name(name).is_some(),
        _ => primitive::integer(name).is_some() || name.strip_prefix('$').and_then(type_constant).is_some(),
    }
}

fn stands_alone(forms: &[Sexp]) -> bool {
    forms.iter().any(|form| matches!(form.as_form(), Some(("sort", _))))
}
