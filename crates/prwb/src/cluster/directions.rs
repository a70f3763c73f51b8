//! Subspaces in which centred clouds may differ in shape, found without any labels.

use super::shape::Shape;
use crate::data::equal;
use crate::numeric::principal;
use crate::subspace::search::{Effort, screen};
use crate::{Cloud, Matrix, Observer, Result};

/// The dimensions that are tried. In more, a few atoms no longer show a cloud's shape.
const DIMS: [usize; 4] = [1, 2, 3, 5];
/// Only this many principal axes are searched, in this many clouds.
const MAX_AXES: usize = 256;
const SEARCHED_CLOUDS: usize = 48;
/// The multiplications that the principal axes may take. Clouds past that are left out of them.
const BUDGET: usize = 1 << 30;
/// Variances below this share of the largest are rounding.
const NEGLIGIBLE: f64 = 1e-12;

/// The principal axes of the spread within the clouds.
pub(super) struct Pooled {
    pub variances: Vec<f64>,
    pub axes: Matrix,
}

impl Pooled {
    pub fn of(clouds: &[&Shape]) -> Self {
        let dim = clouds[0].mean.len();
        let clouds = affordable(clouds, |points| points * dim * dim.min(MAX_AXES));
        let mut rows = Matrix::stack(dim, clouds.iter().map(|cloud| &cloud.centered.points));
        let mass: Vec<f64> =
            clouds.iter().flat_map(|cloud| &cloud.centered.mass).copied().collect();
        rows.scale_rows(|i| (mass[i] / clouds.len() as f64).sqrt());
        let (mut variances, axes) = principal(&rows, dim.min(MAX_AXES));
        let least = NEGLIGIBLE * variances[0];
        variances.retain(|&variance| variance > least);
        Self { axes: axes.leading_columns(variances.len()), variances }
    }

    /// Takes points to coordinates in which the spread within the clouds is the identity.
    pub fn whitening(&self) -> Matrix {
        Matrix::from_fn(self.axes.rows(), self.variances.len(), |i, j| {
            self.axes[(i, j)] / self.variances[j].sqrt()
        })
    }

    /// Whether the clouds have some spread along every axis.
    pub fn fills_space(&self) -> bool {
        self.variances.len() == self.axes.rows().min(MAX_AXES)
    }

    /// The most variance that any candidate can hold.
    pub fn reach(&self) -> f64 {
        self.variances.iter().take(DIMS[DIMS.len() - 1]).sum()
    }

    /// Orthonormal bases to try, the smallest first: the widest directions, and those in which the shared search finds
    /// the clouds to differ most for their spread. `clouds` are in random order.
    pub fn candidates(&self, clouds: &[&Shape], observer: &dyn Observer) -> Result<Vec<Matrix>> {
        let whitening = self.whitening();
        if whitening.cols() <= 1 {
            return Ok(vec![self.axes.clone()]);
        }
        let white =
            clouds.iter().take(SEARCHED_CLOUDS).map(|cloud| cloud.centered.onto(Some(&whitening)));
        let found = whitening.times(&searched(&Vec::from_iter(white), observer)?);
        let mut bases = Vec::from_iter(nested(&self.axes).skip(1).chain(nested(&found)));
        bases.sort_by_key(Matrix::cols);
        Ok(bases)
    }
}

/// The directions in which some clouds differ most.
pub(super) fn searched(clouds: &[Cloud], observer: &dyn Observer) -> Result<Matrix> {
    let most = DIMS[DIMS.len() - 1].min(clouds[0].dim());
    Ok(screen(clouds, &equal(clouds.len()), most, Effort::Single, 0, observer)?.swap_remove(0))
}

/// Bases of the spans of the first few `directions`.
pub(super) fn nested(directions: &Matrix) -> impl Iterator<Item = Matrix> {
    let mut dims = DIMS.map(|dim| dim.min(directions.cols())).to_vec();
    dims.dedup();
    dims.into_iter().map(|dim| directions.leading_columns(dim).orthonormalized())
}

/// The first clouds, at least two, whose `work` by number of points fits the budget.
fn affordable<'a, 'b>(clouds: &'a [&'b Shape], work: impl Fn(usize) -> usize) -> &'a [&'b Shape] {
    let mut spent = 0;
    let fitting = clouds.iter().take_while(|cloud| {
        spent += work(cloud.centered.mass.len());
        spent <= BUDGET
    });
    &clouds[..fitting.count().max(2).min(clouds.len())]
}
