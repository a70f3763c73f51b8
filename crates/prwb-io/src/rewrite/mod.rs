//! Writes an input again in its own format, with new values for its coordinates.

mod fcs;
mod npy;
mod parquet;
mod table;
#[cfg(test)]
mod tests;

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use flate2::{Compression, write::GzEncoder};
use prwb::{Matrix, Observer};

use crate::read::columns::Columns;
use crate::read::sheet::Sheet;
use crate::read::source::{self, Format};
use crate::read::{Origin, Remarks, memory, read_sheets};
use crate::wording::{counted, shown};
use crate::{DataSet, Error, OutputFolder, ReadOptions, Result, invalid};

/// Stages a copy of one of `data.origins`, in which the coordinates hold `values`: a matrix for
/// each of the origin's measures, with a row for each point and a column for each of
/// `data.columns`. Reading the copy with `options`, by which `data` was read, gives those values.
///
/// The copy goes into `folder` within `out`, under the input's path below the folder that all the
/// inputs share. A workbook's sheet becomes a .csv file, and a Coulter .lmd file an .fcs file.
///
/// Returns the number of rows that reading left out, which keep their old values.
pub fn rewrite(
    data: &DataSet,
    origin: &Origin,
    options: &ReadOptions,
    values: &[Matrix],
    out: &mut OutputFolder,
    folder: &Path,
    observer: &dyn Observer,
) -> Result<usize> {
    let input = &origin.input;
    let mut write = || {
        if !input.files().iter().all(|path| path.is_file()) {
            refuse!("only a file can be written back, since it must be read again");
        }
        let sheets = read_sheets(input, options, &mut Remarks::default(), observer)?;
        let sheets = Changes::of(sheets, &origin.order, options, values)?;
        let name = folder.join(inner_path(data, &input.path)?);
        let (format, source) = source::identify(&input.files()[0], options)?;
        let mut copy = Copy { out, name, is_gzipped: source.is_gzipped };
        match format {
            Format::Parquet => parquet::write(input, &sheets[0], &mut copy, observer)?,
            Format::Table | Format::Workbook => {
                table::write(format, source, options, &sheets[0], &mut copy, observer)?
            }
            Format::Fcs => fcs::write(source, options, &sheets[0], &mut copy, observer)?,
            Format::Npy => npy::write(source, &sheets, &mut copy)?,
            Format::Npz => npy::write_archive(source, &sheets, &mut copy)?,
            Format::D2 => refuse!("a .d2 file cannot be written back"),
        }
        Ok(sheets.iter().flat_map(|sheet| &sheet.rows).filter(|row| row.is_none()).count())
    };
    prwb::exec::threads::with_threads(None, &mut write)
        .map_err(|error: Error| error.at(source::title(&input.path)))
}

/// `path` below the deepest folder that holds all the inputs.
fn inner_path(data: &DataSet, path: &Path) -> Result<PathBuf> {
    // A link keeps its own name.
    let full = |path: &Path| {
        let path = std::path::absolute(path)?;
        match path.parent().zip(path.file_name()) {
            Some((folder, name)) => Ok(folder.canonicalize()?.join(name)),
            None => path.canonicalize(),
        }
    };
    let others = data.origins.iter().map(|origin| full(&origin.input.path));
    let others: Vec<PathBuf> = others.collect::<io::Result<_>>().map_err(source::unreadable)?;
    let path = full(path).map_err(source::unreadable)?;
    let shared = path
        .ancestors()
        .skip(1)
        .find(|folder| others.iter().all(|other| other.starts_with(folder)));
    let inner = shared.and_then(|shared| path.strip_prefix(shared).ok());
    Ok(inner.map_or_else(|| path.file_name().unwrap_or_default().into(), Path::to_owned))
}

/// The file to write.
struct Copy<'a> {
    out: &'a mut OutputFolder,
    name: PathBuf,
    is_gzipped: bool,
}

impl Copy<'_> {
    fn set_extension(&mut self, extension: &str) {
        let gz = if self.is_gzipped { ".gz" } else { "" };
        self.name.set_file_name(format!("{}.{extension}{gz}", source::stem(&self.name)));
    }

    fn write(
        &mut self,
        fill: impl FnOnce(&mut (dyn Write + Send)) -> io::Result<()>,
    ) -> Result<()> {
        self.out.file(&self.name, |file| {
            if !self.is_gzipped {
                return fill(file);
            }
            let mut packed = io::BufWriter::new(GzEncoder::new(file, Compression::default()));
            fill(&mut packed)?;
            packed.into_inner().map_err(io::IntoInnerError::into_error)?.finish().map(drop)
        })
    }
}

/// The new values of one table or array.
struct Changes<'a> {
    /// The file's own name for each column of the values.
    names: Vec<String>,
    /// The values of each of the file's rows, unless reading left it out.
    rows: Vec<Option<&'a [f64]>>,
    arcsinh: Option<f64>,
}

impl<'a> Changes<'a> {
    fn of(
        sheets: Vec<Sheet>,
        order: &[usize],
        options: &ReadOptions,
        values: &'a [Matrix],
    ) -> Result<Vec<Self>> {
        let mut rest = values;
        let changes = |mut sheet: Sheet| {
            let (sizes, clouds) = sheet.destinations(options)?;
            let mut names = sheet.columns.names;
            names.truncate(names.len() - usize::from(sheet.has_mass));
            if !order.is_empty() {
                names = order.iter().filter_map(|&j| names.get(j).cloned()).collect();
            }
            let own = rest.split_off(..sizes.len()).ok_or_else(|| miscounted(values.len()))?;
            for (matrix, size) in own.iter().zip(sizes) {
                let (given, needed) = ((matrix.rows(), matrix.cols()), (size, names.len()));
                if given != needed {
                    refuse!(
                        "a measure has the shape {needed:?}, but its new values have {given:?}"
                    );
                }
            }
            let mut points: Vec<_> = own.iter().map(Matrix::iter_rows).collect();
            let rows = memory::collected(clouds.into_iter().map(|cloud| points[cloud?].next()))?;
            Ok(Self { names, rows, arcsinh: options.arcsinh })
        };
        let sheets = sheets.into_iter().map(changes).collect::<Result<_>>()?;
        if rest.is_empty() { Ok(sheets) } else { Err(miscounted(values.len())) }
    }

    /// For each of the file's `columns`, its place among the values if it has one.
    fn slots(&self, columns: &Columns) -> Vec<Option<usize>> {
        let places: std::collections::HashMap<&String, usize> =
            self.names.iter().zip(0..).collect();
        columns.names.iter().map(|name| places.get(name).copied()).collect()
    }

    /// The new value of a cell, if it has one, as it was before `arcsinh`.
    fn get(&self, row: usize, slot: Option<usize>) -> Result<Option<f64>> {
        let Some((values, slot)) = self.rows.get(row).copied().flatten().zip(slot) else {
            return Ok(None);
        };
        let value = self.arcsinh.map_or(values[slot], |cofactor| cofactor * values[slot].sinh());
        // This is the range of every format's floats.
        if !(value as f32).is_finite() {
            let (row, name) = (row + 1, shown(&self.names[slot]));
            refuse!("row {row}, column \"{name}\": the new value {value:e} cannot be stored");
        }
        Ok(Some(value))
    }
}

fn miscounted(given: usize) -> Error {
    invalid(format!(
        "new values were given for {}, which is not what it holds",
        counted(given, "measure")
    ))
}
