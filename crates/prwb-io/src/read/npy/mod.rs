//! NumPy's .npy arrays and .npz archives.

mod sparse;

use std::io::{self, Cursor, Read};

use npyz::{DType, Endianness, NpyHeader, Order, TypeChar, TypeStr};

use super::columns::Columns;
use super::memory::{self, Budget, COLUMN_BYTES, MEASURE_BYTES};
use super::numbers::Numbers;
use super::sheet::Sheet;
use super::source::{Source, unreadable};
use super::{ReadOptions, Remarks};
use crate::wording::{counted, listed, shown};
use crate::{Error, Result, invalid};

/// NumPy's own limit on a header's length.
const MAX_HEADER: usize = 10_000;

/// An array of real numbers, in C order.
pub struct Array {
    pub shape: Vec<usize>,
    pub numbers: Numbers,
    /// Whether the file holds whole numbers.
    pub is_whole: bool,
}

/// An array in an archive.
pub enum Member {
    Numbers(Array),
    /// A short string, such as the format of a sparse matrix.
    Word(String),
    Other,
}

/// Reads a vector or a matrix as one sheet, and an array of three axes as a sheet per matrix.
pub fn read(source: Source, options: &ReadOptions) -> Result<Vec<Sheet>> {
    let budget = source.budget.clone();
    Array::open(source)?.into_sheets(options, &budget)
}

/// Reads each array of numbers in an archive, under its name.
pub fn read_archive(
    source: Source,
    options: &ReadOptions,
    remarks: &mut Remarks,
) -> Result<Vec<Sheet>> {
    let budget = source.budget.clone();
    let (mut arrays, mut skipped) = (Vec::new(), Vec::new());
    for (name, member) in members(&source.into_bytes()?, &budget)? {
        match member {
            Member::Numbers(array) => {
                let sheets = array.into_sheets(options, &budget).map_err(in_array(&name))?;
                arrays.push((name, sheets));
            }
            _ => skipped.push(name),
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

fn in_array(name: &str) -> impl Fn(Error) -> Error {
    move |error| error.at(format_args!("array {}", shown(name)))
}

/// The arrays of an archive, with their names. A sparse matrix is one array.
pub fn members(bytes: &[u8], budget: &Budget) -> Result<Vec<(String, Member)>> {
    let broken = |cause| invalid(format!("the archive is truncated or damaged: {cause}"));
    let mut archive = zip::ZipArchive::new(Cursor::new(bytes)).map_err(broken)?;
    let mut members = Vec::new();
    for index in 0..archive.len() {
        let stream = archive.by_index(index).map_err(broken)?;
        let name = String::from_utf8_lossy(stream.name_raw()).into_owned();
        let Some(name) = name.strip_suffix(".npy") else {
            refuse!("the archive holds {}, which is no .npy array; unpack it", shown(&name));
        };
        members.push((name.to_owned(), member(stream, budget).map_err(in_array(name))?));
    }
    Ok(match sparse::densified(&members, budget)? {
        Some(matrix) => vec![("matrix".into(), Member::Numbers(matrix))],
        None => members,
    })
}

fn member(mut stream: impl Read, budget: &Budget) -> Result<Member> {
    let header = header(&mut stream)?;
    Ok(match (real_type(&header), header.shape()) {
        (Some(kind), [_, ..]) => Member::Numbers(Array::read(stream, &header, &kind, budget)?),
        (None, []) => {
            let mut bytes = Vec::new();
            stream.take(64).read_to_end(&mut bytes).map_err(unreadable)?;
            Member::Word(bytes.into_iter().filter(|&byte| byte > 0).map(char::from).collect())
        }
        _ => Member::Other,
    })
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

impl Array {
    pub fn open(mut source: Source) -> Result<Self> {
        let header = header(&mut source.stream)?;
        let Some(kind) = real_type(&header) else {
            refuse!("the array holds {}, not real numbers", shown(&header.dtype().descr()));
        };
        Self::read(source.stream, &header, &kind, &source.budget)
    }

    fn read(
        stream: impl Read,
        header: &NpyHeader,
        kind: &TypeStr,
        budget: &Budget,
    ) -> Result<Self> {
        let size = |&size: &u64| usize::try_from(size).unwrap_or(usize::MAX);
        let shape: Vec<usize> = header.shape().iter().map(size).collect();
        let decoder =
            Decoder { shape: matrices(&shape)?, fortran: header.order() == Order::Fortran, budget };
        let is_whole = kind.type_char() != TypeChar::Float;
        Ok(Self { numbers: decoder.numbers(stream, kind)?, shape, is_whole })
    }

    fn into_sheets(mut self, options: &ReadOptions, budget: &Budget) -> Result<Vec<Sheet>> {
        if self.shape.contains(&0) {
            refuse!("the array is empty: its shape is {:?}", self.shape);
        }
        let [count, rows, width] = matrices(&self.shape)?;
        budget.spend(width, COLUMN_BYTES)?;
        budget.spend(count, MEASURE_BYTES + width * COLUMN_BYTES / 8)?;
        let columns = Columns::unnamed(width);
        let selection = columns.select(options, |_| false, &mut Remarks::default())?;
        let sheet = |index: usize| {
            let name = if count > 1 { index.to_string() } else { String::new() };
            let numbers = self.numbers.take_last(rows * width)?;
            Ok(Sheet { name, ..Sheet::of_array(numbers, &columns, &selection)? })
        };
        let mut sheets = (0..count).rev().map(sheet).collect::<Result<Vec<_>>>()?;
        sheets.reverse();
        Ok(sheets)
    }
}

/// The number of matrices in an array of this shape, and their rows and columns.
pub fn matrices(shape: &[usize]) -> Result<[usize; 3]> {
    match *shape {
        [rows] => Ok([1, rows, 1]),
        [rows, width] => Ok([1, rows, width]),
        [count, rows, width] => Ok([count, rows, width]),
        _ => refuse!("the array has shape {shape:?}, but needs 1, 2 or 3 axes"),
    }
}

struct Decoder<'a> {
    shape: [usize; 3],
    fortran: bool,
    budget: &'a Budget,
}

impl Decoder<'_> {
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
            self.budget.reserve(&mut values, bytes.len() / SIZE)?;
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
        if !self.fortran || promised == 0 {
            return Ok(values);
        }
        let [count, rows, width] = self.shape;
        let starts = (0..count).flat_map(|l| (0..rows).map(move |i| l + count * i));
        let mut ordered = Vec::new();
        memory::reserve(&mut ordered, promised)?;
        starts.for_each(|start| {
            ordered.extend(values[start..].iter().step_by(count * rows).take(width))
        });
        Ok(ordered)
    }
}
