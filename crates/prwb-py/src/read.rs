//! The file readers.

use std::path::PathBuf;

use numpy::{PyArray1, PyArrayMethods};
use prwb::{Measure, Values};
use pyo3::prelude::*;

use crate::convert;
use crate::interrupt::interruptible;

#[derive(IntoPyObject)]
pub struct DataSet<'py> {
    clouds: Vec<Cloud<'py>>,
    names: Vec<String>,
    columns: Option<Vec<String>>,
    labels: Option<Vec<String>>,
    notes: Vec<String>,
}

type Cloud<'py> = (Bound<'py, PyAny>, Option<Bound<'py, PyArray1<f64>>>);

/// Hands the points' memory over to NumPy. The readers leave it in row-major order.
fn cloud<'py>(py: Python<'py>, measure: Measure<'_>) -> PyResult<Cloud<'py>> {
    let mass = (!measure.is_uniform()).then(|| PyArray1::from_slice(py, &measure.mass()));
    let shape = [measure.len(), measure.dim()];
    let points = match measure.into_values() {
        Values::F32(values) => PyArray1::from_vec(py, values.into()).reshape(shape)?.into_any(),
        Values::F64(values) => PyArray1::from_vec(py, values.into()).reshape(shape)?.into_any(),
    };
    Ok((points, mass))
}

#[pyfunction]
pub fn read<'py>(
    py: Python<'py>,
    inputs: Vec<PathBuf>,
    options: &Bound<'py, PyAny>,
    threads: Option<usize>,
) -> PyResult<DataSet<'py>> {
    let options = convert::options(options)?;
    let data = interruptible(py, threads, |observer| prwb_io::read(&inputs, &options, observer))?;
    Ok(DataSet {
        clouds: data.measures.into_iter().map(|m| cloud(py, m)).collect::<PyResult<_>>()?,
        names: data.names,
        columns: data.has_header.then_some(data.columns),
        labels: data.labels,
        notes: data.notes.iter().map(|note| note.worded(convert::spell)).collect(),
    })
}
