//! Standardising and whitening.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::error::ensure;
use crate::{Matrix, Result};

/// An invertible affine map from the data's units to the solver's. Clones share their numbers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Scaling {
    /// The pooled mean, subtracted first.
    pub center: Arc<[f64]>,
    /// The pooled standard deviations, which divide next. A constant column has 1.
    pub scale: Arc<[f64]>,
    /// The symmetric whitening matrix, applied last, and its inverse.
    pub whitening: Option<Arc<(Matrix, Matrix)>>,
}

#[doc(hidden)]
impl Scaling {
    /// Refuses a map that is not one for points of `dim` coordinates, as a damaged file's may not be.
    pub(crate) fn check(&self, dim: usize) -> Result<()> {
        let square = |matrix: &Matrix| (matrix.rows(), matrix.cols()) == (dim, dim);
        ensure!(
            (self.center.len(), self.scale.len()) == (dim, dim)
                && self.scale.iter().all(|&scale| scale > 0.0)
                && self.whitening.iter().all(|pair| square(&pair.0) && square(&pair.1)),
            "the scaling does not fit the points"
        );
        Ok(())
    }

    /// Maps points from the data's units to the solver's.
    pub fn apply(&self, mut points: Matrix) -> Matrix {
        for row in points.iter_rows_mut() {
            for ((x, center), scale) in row.iter_mut().zip(&*self.center).zip(&*self.scale) {
                *x = (*x - center) / scale;
            }
        }
        match self.whitening.as_deref() {
            Some((whiten, _)) => points.times(whiten),
            None => points,
        }
    }

    /// Maps points from the solver's units back to the data's.
    pub fn undo(&self, points: Matrix) -> Matrix {
        let mut points = match self.whitening.as_deref() {
            Some((_, restore)) => points.times(restore),
            None => points,
        };
        for row in points.iter_rows_mut() {
            for ((x, center), scale) in row.iter_mut().zip(&*self.center).zip(&*self.scale) {
                *x = *x * scale + center;
            }
        }
        points
    }
}
