//! The forms of the vocabulary, by the name that each helps to define.
//!
//! A name whose first part is `T`, or whose last is `U`, stands for one with any integer type there.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::model::primitive::IntegerType;
use crate::syntax::shadow::defined_name;
use crate::syntax::{Sexp, SexpKind};

#[derive(Default)]
pub(super) struct Vocabulary {
    definitions: FxHashMap<String, Vec<Sexp>>,
    conversions: Vec<Sexp>,
    skeletons: Vec<Sexp>,
}

/// The enum of a variant, and any other name itself.
pub(super) fn owner(name: &str) -> &str {
    name.split_once('.').filter(|_| name.starts_with(char::is_uppercase)).map_or(name, |(owner, _)| owner)
}

fn converted_sorts(form: &Sexp) -> Option<[&str; 2]> {
    let ("convert", [from, to, _]) = form.as_form()? else { return None };
    Some([from.as_symbol()?, to.as_symbol()?])
}

impl Vocabulary {
    /// Leaves out what `builtin` defines.
    pub fn new(forms: Vec<Sexp>, builtin: &[Sexp]) -> Self {
        let mut this = Self::default();
        for form in forms {
            match (form.as_form(), form.subject()) {
                (Some(("skeleton", _)), _) => this.skeletons.push(form),
                (_, Some(name)) => this.definitions.entry(name.to_owned()).or_default().push(form),
                (_, None) => this.conversions.push(form),
            }
        }
        builtin
            .iter()
            .filter_map(|form| defined_name(form)?.as_symbol())
            .for_each(|name| _ = this.definitions.remove(name));
        this
    }

    pub fn skeletons(&self) -> &[Sexp] {
        &self.skeletons
    }

    /// The forms for a name, and what their `T` and `U` stand for.
    fn find<'a>(&self, name: &'a str) -> Option<(&[Sexp], Vec<&'a str>)> {
        if let Some(forms) = self.definitions.get(owner(name)) {
            return Some((forms, Vec::new()));
        }
        let is_integer = |name: &str| IntegerType::from_name(name).is_some();
        let (first, rest) = name.split_once('_').filter(|(first, _)| is_integer(first))?;
        let (key, types) = match rest.rsplit_once('_') {
            Some((middle, last)) if is_integer(last) => (format!("T_{middle}_U"), vec![first, last]),
            _ => (format!("T_{rest}"), vec![first]),
        };
        Some((self.definitions.get(&key)?, types))
    }

    pub fn has(&self, name: &str) -> bool {
        self.find(name).is_some()
    }

    pub fn arity(&self, name: &str) -> Option<usize> {
        self.find(name)?.0.iter().find_map(|form| match form.as_form()? {
            ("decl", [.., arguments, _]) => Some(arguments.as_list()?.len()),
            _ => None,
        })
    }

    /// Its implicit conversions, but for those between sorts that have one in `others`.
    pub fn conversions<'a>(&self, others: impl Iterator<Item = &'a Sexp>) -> Vec<Sexp> {
        let taken: FxHashSet<_> = others.filter_map(converted_sorts).collect();
        let is_free = |form: &&Sexp| converted_sorts(form).is_some_and(|sorts| !taken.contains(&sorts));
        self.conversions.iter().filter(is_free).cloned().collect()
    }

    /// Adds to `forms` the definitions of `names`, and of all that any of these forms mention.
    pub fn reach(&self, mut names: Vec<String>, mut forms: Vec<Sexp>) -> Vec<Sexp> {
        let (mut seen, mut searched) = (FxHashSet::default(), 0);
        loop {
            for form in &forms[searched..] {
                form.for_each_atom(&mut |atom| names.extend(atom.as_symbol().map(str::to_owned)));
            }
            searched = forms.len();
            let Some(name) = names.pop() else { return forms };
            if let Some((definition, types)) = self.find(&name).filter(|_| seen.insert(owner(&name).to_owned())) {
                forms.extend(definition.iter().map(|form| instantiate(form.clone(), &types)));
            }
        }
    }
}

/// A rule's copy is named after its types, as in a family.
fn instantiate(mut form: Sexp, types: &[&str]) -> Sexp {
    if types.is_empty() {
        return form;
    }
    form.substitute(&|symbol| {
        let filled = |part| ["T", "U"].iter().zip(types).find(|entry| *entry.0 == part).map_or(part, |entry| *entry.1);
        Some(SexpKind::Symbol(symbol.split('_').map(filled).collect::<Vec<_>>().join("_")))
    });
    if let SexpKind::List(items) = &mut form.kind
        && let [keyword, Sexp { kind: SexpKind::Symbol(name), .. }, ..] = items.as_mut_slice()
        && keyword.as_symbol() == Some("rule")
    {
        *name = format!("{name}.{}", types.join("."));
    }
    form
}
