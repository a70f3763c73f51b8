//! The stages in which η falls to its final value.

use crate::numeric::dot;
use crate::{Matrix, thresholds};

/// Each stage divides η by this, once the residual is under `STAGE_TOL`.
pub(super) const COOLING: f64 = 4.0;
pub(super) const STAGE_TOL: f64 = 0.1;
/// With a trimmed support, that residual is this share of the `trim`, down to the least.
const TRIMMED_STAGE_TOL: f64 = 0.25;
const LEAST_STAGE_TOL: f64 = 1e-3;
/// A cold start's η is at most this share of the squared norms of the points and atoms.
const HOT: f64 = 0.4;

/// The residual that ends a stage. What a support leaves out must be settled while η is high, since
/// its potentials would later have far to go.
pub(super) fn stage_tol(support_trim: f64) -> f64 {
    if support_trim > 0.0 {
        (TRIMMED_STAGE_TOL * support_trim).clamp(LEAST_STAGE_TOL, STAGE_TOL)
    } else {
        STAGE_TOL
    }
}

/// The highest stage that is at most `factor` times `reg`.
pub(super) fn stage(reg: f64, factor: f64) -> f64 {
    reg * COOLING.powf(factor.log(COOLING).floor().max(0.0))
}

/// The η that a cold start begins with. Costs differ by about the products between points, which
/// in many dimensions are far smaller than their squared norms.
pub(super) fn first_reg(reg: f64, atoms: &Matrix, magnitude: f64) -> f64 {
    let (count, mut share) = (atoms.rows(), 1.0);
    if atoms.cols() > thresholds::COOL_START_DIM && count > 2 {
        let product = |i: usize, j: usize| dot(atoms.row(i), atoms.row(j % count));
        let mean = |term: &dyn Fn(usize) -> f64| (0..count).map(term).sum::<f64>() / count as f64;
        let typical = mean(&|i| product(i, i + 1).powi(2)).sqrt() / mean(&|i| product(i, i));
        share = (typical * (thresholds::COOL_START_DIM as f64).sqrt()).min(1.0);
        // There a new kernel costs several sweeps, which one stage alone does not win back.
        if HOT * share * magnitude < COOLING * COOLING * reg {
            return reg;
        }
    }
    stage(reg, HOT * share * magnitude / reg)
}
