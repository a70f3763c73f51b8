//! How the potentials must change when atoms move, for each atom to keep its points.
//!
//! To first order v_j^l changes by (2/η)(z_j − b_lj)·Δz_j, where b_lj is measure l's mean under
//! column j. Where q is free, the weighted mean of that over the measures is left out.

use super::evaluation::Evaluation;
use super::objective::SemiDual;
use crate::Matrix;
use crate::numeric::with_simd;

pub(crate) struct PotentialJacobian<'p> {
    /// (z_j − b_lj)/√η, as \[measure\]\[axis\]\[atom\].
    residuals: &'p [f32],
    /// What is left out of each measure's residuals.
    common: Vec<f32>,
    atoms: usize,
    /// 2/√η.
    factor: f64,
}

/// Σ ω_l (z_j − b_lj)/√η, as \[axis\]\[atom\].
pub(crate) fn mean_residuals(at: &Evaluation, weights: &[f64]) -> Vec<f32> {
    let mut mean = vec![0.0; at.barycentric_residuals.len() / weights.len()];
    with_simd(
        #[inline(always)]
        || {
            for (residuals, &weight) in at.barycentric_residuals.chunks(mean.len()).zip(weights) {
                mean.iter_mut()
                    .zip(residuals)
                    .for_each(|(mean, residual)| *mean += weight as f32 * residual);
            }
        },
    );
    mean
}

impl<'p> PotentialJacobian<'p> {
    pub fn new(dual: &SemiDual<'_>, at: &'p Evaluation) -> Self {
        let atoms = dual.atoms();
        let common = if dual.state().mass.is_none() {
            mean_residuals(at, dual.problem.weights)
        } else {
            vec![0.0; atoms.data().len()]
        };
        Self {
            residuals: &at.barycentric_residuals,
            common,
            atoms: atoms.rows(),
            factor: 2.0 / dual.state().reg.sqrt(),
        }
    }

    /// Adds to `changes` what each potential needs for the atoms to make these `moves`.
    pub fn apply(&self, moves: &Matrix, changes: &mut [f32]) {
        let moves: Vec<f32> =
            moves.transpose().data().iter().map(|x| (self.factor * x) as f32).collect();
        with_simd(
            #[inline(always)]
            || {
                for (changes, residuals) in
                    changes.chunks_mut(self.atoms).zip(self.residuals.chunks(moves.len()))
                {
                    for ((residuals, common), moves) in residuals
                        .chunks(self.atoms)
                        .zip(self.common.chunks(self.atoms))
                        .zip(moves.chunks(self.atoms))
                    {
                        for ((change, step), (residual, common)) in
                            changes.iter_mut().zip(moves).zip(residuals.iter().zip(common))
                        {
                            *change += (residual - common) * step;
                        }
                    }
                }
            },
        );
    }

    /// The transpose of [`Self::apply`]: what a `gradient` in the potentials does to the atoms.
    pub fn apply_transpose(&self, gradient: &[f32]) -> Matrix {
        let mut forces = vec![0.0f32; self.common.len()];
        with_simd(
            #[inline(always)]
            || {
                for (gradient, residuals) in
                    gradient.chunks(self.atoms).zip(self.residuals.chunks(self.common.len()))
                {
                    for ((residuals, common), forces) in residuals
                        .chunks(self.atoms)
                        .zip(self.common.chunks(self.atoms))
                        .zip(forces.chunks_mut(self.atoms))
                    {
                        for ((force, g), (residual, common)) in
                            forces.iter_mut().zip(gradient).zip(residuals.iter().zip(common))
                        {
                            *force += (residual - common) * g;
                        }
                    }
                }
            },
        );
        Matrix::from_fn(self.atoms, forces.len() / self.atoms, |j, axis| {
            self.factor * f64::from(forces[axis * self.atoms + j])
        })
    }
}
