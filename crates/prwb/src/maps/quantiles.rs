//! A quantile function, as a table.

use std::f64::consts::PI;

use serde::{Deserialize, Serialize};

use crate::numeric::{median, rising};

/// Values at levels from 0 to 1 that crowd toward both ends, as (1 − cos θ)/2 does.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Quantiles(pub Vec<f64>);

/// The levels of a table of `count` values.
pub(super) fn levels(count: usize) -> Vec<f64> {
    (0..count).map(|k| (1.0 - (PI * k as f64 / (count - 1) as f64).cos()) / 2.0).collect()
}

impl Quantiles {
    /// Each value stands at the middle of its mass. `levels` come from [`levels`].
    pub fn of(values: &[f64], mass: &[f64], levels: &[f64]) -> Self {
        // Sorting in f32 needs values about zero, and any may be far from the rest.
        let origin = median(values.iter().step_by(values.len().div_ceil(9)).copied().collect());
        let mut points = rising(&Vec::from_iter(values.iter().map(|x| x - origin)))
            .map(|i| (values[i], mass[i]));
        let (first, p) = points.next().unwrap_or_default();
        let (mut below, mut above, mut total) = ((first, 0.0), (first, p / 2.0), p);
        let value = |&level: &f64| {
            while above.1 < level
                && let Some((x, p)) = points.next()
            {
                (below, above, total) = (above, (x.max(above.0), total + p / 2.0), total + p);
            }
            let share = (level - below.1) / (above.1 - below.1).max(f64::MIN_POSITIVE);
            if share < 1.0 { below.0 + share * (above.0 - below.0) } else { above.0 }
        };
        Self(levels.iter().map(value).collect())
    }

    /// The barycenter on a line. A value that all the tables share stays exactly that.
    pub fn average<'a>(tables: impl Iterator<Item = &'a Self> + Clone, weights: &[f64]) -> Self {
        let first = tables
            .clone()
            .zip(weights)
            .find(|(_, w)| **w > 0.0)
            .map_or(&[][..], |(table, _)| &table.0);
        let offset = |k: usize| {
            tables.clone().zip(weights).map(|(table, w)| w * (table.0[k] - first[k])).sum::<f64>()
        };
        Self((0..first.len()).map(|k| first[k] + offset(k)).collect())
    }

    pub fn at(&self, level: f64) -> f64 {
        let last = self.0.len() - 1;
        let place = (1.0 - 2.0 * level.clamp(0.0, 1.0)).acos() / PI * last as f64;
        let k = (place as usize).min(last - 1);
        self.0[k] + (place - k as f64) * (self.0[k + 1] - self.0[k])
    }

    /// Beyond these, a value is taken for a code or an error, and has no say in covariances.
    pub fn fences(&self) -> [f64; 2] {
        let (low, high) = (self.at(0.02), self.at(0.98));
        [low - 2.0 * (high - low), high + 2.0 * (high - low)]
    }

    /// Replaces `values` by this distribution's, in the same order of size. Each takes the mean of
    /// a few `probes` across its mass.
    pub fn impose(&self, values: &mut [f64], mass: &[f64], probes: usize) {
        let origin = values[0];
        values.iter_mut().for_each(|x| *x -= origin);
        let mut below = 0.0;
        for i in rising(values) {
            let probe = |k: usize| self.at(below + mass[i] * (k as f64 + 0.5) / probes as f64);
            let first = probe(0);
            values[i] = first + (1..probes).map(|k| probe(k) - first).sum::<f64>() / probes as f64;
            below += mass[i];
        }
    }
}
