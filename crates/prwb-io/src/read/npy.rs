//! NumPy's .npy arrays and .npz archives.

use std::io::{self, Cursor, Read};

use npyz::{DType, Endianness, NpyHeader, Order, TypeChar, TypeStr};

use super::columns::Columns;
use super::numbers::Numbers;
use super::sheet::Sheet;
use super::source::unreadable;
use super::{ReadOptions, Remarks};
use crate::wording::{counted, listed, shown};
use crate::{Error, Result, invalid};

/// NumPy's own limit on a header's length.
const MAX_HEADER: usize = 10_000;

/// Reads a vector or a matrix as one sheet, and an array of three axes as a sheet per matrix.
pub(super) fn read(mut stream: impl Read, options: &ReadOptions) -> Result<Vec<Sheet>> {
    let header = header(&mut stream)?;
    let Some(kind) = real_type(&header) else {
        refuse!("the array holds {}, not real numbers", shown(&header.dtype().descr()));
    };
    sheets(stream, &header, &kind, options)
}

/// Reads each array of numbers in an archive, under its name.
pub(super) fn read_archive(
    bytes: Vec<u8>,
    options: &ReadOptions,
    remarks: &mut Remarks,
) -> Result<Vec<Sheet>> {
    let broken = |cause| invalid(format!("the archive is truncated or damaged: {cause}"));
    let mut archive = zip::ZipArchive::new(Cursor::new(bytes)).map_err(broken)?;
    let (mut arrays, mut skipped) = (Vec::new(), Vec::new());
    for index in 0..archive.len() {
        let mut member = archive.by_index(index).map_err(broken)?;
        let name = String::from_utf8_lossy(member.name_raw()).into_owned();
        let Some(name) = name.strip_suffix(".npy").map(str::to_owned) else {
            refuse!("the archive holds {}, which is no .npy array; unpack it", shown(&name));
        };
        let in_array = |error: Error| error.at(format_args!("array {}", shown(&name)));
        let header = header(&mut member).map_err(in_array)?;
        match real_type(&header).filter(|_| !header.shape().is_empty()) {
            Some(kind) => {
                let sheets = sheets(member, &header, &kind, options).map_err(in_array)?;
                arrays.push((name, sheets));
            }
            None => skipped.push(name),
        }
    }
    if arrays.is_empty() {
        refuse!("the archive holds no array of real numbers");
    }
    if !skipped.is_empty() {
        let count = counted(skipped.len(), "array");
        remarks.notes.push(message!["Skipped {count} with no points: ", listed(&skipped), "."]);
    }
    if arrays.len() > 1 {
        for (name, sheets) in &mut arrays {
            for sheet in sheets {
                sheet.name = format!("{name}/{}", sheet.name).trim_end_matches('/').to_owned();
            }
        }
    }
    Ok(arrays.into_iter().flat_map(|(_, sheets)| sheets).collect())
}

fn header(stream: &mut impl Read) -> Result<NpyHeader> {
    let mut bytes = vec![0; 12];
    stream.read_exact(&mut bytes).map_err(unreadable)?;
    if !bytes.starts_with(b"\x93NUMPY") {
        refuse!("this is not a .npy array");
    }
    // The parser trusts the stated length, so it sees only a header of a sensible one.
    let length = match bytes[6] {
        1 => 10 + usize::from(u16::from_le_bytes([bytes[8], bytes[9]])),
        _ => 12 + u32::from_le_bytes([bytes[8], bytes[9], bytes[10], bytes[11]]) as usize,
    };
    if !(12..=MAX_HEADER).contains(&length) {
        refuse!("the array's header is damaged: it claims {length} bytes");
    }
    bytes.resize(length, 0);
    stream.read_exact(&mut bytes[12..]).map_err(unreadable)?;
    // Its time also doubles with each level of brackets. Only records have any but the shape's.
    if bytes[10..].iter().filter(|byte| b"([{".contains(byte)).count() > 4 {
        refuse!("the array holds records, not real numbers; save a plain array or a table");
    }
    NpyHeader::from_reader(&bytes[..]).map_err(|cause| {
        invalid(format!("the array's header is damaged: {}", shown(&cause.to_string())))
    })
}

fn real_type(header: &NpyHeader) -> Option<TypeStr> {
    use TypeChar::{Bool, Float, Int, Uint};
    match header.dtype() {
        DType::Plain(kind) if matches!(kind.type_char(), Bool | Float | Int | Uint) => Some(kind),
        _ => None,
    }
}

fn sheets(
    stream: impl Read,
    header: &NpyHeader,
    kind: &TypeStr,
    options: &ReadOptions,
) -> Result<Vec<Sheet>> {
    let shape = match *header.shape() {
        [rows] => [1, rows, 1],
        [rows, width] => [1, rows, width],
        [count, rows, width] => [count, rows, width],
        ref shape => refuse!("the array has shape {shape:?}, but needs 1, 2 or 3 axes"),
    };
    let shape = shape.map(|size| usize::try_from(size).unwrap_or(usize::MAX));
    if shape.contains(&0) {
        refuse!("the array is empty: its shape is {:?}", header.shape());
    }
    let array = Array { shape, fortran: header.order() == Order::Fortran };
    let mut numbers = array.numbers(stream, kind)?;

    let [count, rows, width] = shape;
    let columns = Columns::unnamed(width);
    let selection = columns.select(options, |_| false, &mut Remarks::default())?;
    let sheet = |index: usize| Sheet {
        name: if count > 1 { index.to_string() } else { String::new() },
        ..Sheet::of_array(numbers.take_last(rows * width), &columns, &selection)
    };
    let mut sheets: Vec<Sheet> = (0..count).rev().map(sheet).collect();
    sheets.reverse();
    Ok(sheets)
}

struct Array {
    shape: [usize; 3],
    fortran: bool,
}

impl Array {
    fn numbers(&self, stream: impl Read, kind: &TypeStr) -> Result<Numbers> {
        macro_rules! decode {
            ($from:ty, $convert:expr) => {
                match kind.endianness() {
                    Endianness::Big => self.values(stream, |b| $convert(<$from>::from_be_bytes(b))),
                    _ => self.values(stream, |b| $convert(<$from>::from_le_bytes(b))),
                }?
                .into()
            };
        }
        Ok(match (kind.type_char(), kind.size_field()) {
            (TypeChar::Float, 8) => decode!(f64, f64::from),
            (TypeChar::Float, 4) => decode!(f32, f32::from),
            (TypeChar::Float, 2) => decode!(half::f16, f32::from),
            (TypeChar::Int, 8) => decode!(i64, |x| x as f64),
            (TypeChar::Int, 4) => decode!(i32, f64::from),
            (TypeChar::Int, 2) => decode!(i16, f32::from),
            (TypeChar::Int, 1) => decode!(i8, f32::from),
            (TypeChar::Uint, 8) => decode!(u64, |x| x as f64),
            (TypeChar::Uint, 4) => decode!(u32, f64::from),
            (TypeChar::Uint, 2) => decode!(u16, f32::from),
            (TypeChar::Uint | TypeChar::Bool, 1) => decode!(u8, f32::from),
            _ => refuse!("the type {kind} differs between machines; save the array as float64"),
        })
    }

    /// The values in C order. Memory grows with what the file holds, not with what it promises.
    fn values<const SIZE: usize, T: Copy>(
        &self,
        mut stream: impl Read,
        decode: impl Fn([u8; SIZE]) -> T,
    ) -> Result<Vec<T>> {
        let promised = self.shape.iter().fold(1, |total: usize, &size| total.saturating_mul(size));
        let (mut values, mut bytes) = (Vec::new(), Vec::new());
        while values.len() < promised {
            let wanted = (promised - values.len()).min(1 << 15) * SIZE;
            bytes.clear();
            bytes.reserve(wanted);
            stream.by_ref().take(wanted as u64).read_to_end(&mut bytes).map_err(unreadable)?;
            values.extend(bytes.as_chunks().0.iter().map(|&number| decode(number)));
            if bytes.len() < wanted {
                let (promised, found) = (counted(promised, "number"), values.len());
                refuse!(
                    "the file is truncated: its header promises {promised}, and it holds {found}"
                );
            }
        }
        // Reading to the end also has gzip and zip check their sums.
        if io::copy(&mut stream.take(1), &mut io::sink()).map_err(unreadable)? > 0 {
            refuse!("more data follow the array; save several arrays with numpy.savez");
        }
        if !self.fortran {
            return Ok(values);
        }
        let [count, rows, width] = self.shape;
        let starts = (0..count).flat_map(|l| (0..rows).map(move |i| l + count * i));
        let mut ordered = Vec::with_capacity(promised);
        starts.for_each(|start| {
            ordered.extend(values[start..].iter().step_by(count * rows).take(width))
        });
        Ok(ordered)
    }
}
