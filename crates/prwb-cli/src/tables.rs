//! Matrices as the commands write them, and as they read them back.

use std::path::Path;

use prwb::{Matrix, Measure, Silent};
use prwb_io::read::read_text_table;
use prwb_io::wording::{listed, shown};
use prwb_io::{DataSet, OutputFolder, ReadOptions, Result, invalid};

pub const BASIS_FILE: &str = "basis.csv";
pub const LEFT_OUT_FILE: &str = "left_out.csv";
/// The header of the first column of a basis, which names the data's columns.
const COLUMN: &str = "column";

pub fn direction_names(basis: &Matrix) -> Vec<String> {
    (1..=basis.cols()).map(|k| format!("direction_{k}")).collect()
}

pub fn write_basis(files: &mut OutputFolder, basis: &Matrix, columns: &[String]) -> Result<()> {
    files.matrix(BASIS_FILE, COLUMN, columns, &direction_names(basis), basis)
}

/// Writes points under their columns' names, with their masses last.
pub fn write_measure(
    files: &mut OutputFolder,
    name: &str,
    (points, mass): (&Matrix, &[f64]),
    columns: &[String],
) -> Result<()> {
    let mut heading = String::from("mass");
    while columns.contains(&heading) {
        heading.insert_str(0, "atom_");
    }
    files.csv(name, |table| {
        table.texts(columns)?.text(&heading)?.end_row()?;
        let mut rows = points.iter_rows().zip(mass);
        rows.try_for_each(|(point, &mass)| table.numbers(point)?.number(mass)?.end_row())
    })
}

fn one_measure(path: &Path, options: &ReadOptions) -> Result<DataSet> {
    let data = prwb_io::read(&[path.to_owned()], options, &Silent)?;
    match data.measures.len() {
        1 => Ok(data),
        count => Err(invalid(format!("{}: it holds {count} arrays, not one", path.display()))),
    }
}

/// Where each of `wanted` is among `names`.
fn positions(path: &Path, names: &[String], wanted: &[String]) -> Result<Vec<usize>> {
    let find = |name: &String| {
        names.iter().position(|known| known == name).ok_or_else(|| {
            let (path, name, names) = (path.display(), shown(name), listed(names));
            invalid(format!("{path}: the data's column \"{name}\" is not among its {names}"))
        })
    };
    wanted.iter().map(find).collect()
}

/// Reads a basis. If it names its rows, as basis.csv does, they are matched with `columns`.
pub fn read_basis(path: &Path, columns: &[String]) -> Result<Matrix> {
    let table = read_text_table(path, &ReadOptions::default());
    let names = table.and_then(|table| table.column(COLUMN)).ok();
    let exclude = names.iter().map(|_| COLUMN.to_owned()).collect();
    let basis =
        one_measure(path, &ReadOptions { exclude, ..ReadOptions::default() })?.measures[0].points();
    match names.filter(|names| names.len() == columns.len() && names.len() == basis.rows()) {
        Some(names) => Ok(basis.select_rows(&positions(path, &names, columns)?)),
        None => Ok(basis),
    }
}

/// Reads points in the columns of `data`, matched by name if the file has a header.
pub fn read_points(path: &Path, mass: Option<String>, data: &DataSet) -> Result<Measure<'static>> {
    let mut file = one_measure(path, &ReadOptions { mass, ..ReadOptions::default() })?;
    let measure = file.measures.remove(0);
    if !file.has_header || (!data.has_header && !file.columns.contains(&data.columns[0])) {
        return Ok(measure);
    }
    let (order, points) = (positions(path, &file.columns, &data.columns)?, measure.points());
    let points = Matrix::from_fn(points.rows(), order.len(), |i, j| points[(i, order[j])]);
    Ok(Measure::owned(points)?.with_mass(&measure.mass())?)
}

/// Each point that lost a hundredth of its mass or more to `--trim`, counted from 1.
pub fn write_left_out(
    files: &mut OutputFolder,
    trimmed: Option<&prwb::Trimmed>,
    names: &[String],
) -> Result<()> {
    let Some(trimmed) = trimmed else { return Ok(()) };
    files.csv(LEFT_OUT_FILE, |table| {
        table.texts(&["name", "point", "share"])?.end_row()?;
        for (name, shares) in names.iter().zip(&trimmed.left_out) {
            for (point, &share) in shares.iter().enumerate().filter(|point| *point.1 >= 0.01) {
                table.text(name)?.numbers(&[point as f64 + 1.0, share])?.end_row()?;
            }
        }
        Ok(())
    })
}
