//! Distances.

use numpy::{PyArray1, PyArray2, PyReadonlyArray2};
use prwb::Distance;
use prwb_io::{summary, view};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::convert::{self, Cloud, array, raise};
use crate::infer::{Reviewed, reviewed};
use crate::interrupt::interruptible;
use crate::remote::Clouds;

type Basis<'py> = Option<PyReadonlyArray2<'py, f64>>;

/// Keeps what is needed to form a distance's plan.
#[pyclass(frozen, module = "prwb._core")]
pub struct Coupling(pub Distance);

#[pymethods]
impl Coupling {
    #[new]
    fn unpickle(state: &[u8]) -> PyResult<Self> {
        convert::unpickled(state).map(Self)
    }

    fn __getnewargs__(&self) -> PyResult<(Vec<u8>,)> {
        convert::pickled(&self.0)
    }

    /// The summary, as the command line words it.
    fn summary(&self, columns: Option<Vec<String>>, review: Option<&Reviewed>) -> String {
        let columns = columns.unwrap_or_else(|| summary::default_columns(self.0.data_dim));
        let sizes = self.0.sizes;
        let names = ["x".into(), "y".into()];
        reviewed(summary::distance(&self.0, &names, &sizes, &columns), review, self.0.cost, &names)
    }

    fn fields<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        convert::fields(py, view::distance(&self.0))
    }

    fn potentials<'py>(
        &self,
        py: Python<'py>,
        threads: Option<usize>,
    ) -> PyResult<[Bound<'py, PyArray1<f64>>; 2]> {
        let potentials = interruptible(py, threads, |observer| self.0.potentials(observer))?;
        Ok(potentials.map(|potential| PyArray1::from_vec(py, potential)))
    }

    fn left_out<'py>(&self, py: Python<'py>) -> Option<Vec<Bound<'py, PyArray1<f64>>>> {
        convert::left_out(py, self.0.trimmed.as_ref())
    }

    fn gradients<'py>(
        &self,
        py: Python<'py>,
        clouds: Vec<Cloud<'_>>,
        threads: Option<usize>,
    ) -> PyResult<Vec<Bound<'py, PyArray2<f64>>>> {
        let clouds = convert::measures(&clouds)?;
        let found = interruptible(py, threads, |observer| {
            self.0.gradients(&clouds[0], &clouds[1], observer)
        })?;
        found.into_iter().map(|gradient| array(py, gradient)).collect()
    }

    fn transform<'py>(
        &self,
        py: Python<'py>,
        cloud: Cloud<'_>,
    ) -> PyResult<Bound<'py, PyArray2<f64>>> {
        array(py, cloud.measure().and_then(|points| self.0.transform(&points)).map_err(raise)?)
    }

    fn dense<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArray2<f64>>> {
        array(py, py.detach(|| self.0.plan()).map_err(raise)?)
    }

    #[allow(clippy::type_complexity)]
    fn sparse(&self) -> PyResult<Option<(Vec<usize>, Vec<usize>, Vec<f64>)>> {
        Ok(self.0.sparse_plan().map_err(raise)?.map(|entries| entries.into_iter().collect()))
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
    let options = convert::with_basis(settings, basis)?;
    let x = x.measure().map_err(|error| raise(error.at("cloud 'x'")))?;
    let y = y.measure().map_err(|error| raise(error.at("cloud 'y'")))?;
    let found = interruptible(py, options.threads, |observer| match &dims {
        Some(dims) => prwb::distance_by_dim(&x, &y, dims, &options, observer),
        None => Ok(vec![prwb::distance_of(&x, &y, &options, observer)?]),
    })?;
    Ok(found.into_iter().map(Coupling).collect())
}

#[pyfunction]
fn pairwise<'py>(
    py: Python<'py>,
    clouds: Clouds<'_>,
    others: Option<Vec<Cloud<'_>>>,
    basis: Basis<'_>,
    settings: &Bound<'_, PyAny>,
) -> PyResult<Bound<'py, PyDict>> {
    let options = convert::with_basis(settings, basis)?;
    let columns = others.as_deref().map(convert::measures).transpose()?;
    let found =
        clouds.run(py, options.threads, |rows, observer| match (&columns, rows.local()) {
            (None, _) => Ok(prwb::pairwise_distances(rows, &options, observer)?),
            (Some(columns), Some(rows)) => {
                Ok(prwb::distances_between(rows, columns, &options, observer)?)
            }
            (Some(_), None) => {
                Err(prwb_io::invalid("others is not supported for clouds on workers"))
            }
        })?;
    convert::fields(py, view::pairwise(&found))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Coupling>()?;
    module.add_function(wrap_pyfunction!(distances, module)?)?;
    module.add_function(wrap_pyfunction!(pairwise, module)?)
}
