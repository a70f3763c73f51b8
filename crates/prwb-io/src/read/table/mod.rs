//! Tables of delimited text, as people save them.

pub mod cell;
pub mod fields;
mod header;
mod layout;
mod rows;
mod text;

use prwb::Observer;
use rayon::prelude::*;

pub use cell::Notation;
pub use text::{TextTable, read_text_table, text_table};

use super::columns::{Columns, Selection};
use super::numbers::Numbers;
use super::sheet::Sheet;
use super::source::Source;
use super::{ReadOptions, Remarks};
use crate::wording::shown;
use crate::{Error, Result, option};
use cell::{Cell, guess};
use fields::Blocks;
use layout::Sample;
use rows::{Fault, Parser, Rows};

/// How spreadsheets head a last row that sums up the others.
const TOTALS: [&str; 6] = ["total", "totals", "grand total", "sum", "mean", "average"];
/// A column is text if it has this many words for each number, as a column of names can.
const WORDS_PER_NUMBER: usize = 9;

/// A table whose first rows have shown how to read it.
pub struct Table {
    /// The rows of data.
    pub blocks: Blocks,
    /// All that stands above them.
    pub head: Vec<u8>,
    pub separator: u8,
    pub notation: Notation,
    pub columns: Columns,
    selection: Selection,
    first_line: usize,
}

pub fn read(
    source: Source,
    options: &ReadOptions,
    remarks: &mut Remarks,
    observer: &dyn Observer,
) -> Result<Sheet> {
    let mut table = Table::open(source, options, remarks)?;
    let Table { blocks, separator, notation, columns, selection, first_line, .. } = &mut table;
    let parser = Parser::new(*separator, *notation, columns.names.len(), selection);
    let mut rows = Rows { next_line: *first_line, ..parser.empty() };
    parse_all(blocks, *separator, &parser, &mut rows, observer)?;
    if rows.count == 0 {
        refuse!("there are no rows of data");
    }
    drop_totals(&mut rows, remarks);
    sheet(rows, columns.at(&selection.numbers()), selection, options, remarks)
}

impl Table {
    pub fn open(source: Source, options: &ReadOptions, remarks: &mut Remarks) -> Result<Self> {
        let mut blocks = Blocks::new(source, options)?;
        let sample = Sample::take(&mut blocks, options, false)?;
        let layout = header::find(&sample, blocks.pending.len(), options, remarks)?;
        let columns =
            layout.header.clone().map_or_else(|| Columns::unnamed(layout.width), Columns::named);
        let selection = columns.select(options, |_| false, remarks)?;
        let notation = sample.notation(&layout, &selection.numbers(), options)?;
        let head = blocks.pending.drain(..layout.start).collect();
        let (separator, first_line) = (sample.separator, layout.line);
        Ok(Self { blocks, head, separator, notation, columns, selection, first_line })
    }
}

/// While one batch of blocks is parsed, the one before is stored and the next is read.
fn parse_all(
    blocks: &mut Blocks,
    separator: u8,
    parser: &Parser,
    rows: &mut Rows,
    observer: &dyn Observer,
) -> Result<()> {
    let budget = blocks.budget.clone();
    let size = (4 * rayon::current_num_threads()).min(16);
    let mut next_batch = || -> Result<Vec<_>> {
        std::iter::from_fn(|| blocks.next(separator).transpose()).take(size).collect()
    };
    let mut store = |parsed: Vec<Result<Rows, Fault>>| {
        for block in parsed {
            match block {
                Ok(block) => rows.append(block, &budget)?,
                Err(Fault(line, error)) => {
                    return Err(error.at(format_args!("line {}", rows.next_line + line)));
                }
            }
        }
        Ok(observer.check()?)
    };
    let (mut batch, mut parsed) = (next_batch()?, Vec::new());
    while !batch.is_empty() {
        let (next, more) = rayon::join(
            || store(parsed).and_then(|()| next_batch()),
            || batch.into_par_iter().map(|block| parser.parse(&block)).collect(),
        );
        (batch, parsed) = (next?, more);
    }
    store(parsed)
}

fn drop_totals(rows: &mut Rows, remarks: &mut Remarks) {
    let [before, last] = rows.last_heads.as_slice() else { return };
    if before == last || !TOTALS.contains(&last.trim_end_matches(':')) {
        return;
    }
    rows.count -= 1;
    remarks.notes.push(message!("Skipped the last row, which is headed \"{last}\"."));
    rows.values.truncate(rows.count * rows.tallies.len());
    rows.group.truncate(rows.count);
    rows.label.truncate(rows.count);
    for tally in &mut rows.tallies {
        tally.first_word.take_if(|(row, _)| *row == rows.count);
    }
}

/// Leaves out the columns of text, and refuses a word among numbers.
fn sheet(
    rows: Rows,
    columns: Columns,
    selection: &Selection,
    options: &ReadOptions,
    remarks: &mut Remarks,
) -> Result<Sheet> {
    let width = columns.names.len();
    let is_optional = |j: usize| options.columns.is_none() && j < selection.coordinates.len();
    let holds_text = |&j: &usize| {
        let tally = &rows.tallies[j];
        let numbers = rows.count.saturating_sub(tally.missing + tally.words);
        is_optional(j) && numbers * WORDS_PER_NUMBER <= tally.words
    };
    let (skipped, kept): (Vec<usize>, Vec<usize>) = (0..width).partition(holds_text);
    if skipped.len() == selection.coordinates.len() {
        return Err(Error::no_numbers());
    }
    let words = kept.iter().filter_map(|&j| Some((rows.tallies[j].first_word.as_ref()?, j)));
    if let Some(((row, word), j)) = words.min_by_key(|((row, _), _)| *row) {
        let cells = &rows.values[row * width..][..width];
        let advice = match guess(word.as_bytes()) {
            Cell::Number(_) => message!["; give the decimal mark with ", option("decimal")],
            _ if cells.iter().all(|x| x.is_nan()) => {
                "; remove the row if it is a note or a second header".into()
            }
            _ if is_optional(j) => {
                message!["; mend it, or leave out the column with ", option("exclude")]
            }
            _ => "".into(),
        };
        let (place, column, word) = (rows.lines.place(*row), shown(&columns.names[j]), shown(word));
        refuse!(["{place}, column \"{column}\": \"{word}\" is not a number", advice]);
    }
    remarks.skip_columns(columns.at(&skipped).names, "of text or blanks");

    let mut numbers = Numbers::F64(rows.values);
    numbers.keep_columns(width, &kept);
    Ok(Sheet {
        name: String::new(),
        columns: columns.at(&kept),
        numbers,
        has_mass: selection.mass.is_some(),
        group: selection.group.map(|_| rows.group),
        label: selection.label.map(|_| rows.label),
        lines: rows.lines,
    })
}
