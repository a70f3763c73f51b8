//! Gives free atoms their spread outside the subspace.
//!
//! The solver leaves each at the mean of its points there, which keeps almost none. Each now takes
//! the rest of its coordinates from a draw of the barycenter's distribution that lies near it in
//! the subspace. A few rounds then match the margins and the covariance of so few draws.

use rayon::prelude::*;

use super::result::Barycenter;
use crate::maps::{Axes, Detail, Distribution, MapProblem};
use crate::numeric::{axpy, descending, dot, rng};
use crate::subspace::task::Support;
use crate::{Cloud, Matrix, Measures, Observer, Result};

/// Each atom chooses among this many times as many draws, less those that are taken.
const CHOICE: usize = 3;
const ROUNDS: usize = 3;
/// What is missing from the mean goes to all the atoms if it is under this share of each column's
/// deviation. Otherwise it comes from a few far points, which one atom stands for.
const SMALL_SHIFT: f64 = 0.25;

impl Barycenter {
    /// Changes only free atoms that have been projected.
    pub(super) fn spread_atoms(
        &mut self,
        measures: &Measures<'_>,
        support: &Support<'_>,
        seed: u64,
        observer: &dyn Observer,
    ) -> Result<()> {
        let is_projected = self.projection.basis().is_some_and(|u| u.cols() < u.rows());
        // With no iterations, the measures are equal, and are their own barycenter.
        if !matches!(support, Support::Fixed(_)) && is_projected && self.iterations() > 0 {
            let work = |problem: MapProblem<'_>| with_spread(&self.atoms(), problem, seed);
            self.support = self.with_map_problem(measures, None, observer, work)?;
        }
        Ok(())
    }
}

/// New atoms with the same places in the subspace.
fn with_spread(atoms: &Cloud, problem: MapProblem<'_>, seed: u64) -> Result<Matrix> {
    // The solver's atoms are means of the points, and so have their mean.
    let mean = &atoms.measure()?.mean();
    let (_, pool) = problem.fit(Detail::Rough)?;
    let target = Distribution::fit(&pool, mean, Detail::Rough, problem.observer)?;
    let (projection, d) = (&problem.projection.about(mean), pool.dim());
    let places = projection.apply(atoms.points.clone());

    let draws = target.draw(CHOICE * atoms.len(), &mut rng(seed, u64::MAX - 2));
    let drawn_places = projection.apply(draws.clone());
    // A far atom takes its part here from the edge of the rest.
    let reach = 1.5 * drawn_places.squared_norms().into_iter().fold(0.0, f64::max).sqrt();
    let (mut near, lengths) = (places.clone(), places.squared_norms());
    near.scale_rows(|j| (reach / lengths[j].sqrt()).min(1.0));
    let mut points = draws.select_rows(&nearest_unused(&near, &drawn_places, &atoms.mass));

    let with_places = |points: Matrix| projection.apply(points.clone()).beside(&points);
    // The covariance of so many columns needs more atoms.
    let goal = (d + places.cols() < atoms.len())
        .then(|| {
            let (axes, covariance) = (
                Axes::in_basis(projection, projection.basis().expect("there is a subspace")),
                target.covariance()?,
            );
            let both = axes.into.beside(&Matrix::identity(d));
            Result::Ok(both.t_times(&covariance.times(&both)).cholesky())
        })
        .transpose()?;
    for round in 0..=ROUNDS {
        points = projection.moved(points, near.clone());
        if let Some(goal) = goal.as_ref().filter(|_| round < ROUNDS) {
            // With the places as the first coordinates, a triangular factor leaves them their shape.
            let mut own = Cloud { points: with_places(points), mass: atoms.mass.clone() };
            own.center();
            let matched =
                own.points.times_t(&goal.times(&own.covariance().cholesky().lower_inverse()));
            points =
                Matrix::from_fn(atoms.len(), d, |j, column| matched[(j, places.cols() + column)]);
        }
        let mut columns = points.transpose();
        let each =
            columns.data_mut().par_chunks_mut(atoms.len()).zip(&target.margins).with_min_len(8);
        each.for_each(|(values, margin)| {
            margin.impose(values, &atoms.mass, if round < ROUNDS { 1 } else { 4 })
        });
        points = columns.transpose();
    }
    let mut points = projection.moved(points, places.clone());
    restore_mean(&mut points, &atoms.mass, mean, &target.deviations());
    Ok(projection.moved(points, places))
}

/// For each place, the nearest of the `draws` that no heavier place has taken.
fn nearest_unused(places: &Matrix, draws: &Matrix, mass: &[f64]) -> Vec<usize> {
    let (axes, mut taken, mut chosen) =
        (draws.transpose(), vec![0.0; draws.rows()], vec![0; mass.len()]);
    for j in descending(mass) {
        let mut costs = taken.clone();
        for (axis, x) in axes.iter_rows().zip(places.row(j)) {
            costs.iter_mut().zip(axis).for_each(|(cost, y)| *cost += (x - y) * (x - y));
        }
        chosen[j] =
            (0..costs.len()).fold(0, |best, i| if costs[i] < costs[best] { i } else { best });
        taken[chosen[j]] = f64::INFINITY;
    }
    chosen
}

fn restore_mean(points: &mut Matrix, mass: &[f64], mean: &[f64], deviations: &[f64]) {
    let mut missing = mean.to_vec();
    axpy(&mut missing, -1.0, &points.weighted_sum(mass));
    let mut far = Vec::from_iter(
        missing
            .iter()
            .zip(deviations)
            .map(|(&x, sd)| if x.abs() > SMALL_SHIFT * sd && *sd > 0.0 { x } else { 0.0 }),
    );
    axpy(&mut missing, -1.0, &far);
    points.shift_rows(1.0, &missing);
    let usual = 0.5 / mass.len() as f64;
    let reach = Vec::from_iter(
        points
            .iter_rows()
            .zip(mass)
            .map(|(x, &q)| if q >= usual { dot(x, &far) } else { f64::MIN }),
    );
    let outermost = descending(&reach)[0];
    far.iter_mut().for_each(|x| *x /= mass[outermost]);
    axpy(points.row_mut(outermost), 1.0, &far);
}
