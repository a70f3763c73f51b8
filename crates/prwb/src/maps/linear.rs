//! The linear step of a map: transport between Gaussians, onto their Bures–Wasserstein barycenter.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::quantiles::Quantiles;
use crate::numeric::principal;
use crate::{Cloud, Matrix, Observer, Projection, Result};

const MAX_ROUNDS: usize = 30;
/// Correlations shrink toward the pooled ones wholly if they differ by under this many times their
/// sampling noise, and hardly at all if by far more.
const SHRINKAGE: f64 = 3.0;
/// This share of each variance is added, so that every covariance has an inverse.
const RIDGE: f64 = 1e-8;
/// Columns count as at least this wide beside the widest. That hardly changes a map, and keeps
/// narrow columns out of the rounding of wide ones.
const NARROWEST: f64 = 1e-3;

/// The coordinates in which covariances are matched: the solver's, or their leading axes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Axes {
    /// A row for each column of the data.
    pub into: Matrix,
    /// A row for each axis.
    pub back: Matrix,
}

impl Axes {
    /// The coordinates in a basis of the solver's units.
    pub fn in_basis(projection: &Projection, basis: &Matrix) -> Self {
        let (mut into, mut back) = (basis.clone(), basis.clone());
        if let Some(scaling) = &projection.scaling {
            if let Some((whiten, restore)) = scaling.whitening.as_deref() {
                (into, back) = (whiten.times(basis), restore.times(basis));
            }
            into.scale_rows(|j| scaling.scale[j].recip());
            back.scale_rows(|j| scaling.scale[j]);
        }
        Self { into, back: back.transpose() }
    }

    /// At most `most` axes for the points of `pool`, with the projection's basis among them.
    pub fn new(
        projection: &Projection,
        margins: &[Quantiles],
        pool: impl FnOnce() -> Cloud,
        most: usize,
    ) -> Self {
        let (d, scaling) = (margins.len(), projection.scaling.as_ref());
        let width = |j: usize| margins[j].at(0.98) - margins[j].at(0.02);
        let widest = (0..d).map(width).fold(f64::MIN_POSITIVE, f64::max);
        let axes = if d <= most {
            Matrix::identity(d)
        } else {
            let pool = pool();
            let rows = Cloud { points: projection.scale(pool.points), ..pool }.scatter_rows();
            let known = projection
                .basis()
                .map_or(Matrix::zeros(d, 0), |u| u.leading_columns(u.cols().min(most / 2)));
            known.beside(&principal(&rows, most - known.cols()).1).orthonormalized()
        };
        let mut axes = Self::in_basis(projection, &axes);
        for j in (0..d).filter(|&j| d <= most && scaling.is_none() && width(j) > 0.0) {
            let unit = (width(j) / (NARROWEST * widest)).min(1.0);
            (axes.into[(j, j)], axes.back[(j, j)]) = (unit.recip(), unit);
        }
        axes
    }
}

/// Moves each covariance's correlations toward those of all, as far as they are noise.
pub(super) fn shrink_correlations(covariances: &mut [Matrix], sizes: &[f64]) {
    let (dim, total) = (covariances[0].rows(), sizes.iter().sum::<f64>());
    let deviations = |c: &Matrix| Vec::from_iter((0..dim).map(|i| c[(i, i)].sqrt()));
    let correlations = |c: &Matrix| {
        let own = deviations(c);
        Matrix::from_fn(dim, dim, |i, j| {
            if i == j { 1.0 } else { c[(i, j)] / (own[i] * own[j]).max(f64::MIN_POSITIVE) }
        })
    };
    let mut pooled = Matrix::zeros(dim, dim);
    covariances
        .iter()
        .zip(sizes)
        .for_each(|(c, size)| pooled.add_scaled(size / total, &correlations(c)));
    let noise: f64 = pooled.data().iter().map(|r| (1.0 - r * r).powi(2)).sum();
    for (covariance, size) in covariances.iter_mut().zip(sizes) {
        let (mut departure, own) = (correlations(covariance), deviations(covariance));
        departure.add_scaled(-1.0, &pooled);
        let chance = SHRINKAGE * noise * (1.0 / size - 1.0 / total) / departure.norm().powi(2);
        let kept = (1.0 - chance * chance).max(0.0);
        let entry = |i: usize, j: usize| {
            pooled[(i, j)] + kept * departure[(i, j)] + RIDGE * f64::from(i == j)
        };
        *covariance = Matrix::from_fn(dim, dim, |i, j| own[i] * own[j] * entry(i, j));
    }
}

/// For each covariance, the matrix by which its points (as rows) go to the barycenter's. Factors of
/// the covariances are turned to face their mean in turn, until that changes by under `tol`.
pub(super) fn bures_maps(
    covariances: &[Matrix],
    weights: &[f64],
    tol: f64,
    observer: &dyn Observer,
) -> Result<Vec<Matrix>> {
    let dim = covariances[0].rows();
    let average = |terms: &[Matrix]| {
        let mut sum = Matrix::zeros(dim, dim);
        terms.iter().zip(weights).for_each(|(term, &weight)| sum.add_scaled(weight, term));
        sum
    };
    let factors: Vec<Matrix> = covariances.par_iter().map(Matrix::cholesky).collect();
    let (mut mean, mut rotations) = (average(covariances).cholesky(), Vec::new());
    for _ in 0..MAX_ROUNDS {
        let face = |factor: &Matrix| observer.check().map(|()| polar(&factor.t_times(&mean)));
        rotations = factors.par_iter().map(face).collect::<Result<_>>()?;
        let turned: Vec<Matrix> =
            factors.par_iter().zip(&rotations).map(|(factor, by)| factor.times(by)).collect();
        let mut change = std::mem::replace(&mut mean, average(&turned));
        change.add_scaled(-1.0, &mean);
        if change.norm() <= tol * mean.norm() {
            break;
        }
    }
    let map = |(factor, rotation): (&Matrix, &Matrix)| {
        let mut map = factor.lower_inverse().t_times(&rotation.times_t(&mean));
        // What a cloud never varies in passes through.
        (0..dim).filter(|&i| factor[(i, i)] == 0.0).for_each(|i| map[(i, i)] = 1.0);
        map
    };
    Ok(factors.par_iter().zip(&rotations).map(map).collect())
}

/// The rotation nearest to a square matrix.
fn polar(matrix: &Matrix) -> Matrix {
    let axes = matrix.t_times(matrix).eigen().1;
    matrix.times(&axes).orthonormalized().times_t(&axes)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Silent;
    use crate::numeric::random::normal;
    use crate::numeric::{rng, squared_distance};

    #[test]
    fn maps_are_symmetric_reach_one_covariance_and_their_inverses_average_to_one() {
        let (rng, weights) = (&mut rng(0, 0), [0.5, 0.3, 0.2]);
        let covariances = [0; 3].map(|_| Cloud::uniform(normal(12, 4, rng)).covariance());
        let maps = bures_maps(&covariances, &weights, 1e-12, &Silent).unwrap();
        let image = |l: usize| maps[l].t_times(&covariances[l].times(&maps[l]));
        let apart = |a: &Matrix, b: &Matrix| squared_distance(a.data(), b.data()).sqrt();
        let mut mean = Matrix::zeros(4, 4);
        for l in 0..3 {
            assert!(
                apart(&maps[l], &maps[l].transpose()) < 1e-8 && apart(&image(l), &image(0)) < 1e-8
            );
            mean.add_scaled(weights[l], &maps[l].map_eigenvalues(f64::recip));
        }
        assert!(apart(&mean, &Matrix::identity(4)) < 1e-6);
    }
}
