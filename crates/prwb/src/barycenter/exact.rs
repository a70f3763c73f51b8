//! Barycenters with exact plans: `reg=0`, and measures that are all the same.

use rayon::prelude::*;

use super::result::Barycenter;
use crate::data::{stand_ins, trim};
use crate::numeric::{dot, manifold, random, squared_distance};
use crate::subspace::entropic::solve_entropic;
use crate::subspace::restarts::Starts;
use crate::subspace::task::{Support, Task};
use crate::transport::entropic::{Record, State, Stop};
use crate::transport::exact::Workspace;
use crate::transport::plan;
use crate::transport::plan::{Entry, Plan, add_barycentric};
use crate::{Matrix, Measure, Method, Options, Progress, Projection, Result, Trimmed};

/// Up to this many cost entries in all, each plan is kept to start the next from.
const WARM_ENTRIES: usize = 1 << 25;

/// Equal measures are their own barycenter, at no cost. Any iteration would only blur them.
pub(super) fn of_equal_measures(task: &Task<'_>) -> Result<Option<Barycenter>> {
    let means = &task.group.spread.means;
    let may_be_exact = task.options.reg.is_none_or(|reg| reg == 0.0) && task.mass.is_none();
    if !may_be_exact || means.iter_rows().any(|mean| mean != means.row(0)) {
        return Ok(None);
    }
    let (measures, fetched) = (task.group.measures, &mut Vec::new());
    if measures.sizes().iter().any(|&size| size != measures.sizes()[0]) {
        return Ok(None);
    }
    // Only measures whose means agree to the last bit are fetched from workers.
    if measures.local().is_none() {
        *fetched = stand_ins(measures, usize::MAX, &mut random::rng(0, 0), task.observer)?;
    }
    let [first, rest @ ..] = measures.local().unwrap_or(fetched) else { return Ok(None) };
    let fits = match task.support {
        Support::Auto => true,
        Support::Free(count) => *count == first.len(),
        Support::Start(_) => false,
        Support::Fixed(points) => points.has_points_of(first),
    };
    let mass = first.mass();
    let same_mass = |other: &Measure<'_>| {
        other.mass().iter().zip(&*mass).all(|(a, b)| (a - b).abs() <= 1e-15 * b)
    };
    if !fits || !rest.iter().all(|other| other.has_points_of(first) && same_mass(other)) {
        return Ok(None);
    }
    let plan: Vec<Entry> = mass.iter().enumerate().map(|(i, &p)| (i, i, p)).collect();
    let basis = task.bases().swap_remove(0);
    let mut result =
        assemble(task, first.points(), mass.to_vec(), basis, vec![(0.0, plan); rest.len() + 1]);
    result.trimmed = Trimmed::new(task.trim[0], vec![vec![0.0; first.len()]; rest.len() + 1]);
    result.direction_costs = vec![0.0; task.dim().unwrap_or(0)];
    Ok(Some(result))
}

/// Alternates exact plans with moving each atom to the mean of its points. The basis is that of
/// the debiased entropic problem, since the exact cost has no gradient to follow at its top.
pub(super) fn solve_exactly(task: &Task<'_>) -> Result<Barycenter> {
    let (options, observer, weights) = (task.options, task.observer, task.group.weights);
    let measures = task.group.measures.local_for("reg=0")?;
    let count = task.atom_count()?;
    let mass = task.mass.map_or_else(|| vec![1.0 / count as f64; count], <[f64]>::to_vec);
    let (support, basis, mut stop) =
        if options.fix_basis || task.dim().is_none_or(|dim| dim == task.group.measures.dim()) {
            let basis = task.bases().swap_remove(0);
            (task.first_atoms(basis.as_ref(), count, 0)?.0, basis, Stop::Converged)
        } else {
            let options = &Options { reg: None, ..options.clone() };
            let found =
                solve_entropic(&Task { options, count: Some(count), mass: Some(&mass), ..*task })?;
            let State { support, basis, potentials, reg, .. } = found.state;
            let State { support, basis, .. } = task.adopt(&support, basis, potentials, reg)?;
            (
                support,
                basis.map(|basis| manifold::canonical(&basis, &found.at.displacement).0),
                found.stop,
            )
        };

    let center = &task.group.spread.center;
    let clouds: Vec<Matrix> =
        measures.par_iter().map(|measure| measure.project(center, basis.as_ref())).collect();
    let mut atoms = support.project(center, basis.as_ref());
    let mut history = Vec::new();
    let keep =
        measures.iter().map(Measure::len).sum::<usize>().saturating_mul(count) <= WARM_ENTRIES;
    let mut workspaces: Vec<Option<Workspace>> = measures.iter().map(|_| None).collect();
    let plans = loop {
        let couple = |(l, kept): (usize, &mut Option<Workspace>)| {
            let warm = kept.is_some();
            let mut workspace = kept.take().unwrap_or_default();
            let cost = if warm {
                workspace.solve_again(&clouds[l], &atoms, observer)?
            } else {
                workspace.solve_trimmed(
                    (&clouds[l], &measures[l].mass()),
                    (&atoms, &mass),
                    task.trim,
                    observer,
                )?
            };
            let plan = workspace.plan().collect();
            *kept = keep.then_some(workspace);
            Ok((cost, plan))
        };
        let plans: Vec<(f64, Vec<Entry>)> =
            workspaces.par_iter_mut().enumerate().map(couple).collect::<Result<_>>()?;
        let cost: f64 = plans.iter().zip(weights).map(|((cost, _), weight)| weight * cost).sum();
        let means = column_means(clouds.iter().cloned(), &plans, weights, &mass);
        let moves =
            means.iter_rows().zip(atoms.iter_rows()).map(|(to, from)| squared_distance(to, from));
        let moved = if task.fixed_support().is_some() {
            0.0
        } else {
            dot(&moves.collect::<Vec<_>>(), &mass)
        };
        let support_change = moved
            / cost.max(1e-20 * task.group.spread.pooled.iter().sum::<f64>()).max(f64::MIN_POSITIVE);
        history.push(Record { objective: cost, support_change, ..Record::default() });
        observer.report(Progress::converging(
            "solving exactly",
            history.len(),
            Some(support_change),
        ));
        if support_change < options.tol {
            break plans;
        } else if history.len() >= options.max_iter {
            stop = Stop::IterationLimit;
            break plans;
        }
        atoms = means;
    };

    let mut points = Matrix::zeros(0, center.len());
    if task.fixed_support().is_none() {
        points = atoms.clone();
        if let Some(basis) = &basis {
            points = column_means(
                measures.iter().map(|m| m.project(center, None)),
                &plans,
                weights,
                &mass,
            );
            points.replace_inside(basis, &atoms);
        }
        points.shift_rows(1.0, center);
    }
    let displacement = basis.as_ref().map(|_| displacement(&clouds, &atoms, &plans, weights));
    let trim = options.trim;
    let left_out = |(measure, (_, plan)): (&Measure<'_>, &(f64, Vec<Entry>))| {
        trim::left_out(&measure.mass(), &plan::marginals(plan, [measure.len(), count])[0], trim)
    };
    let trimmed = (trim > 0.0)
        .then(|| Trimmed { trim, left_out: measures.iter().zip(&plans).map(left_out).collect() });
    let mut result =
        Barycenter { stop, history, trimmed, ..assemble(task, points, mass, basis, plans) };
    result.orient(&displacement.unwrap_or_default(), options.fix_basis);
    Ok(result)
}

/// Σ ω_l Σ_i π_ij x_i / q_j.
fn column_means(
    clouds: impl Iterator<Item = Matrix>,
    plans: &[(f64, Vec<Entry>)],
    weights: &[f64],
    mass: &[f64],
) -> Matrix {
    let mut means = None;
    for ((cloud, (_, plan)), weight) in clouds.zip(plans).zip(weights) {
        let means = means.get_or_insert_with(|| Matrix::zeros(mass.len(), cloud.cols()));
        add_barycentric(means, plan.iter().copied(), &cloud, |j| weight / mass[j]);
    }
    means.unwrap_or_default()
}

/// Σ ω_l Σ π_ij (x_i − y_j)(x_i − y_j)ᵀ.
fn displacement(
    clouds: &[Matrix],
    atoms: &Matrix,
    plans: &[(f64, Vec<Entry>)],
    weights: &[f64],
) -> Matrix {
    let mut sum = Matrix::zeros(atoms.cols(), atoms.cols());
    for ((cloud, (_, plan)), &weight) in clouds.iter().zip(plans).zip(weights) {
        let moves = plan::moves(plan, cloud, atoms);
        sum.add_scaled(weight, &moves.t_times(&moves));
    }
    sum
}

fn assemble(
    task: &Task<'_>,
    support: Matrix,
    mass: Vec<f64>,
    basis: Option<Matrix>,
    plans: Vec<(f64, Vec<Entry>)>,
) -> Barycenter {
    let (costs, plans): (Vec<f64>, Vec<_>) = plans.into_iter().unzip();
    let cost = dot(&costs, task.group.weights);
    Barycenter {
        support,
        mass,
        projection: Projection::new(None, basis),
        cost,
        costs,
        direction_costs: Vec::new(),
        entropic_bias: 0.0,
        objective: cost,
        reg: 0.0,
        stop: Stop::Converged,
        history: Vec::new(),
        kernel: Method::Dense,
        weights: task.group.weights.to_vec(),
        trimmed: None,
        starts: Starts::ONE,
        spread_kept: None,
        per_measure: None,
        plans: plans.into_iter().map(Plan::of_entries).collect(),
        origin: task.group.spread.center.clone(),
    }
}
