//! Distances as a training loss: a batch of pairs and their gradients, in one call.

use numpy::PyReadonlyArray2;
use prwb::{Kind, Matrix, Measure, Observer, Options};
use prwb_io::{View, view};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use rayon::prelude::*;

use crate::convert::{self, Cloud, raise};
use crate::interrupt::interruptible;

/// The columns of the basis for data of dimension `d`, which JAX must know before any solve.
#[pyfunction]
pub fn subspace_dim(dim: &Bound<'_, PyAny>, d: usize) -> PyResult<Option<usize>> {
    convert::options::<prwb::Dim>(dim)?.resolve(d).map_err(raise)
}

/// The value of each pair, its basis and, if wanted, its gradients.
#[pyfunction]
pub fn losses<'py>(
    py: Python<'py>,
    pairs: Vec<(Cloud<'_>, Cloud<'_>, Option<PyReadonlyArray2<'_, f64>>)>,
    settings: &Bound<'_, PyAny>,
    with_gradients: bool,
) -> PyResult<Vec<Bound<'py, PyDict>>> {
    let options: Options = convert::options(settings)?;
    let mut posed = Vec::with_capacity(pairs.len());
    for (x, y, basis) in &pairs {
        let x = x.measure().map_err(|error| raise(error.at("cloud 'x'")))?;
        let y = y.measure().map_err(|error| raise(error.at("cloud 'y'")))?;
        let mut options = options.clone();
        options.basis = basis.as_ref().map(convert::matrix);
        posed.push((x, y, options));
    }
    let found: Vec<View> = interruptible(py, options.threads, |observer| {
        let each =
            posed.par_iter().map(|(x, y, options)| loss(x, y, options, with_gradients, observer));
        each.collect::<prwb::Result<_>>()
    })?;
    found.into_iter().map(|view| convert::fields(py, view)).collect()
}

fn loss(
    x: &Measure<'_>,
    y: &Measure<'_>,
    options: &Options,
    with_gradients: bool,
    observer: &dyn Observer,
) -> prwb::Result<View> {
    let found = prwb::distance_of(x, y, options, observer)?;
    let gradients = with_gradients.then(|| found.gradients(x, y, observer)).transpose()?;
    let [of_x, of_y]: [Option<Matrix>; 2] =
        gradients.map(|both| both.map(Some)).unwrap_or_default();
    let value = if found.kind == Kind::Entropic { found.objective } else { found.cost };
    Ok(
        view! { x: of_x, y: of_y, basis: found.projection.basis; value: value, converged: found.converged },
    )
}
