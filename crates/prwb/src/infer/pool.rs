//! The points of many clouds in one table, to be dealt out again.

use rand::seq::SliceRandom;

use crate::data::drawn_evenly;
use crate::numeric::Rng;
use crate::{Cloud, Matrix, Measure};

/// Thinning leaves a cloud at least this many points.
const FEWEST_POINTS: usize = 8;

#[derive(Clone)]
pub(super) struct Pool {
    /// Each point's mass is that over the mean in its cloud, which it keeps in any other cloud.
    pub all: Cloud,
    /// Each point's cloud.
    pub owner: Vec<usize>,
    /// The number of points of each cloud.
    pub sizes: Vec<usize>,
    /// Whether any points were left out.
    pub thinned: bool,
}

impl Pool {
    /// The largest clouds are thinned to one size, at which there are about `budget` points in all.
    pub fn new(measures: &[Measure<'_>], budget: usize, rng: &mut Rng) -> Self {
        let sizes: Vec<usize> = measures.iter().map(Measure::size).collect();
        let most = common_limit(&sizes, budget).max(FEWEST_POINTS);
        let clouds: Vec<_> = measures.iter().map(|m| drawn_evenly(m, most, rng)).collect();
        Self { thinned: sizes.iter().any(|&size| size > most), ..Self::of(&clouds) }
    }

    pub fn of(clouds: &[Cloud]) -> Self {
        let sizes: Vec<usize> = clouds.iter().map(|cloud| cloud.mass.len()).collect();
        let relative = clouds.iter().flat_map(|c| c.mass.iter().map(|p| p * c.mass.len() as f64));
        Self {
            all: Cloud {
                points: Matrix::stack(clouds[0].dim(), clouds.iter().map(|c| &c.points)),
                mass: relative.collect(),
            },
            owner: sizes.iter().enumerate().flat_map(|(l, &size)| vec![l; size]).collect(),
            sizes,
            thinned: false,
        }
    }

    /// `count` clouds, of the points for which `place` names one.
    pub fn deal(&self, count: usize, place: impl Fn(usize) -> Option<usize>) -> Vec<Cloud> {
        let mut members = vec![Vec::new(); count];
        for i in 0..self.all.len() {
            if let Some(cloud) = place(i) {
                members[cloud].push(i);
            }
        }
        members.iter().map(|rows| self.all.select(rows)).collect()
    }
}

pub(super) fn shuffled(labels: &[usize], rng: &mut Rng) -> Vec<usize> {
    let mut labels = labels.to_vec();
    labels.shuffle(rng);
    labels
}

/// Puts each item in half 0 or 1 at random, so that the items of each label are split evenly.
/// A label's only item is in half 0.
pub(super) fn halves(labels: &[usize], count: usize, rng: &mut Rng) -> Vec<usize> {
    let (mut seen, mut half) = (vec![0; count], vec![0; labels.len()]);
    for i in shuffled(&Vec::from_iter(0..labels.len()), rng) {
        half[i] = seen[labels[i]] % 2;
        seen[labels[i]] += 1;
    }
    half
}

/// The greatest limit on each of `sizes` that keeps their sum within `budget`.
fn common_limit(sizes: &[usize], mut budget: usize) -> usize {
    let mut rising = sizes.to_vec();
    rising.sort_unstable();
    for (done, &size) in rising.iter().enumerate() {
        let share = budget / (sizes.len() - done);
        if size > share {
            return share;
        }
        budget -= size;
    }
    usize::MAX
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_largest_clouds_are_thinned() {
        assert_eq!(common_limit(&[500, 10, 300], 210), 100);
        assert!(common_limit(&[500, 10, 300], 810) >= 500);
    }
}
