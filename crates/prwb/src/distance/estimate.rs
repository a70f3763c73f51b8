//! A cost at a basis, as the search for a distance passes it on.

use serde::{Deserialize, Serialize};

use crate::subspace::restarts::Starts;
use crate::transport::plan::Plan;
use crate::{Matrix, Options};

/// What a cost is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Kind {
    /// The optimal transport cost at the basis.
    Exact,
    /// The transport cost of the entropic plan, for a `reg` that was given.
    Entropic,
    /// The Sinkhorn divergence at the basis: an estimate of the exact cost, for large clouds.
    Debiased,
}

impl Kind {
    /// The kind that options ask for, between clouds of `d` columns that are small or not.
    pub(super) fn of(options: &Options, d: usize, is_small: bool) -> Self {
        match options.reg {
            Some(reg) if reg > 0.0 => Self::Entropic,
            // Sorting solves a line of any size, unless points may be left out.
            None if !is_small
                && (options.subspace_dim(d).unwrap_or(d) > 1 || options.trim > 0.0) =>
            {
                Self::Debiased
            }
            _ => Self::Exact,
        }
    }
}

pub(crate) struct Estimate {
    pub cost: f64,
    pub kind: Kind,
    pub objective: f64,
    /// `None` for the whole space.
    pub basis: Option<Matrix>,
    /// The entropic plan, from the second cloud to the first. An exact one stays in the workspace.
    pub plan: Option<Plan>,
    /// The share of each point that an entropic plan leaves out, if either cloud is trimmed.
    pub left_out: Option<[Vec<f64>; 2]>,
    /// Whether the workspace holds a plan between these clouds, to start from.
    pub warm: bool,
    pub converged: bool,
    pub iterations: usize,
    pub starts: Starts,
}

impl Estimate {
    pub fn exact(cost: f64, basis: Option<Matrix>) -> Self {
        let (kind, objective) = (Kind::Exact, cost);
        Self {
            cost,
            kind,
            objective,
            basis,
            plan: None,
            left_out: None,
            warm: true,
            converged: true,
            iterations: 0,
            starts: Starts::ONE,
        }
    }

    pub fn reg(&self) -> f64 {
        if let Some(Plan::Entropic { reg, .. }) = self.plan { reg } else { 0.0 }
    }
}
