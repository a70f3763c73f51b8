//! The HEADER and TEXT segments of an FCS data set.

use std::collections::HashMap;
use std::ops::Range;
use std::str::FromStr;

use encoding_rs::{Encoding, UTF_8, WINDOWS_1252};

use crate::wording::{counted, shown};
use crate::{Error, Result, invalid};

pub const HEADER_LENGTH: usize = 58;

/// The TEXT segments' keywords, in the file's order.
#[derive(Clone)]
pub struct Keywords {
    /// Such as "3.1".
    pub version: String,
    pub delimiter: u8,
    pub entries: Vec<Entry>,
    /// Each entry's place, by its keyword in upper case.
    places: HashMap<String, usize>,
    /// Where the HEADER and TEXT segments lie.
    segments: Vec<Range<usize>>,
}

#[derive(Clone)]
pub struct Entry {
    /// The keyword and its value as the file has them, but without escapes.
    pub bytes: [Vec<u8>; 2],
    pub key: String,
    pub value: String,
}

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

fn segment(file: &[u8], name: &str, first: usize, last: usize) -> Result<Range<usize>> {
    if first < HEADER_LENGTH || last < first {
        refuse!("the {name} segment cannot lie from byte {first} to byte {last}");
    }
    // Many writers give the byte after the segment as its last.
    if last > file.len() {
        refuse!("the file is truncated: its {name} segment ends at byte {last} of {}", file.len());
    }
    Ok(first..file.len().min(last + 1))
}

/// Splits a TEXT segment at its first byte. Within a value, that byte twice stands for itself.
/// After a keyword it encloses an empty value, which the standard forbids but cytometers write.
fn split(text: &[u8]) -> impl Iterator<Item = [Vec<u8>; 2]> {
    let mut bytes = text.iter().copied().peekable();
    let delimiter = bytes.next().unwrap_or_default();
    std::iter::from_fn(move || {
        let key = bytes.by_ref().take_while(|&byte| byte != delimiter).collect();
        bytes.peek()?;
        let mut value = Vec::new();
        while let Some(byte) = bytes.next()
            && (byte != delimiter || bytes.next_if_eq(&delimiter).is_some())
        {
            value.push(byte);
        }
        Some([key, value])
    })
}

impl Keywords {
    /// Reads the data set that `file` starts with.
    pub fn read(file: &[u8], encoding: Option<&'static Encoding>) -> Result<Self> {
        if !file.starts_with(b"FCS") {
            refuse!("this is not an FCS file");
        }
        if file.len() < HEADER_LENGTH {
            refuse!("the file is truncated inside its header");
        }
        let version = shown(&String::from_utf8_lossy(&file[3..6]));
        if !["2.0", "3.0", "3.1", "3.2"].contains(&version.as_str()) {
            refuse!("FCS {version} is not read; export the file as FCS 2.0 to 3.2");
        }
        let text = segment(file, "TEXT", header_offset(file, 0)?, header_offset(file, 1)?)?;
        let delimiter = file.get(text.start).copied().unwrap_or_default();
        let (entries, places, segments) =
            (Vec::new(), HashMap::new(), vec![Range { start: 0, end: HEADER_LENGTH }]);
        let mut keywords = Self { version, delimiter, entries, places, segments };
        keywords.add_segment(file, text, encoding)?;
        let supplement = ["$BEGINSTEXT", "$ENDSTEXT"].map(|key| keywords.required::<usize>(key));
        if let [Ok(first @ 1..), Ok(last)] = supplement {
            keywords.add_segment(
                file,
                segment(file, "supplemental TEXT", first, last)?,
                encoding,
            )?;
        }
        Ok(keywords)
    }

    fn add_segment(
        &mut self,
        file: &[u8],
        range: Range<usize>,
        encoding: Option<&'static Encoding>,
    ) -> Result<()> {
        // Cytometers write both UTF-8 and Windows' Latin-1, whatever version they state.
        let decoded = |bytes: &[u8]| {
            let own = if str::from_utf8(bytes).is_ok() { UTF_8 } else { WINDOWS_1252 };
            encoding.unwrap_or(own).decode_without_bom_handling(bytes).0.trim().to_owned()
        };
        crate::read::memory::ensure_free(range.len().saturating_mul(64))?;
        for bytes in split(&file[range.clone()]) {
            self.add(Entry {
                key: decoded(&bytes[0]).to_uppercase(),
                value: decoded(&bytes[1]),
                bytes,
            });
        }
        self.segments.push(range);
        Ok(())
    }

    /// Adds an entry, unless its keyword is already there.
    pub fn add(&mut self, entry: Entry) {
        if !self.places.contains_key(&entry.key) {
            self.places.insert(entry.key.clone(), self.entries.len());
            self.entries.push(entry);
        }
    }

    pub fn set(&mut self, key: &str, value: impl ToString) {
        let value = value.to_string();
        let entry = Entry { bytes: [key.into(), value.clone().into()], key: key.into(), value };
        match self.places.get(key) {
            Some(&at) => self.entries[at] = entry,
            None => self.add(entry),
        }
    }

    pub fn remove(&mut self, is_unwanted: impl Fn(&str) -> bool) {
        self.entries.retain(|entry| !is_unwanted(&entry.key));
        self.places = self.entries.iter().map(|entry| entry.key.clone()).zip(0..).collect();
    }

    pub fn text(&self, key: &str) -> Option<&str> {
        Some(self.entries[*self.places.get(key)?].value.as_str()).filter(|value| !value.is_empty())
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

    /// The data sets that follow this one, with which `file` starts. It is empty if none does.
    pub fn following<'a>(&self, file: &'a [u8]) -> &'a [u8] {
        let offset = self.required::<usize>("$NEXTDATA").ok().filter(|&offset| offset > 0);
        offset.and_then(|offset| file.get(offset..)).unwrap_or_default()
    }

    /// The events of the DATA segment. Offsets too large for the header are in the TEXT segment.
    pub fn data<'a>(&self, file: &'a [u8], event_bytes: usize) -> Result<&'a [u8]> {
        let total = self.optional::<usize>("$TOT")?;
        if total == Some(0) {
            refuse!("the file holds no events");
        }
        let events = |first: usize, last: usize| {
            let held = segment(file, "DATA", first, last)?.len() / event_bytes;
            match total.unwrap_or(held) {
                total if total <= held => Ok(first..first + total * event_bytes),
                total => refuse!(
                    "$TOT promises {}, but the DATA segment holds {held}",
                    counted(total, "event")
                ),
            }
        };
        let by_text = || events(self.required("$BEGINDATA")?, self.required("$ENDDATA")?);
        let (first, last) = (header_offset(file, 2)?, header_offset(file, 3)?);
        let range = match self.optional::<usize>("$BEGINDATA")? {
            _ if first == 0 || last == 0 => by_text()?,
            Some(other @ 1..) if other != first => {
                let possible = [events(first, last), by_text()].into_iter().flatten().collect();
                self.only_fit(file, possible).ok_or_else(|| {
                    invalid(format!(
                        "the header puts DATA at byte {first}, but $BEGINDATA puts it at {other}"
                    ))
                })?
            }
            _ => events(first, last)?,
        };
        Ok(&file[range])
    }

    /// The only one of the `possible` DATA segments that overlaps no other segment, or else the
    /// only one with nothing but padding before it.
    fn only_fit(&self, file: &[u8], mut possible: Vec<Range<usize>>) -> Option<Range<usize>> {
        // As above, a segment's stated last byte may be the first of the next.
        let overlaps = |a: &Range<usize>, b: &Range<usize>| a.start + 1 < b.end && b.start < a.end;
        possible.retain(|data| !self.segments.iter().any(|other| overlaps(data, other)));
        if possible.len() > 1 {
            possible.retain(|data| {
                let ends = self.segments.iter().map(|other| other.end);
                let after = ends.filter(|&end| end <= data.start + 1).max().unwrap_or(0);
                file[after.min(data.start)..data.start].iter().all(|byte| b" \0".contains(byte))
            });
        }
        possible.pop().filter(|_| possible.is_empty())
    }
}
