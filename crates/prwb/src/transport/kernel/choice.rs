//! Answers each sweep by the kernel that is predicted to be faster.

use std::sync::{Arc, OnceLock};

use super::dense::{Dense, Stored};
use super::grid::{Grid, Lattice, PredictedTimes, prepare_grid};
use super::request::{Precision, Request, Sums};
use crate::numeric::simd;
use crate::{Cloud, Matrix, Method, Observer, Result};

/// Columns prepared for sweeps against any rows.
pub struct Kernel {
    columns: Arc<Matrix>,
    reg: f64,
    precision: Precision,
    accuracy: f64,
    method: Method,
    // Each is made by the first sweep that needs it. That must not use rayon, whose thread could
    // take up another sweep meanwhile and wait for itself.
    dense: OnceLock<Form>,
    grid: OnceLock<Option<Box<dyn Grid>>>,
}

enum Form {
    Single(Dense<f32>),
    Double(Dense<f64>),
}

/// What a kernel keeps between sweeps over the same rows.
#[derive(Default)]
pub struct Cache {
    single: Option<Stored<f32>>,
    double: Option<Stored<f64>>,
}

impl Kernel {
    pub fn new(columns: &Matrix, reg: f64, precision: Precision) -> Self {
        let (columns, dense, grid) = (Arc::new(columns.clone()), OnceLock::new(), OnceLock::new());
        Self { columns, reg, precision, accuracy: 0.0, method: Method::Auto, dense, grid }
    }

    /// Allows each entry of the kernel this relative error, so that a sweep may use the grid.
    pub fn with_accuracy(self, accuracy: f64) -> Self {
        Self { accuracy, grid: OnceLock::new(), ..self }
    }

    /// Uses this method wherever it applies.
    pub fn with_method(self, method: Method) -> Self {
        Self { method, ..self }
    }

    /// One pass over the plan, threaded if it is large.
    pub fn sweep(&self, request: &Request<'_>, observer: &dyn Observer) -> Result<Sums> {
        self.sweep_cached(request, None, observer)
    }

    /// Only log R_i for each of `rows`, which takes the grid half as long as a sweep.
    pub fn row_log_sums(
        &self,
        rows: &Matrix,
        potential: &[f64],
        observer: &dyn Observer,
    ) -> Result<Vec<f64>> {
        let massless = vec![0.0; rows.rows()];
        Ok(self.sweep(&Request::marginals(rows, &massless, potential), observer)?.row_log_sums)
    }

    /// The potential that gives each of `rows` its mass, against columns with this `potential`.
    pub fn c_transform(
        &self,
        rows: &Cloud,
        potential: &[f64],
        observer: &dyn Observer,
    ) -> Result<Vec<f64>> {
        let sums = self.row_log_sums(&rows.points, potential, observer)?;
        Ok(rows.mass.iter().zip(sums).map(|(p, log)| p.max(1e-300).ln() - log).collect())
    }

    /// Like [`Self::sweep`]. A `cache` belongs to this kernel and these rows, and grows to hold
    /// an entry for every pair.
    pub fn sweep_cached(
        &self,
        request: &Request<'_>,
        cache: Option<&mut Cache>,
        observer: &dyn Observer,
    ) -> Result<Sums> {
        if let Some(limit) = self.grid_limit(request)
            && let Some(grid) = self.grid()
            && let Some(sums) = grid.sweep(request, limit, observer)?
        {
            return Ok(sums);
        }
        match self.dense() {
            Form::Single(dense) => dense.sweep(request, cache.map(|c| &mut c.single), observer),
            Form::Double(dense) => dense.sweep(request, cache.map(|c| &mut c.double), observer),
        }
    }

    /// Σ π_ij ‖s_i − z_j‖², if the last sweep of this request left its entries in `cache`.
    pub(crate) fn stored_cost(&self, request: &Request<'_>, cache: &Cache) -> Option<f64> {
        match self.dense() {
            Form::Single(dense) => dense.stored_cost(request, cache.single.as_ref()?),
            Form::Double(dense) => dense.stored_cost(request, cache.double.as_ref()?),
        }
    }

    /// The predicted nanoseconds within which the grid is wanted, if it is worth trying.
    fn grid_limit(&self, request: &Request<'_>) -> Option<f64> {
        match self.method {
            Method::Grid => Some(f64::INFINITY),
            Method::Auto if self.accuracy > 0.0 => {
                PredictedTimes::to_beat(request, &self.columns, self.precision)
            }
            _ => None,
        }
    }

    fn grid(&self) -> Option<&dyn Grid> {
        let prepare = || {
            let lattice = Lattice::new(simd::level(), &self.columns, self.reg, self.accuracy);
            match self.precision {
                Precision::Single => prepare_grid::<f32>(&self.columns, lattice),
                Precision::Double => prepare_grid::<f64>(&self.columns, lattice),
            }
        };
        self.grid.get_or_init(prepare).as_deref()
    }

    fn dense(&self) -> &Form {
        self.dense.get_or_init(|| match self.precision {
            Precision::Single => Form::Single(Dense::new(simd::level(), &self.columns, self.reg)),
            Precision::Double => Form::Double(Dense::new(simd::level(), &self.columns, self.reg)),
        })
    }
}
