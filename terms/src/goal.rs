//! A term with wildcards, which a run looks for in the class of its input.

use isleta_dsl::language::{Field, MAX_OPERANDS};
use isleta_dsl::{Register, Step};
use rustc_hash::FxHashMap;

use crate::evaluate::Evaluator;
use crate::graph::{Graph, Id, Node};
use crate::host::Answers;
use crate::index::Index;
use crate::rewriter::Rewriter;
use crate::term::{Item, Term};

/// Matching recurses once for each part.
pub(crate) const MAX_PARTS: usize = 500;

pub(crate) struct Goal {
    steps: Vec<Step>,
    /// The code of each atom is in the register of its index, and the class to match comes after those.
    frame: Vec<u32>,
    root: Register,
}

impl Goal {
    pub fn new(pattern: &Term, graph: &mut Graph) -> Self {
        let root = pattern.items.len();
        let (mut steps, mut frame, mut wildcards) = (Vec::new(), vec![0; root + 1], FxHashMap::default());
        // The places that the next items fill, each with the kind of its field.
        let mut places = vec![(root, &Field::Term(0))];
        for (at, item) in pattern.items.iter().enumerate() {
            let Some((register, field)) = places.pop() else { break };
            match item {
                &Item::Op(op) => {
                    let (out, fields) = (frame.len(), &pattern.language.constructor(op).fields);
                    frame.resize(out + fields.len(), 0);
                    steps.push(Step::Node { value: register, op, both_orders: false, out });
                    places.extend((out..frame.len()).zip(fields).rev());
                }
                Item::Wildcard(name) if &**name == "_" => {}
                Item::Wildcard(name) => {
                    let first = *wildcards.entry(name).or_insert(register);
                    let same = if let Field::Term(_) = field { Step::SameValue } else { Step::Same };
                    steps.extend((first != register).then(|| same(first, register)));
                }
                atom => {
                    frame[at] = graph.code(atom);
                    steps.push(Step::Same(at, register));
                }
            }
        }
        frame.resize(frame.len() + MAX_OPERANDS, 0);
        Self { steps, frame, root }
    }

    /// An id in the class whose term in a proof matches, if there is one.
    pub fn find(&mut self, rewriter: &Rewriter, graph: &mut Graph, class: Id, steps: u32) -> Option<Id> {
        let (index, answers) = (Index::of(graph, true), Answers::default());
        self.frame[self.root] = class;
        let mut evaluator = Evaluator::new(&rewriter.rules, graph, &index, &answers, steps.into());
        evaluator.matches(&self.steps, &mut self.frame, &mut |_, _| {}).then_some(())?;
        for step in self.steps.iter().rev() {
            if let Step::Node { value, op, out, .. } = *step {
                let mut node = Node { op, fields: [0; MAX_OPERANDS] };
                let arity = graph.shape(op).arity;
                node.fields[..arity].copy_from_slice(&self.frame[out..out + arity]);
                self.frame[value] = graph.add_exactly(node);
            }
        }
        Some(self.frame[self.root])
    }
}
