//! The barycenter's cost along one line, where transport is sorting.
//!
//! A cloud's quantile function is averaged over equal slices of its mass, so that one pass over
//! the sorted points gives the cost for any way of dealing them into clouds.

use crate::Matrix;
use crate::numeric::{dot, squared_distance};

pub(super) const SLICES: usize = 32;

/// Points on a line, in rising order.
pub(super) struct SlicedLine {
    /// Each point's place, mass and original index.
    points: Vec<(f64, f64, usize)>,
}

impl SlicedLine {
    pub fn new(places: &[f64], mass: &[f64]) -> Self {
        let mut points: Vec<_> = (0..places.len()).map(|i| (places[i], mass[i], i)).collect();
        points.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        Self { points }
    }

    /// Calls `visit` with each point's index, place and cloud, a slice, and its share of that slice.
    fn walk(
        &self,
        owner: &[usize],
        count: usize,
        mut visit: impl FnMut(usize, f64, usize, usize, f64),
    ) {
        let mut scale = vec![0.0; count];
        self.points.iter().for_each(|&(_, mass, i)| scale[owner[i]] += mass);
        scale.iter_mut().for_each(|total| *total = SLICES as f64 / *total);
        // Each cloud's present slice, and the room left in it.
        let mut filling = vec![(0, 1.0); count];
        for &(place, mass, i) in &self.points {
            let cloud = owner[i];
            let ((slice, room), mut left) = (&mut filling[cloud], mass * scale[cloud]);
            while left > *room && *slice + 1 < SLICES {
                visit(i, place, cloud, *slice, *room);
                (left, *slice, *room) = (left - *room, *slice + 1, 1.0);
            }
            visit(i, place, cloud, *slice, left);
            *room -= left;
        }
    }

    /// The mean of each slice, with a row for each of `count` clouds.
    pub fn quantiles(&self, owner: &[usize], count: usize) -> Matrix {
        let mut quantiles = Matrix::zeros(count, SLICES);
        self.walk(owner, count, |_, place, cloud, slice, share| {
            quantiles[(cloud, slice)] += share * place;
        });
        quantiles
    }

    /// Σ ω_l W²(cloud l, barycenter), where point i is in cloud `owner[i]`.
    pub fn cost(&self, owner: &[usize], weights: &[f64]) -> f64 {
        cost_of(&self.quantiles(owner, weights.len()), weights)
    }
}

fn cost_of(quantiles: &Matrix, weights: &[f64]) -> f64 {
    let mean = quantiles.weighted_sum(weights);
    dot(&Vec::from_iter(quantiles.iter_rows().map(|own| gap(own, &mean))), weights)
}

/// The cost between two rows of [`SlicedLine::quantiles`].
pub(super) fn gap(first: &[f64], second: &[f64]) -> f64 {
    squared_distance(first, second) / SLICES as f64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cost_is_that_of_sorted_matching() {
        // {0, 4} and {1, 1, 3, 9} differ by 1, 1, 1 and 5, and each is half of that from the middle.
        let line = SlicedLine::new(&[4.0, 1.0, 9.0, 0.0, 3.0, 1.0], &[1.0; 6]);
        assert!((line.cost(&[0, 1, 1, 0, 1, 1], &[0.5; 2]) - 7.0 / 4.0).abs() < 1e-12);
    }
}
