//! Finds directions on half of each cloud's points, and tests them on the other half.
//!
//! They are found one at a time, since sampling noise in the cost is least on a line.

use rayon::prelude::*;

use super::line::SlicedLine;
use super::pool::{Pool, shuffled};
use crate::numeric::{dot, rng};
use crate::subspace::search::{Effort, screen};
use crate::{Cloud, Matrix, Observer, Result};

/// No more directions than this are tried.
pub const MOST_DIRECTIONS: usize = 10;
/// The search ends after this many in a row that fail.
const MOST_FAILURES: usize = 3;
/// A direction is confirmed if its cost is above that of every shuffle, which chance does once in
/// 500 times. Shuffles come in batches, so that a clear case ends early.
const BATCHES: u64 = 10;
const BATCH: u64 = 50;
/// A cost is clear if it is above the shuffles' mean by this many times as much as the greatest is.
const CLEAR: f64 = 6.0;

/// Two halves of the same clouds, centred and scaled.
pub(super) struct Halves<'a> {
    pub fitting: &'a [Cloud],
    pub held_out: &'a [Cloud],
    pub weights: &'a [f64],
    pub seed: u64,
    pub observer: &'a dyn Observer,
}

impl Halves<'_> {
    /// The directions that are confirmed, as columns.
    pub fn confirmed(&self) -> Result<Matrix> {
        let (held_out, d) = (Pool::of(self.held_out), self.fitting[0].dim());
        let start = screen(
            self.fitting,
            self.weights,
            d.min(MOST_DIRECTIONS),
            Effort::Single,
            self.seed,
            self.observer,
        )?
        .swap_remove(0);
        let (mut confirmed, mut failures) = (Vec::new(), 0);
        for direction in start.transpose().iter_rows() {
            failures += 1;
            if self.differs(&held_out, direction) {
                confirmed.push(direction.to_vec());
                failures = 0;
            } else if failures == MOST_FAILURES {
                break;
            }
        }
        Ok(Matrix::from_rows(d, confirmed).transpose())
    }

    /// Whether each column of a basis is confirmed, for a basis that was not fitted to the data.
    pub fn confirm_given(&self, basis: &Matrix) -> Vec<bool> {
        let held_out = Pool::of(self.held_out);
        basis.transpose().iter_rows().map(|direction| self.differs(&held_out, direction)).collect()
    }

    fn differs(&self, pool: &Pool, direction: &[f64]) -> bool {
        let line = line(pool, direction);
        // Along a direction in which the points do not vary, only rounding does.
        let rounding = 1e-18 * pool.all.points.norm().powi(2) / pool.all.mass.len() as f64;
        let cost = (1.0 - 1e-9) * line.cost(&pool.owner, self.weights) - rounding;
        let shuffle =
            |index| line.cost(&shuffled(&pool.owner, &mut rng(self.seed, index)), self.weights);
        let mut chance = Vec::new();
        for batch in 0..BATCHES {
            chance.par_extend((batch * BATCH..(batch + 1) * BATCH).into_par_iter().map(shuffle));
            let mean = chance.iter().sum::<f64>() / chance.len() as f64;
            let greatest = chance.iter().copied().fold(0.0, f64::max);
            if cost <= greatest || cost - mean > CLEAR * (greatest - mean) {
                return cost > greatest;
            }
        }
        true
    }
}

fn line(pool: &Pool, direction: &[f64]) -> SlicedLine {
    let places: Vec<f64> = pool.all.points.iter_rows().map(|point| dot(point, direction)).collect();
    SlicedLine::new(&places, &pool.all.mass)
}
