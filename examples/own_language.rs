//! A term language from Rust, with a primitive and an analysis of the program's own.
//!
//! `cargo run --example own_language -- '(abs (* (abs x) (gcd 12 18)))'`

use isleta::terms::{Analysis, Error, Known, Rewriter, Source};

const RULES: &str = "
    (sort Whole int)
    (term number ((value i64)) Whole (literal) (means value))
    (term variable ((name Name)) Whole (literal) (means (given variable name)))
    (term * (Whole Whole) Whole (means (* a b)))
    (term abs (Whole) Whole (means (if (< a 0) (- a) a)))
    (term gcd (Whole Whole) Whole (cost 10))

    (decl pure common_divisor (i64 i64) i64)
    (extern constructor common_divisor common_divisor)
    (decl pure partial least (Whole) i64)
    (extern constructor least least)

    (phase simplify)
    (rule fold_gcd (simplify (gcd (number a) (number b))) (number (common_divisor a b)))
    (rule drop_abs (simplify (abs x))
          (if-let true (i64_gt_eq (least x) 0))
          x)";

/// A number that a term is never below.
struct LowerBound;

impl Analysis for LowerBound {
    type Fact = i128;

    fn fact(&self, constructor: &str, fields: &[Known<'_, i128>]) -> Option<i128> {
        match (constructor, fields) {
            ("number", &[Known::Number(value)]) => Some(value),
            ("abs" | "gcd", _) => Some(0),
            ("*", &[Known::Term(Some(&a)), Known::Term(Some(&b))]) if a >= 0 && b >= 0 => a.checked_mul(b),
            _ => None,
        }
    }

    fn combine(&self, a: &i128, b: &i128) -> i128 {
        *a.max(b)
    }

    fn answer(&self, fact: &i128) -> Option<i128> {
        Some(*fact)
    }
}

fn gcd(a: i128, b: i128) -> i128 {
    if b == 0 { a.abs() } else { gcd(b, a % b) }
}

fn simplify(text: &str) -> Result<String, Error> {
    let rewriter = Rewriter::load(&[Source::new("whole.isle", RULES)])?
        .with_primitive("common_divisor", |numbers| Some(gcd(numbers[0], numbers[1])))?
        .with_analysis("least", LowerBound)?;
    Ok(rewriter.rewrite(&rewriter.parse(text)?)?.term.to_string())
}

fn main() {
    match simplify(&std::env::args().nth(1).unwrap_or("(abs (* (abs x) (gcd 12 18)))".into())) {
        Ok(term) => println!("{term}"),
        Err(error) => {
            eprintln!("{error}");
            std::process::exit(1);
        }
    }
}

#[test]
fn only_what_cannot_be_negative_loses_its_abs() {
    assert_eq!(simplify("(abs (* (abs x) (gcd 12 18)))").unwrap(), "(* (abs x) 6)");
    assert_eq!(simplify("(abs (* (abs x) -6))").unwrap(), "(abs (* (abs x) -6))");
    // The divisor does not fit `i64`.
    assert_eq!(simplify("(gcd -9223372036854775808 0)").unwrap(), "(gcd -9223372036854775808 0)");
}
