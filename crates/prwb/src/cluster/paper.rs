//! The centres of the paper's projected D2: entropic barycenters, each in a subspace of its own.

use rayon::prelude::*;

use super::jobs::FetchShapes;
use super::problem::ClusterProblem;
use super::shape::{Shape, View};
use crate::barycenter::{Inputs, solve_shared};
use crate::exec::Quiet;
use crate::subspace::task::Support;
use crate::{Matrix, Measure, Measures, Options, Result};

/// A centre need not be solved closely, since the next round starts from it.
const CENTER_TOL: f64 = 1e-2;
const CENTER_ITERATIONS: usize = 50;

/// Atoms lighter than this have no reliable place.
const LEAST_MASS: f64 = 1e-9;

/// A relaxed projection robust barycenter, and its basis unless it has no projection.
pub(super) type OwnCenter = (Shape, Option<Matrix>);

/// The barycenter of each cluster that has members, started from its `last` one if it has one.
pub(super) fn centers(
    problem: ClusterProblem<'_>,
    view: &View,
    members: Vec<Vec<usize>>,
    last: &[Option<OwnCenter>],
) -> Result<Vec<Option<OwnCenter>>> {
    let measure = |shape: &Shape| Measure::owned(shape.points())?.with_mass(&shape.centered.mass);
    let solve = |(items, last): (Vec<usize>, &Option<OwnCenter>)| {
        if items.is_empty() {
            return Ok(None);
        }
        // Copies of one measure have it as their barycenter, which only a cold start recognises.
        let fingerprint = |&item: &usize| problem.identities[item].fingerprint;
        let differ = items.iter().any(|item| fingerprint(item) != fingerprint(&items[0]));
        let last = last.as_ref().filter(|_| differ);
        let parts =
            problem.measures.run(&FetchShapes { view: view.clone(), items }, problem.observer)?;
        let members = parts.iter().flatten().map(|(_, shape)| measure(shape));
        let members = Measures::from_vec(members.collect::<Result<_>>()?)?;
        let inputs = match last {
            Some((shape, _)) => Inputs {
                support: Support::Start(measure(shape)?),
                support_mass: Some(&shape.centered.mass),
                ..Inputs::default()
            },
            None => Inputs { support: Support::Free(problem.atoms), ..Inputs::default() },
        };
        let options = Options {
            basis: last.and_then(|(_, basis)| basis.clone()),
            tol: CENTER_TOL,
            max_iter: CENTER_ITERATIONS,
            n_init: Some(1),
            ..problem.options.for_centers()
        };
        let found = solve_shared(&members, &inputs, &options, &Quiet(problem.observer))?;
        let kept: Vec<usize> =
            (0..found.mass.len()).filter(|&j| found.mass[j] > LEAST_MASS).collect();
        let total: f64 = kept.iter().map(|&j| found.mass[j]).sum();
        let mass = kept.iter().map(|&j| found.mass[j] / total).collect();
        Ok(Some((Shape::new(found.support.select_rows(&kept), mass), found.projection.basis)))
    };
    // Workers serve one job at a time, so only clusters in this process are solved side by side.
    let least = if problem.measures.local().is_some() { 1 } else { usize::MAX };
    members.into_par_iter().zip(last).with_min_len(least).map(solve).collect()
}
