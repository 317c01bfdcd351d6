//! Reads `(op NAME (TYPE-PARAMS) (OPERANDS) RESULT CLAUSE...)`.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::diagnostic::{Checked, suggestion};
use crate::model::effects::Denotations;
use crate::model::list;
use crate::model::meaning::{Meaning, MeaningKind, Operator, Width};
use crate::model::op::{Constraint, Cost, ImmediateKind, MAX_TYPE_PARAMS, Op, Operand, OperandKind};
use crate::model::op::{Relation, Store, Trap, TypeParam, TypeTerm};
use crate::model::template::Template;
use crate::model::types::{Type, TypeSet};
use crate::syntax::isle_forms::{check_arity, declared_name};
use crate::syntax::shadow::as_written;
use crate::syntax::{Sexp, SexpKind};
use crate::vocabulary::TRAP_CODES;

const USAGE: &str = "(op NAME (TYPE-PARAM TYPESET ...) (OPERAND...) RESULT CLAUSE...)";
/// The names of unnamed values. `d` is the destination.
pub(crate) const VALUE_NAMES: [&str; 6] = ["a", "b", "c", "e", "f", "g"];
pub(crate) const CLAUSES: [&str; 27] = [
    "where",
    "means",
    "traps",
    "stores",
    "later",
    "like",
    "does",
    "requires",
    "poison",
    "freezes",
    "fences",
    "invariant",
    "notrap",
    "inert",
    "undefined",
    "allocates",
    "releases",
    "declares",
    "commutative",
    "constant",
    "convergent",
    "variadic",
    "cost",
    "needs",
    "role",
    "inline",
    "prints",
];

/// The names that a signature can use.
#[derive(Default)]
pub(crate) struct TypeNames {
    pub sets: FxHashMap<String, TypeSet>,
    pub immediates: FxHashMap<String, ImmediateKind>,
}

impl TypeNames {
    /// A type, a typeset, or a list of them.
    pub fn set(&self, sexp: &Sexp) -> Checked<TypeSet> {
        if let Some(items) = sexp.as_list() {
            return self.union(items);
        }
        let name = sexp.symbol()?;
        self.sets.get(name).copied().or_else(|| TypeSet::from_name(name)).ok_or_else(|| {
            let help = suggestion(name, self.sets.keys().map(String::as_str));
            sexp.span.error(format!("unknown type `{name}`"), help.unwrap_or("name a type or a typeset".into()))
        })
    }

    pub fn union(&self, items: &[Sexp]) -> Checked<TypeSet> {
        items.iter().try_fold(TypeSet::default(), |all, item| Ok(all.union(self.set(item)?)))
    }

    /// `N (TYPES N)...`
    pub fn cost(&self, form: &Sexp, items: &[Sexp]) -> Checked<Cost> {
        let (usual, exceptions) = items.split_first().ok_or_else(|| form.malformed("(cost N (TYPE N)...)"))?;
        let exception = |item: &Sexp| match item.list()? {
            [types, cost] => Ok((self.set(types)?, cost.count()?)),
            _ => Err(item.malformed("(TYPE N)")),
        };
        Ok(Cost { usual: usual.count()?, by_type: exceptions.iter().map(exception).collect::<Checked<_>>()? })
    }
}

pub(crate) fn read(form: &Sexp, items: &[Sexp], names: &TypeNames, denotations: &Denotations) -> Checked<Op> {
    let [name, params, operands, result, clauses @ ..] = items else { return Err(form.malformed(USAGE)) };
    let type_params = type_params(params, names)?;
    let result = signature_type(&type_params, result)?.ok_or_else(|| unknown_type(result))?;
    let mut op = Op { type_params, ..Op::plain(declared_name(name)?, result) };
    check_arity(operands.list()?)?;
    for operand in operands.list()? {
        add_operand(&mut op, operand, names)?;
    }
    for (index, clause) in clauses.iter().enumerate() {
        let keyword = |clause| Sexp::as_form(clause).map(|form| form.0);
        add_clause(&mut op, clause, names)?;
        let may_repeat = keyword(clause) == Some("declares");
        if !may_repeat && clauses[..index].iter().any(|earlier| keyword(earlier) == keyword(clause)) {
            return Err(clause.head_span().error("this clause is given twice", "keep one"));
        }
    }
    if op.is_undefined && (op.means.is_some() || !op.operands.is_empty() || op.is_variadic) {
        return Err(name
            .span
            .error(format!("`{}` cannot be undefined", op.name), "that needs no operands and no `means`"));
    } else if op.is_undefined || (op.is_effect && op.means.is_none() && op.result != TypeTerm::Fixed(Type::TOKEN)) {
        let kind = MeaningKind::Apply(Operator::Unknown, Vec::new());
        op.means = Some(Meaning { width: Width::of(&op, op.result), kind });
    }
    op.settle_effects(denotations);
    match inconsistency(&op) {
        Some((fault, help)) => Err(name.span.error(format!("`{}` {fault}", op.name), help)),
        None => Ok(op),
    }
}

fn type_params(sexp: &Sexp, names: &TypeNames) -> Checked<Vec<TypeParam>> {
    let (pairs, []) = sexp.list()?.as_chunks::<2>() else {
        return Err(sexp.malformed("(NAME TYPESET NAME TYPESET ...)"));
    };
    if pairs.len() > MAX_TYPE_PARAMS {
        return Err(sexp.span.error("too many type parameters", format!("an operation has at most {MAX_TYPE_PARAMS}")));
    }
    let param = |[name, set]: &[Sexp; 2]| {
        let mut members = Vec::new();
        set.for_each_atom(&mut |atom| members.extend(atom.as_symbol()));
        Ok(TypeParam { name: declared_name(name)?, set: names.set(set)?, set_name: members.join(" or ") })
    };
    pairs.iter().map(param).collect()
}

pub(crate) fn type_term(params: &[TypeParam], sexp: &Sexp) -> Option<TypeTerm> {
    let name = sexp.as_symbol()?;
    let param = params.iter().position(|param| param.name == name).map(|index| TypeTerm::Param(index as u8));
    param.or_else(|| Type::from_name(name).map(TypeTerm::Fixed))
}

/// The same, or a list such as `(f32 i32)`. `(* f32 8)` is one of eight `f32`s.
fn signature_type(params: &[TypeParam], sexp: &Sexp) -> Checked<Option<TypeTerm>> {
    let Some(items) = sexp.as_list() else { return Ok(type_term(params, sexp)) };
    let item = |sexp: &Sexp| sexp.as_symbol().and_then(Type::from_name);
    let items: Option<Vec<_>> = match sexp.as_form() {
        Some(("*", [ty, count])) => {
            std::iter::repeat_n(item(ty), count.count()?.min(u16::MAX.into()) as usize).collect()
        }
        _ => items.iter().map(item).collect(),
    };
    let list = items.and_then(|items| Type::list(&items));
    list.map(|list| Some(TypeTerm::Fixed(list))).ok_or_else(|| sexp.span.error("this is no list", list::LIMITS))
}

fn unknown_type(sexp: &Sexp) -> crate::diagnostic::Problem {
    let help =
        "write a type such as `i32` or `mem`, or a type parameter; an immediate is a number, flags or a plain enum";
    sexp.span.error(format!("`{}` cannot stand here", sexp.as_symbol().unwrap_or("this")), help)
}

fn unknown_sort(sexp: &Sexp, name: &str, names: &TypeNames) -> crate::diagnostic::Problem {
    let mut problem = unknown_type(sexp);
    problem.help = suggestion(name, names.immediates.keys().map(String::as_str)).unwrap_or(problem.help);
    problem
}

fn add_operand(op: &mut Op, sexp: &Sexp, names: &TypeNames) -> Checked<()> {
    let (given_name, ty) = match sexp.as_list() {
        Some([name, ty]) => (Some(declared_name(name)?), ty),
        Some(_) => return Err(sexp.malformed("TYPE` or `(NAME TYPE)")),
        None => (None, sexp),
    };
    // `(k i32)` is a value, so the signed immediates are called `s32` and `s64`.
    let (kind, index, default_name, sort) = match signature_type(&op.type_params, ty)? {
        Some(TypeTerm::Fixed(Type::TOKEN)) => (OperandKind::Token, 0, Some("mem"), "Value"),
        Some(term) => {
            let index = op.value_types().count();
            (OperandKind::Value(term), index, VALUE_NAMES.get(index).copied(), "Value")
        }
        None => {
            let (kind, sort) = match ty.symbol()? {
                "s32" => (ImmediateKind::Signed(32), "i32"),
                "s64" => (ImmediateKind::Signed(64), "i64"),
                "bool" => (ImmediateKind::Enum(Arc::new(["false".into(), "true".into()])), "bool"),
                sort => (names.immediates.get(sort).cloned().ok_or_else(|| unknown_sort(ty, sort, names))?, sort),
            };
            (OperandKind::Immediate(kind), op.immediate_kinds().count(), None, sort)
        }
    };
    let name = given_name.or(default_name.map(str::to_owned));
    let name = name.ok_or_else(|| sexp.span.error("this operand needs a name", "write `(NAME TYPE)`"))?;
    let is_token = matches!(kind, OperandKind::Token);
    if name == "d" || op.operands.iter().any(|other| other.name == name) || (is_token && op.is_effect) {
        return Err(sexp.span.error(format!("`{name}` is taken"), "`d` is the result, and there is at most one `mem`"));
    }
    op.is_effect |= is_token;
    op.operands.push(Operand { name, kind, sort: sort.to_owned(), index });
    Ok(())
}

fn add_clause(op: &mut Op, clause: &Sexp, names: &TypeNames) -> Checked<()> {
    let (keyword, items) = clause.as_form().ok_or_else(|| clause.malformed("(KEYWORD ...)"))?;
    let keyword = as_written(keyword);
    match (keyword, items) {
        ("where", _) => op.constraints = items.iter().map(|item| constraint(op, item)).collect::<Checked<_>>()?,
        ("means", [_, ..]) => op.means = Some(Meaning::read_result(op, clause, items)?),
        ("traps", [condition]) => op.traps = vec![trap(op, None, condition)?],
        ("traps", _) if let (pairs @ [_, ..], []) = items.as_chunks::<2>() => {
            op.traps = pairs.iter().map(|[code, condition]| trap(op, Some(code), condition)).collect::<Checked<_>>()?;
        }
        ("traps", _) => return Err(clause.malformed("(traps EXPR)` or `(traps CODE EXPR CODE EXPR ...)")),
        ("stores", [address, value, condition @ ..]) if condition.len() <= 1 => {
            let condition = condition.first().map(|condition| Meaning::read(op, condition, Some(Width::Fixed(1))));
            let (address, value) = (Meaning::read(op, address, None)?, Meaning::read(op, value, None)?);
            op.stores = Some(Store { address, value, condition: condition.transpose()? });
        }
        ("later", []) => op.effects.is_late = true,
        ("does", [name, values @ ..]) => {
            let values = values.iter().map(|value| Meaning::read(op, value, None)).collect::<Checked<_>>()?;
            op.does = Some((as_written(name.symbol()?).to_owned(), values));
        }
        ("requires", [condition]) => op.requires = Some(Meaning::read(op, condition, Some(Width::Fixed(1)))?),
        ("poison", [condition]) => op.poison = Some(Meaning::read(op, condition, Some(Width::Fixed(1)))?),
        ("freezes", []) => op.freezes = true,
        ("like", [name]) => op.like = Some(name.symbol()?.to_owned()),
        ("commutative", pairs) => {
            op.is_commutative = true;
            op.mirrored = pairs.iter().map(|pair| mirrored_pair(op, pair)).collect::<Checked<_>>()?;
        }
        ("invariant", []) => op.effects.is_invariant = true,
        ("notrap", []) => op.effects.is_valid = true,
        ("inert", []) => op.effects.is_inert = true,
        ("undefined", []) => op.is_undefined = true,
        ("fences", []) => op.effects.fences = true,
        ("allocates", []) => op.effects.allocates = true,
        ("releases", []) if op.value_types().count() > 0 => op.effects.releases = true,
        ("declares", [name, text @ ..]) if let Some(lines) = lines(text) => {
            let text: Vec<_> = lines.into_iter().filter_map(Sexp::as_text).collect();
            op.declares.push((as_written(name.symbol()?).to_owned(), text.join("\n")));
        }
        ("constant", []) => op.is_constant = true,
        ("convergent", [] | [_]) => {
            op.is_convergent = true;
            op.members = items.first().map(|mask| Meaning::read(op, mask, Some(Width::Fixed(32)))).transpose()?;
        }
        ("variadic", []) => op.is_variadic = true,
        ("inline", []) => op.is_inline = true,
        ("cost", _) => op.cost = names.cost(clause, items)?,
        ("needs", [_, ..]) => {
            op.needs =
                items.iter().map(|feature| Ok(as_written(feature.symbol()?).to_owned())).collect::<Checked<_>>()?;
        }
        ("role", [role]) => op.role = Some(as_written(role.symbol()?).to_owned()),
        ("prints", _)
            if let template = Template::read(op, items)?
                && !template.lines.is_empty() =>
        {
            op.prints = Some(template)
        }
        _ if CLAUSES.contains(&keyword) => {
            let usage = "(means EXPR)`, `(stores ADDRESS EXPR)`, `(needs NAME)`, `(prints \"TEXT\"...)";
            return Err(clause.malformed(usage));
        }
        _ => {
            let help =
                suggestion(keyword, CLAUSES).unwrap_or_else(|| format!("the clauses are {}", CLAUSES.join(", ")));
            return Err(clause.head_span().error(format!("unknown clause `{keyword}`"), help));
        }
    }
    Ok(())
}

/// At least one line of text. A list stands for the lines in it, so that a family's column can hold several.
fn lines(items: &[Sexp]) -> Option<Vec<&Sexp>> {
    let mut lines = Vec::new();
    items.iter().for_each(|item| item.for_each_atom(&mut |atom| lines.push(atom)));
    (!lines.is_empty() && lines.iter().all(|line| line.as_text().is_some())).then_some(lines)
}

fn trap(op: &Op, code: Option<&Sexp>, condition: &Sexp) -> Checked<Trap> {
    let number = |code: &Sexp| {
        let named = TRAP_CODES.iter().find(|entry| Some(entry.0) == code.as_symbol().map(as_written));
        match (named, &code.kind) {
            (Some(&(_, number)), _) => Ok(number),
            (_, &SexpKind::Number(number @ 1..=255)) => Ok(number as u8),
            _ => {
                let names = TRAP_CODES.map(|entry| entry.0).join(", ");
                Err(code.span.error("expected a trap code", format!("write {names} or a number from 1 to 255")))
            }
        }
    };
    Ok(Trap { code: code.map(number).transpose()?, condition: Meaning::read(op, condition, Some(Width::Fixed(1)))? })
}

fn constraint(op: &Op, sexp: &Sexp) -> Checked<Constraint> {
    let malformed = || sexp.malformed(&Relation::NAMED.map(|(name, _)| format!("({name} A B)")).join("` or `"));
    let Some((name, [left, right])) = sexp.as_form() else { return Err(malformed()) };
    let relation = Relation::NAMED.iter().find(|entry| entry.0 == as_written(name)).ok_or_else(malformed)?.1;
    let term = |sexp| type_term(&op.type_params, sexp).ok_or_else(|| unknown_type(sexp));
    Ok(Constraint(relation, term(left)?, term(right)?))
}

fn mirrored_pair(op: &Op, sexp: &Sexp) -> Checked<(u64, u64)> {
    let index = |name: &Sexp| match op.immediate_kinds().next()? {
        ImmediateKind::Enum(variants) => {
            variants.iter().position(|variant| Some(&**variant) == name.as_symbol().map(as_written))
        }
        _ => None,
    };
    let pair = if let [a, b] = sexp.list()? { index(a).zip(index(b)) } else { None };
    let help = "write `(VARIANT VARIANT)` for the enum that is the first immediate";
    pair.map(|(a, b)| (a as u64, b as u64)).ok_or_else(|| sexp.span.error("expected two variants", help))
}

/// What is wrong with the declaration as a whole, and what to do.
fn inconsistency(op: &Op) -> Option<(&'static str, &'static str)> {
    let values: Vec<_> = op.value_types().collect();
    let yields_token = op.result == TypeTerm::Fixed(Type::TOKEN);
    let is_unused = |index: usize| !values.iter().chain([&op.result]).any(|&term| term == TypeTerm::Param(index as u8));
    let holds_bits =
        matches!(&op.operands[..], [Operand { kind: OperandKind::Immediate(ImmediateKind::Unsigned(_)), .. }]);
    let acts = yields_token
        || !op.traps.is_empty()
        || op.stores.is_some()
        || op.does.is_some()
        || op.requires.is_some()
        || op.effects.fences
        || op.effects.allocates
        || op.is_convergent;
    let has_lanes = |index: usize| op.admitted_types(values[index]).iter().any(|ty| ty.lanes() > 1);
    let differs_by_lane = |condition: &Meaning| {
        condition.uses(&|operator| operator == Operator::Lane) || condition.lanewise_values().into_iter().any(has_lanes)
    };
    let faults = [
        (
            (0..op.type_params.len()).any(is_unused),
            "has an unused type parameter",
            "use it in an operand or the result",
        ),
        (
            op.type_params.iter().any(|param| param.set.contains(Type::TOKEN)),
            "has a type parameter that admits `mem`",
            "a token is always written `mem`",
        ),
        (
            !op.is_effect && (acts || op.means.as_ref().is_some_and(Meaning::reads_memory)),
            "has an effect but takes no token",
            "add a `mem` operand",
        ),
        (
            !op.is_convergent && op.clauses().any(|clause| clause.uses(&Operator::crosses_threads)),
            "speaks of other threads but is not convergent",
            "add `(convergent)` and a `mem` operand",
        ),
        (
            op.stores.iter().flat_map(|store| &store.condition).any(differs_by_lane),
            "stores under a condition that differs by lane",
            "it stores all lanes or none; name one with `lane_of`",
        ),
        (
            op.poison.is_some() && (op.like.is_none() || op.is_effect || op.prints.is_some()),
            "cannot give poison",
            "that needs `(like OP)`, which takes its place later, and neither a token nor `prints`",
        ),
        (
            op.poison.is_some() && (0..values.len()).any(has_lanes),
            "cannot give poison for a vector",
            "admit only scalars",
        ),
        (op.effects.is_late && op.stores.is_none(), "has nothing to do later", "add `(stores ADDRESS EXPR)`"),
        (
            !yields_token && op.means.is_none(),
            "has no meaning",
            "add `(means EXPR)`; `(given NAME a b)` is a function of which no more is said",
        ),
        (
            op.is_commutative && !matches!(values[..], [a, b, ..] if a == b),
            "cannot be commutative",
            "its first two values need one type",
        ),
        (op.is_constant && !holds_bits, "cannot be a constant", "a constant has one unsigned immediate"),
        (
            op.is_inline && (op.is_effect || op.prints.is_none()),
            "cannot be inline",
            "that needs `prints`, and no token",
        ),
        (
            op.prints.as_ref().is_some_and(|template| template.has_destination() == (op.is_inline || yields_token)),
            "is spelled with the wrong number of results",
            "write `{d}` exactly if it has a result and is not inline",
        ),
    ];
    faults.into_iter().find(|fault| fault.0).map(|(_, fault, help)| (fault, help))
}
