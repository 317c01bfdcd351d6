//! The rules of the algebra example as a user of egg would write them, and a comparison of the two e-graphs.

use std::collections::BTreeSet;
use std::error::Error;
use std::time::Duration;

use egg::{
    Analysis, DidMerge, Id, PatternAst, RecExpr, Runner, SearchMatches, Subst, Symbol, Var, define_language, rewrite,
};
use isleta::terms::{Rewriter, Source, Term};

const EXAMPLE: &str = include_str!("../../examples/algebra/algebra.isle");

define_language! {
    pub enum Math {
        "+" = Add([Id; 2]),
        "-" = Subtract([Id; 2]),
        "*" = Multiply([Id; 2]),
        "sin" = Sine(Id),
        "cos" = Cosine(Id),
        "exp" = Exponential(Id),
        // The name is part of the node, as it is for isleta. The inputs derive by `x` alone.
        "dx" = Derivative(Id),
        Number(i64),
        Variable(Symbol),
    }
}

type EGraph<N> = egg::EGraph<Math, N>;
pub type Rewrite<N> = egg::Rewrite<Math, N>;

/// Constant folding as a fact, in place of the rules `fold`.
const FOLDING: &str = "(fact constant Math i64 (adds (number fact)))
    (rule (constant (number n)) n)
    (family (op compute) ((+ i64_add) (- i64_sub) (* i64_mul))
      (rule (constant (op a b)) (compute (constant a) (constant b))))";

/// The same for egg.
#[derive(Default)]
pub struct Folding;

impl Analysis<Math> for Folding {
    type Data = Option<i64>;

    fn make(egraph: &mut EGraph<Self>, node: &Math, _: Id) -> Option<i64> {
        let (compute, [a, b]): (fn(i64, i64) -> _, _) = match *node {
            Math::Add(operands) => (i64::checked_add, operands),
            Math::Subtract(operands) => (i64::checked_sub, operands),
            Math::Multiply(operands) => (i64::checked_mul, operands),
            _ => return number(node),
        };
        compute(egraph[a].data?, egraph[b].data?)
    }

    fn merge(&mut self, kept: &mut Option<i64>, other: Option<i64>) -> DidMerge {
        egg::merge_max(kept, other)
    }

    fn modify(egraph: &mut EGraph<Self>, class: Id) {
        if let Some(constant) = egraph[class].data {
            let number = egraph.add(Math::Number(constant));
            egraph.union(class, number);
        }
    }
}

/// Leaves sort last in a class.
fn leaves<N: Analysis<Math>>(egraph: &EGraph<N>, class: Id) -> impl Iterator<Item = &Math> {
    egraph[class].nodes.iter().rev().take_while(|node| matches!(node, Math::Number(_) | Math::Variable(_)))
}

fn number(node: &Math) -> Option<i64> {
    if let &Math::Number(number) = node { Some(number) } else { None }
}

/// A pattern in which some variables must be leaves of a kind. Like every searcher, it sees the graph before the round.
struct WithLeaves(egg::Pattern<Math>, Vec<Var>, fn(&Math) -> bool);

fn with_leaves(pattern: &str, variables: &[&str], is_wanted: fn(&Math) -> bool) -> WithLeaves {
    WithLeaves(pattern.parse().unwrap(), variables.iter().map(|name| name.parse().unwrap()).collect(), is_wanted)
}

impl WithLeaves {
    fn keep<'a, N: Analysis<Math>>(
        &self,
        egraph: &EGraph<N>,
        mut found: SearchMatches<'a, Math>,
    ) -> Option<SearchMatches<'a, Math>> {
        found.substs.retain(|subst| self.1.iter().all(|&variable| leaves(egraph, subst[variable]).any(self.2)));
        (!found.substs.is_empty()).then_some(found)
    }
}

impl<N: Analysis<Math>> egg::Searcher<Math, N> for WithLeaves {
    fn search_with_limit(&self, egraph: &EGraph<N>, limit: usize) -> Vec<SearchMatches<'_, Math>> {
        self.0.search_with_limit(egraph, limit).into_iter().filter_map(|found| self.keep(egraph, found)).collect()
    }

    fn search_eclass_with_limit(&self, egraph: &EGraph<N>, class: Id, limit: usize) -> Option<SearchMatches<'_, Math>> {
        self.keep(egraph, self.0.search_eclass_with_limit(egraph, class, limit)?)
    }

    fn vars(&self) -> Vec<Var> {
        self.0.vars()
    }
}

struct Fold([Var; 2], fn(i64, i64) -> Option<i64>);

fn fold(compute: fn(i64, i64) -> Option<i64>) -> Fold {
    Fold(["?a", "?b"].map(|name| name.parse().unwrap()), compute)
}

impl<N: Analysis<Math>> egg::Applier<Math, N> for Fold {
    fn apply_one(
        &self,
        egraph: &mut EGraph<N>,
        class: Id,
        subst: &Subst,
        _: Option<&PatternAst<Math>>,
        _: Symbol,
    ) -> Vec<Id> {
        let [a, b] = self.0.map(|variable| egraph[subst[variable]].nodes.iter().rev().find_map(number));
        let result = a.zip(b).and_then(|(a, b)| self.1(a, b)).map(|result| egraph.add(Math::Number(result)));
        result.filter(|&result| egraph.union(class, result)).into_iter().collect()
    }
}

/// They have the names of isleta's.
pub fn rules() -> Vec<Rewrite<()>> {
    all_rules()
}

pub fn folding_rules() -> Vec<Rewrite<Folding>> {
    all_rules().into_iter().filter(|rule| !rule.name.as_str().starts_with("fold.")).collect()
}

fn all_rules<N: Analysis<Math> + 'static>() -> Vec<Rewrite<N>> {
    let numbers = |pattern, variables: &[&str]| with_leaves(pattern, variables, |node| number(node).is_some());
    let other = with_leaves("(dx ?a)", &["?a"], |node| matches!(node, Math::Variable(name) if name.as_str() != "x"));
    vec![
        rewrite!("derive_number"; { numbers("(dx ?a)", &["?a"]) } => "0"),
        rewrite!("derive_own_variable"; "(dx x)" => "1"),
        rewrite!("derive_other_variable"; other => "0"),
        rewrite!("derive_sum"; "(dx (+ ?f ?g))" => "(+ (dx ?f) (dx ?g))"),
        rewrite!("derive_difference"; "(dx (- ?f ?g))" => "(- (dx ?f) (dx ?g))"),
        rewrite!("derive_product"; "(dx (* ?f ?g))" => "(+ (* (dx ?f) ?g) (* ?f (dx ?g)))"),
        rewrite!("derive_sine"; "(dx (sin ?f))" => "(* (cos ?f) (dx ?f))"),
        rewrite!("derive_cosine"; "(dx (cos ?f))" => "(- 0 (* (sin ?f) (dx ?f)))"),
        rewrite!("derive_exponential"; "(dx (exp ?f))" => "(* (exp ?f) (dx ?f))"),
        rewrite!("commute.+"; "(+ ?a ?b)" => "(+ ?b ?a)"),
        rewrite!("commute.*"; "(* ?a ?b)" => "(* ?b ?a)"),
        rewrite!("associate.+.forward"; "(+ (+ ?a ?b) ?c)" => "(+ ?a (+ ?b ?c))"),
        rewrite!("associate.+.backward"; "(+ ?a (+ ?b ?c))" => "(+ (+ ?a ?b) ?c)"),
        rewrite!("associate.*.forward"; "(* (* ?a ?b) ?c)" => "(* ?a (* ?b ?c))"),
        rewrite!("associate.*.backward"; "(* ?a (* ?b ?c))" => "(* (* ?a ?b) ?c)"),
        rewrite!("distribute.forward"; "(* ?a (+ ?b ?c))" => "(+ (* ?a ?b) (* ?a ?c))"),
        rewrite!("distribute.backward"; "(+ (* ?a ?b) (* ?a ?c))" => "(* ?a (+ ?b ?c))"),
        rewrite!("subtract.forward"; "(- ?a ?b)" => "(+ ?a (* -1 ?b))"),
        rewrite!("subtract.backward"; "(+ ?a (* -1 ?b))" => "(- ?a ?b)"),
        rewrite!("drop_zero"; "(+ ?a 0)" => "?a"),
        rewrite!("drop_one"; "(* ?a 1)" => "?a"),
        rewrite!("absorb_into_zero"; "(* ?a 0)" => "0"),
        rewrite!("cancel"; "(- ?a ?a)" => "0"),
        rewrite!("double"; "(+ ?a ?a)" => "(* 2 ?a)"),
        rewrite!("count_once_more"; { numbers("(+ (* ?n ?a) ?a)", &["?n"]) } => "(* (+ ?n 1) ?a)"),
        rewrite!("fold.+"; { numbers("(+ ?a ?b)", &["?a", "?b"]) } => { fold(i64::checked_add) }),
        rewrite!("fold.*"; { numbers("(* ?a ?b)", &["?a", "?b"]) } => { fold(i64::checked_mul) }),
        rewrite!("join_squares"; "(+ (* (sin ?a) (sin ?a)) (* (cos ?a) (cos ?a)))" => "1"),
        rewrite!("split_exponential.forward"; "(exp (+ ?a ?b))" => "(* (exp ?a) (exp ?b))"),
        rewrite!("split_exponential.backward"; "(* (exp ?a) (exp ?b))" => "(exp (+ ?a ?b))"),
    ]
}

pub fn unlimited_rewriter() -> Result<Rewriter, Box<dyn Error>> {
    Ok(Rewriter::load(&[unlimited_example()?])?)
}

pub fn folding_rewriter() -> Result<Rewriter, Box<dyn Error>> {
    Ok(Rewriter::load(&[unlimited_example()?, Source::new("folding.isle", FOLDING)])?.without_rule("fold")?)
}

/// The example, with a schedule in which all rules run in every round.
fn unlimited_example() -> Result<Source, Box<dyn Error>> {
    let (before, rest) = EXAMPLE.split_once("(schedule").ok_or("the example has no schedule")?;
    let (_, after) = rest.split_once("\n\n").ok_or("the example ends with its schedule")?;
    let schedule = format!("(schedule (saturate derive simplify (nodes {0}) (quota {0}) (steps {0})))", u32::MAX);
    let file = Source::new("algebra.isle", format!("{before}{schedule}\n{after}"));
    let theirs: BTreeSet<_> = rules().iter().map(|rule| rule.name.as_str()).collect();
    let ours = isleta_dsl::load(&[], std::slice::from_ref(&file)).map_err(|faults| format!("{faults:?}"))?.rules;
    if ours.rules().map(|rule| &*rule.name).collect::<BTreeSet<_>>() != theirs {
        return Err("egg's rules are not those of the example".into());
    }
    Ok(file)
}

pub fn expression(term: &Term) -> Result<RecExpr<Math>, Box<dyn Error>> {
    Ok(term.to_string().replace("(d x ", "(dx ").parse()?)
}

pub fn run<N: Analysis<Math> + Default>(
    expression: &RecExpr<Math>,
    rules: &[Rewrite<N>],
    rounds: u32,
) -> Runner<Math, N> {
    let runner = Runner::default().with_scheduler(egg::SimpleScheduler).with_iter_limit(rounds as usize);
    runner.with_node_limit(usize::MAX).with_time_limit(Duration::MAX).with_expr(expression).run(rules)
}

/// Each of our classes must be one of egg's, with as many nodes, and egg must have no others.
pub fn check_same<N: Analysis<Math>>(classes: &[Vec<Term>], egraph: &EGraph<N>) -> Result<(), Box<dyn Error>> {
    let mut seen = BTreeSet::new();
    for forms in classes {
        let find = |form| {
            egraph.lookup_expr(&expression(form)?).ok_or_else(|| Box::<dyn Error>::from(format!("egg lacks {form}")))
        };
        let ids = forms.iter().map(find).collect::<Result<Vec<_>, _>>()?;
        if ids.iter().any(|&id| id != ids[0]) || !seen.insert(ids[0]) || egraph[ids[0]].len() != forms.len() {
            return Err(format!("the class of {} differs", forms[0]).into());
        }
    }
    if seen.len() == egraph.number_of_classes() { Ok(()) } else { Err("egg has more classes".into()) }
}
