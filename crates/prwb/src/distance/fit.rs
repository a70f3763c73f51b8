//! Distances between two measures, from start to end.

use super::estimate::Kind;
use super::result::Distance;
use super::route::{Route, is_small};
use crate::data::equal;
use crate::error::ensure;
use crate::exec::{both, with_threads};
use crate::subspace::prepared::Prepared;
use crate::transport::exact::Workspace;
use crate::{Dim, Matrix, Measure, Measures, Observer, Options, Result, Scaling, Solver};

/// [`crate::distance()`] with masses, and with an observer for progress and cancellation.
pub fn distance_of(
    x: &Measure<'_>,
    y: &Measure<'_>,
    options: &Options,
    observer: &dyn Observer,
) -> Result<Distance> {
    Ok(in_turn(x, y, &[options.dim], options, observer)?.remove(0))
}

/// The distance at each of `dims`, which must rise. Each search also starts from the last one's
/// basis, so an exact cost never falls.
pub fn distance_by_dim(
    x: &Measure<'_>,
    y: &Measure<'_>,
    dims: &[usize],
    options: &Options,
    observer: &dyn Observer,
) -> Result<Vec<Distance>> {
    ensure!(!dims.is_empty(), "no dimensions were given");
    ensure!(dims.is_sorted_by(|a, b| a < b), "the dimensions must be in rising order");
    ensure!(options.basis.is_none(), "a basis cannot be given for a range of dimensions");
    let dims: Vec<Dim> = dims.iter().map(|&dim| Dim::Exactly(dim)).collect();
    in_turn(x, y, &dims, options, observer)
}

fn in_turn(
    x: &Measure<'_>,
    y: &Measure<'_>,
    dims: &[Dim],
    options: &Options,
    observer: &dyn Observer,
) -> Result<Vec<Distance>> {
    let d = x.dim();
    ensure!(
        y.dim() == d,
        "the first cloud has dimension {d}, but the second has dimension {}",
        y.dim()
    );
    let each = dims.iter().map(|&dim| for_pairs(&Options { dim, ..options.clone() }, d));
    let each = each.collect::<Result<Vec<_>>>()?;
    with_threads(options.threads, || {
        let scaling =
            fit_scaling(&Measures::from_vec(vec![x.view(), y.view()])?, options, observer)?;
        let (x, y) = (x.scaled(scaling.as_ref()), y.scaled(scaling.as_ref()));
        let (x, y) = both(
            x.len() * d,
            || Prepared::trimmed(x, options.trim),
            || Prepared::trimmed(y, options.trim),
        );
        let mut found = Vec::<Distance>::new();
        for options in &each {
            let known = found.last().and_then(|last| last.projection.basis());
            let mut next = between_prepared(&x, &y, options, known, observer)?;
            next.projection.scaling = scaling.clone();
            if let Some(last) = found
                .last()
                .filter(|last| next.kind != Kind::Entropic && last.cost < (1.0 + 1e-12) * next.cost)
            {
                // A larger subspace holds the last one, so only rounding can say less.
                next.cost = next.cost.max(last.cost);
            }
            found.push(next);
        }
        Ok(found)
    })
}

/// The distance between scaled clouds, for options from [`for_pairs`]. `known` is a basis to try too.
pub(crate) fn between_prepared(
    x: &Prepared<'_>,
    y: &Prepared<'_>,
    options: &Options,
    known: Option<&Matrix>,
    observer: &dyn Observer,
) -> Result<Distance> {
    let swapped = x.comes_after(y);
    let (x, y) = if swapped { (y, x) } else { (x, y) };
    let mut route = Route {
        x,
        y,
        options,
        is_small: is_small([x.measure.len(), y.measure.len()]),
        workspace: &mut Workspace::new(),
        observer,
    };
    let estimate = route.solve(known)?;
    Distance::new(route, estimate, swapped)
}

/// The options for each pair, once the measures are scaled: valid, and with `dim` spelt out.
pub(crate) fn for_pairs(options: &Options, d: usize) -> Result<Options> {
    let dim = options.check(d)?.map_or(Dim::Full, Dim::Exactly);
    ensure!(
        options.reg != Some(0.0) || options.solver == Solver::Auto,
        "the solvers rbcd and rga need a positive reg; with reg=0, use the solver auto"
    );
    let basis = options.basis.as_ref().map(Matrix::orthonormalized);
    Ok(Options { dim, basis, standardize: false, whiten: false, ..options.clone() })
}

/// The scaling that the options ask for, with every measure counting equally.
pub(super) fn fit_scaling(
    measures: &Measures<'_>,
    options: &Options,
    observer: &dyn Observer,
) -> Result<Option<Scaling>> {
    Scaling::for_options(measures, &equal(measures.len()), options, observer)
}
