//! Seeded randomness that is the same on every platform and at every thread count.

use rand::seq::SliceRandom;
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

/// The same rows in a random order.
pub fn shuffled_rows(mut rows: Vec<usize>, rng: &mut Rng) -> Vec<usize> {
    rows.shuffle(rng);
    rows
}

/// One position in each of `count` equal parts of [0, 1), ascending.
pub fn positions(count: usize, rng: &mut Rng) -> Vec<f64> {
    (0..count).map(|i| (i as f64 + rng.random::<f64>()) / count as f64).collect()
}

/// For ascending positions along `mass`: the entry at each, and how far into that entry it lies.
pub fn locate<'a>(
    mass: &'a [f64],
    positions: &'a [f64],
) -> impl ExactSizeIterator<Item = (usize, f64)> + 'a {
    let last = mass.iter().rposition(|&p| p > 0.0).unwrap_or(0);
    let (mut index, mut start) = (0, 0.0);
    positions.iter().map(move |position| {
        while index < last && start + mass[index] <= *position {
            start += mass[index];
            index += 1;
        }
        (index, (position - start) / mass[index])
    })
}
