//! The light of each dye that reaches other dyes' detectors.

use prwb::Matrix;

use super::channel::Channel;
use super::keywords::Keywords;
use crate::wording::shown;
use crate::{Result, Setting, option_as};

/// The keyword that holds the matrix, if any does.
pub fn key(keywords: &Keywords) -> Option<&'static str> {
    ["$SPILLOVER", "SPILL", "$SPILL", "SPILLOVER"]
        .into_iter()
        .find(|key| keywords.text(key).is_some())
}

/// The spillover between some of the channels.
pub struct Spillover {
    pub channels: Vec<usize>,
    matrix: Matrix,
    inverse: Matrix,
}

impl Spillover {
    pub fn read(keywords: &Keywords, channels: &[Channel]) -> Result<Self> {
        let Some(key) = key(keywords) else {
            refuse!([
                option_as("compensate", Setting::On),
                " needs a spillover matrix, and the file has no $SPILLOVER or SPILL"
            ]);
        };
        let text = keywords.text(key).unwrap_or_default();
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
        Ok(Self { channels, matrix: spillover, inverse })
    }

    pub fn compensate(&self, events: &mut Matrix) {
        self.multiply(events, &self.inverse);
    }

    /// Undoes [`Self::compensate`].
    pub fn spill(&self, events: &mut Matrix) {
        self.multiply(events, &self.matrix);
    }

    fn multiply(&self, events: &mut Matrix, by: &Matrix) {
        let size = self.channels.len();
        let own = Matrix::from_fn(events.rows(), size, |i, j| events[(i, self.channels[j])]);
        for (event, product) in events.iter_rows_mut().zip(own.times(by).iter_rows()) {
            self.channels.iter().zip(product).for_each(|(&j, &value)| event[j] = value);
        }
    }
}
