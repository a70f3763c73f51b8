//! The barycenter in one shared subspace, on data that is already scaled.

use super::exact::{of_equal_measures, solve_exactly};
use super::inputs::Inputs;
use super::result::Barycenter;
use super::schedule::support_schedule;
use crate::data::trim::Trimmed;
use crate::data::{Group, Spread, normalized, positive};
use crate::exec::Quiet;
use crate::numeric::{axpy, descending};
use crate::subspace::entropic::solve_entropic;
use crate::subspace::restarts::{Starts, best_of_starts};
use crate::subspace::search::Screening;
use crate::subspace::task::{Support, Task};
use crate::transport::entropic::{Solution, State};
use crate::transport::plan::Plan;
use crate::{Matrix, Measure, Measures, Method, Observer, Options, Projection, Result};

/// For inputs and options that were checked. A fixed support is not copied into the result.
pub(crate) fn solve_shared(
    measures: &Measures<'_>,
    inputs: &Inputs<'_>,
    options: &Options,
    observer: &dyn Observer,
) -> Result<Barycenter> {
    let weights = normalized(
        "weights",
        inputs.weights.unwrap_or(&vec![1.0; measures.len()]),
        measures.len(),
    )?;
    if weights.contains(&0.0) {
        return without_weightless(measures, inputs, weights, options, observer);
    }
    let count = match &inputs.support {
        Support::Auto => inputs.support_mass.map(<[f64]>::len),
        Support::Free(count) => Some(*count),
        Support::Start(points) | Support::Fixed(points) => Some(points.len()),
    };
    let mass = inputs
        .support_mass
        .zip(count)
        .map(|(mass, count)| normalized("support_mass", mass, count))
        .transpose()?;
    if let Some(mass) = mass.as_ref().filter(|mass| mass.contains(&0.0)) {
        return without_massless(measures, inputs, mass, options, observer);
    }
    let spread = Spread::of(&measures.core(options.trim), &weights, observer)?;
    let group = Group { measures, weights: &weights, spread: &spread };
    let task = Task {
        group,
        support: &inputs.support,
        count,
        mass: mass.as_deref(),
        trim: [options.trim, 0.0],
        support_loop: support_schedule,
        screening: &Screening::default(),
        options,
        observer,
    };
    task.atom_count()?;
    let task = Task { screening: &task.screen()?, ..task };
    if let Some(result) = of_equal_measures(&task)? {
        return Ok(result);
    }
    let solve = if options.reg == Some(0.0) { solve_exactly } else { solve_with_entropy };
    let deviations = || spread.deviations.weighted_sum(&weights);
    let values = |found: &Barycenter| {
        [
            found.objective,
            if options.reg.is_some() { found.objective } else { found.cost - found.entropic_bias },
        ]
    };
    let excluded = task.screening.excluded.as_ref();
    let (result, starts) = best_of_starts(
        options,
        deviations,
        |options| solve(&Task { options: &options.beside(excluded), ..task }),
        values,
    )?;
    let typical = deviations().iter().map(|sd| sd * sd).sum::<f64>();
    let is_plain = task.dim().is_none() && task.fixed_support().is_none() && typical > 0.0;

    let spread_kept = is_plain.then(|| result.atoms().scatter_rows().norm().powi(2) / typical);
    Ok(Barycenter { starts, spread_kept, ..result })
}

fn solve_with_entropy(task: &Task<'_>) -> Result<Barycenter> {
    let Solution { state, mut at, stop, history, origin, left_out } = solve_entropic(task)?;
    let State { support, basis, potentials, reg, .. } = state;
    let total: f64 = at.mass.iter().sum();
    at.mass.iter_mut().for_each(|mass| *mass /= total);
    let is_free = task.fixed_support().is_none();
    let mut result = Barycenter {
        support: if is_free { support.points() } else { Matrix::zeros(0, support.dim()) },
        mass: at.mass,
        projection: Projection::new(None, basis),
        cost: at.cost,
        costs: at.costs,
        direction_costs: Vec::new(),
        entropic_bias: at.entropic_bias,
        objective: at.objective,
        kernel: if at.on_grid { Method::Grid } else { Method::Dense },
        weights: task.group.weights.into(),
        starts: Starts::ONE,
        spread_kept: None,
        trimmed: Trimmed::new(task.trim[0], left_out),
        per_measure: None,
        plans: potentials
            .iter_rows()
            .map(|v| Plan::Entropic { potential: v.into(), reg })
            .collect(),
        reg,
        stop,
        history,
        origin,
    };
    result.orient(&at.displacement, task.options.fix_basis);
    if is_free && task.mass.is_none() {
        recall_empty_atoms(&mut result);
    }
    Ok(result)
}

/// An atom that lost all its mass may lie anywhere. It goes to the heaviest one, and stays empty.
fn recall_empty_atoms(result: &mut Barycenter) {
    const EMPTY: f64 = 1e-14;
    let heaviest = result.support.row(descending(&result.mass)[0]).to_vec();
    for j in (0..result.mass.len()).filter(|&j| result.mass[j] < EMPTY) {
        result.support.row_mut(j).copy_from_slice(&heaviest);
        for plan in &mut result.plans {
            if let Plan::Entropic { potential, .. } = plan {
                potential[j] = -1e300;
            }
        }
    }
}

/// Solves without the measures of weight zero, and then couples each of them to the result.
fn without_weightless(
    measures: &Measures<'_>,
    inputs: &Inputs<'_>,
    weights: Vec<f64>,
    options: &Options,
    observer: &dyn Observer,
) -> Result<Barycenter> {
    let all = measures.local_for("a weight of zero")?;
    let kept = positive(&weights);
    let rest = Measures::from_vec(kept.iter().map(|&l| all[l].view()).collect())?;
    let shares: Vec<f64> = kept.iter().map(|&l| weights[l]).collect();
    let mut result = solve_shared(
        &rest,
        &Inputs { weights: Some(&shares), ..inputs.clone() },
        options,
        observer,
    )?;

    let support = match &inputs.support {
        Support::Fixed(points) => points.view(),
        _ => Measure::owned(result.support.clone())?,
    };
    let mass = result.mass.clone();
    let inputs =
        Inputs { support_mass: Some(&mass), ..Inputs::new(Support::Fixed(support.view())) };
    let options = options.holding(result.projection.basis.clone()).reg(result.reg);
    for l in (0..all.len()).filter(|&l| weights[l] == 0.0) {
        let mut alone =
            solve_shared(&Measures::new(&all[l..=l])?, &inputs, &options, &Quiet(observer))?;
        result.costs.insert(l, alone.cost);
        if let Some((all, own)) = result.trimmed.as_mut().zip(alone.trimmed.as_mut()) {
            all.left_out.insert(l, own.left_out.remove(0));
        }
        if let Plan::Entropic { potential, reg } = &mut alone.plans[0] {
            // The same plan, for atoms that are measured from the result's origin.
            let [own, shared] = [&alone.origin, &result.origin]
                .map(|origin| support.project(origin, result.projection.basis()).squared_norms());
            axpy(potential, reg.recip(), &shared);
            axpy(potential, -reg.recip(), &own);
        }
        result.plans.insert(l, alone.plans.remove(0));
    }
    Ok(Barycenter { weights, ..result })
}

/// Solves without the atoms whose given mass is zero, and then puts them back.
fn without_massless(
    measures: &Measures<'_>,
    inputs: &Inputs<'_>,
    mass: &[f64],
    options: &Options,
    observer: &dyn Observer,
) -> Result<Barycenter> {
    let kept = positive(mass);
    let some = |points: &Measure<'_>| Measure::owned(points.select(kept.iter().copied()));
    let support = match &inputs.support {
        Support::Auto | Support::Free(_) => Support::Free(kept.len()),
        Support::Start(points) => Support::Start(some(points)?),
        Support::Fixed(points) => Support::Fixed(some(points)?),
    };
    let shares: Vec<f64> = kept.iter().map(|&j| mass[j]).collect();
    let mut result = solve_shared(
        measures,
        &Inputs { support, support_mass: Some(&shares), ..*inputs },
        options,
        observer,
    )?;
    if result.support.rows() > 0 {
        let place = |j| kept.binary_search(&j).unwrap_or(0);
        result.support =
            result.support.select_rows(&(0..mass.len()).map(place).collect::<Vec<_>>());
    }
    result.plans.iter_mut().for_each(|plan| plan.spread_columns(&kept, mass.len()));
    Ok(Barycenter { mass: mass.to_vec(), ..result })
}
