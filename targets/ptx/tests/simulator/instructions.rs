//! The meaning of single instructions, checked against the table in `instructions.txt`.

use crate::run;

/// Runs instructions that leave their result in `p`, `h`, `r` or `d`: a predicate, or 16, 32 or 64 bits.
fn evaluate(code: &str, register: &str) -> u64 {
    let store = match register {
        "p" => "@p st.u8 [%out], 1;",
        "h" => "st.b16 [%out], h;",
        "r" => "st.b32 [%out], r;",
        "d" => "st.b64 [%out], d;",
        other => panic!("no register `{other}`"),
    };
    let words = run("", &format!(".reg .pred p; .reg .b16 h; .reg .b32 r; .reg .b64 d; {code}; {store}"), 1, 2);
    u64::from(words[1]) << 32 | u64::from(words[0])
}

#[test]
fn instructions_give_the_values_in_the_table() {
    let cases = include_str!("instructions.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    let mut failures = Vec::new();
    for case in cases {
        let (code, expectation) = case.split_once(" => ").expect(case);
        let (register, expected) = expectation.split_once(" = ").expect(case);
        let actual = evaluate(code, register);
        if actual != u64::from_str_radix(expected, 16).expect(case) {
            failures.push(format!("{case}, but got {actual:x}"));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
