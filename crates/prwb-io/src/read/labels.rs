//! Known classes, from a file of their own.

use std::collections::HashMap;
use std::path::Path;

use super::columns::Columns;
use super::{ReadOptions, source, table};
use crate::wording::{counted, shown};
use crate::{Result, option};

/// The class of each of `names`, from a table of names and classes, or from a list of classes in
/// the order of `names`. A name in the table may have its file's folder and extension.
pub fn read_labels(path: &Path, names: &[String], options: &ReadOptions) -> Result<Vec<String>> {
    let dialect = ReadOptions { encoding: options.encoding.clone(), ..ReadOptions::default() };
    let table = table::read_text_table(path, &dialect)?;
    let first_row = table.first_row.clone();
    let rows: Vec<&Vec<String>> = std::iter::once(&first_row).chain(&table.rows).collect();
    let labels = match first_row.len() {
        1 => in_order(&rows, names.len()),
        _ => by_name(&rows, &table.columns, names, options.label.as_deref()),
    };
    labels.map_err(|error| error.at(source::title(path)))
}

fn in_order(rows: &[&Vec<String>], count: usize) -> Result<Vec<String>> {
    let is_header = |name: &str| rows[1..].iter().all(|row| row[0] != name);
    let rows = if rows.len() == count + 1 && is_header(&rows[0][0]) { &rows[1..] } else { rows };
    if rows.len() != count {
        refuse!("it lists {} for {}", counted(rows.len(), "label"), counted(count, "measure"));
    }
    Ok(rows.iter().map(|row| row[0].clone()).collect())
}

/// `rows` include the header, if there is one: it matches no measure, and so does no harm.
fn by_name(
    rows: &[&Vec<String>],
    columns: &Columns,
    names: &[String],
    label: Option<&str>,
) -> Result<Vec<String>> {
    let measures: HashMap<&str, usize> = names.iter().map(String::as_str).zip(0..).collect();
    let measure = |cell: &String| {
        measures
            .get(cell.as_str())
            .or_else(|| measures.get(&*source::stem(Path::new(cell))))
            .copied()
    };
    let known = ["label", "class"].into_iter().find_map(|name| columns.by_name(name));
    let label = label.map(|name| columns.find(name)).transpose()?.or(known);
    let matches = |&j: &usize| {
        let mut found: Vec<usize> = rows.iter().filter_map(|row| measure(&row[j])).collect();
        found.sort_unstable();
        found.dedup();
        // The index that pandas writes matches measures that are merely numbered.
        (found.len(), !rows[0][j].is_empty())
    };
    let others = (0..columns.names.len()).filter(|&j| Some(j) != label);
    let id = others.rev().max_by_key(matches).unwrap_or(0);
    let rest = (0..columns.names.len()).filter(|&j| j != id && !rows[0][j].is_empty());
    let label = match (label, rest.collect::<Vec<_>>().as_slice()) {
        (Some(label), _) | (None, &[label]) => label,
        _ => refuse!(["name its column of classes with ", option("label")]),
    };

    let mut labels: Vec<Option<&String>> = vec![None; names.len()];
    for row in rows.iter().filter(|row| !row[label].is_empty()) {
        let Some(l) = measure(&row[id]) else { continue };
        let earlier = labels[l].get_or_insert(&row[label]);
        if **earlier != row[label] {
            let [name, first, second] = [&names[l], earlier, &row[label]].map(|text| shown(text));
            refuse!("\"{name}\" has two labels, \"{first}\" and \"{second}\"");
        }
    }
    let found = |(label, name): (Option<&String>, &String)| match label {
        Some(label) => Ok(label.clone()),
        None => refuse!("there is no label for \"{}\"", shown(name)),
    };
    labels.into_iter().zip(names).map(found).collect()
}
