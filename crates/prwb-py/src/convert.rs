//! Arrays, options and errors, between Python and Rust.

use numpy::{PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2};
use prwb::{Matrix, Measure};
use prwb_io::view::{Field, View};
use prwb_io::{Error, Setting};
use pyo3::exceptions::{PyKeyboardInterrupt, PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use serde::de::DeserializeOwned;

pub fn raise(error: impl Into<Error>) -> PyErr {
    match error.into() {
        Error::Core(prwb::Error::Interrupted) => PyKeyboardInterrupt::new_err(()),
        Error::Core(error @ prwb::Error::Remote(_)) => PyRuntimeError::new_err(error.to_string()),
        error => PyValueError::new_err(error.worded(spell)),
    }
}

/// An option as a keyword argument.
pub fn spell(name: &str, setting: &Setting) -> String {
    match setting {
        Setting::Named => name.into(),
        Setting::Any => format!("{name}=..."),
        Setting::On | Setting::YesNo(true) => format!("{name}=True"),
        Setting::YesNo(false) => format!("{name}=False"),
        Setting::Count(count) => format!("{name}={count}"),
        Setting::Text(text) => format!("{name}={text:?}"),
    }
}

#[derive(FromPyObject)]
pub enum Points<'py> {
    F64(PyReadonlyArray2<'py, f64>),
    F32(PyReadonlyArray2<'py, f32>),
}

/// Points and masses, as `prwb._clouds.as_cloud` prepares them.
#[derive(FromPyObject)]
pub struct Cloud<'py>(Points<'py>, Option<PyReadonlyArray1<'py, f64>>);

impl Cloud<'_> {
    /// Borrows the points where they lie in one piece, in C or Fortran order.
    pub fn measure(&self) -> prwb::Result<Measure<'_>> {
        let measure = match &self.0 {
            Points::F64(array) => Measure::try_from(array.as_array())?,
            Points::F32(array) => Measure::try_from(array.as_array())?,
        };
        match &self.1 {
            Some(mass) => measure.with_mass(&vector(mass)),
            None => Ok(measure),
        }
    }
}

pub fn measures<'a>(clouds: &'a [Cloud<'_>]) -> PyResult<Vec<Measure<'a>>> {
    let one = |(l, cloud): (usize, &'a Cloud<'_>)| {
        cloud.measure().map_err(|error| raise(error.at(format_args!("cloud {l}"))))
    };
    clouds.iter().enumerate().map(one).collect()
}

pub fn vector(array: &PyReadonlyArray1<'_, f64>) -> Vec<f64> {
    array.as_array().to_vec()
}

pub fn matrix(array: &PyReadonlyArray2<'_, f64>) -> Matrix {
    array.as_array().into()
}

pub fn array(py: Python<'_>, matrix: Matrix) -> PyResult<Bound<'_, PyArray2<f64>>> {
    let shape = [matrix.rows(), matrix.cols()];
    PyArray1::from_vec(py, matrix.into_data()).reshape(shape)
}

/// For each cloud, the share of each point that was left out.
pub fn left_out<'py>(
    py: Python<'py>,
    trimmed: Option<&prwb::Trimmed>,
) -> Option<Vec<Bound<'py, PyArray1<f64>>>> {
    Some(trimmed?.left_out.iter().map(|shares| PyArray1::from_slice(py, shares)).collect())
}

/// A result's fields by name.
pub fn fields(py: Python<'_>, view: View) -> PyResult<Bound<'_, PyDict>> {
    let fields = PyDict::new(py);
    for (name, field) in view.0 {
        match field {
            Field::Plain(value) => fields.set_item(name, pythonize::pythonize(py, &value)?),
            Field::Vector(values) => fields.set_item(name, PyArray1::from_vec(py, values)),
            Field::Matrix(matrix) => fields.set_item(name, array(py, matrix)?),
            Field::Matrices(all) => {
                let shape = all.first().map_or([0; 3], |one| [all.len(), one.rows(), one.cols()]);
                let numbers = all.into_iter().flat_map(Matrix::into_data);
                fields.set_item(name, PyArray1::from_iter(py, numbers).reshape(shape)?)
            }
        }?;
    }
    Ok(fields)
}

/// A result as the arguments that rebuild it in another process of the same version.
pub fn pickled(result: &impl serde::Serialize) -> PyResult<(Vec<u8>,)> {
    Ok((postcard::to_stdvec(result).map_err(|cause| raise(prwb::Error::from(cause)))?,))
}

pub fn unpickled<T: DeserializeOwned>(state: &[u8]) -> PyResult<T> {
    postcard::from_bytes(state)
        .map_err(|cause| PyValueError::new_err(format!("unreadable pickle: {cause}")))
}

/// Reads a dict of options into their Rust type. An error names the option.
pub fn options<T: DeserializeOwned>(dict: &Bound<'_, PyAny>) -> PyResult<T> {
    serde_path_to_error::deserialize(&mut pythonize::Depythonizer::from_object(dict))
        .map_err(|error| PyValueError::new_err(error.to_string()))
}

/// The options of a barycenter or a distance, whose basis comes as an array.
pub fn with_basis(
    dict: &Bound<'_, PyAny>,
    basis: Option<PyReadonlyArray2<'_, f64>>,
) -> PyResult<prwb::Options> {
    let mut options: prwb::Options = options(dict)?;
    options.basis = basis.as_ref().map(matrix);
    Ok(options)
}
