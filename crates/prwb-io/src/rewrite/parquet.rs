//! Parquet's other columns are copied without being decoded. A column that changes keeps its type
//! if that is a float, and otherwise becomes one of doubles.

use std::collections::BTreeMap;
use std::io::Write;
use std::sync::Arc;

use parquet::basic::Type as Physical;
use parquet::column::writer::{ColumnCloseResult, ColumnWriter};
use parquet::file::metadata::KeyValue;
use parquet::file::properties::WriterProperties;
use parquet::file::reader::{FileReader, RowGroupReader};
use parquet::file::writer::{SerializedColumnWriter, SerializedFileWriter};
use parquet::schema::types::{Type, TypePtr};
use polars_arrow_format::ipc;
use prwb::Observer;
use serde_json::Value;

use super::{Changes, Copy};
use crate::read::Input;
use crate::read::panics::without_panics;
use crate::read::parquet::column::Column;
use crate::read::parquet::frame::{ARROW, ArrowSchema, PANDAS};
use crate::read::parquet::table::{Field, Table, batch_rows};
use crate::read::parquet::{WHAT, broken};
use crate::{Result, invalid};

/// For each leaf that changes, the place among the new values of each entry of its lists.
type Leaves = BTreeMap<usize, Vec<Option<usize>>>;

/// A folder of parts is written as a folder of the same parts.
pub fn write(
    input: &Input,
    changes: &Changes<'_>,
    copy: &mut Copy<'_>,
    observer: &dyn Observer,
) -> Result<()> {
    let (folder, mut first_row) = (copy.name.clone(), 0);
    for path in input.files() {
        if let Some(inner) = path.strip_prefix(&input.path).ok().filter(|_| *path != input.path) {
            copy.name = folder.join(inner);
        }
        first_row += without_panics(WHAT, || {
            let table = Table::open_part(input, path)?;
            copy.write(|file| Ok(write_table(&table, changes, first_row, file, observer)?))?;
            Ok(table.row_count())
        })?;
    }
    Ok(())
}

fn write_table(
    table: &Table,
    changes: &Changes<'_>,
    mut first_row: usize,
    file: &mut (dyn Write + Send),
    observer: &dyn Observer,
) -> Result<()> {
    let mut leaves = Leaves::new();
    for (field, slot) in table.fields.iter().zip(changes.slots(&table.columns)) {
        if let (&Field::Stored { leaf, entry, width }, Some(_)) = (field, slot) {
            leaves.entry(leaf).or_insert_with(|| vec![None; width])[entry] = slot;
        }
    }
    let schema = table.schema();
    let is_float = |leaf: usize| {
        matches!(schema.column(leaf).physical_type(), Physical::FLOAT | Physical::DOUBLE)
    };
    let mut widened =
        (0..schema.num_columns()).map(|leaf| leaves.contains_key(&leaf) && !is_float(leaf));
    let mut settings = WriterProperties::builder()
        .set_key_value_metadata(frame_metadata(table, widened.clone().collect()));
    let chunks =
        table.file.metadata().row_groups().first().into_iter().flat_map(|group| group.columns());
    for chunk in chunks {
        settings =
            settings.set_column_compression(chunk.column_path().clone(), chunk.compression());
    }
    let root = retyped(schema.root_schema(), &mut widened).map_err(broken)?;
    let mut writer =
        SerializedFileWriter::new(file, root, Arc::new(settings.build())).map_err(invalid)?;

    for index in 0..table.file.num_row_groups() {
        let old = table.file.get_row_group(index).map_err(broken)?;
        let mut new = writer.next_row_group().map_err(invalid)?;
        let rows = old.metadata().num_rows() as u64;
        for (leaf, chunk) in old.metadata().columns().iter().enumerate() {
            observer.check()?;
            if let Some(slots) = leaves.get(&leaf) {
                let column = new.next_column().map_err(invalid)?.expect("a column for each leaf");
                write_column(&*old, leaf, slots, changes, first_row, column)?;
            } else {
                let (bytes_written, metadata) = (chunk.compressed_size() as u64, chunk.clone());
                let (bloom_filter, column_index, offset_index) = (None, None, None);
                let whole = ColumnCloseResult {
                    bytes_written,
                    rows_written: rows,
                    metadata,
                    bloom_filter,
                    column_index,
                    offset_index,
                };
                new.append_column(&table.bytes, whole).map_err(invalid)?;
            }
        }
        new.close().map_err(invalid)?;
        first_row += rows as usize;
    }
    writer.close().map(drop).map_err(invalid)
}

fn write_column(
    group: &dyn RowGroupReader,
    leaf: usize,
    slots: &[Option<usize>],
    changes: &Changes<'_>,
    mut first_row: usize,
    mut column: SerializedColumnWriter<'_>,
) -> Result<()> {
    let mut reader = Column::open(group, leaf)?;
    loop {
        let batch = reader.numbers(batch_rows(slots.len()))?;
        if batch.rows == 0 {
            return column.close().map_err(invalid);
        }
        let mut values = batch.values.clone();
        for (row, entry, at) in batch.cells() {
            if let Some((at, value)) = at.zip(changes.get(first_row + row, slots[entry])?) {
                values[at] = value;
            }
        }
        let [definitions, repetitions] = [&batch.definitions, &batch.repetitions]
            .map(|levels| Some(&levels[..]).filter(|levels| !levels.is_empty()));
        let written = match column.untyped() {
            ColumnWriter::FloatColumnWriter(writer) => writer.write_batch(
                &Vec::from_iter(values.iter().map(|&x| x as f32)),
                definitions,
                repetitions,
            ),
            ColumnWriter::DoubleColumnWriter(writer) => {
                writer.write_batch(&values, definitions, repetitions)
            }
            _ => unreachable!("a column that changes holds floats"),
        };
        written.map_err(invalid)?;
        first_row += batch.rows;
    }
}

/// A part of the schema, with doubles in those of its leaves that are `widened`.
fn retyped(
    part: &Type,
    widened: &mut impl Iterator<Item = bool>,
) -> parquet::errors::Result<TypePtr> {
    Ok(Arc::new(match part {
        Type::GroupType { basic_info, fields } => {
            let fields =
                fields.iter().map(|field| retyped(field, widened)).collect::<Result<_, _>>()?;
            Type::GroupType { basic_info: basic_info.clone(), fields }
        }
        Type::PrimitiveType { basic_info, .. } if widened.next() == Some(true) => {
            Type::primitive_type_builder(part.name(), Physical::DOUBLE)
                .with_repetition(basic_info.repetition())
                .with_id(basic_info.has_id().then(|| basic_info.id()))
                .build()?
        }
        _ => part.clone(),
    }))
}

/// The file's metadata, with the types that pandas and Arrow recorded brought up to date.
fn frame_metadata(table: &Table, widened: Vec<bool>) -> Option<Vec<KeyValue>> {
    let mut pairs = table.file.metadata().file_metadata().key_value_metadata()?.clone();
    let leaves = table.schema().columns().iter().zip(&widened);
    let names: Vec<String> =
        leaves.filter(|pair| *pair.1).map(|(kind, _)| kind.path().string()).collect();
    if names.is_empty() {
        return Some(pairs);
    }
    // Spark reads the file's own types if it has no record of them.
    pairs.retain(|pair| pair.key != "org.apache.spark.sql.parquet.row.metadata");
    for KeyValue { key, value } in &mut pairs {
        match key.as_str() {
            PANDAS => value.iter_mut().for_each(|json| widen_in_pandas(json, &names)),
            ARROW => {
                *value = value.as_deref().and_then(ArrowSchema::parse).map(|mut schema| {
                    let mut widened = widened.iter().copied();
                    schema.fields().for_each(|field| widen_in_arrow(field, &mut widened));
                    schema.pandas().into_iter().for_each(|json| widen_in_pandas(json, &names));
                    schema.encoded()
                })
            }
            _ => {}
        }
    }
    Some(pairs)
}

fn widen_in_pandas(json: &mut String, names: &[String]) {
    let Ok(mut frame) = serde_json::from_str::<Value>(json) else { return };
    for column in frame.get_mut("columns").and_then(Value::as_array_mut).into_iter().flatten() {
        if names.iter().any(|name| column["field_name"] == **name) {
            (column["pandas_type"], column["numpy_type"]) = ("float64".into(), "float64".into());
            column["metadata"] = Value::Null;
        }
    }
    *json = frame.to_string();
}

fn widen_in_arrow(field: &mut ipc::Field, widened: &mut impl Iterator<Item = bool>) {
    match field.children.as_deref_mut() {
        Some(children @ [_, ..]) => {
            children.iter_mut().for_each(|child| widen_in_arrow(child, widened))
        }
        _ if widened.next() == Some(true) => {
            let double = ipc::FloatingPoint { precision: ipc::Precision::Double };
            (field.type_, field.dictionary) = (Some(ipc::Type::FloatingPoint(double.into())), None);
        }
        _ => {}
    }
}
