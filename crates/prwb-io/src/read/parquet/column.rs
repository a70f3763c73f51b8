//! Decodes one Parquet column of one row group, as numbers or as names.

use std::sync::Arc;

use chrono::DateTime;
use num_bigint::BigInt;
use parquet::basic::{ConvertedType, LogicalType, TimeUnit, Type};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::DataType;
use parquet::file::reader::RowGroupReader;
use parquet::schema::types::ColumnDescriptor;

use super::broken;
use crate::Result;
use crate::read::memory;
use crate::read::rows::Keys;
use crate::wording::moment;

const SECOND: i128 = 1_000_000_000;

/// Whether the column's values are numbers, in lists or not.
pub fn holds_numbers(column: &ColumnDescriptor) -> bool {
    match column.logical_type_ref() {
        Some(LogicalType::Integer(_) | LogicalType::Decimal(_) | LogicalType::Float16) => true,
        Some(_) => false,
        None => match (column.physical_type(), column.converted_type()) {
            (_, ConvertedType::DECIMAL) => true,
            (Type::INT32 | Type::INT64, kind) => {
                kind == ConvertedType::NONE || kind.to_string().contains("INT_")
            }
            (physical, _) => matches!(physical, Type::FLOAT | Type::DOUBLE),
        },
    }
}

/// Some rows of a column, as Parquet stores them.
pub struct Batch<T> {
    pub rows: usize,
    /// For each cell, how much of the path to it is not null. Empty if nothing can be null.
    pub definitions: Vec<i16>,
    /// For each cell, 0 if it starts a row. Empty unless the column holds lists.
    pub repetitions: Vec<i16>,
    /// The values of the cells that are not null.
    pub values: Vec<T>,
    defined: i16,
}

/// A cell's row, its place in the row's list, and the place of its value if it has one.
pub type Cell = (usize, usize, Option<usize>);

impl<T> Batch<T> {
    fn read<D: DataType<T = T>>(
        reader: &mut ColumnReaderImpl<D>,
        kind: &ColumnDescriptor,
        rows: usize,
    ) -> Result<Self> {
        let (mut definitions, mut repetitions, mut values) = (Vec::new(), Vec::new(), Vec::new());
        let read =
            reader.read_records(rows, Some(&mut definitions), Some(&mut repetitions), &mut values);
        let rows = read.map_err(broken)?.0;
        Ok(Self { rows, definitions, repetitions, values, defined: kind.max_def_level() })
    }

    fn map<U>(self, convert: impl Fn(&T) -> U) -> Batch<U> {
        let Self { rows, definitions, repetitions, values, defined } = self;
        Batch {
            rows,
            definitions,
            repetitions,
            values: values.iter().map(convert).collect(),
            defined,
        }
    }

    pub fn cells(&self) -> impl Iterator<Item = Cell> + use<'_, T> {
        let (mut row, mut entry, mut values) = (0, 0, 0..);
        (0..self.definitions.len().max(self.values.len())).map(move |at| {
            match self.repetitions.get(at) {
                _ if at == 0 => {}
                Some(1..) => entry += 1,
                _ => (row, entry) = (row + 1, 0),
            }
            let is_present = self.definitions.get(at).is_none_or(|&level| level == self.defined);
            (row, entry, if is_present { values.next() } else { None })
        })
    }

    /// The length of each row's list. It is 0 for a list that is null or holds only a null.
    pub fn lengths(&self) -> Vec<usize> {
        let mut lengths = vec![0; self.rows];
        let filled = self.cells().filter(|&(_, entry, value)| entry > 0 || value.is_some());
        filled.for_each(|(row, entry, _)| lengths[row] = entry + 1);
        lengths
    }

    fn push_names(&self, keys: &mut Keys, name: impl Fn(&T) -> String) -> Result<usize> {
        memory::reserve(&mut keys.rows, self.rows)?;
        self.cells().for_each(|(.., at)| {
            keys.push(&at.map(|at| name(&self.values[at])).unwrap_or_default())
        });
        Ok(self.rows)
    }
}

impl Batch<f64> {
    /// Each row's `width` numbers, with NaN for a null. No list may be longer.
    pub fn into_dense(self, width: usize) -> Vec<f64> {
        if self.values.len() == self.rows * width {
            return self.values;
        }
        let mut dense = vec![f64::NAN; self.rows * width];
        for (row, entry, at) in self.cells() {
            dense[row * width + entry] = at.map_or(f64::NAN, |at| self.values[at]);
        }
        dense
    }
}

pub struct Column {
    reader: ColumnReader,
    kind: Arc<ColumnDescriptor>,
}

impl Column {
    pub fn open(group: &dyn RowGroupReader, leaf: usize) -> Result<Self> {
        // The decoder holds a page at a time, and a page may be the whole chunk.
        let chunk = group.metadata().column(leaf);
        memory::ensure_free(chunk.uncompressed_size().max(0) as usize)?;
        Ok(Self {
            reader: group.get_column_reader(leaf).map_err(broken)?,
            kind: chunk.column_descr_ptr(),
        })
    }

    fn is_unsigned(&self) -> bool {
        matches!(self.kind.converted_type(), ConvertedType::UINT_32 | ConvertedType::UINT_64)
    }

    /// Up to `rows` more rows.
    pub fn numbers(&mut self, rows: usize) -> Result<Batch<f64>> {
        let (unsigned, kind) = (self.is_unsigned(), &*self.kind);
        let scale = kind.type_scale().max(0);
        let unit = 10f64.powi(scale);
        let packed = |bytes: &[u8]| match (kind.logical_type_ref(), bytes) {
            (Some(LogicalType::Float16), &[low, high]) => {
                half::f16::from_le_bytes([low, high]).into()
            }
            _ => decimal(bytes, scale, unit),
        };
        Ok(match &mut self.reader {
            ColumnReader::DoubleColumnReader(r) => Batch::read(r, kind, rows)?,
            ColumnReader::FloatColumnReader(r) => Batch::read(r, kind, rows)?.map(|&x| x.into()),
            ColumnReader::BoolColumnReader(r) => Batch::read(r, kind, rows)?.map(|&x| x.into()),
            ColumnReader::Int32ColumnReader(r) => Batch::read(r, kind, rows)?
                .map(|&x| if unsigned { (x as u32).into() } else { f64::from(x) / unit }),
            ColumnReader::Int64ColumnReader(r) => Batch::read(r, kind, rows)?
                .map(|&x| if unsigned { x as u64 as f64 } else { x as f64 / unit }),
            ColumnReader::ByteArrayColumnReader(r) => {
                Batch::read(r, kind, rows)?.map(|x| packed(x.data()))
            }
            ColumnReader::FixedLenByteArrayColumnReader(r) => {
                Batch::read(r, kind, rows)?.map(|x| packed(x.data()))
            }
            ColumnReader::Int96ColumnReader(_) => refuse!("timestamps are not numbers"),
        })
    }

    /// Adds up to `rows` more rows to `keys`, and returns how many there were.
    pub fn push_names(&mut self, keys: &mut Keys, rows: usize) -> Result<usize> {
        let (unsigned, kind) = (self.is_unsigned(), &*self.kind);
        let text = |bytes: &[u8]| match std::str::from_utf8(bytes) {
            Ok(text) => text.trim().to_owned(),
            Err(_) => bytes.iter().map(|byte| format!("{byte:02x}")).collect(),
        };
        // Identifiers can be too long for an f64.
        let (whole, is_whole) = (whole_name(kind), kind.type_scale() <= 0);
        match &mut self.reader {
            ColumnReader::BoolColumnReader(r) => {
                Batch::read(r, kind, rows)?.push_names(keys, bool::to_string)
            }
            ColumnReader::FloatColumnReader(r) => Batch::read(r, kind, rows)?
                .push_names(keys, |x| if x.is_nan() { String::new() } else { x.to_string() }),
            ColumnReader::Int32ColumnReader(r) if is_whole && !unsigned => {
                Batch::read(r, kind, rows)?.push_names(keys, |&x| whole(x.into()))
            }
            ColumnReader::Int64ColumnReader(r) if is_whole => Batch::read(r, kind, rows)?
                .push_names(keys, |&x| whole(if unsigned { (x as u64).into() } else { x.into() })),
            ColumnReader::Int96ColumnReader(r) => {
                Batch::read(r, kind, rows)?.push_names(keys, |x| whole(x.to_micros().into()))
            }
            ColumnReader::ByteArrayColumnReader(r) if !holds_numbers(kind) => {
                Batch::read(r, kind, rows)?.push_names(keys, |x| text(x.data()))
            }
            ColumnReader::FixedLenByteArrayColumnReader(r) if !holds_numbers(kind) => {
                Batch::read(r, kind, rows)?.push_names(keys, |x| text(x.data()))
            }
            _ => self.numbers(rows)?.push_names(keys, |&x| Keys::name_of(x)),
        }
    }
}

/// The f64 nearest to a big-endian integer of any length, over `unit`, which is 10^`scale`.
fn decimal(bytes: &[u8], scale: i32, unit: f64) -> f64 {
    let top = bytes.first().map_or(0.0, |&byte| if byte < 128 { 0.0 } else { -1.0 });
    let whole = bytes.iter().fold(top, |sum, &byte| 256.0 * sum + f64::from(byte));
    // Up to these sizes both numbers are exact, so their quotient is rounded only once.
    if (whole.abs() < 1e13 && scale <= 22) || !whole.is_finite() {
        return whole / unit;
    }
    format!("{}e-{scale}", BigInt::from_signed_bytes_be(bytes)).parse().unwrap_or(f64::NAN)
}

/// Writes the whole numbers of a column as the dates or times that they stand for, if they do.
fn whole_name(kind: &ColumnDescriptor) -> impl Fn(i128) -> String + use<> {
    let tick = |unit: &TimeUnit| match unit {
        TimeUnit::MILLIS => SECOND / 1000,
        TimeUnit::MICROS => 1000,
        TimeUnit::NANOS => 1,
    };
    // The nanoseconds in a unit, and whether the number is a time of day.
    let clock = match (kind.logical_type_ref(), kind.converted_type()) {
        (Some(LogicalType::Timestamp(stamp)), _) => Some((tick(&stamp.unit), false)),
        (Some(LogicalType::Time(time)), _) => Some((tick(&time.unit), true)),
        (Some(LogicalType::Date), _) | (_, ConvertedType::DATE) => Some((86_400 * SECOND, false)),
        (_, ConvertedType::TIMESTAMP_MILLIS) => Some((SECOND / 1000, false)),
        (_, ConvertedType::TIMESTAMP_MICROS) => Some((1000, false)),
        _ => (kind.physical_type() == Type::INT96).then_some((1000, false)),
    };
    move |number| {
        let named = clock.and_then(|(tick, is_time)| {
            let (seconds, nanos) =
                ((number * tick).div_euclid(SECOND), (number * tick).rem_euclid(SECOND));
            let at = DateTime::from_timestamp(seconds.try_into().ok()?, nanos as u32)?.naive_utc();
            Some(if is_time { at.time().to_string() } else { moment(at) })
        });
        named.unwrap_or_else(|| number.to_string())
    }
}
