//! Points with masses that are owned, in f64: what a solver works on.

use serde::{Deserialize, Serialize};

use crate::numeric::random::{locate, positions};
use crate::numeric::{Rng, dot};
use crate::{Matrix, Measure, Measures, Result};

/// A row of `points` for each entry of `mass`. The masses usually sum to one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Cloud {
    pub points: Matrix,
    pub mass: Vec<f64>,
}

impl Cloud {
    /// Equal masses on the rows of `points`.
    pub fn uniform(points: Matrix) -> Self {
        Self { mass: vec![1.0 / points.rows() as f64; points.rows()], points }
    }

    /// The chosen points of a measure, with their masses scaled to sum to one.
    pub fn of_rows(measure: &Measure<'_>, rows: &[usize]) -> Self {
        Self { points: measure.select(rows.iter().copied()), mass: shares(&measure.mass(), rows) }
    }

    /// All the points of a measure less `origin`, in the coordinates of `basis`.
    pub fn projected(measure: &Measure<'_>, origin: &[f64], basis: Option<&Matrix>) -> Self {
        Self { points: measure.project(origin, basis), mass: measure.mass().into_owned() }
    }

    /// All the points of some clouds, each of which counts by its number of points.
    pub fn joined(clouds: &[Cloud]) -> Self {
        let total: usize = clouds.iter().map(Cloud::len).sum();
        Self::pooled(clouds, &Vec::from_iter(clouds.iter().map(|c| c.len() as f64 / total as f64)))
    }

    /// All the points of some clouds, each of which has its weight as its mass.
    pub fn pooled(clouds: &[Cloud], weights: &[f64]) -> Self {
        let mass = clouds.iter().zip(weights).flat_map(|(c, w)| c.mass.iter().map(move |p| p * w));
        Self {
            points: Matrix::stack(clouds[0].dim(), clouds.iter().map(|c| &c.points)),
            mass: mass.collect(),
        }
    }

    pub fn onto(&self, basis: Option<&Matrix>) -> Self {
        let points = basis.map_or_else(|| self.points.clone(), |basis| self.points.times(basis));
        Self { points, mass: self.mass.clone() }
    }

    /// The chosen points, with their masses scaled to sum to one.
    pub fn select(&self, rows: &[usize]) -> Self {
        Self { points: self.points.select_rows(rows), mass: shares(&self.mass, rows) }
    }

    /// `count` stratified draws, or the cloud itself if it has no more points.
    pub fn drawn(&self, count: usize, rng: &mut Rng) -> Self {
        if self.len() <= count {
            return self.clone();
        }
        let rows = Vec::from_iter(locate(&self.mass, &positions(count, rng)).map(|(row, _)| row));
        Self::uniform(self.points.select_rows(&rows))
    }

    pub fn measure(&self) -> Result<Measure<'_>> {
        Measure::borrowed(&self.points)?.with_mass(&self.mass)
    }

    pub fn into_measure(self) -> Result<Measure<'static>> {
        Measure::owned(self.points)?.with_mass(&self.mass)
    }

    #[allow(clippy::len_without_is_empty)]
    pub fn len(&self) -> usize {
        self.mass.len()
    }

    pub fn dim(&self) -> usize {
        self.points.cols()
    }

    pub fn mean(&self) -> Vec<f64> {
        self.points.weighted_sum(&self.mass)
    }

    /// The mean squared distance from the origin.
    pub fn inertia(&self) -> f64 {
        self.points.iter_rows().zip(&self.mass).map(|(x, p)| p * dot(x, x)).sum()
    }

    /// √p_i (x_i − mean) for each point. Its product with itself is the covariance.
    pub fn scatter_rows(&self) -> Matrix {
        let mut rows = self.points.clone();
        rows.shift_rows(-1.0, &self.mean());
        rows.scale_rows(|i| self.mass[i].sqrt());
        rows
    }

    pub fn covariance(&self) -> Matrix {
        let rows = self.scatter_rows();
        rows.t_times(&rows)
    }

    /// The number of equal points that would have the same sampling noise.
    pub fn effective_size(&self) -> f64 {
        dot(&self.mass, &self.mass).recip()
    }

    /// Moves the mean to the origin, and returns where it was.
    pub fn center(&mut self) -> Vec<f64> {
        let mean = self.mean();
        self.points.shift_rows(-1.0, &mean);
        mean
    }
}

/// Views of some clouds, for the functions that take measures.
pub fn as_measures(clouds: &[Cloud]) -> Result<Measures<'_>> {
    Measures::from_vec(clouds.iter().map(Cloud::measure).collect::<Result<_>>()?)
}

fn shares(mass: &[f64], rows: &[usize]) -> Vec<f64> {
    let total: f64 = rows.iter().map(|&i| mass[i]).sum();
    rows.iter().map(|&i| mass[i] / total).collect()
}
