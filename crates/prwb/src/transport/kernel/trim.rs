//! Rows that leave out a share of their mass.
//!
//! What they leave goes to a dummy column, at no cost. Its potential w adds one term to each row's
//! normaliser, so that row i keeps the share R_i / (R_i + e^w). A sweep finds every R_i first, then
//! the w at which the dummy gets just its share, and then goes on with the kept masses.

use crate::numeric::{axpy, dot, exp_in_place, ln_in_place, quantile, with_simd};

/// Logarithms of odds are cut off here, past which a row is kept or left out whole.
const MAX_LOG_ODDS: f64 = 300.0;
/// Newton's method on w stops after a step this short, which leaves an error of about its square.
const SETTLED: f64 = 1e-7;
const MAX_STEPS: usize = 40;
const LONGEST_STEP: f64 = 20.0;

/// How the rows of a sweep are trimmed. Their masses must sum to one.
#[derive(Clone, Copy)]
pub struct Trim<'a> {
    pub share: f64,
    /// A cost over η for each row, or none. It is the same toward every real column, so it changes
    /// only what is left out.
    pub row_costs: &'a [f64],
}

/// What trimmed rows keep.
#[derive(Clone, Debug)]
pub struct Kept {
    /// The plan's row sums, which sum to one.
    pub mass: Vec<f64>,
    /// The rows' term of the semi-dual, less Σ p log p, for masses p scaled up by 1/(1 − share).
    /// Without trimming it would be −Σ p_i log R_i.
    pub value: f64,
    /// w.
    pub dummy_potential: f64,
}

impl Trim<'_> {
    /// What rows with this `mass` and these log R_i keep.
    pub fn keep(&self, mass: &[f64], row_log_sums: &[f64]) -> Kept {
        let mut logs = row_log_sums.to_vec();
        axpy(&mut logs, -1.0, self.row_costs);
        let edge = quantile(&logs, mass, self.share);
        logs.iter_mut().for_each(|log| *log -= edge);
        let mut odds: Vec<f64> =
            logs.iter().map(|x| x.clamp(-MAX_LOG_ODDS, MAX_LOG_ODDS)).collect();
        exp_in_place(&mut odds);
        let dummy = self.dummy_weight(mass, &odds);

        let scale = (1.0 - self.share).recip();
        let mut normalizers: Vec<f64> = odds.iter().map(|odds| 1.0 + odds / dummy).collect();
        let kept = |((p, odds), sum): ((&f64, &f64), &f64)| scale / dummy * p * odds / sum;
        let kept = mass.iter().zip(&odds).zip(&normalizers).map(kept).collect();
        ln_in_place(&mut normalizers);
        normalizers
            .iter_mut()
            .zip(&logs)
            .for_each(|(sum, log)| *sum += (log - MAX_LOG_ODDS).max(0.0));
        let dummy_potential = edge + dummy.ln();
        Kept {
            mass: kept,
            value: -scale * dot(mass, &normalizers) - dummy_potential,
            dummy_potential,
        }
    }

    /// e^w, for `odds` that are R_i in units of the one at the edge. Rows under the edge keep what
    /// those over it leave, and the logarithms of those two sums are nearly linear in w.
    fn dummy_weight(&self, mass: &[f64], odds: &[f64]) -> f64 {
        let under: Vec<f64> =
            mass.iter().zip(odds).map(|(p, &x)| if x < 1.0 { *p } else { 0.0 }).collect();
        let over: Vec<f64> = mass.iter().zip(&under).map(|(p, under)| p - under).collect();
        let missing = (self.share - under.iter().sum::<f64>()).max(1e-15 * self.share);
        let (mut weight, mut lesser, mut slopes) = (1.0, odds.to_vec(), odds.to_vec());
        for _ in 0..MAX_STEPS {
            with_simd(
                #[inline(always)]
                || {
                    for ((lesser, slope), &odds) in lesser.iter_mut().zip(&mut slopes).zip(odds) {
                        let inverse = (odds + weight).recip();
                        *lesser = inverse * if odds < 1.0 { odds } else { weight };
                        *slope = odds * inverse * weight * inverse;
                    }
                },
            );
            let (left, kept) = (dot(&over, &lesser), dot(&under, &lesser) + missing);
            let slope = dot(&over, &slopes) / left + dot(&under, &slopes) / kept;
            let step = ((kept / left).ln() / slope).clamp(-LONGEST_STEP, LONGEST_STEP);
            weight *= if step.is_finite() { step.exp() } else { 1.0 };
            if step.abs() < SETTLED {
                break;
            }
        }
        weight
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(0), ..ProptestConfig::default() })]

        #[test]
        fn kept_masses_sum_to_one_and_are_the_slope_of_the_value(
            rows in prop::collection::vec((0.0..1.0f64, -1.0..1.0f64), 1..40),
            range in prop::sample::select(vec![0.0, 1.0, 30.0, 1e4]),
            share in 0.001..0.99f64,
        ) {
            let total: f64 = rows.iter().map(|row| row.0.powi(4)).sum();
            let mass: Vec<f64> = rows.iter().map(|row| row.0.powi(4) / total).collect();
            let mut logs: Vec<f64> = rows.iter().map(|row| range * row.1).collect();
            let trim = Trim { share, row_costs: &[] };
            let kept = trim.keep(&mass, &logs);
            prop_assert!((kept.mass.iter().sum::<f64>() - 1.0).abs() < 1e-9);
            prop_assert!(kept.mass.iter().zip(&mass).all(|(r, p)| r * (1.0 - share) <= p * (1.0 + 1e-12)));
            logs[0] += 1e-5;
            let slope = (kept.value - trim.keep(&mass, &logs).value) / 1e-5;
            prop_assert!((slope - kept.mass[0]).abs() < 1e-3);
        }
    }
}
