//! A rewrite as two functions of the IR, and a call on which to test them.

use fastrand::Rng;
use isleta_dsl::{RuleSet, Type};
use isleta_engine::ir::{Block, Exit, Function, Inst, Linkage, Module, Param, Value, Values};

use crate::expression::{Kind, Rewrite, evaluate, reach, typed, types_of};
use crate::inputs::{draw, symbols_of};

/// A function for each side of a rewrite.
pub struct Example {
    /// Each module has only that function.
    pub pattern: Module,
    /// It takes the same parameters.
    pub result: Module,
    /// Some arguments, each with its type, and last what both give for them.
    pub calls: Vec<Vec<(Type, u64)>>,
}

/// No signature has a predicate.
fn passed(ty: Type) -> Type {
    if ty == Type::PREDICATE { Type::I32 } else { ty }
}

impl Rewrite {
    /// Its functions have this name. `None` if the rules lack an operation that it takes to write them.
    pub fn example(&self, rules: &RuleSet, name: &str) -> Option<Example> {
        let (types, symbols, mut random) = (types_of(&self.nodes), symbols_of(&self.nodes), Rng::with_seed(2));
        let typed = typed(rules, &self.nodes, &types);
        let call = |round| {
            let mut values = vec![0; self.nodes.len()];
            draw(&mut random, round, &self.nodes, &types, &symbols, &mut values);
            let is_defined = evaluate(&self.nodes, &typed, &mut values) == self.nodes.len();
            is_defined.then(|| {
                self.variables().chain([self.pattern]).map(|node| (passed(types[node]), values[node])).collect()
            })
        };
        let mut calls: Vec<_> = (1..40).filter_map(call).take(3).collect();
        calls.dedup();
        Some(Example {
            pattern: self.module(rules, name, self.pattern)?,
            result: self.module(rules, name, self.result)?,
            calls,
        })
    }

    fn variables(&self) -> impl Iterator<Item = usize> {
        (0..self.nodes.len()).filter(|&index| matches!(self.nodes[index].kind, Kind::Variable(_)))
    }

    fn module(&self, rules: &RuleSet, name: &str, root: usize) -> Option<Module> {
        let param = |node: usize| Param::plain(passed(self.nodes[node].ty));
        let mut function = Function::new(
            name.to_owned(),
            Linkage::Visible,
            self.variables().map(param).collect(),
            vec![param(root)],
            0,
        );
        let params: Values = self.variables().map(|node| function.new_value(param(node).ty)).collect();
        let (mut insts, mut values, mut next_param) = (Vec::new(), Vec::new(), params.iter().copied());
        let mut emit = |ty, op, immediates: &[u64], args: &[Value]| {
            let result = function.new_value(ty);
            insts.push(Inst::new(result, op, immediates, args, 0));
            result
        };
        let live = reach(&self.nodes, root);
        for (index, node) in self.nodes.iter().enumerate() {
            let (ty, param) = (node.ty, matches!(node.kind, Kind::Variable(_)).then(|| next_param.next()).flatten());
            values.push(match &node.kind {
                _ if live >> index & 1 == 0 => Value::default(),
                &Kind::Variable(bound) if node.is_bounded() => {
                    let bound = emit(ty, rules.find_op("iconst")?, &[bound], &[]);
                    emit(ty, rules.find_op("band")?, &[], &[param?, bound])
                }
                Kind::Variable(_) if ty == Type::PREDICATE => emit(ty, rules.find_op("nonzero")?, &[], &[param?]),
                Kind::Variable(_) => param?,
                &Kind::Constant(bits) => {
                    let name = if ty.is_float() {
                        format!("{ty}const")
                    } else if ty == Type::PREDICATE {
                        "pconst".into()
                    } else {
                        "iconst".into()
                    };
                    emit(ty, rules.find_op(&name)?, &[bits], &[])
                }
                Kind::Apply(op, immediates, _) => {
                    emit(ty, *op, immediates, &node.operands().map(|operand| values[operand]).collect::<Values>())
                }
            });
        }
        let is_predicate = self.nodes[root].ty == Type::PREDICATE;
        let result = if is_predicate {
            emit(Type::I32, rules.find_op("from_pred")?, &[], &[values[root]])
        } else {
            values[root]
        };
        function.blocks.push(Block { params, insts, exit: Exit::Return([result][..].into()), exit_line: 0 });
        Some(Module { functions: vec![function], ..Module::default() })
    }
}
