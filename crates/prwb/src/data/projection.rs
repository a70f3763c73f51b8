//! The way from the data's units into a result's subspace.

use serde::{Deserialize, Serialize};

use crate::error::ensure;
use crate::{Cloud, Matrix, Measure, Result, Scaling};

/// Scales points, measures them from an origin, and takes their coordinates in a basis.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Projection {
    /// `None` if the data were neither standardised nor whitened.
    pub scaling: Option<Scaling>,
    /// Orthonormal columns, in the scaled units. `None` is the whole space.
    pub basis: Option<Matrix>,
    /// In the scaled units. It is empty, for zero, in every result.
    #[serde(skip)]
    origin: Vec<f64>,
}

#[doc(hidden)]
impl Projection {
    pub fn new(scaling: Option<Scaling>, basis: Option<Matrix>) -> Self {
        Self { scaling, basis, origin: Vec::new() }
    }

    /// The same projection about `center`, which is in the data's units.
    pub fn about(&self, center: &[f64]) -> Self {
        let plain = Self::new(self.scaling.clone(), self.basis.clone());
        Self {
            origin: plain.scale(Matrix::from_fn(1, center.len(), |_, j| center[j])).into_data(),
            ..plain
        }
    }

    pub fn basis(&self) -> Option<&Matrix> {
        self.basis.as_ref()
    }

    /// Points in the scaled units, about the origin, with all their coordinates.
    pub fn scale(&self, points: Matrix) -> Matrix {
        let mut points = if let Some(by) = &self.scaling { by.apply(points) } else { points };
        points.shift_rows(-1.0, &self.origin);
        points
    }

    /// The inverse of [`Self::scale`].
    pub fn unscale(&self, mut points: Matrix) -> Matrix {
        points.shift_rows(1.0, &self.origin);
        if let Some(by) = &self.scaling { by.undo(points) } else { points }
    }

    pub fn apply(&self, points: Matrix) -> Matrix {
        self.scale(points).onto(self.basis())
    }

    /// A measure's coordinates in the subspace.
    pub fn cloud(&self, measure: &Measure<'_>) -> Cloud {
        let mut origin = self.origin.clone();
        origin.resize(measure.dim(), 0.0);
        Cloud::projected(&measure.scaled(self.scaling.as_ref()), &origin, self.basis())
    }

    /// [`Self::cloud`] for a user's points, which must have the data's `dim` coordinates.
    pub fn transform(&self, points: &Measure<'_>, dim: usize) -> Result<Matrix> {
        let own = points.dim();
        ensure!(own == dim, "the points have dimension {own}, but the clouds had dimension {dim}");
        Ok(self.cloud(points).points)
    }

    /// Moves points that are in the data's units until they lie at `images` in the subspace.
    pub fn moved(&self, points: Matrix, images: Matrix) -> Matrix {
        let Some(basis) = &self.basis else { return self.unscale(images) };
        let mut points = self.scale(points);
        points.replace_inside(basis, &images);
        self.unscale(points)
    }

    /// Refuses a projection that is not one for `dim` coordinates, as a damaged file's may not be.
    pub fn check(&self, dim: usize) -> Result<()> {
        let fits = |basis: &Matrix| basis.rows() == dim && (1..=dim).contains(&basis.cols());
        ensure!(self.basis.iter().all(fits), "the basis does not fit the points");
        self.scaling.iter().try_for_each(|scaling| scaling.check(dim))
    }
}
