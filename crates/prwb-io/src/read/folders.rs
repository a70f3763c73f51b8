//! The files that a folder stands for.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::source::{is_stdin, split_name, title, unreadable};
use crate::wording::{counted, listed};
use crate::{Message, Result};

/// The extensions of the files that a folder stands for, the least ambiguous first.
const EXTENSIONS: [&str; 13] =
    ["fcs", "lmd", "npy", "npz", "parquet", "pq", "d2", "csv", "tsv", "tab", "dat", "txt", "xlsx"];

/// One file, or a folder whose files are the parts of one Parquet table.
#[derive(Clone, Debug)]
pub struct Input {
    pub path: PathBuf,
    /// The files of such a folder.
    pub parts: Vec<PathBuf>,
}

impl Input {
    fn file(path: PathBuf) -> Self {
        Self { path, parts: Vec::new() }
    }

    pub fn files(&self) -> &[PathBuf] {
        if self.parts.is_empty() { std::slice::from_ref(&self.path) } else { &self.parts }
    }
}

/// A folder's visible files, ordered so that sample2 comes before sample10.
pub fn files_in(folder: &Path) -> Result<Vec<PathBuf>> {
    Ok(entries_of(folder)?.into_iter().filter(|path| !path.is_dir()).collect())
}

fn entries_of(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(folder).and_then(Iterator::collect::<io::Result<Vec<_>>>);
    let entries = entries.map_err(|cause| unreadable(cause).at(title(folder)))?;
    // Excel keeps a file that starts with ~$ beside an open workbook.
    let is_hidden = |name: &[u8]| name.starts_with(b".") || name.starts_with(b"~$");
    let visible = entries.iter().filter(|entry| !is_hidden(entry.file_name().as_encoded_bytes()));
    let mut files: Vec<_> = visible.map(fs::DirEntry::path).collect();
    files.sort_by_cached_key(|path| {
        let name = path.file_name().unwrap_or_default().as_encoded_bytes();
        let runs = name.chunk_by(|a, b| a.is_ascii_digit() && b.is_ascii_digit());
        let key = |run: &[u8]| (if run[0].is_ascii_digit() { b'0' } else { run[0] }, run.len());
        runs.map(|run| (key(run), run.to_vec())).collect::<Vec<_>>()
    });
    Ok(files)
}

/// Replaces folders by their files. The label file is left out, since a wildcard often takes it in.
pub fn expand(
    paths: &[PathBuf],
    label_file: Option<&Path>,
    notes: &mut Vec<Message>,
) -> Result<Vec<Input>> {
    if paths.iter().filter(|path| is_stdin(path)).count() > 1 {
        refuse!("standard input can be read only once");
    }
    let label_file = label_file.and_then(|path| path.canonicalize().ok());
    let is_data = |path: &PathBuf| label_file.is_none() || path.canonicalize().ok() != label_file;
    let mut inputs = Vec::new();
    for path in paths {
        if !path.is_dir() {
            inputs.extend(is_data(path).then(|| Input::file(path.clone())));
        } else if let Some(parts) = parts_of_table(path)? {
            inputs.push(Input { path: path.clone(), parts });
        } else {
            let files = files_in(path)?.into_iter().filter(is_data).collect();
            let files = commonest_kind(files, notes).map_err(|error| error.at(title(path)))?;
            inputs.extend(files.into_iter().map(Input::file));
        }
    }
    if inputs.is_empty() {
        refuse!("no input was given");
    }
    Ok(inputs)
}

fn is_parquet(path: &Path) -> bool {
    matches!(split_name(path).1.as_str(), "parquet" | "pq")
}

/// The column and the value of a Hive folder, such as sample=a. A missing value is empty.
pub fn partition(folder: &Path) -> Option<(String, String)> {
    let decoded =
        |text| percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned();
    let (key, value) = folder.file_name()?.to_str()?.split_once('=')?;
    let value = if value == "__HIVE_DEFAULT_PARTITION__" { "" } else { value };
    Some((decoded(key), decoded(value)))
}

/// The Parquet files of a folder that Spark, Dask, Arrow, polars or DuckDB wrote as one table.
fn parts_of_table(folder: &Path) -> Result<Option<Vec<PathBuf>>> {
    fn walk(folder: &Path, parts: &mut Vec<PathBuf>) -> Result<()> {
        for path in entries_of(folder)? {
            match path.is_dir() {
                true if partition(&path).is_some() && !path.is_symlink() => walk(&path, parts)?,
                false if is_parquet(&path) => parts.push(path),
                _ => {}
            }
        }
        Ok(())
    }
    // Such as part-00000-x, part.0, and Arrow's 32 hexadecimal digits with -0.
    let is_part = |path: &PathBuf| {
        let stem = split_name(path).0;
        let (head, number) = stem.split_once(['-', '.']).unwrap_or_default();
        let is_random = head.len() == 32 && head.bytes().all(|byte| byte.is_ascii_hexdigit());
        path.parent() != Some(folder)
            || ((head == "part" || is_random) && number.starts_with(|c: char| c.is_ascii_digit()))
    };
    let mut parts = Vec::new();
    walk(folder, &mut parts)?;
    let is_marked = is_parquet(folder)
        || ["_SUCCESS", "_metadata"].iter().any(|mark| folder.join(mark).exists());
    Ok((!parts.is_empty() && (is_marked || parts.iter().all(is_part))).then_some(parts))
}

/// The files of a folder's commonest format. The others tend to be notes and labels.
fn commonest_kind(files: Vec<PathBuf>, notes: &mut Vec<Message>) -> Result<Vec<PathBuf>> {
    let count = |kind: &&str| files.iter().filter(|path| split_name(path).1 == *kind).count();
    let kind = EXTENSIONS.into_iter().min_by_key(|kind| Reverse(count(kind)));
    let Some(kind) = kind.filter(|kind| count(kind) > 0) else {
        if let Some(file) = files.iter().find(|path| split_name(path).1 == "h5ad") {
            // Its reader's error says what to do.
            return Ok(vec![file.clone()]);
        }
        refuse!("the folder has no file that ends in .{}", EXTENSIONS.join(", ."));
    };
    let (kept, others): (Vec<_>, Vec<_>) = files.into_iter().partition(|p| split_name(p).1 == kind);
    if !others.is_empty() {
        let names: Vec<_> =
            others.iter().filter_map(|path| Some(path.file_name()?.to_string_lossy())).collect();
        let count = counted(names.len(), "other file");
        notes.push(message!["Read the .{kind} files, and skipped {count}: ", listed(&names), "."]);
    }
    Ok(kept)
}
