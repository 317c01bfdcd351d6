//! A kernel's argument with its element type, so that it can be printed or saved after the launch.

use std::fmt;

use isleta::Argument;
use serde_json::Value;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Signed,
    Unsigned,
    Float,
}

/// The type of an array's elements.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Element {
    pub kind: Kind,
    pub size: usize,
}

/// Little-endian elements in C order. Without a dimension it is a scalar, which is passed by value.
pub struct Array {
    pub element: Element,
    pub shape: Vec<u64>,
    pub bytes: Vec<u8>,
}

impl Element {
    pub fn new(kind: Kind, size: usize) -> Option<Self> {
        matches!((kind, size), (_, 4 | 8) | (Kind::Signed | Kind::Unsigned, 1 | 2)).then_some(Self { kind, size })
    }

    pub fn from_name(name: &str) -> Option<Self> {
        let kinds = [Kind::Signed, Kind::Unsigned, Kind::Float];
        let mut all = kinds.into_iter().flat_map(|kind| [1, 2, 4, 8].map(|size| Self::new(kind, size))).flatten();
        all.find(|element| element.to_string() == name)
    }

    /// The bytes of a number. An integer may be written as signed or as unsigned.
    pub fn encode(self, text: &str) -> Option<Vec<u8>> {
        let text = text.trim().replace('_', "");
        let is_infinite = text.to_ascii_lowercase().contains("inf");
        match (self.kind, self.size) {
            (Kind::Float, 4) => {
                text.parse::<f32>().ok().filter(|x| x.is_infinite() == is_infinite).map(|x| x.to_le_bytes().into())
            }
            (Kind::Float, _) => {
                text.parse::<f64>().ok().filter(|x| x.is_infinite() == is_infinite).map(|x| x.to_le_bytes().into())
            }
            (_, size) => {
                let radix = if text.trim_start_matches('-').starts_with("0x") { 16 } else { 10 };
                let value =
                    i128::from_str_radix(&if radix == 16 { text.replacen("0x", "", 1) } else { text }, radix).ok()?;
                let span = 1i128 << (8 * size);
                (-span / 2..span).contains(&value).then(|| value.to_le_bytes()[..size].into())
            }
        }
    }

    fn decode(self, bytes: &[u8]) -> String {
        let bits = bytes.iter().rev().fold(0u64, |bits, &byte| bits << 8 | u64::from(byte));
        let unused = 64 - 8 * self.size;
        match (self.kind, self.size) {
            (Kind::Float, 4) => format!("{:?}", f32::from_bits(bits as u32)),
            (Kind::Float, _) => format!("{:?}", f64::from_bits(bits)),
            (Kind::Signed, _) => ((bits << unused) as i64 >> unused).to_string(),
            (Kind::Unsigned, _) => bits.to_string(),
        }
    }
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", ["i", "u", "f"][self.kind as usize], 8 * self.size)
    }
}

impl Array {
    pub fn is_scalar(&self) -> bool {
        self.shape.is_empty()
    }

    /// Moves its bytes into an argument.
    pub fn lend(&mut self) -> Argument {
        let bytes = std::mem::take(&mut self.bytes);
        if self.is_scalar() { Argument::Scalar(bytes) } else { Argument::Buffer(bytes) }
    }

    fn elements(&self) -> impl Iterator<Item = String> {
        self.bytes.chunks(self.element.size).map(|bytes| self.element.decode(bytes))
    }

    /// JSON has no infinity or NaN, so those stay text.
    pub fn to_json(&self) -> Value {
        self.elements().map(|text| serde_json::from_str(&text).unwrap_or(Value::String(text))).collect()
    }
}

impl fmt::Display for Array {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let elements: Vec<_> = self.elements().collect();
        write!(f, "{}[{}]: {}", self.element, elements.len(), elements.join(", "))
    }
}
