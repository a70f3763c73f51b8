//! Rows of numbers as a reader gives them, and the steps that turn them into clouds.
//!
//! Every step works in place, so that reading needs little more memory than the numbers.

use std::path::Path;
use std::sync::Arc;

use prwb::{Layout, Measure, Values};

use super::columns::{Columns, Selection};
use super::memory;
use super::numbers::Numbers;
use super::rows::{Keys, Lines};
use super::{ReadOptions, Remarks, source};
use crate::wording::shown;
use crate::{Error, Result, Setting, option, option_as};

/// The selected columns of one table or array.
pub struct Sheet {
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
pub struct Cloud {
    pub name: String,
    /// The file and the part of it, for messages.
    pub place: String,
    pub columns: Arc<Columns>,
    pub numbers: Numbers,
    pub len: usize,
    /// Which of `columns` are now in `numbers`, if they are not all there in their order.
    pub order: Vec<usize>,
    /// The position of its file among the inputs.
    pub input: usize,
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
        memory::ensure_free(self.mass.as_ref().map_or(0, |mass| 8 * mass.len()))?;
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
    pub fn of_array(
        mut numbers: Numbers,
        columns: &Columns,
        selection: &Selection,
    ) -> Result<Self> {
        let width = columns.names.len();
        let keys = |j: usize| {
            let mut keys = Keys::default();
            memory::reserve(&mut keys.rows, numbers.len() / width)?;
            (j..numbers.len())
                .step_by(width)
                .for_each(|at| keys.push(&Keys::name_of(numbers.get(at))));
            Ok::<_, Error>(keys)
        };
        let (group, label) =
            (selection.group.map(keys).transpose()?, selection.label.map(keys).transpose()?);
        let wanted = selection.numbers();
        numbers.keep_columns(width, &wanted);
        let (name, lines, has_mass) = (String::new(), Lines::default(), selection.mass.is_some());
        Ok(Self { name, columns: columns.at(&wanted), numbers, has_mass, group, label, lines })
    }

    pub fn row_count(&self) -> usize {
        self.numbers.len() / self.columns.names.len()
    }

    /// Adds the rows of `more`, which has the same columns.
    pub fn append(&mut self, more: &Self) -> Result<()> {
        for (keys, more) in [(&mut self.group, &more.group), (&mut self.label, &more.label)] {
            keys.iter_mut().zip(more).try_for_each(|(keys, more)| keys.append(more))?;
        }
        self.numbers.append(&more.numbers)
    }

    /// The size of each cloud that reading keeps, and each row's cloud unless it is left out.
    pub fn destinations(
        &mut self,
        options: &ReadOptions,
    ) -> Result<(Vec<usize>, Vec<Option<usize>>)> {
        let owners = self.owners(options)?;
        let (mut kept, mut clouds) = (Vec::new(), vec![None; self.group_count() + 1]);
        for (cloud, size) in clouds.iter_mut().zip(self.sizes(&owners)).take(self.group_count()) {
            if size >= options.min_points.max(1) {
                *cloud = Some(kept.len());
                kept.push(size);
            }
        }
        Ok((kept, memory::collected(owners.iter().map(|&owner| clouds[owner]))?))
    }

    /// The number of rows in each group, and then the number that are dropped.
    fn sizes(&self, owners: &[usize]) -> Vec<usize> {
        let mut sizes = vec![0; self.group_count() + 1];
        owners.iter().for_each(|&owner| sizes[owner] += 1);
        sizes
    }

    /// Checks the values, drops what the options drop, and makes a cloud of each group.
    pub fn into_clouds(
        mut self,
        path: &Path,
        options: &ReadOptions,
        remarks: &mut Remarks,
    ) -> Result<Vec<Cloud>> {
        memory::ensure_free(self.group_count() * memory::MEASURE_BYTES)?;
        let name = self.name.clone();
        let in_sheet = |error: Error| if name.is_empty() { error } else { error.at(shown(&name)) };
        let owners = self.owners(options).map_err(in_sheet)?;
        let labels = self.labels(&owners).map_err(in_sheet)?;
        let mut sizes = self.sizes(&owners);
        self.sort_rows(owners, &sizes);
        let dropped = sizes.pop().unwrap_or(0);
        remarks.dropped_rows += dropped;
        self.numbers.take_last(dropped * self.columns.names.len())?;

        let mut mass = self.has_mass.then(|| self.take_mass()).transpose()?;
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
            let numbers = self.numbers.take_last(len * width)?;
            let mass = mass
                .as_mut()
                .map(|mass| memory::collected(mass.drain(mass.len() - len..)))
                .transpose()?;
            let (columns, order) = (columns.clone(), Vec::new());
            clouds.push(Cloud { name, place, columns, numbers, len, order, input: 0, mass, label });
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
        let rows = self.row_count();
        if rows == 0 {
            refuse!("there are no rows of data");
        }
        let cell = |i: usize, j: usize| {
            format!("{}, column \"{}\"", self.lines.place(i), shown(&self.columns.names[j]))
        };
        let mut owners = match &mut self.group {
            Some(keys) => std::mem::take(&mut keys.rows),
            None => memory::collected(std::iter::repeat_n(0, rows))?,
        };
        let unusable = |start: usize| self.numbers.next_unusable_row(start, width);
        for i in std::iter::successors(unusable(0), |i| unusable(i + 1)) {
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
        if let Some(blank) = self.group.as_ref().and_then(Keys::blank) {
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

    fn take_mass(&mut self) -> Result<Vec<f64>> {
        let width = self.columns.names.len();
        let cells = (width - 1..self.numbers.len()).step_by(width);
        let mass = memory::collected(cells.map(|at| self.numbers.get(at)))?;
        let coordinates = Vec::from_iter(0..width - 1);
        self.numbers.keep_columns(width, &coordinates);
        self.columns = self.columns.at(&coordinates);
        Ok(mass)
    }
}
