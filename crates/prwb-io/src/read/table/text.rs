//! Tables read as text: documents, and files of labels.

use std::path::Path;

use super::fields::{Blocks, Cursor};
use super::layout::{Sample, notation_of};
use super::rows::{not_utf8, wrong_width};
use crate::read::columns::Columns;
use crate::read::source::{self, Source};
use crate::read::workbook::as_text;
use crate::read::{ReadOptions, Remarks};
use crate::wording::shown;
use crate::{Error, Message, Result};

/// Every cell of a table with a header.
pub struct TextTable {
    pub(crate) columns: Columns,
    /// The header as it is written, which is data in a file that has none.
    pub(crate) first_row: Vec<String>,
    /// Each row, after the number of its line.
    pub(crate) rows: Vec<(usize, Vec<String>)>,
    pub(crate) title: String,
    separator: u8,
    decimal: Option<char>,
    /// Sentences for the user on what was skipped.
    pub notes: Vec<Message>,
}

impl TextTable {
    pub fn has_column(&self, name: &str) -> bool {
        self.columns.by_name(name).is_some()
    }

    /// The cells of the column with this name, or at this position counted from 1.
    pub fn column(&self, name: &str) -> Result<Vec<String>> {
        let j = self.columns.find(name).map_err(|error| error.at(&self.title))?;
        Ok(self.rows.iter().map(|(_, row)| row[j].clone()).collect())
    }

    pub(crate) fn texts(&self, rows: &[usize], j: usize) -> Vec<String> {
        rows.iter().map(|&i| self.rows[i].1[j].clone()).collect()
    }

    /// Some cells of column `j` as finite numbers, or `None` if not one is a number.
    pub(crate) fn numbers(&self, rows: &[usize], j: usize) -> Result<Option<Vec<f64>>> {
        let cells = || rows.iter().map(|&i| (self.rows[i].0, self.rows[i].1[j].as_bytes()));
        let notation = notation_of(cells(), self.separator, self.decimal)?;
        let number = |(line, cell): (usize, &[u8])| match notation.number(cell) {
            Some(value) if value.is_finite() => Ok(value),
            _ => {
                let [column, word] =
                    [&self.columns.names[j], &*String::from_utf8_lossy(cell)].map(shown);
                refuse!("line {line}, column \"{column}\": \"{word}\" is not a finite number")
            }
        };
        cells().any(|cell| number(cell).is_ok()).then(|| cells().map(number).collect()).transpose()
    }
}

/// Reads a text table or a workbook as text. Of the options, those about its form apply.
pub fn read_text_table(path: &Path, options: &ReadOptions) -> Result<TextTable> {
    options.check()?;
    let read = source::identify(path, options).and_then(|(format, source)| {
        let mut remarks = Remarks::default();
        let (source, options) = as_text(format, source, options, &mut remarks)?;
        let table = text_table(source, &options, path)?;
        Ok(TextTable { notes: [remarks.notes, table.notes].concat(), ..table })
    });
    read.map_err(|error| error.at(source::title(path)))
}

pub fn text_table(source: Source, options: &ReadOptions, path: &Path) -> Result<TextTable> {
    let mut blocks = Blocks::new(source, options)?;
    let mut remarks = Remarks::default();
    let sample = Sample::take(&mut blocks, options, true)?;
    let layout = sample.text_layout(blocks.pending.len(), &mut remarks);
    blocks.pending.drain(..layout.start);
    let first_row = layout.header.unwrap_or_default();
    let (columns, mut rows) = match options.header {
        Some(false) => (Columns::unnamed(layout.width), vec![(0, first_row.clone())]),
        _ => (Columns::named(first_row.clone()), Vec::new()),
    };
    let mut first_line = layout.line;
    while let Some(block) = blocks.next(sample.separator)? {
        let mut cursor = Cursor::new(&block, sample.separator);
        while !cursor.is_done() {
            if cursor.skip_empty_row() {
                continue;
            }
            let line = first_line + cursor.line;
            let fault = |error: Error| error.at(format_args!("line {line}"));
            let fields = cursor.row().map_err(|open| fault(open.into()))?;
            if fields.get(layout.width..).is_none_or(|rest| rest.iter().any(|f| !f.is_empty())) {
                return Err(fault(wrong_width(fields.len(), layout.width)));
            }
            blocks.budget.spend(1, fields.iter().map(|field| 32 + field.len()).sum())?;
            let cells =
                fields.into_iter().take(layout.width).map(|f| String::from_utf8(f.into_owned()));
            blocks.budget.reserve(&mut rows, 1)?;
            rows.push((line, cells.collect::<Result<_, _>>().map_err(|_| fault(not_utf8()))?));
        }
        first_line += cursor.line;
    }
    let (title, separator, decimal) = (source::title(path), sample.separator, options.decimal);
    Ok(TextTable { columns, first_row, rows, title, separator, decimal, notes: remarks.notes })
}
