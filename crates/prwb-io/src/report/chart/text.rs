//! Names and numbers as a page shows them.

use std::collections::BTreeMap;

/// A number to three significant digits, or as a whole number up to a million.
pub fn brief(value: f64) -> String {
    let size = value.abs();
    if size == 0.0 {
        "0".into()
    } else if !size.is_finite() {
        "–".into()
    } else if (1e-3..1e6).contains(&size) {
        let text = format!("{value:.0$}", (2.0 - size.log10().floor()).max(0.0) as usize);
        if text.contains('.') {
            text.trim_end_matches('0').trim_end_matches('.').into()
        } else {
            text
        }
    } else {
        format!("{value:.2e}")
    }
}

/// A number with enough digits to show a hundredth of its `spread`.
pub fn beside(value: f64, spread: f64) -> String {
    match (1e-9..value.abs()).contains(&spread) {
        true => format!("{value:.0$}", (2.0 - spread.log10().floor()).max(0.0) as usize),
        false => brief(value),
    }
}

pub fn percent(share: f64) -> String {
    format!("{}%", brief((1e5 * share).round() / 1e3))
}

/// Text that stays text in an element or in a quoted attribute, of HTML and of XML alike.
pub fn escaped(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for letter in printable(text) {
        match letter {
            '&' => safe += "&amp;",
            '<' => safe += "&lt;",
            '>' => safe += "&gt;",
            '"' => safe += "&quot;",
            _ => safe.push(letter),
        }
    }
    safe
}

/// JSON for the page's script, as the value of an attribute.
pub fn attribute(json: &serde_json::Value) -> String {
    // With only printable ASCII, escaping it for markup leaves it valid.
    let mut ascii = String::new();
    for unit in json.to_string().encode_utf16() {
        match u8::try_from(unit) {
            Ok(byte @ b' '..=b'~') => ascii.push(byte.into()),
            _ => ascii += &format!("\\u{unit:04x}"),
        }
    }
    escaped(&ascii)
}

/// `text` with a code for each character that XML forbids, or that would reverse what follows it.
fn printable(text: &str) -> impl Iterator<Item = char> {
    text.chars().flat_map(|letter| {
        let is_odd = matches!(letter, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
            || (letter.is_control() && letter != '\n');
        is_odd.then(|| letter.escape_default()).into_iter().flatten().chain((!is_odd).then_some(letter))
    })
}

/// About the width of the widest of `texts` in a figure. Fonts differ, so it errs on the wide side.
pub fn widest<T: AsRef<str>>(texts: impl IntoIterator<Item = T>) -> f64 {
    let letter = |letter: char| match letter {
        'i' | 'j' | 'l' | 'I' | ' ' | '.' | ',' | ':' | ';' | '\'' => 3.6,
        'f' | 'r' | 't' | '-' | '(' | ')' | '/' => 4.4,
        'm' | 'w' | 'M' | 'W' | '%' | '@' | '…' => 12.0,
        '\u{2e80}'.. => 14.0,
        _ if letter.is_lowercase() || letter.is_numeric() => 7.0,
        _ => 8.9,
    };
    let width = |text: T| text.as_ref().chars().map(letter).sum();
    texts.into_iter().map(width).fold(0.0, f64::max)
}

/// The names, each cut to at most `most` characters. Those that differ still do.
pub fn shortened<T: AsRef<str>>(names: impl IntoIterator<Item = T>, most: usize) -> Vec<String> {
    let names: Vec<Vec<char>> =
        names.into_iter().map(|name| printable(name.as_ref()).collect()).collect();
    // The middle goes first, since file names differ at their ends.
    let ends = |name: &Vec<char>| match name.len() <= most {
        true => String::from_iter(name),
        false => {
            let (head, tail) = (&name[..most / 2], &name[name.len() - (most - 1) / 2..]);
            head.iter().chain(&['…']).chain(tail).collect()
        }
    };
    let mut short: Vec<String> = names.iter().map(ends).collect();
    for (at, rivals) in clashes(&names, &short) {
        let name = &names[at];
        let shared =
            |rival: &usize| name.iter().zip(&names[*rival]).take_while(|(a, b)| a == b).count();
        let parting = rivals.iter().map(shared).max().unwrap_or(0);
        let (head, window) = (most / 4, most - most / 4 - 2);
        let start = parting.saturating_sub(window / 2).max(head);
        let kept = name.iter().take(head).chain(&['…']).chain(name.iter().skip(start).take(window));
        short[at] = kept.chain((start + window < name.len()).then_some(&'…')).collect();
    }
    for (at, _) in clashes(&names, &short) {
        let first = names.iter().position(|name| *name == names[at]).unwrap_or(at);
        let number = format!("#{}", first + 1);
        let kept = short[at].chars().take(most.saturating_sub(number.len()));
        short[at] = kept.chain(number.chars()).collect();
    }
    short
}

/// Each name that shares its short form with different names, and those others.
fn clashes(names: &[Vec<char>], short: &[String]) -> Vec<(usize, Vec<usize>)> {
    let mut alike: BTreeMap<&String, Vec<usize>> = BTreeMap::new();
    short.iter().enumerate().for_each(|(at, form)| alike.entry(form).or_default().push(at));
    let rivals = |at: usize| {
        Vec::from_iter(alike[&short[at]].iter().copied().filter(|&other| names[other] != names[at]))
    };
    (0..names.len()).map(|at| (at, rivals(at))).filter(|clash| !clash.1.is_empty()).collect()
}

/// The names, [`shortened`] until they fit in `width`.
pub fn fitted<T: AsRef<str>>(names: impl IntoIterator<Item = T>, width: f64) -> Vec<String> {
    const LEAST: usize = 6;
    let names = Vec::from_iter(names);
    let mut tries = (LEAST..=(width / 4.0) as usize).rev().map(|most| shortened(&names, most));
    tries.find(|short| widest(short) <= width).unwrap_or_else(|| shortened(&names, LEAST))
}

/// A list with commas, on as many lines of this `width` as it needs.
pub fn wrapped(list: &str, width: f64) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for term in fitted(list.split_inclusive(", "), width) {
        match lines.last_mut().filter(|line| widest([&line]) + widest([&term]) <= width) {
            Some(line) => *line += &term,
            None => lines.push(term),
        }
    }
    lines
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn a_shortened_name_keeps_the_part_that_differs() {
        let name = |donor| format!("2024_study_of_blood_donor{donor}_panel_A_stimulated.fcs");
        let short = shortened([name(17), name(18), "short".into()], 20);
        assert!(short[0].contains("donor17") && short[1].contains("donor18"), "{short:?}");
        assert_eq!(short[2], "short");
    }

    proptest::proptest! {
        #[test]
        fn shortened_names_are_short_and_as_distinct_as_before(
            names in proptest::collection::vec("a{12}[ab]{0,3}é{12}[ab]{0,2}a{12}", 1..12),
            most in 6..30usize,
        ) {
            let short = shortened(&names, most);
            assert_eq!(BTreeSet::from_iter(&short).len(), BTreeSet::from_iter(&names).len());
            assert!(short.iter().all(|name| name.chars().count() <= most), "{short:?}");
        }
    }
}
