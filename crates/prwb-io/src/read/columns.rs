//! Column names: finding them, choosing among them, and matching them across files.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::sheet::Cloud;
use super::{ReadOptions, Remarks};
use crate::summary::default_columns;
use crate::wording::{counted, listed, shown};
use crate::{Result, invalid, option};

/// The distinct names of a file's columns.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Columns {
    pub names: Vec<String>,
    /// Whether the names are the file's own.
    pub named: bool,
}

/// Where the wanted columns are in a file.
#[derive(Clone, Debug)]
pub(super) struct Selection {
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

/// Tells equal names apart, as "a" and "a (2)".
pub(super) fn numbered_apart(mut names: Vec<String>) -> Vec<String> {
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
        Self { names: default_columns(count), named: false }
    }

    /// The columns of a header. An unnamed first column is the index that pandas and R write.
    pub fn named(names: impl IntoIterator<Item = String>) -> Self {
        let fill = |(j, name): (usize, String)| match (j, name.trim()) {
            (0, "") => "index".to_owned(),
            (_, "") => format!("x{}", j + 1),
            (_, name) => name.to_owned(),
        };
        let names = names.into_iter().enumerate().map(fill).collect();
        Self { names: numbered_apart(names), named: true }
    }

    pub fn at(&self, positions: &[usize]) -> Self {
        Self { names: positions.iter().map(|&j| self.names[j].clone()).collect(), ..*self }
    }

    /// The column with exactly this name, or else the only one that is spelt nearly so.
    pub fn by_name(&self, name: &str) -> Option<usize> {
        self.names.iter().position(|known| known == name).or_else(|| {
            let wanted = loosely(name);
            let mut close = (0..self.names.len()).filter(|&j| loosely(&self.names[j]) == wanted);
            close.next().filter(|_| close.next().is_none())
        })
    }

    fn by_position(&self, text: &str) -> Option<usize> {
        text.parse::<usize>().ok()?.checked_sub(1).filter(|&j| j < self.names.len())
    }

    /// The column that the user means by a name or a position.
    pub fn find(&self, name: &str) -> Result<usize> {
        self.by_name(name).or_else(|| self.by_position(name)).ok_or_else(|| {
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

    /// Applies the options. Without `--columns`, the rows' index is left out, and so is any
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

    /// Where each of `wanted` is among these columns, which must be the same ones.
    fn order_of(&self, wanted: &Self, other: &str) -> Result<Vec<usize>> {
        let exact: HashMap<&String, usize> = self.names.iter().zip(0..).collect();
        let mut unused = vec![true; self.names.len()];
        let mut order = Vec::new();
        let advice = message!["; choose the same columns for all with ", option("columns")];
        for name in &wanted.names {
            match exact.get(name).copied().or_else(|| self.by_name(name)) {
                Some(j) if std::mem::take(&mut unused[j]) => order.push(j),
                _ => refuse!([
                    "no column of numbers is named \"",
                    shown(name),
                    "\", as in {other}",
                    advice
                ]),
            }
        }
        if let Some(extra) = unused.iter().position(|&unused| unused) {
            refuse!(["column \"", shown(&self.names[extra]), "\" is not in {other}", advice]);
        }
        Ok(order)
    }
}

/// Puts the columns of all `clouds` in one order: by name, or by position where there are no
/// names. Returns their names, and whether any file gave them.
pub(super) fn align(clouds: &mut [Cloud]) -> Result<(Vec<String>, bool)> {
    let model = clouds.iter().find(|cloud| cloud.columns.named).unwrap_or(&clouds[0]);
    let (wanted, other) = (Arc::clone(&model.columns), model.place.clone());
    let mut reordered = None;
    for cloud in clouds.iter_mut().filter(|cloud| !Arc::ptr_eq(&cloud.columns, &wanted)) {
        let (width, expected) = (cloud.columns.names.len(), wanted.names.len());
        if cloud.columns.named && cloud.columns != wanted {
            let order = cloud.columns.order_of(&wanted, &other).map_err(|e| e.at(&cloud.place))?;
            cloud.numbers.keep_columns(width, &order);
            reordered = Some(cloud.place.clone()).filter(|_| !order.is_sorted()).or(reordered);
        } else if width != expected {
            let count = counted(width, "column");
            refuse!("{} has {count} of numbers, but {other} has {expected}", cloud.place);
        }
    }
    if let Some((cloud, reordered)) = clouds.iter().find(|c| !c.columns.named).zip(reordered) {
        refuse!(
            "{} has no column names, and {other} and {reordered} differ in their order",
            cloud.place
        );
    }
    Ok((wanted.names.clone(), wanted.named))
}
