//! What is known about each measure, from a file of its own.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use super::ReadOptions;
use super::source::{self, Format};
use super::table::{self, TextTable};
use super::workbook::Workbook;
use crate::text::folded;
use crate::wording::{counted, listed, shown};
use crate::{Error, Result, option};

/// The class of each of `names`. See [`SampleSheet`].
pub fn read_labels(path: &Path, names: &[String], options: &ReadOptions) -> Result<Vec<String>> {
    SampleSheet::read(path, names, options)?.labels()
}

/// A table that has a row for each measure. One of its columns names the measures, perhaps with
/// their files' folders and extensions. A table of one column follows the measures' order.
pub struct SampleSheet {
    /// Its rows include the header, if there is one: that matches no measure, and so does no harm.
    table: TextTable,
    names: Vec<String>,
    /// The measure that each row is about.
    owners: Vec<Option<usize>>,
    /// The column of classes, if it is known.
    label: Option<usize>,
}

impl SampleSheet {
    /// Reads a text table or a workbook about the measures `names`. Of the options, `label`,
    /// `sheet`, `decimal` and `encoding` apply.
    pub fn read(path: &Path, names: &[String], options: &ReadOptions) -> Result<Self> {
        let dialect = ReadOptions {
            encoding: options.encoding.clone(),
            decimal: options.decimal,
            ..ReadOptions::default()
        };
        let of = |source, dialect: &_| {
            Self::of(table::text_table(source, dialect, path)?, names, options)
        };
        let read = source::identify(path, &dialect).and_then(|(format, source)| {
            if format != Format::Workbook {
                return of(source, &dialect);
            }
            // The option may be meant for the data's own workbook.
            let mut book = Workbook::open(source)?;
            let chosen = options.sheet.as_ref().and_then(|name| book.find(name).ok());
            let sheets = chosen.map_or_else(|| book.filled_sheets(), |name| Ok(vec![name]))?;
            let one = |name: &String| {
                book.sheet_as_text(name, &dialect).and_then(|(text, dialect)| of(text, &dialect))
            };
            Self::best_of(sheets.iter().map(one).collect(), &sheets)
        });
        read.map_err(|error| error.at(source::title(path)))
    }

    /// The only one of a workbook's sheets that names the most measures.
    fn best_of(mut sheets: Vec<Result<Self>>, titles: &[String]) -> Result<Self> {
        let score = |sheet: &Result<Self>| {
            let sheet = sheet.as_ref().ok()?;
            Some((count_distinct(&sheet.owners), sheet.table.first_row.len() > 1))
        };
        let best = sheets.iter().map(score).max().flatten();
        let tied: Vec<usize> = (0..sheets.len()).filter(|&s| score(&sheets[s]) == best).collect();
        if tied.len() > 1 && best.is_some_and(|(named, _)| named > 0) {
            let titles = listed(&Vec::from_iter(tied.iter().map(|&s| &titles[s])));
            refuse!([
                "the sheets {titles} all name the measures; choose one with ",
                option("sheet")
            ]);
        }
        sheets.swap_remove(tied[0])
    }

    fn of(mut table: TextTable, names: &[String], options: &ReadOptions) -> Result<Self> {
        table.rows.insert(0, (0, table.first_row.clone()));
        let (owners, label) = match table.first_row.len() {
            1 => (in_order(&table, names.len())?, Some(0)),
            _ => by_name(&table, names, options.label.as_deref())?,
        };
        Ok(Self { table, names: names.to_vec(), owners, label })
    }

    /// Each measure's class: from the column that the options named, or the one headed `label` or
    /// `class`, or the only one beside the names.
    pub fn labels(&self) -> Result<Vec<String>> {
        let rows = match self.label {
            Some(j) => self.rows_for(j, "label").map(|rows| self.table.texts(&rows, j)),
            None => {
                Err(Error::Invalid(message!["name its column of classes with ", option("label")]))
            }
        };
        rows.map_err(|error| error.at(&self.table.title))
    }

    /// Each measure's cell in the column with this name, or at this position counted from 1.
    pub fn column(&self, name: &str) -> Result<Vec<String>> {
        self.cells(name, |rows, j| Ok(self.table.texts(rows, j)))
    }

    /// Like [`Self::column`], for finite numbers. It is `None` for a column that has only words.
    pub fn numbers(&self, name: &str) -> Result<Option<Vec<f64>>> {
        self.cells(name, |rows, j| self.table.numbers(rows, j))
    }

    fn cells<T>(&self, name: &str, take: impl FnOnce(&[usize], usize) -> Result<T>) -> Result<T> {
        let j = self.table.columns.find(name);
        let cells =
            j.and_then(|j| take(&self.rows_for(j, &shown(&self.table.columns.names[j]))?, j));
        cells.map_err(|error| error.at(&self.table.title))
    }

    /// For each measure, a row that gives its value in column `j`, which holds `what`.
    fn rows_for(&self, j: usize, what: &str) -> Result<Vec<usize>> {
        let cell = |i: usize| self.table.rows[i].1[j].as_str();
        let mut rows = vec![None; self.names.len()];
        for (i, owner) in self.owners.iter().enumerate().filter(|&(i, _)| !cell(i).is_empty()) {
            let Some(l) = *owner else { continue };
            let earlier = *rows[l].get_or_insert(i);
            if cell(earlier) != cell(i) {
                let [name, first, second] = [&self.names[l], cell(earlier), cell(i)].map(shown);
                refuse!("\"{name}\" has two {what}s, \"{first}\" and \"{second}\"");
            }
        }
        let found = |(row, name): (Option<usize>, &String)| match row {
            Some(row) => Ok(row),
            None => refuse!("there is no {what} for \"{}\"", shown(name)),
        };
        rows.into_iter().zip(&self.names).map(found).collect()
    }
}

fn count_distinct(owners: &[Option<usize>]) -> usize {
    super::distinct(owners.iter().flatten()).len()
}

fn in_order(table: &TextTable, count: usize) -> Result<Vec<Option<usize>>> {
    let rows = &table.rows;
    let has_header = rows.len() == count + 1 && rows[1..].iter().all(|row| row.1 != rows[0].1);
    if rows.len() != count && !has_header {
        refuse!("it lists {} for {}", counted(rows.len(), "label"), counted(count, "measure"));
    }
    Ok((0..rows.len()).map(|i| i.checked_sub(has_header.into())).collect())
}

/// The measure of each row, by the column that names the most, and the column of classes.
fn by_name(
    table: &TextTable,
    names: &[String],
    label: Option<&str>,
) -> Result<(Vec<Option<usize>>, Option<usize>)> {
    let (columns, heads) = (&table.columns, &table.first_row);
    let exact: HashMap<&str, usize> = names.iter().map(String::as_str).zip(0..).collect();
    // Letter case and Unicode form are set aside, for a measure that no row names exactly.
    let mut close = HashMap::new();
    for (l, name) in names.iter().enumerate() {
        close.entry(folded(name)).and_modify(|only| *only = None).or_insert(Some(l));
    }
    let owners = |j: usize| {
        let by = |find: &dyn Fn(&str) -> Option<usize>| {
            let cells = table.rows.iter().map(|(_, row)| &row[j]);
            Vec::from_iter(
                cells.map(|cell| find(cell).or_else(|| find(&source::stem(Path::new(cell))))),
            )
        };
        let owners = by(&|name| exact.get(name).copied());
        let named: HashSet<&usize> = owners.iter().flatten().collect();
        let others = by(&|name| close.get(&*folded(name))?.filter(|l| !named.contains(l)));
        Vec::from_iter(owners.iter().zip(others).map(|(exact, other)| exact.or(other)))
    };
    let known = ["label", "class"].into_iter().find_map(|name| columns.by_name(name));
    let label = label.map(|name| columns.find(name)).transpose()?.or(known);
    let others = (0..heads.len()).filter(|&j| Some(j) != label);
    // The index that pandas writes matches measures that are merely numbered.
    let id = others.rev().max_by_key(|&j| (count_distinct(&owners(j)), !heads[j].is_empty()));
    let id = id.unwrap_or(0);
    let mut rest = (0..heads.len()).filter(|&j| j != id && !heads[j].is_empty());
    Ok((owners(id), label.or(rest.next().filter(|_| rest.next().is_none()))))
}
