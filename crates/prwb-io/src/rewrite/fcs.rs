//! FCS files are written as floats if all their channels were, and otherwise as doubles, which
//! hold any integer channel exactly. Logarithmic channels become linear.

use prwb::{Matrix, Observer};

use super::{Changes, Copy};
use crate::read::fcs::Events;
use crate::read::fcs::channel::{Amplifier, Channel, Storage};
use crate::read::fcs::keywords::{HEADER_LENGTH, Keywords};
use crate::read::memory;
use crate::read::source::Source;
use crate::{ReadOptions, Result};

/// The header has room for offsets up to this.
const MOST_IN_HEADER: usize = 99_999_999;
/// The keywords that the new values make false.
const STALE: [&str; 3] = ["$LAST_MODIFIED", "$LAST_MODIFIER", "@CHECKSUM"];

pub fn write(
    source: Source,
    options: &ReadOptions,
    changes: &Changes<'_>,
    copy: &mut Copy<'_>,
    observer: &dyn Observer,
) -> Result<()> {
    let file = source.into_bytes()?;
    let events = Events::locate(&file, options)?;
    let slots = changes.slots(&events.columns());
    let is_single = events.channels.iter().all(|channel| channel.storage == Storage::Float);
    let (mut data, mut row, mut greatest) = (Vec::new(), 0, vec![0f64; slots.len()]);
    memory::reserve(&mut data, events.count() * slots.len() * if is_single { 4 } else { 8 })?;
    for index in 0..events.block_count() {
        observer.check()?;
        let block = changed(&events, index, row, &slots, changes)?;
        for event in block.iter_rows() {
            for (&value, greatest) in event.iter().zip(&mut greatest) {
                *greatest = greatest.max(value);
                match is_single {
                    true => data.extend((value as f32).to_le_bytes()),
                    false => data.extend(value.to_le_bytes()),
                }
            }
        }
        row += block.rows();
    }
    let keywords = described(&events, is_single, &slots, &greatest)?;
    let (head, sum) = (head(keywords, data.len(), !events.rest.is_empty()), [b'0'; 8]);
    if events.is_full_copy {
        copy.set_extension("fcs");
    }
    // Zeros in place of a checksum say that there is none.
    copy.write(|file| {
        [&head[..], &data, &sum, events.rest].iter().try_for_each(|part| file.write_all(part))
    })
}

/// What the copy stores for a value on a linear scale, over that value.
fn gain(channel: &Channel) -> f64 {
    match channel.amplifier {
        Amplifier::Linear { gain } => gain,
        Amplifier::Logarithmic { .. } => 1.0,
    }
}

/// The values to store for a block of events, of which the first is `row`.
///
/// Under compensation a change spills into the other channels of the matrix, so that it is their
/// compensated values that stay the same.
fn changed(
    events: &Events<'_>,
    index: usize,
    row: usize,
    slots: &[Option<usize>],
    changes: &Changes<'_>,
) -> Result<Matrix> {
    let mut values = events.values(index);
    for (i, event) in values.iter_rows_mut().enumerate() {
        for (value, &slot) in event.iter_mut().zip(slots) {
            *value = changes.get(row + i, slot)?.unwrap_or(*value);
        }
    }
    let mut is_changed: Vec<bool> = slots.iter().map(Option::is_some).collect();
    if let Some(spillover) = &events.spillover {
        spillover.spill(&mut values);
        let is_reached = spillover.channels.iter().any(|&j| is_changed[j]);
        spillover.channels.iter().for_each(|&j| is_changed[j] = is_reached);
    }
    let mut stored = events.block(index, |channel, stored| match channel.amplifier {
        Amplifier::Linear { .. } => stored,
        Amplifier::Logarithmic { .. } => channel.linear(stored),
    });
    for (i, event) in stored
        .iter_rows_mut()
        .enumerate()
        .filter(|(i, _)| matches!(changes.rows.get(row + i), Some(Some(_))))
    {
        for (j, channel) in events.channels.iter().enumerate().filter(|&(j, _)| is_changed[j]) {
            event[j] = values[(i, j)] * gain(channel);
        }
    }
    Ok(stored)
}

/// The keywords of the copy, in which each channel has this `greatest` value.
fn described(
    events: &Events<'_>,
    is_single: bool,
    slots: &[Option<usize>],
    greatest: &[f64],
) -> Result<Keywords> {
    let mut keywords = events.keywords.clone();
    keywords
        .remove(|key| STALE.contains(&key) || (key.starts_with("$P") && key.ends_with("DATATYPE")));
    for (j, channel) in events.channels.iter().enumerate() {
        let key = |letter: char| format!("$P{}{letter}", j + 1);
        let mut range = keywords.required::<f64>(&key('R')).unwrap_or(0.0);
        if let Amplifier::Logarithmic { .. } = channel.amplifier {
            keywords.remove(|other| other == key('G'));
            range = channel.linear(range).ceil();
            keywords.set(&key('R'), range);
        }
        // Some readers cut off the values above a channel's range.
        if greatest[j] >= range && (slots[j].is_some() || events.spillover.is_some()) {
            keywords.set(&key('R'), greatest[j].floor() + 1.0);
        }
        keywords.set(&key('B'), if is_single { 32 } else { 64 });
        keywords.set(&key('E'), "0,0");
    }
    keywords.set("$DATATYPE", if is_single { "F" } else { "D" });
    keywords.set("$BYTEORD", "1,2,3,4");
    keywords.set("$TOT", events.count());
    keywords.set("$ORIGINALITY", "DataModified");
    for key in ["$BEGINSTEXT", "$ENDSTEXT", "$BEGINANALYSIS", "$ENDANALYSIS"] {
        keywords.set(key, 0);
    }
    Ok(keywords)
}

/// The HEADER and TEXT segments, for a DATA segment of `size` bytes.
fn head(mut keywords: Keywords, size: usize, has_next: bool) -> Vec<u8> {
    // The offsets have a fixed width, so the text's length does not depend on them.
    let mut text_for = |start: usize| {
        let next = if has_next { start + size + 8 } else { 0 };
        for (key, offset) in
            [("$BEGINDATA", start), ("$ENDDATA", start + size - 1), ("$NEXTDATA", next)]
        {
            keywords.set(key, format!("{offset:012}"));
        }
        let mut text = vec![keywords.delimiter];
        for word in keywords.entries.iter().flat_map(|entry| &entry.bytes) {
            // The standard has no empty values.
            for &byte in if word.is_empty() { b" " } else { &word[..] } {
                text.extend(std::iter::repeat_n(byte, 1 + usize::from(byte == keywords.delimiter)));
            }
            text.push(keywords.delimiter);
        }
        text
    };
    let start = HEADER_LENGTH + text_for(0).len();
    let (text, end) = (text_for(start), start + size - 1);
    let (first, last) = if end <= MOST_IN_HEADER { (start, end) } else { (0, 0) };
    // FCS 2.0 cannot point past the header's limit.
    let version = if keywords.version == "2.0" { "3.0" } else { &keywords.version };
    let header =
        format!("FCS{version}    {HEADER_LENGTH:8}{:8}{first:8}{last:8}{:8}{:8}", start - 1, 0, 0);
    [header.into_bytes(), text].concat()
}
