//! Matches the columns of different files.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::columns::Columns;
use super::sheet::Cloud;
use super::{ReadOptions, Remarks, distinct};
use crate::wording::{counted, listed};
use crate::{Error, Result, Setting, option, option_as};

/// An error describes this many of the files that differ.
const MOST_FILES: usize = 5;

/// Puts the columns of all `clouds` in one order: by name, or by position where there are no
/// names. Returns those columns.
pub fn align(
    clouds: &mut [Cloud],
    options: &ReadOptions,
    remarks: &mut Remarks,
) -> Result<Columns> {
    options.columns.iter().flatten().for_each(|name| name_by_detector(clouds, name));
    let model = clouds.iter().find(|cloud| cloud.columns.named).unwrap_or(&clouds[0]);
    let (mut wanted, other) = (Columns::clone(&model.columns), model.place.clone());
    let mut tables: Vec<&Cloud> = clouds.iter().filter(|cloud| cloud.columns.named).collect();
    tables.dedup_by(|a, b| Arc::ptr_eq(&a.columns, &b.columns));
    if options.common_columns {
        wanted = common_columns(&tables, wanted, remarks)?;
    } else if tables.iter().any(|table| difference(&table.columns, &wanted).is_some()) {
        return Err(mismatch(&tables));
    }

    let mut reordered = None;
    for cloud in clouds.iter_mut() {
        let (width, expected) = (cloud.columns.names.len(), wanted.names.len());
        if cloud.columns.named && cloud.columns.names != wanted.names {
            cloud.order = cloud.columns.places_of(&wanted).into_iter().flatten().collect();
            cloud.numbers.keep_columns(width, &cloud.order);
            reordered =
                Some(cloud.place.clone()).filter(|_| !cloud.order.is_sorted()).or(reordered);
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
    Ok(wanted)
}

/// If the user chose a detector that has different markers in different files, its column takes
/// the detector's name.
fn name_by_detector(clouds: &mut [Cloud], asked: &str) {
    let place = |columns: &Columns| columns.by_name(asked).or_else(|| columns.by_detector(asked));
    let name = |cloud: &Cloud| place(&cloud.columns).map(|j| cloud.columns.names[j].clone());
    let fcs = clouds.iter().filter(|cloud| !cloud.columns.detectors.is_empty());
    if fcs.count() == 0 || clouds.iter().filter_map(name).collect::<HashSet<_>>().len() < 2 {
        return;
    }
    for cloud in clouds {
        if let Some(j) = place(&cloud.columns) {
            asked.clone_into(&mut Arc::make_mut(&mut cloud.columns).names[j]);
        }
    }
}

fn common_columns(
    tables: &[&Cloud],
    mut wanted: Columns,
    remarks: &mut Remarks,
) -> Result<Columns> {
    for table in tables {
        let places = table.columns.places_of(&wanted);
        wanted = wanted.at(&Vec::from_iter((0..places.len()).filter(|&j| places[j].is_some())));
    }
    if wanted.names.is_empty() {
        refuse!("the files have no column in common");
    }
    let extra = tables.iter().flat_map(|table| lacking(&wanted, &table.columns));
    remarks.skip_columns(distinct(extra), "that some files lack");
    Ok(wanted)
}

/// The names of `wanted` that are not among `columns`.
fn lacking<'a>(columns: &Columns, wanted: &'a Columns) -> Vec<&'a String> {
    let places = wanted.names.iter().zip(columns.places_of(wanted));
    places.filter(|(_, place)| place.is_none()).map(|(name, _)| name).collect()
}

/// Such as "lacks CD4 and has CD8".
fn difference(columns: &Columns, usual: &Columns) -> Option<String> {
    let both = [("lacks", lacking(columns, usual)), ("has", lacking(usual, columns))];
    let both = both.iter().filter(|(_, names)| !names.is_empty());
    let phrases: Vec<_> = both.map(|(verb, names)| format!("{verb} {}", listed(names))).collect();
    (!phrases.is_empty()).then(|| phrases.join(" and "))
}

/// Says how each file differs from the first that has the commonest columns.
fn mismatch(tables: &[&Cloud]) -> Error {
    let mut counts = HashMap::new();
    tables.iter().for_each(|table| *counts.entry(&table.columns.names).or_insert(0) += 1);
    let usual = tables.iter().rev().max_by_key(|table| counts[&table.columns.names]);
    let usual = usual.unwrap_or(&tables[0]);
    let describe = |table: &&Cloud| {
        difference(&table.columns, &usual.columns).map(|how| format!("{} {how}", table.place))
    };
    let mut files: Vec<String> = tables.iter().filter_map(describe).collect();
    if files.len() > MOST_FILES {
        let more = files.split_off(MOST_FILES).len();
        files.push(format!("and so on for {}", counted(more, "more file")));
    }
    let detectors = &usual.columns.detectors;
    let are_same =
        !detectors.is_empty() && tables.iter().all(|t| t.columns.detectors == *detectors);
    let advice = match are_same {
        true => {
            message![", and ", option("columns"), " takes their detectors, ", listed(detectors)]
        }
        false => "".into(),
    };
    let (place, files) = (&usual.place, files.join("; "));
    Error::Invalid(message![
        "the files' columns of numbers differ. Unlike {place}, {files}. ",
        option_as("common_columns", Setting::On),
        " keeps those that all files have",
        advice
    ])
}
