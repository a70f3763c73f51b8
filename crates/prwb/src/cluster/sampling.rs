//! Whether clouds of draws differ by more than sampling explains.

use crate::Matrix;
use crate::numeric::{centered, principal};

/// Sparse counts vary up to about this many times as much as the square root's theory says.
const MARGIN: f64 = 1.6;

/// `rows` has a row per cloud, in whose entries a single point would have a variance of one, and
/// `sizes` the clouds' numbers of points. Noise alone keeps the largest eigenvalue of such a table
/// under Marchenko and Pastur's bound.
pub(super) fn exceeds_sampling(rows: Matrix, sizes: &[usize]) -> bool {
    let mut rows = centered(rows);
    rows.scale_rows(|l| (sizes[l] as f64).sqrt());
    let bound = ((rows.rows() as f64).sqrt() + (rows.cols() as f64).sqrt()).powi(2);
    rows.cols() > 0 && principal(&rows, 1).0[0] > MARGIN * bound
}
