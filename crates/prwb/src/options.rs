//! The settings that barycenters and distances share, and the checks on them.

use serde::{Deserialize, Serialize};

use crate::error::{ensure, ensure_option};
use crate::numeric::manifold;
use crate::thresholds::MAX_GRID_DIM;
use crate::{Matrix, Result};

/// The most that `n_init` can be.
pub(crate) const MAX_STARTS: usize = 1000;

/// The dimension of the subspace.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Dim {
    /// The job's own choice: for barycenters and distances a plane, or no projection up to 3 columns.
    #[default]
    Auto,
    /// No projection.
    Full,
    /// This many directions.
    Exactly(usize),
}

#[doc(hidden)]
impl Dim {
    /// The subspace's dimension for data of dimension `d`, or `None` for no projection.
    pub fn resolve(self, d: usize) -> Result<Option<usize>> {
        match self {
            Self::Auto => Ok((d > 3).then_some(2)),
            Self::Full => Ok(None),
            Self::Exactly(k) => {
                ensure_option!(
                    (1..=d).contains(&k),
                    "dim",
                    "must be from 1 to the data's dimension, {d}, but is {k}"
                );
                Ok(Some(k))
            }
        }
    }
}

/// How a sweep is computed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Method {
    /// Whichever of the others is predicted to be faster. No sweep reports this.
    #[default]
    Auto,
    /// Visits every pair of points.
    Dense,
    /// Goes through a grid, in time linear in the points.
    Grid,
}

/// Which algorithm solves the problem.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Solver {
    /// Preconditioned L-BFGS on the potentials and the basis together. It has no step size.
    #[default]
    Auto,
    /// The paper's Riemannian block coordinate descent.
    Rbcd,
    /// The paper's Riemannian gradient ascent with iterative Bregman projections.
    Rga,
}

/// The settings that barycenters and distances share. Start from the default, and change it by the
/// methods that are named as the fields are.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Options {
    /// The dimension of the subspace.
    pub dim: Dim,

    /// η, in the data's squared units; zero for exact transport. `None` chooses one from the data,
    /// and takes its blur out of the result.
    pub reg: Option<f64>,
    /// The share of its mass that each cloud may leave out. Transport chooses which, and the rest
    /// is scaled to one.
    pub trim: f64,
    /// The algorithm for entropic plans.
    pub solver: Solver,
    /// The step size of the paper's solvers. `None` adapts one.
    pub step: Option<f64>,
    /// A d × `dim` basis to start from.
    pub basis: Option<Matrix>,
    /// Holds `basis`.
    pub fix_basis: bool,
    /// Gives each column a pooled variance of one.
    pub standardize: bool,
    /// Makes the pooled within-cloud covariance the identity.
    pub whiten: bool,
    /// The bound on the marginal error and on the relative gradient. The bound on a moving support's
    /// residual starts here, and eases to 2e-3.
    pub tol: f64,
    /// How sweeps are computed.
    pub kernel: Method,
    /// The most iterations of one start.
    pub max_iter: usize,
    /// How many starts to solve in full: the search for a basis, and then random bases.
    pub n_init: Option<usize>,
    /// One seed gives one result on any number of threads.
    pub seed: u64,
    /// `None` uses every core.
    pub threads: Option<usize>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            dim: Dim::Auto,

            reg: None,
            trim: 0.0,
            solver: Solver::Auto,
            step: None,
            basis: None,
            fix_basis: false,
            standardize: false,
            whiten: false,
            tol: 1e-4,
            kernel: Method::Auto,
            max_iter: 20_000,
            n_init: None,
            seed: 0,
            threads: None,
        }
    }
}

/// Gives an options type a method for each of these fields, by which it can grow without breaking.
macro_rules! setters {
    ($options:ty { $($field:ident: $kind:ty),+ }) => {
        impl $options {$(
            #[doc = concat!("These options with another `", stringify!($field), "`.")]
            #[must_use]
            pub fn $field(mut self, $field: $kind) -> Self {
                self.$field = $field.into();
                self
            }
        )+}
    };
}
pub(crate) use setters;

setters!(Options {
    dim: Dim,
    reg: f64,
    trim: f64,
    solver: Solver,
    step: f64,
    basis: Matrix,
    fix_basis: bool,
    standardize: bool,
    whiten: bool,
    tol: f64,
    kernel: Method,
    max_iter: usize,
    n_init: usize,
    seed: u64,
    threads: usize
});

#[doc(hidden)]
impl Options {
    /// The dimension of the subspace, for options that passed [`Self::check`].
    pub fn subspace_dim(&self, d: usize) -> Option<usize> {
        self.basis.as_ref().map(Matrix::cols).or(self.dim.resolve(d).ok()?)
    }

    /// The same options, with any basis to start from at right angles to the `excluded` columns.
    pub(crate) fn beside(&self, excluded: Option<&Matrix>) -> Self {
        let turned = self
            .basis
            .clone()
            .zip(excluded)
            .map(|(basis, of)| manifold::tangent(of, basis).orthonormalized());
        Self { basis: turned.or_else(|| self.basis.clone()), ..self.clone() }
    }

    /// The same options, in a basis that is held.
    pub(crate) fn holding(&self, basis: Option<Matrix>) -> Self {
        Self { fix_basis: basis.is_some(), basis, ..self.clone() }
    }

    /// Checks the options against data of dimension `d`. Returns the subspace's dimension, or
    /// `None` for no projection.
    pub fn check(&self, d: usize) -> Result<Option<usize>> {
        if let Some(reg) = self.reg {
            ensure_option!(
                reg >= 0.0 && reg.is_finite(),
                "reg",
                "must be finite and not negative, but is {reg}"
            );
        }
        ensure_option!(
            (0.0..1.0).contains(&self.trim),
            "trim",
            "must be a share from 0 up to 1, such as 0.02, but is {}",
            self.trim
        );
        ensure_option!(
            self.trim == 0.0 || self.solver == Solver::Auto,
            "trim",
            "is for the solver auto; rbcd and rga move all the mass"
        );
        if let Some(step) = self.step {
            ensure_option!(
                step > 0.0 && step.is_finite(),
                "step",
                "must be finite and positive, but is {step}"
            );
            ensure_option!(
                self.solver != Solver::Auto,
                "step",
                "is for the solvers rbcd and rga; auto needs none"
            );
        }
        ensure_option!(
            self.tol > 0.0 && self.tol.is_finite(),
            "tol",
            "must be finite and positive, but is {}",
            self.tol
        );
        ensure_option!(self.max_iter > 0, "max_iter", "must be at least 1");
        ensure_option!(
            self.n_init.is_none_or(|n| (1..=MAX_STARTS).contains(&n)),
            "n_init",
            "must be from 1 to {MAX_STARTS}"
        );
        let dim = self.dim.resolve(d)?;
        let size = self.basis.as_ref().map_or(dim.unwrap_or(d), Matrix::cols);
        ensure!(
            self.kernel != Method::Grid || size <= MAX_GRID_DIM,
            "the grid kernel has up to {MAX_GRID_DIM} dimensions, but dim is {size}"
        );
        let Some(basis) = &self.basis else {
            ensure_option!(!self.fix_basis, "fix_basis", "needs a basis");
            return Ok(dim);
        };
        let (rows, cols) = (basis.rows(), basis.cols());
        ensure!(self.dim != Dim::Full, "a basis was given, but dim asks for no projection");
        ensure_option!(
            rows == d,
            "basis",
            "must have a row for each of the {d} coordinates, but has {rows}"
        );
        ensure_option!(
            (1..=d).contains(&cols),
            "basis",
            "must have from 1 to {d} columns, but has {cols}"
        );
        ensure_option!(
            self.dim == Dim::Auto || dim == Some(cols),
            "basis",
            "has {cols} columns, which is not dim"
        );
        ensure_option!(basis.data().iter().all(|x| x.is_finite()), "basis", "must be finite");
        let lengths = basis.t_times(basis).eigen().0;
        ensure!(lengths[cols - 1] > 1e-14 * lengths[0], "the columns of basis must be independent");
        Ok(Some(cols))
    }
}
