//! Trimmed marginals in the semi-dual. A sweep trims the rows, and this module the columns.
//!
//! A trimmed side has its masses scaled up by 1/(1 − trim), so that the plan's total stays one. What
//! the columns leave out comes from a dummy row, which costs nothing and so spreads as exp(v_j).

use crate::numeric::{axpy, dot, exp_in_place, ln_in_place};

/// The dummy row of one measure's plan.
pub(super) struct DummyRow {
    /// What it sends to each column.
    pub mass: Vec<f64>,
    /// Its term of F/η.
    pub value: f64,
}

impl DummyRow {
    pub fn new(potentials: &[f64], trim: f64) -> Self {
        let peak = potentials.iter().copied().fold(f64::MIN, f64::max);
        let mut mass: Vec<f64> = potentials.iter().map(|v| v - peak).collect();
        exp_in_place(&mut mass);
        let total = trim / (1.0 - trim);
        let scale = total / mass.iter().sum::<f64>();
        mass.iter_mut().for_each(|mass| *mass *= scale);
        Self { mass, value: total * (scale.ln() - peak) }
    }

    /// Adds its mass to the column `sums` of the real rows, and returns their share of each.
    pub fn add_to(&self, sums: &mut [f64]) -> Vec<f64> {
        let real = sums.iter().zip(&self.mass).map(|(sum, own)| sum / (sum + own)).collect();
        axpy(sums, 1.0, &self.mass);
        real
    }
}

/// Σ s log s over the masses s that a side left out, which a trimmed objective has beside the
/// entropy of its plan.
pub(crate) fn left_out_negentropy(mass: &[f64], left_out: &[f64], trim: f64) -> f64 {
    let left: Vec<f64> =
        mass.iter().zip(left_out).map(|(p, share)| p * share / (1.0 - trim)).collect();
    let mut logs = left.clone();
    ln_in_place(&mut logs);
    dot(&left, &logs)
}
