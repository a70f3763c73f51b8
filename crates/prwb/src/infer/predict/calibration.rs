//! Turns a linear model's outputs into probabilities or amounts, from how it fared out of fold.

use serde::{Deserialize, Serialize};

use crate::Matrix;
use crate::numeric::dot;

/// The gain stays above zero, so that a model that shows no skill still ranks the samples.
const LEAST_GAIN: f64 = 0.05;
/// Out of fold, few samples could call for any gain on an amount.
const GREATEST_GAIN: f64 = 2.0;
/// The gains on log odds that are tried: this many, each this much above the last.
const GAINS: (i32, f64) = (40, 1.2);
/// Offsets are fitted by this many rounds of iterative scaling.
const ROUNDS: usize = 12;

/// gain · output + offset is an amount, or with several outputs the logarithm of a class's odds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Calibration {
    gain: f64,
    pub offsets: Vec<f64>,
}

impl Calibration {
    /// Both have `repeats` rows per sample. `targets` has one amount, or an indicator for each class.
    pub fn fit(outputs: &Matrix, targets: &Matrix, repeats: f64) -> Self {
        let count = targets.rows() as f64;
        let totals = targets.weighted_sum(&vec![1.0; targets.rows()]);
        if let [total] = totals[..] {
            let centered =
                Vec::from_iter(targets.data().iter().map(|amount| amount - total / count));
            let square = dot(outputs.data(), outputs.data()).max(f64::MIN_POSITIVE);
            let gain = (dot(outputs.data(), &centered) / square).clamp(LEAST_GAIN, GREATEST_GAIN);
            return Self { gain, offsets: vec![total / count] };
        }
        // Platt's targets: a class that was never missed in n samples is not yet certain.
        let mut soft = targets.clone();
        for row in soft.iter_rows_mut() {
            let (doubt, others) =
                ((dot(row, &totals) / repeats + 2.0).recip(), (row.len() - 1) as f64);
            row.iter_mut().for_each(|x| *x = if *x > 0.0 { 1.0 - doubt } else { doubt / others });
        }
        let (ones, mut best) = (vec![1.0; soft.rows()], None);
        let wanted = soft.weighted_sum(&ones);
        let mut trial = Self { gain: LEAST_GAIN, offsets: vec![0.0; wanted.len()] };
        for step in 0..GAINS.0 {
            trial.gain = LEAST_GAIN * GAINS.1.powi(step);
            for _ in 0..ROUNDS {
                let found = trial.apply(outputs.clone()).weighted_sum(&ones);
                let each = trial.offsets.iter_mut().zip(&wanted).zip(found);
                each.for_each(|((offset, wanted), found)| *offset += (wanted / found).ln());
            }
            let chances = trial.apply(outputs.clone());
            let fit: f64 = chances.data().iter().zip(soft.data()).map(|(p, q)| q * p.ln()).sum();
            if best.as_ref().is_none_or(|(most, _)| fit > *most) {
                best = Some((fit, trial.clone()));
            }
        }
        best.expect("some gain is tried").1
    }

    /// An amount, or each class's probability, for each row of `outputs`.
    pub fn apply(&self, mut outputs: Matrix) -> Matrix {
        outputs.scale(self.gain);
        outputs.shift_rows(1.0, &self.offsets);
        for row in outputs.iter_rows_mut().filter(|row| row.len() > 1) {
            let top = row.iter().copied().fold(f64::MIN, f64::max);
            row.iter_mut().for_each(|x| *x = (*x - top).exp().max(f64::MIN_POSITIVE));
            let total: f64 = row.iter().sum();
            row.iter_mut().for_each(|x| *x /= total);
        }
        outputs
    }
}
