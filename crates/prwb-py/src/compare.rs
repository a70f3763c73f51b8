//! `prwb.compare`.

use prwb::Measures;
use prwb::infer::{self, CompareOptions};
use prwb_io::{report, summary};
use pyo3::prelude::*;

use crate::convert::{self, Cloud};
use crate::infer::{Described, described};
use crate::interrupt::interruptible;
use crate::report::Names;

/// The classes in `names` are the groups.
#[pyfunction]
pub fn compare<'py>(
    py: Python<'py>,
    clouds: Vec<Cloud<'py>>,
    names: Names,
    options: &Bound<'py, PyAny>,
) -> PyResult<Described<'py>> {
    let (samples, naming) = (convert::measures(&clouds)?, names.naming());
    let options: CompareOptions = convert::options(options)?;
    let (fields, summary, panels) = interruptible(py, options.threads, |observer| {
        let result =
            infer::compare(&samples, naming.classes.unwrap_or_default(), &options, observer)?;
        let measures = Measures::new(&samples)?;
        prwb::Result::Ok((
            prwb_io::view::comparison(&result, naming.columns),
            summary::comparison(&result, measures.sizes(), naming.columns),
            report::comparison(&result, &measures, naming, observer)?,
        ))
    })?;
    described(py, fields, &summary, &panels)
}
