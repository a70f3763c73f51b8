//! The leading directions of a set of rows.

use super::random::{Rng, normal, rng};
use crate::{Matrix, Result};

/// Past this size, a sketch is much cheaper than a whole eigendecomposition.
const MAX_EXACT: usize = 400;
const SKETCH_EXTRA: usize = 16;
const SKETCH_ROUNDS: usize = 4;

/// The `count` largest eigenvalues of rowsᵀ·rows, descending, and orthonormal eigenvectors, each
/// with its largest entry positive. `count` is at most the number of columns.
pub fn principal(rows: &Matrix, count: usize) -> (Vec<f64>, Matrix) {
    let (size, width) = (rows.rows().min(rows.cols()), count + SKETCH_EXTRA);
    let span = if size > MAX_EXACT.max(2 * width) {
        let gram = |span: &Matrix| Ok(rows.t_times(&rows.times(span)).orthonormalized());
        leading_span((rows.cols(), width), SKETCH_ROUNDS, &mut rng(0, 0), gram).ok()
    } else if rows.rows().max(count) < rows.cols() {
        let padding = Matrix::zeros(rows.cols(), count.saturating_sub(rows.rows()));
        Some(rows.transpose().beside(&padding).orthonormalized())
    } else {
        None
    };
    let inside = span.as_ref().map(|span| rows.times(span));
    let inside = inside.as_ref().unwrap_or(rows);
    let (mut values, vectors) = inside.t_times(inside).eigen();
    values.truncate(count);
    let vectors = vectors.leading_columns(count);
    (values, span.map(|span| span.times(&vectors)).unwrap_or(vectors).with_positive_peaks())
}

/// Randomised subspace iteration from a Gaussian matrix of this `shape` (Halko, Martinsson and
/// Tropp, 2011). `step` multiplies by the matrix, and makes the columns orthonormal again.
pub fn leading_span(
    shape: (usize, usize),
    rounds: usize,
    rng: &mut Rng,
    mut step: impl FnMut(&Matrix) -> Result<Matrix>,
) -> Result<Matrix> {
    (0..rounds).try_fold(normal(shape.0, shape.1, rng), |span, _| step(&span))
}

/// `rows`, less their mean.
pub fn centered(mut rows: Matrix) -> Matrix {
    let mean = rows.weighted_sum(&vec![1.0 / rows.rows() as f64; rows.rows()]);
    rows.shift_rows(-1.0, &mean);
    rows
}

/// CenteredRows `rows` on at most `count` of their principal axes.
pub fn compressed(rows: &Matrix, count: usize) -> Matrix {
    if rows.cols() <= count { rows.clone() } else { rows.times(&principal(rows, count).1) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn principal_axes_are_eigenvectors_for_tall_wide_and_large_rows() {
        for (count, width) in [(50, 6), (2, 30), (450, 420)] {
            let mut rows = normal(count, width, &mut rng(1, 0));
            rows.scale_rows(|i| 0.7f64.powi(i as i32));
            let (values, axes) = principal(&rows, 3);
            let mut residual = rows.t_times(&rows.times(&axes));
            residual.add_scaled(-1.0, &Matrix::from_fn(width, 3, |i, k| values[k] * axes[(i, k)]));
            assert!(residual.norm() < 1e-9 * values[0]);
            assert!((values[1] / rows.times_t(&rows).eigen().0[1] - 1.0).abs() < 1e-9);
            assert!((axes.t_times(&axes).norm() - 3f64.sqrt()).abs() < 1e-12);
        }
    }
}
