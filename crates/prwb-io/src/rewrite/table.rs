//! Text tables are copied byte for byte, apart from the cells that change.

use std::borrow::Cow;
use std::io::{self, Write};

use encoding_rs::Encoding;
use prwb::Observer;

use super::{Changes, Copy};
use crate::output::inert;
use crate::read::Remarks;
use crate::read::source::{Format, Source};
use crate::read::table::fields::Cursor;
use crate::read::table::{Notation, Table};
use crate::read::workbook::{as_text, write_row};
use crate::{Error, ReadOptions, Result};

pub fn write(
    format: Format,
    source: Source,
    options: &ReadOptions,
    changes: &Changes<'_>,
    copy: &mut Copy<'_>,
    observer: &dyn Observer,
) -> Result<()> {
    // The copy is UTF-8. The mark says so to Excel, and overrules a stated encoding.
    let is_workbook = format == Format::Workbook;
    let has_mark =
        is_workbook || options.encoding.is_some() || Encoding::for_bom(&source.start).is_some();
    let (source, options) = as_text(format, source, options, &mut Remarks::default())?;
    let mut table = Table::open(source, &options, &mut Remarks::default())?;
    if is_workbook {
        copy.set_extension("csv");
    }
    let slots = changes.slots(&table.columns);
    copy.write(|file| {
        file.write_all(if has_mark { "\u{feff}".as_bytes() } else { b"" })?;
        let mut put =
            |text: &[u8]| if is_workbook { write_inert(file, text) } else { file.write_all(text) };
        put(&table.head)?;
        let mut row = 0;
        while let Some(block) = table.blocks.next(table.separator)? {
            observer.check().map_err(Error::from)?;
            put(&changed(&block, &table, &slots, changes, &mut row)?)?;
        }
        Ok(())
    })
}

/// A block of rows with their new values. `row` counts the rows of data.
fn changed(
    block: &[u8],
    table: &Table,
    slots: &[Option<usize>],
    changes: &Changes<'_>,
    row: &mut usize,
) -> Result<Vec<u8>> {
    let (mut cursor, mut text, mut copied) = (Cursor::new(block, table.separator), Vec::new(), 0);
    let is_padding = |byte: &u8| byte.is_ascii_whitespace() || *byte == table.separator;
    while !cursor.is_done() {
        if cursor.skip_empty_row() {
            continue;
        }
        for j in 0.. {
            let start = cursor.at;
            cursor.field()?;
            if let Some(value) = changes.get(*row, slots.get(j).copied().flatten())? {
                let old = &block[start..cursor.at];
                let before = old.iter().take_while(|byte| is_padding(byte)).count();
                text.extend_from_slice(&block[copied..start + before]);
                let is_quoted = old.get(before) == Some(&b'"');
                text.extend_from_slice(number(value, table, is_quoted).as_bytes());
                copied = cursor.at
                    - old[before..].iter().rev().take_while(|byte| is_padding(byte)).count();
            }
            if cursor.row_ended {
                break;
            }
        }
        *row += 1;
    }
    text.extend_from_slice(&block[copied..]);
    Ok(text)
}

/// A cell that reads back as exactly `value`.
fn number(value: f64, table: &Table, is_quoted: bool) -> String {
    let mut text = format!("{value:?}");
    // 1.234 could be read as a number of thousands.
    if text.split_once('.').is_some_and(|(_, fraction)| fraction.len() == 3) && !text.contains('e')
    {
        text.push('0');
    }
    if table.notation == Notation::Comma {
        text = text.replace('.', ",");
    }
    if is_quoted || text.as_bytes().contains(&table.separator) {
        format!("\"{text}\"")
    } else {
        text
    }
}

/// Writes rows of a workbook, in which text that looked like a formula was only text.
fn write_inert(file: &mut dyn Write, rows: &[u8]) -> io::Result<()> {
    let mut cursor = Cursor::new(rows, b',');
    while !cursor.is_done() {
        let fields = cursor.row().map_err(Error::from)?;
        let guarded = fields.iter().map(|field| match Notation::Comma.number(field) {
            Some(_) => Cow::Borrowed(&**field),
            None => Cow::Owned(inert(&String::from_utf8_lossy(field)).as_bytes().to_vec()),
        });
        match &fields[..] {
            [only] if only.is_empty() => writeln!(file)?,
            _ => write_row(&mut *file, guarded)?,
        }
    }
    Ok(())
}
