//! The settings of a clustering, and their defaults.

use serde::{Deserialize, Serialize};

use crate::error::{ensure, ensure_option};
use crate::options::{MAX_STARTS, setters};
use crate::{Dim, Options, Result, Solver};

/// Exact transport between larger clouds than this would take hours per round.
const MAX_ATOMS: usize = 4096;

/// Whose subspace a centre is computed in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ClusterSubspace {
    /// One subspace for all assignments and centres.
    #[default]
    Shared,
    /// The paper's projected D2: each centre has its own, and assignment is in the full space.
    PerCluster,
}

/// Where the rounds start.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Init {
    /// The best of `n_init` runs of k-means on the means and the linearised shapes.
    #[default]
    Linear,
    /// Measures drawn at random, as in the paper. The best of `n_init` whole runs is kept.
    Random,
}

/// Everything but the number of clusters.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct ClusterOptions {
    /// `Auto` keeps the directions in which the clusters differ by more than chance. For
    /// per-cluster subspaces it is min(2, d).
    pub dim: Dim,
    /// Whose subspace a centre is computed in.
    pub subspace: ClusterSubspace,
    /// Larger clouds are reduced to this many atoms, and no centre has more.
    pub atoms: usize,
    /// Where the rounds start.
    pub init: Init,
    /// By default 10 linear starts, or one random start.
    pub n_init: Option<usize>,
    /// The most rounds.
    pub max_iter: usize,
    /// Stop once a round moves at most this share of the items and lowers the cost by no more.
    pub tol: f64,
    /// η of the per-cluster barycenters. `None` chooses one from the data.
    pub reg: Option<f64>,
    /// The algorithm for the per-cluster barycenters.
    pub solver: Solver,
    /// τ of the paper's solvers.
    pub step: Option<f64>,
    /// η of assignment by Sinkhorn, with per-cluster subspaces. By default assignment is exact.
    pub assign_reg: Option<f64>,
    /// Gives each column a pooled variance of one.
    pub standardize: bool,
    /// Makes the pooled within-cloud covariance the identity.
    pub whiten: bool,
    /// One seed gives one result on any number of threads.
    pub seed: u64,
    /// `None` uses every core.
    pub threads: Option<usize>,
}

impl Default for ClusterOptions {
    fn default() -> Self {
        Self {
            dim: Dim::Auto,
            subspace: ClusterSubspace::Shared,
            atoms: 32,
            init: Init::Linear,
            n_init: None,
            max_iter: 100,
            tol: 1e-3,
            reg: None,
            solver: Solver::Auto,
            step: None,
            assign_reg: None,
            standardize: false,
            whiten: false,
            seed: 0,
            threads: None,
        }
    }
}

setters!(ClusterOptions {
    dim: Dim,
    subspace: ClusterSubspace,
    atoms: usize,
    init: Init,
    n_init: usize,
    max_iter: usize,
    tol: f64,
    reg: f64,
    solver: Solver,
    step: f64,
    assign_reg: f64,
    standardize: bool,
    whiten: bool,
    seed: u64,
    threads: usize
});

#[doc(hidden)]
impl ClusterOptions {
    /// Refuses settings that cannot work on points of `dim` coordinates.
    pub fn check(&self, dim: usize) -> Result<()> {
        self.for_centers().check(dim)?;
        ensure_option!(
            (1..=MAX_ATOMS).contains(&self.atoms),
            "atoms",
            "must be from 1 to {MAX_ATOMS}, but is {}",
            self.atoms
        );
        let entropic =
            self.reg.or(self.step).or(self.assign_reg).is_some() || self.solver != Solver::Auto;
        ensure!(
            !entropic || self.subspace == ClusterSubspace::PerCluster,
            "reg, assign_reg, solver and step are for per-cluster subspaces; a shared one is exact"
        );
        ensure_option!(
            self.assign_reg.is_none_or(|reg| reg >= 0.0 && reg.is_finite()),
            "assign_reg",
            "must be finite and not negative"
        );
        ensure_option!(
            self.n_init.is_none_or(|n| (1..=MAX_STARTS).contains(&n)),
            "n_init",
            "must be from 1 to {MAX_STARTS}"
        );
        ensure_option!(self.max_iter > 0, "max_iter", "must be at least 1");
        ensure_option!(self.tol >= 0.0, "tol", "must be zero or positive, but is {}", self.tol);
        Ok(())
    }

    /// The settings that a per-cluster barycenter takes from these.
    pub(super) fn for_centers(&self) -> Options {
        let Self { dim, reg, solver, step, seed, .. } = *self;
        Options { dim, reg, solver, step, seed, ..Options::default() }
    }

    pub(super) fn starts(&self) -> usize {
        self.n_init.unwrap_or(if self.init == Init::Linear { 10 } else { 1 })
    }

    /// Whether assignment happens in a subspace.
    pub(super) fn projects(&self) -> bool {
        self.subspace == ClusterSubspace::Shared && self.dim != Dim::Full
    }
}
