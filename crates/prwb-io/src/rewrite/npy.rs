//! NumPy's arrays are written in C order: as f32 if they were such floats, and otherwise as f64.

use std::io::{self, Cursor, Write};

use npyz::{AutoSerialize, WriteOptions, WriterBuilder};
use zip::write::SimpleFileOptions;
use zip::{ZipArchive, ZipWriter};

use super::{Changes, Copy};
use crate::Result;
use crate::read::columns::Columns;
use crate::read::npy::{Array, Member, matrices, members};
use crate::read::numbers::Numbers;
use crate::read::source::Source;

pub fn write(source: Source, mut sheets: &[Changes<'_>], copy: &mut Copy<'_>) -> Result<()> {
    let array = changed(Array::open(source)?, &mut sheets)?;
    copy.write(|file| save(&array, file))
}

/// The arrays that hold no points are copied. A sparse matrix becomes one dense array.
pub fn write_archive(
    source: Source,
    mut sheets: &[Changes<'_>],
    copy: &mut Copy<'_>,
) -> Result<()> {
    let budget = source.budget.clone();
    let bytes = source.into_bytes()?;
    let members = members(&bytes, &budget)?;
    copy.write(|file| {
        let (mut old, mut new) =
            (ZipArchive::new(Cursor::new(&bytes))?, ZipWriter::new_stream(file));
        for (index, (name, member)) in members.into_iter().enumerate() {
            let mut stored = old.by_index(index)?;
            let settings = SimpleFileOptions::default().compression_method(stored.compression());
            new.start_file(format!("{name}.npy"), settings.large_file(true))?;
            match member {
                Member::Numbers(array) => save(&changed(array, &mut sheets)?, &mut new)?,
                _ => drop(io::copy(&mut stored, &mut new)?),
            }
        }
        new.finish()?;
        Ok(())
    })
}

/// The array with its new values, which are taken from the start of `sheets`.
fn changed(mut array: Array, sheets: &mut &[Changes<'_>]) -> Result<Array> {
    let [count, rows, width] = matrices(&array.shape)?;
    if array.is_whole {
        let mut wide = Numbers::F64(Vec::new());
        wide.append(&array.numbers)?;
        array.numbers = wide;
    }
    for (l, changes) in sheets.split_off(..count).unwrap_or_default().iter().enumerate() {
        let slots = changes.slots(&Columns::unnamed(width));
        for (i, j) in (0..rows).flat_map(|i| (0..width).map(move |j| (i, j))) {
            let at = (l * rows + i) * width + j;
            match changes.get(i, slots[j])? {
                Some(value) => array.numbers.set(at, value),
                None if array.is_whole && array.numbers.get(at).abs() >= 2f64.powi(53) => {
                    refuse!("column {} has whole numbers too large for an array of floats", j + 1)
                }
                None => {}
            }
        }
    }
    Ok(array)
}

fn save(array: &Array, file: &mut dyn Write) -> io::Result<()> {
    fn save_as<T: AutoSerialize>(
        values: &[T],
        shape: &[u64],
        file: &mut dyn Write,
    ) -> io::Result<()> {
        let file = io::BufWriter::new(file);
        let mut writer =
            WriteOptions::<T>::new().default_dtype().shape(shape).writer(file).begin_nd()?;
        values.iter().try_for_each(|value| writer.push(value))?;
        writer.finish()
    }
    let shape = Vec::from_iter(array.shape.iter().map(|&size| size as u64));
    match &array.numbers {
        Numbers::F32(values) => save_as(values, &shape, file),
        Numbers::F64(values) => save_as(values, &shape, file),
    }
}
