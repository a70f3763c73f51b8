//! A linear model with two parts: a small effect of every feature, and a large one of at most one.
//!
//! The first is ridge regression, which suits a broad shift. The second is averaged over which
//! feature it is, by each one's Bayes factor, and finds a rare population. Both have closed forms.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::Matrix;
use crate::atlas::{Background, Standard};
use crate::numeric::centered;
use crate::numeric::{axpy, dot};

/// See [`Standard::of`].
const FLOOR: f64 = 0.5;
/// A feature counts up to this many deviations, so that one odd sample cannot steer the fit.
const CLIP: f64 = 2.0;
/// The variance of the outcome's own noise, where that of the broad part is one.
const NOISE: f64 = 1.0;
/// The broad part is fitted within this many patterns over the samples.
const PATTERNS: usize = 200;

/// Affine functions of a vector's clipped standard scores.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Linear {
    standard: Standard,
    /// A row per output.
    pub weights: Matrix,
    /// These give each output a mean of zero on the samples that were fitted.
    intercepts: Vec<f64>,
}

impl Linear {
    /// `vectors` and `targets` have a row per sample. Only features in `spans` are used, and each
    /// span has the same prior weight.
    pub fn fit(vectors: &Matrix, targets: &Matrix, spans: &[Range<usize>]) -> Self {
        let standard = Standard::of(vectors, spans, FLOOR);
        let clipped = clipped(&standard, vectors);
        let means = clipped.weighted_sum(&vec![1.0 / vectors.rows() as f64; vectors.rows()]);
        let mut features = centered(clipped).transpose();

        // The prior variance of each feature's small effect, and its chance of having the large one.
        let (squares, mut scales) = (features.squared_norms(), vec![0.0; means.len()]);
        let mut chances = scales.clone();
        for span in spans {
            let total: f64 = squares[span.clone()].iter().sum();
            scales[span.clone()].fill(if total > 0.0 { total.sqrt().recip() } else { 0.0 });
            chances[span.clone()].fill(((spans.len() * span.len()) as f64).recip());
        }
        features.scale_rows(|f| scales[f]);
        let background = Background::of(&features, PATTERNS);
        let damped = background.damped(&features, NOISE);

        let mut weights = Matrix::zeros(targets.cols(), means.len());
        for (weights, target) in
            weights.iter_rows_mut().zip(centered(targets.clone()).transpose().iter_rows())
        {
            let mut rest = Matrix::from_fn(1, target.len(), |_, l| target[l]);
            let large = single_effect(&damped, background.damped(&rest, NOISE).data(), &chances);
            axpy(rest.data_mut(), -1.0, &features.weighted_sum(&large));
            let duals = background.filtered(&rest, |variance| (variance + NOISE).recip());
            for (f, weight) in weights.iter_mut().enumerate() {
                *weight =
                    scales[f] * (large[f] + dot(features.row(f), duals.data()) / background.unit);
            }
        }
        let intercepts = weights.iter_rows().map(|weights| -dot(weights, &means)).collect();
        Self { standard, weights, intercepts }
    }

    /// What the weights apply to, with a row per sample.
    pub fn inputs(&self, vectors: &Matrix) -> Matrix {
        clipped(&self.standard, vectors)
    }

    /// A row per sample, and a column per output.
    pub fn outputs(&self, vectors: &Matrix) -> Matrix {
        let mut outputs = self.inputs(vectors).times_t(&self.weights);
        outputs.shift_rows(1.0, &self.intercepts);
        outputs
    }

    pub fn has_shape(&self, outputs: usize, features: usize) -> bool {
        let Standard { means, deviations } = &self.standard;
        [self.weights.rows(), self.intercepts.len()] == [outputs; 2]
            && [self.weights.cols(), means.len(), deviations.len()] == [features; 3]
    }
}

fn clipped(standard: &Standard, vectors: &Matrix) -> Matrix {
    let mut scores = Matrix::zeros(vectors.rows(), vectors.cols());
    for (row, vector) in scores.iter_rows_mut().zip(vectors.iter_rows()) {
        row.iter_mut()
            .zip(standard.scores(vector))
            .for_each(|(x, score)| *x = score.clamp(-CLIP, CLIP));
    }
    scores
}

/// The posterior mean of each feature's large effect, under Zellner's prior with g = the number of
/// samples. That there is none has the same prior weight as that there is one.
fn single_effect(features: &Matrix, target: &[f64], chances: &[f64]) -> Vec<f64> {
    let (count, total) = (target.len() as f64, dot(target, target));
    let shrinkage = count / (1.0 + count);
    let effect = |(feature, chance): (&[f64], &f64)| {
        let (square, product) = (dot(feature, feature), dot(feature, target));
        if square * total <= 0.0 {
            return (f64::NEG_INFINITY, 0.0);
        }
        let explained = shrinkage * product * product / (square * total);
        let log_factor = -0.5 * (count.ln_1p() + (count - 1.0) * (-explained).ln_1p());
        (log_factor + chance.ln(), shrinkage * product / square)
    };
    let effects = Vec::from_iter(features.iter_rows().zip(chances).map(effect));
    let top = effects.iter().map(|effect| effect.0).fold(0.0, f64::max);
    let sum = (-top).exp() + effects.iter().map(|effect| (effect.0 - top).exp()).sum::<f64>();
    effects.iter().map(|(log_odds, size)| size * (log_odds - top).exp() / sum).collect()
}
