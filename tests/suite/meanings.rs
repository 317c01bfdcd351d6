//! Proofs trust what operations declare. Here the declarations meet the simulator, which was written apart from them.

use isleta::{Argument, Compiler, Launch, Source};
use isleta_dsl::{ImmediateKind, Op, OperandKind, Type, TypeArgs, mask};

use crate::support::builtin_rule_set;

fn edge_values(ty: Type) -> Vec<u128> {
    let floats = [
        0.0,
        -0.0,
        0.5,
        -1.0,
        2.5,
        -3.5,
        1e-42,
        2_147_483_648.0,
        -2_147_483_904.0,
        5e9,
        1e19,
        -1e19,
        2e19,
        f64::INFINITY,
        f64::NAN,
    ];
    let top = 1 << (ty.bits() - 1);
    match ty {
        Type::PREDICATE => vec![0, 1],
        Type::F32 => floats.map(|float| (float as f32).to_bits().into()).into(),
        Type::F64 => floats.map(|float| float.to_bits().into()).into(),
        _ => [0, 1, 7, 31, 32, 33, 64, 0x0123_4567_89ab_cdef, top - 1, top, top + 1, !6, !0]
            .map(|bits| bits & mask(ty.bits()))
            .into(),
    }
}

fn combinations<T: Clone>(choices: impl Iterator<Item = Vec<T>>) -> Vec<Vec<T>> {
    let extend = |lists: Vec<Vec<T>>, next: Vec<T>| {
        lists
            .iter()
            .flat_map(|list| next.iter().map(move |item| [&list[..], std::slice::from_ref(item)].concat()))
            .collect()
    };
    choices.fold(vec![Vec::new()], extend)
}

/// An operation at scalar types, with some immediates, each as bits and as text.
struct Instance<'a> {
    op: &'a Op,
    types: TypeArgs,
    immediates: Vec<(u64, String)>,
}

fn instances(op: &Op) -> Vec<Instance<'_>> {
    let scalars = [Type::PREDICATE, Type::I8, Type::I16, Type::I32, Type::I64, Type::F32, Type::F64];
    let choices = op.immediate_kinds().map(|kind| match kind {
        ImmediateKind::Enum(names) => (0..).zip(names.iter().cloned()).collect(),
        ImmediateKind::Signed(_) => [-100i64, 0, 100].map(|number| (number as u64, number.to_string())).into(),
        ImmediateKind::Unsigned(_) => [0, 1].map(|number| (number, number.to_string())).into(),
        ImmediateKind::Flags(_) | ImmediateKind::Entity(_) => Vec::new(),
    });
    let immediates = combinations(choices);
    let typings = scalars.into_iter().flat_map(|result| op.instances(result));
    let typings = typings.filter(|types| op.value_types().all(|term| scalars.contains(&types.resolve(term))));
    typings
        .flat_map(|types| {
            immediates.iter().map(move |immediates| Instance { op, types, immediates: immediates.clone() })
        })
        .collect()
}

impl Instance<'_> {
    fn value_types(&self) -> impl Iterator<Item = Type> {
        self.op.value_types().map(|term| self.types.resolve(term))
    }

    fn bits(&self) -> Vec<u64> {
        self.immediates.iter().map(|immediate| immediate.0).collect()
    }

    fn inputs(&self) -> Vec<Vec<u128>> {
        combinations(self.value_types().map(edge_values))
    }

    /// A lowered kernel that applies it to its parameters. A predicate comes in and goes out as an i32.
    fn kernel(&self) -> String {
        let carrier = |ty| if ty == Type::PREDICATE { Type::I32 } else { ty };
        let params: String = self.value_types().map(|ty| format!(", {}", carrier(ty))).collect();
        let loads = self.value_types().enumerate().map(|(index, ty)| match ty {
            Type::PREDICATE => {
                format!("p{index}: i32 = ptx.ld_param {}\nv{index}: pred = ptx.setp_s ne, p{index}, zero\n", index + 1)
            }
            _ => format!("v{index}: {ty} = ptx.ld_param {}\n", index + 1),
        });
        let operands = self.op.operands.iter().map(|operand| match operand.kind {
            OperandKind::Immediate(_) => self.immediates[operand.index].1.clone(),
            _ => format!("v{}", operand.index),
        });
        let (ty, operands) = (self.types.resolve(self.op.result), operands.collect::<Vec<_>>().join(", "));
        let store = if ty == Type::PREDICATE {
            "bit: i32 = ptx.selp result, one, zero\nptx.st out, bit"
        } else {
            "ptx.st out, result"
        };
        format!(
            "isleta-ir 1\nafter lower\nexplicit_calls\nkernel %k(ptr{params}) {{\nentry:\nout: i64 = ptx.ld_param 0
            zero: i32 = ptx.integer 0\none: i32 = ptx.integer 1\n{}result: {ty} = {} {operands}\n{store}\nreturn\n}}",
            loads.collect::<String>(),
            self.op.name,
        )
    }

    fn agree(&self, a: u128, b: u128) -> bool {
        let is_nan = |bits: u128| match self.types.resolve(self.op.result) {
            Type::F32 => f32::from_bits(bits as u32).is_nan(),
            Type::F64 => f64::from_bits(bits as u64).is_nan(),
            _ => false,
        };
        a == b || (self.op.allows_several_results() && is_nan(a) && is_nan(b))
    }
}

#[test]
fn each_pure_instruction_computes_what_it_declares() {
    let (rules, compiler, mut compared) = (builtin_rule_set(), Compiler::new(), 0);
    // An address with an offset is no value that could be stored.
    for (_, op) in rules.ops().filter(|(_, op)| op.prints.is_some() && !op.is_effect && op.name != "ptx.at_offset") {
        for instance in instances(op) {
            let expected = instance
                .inputs()
                .into_iter()
                .filter_map(|values| Some((op.evaluate(&instance.types, &instance.bits(), &values)?, values)));
            let mut program = None;
            for (expected, values) in expected {
                let program = program.get_or_insert_with(|| {
                    let ptx = compiler
                        .compile(&Source::new(&op.name, instance.kernel()))
                        .unwrap_or_else(|error| panic!("{error}"));
                    isleta_ptx::sim::Program::parse(ptx.text()).unwrap()
                });
                let scalar = |(value, ty): (&u128, Type)| {
                    Argument::Scalar(
                        value.to_le_bytes()[..if ty == Type::PREDICATE { 4 } else { ty.bytes() as usize }].into(),
                    )
                };
                let mut arguments: Vec<_> = [Argument::Buffer(vec![0; 16])]
                    .into_iter()
                    .chain(values.iter().zip(instance.value_types()).map(scalar))
                    .collect();
                program.launch("k", &Launch::SINGLE_THREAD, &mut arguments, &Default::default()).unwrap();
                let actual = u128::from_le_bytes(arguments[0].bytes().try_into().unwrap());
                assert!(
                    instance.agree(expected, actual),
                    "{values:x?} gives {actual:#x}, not {expected:#x}, in\n{}",
                    instance.kernel()
                );
                compared += 1;
            }
        }
    }
    assert!(compared > 30_000, "only {compared} results were compared");
}

#[test]
fn each_commutative_operation_is_so() {
    let rules = builtin_rule_set();
    for (_, op) in rules.ops().filter(|(_, op)| op.is_commutative) {
        assert!(!instances(op).is_empty(), "{}", op.name);
        for instance in instances(op) {
            let mut mirrored = instance.bits();
            op.mirror(&mut mirrored);
            for mut values in instance.inputs() {
                let straight = op.evaluate(&instance.types, &instance.bits(), &values).unwrap();
                values.swap(0, 1);
                let swapped = op.evaluate(&instance.types, &mirrored, &values).unwrap();
                assert!(instance.agree(straight, swapped), "{} {:?} of {values:x?}", op.name, instance.immediates);
            }
        }
    }
}
