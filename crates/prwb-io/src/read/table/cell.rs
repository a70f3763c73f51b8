//! What one field holds: a number, a missing value or a word.

/// How spreadsheets, R and pandas write a missing value, in any letter case.
const MISSING: [&str; 13] =
    ["", "na", "n/a", "#n/a", "<na>", "nan", "-nan", "null", "none", "-", "--", ".", "?"];

/// Characters that stand between thousands, whichever the decimal mark.
const GAPS: [char; 6] = [' ', '\u{a0}', '\u{202f}', '\u{2009}', '\'', '’'];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cell {
    Number(f64),
    Missing,
    Word,
}

/// How a table writes its numbers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Notation {
    /// 1234.5, where nothing shows whether a comma would mark decimals or thousands.
    Plain,
    /// 1234.5 or 1,234.5
    Point,
    /// 1234,5 or 1.234,5
    Comma,
}

impl Notation {
    pub fn cell(self, field: &[u8]) -> Cell {
        match self.number(field) {
            Some(value) if value.is_nan() => Cell::Missing,
            Some(value) => Cell::Number(value),
            None if MISSING.iter().any(|m| m.as_bytes().eq_ignore_ascii_case(field)) => {
                Cell::Missing
            }
            None => Cell::Word,
        }
    }

    pub fn number(self, field: &[u8]) -> Option<f64> {
        self.ungrouped(field).or_else(|| {
            // Words, dates and times fail here, before anything is allocated.
            let allowed = |byte: &u8| !byte.is_ascii() || b"0123456789.,+-eE '".contains(byte);
            let is_date = field.windows(2).any(|pair| pair[0].is_ascii_digit() && pair[1] == b'-');
            let possible = !is_date && field.iter().all(allowed);
            possible.then(|| self.grouped(std::str::from_utf8(field).ok()?))?
        })
    }

    fn ungrouped(self, field: &[u8]) -> Option<f64> {
        if self != Self::Comma {
            return fast_float2::parse(field).ok();
        }
        let mut buffer = [0; 48];
        let swapped = buffer.get_mut(..field.len())?;
        for (to, &byte) in swapped.iter_mut().zip(field) {
            *to = match byte {
                b',' => b'.',
                b'.' => b',',
                other => other,
            };
        }
        fast_float2::parse(swapped).ok()
    }

    /// A number with its thousands set apart, a typographic minus or full-width digits.
    fn grouped(self, text: &str) -> Option<f64> {
        let ascii = |character: char| match character {
            '−' => '-',
            '！'..='～' => char::from((character as u32 - '！' as u32) as u8 + b'!'),
            other => other,
        };
        let text: String = text.trim().chars().map(ascii).collect();
        let (decimal, thousands) = match self {
            Self::Plain => ('.', ' '),
            Self::Point => ('.', ','),
            Self::Comma => (',', '.'),
        };
        let (whole, fraction) =
            text.split_once(decimal).map_or((&*text, None), |(w, f)| (w, Some(f)));
        let groups: Vec<&str> = whole.split(|c| c == thousands || GAPS.contains(&c)).collect();
        let digits = |group: &str| group.bytes().all(|byte| byte.is_ascii_digit());
        let lead = groups[0].trim_start_matches(['-', '+']);
        let is_grouped = (1..=3).contains(&lead.len())
            && digits(lead)
            && !lead.starts_with('0')
            && groups[1..].iter().all(|group| group.len() == 3 && digits(group));
        let plain = groups.concat() + &fraction.map(|f| format!(".{f}")).unwrap_or_default();
        (groups.len() == 1 || is_grouped).then(|| fast_float2::parse(plain).ok())?
    }
}

/// What a field holds in whichever notation makes it a number.
pub fn guess(field: &[u8]) -> Cell {
    match Notation::Point.cell(field) {
        Cell::Word => Notation::Comma.cell(field),
        cell => cell,
    }
}
