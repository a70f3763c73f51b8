//! Flow Cytometry Standard 2.0, 3.0 and 3.1, in list mode.

mod keywords;

use prwb::Matrix;
use rayon::prelude::*;

use super::columns::Columns;
use super::numbers::Numbers;
use super::sheet::Sheet;
use super::{ReadOptions, Remarks};
use crate::wording::{counted, shown};
use crate::{Result, Setting, option_as};
use keywords::Keywords;

/// Channels that describe the acquisition and not the cell, in lower case without punctuation.
const BOOKKEEPING: [&str; 16] = [
    "time",
    "hdrt",
    "timemsw",
    "timelsw",
    "event",
    "eventcount",
    "eventnumber",
    "eventlength",
    "celllength",
    "center",
    "offset",
    "width",
    "residual",
    "filenumber",
    "sampleid",
    "beaddist",
];
const SPILLOVER_KEYS: [&str; 4] = ["$SPILLOVER", "SPILL", "$SPILL", "SPILLOVER"];
/// Events are decoded, and compensated by one matrix product, in blocks of this many.
const BLOCK: usize = 1024;

#[derive(Clone, Copy, PartialEq)]
enum Storage {
    /// Only the bits of the mask belong to the value.
    Integer {
        mask: u64,
    },
    Float,
    Double,
}

#[derive(Clone, Copy)]
enum Amplifier {
    Linear { gain: f64 },
    Logarithmic { decades_per_step: f64, at_zero: f64 },
}

struct Channel {
    detector: String,
    marker: Option<String>,
    bytes: usize,
    storage: Storage,
    amplifier: Amplifier,
}

impl Channel {
    /// Parameter `n`, counted from 1.
    fn describe(keywords: &Keywords, n: usize) -> Result<Self> {
        let key = |letter: char| format!("$P{n}{letter}");
        let kind = keywords.required::<String>("$DATATYPE")?.to_uppercase();
        if !matches!(kind.as_str(), "I" | "F" | "D") {
            refuse!("$DATATYPE is {}; only I, F and D are read", shown(&kind));
        }
        let bits: usize = keywords.required(&key('B'))?;
        let range = || match keywords.required::<f64>(&key('R'))? {
            range if range >= 1.0 => Ok(range),
            _ => Err(keywords.unusable(&key('R'))),
        };
        let storage = match (kind.as_str(), bits) {
            ("F", 32) => Storage::Float,
            ("D", 64) => Storage::Double,
            ("I", 8..=64) if bits.is_multiple_of(8) => {
                let span = (range()?.ceil() as u64).checked_next_power_of_two();
                Storage::Integer { mask: span.map_or(u64::MAX, |span| span - 1) }
            }
            _ => refuse!("{} is {bits}, a width that is not read for $DATATYPE {kind}", key('B')),
        };
        let law = keywords.text(&key('E')).unwrap_or("0,0").split(',');
        let law: Vec<_> = law.map(|number| number.trim().parse::<f64>()).collect();
        let amplifier = match law[..] {
            // The standard says to read an offset of 0, which old cytometers write, as 1.
            [Ok(decades), Ok(at_zero)] if decades > 0.0 => Amplifier::Logarithmic {
                decades_per_step: decades / range()?,
                at_zero: if at_zero > 0.0 { at_zero } else { 1.0 },
            },
            [Ok(_)] | [Ok(_), Ok(_)] => Amplifier::Linear {
                gain: keywords.optional(&key('G'))?.filter(|&gain| gain > 0.0).unwrap_or(1.0),
            },
            _ => return Err(keywords.unusable(&key('E'))),
        };
        let detector = keywords.text(&key('N')).map_or_else(|| format!("P{n}"), str::to_owned);
        let marker = keywords.text(&key('S')).map(str::to_owned);
        Ok(Self { detector, marker, bytes: bits / 8, storage, amplifier })
    }

    /// The value on a linear scale.
    fn decode(&self, bytes: &[u8], big_endian: bool) -> f64 {
        let append = |bits: u64, &byte: &u8| bits << 8 | u64::from(byte);
        let bits = match (<[u8; 4]>::try_from(bytes), big_endian) {
            (Ok(word), true) => u32::from_be_bytes(word).into(),
            (Ok(word), false) => u32::from_le_bytes(word).into(),
            (_, true) => bytes.iter().fold(0, append),
            (_, false) => bytes.iter().rfold(0, append),
        };
        let stored = match self.storage {
            Storage::Integer { mask } => (bits & mask) as f64,
            Storage::Float => f32::from_bits(bits as u32).into(),
            Storage::Double => f64::from_bits(bits),
        };
        match self.amplifier {
            Amplifier::Linear { gain } => stored / gain,
            Amplifier::Logarithmic { decades_per_step, at_zero } => {
                at_zero * 10f64.powf(decades_per_step * stored)
            }
        }
    }

    fn is_bookkeeping(&self) -> bool {
        let letters = self.detector.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
        BOOKKEEPING.contains(&letters.as_str())
    }
}

/// Undoes the spillover between some of the channels.
struct Compensation {
    channels: Vec<usize>,
    inverse: Matrix,
}

impl Compensation {
    fn read(keywords: &Keywords, channels: &[Channel]) -> Result<Self> {
        let Some((key, text)) = SPILLOVER_KEYS.iter().find_map(|k| Some((k, keywords.text(k)?)))
        else {
            refuse!([
                option_as("compensate", Setting::On),
                " needs a spillover matrix, and the file has no $SPILLOVER or SPILL"
            ]);
        };
        let fields: Vec<&str> = text.split(',').map(str::trim).collect();
        let size = fields[0].parse().ok().filter(|size| (1..=channels.len()).contains(size));
        let size = size.filter(|size| fields.len() == 1 + size + size * size);
        let size = size.ok_or_else(|| keywords.unusable(key))?;
        let find = |name: &&str| {
            let numbered = name.parse().ok().filter(|n| (1..=channels.len()).contains(n));
            match channels.iter().position(|c| c.detector == *name).or(numbered.map(|n| n - 1)) {
                Some(channel) => Ok(channel),
                None => refuse!("{key} names \"{}\", which is not a channel", shown(name)),
            }
        };
        let channels = fields[1..=size].iter().map(find).collect::<Result<_>>()?;
        let entry = |text: &&str| text.parse().ok().filter(|x: &f64| x.abs() < 1e6);
        let entries = fields[1 + size..].iter().map(entry).collect::<Option<_>>();
        let spillover = Matrix::new(size, size, entries.ok_or_else(|| keywords.unusable(key))?)?;

        let gram = spillover.t_times(&spillover);
        if gram.eigen().0.iter().any(|&value| value <= 1e-11 * gram.trace()) {
            refuse!("the matrix of {key} has no inverse");
        }
        let inverse = gram.map_eigenvalues(f64::recip).times_t(&spillover);
        Ok(Self { channels, inverse })
    }

    fn apply(&self, events: &mut Matrix) {
        let size = self.channels.len();
        let mixed = Matrix::from_fn(events.rows(), size, |i, j| events[(i, self.channels[j])]);
        for (event, pure) in events.iter_rows_mut().zip(mixed.times(&self.inverse).iter_rows()) {
            self.channels.iter().zip(pure).for_each(|(&j, &value)| event[j] = value);
        }
    }
}

/// The DATA segment, and how to read it.
struct Events<'a> {
    data: &'a [u8],
    channels: &'a [Channel],
    event_bytes: usize,
    big_endian: bool,
    compensation: Option<Compensation>,
}

impl<'a> Events<'a> {
    fn locate(file: &'a [u8], keywords: &Keywords, channels: &'a [Channel]) -> Result<Self> {
        let order = keywords.required::<String>("$BYTEORD")?.replace(' ', "");
        let big_endian = match order.as_str() {
            _ if "1,2,3,4,5,6,7,8".starts_with(&order) => false,
            _ if "8,7,6,5,4,3,2,1".ends_with(&order) => true,
            _ => return Err(keywords.unusable("$BYTEORD")),
        };
        let total = keywords.optional::<usize>("$TOT")?;
        if total == Some(0) {
            refuse!("the file holds no events");
        }
        let data = keywords.data(file)?;
        let event_bytes: usize = channels.iter().map(|channel| channel.bytes).sum();
        let held = data.len() / event_bytes;
        let total = total.unwrap_or(held);
        if total > held {
            refuse!("$TOT promises {}, but the DATA segment holds {held}", counted(total, "event"));
        }
        let data = &data[..total * event_bytes];
        Ok(Self { data, channels, event_bytes, big_endian, compensation: None })
    }

    fn values<T: Clone + Default + Send>(&self, narrow: impl Fn(f64) -> T + Sync) -> Vec<T> {
        let width = self.channels.len();
        let mut values = vec![T::default(); self.data.len() / self.event_bytes * width];
        let blocks = self.data.par_chunks(BLOCK * self.event_bytes);
        values.par_chunks_mut(BLOCK * width).zip(blocks).for_each(|(values, mut bytes)| {
            let mut events = Matrix::zeros(values.len() / width, width);
            for event in events.iter_rows_mut() {
                for (value, channel) in event.iter_mut().zip(self.channels) {
                    *value = channel.decode(&bytes[..channel.bytes], self.big_endian);
                    bytes = &bytes[channel.bytes..];
                }
            }
            if let Some(compensation) = &self.compensation {
                compensation.apply(&mut events);
            }
            values.iter_mut().zip(events.data()).for_each(|(to, &value)| *to = narrow(value));
        });
        values
    }
}

/// Each channel's marker, or its detector where it has no marker of its own.
fn column_names(channels: &[Channel]) -> Columns {
    Columns::named(channels.iter().map(|channel| {
        let unique = channels.iter().filter(|other| other.marker == channel.marker).count() == 1;
        channel.marker.clone().filter(|_| unique).unwrap_or_else(|| channel.detector.clone())
    }))
}

/// The options, with detectors' names replaced by their columns'.
fn by_marker(options: &ReadOptions, channels: &[Channel], columns: &Columns) -> ReadOptions {
    let mut options = options.clone();
    for name in options.columns.iter_mut().flatten().chain(&mut options.exclude) {
        let detector = channels.iter().position(|channel| channel.detector == *name);
        if let Some(j) = columns.by_name(name).or(detector) {
            name.clone_from(&columns.names[j]);
        }
    }
    options
}

/// Reads the file's first data set.
pub(super) fn read(file: &[u8], options: &ReadOptions, remarks: &mut Remarks) -> Result<Sheet> {
    let keywords = Keywords::read(file)?;
    if keywords.text("$MODE").is_some_and(|mode| !mode.eq_ignore_ascii_case("L")) {
        refuse!("the file holds histograms; only list mode ($MODE L) is read");
    }
    let count = keywords.required::<std::num::NonZeroUsize>("$PAR")?.get();
    let channels: Vec<_> =
        (1..=count).map(|n| Channel::describe(&keywords, n)).collect::<Result<_>>()?;
    let mut events = Events::locate(file, &keywords, &channels)?;
    if options.compensate {
        events.compensation = Some(Compensation::read(&keywords, &channels)?);
    } else if SPILLOVER_KEYS.iter().any(|key| keywords.text(key).is_some()) {
        let option = option_as("compensate", Setting::On);
        remarks.notes.push(message![
            "The spillover matrix was not applied; ",
            option,
            " applies it."
        ]);
    }
    if keywords.required::<usize>("$NEXTDATA").is_ok_and(|offset| offset > 0) {
        remarks.notes.push("Read only the first data set of each FCS file.".into());
    }

    let columns = column_names(&channels);
    let options = by_marker(options, &channels, &columns);
    let selection = columns.select(&options, |j| channels[j].is_bookkeeping(), remarks)?;
    let numbers: Numbers = match channels[0].storage {
        Storage::Float => events.values(|value| value as f32).into(),
        _ => events.values(|value| value).into(),
    };
    Ok(Sheet::of_array(numbers, &columns, &selection))
}
