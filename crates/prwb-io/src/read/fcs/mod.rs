//! Flow Cytometry Standard 2.0 to 3.2, in list mode.

pub mod channel;
mod coulter;
pub mod keywords;
pub mod spillover;

use prwb::Matrix;
use rayon::prelude::*;

use super::columns::Columns;
use super::memory;
use super::numbers::Numbers;
use super::sheet::Sheet;
use super::source::{self, Source};
use super::{ReadOptions, Remarks};
use crate::{Result, Setting, option_as};
use channel::{Channel, Storage};
use keywords::Keywords;
use spillover::Spillover;

/// Events are decoded, and compensated by one matrix product, in blocks of this many.
const BLOCK: usize = 1024;

/// The data set of a file that is read, and how to read it.
pub struct Events<'a> {
    pub keywords: Keywords,
    pub channels: Vec<Channel>,
    /// Present if the options ask for compensation.
    pub spillover: Option<Spillover>,
    /// Whether this is the second data set of a Coulter file, and not the first.
    pub is_full_copy: bool,
    /// The data sets that follow it.
    pub rest: &'a [u8],
    data: &'a [u8],
    event_bytes: usize,
    big_endian: bool,
}

impl<'a> Events<'a> {
    pub fn locate(mut file: &'a [u8], options: &ReadOptions) -> Result<Self> {
        let encoding = source::encoding(options)?;
        let mut keywords = Keywords::read(file, encoding)?;
        let second = Keywords::read(keywords.following(file), encoding).ok();
        let full_copy = second.filter(|second| coulter::is_full_copy(&keywords, second));
        let is_full_copy = full_copy.is_some();
        if let Some(mut full) = full_copy {
            coulter::complete(&mut full, &keywords);
            (file, keywords) = (keywords.following(file), full);
        }

        if keywords.text("$MODE").is_some_and(|mode| !mode.eq_ignore_ascii_case("L")) {
            refuse!("the file holds histograms; only list mode ($MODE L) is read");
        }
        let count = keywords.required::<std::num::NonZeroUsize>("$PAR")?.get();
        let channels: Vec<_> =
            (1..=count).map(|n| Channel::describe(&keywords, n)).collect::<Result<_>>()?;
        let order = keywords.required::<String>("$BYTEORD")?.replace(' ', "");
        let big_endian = match order.as_str() {
            _ if "1,2,3,4,5,6,7,8".starts_with(&order) => false,
            _ if "8,7,6,5,4,3,2,1".ends_with(&order) => true,
            _ => return Err(keywords.unusable("$BYTEORD")),
        };
        let event_bytes: usize = channels.iter().map(|channel| channel.bytes).sum();
        let (data, rest) = (keywords.data(file, event_bytes)?, keywords.following(file));
        let spillover =
            options.compensate.then(|| Spillover::read(&keywords, &channels)).transpose()?;
        Ok(Self {
            keywords,
            channels,
            spillover,
            is_full_copy,
            rest,
            data,
            event_bytes,
            big_endian,
        })
    }

    pub fn count(&self) -> usize {
        self.data.len() / self.event_bytes
    }

    pub fn block_count(&self) -> usize {
        self.count().div_ceil(BLOCK)
    }

    /// The events of a block, with each stored value passed through `convert`.
    pub fn block(&self, index: usize, convert: impl Fn(&Channel, f64) -> f64) -> Matrix {
        let mut bytes = &self.data[index * BLOCK * self.event_bytes..];
        let mut events =
            Matrix::zeros(BLOCK.min(self.count() - index * BLOCK), self.channels.len());
        for event in events.iter_rows_mut() {
            for (value, channel) in event.iter_mut().zip(&self.channels) {
                *value = convert(channel, channel.stored(&bytes[..channel.bytes], self.big_endian));
                bytes = &bytes[channel.bytes..];
            }
        }
        events
    }

    /// The events of a block on a linear scale, and compensated if the options say so.
    pub fn values(&self, index: usize) -> Matrix {
        let mut events = self.block(index, Channel::linear);
        self.spillover.iter().for_each(|spillover| spillover.compensate(&mut events));
        events
    }

    fn all_values<T: Clone + Default + Send>(
        &self,
        narrow: impl Fn(f64) -> T + Sync,
    ) -> Result<Vec<T>> {
        let width = self.channels.len();
        let mut values =
            memory::collected(std::iter::repeat_n(T::default(), self.count() * width))?;
        values.par_chunks_mut(BLOCK * width).enumerate().for_each(|(index, values)| {
            values
                .iter_mut()
                .zip(self.values(index).data())
                .for_each(|(to, &value)| *to = narrow(value));
        });
        Ok(values)
    }

    /// Each channel's marker, or its detector where it has no marker of its own.
    pub fn columns(&self) -> Columns {
        let channels = &self.channels;
        let names = channels.iter().map(|channel| {
            let unique =
                channels.iter().filter(|other| other.marker == channel.marker).count() == 1;
            channel.marker.clone().filter(|_| unique).unwrap_or_else(|| channel.detector.clone())
        });
        let detectors = channels.iter().map(|channel| channel.detector.clone()).collect();
        Columns { detectors, ..Columns::named(names) }
    }
}

pub fn read(source: Source, options: &ReadOptions, remarks: &mut Remarks) -> Result<Sheet> {
    let budget = source.budget.clone();
    let file = source.into_bytes()?;
    let events = Events::locate(&file, options)?;
    if events.is_full_copy {
        remarks.notes.push("Read Coulter's second data set, which has the full resolution.".into());
    } else if !events.rest.is_empty() {
        remarks.notes.push("Read only the first data set of each FCS file.".into());
    }
    if !options.compensate && spillover::key(&events.keywords).is_some() {
        let option = option_as("compensate", Setting::On);
        remarks.notes.push(message![
            "The spillover matrix was not applied; ",
            option,
            " applies it."
        ]);
    }

    let (channels, columns) = (&events.channels, events.columns());
    let selection = columns.select(options, |j| channels[j].is_bookkeeping(), remarks)?;
    let mut used = selection.numbers().into_iter().chain(selection.group).chain(selection.label);
    let is_single = used.all(|j| channels[j].storage == Storage::Float);
    budget.spend(events.count() * channels.len(), if is_single { 4 } else { 8 })?;
    let numbers: Numbers = match is_single {
        true => events.all_values(|value| value as f32)?.into(),
        false => events.all_values(|value| value)?.into(),
    };
    Sheet::of_array(numbers, &columns, &selection)
}
