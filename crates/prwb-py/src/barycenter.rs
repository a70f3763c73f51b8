//! `prwb.barycenter`.

use numpy::{PyArray1, PyArray2, PyReadonlyArray1, PyReadonlyArray2};
use prwb::Barycenter;
use prwb::barycenter::{Inputs, Options, Support};
use prwb_io::summary;
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::convert::{self, Cloud, array, raise};
use crate::distance::Coupling;
use crate::infer::{Reviewed, reviewed};
use crate::interrupt::interruptible;
use crate::remote::Clouds;

/// A number of free atoms, or points and whether they move.
#[derive(FromPyObject)]
pub enum Atoms<'py> {
    Count(usize),
    Points(Cloud<'py>, bool),
}

/// The weights, the support, its masses and the basis.
#[derive(FromPyObject)]
pub struct Arrays<'py>(
    Option<PyReadonlyArray1<'py, f64>>,
    Option<Atoms<'py>>,
    Option<PyReadonlyArray1<'py, f64>>,
    Option<PyReadonlyArray2<'py, f64>>,
);

impl Arrays<'_> {
    /// Calls `work` with the problem that these and the `options` pose.
    pub fn pose<T>(
        self,
        options: &Bound<'_, PyAny>,
        work: impl FnOnce(&Inputs<'_>, &Options) -> PyResult<T>,
    ) -> PyResult<T> {
        let Arrays(weights, atoms, support_mass, basis) = self;
        let options =
            Options { basis: basis.as_ref().map(convert::matrix), ..convert::options(options)? };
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
        let inputs =
            Inputs { weights: weights.as_deref(), support, support_mass: support_mass.as_deref() };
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
            prwb::barycenter(measures, inputs, options, observer)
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
        postcard::from_bytes(state)
            .map(Self)
            .map_err(|cause| raise(prwb_io::invalid(format!("unreadable pickle: {cause}"))))
    }

    fn __getnewargs__<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyBytes>,)> {
        Ok((PyBytes::new(
            py,
            &postcard::to_stdvec(&self.0).map_err(|cause| raise(prwb::Error::from(cause)))?,
        ),))
    }

    /// Cost, objective and reg, the number of iterations, whether and why the solver stopped, and the kernel.
    fn scalars<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let Self(result) = self;
        let scalars = (
            result.cost,
            result.objective,
            result.reg,
            result.iterations(),
            result.converged(),
            result.stop,
            result.kernel,
        );
        Ok(pythonize::pythonize(py, &scalars)?)
    }

    /// The support, and the basis if there is one.
    #[allow(clippy::type_complexity)]
    fn matrices<'py>(
        &self,
        py: Python<'py>,
    ) -> PyResult<(Bound<'py, PyArray2<f64>>, Option<Bound<'py, PyArray2<f64>>>)> {
        Ok((
            array(py, self.0.support.clone())?,
            self.0.basis.clone().map(|basis| array(py, basis)).transpose()?,
        ))
    }

    /// The masses, the costs by measure and by direction, and the weights.
    fn vectors<'py>(&self, py: Python<'py>) -> [Bound<'py, PyArray1<f64>>; 4] {
        let Self(result) = self;
        [&result.mass, &result.costs, &result.direction_costs, &result.weights]
            .map(|values| PyArray1::from_slice(py, values))
    }

    /// With a basis per measure: the distances, and the relaxed and the starting objective.
    fn per_measure(&self) -> Option<(Vec<Coupling>, f64, f64)> {
        let found = self.0.per_measure()?;
        let distances = found.distances.iter().cloned().map(Coupling).collect();
        Some((distances, found.relaxed_objective, found.start_objective))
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
