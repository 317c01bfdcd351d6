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

/// Takes out each form that holds one of the faults. A helper goes whole, since its rules may rely on each other.
pub(crate) fn leave_out(forms: &mut Vec<Sexp>, faults: &[Span]) -> Vec<LeftOut> {
    let fault_in = |form: &Sexp| faults.iter().copied().find(|&fault| form.span.contains(fault));
    let is_of_phase = |form: &Sexp| matches!(form.subject(), Some(SIMPLIFY | SKELETON));
    let faulty: Vec<_> = forms.extract_if(.., |form| fault_in(form).is_some()).collect();
    let helpers: FxHashSet<_> = faulty.iter().filter(|form| !is_of_phase(form)).filter_map(Sexp::subject).collect();
    forms.retain(|form| form.subject().is_none_or(|name| !helpers.contains(name)));
    let left_out = |rule: &Sexp| {
        let name = rule.as_list()?.get(1)?.as_symbol().map(str::to_owned);
        Some(LeftOut { name, span: rule.span, fault: fault_in(rule)? })
    };
    faulty.iter().filter(|form| is_of_phase(form)).filter_map(left_out).collect()
}
