//! One parameter of an FCS data set: its names, and how its values are stored.

use super::keywords::Keywords;
use crate::Result;
use crate::wording::shown;

/// Counters and clocks, by either of their names, in lower case without punctuation.
const COUNTERS: [&str; 22] = [
    "time",
    "timemsw",
    "timelsw",
    "timestamp",
    "computedtime",
    "hdrt",
    "hdrce",
    "hdrse",
    "hdrv",
    "event",
    "eventcount",
    "eventid",
    "eventindex",
    "eventnum",
    "eventnumber",
    "eventlength",
    "celllength",
    "filenum",
    "filenumber",
    "sampleid",
    "index",
    "beaddist",
];
/// How a mass cytometer fitted the pulse. As a marker, "Width" would be a measurement.
const PULSE_FIT: [&str; 4] = ["center", "offset", "width", "residual"];

#[derive(Clone, Copy, PartialEq)]
pub enum Storage {
    /// Only the bits of the mask belong to the value.
    Integer {
        mask: u64,
    },
    Float,
    Double,
}

#[derive(Clone, Copy)]
pub enum Amplifier {
    Linear { gain: f64 },
    Logarithmic { decades_per_step: f64, at_zero: f64 },
}

pub struct Channel {
    pub detector: String,
    pub marker: Option<String>,
    /// What FCS 3.2 calls its type, such as Time.
    role: Option<String>,
    pub bytes: usize,
    pub storage: Storage,
    pub amplifier: Amplifier,
}

impl Channel {
    /// Parameter `n`, counted from 1.
    pub fn describe(keywords: &Keywords, n: usize) -> Result<Self> {
        let key = |letter: char| format!("$P{n}{letter}");
        let own_kind = Some(format!("$P{n}DATATYPE")).filter(|key| keywords.text(key).is_some());
        let kind_key = own_kind.as_deref().unwrap_or("$DATATYPE");
        let kind = keywords.required::<String>(kind_key)?.to_uppercase();
        if !matches!(kind.as_str(), "I" | "F" | "D") {
            refuse!("{kind_key} is {}; only I, F and D are read", shown(&kind));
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
            _ => refuse!("{} is {bits}, a width that is not read for {kind_key} {kind}", key('B')),
        };
        // Floats are linear. Some software fills in their $PnE to say how it displays them.
        let law = keywords.text(&key('E')).filter(|_| kind == "I").unwrap_or("0,0").split(',');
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
        let role = keywords.text(&format!("$P{n}TYPE")).map(str::to_owned);
        Ok(Self { detector, marker, role, bytes: bits / 8, storage, amplifier })
    }

    /// The value before its amplification is undone.
    #[inline]
    pub fn stored(&self, bytes: &[u8], big_endian: bool) -> f64 {
        let append = |bits: u64, &byte: &u8| bits << 8 | u64::from(byte);
        let bits = match (<[u8; 4]>::try_from(bytes), big_endian) {
            (Ok(word), true) => u32::from_be_bytes(word).into(),
            (Ok(word), false) => u32::from_le_bytes(word).into(),
            (_, true) => bytes.iter().fold(0, append),
            (_, false) => bytes.iter().rfold(0, append),
        };
        match self.storage {
            Storage::Integer { mask } => (bits & mask) as f64,
            Storage::Float => f32::from_bits(bits as u32).into(),
            Storage::Double => f64::from_bits(bits),
        }
    }

    /// A stored value on a linear scale.
    #[inline]
    pub fn linear(&self, stored: f64) -> f64 {
        match self.amplifier {
            Amplifier::Linear { gain } => stored / gain,
            Amplifier::Logarithmic { decades_per_step, at_zero } => {
                at_zero * 10f64.powf(decades_per_step * stored)
            }
        }
    }

    /// Whether it describes the acquisition and not the cell.
    pub fn is_bookkeeping(&self) -> bool {
        let plain = |name: &str| name.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
        let mut names =
            [Some(&self.detector), self.marker.as_ref(), self.role.as_ref()].into_iter().flatten();
        names.any(|name| COUNTERS.contains(&&*plain(name)))
            || PULSE_FIT.contains(&&*plain(&self.detector))
    }
}
