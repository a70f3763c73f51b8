//! Reads word vectors: GloVe and fastText text, and word2vec binary, gzipped or not.

use prwb::{Matrix, Observer, Progress};
use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::path::Path;

use super::words::folded;
use crate::wording::{counted, shown};
use crate::{Error, ReadOptions, Result, invalid};

const MAX_DIM: usize = 4096;
/// No word or line is this long, so a file of another kind is refused without being read whole.
const MAX_LINE: u64 = 1 << 20;
const FASTTEXT_MODEL: [u8; 4] = 793_712_314_i32.to_le_bytes();

/// A row for each of `words`, which are folded. It is zero where the file lacks the word. A word
/// that the file has only in another case takes the first such entry.
pub fn read_vectors(path: &Path, words: &[String], observer: &dyn Observer) -> Result<Matrix> {
    observer.report(Progress::counting("reading vectors", 0, None));
    let file = crate::read::open_text(path, &ReadOptions::default())?;
    parse(BufReader::with_capacity(1 << 16, file), words, observer)
        .map_err(|e| e.at(path.display()))
}

fn parse(mut file: impl BufRead, words: &[String], observer: &dyn Observer) -> Result<Matrix> {
    let (mut first, mut line) = (Vec::new(), 0);
    while first.trim_ascii().is_empty() {
        if !next(&mut file, b'\n', &mut first)? {
            refuse!("the file is empty");
        }
        if first.starts_with(&FASTTEXT_MODEL) {
            refuse!("this is a whole fastText model; give its .vec file");
        }
        line += 1;
    }
    let whole = |field: &[u8]| std::str::from_utf8(field).ok()?.parse::<usize>().ok();
    let &[Some(count), Some(dim)] = &fields(&first).map(whole).collect::<Vec<_>>()[..] else {
        let dim = fields(&first).skip(1).filter(|field| number(field).is_some()).count();
        let mut table = Table::new(words, dim).map_err(|e| e.at(format_args!("line {line}")))?;
        table.read_text(Cursor::new(first).chain(file), line, observer)?;
        return Ok(table.vectors);
    };
    let mut table = Table::new(words, dim)?;
    // Both formats have this header. Only text goes on with a word and a line of numbers.
    let mut start = Vec::new();
    file.by_ref().take(64 + 4 * dim as u64).read_to_end(&mut start).map_err(unreadable)?;
    let entry = start.trim_ascii_start().split(|&byte| byte == b'\n').next().unwrap_or_default();
    let values = entry.iter().position(u8::is_ascii_whitespace).map_or(&[][..], |at| &entry[at..]);
    let is_text = values.len() >= 2 * dim.min(4)
        && values.iter().all(|byte| byte.is_ascii_graphic() || byte.is_ascii_whitespace())
        && fields(values).next().and_then(number).is_some();
    let file = Cursor::new(start).chain(file);
    let found = match is_text {
        true => table.read_text(file, line + 1, observer)?,
        false => table.read_binary(file, count, observer)?,
    };
    if found < count {
        refuse!("the header promises {}, but the file holds {found}", counted(count, "word"));
    }
    Ok(table.vectors)
}

/// How well a word's row has been filled.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Match {
    None,
    Folded,
    Exact,
}

struct Table<'a> {
    rows: HashMap<&'a str, (usize, Match), foldhash::fast::RandomState>,
    vectors: Matrix,
}

impl<'a> Table<'a> {
    fn new(words: &'a [String], dim: usize) -> Result<Self> {
        if dim == 0 {
            refuse!("expected a word and its numbers, as in GloVe, fastText or word2vec files");
        }
        if dim > MAX_DIM {
            refuse!("the vectors have {dim} dimensions, and the limit is {MAX_DIM}");
        }
        let rows = words.iter().zip(0..).map(|(word, row)| (word.as_str(), (row, Match::None)));
        Ok(Self { rows: rows.collect(), vectors: Matrix::zeros(words.len(), dim) })
    }

    /// The row to fill from this entry, if its word is wanted and has no better one.
    fn claim(&mut self, word: &[u8]) -> Option<&mut [f64]> {
        let word = std::str::from_utf8(word).ok()?;
        let key = folded(word);
        let quality = if key == word { Match::Exact } else { Match::Folded };
        let (row, best) = self.rows.get_mut(&*key).filter(|(_, best)| *best < quality)?;
        *best = quality;
        Some(self.vectors.row_mut(*row))
    }

    /// Returns the number of entries. Only those that are wanted, and the last, are checked.
    fn read_text(
        &mut self,
        mut file: impl BufRead,
        first_line: usize,
        observer: &dyn Observer,
    ) -> Result<usize> {
        let (dim, mut text, mut found) = (self.vectors.cols(), Vec::new(), 0);
        for line in first_line.. {
            observer.check()?;
            if !next(&mut file, b'\n', &mut text)? {
                break;
            }
            let Some(word) = fields(&text).next() else { continue };
            found += 1;
            // GloVe has a few entries of several words, such as "at name@domain.com".
            let is_phrase = fields(&text).nth(1).is_some_and(|field| number(field).is_none())
                && fields(&text).count() > dim + 1;
            let is_last = file.fill_buf().map_err(unreadable)?.is_empty();
            let row = if is_phrase { None } else { self.claim(word) };
            if row.is_none() && (is_phrase || !is_last) {
                continue;
            }
            let values =
                finite_numbers(&text, dim).map_err(|e| e.at(format_args!("line {line}")))?;
            row.into_iter().for_each(|row| row.copy_from_slice(&values));
        }
        Ok(found)
    }

    /// Returns the number of whole entries, up to `count`.
    fn read_binary(
        &mut self,
        mut file: impl BufRead,
        count: usize,
        observer: &dyn Observer,
    ) -> Result<usize> {
        let (mut word, mut bytes) = (Vec::new(), vec![0; 4 * self.vectors.cols()]);
        for found in 0..count {
            observer.check()?;
            next(&mut file, b' ', &mut word)?;
            match file.read_exact(&mut bytes) {
                Err(cause) if cause.kind() == io::ErrorKind::UnexpectedEof => return Ok(found),
                read => read.map_err(unreadable)?,
            }
            let Some(row) = self.claim(word.trim_ascii()) else { continue };
            for (value, bytes) in row.iter_mut().zip(bytes.as_chunks().0) {
                *value = f32::from_le_bytes(*bytes).into();
            }
            if !row.iter().all(|value| value.is_finite()) {
                refuse!("the vector of \"{}\" is not finite", text_of(word.trim_ascii()));
            }
        }
        Ok(count)
    }
}

/// Reads up to and including `end` into `buffer`. Returns whether there was anything.
fn next(file: &mut impl BufRead, end: u8, buffer: &mut Vec<u8>) -> Result<bool> {
    buffer.clear();
    let length = file.take(MAX_LINE).read_until(end, buffer).map_err(unreadable)?;
    if length as u64 == MAX_LINE {
        refuse!("an entry is longer than 1 MiB, so these are not word vectors");
    }
    Ok(length > 0)
}

fn fields(line: &[u8]) -> impl Iterator<Item = &[u8]> {
    line.split(u8::is_ascii_whitespace).filter(|field| !field.is_empty())
}

/// In single precision, as the binary format has it, so that every format gives one result.
fn number(field: &[u8]) -> Option<f32> {
    fast_float2::parse(field).ok()
}

/// The `dim` numbers after a line's word.
fn finite_numbers(line: &[u8], dim: usize) -> Result<Vec<f64>> {
    let finite = |field: &[u8]| match number(field) {
        Some(value) if value.is_finite() => Ok(f64::from(value)),
        _ => refuse!("\"{}\" is not a finite number", text_of(field)),
    };
    let values: Vec<f64> = fields(line).skip(1).map(finite).collect::<Result<_>>()?;
    if values.len() != dim {
        refuse!("there are {}, but the vectors have {dim}", counted(values.len(), "number"));
    }
    Ok(values)
}

fn text_of(bytes: &[u8]) -> String {
    shown(&String::from_utf8_lossy(bytes))
}

fn unreadable(cause: io::Error) -> Error {
    invalid(format!("cannot be read: {cause}"))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use prwb::Silent;

    use super::*;

    fn words() -> Vec<String> {
        vec!["cat".into(), "dog".into()]
    }

    /// The same two vectors as word2vec binary, with or without line ends, and as text.
    fn files(values: &[f32]) -> [Vec<u8>; 4] {
        let header = format!("2 {}\n", values.len() / 2).into_bytes();
        let (mut bare, mut lined, mut text) = (header.clone(), header.clone(), Vec::new());
        for (word, row) in words().iter().zip(values.chunks(values.len() / 2)) {
            let entry = word.bytes().chain(*b" ").chain(row.iter().flat_map(|x| x.to_le_bytes()));
            bare.extend(entry.clone());
            lined.extend(entry.chain(*b"\n"));
            let row: Vec<String> = row.iter().map(f32::to_string).collect();
            text.extend(format!("{word} {}\r\n", row.join(" ")).bytes());
        }
        [bare, lined, [header, text.clone()].concat(), text]
    }

    proptest! {
        #[test]
        fn every_format_gives_the_same_vectors(
            values in (1..20usize).prop_flat_map(|dim| prop::collection::vec(-9f32..9.0, 2 * dim)),
        ) {
            for file in files(&values) {
                let found = parse(&file[..], &words(), &Silent).unwrap().into_data();
                prop_assert_eq!(found, values.iter().map(|&x| f64::from(x)).collect::<Vec<_>>());
            }
        }

        #[test]
        fn damage_gives_an_error_or_finite_vectors(
            form in 0..4usize,
            changes in prop::collection::vec((0..64usize, any::<u8>()), 0..4),
            length in 0..64usize,
        ) {
            let mut file = files(&[0.5, -1.0, 2.0, 0.25, 3.0, 1.0])[form].clone();
            let size = file.len();
            changes.iter().for_each(|&(at, byte)| file[at % size] = byte);
            file.truncate(length);
            if let Ok(vectors) = parse(&file[..], &words(), &Silent) {
                prop_assert!(vectors.data().iter().all(|x| x.is_finite()));
            }
        }
    }
}
