//! The nodes and blocks of the grid.

use std::f64::consts::PI;

use fearless_simd::Level;

use crate::Matrix;

/// The nodes along each axis of a block.
pub(super) const SIDE: usize = 8;
/// The middle of a block, in nodes from its first.
pub(super) const MIDDLE: f64 = (SIDE - 1) as f64 / 2.0;

#[inline(always)]
pub(super) fn inner<const D: usize>(a: [f64; D], b: [f64; D]) -> f64 {
    (1..D).fold(a[0] * b[0], |sum, axis| sum + a[axis] * b[axis])
}

/// The nodes and cells for one accuracy. Lengths are in units of √η.
#[derive(Clone, Copy)]
pub struct Lattice {
    pub(super) level: Level,
    /// 1/√η.
    pub(super) unit: f64,
    /// h, the distance between nodes.
    pub(super) spacing: f64,
    /// A part of a sum is left out if it is under e^−depth of the whole.
    pub(super) depth: f64,
}

impl Lattice {
    pub fn new(level: Level, columns: &Matrix, reg: f64, accuracy: f64) -> Self {
        // A cost may be as small as η, yet it is a difference of sums the size of ‖z‖². That
        // multiplies the error in a mean by ‖z‖.
        let magnitude = columns.norm().powi(2) / (reg * columns.rows() as f64);
        let accuracy = (accuracy.min(1e-4) / (0.25 * magnitude.sqrt()).max(1.0)).max(1e-15);
        // The nodes miss an entry by at most 2·exp(−π²/4h²) of it along each axis.
        let spacing = 0.5 * PI / (2.0 * columns.cols() as f64 / accuracy).ln().sqrt();
        Self { level, unit: reg.sqrt().recip(), spacing, depth: 1.0 - accuracy.ln() }
    }

    /// As wide as keeps the powers of a point's ratios well inside the range of f32.
    pub(super) fn cell_width(&self, dim: usize) -> f64 {
        (if dim < 3 { 0.8 } else { 0.7 }) / self.spacing
    }
}
