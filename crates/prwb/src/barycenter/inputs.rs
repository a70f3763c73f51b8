//! What a barycenter's problem has, beside the measures and the options.

use serde::{Deserialize, Serialize};

use crate::subspace::task::Support;

/// Whether the measures of a barycenter share one basis.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Subspace {
    /// One basis for all: the relaxed problem.
    #[default]
    Shared,
    /// Each measure has its own.
    PerMeasure,
}

/// The problem's data, beside the measures.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Inputs<'a> {
    /// ω, one per measure. `None` makes them equal.
    pub weights: Option<&'a [f64]>,
    /// Where the atoms are.
    pub support: Support<'a>,
    /// Fixes q. Masses of the `support`'s own measure are not used.
    pub support_mass: Option<&'a [f64]>,
    /// Whether the measures share one basis.
    pub subspace: Subspace,
}

impl<'a> Inputs<'a> {
    /// A problem with these atoms, equal weights and one basis. Assign to a field to change that.
    pub fn new(support: Support<'a>) -> Self {
        Self { support, ..Self::default() }
    }
}
