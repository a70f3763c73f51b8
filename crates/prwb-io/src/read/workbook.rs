//! Excel workbooks. A sheet is turned into text, so that every rule of text tables holds for it.

use std::io::{self, Cursor, Read, Write};

use calamine::{DataRef, Reader, SheetType, SheetVisible, Xlsx};

use super::memory::Budget;
use super::panics::without_panics;
use super::source::{Format, Source, unreadable};
use super::table::cell::{Cell as Content, guess};
use super::{ReadOptions, Remarks};
use crate::wording::{listed, moment, shown};
use crate::{Error, Result, invalid, option};

const WHAT: &str = "the workbook";
/// Excel's own limits.
const MOST_ROWS: u32 = 1 << 20;
const MOST_COLUMNS: u32 = 1 << 14;

fn broken(cause: impl std::fmt::Display) -> Error {
    invalid(format!("{WHAT} is truncated or damaged: {}", shown(&cause.to_string())))
}

pub struct Workbook {
    book: Xlsx<Cursor<Vec<u8>>>,
    budget: Budget,
}

/// A cell that is not empty.
struct Cell {
    row: u32,
    column: u32,
    text: Box<str>,
}

impl Workbook {
    pub fn open(source: Source) -> Result<Self> {
        let budget = source.budget.clone();
        let bytes = source.into_bytes()?;
        allow_for_contents(&bytes, &budget)?;
        let book = without_panics(WHAT, || Xlsx::new(Cursor::new(bytes)).map_err(broken))?;
        Ok(Self { book, budget })
    }

    /// The sheet called `name`, in any letter case.
    pub fn find(&self, name: &str) -> Result<String> {
        let names = self.book.sheet_names();
        match names.iter().find(|known| known.to_lowercase() == name.to_lowercase()) {
            Some(known) => Ok(known.clone()),
            None => refuse!("there is no sheet \"{}\"; there are {}", shown(name), listed(&names)),
        }
    }

    /// The visible sheets that hold anything, of which there is at least one.
    pub fn filled_sheets(&mut self) -> Result<Vec<String>> {
        let mut filled = Vec::new();
        for sheet in self.book.sheets_metadata().to_vec() {
            let is_seen =
                sheet.typ == SheetType::WorkSheet && sheet.visible == SheetVisible::Visible;
            if is_seen && !self.cells(&sheet.name, 1, '.')?.0.is_empty() {
                filled.push(sheet.name);
            }
        }
        if filled.is_empty() {
            refuse!("{WHAT} is empty");
        }
        Ok(filled)
    }

    /// The sheet that the options name, or else the only one, or the only one with rows of numbers.
    fn chosen_sheet(&mut self, options: &ReadOptions, remarks: &mut Remarks) -> Result<String> {
        if let Some(name) = &options.sheet {
            return self.find(name);
        }
        let mut filled = self.filled_sheets()?;
        if filled.len() == 1 {
            return Ok(filled.remove(0));
        }
        let mut tables = Vec::new();
        for name in &filled {
            let (cells, _) = self.cells(name, 4 * MOST_COLUMNS as usize, '.')?;
            let mut numbers = cells
                .iter()
                .filter(|cell| matches!(guess(cell.text.as_bytes()), Content::Number(_)));
            let first = numbers.next();
            tables.extend(
                first.and_then(|first| numbers.find(|cell| cell.row != first.row)).map(|_| name),
            );
        }
        let [only] = tables[..] else {
            refuse!(["it has the sheets ", listed(&filled), "; choose one with ", option("sheet")]);
        };
        remarks.notes.push(message![
            "Read the sheet \"",
            shown(only),
            "\", the only one with rows of numbers."
        ]);
        Ok(only.clone())
    }

    /// A sheet as CSV with a line for each row, and the options that read it.
    pub fn sheet_as_text(
        &mut self,
        name: &str,
        options: &ReadOptions,
    ) -> Result<(Source, ReadOptions)> {
        // Numbers that were typed as text have a decimal mark too, and the others must share it.
        let mark = options.decimal.unwrap_or('.');
        let (mut cells, has_fractions) = self.cells(name, usize::MAX, mark)?;
        cells.sort_by_key(|cell| (cell.row, cell.column));
        let columns = || cells.iter().map(|cell| cell.column);
        let Some((first, last)) = columns().min().zip(columns().max()) else {
            refuse!("the sheet \"{}\" is empty", shown(name));
        };
        let rows = || cells.chunk_by(|a, b| a.row == b.row);
        let (width, mut text, mut line) = ((last - first) as usize + 1, Vec::new(), 0);
        let length: usize = cells.iter().map(|cell| cell.text.len() + 2).sum();
        self.budget.reserve(&mut text, rows().count() * width + length + MOST_ROWS as usize)?;
        for row in rows() {
            text.resize(text.len() + (row[0].row - line) as usize, b'\n');
            let mut fields = vec![""; width];
            row.iter().for_each(|cell| fields[(cell.column - first) as usize] = &cell.text);
            write_row(&mut text, fields).map_err(unreadable)?;
            line = row[0].row + 1;
        }
        let decimal = options.decimal.or(has_fractions.then_some(mark));
        let options =
            ReadOptions { separator: Some(','), decimal, encoding: None, ..options.clone() };
        Ok((Source::of_bytes(text, self.budget.clone()), options))
    }

    /// Up to `most` cells, and whether any is a number with a decimal `mark`.
    fn cells(&mut self, sheet: &str, most: usize, mark: char) -> Result<(Vec<Cell>, bool)> {
        without_panics(WHAT, || {
            let mut reader = self.book.worksheet_cells_reader(sheet).map_err(broken)?;
            let (mut cells, mut has_fractions) = (Vec::new(), false);
            while cells.len() < most
                && let Some(cell) = reader.next_cell().map_err(broken)?
            {
                let ((row, column), value) = (cell.get_position(), cell.get_value());
                if row >= MOST_ROWS || column >= MOST_COLUMNS {
                    return Err(broken("a cell lies outside the sheet"));
                }
                has_fractions |= matches!(value, DataRef::Float(x) if x.fract() != 0.0);
                let text = text_of(value, mark).into_boxed_str();
                if !text.is_empty() {
                    self.budget.spend(text.len(), 1)?;
                    self.budget.reserve(&mut cells, 1)?;
                    cells.push(Cell { row, column, text });
                }
            }
            Ok((cells, has_fractions))
        })
    }
}

/// A table as text, and the options that read it. Only a workbook needs any change.
pub fn as_text(
    format: Format,
    source: Source,
    options: &ReadOptions,
    remarks: &mut Remarks,
) -> Result<(Source, ReadOptions)> {
    if format != Format::Workbook {
        return Ok((source, options.clone()));
    }
    let mut book = Workbook::open(source)?;
    let sheet = book.chosen_sheet(options, remarks)?;
    book.sheet_as_text(&sheet, options)
}

/// Writes a row of CSV.
pub fn write_row<T: AsRef<[u8]>>(
    out: impl Write,
    fields: impl IntoIterator<Item = T>,
) -> io::Result<()> {
    let mut writer = csv::WriterBuilder::new().buffer_capacity(256).from_writer(out);
    writer.write_record(fields)?;
    writer.flush()
}

fn text_of(value: &DataRef<'_>, mark: char) -> String {
    let one_line = |text: &str| text.trim().lines().collect::<Vec<_>>().join(" ");
    match value {
        DataRef::Empty => String::new(),
        DataRef::Int(number) => number.to_string(),
        DataRef::Float(number) if number.fract() == 0.0 && number.abs() < 1e21 => {
            number.to_string()
        }
        DataRef::Float(number) => format!("{number:?}").replace('.', mark.encode_utf8(&mut [0; 4])),
        DataRef::Bool(flag) => flag.to_string().to_uppercase(),
        DataRef::Error(error) => error.to_string(),
        DataRef::SharedString(text) => one_line(text),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => {
            one_line(text)
        }
        DataRef::DateTime(time) => match time.as_datetime() {
            Some(at) if (0.0..1.0).contains(&time.as_f64()) => at.time().to_string(),
            Some(at) if time.is_datetime() => moment(at),
            _ => format!("{} days", time.as_f64()),
        },
    }
}

/// The decoder holds a workbook's strings and styles whole, so their true sizes are found first.
fn allow_for_contents(bytes: &[u8], budget: &Budget) -> Result<()> {
    let mut archive = zip::ZipArchive::new(Cursor::new(bytes)).map_err(broken)?;
    for index in 0..archive.len() {
        let member = archive.by_index(index).map_err(broken)?;
        let (size, is_sheet) = (member.size(), member.name_raw().starts_with(b"xl/worksheets/"));
        budget.spend(size.try_into().unwrap_or(usize::MAX), if is_sheet { 1 } else { 8 })?;
        if io::copy(&mut member.take(size + 1), &mut io::sink()).map_err(broken)? != size {
            return Err(broken("a part is not of its stated size"));
        }
    }
    Ok(())
}
