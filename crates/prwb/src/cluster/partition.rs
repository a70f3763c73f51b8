//! Partitions of the vectors that stand for the measures at the start.

use rayon::prelude::*;

use crate::data::reduce::ward::merge;
use crate::data::reduce::{group_means, kmeans, lloyd};
use crate::numeric::{Rng, dot, rng, squared_distance};
use crate::{Cloud, Matrix, Observer, Result};

const MAX_ROUNDS: usize = 50;
/// How many times chance's variance is real.
const ABOVE_CHANCE: f64 = 2.0;

/// A partition of centred rows. A cluster is empty only if the rows cannot be told apart.
pub(super) struct Partition {
    pub labels: Vec<usize>,
    /// Each cluster's share of the rows.
    pub shares: Vec<f64>,
    pub centers: Matrix,
}

impl Partition {
    pub fn new(rows: &Matrix, labels: Vec<usize>, count: usize) -> Self {
        let Cloud { points: centers, mass: sizes } =
            group_means(rows, &vec![1.0; labels.len()], &labels, count);
        Self {
            shares: sizes.iter().map(|size| size / labels.len() as f64).collect(),
            labels,
            centers,
        }
    }

    /// The variance between the clusters.
    pub fn explained(&self) -> f64 {
        self.centers.iter_rows().zip(&self.shares).map(|(c, share)| share * dot(c, c)).sum()
    }

    /// The variance between the clusters that a direction must have to be real. A random
    /// partition of `rows` gives each about (variance within the clusters) / (rows).
    pub fn chance(&self, rows: &Matrix) -> f64 {
        let (count, items) = (self.shares.len(), rows.rows() as f64);
        let explained = Self::new(rows, self.labels.clone(), count).explained();
        ABOVE_CHANCE * (rows.norm().powi(2) / items - explained) / items
    }

    /// Each centre times the root of its share.
    pub fn shifts(mut self) -> Matrix {
        self.centers.scale_rows(|c| self.shares[c].sqrt());
        self.centers
    }

    /// Each of `rows` less the mean of its cluster's.
    pub fn residuals(&self, rows: &Matrix) -> Matrix {
        let (mut residuals, own) =
            (rows.clone(), Self::new(rows, self.labels.clone(), self.shares.len()));
        residuals.add_scaled(-1.0, &own.centers.select_rows(&self.labels));
        residuals
    }

    /// The log determinant of the covariance within the clusters, with a ridge for few rows.
    pub fn log_volume(&self, rows: &Matrix) -> f64 {
        let residuals = self.residuals(rows);
        let ridge = 0.01 * rows.norm().powi(2) / rows.cols() as f64;
        residuals.t_times(&residuals).eigen().0.iter().map(|value| (value + ridge).ln()).sum()
    }

    /// The least variance that joining two clusters would give up.
    pub fn weakest_split(&self) -> f64 {
        let pairs = (0..self.shares.len()).flat_map(|a| (0..a).map(move |b| (a, b)));
        let loss = |(a, b): (usize, usize)| {
            let weight = (self.shares[a].recip() + self.shares[b].recip()).recip();
            weight * squared_distance(self.centers.row(a), self.centers.row(b))
        };
        pairs.map(loss).fold(f64::INFINITY, f64::min)
    }
}

/// The best of `starts` runs on centred `rows`.
pub(super) fn best_partition(
    rows: &Matrix,
    count: usize,
    starts: usize,
    seed: u64,
    observer: &dyn Observer,
) -> Result<Partition> {
    let run = |start: usize| one_run(rows, count, &mut rng(seed, start as u64), observer);
    let better = |a: Partition, b: Partition| Ok(if b.explained() > a.explained() { b } else { a });
    (0..starts).into_par_iter().map(run).try_reduce_with(better).expect("there is a start")
}

/// Twice as many k-means++ seeds as clusters rarely miss one, and merging drops the surplus.
fn one_run(
    rows: &Matrix,
    count: usize,
    rng: &mut Rng,
    observer: &dyn Observer,
) -> Result<Partition> {
    let ones = vec![1.0; rows.rows()];
    let seeds = merge(kmeans(rows, &ones, 2 * count, 2, rng, observer)?.atoms, count);
    Ok(Partition::new(rows, lloyd(rows, &ones, seeds, MAX_ROUNDS, observer)?.owner, count))
}
