//! `prwb.barycenter`.

use numpy::{PyArray1, PyArray2, PyReadonlyArray1, PyReadonlyArray2};
use prwb::{Barycenter, Inputs, Options, Support};
use prwb_io::summary;
use prwb_io::view;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::convert::{self, Cloud, array, raise};
use crate::infer::{Reviewed, reviewed};
use crate::interrupt::interruptible;
use crate::remote::Clouds;

/// A number of free atoms, or points and whether they move.
#[derive(FromPyObject)]
pub enum Atoms<'py> {
    Count(usize),
    Points(Cloud<'py>, bool),
}

/// The weights, the support, its masses, the basis and the kind of subspace.
#[derive(FromPyObject)]
pub struct Arrays<'py>(
    Option<PyReadonlyArray1<'py, f64>>,
    Option<Atoms<'py>>,
    Option<PyReadonlyArray1<'py, f64>>,
    Option<PyReadonlyArray2<'py, f64>>,
    Bound<'py, PyAny>,
);

impl Arrays<'_> {
    /// Calls `work` with the problem that these and the `options` pose.
    pub fn pose<T>(
        self,
        options: &Bound<'_, PyAny>,
        work: impl FnOnce(&Inputs<'_>, &Options) -> PyResult<T>,
    ) -> PyResult<T> {
        let Arrays(weights, atoms, support_mass, basis, subspace) = self;
        let options = convert::with_basis(options, basis)?;
        let support = match &atoms {
            None => Support::Auto,
            Some(Atoms::Count(count)) => Support::Free(*count),
            Some(Atoms::Points(points, moves)) => {
                let points = points.measure().map_err(|error| raise(error.at("support")))?;
                if *moves { Support::Start(points) } else { Support::Fixed(points) }
            }
        };
        let (weights, support_mass) =
            (weights.as_ref().map(convert::vector), support_mass.as_ref().map(convert::vector));
        let mut inputs = Inputs::new(support);
        (inputs.weights, inputs.support_mass) = (weights.as_deref(), support_mass.as_deref());
        inputs.subspace = convert::options(&subspace)
            .map_err(|cause| raise(prwb_io::invalid(cause.value(subspace.py())).at("subspace")))?;
        work(&inputs, &options)
    }
}

#[pyfunction]
pub fn barycenter(
    py: Python<'_>,
    clouds: Clouds<'_>,
    arrays: Arrays<'_>,
    options: &Bound<'_, PyAny>,
) -> PyResult<Solved> {
    let solve = |inputs: &Inputs<'_>, options: &Options| {
        clouds.run(py, options.threads, |measures, observer| {
            prwb::barycenter_of(measures, inputs, options, observer)
        })
    };
    arrays.pose(options, solve).map(Solved)
}

/// The result behind `prwb.Barycenter`.
#[pyclass(frozen, module = "prwb._core")]
pub struct Solved(pub Barycenter);

#[pymethods]
impl Solved {
    #[new]
    fn unpickle(state: &[u8]) -> PyResult<Self> {
        convert::unpickled(state).map(Self)
    }

    fn __getnewargs__(&self) -> PyResult<(Vec<u8>,)> {
        convert::pickled(&self.0)
    }

    fn fields<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        convert::fields(py, view::barycenter(&self.0))
    }

    /// The summary, as the command line words it.
    fn summary(
        &self,
        names: Vec<String>,
        sizes: Vec<usize>,
        columns: Option<Vec<String>>,
        review: Option<&Reviewed>,
    ) -> String {
        let columns = columns.unwrap_or_else(|| summary::default_columns(self.0.support.cols()));
        let summary = summary::barycenter(&self.0, &names, &sizes, &columns);
        reviewed(summary, review, self.0.cost, &names)
    }

    fn left_out<'py>(&self, py: Python<'py>) -> Option<Vec<Bound<'py, PyArray1<f64>>>> {
        convert::left_out(py, self.0.trimmed.as_ref())
    }

    fn warning(&self) -> Option<String> {
        summary::barycenter_warning(&self.0, str::to_owned)
    }

    fn history<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        Ok(pythonize::pythonize(py, &self.0.history)?)
    }

    fn plan<'py>(
        &self,
        py: Python<'py>,
        index: usize,
        cloud: Cloud<'_>,
    ) -> PyResult<Bound<'py, PyArray2<f64>>> {
        let measure = cloud.measure().map_err(raise)?;
        array(py, interruptible(py, None, |_| self.0.plan(index, &measure))?)
    }

    fn upper_bound(&self, py: Python<'_>, clouds: Vec<Cloud<'_>>) -> PyResult<f64> {
        let measures = convert::measures(&clouds)?;
        interruptible(py, None, |observer| self.0.upper_bound(&measures, observer))
    }

    fn transform<'py>(
        &self,
        py: Python<'py>,
        cloud: Cloud<'_>,
    ) -> PyResult<Bound<'py, PyArray2<f64>>> {
        array(py, cloud.measure().and_then(|measure| self.0.transform(&measure)).map_err(raise)?)
    }
}
