//! Arrays, options and errors, between Python and Rust.

use std::borrow::Cow;

use numpy::{
    PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods,
};
use prwb::{Layout, Matrix, Measure, Values};
use prwb_io::{Error, Setting};
use pyo3::exceptions::{PyKeyboardInterrupt, PyRuntimeError, PyValueError};
use pyo3::prelude::*;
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
        let (values, shape, layout) = match &self.0 {
            Points::F64(array) => {
                let (values, layout) = flat(array);
                (Values::F64(values), array.shape(), layout)
            }
            Points::F32(array) => {
                let (values, layout) = flat(array);
                (Values::F32(values), array.shape(), layout)
            }
        };
        let measure = Measure::new(values, shape[0], shape[1], layout)?;
        match &self.1 {
            Some(mass) => measure.with_mass(&vector(mass)),
            None => Ok(measure),
        }
    }
}

fn flat<'a, T: numpy::Element + Copy>(
    array: &'a PyReadonlyArray2<'_, T>,
) -> (Cow<'a, [T]>, Layout) {
    match array.as_slice() {
        Ok(values) if array.is_c_contiguous() => (Cow::Borrowed(values), Layout::RowMajor),
        Ok(values) => (Cow::Borrowed(values), Layout::ColumnMajor),
        Err(_) => (array.as_array().iter().copied().collect(), Layout::RowMajor),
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
    let view = array.as_array();
    Matrix::from_fn(view.nrows(), view.ncols(), |i, j| view[(i, j)])
}

pub fn array(py: Python<'_>, matrix: Matrix) -> PyResult<Bound<'_, PyArray2<f64>>> {
    let shape = [matrix.rows(), matrix.cols()];
    PyArray1::from_vec(py, matrix.into_data()).reshape(shape)
}

/// Reads a dict of options into their Rust type. An error names the option.
pub fn options<T: DeserializeOwned>(dict: &Bound<'_, PyAny>) -> PyResult<T> {
    serde_path_to_error::deserialize(&mut pythonize::Depythonizer::from_object(dict))
        .map_err(|error| PyValueError::new_err(error.to_string()))
}
