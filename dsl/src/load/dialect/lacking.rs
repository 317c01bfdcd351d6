//! Cranelift's files of another release may use names that the vocabulary lacks. A form that fails for that is left out,
//! and then so is each that needed it.

use rustc_hash::FxHashSet;

use crate::diagnostic::Span;
use crate::syntax::Sexp;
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
/// its users, which would otherwise get a built-in helper of that name.
pub(crate) fn leave_out(forms: &mut Vec<Sexp>, faults: &[Span]) -> Vec<LeftOut> {
    let is_of_phase = |form: &Sexp| matches!(form.subject(), Some(SIMPLIFY | SKELETON));
    let (mut faulty, mut helpers) = (Vec::new(), FxHashSet::default());
    let fault_in = |form: &Sexp, helpers: &FxHashSet<String>| {
        let is_rule = matches!(form.as_form(), Some(("rule" | "extractor", _)));
        let own = faults.iter().copied().find(|&fault| form.span.contains(fault));
        own.or_else(|| first_use(form, helpers).filter(|_| is_rule))
    };
    let mut count = usize::MAX;
    while std::mem::replace(&mut count, faulty.len()) != count {
        faulty.extend(forms.extract_if(.., |form| fault_in(form, &helpers).is_some()));
        helpers.extend(faulty.iter().filter(|form| !is_of_phase(form)).filter_map(Sexp::subject).map(str::to_owned));
    }
    forms.retain(|form| form.subject().is_none_or(|name| !helpers.contains(name)));
    let left_out = |rule: &Sexp| {
        let name = rule.as_list()?.get(1)?.as_symbol().map(str::to_owned);
        Some(LeftOut { name, span: rule.span, fault: fault_in(rule, &helpers)? })
    };
    faulty.iter().filter(|form| is_of_phase(form)).filter_map(left_out).collect()
}
