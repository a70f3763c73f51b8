//! Turns files into measures. docs/files.md describes the formats and the options.
//!
//! Each format's reader gives sheets of numbers. What follows is the same for all: a sheet is
//! checked and split into clouds, and the clouds' columns are matched by name.

mod columns;
mod d2;
mod fcs;
mod labels;
mod npy;
mod numbers;
mod options;
mod parquet;
mod sheet;
mod source;
mod table;
#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::hash::Hash;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use prwb::{Measure, Observer, Progress};
use rayon::prelude::*;

pub use labels::read_labels;
pub use options::ReadOptions;
pub use source::{files_in, open, open_text};
pub use table::{TextTable, read_text_table};

use crate::wording::{counted, listed, shown};
use crate::{Message, Result, Setting, option_as};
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
struct Remarks {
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
    let mut notes = Vec::new();
    let mut paths = source::expand(inputs, options.label_file.as_deref(), &mut notes)?;
    let files = prwb::exec::threads::with_threads(None, || read_files(&paths, options, observer))?;

    let skipped_columns = distinct(files.iter().flat_map(|file| &file.remarks.skipped_columns));
    notes.extend(distinct(files.iter().flat_map(|file| &file.remarks.notes)));
    let dropped = files.iter().map(|file| file.remarks.dropped_rows).sum();
    if dropped > 0 {
        notes.push(message!["Dropped ", counted(dropped, "row"), " with missing values."]);
    }

    let mut clouds = name_clouds(files, &paths);
    leave_out_small(&mut clouds, options.min_points, &mut notes)?;
    let (columns, has_header) = columns::align(&mut clouds)?;
    let names: Vec<String> = clouds.iter().map(|cloud| cloud.name.clone()).collect();
    let labels = match &options.label_file {
        Some(path) => Some(read_labels(path, &names, options)?),
        None => clouds.iter_mut().map(|cloud| cloud.label.take()).collect(),
    };
    paths.extend(options.label_file.clone());
    let measures = clouds.into_iter().map(Cloud::into_measure).collect::<Result<_>>()?;
    Ok(DataSet { measures, names, columns, has_header, labels, notes, skipped_columns, paths })
}

fn read_files(
    paths: &[PathBuf],
    options: &ReadOptions,
    observer: &dyn Observer,
) -> Result<Vec<Contents>> {
    let (done, first_failure) = (AtomicUsize::new(0), AtomicUsize::new(usize::MAX));
    let one = |(index, path): (usize, &PathBuf)| {
        // The first broken file is the one reported, so the later ones need not be read.
        if index > first_failure.load(Ordering::Relaxed) {
            return None;
        }
        let contents = read_file(path, options, observer).map_err(|error| {
            first_failure.fetch_min(index, Ordering::Relaxed);
            error.at(source::title(path))
        });
        let done = done.fetch_add(1, Ordering::Relaxed) + 1;
        let total = Some(paths.len());
        observer.report(Progress::counting("reading", done, total));
        Some(contents)
    };
    let files: Vec<_> = paths.par_iter().enumerate().filter_map(one).collect();
    files.into_iter().collect()
}

fn read_file(path: &Path, options: &ReadOptions, observer: &dyn Observer) -> Result<Contents> {
    observer.check()?;
    let (format, source) = source::identify(path, options)?;
    if options.compensate && format != Format::Fcs {
        refuse!([option_as("compensate", Setting::On), " needs an FCS file"]);
    }
    let mut remarks = Remarks::default();
    let sheets: Vec<Sheet> = match format {
        Format::Table => vec![table::read(source.stream, options, &mut remarks, observer)?],
        Format::Npy => npy::read(source.stream, options)?,
        Format::Npz => npy::read_archive(source.into_bytes()?, options, &mut remarks)?,
        Format::Fcs => vec![fcs::read(&source.into_bytes()?, options, &mut remarks)?],
        Format::Parquet => vec![parquet::read(source, options, &mut remarks, observer)?],
        Format::D2 => d2::read(source.stream, options)?,
    };
    let mut clouds = Vec::new();
    for sheet in sheets {
        clouds.extend(sheet.into_clouds(path, options, &mut remarks)?);
    }
    Ok(Contents { clouds, remarks })
}

fn distinct<'a, T: Clone + Eq + Hash + 'a>(texts: impl Iterator<Item = &'a T>) -> Vec<T> {
    let mut seen = HashSet::new();
    texts.filter(|text| seen.insert(*text)).cloned().collect()
}

/// Gives every cloud the shortest kind of name that tells them all apart.
fn name_clouds(files: Vec<Contents>, paths: &[PathBuf]) -> Vec<Cloud> {
    let names = |file_name: &dyn Fn(&Path) -> String, in_full: bool| {
        let clouds = files.iter().zip(paths).flat_map(|(file, path)| {
            let file_name = file_name(path);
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
    let clouds = files.into_iter().flat_map(|file| file.clouds);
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
