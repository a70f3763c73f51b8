//! How the support moves: the atoms of a free one, or the debiasing of a fixed one's masses.

use crate::numeric::{axpy, dot, exp_in_place, largest, ln_in_place, median};
use crate::transport::entropic::jacobian::{PotentialJacobian, mean_residuals};
use crate::transport::entropic::{Evaluation, SemiDual, sinkhorn_step};
use crate::transport::kernel::Kernel;
use crate::{Matrix, Result};

/// Scales the squared L1 residual of the debiasing, so that `tol` = 1e-4 asks for about 2e-3.
const DEBIAS_SCALE: f64 = 30.0;

/// A step that would settle the support.
pub(super) enum SupportStep {
    /// To be added to Z.
    Atoms(Matrix),
    /// To be added to every measure's potentials.
    Prior(Vec<f64>),
}

impl SupportStep {
    /// Takes this step and one of Sinkhorn's. Atoms move so that each keeps its points: η·v rises
    /// by as much as their squared distance to it does. Returns the largest such change.
    pub fn take(self, dual: &mut SemiDual<'_>, at: &Evaluation) -> Result<f64> {
        let step = sinkhorn_step(dual, at).0;
        dual.potentials_mut().add_scaled(1.0, &step);
        let moves = match self {
            Self::Atoms(moves) => moves,
            Self::Prior(shift) => {
                dual.potentials_mut().shift_rows(1.0, &shift);
                return Ok(0.0);
            }
        };
        let (mut changes, reg) = (vec![0.0; step.data().len()], dual.state().reg);
        PotentialJacobian::new(dual, at).apply(&moves, &mut changes);
        let potentials = dual.potentials_mut().data_mut();
        potentials.iter_mut().zip(&changes).for_each(|(v, &change)| *v += f64::from(change));
        if dual.state().mass.is_some() {
            dual.potentials_mut().shift_rows(reg.recip(), &moves.squared_norms());
        }
        dual.move_atoms(&moves).map(|()| largest(&changes))
    }
}

/// Each atom moves to the weighted mean of the measures' means under its column. The residual
/// is Σ q_j ‖Δz_j‖², relative to the cost or to the atoms' variance if that is more. Far points
/// inflate both, so each move is also held against its atom's own norm, or a typical one.
pub(super) fn barycentric_step(dual: &SemiDual<'_>, at: &Evaluation) -> (SupportStep, f64) {
    let (atoms, reg) = (dual.atoms(), dual.state().reg);
    let (residuals, unit) = (mean_residuals(at, dual.problem.weights), -reg.sqrt());
    let moves = Matrix::from_fn(atoms.rows(), atoms.cols(), |j, axis| {
        unit * f64::from(residuals[axis * atoms.rows() + j])
    });
    let squares = atoms.squared_norms();
    let typical = 2.0 * median(squares.clone()) + reg;
    let (mut overall, mut local) = (0.0, 0.0);
    for ((step, q), square) in moves.iter_rows().zip(&at.mass).zip(squares) {
        overall += q * dot(step, step);
        local += q * dot(step, step) / square.max(typical);
    }
    (SupportStep::Atoms(moves), local.max(overall / at.scale.max(at.inertia)))
}

/// The debiased Sinkhorn barycenter has q = d ⊙ Kd, where log d = Σ ω_l v^l and K is the
/// support's kernel with itself (Janati, Cuturi and Gramfort, 2020).
pub(super) fn debias_step(dual: &SemiDual<'_>, at: &Evaluation) -> Result<(SupportStep, f64)> {
    let (atoms, state) = (dual.atoms(), dual.state());
    let log_d = state.potentials.weighted_sum(dual.problem.weights);
    let kernel = Kernel::new(atoms, state.reg, dual.precision()).with_accuracy(1e-4);
    let mut own = kernel.row_log_sums(atoms, &log_d, dual.problem.observer)?;
    axpy(&mut own, 1.0, &log_d);
    let peak = own.iter().copied().fold(f64::MIN, f64::max);
    own.iter_mut().for_each(|log| *log -= peak);
    exp_in_place(&mut own);
    let (_, target) = sinkhorn_step(dual, at);
    let (total, target_total): (f64, f64) = (own.iter().sum(), target.iter().sum());
    let error: f64 = own.iter().zip(&at.mass).map(|(own, q)| (own / total - q).abs()).sum();

    let ratio =
        |(q, own): (&f64, &f64)| ((q / target_total + 1e-12) / (own / total + 1e-12)).sqrt();
    let mut shift: Vec<f64> = target.iter().zip(&own).map(ratio).collect();
    ln_in_place(&mut shift);
    Ok((SupportStep::Prior(shift), DEBIAS_SCALE * error * error))
}
