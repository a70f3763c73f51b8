//! What is known at one state: the objective, its gradient and the residuals.

use super::pass::Want;
use super::problem::{Problem, State};
use super::trim::DummyRow;
use crate::Matrix;
use crate::numeric::optimizer::Evaluated;
use crate::numeric::{dot, with_simd};

/// The far error is divided by this, which leaves it under the plain one unless far atoms are
/// worse than the rest.
const FAR_SLACK: f64 = 3.0;

/// Parts that `want` leaves out are empty or zero.
#[derive(Clone, Default)]
pub(crate) struct Evaluation {
    pub want: Want,
    /// Whether `value` and `gradient` treat the basis as an unknown.
    pub basis_is_free: bool,
    /// What the solver maximises: F/η, less the entropic bias if that is taken out.
    pub value: f64,
    /// The gradient of `value`: in the potentials, and then in the basis if it is free.
    pub gradient: Vec<f32>,
    pub objective: f64,
    /// q, scaled up if it is trimmed.
    pub mass: Vec<f64>,
    /// A row per measure, with what any dummy row sends.
    pub column_mass: Matrix,
    /// For a trimmed support, the share of each column sum that real rows send.
    pub kept_shares: Vec<f64>,
    pub marginal_error: f64,
    /// The same error with atoms weighted by their squared norm. A far atom can have too little
    /// mass to show in `marginal_error`, and still carry most of the cost.
    pub far_error: f64,
    /// Σ q_j ‖z_j‖².
    pub inertia: f64,
    pub on_grid: bool,

    // From `Want::Costs` on.
    pub cost: f64,
    pub costs: Vec<f64>,
    /// The cost that residuals are relative to.
    pub scale: f64,

    // From `Want::Moments` on, as in [`PassSums`].
    pub barycentric_residuals: Vec<f32>,

    // For `Want::Gradient`.
    /// The share of `cost` that identical clouds would have too, if that is taken out.
    pub entropic_bias: f64,
    /// UᵀVU.
    pub displacement: Matrix,
    /// The Riemannian gradient of η · `value` in U.
    pub basis_gradient: Matrix,
    /// Its norm over `scale`, if the basis is free.
    pub gradient_norm: f64,
}

impl Evaluated for Evaluation {
    fn value(&self) -> f64 {
        self.value
    }

    fn gradient(&self) -> &[f32] {
        &self.gradient
    }
}

impl Evaluation {
    /// What follows from the column sums alone. Of `value`, that is the term of any dummy row.
    pub(super) fn of_marginals(
        mut column_mass: Matrix,
        &Problem { weights, trim: [_, trim], .. }: &Problem<'_>,
        state: &State<'_>,
        atoms: &Matrix,
    ) -> Self {
        let count = column_mass.cols();
        let mut mass = state
            .mass
            .as_deref()
            .map_or_else(|| column_mass.weighted_sum(weights), <[f64]>::to_vec);
        let (mut squares, mut kept_shares, mut value) = (atoms.squared_norms(), Vec::new(), 0.0);
        if trim > 0.0 {
            let dummy = DummyRow::new(state.potentials.row(0), trim);
            (kept_shares, value) = (dummy.add_to(column_mass.row_mut(0)), dummy.value);
            mass.iter_mut().for_each(|q| *q /= 1.0 - trim);
            squares.iter_mut().zip(&kept_shares).for_each(|(square, share)| *square *= share);
        }
        let mut errors = vec![0.0; count];
        let basis_entries = state.basis.as_ref().map_or(0, |basis| basis.data().len());
        let mut gradient = Vec::with_capacity(column_mass.data().len() + basis_entries);
        gradient.resize(column_mass.data().len(), 0.0);
        with_simd(
            #[inline(always)]
            || {
                for ((gradient, sums), weight) in
                    gradient.chunks_mut(count).zip(column_mass.iter_rows()).zip(weights)
                {
                    for ((entry, error), (sum, q)) in
                        gradient.iter_mut().zip(&mut errors).zip(sums.iter().zip(&mass))
                    {
                        let missing = weight * (q - sum);
                        // Subnormal numbers would slow every later loop.
                        *entry = if missing.abs() < 1e-25 { 0.0 } else { missing as f32 };
                        *error += missing.abs();
                    }
                }
            },
        );

        let inertia = dot(&squares, &mass);
        let far_error = dot(&errors, &squares) / (inertia + state.reg) / FAR_SLACK;
        Self {
            marginal_error: errors.iter().sum(),
            value,
            kept_shares,
            far_error,
            inertia,
            mass,
            column_mass,
            gradient,
            ..Self::default()
        }
    }

    pub fn residual(&self) -> f64 {
        self.marginal_error.max(self.far_error).max(self.gradient_norm)
    }
}

/// What identical Gaussian clouds would have, with the same projected covariance A. Their
/// objective is about (η/2) log det(I + 2A/η), which pulls the basis toward high variance.
pub(crate) struct EntropicBias {
    pub objective: f64,
    pub cost: f64,
    /// Half the gradient of `objective` in U.
    pub product: Matrix,
}

impl EntropicBias {
    /// `scatter` is ΣU.
    pub(super) fn new(basis: &Matrix, scatter: &Matrix, reg: f64) -> Self {
        let half = reg / 2.0;
        let (variances, axes) = basis.t_times(scatter).eigen();
        let kept: Vec<f64> =
            variances.iter().map(|variance| half / (half + variance.max(0.0))).collect();
        let mut weighted = axes.transpose();
        weighted.scale_rows(|axis| kept[axis]);
        Self {
            objective: -half * kept.iter().map(|share| share.ln()).sum::<f64>(),
            cost: dot(&variances, &kept),
            product: scatter.times(&axes.times(&weighted)),
        }
    }
}
