//! Finds the header of a table of numbers, if it has one, below any title.

use super::cell::{Cell, guess};
use super::fields::BLANKS;
use super::layout::{Layout, Row, Sample};
use crate::read::{ReadOptions, Remarks};
use crate::wording::counted;
use crate::{Message, Result, Setting, option_as};

/// What the later rows of the sample show about the table.
struct Body {
    /// The columns that mostly hold numbers.
    numeric: Vec<usize>,
    /// The number of fields up to the last that is ever filled.
    extent: usize,
    /// The first row of the sample that has a number in each numeric column.
    first_complete: usize,
}

/// The layout of the table that starts with `sample`, of which `end` bytes have been read.
pub fn find(
    sample: &Sample,
    end: usize,
    options: &ReadOptions,
    remarks: &mut Remarks,
) -> Result<Layout> {
    let body = Body::of(sample);
    if body.numeric.is_empty() {
        return Ok(sample.text_layout(end, remarks));
    }
    let worded = header_of_words(sample, &body, options).filter(|_| options.header != Some(false));
    if let Some((header, names)) = worded {
        sample.note_title(header, remarks);
        return Ok(sample.layout(Some(names.texts()), header + 1, end));
    }

    let is_title = |row: &&Row| {
        let (numbers, words) = row.tally(0..row.fields.len());
        let is_alone = row.filled() == 1 && body.extent > 2 && numbers == 0;
        row.is_comment() || (words > 0 && (row.fields.len() != sample.width || is_alone))
    };
    let first = sample.rows[..body.first_complete].iter().take_while(is_title).count();
    if options.header.is_none() && first > 0 {
        check_title(sample, &sample.rows[first - 1], &sample.rows[first])?;
    }
    sample.note_title(first, remarks);
    if options.separator.is_none() {
        check_decimal_commas(sample, &sample.rows[first..])?;
    }
    let has_header = match options.header {
        Some(stated) => stated,
        None => {
            is_header_of_numbers(&sample.rows[first], &sample.rows[first + 1..], options, remarks)?
        }
    };
    let header = has_header.then(|| sample.rows[first].texts());
    Ok(sample.layout(header, first + usize::from(has_header), end))
}

impl Body {
    fn of(sample: &Sample) -> Self {
        const ROWS: usize = 20;
        let rows = sample.body();
        let is_numeric = |&j: &usize| {
            let tallies = rows.iter().take(ROWS).map(|row| row.tally([j]));
            let (numbers, words) = tallies.fold((0, 0), |sum, one| (sum.0 + one.0, sum.1 + one.1));
            numbers > 0 && numbers >= words
        };
        let numeric: Vec<usize> = (0..sample.width).filter(is_numeric).collect();
        let is_complete = |row: &Row| row.tally(numeric.iter().copied()).0 == numeric.len();
        let first_complete =
            sample.rows.iter().position(is_complete).unwrap_or(sample.rows.len() - 1);
        let extent = rows.iter().map(|row| row.extent()).max().unwrap_or(1);
        Self { numeric, extent, first_complete }
    }
}

/// Above the first complete row, the fullest row that has words over the numbers. Of equals, it is
/// the first one after any comments and empty lines, so that a row of units is not taken for it.
fn header_of_words(sample: &Sample, body: &Body, options: &ReadOptions) -> Option<(usize, Row)> {
    let has_row_names = has_row_names(&sample.rows[body.first_complete..]);
    let mut best: Option<(usize, Row)> = None;
    let mut is_set_apart = false;
    for (i, row) in sample.rows[..body.first_complete].iter().enumerate() {
        let mut names = Row { fields: row.fields.clone(), ..*row };
        if sample.separator == BLANKS && names.fields[0] == b"#" {
            names.fields.remove(0);
        } else if row.is_comment() {
            names.fields[0] = names.fields[0][1..].trim_ascii().to_vec();
        } else if has_row_names
            && row.fields.len() + 1 == sample.width
            && row.fields.len() < body.extent
        {
            names.fields.insert(0, Vec::new());
        }
        let (numbers, words) = names.tally(body.numeric.iter().copied());
        let fits = names.fields.len() >= body.extent && names.extent() <= sample.width;
        let is_full = 2 * names.filled() >= body.extent || options.header == Some(true);
        let is_better =
            |(_, other): &(usize, Row)| names.filled() + usize::from(is_set_apart) > other.filled();
        if fits && is_full && words > numbers && best.as_ref().is_none_or(is_better) {
            (best, is_set_apart) = (Some((i, names)), false);
        }
        is_set_apart |= row.is_comment() || sample.rows[i + 1].line > row.line + 1;
    }
    best
}

/// Whether the first column names or numbers the rows, as R's and pandas' index does.
fn has_row_names(rows: &[Row]) -> bool {
    let counts_from = |start: usize| {
        rows.iter().zip(start..).all(|(row, i)| row.fields[0] == i.to_string().as_bytes())
    };
    let are_names = rows.iter().all(|row| row.cell(0) == Cell::Word)
        && rows.windows(2).all(|pair| pair[0].fields[0] != pair[1].fields[0]);
    !rows.is_empty() && (are_names || counts_from(0) || counts_from(1))
}

/// Refuses a line right above the data that may be a header of the wrong length.
fn check_title(sample: &Sample, title: &Row, data: &Row) -> Result<()> {
    let is_plain = title.filled() == 1 && (sample.width > 2 || sample.separator != b',');
    if is_plain || title.line + 1 < data.line || title.is_comment() {
        return Ok(());
    }
    let (line, fields, width) = (title.line, counted(title.fields.len(), "field"), sample.width);
    refuse!([
        "line {line} has {fields}, but the rows below it have {width}; if it is a title, give ",
        header(false),
        ", and if commas are decimal marks, give ",
        separator(";")
    ])
}

fn header(is_present: bool) -> Message {
    option_as("header", Setting::YesNo(is_present))
}

fn separator(mark: &str) -> Message {
    option_as("separator", Setting::Text(mark.into()))
}

/// Refuses two nameless columns of whole numbers that look like one column with decimal commas.
fn check_decimal_commas(sample: &Sample, rows: &[Row]) -> Result<()> {
    let digits = |field: &[u8]| !field.is_empty() && field.iter().all(u8::is_ascii_digit);
    let could_be_one = |row: &Row| match &row.fields[..] {
        [whole, fraction] => digits(whole.strip_prefix(b"-").unwrap_or(whole)) && digits(fraction),
        fields => fields.len() == 1,
    };
    // No program writes a whole number as -0 or 05.
    let is_odd = |row: &&Row| matches!(&row.fields[..], [whole, fraction] if whole == b"-0" || matches!(fraction[..], [b'0', _, ..]));
    match rows.iter().find(is_odd) {
        Some(Row { line, .. }) if sample.separator == b',' && rows.iter().all(could_be_one) => {
            refuse!([
                "line {line} could be two numbers, or one with a decimal comma; give ",
                separator(","),
                " for two columns, or ",
                separator(";"),
                " for one"
            ])
        }
        _ => Ok(()),
    }
}

/// Whether a first row that has numbers over the numbers names the columns all the same.
fn is_header_of_numbers(
    row: &Row,
    below: &[Row],
    options: &ReadOptions,
    remarks: &mut Remarks,
) -> Result<bool> {
    let words: Vec<&Vec<u8>> =
        row.fields.iter().filter(|field| guess(field) == Cell::Word).collect();
    let roles = [&options.group, &options.mass, &options.label].into_iter().flatten();
    let mut wanted = roles.chain(options.columns.iter().flatten()).chain(&options.exclude);
    if wanted.any(|name| words.iter().any(|word| word.eq_ignore_ascii_case(name.as_bytes()))) {
        return Ok(true);
    }

    // pandas numbers the columns from 0, and spectra are headed by their wavelengths.
    let numbers = numbers_in(row);
    let is_numbered =
        !numbers.is_empty() && numbers.iter().zip(0..).all(|(&x, j)| x == f64::from(j));
    let has_fractions =
        |row: &Row| row.fields.iter().any(|f| f.contains(&b'.') || f.contains(&b','));
    let stands_out = !has_fractions(row) && below.iter().all(has_fractions);
    let has_index = row.fields[0].is_empty() && (is_numbered || has_row_names(below));
    if !below.is_empty() && (has_index || (is_numbered && stands_out && numbers.len() > 2)) {
        remarks.notes.push("Took the first row of numbers for the columns' names.".into());
        return Ok(true);
    }
    let is_suspect = match numbers.len() {
        0 | 1 => false,
        2 => is_numbered && stands_out,
        3..=5 => is_numbered || (stands_out && is_progression(&numbers)),
        _ => is_progression(&numbers),
    };
    let is_like_it = |other: &Row| numbers.len() > 2 && is_progression(&numbers_in(other));
    // Doses and times rise unevenly. A row of data seldom does, unless others do too.
    let is_long = numbers.len() >= if stands_out { 4 } else { 8 };
    let rises = |row: &Row| numbers_in(row).is_sorted_by(|a, b| a < b);
    let alone_rises = is_long && rises(row) && !below.iter().any(rises);
    let is_suspect = is_suspect || alone_rises;
    if is_suspect && !below.is_empty() && !below.iter().all(is_like_it) {
        let line = row.line;
        refuse!([
            "line {line} could be data, or numbers that name the columns; say which with ",
            header(false),
            " or ",
            header(true)
        ]);
    }
    if !words.is_empty() {
        remarks.notes.push("Found no header, and read the first row as data.".into());
    }
    Ok(false)
}

fn numbers_in(row: &Row) -> Vec<f64> {
    let number = |field: &Vec<u8>| if let Cell::Number(x) = guess(field) { Some(x) } else { None };
    row.fields.iter().filter_map(number).collect()
}

/// Whether the numbers rise or fall in equal steps.
fn is_progression(numbers: &[f64]) -> bool {
    let [first, second, ..] = numbers else { return false };
    let step = second - first;
    numbers.windows(2).all(|pair| (pair[1] - pair[0] - step).abs() < 1e-6 * step.abs())
}
