//! The HEADER and TEXT segments of an FCS file.

use std::collections::HashMap;
use std::str::FromStr;

use crate::wording::shown;
use crate::{Error, Result, invalid};

const HEADER_LENGTH: usize = 58;

/// The TEXT segments' values, by their keywords in upper case.
pub(super) struct Keywords(HashMap<String, String>);

/// The header's offset number `index`. A blank one is zero.
fn header_offset(file: &[u8], index: usize) -> Result<usize> {
    let text = String::from_utf8_lossy(&file[10 + 8 * index..][..8]);
    match text.trim() {
        "" => Ok(0),
        digits => digits.parse().map_err(|_| {
            invalid(format!("the FCS header has \"{}\" for an offset", shown(digits)))
        }),
    }
}

fn segment<'a>(file: &'a [u8], name: &str, first: usize, last: usize) -> Result<&'a [u8]> {
    if first < HEADER_LENGTH || last < first {
        refuse!("the {name} segment cannot lie from byte {first} to byte {last}");
    }
    // Many writers give the byte after the segment as its last.
    if last > file.len() {
        refuse!("the file is truncated: its {name} segment ends at byte {last} of {}", file.len());
    }
    Ok(&file[first..file.len().min(last + 1)])
}

/// Splits a TEXT segment at its first byte. With `escapes`, that byte twice stands for itself.
fn split(text: &[u8], escapes: bool) -> Vec<String> {
    let Some((&delimiter, text)) = text.split_first() else { return Vec::new() };
    let (mut words, mut word) = (Vec::new(), Vec::new());
    let mut bytes = text.iter().copied().peekable();
    while let Some(byte) = bytes.next() {
        if byte != delimiter || (escapes && bytes.next_if_eq(&delimiter).is_some()) {
            word.push(byte);
        } else {
            words.push(std::mem::take(&mut word));
        }
    }
    words.extend(Some(word).filter(|word| word.iter().any(u8::is_ascii_graphic)));
    words.iter().map(|word| String::from_utf8_lossy(word).trim().to_owned()).collect()
}

impl Keywords {
    pub fn read(file: &[u8]) -> Result<Self> {
        if !file.starts_with(b"FCS") {
            refuse!("this is not an FCS file");
        }
        if file.len() < HEADER_LENGTH {
            refuse!("the file is truncated inside its header");
        }
        if !matches!(&file[3..6], b"2.0" | b"3.0" | b"3.1") {
            let version = shown(&String::from_utf8_lossy(&file[3..6]));
            refuse!("FCS {version} is not read; export the file as FCS 2.0, 3.0 or 3.1");
        }
        let mut keywords = Self(HashMap::new());
        keywords.add(segment(file, "TEXT", header_offset(file, 0)?, header_offset(file, 1)?)?);
        let supplement = ["$BEGINSTEXT", "$ENDSTEXT"].map(|key| keywords.required::<usize>(key));
        if let [Ok(first @ 1..), Ok(last)] = supplement {
            keywords.add(segment(file, "supplemental TEXT", first, last)?);
        }
        Ok(keywords)
    }

    fn add(&mut self, text: &[u8]) {
        // The standard forbids empty values, but some cytometers write them. Read as escapes, they
        // join two keywords into one, and no real keyword has the delimiter and then a dollar.
        let mut words = split(text, true);
        let joined = |key: &String| key.as_bytes().windows(2).any(|pair| pair == [text[0], b'$']);
        let has_delimiter =
            |key: &String| key.starts_with('$') && key.as_bytes().contains(&text[0]);
        if words.len() % 2 == 1 || words.iter().step_by(2).any(|k| joined(k) || has_delimiter(k)) {
            words = split(text, false);
        }
        for [key, value] in words.as_chunks().0 {
            self.0.entry(key.to_uppercase()).or_insert_with(|| value.clone());
        }
    }

    pub fn text(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str).filter(|value| !value.is_empty())
    }

    pub fn optional<T: FromStr>(&self, key: &str) -> Result<Option<T>> {
        self.text(key).map(|text| text.parse().map_err(|_| self.unusable(key))).transpose()
    }

    pub fn required<T: FromStr>(&self, key: &str) -> Result<T> {
        self.optional(key)?.ok_or_else(|| invalid(format!("the keyword {key} is missing")))
    }

    pub fn unusable(&self, key: &str) -> Error {
        let value = shown(self.text(key).unwrap_or_default());
        invalid(format!("the keyword {key} has the value \"{value}\", which cannot be read"))
    }

    /// The DATA segment. Offsets too large for the header are in the TEXT segment.
    pub fn data<'a>(&self, file: &'a [u8]) -> Result<&'a [u8]> {
        let header = (header_offset(file, 2)?, header_offset(file, 3)?);
        let (first, last) = match (header, self.optional::<usize>("$BEGINDATA")?) {
            ((0, _) | (_, 0), _) => (self.required("$BEGINDATA")?, self.required("$ENDDATA")?),
            ((first, _), Some(other @ 1..)) if other != first => {
                refuse!("the header puts DATA at byte {first}, but $BEGINDATA puts it at {other}")
            }
            _ => header,
        };
        segment(file, "DATA", first, last)
    }
}
