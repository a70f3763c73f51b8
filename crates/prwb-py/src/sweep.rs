//! One sweep alone, for the benchmarks.

use numpy::{PyArray1, PyReadonlyArray1, PyReadonlyArray2};
use prwb::Options;
use prwb::transport::kernel::Kernel;
use prwb::transport::kernel::Precision;
use prwb::transport::kernel::Request;
use pyo3::prelude::*;

use crate::convert::{self, raise};
use crate::interrupt::interruptible;

/// A sweep in f32 with both moments, as in one iteration, from rows of equal mass. `options` give
/// its `reg`, `tol`, `kernel` and `threads`. Returns the column masses.
#[pyfunction]
pub fn sweep<'py>(
    py: Python<'py>,
    rows: PyReadonlyArray2<'_, f64>,
    columns: PyReadonlyArray2<'_, f64>,
    potential: PyReadonlyArray1<'_, f64>,
    options: &Bound<'_, PyAny>,
) -> PyResult<Bound<'py, PyArray1<f64>>> {
    let (rows, columns) = (&convert::matrix(&rows), convert::matrix(&columns));
    let (potential, options) =
        (&convert::vector(&potential), convert::options::<Options>(options)?);
    let fits = rows.cols() == columns.cols() && potential.len() == columns.rows();
    let Some(reg) = options.reg.filter(|&reg| reg > 0.0 && fits && !columns.data().is_empty())
    else {
        return Err(raise(prwb_io::invalid("a sweep needs matching shapes and a positive reg")));
    };
    let mass = &vec![1.0 / rows.rows() as f64; rows.rows()];
    let request =
        Request { rows, mass, potential, row_moment: true, carry: Some(rows), trim: None };
    let kernel = Kernel::new(&columns, reg, Precision::Single)
        .with_accuracy(options.tol / 100.0)
        .with_method(options.kernel);
    let sums = interruptible(py, options.threads, |observer| kernel.sweep(&request, observer))?;
    Ok(PyArray1::from_vec(py, sums.column_mass))
}
