//! Finds the columns that only number the rows. python/prwb/_frames.py has the same rule.

use super::sheet::Cloud;
use crate::wording::shown;
use crate::{Message, Setting, option_as};

/// Fewer whole numbers could be distinct and close together by chance.
const LEAST_ROWS: usize = 10;

/// A note for each column that numbers the rows of every cloud, or of all of them together.
pub fn notes(clouds: &[Cloud], columns: &[String]) -> Vec<Message> {
    let is_counter = |&(j, _): &(usize, &String)| {
        let counts = |clouds: &[Cloud]| numbers_rows(clouds, j, columns.len());
        (clouds.iter().map(|cloud| cloud.len).sum::<usize>() >= LEAST_ROWS && counts(clouds))
            || (clouds.iter().any(|cloud| cloud.len >= LEAST_ROWS) && clouds.chunks(1).all(counts))
    };
    let note = |(_, name): (usize, &String)| {
        let (name, option) = (shown(name), option_as("exclude", Setting::Text(shown(name))));
        message!["Column \"{name}\" only numbers the rows; ", option, " leaves it out."]
    };
    columns.iter().enumerate().filter(is_counter).map(note).collect()
}

/// Whether column `j` holds distinct whole numbers that fill at least half of their range. The
/// rows may have been shuffled, and some may have been dropped.
fn numbers_rows(clouds: &[Cloud], j: usize, width: usize) -> bool {
    let reach = 2 * clouds.iter().map(|cloud| cloud.len).sum::<usize>();
    let first = clouds[0].numbers.get(j);
    let (mut least, mut most) = (first, first);
    // A bit for each number within reach of the first.
    let mut seen = vec![0u8; reach / 4 + 1];
    let mut cells = clouds.iter().flat_map(|c| (0..c.len).map(|i| c.numbers.get(i * width + j)));
    cells.all(|value| {
        (least, most) = (least.min(value), most.max(value));
        value.fract() == 0.0 && most - least < reach as f64 && {
            let at = (value - first + reach as f64) as usize;
            let before = seen[at / 8];
            seen[at / 8] |= 1 << (at % 8);
            seen[at / 8] != before
        }
    })
}
