//! Maps onto a barycenter or a cloud, and a barycenter as a distribution.

use numpy::PyArray2;
use prwb::{Distribution, Maps};
use prwb_io::view;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::barycenter::Solved;
use crate::convert::{self, Cloud, array, raise};
use crate::distance::Coupling;
use crate::infer::reference;
use crate::interrupt::interruptible;
use crate::remote::Clouds;
use crate::saved::SavedModel;

type Array<'py> = PyResult<Bound<'py, PyArray2<f64>>>;

/// A distance has only the maps.
#[pyclass(frozen, module = "prwb._core")]
pub struct Mapping(Maps, pub Option<Distribution>);

impl Mapping {
    fn distribution(&self) -> PyResult<&Distribution> {
        self.1.as_ref().ok_or_else(|| PyValueError::new_err("a distance has no distribution"))
    }
}

#[pymethods]
impl Mapping {
    #[new]
    fn unpickle(state: &[u8]) -> PyResult<Self> {
        convert::unpickled(state).map(|(maps, distribution)| Self(maps, distribution))
    }

    fn __getnewargs__(&self) -> PyResult<(Vec<u8>,)> {
        convert::pickled(&(&self.0, &self.1))
    }

    #[staticmethod]
    fn of_barycenter(
        py: Python<'_>,
        solved: &Solved,
        clouds: Clouds<'_>,
        threads: Option<usize>,
    ) -> PyResult<Self> {
        let (maps, distribution) =
            clouds.run(py, threads, |measures, observer| solved.0.maps(measures, observer))?;
        Ok(Self(maps, Some(distribution)))
    }

    #[staticmethod]
    fn of_distance(
        py: Python<'_>,
        found: &Coupling,
        clouds: [Cloud<'_>; 2],
        threads: Option<usize>,
    ) -> PyResult<Self> {
        let pair = convert::measures(&clouds)?;
        Ok(Self(
            interruptible(py, threads, |observer| found.0.maps(&pair[0], &pair[1], observer))?,
            None,
        ))
    }

    #[staticmethod]
    fn of_saved(saved: &SavedModel) -> PyResult<Self> {
        reference(saved).map(|saved| Self(saved.maps.clone(), Some(saved.distribution.clone())))
    }

    fn count(&self) -> usize {
        self.0.count()
    }

    fn dim(&self) -> usize {
        self.0.dim()
    }

    fn transport<'py>(
        &self,
        py: Python<'py>,
        points: Cloud<'_>,
        source: usize,
        threads: Option<usize>,
    ) -> Array<'py> {
        let points = points.measure().map_err(|error| raise(error.at("points")))?;
        array(
            py,
            interruptible(py, threads, |observer| self.0.transport(&points, source, observer))?,
        )
    }

    fn fields<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        convert::fields(py, view::distribution(self.distribution()?))
    }

    fn covariance<'py>(&self, py: Python<'py>) -> Array<'py> {
        array(py, self.distribution()?.covariance().map_err(raise)?)
    }

    fn quantiles<'py>(&self, py: Python<'py>, levels: Vec<f64>) -> Array<'py> {
        array(py, self.distribution()?.quantiles(&levels).map_err(raise)?)
    }

    fn sample<'py>(
        &self,
        py: Python<'py>,
        count: usize,
        seed: u64,
        threads: Option<usize>,
    ) -> Array<'py> {
        let distribution = self.distribution()?;
        array(py, interruptible(py, threads, |_| distribution.sample(count, seed))?)
    }
}

#[pyfunction]
pub fn source_named(name: &str, lists: Vec<Vec<String>>) -> PyResult<usize> {
    prwb_io::correction::source_named(name, &Vec::from_iter(lists.iter().map(Vec::as_slice)))
        .map_err(raise)
}
