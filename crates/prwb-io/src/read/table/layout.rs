//! Works out a table's separator and notation from its first rows.

use std::collections::HashMap;

use super::cell::{Cell, Notation, guess};
use super::fields::{BLANKS, Blocks, Cursor, FENCE, Field, OpenQuote};
use crate::read::{ReadOptions, Remarks};
use crate::wording::{counted, shown};
use crate::{Error, Result, Setting, option_as};

/// The number of rows that are looked at.
const SAMPLE: usize = 200;
/// Very wide tables are judged by fewer rows, but by no fewer than these.
const LEAST_SAMPLE: usize = 8;

/// A row that is not empty.
pub struct Row {
    /// Where it starts: the byte, and the line counted from 1.
    pub start: usize,
    pub line: usize,
    pub fields: Vec<Vec<u8>>,
}

impl Row {
    pub fn filled(&self) -> usize {
        self.fields.iter().filter(|field| !field.is_empty()).count()
    }

    /// The number of fields up to the last that is not empty.
    pub fn extent(&self) -> usize {
        self.fields.iter().rposition(|field| !field.is_empty()).map_or(0, |j| j + 1)
    }

    pub fn cell(&self, j: usize) -> Cell {
        self.fields.get(j).map_or(Cell::Missing, |field| guess(field))
    }

    /// How many of `columns` hold numbers, and how many words.
    pub fn tally(&self, columns: impl IntoIterator<Item = usize>) -> (usize, usize) {
        columns.into_iter().fold((0, 0), |(numbers, words), j| match self.cell(j) {
            Cell::Number(_) => (numbers + 1, words),
            Cell::Word => (numbers, words + 1),
            Cell::Missing => (numbers, words),
        })
    }

    pub fn is_comment(&self) -> bool {
        self.fields[0].starts_with(b"# ") || self.fields[0] == b"#"
    }

    pub fn texts(&self) -> Vec<String> {
        self.fields.iter().map(|field| String::from_utf8_lossy(field).into_owned()).collect()
    }
}

/// The first rows of a table.
pub struct Sample {
    pub separator: u8,
    pub rows: Vec<Row>,
    /// The commonest number of fields.
    pub width: usize,
    /// The line of a quote that is still open where the sample ends.
    open_quote: Option<usize>,
    /// The number of rows that have a quote where none opens or closes a field.
    misquoted: usize,
}

/// Where a table's data are.
pub struct Layout {
    pub header: Option<Vec<String>>,
    /// Every row has this many fields, not counting empty ones at its end.
    pub width: usize,
    /// The first row of data: in the sample, and as a byte and a line of the file.
    first: usize,
    pub start: usize,
    pub line: usize,
}

impl Sample {
    /// Reads enough of `blocks` to judge the table. With `prose`, spaces are never the separator.
    pub fn take(blocks: &mut Blocks, options: &ReadOptions, prose: bool) -> Result<Self> {
        loop {
            blocks.read_more()?;
            let (text, whole) = (&blocks.pending[..], blocks.exhausted);
            if memchr::memchr_iter(0, text).count() > 1 + text.len() / 1000 {
                refuse!("this is not a table of text, nor another format that is read");
            }
            let stated = match text {
                [b's', b'e', b'p', b'=', mark, b'\r' | b'\n', ..] => Some(*mark),
                _ => None,
            };
            let sample = match options.separator.map(|mark| mark as u8).or(stated) {
                Some(separator) => Self::split(text, whole, separator),
                None => Self::best_split(text, whole, prose),
            };
            match (sample.rows.len(), sample.open_quote) {
                (LEAST_SAMPLE.., _) => return Ok(sample),
                (_, Some(line)) if whole => {
                    return Err(Error::from(OpenQuote).at(format_args!("line {line}")));
                }
                (0, _) if whole => refuse!("the file is empty"),
                _ if whole => return Ok(sample),
                _ => {}
            }
        }
    }

    fn split(text: &[u8], whole: bool, separator: u8) -> Self {
        let (mut cursor, mut rows, mut open_quote) =
            (Cursor::new(text, separator), Vec::new(), None);
        let mut misquoted = 0;
        if text.starts_with(b"sep=") {
            let _ = cursor.row();
        }
        while rows.len() < SAMPLE && !cursor.is_done() {
            let (start, line) = (cursor.at, cursor.line + 1);
            let Ok(fields) = cursor.row() else {
                open_quote = Some(line);
                break;
            };
            let row =
                Row { start, line, fields: fields.into_iter().map(Field::into_owned).collect() };
            if row.filled() > 0 && !text[start..].starts_with(FENCE) && (whole || !cursor.is_done())
            {
                rows.push(row);
                misquoted += usize::from(std::mem::take(&mut cursor.met_stray_quote));
            }
        }
        let mut counts = HashMap::new();
        for row in rows.iter().filter(|row| !row.is_comment()) {
            *counts.entry(row.fields.len()).or_insert(0) += 1;
        }
        let width = counts.into_iter().max_by_key(|&(width, count)| (count, width));
        Self { separator, rows, width: width.map_or(1, |(width, _)| width), open_quote, misquoted }
    }

    /// The most regular split. A comma can also be a decimal mark, so it loses a tie to a tab or a
    /// semicolon.
    fn best_split(text: &[u8], whole: bool, prose: bool) -> Self {
        let present = b"|,;\t".iter().filter(|&&mark| memchr::memchr(mark, text).is_some());
        let splits = present.map(|&mark| Self::split(text, whole, mark)).filter(|s| s.width > 1);

        let by_blanks = || Some(Self::split(text, whole, BLANKS)).filter(|s| !prose && s.width > 1);
        match splits.max_by_key(Self::regularity) {
            // In "1,5 2,5", too, the commas are decimal marks.
            Some(best) if best.separator == b',' && !best.is_all_numbers() => {
                by_blanks().filter(Self::is_all_numbers).unwrap_or(best)
            }
            best => best.or_else(by_blanks).unwrap_or_else(|| Self::split(text, whole, b',')),
        }
    }

    /// The share of the rows, in thousandths, that have the usual width, less the share that have
    /// a quote in the middle of a field.
    fn regularity(&self) -> isize {
        let regular = self.rows.iter().filter(|row| row.fields.len() == self.width).count();
        let rows = self.rows.len() + usize::from(self.open_quote.is_some());
        1000 * (regular as isize - self.misquoted as isize) / rows as isize
    }

    fn is_all_numbers(&self) -> bool {
        self.body().iter().take(LEAST_SAMPLE).all(|row| row.tally(0..self.width).1 == 0)
    }

    /// The later rows of the usual width, which are past any title and header.
    pub fn body(&self) -> Vec<&Row> {
        let regular: Vec<&Row> =
            self.rows.iter().filter(|r| r.fields.len() == self.width).collect();
        regular[regular.len() / 2..].to_vec()
    }

    pub fn layout(&self, header: Option<Vec<String>>, first: usize, end: usize) -> Layout {
        let regular = self.rows[first..].iter().filter(|row| row.fields.len() == self.width);
        let last_name = header.as_ref().and_then(|names| names.iter().rposition(|n| !n.is_empty()));
        let named = last_name.map_or(0, |j| j + 1);
        let width = regular.map(Row::extent).max().unwrap_or(1).max(named);
        let header = header.map(|mut names| {
            names.resize(width, String::new());
            names
        });
        let (start, line) = self.rows.get(first).map_or((end, 0), |row| (row.start, row.line));
        Layout { header, width, first, start, line }
    }

    pub fn note_title(&self, rows: usize, remarks: &mut Remarks) {
        if rows > 0 {
            remarks.notes.push(message!["Skipped ", counted(rows, "line"), " above the table."]);
        }
    }

    /// The layout of a table of words. Its header is its first row that fills most of the columns.
    pub fn text_layout(&self, end: usize, remarks: &mut Remarks) -> Layout {
        let extent = self.body().into_iter().map(Row::extent).max().unwrap_or(1);
        let is_full = |row: &Row| row.extent() >= extent && 2 * row.filled() >= extent;
        let header = self.rows.iter().position(is_full).unwrap_or(0);
        self.note_title(header, remarks);
        self.layout(Some(self.rows[header].texts()), header + 1, end)
    }

    /// The notation of the numbers in `columns`.
    pub fn notation(
        &self,
        layout: &Layout,
        columns: &[usize],
        options: &ReadOptions,
    ) -> Result<Notation> {
        let cells = self.rows[layout.first..].iter().flat_map(|row| {
            columns.iter().filter_map(|&j| Some((row.line, row.fields.get(j)?.as_slice())))
        });
        notation_of(cells, self.separator, options.decimal)
    }
}

/// The notation of a stated `decimal` mark, or else the one that the cells on their lines show.
pub fn notation_of<'a>(
    cells: impl Iterator<Item = (usize, &'a [u8])>,
    separator: u8,
    decimal: Option<char>,
) -> Result<Notation> {
    if let Some(mark) = decimal {
        return Ok(if mark == ',' { Notation::Comma } else { Notation::Point });
    }
    let (mut point, mut comma, mut either) = (None, None, None);
    for (line, field) in cells {
        let has_comma = field.contains(&b',');
        if !has_comma && (point.is_some() || !field.contains(&b'.')) {
            continue;
        }
        // Only a semicolon hints that 1.234 might not be what it is to any program.
        let is_doubtful = has_comma || separator == b';';
        let evidence = match (Notation::Point.number(field), Notation::Comma.number(field)) {
            (Some(_), None) => &mut point,
            (None, Some(_)) => &mut comma,
            (Some(_), Some(_)) if is_doubtful => &mut either,
            _ => continue,
        };
        evidence.get_or_insert_with(|| {
            format!("\"{}\" on line {line}", shown(&String::from_utf8_lossy(field)))
        });
    }
    let mark = |mark: &str| option_as("decimal", Setting::Text(mark.into()));
    let advice = message!["give the decimal mark with ", mark("."), " or ", mark(",")];
    match (point, comma, either) {
        (Some(point), Some(comma), _) => {
            refuse!(["{point} and {comma} have different decimal marks; mend one, or ", advice])
        }
        (Some(_), None, _) => Ok(Notation::Point),
        (None, Some(_), _) => Ok(Notation::Comma),
        (None, None, Some(cell)) => refuse!(["{cell} could have decimals or thousands; ", advice]),
        (None, None, None) => Ok(Notation::Plain),
    }
}
