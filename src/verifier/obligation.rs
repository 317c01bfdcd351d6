//! All that has to be verified for some rules to be safe, which is more than the rules of their phases.

use isleta_dsl::language::Language;
use isleta_dsl::{OpId, RuleId, names_rule};
use isleta_verify::{Counterexample, Solver, Verdict, verify_commutativity, verify_term_rule};
use rayon::prelude::*;

use super::{PhaseRule, RegressionTest, convention};
use crate::rules::Rules;

/// Something that gets a [`Verdict`]: a rule, or an operation's claim to be commutative.
#[derive(Clone)]
pub struct Obligation<'a> {
    rules: &'a Rules,
    name: String,
    file: &'a str,
    line: u32,
    is_builtin: bool,
    kind: Kind<'a>,
}

#[derive(Clone)]
enum Kind<'a> {
    Rule(PhaseRule<'a>),
    /// A helper's rule, and the rules that come to it and are not verified for their own sake.
    Helper(RuleId, Vec<PhaseRule<'a>>),
    Convention(RuleId),
    /// A rule that gives or merges a fact of this language.
    Fact(RuleId, &'a Language),
    Commutativity(OpId),
}

impl Rules {
    /// What must be verified for the rules and operations that are wanted, in the order of their files:
    ///
    /// - each rule of a phase, with the helpers that it calls;
    /// - each rule of a helper that other rules call, such as built-in ones;
    /// - each rule of a calling convention;
    /// - each rule of a fact that has a meaning;
    /// - each `(commutative)`.
    #[doc(hidden)]
    pub fn obligations(&self, is_wanted: impl Fn(&Obligation<'_>) -> bool) -> Vec<Obligation<'_>> {
        let set = &self.set;
        let of_rule = |id, kind| {
            let rule = set.rule(id);
            let (name, file) = (rule.name.clone(), &rule.file);
            Obligation { rules: self, name, file, line: rule.line, is_builtin: !rule.is_user, kind }
        };
        let all = self.phase_rules().into_iter().map(|rule| (rule, of_rule(rule.id, Kind::Rule(rule))));
        let (wanted, others): (Vec<_>, Vec<_>) = all.partition(|(_, obligation)| is_wanted(obligation));
        let mut all: Vec<_> = wanted.into_iter().map(|(_, obligation)| obligation).collect();

        let helper_rules = set.rule_ids().filter(|&id| set.is_enabled(id) && set.phase_of(id).is_none());
        let helper_rules: Vec<_> = helper_rules.filter(|&id| is_wanted(&of_rule(id, Kind::Convention(id)))).collect();
        let mut callers = vec![Vec::new(); set.rules().len()];
        for (caller, _) in others.iter().filter(|_| !helper_rules.is_empty()) {
            set.helper_rules([set.rule(caller.id)]).iter().for_each(|id| callers[id.index()].push(*caller));
        }
        let conventions = convention::rules(set);
        for id in helper_rules {
            let callers = std::mem::take(&mut callers[id.index()]);
            let kind = match set.language().zip(set.fact_of(id)) {
                Some((language, fact)) if language.facts[fact].means.is_some() => Kind::Fact(id, language),
                _ if conventions.contains(&id) => Kind::Convention(id),
                _ => Kind::Helper(id, callers),
            };
            if !matches!(&kind, Kind::Helper(_, callers) if callers.is_empty()) {
                all.push(of_rule(id, kind));
            }
        }

        for (id, op) in set.ops().filter(|(_, op)| op.is_commutative) {
            let (name, kind) = (format!("{}.commutative", op.name), Kind::Commutativity(id));
            let claim = Obligation { rules: self, name, file: &op.file, line: op.line, is_builtin: !op.is_user, kind };
            all.extend(Some(claim).filter(&is_wanted));
        }
        all.sort_by(|a, b| (a.file, a.line, &a.name).cmp(&(b.file, b.line, &b.name)));
        all
    }
}

impl<'a> Obligation<'a> {
    /// The name of the rule, or `OPERATION.commutative`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The name of its file.
    pub fn file(&self) -> &'a str {
        self.file
    }

    /// The line where it starts.
    pub fn line(&self) -> u32 {
        self.line
    }

    /// Whether it came with the library.
    pub fn is_builtin(&self) -> bool {
        self.is_builtin
    }

    /// Whether it gives classes in a calling convention.
    pub fn is_of_convention(&self) -> bool {
        matches!(self.kind, Kind::Convention(id) if convention::rules(&self.rules.set).contains(&id))
    }

    pub(crate) fn is_of_commutativity(&self) -> bool {
        matches!(self.kind, Kind::Commutativity(_))
    }

    /// Whether this is its name, that of its family, or its `FILE:LINE`.
    pub fn is_called(&self, name: &str) -> bool {
        names_rule(name, &self.name) || name == format!("{}:{}", self.file, self.line)
    }

    /// The names of the user's operations whose declarations its proof trusts.
    pub fn trusted_ops(&self) -> Vec<&'a str> {
        let set = &self.rules.set;
        let ops = match self.kind {
            Kind::Rule(PhaseRule { id, .. }) | Kind::Helper(id, _) => set.named_ops(id),
            Kind::Commutativity(op) => vec![op],
            Kind::Convention(_) | Kind::Fact(..) => Vec::new(),
        };
        // The constructor of a term says nothing that a machine could contradict.
        let executable = ops.into_iter().map(|id| set.op(id)).filter(|op| op.means.is_some() || op.is_effect);
        executable.filter(|op| op.is_user).map(|op| op.name.as_str()).collect()
    }

    /// Checks it against the meanings of the operations, at every type that it admits.
    pub fn verify(&self, solver: Option<&Solver>) -> Verdict {
        match &self.kind {
            Kind::Rule(rule) => rule.verify(solver),
            Kind::Helper(_, callers) => verify_callers(callers, solver),
            &Kind::Convention(id) => convention::verify(&self.rules.set, id),
            &Kind::Fact(id, language) => verify_term_rule(&self.rules.set, language, id, solver),
            &Kind::Commutativity(op) => verify_commutativity(&self.rules.set, op, solver),
        }
    }

    /// As [`PhaseRule::regression_test`].
    pub fn regression_test(&self, counterexample: &Counterexample) -> Result<RegressionTest, String> {
        match &self.kind {
            Kind::Rule(rule) => rule.regression_test(counterexample),
            Kind::Helper(id, callers) => PhaseRule { id: *id, ..callers[0] }.regression_test(counterexample),
            Kind::Convention(_) => Err("every program with such a signature is refused".into()),
            Kind::Fact(..) => Err("a term language has no code to run".into()),
            Kind::Commutativity(_) => Err("the fault is in a declaration".into()),
        }
    }
}

/// The worst of their verdicts, which names the caller.
fn verify_callers(callers: &[PhaseRule<'_>], solver: Option<&Solver>) -> Verdict {
    let verify = |caller: &PhaseRule<'_>| {
        let place = format!("`{}` ({}:{}), which calls it", caller.name(), caller.file(), caller.line());
        match caller.verify(solver) {
            Verdict::Vacuous => (4, Verdict::Vacuous),
            Verdict::Proved => (3, Verdict::Proved),
            Verdict::Tested(reason) => (2, Verdict::Tested(format!("in {place}, {reason}"))),
            Verdict::Unknown(reason) => (1, Verdict::Unknown(format!("in {place}, {reason}"))),
            Verdict::Wrong(mut found) => {
                found.fault += &format!(" in {place}");
                (0, Verdict::Wrong(found))
            }
        }
    };
    let verdicts: Vec<_> = callers.par_iter().with_max_len(1).map(verify).collect();
    verdicts.into_iter().min_by_key(|(rank, _)| *rank).map_or(Verdict::Vacuous, |(_, verdict)| verdict)
}
