//! What a check of a rule comes to.

/// Why a rule is only tested where no solver was found.
pub const NO_SOLVER: &str = "there is no solver";

/// What is known about a rule.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// A solver or an exhaustive run has shown it right at every type.
    Proved,
    /// It held on every input that was tried. This is why it is not proved.
    Tested(String),
    /// It fails here.
    Wrong(Counterexample),
    /// It can never apply.
    Vacuous,
    /// It could be neither tested nor proved, for this reason.
    Unknown(String),
}

/// What an effect without a value gives, unless it traps.
pub(crate) const NO_VALUE: &str = "no trap";

/// An input on which a rule fails.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Counterexample {
    /// The rule's variables, and their values.
    pub inputs: Vec<(String, String)>,
    /// What the matched operation gives.
    pub original: String,
    /// What the rule's result gives.
    pub result: String,
    /// What is wrong with that.
    pub fault: String,
    pub(crate) functions: Result<Vec<String>, String>,
}

/// Functions in IR text, each with a `; run:` claim that the original meets and the result does not, the plainest
/// first. Fails with the reason why there are none.
pub fn test_functions(counterexample: &Counterexample) -> Result<&[String], &str> {
    counterexample.functions.as_deref().map_err(String::as_str)
}

impl Counterexample {
    /// For a fault that is no difference between two values.
    #[doc(hidden)]
    pub fn without_values(inputs: Vec<(String, String)>, fault: String) -> Self {
        let functions = Err("it has no pattern to run".into());
        Self { inputs, original: NO_VALUE.into(), result: NO_VALUE.into(), fault, functions }
    }

    pub(crate) fn of_terms(inputs: Vec<(String, String)>, [original, result]: [String; 2]) -> Self {
        Self { original, result, ..Self::of_term(inputs, "they differ".into()) }
    }

    /// For a fault of a term language that is no difference between two values.
    pub(crate) fn of_term(inputs: Vec<(String, String)>, fault: String) -> Self {
        Self { functions: Err("a term language has no code to run".into()), ..Self::without_values(inputs, fault) }
    }
}
