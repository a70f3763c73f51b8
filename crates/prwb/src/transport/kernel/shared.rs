//! One stored kernel for many histograms on the same points, applied by matrix products.
//!
//! Points on a rectangular grid, such as pixels, give a Kronecker product of two small kernels.

use std::borrow::Cow;

use crate::Matrix;
use crate::numeric::{axpy, dot, exp_in_place, ln_in_place};

/// Row sums under this have lost their precision to underflow.
const SMALLEST_SUM: f64 = 1e-200;
/// A row with less mass than this may lose it.
const NEGLIGIBLE_MASS: f64 = 1e-18;
/// Fewer histograms than this cannot repay the reading of a full kernel.
const FEWEST_HISTOGRAMS: usize = 8;

/// exp(−‖z_i − z_j‖²/η), as `outer` ⊗ `inner`.
pub struct Shared {
    outer: Matrix,
    inner: Matrix,
    reg: f64,
}

/// A histogram whose points are the kernel's, less `shift`.
pub struct Histogram<'a> {
    pub mass: Cow<'a, [f64]>,
    pub potential: &'a [f64],
    pub shift: Vec<f64>,
}

/// The length of the runs in which `points` vary only on the axes that all runs share.
fn run_length(points: &Matrix) -> usize {
    let count = points.rows();
    let fits = |length: usize| {
        (0..points.cols()).all(|axis| {
            let follows = |source: &dyn Fn(usize) -> usize| {
                (0..count).all(|i| points[(i, axis)] == points[(source(i), axis)])
            };
            follows(&|i| i % length) || follows(&|i| i - i % length)
        })
    };
    let lengths = (2..count).filter(|&length| count.is_multiple_of(length) && fits(length));
    lengths.min_by_key(|length| length + count / length).unwrap_or(count)
}

impl Shared {
    /// The kernel for `count` histograms, if it takes at most `max_bytes` and beats plain sweeps.
    pub fn new(points: &Matrix, reg: f64, count: usize, max_bytes: usize) -> Option<Self> {
        let (length, dim) = (run_length(points), points.cols());
        let runs = points.rows() / length;
        // In few dimensions the linear-time kernel takes over from some size on.
        let worthwhile =
            (runs > 1 || count >= FEWEST_HISTOGRAMS) && length + runs <= 1000 * dim * dim;
        if !worthwhile || 8 * (length * length + runs * runs) > max_bytes {
            return None;
        }
        let factor = |size: usize, stride: usize| {
            let axes = Matrix::from_fn(dim, size, |axis, i| points[(i * stride, axis)]);
            let (mut kernel, scale) = (Matrix::zeros(size, size), reg.recip());
            for (i, row) in kernel.iter_rows_mut().enumerate() {
                for axis in axes.iter_rows() {
                    let own = axis[i];
                    row.iter_mut().zip(axis).for_each(|(e, z)| *e -= scale * (z - own) * (z - own));
                }
            }
            exp_in_place(kernel.data_mut());
            kernel
        };
        Some(Self { outer: factor(runs, length), inner: factor(length, 1), reg })
    }

    /// Multiplies each row of `values` by the kernel.
    fn apply(&self, values: Matrix) -> Matrix {
        let (count, runs, length) = (values.rows(), self.outer.rows(), self.inner.rows());
        let mut product =
            values.reshaped(count * runs, length).times(&self.inner).reshaped(count, runs * length);
        for row in product.iter_rows_mut().filter(|_| runs > 1) {
            let picture = Matrix::from_fn(runs, length, |i, j| row[i * length + j]);
            row.copy_from_slice(self.outer.times(&picture).data());
        }
        product
    }

    /// Each histogram's Σ p_i log R_i and column sums, or `None` where its potentials span too
    /// much for f64. `points` are those that the kernel was made from.
    pub fn sweep(
        &self,
        points: &Matrix,
        histograms: &[Histogram<'_>],
    ) -> Vec<Option<(f64, Vec<f64>)>> {
        let mut scalings = Matrix::zeros(histograms.len(), points.rows());
        let axes = points.transpose();
        let mut constants = Vec::with_capacity(histograms.len());
        for (scaling, Histogram { mass, potential, shift }) in
            scalings.iter_rows_mut().zip(histograms)
        {
            // Expanding ‖z_i − shift − z_j‖² leaves a term for the row and one for the column.
            let mut rows = -dot(shift, shift) / self.reg;
            scaling.copy_from_slice(potential);
            for (axis, shift) in axes.iter_rows().zip(shift) {
                let tilt = 2.0 * shift / self.reg;
                axpy(scaling, -tilt, axis);
                rows += tilt * dot(mass, axis);
            }
            let peak = scaling.iter().fold(f64::MIN, |a, &b| if b > a { b } else { a });
            scaling.iter_mut().for_each(|log| *log -= peak);
            constants.push(peak + rows);
        }
        exp_in_place(scalings.data_mut());

        let mut sums = self.apply(scalings.clone());
        let mut values = Vec::with_capacity(histograms.len());
        for ((sums, histogram), constant) in sums.iter_rows_mut().zip(histograms).zip(constants) {
            // A fold without an early exit vectorises.
            let lost = sums.iter().zip(histogram.mass.iter()).fold(false, |lost, (&sum, &p)| {
                lost | (sum < SMALLEST_SUM) & (p > NEGLIGIBLE_MASS)
            });
            let mut logs = sums.to_vec();
            ln_in_place(&mut logs);
            values.push((!lost).then(|| constant + dot(&histogram.mass, &logs)));
            sums.iter_mut()
                .zip(histogram.mass.iter())
                .for_each(|(sum, p)| *sum = p / sum.max(SMALLEST_SUM));
        }
        let columns = self.apply(sums);
        let finish = |(l, value): (usize, Option<f64>)| {
            Some((value?, columns.row(l).iter().zip(scalings.row(l)).map(|(a, b)| a * b).collect()))
        };
        values.into_iter().enumerate().map(finish).collect()
    }
}
