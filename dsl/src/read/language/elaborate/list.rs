//! `(list ITEM...)` as a chain of cells. An item `name...` is a *segment*, which stands for any number of items.

use super::{Elaborator, grouped};
use crate::diagnostic::{Checked, Span};
use crate::model::language::{Candidates, SortId};
use crate::syntax::Sexp;
use crate::syntax::isle_forms::check_arity;

fn segment(item: &Sexp) -> Option<Sexp> {
    Some(Sexp::word(item.as_symbol()?.strip_suffix("...").filter(|name| !name.is_empty())?, item.span))
}

impl Elaborator<'_> {
    /// The sort with this name and that of its items, if it is one of lists.
    pub(super) fn list_sort(&self, ty: Option<&str>) -> Option<(SortId, SortId)> {
        let sort = self.declared.language.find_sort(ty?)?;
        Some((sort, self.declared.language.sorts[sort].list?.item))
    }

    fn cell(&self, name: &str, sort: SortId, parts: Vec<Sexp>, span: Span) -> Sexp {
        Sexp::of([vec![Sexp::word(&self.declared.term_at_sort(name, sort), span)], parts].concat(), span)
    }

    /// A segment that more items follow tries each suffix for them.
    pub(super) fn list_pattern(&mut self, items: &[Sexp], sorts: (SortId, SortId), span: Span) -> Checked<Sexp> {
        check_arity(items)?;
        let Some(first) = grouped(items).next() else { return Ok(self.cell("empty", sorts.0, Vec::new(), span)) };
        let [own, item] = [sorts.0, sorts.1].map(|sort| self.declared.language.sorts[sort].name.clone());
        let (rest, and) = (&items[first.len()..], |a, b| Sexp::of(vec![Sexp::word("and", span), a, b], span));
        let Some(name) = segment(&first[0]).filter(|_| first.len() == 1) else {
            let parts = [self.patterns(first, &[item])?, vec![self.list_pattern(rest, sorts, span)?]].concat();
            return Ok(self.cell("prepend", sorts.0, parts, span));
        };
        if rest.is_empty() {
            return self.pattern(&name, Some(&own));
        }
        let [whole, suffix] = ["whole", "suffix"].map(|stem| self.made_up(stem, span));
        if name.as_symbol() != Some("_") {
            self.segments.push((name, self.cell("prefix", sorts.0, vec![whole.clone(), suffix.clone()], span)));
        }
        let each = self.enumerator(Candidates::Suffixes, &[&own, &own], span)?;
        Ok(and(whole, Sexp::of(vec![each, and(suffix, self.list_pattern(rest, sorts, span)?)], span)))
    }

    /// The guards for the segments that this guard or result names, or that a pattern has too. A segment takes new nodes,
    /// so it is built as late as can be.
    pub(super) fn bind_segments(&mut self, next: &Sexp) -> Vec<Sexp> {
        let mut named = Vec::new();
        next.for_each_atom(&mut |atom| named.extend(atom.as_symbol().map(|name| name.trim_end_matches("..."))));
        let names: Vec<_> = self.segments.iter().filter_map(|(name, _)| name.as_symbol().map(str::to_owned)).collect();
        let is_due = |name: &str| {
            named.contains(&name)
                || self.variables.contains_key(name)
                || names.iter().filter(|it| *it == name).count() > 1
        };
        let due: Vec<_> = self.segments.extract_if(.., |(name, _)| name.as_symbol().is_some_and(is_due)).collect();
        let guard = |(name, value): (Sexp, Sexp)| {
            self.variables.extend(name.as_symbol().map(str::to_owned).zip(self.type_of(&value)));
            Sexp::of(vec![Sexp::word("if-let", next.head_span()), name, value], next.span)
        };
        due.into_iter().map(guard).collect()
    }

    pub(super) fn list_expr(&mut self, items: &[Sexp], sorts: (SortId, SortId), span: Span) -> Checked<Sexp> {
        check_arity(items)?;
        let Some((first, rest)) = items.split_first() else { return Ok(self.cell("empty", sorts.0, Vec::new(), span)) };
        let item = self.declared.language.sorts[sorts.1].name.clone();
        let (cell, first) = match segment(first) {
            Some(name) if rest.is_empty() => return Ok(name),
            Some(name) => ("append", name),
            None => ("prepend", self.expr(first, Some(&item))?),
        };
        let rest = self.list_expr(rest, sorts, span)?;
        Ok(self.cell(cell, sorts.0, vec![first, rest], span))
    }
}
