//! From rule files to a rule set: parse, expand, resolve, translate, check types, build trees.

pub(crate) mod dialect;
mod translate;

use std::cmp::Reverse;

use cranelift_isle::ast::{self, Def};
use cranelift_isle::sema::TermId;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::check::isle::{self, Resolved};
use crate::check::types::{Fault, TypeChecker};
use crate::check::{commutativity, token_chain};
use crate::diagnostic::{Diagnostic, Problem, Severity, Source, Span, suggestion};
use crate::model::match_tree::MatchTree;
use crate::model::op::Op;
use crate::model::primitive::{self, GraphPrimitive, Primitive};
use crate::model::rule::{Expr, HelperId, Rule, RuleId};
use crate::model::rule_set::{Helper, Phase, RuleSet};
use crate::model::types::Type;
use crate::read::language::fact::{defining_term, merging_helper};
use crate::read::{Declarations, Provider, RuleForm};
use crate::syntax::{self, family, shadow, text, token_span};
use crate::vocabulary::SIMPLIFY;
use dialect::Dialect;
use translate::{Translation, Translator};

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
    // The order in which a user names files must not show in the output, nor the way to their folders.
    let mut user: Vec<_> = user.iter().collect();
    user.sort_by_key(|source| (source.name().rsplit(['/', '\\']).next(), source.text(), source.name()));
    user.dedup_by_key(|source| (source.name(), source.text()));
    let first_user = builtin.len() + dialect.vocabulary.len() + dialect.files.len();
    let sources: Vec<_> = builtin.iter().chain(dialect.vocabulary).chain(dialect.files).chain(user).collect();
    let (builtin_files, dialect) = (builtin.len() + dialect.vocabulary.len(), dialect.files_after(builtin.len()));
    let mut loader = Loader { sources: &sources, builtin_files, dialect, problems: Vec::new() };
    let rules = loader.load(first_user);

    let mut problems = loader.problems;
    problems.sort_by_key(|problem| problem.span);
    // A family repeats a mistake in each of its copies.
    problems.dedup_by_key(|problem| (problem.span, problem.severity));
    let has_errors = problems.iter().any(|problem| problem.severity == Severity::Error);
    let diagnostics = problems.into_iter().map(|problem| problem.resolve(&sources)).collect();
    match rules {
        Some(rules) if !has_errors => Ok(Loaded { rules, warnings: diagnostics }),
        _ => Err(diagnostics),
    }
}

struct Loader<'a> {
    sources: &'a [&'a Source],
    builtin_files: usize,
    dialect: dialect::Files,
    problems: Vec<Problem>,
}

/// A translated rule, before it has its place in the set.
struct Translated {
    rule: Rule,
    term: TermId,
    span: Span,
}

/// By file: the offsets of its line breaks.
struct Lines(Vec<Vec<u32>>);

impl Lines {
    fn of(sources: &[&Source]) -> Self {
        let breaks = |source: &&Source| source.text().match_indices('\n').map(|(at, _)| at as u32).collect();
        Self(sources.iter().map(breaks).collect())
    }

    fn at(&self, span: Span) -> u32 {
        self.0[span.file as usize].partition_point(|&at| at < span.start) as u32 + 1
    }
}

impl Loader<'_> {
    /// Cranelift's own files stand between the built-in ones and `first_user`.
    fn load(&mut self, first_user: usize) -> Option<RuleSet> {
        let (mut forms, mut user_forms) = (Vec::new(), self.parse(first_user..self.sources.len())?);
        let stands_alone = user_forms.iter().any(|form| matches!(form.as_form(), Some(("sort", _))));
        if !stands_alone {
            forms = self.parse(0..self.builtin_files)?;
            user_forms.splice(..0, self.parse(self.builtin_files..first_user)?);
            dialect::adapt(&mut forms, &mut user_forms, &mut self.dialect, &mut self.problems).then_some(())?;
        }
        shadow::rename(&forms, &mut user_forms, &mut self.problems);
        forms.append(&mut user_forms);
        syntax::like::expand(&mut forms, &mut self.problems);
        let mut declared = Declarations::read(&forms, self.builtin_files, &mut self.problems);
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
        let (rules, spans) = self.compile(declared, &resolved);
        if is_of_ir {
            self.check_types(&rules, &spans);
        }
        Some(rules)
    }

    /// `None` if a file cannot be read at all, since the others may depend on it.
    fn parse(&mut self, files: std::ops::Range<usize>) -> Option<Vec<syntax::Sexp>> {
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

    fn check_costs(&mut self, forms: &[syntax::Sexp]) {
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

    /// The rule set, and where each of its rules is named.
    fn compile(&mut self, mut declared: Declarations, resolved: &Resolved) -> (RuleSet, Vec<Span>) {
        let term_name = |term: TermId| &resolved.types.syms[resolved.terms.terms[term.index()].name.index()];
        let empty = |name: &str| Helper {
            name: name.into(),
            signature: Vec::new(),
            rules: Vec::new(),
            tree: MatchTree::default().into(),
            registers: 1,
        };
        let mut set = RuleSet::default();
        let mut helpers = FxHashMap::default();
        for rule in &resolved.terms.rules {
            if !matches!(declared.terms.get(term_name(rule.root_term)), Some(Provider::Phase)) {
                helpers.entry(rule.root_term).or_insert_with(|| {
                    let term = &resolved.terms.terms[rule.root_term.index()];
                    let types = term.arg_tys.iter().chain([&term.ret_ty]).map(|ty| &resolved.types.types[ty.index()]);
                    let signature = types.map(|ty| ty.name(&resolved.types).to_owned()).collect();
                    set.helpers.push(Helper { signature, ..empty(term_name(rule.root_term)) });
                    HelperId(set.helpers.len() as u32 - 1)
                });
            }
        }
        set.phases.extend(declared.phases.iter().map(|phase| {
            let after = phase.after.as_ref().map(|(name, _)| name.clone());
            Phase {
                term: empty(&phase.name),
                after,
                saturates: phase.saturates,
                is_required: phase.is_required,
                lowers: phase.lowers,
                asks_about_memory: false,
                stops_at_subsume: !declared.is_language(),
            }
        }));
        set.phases.sort_by(|a, b| a.term.name.cmp(&b.term.name));

        let (mut spans, lines) = (Vec::new(), Lines::of(self.sources));
        let translator = Translator { declared: &declared, resolved, sources: self.sources, helpers: &helpers };
        for (id, Translated { mut rule, term, span }) in (0..).map(RuleId).zip(self.translate(&translator, &lines)) {
            let (name, sort) = term_name(term).split_once(' ').unwrap_or((term_name(term), ""));
            rule.sort = declared.language.find_sort(sort).unwrap_or(0);
            let mut phases = set.phases.iter_mut().map(|phase| &mut phase.term);
            let owner = match helpers.get(&term) {
                Some(helper) => set.helpers.get_mut(helper.0 as usize),
                None => phases.find(|phase| phase.name == name),
            };
            if let Some(owner) = owner {
                owner.rules.push(id);
                owner.tree.insert(&rule.steps, id);
                owner.registers = owner.registers.max(rule.registers);
            }
            set.rules.push(rule.into());
            spans.push(span);
        }
        for index in 0..set.phases.len() {
            set.phases[index].asks_about_memory = asks_about_memory(&set, &set.phases[index].term);
        }
        for fact in &mut declared.language.facts {
            fact.rules = set.find_helper(&defining_term(&fact.name, &declared.language.sorts[fact.sort].name));
            fact.merge = set.find_helper(&merging_helper(&fact.name));
        }
        set.language = declared.is_language().then(|| declared.language.into());
        set.aliases = declared.aliases;
        set.disabled = vec![false; set.rules.len()];
        for (op, span) in declared.ops.into_iter().zip(declared.op_spans) {
            let file = self.sources[span.file as usize].name().to_owned();
            set.add_op(Op { file, line: lines.at(span), is_user: self.is_user(span), ..op });
        }
        (set, spans)
    }

    /// The rules in the order in which they are tried, which does not depend on their order in the files.
    fn translate(&mut self, translator: &Translator<'_>, lines: &Lines) -> Vec<Translated> {
        let mut all = Vec::new();
        for (resolved, form) in translator.resolved.terms.rules.iter().zip(&translator.declared.rules) {
            let Ok(Translation { steps, result, registers, variables, guards }) =
                translator.rule(resolved, form).map_err(|p| self.problems.push(p))
            else {
                continue;
            };
            let file = self.sources[form.span.file as usize].name().to_owned();
            let line = lines.at(form.span);
            let place = format!("{}:{line}", self.dialect.short_name(form.span.file, &file));
            let name = form.ast.name.as_ref().map_or(place, |name| shadow::as_written(&name.0).into());
            let rule = Rule {
                name,
                file,
                line,
                sort: 0,
                steps,
                result,
                registers,
                variables,
                guards,
                is_user: self.is_user(form.span),
                is_in_dialect: self.dialect.speaking.contains(&form.span.file),
                priority: form.ast.prio.unwrap_or(0),
            };
            all.push(Translated { rule, term: resolved.root_term, span: token_span(self.sources, form.ast.pos) });
        }
        all.sort_by_cached_key(|Translated { rule, .. }| {
            (Reverse((rule.priority, rule.is_user, is_replacement(&rule.result))), rule.name.clone())
        });
        all
    }

    fn check_types(&mut self, set: &RuleSet, spans: &[Span]) {
        // Built-in rules have been checked by themselves, so only a new rule for one of their helpers can break them.
        let is_user = |&id: &RuleId| set.rule(id).is_user;
        let is_extended = |helper: &Helper| helper.rules.iter().any(is_user) && !helper.rules.iter().all(is_user);
        let checks_builtins = self.sources.len() == self.builtin_files || set.helpers.iter().any(is_extended);
        let mut checker = TypeChecker::new(set);
        for &id in set.phases.iter().flat_map(|phase| &phase.term.rules) {
            let (rule, span) = (set.rule(id), spans[id.index()]);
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

fn asks_about_memory(set: &RuleSet, term: &Helper) -> bool {
    let own = term.rules.iter().map(|&id| set.rule(id));
    let reached = set.helper_rules(own.clone()).into_iter().map(|id| set.rule(id));
    own.chain(reached).flat_map(Rule::expressions).any(|expr| matches!(expr, Expr::Primitive(Primitive::Memory(_), _)))
}

fn is_replacement(result: &Expr) -> bool {
    match result {
        Expr::Let(_, body) => is_replacement(body),
        Expr::Primitive(primitive, _) => *primitive == Primitive::Graph(GraphPrimitive::Subsume),
        _ => false,
    }
}
