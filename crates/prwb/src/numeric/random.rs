//! Seeded randomness that is the same on every platform and at every thread count.

use rand::{Rng as _, SeedableRng};

use crate::Matrix;

pub type Rng = rand_xoshiro::Xoshiro256PlusPlus;

/// The generator for one `stream` of a `seed`. Parallel work takes a stream per item.
pub fn rng(seed: u64, stream: u64) -> Rng {
    let base: u64 = Rng::seed_from_u64(seed).random();
    Rng::seed_from_u64(base.wrapping_add(stream))
}

/// A matrix of standard normal draws.
pub fn normal(rows: usize, cols: usize, rng: &mut Rng) -> Matrix {
    Matrix::from_fn(rows, cols, |_, _| rng.sample(rand_distr::StandardNormal))
}

/// Draws an index with probability proportional to its weight, or `None` if all are zero.
pub fn weighted_index(weights: &[f64], rng: &mut Rng) -> Option<usize> {
    let mut left = rng.random::<f64>() * weights.iter().sum::<f64>();
    let reached = weights.iter().position(|&weight| {
        left -= weight;
        left < 0.0
    });
    reached.or_else(|| weights.iter().rposition(|&weight| weight > 0.0))
}
