//! The list of a run's files in its summary, by which the next run knows them.

use std::collections::HashMap;
use std::fs::{self, File};
use std::hash::Hasher;
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::Deserialize;
use serde_json::{Map, Value};

use super::SUMMARY_FILE;

#[derive(Deserialize)]
struct Record {
    /// Each file's checksum, by its name.
    files: HashMap<PathBuf, String>,
}

fn checksum(path: &Path) -> io::Result<String> {
    let mut file = BufReader::with_capacity(1 << 16, File::open(path)?);
    let mut hasher = twox_hash::XxHash64::default();
    while let bytes @ [_, ..] = file.fill_buf()? {
        hasher.write(bytes);
        let length = bytes.len();
        file.consume(length);
    }
    Ok(format!("xxh64:{:016x}", hasher.finish()))
}

/// Adds to `summary` the files that have these names, and are now at these paths.
pub(super) fn list_files<'a>(
    summary: &mut Value,
    files: impl Iterator<Item = (&'a PathBuf, PathBuf)>,
) -> io::Result<()> {
    let mut list = Map::new();
    for (name, path) in files {
        list.insert(name.to_string_lossy().into_owned(), checksum(&path)?.into());
    }
    summary["files"] = list.into();
    Ok(())
}

/// The files that the folder's summary lists, that are as it says, and that `is_wanted`, given
/// their names and when they were last written.
pub(super) fn unchanged_files(
    folder: &Path,
    is_wanted: impl Fn(&Path, SystemTime) -> bool,
) -> Vec<PathBuf> {
    let summary = Some(folder.join(SUMMARY_FILE)).filter(|path| path.is_file());
    let record = summary.and_then(|path| serde_json::from_slice(&fs::read(path).ok()?).ok());
    let Some(Record { files }) = record else { return Vec::new() };
    let is_unchanged = |name: &Path, sum: &str| -> io::Result<bool> {
        // Neither links nor a name with ".." may lead anywhere else.
        let path = folder.canonicalize()?.join(name);
        let (is_inside, file) =
            (name.is_relative() && path.canonicalize()? == path, path.metadata()?);
        Ok(is_inside
            && file.is_file()
            && is_wanted(name, file.modified()?)
            && checksum(&path)? == sum)
    };
    let unchanged =
        files.into_iter().filter(|(name, sum)| is_unchanged(name, sum).unwrap_or(false));
    unchanged.map(|(name, _)| name).collect()
}

/// Removes a file, and the folders around it that it leaves empty.
pub(super) fn remove(folder: &Path, name: &Path) {
    let mut around = name.ancestors().skip(1).filter(|inner| inner.file_name().is_some());
    let removed = fs::remove_file(folder.join(name));
    drop(removed.and_then(|()| around.try_for_each(|inner| fs::remove_dir(folder.join(inner)))));
}
