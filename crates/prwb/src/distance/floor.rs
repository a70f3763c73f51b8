//! What exact transport on lines proves. The sum of its costs along orthogonal directions is at
//! most the cost in their span, so no distance may fall under that.

use rayon::prelude::*;

use crate::Matrix;
use crate::numeric::descending;
use crate::subspace::prepared::Prepared;
use crate::transport::exact::line;

/// The exact cost along each column of `directions`.
pub(super) fn line_costs([x, y]: [&Prepared<'_>; 2], directions: &Matrix) -> Vec<f64> {
    let masses = [x, y].map(|cloud| (!cloud.measure.is_uniform()).then(|| cloud.measure.mass()));
    let places = [x, y].map(|cloud| cloud.measure.project(&x.mean, Some(directions)));
    let cost = |k: usize| {
        line::cost_between([0, 1].map(|side| (places[side].column(k), masses[side].as_deref())))
    };
    (0..directions.cols())
        .into_par_iter()
        .with_min_len(4096usize.div_ceil(y.len))
        .map(cost)
        .collect()
}

/// The `dim` columns of the data that cost most, if together they cost more than `found`.
pub(super) fn better_columns([x, y]: [&Prepared<'_>; 2], dim: usize, found: f64) -> Option<Matrix> {
    let (d, gap) = (x.mean.len(), x.gap_to(y));
    // Independent matching costs this much, and no column costs more.
    let mut costs =
        Vec::from_iter((0..d).map(|j| gap[j] * gap[j] + x.variances[j] + y.variances[j]));
    let (order, units) = (descending(&costs), |columns: &[usize]| {
        Matrix::from_fn(d, columns.len(), |i, k| f64::from(i == columns[k]))
    });
    // Few columns at a time keep the copies small.
    for columns in order.chunks((1 << 20) / y.len + 1) {
        if descending(&costs)[..dim].iter().map(|&j| costs[j]).sum::<f64>() <= found {
            return None;
        }
        let masses =
            [x, y].map(|cloud| (!cloud.measure.is_uniform()).then(|| cloud.measure.mass()));
        let cost = |&j: &usize| {
            line::cost_between([
                (x.measure.column(j), masses[0].as_deref()),
                (y.measure.column(j), masses[1].as_deref()),
            ])
        };
        let exact: Vec<f64> =
            columns.par_iter().with_min_len(4096usize.div_ceil(y.len)).map(cost).collect();
        columns.iter().zip(exact).for_each(|(&j, cost)| costs[j] = cost);
    }
    let best = &descending(&costs)[..dim];
    (best.iter().map(|&j| costs[j]).sum::<f64>() > (1.0 + 1e-12) * found).then(|| units(best))
}
