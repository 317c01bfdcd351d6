//! Constants, biased to the values at which rules apply and arithmetic breaks.

use cranelift_codegen::data_value::DataValue;
use cranelift_codegen::ir::Type;
use cranelift_codegen::ir::types::{F32, F64};

/// A constant that has no type yet. Its family says what is special about it at any type.
#[derive(Clone, Copy, Debug)]
pub struct Literal {
    family: u8,
    detail: u64,
}

impl Literal {
    pub fn new(family: u8, detail: u64) -> Self {
        Self { family: family % 16, detail }
    }

    pub fn value(self, ty: Type) -> DataValue {
        match ty {
            F32 => DataValue::F32(self.single().into()),
            F64 => DataValue::F64(self.double().into()),
            _ => integer(self.integer(ty), ty),
        }
    }

    /// An integer, of which only the bits that fit `ty` matter.
    pub fn integer(self, ty: Type) -> i64 {
        let width = u64::from(ty.bits());
        let power = 1_i64 << (self.detail % width);
        match self.family {
            0 => 0,
            1 => 1,
            2 => -1,
            3 | 4 => (self.detail % 25) as i64 - 8,
            5 | 6 => power,
            7 => power.wrapping_add(self.one_of(&[-1, -1, 1])),
            8 => self.one_of(&[power.wrapping_neg(), !power]),
            9 => self.one_of(&[0x7f, 0x80, 0xff, 0x7fff, 0x8000, 0xffff, 0x7fff_ffff, 0xffff_ffff, 0xff00, 1 << 32]),
            10 | 11 => minimum(ty).wrapping_add(self.one_of(&[0, 0, -1, -1, 1])),
            12 => width as i64 + self.one_of(&[-1, 0, 1]),
            13 => self.detail as i64 >> (self.detail % 64),
            _ => self.detail as i64,
        }
    }

    /// A divisor that is not zero at `ty`.
    pub fn divisor(self, ty: Type) -> i64 {
        let divisor = match self.family {
            0..=4 => self.one_of(&[2, 3, 5, 6, 7, 10, 14, 25, 100, 641, 1000, 1_000_000_007]),
            5 | 6 => self.one_of(&[1, -1, -2, -3, -5, -7, -10, minimum(ty)]),
            _ => Self::new((self.detail >> 16) as u8, self.detail).integer(ty),
        };
        if divisor.trailing_zeros() < ty.bits() { divisor } else { 7 }
    }

    /// A count by which to shift a `ty`: mostly below its width, but not always.
    pub fn count(self, ty: Type) -> i64 {
        let width = i64::from(ty.bits());
        match self.family {
            0..=6 => (self.detail % width as u64) as i64,
            7..=13 => self.one_of(&[0, 1, 1, 2, 3, 8, 16, width / 2, width - 8, width - 1, width - 1, width]),
            14 => self.one_of(&[width + 1, 2 * width - 1, 32, 64, -1]),
            _ => self.detail as i64,
        }
    }

    fn single(self) -> f32 {
        const EDGES: [u32; 7] = [1, 0x007f_ffff, 0x0080_0000, 0x7f7f_ffff, 0x3eff_ffff, 0x3f7f_ffff, 0x4aff_ffff];
        let sign = (self.detail >> 32) as u32 & 1 << 31;
        match self.family {
            0 => f32::from_bits(sign | self.one_of(&[0x7fc0_0000, 0x7fc1_2345, 0x7f80_0001, 0x7fff_ffff])),
            1 => f32::from_bits(sign | self.one_of(&EDGES)),
            2 => f32::from_bits(self.detail as u32),
            3 | 4 => f32::from_bits((self.integer_limit() as f32).to_bits() + self.one_of(&[0, 1, 1, 2]) - 1),
            _ => self.ordinary_float() as f32,
        }
    }

    fn double(self) -> f64 {
        const NANS: [u64; 4] = [0x7ff8 << 48, 0x7ff8 << 48 | 0x12345, 0x7ff0 << 48 | 1, u64::MAX >> 1];
        let (tiny, normal) = (f64::from_bits(1), f64::MIN_POSITIVE);
        let edges = [tiny, normal.next_down(), normal, f64::MAX, 0.5_f64.next_down(), f64::from(f32::MAX).next_up()];
        let sign = self.detail & 1 << 63;
        match self.family {
            0 => f64::from_bits(sign | self.one_of(&NANS)),
            1 => f64::from_bits(sign | self.one_of(&edges).to_bits()),
            2 => f64::from_bits(self.detail),
            3 | 4 => f64::from_bits(self.integer_limit().to_bits() + self.one_of(&[0, 1, 1, 2]) - 1),
            _ => self.ordinary_float(),
        }
    }

    /// A power of two at which some integer type ends, or floats stop holding every integer.
    fn integer_limit(self) -> f64 {
        const EXPONENTS: [u32; 12] = [7, 8, 15, 16, 23, 24, 31, 32, 52, 53, 63, 64];
        self.signed((1_u128 << EXPONENTS[self.detail as usize % EXPONENTS.len()]) as f64)
    }

    fn ordinary_float(self) -> f64 {
        self.signed(match self.family {
            5 | 6 => 0.0,
            7 | 8 => self.one_of(&[1.0, 1.0, 2.0]),
            9 => self.one_of(&[f64::INFINITY, f64::INFINITY, 3.0, 10.0, 0.1]),
            10 => self.one_of(&[0.25, 0.5, 4.0, 1024.0, (1_u128 << 126) as f64, (1_u128 << 127) as f64]),
            11 | 12 => (self.detail % 16) as f64 / 2.0,
            _ => (self.detail % 1_000_000) as f64 / 997.0,
        })
    }

    fn signed(self, magnitude: f64) -> f64 {
        self.one_of_at(48, &[magnitude, magnitude, -magnitude])
    }

    fn one_of<T: Copy>(self, options: &[T]) -> T {
        self.one_of_at(24, options)
    }

    /// Chooses by the detail's bits from `bit` up, so that choices at different bits are independent.
    fn one_of_at<T: Copy>(self, bit: u32, options: &[T]) -> T {
        options[usize::from((self.detail >> bit) as u16) % options.len()]
    }
}

/// The most negative integer of type `ty`.
pub fn minimum(ty: Type) -> i64 {
    i64::MIN >> (64 - ty.bits())
}

/// The low bits of `number`, as a value of the integer type `ty`.
pub fn integer(number: i64, ty: Type) -> DataValue {
    DataValue::from_integer(number.into(), ty).expect("the type is an integer type")
}
