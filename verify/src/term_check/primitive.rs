//! The primitives of rules as arithmetic on unbounded integers, and on reals.

use isleta_dsl::language::{Domain, Function, Numeric, Rational};
use isleta_dsl::{Arithmetic, IntegerType, Pure};

use super::expression::{Bounds, Expression, Expressions, Head, Id};

/// The words of `u128` are read as those of `i128`.
pub fn bounds(ty: IntegerType) -> Bounds {
    match ty.is_signed || ty.bits == 128 {
        true => (i128::MIN >> (128 - ty.bits), i128::MAX >> (128 - ty.bits)),
        false => (0, (1 << ty.bits) - 1),
    }
}

/// What the operand with this index must lie within, for a primitive's formula to hold. `None` if any word will do.
pub fn operand_bounds(pure: Pure, index: usize) -> Option<Bounds> {
    match pure {
        Pure::Integer(_, Arithmetic::ShiftLeft | Arithmetic::ShiftRight) if index == 1 => Some((0, u32::MAX.into())),
        Pure::Integer(ty, _) | Pure::Fit(ty, _) if ty.bits < 128 => Some(bounds(ty)),
        _ => None,
    }
}

/// What its result then lies within, if it has one.
pub fn result_bounds(pure: Pure) -> Option<Bounds> {
    use Arithmetic::*;
    match pure {
        Pure::Integer(_, Equal | NotEqual | Less | AtMost | Greater | AtLeast | IsPowerOfTwo) => Some((0, 1)),
        Pure::Integer(ty, Log2 | TrailingZeros | LeadingZeros | CountOnes) => Some((0, ty.bits.into())),
        Pure::Integer(ty, _) | Pure::Fit(_, ty) | Pure::Truncate(ty) => Some(bounds(ty)),
        Pure::Float(_, _, bits) => Some(bounds(IntegerType { is_signed: false, bits })),
        _ => None,
    }
}

impl Expressions {
    /// The result of a primitive, and the condition under which it has one.
    pub fn primitive(&mut self, pure: Pure, arguments: Vec<Id>) -> (Id, Id) {
        let (a, b) = (arguments[0], arguments[arguments.len() - 1]);
        let known = match pure {
            Pure::Integer(ty, arithmetic) if ty.bits < 128 => self.arithmetic(ty, arithmetic, a, b),
            Pure::Fit(from, to) if [from, to].iter().all(|ty| ty.is_signed || ty.bits < 128) => Some(self.exact(to, a)),
            Pure::Truncate(to) if to.bits < 128 => Some(self.wrapped(to, a)),
            _ => None,
        };
        known.unwrap_or_else(|| self.opaque_primitive(pure, arguments))
    }

    /// The same without a formula: it can be evaluated, but a solver knows nothing of it.
    pub fn opaque_primitive(&mut self, pure: Pure, arguments: Vec<Id>) -> (Id, Id) {
        let index = self.primitives.iter().position(|&other| other == pure).unwrap_or(self.primitives.len());
        self.primitives.extend((index == self.primitives.len()).then_some(pure));
        [Domain::Int, Domain::Bool].map(|domain| self.add(Head::Primitive(index), arguments.clone(), domain)).into()
    }

    /// A `Rational` as a real. A constant comes as the integer that is its word.
    pub fn real(&mut self, id: Id) -> Id {
        match self[id] {
            Expression { domain: Domain::Int, head: Head::Number(word), .. } => {
                let parts: [_; 2] = Rational::from_word(word as u128).parts().into();
                let [above, below] = parts.map(|part| self.add(Head::Number(part.into()), Vec::new(), Domain::Real));
                if parts[1] == 1 { above } else { self.apply(Function::Divide, [above, below]) }
            }
            Expression { domain: Domain::Int, .. } => {
                self.add(Head::Function(Function::Convert), vec![id], Domain::Real)
            }
            _ => id,
        }
    }

    /// The result of a primitive on rationals, if it has a formula, and a condition without which it has none.
    pub fn numeric(&mut self, numeric: Numeric, a: Id, b: Id) -> Option<(Id, Id)> {
        const WHOLE: IntegerType = IntegerType { is_signed: true, bits: 64 };
        let converted = |this: &mut Self, id| this.add(Head::Function(Function::Convert), vec![id], Domain::Real);
        let (x, always) = (self.real(a), self.truth(true));
        let (function, y) = match numeric {
            Numeric::Rational(Arithmetic::Add) => (Function::Add, self.real(b)),
            Numeric::Rational(Arithmetic::Subtract) => (Function::Subtract, self.real(b)),
            Numeric::Rational(Arithmetic::Multiply) => (Function::Multiply, self.real(b)),
            Numeric::Rational(Arithmetic::Divide) => {
                let (y, zero) = (self.real(b), self.add(Head::Number(0), Vec::new(), Domain::Real));
                let is_zero = self.test(Function::Equal, y, zero);
                return Some((self.apply(Function::Divide, [x, y]), self.apply(Function::Not, [is_zero])));
            }
            Numeric::Rational(choice) => {
                let y = self.real(b);
                return self.arithmetic(WHOLE, choice, x, y);
            }
            Numeric::Power => (Function::Power, converted(self, b)),
            Numeric::FromWhole => return Some((converted(self, a), always)),
            Numeric::ToWhole => {
                let whole = self.variable(Domain::Int, Some(bounds(WHOLE)));
                let real = converted(self, whole);
                return Some((whole, self.test(Function::Equal, x, real)));
            }
            _ => return None,
        };
        Some((self.apply(function, [x, y]), self.domain_of(function, &[x, y]).unwrap_or(always)))
    }

    /// The condition under which a function is defined, unless it always is.
    pub fn domain_of(&mut self, function: Function, parts: &[Id]) -> Option<Id> {
        let zero = self.add(Head::Number(0), Vec::new(), Domain::Real);
        Some(match (function, parts) {
            (Function::Provided, &[condition, _]) => condition,
            (Function::Logarithm, &[a]) => self.test(Function::Less, zero, a),
            (Function::SquareRoot, &[a]) => self.test(Function::AtMost, zero, a),
            (Function::Power, &[base, exponent]) => {
                let floor = self.apply(Function::Floor, [exponent]);
                let tests = [
                    (Function::Equal, base, zero),
                    (Function::AtMost, zero, exponent),
                    (Function::Less, zero, base),
                    (Function::Equal, exponent, floor),
                ];
                let [is_zero, rises, is_positive, is_whole] = tests.map(|(test, a, b)| self.test(test, a, b));
                let otherwise = self.apply(Function::Or, [is_positive, is_whole]);
                self.apply(Function::If, [is_zero, rises, otherwise])
            }
            _ => return None,
        })
    }

    fn exact(&mut self, ty: IntegerType, value: Id) -> (Id, Id) {
        (value, self.is_within(value, bounds(ty)))
    }

    fn wrapped(&mut self, ty: IntegerType, value: Id) -> (Id, Id) {
        let [least, count] = [bounds(ty).0, 1 << ty.bits].map(|number| self.integer(number));
        let above = self.apply(Function::Subtract, [value, least]);
        let rest = self.apply(Function::Modulo, [above, count]);
        (self.apply(Function::Add, [rest, least]), self.truth(true))
    }

    fn arithmetic(&mut self, ty: IntegerType, arithmetic: Arithmetic, a: Id, b: Id) -> Option<(Id, Id)> {
        use Arithmetic::*;
        let [zero, one] = [0, 1].map(|number| self.integer(number));
        let mut choice = |function, left, right, yes, no| {
            let test = self.test(function, left, right);
            Some((self.apply(Function::If, [test, yes, no]), self.truth(true)))
        };
        let (function, parts) = match arithmetic {
            Add | WrappingAdd => (Function::Add, [a, b]),
            Subtract | WrappingSubtract => (Function::Subtract, [a, b]),
            Multiply | WrappingMultiply => (Function::Multiply, [a, b]),
            WrappingNegate => (Function::Subtract, [zero, a]),
            Divide | Remainder => return Some(self.division(ty, arithmetic, a, b)),
            IsPowerOfTwo | Log2 | ShiftLeft | ShiftRight => return Some(self.by_powers(ty, arithmetic, a, b)),
            Minimum => return choice(Function::Less, a, b, a, b),
            Maximum => return choice(Function::Less, a, b, b, a),
            Equal => return choice(Function::Equal, a, b, one, zero),
            NotEqual => return choice(Function::Equal, a, b, zero, one),
            Less => return choice(Function::Less, a, b, one, zero),
            AtMost => return choice(Function::AtMost, a, b, one, zero),
            Greater => return choice(Function::Less, b, a, one, zero),
            AtLeast => return choice(Function::AtMost, b, a, one, zero),
            _ => return None,
        };
        let value = self.apply(function, parts);
        Some(if matches!(arithmetic, Add | Subtract | Multiply) {
            self.exact(ty, value)
        } else {
            self.wrapped(ty, value)
        })
    }

    /// These have one case for each power of two.
    fn by_powers(&mut self, ty: IntegerType, arithmetic: Arithmetic, a: Id, b: Id) -> (Id, Id) {
        let (mut value, one) = (self.integer(0), self.integer(1));
        for exponent in 0..ty.bits {
            let [count, power] = [exponent.into(), 1 << exponent].map(|number| self.integer(number));
            let (test, result) = match arithmetic {
                Arithmetic::IsPowerOfTwo => (self.test(Function::Equal, a, power), one),
                Arithmetic::Log2 => (self.test(Function::AtMost, power, a), count),
                Arithmetic::ShiftLeft => {
                    (self.test(Function::Equal, b, count), self.apply(Function::Multiply, [a, power]))
                }
                _ => (self.test(Function::Equal, b, count), self.apply(Function::Divide, [a, power])),
            };
            value = self.apply(Function::If, [test, result, value]);
        }
        match arithmetic {
            Arithmetic::IsPowerOfTwo => (value, self.truth(true)),
            Arithmetic::Log2 => (value, self.test(Function::AtMost, one, a)),
            _ => (self.wrapped(ty, value).0, self.is_within(b, (0, i128::from(ty.bits) - 1))),
        }
    }

    /// Rules divide towards 0.
    fn division(&mut self, ty: IntegerType, arithmetic: Arithmetic, a: Id, b: Id) -> (Id, Id) {
        let zero = self.integer(0);
        let (is_negative, negated) = (self.test(Function::Less, a, zero), self.apply(Function::Subtract, [zero, a]));
        let function = if arithmetic == Arithmetic::Divide { Function::Divide } else { Function::Modulo };
        let [plain, mirrored] = [a, negated].map(|dividend| self.apply(function, [dividend, b]));
        let mirrored = self.apply(Function::Subtract, [zero, mirrored]);
        let value = self.apply(Function::If, [is_negative, mirrored, plain]);
        let is_zero = self.test(Function::Equal, b, zero);
        let conditions = [self.apply(Function::Not, [is_zero]), self.exact(ty, value).1];
        (value, self.apply(Function::And, conditions))
    }
}

#[cfg(test)]
mod tests {
    use isleta_terms::Value;

    use super::super::evaluate::evaluate;
    use super::*;

    #[test]
    fn the_formulas_give_what_the_primitives_do() {
        let types = [true, false].map(|is_signed| IntegerType { is_signed, bits: 8 });
        for ty in types {
            let conversions = types.into_iter().flat_map(|to| [Pure::Fit(ty, to), Pure::Truncate(to)]);
            let numbers =
                || [-128, -7, -1, 0, 1, 2, 7, 127, 200, 255].into_iter().filter(move |&number| ty.holds(number));
            for pure in Arithmetic::all().map(|arithmetic| Pure::Integer(ty, arithmetic)).chain(conversions) {
                for (a, b) in numbers().flat_map(|a| numbers().map(move |b| (a, b))) {
                    let mut expressions = Expressions::default();
                    let arguments = [a, b].map(|number| expressions.integer(number));
                    let (result, exists) = expressions.primitive(pure, arguments.into());
                    let order = expressions.reachable(&[result, exists]);
                    let values = evaluate(&expressions, &order, |_| None).unwrap();
                    let expected = pure.apply(&[a as u128, b as u128]).map(|word| Value::from(word as i128));
                    assert_eq!(
                        values[&exists].is_true().then(|| values[&result].clone()),
                        expected,
                        "{pure:?} {a} {b}"
                    );
                }
            }
        }
    }
}
