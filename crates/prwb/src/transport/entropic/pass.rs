//! One pass over all the measures: what it asks, and what it finds.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use crate::transport::kernel::Precision;
use crate::{Matrix, Method};

/// Column sums under this carry no information in f32.
pub(crate) const TINY_MASS: f64 = 1e-18;

/// What a pass computes. Each includes the ones before it, but for `Lift`.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd, Serialize, Deserialize)]
pub enum Want {
    /// Column sums and the dual value.
    #[default]
    Marginals,
    /// Costs, read from stored entries if there are any.
    Costs,
    /// Column moments.
    Moments,
    /// The measures' share of VU.
    Gradient,
    /// Only Σ ω_l π^lᵀ X^l and the column sums.
    Lift,
}

#[derive(Serialize, Deserialize)]
pub struct Pass<'a> {
    /// Equal for passes with the same basis, atoms, `reg` and precision.
    pub geometry: u64,
    /// Whether this geometry has lasted long enough to be worth storing.
    pub lasting: bool,
    /// Whether every measure has the points of the support, and the basis stands still.
    pub histograms: bool,
    pub basis: Option<Cow<'a, Matrix>>,
    /// The projected support.
    pub atoms: Cow<'a, Matrix>,
    pub reg: f64,
    pub precision: Precision,
    pub accuracy: f64,
    pub method: Method,
    pub want: Want,
    /// The share that each measure leaves out, and whether to report which.
    pub trim: f64,
    pub reports_left_out: bool,
    /// Where the atoms are measured from.
    pub origin: Cow<'a, [f64]>,
    /// The measure that the next three start at. They have an entry or a row per measure.
    pub first: usize,
    pub weights: Cow<'a, [f64]>,
    pub origins: Cow<'a, Matrix>,
    pub potentials: Cow<'a, Matrix>,
    /// Takes the moments after rescaling the columns to these sums, as the paper's solvers do.
    pub rescale: Option<Cow<'a, [f64]>>,
}

/// The outcome of a pass. Lists run over the measures, and then over the atoms.
#[derive(Default, Serialize, Deserialize)]
pub struct PassSums {
    /// Σ_i p_i log(p_i / R_i).
    pub values: Vec<f64>,
    pub column_mass: Vec<f64>,
    /// (z_j − b_lj)/√η, where b_lj is measure l's mean under column j, an axis at a time.
    pub barycentric_residuals: Vec<f32>,
    /// Σ ω_l Σ_i π_ij (z_j − s_i), a row per atom.
    pub forces: Option<Matrix>,
    pub costs: Vec<f64>,
    /// Σ ω_l X^lᵀ(pS − πZ), or the lift.
    pub total: Option<Matrix>,
    /// Each trimmed measure's Σ_i π_ij s_i, from `Want::Costs` on.
    pub kept_means: Vec<f64>,
    pub left_out: Vec<Vec<f64>>,
    pub on_grid: bool,
}

impl PassSums {
    pub fn join(parts: Vec<Self>) -> Self {
        let append = |mut all: Self, part: Self| {
            all.values.extend(part.values);
            all.column_mass.extend(part.column_mass);
            all.barycentric_residuals.extend(part.barycentric_residuals);
            part.forces.into_iter().for_each(|forces| add(&mut all.forces, forces));
            all.costs.extend(part.costs);
            all.kept_means.extend(part.kept_means);
            all.left_out.extend(part.left_out);
            all.on_grid |= part.on_grid;
            part.total.into_iter().for_each(|total| add(&mut all.total, total));
            all
        };
        let mut rest = parts.into_iter();
        let mut all = rest.next().unwrap_or_default();
        all.column_mass
            .reserve_exact(rest.as_slice().iter().map(|part| part.column_mass.len()).sum());
        all.barycentric_residuals.reserve_exact(
            rest.as_slice().iter().map(|part| part.barycentric_residuals.len()).sum(),
        );
        rest.fold(all, append)
    }
}

pub(super) fn add(sum: &mut Option<Matrix>, term: Matrix) {
    match sum {
        Some(sum) => sum.add_scaled(1.0, &term),
        None => *sum = Some(term),
    }
}
