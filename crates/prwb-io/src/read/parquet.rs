//! Parquet tables, read column by column without Arrow.

use std::panic::{AssertUnwindSafe, catch_unwind, set_hook, take_hook};
use std::sync::Once;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use parquet::basic::{ConvertedType, LogicalType, Type};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::DataType;
use parquet::errors::ParquetError;
use parquet::file::reader::{FileReader, RowGroupReader, SerializedFileReader};
use parquet::schema::types::ColumnDescriptor;
use prwb::Observer;
use rayon::prelude::*;

use super::columns::Columns;
use super::numbers::Numbers;
use super::sheet::{Keys, Lines, Sheet};
use super::source::Source;
use super::{ReadOptions, Remarks};
use crate::wording::shown;
use crate::{Error, Result, invalid};

/// Rows are decoded in batches of this many, so that no column is held twice.
const BATCH: usize = 8192;

fn broken(cause: ParquetError) -> Error {
    invalid(format!("the Parquet file is truncated or damaged: {cause}"))
}

pub(super) fn read(
    source: Source,
    options: &ReadOptions,
    remarks: &mut Remarks,
    observer: &dyn Observer,
) -> Result<Sheet> {
    without_panics(|| {
        // The handles of one file share a position, so the threads read from memory.
        let bytes = bytes::Bytes::from(source.into_bytes()?);
        sheet(&SerializedFileReader::new(bytes).map_err(broken)?, options, remarks, observer)
    })
}

/// The decoder asserts some things that a damaged file makes false. While it runs, a panic is an
/// error, and prints nothing.
fn without_panics(decode: impl FnOnce() -> Result<Sheet>) -> Result<Sheet> {
    static DECODING: AtomicUsize = AtomicUsize::new(0);
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let report = take_hook();
        set_hook(Box::new(move |panic| {
            if DECODING.load(SeqCst) == 0 {
                report(panic);
            }
        }));
    });
    DECODING.fetch_add(1, SeqCst);
    let outcome = catch_unwind(AssertUnwindSafe(decode));
    DECODING.fetch_sub(1, SeqCst);
    outcome.unwrap_or_else(|_| refuse!("the Parquet file is damaged"))
}

fn holds_numbers(column: &ColumnDescriptor) -> bool {
    let real = match column.logical_type_ref() {
        Some(LogicalType::Integer(_) | LogicalType::Decimal(_) | LogicalType::Float16) => true,
        Some(_) => false,
        None => match (column.physical_type(), column.converted_type()) {
            (_, ConvertedType::DECIMAL) => true,
            (Type::INT32 | Type::INT64, kind) => {
                kind == ConvertedType::NONE || kind.to_string().contains("INT_")
            }
            (physical, _) => matches!(physical, Type::FLOAT | Type::DOUBLE),
        },
    };
    real && column.max_rep_level() == 0
}

fn sheet(
    file: &dyn FileReader,
    options: &ReadOptions,
    remarks: &mut Remarks,
    observer: &dyn Observer,
) -> Result<Sheet> {
    let schema = file.metadata().file_metadata().schema_descr();
    let kinds = schema.columns();
    let columns = Columns::named(kinds.iter().map(|column| column.path().string()));
    let mut selection = columns.select(options, |_| false, remarks)?;
    if options.columns.is_none() {
        let other = selection.coordinates.extract_if(.., |j| !holds_numbers(&kinds[*j]));
        remarks.skip_columns(columns.at(&other.collect::<Vec<_>>()).names, "with no numbers");
    }
    if selection.coordinates.is_empty() {
        return Err(Error::no_numbers());
    }
    let wanted = selection.numbers();
    let is_flag = |j: usize| kinds[j].physical_type() == Type::BOOLEAN;
    if let Some(&j) = wanted.iter().find(|&&j| !holds_numbers(&kinds[j]) && !is_flag(j)) {
        refuse!("column \"{}\" does not hold numbers", shown(&columns.names[j]));
    }
    let numbers = if wanted.iter().all(|&j| kinds[j].physical_type() == Type::FLOAT) {
        Numbers::F32(rows(file, &wanted, |value| value as f32, observer)?)
    } else {
        Numbers::F64(rows(file, &wanted, |value| value, observer)?)
    };
    let keys = |j: usize| {
        let keys = keys(file, j)
            .map_err(|e| e.at(format_args!("column \"{}\"", shown(&columns.names[j]))))?;
        match keys.rows.len() * wanted.len() == numbers.len() {
            true => Ok(keys),
            false => refuse!("the Parquet file is damaged: its columns differ in length"),
        }
    };
    Ok(Sheet {
        name: String::new(),
        columns: columns.at(&wanted),
        has_mass: selection.mass.is_some(),
        group: selection.group.map(keys).transpose()?,
        label: selection.label.map(keys).transpose()?,
        numbers,
        lines: Lines::default(),
    })
}

/// The columns `wanted`, in row-major order.
fn rows<T>(
    file: &dyn FileReader,
    wanted: &[usize],
    narrow: impl Fn(f64) -> T,
    observer: &dyn Observer,
) -> Result<Vec<T>> {
    let mut values = Vec::new();
    for index in 0..file.num_row_groups() {
        let group = file.get_row_group(index).map_err(broken)?;
        let mut columns: Vec<_> =
            wanted.iter().map(|&j| Column::open(&*group, j)).collect::<Result<_>>()?;
        loop {
            observer.check()?;
            let batch: Vec<_> =
                columns.par_iter_mut().map(Column::numbers).collect::<Result<_>>()?;
            if batch.iter().any(|column| column.len() != batch[0].len()) {
                refuse!("the Parquet file is damaged: its columns differ in length");
            }
            if batch[0].is_empty() {
                break;
            }
            (0..batch[0].len())
                .for_each(|i| values.extend(batch.iter().map(|column| narrow(column[i]))));
        }
    }
    Ok(values)
}

fn keys(file: &dyn FileReader, j: usize) -> Result<Keys> {
    let mut keys = Keys::default();
    for index in 0..file.num_row_groups() {
        let mut column = Column::open(&*file.get_row_group(index).map_err(broken)?, j)?;
        while let names @ [_, ..] = column.names()?.as_slice() {
            names.iter().for_each(|name| keys.push(name));
        }
    }
    Ok(keys)
}

/// One column of one row group.
struct Column {
    reader: ColumnReader,
    kind: std::sync::Arc<ColumnDescriptor>,
}

/// The next batch of a column, with `null` for the values that it lacks.
fn batch<T: DataType, U: Clone>(
    reader: &mut ColumnReaderImpl<T>,
    kind: &ColumnDescriptor,
    null: U,
    convert: impl Fn(&T::T) -> U,
) -> Result<Vec<U>> {
    let (mut levels, mut values) = (Vec::new(), Vec::new());
    let (rows, ..) =
        reader.read_records(BATCH, Some(&mut levels), None, &mut values).map_err(broken)?;
    let mut present = values.iter().map(convert);
    if values.len() == rows {
        return Ok(present.collect());
    }
    let cell = |&level: &i16| if level == kind.max_def_level() { present.next() } else { None };
    Ok(levels.iter().map(cell).map(|value| value.unwrap_or_else(|| null.clone())).collect())
}

impl Column {
    fn open(group: &dyn RowGroupReader, j: usize) -> Result<Self> {
        let kind = group.metadata().column(j).column_descr_ptr();
        if kind.max_rep_level() > 0 {
            refuse!("a column of lists cannot be read");
        }
        Ok(Self { reader: group.get_column_reader(j).map_err(broken)?, kind })
    }

    fn numbers(&mut self) -> Result<Vec<f64>> {
        let kind = &*self.kind;
        let unit = 10f64.powi(kind.type_scale().max(0));
        let unsigned =
            matches!(kind.converted_type(), ConvertedType::UINT_32 | ConvertedType::UINT_64);
        let packed = |bytes: &[u8]| match (kind.logical_type_ref(), bytes) {
            (Some(LogicalType::Float16), &[low, high]) => {
                half::f16::from_le_bytes([low, high]).into()
            }
            (_, [first, rest @ ..]) => {
                let top = i128::from(*first as i8);
                rest.iter().fold(top, |sum, &byte| sum << 8 | i128::from(byte)) as f64 / unit
            }
            (_, []) => f64::NAN,
        };
        match &mut self.reader {
            ColumnReader::DoubleColumnReader(r) => batch(r, kind, f64::NAN, |&x| x),
            ColumnReader::FloatColumnReader(r) => batch(r, kind, f64::NAN, |&x| x.into()),
            ColumnReader::BoolColumnReader(r) => batch(r, kind, f64::NAN, |&x| x.into()),
            ColumnReader::Int32ColumnReader(r) if unsigned => {
                batch(r, kind, f64::NAN, |&x| (x as u32).into())
            }
            ColumnReader::Int64ColumnReader(r) if unsigned => {
                batch(r, kind, f64::NAN, |&x| x as u64 as f64)
            }
            ColumnReader::Int32ColumnReader(r) => {
                batch(r, kind, f64::NAN, |&x| f64::from(x) / unit)
            }
            ColumnReader::Int64ColumnReader(r) => batch(r, kind, f64::NAN, |&x| x as f64 / unit),
            ColumnReader::ByteArrayColumnReader(r) => {
                batch(r, kind, f64::NAN, |x| packed(x.data()))
            }
            ColumnReader::FixedLenByteArrayColumnReader(r) => {
                batch(r, kind, f64::NAN, |x| packed(x.data()))
            }
            ColumnReader::Int96ColumnReader(_) => refuse!("96-bit timestamps cannot be read"),
        }
    }

    /// The next batch as names. Dates and times are named by their stored numbers.
    fn names(&mut self) -> Result<Vec<String>> {
        let (kind, null) = (&*self.kind, String::new());
        let text = |bytes: &[u8]| match std::str::from_utf8(bytes) {
            Ok(text) => text.trim().to_owned(),
            Err(_) => bytes.iter().map(|byte| format!("{byte:02x}")).collect(),
        };
        let whole = kind.type_scale() <= 0;
        match &mut self.reader {
            ColumnReader::BoolColumnReader(r) => batch(r, kind, null, bool::to_string),
            ColumnReader::FloatColumnReader(r) => {
                batch(r, kind, null, |x| if x.is_nan() { String::new() } else { x.to_string() })
            }
            // Identifiers can be too long for an f64.
            ColumnReader::Int64ColumnReader(r) if whole => batch(r, kind, null, i64::to_string),
            ColumnReader::ByteArrayColumnReader(r) if !holds_numbers(kind) => {
                batch(r, kind, null, |x| text(x.data()))
            }
            ColumnReader::FixedLenByteArrayColumnReader(r) if !holds_numbers(kind) => {
                batch(r, kind, null, |x| text(x.data()))
            }
            _ => Ok(self.numbers()?.into_iter().map(Keys::name_of).collect()),
        }
    }
}
