//! Entropic transport between two clouds, and its debiased form.

use super::estimate::{Estimate, Kind};
use super::floor::line_costs;
use crate::data::{Group, Spread, normalized};
use crate::numeric::manifold;
use crate::subspace::entropic::solve_entropic;
use crate::subspace::prepared::Prepared;
use crate::subspace::search::Screening;
use crate::subspace::task::{Support, Task};
use crate::transport::entropic::sinkhorn::self_transport;
use crate::transport::entropic::trim::left_out_negentropy;
use crate::transport::entropic::{Solution, given_support};
use crate::transport::kernel::{Kernel, Precision};
use crate::transport::plan::Plan;
use crate::{Cloud, Matrix, Measures, Observer, Options, Result};

/// The solver's potential for a lighter point than this has had no reason to converge.
const LIGHT: f64 = 1e-9;

/// The transport cost of the entropic plan, at the best basis unless the options hold one. The
/// smaller cloud, `x`, gives the plan its columns, so that the solver has fewer unknowns.
pub(super) fn entropic_estimate(
    x: &Prepared<'_>,
    y: &Prepared<'_>,
    screening: &Screening,
    options: &Options,
    observer: &dyn Observer,
) -> Result<Estimate> {
    let (measures, kept) =
        (&Measures::from_vec(vec![y.measure.view()])?, x.measure.rows_with_mass());
    let all = kept.len() == x.measure.len();
    let columns =
        if all { x.measure.view() } else { Cloud::of_rows(&x.measure, &kept).into_measure()? };
    let mass = normalized("mass", &columns.mass(), kept.len())?;
    let spread = &Spread::of(&measures.core(y.trim), &[1.0], observer)?;
    let task = Task {
        group: Group { measures, weights: &[1.0], spread },
        support: &Support::Fixed(columns),
        count: Some(kept.len()),
        mass: Some(&mass),
        trim: [y.trim, x.trim],
        support_loop: given_support,
        screening,
        options,
        observer,
    };
    let Solution { state, at, stop, history, left_out, .. } = solve_entropic(&task)?;
    let mut plan = Plan::Entropic { potential: state.potentials.into_data(), reg: state.reg };
    if !all {
        plan.spread_columns(&kept, x.measure.len());
    }
    let left_out = (x.trim + y.trim > 0.0).then(|| {
        let [mut of_x, mut of_y] = [x, y].map(|cloud| vec![0.0; cloud.measure.len()]);
        of_y.iter_mut().zip(&left_out[0]).for_each(|(to, &share)| *to = share);
        kept.iter().zip(left_out[1..].iter().flatten()).for_each(|(&i, &share)| of_x[i] = share);
        [of_x, of_y]
    });
    let oriented = |basis| {
        if options.fix_basis { basis } else { manifold::canonical(&basis, &at.displacement).0 }
    };
    Ok(Estimate {
        kind: Kind::Entropic,
        objective: at.objective,
        plan: Some(plan),
        left_out,
        converged: stop.is_converged(),
        iterations: history.len(),
        warm: false,
        ..Estimate::exact(at.cost, state.basis.map(oriented))
    })
}

/// Replaces an entropic cost by the Sinkhorn divergence: the objective, less half that of each
/// cloud against itself. It is never under what transport on lines proves. Trimmed clouds have
/// the divergence between what they kept.
pub(super) fn debiased(
    [x, y]: [&Prepared<'_>; 2],
    found: Estimate,
    options: &Options,
    observer: &dyn Observer,
) -> Result<Estimate> {
    let (basis, reg) = (found.basis.as_ref(), found.reg());
    let mut objective = found.objective;
    for (cloud, left_out) in [x, y].into_iter().zip(found.left_out.iter().flatten()) {
        objective -= reg * left_out_negentropy(&cloud.measure.mass(), left_out, cloud.trim);
    }
    let kept = Prepared::kept([x, y], found.left_out.as_ref())?;
    let [x, y] = kept.as_ref().map_or([x, y], <[_; 2]>::each_ref);
    let own =
        |cloud: &Prepared<'_>| self_transport(&cloud.projected(basis), reg, options, observer);
    let divergence = objective - (own(x)?.0 + own(y)?.0) / 2.0;
    // The solver cannot resolve less than this.
    let resolved = if divergence > options.tol * reg { divergence } else { 0.0 };
    let axes = basis.cloned().unwrap_or_else(|| Matrix::identity(x.mean.len()));
    let floor: f64 = line_costs([x, y], &axes).iter().sum();
    Ok(Estimate { cost: resolved.max(floor), kind: Kind::Debiased, ..found })
}

/// The potentials f of the `columns` and g of the `rows`, with which the plan between the two
/// centred clouds is a_i b_j exp((f_i + g_j − C_ij)/η).
pub(super) fn entropic_potentials(
    [columns, rows]: &[Cloud; 2],
    potential: &[f64],
    reg: f64,
    observer: &dyn Observer,
) -> Result<[Vec<f64>; 2]> {
    // The potential that gives each point of one side its mass.
    let answer = |side: &Cloud, other: &Cloud, potential: &[f64]| -> Result<Vec<f64>> {
        let kernel = Kernel::new(&other.points, reg, Precision::Double).with_accuracy(1e-9);
        Ok(kernel
            .row_log_sums(&side.points, potential, observer)?
            .iter()
            .map(|sum| -reg * sum)
            .collect())
    };
    let g = answer(rows, columns, potential)?;
    let mut f: Vec<f64> =
        potential.iter().zip(&columns.mass).map(|(v, p)| reg * (v - p.ln())).collect();
    if columns.mass.iter().any(|&p| p < LIGHT) {
        let other = g.iter().zip(&rows.mass).map(|(g, q)| (g / reg + q.ln()).max(-1e300));
        let answers = answer(columns, rows, &other.collect::<Vec<_>>())?;
        (0..f.len()).filter(|&i| columns.mass[i] < LIGHT).for_each(|i| f[i] = answers[i]);
    }
    Ok([f, g])
}
