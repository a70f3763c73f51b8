//! Finds files, opens them, and tells their formats apart.

use std::cmp::Reverse;
use std::fs::{self, File};
use std::io::{self, BufReader, Cursor, Read};
use std::path::{Path, PathBuf};

use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;

use super::ReadOptions;
use crate::wording::{counted, listed, shown};
use crate::{Error, Message, Result, invalid};

pub(super) type Stream = Box<dyn Read + Send>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Format {
    Table,
    Npy,
    Npz,
    Fcs,
    Parquet,
    D2,
}

/// The extensions of the files that a folder stands for, the least ambiguous first.
const EXTENSIONS: [&str; 12] =
    ["fcs", "lmd", "npy", "npz", "parquet", "pq", "d2", "csv", "tsv", "tab", "dat", "txt"];

/// An opened input, decompressed.
pub(super) struct Source {
    pub stream: Stream,
    start: Vec<u8>,
}

impl Source {
    fn open(path: &Path) -> io::Result<Self> {
        let source = match is_stdin(path) {
            true => Self::peek(Box::new(io::stdin()))?,
            false => Self::peek(Box::new(File::open(path)?))?,
        };
        if !source.start.starts_with(&[0x1f, 0x8b]) {
            return Ok(source);
        }
        let compressed = BufReader::with_capacity(1 << 16, source.stream);
        Self::peek(Box::new(MultiGzDecoder::new(compressed)))
    }

    fn peek(mut stream: Stream) -> io::Result<Self> {
        let mut start = Vec::new();
        stream.by_ref().take(8).read_to_end(&mut start)?;
        Ok(Self { stream: Box::new(Cursor::new(start.clone()).chain(stream)), start })
    }

    pub fn into_bytes(mut self) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.stream.read_to_end(&mut bytes).map_err(unreadable)?;
        Ok(bytes)
    }
}

pub(super) fn unreadable(cause: io::Error) -> Error {
    match cause.kind() {
        io::ErrorKind::UnexpectedEof => invalid("the file is truncated"),
        _ => invalid(format!("cannot be read: {cause}")),
    }
}

/// The bytes of a file, or of standard input for `-`, gunzipped if need be.
pub fn open(path: &Path) -> Result<Box<dyn Read + Send>> {
    Ok(Source::open(path).map_err(|cause| unreadable(cause).at(title(path)))?.stream)
}

/// Like [`open`], with text turned into UTF-8. UTF-8 itself is passed on unchecked.
pub fn open_text(path: &Path, options: &ReadOptions) -> Result<Box<dyn Read + Send>> {
    decoded(open(path)?, options)
}

pub(super) fn decoded(stream: Stream, options: &ReadOptions) -> Result<Stream> {
    let find = |label: &String| {
        Encoding::for_label(label.as_bytes())
            .ok_or_else(|| invalid(format!("the encoding \"{}\" is not known", shown(label))))
    };
    let mut decoder = DecodeReaderBytesBuilder::new();
    decoder.encoding(options.encoding.as_ref().map(find).transpose()?);
    Ok(Box::new(decoder.bom_override(true).strip_bom(true).utf8_passthru(true).build(stream)))
}

/// Opens `path`. Its first bytes give its format, except for .d2, which has no signature.
pub(super) fn identify(path: &Path, options: &ReadOptions) -> Result<(Format, Source)> {
    let source = Source::open(path).map_err(unreadable)?;
    let extension = split_name(path).1;
    let format = match (source.start.as_slice(), extension.as_str()) {
        ([], _) => refuse!("the file is empty"),
        (_, "xlsx" | "xls" | "ods") => refuse!("workbooks are not read; save the sheet as CSV"),
        ([0x89, b'H', b'D', b'F', ..], _) => {
            refuse!("HDF5 is not read; in Python, load the data and pass the arrays or the AnnData")
        }
        ([0x93, b'N', b'U', b'M', b'P', b'Y', ..], _) | (_, "npy") => Format::Npy,
        ([b'P', b'K', 3, 4, ..], _) | (_, "npz") => Format::Npz,
        ([b'P', b'A', b'R', b'1', 0x15, ..], _) | (_, "parquet" | "pq") => Format::Parquet,
        ([b'F', b'C', b'S', _, b'.', _, b' ', ..], _) | (_, "fcs" | "lmd") => Format::Fcs,
        (_, "d2") => Format::D2,
        _ if options.phases.or(options.phase).is_some() => Format::D2,
        _ => Format::Table,
    };
    Ok((format, source))
}

fn is_stdin(path: &Path) -> bool {
    path.as_os_str() == "-"
}

/// The input as messages name it.
pub(super) fn title(path: &Path) -> String {
    if is_stdin(path) { "standard input".into() } else { path.display().to_string() }
}

/// The file's name without its folder, its format's extension and `.gz`.
pub(super) fn stem(path: &Path) -> String {
    if is_stdin(path) { "stdin".into() } else { split_name(path).0 }
}

fn split_name(path: &Path) -> (String, String) {
    let name = path.file_name().unwrap_or(path.as_os_str()).to_string_lossy();
    let split = |name: &str| match name.rsplit_once('.') {
        Some((stem, extension)) if extension.contains(char::is_alphabetic) && !stem.is_empty() => {
            (stem.to_owned(), extension.to_ascii_lowercase())
        }
        _ => (name.to_owned(), String::new()),
    };
    match split(&name) {
        (stem, extension) if extension == "gz" => split(&stem),
        parts => parts,
    }
}

/// A folder's visible files, ordered so that sample2 comes before sample10.
pub fn files_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(folder).and_then(Iterator::collect::<io::Result<Vec<_>>>);
    let entries = entries.map_err(|cause| unreadable(cause).at(folder.display()))?;
    let visible = entries.iter().filter(|e| !e.file_name().as_encoded_bytes().starts_with(b"."));
    let mut files: Vec<_> = visible.map(fs::DirEntry::path).filter(|path| !path.is_dir()).collect();
    files.sort_by_cached_key(|path| {
        let name = path.file_name().unwrap_or_default().as_encoded_bytes();
        let runs = name.chunk_by(|a, b| a.is_ascii_digit() && b.is_ascii_digit());
        let key = |run: &[u8]| (if run[0].is_ascii_digit() { b'0' } else { run[0] }, run.len());
        runs.map(|run| (key(run), run.to_vec())).collect::<Vec<_>>()
    });
    Ok(files)
}

/// Replaces folders by their files. The label file is left out, since a wildcard often takes it in.
pub(super) fn expand(
    inputs: &[PathBuf],
    label_file: Option<&Path>,
    notes: &mut Vec<Message>,
) -> Result<Vec<PathBuf>> {
    if inputs.iter().filter(|path| is_stdin(path)).count() > 1 {
        refuse!("standard input can be read only once");
    }
    let label_file = label_file.and_then(|path| path.canonicalize().ok());
    let is_data = |path: &PathBuf| label_file.is_none() || path.canonicalize().ok() != label_file;
    let mut paths = Vec::new();
    for input in inputs {
        if input.is_dir() {
            let files = files_in(input)?.into_iter().filter(is_data).collect();
            paths.extend(commonest_kind(files, notes).map_err(|e| e.at(input.display()))?);
        } else if is_data(input) {
            paths.push(input.clone());
        }
    }
    if paths.is_empty() {
        refuse!("no input was given");
    }
    Ok(paths)
}

/// The files of a folder's commonest format. The others tend to be notes and labels.
fn commonest_kind(files: Vec<PathBuf>, notes: &mut Vec<Message>) -> Result<Vec<PathBuf>> {
    let count = |kind: &&str| files.iter().filter(|path| split_name(path).1 == *kind).count();
    let kind = EXTENSIONS.into_iter().min_by_key(|kind| Reverse(count(kind)));
    let Some(kind) = kind.filter(|kind| count(kind) > 0) else {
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
