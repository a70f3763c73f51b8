//! How good predictions are.

use serde::Serialize;

use crate::Matrix;

/// The scale of a score.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Metric {
    /// The chance that a member of a class is ranked above another sample of its fold, averaged
    /// over the classes. Guessing gives 0.5.
    Auc,
    /// The share of the outcome's variance that is predicted. Guessing the mean gives 0.
    R2,
}

/// A figure with its 95% interval.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Estimate {
    /// The figure itself.
    pub value: f64,
    /// The interval's lower end.
    pub low: f64,
    /// Its upper end.
    pub high: f64,
}

impl Estimate {
    /// The interval holds the middle 95% of the `resampled` values that exist.
    pub(super) fn new(value: f64, resampled: impl Iterator<Item = f64>) -> Self {
        let mut rising = Vec::from_iter(resampled.filter(|x| x.is_finite()).chain([value]));
        rising.sort_by(f64::total_cmp);
        let tail = rising.len() / 40;
        Self {
            value,
            low: rising[tail].min(value),
            high: rising[rising.len() - 1 - tail].max(value),
        }
    }
}

/// The samples that one fold held out, and a row of predictions for each.
pub(super) struct Predicted<'a> {
    pub samples: &'a [usize],
    pub values: Matrix,
}

impl Metric {
    /// Its usual name, and the score that guessing gets.
    pub fn name_and_guess(self) -> (&'static str, f64) {
        match self {
            Self::Auc => ("AUC", 0.5),
            Self::R2 => ("R²", 0.0),
        }
    }

    /// The score when sample `l` counts `weights[l]` times. It is NaN if nothing can be compared.
    pub(super) fn score(self, folds: &[Predicted<'_>], targets: &Matrix, weights: &[f64]) -> f64 {
        match self {
            Self::Auc => {
                let each = (0..targets.cols())
                    .map(|class| auc(folds, &targets.column(class), class, weights));
                let each = Vec::from_iter(each.filter(|auc| auc.is_finite()));
                each.iter().sum::<f64>() / each.len() as f64
            }
            Self::R2 => {
                let mean = targets.weighted_sum(weights)[0] / weights.iter().sum::<f64>();
                let (mut error, mut variance) = (0.0, 0.0);
                for (&l, value) in
                    folds.iter().flat_map(|fold| fold.samples.iter().zip(fold.values.data()))
                {
                    error += weights[l] * (targets[(l, 0)] - value).powi(2);
                    variance += weights[l] * (targets[(l, 0)] - mean).powi(2);
                }
                1.0 - error / variance
            }
        }
    }
}

/// Pairs are formed within a fold only, since each fold has a model of its own.
fn auc(folds: &[Predicted<'_>], is_member: &[f64], class: usize, weights: &[f64]) -> f64 {
    let (mut won, mut pairs) = (0.0, 0.0);
    for fold in folds {
        let mut rising = Vec::from_iter(fold.values.column(class).into_iter().zip(fold.samples));
        rising.sort_by(|a, b| a.0.total_cmp(&b.0));
        let (mut members, mut others) = (0.0, 0.0);
        for tied in rising.chunk_by(|a, b| a.0 == b.0) {
            let inside: f64 = tied.iter().map(|&(_, &l)| weights[l] * is_member[l]).sum();
            let outside: f64 = tied.iter().map(|&(_, &l)| weights[l] * (1.0 - is_member[l])).sum();
            won += inside * (others + outside / 2.0);
            (members, others) = (members + inside, others + outside);
        }
        pairs += members * others;
    }
    won / pairs
}
