//! The .d2 format: for each object and each of its phases, the dimension d, the number of atoms n,
//! n masses, and n rows of d coordinates, all separated by white space.

use super::columns::Columns;
use super::memory::{Budget, COLUMN_BYTES, MEASURE_BYTES};
use super::sheet::Sheet;
use super::source::{self, Source};
use super::{ReadOptions, Remarks};
use crate::wording::{counted, shown};
use crate::{Result, option};

/// Reads one phase of every object. Objects are named by their number, from 1.
pub fn read(source: Source, options: &ReadOptions) -> Result<Vec<Sheet>> {
    let (phases, phase) = match (options.phases, options.phase) {
        (Some(1), None) => (1, 1),
        (Some(phases), Some(phase)) if (1..=phases).contains(&phase) => (phases, phase),
        (Some(0), _) => refuse!([option("phases"), " must be at least 1"]),
        (Some(phases), _) => refuse!(["choose a phase from 1 to {phases} with ", option("phase")]),
        (None, _) => refuse!([
            "a .d2 file does not say how many phases an object has; give that with ",
            option("phases"),
            ", and the one to read with ",
            option("phase")
        ]),
    };
    if options.mass.is_some() {
        refuse!([option("mass"), " does not apply: a .d2 file gives its own masses"]);
    }
    let budget = source.budget.clone();
    let text =
        Source { stream: source::decoded(source.stream, options)?, ..source }.into_bytes()?;
    let mut words = Words { text: &text, at: 0 };
    let (mut sheets, mut count) = (Vec::new(), 0);
    while !words.at_end() {
        let object = count / phases + 1;
        let place = format_args!("object {object}, phase {}", count % phases + 1);
        let (dim, rows) = distribution(&mut words, &budget).map_err(|error| error.at(place))?;
        if count % phases + 1 == phase {
            budget.spend(dim, COLUMN_BYTES)?;
            budget.spend(1, MEASURE_BYTES)?;
            let mut columns = Columns::unnamed(dim);
            let mut selection = columns.select(options, |_| false, &mut Remarks::default())?;
            columns.names.push("mass".into());
            selection.mass = Some(dim);
            let sheet = Sheet::of_array(rows.into(), &columns, &selection)?;
            sheets.push(Sheet { name: object.to_string(), ..sheet });
        }
        count += 1;
    }
    if count == 0 || count % phases != 0 {
        refuse!(
            "it holds {}, which do not make objects of {phases} phases",
            counted(count, "distribution")
        );
    }
    Ok(sheets)
}

/// The dimension, and a row for each atom: its coordinates and then its mass.
fn distribution(words: &mut Words<'_>, budget: &Budget) -> Result<(usize, Vec<f64>)> {
    let (dim, atoms) = (words.count("the dimension")?, words.count("the number of atoms")?);
    let size = dim.saturating_add(1).saturating_mul(atoms);
    if size > words.text.len() - words.at {
        refuse!("the file is truncated: it promises {} of dimension {dim}", counted(atoms, "atom"));
    }
    budget.spend(size, 8)?;
    let mut rows = vec![0.0; size];
    for row in rows.chunks_exact_mut(dim + 1) {
        row[dim] = words.number()?;
    }
    for value in rows.chunks_exact_mut(dim + 1).flat_map(|row| &mut row[..dim]) {
        *value = words.number()?;
    }
    Ok((dim, rows))
}

struct Words<'a> {
    text: &'a [u8],
    at: usize,
}

impl Words<'_> {
    fn at_end(&mut self) -> bool {
        self.at = self.text.len() - self.text[self.at..].trim_ascii_start().len();
        self.at == self.text.len()
    }

    fn line(&self) -> usize {
        1 + memchr::memchr_iter(b'\n', &self.text[..self.at]).count()
    }

    fn number(&mut self) -> Result<f64> {
        if self.at_end() {
            refuse!("the file is truncated");
        }
        let word = self.text[self.at..].split(u8::is_ascii_whitespace).next().unwrap_or_default();
        self.at += word.len();
        fast_float2::parse(word).or_else(|_| {
            let word = shown(&String::from_utf8_lossy(word));
            refuse!("line {}: \"{word}\" is not a number", self.line())
        })
    }

    fn count(&mut self, what: &str) -> Result<usize> {
        let value = self.number()?;
        if value < 1.0 || value.fract() != 0.0 {
            refuse!("line {}: {what} must be a whole number from 1, but is {value}", self.line());
        }
        Ok(value as usize)
    }
}
