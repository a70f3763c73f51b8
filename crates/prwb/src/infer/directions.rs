//! Finds directions on half of each cloud's points, and tests them on the other half.
//!
//! They are found one at a time, since sampling noise in the cost is least on a line.

use rayon::prelude::*;

use super::contrast::starts;
use super::line::SlicedLine;
use super::pool::{Pool, shuffled};
use crate::numeric::{Limits, Probe, dot, manifold, maximize_nonsmooth, rng};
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
const LIMITS: Limits = Limits { tol: 1e-3, floor: 0.0, max_steps: 30, longest: 0.3 };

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
        let [fitting, held_out] = [self.fitting, self.held_out].map(Pool::of);
        let d = fitting.all.points.cols();
        let most = d.min(MOST_DIRECTIONS);
        let guesses = starts(self.fitting, self.weights, most, Some(2), self.observer)?;
        let (mut tried, mut confirmed) = (Matrix::zeros(d, 0), Matrix::zeros(d, 0));
        let mut failures = 0;
        while tried.cols() < most && failures < MOST_FAILURES {
            let best = |guesses: &Matrix| self.best_beyond(&fitting, &tried, guesses);
            let (first, second) = rayon::join(|| best(&guesses[0]), || best(&guesses[1]));
            let (first, second) = (first?, second?);
            let direction =
                Matrix::new(d, 1, if second.value > first.value { second.at } else { first.at })?;
            tried = tried.beside(&direction);
            failures += 1;
            if self.differs(&held_out, direction.data()) {
                (confirmed, failures) = (confirmed.beside(&direction), 0);
            }
        }
        Ok(confirmed)
    }

    /// Whether each column of a basis is confirmed, for a basis that was not fitted to the data.
    pub fn confirm_given(&self, basis: &Matrix) -> Vec<bool> {
        let held_out = Pool::of(self.held_out);
        basis.transpose().iter_rows().map(|direction| self.differs(&held_out, direction)).collect()
    }

    /// Climbs from the best column of `guesses`, at right angles to those of `tried`.
    fn best_beyond(&self, pool: &Pool, tried: &Matrix, guesses: &Matrix) -> Result<Probe<()>> {
        let probe = |at: Vec<f64>| {
            self.observer.check()?;
            let known = tried.beside(&Matrix::new(at.len(), 1, at)?).orthonormalized();
            let at = known.column(tried.cols());
            let (value, pulls) = line(pool, &at).cost_and_gradient(&pool.owner, self.weights);
            let gradient = Matrix::new(at.len(), 1, pool.all.points.weighted_sum(&pulls))?;
            let gradient = manifold::tangent(&known, gradient).into_data();
            let gain = vec![0.5 / value.max(f64::MIN_POSITIVE); at.len()];
            Ok(Probe { at, value, gradient, gain, detail: () })
        };
        let each = (0..guesses.cols()).map(|k| probe(guesses.column(k)));
        let each = each.collect::<Result<Vec<_>>>()?.into_iter();
        let start = each.max_by(|a, b| a.value.total_cmp(&b.value)).expect("there is a guess");
        Ok(maximize_nonsmooth(start, &LIMITS, |at, _| probe(at))?.best)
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
