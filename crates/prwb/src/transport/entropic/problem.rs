//! What the entropic solvers are given, and what they report.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use crate::data::{Spread, Within};
use crate::{Matrix, Measure, Measures, Observer, Options};

/// Why a solver stopped.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Stop {
    /// Every residual is under its bound.
    Converged,
    /// `max_iter` was reached.
    IterationLimit,
    /// Rounding errors are larger than the tolerance.
    Stalled,
    /// No turn of the basis raised the objective once a free support had followed it, as where a
    /// direction holds only noise. Every residual but the gradient is under the tolerance.
    Plateau,
}

impl Stop {
    /// Whether the result can be taken for a solution.
    pub fn is_converged(self) -> bool {
        matches!(self, Self::Converged | Self::Plateau)
    }
}

/// One iteration. A residual that does not apply is zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Record {
    /// The cost plus the entropy term.
    pub objective: f64,
    /// The η of this iteration, which may start above the final one.
    pub reg: f64,
    /// Σ ω_l ‖column sums of π^l − q‖₁.
    pub marginal_error: f64,
    /// ‖Riemannian gradient‖ / cost.
    pub gradient_norm: f64,
    /// How far the support is from settled, as last measured.
    pub support_change: f64,
}

/// Everything about a problem that no solver changes.
pub(crate) struct Problem<'a> {
    pub measures: &'a Measures<'a>,
    /// All positive.
    pub weights: &'a [f64],
    pub spread: &'a Spread,
    /// The clouds' pooled covariance, plus the support's if that is a given measure.
    pub within: &'a Within<'a>,
    /// Whether each cloud is moved to the origin, with the cost between the means in closed form.
    /// That changes no solution, and spares the potentials a long climb.
    pub centered: bool,
    /// The shares that each measure and a given support leave out. `spread` and `within` are then
    /// those of their cores. A trimmed support has one measure, which is not `centered`.
    pub trim: [f64; 2],
    pub free_support: bool,
    pub fix_basis: bool,
    /// Columns that the basis stays at right angles to.
    pub excluded: Option<&'a Matrix>,
    /// Whether to take the entropic bias out of the basis, and of the masses on a fixed support.
    pub debias: bool,
    /// Whether a default η may rise while the solve is slow. It need only be small beside a distance.
    pub may_raise_reg: bool,
    pub options: &'a Options,
    pub observer: &'a dyn Observer,
}

/// The unknowns.
#[derive(Clone)]
pub(crate) struct State<'a> {
    pub support: Measure<'a>,
    /// q, where it is given. All positive.
    pub mass: Option<Cow<'a, [f64]>>,
    pub basis: Option<Matrix>,
    /// v, with a row per measure. Empty for a cold start.
    pub potentials: Matrix,
    pub reg: f64,
}
