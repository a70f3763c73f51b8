//! The plain step that L-BFGS builds on, as a symmetric linear map of the gradient.
//!
//! Vectors hold the potentials, a row per measure, and then the basis. On the potentials the step
//! is Sinkhorn's, and on the basis it is subspace iteration. The two are coupled: an atom that
//! moves with the basis has its potentials corrected so that it keeps its points. Without that
//! the basis could only take steps of the order of η.

use std::cell::Cell;

use super::evaluation::Evaluation;
use super::jacobian::PotentialJacobian;
use super::objective::SemiDual;
use super::pass::TINY_MASS;
use crate::Matrix;
use crate::numeric::optimizer::Precondition;
use crate::numeric::{dot, exp_in_place, ln_in_place, manifold, slope, with_simd};

/// A direction of the basis turns as if it had at least this share of the mean direction's cost.
const RIDGE: f64 = 0.02;

/// The exact step in v: log q − log(column sums), where a free q is their geometric mean.
/// Also returns that q.
pub(crate) fn sinkhorn_step(dual: &SemiDual<'_>, at: &Evaluation) -> (Matrix, Vec<f64>) {
    let mut step = at.column_mass.clone();
    ln_in_place(step.data_mut());
    let (mut logs, mut target);
    if dual.state().mass.is_some() {
        (logs, target) = (at.mass.clone(), at.mass.clone());
        ln_in_place(&mut logs);
    } else {
        logs = step.weighted_sum(dual.problem.weights);
        target = logs.clone();
        exp_in_place(&mut target);
    }
    with_simd(
        #[inline(always)]
        || {
            for row in step.iter_rows_mut() {
                row.iter_mut().zip(&logs).for_each(|(own, log)| *own = log - *own);
            }
        },
    );
    (step, target)
}

/// What the steps of one solve have learnt about their sizes.
pub(super) struct StepSizes {
    /// Recent changes of each column sum, whose reciprocals bound the gains. A column that has just
    /// emptied must not get the huge gain of one that was always empty.
    pub floors: Vec<f32>,
    /// The longest step allowed in any potential.
    pub radius: f64,
    /// The basis's step, as a share of a step of subspace iteration.
    pub basis_step: f64,
    /// Whether the basis accounts for most of what the last direction promised.
    pub basis_dominates: Cell<bool>,
}

pub(super) struct Preconditioner<'r, 'a> {
    dual: &'r SemiDual<'a>,
    memory: &'r StepSizes,
    /// The step in each potential per unit of missing column mass.
    gains: Vec<f32>,
    /// Σ ω_l gains, for a free q.
    total_gains: Option<Vec<f32>>,
    /// The jacobian, and the matrix that scales the basis's columns, if the basis turns.
    of_basis: Option<(PotentialJacobian<'r>, Matrix)>,
}

impl<'r, 'a> Preconditioner<'r, 'a> {
    pub fn new(dual: &'r SemiDual<'a>, at: &'r Evaluation, memory: &'r StepSizes) -> Self {
        let (steps, target) = sinkhorn_step(dual, at);
        let count = target.len();
        // Columns too light to matter to the residual need no long steps.
        let floor_all = (0.5 * at.marginal_error / count as f64 + TINY_MASS) as f32;
        let (mut gains, mut totals) = (memory.floors.clone(), vec![0.0; count]);
        with_simd(
            #[inline(always)]
            || {
                for (l, gains) in gains.chunks_mut(count).enumerate() {
                    let (steps, sums, weight) =
                        (steps.row(l), at.column_mass.row(l), dual.problem.weights[l] as f32);
                    for ((gain, total), (step, (sum, q))) in gains
                        .iter_mut()
                        .zip(&mut totals)
                        .zip(steps.iter().zip(sums.iter().zip(&target)))
                    {
                        // Dividing q − sum by their logarithmic mean gives Sinkhorn's step.
                        let log = step.abs() as f32 + 1e-5;
                        *gain = log
                            / (((q - sum).abs() + 1e-5 * q) as f32).max(log * (*gain + floor_all));
                        *total += weight * *gain;
                    }
                }
            },
        );
        let of_basis = at.basis_is_free.then(|| {
            let ridge = RIDGE * at.scale / at.displacement.rows() as f64;
            let step = memory.basis_step * dual.state().reg / 2.0;
            (
                PotentialJacobian::new(dual, at),
                at.displacement.map_eigenvalues(|cost| step / (cost + ridge)),
            )
        });
        Self {
            dual,
            memory,
            gains,
            total_gains: dual.state().mass.is_none().then_some(totals),
            of_basis,
        }
    }

    /// The basis's step and its energy, for the gradient that it has when potentials follow it.
    fn basis_step(&self, vector: &[f32]) -> Option<(Matrix, f64)> {
        let ((jacobian, columns), basis) =
            self.of_basis.as_ref().zip(self.dual.state().basis.as_ref())?;
        let (potentials, direction) = vector.split_at(self.gains.len());
        let mut gradient = self
            .dual
            .state()
            .support
            .pull_back(self.dual.origin(), &jacobian.apply_transpose(potentials));
        gradient.data_mut().iter_mut().zip(direction).for_each(|(sum, &g)| *sum += f64::from(g));
        let gradient = manifold::tangent_beside(basis, self.dual.problem.excluded, gradient);
        let step = gradient.times(columns);
        let energy = dot(gradient.data(), step.data());
        Some((step, energy))
    }

    /// Sinkhorn's step, in place. Returns its product with the gradient.
    fn potential_step(&self, gradient: &mut [f32], scale: f32) -> f64 {
        let count = self.dual.atoms().rows();
        let (mut common, mut steps, mut energy) = (vec![0.0; count], vec![0.0; count], 0.0);
        with_simd(
            #[inline(always)]
            || {
                // The multiplier that keeps Σ ω_l v^l where it is.
                if let Some(totals) = &self.total_gains {
                    for (gains, gradient) in self.gains.chunks(count).zip(gradient.chunks(count)) {
                        common
                            .iter_mut()
                            .zip(gains.iter().zip(gradient))
                            .for_each(|(sum, (gain, g))| *sum += gain * g);
                    }
                    common.iter_mut().zip(totals).for_each(|(sum, total)| *sum /= total);
                }
                for ((gains, values), weight) in self
                    .gains
                    .chunks(count)
                    .zip(gradient.chunks_mut(count))
                    .zip(self.dual.problem.weights)
                {
                    let unweigh = weight.max(1e-30).recip() as f32;
                    for ((step, g), (gain, common)) in
                        steps.iter_mut().zip(&*values).zip(gains.iter().zip(&common))
                    {
                        *step = scale * gain * (g * unweigh - common);
                    }
                    energy += slope(values, &steps);
                    values.copy_from_slice(&steps);
                }
            },
        );
        energy
    }
}

impl Precondition for Preconditioner<'_, '_> {
    fn energy(&self, gradient: &[f32]) -> f64 {
        let mut vector = gradient.to_vec();
        let turn = self.basis_step(&vector).map_or(0.0, |(_, energy)| energy);
        turn + self.potential_step(&mut vector[..self.gains.len()], 1.0)
    }

    fn apply(&self, vector: &mut [f32], scale: f64) {
        let turn = self.basis_step(vector);
        let (potentials, direction) = vector.split_at_mut(self.gains.len());
        let energy = self.potential_step(potentials, scale as f32);
        let (Some((mut step, basis_energy)), Some((jacobian, _))) = (turn, &self.of_basis) else {
            return;
        };
        step.scale(scale);
        direction.iter_mut().zip(step.data()).for_each(|(out, &x)| *out = x as f32);
        jacobian
            .apply(&self.dual.state().support.project(self.dual.origin(), Some(&step)), potentials);
        self.memory.basis_dominates.set(scale * basis_energy > energy);
    }
}
