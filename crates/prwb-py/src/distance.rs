//! Distances.

use numpy::{PyArray1, PyArray2, PyReadonlyArray2};
use prwb::barycenter::Options;
use prwb::distance::{self, Distance};
use prwb_io::summary;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::convert::{self, Cloud, array, matrix, raise};
use crate::infer::{Reviewed, reviewed};
use crate::interrupt::interruptible;
use crate::remote::Clouds;

type Basis<'py> = Option<PyReadonlyArray2<'py, f64>>;

fn options(dict: &Bound<'_, PyAny>, basis: Basis<'_>) -> PyResult<Options> {
    Ok(Options { basis: basis.as_ref().map(matrix), ..convert::options(dict)? })
}

/// Keeps what is needed to form a distance's plan.
#[pyclass(frozen, module = "prwb._core")]
pub struct Coupling(pub Distance);

#[pymethods]
impl Coupling {
    #[new]
    fn from_bytes(bytes: &[u8]) -> PyResult<Self> {
        Distance::from_bytes(bytes).map(Self).map_err(raise)
    }

    fn __getnewargs__(&self) -> PyResult<(Vec<u8>,)> {
        Ok((self.0.to_bytes().map_err(raise)?,))
    }

    /// The summary, as the command line words it.
    fn summary(
        &self,
        dim: usize,
        columns: Option<Vec<String>>,
        review: Option<&Reviewed>,
    ) -> String {
        let columns = columns.unwrap_or_else(|| summary::default_columns(dim));
        let sizes = self.0.sizes;
        let names = ["x".into(), "y".into()];
        reviewed(summary::distance(&self.0, &names, &sizes, &columns), review, self.0.cost, &names)
    }

    fn fields<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let (found, fields) = (&self.0, PyDict::new(py));
        fields.set_item("cost", found.cost)?;
        fields.set_item("kind", found.kind.name())?;
        fields.set_item("objective", found.objective)?;
        fields.set_item("reg", found.reg)?;
        fields.set_item("basis", found.basis.clone().map(|basis| array(py, basis)).transpose()?)?;
        fields.set_item("converged", found.converged)?;
        fields.set_item("iterations", found.iterations)?;
        Ok(fields)
    }

    fn potentials<'py>(
        &self,
        py: Python<'py>,
        threads: Option<usize>,
    ) -> PyResult<[Bound<'py, PyArray1<f64>>; 2]> {
        let potentials = interruptible(py, threads, |observer| self.0.potentials(observer))?;
        Ok(potentials.map(|potential| PyArray1::from_vec(py, potential)))
    }

    fn transform<'py>(
        &self,
        py: Python<'py>,
        cloud: Cloud<'_>,
        dim: usize,
    ) -> PyResult<Bound<'py, PyArray2<f64>>> {
        let Distance { scaling, basis, .. } = &self.0;
        let points = cloud
            .measure()
            .and_then(|points| points.transformed(dim, scaling.as_ref(), basis.as_ref()));
        array(py, points.map_err(raise)?)
    }

    fn dense<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArray2<f64>>> {
        array(py, py.detach(|| self.0.plan()).map_err(raise)?)
    }

    fn sparse(&self) -> Option<(Vec<usize>, Vec<usize>, Vec<f64>)> {
        Some(self.0.sparse_plan()?.iter().copied().collect())
    }
}

/// One distance, or one for each of `dims`.
#[pyfunction]
fn distances(
    py: Python<'_>,
    x: Cloud<'_>,
    y: Cloud<'_>,
    dims: Option<Vec<usize>>,
    basis: Basis<'_>,
    settings: &Bound<'_, PyAny>,
) -> PyResult<Vec<Coupling>> {
    let options = options(settings, basis)?;
    let x = x.measure().map_err(|error| raise(error.at("cloud 'x'")))?;
    let y = y.measure().map_err(|error| raise(error.at("cloud 'y'")))?;
    let found = interruptible(py, options.threads, |observer| match &dims {
        Some(dims) => distance::by_dim(&x, &y, dims, &options, observer),
        None => Ok(vec![distance::distance(&x, &y, &options, observer)?]),
    })?;
    Ok(found.into_iter().map(Coupling).collect())
}

/// The matrix, and the number of pairs that did not converge.
#[pyfunction]
fn pairwise<'py>(
    py: Python<'py>,
    clouds: Clouds<'_>,
    others: Option<Vec<Cloud<'_>>>,
    basis: Basis<'_>,
    settings: &Bound<'_, PyAny>,
) -> PyResult<(Bound<'py, PyArray2<f64>>, usize)> {
    let options = options(settings, basis)?;
    let columns = others.as_deref().map(convert::measures).transpose()?;
    let found =
        clouds.run(py, options.threads, |rows, observer| match (&columns, rows.local()) {
            (None, _) => Ok(distance::pairwise(rows, &options, observer)?),
            (Some(columns), Some(rows)) => {
                Ok(distance::between(rows, columns, &options, observer)?)
            }
            (Some(_), None) => {
                Err(prwb_io::invalid("others is not supported for clouds on workers"))
            }
        })?;
    Ok((array(py, found.distances)?, found.unconverged))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Coupling>()?;
    module.add_function(wrap_pyfunction!(distances, module)?)?;
    module.add_function(wrap_pyfunction!(pairwise, module)?)
}
