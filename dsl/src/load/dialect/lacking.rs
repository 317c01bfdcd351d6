//! Cranelift's files of another release may use names that the vocabulary lacks. A form that fails for that is left out,
//! and then so is each that needed it.

use rustc_hash::FxHashSet;

use crate::diagnostic::{Problem, Span};
use crate::syntax::Sexp;
use crate::syntax::shadow::defined_name;
use crate::vocabulary::{SIMPLIFY, SKELETON};

/// A rule of a phase that has been left out.
pub(crate) struct LeftOut {
    pub name: Option<String>,
    pub span: Span,
    /// The word that it has failed on.
    pub fault: Span,
}

/// The first term that a form applies, of those with these names.
fn first_use(sexp: &Sexp, names: &FxHashSet<String>) -> Option<Span> {
    let items = sexp.as_list()?;
    let head = items.first().filter(|head| head.as_symbol().is_some_and(|name| names.contains(name)));
    head.map(|head| head.span).or_else(|| items.iter().find_map(|item| first_use(item, names)))
}

/// Takes out each form that holds one of the faults. A helper goes whole, since its rules may rely on each other. So do
/// its users, which would otherwise get a built-in helper of that name. In a `user`'s file that is an error.
pub(crate) fn leave_out(
    forms: &mut Vec<Sexp>,
    faults: &[Span],
    user: &[Sexp],
    problems: &mut Vec<Problem>,
) -> Vec<LeftOut> {
    let is_of_phase = |form: &Sexp| matches!(form.subject(), Some(SIMPLIFY | SKELETON));
    let is_rule = |form: &Sexp| matches!(form.as_form(), Some(("rule" | "extractor", _)));
    let (mut faulty, mut helpers) = (Vec::new(), FxHashSet::default());
    let fault_in = |form: &Sexp, helpers: &FxHashSet<String>| {
        let own = faults.iter().copied().find(|&fault| form.span.contains(fault));
        own.or_else(|| first_use(form, helpers).filter(|_| is_rule(form)))
    };
    let mut count = usize::MAX;
    while std::mem::replace(&mut count, faulty.len()) != count {
        faulty.extend(forms.extract_if(.., |form| fault_in(form, &helpers).is_some()));
        helpers.extend(faulty.iter().filter(|form| !is_of_phase(form)).filter_map(Sexp::subject).map(str::to_owned));
    }
    forms.retain(|form| form.subject().is_none_or(|name| !helpers.contains(name)));
    let mut lost = helpers.clone();
    user.iter().filter_map(|form| defined_name(form)?.as_symbol()).for_each(|name| _ = lost.remove(name));
    let uses = user.iter().filter(|form| is_rule(form)).filter_map(|form| first_use(form, &lost));
    problems.extend(uses.map(|span| span.error("this helper of Cranelift's is left out", "declare one of your own")));
    let left_out = |rule: &Sexp| {
        let name = rule.as_list()?.get(1)?.as_symbol().map(str::to_owned);
        Some(LeftOut { name, span: rule.span, fault: fault_in(rule, &helpers)? })
    };
    faulty.iter().filter(|form| is_of_phase(form)).filter_map(left_out).collect()
}
