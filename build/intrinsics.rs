//! Writes a method of the typed builder for each `gpu_` operation, and an enum for each kind of word that they take.

use std::collections::BTreeMap;
use std::fmt::Write;

use isleta_dsl::{ImmediateKind, Op, OperandKind, RuleSet, Type, TypeKind, TypeTerm};

/// By their variants, the names of the enums that these rule files declare.
fn enum_names(files: &[(String, String)]) -> BTreeMap<Vec<&str>, &str> {
    let declarations = files.iter().flat_map(|(_, text)| text.split("\n(type ").skip(1));
    let words = declarations.filter_map(|text| Some(text.split_once(')')?.0.split_whitespace().collect::<Vec<_>>()));
    words.filter(|words| words.get(1) == Some(&"(enum")).map(|words| (words[2..].to_vec(), words[0])).collect()
}

fn camel_case(word: &str) -> String {
    word.split('_').map(|part| part[..1].to_uppercase() + &part[1..]).collect()
}

/// An integer has no sign in the IR. Here the lanes of a vector have one, and a scalar if it `is_signed`.
fn rust_type(term: TypeTerm, is_signed: bool) -> String {
    let plain = |ty: Type| match ty.kind() {
        TypeKind::Number(_, 1) if is_signed => ty.to_string(),
        TypeKind::Number(_, 1) => ty.to_string().replace('i', "u"),
        TypeKind::Number(_, lanes) => format!("[{}; {lanes}]", ty.lane()),
        _ => panic!("an intrinsic has the type {ty}, which the builder lacks"),
    };
    match term {
        TypeTerm::Param(index) => format!("T{index}"),
        TypeTerm::Fixed(ty) if ty.is_list() => format!("({})", ty.items().map(plain).collect::<Vec<_>>().join(", ")),
        TypeTerm::Fixed(ty) => plain(ty),
    }
}

/// `name_of` gives the enum with these variants.
fn method(op: &Op, name: &str, mut name_of: impl FnMut(&[String]) -> String) -> String {
    let (mut params, mut operands, mut terms) = (String::new(), String::new(), vec![op.result]);
    let is_signed = name.starts_with("c_") || name.contains("reduce_s");
    for operand in &op.operands {
        let name = &operand.name;
        let (ty, given) = match &operand.kind {
            OperandKind::Token => continue,
            &OperandKind::Value(term) => {
                terms.push(term);
                (
                    format!("impl IntoVal<'k, {}>", rust_type(term, is_signed && name != "mask")),
                    format!("{name}.into_val(self).into()"),
                )
            }
            OperandKind::Immediate(ImmediateKind::Enum(variants)) => (name_of(variants), format!("{name}.into()")),
            OperandKind::Immediate(ImmediateKind::Unsigned(bits)) => {
                (format!("u{bits}"), format!("Operand::Number({name}.into())"))
            }
            OperandKind::Immediate(_) => panic!("`{}` has an immediate that the builder lacks", op.name),
        };
        _ = write!(params, ", {name}: {ty}");
        _ = write!(operands, "{given}, ");
    }
    let generics = (0..4).filter(|&index| terms.contains(&TypeTerm::Param(index))).map(|it| format!("T{it}: Kind, "));
    let (result, call) = match op.result {
        TypeTerm::Fixed(Type::TOKEN) => (String::new(), "effect"),
        term => (format!("-> Val<'k, {}>", rust_type(term, is_signed)), "op"),
    };
    format!(
        "/// The intrinsic `{0}`.\n#[track_caller]\npub fn {name}<{1}>(self{params}) {result} {{ self.{call}({0:?}, &[{operands}]) }}\n",
        op.name,
        generics.collect::<String>()
    )
}

pub fn source(rules: &RuleSet, files: &[(String, String)]) -> String {
    let (names, mut enums) = (enum_names(files), BTreeMap::new());
    let mut name_of = |variants: &[String]| {
        let name = names[&variants.iter().map(String::as_str).collect::<Vec<_>>()];
        enums.insert(name, variants.iter().map(|word| format!("{} {word:?}", camel_case(word))).collect::<Vec<_>>());
        name.to_owned()
    };
    let plain = rules.ops().map(|(_, op)| op).filter(|op| !op.is_variadic);
    let methods: String =
        plain.filter_map(|op| Some(method(op, op.name.strip_prefix("gpu_")?, &mut name_of))).collect();
    let enums: String =
        enums.iter().map(|(name, variants)| format!("words!({name}: {});\n", variants.join(", "))).collect();
    format!("{enums}impl<'k> Code<'k> {{\n{methods}}}\n")
}
