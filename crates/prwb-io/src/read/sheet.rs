//! Rows of numbers as a reader gives them, and the steps that turn them into clouds.
//!
//! Every step works in place, so that reading needs little more memory than the numbers.

use prwb::{Layout, Measure, Values};
use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use super::columns::{Columns, Selection};
use super::numbers::Numbers;
use super::{ReadOptions, Remarks, source};
use crate::wording::shown;
use crate::{Error, Result, Setting, option, option_as};

/// A column of names, each stored once. The empty name is a missing value.
#[derive(Debug, Default)]
pub(super) struct Keys {
    names: Vec<String>,
    known: HashMap<String, usize>,
    /// For each row, its name's place in `names`.
    pub rows: Vec<usize>,
}

impl Keys {
    pub fn push(&mut self, name: &str) {
        let id = match self.rows.last() {
            Some(&last) if self.names[last] == name => last,
            _ => self.id(name),
        };
        self.rows.push(id);
    }

    /// The name that a number gives to a group.
    pub fn name_of(value: f64) -> String {
        if value.is_nan() { String::new() } else { (value + 0.0).to_string() }
    }

    fn id(&mut self, name: &str) -> usize {
        self.known.get(name).copied().unwrap_or_else(|| {
            self.known.insert(name.to_owned(), self.names.len());
            self.names.push(name.to_owned());
            self.names.len() - 1
        })
    }

    pub fn append(&mut self, other: &Self) {
        let ids: Vec<usize> = other.names.iter().map(|name| self.id(name)).collect();
        self.rows.extend(other.rows.iter().map(|&id| ids[id]));
    }

    /// Keeps the first `rows` rows, and the names that they use.
    pub fn truncate(&mut self, rows: usize) {
        self.rows.truncate(rows);
        let used = self.rows.iter().max().map_or(0, |id| id + 1);
        self.names.truncate(used);
        self.known.retain(|_, id| *id < used);
    }

    pub fn name(&self, row: usize) -> &str {
        &self.names[self.rows[row]]
    }
}

/// The lines of a text file on which rows start: (row, line) wherever they do not just count on.
#[derive(Debug, Default)]
pub(super) struct Lines(pub Vec<(usize, usize)>);

impl Lines {
    pub fn note(&mut self, row: usize, line: usize) {
        if self.0.last().is_none_or(|&(since, start)| start + (row - since) != line) {
            self.0.push((row, line));
        }
    }

    /// Where the user will find `row`.
    pub fn place(&self, row: usize) -> String {
        match self.0[..self.0.partition_point(|&(since, _)| since <= row)].last() {
            Some((since, start)) => format!("line {}", start + (row - since)),
            None => format!("row {}", row + 1),
        }
    }
}

/// The selected columns of one table or array.
pub(super) struct Sheet {
    /// Its name within the file, or nothing if it is the whole file.
    pub name: String,
    /// The coordinates, and then the mass if `has_mass`.
    pub columns: Columns,
    pub numbers: Numbers,
    pub has_mass: bool,
    pub group: Option<Keys>,
    pub label: Option<Keys>,
    pub lines: Lines,
}

/// One measure, before its columns are matched with the others'.
pub(super) struct Cloud {
    pub name: String,
    /// The file and the part of it, for messages.
    pub place: String,
    pub columns: Arc<Columns>,
    pub numbers: Numbers,
    pub len: usize,
    pub mass: Option<Vec<f64>>,
    pub label: Option<String>,
}

impl Cloud {
    pub fn into_measure(self) -> Result<Measure<'static>> {
        let dim = self.numbers.len() / self.len;
        let values = match self.numbers {
            Numbers::F32(values) => Values::F32(values.into()),
            Numbers::F64(values) => Values::F64(values.into()),
        };
        let measure = Measure::new(values, self.len, dim, Layout::RowMajor);
        let measure = match &self.mass {
            Some(mass) => measure.and_then(|measure| measure.with_mass(mass)),
            None => measure,
        };
        Ok(measure.map_err(|error| error.at(&self.place))?)
    }
}

impl Sheet {
    /// The selected part of an array that has all of `columns`.
    pub fn of_array(mut numbers: Numbers, columns: &Columns, selection: &Selection) -> Self {
        let width = columns.names.len();
        let keys = |j: usize| {
            let mut keys = Keys::default();
            (j..numbers.len())
                .step_by(width)
                .for_each(|at| keys.push(&Keys::name_of(numbers.get(at))));
            keys
        };
        let (group, label) = (selection.group.map(keys), selection.label.map(keys));
        let wanted = selection.numbers();
        numbers.keep_columns(width, &wanted);
        let (name, lines, has_mass) = (String::new(), Lines::default(), selection.mass.is_some());
        Self { name, columns: columns.at(&wanted), numbers, has_mass, group, label, lines }
    }

    /// Checks the values, drops what the options drop, and makes a cloud of each group.
    pub fn into_clouds(
        mut self,
        path: &Path,
        options: &ReadOptions,
        remarks: &mut Remarks,
    ) -> Result<Vec<Cloud>> {
        let name = self.name.clone();
        let in_sheet = |error: Error| if name.is_empty() { error } else { error.at(shown(&name)) };
        let owners = self.owners(options).map_err(in_sheet)?;
        let labels = self.labels(&owners).map_err(in_sheet)?;
        let mut sizes = vec![0; labels.len() + 1];
        owners.iter().for_each(|&owner| sizes[owner] += 1);
        self.sort_rows(owners, &sizes);
        let dropped = sizes.pop().unwrap_or(0);
        remarks.dropped_rows += dropped;
        self.numbers.take_last(dropped * self.columns.names.len());

        let mut mass = self.take_mass();
        if let Some(cofactor) = options.arcsinh {
            self.numbers.arcsinh(cofactor);
        }
        let (width, columns) = (self.columns.names.len(), Arc::new(self.columns));
        let mut clouds = Vec::new();
        for (id, (len, label)) in sizes.into_iter().zip(labels).enumerate().rev() {
            let group = self.group.as_ref().map(|keys| keys.names[id].as_str());
            if group == Some("") {
                continue;
            }
            let parts = [name.as_str(), group.unwrap_or_default()];
            let name = parts.into_iter().filter(|p| !p.is_empty()).collect::<Vec<_>>().join("/");
            let mut place = source::title(path);
            if !name.is_empty() {
                place += &format!(" ({})", shown(&name));
            }
            let numbers = self.numbers.take_last(len * width);
            let mass = mass.as_mut().map(|mass| mass.split_off(mass.len() - len));
            clouds.push(Cloud { name, place, columns: columns.clone(), numbers, len, mass, label });
        }
        if clouds.is_empty() {
            refuse!("the group is missing in every row");
        }
        clouds.reverse();
        Ok(clouds)
    }

    fn group_count(&self) -> usize {
        self.group.as_ref().map_or(1, |keys| keys.names.len())
    }

    /// The group of each row. A row that is dropped gets the number of groups.
    fn owners(&mut self, options: &ReadOptions) -> Result<Vec<usize>> {
        let advice =
            message!["; ", option_as("drop_missing", Setting::On), " leaves out such rows"];
        let (width, nowhere) = (self.columns.names.len(), self.group_count());
        let rows = self.numbers.len() / width;
        if rows == 0 {
            refuse!("there are no rows of data");
        }
        let cell = |i: usize, j: usize| {
            format!("{}, column \"{}\"", self.lines.place(i), shown(&self.columns.names[j]))
        };
        let mut owners = match &mut self.group {
            Some(keys) => std::mem::take(&mut keys.rows),
            None => vec![0; rows],
        };
        for i in self.numbers.unusable_rows(width) {
            let is_blank = (0..width).all(|j| self.numbers.get(i * width + j).is_nan());
            if is_blank && width > 1 && !options.drop_missing {
                refuse!([self.lines.place(i), ": the row holds no numbers", advice]);
            }
            for j in 0..width {
                let value = self.numbers.get(i * width + j);
                if value.is_infinite() {
                    refuse!("{}: the value is infinite", cell(i, j));
                }
                if value.is_nan() && !options.drop_missing {
                    refuse!([cell(i, j), ": the value is missing or NaN", advice]);
                }
            }
            owners[i] = nowhere;
        }
        if let Some(&blank) = self.group.as_ref().and_then(|keys| keys.known.get("")) {
            for (i, owner) in owners.iter_mut().enumerate().filter(|(_, id)| **id == blank) {
                if !options.drop_missing {
                    refuse!([self.lines.place(i), ": the group is missing", advice]);
                }
                *owner = nowhere;
            }
        }
        let negative = |&i: &usize| self.numbers.get(i * width + width - 1) < 0.0;
        if let Some(i) = (0..if self.has_mass { rows } else { 0 }).find(negative) {
            refuse!("{}: a mass must not be negative", cell(i, width - 1));
        }
        Ok(owners)
    }

    /// The label of each group, on which its rows must agree. Some of them may leave it blank.
    fn labels(&self, owners: &[usize]) -> Result<Vec<Option<String>>> {
        let mut first: Vec<Option<usize>> = vec![None; self.group_count()];
        let Some(keys) = &self.label else { return Ok(vec![None; first.len()]) };
        for (i, &owner) in owners.iter().enumerate().filter(|&(i, _)| !keys.name(i).is_empty()) {
            let Some(first) = first.get_mut(owner) else { continue };
            let earlier = *first.get_or_insert(i);
            if keys.rows[earlier] != keys.rows[i] {
                let [here, there] = [i, earlier].map(|i| self.lines.place(i));
                let [this, that] = [i, earlier].map(|i| shown(keys.name(i)));
                refuse!([
                    "{here} has the label \"{this}\" and {there} has \"{that}\", in one measure; ",
                    option("group"),
                    " names the column that tells the measures apart"
                ]);
            }
        }
        if let Some(i) = owners.iter().position(|&owner| first.get(owner) == Some(&None)) {
            refuse!("{}: the label is missing", self.lines.place(i));
        }
        Ok(first.into_iter().map(|row| row.map(|i| keys.name(i).to_owned())).collect())
    }

    /// Brings each owner's rows together, in their order.
    fn sort_rows(&mut self, mut owners: Vec<usize>, sizes: &[usize]) {
        let starts = sizes.iter().scan(0, |next, size| Some(std::mem::replace(next, *next + size)));
        let mut next: Vec<usize> = starts.collect();
        for owner in &mut owners {
            next[*owner] += 1;
            *owner = next[*owner] - 1;
        }
        self.numbers.permute_rows(self.columns.names.len(), owners);
    }

    fn take_mass(&mut self) -> Option<Vec<f64>> {
        self.has_mass.then(|| {
            let width = self.columns.names.len();
            let cells = (width - 1..self.numbers.len()).step_by(width);
            let mass = cells.map(|at| self.numbers.get(at)).collect();
            self.numbers.keep_columns(width, &Vec::from_iter(0..width - 1));
            self.columns.names.pop();
            mass
        })
    }
}
