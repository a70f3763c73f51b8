//! The cost between clouds along one direction, where transport is sorting.
//!
//! It is the weighted variance of their quantile functions, each averaged over equal slices of its
//! mass. The sum over orthogonal directions is at most the barycenter's cost in their span.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::data::{Group, Job, Part, stand_in};
use crate::numeric::{
    Limits, Probe, axpy, descending, dot, maximize_nonsmooth, normalize, rising, rng, with_simd,
};
use crate::{Cloud, Matrix, Observer, Result};

const MOST_SLICES: usize = 1024;
const POLISH: Limits = Limits { tol: 1e-2, floor: 0.0, max_steps: 12, longest: 0.3 };
/// A thread's task sorts at least this many numbers.
const TASK_NUMBERS: usize = 1 << 13;
/// On whole measures, costs are taken on up to this many points of each.
const MOST_POINTS: usize = 1 << 16;

/// A unit vector, and the cost along it.
#[derive(Clone)]
pub(super) struct Direction {
    pub along: Vec<f64>,
    pub cost: f64,
}

/// Clouds in this process, about a common origin.
pub(super) struct Lines<'a> {
    pub clouds: &'a [Cloud],
    pub weights: &'a [f64],
    slices: usize,
    points: usize,
}

/// Calls `visit` with each point in `order`, a slice that it lies in, and its share of that slice.
fn walk(
    order: impl Iterator<Item = usize>,
    mass: &[f64],
    slices: usize,
    mut visit: impl FnMut(usize, usize, f64),
) {
    let (mut slice, mut room) = (0, 1.0);
    for i in order {
        let mut left = mass[i] * slices as f64;
        while left > room + 1e-9 && slice + 1 < slices {
            visit(i, slice, room);
            (left, slice, room) = (left - room, slice + 1, 1.0);
        }
        visit(i, slice, left);
        room -= left;
        if room < 1e-9 && slice + 1 < slices {
            (slice, room) = (slice + 1, 1.0);
        }
    }
}

fn slice_means(
    places: &[f64],
    order: impl Iterator<Item = usize>,
    mass: &[f64],
    means: &mut [f64],
) {
    walk(order, mass, means.len(), |i, slice, share| means[slice] += share * places[i]);
}

/// Takes the barycenter's slices from each cloud's, which are the rows, and returns the cost.
fn deviations(quantiles: &mut Matrix, weights: &[f64]) -> f64 {
    quantiles.shift_rows(-1.0, &quantiles.weighted_sum(weights));
    dot(&quantiles.squared_norms(), weights) / quantiles.cols() as f64
}

fn slice_count(sizes: impl ExactSizeIterator<Item = usize> + Clone) -> usize {
    let usual = sizes.clone().sum::<usize>() / sizes.len();
    sizes.max().unwrap_or(1).min(2 * usual).min(MOST_SLICES)
}

impl<'a> Lines<'a> {
    pub fn new(clouds: &'a [Cloud], weights: &'a [f64]) -> Self {
        let sizes = clouds.iter().map(Cloud::len);
        Self { clouds, weights, slices: slice_count(sizes.clone()), points: sizes.sum() }
    }

    /// `work` on each index, on several threads if there is enough of it.
    pub fn each<T: Send>(
        &self,
        count: usize,
        sorts: usize,
        work: impl Fn(usize) -> T + Sync + Send,
    ) -> Vec<T> {
        (0..count)
            .into_par_iter()
            .with_min_len(TASK_NUMBERS.div_ceil(sorts * self.points))
            .map(work)
            .collect()
    }

    pub fn column_costs(&self) -> Vec<f64> {
        self.each(self.clouds[0].dim(), 1, |j| self.cost(|l| self.clouds[l].points.column(j)))
    }

    /// The cost along each of some unit vectors, the greatest first.
    pub fn ranked(&self, directions: Vec<Vec<f64>>) -> Vec<Direction> {
        let rows = Matrix::from_rows(self.clouds[0].dim(), &directions);
        let places = Vec::from_iter(self.clouds.iter().map(|cloud| rows.times_t(&cloud.points)));
        let costs = self.each(rows.rows(), 1, |k| self.cost(|l| places[l].row(k)));
        descending(&costs)
            .into_iter()
            .map(|k| Direction { along: rows.row(k).into(), cost: costs[k] })
            .collect()
    }

    fn cost<P: AsRef<[f64]>>(&self, places: impl Fn(usize) -> P) -> f64 {
        let mut quantiles = Matrix::zeros(self.clouds.len(), self.slices);
        for (l, means) in quantiles.iter_rows_mut().enumerate() {
            let places = places(l);
            slice_means(places.as_ref(), rising(places.as_ref()), &self.clouds[l].mass, means);
        }
        deviations(&mut quantiles, self.weights)
    }

    /// The best direction uphill of `start`, at right angles to the columns of `known`.
    pub fn polished(
        &self,
        start: &[f64],
        known: &Matrix,
        observer: &dyn Observer,
    ) -> Result<Direction> {
        let probe = |at| observer.check().map(|()| self.probe(at, known));
        let best = maximize_nonsmooth(probe(start.into())?, &POLISH, |at, _| probe(at))?.best;
        Ok(Direction { along: best.at, cost: best.value })
    }

    fn probe(&self, mut at: Vec<f64>, known: &Matrix) -> Probe<()> {
        reject(&mut at, known);
        normalize(&mut at);
        let (mut quantiles, mut orders) =
            (Matrix::zeros(self.clouds.len(), self.slices), Vec::new());
        for (cloud, means) in self.clouds.iter().zip(quantiles.iter_rows_mut()) {
            let places = with_simd(
                #[inline(always)]
                || {
                    let mut places = vec![0.0; cloud.len()];
                    for (place, point) in places.iter_mut().zip(cloud.points.iter_rows()) {
                        *place = dot(point, &at);
                    }
                    places
                },
            );
            let order = rising(&places);
            slice_means(&places, order.clone(), &cloud.mass, means);
            orders.push(order);
        }
        let (value, mut gradient) = (deviations(&mut quantiles, self.weights), vec![0.0; at.len()]);
        for (l, (cloud, order)) in self.clouds.iter().zip(orders).enumerate() {
            let (mut pulls, unit) =
                (vec![0.0; cloud.len()], 2.0 * self.weights[l] / self.slices as f64);
            walk(order, &cloud.mass, self.slices, |i, slice, share| {
                pulls[i] += unit * share * quantiles[(l, slice)]
            });
            cloud.points.add_rows_to(&mut gradient, pulls.into_iter().enumerate());
        }
        reject(&mut gradient, known);
        let own = dot(&gradient, &at);
        axpy(&mut gradient, -own, &at);
        Probe {
            gain: vec![0.5 / value.max(f64::MIN_POSITIVE); at.len()],
            at,
            value,
            gradient,
            detail: (),
        }
    }
}

/// Takes the span of the orthonormal columns of `known` out of a vector.
pub(super) fn reject(vector: &mut [f64], known: &Matrix) {
    let inside = known.weighted_sum(vector);
    vector.iter_mut().zip(known.iter_rows()).for_each(|(x, row)| *x -= dot(row, &inside));
}

/// The cost along each column of `directions` between whole measures, wherever they are.
pub(super) fn costs_on_all_points(
    group: Group<'_>,
    directions: Matrix,
    observer: &dyn Observer,
) -> Result<Vec<f64>> {
    let slices = slice_count(group.measures.sizes().iter().copied()).min(MOST_SLICES / 4);
    let mut means = group.spread.means.clone();
    means.shift_rows(-1.0, &group.spread.center);
    let means = means.times(&directions);
    let each = group.measures.run(&Slices { directions, slices }, observer)?.concat();
    let cost = |k: usize| {
        let quantile = |l: usize, slice| each[l][(k, slice)] + means[(l, k)];
        deviations(&mut Matrix::from_fn(each.len(), slices, quantile), group.weights)
    };
    Ok((0..means.cols()).map(cost).collect())
}

/// Each measure's centred slices, with a row for each direction.
#[derive(Serialize, Deserialize)]
pub(crate) struct Slices {
    directions: Matrix,
    slices: usize,
}

impl Job for Slices {
    type Output = Vec<Matrix>;
    const NAME: &'static str = "slices";

    fn run(&self, part: &Part<'_>, observer: &dyn Observer) -> Result<Vec<Matrix>> {
        part.each(observer, |l, measure| {
            // A subsample is a copy of whole rows, which can outweigh the places of all the points.
            let count = self.directions.cols();
            let is_large = measure.len() * count > MOST_POINTS * count.max(measure.dim());
            let few = if is_large {
                stand_in(measure, MOST_POINTS, &mut rng(0, l as u64))?
            } else {
                measure.view()
            };
            let (places, mass) =
                (few.project(&few.mean(), Some(&self.directions)).transpose(), few.mass());
            let mut quantiles = Matrix::zeros(places.rows(), self.slices);
            for (places, means) in places.iter_rows().zip(quantiles.iter_rows_mut()) {
                slice_means(places, rising(places), &mass, means);
            }
            Ok(quantiles)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::numeric::random::normal;

    #[test]
    fn the_cost_is_that_of_sorted_matching() {
        // {0, 4} and {1, 1, 3, 9} differ by 1, 1, 1 and 5, and each is half of that from the middle.
        let clouds = [vec![4.0, 0.0], vec![1.0, 9.0, 3.0, 1.0]]
            .map(|x| Cloud::uniform(Matrix::new(x.len(), 1, x).unwrap()));
        assert!((Lines::new(&clouds, &[0.5; 2]).column_costs()[0] - 7.0 / 4.0).abs() < 1e-12);
    }

    #[test]
    fn the_gradient_matches_finite_differences() {
        let rng = &mut rng(0, 0);
        let clouds = [5, 9, 7].map(|size| Cloud::uniform(normal(size, 4, rng)));
        let (lines, none) = (Lines::new(&clouds, &[0.5, 0.3, 0.2]), Matrix::zeros(4, 0));
        let here = lines.probe(normal(1, 4, rng).into_data(), &none);
        for axis in 0..4 {
            let mut moved = here.at.clone();
            moved[axis] += 1e-7;
            let slope = (lines.probe(moved, &none).value - here.value) / 1e-7;
            assert!((slope - here.gradient[axis]).abs() < 1e-5);
        }
    }
}
