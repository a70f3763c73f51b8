//! `prwb.compare`.

use numpy::PyArray1;
use prwb::infer::{self, CompareOptions, Design};
use prwb_io::{cohort, report, summary};
use pyo3::prelude::*;

use crate::convert::{self, Cloud, raise};
use crate::infer::{Described, described};
use crate::interrupt::interruptible;
use crate::remote::Clouds;
use crate::report::Names;

#[pyfunction]
pub fn compare<'py>(
    py: Python<'py>,
    clouds: Clouds<'py>,
    names: Names,
    design: &Bound<'py, PyAny>,
    options: &Bound<'py, PyAny>,
) -> PyResult<(Described<'py>, Witness)> {
    let (design, options): (Design, CompareOptions) =
        (convert::options(design)?, convert::options(options)?);
    let (fields, summary, panels, witness) =
        clouds.run(py, options.threads, |measures, observer| {
            let result = infer::compare(measures, &design, &options, observer)?;
            let naming = names.naming();
            prwb::Result::Ok((
                cohort::comparison(&result, naming.columns),
                summary::comparison(&result, measures.sizes(), naming.columns),
                report::comparison((&result, &design), measures, naming, observer)?,
                result.witness,
            ))
        })?;
    Ok((described(py, fields, &summary, &panels)?, Witness(witness)))
}

/// What scores single points after a comparison.
#[pyclass(frozen, module = "prwb._core")]
pub struct Witness(infer::Witness);

#[pymethods]
impl Witness {
    #[new]
    fn unpickle(state: &[u8]) -> PyResult<Self> {
        convert::unpickled(state).map(Self)
    }

    fn __getnewargs__(&self) -> PyResult<(Vec<u8>,)> {
        convert::pickled(&self.0)
    }

    fn scores<'py>(
        &self,
        py: Python<'py>,
        points: Cloud<'py>,
        group: usize,
    ) -> PyResult<Bound<'py, PyArray1<f64>>> {
        let points = points.measure().map_err(raise)?;
        Ok(PyArray1::from_vec(
            py,
            interruptible(py, None, |observer| self.0.scores(&points, group, observer))?,
        ))
    }

    /// Each point's population, or -1.
    fn populations<'py>(
        &self,
        py: Python<'py>,
        points: Cloud<'py>,
    ) -> PyResult<Bound<'py, PyArray1<isize>>> {
        let points = points.measure().map_err(raise)?;
        let found = interruptible(py, None, |observer| self.0.populations(&points, observer))?;
        Ok(PyArray1::from_iter(py, found.into_iter().map(|k| k.map_or(-1, |k| k as isize))))
    }
}
