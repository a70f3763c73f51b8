//! Subspaces in which centred clouds may differ in shape, found without any labels.
//!
//! Each comes from a different moment, because each moment is blind to some differences.

use rayon::prelude::*;

use super::shape::Shape;
use crate::data::equal;
use crate::numeric::{dot, principal};
use crate::subspace::search::{Effort, screen, tune};
use crate::{Cloud, Matrix, Observer, Result};

/// Up to this dimension, transport needs no subspace.
const MAX_WHOLE: usize = 3;
/// The most dimensions in which a few atoms still show a cloud's covariance.
const MAX_COVARIANCE_DIM: usize = 8;
/// Only this many principal axes are searched.
const MAX_AXES: usize = 256;
/// The multiplications that one statistic may take. Clouds past that are left out of it.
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

    /// Nested bases of the directions in which `clouds` differ most for their spread.
    pub fn searched(
        &self,
        clouds: &[Cloud],
        white: bool,
        observer: &dyn Observer,
    ) -> Result<Vec<Matrix>> {
        let whitening = if white { self.whitening() } else { self.axes.clone() };
        let white = Vec::from_iter(clouds.iter().map(|cloud| cloud.onto(Some(&whitening))));
        let most = 5.min(whitening.cols());
        let found = whitening
            .times(&screen(&white, &equal(white.len()), most, Effort::Single, 0, observer)?[0]);
        Ok([1, 2, 3, 5]
            .into_iter()
            .filter(|&dim| dim <= most)
            .map(|dim| found.leading_columns(dim).orthonormalized())
            .collect())
    }

    /// The most variance that any candidate for `count` clusters can hold.
    pub fn reach(&self, count: usize) -> f64 {
        self.variances.iter().take((2 * count).clamp(MAX_WHOLE, MAX_COVARIANCE_DIM)).sum()
    }

    /// Orthonormal bases to try for `count` clusters. `clouds` are in random order.
    pub fn candidates(
        &self,
        clouds: &[&Shape],
        count: usize,
        observer: &dyn Observer,
    ) -> Result<Vec<Matrix>> {
        let rank = self.variances.len();
        if rank <= MAX_WHOLE {
            return Ok(vec![self.axes.clone()]);
        }
        let (whitening, all) = (self.whitening(), clouds);
        let clouds = affordable(clouds, |points| points * rank * (points + rank));
        let white: Vec<White<'_>> = clouds
            .par_iter()
            .map(|c| (c.centered.points.times(&whitening), &c.centered.mass[..]))
            .collect();
        observer.check()?;
        let (kurtosis, (covariance, skew)) = rayon::join(
            || excess_kurtosis(&white),
            || rayon::join(|| disagreement(&white, 2), || disagreement(&white, 3)),
        );
        let [covariance, skew, kurtosis] = [covariance, skew, kurtosis].map(|m| m.eigen().1);
        let leading = |vectors: &Matrix, dim| {
            whitening.times(&vectors.leading_columns(dim)).orthonormalized()
        };
        let on = |bit: u32| tune("BITS", 31.0) as u32 & (1 << bit) > 0;
        let mut bases = Vec::new();
        if on(0) {
            bases.push(self.axes.leading_columns(2));
        }
        for (bit, v) in [&covariance, &skew, &kurtosis].into_iter().enumerate() {
            if on(bit as u32 + 1) {
                bases.push(leading(v, 2));
            }
        }
        if on(4) {
            bases.push(leading(&covariance, (2 * count).min(MAX_COVARIANCE_DIM).min(rank)));
        }
        if on(5) {
            bases.extend([3, 5].map(|k| self.axes.leading_columns(k.min(rank))));
        }
        if on(6) {
            bases.extend([1, 3, 5].map(|k| leading(&skew, k.min(rank))));
        }
        let centered = || Vec::from_iter(all.iter().take(64).map(|c| c.centered.clone()));
        if on(7) {
            bases.extend(self.searched(&centered(), true, observer)?);
        }
        if on(8) {
            bases.extend(self.searched(&centered(), false, observer)?);
        }
        Ok(bases)
    }
}

/// A whitened cloud's points and masses.
type White<'a> = (Matrix, &'a [f64]);

/// The first clouds, at least two, whose `work` by number of points fits the budget.
fn affordable<'a, 'b>(clouds: &'a [&'b Shape], work: impl Fn(usize) -> usize) -> &'a [&'b Shape] {
    let mut spent = 0;
    let fitting = clouds.iter().take_while(|cloud| {
        spent += work(cloud.centered.mass.len());
        spent <= BUDGET
    });
    &clouds[..fitting.count().max(2).min(clouds.len())]
}

/// Σ D·Dᵀ over neighbouring clouds, where D is the difference of their moment tensors of one
/// `order`, unfolded along one index. Leaving out each point's product with itself removes what
/// sampling alone would add.
fn disagreement(clouds: &[White<'_>], order: i32) -> Matrix {
    let product = |(x, a): &White<'_>, (y, b): &White<'_>, same: bool| {
        let mut kernel = x.times_t(y);
        for (i, row) in kernel.iter_rows_mut().enumerate() {
            for (entry, b) in row.iter_mut().zip(*b) {
                *entry *= a[i] * b * if order == 3 { *entry } else { 1.0 };
            }
            if same {
                row[i] = 0.0;
            }
        }
        x.t_times(&kernel.times(y))
    };
    let dim = clouds[0].0.cols();
    let mut sum = Matrix::zeros(dim, dim);
    for (cloud, next) in clouds.iter().zip(clouds.iter().cycle().skip(1)) {
        sum.add_scaled(1.0, &product(cloud, cloud, true));
        sum.add_scaled(-1.0, &product(cloud, next, false));
    }
    sum.add_scaled(1.0, &sum.transpose());
    sum
}

/// The square of E[‖x‖² x xᵀ], less its mean eigenvalue. Its leading eigenvectors are the
/// directions in which the pooled points are least like the others, such as those with modes.
fn excess_kurtosis(clouds: &[White<'_>]) -> Matrix {
    let dim = clouds[0].0.cols();
    let mut sum = Matrix::zeros(dim, dim);
    for (points, mass) in clouds {
        let mut weighted = points.clone();
        // Taking `dim` off the weights leaves the eigenvectors, and removes most of their noise.
        weighted.scale_rows(|i| mass[i] * (dot(points.row(i), points.row(i)) - dim as f64));
        sum.add_scaled(1.0, &points.t_times(&weighted));
    }
    sum.add_scaled(-sum.trace() / dim as f64, &Matrix::identity(dim));
    sum.times(&sum)
}
