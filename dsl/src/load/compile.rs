//! Adds checked declarations to a rule set: its operations, and its rules in the trees of their terms.

use std::cell::OnceCell;

use cranelift_isle::sema::TermId;
use rustc_hash::FxHashMap;

use super::Loader;
use super::translate::{Translation, Translator};
use crate::check::isle::Resolved;
use crate::diagnostic::{Source, Span};
use crate::model::match_tree::MatchTree;
use crate::model::op::Op;
use crate::model::primitive::Primitive;
use crate::model::rule::{Expr, HelperId, Rule, RuleId};
use crate::model::rule_set::{Helper, Phase, RuleSet};
use crate::read::language::fact::{defining_term, merging_helper};
use crate::read::{Declarations, Provider};
use crate::syntax::{shadow, token_span};
use crate::vocabulary::SIMPLIFY;

/// A translated rule, before it has its place in the set.
struct Translated {
    rule: Rule,
    /// A rule that has been left out has none, and matches nothing.
    term: Option<TermId>,
    span: Span,
}

/// By file: the offsets of its line breaks.
struct Lines<'a>(Vec<(&'a Source, OnceCell<Vec<u32>>)>);

impl Lines<'_> {
    fn at(&self, span: Span) -> u32 {
        let (source, breaks) = &self.0[span.file as usize];
        let breaks = breaks.get_or_init(|| source.text().match_indices('\n').map(|(at, _)| at as u32).collect());
        breaks.partition_point(|&at| at < span.start) as u32 + 1
    }
}

fn without_rules(name: &str) -> Helper {
    Helper {
        name: name.into(),
        signature: Vec::new(),
        rules: Vec::new(),
        tree: MatchTree::default().into(),
        registers: 1,
    }
}

fn term_name(resolved: &Resolved, term: TermId) -> &str {
    &resolved.types.syms[resolved.terms.terms[term.index()].name.index()]
}

/// Gives the helper of each term that is one.
fn add_helpers(set: &mut RuleSet, declared: &Declarations, resolved: &Resolved) -> FxHashMap<TermId, HelperId> {
    let (mut helpers, provider) = (FxHashMap::default(), |term| declared.terms.get(term_name(resolved, term)));
    for term in resolved.terms.terms.iter().filter(|_| !set.helpers.is_empty()) {
        if let Some(&Provider::Helper(id)) = provider(term.id) {
            helpers.insert(term.id, id);
        }
    }
    for rule in resolved.terms.rules.iter().filter(|rule| !matches!(provider(rule.root_term), Some(Provider::Phase))) {
        helpers.entry(rule.root_term).or_insert_with(|| {
            let term = &resolved.terms.terms[rule.root_term.index()];
            let types = term.arg_tys.iter().chain([&term.ret_ty]).map(|ty| &resolved.types.types[ty.index()]);
            let signature = types.map(|ty| ty.name(&resolved.types).to_owned()).collect();
            set.helpers.push(Helper { signature, ..without_rules(term_name(resolved, rule.root_term)) });
            HelperId(set.helpers.len() as u32 - 1)
        });
    }
    helpers
}

fn add_phases(set: &mut RuleSet, declared: &Declarations) {
    // A set that has come compiled has the built-in ones.
    for phase in declared.phases.iter().skip(set.phases.len()) {
        set.phases.push(Phase {
            term: without_rules(&phase.name),
            after: phase.after.as_ref().map(|(name, _)| name.clone()),
            saturates: phase.saturates,
            is_required: phase.is_required,
            lowers: phase.lowers,
            asks_about_memory: false,
            stops_at_subsume: !declared.is_language(),
        });
    }
    set.phases.sort_by(|a, b| a.term.name.cmp(&b.term.name));
}

impl Loader<'_> {
    /// Gives where each new rule is named.
    pub(super) fn compile(&mut self, set: &mut RuleSet, mut declared: Declarations, resolved: &Resolved) -> Vec<Span> {
        let helpers = add_helpers(set, &declared, resolved);
        add_phases(set, &declared);
        let (mut spans, first_new) = (Vec::new(), set.rules.len());
        let lines = Lines(self.sources.iter().map(|&source| (source, OnceCell::new())).collect());
        let translator = Translator { declared: &declared, resolved, sources: self.sources, helpers: &helpers };
        for Translated { mut rule, term, span } in self.translate(&translator, &lines) {
            let (id, name) = (RuleId(set.rules.len() as u32), term.map_or(SIMPLIFY, |term| term_name(resolved, term)));
            let (name, sort) = name.split_once(' ').unwrap_or((name, ""));
            rule.sort = declared.language.find_sort(sort).unwrap_or(0);
            let mut phases = set.phases.iter_mut().map(|phase| &mut phase.term);
            let owner = match term.and_then(|term| helpers.get(&term)) {
                Some(helper) => set.helpers.get_mut(helper.0 as usize),
                None => phases.find(|phase| phase.name == name),
            };
            if let Some(owner) = owner {
                owner.rules.push(id);
                owner.registers = owner.registers.max(rule.registers);
                if term.is_some() {
                    owner.tree.insert(&rule.steps, id);
                }
            }
            set.rules.push(rule.into());
            spans.push(span);
        }
        for index in 0..set.phases.len() {
            set.phases[index].asks_about_memory |= asks_about_memory(set, &set.phases[index].term, first_new);
        }
        for fact in &mut declared.language.facts {
            fact.rules = set.find_helper(&defining_term(&fact.name, &declared.language.sorts[fact.sort].name));
            fact.merge = set.find_helper(&merging_helper(&fact.name));
        }
        set.language = declared.is_language().then(|| declared.language.into());
        set.aliases.append(&mut declared.aliases);
        set.disabled = vec![false; set.rules.len()];
        for (op, span) in declared.ops.into_iter().zip(declared.op_spans) {
            let file = || self.sources[span.file as usize].name().to_owned();
            let is_new = op.line == 0;
            set.add_op(if is_new {
                Op { file: file(), line: lines.at(span), is_user: self.is_user(span), ..op }
            } else {
                op
            });
        }
        spans
    }

    /// The rules in the order in which they are tried, which does not depend on their order in the files.
    fn translate(&mut self, translator: &Translator<'_>, lines: &Lines<'_>) -> Vec<Translated> {
        let mut all = Vec::new();
        for (resolved, form) in translator.resolved.terms.rules.iter().zip(&translator.declared.rules) {
            let Ok(translation) = translator.rule(resolved, form).map_err(|problem| self.problems.push(problem)) else {
                continue;
            };
            let name = form.ast.name.as_ref().map(|name| name.0.as_str());
            let rule = Rule { priority: form.ast.prio.unwrap_or(0), ..self.rule(name, form.span, lines, translation) };
            all.push(Translated { rule, term: Some(resolved.root_term), span: token_span(self.sources, form.ast.pos) });
        }
        for left_out in &self.left_out {
            let Span { file, start, end } = left_out.fault;
            let lacks = self.sources[file as usize].text()[start as usize..end as usize].to_owned();
            let result = Expr::Primitive(Primitive::Missing(lacks), Vec::new());
            let translation =
                Translation { steps: Vec::new(), result, registers: 1, variables: Vec::new(), guards: Vec::new() };
            let rule = self.rule(left_out.name.as_deref(), left_out.span, lines, translation);
            all.push(Translated { rule, term: None, span: left_out.span });
        }
        all.sort_by(|a, b| a.rule.rank().cmp(&b.rule.rank()));
        all
    }

    fn rule(&self, name: Option<&str>, span: Span, lines: &Lines<'_>, translation: Translation) -> Rule {
        let Translation { steps, result, registers, variables, guards } = translation;
        let (file, line) = (self.sources[span.file as usize].name().to_owned(), lines.at(span));
        let place = || format!("{}:{line}", self.dialect.short_name(span.file, &file));
        let name = name.map_or_else(place, |name| shadow::as_written(name).into());
        let (is_user, is_in_dialect) = (self.is_user(span), self.dialect.speaking.contains(&span.file));
        Rule {
            name,
            file,
            line,
            sort: 0,
            steps,
            result,
            registers,
            variables,
            guards,
            is_user,
            is_in_dialect,
            priority: 0,
        }
    }
}

/// Whether one of the term's rules from `first_new` on does.
fn asks_about_memory(set: &RuleSet, term: &Helper, first_new: usize) -> bool {
    let own = term.rules.iter().filter(|id| id.index() >= first_new).map(|&id| set.rule(id));
    let reached = set.helper_rules(own.clone()).into_iter().map(|id| set.rule(id));
    own.chain(reached).flat_map(Rule::expressions).any(|expr| matches!(expr, Expr::Primitive(Primitive::Memory(_), _)))
}

/// A phase's rules are tried in the order of their ids, so those from `first_new` on move up among its compiled ones.
pub(super) fn put_in_order(set: &mut RuleSet, first_new: usize) {
    let RuleSet { phases, rules, .. } = set;
    for term in phases.iter_mut().map(|phase| &mut phase.term) {
        let (compiled, new) = term.rules.split_at(term.rules.partition_point(|id| id.index() < first_new));
        let mut ordered = compiled.to_vec();
        for &id in new {
            let place = ordered.partition_point(|other| rules[other.index()].rank() <= rules[id.index()].rank());
            ordered.insert(place, id);
        }
        if ordered != term.rules {
            let new_ids: FxHashMap<_, _> = ordered.iter().copied().zip(term.rules.iter().copied()).collect();
            let moved: Vec<_> = ordered.iter().map(|id| rules[id.index()].clone()).collect();
            for (id, rule) in term.rules.iter().zip(moved) {
                rules[id.index()] = rule;
            }
            term.tree.renumber(&|id| new_ids[&id]);
        }
    }
}
