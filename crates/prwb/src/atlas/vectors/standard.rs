//! Sets each feature against its own variation between samples, which is what gives power.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::Matrix;
use crate::numeric::median;
use crate::numeric::principal;

/// Features are of the order of one, so a deviation below this is rounding.
const ROUNDING: f64 = 1e-9;

/// Each feature's mean and standard deviation over some samples.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Standard {
    pub means: Vec<f64>,
    /// None is zero.
    pub deviations: Vec<f64>,
}

impl Standard {
    /// `vectors` has a row per sample. `floor` times the typical deviation in its span is added to
    /// each feature's, in quadrature, so that one which hardly varies cannot stand out by chance.
    pub fn of(vectors: &Matrix, spans: &[Range<usize>], floor: f64) -> Self {
        let share = 1.0 / vectors.rows() as f64;
        let means = vectors.weighted_sum(&vec![share; vectors.rows()]);
        let mut variances = vec![0.0; means.len()];
        for row in vectors.iter_rows() {
            let each = variances.iter_mut().zip(row).zip(&means);
            each.for_each(|((variance, x), mean)| *variance += share * (x - mean) * (x - mean));
        }
        let mut deviations = Vec::from_iter(variances.into_iter().map(f64::sqrt));
        for span in spans {
            let own = &mut deviations[span.clone()];
            let varying = Vec::from_iter(own.iter().copied().filter(|&x| x > ROUNDING));
            let least = if varying.is_empty() { ROUNDING } else { floor * median(varying) };
            own.iter_mut().for_each(|deviation| *deviation = deviation.hypot(least));
        }
        Self { means, deviations }
    }

    /// The deviations by which each entry of a vector exceeds its mean.
    pub fn scores(&self, vector: &[f64]) -> impl Iterator<Item = f64> {
        vector.iter().zip(&self.means).zip(&self.deviations).map(|((x, mean), deviation)| {
            if (x - mean).abs() > ROUNDING { (x - mean) / deviation } else { 0.0 }
        })
    }

    /// The scores of `vectors`, with a row per feature and a column per sample.
    pub fn by_feature(&self, vectors: &Matrix) -> Matrix {
        let mut scores = Matrix::zeros(self.means.len(), vectors.rows());
        for (l, vector) in vectors.iter_rows().enumerate() {
            self.scores(vector).enumerate().for_each(|(f, score)| scores[(f, l)] = score);
        }
        scores
    }
}

/// The patterns over the samples that many features share, such as a donor's or a day's.
///
/// They are the random effect of a linear mixed model. With them damped, a change in a few
/// features shows against much less noise.
pub(crate) struct Background {
    /// A column per pattern, with an entry per sample.
    pub patterns: Matrix,
    /// The variance of each pattern, where an average direction has one.
    pub variances: Vec<f64>,
    /// The mean over the samples of the features' summed squares, which is that unit.
    pub unit: f64,
}

impl Background {
    /// The `most` strongest patterns of centred `features`, which has a row per feature.
    pub fn of(features: &Matrix, most: usize) -> Self {
        let samples = features.cols();
        let unit = (features.norm().powi(2) / samples as f64).max(f64::MIN_POSITIVE);
        let (variances, patterns) = principal(features, most.min(samples));
        Self { patterns, variances: variances.iter().map(|v| v.max(0.0) / unit).collect(), unit }
    }

    /// The part of each row that lies along the patterns, times `gain` of each one's variance.
    pub fn filtered(&self, rows: &Matrix, gain: impl Fn(f64) -> f64) -> Matrix {
        let mut along = self.patterns.transpose();
        along.scale_rows(|k| gain(self.variances[k]));
        rows.times(&self.patterns).times(&along)
    }

    /// `rows` whitened, if samples vary by the patterns and by independent `noise`.
    pub fn damped(&self, rows: &Matrix, noise: f64) -> Matrix {
        let mut damped = self.filtered(rows, |variance| (noise / (noise + variance)).sqrt() - 1.0);
        damped.add_scaled(1.0, rows);
        damped
    }
}
