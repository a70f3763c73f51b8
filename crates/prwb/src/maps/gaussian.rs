//! Gaussians that summarise points without holding any.

use serde::{Deserialize, Serialize};

use crate::numeric::random::normal;
use crate::numeric::{Rng, principal};
use crate::{Cloud, Matrix};

/// Up to this many columns a covariance is kept whole.
const WHOLE_DIM: usize = 256;

/// Its covariance is factorsᵀ·factors, plus the squares of `noise` on the diagonal.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Gaussian {
    pub mean: Vec<f64>,
    pub factors: Matrix,
    pub noise: Vec<f64>,
}

impl Gaussian {
    /// The number of factors for `d` columns, if wide data may have `most`.
    pub fn rank(d: usize, most: usize) -> usize {
        if d <= WHOLE_DIM { d } else { most }
    }

    pub fn fit(cloud: &Cloud, most: usize) -> Self {
        let (mut rows, d) = (cloud.scatter_rows(), cloud.dim());
        if d <= WHOLE_DIM {
            return Self {
                mean: cloud.mean(),
                factors: rows.t_times(&rows).cholesky().transpose(),
                noise: vec![0.0; d],
            };
        }
        // The leading axes of the correlations, so that no column's unit decides.
        let mut deviations = vec![0.0; d];
        rows.iter_rows()
            .for_each(|row| deviations.iter_mut().zip(row).for_each(|(sum, x)| *sum += x * x));
        deviations.iter_mut().for_each(|x| *x = x.sqrt());
        rows.iter_rows_mut().for_each(|row| {
            row.iter_mut().zip(&deviations).for_each(|(x, by)| *x /= by.max(f64::MIN_POSITIVE))
        });
        let (variances, axes) = principal(&rows, most);
        let factors = Matrix::from_fn(d, most, |j, k| {
            deviations[j] * axes[(j, k)] * variances[k].max(0.0).sqrt()
        });
        let left = |(deviation, held): (&f64, f64)| (deviation * deviation - held).max(0.0).sqrt();
        Self {
            mean: cloud.mean(),
            noise: deviations.iter().zip(factors.squared_norms()).map(left).collect(),
            factors: factors.transpose(),
        }
    }

    pub fn covariance(&self) -> Matrix {
        let mut covariance = self.factors.t_times(&self.factors);
        self.noise.iter().enumerate().for_each(|(j, noise)| covariance[(j, j)] += noise * noise);
        covariance
    }

    pub fn deviations(&self) -> Vec<f64> {
        let held = self.factors.transpose().squared_norms();
        held.iter().zip(&self.noise).map(|(held, noise)| (held + noise * noise).sqrt()).collect()
    }

    pub fn draw(&self, count: usize, rng: &mut Rng) -> Matrix {
        let mut points = normal(count, self.factors.rows(), rng).times(&self.factors);
        for point in points.iter_rows_mut().filter(|_| self.factors.rows() < self.mean.len()) {
            let draws = normal(1, point.len(), rng).into_data();
            point
                .iter_mut()
                .zip(&self.noise)
                .zip(draws)
                .for_each(|((x, noise), draw)| *x += noise * draw);
        }
        points.shift_rows(1.0, &self.mean);
        points
    }

    pub fn is_sound(&self, d: usize) -> bool {
        (self.mean.len(), self.factors.cols(), self.noise.len()) == (d, d, d)
    }
}
