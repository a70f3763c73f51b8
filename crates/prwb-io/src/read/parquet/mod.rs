//! Parquet tables, read column by column without Arrow.

pub mod column;
pub mod frame;
pub mod table;

use parquet::errors::ParquetError;
use prwb::Observer;

use super::folders::Input;
use super::panics::without_panics;
use super::sheet::Sheet;
use super::source::{Source, title};
use super::{ReadOptions, Remarks};
use crate::wording::listed;
use crate::{Error, Result, invalid};
use table::Table;

pub const WHAT: &str = "the Parquet file";

pub fn broken(cause: ParquetError) -> Error {
    invalid(format!("{WHAT} is truncated or damaged: {cause}"))
}

pub fn read(
    source: Source,
    options: &ReadOptions,
    remarks: &mut Remarks,
    observer: &dyn Observer,
) -> Result<Sheet> {
    without_panics(WHAT, || Table::open(source, Vec::new())?.sheet(options, remarks, observer))
}

/// Reads the files of a folder as one table.
pub fn read_parts(
    input: &Input,
    options: &ReadOptions,
    remarks: &mut Remarks,
    observer: &dyn Observer,
) -> Result<Sheet> {
    let mut whole: Option<Sheet> = None;
    for path in &input.parts {
        let name = title(path.strip_prefix(&input.path).unwrap_or(path));
        let add = || {
            let table = Table::open_part(input, path)?;
            if table.row_count() == 0 {
                return Ok(());
            }
            let mut part = table.sheet(options, remarks, observer)?;
            let Some(whole) = &mut whole else {
                part.lines.parts.push((0, name.clone()));
                whole = Some(part);
                return Ok(());
            };
            if part.columns != whole.columns {
                let [own, first] = [&part, &*whole].map(|sheet| listed(&sheet.columns.names));
                refuse!("its columns of numbers are {own}, but the first part's are {first}");
            }
            whole.lines.parts.push((whole.row_count(), name.clone()));
            whole.append(&part)
        };
        without_panics(WHAT, add).map_err(|error| error.at(&name))?;
    }
    whole.ok_or_else(|| invalid("there are no rows of data"))
}
