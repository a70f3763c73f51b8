//! Column names: finding them, and choosing among them.

use std::collections::{HashMap, HashSet};

use super::{ReadOptions, Remarks};
use crate::summary::default_columns;
use crate::wording::{listed, shown};
use crate::{Result, invalid, option};

/// The distinct names of a file's columns.
#[derive(Clone, Debug, PartialEq)]
pub struct Columns {
    pub names: Vec<String>,
    /// In an FCS file, the second name of each column.
    pub detectors: Vec<String>,
    /// Whether the names are the file's own.
    pub named: bool,
}

/// Where the wanted columns are in a file.
#[derive(Clone, Debug)]
pub struct Selection {
    pub coordinates: Vec<usize>,
    pub mass: Option<usize>,
    pub group: Option<usize>,
    pub label: Option<usize>,
}

impl Selection {
    /// The columns to read as numbers: the coordinates, then the mass.
    pub fn numbers(&self) -> Vec<usize> {
        self.coordinates.iter().copied().chain(self.mass).collect()
    }
}

/// What pandas, R and databases call a column that numbers the rows.
fn is_index(name: &str) -> bool {
    ["id", "index", "Unnamed: 0", "...1"].iter().any(|known| name.eq_ignore_ascii_case(known))
        || name.starts_with("__index_level_")
}

/// A name with case, spacing and punctuation between words set aside.
fn loosely(name: &str) -> String {
    name.split([' ', '_']).collect::<String>().to_lowercase()
}

/// The place of exactly `name`, or else of the only one of `names` that is spelt nearly so.
fn position(names: &[String], name: &str) -> Option<usize> {
    names.iter().position(|known| known == name).or_else(|| {
        let wanted = loosely(name);
        let mut close = (0..names.len()).filter(|&j| loosely(&names[j]) == wanted);
        close.next().filter(|_| close.next().is_none())
    })
}

/// Tells equal names apart, as "a" and "a (2)".
pub fn numbered_apart(mut names: Vec<String>) -> Vec<String> {
    let mut taken: HashSet<String> = names.iter().cloned().collect();
    let mut uses: HashMap<String, usize> = HashMap::new();
    for name in &mut names {
        let count = uses.entry(name.clone()).or_insert(0);
        *count += 1;
        if *count > 1 {
            while !taken.insert(format!("{name} ({count})")) {
                *count += 1;
            }
            *name = format!("{name} ({count})");
        }
    }
    names
}

impl Columns {
    pub fn unnamed(count: usize) -> Self {
        Self { names: default_columns(count), detectors: Vec::new(), named: false }
    }

    /// The columns of a header. An unnamed first column is the index that pandas and R write.
    pub fn named(names: impl IntoIterator<Item = String>) -> Self {
        let fill = |(j, name): (usize, String)| match (j, name.trim()) {
            (0, "") => "index".to_owned(),
            (_, "") => format!("x{}", j + 1),
            (_, name) => name.to_owned(),
        };
        let names = names.into_iter().enumerate().map(fill).collect();
        Self { names: numbered_apart(names), detectors: Vec::new(), named: true }
    }

    pub fn at(&self, positions: &[usize]) -> Self {
        let pick = |all: &[String]| positions.iter().filter_map(|&j| all.get(j).cloned()).collect();
        Self { names: pick(&self.names), detectors: pick(&self.detectors), ..*self }
    }

    pub fn by_name(&self, name: &str) -> Option<usize> {
        position(&self.names, name)
    }

    pub fn by_detector(&self, name: &str) -> Option<usize> {
        position(&self.detectors, name)
    }

    fn by_position(&self, text: &str) -> Option<usize> {
        text.parse::<usize>().ok()?.checked_sub(1).filter(|&j| j < self.names.len())
    }

    /// The column that the user means by a name or a position.
    pub fn find(&self, name: &str) -> Result<usize> {
        let named = self.by_name(name).or_else(|| self.by_detector(name));
        named.or_else(|| self.by_position(name)).ok_or_else(|| {
            let (name, names) = (shown(name), listed(&self.names));
            invalid(format!("there is no column \"{name}\"; the columns are {names}"))
        })
    }

    /// The columns that the user means by names, positions and ranges such as 3-7.
    fn find_all(&self, names: &[String]) -> Result<Vec<usize>> {
        let exact: HashMap<&String, usize> = self.names.iter().zip(0..).collect();
        let mut found = Vec::new();
        for name in names {
            let ends = name.split_once('-');
            let range = ends.and_then(|(a, b)| self.by_position(a).zip(self.by_position(b)));
            match (exact.get(name), range) {
                (Some(&j), _) => found.push(j),
                (None, Some((first, last))) if first <= last => found.extend(first..=last),
                _ => found.push(self.find(name)?),
            }
        }
        Ok(found)
    }

    /// Applies the options. Unless they name the columns, the rows' index is left out, and so is any
    /// column that `is_bookkeeping`.
    pub fn select(
        &self,
        options: &ReadOptions,
        is_bookkeeping: impl Fn(usize) -> bool,
        remarks: &mut Remarks,
    ) -> Result<Selection> {
        let find = |name: Option<&String>| name.map(|name| self.find(name)).transpose();
        let (mass, group) = (find(options.mass.as_ref())?, find(options.group.as_ref())?);
        let label = find(options.own_label())?;
        let mut taken: HashSet<usize> = self.find_all(&options.exclude)?.into_iter().collect();
        taken.extend([mass, group, label].into_iter().flatten());

        let mut coordinates = match &options.columns {
            Some(names) => self.find_all(names)?,
            None => (0..self.names.len()).collect(),
        };
        coordinates.retain(|&j| taken.insert(j));
        if options.columns.is_none() {
            let unwanted = |j: &mut usize| is_index(&self.names[*j]) || is_bookkeeping(*j);
            let skipped: Vec<usize> = coordinates.extract_if(.., unwanted).collect();
            remarks.skip_columns(self.at(&skipped).names, "of bookkeeping");
        }
        if coordinates.is_empty() {
            refuse!(["no column is left for the coordinates; name them with ", option("columns")]);
        }
        Ok(Selection { coordinates, mass, group, label })
    }

    /// Where each of `wanted` is among these columns, if it is.
    pub fn places_of(&self, wanted: &Self) -> Vec<Option<usize>> {
        let exact: HashMap<&String, usize> = self.names.iter().zip(0..).collect();
        let mut places: Vec<_> = wanted.names.iter().map(|name| exact.get(name).copied()).collect();
        let mut taken: HashSet<usize> = places.iter().flatten().copied().collect();
        for (place, name) in places.iter_mut().zip(&wanted.names) {
            *place = place.or_else(|| self.by_name(name).filter(|&j| taken.insert(j)));
        }
        places
    }
}
