//! Counts, lists, numbers and users' text, as messages show them.

use std::collections::HashMap;

use crate::text::folded;

/// `count` with its noun, such as "1 row" and "24,227 rows".
pub fn counted(count: usize, noun: &str) -> String {
    let mut digits = count.to_string();
    for at in (1..digits.len()).rev().skip(2).step_by(3) {
        digits.insert(at, ',');
    }
    format!("{digits} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Text on one line, with nothing that a terminal would obey: no control characters, and none that
/// change the direction of writing. They are written as in JSON, so JSON stays valid.
pub fn escaped(text: &str) -> String {
    let mut line = String::new();
    for character in text.chars() {
        match character {
            '\n' | '\r' | '\t' => line.extend(character.escape_default()),
            '\0'..='\u{1f}'
            | '\u{7f}'..='\u{9f}'
            | '\u{61c}'
            | '\u{200e}'
            | '\u{200f}'
            | '\u{2028}'..='\u{202e}'
            | '\u{2066}'..='\u{2069}' => line += &format!("\\u{:04x}", u32::from(character)),
            _ => line.push(character),
        }
    }
    line
}

/// Users' text, [`escaped`] and cut short.
pub fn shown(text: &str) -> String {
    const LONGEST: usize = 60;
    match text.char_indices().nth(LONGEST) {
        Some((end, _)) => escaped(&text[..end]) + "…",
        None => escaped(text),
    }
}

/// The first few names, and how many more there are.
pub fn listed(names: &[impl AsRef<str>]) -> String {
    const MOST: usize = 12;
    let first: Vec<String> = names.iter().take(MOST).map(|name| shown(name.as_ref())).collect();
    match names.len().saturating_sub(MOST) {
        0 => first.join(", "),
        more => format!("{} and {more} more", first.join(", ")),
    }
}

/// Points out two of `names` that differ only in case, punctuation or Unicode form, if any do.
pub fn spelling_note(what: &str, names: &[String]) -> Option<String> {
    let mut first = HashMap::new();
    names.iter().find_map(|name| {
        let plain = folded(name).trim_matches([' ', '.', ',']).to_owned();
        let other = *first.entry(plain).or_insert(name);
        (other != name).then(|| {
            let (other, name) = (shown(other), shown(name));
            format!(
                "The {what} \"{other}\" and \"{name}\" are spelt differently, so they count as two."
            )
        })
    })
}

/// A date, with its time unless that is midnight.
pub fn moment(at: chrono::NaiveDateTime) -> String {
    if at.time() == chrono::NaiveTime::MIN { at.date().to_string() } else { at.to_string() }
}

/// A number to six significant digits.
pub fn rounded(value: f64) -> String {
    let value: f64 = format!("{value:.5e}").parse().unwrap_or(value);
    let plain = value == 0.0 || (1e-4..1e9).contains(&value.abs());
    if plain { value.to_string() } else { format!("{value:e}") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_and_numbers_read_well() {
        assert_eq!(counted(1, "row"), "1 row");
        assert_eq!(counted(999, "row"), "999 rows");
        assert_eq!(counted(1_234_567, "row"), "1,234,567 rows");
        assert_eq!(rounded(980.468_712), "980.469");
        assert_eq!(rounded(1.234_567_8e-9), "1.23457e-9");
        assert_eq!(shown("a\u{1b}[2J\n"), "a\\u001b[2J\\n");
        assert_eq!(shown("a\u{202e}b\u{2067}שלום"), "a\\u202eb\\u2067שלום");
    }
}
