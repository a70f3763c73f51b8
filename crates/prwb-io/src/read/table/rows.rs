//! Parses blocks of rows into numbers and names, and joins the results.

use super::cell::{Cell, Notation};
use super::fields::Cursor;
use crate::read::columns::Selection;
use crate::read::memory::Budget;
use crate::read::rows::{Keys, Lines};
use crate::wording::counted;
use crate::{Error, Result, Setting, invalid, option_as};

/// What is wrong with a row, and its line.
pub struct Fault(pub usize, pub Error);

pub fn not_utf8() -> Error {
    let example = option_as("encoding", Setting::Text("windows-1252".into()));
    Error::Invalid(message![
        "the text is not UTF-8; save it so, or name its encoding, as in ",
        example
    ])
}

pub fn wrong_width(found: usize, width: usize) -> Error {
    invalid(format!("the row has {}, but the table has {width}", counted(found, "field")))
}

/// What a column held besides finite numbers.
#[derive(Clone, Default)]
pub struct Tally {
    pub missing: usize,
    pub words: usize,
    /// The first word and its row.
    pub first_word: Option<(usize, String)>,
}

/// Parsed rows. A word or a missing value is NaN.
#[derive(Default)]
pub struct Rows {
    pub count: usize,
    pub values: Vec<f64>,
    pub tallies: Vec<Tally>,
    pub group: Keys,
    pub label: Keys,
    pub lines: Lines,
    /// The number of the line that comes next.
    pub next_line: usize,
    /// The first filled field of each of the last two rows, by which a row of totals is known.
    pub last_heads: Vec<String>,
}

impl Rows {
    /// Adds the rows of the next block, which counts its rows and lines from 0.
    pub fn append(&mut self, block: Self, budget: &Budget) -> Result<()> {
        budget.reserve(&mut self.values, block.values.len())?;
        budget.reserve(&mut self.lines.jumps, block.lines.jumps.len())?;
        self.values.extend_from_slice(&block.values);
        for (tally, more) in self.tallies.iter_mut().zip(block.tallies) {
            tally.missing += more.missing;
            tally.words += more.words;
            let word = more.first_word.map(|(row, word)| (self.count + row, word));
            tally.first_word = tally.first_word.take().or(word);
        }
        self.group.append(&block.group)?;
        self.label.append(&block.label)?;
        for (row, line) in block.lines.jumps {
            self.lines.note(self.count + row, self.next_line + line);
        }
        self.last_heads.extend(block.last_heads);
        self.last_heads.drain(..self.last_heads.len().saturating_sub(2));
        self.count += block.count;
        self.next_line += block.next_line;
        Ok(())
    }
}

/// What to do with one field of every row.
#[derive(Clone, Copy, Default)]
struct Role {
    /// Its place among the numbers.
    slot: Option<usize>,
    group: bool,
    label: bool,
}

pub struct Parser {
    separator: u8,
    notation: Notation,
    roles: Vec<Role>,
    slots: usize,
}

impl Parser {
    pub fn new(separator: u8, notation: Notation, width: usize, selection: &Selection) -> Self {
        let role = |j| Role {
            slot: None,
            group: selection.group == Some(j),
            label: selection.label == Some(j),
        };
        let mut roles: Vec<Role> = (0..width).map(role).collect();
        let numbers = selection.numbers();
        numbers.iter().enumerate().for_each(|(slot, &j)| roles[j].slot = Some(slot));
        Self { separator, notation, roles, slots: numbers.len() }
    }

    pub fn empty(&self) -> Rows {
        Rows { tallies: vec![Tally::default(); self.slots], ..Rows::default() }
    }

    pub fn parse(&self, block: &[u8]) -> Result<Rows, Fault> {
        let mut rows = self.empty();
        rows.values.reserve(block.len() / 6);
        let mut cursor = Cursor::new(block, self.separator);
        let mut last_starts = [None, None];
        while !cursor.is_done() {
            let (start, line) = (cursor.at, cursor.line);
            if cursor.skip_empty_row() {
                continue;
            }
            self.parse_row(&mut cursor, &mut rows).map_err(|error| Fault(line, error))?;
            rows.lines.note(rows.count, line);
            rows.count += 1;
            last_starts = [last_starts[1], Some(start)];
        }
        rows.next_line = cursor.line;
        for start in last_starts.into_iter().flatten() {
            let fields = Cursor::new(&block[start..], self.separator).row().unwrap_or_default();
            let head = fields.into_iter().find(|field| !field.is_empty()).unwrap_or_default();
            rows.last_heads.push(String::from_utf8_lossy(&head).to_lowercase());
        }
        Ok(rows)
    }

    fn parse_row(&self, cursor: &mut Cursor<'_>, rows: &mut Rows) -> Result<()> {
        let start = rows.values.len();
        rows.values.resize(start + self.slots, f64::NAN);
        let values = &mut rows.values[start..];
        for (j, role) in self.roles.iter().enumerate() {
            if j > 0 && cursor.row_ended {
                return Err(wrong_width(j, self.roles.len()));
            }
            if let Role { slot: Some(slot), group: false, label: false } = *role
                && self.notation != Notation::Comma
                && let Some(value) = cursor.plain_number()
            {
                values[slot] = value;
                continue;
            }
            let field = cursor.field()?;
            for (wanted, keys) in [(role.group, &mut rows.group), (role.label, &mut rows.label)] {
                if wanted {
                    keys.push(std::str::from_utf8(&field).map_err(|_| not_utf8())?);
                }
            }
            let Some(slot) = role.slot else { continue };
            let tally = &mut rows.tallies[slot];
            match self.notation.cell(&field) {
                Cell::Number(value) => values[slot] = value,
                Cell::Missing => tally.missing += 1,
                Cell::Word => {
                    tally.words += 1;
                    let word = || (rows.count, String::from_utf8_lossy(&field).into_owned());
                    tally.first_word.get_or_insert_with(word);
                }
            }
        }
        if !cursor.row_ended {
            let extra = cursor.row()?;
            if extra.iter().any(|field| !field.is_empty()) {
                return Err(wrong_width(self.roles.len() + extra.len(), self.roles.len()));
            }
        }
        Ok(())
    }
}
