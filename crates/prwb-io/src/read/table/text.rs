//! Tables read as text: documents, and files of labels.

use std::path::Path;

use super::fields::{Blocks, Cursor};
use super::layout::Sample;
use super::rows::{not_utf8, wrong_width};
use crate::read::columns::Columns;
use crate::read::{ReadOptions, Remarks, source};
use crate::{Error, Message, Result};

/// Every cell of a table with a header.
pub struct TextTable {
    pub(in crate::read) columns: Columns,
    /// The header as it is written, which is data in a file that has none.
    pub(in crate::read) first_row: Vec<String>,
    pub(in crate::read) rows: Vec<Vec<String>>,
    title: String,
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
        Ok(self.rows.iter().map(|row| row[j].clone()).collect())
    }
}

/// Reads a delimited table as text. Of the options, `separator`, `encoding` and `header` apply.
pub fn read_text_table(path: &Path, options: &ReadOptions) -> Result<TextTable> {
    options.check()?;
    let title = source::title(path);
    let blocks = Blocks::new(source::open_text(path, options)?);
    parse(blocks, options, title.clone()).map_err(|error| error.at(title))
}

fn parse(mut blocks: Blocks, options: &ReadOptions, title: String) -> Result<TextTable> {
    let mut remarks = Remarks::default();
    let sample = Sample::take(&mut blocks, options, true)?;
    let layout = sample.text_layout(blocks.pending.len(), &mut remarks);
    blocks.pending.drain(..layout.start);
    let first_row = layout.header.unwrap_or_default();
    let (columns, mut rows) = match options.header {
        Some(false) => (Columns::unnamed(layout.width), vec![first_row.clone()]),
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
            let cells =
                fields.into_iter().take(layout.width).map(|f| String::from_utf8(f.into_owned()));
            rows.push(cells.collect::<Result<_, _>>().map_err(|_| fault(not_utf8()))?);
        }
        first_line += cursor.line;
    }
    Ok(TextTable { columns, first_row, rows, title, notes: remarks.notes })
}
