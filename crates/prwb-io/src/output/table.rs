//! Tables that are safe to open as a spreadsheet.

use std::borrow::Cow;
use std::io::{self, Write};

/// Writes a table cell by cell.
pub struct CsvWriter<'a>(pub(super) csv::Writer<&'a mut dyn Write>);

impl CsvWriter<'_> {
    /// A cell that a spreadsheet will not take for a formula.
    pub fn text(&mut self, text: &str) -> io::Result<&mut Self> {
        self.0.write_field(inert(text).as_bytes())?;
        Ok(self)
    }

    pub fn texts(&mut self, texts: &[impl AsRef<str>]) -> io::Result<&mut Self> {
        texts.iter().try_fold(self, |table, text| table.text(text.as_ref()))
    }

    /// A cell that reads back as exactly `value`.
    pub fn number(&mut self, value: f64) -> io::Result<&mut Self> {
        let text = format!("{value:?}");
        self.0.write_field(text.strip_suffix(".0").unwrap_or(&text))?;
        Ok(self)
    }

    pub fn numbers(&mut self, values: &[f64]) -> io::Result<&mut Self> {
        values.iter().try_fold(self, |table, &value| table.number(value))
    }

    pub fn end_row(&mut self) -> io::Result<()> {
        Ok(self.0.write_record(None::<&[u8]>)?)
    }
}

/// Puts an apostrophe before each place where a spreadsheet could start a formula. Those are the
/// start of the text, and what follows a character that other locales split cells on.
pub(crate) fn inert(text: &str) -> Cow<'_, str> {
    const SIGNS: [char; 8] = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];
    if !text.contains(SIGNS) || text.parse::<f64>().is_ok_and(f64::is_finite) {
        return text.into();
    }
    let guard = |part: &str| {
        let start = part.trim_start_matches(|c: char| c.is_whitespace() || c == '"');
        if start.starts_with(SIGNS) { format!("'{part}") } else { part.to_owned() }
    };
    text.split_inclusive([';', '\t', '\r', '\n']).map(guard).collect::<String>().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_stay_text() {
        assert_eq!(inert("=1+1"), "'=1+1");
        assert_eq!(inert(" @SUM(A1)"), "' @SUM(A1)");
        assert_eq!(inert("a;=1+1"), "a;'=1+1");
        assert_eq!(inert("CD4-FITC"), "CD4-FITC");
        assert_eq!(inert("-1"), "-1");
    }
}
