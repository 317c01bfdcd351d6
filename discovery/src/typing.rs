//! The types at which a rewrite can be stated. Nodes that must have one type form a *class*.

use isleta_dsl::{RuleSet, Type, TypeTerm};

use crate::expression::{INTEGERS, Kind, Node, Rewrite, Typed, typed, types_of};

/// The classes that are tried at other types. Each quadruples the typings.
const MAX_FREE_CLASSES: usize = 4;

/// A class goes by its first node.
#[derive(Clone)]
pub struct Classes {
    /// By node.
    pub of: Vec<usize>,
    /// The same, as far as the pattern's own operations say so.
    pub in_pattern: Vec<usize>,
    /// By class of the pattern: a signature names its type.
    pub is_implied: Vec<bool>,
    /// Those that can have another type.
    pub free: Vec<usize>,
}

/// One choice of types at which the pattern can occur.
pub struct Typing<'a> {
    /// By node.
    pub types: Vec<Type>,
    pub typed: Vec<Option<Typed<'a>>>,
    /// The result can be made, and is as much of a gain as it was.
    pub is_fit: bool,
}

fn join(classes: &mut [usize], a: usize, b: usize) {
    let (kept, dropped) = (classes[a].min(classes[b]), classes[a].max(classes[b]));
    classes.iter_mut().filter(|class| **class == dropped).for_each(|class| *class = kept);
}

/// Joins the nodes that share a parameter of an operation, and notes those whose type it names.
fn unify(rules: &RuleSet, index: usize, node: &Node, classes: &mut [usize], named: &mut Vec<usize>) {
    let Kind::Apply(op, ..) = node.kind else { return };
    let op = rules.op(op);
    let places: Vec<_> = op.value_types().zip(node.operands()).chain([(op.result, index)]).collect();
    for &(term, place) in &places {
        match places.iter().find(|other| other.0 == term) {
            Some(&(TypeTerm::Param(_), first)) => join(classes, first, place),
            _ => named.push(place),
        }
    }
}

/// The classes that may have other types than those that were seen.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Freedom {
    All,
    /// The constants that are alone in their class.
    Counts,
    None,
}

/// Its own typing comes first.
pub fn typings<'a>(rules: &'a RuleSet, rewrite: &Rewrite, freedom: Freedom) -> (Classes, Vec<Typing<'a>>) {
    let Rewrite { nodes, pattern, result } = rewrite;
    let (mut of, mut named): (Vec<_>, _) = ((0..nodes.len()).collect(), Vec::new());
    for (index, node) in nodes[..=*pattern].iter().enumerate() {
        unify(rules, index, node, &mut of, &mut named);
    }
    let in_pattern = of.clone();
    let is_implied = (0..nodes.len()).map(|class| named.iter().any(|&node| in_pattern[node] == class)).collect();
    for (index, node) in nodes.iter().enumerate().skip(pattern + 1) {
        unify(rules, index, node, &mut of, &mut named);
    }
    join(&mut of, *pattern, *result);
    // What only the result has takes the type of something in the pattern.
    for index in (pattern + 1..nodes.len()).filter(|&index| nodes[index].is_operation()) {
        let alike = (0..=*pattern).rfind(|&other| nodes[other].ty == nodes[index].ty && !nodes[other].is_constant());
        if let Some(other) = alike.filter(|_| of[index] > *pattern && named.iter().all(|&node| of[node] != of[index])) {
            join(&mut of, index, other);
        }
    }
    let is_free = |&class: &usize| {
        of[class] == class && INTEGERS.contains(&nodes[class].ty) && named.iter().all(|&node| of[node] != class)
    };
    let may_vary = |&class: &usize| match freedom {
        Freedom::All => true,
        Freedom::Counts => nodes[class].is_constant() && of.iter().filter(|&&other| other == class).count() == 1,
        Freedom::None => false,
    };
    let mut free: Vec<_> = (0..=*pattern).filter(is_free).filter(may_vary).collect();
    free.sort_by_key(|&class| nodes[class].is_constant());
    free.truncate(MAX_FREE_CLASSES);

    let own = types_of(nodes);
    let [freed, added] = rewrite.prices(&typed(rules, nodes, &own), 0);
    let typing = |types: Vec<Type>| {
        let typed = typed(rules, nodes, &types);
        let fits = |index: usize| typed[index].is_some() || !nodes[index].is_operation();
        let [old, new] = rewrite.prices(&typed, 0);
        let is_fit = (0..nodes.len()).all(fits) && (new < old || added >= freed);
        (0..=*pattern).all(fits).then_some(Typing { types, typed, is_fit })
    };
    let choice = |number: usize| {
        let ty = |node: usize| {
            free.iter()
                .position(|&class| class == of[node])
                .map_or(own[node], |place| INTEGERS[number >> (2 * place) & 3])
        };
        (0..nodes.len()).map(ty).collect::<Vec<_>>()
    };
    let others = (0..1 << (2 * free.len())).map(choice).filter(|types| *types != own);
    let all: Vec<_> = [own.clone()].into_iter().chain(others).filter_map(typing).collect();
    free.retain(|&class| all.iter().any(|typing| typing.types[class] != own[class]));
    (Classes { of, in_pattern, is_implied, free }, all)
}
