//! The settings of a comparison, and their defaults.

use serde::{Deserialize, Serialize};

use crate::Dim;

/// The settings of [`super::compare`]. `dim` and the scaling concern the cost and its basis; the
/// test gives each column a unit of its own.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct CompareOptions {
    /// The dimension of the subspace in which the cost is taken.
    pub dim: Dim,
    /// The most arrangements of the labels to try, beside the true one.
    pub permutations: usize,
    /// Gives each column a pooled variance of one.
    pub standardize: bool,
    /// Makes the pooled covariance within the samples the identity.
    pub whiten: bool,
    /// The seed of every random choice.
    pub seed: u64,
    /// `None` is every core.
    pub threads: Option<usize>,
}

impl Default for CompareOptions {
    fn default() -> Self {
        let (standardize, whiten) = (false, false);
        Self { dim: Dim::Auto, permutations: 999, standardize, whiten, seed: 0, threads: None }
    }
}
