//! What a user's file needs to know of the built-in ones in order to be checked without them: their declarations, by
//! name. The bodies of their rules are compiled already.

use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use crate::diagnostic::Source;
use crate::model::lazy::Lazy;
use crate::syntax::shadow::defined_name;
use crate::syntax::{self, Sexp, SexpKind, family};

/// The declarations of some rule files that load without a fault.
#[derive(Default, Serialize, Deserialize)]
pub struct Interface {
    /// By name. One file uses few of them.
    declarations: Vec<(String, Lazy<Vec<Sexp>>)>,
    /// The forms that count without being named: conversions, denotations and phases.
    implicit: Vec<Sexp>,
    rule_names: Vec<String>,
}

fn rule_name(form: &Sexp) -> Option<&str> {
    if let ("rule", [name, ..]) = form.as_form()? { name.as_symbol() } else { None }
}

fn is_phase(form: &Sexp) -> bool {
    matches!(form.as_form(), Some(("phase", _)))
}

impl Interface {
    /// That of these files.
    pub fn of(sources: &[Source]) -> Self {
        let (mut this, mut declarations) = (Self::default(), FxHashMap::<String, Vec<Sexp>>::default());
        let parse = |(file, source)| family::expand(syntax::parse(file, source, &mut Vec::new()), &mut Vec::new());
        for mut form in (0..).zip(sources).flat_map(parse) {
            if let SexpKind::List(items) = &mut form.kind {
                items.retain(|clause| !matches!(clause.as_form(), Some(("prints" | "declares", _))));
            }
            match (form.as_form(), form.subject()) {
                (Some(("rule", _)), _) => this.rule_names.extend(rule_name(&form).map(str::to_owned)),
                (Some(("convert" | "denotes" | "phase", _)), _) => this.implicit.push(form),
                (_, Some(name)) => declarations.entry(name.to_owned()).or_default().push(form),
                _ => {}
            }
        }
        this.declarations.extend(declarations.into_iter().map(|(name, forms)| (name, forms.into())));
        this.declarations.sort_by(|a, b| a.0.cmp(&b.0));
        this.rule_names.sort();
        this
    }

    fn find(&self, name: &str) -> Option<usize> {
        self.declarations.binary_search_by(|entry| entry.0.as_str().cmp(name)).ok()
    }

    /// The declarations that these forms lead to. `None` if one of them changes a built-in helper or replaces a rule,
    /// since the built-in rules must then be checked again.
    pub(super) fn needed_by(&self, user: &[Sexp]) -> Option<Vec<Sexp>> {
        let defined: FxHashSet<_> = user.iter().filter_map(|form| defined_name(form)?.as_symbol()).collect();
        let is_built_in = |name: &str| !defined.contains(name) && self.find(name).is_some();
        let is_taken = |name: &str| self.rule_names.binary_search_by(|own| own.as_str().cmp(name)).is_ok();
        let intrudes = |form: &Sexp| form.subject().is_some_and(is_built_in) || rule_name(form).is_some_and(is_taken);
        if user.iter().filter(|form| !is_phase(form)).any(intrudes) {
            return None;
        }
        let (mut seen, mut needed) = (FxHashSet::default(), self.implicit.clone());
        let mut pending: Vec<_> = user.iter().chain(&self.implicit).collect();
        let mut reach = |name: &str, pending: &mut Vec<_>| {
            // A variant or a flag is declared with its type.
            let owner = name.split_once('.').map(|(owner, _)| owner.trim_start_matches('$'));
            let longer_owner = name.rsplit_once('.').map(|(owner, _)| owner.trim_start_matches('$'));
            for index in [Some(name), owner, longer_owner].into_iter().filter_map(|name| self.find(name?)) {
                for form in self.declarations[index].1.iter().take(if seen.insert(index) { usize::MAX } else { 0 }) {
                    needed.push(form.clone());
                    pending.push(form);
                }
            }
        };
        for sort in ["Value", "Type"] {
            reach(sort, &mut pending);
        }
        while let Some(form) = pending.pop() {
            form.for_each_atom(&mut |atom| atom.as_symbol().into_iter().for_each(|name| reach(name, &mut pending)));
        }
        needed.sort_by_key(|form| form.span);
        Some(needed)
    }
}
