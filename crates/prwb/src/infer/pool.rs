//! The points of many clouds in one table, to be dealt out again.

use rand::seq::SliceRandom;

use crate::atlas::common_limit;
use crate::data::drawn_evenly;
use crate::numeric::Rng;
use crate::{Cloud, Measure};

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
        Self {
            all: Cloud::pooled(clouds, &Vec::from_iter(sizes.iter().map(|&size| size as f64))),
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
