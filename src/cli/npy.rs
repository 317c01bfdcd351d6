//! NumPy's `.npy` files.

use std::io;

use isleta::array::{Array, Element, Kind};
use npyz::{DType, Endianness, NpyHeader, Order, TypeChar, WriteOptions, WriterBuilder};

const RECORDS: &str = "it holds records, not plain numbers";
/// NumPy's own limit.
const MAX_HEADER_BYTES: usize = 10_000;

/// npyz allocates whatever length a header claims, and takes exponential time over nested brackets.
fn screen_header(file: &[u8]) -> Result<(), String> {
    let (length, rest) = match file.strip_prefix(b"\x93NUMPY") {
        Some([1, _, a, b, rest @ ..]) => (u32::from_le_bytes([*a, *b, 0, 0]) as usize, rest),
        Some([_, _, a, b, c, d, rest @ ..]) => (u32::from_le_bytes([*a, *b, *c, *d]) as usize, rest),
        _ => return Ok(()),
    };
    let header = rest.get(..length).ok_or("it is not a .npy file (it ends within its header)")?;
    let brackets = header.iter().filter(|byte| b"{([".contains(byte)).count();
    if length > MAX_HEADER_BYTES {
        Err(format!("its header is past the limit of {MAX_HEADER_BYTES} bytes"))
    } else if brackets > 2 {
        Err(RECORDS.into())
    } else {
        Ok(())
    }
}

pub fn decode(mut file: &[u8]) -> Result<Array, String> {
    screen_header(file)?;
    let header = NpyHeader::from_reader(&mut file).map_err(|error| format!("it is not a .npy file ({error})"))?;
    let DType::Plain(ty) = header.dtype() else { return Err(RECORDS.into()) };
    let kind = match ty.type_char() {
        TypeChar::Int => Some(Kind::Signed),
        TypeChar::Uint | TypeChar::Bool => Some(Kind::Unsigned),
        TypeChar::Float => Some(Kind::Float),
        _ => None,
    };
    let element = kind.and_then(|kind| Element::new(kind, ty.size_field() as usize));
    let element = element.ok_or(format!("its type `{ty}` is none of the integers, float32 and float64"))?;
    let shape = header.shape().to_vec();
    if header.order() == Order::Fortran && shape.iter().filter(|&&extent| extent > 1).count() > 1 {
        return Err("it is in Fortran order; save `numpy.ascontiguousarray` of it".into());
    }
    if shape.iter().try_fold(element.size as u64, |size, &extent| size.checked_mul(extent)) != Some(file.len() as u64) {
        return Err(format!("it has {} bytes of data, which do not make the shape {shape:?}", file.len()));
    }
    let mut bytes = file.to_vec();
    if ty.endianness() == Endianness::Big {
        bytes.chunks_mut(element.size).for_each(<[u8]>::reverse);
    }
    Ok(Array { element, shape, bytes })
}

pub fn encode(array: &Array) -> io::Result<Vec<u8>> {
    let mut file = Vec::new();
    macro_rules! write_as {
        ($number:ty) => {{
            let mut writer = WriteOptions::new().default_dtype().shape(&array.shape).writer(&mut file).begin_nd()?;
            writer.extend(array.bytes.as_chunks().0.iter().map(|&bytes| <$number>::from_le_bytes(bytes)))?;
            writer.finish()?
        }};
    }
    match (array.element.kind, array.element.size) {
        (Kind::Signed, 1) => write_as!(i8),
        (Kind::Signed, 2) => write_as!(i16),
        (Kind::Signed, 4) => write_as!(i32),
        (Kind::Signed, _) => write_as!(i64),
        (Kind::Unsigned, 1) => write_as!(u8),
        (Kind::Unsigned, 2) => write_as!(u16),
        (Kind::Unsigned, 4) => write_as!(u32),
        (Kind::Unsigned, _) => write_as!(u64),
        (Kind::Float, 4) => write_as!(f32),
        (Kind::Float, _) => write_as!(f64),
    }
    Ok(file)
}
