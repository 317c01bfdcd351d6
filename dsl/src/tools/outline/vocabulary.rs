//! The names that the language provides without a declaration.

use super::definition::{Definition, NameKind};
use crate::model::language::primitive::all as term_primitives;
use crate::model::types::Type;
use crate::model::{meaning, primitive};
use crate::read::{formula, language, op, plain_sorts, type_constants};
use crate::syntax::FORMS;

/// Keywords, operators of meanings, types and integer primitives, for a term language or else for the IR.
pub fn vocabulary(is_for_terms: bool) -> Vec<Definition> {
    let words = |names: &[&str], kind| names.iter().map(|&name| Definition::bare(name, kind)).collect::<Vec<_>>();
    let mut all = words(FORMS, NameKind::Form);
    all.extend(words(&["if-let", "if", "let", "and"], NameKind::Keyword));
    all.extend(words(&["true", "false"], NameKind::Constant));
    if is_for_terms {
        all.extend(words(&language::CLAUSES, NameKind::Clause));
        all.extend(formula::function_names().map(|name| Definition::bare(name, NameKind::Operator)));
        all.extend(words(&language::fact::CLAUSES[..2], NameKind::Clause));
        all.extend(words(&["if-equal", "any", "list", "set"], NameKind::Keyword));
        all.extend(language::sort::TYPES.map(|(name, _)| Definition::bare(name, NameKind::Sort)));
        all.push(Definition::bare("subsume", NameKind::Helper));
        all.extend(term_primitives().filter_map(|(name, (_, types))| helper(name, &types)));
    } else {
        all.extend(words(&op::CLAUSES, NameKind::Clause));
        all.extend(meaning::operator_names().map(|name| Definition::bare(name, NameKind::Operator)));
        all.extend(Type::all().map(|ty| Definition::bare(ty.to_string(), NameKind::Types)));
        all.extend(type_constants().map(|name| typed(name, NameKind::Constant, "Type".to_owned())));
    }
    for sort in plain_sorts() {
        let conversions =
            plain_sorts().flat_map(|to| ["into", "truncate_into"].map(|how| format!("{sort}_{how}_{to}")));
        for name in primitive::names_like(&format!("{sort}_")).chain(conversions) {
            all.extend(primitive::integer(&name).and_then(|(_, types)| helper(name, &types)));
        }
        all.push(Definition::bare(sort, NameKind::Sort));
    }
    all
}

fn helper(name: String, types: &[String]) -> Option<Definition> {
    let (result, arguments) = types.split_last()?;
    Some(typed(name, NameKind::Helper, format!("({}) -> {result}", arguments.join(", "))))
}

fn typed(name: String, kind: NameKind, signature: String) -> Definition {
    let mut definition = Definition::bare(name, kind);
    definition.signature = Some(signature);
    definition
}
