//! Opens files, and tells their formats apart.

use std::fs::File;
use std::io::{self, BufReader, Cursor, Read};
use std::path::Path;

use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;

use super::ReadOptions;
use super::memory::{self, Budget};
use crate::wording::{escaped, shown};
use crate::{Error, Result, invalid};

pub type Stream = Box<dyn Read + Send>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    Table,
    Workbook,
    Npy,
    Npz,
    Fcs,
    Parquet,
    D2,
}

/// An opened input, decompressed.
pub struct Source {
    pub stream: Stream,
    /// The first bytes of the stream.
    pub start: Vec<u8>,
    pub is_gzipped: bool,
    pub budget: Budget,
}

/// Tells a budget how much has been read.
struct Counted(Stream, usize, Budget);

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.0.read(buffer)?;
        self.1 += length;
        self.2.note_size(self.1);
        Ok(length)
    }
}

impl Source {
    pub fn open(path: &Path) -> io::Result<Self> {
        let (budget, file) =
            (Budget::default(), (!is_stdin(path)).then(|| File::open(path)).transpose()?);
        let size = file.as_ref().map_or(Ok(0), |file| file.metadata().map(|known| known.len()))?;
        budget.note_size(size.try_into().unwrap_or(usize::MAX));
        let stream: Stream = match file {
            Some(file) if size > 0 => Box::new(file),
            Some(pipe) => Box::new(Counted(Box::new(pipe), 0, budget.clone())),
            None => Box::new(Counted(Box::new(io::stdin()), 0, budget.clone())),
        };
        let source = Self::peek(stream, false, budget)?;
        if !source.start.starts_with(&[0x1f, 0x8b]) {
            return Ok(source);
        }
        let compressed = BufReader::with_capacity(1 << 16, source.stream);
        Self::peek(Box::new(MultiGzDecoder::new(compressed)), true, source.budget)
    }

    fn peek(mut stream: Stream, is_gzipped: bool, budget: Budget) -> io::Result<Self> {
        let mut start = Vec::new();
        stream.by_ref().take(8).read_to_end(&mut start)?;
        Ok(Self {
            stream: Box::new(Cursor::new(start.clone()).chain(stream)),
            start,
            is_gzipped,
            budget,
        })
    }

    pub fn of_bytes(bytes: Vec<u8>, budget: Budget) -> Self {
        Self { stream: Box::new(Cursor::new(bytes)), start: Vec::new(), is_gzipped: false, budget }
    }

    pub fn into_bytes(mut self) -> Result<Vec<u8>> {
        const STEP: usize = 1 << 20;
        let mut bytes = Vec::new();
        loop {
            self.budget.reserve(&mut bytes, STEP)?;
            let mut more = self.stream.by_ref().take(STEP as u64);
            if more.read_to_end(&mut bytes).map_err(unreadable)? < STEP {
                return Ok(bytes);
            }
        }
    }
}

pub fn unreadable(cause: io::Error) -> Error {
    match cause.kind() {
        io::ErrorKind::UnexpectedEof => invalid("the file is truncated"),
        io::ErrorKind::OutOfMemory => memory::exhausted(),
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

/// The encoding that the options name.
pub fn encoding(options: &ReadOptions) -> Result<Option<&'static Encoding>> {
    let find = |label: &String| {
        Encoding::for_label(label.as_bytes())
            .ok_or_else(|| invalid(format!("the encoding \"{}\" is not known", shown(label))))
    };
    options.encoding.as_ref().map(find).transpose()
}

pub fn decoded(stream: Stream, options: &ReadOptions) -> Result<Stream> {
    let mut decoder = DecodeReaderBytesBuilder::new();
    // Passing UTF-8 through would also keep its mark from overruling a stated encoding.
    decoder.encoding(encoding(options)?).utf8_passthru(options.encoding.is_none());
    Ok(Box::new(decoder.bom_override(true).strip_bom(true).build(stream)))
}

/// Opens `path`. Its first bytes give its format, except for .d2, which has no signature.
pub fn identify(path: &Path, options: &ReadOptions) -> Result<(Format, Source)> {
    let source = Source::open(path).map_err(unreadable)?;
    let extension = split_name(path).1;
    let format = match (source.start.as_slice(), extension.as_str()) {
        ([], _) => refuse!("the file is empty"),
        ([0x89, b'H', b'D', b'F', ..], _) | (_, "h5ad") => refuse!(
            "HDF5 files such as .h5ad are read through Python: \
             prwb.split(anndata.read_h5ad(path), \"sample\", layer=\"X_pca\") gives the measures"
        ),
        ([0xd0, 0xcf, 0x11, 0xe0, ..], _) | ([b'P', b'K', ..], "xlsb" | "ods") => {
            refuse!(
                "this kind of workbook is not read; save it as .xlsx with no password, or as CSV"
            )
        }
        ([b'P', b'K', ..], "xlsx" | "xlsm") => Format::Workbook,
        ([b'P', b'K', 3, 4, ..], other) if other != "npz" => return identify_archive(source),
        ([0x93, b'N', b'U', b'M', b'P', b'Y', ..], _) | (_, "npy") => Format::Npy,
        (_, "npz") => Format::Npz,
        ([b'P', b'A', b'R', b'1', 0x15, ..], _) | (_, "parquet" | "pq") => Format::Parquet,
        ([b'F', b'C', b'S', _, b'.', _, b' ', ..], _) | (_, "fcs" | "lmd") => Format::Fcs,
        (_, "d2") => Format::D2,
        _ if options.phases.or(options.phase).is_some() => Format::D2,
        _ => Format::Table,
    };
    Ok((format, source))
}

fn identify_archive(source: Source) -> Result<(Format, Source)> {
    let (budget, is_gzipped) = (source.budget.clone(), source.is_gzipped);
    let bytes = source.into_bytes()?;
    let archive = zip::ZipArchive::new(Cursor::new(&bytes));
    let is_workbook =
        archive.is_ok_and(|archive| archive.index_for_name("xl/workbook.xml").is_some());
    let format = if is_workbook { Format::Workbook } else { Format::Npz };
    Ok((format, Source { is_gzipped, ..Source::of_bytes(bytes, budget) }))
}

pub fn is_stdin(path: &Path) -> bool {
    path.as_os_str() == "-"
}

/// The input as messages name it.
pub fn title(path: &Path) -> String {
    if is_stdin(path) { "standard input".into() } else { escaped(&path.to_string_lossy()) }
}

/// The file's name without its folder, its format's extension and `.gz`.
pub fn stem(path: &Path) -> String {
    if is_stdin(path) { "stdin".into() } else { split_name(path).0 }
}

/// The stem and the extension in lower case, without `.gz`.
pub fn split_name(path: &Path) -> (String, String) {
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
