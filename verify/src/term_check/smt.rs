//! Writes a claim as SMT-LIB. Every name in a query is made up here, so no text of a user's reaches a solver.

use std::fmt::Write;

use indexmap::IndexSet;
use isleta_dsl::language::{Domain, Function};
use isleta_dsl::mask;
use isleta_terms::Value;
use num_bigint::BigInt;
use num_rational::BigRational;
use num_traits::Zero;
use rustc_hash::FxHashMap;

use super::claim::Claim;
use super::expression::{Expression, Expressions, Head, Id};
use crate::rule_check::bits_result;
use crate::solver::Query;

/// All that a solver is told of these functions, apart from what [`facts`] adds.
const ELEMENTARY: &str =
    "(declare-fun sine (Real) Real)\n(declare-fun cosine (Real) Real)\n(declare-fun power (Real) Real)
(assert (and (= (sine 0.0) 0.0) (= (cosine 0.0) 1.0) (= (power 0.0) 1.0)))\n";
const PARTIAL: &str = "(declare-fun logarithm (Real) Real)\n(declare-fun root (Real) Real)
(declare-fun raise (Real Real) Real)\n(declare-fun nearest (Real) Real)
(define-fun raises ((b Real) (e Real)) Bool (ite (= b 0.0) (<= 0.0 e) (or (< 0.0 b) (is_int e))))\n";

const NO_COLLECTIONS: &str = "no claim has a collection";

fn sort(domain: Domain) -> String {
    match domain {
        Domain::Bool => "Bool".into(),
        Domain::Int => "Int".into(),
        Domain::Real => "Real".into(),
        Domain::Bits(width) => format!("(_ BitVec {width})"),
        Domain::Row | Domain::Array(_) | Domain::Bag(_) => unreachable!("{NO_COLLECTIONS}"),
    }
}

fn literal(number: i128, domain: Domain) -> String {
    match domain {
        Domain::Bool => (number != 0).to_string(),
        Domain::Bits(width) => format!("(_ bv{} {width})", number as u128 & mask(width)),
        Domain::Real => format!("(to_real {})", literal(number, Domain::Int)),
        _ if number < 0 => format!("(- {})", number.unsigned_abs()),
        _ => number.to_string(),
    }
}

fn application(function: Function, names: &[String], from: Domain, to: Domain) -> String {
    let (a, b, zero) = (&names[0], &names[names.len().min(2) - 1], literal(0, to));
    let name = match (function, from, to) {
        (Function::Divide, ..) => {
            return format!("(ite (= {b} {zero}) {zero} ({} {a} {b}))", if to == Domain::Int { "div" } else { "/" });
        }
        (Function::Modulo, ..) => return format!("(ite (= {b} 0) {a} (mod {a} {b}))"),
        (Function::Bits(operator), Domain::Bits(width), Domain::Bool) => {
            return format!("(= {} #b1)", bits_result(operator, names, width, 1));
        }
        (Function::Bits(operator), Domain::Bits(width), _) => return bits_result(operator, names, width, width),
        (Function::Convert, Domain::Bits(from), Domain::Bits(to)) => {
            return bits_result(isleta_dsl::Operator::ZeroExtend, names, from, to);
        }
        (Function::Convert, Domain::Bits(_), Domain::Real) => return format!("(to_real (bv2nat {a}))"),
        (Function::Convert, _, Domain::Bits(width)) => return format!("((_ int2bv {width}) {a})"),
        (Function::Convert, Domain::Bits(_), _) => "bv2nat",
        (Function::Convert | Function::Bits(_), ..) => "to_real",
        (Function::Add, ..) => "+",
        (Function::Subtract, ..) => "-",
        (Function::Multiply, ..) => "*",
        (Function::Sine, ..) => "sine",
        (Function::Cosine, ..) => "cosine",
        (Function::Exponential, ..) => "power",
        (Function::Logarithm, ..) => "logarithm",
        (Function::SquareRoot, ..) => "root",
        (Function::Power, ..) => "raise",
        (Function::Nearest, ..) => "nearest",
        (Function::Floor, ..) => return format!("(to_real (to_int {a}))"),
        (Function::Minimum, ..) => return format!("(ite (< {a} {b}) {a} {b})"),
        (Function::Maximum, ..) => return format!("(ite (< {a} {b}) {b} {a})"),
        (Function::Provided, ..) => return b.clone(),
        (Function::Bag | Function::Row | Function::At | Function::Size | Function::Has | Function::Distinct, ..) => {
            unreachable!("{NO_COLLECTIONS}")
        }
        (Function::Less, ..) => "<",
        (Function::AtMost, ..) => "<=",
        (Function::Equal, ..) => "=",
        (Function::And, ..) => "and",
        (Function::Or, ..) => "or",
        (Function::Not, ..) => "not",
        (Function::If, ..) => "ite",
    };
    format!("({name} {})", names.join(" "))
}

/// What holds of an application of a function, of which the solver otherwise knows nothing. Where a function is not
/// defined, nothing is said of it.
fn facts(expressions: &Expressions, own: Id) -> Option<String> {
    let Expression { head: Head::Function(function), parts, .. } = &expressions[own] else { return None };
    let (first, id) = (*parts.first()?, *parts.last()?);
    let inner = if let Head::Function(inner) = expressions[id].head { Some(inner) } else { None };
    let more = match (function, inner, &expressions[id].parts[..]) {
        (Function::Exponential, Some(Function::Add), [a, b]) => format!("(= t{own} (* (power t{a}) (power t{b})))"),
        (Function::Logarithm, Some(Function::Exponential), [a]) => format!("(= t{own} t{a})"),
        (Function::Logarithm, Some(Function::Multiply), [a, b]) => {
            format!("(=> (and (< 0.0 t{a}) (< 0.0 t{b})) (= t{own} (+ (logarithm t{a}) (logarithm t{b}))))")
        }
        (Function::Power, Some(Function::Add), [a, b]) => format!(
            "(=> (and (raises t{first} t{a}) (raises t{first} t{b})) (= t{own} (* (raise t{first} t{a}) (raise t{first} t{b}))))"
        ),
        _ => "true".to_owned(),
    };
    let usual = match function {
        Function::Sine | Function::Cosine => {
            format!("(= 1.0 (+ (* (sine t{id}) (sine t{id})) (* (cosine t{id}) (cosine t{id}))))")
        }
        Function::Exponential => format!("(< 0.0 t{own})"),
        Function::Logarithm => format!("(=> (< 0.0 t{id}) (and (= (power t{own}) t{id}) (= (= t{id} 1.0) (= t{own} 0.0))))"),
        Function::SquareRoot => format!("(=> (<= 0.0 t{id}) (and (<= 0.0 t{own}) (= (* t{own} t{own}) t{id})))"),
        Function::Power => format!(
            "(=> (= t{id} 0.0) (= t{own} 1.0)) (=> (= t{id} 1.0) (= t{own} t{first})) (=> (< 0.0 t{first}) (< 0.0 t{own}))
             (=> (= t{id} 2.0) (= t{own} (* t{first} t{first}))) (=> (and (= t{first} 0.0) (< 0.0 t{id})) (= t{own} 0.0))
             (=> (and (= t{id} (- 1.0)) (distinct t{first} 0.0)) (= (* t{own} t{first}) 1.0))"
        ),
        Function::Nearest => format!("(= (nearest t{own}) t{own})"),
        _ => return None,
    };
    Some(format!("(and {usual} {more})"))
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Question {
    /// Whether a claim's conditions can hold.
    Applies,
    /// Whether they can while a demand is not met or its sides differ, and for which inputs.
    Fails,
}

pub fn query(expressions: &Expressions, claim: &Claim, question: Question) -> Query {
    let asks_failure = question == Question::Fails;
    let (mut body, mut functions, mut wanted, mut prelude) =
        (String::new(), IndexSet::new(), String::new(), String::new());
    for id in expressions.reachable(&claim.roots()) {
        let Expression { head, parts, domain } = &expressions[id];
        let names: Vec<_> = parts.iter().map(|part| format!("t{part}")).collect();
        let value = match *head {
            Head::Number(number) => literal(number, *domain),
            Head::Function(function) => application(function, &names, expressions[parts[0]].domain, *domain),
            _ => {
                let sorts: Vec<_> = parts.iter().map(|&part| sort(expressions[part].domain)).collect();
                let signature = format!("({}) {}", sorts.join(" "), sort(*domain));
                let (number, is_new) = functions.insert_full((head, signature.clone()));
                if is_new {
                    _ = writeln!(body, "(declare-fun f{number} {signature})");
                }
                _ = write!(wanted, " t{id}");
                if parts.is_empty() { format!("f{number}") } else { format!("(f{number} {})", names.join(" ")) }
            }
        };
        _ = writeln!(body, "(define-fun t{id} () {} {value})", sort(*domain));
        if let Some(facts) = facts(expressions, id) {
            _ = writeln!(body, "(assert {facts})");
            prelude = format!("{ELEMENTARY}{PARTIAL}");
        }
    }
    claim.conditions.iter().for_each(|condition| _ = writeln!(body, "(assert t{condition})"));
    if asks_failure {
        let demands: String = claim.demands.iter().map(|(demand, _)| format!(" t{demand}")).collect();
        _ = writeln!(body, "(assert (not (and true{demands} (= t{} t{}))))", claim.sides[0], claim.sides[1]);
    }
    Query {
        problem: format!("(set-option :produce-models true)\n{prelude}{body}(check-sat)\n"),
        request: if wanted.is_empty() || !asks_failure { String::new() } else { format!("(get-value ({wanted}))\n") },
    }
}

/// The values that a solver gives, but for irrational ones.
pub fn read_model(text: &str) -> FxHashMap<Id, Value> {
    let words: Vec<_> =
        text.split(|c: char| c.is_whitespace() || "()".contains(c)).filter(|word| !word.is_empty()).collect();
    let id = |word: &str| word.strip_prefix('t')?.parse::<Id>().ok();
    let entries = words.chunk_by(|_, next| id(next).is_none());
    entries.filter_map(|entry| Some((id(entry[0])?, read_value(&entry[1..])?))).collect()
}

fn read_value(words: &[&str]) -> Option<Value> {
    let number = |word: &str| match word.split_at_checked(2) {
        Some(("#x", digits)) => BigInt::parse_bytes(digits.as_bytes(), 16),
        Some(("#b", digits)) => BigInt::parse_bytes(digits.as_bytes(), 2),
        _ => {
            word.parse::<bool>().map(BigInt::from).ok().or_else(|| word.strip_suffix(".0").unwrap_or(word).parse().ok())
        }
    };
    let sign: i8 = if words.iter().filter(|&&word| word == "-").count() % 2 == 0 { 1 } else { -1 };
    match words.iter().copied().filter(|&word| word != "-").collect::<Vec<_>>()[..] {
        [whole] => Some((number(whole)? * sign).into()),
        ["/", above, below] => {
            Some(Value::Exact(BigRational::new(number(above)? * sign, number(below).filter(|it| !it.is_zero())?)))
        }
        _ => None,
    }
}
