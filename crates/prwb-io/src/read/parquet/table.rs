//! One Parquet file as a table, with a column for each entry of its lists.

use std::collections::BTreeSet;
use std::path::Path;

use bytes::Bytes;
use parquet::basic::Type;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::schema::types::SchemaDescriptor;
use prwb::Observer;
use rayon::prelude::*;

use super::column::{Column, holds_numbers};
use super::frame::Frame;
use super::{WHAT, broken};
use crate::read::columns::Columns;
use crate::read::folders::{Input, partition};
use crate::read::memory::{self, Budget, COLUMN_BYTES};
use crate::read::numbers::Numbers;
use crate::read::rows::{Keys, Lines};
use crate::read::sheet::Sheet;
use crate::read::source::{Source, unreadable};
use crate::read::{ReadOptions, Remarks};
use crate::wording::shown;
use crate::{Error, Result, invalid};

/// Rows are decoded in batches of this many, so that no column is held twice,
const BATCH_ROWS: usize = 8192;
/// or of fewer, if those would have more cells than this.
const BATCH_CELLS: usize = 1 << 22;
/// The rows that show whether a column's lists all have one length.
const SAMPLE_ROWS: usize = 200;

fn uneven() -> Error {
    invalid(format!("{WHAT} is damaged: its columns differ in length"))
}

/// Where one of the table's columns is stored.
#[derive(Clone)]
pub enum Field {
    /// In a leaf of the file's schema: a plain one, or one entry of its lists of `width` numbers.
    Stored { leaf: usize, entry: usize, width: usize },
    /// In lists that are no table of numbers.
    Nested,
    /// In the name of a Hive folder, which gives every row this value.
    Folder(String),
}

pub struct Table {
    pub bytes: Bytes,
    pub file: SerializedFileReader<Bytes>,
    pub columns: Columns,
    pub fields: Vec<Field>,
    /// The name of the frame's column that each belongs to.
    roots: Vec<String>,
    frame: Frame,
    budget: Budget,
}

impl Table {
    /// Opens one of the files of `input`.
    pub fn open_part(input: &Input, path: &Path) -> Result<Self> {
        let folders = path
            .ancestors()
            .skip(1)
            .take_while(|&above| above != input.path && above.starts_with(&input.path));
        Self::open(Source::open(path).map_err(unreadable)?, folders.filter_map(partition).collect())
    }

    pub fn open(source: Source, partitions: Vec<(String, String)>) -> Result<Self> {
        // The handles of one file share a position, so the threads read from memory.
        let budget = source.budget.clone();
        let bytes = Bytes::from(source.into_bytes()?);
        let file = SerializedFileReader::new(bytes.clone()).map_err(broken)?;
        let metadata = file.metadata().file_metadata();
        let (schema, frame) = (
            metadata.schema_descr(),
            Frame::of(metadata.key_value_metadata().map_or(&[], |pairs| pairs)),
        );
        let (mut names, mut fields, mut roots) = (Vec::new(), Vec::new(), Vec::new());
        for (leaf, kind) in schema.columns().iter().enumerate() {
            let root = &kind.path().parts()[0];
            if kind.max_rep_level() == 0 {
                names.push(kind.path().string());
                fields.push(Field::Stored { leaf, entry: 0, width: 1 });
            } else if let Some(width) = list_length(&file, leaf, &budget)? {
                budget.spend(width, COLUMN_BYTES)?;
                names.extend((1..=width).map(|entry| format!("{root}_{entry}")));
                fields.extend((0..width).map(|entry| Field::Stored { leaf, entry, width }));
            } else if roots.last() != Some(root) {
                names.push(root.clone());
                fields.push(Field::Nested);
            }
            roots.resize(names.len(), root.clone());
        }
        for (name, value) in partitions.into_iter().rev() {
            if !roots.contains(&name) {
                names.push(name.clone());
                fields.push(Field::Folder(value));
                roots.push(name);
            }
        }
        Ok(Self { bytes, file, columns: Columns::named(names), fields, roots, frame, budget })
    }

    pub fn schema(&self) -> &SchemaDescriptor {
        self.file.metadata().file_metadata().schema_descr()
    }

    pub fn row_count(&self) -> usize {
        let groups = self.file.metadata().row_groups().iter();
        groups.fold(0, |sum, group| sum.saturating_add(group.num_rows().max(0) as usize))
    }

    /// The options, with the name of a column of lists replaced by its entries' names.
    fn by_entry(&self, options: &ReadOptions) -> ReadOptions {
        let entries = |name: &String| {
            let own = self.columns.names.iter().zip(&self.roots).filter(|(_, root)| *root == name);
            let own: Vec<String> = own.map(|(entry, _)| entry.clone()).collect();
            if own.is_empty() { vec![name.clone()] } else { own }
        };
        let all = |names: &Vec<String>| names.iter().flat_map(entries).collect();
        ReadOptions {
            columns: options.columns.as_ref().map(all),
            exclude: all(&options.exclude),
            ..options.clone()
        }
    }

    pub fn sheet(
        &self,
        options: &ReadOptions,
        remarks: &mut Remarks,
        observer: &dyn Observer,
    ) -> Result<Sheet> {
        let (columns, frame) = (&self.columns, &self.frame);
        let kind = |j: usize| match self.fields[j] {
            Field::Stored { leaf, .. } => Some(&*self.schema().columns()[leaf]),
            _ => None,
        };
        let is =
            |j: usize, physical: Type| kind(j).is_some_and(|kind| kind.physical_type() == physical);
        let is_numeric = |j: usize| kind(j).is_some_and(holds_numbers);
        let is_index = |j: usize| frame.index.contains(&self.roots[j]);
        let mut selection = columns.select(&self.by_entry(options), is_index, remarks)?;
        if options.columns.is_none() {
            let ragged =
                selection.coordinates.extract_if(.., |j| matches!(self.fields[*j], Field::Nested));
            remarks.skip_columns(
                columns.at(&Vec::from_iter(ragged)).names,
                "of lists that are uneven or hold no numbers",
            );
            let other = selection
                .coordinates
                .extract_if(.., |j| !is_numeric(*j) || frame.coded.contains(&self.roots[*j]));
            remarks.skip_columns(columns.at(&Vec::from_iter(other)).names, "with no numbers");
        }
        if selection.coordinates.is_empty() {
            return Err(Error::no_numbers());
        }
        let wanted = selection.numbers();
        if let Some(&j) = wanted.iter().find(|&&j| !is_numeric(j) && !is(j, Type::BOOLEAN)) {
            refuse!("column \"{}\" does not hold a number in each row", shown(&columns.names[j]));
        }
        let numbers = if wanted.iter().all(|&j| is(j, Type::FLOAT)) {
            Numbers::F32(self.rows(&wanted, |value| value as f32, observer)?)
        } else {
            Numbers::F64(self.rows(&wanted, |value| value, observer)?)
        };
        let keys = |j: usize| {
            self.keys(j).map_err(|e| e.at(format_args!("column \"{}\"", shown(&columns.names[j]))))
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
        &self,
        wanted: &[usize],
        narrow: impl Fn(f64) -> T,
        observer: &dyn Observer,
    ) -> Result<Vec<T>> {
        let stored = |&j: &usize| match self.fields[j] {
            Field::Stored { leaf, entry, width } => Some(((leaf, width), entry)),
            _ => None,
        };
        let leaves: BTreeSet<_> = wanted.iter().filter_map(stored).map(|(leaf, _)| leaf).collect();
        let leaves = Vec::from_iter(leaves);
        let places = wanted.iter().filter_map(stored);
        let places: Vec<_> = places
            .map(|(leaf, entry)| (leaves.partition_point(|&other| other < leaf), leaf.1, entry))
            .collect();
        let size = batch_rows(leaves.iter().map(|(_, width)| width).sum());

        let mut values = Vec::new();
        self.budget.reserve(&mut values, self.row_count().saturating_mul(wanted.len()))?;
        for index in 0..self.file.num_row_groups() {
            let group = self.file.get_row_group(index).map_err(broken)?;
            let mut readers: Vec<_> = leaves
                .iter()
                .map(|&(leaf, _)| Column::open(&*group, leaf))
                .collect::<Result<_>>()?;
            loop {
                observer.check()?;
                let done = values.len() / wanted.len();
                let read = |(reader, &(leaf, width)): (&mut Column, _)| {
                    self.next_rows(reader, leaf, width, size, done)
                };
                let batch: Vec<_> =
                    readers.par_iter_mut().zip(&leaves).map(read).collect::<Result<_>>()?;
                let rows = batch[0].len() / leaves[0].1;
                if batch.iter().zip(&leaves).any(|(cells, (_, width))| cells.len() != rows * width)
                    || done + rows > self.row_count()
                {
                    return Err(uneven());
                }
                if rows == 0 {
                    break;
                }
                for i in 0..rows {
                    values.extend(
                        places
                            .iter()
                            .map(|&(at, width, entry)| narrow(batch[at][i * width + entry])),
                    );
                }
            }
        }
        if values.len() == self.row_count() * wanted.len() { Ok(values) } else { Err(uneven()) }
    }

    /// The `width` numbers of each of the next `rows` of a leaf, of which `done` have been read.
    fn next_rows(
        &self,
        reader: &mut Column,
        leaf: usize,
        width: usize,
        rows: usize,
        done: usize,
    ) -> Result<Vec<f64>> {
        let batch = reader.numbers(rows)?;
        let lengths = if batch.repetitions.is_empty() { Vec::new() } else { batch.lengths() };
        if let Some(i) = lengths.iter().position(|&length| length != 0 && length != width) {
            let (row, name) = (done + i + 1, shown(self.schema().get_column_root(leaf).name()));
            refuse!(
                "row {row}, column \"{name}\": the list has length {}, but those before it have {width}",
                lengths[i]
            );
        }
        Ok(batch.into_dense(width))
    }

    fn keys(&self, j: usize) -> Result<Keys> {
        let mut keys = Keys::default();
        match &self.fields[j] {
            Field::Folder(name) => {
                memory::reserve(&mut keys.rows, self.row_count())?;
                (0..self.row_count()).for_each(|_| keys.push(name));
            }
            &Field::Stored { leaf, width: 1, .. } => {
                for index in 0..self.file.num_row_groups() {
                    let mut column =
                        Column::open(&*self.file.get_row_group(index).map_err(broken)?, leaf)?;
                    while column.push_names(&mut keys, BATCH_ROWS)? > 0 {}
                }
            }
            _ => refuse!("a list cannot be a name"),
        }
        if keys.rows.len() == self.row_count() { Ok(keys) } else { Err(uneven()) }
    }
}

/// The rows in a batch of columns that have `width` cells in a row.
pub fn batch_rows(width: usize) -> usize {
    (BATCH_CELLS / width).clamp(1, BATCH_ROWS)
}

/// The length of a leaf's lists, if they are plain lists of numbers and the first rows agree on it.
fn list_length(file: &dyn FileReader, leaf: usize, budget: &Budget) -> Result<Option<usize>> {
    let schema = file.metadata().file_metadata().schema_descr();
    let (kind, root) = (schema.column(leaf), schema.get_column_root_idx(leaf));
    let siblings = (0..schema.num_columns()).filter(|&l| schema.get_column_root_idx(l) == root);
    if kind.max_rep_level() > 1 || !holds_numbers(&kind) || siblings.count() > 1 {
        return Ok(None);
    }
    let mut lengths = BTreeSet::new();
    let mut seen = 0;
    for index in 0..file.num_row_groups() {
        let group = file.get_row_group(index).map_err(broken)?;
        // A few bytes can stand for one list of a billion zeros, which is decoded whole.
        let (cells, rows) =
            (group.metadata().column(leaf).num_values(), group.metadata().num_rows());
        budget.spend((cells / rows.max(1)).max(0) as usize, 32)?;
        let mut column = Column::open(&*group, leaf)?;
        while seen < SAMPLE_ROWS
            && let Some(length) = column.numbers(1)?.lengths().pop()
        {
            lengths.extend(Some(length).filter(|&length| length > 0));
            seen += usize::from(!lengths.is_empty());
        }
        if seen == SAMPLE_ROWS {
            break;
        }
    }
    Ok(lengths.pop_first().filter(|_| lengths.is_empty()))
}
