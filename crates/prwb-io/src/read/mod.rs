//! Turns files into measures. docs/files.md describes the formats and the options.
//!
//! Each format's reader gives sheets of numbers. What follows is the same for all: a sheet is
//! checked and split into clouds, and the clouds' columns are matched by name.

mod align;
pub(crate) mod columns;
mod counters;
mod d2;
pub(crate) mod fcs;
mod folders;
mod labels;
pub(crate) mod memory;
pub(crate) mod npy;
pub(crate) mod numbers;
mod options;
pub(crate) mod panics;
pub(crate) mod parquet;
mod rows;
#[cfg(test)]
pub(crate) mod samples;
pub(crate) mod sheet;
pub(crate) mod source;
pub(crate) mod table;
#[cfg(test)]
mod tests;
pub(crate) mod workbook;

use std::collections::HashSet;
use std::hash::Hash;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use prwb::{Measure, Observer, Progress};
use rayon::prelude::*;

pub use folders::{Input, files_in};
pub use labels::{SampleSheet, read_labels};
pub use options::ReadOptions;
pub use source::{open, open_text};
pub use table::{TextTable, read_text_table};

use crate::wording::{counted, listed, shown, spelling_note};
use crate::{Message, Result, Setting, option_as};
use columns::Columns;
use sheet::{Cloud, Sheet};
use source::Format;

/// Measures, with what the files said about them.
#[derive(Debug)]
pub struct DataSet {
    /// At least one, all of the same dimension.
    pub measures: Vec<Measure<'static>>,
    /// A distinct name for each measure: its group's, its array's or its file's.
    pub names: Vec<String>,
    /// A distinct name for each coordinate: x1, x2, … where the files give none.
    pub columns: Vec<String>,
    /// Whether the files named their columns.
    pub has_header: bool,
    /// The known class of each measure.
    pub labels: Option<Vec<String>>,
    /// Sentences for the user on what was skipped, dropped or assumed.
    pub notes: Vec<Message>,
    /// The columns that were left out without the user's asking. The notes name them too.
    pub skipped_columns: Vec<String>,
    /// Every file that was read, the label file included.
    pub paths: Vec<PathBuf>,
    /// The inputs that gave any measure, in the measures' order.
    pub origins: Vec<Origin>,
}

/// Where some measures came from.
#[derive(Clone, Debug)]
pub struct Origin {
    pub input: Input,
    /// Their positions among all the measures.
    pub measures: Range<usize>,
    /// The place of each column among the input's own coordinates. Empty if they are the same.
    pub(crate) order: Vec<usize>,
}

impl DataSet {
    /// The number of points of each measure.
    pub fn sizes(&self) -> Vec<usize> {
        self.measures.iter().map(Measure::len).collect()
    }
}

/// What one file holds.
struct Contents {
    clouds: Vec<Cloud>,
    remarks: Remarks,
}

/// What the user should be told about a file.
#[derive(Default)]
pub(crate) struct Remarks {
    notes: Vec<Message>,
    skipped_columns: Vec<String>,
    dropped_rows: usize,
}

impl Remarks {
    fn skip_columns(&mut self, names: Vec<String>, reason: &str) {
        if !names.is_empty() {
            let count = counted(names.len(), "column");
            self.notes.push(message!["Skipped {count} {reason}: ", listed(&names), "."]);
            self.skipped_columns.extend(names);
        }
    }
}

/// Reads files, folders of files, and standard input for `-`. It uses the caller's thread pool,
/// or all cores if there is none.
pub fn read(inputs: &[PathBuf], options: &ReadOptions, observer: &dyn Observer) -> Result<DataSet> {
    options.check()?;
    prwb::exec::threads::with_threads(None, || read_in_pool(inputs, options, observer))
}

fn read_in_pool(
    paths: &[PathBuf],
    options: &ReadOptions,
    observer: &dyn Observer,
) -> Result<DataSet> {
    let mut remarks = Remarks::default();
    let inputs = folders::expand(paths, options.label_file.as_deref(), &mut remarks.notes)?;
    let files = read_files(&inputs, options, observer)?;

    remarks.skipped_columns = distinct(files.iter().flat_map(|file| &file.remarks.skipped_columns));
    remarks.notes.extend(distinct(files.iter().flat_map(|file| &file.remarks.notes)));
    let dropped = files.iter().map(|file| file.remarks.dropped_rows).sum();
    if dropped > 0 {
        remarks.notes.push(message!["Dropped ", counted(dropped, "row"), " with missing values."]);
    }

    let mut clouds = name_clouds(files, &inputs);
    leave_out_small(&mut clouds, options.min_points, &mut remarks.notes)?;
    let Columns { names: columns, named: has_header, .. } =
        align::align(&mut clouds, options, &mut remarks)?;
    let Remarks { mut notes, skipped_columns, .. } = remarks;
    if options.columns.is_none() {
        notes.extend(counters::notes(&clouds, &columns));
    }
    if let Some(cofactor) = options.arcsinh {
        clouds.par_iter_mut().for_each(|cloud| cloud.numbers.arcsinh(cofactor));
    }
    let names: Vec<String> = clouds.iter().map(|cloud| cloud.name.clone()).collect();
    let misspelt = options.group.as_ref().and_then(|_| spelling_note("groups", &names));
    notes.extend(misspelt.map(Message::from));
    let labels = match &options.label_file {
        Some(path) => Some(read_labels(path, &names, options)?),
        None => clouds.iter_mut().map(|cloud| cloud.label.take()).collect(),
    };
    let paths = inputs.iter().flat_map(Input::files).chain(&options.label_file).cloned().collect();
    let origins = origins(&clouds, &inputs);
    let measures = clouds.into_iter().map(Cloud::into_measure).collect::<Result<_>>()?;
    Ok(DataSet {
        measures,
        names,
        columns,
        has_header,
        labels,
        notes,
        skipped_columns,
        paths,
        origins,
    })
}

fn origins(clouds: &[Cloud], inputs: &[Input]) -> Vec<Origin> {
    let mut end = 0;
    let origin = |own: &[Cloud]| {
        end += own.len();
        let (input, order) = (inputs[own[0].input].clone(), own[0].order.clone());
        Origin { input, measures: end - own.len()..end, order }
    };
    clouds.chunk_by(|a, b| a.input == b.input).map(origin).collect()
}

fn read_files(
    inputs: &[Input],
    options: &ReadOptions,
    observer: &dyn Observer,
) -> Result<Vec<Contents>> {
    let (done, first_failure) = (AtomicUsize::new(0), AtomicUsize::new(usize::MAX));
    let one = |(index, input): (usize, &Input)| {
        // The first broken file is the one reported, so the later ones need not be read.
        if index > first_failure.load(Ordering::Relaxed) {
            return None;
        }
        let contents = read_file(input, options, observer).map_err(|error| {
            first_failure.fetch_min(index, Ordering::Relaxed);
            error.at(source::title(&input.path))
        });
        let done = done.fetch_add(1, Ordering::Relaxed) + 1;
        let total = Some(inputs.len());
        observer.report(Progress::counting("reading", done, total));
        Some(contents)
    };
    let files: Vec<_> = inputs.par_iter().enumerate().filter_map(one).collect();
    files.into_iter().collect()
}

fn read_file(input: &Input, options: &ReadOptions, observer: &dyn Observer) -> Result<Contents> {
    let (mut clouds, mut remarks) = (Vec::new(), Remarks::default());
    for sheet in read_sheets(input, options, &mut remarks, observer)? {
        clouds.extend(sheet.into_clouds(&input.path, options, &mut remarks)?);
    }
    Ok(Contents { clouds, remarks })
}

pub(crate) fn read_sheets(
    input: &Input,
    options: &ReadOptions,
    remarks: &mut Remarks,
    observer: &dyn Observer,
) -> Result<Vec<Sheet>> {
    observer.check()?;
    let (format, source) = source::identify(&input.files()[0], options)?;
    if options.compensate && format != Format::Fcs {
        refuse!([option_as("compensate", Setting::On), " needs an FCS file"]);
    }
    Ok(match format {
        _ if !input.parts.is_empty() => {
            vec![parquet::read_parts(input, options, remarks, observer)?]
        }
        Format::Table | Format::Workbook => {
            let (text, options) = workbook::as_text(format, source, options, remarks)?;
            vec![table::read(text, &options, remarks, observer)?]
        }
        Format::Npy => npy::read(source, options)?,
        Format::Npz => npy::read_archive(source, options, remarks)?,
        Format::Fcs => vec![fcs::read(source, options, remarks)?],
        Format::Parquet => vec![parquet::read(source, options, remarks, observer)?],
        Format::D2 => d2::read(source, options)?,
    })
}

fn distinct<'a, T: Clone + Eq + Hash + 'a>(texts: impl Iterator<Item = &'a T>) -> Vec<T> {
    let mut seen = HashSet::new();
    texts.filter(|text| seen.insert(*text)).cloned().collect()
}

/// Gives every cloud the shortest kind of name that tells them all apart.
fn name_clouds(files: Vec<Contents>, inputs: &[Input]) -> Vec<Cloud> {
    let names = |file_name: &dyn Fn(&Path) -> String, in_full: bool| {
        let clouds = files.iter().zip(inputs).flat_map(|(file, input)| {
            let file_name = file_name(&input.path);
            file.clouds.iter().map(move |cloud| match cloud.name.as_str() {
                "" => file_name.clone(),
                name if in_full => format!("{file_name}/{name}"),
                name => name.to_owned(),
            })
        });
        clouds.collect::<Vec<_>>()
    };
    let unique = |names: &Vec<String>| names.iter().collect::<HashSet<_>>().len() == names.len();
    let names = Some(names(&source::stem, false))
        .filter(unique)
        .or_else(|| Some(names(&source::stem, true)).filter(unique))
        .unwrap_or_else(|| columns::numbered_apart(names(&source::title, true)));
    let clouds = files.into_iter().enumerate().flat_map(|(input, file)| {
        file.clouds.into_iter().map(move |cloud| Cloud { input, ..cloud })
    });
    clouds.zip(names).map(|(cloud, name)| Cloud { name, ..cloud }).collect()
}

fn leave_out_small(clouds: &mut Vec<Cloud>, least: usize, notes: &mut Vec<Message>) -> Result<()> {
    let Some(largest) = clouds.iter().max_by_key(|cloud| cloud.len) else {
        refuse!("the input holds no measure");
    };
    if largest.len == 0 {
        refuse!("{}: every row has a missing value", largest.place);
    }
    if largest.len < least {
        let (name, size) = (shown(&largest.name), counted(largest.len, "point"));
        let option = option_as("min_points", Setting::Count(least));
        refuse!([option, " leaves no measure: the largest, {name}, has {size}"]);
    }
    let small = clouds.extract_if(.., |cloud| cloud.len < least.max(1));
    let names: Vec<String> = small.map(|cloud| cloud.name).collect();
    if !names.is_empty() {
        let count = counted(names.len(), "measure");
        let size = if least > 1 { format!("fewer than {least}") } else { "no".into() };
        notes.push(message!["Left out {count} with {size} points: ", listed(&names), "."]);
    }
    Ok(())
}
